/* What the kernels that run a net share: its tables, the losses and the rules. kernels.h has the equations. */

typedef GLOBAL const int *table;
typedef SPACE const int *head; /* the table up to its taps */

FUNCTION nnti_gpu_op op_of(head net, int l) { return ((SPACE const nnti_gpu_op *)net)[l]; }

FUNCTION nnti_gpu_link link_of(head net, const nnti_gpu_net *shape, int k) {
    return ((SPACE const nnti_gpu_link *)(net + shape->links))[k];
}

/* Copies the head to `copy`, and the weights after it, whose place it returns. */
FUNCTION LOCAL real *bring_net(table net, GLOBAL const real *w, const nnti_gpu_net *shape, LOCAL int *copy) {
    LOCAL quad *quads = (LOCAL quad *)(copy + shape->taps);
    const int whole = shape->weights / 4;
    SHARE(i, shape->taps) copy[i] = net[i];
#pragma unroll 4
    SHARE(i, whole) quads[i] = ((GLOBAL const quad *)w)[i];
    SHARE(i, shape->weights % 4)((LOCAL real *)quads)[4 * whole + i] = w[4 * whole + i];
    return (LOCAL real *)quads;
}

FUNCTION nnti_gpu_tap tap_of(table net, const nnti_gpu_net *shape, int weight) {
    return ((GLOBAL const nnti_gpu_tap *)(net + shape->taps))[weight];
}

FUNCTION int sample_number(table list, const nnti_gpu_rows *rows, int index) {
    index += rows->begin;
    if (index >= rows->gap_begin) index += rows->gap;
    return rows->listed ? list[index] : index;
}

FUNCTION GLOBAL const real *sample_of(GLOBAL const real *store, table list, const nnti_gpu_rows *rows, int index) {
    return store + sample_number(list, rows, index) * rows->width;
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

FUNCTION nnti_gpu_loss add_loss(nnti_gpu_loss loss, real minimised, real shown) {
    loss.minimised = plus(loss.minimised, minimised);
    loss.shown = plus(loss.shown, shown);
    return loss;
}

/* Adds the work-items' losses to `to`. */
FUNCTION void reduce_loss(LOCAL quad *space, GLOBAL nnti_gpu_loss *to, nnti_gpu_loss loss) {
    const real minimised = group_sum(space, loss.minimised.high + loss.minimised.low);
    const real shown = group_sum(space, loss.shown.high + loss.shown.low);
    if (ITEM == 0) *to = add_loss(*to, minimised, shown);
}

/* Softmax's outputs are e^(z - top) / all. */
typedef struct scale {
    real top, all;
} scale;

FUNCTION scale scale_of(const nnti_gpu_net *shape, SPACE const real *sums, int ld) {
    const int count = shape->activation == SOFTMAX ? shape->outputs : 0;
    scale n = {-ABSENT, 0};
#pragma unroll 8
    for (int k = 0; k < count; k++) n.top = fmax(n.top, sums[k * ld]);
#pragma unroll 8
    for (int k = 0; k < count; k++) n.all += exp(sums[k * ld] - n.top);
    return n;
}

typedef struct outcome {
    real value, delta, loss, shown;
} outcome;

/* Of output k, with sum z. A class's targets add up to 1, so softmax's loss too is a sum over the outputs. */
FUNCTION outcome outcome_of(head net, const nnti_gpu_net *shape, scale n, int k, real z, real target, real weight) {
    const int joint = shape->activation == SOFTMAX;
    outcome o = {joint ? exp(z - n.top) / n.all : activate(shape->activation, z), 0, 0, 0};
    if (weight <= 0 || target >= ABSENT) return o;
    const real e = o.value - target, c = e > shape->huber ? shape->huber : e < -shape->huber ? -shape->huber : e;
    if (shape->loss == CROSS_ENTROPY) {
        o.delta = weight * e;
        o.loss = weight * (joint ? target * (log(n.all) + (n.top - z)) : softplus(z) - target * z);
    } else {
        o.delta = weight * c * slope(shape->activation, o.value);
        o.loss = weight * c * (e - c / 2);
    }
    o.shown = o.loss * ((SPACE const real *)(net + shape->factors))[k];
    return o;
}

/* Turns one pattern's output sums, `ld` apart, into values, writes their deltas, and adds their loss. */
FUNCTION nnti_gpu_loss pattern_loss(head net, const nnti_gpu_net *shape, SPACE real *y, SPACE real *deltas,
                                    SPACE const real *targets, int ld, real weight, nnti_gpu_loss loss) {
    const scale n = scale_of(shape, y, ld);
    for (int k = 0; k < shape->outputs; k++) {
        const outcome o = outcome_of(net, shape, n, k, y[k * ld], targets[k * ld], weight);
        y[k * ld] = o.value;
        deltas[k * ld] = o.delta;
        loss = add_loss(loss, o.loss, o.shown);
    }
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
    if (rule->method < ADAM) return rule->rate;
    const real first = rule->momentum > 0 ? -expm1(number * log(rule->momentum)) : 1;
    return rule->rate * sqrt(-expm1(number * R(-1.0005003335835335e-3))) / first;
}

FUNCTION void move(const nnti_gpu_rule *rule, real rate, int flags, real gradient, SPACE real *w, GLOBAL real *m,
                   GLOBAL real *v) {
    const real g =
        flags & NNTI_TAP_MASKED ? 0 : rule->gain * gradient + (flags || rule->method > ADAM ? 0 : rule->decay * *w);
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
        if (rule->method > ADAM && !flags) *w -= rule->rate * rule->decay * *w;
        *w -= rate * mean * rsqrt(square + R(1e-16));
    }
}
