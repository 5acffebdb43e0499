/* Running a model's nets on rows, and watching what those hold. */
#include "model/runner.h"

/* A failure leaves the runner with the room that it had. */
static void nnti_runner_make_room(nnt_runner *runner, size_t rows, nnt_error *err) {
    const nnt_model *model = runner->model;
    const size_t values = nnti_round_up(nnti_mul(rows, model->row_size), 16),
                 results = nnti_mul(rows, model->info.outputs);
    char *memory = NNTI_NEW(
        char, nnti_add(nnti_add(nnti_mul(values, sizeof(nnti_real)), nnti_mul(results, sizeof(double))), rows), err);
    if (!memory) return;
    nnti_free(runner->values);
    runner->capacity = rows;
    runner->values = (nnti_real *)(void *)memory;
    runner->results = (double *)(void *)(runner->values + values);
    runner->present = (unsigned char *)(runner->results + results);
}

static nnt_runner *nnti_runner_new(const nnt_model *model, size_t rows, nnt_error *err) {
    nnt_runner *runner = NNTI_NEW(nnt_runner, 1, err);
    if (!runner) return NULL;
    runner->model = model;
    runner->day = nnti_nan();
    nnti_runner_make_room(runner, model->info.longest_delay ? 1 : nnti_max(1, nnti_min(rows, NNTI_RUNNER_ROWS)), err);
    runner->raw = NNTI_NEW(double, nnti_max(model->info.inputs, model->info.outputs + 1), err);
    runner->monitors = NNTI_NEW(nnti_input_monitor, model->info.inputs, err);
    if (model->info.longest_delay) nnti_runner_add_streams(runner, err);
    return runner;
}

NNTI_FN nnt_runner *nnti_runner_open(const nnt_model *model, size_t rows, nnt_error *err) {
    nnt_runner *runner = nnti_given(model, "model", err) ? nnti_runner_new(model, rows, err) : NULL;
    if (runner && model->info.each) runner->inner = nnti_runner_new(model, 1, err);
    if (!err->status) return runner;
    nnt_runner_free(runner);
    return NULL;
}

NNTI_FN nnt_runner *nnti_runner_like(const nnt_runner *original, nnt_error *err) {
    nnt_runner *runner = nnti_runner_open(original->model, NNTI_RUNNER_ROWS, err);
    if (!runner) return NULL;
    runner->warmup = original->warmup;
    runner->one_step = original->one_step;
    return runner;
}

NNT_API nnt_runner *nnt_runner_create(const nnt_model *model, nnt_error *err) {
    nnt_error spare;
    return nnti_runner_open(model, NNTI_RUNNER_ROWS, nnti_enter(err, &spare));
}

NNT_API nnt_status nnt_runner_set_device(nnt_runner *runner, nnt_device *device, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err)) return err->status;
    const size_t rows = nnti_max(runner->capacity, nnti_min(16384, ((size_t)1 << 23) / runner->model->row_size));
    nnti_predictor *predictor = device ? device->predictor(device, runner->model, rows, err) : NULL;
    if (predictor) nnti_runner_make_room(runner, rows, err);
    nnti_predictor *unused = err->status ? predictor : runner->predictor;
    if (unused) unused->close(unused);
    if (!err->status) runner->predictor = predictor;
    return err->status;
}

NNT_API void nnt_runner_free(nnt_runner *runner) {
    if (!runner) return;
    if (runner->predictor) runner->predictor->close(runner->predictor);
    nnt_runner_free(runner->inner);
    nnti_free(runner->values);
    nnti_free(runner->raw);
    nnti_free(runner->tape);
    nnti_free(runner->monitors);
    nnti_free(runner->streams);
    nnti_free(runner);
}

/* Counts a row's missing, unseen and far-off inputs, and returns whether it gets a prediction. */
static int nnti_runner_monitor(nnt_runner *runner, const double *raw, size_t number, nnt_error *err) {
    const nnt_model *model = runner->model;
    size_t present = model->info.longest_delay;
    for (size_t i = 0; i < model->info.inputs; i++) {
        present += !nnti_is_nan(raw[i]);
        if (!nnti_is_nan(raw[i]) && !nnti_is_finite(raw[i]))
            nnti_fail(err, NNT_ERROR_DATA, "row %zu, column %zu ('%s') is infinite; use NaN for a missing value",
                      number, i + 1, nnt_model_input(model, i)->name);
    }
    runner->empty_rows += !present;
    runner->undated_rows += present && model->info.dated && !nnti_is_finite(runner->day);
    for (size_t i = 0; present && !err->status && i < model->info.inputs; i++) {
        const double middle = model->input_bounds.middles[i];
        const nnti_unit *unit = &model->encoding.units[model->encoding.schema.columns[i].unit];
        nnti_input_monitor *monitor = &runner->monitors[i];
        if (nnti_is_nan(raw[i])) {
            monitor->counts[NNTI_INPUT_MISSING]++;
        } else if (nnt_model_input(model, i)->kind != NNT_KIND_NUMBER) {
            monitor->counts[NNTI_INPUT_UNSEEN] += nnti_category_of(nnt_model_input(model, i), raw[i]) == NNTI_NONE;
        } else if (!nnti_transform_takes(unit, raw[i])) {
            monitor->counts[NNTI_INPUT_UNFIT]++;
        } else {
            const double distance = fabs(nnti_transformed(unit, raw[i]) - middle);
            if (nnti_bits(distance) <= model->input_bounds.reaches[i]) continue;
            if (!monitor->counts[NNTI_INPUT_FAR]++ ||
                distance > fabs(nnti_transformed(unit, monitor->farthest) - middle))
                monitor->farthest = raw[i];
        }
    }
    return present != 0;
}

NNTI_FN size_t nnti_runner_route(const nnt_runner *runner, const double *raw) {
    const nnti_submodels *s = &runner->model->submodels;
    const size_t index = nnti_submodel_index(s, raw[s->input]);
    nnt_runner *inner = runner->inner;
    inner->model = nnti_serving_model(s, index);
    for (size_t i = 0; i < inner->model->info.inputs; i++) {
        const nnt_column *column = &runner->model->encoding.schema.columns[i + (i >= s->input)].view;
        const double x = inner->raw[i] = raw[i + (i >= s->input)];
        if (column->kind != NNT_KIND_CATEGORY || nnti_category_of(column, x) == NNTI_NONE) {
            if (column->kind == NNT_KIND_CATEGORY && nnti_is_finite(x)) inner->raw[i] = NNTI_UNSEEN;
            continue;
        }
        const char *name = column->categories[(size_t)x];
        const size_t own = nnti_names_find(&inner->model->encoding.schema.columns[i].categories, name, strlen(name));
        inner->raw[i] = own == NNTI_NONE ? NNTI_UNSEEN : (double)own;
    }
    return index;
}

/* The classes that a submodel never saw share the weight of half a row. */
NNTI_FN double nnti_adopt_result(const nnt_runner *runner, const double *own, double *result) {
    const nnt_model *model = runner->model, *submodel = runner->inner->model;
    const size_t lacking = model->info.outputs - submodel->info.outputs;
    const double rest = lacking ? 0.5 / ((double)submodel->report.rows + 1) : 0;
    for (size_t k = 0; lacking && k < model->info.outputs; k++)
        result[k] = nnti_is_nan(*own) ? *own : rest / (double)lacking;
    for (size_t k = 0; k < submodel->info.outputs; k++)
        result[model->info.classes ? nnti_owners_class(model, submodel, k) : k] = (1 - rest) * own[k];
    return 1 - rest;
}

/* The row is predicted at once, and what its submodel met is counted here. */
static void nnti_runner_delegate(nnt_runner *runner, size_t slot, size_t number, nnt_error *err) {
    const nnti_submodels *s = &runner->model->submodels;
    const size_t index = nnti_runner_route(runner, runner->raw);
    nnt_runner *inner = runner->inner;
    nnti_runner_admit(inner, 0, inner->raw, 0, number, err);
    nnti_runner_run(inner, 1);
    nnti_adopt_result(runner, inner->results, runner->results + slot * runner->model->info.outputs);
    runner->present[slot] = *inner->present;
    runner->empty_rows += !*inner->present;
    if (!*inner->present) return;
    runner->pooled_rows += !s->list[index].model;
    if (index == s->count)
        runner->monitors[s->input]
            .counts[nnti_is_nan(runner->raw[s->input]) ? NNTI_INPUT_MISSING : NNTI_INPUT_UNSEEN]++;
    for (size_t i = 0; i < inner->model->info.inputs; i++) {
        nnti_input_monitor *own = &inner->monitors[i], *monitor = &runner->monitors[i + (i >= s->input)];
        for (size_t a = 0; a < NNTI_ANOMALIES; a++) monitor->counts[a] += own->counts[a], own->counts[a] = 0;
    }
}

NNTI_FN void nnti_runner_admit_any(nnt_runner *runner, size_t slot, const void *raw, int floats, size_t number,
                                   nnt_error *err) {
    const nnt_model *model = runner->model;
    for (size_t i = 0; i < model->info.inputs; i++) runner->raw[i] = nnti_number_at(raw, floats, i);
    if (runner->inner) {
        nnti_runner_delegate(runner, slot, number, err);
        return;
    }
    runner->present[slot] = (unsigned char)nnti_runner_monitor(runner, runner->raw, number, err);
    nnti_encode_inputs(&model->encoding, runner->raw, runner->day, model->info.longest_delay != 0,
                       runner->values + slot * model->row_size, 1);
}

NNTI_FN void nnti_runner_admit_row(nnt_runner *runner, size_t slot, const nnti_test *test, size_t place,
                                   nnt_error *err) {
    const nnti_binding *binding = test->binding;
    const nnt_data *data = binding->data;
    const size_t row = nnti_test_row(test, place);
    nnti_binding_inputs(binding, row, runner->raw);
    for (size_t i = 0; !binding->numbers && i < runner->model->info.inputs; i++) {
        nnti_input_monitor *monitor = &runner->monitors[i];
        if (!binding->maps[i] || monitor->unseen[0] || nnti_is_nan(runner->raw[i]) || runner->raw[i] >= 0) continue;
        const size_t column = binding->columns[i];
        nnti_format(monitor->unseen, sizeof monitor->unseen, "%s",
                    data->columns[column].categories.items[(size_t)nnti_row(data, row)[column]]);
    }
    runner->day = nnti_row_day(data, row);
    if (runner->replacements) runner->raw[runner->replaced] = runner->replacements[place];
    for (size_t i = 0; runner->damping != 0 && runner->age >= runner->warmup && i < runner->model->info.inputs; i++)
        if (nnt_model_input(runner->model, i)->kind == NNT_KIND_NUMBER)
            runner->raw[i] =
                (1 - runner->damping) * runner->raw[i] + runner->damping * nnt_model_input(runner->model, i)->mean;
    for (size_t i = 0; runner->jitter && runner->age >= runner->warmup && i < runner->model->info.inputs; i++) {
        nnti_random random = nnti_random_stream(i, runner->age);
        runner->raw[i] += runner->jitter[i] * nnti_random_between(&random, -1, 1);
    }
    nnti_runner_admit(runner, slot, runner->raw, 0, nnti_row_number(data, row), err);
}

/* Returns the first row's output units: their sums, under softmax. */
NNTI_INLINE const nnti_real *nnti_member_run(const nnt_runner *runner, size_t m, size_t rows, nnt_error *on_device) {
    const nnti_interpreter *interpreter = &runner->model->members[m].interpreter;
    nnti_real *outputs = runner->values + interpreter->outputs;
    if (on_device) runner->predictor->run(runner->predictor, m, outputs, runner->model->row_size, on_device);
    else if (rows == 1 && interpreter->fused)
        interpreter->kernels->row_steps(interpreter->steps, interpreter->fused, runner->values);
    else nnti_interpret_forward(interpreter, runner->values, rows);
    return outputs;
}

static void nnti_add_softmax(const nnti_real *sums, size_t count, double share, double *scratch, double *result) {
    double top = (double)sums[0], total = 0;
    for (size_t k = 1; k < count; k++) top = fmax(top, (double)sums[k]);
    for (size_t k = 0; k < count; k++) total += scratch[k] = exp((double)sums[k] - top);
    for (size_t k = 0; k < count; k++) result[k] += share * scratch[k] / total;
}

/* log(exp(a) + exp(b)) */
static double nnti_log_sum(double a, double b) { return fmax(a, b) + log1p(exp(-fabs(a - b))); }

/* A static net is run again, as far as the sums of its outputs. */
static const nnti_real *nnti_member_logits(nnt_runner *runner, size_t m, size_t slot) {
    const nnti_interpreter *interpreter = &runner->model->members[m].interpreter;
    const nnti_stage *stage = nnti_last_stage(interpreter);
    if (runner->streams) return nnti_stream_frame(&runner->streams[m], interpreter, 0) + stage->result;
    nnti_real *frame = runner->values + slot * runner->model->row_size;
    nnti_row_step last = stage->steps[stage->step_count - 1];
    last.f = NNT_ACTIVATION_LINEAR;
    nnti_interpret_forward(interpreter, frame, 1);
    interpreter->kernels->row_steps(stage->steps, stage->step_count - 1, frame);
    interpreter->kernels->row_steps(&last, 1, frame);
    return frame + stage->result;
}

NNTI_FN double nnti_log_probability(nnt_runner *runner, size_t slot, size_t k) {
    const nnt_model *model = runner->model;
    const double p = runner->results[slot * model->info.outputs + k];
    const nnt_activation f =
        runner->inner ? NNT_ACTIVATION_LINEAR : nnti_net_output(&model->members[0].net)->view.activation;
    double own = -DBL_MAX, all = -DBL_MAX;
    if (p > 1e-20 || (f != NNT_ACTIVATION_SOFTMAX && f != NNT_ACTIVATION_LOGISTIC)) return log(fmax(p, DBL_MIN));
    for (size_t m = 0; m < model->info.nets; m++) {
        if (nnti_net_output(&model->members[m].net)->view.activation != f) return log(fmax(p, DBL_MIN));
        const nnti_real *z = nnti_member_logits(runner, m, slot);
        const size_t units = nnti_net_output(&model->members[m].net)->view.units;
        double total = -DBL_MAX;
        for (size_t j = 0; j < units; j++) total = nnti_log_sum(total, (double)z[j]);
        for (size_t j = 0; j < units; j++) {
            const double y = log(model->members[m].share) +
                             (f == NNT_ACTIVATION_SOFTMAX ? (double)z[j] - total : -nnti_log_sum(0, -(double)z[j]));
            if (model->members[m].first_output + j == k) own = nnti_log_sum(own, y);
            all = nnti_log_sum(all, y);
        }
    }
    return own - all;
}

static NNTI_FORCE void nnti_run_rows(nnt_runner *runner, const size_t rows, nnt_error *on_device) {
    const nnt_model *model = runner->model;
    const size_t outputs = model->info.outputs;
    double *results = runner->results;
    for (size_t r = 0; r < rows; r++) nnti_start_result(model, results + r * outputs);
    for (size_t m = 0; m < model->info.nets; m++) {
        const nnti_member *member = &model->members[m];
        const nnt_layer *output = &nnti_net_output(&member->net)->view;
        const nnti_real *y = nnti_member_run(runner, m, rows, on_device);
        const double *shares = model->shares + member->first_output;
        for (size_t r = 0; r < rows; r++, y += model->row_size) {
            double *result = results + r * outputs + member->first_output;
            if (output->activation == NNT_ACTIVATION_SOFTMAX)
                nnti_add_softmax(y, outputs, member->share, runner->raw, result);
            else
                for (size_t k = 0; k < output->units; k++)
                    result[k] = nnti_saturate(result[k] + shares[k] * member->share * (double)y[k]);
        }
    }
    for (size_t r = 0; r < rows; r++, results += outputs) {
        nnti_finish_result(model, results);
        for (size_t k = 0; !runner->present[r] && k < outputs; k++) results[k] = nnti_nan();
    }
}

NNTI_FN void nnti_runner_run(nnt_runner *runner, size_t rows) {
    if (runner->streams) nnti_runner_advance(runner);
    else if (runner->inner) return;
    else if (rows == 1) nnti_run_rows(runner, 1, NULL);
    else nnti_run_rows(runner, rows, NULL);
}

NNTI_FN size_t nnti_runner_take(nnt_runner *runner, const nnti_test *test, size_t first, nnt_error *err) {
    const size_t n = nnti_min(runner->capacity, test->count - first), row = nnti_test_row(test, first);
    if (runner->streams) nnti_runner_begin(test, first);
    for (size_t r = 0; r < n; r++) nnti_runner_admit_row(runner, r, test, first + r, err);
    if (runner->predictor) {
        runner->predictor->take(runner->predictor, runner->values, runner->model->row_size, n, err);
        nnti_run_rows(runner, n, err);
    } else if (!err->status) {
        nnti_runner_run(runner, n);
    }
    if (!runner->streams || !test->binding->with_targets || (!runner->one_step && runner->age > runner->warmup))
        return n;
    runner->measured += nnti_binding_measured(test->binding, row, runner->raw) != 0;
    nnti_runner_feed(runner);
    return n;
}
