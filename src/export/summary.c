/* A model's summary and its scores, as JSON with a line for each member of an object. */
#include "base/number.h"
#include "export/writing.h"

typedef struct nnti_summary {
    nnti_export e;
    int depth, empty; /* the innermost open bracket has no value yet */
} nnti_summary;

/* Without a key, a plain value stays on its line. */
static void nnti_summary_key(nnti_summary *s, const char *key, int on_a_line) {
    nnti_write(&s->e, "%s", s->empty ? "" : key || on_a_line ? "," : ", ");
    for (int i = 0; (key || on_a_line) && i <= s->depth && s->depth; i++) nnti_write(&s->e, i ? "  " : "\n");
    if (key) nnti_write(&s->e, "\"%s\": ", key);
    s->empty = 0;
}

static void nnti_summary_open(nnti_summary *s, const char *key, char bracket) {
    nnti_summary_key(s, key, 1);
    nnti_write(&s->e, "%c", bracket);
    s->depth++;
    s->empty = 1;
}

static void nnti_summary_close(nnti_summary *s, char bracket, int on_a_line) {
    for (int i = 0; on_a_line && i < s->depth; i++) nnti_write(&s->e, i ? "  " : "\n");
    nnti_write(&s->e, "%c", bracket);
    s->depth--;
    s->empty = 0;
}

static void nnti_summary_text(nnti_summary *s, const char *key, const char *text) {
    nnti_summary_key(s, key, 0);
    if (text) nnti_write_quoted(&s->e, text, NNTI_IN_JSON);
    else nnti_write(&s->e, "null");
}

/* The keys have spaces between. Without any, the values are those of a list. */
static void nnti_summary_numbers(nnti_summary *s, const char *keys, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char key[32] = "", number[NNTI_NUMBER_SIZE] = "null";
        const size_t length = keys ? strcspn(keys, " ") : 0;
        if (keys) memcpy(key, keys, length), keys += length + 1;
        if (nnti_is_finite(values[i])) nnti_format_number(number, values[i], 0);
        nnti_summary_key(s, length ? key : NULL, 0);
        nnti_write(&s->e, "%s", number);
    }
}

#define NNTI_NUMBERS(s, keys, ...)                                                                                     \
    do {                                                                                                               \
        const double values[] = {__VA_ARGS__};                                                                         \
        nnti_summary_numbers(s, keys, values, NNTI_COUNT(values));                                                     \
    } while (0)

static void nnti_summary_errors(nnti_summary *s, const nnt_target_score *e) {
    NNTI_NUMBERS(s, "rmse rmse_one_step mae r2 baseline_rmse baseline_mae last_value_rmse last_season_rmse", e->rmse,
                 e->rmse_one_step, e->mae, e->r2, e->baseline_rmse, e->baseline_mae, e->last_value_rmse,
                 e->last_season_rmse);
}

static void nnti_summary_accuracy(nnti_summary *s, const nnt_score *score) {
    const size_t n = score->class_count;
    NNTI_NUMBERS(s, "accuracy auc baseline_accuracy cross_entropy unknown", score->accuracy, score->auc,
                 score->baseline_accuracy, score->cross_entropy, (double)score->unknown);
    nnti_summary_open(s, "recall", '[');
    for (size_t i = 0; i < n; i++) {
        double rows = 0;
        for (size_t k = 0; k < n; k++) rows += (double)score->confusion[i * n + k];
        NNTI_NUMBERS(s, NULL, rows > 0 ? (double)score->confusion[i * (n + 1)] / rows : nnti_nan());
    }
    nnti_summary_close(s, ']', 0);
    nnti_summary_open(s, "confusion", '[');
    for (size_t i = 0; i < n; i++) {
        nnti_summary_open(s, NULL, '[');
        for (size_t k = 0; k < n; k++) NNTI_NUMBERS(s, NULL, (double)score->confusion[i * n + k]);
        nnti_summary_close(s, ']', 0);
    }
    nnti_summary_close(s, ']', 1);
}

static void nnti_summary_score(nnti_summary *s, const char *key, const nnt_score *score) {
    nnti_summary_open(s, key, '{');
    NNTI_NUMBERS(s, "rows skipped", (double)score->rows, (double)score->skipped);
    if (score->class_count) nnti_summary_accuracy(s, score);
    else nnti_summary_errors(s, &score->all);
    for (size_t k = 0; k < score->target_count; k++) {
        if (!k) nnti_summary_open(s, "targets", '[');
        nnti_summary_open(s, NULL, '{');
        nnti_summary_text(s, "name", nnt_model_target(s->e.model, k)->name);
        NNTI_NUMBERS(s, "count", (double)score->targets[k].count);
        nnti_summary_errors(s, &score->targets[k]);
        nnti_summary_close(s, '}', 1);
    }
    if (score->target_count) nnti_summary_close(s, ']', 1);
    nnti_summary_close(s, '}', 1);
}

/* A model from a file has no record of it. */
static void nnti_summary_machine(nnti_summary *s, const nnt_report *r) {
    const nnt_device_report *d = r->device_report;
    if (!*r->device) return;
    nnti_summary_text(s, "device", r->device);
    if (d) {
        nnti_summary_text(s, "device_name", d->name);
        nnti_summary_text(s, "device_note", d->note);
        nnti_summary_open(s, "device_seconds", '{');
        NNTI_NUMBERS(s, "forward backward update fused transfer", d->forward, d->backward, d->update, d->fused,
                     d->transfer);
        nnti_summary_close(s, '}', 1);
    }
    nnti_summary_text(s, "isa", r->isa);
    NNTI_NUMBERS(s, "threads ranks seconds", (double)r->threads, (double)r->ranks, r->seconds);
    if (r->ranks == 1) return;
    nnti_summary_text(s, "spread", r->spread == NNT_SPREAD_NETS ? "nets" : "rows");
    NNTI_NUMBERS(s, "seconds_computing seconds_communicating restores", r->seconds - r->seconds_communicating,
                 r->seconds_communicating, (double)r->restores);
}

static void nnti_summary_model(nnti_summary *s) {
    const nnt_model_info *info = &s->e.model->info;
    const nnt_report *r = info->report;
    char net[16] = "";
    if (strncmp(r->settings, "net=", 4) == 0)
        memcpy(net, r->settings + 4, nnti_min(strcspn(r->settings + 4, " "), sizeof net - 1));
    nnti_summary_open(s, NULL, '{');
    nnti_summary_text(s, "task", info->classes ? "classify" : "regress");
    if (info->classes) nnti_summary_open(s, "classes", '[');
    for (size_t k = 0; k < info->classes; k++)
        nnti_summary_text(s, NULL, nnt_model_target(s->e.model, 0)->categories[k]);
    if (info->classes) nnti_summary_close(s, ']', 0);
    nnti_summary_text(s, "net", *net ? net : NULL);
    NNTI_NUMBERS(s, "longest_delay warmup time_step", (double)info->longest_delay, (double)info->warmup,
                 info->time_step > 0 ? info->time_step : nnti_nan());
    nnti_summary_text(s, "time_column", info->time_column);
    NNTI_NUMBERS(s, "season inputs outputs weights members", (double)info->season, (double)info->encoded_inputs,
                 (double)info->outputs, (double)info->weights, (double)info->members);
    nnti_summary_key(s, "bank", 0);
    nnti_write(&s->e, info->bank ? "true" : "false");
    nnti_summary_text(s, "each", info->each);
    NNTI_NUMBERS(s, "calibration_rows", (double)info->calibration_rows);
    nnti_summary_text(s, "algorithm", r->algorithm);
    nnti_summary_text(s, "settings", r->settings);
    nnti_summary_text(s, "search", *r->search ? r->search : NULL);
    nnti_summary_text(s, "choices", *r->choices ? r->choices : NULL);
    NNTI_NUMBERS(s, "effective_weights rows skipped epochs best_epoch resets", r->effective_weights, (double)r->rows,
                 (double)r->skipped, (double)r->epochs, (double)r->best_epoch, (double)r->resets);
    nnti_summary_text(s, "stop", r->stop_name);
    nnti_summary_text(s, "stop_reason", r->stop_reason);
    nnti_summary_machine(s, r);
    if (r->train) nnti_summary_score(s, "train", r->train);
    if (r->validation) nnti_summary_score(s, "validation", r->validation);
    nnti_summary_close(s, '}', 1);
}

#undef NNTI_NUMBERS

static size_t nnti_summary_of(const nnt_model *model, const nnt_score *score, void *buffer, size_t capacity,
                              nnt_error *err) {
    nnti_summary s;
    memset(&s, 0, sizeof s);
    s.e.model = model;
    s.e.name = "";
    s.e.err = err;
    s.empty = 1;
    if (!nnti_given(model, "model", err)) return 0;
    if (!score) nnti_summary_model(&s);
    else if (score->target_count == (model->info.classes ? 0 : model->info.targets))
        nnti_summary_score(&s, NULL, score);
    else nnti_fail(err, NNT_ERROR_ARGUMENT, "the score is of another model");
    return nnti_buffer_hand_over(&s.e.out, buffer, capacity, "summary", err);
}

NNT_API size_t nnt_summary_json(const nnt_model *model, void *buffer, size_t capacity, nnt_error *err) {
    nnt_error spare;
    return nnti_summary_of(model, NULL, buffer, capacity, nnti_enter(err, &spare));
}

NNT_API size_t nnt_score_json(const nnt_model *model, const nnt_score *score, void *buffer, size_t capacity,
                              nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    return nnti_given(score, "score", err) ? nnti_summary_of(model, score, buffer, capacity, err) : 0;
}
