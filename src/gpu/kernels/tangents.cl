/* The exact Jacobian of a dynamic net's run. Each work-item carries the derivatives of all units by one weight forward
 * through the frames that `follow` has left of one stream. They lie in the stream's ring of `parts` steps, a power of
 * two, as a row for each place with a column for each weight. */

FUNCTION GLOBAL const real *kept_frame(GLOBAL const real *frames, const nnti_gpu_call *a, int t) {
    return frames + slot_of(a, a->time.keep, t);
}

FUNCTION measurement frame_measurement(GLOBAL const real *frame, int k, const nnti_gpu_call *a) {
    return measurement_of(&a->net, frame[part_of(a, OWN) + k], frame[part_of(a, TARGET) + k],
                          frame[part_of(a, WEIGHT)]);
}

FUNCTION GLOBAL real *tangents_at(GLOBAL real *column, int t, int place, const nnti_gpu_call *a) {
    return column + ((t & (a->parts - 1)) * a->net.inner + place) * a->net.weights;
}

FUNCTION real kept_operand(table net, GLOBAL const real *frames, int k, int j, int t, const nnti_gpu_call *a) {
    const nnti_gpu_link link = link_of(net, &a->net, k);
    return link.delay < steps_in(kept_frame(frames, a, t), a) ? kept_frame(frames, a, t - link.delay)[link.place + j]
                                                              : 0;
}

/* For the outputs this gives the derivatives of their sums. */
FUNCTION void carry_forward(table net, GLOBAL const real *w, GLOBAL const real *frames, GLOBAL real *column,
                            nnti_gpu_tap tap, int t, const nnti_gpu_call *a) {
    GLOBAL const real *frame = kept_frame(frames, a, t);
    const int steps = steps_in(frame, a);
    const real source = tap.delay < steps ? source_of(tap, kept_frame(frames, a, t - tap.delay)[tap.source]) : 0;
    for (int l = 1; l < a->net.ops; l++) {
        const nnti_gpu_op op = op_of(net, l);
        for (int j = 0; j < op.units; j++) {
            real sum = tap.owner == op.place + j ? source : 0;
            const element e = op.kind > GATHER ? elementwise(&op, kept_operand(net, frames, op.first_link, j, t, a),
                                                             kept_operand(net, frames, op.end_link - 1, j, t, a))
                                               : element_of(0, 0, 0);
            for (int k = op.first_link; k < op.end_link; k++) {
                const nnti_gpu_link link = link_of(net, &a->net, k);
                if (link.place >= a->net.inner || link.delay >= steps) continue;
                GLOBAL const real *earlier = tangents_at(column, t - link.delay, link.place, a);
                if (op.kind != DENSE) sum += slope_of_use(link, e) * earlier[j * a->net.weights];
#pragma unroll 4
                for (int i = 0; i < (op.kind == DENSE ? link.units : 0); i++)
                    sum += w[link.weight + j * link.length + i] * earlier[i * a->net.weights];
            }
            *tangents_at(column, t, op.place + j, a) =
                op.place == a->net.last ? sum : sum * slope(op.activation, frame[op.place + j]);
        }
    }
}

/* The last column holds the residuals. The tally sums them times themselves, and times those of the step before. */
FUNCTION void put_residuals(GLOBAL nnti_gpu_loss *tally, GLOBAL const real *frames, GLOBAL wide *rows,
                            const nnti_gpu_call *a) {
    real squares = 0, neighbours = 0;
    for (int e = 0; e < a->steps * a->net.outputs; e++) {
        const int t = a->time.now + e / a->net.outputs, k = e % a->net.outputs;
        GLOBAL const real *frame = kept_frame(frames, a, t);
        const real now = frame_measurement(frame, k, a).residual;
        rows[e * a->ld] = now;
        if (frame[part_of(a, WEIGHT)] <= 0 || frame[part_of(a, TARGET) + k] >= ABSENT) continue;
        const real before = steps_in(frame, a) < 2 ? 0 : frame_measurement(kept_frame(frames, a, t - 1), k, a).residual;
        squares += (now * now + before * before) / 2;
        neighbours += now * before;
    }
    *tally = add_loss(*tally, squares, neighbours);
}

KERNEL tangents(table net, GLOBAL nnti_gpu_loss *tallies, GLOBAL const real *w, GLOBAL const real *all_frames,
                GLOBAL real *rings, GLOBAL wide *all_rows, WITH(nnti_gpu_call a)) {
    EACH(job, a.kalman.streams * a.ld) {
        const int stream = job / a.ld, i = job % a.ld;
        GLOBAL const real *frames = all_frames + stream * a.time.keep * a.time.frame;
        GLOBAL real *ring = rings + stream * a.parts * a.net.inner * a.net.weights;
        GLOBAL wide *rows = all_rows + stream * a.steps * a.net.outputs * a.ld;
        if (i == a.net.weights) put_residuals(tallies + stream, frames, rows + i, &a);
        for (int step = 0; i < a.net.weights && step < a.steps; step++) {
            const int t = a.time.now + step, joint = a.net.activation == SOFTMAX;
            GLOBAL const real *frame = kept_frame(frames, &a, t), *y = frame + part_of(&a, OWN);
            GLOBAL real *outputs = tangents_at(ring + i, t, a.net.last, &a);
            real mean = 0;
            carry_forward(net, w, frames, ring + i, tap_of(net, &a.net, i), t, &a);
            for (int k = 0; joint && k < a.net.outputs; k++) mean += y[k] * outputs[k * a.net.weights];
            for (int k = 0; k < a.net.outputs; k++) {
                const real change = outputs[k * a.net.weights] - mean, root = frame_measurement(frame, k, &a).root;
                rows[(step * a.net.outputs + k) * a.ld + i] = root != 0 ? root * change : 0;
                outputs[k * a.net.weights] =
                    frame[part_of(&a, LOOSE) + k] > 0 ? change * (joint ? y[k] : slope(a.net.activation, y[k])) : 0;
            }
        }
    }
}
