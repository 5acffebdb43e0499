/* The samples on the device. They stay there if they fit, and otherwise each operation sends the rows that it needs, a
 * chunk at a time and in its own order. */
#include "gpu/gpu.h"

/* NNTI_NONE, which another rank reads, is a blank: it weighs nothing, and puts a stream to rest. */
static void nnti_gpu_encode(const nnti_gpu *gpu, size_t index, double *scratch, nnti_real *out) {
    const nnti_samples *samples = gpu->samples;
    nnti_real *weight = out + nnti_samples_width(samples) - samples->weighted;
    if (index >= samples->count) {
        memset(out, 0, gpu->width * sizeof *out);
        return;
    }
    *weight = 1;
    nnti_samples_encode(samples, index, scratch, out, 1);
    if (!samples->ages) return;
    const size_t laps = samples->ages[index] / NNTI_AGE_BASE;
    weight[1] = (nnti_real)laps;
    weight[2] = (nnti_real)(samples->ages[index] % NNTI_AGE_BASE);
}

/* Scratch space for the encoding, and after it space for so many samples. */
static double *nnti_stage_samples(const nnti_gpu *gpu, nnti_gpu_worker *worker, size_t count, nnti_real **out) {
    const size_t scratch = nnti_samples_scratch(gpu->samples);
    double *memory =
        (double *)nnti_worker_stage(worker, scratch * sizeof(double) + count * gpu->width * sizeof(nnti_real), 1);
    *out = memory ? (nnti_real *)(void *)(memory + scratch) : NULL;
    return memory;
}

NNTI_FN void nnti_gpu_use_chunks(nnti_gpu *gpu) {
    nnti_budget_release(&gpu->budget, &gpu->store);
    gpu->chunk =
        nnti_max(nnti_budget_allow(&gpu->budget, (size_t)1 << 24, sizeof(nnti_real), 1.0 / 32) / gpu->width, 1);
    nnti_gpu_note(&gpu->base, "the data did not fit, and went through in chunks");
}

NNTI_FN void nnti_gpu_load(nnti_engine *engine, const nnti_samples *samples, nnti_access access, nnt_error *err) {
    nnti_gpu *gpu = (nnti_gpu *)engine;
    nnti_gpu_worker *worker = gpu->workers;
    (void)access;
    worker->err = err;
    gpu->samples = samples;
    gpu->width = nnti_samples_width(samples) + !samples->weighted + (samples->ages ? 2 : 0);
    const size_t all = nnti_mul(samples->count + 1, gpu->width), row = gpu->width * sizeof(nnti_real);
    if (nnti_budget_allow(&gpu->budget, all, sizeof(nnti_real), 0.5) < all) {
        nnti_gpu_use_chunks(gpu);
        return;
    }
    const size_t most = nnti_min(((size_t)1 << 22) / (row + 1) + 1, samples->count + 1);
    nnti_real *out;
    double *scratch = nnti_stage_samples(gpu, worker, most, &out);
    nnti_worker_reserve(worker, &gpu->store, all, sizeof(nnti_real), "the data");
    for (size_t first = 0, n; first <= samples->count && out && !err->status; first += n) {
        n = nnti_min(most, samples->count + 1 - first);
        for (size_t i = 0; i < n; i++) nnti_gpu_encode(gpu, first + i, scratch, out + i * gpu->width);
        nnti_worker_upload(worker, gpu->store.handle, first * row, out, n * row);
        nnti_worker_phase(worker, NNTI_UNTIMED);
    }
    nnti_worker_synchronise(worker); /* before other workers read it */
}

/* A chunk holds a window of every stream, and the rows of a dual system, however small the budget. */
static size_t nnti_chunk_rows(const nnti_gpu_state *state) {
    const nnti_objective *objective = &state->objective;
    const size_t windows = nnti_mul(nnti_most_streams(state), nnti_max(objective->window, 1));
    return nnti_max(nnti_max(state->gpu->chunk, windows), state->system.form == NNTI_DUAL ? objective->linearised : 1);
}

/* Under a group a list has a place for every rank's rows, so its buffer may grow. Nets then train one at a time. */
NNTI_FN void nnti_gpu_rows_open(nnti_gpu_state *state) {
    const nnti_gpu *gpu = state->gpu;
    nnti_gpu_rows *rows = &state->call.rows;
    rows->width = (int)gpu->width;
    rows->target = state->call.net.inputs + (int)state->objective.first_output;
    rows->weight = (int)nnti_samples_width(gpu->samples) - gpu->samples->weighted;
    const size_t listed = nnti_max(gpu->samples->count, state->system.side_by_side * state->objective.stretch);
    nnti_gpu_reserve(state, NNTI_LIST, gpu->chunk ? 1 : listed, sizeof(int), "the order of the rows");
    if (gpu->chunk)
        nnti_gpu_reserve(state, NNTI_CHUNK, nnti_mul(nnti_chunk_rows(state), gpu->width), sizeof(nnti_real),
                         "a chunk of the data");
}

NNTI_FN nnti_gpu_pass nnti_gpu_pass_open(nnti_gpu_state *state) {
    const nnti_gpu_worker *worker = state->worker;
    const nnti_gpu_pass pass = {
        state, state->call, NULL, nnti_scratch_of(worker, NNTI_VALUES), nnti_scratch_of(worker, NNTI_DELTAS), 1};
    return pass;
}

static size_t nnti_sample_at(nnti_rows rows, size_t at) {
    const size_t place = nnti_span_at(rows.span, at);
    return rows.list ? rows.list[place] : place;
}

static void nnti_view_rows(nnti_gpu_pass *pass, void *store, nnti_span span, int listed) {
    nnti_gpu_rows *view = &pass->call.rows;
    pass->store = store;
    view->begin = (int)span.begin;
    view->gap_begin = (int)span.gap_begin;
    view->gap = (int)(span.gap_end - span.gap_begin);
    view->count = (int)nnti_span_count(span);
    view->listed = listed;
}

static void nnti_view_store(nnti_gpu_pass *pass, nnti_rows rows) {
    nnti_gpu_state *state = pass->state;
    const size_t count = nnti_span_count(rows.span);
    nnti_view_rows(pass, state->gpu->store.handle, rows.list ? nnti_span_of(0, count) : rows.span, rows.list != NULL);
    int *list = rows.list ? (int *)nnti_worker_stage(state->worker, count, sizeof(int)) : NULL;
    if (!list) return;
    for (size_t i = 0; i < count; i++) list[i] = (int)nnti_min(nnti_sample_at(rows, i), state->gpu->samples->count);
    nnti_gpu_reserve(state, NNTI_LIST, count, sizeof(int), "the order of the rows");
    nnti_worker_upload(state->worker, nnti_scratch_of(state->worker, NNTI_LIST), 0, list, count * sizeof(int));
}

/* Row t of a run that starts at `place` and wraps around at the end. Those before it are the samples before its first.
 */
static size_t nnti_sample_in_run(nnti_rows rows, size_t place, long t) {
    const size_t sample = nnti_sample_at(rows, (place + (t > 0 ? (size_t)t : 0)) % nnti_span_count(rows.span));
    return t >= 0 || sample == NNTI_NONE ? sample : sample - nnti_min(sample, (size_t)-t);
}

/* Sends `count` rows, from row `now`, of runs that start `stride` apart. */
static void nnti_send_chunk(nnti_gpu_pass *pass, nnti_rows rows, size_t first, size_t runs, size_t stride, long now,
                            size_t count) {
    const nnti_gpu *gpu = pass->state->gpu;
    nnti_gpu_worker *worker = pass->state->worker;
    nnti_real *out;
    nnti_worker_phase(worker, NNTI_UNTIMED);
    double *scratch = nnti_stage_samples(gpu, worker, runs * count, &out);
    for (size_t i = 0; out && i < runs * count; i++)
        nnti_gpu_encode(gpu, nnti_sample_in_run(rows, first + i / count * stride, now + (long)(i % count)), scratch,
                        out + i * gpu->width);
    nnti_view_rows(pass, nnti_scratch_of(worker, NNTI_CHUNK), nnti_span_of(0, runs * count), 0);
    nnti_worker_upload(worker, pass->store, 0, out, runs * count * gpu->width * sizeof(nnti_real));
}

NNTI_FN size_t nnti_gpu_take_rows(nnti_gpu_pass *pass, nnti_rows rows, size_t at, size_t count) {
    if (pass->state->gpu->chunk) {
        count = nnti_min(count, nnti_chunk_rows(pass->state));
        nnti_send_chunk(pass, rows, at, 1, 0, 0, count);
        return count;
    }
    if (!pass->store) nnti_view_store(pass, rows);
    pass->call.rows.begin = (int)(at + (rows.list ? 0 : rows.span.begin));
    pass->call.rows.count = (int)count;
    return count;
}

NNTI_FN size_t nnti_gpu_take_steps(nnti_gpu_pass *pass, nnti_rows rows, size_t offset, long now, size_t count,
                                   size_t grain) {
    nnti_gpu_time *time = &pass->call.time;
    const size_t streams = (size_t)pass->call.kalman.streams;
    const size_t most = pass->state->gpu->chunk ? nnti_chunk_rows(pass->state) / streams / grain * grain : count;
    count = nnti_min(count, most);
    time->now = (int)now;
    pass->call.steps = (int)count;
    if (pass->state->gpu->chunk) {
        nnti_send_chunk(pass, rows, offset, streams, (size_t)time->length, now, count);
        time->staged = 1;
        time->offset = -time->now;
        time->stride = (int)count;
        time->wrap = (int)(streams * count);
    } else if (!pass->store) {
        nnti_view_store(pass, rows);
        time->offset = (int)offset;
        time->stride = time->length;
        time->wrap = time->all;
    }
    return count;
}
