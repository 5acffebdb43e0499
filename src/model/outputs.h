/* A model's outputs: combining those of its members, and checking the arrays that receive them. */
#ifndef NNTI_OUTPUTS_H
#define NNTI_OUTPUTS_H

#include "model/model.h"

/* Outputs that were trained on squared error are only near to probabilities. */
NNTI_FN void nnti_make_probabilities(double *p, size_t count);

/* A result starts as the outputs' offsets, and each member adds its share. So the members are averaged before a
 * target's transform is undone. */
NNTI_INLINE void nnti_start_result(const nnt_model *model, double *result) {
    for (size_t k = 0; k < model->info.outputs; k++)
        result[k] = model->encoding.units[model->encoding.input_units + k].offset;
}

/* Of a result whose transform is yet to be undone. */
NNTI_INLINE double nnti_within_bounds(const nnti_unit *unit, double y) {
    if (unit->high <= unit->low) return y;
    return nnti_saturate(
        nnti_clamp(y, unit->offset + unit->scale * unit->low, unit->offset + unit->scale * unit->high));
}

NNTI_INLINE void nnti_finish_result(const nnt_model *model, double *result) {
    if (model->info.classes) nnti_make_probabilities(result, model->info.outputs);
    for (size_t k = 0; (model->transformed || model->encoding.bounded) && k < model->info.outputs; k++) {
        const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + k];
        result[k] = nnti_untransformed(unit, nnti_within_bounds(unit, result[k]));
    }
}

NNTI_FN void nnti_add_outputs(const nnt_model *model, size_t member, const nnti_interpreter *interpreter,
                              const nnti_real *frame, double *result);

NNTI_FN int nnti_target_width_fits(const nnt_model *model, size_t width, nnt_error *err);
NNTI_FN int nnti_output_width_fits(const nnt_model *model, size_t width, nnt_error *err);

NNTI_INLINE int nnti_arrays_fit(const nnt_model *model, const void *inputs, size_t input_width, const void *outputs,
                                size_t output_width, nnt_error *err) {
    if (input_width != model->info.inputs && input_width != model->info.inputs + (size_t)model->info.dated)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the input width is %zu, but the model has %zu inputs", input_width,
                  model->info.inputs);
    return (output_width == model->info.targets || nnti_output_width_fits(model, output_width, err)) &&
           (!input_width || nnti_given(inputs, "inputs", err)) && nnti_given(outputs, "outputs", err);
}

NNTI_INLINE size_t nnti_largest(const double *values, size_t count) {
    size_t best = 0;
    for (size_t k = 1; k < count; k++)
        if (values[k] > values[best]) best = k;
    return best;
}

#endif
