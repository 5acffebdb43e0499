/* Workers: their memory, launches, transfers and timings. */
#include "gpu/worker.h"

NNTI_FN void nnti_budget_open(nnti_memory_budget *budget, nnti_gpu_device *device, double megabytes, nnt_error *err) {
    nnti_driver *driver = device->driver;
    budget->device = device;
    budget->driver = driver;
    budget->limit = fmin(0.85 * driver->ops->free_memory(driver, err), megabytes > 0 ? 1e6 * megabytes : DBL_MAX);
    for (size_t i = NNTI_TILINGS; i--;) {
        if (!nnti_tiling_fits(driver, i, driver->info.doubles)) continue;
        budget->tilings[0] = i;
        if (!budget->tilings[1] || nnti_tiling_at(budget->tilings[1]).items == 1) budget->tilings[1] = i;
    }
}

NNTI_FN void nnti_budget_release(nnti_memory_budget *budget, nnti_gpu_buffer *buffer) {
    if (buffer->handle) budget->driver->ops->release(budget->driver, buffer->handle);
    budget->used -= (double)buffer->size;
    buffer->handle = NULL;
    buffer->size = 0;
}

NNTI_FN size_t nnti_budget_allow(const nnti_memory_budget *budget, size_t count, size_t size, double share) {
    const double bytes = fmin(share * budget->limit, budget->driver->largest);
    return (size_t)fmin(fmin((double)count, bytes / (double)size), NNTI_MOST_NUMBERS);
}

NNTI_FN void nnti_worker_open(nnti_gpu_worker *worker, nnti_memory_budget *budget, nnt_error *err) {
    worker->budget = budget;
    worker->ops = budget->driver->ops;
    worker->err = err;
    worker->phase = NNTI_UNTIMED;
    worker->queue = worker->ops->open_queue(budget->driver, err);
}

NNTI_FN void nnti_worker_close(nnti_gpu_worker *worker) {
    if (!worker->queue) return;
    worker->ops->close_queue(worker->queue);
    for (size_t i = 0; i < (size_t)2 * NNTI_KERNELS; i++)
        if (worker->kernels[i / 2][i % 2]) worker->ops->drop_kernel(worker->kernels[i / 2][i % 2]);
    for (size_t i = 0; i < NNTI_SCRATCHES; i++) nnti_budget_release(worker->budget, &worker->buffers[i]);
    nnti_free(worker->staging);
    memset(worker, 0, sizeof *worker);
}

NNTI_FN void nnti_device_build(nnti_gpu_device *device, size_t program, int variant, nnt_error *err) {
    nnti_driver *driver = device->driver;
    if (device->programs[program][variant]) return;
    char *source = nnti_program_source(program, variant, driver->info.doubles, err);
    if (source) device->programs[program][variant] = driver->ops->build(driver, source, err);
    nnti_free(source);
}

NNTI_FN void nnti_worker_need(nnti_gpu_worker *worker, size_t program, int variant) {
    if (!worker->budget->device->programs[program][variant]) nnti_worker_phase(worker, NNTI_UNTIMED);
    nnti_device_build(worker->budget->device, program, variant, worker->err);
}

NNTI_FN size_t nnti_worker_find(nnti_gpu_worker *worker, size_t kernel, int variant) {
    const nnti_kernel_row row = nnti_kernel_at(kernel);
    void **handle = &worker->kernels[kernel][variant];
    if (!*handle)
        *handle = worker->ops->find(worker->queue, worker->budget->device->programs[row.program][variant], row.name,
                                    &worker->items[kernel][variant], worker->err);
    return worker->items[kernel][variant];
}

NNTI_FN size_t nnti_budget_tiling(const nnti_memory_budget *budget, int small_one, int precise) {
    size_t index = budget->tilings[small_one];
    while (budget->device->too_wide[index][precise]) do
            index++;
        while (!nnti_tiling_fits(budget->driver, index, budget->driver->info.doubles));
    return index;
}

/* The old buffer serves the other nets if this fails. */
NNTI_FN void nnti_worker_reserve(nnti_gpu_worker *worker, nnti_gpu_buffer *buffer, size_t count, size_t size,
                                 const char *what) {
    nnti_memory_budget *budget = worker->budget;
    const double bytes = fmax((double)count * (double)size, 16),
                 left = budget->limit - budget->used + (double)buffer->size;
    const double most = fmin(fmin(left, budget->driver->largest), (double)NNTI_MOST_NUMBERS * (double)size);
    if (bytes <= (double)buffer->size || worker->err->status) return;
    char needed[NNTI_BYTES_SIZE], allowed[NNTI_BYTES_SIZE];
    if (bytes > most)
        nnti_fail(worker->err, NNT_ERROR_MEMORY, "%s would take %s on %s, which has %s %s; use a smaller net, %s", what,
                  nnti_format_bytes(needed, bytes, most), budget->driver->info.name,
                  nnti_format_bytes(allowed, floor(most), bytes), most < left ? "in one buffer" : "left",
                  most < left ? "or the CPU" : "more --device-memory, or the CPU");
    void *larger = worker->ops->allocate(budget->driver, (size_t)bytes, worker->err);
    if (!larger) return;
    nnti_budget_release(budget, buffer);
    buffer->handle = larger;
    buffer->size = (size_t)bytes;
    budget->used += bytes;
}

NNTI_FN void nnti_worker_reserve_zeros(nnti_gpu_worker *worker, nnti_gpu_buffer *buffer, size_t count, size_t size,
                                       const char *what) {
    nnti_worker_reserve(worker, buffer, count, size, what);
    nnti_worker_zero(worker, buffer->handle, 0, buffer->size);
}

/* Every kernel may use its local memory for a sum over the group. */
NNTI_FN void nnti_launch(nnti_gpu_worker *worker, size_t kernel, nnti_grid grid, const void *arguments, ...) {
    const nnti_kernel_row row = nnti_kernel_at(kernel);
    const int variant = nnti_has_local_variant(row.program) ? row.program == NNTI_SMALL || worker->local_streams
                                                            : worker->precise && row.program != NNTI_PASSES;
    const size_t most = nnti_worker_find(worker, kernel, variant);
    void *buffers[NNTI_MOST_BUFFERS];
    va_list more;
    va_start(more, arguments);
    for (size_t i = 0; i < row.buffers; i++) buffers[i] = va_arg(more, void *);
    va_end(more);
    if (worker->err->status || !grid.groups) return;
    if (kernel < nnti_k_product) {
        grid.items = nnti_min(grid.items, nnti_min(most, worker->budget->driver->widest));
        grid.local_bytes = nnti_max(grid.local_bytes, grid.items * sizeof(double));
    }
    grid.local_bytes = nnti_round_up(nnti_max(grid.local_bytes, 1), 4 * sizeof(nnti_real));
    worker->ops->launch(worker->queue, worker->kernels[kernel][variant], grid, buffers, row.buffers, arguments,
                        row.size, worker->err);
}

NNTI_FN nnti_grid nnti_groups(const nnti_gpu_worker *worker, size_t groups, size_t items, size_t local_bytes) {
    const nnti_grid grid = {groups, nnti_min(items, worker->budget->driver->usual), local_bytes};
    return grid;
}

NNTI_FN nnti_grid nnti_over(const nnti_gpu_worker *worker, size_t count) {
    return nnti_groups(worker, nnti_min(nnti_ceil_div(count, 256), 16 * nnti_units(worker)), 256, 0);
}

NNTI_FN void *nnti_worker_stage(nnti_gpu_worker *worker, size_t count, size_t size) {
    const size_t bytes = nnti_max(nnti_mul(count, size), 1);
    char *larger = bytes > worker->staging_size ? (char *)nnti_alloc_unset(bytes, 1, worker->err) : NULL;
    if (larger) {
        nnti_free(worker->staging);
        worker->staging = larger;
        worker->staging_size = bytes;
    }
    return worker->err->status ? NULL : worker->staging;
}

NNTI_FN void nnti_worker_upload(nnti_gpu_worker *worker, void *buffer, size_t offset, const void *bytes, size_t size) {
    nnti_worker_phase(worker, NNTI_TRANSFER);
    if (size) worker->ops->upload(worker->queue, buffer, offset, bytes, size, worker->err);
}

NNTI_FN void nnti_worker_download(nnti_gpu_worker *worker, void *buffer, size_t offset, void *bytes, size_t size) {
    nnti_worker_phase(worker, NNTI_TRANSFER);
    if (size) worker->ops->download(worker->queue, buffer, offset, bytes, size, worker->err);
    nnti_worker_phase(worker, NNTI_UNTIMED);
}

NNTI_FN void nnti_worker_put(nnti_gpu_worker *worker, void *buffer, const double *values, size_t count, size_t size) {
    float *floats = size == sizeof(float) ? (float *)nnti_worker_stage(worker, count, size) : NULL;
    for (size_t i = 0; floats && i < count; i++) floats[i] = (float)values[i];
    nnti_worker_upload(worker, buffer, 0, floats ? (const void *)floats : values, count * size);
}

NNTI_FN void nnti_worker_get(nnti_gpu_worker *worker, void *buffer, size_t first, double *values, size_t count,
                             size_t size) {
    float *floats = size == sizeof(float) ? (float *)nnti_worker_stage(worker, count, size) : NULL;
    nnti_worker_download(worker, buffer, first * size, floats ? (void *)floats : values, count * size);
    for (size_t i = 0; floats && !worker->err->status && i < count; i++) values[i] = (double)floats[i];
}

static void nnti_worker_record_event(nnti_gpu_worker *worker, nnti_phase phase) {
    worker->ops->record_event(worker->queue, worker->events, worker->err);
    if (worker->err->status) return;
    worker->loop_starts[worker->events] = worker->loop_start;
    worker->phases[worker->events++] = (unsigned char)(worker->phase = phase);
}

NNTI_FN void nnti_worker_synchronise(nnti_gpu_worker *worker) {
    double intervals[NNTI_EVENTS];
    nnti_worker_record_event(worker, NNTI_UNTIMED);
    worker->ops->wait(worker->queue, worker->err);
    for (size_t i = 0; i + 1 < worker->events; i++) {
        double iteration = DBL_MIN;
        intervals[i] = worker->phases[i] == NNTI_UNTIMED ? 0 : worker->ops->interval(worker->queue, i, worker->err);
        if (worker->phases[i] < NNTI_REPLAY) worker->seconds[worker->phases[i]] += intervals[i];
        if (worker->phases[i] != NNTI_REPLAY) continue;
        for (size_t j = worker->loop_starts[i]; j < i; j++) iteration += intervals[j];
        for (size_t j = worker->loop_starts[i]; j < i; j++)
            if (worker->phases[j] < NNTI_REPLAY)
                worker->seconds[worker->phases[j]] += intervals[i] * (intervals[j] / iteration);
    }
    worker->events = worker->loop_start = 0;
}

/* The events are read when the queue has just run dry, if that comes before they run out. */
NNTI_FN void nnti_worker_phase(nnti_gpu_worker *worker, nnti_phase phase) {
    if (phase == worker->phase || worker->replaying) return;
    if (worker->events + 2 >= NNTI_EVENTS ||
        (worker->phase == NNTI_TRANSFER && phase == NNTI_UNTIMED && worker->events > NNTI_EVENTS / 2))
        nnti_worker_synchronise(worker);
    if (phase != worker->phase) nnti_worker_record_event(worker, phase);
}

NNTI_FN void nnti_worker_repeat(nnti_gpu_worker *worker, size_t times, void (*body)(void *context), void *context) {
    const size_t recorded = 8;
    if (!times) return;
    if (times > 1) nnti_worker_phase(worker, NNTI_UNTIMED);
    worker->loop_start = worker->events;
    body(context);
    if (!--times) return;
    nnti_worker_phase(worker, NNTI_REPLAY);
    worker->replaying = 1;
    if (times >= 4 * recorded && worker->ops->record && worker->ops->record(worker->queue, worker->err)) {
        for (size_t i = 0; i < recorded; i++) body(context);
        worker->ops->replay(worker->queue, times / recorded, worker->err);
        times %= recorded;
    }
    for (; times && !worker->err->status; times--) {
        body(context);
        if (!worker->ops->record && times % 512 == 0)
            worker->ops->wait(worker->queue, worker->err); /* a queue has no limit */
    }
    worker->replaying = 0;
}
