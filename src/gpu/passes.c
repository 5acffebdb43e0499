/* The device's interpreter for static plans: a tile's way through one, with a matrix product for each dense link. */
#include "gpu/gpu.h"

enum { NNTI_MOST_PARTS = 128 };

static size_t nnti_tile_parts(size_t count) {
    size_t parts = 1;
    while (parts < NNTI_MOST_PARTS && count >= 512 * parts) parts *= 2;
    return parts;
}

NNTI_FN size_t nnti_gpu_padding(size_t count) { return count + 8 * nnti_tile_parts(count); }

/* A CPU's tile should stay in its cache. */
NNTI_FN void nnti_gpu_tiles_open(nnti_gpu_state *state, size_t rows) {
    const nnti_memory_budget *budget = state->worker->budget;
    const nnti_gpu_net *net = &state->call.net;
    const size_t height = (size_t)net->places + (size_t)net->outputs + 1;
    const size_t wanted = budget->driver->info.is_gpu ? (size_t)1 << 26 : nnti_max((size_t)1 << 20, 256 * height);
    state->tile = nnti_max(nnti_min(rows, nnti_budget_allow(budget, wanted, sizeof(nnti_real), 1.0 / 32) / height), 1);
    const size_t n = nnti_gpu_padding(state->tile);
    nnti_worker_need(state->worker, NNTI_PASSES, 0);
    nnti_algebra_need(state->worker, 0, 0);
    nnti_gpu_reserve(state, NNTI_VALUES, nnti_mul(n, height), sizeof(nnti_real), "the units' values");
    nnti_gpu_reserve(state, NNTI_DELTAS, nnti_mul(n, (size_t)net->inner), sizeof(nnti_real), "the units' deltas");
}

/* Parts fill the device where the result is small, and keep each sum in float short. */
NNTI_FN size_t nnti_gpu_split(const nnti_gpu_worker *worker, size_t most, size_t terms, size_t size, size_t capacity) {
    size_t parts = 1;
    while (parts < most && 2 * parts * size <= capacity &&
           (parts * size < 32768 * nnti_units(worker) || terms > 2048 * parts))
        parts *= 2;
    return parts;
}

NNTI_FN void nnti_gpu_gather(nnti_gpu_pass *pass, size_t at, size_t count) {
    const nnti_gpu_state *state = pass->state;
    nnti_gpu_worker *worker = state->worker;
    pass->parts = nnti_tile_parts(count);
    pass->call.n = (int)nnti_round_up(count, 8 * pass->parts);
    nnti_gpu_call call = pass->call;
    call.rows.begin += (int)at;
    call.rows.count = (int)count;
    nnti_worker_phase(worker, NNTI_FORWARD);
    nnti_launch(worker, nnti_k_gather, nnti_over(worker, (size_t)call.n * (size_t)(call.net.inputs / 8 + 2)), &call,
                nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, NNTI_CONTROL), pass->store,
                nnti_scratch_of(worker, NNTI_LIST), pass->values);
}

/* A link's columns, with the bias where it is the layer's last. */
static size_t nnti_link_columns(const nnti_gpu_state *state, const nnti_gpu_op *op, int k) {
    return (size_t)state->links[k].units + (size_t)(op->bias && k + 1 == op->end_link);
}

NNTI_FN void nnti_gpu_forward(const nnti_gpu_pass *pass) {
    const nnti_gpu_state *state = pass->state;
    const int n = pass->call.n;
    nnti_gpu_call call = pass->call;
    for (call.op = 1; call.op < call.net.ops; call.op++) {
        const nnti_gpu_op *op = &state->ops[call.op];
        if (op->kind != NNTI_OP_DENSE)
            nnti_launch(state->worker, nnti_k_apply, nnti_over(state->worker, (size_t)op->units * (size_t)n), &call,
                        nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, NNTI_WEIGHTS), pass->values);
        for (int k = op->first_link; op->kind == NNTI_OP_DENSE && k < op->end_link; k++) {
            nnti_gpu_product p = nnti_product_of((size_t)op->units, (size_t)n, nnti_link_columns(state, op, k));
            p.a = state->links[k].weight;
            p.lda = op->length;
            p.b = state->links[k].place * n;
            p.c = op->place * n;
            p.accumulate = k > op->first_link;
            p.activation = op->activation;
            if (k + 1 == op->end_link && call.op + 1 < call.net.ops && p.activation != NNT_ACTIVATION_LINEAR)
                p.finish = NNTI_ACTIVATE;
            nnti_worker_product(state->worker, &p, nnti_buffer_of(state, NNTI_WEIGHTS), pass->values, pass->values,
                                NULL);
        }
    }
}

NNTI_FN void nnti_gpu_score(const nnti_gpu_pass *pass) {
    nnti_gpu_state *state = pass->state;
    const nnti_grid grid = nnti_over(state->worker, (size_t)pass->call.n);
    state->scorers = nnti_max(state->scorers, grid.groups);
    nnti_launch(state->worker, nnti_k_score, grid, &pass->call, nnti_buffer_of(state, NNTI_TABLE),
                nnti_buffer_of(state, NNTI_CONTROL), pass->values, pass->deltas,
                nnti_scratch_of(state->worker, NNTI_TALLIES));
}

static void nnti_gpu_apply_back(const nnti_gpu_pass *pass, int op, int use, size_t terms) {
    const nnti_gpu_state *state = pass->state;
    nnti_gpu_call call = pass->call;
    call.op = op;
    call.link = use;
    call.parts = (int)terms;
    nnti_launch(state->worker, nnti_k_apply_back,
                nnti_over(state->worker, (size_t)state->ops[op].units * (size_t)call.n), &call,
                nnti_buffer_of(state, NNTI_TABLE), pass->values, pass->deltas);
}

/* There are `terms` tiles of deltas. */
NNTI_FN void nnti_gpu_backward(const nnti_gpu_pass *pass, size_t terms) {
    const nnti_gpu_state *state = pass->state;
    const size_t n = (size_t)pass->call.n, step = (size_t)pass->call.net.inner * n;
    nnti_worker_phase(state->worker, NNTI_BACKWARD);
    for (int l = pass->call.net.ops - 2; l > 0; l--) {
        const nnti_gpu_op *op = &state->ops[l];
        for (size_t term = 0; op->first_use == op->end_use && term < terms; term++)
            nnti_worker_zero(state->worker, pass->deltas, (term * step + (size_t)op->place * n) * sizeof(nnti_real),
                             (size_t)op->units * n * sizeof(nnti_real));
        for (int k = op->first_use; k < op->end_use; k++) {
            const nnti_gpu_link *use = &state->links[k];
            if (!use->length) {
                nnti_gpu_apply_back(pass, l, k, terms);
                continue;
            }
            nnti_gpu_product p = nnti_product_of((size_t)op->units, n, (size_t)use->units);
            p.a = use->weight;
            p.lda = use->length;
            p.a_transposed = 1;
            p.b = use->place * (int)n;
            p.y = p.c = op->place * (int)n;
            p.batch = (int)terms;
            p.b_step = p.c_step = (int)step;
            p.accumulate = k > op->first_use;
            p.activation = op->activation;
            if (k + 1 == op->end_use && p.activation != NNT_ACTIVATION_LINEAR) p.finish = NNTI_DERIVE;
            nnti_worker_product(state->worker, &p, nnti_buffer_of(state, NNTI_WEIGHTS), pass->deltas, pass->deltas,
                                pass->values);
        }
    }
}

NNTI_FN void nnti_gpu_add_parts(const nnti_gpu_pass *pass, size_t parts, int accumulate) {
    nnti_gpu_worker *worker = pass->state->worker;
    nnti_gpu_call call = pass->call;
    call.parts = (int)parts;
    call.accumulate = accumulate;
    call.team = (int)nnti_min(nnti_ceil_div(parts, 8), 16);
    nnti_launch(worker, nnti_k_add_parts, nnti_over(worker, (size_t)call.net.weights * (size_t)call.team), &call,
                nnti_scratch_of(worker, NNTI_PARTIALS), nnti_buffer_of(pass->state, NNTI_GRADIENT));
}

NNTI_FN void nnti_gpu_weight_gradient(const nnti_gpu_pass *pass, int accumulate) {
    const nnti_gpu_state *state = pass->state;
    nnti_gpu_worker *worker = state->worker;
    const size_t n = (size_t)pass->call.n, weights = (size_t)pass->call.net.weights;
    const size_t parts =
        nnti_gpu_split(worker, pass->parts, n, weights, worker->buffers[NNTI_PARTIALS].size / sizeof(nnti_real));
    void *out = parts > 1 ? nnti_scratch_of(worker, NNTI_PARTIALS) : nnti_buffer_of(state, NNTI_GRADIENT);
    nnti_gpu_call call = pass->call;
    call.parts = (int)parts;
    call.accumulate = accumulate && parts == 1;
    for (call.op = 1; call.op < call.net.ops; call.op++) {
        const nnti_gpu_op *op = &state->ops[call.op];
        if (op->kind == NNTI_OP_GATHER)
            nnti_launch(worker, nnti_k_scatter, nnti_over(worker, parts * (size_t)op->categories), &call,
                        nnti_buffer_of(state, NNTI_TABLE), pass->values, pass->deltas, out);
        for (int k = op->first_link; op->kind == NNTI_OP_DENSE && k < op->end_link; k++) {
            nnti_gpu_product p = nnti_product_of((size_t)op->units, nnti_link_columns(state, op, k), n / parts);
            p.lda = p.ldb = (int)n;
            p.a = op->place * p.lda;
            p.b = state->links[k].place * p.ldb;
            p.b_transposed = 1;
            p.c = state->links[k].weight;
            p.ldc = op->length;
            p.batch = (int)parts;
            p.a_step = p.b_step = p.k;
            p.c_step = (int)weights;
            p.accumulate = call.accumulate;
            nnti_worker_product(worker, &p, pass->deltas, pass->values, out, NULL);
        }
    }
    if (parts > 1) nnti_gpu_add_parts(pass, parts, accumulate);
}
