/* Choosing, splitting and encoding the rows that training uses. */
#include "data/samples.h"
#include "kernels/kernels.h"

static int nnti_any_present(const double *row, const size_t *columns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!nnti_is_nan(row[columns[i]])) return 1;
    return 0;
}

NNTI_FN size_t nnti_usable_rows(const nnt_data *data, size_t *rows) {
    size_t count = 0;
    for (size_t r = 0; r < data->info.rows; r++) {
        const double *row = nnti_row(data, r);
        const int target = data->info.task == NNT_TASK_CLASSIFY
                               ? !nnti_is_nan(nnti_class_key(row, data->targets, data->info.targets))
                               : nnti_any_present(row, data->targets, data->info.targets);
        if (target && nnti_any_present(row, data->inputs, data->info.inputs) && nnti_row_weight(data, r) > 0)
            rows[count++] = r;
    }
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

static size_t nnti_stratum(const nnt_data *data, size_t row, const double *keys, size_t classes) {
    if (!keys) return 0;
    const double key = nnti_class_key(nnti_row(data, row), data->targets, data->info.targets);
    return nnti_is_nan(key) ? classes : nnti_key_place(keys, classes, key);
}

/* Selection sampling: a row is taken with the chance wanted / left, which takes exactly as many as are wanted. */
NNTI_FN size_t nnti_hold_out(const nnt_data *data, size_t *rows, size_t count, double share, nnti_random *random,
                             nnt_error *err) {
    if (count < 2) return 0;
    const size_t due = nnti_min(nnti_max((size_t)(share * (double)count + 0.5), 1), count - 1);
    const size_t first = random ? 0 : count - due; /* of those that may be taken */
    size_t classes = 0, held = 0, kept = first;
    double *keys = data->info.task == NNT_TASK_CLASSIFY ? nnti_class_keys(data, rows, count, &classes, err) : NULL;
    size_t *left = NNTI_NEW(size_t, classes + 1, err), *wanted = NNTI_NEW(size_t, classes + 1, err);
    size_t *taken = NNTI_NEW(size_t, due, err);
    if (left && wanted && taken) {
        for (size_t i = 0; i < (random ? count : first); i++) left[nnti_stratum(data, rows[i], keys, classes)]++;
        for (size_t k = 0, seen = 0, total = 0; random && k <= classes; total += wanted[k++]) {
            seen += left[k];
            if (left[k]) wanted[k] = nnti_min((size_t)((uint64_t)due * seen / count) - total, left[k] - 1);
        }
        for (size_t i = first; i < count; i++) {
            const size_t k = nnti_stratum(data, rows[i], keys, classes);
            const int take = random ? nnti_random_below(random, left[k]--) < wanted[k] : left[k] > 0;
            wanted[k] -= (size_t)(random && take);
            if (take) taken[held++] = rows[i];
            else rows[kept++] = rows[i];
        }
        memcpy(rows + kept, taken, held * sizeof *rows);
    }
    nnti_free(taken);
    nnti_free(wanted);
    nnti_free(left);
    nnti_free(keys);
    return held;
}

NNTI_FN void nnti_samples_weigh(nnti_samples *samples) {
    for (size_t set = 0; set < 2 && samples->bindings[set].data; set++) {
        const nnt_data *data = samples->bindings[set].data;
        const size_t begin = set ? samples->own : 0, end = set ? samples->count : samples->own;
        double sum = 0;
        for (size_t i = begin; i < end; i++) sum += nnti_row_weight(data, samples->rows[i]);
        samples->weight_scales[set] = sum > 0 ? (double)(end - begin) / sum : 1;
        samples->weighted |= data->weight != NNTI_NONE;
    }
}

static double nnti_sample_weight(const nnti_samples *samples, size_t index) {
    const int set = index >= samples->own;
    return nnti_row_weight(samples->bindings[set].data, samples->rows[index]) * samples->weight_scales[set];
}

NNTI_FN void nnti_samples_encode(const nnti_samples *samples, size_t index, double *scratch, nnti_real *out,
                                 size_t stride) {
    const nnti_binding *binding = &samples->bindings[index >= samples->own];
    const nnti_encoding *encoding = binding->encoding;
    const nnti_unit *units = encoding->units + encoding->input_units;
    nnti_binding_inputs(binding, samples->rows[index], scratch);
    nnti_encode_inputs(encoding, scratch, out, stride);
    nnti_binding_targets(binding, samples->rows[index], scratch);
    out += encoding->input_units * stride;
    for (size_t k = 0; k < encoding->output_units; k++, out += stride) {
        const double raw = nnti_classifies(encoding) ? (double)(scratch[0] == (double)k) : scratch[k];
        *out = nnti_is_nan(raw) ? NNTI_ABSENT : nnti_unit_encode(&units[k], raw);
    }
    if (samples->weighted) *out = (nnti_real)nnti_sample_weight(samples, index);
}

NNTI_FN double nnti_samples_mass(const nnti_samples *samples, nnti_span span, size_t first, size_t outputs,
                                 nnt_loss loss, double *scratch) {
    const int classes = nnti_classifies(samples->bindings[0].encoding);
    double mass = 0;
    for (size_t i = 0, count = nnti_span_count(span); i < count; i++) {
        const size_t index = nnti_span_at(span, i);
        size_t present = !classes ? 0 : loss == NNT_LOSS_CROSS_ENTROPY ? 1 : outputs;
        if (!classes) nnti_binding_targets(&samples->bindings[index >= samples->own], samples->rows[index], scratch);
        for (size_t k = first; !classes && k < first + outputs; k++) present += !nnti_is_nan(scratch[k]);
        mass += (double)present * nnti_sample_weight(samples, index);
    }
    return mass;
}

NNTI_FN void nnti_samples_free(nnti_samples *samples) {
    nnti_binding_free(&samples->bindings[0]);
    nnti_binding_free(&samples->bindings[1]);
    nnti_free(samples->rows);
    memset(samples, 0, sizeof *samples);
}
