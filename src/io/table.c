/* Reads delimited text: names the columns, sets what each is expected to hold, and reports what was assumed. */
#include "io/layout.h"
#include "io/table_rows.h"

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

static void nnti_name_columns(nnti_table *table, nnti_sample *sample, const nnti_table_layout *layout,
                              const char *declared, nnt_error *err) {
    nnt_data *data = table->reading->data;
    const nnti_slice line = layout->header.raw; /* such as [a,b,c] */
    const int enclosed = line.length > 2 && *line.text && strchr("([{", *line.text) && !layout->header.declares &&
                         layout->header.filled > 1 && strcspn(line.text + 1, "()[]{}") == line.length - 2;
    nnti_names taken = {NULL, 0, 0, NULL};
    nnti_buffer name = {NULL, 0, 0};
    for (size_t c = 0; c < data->file_columns && !err->status; c++) {
        nnti_field field = {declared ? declared : "", declared ? strlen(declared) : 0, 0, 0, 0};
        if (declared) declared += field.length + 1;
        if (c >= layout->unnamed && c - layout->unnamed < layout->header.count)
            field = *nnti_sample_field(sample, &layout->header, c - layout->unnamed);
        nnti_slice text = nnti_cell_text(&field, &sample->scratch, err);
        if (!c && text.length > 1 && (text.text[0] == '#' || enclosed)) text.text++, text.length--;
        if (c + 1 == data->file_columns && text.length > 1 && enclosed) text.length--;
        nnti_tidy_name(text, &name, err);
        table->columns[c].named = name.size > 0;
        if (!name.size) nnti_buffer_print(&name, err, "column%zu", c + 1);
        else if (field.item) nnti_buffer_print(&name, err, "_%zu", field.item);
        size_t length = name.size;
        while (!err->status && nnti_names_find(&taken, name.bytes, name.size) != NNTI_NONE)
            nnti_buffer_print(&name, err, "_%zu", c + 1);
        if (err->status) break;
        if (name.size > length)
            nnti_note(data, err, "column %zu has the name of an earlier one, and is called '%s'", c + 1, name.bytes);
        nnti_names_add(&taken, name.bytes, name.size, err);
        data->columns[c].view.name = nnti_copy_text(name.bytes, name.size, err);
    }
    data->named = layout->header.count || declared;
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

/* Whether cells that read as times of day are a few labels: ratios such as 1:10, or times that recur in no order and
 * that no date goes with. */
static int nnti_times_are_labels(nnti_sample *sample, size_t body, size_t column, nnt_error *err) {
    nnti_names distinct = {NULL, 0, 0, NULL};
    nnti_moment *times = NNTI_NEW(nnti_moment, sample->count + 1, err);
    size_t cells = 0, ratios = 0, dates = 0;
    NNTI_EACH_RECORD (record, sample, body) {
        const nnti_field *fields =
            times && record->count == sample->usual ? nnti_sample_field(sample, record, 0) : NULL;
        if (!fields || fields[column].type < NNTI_CELL_WORD || distinct.count > NNTI_MOST_LABELS) continue;
        for (size_t c = 0; c < record->count && !cells; c++) dates += fields[c].type == NNTI_CELL_DATE;
        const nnti_slice text = nnti_cell_text(&fields[column], &sample->scratch, err);
        nnti_names_add(&distinct, text.text, text.length, err);
        nnti_read_date(text, times + cells++);
        ratios += text.length > 2 && text.text[0] != '0' && text.text[1] == ':' && text.text[2] != '0';
    }
    const nnti_frequency frequency = nnti_find_frequency(times, NULL, cells, NULL);
    const int few = nnti_few_recur(distinct.count, cells) && !(frequency.parts & (NNTI_HAS_MONTH | NNTI_HAS_SECONDS));
    nnti_names_free(&distinct);
    nnti_free(times);
    return few && (ratios == cells || (dates < 2 && !frequency.direction));
}

/* A column goes by the decimal mark that its own cells prove, or else by the one that the file's do. Where none does,
 * the model's stands, unless another separator shows that another program wrote this file. */
static void nnti_expect_columns(nnti_table *table, nnti_sample *sample, size_t body, nnt_error *err) {
    nnti_reading *reading = table->reading;
    size_t points = 0, commas = 0, unsure_points = 0;
    table->gapless = 1;
    for (size_t c = 0; c < table->width; c++) {
        nnti_table_column *state = &table->columns[c];
        const nnti_column *wanted = reading->wanted[c];
        size_t counts[NNTI_CELL_TYPES];
        nnti_count_types(sample, body, c, counts);
        size_t numbers = nnti_count_numbers(counts), words = counts[NNTI_CELL_WORD], dates = counts[NNTI_CELL_DATE];
        table->gapless &= !counts[NNTI_CELL_EMPTY];
        state->like_dates =
            !wanted && dates > numbers + words && (state->listed || nnti_times_are_labels(sample, body, c, err));
        if (wanted) state->expected = wanted->view.kind;
        else if (dates > numbers + words) state->expected = state->like_dates ? NNT_KIND_CATEGORY : NNT_KIND_DATE;
        else state->expected = 20 * (words + dates) > numbers ? NNT_KIND_CATEGORY : NNT_KIND_NUMBER;
        state->optional =
            !wanted && !state->listed && !reading->as_labels && !numbers && words > NNTI_MOST_CATEGORIES / 10;
        if (wanted && (wanted->notation.separator == table->separator ||
                       (wanted->notation.mark == ',' && table->separator != ',')))
            state->usual_mark = wanted->notation.mark;
        if (state->expected == NNT_KIND_DATE && reading->date_count < NNTI_MOST_DATE_COLUMNS) {
            state->dates = &reading->dates[reading->date_count++];
            state->dates->column = c;
        }
        if (numbers < words + dates) continue;
        if (counts[NNTI_CELL_POINT] || counts[NNTI_CELL_COMMA])
            state->mark = counts[NNTI_CELL_COMMA] > counts[NNTI_CELL_POINT] ? ',' : '.';
        points += counts[NNTI_CELL_POINT];
        commas += counts[NNTI_CELL_COMMA];
        if (!state->usual_mark) unsure_points += counts[NNTI_CELL_POINT_UNSURE];
    }
    const char proven = (char)(reading->decimal ? reading->decimal : commas > points ? ',' : points ? '.' : 0);
    for (nnti_table_column *state = table->columns; state < table->columns + table->width; state++) {
        if (reading->decimal || !state->mark) state->mark = proven;
        if (!state->mark && state->usual_mark != ',' && (unsure_points || table->separator == ',')) state->mark = '.';
    }
    if (unsure_points && !proven && table->separator == ';')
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

/* The values of these columns are names, even where all are numbers. */
static void nnti_expect_names(nnti_table *table, const char *text, const char *option, nnt_error *err) {
    nnti_column_list list = nnti_parse_columns(table->reading->data, text, option, err);
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i] >= table->width) continue;
        table->columns[list.items[i]].labels = 1;
        table->columns[list.items[i]].expected = NNT_KIND_CATEGORY;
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
    if (layout->text_line)
        nnti_note(data, err, "text below the header is passed over, from line %zu to the first row", layout->text_line);
    if (layout->spare) nnti_note(data, err, "names in the header past the rows' last field are passed over");
    if (layout->doubt) nnti_note(data, err, "%s", layout->doubt);
}

/* Without a header, a separator at the end of each row may mean nothing, or stand for a target that has no values. */
static void nnti_note_dropped_target(const nnti_reading *reading, size_t width, nnt_error *err) {
    if (!reading->data->named && !reading->schema && !reading->options.targets && !reading->labels)
        nnti_note(reading->data, err,
                  "column %zu is empty and is dropped, so the default target is column %zu; "
                  "name the target with --target",
                  width + 1, width);
}

/* Makes the data set's columns from a sample, and leaves the source at the first row. */
static void nnti_open_table(nnti_table *table, nnti_sample *sample, nnti_buffer *names, nnt_error *err) {
    nnti_reading *reading = table->reading;
    nnti_table_layout layout;
    const size_t declared = nnti_take_arff_names(&reading->source, names, err);
    if (declared) reading->options.header = NNT_OFF;
    if (nnti_take_sample(reading, sample, err) || nnti_find_layout(reading, sample, &layout, err)) return;
    size_t width = nnti_width_for_model(reading->schema, sample, &layout);
    if (declared && declared != width)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s declares %zu attributes, but its rows have %zu fields",
                  reading->source.name, declared, width);
    nnt_data *data = nnti_reading_start(reading, width, err);
    table->columns = NNTI_NEW(nnti_table_column, width, err);
    if (!data || !table->columns) return;
    table->width = width;
    table->fields = sample->usual;
    table->separator = sample->separator;
    table->opens_plainly = layout.opens_plainly;
    table->commented = layout.spare == 1;
    nnti_note_layout(data, sample, &layout, err);
    if (reading->shape.size) nnti_note(data, err, "lists in brackets are read as a column for each number");
    nnti_name_columns(table, sample, &layout, names->bytes, err);
    if (sample->usual > width && !reading->as_labels) nnti_note_dropped_target(reading, width, err);
    if (nnti_reading_bind(reading, err)) return;
    nnti_mark_listed(table, reading->options.inputs, "inputs", err);
    nnti_mark_listed(table, reading->options.targets, "target", err);
    const char *categorical = reading->schema ? NULL : reading->options.categorical; /* a model knows its own */
    nnti_mark_listed(table, reading->options.gradients, "gradients", err);
    nnti_mark_listed(table, reading->options.each, "each", err);
    nnti_mark_listed(table, categorical, "categorical", err);
    nnti_expect_columns(table, sample, layout.body, err);
    nnti_expect_names(table, reading->options.each, "each", err);
    nnti_expect_names(table, categorical, "categorical", err);
    nnti_expect_labels(table, reading->options.sequence, "sequence", data->sequence, err);
    nnti_expect_labels(table, reading->options.group, "group", data->group_column, err);
    nnti_buffer_add(&table->header_line, layout.header.count ? layout.header.raw.text : "", layout.header.raw.length,
                    err);

    size_t lines = 0;
    NNTI_EACH_RECORD (record, sample, 0) {
        if (record < sample->records + layout.body) lines += record->lines;
        else if (record != layout.heading) continue;
        if (!record->filled || (record->line == layout.header.line && width > 1)) continue;
        char key[NNTI_KEY_SIZE];
        const size_t length = nnti_heading_key(table, record, nnti_sample_field(sample, record, 0), key);
        if (length) nnti_names_add(&table->headings, key, length, err);
    }
    nnti_skip_lines(&reading->source, lines, err);
    table->first_line = reading->source.line + 1;
}

static void nnti_describe_table(const nnti_table *table, nnt_error *err) {
    nnt_data *data = table->reading->data;
    size_t grouped = NNTI_NONE, percent = NNTI_NONE;
    int decimal_comma = 0;
    for (size_t c = table->width; c--;) {
        data->columns[c].notation.separator = table->separator;
        if (data->columns[c].view.kind != NNT_KIND_NUMBER) continue;
        data->columns[c].notation.mark = table->columns[c].mark;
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

/* The model's categories are text, even where they look like comments or lists. */
static void nnti_spare_categories(const nnti_names *categories, nnti_fields *fields) {
    for (size_t k = 0; k < categories->count; k++) {
        const char *name = categories->items[k];
        if (!fields->no_comment && nnti_starts_comment(name, name + strlen(name))) fields->no_comment = *name;
        if ((*name == '(' || *name == '[') && strpbrk(name, "0123456789")) fields->lists = 0;
    }
}

/* How many rows there are up to the last value of a column that has no name, and that nothing asks for; else all. */
static size_t nnti_spare_length(const nnti_table *table, size_t c) {
    const nnt_data *data = table->reading->data;
    size_t length = data->info.rows;
    if (table->columns[c].named || table->columns[c].listed || table->columns[c].labels || table->reading->wanted[c])
        return length;
    while (length && nnti_bits(nnti_row(data, length - 1)[c]) == nnti_bits(nnti_nan())) length--;
    return length;
}

/* Empties the columns of settings that start at this one: words that all differ, and columns for their values.
 * They end before the rows do. Unless they come first, an empty column sets them apart. */
static void nnti_clear_settings(nnti_table *table, size_t c, nnt_error *err) {
    nnt_data *data = table->reading->data;
    const size_t length = nnti_spare_length(table, c), first = c - (c > 0);
    size_t cells = 0, end = c + 1;
    if (length > 100 || length == data->info.rows || (c && nnti_spare_length(table, first))) return;
    for (size_t r = 0; r < length; r++) cells += nnti_bits(nnti_row(data, r)[c]) != nnti_bits(nnti_nan());
    while (end < table->width && nnti_spare_length(table, end) <= length) end++;
    if (cells > table->columns[c].words.count || end == c + 1 || end - first == table->width) return;
    for (size_t i = first; i < end; i++) {
        for (size_t r = 0; r < length; r++) nnti_row(data, r)[i] = nnti_nan();
        nnti_names_free(&table->columns[i].words);
        data->columns[i].settings = 1;
    }
    nnti_note(data, err, "columns %zu to %zu hold settings beside the first rows, and are left out", first + 1, end);
}

NNTI_FN void nnti_read_table(nnti_reading *reading, nnt_error *err) {
    nnti_table table;
    nnti_sample sample;
    memset(&table, 0, sizeof table);
    memset(&sample, 0, sizeof sample);
    table.reading = reading;
    sample.fields.lists = 1;
    for (size_t i = 0; reading->schema && i < reading->schema->input_count + reading->schema->target_count; i++)
        nnti_spare_categories(&reading->schema->columns[i].categories, &sample.fields);
    reading->no_comment = sample.fields.no_comment;
    nnti_buffer names = {NULL, 0, 0};
    nnti_open_table(&table, &sample, &names, err);
    nnti_free(names.bytes);
    nnti_sample_free(&sample);
    if (!err->status) nnti_read_rows(&table, err);
    if (!err->status && !reading->data->info.rows)
        nnti_fail_rowless(reading,
                          reading->data->named ? "holds a header, but no rows of data" : "holds no rows of data", err);
    for (size_t c = 0; c < table.width && !err->status; c++)
        if (table.columns[c].words.count > 1) nnti_clear_settings(&table, c, err);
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
    nnti_names_free(&table.headings);
}
