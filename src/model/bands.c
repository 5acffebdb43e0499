/* How a dynamic model's errors grow with the horizon, from rolling runs: one runner follows the measured targets, and
 * at many origins a second takes its state and runs free. */
#include "model/runner.h"

enum { NNTI_ORIGINS = 256, NNTI_FEWEST_MISSES = 6, NNTI_SHORTEST_RUN = 32 };

static size_t nnti_horizon_bin(size_t horizon) {
    return nnti_min((size_t)ilogb((double)nnti_max(horizon, 1)), NNTI_HORIZONS - 1);
}

/* Each series has its own scale, which is that of its latest errors. With few of those, all series lend theirs, and
 * more to one that is far larger. */
static double nnti_own_scale(const nnt_runner *runner, size_t k, double otherwise) {
    const nnti_volatility *v = &runner->volatilities[k];
    if (runner->model->info.inputs) return 1;
    if (v->count >= (double)NNTI_FEWEST_MISSES) return sqrt(v->mean_square);
    const double level = fabs(nnti_scaled(&runner->model->encoding.units[k], runner->results[k]));
    return otherwise > 0 ? fmax(otherwise * fmax(level / 3, v->count > 0 ? 1 : 2), 1.5 * sqrt(v->mean_square)) : 0;
}

/* Adds the errors of the step that `runner` has just made, at a row, to the pair of sums at `slot`. They count in the
 * scale of `origin`, if there is one. */
static void nnti_add_misses(nnt_runner *runner, const nnti_test *test, size_t row, const nnt_runner *origin,
                            size_t slot, double *sums) {
    const nnti_encoding *encoding = &runner->model->encoding;
    if (!nnti_is_scored(test->binding, row) || !nnti_binding_targets(test->binding, row, runner->raw)) return;
    for (size_t k = 0; k < encoding->output_units; k++) {
        const nnti_unit *unit = &encoding->units[encoding->input_units + k];
        const double scale = origin ? nnti_own_scale(origin, k, 0) : 1;
        if (nnti_is_nan(runner->raw[k]) || scale <= 0) continue;
        const double miss = (nnti_scaled(unit, runner->results[k]) - nnti_scaled(unit, runner->raw[k])) / scale;
        sums[2 * (k * NNTI_BAND_SIZE + slot)]++;
        sums[2 * (k * NNTI_BAND_SIZE + slot) + 1] += nnti_is_finite(miss) ? fmin(miss * miss, 1e30) : 1e30;
    }
}

/* The steps of the run that starts at a place, or 0. Half as many runs are twice as long. A plant's also start at each
 * record's warm-up, and at doubling distances before the scored rows, to show how far it drifts. */
static size_t nnti_run_length(const nnt_runner *runner, size_t place, size_t first, size_t scored, size_t spacing) {
    const int plant = runner->model->info.inputs != 0;
    const size_t turn = runner->age / spacing, back = (first - place) / scored;
    if (runner->age < runner->warmup) return 0;
    if (plant &&
        (runner->age == runner->warmup || (place < first && (first - place) % scored == 0 && !(back & (back - 1)))))
        return NNTI_NONE;
    return place < first || runner->age % spacing ? 0 : nnti_max(4 * spacing * (turn & (~turn + 1)), NNTI_SHORTEST_RUN);
}

NNTI_FN double *nnti_roll(const nnti_test *test, size_t first, nnt_error *err) {
    if (err->status || !test->runner) return NULL;
    const nnt_model *model = test->runner->model;
    const nnt_data *data = test->binding->data;
    const size_t size = 2 * model->info.targets * NNTI_BAND_SIZE, states = model->info.state_size;
    const size_t scored = nnti_max(nnti_group_count(data->group, test->count - first, err), 1);
    double *sums = NNTI_NEW(double, size + states, err);
    nnti_test fed = *test, free_run = *test;
    fed.runner = nnti_runner_like(test->runner, err);
    free_run.runner = nnti_runner_like(test->runner, err);
    free_run.continues = 1;

    nnt_runner_set_feedback(free_run.runner, NNT_OFF, NNT_OFF, err);
    for (size_t i = 0, end = 0; sums && i < test->count && !err->status; i++) {

        while (end <= i || (end < test->count && !nnti_starts_record(data, nnti_test_row(test, end)))) end++;
        if (end <= first) continue;
        fed.runner->one_step = fed.runner->backcasts = 1;
        nnti_runner_begin(&fed, i);
        const size_t length = nnti_run_length(fed.runner, i, first, scored, nnti_ceil_div(scored, NNTI_ORIGINS));
        if (length) nnt_runner_get_state(fed.runner, sums + size, states, err);
        const int sound = length && !nnt_runner_set_state(free_run.runner, sums + size, states, NULL);
        for (size_t h = 0; sound && h < length && i + h < end && !err->status; h++) {
            nnti_runner_take(free_run.runner, &free_run, i + h, err);
            if (i + h >= first)
                nnti_add_misses(free_run.runner, test, nnti_test_row(test, i + h), fed.runner, nnti_horizon_bin(h + 1),
                                sums);
        }
        nnti_runner_take(fed.runner, &fed, i, err);
        if (i >= first && fed.runner->age > fed.runner->warmup)
            nnti_add_misses(fed.runner, test, nnti_test_row(test, i), NULL, NNTI_HORIZONS, sums);
    }
    nnti_group_sum(data->group, sums, size, err);
    nnt_runner_free(fed.runner);
    nnt_runner_free(free_run.runner);
    return sums;
}

/* So many rows hold about rows / h independent runs of h steps. Where those are few, the variance leans on its growth
 * so far, and a series' on no less than that of a random walk with some noise. A plant's errors that still grew where
 * its runs became few may drift on. Few rows also show less than what is to come, and the model may have been chosen on
 * them. */
static void nnti_smooth_band(const double *sums, int plant, int integrates, double *band) {
    const double rows = sums[(size_t)2 * NNTI_HORIZONS];
    double variance = 0, growth = 2;
    band[NNTI_HORIZONS] = sqrt(sums[(size_t)2 * NNTI_HORIZONS + 1] / fmax(rows, 1));
    for (size_t b = 0; b < NNTI_HORIZONS; b++, sums += 2) {
        const double runs = fmin(ldexp(rows, -(int)b), sums[0]), trust = variance > 0 ? runs / (runs + 2) : 1;
        const double seen = sums[0] > 0 ? sums[1] / sums[0] : plant ? 0 : 1;
        const double next = fmax(trust * seen + (1 - trust) * variance * growth, plant && trust > 0.8 ? 0 : variance);
        const double least = !plant ? 1.3 : trust > 0.8 ? 1 : integrates ? 2 : fmin(growth, 2);
        if (variance > 0) growth = nnti_clamp(next / variance, least, 4);
        variance = next;
        band[b] = sqrt(variance) * (1 + (plant ? 4 : 1) / sqrt(fmax(rows, 1)));
    }
}

NNTI_FN void nnti_learn_bands(nnt_model *model, const nnti_test *test, size_t first, nnt_error *err) {
    if (!model->info.feedback || model->info.classes || !model->quantiles) return;
    double *sums = nnti_roll(test, first, err);
    model->bands = NNTI_NEW(double, model->info.targets *NNTI_BAND_SIZE, err);
    for (size_t k = 0; sums && model->bands && k < model->info.targets; k++)
        nnti_smooth_band(sums + 2 * k * NNTI_BAND_SIZE, model->info.inputs != 0,
                         nnti_layer_of_type(&model->members->net, NNT_LAYER_DIFFERENCE) != 0,
                         model->bands + k * NNTI_BAND_SIZE);
    nnti_free(sums);
}

/* Bin b stands for a horizon of 1.5 2^b - 0.5. */
NNTI_FN double nnti_band_deviation(const nnt_runner *runner, size_t k) {
    const double *band = runner->model->bands + k * NNTI_BAND_SIZE;
    const double place = nnti_clamp(log2(((double)runner->horizon + 0.5) / 1.5), 0, (double)NNTI_HORIZONS - 1.001);
    const size_t b = (size_t)place;
    return (band[b] + (place - (double)b) * (band[b + 1] - band[b])) * nnti_own_scale(runner, k, band[NNTI_HORIZONS]);
}
