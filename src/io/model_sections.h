/* The sections of a model file; docs/file-formats.md gives their layout. Each call writes or reads, as the wire
 * says. Writing changes nothing in the model. */
#ifndef NNTI_MODEL_SECTIONS_H
#define NNTI_MODEL_SECTIONS_H

#include "io/wire.h"
#include "model/model.h"

NNTI_FN void nnti_wire_notation(nnti_wire *wire, nnti_notation *notation);
NNTI_FN void nnti_wire_encoding(nnti_wire *wire, nnti_encoding *encoding);
NNTI_FN void nnti_wire_net(nnti_wire *wire, nnti_net *net); /* its layers and links */
NNTI_FN void nnti_wire_member(nnti_wire *wire, nnti_member *member);
NNTI_FN void nnti_wire_report(nnti_wire *wire, nnt_report *report, const nnti_encoding *encoding);
NNTI_FN void nnti_wire_uncertainty(nnti_wire *wire, nnt_model *model);
NNTI_FN void nnti_wire_bands(nnti_wire *wire, nnt_model *model);
NNTI_FN void nnti_wire_sketch(nnti_wire *wire, nnti_sketch *sketch);

/* The parts of a score, which may be NULL. */
NNTI_FN void nnti_wire_score(nnti_wire *wire, const nnt_score **score, const nnti_encoding *encoding);
NNTI_FN void nnti_wire_auc(nnti_wire *wire, const nnt_score *stored);
NNTI_FN void nnti_wire_naive_errors(nnti_wire *wire, const nnt_score *score);

/* For a model that is finished. */
NNTI_FN void nnti_wire_intervals(nnti_wire *wire, nnt_model *model);

/* A model also comes from FANN's file, whose first bytes tell. After a failure any model must still be freed. */
NNTI_FN int nnti_is_fann_net(const void *bytes, size_t size);
NNTI_FN nnt_model *nnti_fann_model(const void *bytes, size_t size, nnt_error *err);

/* model_file.c. Appends the whole file. */
NNTI_FN void nnti_model_write(const nnt_model *model, nnti_buffer *file, nnt_error *err);

#endif
