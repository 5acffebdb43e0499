/* A structural model of a series: noise, a level that wanders, a damped slope, a drift, a cycle that fades, and one or
 * two seasons that change slowly.
 *
 * The series' steps are then stationary. From their autocovariance Durbin's recursion gives the exact likelihood, and
 * the best linear forecast of the next step from those before. The variances are drawn from their posterior by
 * Metropolis's method, and the forecasts' coefficients are averaged. Each record has a scale of its own. */
#include "train/trainer.h"

enum { NNTI_LONGEST_STRETCH = 2000, NNTI_MOST_STEPS = 8000 };

/* The logarithms of variances, and then the logits of rates. */
enum {
    NNTI_NOISE,
    NNTI_LEVEL,
    NNTI_SLOPE_SIZE,
    NNTI_DRIFT,
    NNTI_CYCLE,
    NNTI_SMOOTH,
    NNTI_ROUGH,
    NNTI_LONGER,
    NNTI_SLOPE_KEPT,
    NNTI_CYCLE_KEPT,
    NNTI_SEASON_KEPT,
    NNTI_SHARPNESS,
    NNTI_LONGER_SHARPNESS,
    NNTI_PARAMETERS
};

/* The mean and the deviation of each one's normal prior. */
static const double nnti_priors[NNTI_PARAMETERS][2] = {{0, 2},   {-1, 2},  {-6, 2.5}, {-3, 1.5}, {0, 2},
                                                       {-1, 3},  {-2, 3},  {-2, 3},   {2, 1},    {1, 1},
                                                       {4, 1.5}, {0.5, 1}, {3, 2}};

typedef struct nnti_structural {
    double *steps; /* each record's count, and then its steps, newest first */
    size_t size, order, season;
    double second; /* season, or 0 */
    double *covariances, *now, *before, *sums;
} nnti_structural;

static double nnti_logistic_of(double x) { return 1 / (1 + exp(-x)); }

static double nnti_periodic(double lag, double period, double sharpness) {
    return exp(sharpness * (cos(6.283185307179586 * lag / period) - 1));
}

static void nnti_autocovariance(const nnti_structural *s, const double *p) {
    const double season = (double)s->season, kept = nnti_logistic_of(p[NNTI_SEASON_KEPT]);
    const double rates[] = {nnti_logistic_of(p[NNTI_SLOPE_KEPT]), nnti_logistic_of(p[NNTI_CYCLE_KEPT]),
                            pow(kept, 1 / season), pow(kept, 1 / fmax(s->second, 1))};
    double v[NNTI_PARAMETERS], faded[] = {1, 1, 1, 1}, *levels = s->now;
    for (size_t i = 0; i < NNTI_PARAMETERS; i++) v[i] = exp(p[i]);
    for (size_t k = 0; k <= s->order + 1; k++) {
        levels[k] = (k ? 0 : v[NNTI_NOISE]) + v[NNTI_CYCLE] * faded[1];
        if (s->season > 1)
            levels[k] += faded[2] * (v[NNTI_SMOOTH] * nnti_periodic((double)k, season, v[NNTI_SHARPNESS]) +
                                     (k % s->season ? 0 : v[NNTI_ROUGH]));
        if (s->second > 0)
            levels[k] += faded[3] * v[NNTI_LONGER] * nnti_periodic((double)k, s->second, v[NNTI_LONGER_SHARPNESS]);
        s->covariances[k] = (k ? 0 : v[NNTI_LEVEL]) + v[NNTI_SLOPE_SIZE] * faded[0] + v[NNTI_DRIFT];
        for (size_t i = 0; i < NNTI_COUNT(faded); i++) faded[i] = faded[i] > 1e-30 ? faded[i] * rates[i] : 0;
    }
    for (size_t k = 0; k <= s->order; k++) s->covariances[k] += 2 * levels[k] - levels[k + 1] - levels[k ? k - 1 : 1];
}

static double nnti_series_dot(const double *x, const double *y, size_t n) {
    double sums[4] = {0, 0, 0, 0};
    for (; n >= 4; n -= 4, x += 4, y += 4)
        for (size_t i = 0; i < 4; i++) sums[i] += x[i] * y[i];
    while (n--) *sums += x[n] * y[n];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* Leaves the coefficients in `now`. A record's first steps are forecast by those of the lower orders. */
static double nnti_log_likelihood(const nnti_structural *s, const double *p) {
    double *a = s->now, likelihood = 0;
    nnti_autocovariance(s, p);
    double variance = *s->covariances;
    memset(s->sums, 0, s->size * sizeof *s->sums);
    for (size_t j = 0; j <= s->order; j++) {
        if (j) {
            const double step =
                (s->covariances[j] - nnti_series_dot(s->before + s->order + 1 - j, s->covariances + 1, j - 1)) /
                variance;
            for (size_t i = 0; i + 1 < j; i++) a[i] -= step * s->before[s->order + 1 - j + i];
            a[j - 1] = step;
            for (size_t i = 0; i < j; i++) s->before[s->order - 1 - i] = a[i];
            variance *= 1 - step * step;
        }
        if (!(variance > 1e-12 * *s->covariances)) return -DBL_MAX;
        const double half_log = log(variance) / 2;
        for (size_t at = 0, n; at < s->size; at += n + 1) {
            n = (size_t)s->steps[at];
            for (size_t i = j; i < (j < s->order ? nnti_min(j + 1, n) : n); i++) {
                const double *step = s->steps + at + n - i, miss = *step - nnti_series_dot(a, step + 1, j);
                s->sums[at] += miss * miss / variance;
                likelihood -= half_log;
            }
        }
    }
    for (size_t at = 0; at < s->size; at += (size_t)s->steps[at] + 1)
        likelihood -= s->steps[at] / 2 * log(s->sums[at] + 1e-200);
    return likelihood;
}

/* Returns the mean log-likelihood of the draws. */
static double nnti_draw_forecasts(const nnti_structural *s, double *coefficients, double *latest) {
    const size_t sweeps = (size_t)nnti_clamp(3e7 / (double)((s->size + 2 * s->order + 100) * s->order), 24, 160);
    const size_t burnt = sweeps / 3;
    nnti_random random = nnti_random_stream(0, 0);
    double p[NNTI_PARAMETERS], mean = 0;
    for (size_t i = 0; i < NNTI_PARAMETERS; i++) p[i] = nnti_priors[i][0];
    double likelihood = nnti_log_likelihood(s, p);
    memcpy(latest, s->now, s->order * sizeof *latest);
    for (size_t sweep = 0; sweep < sweeps; sweep++) {
        for (size_t i = 0; i < NNTI_PARAMETERS; i++) {
            const double old = p[i], *prior = nnti_priors[i];
            p[i] += prior[1] * nnti_random_between(&random, -1, 1) * (sweep % 2 ? 0.6 : 2);
            const double tried = nnti_log_likelihood(s, p);
            const double odds =
                tried - likelihood + (old - p[i]) * (old + p[i] - 2 * prior[0]) / (2 * prior[1] * prior[1]);
            if (odds > log(nnti_random_between(&random, 1e-300, 1)))
                likelihood = tried, memcpy(latest, s->now, s->order * sizeof *latest);
            else p[i] = old;
        }
        for (size_t j = 0; sweep >= burnt && j < s->order; j++) coefficients[j] += latest[j] / (double)(sweeps - burnt);
        if (sweep >= burnt) mean += likelihood / (double)(sweeps - burnt);
    }
    return mean;
}

/* Combines the forecast with the value a season before, by the inverses of their latest squared errors, but by a tenth
 * at most. */
static void nnti_hedge_forecast(const nnti_structural *s, double *coefficients) {
    double share = 0, records = DBL_MIN;
    if (s->season < 2 || s->season > s->order) return;
    for (size_t at = 0, n; at < s->size; at += n + 1) {
        double own = 0, naive = DBL_MIN;
        records++;
        n = (size_t)s->steps[at];
        for (size_t i = 0; i < 2 * s->season && i + s->season <= n; i++) {
            const double *step = s->steps + at + 1 + i;
            double change = 0;
            for (size_t j = 0; j < s->season; j++) change += step[j];
            own += pow(*step - nnti_series_dot(coefficients, step + 1, nnti_min(s->order, n - i - 1)), 2);
            naive += change * change;
        }
        share += fmin(own / (own + naive), 0.1);
    }
    for (size_t j = 0; j < s->order; j++) coefficients[j] -= share / records * (coefficients[j] + (j + 1 < s->season));
}

/* The latest steps of each record that moves, from all shards. A gap is bridged by a line. Adds the logarithm of the
 * transform's slopes to the likelihood. */
static void nnti_read_steps(nnti_structural *s, const nnt_trainer *t, size_t count, size_t k, const nnti_unit *unit,
                            double *likelihood, nnt_error *err) {
    const nnti_binding *binding = t->samples.bindings;
    double *own = NNTI_NEW(double, 2 * count + 1, err);
    for (size_t end = count, first; own && end && s->size < NNTI_MOST_STEPS; end = first) {
        double later = nnti_nan(), *steps = own + s->size + 1, moves = 0, slopes = 0;
        size_t n = 0, gap = 0;
        first = end - 1 - t->samples.ages[end - 1];
        for (size_t i = end; i-- > first && n < NNTI_LONGEST_STRETCH; gap++) {
            const double raw = nnti_row(binding->data, t->samples.rows[i])[binding->columns[k]];
            if (nnti_is_nan(raw) || nnti_row_weight(binding->data, t->samples.rows[i]) <= 0) continue;
            const double value = nnti_scaled(unit, raw);
            for (size_t g = 0; !nnti_is_nan(later) && g < gap; g++)
                moves += fabs(steps[n++] = (later - value) / (double)gap);
            if (!nnti_is_nan(later))
                slopes += (double)gap *
                          log(nnti_transform_slope(unit, nnti_untransformed(unit, unit->offset + unit->scale * later)) /
                              unit->scale);
            later = value;
            gap = 0;
        }
        if (moves <= 0) continue;
        *likelihood += slopes;
        own[s->size] = (double)n;
        s->size += n + 1;
    }
    nnti_group_sum(binding->data->group, likelihood, 1, err);
    s->steps = (double *)nnti_group_collect(binding->data->group, own, &s->size, sizeof *own, err);
    nnti_free(own);
}

NNTI_FN double nnti_fit_structural(const nnt_trainer *t, size_t count, size_t k, const nnti_unit *unit, size_t season,
                                   size_t order, double *coefficients, nnt_error *err) {
    const double second = season == 7 ? 365.25 : season == 24 || season == 48 ? 7 * (double)season : 0;
    nnti_structural s = {NULL, 0, order, season, 1.2 * second < (double)order ? second : 0, NULL, NULL, NULL, NULL};
    double likelihood = 0;
    nnti_read_steps(&s, t, count, k, unit, &likelihood, err);
    s.covariances = NNTI_NEW(double, 4 * (order + 2) + s.size, err);
    if (s.covariances && s.steps) {
        s.now = s.covariances + order + 2;
        s.before = s.now + order + 2;
        s.sums = s.before + 2 * (order + 2);
        likelihood += nnti_draw_forecasts(&s, coefficients, s.before + order + 2);
        nnti_hedge_forecast(&s, coefficients);
    }
    nnti_free(s.covariances);
    nnti_free(s.steps);
    return likelihood;
}
