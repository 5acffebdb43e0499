/* Reads delimited text: names the columns, sets what each is expected to hold, and reports what was assumed. */
#include "io/table.h"
#include "io/layout.h"

/* Copies a name with each run of white space, line breaks and no-break spaces as one space. */
static void nnti_tidy_name(nnti_slice text, nnti_buffer *name, nnt_error *err) {
    name->size = 0;
    for (size_t i = 0; i < text.length; i++) {
        int no_break = nnti_is_no_break(text, i);
        if (!no_break && (unsigned char)text.text[i] > ' ') nnti_buffer_add(name, &text.text[i], 1, err);
        else if (name->size && name->bytes[name->size - 1] != ' ') nnti_buffer_add(name, " ", 1, err);
        i += (size_t)no_break;
    }
}

static void nnti_name_columns(nnt_data *data, nnti_sample *sample, const nnti_table_layout *layout, nnt_error *err) {
    nnti_names taken = {NULL, 0, 0, NULL};
    nnti_buffer name = {NULL, 0, 0};
    for (size_t c = 0; c < data->file_columns && !err->status; c++) {
        nnti_slice text = {"", 0};
        if (c >= layout->unnamed && c - layout->unnamed < layout->header.count)
            text =
                nnti_cell_text(nnti_sample_field(sample, &layout->header, c - layout->unnamed), &sample->scratch, err);
        if (!c && text.length > 1 && text.text[0] == '#') {
            text.text++;
            text.length--;
        }
        nnti_tidy_name(text, &name, err);
        if (!name.size) nnti_buffer_print(&name, err, "column%zu", c + 1);
        size_t length = name.size;
        while (!err->status && nnti_names_find(&taken, name.bytes, name.size) != NNTI_NONE)
            nnti_buffer_print(&name, err, "_%zu", c + 1);
        if (err->status) break;
        if (name.size > length)
            nnti_note(data, err, "column %zu has the name of an earlier one, and is called '%s'", c + 1, name.bytes);
        nnti_names_add(&taken, name.bytes, name.size, err);
        data->columns[c].view.name = nnti_copy_text(name.bytes, name.size, err);
    }
    data->named = layout->header.count > 0;
    nnti_names_free(&taken);
    nnti_free(name.bytes);
}

/* Without a header, empty fields at the end of every row may be a model's columns with no values. */
static size_t nnti_width_for_model(const nnti_schema *schema, const nnti_sample *sample,
                                   const nnti_table_layout *layout) {
    if (!schema || layout->header.count) return layout->width;
    if (layout->width <= schema->file_columns && schema->file_columns <= sample->usual) return schema->file_columns;
    const size_t needed = nnti_needed_columns(schema);
    return layout->width <= needed && needed <= sample->usual ? needed : layout->width;
}

/* A column goes by the decimal mark that its own cells prove, or else by the one that the file's do. */
static void nnti_expect_columns(nnti_table *table, const nnti_sample *sample, size_t body, nnt_error *err) {
    nnti_reading *reading = table->reading;
    size_t points = 0, commas = 0, unsure_points = 0;
    for (size_t c = 0; c < table->width; c++) {
        nnti_table_column *state = &table->columns[c];
        size_t counts[NNTI_CELL_TYPES];
        nnti_count_types(sample, body, c, counts);
        size_t numbers = nnti_count_numbers(counts), words = counts[NNTI_CELL_WORD], dates = counts[NNTI_CELL_DATE];
        if (reading->wanted[c]) state->expected = reading->wanted[c]->view.kind;
        else if (dates > numbers + words) state->expected = state->listed ? NNT_KIND_CATEGORY : NNT_KIND_DATE;
        else state->expected = 20 * (words + dates) > numbers ? NNT_KIND_CATEGORY : NNT_KIND_NUMBER;
        state->like_dates = !reading->wanted[c] && state->listed && dates > numbers + words;
        state->optional = !reading->wanted[c] && !state->listed && !reading->as_labels && !numbers &&
                          words > NNTI_MOST_CATEGORIES / 10;
        if (state->expected == NNT_KIND_DATE && reading->date_count < NNTI_MOST_DATE_COLUMNS) {
            state->dates = &reading->dates[reading->date_count++];
            state->dates->column = c;
        }
        if (numbers < words + dates) continue;
        if (counts[NNTI_CELL_POINT] || counts[NNTI_CELL_COMMA])
            state->mark = counts[NNTI_CELL_COMMA] > counts[NNTI_CELL_POINT] ? ',' : '.';
        points += counts[NNTI_CELL_POINT];
        commas += counts[NNTI_CELL_COMMA];
        unsure_points += counts[NNTI_CELL_POINT_UNSURE];
    }
    char mark = reading->decimal;
    if (!mark && commas > points) mark = ',';
    if (!mark && (points || unsure_points || table->separator == ',')) mark = '.';
    for (size_t c = 0; c < table->width; c++)
        if (reading->decimal || !table->columns[c].mark) table->columns[c].mark = mark;
    if (unsure_points && !points && !commas && !reading->decimal && table->separator == ';')
        nnti_note(reading->data, err,
                  "points as in 1.234 are taken for decimal marks; if they mark thousands, give --decimal ,");
}

static void nnti_mark_listed(nnti_table *table, const char *text, const char *option, nnt_error *err) {
    nnti_column_list list = nnti_parse_columns(table->reading->data, text, option, err);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] < table->width) table->columns[list.items[i]].listed = 1;
    nnti_free(list.items);
}

/* Only a file that is read for a model has its roles yet, and then the `bound` column. */
static void nnti_expect_labels(nnti_table *table, const char *text, const char *option, size_t bound, nnt_error *err) {
    const nnti_reading *reading = table->reading;
    nnti_column_list list = nnti_parse_columns(reading->data, reading->schema ? NULL : text, option, err);
    const size_t column = list.count ? list.items[0] : bound;
    if (column < table->width && !table->columns[column].listed && !reading->wanted[column]) {
        table->columns[column].labels = 1;
        table->columns[column].optional = 0;
    }
    nnti_free(list.items);
}

static void nnti_note_layout(nnt_data *data, const nnti_sample *sample, const nnti_table_layout *layout,
                             nnt_error *err) {
    const nnti_record *title = NULL;
    size_t titles = 0;
    for (size_t r = 0; r < layout->top; r++) {
        if (!sample->records[r].filled && !sample->records[r].comment) continue;
        if (!titles++) title = &sample->records[r];
    }
    if (titles == 1) nnti_note(data, err, "line %zu, above the table, is passed over", title->line);
    if (titles > 1)
        nnti_note(data, err, "lines %zu to %zu, above the table, are passed over", title->line,
                  sample->records[layout->top].line - 1);
    if (layout->units_line)
        nnti_note(data, err, "line %zu, below the header, is taken for units and passed over", layout->units_line);
    if (layout->doubt) nnti_note(data, err, "%s", layout->doubt);
}

/* A bare separator at the end of a row is common, and means nothing. Quotes around nothing were written for a value. */
static void nnti_note_dropped_target(const nnti_table *table, const nnti_sample *sample, size_t body, nnt_error *err) {
    const nnti_reading *reading = table->reading;
    if (reading->data->named || reading->schema || reading->options.targets || reading->options.labels) return;
    for (const nnti_record *record = sample->records + body; record < sample->records + sample->count; record++) {
        if (record->count <= table->width || !nnti_sample_field(sample, record, table->width)->quoted) continue;
        nnti_note(reading->data, err,
                  "column %zu is empty and is dropped, so the default target is one before it; "
                  "name the target with --target",
                  table->width + 1);
        return;
    }
}

/* Makes the data set's columns from a sample, and leaves the source at the first row. */
static void nnti_open_table(nnti_table *table, nnti_sample *sample, nnt_error *err) {
    nnti_reading *reading = table->reading;
    nnti_table_layout layout;
    if (nnti_take_sample(reading, sample, err) || nnti_find_layout(reading, sample, &layout, err)) return;
    size_t width = nnti_width_for_model(reading->schema, sample, &layout);
    nnt_data *data = nnti_reading_start(reading, width, err);
    table->columns = NNTI_NEW(nnti_table_column, width, err);
    if (!data || !table->columns) return;
    table->width = width;
    table->fields = sample->usual;
    table->separator = sample->separator;
    nnti_note_layout(data, sample, &layout, err);
    nnti_name_columns(data, sample, &layout, err);
    nnti_note_dropped_target(table, sample, layout.body, err);
    if (nnti_reading_bind(reading, err)) return;
    nnti_mark_listed(table, reading->options.inputs, "inputs", err);
    nnti_mark_listed(table, reading->options.targets, "target", err);
    nnti_expect_columns(table, sample, layout.body, err);
    nnti_expect_labels(table, reading->options.sequence, "sequence", data->sequence, err);
    nnti_expect_labels(table, reading->options.group, "group", data->group_column, err);
    if (data->named) nnti_buffer_add(&table->header_line, layout.header.raw.text, layout.header.raw.length, err);

    size_t lines = 0;
    for (size_t r = 0; r < layout.body; r++) lines += sample->records[r].lines;
    nnti_skip_lines(&reading->source, lines, err);
    table->first_line = reading->source.line + 1;
}

static void nnti_describe_table(const nnti_table *table, nnt_error *err) {
    nnt_data *data = table->reading->data;
    size_t grouped = NNTI_NONE, percent = NNTI_NONE;
    int decimal_comma = 0;
    for (size_t c = table->width; c--;) {
        if (data->columns[c].view.kind != NNT_KIND_NUMBER) continue;
        decimal_comma |= table->columns[c].mark == ',';
        if (table->columns[c].flags & NNTI_GROUPED) grouped = c;
        if (table->columns[c].flags & NNTI_PERCENT) percent = c;
    }
    if (grouped != NNTI_NONE)
        nnti_note(data, err, "numbers have thousands marks, first in %s; the decimal mark is taken to be '%c'",
                  nnti_column_label(data, grouped).text, table->columns[grouped].mark == ',' ? ',' : '.');
    if (percent != NNTI_NONE)
        nnti_note(data, err, "percentages are read as written, 12%% as 12, first in %s",
                  nnti_column_label(data, percent).text);

    const char quoted[] = {'\'', table->separator, '\'', 0};
    const char *separator = table->separator == ','    ? "commas"
                            : table->separator == ';'  ? "semicolons"
                            : table->separator == '\t' ? "tabs"
                            : table->separator == ' '  ? "white space"
                                                       : quoted;
    int single = table->separator == NNTI_ONE_COLUMN;
    nnti_set_format(data, err, "%stext %s%s%s, %s", table->reading->source.charset == NNTI_BYTES ? "" : "UTF-16 ",
                    single ? "in one column" : "separated by ", single ? "" : separator,
                    decimal_comma ? ", decimal commas" : "", data->named ? "with a header" : "no header");
}

static char nnti_mark_of_categories(const nnti_schema *schema) {
    for (const nnti_column *c = schema->columns; c < schema->columns + schema->input_count + schema->target_count; c++)
        for (const char **name = c->categories.items; name && name < c->categories.items + c->categories.count; name++)
            if (nnti_starts_comment(*name, *name + strlen(*name))) return **name;
    return 0;
}

NNTI_FN void nnti_read_table(nnti_reading *reading, nnt_error *err) {
    nnti_table table;
    nnti_sample sample;
    memset(&table, 0, sizeof table);
    memset(&sample, 0, sizeof sample);
    table.reading = reading;
    if (reading->schema) sample.fields.no_comment = reading->no_comment = nnti_mark_of_categories(reading->schema);
    nnti_open_table(&table, &sample, err);
    nnti_sample_free(&sample);
    if (!err->status) nnti_read_rows(&table, err);
    if (!err->status && !reading->data->info.rows)
        nnti_fail_rowless(reading,
                          reading->data->named ? "holds a header, but no rows of data" : "holds no rows of data", err);
    for (size_t c = 0; c < table.width && !table.mark; c++)
        if (table.columns[c].expected == NNT_KIND_NUMBER) table.mark = table.columns[c].mark;
    for (size_t c = 0; c < table.width; c++) {
        if (!err->status) nnti_settle_column(&table, c, err);
        nnti_names_free(&table.columns[c].words);
        nnti_free(table.columns[c].lines);
    }
    if (!err->status) nnti_describe_table(&table, err);
    nnti_free(table.columns);
    nnti_free(table.header_line.bytes);
}
