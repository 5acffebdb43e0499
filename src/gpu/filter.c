/* The multistream Kalman filter: an epoch is queued whole, and the host waits only at its end. */
#include "gpu/gpu.h"

/* Up to the first, kernels find S and Y without a matrix product. Up to the second, one makes the pass over P. */
enum { NNTI_FEW_MEASUREMENTS = 24, NNTI_FUSED_MEASUREMENTS = 96 };

static size_t nnti_filter_local_bytes(size_t m) {
    return (size_t)NNTI_P_STRIP * (2 * m + NNTI_P_STRIP + 4) * sizeof(nnti_real);
}

/* The measurements whose factor one group finds. */
static size_t nnti_filter_block(const nnti_gpu_state *state) {
    return (size_t)64 * 67 * sizeof(nnti_real) <= state->worker->budget->driver->local_bytes ? 64 : 32;
}

static size_t nnti_filter_shares(const nnti_gpu_kalman *k) {
    return k->m <= NNTI_FEW_MEASUREMENTS ? 0 : k->m > 256 ? 1 : (size_t)k->n / NNTI_P_STRIP;
}

static void nnti_filter_reserve(nnti_gpu_state *state, size_t which, size_t rows, size_t columns, const char *what) {
    const size_t count = (size_t)fmin((double)rows * (double)columns, (double)NNTI_NONE / 2);
    nnti_worker_reserve_zeros(state->worker, &state->buffers[which], count, sizeof(nnti_real), what);
}

NNTI_FN void nnti_gpu_filter_open(nnti_gpu_state *state) {
    const nnt_kalman_options *options = state->objective.kalman;
    const size_t padded = nnti_round_up((size_t)state->call.net.weights, NNTI_P_STRIP);
    const size_t side =
        nnti_min(padded, options->decouple > 0 ? nnti_round_up((size_t)options->decouple, NNTI_P_STRIP) : padded);
    const size_t n = nnti_round_up(padded, side),
                 m = nnti_mul(state->objective.streams, (size_t)state->call.net.outputs);
    const size_t x = nnti_round_up(nnti_min(m, 1 << 30), 4), ld = x + n + 4;
    const char *measurements = "the measurements of the --streams";
    nnti_gpu_kalman *k = &state->call.kalman;
    nnti_gpu_control control;
    nnti_filter_reserve(state, NNTI_COVARIANCE, n, side, "the Kalman filter's P, which --decouple 1024 would shrink,");
    nnti_filter_reserve(state, NNTI_VARIANCES, 1, n, "the Kalman filter's P");
    nnti_filter_reserve(state, NNTI_JACOBIAN, m, n + NNTI_H_TAIL, measurements);
    nnti_filter_reserve(state, NNTI_INNOVATIONS, m, ld, measurements);
    nnti_filter_reserve(state, NNTI_GAINS, m, ld, measurements);
    nnti_filter_reserve(state, NNTI_INVERSE, 64, 64, measurements);
    if (state->worker->err->status) return;
    k->r = (nnti_real)options->r;
    k->restart = (nnti_real)fmin(options->p0, options->r);
    k->m = (int)m;
    k->n = (int)n;
    k->side = (int)side;
    k->x = (int)x;
    k->ld = (int)ld;
    state->fused_filter = nnti_filter_local_bytes(m) <= state->worker->budget->driver->local_bytes &&
                          (state->gpu->form ? state->gpu->form > 0 : m <= NNTI_FUSED_MEASUREMENTS);
    nnti_filter_reserve(state, NNTI_SHARES, nnti_filter_shares(k), m * m, measurements);
    k->slices =
        state->local_streams && state->worker->budget->driver->usual > 1
            ? (int)nnti_clamp(fmin(state->call.net.weights / 256.0, (double)nnti_units(state->worker) / (double)m), 1,
                              NNTI_SLICES)
            : 1;
    nnti_worker_need(state->worker, NNTI_KALMAN, state->local_streams > 0);
    if (state->fused_filter)
        nnti_gpu_reserve(state, NNTI_PARTIALS, side / NNTI_P_STRIP * m * n, sizeof(nnti_real), measurements);
    if (!state->fused_filter || m > NNTI_FEW_MEASUREMENTS) nnti_algebra_need(state->worker, 0, 0);

    /* P starts as it would after a reset. */
    memset(&control, 0, sizeof control);
    control.restart = (nnti_real)options->p0;
    control.resets = -1;
    nnti_worker_upload(state->worker, nnti_buffer_of(state, NNTI_CONTROL), 0, &control, sizeof control);
}

static void nnti_filter_measure(const nnti_gpu_pass *pass) {
    const nnti_gpu_state *state = pass->state;
    nnti_gpu_worker *worker = state->worker;
    if (!state->local_streams) nnti_gpu_follow(pass);
    nnti_worker_phase(worker, NNTI_BACKWARD);
    nnti_launch(worker, nnti_k_measure,
                nnti_gpu_stream_grid(state, (size_t)pass->call.kalman.m * (size_t)pass->call.kalman.slices),
                &pass->call, nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, NNTI_CONTROL), pass->store,
                nnti_scratch_of(worker, NNTI_LIST), nnti_buffer_of(state, NNTI_WEIGHTS),
                nnti_buffer_of(state, NNTI_FRAMES), nnti_buffer_of(state, NNTI_BPTT_BUFFERS),
                nnti_buffer_of(state, NNTI_VARIANCES), nnti_buffer_of(state, NNTI_JACOBIAN),
                nnti_scratch_of(worker, NNTI_TALLIES));
}

static void nnti_filter_pass_fused(const nnti_gpu_pass *pass) {
    const nnti_gpu_state *state = pass->state;
    const nnti_gpu_kalman *k = &pass->call.kalman;
    const size_t strips = (size_t)k->side / NNTI_P_STRIP, m = (size_t)k->m;
    nnti_gpu_worker *worker = state->worker;
    void *partials = nnti_scratch_of(worker, NNTI_PARTIALS), *h = nnti_buffer_of(state, NNTI_JACOBIAN);
    nnti_launch(
        worker, nnti_k_pass_over_p,
        nnti_groups(worker, (size_t)(k->n / k->side) * strips * (strips + 1) / 2, 256, nnti_filter_local_bytes(m)),
        &pass->call, nnti_buffer_of(state, NNTI_CONTROL), nnti_buffer_of(state, NNTI_COVARIANCE), h,
        nnti_buffer_of(state, NNTI_GAINS), partials);
    nnti_gpu_call call = pass->call;
    call.team = (int)nnti_clamp(fmin((double)strips / 4, 1024 * (double)nnti_units(worker) / ((double)m * k->n)), 1, 8);
    nnti_launch(worker, nnti_k_add_strips, nnti_over(worker, m * (size_t)k->n * (size_t)call.team), &call, partials,
                nnti_buffer_of(state, NNTI_INNOVATIONS));
}

/* P += Q - Y'Y;  X = H P */
static void nnti_filter_pass_by_products(const nnti_gpu_pass *pass) {
    const nnti_gpu_state *state = pass->state;
    const nnti_gpu_kalman *k = &pass->call.kalman;
    const size_t m = (size_t)k->m, side = (size_t)k->side;
    void *p = nnti_buffer_of(state, NNTI_COVARIANCE), *y = nnti_buffer_of(state, NNTI_GAINS);
    nnti_gpu_product down = nnti_product_of(side, side, m), times = nnti_product_of(m, side, side);
    down.batch = times.batch = k->n / k->side;
    down.a = down.b = times.c = k->x;
    down.lda = down.ldb = times.ldc = k->ld;
    down.a_step = down.b_step = times.a_step = times.c_step = k->side;
    down.c_step = times.b_step = k->side * k->side;
    down.a_transposed = down.accumulate = 1;
    down.sign = -1;
    times.lda = k->n + NNTI_H_TAIL;
    nnti_worker_product(state->worker, &down, y, y, p, NULL);
    nnti_launch(state->worker, nnti_k_age, nnti_over(state->worker, 4 * (size_t)k->n), &pass->call,
                nnti_buffer_of(state, NNTI_CONTROL), p);
    nnti_worker_product(state->worker, &times, nnti_buffer_of(state, NNTI_JACOBIAN), p,
                        nnti_buffer_of(state, NNTI_INNOVATIONS), NULL);
}

/* S = R + X H' */
static void nnti_filter_assemble(const nnti_gpu_pass *pass) {
    const nnti_gpu_state *state = pass->state;
    const nnti_gpu_kalman *k = &pass->call.kalman;
    const size_t m = (size_t)k->m, shares = nnti_filter_shares(k);
    void *h = nnti_buffer_of(state, NNTI_JACOBIAN), *x = nnti_buffer_of(state, NNTI_INNOVATIONS);
    nnti_gpu_product inner = nnti_product_of(m, m, (size_t)k->n / nnti_max(shares, 1));
    nnti_gpu_call call = pass->call;
    inner.a = k->x;
    inner.lda = k->ld;
    inner.ldb = k->n + NNTI_H_TAIL;
    inner.b_transposed = 1;
    inner.a_step = inner.b_step = inner.k;
    inner.c_step = k->m * k->m;
    call.parts = inner.batch = (int)shares;
    call.team = shares ? (int)nnti_min(nnti_ceil_div(shares, 8), 8) : 256;
    nnti_worker_product(state->worker, &inner, x, h, nnti_buffer_of(state, NNTI_SHARES), NULL);
    nnti_launch(state->worker, nnti_k_assemble, nnti_over(state->worker, m * m * (size_t)call.team), &call,
                nnti_buffer_of(state, NNTI_CONTROL), nnti_buffer_of(state, NNTI_SHARES), h, x);
}

/* Block elimination on [S X e] leaves [U Y z] in the gains. `correct` itself makes the last step for a few rows. */
static void nnti_filter_eliminate(const nnti_gpu_pass *pass, int few) {
    const nnti_gpu_state *state = pass->state;
    const nnti_gpu_kalman *k = &pass->call.kalman;
    void *system = nnti_buffer_of(state, NNTI_INNOVATIONS), *gains = nnti_buffer_of(state, NNTI_GAINS);
    void *inverse = nnti_buffer_of(state, NNTI_INVERSE);
    for (int first = 0, n; first < k->m; first += n) {
        n = (int)nnti_min(nnti_filter_block(state), (size_t)(k->m - first));
        const int next = first + n, from = next < k->m ? next : k->x;
        const nnti_gpu_triangle block = {n, first * (k->ld + 1), k->ld, 0, first, k->n + NNTI_H_TAIL, 0};
        nnti_gpu_product own = nnti_product_of((size_t)n, (size_t)(k->ld - from), (size_t)n);
        nnti_gpu_product rest = nnti_product_of((size_t)(k->m - next), (size_t)own.n, (size_t)n);
        own.b = own.c = rest.a = rest.b = first * k->ld + from;
        own.ldb = own.ldc = rest.lda = rest.ldb = rest.ldc = k->ld;
        rest.c = next * k->ld + from;
        rest.a_transposed = rest.accumulate = 1;
        rest.sign = -1;
        nnti_launch(state->worker, nnti_k_invert,
                    nnti_groups(state->worker, 1, nnti_min(nnti_round_up((size_t)n * (size_t)(n + 3) / 4, 32), 512),
                                (size_t)n * (size_t)(n + 3) * sizeof(nnti_real)),
                    &block, nnti_buffer_of(state, NNTI_CONTROL), system, nnti_buffer_of(state, NNTI_JACOBIAN), inverse);
        if (few) return;
        nnti_worker_product(state->worker, &own, inverse, system, gains, NULL);
        nnti_worker_product(state->worker, &rest, gains, gains, system, NULL);
    }
}

static void nnti_filter_update(const nnti_gpu_pass *pass) {
    const nnti_gpu_state *state = pass->state;
    const size_t m = (size_t)pass->call.kalman.m;
    const int few = m <= NNTI_FEW_MEASUREMENTS;
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_call call = pass->call;
    nnti_worker_phase(worker, NNTI_UPDATE);
    if (state->fused_filter) nnti_filter_pass_fused(pass);
    else nnti_filter_pass_by_products(pass);
    nnti_filter_assemble(pass);
    nnti_filter_eliminate(pass, few);
    call.task = few ? NNTI_PROPAGATE : 0;
    call.team = (int)nnti_min(m, 8);
    nnti_launch(worker, nnti_k_correct, nnti_over(worker, (size_t)call.net.weights * (size_t)call.team), &call,
                nnti_buffer_of(state, NNTI_CONTROL), nnti_buffer_of(state, NNTI_INNOVATIONS),
                nnti_buffer_of(state, NNTI_INVERSE), nnti_buffer_of(state, NNTI_GAINS),
                nnti_buffer_of(state, NNTI_VARIANCES), nnti_buffer_of(state, NNTI_WEIGHTS));
}

static void nnti_filter_turn(void *context) {
    nnti_filter_measure((const nnti_gpu_pass *)context);
    nnti_filter_update((const nnti_gpu_pass *)context);
}

/* Replaces this rank's measurements with those of all ranks. Rows of zeros stay behind, and fill up the end. */
static void nnti_filter_gather(const nnti_gpu_state *state) {
    const nnti_gpu_kalman *k = &state->call.kalman;
    const size_t m = (size_t)k->m, n = (size_t)k->n, size = (n + NNTI_H_TAIL) * sizeof(nnti_real);
    nnti_gpu_worker *worker = state->worker;
    nnti_real *h = (nnti_real *)nnti_worker_stage(worker, m, size);
    size_t count = 0;
    nnti_worker_download(worker, nnti_buffer_of(state, NNTI_JACOBIAN), 0, h, m * size);
    if (!h || worker->err->status) return;
    for (size_t row = 0; row < m; row++) {
        size_t i = 0;
        while (i <= n && h[row * (n + NNTI_H_TAIL) + i] == 0) i++;
        if (i <= n) memmove(h + count++ * (n + NNTI_H_TAIL), h + row * (n + NNTI_H_TAIL), size);
    }
    count = nnti_group_gather(state->objective.group, h, count, size, worker->err);
    memset(h + count * (n + NNTI_H_TAIL), 0, (m - count) * size);
    nnti_worker_upload(worker, nnti_buffer_of(state, NNTI_JACOBIAN), 0, h, m * size);
}

NNTI_FN nnti_loss nnti_gpu_filter(nnti_state *base, nnti_rows rows, size_t offset, const double q[2], long *resets,
                                  nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_pass pass = nnti_gpu_streams_start(state, rows, state->objective.streams);
    const size_t length = (size_t)pass.call.time.length;
    nnti_loss loss;
    pass.call.kalman.q = (nnti_real)q[0];
    pass.call.kalman.fall = (nnti_real)(q[0] > 0 && length ? log(q[1] / q[0]) / (double)length : 0);
    nnti_gpu_prime(&pass, rows, offset);
    pass.call.rows.per_step = 1;
    for (size_t at = 0, n; at < length && !err->status; at += n) {
        n = nnti_gpu_take_steps(&pass, rows, offset, (long)at, length - at, 1);
        pass.call.steps = 1;
        nnti_gpu_restart(state);
        if (!state->objective.group) nnti_worker_repeat(state->worker, n, nnti_filter_turn, &pass);
        for (size_t i = 0; state->objective.group && i < n && !err->status; i++) {
            nnti_filter_measure(&pass);
            nnti_filter_gather(state);
            nnti_filter_update(&pass);
        }
    }
    const int so_far = nnti_gpu_read_control(state, &loss).resets;
    if (so_far > state->resets) {
        *resets += so_far - state->resets;
        state->resets = so_far;
    }
    return loss;
}
