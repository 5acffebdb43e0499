/* Nets and losses as the textbook has them, in plain double loops, for the library to be held against. */
#ifndef REFERENCE_H
#define REFERENCE_H

#include "harness.h"
#include "kernels/kernels.h"
#include "net/net.h"

#include <stdlib.h>

#define EPSILON ((double)NNTI_EPSILON)

/* Runs the statement after it once for each instruction set that this machine has. */
#define FOR_EACH_ISA(isa)                                                                                              \
    for (nnt_isa isa = NNT_ISA_PORTABLE; (isa) <= NNT_ISA_NEON; (isa) = (nnt_isa)((isa) + 1))                          \
        if (nnti_isa_usable(isa))

static inline double plain_softplus(double x) { return fmax(x, 0) + log1p(exp(-fabs(x))); }

/* Runs the statement after it for every activation of a single unit, which softmax is not. */
#define FOR_EACH_ACTIVATION(f)                                                                                         \
    for (nnt_activation f = NNT_ACTIVATION_LINEAR; (f) <= NNTI_LAST_ACTIVATION; (f) = (nnt_activation)((f) + 1))       \
        if ((f) != NNT_ACTIVATION_SOFTMAX)

static inline double plain_stepwise(double x) {
    static const double y[] = {-0.99, -0.9, -0.5, 0.5, 0.9, 0.99};
    for (int i = 0; i < 5 && x > atanh(y[0]); i++)
        if (x < atanh(y[i + 1])) return y[i] + (y[i + 1] - y[i]) * (x - atanh(y[i])) / (atanh(y[i + 1]) - atanh(y[i]));
    return x < 0 ? -1 : 1;
}

static inline double plain_activation(nnt_activation f, double x) {
    switch (f) {
    case NNT_ACTIVATION_TANH: return tanh(x);
    case NNT_ACTIVATION_LOGISTIC: return 1 / (1 + exp(-x));
    case NNT_ACTIVATION_BIPOLAR: return 2 / (1 + exp(-x)) - 1;
    case NNT_ACTIVATION_RELU: return fmax(x, 0);
    case NNT_ACTIVATION_LEAKY_RELU: return x > 0 ? x : 0.01 * x;
    case NNT_ACTIVATION_SOFTPLUS: return plain_softplus(x);
    case NNT_ACTIVATION_THRESHOLD: return x < 0 ? 0 : 1;
    case NNT_ACTIVATION_STEPWISE: return plain_stepwise(x);
    case NNT_ACTIVATION_GAUSSIAN: return exp(-x * x);
    case NNT_ACTIVATION_ELLIOT: return x / (1 + fabs(x));
    case NNT_ACTIVATION_CLIPPED: return fmin(fmax(x, -1), 1);
    case NNT_ACTIVATION_SINE: return sin(x);
    case NNT_ACTIVATION_SILU: return x / (1 + exp(-x));
    default: return x;
    }
}

/* One pattern's loss, from the output layer's sums. A NaN target is missing. A quantile's level comes as `huber`. */
static inline double plain_loss(nnt_loss loss, nnt_activation f, double huber, size_t outputs, const double *sums,
                                const double *targets) {
    double total = 0, top = sums[0], exponentials = 0;
    for (size_t k = 0; k < outputs; k++) top = fmax(top, sums[k]);
    for (size_t k = 0; k < outputs; k++) exponentials += exp(sums[k] - top);
    for (size_t k = 0; k < outputs; k++) {
        const double t = targets[k], e = fabs(plain_activation(f, sums[k]) - t);
        if (nnti_is_nan(t)) continue;
        if (f == NNT_ACTIVATION_SOFTMAX) total += t * (log(exponentials) + top - sums[k]);
        else if (loss == NNT_LOSS_CROSS_ENTROPY)
            total += t * plain_softplus(-sums[k]) + (1 - t) * plain_softplus(sums[k]);
        else if (loss == NNT_LOSS_QUANTILE)
            total +=
                2 * (plain_activation(f, sums[k]) < t ? huber : 1 - huber) * (e > 0.002 ? e - 0.001 : e * e / 0.004);
        else total += loss == NNT_LOSS_HUBER && e > huber ? huber * (e - huber / 2) : e * e / 2;
    }
    return total;
}

enum { PLAIN_OPS = 12, PLAIN_UNITS = 300 };

/* Unit j of an operation, short of a dense one's activation. */
static inline double plain_unit(const nnti_op *op, const double *w, double values[][PLAIN_UNITS], size_t j) {
    const double *a = values[op->operands->op] + op->operands->first,
                 *b = values[op->operands[op->operand_count - 1].op];
    double sum = 0;
    switch (op->kind) {
    case NNTI_OP_GATHER: return *a > 0 ? w[((size_t)*a - 1) * op->units + j] : 0;
    case NNTI_OP_ACTIVATE: return plain_activation(op->function, a[j]);
    case NNTI_OP_ADD: return a[j] + b[j];
    case NNTI_OP_SUBTRACT: return a[j] - b[j];
    case NNTI_OP_MULTIPLY: return a[j] * b[j];
    case NNTI_OP_DENSE: break;
    default: abort();
    }
    w += j * op->row_length;
    for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++)
        for (size_t i = 0; i < x->units; i++) sum += *w++ * values[x->op][x->first + i];
    return op->bias ? sum + *w : sum;
}

/* Writes the last operation's sums. */
static inline void plain_forward(const nnti_net *net, const double *weights, const double *inputs, double *sums) {
    static double values[PLAIN_OPS][PLAIN_UNITS];
    if (net->op_count > PLAIN_OPS) abort();
    memcpy(values[0], inputs, net->ops->units * sizeof *inputs);
    for (size_t o = 1; o < net->op_count; o++) {
        const nnti_op *op = &net->ops[o];
        for (size_t j = 0; j < op->units; j++) {
            const double sum = plain_unit(op, weights + op->offset, values, j);
            values[o][j] = plain_activation(op->activation, sum);
            if (o + 1 == net->op_count) sums[j] = sum;
        }
    }
}

static inline double *new_doubles(size_t count) {
    double *values = (double *)calloc(count + 1, sizeof *values);
    if (!values) abort();
    return values;
}

/* NaN where either holds one. */
static inline double largest_difference(const double *a, const double *b, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        if (nnti_is_nan(a[i] - b[i])) return nnti_nan();
        largest = fmax(largest, fabs(a[i] - b[i]));
    }
    return largest;
}

static inline double largest_size(const double *a, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) largest = fmax(largest, fabs(a[i]));
    return largest;
}

#endif
