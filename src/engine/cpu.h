/* The CPU engine's own structures.
 *
 * A static plan takes the fast path of this file, by tiles of patterns that lie across the vector lanes: an operation's
 * values are a row per unit and a column per pattern. So a layer of any width fills the lanes, and a small net's tile
 * stays in the L1 cache. All else goes through the interpreter, as cpu_streams.h has it. */
#ifndef NNTI_CPU_H
#define NNTI_CPU_H

#include "base/carver.h"
#include "base/pool.h"
#include "engine/engine.h"

enum {
    NNTI_TILE = 256,   /* the most patterns in a tile */
    NNTI_BLOCK = 64,   /* the most source units in a block of weights */
    NNTI_SLAB = 24,    /* units whose gradient is formed and used at once */
    NNTI_CHUNKS = 64,  /* the most parts that a sum over samples is cut into */
    NNTI_DEFERRED = 32 /* patterns whose online updates reach a large first layer together */
};

/* The weights from up to NNTI_BLOCK units of an operand to all units of a dense operation: a row per receiving unit,
 * padded with zeros to whole vectors. */
typedef struct nnti_block {
    size_t from, to;
    size_t first, width; /* the source units */
    size_t offset, stride;
    size_t column;   /* of its first weight, in the net's own matrix */
    size_t next_use; /* the next block with the same source, or NNTI_NONE */
} nnti_block;

typedef struct nnti_place {
    size_t first_block, end_block; /* those that lead to the operation */
    size_t first_use;              /* of those that leave it */
    size_t biases, table;          /* their offsets among the weights */
    size_t row;                    /* of its first unit in a tile; a multiple of the lanes */
    int elementwise_use;           /* it is the operand of such an operation */
} nnti_place;

typedef enum nnti_layout { NNTI_BY_COLUMNS, NNTI_BY_ROWS, NNTI_ON_DEMAND } nnti_layout;

/* One thread's scratch space. */
typedef struct nnti_workspace {
    nnti_real *reals;
    double *raw;
    char *system; /* the Gauss-Newton system of the net that this thread trains; it lasts for that net's job */
    size_t system_size;
} nnti_workspace;

typedef struct nnti_cpu {
    nnti_engine base;
    const nnti_kernels *kernels;
    nnti_pool *pool;

    const nnti_samples *samples;
    size_t inputs, width; /* values in a sample: input units, and all */
    nnti_layout layout;
    nnti_real *store;
    size_t store_ld;
    double *units; /* per output unit: what turns e^2 / 2 into a squared error in the data's units; then as many ones */
    nnti_real *ones, *zeros; /* a tile's length of each */

    nnti_workspace *workspaces;
    size_t workspace_size;
    nnti_real *partials; /* the chunks' gradients, where threads share a sum */
    size_t partials_size;
    size_t second_order; /* how many states take Gauss-Newton steps */
    size_t system_size;  /* the most bytes that one needs on one thread */
    double memory;       /* bytes that the process may have, once a net has asked */
    int general;         /* nets that are added take no fast path, for tests and benchmarks to compare */
} nnti_cpu;

typedef struct nnti_cpu_state {
    nnti_state base;
    nnti_cpu *cpu;
    nnti_objective objective;
    const nnti_net *net;
    nnti_block *blocks;
    nnti_place *places;
    size_t block_count;
    size_t size, first_bias; /* of a vector of weights, in which the biases come last */
    size_t tables;           /* how many of those are the gathers', of which a pattern touches few */
    size_t rows;             /* of all operations but the inputs, in a tile */
    int tiled;               /* it takes the fast path */
    size_t tile, ld;         /* the most patterns in a tile, and the distance between its rows */
    nnti_real *slots[NNTI_SLOTS], *mask;
    nnti_real *gains;             /* of the input units, or NULL */
    double *signs;                /* that a monotone net's weights keep, in the net's order; or NULL */
    nnti_real *slot_signs;        /* the same in a slot's */
    double *wide;                 /* the other slots, one after another and in the net's order */
    struct nnti_system *system;   /* for Gauss-Newton steps, or NULL */
    struct nnti_streams *streams; /* where the interpreter has work, or NULL */

    /* While nets train side by side, each has one thread's workspace and no pool. */
    nnti_pool *pool;
    size_t home;
} nnti_cpu_state;

/* A tile on its way through a net. */
typedef struct nnti_pass {
    nnti_cpu_state *state;
    size_t home;     /* the workspace that holds the arrays */
    size_t count, n; /* patterns; padded to whole vectors with patterns of weight zero */
    const nnti_real *inputs, *targets, *weights;
    size_t ld_inputs;           /* which is also that of the targets */
    nnti_real *values, *deltas; /* of all layers, by their places */
    nnti_real *gathered, *own_weights;
    size_t copies;   /* how many threads have gathered the tile, each into its own workspace */
    nnti_real *rest; /* a vector of weights, or the online pass's arrays */
} nnti_pass;

NNTI_INLINE double *nnti_cpu_wide(const nnti_cpu_state *state, nnti_slot slot) {
    return state->wide + (size_t)(slot - NNTI_SLOTS) * state->net->weight_count;
}

NNTI_INLINE size_t nnti_cpu_pad(const nnti_cpu *cpu, size_t count) { return nnti_round_up(count, cpu->kernels->lanes); }

/* Rows an odd number of cache lines apart spread over all the sets of a cache. */
NNTI_INLINE size_t nnti_odd_lines(size_t count) {
    const size_t line = 64 / sizeof(nnti_real);
    return (nnti_ceil_div(count, line) | 1) * line;
}

NNTI_INLINE nnti_real *nnti_pass_values(const nnti_pass *pass, size_t o) {
    return pass->values + pass->state->places[o].row * pass->state->ld;
}

NNTI_INLINE nnti_real *nnti_pass_deltas(const nnti_pass *pass, size_t o) {
    return pass->deltas + pass->state->places[o].row * pass->state->ld;
}

NNTI_INLINE nnti_real *nnti_pass_gathered(const nnti_pass *pass, size_t part) {
    const nnti_workspace *workspaces = pass->state->cpu->workspaces + pass->home;
    return workspaces[part].reals + (pass->gathered - workspaces[0].reals);
}

/* A layer's values as others read them: the inputs may lie in the store. */
NNTI_INLINE const nnti_real *nnti_pass_source(const nnti_pass *pass, size_t o, size_t *ld) {
    *ld = o ? pass->state->ld : pass->ld_inputs;
    return o ? nnti_pass_values(pass, o) : pass->inputs;
}

/* The same for a helping thread, which may have the inputs in its own cache. */
NNTI_INLINE const nnti_real *nnti_part_source(const nnti_pass *pass, size_t part, size_t o, size_t *ld) {
    const nnti_real *shared = nnti_pass_source(pass, o, ld);
    return !o && part < pass->copies ? nnti_pass_gathered(pass, part) : shared;
}

NNTI_INLINE nnti_parameters nnti_cpu_parameters(const nnti_cpu_state *state, size_t offset) {
    nnti_parameters p = {state->slots[NNTI_WEIGHTS] + offset, state->slots[NNTI_MOMENT] + offset,
                         state->slots[NNTI_SQUARES] + offset, state->mask ? state->mask + offset : NULL};
    return p;
}

/* How many threads so many multiply-adds are worth. Handing work over costs about a microsecond. */
NNTI_INLINE size_t nnti_cpu_parts(const nnti_pool *pool, double work) {
    return pool ? (size_t)nnti_clamp(work / 300000, 1, (double)nnti_pool_size(pool)) : 1;
}

/* The pool, if sharing the layers' units pays for tiles of so many patterns. Each thread must then read the values
 * that the others wrote, and between a processor's chiplets that takes as long as a hundred units' multiply-adds. */
NNTI_INLINE nnti_pool *nnti_cpu_layer_pool(const nnti_cpu_state *state, size_t patterns) {
    const size_t size = state->size - state->tables;
    return (double)nnti_min(patterns, state->tile) * (double)size >= 4e6 && size >= 128 * state->rows ? state->pool
                                                                                                      : NULL;
}

/* Work that filled the memory would take hours a step long before it failed, so 32 GB is the most in any case. */
NNTI_INLINE double nnti_cpu_memory_limit(nnti_cpu *cpu) {
    if (cpu->memory <= 0) cpu->memory = nnti_memory();
    return fmin(cpu->memory > 0 ? 0.75 * cpu->memory : 32e9, fmin(32e9, (double)NNTI_NONE / 2));
}

/* cpu_vectors.c. The first fills a slot from `in`, or else `out` from the slot. Both are in the net's order. */
NNTI_FN void nnti_cpu_transfer(const nnti_cpu_state *state, nnti_real *slot, const double *in, double *out);
NNTI_FN void nnti_cpu_step(nnti_state *state, const nnti_rule *rule, uint64_t number, nnt_error *err);
NNTI_FN void nnti_cpu_combine(nnti_state *state, nnti_slot to, nnti_slot x, double factor, nnti_slot y, nnti_part part,
                              nnt_error *err);
NNTI_FN nnti_measures nnti_cpu_measure(nnti_state *state, nnti_part part, nnt_error *err);
NNTI_FN void nnti_cpu_peek(nnti_state *state, nnti_slot slot, size_t first, size_t count, double *values,
                           nnt_error *err);

/* cpu_streams.c and cpu_filter.c */
NNTI_FN void nnti_streams_open(nnti_cpu_state *state, nnt_error *err);
NNTI_FN nnti_loss nnti_streams_sweep(nnti_cpu_state *state, nnti_rows rows, int gradient);
NNTI_FN void nnti_cpu_set_horizon(nnti_state *state, size_t horizon);
NNTI_FN nnti_loss nnti_cpu_unroll(nnti_state *state, nnti_rows rows, size_t offset, const nnti_rule *rule,
                                  uint64_t number, nnt_error *err);
NNTI_FN nnti_loss nnti_cpu_window(nnti_state *state, nnti_rows rows, size_t offset, size_t index, nnt_error *err);
NNTI_FN void nnti_cpu_give_covariance(nnti_state *state, nnti_covariance *c, nnt_error *err);
NNTI_FN void nnti_cpu_take_covariance(nnti_state *state, nnti_covariance *c, nnt_error *err);
NNTI_FN nnti_loss nnti_cpu_filter(nnti_state *state, nnti_rows rows, size_t offset, const double q[2], long *resets,
                                  nnt_error *err);

/* cpu_losses.c */
NNTI_FN void nnti_cpu_describe_loss(const nnti_cpu_state *state, nnti_outputs *o);

/* cpu_slopes.c. Adds the loss of the rows' slopes, and perhaps their gradient. */
NNTI_FN void nnti_sweep_slopes(const nnti_cpu_state *state, nnti_rows rows, int gradient, nnti_loss *loss);

/* cpu_samples.c */
NNTI_FN void nnti_cpu_load(nnti_engine *engine, const nnti_samples *samples, nnti_access access, nnt_error *err);

/* A sample as one row: in the store, or else encoded into `spare` with the scratch space of workspace `home`. */
NNTI_FN const nnti_real *nnti_cpu_sample(const nnti_cpu *cpu, size_t index, size_t home, nnti_real *spare);

/* Takes up `count` of the rows, from place `first` of their span, not across its gap. */
NNTI_FN void nnti_pass_fetch(nnti_pass *pass, const size_t *list, size_t first, size_t count, nnti_pool *pool);

/* cpu_pass.c. Given a pool, these share each layer's units among its threads, which changes no result. */
NNTI_FN size_t nnti_pass_size(const nnti_cpu_state *state); /* of a workspace, up to the pass's `rest` */
NNTI_FN nnti_pass nnti_pass_open(nnti_cpu_state *state, size_t home);
NNTI_FN void nnti_pass_sums(const nnti_pass *pass, size_t o, nnti_pool *pool);
NNTI_FN void nnti_pass_forward(const nnti_pass *pass, nnti_pool *pool); /* up to the output layer's sums */
NNTI_FN nnti_outputs nnti_pass_outputs(const nnti_pass *pass);
NNTI_FN void nnti_pass_loss(const nnti_pass *pass, nnti_loss *sum);
NNTI_FN void nnti_pass_backward(const nnti_pass *pass, nnti_pool *pool);

/* Adds the gradient of operations 1 to `last` to `sum`, or with a rule takes its step at once and stores none. */
NNTI_FN void nnti_pass_gradient(const nnti_pass *pass, size_t last, nnti_real *sum, const nnti_rule *rule,
                                nnti_pool *pool);

/* Goes backward, and adds the whole gradient. */
NNTI_FN void nnti_pass_add_gradient(const nnti_pass *pass, nnti_real *sum, nnti_pool *pool);

/* Takes up rows from place `at` of the span, up to `end` and `most` of them, and runs them forward to their loss. */
NNTI_FN void nnti_pass_next_tile(nnti_pass *pass, nnti_rows rows, size_t at, size_t end, size_t most);

/* Fills the pass's deltas with those of output k's residuals, and writes these. */
NNTI_FN void nnti_pass_residuals(const nnti_pass *pass, size_t k, nnti_real *residuals);

/* cpu_batch.c */
NNTI_FN size_t nnti_cpu_chunks(const nnti_cpu_state *state, size_t count);
NNTI_FN nnti_loss nnti_cpu_loss(nnti_state *state, nnti_rows rows, nnt_error *err);
NNTI_FN nnti_loss nnti_cpu_gradient(nnti_state *state, nnti_rows rows, nnt_error *err);
NNTI_FN nnti_loss nnti_cpu_run(nnti_state *state, nnti_rows rows, size_t batch, const nnti_rule *rule, uint64_t number,
                               nnt_error *err);

/* cpu_online.c. The size is 0 where this fast path does not serve. */
NNTI_FN size_t nnti_pattern_size(const nnti_cpu_state *state);
NNTI_FN nnti_loss nnti_pattern_run(nnti_cpu_state *state, nnti_rows rows, const nnti_rule *rule);

#endif
