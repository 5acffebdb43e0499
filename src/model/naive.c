/* The forecasts that need no model: the last value, and the value a season before. */
#include "model/runner.h"

enum { NNTI_LONGEST_SEASON = 400, NNTI_ROWS_FOR_SEASON = 8000 };

/* In units of the target's scale. */
static double nnti_scaled_target(const nnti_binding *binding, size_t row, size_t k) {
    const nnti_encoding *encoding = binding->encoding;
    const double value = nnti_row(binding->data, row)[binding->columns[encoding->schema.input_count + k]];
    return nnti_is_nan(value) ? value : nnti_scaled_raw(&encoding->units[encoding->input_units + k], value);
}

/* Adds the weight and the weighted squared error of each of the two to `sums`, over the rows that the test scores. */
static void nnti_sum_naive(const nnti_test *test, size_t k, double sums[4]) {
    const nnti_binding *binding = test->binding;
    const size_t season = binding->encoding->schema.clock.season;
    size_t start = test->count ? nnti_test_row(test, 0) : 0;
    double last = nnti_nan();
    while (!nnti_starts_record(binding->data, start)) start--;
    for (size_t i = 0, age = 0; i < test->count; i++, age++) {
        const size_t row = nnti_test_row(test, i);
        if (nnti_starts_record(binding->data, row)) start = row, age = 0, last = nnti_nan();
        const double value = nnti_scaled_target(binding, row, k), weight = nnti_row_weight(binding->data, row);
        const double guesses[2] = {last, season && row >= start + season ? nnti_scaled_target(binding, row - season, k)
                                                                         : nnti_nan()};
        if (nnti_is_nan(value)) continue;
        last = value;
        if (age < test->runner->warmup || (binding->unscored && binding->unscored[row])) continue;
        for (size_t g = 0; g < 2; g++) {
            if (nnti_is_nan(guesses[g])) continue;
            sums[2 * g] += weight;
            sums[2 * g + 1] += weight * (value - guesses[g]) * (value - guesses[g]);
        }
    }
}

NNTI_FN void nnti_score_naive(const nnti_test *test, nnt_score *score, nnt_error *err) {
    const nnti_encoding *encoding = test->binding->encoding;
    double pooled[2] = {0, 0};
    for (size_t k = 0; k < score->target_count; k++) {
        double sums[4] = {0, 0, 0, 0}, errors[2];
        nnti_sum_naive(test, k, sums);
        nnti_group_sum(test->binding->data->group, sums, 4, err);
        for (size_t g = 0; g < 2; g++) {
            const double scale = nnti_raw_scale(&encoding->units[encoding->input_units + k]);
            errors[g] = sums[2 * g] > 0 ? nnti_saturate(scale * sqrt(sums[2 * g + 1] / sums[2 * g])) : nnti_nan();
            pooled[g] = hypot(pooled[g], errors[g] * sqrt((double)score->targets[k].count / (double)score->all.count));
        }
        nnti_score_targets(score)[k].last_value_rmse = errors[0];
        nnti_score_targets(score)[k].last_season_rmse = errors[1];
        score->all.last_value_rmse = pooled[0];
        score->all.last_season_rmse = pooled[1];
    }
}

/* The least-squares slope over the start of a record. */
static double nnti_trend_from(const nnti_binding *binding, size_t first, size_t count, size_t k) {
    double n = DBL_MIN, x = 0, y = 0, xx = 0, xy = 0;
    for (size_t age = 0; age < nnti_min(count - first, NNTI_ROWS_FOR_SEASON) &&
                         (!age || !nnti_starts_record(binding->data, first + age));
         age++) {
        const double value = nnti_scaled_target(binding, first + age, k), time = (double)age;
        if (!nnti_is_nan(value)) n++, x += time, y += value, xx += time * time, xy += time * value;
    }
    return n > 2 ? (xy - x * y / n) / (xx - x * x / n) : 0;
}

/* For each lag: the number of pairs, and then the sum of their squared differences less any trend, over the start of
 * each record. */
static void nnti_sum_lags(const nnti_binding *binding, size_t count, double *sums, nnt_error *err) {
    double *past = NNTI_NEW(double, nnti_min(count, NNTI_ROWS_FOR_SEASON), err);
    for (size_t k = 0; past && k < binding->encoding->output_units; k++) {
        double slope = 0;
        for (size_t row = 0, age = 0; row < count; row++, age++) {
            if (nnti_starts_record(binding->data, row)) age = 0, slope = nnti_trend_from(binding, row, count, k);
            if (age >= NNTI_ROWS_FOR_SEASON ||
                nnti_is_nan(past[age] = nnti_scaled_target(binding, row, k) - slope * (double)age))
                continue;
            for (size_t lag = 1; lag <= nnti_min(age, NNTI_LONGEST_SEASON + 1); lag++) {
                if (nnti_is_nan(past[age - lag])) continue;
                sums[2 * lag]++;
                sums[2 * lag + 1] += (past[age] - past[age - lag]) * (past[age] - past[age - lag]);
            }
        }
    }
    nnti_free(past);
}

/* The mean squared difference grows with the lag, and a season is where it dips again, by a third or more. Of those
 * lags it is the one with the least, unless a shorter one is nearly as good. */
NNTI_FN size_t nnti_find_season(const nnti_binding *binding, size_t count, nnt_error *err) {
    const size_t lags = NNTI_LONGEST_SEASON + 2;
    double *sums = NNTI_NEW(double, 2 * lags, err), highest = 0, least = DBL_MAX;
    size_t season = 0;
    if (sums) nnti_sum_lags(binding, count, sums, err);
    nnti_group_sum(binding->data->group, sums, 2 * lags, err);
    for (size_t lag = 1; !err->status && lag + 1 < lags && sums[2 * lag + 2] > sums[2] / 2; lag++) {
        const double here = sums[2 * lag + 1] / fmax(sums[2 * lag], 1), next = sums[2 * lag + 3] / sums[2 * lag + 2];
        if (1.5 * here < highest && here <= next && here < 0.8 * least - 1e-6) season = lag, least = here;
        highest = fmax(highest, here);
    }
    nnti_free(sums);
    return season;
}
