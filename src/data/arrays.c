/* Data sets made from the caller's arrays. */
#include "data/roles.h"

/* One of the caller's arrays, of floats or doubles. */
typedef struct nnti_caller_array {
    const void *values;
    size_t width;
    nnt_role role;
    const char *stem, *plural;
} nnti_caller_array;

static void nnti_copy_caller_array(nnt_data *data, size_t first, const nnti_caller_array *array, int floats,
                                   nnt_error *err) {
    nnti_data_number_names(data, first, array->width, array->stem, err);
    for (size_t c = 0; c < array->width; c++) nnti_data_give_role(data, first + c, array->role);
    for (size_t r = 0, at = 0; r < data->info.rows && !err->status; r++) {
        double *row = nnti_row(data, r) + first;
        for (size_t c = 0; c < array->width; c++, at++) {
            row[c] = floats ? (double)((const float *)array->values)[at] : ((const double *)array->values)[at];
            if (nnti_is_nan(row[c])) row[c] = nnti_nan();
            else if (!nnti_is_finite(row[c]))
                nnti_fail(err, NNT_ERROR_DATA, "row %zu, column %zu of the %s is infinite; a missing value is NaN",
                          r + 1, c + 1, array->plural);
        }
    }
}

static nnt_data *nnti_data_from_arrays(size_t rows, const void *inputs, size_t input_width, const void *targets,
                                       size_t target_width, const void *weights, int floats, nnt_task task,
                                       nnt_error *err) {
    static const char format[] = "arrays";
    const nnti_caller_array arrays[] = {{inputs, input_width, NNT_ROLE_INPUT, "x", "inputs"},
                                        {targets, targets ? target_width : 0, NNT_ROLE_TARGET, "y", "targets"},
                                        {weights, weights ? 1U : 0U, NNT_ROLE_WEIGHT, "w", "weights"}};
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const int series = !input_width && targets;
    if (!nnti_given(series ? targets : inputs, "inputs", err)) return NULL;
    size_t columns = nnti_add(nnti_add(input_width, arrays[1].width), arrays[2].width);
    if (!rows || (inputs && !input_width) || (targets && !target_width))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the argument '%s' is 0",
                  !rows                    ? "rows"
                  : inputs && !input_width ? "input_width"
                                           : "target_width");
    if (nnti_mul(nnti_mul(rows, columns), sizeof(double)) > NNTI_NONE / 2)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "no array can have %zu rows of %zu values", rows, columns);

    nnt_data *data = nnti_data_new(columns, err);
    if (!data) return NULL;
    data->info.format = nnti_copy_string(format, err);
    if (!nnti_data_reserve(data, rows, err)) data->info.rows = rows;
    for (size_t i = 0, first = 0; i < NNTI_COUNT(arrays); first += arrays[i++].width)
        nnti_copy_caller_array(data, first, &arrays[i], floats, err);
    if (nnti_settle_task(data, task, err)) {
        nnt_data_free(data);
        return NULL;
    }
    nnti_data_measure(data);
    return data;
}

NNT_API nnt_data *nnt_data_create(size_t rows, const double *inputs, size_t input_width, const double *targets,
                                  size_t target_width, const double *weights, nnt_task task, nnt_error *err) {
    return nnti_data_from_arrays(rows, inputs, input_width, targets, target_width, weights, 0, task, err);
}

NNT_API nnt_data *nnt_data_createf(size_t rows, const float *inputs, size_t input_width, const float *targets,
                                   size_t target_width, const float *weights, nnt_task task, nnt_error *err) {
    return nnti_data_from_arrays(rows, inputs, input_width, targets, target_width, weights, 1, task, err);
}

NNT_API nnt_status nnt_data_set_groups(nnt_data *data, const double *groups, size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err) || !nnti_given(groups, "groups", err)) return err->status;
    if (count != data->info.rows)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the data have %zu rows, but %zu groups are given", data->info.rows, count);
    for (size_t r = 0; r < count && !err->status; r++)
        if (!nnti_is_finite(groups[r])) nnti_fail(err, NNT_ERROR_DATA, "the group of row %zu is not a number", r + 1);
    uint64_t *ids = NNTI_NEW(uint64_t, count, err);
    if (!ids) return err->status;
    for (size_t r = 0; r < count; r++) ids[r] = nnti_group_id(NULL, groups[r]);
    nnti_free(data->group_ids);
    data->group_ids = ids;
    data->group_capacity = count;
    data->grouped = 1;
    return NNT_OK;
}

NNT_API nnt_status nnt_data_set_each(nnt_data *data, size_t column, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err)) return err->status;
    if (column >= data->info.columns || data->columns[column].view.role != NNT_ROLE_INPUT)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "column %zu, counted from 0, is no input of the data", column);
    data->each = column;
    return NNT_OK;
}

NNT_API nnt_status nnt_data_set_gradients(nnt_data *data, size_t first, size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err)) return err->status;
    for (size_t c = first; c - first < count; c++)
        if (c >= data->info.columns || c == data->each || data->columns[c].view.role > NNT_ROLE_INPUT)
            return nnti_fail(err, NNT_ERROR_ARGUMENT, "column %zu, counted from 0, is neither an input nor ignored", c);
    size_t kept = 0;
    for (size_t i = 0; i < data->info.inputs; i++)
        if (data->inputs[i] - first >= count) data->inputs[kept++] = data->inputs[i];
    data->info.inputs = kept;
    for (size_t c = first; c - first < count; c++) nnti_data_give_role(data, c, NNT_ROLE_GRADIENT);
    return NNT_OK;
}
