/* A dynamic model as the matrices A, B, C and D, near its present state. Each member has a block of the state. */
#include "base/matrix.h"
#include "model/runner.h"

typedef struct nnti_matrices {
    double *a, *b, *c, *d, *gain, *input, *output;
} nnti_matrices;

/* Turns a member's matrix of [A B; C D] into one that ends in D + C (I - A)^-1 B. Returns 0 if that has no value. */
static int nnti_find_gain(double *matrix, size_t states, size_t rows, size_t width) {
    for (size_t i = 0; i < states; i++) matrix[i * width + i] -= 1;
    for (size_t k = 0; k < states; k++) {
        double *own = matrix + k * width, *best = own;
        for (double *row = own; row < matrix + states * width; row += width)
            if (fabs(row[k]) > fabs(best[k])) best = row;
        if (!(fabs(best[k]) > 1e-10)) return 0;
        for (size_t j = 0; best != own && j < width; j++) own[j] += copysign(1, own[k] * best[k]) * best[j];
        nnti_eliminate(matrix, rows, width, k);
    }
    return 1;
}

/* Adds `factor` times a row's derivatives by the input units to those by the raw inputs. */
static void nnti_add_by_inputs(const nnt_model *model, const double *input, const double *by_units, double factor,
                               double *to) {
    for (size_t i = 0; i < model->info.inputs; i++) {
        const nnti_column *column = &model->encoding.schema.columns[i];
        const nnti_unit *unit = &model->encoding.units[column->unit];
        if (column->view.kind == NNT_KIND_NUMBER)
            to[i] += factor * by_units[column->unit] * nnti_transform_slope(unit, input[i]) / unit->scale;
    }
}

/* Returns the size of the member's block, which starts at `first`. */
static size_t nnti_add_block(nnt_runner *runner, size_t m, size_t first, const nnti_matrices *out, nnt_error *err) {
    const nnt_model *model = runner->model;
    const nnti_net *net = &model->members[m].net;
    const size_t inputs = model->info.inputs, outputs = model->info.outputs, all = model->info.state_size;
    size_t states = 0;
    for (size_t o = 0; o < net->op_count; o++) states += net->ops[o].units * nnti_kept_steps(net, o);
    const size_t width = states + net->ops->units + 1;
    double *matrix = NNTI_NEW(double, nnti_mul(states + outputs, width), err);
    if (!matrix) return 0;
    nnti_member_linearize(runner, m, matrix, states, err);
    for (size_t i = 0; i < inputs; i++) {
        const size_t u = model->encoding.schema.columns[i].unit;
        const nnti_unit *unit = &model->encoding.units[u];
        out->input[i] = nnt_model_input(model, i)->kind != NNT_KIND_NUMBER
                            ? nnti_nan()
                            : nnti_untransformed(unit, unit->offset + unit->scale * matrix[(u + 1) * width - 1]);
    }
    for (size_t i = 0; i < states; i++) {
        memcpy(out->a + (first + i) * all + first, matrix + i * width, states * sizeof *matrix);
        nnti_add_by_inputs(model, out->input, matrix + i * width + states, 1, out->b + (first + i) * inputs);
    }
    for (size_t k = 0; k < outputs; k++) {
        const double *row = matrix + (states + k) * width, share = model->shares[k] * model->members[m].share;
        for (size_t j = 0; j < states; j++) out->c[k * all + first + j] = share * row[j];
        nnti_add_by_inputs(model, out->input, row + states, share, out->d + k * inputs);
        out->output[k] += share * row[width - 1];
    }
    const double finite = nnti_find_gain(matrix, states, states + outputs, width) ? 1 : nnti_nan();
    for (size_t k = 0; k < outputs; k++)
        nnti_add_by_inputs(model, out->input, matrix + (states + k) * width + states,
                           finite * model->shares[k] * model->members[m].share, out->gain + k * inputs);
    nnti_free(matrix);
    return states;
}

static void nnti_fill_matrices(nnt_runner *runner, nnt_linearization *l, nnt_error *err) {
    const nnt_model *model = runner->model;
    nnti_matrices out;
    l->states = model->info.state_size, l->inputs = model->info.inputs, l->outputs = model->info.outputs;
    l->a = out.a = (double *)(void *)l + nnti_ceil_div(sizeof *l, sizeof(double));
    l->b = out.b = out.a + l->states * l->states;
    l->c = out.c = out.b + l->states * l->inputs;
    l->d = out.d = out.c + l->outputs * l->states;
    l->gain = out.gain = out.d + l->outputs * l->inputs;
    l->input = out.input = out.gain + l->outputs * l->inputs;
    l->output = out.output = out.input + l->inputs;
    nnti_start_result(model, out.output);
    for (size_t m = 0, first = 0; m < model->info.nets; m++) first += nnti_add_block(runner, m, first, &out, err);
    nnti_finish_result(model, out.output);
    for (size_t k = 0; k < l->outputs; k++) {
        const double slope =
            nnti_transform_slope(&model->encoding.units[model->encoding.input_units + k], out.output[k]);
        const double factor = slope > 0 ? 1 / slope : 0;
        for (size_t j = 0; j < l->states; j++) out.c[k * l->states + j] *= factor;
        for (size_t i = k * l->inputs; i < (k + 1) * l->inputs; i++) out.d[i] *= factor, out.gain[i] *= factor;
    }
}

NNT_API nnt_linearization *nnt_linearize(nnt_runner *runner, const nnt_data *history, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err)) return NULL;
    const nnt_model_info *info = &runner->model->info;
    const char *why = !info->longest_delay ? "has no state; predict --derivatives gives its slopes"
                      : !info->inputs      ? "has no inputs"
                      : info->classes      ? "predicts classes"
                                           : NULL;
    if (why) nnti_fail(err, NNT_ERROR_ARGUMENT, "only a plant can be linearized, and this model %s", why);
    if (history && !err->status) nnti_follow_history(runner, history, err);
    const size_t numbers = nnti_mul(info->state_size + 2 * info->outputs + 1, info->state_size + info->inputs + 1);
    nnt_linearization *l = (nnt_linearization *)nnti_alloc(nnti_add(sizeof *l, numbers), sizeof(double), err);
    if (l) nnti_fill_matrices(runner, l, err);
    if (!err->status) return l;
    nnti_free(l);
    return NULL;
}

NNT_API void nnt_linearization_free(nnt_linearization *linearization) { nnti_free(linearization); }
