/* What the targets for IDX and NPY share. An input's first byte picks the options; the file follows its magic number.
 */
#ifndef ARRAYS_H
#define ARRAYS_H

#include "base/base.h"
#include "fuzz.h"

#include <stdlib.h>

/* The magic number is supplied here, so that no time goes on inputs that are tables. */
static void try_array(const char *magic, size_t magic_size, const unsigned char *bytes, size_t size) {
    static const char *const settings[] = {"", "target=1", "missing=3 task=classify", "weight=1 sequence=2", "skip=1"};
    if (!size) return;
    unsigned char *file = malloc(magic_size + size - 1);
    EXPECT(file);
    memcpy(file, magic, magic_size);
    memcpy(file + magic_size, bytes + 1, size - 1);
    if (*bytes < 128) try_data(file, magic_size + size - 1, settings[*bytes % NNTI_COUNT(settings)], NULL);
    else try_data(file, magic_size + size - 1, "", run_at(*bytes - 128U)->model);
    free(file);
}

#endif
