/* The life of a data set: its rows, its columns' names and figures, and its notes. */
#include "data/data.h"
#include "base/number.h"
#include "base/random.h"

#include <stdlib.h>

enum { NNTI_BLOCK_VALUES = 1 << 15 };

NNTI_FN nnt_data *nnti_data_new(size_t columns, nnt_error *err) {
    nnt_data *data = NNTI_NEW(nnt_data, 1, err);
    if (!data) return NULL;
    data->columns = NNTI_NEW(nnti_column, columns, err);
    data->inputs = NNTI_NEW(size_t, columns, err);
    data->targets = NNTI_NEW(size_t, columns, err);
    if (!data->columns || !data->inputs || !data->targets) {
        nnt_data_free(data);
        return NULL;
    }
    data->info.columns = data->file_columns = columns;
    data->info.task = NNT_TASK_REGRESS;
    data->info.records = 1;
    data->dating.columns[0] = data->dating.columns[1] = NNTI_NONE;
    data->weight = data->sequence = data->group_column = data->each = NNTI_NONE;
    while (nnti_max(columns, 1) << data->block_shift <= NNTI_BLOCK_VALUES / 2) data->block_shift++;
    return data;
}

NNTI_FN nnt_status nnti_data_reserve(nnt_data *data, size_t rows, nnt_error *err) {
    size_t block_rows = (size_t)1 << data->block_shift, needed = nnti_ceil_div(rows, block_rows);
    double **blocks = (double **)nnti_grow(data->blocks, &data->block_capacity, needed, sizeof(double *), err);
    if (!blocks) return err->status;
    data->blocks = blocks;
    for (size_t i = data->info.rows >> data->block_shift; i < needed && !err->status; i++)
        if (!blocks[i]) blocks[i] = (double *)nnti_alloc_unset(block_rows * data->info.columns, sizeof(double), err);
    return err->status;
}

NNTI_FN double *nnti_data_add_row(nnt_data *data, nnt_error *err) {
    size_t row = data->info.rows, block = row >> data->block_shift;
    if ((block >= data->block_capacity || !data->blocks[block]) && nnti_data_reserve(data, row + 1, err)) return NULL;
    data->info.rows++;
    return nnti_row(data, row);
}

NNTI_FN void nnti_data_borrow_rows(nnt_data *data, const nnt_data *lender) {
    data->borrowed = 1;
    data->blocks = lender->blocks;
    data->origins = lender->origins;
    data->breaks = lender->breaks;
    data->moments = lender->moments;
    data->group_ids = lender->group_ids;
    data->frequency = lender->frequency;
    data->info.records = lender->info.records;
    data->info.rows = lender->info.rows;
    if (data->weight != NNTI_NONE) data->columns[data->weight].view.max = lender->columns[data->weight].view.max;
}

NNTI_FN void nnti_data_number_names(nnt_data *data, size_t first, size_t count, const char *stem, nnt_error *err) {
    for (size_t i = 0; i < count && !err->status; i++) {
        char name[48];
        nnti_format(name, sizeof name, "%s%zu", stem, i + 1);
        data->columns[first + i].view.name = nnti_copy_string(name, err);
    }
}

NNTI_FN void nnti_data_give_role(nnt_data *data, size_t column, nnt_role role) {
    data->columns[column].view.role = role;
    if (role == NNT_ROLE_INPUT) data->inputs[data->info.inputs++] = column;
    if (role == NNT_ROLE_TARGET) data->targets[data->info.targets++] = column;
    if (role == NNT_ROLE_WEIGHT) data->weight = column;
    if (role == NNT_ROLE_SEQUENCE) data->sequence = column;
    if (role == NNT_ROLE_GROUP) data->group_column = column;
    if (role == NNT_ROLE_GRADIENT) data->columns[column].gradient = data->gradient_count++;
}

NNTI_FN uint64_t nnti_group_id(const nnti_column *column, double value) {
    char number[NNTI_NUMBER_SIZE];
    if (nnti_is_nan(value)) return 0;
    if (column && column->view.kind == NNT_KIND_CATEGORY)
        return nnti_hash_text(column->categories.items[(size_t)value]);
    nnti_format_number(number, value + 0.0, 0);
    return nnti_hash_text(number);
}

/* Dates and identifiers keep the count of missing values that their reader made, as their values are gone. */
static int nnti_keeps_values(const nnt_column *column) {
    return column->kind != NNT_KIND_DATE && column->kind != NNT_KIND_IDENTIFIER;
}

NNTI_FN void nnti_data_measure(nnt_data *data) { nnti_data_measure_from(data, 0); }

NNTI_FN void nnti_data_measure_from(nnt_data *data, size_t first) {
    const double shrink = 1.0 / 4294967296.0; /* exact, and keeps a sum of huge values finite */
    size_t rows = data->info.rows, columns = data->info.columns;
    for (size_t c = 0; c < columns; c++) {
        nnt_column *column = &data->columns[c].view;
        column->missing = !first && nnti_keeps_values(column) ? 0 : nnti_min(column->missing, rows);
        if (first && !nnti_is_nan(column->mean)) continue;
        column->min = DBL_MAX;
        column->max = -DBL_MAX;
        data->columns[c].sum = 0;
    }
    for (size_t r = first; r < rows; r++) {
        const double *row = nnti_row(data, r);
        for (size_t c = 0; c < columns; c++) {
            nnt_column *column = &data->columns[c].view;
            if (nnti_is_nan(row[c])) {
                column->missing += (size_t)nnti_keeps_values(column);
                continue;
            }
            column->min = row[c] < column->min ? row[c] : column->min;
            column->max = row[c] > column->max ? row[c] : column->max;
            data->columns[c].sum += row[c] * shrink;
        }
    }
    for (size_t c = 0; c < columns; c++) {
        nnt_column *column = &data->columns[c].view;
        if (column->kind != NNT_KIND_NUMBER || column->missing == rows)
            column->min = column->max = column->mean = nnti_nan();
        else
            column->mean =
                nnti_clamp(data->columns[c].sum / (double)(rows - column->missing) / shrink, column->min, column->max);
    }
}

NNTI_FN void nnti_note(nnt_data *data, nnt_error *err, const char *format, ...) {
    if (err->status || data->notes.count > NNTI_MOST_NOTES) return;
    char note[sizeof err->message] = "further notes are left out";
    va_list args;
    va_start(args, format);
    if (data->notes.count < NNTI_MOST_NOTES) nnti_vformat(note, sizeof note, sizeof note, format, args);
    va_end(args);
    for (char *c = note; *c; c++)
        if ((unsigned char)*c < ' ') *c = ' ';
    nnti_names_add(&data->notes, note, strlen(note), err);
    data->info.notes = data->notes.items;
    data->info.note_count = data->notes.count;
}

NNTI_FN nnti_label nnti_column_label(const nnt_data *data, size_t column) {
    nnti_label label;
    char name[64];
    nnti_format(name, sizeof name, "%s", data->columns[column].view.name);
    if (column >= data->file_columns) nnti_format(label.text, sizeof label.text, "the labels' column '%s'", name);
    else if (data->named) nnti_format(label.text, sizeof label.text, "column %zu ('%s')", column + 1, name);
    else nnti_format(label.text, sizeof label.text, "column %zu", column + 1);
    return label;
}

NNTI_FN void nnti_column_take_categories(nnti_column *column, nnti_names *categories) {
    nnti_names_free(&column->categories);
    column->categories = *categories;
    column->view.categories = categories->items;
    column->view.category_count = categories->count;
    memset(categories, 0, sizeof *categories);
}

NNTI_FN nnt_status nnti_column_copy(nnti_column *to, const nnti_column *from, nnt_error *err) {
    nnti_names categories = {NULL, 0, 0, NULL};
    to->view = from->view;
    to->notation = from->notation;
    to->transform = from->transform;
    to->embedded = from->embedded;
    to->gradient = from->gradient;
    to->view.name = nnti_copy_string(from->view.name, err);
    nnti_names_add_all(&categories, &from->categories, err);
    nnti_column_take_categories(to, &categories);
    return err->status;
}

NNTI_FN void nnti_column_free(nnti_column *column) {
    nnti_free(column->view.name);
    nnti_names_free(&column->categories);
}

static int nnti_compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

NNTI_FN nnt_status nnti_names_sort(nnti_names *sorted, const nnti_names *names, nnt_error *err) {
    const char **order = (const char **)nnti_duplicate(names->items, names->count, sizeof(const char *), err);
    if (!order) return err->status;
    qsort(order, names->count, sizeof(const char *), nnti_compare_names);
    for (size_t i = 0; i < names->count && !err->status; i++) nnti_names_add(sorted, order[i], strlen(order[i]), err);
    nnti_free(order);
    return err->status;
}

NNT_API const nnt_data_info *nnt_data_describe(const nnt_data *data) { return data ? &data->info : NULL; }

NNT_API const nnt_column *nnt_data_column(const nnt_data *data, size_t column) {
    return data && column < data->info.columns ? &data->columns[column].view : NULL;
}

NNT_API const double *nnt_data_row(const nnt_data *data, size_t row) {
    return data && row < data->info.rows ? nnti_row(data, row) : NULL;
}

NNT_API void nnt_data_free(nnt_data *data) {
    if (!data) return;
    for (size_t c = 0; c < data->info.columns; c++) nnti_column_free(&data->columns[c]);
    for (size_t i = 0; i < data->block_capacity; i++) nnti_free(data->blocks[i]);
    nnti_free(data->info.format);
    nnti_free(data->columns);
    nnti_free(data->inputs);
    nnti_free(data->targets);
    if (!data->borrowed) {
        nnti_free(data->blocks);
        nnti_free(data->origins);
        nnti_free(data->breaks);
        nnti_free(data->moments);
        nnti_free(data->group_ids);
    }
    nnti_free(data->sources);
    nnti_names_free(&data->not_missing);
    nnti_free(data->refusal);
    nnti_names_free(&data->markers);
    nnti_names_free(&data->notes);
    nnti_free(data);
}
