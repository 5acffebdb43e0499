/* What a search tries on a table. */
#include "options/options.h"
#include "search/search.h"

/* A net that is stopped early suits noisy data; one that is run to the end suits clean data. */
typedef struct nnti_recipe {
    int layers, units; /* hidden; halved at most, where the cost demands it */
    nnt_activation activation;
    nnt_keep keep;
    double decay;
    long epochs, fewest_epochs; /* without L-BFGS; with it, as many as cost the same */
    size_t fewest_rows;
} nnti_recipe;

/* Earlier ones have first call on the budget. The first two stand for LM: where neither is affordable, the problem is
 * large. */
static const nnti_recipe nnti_recipes[] = {
    {2, 14, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_DECAY_BAYESIAN, 300, 60, 0},
    {1, 20, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_DECAY_BAYESIAN, 300, 50, 0},
    {0, 0, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 40, 15, 0},
    {1, 6, NNT_ACTIVATION_SOFTPLUS, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 200, 60, 0},
    {1, 24, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 400, 150, 0},
    {3, 12, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_OFF, 300, 60, 1000},
    {2, 12, NNT_ACTIVATION_SOFTPLUS, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 400, 150, 0},
    {2, 14, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, 1e-5, 200, 150, 100}};
enum { NNTI_LINEAR_RECIPE = 2 };

static double nnti_affordable_epochs(const nnt_trainer *t, const nnti_candidate *c) {
    return NNTI_ALLOWANCE / (c->epoch_cost * (double)t->bank);
}

/* Returns whether the recipe is affordable. */
static int nnti_candidate_cook(const nnt_trainer *t, const nnti_recipe *recipe, nnt_error *err) {
    const int validated = t->bounds[1] < t->bounds[0];

    for (int units = recipe->units;; units -= (units + 5) / 6) {
        nnti_candidate *c = nnti_candidate_draft(t, NNT_ALGORITHM_LM, NNTI_FULL_COMMITTEE);
        for (int l = 0; !t->net.hidden[0] && l < recipe->layers; l++) c->net.hidden[l] = units;
        if (!c->net.hidden[0]) c->net.hidden[0] = NNT_OFF;
        if (!c->net.activation) c->net.activation = c->net.hidden[0] > 0 ? recipe->activation : NNT_ACTIVATION_TANH;
        if (c->train.decay == 0 && c->train.noise_decay <= 0) c->train.decay = recipe->decay;
        if (!c->train.keep && validated) c->train.keep = recipe->keep;
        if (!c->train.patience && c->train.keep == NNT_KEEP_BEST) c->train.patience = 20;
        nnti_candidate_settle(t, c, err);
        if (err->status) return 0;
        const double affordable = nnti_affordable_epochs(t, c);
        const double fewest =
            fmin((double)recipe->fewest_epochs / c->lbfgs_cost, t->train.epochs ? (double)t->train.epochs : DBL_MAX);
        if (!t->train.epochs)
            c->train.epochs = (long)nnti_clamp(affordable, fewest, (double)recipe->epochs / c->lbfgs_cost);
        if (affordable >= fewest) return 1;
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
static double nnti_opening_cost(const nnt_trainer *t, const nnti_candidate *c) {
    const int early = c->train.algorithm == NNT_ALGORITHM_LM && c->train.keep == NNT_KEEP_BEST;
    return 2 * c->epoch_cost * (double)t->bank * fmin((double)c->train.epochs, early ? 100 / c->lbfgs_cost : DBL_MAX);
}

/* Beside LM's candidates, Adam keeps to their allowance. */
static void nnti_add_adam(nnt_trainer *t, int rivals, nnt_error *err) {
    nnti_candidate *c = nnti_candidate_draft(t, NNT_ALGORITHM_ADAM, NNTI_FULL_COMMITTEE);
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
    const double decay = rows < 10 ? 1e-4 : NNT_DECAY_BAYESIAN;
    const nnti_recipe recipe = {1, units, NNT_ACTIVATION_TANH, NNT_KEEP_AUTO, decay, 300, 50, 0};
    if (nnti_candidate_cook(t, &recipe, err) || !adam) t->candidate_count++;
    else nnti_add_adam(t, 0, err);
}

NNTI_FN int nnti_replace_underfit(nnt_trainer *t, nnt_error *err) {
    nnti_candidate *first = t->candidates;
    if (t->candidate_count > 1 || t->bounds[1] < t->bounds[0] || t->train.algorithm || t->continued || t->dynamic ||
        t->train.decay != 0 || first->train.decay != NNT_DECAY_BAYESIAN || t->net.graph || t->net.hidden[0] < 0)
        return 0;
    if (t->round > 1 || !nnti_misses_pattern(t, first->learners, err)) return 0;
    if (!nnti_candidate_cook(t, &nnti_recipes[NNTI_COUNT(nnti_recipes) - 1], err)) return 0;
    first->dropped = 1;
    first->behind = 1e9;
    t->candidate_count++;
    return 1;
}

NNTI_FN void nnti_list_for_table(nnt_trainer *t, nnt_error *err) {
    const int adam = !nnti_asks_for_lm(&t->train);
    if (adam && (nnti_asks_for_descent(&t->train) || t->train.batch)) nnti_add_adam(t, 0, err);
    else if (t->bounds[1] < t->bounds[0]) nnti_list_rivals(t, adam, err);
    if (!t->candidate_count) nnti_list_alone(t, adam, err);
}
