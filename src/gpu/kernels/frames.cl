/* Streams: one group takes a stream a step forward in time, or back through its latest steps.
 *
 * A frame holds a step's values by their places. Then come four numbers for each output: its value before any
 * measurement took its place; 1 if none did; the loss's derivative by its sum; and its target. Last come the step's
 * weight, and the number of steps since the stream was at rest. */

enum { OWN, LOOSE, ERROR, TARGET, WEIGHT };

#define RUNAWAY R(1e6)

FUNCTION GLOBAL real *frame_of(GLOBAL real *frames, const nnti_gpu_call *a, int t) {
    return frames + (t & (a->time.keep - 1)) * a->time.frame;
}

FUNCTION int part_of(const nnti_gpu_call *a, int part) { return a->net.places + part * a->net.outputs; }
FUNCTION int steps_in(GLOBAL const real *frame, const nnti_gpu_call *a) { return (int)frame[a->time.frame - 1]; }

FUNCTION GLOBAL const real *stream_sample(GLOBAL const real *store, table list, const nnti_gpu_call *a, int stream,
                                          int t) {
    const int row = (a->time.offset + stream * a->time.stride + t) % a->time.wrap;
    return sample_of(store, list, &a->rows, row < 0 ? row + a->time.wrap : row);
}

FUNCTION int age_of(GLOBAL const real *sample, const nnti_gpu_call *a) {
    return a->net.reach ? (int)sample[a->rows.weight + 1] * NNTI_AGE_BASE + (int)sample[a->rows.weight + 2] : 0;
}

FUNCTION int steps_left(const nnti_gpu_call *a, int stream, int t) {
    return min(a->time.length, a->time.all - stream * a->time.length) - t;
}

FUNCTION void step_layer(table net, GLOBAL const real *w, GLOBAL real *frames, int t, int steps, int l,
                         const nnti_gpu_call *a, LOCAL quad *space) {
    const nnti_gpu_layer layer = layer_of(net, l);
    const int team = max(min(min(ITEMS / layer.units, layer.length / 4), 8), 1), teams = ITEMS / team;
    const int member = ITEM < teams * team ? ITEM % team : team, last = layer.place == a->net.last;
    GLOBAL real *out = frame_of(frames, a, t) + (last ? part_of(a, OWN) : layer.place);
    for (int first = 0; first < layer.units; first += teams) {
        const int j = first + ITEM / team, mine = member < team && j < layer.units;
        real sum = 0;
#pragma unroll 4
        for (int i = mine ? member : layer.length; i < layer.length; i += team) {
            const nnti_gpu_tap tap = tap_of(net, &a->net, layer.offset + i);
            const real x = frame_of(frames, a, t - tap.delay)[tap.source];
            sum += w[layer.offset + j * layer.length + i] * (tap.delay < steps ? x : 0);
        }
        sum = team_sum(space, sum, member, team, 1);
        if (mine && member == 0) out[j] = last ? sum : activate(layer.activation, sum);
        BARRIER;
    }
}

/* Fills the frame of time t. Work-item 0 adds its loss. */
FUNCTION nnti_gpu_loss step_forward(table net, GLOBAL const real *w, GLOBAL const real *sample, GLOBAL real *frames,
                                    int t, nnti_gpu_loss loss, const nnti_gpu_call *a, LOCAL quad *space) {
    GLOBAL real *frame = frame_of(frames, a, t), *before = frame_of(frames, a, t - 1);
    const int age = age_of(sample, a), horizon = a->time.horizon, warming = t < 0 || age < a->time.warmup;
    const int steps = age == 0 || t == a->time.first ? 1 : min(steps_in(before, a) + 1, a->time.keep);
    const int fed =
        a->net.reach && (warming || horizon == 0 || (horizon > 0 && age % (a->net.reach + horizon) < a->net.reach));
    SHARE(i, a->net.inputs) {
        frame[a->net.inner + i] = sample[i] < ABSENT ? sample[i] : steps > 1 ? before[a->net.inner + i] : 0;
    }
    SHARE(l, a->net.layers) frame[layer_of(net, l).place + layer_of(net, l).units] = 1;
    SHARE(k, a->net.outputs) frame[part_of(a, TARGET) + k] = sample[a->rows.target + k];
    const real weight = warming ? 0 : sample[a->rows.weight];
    BARRIER;
    for (int l = 1; l < a->net.layers; l++) step_layer(net, w, frames, t, steps, l, a, space);
    REJOIN;
    if (ITEM == 0) {
        frame[part_of(a, WEIGHT)] = weight;
        frame[a->time.frame - 1] = (real)steps;
        loss = pattern_loss(net, &a->net, frame + part_of(a, OWN), frame + part_of(a, ERROR),
                            frame + part_of(a, TARGET), 1, weight, loss);
    }
    BARRIER;
    SHARE(k, a->net.outputs) {
        const real y = frame[part_of(a, OWN) + k], target = sample[a->rows.target + k];
        const int within = fabs(y) < RUNAWAY, measured = fed && target < ABSENT;
        frame[a->net.last + k] = measured ? target : within ? y : y < 0 ? -RUNAWAY : RUNAWAY;
        frame[part_of(a, LOOSE) + k] = (real)(within && !measured);
    }
    BARRIER;
    return loss;
}

/* What comes back to unit i of a layer, `ago` steps before the latest. */
FUNCTION real coming_back(table net, GLOBAL const real *w, GLOBAL const real *trail, const nnti_gpu_layer *layer, int i,
                          int ago, const nnti_gpu_call *a) {
    real sum = 0;
    for (int k = layer->first_use; k < layer->end_use; k++) {
        const nnti_gpu_link use = link_of(net, &a->net, k);
        if (use.delay > ago) continue;
        GLOBAL const real *deltas = trail + (ago - use.delay) * a->net.inner + use.place, *column = w + use.weight + i;
#pragma unroll 16
        for (int j = 0; j < use.units; j++) sum += column[j * use.length] * deltas[j];
    }
    return sum;
}

/* The trail has the deltas of `depth` steps, the latest first, and then room for the outputs. On entry it holds the
 * outputs' own deltas. */
FUNCTION void step_back(table net, GLOBAL const real *w, GLOBAL real *frames, GLOBAL real *trail, int t, int depth,
                        const nnti_gpu_call *a) {
    const nnti_gpu_layer output = layer_of(net, a->net.layers - 1);
    GLOBAL real *returned = trail + depth * a->net.inner;
    for (int ago = 0; ago < depth; ago++) {
        GLOBAL const real *frame = frame_of(frames, a, t - ago), *y = frame + part_of(a, OWN);
        GLOBAL real *deltas = trail + ago * a->net.inner;
        const int looped = output.first_use < output.end_use ? output.units : 0;
        SHARE(k, looped)
        returned[k] = frame[part_of(a, LOOSE) + k] > 0 ? coming_back(net, w, trail, &output, k, ago, a) : 0;
        BARRIER;
        SHARE(k, looped) {
            real mean = 0;
            for (int j = 0; output.activation == SOFTMAX && j < looped; j++) mean += y[j] * returned[j];
            deltas[output.place + k] +=
                (returned[k] - mean) * (output.activation == SOFTMAX ? y[k] : slope(output.activation, y[k]));
        }
        BARRIER;
        for (int l = a->net.layers - 2; l > 0; l--) {
            const nnti_gpu_layer layer = layer_of(net, l);
            SHARE(i, layer.units) {
                const real own = slope(layer.activation, frame[layer.place + i]);
                deltas[layer.place + i] = own * coming_back(net, w, trail, &layer, i, ago, a);
            }
            BARRIER;
        }
        REJOIN;
    }
    REJOIN;
}

/* After step_back. */
FUNCTION real trail_gradient(nnti_gpu_tap tap, GLOBAL real *frames, GLOBAL const real *trail, int t, int depth,
                             int steps, const nnti_gpu_call *a) {
    real sum = 0;
#pragma unroll 5
    for (int ago = 0; ago < min(depth, steps - tap.delay); ago++)
        sum += trail[ago * a->net.inner + tap.owner] * frame_of(frames, a, t - ago - tap.delay)[tap.source];
    return sum;
}

FUNCTION int trail_size(const nnti_gpu_call *a, int depth) { return (depth + 1) * a->net.inner; }
