/* Backpropagation and prediction beside FANN. */
#include "bench.h"

#include <floatfann.h>
#include <math.h>

#define AS_FANN " activation=logistic output-activation=logistic scale=none init-range=-0.1,0.1" ENDLESS

/* The same rows for both libraries. */
typedef struct problem {
    struct fann_train_data *theirs;
    nnt_data *ours;
    struct fann *net;
    nnt_runner *runner;
} problem;

static problem make_problem(unsigned rows, unsigned inputs, unsigned outputs) {
    problem p = {fann_create_train(rows, inputs, outputs), NULL, NULL, NULL};
    nnt_error err = {0};
    for (unsigned r = 0; r < rows; r++) {
        float *x = p.theirs->input[r];
        for (unsigned i = 0; i < inputs; i++) x[i] = (float)draw();
        for (unsigned k = 0; k < outputs; k++) p.theirs->output[r][k] = 0.5F + 0.4F * sinf(x[k % inputs] * x[0] + x[1]);
    }
    p.ours =
        nnt_data_createf(rows, p.theirs->input[0], inputs, p.theirs->output[0], outputs, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    return p;
}

/* FANN's sigmoid is the logistic function at its default steepness. */
static void make_fann(problem *p, unsigned layers, const unsigned *units, enum fann_train_enum algorithm) {
    p->net = fann_create_standard_array(layers, units);
    fann_set_activation_function_hidden(p->net, FANN_SIGMOID);
    fann_set_activation_function_output(p->net, FANN_SIGMOID);
    fann_set_train_error_function(p->net, FANN_ERRORFUNC_LINEAR);
    fann_set_training_algorithm(p->net, algorithm);
    fann_set_learning_rate(p->net, 0.01F);
}

static void free_problem(problem *p) {
    if (p->net) fann_destroy(p->net);
    fann_destroy_train(p->theirs);
    nnt_data_free(p->ours);
}

static void fann_epochs(void *context, long epochs) {
    const problem *p = context;
    while (epochs--) fann_train_epoch(p->net, p->theirs);
}

static void race_fann(const char *work, rival ours, rival theirs) {
    timing results[2];
    race((const rival[]){ours, theirs}, 2, results);
    begin_row("%s", work);
    put_race(results[0], "FANN", results[1]);
}

static void race_epochs(const char *work, unsigned rows, unsigned layers, const unsigned *units, const char *settings,
                        enum fann_train_enum algorithm) {
    problem p = make_problem(rows, units[0], units[layers - 1]);
    make_fann(&p, layers, units, algorithm);
    nnt_trainer *trainer = start_trainer(p.ours, settings, 1);
    race_fann(work, (rival){run_epochs, trainer}, (rival){fann_epochs, &p});
    nnt_trainer_free(trainer);
    free_problem(&p);
}

enum { PREDICTED_ROWS = 64 };
static volatile float sink;

static void our_predictions(void *context, long count) {
    const problem *p = context;
    for (long i = 0; i < count; i++) {
        float y;
        if (nnt_stepf(p->runner, p->theirs->input[i % PREDICTED_ROWS], 20, &y, 1, NULL)) abort();
        sink = y;
    }
}

static void fann_predictions(void *context, long count) {
    const problem *p = context;
    for (long i = 0; i < count; i++) sink = *fann_run(p->net, p->theirs->input[i % PREDICTED_ROWS]);
}

static void race_predictions(const char *work, const char *settings, enum fann_activationfunc_enum hidden,
                             enum fann_activationfunc_enum output) {
    nnt_error err = {0};
    problem p = make_problem(PREDICTED_ROWS, 20, 1);
    make_fann(&p, 3, (const unsigned[]){20, 20, 1}, FANN_TRAIN_BATCH);
    fann_set_activation_function_hidden(p.net, hidden);
    fann_set_activation_function_output(p.net, output);
    nnt_trainer *trainer = start_trainer(p.ours, settings, 1);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    p.runner = nnt_runner_create(model, &err);
    must(&err);
    race_fann(work, (rival){our_predictions, &p}, (rival){fann_predictions, &p});
    nnt_runner_free(p.runner);
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    free_problem(&p);
}

int main(void) {
    begin_table("fann", "Work");
    race_epochs("Batch epoch, 5-10-1, 794 rows", 794, 3, (const unsigned[]){5, 10, 1},
                "algorithm=batch rate=1e-5 hidden=10" AS_FANN, FANN_TRAIN_BATCH);
    race_epochs("Batch epoch, 60-60-1, 200 rows", 200, 3, (const unsigned[]){60, 60, 1},
                "algorithm=batch rate=5e-5 hidden=60" AS_FANN, FANN_TRAIN_BATCH);
    race_epochs("Online epoch, 5381-150-150-150-10, 200 rows", 200, 5, (const unsigned[]){5381, 150, 150, 150, 10},
                "algorithm=sgd batch=1 rate=0.01 hidden=150,150,150" AS_FANN, FANN_TRAIN_INCREMENTAL);
    race_predictions("One prediction, 20-20-1, tanh and linear", "algorithm=batch hidden=20 activation=tanh",
                     FANN_SIGMOID_SYMMETRIC, FANN_LINEAR);
    race_predictions("One prediction, 20-20-1, logistic", "algorithm=batch hidden=20" AS_FANN, FANN_SIGMOID,
                     FANN_SIGMOID);
    return 0;
}
