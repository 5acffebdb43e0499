/* What a model file and a checkpoint share: a header, tagged sections and a checksum. docs/file-formats.md gives the
 * layout. */
#ifndef NNTI_CONTAINER_H
#define NNTI_CONTAINER_H

#include "io/wire.h"

typedef enum nnti_container { NNTI_MODEL_FILE, NNTI_CHECKPOINT } nnti_container;

/* A section starts where the call that opens it says, and is closed with that place. */
NNTI_FN void nnti_container_begin(nnti_wire *file, nnti_container kind, int plain); /* a plain one is of format 1 */
NNTI_FN size_t nnti_section_open(nnti_wire *file, const char *tag);
NNTI_FN void nnti_section_close(const nnti_wire *file, size_t start);
NNTI_FN void nnti_container_end(nnti_wire *file);

/* Whether the bytes could be the start of such a file. */
NNTI_FN int nnti_container_is(nnti_container kind, const void *bytes, size_t size);

/* Checks all that surrounds the sections, and returns a wire over them. `name` is for messages. */
NNTI_FN nnti_wire nnti_container_open(nnti_container kind, const void *bytes, size_t size, const char *name,
                                      nnt_error *err);

/* Takes the next section off the file's wire. Returns its tag, or NULL after the last. */
NNTI_FN const char *nnti_next_section(nnti_wire *file, nnti_wire *section);

/* Fails unless a section that is not known may be passed over. */
NNTI_FN void nnti_section_unknown(const char *tag, nnt_error *err);

#endif
