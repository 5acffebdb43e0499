/* The Gauss-Newton system as the engine offers it: the choice among its forms, and their memory. */
#include "engine/cpu_system.h"

/* Points the system into `memory`, and returns the bytes that it takes. There is always room for doubles. */
static size_t nnti_system_carve(const nnti_cpu_state *state, char *memory, size_t threads) {
    nnti_system *system = state->system;
    nnti_carver carver = {memory, 0};
    const size_t n = system->order;
    system->factors.strips = nnti_carve(&carver, nnti_triangle_size(n), sizeof(double));
    system->factors.reciprocals = NNTI_CARVE(&carver, double, nnti_add(n, nnti_strips(n)));
    system->factors.scratch = nnti_carve(&carver, nnti_mul(nnti_triangle_scratch(n), threads), sizeof(double));
    if (state->system->form == NNTI_FORM_EXPLICIT) nnti_simulation_carve(state, &carver);
    else if (system->form == NNTI_FORM_DUAL) nnti_dual_carve(state, &carver);
    else nnti_primal_carve(state, &carver, threads);
    return carver.used;
}

static void nnti_system_provide(nnti_workspace *workspace, size_t size, nnt_error *err) {
    char *larger = size > workspace->system_size ? (char *)nnti_alloc_unset(size, 1, err) : NULL;
    if (!larger) return;
    nnti_free(workspace->system);
    workspace->system = larger;
    workspace->system_size = size;
}

NNTI_FN void nnti_system_open(nnti_cpu_state *state, nnt_error *err) {
    nnti_cpu *cpu = state->cpu;
    const size_t weights = nnti_net_free_weights(state->net), threads = nnti_pool_size(cpu->pool);
    const size_t residuals = nnti_mul(state->objective.linearised, nnti_last_op(state->net)->units);
    const double limit = nnti_cpu_memory_limit(cpu);
    nnti_system *system = state->system = NNTI_NEW(nnti_system, 1, err);
    if (!system) return;
    state->wide = NNTI_NEW(double, nnti_mul(NNTI_ALL_SLOTS - NNTI_SLOTS + 1, state->net->weight_count), err);
    const int dual = residuals < weights && !state->net->mask && !state->objective.group && !state->signs;
    if (state->tiled && !cpu->samples->slope_count)
        system->form = dual ? NNTI_FORM_DUAL : state->tables ? NNTI_FORM_EXPLICIT : NNTI_FORM_PRIMAL;
    system->order = system->form == NNTI_FORM_DUAL ? residuals : weights;
    if (system->form == NNTI_FORM_PRIMAL) nnti_primal_open(state, err);
    const size_t alone = nnti_system_carve(state, NULL, 1), shared = nnti_system_carve(state, NULL, threads);
    char needed[NNTI_BYTES_SIZE], allowed[NNTI_BYTES_SIZE];
    if ((double)alone > limit)
        nnti_fail(err, NNT_ERROR_MEMORY,
                  "Levenberg-Marquardt needs %s for %zu weights and %zu residuals, and may have %s; use "
                  "--algorithm adam or a smaller net%s",
                  nnti_format_bytes(needed, (double)alone, limit), weights, residuals,
                  nnti_format_bytes(allowed, limit, (double)alone),
                  state->net->mask || state->net->max_delay ? "" : ", or a --batch of fewer rows");
    if (err->status) return;
    system->threads = (double)shared <= limit ? threads : 1;
    nnti_system_provide(&cpu->workspaces[0], system->threads > 1 ? shared : alone, err);
    if (err->status) return;
    cpu->system_size = nnti_max(cpu->system_size, alone);
    cpu->second_order++;
    double used = (double)cpu->workspaces[0].system_size;
    for (size_t t = 1; t < nnti_min(threads, cpu->second_order) && (used += (double)cpu->system_size) <= limit; t++)
        nnti_system_provide(&cpu->workspaces[t], cpu->system_size, err);
}

NNTI_FN void nnti_system_close(nnti_cpu_state *state) {
    if (!state->system) return;
    nnti_free(state->system->blocks);
    nnti_free(state->system);
}

NNTI_FN double nnti_cpu_linearise(nnti_state *base, nnti_rows rows, nnti_precision precision, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_system *system = state->system;
    double *gradient = nnti_cpu_wide(state, NNTI_SLOPE);
    if (err->status) return 0;
    nnti_system_carve(state, state->cpu->workspaces[state->home].system, nnti_pool_size(nnti_system_pool(state)));
    system->factors.dense = precision == NNTI_IN_DOUBLE ? state->cpu->kernels->precise : state->cpu->kernels->plain;
    system->factors.n = system->order;
    system->largest = system->squares = system->neighbours = 0;
    if (state->system->form == NNTI_FORM_EXPLICIT) nnti_simulation_linearise(state, rows, gradient, err);
    else if (system->form == NNTI_FORM_DUAL) nnti_dual_linearise(state, rows, gradient);
    else nnti_primal_linearise(state, rows, gradient, err);
    memcpy(nnti_system_slope(state), gradient, state->net->weight_count * sizeof *gradient);
    return system->largest;
}

static int nnti_system_solve_again(const nnti_cpu_state *state, const double *extra, double *step) {
    const double *slope = nnti_system_slope(state);
    for (size_t w = 0, row = 0; w < state->net->weight_count; w++)
        if (!state->net->mask || state->net->mask[w]) step[row++] = -(slope[w] + extra[w]);
    nnti_cholesky_renew(&state->system->factors, step);
    nnti_primal_substitute(state, step);
    return 1;
}

NNTI_FN int nnti_cpu_solve(nnti_state *base, double shift, nnti_side side, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    const double *extra = side >= NNTI_EXTRA_STEP ? nnti_cpu_wide(state, NNTI_EXTRA) : NULL;
    double *step = side == NNTI_NO_STEP ? NULL : nnti_cpu_wide(state, NNTI_STEP);
    if (err->status) return 0;
    if (side != NNTI_NEXT_STEP) state->system->shift = shift;
    if (state->system->form == NNTI_FORM_DUAL) return nnti_dual_solve(state, extra, step, side == NNTI_NEXT_STEP);
    if (side == NNTI_NEXT_STEP) return nnti_system_solve_again(state, extra, step);
    const int solved = (state->system->form == NNTI_FORM_EXPLICIT ? nnti_simulation_solve
                                                                  : nnti_primal_solve)(state, extra, step, err);
    const double *origin = nnti_cpu_wide(state, NNTI_ORIGIN);
    for (size_t w = 0; state->signs && step && w < state->net->weight_count; w++)
        if ((origin[w] + step[w]) * state->signs[w] < 0) step[w] = -origin[w];
    return solved;
}

NNTI_FN void nnti_cpu_hold_loop(nnti_state *state, int on) { ((nnti_cpu_state *)state)->system->held = on; }

NNTI_FN double nnti_cpu_persistence(nnti_state *base) {
    const nnti_system *system = ((nnti_cpu_state *)base)->system;
    return system->squares > 0 ? system->neighbours / system->squares : 0;
}

/* J'J and J J' have the same eigenvalues but for zeros, which add nothing here. */
NNTI_FN double nnti_cpu_effective_params(nnti_state *base, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    const nnti_triangle *factors = &state->system->factors;
    if (err->status) return 0;
    return (double)(factors->n - state->system->bound) -
           state->system->shift * nnti_cholesky_inverse_trace(factors, nnti_system_pool(state));
}
