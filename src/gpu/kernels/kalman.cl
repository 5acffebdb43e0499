/* The multistream Kalman filter; kalman.h has the equations. A missing measurement is a row of zeros.
 *
 * A step's change to P, which is Q - Y'Y, waits for the next step's pass over it. `variances` is its diagonal with that
 * change made. Where rounding has spoilt P, the control says so, and the next pass starts it again. */

/* A group finds a slice of one measurement's row of H. With NET_IN_LOCAL each first takes its stream's step for itself,
 * which is quicker than a launch of `follow`. */
KERNEL measure(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *store, table list,
               GLOBAL const real *w, GLOBAL real *frames, GLOBAL real *bptt_buffers, GLOBAL const real *variances,
               GLOBAL real *jacobian, GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    const int row = GROUP / a.kalman.slices, slice = GROUP % a.kalman.slices, t = a.time.now + control->step;
    const int stream = row / a.net.outputs, k = row % a.net.outputs, reading = steps_left(&a, stream, t) > 0;
    const int run = (a.net.weights - 1) / a.kalman.slices + 1;
    const real restart = control->restart;
    GLOBAL const real *sample = stream_sample(store, list, &a, stream, t);
    const stage s = open_stage(net, w, frames, bptt_buffers, stream, t, &a, local_memory);
#if NET_IN_LOCAL
    const nnti_gpu_loss loss = step_forward(&s, sample, t, no_loss(), &a, local_memory);
#endif
    SPACE const real *frame = frame_of(&s, &a, t), *y = frame + part_of(&a, OWN);
    const measurement m =
        measurement_of(&a.net, y[k], sample[a.rows.target + k], reading ? frame[part_of(&a, WEIGHT)] : 0);
    const int steps = steps_in(frame, &a), depth = m.root != 0 ? min(a.time.window, steps) : 0;
    GLOBAL real *h = jacobian + row * (a.kalman.n + NNTI_H_TAIL);
    SHARE(e, depth * a.net.outputs) {
        const int ago = e / a.net.outputs, j = e % a.net.outputs;
        s.bptt[ago * a.net.inner + a.net.last + j] = ago ? 0 : seed_of(&a.net, m, j == k, y[j]);
    }
    BARRIER;
    step_back(&s, t, depth, &a);
    real spread = 0;
    for (int i = slice * run + ITEM; i < min(slice * run + run, a.net.weights); i += ITEMS) {
        const nnti_gpu_tap tap = tap_of(net, &a.net, i);
        const real variance = restart > 0 ? restart : variances[i];
        const real own = tap.flags & NNTI_TAP_MASKED ? 0 : bptt_gradient(&s, tap, t, depth, steps, &a);
        spread += own * own * variance;
        h[i] = own;
    }
    spread = group_sum(local_memory, spread);
    if (ITEM == 0) h[a.kalman.n + 2 + slice] = spread;
    if (ITEM + slice == 0) h[a.kalman.n] = -m.residual;
#if NET_IN_LOCAL
    if (!reading || k + slice > 0) return;
    keep_frame(&s, t, &a);
    keep_loss(losses, stream, loss, &a);
#endif
}

/* Where matrix products make the pass over P, it is whole, and this adds Q. */
KERNEL age(GLOBAL const nnti_gpu_control *control, GLOBAL real *p, WITH(nnti_gpu_call a)) {
    const int side = a.kalman.side;
    const real restart = control->restart;
    EACH(e, restart > 0 ? a.kalman.n * side : a.kalman.n) {
        if (restart > 0) p[e] = e / side % side == e % side ? restart : 0;
        else p[e * side + e % side] += control->q;
    }
}

/* Rounding leaves about epsilon times the sum of h^2 P_ii in H P H', so a measurement's variance is kept well above
 * that. */
FUNCTION real variance_of(GLOBAL const real *tail, real r) {
    real spread = 0;
#pragma unroll
    for (int slice = 0; slice < NNTI_SLICES; slice++) spread += tail[2 + slice];
    return fmax(r, R(1e3) * R(NNTI_EPSILON) * spread);
}

/* The upper triangle of S = R + X H', by a team for each entry: from its shares, or where there are no `parts` from X
 * and H themselves. This also counts the step. */
KERNEL assemble(GLOBAL nnti_gpu_control *control, GLOBAL const real *shares, GLOBAL real *jacobian, GLOBAL real *system,
                WITH(nnti_gpu_call a)) {
    const nnti_gpu_kalman k = a.kalman;
    const int team = min(a.team, ITEMS), teams = ITEMS / team, member = ITEM / teams;
    for (int first = GROUP * teams; first < k.m * k.m; first += GROUPS * teams) {
        const int e = first + ITEM % teams, c = e / k.m, other = e % k.m, mine = member < team && c <= other;
        GLOBAL real *x = system + c * k.ld + k.x, *h = jacobian + other * (k.n + NNTI_H_TAIL);
        const real variance = mine && member == 0 && c == other ? variance_of(h + k.n, k.r) : 0;
        real sum = variance;
#pragma unroll 8
        for (int part = mine ? member : a.parts; part < a.parts; part += team) sum += shares[part * k.m * k.m + e];
#pragma unroll 4
        for (int i = mine && !a.parts ? member : k.n; i < k.n / 4; i += team)
            sum = plus_dot(sum, ((GLOBAL const quad *)x)[i], ((GLOBAL const quad *)h)[i]);
        sum = team_sum(local_memory, sum, member, team, teams);
        if (mine && member == 0) system[c * k.ld + other] = sum;
        if (variance > 0) {
            h[k.n + 1] = variance;
            x[k.n] = h[k.n];
        }
        BARRIER;
    }
    REJOIN;
    if (GROUP + ITEM > 0) return;
    const int t = a.time.now + control->step++;
    control->q = k.q * exp(k.fall * (real)t) * (real)min(k.streams, (a.time.all - t - 1) / a.time.length + 1);
    control->resets += control->restart > 0;
    control->fresh = control->restart;
    control->restart = 0;
    control->failed = 0;
}

/* Inverts the factor of a block on the diagonal of S, from row t.b. In exact arithmetic no squared pivot is below its
 * measurement's variance. One group. */
KERNEL invert(GLOBAL nnti_gpu_control *control, GLOBAL const real *system, GLOBAL const real *jacobian,
              GLOBAL real *inverse, WITH(nnti_gpu_triangle t)) {
    LOCAL real *s = (LOCAL real *)local_memory;
    factor_block(system + t.u, t.ld, s, t.n);
    SHARE(i, t.n) {
        const real pivot = entry_of(s, t.n, i, i);
        if (!(pivot >= jacobian[(t.b + i + 1) * t.ldb - NNTI_H_TAIL + 1] / 2 && pivot < ABSENT)) control->failed = 1;
    }
    SHARE(e, t.n * t.n) inverse[e] = inverse_of(s, t.n, e / t.n, e % t.n);
}

/* w += Y' L^-1 e, by a team for each weight. With NNTI_PROPAGATE it first finds Y = L^-1 X. */
KERNEL correct(GLOBAL nnti_gpu_control *control, GLOBAL const real *system, GLOBAL const real *inverse,
               GLOBAL real *gains, GLOBAL real *variances, GLOBAL real *w, WITH(nnti_gpu_call a)) {
    const nnti_gpu_kalman k = a.kalman;
    const int team = min(a.team, ITEMS), teams = ITEMS / team, member = ITEM / teams;
    for (int first = GROUP * teams; first < a.net.weights; first += GROUPS * teams) {
        const int i = first + ITEM % teams, mine = member < team && i < a.net.weights;
        real change = 0, fall = 0;
        for (int c = member; mine && c < k.m; c += team) {
            real y = 0, z = 0;
#pragma unroll 8
            for (int j = 0; j < (a.task == NNTI_PROPAGATE ? c + 1 : 0); j++) {
                y += inverse[c * k.m + j] * system[j * k.ld + k.x + i];
                z += inverse[c * k.m + j] * system[j * k.ld + k.x + k.n];
            }
            if (a.task == NNTI_PROPAGATE) {
                gains[c * k.ld + k.x + i] = y;
            } else {
                y = gains[c * k.ld + k.x + i];
                z = gains[c * k.ld + k.x + k.n];
            }
            change += y * z;
            fall += y * y;
        }
        change = team_sum(local_memory, change, member, team, teams);
        BARRIER;
        fall = team_sum(local_memory, fall, member, team, teams);
        if (mine && member == 0) {
            const real variance = (control->fresh > 0 ? control->fresh : variances[i]) - fall;
            if (control->failed || !(variance > 0)) control->restart = k.restart;
            if (!control->failed) w[i] += change;
            variances[i] = variance + control->q;
        }
        BARRIER;
    }
}
