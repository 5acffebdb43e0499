/* Stacking. The candidates get weights by how their mean predicts the rows that its members held out, through forward
 * selection with replacement (Caruana and others, 2004). Softmax outputs then get a temperature by the same rows. */
#include "model/runner.h"
#include "search/search.h"

enum { NNTI_SELECTIONS = 10, NNTI_MOST_STACKED_VALUES = 1 << 18, NNTI_TEMPERATURES = 25 };

/* A record is a row's weight, its fold, and its targets and predictions as the loss has them. */
typedef struct nnti_held_out {
    const nnt_trainer *t;
    nnti_buffer records[(size_t)NNTI_MOST_STORED_CANDIDATES + NNTI_MOST_REFITS], *filled;
    size_t width, rows, folds;
    size_t fold; /* that is being noted; later the one that a loss leaves out, or NNTI_NONE */
    int softmax;
    nnt_error *err;
} nnti_held_out;

static void nnti_note_held_out(void *context, double weight, const double *targets, const double *result) {
    nnti_held_out *h = (nnti_held_out *)context;
    const nnti_unit *units = h->t->encoding.units + h->t->encoding.input_units;
    const int classes = nnti_classifies(&h->t->encoding);
    if (classes && *targets < 0) return;
    if (h->t->samples.class_weights) weight *= h->t->samples.class_weights[(size_t)*targets];
    const double head[2] = {weight, (double)h->fold};
    nnti_buffer_add(h->filled, head, sizeof head, h->err);
    for (size_t k = 0; k < h->width; k++) {
        const double pair[2] = {classes                   ? *targets == (double)k
                                : nnti_is_nan(targets[k]) ? targets[k]
                                                          : nnti_scaled(&units[k], targets[k]),
                                classes ? result[k] : nnti_scaled(&units[k], result[k])};
        nnti_buffer_add(h->filled, pair, sizeof pair, h->err);
    }
}

static void nnti_predict_held_out(nnti_held_out *h, const nnti_candidate *c) {
    const nnt_trainer *t = h->t;
    const nnti_selection s = nnti_select_candidate(c, h->err);
    for (size_t i = 0; i < s.count; i++) s.learners[i]->share = 0;
    const size_t folds = h->folds = nnti_min(t->folds, s.count / t->bank);
    for (size_t f = 0; f < folds && !h->err->status; f++) {
        nnt_model *model = nnti_model_of(t, &s, f, h->err);
        nnti_test test = {nnt_runner_create(model, h->err), &t->samples.bindings[t->samples.bindings[1].data != NULL],
                          t->samples.rows + t->own_bounds[f + 1], t->own_bounds[f] - t->own_bounds[f + 1], 0};
        test.count = nnti_min(test.count, NNTI_MOST_STACKED_VALUES / folds / h->width + 10);
        h->fold = f;
        nnti_visit_test(&test, nnti_note_held_out, h, h->err);
        nnt_runner_free(test.runner);
        nnt_model_free(model);
    }
    nnti_free(s.learners);
}

/* The loss of a mixture, summed over this rank's rows. The weights add up to 1. Under Huber's loss the wild
 * rows would swamp the others, so the squares are cut off. */
static double nnti_mixture_loss(const nnti_held_out *h, const double *weights, double temperature) {
    const double huber = nnti_loss_kind_of(h->t->train.loss).robust ? h->t->train.huber : 0;
    double total = 0;
    for (size_t at = 0; at < h->rows * (2 + 2 * h->width); at += 2 + 2 * h->width) {
        const double *row = (const double *)(void *)h->filled->bytes + at;
        for (size_t k = 0; k < h->width && row[1] != (double)h->fold; k++) {
            double mean = 0;
            if (nnti_is_nan(row[2 + 2 * k]) || (h->softmax && row[2 + 2 * k] == 0)) continue;
            for (size_t c = 0; c < h->t->candidate_count; c++) {
                if (weights[c] <= 0) continue;
                const double *own = (const double *)(void *)h->records[c].bytes + at + 3;
                double sum = 0;
                for (size_t j = 0; temperature > 0 && j < h->width; j++) sum += pow(own[2 * j], 1 / temperature);
                mean += weights[c] * (temperature > 0 ? pow(own[2 * k], 1 / temperature) / sum : own[2 * k]);
            }
            const double error = mean - row[2 + 2 * k];
            total += *row * (h->softmax                 ? -log(fmax(mean, 1e-9))
                             : h->t->train.quantile > 0 ? error * ((error > 0) - h->t->train.quantile)
                             : huber > 0                ? fmin(error * error, 4 * huber * huber)
                                                        : error * error);
        }
    }
    return total;
}

/* Each turn adds the candidate that lowers the loss most, and the best turn counts. */
static void nnti_select_forward(const nnti_held_out *h, size_t turns, double *best) {
    const nnt_trainer *t = h->t;
    double counts[NNTI_COUNT(h->records)] = {0}, weights[NNTI_COUNT(h->records)], losses[NNTI_COUNT(h->records)],
           least = DBL_MAX;
    for (size_t turn = 1; turn <= turns && !h->err->status; turn++) {
        size_t chosen = (size_t)(h->filled - h->records);
        for (size_t c = 0; c < t->candidate_count; c++) {
            double luck = 0;
            for (size_t i = 0; i < t->candidate_count; i++) {
                weights[i] = (counts[i] + (i == c)) / (double)turn;
                luck += weights[i] * nnti_luck_of(t, &t->candidates[i]);
            }
            losses[c] = h->records[c].bytes ? luck * nnti_mixture_loss(h, weights, 0) : 0;
        }
        nnti_group_sum(t->samples.bindings->data->group, losses, t->candidate_count, h->err);
        nnti_group_reconcile(t->group, losses, t->candidate_count * sizeof *losses, h->err);
        for (size_t c = 0; c < t->candidate_count; c++)
            if (h->records[c].bytes && losses[c] < losses[chosen]) chosen = c;
        counts[chosen]++;
        for (size_t c = 0; (turn == 1 || losses[chosen] < 0.9995 * least) && c < t->candidate_count; c++)
            best[c] = counts[c] / (double)turn;
        if (turn == 1 || losses[chosen] < 0.9995 * least) least = losses[chosen];
    }
}

/* From a half to 2. A prior keeps it near 1 where the rows are few, or none is wrong. */
static double nnti_best_temperature(const nnti_held_out *h, const double *weights) {
    double losses[NNTI_TEMPERATURES + 1] = {0}, best = 1, least = DBL_MAX;
    for (size_t r = 0; r < h->rows; r++)
        losses[NNTI_TEMPERATURES] += ((const double *)(void *)h->filled->bytes)[r * (2 + 2 * h->width)];
    for (int i = 0; i < NNTI_TEMPERATURES; i++) losses[i] = nnti_mixture_loss(h, weights, pow(2, i / 12.0 - 1));
    nnt_group *shards = h->t->samples.bindings->data->group;
    nnti_group_sum(shards, losses, NNTI_COUNT(losses), h->err);
    const double weight = losses[NNTI_TEMPERATURES] / fmax((double)nnti_group_count(shards, h->rows, h->err), 1);
    for (int i = 0; i < NNTI_TEMPERATURES; i++) {
        const double loss = losses[i] + 4 * weight * pow(i / 12.0 - 1, 2);
        if (loss < least) least = loss, best = pow(2, i / 12.0 - 1);
    }
    nnti_group_reconcile(h->t->group, &best, sizeof best, h->err);
    return weight > 0 ? best : 1;
}

/* Weights that were chosen on a few rows would flatter the score of those rows. So each fold is scored under weights
 * that are chosen without it, where the others are enough to choose by. */
static void nnti_cross_stack(nnti_held_out *h, const double *weights, int rivals) {
    const nnt_trainer *t = h->t;
    for (h->fold = 0; h->fold < t->folds; h->fold++) {
        double own[NNTI_COUNT(h->records)];
        memcpy(own, weights, sizeof own);
        if (rivals && h->folds > 3 && h->folds <= 20 && t->rows < 2000)
            nnti_select_forward(h, t->train.members ? 1 : NNTI_SELECTIONS, own);
        for (const nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
            for (size_t i = 0; i < c->count; i++)
                if (c->learners[i].fold == h->fold) c->learners[i].scoring_share = own[c - t->candidates];
    }
}

NNTI_FN double nnti_stack_candidates(const nnt_trainer *t, int calibrate, nnt_error *err) {
    nnti_held_out h;
    double weights[NNTI_COUNT(h.records)] = {0}, temperature = 0;
    memset(&h, 0, sizeof h);
    h.t = t;
    h.width = t->encoding.output_units;
    h.softmax = t->net.output_activation == NNT_ACTIVATION_SOFTMAX;
    h.err = err;
    size_t racing = 0;
    for (size_t c = 0; c < t->candidate_count; c++) racing += !t->candidates[c].dropped;
    for (size_t c = 0; c < t->candidate_count; c++) {
        nnti_candidate *candidate = &t->candidates[c];
        if (candidate->dropped || nnti_candidate_stop(candidate) == NNT_STOP_DIVERGED) continue;
        h.filled = &h.records[c];
        nnti_buffer_add(h.filled, "", 0, err);
        if (racing > 1 || (calibrate && h.softmax)) nnti_predict_held_out(&h, candidate);
        h.rows = h.filled->size / sizeof(double) / (2 + 2 * h.width);
    }
    h.fold = NNTI_NONE;
    if (h.filled) nnti_select_forward(&h, t->train.members ? 1 : NNTI_SELECTIONS, weights);
    if (h.filled && calibrate && h.softmax && !err->status) temperature = nnti_best_temperature(&h, weights);
    if (h.filled && calibrate) nnti_cross_stack(&h, weights, racing > 1);
    for (size_t c = 0; c < t->candidate_count; c++) {
        t->candidates[c].weight = weights[c];
        nnti_free(h.records[c].bytes);
    }
    return temperature;
}
