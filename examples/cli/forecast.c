/* The forecast command. */
#include "cli.h"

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
    options.targets = options.sequence = "none";
    options.labels = NULL;
    nnt_data *future = load_data(call, path, &options, err);
    if (future && nnt_data_describe(future)->rows < call->steps)
        fail(err, NNT_ERROR_DATA, "--steps %zu needs as many rows, but %s has %zu", call->steps, file_name(path),
             nnt_data_describe(future)->rows);
    if (!err->status) warn_of_gaps(call, model, count_gaps(future), "future");
    return future;
}

/* The future's own dates come first, as they know of holidays. */
static void choose_dates(cli_call *call, predictions *p, const nnt_data *history, const nnt_data *future) {
    const size_t end = nnt_data_describe(history)->rows;
    char next[32], first[32];
    const int continues = nnt_data_date(history, end, next);
    if (nnt_data_date(future, 0, first)) {
        p->dated = future;
        if (continues && strlen(next) == strlen(first) && strcmp(next, first) != 0)
            warn_user(call, "the future starts at %s, but the step after the data is %s", first, next);
    } else if (continues) {
        p->dated = history;
        p->first_date = end;
    }
}

static void forecast_and_write(cli_call *call, const nnt_model *model, const nnt_data *history, const nnt_data *future,
                               nnt_error *err) {
    predictions p = new_predictions(model, call->steps ? call->steps : nnt_data_describe(future)->rows);
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_forecast(runner, history, future, p.rows, p.values, p.width, err);
    take_warnings(call, runner);
    nnt_runner_free(runner);
    if (!err->status) choose_dates(call, &p, history, future);
    write_predictions(call, &p, err);
    free_predictions(&p);
}

void run_forecast(cli_call *call, nnt_error *err) {
    nnt_model *model = nnt_model_load(call->files[0], err);
    check_model(call, model, err);
    nnt_data *history = load_for_model(call, model, err), *future = load_future(call, model, err);
    if (!err->status) forecast_and_write(call, model, history, future, err);
    nnt_data_free(future);
    nnt_data_free(history);
    nnt_model_free(model);
}
