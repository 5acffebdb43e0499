/* Gives a trained model its uncertainty, from the rows that its members held out. */
#include "train/noise.h"
#include "train/trainer.h"

enum { NNTI_LARGEST_FACTOR = 129, NNTI_MOST_NOISES = 8, NNTI_MOST_NOISE_SOURCES = 256 };

/* Beyond the training range, the model's own variance grows by this factor over the width of that range. The members'
 * variance counts in part, since the committee has less of it than a member, but shares errors that it does not show.
 */
#define NNTI_GROWTH 15
#define NNTI_SPREAD_SHARE 0.7

/* A record is a held-out row's sources, its leverage, and for each output: its held-out error, the whole committee's
 * error, and the members' variance. */
typedef struct nnti_error_records {
    const nnt_trainer *t;
    nnt_model *model;
    nnt_runner *runner;
    nnt_group *shards;
    double *values, *squares;
    size_t count, width, leverage, errors;
    nnti_buffer ramps;
    nnt_error *err;
} nnti_error_records;

/* Every so many rows are taken, to keep the multiply-adds for so many of them. */
static size_t nnti_row_stride(size_t rows, double work, double each) {
    return nnti_ceil_div(rows, (size_t)nnti_clamp(work / each, 256, 8192)) + !rows;
}

static nnti_test nnti_training_test(const nnti_error_records *e) {
    const nnti_test test = {e->runner, e->t->samples.bindings, e->t->samples.rows, nnti_trainer_train_count(e->t), 0};
    return test;
}

/* Turns a lower triangle into the inverse of its Cholesky factor. */
static void nnti_invert_root(double *a, size_t n) {
    for (size_t j = 0; j < n; j++) {
        double *row = a + j * (j + 1) / 2;
        const double least = 1e-12 * row[j];
        for (size_t i = 0; i <= j; i++) {
            const double *above = a + i * (i + 1) / 2;
            for (size_t c = 0; c < i; c++) row[i] -= row[c] * above[c];
            row[i] = i < j ? row[i] / above[i] : sqrt(fmax(row[i], least));
        }
    }
    for (size_t j = 0; j < n; j++) {
        double *row = a + j * (j + 1) / 2;
        for (size_t i = 0; i < j; i++) {
            double sum = 0;
            for (size_t c = i; c < j; c++) sum -= row[c] * a[c * (c + 1) / 2 + i];
            row[i] = sum / row[j];
        }
        row[j] = 1 / row[j];
    }
}

/* The weights' prior has a variance of 1. A factor that would outweigh the rest of the file is left out. */
static void nnti_factor_last_layer(const nnti_error_records *e, double noise) {
    const nnt_model *model = e->model;
    const size_t n = nnti_last_op(&model->members->net)->fan_in + 1, size = n * (n + 1) / 2;
    if (n > NNTI_LARGEST_FACTOR || size > model->info.weights + model->sketch.count + 256) return;
    nnt_model first = *model;
    first.info.nets = 1;
    e->runner->model = &first;
    const nnti_test test = nnti_training_test(e);
    const size_t stride = nnti_row_stride(e->t->rows, 1e7, (double)size);
    double *a = NNTI_NEW(double, size, e->err);
    nnti_variance_parts parts;
    for (size_t r = 0; a && r < test.count; r += stride)
        for (size_t j = nnti_take_variance_parts(e->runner, &test, r, &parts, e->err) ? 0 : n, at = 0; j < n; j++)
            for (size_t i = 0; i <= j; i++) a[at++] += (double)stride * parts.features[j] * parts.features[i];
    e->runner->model = model;
    nnti_group_sum(e->shards, a, size, e->err);
    model->uncertainty->factor = a;
    if (!a || e->err->status) return;
    for (size_t j = 0; j < n; j++) a[j * (j + 3) / 2] += fmax(noise, 1e-10 * a[j * (j + 3) / 2]) + 1e-8;
    nnti_invert_root(a, n);
    model->uncertainty->order = n;
}

/* Where the folds rotate, a row is in the Gauss-Newton matrix, and its leverage h would be h / (1 - h) without it. */
static void nnti_record_errors(nnti_error_records *e, const nnti_test *tests, size_t count) {
    const nnt_model *model = e->model;
    const size_t outputs = model->info.outputs;
    const size_t rows = e->t->bounds[0] - e->t->bounds[count];
    const size_t stride = nnti_row_stride(rows, 1e9, (double)(model->info.weights + 4000 * outputs + 500 * e->width));
    double *record = NNTI_NEW(double, e->width + outputs, e->err), *targets = record ? record + e->width : NULL;
    nnti_buffer list = {NULL, 0, 0};
    nnti_variance_parts parts;
    for (const nnti_test *test = tests; record && test < tests + count; test++) {
        for (size_t r = 0; r < test->count; r += stride) {
            const size_t row = nnti_test_row(test, r);
            if (!nnti_is_scored(test->binding, row) || !nnti_binding_targets(test->binding, row, targets) ||
                !nnti_take_variance_parts(e->runner, test, r, &parts, e->err))
                continue;
            memcpy(record, parts.sources, e->leverage * sizeof *record);
            record[e->leverage] = e->t->folds > 1 ? parts.leverage / fmax(1 - parts.leverage, 1e-3) : parts.leverage;
            double *errors = record + e->errors;
            for (size_t k = 0; k < outputs; k++) {
                targets[k] = nnti_is_nan(targets[k]) ? targets[k] : nnti_unbounded_target(model, k, targets[k]);
                errors[3 * k + 1] = targets[k] - parts.means[k];
                errors[3 * k + 2] = parts.spreads[k];
            }
            if (e->t->folds > 1 && !nnti_take_variance_parts(test->runner, test, r, &parts, e->err)) continue;
            for (size_t k = 0; k < outputs; k++)
                errors[3 * k] = targets[k] - (record[model->info.encoded_inputs + k] = parts.means[k]);
            nnti_buffer_add(&list, record, e->width * sizeof *record, e->err);
        }
    }
    e->count = list.size / sizeof(double) / e->width;
    e->values = (double *)nnti_group_collect(e->shards, list.bytes, &e->count, e->width * sizeof(double), e->err);
    e->squares = NNTI_NEW(double, 2 * e->count, e->err);
    nnti_free(list.bytes);
    nnti_free(record);
}

/* Moves the records that have output k to the front, and returns their number. Their squares are over 1 + c leverage.
 */
static size_t nnti_list_squares(const nnti_error_records *e, size_t k, double c) {
    size_t n = 0;
    for (double *record = e->values; record < e->values + e->count * e->width; record += e->width) {
        const double error = record[e->errors + 3 * k];
        if (nnti_is_nan(error)) continue;
        e->squares[n] = error * error / (1 + c * record[e->leverage]);
        double *place = e->values + n++ * e->width;
        for (size_t i = 0; place != record && i < e->width; i++) {
            const double kept = place[i];
            place[i] = record[i], record[i] = kept;
        }
    }
    return n;
}

/* The last layer has only a part of the weights, so its leverage counts by a factor, which the errors choose. */
static double nnti_weigh_leverage(const nnti_error_records *e) {
    const size_t outputs = e->model->info.outputs;
    double best = 0, least = DBL_MAX;
    for (int power = -2; e->model->uncertainty->order && power <= 6; power += 1 + (e->count > 1000)) {
        const double c = ldexp(1, power);
        double loss = 0.25 * (power - 1) * (power - 1);
        for (size_t k = 0; k < outputs; k += 1 + outputs / 4) {
            const size_t n = nnti_list_squares(e, k, c);
            for (size_t r = 0; r < n; r++) loss += log1p(c * e->values[r * e->width + e->leverage]) / 2;
            if (n) loss += nnti_student_loss(e->squares, n);
        }
        if (loss < least) least = loss, best = c;
    }
    return best;
}

/* The noise may follow the inputs' own units, and the output itself. */
static void nnti_learn_noise(nnti_error_records *e, size_t k, double c) {
    const nnti_encoding *encoding = &e->model->encoding;
    size_t sources[NNTI_MOST_NOISE_SOURCES + 1] = {encoding->input_units + k}, count = 1;
    for (size_t u = encoding->bins; u + encoding->embedded < encoding->input_units && count < NNTI_COUNT(sources); u++)
        sources[count++] = u;
    const nnti_noise_rows rows = {e->values, nnti_list_squares(e, k, c), e->width, sources, count, e->t->independent};
    if (rows.count >= 20) nnti_fit_noise(&rows, e->squares, k, &e->ramps, e->err);
}

static double nnti_median_size(const nnti_error_records *e, size_t field, size_t n) {
    for (size_t r = 0; r < n; r++) e->squares[r] = fabs(e->values[r * e->width + field]);
    return nnti_median(e->squares, n);
}

/* A new row's variance among the members cannot be seen at a row that most of them have fitted. So the held-out errors
 * calibrate the rest, and that then gives way as far as the errors are the members' own: as far as the whole
 * committee's are smaller. Rows that no member has fitted calibrate the sum. */
static void nnti_calibrate_output(const nnti_error_records *e, size_t k, double c) {
    nnti_uncertainty *u = e->model->uncertainty;
    const size_t n = nnti_list_squares(e, k, c), errors = e->errors + 3 * k;
    double *rests = e->squares + n;
    nnti_buffer list = {NULL, 0, 0};
    for (size_t r = 0; r < n; r++) {
        const double *record = e->values + r * e->width;
        double noise = 0;
        for (const nnti_variance_ramp *ramp = u->ramps; ramp < u->ramps + u->ramp_count; ramp++)
            if (ramp->sum == k)
                noise += ramp->weight * nnti_clamp((record[ramp->source] - ramp->start) * ramp->gain, 0, 1);
        rests[r] = exp(nnti_clamp(noise, -50, 50)) * (1 + c * record[e->leverage]);
    }
    u->scales[k] = 1;
    for (int pass = 0; pass < 1 + (e->t->folds == 1); pass++) {
        for (size_t r = 0; r < n; r++) {
            const double *own = e->values + r * e->width + errors;
            const double z = fabs(*own) / sqrt(u->scales[k] * hypot(rests[r], u->spreads[k] * own[2]));
            nnti_buffer_add(&list, &z, sizeof z, e->err);
        }
        nnti_calibrate_deviations(e->model, k, &list, NULL, e->err);
        if (pass || !n) continue;
        const double fitted = nnti_median_size(e, errors + 1, n) / fmax(nnti_median_size(e, errors, n), DBL_MIN);
        u->scales[k] *= nnti_clamp(3 * fitted * fitted, 0.35, 1);
        u->spreads[k] = NNTI_SPREAD_SHARE / u->scales[k];
    }
    nnti_free(list.bytes);
}

/* The margin for all rows comes from single members' errors too. Their squares exceed the committee's by the members'
 * variance (Krogh and Vedelsby), whose median is taken off. No margin is more than halved. */
static void nnti_narrow_margins(const nnti_error_records *e, size_t k) {
    const nnti_error_quantiles *q = &e->model->quantiles[k];
    if (e->t->folds < 3 || !nnti_quantiles_reach(q, 0.9)) return;
    const double spread = nnti_median_size(e, e->errors + 3 * k + 2, e->count),
                 scale = nnti_raw_scale(&e->model->encoding.units[e->model->encoding.input_units + k]),
                 deviation = nnti_quantiles_read(q, 0.9, "", e->err) / NNTI_NINETY / scale;
    for (size_t i = 0; deviation > 0 && i < q->count; i++)
        q->pairs[2 * i + 1] *= sqrt(fmax(1 - spread / deviation / deviation, 0.25));
}

static void nnti_add_growth(nnti_error_records *e) {
    const nnti_encoding *encoding = &e->model->encoding;
    for (const nnti_column *column = encoding->schema.columns;
         column < encoding->schema.columns + nnti_min(encoding->schema.input_count, 64); column++) {
        if (column->view.kind != NNT_KIND_NUMBER || !nnti_has_figures(&column->view)) continue;
        const nnti_unit *unit = &encoding->units[column->unit];
        const double ends[2] = {nnti_scaled(unit, column->view.min), nnti_scaled(unit, column->view.max)};
        for (int side = 0; side < 2 && ends[1] > ends[0] + 1e-9; side++) {
            const nnti_variance_ramp ramp = {encoding->output_units, column->unit, ends[side],
                                             1 / (ends[side] - ends[!side]), NNTI_GROWTH};
            nnti_buffer_add(&e->ramps, &ramp, sizeof ramp, e->err);
        }
    }
}

/* No held-out error tells what the loss of an input costs, where training had it in nearly all rows; nor that of the
 * date. The change in the predictions does. */
static void nnti_add_gaps(nnti_error_records *e) {
    const nnt_model *model = e->model;
    const size_t inputs = model->info.inputs, outputs = model->info.outputs;
    const size_t rows = (size_t)fmin(2e8 / (double)((inputs + 1) * (model->info.weights + 1000)), 24);
    const nnti_test test = nnti_training_test(e);
    double *sums = rows >= 4 ? NNTI_NEW(double, inputs + 2 + outputs, e->err) : NULL,
           *whole = sums ? sums + inputs + 2 : NULL;
    nnt_runner *runner = e->runner;
    nnti_variance_parts parts;
    for (size_t r = 0; sums && r < test.count; r += nnti_ceil_div(e->t->rows, rows)) {
        if (!nnti_take_variance_parts(runner, &test, r, &parts, e->err)) continue;
        memcpy(whole, parts.means, outputs * sizeof *whole);
        sums[inputs + 1]++;
        for (size_t i = 0; i < inputs + (size_t)model->info.dated; i++) {
            double *input = i < inputs ? &runner->raw[i] : &runner->day;
            const double kept = *input;
            *input = nnti_nan();
            nnti_runner_admit_any(runner, 0, runner->raw, 0, 0, e->err);
            for (size_t k = nnti_take_variance_parts(runner, NULL, 0, &parts, e->err) ? outputs : 0; k--;)
                sums[i] += pow(parts.means[k] - whole[k], 2) / (double)outputs;
            *input = kept;
        }
    }
    if (rows >= 4) nnti_group_sum(e->shards, sums, inputs + 2, e->err);
    for (size_t i = 0; sums && i <= inputs; i++) {
        if (sums[i] <= 0 || (i < inputs && nnt_model_input(model, i)->missing >= 10)) continue;
        const nnti_variance_ramp ramp = {outputs + 1, model->info.encoded_inputs + outputs + i, 0, 1,
                                         sums[i] / sums[inputs + 1]};
        nnti_buffer_add(&e->ramps, &ramp, sizeof ramp, e->err);
    }
    nnti_free(sums);
}

/* The file holds floats. */
static void nnti_round_uncertainty(const nnti_uncertainty *u, double c) {
    for (size_t i = 0; i < u->order * (u->order + 1) / 2; i++) u->factor[i] = (double)(float)(u->factor[i] * sqrt(c));
    for (nnti_variance_ramp *ramp = u->ramps; ramp < u->ramps + u->ramp_count; ramp++) {
        ramp->start = (double)(float)ramp->start;
        ramp->gain = (double)(float)ramp->gain;
        ramp->weight = (double)(float)ramp->weight;
    }
}

NNTI_FN void nnti_learn_uncertainty(const nnt_trainer *t, nnt_model *model, const nnti_test *tests, size_t count,
                                    const nnt_score *score, nnt_error *err) {
    const size_t outputs = model->info.outputs, sources = model->info.encoded_inputs + outputs;
    nnti_error_records e = {t,
                            model,
                            nnti_runner_open(model, 1, err),
                            t->samples.bindings->data->group,
                            NULL,
                            NULL,
                            0,
                            sources + 1 + 3 * outputs,
                            sources,
                            sources + 1,
                            {NULL, 0, 0},
                            err};
    nnti_uncertainty *u = nnti_uncertainty_add(model, err);
    const double noise = score->targets->rmse / nnti_raw_scale(&model->encoding.units[model->encoding.input_units]);
    if (u && e.runner) nnti_factor_last_layer(&e, nnti_is_finite(noise) ? pow(fmin(noise, 1), 2) : 1);
    if (u && !err->status) nnti_record_errors(&e, tests, count);
    if (u && !err->status) {
        const double c = nnti_weigh_leverage(&e);
        for (size_t k = 0; k < outputs && outputs <= NNTI_MOST_NOISES; k++) nnti_learn_noise(&e, k, c);
        nnti_add_growth(&e);
        nnti_add_gaps(&e);
        u->ramps = (nnti_variance_ramp *)(void *)e.ramps.bytes;
        u->ramp_count = e.ramps.size / sizeof *u->ramps;
        nnti_round_uncertainty(u, c);
        for (size_t k = 0; k < outputs && !err->status; k++) {
            nnti_calibrate_output(&e, k, c);
            nnti_narrow_margins(&e, k);
        }
    }
    for (size_t k = 0; model->uncertainty && k < outputs && !err->status; k++)
        if (!nnti_quantiles_reach(&model->uncertainty->quantiles[k], 0.9)) nnti_uncertainty_free(model);
    nnt_runner_free(e.runner);
    nnti_free(e.values);
    nnti_free(e.squares);
}
