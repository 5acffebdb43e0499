/* Stretches across the vector lanes: their steps, and their sensitivities, as cpu_simulation.c defines those. */
#include "engine/cpu_stretches.h"

/* The plan must be dense operations that remember one step, and end in linear outputs. */
NNTI_FN int nnti_suits_lanes(const nnti_net *net) {
    for (const nnti_op *op = net->ops + 1; op < net->ops + net->op_count; op++)
        if (op->kind != NNTI_OP_DENSE || op->max_delay > 1) return 0;
    return nnti_last_op(net)->activation == NNT_ACTIVATION_LINEAR;
}

static void nnti_stretches_wire(const nnti_stretches *s) {
    const nnti_net *net = s->owner->net;
    for (size_t o = 1, *tap = s->taps; o < net->op_count; o++) {
        const nnti_op *op = &net->ops[o];
        for (size_t w = 0; w < op->weights; w++) {
            *tap++ = (s->places[o].values + w / op->row_length) * s->lanes;
            *tap++ = (s->places[o].sources + w % op->row_length) * s->lanes;
        }
        for (size_t i = 0; op->bias && i < s->lanes; i++)
            s->sources[(s->places[o].sources + op->fan_in) * s->lanes + i] = 1;
    }
}

NNTI_FN nnti_stretches *nnti_stretches_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    const nnti_net *net = state->net;
    if (!state->objective.stretch || state->cpu->general || !nnti_suits_lanes(net)) return NULL;
    nnti_stretches spare, *kept = NNTI_CARVE(carver, nnti_stretches, 1), *s = kept ? kept : &spare;
    nnti_lane_places at = {0, 0, 0};
    s->places = NNTI_CARVE(carver, nnti_lane_places, net->op_count);
    for (size_t o = 0; o < net->op_count; o++) {
        if (kept) s->places[o] = at;
        at.values += net->ops[o].units;
        at.sources += net->ops[o].row_length;
        if (o && (net->ops[o].max_delay || o + 1 == net->op_count)) at.state += net->ops[o].units;
    }
    const size_t lanes = state->cpu->kernels->lanes, rows = nnti_round_up(at.state, NNTI_CARRY_TILE);
    s->owner = state;
    s->lanes = lanes;
    s->frame = at.values + nnti_last_op(net)->units;
    s->units = at.state;
    s->weights = nnti_round_up(net->weight_count, NNTI_CARRY_TILE);
    s->taps = NNTI_CARVE(carver, size_t, 2 * s->weights);
    s->frames = NNTI_CARVE(carver, nnti_real, nnti_mul((net->max_delay + 1) * lanes, s->frame));
    s->sources = NNTI_CARVE(carver, nnti_real, nnti_mul(at.sources, lanes));
    s->deltas = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_mul(rows, s->frame), lanes));
    s->links = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_mul(rows, s->units), lanes));
    if (kept) nnti_stretches_wire(s);
    return kept;
}

static size_t nnti_sensitivities_of_weight(const nnti_stretches *s) {
    return nnti_round_up(s->units, NNTI_CARRY_TILE) * s->lanes;
}

NNTI_FN nnti_lane_sensitivities nnti_lane_sensitivities_carve(const nnti_stretches *s, nnti_carver *carver) {
    const size_t each = nnti_sensitivities_of_weight(s), padded = nnti_round_up(s->weights, s->lanes);
    nnti_lane_sensitivities by_weights;
    by_weights.all = NNTI_CARVE(carver, nnti_real, nnti_mul(s->weights + 1, each));
    by_weights.scratch = NNTI_CARVE(carver, nnti_real, NNTI_CARRY_TILE * each);
    by_weights.rows = (const void **)nnti_carve(carver, padded, sizeof(void *));
    for (size_t w = 0; by_weights.rows && w < padded; w++)
        by_weights.rows[w] = by_weights.all + (w < s->owner->net->weight_count ? w : s->weights) * each;
    return by_weights;
}

/* A step of all lanes costs about as much as the interpreter's steps for a quarter of them. */
NNTI_FN int nnti_stretches_take(nnti_stretches *s, nnti_span *left) {
    nnti_span rest = *left;
    s->now = s->end = 0;
    for (size_t i = 0; i < s->lanes; i++) {
        const nnti_span span = s->spans[i] = nnti_take_stretch(s->owner->cpu->samples, &s->owner->objective, &rest);
        const long primed = (long)nnti_stretch_priming(s->owner->cpu->samples, &s->owner->objective, span);
        if (-primed < s->now) s->now = -primed;
        if ((long)nnti_span_count(span) > s->end) s->end = (long)nnti_span_count(span);
    }
    if (4 * (rest.begin - left->begin) < s->lanes * (size_t)s->end) return 0;
    *left = rest;
    return 1;
}

static nnti_real *nnti_lane_frame(const nnti_stretches *s, size_t ago) {
    const size_t slot = s->slot - ago + (ago > s->slot ? s->owner->net->max_delay + 1 : 0);
    return s->frames + slot * s->frame * s->lanes;
}

static void nnti_clear_lane(nnti_real *vectors, size_t count, size_t lanes, size_t lane) {
    for (size_t i = 0; i < count; i++) vectors[i * lanes + lane] = 0;
}

/* Gives a lane its inputs and targets, and returns whether those will be fed back. An idle lane holds its inputs. */
static int nnti_lane_read(nnti_stretches *s, size_t lane, nnti_real *frame, const nnti_real *before) {
    const nnti_cpu_state *state = s->owner;
    const nnti_cpu *cpu = state->cpu;
    const nnti_span span = s->spans[lane];
    const long first = s->now > 0 ? 0 : -(long)nnti_stretch_priming(cpu->samples, &state->objective, span);
    const size_t index = span.begin + (size_t)s->now;
    const nnti_real *sample =
        s->now >= first && s->now < (long)(span.end - span.begin) ? nnti_stored_sample(cpu, index) : NULL;
    if (s->now == first || (sample && !cpu->samples->ages[index])) {
        nnti_clear_lane(s->frames, (state->net->max_delay + 1) * s->frame, s->lanes, lane);
        s->began |= 1U << lane;
    }
    for (size_t i = 0, at = lane; i < cpu->inputs; i++, at += s->lanes)
        frame[at] = sample && sample[i] < NNTI_ABSENT ? sample[i] : before[at];
    const int warming = !sample || s->now < 0 || nnti_sample_warms_up(cpu->samples, index, state->objective.warmup);
    nnti_output_batch_put(&state->streams->output_batch, lane, NULL,
                          sample ? sample + cpu->inputs + state->objective.first_output : NULL,
                          warming ? 0 : nnti_stored_weight(cpu, sample));
    return warming || nnti_between_runs(state, index);
}

static void nnti_lanes_forward(const nnti_stretches *s, nnti_real *frame) {
    const nnti_net *net = s->owner->net;
    const nnti_kernels *kernels = s->owner->cpu->kernels;
    const size_t n = s->lanes;
    for (size_t o = 1; o < net->op_count; o++) {
        const nnti_op *op = &net->ops[o];
        nnti_real *sources = s->sources + s->places[o].sources * n, *values = frame + s->places[o].values * n;
        for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++)
            memcpy(sources + x->column * n, nnti_lane_frame(s, x->delay) + (s->places[x->op].values + x->first) * n,
                   x->units * n * sizeof *frame);
        const nnti_real *w = s->owner->streams->w + op->offset;
        const nnti_product p = {op->units, n, op->row_length, w, op->row_length, 1, sources, n, values, n, NULL, 0, 0};
        kernels->product(&p);
        kernels->activate(op->activation, 1, op->units * n, values, 0);
    }
}

NNTI_FN int nnti_stretches_step(nnti_stretches *s, nnti_loss *loss) {
    nnti_output_batch *batch = &s->owner->streams->output_batch;
    const size_t n = s->lanes, outputs = batch->o.outputs;
    int fed[NNTI_MAX_LANES];
    if (s->now == s->end) return 0;
    s->slot = s->slot == s->owner->net->max_delay ? 0 : s->slot + 1;
    s->began = 0;
    nnti_real *frame = nnti_lane_frame(s, 0), *loose = frame + (s->frame - outputs) * n, *y = loose - outputs * n;
    const nnti_real *before = nnti_lane_frame(s, 1);
    for (size_t i = 0; i < n; i++) fed[i] = nnti_lane_read(s, i, frame, before);
    nnti_lanes_forward(s, frame);
    for (size_t k = 0; k < outputs; k++) {
        for (size_t i = 0, at = k * n; i < n; i++, at++) {
            const nnti_real sum = y[at], target = batch->targets[k * batch->o.ld + i];
            const int measured = fed[i] && target < NNTI_ABSENT;
            const int within = sum > -NNTI_RUNAWAY && sum < NNTI_RUNAWAY;
            if (batch->weights[i] > 0) batch->o.values[k * batch->o.ld + i] = sum;
            y[at] = measured ? target : within ? sum : sum < 0 ? -NNTI_RUNAWAY : NNTI_RUNAWAY;
            loose[at] = (nnti_real)(within && !measured);
        }
    }
    nnti_output_batch_loss(batch, n, loss);
    s->now++;
    return 1;
}

/* Fills the deltas and the links of unit j of operation `top`. Later operations' deltas stay zero. */
static void nnti_lanes_backward(const nnti_stretches *s, size_t top, size_t j) {
    const nnti_net *net = s->owner->net;
    const nnti_kernels *kernels = s->owner->cpu->kernels;
    const size_t n = s->lanes, row = s->places[top].state + j, outputs = nnti_last_op(net)->units;
    nnti_real *deltas = s->deltas + row * s->frame * n, *links = s->links + row * s->units * n;
    memset(deltas, 0, s->places[top].values * n * sizeof *deltas);
    memset(links, 0, s->units * n * sizeof *links);
    memcpy(deltas + (s->places[top].values + j) * n, s->owner->cpu->ones, n * sizeof *deltas);
    for (size_t o = top; o; o--) {
        const nnti_op *op = &net->ops[o];
        const size_t first = o == top ? j : 0, count = o == top ? 1 : op->units, at = (s->places[o].values + first) * n;
        kernels->derive(op->activation, 1, count * n, nnti_lane_frame(s, 0) + at, deltas + at, 0);
        for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++) {
            const nnti_real *w = s->owner->streams->w + op->offset + first * op->row_length + x->column;
            nnti_real *to = x->delay ? links + s->places[x->op].state * n : deltas + s->places[x->op].values * n;
            const nnti_product p = {x->units, n, count, w, 1, op->row_length, deltas + at, n, to, n, NULL, 1, 0};
            if (x->op) kernels->product(&p);
        }
    }
    links += (s->units - outputs) * n;
    kernels->multiply(outputs * n, links, nnti_lane_frame(s, 1) + (s->frame - outputs) * n, 0, links);
}

NNTI_FN void nnti_stretches_differentiate(const nnti_stretches *s, nnti_lane_sensitivities by_weights, nnti_real *rows,
                                          size_t ld) {
    const nnti_net *net = s->owner->net;
    const nnti_kernels *kernels = s->owner->cpu->kernels;
    const size_t n = s->lanes, outputs = nnti_last_op(net)->units;
    for (size_t i = 0; i < n; i++)
        if (s->began >> i & 1) nnti_clear_lane(by_weights.all, s->weights * nnti_sensitivities_of_weight(s) / n, n, i);
    for (size_t o = 1; o < net->op_count; o++)
        for (size_t j = 0; (net->ops[o].max_delay || o + 1 == net->op_count) && j < net->ops[o].units; j++)
            nnti_lanes_backward(s, o, j);
    const nnti_carry carry = {s->weights, s->units, s->frame * n,   s->taps,           s->deltas,
                              s->sources, s->links, by_weights.all, by_weights.scratch};
    kernels->carry(&carry);
    for (size_t k = 0; s->now > 0 && k < outputs; k++)
        kernels->transpose(by_weights.rows, net->weight_count, (s->units - outputs + k) * n, n, rows + k * ld,
                           outputs * ld);
}
