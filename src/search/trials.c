/* The race among a dynamic net's structures. In the first round each candidate trains its trials, which rolling runs on
 * the held-out rows then judge. In the second the best go on, on more rows, and make the model. */
#include "model/runner.h"
#include "search/search.h"

/* Each horizon counts as it does in one long run. The run on measured targets must be sound too. */
static double nnti_plant_error(const double *sums, double one_step) {
    double count = 0, squares = 0;
    for (size_t b = 0; b < NNTI_HORIZONS; b++, sums += 2) {
        const double weight = fmin(ldexp(1, (int)b), sums[0]);
        count += weight;
        squares += weight * sums[1] / fmax(sums[0], 1);
    }
    return count > 0 ? sqrt(fmax(squares / count, one_step / 4)) : 1e9;
}

/* Up to two seasons ahead, or some fifteen steps. The mean is geometric, or chaos would make all models look alike. */
static double nnti_series_error(const double *sums, double one_step, int season) {
    double count = 0, logarithms = 0;
    for (int b = 0; b < ilogb(fmax(4.0 * season, 16)) && sums[0] > 0; b++, sums += 2) {
        count += b + 1;
        logarithms += (b + 1) * log(sums[1] / sums[0] + 1e-30);
    }
    return count > 0 ? sqrt(one_step * exp(logarithms / count)) : 1e9;
}

/* The mean over the targets that were measured. */
static double nnti_rolling_error(const nnt_trainer *t, const double *sums) {
    double total = 0;
    for (size_t k = 0; k < t->encoding.output_units; k++, sums += (size_t)2 * NNTI_BAND_SIZE) {
        const double *fed = sums + (size_t)2 * NNTI_HORIZONS;
        if (fed[0] <= 0) continue;
        total += t->encoding.input_units ? nnti_plant_error(sums, fed[1] / fed[0])
                                         : nnti_series_error(sums, fed[1] / fed[0], t->candidates->net.difference);
    }
    return total > 0 ? total / (double)t->encoding.output_units : 1e9;
}

NNTI_FN double nnti_held_out_error(const nnt_trainer *t, const nnt_model *model, nnt_error *err) {
    const nnti_samples *samples = &t->samples;
    const size_t separate = samples->bindings[1].data != NULL, begin = separate ? samples->own : 0;
    const nnti_test test = {nnt_runner_create(model, err), &samples->bindings[separate], samples->rows + begin,
                            samples->count - begin, 0};
    nnt_runner_set_feedback(test.runner, t->train.warmup, 0, err);
    double *sums = nnti_roll(&test, t->own_bounds[1] - begin, err);
    double error = sums ? nnti_rolling_error(t, sums) : 0;
    nnti_group_reconcile(t->group, &error, sizeof error, err);
    nnt_runner_free(test.runner);
    nnti_free(sums);
    return error;
}

/* A short stretch may flatter a net, and so the linear model has the benefit of the doubt. Where trials have failed in
 * free runs, their siblings may have passed by luck. These risks are mild, or a net that ignores the dynamics would
 * beat one that has learnt them. One that the user's own options rule out counts only if no other is sound. */
NNTI_FN double nnti_judged_error(const nnt_trainer *t, const nnti_candidate *c, size_t index) {
    const nnti_learner *learner = &c->learners[index];
    const nnti_learner *judged = learner->fold ? nnti_trial_of(c, index) : learner;
    const double held = (double)(t->bounds[0] - t->bounds[1]) + 1;
    const double doubt = t->encoding.input_units ? (c->net.hidden[0] > 0 ? 1 + 1 / sqrt(held) : 1)
                         : c != t->candidates    ? 1 + 4 / sqrt(held)
                                                 : 1;
    double risk = 1 + learner->runs.failed + log1p(10 * fmax(learner->runs.stray - 0.25, 0));
    for (size_t i = 0; i < nnti_trials(c); i++) risk += c->learners[i].runs.failed / (double)nnti_trials(c);
    const int unwanted = c->net.hidden[0] < 0 && t->net.hidden[0] > 0;
    if (learner->stop == NNT_STOP_DIVERGED) return 1e30;

    /* The held-out rows may show a regime that the trial never saw. So the final net's own fit counts as much. */
    if (learner->fold && t->encoding.input_units && learner->runs.whole > 0 && judged->runs.held_out > 0)
        risk *= sqrt(learner->runs.whole / judged->runs.held_out);
    return fmax(fmax(judged->runs.held_out, learner->runs.whole - 2 * judged->runs.whole), 1e-7) * doubt * risk *
           (unwanted ? 100 : 1);
}

/* Of the latest round that has ended, or else of the first. */
static int nnti_counts_now(const nnt_trainer *t, const nnti_candidate *c, size_t index) {
    int finals = 0;
    for (const nnti_candidate *o = t->candidates; o < t->candidates + t->candidate_count; o++)
        finals |= o->finished > nnti_trials(o);
    return index < nnti_candidate_ready(c) && finals == (index >= nnti_trials(c));
}

NNTI_FN double nnti_structure_error(const nnt_trainer *t, const nnti_candidate *c) {
    double least = DBL_MAX;
    for (size_t i = 0; i < c->count; i++)
        if (nnti_counts_now(t, c, i)) least = fmin(least, nnti_judged_error(t, c, i));
    return least;
}

/* More held-out rows tell smaller differences. */
static double nnti_share_for(const nnt_trainer *t, double error, double least) {
    return pow(least / error, nnti_clamp(sqrt((double)(t->bounds[0] - t->bounds[1])) / 6, 3, 10));
}

/* A plant that integrates would drift away from any member that does not. */
static int nnti_may_join(const nnt_trainer *t, const nnti_candidate *c, const nnti_candidate *leader) {
    return !t->encoding.input_units || leader->net.difference <= 0 || c->net.difference > 0;
}

/* The trials that count in the place of the nets that go on from them, where those hold nothing out, are for `scoring`.
 */
NNTI_FN nnti_selection nnti_select_members(const nnt_trainer *t, const nnti_candidate *leader, int scoring,
                                           nnt_error *err) {
    const double least = nnti_structure_error(t, leader);
    nnti_selection s = {leader, NNTI_NEW(nnti_learner *, t->candidate_count * (size_t)leader->train.members, err), 0, 0,
                        0};
    for (size_t k = 0; s.learners && k <= t->candidate_count; k++) {
        const nnti_candidate *c = k ? &t->candidates[k - 1] : leader;
        for (size_t i = k && c == leader ? c->count : 0; i < c->count; i++) {
            const double share = nnti_share_for(t, nnti_judged_error(t, c, i), least);
            const int wanted =
                t->train.members && t->round > 1 ? c->learners[i].stop != NNT_STOP_DIVERGED : share > 0.1;
            if (!nnti_counts_now(t, c, i) || !(wanted || share >= 1) || !nnti_may_join(t, c, leader)) continue;
            s.learners[s.count] = scoring && c->learners[i].fold ? nnti_trial_of(c, i) : &c->learners[i];
            s.learners[s.count++]->share = fmax(share, 1e-4);
        }
    }
    if (s.learners && s.count == 1) s.learners[0]->share = 0;
    return s;
}

NNTI_FN int nnti_next_structure_round(nnt_trainer *t, const nnti_candidate *leader, nnt_error *err) {
    nnti_candidate *const end = t->candidates + t->candidate_count;
    size_t wanted[NNTI_MOST_STORED_CANDIDATES] = {0};
    if (t->round > 1 || (t->round && t->bounds[1] == t->bounds[0])) return 0;
    for (size_t k = 0; k < t->candidate_count; k++) wanted[k] = nnti_trials(&t->candidates[k]);
    const double least = nnti_structure_error(t, leader);
    double left = 2 * nnti_budget(t);
    for (int taken = 0; t->round && taken < (t->train.members ? t->train.members : 10); taken++) {
        nnti_candidate *best = NULL;
        double error = DBL_MAX;
        for (nnti_candidate *c = t->candidates; c < end; c++) {
            const size_t next = wanted[c - t->candidates];
            const double own = next < 2 * nnti_trials(c) && nnti_may_join(t, c, leader)
                                   ? nnti_judged_error(t, c, (size_t)(nnti_trial_of(c, next) - c->learners))
                                   : DBL_MAX;
            if (own < error) best = c, error = own;
        }
        if (!best) break;
        left -= best->epoch_cost * (double)nnti_final_epochs(t, best);
        if (taken && !t->train.members &&
            (nnti_share_for(t, error, least) < (t->refits ? 0.1 : 0.01) || (taken > 1 && left < 0)))
            break;
        wanted[best - t->candidates]++;
    }
    t->round++;
    t->epoch = 0;
    t->round_nets = 0;
    for (nnti_candidate *c = t->candidates; c < end; c++) nnti_candidate_grow(t, c, wanted[c - t->candidates], err);
    return 1;
}
