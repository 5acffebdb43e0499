/* Dot products, for where one side of a product is narrow. */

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
