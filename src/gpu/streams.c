/* Streams on their way through the samples, and truncated backpropagation through time. */
#include "gpu/gpu.h"

enum { NNTI_TIME_IN_A_LAUNCH = 2048 };

static size_t nnti_ring_above(size_t count) {
    size_t length = 2;
    while (length <= count && length < (size_t)1 << 30) length *= 2;
    return length;
}

NNTI_FN void nnti_gpu_streams_open(nnti_gpu_state *state) {
    const nnti_objective *objective = &state->objective;
    const nnti_gpu_net *net = &state->call.net;
    nnti_gpu_time *time = &state->call.time;
    nnti_gpu_worker *worker = state->worker;
    const size_t streams = nnti_most_streams(state), depth = nnti_mul(objective->window, objective->kalman ? 1 : 2);
    const size_t frame = (size_t)net->places + 5 * (size_t)net->outputs + 2,
                 bptt = nnti_mul(nnti_add(depth, 1), (size_t)net->inner);
    const size_t ring = nnti_ring_above(nnti_add((size_t)net->max_delay, depth));
    const size_t tiled = state->system.side_by_side ? state->system.tile / state->system.side_by_side : 0;
    const size_t keep = nnti_max(ring, nnti_ring_above((size_t)net->max_delay + tiled));
    const double local_bytes = (double)nnti_local_net_size(net) +
                               (NNTI_STREAM_ITEMS + (double)ring * (double)frame + (double)bptt) * sizeof(nnti_real);
    const size_t bptt_buffers = objective->kalman ? nnti_mul(streams, (size_t)net->outputs) : streams;
    state->local_streams =
        local_bytes <= (double)worker->budget->driver->local_bytes && state->gpu->settings.fusing != NNT_OFF
            ? (int)local_bytes
            : 0;
    time->keep = (int)keep;
    time->ring = (int)(state->local_streams ? ring : keep);
    time->frame = (int)frame;
    time->bptt = (int)nnti_min(bptt, NNTI_MOST_NUMBERS);
    time->looped = nnti_net_output(objective->net)->max_delay > 0;
    time->fed = (int)objective->net->warmup;
    time->window = (int)objective->window;
    time->warmup = net->max_delay ? (int)nnti_min(objective->warmup, (size_t)1 << 29) : 0;
    if (net->max_delay || !state->local_streams) nnti_worker_need(worker, NNTI_STREAMS, state->local_streams > 0);
    nnti_worker_reserve_zeros(worker, &state->buffers[NNTI_FRAMES], nnti_mul(nnti_mul(streams, keep), frame),
                              sizeof(nnti_real), "the --streams, each with its --window,");
    nnti_worker_reserve(worker, &state->buffers[NNTI_BPTT_BUFFERS],
                        state->local_streams ? 1 : nnti_mul(bptt_buffers, bptt), sizeof(nnti_real),
                        "the deltas of the --streams");
    if (objective->stretch) state->stretches = NNTI_NEW(size_t, streams * objective->stretch, worker->err);
    if (!objective->kalman)
        nnti_gpu_reserve(state, NNTI_PARTIALS, nnti_mul(streams, (size_t)net->weights), sizeof(nnti_real),
                         "the gradients of the --streams");
}

NNTI_FN nnti_gpu_pass nnti_gpu_streams_start(nnti_gpu_state *state, nnti_rows rows, size_t streams) {
    const size_t all = nnti_span_count(rows.span);
    nnti_gpu_pass pass = nnti_gpu_pass_open(state);
    if (all > (size_t)1 << 29)
        nnti_fail(state->worker->err, NNT_ERROR_UNSUPPORTED,
                  "a device reads streams of up to %d rows, not %zu; use the CPU", 1 << 29, all);
    pass.call.kalman.streams = (int)streams;
    pass.call.time.all = (int)all;
    pass.call.time.length = (int)nnti_ceil_div(all, streams);
    state->scorers = nnti_max(state->scorers, streams * (size_t)state->call.net.outputs);
    nnti_gpu_restart(state);
    return pass;
}

NNTI_FN nnti_gpu_pass nnti_gpu_take_stretches(nnti_gpu_state *state, nnti_rows *left, nnti_rows *taken) {
    const nnti_objective *objective = &state->objective;
    size_t count = 0, length = 0;
    *taken = *left;
    if (!objective->stretch) {
        left->span = nnti_span_of(0, 0);
        return nnti_gpu_streams_start(state, *taken, 1);
    }
    for (nnti_span rest = left->span; !count || (rest.begin < rest.end && count < state->system.side_by_side); count++)
        length = nnti_max(length, nnti_span_count(nnti_take_stretch(state->gpu->samples, objective, &rest)));
    for (size_t i = 0, *place = state->stretches; i < count; i++) {
        const nnti_span span = nnti_take_stretch(state->gpu->samples, objective, &left->span);
        for (size_t at = span.begin; at < span.begin + length; at++) *place++ = at < span.end ? at : NNTI_NONE;
    }
    taken->list = state->stretches;
    taken->span = nnti_span_of(0, count * length);
    nnti_gpu_pass pass = nnti_gpu_streams_start(state, *taken, count);
    pass.call.time.first = -(int)nnti_priming(objective->net, objective->warmup);
    return pass;
}

/* A barrier costs more the more work-items wait at it. */
NNTI_FN nnti_grid nnti_gpu_stream_grid(const nnti_gpu_state *state, size_t groups) {
    const int weights = state->call.net.weights;
    return nnti_groups(state->worker, groups,
                       weights < 128   ? 64
                       : weights < 512 ? 128
                                       : NNTI_STREAM_ITEMS,
                       (size_t)state->local_streams);
}

NNTI_FN void nnti_gpu_follow(const nnti_gpu_pass *pass) {
    const nnti_gpu_state *state = pass->state;
    nnti_gpu_worker *worker = state->worker;
    nnti_worker_phase(worker, NNTI_FORWARD);
    nnti_launch(worker, nnti_k_follow, nnti_gpu_stream_grid(state, (size_t)pass->call.kalman.streams), &pass->call,
                nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, NNTI_CONTROL), pass->store,
                nnti_scratch_of(worker, NNTI_LIST), nnti_buffer_of(state, NNTI_WEIGHTS),
                nnti_buffer_of(state, NNTI_FRAMES), nnti_scratch_of(worker, NNTI_TALLIES));
}

static void nnti_gpu_follow_from(nnti_gpu_pass *pass, nnti_rows rows, size_t offset, long now, long end) {
    while (now < end && !pass->state->worker->err->status) {
        now +=
            (long)nnti_gpu_take_steps(pass, rows, offset, now, nnti_min((size_t)(end - now), NNTI_TIME_IN_A_LAUNCH), 1);
        nnti_gpu_follow(pass);
    }
}

/* Each stream starts a warm-up early. A record that starts in between puts it to rest again. */
NNTI_FN void nnti_gpu_prime(nnti_gpu_pass *pass, nnti_rows rows, size_t offset) {
    pass->call.time.first = -(int)nnti_min((size_t)pass->call.time.warmup, (size_t)pass->call.time.all);
    nnti_gpu_follow_from(pass, rows, offset, pass->call.time.first, 0);
}

static void nnti_gpu_backpropagate(const nnti_gpu_pass *pass, int accumulate) {
    const nnti_gpu_state *state = pass->state;
    const size_t streams = (size_t)pass->call.kalman.streams;
    nnti_gpu_worker *worker = state->worker;
    nnti_worker_phase(worker, NNTI_FUSED);
    nnti_launch(worker, nnti_k_backpropagate, nnti_gpu_stream_grid(state, streams), &pass->call,
                nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, NNTI_CONTROL), pass->store,
                nnti_scratch_of(worker, NNTI_LIST), nnti_buffer_of(state, NNTI_WEIGHTS),
                nnti_buffer_of(state, NNTI_FRAMES), nnti_buffer_of(state, NNTI_BPTT_BUFFERS),
                nnti_scratch_of(worker, NNTI_PARTIALS), nnti_scratch_of(worker, NNTI_TALLIES));
    nnti_gpu_add_parts(pass, streams, accumulate);
}

/* A launch ends where a window does, and these are counted from the start of a record. */
static void nnti_gpu_gradient_through_time(nnti_gpu_state *state, nnti_rows rows) {
    const size_t all = nnti_span_count(rows.span), window = state->objective.window;
    nnti_gpu_pass pass = nnti_gpu_streams_start(state, rows, 1);
    nnti_worker_zero(state->worker, nnti_buffer_of(state, NNTI_GRADIENT), 0, state->buffers[NNTI_GRADIENT].size);
    for (size_t at = 0, n; at < all && !state->worker->err->status; at += n) {
        n = nnti_gpu_take_steps(&pass, rows, 0, (long)at, nnti_min(all - at, nnti_max(window, NNTI_TIME_IN_A_LAUNCH)),
                                1);
        if (at + n < all) n -= state->gpu->samples->ages[rows.span.begin + at + n] % window;
        pass.call.steps = (int)n;
        nnti_gpu_backpropagate(&pass, 1);
    }
}

static void nnti_gpu_loss_through_time(nnti_gpu_state *state, nnti_rows rows) {
    nnti_gpu_restart(state);
    for (nnti_rows taken; nnti_span_count(rows.span) && !state->worker->err->status;) {
        nnti_gpu_pass pass = nnti_gpu_take_stretches(state, &rows, &taken);
        nnti_gpu_follow_from(&pass, taken, 0, pass.call.time.first, pass.call.time.length);
    }
}

NNTI_FN nnti_loss nnti_gpu_simulate(nnti_gpu_state *state, nnti_rows rows, int task) {
    nnti_loss loss;
    if (task) nnti_gpu_gradient_through_time(state, rows);
    else nnti_gpu_loss_through_time(state, rows);
    nnti_gpu_read_control(state, &loss);
    return loss;
}

static void nnti_unroll_turn(void *context) {
    const nnti_gpu_pass *pass = (const nnti_gpu_pass *)context;
    nnti_gpu_backpropagate(pass, 0);
    nnti_gpu_squares(pass, NNTI_GRADIENT);
    nnti_gpu_update(pass);
}

NNTI_FN nnti_loss nnti_gpu_unroll(nnti_state *base, nnti_rows rows, size_t offset, const nnti_rule *rule,
                                  uint64_t number, nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_pass pass = nnti_gpu_streams_start(state, rows, state->objective.streams);
    const size_t window = state->objective.window, length = (size_t)pass.call.time.length;
    nnti_loss loss;
    nnti_gpu_prime(&pass, rows, offset);
    pass.call.rows.per_step = (int)window;
    pass.call.advance = 1;
    for (size_t at = 0, n; at < length && !err->status; at += n) {
        n = nnti_gpu_take_steps(&pass, rows, offset, (long)at, length - at, window);
        pass.call.steps = (int)window;
        nnti_gpu_set_rule(&pass.call, rule, number + at / window);
        pass.call.rule.longest = (nnti_real)nnti_longest_gradient(rule);
        nnti_gpu_restart(state);
        nnti_worker_repeat(state->worker, nnti_ceil_div(n, window), nnti_unroll_turn, &pass);
    }
    nnti_gpu_read_control(state, &loss);
    return loss;
}

/* The list is sent with the first window, and again with the second: other nets may have had the worker in between. */
NNTI_FN nnti_loss nnti_gpu_window(nnti_state *base, nnti_rows rows, size_t offset, size_t index, nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    const nnti_gpu_pass fresh = nnti_gpu_streams_start(state, rows, state->objective.streams);
    nnti_gpu_pass *pass = &state->windows;
    const size_t window = state->objective.window;
    nnti_loss loss;
    if (!index) {
        *pass = fresh;
        nnti_gpu_prime(pass, rows, offset);
    }
    if (index == 1) pass->store = NULL;
    if (!err->status && pass->call.time.all) {
        nnti_gpu_take_steps(pass, rows, offset, (long)(index * window), window, 1);
        nnti_gpu_backpropagate(pass, 0);
    } else {
        nnti_worker_zero(state->worker, nnti_buffer_of(state, NNTI_GRADIENT), 0, state->buffers[NNTI_GRADIENT].size);
    }
    nnti_gpu_read_control(state, &loss);
    return loss;
}
