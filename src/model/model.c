/* Building, describing and freeing models. */
#include "model/model.h"

NNTI_FN nnt_model *nnti_model_create(size_t members, nnt_error *err) {
    nnt_model *model = NNTI_NEW(nnt_model, 1, err);
    if (!model) return NULL;
    model->members = NNTI_NEW(nnti_member, members, err);
    model->info.nets = members;
    model->info.report = &model->report;
    model->report.device = model->device.text;
    model->report.isa = model->isa.text;
    if (model->members) return model;
    nnti_free(model);
    return NULL;
}

NNTI_FN void nnti_member_prepare(const nnti_member *member) {
    if (member->net.max_delay) nnti_rnn_set_weights(&member->rnn, member->weights, 0);
    for (size_t l = 1; !member->net.max_delay && l < member->net.layer_count; l++) {
        const nnti_layer *layer = &member->net.layers[l];
        const nnti_row_step *step = &member->steps[layer->first_link];
        nnti_real *prepared = member->prepared + (step->start - member->prepared);
        for (size_t j = 0; j < layer->view.units; j++) {
            const double *w = member->weights + layer->offset + j * layer->row_length;
            if (layer->view.bias) prepared[j] = (nnti_real)w[layer->view.fan_in];
            for (size_t i = 0; i < layer->view.fan_in; i++) prepared[(i + 1) * step->n + j] = (nnti_real)w[i];
        }
    }
}

/* Returns the size of a row of scratch space. */
static size_t nnti_member_plan(nnti_member *member, size_t lanes, nnt_error *err) {
    const nnti_net *net = &member->net;
    size_t size = 0, values = nnti_round_up(net->layers[0].view.units, lanes);
    for (size_t l = 1; l < net->layer_count; l++)
        size =
            nnti_add(size, nnti_mul(nnti_round_up(net->layers[l].view.units, lanes), net->layers[l].view.fan_in + 1));
    member->steps = NNTI_NEW(nnti_row_step, net->link_count, err);
    member->prepared = NNTI_NEW(nnti_real, size, err);
    const nnti_real *biases = member->prepared;
    for (size_t k = 0; member->steps && biases && k < net->link_count; k++) {
        const nnti_link *link = &net->links[k];
        const nnti_layer *layer = &net->layers[link->to];
        const int last = k + 1 == layer->first_link + layer->view.source_count;
        nnti_row_step *step = &member->steps[k];
        step->n = nnti_round_up(layer->view.units, lanes);
        step->k = net->layers[link->from].view.units;
        step->x = link->from ? member->steps[net->layers[link->from].first_link].y : 0;
        step->y = values;
        step->b = biases + (1 + link->column) * step->n;
        step->start = k == layer->first_link ? biases : NULL;
        step->f = last ? layer->view.activation : NNT_ACTIVATION_LINEAR;
        if (!last) continue;
        values += step->n;
        biases += (1 + layer->view.fan_in) * step->n;
    }
    return values;
}

/* The state holds the inputs even where they have no delay, since a missing one keeps its last value. */
static void nnti_member_plan_rnn(nnt_model *model, nnti_member *member, nnt_error *err) {
    const nnti_net *net = &member->net;
    nnti_carver carver = {NULL, 0};
    nnti_rnn_layout_carve(&member->rnn, net, model->kernels, 0, &carver);
    member->prepared = (nnti_real *)nnti_alloc(carver.used, 1, err);
    carver.memory = (char *)member->prepared;
    carver.used = 0;
    nnti_rnn_layout_carve(&member->rnn, net, model->kernels, 0, &carver);
    model->row_size = net->layers[0].view.units + nnti_net_output(net)->view.units;
    model->info.longest_delay = nnti_max(model->info.longest_delay, net->max_delay);
    model->info.feedback |= nnti_net_output(net)->max_delay != 0;
    for (size_t l = 0; l < net->layer_count; l++)
        model->info.state_size += net->layers[l].view.units * nnti_kept_steps(net, l);
}

static void nnti_member_finish(nnt_model *model, nnti_member *member, nnt_error *err) {
    const nnti_net *net = &member->net;
    const nnt_layer *output = &nnti_net_output(net)->view;
    const size_t outputs = model->encoding.output_units;
    if (!net->max_delay != !model->members[0].net.max_delay || (net->max_delay && output->units != outputs) ||
        net->layers[0].view.units != model->encoding.input_units || output->units > outputs ||
        member->first_output > outputs - output->units ||
        (output->activation == NNT_ACTIVATION_SOFTMAX &&
         (!nnti_classifies(&model->encoding) || output->units < outputs)))
        nnti_fail(err, NNT_ERROR_FORMAT, "a net of the model does not fit its columns");
    if (err->status) return;
    if (net->max_delay) nnti_member_plan_rnn(model, member, err);
    else model->row_size = nnti_max(model->row_size, nnti_member_plan(member, model->kernels->lanes, err));
    if (err->status) return;
    nnti_member_prepare(member);
    for (size_t k = 0; k < output->units; k++) model->shares[member->first_output + k]++;
    model->info.bank |= output->units < outputs;
    model->info.weights += nnti_net_free_weights(net);
}

/* An input is far outside its training range when it misses it by more than half the range. Without a range, the
 * bounds reject only values that would be huge once scaled, and give no warning. */
static void nnti_model_input_bounds(nnt_model *model, nnt_error *err) {
    const size_t inputs = model->info.inputs;
    const nnti_unit *unit = model->encoding.units;
    nnti_input_bounds *bounds = &model->input_bounds;
    bounds->offsets = NNTI_NEW(double, nnti_mul(3, inputs), err);
    bounds->reaches = NNTI_NEW(uint64_t, inputs, err);
    if (!bounds->offsets || !bounds->reaches) return;
    bounds->gains = bounds->offsets + inputs;
    bounds->middles = bounds->gains + inputs;
    model->bounds_suffice = 1;
    for (size_t i = 0; i < inputs; i++) {
        const nnt_column *column = &model->encoding.schema.columns[i].view;
        if (column->kind == NNT_KIND_NUMBER && !nnti_has_figures(column)) {
            bounds->offsets[i] = bounds->middles[i] = unit->offset;
            bounds->gains[i] = 1 / unit->scale;
            bounds->reaches[i] = nnti_bits(fmin(unit->scale, 1e290) * NNTI_FARTHEST);
        } else if (column->kind == NNT_KIND_NUMBER) {
            const double half = column->max / 2 - column->min / 2;
            const double radius = 2 * (half > 0 ? fmin(half, DBL_MAX / 2) : (double)FLT_EPSILON * fabs(column->min));
            bounds->offsets[i] = unit->offset;
            bounds->gains[i] = 1 / unit->scale;
            bounds->middles[i] = column->min + half;
            bounds->reaches[i] = nnti_bits(radius);
            model->bounds_suffice &=
                (fabs(bounds->middles[i] - unit->offset) + radius) * bounds->gains[i] < NNTI_FARTHEST;
        } else {
            model->bounds_suffice = 0;
        }
        unit += nnti_column_units(column);
    }
}

NNTI_FN nnt_status nnti_model_finish(nnt_model *model, nnt_isa isa, nnt_error *err) {
    const nnti_encoding *encoding = &model->encoding;
    nnt_model_info *info = &model->info;
    info->task = encoding->schema.task;
    info->inputs = encoding->schema.input_count;
    info->targets = nnti_classifies(encoding) ? 1 : encoding->output_units;
    info->classes = nnti_classifies(encoding) ? encoding->output_units : 0;
    info->encoded_inputs = encoding->input_units;
    info->outputs = encoding->output_units;
    info->time_step = encoding->schema.clock.step;
    info->time_column = encoding->schema.clock.column;
    info->season = encoding->schema.clock.season;
    model->kernels = nnti_kernels_for(isa, err);
    nnti_model_input_bounds(model, err);
    model->shares = NNTI_NEW(double, info->outputs, err);
    if (!model->kernels || !model->shares) return err->status;
    for (size_t m = 0; m < info->nets && !err->status; m++) nnti_member_finish(model, &model->members[m], err);
    info->members = info->outputs ? (size_t)model->shares[0] : 0;
    for (size_t k = 0; k < info->outputs && !err->status; k++) {
        if (model->shares[k] < 1)
            return nnti_fail(err, NNT_ERROR_FORMAT, "no net of the model gives output %zu", k + 1);
        model->shares[k] = encoding->units[encoding->input_units + k].scale / model->shares[k];
    }
    return err->status;
}

NNT_API const nnt_model_info *nnt_model_describe(const nnt_model *model) { return model ? &model->info : NULL; }

NNT_API const nnt_column *nnt_model_input(const nnt_model *model, size_t input) {
    return model && input < model->info.inputs ? &model->encoding.schema.columns[input].view : NULL;
}

NNT_API const nnt_column *nnt_model_target(const nnt_model *model, size_t target) {
    if (!model || target >= model->info.targets) return NULL;
    if (model->info.classes) return &model->encoding.classes.view;
    return &model->encoding.schema.columns[model->info.inputs + target].view;
}

NNT_API const char *nnt_model_class_name(const nnt_model *model, double prediction) {
    for (size_t k = 0; model && !nnti_is_nan(prediction) && k < model->info.classes; k++)
        if (prediction == (model->encoding.codes ? model->encoding.codes[k] : (double)k))
            return model->encoding.classes.view.categories[k];
    return NULL;
}

NNT_API const nnt_layer *nnt_model_layer(const nnt_model *model, size_t net, size_t layer) {
    if (!model || net >= model->info.nets || layer >= model->members[net].net.layer_count) return NULL;
    return &model->members[net].net.layers[layer].view;
}

NNTI_FN void nnti_quantiles_free(const nnt_model *model, const nnti_error_quantiles *quantiles) {
    for (size_t i = 0; quantiles && i < nnti_quantile_sets(model); i++) nnti_free(quantiles[i].pairs);
    nnti_free(quantiles);
}

NNTI_FN void nnti_model_set_quantiles(nnt_model *model, nnti_error_quantiles *quantiles, size_t rows) {
    nnti_quantiles_free(model, model->quantiles);
    model->quantiles = quantiles;
    model->info.calibration_rows = rows;
}

NNT_API void nnt_model_free(nnt_model *model) {
    if (!model) return;
    for (size_t m = 0; m < model->info.nets; m++) {
        nnti_net_free(&model->members[m].net);
        nnti_free(model->members[m].weights);
        nnti_free(model->members[m].steps);
        nnti_free(model->members[m].prepared);
    }
    nnti_model_set_quantiles(model, NULL, 0);
    nnti_free(model->curves);
    nnti_encoding_free(&model->encoding);
    nnti_free(model->report.algorithm);
    nnti_free(model->report.settings);
    nnti_free(model->report.search);
    nnti_free(model->report.warnings);
    nnti_free(model->sketch.entries);
    nnti_free(model->report.stop_name);
    nnti_free(model->report.stop_reason);
    nnti_free(model->report.train);
    nnti_free(model->report.validation);
    nnti_free(model->members);
    nnti_free(model->input_bounds.offsets);
    nnti_free(model->input_bounds.reaches);
    nnti_free(model->shares);
    nnti_free(model);
}
