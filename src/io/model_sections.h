/* The sections of a model file; docs/file-formats.md gives their layout. Each call writes or reads, as the wire
 * says. Writing changes nothing in the model. */
#ifndef NNTI_MODEL_SECTIONS_H
#define NNTI_MODEL_SECTIONS_H

#include "io/wire.h"
#include "model/model.h"

NNTI_FN void nnti_wire_encoding(nnti_wire *wire, nnti_encoding *encoding);
NNTI_FN void nnti_wire_net(nnti_wire *wire, nnti_net *net); /* its layers and links */
NNTI_FN void nnti_wire_member(nnti_wire *wire, nnti_member *member);
NNTI_FN void nnti_wire_report(nnti_wire *wire, nnt_report *report, const nnti_encoding *encoding);

/* For a model that is finished. */
NNTI_FN void nnti_wire_intervals(nnti_wire *wire, nnt_model *model);

#endif
