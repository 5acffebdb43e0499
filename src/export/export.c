/* Export: settling the options, and the two formats that only wrap the model file. */
#include "base/number.h"
#include "export/writing.h"
#include "io/container.h"
#include "io/file.h"

static void nnti_export_nnt(nnti_export *e) {
    const size_t size = nnt_model_save_memory(e->model, NULL, 0, e->err);
    e->out.bytes = NNTI_NEW(char, size, e->err);
    e->out.size = e->out.capacity = nnt_model_save_memory(e->model, e->out.bytes, size, e->err);
}

static void nnti_export_bytes(nnti_export *e) {
    nnti_export file = *e;
    nnt_model lean = *e->model; /* a whole sketch may be far larger than the nets, and flash is scarce */
    if (lean.sketch.count > NNTI_SKETCH_IN_FIRMWARE)
        lean.sketch.limit = lean.sketch.entries[lean.sketch.count = NNTI_SKETCH_IN_FIRMWARE] >> 16;
    file.model = &lean;
    nnti_export_nnt(&file);
    nnti_write(e,
               "/* A model file of nntrain. Read it with nnt_model_load_memory(@_bytes, @_SIZE, &err). */\n"
               "#ifndef @_SIZE\n"
               "#define @_SIZE %zu\n"
               "H|#ifdef __cplusplus\n"
               "H|extern \"C\" const unsigned char @_bytes[@_SIZE];\n"
               "H|#else\n"
               "H|extern const unsigned char @_bytes[@_SIZE];\n"
               "H|#endif\n"
               "H|#endif\n\n"
               "H|#ifndef @_INTERFACE_ONLY /* define it to include the declaration alone */\n"
               "%sconst unsigned char @_bytes[@_SIZE] = {\n    ",
               file.out.size, e->static_inline ? "static " : "");
    for (size_t i = 0; i < file.out.size; i++) {
        nnti_write_comma(e, i, "    ");
        nnti_write(e, "%d", (unsigned char)file.out.bytes[i]);
    }
    nnti_write_template(e, "};\n#endif\n");
    nnti_free(file.out.bytes);
}

static int nnti_is_ascii_letter(char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; }

/* Whatever an identifier cannot hold becomes one underscore, or at either end nothing. */
static void nnti_make_identifier(nnti_buffer *name, const char *text, size_t length, nnt_error *err) {
    for (size_t i = 0, gap = 0; i < length; i++) {
        if (!nnti_is_ascii_letter(text[i]) && !nnti_is_digit(text[i]) && text[i] != '_') {
            gap = name->size;
            continue;
        }
        const char *prefix = name->size || nnti_is_ascii_letter(text[i]) ? "" : text[i] == '_' ? "model" : "model_";
        nnti_buffer_print(name, err, "%s%c", gap ? "_" : prefix, text[i]);
        gap = 0;
    }
    if (!name->size) nnti_buffer_print(name, err, "model");
}

/* A float must hold each offset, and each scale with all its digits. */
static void nnti_check_floats(const nnt_model *model, nnt_error *err) {
    for (size_t i = 0; i < model->info.inputs + model->info.targets; i++) {
        const nnti_column *column = &model->encoding.schema.columns[i];
        const int classes = i >= model->info.inputs && model->info.classes;
        for (size_t k = 0; k < (classes ? model->info.classes : nnti_column_units(column)); k++) {
            const nnti_unit *unit = &model->encoding.units[column->unit + k];
            const double code = classes && model->encoding.codes ? model->encoding.codes[k] : 0;
            if (fmax(fmax(fabs(unit->offset), fabs(code)), unit->scale) > FLT_MAX || unit->scale < FLT_MIN ||
                (unit->transform && (column->view.max > FLT_MAX || fabs(unit->least) < FLT_MIN)))
                nnti_fail(err, NNT_ERROR_DATA, "the values of '%s' are beyond a float's range; export without --float",
                          classes ? nnt_model_target(model, 0)->name : column->view.name);
        }
    }
}

/* ONNX gives a class as its code, and a net with feedback takes one. A float may round a fraction, but nothing more. */
static void nnti_check_float_codes(const nnt_model *model, nnt_error *err) {
    const double *codes = model->encoding.codes;
    for (size_t k = 0; codes && k < model->info.classes && !err->status; k++)
        if ((codes[k] == floor(codes[k]) && nnti_float_rest(codes[k]) != 0) ||
            (k && (float)codes[k] == (float)codes[k - 1]))
            nnti_fail(err, NNT_ERROR_DATA, "a float cannot hold the class %.17g of '%s'; export without --float",
                      codes[k], nnt_model_target(model, 0)->name);
}

static void nnti_check_variances(const nnti_export *e, nnt_format format) {
    const nnt_model *model = e->model;
    if (format > NNT_FORMAT_ONNX)
        nnti_fail(e->err, NNT_ERROR_ARGUMENT, "--interval and --deviation are for C and ONNX");
    if (e->level != 0) nnti_check_level(e->level, e->err);
    if (nnti_is_calibrated(model, e->err) && (!model->uncertainty || model->info.classes))
        nnti_fail(e->err, NNT_ERROR_UNSUPPORTED, "%s, so it has no --interval or --deviation to export",
                  model->info.classes         ? "the model is a classifier"
                  : model->info.longest_delay ? "the model is dynamic"
                                              : "the model has one margin for all rows");
}

/* `stem` is the name to fall back on. */
static nnti_buffer nnti_export_run(const nnt_model *model, const nnt_export_options *options, const char *stem,
                                   size_t length, nnt_error *err) {
    static void (*const writers[])(nnti_export *) = {nnti_export_c, nnti_export_onnx, nnti_export_json,
                                                     nnti_export_bytes, nnti_export_nnt};
    const size_t writer = (size_t)options->format - NNT_FORMAT_C;
    nnti_export e = {model,        NULL, options->floats > 0, options->static_inline > 0,
                     {NULL, 0, 0}, err,  options->level,      options->deviation > 0};
    nnti_buffer name = {NULL, 0, 0};
    if (!nnti_given(model, "model", err)) return e.out;
    if (writer >= NNTI_COUNT(writers)) {
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "name the format to export, or give a path that ends in .c, .h, .onnx, .json or .nnt");
        return e.out;
    }
    if (options->format < NNT_FORMAT_BYTES && !nnti_has_nets(model, "this format", err)) return e.out;
    if (e.floats && options->format > NNT_FORMAT_ONNX)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--float is for C and ONNX; the other formats hold each number exactly");
    if (e.level != 0 || e.deviation) nnti_check_variances(&e, options->format);
    if (e.floats) nnti_check_floats(model, err);
    if (e.floats && (options->format == NNT_FORMAT_ONNX || model->info.feedback)) nnti_check_float_codes(model, err);
    if (options->name && *options->name) length = strlen(stem = options->name);
    nnti_make_identifier(&name, stem, length, err);
    e.name = name.bytes;
    if (!err->status) writers[writer](&e);
    nnti_free(name.bytes);
    return e.out;
}

static const nnt_export_options nnti_export_defaults = {NNT_FORMAT_AUTO, NULL, 0, 0, 0, 0};

NNT_API size_t nnt_model_export_memory(const nnt_model *model, void *buffer, size_t capacity,
                                       const nnt_export_options *options, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnti_buffer file = nnti_export_run(model, options ? options : &nnti_export_defaults, "", 0, err);
    return nnti_buffer_hand_over(&file, buffer, capacity, "export", err);
}

#ifndef NNTRAIN_NO_STDIO
static int nnti_is_extension(const char *text, const char *lower) {
    while (*lower && (*text | ' ') == *lower) text++, lower++;
    return !*text && !*lower;
}

NNT_API nnt_status nnt_model_export(const nnt_model *model, const char *path, const nnt_export_options *options,
                                    nnt_error *err) {
    static const struct {
        const char *extension;
        nnt_format format;
    } kinds[] = {{".c", NNT_FORMAT_C},
                 {".h", NNT_FORMAT_C},
                 {".onnx", NNT_FORMAT_ONNX},
                 {".json", NNT_FORMAT_JSON},
                 {".nnt", NNT_FORMAT_NNT}};
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(path, "path", err)) return err->status;
    nnt_export_options chosen = options ? *options : nnti_export_defaults;
    const char *stem = path + strlen(path);
    while (stem > path && stem[-1] != '/' && stem[-1] != '\\') stem--;
    const char *dot = strchr(stem, '.') ? strrchr(stem, '.') : stem + strlen(stem);
    for (size_t i = 0; !chosen.format && i < NNTI_COUNT(kinds); i++)
        if (nnti_is_extension(dot, kinds[i].extension)) chosen.format = kinds[i].format;
    if (!chosen.static_inline) chosen.static_inline = nnti_is_extension(dot, ".h");
    const nnti_buffer file = nnti_export_run(model, &chosen, stem, (size_t)(dot - stem), err);
    if (!err->status)
        nnti_file_replace(path, nnti_container_is(NNTI_MODEL_FILE, file.bytes, file.size) ? "model" : NULL, file.bytes,
                          file.size, err);
    nnti_free(file.bytes);
    return err->status;
}
#endif
