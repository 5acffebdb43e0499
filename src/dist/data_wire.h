/* A data set as bytes, for another rank of the same program. */
#ifndef NNTI_DATA_WIRE_H
#define NNTI_DATA_WIRE_H

#include "data/data.h"
#include "io/wire.h"

/* Appends the columns and `count` rows from `first`. Of the dates only their direction is kept. */
NNTI_FN void nnti_data_write(nnti_buffer *out, const nnt_data *data, size_t first, size_t count, nnt_error *err);

/* Takes one data set from the wire. It may have no rows. */
NNTI_FN nnt_data *nnti_data_read(nnti_wire *wire);

#endif
