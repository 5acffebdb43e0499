/* Finds a model's columns in a file that is read for it. */
#include "io/reading.h"

/* Takes the columns that an option lists in place of `count` of the model's. */
static void nnti_rebind(nnt_data *data, const char *text, const char *option, size_t *found, size_t count,
                        nnt_error *err) {
    if (!text) return;
    nnti_column_list list = nnti_parse_columns(data, text, option, err);
    if (list.count != count)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s lists %zu columns, but the model has %zu", option, list.count, count);
    for (size_t i = 0; i < count && !err->status; i++) found[i] = list.items[i];
    nnti_free(list.items);
}

static void nnti_find_by_position(const nnti_reading *reading, size_t *found, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    size_t width = reading->data->file_columns, needed = nnti_needed_columns(schema);
    for (size_t i = 0; i < schema->input_count + schema->target_count; i++) {
        if (width == schema->file_columns) found[i] = schema->positions[i] < width ? schema->positions[i] : NNTI_NONE;
        else found[i] = width == needed && i < width ? i : NNTI_NONE;
    }
    const char *role = schema->input_count ? "inputs" : "targets";
    const int listed =
        schema->input_count ? reading->options.inputs != NULL : reading->options.targets || reading->labels;
    if (width != schema->file_columns && width != needed && !listed)
        nnti_fail(err, NNT_ERROR_DATA,
                  "%s has %zu columns; without names on both sides, the model needs its %zu %s alone, or all %zu "
                  "columns of its training file; or list the %s with --%s",
                  reading->source.name, width, needed, role, schema->file_columns, role,
                  schema->input_count ? "inputs" : "target");
}

/* A labels file holds exactly the targets, or has them where the model's own labels file did. */
static void nnti_find_in_labels(const nnti_reading *reading, size_t *targets) {
    const nnti_schema *schema = reading->schema;
    size_t count = reading->labels->info.columns, first = reading->data->file_columns;
    for (size_t t = 0; t < schema->target_count; t++) {
        size_t position = schema->positions[schema->input_count + t];
        if (targets[t] != NNTI_NONE && targets[t] >= first) continue;
        if (count == schema->target_count) targets[t] = first + t;
        else if (position >= schema->file_columns && position - schema->file_columns < count)
            targets[t] = first + position - schema->file_columns;
    }
}

/* With "none", whatever stands in the targets' columns is no obstacle to prediction. */
static int nnti_wants_targets(const nnti_reading *reading) {
    return !reading->options.targets || strcmp(reading->options.targets, "none") != 0;
}

static void nnti_find_model_columns(const nnti_reading *reading, size_t *found, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    nnt_data *data = reading->data;
    size_t *targets = found + schema->input_count;
    if (schema->named && data->named) nnti_match_names(schema, data->columns, data->info.columns, found, err);
    else nnti_find_by_position(reading, found, err);
    if (reading->labels) nnti_find_in_labels(reading, targets);
    nnti_rebind(data, reading->options.inputs, "inputs", found, schema->input_count, err);
    if (nnti_wants_targets(reading))
        nnti_rebind(data, reading->options.targets, "target", targets, schema->target_count, err);
    for (size_t i = 0; i < (nnti_wants_targets(reading) ? nnti_needed_columns(schema) : schema->input_count); i++)
        if (found[i] == NNTI_NONE)
            nnti_fail(err, NNT_ERROR_DATA,
                      "%s lacks the model's %s '%s'; its columns are %s. To use others, list them with --%s",
                      reading->source.name, schema->input_count ? "input" : "target", schema->columns[i].view.name,
                      nnti_some_names(data).text, schema->input_count ? "inputs" : "target");
}

static void nnti_bind_column(nnti_reading *reading, size_t column, nnt_role role, const nnti_column *wanted,
                             nnt_error *err) {
    nnt_data *data = reading->data;
    if (data->columns[column].view.role != NNT_ROLE_IGNORED)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "%s is given two roles; check --inputs, --target, --weight, --sequence, --group and --gradients",
                  nnti_column_label(data, column).text);
    if (err->status) return;
    nnti_data_give_role(data, column, role);
    reading->wanted[column] = wanted;
}

/* The targets are bound all together, or not at all. */
static void nnti_bind_targets(nnti_reading *reading, const size_t *targets, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    const nnti_column *wanted = schema->columns + schema->input_count;
    size_t absent = 0, last_absent = 0;
    for (size_t t = 0; t < schema->target_count; t++) {
        if (targets[t] != NNTI_NONE &&
            (reading->options.targets || reading->data->columns[targets[t]].view.role == NNT_ROLE_IGNORED))
            continue;
        absent++;
        last_absent = t;
    }
    if (absent && reading->labels)
        nnti_fail(err, NNT_ERROR_DATA, "the labels have %zu columns, but the model has %zu targets",
                  reading->labels->info.columns, schema->target_count);
    if (absent && absent < schema->target_count)
        nnti_note(reading->data, err, "the model's target '%s' is absent, so none of its targets is read",
                  wanted[last_absent].view.name);
    for (size_t t = 0; t < schema->target_count && !absent; t++)
        nnti_bind_column(reading, targets[t], NNT_ROLE_TARGET, &wanted[t], err);
}

/* The column that an option lists, or else the one that the model remembers, which a file may lack. */
static void nnti_bind_single(nnti_reading *reading, const char *text, const char *option, nnt_role role,
                             const char *name, size_t position, nnt_error *err) {
    nnt_data *data = reading->data;
    nnti_column_list list = nnti_parse_columns(data, text, option, err);
    size_t column = list.count ? list.items[0] : NNTI_NONE;
    if (list.count > 1) nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s takes one column, not %zu", option, list.count);
    if (name && !text) column = nnti_find_remembered(reading->schema, name, position, data, err);
    nnti_free(list.items);
    if (column == NNTI_NONE) return;
    const nnt_role has = data->columns[column].view.role;
    if (role == NNT_ROLE_GROUP && (has == NNT_ROLE_INPUT || has == NNT_ROLE_SEQUENCE)) data->group_column = column;
    else if (text || has == NNT_ROLE_IGNORED) nnti_bind_column(reading, column, role, NULL, err);
}

NNTI_FN nnt_status nnti_reading_bind(nnti_reading *reading, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    size_t *found = schema ? NNTI_NEW(size_t, schema->input_count + schema->target_count, err) : NULL;
    if (!found) return err->status;
    nnti_find_model_columns(reading, found, err);
    for (size_t i = 0; i < schema->input_count && !err->status; i++)
        nnti_bind_column(reading, found[i], NNT_ROLE_INPUT, &schema->columns[i], err);
    if (!err->status && nnti_wants_targets(reading)) nnti_bind_targets(reading, found + schema->input_count, err);
    nnti_bind_single(reading, reading->options.weight, "weight", NNT_ROLE_WEIGHT, NULL, 0, err);
    nnti_bind_single(reading, reading->options.sequence, "sequence", NNT_ROLE_SEQUENCE, schema->sequence,
                     schema->sequence_position, err);
    nnti_bind_single(reading, reading->options.group, "group", NNT_ROLE_GROUP, schema->group, schema->group_position,
                     err);
    const nnti_column_list gradients = nnti_parse_columns(reading->data, reading->options.gradients, "gradients", err);
    for (size_t i = 0; i < gradients.count; i++)
        nnti_bind_column(reading, gradients.items[i], NNT_ROLE_GRADIENT, NULL, err);
    nnti_free(gradients.items);
    if (reading->options.each)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--each is for training from the start; a model knows its own column");
    if (reading->options.task && reading->options.task != schema->task)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the model has settled its task, which --task cannot change");
    reading->data->bound = 1;
    nnti_free(found);
    return err->status;
}

NNTI_FN void nnti_conform_to_model(nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    for (size_t c = 0; c < data->info.columns && !err->status; c++) {
        if (!reading->wanted[c]) continue;
        nnt_column *column = &data->columns[c].view;
        nnt_kind kind = reading->wanted[c]->view.kind;
        if (column->kind == NNT_KIND_IDENTIFIER) column->kind = NNT_KIND_CATEGORY;
        if (column->kind == NNT_KIND_NUMBER && kind == NNT_KIND_CATEGORY) nnti_numbers_to_categories(data, c, err);
        if (column->kind != kind)
            nnti_fail(err, NNT_ERROR_DATA, "%s holds text or dates, but the model's '%s' is a number",
                      nnti_column_label(data, c).text, reading->wanted[c]->view.name);
    }
}
