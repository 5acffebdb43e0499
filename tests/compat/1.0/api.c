/* A program that uses all of nntrain.h, as this release has it. It asks for nothing that depends on a default, on
 * rounding or on the wording of a message. NNTRAIN_SCRATCH names a folder for its files. */
#include "check.h"

#include "declared.h"

#include "names.inc"

enum { ROWS = 60 };

static double x[ROWS][2], y[ROWS], weights[ROWS];
static char bytes[1 << 20];

static const char *scratch(const char *name) {
    static char path[1024];
    const char *folder = getenv("NNTRAIN_SCRATCH");
    (void)snprintf(path, sizeof path, "%s/compat-%s", folder ? folder : ".", name);
    return path;
}

static size_t write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    const size_t size = file ? fwrite(text, 1, strlen(text), file) : 0;
    return file && fclose(file) == 0 ? size : 0;
}

/* The buffer's first bytes hold this text. */
static int holds(size_t size, const char *text) {
    for (size_t i = 0; i + strlen(text) <= size; i++)
        if (memcmp(bytes + i, text, strlen(text)) == 0) return 1;
    return 0;
}

/* y = 10 + 2 a - b, with a little noise; to classify, whether that is above 10. */
static nnt_data *plane(nnt_task task) {
    for (int i = 0; i < ROWS; i++) {
        x[i][0] = sin(1.3 * i);
        x[i][1] = cos(2.9 * i);
        y[i] = 10 + 2 * x[i][0] - x[i][1] + 0.02 * sin(i * i);
        if (task == NNT_TASK_CLASSIFY) y[i] = y[i] > 10 ? 7 : 3;
        weights[i] = 1 + i % 2;
    }
    return nnt_data_create(ROWS, x[0], 2, y, 1, weights, task, &err);
}

/* y(t) = y(t - 1) / 2 + u(t), from rest. */
static nnt_data *plant(void) {
    float u[ROWS], level[ROWS];
    for (int i = 0; i < ROWS; i++) {
        u[i] = (float)sin(0.1 * i * i);
        level[i] = (i ? level[i - 1] / 2 : 0) + u[i];
    }
    return nnt_data_createf(ROWS, u, 1, level, 1, NULL, NNT_TASK_REGRESS, &err);
}

static nnt_model *fit(const nnt_data *data, const char *text) {
    nnt_options *options = nnt_options_create(text, &err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_options_free(options);
    return model;
}

#define LINEAR "algorithm=lm hidden=0 epochs=30 members=1 decay=0 scale=standard split=last validation=0.25 "

static void the_version_and_errors(void) {
    char text[40];
    const int number = NNT_VERSION_NUMBER;
    const nnt_net_options net = {.hidden = {-5}};
    (void)snprintf(text, sizeof text, "%d.%d.%d", number / 10000, number / 100 % 100, number % 100);
    CHECK(number >= 10000 && strncmp(NNT_VERSION, text, strlen(text)) == 0);
    CHECK(!nnt_data_load(scratch("absent.csv"), NULL, &err) && err.status == NNT_ERROR_FILE);
    CHECK(!nnt_options_create("", &err) && failed_with(NNT_ERROR_FILE));
    CHECK(!nnt_model_load_memory("no model", 8, NULL));
    CHECK(!nnt_model_load_memory("no model", 8, &err) && failed_with(NNT_ERROR_FORMAT));
    nnt_data *data = plane(NNT_TASK_AUTO);
    CHECK(!nnt_fit(data, &net, NULL, &err) && failed_with(NNT_ERROR_ARGUMENT));
    CHECK(!fit(data, "algorithm=batch rate=1e6 activation=linear epochs=50") && failed_with(NNT_ERROR_DIVERGED));
    nnt_data_free(data);
    nnt_data_free(NULL);
    nnt_model_free(NULL);
    nnt_runner_free(NULL);
    nnt_trainer_free(NULL);
    nnt_online_free(NULL);
    nnt_options_free(NULL);
    nnt_score_free(NULL);
    nnt_folds_free(NULL);
}

static void tables_are_read(void) {
    static const char table[] = "a title\nday;run;size;colour;spare;w;y\n2020-01-01;1;1,5;red;4;1;2\n"
                                "2020-01-02;1;-9;blue;5;2;3\n2020-01-03;2;2,5;red;7;1;5,5\n";
    const nnt_load_options load = {.targets = "y",
                                   .ignore = "spare",
                                   .weight = "w",
                                   .sequence = "run",
                                   .missing = "-9",
                                   .skip = 1,
                                   .task = NNT_TASK_REGRESS,
                                   .separator = "semicolon",
                                   .decimal = ",",
                                   .header = 1};
    const size_t rows[] = {2, 0};
    char date[32];
    CHECK(write_text(scratch("table.csv"), table));
    nnt_data *data = nnt_data_load(scratch("table.csv"), &load, &err), *part = nnt_data_subset(data, rows, 2, &err);
    REQUIRE_OK();
    const nnt_data_info *info = nnt_data_describe(data);
    const nnt_column *size = nnt_data_column(data, 2), *colour = nnt_data_column(data, 3);
    CHECK(*info->format && info->rows == 3 && info->columns == 7 && info->inputs == 2 && info->targets == 1);
    CHECK(info->task == NNT_TASK_REGRESS && info->records == 2 && info->dated == 1 && info->date_gaps == 0);
    for (size_t i = 0; i < info->note_count; i++) CHECK(*info->notes[i]);
    CHECK(same_text(size->name, "size") && size->kind == NNT_KIND_NUMBER && size->role == NNT_ROLE_INPUT);
    CHECK(size->missing == 1 && size->min == 1.5 && size->max == 2.5 && size->mean == 2);
    CHECK(colour->kind == NNT_KIND_CATEGORY && colour->category_count == 2 && !nnt_data_column(data, 7));
    CHECK(nnt_data_column(data, 0)->kind == NNT_KIND_DATE && nnt_data_column(data, 1)->role == NNT_ROLE_SEQUENCE);
    CHECK(nnt_data_column(data, 4)->role == NNT_ROLE_IGNORED && nnt_data_column(data, 5)->role == NNT_ROLE_WEIGHT);
    CHECK(nnt_data_column(data, 6)->role == NNT_ROLE_TARGET && !nnt_data_row(data, 3));
    const double blue = nnt_category_index(colour, "blue"), green = nnt_category_index(colour, "green");
    CHECK(nnt_data_row(data, 1)[3] == blue && same_text(colour->categories[blue > 0], "blue") && green != green);
    CHECK(nnt_data_date(data, 1, date) && same_text(date, "2020-01-02"));
    CHECK(nnt_data_append(data, part, &err) == NNT_OK && nnt_data_describe(data)->rows == 5);
    CHECK(nnt_data_row(data, 3)[6] == 5.5 && remove(scratch("table.csv")) == 0);
    nnt_data_free(part);
    nnt_data_free(data);
}

static void labels_and_empty_shards_are_read(void) {
    const nnt_load_options load = {.inputs = "1:2", .labels = scratch("labels.csv"), .header = NNT_OFF};
    const nnt_load_options shard = {.allow_empty = 1};
    CHECK(write_text(load.labels, "yes\nno\nyes\n"));
    nnt_data *data = nnt_data_load_memory("1,2\n5,3\n2,9\n", 12, &load, &err);
    REQUIRE_OK();
    CHECK(nnt_data_describe(data)->task == NNT_TASK_CLASSIFY && nnt_data_describe(data)->rows == 3);
    CHECK(!nnt_data_load_memory("", 0, &shard, &err) && !err.status && remove(load.labels) == 0);
    nnt_data_free(data);
}

static void options_are_read_from_text(void) {
    nnt_options *o = nnt_options_create(
        "target='flow rate' inputs=1:3 ignore=2 weight=w sequence=s labels=l.csv missing=-1 missing=x skip=2 "
        "task=classify separator=tab decimal=, header=no net=narx hidden=5,3 activation=relu output-activation=tanh "
        "bias=yes,no init=uniform init-range=-1,2 density=0.5 input-delays=0:3 output-delays=1,4 linear-link=no "
        "algorithm=lm loss=huber huber=2 epochs=3 batch=4 rate=5 momentum=0.5 schedule=cosine decay=auto damping=6 "
        "damping-up=7 damping-down=0.25 damping-max=8 min-gradient=9 noise-decay=10 p0=11 r=12 q=13 q-end=14 "
        "decouple=64 streams=15 window=16 members=17 bank=yes validation=0 split=rotate patience=18 keep=last goal=19 "
        "time-limit=20 scale=range seed=18446744073709551615 threads=21 spread=nets isa=portable tune=yes "
        "work-items=22 device-memory=23 warmup=24 one-step=yes",
        &err);
    REQUIRE_OK();
    const nnt_load_options *l = nnt_options_for_load(o);
    const nnt_net_options *n = nnt_options_for_net(o);
    const nnt_train_options *t = nnt_options_for_train(o);
    CHECK(same_text(l->targets, "flow rate") && same_text(l->inputs, "1:3") && same_text(l->ignore, "2"));
    CHECK(same_text(l->weight, "w") && same_text(l->sequence, "s") && same_text(l->labels, "l.csv"));
    CHECK(same_text(l->missing, "-1\nx") && l->skip == 2 && l->task == NNT_TASK_CLASSIFY && l->header == NNT_OFF);
    CHECK(same_text(l->separator, "tab") && same_text(l->decimal, ","));
    CHECK(n->type == NNT_NET_NARX && n->hidden[0] == 5 && n->hidden[1] == 3 && !n->hidden[NNT_MAX_HIDDEN - 1]);
    CHECK(n->activation == NNT_ACTIVATION_RELU && n->output_activation == NNT_ACTIVATION_TANH);
    CHECK(n->bias[0] != NNT_OFF && n->bias[1] == NNT_OFF && n->init == NNT_INIT_UNIFORM && n->init_range[1] == 2);
    CHECK(n->density == 0.5 && same_text(n->input_delays, "0:3") && same_text(n->output_delays, "1,4"));
    CHECK(n->linear_link == NNT_OFF && t->algorithm == NNT_ALGORITHM_LM && t->loss == NNT_LOSS_HUBER && t->huber == 2);
    CHECK(t->epochs == 3 && t->batch == 4 && t->rate == 5 && t->momentum == 0.5 && t->schedule == NNT_SCHEDULE_COSINE);
    CHECK(t->decay == NNT_DECAY_BAYESIAN && t->damping == 6 && t->damping_up == 7 && t->damping_down == 0.25);
    CHECK(t->damping_max == 8 && t->min_gradient == 9 && t->noise_decay == 10 && t->kalman.p0 == 11);
    CHECK(t->kalman.r == 12 && t->kalman.q == 13 && t->kalman.q_end == 14 && t->kalman.decouple == 64);
    CHECK(t->streams == 15 && t->window == 16 && t->members == 17 && t->bank == 1 && t->validation == NNT_OFF);
    CHECK(t->split == NNT_SPLIT_ROTATE && t->patience == 18 && t->keep == NNT_KEEP_LAST && t->goal == 19);
    CHECK(t->time_limit == 20 && t->scale == NNT_SCALE_RANGE && t->seed == UINT64_MAX && t->threads == 21);
    CHECK(t->spread == NNT_SPREAD_NETS && t->isa == NNT_ISA_PORTABLE && t->tune == 1 && t->work_items == 22);
    CHECK(t->device_memory == 23 && t->warmup == 24 && t->one_step == 1);
    CHECK(nnt_options_set(o, "epochs", "auto", &err) == NNT_OK && t->epochs == 0);
    CHECK(nnt_options_set(o, "no such option", "1", &err) && failed_with(NNT_ERROR_ARGUMENT));
    nnt_options_free(o);
}

/* The words name an enum's values, in order. */
#define CHOICES(option, field, ...)                                                                                    \
    do {                                                                                                               \
        const char *const words[] = {"auto", __VA_ARGS__};                                                             \
        for (size_t i = 0; i < COUNT(words); i++)                                                                      \
            CHECK(nnt_options_set(o, option, words[i], &err) == NNT_OK && (size_t)(field) == i);                       \
    } while (0)
#define ACTIVATIONS                                                                                                    \
    "linear", "tanh", "logistic", "bipolar", "relu", "leaky-relu", "softplus", "softmax", "threshold", "stepwise",     \
        "gaussian", "elliot", "clipped", "sine"

static void choices_keep_their_names(void) {
    nnt_options *o = nnt_options_create(NULL, &err);
    REQUIRE_OK();
    const nnt_net_options *n = nnt_options_for_net(o);
    const nnt_train_options *t = nnt_options_for_train(o);
    CHOICES("task", nnt_options_for_load(o)->task, "regress", "classify");
    CHOICES("net", n->type, "mlp", "cascade", "tdnn", "elman", "jordan", "narx");
    CHOICES("activation", n->activation, ACTIVATIONS);
    CHOICES("output-activation", n->output_activation, ACTIVATIONS);
    CHOICES("init", n->init, "nguyen-widrow", "glorot", "he", "fan-in", "uniform");
    CHOICES("algorithm", t->algorithm, "batch", "sgd", "rprop", "adam", "lm", "ekf");
    CHOICES("loss", t->loss, "squared", "huber", "cross-entropy");
    CHOICES("schedule", t->schedule, "constant", "cosine", "exponential");
    CHOICES("scale", t->scale, "standard", "range", "none");
    CHOICES("split", t->split, "random", "last", "rotate");
    CHOICES("keep", t->keep, "best", "last");
    CHOICES("spread", t->spread, "rows", "nets");
    CHOICES("isa", t->isa, "portable", "avx2", "avx512", "neon");
    int found = 0;
    for (size_t i = 0; nnt_option_at(i); i++) {
        const nnt_option *option = nnt_option_at(i);
        found += same_text(option->name, "time-limit") && *option->value && same_text(option->section, "training");
        found += same_text(option->name, "bank") && !option->value && *option->help;
    }
    CHECK(found == 2);
    nnt_options_free(o);
}

static void check_report(const nnt_report *r) {
    CHECK(same_text(r->algorithm, "lm") && strstr(r->settings, "algorithm=lm") && !*r->search && *r->stop_reason);
    CHECK(r->stop != NNT_STOP_RUNNING && *r->stop_name && r->rows == ROWS && r->skipped == 0);
    CHECK(r->epochs >= r->best_epoch && r->best_epoch > 0 && r->effective_weights != r->effective_weights);
    CHECK(r->resets == 0 && r->train->rows == 45 && r->validation->rows == 15 && same_text(r->device, "cpu"));
    CHECK(same_text(r->isa, "portable") && r->threads == 1 && r->ranks == 1 && r->seconds >= 0 && !r->device_report);
    CHECK(r->seconds_communicating == 0 && r->spread == NNT_SPREAD_AUTO && r->restores == 0);
}

static void a_model_is_described_and_its_weights_are_changed(void) {
    double w[3] = {0}, offset = 1, scale = 0, out = 0;
    nnt_data *data = plane(NNT_TASK_REGRESS);
    nnt_model *model = fit(data, LINEAR "threads=1 isa=portable");
    nnt_model_get_weights(model, 0, 1, w, 3, &err);
    nnt_model_output_scale(model, 0, &offset, &scale, &err);
    REQUIRE_OK();
    const nnt_model_info *m = nnt_model_describe(model);
    const nnt_layer *layer = nnt_model_layer(model, 0, 1);
    CHECK(m->task == NNT_TASK_REGRESS && m->inputs == 2 && m->targets == 1 && m->classes == 0 && m->weights == 3);
    CHECK(m->encoded_inputs == 2 && m->outputs == 1 && m->members == 1 && m->nets == 1 && !m->bank &&
          m->longest_delay == 0);
    CHECK(!m->feedback && m->state_size == 0 && m->calibration_rows == 15);
    check_report(m->report);
    CHECK(layer->units == 1 && layer->fan_in == 2 && layer->source_count == 1 && !*layer->sources && !*layer->delays);
    CHECK(layer->activation == NNT_ACTIVATION_LINEAR && same_text(layer->activation_name, "linear") && layer->bias);
    CHECK(!nnt_model_layer(model, 0, 2) && !nnt_model_layer(model, 1, 0));
    CHECK(nnt_model_input(model, 1)->role == NNT_ROLE_INPUT && !nnt_model_input(model, 2));
    CHECK(nnt_model_target(model, 0)->min > 6 && !nnt_model_target(model, 1));
    CHECK(fabs(w[0] - 2) + fabs(w[1] + 1) + fabs(w[2] - 10) < 0.2 && offset == 0 && scale == 1);
    w[0] = w[1] = 3;
    nnt_model_set_weights(model, 0, 1, w, 3, &err);
    nnt_predict(model, 1, x[5], 2, &out, 1, &err);
    CHECK_NEAR(out, 3 * (x[5][0] + x[5][1]) + w[2], 1e-3);
    CHECK(nnt_model_describe(model)->calibration_rows == 0 && nnt_model_calibrate(model, data, 0, &err) == NNT_OK);
    CHECK(nnt_model_describe(model)->calibration_rows == ROWS);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_model_predicts_in_every_way(void) {
    const double in[2] = {0.5, -0.5}, far[2] = {1e3, 0};
    const float narrow_in[2] = {0.5F, -0.5F};
    double out[ROWS] = {0}, slopes[ROWS][2] = {{0}}, shares[2] = {0}, margin = 0;
    float narrow[2] = {0};
    nnt_data *data = plane(NNT_TASK_REGRESS);
    nnt_model *model = fit(data, LINEAR);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *s = nnt_evaluate(runner, data, &err);
    REQUIRE_OK();
    const nnt_target_score *e = &s->targets[0];
    CHECK(s->rows == ROWS && s->skipped == 0 && s->target_count == 1 && s->class_count == 0 && e->count == ROWS);
    CHECK(s->all.rmse < 0.1 && e->mae <= e->rmse && e->r2 > 0.99 && e->rmse_one_step != e->rmse_one_step);
    CHECK(e->baseline_rmse > 1 && e->baseline_mae > 1 && s->accuracy != s->accuracy);
    nnt_predict(model, 1, in, 2, &out[0], 1, &err);
    nnt_step(runner, in, 2, &out[1], 1, &err);
    nnt_predictf(model, 1, narrow_in, 2, &narrow[0], 1, &err);
    nnt_stepf(runner, narrow_in, 2, &narrow[1], 1, &err);
    nnt_jacobian(runner, 1, in, 2, &out[2], 1, slopes[0], 2, &err);
    for (int i = 0; i < 5; i++) CHECK_NEAR(i < 3 ? out[i] : (double)narrow[i - 3], 11.5, 0.1);
    CHECK_NEAR(slopes[0][0], 2, 0.1);
    nnt_jacobian_data(runner, data, slopes[0], 2, &err);
    CHECK_NEAR(slopes[ROWS - 1][1], -1, 0.1);
    nnt_predict_data(runner, data, out, 1, &err);
    CHECK_NEAR(out[ROWS - 1], y[ROWS - 1], 0.2);
    nnt_importance(runner, data, shares, 2, &err);
    nnt_margins(runner, 0.8, &margin, 1, &err);
    CHECK(shares[0] > 2 * shares[1] && shares[1] > 0 && margin > 0 && margin < 0.2);
    nnt_step(runner, far, 2, out, 1, &err);
    CHECK(!err.status && nnt_runner_warning(runner, 0) && !nnt_runner_warning(runner, 1000));
    CHECK(nnt_step(runner, in, 3, out, 1, &err) && failed_with(NNT_ERROR_ARGUMENT));
    nnt_score_free(s);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_classifier_gives_codes_and_probabilities(void) {
    const double in[2] = {0.9, -0.9};
    double out[3] = {0};
    nnt_data *data = plane(NNT_TASK_CLASSIFY);
    nnt_model *model = fit(data, "algorithm=rprop hidden=0 epochs=60 validation=0");
    nnt_predict(model, 1, in, 2, out, 3, &err);
    REQUIRE_OK();
    const nnt_score *s = nnt_model_describe(model)->report->train;
    CHECK(same_text(nnt_model_class_name(model, out[0]), "7"));
    CHECK(out[0] == 7 && out[2] > 0.5 && fabs(out[1] + out[2] - 1) < 1e-4);
    CHECK(s->accuracy > 0.9 && s->baseline_accuracy < 0.7 && s->cross_entropy < 0.4 && s->unknown == 0);
    CHECK(s->class_count == 2 && s->confusion[0] + s->confusion[1] + s->confusion[2] + s->confusion[3] == ROWS);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_model_is_saved_and_exported(void) {
    static const struct {
        nnt_format format;
        const char *part;
    } formats[] = {{NNT_FORMAT_C, "plane_predict"},
                   {NNT_FORMAT_ONNX, "plane"},
                   {NNT_FORMAT_JSON, "\"nets\""},
                   {NNT_FORMAT_BYTES, "plane"},
                   {NNT_FORMAT_NNT, "\x89NNT"}};
    double out[2] = {0, 1};
    nnt_data *data = plane(NNT_TASK_REGRESS);
    nnt_model *model = fit(data, LINEAR);
    const size_t size = nnt_model_save_memory(model, NULL, 0, &err);
    CHECK(size && nnt_model_save_memory(model, bytes, sizeof bytes, &err) == size);
    nnt_model_save(model, scratch("plane.nnt"), &err);
    nnt_model *copy = nnt_model_load_memory(bytes, size, &err), *loaded = nnt_model_load(scratch("plane.nnt"), &err);
    nnt_predict(copy, 1, x[0], 2, &out[0], 1, &err);
    nnt_predict(loaded, 1, x[0], 2, &out[1], 1, &err);
    CHECK(out[0] == out[1] && remove(scratch("plane.nnt")) == 0);
    for (size_t i = 0; i < COUNT(formats); i++) {
        const nnt_export_options how = {
            .format = formats[i].format, .name = "plane", .floats = i < 2, .static_inline = i == 0};
        CHECK(holds(nnt_model_export_memory(model, bytes, sizeof bytes, &how, &err), formats[i].part));
    }
    CHECK(nnt_model_export(model, scratch("plane.h"), NULL, &err) == NNT_OK && remove(scratch("plane.h")) == 0);
    const nnt_load_options for_model = {.model = model};
    nnt_data *inputs = nnt_data_load_memory("0.5,0.25\n", 9, &for_model, &err);
    CHECK(inputs && nnt_data_describe(inputs)->inputs == 2);
    nnt_data_free(inputs);
    nnt_model_free(loaded);
    nnt_model_free(copy);
    nnt_model_free(model);
    nnt_data_free(data);
}

static int stop_at_the_second_epoch(const nnt_progress *p, void *user) {
    *(nnt_progress *)user = *p;
    return p->epoch == 2;
}

static void a_trainer_stops_and_resumes(void) {
    nnt_progress p = {0};
    const double other_x[] = {0.123, 0.456, 0.789, 0.321}, other_y[] = {1, 2};
    nnt_data *data = plane(NNT_TASK_REGRESS);
    nnt_data *other = nnt_data_create(2, other_x, 2, other_y, 1, NULL, NNT_TASK_REGRESS, &err);
    const nnt_net_options net = {.hidden = {3}};
    nnt_train_options train = {.algorithm = NNT_ALGORITHM_ADAM,
                               .epochs = 6,
                               .patience = NNT_OFF,
                               .keep = NNT_KEEP_LAST,
                               .validation_data = other,
                               .callback = stop_at_the_second_epoch,
                               .user = &p};
    nnt_trainer *first = nnt_trainer_create(data, &net, &train, &err);
    CHECK(nnt_trainer_run(first, 1, &err) == NNT_STOP_RUNNING && nnt_trainer_run(first, 0, &err) == NNT_STOP_CALLBACK);
    CHECK(p.round == 1 && p.nets == 1 && p.epoch == 2 && p.epochs == 6 && p.rate > 0 && p.seconds >= 0);
    CHECK(p.train_loss > 0 && p.validation_loss > 0);
    const size_t size = nnt_trainer_save_memory(first, bytes, sizeof bytes, &err);
    nnt_trainer_save(first, scratch("run.nnc"), &err);
    nnt_trainer *trainers[] = {first, nnt_trainer_resume_memory(bytes, size, data, &net, &train, &err),
                               nnt_trainer_resume(scratch("run.nnc"), data, &net, &train, &err)};
    double out[3] = {0, 1, 2};
    for (size_t i = 0; i < 3; i++) {
        CHECK(nnt_trainer_run(trainers[i], 4, &err) == NNT_STOP_EPOCHS);
        nnt_model *model = nnt_trainer_model(trainers[i], &err);
        nnt_predict(model, 1, x[0], 2, &out[i], 1, &err);
        nnt_model_free(model);
        nnt_trainer_free(trainers[i]);
    }
    CHECK(out[0] == out[1] && out[0] == out[2] && remove(scratch("run.nnc")) == 0);
    train.seed = 1;
    CHECK(!nnt_trainer_resume_memory(bytes, size, data, &net, &train, &err) && failed_with(NNT_ERROR_DATA));
    nnt_data_free(other);
    nnt_data_free(data);
}

static void training_ends_for_each_reason(void) {
    static const struct {
        const char *options, *name;
        nnt_stop stop;
    } ends[] = {{"algorithm=sgd epochs=1", "epochs", NNT_STOP_EPOCHS},
                {"algorithm=lm hidden=0 goal=0.5", "goal", NNT_STOP_GOAL},
                {"algorithm=rprop hidden=0 validation=0.3 patience=1 epochs=999", "validation", NNT_STOP_VALIDATION},
                {"algorithm=sgd time-limit=1e-9 epochs=2000000 patience=0", "time", NNT_STOP_TIME},
                {"algorithm=lm min-gradient=1e9", "gradient", NNT_STOP_GRADIENT},
                {"algorithm=lm hidden=0 min-gradient=0 validation=0 decay=0 epochs=999", "damping", NNT_STOP_DAMPING}};
    nnt_data *data = plane(NNT_TASK_REGRESS);
    for (size_t i = 0; i < COUNT(ends); i++) {
        nnt_model *model = fit(data, ends[i].options);
        const nnt_report *report = model ? nnt_model_describe(model)->report : NULL;
        CHECK(report && report->stop == ends[i].stop && same_text(report->stop_name, ends[i].name));
        nnt_model_free(model);
    }
    CHECK(nnt_trainer_run(NULL, 1, NULL) == NNT_STOP_ERROR);
    nnt_data_free(data);
}

static void a_model_goes_on_learning(void) {
    const double in[2] = {0.5, 0.5}, target = 11.5;
    const nnt_online_options options = {.kalman = {.p0 = 1, .r = 1}, .forgetting = 0.99};
    double out[2] = {0};
    nnt_data *data = plane(NNT_TASK_REGRESS);
    nnt_model *model = fit(data, LINEAR);
    const nnt_train_options further = {.from = model, .epochs = 2};
    nnt_model *next = nnt_fit(data, NULL, &further, &err);
    const size_t size = nnt_online_size(next, &options, &err);
    nnt_online *online = nnt_online_create(next, &options, bytes + sizeof bytes / 2 + 1, size, &err);
    for (int i = 0; i < 40; i++) nnt_online_learn(online, in, 2, &target, 1, &err);
    nnt_online_predict(online, in, 2, &out[0], 1, &err);
    nnt_model *tracked = nnt_online_model(online, &err);
    nnt_predict(tracked, 1, in, 2, &out[1], 1, &err);
    REQUIRE_OK();
    nnt_online_reset(online);
    const nnt_online_info *info = nnt_online_describe(online);
    CHECK(info->samples == 40 && info->skipped == 0 && info->resets == 0 && info->largest_variance > 0);
    CHECK_NEAR(out[0], target, 0.1);
    CHECK_NEAR(out[1], out[0], 1e-3);
    nnt_online_free(online);
    nnt_model_free(tracked);
    nnt_model_free(next);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void check_steps(const nnt_model *model, nnt_runner *runner) {
    const size_t size = nnt_model_describe(model)->state_size;
    const double u = 0.25, level = 1;
    double state[64] = {0}, out[3] = {0};
    if (!CHECK(size > 0 && size <= COUNT(state) && nnt_model_describe(model)->feedback)) return;
    nnt_step(runner, &u, 1, &out[0], 1, &err);
    nnt_runner_measure(runner, &level, 1, &err);
    nnt_runner_get_state(runner, state, size, &err);
    nnt_step(runner, &u, 1, &out[1], 1, &err);
    nnt_runner_reset(runner);
    nnt_runner_set_state(runner, state, size, &err);
    nnt_step(runner, &u, 1, &out[2], 1, &err);
    CHECK_NEAR(out[1], level / 2 + u, 0.1);
    CHECK(out[1] == out[2]);
}

static void a_graph_identifies_a_plant(void) {
    const nnt_unit unit = {.activation = NNT_ACTIVATION_LINEAR, .bias = 0};
    const nnt_connection connections[] = {{.from = 0, .to = 1}, {.from = 1, .to = 1, .delay = 1}};
    const size_t output = 1, future_rows[] = {0, 1};
    const nnt_graph graph = {.input_count = 1,
                             .unit_count = 1,
                             .units = &unit,
                             .connection_count = 2,
                             .connections = connections,
                             .output_count = 1,
                             .outputs = &output};
    const nnt_net_options net = {.graph = &graph};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 30, .validation = NNT_OFF};
    double out[2] = {0};
    nnt_data *data = plant(), *future = nnt_data_subset(data, future_rows, 2, &err);
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_forecast(runner, data, future, 2, out, 1, &err);
    nnt_runner_set_feedback(runner, 5, 1, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    REQUIRE_OK();
    CHECK(score->all.count == ROWS - 5 && score->all.rmse_one_step < 0.1);
    CHECK_NEAR(out[0], nnt_data_row(data, ROWS - 1)[1] / 2, 0.1);
    check_steps(model, runner);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(future);
    nnt_data_free(data);
}

static void folds_are_scored_and_drawn(void) {
    const nnt_net_options net = {.hidden = {NNT_OFF}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 20, .validation = NNT_OFF};
    nnt_data *data = plane(NNT_TASK_REGRESS);
    nnt_model *model = fit(data, "members=2 hidden=2 epochs=3");
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_folds *folds = nnt_cross_validate(data, &net, &train, 3, &err);
    REQUIRE_OK();
    const nnt_figures *mean = &folds->mean;
    const nnt_page_options page = {
        .title = "A plane", .rows_label = "some rows", .command = "make plane", .folds = folds};
    CHECK(folds->count == 3 && !folds->in_time && folds->scores[2]->rows == ROWS / 3 && folds->deviation.rmse >= 0);
    CHECK(mean->rmse < 0.1 && mean->mae <= mean->rmse && mean->r2 > 0.99 && mean->accuracy != mean->accuracy);
    const size_t size = nnt_page_save_memory(runner, data, bytes, sizeof bytes, &page, &err);
    CHECK(holds(size, "A plane") && holds(size, "some rows") && holds(size, "make plane") && holds(size, "<html"));
    CHECK(nnt_page_save(runner, data, scratch("page.html"), NULL, &err) == NNT_OK && !remove(scratch("page.html")));
    nnt_folds_free(folds);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    RUN(the_version_and_errors);
    RUN(tables_are_read);
    RUN(labels_and_empty_shards_are_read);
    RUN(options_are_read_from_text);
    RUN(choices_keep_their_names);
    RUN(a_model_is_described_and_its_weights_are_changed);
    RUN(a_model_predicts_in_every_way);
    RUN(a_classifier_gives_codes_and_probabilities);
    RUN(a_model_is_saved_and_exported);
    RUN(a_trainer_stops_and_resumes);
    RUN(training_ends_for_each_reason);
    RUN(a_model_goes_on_learning);
    RUN(a_graph_identifies_a_plant);
    RUN(folds_are_scored_and_drawn);
    return compat_finish();
}
