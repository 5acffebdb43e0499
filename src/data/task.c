/* Tells regression from classification, and checks that targets and weights can serve. */
#include "data/roles.h"

static void nnti_take_code(nnti_codes *codes, double x) {
    if (nnti_is_nan(x)) return;
    size_t at = codes->count < NNTI_MOST_CODES ? 0 : NNTI_MOST_CODES;
    while (at < codes->count && codes->distinct[at] != x) at++;
    if (at == codes->count && at < NNTI_MOST_CODES) codes->distinct[codes->count++] = x;
    codes->fractions |= x != floor(x);
}

NNTI_FN size_t nnti_count_distinct(const nnt_data *data, size_t column, size_t most) {
    nnti_codes codes = {0, 0, {0}, 0};
    for (size_t r = 0; r < data->info.rows && codes.count < most; r++)
        nnti_take_code(&codes, nnti_row(data, r)[column]);
    return codes.count;
}

NNTI_FN int nnti_holds_whole_numbers(const nnt_data *data, size_t column) {
    for (size_t r = 0; r < data->info.rows; r++) {
        double x = nnti_row(data, r)[column];
        if (!nnti_is_nan(x) && x != floor(x)) return 0;
    }
    return 1;
}

/* The first row whose targets are neither one-hot nor all missing, or NNTI_NONE. */
static size_t nnti_first_not_one_hot(const nnt_data *data, size_t first) {
    size_t count = data->info.targets;
    for (size_t r = first; r < data->info.rows; r++) {
        const double *row = nnti_row(data, r);
        size_t missing = 0, ones = 0, zeros = 0;
        for (size_t t = 0; t < count; t++) {
            double x = row[data->targets[t]];
            if (nnti_is_nan(x)) missing++;
            else if (x == 1) ones++;
            else if (x == 0) zeros++;
        }
        if (missing < count && (ones != 1 || zeros != count - 1)) return r;
    }
    return NNTI_NONE;
}

static void nnti_check_weights(const nnt_data *data, size_t first, nnt_error *err) {
    if (data->weight == NNTI_NONE) return;
    nnti_label label = nnti_column_label(data, data->weight);
    if (data->columns[data->weight].view.kind != NNT_KIND_NUMBER)
        nnti_fail(err, NNT_ERROR_DATA, "weights must be numbers, and %s holds text", label.text);
    for (size_t r = first; r < data->info.rows && !err->status; r++) {
        double x = nnti_row(data, r)[data->weight];
        if (!nnti_is_finite(x) || x < 0)
            nnti_fail(err, NNT_ERROR_DATA, "the weight of row %zu is %s; give a number of 0 or more",
                      nnti_row_number(data, r), nnti_is_nan(x) ? "missing" : "negative");
    }
}

static nnt_task nnti_task_of_one(const nnt_data *data, nnti_codes *codes, nnt_task task, nnt_error *err) {
    size_t target = data->targets[0];
    nnti_label label = nnti_column_label(data, target);
    if (data->columns[target].view.kind == NNT_KIND_CATEGORY) {
        if (task == NNT_TASK_REGRESS)
            nnti_fail(err, NNT_ERROR_DATA, "regression needs numbers, and the target, %s, holds text such as '%s'",
                      label.text,
                      data->columns[target].categories.count ? data->columns[target].categories.items[0] : "");
        return NNT_TASK_CLASSIFY;
    }
    if (task != NNT_TASK_CLASSIFY) return NNT_TASK_REGRESS;
    for (; codes->rows < data->info.rows; codes->rows++) nnti_take_code(codes, nnti_row(data, codes->rows)[target]);
    if (codes->fractions && codes->count == NNTI_MOST_CODES)
        nnti_fail(err, NNT_ERROR_DATA, "the target, %s, holds measurements rather than class codes; use --task regress",
                  label.text);
    return NNT_TASK_CLASSIFY;
}

static nnt_task nnti_task_of_several(const nnt_data *data, size_t first, nnt_task task, nnt_error *err) {
    for (size_t t = 0; t < data->info.targets; t++)
        if (data->columns[data->targets[t]].view.kind == NNT_KIND_CATEGORY)
            nnti_fail(err, NNT_ERROR_DATA, "%s holds text, and so must be the only target; train one model for each",
                      nnti_column_label(data, data->targets[t]).text);
    if (task == NNT_TASK_REGRESS) return task;
    size_t row = nnti_first_not_one_hot(data, first);
    if (row == NNTI_NONE) return NNT_TASK_CLASSIFY;
    if (task == NNT_TASK_CLASSIFY)
        nnti_fail(err, NNT_ERROR_DATA,
                  "to classify with several targets, each row needs one 1 among 0s, which row %zu lacks; "
                  "give one column of classes, or use --task regress",
                  nnti_row_number(data, row));
    return NNT_TASK_REGRESS;
}

static nnt_task nnti_task_of(const nnt_data *data, size_t first, nnti_codes *codes, nnt_task task, nnt_error *err) {
    nnti_check_weights(data, first, err);
    if (data->info.targets == 1) return nnti_task_of_one(data, codes, task, err);
    return data->info.targets ? nnti_task_of_several(data, first, task, err) : task;
}

NNTI_FN void nnti_check_added_rows(const nnt_data *data, size_t first, nnti_codes *codes, nnt_error *err) {
    if (!err->status) nnti_task_of(data, first, codes, data->info.task, err);
}

NNTI_FN nnt_status nnti_settle_task(nnt_data *data, nnt_task task, nnt_error *err) {
    if (task != NNT_TASK_AUTO && task != NNT_TASK_REGRESS && task != NNT_TASK_CLASSIFY)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "%d is no task; use a value of nnt_task", (int)task);
    if (err->status) return err->status;
    task = nnti_task_of(data, 0, &data->codes, task, err);
    if (!err->status) data->info.task = task == NNT_TASK_AUTO ? NNT_TASK_REGRESS : task;
    return err->status;
}
