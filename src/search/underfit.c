/* Finds out whether a net has taken a pattern for noise, as the evidence rule does with one that no smooth net begins
 * to explain. The errors of nearest neighbours then agree, which those of noise do not. */
#include "search/search.h"

/* In more dimensions, no row has a near neighbour. */
enum { NNTI_MOST_PROBED_ROWS = 1000, NNTI_MOST_PROBED_INPUTS = 16 };

static void nnti_keep_result(void *context, double weight, const double *targets, const double *result) {
    (void)weight, (void)targets;
    *(const double **)context = result;
}

/* Writes each row's inputs and then its errors, in the net's units. Returns how many rows there are, and adds up the
 * squares of their targets and of their errors. */
static size_t nnti_list_errors(const nnt_trainer *t, nnti_learner *learner, nnti_real *rows, double *squares,
                               nnt_error *err) {
    const size_t own = t->own_bounds[1], count = nnti_min(own, NNTI_MOST_PROBED_ROWS);
    const size_t inputs = t->encoding.input_units, width = nnti_samples_width(&t->samples);
    nnt_model *model = nnti_model_of_one(t, learner, err);
    nnti_test test = {nnt_runner_create(model, err), t->samples.bindings, NULL, 1, 0};
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(&t->samples), err);
    for (size_t i = 0; i < count && !err->status; i++) {
        const size_t sample = (size_t)((double)i * (double)own / (double)count);
        const double *result = NULL;
        test.rows = t->samples.rows + sample;
        nnti_visit_test(&test, nnti_keep_result, (void *)&result, err);
        nnti_samples_encode(&t->samples, sample, scratch, rows + i * width, 1);
        for (size_t k = 0; k < t->encoding.output_units; k++) {
            const nnti_unit *unit = &t->encoding.units[inputs + k];
            nnti_real *cell = rows + i * width + inputs + k;
            const int present = result && *cell != NNTI_ABSENT;
            if (present) squares[0] += pow((double)*cell - nnti_scaled(unit, unit->mean), 2);
            *cell = present ? *cell - (nnti_real)nnti_scaled(unit, result[k]) : 0;
            squares[1] += (double)(*cell * *cell);
        }
    }
    nnti_free(scratch);
    nnt_runner_free(test.runner);
    nnt_model_free(model);
    return err->status ? 0 : count;
}

/* Repeats are passed over: their errors agree whatever the cause. Returns NULL if there is no other row. */
static const nnti_real *nnti_nearest_row(const nnti_real *rows, size_t count, size_t width, size_t first, size_t inputs,
                                         const nnti_real *row, size_t *repeats) {
    const nnti_real *nearest = NULL;
    double least = DBL_MAX;
    for (const nnti_real *other = rows; other < rows + count * width; other += width) {
        double distance = 0;
        for (size_t i = first; i < inputs; i++) distance += (double)((row[i] - other[i]) * (row[i] - other[i]));
        *repeats += distance <= 0;
        if (distance > 0 && distance < least) least = distance, nearest = other;
    }
    return nearest;
}

NNTI_FN int nnti_misses_pattern(const nnt_trainer *t, nnti_learner *learner, nnt_error *err) {
    const size_t inputs = t->encoding.input_units, width = nnti_samples_width(&t->samples);
    if (inputs > NNTI_MOST_PROBED_INPUTS + t->encoding.bins || t->encoding.embedded || t->bank > 1) return 0;
    double sums[4] = {0, 0, 0, 0}; /* the two squares; the products of neighbours' errors; the distinct rows */
    nnti_real *rows = NNTI_NEW(nnti_real, nnti_mul(NNTI_MOST_PROBED_ROWS, width), err);
    const size_t count = rows ? nnti_list_errors(t, learner, rows, sums, err) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t repeats = 0;
        const nnti_real *row = rows + i * width,
                        *other = nnti_nearest_row(rows, count, width, t->encoding.bins, inputs, row, &repeats);
        for (size_t k = inputs; other && k < inputs + t->encoding.output_units; k++)
            sums[2] += (double)(row[k] * other[k]);
        sums[3] += 1 / (double)nnti_max(repeats, 1);
    }
    nnti_free(rows);
    nnti_group_sum(t->samples.bindings->data->group, sums, NNTI_COUNT(sums), err);
    nnti_group_reconcile(t->group, sums, sizeof sums, err);
    return !err->status && sums[1] > sums[0] / 2 && sums[2] > sums[1] * fmax(0.3, 5 / sqrt(fmax(sums[3], 1)));
}
