/* The test double's calls that come in two precisions: LETTER is S or D, and NUMBER the type. */
#define NAME(before, after) JOIN(before, LETTER, after)
#define JOIN(before, letter, after) JOIN_NOW(before, letter, after)
#define JOIN_NOW(before, letter, after) before##letter##after
#define TEXT(before, after) #before QUOTE(LETTER) #after
#define QUOTE(letter) QUOTE_NOW(letter)
#define QUOTE_NOW(letter) #letter

cublasStatus_t NAME(cublas, gemmStridedBatched)(cublasHandle_t handle, cublasOperation_t transa,
                                                cublasOperation_t transb, int m, int n, int k, const NUMBER *alpha,
                                                const NUMBER *A, int lda, long long strideA, const NUMBER *B, int ldb,
                                                long long strideB, const NUMBER *beta, NUMBER *C, int ldc,
                                                long long strideC, int batchCount) {
    const context *c = enter_context(__func__, BLAS, handle);
    work w = {.size = sizeof(NUMBER), .m = m, .n = n, .k = k, .batch = batchCount};
    if (!c) return leave_blas();
    w.a_transposed = transa != CUBLAS_OP_N;
    w.b_transposed = transb != CUBLAS_OP_N;
    w.alpha = take_scalar(c, alpha, w.size);
    w.beta = take_scalar(c, beta, w.size);
    w.a = take_matrix(&w, A, w.a_transposed ? k : m, w.a_transposed ? m : k, lda, strideA);
    w.b = take_matrix(&w, B, w.b_transposed ? n : k, w.b_transposed ? k : n, ldb, strideB);
    w.c = take_matrix(&w, C, m, n, ldc, strideC);
    for (int i = 1; w.c.numbers && i < batchCount; i++)
        demand(!blocks_meet(i * strideC, m, n, ldc), cudaErrorInvalidValue, "the batch's results overlap");
    seen.products++;
    seen.reduced_products += w.reduced = c->reduced;
    submit_blas(c, run_product, &w);
    return leave_blas();
}

cublasStatus_t NAME(cublas, trsm_v2)(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo,
                                     cublasOperation_t trans, cublasDiagType_t diag, int m, int n, const NUMBER *alpha,
                                     const NUMBER *A, int lda, NUMBER *B, int ldb) {
    const context *c = enter_context(TEXT(cublas, trsm), BLAS, handle);
    if (!c) return leave_blas();
    work w = triangle_work(sizeof(NUMBER), uplo, trans, diag, side == CUBLAS_SIDE_RIGHT ? n : m, A, lda);
    w.right = side == CUBLAS_SIDE_RIGHT;
    w.m = m;
    w.n = n;
    w.alpha = take_scalar(c, alpha, w.size);
    w.b = take_matrix(&w, B, m, n, ldb, 0);
    submit_blas(c, run_substitution, &w);
    return leave_blas();
}

cublasStatus_t NAME(cublas, trsv_v2)(cublasHandle_t handle, cublasFillMode_t uplo, cublasOperation_t trans,
                                     cublasDiagType_t diag, int n, const NUMBER *A, int lda, NUMBER *x, int incx) {
    const context *c = enter_context(TEXT(cublas, trsv), BLAS, handle);
    if (!c) return leave_blas();
    work w = triangle_work(sizeof(NUMBER), uplo, trans, diag, n, A, lda);
    w.b = take_matrix(&w, x, 1, n, incx, 0);
    submit_blas(c, run_vector_substitution, &w);
    return leave_blas();
}

cusolverStatus_t NAME(cusolverDn, potrf_bufferSize)(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, NUMBER *A,
                                                    int lda, int *Lwork) {
    if (enter_context(__func__, SOLVER, handle) && on_device(A, 0, sizeof(NUMBER)) && on_host(Lwork) &&
        demand(uplo != CUBLAS_FILL_MODE_FULL && n >= 0 && lda >= n && lda >= 1, cudaErrorInvalidValue,
               "that is no triangle"))
        *Lwork = factor_space(n, lda);
    return leave_solver();
}

cusolverStatus_t NAME(cusolverDn, potrf)(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, NUMBER *A, int lda,
                                         NUMBER *Workspace, int Lwork, int *devInfo) {
    const context *c = enter_context(__func__, SOLVER, handle);
    if (!c) return leave_solver();
    work w = triangle_work(sizeof(NUMBER), uplo, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, n, A, lda);
    demand(Lwork >= factor_space(n, lda), cudaErrorInvalidValue, "the workspace is too small");
    w.k = Lwork;
    w.b = take_matrix(&w, Workspace, Lwork, 1, Lwork, 0);
    w.info = max_delay(devInfo, sizeof(int), sizeof(int));
    submit(c->stream, run_factor, &w, sizeof w);
    return leave_solver();
}

#undef LETTER
#undef NUMBER
