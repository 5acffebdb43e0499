/* Learning an encoding from the training rows. */
#include "base/number.h"
#include "data/binding.h"

/* A column's half width lies between these, or is zero. Beyond them its differences would be denormal, which training
 * flushes to zero, or would overflow. */
#define NNTI_NARROWEST 1e-304
#define NNTI_WIDEST 1e306

/* A column's statistics. Its moments are taken of (x - middle) / half, which cannot overflow. */
typedef struct nnti_stats {
    size_t missing, given;
    double min, max, middle, half;
    double weight, sum, squares;
    double *shares;                  /* the weight of each of the data's categories */
    const nnti_transform *transform; /* that its values go through first, or NULL */
} nnti_stats;

typedef struct nnti_scan {
    const nnt_data *data;
    const size_t *rows;
    size_t count, total; /* here, and over all shards */
    const nnti_scaling *scaling;
    nnti_stats *stats;
    const size_t *steps; /* the rows for the inputs, where those are others; or NULL */
    size_t step_count;
} nnti_scan;

NNTI_INLINE double nnti_stats_value(const nnti_stats *t, double x) {
    return t->transform && !nnti_is_nan(x) ? t->transform->apply(x) : x;
}

static void nnti_join_ranges(const nnti_scan *s, size_t columns, nnt_error *err) {
    double *ends = NNTI_NEW(double, 3 * columns, err);
    if (!ends) return;
    double *missing = ends + 2 * columns;
    for (size_t i = 0; i < columns; i++) {
        ends[2 * i] = -s->stats[i].min;
        ends[2 * i + 1] = s->stats[i].max;
        missing[i] = (double)s->stats[i].missing;
    }
    nnti_group_max(s->data->group, ends, 2 * columns, err);
    nnti_group_sum(s->data->group, missing, columns, err);
    for (size_t i = 0; i < columns; i++) {
        s->stats[i].min = -ends[2 * i];
        s->stats[i].max = ends[2 * i + 1];
        s->stats[i].missing = (size_t)missing[i];
    }
    nnti_free(ends);
}

static void nnti_join_moments(const nnti_scan *s, const size_t *positions, size_t columns, nnt_error *err) {
    double *sums = NNTI_NEW(double, 3 * columns, err);
    if (!sums) return;
    for (size_t i = 0; i < columns; i++) {
        const nnti_stats *t = &s->stats[i];
        sums[3 * i] = t->weight;
        sums[3 * i + 1] = t->sum;
        sums[3 * i + 2] = t->squares;
        if (t->shares) nnti_group_sum(s->data->group, t->shares, s->data->columns[positions[i]].categories.count, err);
    }
    nnti_group_sum(s->data->group, sums, 3 * columns, err);
    for (size_t i = 0; i < columns; i++) {
        s->stats[i].weight = sums[3 * i];
        s->stats[i].sum = sums[3 * i + 1];
        s->stats[i].squares = sums[3 * i + 2];
    }
    nnti_free(sums);
}

/* Values differ by rounding alone if they agree to 14 digits, or if there are just two, which agree to a float's 7.
 * Whole numbers are exact, as counts and time stamps are. */
static int nnti_varies_by_rounding(const nnti_scan *s, size_t position, const nnti_stats *t, nnt_error *err) {
    const double range = t->max / 2 - t->min / 2, size = fmax(fabs(t->min), fabs(t->max)) / 2;
    size_t between = 0;
    if (range <= 0 || range > 2 * (double)FLT_EPSILON * size) return 0;
    if (size < 1e19 && t->min == floor(t->min) && t->max == floor(t->max)) return 0;
    for (size_t r = 0; r < s->count; r++) {
        const double x = nnti_stats_value(t, nnti_row(s->data, s->rows[r])[position]);
        between += !nnti_is_nan(x) && x > t->min && x < t->max;
    }
    return range <= 1e-14 * size || !nnti_group_count(s->data->group, between, err);
}

static void nnti_scan_ranges(const nnti_scan *s, const size_t *positions, size_t columns, nnt_error *err) {
    for (size_t i = 0; i < columns; i++) {
        s->stats[i].min = DBL_MAX;
        s->stats[i].max = -DBL_MAX;
    }
    for (size_t r = 0; r < s->count; r++) {
        const double *row = nnti_row(s->data, s->rows[r]);
        for (size_t i = 0; i < columns; i++) {
            nnti_stats *t = &s->stats[i];
            const double x = nnti_stats_value(t, row[positions[i]]);
            if (nnti_is_nan(x)) {
                t->missing++;
                continue;
            }
            t->min = x < t->min ? x : t->min;
            t->max = x > t->max ? x : t->max;
        }
    }
    if (s->data->group) nnti_join_ranges(s, columns, err);
    for (size_t i = 0; i < columns; i++) {
        nnti_stats *t = &s->stats[i];
        t->given = s->total - t->missing;
        if (!t->given) t->min = t->max = 0;
        if (nnti_varies_by_rounding(s, positions[i], t, err)) t->max = t->min;
        t->half = t->max / 2 - t->min / 2;
        t->middle = t->min + t->half;
    }
}

static void nnti_scan_moments(const nnti_scan *s, const size_t *positions, size_t columns) {
    for (size_t r = 0; r < s->count; r++) {
        const double *row = nnti_row(s->data, s->rows[r]), weight = nnti_row_weight(s->data, s->rows[r]);
        for (size_t i = 0; i < columns; i++) {
            nnti_stats *t = &s->stats[i];
            const double x = nnti_stats_value(t, row[positions[i]]);
            if (nnti_is_nan(x)) continue;
            const double z = t->half > 0 ? (x - t->middle) / t->half : 0;
            t->weight += weight;
            t->sum += weight * z;
            t->squares += weight * z * z;
            if (t->shares) t->shares[(size_t)x] += weight;
        }
    }
}

static void nnti_scan_columns(const nnti_scan *s, const size_t *positions, size_t columns, nnt_error *err) {
    nnti_scan_ranges(s, positions, columns, err);
    nnti_scan_moments(s, positions, columns);
    if (s->data->group) nnti_join_moments(s, positions, columns, err);
}

static void nnti_scan_roles(const nnti_scan *s, const nnti_schema *schema, nnt_error *err) {
    const size_t apart = s->steps ? schema->input_count : 0;
    nnti_scan steps = *s, rest = *s;
    if (apart) {
        steps.rows = s->steps;
        steps.count = s->step_count;
        steps.total = nnti_group_count(s->data->group, steps.count, err);
        nnti_scan_columns(&steps, schema->positions, apart, err);
    }
    rest.stats += apart;
    nnti_scan_columns(&rest, schema->positions + apart, schema->input_count + schema->target_count - apart, err);
}

static void nnti_check_width(const nnt_column *column, const nnti_stats *t, nnt_error *err) {
    if (t->max == t->min || (t->half >= NNTI_NARROWEST && t->half <= NNTI_WIDEST)) return;
    nnti_fail(err, NNT_ERROR_DATA, "'%s' runs from %g to %g, which is too %s it by a power of ten%s", column->name,
              t->min, t->max, t->half < 1 ? "narrow to compute with; multiply" : "wide to compute with; divide",
              t->half < 1 ? "" : ", or name a marker with --missing");
}

static double nnti_stats_mean(const nnti_stats *t) {
    return t->weight > 0 ? nnti_clamp(t->middle + t->half * (t->sum / t->weight), t->min, t->max) : 0;
}

/* A column that is nearly always the same, as a picture's corner is, has so small a deviation that its rare
 * other values would come out huge. The automatic scale keeps them within 8. The standard one keeps them within
 * twice the root of the rows, which only row weights could make them pass. */
static nnti_unit nnti_scale_number(const nnti_stats *t, nnt_scale scale, int centre) {
    nnti_unit unit = NNTI_UNIT(0, 1, nnti_stats_mean(t));
    if (scale == NNT_SCALE_NONE) return unit;
    if (centre) unit.offset = scale == NNT_SCALE_RANGE ? t->middle : unit.mean;
    const double farthest = fmax(t->max / 2 - unit.offset / 2, unit.offset / 2 - t->min / 2); /* halved */
    double spread = fmin(farthest, DBL_MAX / 2) * 2;
    if (scale != NNT_SCALE_RANGE && t->weight > 0) {
        const double mean = t->sum / t->weight;
        spread = hypot(t->half * sqrt(fmax(t->squares / t->weight - mean * mean, 0)), unit.mean - unit.offset);
        spread = fmax(spread, farthest / (scale == NNT_SCALE_AUTO ? 4 : sqrt((double)t->given)));
    }
    if (spread >= NNTI_NARROWEST / 1000) unit.scale = fmin(spread, DBL_MAX);
    return unit;
}

static int nnti_spans_both_signs(nnt_activation f) {
    return f == NNT_ACTIVATION_TANH || f == NNT_ACTIVATION_BIPOLAR || f == NNT_ACTIVATION_STEPWISE ||
           f == NNT_ACTIVATION_ELLIOT || f == NNT_ACTIVATION_CLIPPED || f == NNT_ACTIVATION_SINE;
}

/* Targets go where the output layer can reach them, short of where it saturates. */
static nnti_unit nnti_scale_target(const nnti_stats *t, const nnti_scaling *scaling) {
    const nnt_activation f = scaling->output;
    const nnt_scale scale = nnti_loss_kind_of(scaling->loss).probabilities ? NNT_SCALE_NONE
                            : scaling->scale == NNT_SCALE_AUTO             ? NNT_SCALE_STANDARD
                                                                           : scaling->scale;
    nnti_unit unit = nnti_scale_number(t, scale, scaling->centre_outputs || f != NNT_ACTIVATION_LINEAR);
    if (scale == NNT_SCALE_NONE) return unit;

    /* A target that never varies has no scale of its own, and a small one must not drown in the net's rounding. */
    const double half = t->half > 0 ? t->half : t->max != 0 ? nnti_clamp(fabs(t->max), NNTI_NARROWEST, 1) : 1;
    if (t->half <= 0 && unit.offset != 0) unit.scale = half;
    if (f == NNT_ACTIVATION_LINEAR) return unit;
    if (f == NNT_ACTIVATION_LOGISTIC || f == NNT_ACTIVATION_GAUSSIAN) {
        unit.scale = half / 0.4;
        unit.offset = t->middle - unit.scale / 2;
    } else if (nnti_spans_both_signs(f)) {
        unit.scale = half / 0.8;
        unit.offset = t->middle;
    } else {
        unit.offset = t->min >= 0 && t->min <= unit.scale ? 0 : t->min - unit.scale / 2;
    }
    return unit;
}

static void nnti_describe_column(nnti_column *column, const nnti_column *original, const nnti_stats *t,
                                 nnt_error *err) {
    nnt_column *view = &column->view;
    view->name = nnti_copy_string(original->view.name, err);
    view->kind = t->shares ? NNT_KIND_CATEGORY : NNT_KIND_NUMBER;
    view->role = original->view.role;
    column->notation = original->notation;
    view->missing = t->missing;
    view->min = t->shares ? nnti_nan() : t->min;
    view->max = t->shares ? nnti_nan() : t->max;
    view->mean = t->shares ? nnti_nan() : nnti_stats_mean(t);
    for (size_t k = 0; t->shares && k < original->categories.count; k++) {
        const char *name = original->categories.items[k];
        if (t->shares[k] > 0) nnti_names_add(&column->categories, name, strlen(name), err);
    }
}

/* Names the classes, and returns their keys. */
static double *nnti_scan_classes(nnti_encoding *encoding, const nnti_scan *s, nnt_error *err) {
    const nnti_column *targets = encoding->schema.columns + encoding->schema.input_count;
    const size_t width = encoding->schema.target_count;
    nnti_column *classes = &encoding->classes;
    const char *name = width > 1 ? "class" : targets->view.name;
    size_t count;
    double *keys = nnti_class_keys(s->data, s->rows, s->count, &count, err);
    if (!keys) return NULL;
    if (count < 2)
        nnti_fail(err, NNT_ERROR_DATA,
                  "the training rows all have the same '%s', and with one class there is nothing to tell apart; name "
                  "another column "
                  "with --target",
                  name);
    if (width > NNTI_MAX_CLASSES) nnti_fail(err, NNT_ERROR_DATA, "there are more than %d classes", NNTI_MAX_CLASSES);
    classes->view.name = nnti_copy_string(name, err);
    classes->view.kind = NNT_KIND_CATEGORY;
    classes->view.role = NNT_ROLE_TARGET;
    classes->view.min = classes->view.max = classes->view.mean = nnti_nan();
    for (size_t k = 0; k < (width > 1 ? width : count) && !err->status; k++) {
        char number[NNTI_NUMBER_SIZE];
        if (width > 1) keys[k] = (double)k;
        nnti_format_number(number, keys[k] + 0.0, 0);
        name = width > 1 ? targets[k].view.name : targets->categories.count ? targets->categories.items[k] : number;
        if (nnti_names_add(&classes->categories, name, strlen(name), err) != k)
            nnti_fail(err, NNT_ERROR_DATA, "two classes are both named '%s'; rename one", name);
    }
    if (width == 1 && !targets->categories.count)
        encoding->codes = (double *)nnti_duplicate(keys, count, sizeof *keys, err);
    return keys;
}

static void nnti_scale_classes(nnti_encoding *encoding, const nnti_scan *s, const double *keys, nnt_error *err) {
    nnti_unit *units = encoding->units + encoding->input_units;
    const int signed_output = nnti_spans_both_signs(s->scaling->output);
    double *weights = NNTI_NEW(double, encoding->output_units + 1, err); /* of each class, and of all */
    if (!weights) return;
    for (size_t r = 0; r < s->count; r++) {
        const double *row = nnti_row(s->data, s->rows[r]), weight = nnti_row_weight(s->data, s->rows[r]);
        const double key = nnti_class_key(row, s->data->targets, s->data->info.targets);
        weights[nnti_key_place(keys, encoding->output_units, key)] += weight;
        weights[encoding->output_units] += weight;
    }
    nnti_group_sum(s->data->group, weights, encoding->output_units + 1, err);
    for (size_t k = 0; k < encoding->output_units; k++) {
        units[k].offset = signed_output ? 0.5 : 0;
        units[k].scale = signed_output ? 0.5 : 1;
        units[k].mean = weights[k] / weights[encoding->output_units];
    }
    nnti_free(weights);
}

static void nnti_scale_inputs(nnti_encoding *encoding, const nnti_scan *s) {
    const int centre = s->scaling->centre_inputs && s->scaling->scale != NNT_SCALE_NONE;
    const nnti_unit index = NNTI_UNIT(-1, 1, -1);
    for (size_t i = 0; i < encoding->schema.input_count; i++) {
        const nnti_column *column = &encoding->schema.columns[i];
        const nnti_stats *t = &s->stats[i];
        nnti_unit *unit = &encoding->units[column->unit];
        if (!t->shares || column->embedded) {
            *unit = column->embedded ? index : nnti_scale_number(t, s->scaling->scale, centre);
            continue;
        }
        for (size_t k = 0; k < s->data->columns[s->data->inputs[i]].categories.count; k++) {
            if (t->shares[k] <= 0) continue;
            unit->mean = t->shares[k] / t->weight;
            unit->offset = centre ? unit->mean : 0;
            unit++->scale = 1;
        }
    }
}

static void nnti_scale_targets(nnti_encoding *encoding, const nnti_scan *s, nnt_error *err) {
    for (size_t k = 0; k < encoding->output_units; k++) {
        const nnti_stats *t = &s->stats[encoding->schema.input_count + k];
        const char *name = encoding->schema.columns[encoding->schema.input_count + k].view.name;
        if (!t->given) nnti_fail(err, NNT_ERROR_DATA, "the target '%s' has no value in the training rows", name);
        if (nnti_loss_kind_of(s->scaling->loss).probabilities && (t->min < 0 || t->max > 1))
            nnti_fail(err, NNT_ERROR_DATA, "cross-entropy needs targets from 0 to 1, but '%s' runs from %g to %g", name,
                      t->min, t->max);
        encoding->units[encoding->input_units + k] = nnti_scale_target(t, s->scaling);
    }
}

/* The columns have their raw figures. The scaling needs those of the transformed values. */
static void nnti_scan_transformed(nnti_schema *schema, const nnti_scan *s, nnt_error *err) {
    for (size_t i = 0; i < schema->input_count + schema->target_count; i++) {
        nnti_stats *t = &s->stats[i];
        if (t->given) schema->columns[i].transform = s->scaling->transforms[schema->positions[i]];
        double *shares = t->shares;
        if (shares) memset(shares, 0, s->data->columns[schema->positions[i]].categories.count * sizeof *shares);
        memset(t, 0, sizeof *t);
        t->shares = shares;
        if (schema->columns[i].transform) t->transform = nnti_transform_of(schema->columns[i].transform);
    }
    nnti_scan_roles(s, schema, err);
}

static void nnti_transform_units(nnti_encoding *encoding) {
    for (size_t i = 0; i < encoding->schema.input_count + encoding->schema.target_count; i++) {
        const nnti_column *column = &encoding->schema.columns[i];
        if (!column->transform) continue;
        nnti_unit *unit = &encoding->units[column->unit];
        unit->transform = column->transform;
        unit->least = column->view.min;
        unit->mean = i < encoding->schema.input_count ? fmax(nnti_untransformed(unit, unit->mean), unit->least)
                                                      : column->view.mean;
    }
}

static void nnti_scan_run(nnti_encoding *encoding, const nnti_scan *s, nnt_error *err) {
    nnti_schema *schema = &encoding->schema;
    const nnt_data *data = s->data;
    const size_t columns = schema->input_count + schema->target_count;
    for (size_t i = 0; i < columns; i++) {
        schema->positions[i] = i < schema->input_count ? data->inputs[i] : data->targets[i - schema->input_count];
        const nnti_column *column = &data->columns[schema->positions[i]];
        if (column->view.kind == NNT_KIND_CATEGORY)
            s->stats[i].shares = NNTI_NEW(double, column->categories.count, err);
    }
    if (err->status) return;
    nnti_scan_roles(s, schema, err);
    for (size_t i = 0; i < columns; i++) {
        const nnti_column *original = &data->columns[schema->positions[i]];
        if (i < schema->input_count || !nnti_classifies(encoding)) nnti_check_width(&original->view, &s->stats[i], err);
        nnti_describe_column(&schema->columns[i], original, &s->stats[i], err);
        schema->columns[i].embedded =
            s->scaling->embeds && i < schema->input_count && schema->columns[i].categories.count > NNTI_MOST_ONE_HOT;
    }
    if (s->scaling->transforms) nnti_scan_transformed(schema, s, err);
    double *keys = nnti_classifies(encoding) && !err->status ? nnti_scan_classes(encoding, s, err) : NULL;
    nnti_encoding_lay_out(encoding, err);
    if (encoding->units) {
        nnti_scale_inputs(encoding, s);
        if (keys) nnti_scale_classes(encoding, s, keys, err);
        else nnti_scale_targets(encoding, s, err);
        nnti_transform_units(encoding);
    }
    nnti_free(keys);
}

NNTI_FN nnt_status nnti_encoding_fit_steps(nnti_encoding *encoding, const nnt_data *data, const size_t *rows,
                                           size_t count, const size_t *steps, size_t step_count,
                                           const nnti_scaling *scaling, nnt_error *err) {
    nnti_schema *schema = &encoding->schema;
    const size_t columns = data->info.inputs + data->info.targets;
    memset(encoding, 0, sizeof *encoding);
    schema->task = data->info.task;
    schema->input_count = data->info.inputs;
    schema->target_count = data->info.targets;
    schema->file_columns = data->file_columns;
    schema->named = data->named;
    if (data->sequence != NNTI_NONE) {
        const char *name = data->columns[data->sequence].view.name;
        schema->sequence = nnti_copy_string(name, err);
        schema->sequence_position = data->sequence;
    }
    schema->dating = data->dating;
    for (size_t i = 0; i < 2 && data->dating.columns[i] != NNTI_NONE; i++)
        schema->dates[i] = nnti_copy_string(data->columns[data->dating.columns[i]].view.name, err);
    if (data->group_column != NNTI_NONE) {
        const char *name = data->columns[data->group_column].view.name;
        schema->group = nnti_copy_string(name, err);
        schema->group_position = data->group_column;
    }
    schema->columns = NNTI_NEW(nnti_column, columns, err);
    schema->positions = NNTI_NEW(size_t, columns, err);
    nnti_names_add_all(&schema->markers, &data->markers, err);
    const size_t total = nnti_group_count(data->group, count, err);
    const nnti_scan scan = {data, rows, count, total, scaling, NNTI_NEW(nnti_stats, columns, err), steps, step_count};
    if (!scan.stats || !schema->columns || !schema->positions) return err->status;
    nnti_scan_run(encoding, &scan, err);
    for (size_t i = 0; i < columns; i++) nnti_free(scan.stats[i].shares);
    nnti_free(scan.stats);
    return err->status;
}

NNTI_FN nnt_status nnti_encoding_fit(nnti_encoding *encoding, const nnt_data *data, const size_t *rows, size_t count,
                                     const nnti_scaling *scaling, nnt_error *err) {
    return nnti_encoding_fit_steps(encoding, data, rows, count, NULL, 0, scaling, err);
}

static void nnti_widen_column(nnt_column *column, const nnti_stats *t, nnti_unit *unit) {
    const int known = nnti_has_figures(column);
    if (column->role == NNT_ROLE_TARGET) column->mean = unit->mean = nnti_stats_mean(t);
    if (known && t->half == 0 && column->min == column->max && nnti_nearly(t->min, column->min)) return;
    column->min = known ? fmin(column->min, t->min) : t->min;
    column->max = known ? fmax(column->max, t->max) : t->max;
    if (unit->transform) unit->least = column->min;

    if (known) return;
    column->missing = t->missing;
    column->mean = unit->mean = nnti_stats_mean(t);
}

static void nnti_share_classes(nnti_encoding *encoding, const nnti_binding *binding, const size_t *rows, size_t count,
                               nnt_error *err) {
    const size_t classes = encoding->output_units;
    double *weights = NNTI_NEW(double, classes + 1, err), target; /* of each class, and of all */
    if (!weights) return;
    for (size_t r = 0; r < count; r++) {
        if (!nnti_binding_targets(binding, rows[r], &target) || target < 0) continue;
        weights[(size_t)target] += nnti_row_weight(binding->data, rows[r]);
        weights[classes] += nnti_row_weight(binding->data, rows[r]);
    }
    nnti_group_sum(binding->data->group, weights, classes + 1, err);
    for (size_t k = 0; k < classes && weights[classes] > 0; k++)
        encoding->units[encoding->input_units + k].mean = weights[k] / weights[classes];
    nnti_free(weights);
}

NNTI_FN nnt_status nnti_encoding_widen(nnti_encoding *encoding, const nnti_binding *binding, const size_t *rows,
                                       size_t count, nnt_error *err) {
    const nnt_data *data = binding->data;
    const size_t columns = encoding->schema.input_count + (nnti_classifies(encoding) ? 0 : encoding->output_units);
    const size_t total = nnti_group_count(data->group, count, err);
    const nnti_scan s = {data, rows, count, total, NULL, NNTI_NEW(nnti_stats, columns, err), NULL, 0};
    if (!s.stats) return err->status;
    nnti_scan_columns(&s, binding->columns, columns, err);
    for (size_t i = 0; i < columns && !err->status; i++) {
        nnti_column *column = &encoding->schema.columns[i];
        if (column->view.kind == NNT_KIND_NUMBER && s.stats[i].given)
            nnti_widen_column(&column->view, &s.stats[i], &encoding->units[column->unit]);
    }
    nnti_free(s.stats);
    if (encoding->bounded) nnti_encoding_bound(encoding);
    if (nnti_classifies(encoding)) nnti_share_classes(encoding, binding, rows, count, err);
    return err->status;
}

#undef NNTI_NARROWEST
#undef NNTI_WIDEST
