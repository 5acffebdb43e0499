/* Reads FANN's training files: a line "pairs inputs outputs", then each pair's inputs and outputs. */
#include "base/number.h"
#include "io/reading.h"

typedef struct nnti_fann_file {
    nnti_reading *reading;
    nnti_fields fields;
    size_t pairs, inputs, outputs;
} nnti_fann_file;

static int nnti_field_as_count(const nnti_field *field, size_t *count) {
    const char *end = field->text + field->length;
    return nnti_parse_count(field->text, end, count) == end && field->length && !field->quoted;
}

/* A table may start with three whole numbers too. But then its other lines have three fields as well, and they
 * do not add up to what the first line promises. */
static int nnti_looks_like_fann(nnti_fann_file *file, nnt_error *err) {
    nnti_source *source = &file->reading->source;
    nnti_source_fill(source, NNTI_READ_SIZE, err);
    const char *text = nnti_source_next(source), *end = nnti_source_end(source);
    size_t lines = 0, triples = 0;
    while (text && text < end && !err->status) {
        nnti_record record;
        file->fields.count = 0;
        text = nnti_split_record(text, end, source->ended, NNTI_WHITE_SPACE, &file->fields, &record, err);
        const nnti_field *fields = file->fields.items;
        if (!record.count || (!text && lines != 1)) continue;
        if (!lines++ &&
            !(record.count == 3 && nnti_field_as_count(&fields[0], &file->pairs) &&
              nnti_field_as_count(&fields[1], &file->inputs) && nnti_field_as_count(&fields[2], &file->outputs)))
            return 0;
        triples += record.count == 3;
    }
    if (lines < 2 || err->status) return 0;
    size_t width = nnti_add(file->inputs, file->outputs), promised = nnti_mul(file->pairs, width);
    if (4 * triples <= 3 * lines) return 1;
    int three_a_line = width == 3 ? file->inputs && file->outputs : file->inputs == 3 && file->outputs == 3;
    return three_a_line && (source->ended ? promised == 3 * (lines - 1) : promised >= 3 * lines);
}

static double nnti_fann_value(const nnti_fann_file *file, const nnti_record *record, size_t index, nnt_error *err) {
    const nnti_field *field = &file->fields.items[index];
    const char *end = field->text + field->length;
    double value; /* FANN writes by the locale, so the decimal mark may be a comma */
    if ((nnti_parse_number(field->text, end, '.', &value) == end ||
         nnti_parse_number(field->text, end, ',', &value) == end) &&
        nnti_is_finite(value))
        return value;
    nnti_buffer scratch = {NULL, 0, 0};
    nnti_slice text = nnti_cell_text(field, &scratch, err);
    if (!nnti_spells_missing(text, file->reading->markers))
        nnti_fail(err, NNT_ERROR_DATA, "%s, line %zu, column %zu: '%.*s' is not a finite number",
                  file->reading->source.name, record->line, index + 1, (int)nnti_min(text.length, 60), text.text);
    nnti_free(scratch.bytes);
    return nnti_nan();
}

/* FANN itself pays no heed to lines. Where the first pair keeps to them, all must, so that a lost value is found.
 * Where only its first line does, the count decides whether that pair lacks a value. */
static void nnti_read_fann_pairs(nnti_fann_file *file, nnt_error *err) {
    nnti_source *source = &file->reading->source;
    nnt_data *data = file->reading->data;
    size_t width = file->inputs + file->outputs, at = width;
    int by_lines = 0;
    nnt_error misfit = {NNT_OK, ""};
    double *row = NULL;
    nnti_record record;
    while (nnti_next_record(source, NNTI_WHITE_SPACE, &file->fields, &record, err)) {
        if (!record.count) continue;
        if (!row) by_lines = record.count == file->inputs || record.count == width;
        size_t due = at == width ? file->inputs : file->outputs;
        if (by_lines && record.count != due && (at != width || record.count != width)) {
            by_lines = at == width || data->info.rows > 1;
            nnti_fail(by_lines ? err : &misfit, NNT_ERROR_FORMAT,
                      "%s, line %zu has %zu values where a FANN file's %zu %s are due", source->name, record.line,
                      record.count, due, at == width ? "inputs" : "outputs");
        }
        for (size_t i = 0; i < record.count && !err->status; i++) {
            if (at == width && data->info.rows == file->pairs) {
                nnti_fail(err, NNT_ERROR_FORMAT,
                          "%s, line %zu: values go on past the %zu pairs that this FANN file's first line promises; "
                          "correct the count",
                          source->name, record.line, file->pairs);
                return;
            }
            if (at == width) row = nnti_data_add_row(data, err);
            if (!row) return;
            at %= width;
            row[at++] = nnti_fann_value(file, &record, i, err);
        }
    }
    if (at == width && data->info.rows == file->pairs) return;
    if (misfit.status && !err->status) *err = misfit;
    nnti_fail(err, NNT_ERROR_FORMAT,
              "%s ends after %zu of the %zu pairs that its first line, as a FANN file's, promises", source->name,
              data->info.rows - (at < width), file->pairs);
}

static void nnti_read_fann_file(nnti_fann_file *file, nnt_error *err) {
    nnti_reading *reading = file->reading;
    nnti_record record;
    while (nnti_next_record(&reading->source, NNTI_WHITE_SPACE, &file->fields, &record, err) && !record.count) continue;
    size_t width = nnti_add(file->inputs, file->outputs);
    if (nnti_check_columns(reading, width, err)) return;
    if (!file->pairs || !file->inputs || !nnti_source_fill(&reading->source, nnti_mul(width, 2) - 1, err))
        nnti_fail(err, NNT_ERROR_FORMAT,
                  "%s starts like a FANN file, but does not hold %zu pairs of %zu inputs and %zu outputs",
                  reading->source.name, file->pairs, file->inputs, file->outputs);
    nnt_data *data = nnti_reading_start(reading, width, err);
    if (!data) return;
    nnti_data_number_names(data, 0, file->inputs, "x", err);
    nnti_data_number_names(data, file->inputs, file->outputs, "y", err);
    nnti_set_format(data, err, "FANN training data");
    reading->default_targets = file->outputs;
    if (!nnti_reading_bind(reading, err)) nnti_read_fann_pairs(file, err);
}

NNTI_FN int nnti_read_fann_data(nnti_reading *reading, nnt_error *err) {
    nnti_fann_file file = {reading, {NULL, 0, 0, 0, 0}, 0, 0, 0};
    int fann = !reading->separator && !reading->options.header && nnti_looks_like_fann(&file, err);
    if (fann) nnti_read_fann_file(&file, err);
    nnti_free(file.fields.items);
    return fann;
}
