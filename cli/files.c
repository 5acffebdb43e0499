/* Checks a call's files before any work is done, and writes results whole or not at all. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int is_standard(const char *path) { return strcmp(path, "-") == 0; }

const char *file_name(const char *path) { return is_standard(path) ? "standard input" : path; }

static void cannot_write(const char *name, nnt_error *err) {
    fail(err, NNT_ERROR_FILE, "cannot write %s: %s", name, strerror(errno));
}

/* A reader that leaves early, as head(1) does, is told apart by the exit status alone. */
void finish_stream(FILE *file, const char *name, nnt_error *err) {
    if (fflush(file) == 0 && !ferror(file)) return;
    if (errno == EPIPE && file == stdout) fail(err, NNT_ERROR_FILE, "%s", "");
    else cannot_write(name, err);
}

void open_output(output *out, const char *path, nnt_error *err) {
    *out = (output){.name = path};
    if (err->status) return;
    if (!path || is_standard(path)) {
        *out = (output){.file = stdout, .name = "standard output"};
        return;
    }
    if (path_type(path) == TYPE_STREAM) {
        out->file = open_file(path, "wb");
    } else {
        out->path = follow_links(path);
        out->draft = create_draft(out->path);
        guard_draft(out->draft);
        if (out->draft) out->file = open_file(out->draft, "wb");
    }
    if (!out->file) cannot_write(path, err);
}

void close_output(output *out, nnt_error *err) {
    if (out->file) finish_stream(out->file, out->name, err);
    if (out->file && out->file != stdout && fclose(out->file) != 0) cannot_write(out->name, err);
    if (out->draft && !err->status && !replace_file(out->draft, out->path)) cannot_write(out->name, err);
    if (out->draft && err->status) remove_file(out->draft);
    guard_draft(NULL);
    free(out->draft);
    free(out->path);
}

/* These two open nothing of the user's: a pipe can be opened only once, and an old file must stay whole. */

static void check_readable(const char *path, nnt_error *err) {
    file_type type = path_type(path);
    if (type == TYPE_FOLDER) fail(err, NNT_ERROR_FILE, "cannot open %s: it is a folder", path);
    else if (type == TYPE_ABSENT || !may_access(path, 0))
        fail(err, NNT_ERROR_FILE, "cannot open %s: %s", path, strerror(errno));
}

static void check_writable(const char *path, int by_draft, nnt_error *err) {
    file_type type = path_type(path);
    if (type == TYPE_FOLDER) fail(err, NNT_ERROR_FILE, "cannot write %s: it is a folder", path);
    else if (type == TYPE_ABSENT ? errno != ENOENT : !may_access(path, 1)) cannot_write(path, err);
    if (err->status || type == TYPE_STREAM || (type == TYPE_REGULAR && !by_draft)) return;
    char *real = follow_links(path), *draft = create_draft(real);
    if (draft) remove_file(draft);
    else cannot_write(path, err);
    remove_stale_drafts(real);
    free(draft);
    free(real);
}

static const size_t written_flags[] = {FLAG_OUTPUT, FLAG_LOG, FLAG_CHECKPOINT, FLAG_REPORT};
enum { WRITTEN_FLAGS = sizeof written_flags / sizeof *written_flags };

static void check_input(const cli_call *call, const char *path, int here, int *standard_inputs, nnt_error *err) {
    if (!path) return;
    if (!is_standard(path) && here) check_readable(path, err);
    if (is_standard(path) && ++*standard_inputs > 1)
        fail(err, NNT_ERROR_ARGUMENT, "only one file can be '-', the standard input");
    for (size_t i = 0; i < WRITTEN_FLAGS; i++) {
        const char *written = call->flags[written_flags[i]];
        if (written && !is_standard(written) && same_regular_file(written, path))
            fail(err, NNT_ERROR_ARGUMENT, "--%s %s would overwrite a file that is read; choose another name",
                 flag_at(written_flags[i])->name, written);
    }
}

static int is_same_place(const char *a, const char *b) {
    char *x = full_path(a), *y = full_path(b);
    const int same = same_regular_file(a, b) || (strcmp(x, y) == 0 && path_type(a) != TYPE_STREAM);
    free(x);
    free(y);
    return same;
}

int starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

/* A name that was forgotten after the flag makes the next file an output. Nothing else replaces a model or a
 * checkpoint, and a log or a page replaces no lines of anything else. */
static void check_replaceable(const cli_call *call, size_t flag, nnt_error *err) {
    static const char model[] = "\x89NNT", checkpoint[] = "\x89NNC";
    const char *path = call->flags[flag];
    size_t size;
    if (err->status || path_type(path) != TYPE_REGULAR || !may_access(path, 0)) return;
    const int writes_model = flag == FLAG_OUTPUT && (call->command->id == TRAIN || exports_model_file(call));
    const char *kind = writes_model              ? "model"
                       : flag == FLAG_CHECKPOINT ? "checkpoint"
                       : flag == FLAG_LOG        ? "log"
                                                 : "page";
    const char *own = writes_model              ? model
                      : flag == FLAG_CHECKPOINT ? checkpoint
                      : flag == FLAG_LOG        ? "round,epoch,"
                                                : "<";
    char *start = read_bytes(path, 0, &size, err);
    const size_t line = size ? strcspn(start, "\r\n") : 0;
    const int stored = size && (starts_with(start, model) || starts_with(start, checkpoint));
    const int precious = stored || own == model || own == checkpoint || (size && line + 2 < size);
    if (flag == FLAG_OUTPUT && !writes_model && stored)
        fail(err, NNT_ERROR_ARGUMENT,
             "--output would replace %s, which is a model or a checkpoint; choose another name", path);
    if ((flag != FLAG_OUTPUT || writes_model) && size && precious && !starts_with(start, own))
        fail(err, NNT_ERROR_ARGUMENT, "--%s would replace %s, which is not a %s; choose another name, or delete it",
             flag_at(flag)->name, path, kind);
    free(start);
}

/* A series may have the very header of its own forecasts. */
static int heads_forecasts(const char *text, const nnt_model *model) {
    const char *name = nnt_model_target(model, 0)->name;
    if (nnt_model_describe(model)->inputs || !starts_with(text, name)) return 0;
    text += strlen(name);
    return nnt_model_describe(model)->targets > 1 || *text == '\n' || *text == '\r' || starts_with(text, ",date");
}

void check_output_is_no_data(const cli_call *call, const nnt_model *model, nnt_error *err) {
    const char *paths[] = {call->flags[FLAG_OUTPUT], call->files[1]};
    char *starts[2] = {NULL, NULL};
    size_t size;
    for (size_t i = 0; i < 2 && !err->status && *paths; i++)
        if (!is_standard(paths[i]) && path_type(paths[i]) == TYPE_REGULAR && may_access(paths[i], 0))
            starts[i] = read_bytes(paths[i], 0, &size, err);
    const size_t line = starts[0] && starts[1] ? strcspn(starts[0], "\r\n") : 0;
    const size_t numbers = starts[0] ? strspn(starts[0], "0123456789+-.eE,; \t") : 0;
    if (numbers > 1 && strchr("\r\n", starts[0][numbers]) && !starts_with(starts[0], nnt_model_target(model, 0)->name))
        fail(err, NNT_ERROR_ARGUMENT, "--output would replace %s, which starts with a row of data; choose another name",
             paths[0]);
    if (line && strncmp(starts[0], starts[1], line + 1) == 0 && !heads_forecasts(starts[0], model))
        fail(err, NNT_ERROR_ARGUMENT, "--output would replace %s, which has the same header as %s; choose another name",
             paths[0], paths[1]);
    free(starts[0]);
    free(starts[1]);
}

static void check_outputs(const cli_call *call, nnt_error *err) {
    for (size_t i = 0; i < WRITTEN_FLAGS; i++) {
        const size_t flag = written_flags[i];
        const char *path = call->flags[flag];
        if (!path || is_standard(path)) continue;
        for (size_t k = 0; k <= i; k++) {
            const size_t other = k < i ? written_flags[k] : FLAG_RESUME;
            if (call->flags[other] && (k < i || flag != FLAG_CHECKPOINT) && is_same_place(path, call->flags[other]))
                fail(err, NNT_ERROR_ARGUMENT, "--%s and --%s cannot both go to %s", flag_at(other)->name,
                     flag_at(flag)->name, path);
        }
        check_writable(path, flag != FLAG_LOG, err);
        check_replaceable(call, flag, err);
    }
}

void check_files(cli_call *call, nnt_error *err) {
    static const int inputs[] = {FLAG_TEST, FLAG_TEST_LABELS, FLAG_VALIDATION, FLAG_VALIDATION_LABELS,
                                 FLAG_FROM, FLAG_FUTURE,      FLAG_CALIBRATE};

    const int first = own_rank() == 0;
    int standard_inputs = 0;
    if (err->status) return;
    for (size_t i = 0; i < WRITTEN_FLAGS; i++) {
        const char *path = call->flags[written_flags[i]];
        if (path && is_standard(path) && (i || call->command->id == TRAIN))
            fail(err, NNT_ERROR_ARGUMENT, "--%s needs a file: standard output carries the summary",
                 flag_at(written_flags[i])->name);
    }
    if (call->command->id == TRAIN && names_an_export(call->flags[FLAG_OUTPUT]))
        fail(err, NNT_ERROR_ARGUMENT,
             "train writes a model file, which %s does not name; give -o MODEL.nnt, and then run nntrain export",
             call->flags[FLAG_OUTPUT]);
    for (size_t i = 0; i < call->file_count; i++)
        check_input(call, call->files[i], reads_file(call, i), &standard_inputs, err);
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
        check_input(call, call->flags[inputs[i]], first, &standard_inputs, err);
    check_input(call, nnt_options_for_load(call->options)->labels, first, &standard_inputs, err);
    if (first) check_outputs(call, err);
    if (first) check_checkpoints(call, err);
}

/* Whether the later half of a text has no line end, and is longer than a line of data may be. Models, IDX and NPY
 * have no lines. */
static int runs_on(const char *bytes, size_t size) {
    const size_t half = size / 2;
    const int binary = strchr("\x89\x93", *bytes) && (*bytes || (!bytes[1] && bytes[2]));
    return half > (size_t)64 << 20 && !binary && !memchr(bytes + half, '\n', half) && !memchr(bytes + half, '\r', half);
}

char *read_bytes(const char *path, int all, size_t *size, nnt_error *err) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : open_file(path, "rb");
    char *bytes = NULL;
    *size = 0;
    for (size_t room = 4096; file; room *= 2) {
        bytes = resize(bytes, room + 1, 1);
        *size += fread(bytes + *size, 1, room - *size, file);
        bytes[*size] = 0;
        if (*size < room || !all || runs_on(bytes, *size)) break;
    }
    if (!file || ferror(file)) fail(err, NNT_ERROR_FILE, "cannot read %s: %s", file_name(path), strerror(errno));
    if (file && file != stdin) (void)fclose(file);
    return bytes;
}
