/* The models and checkpoints in files/ open whole, and the checkpoints go on. Run it from the project's root.
 *
 * Each run has a model, a checkpoint and a list of facts, from the float build and from the double one. With the
 * argument "float" or "double" this program writes that build's files, and the data, in place of checking them. */
#include "check.h"

#define FILES "tests/compat/1.0/files/"

enum { ROWS = 48, WIDTH = 4, NO_GRAPH = 0, STATIC_GRAPH, DYNAMIC_GRAPH };

typedef struct run {
    const char *name, *data, *options;
    long epochs; /* before the checkpoint */
    int exact;   /* its next epoch follows from the algorithm's equations, and from no rule of thumb */
    int graph;
    const char *from;
} run;

#define TABLE "table.csv", "task=regress inputs=a,b target=y,z "
#define FRUIT "fruit.csv", "task=classify inputs=size,colour target=fruit missing=unknown "
#define CODES "table.csv", "task=classify inputs=a,b target=code weight=weight "
#define PLANT "plant.csv", "task=regress inputs=u target=y sequence=record "
#define SERIES "plant.csv", "task=regress inputs=none target=y "

static const run runs[] = {
    {"mlp", TABLE "algorithm=lm hidden=3 epochs=8 damping-up=10 damping-down=0.1 keep=last", 3, 1, NO_GRAPH, NULL},
    {"bayesian", TABLE "algorithm=lm hidden=2 decay=auto epochs=9 validation=0", 5, 0, NO_GRAPH, NULL},
    {"semibatch", TABLE "algorithm=lm hidden=2 batch=16 loss=huber epochs=8", 3, 0, NO_GRAPH, NULL},
    {"cascade", TABLE "algorithm=batch net=cascade hidden=2,1 momentum=0.8 epochs=12 keep=last", 4, 1, NO_GRAPH, NULL},
    {"sparse", TABLE "algorithm=rprop hidden=4 density=0.7 epochs=14 keep=last", 6, 1, NO_GRAPH, NULL},
    {"online", TABLE "algorithm=sgd batch=1 hidden=2 bias=yes,no scale=range epochs=6 keep=last", 2, 1, NO_GRAPH, NULL},
    {"classifier", FRUIT "algorithm=adam hidden=3 activation=tanh rate=0.1 batch=16 epochs=20 keep=last", 4, 1,
     NO_GRAPH, NULL},
    {"bank", CODES "algorithm=sgd hidden=1 bank=yes batch=16 epochs=6 keep=last", 3, 1, NO_GRAPH, NULL},
    {"committee", TABLE "algorithm=ekf hidden=1 members=2 split=rotate epochs=4 keep=last", 2, 1, NO_GRAPH, NULL},
    {"decoupled", TABLE "algorithm=ekf hidden=13 decouple=64 streams=9 epochs=3 keep=last", 1, 1, NO_GRAPH, NULL},
    {"search", TABLE "hidden=1 members=4 epochs=3", 4, 0, NO_GRAPH, NULL},
    {"continued", TABLE "algorithm=rprop epochs=5", 2, 0, NO_GRAPH, "mlp"},
    {"graph", TABLE "algorithm=adam batch=16 rate=0.02 epochs=6 keep=last", 3, 1, STATIC_GRAPH, NULL},
    {"loop", PLANT "algorithm=ekf one-step=yes epochs=4", 2, 1, DYNAMIC_GRAPH, NULL},
    {"tdnn", PLANT "algorithm=sgd net=tdnn hidden=2 input-delays=0:2 streams=2 epochs=6", 3, 1, NO_GRAPH, NULL},
    {"elman", PLANT "algorithm=ekf net=elman hidden=2 streams=2 epochs=4", 2, 1, NO_GRAPH, NULL},
    {"jordan", PLANT "algorithm=adam net=jordan hidden=2 epochs=9", 1, 0, NO_GRAPH, NULL},
    {"narx",
     PLANT "algorithm=lm net=narx hidden=1 input-delays=0:1 output-delays=1:2 validation=0.3 epochs=9 keep=last", 5, 0,
     NO_GRAPH, NULL},
    {"series", SERIES "algorithm=lm net=narx hidden=1 output-delays=1:3 epochs=6", 2, 0, NO_GRAPH, NULL}};

static const nnt_unit units[] = {{.activation = NNT_ACTIVATION_GAUSSIAN},
                                 {.activation = NNT_ACTIVATION_ELLIOT},
                                 {.activation = NNT_ACTIVATION_LINEAR}};
static const nnt_connection forward[] = {{.from = 0, .to = 2}, {.from = 1, .to = 2}, {.from = 1, .to = 3},
                                         {.from = 2, .to = 3}, {.from = 2, .to = 4}, {.from = 0, .to = 4}};
static const nnt_connection looped[] = {{.from = 0, .to = 1},
                                        {.from = 0, .to = 2, .delay = 1},
                                        {.from = 2, .to = 2, .delay = 1},
                                        {.from = 3, .to = 1, .delay = 2},
                                        {.from = 1, .to = 3},
                                        {.from = 2, .to = 3}};
static const size_t outputs[] = {4, 3};
static const nnt_graph graphs[] = {{.input_count = 2,
                                    .unit_count = 3,
                                    .units = units,
                                    .connection_count = 6,
                                    .connections = forward,
                                    .output_count = 2,
                                    .outputs = outputs},
                                   {.input_count = 1,
                                    .unit_count = 3,
                                    .units = units,
                                    .connection_count = 6,
                                    .connections = looped,
                                    .output_count = 1,
                                    .outputs = outputs + 1}};

static int writing;
static const char *build;
static FILE *facts;

static const char *path_of(const char *name, const char *extension) {
    static char path[128];
    (void)snprintf(path, sizeof path, FILES "%s-%s.%s", name, build, extension);
    return path;
}

/* ---- Facts: a line each, which is written, or else read and compared ---- */

static const char *stored_fact(const char *key) {
    static char line[2048];
    const size_t length = strlen(key);
    if (!fgets(line, sizeof line, facts)) *line = 0;
    line[strcspn(line, "\n")] = 0;
    return compat_check(strncmp(line, key, length) == 0, key, __FILE__, __LINE__) ? line + length : "";
}

static void text_fact(const char *key, const char *text) {
    char flat[2000];
    (void)snprintf(flat, sizeof flat, " %s", text);
    for (char *at = flat; (at = strchr(at, '\n')) != NULL;) *at = ';';
    if (writing) (void)fprintf(facts, "%s%s\n", key, flat);
    else compat_check(same_text(stored_fact(key), flat), key, __FILE__, __LINE__);
}

/* Leaves the stored numbers in `stored`. */
static void keep_numbers(const char *key, const double *values, size_t count, double *stored) {
    const char *at = writing ? "" : stored_fact(key);
    if (writing) (void)fputs(key, facts);
    for (size_t i = 0; i < count; i++) {
        char *end;
        stored[i] = strtod(at, &end);
        at = end;
        if (!writing) continue;
        stored[i] = values[i];
        (void)fprintf(facts, values[i] == values[i] ? " %.7g" : " nan", values[i]);
    }
    if (writing) (void)fputs("\n", facts);
}

static void number_facts(const char *key, const double *values, size_t count, double tolerance) {
    double stored[32];
    if (!CHECK(count <= COUNT(stored))) return;
    keep_numbers(key, values, count, stored);
    for (size_t i = 0; i < count; i++) {
        const int both_nan = values[i] != values[i] && stored[i] != stored[i];
        if (!compat_check(both_nan || fabs(values[i] - stored[i]) <= tolerance * (1 + fabs(stored[i])), key, __FILE__,
                          __LINE__))
            printf("  number %d is %.9g, and was %.9g\n", (int)i + 1, values[i], stored[i]);
    }
}

/* A figure from the file has only been printed. One that is computed has met other kernels, perhaps in float. */
#define READ 1e-6
#define COMPUTED 1e-3
#define FACTS(key, tolerance, ...)                                                                                     \
    do {                                                                                                               \
        const double listed[] = {__VA_ARGS__};                                                                         \
        number_facts(key, listed, COUNT(listed), tolerance);                                                           \
    } while (0)

static void column_facts(const nnt_column *c) {
    text_fact("column", c->name);
    if (c->kind == NNT_KIND_NUMBER) FACTS("figures", READ, (double)c->missing, c->min, c->max, c->mean);
    for (size_t k = 0; k < c->category_count; k++) text_fact("category", c->categories[k]);
}

static void score_facts(const char *key, const nnt_score *s, double tolerance) {
    if (!s) {
        text_fact(key, "none");
        return;
    }
    FACTS(key, tolerance, (double)s->rows, s->all.rmse, s->all.mae, s->all.r2, s->all.rmse_one_step,
          s->all.baseline_rmse, s->cross_entropy, s->baseline_accuracy);
    if (tolerance > READ) return;
    for (size_t k = 0; k < s->target_count; k++) FACTS("target", READ, s->targets[k].rmse);
    for (size_t k = 0; k < s->class_count; k++)
        FACTS("class", READ, s->accuracy, (double)s->confusion[k], (double)s->confusion[k * s->class_count + k]);
}

static void report_facts(const nnt_report *r) {
    text_fact("algorithm", r->algorithm);
    text_fact("settings", r->settings);
    text_fact("stop", r->stop_name);
    text_fact("reason", r->stop_reason);
    text_fact("search", r->search);
    FACTS("report", READ, r->stop, (double)r->rows, (double)r->skipped, (double)r->epochs, (double)r->best_epoch,
          r->effective_weights, (double)r->resets);
    score_facts("train", r->train, READ);
    score_facts("validation", r->validation, READ);
}

static void shape_facts(const nnt_model *model, size_t calibration_rows) {
    const nnt_model_info *m = nnt_model_describe(model);
    FACTS("model", READ, m->task, (double)m->inputs, (double)m->targets, (double)m->classes, (double)m->encoded_inputs,
          (double)m->outputs, (double)m->weights, (double)m->nets, m->bank, (double)m->longest_delay, m->feedback,
          (double)calibration_rows);
    for (size_t l = 1; nnt_model_layer(model, 0, l); l++) {
        const nnt_layer *layer = nnt_model_layer(model, 0, l);
        FACTS("layer", READ, (double)layer->units, (double)layer->fan_in, layer->activation, layer->bias);
    }
}

/* Of every eighth row. Returns how many numbers there are. */
static size_t predict_some(const nnt_model *model, const nnt_data *data, double *some) {
    double all[ROWS * WIDTH] = {0};
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t width = info->targets + info->classes, first = info->classes != 0;
    size_t count = 0;
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_predict_data(runner, data, all, width, &err);
    nnt_runner_free(runner);
    for (size_t r = 7; r < ROWS; r += 8)
        for (size_t k = first; k < width; k++) some[count++] = all[r * width + k];
    return count;
}

static void model_facts(const nnt_model *model, const nnt_data *data) {
    const nnt_model_info *info = nnt_model_describe(model);
    double values[ROWS] = {0};
    shape_facts(model, info->calibration_rows);
    for (size_t i = 0; i < info->inputs; i++) column_facts(nnt_model_input(model, i));
    for (size_t i = 0; i < info->targets; i++) column_facts(nnt_model_target(model, i));
    number_facts("predictions", values, predict_some(model, data, values), COMPUTED);
    nnt_runner *runner = info->calibration_rows ? nnt_runner_create(model, &err) : NULL;
    for (int one_step = 0; runner && one_step <= info->feedback; one_step++) {
        nnt_runner_set_feedback(runner, 0, one_step, &err);
        nnt_margins(runner, 0.6, values, info->targets, &err);
        number_facts("interval", values, info->targets, COMPUTED);
    }
    nnt_runner_free(runner);
}

/* ---- Runs ---- */

static double distance(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sqrt(sum);
}

/* These runs hold out rows that repeat a training row, or that the model they go on from was trained on. No score
 * counts such rows, so their stored figures are passed over. */
static int is_rescored(const run *r, const nnt_model *model) {
    const nnt_score *score = nnt_model_describe(model)->report->validation;
    if (r->from) return CHECK(score == NULL);
    return same_text(r->name, "classifier") && CHECK(score && score->rows == 6);
}

/* The validation score shows that the split is the same. The next step shows the moments, the order of rows, the
 * random numbers, the damping and P. */
static void trainer_facts(const run *r, nnt_trainer *trainer, const nnt_data *data) {
    double before[ROWS], after[ROWS], stored[ROWS];
    nnt_model *model = nnt_trainer_model(trainer, &err);
    REQUIRE_OK();
    const nnt_report *report = nnt_model_describe(model)->report;
    const size_t count = predict_some(model, data, before);
    const int rescored = !writing && is_rescored(r, model);
    shape_facts(model, rescored ? 7 : nnt_model_describe(model)->calibration_rows);
    FACTS("resumed", READ, report->stop, (double)report->rows, (double)report->epochs, (double)report->best_epoch);
    number_facts("predictions", before, count, COMPUTED);
    if (rescored) stored_fact("validation");
    else score_facts("validation", report->validation, COMPUTED);
    nnt_model_free(model);

    nnt_trainer_run(trainer, 1, &err);
    model = nnt_trainer_model(trainer, &err);
    REQUIRE_OK();
    predict_some(model, data, after);
    nnt_model_free(model);
    if (!r->exact) return;
    keep_numbers("next", after, count, stored);
    CHECK(distance(after, stored, count) < 0.05 * distance(before, stored, count));
}

static double training_error(const nnt_model *model) {
    const nnt_score *score = nnt_model_describe(model)->report->train;
    return score->class_count ? score->cross_entropy : score->all.rmse;
}

static void finish_run(const run *r, nnt_trainer *trainer, const nnt_data *data) {
    CHECK(nnt_trainer_run(trainer, 0, &err) != NNT_STOP_DIVERGED);
    nnt_model *finished = nnt_trainer_model(trainer, &err);
    if (writing) nnt_model_save(finished, path_of(r->name, "nnt"), &err);
    nnt_model *model = nnt_model_load(path_of(r->name, "nnt"), &err);
    REQUIRE_OK();
    CHECK(training_error(finished) < 1.5 * training_error(model));

    /* What a later release saves of an old model is still all of it. */
    static char bytes[1 << 16];
    const size_t size = nnt_model_save_memory(model, bytes, sizeof bytes, &err);
    nnt_model *again = nnt_model_load_memory(bytes, size, &err);
    const long start = ftell(facts);
    REQUIRE_OK();
    for (int turn = 0; turn < 2 - writing; turn++) {
        CHECK(fseek(facts, start, SEEK_SET) == 0);
        model_facts(turn ? again : model, data);
        report_facts(nnt_model_describe(turn ? again : model)->report);
    }
    nnt_model_free(again);
    nnt_model_free(model);
    nnt_model_free(finished);
}

static void follow(const run *r) {
    char path[128];
    (void)snprintf(path, sizeof path, FILES "%s", r->data);
    nnt_options *options = nnt_options_create(r->options, &err);
    nnt_data *data = nnt_data_load(path, nnt_options_for_load(options), &err);
    nnt_model *from = r->from ? nnt_model_load(path_of(r->from, "nnt"), &err) : NULL;
    REQUIRE_OK();
    nnt_net_options *net = nnt_options_for_net(options);
    nnt_train_options *train = nnt_options_for_train(options);
    net->graph = r->graph ? &graphs[r->graph - 1] : NULL;
    train->from = from;
    train->threads = 1;
    nnt_trainer *trainer = writing ? nnt_trainer_create(data, net, train, &err)
                                   : nnt_trainer_resume(path_of(r->name, "nnc"), data, net, train, &err);
    if (writing) CHECK(nnt_trainer_run(trainer, r->epochs, &err) == NNT_STOP_RUNNING);
    if (writing) nnt_trainer_save(trainer, path_of(r->name, "nnc"), &err);
    trainer_facts(r, trainer, data);
    if (!err.status) finish_run(r, trainer, data);
    nnt_trainer_free(trainer);
    nnt_model_free(from);
    nnt_data_free(data);
    nnt_options_free(options);
}

static void import(void) {
    const nnt_load_options load = {.inputs = "a,b", .targets = "y", .task = NNT_TASK_REGRESS};
    nnt_data *data = nnt_data_load(FILES "table.csv", &load, &err);
    for (int converted = 0; converted < 2; converted++) {
        nnt_model *model = nnt_model_load(converted ? path_of("fann", "nnt") : FILES "fann.net", &err);
        REQUIRE_OK();
        if (writing && !converted) nnt_model_save(model, path_of("fann", "nnt"), &err);
        double values[ROWS];
        if (converted) model_facts(model, data);
        else number_facts("predictions", values, predict_some(model, data, values), COMPUTED);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

static void each_stored_run_opens_whole_and_goes_on(void) {
    for (size_t i = 0; i <= COUNT(runs); i++) {
        subject = i < COUNT(runs) ? runs[i].name : "fann";
        facts = fopen(path_of(subject, "txt"), writing ? "wb" : "rb");
        if (!CHECK(facts != NULL)) continue;
        if (i < COUNT(runs)) follow(&runs[i]);
        else import();
        compat_check(!err.status, err.message, __FILE__, __LINE__);
        memset(&err, 0, sizeof err);
        CHECK(writing || getc(facts) == EOF);
        CHECK(fclose(facts) == 0);
    }
}

/* ---- The data ---- */

static int draw(void) {
    static uint32_t state = 1;
    state = state * 1664525U + 1013904223U;
    return (int)(state >> 16) % 41 - 20;
}

static void write_row(FILE *const *files, int r, int *level) {
    static const char *const colours[] = {"green", "yellow", "purple", "unknown"};
    static const char *const fruit[] = {"apple", "lemon", "plum"};
    const int a = draw(), b = draw(), u = draw(), noise = draw() / 8;
    (void)fprintf(files[0], "%d,%d,%d,%d,%d,%d\n", a, b, 200 + a * b / 8 + 3 * a + noise, 100 + 2 * b - a,
                  10 * (1 + (a > -5) + (a > 7)), 1 + r % 2);
    if (r % 8 != 7 || r % 3 != 1) (void)fprintf(files[1], "%d", 50 + 20 * (r % 3) + a);
    (void)fprintf(files[1], ",%s,%s\n", colours[r % 5 ? r % 3 : 3], fruit[r % 3]);
    (void)fprintf(files[2], "%d,%d,%d\n", 1 + r / 32, u, 100 + *level + noise);
    *level = r == 31 ? 0 : *level / 2 + 2 * u;
}

static void the_data_are_written(void) {
    static const char *const starts[][2] = {
        {FILES "table.csv", "a,b,y,z,code,weight\n"},
        {FILES "fruit.csv", "size,colour,fruit\n"},
        {FILES "plant.csv", "record,u,y\n"},
        {FILES "fann.net",
         "FANN_FLO_2.1\nnum_layers=3\nconnection_rate=1.000000\nnetwork_type=0\nlayer_sizes=3 3 2\nscale_included=0\n"
         "neurons (num_inputs, activation_function, activation_steepness)=(0, 0, 0) (0, 0, 0) (0, 0, 0) (3, 5, 0.5) "
         "(3, 14, 0.25) (0, 0, 0) (3, 0, 1) (0, 0, 0)\nconnections (connected_to_neuron, weight)=(0, 0.1) (1, -0.05) "
         "(2, 0.3) (0, 0.2) (1, 0.15) (2, -1) (3, 40) (4, 25) (5, 200)\n"}};
    FILE *files[4];
    int level = 0;
    for (size_t i = 0; i < 4; i++) {
        files[i] = fopen(starts[i][0], "wb");
        if (!files[i]) abort();
        (void)fputs(starts[i][1], files[i]);
    }
    for (int r = 0; r < ROWS; r++) write_row(files, r, &level);
    for (size_t i = 0; i < 4; i++) CHECK(fclose(files[i]) == 0);
}

int main(int argc, char **argv) {
    writing = argc > 1;
    if (writing) RUN(the_data_are_written);
    for (int i = 0; i < 2 - writing; i++) {
        build = writing ? argv[1] : i ? "double" : "float";
        RUN(each_stored_run_opens_whole_and_goes_on);
    }
    return compat_finish();
}
