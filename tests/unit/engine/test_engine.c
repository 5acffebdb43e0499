/* The CPU engine: gradients against finite differences, and its short cuts against its long ways. */
#include "support/engine_fixture.h"

#include <stdio.h>

static const nnti_span all = {0, 0, 0, 0};

static void every_shape_has_the_right_gradient(void) {
    check_gradient_by_differences((rig_plan){.net = "hidden=0", .rows = 1, .inputs = 1, .outputs = 1}, all, 1);
    check_gradient_by_differences((rig_plan){.net = "hidden=4,4 bias=no,yes,no", .rows = 17, .inputs = 2, .outputs = 1},
                                  all, 1);
    check_gradient_by_differences((rig_plan){.net = "net=cascade hidden=3,2,4", .rows = 15, .inputs = 3, .outputs = 2},
                                  all, 1);
    check_gradient_by_differences(
        (rig_plan){.net = "net=cascade hidden=70,67", .rows = 9, .inputs = 130, .outputs = 17}, all, 211);
    check_gradient_by_differences((rig_plan){.net = "hidden=16,31", .rows = 300, .inputs = 15, .outputs = 1}, all, 37);
}

static void a_span_leaves_out_its_gap_and_its_ends(void) {
    const nnti_span span = {3, 290, 411, 2990};
    check_gradient_by_differences((rig_plan){.net = "hidden=30", .rows = 3000, .inputs = 9, .outputs = 1, .threads = 3},
                                  span, 41);
}

static int is_bias(const nnti_net *net, size_t i) {
    size_t l = net->layer_count - 1;
    while (net->layers[l].offset > i) l--;
    return (i - net->layers[l].offset) % net->layers[l].row_length == net->layers[l].view.fan_in;
}

static void adam_starts_at_its_full_rate_and_biases_do_not_decay(void) {
    const nnti_rule adam = {NNTI_ADAM, 0.01, 0.9, 1, 0}, shrink = {NNTI_DESCENT, 0.5, 0, 0, 1};
    rig r;
    rig_open(&r, (rig_plan){.net = "hidden=3", .rows = 9, .inputs = 2, .outputs = 1});
    r.ops->gradient(r.state, rig_all(&r), &r.err);
    r.ops->step(r.state, &adam, 1, &r.err);
    double *stepped = rig_read(&r, NNTI_WEIGHTS);
    r.ops->step(r.state, &shrink, 2, &r.err);
    double *shrunk = rig_read(&r, NNTI_WEIGHTS);
    for (size_t i = 0; i < r.net.weight_count; i++) {
        CHECK_NEAR(stepped[i], r.w[i] - copysign(0.01, rig_slope(&r, rig_all(&r), i)), 1e-6);
        CHECK_NEAR(shrunk[i], is_bias(&r.net, i) ? stepped[i] : stepped[i] / 2, 1e-7);
    }
    free(stepped);
    free(shrunk);
    rig_close(&r);
}

/* `run` fuses the update into the gradient, or goes pattern by pattern. Both must equal the interpreter's gradient,
 * then a step. */
static void check_run(rig_plan plan, size_t batch, nnti_rule rule) {
    size_t order[700];
    rig r;
    plan.access = NNTI_AT_RANDOM;
    rig_open(&r, plan);
    for (size_t i = 0; i < plan.rows; i++) order[i] = i * 11 % plan.rows;
    FOR_EACH_ISA(isa) {
        nnti_rows rows = {order, nnti_span_of(0, plan.rows)};
        r.plan.isa = isa;
        r.plan.general = 0;
        rig_load(&r);
        const double met = r.ops->run(r.state, rows, batch, &rule, 1, &r.err).minimised;
        double *got = rig_read(&r, NNTI_WEIGHTS), expected = 0;
        r.plan.general = 1;
        rig_load(&r);
        for (size_t at = 0; at < plan.rows; at += batch) {
            rows.span = nnti_span_of(at, nnti_min(at + batch, plan.rows));
            expected += r.ops->gradient(r.state, rows, &r.err).minimised;
            r.ops->step(r.state, &rule, 1 + at / batch, &r.err);
        }
        double *want = rig_read(&r, NNTI_WEIGHTS);
        CHECK(largest_difference(want, r.w, r.net.weight_count) > 1e-3);
        CHECK_NEAR(largest_difference(got, want, r.net.weight_count), 0, 30 * EPSILON);
        CHECK_NEAR(met, expected, 30 * EPSILON * expected);
        for (size_t i = 0; plan.masked && i < r.net.weight_count; i++) CHECK(r.net.mask[i] || got[i] == 0);
        free(got);
        free(want);
    }
    rig_close(&r);
}

static void fused_steps_equal_separate_ones(void) {
    const nnti_rule adam = {NNTI_ADAM, 0.01, 0.9, 0.1, 0.01}, descent = {NNTI_DESCENT, 0.05, 0.5, 0.01, 0.01};
    check_run((rig_plan){.net = "net=cascade hidden=50,70", .rows = 50, .inputs = 79, .outputs = 3}, 20, descent);
    check_run((rig_plan){.net = "hidden=6 bias=no", .rows = 50, .inputs = 3, .outputs = 3, .masked = 1}, 7, adam);
    check_run((rig_plan){.net = "hidden=6", .rows = 700, .inputs = 3, .outputs = 2, .ragged = 1}, 300, descent);
}

static void online_steps_equal_batches_of_one(void) {
    const nnti_rule plain = {NNTI_DESCENT, 0.02, 0, 1, 0}, heavy = {NNTI_DESCENT, 0.01, 0.5, 1, 0.01};
    const char *classifier = "hidden=5 activation=logistic output-activation=softmax loss=cross-entropy";
    check_run((rig_plan){.net = classifier, .rows = 20, .inputs = 3, .outputs = 3, .ragged = 1}, 1, plain);
    check_run((rig_plan){.net = "net=cascade hidden=67,3", .rows = 9, .inputs = 70, .outputs = 2, .masked = 1}, 1,
              heavy);
}

static void deferred_online_steps_equal_batches_of_one(void) {
    const nnti_rule plain = {NNTI_DESCENT, 0.02, 0, 1, 0};
    check_run((rig_plan){.net = "hidden=19,5", .rows = 75, .inputs = 70, .outputs = 2, .ragged = 1}, 1, plain);
    check_run((rig_plan){.net = "hidden=0 bias=no", .rows = 40, .inputs = 50, .outputs = 17}, 1, plain);
}

static void steps_through_every_operation_equal_the_interpreters(void) {
    const nnti_rule rules[] = {{NNTI_DESCENT, 0.02, 0, 1, 0}, {NNTI_DESCENT, 0.01, 0.5, 1, 0.01}};
    for (size_t i = 0; i < 4; i++) {
        const size_t batch = i / 2 ? 7 : 1;
        check_run(
            (rig_plan){
                .net = "hidden=19,5 activation=silu output-activation=elliot", .rows = 75, .inputs = 70, .outputs = 2},
            batch, rules[i % 2]);
        check_run((rig_plan){.net = "hidden=6 embedding=3", .rows = 40, .inputs = 3, .outputs = 2, .categories = 12},
                  batch, rules[i % 2]);
        for (int kind = NNTI_OP_ADD; kind < NNTI_OP_KINDS; kind++)
            check_run((rig_plan){.net = "net=cascade hidden=3,3,3",
                                 .rows = 30,
                                 .inputs = 3,
                                 .outputs = 2,
                                 .binary = (nnti_op_kind)kind},
                      batch, rules[i % 2]);
    }
}

static void check_threads(rig_plan plan, size_t batch) {
    const nnti_rule rule = {NNTI_ADAM, 0.01, 0.9, 0.01, 0.001};
    double *first = NULL, first_loss = 0;
    rig r;
    plan.access = NNTI_AT_RANDOM;
    rig_open(&r, plan);
    for (r.plan.threads = 1; r.plan.threads <= 3; r.plan.threads++) {
        rig_load(&r);
        const double loss = r.ops->run(r.state, rig_all(&r), batch, &rule, 1, &r.err).minimised;
        double *weights = rig_read(&r, NNTI_WEIGHTS);
        if (first) {
            CHECK_NEAR(largest_difference(weights, first, r.net.weight_count), 0, 0);
            CHECK_NEAR(loss, first_loss, 0);
            free(weights);
        } else {
            first = weights;
            first_loss = loss;
        }
    }
    free(first);
    rig_close(&r);
}

static void threads_change_no_bit(void) {
    check_threads((rig_plan){.net = "hidden=30", .rows = 6000, .inputs = 9, .outputs = 2}, 3000);
    check_threads((rig_plan){.net = "net=cascade hidden=131,75", .rows = 150, .inputs = 200, .outputs = 5}, 100);
    check_threads((rig_plan){.net = "hidden=250", .rows = 300, .inputs = 270, .outputs = 1}, 300);
    check_threads((rig_plan){.net = "hidden=250 activation=silu embedding=5",
                             .rows = 300,
                             .inputs = 270,
                             .outputs = 1,
                             .categories = 40},
                  100);
}

int main(void) {
    RUN(every_shape_has_the_right_gradient);
    RUN(a_span_leaves_out_its_gap_and_its_ends);
    RUN(adam_starts_at_its_full_rate_and_biases_do_not_decay);
    RUN(fused_steps_equal_separate_ones);
    RUN(online_steps_equal_batches_of_one);
    RUN(deferred_online_steps_equal_batches_of_one);
    RUN(steps_through_every_operation_equal_the_interpreters);
    RUN(threads_change_no_bit);
    return finish();
}
