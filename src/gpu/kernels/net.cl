/* What the kernels that run a net share: its tables, the losses and the rules. kernels.h has the equations. */

typedef GLOBAL const int *table;

FUNCTION nnti_gpu_layer layer_of(table net, int l) { return ((GLOBAL const nnti_gpu_layer *)net)[l]; }

FUNCTION nnti_gpu_link link_of(table net, const nnti_gpu_net *shape, int k) {
    return ((GLOBAL const nnti_gpu_link *)(net + shape->links))[k];
}

FUNCTION nnti_gpu_tap tap_of(table net, const nnti_gpu_net *shape, int weight) {
    return ((GLOBAL const nnti_gpu_tap *)(net + shape->taps))[weight];
}

FUNCTION GLOBAL const real *sample_of(GLOBAL const real *store, table list, const nnti_gpu_rows *rows, int index) {
    index += rows->begin;
    if (index >= rows->gap_begin) index += rows->gap;
    return store + (rows->listed ? list[index] : index) * rows->width;
}

FUNCTION nnti_gpu_sum plus(nnti_gpu_sum sum, real x) {
    const real high = sum.high + x, kept = high - sum.high;
    sum.low += (sum.high - (high - kept)) + (x - kept);
    sum.high = high;
    return sum;
}

FUNCTION nnti_gpu_loss no_loss(void) {
    const nnti_gpu_loss loss = {{0, 0}, {0, 0}};
    return loss;
}

FUNCTION void add_loss(GLOBAL nnti_gpu_loss *to, real minimised, real shown) {
    to->minimised = plus(to->minimised, minimised);
    to->shown = plus(to->shown, shown);
}

/* Adds the work-items' losses to `to`. */
FUNCTION void deliver(LOCAL quad *space, GLOBAL nnti_gpu_loss *to, nnti_gpu_loss loss) {
    const real minimised = group_sum(space, loss.minimised.high + loss.minimised.low);
    const real shown = group_sum(space, loss.shown.high + loss.shown.low);
    if (ITEM == 0) add_loss(to, minimised, shown);
}

FUNCTION real softmax_loss(int outputs, SPACE real *y, SPACE real *deltas, SPACE const real *targets, int ld,
                           real weight) {
    real top = y[0], all = 0, shortfall = 0;
    for (int k = 1; k < outputs; k++) top = fmax(top, y[k * ld]);
    for (int k = 0; k < outputs; k++) {
        const real below = top - y[k * ld];
        shortfall += targets[k * ld] < ABSENT ? targets[k * ld] * below : 0;
        all += y[k * ld] = exp(-below);
    }
    weight = targets[0] < ABSENT ? weight : 0;
    for (int k = 0; k < outputs; k++) {
        y[k * ld] /= all;
        deltas[k * ld] = weight > 0 ? weight * (y[k * ld] - targets[k * ld]) : 0;
    }
    return weight > 0 ? weight * (log(all) + shortfall) : 0;
}

/* Turns one pattern's output sums, `ld` apart, into values, writes their deltas, and adds their loss. */
FUNCTION nnti_gpu_loss pattern_loss(table net, const nnti_gpu_net *shape, SPACE real *y, SPACE real *deltas,
                                    SPACE const real *targets, int ld, real weight, nnti_gpu_loss loss) {
    GLOBAL const real *factors = (GLOBAL const real *)(net + shape->factors);
    real minimised = 0, shown = 0;
    if (shape->activation == SOFTMAX) shown = minimised = softmax_loss(shape->outputs, y, deltas, targets, ld, weight);
    for (int k = 0; shape->activation != SOFTMAX && k < shape->outputs; k++) {
        const real z = y[k * ld], value = activate(shape->activation, z), t = targets[k * ld], e = value - t;
        const int counts = weight > 0 && t < ABSENT, entropy = shape->loss == CROSS_ENTROPY;
        const real c = e > shape->huber ? shape->huber : e < -shape->huber ? -shape->huber : e;
        const real own = !counts ? 0 : weight * (entropy ? softplus(z) - t * z : c * (e - c / 2));
        y[k * ld] = value;
        deltas[k * ld] = !counts ? 0 : weight * (entropy ? e : c * slope(shape->activation, value));
        minimised += own;
        shown += own * factors[k];
    }
    loss.minimised = plus(loss.minimised, minimised);
    loss.shown = plus(loss.shown, shown);
    return loss;
}

/* An output as a measurement. Its Jacobian by the output sums is root e_k, or under softmax root (e_k - y). */
typedef struct measurement {
    real root, residual;
} measurement;

FUNCTION measurement measurement_of(const nnti_gpu_net *shape, real y, real target, real weight) {
    measurement m = {0, 0};
    if (weight <= 0 || target >= ABSENT) return m;
    const int entropy = shape->loss == CROSS_ENTROPY;
    if (shape->loss == HUBER) weight *= shape->huber / fmax(shape->huber, fabs(y - target));
    const real curvature = entropy ? weight * fmax(shape->activation == SOFTMAX ? y : y * (1 - y), R(1e-12)) : weight;
    const real inverse = 1 / sqrt(curvature + R(1e-30));
    m.root = curvature * inverse * (entropy ? R(1) : slope(shape->activation, y));
    m.residual = weight * inverse * (y - target);
    return m;
}

FUNCTION real seed_of(const nnti_gpu_net *shape, measurement m, int own, real y) {
    return m.root * ((real)own - (shape->activation == SOFTMAX ? y : 0));
}

/* The rate of the step so many after the rule's first. */
FUNCTION real rate_of(const nnti_gpu_rule *rule, int step) {
    const real number = rule->number + (real)step;
    if (rule->method != ADAM) return rule->rate;
    const real first = rule->momentum > 0 ? -expm1(number * log(rule->momentum)) : 1;
    return rule->rate * sqrt(-expm1(number * R(-1.0005003335835335e-3))) / first;
}

FUNCTION void move(const nnti_gpu_rule *rule, real rate, int flags, real gradient, GLOBAL real *w, GLOBAL real *m,
                   GLOBAL real *v) {
    const real g = flags & NNTI_TAP_MASKED ? 0 : rule->gain * gradient + (flags ? 0 : rule->decay * *w);
    if (rule->method == DESCENT) {
        *w += rule->momentum > 0 ? (*m = rule->momentum * *m - rate * g) : -rate * g;
    } else if (rule->method == RPROP) {
        const real sign = (real)((g > 0) - (g < 0)), agreement = sign * *m;
        const real size = (*v > 0 ? *v : rate) * (agreement > 0 ? R(1.2) : agreement < 0 ? R(0.5) : R(1));
        *w -= (*m = agreement < 0 ? 0 : sign) * (*v = fmin(fmax(size, R(1e-8)), R(50)));
    } else {
        const real mean = *m + (1 - rule->momentum) * (g - *m), square = *v + R(0.001) * (g * g - *v);
        *m = mean;
        *v = square;
        *w -= rate * mean * rsqrt(square + R(1e-16));
    }
}
