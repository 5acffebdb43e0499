/* One row's way through a net. Its time is that of its longest chain of dependent instructions, unless there are
 * so few in all that the processor can start on the next row meanwhile. */

/* The top bit is set where the input is out of its bounds, or NaN. */
NNTI_PIECE uint64_t NNTI_K(scale_input)(const nnti_input_bounds *g, size_t i, double raw, nnti_real *x) {
    *x = (nnti_real)((raw - g->offsets[i]) * g->gains[i]);
    return g->reaches[i] - (nnti_bits(raw - g->middles[i]) & UINT64_MAX >> 1);
}

/* Compilers turn the fixed inner loops into vector instructions. */
NNTI_PIECE int NNTI_K(admit_from)(const int floats, nnti_input_bounds g, size_t n, const void *raw, nnti_real *x) {
    uint64_t beyond[4] = {0, 0, 0, 0};
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
        nnti_real some[4];
        for (size_t j = 0; j < 4; j++)
            beyond[j] |= NNTI_K(scale_input)(&g, i + j, nnti_number_at(raw, floats, i + j), &some[j]);
        memcpy(x + i, some, sizeof some);
    }
    uint64_t any = beyond[0] | beyond[1] | beyond[2] | beyond[3];
    for (; i < n; i++) any |= NNTI_K(scale_input)(&g, i, nnti_number_at(raw, floats, i), &x[i]);
    return !(any >> 63);
}

NNTI_KERNEL int NNTI_K(admit)(const nnti_input_bounds *input_bounds, size_t n, const void *raw, int floats,
                              nnti_real *x) {
    return floats ? NNTI_K(admit_from)(1, *input_bounds, n, raw, x) : NNTI_K(admit_from)(0, *input_bounds, n, raw, x);
}

/* Four interleaved sums per vector hide the latency of the multiply-add. */
NNTI_PIECE void NNTI_K(row_tile)(const size_t vectors, const nnti_row_step *step, size_t column, nnti_real *values) {
    const nnti_real *x = values + step->x, *b = step->b + column;
    const nnti_real *start = (step->start ? step->start : values + step->y) + column;
    const size_t n = step->n;
    NNTI_V sum[4][2];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        sum[0][j] = NNTI_LOAD(start + j * NNTI_LANES);
        sum[1][j] = sum[2][j] = sum[3][j] = NNTI_SET(0);
    }
    for (size_t fours = step->k / 4; fours; fours--, x += 4, b += 4 * n) {
        NNTI_UNROLL
        for (size_t i = 0; i < 4; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++)
                sum[i][j] = NNTI_FMA(NNTI_SET(x[i]), NNTI_LOAD(b + i * n + j * NNTI_LANES), sum[i][j]);
        }
    }
    for (size_t rest = step->k % 4; rest; rest--, x++, b += n) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[0][j] = NNTI_FMA(NNTI_SET(*x), NNTI_LOAD(b + j * NNTI_LANES), sum[0][j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        const NNTI_V z = NNTI_ADD(NNTI_ADD(sum[0][j], sum[1][j]), NNTI_ADD(sum[2][j], sum[3][j]));
        NNTI_STORE(values + step->y + column + j * NNTI_LANES, NNTI_K(apply)(step->f, z));
    }
}

NNTI_KERNEL void NNTI_K(row_steps)(const nnti_row_step *step, size_t count, nnti_real *values) {
    const size_t pair = (size_t)2 * NNTI_LANES;
    for (; count; count--, step++) {
        size_t j = 0;
        for (; j + pair <= step->n; j += pair) NNTI_K(row_tile)(2, step, j, values);
        if (j < step->n) NNTI_K(row_tile)(1, step, j, values);
    }
}
