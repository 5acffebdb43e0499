/* The variance of a static model's prediction for one row. */
#include "model/uncertainty.h"

NNTI_FN nnti_uncertainty *nnti_uncertainty_add(nnt_model *model, nnt_error *err) {
    nnti_uncertainty_free(model);
    nnti_uncertainty *u = model->uncertainty = NNTI_NEW(nnti_uncertainty, 1, err);
    if (!u) return NULL;
    u->quantiles = NNTI_NEW(nnti_error_quantiles, model->info.outputs, err);
    u->scales = NNTI_NEW(double, 2 * model->info.outputs, err);
    if (u->scales) u->spreads = u->scales + model->info.outputs;
    return err->status ? NULL : u;
}

static void nnti_take_leverage(const nnt_model *model, const nnti_real *frame, nnti_variance_parts *parts) {
    const nnti_op *last = nnti_last_op(&model->members->net);
    const nnti_uncertainty *u = model->uncertainty;
    for (const nnti_operand *x = last->operands; x < last->operands + last->operand_count; x++)
        for (size_t i = 0; i < x->units; i++)
            parts->features[x->column + i] =
                (double)frame[model->members->interpreter.stages[x->op].values + x->first + i];
    parts->features[last->fan_in] = 1;
    parts->leverage = 0;
    for (size_t j = 0, at = 0; u && j < u->order; j++) {
        double sum = 0;
        for (size_t i = 0; i <= j; i++) sum += u->factor[at++] * parts->features[i];
        parts->leverage += sum * sum;
    }
}

/* The weighted mean and variance, by West's updates. The sums hold the weights so far. */
static void nnti_take_members(const nnt_model *model, nnti_real *frame, nnti_variance_parts *parts) {
    for (const nnti_member *m = model->members; m < model->members + model->info.nets; m++) {
        nnti_interpret_forward(&m->interpreter, frame, 1);
        if (m == model->members) nnti_take_leverage(model, frame, parts);
        for (size_t j = 0, k = m->first_output; j < nnti_last_op(&m->net)->units; j++, k++) {
            const double y = (double)frame[m->interpreter.outputs + j], step = y - parts->means[k];
            parts->sums[k] += m->share;
            parts->means[k] += step * m->share / parts->sums[k];
            parts->spreads[k] += m->share * step * (y - parts->means[k]);
        }
    }
    for (size_t k = 0; k < model->info.outputs; k++) {
        const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + k];
        if (unit->high > unit->low) parts->means[k] = nnti_clamp(parts->means[k], unit->low, unit->high);
        parts->spreads[k] = fmax(parts->spreads[k], 0) / parts->sums[k];
        parts->sums[k] = 0;
    }
}

NNTI_FN int nnti_take_variance_parts(nnt_runner *runner, const nnti_test *test, size_t place,
                                     nnti_variance_parts *parts, nnt_error *err) {
    const nnt_model *model = runner->model;
    const size_t outputs = model->info.outputs, sources = nnti_source_count(model),
                 size = sources + 2 * outputs + 2 + nnti_last_op(&model->members->net)->fan_in + 1;
    double *tape = (double *)nnti_grow(runner->tape, &runner->tape_size, size, sizeof(double), err);
    if (tape) runner->tape = tape;
    if (test) nnti_runner_admit_row(runner, 0, test, place, err);
    if (!tape || err->status || !*runner->present) return 0;
    memset(tape, 0, size * sizeof *tape);
    parts->sources = tape;
    parts->means = tape + model->info.encoded_inputs;
    parts->spreads = tape + sources;
    parts->sums = parts->spreads + outputs;
    parts->features = parts->sums + outputs + 2;
    for (size_t u = 0; u < model->info.encoded_inputs; u++) tape[u] = (double)runner->values[u];
    for (size_t i = 0; i < model->info.inputs; i++) {
        const nnt_column *column = nnt_model_input(model, i);
        parts->means[outputs + i] = column->category_count ? nnti_category_of(column, runner->raw[i]) == NNTI_NONE
                                                           : nnti_is_nan(runner->raw[i]);
    }
    tape[sources - 1] = !nnti_is_finite(runner->day);
    nnti_take_members(model, runner->values, parts);
    parts->sums[outputs] = 1;
    for (size_t i = 0; model->uncertainty && i < model->uncertainty->ramp_count; i++) {
        const nnti_variance_ramp *ramp = &model->uncertainty->ramps[i];
        parts->sums[ramp->sum] += ramp->weight * nnti_clamp((tape[ramp->source] - ramp->start) * ramp->gain, 0, 1);
    }
    return 1;
}

NNTI_FN double nnti_variance_of(const nnt_model *model, const nnti_variance_parts *parts, size_t k) {
    const nnti_uncertainty *u = model->uncertainty;
    const double growth = parts->sums[model->info.outputs], noise = exp(fmin(parts->sums[k], 50));
    return fmax(u->scales[k] *
                        hypot(noise * (1 + growth * parts->leverage), u->spreads[k] * growth * parts->spreads[k]) +
                    parts->sums[model->info.outputs + 1],
                0);
}
