/* The multistream Kalman filter; kalman.h has the equations. A missing measurement is a row of zeros.
 *
 * A step's change to P, which is Q - Y'Y, waits for the next step's pass over it. `variances` is its diagonal with that
 * change made. Where rounding has spoilt P, the control says so, and the next pass starts it again. */

enum { STRIP = NNTI_P_STRIP };

/* A group for each measurement finds its row of H, which is followed by its innovation. With NNTI_PROPAGATE there is
 * one output, and the group first takes its stream's step. */
KERNEL measure(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *store, table list,
               GLOBAL const real *w, GLOBAL real *all_frames, GLOBAL real *trails, GLOBAL const real *variances,
               GLOBAL real *jacobian, GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    const int stream = GROUP / a.net.outputs, k = GROUP % a.net.outputs, t = a.time.now + control->step;
    const int reading = steps_left(&a, stream, t) > 0;
    GLOBAL real *frames = all_frames + stream * a.time.keep * a.time.frame, *frame = frame_of(frames, &a, t);
    GLOBAL real *trail = trails + GROUP * trail_size(&a, a.time.window);
    GLOBAL real *h = jacobian + GROUP * (a.kalman.n + 4);
    if (reading && a.task == NNTI_PROPAGATE) {
        const nnti_gpu_loss loss =
            step_forward(net, w, stream_sample(store, list, &a, stream, t), frames, t, no_loss(), &a, room);
        if (ITEM == 0) add_loss(losses + stream, loss.minimised.high, loss.shown.high);
        BARRIER;
    }
    REJOIN;
    GLOBAL const real *y = frame + part_of(&a, OWN);
    const measurement m =
        measurement_of(&a.net, y[k], frame[part_of(&a, TARGET) + k], reading ? frame[part_of(&a, WEIGHT)] : 0);
    const int steps = steps_in(frame, &a), depth = m.root != 0 ? min(a.time.window, steps) : 0;
    SHARE(e, depth * a.net.outputs) {
        const int ago = e / a.net.outputs, j = e % a.net.outputs;
        trail[ago * a.net.inner + a.net.last + j] = ago ? 0 : seed_of(&a.net, m, j == k, y[j]);
    }
    BARRIER;
    step_back(net, w, frames, trail, t, depth, &a);
    real spread = 0;
    SHARE(i, a.net.weights) {
        const nnti_gpu_tap tap = tap_of(net, &a.net, i);
        const real variance = control->restart > 0 ? control->restart : variances[i];
        const real own = tap.flags & NNTI_TAP_MASKED ? 0 : trail_gradient(tap, frames, trail, t, depth, steps, &a);
        spread += own * own * variance;
        h[i] = own;
    }
    spread = group_sum(room, spread);
    if (ITEM > 0) return;

    /* Rounding leaves about epsilon times the spread in H P H', so the measurement's variance is kept well above that.
     */
    h[a.kalman.n] = -m.residual;
    h[a.kalman.n + 1] = fmax(a.kalman.r, R(1e3) * R(NNTI_EPSILON) * spread);
}

FUNCTION quad quad_less(quad sum, real factor, quad x) {
    sum.x -= factor * x.x;
    sum.y -= factor * x.y;
    sum.z -= factor * x.z;
    sum.w -= factor * x.w;
    return sum;
}

/* Brings four rows by four columns of a tile up to date, in P and in the local copy. `ys` has a row for each
 * measurement: Y at the tile's rows, and then at its columns. */
FUNCTION void catch_up(GLOBAL quad *p, LOCAL real *tile, LOCAL const quad *ys, int i, int j, int diagonal, real restart,
                       real q, const nnti_gpu_kalman *k) {
    const quad zeros = {0, 0, 0, 0};
    const real added = !diagonal || i != j ? 0 : restart > 0 ? restart : q;
    quad rows[4];
#pragma unroll
    for (int r = 0; r < 4; r++) rows[r] = restart > 0 ? zeros : p[(4 * i + r) * (k->side / 4) + j];
    for (int c = 0; c < (restart > 0 ? 0 : k->m); c++) {
        const quad down = ys[c * STRIP / 2 + i], across = ys[c * STRIP / 2 + STRIP / 4 + j];
        rows[0] = quad_less(rows[0], down.x, across);
        rows[1] = quad_less(rows[1], down.y, across);
        rows[2] = quad_less(rows[2], down.z, across);
        rows[3] = quad_less(rows[3], down.w, across);
    }
    rows[0].x += added;
    rows[1].y += added;
    rows[2].z += added;
    rows[3].w += added;
#pragma unroll
    for (int r = 0; r < 4; r++) {
        LOCAL real *out = tile + (4 * i + r) * (STRIP + 1) + 4 * j;
        p[(4 * i + r) * (k->side / 4) + j] = rows[r];
        out[0] = rows[r].x;
        out[1] = rows[r].y;
        out[2] = rows[r].z;
        out[3] = rows[r].w;
    }
}

/* With few measurements the time is that of moving P. So only its lower tiles are kept, and a group brings one up to
 * date and multiplies H by it and by its mirror image. That leaves a partial X for each strip of a block. */
KERNEL pass_over_p(GLOBAL const nnti_gpu_control *control, GLOBAL real *p, GLOBAL const real *jacobian,
                   GLOBAL const real *gains, GLOBAL real *partials, WITH(nnti_gpu_call a)) {
    const nnti_gpu_kalman k = a.kalman;
    const int strips = k.side / STRIP, tiles = strips * (strips + 1) / 2, fours = (k.m + 3) / 4;
    const int block = GROUP / tiles, index = GROUP % tiles;
    int row = (int)((sqrt(8 * (float)index + 1) - 1) / 2);
    row += ((row + 1) * (row + 2) / 2 <= index) - (row * (row + 1) / 2 > index);
    const int column = index - row * (row + 1) / 2, first = block * k.side;
    LOCAL quad *ys = room, *hs = ys + k.m * STRIP / 2;
    LOCAL real *tile = (LOCAL real *)(hs + 2 * STRIP * fours);
    SHARE(e, 2 * STRIP * 4 * fours) {
        const int c = e / (2 * STRIP), i = e % (2 * STRIP), at = first + (i < STRIP ? row : column - 1) * STRIP + i;
        if (c < k.m) ((LOCAL real *)ys)[e] = gains[c * k.ld + k.x + at];
        ((LOCAL real *)hs)[(c / 4 * 2 * STRIP + i) * 4 + c % 4] = c < k.m ? jacobian[c * (k.n + 4) + at] : 0;
    }
    BARRIER;
    GLOBAL quad *corner = (GLOBAL quad *)(p + (first + row * STRIP) * k.side + column * STRIP);
    SHARE(e, STRIP * STRIP / 16)
    catch_up(corner, tile, ys, e / 16, e % 16, row == column, control->restart, control->q, &k);
    BARRIER;
    SHARE(e, 2 * STRIP * fours) {
        const int i = e % STRIP, mirror = e / STRIP % 2, c = e / (2 * STRIP) * 4;
        if (mirror && row == column) continue;
        LOCAL const real *line = tile + (mirror ? i : i * (STRIP + 1));
        LOCAL const quad *h = hs + c / 4 * 2 * STRIP + (mirror ? 0 : STRIP);
        GLOBAL real *out =
            partials + ((mirror ? row : column) * k.m + c) * k.n + first + (mirror ? column : row) * STRIP + i;
        quad sum = {0, 0, 0, 0};
#pragma unroll 16
        for (int j = 0; j < STRIP; j++) sum = quad_less(sum, -line[mirror ? j * (STRIP + 1) : j], h[j]);
        out[0] = sum.x;
        if (c + 1 < k.m) out[k.n] = sum.y;
        if (c + 2 < k.m) out[2 * k.n] = sum.z;
        if (c + 3 < k.m) out[3 * k.n] = sum.w;
    }
}

/* After that pass, a group adds up one measurement's X over one strip, and finds the strip's share of its row of S. */
KERNEL add_strips(GLOBAL const real *partials, GLOBAL const real *jacobian, GLOBAL real *system, GLOBAL real *shares,
                  WITH(nnti_gpu_call a)) {
    const nnti_gpu_kalman k = a.kalman;
    const int c = GROUP % k.m, first = GROUP / k.m * STRIP, teams = min(ITEMS, STRIP), team = ITEMS / teams;
    LOCAL real *x = (LOCAL real *)room + ITEMS;
    for (int start = 0; start < STRIP; start += teams) {
        const int i = start + ITEM % teams, member = ITEM / teams, mine = member < team && i < STRIP;
        real sum = 0;
#pragma unroll 8
        for (int s = member; mine && s < k.side / STRIP; s += team) sum += partials[(s * k.m + c) * k.n + first + i];
        sum = team_sum(room, sum, member, team, teams);
        if (mine && member == 0) system[c * k.ld + k.x + first + i] = x[i] = sum;
        BARRIER;
    }
    REJOIN;
    SHARE(other, k.m) {
        real sum = 0;
#pragma unroll 32
        for (int i = 0; i < STRIP; i++) sum += x[i] * jacobian[other * (k.n + 4) + first + i];
        shares[GROUP * k.m + other] = sum;
    }
}

/* With many measurements P is whole, and matrix products do all but this. */
KERNEL age(GLOBAL const nnti_gpu_control *control, GLOBAL real *p, WITH(nnti_gpu_call a)) {
    const int side = a.kalman.side;
    const real restart = control->restart;
    EACH(e, restart > 0 ? a.kalman.n * side : a.kalman.n) {
        if (restart > 0) p[e] = e / side % side == e % side ? restart : 0;
        else p[e * side + e % side] += control->q;
    }
}

/* S = R + X H', from its shares. This also counts the step. */
KERNEL assemble(GLOBAL nnti_gpu_control *control, GLOBAL const real *shares, GLOBAL const real *jacobian,
                GLOBAL real *system, WITH(nnti_gpu_call a)) {
    const nnti_gpu_kalman k = a.kalman;
    const int team = min(a.team, ITEMS), teams = ITEMS / team, member = ITEM / teams;
    for (int first = GROUP * teams; first < k.m * k.m; first += GROUPS * teams) {
        const int e = first + ITEM % teams, mine = member < team && e < k.m * k.m, c = e / k.m;
        real sum = 0;
#pragma unroll 8
        for (int part = member; mine && part < a.parts; part += team) sum += shares[part * k.m * k.m + e];
        sum = team_sum(room, sum, member, team, teams);
        if (mine && member == 0) {
            GLOBAL const real *after = jacobian + c * (k.n + 4) + k.n;
            system[c * k.ld + e % k.m] = c == e % k.m ? sum + after[1] : sum;
            if (c == e % k.m) system[c * k.ld + k.x + k.n] = after[0];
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
    LOCAL real *s = (LOCAL real *)room;
    factor_block(system + t.u, t.ld, s, t.n);
    SHARE(i, t.n) {
        const real pivot = pivot_of(s, t.n, i);
        if (!(pivot >= jacobian[(t.b + i + 1) * t.ldb - 3] / 2 && pivot < ABSENT)) control->failed = 1;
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
        change = team_sum(room, change, member, team, teams);
        BARRIER;
        fall = team_sum(room, fall, member, team, teams);
        if (mine && member == 0) {
            const real variance = (control->fresh > 0 ? control->fresh : variances[i]) - fall;
            if (control->failed || !(variance > 0)) control->restart = k.restart;
            if (!control->failed) w[i] += change;
            variances[i] = variance + control->q;
        }
        BARRIER;
    }
}
