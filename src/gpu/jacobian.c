/* The sums of a Gauss-Newton system, in the form that suits the net. cpu_primal.c, cpu_dual.c and cpu_simulation.c have
 * the equations. Each tile's products are added to the total in its own precision. */
#include "gpu/gpu.h"

enum { NNTI_MOST_STRETCHES = 512 }; /* side by side. With a work-item for each weight, so many fill any card */

/* A dense operation's weights, or none. The residual is one more operation, of one weight. */
static nnti_gpu_side nnti_side_of(const nnti_gpu_state *state, int l) {
    nnti_gpu_side side = {state->call.net.weights, 1, 1};
    if (l == state->call.net.ops) return side;
    side.first = state->ops[l].offset;
    side.units = state->ops[l].length ? state->ops[l].units : 0;
    side.length = state->ops[l].length;
    return side;
}

static double nnti_pairs_of(int x, int y, int same) { return same ? (double)x * (x + 1) / 2 : (double)x * y; }

/* That of operations l and m. Without pairs there is one alone, of all weights with all. */
static nnti_gpu_block nnti_jtj_block_of(const nnti_gpu_state *state, int l, int m, int packed) {
    const nnti_gpu_side all = {0, state->call.net.weights + 1, 1};
    const int square = state->system.form != NNTI_PAIRED;
    nnti_gpu_block block = {state->call.net,       all,    all,   all.units, all.units, 0, 1,
                            (int)state->system.ld, packed, square};
    if (square) return block;
    block.x = nnti_side_of(state, l);
    block.y = nnti_side_of(state, m);
    block.deltas = (int)nnti_pairs_of(block.x.units, block.y.units, l == m);
    block.sources = (int)nnti_pairs_of(block.x.length, block.y.length, l == m);
    return block;
}

static void nnti_visit_blocks(const nnti_gpu_pass *pass,
                              void (*visit)(const nnti_gpu_pass *pass, nnti_gpu_block block)) {
    for (int l = 1, packed = 0; l < pass->call.net.ops; l++) {
        for (int m = l; m <= pass->call.net.ops; m++) {
            const nnti_gpu_block block = nnti_jtj_block_of(pass->state, l, m, packed);
            if (block.deltas) visit(pass, block);
            if (block.square) return;
            packed += block.deltas * block.sources;
        }
    }
}

typedef struct nnti_pairing_cost {
    double blocks, multiply_adds; /* the second for each pattern */
    double pairs, sums;           /* the most in one block */
    double packed;
} nnti_pairing_cost;

static nnti_pairing_cost nnti_cost_of_pairs(const nnti_gpu_state *state) {
    nnti_pairing_cost cost = {0, 0, 0, 0, 0};
    for (int l = 1; l < state->call.net.ops; l++) {
        for (int m = l; m <= state->call.net.ops; m++) {
            const nnti_gpu_side x = nnti_side_of(state, l), y = nnti_side_of(state, m);
            const double deltas = nnti_pairs_of(x.units, y.units, l == m),
                         sources = nnti_pairs_of(x.length, y.length, l == m);
            cost.blocks += deltas > 0;
            cost.multiply_adds += deltas * sources + 64 * (deltas + sources);
            cost.pairs = fmax(cost.pairs, deltas + sources);
            cost.sums = fmax(cost.sums, deltas * sources);
            cost.packed += deltas * sources;
        }
    }
    return cost;
}

/* Pairs save work and cost launches, each worth about 500,000 multiply-adds on every unit of the device. The ranks of a
 * group sum the same layout, so there the net alone decides. */
static nnti_gpu_form nnti_choose_form(const nnti_gpu_state *state, nnti_pairing_cost paired) {
    const nnti_objective *objective = &state->objective;
    const double weights = state->call.net.weights, outputs = state->call.net.outputs;
    const double rows = objective->group ? 1e4 : (double)objective->linearised;
    const double launches =
        4 * (paired.blocks - 1) * 5e5 * (objective->group ? 100 : (double)nnti_units(state->worker));
    const int form = state->gpu->form;
    if (objective->net->max_delay) return NNTI_SIMULATED;
    if (rows * outputs < weights && !objective->net->mask && !objective->group) return NNTI_DUAL;
    if (nnti_gpu_has(state, NNTI_OP_GATHER, NNTI_OP_GATHER)) return NNTI_EXPLICIT;
    if (form) return form > 0 ? NNTI_EXPLICIT : NNTI_PAIRED;
    return rows * paired.multiply_adds + launches < rows * outputs * weights * (weights + 64) ? NNTI_PAIRED
                                                                                              : NNTI_EXPLICIT;
}

/* The steps for which a simulation keeps its tangents. */
static int nnti_ring_length(const nnti_gpu_net *net) {
    int length = 2;
    while (length <= net->max_delay) length *= 2;
    return length;
}

NNTI_FN void nnti_gpu_jacobian_open(nnti_gpu_state *state) {
    const nnti_gpu_net *net = &state->call.net;
    const nnti_memory_budget *budget = state->worker->budget;
    const nnti_pairing_cost paired = nnti_cost_of_pairs(state);
    const size_t size = nnti_total_size(state->worker), columns = (size_t)net->weights + 1,
                 outputs = (size_t)net->outputs;
    const size_t height = (size_t)net->places + outputs + 1, depth = nnti_mul(outputs, (size_t)net->inner);
    const size_t capacity =
        nnti_budget_allow(budget, (size_t)1 << (budget->driver->info.is_gpu ? 28 : 22), size, 1.0 / 16);
    const char *what = "Levenberg-Marquardt's Jacobian";
    nnti_gpu_system *system = &state->system;
    system->form = nnti_choose_form(state, paired);
    const size_t pairs = system->form == NNTI_PAIRED ? (size_t)paired.pairs : nnti_mul(columns, outputs);
    const size_t sums = system->form == NNTI_PAIRED ? (size_t)fmin(paired.sums, 1e18) : nnti_mul(columns, columns);
    system->packed =
        system->form == NNTI_PAIRED ? (size_t)fmin(paired.packed, 1e18) : nnti_mul(columns, columns + 1) / 2;
    const size_t tangents = nnti_mul(nnti_mul((size_t)nnti_ring_length(net), (size_t)net->inner), columns);
    const size_t stretch = state->objective.stretch,
                 side_by_side =
                     !stretch
                         ? 1
                         : nnti_min(nnti_min(nnti_ceil_div(state->gpu->samples->count, stretch), capacity / tangents),
                                    NNTI_MOST_STRETCHES);
    system->tile = nnti_min(state->objective.linearised, net->max_delay ? nnti_max(512, 64 * side_by_side) : NNTI_NONE);
    if (system->form != NNTI_DUAL) {
        const double fitting = (double)capacity / (double)nnti_max(pairs, nnti_max(height, depth));
        system->tile = (size_t)fmax(fmin((double)system->tile, fitting), 1);
        const size_t parts = nnti_ceil_div(system->tile, 256);
        nnti_gpu_reserve(state, NNTI_FACTORS, system->packed, size, NNTI_MATRIX_NAME);
        nnti_gpu_reserve(state, NNTI_PAIRS, nnti_mul(pairs, nnti_gpu_padding(system->tile)), size, what);
        nnti_gpu_reserve(state, NNTI_PARTIALS, nnti_max(sums, nnti_min(nnti_mul(sums, parts), capacity)), size, what);
    }
    const size_t n = nnti_gpu_padding(system->tile);
    if (net->max_delay) system->side_by_side = nnti_max(nnti_min(side_by_side, system->tile), 1);
    if (!net->max_delay) nnti_gpu_reserve(state, NNTI_HELD_VALUES, nnti_mul(n, height), sizeof(nnti_real), what);
    nnti_gpu_reserve(state, NNTI_HELD_DELTAS,
                     net->max_delay ? nnti_mul(tangents, system->side_by_side) : nnti_mul(n, depth), sizeof(nnti_real),
                     what);
}

/* Only pairs keep J'r in blocks of its own, which stay in float. */
static int nnti_is_reduced(const nnti_gpu_state *state, nnti_gpu_block block) {
    return state->system.reduced && !block.square && block.y.first < block.net.weights;
}

/* Multiplies two sets of rows in the worker's pairs, of `terms` numbers each, and adds the result to the packed sums,
 * which borrow the factors' buffer. A simulation's rows lie the other way round. */
static void nnti_multiply_block(const nnti_gpu_pass *pass, nnti_gpu_block block, size_t terms) {
    const size_t size = (size_t)block.deltas * (size_t)block.sources;
    nnti_gpu_worker *worker = pass->state->worker;
    const size_t capacity = worker->buffers[NNTI_PARTIALS].size / nnti_wide_size(worker->precise);
    const size_t parts = nnti_gpu_split(worker, pass->parts,
                                        nnti_wide_size(worker->precise) == sizeof(double) ? 0 : terms, size, capacity);
    nnti_gpu_product p = nnti_product_of((size_t)block.deltas, (size_t)block.sources, terms / parts);
    void *pairs = nnti_scratch_of(worker, NNTI_PAIRS), *partials = nnti_scratch_of(worker, NNTI_PARTIALS);
    p.a_transposed = pass->state->system.form == NNTI_SIMULATED;
    p.b_transposed = !p.a_transposed;
    p.lda = p.ldb = p.a_transposed ? block.deltas : (int)terms;
    p.b = block.square ? 0 : block.deltas * p.lda;
    p.batch = block.parts = (int)parts;
    p.a_step = p.b_step = p.a_transposed ? p.k * p.lda : p.k;
    p.c_step = (int)size;
    p.upper = block.square;
    p.reduced = nnti_is_reduced(pass->state, block);
    nnti_worker_product(worker, &p, pairs, pairs, partials, NULL);
    nnti_launch(worker, nnti_k_add_up, nnti_over(worker, size), &block, partials,
                nnti_scratch_of(worker, NNTI_FACTORS));
}

/* Where double is as quick, it serves all products that are not bound by the memory. */
static void nnti_add_tile(const nnti_gpu_pass *pass, nnti_gpu_block block) {
    const nnti_gpu_state *state = pass->state;
    const size_t n = (size_t)pass->call.n, terms = block.square ? n * (size_t)block.net.outputs : n;
    const size_t jobs = (size_t)(block.x.units + block.x.length) * nnti_ceil_div(n, NNTI_PAIRED_RUN);
    const int quick = state->worker->budget->driver->quick_doubles && block.deltas >= 300 && block.sources >= 300;
    nnti_gpu_worker *worker = state->worker;
    const nnti_grid grid = block.square
                               ? nnti_over(worker, terms * (size_t)block.deltas)
                               : nnti_groups(worker, nnti_min(jobs, 1024 * nnti_units(worker)), NNTI_PAIRED_RUN / 4, 0);
    block.n = (int)n;
    worker->precise =
        state->system.precise || (quick && !nnti_is_reduced(state, block) && sizeof(nnti_real) < sizeof(double));
    nnti_launch(worker, block.square ? nnti_k_jacobian_rows : nnti_k_pair_up, grid, &block,
                nnti_buffer_of(state, NNTI_TABLE), pass->values, pass->deltas, nnti_scratch_of(worker, NNTI_PAIRS));
    nnti_multiply_block(pass, block, terms);
}

static void nnti_unpack_block(const nnti_gpu_pass *pass, nnti_gpu_block block) {
    nnti_gpu_worker *worker = pass->state->worker;
    nnti_launch(worker, nnti_k_unpack, nnti_groups(worker, (size_t)block.x.units * (size_t)block.x.length, 256, 0),
                &block, nnti_buffer_of(pass->state, NNTI_TABLE), nnti_scratch_of(worker, NNTI_FACTORS),
                nnti_scratch_of(worker, NNTI_TOTAL));
}

static void nnti_sum_tiles(nnti_gpu_state *state, nnti_rows rows) {
    const size_t count = nnti_span_count(rows.span), outputs = (size_t)state->call.net.outputs;
    nnti_gpu_system *system = &state->system;
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_pass pass = nnti_gpu_pass_open(state);
    pass.values = nnti_scratch_of(worker, NNTI_HELD_VALUES);
    pass.deltas = nnti_scratch_of(worker, NNTI_HELD_DELTAS);
    nnti_gpu_restart(state);
    for (size_t at = 0, n; at < count && !worker->err->status; at += n) {
        n = nnti_gpu_take_rows(&pass, rows, at, nnti_ceil_div(count - at, nnti_ceil_div(count - at, system->tile)));
        worker->precise = 0;
        nnti_gpu_gather(&pass, 0, n);
        nnti_gpu_forward(&pass);
        nnti_gpu_score(&pass);
        nnti_launch(worker, nnti_k_seed, nnti_over(worker, outputs * (size_t)pass.call.n), &pass.call, pass.values,
                    pass.deltas);
        nnti_gpu_backward(&pass, outputs);
        worker->precise = system->precise;
        if (system->form != NNTI_DUAL) nnti_visit_blocks(&pass, nnti_add_tile);
    }
    if (system->form != NNTI_DUAL) return;
    system->call = pass.call;
    system->call.rows.count = (int)count;
    system->call.ld = (int)system->ld;
    system->order = count * outputs;
    nnti_launch(worker, nnti_k_gram, nnti_over(worker, system->order * system->order), &system->call,
                nnti_buffer_of(state, NNTI_TABLE), pass.values, pass.deltas, nnti_scratch_of(worker, NNTI_TOTAL));
}

/* Priming carries the tangents on, but its rows are all zero. */
static void nnti_sum_stretches(nnti_gpu_pass *pass, nnti_rows rows) {
    const nnti_gpu_state *state = pass->state;
    nnti_gpu_call *call = &pass->call;
    nnti_gpu_worker *worker = state->worker;
    const size_t streams = (size_t)call->kalman.streams, most = state->system.tile / state->system.side_by_side;
    call->task = NNTI_FIND_GRADIENT;
    call->parts = nnti_ring_length(&call->net);
    call->ld = call->net.weights + 1;
    for (long now = call->time.first; now < call->time.length && !worker->err->status; now += call->steps) {
        const size_t left = (size_t)((now < 0 ? 0 : call->time.length) - now);
        const size_t terms =
            nnti_gpu_take_steps(pass, rows, 0, now, nnti_min(left, most), 1) * streams * (size_t)call->net.outputs;
        nnti_gpu_follow(pass);
        nnti_worker_phase(worker, NNTI_BACKWARD);
        nnti_launch(worker, nnti_k_tangents, nnti_groups(worker, nnti_ceil_div(streams * (size_t)call->ld, 32), 32, 0),
                    call, nnti_buffer_of(state, NNTI_TABLE), nnti_scratch_of(worker, NNTI_TALLIES),
                    nnti_buffer_of(state, NNTI_WEIGHTS), nnti_buffer_of(state, NNTI_FRAMES),
                    nnti_scratch_of(worker, NNTI_HELD_DELTAS), nnti_scratch_of(worker, NNTI_PAIRS));
        for (pass->parts = 1; terms % (2 * pass->parts) == 0 && terms > 512 * pass->parts;) pass->parts *= 2;
        if (now >= 0) nnti_multiply_block(pass, nnti_jtj_block_of(state, 0, 0, 0), terms);
    }
}

/* The sums behind the persistence come back in the place of the losses. */
static void nnti_sum_simulation(nnti_gpu_state *state, nnti_rows rows) {
    nnti_gpu_restart(state);
    state->worker->precise = state->system.precise;
    for (nnti_rows taken; nnti_span_count(rows.span) && !state->worker->err->status;) {
        nnti_gpu_pass pass = nnti_gpu_take_stretches(state, &rows, &taken);
        nnti_sum_stretches(&pass, taken);
    }
    const nnti_gpu_loss sums = nnti_gpu_read_control(state, NULL).loss;
    state->system.squares = (double)sums.minimised.high;
    state->system.neighbours = (double)sums.shown.high;
}

static void nnti_sum_over_ranks(nnti_gpu_state *state) {
    nnti_gpu_system *system = &state->system;
    nnti_gpu_worker *worker = state->worker;
    const size_t count = system->packed;
    double *sums = NNTI_NEW(double, count + 2, worker->err);
    if (!sums) return;
    nnti_worker_get(worker, nnti_scratch_of(worker, NNTI_FACTORS), 0, sums, count, nnti_total_size(worker));
    sums[count] = system->squares;
    sums[count + 1] = system->neighbours;
    nnti_group_sum(state->objective.group, sums, count + 2, worker->err);
    system->squares = sums[count];
    system->neighbours = sums[count + 1];
    nnti_worker_put(worker, nnti_scratch_of(worker, NNTI_FACTORS), sums, count, nnti_total_size(worker));
    nnti_free(sums);
}

/* The losses on the way are not wanted. */
NNTI_FN void nnti_gpu_sum_system(nnti_gpu_state *state, nnti_rows rows) {
    const nnti_gpu_system *system = &state->system;
    const nnti_gpu_pass pass = nnti_gpu_pass_open(state);
    nnti_gpu_worker *worker = state->worker;
    if (system->form != NNTI_DUAL)
        nnti_worker_zero(worker, nnti_scratch_of(worker, NNTI_FACTORS), 0, system->packed * nnti_total_size(worker));
    if (system->form == NNTI_SIMULATED) nnti_sum_simulation(state, rows);
    else nnti_sum_tiles(state, rows);
    nnti_worker_zero(worker, nnti_scratch_of(worker, NNTI_TALLIES), 0, state->scorers * sizeof(nnti_gpu_loss));
    state->scorers = 0;
    worker->precise = system->precise;
    if (state->objective.group) nnti_sum_over_ranks(state);
    nnti_worker_phase(worker, NNTI_BACKWARD);
    if (system->form != NNTI_DUAL) nnti_visit_blocks(&pass, nnti_unpack_block);
}
