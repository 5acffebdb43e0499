/* The MEX gateway, which the functions of +nntrain call. Build it here with `mex -I.. nntrain_mex.c`.
 *
 * Text goes in and out as the bytes of UTF-8, and comes with a closing NUL. A model is the bytes of its file. */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include "mex.h"

#include <stdlib.h>
#include <string.h>

/* An error leaves a MEX function at once, so all that must be freed is here. The latest model stays open. */
static struct {
    nnt_options *options;
    nnt_data *data[2];
    nnt_runner *runner;
    nnt_score *score;
    nnt_linearization *linearization;
} held;
static nnt_model *model;
static mxArray *model_bytes, *messages;
static nnt_error err;

static void release(void) {
    nnt_linearization_free(held.linearization);
    nnt_score_free(held.score);
    nnt_runner_free(held.runner);
    nnt_data_free(held.data[0]);
    nnt_data_free(held.data[1]);
    nnt_options_free(held.options);
    memset(&held, 0, sizeof held);
}

static void close_model(void) {
    release();
    nnt_model_free(model);
    if (model_bytes) mxDestroyArray(model_bytes);
    model = NULL, model_bytes = NULL;
}

static void check(void) {
    if (!err.status) return;
    release();
    mexErrMsgIdAndTxt("nntrain:error", "%s", err.message);
}

static const mxArray *typed(const mxArray *array, mxClassID wanted) {
    if (!array || mxGetClassID(array) != wanted || mxIsSparse(array) || mxIsComplex(array))
        mexErrMsgIdAndTxt("nntrain:error", "an argument has the wrong type");
    return array;
}

static const char *text_of(const mxArray *array) {
    const char *text = (const char *)mxGetData(typed(array, mxUINT8_CLASS));
    if (mxIsEmpty(array) || text[mxGetNumberOfElements(array) - 1])
        mexErrMsgIdAndTxt("nntrain:error", "text must end in a NUL");
    return text;
}

static mxArray *new_bytes(size_t size) { return mxCreateNumericMatrix(1, (mwSize)size, mxUINT8_CLASS, mxREAL); }

static mxArray *new_text(const char *text) {
    mxArray *bytes = new_bytes(strlen(text));
    if (*text) memcpy(mxGetData(bytes), text, mxGetNumberOfElements(bytes));
    return bytes;
}

/* The library's rows are its columns, so the caller transposes it. */
static mxArray *new_matrix(size_t rows, size_t width) {
    return mxCreateDoubleMatrix((mwSize)width, (mwSize)rows, mxREAL);
}

static void say(const char *message) {
    const size_t size = mxGetNumberOfElements(messages), more = strlen(message);
    mxArray *longer = new_bytes(size + more + 1);
    char *text = (char *)mxGetData(longer);
    if (size) memcpy(text, mxGetData(messages), size);
    memcpy(text + size, message, more + 1);
    text[size + more] = '\n';
    mxDestroyArray(messages);
    messages = longer;
}

static void open_model(const mxArray *bytes) {
    const size_t size = mxGetNumberOfElements(typed(bytes, mxUINT8_CLASS));
    if (model_bytes && mxGetNumberOfElements(model_bytes) == size &&
        memcmp(mxGetData(model_bytes), mxGetData(bytes), size) == 0)
        return;
    close_model();
    model = nnt_model_load_memory(mxGetData(bytes), size, &err);
    check();
    mexMakeArrayPersistent(model_bytes = mxDuplicateArray(bytes));
}

/* From a cell array of names and values. */
static void set_options(const mxArray *pairs) {
    nnt_options_free(held.options);
    held.options = nnt_options_create("", &err);
    for (size_t i = 0; i + 1 < mxGetNumberOfElements(typed(pairs, mxCELL_CLASS)); i += 2)
        nnt_options_set(held.options, text_of(mxGetCell(pairs, (mwIndex)i)), text_of(mxGetCell(pairs, (mwIndex)i + 1)),
                        &err);
    check();
}

/* From a struct array with the fields of nnt_array, under the options that were set last. */
static const nnt_data *take_columns(size_t slot, const mxArray *columns) {
    const size_t count = mxGetNumberOfElements(typed(columns, mxSTRUCT_CLASS));
    nnt_array *arrays = (nnt_array *)mxCalloc(count + 1, sizeof *arrays);
    size_t rows = 0;
    for (mwIndex c = 0; (size_t)c < count; c++) {
        const mxArray *values = typed(mxGetField(columns, c, "values"), mxDOUBLE_CLASS),
                      *words = typed(mxGetField(columns, c, "categories"), mxCELL_CLASS);
        const char **categories = (const char **)mxCalloc(mxGetNumberOfElements(words) + 1, sizeof *categories);
        for (size_t k = 0; k < mxGetNumberOfElements(words); k++) categories[k] = text_of(mxGetCell(words, (mwIndex)k));
        const nnt_array array = {text_of(mxGetField(columns, c, "name")),
                                 (nnt_kind)mxGetScalar(typed(mxGetField(columns, c, "kind"), mxDOUBLE_CLASS)),
                                 mxGetPr(values),
                                 1,
                                 categories,
                                 mxGetNumberOfElements(words)};
        if (c && mxGetNumberOfElements(values) != rows)
            mexErrMsgIdAndTxt("nntrain:error", "'%s' has %.0f rows, but '%s' has %.0f; give each sample a row",
                              array.name, (double)mxGetNumberOfElements(values), arrays->name, (double)rows);
        rows = mxGetNumberOfElements(values);
        arrays[c] = array;
    }
    nnt_options_for_load(held.options)->model = model;
    const nnt_data *data = held.data[slot] =
        nnt_data_from_columns(rows, arrays, count, nnt_options_for_load(held.options), &err);
    check();
    for (size_t i = 0; i < nnt_data_describe(data)->note_count; i++) say(nnt_data_describe(data)->notes[i]);
    return data;
}

static nnt_runner *start_runner(void) {
    const nnt_train_options *train = nnt_options_for_train(held.options);
    nnt_runner_free(held.runner);
    held.runner = nnt_runner_create(model, &err);
    nnt_runner_set_feedback(held.runner, train->warmup, train->one_step, &err);
    check();
    return held.runner;
}

static mxArray *cells_of(mxArray *const *items, size_t count) {
    mxArray *cells = mxCreateCellMatrix(1, (mwSize)count);
    for (size_t i = 0; i < count; i++) mxSetCell(cells, (mwIndex)i, items[i]);
    return cells;
}

static void warn_of_score(const nnt_score *score) {
    char sentence[400];
    for (size_t i = 0; nnt_score_warning(model, score, i, sentence); i++) say(sentence);
}

/* The model's file and summary, and the names of its inputs, its targets and its classes. Last come the classes as
 * numbers, if they were. */
static mxArray *describe(void) {
    check();
    const nnt_model_info *info = nnt_model_describe(model);
    mxArray *parts[] = {new_bytes(nnt_model_save_memory(model, NULL, 0, &err)),
                        new_bytes(nnt_summary_json(model, NULL, 0, &err)),
                        mxCreateCellMatrix(1, (mwSize)info->inputs),
                        mxCreateCellMatrix(1, (mwSize)info->targets),
                        mxCreateCellMatrix(1, (mwSize)info->classes),
                        new_matrix(info->classes, 1)};
    nnt_model_save_memory(model, mxGetData(parts[0]), mxGetNumberOfElements(parts[0]), &err);
    nnt_summary_json(model, mxGetData(parts[1]), mxGetNumberOfElements(parts[1]), &err);
    for (size_t i = 0; i < info->inputs; i++)
        mxSetCell(parts[2], (mwIndex)i, new_text(nnt_model_input(model, i)->name));
    for (size_t i = 0; i < info->targets; i++)
        mxSetCell(parts[3], (mwIndex)i, new_text(nnt_model_target(model, i)->name));
    for (size_t i = 0; i < info->classes; i++)
        mxSetCell(parts[4], (mwIndex)i, new_text(nnt_model_target(model, 0)->categories[i]));
    int numbers = 1;
    for (size_t i = 0; i < info->classes; i++) {
        const char *name = nnt_model_target(model, 0)->categories[i],
                   *coded = nnt_model_class_name(model, mxGetPr(parts[5])[i] = strtod(name, NULL));
        numbers &= coded && strcmp(coded, name) == 0;
    }
    if (!numbers) parts[5] = new_matrix(0, 0);
    return cells_of(parts, 6);
}

static mxArray *fit(const mxArray *const *in) {
    const nnt_data *data = take_columns(0, in[0]);
    model = nnt_fit(data, nnt_options_for_net(held.options), nnt_options_for_train(held.options), &err);
    check();
    const nnt_report *report = nnt_model_describe(model)->report;
    say(report->warnings);
    warn_of_score(report->validation ? report->validation : report->train);
    return describe();
}

static mxArray *load(const mxArray *const *in) {
    model = nnt_model_load(text_of(in[0]), &err);
    return describe();
}

static mxArray *save(const mxArray *const *in) {
    nnt_model_save(model, text_of(in[0]), &err);
    return new_bytes(0);
}

/* It takes the path, the name, and then a vector of the other options. */
static mxArray *export_model(const mxArray *const *in) {
    if (mxGetNumberOfElements(typed(in[2], mxDOUBLE_CLASS)) != 3)
        mexErrMsgIdAndTxt("nntrain:error", "'floats', 'level' and 'deviation' each take one number");
    const double *given = mxGetPr(in[2]);
    const nnt_export_options options = {
        NNT_FORMAT_AUTO, *text_of(in[1]) ? text_of(in[1]) : NULL, given[0] != 0, 0, given[1], given[2] != 0};
    nnt_model_export(model, text_of(in[0]), &options, &err);
    return new_bytes(0);
}

/* The values, and with a level the bounds and deviations: of the data's rows, or else of so many steps after them. */
static mxArray *run(const nnt_data *data, const nnt_data *future, size_t steps, const mxArray *level) {
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t rows = steps ? steps : nnt_data_describe(data)->rows, width = info->targets + info->classes,
                 bounded = mxIsEmpty(typed(level, mxDOUBLE_CLASS)) ? 0 : rows;
    mxArray *parts[] = {new_matrix(rows, width), new_matrix(bounded, info->outputs), new_matrix(bounded, info->outputs),
                        new_matrix(bounded, info->outputs)};
    if (bounded) {
        const nnt_intervals out = {mxGetScalar(level), info->outputs, mxGetPr(parts[1]), mxGetPr(parts[2]),
                                   info->classes ? NULL : mxGetPr(parts[3])};
        if (steps) nnt_forecast_intervals(start_runner(), data, future, steps, &out, &err);
        else nnt_predict_intervals_data(start_runner(), data, &out, &err);
    }
    if (steps) nnt_forecast(start_runner(), data, future, steps, mxGetPr(parts[0]), width, &err);
    else nnt_predict_data(start_runner(), data, mxGetPr(parts[0]), width, &err);
    return cells_of(parts, 4);
}

static mxArray *predict(const mxArray *const *in) { return run(take_columns(0, in[0]), NULL, 0, in[1]); }

static mxArray *forecast(const mxArray *const *in) {
    const nnt_data *history = take_columns(0, in[0]);
    const double steps = mxIsEmpty(in[2]) ? 0 : mxGetScalar(typed(in[2], mxDOUBLE_CLASS));
    if (!(steps >= 1 && steps <= 1e9)) mexErrMsgIdAndTxt("nntrain:error", "a forecast needs 1 step or more");
    nnt_options_set(held.options, "target", "none", &err);
    return run(history, mxIsEmpty(in[1]) ? NULL : take_columns(1, in[1]), (size_t)steps, in[3]);
}

static mxArray *evaluate(const mxArray *const *in) {
    const nnt_data *data = take_columns(0, in[0]);
    held.score = nnt_evaluate(start_runner(), data, &err);
    check();
    warn_of_score(held.score);
    mxArray *text = new_bytes(nnt_score_json(model, held.score, NULL, 0, &err));
    nnt_score_json(model, held.score, mxGetData(text), mxGetNumberOfElements(text), &err);
    return text;
}

static mxArray *linearize(const mxArray *const *in) {
    const nnt_data *data = take_columns(0, in[0]);
    const nnt_linearization *l = held.linearization = nnt_linearize(start_runner(), data, &err);
    check();
    const double *values[] = {l->a, l->b, l->c, l->d, l->gain};
    mxArray *parts[5];
    for (size_t i = 0; i < 5; i++) {
        parts[i] = new_matrix(i < 2 ? l->states : l->outputs, i == 0 || i == 2 ? l->states : l->inputs);
        if (!mxIsEmpty(parts[i]))
            memcpy(mxGetPr(parts[i]), values[i], mxGetNumberOfElements(parts[i]) * sizeof(double));
    }
    return cells_of(parts, 5);
}

/* [result, messages] = nntrain_mex(command, model, options, ...) */
void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
    static const struct {
        const char *name;
        int arguments, takes_model;
        mxArray *(*call)(const mxArray *const *);
    } commands[] = {{"fit", 1, 0, fit},           {"load", 1, 0, load},
                    {"save", 1, 1, save},         {"export", 3, 1, export_model},
                    {"predict", 2, 1, predict},   {"forecast", 4, 1, forecast},
                    {"evaluate", 1, 1, evaluate}, {"linearize", 1, 1, linearize}};
    mexAtExit(close_model);
    release();
    memset(&err, 0, sizeof err);
    for (size_t i = 0; nlhs == 2 && i < sizeof commands / sizeof *commands; i++) {
        if (nrhs != 3 + commands[i].arguments || strcmp(text_of(prhs[0]), commands[i].name) != 0) continue;
        if (commands[i].takes_model) open_model(prhs[1]);
        else close_model();
        messages = new_bytes(0);
        set_options(prhs[2]);
        plhs[0] = commands[i].call(prhs + 3);
        check();
        for (size_t k = 0; held.runner && nnt_runner_warning(held.runner, k); k++)
            say(nnt_runner_warning(held.runner, k));
        plhs[1] = messages;
        release();
        return;
    }
    mexErrMsgIdAndTxt("nntrain:error", "call nntrain.fit and the functions beside it instead");
}
