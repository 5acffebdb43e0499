/* Derivatives of a model's outputs by its inputs, by backpropagation in double.
 *
 * A net's tape has a frame for each time step, after `max_delay` frames of its past. A frame holds every unit's value,
 * then every unit's slope, and then the derivative of one output by every unit's value. */
#include "model/runner.h"

typedef struct nnti_tape {
    const nnt_model *model;
    const nnti_member *member;
    size_t steps, units; /* of all layers */
    const double *inputs;
    double *frames; /* of step 0 */
} nnti_tape;

static size_t nnti_units_before(const nnti_net *net, size_t layer) {
    size_t units = 0;
    for (size_t l = 0; l < layer; l++) units += net->layers[l].view.units;
    return units;
}

static double *nnti_tape_frame(const nnti_tape *t, size_t step, size_t delay) {
    return t->frames + step * 3 * t->units - delay * 3 * t->units;
}

/* An input's slope is that of its unit by its raw value. In a dynamic net a missing one keeps its last value. */
static void nnti_tape_take_inputs(const nnti_tape *t, size_t step) {
    const nnti_encoding *encoding = &t->model->encoding;
    const double *before = t->member->net.max_delay ? nnti_tape_frame(t, step, 1) : NULL;
    double *y = nnti_tape_frame(t, step, 0);
    for (size_t i = 0, u = 0; i < t->model->info.inputs; i++) {
        const nnt_column *column = &encoding->schema.columns[i].view;
        const double raw = t->inputs[step * t->model->info.inputs + i];
        const int number = column->kind == NNT_KIND_NUMBER;
        const size_t category = number ? 0 : nnti_category_of(column, raw);
        for (size_t c = 0; c < nnti_column_units(column); c++, u++) {
            const nnti_unit *unit = &encoding->units[u];
            const double x = nnti_is_nan(raw) || category == NNTI_NONE ? unit->mean : number ? raw : c == category;
            y[u] = nnti_is_nan(raw) && before
                       ? before[u]
                       : nnti_clamp((x - unit->offset) / unit->scale, -NNTI_FARTHEST, NNTI_FARTHEST);
            y[t->units + u] = number && !nnti_is_nan(raw) ? 1 / unit->scale : 0;
        }
    }
}

static void nnti_tape_forward(const nnti_tape *t, size_t step, const size_t *places) {
    const nnti_net *net = &t->member->net;
    nnti_tape_take_inputs(t, step);
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_layer *layer = &net->layers[l];
        const nnti_link *links = net->links + layer->first_link;
        double *y = nnti_tape_frame(t, step, 0) + places[l], top = -DBL_MAX, total = 0;
        for (size_t j = 0; j < layer->view.units; j++) {
            const double *w = t->member->weights + layer->offset + j * layer->row_length;
            double sum = layer->view.bias ? w[layer->view.fan_in] : 0;
            for (const nnti_link *link = links; link < links + layer->view.source_count; link++) {
                const double *x = nnti_tape_frame(t, step, link->delay) + places[link->from];
                for (size_t i = 0; i < net->layers[link->from].view.units; i++) sum += *w++ * x[i];
            }
            top = fmax(top, y[j] = nnti_activation_at(layer->view.activation, sum, &y[t->units + j]));
        }
        if (layer->view.activation != NNT_ACTIVATION_SOFTMAX) continue;
        for (size_t j = 0; j < layer->view.units; j++) total += y[j] = exp(y[j] - top);
        for (size_t j = 0; j < layer->view.units; j++) y[j] /= total;
    }
}

/* Softmax: dz = y (dy - y . dy). */
static void nnti_tape_backward(const nnti_tape *t, size_t step, const size_t *places) {
    const nnti_net *net = &t->member->net;
    for (size_t l = net->layer_count - 1; l > 0; l--) {
        const nnti_layer *layer = &net->layers[l];
        const nnti_link *links = net->links + layer->first_link;
        const double *y = nnti_tape_frame(t, step, 0) + places[l], *slopes = y + t->units, *dy = slopes + t->units;
        const int softmax = layer->view.activation == NNT_ACTIVATION_SOFTMAX;
        double mean = 0;
        for (size_t j = 0; softmax && j < layer->view.units; j++) mean += y[j] * dy[j];
        for (size_t j = 0; j < layer->view.units; j++) {
            const double *w = t->member->weights + layer->offset + j * layer->row_length;
            const double dz = softmax ? y[j] * (dy[j] - mean) : slopes[j] * dy[j];
            for (const nnti_link *link = links; dz != 0 && link < links + layer->view.source_count; link++) {
                double *dx = nnti_tape_frame(t, step, link->delay) + 2 * t->units + places[link->from];
                for (size_t i = 0; i < net->layers[link->from].view.units; i++) dx[i] += *w++ * dz;
            }
        }
    }
}

/* Adds to a row of the Jacobian, from the derivatives by the input units. */
static void nnti_tape_give(const nnti_tape *t, size_t step, double *row) {
    const size_t inputs = t->model->info.inputs;
    const double *slopes = nnti_tape_frame(t, step, 0) + t->units, *dx = slopes + t->units;
    for (size_t i = 0, u = 0; i < inputs; u += nnti_column_units(nnt_model_input(t->model, i++))) {
        row[step * inputs + i] += slopes[u] * dx[u];
        if (step && t->member->net.max_delay && nnti_is_nan(t->inputs[step * inputs + i]))
            nnti_tape_frame(t, step, 1)[2 * t->units + u] += dx[u];
    }
}

static void nnti_member_derive(const nnt_runner *runner, size_t m, nnti_tape *t, size_t *places, double *values,
                               double *jacobian) {
    const nnt_model *model = runner->model;
    const nnti_net *net = &t->member->net;
    const size_t last = net->layer_count - 1, outputs = model->info.outputs, columns = t->steps * model->info.inputs;
    places[0] = 0;
    for (size_t l = 0; l < last; l++) places[l + 1] = places[l] + net->layers[l].view.units;
    for (size_t ago = 0; ago < net->max_delay; ago++) {
        const nnti_rnn_layout *rnn = &t->member->rnn;
        const nnti_real *frame = nnti_stream_frame(&runner->streams[m], rnn, ago);
        for (size_t l = 0; l <= last; l++)
            for (size_t j = 0; j < net->layers[l].view.units; j++)
                nnti_tape_frame(t, 0, ago + 1)[places[l] + j] = (double)frame[rnn->stages[l].values + j];
    }
    for (size_t step = 0; step < t->steps; step++) {
        const size_t oldest = net->max_delay ? 0 : step;
        nnti_tape_forward(t, step, places);
        for (size_t k = 0, output = t->member->first_output; k < net->layers[last].view.units; k++, output++) {
            double *frame = nnti_tape_frame(t, step, 0);
            double *value = &values[step * outputs + output];
            *value = nnti_saturate(*value + model->shares[output] * frame[places[last] + k]);
            for (double *f = nnti_tape_frame(t, oldest, net->max_delay); f <= frame; f += 3 * t->units)
                memset(f + 2 * t->units, 0, t->units * sizeof *f);
            frame[2 * t->units + places[last] + k] = model->shares[output];
            for (size_t s = step + 1; s-- > oldest;) {
                nnti_tape_backward(t, s, places);
                nnti_tape_give(t, s, jacobian + (step * outputs + output) * columns);
            }
        }
    }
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

/* The runner's tape starts with the outputs, and then the places of a net's layers. Returns the outputs. */
static const double *nnti_derive(nnt_runner *runner, size_t steps, const double *inputs, double *jacobian,
                                 nnt_error *err) {
    const nnt_model *model = runner->model;
    const size_t outputs = model->info.outputs, columns = steps * model->info.inputs, head = nnti_mul(steps, outputs);
    size_t layers = 0, frames = 0;
    for (const nnti_member *m = model->members; m < model->members + model->info.nets; m++) {
        layers = nnti_max(layers, m->net.layer_count);
        frames = nnti_max(
            frames, nnti_mul(nnti_add(m->net.max_delay, steps), 3 * nnti_units_before(&m->net, m->net.layer_count)));
    }
    for (size_t i = 0; i < columns; i++)
        if (!nnti_is_nan(inputs[i]) && !nnti_is_finite(inputs[i]))
            nnti_fail(err, NNT_ERROR_DATA, "row %zu, column %zu is infinite; use NaN for a missing value",
                      i / model->info.inputs + 1, i % model->info.inputs + 1);
    double *values = (double *)nnti_grow(runner->tape, &runner->tape_size, nnti_add(nnti_add(head, layers), frames),
                                         sizeof(double), err);
    if (values) runner->tape = values;
    if (!values || err->status) return NULL;
    memset(jacobian, 0, head * columns * sizeof *jacobian);
    for (size_t step = 0; step < steps; step++) nnti_start_result(model, values + step * outputs);
    for (size_t m = 0; m < model->info.nets; m++) {
        const nnti_net *net = &model->members[m].net;
        nnti_tape t = {model, &model->members[m], steps, nnti_units_before(net, net->layer_count), inputs, NULL};
        t.frames = values + head + layers + net->max_delay * 3 * t.units;
        nnti_member_derive(runner, m, &t, (size_t *)(void *)(values + head), values, jacobian);
    }
    for (size_t step = 0; model->info.classes && step < steps; step++)
        nnti_derive_probabilities(values + step * outputs, outputs, jacobian + step * outputs * columns, columns);
    nnti_check_derivatives(model, jacobian, head * columns, err);
    return err->status ? NULL : values;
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
    const double *values = nnti_derive(runner, steps, inputs, jacobian, err);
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
        const size_t present = nnti_binding_inputs(&binding, r, runner->raw);
        if (row != NNTI_NONE) nnti_derive(runner, 1, runner->raw, jacobians + row * width, err);
        if (runner->streams) nnti_runner_take(runner, &test, r, err);
        for (size_t i = 0; !present && !runner->streams && i < width; i++) jacobians[row * width + i] = nnti_nan();
    }
    nnti_binding_free(&binding);
    return err->status;
}
