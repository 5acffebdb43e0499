/* The engine's matrix product beside CLBlast's, on one OpenCL queue, at the shapes of training. `product DEVICE`. */
#define NNTRAIN_IMPLEMENTATION
#include "devices.h"

#include <clblast_c.h>

typedef struct work {
    nnti_gpu_worker *worker;
    nnti_gpu_product p;
    nnti_gpu_buffer buffers[3];
} work;

static void our_products(void *context, long times) {
    const work *w = context;
    while (times--)
        nnti_worker_product(w->worker, &w->p, w->buffers[0].handle, w->buffers[1].handle, w->buffers[2].handle, NULL);
    w->worker->ops->wait(w->worker->queue, w->worker->err);
    must(w->worker->err);
}

static void their_products(void *context, long times) {
    const work *w = context;
    const nnti_gpu_product *p = &w->p;
    cl_command_queue queue = ((nnti_cl_queue *)w->worker->queue)->queue;
    while (times--)
        if (CLBlastSgemm(CLBlastLayoutRowMajor, p->a_transposed ? CLBlastTransposeYes : CLBlastTransposeNo,
                         p->b_transposed ? CLBlastTransposeYes : CLBlastTransposeNo, (size_t)p->m, (size_t)p->n,
                         (size_t)p->k, 1, w->buffers[0].handle, 0, (size_t)p->lda, w->buffers[1].handle, 0,
                         (size_t)p->ldb, 0, w->buffers[2].handle, 0, (size_t)p->ldc, &queue, NULL) != CLBlastSuccess)
            abort();
    clFinish(queue);
}

/* Both must give the same product, which also builds their kernels. */
static void compare(work *w, size_t count) {
    double *ours = allocate(2 * count, sizeof *ours), *theirs = ours + count;
    our_products(w, 1);
    nnti_worker_get(w->worker, w->buffers[2].handle, 0, ours, count, sizeof(float));
    nnti_worker_zero(w->worker, w->buffers[2].handle, 0, count * sizeof(float));
    their_products(w, 1);
    nnti_worker_get(w->worker, w->buffers[2].handle, 0, theirs, count, sizeof(float));
    for (size_t i = 0; i < count; i++)
        if (!(fabs(ours[i] - theirs[i]) < 1e-2)) abort();
    free(ours);
}

static void race_product(nnti_gpu_worker *worker, const char *name, size_t m, size_t n, size_t k, int a_transposed,
                         int b_transposed) {
    const size_t sizes[3] = {m * k, k * n, m * n};
    work w = {worker, nnti_product_of(m, n, k), {{NULL, 0}, {NULL, 0}, {NULL, 0}}};
    timing results[2];
    w.p.a_transposed = a_transposed;
    w.p.b_transposed = b_transposed;
    w.p.lda = a_transposed ? w.p.m : w.p.k;
    w.p.ldb = b_transposed ? w.p.k : w.p.n;
    for (size_t i = 0; i < 3; i++) {
        double *values = allocate(sizes[i], sizeof *values);
        for (size_t j = 0; j < sizes[i]; j++) values[j] = draw();
        nnti_worker_reserve(worker, &w.buffers[i], sizes[i], sizeof(float), "a matrix");
        nnti_worker_put(worker, w.buffers[i].handle, values, sizes[i], sizeof(float));
        free(values);
    }
    compare(&w, sizes[2]);
    race((const rival[]){{our_products, &w}, {their_products, &w}}, 2, results);
    begin_row("%s: %zu x %zu x %zu", name, m, n, k);
    put_rate("nntrain", "GFLOP/s", 2e-9 * (double)m * (double)n * (double)k, results[0]);
    put_rate("CLBlast", "GFLOP/s", 2e-9 * (double)m * (double)n * (double)k, results[1]);
    put_ratio("Speed-up", "nntrain", "CLBlast");
    for (size_t i = 0; i < 3; i++) nnti_budget_release(worker->budget, &w.buffers[i]);
}

int main(int argc, char **argv) {
    static nnti_gpu_worker worker;
    nnti_memory_budget budget = {0};
    nnt_error err = {0};
    if (argc < 2) return 2;
    nnti_gpu_device *device = (nnti_gpu_device *)record_device(argv[1]);
    nnti_gpu_attach(device, NULL, &err);
    must(&err);
    nnti_budget_open(&budget, device, 0, &err);
    nnti_worker_open(&worker, &budget, &err);
    nnti_algebra_need(&worker, 0, 0);
    must(&err);
    begin_table("clblast", "Product");
    race_product(&worker, "Forward, 784 to 256, batch 128", 256, 128, 785, 0, 0);
    race_product(&worker, "Backward, 128 to 256", 256, 128, 128, 1, 0);
    race_product(&worker, "Gradient, 784 to 256", 256, 785, 128, 0, 1);
    race_product(&worker, "Forward, 60 to 60, 8192 rows", 60, 8192, 61, 0, 0);
    if (full_or_quick(1, 0)) {
        race_product(&worker, "Forward, 1024 to 1024, batch 1024", 1024, 1024, 1025, 0, 0);
        race_product(&worker, "Pairs of J'J, 50-58-1", 1711, 1326, 2048, 0, 1);
    }
    nnti_worker_close(&worker);
    nnt_device_free(&device->base);
    return 0;
}
