/* Combines the members' outputs into a prediction, and checks the width of the caller's arrays for it. */
#include "model/outputs.h"

NNTI_FN void nnti_add_outputs(const nnt_model *model, size_t member, const nnti_interpreter *interpreter,
                              const nnti_real *frame, double *result) {
    const nnti_real *y = frame + nnti_last_stage(interpreter)->values;
    const size_t first = model->members[member].first_output;
    for (size_t k = 0; k < nnti_net_output(interpreter->net)->view.units; k++)
        result[first + k] =
            nnti_saturate(result[first + k] + model->shares[first + k] * model->members[member].share * (double)y[k]);
}

NNTI_FN void nnti_make_probabilities(double *p, size_t count) {
    const size_t best = nnti_largest(p, count);
    double total = 0;
    for (size_t k = 0; k < count; k++) total += p[k] = p[k] > 0 ? p[k] : k == best ? DBL_MIN : 0;
    for (size_t k = 0; k < count; k++) p[k] /= total;
}

NNTI_FN int nnti_target_width_fits(const nnt_model *model, size_t width, nnt_error *err) {
    if (width != model->info.targets)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the target width is %zu, but the model has %zu targets", width,
                  model->info.targets);
    return !err->status;
}

NNTI_FN int nnti_output_width_fits(const nnt_model *model, size_t width, nnt_error *err) {
    const nnt_model_info *info = &model->info;
    if (width == info->targets || (info->classes && width == 1 + info->classes)) return 1;
    if (info->classes)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the output width is %zu; it is 1 for the class, or %zu with probabilities",
                  width, 1 + info->classes);
    else
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the output width is %zu, but the model has %zu targets", width,
                  info->targets);
    return 0;
}
