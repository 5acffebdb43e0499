/* The losses: each one's value, its derivatives by the output layer's sums, and its Gauss-Newton factor. */

/* Loads a vector of targets, with zero for the missing ones, and gives the weight that each counts with. */
NNTI_PIECE NNTI_V NNTI_K(load_targets)(const nnti_real *targets, const nnti_real *weights, size_t at, NNTI_V *weight) {
    NNTI_V t = NNTI_LOAD(targets + at), absent = NNTI_SET(NNTI_ABSENT), zero = NNTI_SET(0);
    *weight = NNTI_IF_LESS(t, absent, weights ? NNTI_LOAD(weights + at) : NNTI_SET(1), zero);
    return NNTI_IF_LESS(t, absent, t, zero);
}

/* Huber's loss is c (e - c / 2), where its slope c is the error e clipped to the threshold. Squared error is the
 * same with no threshold. */
NNTI_KERNEL double NNTI_K(distance)(const nnti_outputs *o, size_t k) {
    nnti_real *y = o->values + k * o->ld, *deltas = o->deltas + k * o->ld;
    const nnti_real *targets = o->targets + k * o->ld_targets;
    const nnti_real threshold = nnti_loss_kind_of(o->loss).robust ? o->huber : NNTI_ABSENT, *weights = o->weights;
    NNTI_V sum = NNTI_SET(0), weight;
    NNTI_K(activate)(o->activation, 1, o->n, y, 0);
    for (size_t at = 0, n = o->n; at < n; at += NNTI_LANES) {
        NNTI_V e = NNTI_SUB(NNTI_LOAD(y + at), NNTI_K(load_targets)(targets, weights, at, &weight));
        NNTI_V c = NNTI_MIN(NNTI_MAX(e, NNTI_SET(-threshold)), NNTI_SET(threshold)), slope = NNTI_MUL(weight, c);
        sum = NNTI_FMA(slope, NNTI_FMA(c, NNTI_SET(-0.5), e), sum);
        NNTI_STORE(deltas + at, slope);
    }
    NNTI_K(derive)(o->activation, 1, o->n, y, deltas, 0);
    return NNTI_K(total)(sum);
}

/* For a logistic output with sum z: softplus(z) - t z, whose slope is y - t. */
NNTI_KERNEL double NNTI_K(binary_entropy)(const nnti_outputs *o, size_t k) {
    nnti_real *y = o->values + k * o->ld, *deltas = o->deltas + k * o->ld;
    const nnti_real *targets = o->targets + k * o->ld_targets;
    NNTI_V sum = NNTI_SET(0), weight;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V z = NNTI_LOAD(y + at), t = NNTI_K(load_targets)(targets, o->weights, at, &weight);
        NNTI_V p = NNTI_K(logistic)(z);
        sum = NNTI_FMA(weight, NNTI_SUB(NNTI_K(softplus)(z), NNTI_MUL(t, z)), sum);
        NNTI_STORE(y + at, p);
        NNTI_STORE(deltas + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
    }
    return NNTI_K(total)(sum);
}

/* log(x) for x in [1, 2^16): halves it into [1, 2) by binary search. */
NNTI_PIECE NNTI_V NNTI_K(log)(NNTI_V x) {
    NNTI_V taken = NNTI_SET(0);
    NNTI_UNROLL
    for (int stage = 0; stage < 4; stage++) {
        const int bits = 8 >> stage;
        NNTI_V bound = NNTI_SET(1 << bits);
        taken = NNTI_IF_LESS(x, bound, taken, NNTI_ADD(taken, NNTI_SET(bits)));
        x = NNTI_IF_LESS(x, bound, x, NNTI_MUL(x, NNTI_SET(1.0 / (1 << bits))));
    }
    return NNTI_FMA(taken, NNTI_SET(0.6931471805599453), NNTI_K(log1p)(NNTI_SUB(x, NNTI_SET(1))));
}

/* With the largest sum taken from each z: log(sum of e^z) - sum of t z, whose slopes are y - t. */
NNTI_KERNEL double NNTI_K(softmax_entropy)(const nnti_outputs *o) {
    NNTI_V sum = NNTI_SET(0), weight = sum;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        nnti_real *y = o->values + at;
        NNTI_V top = NNTI_LOAD(y), total = NNTI_SET(0), shortfall = NNTI_SET(0);
        for (size_t k = 1; k < o->outputs; k++) top = NNTI_MAX(top, NNTI_LOAD(y + k * o->ld));
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V below = NNTI_SUB(top, NNTI_LOAD(y + k * o->ld)), e = NNTI_K(exp_plus)(NNTI_K(negate)(below), 0);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            shortfall = NNTI_FMA(t, below, shortfall);
            total = NNTI_ADD(total, e);
            NNTI_STORE(y + k * o->ld, e);
        }
        sum = NNTI_FMA(weight, NNTI_ADD(NNTI_K(log)(total), shortfall), sum);
        NNTI_V share = NNTI_DIV(NNTI_SET(1), total);
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V p = NNTI_MUL(NNTI_LOAD(y + k * o->ld), share);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            NNTI_STORE(y + k * o->ld, p);
            NNTI_STORE(o->deltas + k * o->ld + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
        }
    }
    return NNTI_K(total)(sum);
}

/* Softmax's outputs have one loss among them. */
NNTI_KERNEL double NNTI_K(entropy)(const nnti_outputs *o, size_t k) {
    if (o->activation != NNT_ACTIVATION_SOFTMAX) return NNTI_K(binary_entropy)(o, k);
    return k ? 0 : NNTI_K(softmax_entropy)(o);
}

/* A loss's curvature by the sums z is the sum over outputs k of s_k s_k', and its slope that of s_k r_k. For a
 * curvature c and a slope u (y - t), the residual r_k is u (y - t) / sqrt(c). Returns the root of c. */
NNTI_PIECE NNTI_V NNTI_K(residual)(NNTI_V c, NNTI_V u, NNTI_V error, nnti_real *residual) {
    const NNTI_V inverse = NNTI_OVER_ROOT(NNTI_SET(1), NNTI_ADD(c, NNTI_SET(1e-30)));
    NNTI_STORE(residual, NNTI_MUL(NNTI_MUL(u, inverse), error));
    return NNTI_MUL(c, inverse);
}

/* s_k = sqrt(c) f' e_k, where c = u is the row's weight, times Huber's min(1, threshold / |y - t|). */
NNTI_KERNEL void NNTI_K(distance_factor)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals) {
    const NNTI_V huber = NNTI_SET(o->huber);
    const int robust = nnti_loss_kind_of(o->loss).robust;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V u, y = NNTI_LOAD(o->values + k * o->ld + at);
        const NNTI_V e = NNTI_SUB(y, NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &u));
        if (robust) u = NNTI_MUL(u, NNTI_DIV(huber, NNTI_MAX(huber, NNTI_MAX(e, NNTI_K(negate)(e)))));
        for (size_t j = 0; j < o->outputs; j++) NNTI_STORE(seeds + j * o->ld + at, NNTI_SET(0));
        NNTI_STORE(seeds + k * o->ld + at, NNTI_K(residual)(u, u, e, residuals + at));
    }
    NNTI_K(derive)(o->activation, 1, o->n, o->values + k * o->ld, seeds + k * o->ld, 0);
}

/* With the row's weight u: a logistic output has c = u y (1 - y) and s_k = sqrt(c) e_k, and softmax has c = u y_k and
 * s_k = sqrt(c) (e_k - y). */
NNTI_KERNEL void NNTI_K(entropy_factor)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals) {
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V u, y = NNTI_LOAD(o->values + k * o->ld + at);
        const NNTI_V e = NNTI_SUB(y, NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &u));
        const NNTI_V c = NNTI_MUL(u, NNTI_MAX(joint ? y : NNTI_MUL(y, NNTI_SUB(NNTI_SET(1), y)), NNTI_SET(1e-12)));
        const NNTI_V root = NNTI_K(residual)(c, u, e, residuals + at);
        for (size_t j = 0; j < o->outputs; j++) {
            const NNTI_V share = joint ? NNTI_LOAD(o->values + j * o->ld + at) : NNTI_SET(0);
            NNTI_STORE(seeds + j * o->ld + at, NNTI_MUL(root, NNTI_SUB(NNTI_SET(j == k), share)));
        }
    }
}

/* In the order of nnt_loss, from the squared error on. Each takes output k. The first turns its sums into values,
 * writes its deltas and returns its loss. */
static const struct {
    double (*evaluate)(const nnti_outputs *o, size_t k);
    void (*factor)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals);
} NNTI_K(losses)[] = {{NNTI_K(distance), NNTI_K(distance_factor)},
                      {NNTI_K(distance), NNTI_K(distance_factor)},
                      {NNTI_K(entropy), NNTI_K(entropy_factor)}};

NNTI_KERNEL void NNTI_K(by_rows)(const nnti_outputs *o, size_t k, nnti_real *out, nnti_real *residuals,
                                 nnti_loss *sum) {
    if (sum) NNTI_K(activate)(o->activation, o->outputs, o->n, o->values, o->ld);
    o->by_rows(o, k, out, residuals, sum);
    NNTI_K(derive)(o->activation, o->outputs, o->n, o->values, out, o->ld);
}

NNTI_KERNEL void NNTI_K(loss)(const nnti_outputs *o, nnti_loss *sum) {
    if (o->by_rows) NNTI_K(by_rows)(o, 0, o->deltas, NULL, sum);
    for (size_t k = 0; k < o->outputs && !o->by_rows; k++) {
        const double loss = NNTI_K(losses)[o->loss - NNT_LOSS_SQUARED].evaluate(o, k);
        sum->minimised += loss;
        sum->shown += loss * o->units[k];
    }
}

NNTI_KERNEL void NNTI_K(seeds)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals) {
    if (o->by_rows) NNTI_K(by_rows)(o, k, seeds, residuals, NULL);
    else NNTI_K(losses)[o->loss - NNT_LOSS_SQUARED].factor(o, k, seeds, residuals);
}
