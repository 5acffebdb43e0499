/* Loads the data files of a call, and picks rows from them. */
#include "cli.h"

#include <stdlib.h>

void take_notes(cli_call *call, const nnt_data *data, const char *whose) {
    const nnt_data_info *info = nnt_data_describe(data);
    for (size_t i = 0; i < info->note_count; i++)
        note(call, "%s%s%s", whose ? whose : "", whose ? ": " : "", info->notes[i]);
}

nnt_data *load_data(cli_call *call, const char *path, const nnt_load_options *options, nnt_error *err) {
    nnt_data *data = nnt_data_load(path, options, err);
    int one_of_several = (call->command->id == TRAIN && call->file_count > 1) || call->flags[FLAG_TEST] ||
                         call->flags[FLAG_VALIDATION] || call->flags[FLAG_FUTURE] || call->flags[FLAG_CALIBRATE];
    if (data) take_notes(call, data, one_of_several ? file_name(path) : NULL);
    return data;
}

nnt_data *load_all_data(cli_call *call, const nnt_load_options *options, nnt_error *err) {
    nnt_load_options each = *options;
    nnt_data *data = NULL;
    each.allow_empty = call->file_count > 1;
    for (size_t i = 0, first = 0; i < call->file_count && !err->status; i++) {
        if (!reads_file(call, i)) continue;
        nnt_error cause = {0};
        nnt_data *more = load_data(call, call->files[i], &each, err);
        if (!more && !err->status) note(call, "%s holds no rows of data, and is left out", file_name(call->files[i]));
        if (!data) {
            data = more;
            first = i;
            continue;
        }
        if (more && nnt_data_append(data, more, &cause))
            fail(err, cause.status, "%s cannot follow %s: %s", file_name(call->files[i]), file_name(call->files[first]),
                 cause.message);
        nnt_data_free(more);
    }
    return data;
}

nnt_data *load_for_model(cli_call *call, const nnt_model *model, nnt_error *err) {
    nnt_load_options options = *nnt_options_for_load(call->options);
    options.model = model;
    options.all_rows = call->command->id == PREDICT ? 1 : NNT_OFF;
    nnt_data *data = keep_rows(load_data(call, call->files[1], &options, err), call->rows, FLAG_ROWS, err);
    if (data && is_dynamic(model)) warn_of_gaps(call, model, count_gaps(data), NULL);
    return data;
}

size_t count_gaps(const nnt_data *data) {
    char date[32];
    if (!data) return 0;
    nnt_data *sorted =
        !nnt_data_describe(data)->dated && nnt_data_date(data, 0, date) ? nnt_data_sort(data, NULL) : NULL;
    const size_t gaps = nnt_data_describe(sorted ? sorted : data)->date_gaps;
    nnt_data_free(sorted);
    return gaps;
}

void warn_of_gaps(cli_call *call, const nnt_model *model, size_t gaps, const char *which) {
    if (gaps && is_dynamic(model))
        warn_user(call, "the dates of the %s%srows have %zu gap%s, %s", which ? which : "", which ? " " : "", gaps,
                  plural(gaps),
                  nnt_model_describe(model)->time_step > 0
                      ? "whose steps count as missing values; a gap of over 24 steps starts a new record"
                      : "but the model has no time step, so each row is taken for the next; add rows with no values, "
                        "or train it again");
}

void check_rows(const nnt_data *data, row_range range, int flag, nnt_error *err) {
    if (err->status) return;
    size_t rows = nnt_data_describe(data)->rows, furthest = range.last ? range.last : range.first;
    if (furthest > rows)
        fail(err, NNT_ERROR_ARGUMENT, "--%s reaches row %zu, but the data end at row %zu", flag_at((size_t)flag)->name,
             furthest, rows);
}

static int holds(row_range range, size_t row) {
    return range.first && row >= range.first && (!range.last || row <= range.last);
}

nnt_data *copy_rows(const nnt_data *data, row_range wanted, row_range except, nnt_error *err) {
    if (err->status) return NULL;
    size_t total = nnt_data_describe(data)->rows, count = 0, *rows = resize(NULL, total, sizeof *rows);
    for (size_t row = 1; row <= total; row++)
        if ((!wanted.first || holds(wanted, row)) && !holds(except, row)) rows[count++] = row - 1;
    nnt_data *subset = count ? nnt_data_subset(data, rows, count, err) : NULL;
    if (!count) fail(err, NNT_ERROR_ARGUMENT, "--test-rows leaves no rows to train on");
    free(rows);
    return subset;
}

nnt_data *keep_rows(nnt_data *data, row_range wanted, int flag, nnt_error *err) {
    if (!wanted.first) return data;
    check_rows(data, wanted, flag, err);
    nnt_data *kept = copy_rows(data, wanted, (row_range){0, 0}, err);
    nnt_data_free(data);
    return kept;
}
