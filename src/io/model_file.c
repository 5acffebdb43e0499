/* The model file: a header, tagged sections and a checksum. docs/model-file.md gives the layout. */
#include "io/fann.h"
#include "io/file.h"
#include "io/model_sections.h"

#define NNTI_MAGIC "\x89NNT\r\n\x1a\n"
enum { NNTI_FORMAT = 1, NNTI_MAGIC_SIZE = 8, NNTI_HEADER_SIZE = 20, NNTI_CHECKSUM_SIZE = 4 };

static void nnti_patch_size(nnti_buffer *file, size_t at, size_t size) {
    for (size_t i = 0; i < 8; i++) ((unsigned char *)file->bytes)[at + i] = (unsigned char)((uint64_t)size >> 8 * i);
}

static void nnti_model_write(const nnt_model *constant, nnti_buffer *file, nnt_error *err) {
    nnti_wire wire = {file, NULL, NULL, err};
    nnt_model *model;
    if (!nnti_given(constant, "model", err)) return;
    memcpy(&model, &constant, sizeof(nnt_model *)); /* the sections' code also reads, so it takes no const */
    nnti_buffer_add(file, NNTI_MAGIC, NNTI_MAGIC_SIZE, err);
    nnti_wire_bits(&wire, NNTI_FORMAT, 4);
    nnti_wire_bits(&wire, 0, 8);
    for (size_t s = 0, members = model->info.members; s < members + 2; s++) {
        nnti_buffer_add(file, s == 0 ? "COLS" : s <= members ? "NETW" : "REPT", 4, err);
        nnti_wire_bits(&wire, 0, 8);
        const size_t start = file->size;
        if (s == 0) nnti_wire_encoding(&wire, &model->encoding);
        else if (s <= members) nnti_wire_member(&wire, &model->members[s - 1]);
        else nnti_wire_report(&wire, &model->report, &model->encoding);
        if (err->status) return;
        nnti_patch_size(file, start - 8, file->size - start);
    }
    nnti_patch_size(file, NNTI_HEADER_SIZE - 8, file->size + NNTI_CHECKSUM_SIZE);
    nnti_wire_bits(&wire, nnti_checksum((const unsigned char *)file->bytes, file->size), NNTI_CHECKSUM_SIZE);
}

NNT_API size_t nnt_model_save_memory(const nnt_model *model, void *buffer, size_t capacity, nnt_error *err) {
    nnt_error spare;
    nnti_buffer file = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    nnti_model_write(model, &file, err);
    if (buffer && capacity < file.size)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the model needs %zu bytes, but the buffer has %zu", file.size, capacity);
    if (buffer && file.bytes && !err->status) memcpy(buffer, file.bytes, file.size);
    nnti_free(file.bytes);
    return err->status ? 0 : file.size;
}

static int nnti_has_magic(const void *bytes, size_t size) {
    return size && memcmp(bytes, NNTI_MAGIC, nnti_min(size, NNTI_MAGIC_SIZE)) == 0;
}

/* Checks all that surrounds the sections, and returns a wire over them. */
static nnti_wire nnti_model_open(const unsigned char *bytes, size_t size, const char *name, nnt_error *err) {
    nnti_wire wire = {NULL, bytes, bytes, err};
    if (!size) nnti_fail(err, NNT_ERROR_FORMAT, "%s is empty", name);
    if (!nnti_has_magic(bytes, size))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is not a model file, or was copied as text", name);
    if (size < NNTI_HEADER_SIZE + NNTI_CHECKSUM_SIZE) nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short", name);
    if (err->status) return wire;
    wire.at = bytes + NNTI_MAGIC_SIZE;
    wire.end = bytes + size;
    const unsigned long long format = nnti_wire_bits(&wire, 0, 4), stated = nnti_wire_bits(&wire, 0, 8);
    if (format > NNTI_FORMAT)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s is in format %llu, but nntrain %s reads up to format %d; upgrade it",
                  name, format, NNT_VERSION, NNTI_FORMAT);
    if (stated != size)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s %s: it has %zu bytes, where its header says %llu", name,
                  stated > size ? "is cut short" : "is too long", size, stated);
    nnti_wire tail = {NULL, wire.end - NNTI_CHECKSUM_SIZE, wire.end, err};
    wire.end = tail.at;
    if (nnti_wire_bits(&tail, 0, NNTI_CHECKSUM_SIZE) != nnti_checksum(bytes, size - NNTI_CHECKSUM_SIZE) || !format)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is damaged: its checksum does not match", name);
    return wire;
}

/* Takes the next section off the file's wire. Returns its tag, or NULL after the last. */
static const char *nnti_next_section(nnti_wire *file, nnti_wire *section) {
    const char *tag = (const char *)file->at;
    if (file->at == file->end) return NULL;
    nnti_wire_bits(file, 0, 4);
    const size_t size = nnti_wire_count(file, 0, 1, "section length");
    *section = *file;
    section->end = file->at += size;
    return file->err->status ? NULL : tag;
}

static nnt_model *nnti_model_sections(nnti_wire file) {
    nnti_wire section, ahead = file;
    size_t members = 0, columns = 0, reports = 0, m = 0;
    for (const char *tag; (tag = nnti_next_section(&ahead, &section)) != NULL;)
        members += memcmp(tag, "NETW", 4) == 0 && nnti_wire_expect(&file, section.end - section.at >= 96, "net");
    nnt_model *model = nnti_model_create(members, file.err);
    for (const char *tag; model && (tag = nnti_next_section(&file, &section)) != NULL;) {
        if (memcmp(tag, "NETW", 4) == 0) {
            nnti_wire_member(&section, &model->members[m++]);
        } else if (memcmp(tag, "COLS", 4) == 0) {
            if (nnti_wire_expect(&file, !columns++, "list of sections")) nnti_wire_encoding(&section, &model->encoding);
        } else if (memcmp(tag, "REPT", 4) == 0) {
            if (nnti_wire_expect(&file, columns && !reports++, "list of sections"))
                nnti_wire_report(&section, &model->report, &model->encoding);
        } else if (tag[0] < 'a' || tag[0] > 'z') {
            nnti_fail(file.err, NNT_ERROR_UNSUPPORTED,
                      "it has a section '%.*s' that nntrain %s does not know; upgrade it", 4, tag, NNT_VERSION);
        }
    }
    if (model && nnti_wire_expect(&file, members && reports, "list of sections"))
        nnti_model_finish(model, NNT_ISA_AUTO, file.err);
    return model;
}

static nnt_model *nnti_model_read(const void *bytes, size_t size, const char *name, nnt_error *err) {
    nnt_error cause;
    const int fann = nnti_is_fann_net(bytes, size);
    nnti_wire file = {NULL, NULL, NULL, NULL};
    if (!fann) file = nnti_model_open((const unsigned char *)bytes, size, name, err);
    if (err->status) return NULL;
    file.err = nnti_enter(NULL, &cause);
    nnt_model *model = fann ? nnti_fann_model(bytes, size, &cause) : nnti_model_sections(file);
    if (!cause.status) return model;
    nnti_fail(err, cause.status == NNT_ERROR_ARGUMENT ? NNT_ERROR_FORMAT : cause.status, "%s cannot be read%s: %s",
              name, fann ? " as a FANN net" : "", cause.message);
    nnt_model_free(model);
    return NULL;
}

NNT_API nnt_model *nnt_model_load_memory(const void *bytes, size_t size, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    return nnti_given(bytes, "bytes", err) ? nnti_model_read(bytes, size, "the buffer", err) : NULL;
}

#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_status nnt_model_save(const nnt_model *model, const char *path, nnt_error *err) {
    nnt_error spare;
    nnti_buffer file = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    if (nnti_given(path, "path", err)) nnti_model_write(model, &file, err);
    if (!err->status) nnti_file_replace(path, file.bytes, file.size, err);
    nnti_free(file.bytes);
    return err->status;
}

NNT_API nnt_model *nnt_model_load(const char *path, nnt_error *err) {
    nnt_error spare;
    nnti_buffer bytes = {NULL, 0, 0}, name = {NULL, 0, 0};
    char piece[4096];
    err = nnti_enter(err, &spare);
    FILE *file = nnti_given(path, "path", err) ? nnti_file_open(path, err) : NULL;
    if (!file) return NULL;
    size_t got;
    do {
        got = nnti_file_read(file, path, piece, sizeof piece, err);
    } while (!nnti_buffer_add(&bytes, piece, got, err) && got == sizeof piece &&
             (nnti_has_magic(bytes.bytes, bytes.size) || nnti_is_fann_net(bytes.bytes, bytes.size)));
    nnti_file_close(file);
    nnti_buffer_print(&name, err, "'%s'", path);
    nnt_model *model = err->status ? NULL : nnti_model_read(bytes.bytes, bytes.size, name.bytes, err);
    nnti_free(bytes.bytes);
    nnti_free(name.bytes);
    return model;
}
#endif
