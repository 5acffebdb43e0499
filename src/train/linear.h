/* What linear regression tells of a plant, before any net is trained. All of it comes from one matrix of covariances.
 */
#ifndef NNTI_LINEAR_H
#define NNTI_LINEAR_H

#include "data/samples.h"
#include "net/net.h"

enum { NNTI_MOST_CHANNELS = 48 };

/* The channels are the input units and then the outputs, or their changes times a gain. Variable lag * channels + c is
 * channel c so many steps ago. */
typedef struct nnti_linear_estimate {
    size_t inputs, channels, lags, size; /* the lags go from 0 to `lags`; `size` is the number of variables */
    double rows, *covariances, *means;
    double gains[NNTI_MOST_CHANNELS];      /* of each output's change */
    size_t dead_times[NNTI_MOST_CHANNELS]; /* of each input unit */
    size_t order;                          /* of the best ARX model */
    size_t states;                         /* that a state-space model needs */
    int slow;                              /* an output changes so slowly that it may integrate */
} nnti_linear_estimate;

/* linear.c. Of the first `count` samples, and those of the other shards. Free its `covariances` whatever happens. */
NNTI_FN void nnti_estimate_linear(nnti_linear_estimate *e, const nnti_samples *samples, size_t count, size_t difference,
                                  nnt_error *err);

/* The covariances of n combinations of the variables, which are the rows of `v`, in a new array. */
NNTI_FN double *nnti_covariances_of(const nnti_linear_estimate *e, const double *v, size_t n, nnt_error *err);

/* Regresses the others on variable k, unless it has nothing new. */
NNTI_FN void nnti_regress_on(double *covariances, size_t n, size_t k);

/* subspace.c. The first sets the estimate's `states`. The second gives a NARX or state-space net the linear model, and
 * lets its hidden units start with no effect. */
NNTI_FN void nnti_count_states(nnti_linear_estimate *e, nnt_error *err);
NNTI_FN void nnti_start_linear(const nnti_linear_estimate *e, const nnti_net *net, double *weights, nnt_error *err);

#endif
