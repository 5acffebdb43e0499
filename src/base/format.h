/* Formatted text and error messages, without stdio, the locale or allocation. */
#ifndef NNTI_FORMAT_H
#define NNTI_FORMAT_H

#include "base/scalar.h"

/* As snprintf, for %s, %.*s, %c, %d, %ld, %zu, %llu, %g, %.Ng and %%. %.17g gives the shortest text that
 * reads back exactly. Text is cut at a whole character. Returns the uncut length. */
NNTI_FN size_t nnti_format(char *out, size_t size, const char *format, ...) NNTI_PRINTF(3);

/* The same, keeping at most `longest` bytes of each %s. */
NNTI_FN size_t nnti_vformat(char *out, size_t size, size_t longest, const char *format, va_list args);

/* Writes an amount of memory, such as "19 GB", and returns it. It has three digits, or as many as tell it from the
 * amount `beside` it in a message, which is 0 for none. */
enum { NNTI_BYTES_SIZE = 32 };
NNTI_FN const char *nnti_format_bytes(char out[NNTI_BYTES_SIZE], double bytes, double beside);

/* Private functions always get an error to write to. A public one starts with
 * `nnt_error spare; err = nnti_enter(err, &spare);`. */
NNTI_INLINE nnt_error *nnti_enter(nnt_error *err, nnt_error *spare) {
    spare->status = NNT_OK;
    return err ? err : spare;
}

/* Sets the error unless one is set already, and returns the status that stands. The middle of a long %s is
 * cut, so that the cause after it survives, and control characters become spaces. */
NNTI_FN nnt_status nnti_fail(nnt_error *err, nnt_status status, const char *format, ...) NNTI_PRINTF(3);

/* Whether a public call may go on: no error so far, and `argument` is not NULL. */
NNTI_INLINE int nnti_given(const void *argument, const char *name, nnt_error *err) {
    if (!argument) nnti_fail(err, NNT_ERROR_ARGUMENT, "the argument '%s' is NULL", name);
    return argument && !err->status;
}

#endif
