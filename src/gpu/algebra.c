/* Products, Cholesky factors and substitution: by the driver's libraries, or else by blocks with the engine's kernels.
 */
#include "gpu/worker.h"

enum { NNTI_GPU_BLOCK = 32 };

/* Registers can keep a kernel's groups below the device's limit, and only the built kernel tells. */
static void nnti_product_need(nnti_gpu_worker *worker, int small_one, int precise) {
    for (;;) {
        const size_t index = nnti_budget_tiling(worker->budget, small_one, precise);
        nnti_worker_need(worker, NNTI_PRODUCT + index, precise);
        const size_t most = nnti_max(nnti_worker_find(worker, nnti_k_product + index, precise), 1);
        if (worker->err->status || most >= (size_t)nnti_tiling_at(index).items) return;
        worker->budget->device->too_wide[index][precise] = 1;
    }
}

NNTI_FN void nnti_algebra_need(nnti_gpu_worker *worker, size_t order, int precise) {
    if (worker->ops->prepare) {
        nnti_worker_phase(worker, NNTI_UNTIMED);
        worker->ops->prepare(worker->queue, order, worker->err);
        return;
    }
    if (order) nnti_worker_need(worker, NNTI_ALGEBRA, precise);
    for (int small_one = 0; small_one < 2; small_one++) nnti_product_need(worker, small_one, precise);
}

NNTI_FN nnti_gpu_product nnti_product_of(size_t m, size_t n, size_t k) {
    nnti_gpu_product p;
    memset(&p, 0, sizeof p);
    p.m = (int)m;
    p.ldb = p.ldc = p.n = (int)n;
    p.lda = p.k = (int)k;
    p.batch = p.sign = 1;
    return p;
}

static size_t nnti_product_tiles(const nnti_gpu_product *p, nnti_tiling t) {
    return nnti_ceil_div((size_t)p->m, (size_t)t.m) * nnti_ceil_div((size_t)p->n, (size_t)t.n) * (size_t)p->batch;
}

/* Large tiles pay where there are enough for the device, and they are half full. */
NNTI_FN void nnti_worker_product(nnti_gpu_worker *worker, const nnti_gpu_product *p, void *a, void *b, void *c,
                                 void *y) {
    const size_t count = (size_t)p->batch * (size_t)p->m * (size_t)p->n;
    if (!count) return;
    if (worker->ops->product) {
        worker->ops->product(worker->queue, nnti_wide_size(worker->precise), p, a, b, c, worker->err);
        if (p->finish) nnti_launch(worker, nnti_k_finish, nnti_over(worker, count), p, c, y ? y : c);
        return;
    }
    const nnti_tiling large = nnti_tiling_at(nnti_budget_tiling(worker->budget, 0, worker->precise));
    const size_t tiles = nnti_product_tiles(p, large);
    const int small_one = tiles < nnti_units(worker) || 2 * count < tiles * (size_t)large.m * (size_t)large.n;
    const size_t index = nnti_budget_tiling(worker->budget, small_one, worker->precise);
    const nnti_grid grid = {nnti_product_tiles(p, nnti_tiling_at(index)), (size_t)nnti_tiling_at(index).items, 0};
    nnti_launch(worker, nnti_k_product + index, grid, p, a, b, c, y ? y : c);
}

static void nnti_substitute_block(nnti_gpu_worker *worker, const nnti_gpu_triangle *block, void *u, void *b) {
    const size_t local_bytes = (size_t)block->n * (size_t)(block->n + NNTI_COLUMNS) * nnti_wide_size(worker->precise);
    const size_t groups = nnti_ceil_div((size_t)block->columns, NNTI_COLUMNS);
    nnti_launch(worker, nnti_k_substitute, nnti_groups(worker, groups, 256, local_bytes), block, u, b);
}

/* Each block's rows of U are found, and then taken from the rest: A22 -= U12' U12. */
NNTI_FN void nnti_worker_factor(nnti_gpu_worker *worker, nnti_gpu_triangle t, void *u, void *failed) {
    const size_t size = nnti_wide_size(worker->precise);
    if (worker->ops->factor) {
        worker->ops->factor(worker->queue, size, &t, u, failed, worker->err);
        return;
    }
    nnti_worker_zero(worker, failed, 0, sizeof(int));
    for (int first = 0; first < t.n; first += NNTI_GPU_BLOCK) {
        const int n = (int)nnti_min(NNTI_GPU_BLOCK, (size_t)(t.n - first)), corner = t.u + first * (t.ld + 1);
        const nnti_gpu_triangle block = {n, corner, t.ld, t.n - first - n, corner + n, t.ld, 0};
        nnti_gpu_product p = nnti_product_of((size_t)block.columns, (size_t)block.columns, (size_t)n);
        p.a = p.b = block.b;
        p.c = corner + n * (t.ld + 1);
        p.lda = p.ldb = p.ldc = t.ld;
        p.a_transposed = p.accumulate = p.upper = 1;
        p.sign = -1;
        nnti_launch(worker, nnti_k_factor, nnti_groups(worker, 1, 256, (size_t)n * (size_t)(n + 3) * size), &block,
                    failed, u);
        nnti_substitute_block(worker, &block, u, u);
        nnti_worker_product(worker, &p, u, u, u, NULL);
    }
}

NNTI_FN void nnti_worker_substitute(nnti_gpu_worker *worker, nnti_gpu_triangle t, void *u, void *b) {
    if (worker->ops->substitute) {
        worker->ops->substitute(worker->queue, nnti_wide_size(worker->precise), &t, u, b, worker->err);
        return;
    }
    for (int done = 0, n; done < t.n; done += n) {
        n = (int)nnti_min(NNTI_GPU_BLOCK, (size_t)(t.n - done));
        const int left = t.n - done - n, first = t.backward ? left : done, corner = t.u + first * (t.ld + 1);
        const nnti_gpu_triangle block = {n, corner, t.ld, t.columns, t.b + first * t.ldb, t.ldb, t.backward};
        nnti_gpu_product p = nnti_product_of((size_t)left, (size_t)t.columns, (size_t)n);
        p.a = t.backward ? t.u + first : corner + n;
        p.lda = t.ld;
        p.a_transposed = !t.backward;
        p.b = block.b;
        p.c = t.backward ? t.b : block.b + n * t.ldb;
        p.ldb = p.ldc = t.ldb;
        p.accumulate = 1;
        p.sign = -1;
        nnti_substitute_block(worker, &block, u, b);
        nnti_worker_product(worker, &p, u, b, b, NULL);
    }
}
