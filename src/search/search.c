/* The search: a race among the candidates. In each round those that are left train two more members, on the same
 * rows as one another. One that falls clearly behind in validation, or that the budget cannot carry, drops out, unless
 * it has a weight in the stack. */
#include "search/search.h"

typedef struct nnti_standing {
    double loss, shown; /* in validation: the loss that is minimised, and as users see it */
    double mass;        /* of the distinct rows behind them */
} nnti_standing;

/* Once a candidate is unstable, the usual losses tell nothing. All are then judged by their members' free runs: by the
 * error from many starts times the worst one. A member that fails counts as worse than the targets' mean, since its
 * siblings may have passed by luck. */
static double nnti_free_run_loss(const nnt_trainer *t, const nnti_candidate *c) {
    double sum = 0;
    int unstable = 0;
    for (size_t i = 0; i < t->candidate_count; i++)
        unstable |= !t->candidates[i].dropped && nnti_is_unstable(t, &t->candidates[i]);
    if (!unstable) return 0;
    for (size_t i = 0; i < c->finished; i++) {
        const nnti_free_runs *runs = &c->learners[i].runs;
        sum += runs->failed ? 1 + log1p(runs->starts * runs->worst) : fmax(runs->starts * runs->worst, DBL_MIN);
    }
    return c->finished ? sum / (double)c->finished : DBL_MAX;
}

/* With no validation rows, only dynamic nets race, by their training loss one step ahead: that of a free run also falls
 * by learning a drift. */
static nnti_standing nnti_standing_of(const nnt_trainer *t, const nnti_candidate *c) {
    nnti_standing s = {0, 0, 0};
    double total = 0;
    const int validated = t->bounds[1] < t->bounds[0];
    int sound = 1;
    if (t->identifies) s.loss = nnti_structure_error(t, c);
    if (t->identifies) return s;
    for (size_t i = 0; i < nnti_candidate_ready(c); i++) {
        const nnti_learner *learner = &c->learners[i];
        const double mass = validated ? learner->validation_mass : learner->train_mass;
        const double loss = validated ? learner->best_loss : learner->one_step.minimised / mass;
        sound &= learner->stop != NNT_STOP_DIVERGED && (mass <= 0 || loss < DBL_MAX);
        if (!sound || mass <= 0) continue;
        s.loss += mass * nnti_luck_of(t, c) * loss * c->handicap;
        s.shown += mass * (validated ? learner->best_shown : learner->one_step.shown / mass);
        s.mass += i / t->bank < t->folds ? mass * t->independent : 0;
        total += mass;
    }
    const double free_run = t->dynamic ? nnti_free_run_loss(t, c) : 0;
    s.loss = !sound || total <= 0 ? DBL_MAX : free_run > 0 ? free_run : s.loss / total;
    s.shown = sound && total > 0 ? s.shown / total : nnti_nan();
    return s;
}

/* The best candidate that is still in the race, less those marked in `passed`; NULL if there is none. */
static nnti_candidate *nnti_best_candidate(const nnt_trainer *t, unsigned passed) {
    nnti_candidate *best = NULL;
    for (size_t i = 0; i < t->candidate_count; i++) {
        nnti_candidate *c = &t->candidates[i];
        if (c->dropped || passed >> i & 1) continue;
        if (!best || nnti_standing_of(t, c).loss < nnti_standing_of(t, best).loss) best = c;
    }
    return best;
}

NNTI_FN nnti_candidate *nnti_leader(const nnt_trainer *t) { return nnti_best_candidate(t, 0); }

/* Classes that all but separate have losses near zero, whose ratio says nothing: one slip on one row outweighs it. */
static double nnti_slip(const nnt_trainer *t, nnti_standing s) {
    return t->train.loss == NNT_LOSS_CROSS_ENTROPY ? 1 / fmax(s.mass, 1) : 0;
}

NNTI_FN double nnti_candidate_loss(const nnt_trainer *t, const nnti_candidate *c) {
    const nnti_standing s = nnti_standing_of(t, c);
    return s.loss + nnti_slip(t, s);
}

/* An epoch in double counts twice. */
NNTI_FN double nnti_spent_on(const nnti_candidate *c) {
    double epochs = 0;
    for (size_t i = 0; i < c->count; i++)
        epochs += (double)(c->learners[i].epoch + c->learners[i].lm.precise_epochs + 1);
    return epochs * c->epoch_cost;
}

/* Drops candidates, and returns how many members those that stay are to have. */
static size_t nnti_search_judge(nnt_trainer *t, nnt_error *err) {
    nnti_candidate *leader = nnti_leader(t);
    const size_t have = leader->count / t->bank, most = (size_t)leader->train.members;
    const nnti_standing lead = nnti_standing_of(t, leader);
    const double margin = lead.mass < 20 ? 1e9 : exp(7 / sqrt(lead.mass)), slip = nnti_slip(t, lead);
    double left = nnti_budget(t), member_cost = 0;
    unsigned passed = 0, dropped = 0;
    if (nnti_stacks(t)) nnti_stack_candidates(t, 0, err);
    for (size_t i = 0; i < t->candidate_count; i++) {
        nnti_candidate *c = &t->candidates[i];
        left -= nnti_spent_on(c);
        if (!c->dropped) c->behind = nnti_standing_of(t, c).loss / fmax(lead.loss, DBL_MIN);
        if (c != leader && c->weight <= 0) continue;
        passed |= 1U << i;
        member_cost += nnti_spent_on(c) / (double)have;
    }

    /* The rivals share what the next round and half of the later ones leave. */
    double spare = left - member_cost * (1 + (double)(most - have) / 2);
    int rivals = 0;
    for (nnti_candidate *c; (c = nnti_best_candidate(t, passed)) != NULL; passed |= 1U << (c - t->candidates)) {
        const double cost = 2 * nnti_spent_on(c) / (double)have, loss = nnti_standing_of(t, c).loss;
        const int unproven =
            nnti_stacks(t) && have < 6 && lead.mass < 100 && 200 * cost < nnti_budget(t); /* a few rows may mislead */
        if (have == most || cost > spare || (loss + slip) / fmax(margin, 30 * unproven) >= lead.loss + slip)
            dropped |= 1U << (c - t->candidates);
        else spare -= cost, rivals++;
    }
    size_t racing = 0;
    for (size_t i = 0; i < t->candidate_count; i++) racing += !(t->candidates[i].dropped |= (int)(dropped >> i & 1));
    if (nnti_candidate_stop(leader) == NNT_STOP_DIVERGED) return have;
    if (rivals) return nnti_min(have + 2, most);
    if (t->train.members && racing == 1) return most;
    const double rounds =
        t->train.members ? 1 : nnti_clamp(left / (2 * member_cost) + 0.25, 0, racing > 1 ? 1 : (double)most);
    return nnti_min(have + 2 * (size_t)rounds, most);
}

/* Adds a candidate like the leader with a stronger decay, if that is unstable and the decay is open; or returns NULL.
 */
static nnti_candidate *nnti_add_stronger_decay(nnt_trainer *t) {
    const nnti_candidate *leader = nnti_leader(t);
    double strongest = 0;
    for (size_t i = 0; i < t->candidate_count; i++) strongest = fmax(strongest, t->candidates[i].train.noise_decay);
    if (t->train.algorithm || t->train.noise_decay != 0 || t->continued || strongest < 10 ||
        strongest >= 10 * pow(10, (double)NNTI_MOST_REFITS) || t->candidate_count >= NNTI_MOST_STORED_CANDIDATES ||
        !nnti_is_unstable(t, leader))
        return NULL;
    nnti_candidate *c = &t->candidates[t->candidate_count++];
    c->net = leader->net;
    c->train = leader->train;
    c->train.noise_decay = 10 * strongest;
    c->epoch_cost = leader->epoch_cost;
    c->handicap = leader->handicap;
    return c;
}

/* The dearest come first, so that threads end an epoch together. */
NNTI_FN void nnti_list_running(nnt_trainer *t) {
    t->running_count = 0;
    const nnti_candidate *order[(size_t)NNTI_MOST_STORED_CANDIDATES + NNTI_MOST_REFITS];
    for (size_t i = 0, at; i < t->candidate_count; i++) {
        for (at = i; at && order[at - 1]->epoch_cost < t->candidates[i].epoch_cost; at--) order[at] = order[at - 1];
        order[at] = &t->candidates[i];
    }
    for (size_t i = 0; i < t->candidate_count; i++)
        for (size_t k = order[i]->finished; k < order[i]->count; k++)
            if (nnti_trains_here(t, &order[i]->learners[k])) t->running[t->running_count++] = &order[i]->learners[k];
}

static int nnti_next_members(nnt_trainer *t, nnt_error *err) {
    size_t members = (size_t)t->candidates->train.members;
    const size_t started = t->round ? nnti_leader(t)->count : 0;
    const int refits = t->round && (nnti_add_stronger_decay(t) || nnti_replace_underfit(t, err));
    if (t->round) members = refits ? started : nnti_search_judge(t, err);
    else if (t->candidate_count > 1 || (!t->train.algorithm && !t->train.members)) members = nnti_min(members, 2);
    if (t->round && !refits && members * t->bank == nnti_leader(t)->count) return 0;
    t->round++;
    t->epoch = 0;
    t->round_nets = 0;
    for (nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        if (!c->dropped) nnti_candidate_grow(t, c, members, err);
    return 1;
}

NNTI_FN int nnti_next_round(nnt_trainer *t, nnt_error *err) {
    if (err->status || !t->candidates) return 0;
    for (nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        if ((c->finished = c->count) != 0) nnti_test_free_runs(t, c, c->finished, err);
    if (err->status || !(t->identifies ? nnti_next_structure_round(t, nnti_leader(t), err) : nnti_next_members(t, err)))
        return 0;
    nnti_list_running(t);
    if (t->by_nets) t->group->dist->gather_learner_status(t, err);
    else nnti_group_sync(t->group, 0, err);
    return 1;
}

static void nnti_structure_describe(const nnti_candidate *c, nnti_buffer *text, nnt_error *err) {
    const nnt_net_options *net = &c->net;
    const size_t trials = nnti_trials(c);
    double least = DBL_MAX;
    for (size_t i = 0; i < nnti_candidate_ready(c); i++)
        if (!c->learners[i].fold && c->learners[i].stop != NNT_STOP_DIVERGED)
            least = fmin(least, c->learners[i].runs.held_out);
    nnti_buffer_print(text, err, "%s", nnti_choice(NNTI_NET_TYPES, (int)net->type).text);
    if (net->states) nnti_buffer_print(text, err, ", %d state%s", net->states, net->states > 1 ? "s" : "");
    if (net->type == NNT_NET_NARX) nnti_buffer_print(text, err, ", outputs %s", net->output_delays);
    if (net->difference > 0 && net->type != NNT_NET_STRUCTURAL) nnti_buffer_print(text, err, ", differences");
    nnti_buffer_print(text, err, net->hidden[0] > 0 ? ", %d units" : ", linear", net->hidden[0]);
    if (net->type != NNT_NET_STRUCTURAL && c->train.noise_decay > 0)
        nnti_buffer_print(text, err, ", noise decay %g", c->train.noise_decay);
    nnti_buffer_print(text, err, least < 1e8 ? ": scaled error %.3g" : ": no result", least);
    if (c->finished > trials) nnti_buffer_print(text, err, ", %zu of %zu went on", c->finished - trials, trials);
}

static void nnti_candidate_describe(const nnt_trainer *t, const nnti_candidate *c, nnti_buffer *text, nnt_error *err) {
    if (t->identifies) nnti_structure_describe(c, text, err);
    if (t->identifies) return;
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)c->train.algorithm);
    const nnti_net *net = &c->learners->net;
    const double shown = nnti_standing_of(t, c).shown;
    const size_t members = nnti_candidate_ready(c) / t->bank;
    const char *whose = t->bounds[1] < t->bounds[0]          ? ""
                        : c->train.epochs < 3 || !t->dynamic ? "training "
                                                             : "one-step training ";
    nnti_buffer_print(text, err, "%s", algorithm.text);
    for (size_t l = 0; l < net->layer_count; l += l ? 1 : 1 + net->embeddings)
        nnti_buffer_print(text, err, "%c%zu", l ? '-' : ' ', net->layers[l].view.units - (l ? 0 : net->skipped));
    if (t->dynamic) nnti_buffer_print(text, err, " (delays up to %zu)", net->max_delay);
    if (net->layer_count > 2 + net->embeddings)
        nnti_buffer_print(text, err, " %s", net->layers[1 + net->embeddings].view.activation_name);
    if (c->train.decay == NNT_DECAY_BAYESIAN) nnti_buffer_print(text, err, ", Bayesian");
    if (c->net.bins > 0) nnti_buffer_print(text, err, ", bins");
    if (c->train.relevance > 0) nnti_buffer_print(text, err, ", relevance");
    if (c->train.weight_decay > 0) nnti_buffer_print(text, err, ", weight decay %.2g", c->train.weight_decay);
    if (c->train.noise_decay > 0) nnti_buffer_print(text, err, ", noise decay %g", c->train.noise_decay);
    if (c->train.decay > 0) nnti_buffer_print(text, err, ", decay %g", c->train.decay);
    if (c->train.keep != NNT_KEEP_LAST && t->bounds[1] < t->bounds[0]) nnti_buffer_print(text, err, ", best epoch");
    if (!nnti_is_finite(shown)) nnti_buffer_print(text, err, ": no result");
    else if (t->samples.components)
        nnti_buffer_print(text, err, ": mean loss of the components %.4g", nnti_standing_of(t, c).loss);
    else if (c->train.loss == NNT_LOSS_SQUARED) nnti_buffer_print(text, err, ": %sRMSE %.4g", whose, sqrt(shown));
    else nnti_buffer_print(text, err, ": %sloss %.4g", whose, shown);
    if (t->encoding.units[t->encoding.input_units].transform) nnti_buffer_print(text, err, " after the transform,");
    nnti_buffer_print(text, err, " over %zu member%s", members, members == 1 ? "" : "s");
    if (nnti_count_failed(c, members))
        nnti_buffer_print(text, err, ", of which %zu failed in free runs", nnti_count_failed(c, members));
    if (c->weight > 0 && c->weight < 1) nnti_buffer_print(text, err, ", weight %.2g", c->weight);
    else if (c->dropped && c->behind < 1e9) nnti_buffer_print(text, err, ", handicapped loss %.3gx", c->behind);
}

NNTI_FN void nnti_search_describe(const nnt_trainer *t, const nnti_candidate *leader, nnti_buffer *text,
                                  nnt_error *err) {
    nnti_buffer_add(text, "", 0, err);
    if (t->candidate_count < 2) return;
    nnti_candidate_describe(t, leader, text, err);
    nnti_buffer_print(text, err, ", chosen");
    for (size_t i = 0; i < t->candidate_count; i++) {
        if (&t->candidates[i] == leader) continue;
        nnti_buffer_print(text, err, "\n");
        nnti_candidate_describe(t, &t->candidates[i], text, err);
    }
}
