/* Opening and safely replacing files, by UTF-8 path. */
#ifndef NNTI_FILE_H
#define NNTI_FILE_H

#include "base/text.h"

#ifndef NNTRAIN_NO_STDIO
#include <stdio.h>

/* Opens for binary reading; "-" is standard input, which nnti_file_close leaves open. */
NNTI_FN FILE *nnti_file_open(const char *path, nnt_error *err);
NNTI_FN void nnti_file_close(FILE *file);

/* Returns the bytes read: fewer than `size` at the end of the file, or on an error. */
NNTI_FN size_t nnti_file_read(FILE *file, const char *path, void *bytes, size_t size, nnt_error *err);

/* Whether nothing has that name. A file that cannot be opened for another reason is not absent. */
NNTI_FN int nnti_file_absent(const char *path);

/* Reads all of a file, or only its start once `wanted` says no to that. */
NNTI_FN void nnti_file_load(const char *path, nnti_buffer *bytes, int (*wanted)(const void *start, size_t size),
                            nnt_error *err);

/* Gives `path`, or the file that it links to, these contents, or leaves it as it was. With a `kind`, such as "model",
 * only a file that is empty or starts with the same four bytes is replaced. */
NNTI_FN nnt_status nnti_file_replace(const char *path, const char *kind, const void *bytes, size_t size,
                                     nnt_error *err);
#endif

#endif
