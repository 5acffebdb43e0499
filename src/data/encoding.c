/* Applying, copying and freeing an encoding. */
#include "data/encoding.h"

NNTI_FN void nnti_encode_inputs(const nnti_encoding *encoding, const double *raw, double day, int in_time,
                                nnti_real *out, size_t stride) {
    for (size_t i = 0; i < encoding->schema.input_count; i++) {
        const nnti_column *column = &encoding->schema.columns[i];
        const nnti_unit *unit = &encoding->units[column->unit];
        const int held = in_time && nnti_is_nan(raw[i]);
        nnti_real *x = out + column->unit * stride;
        for (size_t k = 0, count = nnti_column_units(column); k < count; k++, unit++)
            x[k * stride] = held ? NNTI_ABSENT : nnti_unit_encode(unit, nnti_unit_raw(column, unit, k, raw[i]));
    }
    for (size_t u = 0; u < encoding->feature_count; u++) {
        const size_t i = encoding->features[u].input;
        out[u * stride] = (nnti_real)nnti_feature_value(&encoding->features[u], raw[i],
                                                        (double)out[encoding->schema.columns[i].unit * stride], day);
    }
}

NNTI_FN void nnti_encode_targets(const nnti_encoding *encoding, const double *raw, nnti_real *out, size_t stride) {
    const nnti_unit *units = encoding->units + encoding->input_units;
    const int classes = nnti_classifies(encoding);
    for (size_t k = 0; k < encoding->output_units; k++, out += stride) {
        const int absent = classes ? nnti_is_nan(raw[0]) || raw[0] < 0 : !nnti_is_finite(raw[k]);
        *out = absent ? NNTI_ABSENT : nnti_unit_encode(&units[k], classes ? (double)(raw[0] == (double)k) : raw[k]);
    }
}

NNTI_FN double nnti_class_of_code(const nnti_encoding *encoding, double code) {
    if (nnti_is_nan(code)) return code;
    if (!encoding->codes) return nnti_category_of(&encoding->classes.view, code) == NNTI_NONE ? NNTI_UNSEEN : code;
    const size_t place = nnti_key_place(encoding->codes, encoding->output_units, code);
    return place < encoding->output_units && encoding->codes[place] == code ? (double)place : NNTI_UNSEEN;
}

NNTI_FN double nnti_class_key(const double *row, const size_t *targets, size_t count) {
    if (count == 1) return row[targets[0]];
    size_t hot = NNTI_NONE;
    for (size_t k = 0; k < count; k++) {
        const double value = row[targets[k]];
        if (nnti_is_nan(value) || (value != 0 && (value != 1 || hot != NNTI_NONE))) return nnti_nan();
        if (value == 1) hot = k;
    }
    return hot == NNTI_NONE ? nnti_nan() : (double)hot;
}

NNTI_FN size_t nnti_key_place(const double *keys, size_t count, double key) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (keys[middle] < key) low = middle + 1;
        else count = middle;
    }
    return low;
}

static void nnti_add_class_key(const nnt_data *data, double key, double *keys, size_t *classes, nnt_error *err) {
    const size_t place = nnti_key_place(keys, *classes, key);
    if (nnti_is_nan(key) || (place < *classes && keys[place] == key)) return;
    if (*classes == NNTI_MAX_CLASSES) {
        nnti_fail(err, NNT_ERROR_DATA,
                  "the target '%s' has more than %d classes; name another with --target, or use --task regress",
                  data->columns[data->targets[0]].view.name, NNTI_MAX_CLASSES);
        return;
    }
    memmove(keys + place + 1, keys + place, (*classes - place) * sizeof *keys);
    keys[place] = key;
    ++*classes;
}

NNTI_FN double *nnti_class_keys(const nnt_data *data, const size_t *rows, size_t count, size_t *classes,
                                nnt_error *err) {
    double *keys = NNTI_NEW(double, NNTI_MAX_CLASSES, err);
    *classes = 0;
    if (!keys) return NULL;
    for (size_t i = 0; i < count && !err->status; i++)
        nnti_add_class_key(data, nnti_class_key(nnti_row(data, rows[i]), data->targets, data->info.targets), keys,
                           classes, err);
    count = *classes;
    double *others = data->group ? (double *)nnti_group_collect(data->group, keys, &count, sizeof *keys, err) : NULL;
    for (size_t i = 0; others && i < count; i++) nnti_add_class_key(data, others[i], keys, classes, err);
    nnti_free(others);
    if (!err->status) return keys;
    nnti_free(keys);
    return NULL;
}

static void nnti_complete_view(nnti_column *column) {
    column->view.category_count = column->categories.count;
    column->view.categories = column->categories.items;
    column->view.transform = column->embedded    ? "embedding"
                             : column->transform ? nnti_transform_of(column->transform)->name
                                                 : NULL;
}

NNTI_FN void nnti_encoding_lay_out(nnti_encoding *encoding, nnt_error *err) {
    const nnti_schema *schema = &encoding->schema;
    nnti_column *targets = schema->columns + schema->input_count;
    size_t unit = 0;
    encoding->categories = NNTI_NEW(size_t, schema->input_count, err);
    if (!encoding->categories) return;
    for (nnti_column *column = schema->columns; column < targets + schema->target_count; column++)
        nnti_complete_view(column);
    nnti_complete_view(&encoding->classes);
    for (int embedded = 0; embedded < 2; embedded++) {
        for (nnti_column *column = schema->columns; column < targets; column++) {
            if (column->embedded != embedded) continue;
            column->unit = unit;
            unit += nnti_column_units(column);
            if (embedded) encoding->categories[encoding->embedded++] = column->categories.count;
        }
    }
    for (size_t k = 0; k < schema->target_count; k++) targets[k].unit = unit + k;
    encoding->input_units = unit;
    encoding->output_units = nnti_classifies(encoding) ? encoding->classes.categories.count : schema->target_count;
    encoding->units = NNTI_NEW(nnti_unit, unit + encoding->output_units, err);
}

NNTI_FN void nnti_encoding_set_features(nnti_encoding *encoding, const nnti_feature *features, size_t count,
                                        size_t bins, nnt_error *err) {
    const size_t before = encoding->feature_count, others = encoding->input_units + encoding->output_units - before;
    const nnti_unit plain = NNTI_UNIT(0, 1, 0);
    if (count == 0 && before == 0) return;
    nnti_feature *own = (nnti_feature *)nnti_duplicate(features, count, sizeof *features, err);
    nnti_unit *units = NNTI_NEW(nnti_unit, count + others, err);
    if (!units) {
        nnti_free(own);
        return;
    }
    memcpy(units + count, encoding->units + before, others * sizeof *units);
    encoding->dated = 0;
    for (size_t u = 0; u < count; u++) units[u] = plain, encoding->dated |= own[u].kind == NNTI_OF_DATE;
    for (size_t i = 0; i < encoding->schema.input_count + encoding->schema.target_count; i++)
        encoding->schema.columns[i].unit += count - before;
    nnti_free(encoding->units);
    nnti_free(encoding->features);
    encoding->units = units;
    encoding->features = own;
    encoding->input_units += count - before;
    encoding->feature_count = count;
    encoding->bins = bins;
}

NNTI_FN void nnti_encoding_bound(nnti_encoding *encoding) {
    const nnti_column *const targets = encoding->schema.columns + encoding->schema.input_count;
    encoding->bounded = 1;
    for (const nnti_column *column = encoding->schema.columns;
         column < targets + (nnti_classifies(encoding) ? 0 : encoding->schema.target_count); column++) {
        nnti_unit *unit = &encoding->units[column->unit];
        if (column->view.kind != NNT_KIND_NUMBER || !nnti_has_figures(&column->view)) continue;
        unit->low = unit->high = 0;
        const double low = nnti_scaled(unit, column->view.min), high = nnti_scaled(unit, column->view.max);
        const double beyond = (high - low) / (column < targets ? 2 : 1);
        unit->low = low - beyond;
        unit->high = high + beyond;

        /* A further range of roots would be three of the target itself. */
        if (column >= targets && unit->transform == NNT_TRANSFORM_SQRT)
            unit->high = fmin(unit->high, nnti_scaled(unit, 2 * column->view.max - column->view.min));
    }
}

NNTI_FN nnt_status nnti_encoding_copy(nnti_encoding *encoding, const nnti_encoding *original, nnt_error *err) {
    const nnti_schema *from = &original->schema;
    nnti_schema *schema = &encoding->schema;
    const size_t columns = from->input_count + from->target_count;
    memset(encoding, 0, sizeof *encoding);
    schema->columns = NNTI_NEW(nnti_column, columns, err);
    if (!schema->columns) return err->status;
    schema->task = from->task;
    schema->input_count = from->input_count;
    schema->target_count = from->target_count;
    schema->file_columns = from->file_columns;
    schema->named = from->named;
    schema->sequence = nnti_copy_string(from->sequence, err);
    schema->sequence_position = from->sequence_position;
    schema->group = nnti_copy_string(from->group, err);
    schema->group_position = from->group_position;
    schema->dating = from->dating;
    for (size_t i = 0; i < 2; i++) schema->dates[i] = nnti_copy_string(from->dates[i], err);
    schema->clock = from->clock;
    schema->clock.column = nnti_copy_string(from->clock.column, err);
    schema->positions = (size_t *)nnti_duplicate(from->positions, columns, sizeof(size_t), err);
    nnti_names_add_all(&schema->markers, &from->markers, err);
    for (size_t i = 0; i < columns; i++) nnti_column_copy(&schema->columns[i], &from->columns[i], err);
    if (nnti_classifies(original)) nnti_column_copy(&encoding->classes, &original->classes, err);
    nnti_encoding_lay_out(encoding, err);
    if (!err->status)
        nnti_encoding_set_features(encoding, original->features, original->feature_count, original->bins, err);
    encoding->bounded = original->bounded;
    if (encoding->units && !err->status)

        memcpy(encoding->units, original->units, (original->input_units + original->output_units) * sizeof(nnti_unit));
    if (original->codes)
        encoding->codes = (double *)nnti_duplicate(original->codes, original->output_units, sizeof(double), err);
    return err->status;
}

NNTI_FN void nnti_encoding_free(nnti_encoding *encoding) {
    nnti_schema *schema = &encoding->schema;
    for (size_t i = 0; schema->columns && i < schema->input_count + schema->target_count; i++)
        nnti_column_free(&schema->columns[i]);
    nnti_column_free(&encoding->classes);
    nnti_free(schema->columns);
    nnti_free(schema->positions);
    nnti_free(schema->sequence);
    nnti_free(schema->group);
    for (size_t i = 0; i < 2; i++) nnti_free(schema->dates[i]);
    nnti_free(schema->clock.column);
    nnti_names_free(&schema->markers);
    nnti_free(encoding->units);
    nnti_free(encoding->categories);
    nnti_free(encoding->codes);
    nnti_free(encoding->features);
    memset(encoding, 0, sizeof *encoding);
}
