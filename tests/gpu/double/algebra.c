/* The test double's cuBLAS and cuSOLVER, over OpenBLAS and its LAPACK. Matrices are column-major. */
#include "inside.h"

#include <cblas.h>
#include <cublas_v2.h>
#include <cusolverDn.h>

void spotrf_(const char *uplo, const int *n, float *a, const int *lda, int *info);
void dpotrf_(const char *uplo, const int *n, double *a, const int *lda, int *info);

/* Of either library. */
typedef struct context {
    object base;
    cudaStream_t stream;
    int scalars_on_device, reduced;
    void *workspace;
    size_t workspace_size;
} context;

/* A scalar on the host is read at the call, and one on the device when the work runs. */
typedef struct scalar {
    const void *on_device;
    double value;
} scalar;

typedef struct matrix {
    char *numbers;
    int ld;
    long long stride;
} matrix;

typedef struct work {
    size_t size; /* of a number */
    int m, n, k, batch;
    int a_transposed, b_transposed, right, lower, unit, reduced;
    scalar alpha, beta;
    matrix a, b, c;
    int *info;
} work;

static cublasStatus_t leave_blas(void) {
    switch (leave_library()) {
    case cudaSuccess: return CUBLAS_STATUS_SUCCESS;
    case cudaErrorMemoryAllocation: return CUBLAS_STATUS_ALLOC_FAILED;
    case cudaErrorInvalidResourceHandle: return CUBLAS_STATUS_NOT_INITIALIZED;
    case cudaErrorInvalidValue: return CUBLAS_STATUS_INVALID_VALUE;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
    }
}

static cusolverStatus_t leave_solver(void) {
    switch (leave_library()) {
    case cudaSuccess: return CUSOLVER_STATUS_SUCCESS;
    case cudaErrorMemoryAllocation: return CUSOLVER_STATUS_ALLOC_FAILED;
    case cudaErrorInvalidResourceHandle: return CUSOLVER_STATUS_NOT_INITIALIZED;
    case cudaErrorInvalidValue: return CUSOLVER_STATUS_INVALID_VALUE;
    default: return CUSOLVER_STATUS_INTERNAL_ERROR;
    }
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return cudaGetErrorString(status == CUBLAS_STATUS_ALLOC_FAILED ? cudaErrorMemoryAllocation : cudaErrorInvalidValue);
}

static void *open_context(kind of) {
    openblas_set_num_threads(1);
    return create(of, sizeof(context));
}

/* This waits for the whole device, which no capture survives. */
static void close_context(const char *call, kind of, void *handle) {
    if (!enter_to_release(call) || !is_live(of, handle)) return;
    demand(!double_open_captures(), cudaErrorStreamCaptureUnsupported, "a stream is being captured");
    finish_device(((context *)handle)->base.device);
    destroy(of, handle);
}

/* NULL where the call is not to go on. */
static context *enter_context(const char *call, kind of, void *handle) {
    return enter(call) && is_here(of, handle) ? handle : NULL;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    if (enter("cublasCreate")) *handle = open_context(BLAS);
    return leave_blas();
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    close_context("cublasDestroy", BLAS, handle);
    return leave_blas();
}

/* This also goes back to the library's own workspace. */
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
    context *c = enter_context("cublasSetStream", BLAS, handle);
    if (c && is_stream(streamId)) {
        c->stream = streamId;
        c->workspace = NULL;
    }
    return leave_blas();
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes) {
    context *c = enter_context("cublasSetWorkspace", BLAS, handle);
    if (c && on_device(workspace, workspaceSizeInBytes, 256)) {
        c->workspace = workspace;
        c->workspace_size = workspaceSizeInBytes;
    }
    return leave_blas();
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
    context *c = enter_context("cublasSetPointerMode", BLAS, handle);
    if (c) c->scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
    return leave_blas();
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    context *c = enter_context(__func__, BLAS, handle);
    const int plain = (int)mode & ~(int)CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    if (c) c->reduced = plain != CUBLAS_DEFAULT_MATH && plain != CUBLAS_PEDANTIC_MATH;
    return leave_blas();
}

static double number_at(const void *pointer, size_t size) {
    return size == sizeof(float) ? (double)*(const float *)pointer : *(const double *)pointer;
}

static scalar take_scalar(const context *c, const void *pointer, size_t size) {
    const scalar s = {c->scalars_on_device ? max_delay(pointer, size, size) : NULL,
                      c->scalars_on_device || !on_host(pointer) ? 0 : number_at(pointer, size)};
    return s;
}

static double value_of(scalar s, size_t size) { return s.on_device ? number_at(s.on_device, size) : s.value; }

static matrix take_matrix(const work *w, const void *pointer, int rows, int columns, int ld, long long stride) {
    matrix x = {NULL, ld, stride};
    if (demand(rows >= 0 && columns >= 0 && w->batch >= 0 && stride >= 0, cudaErrorInvalidValue,
               "a size is negative") &&
        demand(ld >= rows && ld >= 1, cudaErrorInvalidValue, "a leading dimension is too small") && rows && columns &&
        w->batch)
        x.numbers = max_delay(
            pointer, (size_t)((w->batch - 1) * stride + (long long)(columns - 1) * ld + rows) * w->size, w->size);
    return x;
}

/* Whether two blocks with one leading dimension share a number, where the second starts so many after the first. */
static int blocks_meet(long long distance, int rows, int columns, int ld) {
    const long long column = distance / ld, row = distance % ld;
    return (column < columns && row < rows) || (column + 1 < columns && ld - row < rows);
}

/* Without a workspace of the caller's, cuBLAS would put allocations into a graph. */
static void submit_blas(const context *c, void (*run)(void *data), const work *w) {
    if (c->workspace) on_device(c->workspace, c->workspace_size, 256);
    if (is_stream(c->stream))
        demand(c->workspace || !is_capturing(c->stream), cudaErrorNotSupported, "the capture has no workspace");
    submit(c->stream, run, w, sizeof *w);
}

static enum CBLAS_TRANSPOSE transposition(int transposed) { return transposed ? CblasTrans : CblasNoTrans; }

static void *member(const work *w, matrix x, int index) {
    return x.numbers ? x.numbers + (size_t)(index * x.stride) * w->size : NULL;
}

/* A new copy of a matrix of floats, with ten bits after the point. */
static float *in_tf32(const float *x, int rows, int columns, int ld) {
    const size_t count = (size_t)(columns - 1) * (size_t)ld + (size_t)rows;
    uint32_t *bits = memcpy(malloc(count * sizeof *x), x, count * sizeof *x);
    for (size_t i = 0; i < count; i++) bits[i] = (bits[i] + 0x1000) & ~0x1fffU;
    return (float *)bits;
}

static void run_product(void *data) {
    const work *w = data;
    const enum CBLAS_TRANSPOSE of_a = transposition(w->a_transposed), of_b = transposition(w->b_transposed);
    const double alpha = value_of(w->alpha, w->size), beta = value_of(w->beta, w->size);
    for (int i = 0; i < w->batch; i++) {
        void *a = member(w, w->a, i), *b = member(w, w->b, i), *c = member(w, w->c, i);
        const int rounds = w->reduced && w->size == sizeof(float);
        if (rounds) a = in_tf32(a, w->a_transposed ? w->k : w->m, w->a_transposed ? w->m : w->k, w->a.ld);
        if (rounds) b = in_tf32(b, w->b_transposed ? w->n : w->k, w->b_transposed ? w->k : w->n, w->b.ld);
        if (w->size == sizeof(float))
            cblas_sgemm(CblasColMajor, of_a, of_b, w->m, w->n, w->k, (float)alpha, a, w->a.ld, b, w->b.ld, (float)beta,
                        c, w->c.ld);
        else cblas_dgemm(CblasColMajor, of_a, of_b, w->m, w->n, w->k, alpha, a, w->a.ld, b, w->b.ld, beta, c, w->c.ld);
        if (rounds) free(a), free(b);
    }
}

static void run_substitution(void *data) {
    const work *w = data;
    const enum CBLAS_SIDE side = w->right ? CblasRight : CblasLeft;
    const enum CBLAS_UPLO fill = w->lower ? CblasLower : CblasUpper;
    const enum CBLAS_DIAG diagonal = w->unit ? CblasUnit : CblasNonUnit;
    const double alpha = value_of(w->alpha, w->size);
    if (w->size == sizeof(float))
        cblas_strsm(CblasColMajor, side, fill, transposition(w->a_transposed), diagonal, w->m, w->n, (float)alpha,
                    member(w, w->a, 0), w->a.ld, member(w, w->b, 0), w->b.ld);
    else
        cblas_dtrsm(CblasColMajor, side, fill, transposition(w->a_transposed), diagonal, w->m, w->n, alpha,
                    member(w, w->a, 0), w->a.ld, member(w, w->b, 0), w->b.ld);
}

static void run_vector_substitution(void *data) {
    const work *w = data;
    const enum CBLAS_UPLO fill = w->lower ? CblasLower : CblasUpper;
    const enum CBLAS_DIAG diagonal = w->unit ? CblasUnit : CblasNonUnit;
    if (w->size == sizeof(float))
        cblas_strsv(CblasColMajor, fill, transposition(w->a_transposed), diagonal, w->n, member(w, w->a, 0), w->a.ld,
                    member(w, w->b, 0), w->b.ld);
    else
        cblas_dtrsv(CblasColMajor, fill, transposition(w->a_transposed), diagonal, w->n, member(w, w->a, 0), w->a.ld,
                    member(w, w->b, 0), w->b.ld);
}

/* The workspace is left as rubbish. */
static void run_factor(void *data) {
    const work *w = data;
    memset(w->b.numbers, POISON, (size_t)w->k * w->size);
    if (w->size == sizeof(float)) spotrf_(w->lower ? "L" : "U", &w->n, member(w, w->a, 0), &w->a.ld, w->info);
    else dpotrf_(w->lower ? "L" : "U", &w->n, member(w, w->a, 0), &w->a.ld, w->info);
}

static work triangle_work(size_t size, cublasFillMode_t fill, cublasOperation_t op, cublasDiagType_t diagonal, int n,
                          const void *a, int ld) {
    work w = {.size = size, .n = n, .batch = 1, .a_transposed = op != CUBLAS_OP_N};
    demand(fill == CUBLAS_FILL_MODE_LOWER || fill == CUBLAS_FILL_MODE_UPPER, cudaErrorInvalidValue,
           "the fill mode names no triangle");
    w.lower = fill == CUBLAS_FILL_MODE_LOWER;
    w.unit = diagonal == CUBLAS_DIAG_UNIT;
    w.a = take_matrix(&w, a, n, n, ld, 0);
    return w;
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
    if (enter(__func__)) *handle = open_context(SOLVER);
    return leave_solver();
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
    close_context(__func__, SOLVER, handle);
    return leave_solver();
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t streamId) {
    context *c = enter_context(__func__, SOLVER, handle);
    if (c && is_stream(streamId)) c->stream = streamId;
    return leave_solver();
}

/* Nothing is promised of this but that it follows from the arguments. */
static int factor_space(int n, int ld) { return 3 * n + 5 * ld; }

#define LETTER S
#define NUMBER float
#include "algebra.inc"

#define LETTER D
#define NUMBER double
#include "algebra.inc"
