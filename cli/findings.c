/* Cross-validation, the importance of the inputs, and the page of charts. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

enum { DIGITS = 4, MOST_INPUTS = 30, LARGEST_PAGE = 64 << 20 };

/* The call as a POSIX shell would take it. */
static char *new_command(const cli_call *call) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    size_t size = strlen(call->command->name) + sizeof "nntrain ";
    for (size_t i = 0; i < call->word_count; i++) size += 4 * strlen(call->words[i]) + 3;
    char *text = resize(NULL, size, 1), *end = text + snprintf(text, size, "nntrain %s", call->command->name);
    for (size_t i = 0; i < call->word_count; i++) {
        const char *word = call->words[i];
        const int quoted = !*word || word[strspn(word, plain)];
        *end++ = ' ';
        if (quoted) *end++ = '\'';
        for (; *word; *end++ = *word++)
            if (*word == '\'') end += snprintf(end, 4, "'\\'");
        if (quoted) *end++ = '\'';
    }
    *end = 0;
    return text;
}

void rank_inputs(const cli_call *call, const nnt_model *model, const nnt_data *data, findings *f, nnt_error *err) {
    if (err->status || !call->flags[FLAG_IMPORTANCE]) return;
    const size_t inputs = nnt_model_describe(model)->inputs;
    nnt_runner *runner = start_runner(call, model, err);
    double *importance = resize(NULL, inputs, sizeof *importance);
    if (nnt_importance(runner, data, importance, inputs, err)) free(importance);
    else f->importance = importance;
    nnt_runner_free(runner);
}

void write_page(const cli_call *call, const nnt_model *model, const nnt_data *data, const char *rows, const findings *f,
                nnt_error *err) {
    if (err->status || !call->flags[FLAG_REPORT]) return;
    nnt_runner *runner = start_runner(call, model, err);
    char *command = new_command(call), *page = resize(NULL, LARGEST_PAGE, 1);
    const nnt_page_options options = {file_name(call->files[call->command->id != TRAIN]), rows, command, f->folds};
    const size_t size = nnt_page_save_memory(runner, data, page, LARGEST_PAGE, &options, err);
    output out;
    open_output(&out, call->flags[FLAG_REPORT], err);
    if (!err->status) (void)fwrite(page, 1, size, out.file);
    close_output(&out, err);
    free(page);
    free(command);
    nnt_runner_free(runner);
}

typedef struct ranked_input {
    size_t index;
    double share;
} ranked_input;

static int by_share(const void *left, const void *right) {
    const ranked_input *a = left, *b = right;
    if (a->share != b->share) return a->share > b->share ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static ranked_input *new_ranking(const double *importance, size_t inputs) {
    ranked_input *ranking = resize(NULL, inputs, sizeof *ranking);
    for (size_t i = 0; i < inputs; i++) ranking[i] = (ranked_input){i, importance[i]};
    qsort(ranking, inputs, sizeof *ranking, by_share);
    return ranking;
}

static void print_importance(const nnt_model *model, const double *importance) {
    const size_t inputs = nnt_model_describe(model)->inputs;
    ranked_input *ranking = new_ranking(importance, inputs);
    table t = {.columns = 2, .align = "l"};
    put(stdout, "\nThe share of the predictions' variance that depends on each input%s:\n",
        inputs > MOST_INPUTS ? " (--json has all)"
        : inputs             ? ""
                             : ", of which there is none");
    for (size_t i = 0; i < inputs && i < MOST_INPUTS; i++) {
        table_cell(&t, "%s", nnt_model_input(model, ranking[i].index)->name);
        table_percent(&t, ranking[i].share);
    }
    table_print(&t);
    free(ranking);
}

static void add_figures(table *t, const nnt_model_info *info, nnt_figures f) {
    if (info->classes) {
        table_percent(t, f.accuracy);
        table_number(t, f.cross_entropy, DIGITS);
        return;
    }
    table_number(t, f.rmse, DIGITS);
    table_number(t, f.mae, DIGITS);
    table_number(t, f.r2, DIGITS);
    if (info->longest_delay) table_number(t, f.rmse_one_step, DIGITS);
}

static void print_folds(const nnt_model *model, const nnt_folds *folds) {
    static const char *const headings[] = {"RMSE", "MAE", "R2", "one-step RMSE", "accuracy", "cross-entropy"};
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t first = info->classes ? 4 : 0, end = info->classes ? 6 : info->longest_delay ? 4 : 3;
    table t = {.columns = 2 + end - first, .align = "l"};
    put(stdout, "\nCross-validation%s:\n", folds->in_time ? ", forward in time" : "");
    table_cell(&t, "fold");
    table_cell(&t, "rows");
    for (size_t i = first; i < end; i++) table_cell(&t, "%s", headings[i]);
    for (size_t k = 0; k < folds->count; k++) {
        const nnt_score *s = folds->scores[k];
        table_cell(&t, "%zu", k + 1);
        table_cell(&t, "%zu", s->rows);
        add_figures(
            &t, info,
            (nnt_figures){s->all.rmse, s->all.mae, s->all.r2, s->all.rmse_one_step, s->accuracy, s->cross_entropy});
    }
    for (int spread = 0; spread < 2; spread++) {
        table_cell(&t, "%s", spread ? "deviation" : "mean");
        table_cell(&t, "%s", "");
        add_figures(&t, info, spread ? folds->deviation : folds->mean);
    }
    table_print(&t);
}

void print_findings(const nnt_model *model, const findings *f) {
    if (f->folds) print_folds(model, f->folds);
    if (f->importance) print_importance(model, f->importance);
}

static void json_figures(json *j, const char *key, const nnt_model *model, nnt_figures f) {
    json_open(j, key, '{');
    if (nnt_model_describe(model)->classes) {
        json_number(j, "accuracy", f.accuracy);
        json_number(j, "cross_entropy", f.cross_entropy);
    } else {
        json_number(j, "rmse", f.rmse);
        json_number(j, "rmse_one_step", f.rmse_one_step);
        json_number(j, "mae", f.mae);
        json_number(j, "r2", f.r2);
    }
    json_close(j, '}');
}

static void json_folds(json *j, const nnt_model *model, const nnt_folds *folds) {
    json_open(j, "folds", '{');
    json_count(j, "count", folds->count);
    json_flag(j, "in_time", folds->in_time);
    json_figures(j, "mean", model, folds->mean);
    json_figures(j, "deviation", model, folds->deviation);
    json_open(j, "scores", '[');
    for (size_t k = 0; k < folds->count; k++) {
        json_open(j, NULL, '{');
        json_score(j, model, folds->scores[k]);
        json_close(j, '}');
    }
    json_close(j, ']');
    json_close(j, '}');
}

void json_findings(json *j, const nnt_model *model, const findings *f) {
    const size_t inputs = nnt_model_describe(model)->inputs;
    if (f->folds) json_folds(j, model, f->folds);
    if (!f->importance) return;
    ranked_input *ranking = new_ranking(f->importance, inputs);
    json_open(j, "importance", '[');
    for (size_t i = 0; i < inputs; i++) {
        json_open(j, NULL, '{');
        json_text(j, "name", nnt_model_input(model, ranking[i].index)->name);
        json_number(j, "share", ranking[i].share);
        json_close(j, '}');
    }
    json_close(j, ']');
    free(ranking);
}

void free_findings(findings *f) {
    nnt_folds_free(f->folds);
    free(f->importance);
}
