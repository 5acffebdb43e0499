/* The fast path for a plan that fits in local memory with a tile: one launch takes any number of patterns through all
 * its layers, and one group can take a whole epoch of steps. */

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

    nnti_gpu_loss loss = no_loss();
    BARRIER;
    small_set_ones(net, values, &a);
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
