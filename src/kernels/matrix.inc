/* Matrix products and the transpose. A piece takes its tile's shape as constants, so that its arrays become
 * registers. The order of every sum depends on k alone, never on the tile that an element falls in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const nnti_real *a = p->a + row * a_row, *b = p->b + column;
    nnti_real *c = p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? p->bias[row + i] : 0);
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
    nnti_real lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

NNTI_PIECE void NNTI_K(dots_tile)(const size_t m, const size_t n, size_t k, const nnti_real *a, size_t lda,
                                  const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    NNTI_V sum[4 * NNTI_WIDE];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) sum[i] = NNTI_SET(0);
    for (size_t at = 0; at < k; at += NNTI_LANES) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < n; j++) right[j] = NNTI_LOAD(b + j * ldb + at);
        NNTI_UNROLL
        for (size_t i = 0; i < m; i++) {
            NNTI_V left = NNTI_LOAD(a + i * lda + at);
            NNTI_UNROLL
            for (size_t j = 0; j < n; j++) sum[i * n + j] = NNTI_FMA(left, right[j], sum[i * n + j]);
        }
    }
    const size_t group = m * n < NNTI_LANES ? m * n : NNTI_LANES, spacing = NNTI_LANES / group;
    nnti_real folded[4 * NNTI_WIDE + NNTI_LANES];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++)
        if (i % group == 0) NNTI_STORE(folded + i, NNTI_K(fold)(sum + i, group));
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) c[i / n * ldc + i % n] += folded[i * spacing];
}

NNTI_PIECE void NNTI_K(dots_strip)(const size_t m, size_t n, size_t k, const nnti_real *a, size_t lda,
                                   const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    size_t j = 0;
    for (; j + NNTI_WIDE <= n; j += NNTI_WIDE) NNTI_K(dots_tile)(m, NNTI_WIDE, k, a, lda, b + j * ldb, ldb, c + j, ldc);
    for (; j < n; j++) NNTI_K(dots_tile)(m, 1, k, a, lda, b + j * ldb, ldb, c + j, ldc);
}

NNTI_KERNEL void NNTI_K(dots)(size_t m, size_t n, size_t k, const nnti_real *a, size_t lda, const nnti_real *b,
                              size_t ldb, nnti_real *c, size_t ldc) {
    size_t i = 0;
    for (; i + 4 <= m; i += 4) NNTI_K(dots_strip)(4, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
    for (; i < m; i++) NNTI_K(dots_strip)(1, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
}

/* Four interleaved sums per vector hide the latency of the multiply-add. */
NNTI_PIECE void NNTI_K(row_tile)(const size_t vectors, size_t n, size_t k, const nnti_real *x, const nnti_real *b,
                                 const nnti_real *start, nnti_real *y) {
    NNTI_V sum[4][2];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        sum[0][j] = NNTI_LOAD(start + j * NNTI_LANES);
        sum[1][j] = sum[2][j] = sum[3][j] = NNTI_SET(0);
    }
    size_t at = 0;
    for (; at + 4 <= k; at += 4) {
        NNTI_UNROLL
        for (size_t i = 0; i < 4; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++)
                sum[i][j] = NNTI_FMA(NNTI_SET(x[at + i]), NNTI_LOAD(b + (at + i) * n + j * NNTI_LANES), sum[i][j]);
        }
    }
    for (; at < k; at++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[0][j] = NNTI_FMA(NNTI_SET(x[at]), NNTI_LOAD(b + at * n + j * NNTI_LANES), sum[0][j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(y + j * NNTI_LANES, NNTI_ADD(NNTI_ADD(sum[0][j], sum[1][j]), NNTI_ADD(sum[2][j], sum[3][j])));
}

NNTI_KERNEL void NNTI_K(row_product)(size_t n, size_t k, const nnti_real *x, const nnti_real *b, const nnti_real *start,
                                     nnti_real *y) {
    const size_t pair = (size_t)2 * NNTI_LANES;
    size_t j = 0;
    for (; j + pair <= n; j += pair) NNTI_K(row_tile)(2, n, k, x, b + j, start + j, y + j);
    if (j < n) NNTI_K(row_tile)(1, n, k, x, b + j, start + j, y + j);
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const nnti_real *const *rows, size_t count, size_t first, size_t width,
                                   nnti_real *out, size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD(rows[r + i] + first + c);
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
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE(out + (c + i) * ld + r, v[i]);
        }
    }
}
