/* The models and checkpoints in files/, of each kind that this release added, open whole and go on. Run it from the
 * project's root. With the argument "float" or "double" it writes that build's files, in place of checking them. */
#include "../1.0/check.h"

#define FILES "tests/compat/2.0/files/"

enum { ROWS = 140, WIDTH = 8 };

typedef struct run {
    const char *name, *options;
    long epochs; /* before the checkpoint */
} run;

#define TABLE "inputs=a,b target=y "
#define PLANT "inputs=a target=level "

static const run runs[] = {
    {"stack", "ignore=site,da,db,kind,level,sales,f1:f8 target=y effort=quick hidden=2 epochs=4", 5},
    {"field", "inputs=a,b target=f1:f8 effort=quick members=1 epochs=2", 1},
    {"classes", "inputs=a,b target=kind effort=quick hidden=2 class-weight=balanced members=2 epochs=4", 2},
    {"each", "inputs=a,b,unit target=y each=unit algorithm=lm hidden=1 epochs=4", 1},
    {"embedding", "inputs=a,site target=y algorithm=adam hidden=2 embedding=1 epochs=6", 3},
    {"bins", TABLE "algorithm=adam hidden=2 activation=silu bins=3 relevance=yes weight-decay=1 transform=log epochs=6",
     3},
    {"monotone", TABLE "algorithm=lm hidden=2 increasing=a decay=auto relevance=yes epochs=6", 3},
    {"gradients", TABLE "algorithm=lm hidden=2 gradients=da,db epochs=6", 3},
    {"quantile", TABLE "algorithm=rprop hidden=2 loss=quantile quantile=0.8 transform=sqrt epochs=8", 3},
    {"gru", PLANT "algorithm=adam net=gru hidden=2 validation=0.3 epochs=4", 2},
    {"state-space", PLANT "algorithm=lm net=state-space states=1 hidden=1 validation=0.3 epochs=6", 2},
    {"differences", PLANT "algorithm=lm net=narx difference=1 hidden=1 output-delays=1 epochs=6", 2},
    {"dynamic", PLANT "net=dynamic hidden=0 effort=quick epochs=3", 2},
    {"structural", "inputs=none target=sales net=structural difference=7 output-delays=1:14", 0}};

static int writing;
static const char *build;
static FILE *facts;

static const char *path_of(const char *name, const char *extension) {
    static char path[128];
    (void)snprintf(path, sizeof path, FILES "%s-%s.%s", name, build, extension);
    return path;
}

/* Writes a number, or compares it with the stored one. It may have met other kernels, perhaps in float. */
static void fact(const char *key, double value) {
    char line[100] = "";
    if (writing) {
        (void)fprintf(facts, value == value ? "%s %.7g\n" : "%s nan\n", key, value);
        return;
    }
    const int found = fgets(line, sizeof line, facts) && strncmp(line, key, strlen(key)) == 0;
    const double stored = found ? strtod(line + strlen(key), NULL) : 0;
    if (!compat_check(found && (value == value ? fabs(value - stored) <= 2e-3 * (1 + fabs(stored)) : stored != stored),
                      key, __FILE__, __LINE__))
        printf("  it is %.9g, and was %.9g\n", value, stored);
}

static void prediction_facts(const nnt_model *model, const nnt_data *data, int with_intervals) {
    static double values[ROWS * WIDTH], low[ROWS * WIDTH], high[ROWS * WIDTH];
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t width = info->targets + info->classes;
    const nnt_intervals intervals = {.level = 0.7, .width = info->outputs, .low = low, .high = high};
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_predict_data(runner, data, values, width, &err);
    if (with_intervals) nnt_predict_intervals_data(runner, data, &intervals, &err);
    nnt_runner_free(runner);
    for (size_t r = 29; r < ROWS; r += 22) {
        fact("prediction", values[(r + 1) * width - 1]);
        if (with_intervals) fact("low", low[r * info->outputs]);
        if (with_intervals) fact("high", high[r * info->outputs]);
    }
}

static double training_error(const nnt_model *model) {
    const nnt_score *score = nnt_model_describe(model)->report->train;
    return score->class_count ? score->cross_entropy : score->all.rmse;
}

static void model_facts(const nnt_model *model, const nnt_data *data) {
    const nnt_model_info *info = nnt_model_describe(model);
    fact("weights", (double)info->weights);
    fact("nets", (double)info->nets);
    fact("warmup", (double)info->warmup);
    fact("dated", info->dated);
    fact("calibration", (double)info->calibration_rows);
    fact("findings", (double)strlen(info->report->choices));
    fact("error", training_error(model));
    fact("validation", info->report->validation ? info->report->validation->all.rmse : 0);
    prediction_facts(model, data, info->calibration_rows > 0);
}

/* What a later release saves of the model is still all of it. */
static void stored_model_facts(const run *r, const nnt_model *finished, const nnt_data *data) {
    static char bytes[1 << 17];
    nnt_model *model = nnt_model_load(path_of(r->name, "nnt"), &err);
    nnt_model *again = nnt_model_load_memory(bytes, nnt_model_save_memory(model, bytes, sizeof bytes, &err), &err);
    const long start = ftell(facts);
    REQUIRE_OK();
    CHECK(training_error(finished) < 1.5 * training_error(model));
    for (int turn = 0; turn < 2 - writing; turn++) {
        CHECK(fseek(facts, start, SEEK_SET) == 0);
        model_facts(turn ? again : model, data);
    }
    nnt_model_free(again);
    nnt_model_free(model);
}

static void follow(const run *r) {
    nnt_options *options = nnt_options_create(r->options, &err);
    nnt_data *data = nnt_data_load(FILES "rows.csv", nnt_options_for_load(options), &err);
    REQUIRE_OK();
    nnt_train_options *train = nnt_options_for_train(options);
    train->threads = 1;
    nnt_trainer *trainer =
        writing ? nnt_trainer_create(data, nnt_options_for_net(options), train, &err)
                : nnt_trainer_resume(path_of(r->name, "nnc"), data, nnt_options_for_net(options), train, &err);
    if (writing && r->epochs) CHECK(nnt_trainer_run(trainer, r->epochs, &err) == NNT_STOP_RUNNING);
    if (writing) nnt_trainer_save(trainer, path_of(r->name, "nnc"), &err);
    nnt_model *early = nnt_trainer_model(trainer, &err);
    CHECK(nnt_trainer_run(trainer, 0, &err) != NNT_STOP_DIVERGED);
    nnt_model *finished = nnt_trainer_model(trainer, &err);
    if (writing) nnt_model_save(finished, path_of(r->name, "nnt"), &err);
    REQUIRE_OK();
    if (nnt_model_describe(early)->nets == 1) prediction_facts(early, data, 0); /* others are weighed anew */
    stored_model_facts(r, finished, data);
    nnt_model_free(finished);
    nnt_model_free(early);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
    nnt_options_free(options);
}

static void each_stored_run_opens_whole_and_goes_on(void) {
    for (size_t i = 0; i < COUNT(runs); i++) {
        facts = fopen(path_of(subject = runs[i].name, "txt"), writing ? "wb" : "rb");
        if (!CHECK(facts != NULL)) continue;
        follow(&runs[i]);
        compat_check(!err.status, err.message, __FILE__, __LINE__);
        memset(&err, 0, sizeof err);
        CHECK(writing || getc(facts) == EOF);
        CHECK(fclose(facts) == 0);
    }
}

static void the_data_are_written(void) {
    FILE *file = fopen(FILES "rows.csv", "wb");
    uint32_t state = 1;
    if (!file) abort();
    (void)fputs("time,site,unit,a,b,da,db,kind,level,sales,f1,f2,f3,f4,f5,f6,f7,f8,y\n", file);
    for (int r = 0, level = 0; r < ROWS; r++) {
        state = state * 1664525U + 1013904223U;
        const int a = (int)(state >> 24) % 41, b = (int)(state >> 16 & 255) % 41, noise = (int)(state >> 12) % 5;
        (void)fprintf(file, "2020-01-%02dT%02d:00,s%d,u%d,%d,", 1 + r / 6, r % 6 * 4, r % 70, r % 3, a);
        (void)fprintf(file, r % 20 == 3 ? "," : "%d,", b);
        (void)fprintf(file, "%d,3,%s,%d,%d", 2 * a, a + noise > 30 ? "high" : "low", level + noise,
                      100 + r + 9 * (r % 7) + noise);
        for (int k = 1; k <= 8; k++) (void)fprintf(file, ",%d", k * a + (9 - k) * b);
        (void)fprintf(file, ",%d\n", 10 + a * a + 3 * b + 900 * (r % 6 == 2) + noise);
        level = level / 2 + 2 * a;
    }
    CHECK(fclose(file) == 0);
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
