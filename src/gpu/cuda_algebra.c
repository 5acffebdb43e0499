/* Products through cuBLAS, and factors through cuSOLVER. Both are column-major, so they see every matrix transposed:
 * C = A B is C' = B'A', and the upper triangle U is a lower one, L = U'. */
#include "gpu/cuda_driver.h"

enum { NNTI_BLAS_SPACE = 32 << 20 }; /* what NVIDIA advises for its largest cards */

static int nnti_blas_check(cublasStatus_t status, const char *call, nnt_error *err) {
    if (status != CUBLAS_STATUS_SUCCESS)
        nnti_fail(err, status == CUBLAS_STATUS_ALLOC_FAILED ? NNT_ERROR_MEMORY : NNT_ERROR_DEVICE, "%s failed: %s",
                  call, cublasGetStatusString(status));
    return !err->status;
}

static int nnti_solver_check(cusolverStatus_t status, const char *call, nnt_error *err) {
    if (status != CUSOLVER_STATUS_SUCCESS)
        nnti_fail(err, status == CUSOLVER_STATUS_ALLOC_FAILED ? NNT_ERROR_MEMORY : NNT_ERROR_DEVICE,
                  "%s failed with status %d", call, (int)status);
    return !err->status;
}

#define NNTI_BLAS(call, arguments) (!err->status && nnti_blas_check(call arguments, #call, err))
#define NNTI_SOLVER(call, arguments) (!err->status && nnti_solver_check(call arguments, #call, err))

static int nnti_solver_need(const nnti_cuda_queue *q, size_t size, int n, int ld, void *u, nnt_error *err) {
    int count = 0;
    if (size == sizeof(float))
        (void)NNTI_SOLVER(cusolverDnSpotrf_bufferSize, (q->solver, CUBLAS_FILL_MODE_LOWER, n, (float *)u, ld, &count));
    else
        (void)NNTI_SOLVER(cusolverDnDpotrf_bufferSize, (q->solver, CUBLAS_FILL_MODE_LOWER, n, (double *)u, ld, &count));
    return count;
}

static void nnti_solver_provide(nnti_cuda_queue *q, size_t size, nnt_error *err) {
    void *larger = NULL, *smaller = q->solver_space;
    if (size <= q->solver_size || !NNTI_CUDA(cudaMalloc, (&larger, size))) return;
    q->solver_space = larger;
    q->solver_size = size;
    nnti_cuda_check(cudaFree(smaller), "cudaFree", err);
}

/* The default mode of cuBLAS keeps float products in float, and off the TF32 units. With a workspace of its own it
 * allocates nothing while a graph is recorded; setting the stream would drop that, so it comes first. */
NNTI_FN void nnti_cuda_prepare(nnti_queue *queue, size_t order, nnt_error *err) {
    nnti_cuda_queue *q = (nnti_cuda_queue *)queue;
    cublasHandle_t blas = NULL;
    cusolverDnHandle_t solver = NULL;
    void *space = NULL;
    nnti_cuda_enter(queue->driver, err);
    if (!q->blas_space && NNTI_CUDA(cudaMalloc, (&space, NNTI_BLAS_SPACE))) q->blas_space = space;
    if (!q->blas && NNTI_BLAS(cublasCreate, (&blas))) q->blas = blas;
    (void)NNTI_BLAS(cublasSetStream, (q->blas, q->stream));
    (void)NNTI_BLAS(cublasSetWorkspace, (q->blas, q->blas_space, NNTI_BLAS_SPACE));
    if (!order) return;
    if (!q->solver && NNTI_SOLVER(cusolverDnCreate, (&solver))) q->solver = solver;
    (void)NNTI_SOLVER(cusolverDnSetStream, (q->solver, q->stream));
    for (size_t size = sizeof(float); size <= sizeof(double); size *= 2)
        nnti_solver_provide(
            q, size * (size_t)(1 + nnti_solver_need(q, size, (int)order, (int)order, q->blas_space, err)), err);
}

NNTI_FN void nnti_cuda_unprepare(nnti_cuda_queue *q) {
    if (q->solver) cusolverDnDestroy(q->solver);
    if (q->blas) cublasDestroy(q->blas);
    nnti_cuda_ignore_error(cudaFree(q->solver_space));
    nnti_cuda_ignore_error(cudaFree(q->blas_space));
}

NNTI_FN void nnti_cuda_product(nnti_queue *queue, size_t size, const nnti_gpu_product *p, void *a, void *b, void *c,
                               nnt_error *err) {
    cublasHandle_t blas = ((nnti_cuda_queue *)queue)->blas;
    const cublasOperation_t of_a = p->a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                            of_b = p->b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    const double alpha = p->sign, beta = p->accumulate;
    const float alpha_f = (float)alpha, beta_f = (float)beta;
    nnti_cuda_enter(queue->driver, err);
    if (p->reduced) (void)NNTI_BLAS(cublasSetMathMode, (blas, CUBLAS_TF32_TENSOR_OP_MATH));
    if (size == sizeof(float))
        (void)NNTI_BLAS(cublasSgemmStridedBatched, (blas, of_b, of_a, p->n, p->m, p->k, &alpha_f, (float *)b + p->b,
                                                    p->ldb, p->b_step, (float *)a + p->a, p->lda, p->a_step, &beta_f,
                                                    (float *)c + p->c, p->ldc, p->c_step, p->batch));
    else
        (void)NNTI_BLAS(cublasDgemmStridedBatched, (blas, of_b, of_a, p->n, p->m, p->k, &alpha, (double *)b + p->b,
                                                    p->ldb, p->b_step, (double *)a + p->a, p->lda, p->a_step, &beta,
                                                    (double *)c + p->c, p->ldc, p->c_step, p->batch));
    if (p->reduced) nnti_blas_check(cublasSetMathMode(blas, CUBLAS_DEFAULT_MATH), "cublasSetMathMode", err);
}

NNTI_FN void nnti_cuda_factor(nnti_queue *queue, size_t size, const nnti_gpu_triangle *t, void *u, void *failed,
                              nnt_error *err) {
    nnti_cuda_queue *q = (nnti_cuda_queue *)queue;
    nnti_cuda_enter(queue->driver, err);
    const int count = nnti_solver_need(q, size, t->n, t->ld, u, err);
    nnti_solver_provide(q, size * (size_t)count, err);
    if (size == sizeof(float))
        (void)NNTI_SOLVER(cusolverDnSpotrf, (q->solver, CUBLAS_FILL_MODE_LOWER, t->n, (float *)u + t->u, t->ld,
                                             (float *)q->solver_space, count, (int *)failed));
    else
        (void)NNTI_SOLVER(cusolverDnDpotrf, (q->solver, CUBLAS_FILL_MODE_LOWER, t->n, (double *)u + t->u, t->ld,
                                             (double *)q->solver_space, count, (int *)failed));
}

/* Several columns are rows to cuBLAS, so L^-1 B is B' L'^-1. */
NNTI_FN void nnti_cuda_substitute(nnti_queue *queue, size_t size, const nnti_gpu_triangle *t, void *u, void *b,
                                  nnt_error *err) {
    cublasHandle_t blas = ((nnti_cuda_queue *)queue)->blas;
    const cublasOperation_t op = t->backward == (t->columns == 1) ? CUBLAS_OP_T : CUBLAS_OP_N;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    const cublasDiagType_t general = CUBLAS_DIAG_NON_UNIT;
    const double one = 1;
    const float one_f = 1;
    nnti_cuda_enter(queue->driver, err);
    if (t->columns == 1 && size == sizeof(float))
        (void)NNTI_BLAS(cublasStrsv,
                        (blas, lower, op, general, t->n, (float *)u + t->u, t->ld, (float *)b + t->b, t->ldb));
    else if (t->columns == 1)
        (void)NNTI_BLAS(cublasDtrsv,
                        (blas, lower, op, general, t->n, (double *)u + t->u, t->ld, (double *)b + t->b, t->ldb));
    else if (size == sizeof(float))
        (void)NNTI_BLAS(cublasStrsm, (blas, CUBLAS_SIDE_RIGHT, lower, op, general, t->columns, t->n, &one_f,
                                      (float *)u + t->u, t->ld, (float *)b + t->b, t->ldb));
    else
        (void)NNTI_BLAS(cublasDtrsm, (blas, CUBLAS_SIDE_RIGHT, lower, op, general, t->columns, t->n, &one,
                                      (double *)u + t->u, t->ld, (double *)b + t->b, t->ldb));
}
