/* Each form of J'J, its step and the evidence terms, against an explicit Jacobian in double. */
#include "support/engine_fixture.h"

#include <stdio.h>

enum { MOST_OUTPUTS = 4 };

/* The loss's curvature by the output layer's sums, as Gauss-Newton takes it. */
static double curvature(const rig *r, const double *z, const double *t, size_t a, size_t b) {
    const nnt_activation f = nnti_last_op(&r->net)->activation;
    if (f == NNT_ACTIVATION_SOFTMAX) {
        double total = 0;
        for (size_t k = 0; k < r->plan.outputs; k++) total += exp(z[k]);
        return exp(z[a]) / total * ((a == b) - exp(z[b]) / total);
    }
    if (a != b || nnti_is_nan(t[a])) return 0;
    const double y = plain_activation(f, z[a]);
    const double slope = (plain_activation(f, z[a] + 1e-5) - plain_activation(f, z[a] - 1e-5)) / 2e-5;
    if (r->objective.loss == NNT_LOSS_CROSS_ENTROPY) return y * (1 - y);
    return slope * slope * (r->objective.loss == NNT_LOSS_HUBER ? fmin(1, r->objective.huber / fabs(y - t[a])) : 1);
}

/* Adds one row's J' C J to the matrix and its slope to the gradient, with J from central differences. */
static void add_row(rig *r, size_t p, double *matrix, double *gradient) {
    const size_t n = r->net.weight_count, outputs = r->plan.outputs;
    const double *x = r->x + p * r->plan.inputs, *t = r->t + p * outputs;
    double z[MOST_OUTPUTS] = {0}, above[MOST_OUTPUTS] = {0}, below[MOST_OUTPUTS] = {0},
           *jacobian = new_doubles(n * outputs);
    plain_forward(&r->net, r->w, x, z);
    for (size_t i = 0; i < n; i++) {
        const double w = r->w[i];
        if (r->net.mask && !r->net.mask[i]) continue;
        r->w[i] = w + 1e-5;
        plain_forward(&r->net, r->w, x, above);
        r->w[i] = w - 1e-5;
        plain_forward(&r->net, r->w, x, below);
        r->w[i] = w;
        for (size_t k = 0; k < outputs; k++) jacobian[k * n + i] = (above[k] - below[k]) / 2e-5;
        gradient[i] += rig_slope(r, (nnti_rows){NULL, nnti_span_of(p, p + 1)}, i);
    }
    for (size_t ab = 0; outputs && ab < outputs * outputs; ab++) {
        const double c = r->row_weights[p] * curvature(r, z, t, ab / outputs, ab % outputs);
        const double *left = jacobian + ab / outputs * n, *right = jacobian + ab % outputs * n;
        for (size_t i = 0; c != 0 && i < n; i++)
            for (size_t j = 0; j < n; j++) matrix[i * n + j] += c * left[i] * right[j];
    }
    free(jacobian);
}

/* Gauss-Jordan, in place; a positive definite matrix needs no pivoting. */
static void invert(double *a, size_t n) {
    for (size_t k = 0; k < n; k++) {
        const double pivot = a[k * n + k];
        a[k * n + k] = 1;
        for (size_t j = 0; j < n; j++) a[k * n + j] /= pivot;
        for (size_t i = 0; i < n; i++) {
            const double factor = a[i * n + k];
            if (i == k) continue;
            a[i * n + k] = 0;
            for (size_t j = 0; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
        }
    }
}

typedef struct answer {
    double *gradient, *step, effective_params;
} answer;

static answer explicit_answer(rig *r, nnti_span span, double shift, const double *extra) {
    const size_t n = r->net.weight_count;
    double *matrix = new_doubles(n * n);
    answer want = {new_doubles(n), new_doubles(n), 0};
    for (size_t i = 0; i < nnti_span_count(span); i++) add_row(r, nnti_span_at(span, i), matrix, want.gradient);
    for (size_t i = 0; i < n; i++) matrix[i * n + i] += shift;
    invert(matrix, n);
    for (size_t i = 0; i < n; i++) {
        want.effective_params += 1 - shift * matrix[i * n + i];
        for (size_t j = 0; j < n; j++) want.step[i] -= matrix[i * n + j] * (want.gradient[j] + extra[j]);
    }
    free(matrix);
    return want;
}

/* Factors that came with another right-hand side give the step too, also after a gradient. */
static void check_next_step(rig *r, double shift, const double *want, double tolerance) {
    const size_t n = r->net.weight_count;
    double *got = new_doubles(n);
    CHECK(r->ops->solve(r->state, shift, NNTI_PLAIN_STEP, &r->err));
    r->ops->gradient(r->state, rig_all(r), &r->err);
    CHECK(r->ops->solve(r->state, 0, NNTI_NEXT_STEP, &r->err));
    r->ops->read(r->state, NNTI_STEP, got, &r->err);
    CHECK_NEAR(largest_difference(got, want, n) / largest_size(want, n), 0, tolerance);
    free(got);
}

static answer engine_answer(rig *r, nnti_span span, int precise, double shift, const double *extra) {
    answer got = {new_doubles(r->net.weight_count), new_doubles(r->net.weight_count), 0};
    CHECK(r->ops->linearise(r->state, (nnti_rows){NULL, span}, precise, &r->err) > 0);
    r->ops->read(r->state, NNTI_SLOPE, got.gradient, &r->err);
    if (extra) r->ops->write(r->state, NNTI_EXTRA, extra, &r->err);
    CHECK(r->ops->solve(r->state, 100 * shift, NNTI_PLAIN_STEP, &r->err)); /* a refused step leaves the system whole */
    CHECK(r->ops->solve(r->state, shift, extra ? NNTI_EXTRA_STEP : NNTI_PLAIN_STEP, &r->err));
    r->ops->read(r->state, NNTI_STEP, got.step, &r->err);

    got.effective_params = r->ops->effective_params(r->state, &r->err);
    return got;
}

static void free_answer(answer *a) {
    free(a->gradient);
    free(a->step);
}

static void check_system(rig_plan plan) {
    const nnti_span span = {0, plan.rows / 3, plan.rows / 3 + 1, plan.rows};
    const double shift = 0.01 * (double)plan.rows, tolerance = 1e-7 + 1500 * EPSILON;
    rig r;
    plan.second_order = 1;
    rig_open(&r, plan);
    const size_t n = r.net.weight_count;
    double *extra = new_doubles(n);
    for (size_t i = 0; i < n; i++) extra[i] = 0.3 * shift * r.w[i];
    answer want = explicit_answer(&r, span, shift, extra);
    FOR_EACH_ISA(isa) {
        for (int way = 0; way < 4; way++) {
            const int precise = way % 2;
            r.plan.general = way / 2;
            r.plan.isa = isa;
            r.plan.access = precise ? NNTI_AT_LEISURE : NNTI_IN_ORDER;
            rig_load(&r);
            answer got = engine_answer(&r, span, precise, shift, extra);
            if (!CHECK_NEAR(largest_difference(got.gradient, want.gradient, n) / largest_size(want.gradient, n), 0,
                            tolerance) ||
                !CHECK_NEAR(largest_difference(got.step, want.step, n) / largest_size(want.step, n), 0, tolerance) ||
                !CHECK_NEAR(got.effective_params / want.effective_params, 1, tolerance))
                printf("  with %s, %zu rows, instruction set %d, way %d\n", plan.net, plan.rows, (int)isa, way);
            check_next_step(&r, shift, want.step, tolerance);
            free_answer(&got);
        }
    }
    free_answer(&want);
    free(extra);
    rig_close(&r);
}

/* Each net has more weights than 3 rows have residuals, and fewer than 45 have. */
static void both_forms_match_for_every_loss_and_shape(void) {
    static const char *const nets[] = {"hidden=5",
                                       "hidden=4 loss=huber output-activation=tanh",
                                       "hidden=4 activation=softplus loss=cross-entropy output-activation=logistic",
                                       "hidden=4 loss=cross-entropy output-activation=softmax",
                                       "hidden=0",
                                       "hidden=3,4,2 bias=no,yes,no,no",
                                       "net=cascade hidden=3,2 activation=logistic"};
    for (size_t i = 0; i < 2 * NNTI_COUNT(nets); i++)
        check_system((rig_plan){.net = nets[i / 2], .rows = i % 2 ? 45 : 3, .inputs = 4, .outputs = 3, .ragged = 1});
}

static void every_form_matches_for_every_operation(void) {
    for (size_t rows = 3; rows < 100; rows += 72) {
        rig_plan plan = {.net = "hidden=4,3 activation=silu output-activation=sine",
                         .rows = rows,
                         .inputs = 4,
                         .outputs = 2,
                         .ragged = 1};
        check_system(plan);
        plan.net = "hidden=4 embedding=3 linear-link=yes";
        plan.categories = 5;
        check_system(plan);
        plan.net = "net=cascade hidden=3,3,3";
        plan.categories = 0;
        for (int kind = NNTI_OP_ADD; kind < NNTI_OP_KINDS; kind++) {
            plan.binary = (nnti_op_kind)kind;
            check_system(plan);
        }
    }
    check_system((rig_plan){
        .net = "hidden=3 embedding=2", .rows = 150, .inputs = 2, .outputs = 1, .threads = 2, .categories = 90});
}

static void masked_weights_are_left_out(void) {
    check_system((rig_plan){.net = "net=cascade hidden=9,4", .rows = 30, .inputs = 7, .outputs = 2, .masked = 1});
}

/* The matrices have 64, 209 and 203 rows for the primal form, and 64, 130 and 70 for the dual. */
static void systems_of_several_strips_and_segments_match(void) {
    check_system((rig_plan){.net = "hidden=9", .rows = 1100, .inputs = 5, .outputs = 1, .threads = 3});
    check_system((rig_plan){.net = "hidden=2,33", .rows = 140, .inputs = 20, .outputs = 2, .threads = 2});
    check_system((rig_plan){.net = "hidden=2", .rows = 210, .inputs = 99, .outputs = 1});
    check_system((rig_plan){.net = "hidden=9", .rows = 65, .inputs = 7, .outputs = 1});
    check_system((rig_plan){.net = "hidden=2", .rows = 66, .inputs = 70, .outputs = 2, .threads = 3});
    check_system((rig_plan){.net = "hidden=67", .rows = 71, .inputs = 1, .outputs = 1});
}

static void threads_change_no_bit(void) {
    for (size_t rows = 200; rows <= 2600; rows += 2400) {
        rig r;
        rig_open(&r, (rig_plan){.net = "hidden=25", .rows = rows, .inputs = 8, .outputs = 1, .second_order = 1});
        answer one = engine_answer(&r, rig_all(&r).span, 0, 1, r.w);
        for (r.plan.threads = 2; r.plan.threads <= 3; r.plan.threads++) {
            rig_load(&r);
            answer more = engine_answer(&r, rig_all(&r).span, 0, 1, r.w);
            CHECK(largest_difference(one.step, more.step, r.net.weight_count) == 0 &&
                  one.effective_params == more.effective_params);
            free_answer(&more);
        }
        free_answer(&one);
        rig_close(&r);
    }
}

static void a_matrix_that_is_not_positive_definite_is_reported(void) {

    rig r;
    rig_open(&r, (rig_plan){.net = "hidden=20", .rows = 300, .inputs = 5, .outputs = 1, .second_order = 1});
    r.ops->linearise(r.state, rig_all(&r), 0, &r.err);
    CHECK(!r.ops->solve(r.state, -0.01, NNTI_PLAIN_STEP, &r.err));
    CHECK(r.ops->solve(r.state, 0.01, NNTI_PLAIN_STEP, &r.err));
    rig_close(&r);
}

int main(void) {
    RUN(both_forms_match_for_every_loss_and_shape);
    RUN(every_form_matches_for_every_operation);
    RUN(masked_weights_are_left_out);
    RUN(systems_of_several_strips_and_segments_match);
    RUN(threads_change_no_bit);
    RUN(a_matrix_that_is_not_positive_definite_is_reported);
    return finish();
}
