/* The general interpreter beside the fast path, on the same net and rows. No public call chooses between them. */
#include "bench.h"

#include "engine/cpu.h"
#include "train/trainer.h"

enum { ROWS = 1024, INPUTS = 64 };

typedef struct way {
    nnti_state *state;
    size_t batch; /* of Adam's steps; or 0 for the gradient of all rows */
} way;

static void run(void *context, long times) {
    static const nnti_rule adam = {NNTI_ADAM, 1e-6, 0.9, 0.01, 0};
    const way *w = context;
    const nnti_rows rows = {NULL, nnti_span_of(0, ROWS)};
    nnt_error err = {0};
    while (times--) {
        if (w->batch) w->state->engine->ops->run(w->state, rows, w->batch, &adam, 1, &err);
        else w->state->engine->ops->gradient(w->state, rows, &err);
    }
    must(&err);
}

static void race_ways(const nnt_data *data, const char *label, const char *settings, size_t batch) {
    nnt_error err = {0};
    nnt_trainer *trainer = start_trainer(data, settings, 1);
    const nnti_learner *learner = trainer->candidates->learners;
    double *weights = allocate(learner->net.weight_count, sizeof *weights);
    learner->ops->read(learner->state, NNTI_WEIGHTS, weights, &err);
    ((nnti_cpu *)trainer->engine)->general = 1;
    way fast = {learner->state, batch},
        general = {learner->ops->add(trainer->engine, &((nnti_cpu_state *)learner->state)->objective, &err), batch};
    learner->ops->write(general.state, NNTI_WEIGHTS, weights, &err);
    must(&err);
    timing t[2];
    race((const rival[]){{run, &fast}, {run, &general}}, 2, t);
    begin_row("%s", label);
    put_timing("Fast path", t[0]);
    put_timing("Interpreter", t[1]);
    put_gain("Its speed", t[0], t[1]);
    learner->ops->remove(general.state);
    nnt_trainer_free(trainer);
    free(weights);
}

int main(void) {
    static double x[ROWS * INPUTS], y[ROWS];
    nnt_error err = {0};
    for (size_t i = 0; i < (size_t)ROWS * INPUTS; i++) y[i / INPUTS] += x[i] = draw();
    nnt_data *data = nnt_data_create(ROWS, x, INPUTS, y, 1, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    begin_table("plan", "64-64-64-1, 1024 rows");
    race_ways(data, "The gradient, tanh", "algorithm=adam hidden=64,64 activation=tanh" ENDLESS, 0);
    race_ways(data, "The gradient, SiLU", "algorithm=adam hidden=64,64 activation=silu" ENDLESS, 0);
    race_ways(data, "Adam in batches of 64, tanh", "algorithm=adam hidden=64,64 activation=tanh" ENDLESS, 64);
    nnt_data_free(data);
    return 0;
}
