/* A state-space net's stretches, in the lanes and in turn, against a plain double simulation of each. */
#include "support/engine_fixture.h"
#include "support/fits.h"

#include "engine/cpu_stretches.h"
#include "optim/costs.h"
#include "train/trainer.h"

enum { ROWS = 700, STRETCH = 37, LAYERS = 5, WIDEST = 5, PAST = 4 };

typedef double frames[PAST][LAYERS][WIDEST]; /* from the latest back */

/* Returns the step's loss. */
static double plain_step(const rig *r, frames values, size_t row, int fed) {
    const nnti_net *net = &r->net;
    const double *w = r->w, *targets = r->t + row * r->plan.outputs;
    double *y = NULL, sums[WIDEST] = {0};
    memmove(values + 1, values, (PAST - 1) * sizeof *values);
    for (size_t i = 0; i < r->plan.inputs; i++)
        if (!nnti_is_nan(nnti_row(r->data, row)[i])) values[0][0][i] = nnti_row(r->data, row)[i];
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnt_layer *layer = &net->layers[l].view;
        y = values[0][l];
        for (size_t j = 0; j < layer->units; j++) {
            sums[j] = 0;
            for (size_t s = 0; s < layer->source_count; s++)
                for (size_t i = 0; i < net->layers[layer->sources[s]].view.units; i++)
                    sums[j] += *w++ * values[layer->delays[s]][layer->sources[s]][i];
            if (layer->bias) sums[j] += *w++;
            y[j] = plain_activation(layer->activation, sums[j]);
        }
    }
    for (size_t k = 0; y && fed && k < r->plan.outputs; k++) y[k] = nnti_is_nan(targets[k]) ? y[k] : targets[k];
    return r->row_weights[row] *
           plain_loss(r->objective.loss, NNT_ACTIVATION_LINEAR, r->objective.huber, r->plan.outputs, sums, targets);
}

static double plain_stretches(const rig *r, size_t horizon) {
    const size_t fed = r->net.warmup, primed = nnti_max(fed, r->objective.warmup);
    frames values = {{{0}}};
    double total = 0;
    for (size_t row = 0; row < ROWS; row++) {
        const size_t age = r->samples.ages[row];
        if (age % STRETCH == 0) memset(values, 0, sizeof values);
        for (size_t ago = age && age % STRETCH == 0 ? primed : 0; ago; ago--) plain_step(r, values, row - ago, 1);
        const double loss =
            plain_step(r, values, row, !horizon || age < r->objective.warmup || age % (fed + horizon) < fed);
        total += age < r->objective.warmup ? 0 : loss;
    }
    return total;
}

static double *plain_gradient(const rig *r, size_t horizon) {
    double *gradient = new_doubles(r->net.weight_count);
    for (size_t i = 0; i < r->net.weight_count; i++) {
        const double kept = r->w[i];
        for (int side = -1; side <= 1 && (!r->net.mask || r->net.mask[i]); side += 2) {
            r->w[i] = kept + side * 1e-6;
            gradient[i] += side * plain_stretches(r, horizon) / 2e-6;
        }
        r->w[i] = kept;
    }
    return gradient;
}

static void open_records(rig *r, rig_plan plan, size_t record) {
    plan.rows = ROWS;
    plan.inputs = 2;
    plan.second_order = 1;
    plan.access = NNTI_AT_RANDOM;
    rig_open(r, plan);
    make_time_steps(r, record);
    for (size_t i = 0; i < r->net.weight_count; i++) r->w[i] /= 2; /* so that the loop is stable */
    r->objective.warmup = record == 100 ? 25 : 2;                  /* the nets ask for 20 */
    r->objective.stretch = STRETCH;
}

/* The interpreter goes first. Its J'J, which test_bptt.c checks, is the reference for that of the lanes. */
static void check_stretches(rig_plan plan, size_t record, size_t horizon, int in_lanes) {
    rig r;
    open_records(&r, plan, record);
    const size_t n = r.net.weight_count;
    const double loss = plain_stretches(&r, horizon);
    double *gradient = plain_gradient(&r, horizon), *step = NULL, persistence = 0;
    FOR_EACH_ISA(isa) {
        for (r.plan.general = 1; r.plan.general >= 0; r.plan.general--) {
            r.plan.isa = isa;
            rig_load(&r);
            CHECK((((nnti_cpu_state *)r.state)->streams->stretches != NULL) == (in_lanes && !r.plan.general));
            r.ops->set_horizon(r.state, horizon);
            CHECK_NEAR(r.ops->loss(r.state, rig_all(&r), &r.err).minimised, loss, 30 * EPSILON * loss);
            const double largest = r.ops->linearise(r.state, rig_all(&r), (nnti_precision)(record % 2), &r.err);
            CHECK(r.ops->solve(r.state, largest / 10, NNTI_PLAIN_STEP, &r.err));
            double *slope = rig_read(&r, NNTI_SLOPE), *found = rig_read(&r, NNTI_STEP);
            if (!step) step = rig_read(&r, NNTI_STEP), persistence = r.ops->persistence(r.state);
            if (!CHECK_NEAR(largest_difference(slope, gradient, n), 0, (1e-7 + 100 * EPSILON) * loss))
                printf("  with %s, records of %zu, general %d\n", plan.net, record, r.plan.general);
            CHECK_NEAR(largest_difference(found, step, n), 0, 300 * EPSILON * largest_size(step, n));
            CHECK_NEAR(r.ops->persistence(r.state), persistence, 100 * EPSILON);
            free(slope);
            free(found);
        }
    }
    free(gradient);
    free(step);
    rig_close(&r);
}

static void one_record_is_cut_into_stretches_that_are_each_primed(void) {
    const rig_plan plan = {.net = "net=state-space states=2 hidden=3 output-delays=1", .outputs = 1};
    check_stretches(plan, ROWS, STRETCH - 20, 1);
    check_stretches(plan, ROWS, 0, 1);
    check_stretches(plan, ROWS, 3, 1);
}

static void records_of_any_length_share_the_lanes(void) {
    static const size_t lengths[] = {5, STRETCH - 1, STRETCH, STRETCH + 1, 100};
    const rig_plan plan = {
        .net = "net=state-space states=3 hidden=4 input-delays=0,3 output-delays=1", .outputs = 3, .ragged = 1};
    for (size_t i = 0; i < NNTI_COUNT(lengths); i++) check_stretches(plan, lengths[i], STRETCH - 20, 1);
}

static void the_lanes_take_masks_losses_and_deeper_nets(void) {
    static const rig_plan plans[] = {
        {.net = "net=state-space states=1 hidden=0 output-delays=1", .outputs = 1},
        {.net = "net=state-space states=2 hidden=3", .outputs = 2},
        {.net = "net=state-space states=2 hidden=3,2 output-delays=1 bias=no activation=logistic", .outputs = 2},
        {.net = "net=state-space states=2 hidden=5 output-delays=1 loss=huber", .outputs = 2, .masked = 1}};
    for (size_t i = 0; i < NNTI_COUNT(plans); i++) check_stretches(plans[i], 301, STRETCH - 20, 1);
}

static void other_nets_take_their_stretches_in_turn(void) {
    static const rig_plan plans[] = {
        {.net = "net=state-space states=2 hidden=3 output-delays=1:2", .outputs = 1},
        {.net = "net=state-space states=2 hidden=3 output-delays=1 activation=silu", .outputs = 2}};
    for (size_t i = 0; i < NNTI_COUNT(plans); i++) check_stretches(plans[i], 301, STRETCH - 20, 0);
}

static void a_long_records_stretches_fill_the_widest_vectors(void) {
    const nnt_train_options lm = {.algorithm = NNT_ALGORITHM_LM}, adam = {.algorithm = NNT_ALGORITHM_ADAM};
    rig r;
    open_records(&r, (rig_plan){.net = "net=state-space states=2 hidden=3 output-delays=1", .outputs = 1}, ROWS);
    CHECK(!nnti_stretch_length(&r.net, &lm, 2047) && !nnti_stretch_length(&r.net, &adam, 100000));
    CHECK(nnti_stretch_length(&r.net, &lm, 2048) == 512);
    for (size_t rows = 8192; rows < 500000; rows += rows / 7) {
        const size_t length = nnti_stretch_length(&r.net, &lm, rows);
        CHECK(length >= 512 && length <= 1000 && nnti_ceil_div(rows, length) % NNTI_MAX_LANES == 0);
    }
    rig_close(&r);
}

/* Of a record that has an input and a target in every so many rows. */
static size_t stretch_of_fit(const char *more, size_t input_every, size_t target_every) {
    static double u[3000], y[3000];
    char settings[200];
    nnt_error err = {0};
    for (size_t t = 0; t < NNTI_COUNT(u); t++) {
        u[t] = t % input_every ? nnti_nan() : uniform();
        y[t] = t % target_every ? nnti_nan() : uniform();
    }
    CHECK(snprintf(settings, sizeof settings, "algorithm=lm states=2 hidden=2 validation=0 %s", more) > 0);
    nnt_data *data = nnt_data_create(NNTI_COUNT(u), u, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_trainer *trainer = start(data, settings, &err);
    if (!CHECK_OK(&err)) abort();
    const size_t stretch = ((nnti_cpu_state *)trainer->candidates->learners->state)->objective.stretch;
    nnt_trainer_free(trainer);
    nnt_data_free(data);
    return stretch;
}

static void records_stay_whole_where_a_stretch_could_not_be_primed(void) {
    CHECK(stretch_of_fit("", 1, 1) == 512);
    CHECK(stretch_of_fit("", 3, 3) == 512);
    CHECK(stretch_of_fit("warmup=150", 1, 1) == 600);
    CHECK(!stretch_of_fit("", 50, 1));
    CHECK(!stretch_of_fit("", 1, 10));
    CHECK(!stretch_of_fit("output-delays=none", 1, 1));
}

static uint64_t starting(const void *data, nnt_error *err) {
    const nnt_net_options net = {.hidden = {1}, .states = 1, .output_delays = "1"};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .validation = NNT_OFF, .threads = 1};
    nnt_trainer *trainer = nnt_trainer_create(data, &net, &train, err);
    const size_t stretch = trainer ? ((nnti_cpu_state *)trainer->candidates->learners->state)->objective.stretch : 0;
    CHECK(err->status || stretch == 512);
    nnt_trainer_free(trainer);
    return stretch;
}

static void cutting_survives_any_allocation(void) {
    static double u[2048];
    for (size_t t = 0; t < NNTI_COUNT(u); t++) u[t] = uniform();
    nnt_data *data = nnt_data_create(NNTI_COUNT(u), NULL, 0, u, 1, NULL, NNT_TASK_REGRESS, NULL);
    CHECK_SURVIVES(NO_MEMORY, starting, data);
    nnt_data_free(data);
}

int main(void) {
    RUN(one_record_is_cut_into_stretches_that_are_each_primed);
    RUN(records_of_any_length_share_the_lanes);
    RUN(the_lanes_take_masks_losses_and_deeper_nets);
    RUN(other_nets_take_their_stretches_in_turn);
    RUN(a_long_records_stretches_fill_the_widest_vectors);
    RUN(records_stay_whole_where_a_stretch_could_not_be_primed);
    RUN(cutting_survives_any_allocation);
    return finish();
}
