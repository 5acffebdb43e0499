/* Every algorithm with every net, held against the tables of docs/combinations.md. */
#ifndef COMBINATIONS_H
#define COMBINATIONS_H

#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HALF = 40, ALL_ROWS = 2 * HALF, NO_GRAPH = 0, STATIC_GRAPH, DYNAMIC_GRAPH, BRIEF_EPOCHS = 3 };

static const struct {
    const char *name, *options;
    int dynamic, graph;
} net_kinds[] = {{"MLP", "net=mlp hidden=8", 0, NO_GRAPH},
                 {"Cascade", "net=cascade hidden=2,2", 0, NO_GRAPH},
                 {"Sparse", "hidden=10 density=0.7", 0, NO_GRAPH},
                 {"Static graph", "", 0, STATIC_GRAPH},
                 {"Time-delay", "net=tdnn hidden=3 input-delays=0:1", 1, NO_GRAPH},
                 {"Elman", "net=elman hidden=4", 1, NO_GRAPH},
                 {"Jordan", "net=jordan hidden=4", 1, NO_GRAPH},
                 {"NARX", "net=narx hidden=2 input-delays=0:1 output-delays=1", 1, NO_GRAPH},
                 {"GRU", "net=gru hidden=3", 1, NO_GRAPH},
                 {"Sparse state-space",
                  "net=state-space states=1 hidden=3 input-delays=0:1 output-delays=1 warmup=4 density=0.9", 1,
                  NO_GRAPH},
                 {"Dynamic", "net=dynamic hidden=2 input-delays=0:1 output-delays=1", 1, NO_GRAPH},
                 {"Structural, with inputs", "net=structural", 1, NO_GRAPH},
                 {"Sparse NARX", "net=narx hidden=3 input-delays=0:1 output-delays=1 density=0.7", 1, NO_GRAPH},
                 {"Dynamic graph", "", 1, DYNAMIC_GRAPH},
                 {"Committee", "hidden=4 members=3 split=rotate", 0, NO_GRAPH},
                 {"Dynamic committee", "net=jordan hidden=3 members=2", 1, NO_GRAPH},
                 {"SiLU", "hidden=8 activation=silu", 0, NO_GRAPH},
                 {"Embedding", "hidden=6 embedding=1", 0, NO_GRAPH},
                 {"Log transform", "hidden=8 transform=log transform-columns=x2", 0, NO_GRAPH},
                 {"Bank", "hidden=3 bank=yes", 0, NO_GRAPH},
                 {"Dynamic bank", "net=narx bank=yes", 1, NO_GRAPH},
                 {"Graph bank", "bank=yes", 0, STATIC_GRAPH}};

static const struct {
    const char *name, *options;
    long epochs; /* that it needs to learn */
} algorithms[] = {{"auto", "members=2", 20},        {"batch", "algorithm=batch", 150},
                  {"sgd", "algorithm=sgd", 60},     {"online", "algorithm=sgd batch=1", 30},
                  {"rprop", "algorithm=rprop", 40}, {"adam", "algorithm=adam rate=0.03", 40},
                  {"lm", "algorithm=lm", 15},       {"ekf", "algorithm=ekf", 6}};

/* Where training runs. All zeros is one process on the CPU. */
typedef struct venue {
    const char *engine, *column; /* in the second table */
    nnt_device *device;
    nnt_group *group;
    nnt_spread spread;
    int sharded, rank;
} venue;

typedef struct combination {
    size_t net, algorithm;
    int classes;
} combination;

/* The text from the start of a table's cell, or "". The first cell of its row is `row`, and its heading is `column`. */
static inline const char *table_cell(const char *row, const char *column, char *cell, size_t size) {
    static char page[1 << 13];
    char start[64];
    FILE *file = *page ? NULL : fopen("docs/combinations.md", "rb");
    if (file) page[fread(page, 1, sizeof page - 1, file)] = 0;
    if (file) (void)fclose(file);
    (void)snprintf(start, sizeof start, "| %s |", column);
    const char *heading = strstr(page, start);
    (void)snprintf(start, sizeof start, "\n| %s |", row);
    const char *at = heading ? strstr(heading, start) : NULL;
    if (!at) return "";
    for (at += 2; heading[-1] != '\n'; heading--)
        if (heading[-1] == '|') at += strcspn(at, "|") + 1;
    (void)snprintf(cell, size, "%.*s", (int)strcspn(at, "|") - 2, at + 1);
    return cell;
}

/* The same rows as text, with one more input that has a category for each. */
static inline nnt_data *with_categories(int half, const double *x, const double *y, size_t targets, nnt_error *err) {
    const nnt_load_options options = {
        .inputs = "1:3", .targets = "4:", .task = targets > 1 ? NNT_TASK_REGRESS : NNT_TASK_CLASSIFY};
    char text[HALF * 100], *at = text + sprintf(text, "x1,site,x2,y1%s\n", targets > 1 ? ",y2" : "");
    for (size_t i = 0; i < HALF; i++) {
        at += sprintf(at, "%.9f,site%d,%.9f", x[2 * i], (int)i + HALF * half, x[2 * i + 1]);
        for (size_t k = 0; k < targets; k++) at += sprintf(at, ",%.9f", y[i * targets + k]);
        *at++ = '\n';
    }
    return nnt_data_load_memory(text, (size_t)(at - text), &options, err);
}

/* One of two records. Its targets follow the inputs, and for a dynamic net those of the step before too. */
static inline nnt_data *half_of_data(int half, combination c, nnt_error *err) {
    double x[HALF][2], y[HALF][2], label[HALF];
    for (int i = 0; i < HALF; i++) {
        const double t = i + HALF * half;
        x[i][0] = sin(1.3 * t);
        x[i][1] = cos(2.9 * t);
        const double past = net_kinds[c.net].dynamic && i ? x[i - 1][0] : 0;
        y[i][0] = tanh(x[i][0] - x[i][1]) + 0.4 * past;
        y[i][1] = x[i][0] + 0.5 * x[i][1] + 0.05 * sin(t * t);
        label[i] = y[i][0] > 0;
        if (strstr(net_kinds[c.net].options, "transform")) x[i][1] = exp(3 * x[i][1]);
    }
    if (strstr(net_kinds[c.net].options, "embedding"))
        return with_categories(half, x[0], c.classes ? label : y[0], c.classes ? 1 : 2, err);
    return c.classes ? nnt_data_create(HALF, x[0], 2, label, 1, NULL, NNT_TASK_CLASSIFY, err)
                     : nnt_data_create(HALF, x[0], 2, y[0], 2, NULL, NNT_TASK_REGRESS, err);
}

static inline nnt_data *whole_data(combination c, nnt_error *err) {
    nnt_data *data = half_of_data(0, c, err), *more = half_of_data(1, c, err);
    nnt_data_append(data, more, err);
    nnt_data_free(more);
    return data;
}

/* Two hidden units and two outputs. The last two connections are the dynamic graph's alone. */
static inline nnt_graph small_graph(int kind) {
    static const nnt_unit units[4] = {{NNT_ACTIVATION_AUTO, 0}};
    static const nnt_connection connections[] = {{0, 2, 0}, {1, 2, 0}, {0, 3, 0}, {1, 3, 0}, {2, 3, 0}, {2, 4, 0},
                                                 {3, 4, 0}, {2, 5, 0}, {3, 5, 0}, {0, 5, 0}, {3, 3, 1}, {4, 2, 1}};
    static const size_t outputs[] = {4, 5};
    const nnt_graph graph = {2, 4, units, kind == DYNAMIC_GRAPH ? 12U : 10U, connections, 2, outputs};
    return graph;
}

/* With no epochs, the model is that of the first weights. */
static inline nnt_model *train_at(const venue *v, combination c, long epochs, nnt_error *err) {
    char text[200];
    (void)snprintf(text, sizeof text, "threads=1 keep=last %s %s", algorithms[c.algorithm].options,
                   net_kinds[c.net].options);
    const nnt_graph graph = small_graph(net_kinds[c.net].graph);
    nnt_options *options = nnt_options_create(text, err);
    if (!options) return NULL;
    nnt_train_options *train = nnt_options_for_train(options);
    nnt_options_for_net(options)->graph = net_kinds[c.net].graph ? &graph : NULL;
    train->epochs = epochs ? epochs : 1;
    train->device = v->device;
    train->group = v->group;
    train->spread = v->spread;
    nnt_data *data = v->sharded ? half_of_data(v->rank, c, err) : whole_data(c, err);
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), train, err);
    if (epochs) nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
    nnt_options_free(options);
    return model;
}

/* Between the two models' targets, or their probabilities. */
static inline double distance_between(const nnt_model *a, const nnt_model *b, combination c, nnt_error *err) {
    const size_t width = 2 + (size_t)c.classes;
    double outputs[2][3 * ALL_ROWS] = {{0}}, sum = 0;
    nnt_data *data = whole_data(c, err);
    for (int k = 0; k < 2; k++) {
        nnt_runner *runner = nnt_runner_create(k ? b : a, err);
        nnt_predict_data(runner, data, outputs[k], width, err);
        nnt_runner_free(runner);
    }
    for (size_t i = 0; i < width * ALL_ROWS; i++)
        if (!c.classes || i % width) sum += pow(outputs[0][i] - outputs[1][i], 2);
    nnt_data_free(data);
    return sqrt(sum);
}

static inline int learns(const nnt_model *model) {
    const nnt_score *s = nnt_model_describe(model)->report->train;
    return s->class_count ? CHECK(1 - s->accuracy < 0.5 * (1 - s->baseline_accuracy))
                          : CHECK(s->all.rmse < 0.6 * s->all.baseline_rmse);
}

static inline int keeps_up_with_the_cpu(const venue *v, combination c, const nnt_model *model, nnt_error *err) {
    static const venue home = {"CPU", "One process", NULL, NULL, NNT_SPREAD_AUTO, 0, 0};
    const nnt_report *report = nnt_model_describe(model)->report;
    nnt_model *first = train_at(&home, c, 0, err), *serial = train_at(&home, c, BRIEF_EPOCHS, err);
    const double ratio = distance_between(model, serial, c, err) / distance_between(first, serial, c, err);
    nnt_model_free(serial);
    nnt_model_free(first);
    return CHECK_OK(err) && CHECK_NEAR(ratio, 0, 0.05) && CHECK(report->ranks == (v->group ? 2 : 1)) &&
           CHECK(report->spread == v->spread) && CHECK((strcmp(report->device, "cpu") != 0) == (v->device != NULL));
}

static inline void check_combination(const venue *v, combination c) {
    const int at_home = !v->device && !v->group;
    char cells[2][80];
    nnt_error err = {0};
    const char *verdict = table_cell(net_kinds[c.net].name, algorithms[c.algorithm].name, cells[0], sizeof *cells);
    nnt_model *model = train_at(v, c, at_home ? algorithms[c.algorithm].epochs : BRIEF_EPOCHS, &err);
    int ok;
    if (strcmp(verdict, "yes") == 0) {
        ok = CHECK_OK(&err) && (at_home ? learns(model) : keeps_up_with_the_cpu(v, c, model, &err));
    } else {
        const char *reason = table_cell(verdict, "The message says", cells[1], sizeof *cells);
        ok = CHECK(*reason) && CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, reason);
    }
    if (!ok)
        printf("  %s, %s, %s: %s, %s\n", net_kinds[c.net].name, algorithms[c.algorithm].name,
               c.classes ? "classes" : "regression", v->engine, v->column);
    nnt_model_free(model);
}

static inline void check_combinations(const venue *v) {
    char cell[80];
    CHECK_TEXT(table_cell(v->engine, v->column, cell, sizeof cell), "yes");
    for (combination c = {0, 0, 0}; c.net < sizeof net_kinds / sizeof *net_kinds; c.net++)
        for (c.algorithm = 0; c.algorithm < sizeof algorithms / sizeof *algorithms; c.algorithm++)
            for (c.classes = 0; c.classes < 2; c.classes++) check_combination(v, c);
}

#endif
