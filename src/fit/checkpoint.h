/* A checkpoint's sections; docs/file-formats.md gives their layout. */
#ifndef NNTI_CHECKPOINT_H
#define NNTI_CHECKPOINT_H

#include "fit/fit.h"

/* checkpoint.c. The second looks ahead for how the run took its rows and columns, and returns the data so taken. */
NNTI_FN void nnti_checkpoint_write(nnt_trainer *t, nnti_buffer *bytes, nnt_error *err);
NNTI_FN const nnt_data *nnti_checkpoint_columns(nnt_trainer *t, const nnt_data *data, nnti_wire file);

/* These go along one wire, in this order, and refuse a checkpoint of another run. They take what all
 * candidates share, as if it had been given; the split; the candidates, in place of listing them; and the nets. */
NNTI_FN void nnti_checkpoint_options(nnt_trainer *t, const nnt_data *data, nnti_wire *file);
NNTI_FN void nnti_checkpoint_split(nnt_trainer *t, nnti_wire *file);
NNTI_FN void nnti_checkpoint_plan(nnt_trainer *t, nnti_wire *file);
NNTI_FN void nnti_checkpoint_restore(nnt_trainer *t, nnti_wire *file);

/* The first section of that tag, wherever it lies; one with no bytes if there is none. */
NNTI_FN nnti_wire nnti_find_section(nnti_wire file, const char *wanted);

/* learner_wire.c. Writes or reads, as the wire says. A learner of another rank gets only its scalars. */
NNTI_FN void nnti_wire_learner(nnti_wire *wire, nnti_learner *learner);

/* A place among so many rows. */
NNTI_INLINE uint64_t nnti_wire_place(nnti_wire *wire, size_t place, size_t rows) {
    return nnti_wire_bits(wire, place, (uint64_t)rows >> 32 ? 8 : 4);
}

#endif
