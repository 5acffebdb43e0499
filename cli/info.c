/* The info command. */
#include "cli.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DIGITS = 5, MOST_LINES = 64, MOST_CATEGORIES = 5 };

static const char model_magic[] = "\x89NN"; /* a checkpoint starts so too, and is then named as one */
static const char *const kinds[] = {"number", "category", "date", "identifier", "empty"};
static const char *const roles[] = {"ignored", "input", "target", "weight", "sequence", "group", "gradient"};

/* A model or a data set; the other is NULL. */
typedef struct contents {
    nnt_model *model;
    nnt_data *data;
} contents;

/* A model's columns are its inputs and then its targets. NULL past the last. */
static const nnt_column *column_at(contents c, size_t index) {
    if (c.data) return nnt_data_column(c.data, index);
    size_t inputs = nnt_model_describe(c.model)->inputs;
    return index < inputs ? nnt_model_input(c.model, index) : nnt_model_target(c.model, index - inputs);
}

static void add_categories(table *t, const nnt_column *column) {
    char *text = new_text("%zu:", column->category_count);
    for (size_t k = 0; k < column->category_count && k <= MOST_CATEGORIES; k++) {
        char *longer = new_text("%s%s %s", text, k ? "," : "", k < MOST_CATEGORIES ? column->categories[k] : "...");
        free(text);
        text = longer;
    }
    table_cell(t, "%s", text);
    free(text);
}

static void add_column(table *t, size_t index, const nnt_column *column) {
    double spread = column->max - column->min;
    table_cell(t, "%zu", index + 1);
    table_cell(t, "%s", column->name);
    table_cell(t, "%s", roles[column->role]);
    table_cell(t, "%s", kinds[column->kind]);
    if (column->kind == NNT_KIND_NUMBER && isnan(column->mean) && !column->missing) table_cell(t, "%s", "");
    else table_cell(t, "%zu", column->missing);
    if (column->kind == NNT_KIND_CATEGORY) add_categories(t, column);
    else if (column->kind != NNT_KIND_NUMBER || isnan(column->mean)) table_cell(t, "%s", "");
    else if (spread == 0) table_cell(t, "always %.15g", column->min);
    else
        table_cell(t, "%.*g to %.*g, mean %.*g", digits_for(column->min, spread, DIGITS + 2), column->min,
                   digits_for(column->max, spread, DIGITS + 2), column->max, digits_for(column->mean, spread, DIGITS),
                   column->mean);
}

/* In a wide file, such as one of pixels, a column that is like both its neighbours is passed over. */
static int is_routine(contents c, size_t index) {
    if (index < 3 || !column_at(c, index + 1)) return 0;
    for (size_t i = index - 1; i <= index + 1; i++) {
        const nnt_column *column = column_at(c, i);
        if (column->kind != NNT_KIND_NUMBER || column->missing || column->role != column_at(c, index)->role) return 0;
    }
    return 1;
}

static void print_columns(contents c) {
    static const char *const headings[] = {"", "column", "role", "kind", "missing", "values"};
    table t = {.columns = sizeof headings / sizeof *headings, .align = "rlllrl"};
    size_t passed = 0;
    for (size_t k = 0; k < t.columns; k++) table_cell(&t, "%s", headings[k]);
    for (size_t i = 0; column_at(c, i); i++) {
        if (column_at(c, MOST_LINES) && is_routine(c, i)) {
            passed++;
            continue;
        }
        for (size_t k = 0; passed && k < t.columns; k++) {
            if (k == 1) table_cell(&t, "(%zu alike)", passed);
            else table_cell(&t, "%s", "");
        }
        passed = 0;
        add_column(&t, i, column_at(c, i));
    }
    put(stdout, "\n");
    table_print(&t);
}

static void print_dates(const nnt_data *data) {
    const nnt_data_info *info = nnt_data_describe(data);
    char first[32], last[32];
    if (!info->dated) return;
    print_field("Dates", "%s to %s, %s, with %zu gap%s", nnt_data_date(data, 0, first) ? first : "unknown",
                nnt_data_date(data, info->rows - 1, last) ? last : "unknown",
                info->dated > 0 ? "ascending" : "descending", info->date_gaps, plural(info->date_gaps));
}

static void print_contents(const char *name, contents c) {
    if (c.data) {
        const nnt_data_info *info = nnt_data_describe(c.data);
        print_field("Data", "%s: %zu row%s, %zu column%s", name, info->rows, plural(info->rows), info->columns,
                    plural(info->columns));
        print_records(nnt_data_describe(c.data)->records);
        print_dates(c.data);
        print_field("Read as", "%s", info->format);
        if (!info->targets) print_field("Task", "none, until --target names what to predict");
        else if (!info->inputs)
            print_field("Task", "%s: %zu target%s from %s own past", task_name(info->task), info->targets,
                        plural(info->targets), info->targets > 1 ? "their" : "its");
        else
            print_field("Task", "%s: %zu target%s from %zu input%s", task_name(info->task), info->targets,
                        plural(info->targets), info->inputs, plural(info->inputs));
        print_columns(c);
        return;
    }
    named_score scores[3];
    print_field("Model", "%s", name);
    print_model(c.model, 0);
    print_columns(c);
    print_scores(c.model, scores, list_scores(scores, c.model, NULL));
}

static void json_column(json *j, const nnt_column *column) {
    json_open(j, NULL, '{');
    json_text(j, "name", column->name);
    json_text(j, "role", roles[column->role]);
    json_text(j, "kind", kinds[column->kind]);
    json_count(j, "missing", column->missing);
    if (column->transform) json_text(j, "transform", column->transform);
    if (column->kind == NNT_KIND_NUMBER) {
        json_number(j, "min", column->min);
        json_number(j, "max", column->max);
        json_number(j, "mean", column->mean);
    } else if (column->kind == NNT_KIND_CATEGORY) {
        json_open(j, "categories", '[');
        for (size_t k = 0; k < column->category_count; k++) json_text(j, NULL, column->categories[k]);
        json_close(j, ']');
    }
    json_close(j, '}');
}

static void json_nets(json *j, const nnt_model *model) {
    json_open(j, "nets", '[');
    for (size_t member = 0; member < nnt_model_describe(model)->nets; member++) {
        json_open(j, NULL, '[');
        for (size_t i = 0; nnt_model_layer(model, member, i); i++) {
            const nnt_layer *layer = nnt_model_layer(model, member, i);
            json_open(j, NULL, '{');
            json_count(j, "units", layer->units);
            json_text(j, "type", i ? layer->type_name : NULL);
            json_text(j, "activation", i ? layer->activation_name : NULL);
            json_flag(j, "bias", layer->bias);
            json_open(j, "sources", '[');
            for (size_t k = 0; k < layer->source_count; k++) json_count(j, NULL, layer->sources[k]);
            json_close(j, ']');
            json_open(j, "delays", '[');
            for (size_t k = 0; k < layer->source_count; k++) json_count(j, NULL, layer->delays[k]);
            json_close(j, ']');
            json_close(j, '}');
        }
        json_close(j, ']');
    }
    json_close(j, ']');
}

static void json_submodels(json *j, const nnt_model *model) {
    json_open(j, "submodels", '[');
    for (size_t i = 0; nnt_model_submodel(model, i); i++) {
        const nnt_submodel *submodel = nnt_model_submodel(model, i);
        json_open(j, NULL, '{');
        json_text(j, "value", submodel->value);
        json_count(j, "value_rows", submodel->rows);
        if (submodel->model) json_model(j, submodel->model, NULL, 0);
        json_close(j, '}');
    }
    json_close(j, ']');
}

static void json_contents(const cli_call *call, contents c) {
    json j = {.out = stdout};
    json_open(&j, NULL, '{');
    json_text(&j, "kind", c.data ? "data" : "model");
    if (c.data) {
        const nnt_data_info *info = nnt_data_describe(c.data);
        json_text(&j, "format", info->format);
        json_text(&j, "task", task_name(info->task));
        json_count(&j, "rows", info->rows);
        json_count(&j, "records", info->records);
        json_number(&j, "dated", info->dated);
        json_count(&j, "date_gaps", info->date_gaps);
        json_count(&j, "input_columns", info->inputs);
        json_count(&j, "target_columns", info->targets);
    } else {
        json_model(&j, c.model, NULL, 0);
        json_nets(&j, c.model);
        if (nnt_model_describe(c.model)->each) json_submodels(&j, c.model);
    }
    json_open(&j, "columns", '[');
    for (size_t i = 0; column_at(c, i); i++) json_column(&j, column_at(c, i));
    json_close(&j, ']');
    json_messages(&j, call);
    json_close(&j, '}');
}

/* A saved FANN net is text, which an editor may have given a byte-order mark or blank lines. */
static int is_fann_net(const char *bytes, size_t size) {
    size_t at = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < size && bytes[at] && strchr(" \t\r\n", bytes[at])) at++;
    return size - at >= 9 && (memcmp(bytes + at, "FANN_FLO_", 9) == 0 || memcmp(bytes + at, "FANN_FIX_", 9) == 0);
}

static void refuse_data_options(const cli_call *call, nnt_error *err) {
    for (size_t i = 0; i < call->word_count && strcmp(call->words[i], "--") != 0; i++) {
        const char *word = call->words[i];
        if (starts_with(word, "--") && strcmp(word, "--json") != 0 && strcmp(word, "--quiet") != 0)
            fail(err, NNT_ERROR_ARGUMENT, "%.*s is for data, but %s is a model", (int)strcspn(word, "="), word,
                 file_name(call->files[0]));
    }
}

/* A pipe cannot be read twice, so it is held in memory while its start is looked at. */
static contents load_contents(cli_call *call, nnt_error *err) {
    const char *path = call->files[0];
    const nnt_load_options *options = nnt_options_for_load(call->options);
    int held = strcmp(path, "-") == 0 || path_type(path) != TYPE_REGULAR;
    size_t size, magic_size = sizeof model_magic - 1;
    char *bytes = read_bytes(path, held, &size, err);
    contents c = {NULL, NULL};
    if ((size >= magic_size && memcmp(bytes, model_magic, magic_size) == 0) || is_fann_net(bytes, size)) {
        c.model = held ? nnt_model_load_memory(bytes, size, err) : nnt_model_load(path, err);
        if (c.model) refuse_data_options(call, err);
        if (!err->status) warn_of_report(call, c.model);
    } else {
        c.data = held ? nnt_data_load_memory(bytes, size, options, err) : nnt_data_load(path, options, err);
        if (c.data) take_notes(call, c.data, NULL);
        c.data = keep_rows(c.data, call->rows, FLAG_ROWS, err);
    }
    free(bytes);
    return c;
}

void run_info(cli_call *call, nnt_error *err) {
    contents c = load_contents(call, err);
    if (!err->status && call->flags[FLAG_JSON]) json_contents(call, c);
    else if (!err->status) print_contents(file_name(call->files[0]), c);
    nnt_data_free(c.data);
    nnt_model_free(c.model);
}
