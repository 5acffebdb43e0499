/* Settles what kind each column of a table is, once all its cells have been seen. */
#include "base/number.h"
#include "io/table.h"

typedef enum nnti_sense { NNTI_SENSE_WORD, NNTI_SENSE_NUMBER, NNTI_SENSE_GAP, NNTI_SENSE_MARKER } nnti_sense;

/* One distinct word of a column. A gap is missing among numbers, but a category among words. */
typedef struct nnti_entry {
    size_t count;
    nnti_sense sense;
    double value;
    nnti_sense bare; /* the sense of a word's digits, where it is an amount; and `value` is theirs */
} nnti_entry;

typedef struct nnti_verdict {
    nnti_table *table;
    nnt_data *data;
    size_t column;
    nnti_table_column *state;
    nnti_entry *entries;
    size_t numbers, words; /* cells */
    size_t distinct_words, first_word;
    size_t distinct_numbers; /* up to one more than NNTI_MOST_LABELS */
    double codes[NNTI_MOST_LABELS + 1];
    int fractions, nonzero;

    nnti_names units;                                       /* the model's, if it has one; then those of the amounts */
    size_t amounts, distinct_amounts, looks[NNTI_UNIT + 1]; /* cells, but for the second */
    size_t other_unit;                                      /* the first word that has the second unit */
    int mixed;                                              /* the units are the fault */
} nnti_verdict;

static nnti_slice nnti_word_text(const nnti_verdict *v, size_t index) {
    return nnti_slice_of(v->state->words.items[index]);
}

/* The type of a word, or of its digits where it is an amount. */
static int nnti_word_type(const nnti_verdict *v, size_t index) {
    nnti_amount amount;
    const nnti_cell_type type = nnti_type_of(nnti_word_text(v, index), 0, v->table->reading->markers);
    return (int)(type == NNTI_CELL_WORD && nnti_split_amount(nnti_word_text(v, index), &amount) ? amount.type : type);
}

static void nnti_count_number(nnti_verdict *v, double x, size_t cells) {
    v->numbers += cells;
    v->nonzero |= x != 0;
    if (v->distinct_numbers > NNTI_MOST_LABELS) return;
    v->fractions |= x != floor(x);
    size_t at = 0;
    while (at < v->distinct_numbers && v->codes[at] != x) at++;
    if (at == v->distinct_numbers) v->codes[v->distinct_numbers++] = x;
}

/* A column that has not shown its decimal mark goes by its words, or by another column. */
static void nnti_settle_mark(const nnti_verdict *v) {
    for (size_t i = 0; i < v->state->words.count && !v->state->mark; i++) {
        const int type = nnti_word_type(v, i);
        if (type == NNTI_CELL_POINT_UNSURE && v->state->usual_mark == ',') continue;
        if (type > NNTI_CELL_WHOLE && type != NNTI_CELL_COMMA_UNSURE)
            v->state->mark = type == NNTI_CELL_COMMA ? ',' : '.';
    }
    if (!v->state->mark) v->state->mark = (char)(v->table->mark ? v->table->mark : v->state->usual_mark);
}

static nnti_sense nnti_sense_of(const nnti_verdict *v, nnti_slice text, double *value) {
    const nnti_names *markers = v->table->reading->markers;
    const char mark = v->state->mark;
    int flags = 0;
    if (mark || nnti_type_of(text, 1, markers) == NNTI_CELL_WHOLE)
        flags = nnti_read_numeral(text, (char)(mark ? mark : '.'), v->table->separator == ';', value);
    v->state->flags |= flags;
    if (flags) return nnti_is_marker(markers, *value) ? NNTI_SENSE_MARKER : NNTI_SENSE_NUMBER;
    return nnti_may_spell_missing(text) ? NNTI_SENSE_GAP : NNTI_SENSE_WORD;
}

static void nnti_count_amount(nnti_verdict *v, size_t index, nnt_error *err) {
    nnti_entry *entry = &v->entries[index];
    nnti_amount amount;
    if (v->units.count > NNTI_MOST_LABELS || !nnti_split_amount(nnti_word_text(v, index), &amount)) return;
    if (nnti_names_add(&v->units, amount.unit, strlen(amount.unit), err) && v->other_unit == NNTI_NONE)
        v->other_unit = index;
    entry->bare = nnti_sense_of(v, nnti_slice_of(amount.digits), &entry->value);
    v->amounts += entry->count;
    v->looks[amount.look] += entry->count;
    v->distinct_amounts++;
}

static void nnti_count_cells(nnti_verdict *v, nnt_error *err) {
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
        if (entry->sense != NNTI_SENSE_WORD) continue;
        v->words += entry->count;
        if (!v->distinct_words++) v->first_word = i;
        nnti_count_amount(v, i, err);
    }
}

static void nnti_take_off_unit(nnti_verdict *v, int known, nnt_error *err) {
    nnti_notation *notation = &v->data->columns[v->column].notation;
    for (size_t i = v->state->words.count; i--;) {
        nnti_entry *entry = &v->entries[i];
        if (entry->bare != NNTI_SENSE_WORD) entry->sense = entry->bare, v->words -= entry->count;
        else if (entry->count && entry->sense == NNTI_SENSE_WORD) v->first_word = i;
    }
    nnti_format(notation->unit, sizeof notation->unit, "%s", *v->units.items);
    if (!known)
        nnti_note(v->data, err, "%s is read as numbers, without the unit '%s'",
                  nnti_column_label(v->data, v->column).text, notation->unit);
}

/* Whether a unit is surely no multiplier, as K, million and the k of an unknown unit are. */
static int nnti_is_harmless(const char *unit) {
    const nnti_slice text = nnti_slice_of(unit);
    return !nnti_is_one_of(text, "k|m|b|bn|g|n") &&
           (nnti_is_unit(text) || *unit == '\xc2' || unit[text.length - 1] == '$');
}

/* Numbers with one unit throughout are numbers, unless a few recur that may be labels. Many amounts in a few units
 * are a fault. A model that knows no unit takes any that cannot be a multiplier. Returns whether they are numbers. */
static int nnti_judge_amounts(nnti_verdict *v, const nnti_column *wanted, nnt_error *err) {
    if (!v->amounts || v->state->overflowed || err->status) return 0;
    const int known = wanted && *wanted->notation.unit, plain = v->looks[NNTI_UNIT] || v->looks[NNTI_WORD];
    const int many = v->distinct_amounts > NNTI_MOST_LABELS && !v->looks[NNTI_TITLED];
    int one = v->units.count == 1 && (known || !v->nonzero);
    if (wanted) one &= known || (!v->looks[NNTI_WORD] && nnti_is_harmless(*v->units.items));
    else if (nnti_few_recur(v->distinct_amounts, v->amounts)) one &= v->looks[NNTI_UNIT] && v->amounts == v->words;
    else one &= 2 * v->amounts > v->words && (plain || many || v->looks[NNTI_TITLED_FRACTION]);
    if (one) nnti_take_off_unit(v, known, err);
    else if (wanted) v->mixed = v->other_unit != NNTI_NONE || v->amounts == v->words;
    else
        v->mixed =
            v->units.count + (size_t)v->nonzero > 1 && v->units.count <= 6 &&
            2 * (v->looks[NNTI_LETTER] + v->looks[NNTI_UNIT]) > v->words &&
            (v->distinct_amounts > 50 || 2 * (v->distinct_amounts + v->distinct_numbers) > v->amounts + v->numbers);
    if (v->mixed && v->other_unit != NNTI_NONE) v->first_word = v->other_unit;
    return one || v->mixed;
}

static int nnti_words_tell_of_faults(const nnti_verdict *v) {
    for (size_t i = 0; i < v->state->words.count; i++)
        if (v->entries[i].count && v->entries[i].sense == NNTI_SENSE_WORD && !nnti_tells_of_fault(nnti_word_text(v, i)))
            return 0;
    return 1;
}

/* Whether a column with words in it is one of numbers, so that the words are strays. */
static int nnti_words_are_strays(const nnti_verdict *v) {
    int measured = v->fractions || v->distinct_numbers > NNTI_MOST_LABELS;
    const nnti_cell_type first = nnti_type_of(nnti_word_text(v, v->first_word), 0, NULL);
    if (nnti_is_number_type((int)first) && (v->numbers >= v->words || !v->state->mark)) return 1;
    if (v->numbers < v->words) return measured && v->distinct_words <= 3 && v->distinct_numbers > v->distinct_words;
    if (v->words == 1 || 20 * v->words < v->numbers || nnti_words_tell_of_faults(v)) return 1;
    int keys =
        v->distinct_words >= 10 && 2 * v->distinct_words > v->words && !v->fractions; /* such as ticket numbers */
    return measured && !keys;
}

static const char *nnti_or_ignore(const nnti_verdict *v) {
    return v->table->reading->schema ? "" : ", or leave the column out with --ignore";
}

static void nnti_record_fault(const nnti_verdict *v, nnt_error *err) {
    nnti_reading *reading = v->table->reading;
    size_t line = v->state->lines[v->first_word];
    char word[64], others[64] = "", cure[160], fault[sizeof err->message];
    const char *what = "is not a number";
    nnti_format(word, sizeof word, "%s", v->state->words.items[v->first_word]);
    nnti_format(cure, sizeof cure, "correct it, or give --missing '%s' if it means that there is none", word);
    if (v->words > 1) nnti_format(others, sizeof others, " (the first of %zu such cells)", v->words);
    if (v->mixed) {
        what = "has another unit";
        nnti_format(others, sizeof others, " than %s", v->units.count > 1 ? *v->units.items : "the bare numbers");
        nnti_format(cure, sizeof cure, "write all in one unit%s", nnti_or_ignore(v));
    } else if (nnti_word_type(v, v->first_word) > NNTI_CELL_WHOLE &&
               v->entries[v->first_word].bare == NNTI_SENSE_WORD) {
        what = v->state->mark ? "does not go with the decimal mark of the other numbers"
                              : "may have a decimal comma or a thousands mark";
        nnti_format(cure, sizeof cure, "%s",
                    v->state->mark ? "correct it, or give --decimal" : "give --decimal , or --decimal .");
    } else if (nnti_is_one_of(nnti_word_text(v, v->first_word), "inf|+inf|-inf|infinity|+infinity|-infinity")) {
        what = "is not a finite number";
    } else if (line == v->table->first_line && !v->data->named && !reading->options.header) {
        nnti_format(cure, sizeof cure,
                    "correct it, or give --header yes if this line holds names, or --skip if it is a title");
    } else if (line == v->table->first_line && !v->column) {
        nnti_format(cure + strlen(cure), sizeof cure - strlen(cure), ", or --skip if the rows start further down");
    }
    nnti_format(fault, sizeof fault, "line %zu, %s: '%s' %s%s; %s", line, nnti_column_label(v->data, v->column).text,
                word, what, others, cure);
    reading->faults[v->column] = nnti_copy_string(fault, err);
}

/* A percent sign or a currency's is a unit too, though it was taken off each number as that was read. */
static void nnti_settle_signs(const nnti_verdict *v, nnt_error *err) {
    char *unit = v->data->columns[v->column].notation.unit;
    const char *sign = "%|" NNTI_CURRENCIES;
    int signs = v->state->flags / NNTI_PERCENT;
    if (!signs) return;
    for (; !(signs & 1); signs /= 2) sign += strcspn(sign, "|") + 1;
    if (!*unit) nnti_format(unit, sizeof v->data->columns->notation.unit, "%.*s", (int)strcspn(sign, "|"), sign);
    if (signs == 1 && (!v->units.count || strcmp(unit, *v->units.items) == 0)) return;
    nnti_buffer fault = {NULL, 0, 0};
    nnti_buffer_print(&fault, err, "%s has '%s' and another unit, its own or the model's; write all in one unit%s",
                      nnti_column_label(v->data, v->column).text, unit, nnti_or_ignore(v));
    v->table->reading->faults[v->column] = fault.bytes;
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
    if (!v->words) nnti_settle_signs(v, err);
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
    size_t present = 0, numeric = 0;
    for (size_t i = 0; i < v->state->words.count && !err->status; i++) {
        nnti_entry *entry = &v->entries[i];
        numeric += nnti_is_mostly_digits(nnti_word_text(v, i)) ? entry->count : 0;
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
    const char *word = v->words ? v->state->words.items[v->first_word] : "";
    const nnti_label label = nnti_column_label(v->data, v->column);
    if (!v->table->reading->wanted[v->column] && !v->state->labels) {
        const int keys = names.count > NNTI_MOST_CATEGORIES || (names.count >= 10 && 2 * names.count > present);
        if (keys) view->kind = NNT_KIND_IDENTIFIER;
        if (!keys && v->numbers >= v->words)
            nnti_note(v->data, err,
                      "%s mixes numbers with words such as '%s', and is read as categories; "
                      "if the words mean that there is no value, give --missing",
                      label.text, word);
        else if (2 * nnti_max(numeric, v->looks[NNTI_WORD] + v->looks[NNTI_UNIT]) > present && !v->state->like_dates &&
                 (!keys || v->state->listed))
            nnti_note(v->data, err, "%s is mostly digits, but '%s' is no number, so it is read as %zu categories",
                      label.text, word, names.count);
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
        nnti_note(v->data, err, "%s looks like dates or times, and is read as categories since %s",
                  nnti_column_label(v->data, v->column).text,
                  v->state->listed ? "an option names it" : "a few values recur");
}

static void nnti_note_subtotals(const nnti_verdict *v, nnt_error *err) {
    for (size_t i = 0; i < v->state->words.count; i++)
        if (v->entries[i].count && nnti_labels_totals(nnti_word_text(v, i)))
            nnti_note(v->data, err,
                      "line %zu has '%s' in %s, and is read as a row like the others; delete it if it holds totals",
                      v->state->lines[i], v->state->words.items[i], nnti_column_label(v->data, v->column).text);
}

NNTI_FN void nnti_settle_column(nnti_table *table, size_t column, nnt_error *err) {
    const nnti_column *wanted = table->reading->wanted[column];
    nnti_verdict v;
    memset(&v, 0, sizeof v);
    v.table = table;
    v.data = table->reading->data;
    v.column = column;
    v.state = &table->columns[column];
    v.other_unit = NNTI_NONE;
    if (v.state->expected == NNT_KIND_NUMBER && !v.state->words.count && v.state->flags < NNTI_PERCENT) return;
    v.entries = NNTI_NEW(nnti_entry, v.state->words.count, err);
    if (!v.entries) return;
    if (wanted && *wanted->notation.unit)
        nnti_names_add(&v.units, wanted->notation.unit, strlen(wanted->notation.unit), err);
    nnti_settle_mark(&v);
    nnti_count_cells(&v, err);
    const int open = wanted ? wanted->view.kind == NNT_KIND_NUMBER : !v.state->labels;
    if (v.state->expected == NNT_KIND_DATE) nnti_settle_as_dates(&v);
    else if (v.state->like_dates) nnti_settle_like_dates(&v, err);
    else if (open ? nnti_judge_amounts(&v, wanted, err) || wanted || !v.words || nnti_words_are_strays(&v)
                  : !wanted && !v.words)
        nnti_settle_as_numbers(&v, err);
    else nnti_settle_as_categories(&v, err);
    if (!column && !wanted && v.data->columns[0].view.kind != NNT_KIND_NUMBER) nnti_note_subtotals(&v, err);
    nnti_names_free(&v.units);
    nnti_free(v.entries);
}
