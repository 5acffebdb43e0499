/* The fast path for online backpropagation through dense operations alone, a launch for each layer. A team of
 * work-items shares each neuron's sum.
 *
 * A pattern's update waits for the next pattern's forward pass, which reads the same weights. So the values of two
 * patterns are kept, by the parity of the step. The inputs stay in the store. */

FUNCTION int pattern_values(const nnti_gpu_net *shape, int step) {
    return (step & 1) * (shape->inner + shape->outputs);
}

/* NNTI_APPLY_UPDATE takes the step of the pattern before, and NNTI_PROPAGATE finds this one's values. */
KERNEL online_forward(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *store, table list,
                      GLOBAL real *values, GLOBAL const real *deltas, GLOBAL real *w, GLOBAL real *m,
                      WITH(nnti_gpu_call a)) {
    const nnti_gpu_op op = op_of(net, a.op);
    const int step = control->step, team = min(a.team, ITEMS), teams = ITEMS / team, member = ITEM % team;
    const int updating = (a.task & NNTI_APPLY_UPDATE) && step > 0, propagate = a.task & NNTI_PROPAGATE;
    GLOBAL const real *sample = sample_of(store, list, &a.rows, propagate ? step : step - 1);
    GLOBAL const real *earlier = sample_of(store, list, &a.rows, updating ? step - 1 : step);
    GLOBAL real *now = values + pattern_values(&a.net, step), *before = values + pattern_values(&a.net, step + 1);
    for (int first = GROUP * teams; first < op.units; first += GROUPS * teams) {
        const int j = first + ITEM / team, mine = ITEM < teams * team && j < op.units;
        const real pull = mine && updating ? -a.rule.rate * a.rule.gain * deltas[op.place + j] : 0;
        const real shrink = -a.rule.rate * a.rule.decay;
        real sum = 0;
        for (int k = op.first_link; mine && k < op.end_link; k++) {
            const nnti_gpu_link link = link_of(net, &a.net, k);
            const int input = link.place == a.net.inner, row = link.weight + j * link.length;
            const int count = link.units + (op.bias && k + 1 == op.end_link);
            GLOBAL const real *x = input ? sample : now + link.place, *old = input ? earlier : before + link.place;
            for (int i = member; i < count; i += team) {
                real weight = w[row + i];
                if (updating && !(a.net.masked && tap_of(net, &a.net, row + i).flags & NNTI_TAP_MASKED)) {
                    real change = i < link.units ? pull * old[i] + shrink * weight : pull;
                    if (a.rule.momentum > 0) m[row + i] = change += a.rule.momentum * m[row + i];
                    w[row + i] = weight += change;
                }
                if (propagate) sum += i < link.units ? weight * x[i] : weight;
            }
        }
        sum = team_sum(local_memory, sum, ITEM < teams * team ? member : team, team, 1);
        if (mine && propagate && member == 0)
            now[op.place + j] = op.place == a.net.last ? sum : activate(op.activation, sum);
        BARRIER;
    }
}

/* One group, in which each work-item has a loss of its own. */
KERNEL online_score(table net, GLOBAL nnti_gpu_control *control, GLOBAL const real *store, table list,
                    GLOBAL const real *values, GLOBAL real *deltas, GLOBAL nnti_gpu_loss *losses,
                    WITH(nnti_gpu_call a)) {
    const int step = control->step;
    GLOBAL const real *sample = sample_of(store, list, &a.rows, step),
                      *z = values + pattern_values(&a.net, step) + a.net.last;
    const scale n = scale_of(&a.net, z, 1);
    SHARE(k, a.net.outputs) {
        const outcome o = outcome_of(net, &a.net, n, k, z[k], sample[a.rows.target + k], sample[a.rows.weight]);
        deltas[a.net.last + k] = o.delta;
        losses[ITEM] = add_loss(losses[ITEM], o.loss, o.shown);
    }
    BARRIER;
    if (ITEM == 0) control->step = step + 1;
}

/* Here neighbouring work-items take neighbouring neurons, whose outgoing weights lie side by side. */
KERNEL online_backward(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *values,
                       GLOBAL real *deltas, GLOBAL const real *w, WITH(nnti_gpu_call a)) {
    const nnti_gpu_op op = op_of(net, a.op);
    const int team = min(a.team, ITEMS), teams = ITEMS / team, member = ITEM / teams;
    GLOBAL const real *y = values + pattern_values(&a.net, control->step - 1) + op.place;
    for (int first = GROUP * teams; first < op.units; first += GROUPS * teams) {
        const int i = first + ITEM % teams, mine = member < team && i < op.units;
        real sum = 0;
        for (int k = op.first_use; mine && k < op.end_use; k++) {
            const nnti_gpu_link use = link_of(net, &a.net, k);
#pragma unroll 4
            for (int j = member; j < use.units; j += team)
                sum += w[use.weight + j * use.length + i] * deltas[use.place + j];
        }
        sum = team_sum(local_memory, sum, member, team, teams);
        if (mine && member == 0) deltas[op.place + i] = sum * slope(op.activation, y[i]);
        BARRIER;
    }
}
