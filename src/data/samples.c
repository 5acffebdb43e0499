/* Choosing, splitting and encoding the rows that training uses. */
#include "data/samples.h"

NNTI_FN int nnti_any_present(const double *row, const size_t *columns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!nnti_is_nan(row[columns[i]])) return 1;
    return 0;
}

NNTI_FN int nnti_has_target(const nnt_data *data, size_t row) {
    if (data->info.task != NNT_TASK_CLASSIFY)
        return nnti_any_present(nnti_row(data, row), data->targets, data->info.targets);
    return !nnti_is_nan(nnti_class_key(nnti_row(data, row), data->targets, data->info.targets));
}

NNTI_FN size_t nnti_usable_rows(const nnt_data *data, size_t *rows) {
    size_t count = 0;
    for (size_t r = 0; r < data->info.rows; r++)
        if (nnti_has_target(data, r) && nnti_any_present(nnti_row(data, r), data->inputs, data->info.inputs) &&
            nnti_row_weight(data, r) > 0)
            rows[count++] = r;
    return count;
}

NNTI_FN size_t nnti_usable_bound_rows(const nnti_binding *binding, size_t *rows, nnt_error *err) {
    const nnt_data *data = binding->data;
    const nnti_schema *schema = &binding->encoding->schema;
    double *raw = NNTI_NEW(double, schema->target_count, err);
    size_t count = 0;
    for (size_t r = 0; raw && r < data->info.rows; r++) {
        if (!nnti_binding_targets(binding, r, raw) || (nnti_classifies(binding->encoding) && raw[0] < 0)) continue;
        if (nnti_any_present(nnti_row(data, r), binding->columns, schema->input_count) && nnti_row_weight(data, r) > 0)
            rows[count++] = r;
    }
    nnti_free(raw);
    return count;
}

/* The deviation of normal values is 1.4826 times their median absolute one. */
NNTI_FN void nnti_scale_robustly(nnti_encoding *encoding, const nnt_data *data, const size_t *rows, size_t count,
                                 nnt_error *err) {
    double *values = NNTI_NEW(double, nnti_group_count(data->group, count, err), err);
    for (size_t k = 0; values && k < encoding->output_units; k++) {
        nnti_unit *unit = &encoding->units[encoding->input_units + k];
        size_t n = 0;
        for (size_t i = 0; i < count; i++) n += !nnti_is_nan(values[n] = nnti_row(data, rows[i])[data->targets[k]]);
        for (size_t i = 0; i < n; i++) values[i] = nnti_transformed(unit, values[i]);
        n = nnti_group_gather(data->group, values, n, sizeof *values, err);
        const double middle = nnti_median(values, n);
        for (size_t i = 0; i < n; i++) values[i] = fabs(values[i] - middle);
        const double spread = 1.4826 * nnti_median(values, n);
        if (spread < 1e-9 * unit->scale || spread >= unit->scale) continue;
        unit->offset = middle;
        unit->scale = spread;
    }
    nnti_free(values);
}

NNTI_FN void nnti_samples_age(nnti_samples *samples, size_t cut, nnt_error *err) {
    samples->ages = NNTI_NEW(size_t, samples->count, err);
    for (size_t i = 1; samples->ages && i < samples->count; i++)
        if (i != cut && !nnti_starts_record(samples->bindings[i >= samples->own].data, samples->rows[i]))
            samples->ages[i] = samples->ages[i - 1] + 1;
}

NNTI_FN void nnti_samples_find_constants(nnti_samples *samples, nnt_error *err) {
    const nnti_schema *schema = &samples->bindings[0].encoding->schema;
    samples->constants = NNTI_NEW(size_t, schema->input_count, err);
    for (size_t i = 0; samples->constants && i < schema->input_count; i++) {
        const nnt_column *column = &schema->columns[i].view;
        if (nnti_has_figures(column) && column->min == column->max) samples->constants[samples->constant_count++] = i;
    }
}

NNTI_FN void nnti_samples_weigh(nnti_samples *samples) {
    nnt_error err = {NNT_OK, ""}; /* a group keeps its failure for its next call */
    for (size_t set = 0; set < 2 && samples->bindings[set].data; set++) {
        const nnt_data *data = samples->bindings[set].data;
        const size_t begin = set ? samples->own : 0, end = set ? samples->count : samples->own;
        double sums[2] = {(double)(end - begin), 0};
        for (size_t i = begin; i < end; i++) sums[1] += nnti_row_weight(data, samples->rows[i]);
        nnti_group_sum(data->group, sums, 2, &err);
        samples->weight_scales[set] = sums[1] > 0 ? sums[0] / sums[1] : 1;
        samples->weighted |= data->weight != NNTI_NONE;
    }
}

NNTI_FN void nnti_samples_balance(nnti_samples *samples, nnt_error *err) {
    const nnti_encoding *encoding = samples->bindings[0].encoding;
    if (!nnti_classifies(encoding))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--class-weight is for a classifier; give row weights with --weight");
    samples->class_weights = NNTI_NEW(double, encoding->output_units, err);
    for (size_t k = 0; samples->class_weights && k < encoding->output_units; k++)
        samples->class_weights[k] =
            1 / fmax(encoding->units[encoding->input_units + k].mean * (double)encoding->output_units, 1e-6);
    samples->weighted = 1;
}

/* Takes the sample's raw targets. */
static double nnti_sample_weight(const nnti_samples *samples, size_t index, const double *targets) {
    const int set = index >= samples->own;
    const double weight =
        nnti_row_weight(samples->bindings[set].data, samples->rows[index]) * samples->weight_scales[set];
    return samples->class_weights && !nnti_is_nan(*targets) && *targets >= 0
               ? weight * samples->class_weights[(size_t)*targets]
               : weight;
}

/* A score has a variance of 1, so it is a product with the loadings over their squares. */
static void nnti_encode_scores(const nnti_samples *samples, double *targets, nnti_real *out, size_t stride) {
    const nnti_encoding *encoding = samples->bindings[0].encoding;
    const size_t width = encoding->output_units;
    for (size_t k = 0; k < width; k++) targets[k] = (double)out[k * stride];
    for (size_t c = 0; c < samples->component_count; c++) {
        double product = 0, squares = DBL_MIN;
        for (size_t k = 0; k < width; k++) {
            const double loading = samples->components[c * width + k];
            product += loading * targets[k];
            squares += loading * loading;
        }
        out[c * stride] = (nnti_real)(product / squares);
    }
}

/* By the chain rule, through both transforms and scales. Only a transformed target need be there itself. */
static nnti_real nnti_sample_slope(const nnti_samples *samples, size_t index, size_t j) {
    const nnti_slope *slope = &samples->slopes[j];
    const size_t set = index >= samples->own;
    const nnti_binding *binding = &samples->bindings[set];
    const nnti_encoding *encoding = binding->encoding;
    const nnti_unit *in = &encoding->units[encoding->schema.columns[slope->input].unit],
                    *out = &encoding->units[encoding->input_units + slope->output];
    const double *row = nnti_row(binding->data, samples->rows[index]), x = row[binding->columns[slope->input]],
                 y = row[binding->columns[encoding->schema.input_count + slope->output]];
    if (slope->columns[set] == NNTI_NONE || nnti_is_nan(x) || (out->transform && (nnti_is_nan(y) || y <= 0)))
        return NNTI_ABSENT;
    const double scaled = row[slope->columns[set]] * (nnti_transform_slope(out, y) / out->scale) *
                          (in->scale / nnti_transform_slope(in, x));
    return nnti_is_finite(scaled) ? (nnti_real)nnti_clamp(scaled, -1e9, 1e9) : NNTI_ABSENT;
}

NNTI_FN void nnti_samples_encode(const nnti_samples *samples, size_t index, double *scratch, nnti_real *out,
                                 size_t stride) {
    const nnti_binding *binding = &samples->bindings[index >= samples->own];
    const nnti_encoding *encoding = binding->encoding;
    nnti_binding_inputs(binding, samples->rows[index], scratch);
    for (size_t i = 0; i < samples->constant_count; i++) {
        const size_t k = samples->constants[i];
        const double constant = encoding->schema.columns[k].view.min;
        if (!nnti_is_nan(scratch[k]) && nnti_nearly(scratch[k], constant)) scratch[k] = constant;
    }
    double day = encoding->dated ? nnti_row_day(binding->data, samples->rows[index]) : 0;
    if (encoding->dated && index < samples->fitted && nnti_hash(0, nnti_bits(day)) % 10 == 0)
        day = nnti_nan(); /* so that the nets learn to do without */
    nnti_encode_inputs(encoding, scratch, day, samples->ages != NULL, out, stride);
    nnti_binding_measured(binding, samples->rows[index], scratch);
    nnti_encode_targets(encoding, scratch, out + encoding->input_units * stride, stride);
    if (samples->weighted)
        out[(nnti_samples_width(samples) - 1) * stride] = (nnti_real)nnti_sample_weight(samples, index, scratch);
    out += encoding->input_units * stride;
    for (size_t k = 0; binding->custom && k < encoding->output_units; k++) out[k * stride] = (nnti_real)index;
    for (size_t j = 0; j < samples->slope_count; j++)
        out[(encoding->output_units + j) * stride] = nnti_sample_slope(samples, index, j);
    if (samples->components) nnti_encode_scores(samples, scratch, out, stride);
}

NNTI_FN double nnti_samples_mass(const nnti_samples *samples, nnti_span span, size_t first, size_t outputs,
                                 nnt_loss loss, size_t warmup, double *scratch) {
    const int classes = nnti_classifies(samples->bindings[0].encoding);
    double mass = 0;
    for (size_t i = 0, count = nnti_span_count(span); i < count; i++) {
        const size_t index = nnti_span_at(span, i);
        if (nnti_sample_warms_up(samples, index, warmup)) continue;
        const size_t given =
            nnti_binding_targets(&samples->bindings[index >= samples->own], samples->rows[index], scratch);
        size_t present = !classes || !given || scratch[0] < 0 ? 0 : nnti_loss_kind_of(loss).probabilities ? 1 : outputs;
        for (size_t k = first; !classes && k < first + outputs; k++) present += !nnti_is_nan(scratch[k]);
        for (size_t j = 0; j < samples->slope_count; j++)
            present +=
                samples->slopes[j].output - first < outputs && nnti_sample_slope(samples, index, j) < NNTI_ABSENT;
        mass += (double)present * nnti_sample_weight(samples, index, scratch);
    }
    return mass;
}

NNTI_FN void nnti_samples_free(nnti_samples *samples) {
    nnti_binding_free(&samples->bindings[0]);
    nnti_binding_free(&samples->bindings[1]);
    nnti_free(samples->rows);
    nnti_free(samples->ages);
    nnti_free(samples->class_weights);
    nnti_free(samples->components);
    nnti_free(samples->slopes);
    nnti_free(samples->constants);
    memset(samples, 0, sizeof *samples);
}
