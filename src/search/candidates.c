/* The candidates where the net is a given: by name, by a model or a graph, or as a dynamic net's default. */
#include "options/options.h"
#include "search/search.h"

/* The multiply-adds that a member of a dynamic net's default committee may take. */
#define NNTI_DYNAMIC_ALLOWANCE 3e11

/* In a dense layer. Those of other types are there to keep a state for longer than the filter's window. */
static int nnti_has_hidden_state(const nnti_net *net) {
    const size_t end = net->layer_count - (nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE) != 0);
    for (size_t l = 1 + net->embeddings; l + 1 < end; l++)
        if (net->layers[l].max_delay && !net->layers[l].view.type) return 1;
    return 0;
}

/* Where the net is a given, the algorithm goes by the settings, or else is the first that is affordable: LM, unless a
 * hidden state makes its exact derivatives dear; the Kalman filter, for a dynamic net; Adam. */
static nnt_algorithm nnti_choose_algorithm(const nnt_trainer *t, const nnti_net *net) {
    const double allowance = t->dynamic ? NNTI_DYNAMIC_ALLOWANCE * nnti_budget(t) / NNTI_BUDGET : nnti_allowance(t);
    nnt_train_options train = t->train;
    if (nnti_asks_for_lm(&train) || t->net.type == NNT_NET_STRUCTURAL) return NNT_ALGORITHM_LM;
    if (nnti_asks_for_kalman(&train)) return NNT_ALGORITHM_EKF;
    if (nnti_asks_for_descent(&train) || train.batch) return NNT_ALGORITHM_ADAM;
    train.algorithm = NNT_ALGORITHM_LM;
    const double factoring =
        nnti_is_monotone(&t->encoding) ? pow((double)net->weight_count, 3) / 3 : 0; /* no dual form */
    if (!train.streams && !train.window && !nnti_has_hidden_state(net) &&
        30 * fmax(nnti_epoch_cost(net, &train, t->bounds[1]), factoring) <= allowance)
        return train.algorithm;
    train.algorithm = NNT_ALGORITHM_EKF;
    if ((t->dynamic || train.streams) && train.decay <= 0 && nnti_epoch_cost(net, &train, t->bounds[1]) <= allowance)
        return train.algorithm;
    return NNT_ALGORITHM_ADAM;
}

typedef enum nnti_variant { NNTI_STANDARD, NNTI_LONGER_PAST, NNTI_WEAKER_DECAY } nnti_variant;

/* For a model that goes on, a graph or a dynamic net. A variant must win clearly. */
static void nnti_add_given(nnt_trainer *t, nnti_variant variant, nnt_error *err) {
    const int longer = variant == NNTI_LONGER_PAST;
    const nnt_model *from = t->train.from;
    const nnti_net *largest = from ? &from->members->net : NULL;
    for (size_t m = 0; from && m < from->info.nets; m++)
        if (from->members[m].net.weight_count > largest->weight_count) largest = &from->members[m].net;
    nnti_candidate *c = nnti_candidate_draft(t, NNT_ALGORITHM_LM, from ? (int)(from->info.nets / t->bank) : 0);
    nnti_net own;
    memset(&own, 0, sizeof own);
    if (longer && t->encoding.input_units) c->net.input_delays = c->net.type == NNT_NET_NARX ? "0:11" : "0:29";
    if (longer && !t->encoding.input_units) c->net.output_delays = "1:25";
    c->handicap = !variant ? 1 : t->bounds[1] < t->bounds[0] ? 1.1 : 2;
    if (!from) nnti_choose_structure(t, c, err);
    nnti_choose_net(&c->net, &c->train, &t->encoding, t->bounds[1], err);
    if (from || !nnti_trainer_net(t, &c->net, &own, err))
        c->train.algorithm = t->train.algorithm ? t->train.algorithm : nnti_choose_algorithm(t, from ? largest : &own);
    const int wanted = !variant || (c->train.algorithm == NNT_ALGORITHM_LM && nnti_data_carry(t, &own, err));
    nnti_net_free(&own);
    if (!wanted) return;
    if (variant == NNTI_WEAKER_DECAY) c->train.noise_decay = 2;
    if (!from && c->train.algorithm == NNT_ALGORITHM_LM && c->train.decay == 0 && c->train.noise_decay == 0 &&
        (!t->dynamic || nnti_loss_kind_of(c->train.loss).probabilities))
        c->train.decay = NNT_DECAY_BAYESIAN;
    nnti_candidate_settle(t, c, err);
    if (!c->train.members)
        c->train.members = c->net.type == NNT_NET_STRUCTURAL                             ? 1
                           : variant                                                     ? t->candidates->train.members
                           : c->train.algorithm != NNT_ALGORITHM_LM                      ? 2
                           : c->epoch_cost * (double)c->train.epochs < nnti_allowance(t) ? NNTI_FULL_COMMITTEE
                                                                                         : 6;
    t->candidate_count++;
}

/* A plant may have a dead time or a slow mode beyond the default delays, so a longer past gets a try. On a short and
 * noisy record the decay may flatten a true curve, so a weaker one does. */
static void nnti_list_given(nnt_trainer *t, nnt_error *err) {
    const int tapped = t->net.type == NNT_NET_NARX || t->net.type == NNT_NET_TDNN;
    nnti_add_given(t, NNTI_STANDARD, err);
    if (!err->status && !t->continued && t->candidates->train.noise_decay > 0 && t->net.type != NNT_NET_STRUCTURAL) {
        if (t->train.noise_decay == 0 && t->bounds[1] < 5000) nnti_add_given(t, NNTI_WEAKER_DECAY, err);
        if (tapped && !t->net.input_delays && !t->net.output_delays) nnti_add_given(t, NNTI_LONGER_PAST, err);
    }
    t->train.members = t->candidates->train.members;
}

/* The split, the seed and the members are the trainer's own. */
static void nnti_add_recipe(nnt_trainer *t, const char *recipe, nnt_error *err) {
    nnti_candidate *c = nnti_candidate_draft(t, NNT_ALGORITHM_AUTO, 1);
    const nnt_train_options own = c->train;
    c->stored = nnti_options_impose(recipe, &c->net, &c->train, err);
    c->train.validation = own.validation;
    c->train.split = own.split;
    c->train.seed = own.seed;
    c->train.members = own.members;
    if (own.keep) c->train.keep = own.keep;
    if (own.keep) c->train.patience = own.patience;
    t->candidate_count++;
    if (!err->status) nnti_candidate_settle(t, c, err);
}

NNTI_FN void nnti_list_candidates(nnt_trainer *t, const char *recipe, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    t->candidates = NNTI_NEW(nnti_candidate, train->algorithm ? 1 : NNTI_MOST_CANDIDATES, err);
    if (!t->candidates) return;
    if (recipe) {
        nnti_add_recipe(t, recipe, err);
    } else if (train->algorithm && !train->from) {
        nnti_choose_structure(t, nnti_candidate_draft(t, train->algorithm, 1), err);
        if (!err->status) nnti_candidate_settle(t, t->candidates, err);
        t->candidate_count++;
    } else if (t->identifies) {
        nnti_list_structures(t, err);
    } else if (!nnti_searches_table(t)) {
        nnti_list_given(t, err);
    } else {
        nnti_list_for_table(t, err);
    }
}

#undef NNTI_DYNAMIC_ALLOWANCE
