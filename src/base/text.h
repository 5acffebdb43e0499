/* Strings, slices, growing buffers and lists of names. */
#ifndef NNTI_TEXT_H
#define NNTI_TEXT_H

#include "base/base.h"

NNTI_FN char *nnti_copy_text(const char *text, size_t length, nnt_error *err);
NNTI_FN char *nnti_copy_string(const char *text, nnt_error *err); /* NULL for NULL */

/* The length of the character of two or more bytes that starts here, or 0 where this is not well-formed UTF-8. */
NNTI_FN size_t nnti_wide_character(const unsigned char *c, const unsigned char *end, unsigned long *code);

typedef struct nnti_slice {
    const char *text;
    size_t length;
} nnti_slice;

NNTI_INLINE nnti_slice nnti_slice_of(const char *text) {
    const nnti_slice slice = {text, strlen(text)};
    return slice;
}

NNTI_INLINE int nnti_slice_is(nnti_slice slice, const char *text) {
    return strlen(text) == slice.length && memcmp(slice.text, text, slice.length) == 0;
}

/* Whether the text is in a list such as "na|null", which is in lower case, overlooking the text's case. */
NNTI_FN int nnti_is_one_of(nnti_slice text, const char *list);

/* Bytes that grow at the end, followed by a NUL once there are any. Zeroed is empty. */
typedef struct nnti_buffer {
    char *bytes;
    size_t size, capacity;
} nnti_buffer;

NNTI_FN nnt_status nnti_buffer_add(nnti_buffer *buffer, const void *bytes, size_t size, nnt_error *err);
NNTI_FN nnt_status nnti_buffer_print(nnti_buffer *buffer, nnt_error *err, const char *format, ...) NNTI_PRINTF(3);

/* Ends a call that fills a caller's buffer, or only measures where that is NULL. Frees the bytes, and returns their
 * number, or 0 on failure. */
NNTI_FN size_t nnti_buffer_hand_over(nnti_buffer *bytes, void *buffer, size_t capacity, const char *what,
                                     nnt_error *err);

/* Distinct strings in order of arrival, with a hash table over them. Zeroed is empty. */
typedef struct nnti_names {
    const char **items;
    size_t count, capacity;
    size_t *table; /* index + 1, or 0 where free; twice the capacity, which is a power of two */
} nnti_names;

/* Both return the name's index, or NNTI_NONE: where it is absent, or on failure. A name holds no NUL. */
NNTI_FN size_t nnti_names_find(const nnti_names *names, const char *text, size_t length);
NNTI_FN size_t nnti_names_add(nnti_names *names, const char *text, size_t length, nnt_error *err);
NNTI_FN nnt_status nnti_names_add_all(nnti_names *names, const nnti_names *more, nnt_error *err);
NNTI_FN void nnti_names_free(nnti_names *names);

/* Once room is made, which may move the items and gives 0 on failure, a list can take over names that it lacks. */
NNTI_FN int nnti_names_reserve(nnti_names *names, size_t more, nnt_error *err);
NNTI_FN void nnti_names_move(nnti_names *names, nnti_names *more);

#endif
