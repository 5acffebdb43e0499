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
    nnt_keep keep;
    double decay;
    long epochs, fewest_epochs;
    size_t fewest_rows;
} nnti_recipe;

/* Earlier ones have first call on the budget. The first two stand for LM: where neither is affordable, the problem is
 * large. */
static const nnti_recipe nnti_recipes[] = {{2, 14, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_BAYESIAN, 300, 60, 0},
                                           {1, 20, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_BAYESIAN, 300, 50, 0},
                                           {0, 0, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_BAYESIAN, 40, 15, 0},
                                           {1, 6, NNT_ACTIVATION_SOFTPLUS, NNT_KEEP_LAST, NNT_BAYESIAN, 200, 60, 0},
                                           {1, 24, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_BAYESIAN, 400, 150, 0},
                                           {3, 12, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_OFF, 300, 60, 1000},
                                           {2, 12, NNT_ACTIVATION_SOFTPLUS, NNT_KEEP_LAST, NNT_BAYESIAN, 400, 150, 0},
                                           {2, 14, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, 1e-5, 200, 150, 100}};
enum { NNTI_LINEAR_RECIPE = 2 };

/* Chooses all that is still open, and finds the cost of an epoch. */
static void nnti_candidate_settle(const nnt_trainer *t, nnti_committee *c, nnt_error *err) {
    nnti_net own;
    const nnti_net *net = c->train.from ? &c->train.from->members[0].net : &own;
    memset(&own, 0, sizeof own);
    nnti_choose_net(&c->net, &c->train, &t->encoding, t->bounds[1], err);
    if (!c->train.from) nnti_trainer_net(t, &c->net, &own, err);
    if (t->dynamic && !net->reach)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "a dynamic net needs a delay above 0; without one, use --net mlp");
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
    c->handicap = 1;
    if (!c->train.members) c->train.members = members;

    /* On so few rows, the best epoch would only be where the net happens to pass them. */
    const size_t held = t->bounds[0] - t->bounds[1];
    if (!t->train.algorithm && !t->train.keep && held && held < 5) c->train.keep = NNT_KEEP_LAST;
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
        if (c->train.decay == 0 && c->train.noise_decay <= 0) c->train.decay = recipe->decay;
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
    const double decay = rows < 10 ? 1e-4 : NNT_BAYESIAN;
    const nnti_recipe recipe = {1, units, NNT_ACTIVATION_TANH, NNT_KEEP_AUTO, decay, 300, 50, 0};
    if (nnti_candidate_cook(t, &recipe, err) || !adam) t->candidate_count++;
    else nnti_add_adam(t, 0, err);
}

/* The multiply-adds that a member of a dynamic net's default committee may take. */
#define NNTI_DYNAMIC_ALLOWANCE 3e11

static int nnti_has_hidden_state(const nnti_net *net) {
    for (size_t l = 1; l + 1 < net->layer_count; l++)
        if (net->layers[l].reach) return 1;
    return 0;
}

/* Where the net is a given, the algorithm goes by the settings, or else is the first that is affordable: LM, unless a
 * hidden state makes its exact derivatives dear; the Kalman filter, for a dynamic net; Adam. */
static nnt_algorithm nnti_choose_algorithm(const nnt_trainer *t, const nnti_net *net) {
    const double allowance = t->dynamic ? NNTI_DYNAMIC_ALLOWANCE : NNTI_ALLOWANCE;
    nnt_train_options train = t->train;
    if (nnti_asks_for_lm(&train)) return NNT_ALGORITHM_LM;
    if (nnti_asks_for_kalman(&train)) return NNT_ALGORITHM_EKF;
    if (nnti_asks_for_descent(&train) || train.batch) return NNT_ALGORITHM_ADAM;
    train.algorithm = NNT_ALGORITHM_LM;
    if (!train.streams && !train.window && !nnti_has_hidden_state(net) &&
        30 * nnti_epoch_cost(net, &train, t->bounds[1]) <= allowance)
        return train.algorithm;
    train.algorithm = NNT_ALGORITHM_EKF;
    if ((t->dynamic || train.streams) && train.decay <= 0 && nnti_epoch_cost(net, &train, t->bounds[1]) <= allowance)
        return train.algorithm;
    return NNT_ALGORITHM_ADAM;
}

typedef enum nnti_variant { NNTI_STANDARD, NNTI_LONGER_PAST, NNTI_WEAKER_DECAY } nnti_variant;

/* A variant has more room to overfit. It needs three scored targets for each weight, and rows to validate on if any do.
 */
static int nnti_data_carry(const nnt_trainer *t, const nnti_net *net, nnt_error *err) {
    const size_t warmup = nnti_warmup(t->train.warmup, net->reach), outputs = t->encoding.output_units;
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(&t->samples), err);
    const int carried =
        scratch &&
        nnti_samples_mass(&t->samples, nnti_span_of(0, t->bounds[1]), 0, outputs, t->train.loss, warmup, scratch) >=
            3 * (double)net->weight_count &&
        (t->bounds[1] == t->bounds[0] || nnti_samples_mass(&t->samples, nnti_span_of(t->bounds[1], t->bounds[0]), 0,
                                                           outputs, t->train.loss, warmup, scratch) >= 30);
    nnti_free(scratch);
    return carried;
}

/* For a model that goes on, a graph or a dynamic net. A variant must win clearly. */
static void nnti_add_given(nnt_trainer *t, nnti_variant variant, nnt_error *err) {
    const int far = variant == NNTI_LONGER_PAST;
    const nnt_model *from = t->train.from;
    nnti_committee *c = nnti_candidate_draft(t, NNT_ALGORITHM_LM, from ? (int)(from->info.members / t->bank) : 0);
    nnti_net own;
    memset(&own, 0, sizeof own);
    if (far && t->encoding.input_units) c->net.input_delays = c->net.type == NNT_NET_NARX ? "0:11" : "0:29";
    if (far && !t->encoding.input_units) c->net.output_delays = "1:25";
    c->handicap = !variant ? 1 : t->bounds[1] < t->bounds[0] ? 1.1 : 2;
    nnti_choose_net(&c->net, &c->train, &t->encoding, t->bounds[1], err);
    if (from || !nnti_trainer_net(t, &c->net, &own, err))
        c->train.algorithm =
            t->train.algorithm ? t->train.algorithm : nnti_choose_algorithm(t, from ? &from->members[0].net : &own);
    const int wanted = !variant || (c->train.algorithm == NNT_ALGORITHM_LM && nnti_data_carry(t, &own, err));
    nnti_net_free(&own);
    if (!wanted) return;
    if (variant == NNTI_WEAKER_DECAY) c->train.noise_decay = 2;
    if (!from && c->train.algorithm == NNT_ALGORITHM_LM && c->train.decay == 0 && c->train.noise_decay == 0 &&
        (!t->dynamic || c->train.loss == NNT_LOSS_CROSS_ENTROPY))
        c->train.decay = NNT_BAYESIAN;
    nnti_candidate_settle(t, c, err);
    if (!c->train.members)
        c->train.members = variant                                                    ? t->candidates->train.members
                           : c->train.algorithm != NNT_ALGORITHM_LM                   ? 2
                           : c->epoch_cost * (double)c->train.epochs < NNTI_ALLOWANCE ? NNTI_FULL_COMMITTEE
                                                                                      : 6;
    t->candidate_count++;
}

/* A plant may have a dead time or a slow mode beyond the default delays, so a longer past gets a try. On a short and
 * noisy record the decay may flatten a true curve, so a weaker one does. */
static void nnti_list_given(nnt_trainer *t, nnt_error *err) {
    const int tapped = t->net.type == NNT_NET_NARX || t->net.type == NNT_NET_TDNN;
    nnti_add_given(t, NNTI_STANDARD, err);
    if (!err->status && !t->continued && t->candidates->train.noise_decay > 0) {
        if (t->train.noise_decay == 0 && t->bounds[1] < 5000) nnti_add_given(t, NNTI_WEAKER_DECAY, err);
        if (tapped && !t->net.input_delays && !t->net.output_delays) nnti_add_given(t, NNTI_LONGER_PAST, err);
    }
    t->train.members = t->candidates->train.members;
}

NNTI_FN void nnti_list_candidates(nnt_trainer *t, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    const int adam = !nnti_asks_for_lm(train), lm = !adam || !(nnti_asks_for_descent(train) || train->batch);
    t->candidates = NNTI_NEW(nnti_committee, train->algorithm ? 1 : NNTI_COUNT(nnti_recipes) + 2, err);
    if (!t->candidates) return;
    if (train->algorithm && !train->from) {
        nnti_candidate_settle(t, nnti_candidate_draft(t, train->algorithm, 1), err);
        t->candidate_count++;
    } else if (train->from || t->net.graph || t->dynamic || nnti_asks_for_kalman(train) || train->streams) {
        nnti_list_given(t, err);
    } else if (!lm) {
        nnti_add_adam(t, 0, err);
    } else {
        if (t->bounds[1] < t->bounds[0]) nnti_list_rivals(t, adam, err);
        if (!t->candidate_count) nnti_list_alone(t, adam, err);
    }
}

#undef NNTI_DYNAMIC_ALLOWANCE
#undef NNTI_ALLOWANCE
