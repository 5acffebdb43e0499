/* A net inside an engine, with random weights and random unscaled rows, and the same in plain doubles beside it. */
#ifndef RIG_H
#define RIG_H

#include "engine/cpu.h"
#include "reference.h"

#include <stdio.h>

typedef struct rig_plan {
    const char *net; /* options as text; the loss among them */
    size_t rows, inputs, outputs;
    int ragged; /* with row weights and missing targets */
    int masked;
    int second_order;
    nnti_access access;
    nnt_isa isa;
    size_t threads;
    size_t categories;   /* if any, the last input is an index among so many, and some rows have none */
    nnti_op_kind binary; /* if any, the last operation but one becomes this, of its last two operands */
    int general;         /* no fast path is taken */
} rig_plan;

typedef struct rig {
    rig_plan plan;
    nnt_error err;
    nnt_data *data;
    nnti_encoding encoding;
    nnti_samples samples;
    nnti_net net;
    nnti_objective objective;
    nnti_engine *engine;
    const nnti_engine_ops *ops;
    nnti_state *state;
    double *x, *t, *row_weights, *w;
} rig;

/* Exact in float, so that both sides start from the same numbers. */
static inline double coarse_uniform(void) { return (double)(float)uniform(); }

static inline void rig_draw_rows(rig *r, int classes) {
    const rig_plan *plan = &r->plan;
    double total = 0;
    r->x = new_doubles(plan->rows * plan->inputs);
    r->t = new_doubles(plan->rows * plan->outputs);
    r->row_weights = new_doubles(plan->rows);
    for (size_t i = 0; i < plan->rows * plan->inputs; i++) r->x[i] = coarse_uniform();
    for (size_t p = 0; p < plan->rows; p++) {
        if (plan->categories) r->x[(p + 1) * plan->inputs - 1] = (double)(p * 7 % (plan->categories + 1));
        total += r->row_weights[p] = plan->ragged ? 1.5 + uniform() : 1;
        for (size_t k = 0; k < plan->outputs; k++) {
            const int missing = plan->ragged && plan->outputs > 1 && (p + k) % 5 == 1;
            r->t[p * plan->outputs + k] = classes   ? k == p % plan->outputs
                                          : missing ? nnti_nan()
                                                    : fabs(coarse_uniform());
        }
    }
    for (size_t p = 0; p < plan->rows; p++) r->row_weights[p] *= (double)plan->rows / total;
    nnt_error err = {0};
    r->data = nnt_data_create(plan->rows, r->x, plan->inputs, r->t, plan->outputs, plan->ragged ? r->row_weights : NULL,
                              classes ? NNT_TASK_CLASSIFY : NNT_TASK_REGRESS, &err);
    CHECK_OK(&err);
}

static inline void rig_draw_weights(rig *r) {
    r->w = new_doubles(r->net.weight_count);
    if (r->plan.masked) r->net.mask = NNTI_NEW(unsigned char, r->net.weight_count, &r->err);
    for (size_t o = 1, i = 0; o < r->net.op_count; o++) {
        const nnti_op *op = &r->net.ops[o];
        for (; i < op->offset + op->weights; i++) {
            const double w = (double)(float)(1.5 * uniform() / sqrt((double)nnti_max(op->row_length, 1)));
            if (r->net.mask) r->net.mask[i] = uniform() > -0.4;
            r->w[i] = r->net.mask && !r->net.mask[i] ? 0 : w;
        }
    }
}

/* No static layer is lowered to an operation of two operands, so a dense one gives up its weights for that. */
static inline void make_binary(nnti_net *net, nnti_op_kind kind) {
    nnti_op *op = &net->ops[net->op_count - 2];
    const nnti_op binary = {.kind = kind,
                            .units = op->units,
                            .operands = op->operands + op->operand_count - 2,
                            .operand_count = 2,
                            .activation = NNT_ACTIVATION_LINEAR,
                            .offset = op->offset,
                            .max_delay = op->max_delay};
    op[1].offset = op->offset;
    net->weight_count -= op->weights;
    *op = binary;
}

/* A second engine for the same rig, or the first. */
static inline void rig_load(rig *r) {
    if (r->state) r->ops->remove(r->state);
    if (r->engine) r->ops->close(r->engine);
    r->engine = nnti_cpu_open(nnti_max(r->plan.threads, 1), r->plan.isa, &r->err);
    if (!CHECK_OK(&r->err)) abort();
    r->ops = r->engine->ops;
    ((nnti_cpu *)r->engine)->general = r->plan.general;
    r->ops->load(r->engine, &r->samples, r->plan.access, &r->err);
    r->state = r->ops->add(r->engine, &r->objective, &r->err);
    r->ops->write(r->state, NNTI_WEIGHTS, r->w, &r->err);
    if (!CHECK_OK(&r->err)) abort();
}

static inline void rig_open(rig *r, rig_plan plan) {
    const nnti_scaling scaling = {NNT_SCALE_NONE, 0, 0, NNT_ACTIVATION_LINEAR, NNT_LOSS_SQUARED, 1, NULL};
    memset(r, 0, sizeof *r);
    r->plan = plan;
    nnt_options *options = nnt_options_create(plan.net, &r->err);
    if (!CHECK_OK(&r->err)) abort();
    nnt_net_options *net = nnt_options_for_net(options);
    const nnt_loss loss = nnt_options_for_train(options)->loss;
    const nnti_objective objective = {
        &r->net, 0, loss ? loss : NNT_LOSS_SQUARED, 0.25, plan.second_order ? plan.rows : 0, NULL, 0, 0, 0, NULL,
        0.3,     0};
    r->objective = objective;
    if (!net->activation) net->activation = NNT_ACTIVATION_TANH;
    if (!net->output_activation) net->output_activation = NNT_ACTIVATION_LINEAR;
    nnti_net_preset(&r->net, net, (nnti_ports){plan.inputs, plan.outputs, plan.categories != 0, &plan.categories, 0},
                    &r->err);
    if (!CHECK_OK(&r->err)) abort();
    if (plan.binary) make_binary(&r->net, plan.binary);
    rig_draw_rows(r, net->output_activation == NNT_ACTIVATION_SOFTMAX);
    rig_draw_weights(r);
    nnt_options_free(options);
    r->samples.rows = NNTI_NEW(size_t, plan.rows, &r->err);
    if (!CHECK_OK(&r->err)) abort();
    r->samples.count = r->samples.own = nnti_usable_rows(r->data, r->samples.rows);
    nnti_encoding_fit(&r->encoding, r->data, r->samples.rows, r->samples.count, &scaling, &r->err);
    nnti_binding_open(&r->samples.bindings[0], &r->encoding, r->data, 1, 1, &r->err);
    nnti_samples_weigh(&r->samples);
    rig_load(r);
}

/* Records of uneven length, in which some inputs are missing. */
static inline void make_time_steps(rig *r, size_t length) {
    r->samples.ages = NNTI_NEW(size_t, r->samples.count, &r->err);
    for (size_t i = 1; i < r->samples.count; i++) {
        r->samples.ages[i] = i % length && i != length + 2 ? r->samples.ages[i - 1] + 1 : 0;
        if (i % 7 == 3 && r->plan.ragged) ((double *)nnti_row(r->data, i))[0] = nnti_nan();
    }
}

static inline void rig_close(rig *r) {
    CHECK_OK(&r->err);
    r->ops->remove(r->state);
    r->ops->close(r->engine);
    nnti_samples_free(&r->samples);
    nnti_encoding_free(&r->encoding);
    nnti_net_free(&r->net);
    nnt_data_free(r->data);
    free(r->x);
    free(r->t);
    free(r->row_weights);
    free(r->w);
}

static inline nnti_rows rig_all(const rig *r) {
    const nnti_rows rows = {NULL, nnti_span_of(0, r->plan.rows)};
    return rows;
}

/* A new array of a slot's values. */
static inline double *rig_read(rig *r, nnti_slot slot) {
    double *values = new_doubles(r->net.weight_count);
    r->ops->read(r->state, slot, values, &r->err);
    return values;
}

/* The plain loss of the plain weights. */
static inline double rig_loss(const rig *r, nnti_rows rows) {
    double sums[PLAIN_UNITS] = {0}, total = 0;
    for (size_t i = 0; i < nnti_span_count(rows.span); i++) {
        const size_t place = nnti_span_at(rows.span, i), p = rows.list ? rows.list[place] : place;
        plain_forward(&r->net, r->w, r->x + p * r->plan.inputs, sums);
        total += r->row_weights[p] *
                 plain_loss(r->objective.loss, nnti_last_op(&r->net)->activation,
                            r->objective.loss == NNT_LOSS_QUANTILE ? r->objective.quantile : r->objective.huber,
                            r->plan.outputs, sums, r->t + p * r->plan.outputs);
    }
    return total;
}

/* Its derivative by one weight, from central differences. */
static inline double rig_slope(rig *r, nnti_rows rows, size_t i) {
    const double w = r->w[i], h = 1e-6;
    r->w[i] = w + h;
    const double above = rig_loss(r, rows);
    r->w[i] = w - h;
    const double below = rig_loss(r, rows);
    r->w[i] = w;
    return (above - below) / (2 * h);
}

/* Holds every `every`th weight against finite differences: on each instruction set, with each layout, and both by the
 * fast path and by the interpreter. */
static inline void check_gradient_by_differences(rig_plan plan, nnti_span span, size_t every) {
    rig r;
    rig_open(&r, plan);
    const nnti_rows rows = {NULL, span.end ? span : nnti_span_of(0, plan.rows)};
    const size_t count = r.net.weight_count;
    const double loss = rig_loss(&r, rows);
    double *want = new_doubles(count);
    for (size_t i = 0; i < count; i += every) want[i] = rig_slope(&r, rows, i);
    FOR_EACH_ISA(isa) {
        for (int way = 0; way < 4; way++) {
            r.plan.isa = isa;
            r.plan.access = (nnti_access)(way % 2);
            r.plan.general = way / 2;
            rig_load(&r);
            CHECK_NEAR(r.ops->loss(r.state, rows, &r.err).minimised, loss, 30 * EPSILON * loss);
            CHECK_NEAR(r.ops->gradient(r.state, rows, &r.err).minimised, loss, 30 * EPSILON * loss);
            double *got = rig_read(&r, NNTI_GRADIENT);
            for (size_t i = 0; i < count; i++) got[i] = i % every ? 0 : got[i];
            if (!CHECK_NEAR(largest_difference(got, want, count), 0, (1e-8 + 30 * EPSILON) * loss))
                printf("  with %s, operation %d, way %d\n", plan.net, (int)plan.binary, way);
            free(got);
        }
    }
    free(want);
    rig_close(&r);
}

#endif
