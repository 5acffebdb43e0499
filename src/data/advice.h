/* What a reader has checked in the data set that it made. */
#ifndef NNTI_ADVICE_H
#define NNTI_ADVICE_H

#include "data/roles.h"

/* These look over a measured data set. The first marks identifiers, before there are roles;
 * the second writes notes on what looks suspect, afterwards. */
NNTI_FN void nnti_mark_row_indices(nnt_data *data);
NNTI_FN void nnti_advise(nnt_data *data, nnt_task asked, nnt_error *err);

#endif
