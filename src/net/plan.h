/* A plan: the list of operations that a net's layers are lowered to. All that runs or exports a net reads only this.
 *
 * An operation gives a vector from those of its operands, which are earlier operations, or any operation at an earlier
 * time step. Operation 0 is the inputs, and the last gives the outputs. Two kinds have weights:
 *     dense    y = f(W [the operands, joined; 1]), where W has a row for each unit, which ends in any bias
 *     gather   y = row k of a table, where the operand is one unit that holds k + 1; zeros where it holds anything else
 * All other kinds are elementwise, and are rows of a table. */
#ifndef NNTI_PLAN_H
#define NNTI_PLAN_H

#include "kernels/kernels.h"

typedef enum nnti_op_kind {
    NNTI_OP_INPUT,
    NNTI_OP_DENSE,
    NNTI_OP_GATHER,
    NNTI_OP_ACTIVATE,
    NNTI_OP_ADD,
    NNTI_OP_SUBTRACT,
    NNTI_OP_MULTIPLY,
    NNTI_OP_KINDS
} nnti_op_kind;

/* `units` of an operation's units from `first` on, as they were `delay` steps ago. Only the inputs are taken in part.
 */
typedef struct nnti_operand {
    size_t op, first, units, delay;
    size_t column; /* of its first weight in a row of W */
} nnti_operand;

typedef struct nnti_op {
    nnti_op_kind kind;
    size_t layer, units;
    const nnti_operand *operands;
    size_t operand_count;
    nnt_activation activation; /* a dense operation's f, which fuses; for all others linear */
    nnt_activation function;   /* what NNTI_OP_ACTIVATE applies */
    int bias;
    size_t fan_in, row_length; /* of W, without and with the bias; 0 for the other kinds */
    size_t categories;         /* the rows of a gather's table; likewise */
    size_t offset, weights;    /* among the net's weights: the place of its first, and their number */
    size_t max_delay;          /* the longest at which it is an operand */
} nnti_op;

NNTI_INLINE int nnti_is_elementwise(const nnti_op *op) { return op->kind >= NNTI_OP_ACTIVATE; }

/* Where the row that a gather's operand names starts in the table, or NNTI_NONE. */
NNTI_INLINE size_t nnti_table_row(const nnti_op *op, double index) {
    return index >= 1 && index <= (double)op->categories ? ((size_t)index - 1) * op->units : NNTI_NONE;
}

/* An elementwise operation's vectors, of n numbers each: y = f(a, b), and the derivatives by those. With one operand,
 * b is a again. The operands are whole operations, and never the inputs. */
typedef struct nnti_vectors {
    const nnti_kernels *kernels;
    nnt_activation function;
    size_t n;
    const nnti_real *a, *b;
    nnti_real *y, *da, *db; /* on the way back, y is the derivative by y */
} nnti_vectors;

typedef struct nnti_elementwise {
    const char *name;
    double (*at)(nnt_activation function, double a, double b, double slopes[2]); /* the definition */
    void (*forward)(const nnti_vectors *v);
    void (*backward)(const nnti_vectors *v); /* adds to da and db */
    const char *c[3];                        /* the value and its two slopes, as templates of exported C */
    const char *onnx;                        /* the value, as a formula of export/onnx_graph.h */
} nnti_elementwise;

/* elementwise.c. The second goes forward, or back where there is a `da`, over `rows` sets of vectors `ld` apart. */
NNTI_FN const nnti_elementwise *nnti_elementwise_of(nnti_op_kind kind);
NNTI_FN void nnti_elementwise_run(const nnti_op *op, nnti_vectors v, size_t rows, size_t ld);

#endif
