/* Lanes: their memory, launches, transfers and timings. */
#include "gpu/lane.h"

NNTI_FN void nnti_lease_open(nnti_lease *lease, nnti_gpu_device *device, double megabytes, nnt_error *err) {
    nnti_driver *driver = device->driver;
    lease->device = device;
    lease->driver = driver;
    lease->budget = fmin(0.85 * driver->ops->free_memory(driver, err), megabytes > 0 ? 1e6 * megabytes : DBL_MAX);
    for (size_t i = NNTI_TILINGS; i--;) {
        if (!nnti_tiling_fits(driver, i, driver->info.doubles)) continue;
        lease->tilings[0] = i;
        if (!lease->tilings[1] || nnti_tiling_at(lease->tilings[1]).items == 1) lease->tilings[1] = i;
    }
}

NNTI_FN void nnti_lease_release(nnti_lease *lease, nnti_room *room) {
    if (room->buffer) lease->driver->ops->release(lease->driver, room->buffer);
    lease->used -= (double)room->size;
    room->buffer = NULL;
    room->size = 0;
}

NNTI_FN size_t nnti_lease_allow(const nnti_lease *lease, size_t count, size_t size, double share) {
    const double bytes = fmin(share * lease->budget, lease->driver->largest);
    return (size_t)fmin(fmin((double)count, bytes / (double)size), NNTI_MOST_NUMBERS);
}

NNTI_FN void nnti_lane_open(nnti_lane *lane, nnti_lease *lease, nnt_error *err) {
    lane->lease = lease;
    lane->ops = lease->driver->ops;
    lane->err = err;
    lane->phase = NNTI_UNTIMED;
    lane->queue = lane->ops->open_queue(lease->driver, err);
}

NNTI_FN void nnti_lane_close(nnti_lane *lane) {
    if (!lane->queue) return;
    lane->ops->close_queue(lane->queue);
    for (size_t i = 0; i < (size_t)2 * NNTI_KERNELS; i++)
        if (lane->kernels[i / 2][i % 2]) lane->ops->drop_kernel(lane->kernels[i / 2][i % 2]);
    for (size_t i = 0; i < NNTI_SCRATCHES; i++) nnti_lease_release(lane->lease, &lane->rooms[i]);
    nnti_free(lane->staging);
    memset(lane, 0, sizeof *lane);
}

NNTI_FN void nnti_device_build(nnti_gpu_device *device, size_t program, int variant, nnt_error *err) {
    nnti_driver *driver = device->driver;
    if (device->programs[program][variant]) return;
    char *source = nnti_program_source(program, variant, driver->info.doubles, err);
    if (source) device->programs[program][variant] = driver->ops->build(driver, source, err);
    nnti_free(source);
}

NNTI_FN void nnti_lane_need(nnti_lane *lane, size_t program, int variant) {
    if (!lane->lease->device->programs[program][variant]) nnti_lane_phase(lane, NNTI_UNTIMED);
    nnti_device_build(lane->lease->device, program, variant, lane->err);
}

NNTI_FN size_t nnti_lane_find(nnti_lane *lane, size_t kernel, int variant) {
    const nnti_kernel_row row = nnti_kernel_at(kernel);
    void **handle = &lane->kernels[kernel][variant];
    if (!*handle)
        *handle = lane->ops->find(lane->queue, lane->lease->device->programs[row.program][variant], row.name,
                                  &lane->items[kernel][variant], lane->err);
    return lane->items[kernel][variant];
}

NNTI_FN size_t nnti_lease_tiling(const nnti_lease *lease, int small_one, int precise) {
    size_t index = lease->tilings[small_one];
    while (lease->device->too_wide[index][precise]) do
            index++;
        while (!nnti_tiling_fits(lease->driver, index, lease->driver->info.doubles));
    return index;
}

/* The old buffer serves the other nets if this fails. */
NNTI_FN void nnti_lane_reserve(nnti_lane *lane, nnti_room *room, size_t count, size_t size, const char *what) {
    nnti_lease *lease = lane->lease;
    const double bytes = fmax((double)count * (double)size, 16),
                 left = lease->budget - lease->used + (double)room->size;
    const double most = fmin(fmin(left, lease->driver->largest), (double)NNTI_MOST_NUMBERS * (double)size);
    if (bytes <= (double)room->size || lane->err->status) return;
    char needed[NNTI_BYTES_SIZE], allowed[NNTI_BYTES_SIZE];
    if (bytes > most)
        nnti_fail(lane->err, NNT_ERROR_MEMORY, "%s would take %s on %s, which has %s %s; use a smaller net, %s", what,
                  nnti_format_bytes(needed, bytes, most), lease->driver->info.name,
                  nnti_format_bytes(allowed, floor(most), bytes), most < left ? "in one buffer" : "left",
                  most < left ? "or the CPU" : "more --device-memory, or the CPU");
    void *larger = lane->ops->allocate(lease->driver, (size_t)bytes, lane->err);
    if (!larger) return;
    nnti_lease_release(lease, room);
    room->buffer = larger;
    room->size = (size_t)bytes;
    lease->used += bytes;
}

NNTI_FN void nnti_lane_reserve_zeros(nnti_lane *lane, nnti_room *room, size_t count, size_t size, const char *what) {
    nnti_lane_reserve(lane, room, count, size, what);
    nnti_lane_zero(lane, room->buffer, 0, room->size);
}

/* Every kernel may use its room for a sum over the group. */
NNTI_FN void nnti_launch(nnti_lane *lane, size_t kernel, nnti_grid grid, const void *arguments, ...) {
    const nnti_kernel_row row = nnti_kernel_at(kernel);
    const int variant = nnti_may_be_near(row.program) ? row.program == NNTI_SMALL || lane->near_streams
                                                      : lane->precise && row.program != NNTI_PASSES;
    const size_t most = nnti_lane_find(lane, kernel, variant);
    void *buffers[NNTI_MOST_BUFFERS];
    va_list more;
    va_start(more, arguments);
    for (size_t i = 0; i < row.buffers; i++) buffers[i] = va_arg(more, void *);
    va_end(more);
    if (lane->err->status || !grid.groups) return;
    if (kernel < nnti_k_product) {
        grid.items = nnti_min(grid.items, nnti_min(most, lane->lease->driver->widest));
        grid.room = nnti_max(grid.room, grid.items * sizeof(double));
    }
    grid.room = nnti_round_up(nnti_max(grid.room, 1), 4 * sizeof(nnti_real));
    lane->ops->launch(lane->queue, lane->kernels[kernel][variant], grid, buffers, row.buffers, arguments, row.size,
                      lane->err);
}

NNTI_FN nnti_grid nnti_groups(const nnti_lane *lane, size_t groups, size_t items, size_t room) {
    const nnti_grid grid = {groups, nnti_min(items, lane->lease->driver->usual), room};
    return grid;
}

NNTI_FN nnti_grid nnti_over(const nnti_lane *lane, size_t count) {
    return nnti_groups(lane, nnti_min(nnti_ceil_div(count, 256), 16 * nnti_units(lane)), 256, 0);
}

NNTI_FN void *nnti_lane_stage(nnti_lane *lane, size_t count, size_t size) {
    const size_t bytes = nnti_max(nnti_mul(count, size), 1);
    char *larger = bytes > lane->staging_size ? (char *)nnti_alloc_unset(bytes, 1, lane->err) : NULL;
    if (larger) {
        nnti_free(lane->staging);
        lane->staging = larger;
        lane->staging_size = bytes;
    }
    return lane->err->status ? NULL : lane->staging;
}

NNTI_FN void nnti_lane_upload(nnti_lane *lane, void *buffer, size_t offset, const void *bytes, size_t size) {
    nnti_lane_phase(lane, NNTI_TRANSFER);
    if (size) lane->ops->upload(lane->queue, buffer, offset, bytes, size, lane->err);
}

NNTI_FN void nnti_lane_download(nnti_lane *lane, void *buffer, size_t offset, void *bytes, size_t size) {
    nnti_lane_phase(lane, NNTI_TRANSFER);
    if (size) lane->ops->download(lane->queue, buffer, offset, bytes, size, lane->err);
    nnti_lane_phase(lane, NNTI_UNTIMED);
}

NNTI_FN void nnti_lane_put(nnti_lane *lane, void *buffer, const double *values, size_t count, size_t size) {
    float *floats = size == sizeof(float) ? (float *)nnti_lane_stage(lane, count, size) : NULL;
    for (size_t i = 0; floats && i < count; i++) floats[i] = (float)values[i];
    nnti_lane_upload(lane, buffer, 0, floats ? (const void *)floats : values, count * size);
}

NNTI_FN void nnti_lane_get(nnti_lane *lane, void *buffer, size_t first, double *values, size_t count, size_t size) {
    float *floats = size == sizeof(float) ? (float *)nnti_lane_stage(lane, count, size) : NULL;
    nnti_lane_download(lane, buffer, first * size, floats ? (void *)floats : values, count * size);
    for (size_t i = 0; floats && !lane->err->status && i < count; i++) values[i] = (double)floats[i];
}

static void nnti_lane_mark(nnti_lane *lane, nnti_phase phase) {
    lane->ops->mark(lane->queue, lane->marks, lane->err);
    if (lane->err->status) return;
    lane->turns[lane->marks] = lane->turn;
    lane->phases[lane->marks++] = (unsigned char)(lane->phase = phase);
}

NNTI_FN void nnti_lane_settle(nnti_lane *lane) {
    double intervals[NNTI_MARKS];
    nnti_lane_mark(lane, NNTI_UNTIMED);
    lane->ops->wait(lane->queue, lane->err);
    for (size_t i = 0; i + 1 < lane->marks; i++) {
        double turn = DBL_MIN;
        intervals[i] = lane->phases[i] == NNTI_UNTIMED ? 0 : lane->ops->interval(lane->queue, i, lane->err);
        if (lane->phases[i] < NNTI_REPLAY) lane->seconds[lane->phases[i]] += intervals[i];
        if (lane->phases[i] != NNTI_REPLAY) continue;
        for (size_t j = lane->turns[i]; j < i; j++) turn += intervals[j];
        for (size_t j = lane->turns[i]; j < i; j++)
            if (lane->phases[j] < NNTI_REPLAY) lane->seconds[lane->phases[j]] += intervals[i] * (intervals[j] / turn);
    }
    lane->marks = lane->turn = 0;
}

/* The marks are read when the queue has just run dry, if that comes before they run out. */
NNTI_FN void nnti_lane_phase(nnti_lane *lane, nnti_phase phase) {
    if (phase == lane->phase || lane->replaying) return;
    if (lane->marks + 2 >= NNTI_MARKS ||
        (lane->phase == NNTI_TRANSFER && phase == NNTI_UNTIMED && lane->marks > NNTI_MARKS / 2))
        nnti_lane_settle(lane);
    if (phase != lane->phase) nnti_lane_mark(lane, phase);
}

NNTI_FN void nnti_lane_repeat(nnti_lane *lane, size_t times, void (*turn)(void *context), void *context) {
    const size_t recorded = 8;
    if (!times) return;
    if (times > 1) nnti_lane_phase(lane, NNTI_UNTIMED);
    lane->turn = lane->marks;
    turn(context);
    if (!--times) return;
    nnti_lane_phase(lane, NNTI_REPLAY);
    lane->replaying = 1;
    if (times >= 4 * recorded && lane->ops->record && lane->ops->record(lane->queue, lane->err)) {
        for (size_t i = 0; i < recorded; i++) turn(context);
        lane->ops->replay(lane->queue, times / recorded, lane->err);
        times %= recorded;
    }
    for (; times && !lane->err->status; times--) {
        turn(context);
        if (!lane->ops->record && times % 512 == 0) lane->ops->wait(lane->queue, lane->err); /* a queue has no limit */
    }
    lane->replaying = 0;
}
