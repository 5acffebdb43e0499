/* What a search tries on a table. Small smooth nets under LM win on smooth functions and few rows, and large ones on
 * binned inputs under AdamW on irregular tables. */
#include "options/options.h"
#include "search/search.h"

/* A net that is stopped early suits noisy data; one that is run to the end suits clean data. */
typedef struct nnti_recipe {
    int layers, units; /* hidden; halved at most, where the cost demands it */
    nnt_activation activation;
    nnt_keep keep;
    double decay;
    int relevance;
    long epochs, fewest_epochs; /* without L-BFGS; with it, as many as cost the same */
    size_t fewest_rows, most_rows;
    double weight_decay; /* which makes it one for AdamW */
} nnti_recipe;

/* Earlier ones have first call on the budget. */
static const nnti_recipe nnti_recipes[] = {
    {0, 0, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 0, 30, 8, 0, NNTI_NONE, 0},
    {2, 64, NNT_ACTIVATION_RELU, NNT_KEEP_BEST, 0, 1, 150, 15, 200, NNTI_NONE, 0.6},
    {2, 14, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_DECAY_BAYESIAN, 1, 300, 40, 0, NNTI_NONE, 0},
    {2, 64, NNT_ACTIVATION_SILU, NNT_KEEP_BEST, 0, 1, 80, 15, 200, NNTI_NONE, 2.5},
    {1, 20, NNT_ACTIVATION_SOFTPLUS, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 1, 250, 60, 0, NNTI_NONE, 0},
    {1, 20, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 1, 450, 60, 0, NNTI_NONE, 0},
    {2, 8, NNT_ACTIVATION_SOFTPLUS, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 1, 400, 100, 0, NNTI_NONE, 0},
    {1, 8, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 1, 400, 60, 0, NNTI_NONE, 0},
    {2, 10, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 1, 400, 100, 0, NNTI_NONE, 0},
    {1, 20, NNT_ACTIVATION_SILU, NNT_KEEP_LAST, NNT_DECAY_BAYESIAN, 0, 300, 100, 0, 500, 0},
    {3, 12, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_OFF, 0, 300, 60, 1000, NNTI_NONE, 0},
    {2, 14, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, 1e-5, 0, 200, 150, 100, NNTI_NONE, 0}};
enum { NNTI_ADAM_RECIPE = 1 };

static double nnti_affordable_epochs(const nnt_trainer *t, const nnti_candidate *c) {
    return nnti_allowance(t) * (c->train.algorithm == NNT_ALGORITHM_ADAM ? 0.5 : 1) / (c->epoch_cost * (double)t->bank);
}

/* More rows need less decay, and allow larger batches. */
static void nnti_season_adam(const nnt_trainer *t, const nnti_recipe *recipe, nnti_candidate *c) {
    const double rows = (double)t->bounds[1];
    if (!c->net.bins && t->encoding.bins) c->net.bins = t->bins;
    if (!c->train.batch) c->train.batch = rows < 500 ? 32 : rows < 3000 ? 64 : rows < 50000 ? 128 : 256;
    if (c->train.rate <= 0) c->train.rate = 0.015;
    if (c->train.weight_decay == 0 && c->train.decay <= 0)
        c->train.weight_decay = recipe->weight_decay / sqrt(fmax(rows / 8000, 1));
}

/* Returns whether the recipe is affordable. A monotone net is of tanh, since the others would make it convex too. */
static int nnti_candidate_cook(const nnt_trainer *t, const nnti_recipe *recipe, nnt_error *err) {
    const int validated = t->bounds[1]<t->bounds[0], adam = recipe->weight_decay> 0,
              best = t->train.effort == NNT_EFFORT_BEST;
    const int widest = adam && (best || t->rows > 30000) ? 2 * recipe->units : recipe->units;
    for (int units = widest;; units -= adam ? units / 64 * 16 + 16 : (units + 5) / 6) {
        nnti_candidate *c =
            nnti_candidate_draft(t, adam ? NNT_ALGORITHM_ADAM : NNT_ALGORITHM_LM, NNTI_FULL_COMMITTEE * (1 + best));
        for (int l = 0; !t->net.hidden[0] && l < recipe->layers; l++) c->net.hidden[l] = units;
        if (!c->net.hidden[0]) c->net.hidden[0] = NNT_OFF;
        if (!c->net.activation)
            c->net.activation =
                c->net.hidden[0] > 0 && !nnti_is_monotone(&t->encoding) ? recipe->activation : NNT_ACTIVATION_TANH;
        if (c->train.decay == 0 && c->train.noise_decay <= 0) c->train.decay = recipe->decay;
        if (!c->train.relevance && (adam || !t->encoding.embedded)) c->train.relevance = recipe->relevance;
        if (!c->train.keep && validated) c->train.keep = recipe->keep;
        if (!c->train.patience && c->train.keep == NNT_KEEP_BEST && !adam) c->train.patience = 20;
        if (adam) nnti_season_adam(t, recipe, c);
        nnti_candidate_settle(t, c, err);
        if (err->status) return 0;
        const double affordable = nnti_affordable_epochs(t, c),
                     most = (double)recipe->epochs * (1 + (adam && best)) / c->lbfgs_cost;
        const double fewest =
            fmin((double)recipe->fewest_epochs / c->lbfgs_cost, t->train.epochs ? (double)t->train.epochs : DBL_MAX);
        if (!t->train.epochs) c->train.epochs = (long)nnti_clamp(affordable, fewest, most);
        if (adam && !t->train.patience && c->train.patience > 0)
            c->train.patience = nnti_descent_patience(&c->train) * 3 / 2;
        const int narrowest = 2 * units <= recipe->units || t->net.hidden[0];
        if (affordable >= (adam && !narrowest ? 3 * fewest : fewest)) return 1;
        if (narrowest) return 0;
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

/* The first recipe for AdamW is taken whatever it costs, so that large tables have one. */
static void nnti_list_rivals(nnt_trainer *t, int lm, int adam, nnt_error *err) {
    double cost = 0;
    for (size_t r = 0; r < NNTI_COUNT(nnti_recipes); r++) {
        const nnti_recipe *recipe = &nnti_recipes[r];
        if (!(recipe->weight_decay > 0 ? adam : lm) || (lm && t->bounds[1] < recipe->fewest_rows) ||
            t->bounds[1] > recipe->most_rows)
            continue;
        if ((!recipe->layers && t->net.hidden[0] > 0) ||
            (!nnti_candidate_cook(t, recipe, err) && r != NNTI_ADAM_RECIPE))
            continue;
        const double more = nnti_opening_cost(t, &t->candidates[t->candidate_count]);
        if ((r > NNTI_ADAM_RECIPE && t->candidate_count && cost + more > 0.5 * nnti_budget(t)) ||
            !nnti_candidate_is_new(t, err))
            continue;
        cost += more;
        t->candidate_count++;
    }
}

/* With nothing to validate on, the evidence regularises one net of modest size. A handful of rows would tell it that
 * all is noise. */
static void nnti_list_alone(nnt_trainer *t, int lm, int adam, nnt_error *err) {
    const size_t rows = t->bounds[1],
                 per_unit = t->encoding.input_units - t->encoding.bins + t->encoding.output_units + 1;
    const int units = (int)nnti_clamp((double)rows / (double)(3 * per_unit), 6, 24);
    const double decay = rows < 10 ? 1e-4 : NNT_DECAY_BAYESIAN;
    const nnti_recipe recipe = {1, units, NNT_ACTIVATION_TANH, NNT_KEEP_AUTO, decay, rows >= 10, 300, 50, 0, 0, 0};
    if (!lm || (!nnti_candidate_cook(t, &recipe, err) && adam))
        nnti_candidate_cook(t, &nnti_recipes[NNTI_ADAM_RECIPE], err);
    t->candidate_count++;
}

NNTI_FN int nnti_replace_underfit(nnt_trainer *t, nnt_error *err) {
    nnti_candidate *first = t->candidates;
    if (t->candidate_count > 1 || t->bounds[1] < t->bounds[0] || t->train.algorithm || t->continued || t->dynamic ||
        t->train.decay != 0 || first->train.decay != NNT_DECAY_BAYESIAN || t->net.graph || t->net.hidden[0] < 0 ||
        t->samples.bindings->custom)
        return 0;
    if (t->round > 1 || !nnti_misses_pattern(t, first->learners, err)) return 0;
    if (!nnti_candidate_cook(t, &nnti_recipes[NNTI_COUNT(nnti_recipes) - 1], err)) return 0;
    first->dropped = 1;
    first->behind = 1e9;
    t->candidate_count++;
    return 1;
}

NNTI_FN void nnti_list_for_table(nnt_trainer *t, nnt_error *err) {
    const int adam = !nnti_asks_for_lm(&t->train), lm = !adam || !(nnti_asks_for_descent(&t->train) || t->train.batch);
    if (t->bounds[1] < t->bounds[0]) nnti_list_rivals(t, lm, adam, err);
    if (!t->candidate_count) nnti_list_alone(t, lm, adam, err);
}
