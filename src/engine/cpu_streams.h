/* The CPU engine's use of the interpreter: for dynamic nets, the Kalman filter, and whatever no fast path serves. */
#ifndef NNTI_CPU_STREAMS_H
#define NNTI_CPU_STREAMS_H

#include "engine/cpu.h"
#include "engine/output_batch.h"

enum { NNTI_SCORED_TOGETHER = 64 }; /* time steps whose loss is found at once */

/* It lies at the start of one allocation, with all that it points to. */
typedef struct nnti_streams {
    nnti_interpreter interpreter;
    nnti_output_batch output_batch;
    nnti_kalman kalman;
    size_t horizon;
    size_t priming;                   /* how many more steps only prime the first stream */
    struct nnti_stretches *stretches; /* NULL where they take turns */
    nnti_stream *streams;
    size_t *places;                 /* of each stream's next row */
    nnti_bptt_buffer *bptt_buffers; /* for each thread */
    size_t *measured; /* for each of the filter's measurements: its stream times the outputs, plus its output */
    nnti_real *w, *gradient, *sum; /* in the net's order */
    double *flat;
    nnti_real *sample; /* room for one */
    nnti_real *pair;   /* where there are slopes: two frames, and their deltas */
} nnti_streams;

NNTI_INLINE const nnti_real *nnti_stored_sample(const nnti_cpu *cpu, size_t index) {
    return cpu->store + index * cpu->store_ld;
}

NNTI_INLINE nnti_real nnti_stored_weight(const nnti_cpu *cpu, const nnti_real *sample) {
    return cpu->samples->weighted ? sample[cpu->width - 1] : 1;
}

/* Whether the horizon has a step's targets fed back. */
NNTI_INLINE int nnti_between_runs(const nnti_cpu_state *state, size_t index) {
    const size_t horizon = state->streams->horizon, fed = state->net->warmup;
    return !horizon || (horizon != NNTI_NONE && state->cpu->samples->ages[index] % (fed + horizon) < fed);
}

/* Brings `interpreter` and `w` up to date with the state's weights. */
NNTI_FN void nnti_streams_load(const nnti_cpu_state *state);

/* Puts `count` streams at their places, each primed on the rows before as a record is by its warm-up, so that training
 * sees the starts that prediction will. Returns the rows that each has to read. */
NNTI_FN size_t nnti_streams_place(const nnti_cpu_state *state, nnti_rows rows, size_t offset, size_t count);

/* Takes a stretch off `left`, or all of it where there are no cuts. Returns the rows that the first stream is to read
 * for that, from rest. */
NNTI_FN nnti_rows nnti_streams_take(const nnti_cpu_state *state, nnti_rows *left);

/* Takes stream s through its next row, and puts the result in a column of the output batch. */
NNTI_FN void nnti_streams_read(const nnti_cpu_state *state, nnti_rows rows, size_t s, size_t column);

/* The same for up to `most` rows, short of the next record, and then their loss. Returns how many. A static net
 * takes them all at once, and its stream then holds just those. */
NNTI_FN size_t nnti_streams_score(const nnti_cpu_state *state, nnti_rows rows, size_t s, size_t most, nnti_loss *loss);

/* cpu_slopes.c. The first returns the residual of a sample's slope j, or NaN where it has none. Given a `row`, it
 * writes the residual's derivatives by the weights there. */
NNTI_FN double nnti_slope_residual(const nnti_cpu_state *state, size_t index, size_t j, nnti_real *row);
NNTI_FN void nnti_add_slope_loss(const nnti_cpu_state *state, size_t j, double residual, nnti_loss *loss);

#endif
