/* Running a model's nets on rows. Here the vector lanes run along a layer's units, which suits a single row. */
#include "model/runner.h"

NNTI_FN nnt_runner *nnti_runner_open(const nnt_model *model, size_t rows, nnt_error *err) {
    nnt_runner *runner = nnti_given(model, "model", err) ? NNTI_NEW(nnt_runner, 1, err) : NULL;
    if (!runner) return NULL;
    runner->model = model;
    runner->capacity = nnti_max(1, nnti_min(rows, NNTI_RUNNER_ROWS));
    runner->values = NNTI_NEW(nnti_real, nnti_mul(runner->capacity, model->row_size), err);
    runner->results = NNTI_NEW(double, nnti_mul(runner->capacity, model->info.outputs), err);
    runner->raw = NNTI_NEW(double, nnti_max(model->info.inputs, model->info.outputs + 1), err);
    runner->watches = NNTI_NEW(nnti_watch, model->info.inputs, err);
    runner->numbers = 1;
    for (size_t i = 0; i < model->info.inputs; i++) {
        const nnti_gate *gate = &model->gates[i];
        const double most = fabs(gate->middle - gate->offset) + nnti_from_bits(gate->reach >> 1);
        runner->numbers &= gate->reach && most * gate->gain < NNTI_FARTHEST;
    }
    if (!err->status) return runner;
    nnt_runner_free(runner);
    return NULL;
}

NNT_API nnt_runner *nnt_runner_create(const nnt_model *model, nnt_error *err) {
    nnt_error spare;
    return nnti_runner_open(model, NNTI_RUNNER_ROWS, nnti_enter(err, &spare));
}

NNT_API void nnt_runner_free(nnt_runner *runner) {
    if (!runner) return;
    nnti_free(runner->values);
    nnti_free(runner->results);
    nnti_free(runner->raw);
    nnti_free(runner->watches);
    nnti_free(runner);
}

/* Counts what is odd about a row, and returns whether it has any input. */
static int nnti_runner_watch(nnt_runner *runner, const double *raw, size_t number, nnt_error *err) {
    const nnt_model *model = runner->model;
    size_t present = 0;
    for (size_t i = 0; i < model->info.inputs; i++) {
        present += !nnti_is_nan(raw[i]);
        if (!nnti_is_nan(raw[i]) && !nnti_is_finite(raw[i]))
            nnti_fail(err, NNT_ERROR_DATA, "row %zu, column %zu ('%s') is infinite; use NaN for a missing value",
                      number, i + 1, nnt_model_input(model, i)->name);
    }
    runner->empty_rows += !present;
    for (size_t i = 0; present && !err->status && i < model->info.inputs; i++) {
        const nnti_gate *gate = &model->gates[i];
        nnti_watch *watch = &runner->watches[i];
        if (nnti_is_nan(raw[i])) {
            watch->counts[NNTI_ODD_MISSING]++;
        } else if (!gate->reach) {
            watch->counts[NNTI_ODD_UNSEEN] += nnti_category_of(nnt_model_input(model, i), raw[i]) == NNTI_NONE;
        } else if (nnti_bits(raw[i] - gate->middle) << 1 >= gate->reach) {
            if (!watch->counts[NNTI_ODD_FAR]++ || fabs(raw[i] - gate->middle) > fabs(watch->farthest - gate->middle))
                watch->farthest = raw[i];
        }
    }
    return present != 0;
}

NNTI_FN void nnti_runner_admit(nnt_runner *runner, size_t slot, const double *raw, size_t number, nnt_error *err) {
    const nnt_model *model = runner->model;
    const size_t inputs = model->info.inputs;
    const nnti_gate *gates = model->gates;
    nnti_real *x = runner->values + slot * model->row_size;
    size_t i = 0;
    if (runner->numbers)
        for (; i < inputs && nnti_bits(raw[i] - gates[i].middle) << 1 < gates[i].reach; i++)
            x[i] = (nnti_real)((raw[i] - gates[i].offset) * gates[i].gain);
    runner->present[slot] = 1;
    if (i == inputs) return;
    runner->present[slot] = (unsigned char)nnti_runner_watch(runner, raw, number, err);
    nnti_encode_inputs(&model->encoding, raw, x, 1);
}

NNTI_FN void nnti_runner_admit_row(nnt_runner *runner, size_t slot, const nnti_binding *binding, size_t row,
                                   nnt_error *err) {
    const nnt_data *data = binding->data;
    nnti_binding_inputs(binding, row, runner->raw);
    for (size_t i = 0; !binding->numbers && i < runner->model->info.inputs; i++) {
        nnti_watch *watch = &runner->watches[i];
        if (!binding->maps[i] || watch->unseen[0] || nnti_is_nan(runner->raw[i]) || runner->raw[i] >= 0) continue;
        const size_t column = binding->columns[i];
        nnti_format(watch->unseen, sizeof watch->unseen, "%s",
                    data->columns[column].categories.items[(size_t)nnti_row(data, row)[column]]);
    }
    nnti_runner_admit(runner, slot, runner->raw, nnti_row_number(data, row), err);
}

static void nnti_layer_for_rows(const nnt_runner *runner, const nnti_member *member, size_t l, size_t rows) {
    const nnti_net *net = &member->net;
    const nnti_stage *stage = &member->stages[l];
    const size_t ld = runner->model->row_size;
    nnti_real *y = runner->values + stage->values;
    for (size_t r = 0; r < rows; r++) memcpy(y + r * ld, stage->weights, stage->padded * sizeof *y);
    for (size_t k = 0; k < net->layers[l].view.source_count; k++) {
        const nnti_link *link = &net->links[net->layers[l].first_link + k];
        const size_t sources = net->layers[link->from].view.units;
        for (size_t i = 0; i < sources; i += 64) {
            const nnti_real *x = runner->values + member->stages[link->from].values + i;
            const nnti_real *w = stage->weights + (1 + link->column + i) * stage->padded;
            const nnti_product p = {
                rows, stage->padded, nnti_min(64, sources - i), x, ld, 1, w, stage->padded, y, ld, NULL, 1};
            runner->model->kernels->product(&p);
        }
    }
}

/* Returns the first row's output units: their sums, under softmax. */
static const nnti_real *nnti_member_run(const nnt_runner *runner, const nnti_member *member, size_t rows) {
    const nnti_kernels *kernels = runner->model->kernels;
    const nnti_net *net = &member->net;
    nnti_real *y = NULL;
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_layer *layer = &net->layers[l];
        const nnti_stage *stage = &member->stages[l];
        y = runner->values + stage->values;
        if (rows > 1) nnti_layer_for_rows(runner, member, l, rows);
        for (size_t k = 0; rows == 1 && k < layer->view.source_count; k++) {
            const nnti_link *link = &net->links[layer->first_link + k];
            kernels->row_product(stage->padded, net->layers[link->from].view.units,
                                 runner->values + member->stages[link->from].values,
                                 stage->weights + (1 + link->column) * stage->padded, k ? y : stage->weights, y);
        }
        if (layer->view.activation != NNT_ACTIVATION_LINEAR)
            kernels->activate(layer->view.activation, rows, stage->padded, y, runner->model->row_size);
    }
    return y;
}

static void nnti_add_softmax(const nnti_real *sums, size_t count, double *scratch, double *result) {
    double top = (double)sums[0], total = 0;
    for (size_t k = 1; k < count; k++) top = fmax(top, (double)sums[k]);
    for (size_t k = 0; k < count; k++) total += scratch[k] = exp((double)sums[k] - top);
    for (size_t k = 0; k < count; k++) result[k] += scratch[k] / total;
}

/* Outputs that were trained on squared error are only near to probabilities. */
static void nnti_make_probabilities(double *p, size_t count) {
    const size_t best = nnti_largest(p, count);
    double total = 0;
    for (size_t k = 0; k < count; k++) total += p[k] = p[k] > 0 ? p[k] : k == best ? DBL_MIN : 0;
    for (size_t k = 0; k < count; k++) p[k] /= total;
}

NNTI_FN void nnti_runner_run(nnt_runner *runner, size_t rows) {
    const nnt_model *model = runner->model;
    const size_t outputs = model->info.outputs;
    const nnti_unit *units = model->encoding.units + model->encoding.input_units;
    double *results = runner->results;
    for (size_t r = 0; r < rows; r++)
        for (size_t k = 0; k < outputs; k++) results[r * outputs + k] = units[k].offset;
    for (size_t m = 0; m < model->info.members; m++) {
        const nnti_member *member = &model->members[m];
        const nnt_layer *output = &nnti_net_output(&member->net)->view;
        const nnti_real *y = nnti_member_run(runner, member, rows);
        const double *shares = model->shares + member->first_output;
        for (size_t r = 0; r < rows; r++, y += model->row_size) {
            double *result = results + r * outputs + member->first_output;
            if (output->activation == NNT_ACTIVATION_SOFTMAX) nnti_add_softmax(y, outputs, runner->raw, result);
            else
                for (size_t k = 0; k < output->units; k++) result[k] += shares[k] * (double)y[k];
        }
    }
    for (size_t r = 0; r < rows; r++, results += outputs) {
        if (model->info.classes) nnti_make_probabilities(results, outputs);
        for (size_t k = 0; !runner->present[r] && k < outputs; k++) results[k] = nnti_nan();
    }
}
