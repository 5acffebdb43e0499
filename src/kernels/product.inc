/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS * NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i * vectors + j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    } else {
        static const NNTI_T none[NNTI_TILE_ROWS] = {0};
        const NNTI_T *bias = p->bias ? (const NNTI_T *)p->bias + row : none;
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i * vectors + j] = NNTI_SET(bias[i]);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_LONG];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i * vectors + j] = NNTI_FMA(left, right[j], sum[i * vectors + j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i * vectors + j]);
    }
}

/* A strip of B stays in cache while the first m rows of A pass. Two vectors need four rows to keep the multipliers
 * busy, so there eight go as four and four. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t m, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= m && (vectors != 2 || (m - row) / 2 != 4); row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; vectors == 2 && row + 4 <= m; row += 4) NNTI_K(product_tile)(p, row, column, 4, 2);
    for (; row + 2 <= m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

/* An odd row goes in long tiles, as far as it can. */
NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    const size_t all = p->n / NNTI_LANES, in_long = p->m % 2 ? all / NNTI_LONG * NNTI_LONG : 0;
    for (size_t done = p->m == 1 ? in_long : 0, vectors; done < all; done += vectors) {
        const size_t m = p->m - (done < in_long), left = (done < in_long ? in_long : all) - done;

        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = left == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(left, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, m, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, m, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, m, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, m, done * NNTI_LANES, 4);
#endif
    }
    for (size_t done = 0; done < in_long; done += NNTI_LONG)
        NNTI_K(product_tile)(p, p->m - 1, done * NNTI_LANES, 1, NNTI_LONG);
}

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
