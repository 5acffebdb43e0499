/* The losses that are found a row at a time: the quantile's, and the user's own. */
#include "engine/cpu.h"

/* The pinball loss has this much of its corner rounded, in scaled units. */
#define NNTI_CORNER 0.002

/* Twice the pinball loss. Its curvature is that of reweighted least squares. */
static void nnti_quantile_at(const nnti_outputs *o, size_t output, nnti_real *out, nnti_real *residuals,
                             nnti_loss *sum) {
    const double level = ((const nnti_cpu_state *)o->context)->objective.quantile;
    for (size_t k = 0; k < o->outputs; k++) {
        double total = 0;
        for (size_t p = 0; p < o->n; p++) {
            const nnti_real target = o->targets[k * o->ld_targets + p];
            const double error = target < NNTI_ABSENT ? (double)(o->values[k * o->ld + p] - target) : 0,
                         size = fabs(error);
            const double weight = (target >= NNTI_ABSENT ? 0
                                   : o->weights          ? (double)o->weights[p]
                                                         : 1) *
                                  2 * (error < 0 ? level : 1 - level);
            const double curvature = weight / (size > NNTI_CORNER ? size : NNTI_CORNER);
            total += size > NNTI_CORNER ? weight * (size - NNTI_CORNER / 2) : curvature * error * error / 2;
            out[k * o->ld + p] = (nnti_real)(sum ? curvature * error : k == output ? sqrt(curvature) : 0);
            if (!sum && k == output) residuals[p] = (nnti_real)(sqrt(curvature) * error);
        }
        if (sum) sum->minimised += total, sum->shown += total * sqrt(o->units[k] / 8);
    }
}

/* A sample's targets hold its index. */
static void nnti_custom_at(const nnti_outputs *o, size_t output, nnti_real *out, nnti_real *residuals, nnti_loss *sum) {
    const nnti_samples *samples = ((const nnti_cpu_state *)o->context)->cpu->samples;
    const nnti_encoding *encoding = samples->bindings->encoding;
    const nnti_unit *units = encoding->units + encoding->input_units;
    const size_t n = o->outputs;
    double y[NNT_MAX_RESIDUALS], r[NNT_MAX_RESIDUALS], jacobian[NNT_MAX_RESIDUALS * NNT_MAX_RESIDUALS];
    for (size_t p = 0; p < o->n; p++) {
        const double root = sqrt(o->weights ? (double)o->weights[p] : 1) / samples->residual_scale;
        for (size_t k = 0; k < n; k++)
            y[k] = units[k].offset + units[k].scale * (double)o->values[k * o->ld + p], out[k * o->ld + p] = 0;
        if (!sum) residuals[p] = 0;
        if (!(root > 0)) continue;
        const size_t index = (size_t)o->targets[p];
        nnti_custom_residuals(&samples->bindings[index >= samples->own], samples->rows[index], y, r, jacobian);
        for (size_t j = sum ? 0 : output; j < (sum ? n : output + 1); j++) {
            const double residual = root * r[j];
            for (size_t k = 0; k < n; k++)
                out[k * o->ld + p] += (nnti_real)((sum ? residual : 1) * root * jacobian[j * n + k] * units[k].scale);
            if (!sum) residuals[p] = (nnti_real)residual;
            else sum->minimised += residual * residual / 2, sum->shown += pow(residual * samples->residual_scale, 2);
        }
    }
}

NNTI_FN void nnti_cpu_describe_loss(const nnti_cpu_state *state, nnti_outputs *o) {
    const nnti_objective *objective = &state->objective;
    const nnti_binding *binding = state->cpu->samples->bindings;
    o->loss = objective->loss;
    o->huber = (nnti_real)fmin(objective->huber, (double)NNTI_ABSENT);
    o->units = state->cpu->units +
               (nnti_loss_kind_of(o->loss).probabilities ? binding->encoding->output_units : objective->first_output);
    o->by_rows = binding->custom ? nnti_custom_at : o->loss == NNT_LOSS_QUANTILE ? nnti_quantile_at : NULL;
    o->context = state;
}
