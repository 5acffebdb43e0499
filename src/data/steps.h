/* A data set's rows as time steps: in order, at one interval, and with none left out. */
#ifndef NNTI_STEPS_H
#define NNTI_STEPS_H

#include "data/data.h"

/* Numbers that put the rows in the order of their dates, in a new array; NULL where the dates give no order. */
NNTI_FN int64_t *nnti_row_times(const nnti_moment *moments, const unsigned char *breaks, size_t rows, nnt_error *err);

/* The usual step of a column that rises evenly within every record, or 0. */
NNTI_FN double nnti_even_step(const nnt_data *data, size_t column, nnt_error *err);

/* Both return a copy, or NULL where the data serve as they are. The first sorts. The second also holds the rows to the
 * clock's step, if it has one: it puts fillers in short gaps, and starts a record after a long one. */
NNTI_FN nnt_data *nnti_data_in_order(const nnt_data *data, nnt_error *err);
NNTI_FN nnt_data *nnti_time_steps(const nnt_data *data, const nnti_schema *schema, nnt_error *err);

/* Likewise, so that the last of many series, which are held out, are a fair sample of them. */
NNTI_FN nnt_data *nnti_shuffle_series(const nnt_data *data, nnt_error *err);

#endif
