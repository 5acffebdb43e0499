/* Copies of strings, UTF-8 characters and growing buffers. */
#include "base/text.h"

NNTI_FN char *nnti_copy_text(const char *text, size_t length, nnt_error *err) {
    char *copy = NNTI_NEW(char, nnti_add(length, 1), err);
    if (copy && length) memcpy(copy, text, length);
    return copy;
}

NNTI_FN char *nnti_copy_string(const char *text, nnt_error *err) {
    return text ? nnti_copy_text(text, strlen(text), err) : NULL;
}

NNTI_FN size_t nnti_wide_character(const unsigned char *c, const unsigned char *end, unsigned long *code) {
    static const unsigned long least[] = {0x80, 0x800, 0x10000};
    if (*c < 0xc0 || *c >= 0xf8) return 0;
    const size_t length = *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : 4;
    *code = *c & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (c + i == end || (c[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (c[i] & 0x3fU);
    }
    return *code >= least[length - 2] && *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) ? length : 0;
}

/* Lengthens the buffer and returns the start of the new part, or NULL. */
static char *nnti_buffer_extend(nnti_buffer *buffer, size_t size, nnt_error *err) {
    size_t needed = nnti_add(nnti_add(buffer->size, size), 1);
    char *bytes = (char *)nnti_grow(buffer->bytes, &buffer->capacity, needed, 1, err);
    if (!bytes) return NULL;
    buffer->bytes = bytes;
    buffer->size += size;
    bytes[buffer->size] = 0;
    return bytes + buffer->size - size;
}

NNTI_FN nnt_status nnti_buffer_add(nnti_buffer *buffer, const void *bytes, size_t size, nnt_error *err) {
    char *room = nnti_buffer_extend(buffer, size, err);
    if (room && size) memcpy(room, bytes, size);
    return err->status;
}

NNTI_FN nnt_status nnti_buffer_print(nnti_buffer *buffer, nnt_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = nnti_vformat(NULL, 0, NNTI_NONE, format, args);
    va_end(args);
    char *room = nnti_buffer_extend(buffer, length, err);
    if (!room) return err->status;
    va_start(args, format);
    nnti_vformat(room, length + 1, NNTI_NONE, format, args);
    va_end(args);
    return NNT_OK;
}

NNTI_FN size_t nnti_buffer_hand_over(nnti_buffer *bytes, void *buffer, size_t capacity, const char *what,
                                     nnt_error *err) {
    if (buffer && capacity < bytes->size)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the %s needs %zu bytes, but the buffer has %zu", what, bytes->size,
                  capacity);
    if (buffer && bytes->bytes && !err->status) memcpy(buffer, bytes->bytes, bytes->size);
    nnti_free(bytes->bytes);
    return err->status ? 0 : bytes->size;
}
