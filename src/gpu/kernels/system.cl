/* The Gauss-Newton system. cpu_primal.c and cpu_dual.c have the equations. The deltas are a tile for each output. The
 * total is the upper triangle of J'J with J'r as one more column, or that of J J'. */

enum { PATTERNS = 256 }; /* that a group pairs */

FUNCTION int pair_index(int x, int y, int y_count, int same) {
    return !same ? x * y_count + y : x < y ? y * (y + 1) / 2 + x : x * (x + 1) / 2 + y;
}

/* Writes a row for each pair of deltas, and then for each pair of sources. A group takes one of x's with all of y's. */
KERNEL pair_up(table net, GLOBAL const real *values, GLOBAL const real *deltas, GLOBAL wide *pairs,
               WITH(nnti_gpu_meeting a)) {
    const int same = a.x.first == a.y.first, firsts = a.x.units + a.x.length, runs = (a.n + PATTERNS - 1) / PATTERNS;
    for (int job = GROUP; job < firsts * runs; job += GROUPS) {
        const int first = job / firsts * PATTERNS, end = min(first + PATTERNS, a.n), x = job % firsts;
        if (x < a.x.units) {
            GLOBAL const real *xs = deltas + tap_of(net, &a.net, a.x.first + x * a.x.length).owner * a.n;
            GLOBAL const real *ys = deltas + tap_of(net, &a.net, a.y.first).owner * a.n;
            GLOBAL wide *out = pairs + pair_index(x, 0, a.y.units, same) * a.n;
            for (int y = 0; y < (same ? x + 1 : a.y.units); y++) {
                for (int p = first + ITEM; p < end; p += ITEMS) {
                    wide sum = 0;
                    for (int k = 0, at = p; k < a.net.outputs; k++, at += a.net.inner * a.n)
                        sum += (wide)xs[at] * (wide)ys[y * a.n + at];
                    out[y * a.n + p] = sum;
                }
            }
            continue;
        }
        const int i = x - a.x.units;
        GLOBAL const real *xs = values + tap_of(net, &a.net, a.x.first + i).source * a.n;
        GLOBAL wide *out = pairs + (a.deltas + pair_index(i, 0, a.y.length, same)) * a.n;
        for (int y = 0; y < (same ? i + 1 : a.y.length); y++) {
            GLOBAL const real *ys = values + tap_of(net, &a.net, a.y.first + y).source * a.n;
            for (int p = first + ITEM; p < end; p += ITEMS) out[y * a.n + p] = (wide)xs[p] * (wide)ys[p];
        }
    }
}

/* A row of the Jacobian's transpose for each weight, and one of residuals. */
KERNEL spell_out(table net, GLOBAL const real *values, GLOBAL const real *deltas, GLOBAL wide *jacobian,
                 WITH(nnti_gpu_meeting a)) {
    EACH(e, (a.net.weights + 1) * a.net.outputs * a.n) {
        const int p = e % a.n, k = e / a.n % a.net.outputs;
        const nnti_gpu_tap tap = tap_of(net, &a.net, e / a.n / a.net.outputs);
        jacobian[e] = (wide)deltas[(k * a.net.inner + tap.owner) * a.n + p] * (wide)values[tap.source * a.n + p];
    }
}

/* Adds a meeting's partial sums to the total. */
KERNEL collect(table net, GLOBAL const wide *partials, GLOBAL total *sums, WITH(nnti_gpu_meeting a)) {
    const int same = a.x.first == a.y.first, across = a.y.units * a.y.length;
    EACH(e, a.x.units * a.x.length * across) {
        const int x = e / across, y = e % across;
        if (same && y < x) continue;
        const nnti_gpu_tap row = tap_of(net, &a.net, a.x.first + x), column = tap_of(net, &a.net, a.y.first + y);
        if ((row.flags | column.flags) & NNTI_TAP_MASKED) continue;
        const int at = a.plain ? e
                               : pair_index(x / a.x.length, y / a.y.length, a.y.units, same) * a.sources +
                                     pair_index(x % a.x.length, y % a.y.length, a.y.length, same);
        total sum = 0;
#pragma unroll 8
        for (int part = 0; part < a.parts; part++) sum += partials[part * a.deltas * a.sources + at];
        sums[row.row * a.ld + column.row] += sum;
    }
}

/* The diagonal, and then the last column. */
KERNEL summarise(GLOBAL const total *sums, GLOBAL total *out, WITH(nnti_gpu_triangle t)) {
    EACH(i, t.n) {
        out[i] = sums[i * t.ld + i];
        out[t.n + i] = sums[i * t.ld + t.n];
    }
}

/* Moves the triangle and its last column into consecutive numbers, or back. */
KERNEL pack(GLOBAL total *sums, GLOBAL total *packed, WITH(nnti_gpu_triangle t)) {
    EACH(e, t.n * t.ld) {
        const int row = e / t.ld, column = e % t.ld, at = column * (column + 1) / 2 + row;
        if (column < row || column > t.n) continue;
        if (t.backward) sums[e] = packed[at];
        else packed[at] = sums[e];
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
    sum = team_total(room, sum, ITEM, ITEMS, 1);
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
        for (int l = 1; l < a.net.layers; l++) {
            const nnti_gpu_layer layer = layer_of(net, l);
            wide sources = (wide)layer.bias;
            for (int k = layer.first_link; k < layer.end_link; k++) {
                const nnti_gpu_link link = link_of(net, &a.net, k);
                sources += columns_dot(x + link.place * a.n, y + link.place * a.n, link.units, a.n);
            }
            GLOBAL const real *own = deltas + layer.place * a.n;
            sum += sources * columns_dot(own + deltas_of(&a, r), own + deltas_of(&a, s), layer.units, a.n);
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
            sum += v[i] * own[tap.owner * a.n] * values[tap.source * a.n + r % a.rows.count];
        }
        sum = team_total(room, sum, ITEM, ITEMS, 1);
        if (ITEM == 0) x[r] = (wide)(own[(a.net.last + a.net.outputs) * a.n] - sum);
        BARRIER;
    }
}

/* out = J'x */
KERNEL pull(table net, GLOBAL const real *values, GLOBAL const real *deltas, GLOBAL const wide *x, GLOBAL total *out,
            WITH(nnti_gpu_call a)) {
    EACH(i, a.net.weights) {
        const nnti_gpu_tap tap = tap_of(net, &a.net, i);
        total sum = 0;
        for (int k = 0; k < a.net.outputs; k++) {
            GLOBAL const real *own = deltas + (k * a.net.inner + tap.owner) * a.n, *source = values + tap.source * a.n;
#pragma unroll 4
            for (int p = 0; p < a.rows.count; p++) sum += (total)x[k * a.rows.count + p] * own[p] * source[p];
        }
        out[i] = sum;
    }
}
