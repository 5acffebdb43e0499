/* Files that travel between machines. `travel write` makes them in the present folder, with what each should predict,
 * and `travel` checks them there. Their names are in no one code page. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

#define NAMED(kind) "\xc3\xa9\xe6\x97\xa5-" kind

enum { ROWS = 120, INPUTS = 3, PAUSE = 3 };

static const char still[] = "algorithm=lm hidden=8 epochs=15 threads=2";
static const char moving[] = "net=narx algorithm=lm hidden=4 members=2 epochs=5";
static const char paused[] = "algorithm=adam hidden=7 epochs=6 batch=16 rate=0.02 keep=last";

/* From whole numbers, so that every machine has the same table. */
static nnt_data *table(nnt_error *err) {
    static const char *const colours[] = {"red", "green", "blue"};
    char text[32 * ROWS] = "a,b,colour,y\n";
    size_t size = sizeof "a,b,colour,y";
    for (int i = 0; i < ROWS; i++) {
        const int a = i * 37 % 101, b = i * 11 % 23, y = a * b / 10 + 40 * (i % 3);
        size += (size_t)snprintf(text + size, sizeof text - size, "%d.5,%d,%s,%d\n", a, b, colours[i % 3], y);
    }
    return nnt_data_load_memory(text, size, NULL, err);
}

static void predict(const nnt_model *model, const nnt_data *data, double y[ROWS], nnt_error *err) {
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_predict_data(runner, data, y, 1, err);
    nnt_runner_free(runner);
}

static void write_predictions(const nnt_model *model, const nnt_data *data, const char *path, nnt_error *err) {
    double y[ROWS] = {0};
    predict(model, data, y, err);
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    for (size_t i = 0; i < ROWS; i++) (void)fprintf(file, "%.17g\n", y[i]);
    CHECK(fclose(file) == 0);
}

/* The targets span 300, so this allows a few roundings of a float. */
static void check_predictions(const nnt_model *model, const nnt_data *data, const char *path, nnt_error *err) {
    double y[ROWS] = {0};
    char line[64];
    predict(model, data, y, err);
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    for (size_t i = 0; i < ROWS && CHECK(fgets(line, sizeof line, file)); i++)
        CHECK_NEAR(y[i], strtod(line, NULL), 1e-3);
    CHECK(fclose(file) == 0);
}

static void write_model(const char *settings, const char *path, const char *predictions) {
    nnt_error err = {0};
    nnt_data *data = table(&err);
    nnt_options *options = nnt_options_create(settings, &err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_model_save(model, path, &err);
    write_predictions(model, data, predictions, &err);
    CHECK_OK(&err);
    nnt_model_free(model);
    nnt_options_free(options);
    nnt_data_free(data);
}

static void check_model(const char *path, const char *predictions, const char *copy, int dynamic) {
    nnt_error err = {0};
    nnt_data *data = table(&err);
    nnt_model *model = nnt_model_load(path, &err);
    check_predictions(model, data, predictions, &err);
    nnt_model_save(model, copy, &err);
    if (CHECK_OK(&err)) {
        CHECK((nnt_model_describe(model)->longest_delay > 0) == dynamic);
        CHECK(nnt_model_input(model, INPUTS - 1)->category_count == 3);
    }
    nnt_model_free(model);
    nnt_data_free(data);
}

/* Without the checkpoint this starts afresh, and writes it on the way. */
static void finish_training(int writing) {
    nnt_error err = {0};
    nnt_data *data = table(&err);
    nnt_options *options = nnt_options_create(paused, &err);
    nnt_trainer *trainer = nnt_trainer_resume(NAMED("checkpoint"), data, nnt_options_for_net(options),
                                              nnt_options_for_train(options), &err);
    if (writing) {
        nnt_trainer_run(trainer, PAUSE, &err);
        nnt_trainer_save(trainer, NAMED("checkpoint"), &err);
    }
    nnt_model *halfway = nnt_trainer_model(trainer, &err);
    CHECK(halfway && nnt_model_describe(halfway)->report->epochs == PAUSE);
    nnt_trainer_run(trainer, 0, &err);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    (writing ? write_predictions : check_predictions)(model, data, "resumed.txt", &err);
    CHECK_OK(&err);
    nnt_model_free(model);
    nnt_model_free(halfway);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    nnt_data_free(data);
}

static void the_files_are_written(void) {
    write_model(still, NAMED("static.nnt"), "static.txt");
    write_model(moving, NAMED("dynamic.nnt"), "dynamic.txt");
    finish_training(1);
}

static void models_predict_as_at_home(void) {
    check_model(NAMED("static.nnt"), "static.txt", NAMED("static.nnt.copy"), 0);
    check_model(NAMED("dynamic.nnt"), "dynamic.txt", NAMED("dynamic.nnt.copy"), 1);
}

static void a_checkpoint_goes_on_as_at_home(void) { finish_training(0); }

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) {
        RUN(the_files_are_written);
    } else {
        RUN(models_predict_as_at_home);
        RUN(a_checkpoint_goes_on_as_at_home);
    }
    return finish();
}
