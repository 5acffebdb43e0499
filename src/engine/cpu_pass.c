/* One tile's way through a net: forward, loss, backward and gradient. */
#include "engine/cpu.h"

/* A workspace starts with a block's transposed sources and a slab of gradient, which every helping thread needs. */
enum { NNTI_PANEL_SIZE = NNTI_TILE * NNTI_BLOCK, NNTI_HELPER_SIZE = NNTI_PANEL_SIZE + NNTI_SLAB * NNTI_BLOCK };

NNTI_FN size_t nnti_pass_size(const nnti_cpu_state *state) {
    const size_t rows = nnti_add(nnti_mul(2, state->rows), nnti_cpu_pad(state->cpu, state->cpu->width) + 1);
    return nnti_add(NNTI_HELPER_SIZE, nnti_mul(rows, state->ld));
}

NNTI_FN nnti_pass nnti_pass_open(nnti_cpu_state *state, size_t home) {
    nnti_pass pass;
    memset(&pass, 0, sizeof pass);
    pass.state = state;
    pass.home = home;
    pass.values = state->cpu->workspaces[home].reals + NNTI_HELPER_SIZE;
    pass.deltas = pass.values + state->rows * state->ld;
    pass.own_weights = pass.deltas + state->rows * state->ld;
    pass.gathered = pass.own_weights + state->ld;
    pass.rest = pass.gathered + nnti_cpu_pad(state->cpu, state->cpu->width) * state->ld;
    return pass;
}

typedef struct nnti_op_job {
    const nnti_pass *pass;
    size_t o;
    int activate;
    nnti_real *sum;
    const nnti_rule *rule;
    int fused; /* the gradient has the last hidden biases and the output's weights already */
} nnti_op_job;

/* Forward or back, for the units from `first` to `end`. */
static void nnti_pass_elementwise(const nnti_pass *pass, size_t o, size_t first, size_t end, int back) {
    const nnti_op *op = &pass->state->net->ops[o];
    const size_t a = op->operands->op, b = op->operands[op->operand_count - 1].op, at = first * pass->state->ld;
    const nnti_vectors v = {pass->state->cpu->kernels,
                            op->function,
                            pass->n,
                            nnti_pass_values(pass, a) + at,
                            nnti_pass_values(pass, b) + at,
                            (back ? nnti_pass_deltas : nnti_pass_values)(pass, o) + at,
                            back ? nnti_pass_deltas(pass, a) + at : NULL,
                            nnti_pass_deltas(pass, b) + at};
    nnti_elementwise_run(op, v, end - first, pass->state->ld);
}

static void nnti_pass_gather(const nnti_pass *pass, size_t o) {
    const nnti_cpu_state *state = pass->state;
    const nnti_op *op = &state->net->ops[o];
    const nnti_real *indices = pass->inputs + op->operands->first * pass->ld_inputs;
    const nnti_real *table = state->slots[NNTI_WEIGHTS] + state->places[o].table;
    nnti_real *y = nnti_pass_values(pass, o);
    for (size_t p = 0; p < pass->n; p++) {
        const size_t row = nnti_table_row(op, (double)indices[p]);
        for (size_t j = 0; j < op->units; j++) y[j * state->ld + p] = row == NNTI_NONE ? 0 : table[row + j];
    }
}

/* z = b + the sum over blocks of W a */
static void nnti_forward_part(void *context, size_t part, size_t parts) {
    const nnti_op_job *job = (const nnti_op_job *)context;
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_op *op = &state->net->ops[job->o];
    const nnti_place *place = &state->places[job->o];
    const nnti_real *weights = state->slots[NNTI_WEIGHTS];
    const size_t first = nnti_share(op->units, 2, part, parts);
    nnti_product p;
    p.m = nnti_share(op->units, 2, part + 1, parts) - first;
    p.n = pass->n;
    p.a_column = 1;
    p.ahead = 0;
    p.c = nnti_pass_values(pass, job->o) + first * state->ld;
    p.ldc = state->ld;
    for (size_t b = place->first_block; b < place->end_block; b++) {
        const nnti_block *block = &state->blocks[b];
        p.k = block->width;
        p.a = weights + block->offset + first * block->stride;
        p.a_row = block->stride;
        const nnti_real *sources = nnti_part_source(pass, part, block->from, &p.ldb);
        p.b = sources + block->first * p.ldb;
        p.accumulate = b != place->first_block;
        p.bias = p.accumulate ? NULL : weights + place->biases + first;
        state->cpu->kernels->product(&p);
    }
    if (job->activate) state->cpu->kernels->activate(op->activation, p.m, p.n, (nnti_real *)p.c, p.ldc);
}

static void nnti_forward_op(const nnti_pass *pass, size_t l, int activate, nnti_pool *pool) {
    const nnti_op *op = &pass->state->net->ops[l];
    nnti_op_job job = {pass, l, activate, NULL, NULL, 0};
    if (op->kind == NNTI_OP_GATHER) nnti_pass_gather(pass, l);
    else if (nnti_is_elementwise(op)) nnti_pass_elementwise(pass, l, 0, op->units, 0);
    else if (!pool) nnti_forward_part(&job, 0, 1);
    else
        nnti_pool_run(pool, nnti_cpu_parts(pool, (double)pass->n * (double)(op->units * (op->fan_in + 12))),
                      nnti_forward_part, &job);
}

NNTI_FN void nnti_pass_sums(const nnti_pass *pass, size_t o, nnti_pool *pool) { nnti_forward_op(pass, o, 0, pool); }

NNTI_FN void nnti_pass_forward(const nnti_pass *pass, nnti_pool *pool) {
    const size_t ops = pass->state->net->op_count;
    for (size_t l = 1; l < ops; l++) nnti_forward_op(pass, l, l + 1 < ops, pool);
}

NNTI_FN nnti_outputs nnti_pass_outputs(const nnti_pass *pass) {
    const nnti_cpu_state *state = pass->state;
    const size_t last = state->net->op_count - 1;
    nnti_outputs o;
    nnti_cpu_describe_loss(state, &o);
    o.activation = state->net->ops[last].activation;
    o.outputs = state->net->ops[last].units;
    o.n = pass->n;
    o.values = nnti_pass_values(pass, last);
    o.deltas = nnti_pass_deltas(pass, last);
    o.ld = state->ld;
    o.targets = pass->targets;
    o.ld_targets = pass->ld_inputs;
    o.weights = pass->weights;
    return o;
}

NNTI_FN void nnti_pass_loss(const nnti_pass *pass, nnti_loss *sum) {
    const nnti_outputs outputs = nnti_pass_outputs(pass);
    pass->state->cpu->kernels->loss(&outputs, sum);
}

/* delta = f' times the sum of W' delta over the blocks that leave the operation, and of what elementwise ones added */
static void nnti_backward_part(void *context, size_t part, size_t parts) {
    const nnti_op_job *job = (const nnti_op_job *)context;
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_op *op = &state->net->ops[job->o];
    const size_t first = nnti_share(op->units, 2, part, parts), end = nnti_share(op->units, 2, part + 1, parts);
    const size_t first_use = state->places[job->o].first_use;
    nnti_real *deltas = nnti_pass_deltas(pass, job->o);
    nnti_product p = {0, pass->n, 0, NULL, 1, 0, NULL, state->ld, NULL, state->ld, NULL, 0, 0};
    const int begun = state->places[job->o].elementwise_use;
    if (first_use == NNTI_NONE && !begun)
        memset(deltas + first * state->ld, 0, (end - first) * state->ld * sizeof *deltas);
    for (size_t b = first_use; b != NNTI_NONE; b = state->blocks[b].next_use) {
        const nnti_block *block = &state->blocks[b];
        const size_t low = nnti_max(first, block->first), high = nnti_min(end, block->first + block->width);
        const size_t units = state->net->ops[block->to].units;
        for (size_t j = 0; low < high && j < units; j += NNTI_BLOCK) {
            p.m = high - low;
            p.k = nnti_min(NNTI_BLOCK, units - j);
            p.a = state->slots[NNTI_WEIGHTS] + block->offset + j * block->stride + (low - block->first);
            p.a_column = block->stride;
            p.b = nnti_pass_deltas(pass, block->to) + j * state->ld;
            p.c = deltas + low * state->ld;
            p.accumulate = begun || j || b - first_use != block->first / NNTI_BLOCK; /* past the first use */
            state->cpu->kernels->product(&p);
        }
    }
    state->cpu->kernels->derive(op->activation, end - first, pass->n,
                                nnti_pass_values(pass, job->o) + first * state->ld, deltas + first * state->ld,
                                state->ld);
}

static void nnti_backward_from(const nnti_pass *pass, size_t first, nnti_pool *pool) {
    const nnti_cpu_state *state = pass->state;
    const nnti_op *ops = state->net->ops;
    const size_t last = state->net->op_count - 1;
    for (size_t o = 1; o < last; o++)
        for (size_t j = 0; state->places[o].elementwise_use && j < ops[o].units; j++)
            memset(nnti_pass_deltas(pass, o) + j * state->ld, 0, pass->n * sizeof(nnti_real));
    for (size_t o = first;; o--) {
        nnti_op_job job = {pass, o, 0, NULL, NULL, 0};
        if (nnti_is_elementwise(&ops[o + 1])) nnti_pass_elementwise(pass, o + 1, 0, ops[o + 1].units, 1);
        if (!o) return;
        if (!pool || state->places[o].first_use == NNTI_NONE) nnti_backward_part(&job, 0, 1);
        else
            nnti_pool_run(pool, nnti_cpu_parts(pool, (double)pass->n * (double)(ops[o].units * ops[o + 1].units)),
                          nnti_backward_part, &job);
    }
}

NNTI_FN void nnti_pass_backward(const nnti_pass *pass, nnti_pool *pool) {
    nnti_backward_from(pass, pass->state->net->op_count - 2, pool);
}

/* G += delta a'. As a product it needs the sources transposed, which a narrow block or layer does not repay;
 * those take dot products along the patterns. */
static void nnti_block_gradient(const nnti_op_job *job, const nnti_block *block, size_t first, size_t end,
                                size_t part) {
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_kernels *kernels = state->cpu->kernels;
    const int as_product = state->net->ops[block->to].units >= 16 && 4 * block->width > 3 * block->stride;
    nnti_real *panel = state->cpu->workspaces[pass->home + part].reals, *slab = panel + NNTI_PANEL_SIZE;
    size_t ld;
    const nnti_real *sources = nnti_part_source(pass, part, block->from, &ld);
    const void *rows[NNTI_BLOCK];
    sources += block->first * ld;
    if (as_product) {
        for (size_t i = 0; i < block->stride; i++) rows[i] = i < block->width ? sources + i * ld : state->cpu->zeros;
        kernels->transpose(rows, block->stride, 0, pass->n, panel, block->stride);
    }
    for (size_t j = first, m; j < end; j += m) {
        const size_t offset = block->offset + j * block->stride;
        const nnti_real *deltas = nnti_pass_deltas(pass, block->to) + j * state->ld;
        nnti_real *g = job->rule ? slab : job->sum + offset;
        m = job->rule ? nnti_min(NNTI_SLAB, end - j) : end - j;
        if (as_product) {
            const nnti_product p = {m, block->stride, pass->count, deltas,     state->ld, 1, panel, block->stride,
                                    g, block->stride, NULL,        !job->rule, 0};
            kernels->product(&p);
        } else {
            if (job->rule) memset(g, 0, m * block->stride * sizeof *g);
            kernels->dots(m, block->width, pass->n, deltas, state->ld, sources, ld, g, block->stride);
        }
        if (!job->rule) continue;
        const nnti_parameters parameters = nnti_cpu_parameters(state, offset);
        kernels->update(job->rule, m * block->stride, g, &parameters);
    }
}

static void nnti_bias_gradient(const nnti_op_job *job, size_t l, size_t first, size_t end, nnti_real *slab) {
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_cpu *cpu = state->cpu;
    for (size_t j = first, m; j < end; j += m) {
        const size_t offset = state->places[l].biases + j;
        nnti_real *g = job->rule ? slab : job->sum + offset;
        m = nnti_min(NNTI_BLOCK, end - j);
        if (job->rule) memset(g, 0, NNTI_BLOCK * sizeof *g);
        cpu->kernels->dots(m, 1, pass->n, nnti_pass_deltas(pass, l) + j * state->ld, state->ld, cpu->ones, 0, g, 1);
        if (!job->rule) continue;
        const nnti_parameters parameters = nnti_cpu_parameters(state, offset);
        nnti_rule rule = *job->rule;
        rule.decay = 0;
        cpu->kernels->update(&rule, nnti_cpu_pad(cpu, m), g, &parameters);
    }
}

/* Plain descent moves only the rows that were gathered. Any other rule moves them all, and needs the whole gradient. */
static void nnti_table_gradient(const nnti_op_job *job, size_t o) {
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_op *op = &state->net->ops[o];
    const nnti_rule *rule = job->rule;
    const size_t table = state->places[o].table, size = nnti_cpu_pad(state->cpu, op->weights);
    const int plain = rule && rule->method == NNTI_DESCENT && rule->momentum <= 0 && rule->decay <= 0 && !state->mask;
    const nnti_real *indices = pass->inputs + op->operands->first * pass->ld_inputs,
                    *deltas = nnti_pass_deltas(pass, o);
    const nnti_real factor = plain ? (nnti_real)(-rule->rate * rule->gain) : 1;
    nnti_real *g = (rule ? state->slots[plain ? NNTI_WEIGHTS : NNTI_GRADIENT] : job->sum) + table;
    if (rule && !plain) memset(g, 0, size * sizeof *g);
    for (size_t p = 0; p < pass->count; p++) {
        const size_t row = nnti_table_row(op, (double)indices[p]);
        for (size_t j = 0; row != NNTI_NONE && j < op->units; j++) g[row + j] += factor * deltas[j * state->ld + p];
    }
    const nnti_parameters parameters = nnti_cpu_parameters(state, table);
    if (rule && !plain) state->cpu->kernels->update(rule, size, g, &parameters);
}

static void nnti_gradient_part(void *context, size_t part, size_t parts) {
    const nnti_op_job *job = (const nnti_op_job *)context;
    const nnti_cpu_state *state = job->pass->state;
    nnti_real *panel = state->cpu->workspaces[job->pass->home + part].reals;
    for (size_t l = 1; l <= job->o; l++) {
        const nnti_op *op = &state->net->ops[l];
        const size_t first = nnti_share(op->units, 2, part, parts), end = nnti_share(op->units, 2, part + 1, parts);
        for (size_t b = state->places[l].first_block;
             first < end && !(job->fused && l == job->o) && b < state->places[l].end_block; b++)
            nnti_block_gradient(job, &state->blocks[b], first, end, part);
        if (op->kind == NNTI_OP_GATHER && !part) nnti_table_gradient(job, l);
        if (op->bias && !(job->fused && l + 1 == job->o))
            nnti_bias_gradient(job, l, nnti_share(op->units, NNTI_MAX_LANES, part, parts),
                               nnti_share(op->units, NNTI_MAX_LANES, part + 1, parts), panel + NNTI_PANEL_SIZE);
    }
}

NNTI_FN void nnti_pass_gradient(const nnti_pass *pass, size_t last, nnti_real *sum, const nnti_rule *rule,
                                nnti_pool *pool) {
    nnti_op_job job = {pass, last, 0, sum, rule, 0};
    if (!pool) nnti_gradient_part(&job, 0, 1);
    else
        nnti_pool_run(pool, nnti_cpu_parts(pool, (double)pass->n * (double)pass->state->net->weight_count),
                      nnti_gradient_part, &job);
}

/* Whether one output takes the operation before it alone, which is one block of units with a quadratic slope. */
static int nnti_ends_in_one(const nnti_cpu_state *state) {
    const nnti_op *output = nnti_last_op(state->net), *hidden = output - 1;
    const nnti_place *place = &state->places[state->net->op_count - 2];
    return output->units == 1 && hidden->kind == NNTI_OP_DENSE && hidden->bias &&
           hidden->activation <= NNT_ACTIVATION_BIPOLAR && place[1].first_block + 1 == place[1].end_block &&
           place->first_use == place[1].first_block;
}

NNTI_FN void nnti_pass_add_gradient(const nnti_pass *pass, nnti_real *sum, nnti_pool *pool) {
    static const nnti_real slopes[][3] = {{1, 0, 0}, {1, 0, -1}, {0, 1, -1}, {0.5F, 0, -0.5F}};
    const nnti_cpu_state *state = pass->state;
    const size_t last = state->net->op_count - 1;
    if (state->size > 8192 || !nnti_ends_in_one(state)) { /* a larger net may have threads, which must change no bit */
        nnti_pass_backward(pass, pool);
        nnti_pass_gradient(pass, last, sum, NULL, pool);
        return;
    }
    const nnti_op *hidden = &state->net->ops[last - 1];
    const nnti_real *slope = slopes[hidden->activation - NNT_ACTIVATION_LINEAR];
    const size_t offset = state->blocks[state->places[last].first_block].offset;
    const nnti_last_layer layer = {hidden->units,
                                   pass->n,
                                   state->ld,
                                   {slope[0], slope[1], slope[2]},
                                   nnti_pass_values(pass, last - 1),
                                   state->slots[NNTI_WEIGHTS] + offset,
                                   nnti_pass_deltas(pass, last),
                                   nnti_pass_deltas(pass, last - 1),
                                   sum + state->places[last - 1].biases,
                                   sum + offset};
    nnti_op_job job = {pass, last, 0, sum, NULL, 1};
    state->cpu->kernels->back_from_one(&layer);
    nnti_backward_from(pass, last - 2, NULL);
    nnti_gradient_part(&job, 0, 1);
}

NNTI_FN void nnti_pass_next_tile(nnti_pass *pass, nnti_rows rows, size_t at, size_t end, size_t most) {
    const size_t before_gap = rows.span.gap_begin - rows.span.begin;
    const size_t left = (at < before_gap ? nnti_min(end, before_gap) : end) - at;
    const size_t even = nnti_round_up(nnti_ceil_div(left, nnti_ceil_div(left, most)), NNTI_MAX_LANES);
    nnti_loss unused = {0, 0};
    nnti_pass_fetch(pass, rows.list, nnti_span_at(rows.span, at), nnti_min(left, even), NULL);
    nnti_pass_forward(pass, NULL);
    nnti_pass_loss(pass, &unused);
}

NNTI_FN void nnti_pass_residuals(const nnti_pass *pass, size_t k, nnti_real *residuals) {
    const nnti_outputs outputs = nnti_pass_outputs(pass);
    pass->state->cpu->kernels->seeds(&outputs, k, outputs.deltas, residuals);
    nnti_pass_backward(pass, NULL);
}
