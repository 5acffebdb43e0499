/* Scores, as tables for a person and as JSON, always beside those of having no model at all. */
#include "cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DIGITS = 4, MOST_TARGETS = 12, MOST_CLASSES = 12, NAMES_WIDTH = 60 };

size_t list_scores(named_score scores[3], const nnt_model *model, const nnt_score *test) {
    const nnt_report *report = nnt_model_describe(model)->report;
    size_t count = 0;
    if (report->train) scores[count++] = (named_score){"train", report->train};
    if (report->validation) scores[count++] = (named_score){"validation", report->validation};
    if (test) scores[count++] = (named_score){"test", test};
    return count;
}

static table start_table(const char *align, size_t columns, const char *const *headings) {
    table t = {.columns = columns, .align = align};
    put(stdout, "\n");
    for (size_t i = 0; i < columns; i++) table_cell(&t, "%s", headings[i]);
    return t;
}

/* Errors in different units do not pool, so each target has its own lines, unless there are too many. */
static void print_errors(const nnt_model *model, const named_score *scores, size_t count) {
    static const char *const headings[] = {"target",        "",
                                           "rows",          "RMSE",
                                           "MAE",           "R2",
                                           "RMSE of mean",  "MAE of mean",
                                           "one-step RMSE", "of last value",
                                           "of last season"};
    size_t targets = nnt_model_describe(model)->targets;
    int pooled = targets > MOST_TARGETS;
    const size_t naive = isnan(scores->score->all.last_value_rmse) ? 0 : nnt_model_describe(model)->season ? 2 : 1;
    table t = start_table("ll", is_dynamic(model) ? 9 + naive : 8, headings);
    for (size_t k = 0; k < (pooled ? 1 : targets); k++) {
        for (size_t i = 0; i < count; i++) {
            const nnt_target_score *e = pooled ? &scores[i].score->all : &scores[i].score->targets[k];
            if (i) table_cell(&t, "%s", "");
            else if (pooled) table_cell(&t, "all %zu", targets);
            else table_cell(&t, "%s", nnt_model_target(model, k)->name);
            table_cell(&t, "%s", scores[i].name);
            table_cell(&t, "%zu", pooled ? scores[i].score->rows : e->count);
            table_number(&t, e->rmse, DIGITS);
            table_number(&t, e->mae, DIGITS);
            if (fabs(e->r2) < 100) table_cell(&t, "%.4f", e->r2);
            else table_number(&t, e->r2, DIGITS);
            table_number(&t, e->baseline_rmse, DIGITS);
            table_number(&t, e->baseline_mae, DIGITS);
            if (is_dynamic(model)) table_number(&t, e->rmse_one_step, DIGITS);
            if (naive) table_number(&t, e->last_value_rmse, DIGITS);
            if (naive > 1) table_number(&t, e->last_season_rmse, DIGITS);
        }
    }
    table_print(&t);
}

static void print_accuracy(const named_score *scores, size_t count) {
    static const char *const headings[] = {"",   "rows", "accuracy", "cross-entropy", "accuracy of commonest class",
                                           "AUC"};
    const int two = scores->score->class_count == 2;
    table t = start_table("l", sizeof headings / sizeof *headings - !two, headings);
    for (size_t i = 0; i < count; i++) {
        table_cell(&t, "%s", scores[i].name);
        table_cell(&t, "%zu", scores[i].score->rows);
        table_percent(&t, scores[i].score->accuracy);
        table_number(&t, scores[i].score->cross_entropy, DIGITS);
        table_percent(&t, scores[i].score->baseline_accuracy);
        if (two) table_number(&t, scores[i].score->auc, DIGITS);
    }
    table_print(&t);
}

typedef struct class_result {
    size_t index, rows;
    double recall;    /* NaN without rows */
    size_t taken_for; /* the commonest wrong answer */
    size_t times_taken;
} class_result;

static class_result result_of(const nnt_score *score, size_t index) {
    const size_t *answers = score->confusion + index * score->class_count;
    class_result result = {.index = index};
    for (size_t k = 0; k < score->class_count; k++) {
        result.rows += answers[k];
        if (k == index || answers[k] <= result.times_taken) continue;
        result.taken_for = k;
        result.times_taken = answers[k];
    }
    result.recall = result.rows ? (double)answers[index] / (double)result.rows : (double)NAN;
    return result;
}

/* Where the names would make the matrix too wide, its columns go by the numbers of its rows. */
static void print_confusion(const char *const *names, named_score scored) {
    size_t classes = scored.score->class_count, width = 0;
    for (size_t k = 0; k < classes; k++) width += text_width(names[k]) + 2;
    int numbered = width > NAMES_WIDTH;
    table t = {.columns = classes + 2, .align = "l"};
    put(stdout, "\nThe %s rows, by true class (down) and predicted class (across):\n", scored.name);
    table_cell(&t, "%s", "");
    for (size_t k = 0; k < classes; k++) {
        if (numbered) table_cell(&t, "(%zu)", k + 1);
        else table_cell(&t, "%s", names[k]);
    }
    table_cell(&t, "recall");
    for (size_t i = 0; i < classes; i++) {
        if (numbered) table_cell(&t, "(%zu) %s", i + 1, names[i]);
        else table_cell(&t, "%s", names[i]);
        for (size_t k = 0; k < classes; k++) table_cell(&t, "%zu", scored.score->confusion[i * classes + k]);
        table_percent(&t, result_of(scored.score, i).recall);
    }
    table_print(&t);
}

static int by_recall(const void *left, const void *right) {
    const class_result *a = left, *b = right;
    if (a->recall != b->recall) return a->recall < b->recall ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void print_worst_classes(const char *const *names, named_score scored) {
    static const char *const headings[] = {"class", "rows", "recall", "most often taken for"};
    size_t classes = scored.score->class_count, count = 0;
    class_result *results = resize(NULL, classes, sizeof *results);
    for (size_t k = 0; k < classes; k++) {
        results[count] = result_of(scored.score, k);
        count += results[count].rows != 0;
    }
    qsort(results, count, sizeof *results, by_recall);
    if (count > MOST_CLASSES) count = MOST_CLASSES;
    put(stdout, "\nThe lowest recalls of %zu classes on the %s rows (--json has the whole matrix):", classes,
        scored.name);
    table t = start_table("lrrl", sizeof headings / sizeof *headings, headings);
    for (const class_result *r = results; r < results + count; r++) {
        table_cell(&t, "%s", names[r->index]);
        table_cell(&t, "%zu", r->rows);
        table_percent(&t, r->recall);
        if (r->times_taken) table_cell(&t, "%s (%zu)", names[r->taken_for], r->times_taken);
        else table_cell(&t, "%s", "");
    }
    table_print(&t);
    free(results);
}

/* The classes are broken down for the last score, which is the furthest from the training. */
void print_scores(const nnt_model *model, const named_score *scores, size_t count) {
    size_t classes = nnt_model_describe(model)->classes;
    if (!count) return;
    if (!classes) {
        print_errors(model, scores, count);
        return;
    }
    named_score last = scores[count - 1];
    const char *const *names = nnt_model_target(model, 0)->categories;
    print_accuracy(scores, count);
    if (classes <= MOST_CLASSES) print_confusion(names, last);
    else print_worst_classes(names, last);
    if (last.score->unknown)
        put(stdout, "Counted as wrong: %zu row%s of a class that the model lacks.\n", last.score->unknown,
            plural(last.score->unknown));
}

void warn_of_report(cli_call *call, const nnt_model *model) {
    for (const char *lines = nnt_model_describe(model)->report->warnings; *lines;) {
        const size_t length = strcspn(lines, "\n");
        warn_user(call, "%.*s", (int)length, lines);
        lines += length + (lines[length] != 0);
    }
}

void warn_if_useless(cli_call *call, const nnt_model *model, named_score scored) {
    char text[400];
    for (size_t i = 0; nnt_score_warning(model, scored.score, i, text); i++)
        warn_user(call, "on the %s rows %s", scored.name, text);
}
