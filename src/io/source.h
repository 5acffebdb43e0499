/* A window that slides over the bytes of a file or of memory. */
#ifndef NNTI_SOURCE_H
#define NNTI_SOURCE_H

#include "base/text.h"

/* The fuzzers make this small, so that short inputs slide the window too. */
#ifndef NNTI_READ_SIZE
#define NNTI_READ_SIZE 65536
#endif

typedef enum nnti_charset { NNTI_BYTES, NNTI_UTF16_LITTLE, NNTI_UTF16_BIG } nnti_charset;

/* To start one, set `name`, and `file` or `memory` and `memory_left`, in a zeroed struct. */
typedef struct nnti_source {
    const char *name; /* for messages */
    void *file;       /* a FILE, or NULL */
    const char *memory;
    size_t memory_left;

    nnti_buffer window; /* the bytes from `at` on are unread */
    size_t at;
    int ended;   /* the window holds all that is left */
    size_t line; /* the lines before `at`, as a reader of text counts them */
    nnti_charset charset;
    nnti_buffer undecoded; /* UTF-16 on its way to the window */
} nnti_source;

NNTI_INLINE const char *nnti_source_next(const nnti_source *source) { return source->window.bytes + source->at; }
NNTI_INLINE const char *nnti_source_end(const nnti_source *source) {
    return source->window.bytes + source->window.size;
}
NNTI_INLINE size_t nnti_source_held(const nnti_source *source) { return source->window.size - source->at; }

/* Whether it is known already that so many bytes will not come. That is then a file's fault, rather than any limit. */
NNTI_INLINE int nnti_source_is_short(const nnti_source *source, size_t wanted) {
    return source->ended && nnti_source_held(source) < wanted;
}

/* Whether `wanted` unread bytes could be brought into the window, which may move. It grows only as bytes
 * arrive, so a size that a damaged file claims is safe to ask for. */
NNTI_FN int nnti_source_fill(nnti_source *source, size_t wanted, nnt_error *err);

/* Passes over a byte-order mark, and from here on turns UTF-16 into UTF-8. */
NNTI_FN void nnti_source_start_text(nnti_source *source, nnt_error *err);
NNTI_FN void nnti_source_free(nnti_source *source);

/* Writes a character, and returns its length. */
NNTI_FN size_t nnti_put_utf8(char out[4], uint32_t code);

#endif
