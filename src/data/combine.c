/* Data sets made of the rows of others: subsets, and one appended to another. */
#include "base/number.h"
#include "data/roles.h"

static void nnti_copy_notes(nnt_data *to, const nnt_data *from, nnt_error *err) {
    for (size_t i = 0; i < from->notes.count; i++) nnti_note(to, err, "%s", from->notes.items[i]);
}

NNTI_FN nnt_data *nnti_data_like(const nnt_data *data, nnt_error *err) {
    size_t columns = data->info.columns;
    nnt_data *like = nnti_data_new(columns, err);
    if (!like) return NULL;
    for (size_t c = 0; c < columns && !err->status; c++) nnti_column_copy(&like->columns[c], &data->columns[c], err);
    memcpy(like->inputs, data->inputs, data->info.inputs * sizeof(size_t));
    memcpy(like->targets, data->targets, data->info.targets * sizeof(size_t));
    like->info.inputs = data->info.inputs;
    like->info.targets = data->info.targets;
    like->info.task = data->info.task;
    like->info.format = nnti_copy_string(data->info.format, err);
    like->weight = data->weight;
    like->sequence = data->sequence;
    like->group_column = data->group_column;
    like->each = data->each;
    like->gradient_count = data->gradient_count;
    like->grouped = data->grouped;
    like->default_inputs = data->default_inputs;
    like->dates_ignored = data->dates_ignored;
    like->dating = data->dating;
    like->one_hot = data->one_hot;
    like->file_columns = data->file_columns;
    like->named = data->named;
    like->bound = data->bound;
    like->refusal = nnti_copy_string(data->refusal, err);
    nnti_names_add_all(&like->markers, &data->markers, err);
    nnti_names_add_all(&like->not_missing, &data->not_missing, err);
    nnti_copy_notes(like, data, err);
    return like;
}

NNTI_FN nnt_data *nnti_data_take(const nnt_data *data, const size_t *rows, const unsigned char *breaks, size_t count,
                                 nnt_error *err) {
    nnt_data *subset = nnti_data_like(data, err);
    if (!subset) return NULL;
    subset->origins = NNTI_NEW(size_t, count, err);
    if (data->group_ids) subset->group_ids = NNTI_NEW(uint64_t, count, err);
    if (!nnti_data_reserve(subset, count, err)) {
        subset->info.rows = count;
        nnti_subset_time(subset, data, rows, breaks, err);
    }
    if (!subset->origins || err->status) {
        nnt_data_free(subset);
        return NULL;
    }
    for (size_t i = 0, from = 0; i < count; i++) {
        const int filler = rows[i] == NNTI_NONE;
        from = filler ? from : rows[i];
        memcpy(nnti_row(subset, i), nnti_row(data, from), data->info.columns * sizeof(double));
        for (size_t c = 0; filler && c < data->info.columns; c++) nnti_row(subset, i)[c] = nnti_nan();
        subset->origins[i] = filler ? NNTI_FILLER : nnti_row_number(data, from) - 1;
        if (data->group_ids && subset->group_ids) subset->group_ids[i] = data->group_ids[from];
    }
    nnti_data_measure(subset);
    return subset;
}

NNT_API nnt_data *nnt_data_subset(const nnt_data *data, const size_t *rows, size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err) || !nnti_given(rows, "rows", err)) return NULL;
    if (!count) nnti_fail(err, NNT_ERROR_ARGUMENT, "a subset needs at least one row");
    for (size_t i = 0; i < count && !err->status; i++)
        if (rows[i] >= data->info.rows)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "rows[%zu] is %zu, but the data have %zu rows, counted from 0", i,
                      rows[i], data->info.rows);
    return nnti_data_take(data, rows, NULL, count, err);
}

/* ---- Appending ----
 *
 * All that can fail comes first, so that a failure leaves the data set as it was. The earlier rows are left alone
 * unless a new category sorts among theirs, or many files would take the square of the time. */

/* How one column takes in the values of its counterpart. */
typedef struct nnti_merger {
    const nnti_column *source; /* NULL where the new rows get no value */
    size_t from;
    nnt_kind kind;
    nnti_names categories; /* sorted: those that follow the kept ones */
    size_t kept;           /* all of the column's own categories, where they keep their indices; or else 0 */
    double *indices;       /* or NULL: the new index of each of its own */
} nnti_merger;

static void nnti_pair_columns(const nnt_data *data, const nnt_data *more, size_t *found, nnt_error *err) {
    size_t columns = data->info.columns;
    for (size_t c = 0; c < columns; c++) found[c] = c;
    if (data->bound && more->bound && data->info.inputs == more->info.inputs &&
        data->info.targets == more->info.targets && (data->weight == NNTI_NONE) == (more->weight == NNTI_NONE)) {
        for (size_t c = 0; c < columns; c++)
            found[c] = c == data->weight         ? more->weight
                       : c == data->sequence     ? more->sequence
                       : c == data->group_column ? more->group_column
                                                 : NNTI_NONE;
        for (size_t c = 0; data->gradient_count && c < columns * more->info.columns; c++) {
            const nnti_column *own = &data->columns[c % columns], *other = &more->columns[c / columns];
            if (own->view.role == NNT_ROLE_GRADIENT && other->view.role == NNT_ROLE_GRADIENT &&
                own->gradient == other->gradient)
                found[c % columns] = c / columns;
        }
        for (size_t i = 0; i < data->info.inputs; i++) found[data->inputs[i]] = more->inputs[i];
        for (size_t t = 0; t < data->info.targets; t++) found[data->targets[t]] = more->targets[t];
    } else if (more->info.columns != columns) {
        nnti_fail(err, NNT_ERROR_DATA, "rows of %zu columns cannot be added to rows of %zu", more->info.columns,
                  columns);
    } else if (data->named && more->named) {
        nnti_match_columns(data->columns, columns, more->columns, columns, found, err);
        for (size_t c = 0; c < columns; c++)
            if (found[c] == NNTI_NONE)
                nnti_fail(err, NNT_ERROR_DATA, "the rows to add lack %s; their columns are %s",
                          nnti_column_label(data, c).text, nnti_some_names(more).text);
    }
}

/* A value as a category's name. A short file may hold only those categories that look like numbers. */
static const char *nnti_category_text(const nnti_column *column, double value, char number[NNTI_NUMBER_SIZE]) {
    if (column->view.kind == NNT_KIND_CATEGORY) return column->categories.items[(size_t)value];
    nnti_format_number(number, value, 0);
    return number;
}

static const char *nnti_kind_words(nnt_kind kind) {
    static const char *const words[] = {"numbers", "categories", "dates", "names or keys", "nothing"};
    return words[kind];
}

/* Whether a column of numbers turns into the categories that follow it. An input does only if it holds their codes. */
static int nnti_numbers_are_codes(const nnt_data *data, size_t c, const nnti_column *source) {
    const nnti_column *column = &data->columns[c];
    if (column->view.kind != NNT_KIND_NUMBER || source->view.kind != NNT_KIND_CATEGORY) return 0;
    for (size_t r = 0; column->view.role == NNT_ROLE_INPUT && r < data->info.rows; r++) {
        char number[NNTI_NUMBER_SIZE];
        if (nnti_is_nan(nnti_row(data, r)[c])) continue;
        const char *name = nnti_category_text(column, nnti_row(data, r)[c], number);
        if (nnti_names_find(&source->categories, name, strlen(name)) == NNTI_NONE) return 0;
    }
    return column->view.role == NNT_ROLE_INPUT || column->view.role == NNT_ROLE_IGNORED;
}

/* Adds the values that are not among the `known` names. */
static void nnti_add_values(nnti_names *names, const nnti_names *known, const nnt_data *data, size_t c,
                            nnt_error *err) {
    for (size_t r = 0; r < data->info.rows && !err->status; r++) {
        char number[NNTI_NUMBER_SIZE];
        if (nnti_is_nan(nnti_row(data, r)[c])) continue;
        const char *name = nnti_category_text(&data->columns[c], nnti_row(data, r)[c], number);
        if (nnti_names_find(known, name, strlen(name)) == NNTI_NONE) nnti_names_add(names, name, strlen(name), err);
    }
}

static void nnti_plan_categories(nnti_merger *merger, nnt_data *data, size_t c, const nnt_data *more, nnt_error *err) {
    nnti_column *column = &data->columns[c];
    nnti_names *own = &column->categories, fresh = {NULL, 0, 0, NULL};
    if (column->view.kind == NNT_KIND_NUMBER) nnti_add_values(&fresh, own, data, c, err);
    if (merger->source) nnti_add_values(&fresh, own, more, merger->from, err);
    if (column->view.role == NNT_ROLE_INPUT && !data->bound)
        nnti_check_categories(data, c, own->count + fresh.count, err);
    merger->kept = own->count;
    for (size_t i = 0; merger->kept && i < fresh.count; i++)
        if (strcmp(fresh.items[i], own->items[own->count - 1]) < 0) merger->kept = 0;
    if (merger->kept) nnti_names_reserve(own, fresh.count, err);
    else nnti_names_add_all(&fresh, own, err);
    column->view.categories = own->items;
    nnti_names_sort(&merger->categories, &fresh, err);
    nnti_names_free(&fresh);
    if (merger->kept < own->count) merger->indices = NNTI_NEW(double, own->count, err);
    for (size_t i = 0; merger->indices && i < own->count; i++)
        merger->indices[i] = (double)nnti_names_find(&merger->categories, own->items[i], strlen(own->items[i]));
}

static void nnti_plan_merger(nnti_merger *merger, nnt_data *data, size_t c, const nnt_data *more, size_t from,
                             nnt_error *err) {
    const nnti_column *column = &data->columns[c], *source = from == NNTI_NONE ? NULL : &more->columns[from];
    merger->source = NULL;
    merger->from = from;
    merger->kind = source && column->view.kind == NNT_KIND_EMPTY ? source->view.kind : column->view.kind;
    if (source && nnti_numbers_are_codes(data, c, source)) merger->kind = NNT_KIND_CATEGORY;
    if (source && source->view.kind != NNT_KIND_EMPTY) {
        if (source->view.kind == merger->kind ||
            (source->view.kind == NNT_KIND_NUMBER && merger->kind == NNT_KIND_CATEGORY))
            merger->source = source;
        else if (column->view.role != NNT_ROLE_IGNORED && column->view.role < NNT_ROLE_SEQUENCE)
            nnti_fail(err, NNT_ERROR_DATA,
                      "%s holds %s, but %s in the rows to add; name it with --inputs or --target, or leave it out",
                      nnti_column_label(data, c).text, nnti_kind_words(merger->kind),
                      nnti_kind_words(source->view.kind));
    }
    const char *unit = column->notation.unit, *other = source ? source->notation.unit : "";
    if (*unit && *other && strcmp(unit, other) != 0 && column->view.role != NNT_ROLE_IGNORED)
        nnti_fail(err, NNT_ERROR_DATA, "%s is in '%s', but in '%s' in the rows to add; write both in one unit",
                  nnti_column_label(data, c).text, unit, other);
    if (merger->kind == NNT_KIND_CATEGORY) nnti_plan_categories(merger, data, c, more, err);
}

/* What a value of `source` becomes in `column`. */
static double nnti_merged_value(const nnti_merger *merger, const nnti_column *column, const nnti_column *source,
                                double value) {
    if (merger->kind != NNT_KIND_CATEGORY || nnti_is_nan(value)) return value;
    char number[NNTI_NUMBER_SIZE];
    const char *name = nnti_category_text(source, value, number);
    const size_t index = nnti_names_find(&merger->categories, name, strlen(name));
    return (double)(index != NNTI_NONE ? merger->kept + index
                                       : nnti_names_find(&column->categories, name, strlen(name)));
}

static void nnti_stage_groups(nnt_data *data, const nnt_data *more, nnt_error *err) {
    const size_t rows = data->info.rows, added = more->info.rows;
    if (data->group_ids) data->group_capacity = nnti_max(data->group_capacity, rows);
    uint64_t *ids = (uint64_t *)nnti_grow(data->group_ids, &data->group_capacity, rows + added, sizeof *ids, err);
    if (!ids) return;
    data->group_ids = ids;
    for (size_t r = 0; r < added; r++) ids[rows + r] = more->group_ids ? more->group_ids[r] : 0;
}

/* Writes the new rows past the counted ones, and checks them as weights and targets. */
static void nnti_stage_rows(nnt_data *data, const nnt_data *more, const nnti_merger *mergers, nnti_codes *codes,
                            nnt_error *err) {
    size_t rows = data->info.rows, added = more->info.rows;
    if (nnti_data_reserve(data, rows + added, err)) return;
    for (size_t r = 0; r < added; r++) {
        const double *from = nnti_row(more, r);
        double *to = nnti_row(data, rows + r);
        for (size_t c = 0; c < data->info.columns; c++) {
            const nnti_merger *merger = &mergers[c];
            to[c] = merger->source ? nnti_merged_value(merger, &data->columns[c], merger->source, from[merger->from])
                                   : nnti_nan();
        }
    }
    if (data->origins) {
        data->origin_capacity = nnti_max(data->origin_capacity, rows);
        size_t *origins = (size_t *)nnti_grow(data->origins, &data->origin_capacity, rows + added, sizeof(size_t), err);
        if (!origins) return;
        for (size_t r = rows; r < rows + added; r++) origins[r] = r;
        data->origins = origins;
    }
    nnti_stage_time(data, more, err);
    if (data->group_ids || more->group_ids) nnti_stage_groups(data, more, err);
    data->info.rows += added;
    nnti_check_added_rows(data, rows, codes, err);
    data->info.rows = rows;
}

static void nnti_commit_categories(nnt_data *data, size_t c, nnti_merger *merger) {
    nnti_column *column = &data->columns[c];
    if (merger->kept) {
        nnti_names_move(&column->categories, &merger->categories);
        column->view.category_count = column->categories.count;
        return;
    }
    for (size_t r = 0; merger->categories.count && r < data->info.rows; r++) {
        double *cell = &nnti_row(data, r)[c];
        if (nnti_is_nan(*cell)) continue;
        *cell = merger->indices ? merger->indices[(size_t)*cell] : nnti_merged_value(merger, column, column, *cell);
    }
    nnti_column_take_categories(column, &merger->categories);
}

static void nnti_commit_rows(nnt_data *data, const nnt_data *more, nnti_merger *mergers) {
    const size_t rows = data->info.rows;
    for (size_t c = 0; c < data->info.columns; c++) {
        nnti_column *column = &data->columns[c];
        const nnt_kind kind = mergers[c].kind;
        if (kind == NNT_KIND_CATEGORY) nnti_commit_categories(data, c, &mergers[c]);
        column->view.kind = kind;
        if (kind == NNT_KIND_DATE || kind == NNT_KIND_IDENTIFIER)
            column->view.missing += mergers[c].source ? mergers[c].source->view.missing : more->info.rows;
    }
    data->grouped |= more->grouped;
    data->info.rows += more->info.rows;
    nnti_data_measure_from(data, rows);
    nnti_data_measure_added_time(data, rows);
}

NNT_API nnt_status nnt_data_append(nnt_data *data, const nnt_data *more, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err) || !nnti_given(more, "more", err)) return err->status;
    size_t columns = data->info.columns, *found = NNTI_NEW(size_t, columns, err);
    nnti_merger *mergers = NNTI_NEW(nnti_merger, columns, err);
    if (found && mergers) {
        nnti_codes codes = data->codes;
        nnti_pair_columns(data, more, found, err);
        for (size_t c = 0; c < columns && !err->status; c++)
            nnti_plan_merger(&mergers[c], data, c, more, found[c], err);
        nnti_stage_rows(data, more, mergers, &codes, err);
        if (!err->status) nnti_names_add_all(&data->markers, &more->markers, err);
        if (!err->status) nnti_names_add_all(&data->not_missing, &more->not_missing, err);
        if (data != more) nnti_copy_notes(data, more, err);
        if (!err->status) nnti_commit_rows(data, more, mergers);
        if (!err->status) data->codes = codes;
        for (size_t c = 0; c < columns; c++) {
            nnti_names_free(&mergers[c].categories);
            nnti_free(mergers[c].indices);
        }
    }
    nnti_free(found);
    nnti_free(mergers);
    return err->status;
}
