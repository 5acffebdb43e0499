/* Makes a model of every kind, with rows that the library has predicted, for exports to be held against.
 *
 * For each it prints its name, "static" or "dynamic", and its path, and writes NAME.rows and NAME.names. The rows start
 * with their count and the numbers of inputs, targets and outputs. Each then has its inputs, its measured targets, its
 * outputs, and its class or else 0. The names are the outputs', the inputs' and the inputs' categories', a NUL after
 * each. NAME.intervals has the bounds at 0.8 and the deviations, where a model has those for each row. Given pairs of a
 * name and a model's path, it takes those models instead. */
#include "model/model.h" /* no public call gives a model any name whatever, or an activation that cannot be trained */

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 60, WIDEST = 256, LONG_NAME = 5000 };

static nnt_error err;

static void require(int ok, const char *what) {
    if (ok && !err.status) return;
    (void)fprintf(stderr, "%s: %s\n", what, err.message);
    exit(1);
}

static double uniform(void) {
    static uint64_t state = 1;
    state = state * 48271 % 2147483647;
    return (double)state / 2147483647;
}

static const char *path_of(const char *name, const char *extension) {
    static char path[256];
    (void)snprintf(path, sizeof path, "%s.%s", name, extension);
    return path;
}

/* A value that a float holds, so that one row serves both precisions. An imported model has no ranges, and a unit for
 * each column. */
static double draw(const nnt_column *column, const nnti_unit *unit) {
    if (column->category_count) return floor(uniform() * (double)column->category_count);
    if (isnan(column->min)) return (float)(unit->offset + unit->scale * (2 * uniform() - 1));
    if (column->max <= column->min) return (float)(column->min + 2 * uniform() - 1);
    return (float)(column->min + (column->max - column->min) * uniform());
}

/* Some inputs are missing, unknown or beyond their transform, and a static model meets a row with none. Targets are
 * measured at first, then not at all, and then now and again. */
static void draw_row(const nnt_model *model, size_t row, double *in, double *measured) {
    static const double unknown[] = {-1, 0.5, 1000};
    const nnt_model_info *info = nnt_model_describe(model);
    for (size_t i = 0; i < info->inputs; i++) {
        in[i] = row == 7 || uniform() < 0.1
                    ? (double)NAN
                    : draw(nnt_model_input(model, i), &model->encoding.units[model->encoding.schema.columns[i].unit]);
        if (row % 10 == 3 && nnt_model_input(model, i)->category_count) in[i] = unknown[row / 10 % 3];
        if (row % 10 == 6 && model->encoding.bounded && !nnt_model_input(model, i)->category_count) in[i] = 99;
        if (row % 10 == 4 && model->encoding.schema.columns[i].transform)
            in[i] = info->longest_delay ? 0 : -2; /* no slope spans 0 */
    }
    if (info->dated) in[info->inputs] = row % 9 == 7 ? (double)NAN : 19800.5 + (double)row;
    for (size_t k = 0; k < info->targets; k++) {
        measured[k] = draw(nnt_model_target(model, k), &model->encoding.units[info->encoded_inputs + k]);
        if (model->encoding.codes) measured[k] = model->encoding.codes[(size_t)measured[k]];
        if (info->classes && row == 5) measured[k] = 77;
        if (row >= 10 && (row < 35 || uniform() < 0.5)) measured[k] = (double)NAN;
    }
}

static void put_numbers(FILE *file, const double *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) (void)fprintf(file, "%.17g ", numbers[i]);
}

static void put_intervals(FILE *file, nnt_runner *runner, const double *in, size_t inputs, size_t outputs) {
    double ends[3 * WIDEST] = {0};
    nnt_predict_intervals(runner, 1, in, inputs,
                          &(nnt_intervals){0.8, outputs, ends, ends + outputs, ends + 2 * outputs}, &err);
    put_numbers(file, ends, 3 * outputs);
    (void)fputc('\n', file);
}

static void write_rows(const nnt_model *model, const char *name) {
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t first = info->classes != 0, inputs = info->inputs + (size_t)info->dated;
    double in[WIDEST] = {0}, measured[WIDEST] = {0}, out[WIDEST] = {0}, least = HUGE_VAL, most = -HUGE_VAL;
    nnt_runner *runner = nnt_runner_create(model, &err);
    FILE *file = fopen(path_of(name, "rows"), "w");
    FILE *bounds = model->uncertainty && !first ? fopen(path_of(name, "intervals"), "w") : NULL;
    require(file && info->inputs < WIDEST && info->outputs < WIDEST, name);
    (void)fprintf(file, "%d %zu %zu %zu\n", ROWS, inputs, info->targets, info->outputs);
    for (size_t row = 0; row < ROWS; row++) {
        draw_row(model, row, in, measured);
        nnt_step(runner, in, inputs, out, first + info->outputs, &err);
        nnt_runner_measure(runner, measured, info->targets, &err);
        put_numbers(file, in, inputs);
        put_numbers(file, measured, info->targets);
        put_numbers(file, out + first, info->outputs);
        (void)fprintf(file, "%.17g\n", first ? out[0] : 0);
        if (bounds) put_intervals(bounds, runner, in, inputs, info->outputs);
        least = fmin(least, out[first]);
        most = fmax(most, out[first]);
    }
    require(most - least > 1e-3, "outputs that vary");
    require(fclose(file) == 0, name);
    nnt_runner_free(runner);
    require(!bounds || fclose(bounds) == 0, name);
}

static void put_names(FILE *file, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) (void)fwrite(names[i], 1, strlen(names[i]) + 1, file);
}

static void write_names(const nnt_model *model, const char *name) {
    const nnt_model_info *info = nnt_model_describe(model);
    FILE *file = fopen(path_of(name, "names"), "wb");
    require(file != NULL, name);
    put_names(file, nnt_model_target(model, 0)->categories, info->classes);
    for (size_t k = 0; !info->classes && k < info->targets; k++) put_names(file, &nnt_model_target(model, k)->name, 1);
    for (size_t i = 0; i < info->inputs; i++) put_names(file, &nnt_model_input(model, i)->name, 1);
    for (size_t i = 0; i < info->inputs; i++)
        put_names(file, nnt_model_input(model, i)->categories, nnt_model_input(model, i)->category_count);
    require(fclose(file) == 0, name);
}

static void publish_file(const char *name, const char *path) {
    nnt_model *model = nnt_model_load(path, &err);
    require(model != NULL, name);
    write_rows(model, name);
    write_names(model, name);
    printf("%s %s %s\n", name, nnt_model_describe(model)->longest_delay ? "dynamic" : "static", path);
    nnt_model_free(model);
}

/* Frees the model. What is predicted is the file, which has whatever was changed behind the library's back. */
static void publish(nnt_model *model, const char *name) {
    char path[64];
    (void)snprintf(path, sizeof path, "%s.nnt", name);
    nnt_model_save(model, path, &err);
    nnt_model_free(model);
    publish_file(name, path);
}

/* A plant with memory. `far` lies where floats are 1/16 apart, and `fixed` never varies. A net that
 * lacks biases cannot centre its inputs, and so learns nothing from `far`. */
static const char *table(void) {
    static char text[1 << 15];
    static const char *const colours[] = {"red", "green", "greenish"}, *const grades[] = {"low", "mid", "high"};
    if (*text) return text;
    char *at = text + sprintf(text, "far,colour,small,fixed,shape,y,z,grade,code,site,flow\n");
    double y = 0;
    for (int i = 0; i < 200; i++) {
        const double a = 2 * uniform() - 1, b = 2 * uniform() - 1;
        const int colour = (int)(3 * uniform()), shape = uniform() < 0.3;
        y = 0.5 * y + sin(2 * a) + 0.5 * b + 0.3 * colour - 0.4 * shape;
        const int grade = y < -0.3 ? 0 : y < 0.8 ? 1 : 2;
        at += sprintf(at, "%.4f,%s,%.6f,5,%s,%.4f,%.6f,%s,%d,s%d,%.5f\n", 1e6 + 4 * a, colours[colour], 0.01 * b,
                      shape ? "round" : "flat", 300 + 10 * y, 0.01 * (a * b + y), grades[grade], 10 + 15 * grade,
                      i % 67, exp(b + a));
    }
    return text;
}

static nnt_model *train(const char *settings, const nnt_graph *graph) {
    char text[512];
    (void)snprintf(text, sizeof text, "inputs=1:5 target=y algorithm=lm epochs=6 hidden=4 validation=0 threads=1 %s",
                   settings);
    nnt_options *options = nnt_options_create(text, &err);
    require(options != NULL, settings);
    nnt_net_options net = *nnt_options_for_net(options);
    if (graph) net.hidden[0] = 0;
    net.graph = graph;
    nnt_data *data = nnt_data_load_memory(table(), strlen(table()), nnt_options_for_load(options), &err);
    nnt_model *model = nnt_fit(data, &net, nnt_options_for_train(options), &err);
    require(model != NULL, settings);
    nnt_data_free(data);
    nnt_options_free(options);
    return model;
}

static void publish_presets(void) {
    static const char *const cases[][2] = {
        {"plain", "inputs=far,small"},
        {"committee", "target=y,z members=3 hidden=4,3"},
        {"bank", "target=y,z bank=yes members=2 validation=0.5"},
        {"cascade", "inputs=2:5 net=cascade hidden=2,2 bias=no,yes,no output-activation=tanh validation=0.5"},
        {"monotone", "inputs=far,small increasing=far members=2"},
        {"sparse", "hidden=6 density=0.5 scale=range"},
        {"classes", "target=grade members=2"},
        {"coded", "target=code task=classify bank=yes loss=squared output-activation=linear"},
        {"embedded", "inputs=small,site,colour,far members=2 activation=silu"},
        {"embedded_alone", "inputs=site target=grade net=cascade embedding=2"},
        {"logs", "inputs=flow,small,colour target=y,z transform=log transform-columns=flow,y members=2 validation=0.5"},
        {"narx_of_all",
         "net=narx inputs=site,flow,small input-delays=0,2 activation=silu transform=log transform-columns=flow,y"},
        {"log_series", "net=narx inputs=none target=flow transform=log"},
        {"tdnn", "net=tdnn input-delays=0:2,5"},
        {"elman", "net=elman target=y,z hidden=3,2"},
        {"gru", "net=gru inputs=site,flow,small target=y,z hidden=3,2 members=2"},
        {"gru_series", "net=gru inputs=none"},
        {"jordan", "net=jordan output-activation=tanh"},
        {"narx", "net=narx target=y,z members=2 input-delays=1:2 output-delays=1,3"},
        {"narx_classes", "net=narx target=code task=classify input-delays=0 output-delays=1:2"},
        {"jordan_classes", "net=jordan target=grade loss=squared output-activation=tanh"},
        {"tdnn_series", "net=tdnn inputs=none"},
        {"elman_series", "net=elman inputs=none"},
        {"jordan_series", "net=jordan inputs=none"},
        {"narx_series", "net=narx inputs=none target=y,z members=2"}};
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) publish(train(cases[i][1], NULL), cases[i][0]);
}

/* Stacks with bounds and every kind of feature, and a field of principal components. */
static void publish_default_fits(void) {
    static const char *const cases[][3] = {
        {"stack", "y", "6:"}, {"stack_of_classes", "grade", "y,7:"}, {"field", "7:", "y,grade"}};
    static char text[1 << 16];
    char *at = text + sprintf(text, "date,a,colour,b,y,grade,f1,f2,f3,f4,f5,f6,f7,f8,f9\n");
    for (int i = 0; i < 336; i++) {
        const int month = i / 28 + 1, day = i % 28 + 1, weekday = ("034025036146"[month - 1] - '0' + day) % 7;
        const double a = uniform(), b = uniform(),
                     y = floor(3 * a) + (i % 9 ? sin(4 * a * b) : 2) + 2 * (weekday < 2) + i % 2;
        at += sprintf(at, "2024-%02d-%02d,%.4f,%s,%.4f,%.4f,%s", month, day, a, i % 2 ? "red" : "blue", i % 9 ? b : -9,
                      y, y > 2.5 ? "high" : "low");
        for (int k = 1; k <= 9; k++) at += sprintf(at, ",%.5f%s", a * k + sin(k) * a * a, k < 9 ? "" : "\n");
    }
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_options *options =
            nnt_options_create("missing=-9 effort=quick epochs=15 validation=0.3 activation=silu", &err);
        nnt_options_set(options, "target", cases[i][1], &err);
        nnt_options_set(options, "ignore", cases[i][2], &err);
        nnt_data *data = nnt_data_load_memory(text, strlen(text), nnt_options_for_load(options), &err);
        nnt_model *model = nnt_fit(data, NULL, nnt_options_for_train(options), &err);
        require(model && (i == 2 ? strstr(model->report.choices, "components") != NULL : model->info.dated),
                cases[i][0]);
        require(i || (model->members->share < 1 && model->encoding.bins), "a stack with bins");
        publish(model, cases[i][0]);
        nnt_data_free(data);
        nnt_options_free(options);
    }
}

/* The last two connections have delays. */
static void publish_graphs(void) {
    static const nnt_unit units[] = {
        {NNT_ACTIVATION_AUTO, 0}, {NNT_ACTIVATION_LOGISTIC, NNT_OFF}, {NNT_ACTIVATION_AUTO, 0}};
    static const nnt_connection connections[] = {{0, 3, 0}, {1, 3, 0}, {3, 2, 0}, {0, 2, 0},
                                                 {2, 4, 0}, {1, 4, 0}, {2, 3, 2}, {4, 4, 1}};
    static const size_t output = 4;
    nnt_graph graph = {2, 3, units, NNTI_COUNT(connections), connections, 1, &output};
    publish(train("inputs=z,small", &graph), "graph_in_time");
    graph.connection_count -= 2;
    publish(train("inputs=z,small", &graph), "graph");
}

/* The weights are tripled, so that the sums reach every piece of each function. */
static void publish_activations(void) {
    for (int f = NNT_ACTIVATION_LINEAR; f <= NNTI_LAST_ACTIVATION; f++) {
        char name[32];
        if (f == NNT_ACTIVATION_SOFTMAX) continue; /* the classifiers have it */
        nnt_model *model = train("inputs=far,small,colour", NULL);
        nnti_net *net = &model->members[0].net;
        net->layers[1].view.activation = (nnt_activation)f;
        for (size_t i = 0; i < net->layers[2].offset; i++) model->members[0].weights[i] *= 3;
        (void)snprintf(name, sizeof name, "activation%d", f);
        publish(model, name);
    }
}

static void publish_names(void) {
    static char long_name[LONG_NAME + 1], longest_literal[4095];
    const char *const names[] = {
        "*/ x /* y /*/ **//",
        "\"quoted\" \\",
        "?\?/\n?\?\?=?\?/",
        "line\nbreak\r\n#error\\\n",
        "\0017\t\033[2J\177",
        "\302\260C \346\270\251\345\272\246 \360\237\214\241 \342\200\256\342\200\254\342\200\250\302\205",
        "\377\376 \303 \355\240\200 \300\257 \364\220\200\200 \342\202",
        "%s%n%zu @ $ ~\nd|x",
        long_name,
        "",
        longest_literal,
        "\\u0041 \\x4 */",
        "*",
        "/"};
    for (size_t i = 0; i < LONG_NAME; i++) long_name[i] = "\303\251*/?\?'\\\""[i % 9];
    memset(longest_literal, '?', sizeof longest_literal - 1);
    nnt_model *model = train("target=grade", NULL);
    const char **places[NNTI_COUNT(names)], *kept[NNTI_COUNT(names)];
    size_t count = 0;
    for (size_t i = 0; i <= model->info.inputs; i++) {
        nnti_column *column = i < model->info.inputs ? &model->encoding.schema.columns[i] : &model->encoding.classes;
        places[count++] = &column->view.name;
        for (size_t k = 0; k < column->categories.count; k++) places[count++] = &column->categories.items[k];
    }
    require(count == NNTI_COUNT(names), "a place for each name");
    for (size_t i = 0; i < count; i++) kept[i] = *places[i], *places[i] = names[i];
    nnt_model_save(model, "names.nnt", &err);
    for (size_t i = 0; i < count; i++) *places[i] = kept[i];
    nnt_model_free(model);
    publish_file("names", "names.nnt");
}

/* Its output grows tenfold at each free step. */
static void publish_runaway(void) {
    const double weights[] = {10, -2700};
    nnt_model *model = train("net=narx inputs=none hidden=none output-delays=1", NULL);
    nnt_model_set_weights(model, 0, 1, weights, NNTI_COUNT(weights), &err);
    publish(model, "runaway");
}

int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) publish_file(argv[i], argv[i + 1]);
    if (argc > 1) return 0;
    publish_presets();
    publish_graphs();
    publish_activations();
    publish_names();
    publish_runaway();
    publish(train("inputs=flow,small transform-columns=flow,y transform=sqrt bins=4", NULL), "roots");
    publish_default_fits();
    publish(train("net=state-space inputs=flow,small target=y,z states=2 hidden=3 members=2", NULL), "state_space");
    publish(train("inputs=flow,small difference=1 hidden=2 transform=log transform-columns=flow", NULL), "differences");
    publish(train("net=structural inputs=none target=y,z hidden=0 difference=3 output-delays=1:9", NULL), "structural");
    return 0;
}
