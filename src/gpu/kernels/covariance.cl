/* The Kalman filter's pass over P in one kernel. Only its lower tiles are kept. A group brings one up to date, and
 * multiplies H by it and by its mirror image, which leaves a partial X for each strip of a block. A work-item takes
 * four by four numbers at a time, so that each read of local memory serves several multiplications. */

enum { STRIP = NNTI_P_STRIP, QUADS = STRIP / 4, TILE_LD = QUADS + 1 };

/* For each measurement, copies its numbers at a tile's rows, and then those at its columns. */
FUNCTION void bring_edges(GLOBAL const real *from, int ld, int m, int row, int column, LOCAL quad *edges) {
#pragma unroll 4
    SHARE(e, 2 * QUADS * m) {
        const int i = e % (2 * QUADS);
        edges[e] = ((GLOBAL const quad *)(from + e / (2 * QUADS) * ld + (i < QUADS ? row : column)))[i % QUADS];
    }
}

/* P += Q - Y'Y for rows 4i on and columns 4j on, there and in the local tile. */
FUNCTION void catch_up(GLOBAL quad *p, LOCAL quad *tile, LOCAL const quad *ys, int i, int j, real added, int restart,
                       const nnti_gpu_kalman *k) {
    const quad zeros = {0, 0, 0, 0};
    quad rows[4];
#pragma unroll
    for (int r = 0; r < 4; r++) rows[r] = restart ? zeros : p[(4 * i + r) * (k->side / 4) + j];
#pragma unroll 4
    for (int c = 0; c < (restart ? 0 : k->m); c++) {
        const quad down = ys[2 * QUADS * c + i], across = ys[2 * QUADS * c + QUADS + j];
        rows[0] = quad_plus(rows[0], -down.x, across);
        rows[1] = quad_plus(rows[1], -down.y, across);
        rows[2] = quad_plus(rows[2], -down.z, across);
        rows[3] = quad_plus(rows[3], -down.w, across);
    }
    rows[0].x += added;
    rows[1].y += added;
    rows[2].z += added;
    rows[3].w += added;
#pragma unroll
    for (int r = 0; r < 4; r++) p[(4 * i + r) * (k->side / 4) + j] = tile[(4 * i + r) * TILE_LD + j] = rows[r];
}

/* X at rows i, i + 16 and so on of the tile, for up to four measurements. */
FUNCTION void times_tile(LOCAL const quad *tile, LOCAL const quad *hs, int i, int count, GLOBAL real *out, int n) {
    real sums[16];
#pragma unroll
    for (int e = 0; e < 16; e++) sums[e] = 0;
#pragma unroll 2
    for (int j = 0; j < QUADS; j++) {
        quad rows[4];
#pragma unroll
        for (int r = 0; r < 4; r++) rows[r] = tile[(i + QUADS * r) * TILE_LD + j];
#pragma unroll
        for (int c = 0; c < 4; c++) {
            const quad h = hs[2 * QUADS * min(c, count - 1) + QUADS + j];
#pragma unroll
            for (int r = 0; r < 4; r++) sums[4 * c + r] = plus_dot(sums[4 * c + r], rows[r], h);
        }
    }
#pragma unroll
    for (int e = 0; e < 16; e++)
        if (e / 4 < count) out[e / 4 * n + i + QUADS * (e % 4)] = sums[e];
}

/* X at columns 4j on. */
FUNCTION void times_mirror(LOCAL const quad *tile, LOCAL const quad *hs, int j, int count, GLOBAL real *out, int n) {
    const quad zeros = {0, 0, 0, 0};
    quad sums[4] = {zeros, zeros, zeros, zeros};
#pragma unroll 2
    for (int i = 0; i < QUADS; i++) {
        quad rows[4];
#pragma unroll
        for (int r = 0; r < 4; r++) rows[r] = tile[(4 * i + r) * TILE_LD + j];
#pragma unroll
        for (int c = 0; c < 4; c++) {
            const quad h = hs[2 * QUADS * min(c, count - 1) + i];
            sums[c] = quad_plus(quad_plus(quad_plus(quad_plus(sums[c], h.x, rows[0]), h.y, rows[1]), h.z, rows[2]), h.w,
                                rows[3]);
        }
    }
#pragma unroll
    for (int c = 0; c < 4; c++)
        if (c < count) ((GLOBAL quad *)(out + c * n))[j] = sums[c];
}

/* Every other step goes through the tiles backwards, and so starts with those that are still in the cache. */
KERNEL pass_over_p(GLOBAL const nnti_gpu_control *control, GLOBAL real *p, GLOBAL const real *jacobian,
                   GLOBAL const real *gains, GLOBAL real *partials, WITH(nnti_gpu_call a)) {
    const nnti_gpu_kalman k = a.kalman;
    const int strips = k.side / STRIP, tiles = strips * (strips + 1) / 2, half_of = (k.m + 7) / 8 * 2 * QUADS;
    const int job = control->step % 2 ? GROUPS - 1 - GROUP : GROUP, first = job / tiles * k.side, index = job % tiles;
    const real restart = control->restart, added = restart > 0 ? restart : control->q;
    int row = (int)((sqrt(8 * (float)index + 1) - 1) / 2);
    row += ((row + 1) * (row + 2) / 2 <= index) - (row * (row + 1) / 2 > index);
    const int column = index - row * (row + 1) / 2, down = first + row * STRIP, across = first + column * STRIP;
    LOCAL quad *tile = local_memory, *edges = tile + STRIP * TILE_LD;
    bring_edges(gains + k.x, k.ld, k.m, down, across, edges);
    BARRIER;
    SHARE(e, QUADS * QUADS) {
        catch_up((GLOBAL quad *)(p + down * k.side + column * STRIP), tile, edges, e / QUADS, e % QUADS,
                 row == column && e / QUADS == e % QUADS ? added : 0, restart > 0, &k);
    }
    BARRIER;
    bring_edges(jacobian, k.n + NNTI_H_TAIL, k.m, down, across, edges);
    BARRIER;
    SHARE(e, row == column ? half_of : 2 * half_of) {
        const int mirror = e >= half_of, c = (e - mirror * half_of) / QUADS * 4;
        LOCAL const quad *hs = edges + 2 * QUADS * c;
        if (c >= k.m) continue;
        if (mirror) times_mirror(tile, hs, e % QUADS, k.m - c, partials + (row * k.m + c) * k.n + across, k.n);
        else times_tile(tile, hs, e % QUADS, k.m - c, partials + (column * k.m + c) * k.n + down, k.n);
    }
}

/* Adds up X, by a team for each number. */
KERNEL add_strips(GLOBAL const real *partials, GLOBAL real *system, WITH(nnti_gpu_call a)) {
    const nnti_gpu_kalman k = a.kalman;
    const int team = min(a.team, ITEMS), teams = ITEMS / team, member = ITEM / teams, count = k.m * k.n;
    for (int first = GROUP * teams; first < count; first += GROUPS * teams) {
        const int e = first + ITEM % teams, mine = member < team && e < count;
        real sum = 0;
#pragma unroll 8
        for (int s = mine ? member : k.side; s < k.side / STRIP; s += team) sum += partials[s * count + e];
        sum = team_sum(local_memory, sum, member, team, teams);
        if (mine && member == 0) system[e / k.n * k.ld + k.x + e % k.n] = sum;
        BARRIER;
    }
}
