/* What the default fit decides before its search. Small pilot nets are fitted to a sample, under each transform and
 * loss that the data suggest, and compared by the likelihood of the rows that they held out. */
#include "fit/fit.h"
#include "model/runner.h"

enum { NNTI_PILOT_ROWS = 750, NNTI_PILOT_FOLDS = 4, NNTI_MOST_PILOTED_TARGETS = 8 };

typedef struct nnti_fit_quality {
    double likelihood; /* the mean of its logarithm, with the transform's Jacobian */
    double tails;      /* how much Student's t with two degrees of freedom gains in that over the normal */
    double rmse;       /* in the data's units */
    double spread;     /* of the errors, by their median, over the target's scale */
    double signal;     /* likewise of the targets about their median */
    double shortfall;  /* of the predictions' mean below the targets', as a share of that */
    double wild;       /* the share of the errors that are over five times their spread */
    int swamped;       /* the errors' root mean square is larger than that */

} nnti_fit_quality;

typedef struct nnti_pilot {
    nnt_transform *transforms; /* for each column of the data */
    nnt_loss loss;
    double huber;

    double *predictions; /* for each row of the sample and each output; NaN where there is none */
    nnti_fit_quality quality[NNTI_MOST_PILOTED_TARGETS];
    nnti_unit units[NNTI_MOST_PILOTED_TARGETS];
    double rows;         /* that were predicted */
    const double *spans; /* of the inputs and then the targets */
} nnti_pilot;

/* A fold's rows may lack a class, or have only one; it then gives no predictions. */
static void nnti_pilot_fold(const nnt_trainer *t, const nnt_data *sample, size_t fold, nnti_pilot *pilot,
                            nnt_error *err) {
    const size_t n = sample->info.rows, width = t->encoding.output_units;
    const int quick = t->train.effort == NNT_EFFORT_QUICK;
    const size_t most =
        NNTI_PILOT_ROWS / (t->encoding.input_units * width > 60 ? 2 * nnti_min(width, 3) : 1) / (quick ? 2 : 1);
    size_t *rows = NNTI_NEW(size_t, n, err), count = 0, held = n;
    for (size_t r = 0; rows && r < n; r++) {
        if (nnti_hash(2, sample->group_ids[r]) % NNTI_PILOT_FOLDS == fold) rows[--held] = r;
        else if (count < most) rows[count++] = r;
    }
    const nnti_origin origin = {NULL, NULL, pilot->transforms, NULL};
    nnt_net_options net;
    nnt_train_options train;
    memset(&net, 0, sizeof net);
    memset(&train, 0, sizeof train);
    const int thorough = count * t->encoding.input_units < 3000 && n < 400 &&
                         !quick; /* a weak pilot would favour whatever is easiest to fit */
    net.hidden[0] = thorough ? 16 : 8;
    net.activation = thorough ? NNT_ACTIVATION_SOFTPLUS : NNT_ACTIVATION_TANH;
    train.algorithm = NNT_ALGORITHM_LM;
    train.loss = pilot->loss;
    train.huber = pilot->huber;
    train.decay = NNT_DECAY_BAYESIAN;
    train.relevance = !t->encoding.embedded;
    train.validation = NNT_OFF;
    train.epochs = thorough ? 150 : 40;
    train.seed = t->train.seed + fold;
    train.threads = 1;
    train.isa = t->train.isa;
    nnt_error cause = *err;
    nnt_data *data = count && held < n ? nnti_data_take(sample, rows, NULL, count, &cause) : NULL;
    nnt_trainer *own = data ? nnti_trainer_open(data, &net, &train, origin, &cause) : NULL;
    if (own && own->encoding.output_units == width && nnt_trainer_run(own, 0, &cause) != NNT_STOP_ERROR) {
        nnt_model *model = nnti_model_of_one(own, own->candidates->learners, &cause);
        nnti_binding binding;
        nnti_binding_open(&binding, &own->encoding, sample, 1, 0, &cause);
        const nnti_test test = {nnt_runner_create(model, &cause), &binding, rows + held, n - held, 0};
        for (size_t first = 0, taken; first < test.count && !cause.status; first += taken) {
            taken = nnti_runner_take(test.runner, &test, first, &cause);
            pilot->rows += (double)taken;
            for (size_t r = 0; r < taken; r++)
                memcpy(pilot->predictions + test.rows[first + r] * width, test.runner->results + r * width,
                       width * sizeof(double));
        }
        memcpy(pilot->units, own->encoding.units + own->encoding.input_units, width * sizeof(nnti_unit));
        nnt_runner_free(test.runner);
        nnti_binding_free(&binding);
        nnt_model_free(model);
    }
    if (cause.status == NNT_ERROR_MEMORY) *err = cause;
    nnt_trainer_free(own);
    nnt_data_free(data);
    nnti_free(rows);
}

static nnti_fit_quality nnti_judge_pilot(const nnt_data *sample, const nnti_pilot *pilot, size_t k, double *errors) {
    const nnti_unit *unit = &pilot->units[k];
    nnti_fit_quality q = {-DBL_MAX, 0, DBL_MAX, 1, 0, 0, 0, 0};
    double squares = 0, raw = 0, jacobian = 0, student = 0, totals[2] = {DBL_MIN, 0};
    const nnt_column *column = &sample->columns[sample->targets[k]].view;
    const double range = column->max / 2 - column->min / 2;
    size_t n = 0;
    for (size_t r = 0; r < sample->info.rows; r++) {
        const double y = nnti_row(sample, r)[sample->targets[k]], p = pilot->predictions[r * sample->info.targets + k];
        if (nnti_is_nan(y) || nnti_is_nan(p) || range <= 0) continue;
        errors[n] = fabs(nnti_scaled(unit, y) - nnti_scaled(unit, p));
        squares += errors[n] * errors[n];
        raw += pow(fmin(fabs(y - p) / range, 1e6), 2);
        jacobian += log(nnti_transform_slope(unit, y > 0 || !unit->transform ? y : range / 100)) -
                    log(unit->scale); /* a root has no slope at 0 */
        totals[0] += y / range, totals[1] += p / range;
        n++;
    }
    if (n < 10) return q;
    q.spread = fmax(1.4826 * nnti_median(errors, n), 1e-9);
    for (size_t i = 0; i < n; i++) student -= 1.5 * log(2 + pow(errors[i] / (0.8 * q.spread), 2)) + log(0.8 * q.spread);
    for (size_t i = 0; i < n; i++) q.wild += (errors[i] > 5 * q.spread) / (double)n;
    const double normal = -1.419 - log(fmax(squares / (double)n, 1e-18)) / 2;
    q.tails = student / (double)n - normal;
    q.likelihood = normal + fmax(q.tails, 0) + jacobian / (double)n;
    q.rmse = sqrt(raw / (double)n);
    size_t count = 0;
    for (size_t r = 0; r < sample->info.rows; r++)
        count += !nnti_is_nan(errors[count] = nnti_row(sample, r)[sample->targets[k]]);
    const double middle = nnti_scaled(unit, nnti_median(errors, count));
    for (size_t i = 0; i < count; i++) errors[i] = fabs(nnti_scaled(unit, errors[i]) - middle);
    q.signal = 1.4826 * nnti_median(errors, count);
    q.shortfall = 1 - totals[1] / totals[0];
    q.swamped = sqrt(squares / (double)n) > q.signal;
    return q;
}

/* A trial starts as a copy of the best pilot's settings. */
static nnti_pilot nnti_pilot_like(const nnt_trainer *t, const nnt_data *sample, const nnti_pilot *best,
                                  nnt_error *err) {
    nnti_pilot pilot = *best;
    pilot.transforms =
        (nnt_transform *)nnti_duplicate(best->transforms, sample->info.columns, sizeof(nnt_transform), err);
    pilot.predictions = NNTI_NEW(double, sample->info.rows *(t->encoding.output_units + 1), err);
    return pilot;
}

static int nnti_has_gap(const nnt_data *sample, size_t row) {
    int gap = 0;
    for (size_t i = 0; i < sample->info.inputs; i++) gap |= nnti_is_nan(nnti_row(sample, row)[sample->inputs[i]]);
    return gap;
}

/* Where some rows lack an input, their errors would pass for wild targets. */
static void nnti_drop_gapped_rows(const nnt_data *sample, double *predictions, size_t width) {
    size_t gapped = 0;
    for (size_t r = 0; r < sample->info.rows; r++) gapped += (size_t)nnti_has_gap(sample, r);
    for (size_t i = 0; gapped && 3 * gapped < 2 * sample->info.rows && i < sample->info.rows * width; i++)
        if (nnti_has_gap(sample, i / width)) predictions[i] = nnti_nan();
}

static void nnti_pilot_run(const nnt_trainer *t, const nnt_data *sample, nnti_pilot *pilot, nnt_error *err) {
    const size_t values = sample->info.rows * t->encoding.output_units;
    if (err->status) return;
    pilot->rows = 0;
    for (size_t i = 0; i < values; i++) pilot->predictions[i] = nnti_nan();
    for (size_t fold = 0; fold < NNTI_PILOT_FOLDS && pilot->rows < 300; fold++)
        nnti_pilot_fold(t, sample, fold, pilot, err);
    nnti_drop_gapped_rows(sample, pilot->predictions, t->encoding.output_units);
    for (size_t k = 0; !nnti_classifies(&t->encoding) && k < t->encoding.output_units; k++)
        pilot->quality[k] = nnti_judge_pilot(sample, pilot, k, pilot->predictions + values);
}

/* Frees whichever of the two is not to be the best. */
static void nnti_pilot_keep(nnti_pilot *best, nnti_pilot *trial, int better) {
    const nnti_pilot loser = better ? *best : *trial;
    if (better) *best = *trial;
    nnti_free(loser.transforms);
    nnti_free(loser.predictions);
}

/* The likelihood must gain more than chance would give. It cares little for the largest values, so their error may
 * grow only by the `allowed` factor. Without one, it is the relative error that counts. */
static int nnti_fits_better(const nnti_pilot *trial, const nnti_pilot *best, size_t k, double allowed) {
    const nnti_fit_quality *own = &trial->quality[k], *other = &best->quality[k];
    const double chance = 1 / sqrt(fmax(trial->rows, 1));
    if (own->likelihood <= -DBL_MAX || other->likelihood <= -DBL_MAX) return 0;
    if (allowed <= 0) return own->likelihood > other->likelihood;
    return own->likelihood > other->likelihood + 0.03 + 2 * chance && own->rmse < allowed * other->rmse;
}

static double nnti_huber_for(const nnt_trainer *t, const nnti_pilot *pilot) {
    double huber = 0.03;
    for (size_t k = 0; k < t->encoding.output_units; k++) huber = nnti_clamp(3 * pilot->quality[k].spread, huber, 1);
    return ceil(100 * huber) / 100;
}

/* Leaving out a share of the targets raises the RMSE by half that share, which is allowed for where they swamp a clear
 * signal. Where most targets are the same, as with claims or failures, the others are the signal. So are they where
 * they are many, and make up much of the mean. */
static void nnti_try_huber(const nnt_trainer *t, const nnt_data *sample, nnti_pilot *best, nnt_error *err) {
    const size_t targets = t->encoding.output_units;
    int heavy = 0, better = 0;
    for (size_t k = 0; k < targets; k++) heavy |= best->quality[k].tails > 0.1;
    if (!heavy || t->samples.slope_count || best->loss == NNT_LOSS_HUBER || strstr(t->fingerprint.bytes, " loss="))
        return;
    nnti_pilot trial = nnti_pilot_like(t, sample, best, err);
    trial.loss = NNT_LOSS_HUBER;
    nnti_pilot_run(t, sample, &trial, err);
    for (size_t k = 0; k < targets; k++) {
        const nnti_fit_quality *q = &trial.quality[k];
        better |= q->tails > 0.5 && q->signal > 0 &&
                  (q->wild < 0.07 || fabs(q->shortfall) < 0.2 || best->spans[sample->info.inputs + k] <= 0) &&
                  nnti_fits_better(&trial, best, k, q->swamped && 3 * q->spread < q->signal ? 1.2 : 1.03);
    }
    if (better)
        trial.huber = nnti_huber_for(t, &trial); /* the wild ones then pull less, and the others' spread shows */
    if (better) nnti_pilot_run(t, sample, &trial, err);
    nnti_pilot_keep(best, &trial, better);
}

/* Each target keeps the transform only where that suits it. One that spans over three decades is judged by its relative
 * error. Any other must keep its mean, which a transform of noisy values lowers. */
static void nnti_try_on_targets(const nnt_trainer *t, const nnt_data *sample, nnt_transform transform, nnti_pilot *best,
                                nnt_error *err) {
    const size_t targets = t->encoding.output_units;
    nnti_pilot trial = nnti_pilot_like(t, sample, best, err);
    const double *spans = best->spans + sample->info.inputs;
    size_t tried = 0, kept = 0;
    for (size_t k = 0; k < targets; k++) {

        const int suits = transform == NNT_TRANSFORM_LOG ? spans[k] > 3 && spans[k] < DBL_MAX : spans[k] > 20;
        if (suits && !err->status) trial.transforms[sample->targets[k]] = transform, tried++;
    }
    if (tried) nnti_pilot_run(t, sample, &trial, err);
    for (size_t k = 0; tried && !err->status && k < targets; k++) {
        nnt_transform *own = &trial.transforms[sample->targets[k]];
        if (*own != transform) continue;
        const int relative = transform == NNT_TRANSFORM_LOG && spans[k] > 2000;
        if (nnti_fits_better(&trial, best, k, relative ? 0 : 1.03) &&
            (relative || trial.quality[k].shortfall < fmax(best->quality[k].shortfall, 0) + 0.08))
            kept++;
        else *own = best->transforms[sample->targets[k]];
    }
    if (kept && kept < tried) nnti_pilot_run(t, sample, &trial, err);
    nnti_pilot_keep(best, &trial, kept > 0);
}

/* The positive inputs that span a decade and lean towards their low end, or under a logged target all that span a
 * factor of 3, as in a power law, are tried together. A monotone input has no log, since it must be monotone below 0
 * too. */
static void nnti_try_on_inputs(const nnt_trainer *t, const nnt_data *sample, int power_law, nnti_pilot *best,
                               nnt_error *err) {
    nnti_pilot trial = nnti_pilot_like(t, sample, best, err);
    size_t tried = 0, better = 0;
    for (size_t i = 0; i < sample->info.inputs; i++) {
        const nnt_column *column = &sample->columns[sample->inputs[i]].view;
        const double span = best->spans[i];
        const int skewed = span > 10 && column->mean - column->min < (column->max - column->min) / 3;
        if (err->status || t->encoding.schema.columns[i].view.direction || span >= DBL_MAX ||
            trial.transforms[sample->inputs[i]] || !(power_law ? span > 3 : skewed))
            continue;
        trial.transforms[sample->inputs[i]] = NNT_TRANSFORM_LOG;
        tried++;
    }
    if (tried) nnti_pilot_run(t, sample, &trial, err);
    for (size_t k = 0; tried && k < t->encoding.output_units; k++)
        better += (size_t)nnti_fits_better(&trial, best, k, 1.03);
    nnti_pilot_keep(best, &trial, 2 * better > t->encoding.output_units);
}

static int nnti_turns_robust(const nnt_trainer *t, const nnti_pilot *best) {
    return best->loss == NNT_LOSS_HUBER && t->train.loss != NNT_LOSS_HUBER;
}

static void nnti_choose_by_pilots(const nnt_trainer *t, const nnt_data *sample, nnti_pilot *best, nnt_error *err) {
    const int open = !t->train.transform;
    int logged = 0;
    if (open) nnti_try_on_inputs(t, sample, 0, best, err);
    if (open) nnti_try_on_targets(t, sample, NNT_TRANSFORM_SQRT, best, err);
    if (open) nnti_try_on_targets(t, sample, NNT_TRANSFORM_LOG, best, err);
    nnti_try_huber(t, sample, best, err);
    for (size_t k = 0; !err->status && k < sample->info.targets; k++)
        logged |= best->transforms[sample->targets[k]] != 0;
    if (open && logged && nnti_turns_robust(t, best)) { /* the wild targets may be all that the transform tamed */
        nnti_pilot trial = nnti_pilot_like(t, sample, best, err);
        double gain = 0;
        for (size_t k = 0; !err->status && k < sample->info.targets; k++)
            trial.transforms[sample->targets[k]] = NNT_TRANSFORM_AUTO;
        nnti_pilot_run(t, sample, &trial, err);
        for (size_t k = 0; k < sample->info.targets; k++)
            gain += trial.quality[k].likelihood / 16 - best->quality[k].likelihood / 16;
        logged = gain < -0.01;
        nnti_pilot_keep(best, &trial, !logged);
    }
    if (open && logged) nnti_try_on_inputs(t, sample, 1, best, err);
}

/* Errors are cut at three times their spread, so that no single row makes a pattern. */
static void nnti_list_residuals(const nnt_trainer *t, const nnt_data *sample, const nnti_pilot *pilot, nnt_error *err) {
    const size_t width = t->encoding.output_units;
    double targets[NNTI_MOST_PILOTED_TARGETS];
    nnti_binding binding;
    nnti_binding_open(&binding, &t->encoding, sample, 1, 1, err);
    for (size_t i = 0; i < sample->info.rows * width && !err->status; i++) {
        const size_t k = i % width;
        double *p = &pilot->predictions[i];
        if (!k) nnti_binding_targets(&binding, i / width, targets);
        if (nnti_classifies(&t->encoding)) *p = (*targets == (double)k) - *p;
        else if (nnti_is_nan(*p) || nnti_is_nan(targets[k])) *p = nnti_nan();
        else
            *p = nnti_clamp((nnti_scaled(&pilot->units[k], targets[k]) - nnti_scaled(&pilot->units[k], *p)) /
                                pilot->quality[k].spread,
                            -3, 3);
    }
    nnti_binding_free(&binding);
}

static void nnti_adopt_pilot(nnt_trainer *t, const nnti_pilot *best, nnt_error *err) {
    const size_t inputs = t->encoding.schema.input_count, columns = inputs + t->encoding.schema.target_count;
    if (nnti_turns_robust(t, best)) {
        t->train.loss = best->loss;
        t->train.huber = nnti_huber_for(t, best);
        NNTI_WARN(&t->choices, err,
                  "a few targets are wild, so the loss is Huber's, which gives them little say; "
                  "--loss squared predicts the mean with them in it");
    }
    for (int transform = NNT_TRANSFORM_LOG; !t->train.transform && transform <= NNTI_LAST_TRANSFORM; transform++) {
        nnti_name_list list = {{NULL, 0, 0}, 0};
        for (size_t i = columns; i--;)
            if ((int)best->transforms[t->encoding.schema.positions[i]] == transform)
                nnti_list_name(&list, t->encoding.schema.columns[i].view.name, err);
        nnti_tell_names(&t->choices, transform == NNT_TRANSFORM_LOG ? "fitted as logarithms" : "fitted as square roots",
                        &list, err);
    }
    for (size_t k = 0; !t->train.transform && k < nnti_min(columns - inputs, NNTI_MOST_PILOTED_TARGETS); k++)
        if (best->transforms[t->encoding.schema.positions[inputs + k]] && best->quality[k].shortfall > 0.1)
            NNTI_WARN(&t->choices, err,
                      "predictions of '%.99s' are medians, which lie well below the means that --transform none gives",
                      t->encoding.schema.columns[inputs + k].view.name);
    nnti_trainer_refit_encoding(t, best->transforms, err);
}

/* The ratio of a column's largest value to its least, over all ranks and both data sets: DBL_MAX where the least is 0,
 * and else 0 where it is not positive. */
static double nnti_span_of_column(const nnt_trainer *t, size_t i, nnt_error *err) {
    double ends[2] = {-DBL_MAX, -DBL_MAX};
    for (const nnti_binding *b = t->samples.bindings; b <= t->samples.bindings + (t->samples.bindings[1].data != NULL);
         b++) {
        const nnt_column *column = &b->data->columns[b->columns[i]].view;
        if (column->kind == NNT_KIND_NUMBER && column->missing < b->data->info.rows)
            ends[0] = fmax(ends[0], -column->min), ends[1] = fmax(ends[1], column->max);
    }
    nnti_group_max(t->samples.bindings->data->group, ends, 2, err);
    return ends[0] > 0 || ends[1] <= 0 ? 0 : ends[0] == 0 ? DBL_MAX : fmin(ends[1] / -ends[0], DBL_MAX / 2);
}

/* Without pilots, a positive target gets a log if it spans three decades, and its median lies in the lowest twentieth.
 */
static void nnti_choose_by_rule(const nnt_data *sample, nnti_pilot *best) {
    for (size_t k = 0; k < sample->info.targets; k++) {
        const double span = best->spans[sample->info.inputs + k], top = sample->columns[sample->targets[k]].view.max;
        size_t low = 0, high = 0;
        for (size_t r = 0; r < sample->info.rows; r++) {
            const double y = nnti_row(sample, r)[sample->targets[k]];
            if (!nnti_is_nan(y)) low += y < top / 20, high += y >= top / 20;
        }
        if (span > 1000 && span < DBL_MAX && low > high) best->transforms[sample->targets[k]] = NNT_TRANSFORM_LOG;
    }
}

/* Rank 0 decides for all. */
NNTI_FN nnti_pilot_errors nnti_run_pilots(nnt_trainer *t, const nnt_data *sample, nnt_error *err) {
    const int plain = t->net.output_activation == NNT_ACTIVATION_LINEAR && !nnti_classifies(&t->encoding);
    nnti_pilot_errors residuals = {NULL, t->encoding.output_units};
    nnti_pilot best;
    const int piloted = residuals.width <= NNTI_MOST_PILOTED_TARGETS && sample->info.rows >= 30;
    memset(&best, 0, sizeof best);
    best.loss = plain && t->train.quantile <= 0 ? t->train.loss : NNT_LOSS_AUTO;
    best.huber = plain ? t->train.huber : 0;
    best.transforms = NNTI_NEW(nnt_transform, sample->info.columns, err);
    if (piloted) best.predictions = NNTI_NEW(double, sample->info.rows *(residuals.width + 1), err);
    double *spans = NNTI_NEW(double, sample->info.inputs + sample->info.targets, err);
    best.spans = spans;
    for (size_t i = 0; !err->status && i < sample->info.inputs + sample->info.targets; i++) {
        best.transforms[t->encoding.schema.positions[i]] = t->encoding.schema.columns[i].transform;
        spans[i] = nnti_span_of_column(t, i, err);
    }
    if (!piloted && plain && !t->train.transform && t->train.goal <= 0 && !err->status)
        nnti_choose_by_rule(sample, &best);
    if (piloted && !nnti_group_rank(t->group) && !err->status) {
        nnti_pilot_run(t, sample, &best, err);
        if (plain && t->train.goal <= 0) nnti_choose_by_pilots(t, sample, &best, err);
        nnti_list_residuals(t, sample, &best, err);
    }
    nnti_group_broadcast(t->group, best.transforms, sample->info.columns * sizeof(nnt_transform), 0, err);
    nnti_group_broadcast(t->group, &best.loss, sizeof best.loss, 0, err);
    nnti_group_broadcast(t->group, best.quality, sizeof best.quality, 0, err);
    if (piloted)
        nnti_group_broadcast(t->group, best.predictions, sample->info.rows * residuals.width * sizeof(double), 0, err);
    nnti_free(spans);
    if (plain && !err->status) nnti_adopt_pilot(t, &best, err);
    nnti_free(best.transforms);
    residuals.values = best.predictions;
    return residuals;
}
