/* Starts the data set that a reader fills, and turns its columns into categories. */
#include "io/reading.h"
#include "base/number.h"

NNTI_FN void nnti_set_format(nnt_data *data, nnt_error *err, const char *format, ...) {
    char text[160];
    va_list args;
    va_start(args, format);
    nnti_vformat(text, sizeof text, sizeof text, format, args);
    va_end(args);
    data->info.format = nnti_copy_string(text, err);
}

NNTI_FN nnt_status nnti_check_columns(const nnti_reading *reading, size_t columns, nnt_error *err) {
    if (columns <= NNTI_MAX_COLUMNS || nnti_source_is_short(&reading->source, columns)) return err->status;
    return nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s says that it has %zu%s columns, past the limit of %d",
                     reading->source.name, columns, columns == NNTI_NONE ? " or more" : "", NNTI_MAX_COLUMNS);
}

NNTI_FN nnt_data *nnti_reading_start(nnti_reading *reading, size_t columns, nnt_error *err) {
    const nnt_data *labels = reading->labels;
    size_t all = nnti_add(columns, labels ? labels->info.columns : 0);
    nnt_data *data = reading->data = nnti_data_new(all, err);
    reading->wanted = NNTI_NEW(const nnti_column *, all, err);
    reading->faults = NNTI_NEW(const char *, all, err);
    reading->default_targets = 1;
    if (!data) return NULL;
    data->file_columns = columns;
    for (size_t c = columns; labels && c < all; c++)
        nnti_column_copy(&data->columns[c], &labels->columns[c - columns], err);
    return err->status ? NULL : data;
}

NNTI_FN void nnti_adopt_categories(nnt_data *data, size_t column, const nnti_names *names, nnt_error *err) {
    nnti_names sorted = {NULL, 0, 0, NULL};
    double *ranks = NNTI_NEW(double, names->count, err);
    if (ranks && !nnti_names_sort(&sorted, names, err)) {
        for (size_t i = 0; i < names->count; i++)
            ranks[i] = (double)nnti_names_find(&sorted, names->items[i], strlen(names->items[i]));
        for (size_t r = 0; r < data->info.rows; r++) {
            double *cell = &nnti_row(data, r)[column];
            if (!nnti_is_nan(*cell)) *cell = ranks[(size_t)*cell];
        }
    }
    nnti_column_take_categories(&data->columns[column], &sorted);
    data->columns[column].view.kind = NNT_KIND_CATEGORY;
    nnti_free(ranks);
}

NNTI_FN void nnti_numbers_to_categories(nnt_data *data, size_t column, nnt_error *err) {
    nnti_names names = {NULL, 0, 0, NULL};
    for (size_t r = 0; r < data->info.rows && !err->status; r++) {
        char number[NNTI_NUMBER_SIZE];
        double *cell = &nnti_row(data, r)[column];
        if (!nnti_is_nan(*cell))
            *cell = (double)nnti_names_add(&names, number, nnti_format_number(number, *cell, 0), err);
    }
    nnti_adopt_categories(data, column, &names, err);
    nnti_names_free(&names);
}
