/* The losses and their derivatives by the output layer's sums. */

/* Loads a vector of targets, with zero for the missing ones, and gives the weight that each counts with. */
NNTI_PIECE NNTI_V NNTI_K(load_targets)(const nnti_real *targets, const nnti_real *weights, size_t at, NNTI_V *weight) {
    NNTI_V t = NNTI_LOAD(targets + at), absent = NNTI_SET(NNTI_ABSENT), zero = NNTI_SET(0);
    *weight = NNTI_IF_LESS(t, absent, weights ? NNTI_LOAD(weights + at) : NNTI_SET(1), zero);
    return NNTI_IF_LESS(t, absent, t, zero);
}

/* Huber's loss is c (e - c / 2), where its slope c is the error e clipped to the threshold. Squared error is the
 * same with no threshold. */
NNTI_KERNEL double NNTI_K(distance)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas, const nnti_real *targets) {
    const nnti_real threshold = o->loss == NNT_LOSS_HUBER ? o->huber : NNTI_ABSENT, *weights = o->weights;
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
NNTI_KERNEL double NNTI_K(binary_entropy)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas,
                                          const nnti_real *targets) {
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

NNTI_KERNEL void NNTI_K(loss)(const nnti_outputs *o, nnti_loss *sum) {
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX;
    for (size_t k = 0; k < (joint ? 1 : o->outputs); k++) {
        nnti_real *y = o->values + k * o->ld, *deltas = o->deltas + k * o->ld;
        const nnti_real *targets = o->targets + k * o->ld_targets;
        double loss = joint                               ? NNTI_K(softmax_entropy)(o)
                      : o->loss == NNT_LOSS_CROSS_ENTROPY ? NNTI_K(binary_entropy)(o, y, deltas, targets)
                                                          : NNTI_K(distance)(o, y, deltas, targets);
        sum->minimised += loss;
        sum->shown += loss * o->units[k];
    }
}

/* The loss's curvature by the sums z is the sum over outputs k of s_k s_k', and its slope that of s_k r_k, with
 *   a distance   s_k = sqrt(u) f' e_k,           r_k = sqrt(u) (y - t),  where Huber's u = min(1, threshold / |y - t|)
 *   logistic     s_k = sqrt(y (1 - y)) e_k,      r_k = (y - t) / sqrt(y (1 - y))
 *   softmax      s_k = sqrt(y_k) (e_k - y),      r_k = (y_k - t_k) / sqrt(y_k)
 * and the root of the row's weight in each. */
NNTI_KERNEL void NNTI_K(seeds)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals) {
    const NNTI_V one = NNTI_SET(1), tiny = NNTI_SET(1e-30), huber = NNTI_SET(o->huber);
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX, entropy = o->loss == NNT_LOSS_CROSS_ENTROPY;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V weight, y = NNTI_LOAD(o->values + k * o->ld + at);
        NNTI_V e = NNTI_SUB(y, NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight));
        if (o->loss == NNT_LOSS_HUBER)
            weight = NNTI_MUL(weight, NNTI_DIV(huber, NNTI_MAX(huber, NNTI_MAX(e, NNTI_K(negate)(e)))));
        NNTI_V curvature = weight;
        if (entropy) curvature = NNTI_MUL(weight, NNTI_MAX(joint ? y : NNTI_MUL(y, NNTI_SUB(one, y)), NNTI_SET(1e-12)));
        const NNTI_V inverse = NNTI_OVER_ROOT(one, NNTI_ADD(curvature, tiny)), root = NNTI_MUL(curvature, inverse);
        NNTI_STORE(residuals + at, NNTI_MUL(NNTI_MUL(weight, inverse), e));
        for (size_t j = 0; j < o->outputs; j++) {
            const NNTI_V share = joint ? NNTI_LOAD(o->values + j * o->ld + at) : NNTI_SET(0);
            NNTI_STORE(seeds + j * o->ld + at, NNTI_MUL(root, NNTI_SUB(NNTI_SET(j == k), share)));
        }
    }
    if (!entropy) NNTI_K(derive)(o->activation, 1, o->n, o->values + k * o->ld, seeds + k * o->ld, 0);
}
