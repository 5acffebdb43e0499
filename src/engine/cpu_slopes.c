/* The residuals of a target's derivatives by the inputs, as in Sobolev training. A net's derivative is the central
 * difference of two passes through the interpreter, so it has a gradient by the weights under any plan. */
#include "engine/cpu_streams.h"

/* In the inputs' standard deviations. The error of the difference is then about 1e-4, from either side. */
#define NNTI_NUDGE 0.03125

NNTI_FN double nnti_slope_residual(const nnti_cpu_state *state, size_t index, size_t j, nnti_real *row) {
    const nnti_cpu *cpu = state->cpu;
    const nnti_streams *s = state->streams;
    const nnti_slope *slope = &cpu->samples->slopes[j];
    const nnti_real *sample = cpu->store + index * cpu->store_ld;
    const size_t ld = s->interpreter.frame, k = slope->output - state->objective.first_output,
                 unit = cpu->samples->bindings->encoding->schema.columns[slope->input].unit;
    const nnti_real wanted = sample[cpu->width - (size_t)cpu->samples->weighted - cpu->samples->slope_count + j];
    nnti_real *frames = s->pair, *deltas = frames + 2 * ld;
    if (wanted >= NNTI_ABSENT || k >= nnti_last_op(state->net)->units) return nnti_nan();
    for (size_t u = 0; u < cpu->inputs; u++) {
        const nnti_real gain = state->gains ? state->gains[u] : 1, nudge = u == unit ? (nnti_real)NNTI_NUDGE : 0;
        frames[u] = gain * (sample[u] + nudge);
        frames[ld + u] = gain * (sample[u] - nudge);
    }
    nnti_interpret_forward(&s->interpreter, frames, 2);
    const size_t at = s->interpreter.outputs + k;
    const double root = cpu->samples->weighted ? sqrt((double)sample[cpu->width - 1]) : 1;
    if (row) {
        memset(deltas, 0, 2 * ld * sizeof *deltas);
        deltas[ld + at] = -(deltas[at] = (nnti_real)(root / 2 / NNTI_NUDGE));
        nnti_interpret_backward(&s->interpreter, frames, deltas, 2);
        nnti_interpret_gradient(&s->interpreter, frames, deltas, 2, s->bptt_buffers->outer, row);
    }
    const double residual = root * (((double)frames[at] - (double)frames[ld + at]) / 2 / NNTI_NUDGE - (double)wanted);
    return nnti_is_nan(residual) ? (double)NNTI_ABSENT : residual;
}

NNTI_FN void nnti_add_slope_loss(const nnti_cpu_state *state, size_t j, double residual, nnti_loss *loss) {
    loss->minimised += residual * residual / 2;
    loss->shown += residual * residual / 2 * state->cpu->units[state->cpu->samples->slopes[j].output];
}

NNTI_FN void nnti_sweep_slopes(const nnti_cpu_state *state, nnti_rows rows, int gradient, nnti_loss *loss) {
    const nnti_streams *s = state->streams;
    const size_t n = nnti_cpu_pad(state->cpu, state->net->weight_count);
    nnti_streams_load(state);
    for (size_t i = 0; i < nnti_span_count(rows.span); i++) {
        for (size_t j = 0; j < state->cpu->samples->slope_count; j++) {
            const double residual = nnti_slope_residual(state, nnti_row_at(rows, i), j, gradient ? s->gradient : NULL);
            if (nnti_is_nan(residual)) continue;
            nnti_add_slope_loss(state, j, residual, loss);
            if (gradient) state->cpu->kernels->combine(n, 1, s->sum, (nnti_real)residual, s->gradient);
        }
    }
    if (!gradient) return;
    nnti_cpu_transfer(state, state->slots[NNTI_GRADIENT], NULL, s->flat);
    state->cpu->kernels->plain->add_to(state->net->weight_count, s->sum, s->flat);
    nnti_cpu_transfer(state, state->slots[NNTI_GRADIENT], s->flat, NULL);
    memset(s->sum, 0, n * sizeof *s->sum);
}
