/* Tiny, degenerate and badly scaled data give a sound model, or an error that names the cause.
 *
 * NNTRAIN_CASES=N runs so many seeded cases, and NNTRAIN_CASE=N shows and runs that one alone. */
#include "support/degenerate_cases.h"

#include <stdio.h>

enum { USUAL_CASES = 300, MOST_OUTPUTS = 9, FILE_SIZE = 1 << 20 };

static char bytes[FILE_SIZE], remark[600];

/* A case's first complaint stands. */
static void expect(int ok, const char *what, const char *detail) {
    if (!ok && !*remark) (void)snprintf(remark, sizeof remark, "%s%s", what, detail);
}

/* Returns whether the call succeeded. A refusal must have one of the causes, which have | between them. */
static int succeeds(nnt_error *err, const char *call, const char *causes) {
    int explained = !err->status;
    for (size_t length; *causes; causes += length + (causes[length] != 0)) {
        length = strcspn(causes, "|");
        for (const char *at = err->message; err->status && *at; at++) explained |= strncmp(at, causes, length) == 0;
    }
    expect(explained, call, err->message);
    const int ok = !err->status;
    err->status = NNT_OK;
    return ok;
}

#define BAD_DATA "nothing to tell apart|has no value|weight above zero|of warm-up|power of ten|is empty"

static int all_finite(const double *values, size_t count) {
    while (count && nnti_is_finite(values[count - 1])) count--;
    return !count;
}

/* Text has no number that is not one. */
static int reads_as_finite(size_t size) {
    bytes[size] = 0;
    for (const char *at = bytes + 1; *at; at++)
        if (strchr(" >-,[{M", at[-1]) && (!strncmp(at, "nan", 3) || !strncmp(at, "inf", 3)) &&
            (at[3] < 'a' || at[3] > 'z'))
            return 0;
    return 1;
}

static void judge_score(const nnt_score *score, const char *name) {
    const double classes[] = {score->accuracy, score->baseline_accuracy};
    expect(!score->class_count || (all_finite(classes, 2) && classes[0] <= 1 + 1e-9), name, " accuracy");
    expect(!score->class_count || score->unknown == score->rows || nnti_is_finite(score->cross_entropy), name,
           " cross-entropy");
    for (size_t k = 0; k <= score->target_count && !score->class_count; k++) {
        const nnt_target_score *e = k ? &score->targets[k - 1] : &score->all;
        const double errors[] = {e->rmse, e->mae, e->baseline_rmse, e->baseline_mae};
        expect(!e->count || all_finite(errors, NNTI_COUNT(errors)), name, " errors are not finite");
        const double lost = 1e-150 * e->baseline_mae + DBL_MIN; /* squares so far below the baseline's vanish */
        expect(!e->count || e->mae / 1.001 - lost <= e->rmse, name, " RMSE is below the MAE");
    }
}

/* However brief the training, the errors are of the targets' own order. */
static void judge_fit(const odd_case *c, const nnt_model *model) {
    const nnt_report *report = report_of(model);
    judge_score(report->train, "the training");
    if (report->validation) judge_score(report->validation, "the validation");
    for (size_t k = 0; k < report->train->target_count && c->tame; k++) {
        const nnt_column *y = nnt_model_target(model, k);
        const double room = y->max > y->min ? y->max - y->min : y->max != 0 ? fabs(y->max) : 1;
        const nnt_target_score *e = &report->train->targets[k];
        expect(!e->count || e->rmse / 100 <= room, "the fit is wild for ", y->name);
    }
}

static int has_input(const odd_case *c, const nnt_data *data, size_t row) {
    int any = c->dynamic;
    for (size_t i = 0; i < c->inputs; i++) any |= !nnti_is_nan(nnt_data_row(data, row)[2 + i]);
    return any;
}

static void judge_predictions(const odd_case *c, const nnt_model *model, long warmup, const nnt_data *data) {
    static double outputs[2][ODD_ROWS * MOST_OUTPUTS], slopes[ODD_ROWS * MOST_OUTPUTS * ODD_INPUTS];
    nnt_error err = {0};
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t width = info->targets + info->classes, rows = nnt_data_describe(data)->rows;
    nnt_model *loaded = nnt_model_load_memory(bytes, nnt_model_save_memory(model, bytes, FILE_SIZE, &err), &err);
    nnt_runner *runner = nnt_runner_create(model, &err), *twin = nnt_runner_create(loaded, &err);
    nnt_runner_set_feedback(runner, warmup, 0, &err);
    nnt_runner_set_feedback(twin, warmup, 0, &err);
    nnt_predict_data(runner, data, outputs[0], width, &err);
    nnt_predict_data(twin, data, outputs[1], width, &err);
    if (succeeds(&err, "saving and predicting: ", ""))
        expect(same_file(model, loaded) && !memcmp(outputs[0], outputs[1], rows * width * sizeof(double)),
               "the loaded model differs", "");
    if (c->inputs) nnt_jacobian_data(runner, data, slopes, info->outputs * c->inputs, &err);
    const size_t entries = succeeds(&err, "derivatives: ", "too large for a double") ? info->outputs * c->inputs : 0;
    for (size_t r = 0; r < rows; r++) {
        if (!has_input(c, data, r)) continue;
        expect(all_finite(outputs[0] + r * width, width), "a prediction is not finite", "");
        expect(all_finite(slopes + r * entries, entries), "a derivative is not finite", "");
    }
    nnt_runner_free(runner);
    nnt_runner_free(twin);
    nnt_model_free(loaded);
}

static void judge_findings(const odd_case *c, const nnt_model *model, const nnt_runner *runner, const nnt_data *data) {
    static double values[4096];
    nnt_error err = {0};
    nnt_margins(runner, 0.5, values, c->targets, &err);
    if (succeeds(&err, "intervals: ", "has no intervals|calibration rows"))
        expect(all_finite(values, c->targets), "a margin is not finite", "");
    nnt_importance(runner, data, values, c->inputs, &err);
    if (succeeds(&err, "importance: ", "")) expect(all_finite(values, c->inputs), "an importance is not finite", "");
    size_t size = nnt_page_save_memory(runner, data, bytes, FILE_SIZE - 1, NULL, &err);
    if (succeeds(&err, "the page: ", "")) expect(reads_as_finite(size), "the page has no number", "");
    for (int format = NNT_FORMAT_C; format <= NNT_FORMAT_JSON; format++) {
        const nnt_export_options options = {.format = (nnt_format)format};
        size = nnt_model_export_memory(model, bytes, FILE_SIZE - 1, &options, &err);
        if (succeeds(&err, "export: ", "too large for a double") && format != NNT_FORMAT_ONNX)
            expect(reads_as_finite(size), "an export has no number", "");
    }
    const nnt_layer *layer;
    for (size_t l = 1; (layer = nnt_model_layer(model, 0, l)) != NULL; l++) {
        size = layer->units * (layer->fan_in + 1);
        nnt_model_get_weights(model, 0, l, values, size, &err);
        if (succeeds(&err, "weights: ", "too large for a double|no plain matrix"))
            expect(all_finite(values, size), "a weight is not finite", "");
    }
}

static void judge_resuming(const nnt_model *model, const nnt_data *data, nnt_options *options) {
    nnt_error err = {0};
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_trainer_run(trainer, 2, &err);
    const size_t size = nnt_trainer_save_memory(trainer, bytes, FILE_SIZE, &err);
    nnt_trainer_free(trainer);
    trainer = nnt_trainer_resume_memory(bytes, size, data, nnt_options_for_net(options), nnt_options_for_train(options),
                                        &err);
    nnt_trainer_run(trainer, 0, &err);
    nnt_model *again = nnt_trainer_model(trainer, &err);
    if (succeeds(&err, "resuming: ", "")) expect(same_file(model, again), "the resumed model differs", "");
    nnt_model_free(again);
    nnt_trainer_free(trainer);
}

static void judge_going_on(const odd_case *c, const nnt_model *model, const nnt_data *data) {
    nnt_error err = {0};
    const nnt_train_options train = {.from = model, .epochs = 2, .threads = 1};
    nnt_model *next = nnt_fit(data, NULL, &train, &err);
    if (succeeds(&err, "going on: ", BAD_DATA "|the model lacks|diverged|overflowed"))
        judge_score(report_of(next)->train, "the further training");
    nnt_model_free(next);
    nnt_online *online = nnt_online_create(model, NULL, NULL, 0, &err);
    for (size_t r = 0; nnt_data_row(data, r); r++)
        nnt_online_learn(online, nnt_data_row(data, r) + 2, c->inputs, nnt_data_row(data, r) + 2 + ODD_INPUTS,
                         c->targets, &err);
    nnt_model_free(nnt_online_model(online, &err));
    succeeds(&err, "online learning: ", "");
    nnt_online_free(online);
}

static void judge_folds(const odd_case *c, const nnt_data *data, nnt_options *options) {
    nnt_error err = {0};
    nnt_folds *folds = nnt_cross_validate(data, nnt_options_for_net(options), nnt_options_for_train(options), 2, &err);
    if (succeeds(&err, "folds: ", BAD_DATA "|do not make 2 folds|diverged|overflowed")) {
        const double figures[] = {folds->mean.rmse, folds->deviation.rmse, folds->mean.accuracy,
                                  folds->deviation.accuracy};
        expect(all_finite(figures + (c->classes ? 2 : 0), 2), "the folds' figures are not finite", "");
    }
    nnt_folds_free(folds);
}

/* The model meets another table, whose columns are odd in other ways. */
static void judge_strangers(const odd_case *c, const nnt_model *model) {
    nnt_error err = {0};
    odd_case other = *c;
    other.table = (nnti_buffer){NULL, 0, 0};
    odd_table(&other, &err);
    const nnt_load_options load = {.header = 1, .model = model};
    nnt_data *data = nnt_data_load_memory(other.table.bytes, other.table.size, &load, &err);
    if (getenv("NNTRAIN_CASE")) printf("%s", other.table.bytes);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    if (succeeds(&err, "other data: ", "none can be scored|of warm-up|not a number")) {
        judge_score(score, "the other data's");
        judge_predictions(c, model, 0, data);
        judge_findings(c, model, runner, data);
        judge_going_on(c, model, data);
    }
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_data_free(data);
    nnti_free(other.table.bytes);
}

/* Returns whether there was a model. */
static int judge(const odd_case *c, uint64_t seed) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(c->settings.bytes, &err);
    nnt_data *data = nnt_data_load_memory(c->table.bytes, c->table.size, nnt_options_for_load(options), &err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    if (runner) nnt_runner_set_feedback(runner, nnt_options_for_train(options)->warmup, 0, &err);

    /* Light rows may lie far out, and a net that is fed them back may then need a smaller rate. */
    const int stable = c->tame && !(c->dynamic && strstr(c->settings.bytes, "weight="));
    const int trained = succeeds(&err, "training: ", stable ? BAD_DATA : BAD_DATA "|diverged|overflowed");
    if (trained) {
        judge_fit(c, model);
        judge_predictions(c, model, nnt_options_for_train(options)->warmup, data);
        judge_findings(c, model, runner, data);
        if (seed % 4 == 0) judge_resuming(model, data, options);
        if (seed % 4 == 1) judge_going_on(c, model, data);
        if (seed % 4 == 2) judge_folds(c, data, options);
        if (seed % 4 == 3) judge_strangers(c, model);
    }
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_options_free(options);
    return trained;
}

static unsigned long number_from(const char *variable, unsigned long usual) {
    const char *text = getenv(variable);
    return text ? strtoul(text, NULL, 10) : usual;
}

static void odd_tables_give_a_sound_model_or_a_cause(void) {
    const unsigned long alone = number_from("NNTRAIN_CASE", 0), count = number_from("NNTRAIN_CASES", USUAL_CASES);
    unsigned long trained = 0;
    for (unsigned long seed = alone ? alone : 1; seed <= (alone ? alone : count); seed++) {
        nnt_error err = {0};
        const odd_case c = odd_case_of(seed, &err);
        *remark = 0;
        if (alone) printf("%s\n%s", c.settings.bytes, c.table.bytes);
        (void)fflush(stdout); /* for a crash to leave */
        if (CHECK_OK(&err)) trained += (unsigned long)judge(&c, seed);
        if (!CHECK(!*remark)) printf("case %lu: %s [%zu rows, %s]\n", seed, remark, c.rows, c.settings.bytes);
        nnti_free(c.table.bytes);
        nnti_free(c.settings.bytes);
    }
    CHECK(alone || 2 * trained > count); /* refusing is no way out */
}

int main(void) {
    RUN(odd_tables_give_a_sound_model_or_a_cause);
    return finish();
}
