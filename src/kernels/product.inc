/* The matrix product, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

/* `count` tiles, from the given place downwards or else across. */
NNTI_PIECE void NNTI_K(product_tiles)(const nnti_product *p, size_t row, size_t column, size_t count, int down,
                                      const size_t rows, const size_t vectors) {
    static const NNTI_T none[NNTI_TILE_ROWS] = {0};
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const size_t a_step = down ? rows * a_row : 0, b_step = down ? 0 : vectors * NNTI_LANES;
    const size_t c_step = down ? rows * ldc : b_step, bias_step = down && p->bias ? rows : 0;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    const NNTI_T *bias = p->bias ? (const NNTI_T *)p->bias + row : none;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    for (;; a += a_step, b += b_step, c += c_step, bias += bias_step) {
        NNTI_V sum[NNTI_TILE_ROWS * NNTI_WIDE];
        NNTI_OPAQUE(a);
        NNTI_OPAQUE(c);
        if (p->accumulate) {
            NNTI_UNROLL
            for (size_t i = 0; i < rows; i++) {
                NNTI_UNROLL
                for (size_t j = 0; j < vectors; j++) sum[i * vectors + j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
            }
            for (size_t i = 0; p->ahead && i < rows; i++)
                for (size_t j = 0; j < vectors * NNTI_LANES; j += 64 / sizeof *c)
                    NNTI_PREFETCH(c + p->ahead + i * ldc + j);
        } else {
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
                NNTI_V left = NNTI_SET((a + at_a)[i * a_row]);
                NNTI_UNROLL
                for (size_t j = 0; j < vectors; j++)
                    sum[i * vectors + j] = NNTI_FMA(left, right[j], sum[i * vectors + j]);
            }
        }
        NNTI_OPAQUE(c);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i * vectors + j]);
        }
        if (!--count) return;
    }
}

/* The first m rows of some strips side by side. One strip's B stays in cache while the rows of A pass. Two vectors need
 * four rows to keep the multipliers busy, so there eight go as four and four. */
NNTI_PIECE void NNTI_K(product_strips)(const nnti_product *p, size_t m, size_t column, size_t strips,
                                       const size_t vectors) {
    const size_t tall = m / NNTI_TILE_ROWS - (vectors == 2 && m > NNTI_TILE_ROWS && m % NNTI_TILE_ROWS / 2 == 1);
    size_t row = 0;
    for (size_t step = strips > 1 ? 1 : tall; row < tall * NNTI_TILE_ROWS; row += step * NNTI_TILE_ROWS)
        NNTI_K(product_tiles)(p, row, column, step * strips, strips == 1, NNTI_TILE_ROWS, vectors);
    for (; vectors == 2 && row + 4 <= m; row += 4) NNTI_K(product_tiles)(p, row, column, strips, 0, 4, 2);
    for (; row + 2 <= m; row += 2) NNTI_K(product_tiles)(p, row, column, strips, 0, 2, vectors);
    if (row < m) NNTI_K(product_tiles)(p, row, column, strips, 0, 1, vectors);
}

/* Strips go together while their B fits half of the L1 cache. An odd row goes in long tiles, as far as it can. */
NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    const size_t all = p->n / NNTI_LANES, in_long = p->m % 2 ? all / NNTI_LONG * NNTI_LONG : 0;
    for (size_t done = p->m == 1 ? in_long : 0, vectors, strips; done < all; done += strips * vectors) {
        const size_t m = p->m - (done < in_long), left = (done < in_long ? in_long : all) - done;

        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = left == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(left, NNTI_WIDE);
        strips = nnti_max((left - (NNTI_WIDE == 4 && left % 4 == 1 && left > 1 ? 5 : 0)) / NNTI_WIDE, 1);
        while (strips > 1 && strips * p->k * NNTI_WIDE * sizeof(NNTI_V) > 16384) strips /= 2;
        if (vectors == 1) NNTI_K(product_strips)(p, m, done * NNTI_LANES, 1, 1);
        else if (vectors == 2) NNTI_K(product_strips)(p, m, done * NNTI_LANES, strips, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strips)(p, m, done * NNTI_LANES, 1, 3);
        else NNTI_K(product_strips)(p, m, done * NNTI_LANES, strips, 4);
#endif
    }
    if (in_long) NNTI_K(product_tiles)(p, p->m - 1, 0, in_long / NNTI_LONG, 0, 1, NNTI_LONG);
}
