/* The elementwise operations: each one's definition, its vector forms and its exports. */
#include "net/plan.h"

/* ---- The activations that do not fuse. All but SiLU go one number at a time. ---- */

static double nnti_activate_at(nnt_activation function, double a, double b, double slopes[2]) {
    (void)b;
    slopes[1] = 0;
    return nnti_unfused_at(function, a, slopes);
}

static void nnti_activate_forward(const nnti_vectors *v) {
    if (v->function == NNT_ACTIVATION_SILU) v->kernels->silu(v->n, v->a, NULL, v->y);
    else
        for (size_t i = 0; i < v->n; i++) v->y[i] = (nnti_real)nnti_unfused_at(v->function, (double)v->a[i], NULL);
}

static void nnti_activate_backward(const nnti_vectors *v) {
    if (v->function == NNT_ACTIVATION_SILU) v->kernels->silu(v->n, v->a, v->y, v->da);
    for (size_t i = 0; v->function != NNT_ACTIVATION_SILU && i < v->n; i++) {
        double slope;
        nnti_unfused_at(v->function, (double)v->a[i], &slope);
        v->da[i] += (nnti_real)slope * v->y[i];
    }
}

/* ---- a + b ---- */

static double nnti_add_at(nnt_activation function, double a, double b, double slopes[2]) {
    (void)function;
    slopes[0] = slopes[1] = 1;
    return a + b;
}

static void nnti_add_forward(const nnti_vectors *v) {
    memcpy(v->y, v->a, v->n * sizeof *v->y);
    v->kernels->combine(v->n, 1, v->y, 1, v->b);
}

static void nnti_add_backward(const nnti_vectors *v) {
    v->kernels->combine(v->n, 1, v->da, 1, v->y);
    v->kernels->combine(v->n, 1, v->db, 1, v->y);
}

/* ---- a - b ---- */

static double nnti_subtract_at(nnt_activation function, double a, double b, double slopes[2]) {
    (void)function;
    slopes[0] = 1;
    slopes[1] = -1;
    return a - b;
}

static void nnti_subtract_forward(const nnti_vectors *v) {
    memcpy(v->y, v->a, v->n * sizeof *v->y);
    v->kernels->combine(v->n, 1, v->y, -1, v->b);
}

static void nnti_subtract_backward(const nnti_vectors *v) {
    v->kernels->combine(v->n, 1, v->da, 1, v->y);
    v->kernels->combine(v->n, 1, v->db, -1, v->y);
}

/* ---- a b ---- */

static double nnti_multiply_at(nnt_activation function, double a, double b, double slopes[2]) {
    (void)function;
    slopes[0] = b;
    slopes[1] = a;
    return a * b;
}

static void nnti_multiply_forward(const nnti_vectors *v) { v->kernels->multiply(v->n, v->a, v->b, 0, v->y); }

static void nnti_multiply_backward(const nnti_vectors *v) {
    v->kernels->multiply(v->n, v->y, v->b, 1, v->da);
    v->kernels->multiply(v->n, v->y, v->a, 1, v->db);
}

/* An activation's ONNX formula comes from its own table. */
NNTI_FN const nnti_elementwise *nnti_elementwise_of(nnti_op_kind kind) {
    static const nnti_elementwise table[NNTI_OP_KINDS - NNTI_OP_ACTIVATE] = {
        {"activate",
         nnti_activate_at,
         nnti_activate_forward,
         nnti_activate_backward,
         {"@_activate(op->function, a)", "@_slope(op->function, a, y)", "0"},
         "a"},
        {"add", nnti_add_at, nnti_add_forward, nnti_add_backward, {"a + b", "1", "1"}, "a b Add"},
        {"subtract", nnti_subtract_at, nnti_subtract_forward, nnti_subtract_backward, {"a - b", "1", "-1"}, "a b Sub"},
        {"multiply", nnti_multiply_at, nnti_multiply_forward, nnti_multiply_backward, {"a * b", "b", "a"}, "a b Mul"}};
    return &table[kind - NNTI_OP_ACTIVATE];
}

NNTI_FN void nnti_elementwise_run(const nnti_op *op, nnti_vectors v, size_t rows, size_t ld) {
    const nnti_elementwise *row = nnti_elementwise_of(op->kind);
    while (rows--) {
        (v.da ? row->backward : row->forward)(&v);
        if (!rows) break;
        v.a += ld, v.b += ld, v.y += ld;
        if (v.da) v.da += ld, v.db += ld;
    }
}
