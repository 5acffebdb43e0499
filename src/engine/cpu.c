/* The CPU engine: its table, and the nets that it holds. */
#include "engine/cpu_system.h"

static void nnti_cpu_close(nnti_engine *engine) {
    nnti_cpu *cpu = (nnti_cpu *)engine;
    for (size_t t = 0; cpu->workspaces && t < nnti_pool_size(cpu->pool); t++) {
        nnti_free(cpu->workspaces[t].reals);
        nnti_free(cpu->workspaces[t].raw);
        nnti_free(cpu->workspaces[t].system);
    }
    if (engine->population) engine->population->close(engine->population);
    nnti_pool_free(cpu->pool);
    nnti_free(cpu->workspaces);
    nnti_free(cpu->partials);
    nnti_free(cpu->store);
    nnti_free(cpu->units);
    nnti_free(cpu->ones);
    nnti_free(cpu->zeros);
    nnti_free(cpu);
}

static void nnti_cpu_remove(nnti_state *base) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    for (size_t slot = 0; slot < NNTI_SLOTS; slot++) nnti_free(state->slots[slot]);
    nnti_system_close(state);
    nnti_free(state->wide);
    nnti_free(state->streams);
    nnti_free(state->mask);
    nnti_free(state->gains);
    nnti_free(state->signs);
    nnti_free(state->slot_signs);
    nnti_free(state->blocks);
    nnti_free(state->places);
    nnti_free(state);
}

static size_t nnti_count_blocks(const nnti_net *net) {
    size_t count = 0;
    for (const nnti_op *op = net->ops; op < net->ops + net->op_count; op++)
        for (size_t k = 0; op->kind == NNTI_OP_DENSE && k < op->operand_count; k++)
            count += nnti_ceil_div(op->operands[k].units, NNTI_BLOCK);
    return count;
}

static size_t nnti_cpu_cut_operand(nnti_cpu_state *state, size_t to, const nnti_operand *x, size_t b) {
    for (size_t first = 0; first < x->units; first += NNTI_BLOCK, b++) {
        const size_t width = nnti_min(NNTI_BLOCK, x->units - first), stride = nnti_cpu_pad(state->cpu, width);
        const nnti_block block = {x->op, to, x->first + first, width, state->size, stride, x->column + first, 0};
        state->blocks[b] = block;
        state->size = nnti_add(state->size, nnti_mul(stride, state->net->ops[to].units));
    }
    return b;
}

static void nnti_cpu_cut_blocks(nnti_cpu_state *state) {
    const nnti_net *net = state->net;
    size_t b = 0;
    for (size_t o = 1; o < net->op_count; o++) {
        const nnti_op *op = &net->ops[o];
        const size_t table = op->kind == NNTI_OP_GATHER ? nnti_cpu_pad(state->cpu, op->weights) : 0;
        state->places[o].first_block = b;
        for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++) {
            if (op->kind == NNTI_OP_DENSE) b = nnti_cpu_cut_operand(state, o, x, b);
            state->places[x->op].elementwise_use |= nnti_is_elementwise(op);
        }
        state->places[o].end_block = b;
        state->places[o].table = state->size;
        state->size = nnti_add(state->size, table);
        state->tables += table;
    }
    state->first_bias = state->size;
    for (size_t l = 0; l < net->op_count; l++) {
        const size_t padded = l ? nnti_cpu_pad(state->cpu, net->ops[l].units) : 0;
        state->places[l].first_use = NNTI_NONE;
        state->places[l].biases = state->size;
        state->places[l].row = state->rows;
        state->size = nnti_add(state->size, net->ops[l].kind == NNTI_OP_DENSE ? padded : 0);
        state->rows += padded;
    }
    while (b--) {
        state->blocks[b].next_use = state->places[state->blocks[b].from].first_use;
        state->places[state->blocks[b].from].first_use = b;
    }
}

static void nnti_cpu_write(nnti_state *base, nnti_slot slot, const double *values, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    if (err->status) return;
    if (slot < NNTI_SLOTS) nnti_cpu_transfer(state, state->slots[slot], values, NULL);
    else memcpy(nnti_cpu_wide(state, slot), values, state->net->weight_count * sizeof *values);
}

static void nnti_cpu_read(nnti_state *base, nnti_slot slot, double *values, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    if (slot >= NNTI_SLOTS) nnti_cpu_peek(base, slot, 0, state->net->weight_count, values, err);
    else if (!err->status) nnti_cpu_transfer(state, state->slots[slot], NULL, values);
}

static void nnti_cpu_copy(nnti_state *base, nnti_slot to, nnti_slot from, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    if (err->status || to == from) return;
    if (to >= NNTI_SLOTS) nnti_cpu_read(base, from, nnti_cpu_wide(state, to), err);
    else if (from >= NNTI_SLOTS) nnti_cpu_write(base, to, nnti_cpu_wide(state, from), err);
    else memcpy(state->slots[to], state->slots[from], state->size * sizeof(nnti_real));
}

static double nnti_cpu_norm(nnti_state *base, nnti_slot slot, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_real sum = 0;
    if (!err->status)
        state->cpu->kernels->dots(1, 1, state->size, state->slots[slot], 0, state->slots[slot], 0, &sum, 0);
    return (double)sum;
}

static void nnti_cpu_set_gains(nnti_state *base, const double *gains, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    if (!state->gains) state->gains = NNTI_NEW(nnti_real, state->cpu->inputs, err);
    for (size_t u = 0; state->gains && u < state->cpu->inputs; u++) state->gains[u] = (nnti_real)gains[u];
}

static void nnti_cpu_add_mask(nnti_cpu_state *state, nnt_error *err) {
    double *values = NNTI_NEW(double, state->net->weight_count, err);
    state->mask = NNTI_NEW(nnti_real, state->size, err);
    if (values && state->mask) {
        for (size_t i = 0; i < state->net->weight_count; i++) values[i] = state->net->mask[i] != 0;
        nnti_cpu_transfer(state, state->mask, values, NULL);
    }
    nnti_free(values);
}

/* What is already there serves the other nets if this fails. */
static void nnti_cpu_enlarge(nnti_real **memory, size_t size, nnt_error *err) {
    nnti_real *larger = (nnti_real *)nnti_alloc_unset(size, sizeof(nnti_real), err);
    if (!larger) return;
    nnti_free(*memory);
    *memory = larger;
}

static void nnti_cpu_reserve(nnti_cpu *cpu, const nnti_cpu_state *state, nnt_error *err) {
    const size_t chunks = nnti_cpu_chunks(state, cpu->samples->count);
    const size_t size =
        nnti_add(nnti_pass_size(state), nnti_max(chunks > 1 ? state->size : 0, nnti_pattern_size(state)));
    const size_t partials = cpu->pool ? (chunks - 1) * state->size : 0;
    for (size_t t = 0; size > cpu->workspace_size && t < nnti_pool_size(cpu->pool); t++)
        nnti_cpu_enlarge(&cpu->workspaces[t].reals, size, err);
    if (partials > cpu->partials_size) nnti_cpu_enlarge(&cpu->partials, partials, err);
    if (err->status) return;
    cpu->workspace_size = nnti_max(cpu->workspace_size, size);
    cpu->partials_size = nnti_max(cpu->partials_size, partials);
}

static nnti_state *nnti_cpu_add(nnti_engine *engine, const nnti_objective *objective, nnt_error *err) {
    const nnti_net *net = objective->net;
    nnti_cpu_state *state = NNTI_NEW(nnti_cpu_state, 1, err);
    if (!state) return NULL;
    state->base.engine = engine;
    state->cpu = (nnti_cpu *)engine;
    state->objective = *objective;
    state->net = net;
    state->pool = state->cpu->pool;
    state->tile = NNTI_TILE;
    state->ld = nnti_odd_lines(state->tile);
    state->tiled = !net->max_delay && !state->cpu->general;
    state->block_count = nnti_count_blocks(net);
    state->blocks = NNTI_NEW(nnti_block, state->block_count, err);
    state->places = NNTI_NEW(nnti_place, net->op_count, err);
    if (state->blocks && state->places) {
        nnti_cpu_cut_blocks(state);
        state->signs = nnti_monotone_signs(net, state->cpu->samples->bindings->encoding, objective->first_output, err);
        if (state->signs) state->slot_signs = NNTI_NEW(nnti_real, state->size, err);
        if (state->slot_signs) nnti_cpu_transfer(state, state->slot_signs, state->signs, NULL);
        if (!state->tiled || objective->kalman || state->cpu->samples->slope_count ||
            (objective->linearised && state->tables))
            nnti_streams_open(state, err);
        if (objective->linearised) nnti_system_open(state, err);
        for (size_t slot = 0; slot < NNTI_SLOTS; slot++) state->slots[slot] = NNTI_NEW(nnti_real, state->size, err);
        if (net->mask) nnti_cpu_add_mask(state, err);
        if (state->tiled) nnti_cpu_reserve(state->cpu, state, err);
    }
    if (!err->status) return &state->base;
    nnti_cpu_remove(&state->base);
    return NULL;
}

typedef struct nnti_cpu_jobs {
    nnti_state *const *states;
    size_t count;
    nnti_job job;
    void *context;
    nnti_shared next;
} nnti_cpu_jobs;

static void nnti_cpu_take_jobs(void *context, size_t part, size_t parts) {
    nnti_cpu_jobs *jobs = (nnti_cpu_jobs *)context;
    (void)parts;
    for (size_t i; (i = (size_t)nnti_shared_add(&jobs->next, 1)) < jobs->count;) {
        nnti_cpu_state *state = (nnti_cpu_state *)jobs->states[i];
        state->pool = NULL;
        state->home = part;
        jobs->job(jobs->context, i);
        state->pool = state->cpu->pool;
        state->home = 0;
    }
}

/* A thread for each net wastes nothing on handing work over, but needs nets enough for the threads. */
static void nnti_cpu_each(nnti_engine *engine, nnti_state *const *states, size_t count, nnti_job job, void *context) {
    nnti_cpu *cpu = (nnti_cpu *)engine;
    nnti_cpu_jobs jobs = {states, count, job, context, 0};
    size_t threads = nnti_min(count, nnti_pool_size(cpu->pool));
    while (cpu->workspaces[threads - 1].system_size < cpu->system_size) threads--; /* memory may allow fewer */
    if (threads > 1 && 4 * threads > nnti_pool_size(cpu->pool))
        nnti_pool_run(cpu->pool, threads, nnti_cpu_take_jobs, &jobs);
    else
        for (size_t i = 0; i < count; i++) job(context, i);
}

NNTI_FN nnti_engine *nnti_cpu_open(size_t threads, nnt_isa isa, nnt_error *err) {
    static const nnti_engine_ops ops = {nnti_cpu_close,
                                        nnti_cpu_load,
                                        nnti_cpu_add,
                                        nnti_cpu_remove,
                                        nnti_cpu_each,
                                        nnti_cpu_write,
                                        nnti_cpu_read,
                                        nnti_cpu_copy,
                                        nnti_cpu_norm,
                                        nnti_cpu_combine,
                                        nnti_cpu_measure,
                                        nnti_cpu_peek,
                                        nnti_cpu_loss,
                                        nnti_cpu_gradient,
                                        nnti_cpu_step,
                                        nnti_cpu_run,
                                        nnti_cpu_linearise,
                                        nnti_cpu_solve,
                                        nnti_cpu_effective_params,
                                        nnti_cpu_set_horizon,
                                        nnti_cpu_hold_loop,
                                        nnti_cpu_persistence,
                                        nnti_cpu_unroll,
                                        nnti_cpu_filter,
                                        nnti_cpu_window,
                                        nnti_cpu_give_covariance,
                                        nnti_cpu_take_covariance,
                                        nnti_cpu_set_gains};
    const nnti_kernels *kernels = nnti_kernels_for(isa, err);
    nnti_cpu *cpu = NNTI_NEW(nnti_cpu, 1, err);
    if (!cpu) return NULL;
    cpu->kernels = kernels;
    cpu->pool = nnti_pool_create(threads, err);
    cpu->workspaces = NNTI_NEW(nnti_workspace, nnti_pool_size(cpu->pool), err);
    cpu->ones = NNTI_NEW(nnti_real, NNTI_TILE, err);
    cpu->zeros = NNTI_NEW(nnti_real, NNTI_TILE, err);
    if (!kernels || !cpu->ones || err->status) {
        nnti_cpu_close(&cpu->base);
        return NULL;
    }
    for (size_t i = 0; i < NNTI_TILE; i++) cpu->ones[i] = 1;
    cpu->base.ops = &ops;
    cpu->base.device = "cpu";
    cpu->base.isa = kernels->isa;
    cpu->base.threads = (int)nnti_pool_size(cpu->pool);
    return &cpu->base;
}
