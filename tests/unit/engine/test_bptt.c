/* Derivatives through time, against finite differences of a plain double simulation. */
#include "support/fits.h"
#include "support/reference.h"

#include "net/stream.h"
#include "train/trainer.h"

#include <stdio.h>

enum { STEPS = 24, INPUTS = 2, OUTPUTS = 2, UNITS = 7, LAYERS = UNITS + 2, WIDEST = 40, WARMUP = 3 };

static double x[STEPS][INPUTS], targets[STEPS][OUTPUTS], sums[STEPS][OUTPUTS];

/* Row j of a layer's matrix `w`, on its sources. Any `gates` multiply the last of them. */
static double plain_sum(const nnti_net *net, size_t l, const double *w, double values[STEPS][LAYERS][WIDEST], size_t t,
                        size_t start, size_t j, const double *gates) {
    const nnt_layer *layer = &net->layers[l].view;
    double sum = 0;
    w += j * (layer->fan_in + (size_t)layer->bias);
    for (size_t s = 0; s < layer->source_count; s++)
        for (size_t i = 0; i < net->layers[layer->sources[s]].view.units; i++, w++)
            if (t >= start + layer->delays[s])
                sum += *w * values[t - layer->delays[s]][layer->sources[s]][i] *
                       (gates && s + 1 == layer->source_count ? gates[i] : 1);
    return layer->bias ? sum + *w : sum;
}

static void plain_gru(const nnti_net *net, size_t l, const double *w, double values[STEPS][LAYERS][WIDEST], size_t t,
                      size_t start) {
    const nnt_layer *layer = &net->layers[l].view;
    const size_t units = layer->units;
    double reset[WIDEST] = {0};
    for (size_t j = 0; j < units; j++) reset[j] = 1 / (1 + exp(-plain_sum(net, l, w, values, t, start, j, NULL)));
    for (size_t j = 0; j < units; j++) {
        const double z = 1 / (1 + exp(-plain_sum(net, l, w, values, t, start, units + j, NULL)));
        const double n =
            plain_activation(layer->activation, plain_sum(net, l, w, values, t, start, 2 * units + j, reset));
        values[t][l][j] = z * (t > start ? values[t - 1][l][j] : 0) + (1 - z) * n;
    }
}

static void plain_dense(const nnti_net *net, size_t l, const double *w, double values[STEPS][LAYERS][WIDEST], size_t t,
                        size_t start) {
    const nnt_layer *layer = &net->layers[l].view;
    double *y = values[t][l], total = 0;
    for (size_t j = 0; j < layer->units; j++) {
        const double sum = plain_sum(net, l, w, values, t, start, j, NULL);
        if (l + 1 == net->layer_count) sums[t][j] = sum;
        total += y[j] =
            layer->activation == NNT_ACTIVATION_SOFTMAX ? exp(sum) : plain_activation(layer->activation, sum);
    }
    for (size_t j = 0; layer->activation == NNT_ACTIVATION_SOFTMAX && j < layer->units; j++) y[j] /= total;
}

/* Fills `sums`. A second record starts at step `second`, and the first `fed` steps of each take their targets. */
static void simulate(const nnti_net *net, const double *w, size_t second, size_t fed) {
    static double values[STEPS][LAYERS][WIDEST];
    for (size_t t = 0; t < STEPS; t++) {
        const size_t start = t < second ? 0 : second;
        memcpy(values[t][0], x[t], sizeof x[t]);
        for (size_t l = 1; l < net->layer_count; l++) {
            const int gated = net->layers[l].view.type == NNT_LAYER_GRU;
            (gated ? plain_gru : plain_dense)(net, l, w + net->layers[l].offset, values, t, start);
        }
        for (size_t k = 0; t - start < fed && k < OUTPUTS; k++)
            if (!nnti_is_nan(targets[t][k])) values[t][net->layer_count - 1][k] = targets[t][k];
    }
}

static size_t below(size_t count) { return (size_t)((uniform() + 1) / 2 * (double)count); }

/* Its units come in no helpful order: connections without delay lead to lower numbers. */
static nnt_graph random_graph(void) {
    static const nnt_activation smooth[] = {NNT_ACTIVATION_LINEAR, NNT_ACTIVATION_TANH, NNT_ACTIVATION_LOGISTIC,
                                            NNT_ACTIVATION_BIPOLAR, NNT_ACTIVATION_SOFTPLUS};
    static nnt_unit units[UNITS];
    static nnt_connection connections[(INPUTS + UNITS) * UNITS];
    static size_t outputs[OUTPUTS];
    nnt_graph g = {INPUTS, UNITS, units, 0, connections, OUTPUTS, outputs};
    for (size_t to = INPUTS; to < INPUTS + UNITS; to++) {
        units[to - INPUTS] = (nnt_unit){smooth[below(5)], below(4) ? 0 : NNT_OFF};
        for (size_t from = 0; from < INPUTS + UNITS; from++)
            if (below(2))
                connections[g.connection_count++] =
                    (nnt_connection){from, to, from < INPUTS || from > to ? below(3) : 1 + below(3)};
    }
    for (size_t k = 0; k < OUTPUTS; k++) outputs[k] = INPUTS + 3 * k + below(3);
    return g;
}

static void draw_steps(int classes) {
    for (size_t t = 0; t < STEPS; t++) {
        for (size_t i = 0; i < INPUTS; i++) x[t][i] = (double)(float)uniform();
        targets[t][0] = classes ? uniform() > 0 : (double)(float)uniform();
        targets[t][1] = classes ? 1 - targets[t][0] : t % 5 == 2 ? nnti_nan() : (double)(float)uniform();
    }
}

static double *draw_weights(const nnti_net *net) {
    double *w = new_doubles(net->weight_count);
    for (size_t l = 1, i = 0; l < net->layer_count; l++)
        for (; i < net->layers[l].offset + net->layers[l].view.units * net->layers[l].row_length; i++)
            w[i] =
                net->mask && !net->mask[i] ? 0 : (double)(float)(uniform() / sqrt((double)net->layers[l].row_length));
    if (net->mask) nnti_graph_tap(net, w);
    return w;
}

/* For each weight: the slope of every step's output sums. */
static double *plain_jacobian(const nnti_net *net, double *w, size_t second, size_t fed) {
    const size_t size = (size_t)STEPS * OUTPUTS;
    double *slopes = new_doubles(net->weight_count * size);
    for (size_t i = 0; i < net->weight_count; i++) {
        const double kept = w[i];
        for (int side = -1; side <= 1; side += 2) {
            w[i] = kept + side * 1e-6;
            simulate(net, w, second, fed);
            for (size_t r = 0; r < size; r++) slopes[i * size + r] += side * sums[r / OUTPUTS][r % OUTPUTS] / 2e-6;
        }
        w[i] = kept;
    }
    simulate(net, w, second, fed);
    return slopes;
}

static void check_last_step(const nnti_net *net, nnt_isa isa) {
    nnt_error err = {0};
    nnti_interpreter interpreter;
    nnti_stream stream;
    nnti_bptt_buffer bptt;
    nnti_carver carver = {NULL, 0};
    for (int pass = 0; pass < 2; pass++) {
        carver = (nnti_carver){pass ? nnti_alloc(carver.used, 1, &err) : NULL, 0};
        nnti_interpreter_carve(&interpreter, net, nnti_kernels_for(isa, &err), 1, &carver);
        nnti_stream_carve(&stream, &interpreter, STEPS, &carver);
        nnti_bptt_carve(&bptt, &interpreter, STEPS, &carver);
    }
    double *w = draw_weights(net), *slopes = plain_jacobian(net, w, STEPS, 0), worst = 0;
    nnti_real *row = NNTI_NEW(nnti_real, net->weight_count + NNTI_MAX_LANES, &err);
    if (!carver.memory || !row) abort();
    nnti_interpreter_set_weights(&interpreter, w, 0);
    for (size_t t = 0; t < STEPS; t++)
        nnti_stream_step(&stream, &interpreter, (const nnti_real[]){(nnti_real)x[t][0], (nnti_real)x[t][1]});
    for (size_t k = 0; k < OUTPUTS; k++) {
        CHECK_NEAR((double)nnti_stream_frame(&stream, &interpreter, 0)[interpreter.own + k], sums[STEPS - 1][k],
                   100 * EPSILON);
        nnti_bptt_clear(&bptt, &stream, &interpreter, STEPS);
        nnti_bptt_seed(&bptt, &interpreter, 0, (const nnti_real[]){(nnti_real)(k == 0), (nnti_real)(k == 1)}, 1);
        nnti_stream_gradient(&stream, &interpreter, &bptt, row);
        for (size_t i = 0; i < net->weight_count; i++)
            worst = fmax(worst, fabs((double)row[i] - slopes[(i * STEPS + STEPS - 1) * OUTPUTS + k]));
    }
    CHECK_NEAR(worst, 0, 1e-7 + 200 * EPSILON);
    nnti_free(row);
    nnti_free(carver.memory);
    free(slopes);
    free(w);
}

static void jacobians_of_random_delayed_graphs_match_finite_differences(void) {
    FOR_EACH_ISA(isa) {
        for (int turn = 0; turn < 12; turn++) {
            const nnt_graph graph = random_graph();
            nnt_error err = {0};
            nnti_net net = {0};
            draw_steps(0);
            nnti_net_of_graph(&net, &graph, NNT_ACTIVATION_LINEAR, &err);
            if (CHECK_OK(&err)) check_last_step(&net, isa);
            nnti_net_free(&net);
        }
    }
}

enum { SECOND = 10 };

static nnt_trainer *trainer_on_two_records(const char *settings, const nnt_graph *graph, int classes, nnt_error *err) {
    const nnt_task task = classes ? NNT_TASK_CLASSIFY : NNT_TASK_REGRESS;
    nnt_data *more = nnt_data_create(STEPS - SECOND, x[SECOND], INPUTS, targets[SECOND], OUTPUTS, NULL, task, err);
    nnt_data *data = nnt_data_create(SECOND, x[0], INPUTS, targets[0], OUTPUTS, NULL, task, err);
    nnt_options *options = nnt_options_create(settings, err);
    if (nnt_data_append(data, more, err)) abort();
    nnt_options_for_net(options)->graph = graph;
    nnt_options_for_train(options)->warmup = WARMUP;
    nnt_options_for_train(options)->scale = NNT_SCALE_NONE;
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    if (!CHECK_OK(err)) abort();
    nnt_options_free(options);
    nnt_data_free(more);
    return trainer;
}

static int is_scored(size_t t, size_t k) {
    return (t < SECOND ? t : t - SECOND) >= WARMUP && !nnti_is_nan(targets[t][k]);
}

/* The loss's slope by one output's sum. */
static double plain_delta(const nnti_learner *learner, size_t t, size_t k) {
    const nnt_activation f = nnti_net_output(&learner->net)->view.activation;
    double z[OUTPUTS] = {sums[t][0], sums[t][1]};
    z[k] += 1e-6;
    const double above = plain_loss(learner->options->loss, f, 0, OUTPUTS, z, targets[t]);
    z[k] -= 2e-6;
    return is_scored(t, k) ? (above - plain_loss(learner->options->loss, f, 0, OUTPUTS, z, targets[t])) / 2e-6 : 0;
}

/* For linear outputs: (J'J + I) step = -gradient. */
static void check_step(nnti_learner *learner, const double *slopes, const double *gradient, double tolerance) {
    const size_t n = learner->net.weight_count, size = (size_t)STEPS * OUTPUTS;
    double *step = new_doubles(n), change[STEPS * OUTPUTS] = {0}, worst = 0;
    CHECK(learner->ops->solve(learner->state, 1, NNTI_PLAIN_STEP, &learner->err));
    learner->ops->read(learner->state, NNTI_STEP, step, &learner->err);
    for (size_t i = 0; i < n * size; i++)
        change[i % size] += is_scored(i % size / OUTPUTS, i % OUTPUTS) * slopes[i] * step[i / size];
    for (size_t i = 0; i < n; i++) {
        double balance = step[i] + gradient[i];
        for (size_t r = 0; r < size; r++) balance += slopes[i * size + r] * change[r];
        worst = fmax(worst, fabs(learner->net.mask && !learner->net.mask[i] ? step[i] : balance));
    }
    CHECK_NEAR(worst, 0, 10 * tolerance);
    free(step);
}

static void check_engine(const char *shape, const nnt_graph *graph, int lm, size_t horizon) {
    const int classes = strstr(shape, "softmax") != NULL;
    char settings[200];
    nnt_error err = {0};
    draw_steps(classes);
    CHECK(snprintf(settings, sizeof settings, "%s algorithm=%s", shape, lm ? "lm" : "rprop window=14") > 0);
    nnt_trainer *trainer = trainer_on_two_records(settings, graph, classes, &err);
    nnti_learner *learner = trainer->candidates->learners;
    const nnti_net *net = &learner->net;
    const nnti_rows rows = {NULL, learner->train};
    double *w = draw_weights(net), *slopes = plain_jacobian(net, w, SECOND, horizon ? WARMUP : STEPS);
    double *want = new_doubles(net->weight_count), *got = new_doubles(net->weight_count);
    learner->ops->write(learner->state, NNTI_WEIGHTS, w, &err);
    learner->ops->set_horizon(learner->state, horizon);
    if (lm) learner->ops->linearise(learner->state, rows, horizon != 0, &err);
    if (!lm) learner->ops->gradient(learner->state, rows, &err);
    learner->ops->read(learner->state, lm ? NNTI_SLOPE : NNTI_GRADIENT, got, &err);
    for (size_t i = 0; i < net->weight_count; i++) {
        for (size_t r = 0; r < (size_t)STEPS * OUTPUTS; r++)
            want[i] += plain_delta(learner, r / OUTPUTS, r % OUTPUTS) * slopes[i * STEPS * OUTPUTS + r];
        if (net->mask && !net->mask[i]) want[i] = got[i] = 0;
    }
    const double tolerance = (1e-7 + 100 * EPSILON) * fmax(largest_size(want, net->weight_count), 1);
    if (!CHECK_NEAR(largest_difference(got, want, net->weight_count), 0, tolerance)) printf("  with %s\n", settings);
    if (lm && !strstr(shape, "output-activation")) check_step(learner, slopes, want, tolerance);
    const nnt_data *data = trainer->samples.bindings[0].data;
    nnt_data *owned;
    memcpy(&owned, &data, sizeof(nnt_data *));
    nnt_trainer_free(trainer);
    nnt_data_free(owned);
    free(w), free(slopes), free(want), free(got);
}

static void both_kinds_of_derivative_are_exact_in_free_run_and_one_step_ahead(void) {
    static const char *const shapes[] = {"net=narx hidden=3",
                                         "net=narx hidden=18,3 input-delays=0,5 output-delays=2,3",
                                         "net=narx hidden=0",
                                         "net=tdnn hidden=4 input-delays=1:3",
                                         "net=elman hidden=33",
                                         "net=elman hidden=3,2 output-delays=1:2 bias=no",
                                         "net=gru hidden=17",
                                         "net=gru hidden=3,2 input-delays=0:1 output-delays=1 activation=silu bias=no",
                                         "net=jordan hidden=4 output-activation=tanh",
                                         "net=narx hidden=3 output-activation=softmax"};
    for (int form = 0; form < 4; form++) {
        for (size_t i = 0; i < NNTI_COUNT(shapes); i++)
            check_engine(shapes[i], NULL, form % 2, form < 2 ? NNTI_NONE : 0);
        const nnt_graph graph = random_graph();
        check_engine("", &graph, form % 2, NNTI_NONE);
    }
}

/* y(t) = 1.8 y(t-1) - 0.9 y(t-2) has poles of radius sqrt(0.9); 2 y(t-1) - y(t-2) has two at 1. */
static void the_loops_radius_is_that_of_its_poles(void) {
    const nnt_net_options options = {.type = NNT_NET_NARX,
                                     .hidden = {1},
                                     .activation = NNT_ACTIVATION_TANH,
                                     .output_activation = NNT_ACTIVATION_LINEAR,
                                     .output_delays = "1:2",
                                     .linear_link = 1};
    double w[7] = {9, 9, 9, 1.8, -0.9, 9, 9}, scratch[8];
    nnt_error err = {0};
    nnti_net net;
    nnti_net_preset(&net, &options, (nnti_ports){.outputs = 1}, &err);
    if (CHECK_OK(&err) && CHECK(net.weight_count == 7 && nnti_loop_order(&net) == 2)) {
        CHECK_NEAR(nnti_loop_radius(&net, w, scratch), sqrt(0.9), 1e-4);
        w[3] = 2, w[4] = -1;
        CHECK_NEAR(nnti_loop_radius(&net, w, scratch), 1, 2e-4);
        for (size_t i = 0; i < 7; i++) CHECK(nnti_in_loop(&net, i) == (i == 3 || i == 4));
    }
    nnti_net_free(&net);
}

int main(void) {
    RUN(jacobians_of_random_delayed_graphs_match_finite_differences);
    RUN(both_kinds_of_derivative_are_exact_in_free_run_and_one_step_ahead);
    RUN(the_loops_radius_is_that_of_its_poles);
    return finish();
}
