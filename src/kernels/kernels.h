/* The table of vector kernels, of which there is one per instruction set.
 *
 * Matrices are row-major, and `ld` is the distance between rows. Where a kernel runs along a row, that
 * length is a multiple of `lanes`, so that no kernel has a ragged edge: callers pad. */
#ifndef NNTI_KERNELS_H
#define NNTI_KERNELS_H

#include "base/machine.h"

enum { NNTI_MAX_LANES = 16, NNTI_TILE_ROWS = 6, NNTI_STRIP = 64 };
enum { NNTI_LONG = 8 }; /* independent sums that hide the latency of a multiply-add */

#define NNTI_LEAK 0.01

/* A target at or above this is missing. NaN would not survive -ffast-math. */
#define NNTI_ABSENT ((nnti_real)1e37)

/* C = start + A B, where C is m x n and B is k x n. A is read one element at a time, so either of its
 * strides may be the short one, and a transposed A costs nothing. The elements are of the table's precision.
 * Up to two vectors wide, the rows of C are stored in order. */
typedef struct nnti_product {
    size_t m, n, k;
    const void *a;
    size_t a_row, a_column;
    const void *b;
    size_t ldb;
    void *c;
    size_t ldc;
    const void *bias; /* the start of each row of C; if NULL, zero or ... */
    int accumulate;   /* ... C itself */
    size_t ahead;     /* if not 0 while it accumulates, the elements so far past those of C are brought into cache */
} nnti_product;

/* X += H S for a few rows of H, where S is symmetric and all zero but for a tile of NNTI_STRIP rows and its mirror
 * image. */
typedef struct nnti_symmetric {
    size_t m, row, column, width; /* of H; the tile's place and its width, without gaps */
    const nnti_real *tile, *h;
    nnti_real *x;
    size_t ld;    /* of H and X */
    size_t ahead; /* the elements so far past the tile's are brought into cache */
} nnti_symmetric;

/* The m units that a single output takes, over n patterns. Their slope is a quadratic in their value. */
typedef struct nnti_last_layer {
    size_t m, n, ld;
    nnti_real slope[3];
    const nnti_real *values, *weights, *above; /* the weights and the deltas are the output's */
    nnti_real *deltas, *bias_sums, *weight_sums;
} nnti_last_layer;

enum { NNTI_CARRY_TILE = 3 }; /* to which the weights are padded, and the units wherever they count rows */

/* s[w][r] = deltas[r][w's unit] sources[w's source] + the sum over u of links[r][u] s[w][u], for each weight w
 * and each unit r of a state. Each of those is a vector. */
typedef struct nnti_carry {
    size_t weights, units, ld; /* the last is of the deltas */
    const size_t *taps;        /* for each weight: the offset of its unit, and that of its source */
    const nnti_real *deltas, *sources, *links;
    nnti_real *s, *scratch; /* the second is for a tile's weights */
} nnti_carry;

/* y = f(start + x' B), where B is k x n without gaps, and x and y are places in one row of values. A NULL start is y.
 * Softmax leaves the sums as they are. */
typedef struct nnti_row_step {
    size_t n, k, x, y;
    const nnti_real *b, *start;
    nnt_activation f;
} nnti_row_step;

/* For each numeric input: its scaling, and how far it may lie from the middle of its training range. */
typedef struct nnti_input_bounds {
    double *offsets, *gains, *middles;
    uint64_t *reaches; /* as bits, so that one comparison also turns NaN away */
} nnti_input_bounds;

NNTI_INLINE double nnti_number_at(const void *numbers, int floats, size_t i) {
    return floats ? (double)((const float *)numbers)[i] : ((const double *)numbers)[i];
}

typedef struct nnti_loss {
    double minimised; /* the sum over patterns and outputs of e^2 / 2, Huber's loss or the cross-entropy */
    double shown;     /* the same sum, in `units` */
} nnti_loss;

/* An output layer and its targets, each as `outputs` rows of n patterns. */
typedef struct nnti_outputs {
    nnt_loss loss;
    nnt_activation activation;
    nnti_real huber;
    size_t outputs, n;
    nnti_real *values; /* in: the weighted sums; out: the activations */
    nnti_real *deltas; /* out: the loss's derivative by the sums */
    size_t ld;
    const nnti_real *targets;
    size_t ld_targets;
    const nnti_real *weights; /* of the patterns, or NULL */
    const double *units;      /* per output: what turns its loss into the one that users see */

    /* A loss that has no kernel, or NULL. From the activations it adds to `sum` and writes the derivatives by them; or,
     * without a sum, writes output k's residuals and their derivatives. */
    void (*by_rows)(const struct nnti_outputs *o, size_t k, nnti_real *out, nnti_real *residuals, nnti_loss *sum);
    const void *context;
} nnti_outputs;

/* What all but the kernels know of a loss. kernels/loss.inc has each one's value, gradient and Gauss-Newton factor. */
typedef struct nnti_loss_kind {
    int probabilities; /* the targets are, so they have no units or scale, and no noise to estimate */
    int robust;        /* beyond a threshold, errors count for less than their squares */
} nnti_loss_kind;

NNTI_INLINE nnti_loss_kind nnti_loss_kind_of(nnt_loss loss) {
    static const nnti_loss_kind table[] = {{0, 0} /* not chosen */, {0, 0}, {0, 1}, {1, 0}, {0, 0}};
    return table[loss];
}

/* With g = gain * gradient + decay * w:
 *   descent  m = momentum m - rate g;  w += m
 *   Rprop    v, which starts at the rate, grows by 1.2 or halves as g keeps or changes its sign m;
 *            w -= v sign(g), except just after a change
 *   Adam     m += (1 - momentum)(g - m);  v += (1 - beta2)(g^2 - v);  w -= rate m / sqrt(v + epsilon^2)
 *   AdamW    the same, with no decay in g, after w -= rate decay w */
typedef enum nnti_method { NNTI_DESCENT, NNTI_RPROP, NNTI_ADAM, NNTI_ADAMW } nnti_method;

#define NNTI_ADAM_BETA2 0.999
#define NNTI_ADAM_EPSILON 1e-8

typedef struct nnti_rule {
    nnti_method method;
    double rate, momentum, gain, decay;
} nnti_rule;

/* Parallel arrays: weights, the rule's two moments, and 0 or 1 for each weight (NULL for all ones). */
typedef struct nnti_parameters {
    nnti_real *w, *m, *v;
    const nnti_real *mask;
} nnti_parameters;

/* Dense algebra in one precision, whose numbers have `size` bytes. */
typedef struct nnti_dense {
    size_t size, lanes;
    void (*product)(const nnti_product *p);
    void (*transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out, size_t ld);

    /* out[c] = the sum over t < terms of x[t * stride ...] ys[c][t * stride ...], element by element */
    void (*pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x, const nnti_real *const *ys,
                  void *out, size_t ld);

    void (*take_products)(size_t n, const void *x, const void *y, void *out); /* out -= x y */
    void (*widen)(size_t n, const nnti_real *x, void *out);
    void (*narrow)(size_t n, double factor, const double *x, void *out); /* out = factor x, for any n */
    void (*add_to)(size_t n, const void *x, double *total);              /* for any n */

    /* Turns a tile of -U'X, with rows NNTI_STRIP apart, into X, where U is the triangle in `diagonal` and
     * `reciprocals` are those of its diagonal. Where the tile is `diagonal` itself, it finds both, and returns 0 if
     * a pivot is not positive. */
    int (*eliminate)(size_t rows, size_t n, const void *diagonal, void *tile, double *reciprocals);

    double (*dot)(size_t n, const void *x, const void *y);
} nnti_dense;

typedef struct nnti_kernels {
    nnt_isa isa;
    size_t lanes;

    void (*product)(const nnti_product *p);

    /* Scales n inputs, which are floats or doubles. Returns whether all are within their bounds. */
    int (*admit)(const nnti_input_bounds *input_bounds, size_t n, const void *raw, int floats, nnti_real *x);

    void (*row_steps)(const nnti_row_step *steps, size_t count, nnti_real *values);

    /* y = f(y), and deltas *= f', which is found from y. They take the activations that fuse, but for softmax. */
    void (*activate)(nnt_activation f, size_t rows, size_t n, nnti_real *y, size_t ld);
    void (*derive)(nnt_activation f, size_t rows, size_t n, const nnti_real *y, nnti_real *deltas, size_t ld);

    /* out = silu(x), or given dy, out += silu'(x) dy */
    void (*silu)(size_t n, const nnti_real *x, const nnti_real *dy, nnti_real *out);
    void (*multiply)(size_t n, const nnti_real *a, const nnti_real *b, int accumulate, nnti_real *out);

    /* y = a y + b x */
    void (*combine)(size_t n, nnti_real a, nnti_real *y, nnti_real b, const nnti_real *x);

    /* The rest are for training, and NULL in a build without it. */

    /* C += A B', where A is m x k and B is n x k. Only k is padded. */
    void (*dots)(size_t m, size_t n, size_t k, const nnti_real *a, size_t lda, const nnti_real *b, size_t ldb,
                 nnti_real *c, size_t ldc);

    void (*symmetric)(const nnti_symmetric *s);

    /* Finds the units' deltas, and in the same pass adds the gradients of their biases and of the output's weights. */
    void (*back_from_one)(const nnti_last_layer *l);

    void (*carry)(const nnti_carry *c);

    /* out[c][r] = rows[r][first + c] for c < width and r < count, both padded. */
    void (*transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out, size_t ld);

    /* Adds to `sum`. */
    void (*loss)(const nnti_outputs *o, nnti_loss *sum);

    /* After `loss`: output k's row of the Jacobian by the output layer's sums, and its residuals. */
    void (*seeds)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals);

    void (*update)(const nnti_rule *rule, size_t n, const nnti_real *gradient, const nnti_parameters *p);

    /* One pattern's pass over an m x n matrix without gaps: back += deltas' W unless `back` is NULL, and then a
     * step of descent on the gradient deltas x'. */
    void (*descend)(const nnti_rule *rule, size_t m, size_t n, const nnti_real *deltas, const nnti_real *x,
                    nnti_real *back, const nnti_parameters *p);

    const nnti_dense *plain, *precise; /* in the net's own precision, and in double */
} nnti_kernels;

/* f(x) in double, with f'(x) in `slope` unless that is NULL. Softmax leaves the sum as it is, with a slope of 1. */
NNTI_FN double nnti_activation_at(nnt_activation f, double x, double *slope);
NNTI_FN double nnti_unfused_at(nnt_activation f, double x, double *slope); /* links less, for those that do not fuse */

/* Whether an activation's slope follows from its value, so that it can overwrite the sum that it comes from. */
NNTI_INLINE int nnti_activation_fuses(nnt_activation f) { return f <= NNT_ACTIVATION_SOFTMAX; }

/* NNT_ISA_AUTO gives the best that runs here; one that does not run is an error. */
NNTI_FN const nnti_kernels *nnti_kernels_for(nnt_isa isa, nnt_error *err);

NNTI_FN const nnti_kernels *nnti_portable_kernels(void);
#if defined(NNTI_X86)
NNTI_FN const nnti_kernels *nnti_avx2_kernels(void);
NNTI_FN const nnti_kernels *nnti_avx512_kernels(void);
#elif defined(NNTI_NEON)
NNTI_FN const nnti_kernels *nnti_neon_kernels(void);
#endif

/* Register tiles must be unrolled and inlined whatever the optimiser would choose, unless there are no vectors and
 * the build is for size. */
#if defined(__OPTIMIZE_SIZE__) && !defined(NNTI_X86) && !defined(NNTI_NEON)
#define NNTI_FOR_SIZE
#define NNTI_UNROLL
#elif defined(__clang__)
#define NNTI_UNROLL _Pragma("clang loop unroll(full)")
#elif defined(__GNUC__) && __GNUC__ >= 8 && defined(__NVCC_DIAG_PRAGMA_SUPPORT__) /* nvcc warns, but passes it on */
#define NNTI_HUSH_NVCC _Pragma("nv_diagnostic push") _Pragma("nv_diag_suppress 1675")
#define NNTI_UNROLL NNTI_HUSH_NVCC _Pragma("GCC unroll 16") _Pragma("nv_diagnostic pop")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define NNTI_UNROLL _Pragma("GCC unroll 16")
#else
#define NNTI_UNROLL
#endif

#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(NNTI_FOR_SIZE)
#define NNTI_FORCE inline __attribute__((always_inline))
#elif defined(_MSC_VER)
#define NNTI_FORCE __forceinline
#else
#define NNTI_FORCE inline
#endif

#if defined(__GNUC__) || defined(__clang__)
#define NNTI_NEEDS(features) __attribute__((target(features)))
#define NNTI_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define NNTI_OPAQUE(pointer) __asm__("" : "+r"(pointer)) /* else each address made from it is kept, on the stack */
#else
#define NNTI_PREFETCH(address) (void)(address)
#define NNTI_OPAQUE(pointer) (void)(pointer)
#define NNTI_NEEDS(features)
#endif

#endif
