/* Forward and backward steps of a stream. */
#include "net/stream.h"

/* A run that has become unstable stays finite. */
#define NNTI_RUNAWAY ((nnti_real)1e6)

static void nnti_rnn_taps(const nnti_rnn_layout *rnn, size_t *taps) {
    const nnti_net *net = rnn->net;
    for (size_t k = 0; k < net->link_count; k++) {
        const nnti_link *link = &net->links[k];
        if (k == net->layers[link->to].first_link) rnn->stages[link->to].taps = taps;
        for (size_t i = 0; i < net->layers[link->from].view.units; i++)
            *taps++ = (net->max_delay - link->delay) * rnn->frame + rnn->stages[link->from].values + i;
    }
}

NNTI_FN void nnti_rnn_layout_carve(nnti_rnn_layout *rnn, const nnti_net *net, const nnti_kernels *kernels, int learning,
                                   nnti_carver *carver) {
    size_t taps = 0, weights = 0, widest = 0, padded = 0;
    rnn->net = net;
    rnn->kernels = kernels;
    rnn->stages = NNTI_CARVE(carver, nnti_stage, net->layer_count);
    rnn->frame = nnti_round_up(net->layers[0].view.units, kernels->lanes);
    rnn->outer = 0;
    rnn->weights = NNTI_CARVE(carver, nnti_real, 0);
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_layer *layer = &net->layers[l];
        const size_t units = layer->view.units, sources = nnti_round_up(layer->row_length, kernels->lanes);
        const size_t forward = nnti_mul(layer->row_length, padded = nnti_round_up(units, kernels->lanes));
        const size_t x = rnn->frame, y = x + sources, backward = learning ? nnti_mul(units, sources) : 0;
        const int last = l + 1 == net->layer_count;
        if (rnn->stages) {
            const nnti_stage stage = {
                {padded, layer->row_length, x, y, rnn->weights + weights, NULL,
                 last ? NNT_ACTIVATION_LINEAR : layer->view.activation},
                {sources, units, y, x, learning ? rnn->weights + weights + forward : NULL, NULL, NNT_ACTIVATION_LINEAR},
                last ? y + padded : y,
                NULL};
            rnn->stages[l] = stage;
        }
        rnn->frame = y + padded;
        rnn->outer = nnti_max(rnn->outer, backward);
        weights = nnti_add(weights, nnti_add(forward, backward));
        widest = nnti_max(widest, nnti_max(padded, sources));
        taps = nnti_add(taps, layer->view.fan_in);
    }
    rnn->own = rnn->frame + padded;
    rnn->loose = rnn->own + padded;
    rnn->frame = rnn->loose + padded;
    nnti_carve(carver, weights, sizeof(nnti_real));
    const nnti_real *zeros = NNTI_CARVE(carver, nnti_real, widest);
    size_t *places = NNTI_CARVE(carver, size_t, taps);
    if (!rnn->stages) return;
    for (size_t l = 1; l < net->layer_count; l++) rnn->stages[l].forward.start = rnn->stages[l].backward.start = zeros;
    nnti_rnn_taps(rnn, places);
}

NNTI_FN void nnti_rnn_set_weights(const nnti_rnn_layout *rnn, const void *weights, int floats) {
    for (size_t l = 1, at = 0; l < rnn->net->layer_count; l++) {
        const nnti_stage *stage = &rnn->stages[l];
        nnti_real *forward = rnn->weights + (stage->forward.b - rnn->weights);
        nnti_real *backward = stage->backward.b ? rnn->weights + (stage->backward.b - rnn->weights) : NULL;
        for (size_t j = 0, n = stage->forward.n, length = stage->forward.k; j < stage->backward.k; j++) {
            for (size_t i = 0; i < length; i++) {
                const nnti_real w = (nnti_real)nnti_number_at(weights, floats, at++);
                forward[i * n + j] = w;
                if (backward) backward[j * stage->backward.n + i] = w;
            }
        }
    }
}

NNTI_FN void nnti_stream_carve(nnti_stream *stream, const nnti_rnn_layout *rnn, size_t depth, nnti_carver *carver) {
    stream->keep = nnti_add(rnn->net->max_delay, nnti_add(depth, 1));
    stream->frames = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_mul(2, stream->keep), rnn->frame));
    stream->at = rnn->net->max_delay;
    stream->steps = 0;
}

NNTI_FN void nnti_stream_reset(nnti_stream *stream, const nnti_rnn_layout *rnn) {
    stream->at = rnn->net->max_delay;
    stream->steps = 0;
    memset(stream->frames, 0, (stream->at + 1) * rnn->frame * sizeof(nnti_real));
}

static void nnti_softmax(nnti_real *y, size_t count) {
    double top = (double)y[0], total = 0;
    for (size_t k = 1; k < count; k++) top = (double)y[k] > top ? (double)y[k] : top;
    for (size_t k = 0; k < count; k++) total += (double)(y[k] = (nnti_real)exp((double)y[k] - top));
    for (size_t k = 0; k < count; k++) y[k] = (nnti_real)((double)y[k] / total);
}

static void nnti_frame_outputs(const nnti_rnn_layout *rnn, nnti_real *frame) {
    const nnt_layer *layer = &nnti_net_output(rnn->net)->view;
    const nnti_stage *stage = nnti_rnn_output(rnn);
    nnti_real *own = frame + rnn->own;
    for (size_t k = 0; k < layer->units; k++) own[k] = frame[stage->forward.y + k];
    if (layer->activation == NNT_ACTIVATION_SOFTMAX) nnti_softmax(own, layer->units);
    else if (layer->activation != NNT_ACTIVATION_LINEAR)
        rnn->kernels->activate(layer->activation, 1, stage->forward.n, own, 0);
    for (size_t k = 0; k < layer->units; k++) {
        const int within = own[k] > -NNTI_RUNAWAY && own[k] < NNTI_RUNAWAY;
        frame[stage->values + k] = within ? own[k] : own[k] < 0 ? -NNTI_RUNAWAY : NNTI_RUNAWAY;
        frame[rnn->loose + k] = (nnti_real)within;
    }
}

NNTI_FN nnti_real *nnti_stream_step(nnti_stream *stream, const nnti_rnn_layout *rnn, const nnti_real *inputs) {
    const nnti_net *net = rnn->net;
    if (++stream->at == 2 * stream->keep) {
        stream->at = stream->keep;
        memcpy(stream->frames, stream->frames + stream->keep * rnn->frame, stream->keep * rnn->frame * sizeof *inputs);
    }
    stream->steps += stream->steps < stream->keep;
    nnti_real *frame = nnti_stream_frame(stream, rnn, 0);
    const nnti_real *before = frame - rnn->frame, *oldest = nnti_stream_frame(stream, rnn, net->max_delay);
    for (size_t i = 0; i < net->layers[0].view.units; i++) frame[i] = inputs[i] < NNTI_ABSENT ? inputs[i] : before[i];
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_stage *stage = &rnn->stages[l];
        const size_t fan_in = net->layers[l].view.fan_in;
        nnti_real *sources = frame + stage->forward.x;
        for (size_t i = 0; i < fan_in; i++) sources[i] = oldest[stage->taps[i]];
        if (net->layers[l].view.bias) sources[fan_in] = 1;
        rnn->kernels->row_steps(&stage->forward, 1, frame);
    }
    nnti_frame_outputs(rnn, frame);
    return frame;
}

NNTI_FN void nnti_stream_feed(const nnti_stream *stream, const nnti_rnn_layout *rnn, const nnti_real *targets) {
    nnti_real *frame = nnti_stream_frame(stream, rnn, 0);
    for (size_t k = 0; k < nnti_net_output(rnn->net)->view.units; k++) {
        if (targets[k] >= NNTI_ABSENT) continue;
        frame[nnti_rnn_output(rnn)->values + k] = targets[k];
        frame[rnn->loose + k] = 0;
    }
}

/* What comes back to an output stops there if a measurement took its place. Softmax: dz = y (dy - y . dy). */
static void nnti_outputs_backward(const nnti_rnn_layout *rnn, const nnti_real *frame, nnti_real *deltas) {
    const nnt_layer *layer = &nnti_net_output(rnn->net)->view;
    const nnti_stage *stage = nnti_rnn_output(rnn);
    const nnti_real *y = frame + rnn->own;
    nnti_real *dy = deltas + stage->values, mean = 0;
    for (size_t k = 0; k < layer->units; k++) {
        dy[k] = frame[rnn->loose + k] > 0 ? dy[k] : 0;
        mean += y[k] * dy[k];
    }
    for (size_t k = 0; layer->activation == NNT_ACTIVATION_SOFTMAX && k < layer->units; k++)
        dy[k] = y[k] * (dy[k] - mean);
    if (layer->activation != NNT_ACTIVATION_LINEAR)
        rnn->kernels->derive(layer->activation, 1, stage->forward.n, y, dy, 0);
    for (size_t k = 0; k < layer->units; k++) deltas[stage->forward.y + k] += dy[k];
}

NNTI_FN void nnti_frame_backward(const nnti_rnn_layout *rnn, const nnti_real *frame, nnti_real *deltas) {
    const nnti_net *net = rnn->net;
    nnti_real *oldest = deltas - net->max_delay * rnn->frame;
    if (nnti_net_output(net)->max_delay) nnti_outputs_backward(rnn, frame, deltas);
    for (size_t l = net->layer_count - 1; l > 0; l--) {
        const nnti_stage *stage = &rnn->stages[l];
        const nnti_layer *layer = &net->layers[l];
        if (l + 1 < net->layer_count)
            rnn->kernels->derive(layer->view.activation, 1, stage->forward.n, frame + stage->values,
                                 deltas + stage->values, 0);
        size_t k = 0; /* links from the inputs come first, and take nothing back */
        while (k < layer->view.source_count && !layer->view.sources[k]) k++;
        if (k == layer->view.source_count) continue;
        rnn->kernels->row_steps(&stage->backward, 1, deltas);
        for (size_t i = net->links[layer->first_link + k].column; i < layer->view.fan_in; i++)
            oldest[stage->taps[i]] += deltas[stage->backward.y + i];
    }
}

/* A product stores the rows of a narrow result in order, so each may overwrite the padding of the one before. */
NNTI_FN void nnti_frames_gradient(const nnti_rnn_layout *rnn, const nnti_real *frames, const nnti_real *deltas,
                                  size_t count, nnti_real *outer, nnti_real *gradient) {
    for (size_t l = 1; l < rnn->net->layer_count; l++) {
        const nnti_layer *layer = &rnn->net->layers[l];
        const nnti_row_step *step = &rnn->stages[l].backward;
        const int direct = step->n <= 2 * rnn->kernels->lanes;
        const nnti_product p = {step->k,
                                step->n,
                                count,
                                deltas + step->x,
                                1,
                                rnn->frame,
                                frames + step->y,
                                rnn->frame,
                                direct ? gradient + layer->offset : outer,
                                direct ? layer->row_length : step->n,
                                NULL,
                                0,
                                0};
        rnn->kernels->product(&p);
        for (size_t j = 0; !direct && j < step->k; j++)
            memcpy(gradient + layer->offset + j * layer->row_length, outer + j * step->n,
                   layer->row_length * sizeof *outer);
    }
}

NNTI_FN void nnti_bptt_carve(nnti_bptt_buffer *bptt, const nnti_rnn_layout *rnn, size_t depth, nnti_carver *carver) {
    bptt->deltas = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_add(rnn->net->max_delay, depth), rnn->frame));
    bptt->outer = NNTI_CARVE(carver, nnti_real, rnn->outer);
}

/* The frames before these only catch what falls off the end. */
static nnti_real *nnti_bptt_frame(const nnti_bptt_buffer *bptt, const nnti_rnn_layout *rnn, size_t ago) {
    return bptt->deltas + (rnn->net->max_delay + bptt->depth - 1 - ago) * rnn->frame;
}

NNTI_FN void nnti_bptt_clear(nnti_bptt_buffer *bptt, const nnti_stream *stream, const nnti_rnn_layout *rnn,
                             size_t depth) {
    bptt->depth = nnti_min(depth, stream->steps);
    memset(bptt->deltas + rnn->net->max_delay * rnn->frame, 0, bptt->depth * rnn->frame * sizeof(nnti_real));
}

NNTI_FN void nnti_bptt_seed(const nnti_bptt_buffer *bptt, const nnti_rnn_layout *rnn, size_t ago,
                            const nnti_real *seeds, size_t stride) {
    nnti_real *deltas = nnti_bptt_frame(bptt, rnn, ago) + nnti_rnn_output(rnn)->forward.y;
    for (size_t k = 0; k < nnti_net_output(rnn->net)->view.units; k++) deltas[k] = seeds[k * stride];
}

NNTI_FN void nnti_stream_gradient(const nnti_stream *stream, const nnti_rnn_layout *rnn, const nnti_bptt_buffer *bptt,
                                  nnti_real *gradient) {
    const size_t oldest = bptt->depth - 1;
    for (size_t ago = 0; ago <= oldest; ago++)
        nnti_frame_backward(rnn, nnti_stream_frame(stream, rnn, ago), nnti_bptt_frame(bptt, rnn, ago));
    nnti_frames_gradient(rnn, nnti_stream_frame(stream, rnn, oldest), nnti_bptt_frame(bptt, rnn, oldest), bptt->depth,
                         bptt->outer, gradient);
}
