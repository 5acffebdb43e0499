/* A runner of a dynamic model: its streams, their state, and the measurements that it is fed. Each member of a
 * committee runs on its own outputs. */
#include "data/steps.h"
#include "model/runner.h"

static void nnti_runner_carve(nnt_runner *runner, nnti_carver *carver) {
    const nnt_model *model = runner->model;
    nnti_stream spare;
    runner->streams = NNTI_CARVE(carver, nnti_stream, model->info.nets);
    runner->volatilities = NNTI_CARVE(carver, nnti_volatility, model->info.targets);
    for (size_t m = 0; m < model->info.nets; m++)
        nnti_stream_carve(runner->streams ? &runner->streams[m] : &spare, &model->members[m].interpreter, 1, carver);
}

NNTI_FN void nnti_runner_add_streams(nnt_runner *runner, nnt_error *err) {
    nnti_carver carver = {NULL, 0};
    nnti_runner_carve(runner, &carver);
    carver.memory = (char *)nnti_alloc(carver.used, 1, err);
    carver.used = 0;
    nnti_runner_carve(runner, &carver);
    nnt_runner_reset(runner);
    nnt_runner_set_feedback(runner, 0, 0, err);
}

NNT_API nnt_status nnt_runner_set_feedback(nnt_runner *runner, long warmup, int one_step, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err)) return err->status;
    const nnt_model_info *info = &runner->model->info;
    if (warmup < NNT_OFF) nnti_fail(err, NNT_ERROR_ARGUMENT, "the warm-up is %ld rows; give NNT_OFF for none", warmup);
    if (!info->longest_delay && (warmup > 0 || one_step > 0))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--warmup and --one-step are for dynamic nets, such as --net narx");
    if (err->status) return err->status;
    runner->warmup = nnti_warmup(warmup, info->warmup);
    runner->one_step = one_step ? one_step > 0 : !info->inputs;
    return NNT_OK;
}

NNT_API void nnt_runner_reset(nnt_runner *runner) {
    if (!runner || !runner->streams) return;
    for (size_t m = 0; m < runner->model->info.nets; m++)
        nnti_stream_reset(&runner->streams[m], &runner->model->members[m].interpreter);
    runner->age = runner->measured = 0;
    runner->next_horizon = 1024; /* a state that nothing has set is as uncertain as after a long run */
    memset(runner->volatilities, 0, runner->model->info.targets * sizeof *runner->volatilities);
}

NNTI_FN void nnti_runner_advance(nnt_runner *runner) {
    const nnt_model *model = runner->model;
    int diverged = 0;
    nnti_start_result(model, runner->results);
    for (size_t m = 0; m < model->info.nets; m++) {
        const nnti_interpreter *interpreter = &model->members[m].interpreter;
        const nnti_real *frame = nnti_stream_step(&runner->streams[m], interpreter, runner->values);
        nnti_add_outputs(model, m, interpreter, frame, runner->results);
        for (size_t k = 0; k < model->info.targets; k++) {
            const nnt_column *target = nnt_model_target(model, k);
            const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + k];
            const double y = nnti_untransformed(
                unit, unit->offset + unit->scale * (double)frame[nnti_last_stage(interpreter)->values + k]);
            diverged |= !model->info.classes && fabs(y - target->mean) > 20 * (target->max - target->min) &&
                        target->max > target->min;
        }
    }
    runner->divergences += (size_t)diverged;
    runner->horizon = runner->next_horizon;
    runner->next_horizon += runner->next_horizon != NNTI_NONE;
    for (nnti_volatility *v = runner->volatilities;
         !model->info.inputs && v < runner->volatilities + model->info.targets; v++) {
        if (v->latest > 0) v->mean_square += (v->latest - v->mean_square) / fmin(++v->count, 100);
        v->latest = 0;
    }
    nnti_finish_result(model, runner->results);
    runner->age += runner->age != NNTI_NONE;
}

NNTI_FN void nnti_runner_feed(nnt_runner *runner) {
    const nnt_model *model = runner->model;
    const nnti_unit *units = model->encoding.units + model->encoding.input_units;
    for (size_t k = 0; model->transformed && k < model->info.targets; k++)
        runner->unfit += !nnti_is_nan(runner->raw[k]) && !nnti_transform_takes(&units[k], runner->raw[k]);
    nnti_encode_targets(&model->encoding, runner->raw, runner->values, 1);
    for (size_t k = 0; k < model->info.targets; k++) {
        if (runner->values[k] >= NNTI_ABSENT) continue;
        runner->next_horizon = 1;
        if (model->info.inputs || model->info.classes || runner->horizon != 1 || runner->age <= model->info.warmup)
            continue;
        const double miss = nnti_scaled(&units[k], runner->results[k]) - (double)runner->values[k];
        runner->volatilities[k].latest = miss * miss + 1e-30;
    }

    for (size_t m = 0; m < model->info.nets; m++)
        nnti_stream_feed(&runner->streams[m], &model->members[m].interpreter, runner->values);
}

NNT_API nnt_status nnt_runner_measure(nnt_runner *runner, const double *targets, size_t target_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(targets, "targets", err)) return err->status;
    const nnt_model *model = runner->model;
    if (!nnti_target_width_fits(model, target_width, err)) return err->status;
    for (size_t k = 0; k < target_width; k++) {
        if (!nnti_is_nan(targets[k]) && !nnti_is_finite(targets[k]))
            return nnti_fail(err, NNT_ERROR_DATA, "target %zu is infinite; use NaN for a missing value", k + 1);
        runner->raw[k] = model->info.classes ? nnti_class_of_code(&model->encoding, targets[k]) : targets[k];
    }
    if (runner->streams) nnti_runner_feed(runner);
    return NNT_OK;
}

/* Fills the state from `in`, or else `out` from the state: by member, then by operation, from the latest step back. */
static nnt_status nnti_runner_transfer(const nnt_runner *runner, const double *in, double *out, size_t count,
                                       nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || (count && !nnti_given(in ? in : out, "state", err))) return err->status;
    const nnt_model *model = runner->model;
    if (count != model->info.state_size)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the model's state has %zu values, not %zu", model->info.state_size, count);
    for (size_t i = 0; in && i < count && !err->status; i++)
        if (!nnti_is_finite(in[i]) || fabs(in[i]) > NNTI_FARTHEST)
            nnti_fail(err, NNT_ERROR_DATA, "value %zu of the state is too large, or not a number", i + 1);
    for (size_t m = 0, at = 0; count && m < model->info.nets && !err->status; m++) {
        const nnti_interpreter *interpreter = &model->members[m].interpreter;
        for (size_t o = 0; o < interpreter->net->op_count; o++) {
            for (size_t ago = 0; ago < nnti_kept_steps(interpreter->net, o); ago++) {
                nnti_real *values =
                    nnti_stream_frame(&runner->streams[m], interpreter, ago) + interpreter->stages[o].values;
                for (size_t j = 0; j < interpreter->net->ops[o].units; j++, at++) {
                    if (in) values[j] = (nnti_real)in[at];
                    else if (out) out[at] = (double)values[j];
                }
            }
        }
    }
    return err->status;
}

NNT_API nnt_status nnt_runner_get_state(const nnt_runner *runner, double *state, size_t count, nnt_error *err) {
    return nnti_runner_transfer(runner, NULL, state, count, err);
}

NNT_API nnt_status nnt_runner_set_state(nnt_runner *runner, const double *state, size_t count, nnt_error *err) {
    return nnti_runner_transfer(runner, state, NULL, count, err);
}

NNTI_FN size_t nnti_model_bind(const nnt_model *model, nnti_binding *binding, const nnt_data *data, int with_targets,
                               nnt_error *err) {
    const nnti_schema *schema = &model->encoding.schema;
    nnt_data *steps = model->info.longest_delay ? nnti_time_steps(data, schema, err) : NULL;
    nnti_binding_open(binding, &model->encoding, steps ? steps : data, 0, with_targets, err);
    binding->steps = steps;
    return err->status ? 0 : binding->data->info.rows;
}

NNTI_FN size_t nnti_runner_bind(nnt_runner *runner, nnti_binding *binding, const nnt_data *data, nnt_error *err) {
    const nnt_model *model = runner->model;
    nnt_error cause;
    cause.status = err->status;
    if (model->info.feedback && runner->one_step) nnti_check_markers(data, &model->encoding.schema, &cause);
    const int optional = !cause.status && model->info.inputs && !runner->one_step;
    const size_t rows = nnti_model_bind(model, binding, data, model->info.feedback, &cause);
    if (!model->info.feedback || cause.status != NNT_ERROR_DATA || !optional) {
        if (cause.status && !err->status) *err = cause;
        return rows;
    }
    nnti_binding_free(binding);
    runner->unmeasured = runner->warmup != 0;
    return nnti_model_bind(model, binding, data, 0, err);
}
