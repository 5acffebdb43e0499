/* Reads the rows of a table, telling them from the comments, totals and remarks among and below them. */
#include "io/table_rows.h"
#include "base/number.h"

typedef struct nnti_row_reader {
    nnti_table *table;
    nnti_fields fields;
    nnti_record record;
    nnti_buffer scratch, word;

    /* What follows the last sure row belongs to the table only if another sure row comes. */
    size_t sure_rows;
    size_t empty_rows, blank_lines; /* since then, and not yet added */
    size_t remark_line;             /* the first total or remark since then, or 0 */
    size_t signs;                   /* that the table has ended: gaps and remarks, a plain remark counting twice */
    nnt_error misfit;               /* the first of those that cannot be a row */

    /* Text between the rows is an error, unless it recurs. The table's headings are numbered from 1 here. */
    size_t earlier_headings; /* those that were known at the last sure row */
    size_t text_line,
        recalled;         /* since then: the first line of text, and the latest of those headings that came again */
    nnt_error text, lone; /* for that line; and for an earlier one that has not come again yet */
    size_t lone_heading, break_capacity;

    size_t comments, first_comment, headers, gaps, blocks, first_block, closed_rows;
} nnti_row_reader;

NNTI_FN int nnti_labels_totals(nnti_slice text) {
    if (text.length && text.text[text.length - 1] == ':') text.length--;
    return nnti_is_one_of(text, "total|totals|grand total|subtotal|sum|summe|gesamt|totale|totaal|somme");
}

static int nnti_is_spacing(char c, char separator) { return c == ' ' || (c == '\t' && separator != '\t'); }

/* Reads a plain number, a category met before, or nothing after the first cell. Returns its end, or NULL. */
static const char *nnti_read_plain_cell(const nnti_table *table, size_t column, const char *c, const char *end,
                                        double *value) {
    const nnti_table_column *state = &table->columns[column];
    char separator = table->separator;
    if (state->expected == NNT_KIND_NUMBER) {
        const char *after = nnti_parse_number(c, end, state->mark, value);
        if (after) return nnti_is_finite(*value) ? after : NULL;
        *value = nnti_nan();
        return column && separator != NNTI_WHITE_SPACE ? c : NULL;
    }
    const char *after = c;
    while (*after && *after != separator && *after != '"' && *after != '\t' && !nnti_is_line_end(*after)) after++;
    size_t index = nnti_names_find(&state->words, c, (size_t)(after - c));
    *value = nnti_word_value(index);
    return index == NNTI_NONE ? NULL : after;
}

/* The common case in one pass: a whole line of plain cells. Returns the next line, or NULL for anything else. */
static const char *nnti_read_plain_line(const nnti_table *table, const char *c, const char *end, double *row) {
    char separator = table->separator;
    for (size_t column = 0;;) {
        while (nnti_is_spacing(*c, separator)) c++; /* the window ends in a NUL */
        c = nnti_read_plain_cell(table, column, c, end, &row[column]);
        if (!c) return NULL;
        if (++column == table->width) break;
        if (*c == separator) {
            c++;
            continue;
        }
        if (!nnti_is_spacing(*c, separator)) return NULL;
        while (nnti_is_spacing(*c, separator)) c++;
        if (separator != NNTI_WHITE_SPACE && *c++ != separator) return NULL;
    }
    while (!nnti_is_line_end(*c) && (nnti_is_spacing(*c, separator) || *c == separator)) c++;
    if (end - c < 2 || !nnti_is_line_end(*c)) return NULL;
    return c + 1 + (c[0] == '\r' && c[1] == '\n');
}

static void nnti_read_plain_lines(nnti_table *table, nnt_error *err) {
    nnti_source *source = &table->reading->source;
    nnt_data *data = table->reading->data;
    const char *text = nnti_source_next(source), *end = nnti_source_end(source);
    for (double *row; (row = nnti_data_add_row(data, err)) != NULL; source->line++) {
        const char *next = nnti_read_plain_line(table, text, end, row);
        if (!next) {
            data->info.rows--;
            break;
        }
        text = next;
    }
    source->at = (size_t)(text - source->window.bytes);
}

static double nnti_keep_word(nnti_row_reader *reader, nnti_table_column *state, nnti_slice text, nnt_error *err) {
    nnti_amount amount;
    if (state->optional && state->words.count > NNTI_MOST_CATEGORIES &&
        (state->overflowed || !nnti_split_amount(text, &amount))) {
        state->overflowed = 1;
        return nnti_word_value(0);
    }
    if (memchr(text.text, '\xa0', text.length)) { /* a no-break space makes no new category */
        reader->word.size = 0;
        for (size_t i = 0; i < text.length; i++) {
            int no_break = nnti_is_no_break(text, i);
            nnti_buffer_add(&reader->word, no_break ? " " : &text.text[i], 1, err);
            i += (size_t)no_break;
        }
        if (err->status) return nnti_nan();
        text.text = reader->word.bytes;
        text.length = reader->word.size;
    }
    size_t known = state->words.count, index = nnti_names_add(&state->words, text.text, text.length, err);
    if (index == known) {
        size_t *lines = (size_t *)nnti_grow(state->lines, &state->line_capacity, known + 1, sizeof(size_t), err);
        if (!lines) return nnti_nan();
        state->lines = lines;
        lines[index] = reader->record.line;
    }
    return nnti_word_value(index);
}

/* The cell's value matters only where it tells records or groups apart. */
static double nnti_keep_date(const nnti_table_column *state, size_t row, const nnti_moment moments[2], nnt_error *err) {
    nnti_date_column *dates = state->dates;
    void *kept = dates ? nnti_grow(dates->moments, &dates->capacity, 2 * row + 2, sizeof *moments, err) : NULL;
    if (kept) {
        dates->moments = (nnti_moment *)kept;
        memcpy(dates->moments + 2 * row, moments, 2 * sizeof *moments);
    }
    if (!state->labels) return 0;
    return moments[0].parts ? (double)moments[0].time : -1 - (double)moments[1].time;
}

/* While the decimal mark is unknown, the first cell to show it settles it. 1,234 shows nothing, and waits as a word. */
static int nnti_read_cell_number(nnti_row_reader *reader, nnti_table_column *state, const nnti_field *field,
                                 nnti_slice text, double *value) {
    int spaced = nnti_may_be_spaced(field, reader->table->separator);
    if (!state->mark) {
        nnti_cell_type type = nnti_type_of(text, spaced, reader->table->reading->markers);
        if (type == NNTI_CELL_COMMA_UNSURE || (type == NNTI_CELL_POINT_UNSURE && state->usual_mark == ',')) return 0;
        if (type > NNTI_CELL_WHOLE) state->mark = type == NNTI_CELL_COMMA ? ',' : '.';
    }
    int flags = nnti_read_numeral(text, (char)(state->mark ? state->mark : '.'), spaced, value);
    state->flags |= flags;
    return flags;
}

static double nnti_read_cell(nnti_row_reader *reader, size_t column, nnt_error *err) {
    nnti_table_column *state = &reader->table->columns[column];
    const nnti_field *field = &reader->fields.items[column];
    const char *end = field->text + field->length;
    double value;
    nnti_moment moments[2];
    if (!field->length) return nnti_nan();
    if (state->expected == NNT_KIND_NUMBER && nnti_parse_number(field->text, end, state->mark, &value) == end &&
        nnti_is_finite(value))
        return value;
    nnti_slice text = nnti_cell_text(field, &reader->scratch, err);
    size_t known = nnti_names_find(&state->words, text.text, text.length);
    if (known != NNTI_NONE) return nnti_word_value(known);
    if (state->expected == NNT_KIND_DATE && nnti_read_date(text, moments))
        return nnti_keep_date(state, reader->table->reading->data->info.rows - 1, moments, err);
    if (nnti_spells_missing(text, reader->table->reading->markers)) return nnti_nan();
    if (state->expected == NNT_KIND_NUMBER && nnti_read_cell_number(reader, state, field, text, &value)) return value;
    return nnti_keep_word(reader, state, text, err);
}

static int nnti_record_fits(const nnti_row_reader *reader) {
    return reader->record.count >= reader->table->width && reader->record.filled <= reader->table->width;
}

static void nnti_fail_misfit(const nnti_row_reader *reader, nnt_error *err) {
    const nnti_table *table = reader->table;
    const nnti_record *record = &reader->record;
    int few = record->count < table->width;
    size_t count = few ? record->count : record->filled;
    const char *cure = "put quotes around text that holds the separator, or give --separator";
    if (record->list.length) cure = "its lists in brackets must be as long as the others";
    else if (few && table->opens_plainly && nnti_type_of(record->raw, 0, NULL) == NNTI_CELL_WORD &&
             !strchr("0123456789+-. \t,;", *record->raw.text))
        cure = "if it is a remark, put '# ' before it";
    else if (few)
        cure = table->separator == NNTI_WHITE_SPACE ? "write NA for a missing value"
                                                    : "a missing value needs its separator too";
    else if (record->count == table->fields && reader->sure_rows >= 3)
        cure = "if that is a column which is empty in the first rows, name it in a header, or write NA in the first";

    nnti_fail(err, NNT_ERROR_FORMAT, "%s, line %zu has %zu field%s where the table has %zu; %s%s",
              table->reading->source.name, record->line, count, count == 1 ? "" : "s", table->width, cure,
              reader->sure_rows < 3 ? ". If the table starts further down, give --skip" : "");
}

/* "#1,2,3" is a row that was commented out, unless the first column holds text; "#N/A,2,3" is a row. */
static int nnti_is_commented_out(nnti_row_reader *reader, nnt_error *err) {
    const nnti_field *first = reader->fields.items;
    if (!reader->record.count || !first->length) return 0;
    if (!nnti_has_comment_mark(first) && (first->quoted || *first->text != reader->fields.no_comment)) return 0;
    if (!nnti_record_fits(reader)) return 1;
    nnti_slice text = nnti_cell_text(first, &reader->scratch, err);
    return reader->table->columns[0].expected != NNT_KIND_CATEGORY && first->text[first->length - 1] != '#' &&
           nnti_type_of(text, 0, reader->table->reading->markers) == NNTI_CELL_WORD;
}

static int nnti_labels_statistic(nnti_slice text) {
    if (text.length && text.text[text.length - 1] == ':') text.length--;
    return nnti_is_one_of(text, "average|mean|avg|median|min|max|minimum|maximum|count|variance|sd|std|stdev|stddev|"
                                "std dev|std. dev.|standard deviation|mittelwert");
}

/* How far a record that opens with a new word looks like totals or like a remark such as "Source: ...": 0 for not at
 * all, 2 for plainly, and 1 for a label such as "max", which may as well be a category. */
static size_t nnti_remark_signs(nnti_row_reader *reader, nnt_error *err) {
    const nnti_table *table = reader->table;
    const nnti_field *fields = reader->fields.items;
    size_t c = 0;
    while (!fields[c].length) c++;
    const int key = reader->record.filled > 1 && nnti_is_digit(fields[c].text[fields[c].length - 1]);
    if ((key || nnti_is_digit(*fields[c].text)) && nnti_record_fits(reader)) return 0;
    nnti_slice text = nnti_cell_text(&fields[c], &reader->scratch, err);
    if (c < table->width && nnti_names_find(&table->columns[c].words, text.text, text.length) != NNTI_NONE &&
        nnti_record_fits(reader))
        return 0;
    const nnti_column *wanted = c < table->width ? table->reading->wanted[c] : NULL;
    int plainly = nnti_labels_totals(text) || nnti_is_one_of(text, "average|mean");
    if (plainly || (reader->sure_rows >= 3 && nnti_labels_statistic(text))) {
        if (wanted && nnti_names_find(&wanted->categories, text.text, text.length) != NNTI_NONE) return 0;
        return plainly || !nnti_record_fits(reader) ? 2 : 1;
    }
    if (nnti_record_fits(reader) && (c || reader->record.filled > 1 || table->width == 1)) return 0;
    for (size_t i = c; i < reader->record.filled; i++) {
        nnti_slice cell = nnti_cell_text(&fields[i], &reader->scratch, err);
        int prose = i > c && table->separator == NNTI_WHITE_SPACE && table->columns[0].expected != NNT_KIND_CATEGORY;
        if (cell.length && !prose && nnti_type_of(cell, 0, table->reading->markers) != NNTI_CELL_WORD) return 0;
    }
    if (!nnti_record_fits(reader) || table->columns[0].expected != NNT_KIND_CATEGORY) return 2;
    return memchr(fields[0].text, ':', fields[0].length) ? 2 : 0;
}

static void nnti_add_record(nnti_row_reader *reader, nnt_error *err) {
    nnt_data *data = reader->table->reading->data;
    for (size_t rows = reader->empty_rows + 1; rows--;) {
        double *row = nnti_data_add_row(data, err);
        for (size_t c = 0; row && c < reader->table->width; c++)
            row[c] = rows ? nnti_nan() : nnti_read_cell(reader, c, err);
    }
    reader->empty_rows = 0;
}

static int nnti_repeats_header(const nnti_row_reader *reader) {
    const nnti_buffer *header = &reader->table->header_line;
    nnti_slice line = reader->record.raw;
    size_t mark = line.length > 3 && memcmp(line.text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return header->size && header->size == line.length - mark &&
           memcmp(header->bytes, line.text + mark, header->size) == 0;
}

/* Gives a row the table's shape where that is beyond doubt: one missing value may stand for a list, a row may end in a
 * comment that the header allows for, and tabs may be doubled to align a table that has no empty fields. */
static void nnti_reshape_row(nnti_row_reader *reader, nnt_error *err) {
    const nnti_table *table = reader->table;
    nnti_record *record = &reader->record;
    nnti_spread_lists(&table->reading->shape, &reader->fields, record, err);
    nnti_field *fields = reader->fields.items;
    if (record->first) memmove(fields, fields + record->first, record->count * sizeof *fields);
    if (record->filled <= table->width) return;
    size_t cells = 0;
    for (size_t c = 0; c < record->filled; c++) cells += fields[c].length > 0;
    if (table->commented && record->filled == table->width + 1 &&
        nnti_type_of(nnti_cell_text(&fields[table->width], &reader->scratch, err), 0, table->reading->markers) ==
            NNTI_CELL_WORD) {
        record->count = record->filled = table->width;
    } else if (table->separator == '\t' && table->gapless && cells == table->width && record->count != table->fields) {
        for (size_t c = 0, to = 0; c < record->filled; c++)
            if (fields[c].length) fields[to++] = fields[c];
        record->count = record->filled = cells;
        reader->closed_rows++;
    }
}

NNTI_FN size_t nnti_heading_key(const nnti_table *table, const nnti_record *record, const nnti_field *field,
                                char key[NNTI_KEY_SIZE]) {
    while (!field->length) field++;
    const int fits = record->count >= table->width && record->filled <= table->width;
    const int plain = record->filled == 1 || (table->separator == NNTI_WHITE_SPACE && !fits);
    const size_t length =
        nnti_min(nnti_min(field->length, NNTI_KEY_SIZE - 2), strcspn(field->text, " \t\r\n0123456789:=,;"));
    key[0] = (char)(plain ? 'p' : fits ? 'f' : 'r');
    memcpy(key + 1, field->text, length);
    return length ? length + 1 : 0;
}

static int nnti_expects_numbers(const nnti_table *table) {
    return table->width > 1 && table->columns[0].expected != NNT_KIND_CATEGORY &&
           table->columns[1].expected == NNT_KIND_NUMBER;
}

/* Takes a line of text. One that is like a line above the rows may head a block, and so may plain text that cannot be a
 * row. Once there is text, more of it may follow, but no row. Where rows open with words, a new heading needs a digit.
 */
static int nnti_take_heading(nnti_row_reader *reader, nnt_error *err) {
    nnti_table *table = reader->table;
    const nnti_record *record = &reader->record;
    const nnti_field *first = reader->fields.items;
    const int fits = nnti_record_fits(reader);
    while (!first->length) first++;
    if (nnti_is_digit(*first->text) || (!table->opens_plainly && (fits || record->filled > 1))) return 0;
    const nnti_slice text = nnti_cell_text(first, &reader->scratch, err);
    const nnti_names *words = &table->columns[0].words;
    nnti_amount amount;
    if (nnti_type_of(text, 0, table->reading->markers) != NNTI_CELL_WORD || nnti_tells_of_fault(text) ||
        nnti_names_find(words, text.text, text.length) != NNTI_NONE ||
        (nnti_split_amount(text, &amount) && amount.look >= NNTI_SUFFIX))
        return 0;
    char key[NNTI_KEY_SIZE];
    const size_t length = nnti_heading_key(table, record, first, key);
    size_t heading = nnti_names_find(&table->headings, key, length) + 1;
    const int numbered =
        length - 1 < first->length && !(words->count && strncmp(*words->items, key + 1, length - 1) == 0);
    size_t values = 0;
    for (const nnti_field *field = first; field < reader->fields.items + record->filled; field++)
        values += nnti_type_of(nnti_cell_text(field, &reader->scratch, err), 0, NULL) >= NNTI_CELL_DATE;
    const int names = length && table->header_line.size && strncmp(table->header_line.bytes, key + 1, length - 1) == 0;
    if (!heading && length && !names && *key == 'p' && (!fits || table->width > 1) && 2 * values < record->filled &&
        (table->opens_plainly || numbered))
        heading = nnti_names_add(&table->headings, key, length, err) + 1;
    if (!heading && !reader->text_line && (values || record->filled < 3 || !nnti_expects_numbers(table))) return 0;
    nnt_error *cause = heading ? &reader->text : &reader->misfit;
    if (!fits) nnti_fail_misfit(reader, cause);
    nnti_fail(cause, NNT_ERROR_FORMAT,
              "%s, line %zu is text among the rows, such as another table's header; delete it, or split the file there",
              table->reading->source.name, record->line);
    if (heading <= reader->earlier_headings) reader->recalled = nnti_max(reader->recalled, heading);
    if (heading <= reader->earlier_headings && heading >= reader->lone_heading) reader->lone.status = NNT_OK;
    if (!reader->text_line) reader->text_line = record->line;
    if (!reader->remark_line) reader->remark_line = record->line;
    reader->signs += 2;
    return 1;
}

/* The row that follows such text starts a record. */
static void nnti_start_block(nnti_row_reader *reader, nnt_error *err) {
    nnt_data *data = reader->table->reading->data;
    if (!reader->recalled && reader->lone.status && !err->status) *err = reader->lone;
    if (!reader->recalled) {
        reader->lone = reader->text;
        reader->lone_heading = reader->earlier_headings + 1;
    }
    unsigned char *breaks =
        (unsigned char *)nnti_grow(data->breaks, &reader->break_capacity, data->info.rows + 1, 1, err);
    if (!breaks) return;
    data->breaks = breaks;
    breaks[0] = breaks[data->info.rows] = 1;
    if (!reader->blocks++) reader->first_block = reader->text_line;
    reader->earlier_headings = reader->table->headings.count;
    reader->text_line = reader->recalled = reader->empty_rows = reader->blank_lines = 0;
    reader->text.status = NNT_OK;
}

static void nnti_take_record(nnti_row_reader *reader, nnt_error *err) {
    const nnti_record *record = &reader->record;
    size_t signs;
    if (reader->fields.lists || record->filled > reader->table->width) nnti_reshape_row(reader, err);
    if (record->comment || nnti_is_commented_out(reader, err)) {
        if (!reader->comments++) reader->first_comment = record->line;
    } else if (!record->filled) {
        if (record->count >= reader->table->width) reader->empty_rows++;
        else reader->blank_lines++;
    } else if (nnti_repeats_header(reader)) {
        reader->headers++;
    } else if (nnti_take_heading(reader, err)) {
        return;
    } else if ((signs = nnti_remark_signs(reader, err)) != 0) {
        reader->signs += signs + reader->empty_rows + reader->blank_lines;
        if (!reader->remark_line) reader->remark_line = record->line;
        if (nnti_record_fits(reader)) nnti_add_record(reader, err);
        else nnti_fail_misfit(reader, &reader->misfit);
    } else if (reader->misfit.status) {
        if (!err->status) *err = reader->misfit;
    } else if (!nnti_record_fits(reader)) {
        nnti_fail_misfit(reader, err);
    } else {
        if (reader->text_line) nnti_start_block(reader, err);
        nnti_add_record(reader, err);
        if (reader->sure_rows) reader->gaps += reader->blank_lines;
        reader->sure_rows = reader->table->reading->data->info.rows;
        reader->remark_line = reader->blank_lines = reader->signs = 0;
    }
}

/* Whether the last row holds the sums of the rows above. Two sums that exceed their terms rule out chance. */
static int nnti_ends_in_sums(const nnti_table *table) {
    const nnt_data *data = table->reading->data;
    size_t last = data->info.rows - 1, telling = 0;
    for (size_t c = 0; c < table->width; c++) {
        double total = nnti_row(data, last)[c], sum = 0, largest = 0;
        if (nnti_is_nan(total)) continue;
        for (size_t r = 0; r < last; r++) {
            double x = nnti_row(data, r)[c];
            if (nnti_is_nan(x)) continue;
            sum += x;
            if (fabs(x) > largest) largest = fabs(x);
        }
        if (!nnti_is_finite(sum) || fabs(sum - total) > 1e-6 * (fabs(total) + largest)) return 0;
        telling += fabs(total) > 2 * largest;
    }
    return telling >= 2;
}

static void nnti_finish_rows(nnti_row_reader *reader, nnt_error *err) {
    nnt_data *data = reader->table->reading->data;
    const int asked = reader->table->reading->options.all_rows;
    const int all = asked ? asked > 0 : data->bound && data->info.inputs && !data->info.targets;
    if (!reader->sure_rows) *err = reader->text.status ? reader->text : reader->misfit.status ? reader->misfit : *err;
    if (reader->lone.status) *err = reader->lone;
    if (reader->signs != 1) data->info.rows = reader->sure_rows;
    for (size_t r = 0; all && reader->signs < 2 && r < reader->empty_rows; r++) {
        double *row = nnti_data_add_row(data, err);
        for (size_t c = 0; row && c < reader->table->width; c++) row[c] = nnti_nan();
    }
    if (reader->signs > 1)
        nnti_note(data, err, "from line %zu on, totals or remarks below the table are left out", reader->remark_line);
    if (!all && data->info.rows > 4 && nnti_ends_in_sums(reader->table)) {
        data->info.rows--;
        nnti_note(data, err, "the last row holds the sums of the others, and is left out");
    }
    if (reader->comments)
        nnti_note(data, err, "comments are passed over: %zu, from line %zu on", reader->comments,
                  reader->first_comment);
    if (reader->blocks) {
        void *breaks = nnti_grow(data->breaks, &reader->break_capacity, data->info.rows, 1, err);
        if (breaks) data->breaks = (unsigned char *)breaks;
        nnti_note(data, err,
                  "recurring text between the rows, first in line %zu, starts a record each time; "
                  "numbers in it are not read",
                  reader->first_block);
    }
    if (reader->closed_rows)
        nnti_note(data, err, "doubled tabs are read as one, in rows that would be too long: %zu", reader->closed_rows);
    if (reader->headers) nnti_note(data, err, "repeats of the header are passed over: %zu", reader->headers);
    reader->table->reading->blank_lines = reader->gaps;
    if (reader->gaps && reader->table->width == 1)
        nnti_note(data, err, "blank lines between the rows are passed over: %zu; write NA for a missing value",
                  reader->gaps);
}

NNTI_FN void nnti_read_rows(nnti_table *table, nnt_error *err) {
    nnti_row_reader reader;
    memset(&reader, 0, sizeof reader);
    reader.table = table;
    int plain = 1;
    for (size_t c = 0; c < table->width; c++)
        plain &= table->columns[c].expected != NNT_KIND_DATE && table->columns[c].mark != table->separator;
    reader.fields.no_comment = table->reading->no_comment;
    reader.fields.lists = table->reading->shape.size > 0;
    reader.earlier_headings = table->headings.count;
    while (nnti_next_record(&table->reading->source, table->separator, &reader.fields, &reader.record, err)) {
        nnti_take_record(&reader, err);
        if (!plain || err->status || reader.remark_line || reader.empty_rows || reader.blank_lines) continue;
        nnti_read_plain_lines(table, err);
        reader.sure_rows = table->reading->data->info.rows;
    }
    if (!err->status) nnti_finish_rows(&reader, err);
    nnti_free(reader.fields.items);
    nnti_free(reader.scratch.bytes);
    nnti_free(reader.word.bytes);
}
