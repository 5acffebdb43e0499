/* The outputs of some steps of streams, side by side with their targets, as the loss's kernels take them. */
#ifndef NNTI_SHEET_H
#define NNTI_SHEET_H

#include "engine/kalman.h"
#include "net/stream.h"

typedef struct nnti_sheet {
    const nnti_kernels *kernels;
    nnti_outputs o; /* the caller sets `loss`, `huber` and `units` */
    nnti_real *targets, *weights;
    nnti_real *seeds, *residuals; /* for each output: a row for each output; a row */
} nnti_sheet;

NNTI_INLINE void nnti_sheet_carve(nnti_sheet *s, const nnti_rnn_layout *rnn, size_t columns, int seeded,
                                  nnti_carver *carver) {
    const nnt_layer *layer = &nnti_net_output(rnn->net)->view;
    const size_t ld = nnti_round_up(columns, rnn->kernels->lanes), size = nnti_mul(layer->units, ld);
    s->kernels = rnn->kernels;
    s->o.activation = layer->activation;
    s->o.outputs = layer->units;
    s->o.ld = s->o.ld_targets = ld;
    s->o.values = NNTI_CARVE(carver, nnti_real, size);
    s->o.deltas = NNTI_CARVE(carver, nnti_real, size);
    s->o.targets = s->targets = NNTI_CARVE(carver, nnti_real, size);
    s->o.weights = s->weights = NNTI_CARVE(carver, nnti_real, ld);
    s->seeds = NNTI_CARVE(carver, nnti_real, seeded ? nnti_mul(layer->units, size) : 0);
    s->residuals = NNTI_CARVE(carver, nnti_real, size);
}

NNTI_INLINE void nnti_sheet_put(const nnti_sheet *s, size_t column, const nnti_real *sums, const nnti_real *targets,
                                nnti_real weight) {
    for (size_t k = 0; k < s->o.outputs; k++) {
        s->o.values[k * s->o.ld + column] = sums && weight > 0 ? sums[k] : 0;
        s->targets[k * s->o.ld + column] = targets ? targets[k] : 0;
    }
    s->weights[column] = weight;
}

/* Adds the loss of the first `count` columns to `sum`, and finds their deltas. */
NNTI_INLINE void nnti_sheet_loss(nnti_sheet *s, size_t count, nnti_loss *sum) {
    s->o.n = nnti_round_up(count, s->kernels->lanes);
    for (; count < s->o.n; count++) nnti_sheet_put(s, count, NULL, NULL, 0);
    s->kernels->loss(&s->o, sum);
}

/* After the loss: each output is a measurement, with a residual and a seed for each output's sum. */
NNTI_INLINE nnti_real *nnti_sheet_seeds(const nnti_sheet *s, size_t k) { return s->seeds + k * s->o.outputs * s->o.ld; }

NNTI_INLINE void nnti_sheet_measure(const nnti_sheet *s) {
    for (size_t k = 0; k < s->o.outputs; k++)
        s->kernels->seeds(&s->o, k, nnti_sheet_seeds(s, k), s->residuals + k * s->o.ld);
}

NNTI_INLINE int nnti_sheet_has(const nnti_sheet *s, size_t column, size_t k) {
    return s->weights[column] > 0 && s->targets[k * s->o.ld + column] < NNTI_ABSENT;
}

/* Makes output k of a stream's latest step, which is in `column`, the filter's measurement `row`. */
NNTI_INLINE void nnti_sheet_to_filter(const nnti_sheet *s, size_t column, size_t k, const nnti_stream *stream,
                                      const nnti_rnn_layout *rnn, nnti_bptt_buffer *bptt, size_t window,
                                      const nnti_kalman *filter, size_t row) {
    nnti_real *h = filter->h + row * filter->ld;
    nnti_bptt_clear(bptt, stream, rnn, window);
    nnti_bptt_seed(bptt, rnn, 0, nnti_sheet_seeds(s, k) + column, s->o.ld);
    nnti_stream_gradient(stream, rnn, bptt, h);
    for (size_t i = 0; rnn->net->mask && i < filter->weights; i++) h[i] = rnn->net->mask[i] ? h[i] : 0;
    filter->e[row] = -(double)s->residuals[k * s->o.ld + column];
}

#endif
