/* A net run through time, one step after another, and backpropagation through those steps. Each step fills one of the
 * interpreter's frames. A stream is the latest frames of one run, in order. */
#ifndef NNTI_STREAM_H
#define NNTI_STREAM_H

#include "net/interpreter.h"

/* A run that has become unstable stays finite. */
#define NNTI_RUNAWAY ((nnti_real)1e6)

typedef struct nnti_stream {
    nnti_real *frames;
    size_t keep;  /* the frames that stay at hand; there is room for twice as many */
    size_t at;    /* the latest */
    size_t steps; /* since the last reset, up to `keep`, which is more than any depth */
} nnti_stream;

/* The carver's memory must be zeroed. A stream that only predicts needs a depth of 1. */
NNTI_FN void nnti_stream_carve(nnti_stream *stream, const nnti_interpreter *interpreter, size_t depth,
                               nnti_carver *carver);

NNTI_FN void nnti_stream_reset(nnti_stream *stream, const nnti_interpreter *interpreter);

/* An input of NNTI_ABSENT keeps its last value. Returns the new frame. */
NNTI_FN nnti_real *nnti_stream_step(nnti_stream *stream, const nnti_interpreter *interpreter, const nnti_real *inputs);

/* Takes back the step just made. */
NNTI_INLINE void nnti_stream_undo(nnti_stream *stream) {
    stream->at--;
    stream->steps--;
}

/* Puts the targets that are not NNTI_ABSENT in place of the latest outputs. */
NNTI_FN void nnti_stream_feed(const nnti_stream *stream, const nnti_interpreter *interpreter, const nnti_real *targets);

NNTI_INLINE nnti_real *nnti_stream_frame(const nnti_stream *stream, const nnti_interpreter *interpreter, size_t ago) {
    return stream->frames + (stream->at - ago) * interpreter->frame;
}

/* The interpreter's way back through one frame, with what later steps have sent to its outputs. */
NNTI_FN void nnti_frame_backward(const nnti_interpreter *interpreter, const nnti_real *frame, nnti_real *deltas);

/* Scratch space for backpropagation through time, of up to `depth` steps. */
typedef struct nnti_bptt_buffer {
    nnti_real *deltas, *outer;
    size_t depth; /* at present */
} nnti_bptt_buffer;

NNTI_FN void nnti_bptt_carve(nnti_bptt_buffer *bptt, const nnti_interpreter *interpreter, size_t depth,
                             nnti_carver *carver);

/* Clears the buffer for the stream's latest steps. The caller seeds some, and then takes the gradient. */
NNTI_FN void nnti_bptt_clear(nnti_bptt_buffer *bptt, const nnti_stream *stream, const nnti_interpreter *interpreter,
                             size_t depth);
NNTI_FN void nnti_bptt_seed(const nnti_bptt_buffer *bptt, const nnti_interpreter *interpreter, size_t ago,
                            const nnti_real *seeds, size_t stride);
NNTI_FN void nnti_stream_gradient(const nnti_stream *stream, const nnti_interpreter *interpreter,
                                  const nnti_bptt_buffer *bptt, nnti_real *gradient);

#endif
