/* Forward and backward steps of a stream. */
#include "net/stream.h"

NNTI_FN void nnti_stream_carve(nnti_stream *stream, const nnti_interpreter *interpreter, size_t depth,
                               nnti_carver *carver) {
    stream->keep = nnti_add(interpreter->net->max_delay, nnti_add(depth, 1));
    stream->frames = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_mul(2, stream->keep), interpreter->frame));
    stream->at = interpreter->net->max_delay;
    stream->steps = 0;
}

NNTI_FN void nnti_stream_reset(nnti_stream *stream, const nnti_interpreter *interpreter) {
    stream->at = interpreter->net->max_delay;
    stream->steps = 0;
    memset(stream->frames, 0, (stream->at + 1) * interpreter->frame * sizeof(nnti_real));
}

static void nnti_softmax(nnti_real *y, size_t count) {
    double top = (double)y[0], total = 0;
    for (size_t k = 1; k < count; k++) top = (double)y[k] > top ? (double)y[k] : top;
    for (size_t k = 0; k < count; k++) total += (double)(y[k] = (nnti_real)exp((double)y[k] - top));
    for (size_t k = 0; k < count; k++) y[k] = (nnti_real)((double)y[k] / total);
}

static void nnti_frame_outputs(const nnti_interpreter *interpreter, nnti_real *frame) {
    const nnti_op *op = nnti_last_op(interpreter->net);
    const nnti_stage *stage = nnti_last_stage(interpreter);
    nnti_real *own = frame + interpreter->own;
    for (size_t k = 0; k < op->units; k++) own[k] = frame[stage->result + k];
    if (op->activation == NNT_ACTIVATION_SOFTMAX) nnti_softmax(own, op->units);
    else if (op->activation != NNT_ACTIVATION_LINEAR)
        interpreter->kernels->activate(op->activation, 1, interpreter->loose - interpreter->own, own, 0);
    for (size_t k = 0; k < op->units; k++) {
        const int within = own[k] > -NNTI_RUNAWAY && own[k] < NNTI_RUNAWAY;
        frame[stage->values + k] = within ? own[k] : own[k] < 0 ? -NNTI_RUNAWAY : NNTI_RUNAWAY;
        frame[interpreter->loose + k] = (nnti_real)within;
    }
}

NNTI_FN nnti_real *nnti_stream_step(nnti_stream *stream, const nnti_interpreter *interpreter, const nnti_real *inputs) {
    const nnti_net *net = interpreter->net;
    if (++stream->at == 2 * stream->keep) {
        stream->at = stream->keep;
        memcpy(stream->frames, stream->frames + stream->keep * interpreter->frame,
               stream->keep * interpreter->frame * sizeof *inputs);
    }
    stream->steps += stream->steps < stream->keep;
    nnti_real *frame = nnti_stream_frame(stream, interpreter, 0);
    const nnti_real *before = frame - interpreter->frame;
    for (size_t i = 0; i < net->ops->units; i++) frame[i] = inputs[i] < NNTI_ABSENT ? inputs[i] : before[i];
    nnti_interpret_forward(interpreter, frame, 1);
    nnti_frame_outputs(interpreter, frame);
    return frame;
}

NNTI_FN void nnti_stream_feed(const nnti_stream *stream, const nnti_interpreter *interpreter,
                              const nnti_real *targets) {
    nnti_real *frame = nnti_stream_frame(stream, interpreter, 0);
    for (size_t k = 0; k < nnti_net_output(interpreter->net)->view.units; k++) {
        if (targets[k] >= NNTI_ABSENT) continue;
        frame[nnti_last_stage(interpreter)->values + k] = targets[k];
        frame[interpreter->loose + k] = 0;
    }
}

/* What comes back to an output stops there if a measurement took its place. Softmax: dz = y (dy - y . dy). */
static void nnti_outputs_backward(const nnti_interpreter *interpreter, const nnti_real *frame, nnti_real *deltas) {
    const nnti_op *op = nnti_last_op(interpreter->net);
    const nnti_stage *stage = nnti_last_stage(interpreter);
    const nnti_real *y = frame + interpreter->own;
    nnti_real *dy = deltas + stage->values, mean = 0;
    for (size_t k = 0; k < op->units; k++) {
        dy[k] = frame[interpreter->loose + k] > 0 ? dy[k] : 0;
        mean += y[k] * dy[k];
    }
    for (size_t k = 0; op->activation == NNT_ACTIVATION_SOFTMAX && k < op->units; k++) dy[k] = y[k] * (dy[k] - mean);
    if (op->activation != NNT_ACTIVATION_LINEAR)
        interpreter->kernels->derive(op->activation, 1, interpreter->loose - interpreter->own, y, dy, 0);
    for (size_t k = 0; k < op->units; k++) deltas[stage->result + k] += dy[k];
}

NNTI_FN void nnti_frame_backward(const nnti_interpreter *interpreter, const nnti_real *frame, nnti_real *deltas) {
    if (nnti_last_op(interpreter->net)->max_delay) nnti_outputs_backward(interpreter, frame, deltas);
    nnti_interpret_backward(interpreter, frame, deltas, 1);
}

NNTI_FN void nnti_bptt_carve(nnti_bptt_buffer *bptt, const nnti_interpreter *interpreter, size_t depth,
                             nnti_carver *carver) {
    bptt->deltas =
        NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_add(interpreter->net->max_delay, depth), interpreter->frame));
    bptt->outer = NNTI_CARVE(carver, nnti_real, interpreter->outer);
}

/* The frames before these only catch what falls off the end. */
static nnti_real *nnti_bptt_frame(const nnti_bptt_buffer *bptt, const nnti_interpreter *interpreter, size_t ago) {
    return bptt->deltas + (interpreter->net->max_delay + bptt->depth - 1 - ago) * interpreter->frame;
}

NNTI_FN void nnti_bptt_clear(nnti_bptt_buffer *bptt, const nnti_stream *stream, const nnti_interpreter *interpreter,
                             size_t depth) {
    bptt->depth = nnti_min(depth, stream->steps);
    memset(bptt->deltas + interpreter->net->max_delay * interpreter->frame, 0,
           bptt->depth * interpreter->frame * sizeof(nnti_real));
}

NNTI_FN void nnti_bptt_seed(const nnti_bptt_buffer *bptt, const nnti_interpreter *interpreter, size_t ago,
                            const nnti_real *seeds, size_t stride) {
    nnti_real *deltas = nnti_bptt_frame(bptt, interpreter, ago) + interpreter->outputs;
    for (size_t k = 0; k < nnti_net_output(interpreter->net)->view.units; k++) deltas[k] = seeds[k * stride];
}

NNTI_FN void nnti_stream_gradient(const nnti_stream *stream, const nnti_interpreter *interpreter,
                                  const nnti_bptt_buffer *bptt, nnti_real *gradient) {
    const size_t oldest = bptt->depth - 1;
    const nnti_real *frames = nnti_stream_frame(stream, interpreter, oldest);
    nnti_real *deltas = nnti_bptt_frame(bptt, interpreter, oldest);
    for (size_t ago = 0; interpreter->net->max_delay && ago <= oldest; ago++)
        nnti_frame_backward(interpreter, nnti_stream_frame(stream, interpreter, ago),
                            nnti_bptt_frame(bptt, interpreter, ago));
    if (!interpreter->net->max_delay) nnti_interpret_backward(interpreter, frames, deltas, bptt->depth);
    nnti_interpret_gradient(interpreter, frames, deltas, bptt->depth, bptt->outer, gradient);
}
