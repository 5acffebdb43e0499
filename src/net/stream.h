/* A net run through time, one step after another, and backpropagation through those steps.
 *
 * Each step fills a frame, which holds for every layer its gathered sources and its values. A stream is the latest
 * frames of one run, in order. Here the vector lanes run along a layer's units. */
#ifndef NNTI_STREAM_H
#define NNTI_STREAM_H

#include "base/carver.h"
#include "kernels/kernels.h"
#include "net/net.h"

/* A layer's steps, whose x and y are places in a frame. The bias is one more source, which is always 1. */
typedef struct nnti_stage {
    nnti_row_step forward;  /* from its sources to its values; to its sums, for the output layer */
    nnti_row_step backward; /* from its deltas to those of its sources */
    size_t values;
    const size_t *taps; /* where each source lies, counted from the frame of `max_delay` steps ago */
} nnti_stage;

/* A net laid out for streams, with its weights. */
typedef struct nnti_rnn_layout {
    const nnti_net *net;
    const nnti_kernels *kernels;
    nnti_stage *stages;
    size_t frame;       /* its size */
    size_t own, loose;  /* in a frame: the outputs before any is replaced by a measurement; 1 for each that was not */
    size_t outer;       /* the scratch space that nnti_stream_gradient needs */
    nnti_real *weights; /* of all the steps */
} nnti_rnn_layout;

typedef struct nnti_stream {
    nnti_real *frames;
    size_t keep;  /* the frames that stay at hand; there is room for twice as many */
    size_t at;    /* the latest */
    size_t steps; /* since the last reset, up to `keep`, which is more than any depth */
} nnti_stream;

/* The carver's memory must be zeroed. A layout that only predicts needs no `learning`, and streams of depth 1. */
NNTI_FN void nnti_rnn_layout_carve(nnti_rnn_layout *rnn, const nnti_net *net, const nnti_kernels *kernels, int learning,
                                   nnti_carver *carver);
NNTI_FN void nnti_stream_carve(nnti_stream *stream, const nnti_rnn_layout *rnn, size_t depth, nnti_carver *carver);

/* Takes weights in the net's order, as floats or doubles. */
NNTI_FN void nnti_rnn_set_weights(const nnti_rnn_layout *rnn, const void *weights, int floats);

NNTI_FN void nnti_stream_reset(nnti_stream *stream, const nnti_rnn_layout *rnn);

/* An input of NNTI_ABSENT keeps its last value. Returns the new frame. */
NNTI_FN nnti_real *nnti_stream_step(nnti_stream *stream, const nnti_rnn_layout *rnn, const nnti_real *inputs);

/* Takes back the step just made. */
NNTI_INLINE void nnti_stream_undo(nnti_stream *stream) {
    stream->at--;
    stream->steps--;
}

/* Puts the targets that are not NNTI_ABSENT in place of the latest outputs. */
NNTI_FN void nnti_stream_feed(const nnti_stream *stream, const nnti_rnn_layout *rnn, const nnti_real *targets);

NNTI_INLINE nnti_real *nnti_stream_frame(const nnti_stream *stream, const nnti_rnn_layout *rnn, size_t ago) {
    return stream->frames + (stream->at - ago) * rnn->frame;
}

NNTI_INLINE const nnti_stage *nnti_rnn_output(const nnti_rnn_layout *rnn) {
    return &rnn->stages[rnn->net->layer_count - 1];
}

/* Deltas lie in frames too. On entry a layer's values hold derivatives by those, and the output's sums by these. This
 * turns them all into derivatives by the sums, and adds to those of the sources, in this and earlier frames. */
NNTI_FN void nnti_frame_backward(const nnti_rnn_layout *rnn, const nnti_real *frame, nnti_real *deltas);

/* Writes the gradient of `count` frames in the net's order, and up to a vector of zeros after it. */
NNTI_FN void nnti_frames_gradient(const nnti_rnn_layout *rnn, const nnti_real *frames, const nnti_real *deltas,
                                  size_t count, nnti_real *outer, nnti_real *gradient);

/* Scratch space for backpropagation through time, of up to `depth` steps. */
typedef struct nnti_bptt_buffer {
    nnti_real *deltas, *outer;
    size_t depth; /* at present */
} nnti_bptt_buffer;

NNTI_FN void nnti_bptt_carve(nnti_bptt_buffer *bptt, const nnti_rnn_layout *rnn, size_t depth, nnti_carver *carver);

/* Clears the buffer for the stream's latest steps. The caller seeds some, and then takes the gradient. */
NNTI_FN void nnti_bptt_clear(nnti_bptt_buffer *bptt, const nnti_stream *stream, const nnti_rnn_layout *rnn,
                             size_t depth);
NNTI_FN void nnti_bptt_seed(const nnti_bptt_buffer *bptt, const nnti_rnn_layout *rnn, size_t ago,
                            const nnti_real *seeds, size_t stride);
NNTI_FN void nnti_stream_gradient(const nnti_stream *stream, const nnti_rnn_layout *rnn, const nnti_bptt_buffer *bptt,
                                  nnti_real *gradient);

#endif
