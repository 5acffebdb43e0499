/* What training needs beside the product, in either precision. kernels.h says what each does. */

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0)
                v[i] = NNTI_ADD(NNTI_ZIP_LOW(stage, v[i], v[i + half]), NNTI_ZIP_HIGH(stage, v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(stage, v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(stage, v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        double some[8];
        for (size_t j = 0; j < 8; j++) some[j] = total[i + j] + (double)((const NNTI_T *)x)[i + j];
        memcpy(total + i, some, sizeof some);
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

/* A pivot is found first and by itself, so that its row is scaled as it forms. */
NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i;
        if (diagonal == entries) {
            NNTI_T pivot = column[i * NNTI_STRIP];
            for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) pivot += column[at] * column[at];
            if (!nnti_is_finite((double)pivot) || pivot > (NNTI_T)-1e-30) return 0;
            reciprocals[i] = sqrt(-(double)pivot) * (-1 / (double)pivot);
        }
        const NNTI_T factor = (NNTI_T)-reciprocals[i];
        size_t c = 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
    }
    for (size_t i = 1; diagonal == entries && i < rows; i++) memset(tile + i * NNTI_STRIP, 0, i * sizeof *tile);
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};
