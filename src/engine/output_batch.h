/* The outputs of some steps of streams, side by side with their targets, as the loss's kernels take them. */
#ifndef NNTI_OUTPUT_BATCH_H
#define NNTI_OUTPUT_BATCH_H

#include "engine/kalman.h"
#include "net/stream.h"

typedef struct nnti_output_batch {
    const nnti_kernels *kernels;
    nnti_outputs o; /* the caller sets `loss`, `huber` and `units` */
    nnti_real *targets, *weights;
    nnti_real *seeds, *residuals; /* for each output: a row for each output; a row */
} nnti_output_batch;

NNTI_INLINE void nnti_output_batch_carve(nnti_output_batch *batch, const nnti_interpreter *interpreter, size_t columns,
                                         int seeded, nnti_carver *carver) {
    const nnti_op *op = nnti_last_op(interpreter->net);
    const size_t ld = nnti_round_up(columns, interpreter->kernels->lanes), size = nnti_mul(op->units, ld);
    batch->kernels = interpreter->kernels;
    batch->o.activation = op->activation;
    batch->o.outputs = op->units;
    batch->o.ld = batch->o.ld_targets = ld;
    batch->o.values = NNTI_CARVE(carver, nnti_real, size);
    batch->o.deltas = NNTI_CARVE(carver, nnti_real, size);
    batch->o.targets = batch->targets = NNTI_CARVE(carver, nnti_real, size);
    batch->o.weights = batch->weights = NNTI_CARVE(carver, nnti_real, ld);
    batch->seeds = NNTI_CARVE(carver, nnti_real, seeded ? nnti_mul(op->units, size) : 0);
    batch->residuals = NNTI_CARVE(carver, nnti_real, size);
}

NNTI_INLINE void nnti_output_batch_put(const nnti_output_batch *batch, size_t column, const nnti_real *sums,
                                       const nnti_real *targets, nnti_real weight) {
    for (size_t k = 0; k < batch->o.outputs; k++) {
        batch->o.values[k * batch->o.ld + column] = sums && weight > 0 ? sums[k] : 0;
        batch->targets[k * batch->o.ld + column] = targets ? targets[k] : 0;
    }
    batch->weights[column] = weight;
}

/* Adds the loss of the first `count` columns to `sum`, and finds their deltas. */
NNTI_INLINE void nnti_output_batch_loss(nnti_output_batch *batch, size_t count, nnti_loss *sum) {
    batch->o.n = nnti_round_up(count, batch->kernels->lanes);
    for (; count < batch->o.n; count++) nnti_output_batch_put(batch, count, NULL, NULL, 0);
    batch->kernels->loss(&batch->o, sum);
}

/* After the loss: each output is a measurement, with a residual and a seed for each output's sum. */
NNTI_INLINE nnti_real *nnti_output_batch_seeds(const nnti_output_batch *batch, size_t k) {
    return batch->seeds + k * batch->o.outputs * batch->o.ld;
}

NNTI_INLINE void nnti_output_batch_measure(const nnti_output_batch *batch) {
    for (size_t k = 0; k < batch->o.outputs; k++)
        batch->kernels->seeds(&batch->o, k, nnti_output_batch_seeds(batch, k), batch->residuals + k * batch->o.ld);
}

NNTI_INLINE int nnti_output_batch_has(const nnti_output_batch *batch, size_t column, size_t k) {
    return batch->weights[column] > 0 && batch->targets[k * batch->o.ld + column] < NNTI_ABSENT;
}

/* Makes output k of a stream's latest step, which is in `column`, the filter's measurement `row`. */
NNTI_INLINE void nnti_output_batch_to_filter(const nnti_output_batch *batch, size_t column, size_t k,
                                             const nnti_stream *stream, const nnti_interpreter *interpreter,
                                             nnti_bptt_buffer *bptt, size_t window, const nnti_kalman *filter,
                                             size_t row) {
    nnti_real *h = filter->h + row * filter->ld;
    nnti_bptt_clear(bptt, stream, interpreter, window);
    nnti_bptt_seed(bptt, interpreter, 0, nnti_output_batch_seeds(batch, k) + column, batch->o.ld);
    nnti_stream_gradient(stream, interpreter, bptt, h);
    for (size_t i = 0; interpreter->net->mask && i < filter->weights; i++) h[i] = interpreter->net->mask[i] ? h[i] : 0;
    filter->e[row] = -(double)batch->residuals[k * batch->o.ld + column];
}

#endif
