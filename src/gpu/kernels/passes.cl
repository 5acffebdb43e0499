/* What lies between the matrix products of a tile's way through a net. After the places, a tile holds the targets and
 * the weights of its patterns. */

enum { RUN = 8 }; /* of inputs that one work-item takes from a sample */

KERNEL gather(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *store, table list,
              GLOBAL real *values, WITH(nnti_gpu_call a)) {
    const int runs = (a.net.inputs + RUN - 1) / RUN, first = control->step * a.rows.per_step;
    EACH(e, (runs + 1) * a.n) {
        const int p = e % a.n, run = e / a.n, given = p < a.rows.count, scored = given && a.rows.target >= 0;
        GLOBAL const real *sample = sample_of(store, list, &a.rows, given ? first + p : first);
        for (int i = run * RUN; i < min(run * RUN + RUN, a.net.inputs); i++)
            values[(a.net.inner + i) * a.n + p] =
                sample[i] * (a.net.gained ? ((GLOBAL const real *)(net + a.net.gains))[i] : 1);
        if (run < runs) continue;
        for (int l = 0; l < a.net.ops; l++) values[(op_of(net, l).place + op_of(net, l).units) * a.n + p] = 1;
        for (int k = 0; k < a.net.outputs; k++)
            values[(a.net.places + k) * a.n + p] = scored ? sample[a.rows.target + k] : 0;
        values[(a.net.places + a.net.outputs) * a.n + p] = scored ? sample[a.rows.weight] : 0;
    }
}

/* Where a library makes the product, this is its last part. */
KERNEL finish(GLOBAL real *c, GLOBAL const real *y, WITH(nnti_gpu_product p)) {
    EACH(e, p.batch * p.m * p.n) {
        const int row = e / p.n, at = row % p.m * p.ldc + e % p.n;
        GLOBAL real *out = c + p.c + row / p.m * p.c_step + at;
        *out = p.finish == NNTI_ACTIVATE ? activate(p.activation, *out) : *out * slope(p.activation, y[p.y + at]);
    }
}

/* An operation that is not dense. */
KERNEL apply(table net, GLOBAL const real *w, GLOBAL real *values, WITH(nnti_gpu_call a)) {
    const nnti_gpu_op op = op_of(net, a.op);
    GLOBAL const real *indices = values + link_of(net, &a.net, op.first_link).place * a.n;
    EACH(e, op.units * a.n) {
        const int j = e / a.n, p = e % a.n;
        values[op.place * a.n + e] =
            op.kind == GATHER ? gathered(&op, w, indices[p], j) : element_in(net, &a.net, a.op, values + p, a.n, j).y;
    }
}

/* What comes back to an operation along one use by an elementwise one, for each of `parts` tiles of deltas. */
KERNEL apply_back(table net, GLOBAL const real *values, GLOBAL real *deltas, WITH(nnti_gpu_call a)) {
    const nnti_gpu_op op = op_of(net, a.op);
    const nnti_gpu_link use = link_of(net, &a.net, a.link);
    EACH(e, op.units * a.n) {
        const real factor = slope_of_use(use, element_in(net, &a.net, use.weight / 2, values + e % a.n, a.n, e / a.n));
        const real own = a.link + 1 == op.end_use ? slope(op.activation, values[op.place * a.n + e]) : 1;
        for (int part = 0; part < a.parts; part++) {
            GLOBAL real *tile = deltas + part * a.net.inner * a.n + e;
            tile[op.place * a.n] =
                own * ((a.link > op.first_use ? tile[op.place * a.n] : 0) + factor * tile[use.place * a.n]);
        }
    }
}

/* A gather's gradient, for each of `parts` of the patterns. A work-item looks for one category, so sums keep their
 * order. */
KERNEL scatter(table net, GLOBAL const real *values, GLOBAL const real *deltas, GLOBAL real *gradients,
               WITH(nnti_gpu_call a)) {
    const nnti_gpu_op op = op_of(net, a.op);
    const int run = a.n / a.parts;
    GLOBAL const real *indices = values + link_of(net, &a.net, op.first_link).place * a.n;
    EACH(e, a.parts * op.categories) {
        const int part = e / op.categories, category = e % op.categories;
        GLOBAL real *row = gradients + part * a.net.weights + op.offset + category * op.units;
        for (int j = 0; j < (a.accumulate ? 0 : op.units); j++) row[j] = 0;
        for (int p = part * run; p < part * run + run; p++) {
            if (indices[p] != (real)(category + 1)) continue;
            for (int j = 0; j < op.units; j++) row[j] += deltas[(op.place + j) * a.n + p];
        }
    }
}

KERNEL score(table net, GLOBAL nnti_gpu_control *control, GLOBAL real *values, GLOBAL real *deltas,
             GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    nnti_gpu_loss loss = no_loss();
    GLOBAL const real *targets = values + a.net.places * a.n;
    EACH(p, a.n) {
        loss = pattern_loss(net, &a.net, values + a.net.last * a.n + p, deltas + a.net.last * a.n + p, targets + p, a.n,
                            targets[a.net.outputs * a.n + p], loss);
    }
    reduce_loss(local_memory, losses + GROUP, loss);
    if (a.advance && GROUP + ITEM == 0) control->step++;
}

/* After `score`: for each output, a tile of deltas starts from its measurement. */
KERNEL seed(GLOBAL const real *values, GLOBAL real *deltas, WITH(nnti_gpu_call a)) {
    EACH(e, a.net.outputs * a.n) {
        const int k = e / a.n, p = e % a.n;
        GLOBAL const real *y = values + a.net.last * a.n + p, *targets = values + a.net.places * a.n + p;
        GLOBAL real *out = deltas + (k * a.net.inner + a.net.last) * a.n + p;
        const measurement m = measurement_of(&a.net, y[k * a.n], targets[k * a.n], targets[a.net.outputs * a.n]);
        for (int j = 0; j < a.net.outputs; j++) out[j * a.n] = seed_of(&a.net, m, j == k, y[j * a.n]);
        out[a.net.outputs * a.n] = m.residual;
    }
}

/* Moves the groups' losses into the control. One group. */
KERNEL tally(GLOBAL nnti_gpu_control *control, GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    nnti_gpu_loss loss = no_loss();
    SHARE(i, a.parts) {
        loss.minimised = plus(loss.minimised, losses[i].minimised.high + losses[i].minimised.low);
        loss.shown = plus(loss.shown, losses[i].shown.high + losses[i].shown.low);
        losses[i] = no_loss();
    }
    reduce_loss(local_memory, &control->loss, loss);
}

KERNEL add_parts(GLOBAL const real *partials, GLOBAL real *gradient, WITH(nnti_gpu_call a)) {
    const int team = min(a.team, ITEMS), teams = ITEMS / team, member = ITEM / teams;
    for (int first = GROUP * teams; first < a.net.weights; first += GROUPS * teams) {
        const int i = first + ITEM % teams, mine = member < team && i < a.net.weights;
        real sum = 0;
#pragma unroll 8
        for (int part = mine ? member : a.parts; part < a.parts; part += team)
            sum += partials[part * a.net.weights + i];
        sum = team_sum(local_memory, sum, member, team, teams);
        if (mine && member == 0) gradient[i] = a.accumulate ? gradient[i] + sum : sum;
        BARRIER;
    }
}

/* One group. */
KERNEL squares(GLOBAL nnti_gpu_control *control, GLOBAL const real *x, WITH(nnti_gpu_call a)) {
    real sum = 0;
#pragma unroll 8
    SHARE(i, a.net.weights) sum += x[i] * x[i];
    sum = group_sum(local_memory, sum);
    if (ITEM > 0) return;
    control->squares = sum;
    control->step += a.advance;
}

/* Where the steps are counted, this one has been already. */
KERNEL update(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *gradient, GLOBAL real *w,
              GLOBAL real *m, GLOBAL real *v, WITH(nnti_gpu_call a)) {
    const real rate = rate_of(&a.rule, a.advance ? control->step - 1 : 0);
    const real length = a.rule.longest > 0 ? sqrt(control->squares) : 0;
    const real cut = length > a.rule.longest ? a.rule.longest / length : 1;
    const int flagged = a.net.masked || a.rule.decay > 0;
    EACH(i, a.net.weights) {
        move(&a.rule, rate, flagged ? tap_of(net, &a.net, i).flags : 0, cut * gradient[i], w + i, m + i, v + i);
    }
}
