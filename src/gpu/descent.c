/* A static net's losses, gradients and steps over many rows: in fused launches where it is small, and else by tiles. */
#include "gpu/gpu.h"

enum { NNTI_STEPS_IN_A_LAUNCH = 2048 }; /* few enough for a display's watchdog */

static size_t nnti_small_local_bytes(const nnti_gpu_net *net, size_t patterns) {
    return ((size_t)net->places + (size_t)net->outputs + 1 + (size_t)net->inner) * (patterns / 4 | 1) * 4 *
               sizeof(nnti_real) +
           nnti_local_net_size(net);
}

/* The most patterns, of those wanted, that fit so much local memory: a multiple of 4, and perhaps 0, as for a plan that
 * gathers or has gains. */
static size_t nnti_small_tile(const nnti_gpu_state *state, size_t wanted, size_t local_bytes) {
    size_t patterns = state->call.net.gained || nnti_gpu_has(state, NNTI_OP_GATHER, NNTI_OP_GATHER)
                          ? 0
                          : nnti_round_up(nnti_min(wanted, 256), 4);
    while (patterns && nnti_small_local_bytes(&state->call.net, patterns) >
                           nnti_min(local_bytes, state->worker->budget->driver->local_bytes))
        patterns -= 4;
    return patterns;
}

static size_t nnti_small_groups(const nnti_gpu_state *state) {
    const size_t weights = (size_t)state->call.net.weights;
    const size_t capacity = nnti_budget_allow(state->worker->budget, (size_t)1 << 22, sizeof(nnti_real), 1.0 / 64);
    return nnti_max(nnti_min(4 * nnti_units(state->worker), capacity / weights), 1);
}

NNTI_FN void nnti_gpu_descent_open(nnti_gpu_state *state) {
    const size_t weights = (size_t)state->call.net.weights;
    const size_t parts =
        nnti_budget_allow(state->worker->budget, nnti_min(128 * weights, (size_t)1 << 24), sizeof(nnti_real), 1.0 / 64);
    nnti_gpu_tiles_open(state, state->gpu->samples->count);
    if (nnti_small_tile(state, 4, NNTI_NONE)) nnti_worker_need(state->worker, NNTI_SMALL, NNTI_NET_IN_LOCAL);
    nnti_gpu_reserve(state, NNTI_PARTIALS, nnti_max(nnti_small_groups(state) * weights, parts), sizeof(nnti_real),
                     "partial gradients");
}

NNTI_FN void nnti_gpu_restart(nnti_gpu_state *state) {
    const size_t first = offsetof(nnti_gpu_control, step);
    nnti_worker_zero(state->worker, nnti_buffer_of(state, NNTI_CONTROL), first, sizeof(nnti_gpu_control) - first);
}

NNTI_FN nnti_gpu_control nnti_gpu_read_control(nnti_gpu_state *state, nnti_loss *loss) {
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_call call = state->call;
    nnti_gpu_control control;
    memset(&control, 0, sizeof control);
    call.parts = (int)state->scorers;
    nnti_launch(worker, nnti_k_tally, nnti_groups(worker, state->scorers > 0, 256, 0), &call,
                nnti_buffer_of(state, NNTI_CONTROL), nnti_scratch_of(worker, NNTI_TALLIES));
    state->scorers = 0;
    nnti_worker_download(worker, nnti_buffer_of(state, NNTI_CONTROL), 0, &control, sizeof control);
    if (!loss) return control;
    loss->minimised = (double)control.loss.minimised.high + (double)control.loss.minimised.low;
    loss->shown = state->shown * ((double)control.loss.shown.high + (double)control.loss.shown.low);
    return control;
}

NNTI_FN void nnti_gpu_set_rule(nnti_gpu_call *call, const nnti_rule *rule, uint64_t number) {
    const nnti_gpu_rule narrow = {(nnti_real)rule->rate,  (nnti_real)rule->momentum, (nnti_real)rule->gain,
                                  (nnti_real)rule->decay, (nnti_real)number,         0,
                                  (int)rule->method};
    call->rule = narrow;
}

NNTI_FN void nnti_gpu_squares(const nnti_gpu_pass *pass, nnti_slot slot) {
    const nnti_gpu_state *state = pass->state;
    nnti_worker_phase(state->worker, NNTI_UPDATE);
    nnti_launch(state->worker, nnti_k_squares, nnti_groups(state->worker, 1, 1024, 0), &pass->call,
                nnti_buffer_of(state, NNTI_CONTROL), nnti_buffer_of(state, slot));
}

NNTI_FN void nnti_gpu_update(const nnti_gpu_pass *pass) {
    const nnti_gpu_state *state = pass->state;
    nnti_worker_phase(state->worker, NNTI_UPDATE);
    nnti_launch(state->worker, nnti_k_update, nnti_over(state->worker, (size_t)pass->call.net.weights), &pass->call,
                nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, NNTI_CONTROL),
                nnti_buffer_of(state, NNTI_GRADIENT), nnti_buffer_of(state, NNTI_WEIGHTS),
                nnti_buffer_of(state, NNTI_MOMENT), nnti_buffer_of(state, NNTI_SQUARES));
}

static void nnti_launch_small(const nnti_gpu_pass *pass, const nnti_gpu_call *call, size_t groups, size_t items) {
    nnti_gpu_state *state = pass->state;
    nnti_gpu_worker *worker = state->worker;
    state->scorers = nnti_max(state->scorers, groups);
    nnti_worker_phase(worker, call->task == NNTI_FIND_LOSS ? NNTI_FORWARD : NNTI_FUSED);
    nnti_launch(worker, nnti_k_small_net,
                nnti_groups(worker, groups, items, nnti_small_local_bytes(&call->net, (size_t)call->n)), call,
                nnti_buffer_of(state, NNTI_TABLE), pass->store, nnti_scratch_of(worker, NNTI_LIST),
                nnti_buffer_of(state, NNTI_WEIGHTS), nnti_buffer_of(state, NNTI_MOMENT),
                nnti_buffer_of(state, NNTI_SQUARES), nnti_scratch_of(worker, NNTI_PARTIALS),
                nnti_scratch_of(worker, NNTI_TALLIES));
}

/* Whether the layers are fused, given the patterns that would fit and whether that should pay. */
static int nnti_fuses(const nnti_gpu_state *state, size_t patterns, int pays) {
    const int fusing = nnti_settings_of(state).fusing;
    return patterns && (fusing ? fusing > 0 : pays);
}

/* The loss of the pass's rows, and perhaps their gradient. A paced pass counts one step. */
static void nnti_sweep_chunk_on(const nnti_gpu_pass *whole, int task, int accumulate) {
    const nnti_gpu_state *state = whole->state;
    const size_t count = (size_t)whole->call.rows.count, groups = nnti_small_groups(state);
    const size_t patterns = nnti_small_tile(state, nnti_max(count / groups + 1, nnti_min(count, 32)), 57000);
    const int pays = whole->call.net.weights <= 4096 && patterns >= nnti_min(count, 16);
    nnti_gpu_pass pass = *whole;
    pass.call.task = task;
    if (!pass.call.rows.per_step && nnti_fuses(state, patterns, pays || pass.call.net.ops > 16)) {
        const size_t used = nnti_min(groups, nnti_ceil_div(count, patterns));
        pass.call.n = (int)patterns;
        pass.call.steps = 1;
        nnti_launch_small(&pass, &pass.call, used, 256);
        if (task) nnti_gpu_add_parts(&pass, used, accumulate);
        return;
    }
    for (size_t at = 0, n; at < count; at += n) {
        n = nnti_ceil_div(count - at, nnti_ceil_div(count - at, state->tile));
        pass.call.advance = whole->call.advance && at + n == count;
        nnti_gpu_gather(&pass, at, n);
        nnti_gpu_forward(&pass);
        nnti_gpu_score(&pass);
        if (!task) continue;
        nnti_gpu_backward(&pass, 1);
        nnti_gpu_weight_gradient(&pass, accumulate || at);
    }
}

static void nnti_sweep_some(nnti_gpu_pass *pass, nnti_rows rows, size_t first, size_t count, int task) {
    const nnti_gpu_state *state = pass->state;
    if (task && !count)
        nnti_worker_zero(state->worker, nnti_buffer_of(state, NNTI_GRADIENT), 0, state->buffers[NNTI_GRADIENT].size);
    for (size_t at = 0, n; at < count && !state->worker->err->status; at += n) {
        n = nnti_gpu_take_rows(pass, rows, first + at, count - at);
        nnti_sweep_chunk_on(pass, task, at > 0);
    }
}

NNTI_FN nnti_loss nnti_gpu_sweep(nnti_gpu_state *state, nnti_rows rows, int task) {
    nnti_gpu_pass pass = nnti_gpu_pass_open(state);
    nnti_loss loss;
    nnti_gpu_restart(state);
    nnti_sweep_some(&pass, rows, 0, nnti_span_count(rows.span), task);
    nnti_gpu_read_control(state, &loss);
    return loss;
}

static void nnti_step_turn(void *context) {
    const nnti_gpu_pass *pass = (const nnti_gpu_pass *)context;
    nnti_sweep_chunk_on(pass, NNTI_FIND_GRADIENT, 0);
    nnti_gpu_update(pass);
}

/* The pass's rows are whole batches. One group takes a step in about the time of four launches, up to this much work.
 */
static void nnti_take_steps(nnti_gpu_pass pass, size_t batch) {
    nnti_gpu_state *state = pass.state;
    const size_t steps = (size_t)pass.call.rows.count / batch, patterns = nnti_small_tile(state, batch, NNTI_NONE);
    const int online =
        batch == 1 && pass.call.rule.method == NNTI_DESCENT && !nnti_gpu_has(state, NNTI_OP_GATHER, NNTI_OP_KINDS);
    const double work = (double)(batch + 12) * pass.call.net.weights;
    nnti_gpu_restart(state);
    if (nnti_fuses(state, patterns, work <= 1e5 * pass.call.net.ops && !(online && nnti_settings_of(state).team))) {
        pass.call.task = NNTI_TAKE_STEPS;
        pass.call.n = (int)patterns;
        pass.call.rows.count = (int)batch;
        for (size_t done = 0; done < steps; done += NNTI_STEPS_IN_A_LAUNCH) {
            nnti_gpu_call call = pass.call;
            call.steps = (int)nnti_min(steps - done, NNTI_STEPS_IN_A_LAUNCH);
            call.rows.begin += (int)(done * batch);
            call.rule.number += (nnti_real)done;
            nnti_launch_small(&pass, &call, 1, call.net.weights > 1000 ? 1024 : 256);
        }
    } else if (online) {
        nnti_gpu_online(&pass);
    } else {
        pass.call.rows.count = pass.call.rows.per_step = (int)batch;
        pass.call.advance = 1;
        nnti_worker_repeat(state->worker, steps, nnti_step_turn, &pass);
    }
}

/* A batch that fills no whole step, or no chunk holds, takes its step alone. */
NNTI_FN nnti_loss nnti_gpu_steps(nnti_gpu_state *state, nnti_rows rows, size_t batch, const nnti_rule *rule,
                                 uint64_t number) {
    const size_t count = nnti_span_count(rows.span), chunk = state->gpu->chunk ? state->gpu->chunk : count;
    nnti_gpu_pass pass = nnti_gpu_pass_open(state);
    nnti_loss loss;
    for (size_t at = 0, n; at < count && !state->worker->err->status; at += n) {
        const size_t whole = nnti_min(count - at, chunk) / batch * batch;
        n = whole ? whole : nnti_min(count - at, batch);
        nnti_gpu_set_rule(&pass.call, rule, number + at / batch);
        if (whole) {
            nnti_gpu_take_rows(&pass, rows, at, n);
            nnti_take_steps(pass, batch);
        } else {
            nnti_gpu_restart(state);
            nnti_sweep_some(&pass, rows, at, n, NNTI_FIND_GRADIENT);
            nnti_gpu_update(&pass);
        }
    }
    if (!count) nnti_gpu_restart(state);
    nnti_gpu_read_control(state, &loss);
    return loss;
}
