/* The general interpreter: its layout, and each kind of operation's way forward and back. */
#include "net/interpreter.h"

enum { NNTI_LONG_OPERAND = 16 }; /* units that repay a call */

/* Counted from the frame at hand, so a delayed operand's is negative. */
NNTI_INLINE ptrdiff_t nnti_operand_place(const nnti_interpreter *interpreter, const nnti_operand *x) {
    return (ptrdiff_t)(interpreter->stages[x->op].values + x->first) - (ptrdiff_t)(x->delay * interpreter->frame);
}

/* The operands are joined at `joined`, if at all. */
static void nnti_stage_steps(const nnti_interpreter *interpreter, size_t o, size_t joined, const nnti_real *zeros) {
    const nnti_op *op = &interpreter->net->ops[o];
    const nnti_stage *stage = &interpreter->stages[o];
    const size_t n = nnti_round_up(op->units, interpreter->kernels->lanes);
    const int last = o + 1 == interpreter->net->op_count;
    for (size_t k = 0; k < stage->step_count; k++) {
        nnti_row_step step = {n, op->row_length, joined, stage->result, stage->weights, zeros, op->activation};
        if (interpreter->joins ? last : k + 1 < stage->step_count) step.f = NNT_ACTIVATION_LINEAR;
        if (!interpreter->joins) {
            step.k = op->operands[k].units;
            step.x = (size_t)nnti_operand_place(interpreter, &op->operands[k]);
            step.b += op->operands[k].column * n;
            step.start = k ? NULL : op->bias ? stage->weights + op->fan_in * n : zeros;
        }
        stage->steps[k] = step;
    }
}

static void nnti_stage_taps(const nnti_interpreter *interpreter, const nnti_op *op, nnti_stage *stage) {
    for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++) {
        for (size_t i = 0; stage->taps && i < x->units; i++)
            stage->taps[x->column + i] = nnti_operand_place(interpreter, x) + (ptrdiff_t)i;
        if (!x->op && x->column == stage->from_inputs) stage->from_inputs += x->units;
    }
}

NNTI_FN void nnti_interpreter_carve(nnti_interpreter *interpreter, const nnti_net *net, const nnti_kernels *kernels,
                                    int learning, nnti_carver *carver) {
    const size_t lanes = kernels->lanes;
    size_t widest = 0, padded = 0, steps = 0, dense = 0;
    for (const nnti_op *op = net->ops + 1; op < net->ops + net->op_count; op++)
        widest = nnti_max(widest, nnti_max(op->units, learning ? op->row_length : 0));
    interpreter->net = net;
    interpreter->kernels = kernels;
    interpreter->joins = learning || net->max_delay;
    interpreter->stages = NNTI_CARVE(carver, nnti_stage, net->op_count);
    interpreter->frame = nnti_round_up(net->ops->units, lanes);
    interpreter->outer = 0;
    interpreter->steps = NNTI_CARVE(carver, nnti_row_step, interpreter->joins ? net->op_count : net->operand_count);
    const nnti_real *zeros = NNTI_CARVE(carver, nnti_real, nnti_round_up(widest, lanes));
    for (size_t o = 1; o < net->op_count; o++) {
        const nnti_op *op = &net->ops[o];
        const size_t x = interpreter->frame, sources = interpreter->joins ? nnti_round_up(op->row_length, lanes) : 0;
        const size_t count = op->kind != NNTI_OP_DENSE ? 0 : interpreter->joins ? 1 : op->operand_count;
        const size_t transposed = learning ? nnti_mul(op->units, sources) : 0, y = x + sources;
        padded = nnti_round_up(op->units, lanes);
        nnti_real *forward = NNTI_CARVE(carver, nnti_real, count ? nnti_mul(op->row_length, padded) : op->weights);
        const nnti_real *backward = NNTI_CARVE(carver, nnti_real, transposed);
        const int tapped = interpreter->joins && op->fan_in < NNTI_LONG_OPERAND * op->operand_count;
        ptrdiff_t *taps = tapped ? NNTI_CARVE(carver, ptrdiff_t, op->fan_in) : NULL;
        if (interpreter->stages) {
            const nnti_stage stage = {
                y,       y,
                forward, interpreter->steps + steps,
                count,   {sources, op->units, y, x, learning ? backward : NULL, zeros, NNT_ACTIVATION_LINEAR},
                taps,    0};
            interpreter->stages[o] = stage;
            nnti_stage_steps(interpreter, o, x, zeros);
        }
        interpreter->outputs = y;
        interpreter->frame = y + padded;
        interpreter->outer = nnti_max(interpreter->outer, transposed);
        steps += count;
        dense += count != 0;
    }
    interpreter->fused = !interpreter->joins && dense + 1 == net->op_count ? steps : 0;
    if (!interpreter->joins) return;
    interpreter->own = interpreter->frame + padded;
    interpreter->loose = interpreter->own + padded;
    interpreter->frame = interpreter->loose + padded;
    if (!interpreter->stages) return;
    interpreter->stages[net->op_count - 1].values += padded;
    for (size_t o = 1; o < net->op_count; o++)
        if (net->ops[o].kind == NNTI_OP_DENSE) nnti_stage_taps(interpreter, &net->ops[o], &interpreter->stages[o]);
}

NNTI_FN void nnti_interpreter_set_weights(const nnti_interpreter *interpreter, const void *weights, int floats) {
    for (size_t o = 1, at = 0; o < interpreter->net->op_count; o++) {
        const nnti_op *op = &interpreter->net->ops[o];
        const nnti_stage *stage = &interpreter->stages[o];
        const size_t n = stage->step_count ? stage->steps->n : 0, length = op->row_length, ld = stage->backward.n;
        nnti_real *forward = stage->weights,
                  *backward = stage->backward.b ? forward + (stage->backward.b - forward) : NULL;
        for (size_t i = 0; !n && i < op->weights; i++) forward[i] = (nnti_real)nnti_number_at(weights, floats, at++);
        for (size_t j = 0; n && j < op->units; j++) {
            for (size_t i = 0; i < length; i++) {
                const nnti_real w = (nnti_real)nnti_number_at(weights, floats, at++);
                forward[i * n + j] = w;
                if (backward) backward[j * ld + i] = w;
            }
        }
    }
}

/* ---- Dense ---- */

/* For many frames a step is a matrix product. */
static void nnti_run_steps(const nnti_interpreter *interpreter, const nnti_row_step *step, size_t steps,
                           nnti_real *frames, size_t count) {
    const size_t ld = interpreter->frame, n = step->n;
    nnti_real *y = frames + step->y;
    for (; steps; steps--, step++) {
        for (size_t r = 0; step->start && r < count; r++) memcpy(y + r * ld, step->start, n * sizeof *y);
        for (size_t i = 0; i < step->k; i += 64) {
            const nnti_product p = {
                count, n, nnti_min(64, step->k - i), frames + step->x + i, ld, 1, step->b + i * n, n, y, ld, NULL,
                1,     0};
            interpreter->kernels->product(&p);
        }
        interpreter->kernels->activate(step->f, count, n, y, ld);
    }
}

static NNTI_FORCE void nnti_dense_forward(const nnti_interpreter *interpreter, const nnti_op *op,
                                          const nnti_stage *stage, nnti_real *frames, size_t count) {
    for (size_t r = 0; interpreter->joins && r < count; r++) {
        nnti_real *frame = frames + r * interpreter->frame, *joined = frame + stage->backward.y;
        if (stage->taps)
            for (size_t i = 0; i < op->fan_in; i++) joined[i] = frame[stage->taps[i]];
        else
            for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++)
                memcpy(joined + x->column, frame + nnti_operand_place(interpreter, x), x->units * sizeof *frame);
        if (op->bias) joined[op->fan_in] = 1;
    }
    if (count == 1) interpreter->kernels->row_steps(stage->steps, stage->step_count, frames);
    else nnti_run_steps(interpreter, stage->steps, stage->step_count, frames, count);
}

static NNTI_FORCE void nnti_dense_backward(const nnti_interpreter *interpreter, const nnti_op *op,
                                           const nnti_stage *stage, const nnti_real *frames, nnti_real *deltas,
                                           size_t count) {
    const nnti_kernels *kernels = interpreter->kernels;

    const size_t ld = interpreter->frame;
    if (stage->steps->f != NNT_ACTIVATION_LINEAR)
        kernels->derive(op->activation, count, stage->steps->n, frames + stage->result, deltas + stage->result, ld);
    if (stage->from_inputs == op->fan_in) return;
    if (count == 1) kernels->row_steps(&stage->backward, 1, deltas);
    else nnti_run_steps(interpreter, &stage->backward, 1, deltas, count);
    for (size_t r = 0; r < count; r++) {
        nnti_real *frame = deltas + r * ld;
        const nnti_real *joined = frame + stage->backward.y;
        for (size_t i = stage->from_inputs; stage->taps && i < op->fan_in; i++) frame[stage->taps[i]] += joined[i];
        for (size_t k = 0; !stage->taps && k < op->operand_count; k++) {
            const nnti_operand *x = &op->operands[k];
            nnti_real *dx = frame + nnti_operand_place(interpreter, x);
            const size_t whole = x->units / NNTI_LONG_OPERAND * NNTI_LONG_OPERAND;
            if (x->column < stage->from_inputs) continue;
            kernels->combine(whole, 1, dx, 1, joined + x->column);
            for (size_t i = whole; i < x->units; i++) dx[i] += joined[x->column + i];
        }
    }
}

/* A product stores the rows of a narrow result in order, so each may overwrite the padding of the one before. */
static void nnti_dense_gradient(const nnti_interpreter *interpreter, const nnti_op *op, const nnti_row_step *step,
                                const nnti_real *frames, const nnti_real *deltas, size_t count, nnti_real *outer,
                                nnti_real *gradient) {
    const size_t ld = interpreter->frame;
    const int direct = step->n <= 2 * interpreter->kernels->lanes;
    const nnti_product p = {step->k,
                            step->n,
                            count,
                            deltas + step->x,
                            1,
                            ld,
                            frames + step->y,
                            ld,
                            direct ? gradient : outer,
                            direct ? op->row_length : step->n,
                            NULL,
                            0,
                            0};
    interpreter->kernels->product(&p);
    for (size_t j = 0; !direct && j < step->k; j++)
        memcpy(gradient + j * op->row_length, outer + j * step->n, op->row_length * sizeof *outer);
}

/* ---- Gather, whose operand is an input ---- */

static void nnti_gather_forward(const nnti_op *op, const nnti_stage *stage, nnti_real *frames, size_t count,
                                size_t ld) {
    for (size_t at = 0; at < count * ld; at += ld) {
        const size_t row = nnti_table_row(op, (double)frames[at + op->operands->first]);
        for (size_t j = 0; j < op->units; j++)
            frames[at + stage->result + j] = row == NNTI_NONE ? 0 : stage->weights[row + j];
    }
}

static void nnti_gather_gradient(const nnti_op *op, const nnti_stage *stage, const nnti_real *frames,
                                 const nnti_real *deltas, size_t count, size_t ld, nnti_real *gradient) {
    memset(gradient, 0, op->weights * sizeof *gradient);
    for (size_t at = 0; at < count * ld; at += ld) {
        const size_t row = nnti_table_row(op, (double)frames[at + op->operands->first]);
        for (size_t j = 0; row != NNTI_NONE && j < op->units; j++) gradient[row + j] += deltas[at + stage->result + j];
    }
}

/* ---- The plan ---- */

/* `out` is the frames themselves on the way forward, and their deltas on the way back. */
static void nnti_interpret_elementwise(const nnti_interpreter *interpreter, size_t o, const nnti_real *frames,
                                       nnti_real *out, size_t count) {
    const nnti_op *op = &interpreter->net->ops[o];
    const ptrdiff_t a = nnti_operand_place(interpreter, op->operands);
    const ptrdiff_t b = nnti_operand_place(interpreter, &op->operands[op->operand_count - 1]);
    const nnti_vectors v = {interpreter->kernels,
                            op->function,
                            nnti_round_up(op->units, interpreter->kernels->lanes),
                            frames + a,
                            frames + b,
                            out + interpreter->stages[o].result,
                            out == frames ? NULL : out + a,
                            out + b};
    nnti_elementwise_run(op, v, count, interpreter->frame);
}

NNTI_FN void nnti_interpret_forward(const nnti_interpreter *interpreter, nnti_real *frames, size_t count) {
    for (size_t o = 1; o < interpreter->net->op_count; o++) {
        const nnti_op *op = &interpreter->net->ops[o];
        const nnti_stage *stage = &interpreter->stages[o];
        if (op->kind == NNTI_OP_DENSE) nnti_dense_forward(interpreter, op, stage, frames, count);
        else if (op->kind == NNTI_OP_GATHER) nnti_gather_forward(op, stage, frames, count, interpreter->frame);
        else nnti_interpret_elementwise(interpreter, o, frames, frames, count);
    }
}

NNTI_FN void nnti_interpret_backward(const nnti_interpreter *interpreter, const nnti_real *frames, nnti_real *deltas,
                                     size_t count) {
    for (size_t o = interpreter->net->op_count - 1; o > 0; o--) {
        const nnti_op *op = &interpreter->net->ops[o];
        if (op->kind == NNTI_OP_DENSE)
            nnti_dense_backward(interpreter, op, &interpreter->stages[o], frames, deltas, count);
        else if (nnti_is_elementwise(op)) nnti_interpret_elementwise(interpreter, o, frames, deltas, count);
    }
}

NNTI_FN void nnti_interpret_gradient(const nnti_interpreter *interpreter, const nnti_real *frames,
                                     const nnti_real *deltas, size_t count, nnti_real *outer, nnti_real *gradient) {
    for (size_t o = 1; o < interpreter->net->op_count; o++) {
        const nnti_op *op = &interpreter->net->ops[o];
        const nnti_stage *stage = &interpreter->stages[o];
        if (op->kind == NNTI_OP_DENSE)
            nnti_dense_gradient(interpreter, op, &stage->backward, frames, deltas, count, outer, gradient + op->offset);
        else if (op->kind == NNTI_OP_GATHER)
            nnti_gather_gradient(op, stage, frames, deltas, count, interpreter->frame, gradient + op->offset);
    }
}
