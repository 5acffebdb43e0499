/* Solving the Gauss-Newton system. All of it stays on the device, and only scalars come back. */
#include "gpu/gpu.h"

enum { NNTI_PANEL = 512 }; /* columns of the inverse that are found at once */

static size_t nnti_panel_columns(const nnti_gpu_system *system) {
    return nnti_min(NNTI_PANEL, nnti_ceil_div(system->order, 2));
}

NNTI_FN void nnti_gpu_system_open(nnti_gpu_state *state) {
    const size_t size = nnti_total_size(state->worker);
    const char *what = NNTI_MATRIX_NAME;
    nnti_gpu_system *system = &state->system;
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_jacobian_open(state);
    system->order = system->form == NNTI_DUAL ? state->objective.linearised * (size_t)state->call.net.outputs
                                              : nnti_net_free_weights(state->objective.net);
    system->ld = nnti_round_up(system->order + 1, 16);

    nnti_gpu_reserve(state, NNTI_TOTAL, nnti_mul(system->ld, system->ld), size, what);
    nnti_gpu_reserve(state, NNTI_FACTORS, nnti_mul(system->ld, system->ld), size, what);
    nnti_gpu_reserve(state, NNTI_PAIRS, system->order * nnti_panel_columns(system), size, what);
    nnti_gpu_reserve(state, NNTI_LINE, 2 * system->order, size, what);
    nnti_gpu_reserve(state, NNTI_VECTOR, 16 * nnti_units(worker), size, what);
    for (int precise = 0; precise <= (size > sizeof(nnti_real)); precise++) {
        nnti_worker_need(worker, NNTI_SYSTEM, precise);
        if (system->form == NNTI_SIMULATED) nnti_worker_need(worker, NNTI_TANGENTS, precise);
        nnti_algebra_need(worker, system->order, precise);
    }
}

/* With the line as the one right-hand side. */
static nnti_gpu_triangle nnti_triangle_of(const nnti_gpu_system *system) {
    const nnti_gpu_triangle t = {(int)system->order, 0, (int)system->ld, 1, 0, 1, 0};
    return t;
}

/* The line becomes r, less J times the step if `with_step`. */
static void nnti_dual_push_on(const nnti_gpu_state *state, int with_step) {
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_call call = state->system.call;
    call.accumulate = with_step;
    nnti_launch(worker, nnti_k_push, nnti_groups(worker, state->system.order, with_step ? 256 : 1, 0), &call,
                nnti_buffer_of(state, NNTI_TABLE), nnti_scratch_of(worker, NNTI_HELD_VALUES),
                nnti_scratch_of(worker, NNTI_HELD_DELTAS), nnti_buffer_of(state, NNTI_STEP),
                nnti_scratch_of(worker, NNTI_LINE));
}

/* The slope becomes J' times the line. The step becomes the opposite, less what it was if `with_step`. */
static void nnti_dual_pull_on(const nnti_gpu_state *state, nnti_slot slot, int with_step) {
    const size_t weights = (size_t)state->call.net.weights;
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_call call = state->system.call;
    call.task = slot == NNTI_STEP;
    call.accumulate = with_step;
    nnti_launch(
        worker, nnti_k_pull, nnti_groups(worker, nnti_min(nnti_ceil_div(weights, 8), 64 * nnti_units(worker)), 256, 0),
        &call, nnti_buffer_of(state, NNTI_TABLE), nnti_scratch_of(worker, NNTI_HELD_VALUES),
        nnti_scratch_of(worker, NNTI_HELD_DELTAS), nnti_scratch_of(worker, NNTI_LINE), nnti_buffer_of(state, slot));
}

NNTI_FN double nnti_gpu_linearise(nnti_state *base, nnti_rows rows, nnti_precision precision, nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_system *system = &state->system;
    nnti_gpu_worker *worker = state->worker;
    const nnti_gpu_vectors v = nnti_gpu_vectors_of(state, 1);
    double largest = 0;
    if (err->status) return 0;
    system->reduced = precision == NNTI_REDUCED && worker->ops->product && sizeof(nnti_real) < sizeof(double);
    system->precise = precision == NNTI_IN_DOUBLE && nnti_total_size(worker) > sizeof(nnti_real);
    nnti_gpu_sum_system(state, rows);
    nnti_launch(worker, nnti_k_summarise, nnti_groups(worker, 1, 256, 0), &v, nnti_buffer_of(state, NNTI_TABLE),
                nnti_scratch_of(worker, NNTI_TOTAL), nnti_buffer_of(state, NNTI_SLOPE),
                nnti_scratch_of(worker, NNTI_VECTOR));
    if (v.dual) {
        nnti_dual_push_on(state, 0);
        nnti_dual_pull_on(state, NNTI_SLOPE, 0);
    }
    nnti_worker_get(worker, nnti_scratch_of(worker, NNTI_VECTOR), 0, &largest, 1, nnti_total_size(worker));
    return largest;
}

/* In the dual form the step is -J' (J J' + shift I)^-1 (r - J v) - v, where v is the extra over the shift. */
NNTI_FN int nnti_gpu_solve(nnti_state *base, double shift, nnti_side side, nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_system *system = &state->system;
    nnti_gpu_worker *worker = state->worker;
    const int factored = side == NNTI_NEXT_STEP;
    if (factored) shift = system->shift;
    nnti_gpu_triangle t = nnti_triangle_of(system);
    nnti_gpu_vectors v = nnti_gpu_vectors_of(state, shift);
    const nnti_grid grid = nnti_over(worker, (size_t)v.net.weights);
    void *factors = nnti_scratch_of(worker, NNTI_FACTORS), *line = nnti_scratch_of(worker, NNTI_LINE);
    void *table = nnti_buffer_of(state, NNTI_TABLE), *total = nnti_scratch_of(worker, NNTI_TOTAL);
    int failed = !factored;
    if (err->status) return 0;
    system->shift = shift;
    const nnti_net *net = state->objective.net;
    v.loop = state->ops[net->layers[nnti_loop_layer(net)].op].place;
    v.held = system->held;
    v.option = side >= NNTI_EXTRA_STEP;
    if (v.dual && v.option) nnti_gpu_combine(base, NNTI_STEP, NNTI_ZEROS, 1 / shift, NNTI_EXTRA, NNTI_ALL_WEIGHTS, err);
    worker->precise = system->precise;
    nnti_worker_phase(worker, NNTI_UPDATE);
    nnti_launch(worker, nnti_k_pose, grid, &v, table, total, nnti_buffer_of(state, NNTI_EXTRA), line);
    if (v.dual && side) nnti_dual_push_on(state, v.option);
    if (!factored) {
        nnti_launch(worker, nnti_k_damp, nnti_over(worker, system->order * system->ld), &t, total, line, factors);
        nnti_worker_factor(worker, t, factors, nnti_buffer_of(state, NNTI_CONTROL));
    }
    for (t.backward = 0; side && t.backward < 2; t.backward++) nnti_worker_substitute(worker, t, factors, line);
    if (side && v.dual) nnti_dual_pull_on(state, NNTI_STEP, v.option);
    else if (side) nnti_launch(worker, nnti_k_spread, grid, &v, table, line, nnti_buffer_of(state, NNTI_STEP));
    if (!factored) nnti_worker_download(worker, nnti_buffer_of(state, NNTI_CONTROL), 0, &failed, sizeof failed);
    return !failed && !err->status;
}

/* The inverse's trace is the sum of the squares in L^-1, whose columns are zero above the diagonal. */
NNTI_FN double nnti_gpu_effective_params(nnti_state *base, nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    const nnti_gpu_system *system = &state->system;
    const size_t columns = nnti_panel_columns(system);
    nnti_gpu_worker *worker = state->worker;
    const nnti_grid grid = nnti_over(worker, system->order * columns);
    void *panel = nnti_scratch_of(worker, NNTI_PAIRS), *sums = nnti_scratch_of(worker, NNTI_VECTOR);
    double *parts = NNTI_NEW(double, grid.groups, err), trace = 0;
    if (!parts) return 0;
    worker->precise = system->precise;
    nnti_worker_phase(worker, NNTI_UPDATE);
    nnti_worker_zero(worker, sums, 0, grid.groups * nnti_total_size(worker));
    for (size_t first = 0; first < system->order; first += columns) {
        const int left = (int)(system->order - first), width = (int)nnti_min(columns, (size_t)left);
        const nnti_gpu_triangle t = {left, (int)(first * (system->ld + 1)), (int)system->ld, width, 0, width, 0};
        nnti_launch(worker, nnti_k_identity, grid, &t, panel);
        nnti_worker_substitute(worker, t, nnti_scratch_of(worker, NNTI_FACTORS), panel);
        nnti_launch(worker, nnti_k_add_squares, grid, &t, panel, sums);
    }
    nnti_worker_get(worker, sums, 0, parts, grid.groups, nnti_total_size(worker));
    for (size_t i = 0; i < grid.groups; i++) trace += parts[i];
    nnti_free(parts);
    return (double)system->order - system->shift * trace;
}
