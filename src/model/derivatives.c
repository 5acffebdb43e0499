/* Derivatives of a model's outputs by its inputs, by backpropagation in double.
 *
 * A net's tape has a frame for each time step, after `max_delay` frames of its past. A frame holds every unit's value,
 * then every unit's slope, and then the derivative of one output by every unit's value. */
#include "model/runner.h"

typedef struct nnti_tape {
    const nnt_model *model;
    const nnti_member *member;
    size_t steps, units; /* of all operations */
    const double *inputs;
    size_t width; /* of a step's inputs, which may end in its day */
    double day;   /* where they do not */

    size_t *places; /* of each operation in a frame */
    double *frames; /* of step 0 */
} nnti_tape;

static size_t nnti_plan_units(const nnti_net *net) {
    size_t units = 0;
    for (size_t o = 0; o < net->op_count; o++) units += net->ops[o].units;
    return units;
}

static double *nnti_tape_frame(const nnti_tape *t, size_t step, size_t delay) {
    return t->frames + step * 3 * t->units - delay * 3 * t->units;
}

static double *nnti_tape_operand(const nnti_tape *t, size_t step, const nnti_operand *x) {
    return nnti_tape_frame(t, step, x->delay) + t->places[x->op] + x->first;
}

/* An input's slope is that of its unit by its raw value. In a dynamic net a missing one keeps its last value. */
static void nnti_tape_take_inputs(const nnti_tape *t, size_t step) {
    const nnti_encoding *encoding = &t->model->encoding;
    const double *before = t->member->net.max_delay ? nnti_tape_frame(t, step, 1) : NULL;
    double *y = nnti_tape_frame(t, step, 0);
    const double *row = t->inputs + step * t->width;
    for (size_t i = 0; i < t->model->info.inputs; i++) {
        const nnti_column *column = &encoding->schema.columns[i];
        const double raw = row[i];
        for (size_t k = 0, u = column->unit; k < nnti_column_units(column); k++, u++) {
            const nnti_unit *unit = &encoding->units[u];
            y[u] = nnti_is_nan(raw) && before ? before[u] : nnti_scaled(unit, nnti_unit_raw(column, unit, k, raw));
            y[t->units + u] = column->view.kind == NNT_KIND_NUMBER && !nnti_is_nan(raw) && !nnti_is_held(unit, y[u])
                                  ? nnti_transform_slope(unit, raw) / unit->scale
                                  : 0;
        }
    }
    for (size_t u = 0; u < encoding->feature_count; u++) {
        const nnti_feature *feature = &encoding->features[u];
        const double scaled = y[encoding->schema.columns[feature->input].unit],
                     along = (scaled - feature->start) * feature->gain;
        y[u] = nnti_feature_value(feature, row[feature->input], scaled,
                                  t->width > t->model->info.inputs ? row[t->width - 1] : t->day);
        y[t->units + u] = feature->kind == NNTI_OF_VALUE && along >= 0 && along < 1 ? feature->gain : 0;
    }
}

static double nnti_tape_unit(const nnti_tape *t, size_t step, const nnti_op *op, size_t j, double *slope) {
    const nnti_operand *end = op->operands + op->operand_count;
    const double *w = t->member->weights + op->offset + j * op->row_length,
                 *a = nnti_tape_operand(t, step, op->operands);
    double sum = op->bias ? w[op->fan_in] : 0, slopes[2];
    if (op->kind == NNTI_OP_GATHER) return nnti_table_row(op, *a) == NNTI_NONE ? 0 : w[nnti_table_row(op, *a) + j];
    if (nnti_is_elementwise(op))
        return nnti_elementwise_of(op->kind)->at(op->function, a[j], nnti_tape_operand(t, step, end - 1)[j], slopes);
    for (const nnti_operand *x = op->operands; x < end; x++) {
        a = nnti_tape_operand(t, step, x);
        for (size_t i = 0; i < x->units; i++) sum += *w++ * a[i];
    }
    return nnti_activation_at(op->activation, sum, slope);
}

static void nnti_tape_forward(const nnti_tape *t, size_t step) {
    const nnti_net *net = &t->member->net;
    nnti_tape_take_inputs(t, step);
    for (size_t o = 1; o < net->op_count; o++) {
        const nnti_op *op = &net->ops[o];
        double *y = nnti_tape_frame(t, step, 0) + t->places[o], top = -DBL_MAX, total = 0;
        for (size_t j = 0; j < op->units; j++) top = fmax(top, y[j] = nnti_tape_unit(t, step, op, j, &y[t->units + j]));
        if (op->activation != NNT_ACTIVATION_SOFTMAX) continue;
        for (size_t j = 0; j < op->units; j++) total += y[j] = exp(y[j] - top);
        for (size_t j = 0; j < op->units; j++) y[j] /= total;
    }
}

/* Softmax: dz = y (dy - y . dy). Nothing goes back through a gather. */
static void nnti_tape_backward(const nnti_tape *t, size_t step) {
    const nnti_net *net = &t->member->net;
    for (size_t o = net->op_count - 1; o > 0; o--) {
        const nnti_op *op = &net->ops[o];
        const nnti_operand *end = op->operands + op->operand_count;
        const double *y = nnti_tape_frame(t, step, 0) + t->places[o], *slopes = y + t->units, *dy = slopes + t->units;
        const int softmax = op->activation == NNT_ACTIVATION_SOFTMAX;
        double mean = 0, partials[2];
        for (size_t j = 0; softmax && j < op->units; j++) mean += y[j] * dy[j];
        for (size_t j = 0; nnti_is_elementwise(op) && j < op->units; j++) {
            double *a = nnti_tape_operand(t, step, op->operands) + j, *b = nnti_tape_operand(t, step, end - 1) + j;
            nnti_elementwise_of(op->kind)->at(op->function, *a, *b, partials);
            a[2 * t->units] += partials[0] * dy[j];
            b[2 * t->units] += partials[1] * dy[j];
        }
        for (size_t j = 0; op->kind == NNTI_OP_DENSE && j < op->units; j++) {
            const double *w = t->member->weights + op->offset + j * op->row_length;
            const double dz = softmax ? y[j] * (dy[j] - mean) : slopes[j] * dy[j];
            for (const nnti_operand *x = op->operands; dz != 0 && x < end; x++) {
                double *dx = nnti_tape_operand(t, step, x) + 2 * t->units;
                for (size_t i = 0; i < x->units; i++) dx[i] += *w++ * dz;
            }
        }
    }
}

/* Adds to a row of the Jacobian, from the derivatives by the input units. */
static void nnti_tape_give(const nnti_tape *t, size_t step, double *row) {
    const size_t inputs = t->model->info.inputs;
    const double *slopes = nnti_tape_frame(t, step, 0) + t->units, *dx = slopes + t->units;
    for (size_t u = 0; u < t->model->encoding.feature_count; u++) {
        const size_t i = t->model->encoding.features[u].input;
        row[step * inputs + i] += slopes[t->model->encoding.schema.columns[i].unit] * slopes[u] * dx[u];
    }

    for (size_t i = 0; i < inputs; i++) {
        const size_t u = t->model->encoding.schema.columns[i].unit;
        if (nnt_model_input(t->model, i)->kind != NNT_KIND_NUMBER) continue;
        row[step * inputs + i] += slopes[u] * dx[u];
        if (step && t->member->net.max_delay && nnti_is_nan(t->inputs[step * inputs + i]))
            nnti_tape_frame(t, step, 1)[2 * t->units + u] += dx[u];
    }
}

/* Finds the operations' places, and takes the member's past from the runner. */
static void nnti_tape_start(const nnt_runner *runner, size_t m, const nnti_tape *t) {
    const nnti_net *net = &t->member->net;
    const nnti_interpreter *interpreter = &t->member->interpreter;
    t->places[0] = 0;
    for (size_t o = 0; o + 1 < net->op_count; o++) t->places[o + 1] = t->places[o] + net->ops[o].units;
    for (size_t ago = 0; ago < net->max_delay; ago++) {
        const nnti_real *frame = nnti_stream_frame(&runner->streams[m], interpreter, ago);
        for (size_t o = 0; o < net->op_count; o++)
            for (size_t j = 0; j < net->ops[o].units; j++)
                nnti_tape_frame(t, 0, ago + 1)[t->places[o] + j] = (double)frame[interpreter->stages[o].values + j];
    }
}

/* From the derivative of 1 by a unit of the tape's only step, to a row of nnti_member_linearize. */
static void nnti_tape_row(const nnti_tape *t, size_t place, double *row) {
    const nnti_net *net = &t->member->net;
    for (size_t ago = 0; ago <= net->max_delay; ago++)
        memset(nnti_tape_frame(t, 0, ago) + 2 * t->units, 0, t->units * sizeof *row);
    t->frames[2 * t->units + place] = 1;
    nnti_tape_backward(t, 0);
    for (size_t o = 0; o < net->op_count; o++)
        for (size_t ago = 1; ago <= nnti_kept_steps(net, o); ago++, row += net->ops[o].units)
            memcpy(row, nnti_tape_frame(t, 0, ago) + 2 * t->units + t->places[o], net->ops[o].units * sizeof *row);
    memcpy(row, t->frames + 2 * t->units, net->ops->units * sizeof *row);
    row[net->ops->units] = t->frames[place];
}

NNTI_FN void nnti_member_linearize(nnt_runner *runner, size_t m, double *matrix, size_t states, nnt_error *err) {
    const nnt_model *model = runner->model;
    const nnti_net *net = &model->members[m].net;
    const size_t units = nnti_plan_units(net), width = states + net->ops->units + 1;
    double *memory = NNTI_NEW(double, net->op_count + (net->max_delay + 1) * 3 * units, err);
    if (!memory) return;
    const nnti_tape t = {model,
                         &model->members[m],
                         1,
                         units,
                         runner->raw,
                         model->info.inputs,
                         0,
                         (size_t *)(void *)memory,
                         memory + net->op_count + net->max_delay * 3 * units};
    for (size_t i = 0; i < model->info.inputs; i++) runner->raw[i] = nnti_nan();
    nnti_tape_start(runner, m, &t);
    nnti_tape_forward(&t, 0);
    for (size_t o = 0, row = 0; o < net->op_count; o++)
        for (size_t i = 0; i < nnti_kept_steps(net, o) * net->ops[o].units; i++, row++)
            if (i < net->ops[o].units) nnti_tape_row(&t, t.places[o] + i, matrix + row * width);
            else matrix[row * width + row - net->ops[o].units] = 1;
    for (size_t k = 0; k < model->info.outputs; k++)
        nnti_tape_row(&t, t.places[net->op_count - 1] + k, matrix + (states + k) * width);
    nnti_free(memory);
}

static void nnti_member_derive(const nnt_runner *runner, size_t m, const nnti_tape *t, double *values,
                               double *jacobian) {
    const nnt_model *model = runner->model;
    const nnti_net *net = &t->member->net;
    const size_t last = net->op_count - 1, outputs = model->info.outputs, columns = t->steps * model->info.inputs;
    const size_t *places = t->places;
    nnti_tape_start(runner, m, t);
    for (size_t step = 0; step < t->steps; step++) {
        const size_t oldest = net->max_delay ? 0 : step;
        nnti_tape_forward(t, step);
        for (size_t k = 0, output = t->member->first_output; k < net->ops[last].units; k++, output++) {
            double *frame = nnti_tape_frame(t, step, 0);
            double *value = &values[step * outputs + output];
            *value = nnti_saturate(*value + model->shares[output] * t->member->share * frame[places[last] + k]);
            for (double *f = nnti_tape_frame(t, oldest, net->max_delay); f <= frame; f += 3 * t->units)
                memset(f + 2 * t->units, 0, t->units * sizeof *f);
            frame[2 * t->units + places[last] + k] = model->shares[output] * t->member->share;
            for (size_t s = step + 1; s-- > oldest;) {
                nnti_tape_backward(t, s);
                nnti_tape_give(t, s, jacobian + (step * outputs + output) * columns);
            }
        }
    }
}

/* The slope of a transform's inverse is one over its own. */
static void nnti_derive_untransformed(const nnti_unit *unit, double *y, double *row, size_t columns) {
    const int held = nnti_within_bounds(unit, *y) != *y;
    *y = nnti_untransformed(unit, nnti_within_bounds(unit, *y));
    const double slope = held ? 0 : nnti_transform_slope(unit, *y);
    for (size_t c = 0; c < columns; c++) row[c] = slope > 0 ? row[c] / slope : 0;
}

/* As nnti_make_probabilities: p = y / sum(y) over those above zero. */
static void nnti_derive_probabilities(double *y, size_t classes, double *jacobian, size_t columns) {
    double total = 0;
    for (size_t k = 0; k < classes; k++) total += fmax(y[k], 0);
    for (size_t c = 0; c < columns; c++) {
        double change = 0;
        for (size_t k = 0; k < classes; k++) change += y[k] > 0 ? jacobian[k * columns + c] : 0;
        for (size_t k = 0; k < classes; k++)
            jacobian[k * columns + c] = y[k] > 0 ? (jacobian[k * columns + c] - y[k] / total * change) / total : 0;
    }
    nnti_make_probabilities(y, classes);
}

static void nnti_check_derivatives(const nnt_model *model, const double *jacobian, size_t count, nnt_error *err) {
    for (size_t i = 0; i < count && !err->status; i++)
        if (!nnti_is_finite(jacobian[i]))
            nnti_fail(
                err, NNT_ERROR_DATA,
                "a derivative by '%s' is too large for a double; bring the columns nearer to 1 by a power of ten%s",
                nnt_model_input(model, i % model->info.inputs)->name,
                model->info.longest_delay ? ", or take fewer steps" : "");
}

/* The runner's tape starts with the outputs, and then the places of a net's operations. Returns the outputs. */
static const double *nnti_derive(nnt_runner *runner, size_t steps, const double *inputs, size_t width, double *jacobian,
                                 nnt_error *err) {
    const nnt_model *model = runner->model;
    const size_t outputs = model->info.outputs, columns = steps * model->info.inputs, head = nnti_mul(steps, outputs);
    size_t ops = 0, frames = 0;
    for (const nnti_member *m = model->members; m < model->members + model->info.nets; m++) {
        ops = nnti_max(ops, m->net.op_count);
        frames = nnti_max(frames, nnti_mul(nnti_add(m->net.max_delay, steps), 3 * nnti_plan_units(&m->net)));
    }
    for (size_t i = 0; i < steps * width; i++)
        if (!nnti_is_nan(inputs[i]) && !nnti_is_finite(inputs[i]))
            nnti_fail(err, NNT_ERROR_DATA, "row %zu, column %zu is infinite; use NaN for a missing value",
                      i / width + 1, i % width + 1);
    double *values = (double *)nnti_grow(runner->tape, &runner->tape_size, nnti_add(nnti_add(head, ops), frames),
                                         sizeof(double), err);
    if (values) runner->tape = values;
    if (!values || err->status) return NULL;
    memset(jacobian, 0, head * columns * sizeof *jacobian);
    for (size_t step = 0; step < steps; step++) nnti_start_result(model, values + step * outputs);
    for (size_t m = 0; m < model->info.nets; m++) {
        const nnti_net *net = &model->members[m].net;
        nnti_tape t = {model,       &model->members[m],
                       steps,       nnti_plan_units(net),
                       inputs,      width,
                       runner->day, (size_t *)(void *)(values + head),
                       NULL};
        t.frames = values + head + ops + net->max_delay * 3 * t.units;
        nnti_member_derive(runner, m, &t, values, jacobian);
    }
    for (size_t step = 0; model->info.classes && step < steps; step++)
        nnti_derive_probabilities(values + step * outputs, outputs, jacobian + step * outputs * columns, columns);
    for (size_t i = 0; (model->transformed || model->encoding.bounded) && i < head; i++)
        nnti_derive_untransformed(&model->encoding.units[model->encoding.input_units + i % outputs], values + i,
                                  jacobian + i * columns, columns);
    nnti_check_derivatives(model, jacobian, head * columns, err);
    return err->status ? NULL : values;
}

/* The tape has the outputs of all steps, and then a submodel's Jacobian. */
static const double *nnti_derive_any(nnt_runner *runner, size_t steps, const double *inputs, size_t width,
                                     double *jacobian, nnt_error *err) {
    if (!runner->inner) return nnti_derive(runner, steps, inputs, width, jacobian, err);
    const nnt_model *model = runner->model;
    const size_t outputs = model->info.outputs, columns = steps * width;
    double *values =
        (double *)nnti_grow(runner->tape, &runner->tape_size, outputs * (steps + width), sizeof(double), err);
    if (!values) return NULL;
    runner->tape = values;
    memset(jacobian, 0, steps * outputs * columns * sizeof *jacobian);
    for (size_t step = 0; step < steps; step++) {
        nnti_runner_route(runner, inputs + step * width);
        const nnt_model *submodel = runner->inner->model;
        double *slopes = values + steps * outputs;
        const double *own = nnti_derive(runner->inner, 1, runner->inner->raw, width - 1, slopes, err);
        if (!own) return NULL;
        const double factor = nnti_adopt_result(runner, own, values + step * outputs);
        for (size_t k = 0; k < submodel->info.outputs; k++) {
            const size_t row = step * outputs + (model->info.classes ? nnti_owners_class(model, submodel, k) : k);
            for (size_t i = 0; i + 1 < width; i++)
                jacobian[row * columns + step * width + i + (i >= model->submodels.input)] = factor * *slopes++;
        }
    }
    return values;
}

static int nnti_jacobian_fits(const nnt_model *model, size_t steps, size_t count, nnt_error *err) {
    const size_t rows = nnti_mul(steps, model->info.outputs), columns = nnti_mul(steps, model->info.inputs);
    if (!model->info.inputs) nnti_fail(err, NNT_ERROR_ARGUMENT, "the model has no inputs to take derivatives by");
    if (count != nnti_mul(rows, columns) || !steps)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the Jacobian of %zu step%s has %zu rows of %zu entries, not %zu entries in all", steps,
                  steps == 1 ? "" : "s", rows, columns, count);
    return !err->status;
}

NNT_API nnt_status nnt_jacobian(nnt_runner *runner, size_t steps, const double *inputs, size_t input_width,
                                double *outputs, size_t output_width, double *jacobian, size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(jacobian, "jacobian", err)) return err->status;
    const nnt_model *model = runner->model;
    if (!nnti_jacobian_fits(model, steps, count, err) ||
        !nnti_arrays_fit(model, inputs, input_width, jacobian, outputs ? output_width : model->info.targets, err))
        return err->status;
    runner->day = nnti_nan();
    const double *values = nnti_derive_any(runner, steps, inputs, input_width, jacobian, err);
    for (size_t step = 0; values && outputs && step < steps; step++)
        nnti_emit(model, values + step * model->info.outputs, outputs + step * output_width, output_width);
    return err->status;
}

NNT_API nnt_status nnt_jacobian_data(nnt_runner *runner, const nnt_data *data, double *jacobians, size_t width,
                                     nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(data, "data", err) ||
        !nnti_given(jacobians, "jacobians", err) || !nnti_jacobian_fits(runner->model, 1, width, err))
        return err->status;
    nnti_binding binding;
    const nnti_test test = {runner, &binding, NULL, nnti_runner_bind(runner, &binding, data, err), 0};
    for (size_t r = 0; r < test.count && !err->status; r++) {
        const size_t row = nnti_given_row(&binding, r);
        nnti_runner_begin(&test, r);
        size_t present = nnti_binding_inputs(&binding, r, runner->raw);
        if (runner->inner) present -= !nnti_is_nan(runner->raw[runner->model->submodels.input]);
        runner->day = nnti_row_day(binding.data, r);
        if (row != NNTI_NONE)
            nnti_derive_any(runner, 1, runner->raw, runner->model->info.inputs, jacobians + row * width, err);
        if (runner->streams) nnti_runner_take(runner, &test, r, err);
        for (size_t i = 0; !present && !runner->streams && i < width; i++) jacobians[row * width + i] = nnti_nan();
    }
    nnti_binding_free(&binding);
    return err->status;
}
