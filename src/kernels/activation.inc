/* The elementwise kernels: activations and their derivatives, over a vector exponential and logarithm, and arithmetic.
 */

/* Splits e^x into 2^n (1 + q): returns q and stores 2^n. Keeping the 1 apart gives e^x - 1 without
 * cancellation. x is clamped, so that results saturate, finite and normal, and NaN becomes a number. */
NNTI_PIECE NNTI_V NNTI_K(exp_parts)(NNTI_V x, NNTI_V *power) {
#ifdef NNTRAIN_DOUBLE
    static const nnti_real series[] = {1. / 87178291200, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800,
                                       1. / 362880,      1. / 40320,      1. / 5040,      1. / 720,      1. / 120,
                                       1. / 24,          1. / 6,          1. / 2};
    const double limit = 700, ln2_high = 0.693147180369123816490, ln2_low = 1.90821492927058770002e-10;
#else
    /* A Chebyshev fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2. */
    static const nnti_real series[] = {0.00139261761F, 0.00836317307F, 0.0416665547F, 0.16666577F, 0.5F};
    const double limit = 80, ln2_high = 0.693359375, ln2_low = -2.1219444005469e-4;
#endif
    x = NNTI_MIN(NNTI_MAX(x, NNTI_SET(-limit)), NNTI_SET(limit));
    NNTI_V n = NNTI_ROUND(NNTI_MUL(x, NNTI_SET(1.4426950408889634)));

    /* In float, one fused multiply-add reduces x well enough. */
    NNTI_V r = sizeof(nnti_real) == sizeof(float) && NNTI_LANES > 1
                   ? NNTI_FMA(n, NNTI_SET(-ln2_high - ln2_low), x)
                   : NNTI_FMA(n, NNTI_SET(-ln2_low), NNTI_FMA(n, NNTI_SET(-ln2_high), x));

    /* Two terms at a time halve the chain. */
    NNTI_V q = NNTI_SET(series[0]), square = NNTI_MUL(r, r);
    NNTI_UNROLL
    for (size_t i = 1; i < NNTI_COUNT(series); i += 2)
        q = NNTI_FMA(q, square, NNTI_FMA(r, NNTI_SET(series[i]), NNTI_SET(series[i + 1])));
    *power = NNTI_POW2(n);
    return NNTI_FMA(square, q, r);
}

/* e^x + plus */
NNTI_PIECE NNTI_V NNTI_K(exp_plus)(NNTI_V x, double plus) {
    NNTI_V power, q = NNTI_K(exp_parts)(x, &power);
    return NNTI_FMA(power, q, NNTI_ADD(power, NNTI_SET(plus)));
}

/* log(1 + u) for u in [0, 1], as 2 atanh(s) with s = u / (2 + u). */
NNTI_PIECE NNTI_V NNTI_K(log1p)(NNTI_V u) {
    const int terms = sizeof(nnti_real) == sizeof(float) ? 7 : 16;
    NNTI_V s = NNTI_DIV(u, NNTI_ADD(u, NNTI_SET(2))), square = NNTI_MUL(s, s), sum = NNTI_SET(0);
    NNTI_UNROLL
    for (int i = terms - 1; i >= 0; i--) sum = NNTI_FMA(sum, square, NNTI_SET(2.0 / (2 * i + 1)));
    return NNTI_MUL(sum, s);
}

NNTI_PIECE NNTI_V NNTI_K(negate)(NNTI_V x) { return NNTI_SUB(NNTI_SET(0), x); }

#ifdef NNTRAIN_DOUBLE
NNTI_PIECE NNTI_V NNTI_K(logistic)(NNTI_V x) { return NNTI_DIV(NNTI_SET(1), NNTI_K(exp_plus)(NNTI_K(negate)(x), 1)); }

/* tanh(gain x / 2), as (e^x - 1) / (e^x + 1) */
NNTI_PIECE NNTI_V NNTI_K(bipolar)(NNTI_V x, double gain) {
    NNTI_V grown = NNTI_K(exp_plus)(NNTI_MUL(x, NNTI_SET(gain)), -1);
    return NNTI_DIV(grown, NNTI_ADD(grown, NNTI_SET(2)));
}
#else
/* e^(gain x) = (below + 2 odd) / (below power), by a Pade form. Its division is the one that both units need anyway. */
NNTI_PIECE NNTI_V NNTI_K(exp_fraction)(NNTI_V x, double gain, NNTI_V *odd, NNTI_V *power) {
    x = NNTI_MIN(NNTI_MAX(x, NNTI_SET(-80 / gain)), NNTI_SET(80 / gain));
    const NNTI_V n = NNTI_ROUND(NNTI_MUL(x, NNTI_SET(-gain * 1.4426950408889634)));
    const NNTI_V r = NNTI_FMA(x, NNTI_SET(gain * 1.4426950408889634), n), square = NNTI_MUL(r, r);
    *odd = NNTI_MUL(r, NNTI_FMA(square, NNTI_SET(0.0577060551), NNTI_SET(7.21488474)));
    *power = NNTI_POW2(n);
    return NNTI_SUB(NNTI_ADD(square, NNTI_SET(20.8177569)), *odd);
}

NNTI_PIECE NNTI_V NNTI_K(logistic)(NNTI_V x) {
    NNTI_V odd, power, below = NNTI_K(exp_fraction)(x, 1, &odd, &power), above = NNTI_FMA(odd, NNTI_SET(2), below);
    return NNTI_DIV(above, NNTI_FMA(power, below, above));
}

/* tanh(gain x / 2), in a form that loses nothing near zero */
NNTI_PIECE NNTI_V NNTI_K(bipolar)(NNTI_V x, double gain) {
    NNTI_V odd, power, below = NNTI_K(exp_fraction)(x, gain, &odd, &power);
    const NNTI_V half = NNTI_FMA(NNTI_FMA(power, NNTI_SET(-0.5), NNTI_SET(0.5)), below, odd);
    return NNTI_DIV(half, NNTI_FMA(power, below, half));
}
#endif

/* max(x, 0) + log(1 + e^-|x|) */
NNTI_PIECE NNTI_V NNTI_K(softplus)(NNTI_V x) {
    NNTI_V tail = NNTI_K(exp_plus)(NNTI_MIN(x, NNTI_K(negate)(x)), 0);
    return NNTI_ADD(NNTI_MAX(x, NNTI_SET(0)), NNTI_K(log1p)(tail));
}

NNTI_PIECE NNTI_V NNTI_K(apply)(nnt_activation f, NNTI_V x) {
    if (f == NNT_ACTIVATION_TANH) return NNTI_K(bipolar)(x, 2);
    if (f == NNT_ACTIVATION_LOGISTIC) return NNTI_K(logistic)(x);
    if (f == NNT_ACTIVATION_BIPOLAR) return NNTI_K(bipolar)(x, 1);
    if (f == NNT_ACTIVATION_RELU) return NNTI_MAX(x, NNTI_SET(0));
    if (f == NNT_ACTIVATION_LEAKY_RELU) return NNTI_MAX(x, NNTI_MUL(x, NNTI_SET(NNTI_LEAK)));
    return f == NNT_ACTIVATION_SOFTPLUS ? NNTI_K(softplus)(x) : x;
}

/* Sets every vector of the matrix `out` to `result`, in which x is the vector of y at the same place. */
#define NNTI_MAP(out, result)                                                                                          \
    for (size_t row = 0; row < rows; row++)                                                                            \
        for (size_t at = row * ld, end = at + n; at < end; at += NNTI_LANES) {                                         \
            NNTI_V x = NNTI_LOAD(y + at);                                                                              \
            NNTI_STORE((out) + at, result);                                                                            \
        }                                                                                                              \
    break

NNTI_KERNEL void NNTI_K(activate)(nnt_activation f, size_t rows, size_t n, nnti_real *y, size_t ld) {
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_TANH, x));
    case NNT_ACTIVATION_LOGISTIC: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LOGISTIC, x));
    case NNT_ACTIVATION_BIPOLAR: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_BIPOLAR, x));
    case NNT_ACTIVATION_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_RELU, x));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LEAKY_RELU, x));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_SOFTPLUS, x));
    default: break;
    }
}

#define NNTI_SLOPE(slope) NNTI_MAP(deltas, NNTI_MUL(NNTI_LOAD(deltas + at), slope))

NNTI_KERNEL void NNTI_K(derive)(nnt_activation f, size_t rows, size_t n, const nnti_real *y, nnti_real *deltas,
                                size_t ld) {
    const NNTI_V zero = NNTI_SET(0), one = NNTI_SET(1);
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_SLOPE(NNTI_FMA(NNTI_K(negate)(x), x, one));
    case NNT_ACTIVATION_LOGISTIC: NNTI_SLOPE(NNTI_MUL(x, NNTI_SUB(one, x)));
    case NNT_ACTIVATION_BIPOLAR: NNTI_SLOPE(NNTI_FMA(NNTI_MUL(x, NNTI_SET(-0.5)), x, NNTI_SET(0.5)));
    case NNT_ACTIVATION_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, zero));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, NNTI_SET(NNTI_LEAK)));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_SLOPE(NNTI_K(negate)(NNTI_K(exp_plus)(NNTI_K(negate)(x), -1)));
    default: break;
    }
}

/* With s = logistic(x): y = x s, and y' = s + y (1 - s). Below the exponential's own limit x must not outgrow s. */
NNTI_KERNEL void NNTI_K(silu)(size_t n, const nnti_real *x, const nnti_real *dy, nnti_real *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V z = NNTI_MAX(NNTI_SET(-80), NNTI_LOAD(x + i)), s = NNTI_K(logistic)(z), y = NNTI_MUL(z, s);
        const NNTI_V slope = NNTI_FMA(y, NNTI_SUB(NNTI_SET(1), s), s);
        NNTI_STORE(out + i, dy ? NNTI_FMA(slope, NNTI_LOAD(dy + i), NNTI_LOAD(out + i)) : y);
    }
}

#undef NNTI_SLOPE
#undef NNTI_MAP

NNTI_KERNEL void NNTI_K(combine)(size_t n, nnti_real a, nnti_real *y, nnti_real b, const nnti_real *x) {
    for (size_t i = 0; i < n; i += NNTI_LANES)
        NNTI_STORE(y + i, NNTI_FMA(NNTI_SET(b), NNTI_LOAD(x + i), NNTI_MUL(NNTI_SET(a), NNTI_LOAD(y + i))));
}

NNTI_KERNEL void NNTI_K(multiply)(size_t n, const nnti_real *a, const nnti_real *b, int accumulate, nnti_real *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES)
        NNTI_STORE(out + i,
                   NNTI_FMA(NNTI_LOAD(a + i), NNTI_LOAD(b + i), accumulate ? NNTI_LOAD(out + i) : NNTI_SET(0)));
}
