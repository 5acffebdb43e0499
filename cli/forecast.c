/* The forecast command. */
#include "cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void check_model(const cli_call *call, const nnt_model *model, nnt_error *err) {
    if (err->status) return;
    const nnt_model_info *info = nnt_model_describe(model);
    const char *name = file_name(call->files[0]);
    if (!is_dynamic(model))
        fail(err, NNT_ERROR_ARGUMENT, "%s has no memory of earlier rows; use predict, or train it with --net narx",
             name);
    else if (info->inputs && !call->flags[FLAG_FUTURE])
        fail(err, NNT_ERROR_ARGUMENT, "%s has inputs, such as '%s'; give their coming values with --future FILE", name,
             nnt_model_input(model, 0)->name);
    else if (!info->inputs && call->flags[FLAG_FUTURE])
        fail(err, NNT_ERROR_ARGUMENT, "%s has no inputs to take from --future; give --steps N alone", name);
}

/* Whatever stands in the targets' columns there is not read. */
static nnt_data *load_future(cli_call *call, const nnt_model *model, nnt_error *err) {
    const char *path = call->flags[FLAG_FUTURE];
    if (!path) return NULL;
    nnt_load_options options = *nnt_options_for_load(call->options);
    options.model = model;
    options.targets = "none";
    options.sequence = NULL;
    options.all_rows = NNT_OFF;
    options.labels = NULL;
    nnt_data *future = load_data(call, path, &options, err);
    if (!err->status) warn_of_gaps(call, model, count_gaps(future), "future");
    return future;
}

/* A data set's rows, sorted by the value of its sequence column. Without one they are all of one series. */
typedef struct labelled_row {
    double value;
    size_t row;
} labelled_row;

typedef struct series_list {
    const nnt_data *data;
    const nnt_column *column;
    labelled_row *rows;
    size_t *starts, count;
} series_list;

static int by_value(const void *left, const void *right) {
    const labelled_row *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value) : (a->row > b->row) - (a->row < b->row);
}

/* A row with no value goes on with the series above it. */
static series_list list_series(const nnt_data *data) {
    const size_t rows = data ? nnt_data_describe(data)->rows : 0;
    series_list list = {data, NULL, resize(NULL, rows + 1, sizeof *list.rows), resize(NULL, rows + 1, sizeof(size_t)),
                        0};
    size_t c = 0, from = 0;
    while ((list.column = nnt_data_column(data, c)) != NULL && list.column->role != NNT_ROLE_SEQUENCE) c++;
    while (list.column && from < rows && isnan(nnt_data_row(data, from)[c])) from++;
    if (from == rows) list.column = NULL;
    for (size_t r = 0; r < rows; r++) {
        if (list.column && !isnan(nnt_data_row(data, r)[c])) from = r;
        list.rows[r] = (labelled_row){list.column ? nnt_data_row(data, from)[c] : 0, r};
    }
    qsort(list.rows, rows, sizeof *list.rows, by_value);
    for (size_t i = 0; i < rows; i++)
        if (!i || list.rows[i].value != list.rows[i - 1].value) list.starts[list.count++] = i;
    list.starts[list.count] = rows;
    return list;
}

static char *new_label(const series_list *list, size_t k) {
    const double value = list->rows[list->starts[k]].value;
    if (list->column && list->column->category_count) return new_text("%s", list->column->categories[(size_t)value]);
    return new_text("%.*g", value == floor(value) ? 17 : 15, value);
}

/* Series `first` up to `end`, oldest row first. Dates that cannot be sorted are left for the forecast to judge. */
static nnt_data *copy_series(const series_list *list, size_t first, size_t end, nnt_error *err) {
    const size_t count = list->starts[end] - list->starts[first];
    size_t *rows = resize(NULL, count, sizeof *rows);
    for (size_t i = 0; i < count; i++) rows[i] = end - first > 1 ? i : list->rows[list->starts[first] + i].row;
    nnt_data *subset = nnt_data_subset(list->data, rows, count, err);
    nnt_data *sorted = subset && nnt_data_describe(subset)->dated < 1 ? nnt_data_sort(subset, NULL) : NULL;
    free(rows);
    if (sorted) nnt_data_free(subset);
    return sorted ? sorted : subset;
}

/* For each series of the history, the future's of the same label, or else SIZE_MAX; NULL where no label is shared. */
static size_t *match_series(const series_list *past, const series_list *coming, nnt_error *err) {
    if (!past->column || !coming->column) return NULL;
    size_t *matches = resize(NULL, past->count, sizeof *matches), stray = SIZE_MAX, matched = 0;
    char **labels = resize(NULL, past->count, sizeof *labels);
    for (size_t k = 0; k < past->count; k++) labels[k] = new_label(past, k), matches[k] = SIZE_MAX;
    for (size_t c = 0, k = 0; c < coming->count; c++) {
        char *label = new_label(coming, c);
        size_t tried = 0;
        for (; tried < past->count && strcmp(labels[k], label) != 0; tried++) k = (k + 1) % past->count;
        if (tried < past->count) matches[k] = c, matched++;
        else stray = c;
        free(label);
    }
    char *label = stray != SIZE_MAX && past->count > 1 ? new_label(coming, stray) : NULL;
    if (label)
        fail(err, NNT_ERROR_DATA, "the future has rows for the %s '%s', of which there is no history",
             past->column->name, label);
    for (size_t k = 0; k < past->count; k++) free(labels[k]);
    free(labels);
    free(label);
    if (!matched) free(matches);
    return matched ? matches : NULL;
}

/* The future's own dates come first, as they know of holidays. */
static void add_dates(cli_call *call, char **dates, size_t steps, const nnt_data *history, const nnt_data *future) {
    const size_t end = nnt_data_describe(history)->rows;
    char next[32], date[32];
    const int continues = nnt_data_date(history, end, next), own = nnt_data_date(future, 0, date);
    if (own && continues && strlen(next) == strlen(date) && strcmp(next, date) != 0)
        warn_user(call, "the future starts at %s, but the step after the data is %s", date, next);
    for (size_t i = 0; i < steps; i++)
        dates[i] = (own ? nnt_data_date(future, i, date) : nnt_data_date(history, end + i, date)) ? new_text("%s", date)
                                                                                                  : NULL;
}

/* Room for the bands of all series' lines. */
typedef struct band_room {
    double *values; /* NULL where none are wanted */
    size_t rows;
} band_room;

/* Adds one series' lines. It takes the label over. */
static void forecast_series(cli_call *call, nnt_runner *runner, predictions *p, band_room bands, char *label,
                            const nnt_data *history, const nnt_data *future, nnt_error *err) {
    const size_t rows = future ? nnt_data_describe(future)->rows : 0, steps = call->steps ? call->steps : rows;
    if (future && rows < steps)
        fail(err, NNT_ERROR_DATA, "--steps %zu needs as many rows, but %s has %zu%s%s", steps,
             file_name(call->flags[FLAG_FUTURE]), rows, label ? " for " : "", label ? label : "");
    if (!err->status) {
        p->values = resize(p->values, p->rows + steps, p->width * sizeof *p->values);
        p->dates = resize(p->dates, p->rows + steps, sizeof *p->dates);
        if (label) p->labels = resize(p->labels, p->rows + steps, sizeof *p->labels);
        if (bands.values) {
            const nnt_intervals own = intervals_in(call, p->model, bands.values, bands.rows, p->rows);
            nnt_runner *twin = nnt_runner_create(p->model, err);
            nnt_forecast_intervals(twin, history, future, steps, &own, err);
            nnt_runner_free(twin);
        }
        nnt_forecast(runner, history, future, steps, p->values + p->rows * p->width, p->width, err);
        add_dates(call, p->dates + p->rows, steps, history, future);
        for (size_t i = 0; label && i < steps; i++) p->labels[p->rows + i] = new_text("%s", label);
        p->rows += steps;
    }
    free(label);
}

static void forecast_and_write(cli_call *call, const nnt_model *model, const nnt_data *history, const nnt_data *future,
                               nnt_error *err) {
    const series_list past = list_series(history), coming = list_series(future);
    size_t *matches = match_series(&past, &coming, err), dated = 0;
    predictions p = new_predictions(model, 0);
    nnt_runner *runner = nnt_runner_create(model, err);
    band_room bands = {NULL, past.count * (call->steps || !future ? call->steps : nnt_data_describe(future)->rows)};
    if (call->flags[FLAG_INTERVAL] || call->flags[FLAG_DEVIATION])
        bands.values = resize(NULL, bands.rows, 3 * nnt_model_describe(model)->outputs * sizeof *bands.values);
    p.label_name = past.column ? past.column->name : NULL;
    for (size_t k = 0; k < past.count && !err->status; k++) {
        if (matches && matches[k] == SIZE_MAX) continue;
        nnt_data *own = copy_series(&past, k, k + 1, err);
        nnt_data *inputs =
            future ? copy_series(&coming, matches ? matches[k] : 0, matches ? matches[k] + 1 : coming.count, err)
                   : NULL;
        forecast_series(call, runner, &p, bands, past.count > 1 ? new_label(&past, k) : NULL, own, inputs, err);
        nnt_data_free(inputs);
        nnt_data_free(own);
    }
    if (bands.values && !err->status) {
        const nnt_intervals all = intervals_in(call, model, bands.values, bands.rows, 0);
        add_interval_columns(&p, &all);
    }
    free(bands.values);
    take_warnings(call, runner);
    nnt_runner_free(runner);
    for (size_t row = 0; row < p.rows; row++) dated += p.dates[row] != NULL;
    if (!dated) free(p.dates), p.dates = NULL;
    write_predictions(call, &p, err);
    free_predictions(&p);
    free(matches);
    free(past.rows), free(past.starts);
    free(coming.rows), free(coming.starts);
}

void run_forecast(cli_call *call, nnt_error *err) {
    nnt_model *model = load_calibrated(call, err);
    check_model(call, model, err);
    nnt_data *history = load_for_model(call, model, err), *future = load_future(call, model, err);
    if (!err->status) forecast_and_write(call, model, history, future, err);
    nnt_data_free(future);
    nnt_data_free(history);
    nnt_model_free(model);
}
