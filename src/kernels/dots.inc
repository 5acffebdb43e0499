/* Dot products, for where one side of a product is narrow. */

/* Adds the first m x n of a tile of `down` x `across`. A ragged tile repeats its last row and column. */
NNTI_PIECE void NNTI_K(dots_tile)(const size_t down, const size_t across, size_t m, size_t n, size_t k,
                                  const nnti_real *a, size_t lda, const nnti_real *b, size_t ldb, nnti_real *c,
                                  size_t ldc) {
    NNTI_V sum[16];
    const nnti_real *lefts[NNTI_LONG], *rights[4];
    NNTI_UNROLL
    for (size_t i = 0; i < down; i++) lefts[i] = a + nnti_min(i, m - 1) * lda;
    NNTI_UNROLL
    for (size_t j = 0; j < across; j++) rights[j] = b + nnti_min(j, n - 1) * ldb;
    NNTI_UNROLL
    for (size_t i = 0; i < 16; i++) sum[i] = NNTI_SET(0);
    for (size_t at = 0; at < k; at += NNTI_LANES) {
        NNTI_V right[4];
        NNTI_UNROLL
        for (size_t j = 0; j < across; j++) right[j] = NNTI_LOAD(rights[j] + at);
        NNTI_UNROLL
        for (size_t i = 0; i < down; i++) {
            NNTI_V left = NNTI_LOAD(lefts[i] + at);
            NNTI_UNROLL
            for (size_t j = 0; j < across; j++) sum[i * across + j] = NNTI_FMA(left, right[j], sum[i * across + j]);
        }
    }
    const size_t group = down * across < NNTI_LANES ? down * across : NNTI_LANES, spacing = NNTI_LANES / group;
    const int whole = across == 1 && spacing == 1 && m >= down && ldc == 1;
    nnti_real folded[16 + NNTI_LANES];
    NNTI_UNROLL
    for (size_t i = 0; i < down * across; i++) {
        if (i % group) continue;
        const NNTI_V sums = NNTI_K(fold)(sum + i, group);
        if (whole) NNTI_STORE(c + i, NNTI_ADD(NNTI_LOAD(c + i), sums));
        else NNTI_STORE(folded + i, sums);
    }
    for (size_t i = 0; !whole && i < nnti_min(m, down); i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < across; j++)
            if (j < n) c[i * ldc + j] += folded[(i * across + j) * spacing];
    }
}

NNTI_KERNEL void NNTI_K(dots)(size_t m, size_t n, size_t k, const nnti_real *a, size_t lda, const nnti_real *b,
                              size_t ldb, nnti_real *c, size_t ldc) {
    if (m == 1 && n > 1) {
        NNTI_K(dots)(n, 1, k, b, ldb, a, lda, c, 1);
        return;
    }
    const size_t odd = n % NNTI_WIDE != 1 ? 0 : NNTI_WIDE == 2 && n > 1 ? 3 : 1, wide = n - odd;
    for (size_t i = 0; i < m; i += 4) {
        const nnti_real *rows = a + i * lda;
        nnti_real *out = c + i * ldc;
        for (size_t j = 0; j < wide; j += NNTI_WIDE)
            NNTI_K(dots_tile)(4, NNTI_WIDE, m - i, wide - j, k, rows, lda, b + j * ldb, ldb, out + j, ldc);
        if (NNTI_WIDE == 2 && odd == 3)
            NNTI_K(dots_tile)(4, 3, m - i, 3, k, rows, lda, b + wide * ldb, ldb, out + wide, ldc);
    }
    for (size_t i = 0; odd == 1 && i < m; i += NNTI_LONG)
        NNTI_K(dots_tile)(NNTI_LONG, 1, m - i, 1, k, a + i * lda, lda, b + wide * ldb, ldb, c + i * ldc + wide, ldc);
}

/* `count` rows of H with so many rows of the tile at a time, which are read once and in their order. */
NNTI_PIECE void NNTI_K(symmetric_rows)(const size_t count, const size_t rows, const size_t vectors,
                                       const nnti_symmetric *s, size_t first) {
    const size_t ld = s->ld, width = s->width, spacing = NNTI_LANES > 8 ? NNTI_LANES / 8 : 1;
    const size_t ahead = s->ahead;
    const nnti_real *tile = s->tile, *h = s->h + first * ld + s->column, *h_down = s->h + first * ld + s->row;
    nnti_real *x = s->x + first * ld + s->column, *x_down = s->x + first * ld + s->row, folded[8 + NNTI_LANES];
    for (size_t i = 0; i < NNTI_STRIP; i += rows, tile += rows * width) {
        NNTI_V sum[8];
        NNTI_UNROLL
        for (size_t e = 0; e < 8; e++) sum[e] = NNTI_SET(0);
        for (size_t c = 0; c < width; c += vectors * NNTI_LANES) {
            NNTI_V t[8], out[2];
            NNTI_UNROLL
            for (size_t e = 0; e < rows * vectors; e++) {
                if (e * NNTI_LANES * sizeof *x % 64 == 0) NNTI_PREFETCH(tile + ahead + c * rows + e * NNTI_LANES);
                t[e] = NNTI_LOAD(tile + e / vectors * width + c + e % vectors * NNTI_LANES);
            }
            NNTI_UNROLL
            for (size_t k = 0; k < count; k++) {
                NNTI_UNROLL
                for (size_t e = 0; e < rows * vectors; e++) {
                    const size_t r = e / vectors, v = e % vectors, at = k * ld + c + v * NNTI_LANES;
                    sum[k * rows + r] = NNTI_FMA(NNTI_LOAD(h + at), t[e], sum[k * rows + r]);
                    out[v] = NNTI_FMA(NNTI_SET(h_down[k * ld + i + r]), t[e], r ? out[v] : NNTI_LOAD(x + at));
                }
                NNTI_UNROLL
                for (size_t v = 0; v < vectors; v++) NNTI_STORE(x + k * ld + c + v * NNTI_LANES, out[v]);
            }
        }
        NNTI_UNROLL
        for (size_t e = 0; e < 8; e++)
            if (e % NNTI_LANES == 0) NNTI_STORE(folded + e, NNTI_K(fold)(sum + e, nnti_min(NNTI_LANES, 8)));
        NNTI_UNROLL
        for (size_t e = 0; e < 8; e++) x_down[e / rows * ld + i + e % rows] += folded[e * spacing];
    }
}

NNTI_KERNEL void NNTI_K(symmetric)(const nnti_symmetric *s) {
    size_t first = 0;
    for (; first + 4 <= s->m && s->width == NNTI_STRIP; first += 4) NNTI_K(symmetric_rows)(4, 2, 2, s, first);
    for (; first < s->m; first++) NNTI_K(symmetric_rows)(1, 8, 1, s, first);
}

/* Two units at a time. A ragged end repeats the last, whose deltas are then written twice. */
NNTI_KERNEL void NNTI_K(back_from_one)(const nnti_last_layer *l) {
    const size_t m = l->m, n = l->n, ld = l->ld;
    const nnti_real *above = l->above, *values = l->values;
    nnti_real *deltas = l->deltas, folded[8 + NNTI_LANES];
    for (size_t first = 0; first < m; first += 2) {
        NNTI_V sum[4], terms[2][3];
        size_t rows[2];
        NNTI_UNROLL
        for (size_t j = 0; j < 2; j++) {
            rows[j] = nnti_min(first + j, m - 1) * ld;
            sum[j] = sum[2 + j] = NNTI_SET(0);
            NNTI_UNROLL
            for (size_t k = 0; k < 3; k++) terms[j][k] = NNTI_SET(l->slope[k] * l->weights[nnti_min(first + j, m - 1)]);
        }
        for (size_t at = 0; at < n; at += NNTI_LANES) {
            const NNTI_V back = NNTI_LOAD(above + at);
            NNTI_UNROLL
            for (size_t j = 0; j < 2; j++) {
                const NNTI_V y = NNTI_LOAD(values + rows[j] + at);
                const NNTI_V delta = NNTI_MUL(back, NNTI_FMA(NNTI_FMA(terms[j][2], y, terms[j][1]), y, terms[j][0]));
                NNTI_STORE(deltas + rows[j] + at, delta);
                sum[j] = NNTI_ADD(sum[j], delta);
                sum[2 + j] = NNTI_FMA(back, y, sum[2 + j]);
            }
        }
        NNTI_UNROLL
        for (size_t e = 0; e < 4; e++)
            if (e % NNTI_LANES == 0) NNTI_STORE(folded + e, NNTI_K(fold)(sum + e, NNTI_LANES < 4 ? NNTI_LANES : 4));
        for (size_t j = 0, spacing = NNTI_LANES > 4 ? NNTI_LANES / 4 : 1; j < 2 && first + j < m; j++) {
            l->bias_sums[first + j] += folded[j * spacing];
            l->weight_sums[first + j] += folded[(2 + j) * spacing];
        }
    }
}
