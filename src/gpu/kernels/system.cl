/* The Gauss-Newton system. cpu_primal.c and cpu_dual.c have the equations. The deltas are a tile for each output. The
 * total is the upper triangle of J'J with J'r as one more column, or that of J J'. */

FUNCTION int pair_index(int x, int y, int y_count, int same) {
    return !same ? x * y_count + y : x < y ? y * (y + 1) / 2 + x : x * (x + 1) / 2 + y;
}

FUNCTION wide_quad plus_pair(wide_quad sum, quad x, quad y) {
    sum.x += (wide)x.x * (wide)y.x;
    sum.y += (wide)x.y * (wide)y.y;
    sum.z += (wide)x.z * (wide)y.z;
    sum.w += (wide)x.w * (wide)y.w;
    return sum;
}

/* Writes a row for each pair of deltas, and then for each pair of sources. A group takes one of x's with all of y's,
 * over a run of patterns, and a work-item four patterns. */
KERNEL pair_up(table net, GLOBAL const quad *RESTRICT values, GLOBAL const quad *RESTRICT deltas,
               GLOBAL wide_quad *RESTRICT pairs, WITH(nnti_gpu_block a)) {
    const int same = a.x.first == a.y.first, firsts = a.x.units + a.x.length, n = a.n / 4, run = NNTI_PAIRED_RUN / 4;
    const wide_quad zeros = {0, 0, 0, 0};
    for (int job = GROUP; job < firsts * ((n + run - 1) / run); job += GROUPS) {
        const int x = firsts - 1 - job % firsts, i = x - a.x.units, first = job / firsts * run;
        for (int p = first + ITEM; i < 0 && p < min(first + run, n); p += ITEMS) {
            const int xs = tap_of(net, &a.net, a.x.first + x * a.x.length).owner * n + p;
            const int ys = tap_of(net, &a.net, a.y.first).owner * n + p;
            GLOBAL wide_quad *out = pairs + pair_index(x, 0, a.y.units, same) * n + p;
#pragma unroll 4
            for (int y = 0; y < (same ? x + 1 : a.y.units); y++) {
                wide_quad sum = plus_pair(zeros, deltas[xs], deltas[ys + y * n]);
                for (int k = 1; k < a.net.outputs; k++)
                    sum = plus_pair(sum, deltas[xs + k * a.net.inner * n], deltas[ys + (k * a.net.inner + y) * n]);
                out[y * n] = sum;
            }
        }
        for (int p = first + ITEM; i >= 0 && p < min(first + run, n); p += ITEMS) {
            const quad own = values[tap_of(net, &a.net, a.x.first + i).source * n + p];
            GLOBAL wide_quad *out = pairs + (a.deltas + pair_index(i, 0, a.y.length, same)) * n + p;
#pragma unroll 4
            for (int y = 0; y < (same ? i + 1 : a.y.length); y++)
                out[y * n] = plus_pair(zeros, own, values[tap_of(net, &a.net, a.y.first + y).source * n + p]);
        }
    }
}

/* A row of the Jacobian's transpose for each weight, and one of residuals. */
KERNEL jacobian_rows(table net, GLOBAL const real *values, GLOBAL const real *deltas, GLOBAL wide *jacobian,
                     WITH(nnti_gpu_block a)) {
    EACH(e, (a.net.weights + 1) * a.net.outputs * a.n) {
        const int p = e % a.n, k = e / a.n % a.net.outputs;
        const nnti_gpu_tap tap = tap_of(net, &a.net, e / a.n / a.net.outputs);
        jacobian[e] =
            (wide)deltas[(k * a.net.inner + tap.owner) * a.n + p] * (wide)source_of(tap, values[tap.source * a.n + p]);
    }
}

/* Adds a block's partial sums to its packed ones. */
KERNEL add_up(GLOBAL const wide *partials, GLOBAL total *packed, WITH(nnti_gpu_block a)) {
    const int size = a.deltas * a.sources;
    EACH(e, size) {
        if (a.square && e % a.sources < e / a.sources) continue;
        total sum = 0;
#pragma unroll 8
        for (int part = 0; part < a.parts; part++) sum += partials[part * size + e];
        packed[a.packed + (a.square ? pair_index(e / a.sources, e % a.sources, 0, 1) : e)] += sum;
    }
}

/* Spreads a block's packed sums over its place in the total, a group for each row. */
KERNEL unpack(table net, GLOBAL const total *RESTRICT packed, GLOBAL total *RESTRICT sums, WITH(nnti_gpu_block a)) {
    const int same = a.x.first == a.y.first, sources = a.square ? 1 : a.sources;
    for (int x = GROUP; x < a.x.units * a.x.length; x += GROUPS) {
        const nnti_gpu_tap row = tap_of(net, &a.net, a.x.first + x);
        const int j = x / a.x.length, i = x % a.x.length;
#pragma unroll 4
        for (int y = (same ? x : 0) + ITEM; y < a.y.units * a.y.length; y += ITEMS) {
            const nnti_gpu_tap column = tap_of(net, &a.net, a.y.first + y);
            const total sum = packed[a.packed + pair_index(j, y / a.y.length, a.y.units, same) * sources +
                                     pair_index(i, y % a.y.length, a.y.length, same)];
            if (!((row.flags | column.flags) & NNTI_TAP_MASKED)) sums[row.row * a.ld + column.row] = sum;
        }
    }
}

/* The line holds the right-hand side, and then what to add to the diagonal. */
KERNEL damp(GLOBAL const total *sums, GLOBAL const wide *line, GLOBAL wide *factors, WITH(nnti_gpu_triangle t)) {
    EACH(e, t.n * t.ld) {
        const int row = e / t.ld, column = e % t.ld;
        factors[e] = column < row || column >= t.n ? 0 : (wide)(sums[e] + (column == row ? line[t.n + row] : 0));
    }
}

KERNEL identity(GLOBAL wide *b, WITH(nnti_gpu_triangle t)) {
    EACH(e, t.n * t.ldb) b[e] = (wide)(e / t.ldb == e % t.ldb);
}

/* Each group adds to a sum of its own. */
KERNEL add_squares(GLOBAL const wide *b, GLOBAL total *sums, WITH(nnti_gpu_triangle t)) {
    total sum = 0;
    EACH(e, t.n * t.ldb) sum += (total)b[e] * (total)b[e];
    sum = team_total(local_memory, sum, ITEM, ITEMS, 1);
    if (ITEM == 0) sums[GROUP] += sum;
}

/* In the dual form, residual r is output r / count of pattern r % count. This is where its deltas start. */
FUNCTION int deltas_of(const nnti_gpu_call *a, int r) {
    return r / a->rows.count * a->net.inner * a->n + r % a->rows.count;
}

FUNCTION wide columns_dot(GLOBAL const real *x, GLOBAL const real *y, int count, int ld) {
    wide sum = 0;
#pragma unroll 8
    for (int i = 0; i < count; i++) sum += (wide)x[i * ld] * (wide)y[i * ld];
    return sum;
}

KERNEL gram(table net, GLOBAL const real *values, GLOBAL const real *deltas, GLOBAL total *sums,
            WITH(nnti_gpu_call a)) {
    const int order = a.rows.count * a.net.outputs;
    EACH(e, order * order) {
        const int r = e / order, s = e % order;
        if (s < r) continue;
        GLOBAL const real *x = values + r % a.rows.count, *y = values + s % a.rows.count;
        wide sum = 0;
        for (int l = 1; l < a.net.ops; l++) {
            const nnti_gpu_op op = op_of(net, l);
            wide sources = (wide)op.bias;
            for (int k = op.first_link; k < op.end_link; k++) {
                const nnti_gpu_link link = link_of(net, &a.net, k);
                if (op.kind == DENSE)
                    sources += columns_dot(x + link.place * a.n, y + link.place * a.n, link.units, a.n);
                if (op.kind == GATHER)
                    sources = (wide)(x[link.place * a.n] >= 1 && x[link.place * a.n] == y[link.place * a.n]);
            }
            GLOBAL const real *own = deltas + op.place * a.n;
            if (op.kind <= GATHER)
                sum += sources * columns_dot(own + deltas_of(&a, r), own + deltas_of(&a, s), op.units, a.n);
        }
        sums[r * a.ld + s] = sum;
    }
}

/* x = r, less J v where `accumulate` is set. A group for each residual. */
KERNEL push(table net, GLOBAL const real *values, GLOBAL const real *deltas, GLOBAL const total *v, GLOBAL wide *x,
            WITH(nnti_gpu_call a)) {
    for (int r = GROUP; r < a.rows.count * a.net.outputs; r += GROUPS) {
        GLOBAL const real *own = deltas + deltas_of(&a, r);
        total sum = 0;
        SHARE(i, a.accumulate ? a.net.weights : 0) {
            const nnti_gpu_tap tap = tap_of(net, &a.net, i);
            sum += v[i] * own[tap.owner * a.n] * source_of(tap, values[tap.source * a.n + r % a.rows.count]);
        }
        sum = team_total(local_memory, sum, ITEM, ITEMS, 1);
        if (ITEM == 0) x[r] = (wide)(own[(a.net.last + a.net.outputs) * a.n] - sum);
        BARRIER;
    }
}

/* out = J'x, by a team for each weight; as a task -J'x, less what it was where `accumulate` is set. */
KERNEL pull(table net, GLOBAL const real *values, GLOBAL const real *deltas, GLOBAL const wide *x, GLOBAL total *out,
            WITH(nnti_gpu_call a)) {
    const int team = min(32, ITEMS), teams = ITEMS / team, member = ITEM < teams * team ? ITEM % team : team;
    for (int first = GROUP * teams; first < a.net.weights; first += GROUPS * teams) {
        const int i = first + ITEM / team, mine = member < team && i < a.net.weights;
        const nnti_gpu_tap tap = tap_of(net, &a.net, mine ? i : 0);
        total sum = 0;
        for (int k = 0; mine && k < a.net.outputs; k++) {
            GLOBAL const real *own = deltas + (k * a.net.inner + tap.owner) * a.n, *source = values + tap.source * a.n;
#pragma unroll 4
            for (int p = member; p < a.rows.count; p += team)
                sum += (total)x[k * a.rows.count + p] * own[p] * source_of(tap, source[p]);
        }
        sum = team_total(local_memory, sum, member, team, 1);
        if (mine && member == 0) out[i] = a.task ? -sum - (a.accumulate ? out[i] : 0) : sum;
        BARRIER;
    }
}
