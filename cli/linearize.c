/* The linearize command. */
#include "cli.h"

#include <stdlib.h>

typedef struct matrix {
    const char *name;
    const double *values;
    size_t rows, columns;
} matrix;

static void json_numbers(json *j, const char *key, const double *values, size_t count) {
    json_open(j, key, '[');
    for (size_t i = 0; i < count; i++) json_number(j, NULL, values[i]);
    json_close(j, ']');
}

static void print_json(const cli_call *call, const nnt_model *model, const nnt_linearization *l,
                       const matrix matrices[5]) {
    json j = {.out = stdout};
    json_open(&j, NULL, '{');
    json_open(&j, "inputs", '[');
    for (size_t i = 0; i < l->inputs; i++) json_text(&j, NULL, nnt_model_input(model, i)->name);
    json_close(&j, ']');
    json_open(&j, "outputs", '[');
    for (size_t k = 0; k < l->outputs; k++) json_text(&j, NULL, nnt_model_target(model, k)->name);
    json_close(&j, ']');
    json_number(&j, "time_step", nnt_model_describe(model)->time_step);
    json_numbers(&j, "input", l->input, l->inputs);
    json_numbers(&j, "output", l->output, l->outputs);
    for (const matrix *m = matrices; m < matrices + 5; m++) {
        json_open(&j, m->name, '[');
        for (size_t r = 0; r < m->rows; r++) json_numbers(&j, NULL, m->values + r * m->columns, m->columns);
        json_close(&j, ']');
    }
    json_messages(&j, call);
    json_close(&j, '}');
}

/* Each matrix is as MATLAB reads it. */
static void print_text(const nnt_model *model, const nnt_linearization *l, const matrix matrices[5]) {
    for (size_t i = 0; i < l->inputs; i++)
        print_field(i ? "" : "Inputs", "%s at %g", nnt_model_input(model, i)->name, l->input[i]);
    for (size_t k = 0; k < l->outputs; k++)
        print_field(k ? "" : "Outputs", "%s at %g", nnt_model_target(model, k)->name, l->output[k]);
    print_field("States", "%zu", l->states);
    for (const matrix *m = matrices; m < matrices + 5; m++) {
        put(stdout, "\n%s = [", m->name);
        for (size_t i = 0; i < m->rows * m->columns; i++)
            put(stdout, "%s%.17g", !i ? "" : i % m->columns ? " " : "\n     ", m->values[i]);
        put(stdout, "]\n");
    }
}

void run_linearize(cli_call *call, nnt_error *err) {
    nnt_model *model = nnt_model_load(call->files[0], err);
    nnt_data *data = load_for_model(call, model, err);
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_linearization *l = nnt_linearize(runner, data, err);
    take_warnings(call, runner);
    if (l) {
        const matrix matrices[] = {{"A", l->a, l->states, l->states},
                                   {"B", l->b, l->states, l->inputs},
                                   {"C", l->c, l->outputs, l->states},
                                   {"D", l->d, l->outputs, l->inputs},
                                   {"gain", l->gain, l->outputs, l->inputs}};
        if (call->flags[FLAG_JSON]) print_json(call, model, l, matrices);
        else print_text(model, l, matrices);
    }
    nnt_linearization_free(l);
    nnt_runner_free(runner);
    nnt_data_free(data);
    nnt_model_free(model);
}
