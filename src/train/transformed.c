/* Which columns get a transform, and whether their values allow it. */
#include "data/roles.h"
#include "train/trainer.h"

static void nnti_check_domain(const nnt_data *data, size_t column, nnt_transform transform, const size_t *rows,
                              size_t count, nnt_error *err) {
    const nnti_transform *row = nnti_transform_of(transform);
    size_t first = NNTI_NONE, unfit = 0;
    for (size_t i = 0; i < count; i++) {
        const double value = nnti_row(data, rows[i])[column];
        if (nnti_is_nan(value) || value > row->above) continue;
        first = nnti_min(first, rows[i]);
        unfit++;
    }
    if (unfit)
        nnti_fail(err, NNT_ERROR_DATA,
                  "row %zu has %g in '%s', but --transform %s takes only numbers %s; mend the %zu such row%s, name a "
                  "marker with --missing, or train a new model without the transform of this column",
                  nnti_row_number(data, first), nnti_row(data, first)[column], data->columns[column].view.name,
                  row->name, row->above < 0 ? "from 0 up" : "above 0", unfit, unfit == 1 ? "" : "s");
}

static void nnti_check_transformable(const nnt_train_options *train, const nnt_data *data, size_t c, nnt_error *err) {
    const nnt_column *column = &data->columns[c].view;
    const int target = column->role == NNT_ROLE_TARGET;
    const char *why = !target && column->role != NNT_ROLE_INPUT                ? "is neither an input nor a target"
                      : target && data->info.task == NNT_TASK_CLASSIFY         ? "holds classes"
                      : column->kind == NNT_KIND_CATEGORY                      ? "holds categories"
                      : target && nnti_loss_kind_of(train->loss).probabilities ? "holds probabilities"
                                                                               : NULL;
    if (why)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "'%s' %s, so it can have no --transform; name other columns with --transform-columns", column->name,
                  why);
}

NNTI_FN nnt_transform *nnti_choose_transforms(const nnt_train_options *train, const nnt_data *data, const size_t *rows,
                                              size_t count, nnt_error *err) {
    if (train->transform_columns && train->transform <= NNT_TRANSFORM_NONE)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--transform-columns needs a --transform, such as log");
    if (train->transform <= NNT_TRANSFORM_NONE || err->status) return NULL;
    nnt_data *outline = nnti_data_like(data, err); /* for the parser to write its notes on */
    const nnti_column_list named = nnti_parse_columns(outline, train->transform_columns, "transform-columns", err);
    nnt_transform *transforms = NNTI_NEW(nnt_transform, data->info.columns, err);
    for (size_t i = 0; transforms && i < (train->transform_columns ? named.count : data->info.targets); i++) {
        const size_t c = train->transform_columns ? named.items[i] : data->targets[i];
        nnti_check_transformable(train, data, c, err);
        nnti_check_domain(data, c, transforms[c] = train->transform, rows, count, err);
    }
    nnti_free(named.items);
    nnt_data_free(outline);
    return transforms;
}

NNTI_FN void nnti_check_transforms(const nnti_binding *binding, const size_t *rows, size_t count, nnt_error *err) {
    const nnti_schema *schema = &binding->encoding->schema;
    for (size_t i = 0; i < schema->input_count + schema->target_count && !err->status; i++)
        if (schema->columns[i].transform)
            nnti_check_domain(binding->data, binding->columns[i], schema->columns[i].transform, rows, count, err);
}
