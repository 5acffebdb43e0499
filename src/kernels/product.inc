/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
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
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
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
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}
