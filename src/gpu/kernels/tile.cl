/* A tile of patterns in local memory, on its way through a plan without gathers. A work-item handles four patterns at
 * once. */

/* Rows of a tile lie an odd number of quads apart, which spreads them over the banks. */
FUNCTION int quads_apart(const nnti_gpu_call *a) { return a->n / 4 | 1; }

FUNCTION void small_gather(GLOBAL const real *store, table list, LOCAL real *values, int first, int count,
                           const nnti_gpu_call *a) {
    const int columns = a->net.inputs + a->net.outputs + 1, ld = 4 * quads_apart(a);
    SHARE(e, columns * a->n) {
        const int p = e / columns, c = e % columns, k = c - a->net.inputs;
        GLOBAL const real *sample = sample_of(store, list, &a->rows, first + min(p, count - 1));
        if (k < 0) values[(a->net.inner + c) * ld + p] = sample[c];
        else if (k < a->net.outputs) values[(a->net.places + k) * ld + p] = sample[a->rows.target + k];
        else values[(a->net.places + k) * ld + p] = p < count ? sample[a->rows.weight] : 0;
    }
}

FUNCTION void small_forward(head net, LOCAL const real *w, LOCAL quad *values, int l, const nnti_gpu_call *a) {
    const nnti_gpu_op op = op_of(net, l);
    const int quads = a->n / 4, ld = quads_apart(a), f = op.place == a->net.last ? LINEAR : op.activation;
    SHARE(e, op.kind == DENSE ? 0 : op.units * a->n) {
        LOCAL real *pattern = (LOCAL real *)values + e % a->n;
        pattern[(op.place + e / a->n) * 4 * ld] = element_in(net, &a->net, l, pattern, 4 * ld, e / a->n).y;
    }
    SHARE(e, op.kind == DENSE ? op.units * quads : 0) {
        const int j = e / quads, q = e % quads;
        quad sum = {0, 0, 0, 0};
        for (int k = op.first_link; k < op.end_link; k++) {
            const nnti_gpu_link link = link_of(net, &a->net, k);
            const int count = link.units + (op.bias && k + 1 == op.end_link);
            LOCAL const real *row = w + link.weight + j * link.length;
#pragma unroll 8
            for (int i = 0; i < count; i++) sum = quad_plus(sum, row[i], values[(link.place + i) * ld + q]);
        }
        const quad y = {activate(f, sum.x), activate(f, sum.y), activate(f, sum.z), activate(f, sum.w)};
        values[(op.place + j) * ld + q] = y;
    }
}

FUNCTION void small_backward(head net, LOCAL const real *w, LOCAL const quad *values, LOCAL quad *deltas, int l,
                             const nnti_gpu_call *a) {
    const nnti_gpu_op op = op_of(net, l);
    const int quads = a->n / 4, ld = quads_apart(a), f = op.activation;
    SHARE(e, op.units * quads) {
        const int i = e / quads, q = e % quads;
        const quad y = values[(op.place + i) * ld + q];
        quad sum = {0, 0, 0, 0};
        for (int k = op.first_use; k < op.end_use; k++) {
            const nnti_gpu_link use = link_of(net, &a->net, k);
#pragma unroll 1
            for (int p = 0; p < (use.length ? 0 : 4); p++) {
                const real back = ((LOCAL const real *)(deltas + (use.place + i) * ld + q))[p] *
                                  slope_of_use(use, element_in(net, &a->net, use.weight / 2,
                                                               (LOCAL const real *)(values + q) + p, 4 * ld, i));
                const quad lane = {(real)(p == 0), (real)(p == 1), (real)(p == 2), (real)(p == 3)};
                sum = quad_plus(sum, back, lane);
            }
#pragma unroll 8
            for (int j = 0; j < (use.length ? use.units : 0); j++)
                sum = quad_plus(sum, w[use.weight + j * use.length + i], deltas[(use.place + j) * ld + q]);
        }
        const quad delta = {sum.x * slope(f, y.x), sum.y * slope(f, y.y), sum.z * slope(f, y.z), sum.w * slope(f, y.w)};
        deltas[(op.place + i) * ld + q] = delta;
    }
}

FUNCTION real small_dot(LOCAL const quad *deltas, LOCAL const quad *values, int quads) {
    real sum = 0;
#pragma unroll 4
    for (int q = 0; q < quads; q++) sum = plus_dot(sum, deltas[q], values[q]);
    return sum;
}

FUNCTION void small_set_ones(head net, LOCAL quad *values, const nnti_gpu_call *a) {
    const int ld = quads_apart(a);
    const quad ones = {1, 1, 1, 1};
    SHARE(e, a->net.ops * ld) {
        const nnti_gpu_op op = op_of(net, e / ld);
        values[(op.place + op.units) * ld + e % ld] = ones;
    }
}
