/* The export command. */
#include "cli.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *extension;
    nnt_format format;
} formats[] = {{"c", ".c", NNT_FORMAT_C},          {"c", ".h", NNT_FORMAT_C},
               {"onnx", ".onnx", NNT_FORMAT_ONNX}, {"json", ".json", NNT_FORMAT_JSON},
               {"bytes", NULL, NNT_FORMAT_BYTES},  {"nnt", ".nnt", NNT_FORMAT_NNT}};

static const char *base_name(const char *path) {
    const char *base = path + strlen(path);
    while (base > path && base[-1] != '/' && base[-1] != '\\') base--;
    return base;
}

const char *extension_of(const char *path) {
    const char *dot = strrchr(base_name(path), '.');
    return dot ? dot : path + strlen(path);
}

static int has_extension(const char *path, const char *lower) {
    if (!path || !lower) return 0;
    for (path = extension_of(path); *lower && (*path | ' ') == *lower; path++) lower++;
    return !*path && !*lower;
}

int names_an_export(const char *path) {
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (has_extension(path, formats[i].extension)) return formats[i].format != NNT_FORMAT_NNT;
    return 0;
}

int exports_model_file(const cli_call *call) {
    const char *to = call->flags[FLAG_TO];
    return call->command->id == EXPORT &&
           (to ? strcmp(to, "nnt") == 0 : has_extension(call->flags[FLAG_OUTPUT], ".nnt"));
}

/* `path` is NULL for standard output. */
static nnt_format choose_format(const char *to, const char *path, nnt_error *err) {
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        const nnt_format format = formats[i].format;
        if (to ? strcmp(to, formats[i].name) != 0 : !has_extension(path, formats[i].extension)) continue;
        if (!path && (format == NNT_FORMAT_ONNX || format == NNT_FORMAT_NNT))
            fail(err, NNT_ERROR_ARGUMENT, "--to %s writes no text; name a file with -o FILE", to);
        return format;
    }
    if (to) fail(err, NNT_ERROR_ARGUMENT, "--to takes c, onnx, json, bytes or nnt, not '%s'", to);
    fail(err, NNT_ERROR_ARGUMENT,
         "say which format with --to c|onnx|json|bytes|nnt, or give -o a file that ends in .c, .h, .onnx, .json or "
         ".nnt");
    return NNT_FORMAT_AUTO;
}

/* The library would make any text into an identifier, but a name that was typed should be the one that is used. */
static void check_name(const char *name, nnt_error *err) {
    static const char allowed[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (name && (name[strspn(name, allowed)] || strchr("0123456789_", *name)))
        fail(err, NNT_ERROR_ARGUMENT, "--name takes a letter and then letters, digits or underscores, not '%s'", name);
}

/* No arithmetic can bring back the digits that a value loses on its way in or out. */
static void warn_if_coarse(cli_call *call, const nnt_column *column) {
    const double range = column->max - column->min, step = fmax(fabs(column->min), fabs(column->max)) * FLT_EPSILON;
    if (column->kind == NNT_KIND_NUMBER && !column->category_count && range > 0 && step > 1e-4 * range)
        warn_user(call,
                  "'%s' spans %g near %g, where floats are up to %.2g apart; subtract a constant from it before "
                  "training, or export without --float",
                  column->name, range, column->max, step);
}

static void write_export(const nnt_model *model, const nnt_export_options *options, const char *path, nnt_error *err) {
    const size_t size = nnt_model_export_memory(model, NULL, 0, options, err);
    if (!size) return;
    char *bytes = resize(NULL, size, 1);
    output out;
    nnt_model_export_memory(model, bytes, size, options, err);
    open_output(&out, path, err);
    if (!err->status) (void)fwrite(bytes, 1, size, out.file);
    close_output(&out, err);
    free(bytes);
}

static const nnt_model *choose_submodel(cli_call *call, const nnt_model *model, nnt_error *err) {
    const char *value = call->flags[FLAG_SUBMODEL];
    const nnt_submodel *found = NULL, *last = NULL;
    if (!model || !value) return model;
    char *end, *unread;
    const double number = strtod(value, &end);
    for (size_t i = 0; nnt_model_submodel(model, i); i++) {
        last = nnt_model_submodel(model, i);
        if (strcmp(last->value ? last->value : "", value) == 0) found = last;
        if (!found && last->value && *value && !*end && fabs(number) < 1e15 && strtod(last->value, &unread) == number &&
            !*unread)
            found = last;
    }
    if (!last) fail(err, NNT_ERROR_ARGUMENT, "--submodel is for a model that was trained with --each");
    else if (!found)
        fail(err, NNT_ERROR_ARGUMENT, "training saw no '%s' in '%s'; `nntrain info --json` lists the values", value,
             nnt_model_describe(model)->each);
    else if (!found->model) warn_user(call, "'%s' has no model of its own, so this is the pooled one", value);
    return !found ? NULL : found->model ? found->model : last->model;
}

void run_export(cli_call *call, nnt_error *err) {
    const char *given = call->flags[FLAG_OUTPUT], *path = given && strcmp(given, "-") != 0 ? given : NULL;
    const char *base = base_name(path ? path : call->files[0]), *name = call->flags[FLAG_NAME];
    char *stem = new_text("%.*s", (int)(extension_of(base) - base), base);
    const nnt_export_options options = {.format = choose_format(call->flags[FLAG_TO], path, err),
                                        .name = name ? name : stem,
                                        .floats = call->flags[FLAG_FLOAT] != NULL,
                                        .static_inline = has_extension(path, ".h"),
                                        .level = call->flags[FLAG_INTERVAL] ? call->level : 0,
                                        .deviation = call->flags[FLAG_DEVIATION] != NULL};
    check_name(name, err);
    nnt_model *whole = nnt_model_load(call->files[0], err);
    const nnt_model *model = choose_submodel(call, whole, err);
    write_export(model, &options, path, err);
    if (options.floats && !err->status) {
        for (size_t i = 0; nnt_model_input(model, i); i++) warn_if_coarse(call, nnt_model_input(model, i));
        for (size_t i = 0; nnt_model_target(model, i); i++) warn_if_coarse(call, nnt_model_target(model, i));
    }
    nnt_model_free(whole);
    free(stem);
}
