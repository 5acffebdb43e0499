/* Finds where a table starts among titles and comments, and whether it has a header and a row of units. */
#include "io/layout.h"
#include "base/number.h"

/* The columns that hold numbers or dates are "typed". A word in one of them is what gives a header away. */
typedef struct nnti_header_search {
    const nnti_reading *reading;
    nnti_sample *sample;
    char *typed;
    size_t typed_count;
    size_t width;    /* the fields that rows fill */
    int opens_empty; /* the first column holds next to nothing */
    nnt_error *err;
} nnti_header_search;

typedef struct nnti_field_counts {
    size_t cells, values, words; /* those that are not empty; those that are numbers or dates; words */
    size_t fitting, misfits;     /* in typed columns: values, and words */
    size_t first_misfit;
} nnti_field_counts;

static nnti_slice nnti_sample_text(const nnti_header_search *s, const nnti_record *record, size_t column) {
    return nnti_cell_text(nnti_sample_field(s->sample, record, column), &s->sample->scratch, s->err);
}

static nnti_field_counts nnti_count_fields(const nnti_header_search *s, const nnti_record *record) {
    nnti_field_counts counts = {0, 0, 0, 0, 0, 0};
    for (size_t c = 0; c < record->count; c++) {
        int type = nnti_sample_field(s->sample, record, c)->type, typed = c < s->sample->usual && s->typed[c];
        counts.cells += type != NNTI_CELL_EMPTY;
        counts.values += type >= NNTI_CELL_DATE;
        counts.words += type == NNTI_CELL_WORD;
        counts.fitting += typed && type >= NNTI_CELL_DATE;
        if (typed && type == NNTI_CELL_WORD && !counts.misfits++) counts.first_misfit = c;
    }
    return counts;
}

/* The later half of the usual records stands for the data, as far as they follow the last line of words. */
static void nnti_find_typed_columns(nnti_header_search *s) {
    const nnti_sample *sample = s->sample;
    size_t usual = 0, valued = 0, first = sample->count;
    for (size_t r = 0; r < sample->count; r++)
        usual += sample->records[r].count == sample->usual && sample->records[r].filled;
    for (size_t seen = 0; seen < (usual + 1) / 2;) {
        const nnti_record *record = &sample->records[--first];
        if (record->count != sample->usual || !record->filled) continue;
        const nnti_field_counts counts = nnti_count_fields(s, record);
        if (valued > 2 && !counts.values && counts.words >= s->width && ++first) break;
        valued += counts.values > counts.words;
        s->width = nnti_max(s->width, record->filled);
        seen++;
    }
    for (size_t c = 0; c < sample->usual; c++) {
        size_t counts[NNTI_CELL_TYPES];
        nnti_count_types(sample, first, c, counts);
        size_t values = nnti_count_numbers(counts) + counts[NNTI_CELL_DATE];
        s->typed[c] = (char)(values && values >= counts[NNTI_CELL_WORD]);
        if (s->typed[c]) s->typed_count++;
        if (!c) s->opens_empty = !values && 20 * counts[NNTI_CELL_WORD] <= counts[NNTI_CELL_EMPTY];
    }
}

static int nnti_spans_table(const nnti_header_search *s, const nnti_record *record) {
    return record->filled && record->count >= s->width && record->filled <= s->sample->usual;
}

/* A title that a spreadsheet has padded with separators spans the table too, but fills little of it. */
static int nnti_fills_table(const nnti_header_search *s, const nnti_record *record) {
    size_t cells = nnti_count_fields(s, record).cells;
    return nnti_spans_table(s, record) && (record->filled == s->width || (cells > 1 && 2 * cells >= s->width));
}

static int nnti_is_surely_data(const nnti_header_search *s, const nnti_record *record) {
    nnti_field_counts counts = nnti_count_fields(s, record);
    return nnti_spans_table(s, record) && counts.fitting && !counts.misfits &&
           (counts.cells > 2 || 2 * counts.fitting > s->typed_count);
}

static int nnti_opens_with_word(const nnti_header_search *s, const nnti_record *record) {
    return record->filled && nnti_sample_field(s->sample, record, 0)->type == NNTI_CELL_WORD &&
           !nnti_tells_of_fault(nnti_sample_text(s, record, 0));
}

/* Whether a word of the record comes again in its column, in a row of data below. */
static int nnti_word_recurs(const nnti_header_search *s, const nnti_record *record) {
    const nnti_sample *sample = s->sample;
    for (const nnti_record *below = record + 1; below < sample->records + sample->count; below++) {
        if (s->typed_count && !nnti_is_surely_data(s, below)) continue;
        for (size_t c = 0; c < nnti_min(record->count, below->count); c++) {
            const nnti_field *a = nnti_sample_field(sample, record, c), *b = nnti_sample_field(sample, below, c);
            if (a->type == NNTI_CELL_WORD && a->length == b->length && memcmp(a->text, b->text, a->length) == 0)
                return 1;
        }
    }
    return 0;
}

/* How the numbers of a record run from left to right. */
typedef struct nnti_series {
    size_t count;
    double first, last, largest, step;
    int rising, falling, even, consecutive;
} nnti_series;

static nnti_series nnti_series_of(const nnti_header_search *s, const nnti_record *record) {
    nnti_series series = {0, 0, 0, 0, 0, 1, 1, 1, 1};
    for (size_t c = 0; c < record->count; c++) {
        int type = nnti_sample_field(s->sample, record, c)->type;
        double x;
        if (!nnti_is_number_type(type) ||
            !nnti_read_numeral(nnti_sample_text(s, record, c), type == NNTI_CELL_COMMA ? ',' : '.', 1, &x))
            continue;
        if (!series.count++) series.first = x;
        if (series.count == 2) series.step = x - series.last;
        if (fabs(x) > series.largest) series.largest = fabs(x);
        series.rising &= series.count == 1 || x > series.last;
        series.falling &= series.count == 1 || x < series.last;
        series.even &= series.count == 1 || fabs(x - series.last - series.step) <= 0.1 * fabs(series.step);
        series.consecutive &= type == NNTI_CELL_WHOLE && (series.count == 1 || x == series.last + 1);
        series.last = x;
    }
    return series;
}

/* Whether the rows from `first` on each open with a key of their own: a whole number, a date or a word. */
static int nnti_rows_open_with_keys(const nnti_header_search *s, const nnti_record *first) {
    nnti_names seen = {NULL, 0, 0, NULL};
    size_t rows = 0;
    for (const nnti_record *record = first; record < s->sample->records + s->sample->count; record++) {
        if (!record->filled) continue;
        const nnti_field *field = nnti_sample_field(s->sample, record, 0);
        nnti_slice text = nnti_sample_text(s, record, 0);
        if (field->type >= NNTI_CELL_WORD && (field->type <= NNTI_CELL_WHOLE || field->quoted))
            nnti_names_add(&seen, text.text, text.length, s->err);
        rows++;
    }
    int distinct = rows > 1 && seen.count == rows;
    nnti_names_free(&seen);
    return distinct;
}

static size_t nnti_count_fractions(const nnti_header_search *s, const nnti_record *record) {
    size_t fractions = 0;
    for (size_t c = 0; c < record->count; c++)
        fractions += nnti_sample_field(s->sample, record, c)->type > NNTI_CELL_WHOLE;
    return fractions;
}

/* Numbers that name columns: years, pandas' 0, 1, 2, or a scale such as wavelengths that the next row is unlike. */
static int nnti_numbers_are_names(const nnti_header_search *s, const nnti_record *record,
                                  const nnti_field_counts *counts) {
    nnti_series series = nnti_series_of(s, record);
    int from_zero = series.consecutive && series.first == 0;
    if (!series.count || !(series.rising || series.falling)) return 0;
    if (counts->misfits)
        return series.count >= 8 || (series.count >= 2 && (from_zero || (series.consecutive && series.first > 1800)));
    const nnti_record *next = record + 1;
    if (next == s->sample->records + s->sample->count) return 0;
    if (from_zero && series.count + 1 == record->filled && !nnti_sample_field(s->sample, record, 0)->length &&
        nnti_rows_open_with_keys(s, next))
        return 1;
    nnti_series below = nnti_series_of(s, next);
    int unlike = series.even && !below.rising && !below.falling;
    if (series.count >= 8 && below.count && (unlike || fmin(series.first, series.last) > 2 * below.largest)) return 1;
    if (series.count < 2 || !series.consecutive) return 0;
    if (series.first > 1800 && series.last < 2200) return below.count && fabs(below.first - series.first) > 200;
    return from_zero && series.count >= 3 && !counts->words &&
           (2 * nnti_count_fractions(s, next) > series.count || (series.count >= 5 && unlike));
}

/* A short 0, 1 is as likely to be a first measurement as pandas' names, and so is 1, 2, 3 above fractions. */
static int nnti_numbers_may_be_names(const nnti_header_search *s, const nnti_record *record) {
    nnti_series series = nnti_series_of(s, record);
    if (series.count < 2 || !series.consecutive || record + 1 == s->sample->records + s->sample->count) return 0;
    int above_fractions = nnti_count_fractions(s, record + 1) == series.count;
    if (series.first == 0) return above_fractions || (series.count > 2 && series.count == record->filled);
    return series.first == 1 && above_fractions && series.count > 2;
}

static size_t nnti_count_units(const nnti_header_search *s, const nnti_record *record) {
    size_t count = 0;
    for (size_t c = 0; c < record->count; c++) {
        nnti_slice text = nnti_sample_text(s, record, c);
        if (!text.length) continue;
        char first = text.text[0], last = text.text[text.length - 1];
        int word = nnti_sample_field(s->sample, record, c)->type == NNTI_CELL_WORD;
        int enclosed = (first == '[' && last == ']') || (first == '(' && last == ')');
        int ruled = first == last && (first == '-' || first == '=');
        int symbolic = text.length <= 8 && (memchr(text.text, '/', text.length) || first == '\xc2'); /* degree, micro */
        count += ruled || (word && (enclosed || symbolic)) || nnti_is_unit(text);
    }
    return count;
}

/* Twice the distinct words, less the units: names beat the group titles above them and the units below. */
static size_t nnti_header_score(const nnti_header_search *s, const nnti_record *record) {
    nnti_names distinct = {NULL, 0, 0, NULL};
    for (size_t c = 0; c < nnti_min(record->count, nnti_max(s->width, 2)); c++) {
        nnti_slice text = nnti_sample_text(s, record, c);
        if (text.length) nnti_names_add(&distinct, text.text, text.length, s->err);
    }
    size_t score = 2 * distinct.count + 1;
    nnti_names_free(&distinct);
    return score - nnti_min(score - 1, nnti_count_units(s, record));
}

/* How many of the columns that a model needs the record names. */
static size_t nnti_count_model_names(const nnti_header_search *s, const nnti_record *record) {
    const nnti_schema *schema = s->reading->schema;
    if (!schema || !schema->named) return 0;
    nnti_names cells = {NULL, 0, 0, NULL};
    for (size_t c = 0; c < record->count; c++) {
        nnti_slice text = nnti_sample_text(s, record, c);
        nnti_names_add(&cells, text.text, text.length, s->err);
    }
    size_t count = 0;
    for (size_t i = 0; i < nnti_needed_columns(schema); i++) {
        const char *name = schema->columns[i].view.name;
        count += nnti_names_find(&cells, name, strlen(name)) != NNTI_NONE;
    }
    nnti_names_free(&cells);
    return count;
}

/* A short history of symbols may hold its first one only once, but the model knows it. */
static int nnti_opens_with_symbol(const nnti_header_search *s, const nnti_record *record) {
    const nnti_schema *schema = s->reading->schema;
    if (!schema || schema->input_count || record->filled != 1) return 0;
    nnti_slice text = nnti_sample_text(s, record, 0);
    return nnti_names_find(&schema->columns[0].categories, text.text, text.length) != NNTI_NONE;
}

/* One word among the numbers may be a stray in the first row of data, so a tie goes to the line above it. In a single
 * column that line may instead be a title, which has several words. */
static int nnti_may_be_stray(const nnti_header_search *s, const nnti_record *record) {
    nnti_slice above = record[-1].raw;
    int digits = 0;
    for (size_t i = 0; i < record->raw.length; i++) digits |= nnti_is_digit(record->raw.text[i]);
    return s->width > 1 || digits || !memchr(above.text, ' ', above.length);
}

/* Channels that are named by rising numbers, above a row of their units. Single letters may as well be names. */
static int nnti_numbers_channels(const nnti_header_search *s, const nnti_record *above, const nnti_record *units) {
    const nnti_series series = nnti_series_of(s, above);
    return above->filled == units->filled && nnti_opens_with_word(s, above) && series.count + 1 == above->filled &&
           series.rising && series.first >= 0 && series.last < 64 && !nnti_count_fractions(s, above) &&
           nnti_count_units(s, units) + (units->filled > 2) >= units->filled &&
           (nnti_sample_field(s->sample, units, 0)->length > 1 || nnti_header_score(s, units) <= units->filled);
}

/* The next record of the same length that opens with the same word, or NULL. */
static const nnti_record *nnti_next_alike(const nnti_header_search *s, const nnti_record *record) {
    const nnti_field *word = nnti_sample_field(s->sample, record, 0);
    const size_t length = nnti_min(word->length, strcspn(word->text, " \r\n")) + 1;
    NNTI_EACH_RECORD (next, s->sample, (size_t)(record + 1 - s->sample->records))
        if (next->filled == record->filled &&
            strncmp(nnti_sample_field(s->sample, next, 0)->text, word->text, length) == 0)
            return next;
    return NULL;
}

/* As in "Operator:" or "Cycle 1". */
static int nnti_opens_as_heading(const nnti_header_search *s, const nnti_record *record) {
    const nnti_slice word = nnti_sample_text(s, record, 0);
    const char *end = word.text + word.length;
    return word.length > 2 && (end[-1] == ':' || (end[-2] == ' ' && nnti_is_digit(end[-1])));
}

/* The record, before the first that is surely data, that serves best as a header; or NNTI_NONE. Text of another shape
 * shows that what stands above it is still the preamble, unless that lists the names in quotes after a keyword. */
static size_t nnti_best_header(const nnti_header_search *s) {
    size_t best = NNTI_NONE, best_score = 0;
    for (size_t r = 0; r < s->sample->count; r++) {
        const nnti_record *record = &s->sample->records[r];
        const nnti_field_counts counts = nnti_count_fields(s, record);
        const int labelled = s->opens_empty && nnti_opens_with_word(s, record), fills = nnti_fills_table(s, record);
        if (nnti_is_surely_data(s, record) && !labelled) break;
        if (record->declares) return r;
        if ((fills ? labelled && !counts.misfits : counts.words > 0) && 2 * nnti_count_units(s, record) < counts.cells)
            best_score = nnti_min(best_score, 4);
        if (!counts.misfits || !fills) continue;
        if (counts.misfits <= counts.fitting && !nnti_numbers_are_names(s, record, &counts)) continue;

        int lone = counts.misfits == 1;
        if (lone && nnti_word_recurs(s, record)) continue;
        size_t score = nnti_header_score(s, record);
        if (score < best_score + (size_t)(lone && r && best == r - 1 && nnti_may_be_stray(s, record))) continue;
        if (best != NNTI_NONE && !nnti_opens_as_heading(s, &s->sample->records[best]) &&
            nnti_opens_as_heading(s, record) && nnti_next_alike(s, record))
            continue;
        size_t above = r - (r > 0);
        while (above && !s->sample->records[above].filled) above--;
        best = nnti_numbers_channels(s, &s->sample->records[above], record) ? above : r;
        best_score = score;
    }
    return best;
}

/* The first record that is no title: one that fills the table, or that is mostly numbers. */
static size_t nnti_first_of_table(const nnti_header_search *s) {
    size_t fallback = NNTI_NONE;
    for (size_t r = 0; r < s->sample->count; r++) {
        const nnti_record *record = &s->sample->records[r];
        nnti_field_counts counts = nnti_count_fields(s, record);
        int spans = nnti_spans_table(s, record), marked = record->filled && record->raw.text[0] == '#';
        if (spans && fallback == NNTI_NONE) fallback = r;
        if (marked && (!spans || (s->typed[0] && counts.misfits))) continue;
        if (nnti_fills_table(s, record) || counts.values > counts.words || (spans && !counts.words)) return r;
    }
    return fallback == NNTI_NONE ? 0 : fallback;
}

/* Whether the table's first record is a header although no word in a typed column says so. */
static int nnti_opens_with_header(const nnti_header_search *s, size_t top, nnti_table_layout *layout) {
    const nnti_record *record = &s->sample->records[top];
    nnti_field_counts counts = nnti_count_fields(s, record);
    const nnti_schema *schema = s->reading->schema;
    size_t known = nnti_count_model_names(s, record);
    if (known && (known == nnti_needed_columns(schema) || !counts.values)) return 1;
    if (!s->typed_count) {
        int alone = top + 1 == s->sample->count;
        if (counts.values || !counts.words || nnti_word_recurs(s, record) || (alone && schema)) return 0;
        if (nnti_opens_with_symbol(s, record)) return 0;
        layout->doubt = "the first row is taken for names, since none of its words comes again; if it is data, "
                        "give --header no";
        return 1;
    }
    if (nnti_spans_table(s, record) && nnti_numbers_are_names(s, record, &counts)) {
        layout->doubt = "the first row's numbers are taken for names; if they are data, give --header no";
        return 1;
    }
    if (nnti_numbers_may_be_names(s, record))
        layout->doubt = "the first row, whose numbers count up, is read as data; if it holds names, give --header yes";
    return 0;
}

static int nnti_is_units_row(const nnti_header_search *s, const nnti_record *record) {
    nnti_field_counts counts = nnti_count_fields(s, record);
    size_t units = nnti_count_units(s, record);
    if (!counts.cells || !s->typed_count) return 0;
    if (counts.fitting) return units > counts.fitting && counts.misfits > counts.fitting;
    if (!counts.misfits) return units == counts.cells;
    return counts.misfits > 1 || 2 * units > counts.cells;
}

static int nnti_continues_name(const nnti_field *name, const nnti_field *word, int any) {
    const char *gap = name->text + name->length;
    return !name->quoted && !word->quoted && gap + 1 == word->text && *gap == ' ' &&
           (any || *word->text == '(' || *word->text == '[');
}

/* Between white space, a name may have several words: "time (s)", or any with one space between them where wider
 * gaps part the columns. Joins a record's fields in the first of these ways that makes as many as there are columns. */
static void nnti_join_words_of_names(const nnti_header_search *s, nnti_record *names) {
    nnti_field *fields = s->sample->fields.items + names->first;
    for (int any = 0; any < 2 && names->count > s->width && s->sample->separator == NNTI_WHITE_SPACE; any++) {
        size_t joins = 0;
        for (size_t c = 1; c < names->count; c++) joins += (size_t)nnti_continues_name(&fields[c - 1], &fields[c], any);
        if (names->count - joins != s->width) continue;
        for (size_t c = 1, last = 0; c < names->count; c++) {
            if (nnti_continues_name(&fields[last], &fields[c], any)) fields[last].length += 1 + fields[c].length;
            else fields[++last] = fields[c];
        }
        names->count = names->filled = s->width;
    }
}

/* NumPy and gnuplot put the names in a comment. */
static void nnti_try_comment_as_header(const nnti_header_search *s, size_t r, nnti_table_layout *layout) {
    const nnti_record *comment = &s->sample->records[r];
    const char *text = comment->raw.text, *end = text + comment->raw.length;
    while (text < end && (*text == '#' || *text == '%' || *text == '/' || *text == ' ')) text++;
    nnti_record names;
    if (!nnti_split_record(text, end, 1, s->sample->separator, &s->sample->fields, &names, s->err)) return;
    nnti_type_fields(s->sample, &names, s->reading->markers, s->err);
    nnti_join_words_of_names(s, &names);
    nnti_spread_lists(&s->reading->shape, &s->sample->fields, &names, s->err);
    if (s->width < 2 || names.filled != s->width || names.broken || nnti_count_fields(s, &names).values) return;
    for (size_t c = 0; c < names.filled; c++) {
        const nnti_field *name = nnti_sample_field(s->sample, &names, c);
        if (name->length && name->text[name->length - 1] == ':') return;
    }
    layout->header = names;
    layout->header.line = comment->line;
    layout->top = r;
    layout->doubt = "the names come from the comment above the first row; to do without them, give --header no";
}

/* Looks at the line above a table that has no header of its own length. Unquoted row names count only between tabs:
 * a title's words or a decimal comma would explain a field too many between spaces or commas. */
static void nnti_judge_line_above(const nnti_header_search *s, nnti_table_layout *layout) {
    const nnti_sample *sample = s->sample;
    nnti_record *above = &sample->records[layout->top - 1];
    const nnti_record *first = above + 1;
    const char *name = s->reading->source.name;
    nnti_field_counts counts = nnti_count_fields(s, above);
    int quoted = nnti_sample_field(sample, first, 0)->quoted;
    if (!counts.values) nnti_join_words_of_names(s, above);
    if (above->comment) {
        nnti_try_comment_as_header(s, layout->top - 1, layout);
    } else if (above->count == 1 && sample->separator == ',' && !s->reading->separator &&
               nnti_may_be_one_number(first->raw)) {
        nnti_fail(s->err, NNT_ERROR_FORMAT,
                  "%s, line %zu: '%.*s' is one number with a decimal comma, or two columns under a title; "
                  "give --decimal , or --separator comma",
                  name, first->line, (int)first->raw.length, first->raw.text);
    } else if (counts.words < 2 || counts.values || above->raw.text[0] == '#') {
        return;
    } else if (above->count == first->count) {
        layout->header = *above;
        layout->top--;
    } else if (above->count + 1 == s->width && (quoted || sample->separator == '\t') &&
               nnti_rows_open_with_keys(s, first)) {
        layout->header = *above;
        layout->unnamed = 1;
        if (!quoted)
            layout->doubt =
                "the header is one name short, so the first column is taken for row names, as R writes them";
        layout->top--;
    } else if (sample->separator != NNTI_WHITE_SPACE && 2 * counts.words >= s->width &&
               !(layout->top > 1 && above->filled == 2 && above[-1].filled == 2)) { /* which would be settings */
        nnti_fail(s->err, NNT_ERROR_FORMAT,
                  "%s: line %zu has %zu names, but line %zu has %zu fields; mend it, or pass over it with --skip %zu",
                  name, above->line, above->filled, first->line, first->count, first->line - 1);
    }
}

/* Names may follow a keyword or a bracket: VARIABLES = "x", "y" or ("x" "y"), or without quotes Data: x y. */
static void nnti_take_declared_names(const nnti_header_search *s, nnti_record *record) {
    const char *c = record->raw.text, *end = c + record->raw.length;
    nnti_record names = *record;
    if (record->filled == s->width + 1 &&
        nnti_is_one_of(nnti_sample_text(s, record, 0), "data:|columns:|fields:|#fields:")) {
        names.first++;
        names.count = names.filled = s->width;
    } else if (!nnti_sample_field(s->sample, record, 0)->quoted && record->lines == 1) {
        names.first = s->sample->fields.count;
        names.count = names.filled = 0;
        for (c += strcspn(c, "\",;\r\n"); c < end && *c == '"'; c += strspn(c, " ,;\t")) {
            const nnti_field name = {c + 1, strcspn(c + 1, "\"\r\n"), 1, NNTI_CELL_WORD, 0};
            if (name.text[name.length] != '"') return;
            nnti_add_field(&s->sample->fields, &names, name, s->err);
            c += name.length + 2;
        }
        if (names.count != s->width || c + strspn(c, ")] ,;\t") < end) return;
    } else {
        return;
    }
    *record = names;
    record->declares = 1;
}

/* Above rows with tabs, the names may be aligned by spaces. */
static void nnti_take_aligned_names(const nnti_header_search *s, nnti_record *record) {
    nnti_record names;
    nnti_split_record(record->raw.text, record->raw.text + record->raw.length, 1, NNTI_WHITE_SPACE, &s->sample->fields,
                      &names, s->err);
    if (s->err->status || names.count != s->width) return;
    const nnti_field *name = nnti_sample_field(s->sample, &names, 0);
    if (name[1].text - name->text < (ptrdiff_t)name->length + 2) return;
    nnti_type_fields(s->sample, &names, NULL, s->err);
    names.line = record->line;
    *record = names;
}

/* A header may go on past the rows: with a column for comments that no row needs, or with settings whose values stand
 * in the row of units. Returns the number of names that it loses. */
static size_t nnti_trim_names(const nnti_header_search *s, nnti_record *record, nnti_record *next) {
    const size_t spare = record->filled - s->width;
    int settings = next && next->filled == record->filled && nnti_count_fields(s, next).misfits == s->width;
    for (size_t c = s->width; settings && c < next->filled; c++)
        settings = nnti_sample_field(s->sample, next, c)->type >= NNTI_CELL_DATE;
    if (!settings && (spare > 1 || !nnti_is_one_of(nnti_sample_text(s, record, s->width),
                                                   "comment|comments|note|notes|remark|remarks")))
        return 0;
    record->count = record->filled = s->width;
    if (settings) next->count = next->filled = s->width;
    return spare;
}

/* Gives the lines above the rows that hold names in some other shape that of the table. */
static void nnti_reshape_names(const nnti_header_search *s, nnti_table_layout *layout) {
    nnti_record *record = s->sample->records, *end = record + s->sample->count;
    for (; s->typed_count && record < end && (!nnti_is_surely_data(s, record) || nnti_opens_with_word(s, record));
         record++) {
        if (!record->filled || nnti_count_fields(s, record).values) continue;
        if (s->width > 1) nnti_take_declared_names(s, record);
        if (s->width > 1 && record->filled == 1 && s->sample->separator == '\t') nnti_take_aligned_names(s, record);
        if (record->filled > s->sample->usual && s->sample->separator != NNTI_WHITE_SPACE)
            layout->spare += nnti_trim_names(s, record, record + 1 < end ? record + 1 : NULL);
    }
}

/* Whether a line such as "Run 1" is a heading rather than a row, since the next such has the next number. */
static int nnti_counts_blocks(const nnti_header_search *s, const nnti_record *record) {
    const nnti_record *next = nnti_next_alike(s, record);
    const nnti_series own = nnti_series_of(s, record);
    if (next)
        return nnti_series_of(s, next).first == own.first + 1 && (record->filled == 2 || !nnti_spans_table(s, record));
    return s->sample->count > 500 && own.first == 1 && !nnti_spans_table(s, record);
}

/* Whether a line that fits the table may be a setting: its label is no value, and no category of the model. */
static int nnti_may_be_setting(const nnti_header_search *s, const nnti_record *record) {
    const nnti_schema *schema = s->reading->schema;
    const nnti_slice label = nnti_sample_text(s, record, 0);
    for (size_t i = 0; schema && i < schema->input_count + schema->target_count; i++)
        if (nnti_names_find(&schema->columns[i].categories, label.text, label.length) != NNTI_NONE) return 0;
    return !nnti_is_mostly_digits(label) && (s->typed[0] || nnti_count_fields(s, record).cells <= s->typed_count + 1);
}

/* The preamble ends where rows of one shape begin. Text that has words where they have values is passed over. A line
 * with a label and values may be a row with a stray, unless several such show that they are settings. */
static void nnti_pass_text(const nnti_header_search *s, nnti_table_layout *layout) {
    const nnti_record *first = NULL, *last = NULL, *labelled = NULL;
    size_t lines = 0, above = 0, settings = 0;
    int rows_follow = 0, recurs = 0;
    NNTI_EACH_RECORD (record, s->sample, 0) {
        const nnti_field_counts counts = nnti_count_fields(s, record);
        const int fits =
            nnti_spans_table(s, record) && (record->filled > 1 || (s->width == 1 && !nnti_opens_as_heading(s, record)));
        const int word = layout->opens_plainly && nnti_opens_with_word(s, record);
        above += word && counts.values && record < s->sample->records + layout->body;
        if (!counts.cells || record < s->sample->records + layout->body) continue;
        rows_follow = fits ? !word || !nnti_may_be_setting(s, record) : !word && counts.misfits <= counts.values;
        if (rows_follow) break;
        if (((fits && !nnti_opens_as_heading(s, record)) || counts.values >= counts.words) && !settings++)
            labelled = record;
        recurs |= fits && counts.values && nnti_next_alike(s, record);
        if (!lines++) first = record;
        last = record;
    }
    const size_t needed = layout->header.count || s->opens_empty ? 4 : 2;
    if (!first || !rows_follow ||
        (labelled && above < 2 && (recurs || settings < needed) && (settings > 1 || !nnti_counts_blocks(s, labelled))))
        return;
    layout->body = (size_t)(last + 1 - s->sample->records);
    layout->text_line = first->line;
    const int prose =
        s->sample->separator == NNTI_WHITE_SPACE ? lines > 3 : s->width == 2 && settings + above > 1 && settings;
    if (layout->header.declares || (layout->header.count && !prose)) return;
    memset(&layout->header, 0, sizeof layout->header); /* it was one more line of the same kind */
    layout->top = layout->body;
    layout->text_line = layout->units_line = 0;
}

static void nnti_place_header(const nnti_header_search *s, nnti_table_layout *layout) {
    const nnti_sample *sample = s->sample;
    int asked = s->reading->options.header;
    size_t header = asked < 0 ? NNTI_NONE : nnti_best_header(s);
    layout->top = layout->body = nnti_first_of_table(s);
    if (header == NNTI_NONE && (asked > 0 || (!asked && nnti_opens_with_header(s, layout->top, layout))))
        header = layout->top;
    if (header == NNTI_NONE) {
        nnti_pass_text(s, layout);
        if (layout->top && !asked) nnti_judge_line_above(s, layout);
        return;
    }
    layout->header = sample->records[header];
    if (!asked && !layout->doubt && !s->reading->schema && nnti_count_fractions(s, &layout->header))
        layout->doubt = "the header has fractions among its names; if it is a row of data, give --header no";
    layout->top = header;
    layout->body = header + 1;
    for (size_t r = header + 1; r < nnti_min(sample->count, header + 4); r++) {
        if (!sample->records[r].filled) continue;
        if (!nnti_is_units_row(s, &sample->records[r])) break;
        if (!layout->units_line) layout->units_line = sample->records[r].line;
        layout->body = r + 1;
    }
    nnti_pass_text(s, layout);
    while (layout->body > header + 1 && layout->body < sample->count && !sample->records[layout->body].filled)
        layout->body++;
}

NNTI_FN nnt_status nnti_find_layout(nnti_reading *reading, nnti_sample *sample, nnti_table_layout *layout,
                                    nnt_error *err) {
    memset(layout, 0, sizeof *layout);
    for (size_t r = 0; r < sample->count && !sample->usual; r++)
        if (sample->records[r].broken)
            nnti_fail(err, NNT_ERROR_FORMAT, "%s, line %zu: a quote opens and is not closed", reading->source.name,
                      sample->records[r].line);
    if (!sample->usual)
        return nnti_fail_rowless(reading,
                                 reading->options.skip ? "holds no rows of data after the lines that --skip passes over"
                                                       : "holds no rows of data",
                                 err);
    nnti_header_search search = {reading, sample, NNTI_NEW(char, sample->usual, err), 0, 0, 0, err};
    if (!search.typed) return err->status;
    nnti_find_typed_columns(&search);
    layout->opens_plainly = search.typed_count && (search.typed[0] || search.opens_empty);
    nnti_reshape_names(&search, layout);
    nnti_place_header(&search, layout);
    NNTI_EACH_RECORD (record, sample, layout->body) {
        if (!layout->opens_plainly || !nnti_opens_with_word(&search, record)) continue;
        const int apart = sample->separator == NNTI_WHITE_SPACE || !nnti_spans_table(&search, record);
        if (apart && nnti_series_of(&search, record).first == 2 && nnti_counts_blocks(&search, record))
            layout->heading = record;
        break;
    }
    if (layout->header.broken) { /* the reader of rows reports it */
        memset(&layout->header, 0, sizeof layout->header);
        layout->body = layout->top;
    }
    layout->width = nnti_max(search.width, layout->header.filled + layout->unnamed);
    for (size_t r = layout->body; r < sample->count; r++)
        if (sample->records[r].count == sample->usual)
            layout->width = nnti_max(layout->width, sample->records[r].filled);
    nnti_free(search.typed);
    return err->status;
}
