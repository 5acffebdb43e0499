/* Levenberg-Marquardt's vectors, which have a total for each weight, and their way into and out of the system. */

FUNCTION total factor_of(const nnti_gpu_vectors *a) { return (total)a->factor.high + (total)a->factor.low; }

/* With the option to the narrow one, and otherwise from it. */
KERNEL convert(GLOBAL real *narrow, GLOBAL total *vector, WITH(nnti_gpu_vectors a)) {
    EACH(i, a.net.weights) {
        if (a.option) narrow[i] = (real)vector[i];
        else vector[i] = narrow[i];
    }
}

/* x counts with the option. */
KERNEL combine(table net, GLOBAL const total *x, GLOBAL const total *y, GLOBAL total *out, WITH(nnti_gpu_vectors a)) {
    EACH(i, a.net.weights)
    out[i] = (a.option ? x[i] : 0) + (tap_of(net, &a.net, i).flags & a.outside ? 0 : factor_of(&a) * y[i]);
}

/* A group for each of the seven in nnti_measures. */
KERNEL take_measures(table net, GLOBAL const total *w, GLOBAL const total *t, GLOBAL const total *d,
                     GLOBAL const total *g, GLOBAL total *out, WITH(nnti_gpu_vectors a)) {
    GLOBAL const total *x = GROUP % 5 == 0 ? t : GROUP == 2 ? g : GROUP == 4 ? w : d, *y = GROUP == 3 ? g : x;
    total sum = 0;
    SHARE(i, a.net.weights) sum += GROUP > 3 && tap_of(net, &a.net, i).flags & a.outside ? 0 : x[i] * y[i];
    sum = team_total(local_memory, sum, ITEM, ITEMS, 1);
    if (ITEM == 0) out[GROUP] = sum;
}

/* One group finds the largest on the diagonal. The last column is the primal form's slope. */
KERNEL summarise(table net, GLOBAL const total *sums, GLOBAL total *slope, GLOBAL total *out,
                 WITH(nnti_gpu_vectors a)) {
    LOCAL total *largest = (LOCAL total *)local_memory;
    total own = 0;
    EACH(i, a.dual ? 0 : a.net.weights) {
        const nnti_gpu_tap tap = tap_of(net, &a.net, i);
        slope[i] = tap.flags & NNTI_TAP_MASKED ? 0 : sums[tap.row * a.ld + a.order];
    }
    EACH(i, a.order) own = fmax(own, sums[i * a.ld + i]);
    largest[ITEM] = own;
    BARRIER;
    for (int i = 1; i < (ITEM ? 0 : ITEMS); i++) own = fmax(own, largest[i]);
    if (ITEM == 0) *out = own;
}

/* Fills the line with the primal form's right-hand side, in which the extra counts with the option, and then with the
 * shifts, of which a held loop's are huge. */
KERNEL pose(table net, GLOBAL const total *sums, GLOBAL const total *extra, GLOBAL wide *line,
            WITH(nnti_gpu_vectors a)) {
    EACH(i, a.dual ? a.order : a.net.weights) {
        const nnti_gpu_tap tap = tap_of(net, &a.net, i);
        const int looped = min(tap.owner, tap.source) >= a.loop && tap.source < a.net.last + a.net.outputs && tap.delay;
        if (tap.flags & NNTI_TAP_MASKED) continue;
        if (!a.dual) line[tap.row] = (wide)(-sums[tap.row * a.ld + a.order] - (a.option ? extra[i] : 0));
        line[a.order + tap.row] = (wide)(a.held && looped ? (total)1e30F : factor_of(&a));
    }
}

/* From the system's rows to all weights. */
KERNEL spread(table net, GLOBAL const wide *line, GLOBAL total *step, WITH(nnti_gpu_vectors a)) {
    EACH(i, a.net.weights) {
        const nnti_gpu_tap tap = tap_of(net, &a.net, i);
        step[i] = tap.flags & NNTI_TAP_MASKED ? 0 : line[tap.row];
    }
}
