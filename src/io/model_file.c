/* The model file: which sections it has. docs/file-formats.md gives the layout. */
#include "io/container.h"

#include "io/file.h"
#include "io/model_sections.h"

#ifdef NNTRAIN_NO_READERS
NNTI_FN int nnti_is_fann_net(const void *bytes, size_t size) { return size >= 5 && memcmp(bytes, "FANN_", 5) == 0; }

NNTI_FN nnt_model *nnti_fann_model(const void *bytes, size_t size, nnt_error *err) {
    (void)bytes, (void)size;
    nnti_fail(err, NNT_ERROR_UNSUPPORTED, "NNTRAIN_NO_READERS leaves out its reader");
    return NULL;
}
#endif

static void nnti_write_sections(nnti_wire *wire, nnt_model *model);

/* A submodel's sections lie within one of its own. */
static void nnti_write_submodels(nnti_wire *wire, const nnt_model *model) {
    const nnti_submodels *s = &model->submodels;
    const size_t start = nnti_section_open(wire, "EACH");
    nnti_wire_bits(wire, s->input, 8);
    nnti_wire_bits(wire, s->count, 8);
    for (size_t i = 0; i <= s->count; i++) {
        nnti_wire_double(wire, i < s->count ? s->keys[i] : 0);
        nnti_wire_bits(wire, s->list[i].rows, 8);
        const size_t own = nnti_section_open(wire, "SUBM");
        if (s->list[i].model) nnti_write_sections(wire, nnti_owned_submodel(model, i));
        nnti_section_close(wire, own);
    }
    nnti_section_close(wire, start);
}

static void nnti_write_sections(nnti_wire *wire, nnt_model *model) {
    for (size_t s = 0, members = model->info.nets; s < members + 2 + (model->quantiles != NULL); s++) {
        const size_t start = nnti_section_open(wire, s == 0             ? "COLS"
                                                     : s <= members     ? "NETW"
                                                     : s == members + 1 ? "REPT"
                                                                        : "ivls");
        if (s == 0) nnti_wire_encoding(wire, &model->encoding);
        else if (s <= members) nnti_wire_member(wire, &model->members[s - 1]);
        else if (s == members + 1) nnti_wire_report(wire, &model->report, &model->encoding);
        else nnti_wire_intervals(wire, model);
        nnti_section_close(wire, start);
    }
    if (model->uncertainty) {
        const size_t start = nnti_section_open(wire, "vars");
        nnti_wire_uncertainty(wire, model);
        nnti_section_close(wire, start);
    }
    if (model->bands) {
        const size_t start = nnti_section_open(wire, "band");
        nnti_wire_bands(wire, model);
        nnti_section_close(wire, start);
    }
    if (model->sketch.limit) {
        const size_t start = nnti_section_open(wire, "seen");
        nnti_wire_sketch(wire, &model->sketch);
        nnti_section_close(wire, start);
    }
    if (model->submodels.count) nnti_write_submodels(wire, model);
}

NNTI_FN void nnti_model_write(const nnt_model *constant, nnti_buffer *file, nnt_error *err) {
    nnti_wire wire = {file, NULL, NULL, err};
    nnt_model *model;
    if (!nnti_given(constant, "model", err)) return;
    memcpy(&model, &constant, sizeof(nnt_model *)); /* the sections' code also reads, so it takes no const */
    nnti_container_begin(&wire, NNTI_MODEL_FILE, nnti_model_is_plain(model));
    nnti_write_sections(&wire, model);
    nnti_container_end(&wire);
}

NNT_API size_t nnt_model_save_memory(const nnt_model *model, void *buffer, size_t capacity, nnt_error *err) {
    nnt_error spare;
    nnti_buffer file = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    nnti_model_write(model, &file, err);
    return nnti_buffer_hand_over(&file, buffer, capacity, "model", err);
}

static nnt_model *nnti_model_sections(nnti_wire file, int outermost);

static void nnti_read_submodels(nnti_wire *wire, nnt_model *model) {
    const size_t input = nnti_wire_size(wire, 0, NNTI_NONE, "input"),
                 count = nnti_wire_count(wire, 0, 24, "number of submodels");
    if (!nnti_wire_expect(wire, count && !model->submodels.count, "number of submodels")) return;
    nnti_model_reserve_submodels(model, input, count, wire->err);
    for (size_t i = 0; i <= count && !wire->err->status; i++) {
        nnti_wire own;
        const double key = nnti_wire_double(wire, 0);
        if (i < count) model->submodels.keys[i] = key;
        model->submodels.list[i].rows = nnti_wire_size(wire, 0, NNTI_NONE, "count");
        const char *tag = nnti_next_section(wire, &own);
        if (nnti_wire_expect(wire, tag && memcmp(tag, "SUBM", 4) == 0, "list of submodels") && own.at < own.end)
            model->submodels.list[i].model = nnti_model_sections(own, 0);
    }
}

static nnt_model *nnti_model_sections(nnti_wire file, int outermost) {
    nnti_wire section, ahead = file, intervals = nnti_wire_over(NULL, 0, file.err), variances = intervals,
                       bands = intervals;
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
        } else if (memcmp(tag, "ivls", 4) == 0) {
            intervals = section;
        } else if (memcmp(tag, "vars", 4) == 0) {
            variances = section;
        } else if (memcmp(tag, "band", 4) == 0) {
            bands = section;
        } else if (memcmp(tag, "seen", 4) == 0) {
            if (nnti_wire_expect(&file, !model->sketch.entries, "list of sections"))
                nnti_wire_sketch(&section, &model->sketch);
        } else if (outermost && memcmp(tag, "EACH", 4) == 0) {
            nnti_read_submodels(&section, model);
        } else {
            nnti_section_unknown(tag, file.err);
        }
    }
    if (model && nnti_wire_expect(&file, (members || model->submodels.count) && reports, "list of sections") &&
        !nnti_model_finish(model, NNT_ISA_AUTO, file.err) && intervals.at)
        nnti_wire_intervals(&intervals, model);
    if (model && variances.at && !file.err->status) nnti_wire_uncertainty(&variances, model);
    if (model && bands.at && !file.err->status) nnti_wire_bands(&bands, model);
    return model;
}

static nnt_model *nnti_model_read(const void *bytes, size_t size, const char *name, nnt_error *err) {
    nnt_error cause;
    const int fann = nnti_is_fann_net(bytes, size);
    nnti_wire file = {NULL, NULL, NULL, NULL};
    if (!fann) file = nnti_container_open(NNTI_MODEL_FILE, bytes, size, name, err);
    if (err->status) return NULL;
    file.err = nnti_enter(NULL, &cause);
    nnt_model *model = fann ? nnti_fann_model(bytes, size, &cause) : nnti_model_sections(file, 1);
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
    if (!err->status) nnti_file_replace(path, "model", file.bytes, file.size, err);
    nnti_free(file.bytes);
    return err->status;
}

static int nnti_starts_model(const void *start, size_t size) {
    return nnti_container_is(NNTI_MODEL_FILE, start, size) || nnti_is_fann_net(start, size);
}

NNT_API nnt_model *nnt_model_load(const char *path, nnt_error *err) {
    nnt_error spare;
    nnti_buffer bytes = {NULL, 0, 0}, name = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    if (!nnti_given(path, "path", err)) return NULL;
    nnti_file_load(path, &bytes, nnti_starts_model, err);
    nnti_buffer_print(&name, err, "'%s'", path);
    nnt_model *model = err->status ? NULL : nnti_model_read(bytes.bytes, bytes.size, name.bytes, err);
    nnti_free(bytes.bytes);
    nnti_free(name.bytes);
    return model;
}
#endif
