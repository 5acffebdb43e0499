/* The hot paths beside the most that the core could do, and shapes and values that might fall off a cliff. */
#include "core.h"

#include <math.h>

#define FOREVER " validation=0 epochs=2000000000"
#define LOGISTIC " activation=logistic output-activation=logistic scale=none"
#define ELMAN "net=elman algorithm=ekf window=10 warmup=0 validation=0 epochs=100000"

/* The multiplications in a logistic or tanh unit's value and slope, and in Adam's step for one weight. */
enum { SMOOTH_UNIT = 11, ADAM_STEP = 7 };
enum { LM_STEPS = 10, DEFERRED = 32, WINDOW = 10 };

typedef enum method { DESCENT, ONLINE, LM, EKF } method;

typedef struct work {
    const char *label;
    method method;
    size_t rows, inputs, outputs;
    const char *settings;
    double step_rows; /* of a mini-batch, or the streams; 0 for all */
    double magnitude; /* of the inputs; 0 for 1 */
} work;

typedef struct running {
    const work *work;
    nnt_data *data;
    nnt_trainer *trainer;
    double multiply_adds, passes; /* that an epoch cannot do without; the passes are over `memory` */
    memory_pass memory;
    char *allocation;
} running;

/* A smooth function of the inputs with noise, or without inputs a series. */
static nnt_data *make_data(const work *w) {
    nnt_error err = {0};
    double *x = allocate(w->rows * (w->inputs + w->outputs), sizeof *x), *y = x + w->rows * w->inputs;
    for (size_t r = 0, n = w->inputs; r < w->rows; r++) {
        double *row = x + r * n;
        for (size_t i = 0; i < n; i++) row[i] = draw();
        for (size_t k = 0; k < w->outputs; k++) {
            const double phase = n ? 2 * row[k % n] + row[(k + 1) % n] * row[(k + 2) % n] : 0.3 * (double)r;
            y[r * w->outputs + k] = 0.5 + 0.3 * sin(phase) + 0.03 * draw();
        }
        for (size_t i = 0; w->magnitude > 0 && i < n; i++) row[i] *= w->magnitude;
    }
    nnt_data *data =
        nnt_data_create(w->rows, w->inputs ? x : NULL, w->inputs, y, w->outputs, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    free(x);
    return data;
}

/* What a row costs in each part of the work. */
typedef struct counts {
    double weights, first_layer, activations;
    double pairs; /* the distinct entries of J'J, and what it takes to form their factors */
} counts;

static counts count_net(const nnt_model *model) {
    counts c = {(double)nnt_model_describe(model)->weights, 0, 0, 0};
    const double outputs = (double)nnt_model_describe(model)->outputs;
    for (size_t l = 1; nnt_model_layer(model, 0, l); l++) {
        const nnt_layer *layer = nnt_model_layer(model, 0, l);
        const double units = (double)layer->units, sources = (double)layer->fan_in + 1;
        if (l == 1) c.first_layer = units * sources;
        if (layer->activation == NNT_ACTIVATION_TANH || layer->activation == NNT_ACTIVATION_LOGISTIC)
            c.activations += SMOOTH_UNIT * units;
        for (size_t m = 1; m <= l; m++) {
            const nnt_layer *other = nnt_model_layer(model, 0, m);
            const double deltas = m == l ? units * (units + 1) / 2 : units * (double)other->units;
            const double values = m == l ? sources * (sources + 1) / 2 : sources * ((double)other->fan_in + 1);
            c.pairs += deltas * values + outputs * deltas + values;
        }
    }
    return c;
}

/* No padding counts, and no step of LM that fails. */
static void count_epoch(running *r, const nnt_model *model) {
    const work *w = r->work;
    const counts c = count_net(model);
    const double rows = (double)w->rows, outputs = (double)w->outputs,
                 steps = w->step_rows > 0 ? rows / w->step_rows : 1;
    const double forward = c.weights + c.activations, backward = c.weights - c.first_layer;
    double held = 0;
    switch (w->method) {
    case DESCENT:
        r->multiply_adds =
            rows * (forward + backward + c.weights) + (w->step_rows > 0 ? steps * ADAM_STEP * c.weights : 0);
        break;
    case ONLINE: /* the first layer waits, and the patterns' Gram matrix makes up for that */
        r->multiply_adds = rows * (forward + backward + c.weights + (double)w->inputs * DEFERRED / 2);
        held = backward;
        r->passes = rows;
        r->memory.written = 1;
        break;
    case LM:
        r->multiply_adds = rows * (2 * forward + outputs * backward + c.pairs + c.weights) + pow(c.weights, 3) / 6;
        break;
    case EKF: /* H P, half of Y'Y, and S, Y and the Jacobian */
        r->multiply_adds = rows * c.weights * (1.5 * c.weights + w->step_rows + 2 * WINDOW);
        held = c.weights * c.weights / 2;
        r->passes = steps;
        break;
    }
    r->memory.count = ((size_t)held / 256 + 1) * 256;
}

static running start(const work *w) {
    nnt_error err = {0};
    running r = {w, make_data(w), NULL, 0, 0, {NULL, 0, 0}, NULL};
    r.trainer = start_trainer(r.data, w->settings, 1);
    nnt_model *model = nnt_trainer_model(r.trainer, &err);
    must(&err);
    count_epoch(&r, model);
    nnt_model_free(model);
    r.allocation = allocate(r.memory.count + 64, sizeof(real));
    r.memory.numbers = (real *)(void *)(r.allocation + 64 - (uintptr_t)r.allocation % 64);
    for (size_t i = 0; i < r.memory.count; i++) r.memory.numbers[i] = (real)draw();
    return r;
}

static void finish(const running *r) {
    nnt_trainer_free(r->trainer);
    nnt_data_free(r->data);
    free(r->allocation);
}

/* LM would converge and stop, so it takes its first steps again, with the set-up. */
static void run(void *context, long times) {
    running *r = context;
    if (r->work->method != LM) run_epochs(r->trainer, times);
    while (r->work->method == LM && times--) {
        nnt_trainer_free(r->trainer);
        r->trainer = start_trainer(r->data, r->work->settings, 1);
        run_epochs(r->trainer, LM_STEPS);
    }
}

static timing per_epoch(const running *r, timing t) { return r->work->method == LM ? per_step(t, LM_STEPS) : t; }

static void race_limit(const work *w) {
    const core c = this_core();
    running r = start(w);
    timing t[3];
    race((const rival[]){{run, &r}, {c.multiply, NULL}, {c.pass, &r.memory}}, r.passes > 0 ? 3 : 2, t);
    const timing epoch = per_epoch(&r, t[0]), computing = per_step(t[1], c.multiply_adds / r.multiply_adds);
    const int by_memory = r.passes > 0 && t[2].median * r.passes > computing.median;
    const timing least = by_memory ? per_step(t[2], 1 / r.passes) : computing;
    double shares[MOST_TURNS];
    for (size_t i = 0; i < epoch.turns; i++) shares[i] = 100 * least.seconds[i] / epoch.seconds[i];
    begin_row("%s", w->label);
    put_timing("An epoch", epoch);
    put_text("Bound by", by_memory ? "memory" : "multiply-adds");
    if (by_memory) put_rate("The limit", "GB/s", 1e-9 * (double)(r.memory.count * sizeof(real)), t[2]);
    else put_rate("The limit", "GFLOP/s", 2e-9 * c.multiply_adds, t[1]);
    put_figures("Reached", "%", shares, epoch.turns);
    finish(&r);
}

static const work hot_paths[] = {
    {"Batch, 5-10-1, 794 rows", DESCENT, 794, 5, 1, "algorithm=batch rate=1e-5 hidden=10" LOGISTIC FOREVER, 0, 0},
    {"Batch, 60-60-1, 200 rows", DESCENT, 200, 60, 1, "algorithm=batch rate=5e-5 hidden=60" LOGISTIC FOREVER, 0, 0},
    {"Adam, 784-256-128-10, 20 batches of 128", DESCENT, 2560, 784, 10,
     "algorithm=adam hidden=256,128 batch=128" FOREVER, 128, 0},
    {"Adam, 8-64-64-1, 125 batches of 32", DESCENT, 4000, 8, 1, "algorithm=adam hidden=64,64 batch=32" FOREVER, 32, 0},
    {"Online, 5381-150-150-150-10, 256 rows", ONLINE, 256, 5381, 10,
     "algorithm=sgd batch=1 rate=0.01 hidden=150,150,150" LOGISTIC FOREVER, 0, 0},
    {"LM, 26-30-1, 2562 rows", LM, 2562, 26, 1, "algorithm=lm hidden=30 validation=0" CLASSIC, 0, 0},
    {"LM, 26-30-11, 2562 rows", LM, 2562, 26, 11, "algorithm=lm hidden=30 validation=0" CLASSIC, 0, 0},
    {"LM, 8-20-1, 1000 rows", LM, 1000, 8, 1, "algorithm=lm hidden=20 validation=0" CLASSIC, 0, 0},
    {"Kalman filter, 1-64-1, 48 steps of one stream", EKF, 48, 0, 1, ELMAN " hidden=64 streams=1", 1, 0},
    {"Kalman filter, 1-64-1, 24 steps of four streams", EKF, 96, 0, 1, ELMAN " hidden=64 streams=4", 4, 0},
    {"Kalman filter, 1-64-1, 12 steps of 16 streams", EKF, 192, 0, 1, ELMAN " hidden=64 streams=16", 16, 0},
    {"Kalman filter, 1-16-1, 125 steps of 16 streams", EKF, 2000, 0, 1, ELMAN " hidden=16 streams=16", 16, 0}};

#define ADAM(hidden, more) "algorithm=adam batch=64 activation=tanh hidden=" hidden " " more FOREVER

/* Each is held against the first, by the time for a multiply-add. */
static const work cliffs[] = {
    {"Adam, 64-64-64-1, tanh, batches of 64", DESCENT, 1024, 64, 1, ADAM("64,64", ""), 64, 0},
    {"61-61-61-1", DESCENT, 1024, 61, 1, ADAM("61,61", ""), 64, 0},
    {"65-65-65-1", DESCENT, 1024, 65, 1, ADAM("65,65", ""), 64, 0},
    {"73-73-73-1", DESCENT, 1024, 73, 1, ADAM("73,73", ""), 64, 0},
    {"17-17-17-1", DESCENT, 1024, 17, 1, ADAM("17,17", ""), 64, 0},
    {"One input", DESCENT, 1024, 1, 1, ADAM("64,64", ""), 64, 0},
    {"Batches of 65", DESCENT, 1040, 64, 1, ADAM("64,64", "batch=65"), 65, 0},
    {"Batches of one row", DESCENT, 256, 64, 1, ADAM("64,64", "batch=1"), 1, 0},
    {"Saturated units", DESCENT, 1024, 64, 1, ADAM("64,64", "init-range=-30,30 rate=1e-9"), 64, 0},
    {"Inputs of 1e-39, unscaled", DESCENT, 1024, 64, 1, ADAM("64,64", "scale=none"), 64, 1e-39},
    {"Inputs of 1e-20, unscaled", DESCENT, 1024, 64, 1, ADAM("64,64", "scale=none"), 64, 1e-20},
    {"Without vector instructions", DESCENT, 1024, 64, 1, ADAM("64,64", "isa=portable"), 64, 0}};

static void race_cliff(running *usual, const work *w) {
    running r = start(w);
    timing t[2];
    double slower[MOST_TURNS];
    race((const rival[]){{run, usual}, {run, &r}}, 2, t);
    for (size_t i = 0; i < t->turns; i++)
        slower[i] = t[1].seconds[i] / r.multiply_adds / (t[0].seconds[i] / usual->multiply_adds);
    begin_row("%s", w->label);
    put_timing("A row", per_step(t[1], (double)w->rows));
    put_figures("Time for a multiply-add", "x", slower, t->turns);
    finish(&r);
}

int main(void) {
    const int doubles = sizeof(real) == sizeof(double);
    begin_table(doubles ? "limits-double" : "limits", "Work");
    for (size_t i = 0; i < sizeof hot_paths / sizeof *hot_paths; i++) race_limit(&hot_paths[i]);
    if (doubles) return 0;
    running usual = start(cliffs);
    begin_table("cliffs", "Shape or values");
    for (size_t i = 0; i < sizeof cliffs / sizeof *cliffs; i++) race_cliff(&usual, &cliffs[i]);
    finish(&usual);
    return 0;
}
