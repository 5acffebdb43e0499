/* The frame around a file's sections. */
#include "io/container.h"

enum { NNTI_FORMAT = 2, NNTI_MAGIC_SIZE = 8, NNTI_HEADER_SIZE = 20, NNTI_CHECKSUM_SIZE = 4 };

static const char *nnti_magic(nnti_container kind) { return kind ? "\x89NNC\r\n\x1a\n" : "\x89NNT\r\n\x1a\n"; }

static void nnti_patch_size(const nnti_wire *file, size_t at, size_t size) {
    for (size_t i = 0; !file->err->status && i < 8; i++)
        ((unsigned char *)file->out->bytes)[at + i] = (unsigned char)((uint64_t)size >> 8 * i);
}

NNTI_FN void nnti_container_begin(nnti_wire *file, nnti_container kind, int plain) {
    nnti_buffer_add(file->out, nnti_magic(kind), NNTI_MAGIC_SIZE, file->err);
    nnti_wire_bits(file, plain ? 1 : NNTI_FORMAT, 4);
    nnti_wire_bits(file, 0, 8);
}

NNTI_FN size_t nnti_section_open(nnti_wire *file, const char *tag) {
    nnti_buffer_add(file->out, tag, 4, file->err);
    nnti_wire_bits(file, 0, 8);
    return file->out->size;
}

NNTI_FN void nnti_section_close(const nnti_wire *file, size_t start) {
    nnti_patch_size(file, start - 8, file->out->size - start);
}

NNTI_FN void nnti_container_end(nnti_wire *file) {
    const nnti_buffer *out = file->out;
    nnti_patch_size(file, NNTI_HEADER_SIZE - 8, out->size + NNTI_CHECKSUM_SIZE);
    nnti_wire_bits(file, nnti_checksum((const unsigned char *)out->bytes, out->size), NNTI_CHECKSUM_SIZE);
}

NNTI_FN int nnti_container_is(nnti_container kind, const void *bytes, size_t size) {
    return size && memcmp(bytes, nnti_magic(kind), nnti_min(size, NNTI_MAGIC_SIZE)) == 0;
}

static void nnti_refuse_kind(nnti_container kind, const void *bytes, size_t size, const char *name, nnt_error *err) {
    if (!size) nnti_fail(err, NNT_ERROR_FORMAT, "%s is empty", name);
    else if (nnti_container_is(kind ? NNTI_MODEL_FILE : NNTI_CHECKPOINT, bytes, size))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is a %s", name,
                  kind ? "model, not a checkpoint; --from goes on from a model"
                       : "checkpoint, not a model; train --resume makes a model of it");
    else
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is not a %s, or was copied as text", name,
                  kind ? "checkpoint" : "model file");
}

NNTI_FN nnti_wire nnti_container_open(nnti_container kind, const void *bytes, size_t size, const char *name,
                                      nnt_error *err) {
    const unsigned char *start = (const unsigned char *)bytes;
    nnti_wire wire = {NULL, start, start, err};
    if (!nnti_container_is(kind, bytes, size)) nnti_refuse_kind(kind, bytes, size, name, err);
    if (size < NNTI_HEADER_SIZE + NNTI_CHECKSUM_SIZE) nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short", name);
    if (err->status) return wire;
    wire.at = start + NNTI_MAGIC_SIZE;
    wire.end = start + size;
    const unsigned long long format = nnti_wire_bits(&wire, 0, 4), stated = nnti_wire_bits(&wire, 0, 8);
    if (format > NNTI_FORMAT)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s is in format %llu, but nntrain %s reads up to format %d; upgrade it",
                  name, format, NNT_VERSION, NNTI_FORMAT);
    if (stated != size)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s %s: it has %zu bytes, where its header says %llu", name,
                  stated > size ? "is cut short" : "is too long", size, stated);
    nnti_wire tail = {NULL, wire.end - NNTI_CHECKSUM_SIZE, wire.end, err};
    wire.end = tail.at;
    if (nnti_wire_bits(&tail, 0, NNTI_CHECKSUM_SIZE) != nnti_checksum(start, size - NNTI_CHECKSUM_SIZE) || !format)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is damaged: its checksum does not match", name);
    return wire;
}

NNTI_FN const char *nnti_next_section(nnti_wire *file, nnti_wire *section) {
    const char *tag = (const char *)file->at;
    if (file->at == file->end) return NULL;
    nnti_wire_bits(file, 0, 4);
    const size_t size = nnti_wire_count(file, 0, 1, "section length");
    *section = *file;
    section->end = file->at += size;
    return file->err->status ? NULL : tag;
}

NNTI_FN void nnti_section_unknown(const char *tag, nnt_error *err) {
    if (tag[0] < 'a' || tag[0] > 'z')
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "it has a section '%.*s' that nntrain %s does not know; upgrade it", 4,
                  tag, NNT_VERSION);
}
