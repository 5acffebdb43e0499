/* A window that slides over the bytes of a file or of memory, decoding UTF-16 on the way. */
#include "io/source.h"
#include "io/file.h"

NNTI_FN size_t nnti_put_utf8(char out[4], uint32_t code) {
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i; i--, code >>= 6) out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(length == 1 ? code : (0xf00U >> length & 0xff) | code);
    return length;
}

/* Adds the next stretch of the input to a buffer. */
static void nnti_source_read(nnti_source *source, nnti_buffer *buffer, nnt_error *err) {
    size_t size = source->file ? (size_t)NNTI_READ_SIZE : nnti_min(source->memory_left, NNTI_READ_SIZE), got = size;
    char *bytes = (char *)nnti_grow(buffer->bytes, &buffer->capacity, buffer->size + size + 1, 1, err);
    if (!bytes) return;
    buffer->bytes = bytes;
#ifndef NNTRAIN_NO_STDIO
    if (source->file) got = nnti_file_read((FILE *)source->file, source->name, bytes + buffer->size, size, err);
#endif
    if (!source->file && size) {
        memcpy(bytes + buffer->size, source->memory, size);
        source->memory += size;
        source->memory_left -= size;
    }
    buffer->size += got;
    bytes[buffer->size] = 0;
    source->ended = got < NNTI_READ_SIZE;
}

static uint32_t nnti_utf16_unit(const nnti_source *source, size_t at) {
    const unsigned char *bytes = (const unsigned char *)source->undecoded.bytes + at;
    int big = source->charset == NNTI_UTF16_BIG;
    return (uint32_t)bytes[!big] << 8 | bytes[big];
}

static void nnti_source_decode(nnti_source *source, nnt_error *err) {
    nnti_buffer *raw = &source->undecoded;
    size_t at = 0;
    while (at + 2 <= raw->size && !err->status) {
        uint32_t code = nnti_utf16_unit(source, at);
        if (code >> 10 == 0x36 && at + 4 > raw->size) break; /* the first half of a surrogate pair */
        at += 2;
        if (code >> 10 == 0x36 && nnti_utf16_unit(source, at) >> 10 == 0x37) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (nnti_utf16_unit(source, at) & 0x3ff));
            at += 2;
        }
        char character[4];
        nnti_buffer_add(&source->window, character, nnti_put_utf8(character, code >> 11 == 0x1b ? 0xfffd : code), err);
    }
    raw->size -= at;
    if (at) memmove(raw->bytes, raw->bytes + at, raw->size);
    if (source->ended && raw->size)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s ends in the middle of a UTF-16 character; it was cut short", source->name);
}

NNTI_FN int nnti_source_fill(nnti_source *source, size_t wanted, nnt_error *err) {
    while (nnti_source_held(source) < wanted && !source->ended && !err->status) {
        if (source->at) memmove(source->window.bytes, nnti_source_next(source), nnti_source_held(source));
        source->window.size -= source->at;
        source->at = 0;
        nnti_source_read(source, source->charset == NNTI_BYTES ? &source->window : &source->undecoded, err);
        if (source->charset != NNTI_BYTES) nnti_source_decode(source, err);
    }
    return nnti_source_held(source) >= wanted && !err->status;
}

NNTI_FN void nnti_source_start_text(nnti_source *source, nnt_error *err) {
    if (!nnti_source_fill(source, 4, err) && (err->status || nnti_source_held(source) < 2)) return;
    const unsigned char *b = (const unsigned char *)nnti_source_next(source);
    int four = nnti_source_held(source) >= 4; /* without a mark, two ASCII characters show the byte order */
    if ((b[0] == 0xff && b[1] == 0xfe) || (four && b[0] && !b[1] && b[2] && !b[3])) source->charset = NNTI_UTF16_LITTLE;
    if ((b[0] == 0xfe && b[1] == 0xff) || (four && !b[0] && b[1] && !b[2] && b[3])) source->charset = NNTI_UTF16_BIG;
    if (source->charset != NNTI_BYTES) {
        nnti_buffer_add(&source->undecoded, b, nnti_source_held(source), err);
        source->window.size = source->at = 0;
        nnti_source_decode(source, err);
    }
    while (nnti_source_fill(source, 3, err) && memcmp(nnti_source_next(source), "\xef\xbb\xbf", 3) == 0)
        source->at += 3;
}

NNTI_FN void nnti_source_free(nnti_source *source) {
    nnti_free(source->window.bytes);
    nnti_free(source->undecoded.bytes);
}
