/* Online backpropagation: a step after every pattern. With one pattern, the lanes run along a layer's units.
 *
 * A large first layer would be bound by memory, so its steps are put off. After patterns 0 to p - 1 its weights
 * are W - rate sum(delta_q x_q'), so its sums for pattern p are W x_p - rate sum(delta_q (x_q . x_p)). That is
 * exact, and turns the passes over W into three matrix products for every NNTI_DEFERRED patterns. */
#include "engine/cpu.h"

typedef struct nnti_patterns {
    nnti_pass pass;
    nnti_rule rule, bias_rule;
    size_t first_op;                    /* of those that step at once */
    nnti_real *values, *deltas, *input; /* padded with zeros, by the layers' places */
    nnti_real *targets;                 /* a vector for each, of which the first lane counts */
    nnti_real *gram, *history;          /* -rate x_q . x_p; the first layer's deltas, a row per pattern */
    nnti_outputs outputs;
    nnti_loss loss;
} nnti_patterns;

NNTI_FN size_t nnti_pattern_size(const nnti_cpu_state *state) {
    const nnti_cpu *cpu = state->cpu;
    if (cpu->layout != NNTI_BY_ROWS || !state->tiled || state->tables) return 0;
    const size_t history = nnti_cpu_pad(cpu, state->net->ops[1].units) + NNTI_DEFERRED;
    return 2 * state->rows + nnti_cpu_pad(cpu, cpu->inputs) + NNTI_DEFERRED * history +
           (3 * nnti_last_op(state->net)->units + 1) * cpu->kernels->lanes;
}

static nnti_real *nnti_pattern_source(const nnti_patterns *o, const nnti_block *block) {
    return (block->from ? o->values + o->pass.state->places[block->from].row : o->input) + block->first;
}

static void nnti_pattern_elementwise(const nnti_patterns *o, size_t l, int back) {
    const nnti_cpu_state *state = o->pass.state;
    const nnti_op *op = &state->net->ops[l];
    const size_t a = state->places[op->operands->op].row, b = state->places[op->operands[op->operand_count - 1].op].row;
    const nnti_vectors v = {state->cpu->kernels,
                            op->function,
                            nnti_cpu_pad(state->cpu, op->units),
                            o->values + a,
                            o->values + b,
                            (back ? o->deltas : o->values) + state->places[l].row,
                            back ? o->deltas + a : NULL,
                            o->deltas + b};
    nnti_elementwise_run(op, v, 1, 0);
}

static void nnti_pattern_forward(const nnti_patterns *o) {
    const nnti_cpu_state *state = o->pass.state;
    const nnti_kernels *kernels = state->cpu->kernels;
    const nnti_real *weights = state->slots[NNTI_WEIGHTS];
    for (size_t l = 1; l < state->net->op_count; l++) {
        const nnti_op *op = &state->net->ops[l];
        const nnti_place *place = &state->places[l];
        const size_t padded = nnti_cpu_pad(state->cpu, op->units);
        nnti_real *y = o->values + place->row;
        if (nnti_is_elementwise(op)) nnti_pattern_elementwise(o, l, 0);
        else if (l >= o->first_op) memcpy(y, weights + place->biases, padded * sizeof *y);
        for (size_t b = place->first_block; l >= o->first_op && b < place->end_block; b++) {
            const nnti_block *block = &state->blocks[b];
            kernels->dots(op->units, 1, block->stride, weights + block->offset, block->stride,
                          nnti_pattern_source(o, block), 0, y, 1);
        }
        if (l + 1 == state->net->op_count) break;
        kernels->activate(op->activation, 1, padded, y, 0);
        memset(y + op->units, 0, (padded - op->units) * sizeof *y);
    }
}

static void nnti_pattern_loss(nnti_patterns *o, const nnti_real *sample) {
    const nnti_cpu_state *state = o->pass.state;
    const nnti_cpu *cpu = state->cpu;
    const size_t row = state->places[state->net->op_count - 1].row, lanes = cpu->kernels->lanes;
    for (size_t k = 0; k < o->outputs.outputs; k++) {
        memset(o->outputs.values + k * lanes, 0, lanes * sizeof(nnti_real));
        o->outputs.values[k * lanes] = o->values[row + k];
        o->targets[k * lanes] = sample[cpu->inputs + state->objective.first_output + k];
    }
    o->targets[o->outputs.outputs * lanes] = cpu->samples->weighted ? sample[cpu->width - 1] : 1;
    cpu->kernels->loss(&o->outputs, &o->loss);
    memset(o->deltas, 0, row * sizeof(nnti_real));
    for (size_t k = 0; k < o->outputs.outputs; k++) o->deltas[row + k] = o->outputs.deltas[k * lanes];
}

static void nnti_pattern_backward(const nnti_patterns *o) {
    const nnti_cpu_state *state = o->pass.state;
    const nnti_kernels *kernels = state->cpu->kernels;
    for (size_t l = state->net->op_count - 1; l > 0; l--) {
        const nnti_op *op = &state->net->ops[l];
        const nnti_place *place = &state->places[l];
        const size_t padded = nnti_cpu_pad(state->cpu, op->units);
        nnti_real *deltas = o->deltas + place->row;
        if (l + 1 < state->net->op_count) kernels->derive(op->activation, 1, padded, o->values + place->row, deltas, 0);
        if (l < o->first_op) break;
        if (nnti_is_elementwise(op)) nnti_pattern_elementwise(o, l, 1);
        for (size_t b = place->first_block; b < place->end_block; b++) {
            const nnti_block *block = &state->blocks[b];
            const nnti_parameters p = nnti_cpu_parameters(state, block->offset);
            nnti_real *back = block->from ? o->deltas + state->places[block->from].row + block->first : NULL;
            kernels->descend(&o->rule, op->units, block->stride, deltas, nnti_pattern_source(o, block), back, &p);
        }
        const nnti_parameters biases = nnti_cpu_parameters(state, place->biases);
        if (op->bias) kernels->update(&o->bias_rule, padded, deltas, &biases);
    }
}

static void nnti_pattern_step(nnti_patterns *o, const size_t *list, size_t place) {
    const nnti_cpu *cpu = o->pass.state->cpu;
    const nnti_real *sample = cpu->store + (list ? list[place] : place) * cpu->store_ld;
    if (o->first_op == 1) memcpy(o->input, sample, cpu->inputs * sizeof *sample);
    nnti_pattern_forward(o);
    nnti_pattern_loss(o, sample);
    nnti_pattern_backward(o);
}

static void nnti_pattern_deferred(nnti_patterns *o, const size_t *list, size_t first, size_t count) {
    nnti_pass *pass = &o->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_kernels *kernels = state->cpu->kernels;
    const nnti_op *op = &state->net->ops[1];
    const size_t padded = nnti_cpu_pad(state->cpu, op->units);
    const nnti_real pull = (nnti_real)(-o->rule.rate * o->rule.gain);
    nnti_real *sums = nnti_pass_values(pass, 1), *deltas = nnti_pass_deltas(pass, 1);
    nnti_pool *pool = nnti_cpu_layer_pool(state, NNTI_DEFERRED);
    nnti_pass_fetch(pass, list, first, count, pool);
    nnti_pass_sums(pass, 1, pool);
    for (size_t i = 0; i < op->fan_in; i += NNTI_BLOCK) {
        const nnti_real *x = pass->inputs + i * pass->ld_inputs;
        const nnti_product p = {count,
                                pass->n,
                                nnti_min(NNTI_BLOCK, op->fan_in - i),
                                x,
                                1,
                                pass->ld_inputs,
                                x,
                                pass->ld_inputs,
                                o->gram,
                                NNTI_DEFERRED,
                                NULL,
                                i != 0,
                                0};
        kernels->product(&p);
    }
    for (size_t p = 0; p < count; p++) {
        nnti_real *gram = o->gram + p * NNTI_DEFERRED;
        for (size_t q = 0; q < p; q++) gram[q] = pull * (gram[q] + (nnti_real)op->bias);
        for (size_t j = 0; j < op->units; j++) o->values[j] = sums[j * state->ld + p];
        const nnti_row_step step = {padded, p, (size_t)(gram - o->values), 0, o->history, NULL, NNT_ACTIVATION_LINEAR};
        kernels->row_steps(&step, 1, o->values);
        nnti_pattern_step(o, list, first + p);
        memcpy(o->history + p * padded, o->deltas, padded * sizeof *deltas);
    }
    for (size_t j = 0; j < op->units; j++)
        for (size_t p = 0; p < pass->n; p++)
            deltas[j * state->ld + p] = p < count ? pull * o->history[p * padded + j] : 0;
    nnti_pass_gradient(pass, 1, state->slots[NNTI_WEIGHTS], NULL, pool);
}

/* Momentum, decay and masks would each need their own algebra, and a small layer stays in cache anyway. */
static int nnti_pattern_defers(const nnti_cpu_state *state, const nnti_rule *rule) {
    const nnti_op *op = &state->net->ops[1];
    for (size_t b = state->places[0].first_use; b != NNTI_NONE; b = state->blocks[b].next_use)
        if (state->blocks[b].to != 1) return 0;
    return rule->momentum <= 0 && rule->decay <= 0 && !state->mask && op->fan_in >= 48 && op->units >= 16;
}

NNTI_FN nnti_loss nnti_pattern_run(nnti_cpu_state *state, nnti_rows rows, const nnti_rule *rule) {
    const size_t lanes = state->cpu->kernels->lanes;
    nnti_patterns o;
    memset(&o, 0, sizeof o);
    o.pass = nnti_pass_open(state, state->home);
    o.rule = o.bias_rule = *rule;
    o.bias_rule.decay = 0;
    o.first_op = nnti_pattern_defers(state, rule) ? 2 : 1;
    o.outputs = nnti_pass_outputs(&o.pass);
    o.outputs.n = o.outputs.ld = o.outputs.ld_targets = lanes;

    memset(o.pass.rest, 0, nnti_pattern_size(state) * sizeof(nnti_real));
    o.values = o.pass.rest;
    o.deltas = o.values + state->rows;
    o.input = o.deltas + state->rows;
    o.outputs.values = o.input + nnti_cpu_pad(state->cpu, state->cpu->inputs);
    o.outputs.deltas = o.outputs.values + o.outputs.outputs * lanes;
    o.outputs.targets = o.targets = o.outputs.deltas + o.outputs.outputs * lanes;
    o.outputs.weights = o.targets + o.outputs.outputs * lanes;
    o.gram = o.targets + (o.outputs.outputs + 1) * lanes;
    o.history = o.gram + (size_t)NNTI_DEFERRED * NNTI_DEFERRED;

    for (size_t at = rows.span.begin, n; at < rows.span.end; at += n) {
        n = o.first_op == 1 ? 1 : nnti_min(NNTI_DEFERRED, rows.span.end - at);
        if (o.first_op == 1) nnti_pattern_step(&o, rows.list, at);
        else nnti_pattern_deferred(&o, rows.list, at, n);
    }
    return o.loss;
}
