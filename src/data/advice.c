/* Looks over a data set for what its owner would want to know: row indices, codes for "missing", misspellings. */
#include "data/advice.h"
#include "data/steps.h"

/* An index with no name, or with the one that pandas or R gave it on reading. Excel's Column1 is a name. */
static int nnti_is_unnamed_index(const nnt_data *data, size_t column) {
    const char *name = data->columns[column].view.name;
    if (!data->named || data->info.columns < 2) return 0;
    if (strncmp(name, "Unnamed: 0", 10) == 0 || strcmp(name, "...1") == 0) return 1;
    return !column && strcmp(name, "column1") == 0;
}

static int nnti_is_named_as_key(const char *name, size_t column) {
    nnti_slice text = {name, strlen(name)};
    if (!column && nnti_is_one_of(text, "#|no|no.|nr|nr.|row|rownames|obs")) return 1;
    if (nnti_is_one_of(text, "id|index|idx")) return 1;
    if (text.length < 3) return 0;
    nnti_slice tail = {name + text.length - 3, 3};
    int camel = tail.text[0] >= 'a' && tail.text[0] <= 'z' && tail.text[1] == 'I' && (tail.text[2] | 0x20) == 'd';
    return camel || nnti_is_one_of(tail, "_id| id|.id|-id");
}

/* Whole numbers, of which the first few dozen all differ. */
static int nnti_could_be_keys(const nnt_data *data, size_t column) {
    size_t rows = nnti_min(data->info.rows, NNTI_MOST_CODES);
    for (size_t r = 0; r < rows; r++) {
        double x = nnti_row(data, r)[column];
        for (size_t above = 0; above < r && !nnti_is_nan(x); above++)
            if (nnti_bits(nnti_row(data, above)[column]) == nnti_bits(x)) return 0;
    }
    return nnti_holds_whole_numbers(data, column);
}

/* Tables that were joined keep their own row numbers, so the count starts again now and then. */
static int nnti_counts_in_runs(const nnt_data *data, size_t column) {
    size_t steps = 0;
    if (!nnti_holds_whole_numbers(data, column) || data->columns[column].view.missing) return 0;
    for (size_t r = 1; r < data->info.rows; r++)
        steps += nnti_row(data, r)[column] == nnti_row(data, r - 1)[column] + 1;
    return 2 * steps > data->info.rows;
}

NNTI_FN void nnti_mark_row_indices(nnt_data *data) {
    for (size_t c = 0; data->named && data->info.columns > 1 && c < data->info.columns; c++) {
        nnt_column *column = &data->columns[c].view;
        if (column->kind != NNT_KIND_NUMBER || column->role != NNT_ROLE_IGNORED || c >= data->file_columns) continue;
        int unnamed = nnti_is_unnamed_index(data, c);
        if (((unnamed || nnti_is_named_as_key(column->name, c)) && nnti_could_be_keys(data, c)) ||
            (unnamed && nnti_counts_in_runs(data, c)))
            column->kind = NNT_KIND_IDENTIFIER;
    }
}

static int nnti_counts_rows(const nnt_data *data, size_t column) {
    const nnt_column *view = &data->columns[column].view;
    if (view->missing || data->info.rows < 10 || (view->min != 0 && view->min != 1)) return 0;
    for (size_t r = 0; r < data->info.rows; r++)
        if (nnti_row(data, r)[column] != view->min + (double)r) return 0;
    return 1;
}

/* Whether every number reads as a date such as 20240131. */
static int nnti_holds_compact_dates(const nnt_data *data, size_t column) {
    const nnt_column *view = &data->columns[column].view;
    if (view->min < 19000101 || view->max > 21001231 || !nnti_holds_whole_numbers(data, column)) return 0;
    for (size_t r = 0; r < data->info.rows; r++) {
        double x = nnti_row(data, r)[column];
        if (nnti_is_nan(x)) continue;
        long month = (long)x / 100 % 100, day = (long)x % 100;
        if (month < 1 || month > 12 || day < 1 || day > 31) return 0;
    }
    return 1;
}

static void nnti_advise_on_inputs(nnt_data *data, nnt_error *err) {
    for (size_t i = 0; i < data->info.inputs; i++) {
        size_t c = data->inputs[i];
        const nnt_column *column = &data->columns[c].view;
        nnti_slice name = {column->name, strlen(column->name)};
        const char *doubt = NULL;
        if (column->missing > data->info.rows / 2) doubt = "is mostly empty";
        else if (column->kind != NNT_KIND_NUMBER) continue;
        else if (nnti_is_one_of(name, "date|datum|datetime|timestamp")) doubt = "may hold dates as serial numbers";
        else if (nnti_is_one_of(name, "time|t|ts|epoch") && column->min > 9e8) doubt = "may hold Unix times";
        else if (data->info.inputs > 1 && nnti_counts_rows(data, c)) doubt = "only counts the rows";
        else if (nnti_holds_compact_dates(data, c)) doubt = "may hold dates, written as in 20240131";
        else if (nnti_is_unnamed_index(data, c)) doubt = "has no name, and may be an index";
        if (doubt)
            nnti_note(data, err, "%s %s, but is used as an input%s; --ignore %zu leaves it out",
                      nnti_column_label(data, c).text, doubt,
                      data->default_inputs && nnti_even_step(data, c, err) > 0 ? " unless the net is dynamic" : "",
                      c + 1);
    }
}

/* A column's lowest and highest values: how often each occurs, and the range of what is left without it. */
typedef struct nnti_extremes {
    double low, high, above_low, below_high;
    size_t lows, highs;
} nnti_extremes;

static void nnti_find_extremes(const nnt_data *data, nnti_extremes *all) {
    size_t columns = data->info.columns;
    for (size_t c = 0; c < columns; c++) {
        all[c].low = all[c].below_high = data->columns[c].view.min;
        all[c].high = all[c].above_low = data->columns[c].view.max;
    }
    for (size_t r = 0; r < data->info.rows; r++) {
        const double *row = nnti_row(data, r);
        for (size_t c = 0; c < columns; c++) {
            nnti_extremes *e = &all[c];
            double x = row[c];
            if (nnti_is_nan(x) || (x >= e->above_low && x <= e->below_high && x != e->low && x != e->high)) continue;
            if (x == e->low) e->lows++;
            else if (x < e->above_low) e->above_low = x;
            if (x == e->high) e->highs++;
            else if (x > e->below_high) e->below_high = x;
        }
    }
}

/* A value that recurs further from all others than they spread, or the one negative value; else NaN. */
static double nnti_far_off_value(const nnti_extremes *e) {
    int lone_negative = e->low <= -1 && e->low == floor(e->low) && e->above_low >= 0;
    if (e->lows > 1 && e->low != 0 && (lone_negative || e->above_low - e->low > e->high - e->above_low)) return e->low;
    if (e->highs > 1 && e->high != 0 && e->high - e->below_high > 2 * (e->below_high - e->low)) return e->high;
    return nnti_nan();
}

static void nnti_advise_on_far_values(nnt_data *data, nnt_error *err) {
    nnti_extremes *all = NNTI_NEW(nnti_extremes, data->info.columns, err);
    if (!all) return;
    nnti_find_extremes(data, all);
    double told[4];
    size_t told_count = 0;
    for (size_t c = 0; c < data->info.columns && told_count < NNTI_COUNT(told); c++) {
        const nnt_column *column = &data->columns[c].view;
        if (column->kind != NNT_KIND_NUMBER || column->role == NNT_ROLE_IGNORED || column->role >= NNT_ROLE_SEQUENCE ||
            column->missing == data->info.rows)
            continue;
        double value = nnti_far_off_value(&all[c]);
        size_t at = 0, sharing = 0;
        while (at < told_count && told[at] != value) at++;
        if (nnti_is_nan(value) || at < told_count || nnti_is_marker(&data->not_missing, value) ||
            nnti_count_distinct(data, c, 12) < 12)
            continue;
        told[told_count++] = value;
        for (size_t other = 0; other < data->info.columns; other++)
            sharing +=
                other != c && !nnti_is_nan(all[other].low) && (all[other].low == value || all[other].high == value);
        char others[64] = "";
        if (sharing) nnti_format(others, sizeof others, ", and in %zu more column%s", sharing, sharing > 1 ? "s" : "");
        nnti_note(data, err,
                  "%.17g lies apart from the other values, %zu times in %s%s; if it means that there is no value, give "
                  "--missing %.17g",
                  value, value == all[c].low ? all[c].lows : all[c].highs, nnti_column_label(data, c).text, others,
                  value);
    }
    nnti_free(all);
}

static void nnti_advise_on_class_codes(nnt_data *data, nnt_error *err) {
    size_t target = data->targets[0], codes = nnti_count_distinct(data, target, 11);
    if (codes >= 2 && codes <= 10 && data->info.rows >= 4 * codes && nnti_holds_whole_numbers(data, target))
        nnti_note(data, err,
                  "the target, %s, has only %zu values, all whole; if they stand for classes, give --task classify",
                  nnti_column_label(data, target).text, codes);
}

/* Takes the next character of a category, and folds it: full-width forms to ASCII, capitals to small letters, and any
 * accented Latin letter to '?', whether its accent is a character of its own or not. */
static char nnti_take_folded(const unsigned char **text) {
    const unsigned char *c = *text;
    int letter = *c++;
    if (letter == 0xef && (c[0] == 0xbc || c[0] == 0xbd) && c[1]) {
        letter = ((c[0] & 1) << 6 | (c[1] & 0x3f)) + ' ';
        c += 2;
    } else if (letter >= 0xc3 && letter <= 0xc5 && *c) {
        letter = '?';
        c++;
    }
    for (; c[0] == 0xcc && c[1]; c += 2) letter = '?';
    *text = c;
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Notes the first two categories of a column that are probably one, typed in two ways. */
static void nnti_advise_on_spellings(nnt_data *data, size_t column, nnt_error *err) {
    const nnti_names *categories = &data->columns[column].categories;
    nnti_names keys = {NULL, 0, 0, NULL};
    nnti_buffer key = {NULL, 0, 0};
    for (size_t k = 0; k < categories->count && !err->status; k++) {
        key.size = 0;
        for (const unsigned char *c = (const unsigned char *)categories->items[k]; *c;) {
            char folded = nnti_take_folded(&c);
            nnti_buffer_add(&key, &folded, folded != ' ' && folded != '_' && (folded != '.' || *c), err);
        }
        size_t twin = err->status ? k : nnti_names_add(&keys, key.bytes, key.size, err);
        if (twin >= k) continue;
        nnti_note(data, err, "'%s' and '%s' in %s are read as two categories; if they are one, spell them alike",
                  categories->items[twin], categories->items[k], nnti_column_label(data, column).text);
        break;
    }
    nnti_names_free(&keys);
    nnti_free(key.bytes);
}

NNTI_FN void nnti_advise(nnt_data *data, nnt_task asked, nnt_error *err) {
    nnti_advise_on_far_values(data, err);
    if (data->bound) return;
    if (asked == NNT_TASK_AUTO && data->info.task == NNT_TASK_REGRESS && data->info.targets == 1)
        nnti_advise_on_class_codes(data, err);
    nnti_advise_on_inputs(data, err);
    for (size_t c = 0; c < data->info.columns; c++)
        if (data->columns[c].view.role != NNT_ROLE_IGNORED && c != data->sequence)
            nnti_advise_on_spellings(data, c, err);
}
