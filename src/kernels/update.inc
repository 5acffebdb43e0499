/* The rules that move weights; kernels.h gives their equations. */

NNTI_PIECE NNTI_V NNTI_K(rprop_step)(NNTI_V g, NNTI_V first_step, nnti_real *m, nnti_real *v) {
    const NNTI_V zero = NNTI_SET(0);
    NNTI_V sign = NNTI_IF_LESS(zero, g, NNTI_SET(1), NNTI_IF_LESS(g, zero, NNTI_SET(-1), zero));
    NNTI_V agreement = NNTI_MUL(sign, NNTI_LOAD(m)), size = NNTI_LOAD(v);
    NNTI_V factor =
        NNTI_IF_LESS(zero, agreement, NNTI_SET(1.2), NNTI_IF_LESS(agreement, zero, NNTI_SET(0.5), NNTI_SET(1)));
    size = NNTI_MUL(NNTI_IF_LESS(zero, size, size, first_step), factor);
    size = NNTI_MIN(NNTI_MAX(size, NNTI_SET(1e-8)), NNTI_SET(50));
    sign = NNTI_IF_LESS(agreement, zero, zero, sign);
    NNTI_STORE(m, sign);
    NNTI_STORE(v, size);
    return NNTI_K(negate)(NNTI_MUL(sign, size));
}

/* Returns the step; without momentum, m is left alone. */
NNTI_PIECE NNTI_V NNTI_K(descent_step)(NNTI_V downhill, nnti_real momentum, nnti_real *m) {
    if (momentum <= 0) return downhill;
    NNTI_V step = NNTI_FMA(NNTI_SET(momentum), NNTI_LOAD(m), downhill);
    NNTI_STORE(m, step);
    return step;
}

NNTI_PIECE void NNTI_K(update_by)(const nnti_method method, const nnti_rule *rule, size_t n, const nnti_real *gradient,
                                  nnti_parameters p) {
    const NNTI_V gain = NNTI_SET(rule->gain), decay = NNTI_SET(rule->method == NNTI_ADAMW ? 0 : rule->decay),
                 minus_rate = NNTI_SET(-rule->rate);
    const NNTI_V fresh = NNTI_SET(1 - rule->momentum),
                 shrink = NNTI_SET(rule->method == NNTI_ADAMW ? -rule->rate * rule->decay : 0);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        NNTI_V w = NNTI_LOAD(p.w + i), g = NNTI_FMA(decay, w, NNTI_MUL(gain, NNTI_LOAD(gradient + i)));
        if (p.mask) g = NNTI_MUL(g, NNTI_LOAD(p.mask + i));
        if (method == NNTI_DESCENT) {
            w = NNTI_ADD(w, NNTI_K(descent_step)(NNTI_MUL(minus_rate, g), momentum, p.m + i));
        } else if (method == NNTI_RPROP) {
            w = NNTI_ADD(w, NNTI_K(rprop_step)(g, NNTI_K(negate)(minus_rate), p.m + i, p.v + i));
        } else {
            NNTI_V m = NNTI_LOAD(p.m + i), v = NNTI_LOAD(p.v + i);
            m = NNTI_FMA(fresh, NNTI_SUB(g, m), m);
            v = NNTI_FMA(NNTI_SET(1 - NNTI_ADAM_BETA2), NNTI_SUB(NNTI_MUL(g, g), v), v);
            NNTI_STORE(p.m + i, m);
            NNTI_STORE(p.v + i, v);
            w = NNTI_FMA(shrink, p.mask ? NNTI_MUL(w, NNTI_LOAD(p.mask + i)) : w, w);

            w = NNTI_FMA(minus_rate, NNTI_OVER_ROOT(m, NNTI_ADD(v, NNTI_SET(NNTI_ADAM_EPSILON * NNTI_ADAM_EPSILON))),
                         w);
        }
        NNTI_STORE(p.w + i, w);
    }
}

NNTI_KERNEL void NNTI_K(update)(const nnti_rule *rule, size_t n, const nnti_real *gradient, const nnti_parameters *p) {
    if (rule->method == NNTI_DESCENT) NNTI_K(update_by)(NNTI_DESCENT, rule, n, gradient, *p);
    else if (rule->method == NNTI_RPROP) NNTI_K(update_by)(NNTI_RPROP, rule, n, gradient, *p);
    else NNTI_K(update_by)(NNTI_ADAM, rule, n, gradient, *p);
}

/* Some vectors of every row, from `column` on. A plain step has no momentum, decay or mask. */
NNTI_PIECE void NNTI_K(descend_strip)(const int plain, const size_t vectors, const nnti_rule *rule, size_t m, size_t n,
                                      size_t column, const nnti_real *deltas, const nnti_real *x, nnti_real *back,
                                      nnti_parameters p) {
    const NNTI_V shrink = NNTI_SET(-rule->rate * rule->decay);
    const nnti_real momentum = (nnti_real)rule->momentum;
    NNTI_V pulls[4], sums[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        pulls[j] = NNTI_MUL(NNTI_SET(-rule->rate * rule->gain), NNTI_LOAD(x + column + j * NNTI_LANES));
        sums[j] = NNTI_SET(0);
    }
    for (size_t row = 0, first = column; row < m; row++, first += n) {
        const NNTI_V delta = NNTI_SET(deltas[row]);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) {
            const size_t at = first + j * NNTI_LANES;
            const NNTI_V w = NNTI_LOAD(p.w + at);
            NNTI_V next = NNTI_FMA(delta, pulls[j], plain ? w : NNTI_MUL(shrink, w));
            sums[j] = NNTI_FMA(delta, w, sums[j]);
            if (!plain && p.mask) next = NNTI_MUL(next, NNTI_LOAD(p.mask + at));
            NNTI_STORE(p.w + at, plain ? next : NNTI_ADD(w, NNTI_K(descent_step)(next, momentum, p.m + at)));
        }
    }
    if (!back) return;
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(back + column + j * NNTI_LANES, NNTI_ADD(NNTI_LOAD(back + column + j * NNTI_LANES), sums[j]));
}

NNTI_KERNEL void NNTI_K(descend)(const nnti_rule *rule, size_t m, size_t n, const nnti_real *deltas, const nnti_real *x,
                                 nnti_real *back, const nnti_parameters *p) {
    const int plain = rule->momentum <= 0 && rule->decay <= 0 && !p->mask;
    const size_t wide = (size_t)4 * NNTI_LANES;
    size_t i = 0;
    for (; i + wide <= n; i += wide) {
        if (plain) NNTI_K(descend_strip)(1, 4, rule, m, n, i, deltas, x, back, *p);
        else NNTI_K(descend_strip)(0, 4, rule, m, n, i, deltas, x, back, *p);
    }
    for (; i < n; i += NNTI_LANES) {
        if (plain && !back) NNTI_K(descend_strip)(1, 1, rule, m, n, i, deltas, x, NULL, *p);
        else NNTI_K(descend_strip)(0, 1, rule, m, n, i, deltas, x, back, *p);
    }
}
