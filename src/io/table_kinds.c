/* Infers the kind of each column of a table, once all its cells have been seen. */
#include "base/number.h"
#include "io/table_rows.h"

typedef enum nnti_token { NNTI_TOKEN_WORD, NNTI_TOKEN_NUMBER, NNTI_TOKEN_GAP, NNTI_TOKEN_MARKER } nnti_token;

/* One distinct word of a column. A gap is missing among numbers, but a category among words. */
typedef struct nnti_entry {
    size_t count;
    nnti_token token;
    double value;
    nnti_token bare; /* the token for a word's digits, where it is an amount; `value` is then theirs */
} nnti_entry;

typedef struct nnti_inference {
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
} nnti_inference;

static nnti_slice nnti_word_text(const nnti_inference *s, size_t index) {
    return nnti_slice_of(s->state->words.items[index]);
}

/* The type of a word, or of its digits where it is an amount. */
static int nnti_word_type(const nnti_inference *s, size_t index) {
    nnti_amount amount;
    const nnti_cell_type type = nnti_type_of(nnti_word_text(s, index), 0, s->table->reading->markers);
    return (int)(type == NNTI_CELL_WORD && nnti_split_amount(nnti_word_text(s, index), &amount) ? amount.type : type);
}

static void nnti_count_number(nnti_inference *s, double x, size_t cells) {
    s->numbers += cells;
    s->nonzero |= x != 0;
    if (s->distinct_numbers > NNTI_MOST_LABELS) return;
    s->fractions |= x != floor(x);
    size_t at = 0;
    while (at < s->distinct_numbers && s->codes[at] != x) at++;
    if (at == s->distinct_numbers) s->codes[s->distinct_numbers++] = x;
}

/* A column that has not shown its decimal mark goes by its words, or by another column. */
static void nnti_settle_mark(const nnti_inference *s) {
    for (size_t i = 0; i < s->state->words.count && !s->state->mark; i++) {
        const int type = nnti_word_type(s, i);
        if (type == NNTI_CELL_POINT_UNSURE && s->state->usual_mark == ',') continue;
        if (type > NNTI_CELL_WHOLE && type != NNTI_CELL_COMMA_UNSURE)
            s->state->mark = type == NNTI_CELL_COMMA ? ',' : '.';
    }
    if (!s->state->mark) s->state->mark = (char)(s->table->mark ? s->table->mark : s->state->usual_mark);
}

static nnti_token nnti_token_of(const nnti_inference *s, nnti_slice text, double *value) {
    const nnti_names *markers = s->table->reading->markers;
    const char mark = s->state->mark;
    int flags = 0;
    if (mark || nnti_type_of(text, 1, markers) == NNTI_CELL_WHOLE)
        flags = nnti_read_numeral(text, (char)(mark ? mark : '.'), s->table->separator == ';', value);
    s->state->flags |= flags;
    if (flags) return nnti_is_marker(markers, *value) ? NNTI_TOKEN_MARKER : NNTI_TOKEN_NUMBER;
    return nnti_may_spell_missing(text) ? NNTI_TOKEN_GAP : NNTI_TOKEN_WORD;
}

static void nnti_count_amount(nnti_inference *s, size_t index, nnt_error *err) {
    nnti_entry *entry = &s->entries[index];
    nnti_amount amount;
    if (s->units.count > NNTI_MOST_LABELS || !nnti_split_amount(nnti_word_text(s, index), &amount)) return;
    if (nnti_names_add(&s->units, amount.unit, strlen(amount.unit), err) && s->other_unit == NNTI_NONE)
        s->other_unit = index;
    entry->bare = nnti_token_of(s, nnti_slice_of(amount.digits), &entry->value);
    s->amounts += entry->count;
    s->looks[amount.look] += entry->count;
    s->distinct_amounts++;
}

static void nnti_count_cells(nnti_inference *s, nnt_error *err) {
    for (size_t r = 0; r < s->data->info.rows; r++) {
        double x = nnti_row(s->data, r)[s->column];
        if (!nnti_is_nan(x)) nnti_count_number(s, x, 1);
        else if (nnti_word_index(x) != NNTI_NONE) s->entries[nnti_word_index(x)].count++;
    }
    for (size_t i = 0; i < s->state->words.count; i++) {
        nnti_entry *entry = &s->entries[i];
        if (!entry->count) continue; /* it stood below the table */
        entry->token = nnti_token_of(s, nnti_word_text(s, i), &entry->value);
        if (entry->token == NNTI_TOKEN_NUMBER) nnti_count_number(s, entry->value, entry->count);
        if (entry->token != NNTI_TOKEN_WORD) continue;
        s->words += entry->count;
        if (!s->distinct_words++) s->first_word = i;
        nnti_count_amount(s, i, err);
    }
}

static void nnti_take_off_unit(nnti_inference *s, int known, nnt_error *err) {
    nnti_notation *notation = &s->data->columns[s->column].notation;
    for (size_t i = s->state->words.count; i--;) {
        nnti_entry *entry = &s->entries[i];
        if (entry->bare != NNTI_TOKEN_WORD) entry->token = entry->bare, s->words -= entry->count;
        else if (entry->count && entry->token == NNTI_TOKEN_WORD) s->first_word = i;
    }
    nnti_format(notation->unit, sizeof notation->unit, "%s", *s->units.items);
    if (!known)
        nnti_note(s->data, err, "%s is read as numbers, without the unit '%s'",
                  nnti_column_label(s->data, s->column).text, notation->unit);
}

/* Whether a unit is surely no multiplier, as K, million and the k of an unknown unit are. */
static int nnti_is_harmless(const char *unit) {
    const nnti_slice text = nnti_slice_of(unit);
    return !nnti_is_one_of(text, "k|m|b|bn|g|n") &&
           (nnti_is_unit(text) || *unit == '\xc2' || unit[text.length - 1] == '$');
}

/* Numbers with one unit throughout are numbers, unless a few recur that may be labels. Many amounts in a few units
 * are a fault. A model that knows no unit takes any that cannot be a multiplier. Returns whether they are numbers. */
static int nnti_judge_amounts(nnti_inference *s, const nnti_column *wanted, nnt_error *err) {
    if (!s->amounts || s->state->overflowed || err->status) return 0;
    const int known = wanted && *wanted->notation.unit, plain = s->looks[NNTI_UNIT] || s->looks[NNTI_WORD];
    const int many = s->distinct_amounts > NNTI_MOST_LABELS && !s->looks[NNTI_TITLED];
    int one = s->units.count == 1 && (known || !s->nonzero);
    if (wanted) one &= known || (!s->looks[NNTI_WORD] && nnti_is_harmless(*s->units.items));
    else if (nnti_few_recur(s->distinct_amounts, s->amounts)) one &= s->looks[NNTI_UNIT] && s->amounts == s->words;
    else one &= 2 * s->amounts > s->words && (plain || many || s->looks[NNTI_TITLED_FRACTION]);
    if (one) nnti_take_off_unit(s, known, err);
    else if (wanted) s->mixed = s->other_unit != NNTI_NONE || s->amounts == s->words;
    else
        s->mixed =
            s->units.count + (size_t)s->nonzero > 1 && s->units.count <= 6 &&
            2 * (s->looks[NNTI_LETTER] + s->looks[NNTI_UNIT]) > s->words &&
            (s->distinct_amounts > 50 || 2 * (s->distinct_amounts + s->distinct_numbers) > s->amounts + s->numbers);
    if (s->mixed && s->other_unit != NNTI_NONE) s->first_word = s->other_unit;
    return one || s->mixed;
}

static int nnti_words_tell_of_faults(const nnti_inference *s) {
    for (size_t i = 0; i < s->state->words.count; i++)
        if (s->entries[i].count && s->entries[i].token == NNTI_TOKEN_WORD && !nnti_tells_of_fault(nnti_word_text(s, i)))
            return 0;
    return 1;
}

/* Whether a column with words in it is one of numbers, so that the words are strays. */
static int nnti_words_are_strays(const nnti_inference *s) {
    int measured = s->fractions || s->distinct_numbers > NNTI_MOST_LABELS;
    const nnti_cell_type first = nnti_type_of(nnti_word_text(s, s->first_word), 0, NULL);
    if (nnti_is_number_type((int)first) && (s->numbers >= s->words || !s->state->mark)) return 1;
    if (s->numbers < s->words) return measured && s->distinct_words <= 3 && s->distinct_numbers > s->distinct_words;
    if (s->words == 1 || 20 * s->words < s->numbers || nnti_words_tell_of_faults(s)) return 1;
    int keys =
        s->distinct_words >= 10 && 2 * s->distinct_words > s->words && !s->fractions; /* such as ticket numbers */
    return measured && !keys;
}

static const char *nnti_or_ignore(const nnti_inference *s) {
    return s->table->reading->schema ? "" : ", or leave the column out with --ignore";
}

static void nnti_record_fault(const nnti_inference *s, nnt_error *err) {
    nnti_reading *reading = s->table->reading;
    size_t line = s->state->lines[s->first_word];
    char word[64], others[64] = "", cure[160], fault[sizeof err->message];
    const char *what = "is not a number";
    nnti_format(word, sizeof word, "%s", s->state->words.items[s->first_word]);
    nnti_format(cure, sizeof cure, "correct it, or give --missing '%s' if it means that there is none", word);
    if (s->words > 1) nnti_format(others, sizeof others, " (the first of %zu such cells)", s->words);
    if (s->mixed) {
        what = "has another unit";
        nnti_format(others, sizeof others, " than %s", s->units.count > 1 ? *s->units.items : "the bare numbers");
        nnti_format(cure, sizeof cure, "write all in one unit%s", nnti_or_ignore(s));
    } else if (nnti_word_type(s, s->first_word) > NNTI_CELL_WHOLE &&
               s->entries[s->first_word].bare == NNTI_TOKEN_WORD) {
        what = s->state->mark ? "does not go with the decimal mark of the other numbers"
                              : "may have a decimal comma or a thousands mark";
        nnti_format(cure, sizeof cure, "%s",
                    s->state->mark ? "correct it, or give --decimal" : "give --decimal , or --decimal .");
    } else if (nnti_is_one_of(nnti_word_text(s, s->first_word), "inf|+inf|-inf|infinity|+infinity|-infinity")) {
        what = "is not a finite number";
    } else if (line == s->table->first_line && !s->data->named && !reading->options.header) {
        nnti_format(cure, sizeof cure,
                    "correct it, or give --header yes if this line holds names, or --skip if it is a title");
    } else if (line == s->table->first_line && !s->column) {
        nnti_format(cure, sizeof cure, "correct it, or give --skip if the rows start further down");
    }
    nnti_format(fault, sizeof fault, "line %zu, %s: '%s' %s%s; %s", line, nnti_column_label(s->data, s->column).text,
                word, what, others, cure);
    reading->faults[s->column] = nnti_copy_string(fault, err);
}

/* A percent sign or a currency's is a unit too, though it was taken off each number as that was read. */
static void nnti_settle_signs(const nnti_inference *s, nnt_error *err) {
    char *unit = s->data->columns[s->column].notation.unit;
    const char *sign = "%|" NNTI_CURRENCIES;
    int signs = s->state->flags / NNTI_PERCENT;
    if (!signs) return;
    for (; !(signs & 1); signs /= 2) sign += strcspn(sign, "|") + 1;
    if (!*unit) nnti_format(unit, sizeof s->data->columns->notation.unit, "%.*s", (int)strcspn(sign, "|"), sign);
    if (signs == 1 && (!s->units.count || strcmp(unit, *s->units.items) == 0)) return;
    nnti_buffer fault = {NULL, 0, 0};
    nnti_buffer_print(&fault, err, "%s has '%s' and another unit, its own or the model's; write all in one unit%s",
                      nnti_column_label(s->data, s->column).text, unit, nnti_or_ignore(s));
    s->table->reading->faults[s->column] = fault.bytes;
}

static void nnti_settle_as_numbers(const nnti_inference *s, nnt_error *err) {
    for (size_t r = 0; r < s->data->info.rows; r++) {
        double *cell = &nnti_row(s->data, r)[s->column];
        size_t index = nnti_word_index(*cell);
        if (index == NNTI_NONE) continue;
        const nnti_token token = s->mixed && s->entries[index].bare ? s->entries[index].bare : s->entries[index].token;
        *cell = token == NNTI_TOKEN_NUMBER ? s->entries[index].value : nnti_nan();
    }
    for (size_t i = 0; i < s->state->words.count; i++)
        if (s->entries[i].token == NNTI_TOKEN_GAP)
            nnti_note(s->data, err, "'%s' among numbers is read as a missing value", s->state->words.items[i]);
    if (!s->words) nnti_settle_signs(s, err);
    if (s->words) nnti_record_fault(s, err);
}

/* A category's name: the word itself, unless it is a number that the model knows by its shortest text. */
static const char *nnti_category_name(const nnti_inference *s, size_t index, char number[NNTI_NUMBER_SIZE]) {
    const nnti_column *wanted = s->table->reading->wanted[s->column];
    nnti_slice word = nnti_word_text(s, index);
    if (!wanted || s->entries[index].token != NNTI_TOKEN_NUMBER ||
        nnti_names_find(&wanted->categories, word.text, word.length) != NNTI_NONE)
        return word.text;
    size_t length = nnti_format_number(number, s->entries[index].value, 0);
    return nnti_names_find(&wanted->categories, number, length) == NNTI_NONE ? word.text : number;
}

static void nnti_settle_as_categories(const nnti_inference *s, nnt_error *err) {
    nnti_names names = {NULL, 0, 0, NULL};
    char number[NNTI_NUMBER_SIZE];
    size_t present = 0, numeric = 0;
    for (size_t i = 0; i < s->state->words.count && !err->status; i++) {
        nnti_entry *entry = &s->entries[i];
        numeric += nnti_is_mostly_digits(nnti_word_text(s, i)) ? entry->count : 0;
        const char *name = entry->count && entry->token != NNTI_TOKEN_MARKER ? nnti_category_name(s, i, number) : NULL;
        entry->value = name ? (double)nnti_names_add(&names, name, strlen(name), err) : nnti_nan();
    }
    for (size_t r = 0; r < s->data->info.rows && !err->status; r++) {
        double *cell = &nnti_row(s->data, r)[s->column];
        if (nnti_word_index(*cell) != NNTI_NONE) *cell = s->entries[nnti_word_index(*cell)].value;
        else if (nnti_is_nan(*cell) || nnti_is_marker(s->table->reading->markers, *cell)) *cell = nnti_nan();
        else *cell = (double)nnti_names_add(&names, number, nnti_format_number(number, *cell, 0), err);
        present += !nnti_is_nan(*cell);
    }
    nnti_adopt_categories(s->data, s->column, &names, err);
    nnt_column *view = &s->data->columns[s->column].view;
    view->missing = s->data->info.rows - present;
    const char *word = s->words ? s->state->words.items[s->first_word] : "";
    const nnti_label label = nnti_column_label(s->data, s->column);
    if (!s->table->reading->wanted[s->column] && !s->state->labels) {
        const int keys = nnti_are_keys(names.count, present);
        if (keys) view->kind = NNT_KIND_IDENTIFIER;
        if (!keys && s->numbers >= s->words)
            nnti_note(s->data, err,
                      "%s mixes numbers with words such as '%s', and is read as categories; "
                      "if the words mean that there is no value, give --missing",
                      label.text, word);
        else if (2 * nnti_max(numeric, s->looks[NNTI_WORD] + s->looks[NNTI_UNIT]) > present && !s->state->like_dates &&
                 (!keys || s->state->listed))
            nnti_note(s->data, err, "%s is mostly digits, but '%s' is no number, so it is read as %zu categories",
                      label.text, word, names.count);
    }
    nnti_names_free(&names);
}

static void nnti_settle_as_dates(const nnti_inference *s) {
    nnt_column *view = &s->data->columns[s->column].view;
    view->kind = NNT_KIND_DATE;
    view->missing = s->data->info.rows - s->numbers - s->words;
}

/* A ratio such as 1:10 reads as a time of day, and a few dates may name batches. Dates that mostly differ stay dates,
 * which can have no role, since a model could learn nothing for the next one. */
static void nnti_settle_like_dates(const nnti_inference *s, nnt_error *err) {
    nnt_column *view = &s->data->columns[s->column].view;
    nnti_moment moments[2];
    int calendar = 0;
    for (size_t i = 0; i < s->state->words.count && !calendar; i++)
        calendar = s->entries[i].count && nnti_read_date(nnti_word_text(s, i), moments) &&
                   ((moments[0].parts | moments[1].parts) & NNTI_HAS_MONTH);
    nnti_settle_as_categories(s, err);
    if (view->kind == NNT_KIND_IDENTIFIER || (calendar && 2 * view->category_count > s->numbers + s->words))
        view->kind = NNT_KIND_DATE;
    else
        nnti_note(s->data, err, "%s looks like dates or times, and is read as categories since %s",
                  nnti_column_label(s->data, s->column).text,
                  s->state->listed ? "an option names it" : "a few values recur");
}

static void nnti_note_subtotals(const nnti_inference *s, nnt_error *err) {
    for (size_t i = 0; i < s->state->words.count; i++)
        if (s->entries[i].count && nnti_labels_totals(nnti_word_text(s, i)))
            nnti_note(s->data, err,
                      "line %zu has '%s' in %s, and is read as a row like the others; delete it if it holds totals",
                      s->state->lines[i], s->state->words.items[i], nnti_column_label(s->data, s->column).text);
}

NNTI_FN void nnti_settle_column(nnti_table *table, size_t column, nnt_error *err) {
    const nnti_column *wanted = table->reading->wanted[column];
    nnti_inference s;
    memset(&s, 0, sizeof s);
    s.table = table;
    s.data = table->reading->data;
    s.column = column;
    s.state = &table->columns[column];
    s.other_unit = NNTI_NONE;
    if (s.state->expected == NNT_KIND_NUMBER && !s.state->words.count && s.state->flags < NNTI_PERCENT) return;
    s.entries = NNTI_NEW(nnti_entry, s.state->words.count, err);
    if (!s.entries) return;
    if (wanted && *wanted->notation.unit)
        nnti_names_add(&s.units, wanted->notation.unit, strlen(wanted->notation.unit), err);
    nnti_settle_mark(&s);
    nnti_count_cells(&s, err);
    const int open = wanted ? wanted->view.kind == NNT_KIND_NUMBER : !s.state->labels;
    if (s.state->expected == NNT_KIND_DATE) nnti_settle_as_dates(&s);
    else if (s.state->like_dates) nnti_settle_like_dates(&s, err);
    else if (open ? nnti_judge_amounts(&s, wanted, err) || wanted || !s.words || nnti_words_are_strays(&s)
                  : !wanted && !s.words && !s.state->listed)
        nnti_settle_as_numbers(&s, err);
    else nnti_settle_as_categories(&s, err);
    if (!column && !wanted && s.data->columns[0].view.kind != NNT_KIND_NUMBER) nnti_note_subtotals(&s, err);
    nnti_names_free(&s.units);
    nnti_free(s.entries);
}
