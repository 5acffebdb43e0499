/* Reads the caller's columns, as if they were a file. */
#include "io/reading.h"

static double nnti_caller_value(const nnt_array *array, size_t row) {
    return array->values[row * nnti_max(array->stride, 1)];
}

/* Only the categories that occur are kept. */
static void nnti_read_categories(const nnti_reading *reading, size_t c, int listed, nnt_error *err) {
    const nnt_array *array = &reading->arrays[c];
    nnt_data *data = reading->data;
    nnti_names names = {NULL, 0, 0, NULL};
    size_t present = 0;
    for (size_t r = 0; r < data->info.rows && !err->status; r++) {
        double *cell = &nnti_row(data, r)[c];
        if (nnti_is_nan(*cell)) continue;
        const char *name =
            *cell >= 0 && *cell < (double)array->category_count && *cell == floor(*cell) && array->categories
                ? array->categories[(size_t)*cell]
                : NULL;
        if (!name)
            nnti_fail(err, NNT_ERROR_DATA, "row %zu, %s has %g, which is no index of a category", r + 1,
                      nnti_column_label(data, c).text, *cell);
        else if (!*name || nnti_names_find(reading->markers, name, strlen(name)) != NNTI_NONE) *cell = nnti_nan();
        else *cell = (double)nnti_names_add(&names, name, strlen(name), err), present++;
    }
    if (!err->status) nnti_adopt_categories(data, c, &names, err);
    if (!listed && !reading->wanted[c] && nnti_are_keys(names.count, present))
        data->columns[c].view.kind = NNT_KIND_IDENTIFIER;
    if (!present && reading->wanted[c]) data->columns[c].view.kind = reading->wanted[c]->view.kind;
    nnti_names_free(&names);
}

/* A column has the finest part that any of its moments needs. */
static void nnti_read_moments(nnti_reading *reading, size_t c, nnt_error *err) {
    nnt_data *data = reading->data;
    unsigned parts = NNTI_HAS_YEAR | NNTI_HAS_MONTH | NNTI_HAS_DAY;
    data->columns[c].view.kind = NNT_KIND_DATE;
    if (reading->date_count == NNTI_MOST_DATE_COLUMNS) return;
    const nnti_date_column dates = {c, NNTI_NEW(nnti_moment, 2 * data->info.rows, err), 2 * data->info.rows};
    reading->dates[reading->date_count++] = dates;
    for (size_t r = 0; dates.moments && r < data->info.rows; r++) {
        const double seconds = nnti_row(data, r)[c];
        if (nnti_is_nan(seconds)) continue;
        if (seconds < -62135596800.0 || seconds >= 253402300800.0) {
            nnti_fail(err, NNT_ERROR_DATA, "row %zu, %s is no date from the year 1 to 9999", r + 1,
                      nnti_column_label(data, c).text);
            break;
        }
        const int64_t time = dates.moments[2 * r].time = dates.moments[2 * r + 1].time =
            nnti_days_of(INT64_C(12) * 1970, 1) * NNTI_DAY + (int64_t)floor(seconds) * NNTI_SECOND +
            (int64_t)((seconds - floor(seconds)) * 1e6 + 0.5);
        if (time % NNTI_DAY) parts |= NNTI_HAS_TIME;
        if (time % (60 * NNTI_SECOND)) parts |= NNTI_HAS_SECONDS;
        if (time % NNTI_SECOND) parts |= NNTI_HAS_MILLIS;
        if (time % 1000) parts |= NNTI_HAS_MICROS;
    }
    for (size_t i = 0; dates.moments && i < dates.capacity; i++)
        dates.moments[i].parts = dates.moments[i].time ? parts : 0;
}

static void nnti_name_arrays(const nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    data->named = reading->arrays->name != NULL;
    if (!data->named) nnti_data_number_names(data, 0, reading->array_count, "column", err);
    for (size_t c = 0; c < reading->array_count; c++) {
        const nnt_array *array = &reading->arrays[c];
        if (!array->values || !array->name != !data->named || (unsigned)array->kind > NNT_KIND_DATE)
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "columns[%zu] needs values, a kind up to NNT_KIND_DATE, and a name if any column has one", c);
        else if (data->named) data->columns[c].view.name = nnti_copy_string(array->name, err);
    }
}

NNTI_FN void nnti_read_columns(nnti_reading *reading, nnt_error *err) {
    const size_t rows = reading->array_rows, count = reading->array_count;
    if (!rows || !count) nnti_fail_rowless(reading, rows ? "has no columns" : "has no rows", err);
    nnt_data *data = nnti_reading_start(reading, count, err);
    if (!data) return;
    nnti_set_format(data, err, "columns");
    nnti_name_arrays(reading, err);
    if (nnti_reading_bind(reading, err) || nnti_data_reserve(data, rows, err)) return;
    for (size_t r = 0; r < rows && !err->status; r++, data->info.rows++) {
        double *row = nnti_row(data, r);
        for (size_t c = 0; c < count; c++) {
            row[c] = nnti_caller_value(&reading->arrays[c], r);
            if (nnti_is_nan(row[c])) row[c] = nnti_nan();
            else if (!nnti_is_finite(row[c]))
                nnti_fail(err, NNT_ERROR_DATA, "row %zu, %s is infinite; a missing value is NaN", r + 1,
                          nnti_column_label(data, c).text);
        }
    }
    const nnti_column_list codes =
        nnti_parse_columns(data, reading->schema ? NULL : reading->options.categorical, "categorical", err);
    for (size_t c = 0; c < count && !err->status; c++) {
        int listed = 0;
        for (size_t i = 0; i < codes.count; i++) listed |= codes.items[i] == c;
        if (reading->arrays[c].kind == NNT_KIND_DATE) nnti_read_moments(reading, c, err);
        else if (reading->arrays[c].kind == NNT_KIND_CATEGORY) nnti_read_categories(reading, c, listed, err);
        else if (listed) nnti_numbers_to_categories(data, c, err);
    }
    nnti_free(codes.items);
}
