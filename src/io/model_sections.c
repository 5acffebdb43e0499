/* The contents of a model file's sections. */
#include "io/model_sections.h"
#include "model/uncertainty.h"

/* Half of a field that format 1 gave 8 bytes, of which these were zeros where they are the second half. */
static size_t nnti_wire_half(nnti_wire *wire, size_t value, size_t most, const char *what) {
    const uint64_t read = nnti_wire_bits(wire, value, 4);
    return nnti_wire_expect(wire, read <= most, what) ? (size_t)read : 0;
}

#define NNTI_HALF(field, type, most, what) NNTI_FIELD(field, (type)nnti_wire_half(wire, (size_t)(field), most, what))

static void nnti_wire_column(nnti_wire *wire, nnti_column *column, nnt_role role) {
    nnt_column *view = &column->view;
    if (!wire->out) view->role = role;
    nnti_wire_text(wire, &view->name);
    NNTI_HALF(view->kind, nnt_kind, NNT_KIND_CATEGORY, "kind of column");
    if (view->kind == NNT_KIND_CATEGORY) NNTI_HALF(column->embedded, int, role == NNT_ROLE_INPUT, "flag");
    else NNTI_HALF(column->transform, nnt_transform, NNTI_LAST_TRANSFORM, "transform");
    NNTI_SIZE(view->missing, NNTI_NONE, "count");
    NNTI_DOUBLE(view->min);
    NNTI_DOUBLE(view->max);
    NNTI_DOUBLE(view->mean);
    nnti_wire_names(wire, &column->categories);
    const int ranged = nnti_is_finite(view->min) && nnti_is_finite(view->max);
    if (view->kind == NNT_KIND_NUMBER)
        nnti_wire_expect(wire, (ranged || !nnti_has_figures(view)) && !column->categories.count, "numeric column");
    nnti_wire_expect(wire, column->transform != NNT_TRANSFORM_NONE, "transform");
}

NNTI_FN void nnti_wire_notation(nnti_wire *wire, nnti_notation *notation) {
    char *bytes = (char *)notation;
    for (size_t i = 0; i < sizeof *notation && (i < 3 || bytes[i - 1]); i++)
        NNTI_FIELD(bytes[i], (char)nnti_wire_bits(wire, (unsigned char)bytes[i], 1));
    nnti_wire_expect(wire, !notation->unit[sizeof notation->unit - 1] && strchr(".,", notation->mark), "unit");
}

/* Whether a section goes on. Format 1 has grown by fields at the ends of its sections, which older files lack. */
static int nnti_wire_has_more(const nnti_wire *wire) { return wire->out || wire->at < wire->end; }

static void nnti_wire_remembered(nnti_wire *wire, const char **name, size_t *position) {
    if (!nnti_wire_size(wire, *name != NULL, 1, "flag")) return;
    nnti_wire_text(wire, name);
    NNTI_SIZE(*position, NNTI_NONE - 1, "place of a column");
}

static void nnti_wire_schema(nnti_wire *wire, nnti_schema *schema) {
    NNTI_SMALL(schema->task, nnt_task, NNT_TASK_CLASSIFY, "task");
    NNTI_SMALL(schema->named, int, 1, "flag");
    NNTI_SIZE(schema->file_columns, NNTI_NONE, "count");
    nnti_wire_names(wire, &schema->markers);
    nnti_wire_remembered(wire, &schema->sequence, &schema->sequence_position);
    const size_t inputs = nnti_wire_count(wire, schema->input_count, 64, "number of inputs");
    const size_t targets = nnti_wire_count(wire, schema->target_count, 64, "number of targets");
    if (!nnti_wire_expect(wire, targets && schema->task != NNT_TASK_AUTO, "list of columns")) return;
    if (!wire->out) {
        schema->positions = NNTI_NEW(size_t, inputs + targets, wire->err);
        schema->columns = NNTI_NEW(nnti_column, inputs + targets, wire->err);
        if (!schema->positions || !schema->columns) return;
        schema->input_count = inputs;
        schema->target_count = targets;
    }
    for (size_t i = 0; i < inputs + targets; i++) {
        NNTI_SIZE(schema->positions[i], NNTI_NONE - 1, "place of a column");
        nnti_wire_column(wire, &schema->columns[i], i < inputs ? NNT_ROLE_INPUT : NNT_ROLE_TARGET);
        if (i >= inputs && (targets > 1 || schema->task == NNT_TASK_REGRESS))
            nnti_wire_expect(wire, schema->columns[i].view.kind == NNT_KIND_NUMBER, "kind of target");
        if (i >= inputs && schema->task == NNT_TASK_CLASSIFY)
            nnti_wire_expect(wire, !schema->columns[i].transform, "transform");
    }
}

static void nnti_wire_classes(nnti_wire *wire, nnti_encoding *encoding) {
    const nnti_schema *schema = &encoding->schema;
    const nnti_column *target = &schema->columns[schema->input_count];
    nnti_wire_column(wire, &encoding->classes, NNT_ROLE_TARGET);
    const size_t count = encoding->classes.categories.count;
    const int coded = schema->target_count == 1 && target->view.kind == NNT_KIND_NUMBER;
    const size_t expected = coded ? count : schema->target_count > 1 ? schema->target_count : target->categories.count;
    if (!nnti_wire_expect(wire, count >= 2 && count <= NNTI_MAX_CLASSES && count == expected, "number of classes"))
        return;
    if (coded && !wire->out) encoding->codes = NNTI_NEW(double, count, wire->err);
    for (size_t k = 0; encoding->codes && k < count; k++) NNTI_DOUBLE(encoding->codes[k]);
}

static void nnti_wire_transform(nnti_wire *wire, const nnti_column *column, nnti_unit *units) {
    nnti_unit *unit = &units[column->unit];
    NNTI_FIELD(unit->transform, column->transform);
    NNTI_DOUBLE(unit->least);
    nnti_wire_expect(wire, nnti_is_finite(unit->least) && nnti_transform_takes(unit, fmin(unit->least, unit->mean)),
                     "transform");
}

static void nnti_wire_features(nnti_wire *wire, nnti_encoding *encoding) {
    NNTI_SMALL(encoding->bounded, int, 1, "flag");
    const size_t count = nnti_wire_count(wire, encoding->feature_count, 48, "number of features"),
                 bins = nnti_wire_size(wire, encoding->bins, count, "number of bins");
    nnti_feature *features = wire->out ? encoding->features : NNTI_NEW(nnti_feature, count, wire->err);
    for (size_t u = 0; u < count && !wire->err->status; u++) {
        nnti_feature *f = &features[u];
        NNTI_SMALL(f->kind, nnti_feature_kind, NNTI_OF_DATE, "kind of feature");
        NNTI_SIZE(f->input, NNTI_NONE, "input");
        NNTI_DOUBLE(f->period);
        NNTI_DOUBLE(f->start);
        NNTI_DOUBLE(f->gain);
        NNTI_DOUBLE(f->mean);
        const double size = f->period + fabs(f->start) + f->gain + fabs(f->mean);
        nnti_wire_expect(
            wire,
            nnti_is_finite(size) && size < NNTI_FARTHEST && f->period >= 1 && f->gain > 0 &&
                f->input < encoding->schema.input_count &&
                (f->kind == NNTI_OF_DATE || encoding->schema.columns[f->input].view.kind == NNT_KIND_NUMBER),
            "feature");
    }
    for (size_t i = 0; i < 2; i++)
        nnti_wire_remembered(wire, &encoding->schema.dates[i], &encoding->schema.dating.columns[i]);
    NNTI_SIZE(encoding->schema.dating.order, 2, "order of dates");
    for (nnti_column *c = encoding->schema.columns; c < encoding->schema.columns + encoding->schema.input_count; c++)
        NNTI_FIELD(c->view.direction, (int)(nnti_wire_bits(wire, (uint64_t)c->view.direction + 1, 1) % 3) - 1);
    if (wire->out) return;
    if (!wire->err->status) nnti_encoding_set_features(encoding, features, count, bins, wire->err);
    if (!wire->err->status && encoding->bounded) nnti_encoding_bound(encoding);
    nnti_free(features);
}

NNTI_FN void nnti_wire_encoding(nnti_wire *wire, nnti_encoding *encoding) {
    nnti_wire_schema(wire, &encoding->schema);
    if (!wire->err->status && nnti_classifies(encoding)) nnti_wire_classes(wire, encoding);
    if (wire->err->status) return;
    if (!wire->out) nnti_encoding_lay_out(encoding, wire->err);
    const size_t count = encoding->input_units + encoding->output_units;

    for (size_t i = encoding->feature_count; i < count && !wire->err->status; i++) {
        nnti_unit *unit = &encoding->units[i];
        NNTI_DOUBLE(unit->offset);
        NNTI_DOUBLE(unit->scale);
        NNTI_DOUBLE(unit->mean);
        nnti_wire_expect(wire,
                         nnti_is_finite(unit->offset) && nnti_is_finite(unit->mean) && nnti_is_finite(unit->scale) &&
                             unit->scale >= DBL_MIN,
                         "scale");
    }
    for (size_t i = 0; i < encoding->schema.input_count + encoding->schema.target_count && !wire->err->status; i++)
        if (encoding->schema.columns[i].transform)
            nnti_wire_transform(wire, &encoding->schema.columns[i], encoding->units);
    if (!nnti_wire_has_more(wire)) return;
    nnti_clock *clock = &encoding->schema.clock;
    nnti_wire_remembered(wire, &encoding->schema.group, &encoding->schema.group_position);
    nnti_wire_remembered(wire, &clock->column, &clock->position);
    NNTI_DOUBLE(clock->step);
    NNTI_SMALL(clock->ignores_dates, int, 1, "flag");
    NNTI_SIZE(clock->season, NNTI_MAX_DELAY, "season");
    nnti_wire_expect(wire, nnti_is_finite(clock->step) && clock->step >= 0, "time step");
    for (size_t i = 0; i < encoding->schema.input_count + encoding->schema.target_count && nnti_wire_has_more(wire);
         i++)
        nnti_wire_notation(wire, &encoding->schema.columns[i].notation);
    if (wire->out ? encoding->bounded || encoding->feature_count || nnti_is_monotone(encoding) : wire->at < wire->end)
        nnti_wire_features(wire, encoding);
}

NNTI_FN void nnti_wire_net(nnti_wire *wire, nnti_net *net) {
    const size_t layers = nnti_wire_count(wire, net->layer_count, 24, "number of layers");
    const size_t links = nnti_wire_count(wire, net->link_count, 24, "number of links");
    if (wire->err->status || (!wire->out && nnti_net_reserve(net, layers, links, wire->err))) return;
    for (size_t l = 0; l < layers; l++) {
        nnt_layer *layer = &net->layers[l].view;
        NNTI_SIZE(layer->units, NNTI_MAX_UNITS, "layer size");
        NNTI_HALF(layer->activation, nnt_activation, NNTI_LAST_ACTIVATION, "activation");
        NNTI_HALF(layer->type, nnt_layer_type, NNTI_LAST_LAYER_TYPE, "type of layer");
        NNTI_HALF(layer->bias, int, 1, "flag");
        size_t *last = l ? &layer->categories : &net->skipped;
        NNTI_HALF(*last, size_t, NNTI_MAX_UNITS, "number of categories");
        nnti_wire_expect(wire, layer->activation != NNT_ACTIVATION_AUTO, "activation");
    }
    for (size_t k = 0; k < links; k++) {
        NNTI_SIZE(net->links[k].from, NNTI_MAX_LAYERS, "link");
        NNTI_SIZE(net->links[k].to, NNTI_MAX_LAYERS, "link");
        NNTI_SIZE(net->links[k].delay, NNTI_MAX_DELAY, "delay");
    }
    if (!wire->out) nnti_net_finish(net, wire->err);
}

NNTI_FN void nnti_wire_member(nnti_wire *wire, nnti_member *member) {
    nnti_net *net = &member->net;
    NNTI_SIZE(member->first_output, NNTI_MAX_UNITS, "first output");
    nnti_wire_net(wire, net);
    size_t bytes = 4;
    for (size_t i = 0; wire->out && i < net->weight_count; i++)
        if ((double)(float)member->weights[i] != member->weights[i]) bytes = 8;
    bytes = nnti_wire_size(wire, bytes, 8, "size of a weight");
    const size_t masked = nnti_wire_size(wire, net->mask != NULL, 1, "flag");
    if (!nnti_wire_expect(wire, bytes == 4 || bytes == 8, "size of a weight")) return;
    const size_t count = nnti_wire_count(wire, net->weight_count, bytes + masked, "number of weights");
    if (!nnti_wire_expect(wire, count == net->weight_count, "number of weights")) return;
    if (!wire->out) member->weights = NNTI_NEW(double, count, wire->err);
    if (!wire->out && masked) net->mask = NNTI_NEW(unsigned char, count, wire->err);
    for (size_t i = 0; i < count && !wire->err->status; i++) {
        double *w = &member->weights[i];
        NNTI_FIELD(*w, bytes == 4 ? nnti_wire_float(wire, *w) : nnti_wire_double(wire, *w));
        nnti_wire_expect(wire, nnti_is_finite(*w) && fabs(*w) <= FLT_MAX, "weight");
    }
    for (size_t i = 0; net->mask && i < count; i++)
        NNTI_FIELD(net->mask[i], (unsigned char)nnti_wire_bits(wire, net->mask[i], 1));
    if (wire->out ? member->fold == NNTI_NONE : wire->at == wire->end) return;
    NNTI_DOUBLE(member->share);
    NNTI_SIZE(member->fold, 100000, "fold");
    nnti_wire_expect(wire, nnti_is_finite(member->share) && member->share > 1e-6 && member->share < 1e6,
                     "share of a net");
}

static void nnti_wire_errors(nnti_wire *wire, nnt_target_score *errors) {
    NNTI_SIZE(errors->count, NNTI_NONE, "count");
    NNTI_DOUBLE(errors->rmse);
    NNTI_DOUBLE(errors->mae);
    NNTI_DOUBLE(errors->r2);
    NNTI_DOUBLE(errors->rmse_one_step);
    NNTI_DOUBLE(errors->baseline_rmse);
    NNTI_DOUBLE(errors->baseline_mae);
}

/* Only the cells of the confusion matrix that are not zero are stored. */
NNTI_FN void nnti_wire_score(nnti_wire *wire, const nnt_score **stored, const nnti_encoding *encoding) {
    const size_t classes = nnti_classifies(encoding) ? encoding->output_units : 0;
    if (!nnti_wire_size(wire, *stored != NULL, 1, "flag")) return;
    if (!wire->out) *stored = nnti_score_create(classes ? 0 : encoding->output_units, classes, wire->err);
    nnt_score *score;
    memcpy(&score, stored, sizeof(nnt_score *));
    if (!score) return;
    NNTI_SIZE(score->rows, NNTI_NONE, "count");
    NNTI_SIZE(score->skipped, NNTI_NONE, "count");
    NNTI_SIZE(score->unknown, NNTI_NONE, "count");
    NNTI_DOUBLE(score->accuracy);
    NNTI_DOUBLE(score->cross_entropy);
    NNTI_DOUBLE(score->baseline_accuracy);
    nnti_wire_errors(wire, &score->all);
    for (size_t k = 0; k < score->target_count; k++) nnti_wire_errors(wire, &nnti_score_targets(score)[k]);
    size_t *confusion = nnti_score_confusion(score), cells = 0;
    for (size_t i = 0; i < classes * classes; i++) cells += confusion[i] != 0;
    cells = nnti_wire_size(wire, cells, classes * classes, "confusion matrix");
    for (size_t at = 0; cells-- && !wire->err->status; at++) {
        while (wire->out && !confusion[at]) at++;
        at = nnti_wire_size(wire, at, classes * classes - 1, "confusion matrix");
        NNTI_SIZE(confusion[at], NNTI_NONE, "count");
    }
}

NNTI_FN void nnti_wire_naive_errors(nnti_wire *wire, const nnt_score *stored) {
    nnt_score *score;
    memcpy(&score, &stored, sizeof(nnt_score *));
    for (size_t k = 0; score && k <= score->target_count; k++) {
        nnt_target_score *errors = k ? &nnti_score_targets(score)[k - 1] : &score->all;
        NNTI_DOUBLE(errors->last_value_rmse);
        NNTI_DOUBLE(errors->last_season_rmse);
    }
}

NNTI_FN void nnti_wire_auc(nnti_wire *wire, const nnt_score *stored) {
    nnt_score *score;
    memcpy(&score, &stored, sizeof(nnt_score *));
    if (score && score->class_count == 2) NNTI_DOUBLE(score->auc);
}

NNTI_FN void nnti_wire_report(nnti_wire *wire, nnt_report *report, const nnti_encoding *encoding) {
    nnti_wire_text(wire, &report->algorithm);
    nnti_wire_text(wire, &report->settings);
    nnti_wire_text(wire, &report->stop_name);
    nnti_wire_text(wire, &report->stop_reason);
    NNTI_SIZE(report->rows, NNTI_NONE, "count");
    NNTI_SIZE(report->skipped, NNTI_NONE, "count");
    NNTI_SMALL(report->epochs, long, INT32_MAX, "epoch");
    NNTI_SMALL(report->best_epoch, long, INT32_MAX, "epoch");
    nnti_wire_text(wire, &report->search);
    NNTI_DOUBLE(report->effective_weights);
    NNTI_SMALL(report->resets, long, INT32_MAX, "count");
    nnti_wire_score(wire, &report->train, encoding);
    nnti_wire_score(wire, &report->validation, encoding);
    if (nnti_wire_has_more(wire)) {
        nnti_wire_text(wire, &report->warnings);
        nnti_wire_naive_errors(wire, report->train);
        nnti_wire_naive_errors(wire, report->validation);
        nnti_wire_text(wire, &report->choices);
        nnti_wire_auc(wire, report->train);
        nnti_wire_auc(wire, report->validation);
        NNTI_SMALL(report->custom_loss, int, 1, "flag");
    } else {
        report->warnings = nnti_copy_string("", wire->err);
    }
    if (wire->out || wire->err->status) return;
    for (int stop = 0; nnti_choice(NNTI_STOPS, stop).text[0]; stop++) {
        const nnti_word name = nnti_choice(NNTI_STOPS, stop);
        if (strcmp(name.text, report->stop_name) == 0) report->stop = (nnt_stop)stop;
    }
}

static void nnti_wire_quantiles(nnti_wire *wire, nnti_error_quantiles *quantiles) {
    NNTI_FIELD(quantiles->count, nnti_wire_count(wire, quantiles->count, 16, "number of errors"));
    if (!wire->out) quantiles->pairs = NNTI_NEW(double, 2 * quantiles->count, wire->err);
    for (size_t j = 0; quantiles->pairs && j < 2 * quantiles->count; j++) {
        NNTI_DOUBLE(quantiles->pairs[j]);
        const double x = quantiles->pairs[j];
        nnti_wire_expect(wire, nnti_is_finite(x) && (j % 2 || x > (j ? quantiles->pairs[j - 2] : 0)), "interval");
    }
}

NNTI_FN void nnti_wire_intervals(nnti_wire *wire, nnt_model *model) {
    const size_t rows = nnti_wire_size(wire, model->info.calibration_rows, NNTI_NONE, "count");
    if (!wire->out)
        nnti_model_set_quantiles(model, NNTI_NEW(nnti_error_quantiles, nnti_quantile_sets(model), wire->err), rows);
    for (size_t i = 0; model->quantiles && i < nnti_quantile_sets(model); i++)
        nnti_wire_quantiles(wire, &model->quantiles[i]);
}

static void nnti_wire_finite_float(nnti_wire *wire, double *x) {
    NNTI_FIELD(*x, nnti_wire_float(wire, *x));
    nnti_wire_expect(wire, nnti_is_finite(*x), "uncertainty");
}

NNTI_FN void nnti_wire_uncertainty(nnti_wire *wire, nnt_model *model) {
    const size_t outputs = model->info.outputs;
    if (!nnti_wire_expect(wire, model->quantiles && model->info.nets && !model->info.longest_delay, "list of sections"))
        return;
    nnti_uncertainty *u = wire->out ? model->uncertainty : nnti_uncertainty_add(model, wire->err);
    for (size_t k = 0; u && k < outputs; k++) nnti_wire_quantiles(wire, &u->quantiles[k]);
    if (!u || model->info.classes) return;
    for (size_t k = 0; k < 2 * outputs; k++) {
        NNTI_DOUBLE(u->scales[k]);
        nnti_wire_expect(wire, nnti_is_finite(u->scales[k]) && u->scales[k] >= 0 && u->scales[k] < FLT_MAX,
                         "uncertainty");
    }
    const size_t count = nnti_wire_count(wire, u->ramp_count, 20, "number of ramps");
    if (!wire->out && (u->ramps = NNTI_NEW(nnti_variance_ramp, count, wire->err)) != NULL) u->ramp_count = count;
    for (size_t i = 0; i < u->ramp_count; i++) {
        nnti_variance_ramp *ramp = &u->ramps[i];
        NNTI_HALF(ramp->sum, size_t, outputs + 1, "ramp");
        NNTI_HALF(ramp->source, size_t, nnti_source_count(model) - 1, "ramp");
        nnti_wire_finite_float(wire, &ramp->start);
        nnti_wire_finite_float(wire, &ramp->gain);
        nnti_wire_finite_float(wire, &ramp->weight);
    }
    const size_t order = nnti_last_op(&model->members->net)->fan_in + 1,
                 size = nnti_wire_count(wire, u->order * (u->order + 1) / 2, 4, "size of a factor");
    if (!size || !nnti_wire_expect(wire, size == nnti_mul(order, order + 1) / 2, "size of a factor")) return;
    if (!wire->out && (u->factor = NNTI_NEW(double, size, wire->err)) != NULL) u->order = order;
    for (size_t i = 0; u->factor && i < size; i++) nnti_wire_finite_float(wire, &u->factor[i]);
}

NNTI_FN void nnti_wire_bands(nnti_wire *wire, nnt_model *model) {
    const size_t count = model->info.targets * NNTI_BAND_SIZE;
    if (!nnti_wire_expect(wire, model->quantiles && model->info.feedback && !model->info.classes, "list of sections"))
        return;
    if (!wire->out) model->bands = NNTI_NEW(double, count, wire->err);
    for (size_t i = 0; model->bands && i < count; i++) {
        NNTI_DOUBLE(model->bands[i]);
        nnti_wire_expect(wire, nnti_is_finite(model->bands[i]) && model->bands[i] >= 0 && model->bands[i] < 1e100,
                         "band");
    }
}

NNTI_FN void nnti_wire_sketch(nnti_wire *wire, nnti_sketch *sketch) {
    NNTI_FIELD(sketch->limit, nnti_wire_bits(wire, sketch->limit, 8));
    NNTI_SIZE(sketch->folds, NNTI_NONE, "count");
    NNTI_FIELD(sketch->count, nnti_wire_count(wire, sketch->count, 6, "number of rows"));
    if (!wire->out) sketch->entries = NNTI_NEW(uint64_t, sketch->count, wire->err);
    for (size_t i = 0; i < sketch->count && !wire->err->status; i++) {
        NNTI_FIELD(sketch->entries[i], nnti_wire_bits(wire, sketch->entries[i], 6));
        nnti_wire_expect(wire, !i || sketch->entries[i] >> 16 > sketch->entries[i - 1] >> 16, "sketch of rows");
    }
}

#undef NNTI_HALF
