/* Gives columns their roles, by the options or by default. */
#include "data/roles.h"

static const char *nnti_role_words(nnt_role role) {
    static const char *const words[] = {"ignored", "an input", "a target", "the weight", "the sequence"};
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
    if ((role == NNT_ROLE_WEIGHT || role == NNT_ROLE_SEQUENCE) && list.count > 1)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s takes one column, not %zu", option, list.count);
    for (size_t i = 0; i < list.count && !err->status; i++) {
        nnt_column *column = &data->columns[list.items[i]].view;
        nnti_label label = nnti_column_label(data, list.items[i]);
        if (column->kind == NNT_KIND_IDENTIFIER)
            column->kind = column->category_count ? NNT_KIND_CATEGORY : NNT_KIND_NUMBER;
        if (column->role != NNT_ROLE_IGNORED)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "%s cannot be both %s and %s", label.text, nnti_role_words(column->role),
                      nnti_role_words(role));
        else if (nnti_unfit_because(column) && (role != NNT_ROLE_SEQUENCE || column->kind != NNT_KIND_DATE))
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
    size_t first = nnti_min(columns - count, last - 1);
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
    if (count == 1 && last < columns)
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

NNTI_FN nnt_status nnti_assign_roles(nnt_data *data, const nnt_load_options *options, size_t default_targets,
                                     nnt_error *err) {
    nnti_give_named_role(data, options->targets, "target", NNT_ROLE_TARGET, err);
    nnti_give_named_role(data, options->weight, "weight", NNT_ROLE_WEIGHT, err);
    nnti_give_named_role(data, options->sequence, "sequence", NNT_ROLE_SEQUENCE, err);
    nnti_give_named_role(data, options->inputs, "inputs", NNT_ROLE_INPUT, err);
    nnti_column_list ignore = nnti_parse_columns(data, options->ignore, "ignore", err);
    char *ignored = NNTI_NEW(char, data->info.columns, err);
    if (ignored) {
        size_t outputs = default_targets > 1 ? default_targets : data->info.columns - data->file_columns;
        for (size_t i = 0; i < ignore.count; i++) ignored[ignore.items[i]] = 1;
        if (!options->targets) nnti_give_default_targets(data, ignored, default_targets, err);
        if (!options->inputs) nnti_give_default_inputs(data, ignored, outputs, err);
    }
    nnti_free(ignore.items);
    nnti_free(ignored);
    return err->status;
}
