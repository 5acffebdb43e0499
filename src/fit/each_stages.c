/* The order of the stages of a fit for each value, and their checkpoint. */
#include "fit/each.h"
#include "io/container.h"

enum { NNTI_BAND_RATIO = 8 }; /* of the most rows to the fewest, among values that share a recipe */
enum { NNTI_MOST_SLOTS = 1024 };

/* That of a value of middling size, for all. A recipe takes about a fiftieth of what a whole search is planned for. */
static nnti_workload nnti_each_workload(const nnt_trainer *t, nnt_error *err) {
    const nnti_each *e = t->each;
    const double values = ceil((double)e->trainable / nnti_group_size(t->group)),
                 fits = values / (t->train.algorithm ? 1 : 50);
    nnti_workload work = nnti_trainer_workload(t);
    nnti_fit_job job = {e->order[e->trainable / 2], NULL, t->train.members, 0, 0, 0};
    nnti_fit_slot slot;
    memset(&slot, 0, sizeof slot);
    nnti_fit_slot_open(t, &slot, &job, 0);
    nnti_blame_subset(t, &slot, err);
    const nnti_workload one = slot.trainer ? nnti_trainer_workload(slot.trainer) : work;
    work.nets = values * one.nets;
    work.multiply_adds = fits * one.multiply_adds;
    work.epochs = fits * one.epochs;
    work.steps = fits * one.steps;
    work.lm_weights = one.lm_weights;
    work.lm_products = one.lm_products;
    nnti_fit_slot_close(&slot);
    return work;
}

NNTI_FN void nnti_each_open(nnt_trainer *t, nnt_error *err) {
    nnti_each *e = t->each = NNTI_NEW(nnti_each, 1, err);
    if (e) nnti_each_list_rows(t, err);
    if (!e || err->status) return;
    const nnti_workload work = nnti_each_workload(t, err);
    t->engine = err->status ? NULL : nnti_open_engine(&work, err);
    if (!t->engine) return;
    e->on_device = !t->engine->population && strcmp(t->engine->device, "cpu") != 0;
    e->threads = work.threads;
    e->pool = nnti_pool_create(e->on_device ? 1 : e->threads, err);
    const size_t slots =
        t->engine->population ? nnti_min(e->trainable + 256, NNTI_MOST_SLOTS) : nnti_pool_size(e->pool);
    e->slots = NNTI_NEW(nnti_fit_slot, slots, err);
    if (e->slots) e->slot_count = slots;
    if (err->status || t->train.algorithm) return;
    nnti_race_open(t, e->count, err);
    if (e->race.count)
        e->subsets[e->count].recipe =
            nnti_names_add(&e->recipes, *e->race.recipes.items, strlen(*e->race.recipes.items), err);
    e->race.count = 0;
}

static void nnti_list_final_jobs(nnt_trainer *t, const size_t *subsets, size_t count, nnt_error *err) {
    nnti_each *e = t->each;
    e->jobs = NNTI_NEW(nnti_fit_job, count, err);
    for (size_t i = 0; e->jobs && i < count; i++)
        if (e->subsets[subsets[i]].state == NNTI_UNTRAINED) e->jobs[e->job_count++] = nnti_final_job(t, subsets[i]);
}

/* Returns 0 where there is none. */
static int nnti_next_band(nnt_trainer *t, nnt_error *err) {
    nnti_each *e = t->each;
    e->band = e->band_end;
    if (e->band == e->trainable) return 0;
    const nnti_subset *largest = &e->subsets[e->order[e->band]];
    while (e->band_end < e->trainable &&
           NNTI_BAND_RATIO * e->subsets[e->order[e->band_end]].count[0] > largest->count[0])
        e->band_end++;
    if (!t->train.algorithm && largest->recipe == NNTI_NONE)
        nnti_race_open(t, e->order[(e->band + e->band_end) / 2], err);
    return 1;
}

/* The stage that it lists may have no jobs. */
static void nnti_next_stage(nnt_trainer *t, nnt_error *err) {
    nnti_each *e = t->each;
    nnti_race *race = &e->race;
    if (race->count > 1 && e->job_count) nnti_race_judge(t, err);
    nnti_free(e->jobs);
    e->jobs = NULL;
    e->job_count = 0;
    e->taken = 0;
    e->finished = 0;
    if (e->subsets[e->count].state != NNTI_TRAINED) nnti_list_final_jobs(t, &e->count, 1, err);
    else if (!race->count && !nnti_next_band(t, err)) t->stop = NNT_STOP_EPOCHS;
    if (e->jobs || t->stop || err->status) return;
    if (race->count > 1) {
        nnti_race_list_jobs(t, err);
        return;
    }
    const char *winner = race->count ? race->recipes.items[*race->alive] : NULL;
    for (size_t i = e->band; winner && i < e->band_end; i++)
        e->subsets[e->order[i]].recipe = nnti_names_add(&e->recipes, winner, strlen(winner), err);
    race->count = 0;
    nnti_list_final_jobs(t, e->order + e->band, e->band_end - e->band, err);
}

NNTI_FN void nnti_each_advance(nnt_trainer *t, nnt_progress *progress, nnt_error *err) {
    nnti_each *e = t->each;
    while (!e->job_count && !t->stop && !err->status) nnti_next_stage(t, err);
    if (!t->stop && !err->status) nnti_each_work(t, err);
    nnti_each_exchange(t, err);
    const size_t finished = nnti_group_count(t->group, (size_t)e->finished, err);
    progress->round = t->round + 1;
    progress->nets = e->job_count;
    progress->epoch = (long)finished;
    progress->epochs = (long)e->job_count;
    progress->train_loss = e->slots->train_loss;
    progress->validation_loss = e->slots->validation_loss;
    if (finished < e->job_count || err->status) return;
    t->round++;
    do nnti_next_stage(t, err);
    while (!e->job_count && !t->stop && !err->status);
}

/* As it stood before the present round. */
static void nnti_wire_race(nnti_wire *wire, nnti_each *e) {
    nnti_race *race = &e->race;
    if (!nnti_wire_size(wire, race->count > 1, 1, "flag")) return;
    NNTI_SIZE(e->band_end, e->trainable, "band of values");
    NNTI_SIZE(e->band, e->band_end, "band of values");
    NNTI_SIZE(race->round, 3, "round");
    NNTI_SIZE(race->trials, 1000, "number of trials");
    if (!wire->out) nnti_names_free(&race->recipes);
    nnti_wire_names(wire, &race->recipes);
    NNTI_SIZE(race->count, race->recipes.count, "number of recipes");
    if (!nnti_wire_expect(wire, e->band < e->band_end && race->count && race->recipes.count <= NNTI_MOST_CANDIDATES,
                          "race"))
        return;
    for (size_t i = 0; i < race->count; i++) {
        NNTI_SIZE(race->alive[i], race->recipes.count - 1, "recipe");
        NNTI_DOUBLE(race->losses[race->alive[i]]);
        NNTI_DOUBLE(race->costs[race->alive[i]]);
    }
}

/* With other epochs, all starts again. */
static void nnti_wire_each(nnti_wire *wire, nnt_trainer *t) {
    nnti_each *e = t->each;
    nnti_wire_bits(wire, nnti_each_input(t->samples.bindings->data), 8);
    if (nnti_wire_bits(wire, (uint64_t)t->train.epochs, 8) != (uint64_t)t->train.epochs) return;
    if (!wire->out) nnti_names_free(&e->recipes);
    nnti_wire_names(wire, &e->recipes);
    nnti_wire_expect(wire, nnti_wire_bits(wire, e->count, 8) == e->count, "number of values");
    for (size_t k = 0; k <= e->count && !wire->err->status; k++) nnti_wire_subset(wire, e, &e->subsets[k]);
    nnti_wire_race(wire, e);
}

NNTI_FN void nnti_each_write(nnt_trainer *t, nnti_wire *checkpoint) {
    nnti_each_save_slots(t, checkpoint->err);
    const size_t start = nnti_section_open(checkpoint, "EACH");
    nnti_wire_each(checkpoint, t);
    nnti_section_close(checkpoint, start);
}

NNTI_FN void nnti_each_read(nnt_trainer *t, nnti_wire checkpoint) {
    nnti_wire wire = nnti_find_section(checkpoint, "EACH");
    nnti_wire_each(&wire, t);
    t->stop = NNT_STOP_RUNNING;
}

NNTI_FN void nnti_each_close(nnt_trainer *t) {
    nnti_each *e = t->each;
    for (size_t i = 0; i < e->slot_count; i++) nnti_fit_slot_close(&e->slots[i]);
    for (size_t k = 0; e->subsets && k <= e->count; k++) nnti_free(e->subsets[k].bytes.bytes);
    for (size_t set = 0; set < 2; set++) nnt_data_free(e->columns[set]), nnti_free(e->rows[set]);
    nnti_names_free(&e->recipes);
    nnti_names_free(&e->race.recipes);
    nnti_pool_free(e->pool);
    nnti_free(e->slots);
    nnti_free(e->jobs);
    nnti_free(e->order);
    nnti_free(e->subsets);
    nnti_free(e->keys);
    nnti_free(e);
}
