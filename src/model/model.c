/* Building, describing and freeing models. */
#include "base/number.h"
#include "model/uncertainty.h"

NNTI_FN nnt_model *nnti_model_create(size_t members, nnt_error *err) {
    nnt_model *model = NNTI_NEW(nnt_model, 1, err);
    if (!model) return NULL;
    model->members = NNTI_NEW(nnti_member, members, err);
    model->info.nets = members;
    model->info.report = &model->report;
    model->report.device = model->device.text;
    model->report.isa = model->isa.text;
    for (size_t m = 0; model->members && m < members; m++)
        model->members[m].share = 1, model->members[m].fold = NNTI_NONE;
    if (model->members) return model;
    nnti_free(model);
    return NULL;
}

NNTI_FN int nnti_net_takes(const nnti_net *net, const nnti_encoding *encoding) {
    int fits = net->layers->view.units == encoding->input_units && net->embeddings == encoding->embedded &&
               (!net->skipped || net->skipped == encoding->bins) &&
               !(net->max_delay && (encoding->feature_count || encoding->bounded));
    for (size_t e = 0; fits && e < net->embeddings; e++)
        fits = net->layers[e + 1].view.categories == encoding->categories[e];
    return fits;
}

static void nnti_member_prepare(nnt_model *model, nnti_member *member, nnt_error *err) {
    const nnti_net *net = &member->net;
    nnti_carver carver = {NULL, 0};
    nnti_interpreter_carve(&member->interpreter, net, model->kernels, 0, &carver);
    carver.memory = member->memory = (char *)nnti_alloc(carver.used, 1, err);
    if (!carver.memory) return;
    carver.used = 0;
    nnti_interpreter_carve(&member->interpreter, net, model->kernels, 0, &carver);
    nnti_interpreter_set_weights(&member->interpreter, member->weights, 0);
    model->row_size = nnti_max(model->row_size, member->interpreter.frame);
    model->info.longest_delay = nnti_max(model->info.longest_delay, net->max_delay);
    model->info.warmup = nnti_max(model->info.warmup, net->warmup);
    model->info.feedback |= nnti_net_output(net)->max_delay != 0;
    for (size_t o = 0; o < net->op_count; o++) model->info.state_size += net->ops[o].units * nnti_kept_steps(net, o);
}

static void nnti_member_finish(nnt_model *model, nnti_member *member, nnt_error *err) {
    const nnti_net *net = &member->net;
    const nnt_layer *output = &nnti_net_output(net)->view;
    const size_t outputs = model->encoding.output_units;
    if (!net->max_delay != !model->members[0].net.max_delay || (net->max_delay && output->units != outputs) ||
        !nnti_net_takes(net, &model->encoding) || output->units > outputs ||
        member->first_output > outputs - output->units ||
        (output->activation == NNT_ACTIVATION_SOFTMAX &&
         (!nnti_classifies(&model->encoding) || output->units < outputs)))
        nnti_fail(err, NNT_ERROR_FORMAT, "a net of the model does not fit its columns");
    if (err->status) return;
    nnti_member_prepare(model, member, err);
    for (size_t k = 0; k < output->units; k++) model->shares[member->first_output + k] += member->share;
    model->info.members += !member->first_output;
    model->info.bank |= output->units < outputs;
    model->info.weights += nnti_net_free_weights(net);
}

/* An input is far outside its training range when it misses it by more than half the range, after any transform.
 * Without a range, the bounds reject only values that would be huge once scaled, and give no warning. */
static void nnti_model_input_bounds(nnt_model *model, nnt_error *err) {
    const size_t inputs = model->info.inputs;
    nnti_input_bounds *bounds = &model->input_bounds;
    bounds->offsets = NNTI_NEW(double, nnti_mul(3, inputs), err);
    bounds->reaches = NNTI_NEW(uint64_t, inputs, err);
    if (!bounds->offsets || !bounds->reaches) return;
    bounds->gains = bounds->offsets + inputs;
    bounds->middles = bounds->gains + inputs;
    model->bounds_suffice = !model->encoding.feature_count;
    for (size_t i = 0; i < inputs; i++) {
        const nnt_column *column = &model->encoding.schema.columns[i].view;
        const nnti_unit *unit = &model->encoding.units[model->encoding.schema.columns[i].unit];
        model->bounds_suffice &= column->kind == NNT_KIND_NUMBER && !unit->transform;
        if (column->kind != NNT_KIND_NUMBER) continue;
        bounds->offsets[i] = bounds->middles[i] = unit->offset;
        bounds->gains[i] = 1 / unit->scale;
        bounds->reaches[i] = nnti_bits(fmin(unit->scale, 1e290) * NNTI_FARTHEST);
        if (!nnti_has_figures(column)) continue;
        const double min = nnti_transformed(unit, column->min),
                     half = nnti_transformed(unit, column->max) / 2 - min / 2;
        const double radius =
            2 * (half > 0 ? fmin(half, DBL_MAX / 2) : (double)FLT_EPSILON * fmax(fabs(min), unit->transform != 0));
        bounds->middles[i] = min + half;
        bounds->reaches[i] = nnti_bits(radius);
        model->bounds_suffice &= (fabs(bounds->middles[i] - unit->offset) + radius) * bounds->gains[i] < NNTI_FARTHEST;
    }
}

NNTI_FN nnt_status nnti_model_reserve_submodels(nnt_model *model, size_t input, size_t count, nnt_error *err) {
    nnti_submodels *s = &model->submodels;
    s->input = input;
    s->keys = NNTI_NEW(double, count, err);
    s->list = NNTI_NEW(nnt_submodel, count + 1, err);
    s->count = err->status ? 0 : count;
    return err->status;
}

static int nnti_submodel_fits(const nnt_model *model, const nnt_model *submodel) {
    const nnt_model_info *info = &submodel->info;
    int fits = info->inputs + 1 == model->info.inputs && info->targets == model->info.targets &&
               info->task == model->info.task && info->outputs <= model->info.outputs && !info->longest_delay;
    for (size_t i = 0; fits && i < info->inputs; i++)
        fits = nnt_model_input(submodel, i)->kind == nnt_model_input(model, i + (i >= model->submodels.input))->kind;
    for (size_t k = 0; fits && k < info->classes; k++) fits = nnti_owners_class(model, submodel, k) != NNTI_NONE;
    return fits;
}

/* A runner has one row, which every submodel fits. */
static void nnti_submodels_finish(nnt_model *model, nnt_error *err) {
    const nnti_submodels *s = &model->submodels;
    const nnt_column *column = nnt_model_input(model, s->input);
    int sound = column && !model->info.nets && s->list[s->count].model;
    for (size_t i = 0; sound && i <= s->count; i++) {
        const nnt_model *submodel = s->list[i].model;
        sound = !submodel || nnti_submodel_fits(model, submodel);
        if (submodel) model->row_size = nnti_max(model->row_size, submodel->row_size);
        if (submodel) model->info.weights += submodel->info.weights;
        if (i == s->count) break;
        char number[NNTI_NUMBER_SIZE];
        const size_t category = nnti_category_of(column, s->keys[i]);
        sound &= nnti_is_finite(s->keys[i]) && (!i || s->keys[i - 1] < s->keys[i]) &&
                 (category != NNTI_NONE || column->kind == NNT_KIND_NUMBER);
        if (sound) nnti_format_number(number, s->keys[i], 0);
        if (sound)
            s->list[i].value = nnti_copy_string(category == NNTI_NONE ? number : column->categories[category], err);
    }
    if (sound) model->info.each = column->name;
    else nnti_fail(err, NNT_ERROR_FORMAT, "a submodel does not fit the model's columns");
    model->bounds_suffice = 0;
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
    info->dated = encoding->dated;
    for (size_t u = 0; u < encoding->input_units + encoding->output_units; u++)
        model->transformed |= encoding->units[u].transform != 0;
    if (!model->report.choices) model->report.choices = nnti_copy_string("", err);
    model->kernels = nnti_kernels_for(isa, err);
    nnti_model_input_bounds(model, err);
    model->shares = NNTI_NEW(double, info->outputs, err);
    if (model->submodels.count && !err->status) nnti_submodels_finish(model, err);
    if (!model->kernels || !model->shares || model->submodels.count) return err->status;
    for (size_t m = 0; m < info->nets && !err->status; m++) nnti_member_finish(model, &model->members[m], err);
    for (size_t m = 0; m < info->nets && !info->longest_delay; m++)
        model->members[m].interpreter.frame = model->row_size;

    for (size_t k = 0; k < info->outputs && !err->status; k++) {
        if (model->shares[k] <= 0)
            return nnti_fail(err, NNT_ERROR_FORMAT, "no net of the model gives output %zu", k + 1);
        model->shares[k] = encoding->units[encoding->input_units + k].scale / model->shares[k];
    }
    return err->status;
}

NNTI_FN int nnti_model_is_plain(const nnt_model *model) {
    for (const nnti_member *m = model->members; m < model->members + model->info.nets; m++)
        for (const nnti_layer *layer = m->net.layers; layer < m->net.layers + m->net.layer_count; layer++)
            if (layer->view.type || layer->view.activation > NNT_ACTIVATION_SINE || m->fold != NNTI_NONE) return 0;
    return !model->transformed && !model->encoding.feature_count && !model->encoding.bounded && !model->submodels.count;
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

NNT_API const nnt_submodel *nnt_model_submodel(const nnt_model *model, size_t index) {
    return model && model->info.each && index <= model->submodels.count ? &model->submodels.list[index] : NULL;
}

NNTI_FN void nnti_quantiles_free(const nnt_model *model, const nnti_error_quantiles *quantiles) {
    for (size_t i = 0; quantiles && i < nnti_quantile_sets(model); i++) nnti_free(quantiles[i].pairs);
    nnti_free(quantiles);
}

NNTI_FN void nnti_uncertainty_free(nnt_model *model) {
    const nnti_uncertainty *u = model->uncertainty;
    if (!u) return;
    for (size_t k = 0; u->quantiles && k < model->info.outputs; k++) nnti_free(u->quantiles[k].pairs);
    nnti_free(u->quantiles);
    nnti_free(u->scales);
    nnti_free(u->ramps);
    nnti_free(u->factor);
    nnti_free(u);
    model->uncertainty = NULL;
}

NNTI_FN void nnti_model_set_quantiles(nnt_model *model, nnti_error_quantiles *quantiles, size_t rows) {
    nnti_quantiles_free(model, model->quantiles);
    if (!quantiles) nnti_uncertainty_free(model);
    nnti_free(model->bands);
    model->bands = NULL;
    model->quantiles = quantiles;
    model->info.calibration_rows = rows;
}

NNT_API void nnt_model_free(nnt_model *model) {
    if (!model) return;
    for (size_t m = 0; m < model->info.nets; m++) {
        nnti_net_free(&model->members[m].net);
        nnti_free(model->members[m].weights);
        nnti_free(model->members[m].memory);
    }
    for (size_t i = 0; model->submodels.count && i <= model->submodels.count; i++) {
        nnt_model_free(nnti_owned_submodel(model, i));
        nnti_free(model->submodels.list[i].value);
    }
    nnti_free(model->submodels.list);
    nnti_free(model->submodels.keys);
    nnti_model_set_quantiles(model, NULL, 0);
    nnti_free(model->curves);
    nnti_encoding_free(&model->encoding);
    nnti_free(model->report.algorithm);
    nnti_free(model->report.settings);
    nnti_free(model->report.search);
    nnti_free(model->report.warnings);
    nnti_free(model->report.choices);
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
