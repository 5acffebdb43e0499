/* Choosing an encoding's features, from a sample of the rows and from what a pilot fit left unexplained in it. */
#include "train/trainer.h"

#include <stdlib.h>

enum { NNTI_MOST_LEVELS = 32, NNTI_MOST_SHARED_FEATURES = 48, NNTI_FEWEST_GAPS = 5 };

typedef struct nnti_survey {
    const nnt_data *sample;
    const nnti_pilot_errors *residuals;
    double *values, *sorted;  /* of one input or one phase, for each row of the sample; NaN where it has none */
    nnti_buffer bins, shared; /* features: for the nets that want them; for all */
    nnt_error *err;
} nnti_survey;

/* Whether the errors' means between these edges differ by five standard errors of their chi-square, and by a fiftieth
 * of the errors' variance. A value at an edge counts with those above it. */
static int nnti_errors_follow(const nnti_survey *s, const double *edges, size_t count) {
    for (size_t k = 0; s->residuals->values && k < s->residuals->width; k++) {
        double sums[NNTI_MOST_LEVELS + 1][2] = {{0, 0}}, n = 0, total = 0, squares = DBL_MIN, between = 0, freedom = -1;
        for (size_t r = 0; r < s->sample->info.rows; r++) {
            const double error = s->residuals->values[r * s->residuals->width + k];
            if (nnti_is_nan(error) || nnti_is_nan(s->values[r])) continue;
            double *bin = sums[nnti_key_place(edges, count, s->values[r] + 1e-9)];
            bin[0]++, bin[1] += error;
            n++, total += error, squares += error * error;
        }
        for (size_t b = 0; b <= count; b++)
            if (sums[b][0] > 0) between += sums[b][1] * sums[b][1] / sums[b][0], freedom++;
        const double mean = total * total / fmax(n, 1),
                     beyond = n * (between - mean) / fmax(squares - mean, DBL_MIN) - freedom;
        if (freedom > 0 && beyond > 5 * sqrt(2 * freedom) && beyond > n / 50) return 1;
    }
    return 0;
}

/* A ramp between each edge and the next. */
static void nnti_add_ramps(const nnti_survey *s, nnti_buffer *list, nnti_feature feature, const double *edges,
                           size_t count) {
    for (size_t b = 1; b < count; b++) {
        double sum = 0, n = 0;
        feature.start = edges[b - 1];
        feature.gain = 1 / (edges[b] - edges[b - 1]);
        feature.mean = 0;
        for (size_t r = 0; r < s->sample->info.rows; r++)
            if (!nnti_is_nan(s->values[r])) sum += nnti_ramp(&feature, s->values[r]), n++;
        feature.mean = sum / fmax(n, 1);
        nnti_buffer_add(list, &feature, sizeof feature, s->err);
    }
}

/* Whole numbers with few values get an edge at each, which serves as a unit for each category would. Where the errors
 * follow those, they are codes, and every net takes them. Returns whether they are. */
static int nnti_bin_input(nnti_survey *s, const nnti_encoding *encoding, size_t input, size_t bins) {
    const nnti_column *column = &encoding->schema.columns[input];
    const nnti_feature feature = {NNTI_OF_VALUE, input, 1, 0, 1, 0};
    double edges[257];
    size_t n = 0, count = 0, levels = 0;
    int whole = 1;
    for (size_t r = 0; r < s->sample->info.rows; r++) {
        const double raw = nnti_row(s->sample, r)[s->sample->inputs[input]];
        s->values[r] = nnti_is_nan(raw) ? raw : nnti_scaled(&encoding->units[column->unit], raw);
        if (!nnti_is_nan(raw)) s->sorted[n++] = s->values[r], whole &= raw == floor(raw);
    }
    qsort(s->sorted, n, sizeof *s->sorted, nnti_compare_doubles);
    for (size_t i = 0; i < n; i++) levels += !i || s->sorted[i] > s->sorted[i - 1];
    const int coded = whole && levels <= NNTI_MOST_LEVELS && 5 * levels <= n, every = coded || levels <= bins + 1;
    for (size_t i = 0; levels > 2 && i < (every ? n : bins + 1); i++) {
        const double edge = s->sorted[every ? i : i * (n - 1) / nnti_max(bins, 1)];
        if (!count || edge > edges[count - 1] + 1e-5 * (1 + fabs(edge))) edges[count++] = edge;
    }
    const int shared = coded && s->shared.size / sizeof feature + count <= NNTI_MOST_SHARED_FEATURES &&
                       nnti_errors_follow(s, edges, count);
    if (shared || bins) nnti_add_ramps(s, shared ? &s->shared : &s->bins, feature, edges, count);
    return shared;
}

/* A drift would look like a cycle that rises all through. The days are in `sorted`. */
static void nnti_remove_drift(const nnti_survey *s, double middle) {
    const size_t width = s->residuals->width;
    for (size_t k = 0; k < width; k++) {
        double *errors = s->residuals->values + k, product = 0, squares = DBL_MIN;
        for (size_t r = 0; r < s->sample->info.rows; r++)
            if (!nnti_is_nan(errors[r * width] + s->sorted[r]))
                product += errors[r * width] * (s->sorted[r] - middle), squares += pow(s->sorted[r] - middle, 2);
        for (size_t r = 0; r < s->sample->info.rows; r++)
            errors[r * width] -= product / squares * (s->sorted[r] - middle);
    }
}

/* A cycle must recur in the rows, or it could not be told from a drift. The days of a week are steps. */
static void nnti_add_cycles(nnti_survey *s, nnti_buffer *choices) {
    static const struct {
        const char *name;
        double period;
        size_t parts;
    } cycles[] = {{"time of day", 1, 12}, {"weekday", 7, 7}, {"season", 365.2425, 12}};
    double first = DBL_MAX, last = -DBL_MAX, edges[13];
    for (size_t r = 0; r < s->sample->info.rows; r++) {
        const double day = s->sorted[r] = nnti_row_day(s->sample, r);
        if (!nnti_is_nan(day)) first = fmin(first, day), last = fmax(last, day);
    }
    if (last > first) nnti_remove_drift(s, first / 2 + last / 2);
    for (size_t c = 0; c < NNTI_COUNT(cycles) && last > first + 1.5 * cycles[c].period; c++) {
        const nnti_feature feature = {NNTI_OF_DATE, 0, cycles[c].period, 0, 1, 0};
        const size_t parts = cycles[c].parts;
        for (size_t r = 0; r < s->sample->info.rows; r++) s->values[r] = nnti_phase_of(cycles[c].period, s->sorted[r]);
        for (size_t b = 0; b <= parts; b++) edges[b] = (double)b / (double)parts;
        if (!nnti_errors_follow(s, edges, parts)) continue;
        for (size_t b = 1; parts == 7 && b < parts; b++) {
            const double midnight[] = {edges[b] - 2e-3, edges[b] - 1e-4};
            nnti_add_ramps(s, &s->shared, feature, midnight, 2);
        }
        if (parts != 7) nnti_add_ramps(s, &s->shared, feature, edges, parts + 1);
        NNTI_WARN(choices, s->err, "the %s matters, and is taken from the date", cycles[c].name);
    }
}

NNTI_FN void nnti_choose_features(nnt_trainer *t, const nnt_data *sample, const nnti_pilot_errors *residuals,
                                  size_t bins, nnt_error *err) {
    nnti_encoding *encoding = &t->encoding;
    nnti_survey s = {sample,       residuals, NNTI_NEW(double, 2 * sample->info.rows, err), NULL, {NULL, 0, 0},
                     {NULL, 0, 0}, err};
    nnti_name_list lists[2] = {{{NULL, 0, 0}, 0}, {{NULL, 0, 0}, 0}};
    if (!s.values) return;
    s.sorted = s.values + sample->info.rows;
    for (size_t i = 0; i < encoding->schema.input_count; i++) {
        const nnt_column *column = &encoding->schema.columns[i].view;
        const nnti_feature flag = {NNTI_OF_MISSING, i, 1, 0, 1, 0};
        if (column->kind != NNT_KIND_NUMBER || column->min == column->max) continue;
        if ((bins || residuals->values) && !t->samples.slope_count && nnti_bin_input(&s, encoding, i, bins))
            nnti_list_name(&lists[0], column->name, err);
        if (!encoding->bounded || column->missing < NNTI_FEWEST_GAPS) continue;
        nnti_buffer_add(&s.shared, &flag, sizeof flag, err);
        nnti_list_name(&lists[1], column->name, err);
    }
    nnti_tell_names(&t->choices, "whole numbers that are also taken as categories", &lists[0], err);
    nnti_tell_names(&t->choices, "inputs that have a flag for being missing", &lists[1], err);
    if (residuals->values && sample->default_inputs && !sample->dates_ignored) nnti_add_cycles(&s, &t->choices);
    const size_t binned = s.bins.size / sizeof(nnti_feature);
    if (!nnti_buffer_add(&s.bins, s.shared.bytes, s.shared.size, err))
        nnti_encoding_set_features(encoding, (const nnti_feature *)(void *)s.bins.bytes,
                                   s.bins.size / sizeof(nnti_feature), binned, err);
    nnti_free(s.values);
    nnti_free(s.bins.bytes);
    nnti_free(s.shared.bytes);
}
