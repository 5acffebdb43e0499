/* The sums of a Gauss-Newton system, in the form that suits the net. cpu_primal.c, cpu_dual.c and cpu_simulation.c have
 * the equations. Each tile's products are added to the total in its own precision. */
#include "gpu/gpu.h"

/* A layer's weights. The residual is one more layer, of one weight. */
static nnti_gpu_side nnti_side_of(const nnti_gpu_state *state, int l) {
    nnti_gpu_side side = {state->call.net.weights, 1, 1};
    if (l == state->call.net.layers) return side;
    side.first = state->layers[l].offset;
    side.units = state->layers[l].units;
    side.length = state->layers[l].length;
    return side;
}

static double nnti_pairs_of(int x, int y, int same) { return same ? (double)x * (x + 1) / 2 : (double)x * y; }

/* That of layers l and m. Without pairs there is one alone, of all weights with all. */
static nnti_gpu_meeting nnti_meeting_of(const nnti_gpu_state *state, int l, int m, int packed) {
    const nnti_gpu_side all = {0, state->call.net.weights + 1, 1};
    const int square = state->system.form != NNTI_PAIRED;
    nnti_gpu_meeting meeting = {state->call.net,       all,    all,   all.units, all.units, 0, 1,
                                (int)state->system.ld, packed, square};
    if (square) return meeting;
    meeting.x = nnti_side_of(state, l);
    meeting.y = nnti_side_of(state, m);
    meeting.deltas = (int)nnti_pairs_of(meeting.x.units, meeting.y.units, l == m);
    meeting.sources = (int)nnti_pairs_of(meeting.x.length, meeting.y.length, l == m);
    return meeting;
}

static void nnti_visit_meetings(const nnti_gpu_pass *pass,
                                void (*visit)(const nnti_gpu_pass *pass, nnti_gpu_meeting meeting)) {
    for (int l = 1, packed = 0; l < pass->call.net.layers; l++) {
        for (int m = l; m <= pass->call.net.layers; m++) {
            const nnti_gpu_meeting meeting = nnti_meeting_of(pass->state, l, m, packed);
            visit(pass, meeting);
            if (meeting.square) return;
            packed += meeting.deltas * meeting.sources;
        }
    }
}

typedef struct nnti_pairing_cost {
    double meetings, multiply_adds; /* the second for each pattern */
    double pairs, sums;             /* the most in one meeting */
    double packed;
} nnti_pairing_cost;

static nnti_pairing_cost nnti_cost_of_pairs(const nnti_gpu_state *state) {
    nnti_pairing_cost cost = {0, 0, 0, 0, 0};
    for (int l = 1; l < state->call.net.layers; l++) {
        for (int m = l; m <= state->call.net.layers; m++) {
            const nnti_gpu_side x = nnti_side_of(state, l), y = nnti_side_of(state, m);
            const double deltas = nnti_pairs_of(x.units, y.units, l == m),
                         sources = nnti_pairs_of(x.length, y.length, l == m);
            cost.meetings++;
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
        4 * (paired.meetings - 1) * 5e5 * (objective->group ? 100 : (double)nnti_units(state->lane));
    const int form = state->gpu->form;
    if (objective->net->max_delay) return NNTI_SIMULATED;
    if (rows * outputs < weights && !objective->net->mask && !objective->group) return NNTI_DUAL;
    if (form) return form > 0 ? NNTI_SPELLED_OUT : NNTI_PAIRED;
    return rows * paired.multiply_adds + launches < rows * outputs * weights * (weights + 64) ? NNTI_PAIRED
                                                                                              : NNTI_SPELLED_OUT;
}

/* The steps for which a simulation keeps its tangents. */
static int nnti_ring_length(const nnti_gpu_net *net) {
    int length = 2;
    while (length <= net->max_delay) length *= 2;
    return length;
}

NNTI_FN void nnti_gpu_jacobian_open(nnti_gpu_state *state) {
    const nnti_gpu_net *net = &state->call.net;
    const nnti_lease *lease = state->lane->lease;
    const nnti_pairing_cost paired = nnti_cost_of_pairs(state);
    const size_t size = nnti_total_size(state->lane), columns = (size_t)net->weights + 1,
                 outputs = (size_t)net->outputs;
    const size_t height = (size_t)net->places + outputs + 1, depth = nnti_mul(outputs, (size_t)net->inner);
    const size_t room = nnti_lease_allow(lease, (size_t)1 << (lease->driver->info.is_gpu ? 28 : 22), size, 1.0 / 16);
    const char *what = "Levenberg-Marquardt's Jacobian";
    nnti_gpu_system *system = &state->system;
    system->form = nnti_choose_form(state, paired);
    const size_t pairs = system->form == NNTI_PAIRED ? (size_t)paired.pairs : nnti_mul(columns, outputs);
    const size_t sums = system->form == NNTI_PAIRED ? (size_t)fmin(paired.sums, 1e18) : nnti_mul(columns, columns);
    system->packed =
        system->form == NNTI_PAIRED ? (size_t)fmin(paired.packed, 1e18) : nnti_mul(columns, columns + 1) / 2;
    system->tile = nnti_min(state->objective.linearised, net->max_delay ? 512 : NNTI_NONE);
    if (system->form != NNTI_DUAL) {
        const double fitting = (double)room / (double)nnti_max(pairs, nnti_max(height, depth));
        system->tile = (size_t)fmax(fmin((double)system->tile, fitting), 1);
        const size_t parts = nnti_ceil_div(system->tile, 256);
        nnti_gpu_reserve(state, NNTI_FACTORS, system->packed, size, NNTI_MATRIX_NAME);
        nnti_gpu_reserve(state, NNTI_PAIRS, nnti_mul(pairs, nnti_gpu_padding(system->tile)), size, what);
        nnti_gpu_reserve(state, NNTI_PARTIALS, nnti_max(sums, nnti_min(nnti_mul(sums, parts), room)), size, what);
    }
    const size_t n = nnti_gpu_padding(system->tile), ring = nnti_mul((size_t)nnti_ring_length(net), (size_t)net->inner);
    if (!net->max_delay) nnti_gpu_reserve(state, NNTI_HELD_VALUES, nnti_mul(n, height), sizeof(nnti_real), what);
    nnti_gpu_reserve(state, NNTI_HELD_DELTAS, net->max_delay ? nnti_mul(ring, columns) : nnti_mul(n, depth),
                     sizeof(nnti_real), what);
}

/* Multiplies two sets of rows in the lane's pairs, of `terms` numbers each, and adds the result to the packed sums,
 * which borrow the factors' room. A simulation's rows lie the other way round. */
static void nnti_multiply_meeting(const nnti_gpu_pass *pass, nnti_gpu_meeting meeting, size_t terms) {
    const size_t size = (size_t)meeting.deltas * (size_t)meeting.sources;
    nnti_lane *lane = pass->state->lane;
    const size_t room = lane->rooms[NNTI_PARTIALS].size / nnti_wide_size(lane->precise);
    const size_t parts =
        nnti_gpu_split(lane, pass->parts, nnti_wide_size(lane->precise) == sizeof(double) ? 0 : terms, size, room);
    nnti_gpu_product p = nnti_product_of((size_t)meeting.deltas, (size_t)meeting.sources, terms / parts);
    void *pairs = nnti_scratch_of(lane, NNTI_PAIRS), *partials = nnti_scratch_of(lane, NNTI_PARTIALS);
    p.a_transposed = pass->state->system.form == NNTI_SIMULATED;
    p.b_transposed = !p.a_transposed;
    p.lda = p.ldb = p.a_transposed ? meeting.deltas : (int)terms;
    p.b = meeting.square ? 0 : meeting.deltas * p.lda;
    p.batch = meeting.parts = (int)parts;
    p.a_step = p.b_step = p.k;
    p.c_step = (int)size;
    p.upper = meeting.square;
    nnti_lane_product(lane, &p, pairs, pairs, partials, NULL);
    nnti_launch(lane, nnti_k_add_up, nnti_over(lane, size), &meeting, partials, nnti_scratch_of(lane, NNTI_FACTORS));
}

/* Where double is as quick, it serves all products that are not bound by the memory. */
static void nnti_add_tile(const nnti_gpu_pass *pass, nnti_gpu_meeting meeting) {
    const nnti_gpu_state *state = pass->state;
    const size_t n = (size_t)pass->call.n, terms = meeting.square ? n * (size_t)meeting.net.outputs : n;
    const size_t jobs = (size_t)(meeting.x.units + meeting.x.length) * nnti_ceil_div(n, NNTI_PAIRED_RUN);
    const int quick = state->lane->lease->driver->quick_doubles && meeting.deltas >= 300 && meeting.sources >= 300;
    nnti_lane *lane = state->lane;
    const nnti_grid grid = meeting.square
                               ? nnti_over(lane, terms * (size_t)meeting.deltas)
                               : nnti_groups(lane, nnti_min(jobs, 1024 * nnti_units(lane)), NNTI_PAIRED_RUN / 4, 0);
    meeting.n = (int)n;
    lane->precise = state->system.precise || (quick && sizeof(nnti_real) < sizeof(double));
    nnti_launch(lane, meeting.square ? nnti_k_spell_out : nnti_k_pair_up, grid, &meeting,
                nnti_buffer_of(state, NNTI_TABLE), pass->values, pass->deltas, nnti_scratch_of(lane, NNTI_PAIRS));
    nnti_multiply_meeting(pass, meeting, terms);
}

static void nnti_unpack_meeting(const nnti_gpu_pass *pass, nnti_gpu_meeting meeting) {
    nnti_lane *lane = pass->state->lane;
    nnti_launch(lane, nnti_k_unpack, nnti_groups(lane, (size_t)meeting.x.units * (size_t)meeting.x.length, 256, 0),
                &meeting, nnti_buffer_of(pass->state, NNTI_TABLE), nnti_scratch_of(lane, NNTI_FACTORS),
                nnti_scratch_of(lane, NNTI_TOTAL));
}

static void nnti_sum_tiles(nnti_gpu_state *state, nnti_rows rows) {
    const size_t count = nnti_span_count(rows.span), outputs = (size_t)state->call.net.outputs;
    nnti_gpu_system *system = &state->system;
    nnti_lane *lane = state->lane;
    nnti_gpu_pass pass = nnti_gpu_pass_open(state);
    pass.values = nnti_scratch_of(lane, NNTI_HELD_VALUES);
    pass.deltas = nnti_scratch_of(lane, NNTI_HELD_DELTAS);
    nnti_gpu_restart(state);
    for (size_t at = 0, n; at < count && !lane->err->status; at += n) {
        n = nnti_gpu_take_rows(&pass, rows, at, nnti_ceil_div(count - at, nnti_ceil_div(count - at, system->tile)));
        lane->precise = 0;
        nnti_gpu_gather(&pass, 0, n);
        nnti_gpu_forward(&pass);
        nnti_gpu_score(&pass);
        nnti_launch(lane, nnti_k_seed, nnti_over(lane, outputs * (size_t)pass.call.n), &pass.call, pass.values,
                    pass.deltas);
        nnti_gpu_backward(&pass, outputs);
        lane->precise = system->precise;
        if (system->form != NNTI_DUAL) nnti_visit_meetings(&pass, nnti_add_tile);
    }
    if (system->form != NNTI_DUAL) return;
    system->call = pass.call;
    system->call.rows.count = (int)count;
    system->call.ld = (int)system->ld;
    system->order = count * outputs;
    nnti_launch(lane, nnti_k_gram, nnti_over(lane, system->order * system->order), &system->call,
                nnti_buffer_of(state, NNTI_TABLE), pass.values, pass.deltas, nnti_scratch_of(lane, NNTI_TOTAL));
}

static void nnti_sum_simulation(nnti_gpu_state *state, nnti_rows rows) {
    const size_t count = nnti_span_count(rows.span);
    nnti_lane *lane = state->lane;
    nnti_gpu_pass pass = nnti_gpu_streams_start(state, rows, 1);
    pass.call.parts = nnti_ring_length(&pass.call.net);
    pass.call.ld = pass.call.net.weights + 1;
    lane->precise = state->system.precise;
    for (size_t at = 0, n; at < count && !lane->err->status; at += n) {

        n = nnti_gpu_take_steps(&pass, rows, 0, (long)at, nnti_min(count - at, state->system.tile), 1);
        nnti_gpu_follow(&pass);
        nnti_lane_phase(lane, NNTI_BACKWARD);
        nnti_launch(lane, nnti_k_tangents, nnti_groups(lane, nnti_ceil_div((size_t)pass.call.ld, 32), 32, 0),
                    &pass.call, nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, NNTI_CONTROL),
                    nnti_buffer_of(state, NNTI_WEIGHTS), nnti_buffer_of(state, NNTI_FRAMES),
                    nnti_scratch_of(lane, NNTI_HELD_DELTAS), nnti_scratch_of(lane, NNTI_PAIRS));
        nnti_multiply_meeting(&pass, nnti_meeting_of(state, 0, 0, 0), n * (size_t)pass.call.net.outputs);
    }
    const nnti_gpu_control control = nnti_gpu_conclude(state, NULL);
    state->system.squares = (double)control.squares;
    state->system.neighbours = (double)control.neighbours;
}

static void nnti_sum_over_ranks(nnti_gpu_state *state) {
    nnti_gpu_system *system = &state->system;
    nnti_lane *lane = state->lane;
    const size_t count = system->packed;
    double *sums = NNTI_NEW(double, count + 2, lane->err);
    if (!sums) return;
    nnti_lane_get(lane, nnti_scratch_of(lane, NNTI_FACTORS), 0, sums, count, nnti_total_size(lane));
    sums[count] = system->squares;
    sums[count + 1] = system->neighbours;
    nnti_group_sum(state->objective.group, sums, count + 2, lane->err);
    system->squares = sums[count];
    system->neighbours = sums[count + 1];
    nnti_lane_put(lane, nnti_scratch_of(lane, NNTI_FACTORS), sums, count, nnti_total_size(lane));
    nnti_free(sums);
}

/* The losses on the way are not wanted. */
NNTI_FN void nnti_gpu_sum_system(nnti_gpu_state *state, nnti_rows rows) {
    const nnti_gpu_system *system = &state->system;
    const nnti_gpu_pass pass = nnti_gpu_pass_open(state);
    nnti_lane *lane = state->lane;
    if (system->form != NNTI_DUAL)
        nnti_lane_zero(lane, nnti_scratch_of(lane, NNTI_FACTORS), 0, system->packed * nnti_total_size(lane));
    if (system->form == NNTI_SIMULATED) nnti_sum_simulation(state, rows);
    else nnti_sum_tiles(state, rows);
    nnti_lane_zero(lane, nnti_scratch_of(lane, NNTI_TALLIES), 0, state->scorers * sizeof(nnti_gpu_loss));
    state->scorers = 0;
    lane->precise = system->precise;
    if (state->objective.group) nnti_sum_over_ranks(state);
    nnti_lane_phase(lane, NNTI_BACKWARD);
    if (system->form != NNTI_DUAL) nnti_visit_meetings(&pass, nnti_unpack_meeting);
}
