/* Forward and backward steps of a stream. */
#include "net/stream.h"

/* A run that has become unstable stays finite. */
#define NNTI_RUNAWAY ((nnti_real)1e6)

static void nnti_course_taps(const nnti_course *course, size_t *taps) {
    const nnti_net *net = course->net;
    for (size_t k = 0; k < net->link_count; k++) {
        const nnti_link *link = &net->links[k];
        if (k == net->layers[link->to].first_link) course->stages[link->to].taps = taps;
        for (size_t i = 0; i < net->layers[link->from].view.units; i++)
            *taps++ = (net->reach - link->delay) * course->frame + course->stages[link->from].values + i;
    }
}

NNTI_FN void nnti_course_carve(nnti_course *course, const nnti_net *net, const nnti_kernels *kernels, int learning,
                               nnti_carver *carver) {
    size_t taps = 0, weights = 0, widest = 0, padded = 0;
    course->net = net;
    course->kernels = kernels;
    course->stages = NNTI_CARVE(carver, nnti_stage, net->layer_count);
    course->frame = nnti_round_up(net->layers[0].view.units, kernels->lanes);
    course->outer = 0;
    course->weights = NNTI_CARVE(carver, nnti_real, 0);
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_layer *layer = &net->layers[l];
        const size_t units = layer->view.units, sources = nnti_round_up(layer->row_length, kernels->lanes);
        const size_t forward = nnti_mul(layer->row_length, padded = nnti_round_up(units, kernels->lanes));
        const size_t x = course->frame, y = x + sources, backward = learning ? nnti_mul(units, sources) : 0;
        const int last = l + 1 == net->layer_count;
        if (course->stages) {
            const nnti_stage stage = {{padded, layer->row_length, x, y, course->weights + weights, NULL,
                                       last ? NNT_ACTIVATION_LINEAR : layer->view.activation},
                                      {sources, units, y, x, learning ? course->weights + weights + forward : NULL,
                                       NULL, NNT_ACTIVATION_LINEAR},
                                      last ? y + padded : y,
                                      NULL};
            course->stages[l] = stage;
        }
        course->frame = y + padded;
        course->outer = nnti_max(course->outer, backward);
        weights = nnti_add(weights, nnti_add(forward, backward));
        widest = nnti_max(widest, nnti_max(padded, sources));
        taps = nnti_add(taps, layer->view.fan_in);
    }
    course->own = course->frame + padded;
    course->loose = course->own + padded;
    course->frame = course->loose + padded;
    nnti_carve(carver, weights, sizeof(nnti_real));
    const nnti_real *zeros = NNTI_CARVE(carver, nnti_real, widest);
    size_t *places = NNTI_CARVE(carver, size_t, taps);
    if (!course->stages) return;
    for (size_t l = 1; l < net->layer_count; l++)
        course->stages[l].forward.start = course->stages[l].backward.start = zeros;
    nnti_course_taps(course, places);
}

NNTI_FN void nnti_course_set(const nnti_course *course, const void *weights, int floats) {
    for (size_t l = 1, at = 0; l < course->net->layer_count; l++) {
        const nnti_stage *stage = &course->stages[l];
        nnti_real *forward = course->weights + (stage->forward.b - course->weights);
        nnti_real *backward = stage->backward.b ? course->weights + (stage->backward.b - course->weights) : NULL;
        for (size_t j = 0, n = stage->forward.n, length = stage->forward.k; j < stage->backward.k; j++) {
            for (size_t i = 0; i < length; i++) {
                const nnti_real w = (nnti_real)nnti_number_at(weights, floats, at++);
                forward[i * n + j] = w;
                if (backward) backward[j * stage->backward.n + i] = w;
            }
        }
    }
}

NNTI_FN void nnti_stream_carve(nnti_stream *stream, const nnti_course *course, size_t depth, nnti_carver *carver) {
    stream->keep = nnti_add(course->net->reach, nnti_add(depth, 1));
    stream->frames = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_mul(2, stream->keep), course->frame));
    stream->at = course->net->reach;
    stream->steps = 0;
}

NNTI_FN void nnti_stream_reset(nnti_stream *stream, const nnti_course *course) {
    stream->at = course->net->reach;
    stream->steps = 0;
    memset(stream->frames, 0, (stream->at + 1) * course->frame * sizeof(nnti_real));
}

static void nnti_softmax(nnti_real *y, size_t count) {
    double top = (double)y[0], total = 0;
    for (size_t k = 1; k < count; k++) top = (double)y[k] > top ? (double)y[k] : top;
    for (size_t k = 0; k < count; k++) total += (double)(y[k] = (nnti_real)exp((double)y[k] - top));
    for (size_t k = 0; k < count; k++) y[k] = (nnti_real)((double)y[k] / total);
}

static void nnti_frame_outputs(const nnti_course *course, nnti_real *frame) {
    const nnt_layer *layer = &nnti_net_output(course->net)->view;
    const nnti_stage *stage = nnti_course_output(course);
    nnti_real *own = frame + course->own;
    for (size_t k = 0; k < layer->units; k++) own[k] = frame[stage->forward.y + k];
    if (layer->activation == NNT_ACTIVATION_SOFTMAX) nnti_softmax(own, layer->units);
    else if (layer->activation != NNT_ACTIVATION_LINEAR)
        course->kernels->activate(layer->activation, 1, stage->forward.n, own, 0);
    for (size_t k = 0; k < layer->units; k++) {
        const int within = own[k] > -NNTI_RUNAWAY && own[k] < NNTI_RUNAWAY;
        frame[stage->values + k] = within ? own[k] : own[k] < 0 ? -NNTI_RUNAWAY : NNTI_RUNAWAY;
        frame[course->loose + k] = (nnti_real)within;
    }
}

NNTI_FN nnti_real *nnti_stream_step(nnti_stream *stream, const nnti_course *course, const nnti_real *inputs) {
    const nnti_net *net = course->net;
    if (++stream->at == 2 * stream->keep) {
        stream->at = stream->keep;
        memcpy(stream->frames, stream->frames + stream->keep * course->frame,
               stream->keep * course->frame * sizeof *inputs);
    }
    stream->steps += stream->steps < stream->keep;
    nnti_real *frame = nnti_stream_frame(stream, course, 0);
    const nnti_real *before = frame - course->frame, *oldest = nnti_stream_frame(stream, course, net->reach);
    for (size_t i = 0; i < net->layers[0].view.units; i++) frame[i] = inputs[i] < NNTI_ABSENT ? inputs[i] : before[i];
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_stage *stage = &course->stages[l];
        const size_t fan_in = net->layers[l].view.fan_in;
        nnti_real *sources = frame + stage->forward.x;
        for (size_t i = 0; i < fan_in; i++) sources[i] = oldest[stage->taps[i]];
        if (net->layers[l].view.bias) sources[fan_in] = 1;
        course->kernels->row_steps(&stage->forward, 1, frame);
    }
    nnti_frame_outputs(course, frame);
    return frame;
}

NNTI_FN void nnti_stream_feed(const nnti_stream *stream, const nnti_course *course, const nnti_real *targets) {
    nnti_real *frame = nnti_stream_frame(stream, course, 0);
    for (size_t k = 0; k < nnti_net_output(course->net)->view.units; k++) {
        if (targets[k] >= NNTI_ABSENT) continue;
        frame[nnti_course_output(course)->values + k] = targets[k];
        frame[course->loose + k] = 0;
    }
}

/* What comes back to an output stops there if a measurement took its place. Softmax: dz = y (dy - y . dy). */
static void nnti_outputs_backward(const nnti_course *course, const nnti_real *frame, nnti_real *deltas) {
    const nnt_layer *layer = &nnti_net_output(course->net)->view;
    const nnti_stage *stage = nnti_course_output(course);
    const nnti_real *y = frame + course->own;
    nnti_real *dy = deltas + stage->values, mean = 0;
    for (size_t k = 0; k < layer->units; k++) {
        dy[k] = frame[course->loose + k] > 0 ? dy[k] : 0;
        mean += y[k] * dy[k];
    }
    for (size_t k = 0; layer->activation == NNT_ACTIVATION_SOFTMAX && k < layer->units; k++)
        dy[k] = y[k] * (dy[k] - mean);
    if (layer->activation != NNT_ACTIVATION_LINEAR)
        course->kernels->derive(layer->activation, 1, stage->forward.n, y, dy, 0);
    for (size_t k = 0; k < layer->units; k++) deltas[stage->forward.y + k] += dy[k];
}

NNTI_FN void nnti_frame_backward(const nnti_course *course, const nnti_real *frame, nnti_real *deltas) {
    const nnti_net *net = course->net;
    nnti_real *oldest = deltas - net->reach * course->frame;
    if (nnti_net_output(net)->reach) nnti_outputs_backward(course, frame, deltas);
    for (size_t l = net->layer_count - 1; l > 0; l--) {
        const nnti_stage *stage = &course->stages[l];
        const nnti_layer *layer = &net->layers[l];
        if (l + 1 < net->layer_count)
            course->kernels->derive(layer->view.activation, 1, stage->forward.n, frame + stage->values,
                                    deltas + stage->values, 0);
        size_t k = 0; /* links from the inputs come first, and take nothing back */
        while (k < layer->view.source_count && !layer->view.sources[k]) k++;
        if (k == layer->view.source_count) continue;
        course->kernels->row_steps(&stage->backward, 1, deltas);
        for (size_t i = net->links[layer->first_link + k].column; i < layer->view.fan_in; i++)
            oldest[stage->taps[i]] += deltas[stage->backward.y + i];
    }
}

/* A product stores the rows of a narrow result in order, so each may overwrite the padding of the one before. */
NNTI_FN void nnti_frames_gradient(const nnti_course *course, const nnti_real *frames, const nnti_real *deltas,
                                  size_t count, nnti_real *outer, nnti_real *gradient) {
    for (size_t l = 1; l < course->net->layer_count; l++) {
        const nnti_layer *layer = &course->net->layers[l];
        const nnti_row_step *step = &course->stages[l].backward;
        const int direct = step->n <= 2 * course->kernels->lanes;
        const nnti_product p = {step->k,
                                step->n,
                                count,
                                deltas + step->x,
                                1,
                                course->frame,
                                frames + step->y,
                                course->frame,
                                direct ? gradient + layer->offset : outer,
                                direct ? layer->row_length : step->n,
                                NULL,
                                0,
                                0};
        course->kernels->product(&p);
        for (size_t j = 0; !direct && j < step->k; j++)
            memcpy(gradient + layer->offset + j * layer->row_length, outer + j * step->n,
                   layer->row_length * sizeof *outer);
    }
}

NNTI_FN void nnti_trail_carve(nnti_trail *trail, const nnti_course *course, size_t depth, nnti_carver *carver) {
    trail->deltas = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_add(course->net->reach, depth), course->frame));
    trail->outer = NNTI_CARVE(carver, nnti_real, course->outer);
}

/* The frames before these only catch what falls off the end. */
static nnti_real *nnti_trail_frame(const nnti_trail *trail, const nnti_course *course, size_t ago) {
    return trail->deltas + (course->net->reach + trail->depth - 1 - ago) * course->frame;
}

NNTI_FN void nnti_trail_clear(nnti_trail *trail, const nnti_stream *stream, const nnti_course *course, size_t depth) {
    trail->depth = nnti_min(depth, stream->steps);
    memset(trail->deltas + course->net->reach * course->frame, 0, trail->depth * course->frame * sizeof(nnti_real));
}

NNTI_FN void nnti_trail_seed(const nnti_trail *trail, const nnti_course *course, size_t ago, const nnti_real *seeds,
                             size_t stride) {
    nnti_real *deltas = nnti_trail_frame(trail, course, ago) + nnti_course_output(course)->forward.y;
    for (size_t k = 0; k < nnti_net_output(course->net)->view.units; k++) deltas[k] = seeds[k * stride];
}

NNTI_FN void nnti_stream_gradient(const nnti_stream *stream, const nnti_course *course, const nnti_trail *trail,
                                  nnti_real *gradient) {
    const size_t oldest = trail->depth - 1;
    for (size_t ago = 0; ago <= oldest; ago++)
        nnti_frame_backward(course, nnti_stream_frame(stream, course, ago), nnti_trail_frame(trail, course, ago));
    nnti_frames_gradient(course, nnti_stream_frame(stream, course, oldest), nnti_trail_frame(trail, course, oldest),
                         trail->depth, trail->outer, gradient);
}
