/* The CPU engine's fast path for a state-space net under LM: its stretches run side by side, one in each vector lane.
 * Every array here has a vector where the interpreter has a number. */
#ifndef NNTI_CPU_STRETCHES_H
#define NNTI_CPU_STRETCHES_H

#include "engine/cpu_streams.h"

/* Where an operation's values lie in a frame, its operands among the sources, and its units in the state. */
typedef struct nnti_lane_places {
    size_t values, sources, state;
} nnti_lane_places;

typedef struct nnti_stretches {
    const nnti_cpu_state *owner;
    size_t lanes;
    size_t frame;   /* in vectors. After the values comes one for each output: 0 where a measurement took its place */
    size_t units;   /* of the state, which ends in the outputs */
    size_t weights; /* padded */
    nnti_lane_places *places;
    size_t *taps;                /* as nnti_carry has them */
    nnti_real *frames, *sources; /* the first are a ring */
    nnti_real *deltas, *links;   /* of each unit of the state */

    nnti_span spans[NNTI_MAX_LANES];
    long now, end;  /* in steps from the start of the stretches, which are primed before 0 */
    size_t slot;    /* of the latest frame */
    unsigned began; /* a bit for each lane that has just started from rest */
} nnti_stretches;

/* The derivatives of the state by the weights. */
typedef struct nnti_lane_sensitivities {
    nnti_real *all, *scratch;
    const void **rows; /* each weight's, padded with those of a spare one, which stay zero */
} nnti_lane_sensitivities;

/* Returns NULL while the carver only counts, and for a net that the fast path does not serve. */
NNTI_FN nnti_stretches *nnti_stretches_carve(const nnti_cpu_state *state, nnti_carver *carver);
NNTI_FN nnti_lane_sensitivities nnti_lane_sensitivities_carve(const nnti_stretches *s, nnti_carver *carver);

/* Takes a stretch for each lane off `left`. Returns 0, and takes none, where they would leave the lanes too empty. */
NNTI_FN int nnti_stretches_take(nnti_stretches *s, nnti_span *left);

/* Takes them a step on, into the first columns of the output batch, and adds to the loss. Returns 0 at their end. */
NNTI_FN int nnti_stretches_step(nnti_stretches *s, nnti_loss *loss);

/* After each step. Writes the derivatives of the outputs' sums: for each lane a row for each output, `ld` apart. */
NNTI_FN void nnti_stretches_differentiate(const nnti_stretches *s, nnti_lane_sensitivities by_weights, nnti_real *rows,
                                          size_t ld);

#endif
