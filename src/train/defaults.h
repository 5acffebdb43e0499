/* The settings that users leave to the library. They go by sizes and operation counts, never by the clock. */
#ifndef NNTI_DEFAULTS_H
#define NNTI_DEFAULTS_H

#include "data/encoding.h"
#include "net/net.h"

/* First, what the split and the scaling depend on. `rows` are the usable ones. */
NNTI_FN void nnti_choose_task(nnt_net_options *net, nnt_train_options *train, const nnt_data *data, size_t rows,
                              nnt_error *err);

/* Then the net, for a given algorithm. `rows` are the training rows. */
NNTI_FN void nnti_choose_net(nnt_net_options *net, const nnt_train_options *train, const nnti_encoding *encoding,
                             size_t rows);

/* Last, the algorithm's settings. One that it has no use for is an error. */
NNTI_FN void nnti_choose_training(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err);

NNTI_INLINE int nnti_has_damping(const nnt_train_options *train) {
    return train->damping > 0 || train->damping_up > 0 || train->damping_down > 0 || train->damping_max > 0;
}

#endif
