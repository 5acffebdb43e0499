/* Choosing one recipe for a band of values, by successive halving: the recipes that are left each fit one net to the
 * same few values, the worse half drops out, and the next round takes twice as many values. */
#include "fit/each.h"
#include "options/options.h"

enum { NNTI_TRIAL_ROWS = 1200, NNTI_FEWEST_TRIAL_VALUES = 3, NNTI_MOST_TRIAL_VALUES = 12 }; /* in the first round */

NNTI_FN void nnti_race_open(nnt_trainer *t, size_t subset, nnt_error *err) {
    nnti_race *race = &t->each->race;
    nnti_fit_job job = {subset, NULL, t->train.members, 0, 0, 0};
    nnti_buffer text = {NULL, 0, 0};
    nnti_fit_slot slot;
    memset(&slot, 0, sizeof slot);
    nnti_names_free(&race->recipes);
    memset(race, 0, sizeof *race);
    nnti_fit_slot_open(t, &slot, &job, 0);
    nnti_blame_subset(t, &slot, err);
    for (size_t i = 0; slot.trainer && i < slot.trainer->candidate_count && !err->status; i++) {
        const nnti_candidate *c = &slot.trainer->candidates[i];
        text.size = 0;
        if (!nnti_options_write(&text, &c->net, &c->train, err))
            nnti_names_add(&race->recipes, text.bytes, text.size, err);
    }
    for (; race->count < race->recipes.count; race->count++) race->alive[race->count] = race->count;
    nnti_free(text.bytes);
    nnti_fit_slot_close(&slot);
}

/* The golden ratio spreads the trials over the band, whose values are in order of size. */
static size_t nnti_trial_subset(const nnti_each *e, size_t trial) {
    const size_t size = e->band_end - e->band;
    return e->order[e->band +
                    (size < 8 ? trial % size : (size_t)(fmod(0.5 + 0.6180339887 * (double)trial, 1) * (double)size))];
}

NNTI_FN void nnti_race_list_jobs(nnt_trainer *t, nnt_error *err) {
    nnti_each *e = t->each;
    const nnti_race *race = &e->race;
    const size_t rows = e->subsets[e->order[(e->band + e->band_end) / 2]].count[0];
    const size_t trials = nnti_max(
        nnti_min(((size_t)NNTI_TRIAL_ROWS << race->round) / rows, (size_t)NNTI_MOST_TRIAL_VALUES << race->round),
        NNTI_FEWEST_TRIAL_VALUES);
    e->jobs = NNTI_NEW(nnti_fit_job, trials * race->count, err);
    for (size_t i = 0; e->jobs && i < trials * race->count; i++) {
        const size_t trial = race->trials + i % trials;
        const nnti_fit_job job = {
            nnti_trial_subset(e, trial), race->recipes.items[race->alive[i / trials]], 1, trial + 1, 0, 0};
        e->jobs[e->job_count++] = job;
    }
}

/* Once the band's fits would take more than a share of a search's budget, twice the work must lower the loss by 4%. */
static double nnti_race_score(const nnt_trainer *t, size_t recipe) {
    const nnti_each *e = t->each;
    const double trials = (double)e->race.trials,
                 nets = (double)(e->band_end - e->band) * nnti_final_job(t, e->order[e->band]).members;
    return e->race.losses[recipe] / trials +
           0.04 * log2(fmax(nets * e->race.costs[recipe] / trials / (NNTI_BUDGET / 4), 1));
}

NNTI_FN void nnti_race_judge(nnt_trainer *t, nnt_error *err) {
    nnti_each *e = t->each;
    nnti_race *race = &e->race;
    const size_t trials = e->job_count / race->count;
    double *results = NNTI_NEW(double, 2 * e->job_count, err);
    for (size_t i = 0; results && i < e->job_count; i++) {
        results[2 * i] = e->jobs[i].loss;
        results[2 * i + 1] = e->jobs[i].cost;
    }
    nnti_group_sum(t->group, results, 2 * e->job_count, err); /* of one rank's number and zeros */
    for (size_t i = 0; results && i < e->job_count; i++) {
        race->losses[race->alive[i / trials]] += results[2 * i];
        race->costs[race->alive[i / trials]] += results[2 * i + 1];
    }
    nnti_free(results);
    race->trials += trials;
    race->round++;
    for (size_t i = 1; i < race->count; i++) {
        for (size_t *place = race->alive + i;
             place > race->alive && nnti_race_score(t, *place) < nnti_race_score(t, place[-1]); place--) {
            const size_t better = *place;
            *place = place[-1];
            place[-1] = better;
        }
    }
    race->count /= 2;
    nnti_group_reconcile(t->group, race->alive, sizeof race->alive, err);
}
