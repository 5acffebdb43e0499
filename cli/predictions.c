/* Writes predictions and forecasts, as CSV or JSON. */
#include "cli.h"

#include <math.h>
#include <stdlib.h>

/* All that the float arithmetic inside a net can carry. */
enum { DIGITS = 9 };

predictions new_predictions(const nnt_model *model, size_t rows) {
    const nnt_model_info *info = nnt_model_describe(model);
    predictions p = {.model = model, .rows = rows, .width = info->targets + info->classes};
    if (info->classes) p.classes = nnt_model_target(model, 0)->categories;
    p.values = resize(NULL, rows, p.width * sizeof *p.values);
    return p;
}

void free_predictions(predictions *p) {
    for (size_t i = 0; i < p->headings.count; i++) free(p->headings.items[i]);
    for (size_t row = 0; p->labels && row < p->rows; row++) free(p->labels[row]);
    for (size_t row = 0; p->dates && row < p->rows; row++) free(p->dates[row]);
    free(p->labels);
    free(p->dates);
    free(p->headings.items);
    free(p->further);
    free(p->values);
}

/* The room doubles whenever the count reaches a power of two. */
double *add_prediction_column(predictions *p, char *heading) {
    const size_t count = p->headings.count++;
    if (!(count & (count - 1))) {
        p->headings.items = resize(p->headings.items, 2 * count + 1, sizeof heading);
        p->further = resize(p->further, 2 * count + 1, p->rows * sizeof *p->further);
    }
    p->headings.items[count] = heading;
    return p->further + count * p->rows;
}

void add_column_of(predictions *p, char *heading, const double *values, size_t width) {
    double *column = add_prediction_column(p, heading);
    for (size_t row = 0; row < p->rows; row++) column[row] = values[row * width];
}

nnt_intervals intervals_in(const cli_call *call, const nnt_model *model, double *values, size_t rows, size_t first) {
    const size_t width = nnt_model_describe(model)->outputs;
    const int bounds = call->flags[FLAG_INTERVAL] != NULL;
    values += first * width;
    return (nnt_intervals){call->level, width, bounds ? values : NULL, bounds ? values + rows * width : NULL,
                           call->flags[FLAG_DEVIATION] ? values + 2 * rows * width : NULL};
}

void add_interval_columns(predictions *p, const nnt_intervals *intervals) {
    const size_t width = intervals->width;
    for (size_t k = 0; intervals->low && k < width; k++) {
        const char *name = p->classes ? p->classes[k] : nnt_model_target(p->model, k)->name;
        if (!p->classes) add_column_of(p, new_text("%s_low", name), intervals->low + k, width);
        add_column_of(p, new_text(p->classes ? "in_%s" : "%s_high", name), intervals->high + k, width);
    }
    for (size_t k = 0; intervals->deviation && !p->classes && k < width; k++)
        add_column_of(p, new_text("%s_sd", nnt_model_target(p->model, k)->name), intervals->deviation + k, width);
}

static double value_at(const predictions *p, size_t row, size_t column) {
    return column < p->width ? p->values[row * p->width + column] : p->further[(column - p->width) * p->rows + row];
}

static char *new_heading(const predictions *p, size_t column) {
    if (column >= p->width) return new_text("%s", p->headings.items[column - p->width]);
    if (p->classes && column) return new_text("p_%s", p->classes[column - 1]);
    return new_text("%s", nnt_model_target(p->model, column)->name);
}

/* The first value may be a class's own code rather than its index, so the name goes by the probabilities. */
static const char *class_name(const predictions *p, const double *row) {
    size_t best = 1;
    for (size_t k = 2; k < p->width; k++)
        if (row[k] > row[best]) best = k;
    return p->classes[best - 1];
}

static void put_field(FILE *out, const char *text, int for_terminal) {
    char *field = new_csv_field(text, for_terminal);
    put(out, "%s", field);
    free(field);
}

/* A target such as a time stamp varies far less than its size, and needs more digits for that. So do its two
 * bounds, which come first among the further columns. */
static void put_number(FILE *out, const predictions *p, size_t column, double x) {
    const nnt_column *target =
        p->classes ? NULL : nnt_model_target(p->model, column < p->width ? column : (column - p->width) / 2);
    put(out, "%.*g", target ? digits_for(x, target->max - target->min, DIGITS) : DIGITS, x);
}

static void write_csv(FILE *out, const predictions *p) {
    int for_terminal = terminal_width(out) != 0, alone = p->width + p->headings.count == 1 && !p->dates && !p->labels;
    for (size_t column = 0; column < p->width + p->headings.count; column++) {
        char *heading = new_heading(p, column);
        if (column) put(out, ",");
        put_field(out, heading, for_terminal);
        free(heading);
    }
    if (p->labels) put(out, ","), put_field(out, p->label_name, for_terminal);
    put(out, "%s\n", p->dates ? ",date" : "");
    for (size_t row = 0; row < p->rows && !ferror(out); row++) {
        const double *values = p->values + row * p->width;
        for (size_t column = 0; column < p->width + p->headings.count; column++) {
            if (column) put(out, ",");
            if (isnan(value_at(p, row, column))) put(out, "%s", alone ? "\"\"" : ""); /* readers drop a blank line */
            else if (p->classes && !column) put_field(out, class_name(p, values), for_terminal);
            else put_number(out, p, column, value_at(p, row, column));
        }
        if (p->labels) put(out, ","), put_field(out, p->labels[row], for_terminal);
        put(out, "%s%s\n", p->dates ? "," : "", p->dates && p->dates[row] ? p->dates[row] : "");
    }
}

static void json_texts(json *j, const char *key, char *const *texts, size_t count) {
    json_open(j, key, '[');
    for (size_t i = 0; i < count; i++) json_text(j, NULL, texts[i]);
    json_close(j, ']');
}

static void write_json(FILE *out, const cli_call *call, const predictions *p) {
    json j = {.out = out};
    json_open(&j, NULL, '{');
    json_open(&j, "columns", '[');
    for (size_t column = 0; column < p->width + p->headings.count; column++) {
        char *heading = new_heading(p, column);
        json_text(&j, NULL, heading);
        free(heading);
    }
    json_close(&j, ']');
    json_open(&j, "predictions", '[');
    for (size_t row = 0; row < p->rows && !ferror(out); row++) {
        const double *values = p->values + row * p->width;
        json_open(&j, NULL, '[');
        for (size_t column = 0; column < p->width + p->headings.count; column++) {
            if (p->classes && !column && !isnan(*values)) json_text(&j, NULL, class_name(p, values));
            else json_number(&j, NULL, value_at(p, row, column));
        }
        json_close(&j, ']');
    }
    json_close(&j, ']');
    if (p->labels) json_texts(&j, "labels", p->labels, p->rows);
    if (p->dates) json_texts(&j, "dates", p->dates, p->rows);
    json_messages(&j, call);
    json_close(&j, '}');
}

void write_predictions(const cli_call *call, const predictions *p, nnt_error *err) {
    output out;
    open_output(&out, call->flags[FLAG_OUTPUT], err);
    if (out.file && call->flags[FLAG_JSON]) write_json(out.file, call, p);
    else if (out.file) write_csv(out.file, p);
    close_output(&out, err);
}
