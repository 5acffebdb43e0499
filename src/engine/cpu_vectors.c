/* A state's vectors of a value per weight: their transfers, the optimiser's step, and arithmetic on the wide ones. */
#include "engine/cpu.h"

/* Runs of a fixed length, through a copy, become vector instructions at -O2. */
static void nnti_take_doubles(nnti_real *to, const double *from, size_t count) {
    size_t i = 0;
    if (sizeof *to == sizeof *from) memcpy(to, from, (i = count) * sizeof *to);
    for (; i + 4 <= count; i += 4) {
        const nnti_real run[4] = {(nnti_real)from[i], (nnti_real)from[i + 1], (nnti_real)from[i + 2],
                                  (nnti_real)from[i + 3]};
        memcpy(to + i, run, sizeof run);
    }
    for (; i < count; i++) to[i] = (nnti_real)from[i];
}

static void nnti_give_doubles(double *to, const nnti_real *from, size_t count) {
    size_t i = 0;
    if (sizeof *to == sizeof *from) memcpy(to, from, (i = count) * sizeof *to);
    for (; i + 4 <= count; i += 4) {
        const double run[4] = {(double)from[i], (double)from[i + 1], (double)from[i + 2], (double)from[i + 3]};
        memcpy(to + i, run, sizeof run);
    }
    for (; i < count; i++) to[i] = (double)from[i];
}

NNTI_FN void nnti_cpu_transfer(const nnti_cpu_state *state, nnti_real *slot, const double *in, double *out) {
    for (size_t l = 1; l < state->net->op_count; l++) {
        const nnti_op *op = &state->net->ops[l];
        const nnti_place *place = &state->places[l];
        const size_t units = op->units, length = op->row_length;
        size_t at = op->offset;
        if (op->kind == NNTI_OP_GATHER && in) nnti_take_doubles(slot + place->table, in + at, op->weights);
        if (op->kind == NNTI_OP_GATHER && !in) nnti_give_doubles(out + at, slot + place->table, op->weights);
        for (size_t b = place->first_block; b < place->end_block; at += state->blocks[b++].width) {
            const size_t width = state->blocks[b].width, stride = state->blocks[b].stride;
            nnti_real *w = slot + state->blocks[b].offset;
            for (size_t j = 0; in && j < units; j++) nnti_take_doubles(w + j * stride, in + at + j * length, width);
            for (size_t j = 0; !in && j < units; j++) nnti_give_doubles(out + at + j * length, w + j * stride, width);
        }
        for (size_t j = 0; op->bias && j < units; j++, at += length) {
            if (in) slot[place->biases + j] = (nnti_real)in[at];
            else out[at] = (double)slot[place->biases + j];
        }
    }
}

typedef struct nnti_step_job {
    const nnti_cpu_state *state;
    nnti_rule rule;
} nnti_step_job;

static void nnti_step_part(void *context, size_t part, size_t parts) {
    const nnti_step_job *job = (const nnti_step_job *)context;
    const nnti_cpu_state *state = job->state;
    const size_t first = nnti_share(state->first_bias, NNTI_MAX_LANES, part, parts);
    const nnti_parameters parameters = nnti_cpu_parameters(state, first);
    state->cpu->kernels->update(&job->rule, nnti_share(state->first_bias, NNTI_MAX_LANES, part + 1, parts) - first,
                                state->slots[NNTI_GRADIENT] + first, &parameters);
}

NNTI_FN void nnti_cpu_step(nnti_state *base, const nnti_rule *rule, uint64_t number, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_step_job job = {state, nnti_rule_at(rule, number)};
    if (err->status) return;
    nnti_pool_run(state->pool, nnti_cpu_parts(state->pool, 16 * (double)state->size), nnti_step_part, &job);
    const nnti_parameters biases = nnti_cpu_parameters(state, state->first_bias);
    job.rule.decay = 0;
    state->cpu->kernels->update(&job.rule, state->size - state->first_bias,
                                state->slots[NNTI_GRADIENT] + state->first_bias, &biases);
    nnti_real *w = state->slots[NNTI_WEIGHTS];
    for (size_t i = 0; state->slot_signs && i < state->first_bias; i++)
        w[i] = w[i] * state->slot_signs[i] < 0 ? 0 : w[i];
}

/* Weights go by rows that end in any bias. A table is one such row. */
static size_t nnti_weight_row(const nnti_op *op) { return op->row_length ? op->row_length : op->weights; }

static int nnti_is_part(const nnti_net *net, const nnti_op *op, size_t weight, size_t column, nnti_part part) {
    if (part != NNTI_ALL_WEIGHTS && net->mask && !net->mask[weight]) return 0;
    return part != NNTI_FREE_LESS_BIASES || !op->bias || column < op->fan_in;
}

NNTI_FN void nnti_cpu_combine(nnti_state *base, nnti_slot to, nnti_slot x, double factor, nnti_slot y, nnti_part part,
                              nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    const nnti_net *net = state->net;
    const double *first = x == NNTI_ZEROS ? NULL : nnti_cpu_wide(state, x), *second = nnti_cpu_wide(state, y);
    double *out = nnti_cpu_wide(state, to);
    for (const nnti_op *op = net->ops + 1; !err->status && op < net->ops + net->op_count; op++)
        for (size_t i = op->offset, length = nnti_weight_row(op); i < op->offset + op->weights;)
            for (size_t c = 0; c < length; c++, i++)
                out[i] = (first ? first[i] : 0) + (nnti_is_part(net, op, i, c, part) ? factor * second[i] : 0);
}

NNTI_FN nnti_measures nnti_cpu_measure(nnti_state *base, nnti_part part, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    const nnti_net *net = state->net;
    const double *w = nnti_cpu_wide(state, NNTI_ORIGIN), *t = nnti_cpu_wide(state, NNTI_TRIAL);
    const double *d = nnti_cpu_wide(state, NNTI_STEP), *g = nnti_cpu_wide(state, NNTI_SLOPE);
    nnti_measures m = {0, 0, 0, 0, 0, 0, 0};
    for (const nnti_op *op = net->ops + 1; !err->status && op < net->ops + net->op_count; op++) {
        for (size_t i = op->offset, length = nnti_weight_row(op); i < op->offset + op->weights;) {
            for (size_t c = 0; c < length; c++, i++) {
                m.tt += t[i] * t[i];
                m.dd += d[i] * d[i];
                m.gg += g[i] * g[i];
                m.dg += d[i] * g[i];
                if (!nnti_is_part(net, op, i, c, part)) continue;
                m.part_ww += w[i] * w[i];
                m.part_tt += t[i] * t[i];
                m.part_dd += d[i] * d[i];
            }
        }
    }
    return m;
}

NNTI_FN void nnti_cpu_peek(nnti_state *state, nnti_slot slot, size_t first, size_t count, double *values,
                           nnt_error *err) {
    if (!err->status)
        memcpy(values + first, nnti_cpu_wide((nnti_cpu_state *)state, slot) + first, count * sizeof *values);
}
