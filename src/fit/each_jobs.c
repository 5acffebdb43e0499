/* Running the fits of the values' subsets, and passing their results between ranks. */
#include "fit/each.h"
#include "io/container.h"
#include "io/model_sections.h"

/* The work between two calls of the callback, for each thread, and what opening a job counts for. Both are in
 * thousands of multiply-adds. */
enum { NNTI_WORK_SLICE = 2000000, NNTI_OPENING = 10000 };

/* Many values share the time that few would have. */
NNTI_FN nnti_fit_job nnti_final_job(const nnt_trainer *t, size_t subset) {
    const nnti_each *e = t->each;
    const size_t recipe = e->subsets[subset].recipe;
    nnti_fit_job job = {subset, recipe == NNTI_NONE ? NULL : e->recipes.items[recipe], t->train.members, 0, 0, 0};
    if (!job.members && !t->train.algorithm)
        job.members =
            subset == e->count ? 3 : (int)nnti_clamp(100 / sqrt((double)e->trainable), 3, NNTI_FULL_COMMITTEE);
    return job;
}

NNTI_FN void nnti_fit_slot_open(const nnt_trainer *t, nnti_fit_slot *slot, nnti_fit_job *job, size_t threads) {
    const nnti_subset *subset = &t->each->subsets[job->subset];
    nnt_train_options train = t->train;
    nnti_origin origin = {NULL, job->recipe, NULL, NULL};
    nnti_wire checkpoint;
    slot->job = job;
    for (size_t set = 0; set < 2; set++) slot->data[set] = nnti_subset_data(t, job->subset, set, &slot->err);
    train.validation_data = slot->data[1];
    train.members = job->members;
    train.seed += job->trial;
    const int unscored = (t->train.algorithm || job->members == 1) && subset->count[0] < NNTI_FEWEST_TO_SPLIT;
    if ((job->trial || unscored) && train.validation == 0 && !slot->data[1]) train.validation = 0.2;
    if (unscored && train.validation > 0 && !train.keep && !train.patience)
        train.keep = NNT_KEEP_LAST; /* or its score would be luck */
    train.threads = (int)nnti_max(threads, 1);
    if (!threads || !t->each->on_device)
        train.device = NULL, train.device_memory = train.tune = train.work_items = train.tf32 = 0;
    train.time_limit = 0;
    train.callback = NULL;
    train.group = NULL;
    train.spread = NNT_SPREAD_AUTO;
    if (!job->trial && subset->bytes.size) {
        checkpoint =
            nnti_container_open(NNTI_CHECKPOINT, subset->bytes.bytes, subset->bytes.size, "a value's fit", &slot->err);
        origin.checkpoint = &checkpoint;
    }
    if (!slot->err.status) slot->trainer = nnti_trainer_open(slot->data[0], &t->net, &train, origin, &slot->err);
}

NNTI_FN void nnti_fit_slot_close(nnti_fit_slot *slot) {
    nnt_trainer_free(slot->trainer);
    for (size_t set = 0; set < 2; set++) nnt_data_free(slot->data[set]), slot->data[set] = NULL;
    slot->trainer = NULL;
    if (!slot->err.status) slot->job = NULL;
}

static void nnti_fit_slot_finish(nnti_each *e, nnti_fit_slot *slot) {
    nnti_fit_job *job = slot->job;
    nnti_subset *subset = &e->subsets[job->subset];
    if (job->trial) {
        job->loss = log(nnti_clamp(nnti_candidate_loss(slot->trainer, nnti_leader(slot->trainer)), 1e-12, 1e6));
        job->cost = nnti_spent_on(nnti_leader(slot->trainer));
    } else {
        nnt_model *model = nnt_trainer_model(slot->trainer, &slot->err);
        if (model && model->report.stop == NNT_STOP_DIVERGED)
            nnti_fail(&slot->err, NNT_ERROR_DIVERGED, "%s", model->report.stop_reason);
        subset->bytes.size = 0;
        nnti_model_write(model, &subset->bytes, &slot->err);
        subset->state = slot->err.status ? NNTI_UNTRAINED : NNTI_TRAINED;
        subset->unsent = 1;
        if (slot->err.status) subset->bytes.size = 0;
        nnt_model_free(model);
    }
    nnti_fit_slot_close(slot);
    nnti_shared_add(&e->finished, 1);
}

/* Returns whether the slot has a job. Where there are few, they share the threads. */
static int nnti_fit_slot_fill(const nnt_trainer *t, nnti_fit_slot *slot) {
    nnti_each *e = t->each;
    const size_t ranks = (size_t)nnti_group_size(t->group), own = nnti_ceil_div(e->job_count, ranks);
    if (slot->job) return !slot->err.status;
    const size_t next = (size_t)nnti_shared_add(&e->taken, 1) * ranks + (size_t)nnti_group_rank(t->group);
    if (next >= e->job_count) return 0;
    nnti_fit_slot_open(t, slot, &e->jobs[next], nnti_max(e->threads / nnti_min(own, e->slot_count), 1));
    nnti_shared_add(&e->work_left, -NNTI_OPENING);
    return !slot->err.status;
}

/* Runs some epochs on the slot's own engine, and returns their work. */
static long nnti_fit_slot_run(nnti_each *e, nnti_fit_slot *slot) {
    nnt_trainer *own = slot->trainer;
    const double cost = own->candidates->epoch_cost * (double)own->running_count / 1000 + 1;
    const double epochs = nnti_clamp((double)NNTI_WORK_SLICE / 50 / cost, 1, 50);
    const nnt_stop stop = nnt_trainer_run(own, (long)epochs, &slot->err);
    if (slot->err.status) return 0;
    if (own->running_count) slot->train_loss = own->running[0]->train_loss;
    if (own->running_count) slot->validation_loss = own->running[0]->validation_loss;
    if (stop) nnti_fit_slot_finish(e, slot);
    return (long)fmin(epochs * cost, NNTI_WORK_SLICE);
}

/* A thread takes one job after another through its slot. */
static void nnti_each_work_part(void *context, size_t part, size_t parts) {
    const nnt_trainer *t = (const nnt_trainer *)context;
    nnti_each *e = t->each;
    (void)parts;
    for (long left = nnti_shared_add(&e->work_left, 0); left > 0 && nnti_fit_slot_fill(t, &e->slots[part]);)
        left = nnti_shared_add(&e->work_left, -nnti_fit_slot_run(e, &e->slots[part]));
}

/* Beside a population, the threads fill the slots, and go on with the fits that have no net in it. */
static void nnti_each_serve_part(void *context, size_t part, size_t parts) {
    const nnt_trainer *t = (const nnt_trainer *)context;
    nnti_each *e = t->each;
    for (size_t i = part; i < e->slot_count; i += parts) {
        nnti_fit_slot *slot = &e->slots[i];
        for (int turn = 0; turn < 2; turn++) {
            slot->taken = 0;
            if (!nnti_fit_slot_fill(t, slot)) break;
            slot->taken =
                nnti_trainer_list_taken(slot->trainer, nnti_trainer_list_active(slot->trainer), t->engine->population);
            if (!slot->taken && !turn) nnti_fit_slot_run(e, slot);
        }
    }
}

static void nnti_each_launch(const nnt_trainer *t, nnt_error *err) {
    const nnti_each *e = t->each;
    nnti_buffer list = {NULL, 0, 0};
    for (const nnti_fit_slot *slot = e->slots; slot < e->slots + e->slot_count; slot++)
        if (slot->taken) nnti_buffer_add(&list, slot->trainer->running, slot->taken * sizeof(nnti_learner *), err);
    if (list.size && !err->status)
        t->engine->population->advance(t->engine->population, (nnti_learner **)(void *)list.bytes,
                                       list.size / sizeof(nnti_learner *), INT32_MAX, err);
    nnti_free(list.bytes);
}

NNTI_FN void nnti_blame_subset(const nnt_trainer *t, const nnti_fit_slot *slot, nnt_error *err) {
    if (slot->err.status)
        nnti_fail(err, slot->err.status, "for %s: %s", nnti_name_subset(t, slot->job->subset).text, slot->err.message);
}

NNTI_FN void nnti_each_work(nnt_trainer *t, nnt_error *err) {
    nnti_each *e = t->each;
    e->work_left = (long)nnti_min(e->slot_count, 500) * NNTI_WORK_SLICE;
    nnti_pool_run(e->pool, e->slot_count, t->engine->population ? nnti_each_serve_part : nnti_each_work_part, t);
    for (size_t i = 0; i < e->slot_count; i++) nnti_blame_subset(t, &e->slots[i], err);
    if (t->engine->population) nnti_each_launch(t, err);
}

NNTI_FN void nnti_each_save_slots(nnt_trainer *t, nnt_error *err) {
    const nnti_each *e = t->each;
    for (const nnti_fit_slot *slot = e->slots; slot < e->slots + e->slot_count; slot++) {
        if (!slot->trainer || slot->job->trial || slot->err.status) continue;
        nnti_subset *subset = &e->subsets[slot->job->subset];
        subset->bytes.size = 0;
        nnti_checkpoint_write(slot->trainer, &subset->bytes, err);
        if (err->status) subset->bytes.size = 0;
        subset->unsent = 1;
    }
    nnti_each_exchange(t, err);
}

NNTI_FN void nnti_wire_subset(nnti_wire *wire, const nnti_each *e, nnti_subset *subset) {
    const size_t trained = nnti_wire_size(wire, subset->state == NNTI_TRAINED, 1, "flag");
    NNTI_FIELD(subset->recipe, nnti_wire_size(wire, subset->recipe + 1, e->recipes.count, "recipe") - 1);
    const size_t size = nnti_wire_count(wire, subset->bytes.size, 1, "length of a value's fit");
    if (wire->out) nnti_buffer_add(wire->out, subset->bytes.bytes, size, wire->err);
    if (wire->out || !size) return;
    subset->bytes.size = 0;
    subset->state = trained ? NNTI_TRAINED : NNTI_UNTRAINED;
    if (nnti_buffer_add(&subset->bytes, wire->at, size, wire->err)) subset->state = NNTI_UNTRAINED;
    wire->at += size;
}

NNTI_FN void nnti_each_exchange(nnt_trainer *t, nnt_error *err) {
    const nnti_each *e = t->each;
    nnti_buffer own = {NULL, 0, 0};
    nnti_wire wire = {&own, NULL, NULL, err};
    if (!t->group) return;
    for (size_t k = 0; k <= e->count; k++) {
        if (e->subsets[k].unsent) nnti_wire_bits(&wire, k, 8);
        if (e->subsets[k].unsent) nnti_wire_subset(&wire, e, &e->subsets[k]);
        e->subsets[k].unsent = 0;
    }
    void *all = nnti_group_collect(t->group, own.bytes, &own.size, 1, err);
    for (wire = nnti_wire_over(all, own.size, err); wire.at < wire.end && !err->status;)
        nnti_wire_subset(&wire, e, &e->subsets[nnti_wire_size(&wire, 0, e->count, "value")]);
    nnti_free(all);
    nnti_free(own.bytes);
}
