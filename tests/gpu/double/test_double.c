/* The test double itself: it refuses what the contracts forbid, so a driver that passes on it has kept them. */
#include "double.h"
#include "gpu/cuda_driver.h"
#include "harness.h"

#include <math.h>

#define REFUSED(call, breach) (CHECK((call) != 0), CHECK_TEXT(double_claim_misuse(), breach))

enum { COUNT = 16 };

static const char *const source = "struct quad { float x[4]; };\n"
                                  "#define KERNEL extern \"C\" __global__ void\n"
                                  "extern __shared__ quad local_memory[];\n"
                                  "KERNEL turn(float *x, int add) {\n"
                                  "    ((float *)local_memory)[threadIdx.x] = x[threadIdx.x];\n"
                                  "    __syncthreads();\n"
                                  "    x[threadIdx.x] = ((float *)local_memory)[blockDim.x - 1 - threadIdx.x] + add;\n"
                                  "}\n"
                                  "KERNEL stray(float *x, int at) { x[at] = 0; }\n"
                                  "KERNEL split(float *, int one) { if (threadIdx.x != one) __syncthreads(); }\n";

static cudaStream_t stream;
static cudaLibrary_t library;
static float *memory, host[COUNT];

static void set_up(void) {
    nnt_error err = {0};
    size_t size;
    double_reset();
    char *image = nnti_cuda_compile(source, played.architecture, &size, &err);
    CHECK(CHECK_OK(&err) && !cudaLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) && !cudaMalloc((void **)&memory, sizeof host));
    nnti_free(image);
}

static void tear_down(void) {
    CHECK(!cudaFree(memory) && !cudaStreamDestroy(stream) && !cudaLibraryUnload(library));
    CHECK(!double_live_objects() && !*double_claim_misuse());
}

static int send(void) {
    return cudaMemcpyAsync(memory, host, sizeof host, cudaMemcpyHostToDevice, stream) || cudaStreamSynchronize(stream);
}

static int fetch(void) {
    return cudaMemcpyAsync(host, memory, sizeof host, cudaMemcpyDeviceToHost, stream) || cudaStreamSynchronize(stream);
}

static cudaKernel_t kernel_named(const char *name) {
    cudaKernel_t kernel = NULL;
    CHECK(!cudaLibraryGetKernel(&kernel, library, name));
    return kernel;
}

static cudaError_t launch(const char *name, unsigned threads, size_t shared, float *x, int number) {
    void *parameters[] = {&x, &number};
    return cudaLaunchKernel(kernel_named(name), (dim3){1, 1, 1}, (dim3){threads, 1, 1}, parameters, shared, stream);
}

static void memory_is_poisoned_bounded_and_apart_from_the_hosts(void) {
    set_up();
    CHECK(!cudaMemcpyAsync(host, memory, sizeof host, cudaMemcpyDeviceToHost, stream) && host[0] == 0);
    CHECK(!cudaStreamSynchronize(stream) && isnan(host[0]) && isnan(host[COUNT - 1]));
    REFUSED(cudaMemsetAsync(memory + 1, 0, sizeof host, stream), "passes its allocation");
    REFUSED(cudaMemsetAsync(host, 0, 4, stream), "not to device memory");
    REFUSED(cudaMemcpyAsync(memory, memory + 1, 4, cudaMemcpyHostToDevice, stream), "not to host memory");
    REFUSED(launch("stray", 1, 0, host, 0), "not to device memory");
    REFUSED(cudaFree(memory + 1), "no allocation");
    played.devices = 2;
    CHECK(!cudaSetDevice(1));
    REFUSED(cudaMemsetAsync(memory, 0, 4, NULL), "another device's");
    CHECK(!cudaSetDevice(0) && !launch("stray", 1, 0, memory, COUNT));
    REFUSED(cudaFree(memory), "written outside");
    memory = NULL;
    tear_down();
}

static void kernels_meet_at_barriers_and_keep_to_their_limits(void) {
    set_up();
    REFUSED(launch("turn", COUNT, 49 << 10, memory, 0), "so much shared memory");
    CHECK(!cudaKernelSetAttributeForDevice(kernel_named("turn"), cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 16,
                                           0));
    CHECK(!launch("turn", COUNT, 49 << 10, memory, 0));
    REFUSED(launch("turn", 1024, 4096, memory, 0), "too many threads");
    CHECK(!launch("turn", COUNT, 4, memory, 0));
    REFUSED(cudaStreamSynchronize(stream), "past its shared memory");
    for (int one = 0; one < 3; one++) {
        CHECK(!launch("split", 3, 0, memory, one));
        REFUSED(cudaStreamSynchronize(stream), "only some");
    }
    for (int i = 0; i < COUNT; i++) host[i] = (float)i;
    CHECK(!send() && !launch("turn", COUNT, sizeof host, memory, 100) && !fetch());
    for (int i = 0; i < COUNT; i++) CHECK(host[i] == (float)(115 - i));
    tear_down();
}

static void captured_work_runs_only_when_its_graph_is_launched(void) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t ready = NULL;
    set_up();
    CHECK(!cudaMemsetAsync(memory, 0, sizeof host, stream));
    REFUSED(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeRelaxed), "legacy");
    CHECK(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed) && double_open_captures() == 1);
    CHECK(!launch("turn", 1, 4, memory, 1) && !launch("turn", 1, 4, memory, 10));
    CHECK(!cudaStreamEndCapture(stream, &graph) && !cudaGraphInstantiate(&ready, graph, 0) && !cudaGraphDestroy(graph));
    CHECK(!fetch() && host[0] == 0);
    CHECK(!cudaGraphLaunch(ready, stream) && !cudaGraphLaunch(ready, stream) && !cudaGraphExecDestroy(ready));
    CHECK(!fetch() && host[0] == 22);
    for (int copy = 0; copy < 2; copy++) {
        CHECK(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
        REFUSED(copy ? fetch() : (int)cudaStreamSynchronize(stream), copy ? "pageable" : "being captured");
        CHECK(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated && !graph);
    }
    tear_down();
}

static void an_event_has_a_time_once_it_has_been_waited_for(void) {
    cudaEvent_t event = NULL;
    float milliseconds = -1;
    set_up();
    CHECK(!cudaEventCreate(&event));
    REFUSED(cudaEventElapsedTime(&milliseconds, event, event), "not been recorded");
    CHECK(!cudaEventRecord(event, stream));
    REFUSED(cudaEventElapsedTime(&milliseconds, event, event), "not been waited for");
    CHECK(!cudaStreamSynchronize(stream) && !cudaEventElapsedTime(&milliseconds, event, event) && milliseconds == 0);
    CHECK(!cudaEventDestroy(event));
    tear_down();
}

/* A 2 by 2 matrix times a column. */
static cublasStatus_t multiply(cublasHandle_t blas, const float *alpha, const float *beta, int ld, int batch) {
    return cublasSgemmStridedBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 2, alpha, memory, ld, 0, memory + 4, 2, 0,
                                     beta, memory + 6, 2, 1, batch);
}

static void products_are_column_major_and_heed_their_modes(void) {
    const float numbers[COUNT] = {1, 2, 3, 4, 10, 100, 0, 0, 2, 0}, one = 1, zero = 0;
    cublasHandle_t blas = NULL;
    set_up();
    memcpy(host, numbers, sizeof host);
    CHECK(!send() && !cublasCreate(&blas) && !cublasSetStream(blas, stream));
    CHECK(!multiply(blas, &one, &zero, 2, 1) && !fetch() && host[6] == 310 && host[7] == 420);
    REFUSED(multiply(blas, &one, &zero, 1, 1), "leading dimension");
    REFUSED(multiply(blas, &one, &zero, 15, 1), "passes its allocation");
    REFUSED(multiply(blas, &one, &zero, 2, 2), "overlap");
    REFUSED(multiply(blas, memory + 8, memory + 9, 2, 1), "not to host memory");
    CHECK(!cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    REFUSED(multiply(blas, &one, &zero, 2, 1), "not to device memory");
    CHECK(seen.reduced_products == 0 && !cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    CHECK(!multiply(blas, memory + 8, memory + 9, 2, 1) && !fetch() && host[6] == 620 && seen.reduced_products == 1);
    CHECK(!cublasDestroy(blas));
    tear_down();
}

/* The lower triangle is positive definite, and the upper one is not. */
static void factors_heed_the_fill_mode_and_report_on_the_device(void) {
    const float numbers[COUNT] = {4, 2, 100, 10};
    cusolverDnHandle_t solver = NULL;
    float *space = NULL;
    int count = 0, info = -1, *device_info = NULL;
    set_up();
    device_info = (int *)(memory + 4);
    CHECK(!cusolverDnCreate(&solver) && !cusolverDnSetStream(solver, stream));
    CHECK(!cusolverDnSpotrf_bufferSize(solver, CUBLAS_FILL_MODE_LOWER, 2, memory, 2, &count));
    CHECK(!cudaMalloc((void **)&space, (size_t)count * sizeof *space));
    REFUSED(cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, 2, memory, 2, space, count - 1, device_info), "too small");
    REFUSED(cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, 2, memory, 2, space, count, &info), "not to device");
    for (int upper = 0; upper < 2; upper++) {
        const cublasFillMode_t fill = upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
        memcpy(host, numbers, sizeof host);
        CHECK(!send() && !cusolverDnSpotrf(solver, fill, 2, memory, 2, space, count, device_info) && !fetch());
        memcpy(&info, host + 4, sizeof info);
        CHECK(upper ? info == 2 : info == 0 && host[0] == 2 && host[1] == 1 && host[2] == 100 && host[3] == 3);
    }
    CHECK(!cusolverDnDestroy(solver) && !cudaFree(space));
    tear_down();
}

int main(void) {
    RUN(memory_is_poisoned_bounded_and_apart_from_the_hosts);
    RUN(kernels_meet_at_barriers_and_keep_to_their_limits);
    RUN(captured_work_runs_only_when_its_graph_is_launched);
    RUN(an_event_has_a_time_once_it_has_been_waited_for);
    RUN(products_are_column_major_and_heed_their_modes);
    RUN(factors_heed_the_fill_mode_and_report_on_the_device);
    return finish();
}
