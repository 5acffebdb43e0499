/* Solving the Gauss-Newton system. The matrix and its factors stay on the device, and only vectors cross. */
#include "gpu/gpu.h"

enum { NNTI_PANEL = 512 }; /* columns of the inverse that are found at once */

static size_t nnti_panel_columns(const nnti_gpu_system *system) {
    return nnti_min(NNTI_PANEL, nnti_ceil_div(system->order, 2));
}

NNTI_FN void nnti_gpu_system_open(nnti_gpu_state *state) {
    const size_t size = nnti_total_size(state->lane), weights = (size_t)state->call.net.weights;
    const char *what = NNTI_MATRIX_NAME;
    nnti_gpu_system *system = &state->system;
    nnti_lane *lane = state->lane;
    nnti_gpu_jacobian_open(state);
    system->order = system->form == NNTI_DUAL ? state->objective.linearised * (size_t)state->call.net.outputs
                                              : nnti_net_free_weights(state->objective.net);
    system->ld = nnti_round_up(system->order + 1, 16);
    system->numbers = NNTI_NEW(double, 4 * weights, lane->err);
    nnti_gpu_reserve(state, NNTI_TOTAL, nnti_mul(system->ld, system->ld), size, what);
    nnti_gpu_reserve(state, NNTI_FACTORS, nnti_mul(system->ld, system->ld), size, what);
    nnti_gpu_reserve(state, NNTI_PAIRS, system->order * nnti_panel_columns(system), size, what);
    nnti_gpu_reserve(state, NNTI_LINE, 2 * system->order, size, what);
    nnti_gpu_reserve(state, NNTI_VECTOR, nnti_max(2 * weights, 16 * nnti_units(lane)), size, what);
    for (int precise = 0; precise <= (size > sizeof(nnti_real)); precise++) {
        nnti_lane_need(lane, NNTI_SYSTEM, precise);
        if (system->form == NNTI_SIMULATED) nnti_lane_need(lane, NNTI_TANGENTS, precise);
        nnti_algebra_need(lane, system->order, precise);
    }
}

/* With the line as the one right-hand side. */
static nnti_gpu_triangle nnti_triangle_of(const nnti_gpu_system *system) {
    const nnti_gpu_triangle t = {(int)system->order, 0, (int)system->ld, 1, 0, 1, 0};
    return t;
}

/* The line becomes r - J v, where v is in the lane's vector, or else r. */
static void nnti_dual_push_on(const nnti_gpu_state *state, int with_vector) {
    nnti_lane *lane = state->lane;
    nnti_gpu_call call = state->system.call;
    call.accumulate = with_vector;
    nnti_launch(lane, nnti_k_push, nnti_groups(lane, state->system.order, with_vector ? 256 : 1, 0), &call,
                nnti_buffer_of(state, NNTI_TABLE), nnti_scratch_of(lane, NNTI_HELD_VALUES),
                nnti_scratch_of(lane, NNTI_HELD_DELTAS), nnti_scratch_of(lane, NNTI_VECTOR),
                nnti_scratch_of(lane, NNTI_LINE));
}

/* out = J' times the line */
static void nnti_dual_pull_on(const nnti_gpu_state *state, double *out) {
    const size_t weights = (size_t)state->call.net.weights;
    nnti_lane *lane = state->lane;
    nnti_launch(
        lane, nnti_k_pull, nnti_groups(lane, nnti_min(nnti_ceil_div(weights, 8), 64 * nnti_units(lane)), 256, 0),
        &state->system.call, nnti_buffer_of(state, NNTI_TABLE), nnti_scratch_of(lane, NNTI_HELD_VALUES),
        nnti_scratch_of(lane, NNTI_HELD_DELTAS), nnti_scratch_of(lane, NNTI_LINE), nnti_scratch_of(lane, NNTI_VECTOR));
    nnti_lane_get(lane, nnti_scratch_of(lane, NNTI_VECTOR), out, weights, nnti_total_size(lane));
}

/* From the system's rows to all weights. */
static void nnti_spread(const nnti_net *net, const double *rows, double *out) {
    for (size_t w = 0; w < net->weight_count; w++) out[w] = net->mask && !net->mask[w] ? 0 : *rows++;
}

NNTI_FN double nnti_gpu_linearise(nnti_state *base, nnti_rows rows, int precise, double *gradient, nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_system *system = &state->system;
    nnti_lane *lane = state->lane;
    double largest = 0;
    if (err->status) return 0;
    system->precise = precise && nnti_total_size(lane) > sizeof(nnti_real);
    nnti_gpu_sum_system(state, rows);
    nnti_gpu_triangle t = nnti_triangle_of(system);
    t.columns = system->form != NNTI_DUAL;
    nnti_launch(lane, nnti_k_summarise, nnti_over(lane, system->order), &t, nnti_scratch_of(lane, NNTI_TOTAL),
                nnti_scratch_of(lane, NNTI_VECTOR));
    nnti_lane_get(lane, nnti_scratch_of(lane, NNTI_VECTOR), system->numbers, 2 * system->order, nnti_total_size(lane));
    for (size_t i = 0; i < system->order; i++) largest = fmax(largest, system->numbers[i]);
    if (system->form == NNTI_DUAL) {
        nnti_dual_push_on(state, 0);
        nnti_dual_pull_on(state, gradient);
    } else {
        nnti_spread(state->objective.net, system->numbers + system->order, gradient);
    }
    return largest;
}

/* Fills the line with the right-hand side and the shifts, of which a held loop's are huge. */
static void nnti_pose(const nnti_gpu_state *state, const double *extra) {
    const nnti_gpu_system *system = &state->system;
    const nnti_net *net = state->objective.net;
    const size_t n = system->order;
    nnti_lane *lane = state->lane;
    double *line = system->numbers + 2 * net->weight_count;
    for (size_t w = 0, row = 0; row < n; w++) {
        if (net->mask && !net->mask[w]) continue;
        line[row] = -(system->numbers[n + row] + (extra ? extra[w] : 0));
        line[n + row++] = system->held && nnti_in_loop(net, w) ? 1e30 : system->shift;
    }
    nnti_lane_put(lane, nnti_scratch_of(lane, NNTI_LINE), line, 2 * n, nnti_wide_size(lane->precise));
    if (system->form != NNTI_DUAL) return;
    for (size_t w = 0; extra && w < net->weight_count; w++) line[w] = extra[w] / system->shift;
    if (extra) nnti_lane_put(lane, nnti_scratch_of(lane, NNTI_VECTOR), line, net->weight_count, nnti_total_size(lane));
    nnti_dual_push_on(state, extra != NULL);
}

NNTI_FN int nnti_gpu_solve(nnti_state *base, double shift, const double *extra, double *step, nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_system *system = &state->system;
    nnti_lane *lane = state->lane;
    nnti_gpu_triangle t = nnti_triangle_of(system);
    const size_t weights = (size_t)state->call.net.weights;
    void *factors = nnti_scratch_of(lane, NNTI_FACTORS), *line = nnti_scratch_of(lane, NNTI_LINE);
    int failed = 1;
    if (err->status) return 0;
    system->shift = shift;
    lane->precise = system->precise;
    nnti_pose(state, extra);
    nnti_lane_phase(lane, NNTI_UPDATE);
    nnti_launch(lane, nnti_k_damp, nnti_over(lane, system->order * system->ld), &t, nnti_scratch_of(lane, NNTI_TOTAL),
                line, factors);
    nnti_lane_factor(lane, t, factors, nnti_buffer_of(state, NNTI_CONTROL));
    for (t.backward = 0; step && t.backward < 2; t.backward++) nnti_lane_substitute(lane, t, factors, line);
    nnti_lane_download(lane, nnti_buffer_of(state, NNTI_CONTROL), 0, &failed, sizeof failed);
    if (failed || !step) return !failed;
    if (system->form == NNTI_DUAL) {
        nnti_dual_pull_on(state, step);
        for (size_t w = 0; w < weights; w++) step[w] = -step[w] - (extra ? extra[w] / shift : 0);
    } else {
        nnti_lane_get(lane, line, system->numbers + 2 * weights, system->order, nnti_wide_size(lane->precise));
        nnti_spread(state->objective.net, system->numbers + 2 * weights, step);
    }
    return !err->status;
}

/* The inverse's trace is the sum of the squares in L^-1, whose columns are zero above the diagonal. */
NNTI_FN double nnti_gpu_freedom(nnti_state *base, nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    const nnti_gpu_system *system = &state->system;
    const size_t columns = nnti_panel_columns(system);
    nnti_lane *lane = state->lane;
    const nnti_grid grid = nnti_over(lane, system->order * columns);
    void *panel = nnti_scratch_of(lane, NNTI_PAIRS), *sums = nnti_scratch_of(lane, NNTI_VECTOR);
    double *parts = NNTI_NEW(double, grid.groups, err), trace = 0;
    if (!parts) return 0;
    lane->precise = system->precise;
    nnti_lane_phase(lane, NNTI_UPDATE);
    nnti_lane_zero(lane, sums, 0, grid.groups * nnti_total_size(lane));
    for (size_t first = 0; first < system->order; first += columns) {
        const int left = (int)(system->order - first), width = (int)nnti_min(columns, (size_t)left);
        const nnti_gpu_triangle t = {left, (int)(first * (system->ld + 1)), (int)system->ld, width, 0, width, 0};
        nnti_launch(lane, nnti_k_identity, grid, &t, panel);
        nnti_lane_substitute(lane, t, nnti_scratch_of(lane, NNTI_FACTORS), panel);
        nnti_launch(lane, nnti_k_add_squares, grid, &t, panel, sums);
    }
    nnti_lane_get(lane, sums, parts, grid.groups, nnti_total_size(lane));
    for (size_t i = 0; i < grid.groups; i++) trace += parts[i];
    nnti_free(parts);
    return (double)system->order - system->shift * trace;
}
