/* What the tests of the readers share: loading with options given as text, and checks of what was loaded. */
#ifndef LOADING_H
#define LOADING_H

#include "base/base.h"
#include "harness.h"

#include <stdio.h>

NNTI_INLINE nnt_data *load_bytes(const void *bytes, size_t size, const char *settings, const nnt_model *model,
                                 nnt_error *err) {
    nnt_options *options = nnt_options_create(settings, err);
    if (!options) return NULL;
    nnt_options_for_load(options)->model = model;
    nnt_data *data = nnt_data_load_memory(bytes, size, nnt_options_for_load(options), err);
    nnt_options_free(options);
    return data;
}

/* A failure to load fails the test. */
NNTI_INLINE nnt_data *load_text(const char *text, const char *settings) {
    nnt_error err = {0};
    nnt_data *data = load_bytes(text, strlen(text), settings, NULL, &err);
    CHECK_OK(&err);
    return data;
}

/* The data set in one line: "a,b:y|1,red:2|?,blue:4" has the inputs' and the targets' names, then each row's. */
NNTI_INLINE const char *summary(const nnt_data *data) {
    static char text[4096];
    size_t used = 0;
    text[0] = 0;
    for (size_t r = 0; data && r <= nnt_data_describe(data)->rows; r++) {
        for (int role = NNT_ROLE_INPUT; role <= NNT_ROLE_TARGET; role++) {
            const char *joint = role == NNT_ROLE_TARGET ? ":" : r ? "|" : "";
            const nnt_column *column;
            for (size_t c = 0; (column = nnt_data_column(data, c)) != NULL && used < sizeof text; c++) {
                if ((int)column->role != role) continue;
                double x = r ? nnt_data_row(data, r - 1)[c] : 0;
                const char *word = !r                       ? column->name
                                   : nnti_is_nan(x)         ? "?"
                                   : column->category_count ? column->categories[(size_t)x]
                                                            : NULL;
                int length = word ? snprintf(text + used, sizeof text - used, "%s%s", joint, word)
                                  : snprintf(text + used, sizeof text - used, "%s%.12g", joint, x);
                used += (size_t)length;
                joint = ",";
            }
        }
    }
    return text;
}

NNTI_INLINE int has_note(const nnt_data *data, const char *part) {
    for (size_t i = 0; data && i < nnt_data_describe(data)->note_count; i++)
        if (strstr(nnt_data_describe(data)->notes[i], part)) return 1;
    return 0;
}

/* Checks a data set's summary and frees it. It must have a note that holds `note`, or none where that is NULL. */
NNTI_INLINE void check_loaded(nnt_data *data, const char *want, const char *note, const char *file, int line) {
    if (!check(data != NULL, want, file, line)) return;
    check(strcmp(summary(data), want) == 0, summary(data), file, line);
    const nnt_data_info *info = nnt_data_describe(data);
    check(note ? has_note(data, note) : !info->note_count, info->note_count ? info->notes[0] : "a note", file, line);
    nnt_data_free(data);
}

#define CHECK_LOADED(data, want, note) check_loaded(data, want, note, __FILE__, __LINE__)
#define CHECK_READS(text, settings, want, note) CHECK_LOADED(load_text(text, settings), want, note)

NNTI_INLINE void check_refusal(const void *bytes, size_t size, const char *settings, const nnt_model *model,
                               nnt_status status, const char *part, const char *file, int line) {
    nnt_error err = {0};
    nnt_data *data = load_bytes(bytes, size, settings, model, &err);
    check_error(&err, status, part, file, line);
    nnt_data_free(data);
}

#define CHECK_REFUSES(text, settings, status, part)                                                                    \
    check_refusal(text, strlen(text), settings, NULL, status, part, __FILE__, __LINE__)
#define CHECK_REFUSES_BYTES(bytes, size, status, part)                                                                 \
    check_refusal(bytes, size, "", NULL, status, part, __FILE__, __LINE__)

/* Writes a scratch file, and returns its path. */
NNTI_INLINE const char *scratch_file(const char *name, const void *bytes, size_t size) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(bytes, 1, size, file) == size);
    CHECK(file && fclose(file) == 0);
    return path;
}

#endif
