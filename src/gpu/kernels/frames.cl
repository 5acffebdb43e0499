/* The device's interpreter for streams: one group takes a stream a step forward in time, or back through its latest
 * steps.
 *
 * A frame holds a step's values by their places. Then come five numbers for each output: its sum; its value before any
 * measurement took its place; 1 if none did; the loss's derivative by its sum; and its target. Last come the step's
 * weight, and the number of steps since the stream was at rest. */

enum { SUM, OWN, LOOSE, ERROR, TARGET, WEIGHT };

#define RUNAWAY R(1e6)

/* A step is a chain of short phases, each of which reads what the one before wrote. That takes a tenth of the time in
 * local memory, so with NET_IN_LOCAL the group works on copies, and only writes each new frame back to `kept`. */
typedef struct stage {
    head net;
    SPACE const real *w;
    SPACE real *frames, *bptt;
    GLOBAL real *kept;
} stage;

FUNCTION int slot_of(const nnti_gpu_call *a, int length, int t) { return (t & (length - 1)) * a->time.frame; }
FUNCTION SPACE real *frame_of(const stage *s, const nnti_gpu_call *a, int t) {
    return s->frames + slot_of(a, a->time.ring, t);
}
FUNCTION int part_of(const nnti_gpu_call *a, int part) { return a->net.places + part * a->net.outputs; }
FUNCTION int steps_in(SPACE const real *frame, const nnti_gpu_call *a) { return (int)frame[a->time.frame - 1]; }

/* For a stream that has come as far as time t - 1. The start of `space` is left to team_sum. */
FUNCTION stage open_stage(table net, GLOBAL const real *w, GLOBAL real *frames, GLOBAL real *bptt_buffers, int stream,
                          int t, const nnti_gpu_call *a, LOCAL quad *space) {
    stage s;
    s.kept = frames + stream * a->time.keep * a->time.frame;
#if NET_IN_LOCAL
    LOCAL int *copy = (LOCAL int *)(space + NNTI_STREAM_ITEMS / 4);
#pragma unroll 4
    SHARE(e, (a->time.ring - 1) * a->time.frame) {
        const int then = t - 1 - e / a->time.frame, i = e % a->time.frame;
        ((LOCAL real *)(copy + a->net.taps))[a->net.weights + slot_of(a, a->time.ring, then) + i] =
            s.kept[slot_of(a, a->time.keep, then) + i];
    }
    LOCAL real *weights = bring_net(net, w, &a->net, copy);
    s.net = copy;
    s.w = weights;
    s.frames = weights + a->net.weights;
    s.bptt = s.frames + a->time.ring * a->time.frame;
    BARRIER;
#else
    s.net = net;
    s.w = w;
    s.frames = s.kept;
    s.bptt = bptt_buffers + GROUP * a->time.bptt;
#endif
    return s;
}

FUNCTION GLOBAL const real *stream_sample(GLOBAL const real *store, table list, const nnti_gpu_call *a, int stream,
                                          int t) {
    const int ago = a->time.staged ? 0 : max(-t, 0),
              row = (a->time.offset + stream * a->time.stride + t + ago) % a->time.wrap;
    return store + max(sample_number(list, &a->rows, row) - ago, 0) * a->rows.width;
}

FUNCTION int age_of(GLOBAL const real *sample, const nnti_gpu_call *a) {
    return a->net.max_delay ? (int)sample[a->rows.weight + 1] * NNTI_AGE_BASE + (int)sample[a->rows.weight + 2] : 0;
}

FUNCTION int steps_left(const nnti_gpu_call *a, int stream, int t) {
    return min(a->time.length, a->time.all - stream * a->time.length) - t;
}

/* Unit j of a link's source at time t, which is `steps` after rest. */
FUNCTION real operand_at(const stage *s, int k, int j, int t, int steps, const nnti_gpu_call *a) {
    const nnti_gpu_link link = link_of(s->net, &a->net, k);
    return link.delay < steps ? frame_of(s, a, t - link.delay)[link.place + j] : 0;
}

FUNCTION element element_at(const stage *s, const nnti_gpu_op *op, int j, int t, const nnti_gpu_call *a) {
    const int steps = steps_in(frame_of(s, a, t), a);
    return elementwise(op, operand_at(s, op->first_link, j, t, steps, a),
                       operand_at(s, op->end_link - 1, j, t, steps, a));
}

/* A team is a power of two, which spares the divisions. */
FUNCTION void step_op(const stage *s, int t, int steps, int l, const nnti_gpu_call *a, LOCAL quad *space) {
    const nnti_gpu_op op = op_of(s->net, l);
    const int bits = (2 * op.units <= ITEMS) + (4 * op.units <= ITEMS) + (8 * op.units <= ITEMS);
    const int team = 1 << bits, teams = ITEMS >> bits, member = ITEM >> bits < teams ? ITEM & (team - 1) : team;
    const int last = op.place == a->net.last;
    SPACE real *out = frame_of(s, a, t) + (last ? part_of(a, SUM) : op.place);
    for (int first = 0; first < op.units; first += teams) {
        const int j = first + (ITEM >> bits), mine = member < team && j < op.units;
        real sum = mine && op.bias && member == 0 ? s->w[op.offset + (j + 1) * op.length - 1] : 0;
        if (mine && member == 0 && op.kind != DENSE)
            sum = op.kind == GATHER ? gathered(&op, s->w, operand_at(s, op.first_link, 0, t, steps, a), j)
                                    : element_at(s, &op, j, t, a).y;
        for (int k = mine && op.kind == DENSE ? op.first_link : op.end_link; k < op.end_link; k++) {
            const nnti_gpu_link link = link_of(s->net, &a->net, k);
            SPACE const real *x = frame_of(s, a, t - link.delay) + link.place,
                             *row = s->w + link.weight + j * link.length;
#pragma unroll 4
            for (int i = link.delay < steps ? member : link.units; i < link.units; i += team) sum += row[i] * x[i];
        }
        sum = team_sum(space, sum, member, team, 1);
        if (mine && member == 0) out[j] = last ? sum : activate(op.activation, sum);
        BARRIER;
    }
    REJOIN;
}

/* Fills the frame of time t. The first work-items add the losses of their outputs. */
FUNCTION nnti_gpu_loss step_forward(const stage *s, GLOBAL const real *sample, int t, nnti_gpu_loss loss,
                                    const nnti_gpu_call *a, LOCAL quad *space) {
    SPACE real *frame = frame_of(s, a, t), *before = frame_of(s, a, t - 1);
    const int age = age_of(sample, a), horizon = a->time.horizon, max_delay = a->net.max_delay;
    const int warming = t < 0 || age < a->time.warmup;
    const int steps = age == 0 || t == a->time.first ? 1 : min(steps_in(before, a) + 1, a->time.keep);
    const int fed =
        max_delay && (warming || horizon == 0 || (horizon > 0 && age % (a->time.fed + horizon) < a->time.fed));
    const real weight = warming ? 0 : sample[a->rows.weight];
    SHARE(i, a->net.inputs) {
        frame[a->net.inner + i] = sample[i] < ABSENT ? sample[i] : steps > 1 ? before[a->net.inner + i] : 0;
    }
    SHARE(l, a->net.ops) { frame[op_of(s->net, l).place + op_of(s->net, l).units] = 1; }
    SHARE(k, a->net.outputs) { frame[part_of(a, TARGET) + k] = sample[a->rows.target + k]; }
    if (ITEM == 0) {
        frame[part_of(a, WEIGHT)] = weight;
        frame[a->time.frame - 1] = (real)steps;
    }
    BARRIER;
    for (int l = 1; l < a->net.ops; l++) step_op(s, t, steps, l, a, space);
    REJOIN;
    SHARE(k, a->net.outputs) {
        SPACE const real *sums = frame + part_of(a, SUM);
        const real target = frame[part_of(a, TARGET) + k];
        const outcome o = outcome_of(s->net, &a->net, scale_of(&a->net, sums, 1), k, sums[k], target, weight);
        const int within = fabs(o.value) < RUNAWAY, measured = fed && target < ABSENT;
        frame[a->net.last + k] = measured ? target : within ? o.value : o.value < 0 ? -RUNAWAY : RUNAWAY;
        frame[part_of(a, OWN) + k] = o.value;
        frame[part_of(a, LOOSE) + k] = (real)(within && !measured);
        frame[part_of(a, ERROR) + k] = o.delta;
        loss = add_loss(loss, o.loss, o.shown);
    }
    BARRIER;
    return loss;
}

FUNCTION void keep_frame(const stage *s, int t, const nnti_gpu_call *a) {
    SHARE(i, NET_IN_LOCAL ? a->time.frame : 0) { s->kept[slot_of(a, a->time.keep, t) + i] = frame_of(s, a, t)[i]; }
}

/* A stream has a loss for each output. */
FUNCTION void keep_loss(GLOBAL nnti_gpu_loss *losses, int stream, nnti_gpu_loss loss, const nnti_gpu_call *a) {
    if (ITEM >= a->net.outputs) return;
    losses += stream * a->net.outputs + ITEM;
    *losses = add_loss(*losses, loss.minimised.high + loss.minimised.low, loss.shown.high + loss.shown.low);
}

/* What comes back to unit i of an operation, `ago` steps before the latest, which is at time t. */
FUNCTION real coming_back(const stage *s, const nnti_gpu_op *op, int i, int t, int ago, const nnti_gpu_call *a) {
    real sum = 0;
    for (int k = op->first_use; k < op->end_use; k++) {
        const nnti_gpu_link use = link_of(s->net, &a->net, k);
        if (use.delay > ago) continue;
        SPACE const real *deltas = s->bptt + (ago - use.delay) * a->net.inner + use.place,
                         *column = s->w + (use.length ? use.weight + i : 0);
        if (!use.length) {
            const nnti_gpu_op user = op_of(s->net, use.weight / 2);
            sum += slope_of_use(use, element_at(s, &user, i, t - ago + use.delay, a)) * deltas[i];
        }
#pragma unroll 8
        for (int j = 0; j < (use.length ? use.units : 0); j++) sum += column[j * use.length] * deltas[j];
    }
    return sum;
}

/* Adds what later steps send back to the outputs' deltas. That stops where a measurement took an output's place. */
FUNCTION void outputs_back(const stage *s, SPACE const real *frame, int t, int ago, int depth, const nnti_gpu_call *a) {
    const nnti_gpu_op output = op_of(s->net, a->net.ops - 1);
    SPACE const real *y = frame + part_of(a, OWN);
    SPACE real *returned = s->bptt + depth * a->net.inner;
    SHARE(k, output.units) {
        returned[k] = frame[part_of(a, LOOSE) + k] > 0 ? coming_back(s, &output, k, t, ago, a) : 0;
    }
    BARRIER;
    SHARE(k, output.units) {
        real mean = 0;
#pragma unroll 8
        for (int j = 0; j < (output.activation == SOFTMAX ? output.units : 0); j++) mean += y[j] * returned[j];
        s->bptt[ago * a->net.inner + output.place + k] +=
            (returned[k] - mean) * (output.activation == SOFTMAX ? y[k] : slope(output.activation, y[k]));
    }
    BARRIER;
}

/* The BPTT buffer has the deltas of `depth` steps, the latest first, and then space for the outputs. On entry it holds
 * the outputs' own deltas. */
FUNCTION void step_back(const stage *s, int t, int depth, const nnti_gpu_call *a) {
    for (int ago = 0; ago < depth; ago++) {
        SPACE const real *frame = frame_of(s, a, t - ago);
        if (a->time.looped) outputs_back(s, frame, t, ago, depth, a);
        REJOIN;
        for (int l = a->net.ops - 2; l > 0; l--) {
            const nnti_gpu_op op = op_of(s->net, l);
            SHARE(i, op.units) {
                const real own = slope(op.activation, frame[op.place + i]);
                s->bptt[ago * a->net.inner + op.place + i] = own * coming_back(s, &op, i, t, ago, a);
            }
            BARRIER;
        }
        REJOIN;
    }
    REJOIN;
}

/* After step_back. */
FUNCTION real bptt_gradient(const stage *s, nnti_gpu_tap tap, int t, int depth, int steps, const nnti_gpu_call *a) {
    const int count = min(depth, steps - tap.delay);
    real sum = 0;
#pragma unroll 4
    for (int ago = 0; ago < count; ago++)
        sum +=
            s->bptt[ago * a->net.inner + tap.owner] * source_of(tap, frame_of(s, a, t - ago - tap.delay)[tap.source]);
    return sum;
}
