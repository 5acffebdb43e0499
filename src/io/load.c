/* Loads a data set: hands the file to the reader of its kind, joins the labels, and settles roles and task. */
#include "data/advice.h"
#include "io/file.h"
#include "io/reading.h"
#include "model/model.h"

/* ---- Missing markers ---- */

static void nnti_gather_markers(nnti_names *markers, const char *text, const nnti_schema *schema, nnt_error *err) {
    if (schema) nnti_names_add_all(markers, &schema->markers, err);
    while (text && *text) {
        text += strspn(text, " \r\n");
        size_t length = strcspn(text, "\r\n"), kept = length;
        while (kept && text[kept - 1] == ' ') kept--;
        if (kept) nnti_names_add(markers, text, kept, err);
        text += length;
    }
}

static void nnti_blank_markers(const nnti_reading *reading) {
    const nnti_names *markers = reading->markers;
    nnt_data *data = reading->data;
    for (size_t i = 0; i < markers->count; i++) {
        double marker;
        if (!nnti_marker_value(markers->items[i], &marker)) continue;
        if (reading->single_precision && fabs(marker) <= FLT_MAX) marker = (double)(float)marker;
        for (size_t r = 0; r < data->info.rows; r++) {
            double *row = nnti_row(data, r);
            for (size_t c = 0; c < data->file_columns; c++)
                if (!nnti_is_nan(row[c]) && row[c] == marker && data->columns[c].view.kind == NNT_KIND_NUMBER)
                    row[c] = nnti_nan();
        }
    }
}

/* ---- Telling the kinds of file apart ---- */

/* Whether the first lines are each a label and pairs such as 2:0.5. One pair a line may be a ratio, and 2:30 a time. */
static int nnti_looks_sparse(const char *c) {
    size_t pairs = 0, sure = 0;
    for (int line = 0; line < 8 && *c; line++, c += strcspn(c, "\r\n"), c += strspn(c, "\r\n")) {
        c += strspn(c, "0123456789+-.,");
        for (size_t index, value; (index = strspn(c += strspn(c, " \t"), "0123456789qid")) != 0 && c[index] == ':';
             pairs++) {
            c += index + 1 + (value = strspn(c + index + 1, "0123456789+-.eE"));
            sure += value != 2 && pairs > (size_t)line;
        }
        if (*c && !strchr("\r\n#", *c)) return 0;
    }
    return sure > 0;
}

static void nnti_refuse_other_formats(const nnti_source *source, char separator, nnt_error *err) {
    static const char *const known[][2] = {
        {"\x1f\x8b", "is compressed with gzip; unpack it first"},
        {"PK\x03\x04", "is a zip archive, as .xlsx and .npz files are; unzip it, or save the sheet as CSV"},
        {"\xfd\x37zXZ", "is compressed with xz; unpack it first"},
        {"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it first"},
        {"BZh91AY", "is compressed with bzip2; unpack it first"},
        {"\xd0\xcf\x11\xe0", "is an Excel workbook; save the sheet as CSV"},
        {"PAR1\x15", "is a Parquet file; export it as CSV or NPY"},
        {"\x89HDF", "is an HDF5 file; export it as CSV or NPY"},
        {"MATLAB 5.0 MAT", "is a MATLAB file; export it as CSV"},
        {"\x89NNT", "is a model file, not data"},
        {"FANN_F", "is a saved FANN network, not its training data"},
        {"<?xml", "is XML; export the table as CSV"},
        {"<!DOCTYPE", "is a web page, not the table on it; download the raw file"},
        {"<!doctype", "is a web page, not the table on it; download the raw file"},
        {"<html", "is a web page, not the table on it; download the raw file"},
        {"version https://git-lfs", "is a Git LFS pointer; fetch the file itself"}};
    const char *text = nnti_source_next(source);
    size_t size = nnti_min(nnti_source_held(source), 4096), controls = 0;
    const char *first = text + strspn(text, " \t\r\n"); /* the window ends in a NUL */
    for (size_t i = 0; i < NNTI_COUNT(known); i++)
        if (strncmp(first, known[i][0], strlen(known[i][0])) == 0)
            nnti_fail(err, NNT_ERROR_FORMAT, "%s %s", source->name, known[i][1]);
    if (*first == '{' || *first == '[') {
        char second = first[1 + strspn(first + 1, " \t\r\n")];
        if (second == '"' || second == '{' || second == '[')
            nnti_fail(err, NNT_ERROR_FORMAT, "%s is JSON; export the table as CSV", source->name);
    }
    if (!separator && nnti_looks_sparse(first))
        nnti_fail(err, NNT_ERROR_FORMAT,
                  "%s is in LIBSVM's sparse format; save it as CSV. If it is a table, give --separator", source->name);
    for (size_t i = 0; i < size; i++) controls += (unsigned char)text[i] < '\t';
    if (controls > 2 && 16 * controls > size)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is a binary file, but neither IDX nor NPY", source->name);
}

static void nnti_read_any(nnti_reading *reading, nnt_error *err) {
    nnti_source *source = &reading->source;
    int table = 0;
    if (!nnti_source_fill(source, 1, err)) nnti_fail_rowless(reading, "is empty", err);
    if (!err->status && !nnti_read_idx(reading, err) && !nnti_read_npy(reading, err)) {
        nnti_source_start_text(source, err);
        nnti_skip_lines(source, reading->options.skip, err);
        if (nnti_source_fill(source, 1, err)) nnti_refuse_other_formats(source, reading->separator, err);
        table = !err->status && !nnti_read_fann_data(reading, err);
        if (table) nnti_read_table(reading, err);
    }
    if (!err->status && reading->options.categorical && !reading->schema && !table)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--categorical is for delimited text, which %s is not", source->name);
}

/* Frees all but the data set, which it returns unless there was an error. */
static nnt_data *nnti_reading_end(nnti_reading *reading, const nnt_error *err) {
    for (size_t c = 0; reading->faults && c < reading->data->info.columns; c++) nnti_free(reading->faults[c]);
    for (size_t i = 0; i < reading->date_count; i++) nnti_free(reading->dates[i].moments);
    nnti_free(reading->faults);
    nnti_free(reading->shape.bytes);
    nnti_free(reading->wanted);
    nnti_source_free(&reading->source);
    if (!err->status) return reading->data;
    nnt_data_free(reading->data);
    return NULL;
}

/* ---- Labels ---- */

#ifndef NNTRAIN_NO_STDIO
static void nnti_open_source(nnti_source *source, const char *path, nnt_error *err) {
    source->name = strcmp(path, "-") == 0 ? "standard input" : path;
    source->file = nnti_file_open(path, err);
}

static nnt_data *nnti_load_labels(const nnti_reading *main_file, nnt_error *err) {
    nnti_reading reading;
    memset(&reading, 0, sizeof reading);
    reading.markers = main_file->markers;
    reading.decimal = main_file->decimal;
    reading.as_labels = 1;
    nnti_open_source(&reading.source, main_file->options.labels, err);
    nnti_read_any(&reading, err);
    if (!err->status) nnti_blank_markers(&reading);
    nnti_file_close((FILE *)reading.source.file);
    nnt_data *labels = reading.data;
    for (size_t c = 0; !err->status && c < labels->info.columns; c++) {
        if (reading.faults[c]) nnti_fail(err, NNT_ERROR_DATA, "%s, %s", reading.source.name, reading.faults[c]);
        if (labels->info.columns == 1 && labels->columns[c].view.kind == NNT_KIND_IDENTIFIER)
            labels->columns[c].view.kind = NNT_KIND_CATEGORY;
        if (labels->named) continue;
        nnti_free(labels->columns[c].view.name);
        labels->columns[c].view.name = NULL;
    }
    if (!err->status && !labels->named) {
        if (labels->info.columns == 1) labels->columns[0].view.name = nnti_copy_string("label", err);
        else nnti_data_number_names(labels, 0, labels->info.columns, "label", err);
    }
    return nnti_reading_end(&reading, err);
}
#else
static nnt_data *nnti_load_labels(const nnti_reading *main_file, nnt_error *err) {
    nnti_fail(err, NNT_ERROR_UNSUPPORTED, "the labels in %s cannot be read in a build with NNTRAIN_NO_STDIO",
              main_file->options.labels);
    return NULL;
}
#endif

static void nnti_join_labels(nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    const nnt_data *labels = reading->labels;
    if (labels->info.rows != data->info.rows) {
        nnti_fail(err, NNT_ERROR_DATA, "%s has %zu rows, but %s has %zu labels (%s)", reading->source.name,
                  data->info.rows, reading->options.labels, labels->info.rows, labels->info.format);
        return;
    }
    for (size_t r = 0; r < data->info.rows; r++)
        memcpy(nnti_row(data, r) + data->file_columns, nnti_row(labels, r), labels->info.columns * sizeof(double));
    for (size_t i = 0; i < labels->notes.count; i++) nnti_note(data, err, "in the labels, %s", labels->notes.items[i]);
    reading->default_targets = labels->info.columns;
}

/* ---- Roles and task ---- */

/* A stray word matters only in a column that is used. */
static void nnti_raise_faults(const nnti_reading *reading, nnt_error *err) {
    for (size_t c = 0; c < reading->data->info.columns; c++) {
        const char *fault = reading->faults[c];
        if (!fault) continue;
        const size_t half = strlen(fault) / 2; /* a message shortens each long text */
        if (reading->data->columns[c].view.role != NNT_ROLE_IGNORED)
            nnti_fail(err, NNT_ERROR_DATA, "%s, %.*s%s", reading->source.name, (int)half, fault, fault + half);
        else if (!reading->schema)
            nnti_note(reading->data, err, "in a column that is not used: %s", reading->faults[c]);
    }
}

static void nnti_clear_unused_values(nnt_data *data) {
    for (size_t c = 0; c < data->info.columns; c++) {
        nnti_column *column = &data->columns[c];
        if (column->view.kind != NNT_KIND_DATE && column->view.kind != NNT_KIND_IDENTIFIER) continue;
        nnti_names none = {NULL, 0, 0, NULL};
        nnti_column_take_categories(column, &none);
        column->view.min = column->view.max = column->view.mean = nnti_nan();
        for (size_t r = 0; r < data->info.rows; r++) nnti_row(data, r)[c] = nnti_nan();
    }
}

/* A row of bare separators has no weight, and needs none. */
static void nnti_weigh_empty_rows(nnt_data *data) {
    if (data->weight == NNTI_NONE || !data->columns[data->weight].view.missing) return;
    for (size_t r = 0; r < data->info.rows; r++) {
        double *row = nnti_row(data, r);
        size_t c = 0;
        while (c < data->info.columns && nnti_is_nan(row[c])) c++;
        if (c == data->info.columns) row[data->weight] = 0;
    }
    nnti_data_measure(data);
}

/* Whole numbers in a labels file are classes, unless they are nearly all different, as prices or counts are. */
static nnt_task nnti_task_to_ask(const nnti_reading *reading) {
    const nnt_data *data = reading->data;
    if (reading->schema) return reading->schema->task;
    if (reading->options.task != NNT_TASK_AUTO || data->info.targets != 1 || data->targets[0] < data->file_columns)
        return reading->options.task;
    const nnt_column *label = &data->columns[data->targets[0]].view;
    if (label->kind != NNT_KIND_NUMBER || !nnti_holds_whole_numbers(data, data->targets[0])) return NNT_TASK_AUTO;
    int scattered = label->max - label->min > (double)data->info.rows &&
                    nnti_count_distinct(data, data->targets[0], NNTI_MOST_CODES) == NNTI_MOST_CODES;
    return scattered ? NNT_TASK_REGRESS : NNT_TASK_CLASSIFY;
}

static void nnti_settle_data(nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    if (reading->labels) nnti_join_labels(reading, err);
    nnti_conform_to_model(reading, err);
    if (err->status) return;
    nnti_data_measure(data);
    for (size_t c = 0; c < data->info.columns; c++) {
        nnt_column *column = &data->columns[c].view;
        if (column->missing == data->info.rows && column->role == NNT_ROLE_IGNORED && !reading->faults[c])
            column->kind = NNT_KIND_EMPTY;
    }
    nnti_mark_row_indices(data);
    if (!reading->schema) nnti_assign_roles(data, &reading->options, reading->default_targets, err);
    nnti_raise_faults(reading, err);
    if (err->status) return;
    nnti_place_in_time(reading, err);
    nnti_clear_unused_values(data);
    nnti_weigh_empty_rows(data);
    nnti_settle_task(data, nnti_task_to_ask(reading), err);
    nnti_gather_markers(&data->not_missing, reading->options.not_missing, NULL, err);
    nnti_advise(data, reading->options.task, err);
    nnti_names_add_all(&data->markers, reading->markers, err);
}

static void nnti_read_marks(nnti_reading *reading, nnt_error *err) {
    static const char *const names[][2] = {
        {"comma", ","}, {"semicolon", ";"}, {"tab", "\t"}, {"\\t", "\t"}, {"space", " "}};
    const char *separator = reading->options.separator, *decimal = reading->options.decimal;
    for (size_t i = 0; separator && i < NNTI_COUNT(names); i++)
        if (strcmp(separator, names[i][0]) == 0) separator = names[i][1];
    if (separator && (strlen(separator) != 1 || strchr("\"\r\n0123456789", *separator)))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "'%s' cannot be the separator; give one character, or comma, semicolon, tab or space", separator);
    if (decimal && strcmp(decimal, ".") != 0 && strcmp(decimal, ",") != 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "'%s' cannot be the decimal mark; give '.' or ','", decimal);
    if (separator) reading->separator = *separator;
    if (decimal) reading->decimal = *decimal;
}

static nnt_data *nnti_load_data(const nnti_source *source, const nnt_array *arrays, size_t count, size_t rows,
                                const nnt_load_options *options, nnt_error *err) {
    nnti_reading reading;
    nnti_names markers = {NULL, 0, 0, NULL};
    memset(&reading, 0, sizeof reading);
    reading.source = *source;
    reading.arrays = arrays;
    reading.array_count = count;
    reading.array_rows = rows;
    reading.markers = &markers;
    if (options) reading.options = *options;
    if (reading.options.model) reading.schema = &reading.options.model->encoding.schema;
    nnti_read_marks(&reading, err);
    nnti_gather_markers(&markers, reading.options.missing, reading.schema, err);
    nnt_data *labels = reading.options.labels ? nnti_load_labels(&reading, err) : NULL;
    reading.labels = labels;
    (arrays ? nnti_read_columns : nnti_read_any)(&reading, err);
    if (!err->status) nnti_blank_markers(&reading);
    if (!err->status) nnti_settle_data(&reading, err);
    nnt_data_free(labels);
    nnti_names_free(&markers);
    nnt_data *data = nnti_reading_end(&reading, err);
    if (reading.rowless && reading.options.allow_empty > 0) memset(err, 0, sizeof *err);
    return data;
}

#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_data *nnt_data_load(const char *path, const nnt_load_options *options, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(path, "path", err)) return NULL;
    nnti_source source;
    memset(&source, 0, sizeof source);
    nnti_open_source(&source, path, err);
    nnt_data *data = source.file ? nnti_load_data(&source, NULL, 0, 0, options, err) : NULL;
    nnti_file_close((FILE *)source.file);
    return data;
}
#endif

NNT_API nnt_data *nnt_data_load_memory(const void *bytes, size_t size, const nnt_load_options *options,
                                       nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(bytes, "bytes", err)) return NULL;
    nnti_source source;
    memset(&source, 0, sizeof source);
    source.name = "the data";
    source.memory = (const char *)bytes;
    source.memory_left = size;
    return nnti_load_data(&source, NULL, 0, 0, options, err);
}

NNT_API nnt_data *nnt_data_from_columns(size_t rows, const nnt_array *columns, size_t count,
                                        const nnt_load_options *options, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(columns, "columns", err)) return NULL;
    nnti_source source;
    memset(&source, 0, sizeof source);
    source.name = "the table";
    return nnti_load_data(&source, columns, count, rows, options, err);
}
