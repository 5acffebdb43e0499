/* The covariances of a plant's signals with their past, and from those its dead times and its order. */
#include "train/linear.h"
#include "base/matrix.h"

enum { NNTI_MOST_LAGS = 128, NNTI_MOST_VARIABLES = 260, NNTI_HIGHEST_ORDER = 24 };

/* The channels of each sample, newest first, so that a step's variables lie together. A missing value keeps its last.
 */
static double *nnti_read_channels(nnti_linear_estimate *e, const nnti_samples *samples, size_t count, size_t difference,
                                  nnt_error *err) {
    const size_t n = e->channels;
    double *x = NNTI_NEW(double, (count + 1) * n + NNTI_MAX_LANES + nnti_samples_scratch(samples), err);
    nnti_real sample[NNTI_MOST_CHANNELS + 1];
    double sums[NNTI_MOST_CHANNELS + 1] = {0};
    if (!x) return NULL;
    for (size_t i = 0; i < count; i++) {
        double *own = x + (count - 1 - i) * n;
        nnti_samples_encode(samples, i, x + (count + 1) * n + NNTI_MAX_LANES, sample, 1);
        for (size_t c = 0; c < n; c++)
            own[c] = sample[c] < NNTI_ABSENT ? (double)sample[c] : samples->ages[i] ? own[n + c] : 0;
    }
    for (size_t i = 0; difference && i < count * n; i++) {
        if (i % n < e->inputs) continue;
        x[i] = samples->ages[count - 1 - i / n] < difference ? 0 : x[i] - x[i + difference * n];
        sums[i % n] += x[i] * x[i];
    }
    sums[n] = (double)count;
    nnti_group_sum(samples->bindings->data->group, sums, n + 1, err);
    for (size_t c = e->inputs; c < n; c++) /* a power of two loses no bits */
        e->gains[c - e->inputs] = sums[c] > 1e-12 ? ldexp(1, -ilogb(sqrt(2 * sums[c] / sums[n]))) : 1;
    for (size_t i = 0; i < count * n; i++) x[i] *= i % n < e->inputs ? 1 : e->gains[i % n - e->inputs];
    return x;
}

static void nnti_sum_covariances(nnti_linear_estimate *e, const nnti_samples *samples, size_t count, const double *x,
                                 nnt_error *err) {
    const nnti_kernels *kernels = nnti_kernels_for(NNT_ISA_PORTABLE, err); /* so that all ranks find the same */
    const size_t n = e->size, ld = nnti_round_up(n, NNTI_MAX_LANES);
    double *sums = e->covariances = NNTI_NEW(double, (n + 1) * ld + 1, err);
    if (!sums) return;
    for (size_t newest = 0, steps; newest < count; newest += steps) {
        const size_t age = samples->ages[count - 1 - newest];
        const double *first = x + newest * e->channels;
        steps = age < e->lags ? age + 1 : nnti_min(age + 1 - e->lags, 256);
        if (age < e->lags) continue;
        const nnti_product p = {n, ld, steps, first, 1, e->channels, first, e->channels, sums, ld, NULL, 1, 0};
        kernels->precise->product(&p);
        for (size_t s = 0; s < steps; s++)
            for (size_t j = 0; j < n; j++) sums[n * ld + j] += first[s * e->channels + j];
        sums[(n + 1) * ld] += (double)steps;
    }
    nnti_group_sum(samples->bindings->data->group, sums, (n + 1) * ld + 1, err);
    e->rows = fmax(sums[(n + 1) * ld], 1);
    e->means = sums + n * ld;
    for (size_t j = 0; j < n; j++) e->means[j] /= e->rows;
    for (size_t i = 0; i < n * n; i++) /* with a ridge for the rounding of a float */
        sums[i] = sums[i / n * ld + i % n] / e->rows - e->means[i / n] * e->means[i % n] + (i % (n + 1) ? 0 : 1e-11);
}

NNTI_FN double *nnti_covariances_of(const nnti_linear_estimate *e, const double *v, size_t n, nnt_error *err) {
    double *out = NNTI_NEW(double, n *n + e->size, err);
    for (size_t i = 0; out && i < n; i++) {
        double *row = (double *)memset(out + n * n, 0, e->size * sizeof *out);
        for (size_t a = 0; a < e->size; a++)
            for (size_t b = v[i * e->size + a] == 0 ? e->size : 0; b < e->size; b++)
                row[b] += v[i * e->size + a] * e->covariances[a * e->size + b];
        for (size_t j = 0; j < n; j++)
            for (size_t b = 0; b < e->size; b++) out[i * n + j] += row[b] * v[j * e->size + b];
    }
    return out;
}

NNTI_FN void nnti_regress_on(double *covariances, size_t n, size_t k) {
    if (covariances[k * n + k] > 1e-10) nnti_eliminate(covariances, n, n, k);
    else memset(covariances + k * n, 0, n * sizeof *covariances);
}

/* Twice the negative log-likelihood of the present outputs, less a constant. */
static double nnti_deviance(const nnti_linear_estimate *e, const double *residuals) {
    double sum = 0;
    for (size_t c = e->inputs; c < e->channels; c++) sum += e->rows * log(fmax(residuals[c * e->size + c], 1e-12));
    return sum;
}

/* An input's lags join the regression from the oldest on, and its dead time is where the information criterion is
 * least. That needs clear evidence just there. One step is left in hand. */
static size_t nnti_find_dead_time(const nnti_linear_estimate *e, size_t input, double *work) {
    const double penalty = log(e->rows) * (double)(e->channels - e->inputs);
    double deviances[NNTI_MOST_LAGS + 2];
    size_t best = e->lags + 1;
    memcpy(work, e->covariances, e->size * e->size * sizeof *work);
    for (size_t v = 0; v < e->size; v++) {
        const size_t c = v % e->channels, lag = v / e->channels;
        if (c < e->inputs ? c != input : lag && lag <= 10) nnti_regress_on(work, e->size, v);
    }
    deviances[best] = nnti_deviance(e, work);
    for (size_t lag = e->lags + 1; lag--;) {
        nnti_regress_on(work, e->size, lag * e->channels + input);
        deviances[lag] = nnti_deviance(e, work);
        if (deviances[lag] + penalty * (double)(best - lag) < deviances[best]) best = lag;
    }
    return best > 4 && best + 4 <= e->lags && deviances[best + 4] - deviances[best] > 8 * penalty ? best - 1 : 0;
}

static void nnti_find_order(nnti_linear_estimate *e, double *work) {
    size_t longest = 0;
    double least = DBL_MAX;
    for (size_t i = 0; i < e->inputs; i++) longest = nnti_max(longest, e->dead_times[i]);
    memcpy(work, e->covariances, e->size * e->size * sizeof *work);
    for (size_t order = 0; order <= NNTI_HIGHEST_ORDER && longest + order < e->lags; order++) {
        for (size_t c = 0; c < (order ? e->channels : e->inputs); c++)
            nnti_regress_on(work, e->size, (order + (c < e->inputs ? e->dead_times[c] : 0)) * e->channels + c);
        const double criterion = nnti_deviance(e, work) + 4 * (double)(order * e->channels * (e->channels - e->inputs));
        if (order && criterion < least) least = criterion, e->order = order;
    }
}

NNTI_FN void nnti_estimate_linear(nnti_linear_estimate *e, const nnti_samples *samples, size_t count, size_t difference,
                                  nnt_error *err) {
    nnt_group *shards = samples->bindings->data->group;
    double longest = 0;
    e->inputs = samples->bindings->encoding->input_units;
    e->channels = e->inputs + samples->bindings->encoding->output_units;
    for (size_t i = 0; i < count; i++) longest = fmax(longest, (double)samples->ages[i]);
    nnti_group_max(shards, &longest, 1, err);
    const size_t variables = nnti_min(nnti_group_count(shards, count, err) / 5, NNTI_MOST_VARIABLES);
    e->lags = nnti_max(nnti_min(nnti_min(variables / e->channels, (size_t)longest / 3), NNTI_MOST_LAGS), 3);
    e->size = (e->lags + 1) * e->channels;
    double *x = nnti_read_channels(e, samples, count, difference, err);
    if (x) nnti_sum_covariances(e, samples, count, x, err);
    nnti_free(x);
    double *work = NNTI_NEW(double, e->size * e->size, err);
    if (!work) return;
    for (size_t i = 0; i < e->inputs; i++) e->dead_times[i] = nnti_find_dead_time(e, i, work);
    nnti_find_order(e, work);
    for (size_t c = e->inputs; c < e->channels; c++)
        e->slow |= e->covariances[c * e->size + nnti_min(e->lags, 10) * e->channels + c] >
                   0.7 * e->covariances[c * e->size + c];
    nnti_free(work);
}
