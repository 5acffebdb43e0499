/* What a search tries. The list goes by the data's shape and by operation counts alone, and the user's options
 * override it. */
#include "train/defaults.h"
#include "train/options.h"
#include "train/trainer.h"

/* The most that one member should cost, and the members of a full committee. */
#define NNTI_ALLOWANCE (NNTI_BUDGET / 12)
enum { NNTI_FULL_COMMITTEE = 10 };

/* A net that is stopped early suits noisy data; one that is run to the end suits clean data. */
typedef struct nnti_recipe {
    int layers, units; /* hidden; halved at most, where the cost demands it */
    nnt_activation activation;
    double decay;
    nnt_keep keep;
    long epochs, fewest_epochs;
    size_t fewest_rows;
} nnti_recipe;

/* Earlier ones have first call on the budget. The first two stand for LM: where neither is affordable, the problem is
 * large. */
static const nnti_recipe nnti_recipes[] = {{2, 14, NNT_ACTIVATION_TANH, NNT_BAYESIAN, NNT_KEEP_BEST, 300, 60, 0},
                                           {1, 20, NNT_ACTIVATION_TANH, NNT_BAYESIAN, NNT_KEEP_BEST, 300, 50, 0},
                                           {0, 0, NNT_ACTIVATION_TANH, NNT_BAYESIAN, NNT_KEEP_LAST, 40, 15, 0},
                                           {1, 6, NNT_ACTIVATION_SOFTPLUS, NNT_BAYESIAN, NNT_KEEP_LAST, 200, 60, 0},
                                           {1, 24, NNT_ACTIVATION_TANH, NNT_BAYESIAN, NNT_KEEP_LAST, 400, 150, 0},
                                           {3, 12, NNT_ACTIVATION_TANH, NNT_OFF, NNT_KEEP_BEST, 300, 60, 1000},
                                           {2, 12, NNT_ACTIVATION_SOFTPLUS, NNT_BAYESIAN, NNT_KEEP_LAST, 400, 150, 0},
                                           {2, 14, NNT_ACTIVATION_TANH, 1e-5, NNT_KEEP_LAST, 200, 150, 100}};
enum { NNTI_LINEAR_RECIPE = 2 };

/* Work other than large products counts for more, as it runs further from the peak. */
static double nnti_epoch_cost(const nnti_net *net, const nnt_train_options *train, size_t samples) {
    const double rows = (double)samples, weights = (double)net->weight_count;
    const double outputs = (double)nnti_net_output(net)->view.units, residuals = rows * outputs;
    double units = 0, sources = 0, pairs = weights * weights / 2;
    for (size_t l = 1; l < net->layer_count; l++) {
        const double own = (double)(net->layers[l].view.units * net->layers[l].row_length);
        units += (double)net->layers[l].view.units;
        sources += (double)net->layers[l].row_length;
        pairs -= own * own / 4;
    }
    if (train->algorithm != NNT_ALGORITHM_LM) return rows * (5 * weights + 40 * units);
    const double passes = rows * ((4 + outputs) * weights + 100 * units) + 1000 * weights;
    if (residuals < weights && !net->mask)
        return passes + residuals * residuals * ((units + sources) / 2 + residuals / 3 + 100);
    return passes + rows * (pairs + 3 * (outputs * units * units + sources * sources)) +
           weights * weights * (weights / 3 + 100);
}

/* Chooses all that is still open, and finds the cost of an epoch. */
static void nnti_candidate_settle(const nnt_trainer *t, nnti_committee *c, nnt_error *err) {
    nnti_net own;
    const nnti_net *net = c->train.from ? &c->train.from->members[0].net : &own;
    memset(&own, 0, sizeof own);
    nnti_choose_net(&c->net, &c->train, &t->encoding, t->bounds[1]);
    if (!c->train.from)
        nnti_net_preset(&own, &c->net, t->encoding.input_units, t->encoding.output_units / t->bank, err);
    if (!err->status) nnti_choose_training(&c->train, net, t->bounds[1], err);
    if (!err->status) c->epoch_cost = nnti_epoch_cost(net, &c->train, t->bounds[1]);
    nnti_net_free(&own);
}

/* The next place in the list, with the user's options. It counts once the list's count is raised. */
static nnti_committee *nnti_candidate_draft(const nnt_trainer *t, nnt_algorithm algorithm, int members) {
    nnti_committee *c = &t->candidates[t->candidate_count];
    c->net = t->net;
    c->train = t->train;
    c->train.algorithm = algorithm;
    if (!c->train.members) c->train.members = members;
    return c;
}

static double nnti_affordable_epochs(const nnt_trainer *t, const nnti_committee *c) {
    return NNTI_ALLOWANCE / (c->epoch_cost * (double)t->bank);
}

/* Returns whether the recipe is affordable. */
static int nnti_candidate_cook(const nnt_trainer *t, const nnti_recipe *recipe, nnt_error *err) {
    const int validated = t->bounds[1] < t->bounds[0];
    const long fewest =
        t->train.epochs && t->train.epochs < recipe->fewest_epochs ? t->train.epochs : recipe->fewest_epochs;
    for (int units = recipe->units;; units -= (units + 5) / 6) {
        nnti_committee *c = nnti_candidate_draft(t, NNT_ALGORITHM_LM, NNTI_FULL_COMMITTEE);
        for (int l = 0; !t->net.hidden[0] && l < recipe->layers; l++) c->net.hidden[l] = units;
        if (!c->net.hidden[0]) c->net.hidden[0] = NNT_OFF;
        if (!c->net.activation) c->net.activation = c->net.hidden[0] > 0 ? recipe->activation : NNT_ACTIVATION_TANH;
        if (c->train.decay == 0) c->train.decay = recipe->decay;
        if (!c->train.keep && validated) c->train.keep = recipe->keep;
        if (!c->train.patience && c->train.keep == NNT_KEEP_BEST) c->train.patience = 20;
        nnti_candidate_settle(t, c, err);
        if (err->status) return 0;
        const double affordable = nnti_affordable_epochs(t, c);
        if (!t->train.epochs) c->train.epochs = (long)nnti_clamp(affordable, (double)fewest, (double)recipe->epochs);
        if (affordable >= (double)fewest) return 1;
        if (2 * units <= recipe->units || t->net.hidden[0]) return 0;
    }
}

/* The user's options can make two recipes the same. */
static int nnti_candidate_is_new(const nnt_trainer *t, nnt_error *err) {
    nnti_buffer own = {NULL, 0, 0}, other = {NULL, 0, 0};
    int same = 0;
    for (size_t i = t->candidate_count + 1; i-- && !same;) {
        nnt_train_options train = t->candidates[i].train;
        nnti_buffer *text = i == t->candidate_count ? &own : &other;
        train.epochs = 0;
        text->size = 0;
        if (nnti_options_write(text, &t->candidates[i].net, &train, err)) break;
        same = text == &other && own.bytes && other.bytes && strcmp(own.bytes, other.bytes) == 0;
    }
    nnti_free(own.bytes);
    nnti_free(other.bytes);
    return !same && !err->status;
}

/* What the first round would spend on it. Early stopping mostly comes by epoch 100. */
static double nnti_opening_cost(const nnt_trainer *t, const nnti_committee *c) {
    const int early = c->train.algorithm == NNT_ALGORITHM_LM && c->train.keep == NNT_KEEP_BEST;
    return 2 * c->epoch_cost * (double)t->bank * fmin((double)c->train.epochs, early ? 100 : DBL_MAX);
}

/* Beside LM's candidates, Adam keeps to their allowance. */
static void nnti_add_adam(nnt_trainer *t, int rivals, nnt_error *err) {
    nnti_committee *c = nnti_candidate_draft(t, NNT_ALGORITHM_ADAM, NNTI_FULL_COMMITTEE);
    nnti_candidate_settle(t, c, err);
    if (rivals && !err->status && !t->train.epochs && nnti_affordable_epochs(t, c) < (double)c->train.epochs) {
        const long epochs = (long)fmax(nnti_affordable_epochs(t, c), 15);
        nnti_candidate_draft(t, NNT_ALGORITHM_ADAM, NNTI_FULL_COMMITTEE)->train.epochs = epochs;
        nnti_candidate_settle(t, c, err);
    }
    t->candidate_count++;
}

static void nnti_list_rivals(nnt_trainer *t, int adam, nnt_error *err) {
    double cost = 0;
    for (size_t r = 0; r < NNTI_COUNT(nnti_recipes); r++) {
        if (r == NNTI_LINEAR_RECIPE) {
            const int large = !t->candidate_count;
            if (adam) nnti_add_adam(t, !large, err);
            if (adam) cost += nnti_opening_cost(t, &t->candidates[t->candidate_count - 1]);
            if (large && adam && t->bounds[1] < 20 * t->encoding.input_units) /* wide data may well be linear */
                t->candidate_count += (size_t)nnti_candidate_cook(t, &nnti_recipes[r], err);
            if (large) return;
        }
        if (t->bounds[1] < nnti_recipes[r].fewest_rows || !nnti_candidate_cook(t, &nnti_recipes[r], err)) continue;
        const double more = nnti_opening_cost(t, &t->candidates[t->candidate_count]);
        if ((t->candidate_count && cost + more > 0.6 * NNTI_BUDGET) || !nnti_candidate_is_new(t, err)) continue;
        cost += more;
        t->candidate_count++;
    }
}

/* With nothing to validate on, the evidence regularises one net of modest size. A handful of rows would tell it that
 * all is noise. */
static void nnti_list_alone(nnt_trainer *t, int adam, nnt_error *err) {
    const size_t rows = t->bounds[1], per_unit = t->encoding.input_units + t->encoding.output_units + 1;
    const int units = (int)nnti_clamp((double)rows / (double)(3 * per_unit), 6, 24);
    const nnti_recipe recipe = {1,  units, NNT_ACTIVATION_TANH, rows < 10 ? 1e-4 : NNT_BAYESIAN, NNT_KEEP_AUTO, 300,
                                50, 0};
    if (nnti_candidate_cook(t, &recipe, err) || !adam) t->candidate_count++;
    else nnti_add_adam(t, 0, err);
}

/* A model goes on under LM where that is affordable, and under the evidence if it was trained so. */
static void nnti_list_continued(nnt_trainer *t, int adam, int lm, nnt_error *err) {
    const nnt_model *from = t->train.from;
    const int members = (int)(from->info.members / t->bank);
    nnt_algorithm algorithm = t->train.algorithm ? t->train.algorithm : lm ? NNT_ALGORITHM_LM : NNT_ALGORITHM_ADAM;
    nnti_committee *c = nnti_candidate_draft(t, algorithm, members);
    if (!t->train.algorithm && lm && adam &&
        50 * nnti_epoch_cost(&from->members[0].net, &c->train, t->bounds[1]) > NNTI_ALLOWANCE)
        c->train.algorithm = NNT_ALGORITHM_ADAM;
    if (!t->train.algorithm && c->train.algorithm == NNT_ALGORITHM_LM && c->train.decay == 0 &&
        nnti_is_finite(from->report.effective_weights))
        c->train.decay = NNT_BAYESIAN;
    nnti_candidate_settle(t, c, err);
    t->candidate_count++;
}

NNTI_FN void nnti_list_candidates(nnt_trainer *t, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    const int adam = train->decay != NNT_BAYESIAN && !nnti_has_damping(train) && train->min_gradient <= 0;
    const int lm = !adam || (train->rate <= 0 && train->momentum == 0 && !train->schedule && !train->batch);
    t->candidates = NNTI_NEW(nnti_committee, train->algorithm ? 1 : NNTI_COUNT(nnti_recipes) + 2, err);
    if (!t->candidates) return;
    if (train->from) {
        nnti_list_continued(t, adam, lm, err);
    } else if (train->algorithm) {
        nnti_candidate_settle(t, nnti_candidate_draft(t, train->algorithm, 1), err);
        t->candidate_count++;
    } else if (!lm) {
        nnti_add_adam(t, 0, err);
    } else {
        if (t->bounds[1] < t->bounds[0]) nnti_list_rivals(t, adam, err);
        if (!t->candidate_count) nnti_list_alone(t, adam, err);
    }
}

#undef NNTI_ALLOWANCE
