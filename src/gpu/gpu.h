/* The device engine's own structures. kernels/shared.h has the layouts.
 *
 * A net stays on one worker. Its operations only queue launches, and wait where they return a number. */
#ifndef NNTI_GPU_H
#define NNTI_GPU_H

#include "base/pool.h"
#include "gpu/worker.h"

/* What the tuner chooses. */
typedef struct nnti_gpu_settings {
    int team;   /* work-items per neuron, or 0 to go by the fan-in */
    int fusing; /* a small net's layers in one launch: 1 wherever they fit, NNT_OFF never, 0 by the work */
} nnti_gpu_settings;

typedef struct nnti_gpu {
    nnti_engine base;
    nnti_memory_budget budget;
    nnti_gpu_worker workers[NNTI_MOST_WORKERS];
    size_t worker_count, added;
    nnti_pool *pool;
    int side_by_side;

    nnti_gpu_settings settings, tuned; /* as given; and the tuner's, for nets of `tuned_weights` */
    int untuned, tuned_weights;        /* the first: it is still to run */
    int form; /* 1 or NNT_OFF takes the form with the fewest launches, or the other, for J'J and the pass over P */

    const nnti_samples *samples;
    size_t width;          /* of a sample on the device */
    nnti_gpu_buffer store; /* all of them and then a blank one, or nothing where they go through in chunks */
    size_t chunk;          /* the most samples in one */
} nnti_gpu;

/* After the slots, a net has these buffers. */
enum {
    NNTI_TABLE = NNTI_ALL_SLOTS,
    NNTI_CONTROL,
    NNTI_FRAMES,
    NNTI_BPTT_BUFFERS,
    NNTI_COVARIANCE,
    NNTI_VARIANCES,
    NNTI_JACOBIAN,
    NNTI_INNOVATIONS, /* the system of S, X and e */
    NNTI_GAINS,       /* the same, once L^-1 has been applied */
    NNTI_SHARES,
    NNTI_INVERSE,
    NNTI_NET_BUFFERS
};

typedef enum nnti_gpu_form { NNTI_PAIRED, NNTI_EXPLICIT, NNTI_DUAL, NNTI_SIMULATED } nnti_gpu_form;

#define NNTI_MATRIX_NAME "Levenberg-Marquardt's matrix, which --algorithm adam does without,"

typedef struct nnti_gpu_system {
    nnti_gpu_form form;
    size_t packed;          /* numbers in the sums of all blocks of J'J */
    size_t order, ld, tile; /* the tile is of patterns, or of time steps */
    size_t side_by_side;    /* the most stretches, which share a tile */
    int precise, reduced, held;
    double shift;
    nnti_gpu_call call; /* of the dual form's one tile */

    double squares, neighbours;
} nnti_gpu_system;

/* Rows on their way through a net. */
typedef struct nnti_gpu_pass {
    struct nnti_gpu_state *state;
    nnti_gpu_call call;
    void *store, *values, *deltas;
    size_t parts; /* the most equal parts that the tile can be cut into */
} nnti_gpu_pass;

typedef struct nnti_gpu_state {
    nnti_state base;
    nnti_gpu *gpu;
    nnti_gpu_worker *worker;
    nnti_objective objective;
    int *table; /* the host's copy of the operations and links */
    const nnti_gpu_op *ops;
    const nnti_gpu_link *links;
    nnti_gpu_call call; /* with what never changes filled in */
    double shown;       /* the largest factor of a shown loss, by which the others were divided */
    size_t tile;        /* the most patterns in one */
    size_t scorers;     /* the groups that have losses to tally */
    nnti_gpu_buffer buffers[NNTI_NET_BUFFERS];
    nnti_gpu_system system;
    nnti_gpu_pass windows; /* between calls of `window` */
    size_t *stretches;     /* the list of their samples, each filled up with NNTI_NONE to the longest */
    int local_streams;     /* a stream works in local memory, of so many bytes */
    int fused_filter;      /* one kernel makes the pass over P, and not matrix products */
    int resets;            /* of P, that have been reported */
} nnti_gpu_state;

NNTI_INLINE void *nnti_buffer_of(const nnti_gpu_state *state, size_t which) { return state->buffers[which].handle; }

NNTI_INLINE void nnti_gpu_reserve(nnti_gpu_state *state, nnti_scratch scratch, size_t count, size_t size,
                                  const char *what) {
    nnti_worker_reserve(state->worker, &state->worker->buffers[scratch], count, size, what);
}

NNTI_INLINE nnti_gpu_settings nnti_settings_of(const nnti_gpu_state *state) {
    return state->call.net.weights == state->gpu->tuned_weights ? state->gpu->tuned : state->gpu->settings;
}

NNTI_INLINE size_t nnti_most_streams(const nnti_gpu_state *state) {
    return nnti_max(nnti_max(state->objective.streams, state->system.side_by_side), 1);
}

/* The bytes of local memory that hold a net's weights and the head of its table. */
NNTI_INLINE size_t nnti_local_net_size(const nnti_gpu_net *net) {
    return (size_t)net->taps * sizeof(int) + (size_t)net->weights * sizeof(nnti_real);
}

/* Whether the plan has an operation of a kind from `first` to `last`, which a fast path may lack. */
NNTI_INLINE int nnti_gpu_has(const nnti_gpu_state *state, nnti_op_kind first, nnti_op_kind last) {
    for (int o = 1; o < state->call.net.ops; o++)
        if (state->ops[o].kind >= (int)first && state->ops[o].kind <= (int)last) return 1;
    return 0;
}

/* Every operation starts here. */
NNTI_INLINE nnti_gpu_state *nnti_gpu_enter(nnti_state *base, nnt_error *err) {
    nnti_gpu_state *state = (nnti_gpu_state *)base;
    state->worker->err = err;
    state->worker->precise = 0;
    state->worker->local_streams = state->local_streams;
    return state;
}

/* Adds a sentence to the report. */
NNTI_INLINE void nnti_gpu_note(nnti_engine *engine, const char *text) {
    const size_t used = strlen(engine->report.note);
    nnti_format(engine->report.note + used, sizeof engine->report.note - used, "%s%s", used ? "; " : "", text);
}

/* device.c. Opens the device's driver, unless it has one. */
NNTI_FN nnti_driver *nnti_gpu_attach(nnti_gpu_device *device, const nnt_group *group, nnt_error *err);

/* engine.c. The device has its driver. */
NNTI_FN nnti_engine *nnti_gpu_engine(nnti_gpu_device *device, const nnti_workload *workload, nnt_error *err);

/* population.c. The first says whether the work is better done so. The second opens a CPU engine with one. */
NNTI_FN int nnti_suits_population(const nnti_workload *workload, const nnt_gpu_info *info);
NNTI_FN nnti_engine *nnti_population_engine(nnti_gpu_device *device, const nnti_workload *workload, nnt_error *err);

typedef struct nnti_gpu_table {
    int *ints;
    size_t count;
    nnti_gpu_net shape;
    double shown; /* as in a state */
} nnti_gpu_table;

/* tables.c. They lay the net out: on the host, and on the device too. Without an encoding no loss is shown. */
NNTI_FN nnti_gpu_table nnti_gpu_tabulate(const nnti_objective *objective, const nnti_encoding *encoding,
                                         nnt_error *err);
NNTI_FN void nnti_gpu_lay_out(nnti_gpu_state *state, const nnti_encoding *encoding);

/* rows.c */
NNTI_FN void nnti_gpu_load(nnti_engine *engine, const nnti_samples *samples, nnti_access access, nnt_error *err);
NNTI_FN void nnti_gpu_use_chunks(nnti_gpu *gpu); /* before there is any net */
NNTI_FN void nnti_gpu_rows_open(nnti_gpu_state *state);
NNTI_FN nnti_gpu_pass nnti_gpu_pass_open(nnti_gpu_state *state);

/* Makes `count` of the rows from place `at`, or as many as fit a chunk, the pass's. Returns how many. */
NNTI_FN size_t nnti_gpu_take_rows(nnti_gpu_pass *pass, nnti_rows rows, size_t at, size_t count);

/* Likewise for `count` time steps of all streams from time `now`, in whole multiples of `grain` if not all. */
NNTI_FN size_t nnti_gpu_take_steps(nnti_gpu_pass *pass, nnti_rows rows, size_t offset, long now, size_t count,
                                   size_t grain);

/* passes.c */
NNTI_FN void nnti_gpu_tiles_open(nnti_gpu_state *state, size_t rows);
NNTI_FN size_t nnti_gpu_padding(size_t count); /* the most patterns in a tile of up to so many rows */

/* Into how many parts, of `most`, a product's sum is cut. Each has `size` numbers, and all at most `capacity`. */
NNTI_FN size_t nnti_gpu_split(const nnti_gpu_worker *worker, size_t most, size_t terms, size_t size, size_t capacity);

/* Takes up `count` of the pass's rows from `at`, and runs them to the output layer's sums. */
NNTI_FN void nnti_gpu_gather(nnti_gpu_pass *pass, size_t at, size_t count);
NNTI_FN void nnti_gpu_forward(const nnti_gpu_pass *pass);
NNTI_FN void nnti_gpu_score(const nnti_gpu_pass *pass);
NNTI_FN void nnti_gpu_backward(const nnti_gpu_pass *pass, size_t terms);
NNTI_FN void nnti_gpu_add_parts(const nnti_gpu_pass *pass, size_t parts, int accumulate);
NNTI_FN void nnti_gpu_weight_gradient(const nnti_gpu_pass *pass, int accumulate);

/* descent.c */
NNTI_FN void nnti_gpu_descent_open(nnti_gpu_state *state);
NNTI_FN void nnti_gpu_restart(nnti_gpu_state *state); /* zeroes the control's counts and sums */
NNTI_FN nnti_gpu_control nnti_gpu_read_control(nnti_gpu_state *state, nnti_loss *loss); /* tallies, and waits */
NNTI_FN void nnti_gpu_set_rule(nnti_gpu_call *call, const nnti_rule *rule, uint64_t number);
NNTI_FN void nnti_gpu_squares(const nnti_gpu_pass *pass, nnti_slot slot);
NNTI_FN void nnti_gpu_update(const nnti_gpu_pass *pass);
NNTI_FN nnti_loss nnti_gpu_sweep(nnti_gpu_state *state, nnti_rows rows, int task);
NNTI_FN nnti_loss nnti_gpu_steps(nnti_gpu_state *state, nnti_rows rows, size_t batch, const nnti_rule *rule,
                                 uint64_t number);

/* online.c. Takes a step for each of the pass's rows. */
NNTI_FN void nnti_gpu_online(nnti_gpu_pass *pass);

/* tune.c. A probe does some typical work, and leaves its result in a slot. */
typedef struct nnti_probe {
    nnti_gpu_state *state;
    nnti_rows rows;
    size_t batch;
    const nnti_rule *rule; /* NULL to find a gradient */
} nnti_probe;
NNTI_FN void nnti_gpu_tune(nnti_probe probe);

/* streams.c */
NNTI_FN void nnti_gpu_streams_open(nnti_gpu_state *state);
NNTI_FN nnti_gpu_pass nnti_gpu_streams_start(nnti_gpu_state *state, nnti_rows rows, size_t streams);

/* Takes at least one stretch off `left`, as the streams of a pass that is to read `taken` from time.first on. Where
 * there are no cuts, one stream takes all. */
NNTI_FN nnti_gpu_pass nnti_gpu_take_stretches(nnti_gpu_state *state, nnti_rows *left, nnti_rows *taken);
NNTI_FN void nnti_gpu_prime(nnti_gpu_pass *pass, nnti_rows rows, size_t offset);
NNTI_FN void nnti_gpu_follow(const nnti_gpu_pass *pass);
NNTI_FN nnti_grid nnti_gpu_stream_grid(const nnti_gpu_state *state, size_t groups);
NNTI_FN nnti_loss nnti_gpu_simulate(nnti_gpu_state *state, nnti_rows rows, int task);
NNTI_FN nnti_loss nnti_gpu_unroll(nnti_state *state, nnti_rows rows, size_t offset, const nnti_rule *rule,
                                  uint64_t number, nnt_error *err);
NNTI_FN nnti_loss nnti_gpu_window(nnti_state *state, nnti_rows rows, size_t offset, size_t index, nnt_error *err);

/* filter.c */
NNTI_FN void nnti_gpu_filter_open(nnti_gpu_state *state);
NNTI_FN nnti_loss nnti_gpu_filter(nnti_state *state, nnti_rows rows, size_t offset, const double q[2], long *resets,
                                  nnt_error *err);

/* covariance.c */
NNTI_FN void nnti_gpu_give_covariance(nnti_state *state, nnti_covariance *c, nnt_error *err);
NNTI_FN void nnti_gpu_take_covariance(nnti_state *state, nnti_covariance *c, nnt_error *err);

/* jacobian.c. Fills the worker's total. */
NNTI_FN void nnti_gpu_jacobian_open(nnti_gpu_state *state);
NNTI_FN void nnti_gpu_sum_system(nnti_gpu_state *state, nnti_rows rows);

/* system.c */
NNTI_FN void nnti_gpu_system_open(nnti_gpu_state *state);
NNTI_FN double nnti_gpu_linearise(nnti_state *state, nnti_rows rows, nnti_precision precision, nnt_error *err);
NNTI_FN int nnti_gpu_solve(nnti_state *state, double shift, nnti_side side, nnt_error *err);
NNTI_FN double nnti_gpu_effective_params(nnti_state *state, nnt_error *err);

/* vectors.c, for the wide slots */
NNTI_FN nnti_gpu_vectors nnti_gpu_vectors_of(const nnti_gpu_state *state, double factor);
NNTI_FN void nnti_gpu_convert(const nnti_gpu_state *state, nnti_slot to, nnti_slot from);
NNTI_FN void nnti_gpu_combine(nnti_state *state, nnti_slot to, nnti_slot x, double factor, nnti_slot y, nnti_part part,
                              nnt_error *err);
NNTI_FN nnti_measures nnti_gpu_measure(nnti_state *state, nnti_part part, nnt_error *err);
NNTI_FN void nnti_gpu_peek(nnti_state *state, nnti_slot slot, size_t first, size_t count, double *values,
                           nnt_error *err);

/* The bytes in a number of the total, and of the widest factors. */
NNTI_INLINE size_t nnti_total_size(const nnti_gpu_worker *worker) {
    return nnti_wide_size(worker->budget->driver->info.doubles);
}

NNTI_INLINE size_t nnti_slot_size(const nnti_gpu_worker *worker, nnti_slot slot) {
    return slot < NNTI_SLOTS ? sizeof(nnti_real) : nnti_total_size(worker);
}

/* predictor.c */
NNTI_FN nnti_predictor *nnti_gpu_predictor(nnti_gpu_device *device, const nnt_model *model, size_t rows,
                                           nnt_error *err);

#endif
