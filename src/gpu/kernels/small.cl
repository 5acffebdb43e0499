/* The fast path for a plan without gathers that fits in local memory with a tile: one launch takes any number of
 * patterns through all its layers, and one group can take a whole epoch of steps. A work-item handles four patterns at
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

/* Each of `steps` batches of rows.count rows is shared among the groups, which each leave a partial gradient. To take
 * the steps as well there is one group. */
KERNEL small_net(table whole, GLOBAL const real *store, table list, GLOBAL real *weights, GLOBAL real *m,
                 GLOBAL real *v, GLOBAL real *partials, GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    const int ld = quads_apart(&a);
    LOCAL quad *values = local_memory, *deltas = local_memory + (a.net.places + a.net.outputs + 1) * ld;
    LOCAL real *y = (LOCAL real *)(values + a.net.last * ld), *targets = (LOCAL real *)(values + a.net.places * ld);
    GLOBAL real *partial = partials + (a.task == NNTI_FIND_LOSS ? 0 : GROUP * a.net.weights);
    LOCAL int *net = (LOCAL int *)(deltas + a.net.inner * ld);
    LOCAL real *w = bring_net(whole, weights, &a.net, net);
    const quad ones = {1, 1, 1, 1};
    nnti_gpu_loss loss = no_loss();
    BARRIER;
    SHARE(e, a.net.ops * ld) {
        const nnti_gpu_op op = op_of(net, e / ld);
        values[(op.place + op.units) * ld + e % ld] = ones;
    }
    BARRIER;
    for (int step = 0; step < a.steps; step++) {
        const real rate = rate_of(&a.rule, step);
        for (int at = GROUP * a.n; at < a.rows.count; at += GROUPS * a.n) {
            const int moving = a.task == NNTI_TAKE_STEPS && at + a.n >= a.rows.count;
            small_gather(store, list, (LOCAL real *)values, step * a.rows.count + at, min(a.n, a.rows.count - at), &a);
            BARRIER;
            for (int l = 1; l < a.net.ops; l++) {
                small_forward(net, w, values, l, &a);
                BARRIER;
            }
            REJOIN;
            SHARE(p, a.n) {
                loss = pattern_loss(net, &a.net, y + p, (LOCAL real *)(deltas + a.net.last * ld) + p, targets + p,
                                    4 * ld, targets[a.net.outputs * 4 * ld + p], loss);
            }
            BARRIER;
            for (int l = a.task == NNTI_FIND_LOSS ? 0 : a.net.ops - 2; l > 0; l--) {
                small_backward(net, w, values, deltas, l, &a);
                BARRIER;
            }
            REJOIN;
            SHARE(i, a.task == NNTI_FIND_LOSS ? 0 : a.net.weights) {
                const nnti_gpu_tap tap = tap_of(whole, &a.net, i);
                real sum = small_dot(deltas + tap.owner * ld, values + tap.source * ld, a.n / 4);
                if (at != GROUP * a.n) sum += partial[i];
                if (moving) move(&a.rule, rate, tap.flags, sum, w + i, m + i, v + i);
                else partial[i] = sum;
            }
            BARRIER;
        }
    }
    REJOIN;
    SHARE(i, a.task == NNTI_TAKE_STEPS ? a.net.weights : 0) { weights[i] = w[i]; }
    BARRIER;
    reduce_loss(local_memory, losses + GROUP, loss);
}
