/* Gives columns their roles, by the options or by default. */
#include "data/roles.h"

static const char *nnti_role_words(nnt_role role) {
    static const char *const words[] = {"ignored",      "an input",  "a target",  "the weight",
                                        "the sequence", "the group", "a gradient"};
    return words[role];
}

/* Why a column is not used unless asked for, or NULL. */
static const char *nnti_unfit_because(const nnt_column *column) {
    switch (column->kind) {
    case NNT_KIND_DATE: return "holds dates or times";
    case NNT_KIND_IDENTIFIER: return column->category_count ? "looks like names or keys" : "only numbers the rows";
    case NNT_KIND_EMPTY: return "is empty";
    default: return NULL;
    }
}

NNTI_FN nnt_status nnti_check_categories(const nnt_data *data, size_t column, size_t count, nnt_error *err) {
    if (count <= NNTI_MAX_CATEGORIES) return err->status;
    return nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                     "%s has %zu categories, past the limit of %d for an input; group the rare ones, or leave it out",
                     nnti_column_label(data, column).text, count, NNTI_MAX_CATEGORIES);
}

static void nnti_give_named_role(nnt_data *data, const char *text, const char *option, nnt_role role, nnt_error *err) {
    nnti_column_list list = nnti_parse_columns(data, text, option, err);
    if (role >= NNT_ROLE_WEIGHT && role != NNT_ROLE_GRADIENT && list.count > 1)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s takes one column, not %zu", option, list.count);
    for (size_t i = 0; i < list.count && !err->status; i++) {
        nnt_column *column = &data->columns[list.items[i]].view;
        nnti_label label = nnti_column_label(data, list.items[i]);
        if (column->kind == NNT_KIND_IDENTIFIER)
            column->kind = column->category_count ? NNT_KIND_CATEGORY : NNT_KIND_NUMBER;
        if (role == NNT_ROLE_GROUP && (column->role == NNT_ROLE_INPUT || column->role == NNT_ROLE_SEQUENCE))
            data->group_column = list.items[i];
        else if (column->role != NNT_ROLE_IGNORED)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "%s cannot be both %s and %s", label.text, nnti_role_words(column->role),
                      nnti_role_words(role));
        else if (nnti_unfit_because(column) &&
                 (role < NNT_ROLE_SEQUENCE ||
                  column->kind != (role == NNT_ROLE_GRADIENT ? NNT_KIND_EMPTY : NNT_KIND_DATE)))
            nnti_fail(err, NNT_ERROR_DATA, "%s %s, so it cannot be %s; take it out of --%s", label.text,
                      nnti_unfit_because(column), nnti_role_words(role), option);
        else if (role != NNT_ROLE_INPUT || !nnti_check_categories(data, list.items[i], column->category_count, err))
            nnti_data_give_role(data, list.items[i], role);
    }
    nnti_free(list.items);
}

static void nnti_refuse(nnt_data *data, const char *refusal, nnt_error *err) {
    data->refusal = nnti_copy_string(refusal, err);
    nnti_note(data, err, "%s", refusal);
}

/* 0 and 1, -1 and 1, or the categories False and True, whose indices are 0 and 1. */
static int nnti_may_be_flag(const nnt_column *column) {
    if (column->kind != NNT_KIND_CATEGORY)
        return column->kind == NNT_KIND_NUMBER && column->min >= -1 && column->max <= 1;
    return column->category_count == 2 && strchr("FfNn", *column->categories[0]) &&
           strchr("TtYy", *column->categories[1]);
}

static int nnti_is_off(double x) { return !nnti_bits(fabs(x)) || nnti_bits(x) == nnti_bits(-1); }

/* How many columns before `end` make up one class, with a single flag on in every row; or 0. Two of them must have a
 * 1, and a column must be left for the inputs. */
static size_t nnti_one_hot_run(const nnt_data *data, const char *ignored, size_t end) {
    size_t first = end, start = end, latest = 0;
    for (; first > 1 && !ignored[first - 1]; first--) {
        const nnt_column *column = &data->columns[first - 1].view;
        if (!nnti_may_be_flag(column)) break;
        if (column->role != NNT_ROLE_IGNORED && column->role != NNT_ROLE_TARGET) break;
    }
    for (int pass = 0; pass < 2; pass++) { /* the first finds where the run starts, the second checks all of it */
        for (size_t r = 0; end - first > 1 && r < data->info.rows; r++) {
            const double *row = nnti_row(data, r);
            size_t hot = end - 1;
            if (nnti_is_nan(row[hot])) continue;
            while (hot > first && nnti_is_off(row[hot])) hot--;
            if (nnti_bits(row[hot]) != nnti_bits(1)) return 0;
            for (size_t c = start; pass && c < hot; c++)
                if (!nnti_is_off(row[c])) return 0;
            start = nnti_min(start, hot);
            latest = nnti_max(latest, hot);
        }
    }
    return start < latest ? end - start : 0;
}

/* As inputs, the other columns of a one-hot class would give the target away. */
static void nnti_leave_out_other_classes(nnt_data *data, char *ignored, nnt_error *err) {
    const size_t end = data->info.columns, run = nnti_one_hot_run(data, ignored, end);
    size_t targets = 0;
    for (size_t c = end - run; c < end; c++) targets += data->columns[c].view.role == NNT_ROLE_TARGET;
    if (!targets || targets == run) return;
    memset(ignored + end - run, 1, run);
    data->one_hot = 1;
    nnti_note(data, err,
              "columns %zu to %zu are one class, with one of them on in each row, so none of them is an input",
              end - run + 1, end);
}

/* A column that is refused as the target joins the ignored ones. */
static void nnti_give_default_targets(nnt_data *data, char *ignored, size_t count, nnt_error *err) {
    if (!count) {
        nnti_refuse(data, "the file holds no targets; give them with --labels FILE, or name them with --target", err);
        return;
    }
    size_t columns = data->info.columns, last = columns;
    while (last && (ignored[last - 1] || data->columns[last - 1].view.role != NNT_ROLE_IGNORED)) last--;
    if (last <= columns - count && (!last || count > 1 || data->file_columns < columns)) {
        nnti_refuse(data, "no column is left to be the target; name one with --target", err);
        return;
    }
    size_t run = count == 1 && data->file_columns == columns ? nnti_one_hot_run(data, ignored, last) : 0;
    for (size_t c = last - run; c < last; c++)
        if (data->columns[c].view.kind != NNT_KIND_NUMBER || data->columns[c].view.min < 0) run = 0;
    size_t first = run ? last - run : nnti_min(columns - count, last - 1);
    for (size_t c = first; c < last; c++) {
        const nnt_column *column = &data->columns[c].view;
        const char *reason = nnti_unfit_because(column);
        if (!reason && count == 1 && column->missing > data->info.rows / 2) reason = "is mostly empty";
        if (!reason || ignored[c]) continue;
        char refusal[256];
        nnti_format(refusal, sizeof refusal, "the default target, %s, %s; name the target with --target",
                    nnti_column_label(data, c).text, reason);
        nnti_refuse(data, refusal, err);
        ignored[c] = 1;
        return;
    }
    for (size_t c = first; c < last; c++)
        if (!ignored[c] && data->columns[c].view.role == NNT_ROLE_IGNORED)
            nnti_data_give_role(data, c, NNT_ROLE_TARGET);
    data->one_hot = run != 0;
    if (run)
        nnti_note(data, err, "columns %zu to %zu are one class, as a 1 among 0s, and are the target", first + 1, last);
    else if (count == 1 && last < columns)
        nnti_note(data, err, "the target is %s, the last that the options leave", nnti_column_label(data, first).text);
}

/* The last `outputs` columns are a FANN file's outputs or a labels file, so they are never inputs by default. */
static void nnti_give_default_inputs(nnt_data *data, const char *ignored, size_t outputs, nnt_error *err) {
    for (size_t c = 0; c < data->info.columns - outputs; c++) {
        const nnt_column *column = &data->columns[c].view;
        if (ignored[c] || column->role != NNT_ROLE_IGNORED) continue;
        const char *reason = nnti_unfit_because(column);
        if (reason) nnti_note(data, err, "%s %s, and is left out", nnti_column_label(data, c).text, reason);
        else nnti_data_give_role(data, c, NNT_ROLE_INPUT);
    }
}

/* It is an input whether or not the options list it. Among the default inputs it keeps its place. */
static void nnti_give_each(nnt_data *data, const char *text, nnt_error *err) {
    nnti_column_list list = nnti_parse_columns(data, text, "each", err);
    if (list.count > 1) nnti_fail(err, NNT_ERROR_ARGUMENT, "--each takes one column, not %zu", list.count);
    if (list.count) data->each = list.items[0];
    nnti_free(list.items);
    if (data->each != NNTI_NONE && data->columns[data->each].view.role != NNT_ROLE_INPUT)
        nnti_give_named_role(data, text, "each", NNT_ROLE_INPUT, err);
}

NNTI_FN nnt_status nnti_assign_roles(nnt_data *data, const nnt_load_options *options, size_t default_targets,
                                     nnt_error *err) {
    nnti_give_named_role(data, options->targets, "target", NNT_ROLE_TARGET, err);
    nnti_give_named_role(data, options->weight, "weight", NNT_ROLE_WEIGHT, err);
    nnti_give_named_role(data, options->sequence, "sequence", NNT_ROLE_SEQUENCE, err);
    nnti_give_named_role(data, options->gradients, "gradients", NNT_ROLE_GRADIENT, err);
    nnti_give_named_role(data, options->inputs, "inputs", NNT_ROLE_INPUT, err);
    nnti_give_each(data, options->each, err);
    nnti_give_named_role(data, options->group, "group", NNT_ROLE_GROUP, err);
    data->default_inputs = !options->inputs;
    nnti_column_list ignore = nnti_parse_columns(data, options->ignore, "ignore", err);
    char *ignored = NNTI_NEW(char, data->info.columns, err);
    if (ignored) {
        size_t outputs = default_targets > 1 ? default_targets : data->info.columns - data->file_columns;
        for (size_t i = 0; i < ignore.count; i++) ignored[ignore.items[i]] = 1;
        for (size_t c = 0; c < data->info.columns; c++)
            if (data->columns[c].settings) ignored[c] = 1;
        if (!options->targets) nnti_give_default_targets(data, ignored, default_targets, err);
        if (!options->inputs && !outputs) nnti_leave_out_other_classes(data, ignored, err);
        if (!options->inputs) nnti_give_default_inputs(data, ignored, outputs, err);
        for (size_t *input = data->inputs; !options->inputs && data->each != NNTI_NONE &&
                                           input + 1 < data->inputs + data->info.inputs && input[1] < data->each;
             input++)
            input[0] = input[1], input[1] = data->each;
    }
    nnti_free(ignore.items);
    nnti_free(ignored);
    return err->status;
}
