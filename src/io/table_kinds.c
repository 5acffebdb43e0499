/* Settles what kind each column of a table is, once all its cells have been seen. */
#include "base/number.h"
#include "io/table.h"

/* How many distinct numbers may be codes among words, as in 2, 3, 4 and "5 or more". */
enum { NNTI_MOST_MIXED_CODES = 12 };

typedef enum nnti_sense { NNTI_SENSE_WORD, NNTI_SENSE_NUMBER, NNTI_SENSE_GAP, NNTI_SENSE_MARKER } nnti_sense;

/* One distinct word of a column. A gap is missing among numbers, but a category among words. */
typedef struct nnti_entry {
    size_t count;
    nnti_sense sense;
    double value;
} nnti_entry;

typedef struct nnti_verdict {
    nnti_table *table;
    nnt_data *data;
    size_t column;
    nnti_table_column *state;
    nnti_entry *entries;
    size_t numbers, words, gaps; /* cells */
    size_t distinct_words, first_word;
    size_t distinct_numbers; /* up to one more than NNTI_MOST_MIXED_CODES */
    double codes[NNTI_MOST_MIXED_CODES + 1];
    int fractions;
} nnti_verdict;

static nnti_slice nnti_word_text(const nnti_verdict *v, size_t index) {
    nnti_slice text = {v->state->words.items[index], strlen(v->state->words.items[index])};
    return text;
}

static void nnti_count_number(nnti_verdict *v, double x, size_t cells) {
    v->numbers += cells;
    if (v->distinct_numbers > NNTI_MOST_MIXED_CODES) return;
    v->fractions |= x != floor(x);
    size_t at = 0;
    while (at < v->distinct_numbers && v->codes[at] != x) at++;
    if (at == v->distinct_numbers) v->codes[v->distinct_numbers++] = x;
}

/* A column that has not shown its decimal mark goes by its words, or by another column. */
static void nnti_settle_mark(const nnti_verdict *v) {
    for (size_t i = 0; i < v->state->words.count && !v->state->mark; i++) {
        nnti_cell_type type = nnti_type_of(nnti_word_text(v, i), 0, v->table->reading->markers);
        if (type > NNTI_CELL_WHOLE && type != NNTI_CELL_COMMA_UNSURE)
            v->state->mark = type == NNTI_CELL_COMMA ? ',' : '.';
    }
    if (!v->state->mark) v->state->mark = v->table->mark;
}

static nnti_sense nnti_sense_of(const nnti_verdict *v, nnti_slice text, double *value) {
    const nnti_names *markers = v->table->reading->markers;
    char mark = v->state->mark;
    int flags = 0;
    if (mark || nnti_type_of(text, 1, markers) == NNTI_CELL_WHOLE)
        flags = nnti_read_numeral(text, (char)(mark ? mark : '.'), v->table->separator == ';', value);
    v->state->flags |= flags;
    if (flags) return nnti_is_marker(markers, *value) ? NNTI_SENSE_MARKER : NNTI_SENSE_NUMBER;
    return nnti_may_spell_missing(text) ? NNTI_SENSE_GAP : NNTI_SENSE_WORD;
}

static void nnti_count_cells(nnti_verdict *v) {
    for (size_t r = 0; r < v->data->info.rows; r++) {
        double x = nnti_row(v->data, r)[v->column];
        if (!nnti_is_nan(x)) nnti_count_number(v, x, 1);
        else if (nnti_word_index(x) != NNTI_NONE) v->entries[nnti_word_index(x)].count++;
    }
    for (size_t i = 0; i < v->state->words.count; i++) {
        nnti_entry *entry = &v->entries[i];
        if (!entry->count) continue; /* it stood below the table */
        entry->sense = nnti_sense_of(v, nnti_word_text(v, i), &entry->value);
        if (entry->sense == NNTI_SENSE_NUMBER) nnti_count_number(v, entry->value, entry->count);
        if (entry->sense == NNTI_SENSE_GAP) v->gaps += entry->count;
        if (entry->sense != NNTI_SENSE_WORD) continue;
        v->words += entry->count;
        if (!v->distinct_words++) v->first_word = i;
    }
}

/* Whether many words are all numbers with the same unit after them, such as "12 kg". */
static int nnti_words_share_unit(const nnti_verdict *v) {
    const char *unit = NULL;
    for (size_t i = 0; i < v->state->words.count; i++) {
        if (!v->entries[i].count || v->entries[i].sense != NNTI_SENSE_WORD) continue;
        const char *word = v->state->words.items[i], *rest = word + strspn(word, "+-0123456789.,");
        if (rest == word || !*rest || (unit && strcmp(unit, rest) != 0)) return 0;
        unit = rest;
    }
    return v->distinct_words > NNTI_MOST_MIXED_CODES;
}

/* Whether all words are what instruments and programs write where they have no number. */
static int nnti_words_tell_of_faults(const nnti_verdict *v) {
    for (size_t i = 0; i < v->state->words.count; i++)
        if (v->entries[i].count && v->entries[i].sense == NNTI_SENSE_WORD &&
            !nnti_is_one_of(nnti_word_text(v, i), "inf|+inf|-inf|infinity|+infinity|-infinity|err|error|fault|invalid|"
                                                  "ovf|overflow|overload|timeout|n.d.|nd|tbd"))
            return 0;
    return 1;
}

static int nnti_first_word_type(const nnti_verdict *v) {
    return (int)nnti_type_of(nnti_word_text(v, v->first_word), 0, v->table->reading->markers);
}

/* Whether a column with words in it is one of numbers, so that the words are strays. */
static int nnti_words_are_strays(const nnti_verdict *v) {
    int measured = v->fractions || v->distinct_numbers > NNTI_MOST_MIXED_CODES;
    if (nnti_words_share_unit(v)) return 1;
    if (nnti_is_number_type(nnti_first_word_type(v)) && (v->numbers >= v->words || !v->state->mark)) return 1;
    if (v->numbers < v->words) return measured && v->distinct_words <= 3 && v->distinct_numbers > v->distinct_words;
    if (v->words == 1 || 20 * v->words < v->numbers || nnti_words_tell_of_faults(v)) return 1;
    int keys =
        v->distinct_words >= 10 && 2 * v->distinct_words > v->words && !v->fractions; /* such as ticket numbers */
    return measured && !keys;
}

static void nnti_record_fault(const nnti_verdict *v, nnt_error *err) {
    nnti_reading *reading = v->table->reading;
    size_t line = v->state->lines[v->first_word];
    char word[64], others[64] = "", cure[160], fault[sizeof err->message];
    const char *what = "is not a number";
    nnti_format(word, sizeof word, "%s", v->state->words.items[v->first_word]);
    nnti_format(cure, sizeof cure, "correct it, or give --missing '%s' if it means that there is none", word);
    if (v->words > 1) nnti_format(others, sizeof others, " (the first of %zu such cells)", v->words);
    if (nnti_is_number_type(nnti_first_word_type(v))) {
        what = v->state->mark ? "does not go with the decimal mark of the other numbers"
                              : "may have a decimal comma or a thousands mark";
        nnti_format(cure, sizeof cure, "%s",
                    v->state->mark ? "correct it, or give --decimal" : "give --decimal , or --decimal .");
    } else if (nnti_is_one_of(nnti_word_text(v, v->first_word), "inf|+inf|-inf|infinity|+infinity|-infinity")) {
        what = "is not a finite number";
    } else if (nnti_words_share_unit(v)) {
        nnti_format(cure, sizeof cure, "take the unit out of the cells, or leave the column out with --ignore");
    } else if (line == v->table->first_line && !v->data->named && !reading->options.header) {
        nnti_format(cure, sizeof cure, "correct it, or give --header yes if this line holds names");
    }
    nnti_format(fault, sizeof fault, "line %zu, %s: '%s' %s%s; %s", line, nnti_column_label(v->data, v->column).text,
                word, what, others, cure);
    reading->faults[v->column] = nnti_copy_string(fault, err);
}

static void nnti_settle_as_numbers(const nnti_verdict *v, nnt_error *err) {
    for (size_t r = 0; r < v->data->info.rows; r++) {
        double *cell = &nnti_row(v->data, r)[v->column];
        size_t index = nnti_word_index(*cell);
        if (index != NNTI_NONE)
            *cell = v->entries[index].sense == NNTI_SENSE_NUMBER ? v->entries[index].value : nnti_nan();
    }
    for (size_t i = 0; i < v->state->words.count; i++)
        if (v->entries[i].sense == NNTI_SENSE_GAP)
            nnti_note(v->data, err, "'%s' among numbers is read as a missing value", v->state->words.items[i]);
    if (v->words) nnti_record_fault(v, err);
}

/* A category's name: the word itself, unless it is a number that the model knows by its shortest text. */
static const char *nnti_category_name(const nnti_verdict *v, size_t index, char number[NNTI_NUMBER_SIZE]) {
    const nnti_column *wanted = v->table->reading->wanted[v->column];
    nnti_slice word = nnti_word_text(v, index);
    if (!wanted || v->entries[index].sense != NNTI_SENSE_NUMBER ||
        nnti_names_find(&wanted->categories, word.text, word.length) != NNTI_NONE)
        return word.text;
    size_t length = nnti_format_number(number, v->entries[index].value, 0);
    return nnti_names_find(&wanted->categories, number, length) == NNTI_NONE ? word.text : number;
}

static void nnti_settle_as_categories(const nnti_verdict *v, nnt_error *err) {
    nnti_names names = {NULL, 0, 0, NULL};
    char number[NNTI_NUMBER_SIZE];
    size_t present = 0;
    for (size_t i = 0; i < v->state->words.count && !err->status; i++) {
        nnti_entry *entry = &v->entries[i];
        const char *name = entry->count && entry->sense != NNTI_SENSE_MARKER ? nnti_category_name(v, i, number) : NULL;
        entry->value = name ? (double)nnti_names_add(&names, name, strlen(name), err) : nnti_nan();
    }
    for (size_t r = 0; r < v->data->info.rows && !err->status; r++) {
        double *cell = &nnti_row(v->data, r)[v->column];
        if (nnti_word_index(*cell) != NNTI_NONE) *cell = v->entries[nnti_word_index(*cell)].value;
        else if (nnti_is_nan(*cell) || nnti_is_marker(v->table->reading->markers, *cell)) *cell = nnti_nan();
        else *cell = (double)nnti_names_add(&names, number, nnti_format_number(number, *cell, 0), err);
        present += !nnti_is_nan(*cell);
    }
    nnti_adopt_categories(v->data, v->column, &names, err);
    nnt_column *view = &v->data->columns[v->column].view;
    view->missing = v->data->info.rows - present;
    if (!v->table->reading->wanted[v->column] && !v->state->labels) {
        if (names.count > NNTI_MOST_CATEGORIES || (names.count >= 10 && 2 * names.count > present))
            view->kind = NNT_KIND_IDENTIFIER;
        else if (v->numbers >= v->words)
            nnti_note(v->data, err,
                      "%s mixes numbers with words such as '%s', and is read as categories; "
                      "if the words mean that there is no value, give --missing",
                      nnti_column_label(v->data, v->column).text, v->state->words.items[v->first_word]);
    }
    nnti_names_free(&names);
}

static void nnti_settle_as_dates(const nnti_verdict *v) {
    nnt_column *view = &v->data->columns[v->column].view;
    view->kind = NNT_KIND_DATE;
    view->missing = v->data->info.rows - v->numbers - v->words;
}

/* A ratio such as 1:10 reads as a time of day, and a few dates may name batches. Dates that mostly differ stay dates,
 * which can have no role, since a model could learn nothing for the next one. */
static void nnti_settle_like_dates(const nnti_verdict *v, nnt_error *err) {
    nnt_column *view = &v->data->columns[v->column].view;
    nnti_moment moments[2];
    int calendar = 0;
    for (size_t i = 0; i < v->state->words.count && !calendar; i++)
        calendar = v->entries[i].count && nnti_read_date(nnti_word_text(v, i), moments) &&
                   ((moments[0].parts | moments[1].parts) & NNTI_HAS_MONTH);
    nnti_settle_as_categories(v, err);
    if (view->kind == NNT_KIND_IDENTIFIER || (calendar && 2 * view->category_count > v->numbers + v->words))
        view->kind = NNT_KIND_DATE;
    else
        nnti_note(v->data, err, "%s looks like dates or times, and is read as categories since an option names it",
                  nnti_column_label(v->data, v->column).text);
}

static void nnti_note_subtotals(const nnti_verdict *v, nnt_error *err) {
    for (size_t i = 0; i < v->state->words.count; i++)
        if (v->entries[i].count && nnti_labels_totals(nnti_word_text(v, i)))
            nnti_note(v->data, err,
                      "line %zu has '%s' in %s, and is read as a row like the others; delete it if it holds totals",
                      v->state->lines[i], v->state->words.items[i], nnti_column_label(v->data, v->column).text);
}

NNTI_FN void nnti_settle_column(nnti_table *table, size_t column, nnt_error *err) {
    nnti_verdict v;
    memset(&v, 0, sizeof v);
    v.table = table;
    v.data = table->reading->data;
    v.column = column;
    v.state = &table->columns[column];
    if (v.state->expected == NNT_KIND_NUMBER && !v.state->words.count) return;
    v.entries = NNTI_NEW(nnti_entry, v.state->words.count, err);
    if (!v.entries) return;
    nnti_settle_mark(&v);
    nnti_count_cells(&v);
    const nnti_column *wanted = table->reading->wanted[column];
    int numeric =
        wanted ? wanted->view.kind == NNT_KIND_NUMBER : !v.words || (!v.state->labels && nnti_words_are_strays(&v));
    if (v.state->expected == NNT_KIND_DATE) nnti_settle_as_dates(&v);
    else if (v.state->like_dates) nnti_settle_like_dates(&v, err);
    else if (numeric) nnti_settle_as_numbers(&v, err);
    else nnti_settle_as_categories(&v, err);
    if (!column && !wanted && v.data->columns[0].view.kind != NNT_KIND_NUMBER) nnti_note_subtotals(&v, err);
    nnti_free(v.entries);
}
