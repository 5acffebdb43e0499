/* A trainer's rows: which are used, which are held out, and their encoding. */
#include "model/runner.h"
#include "train/defaults.h"
#include "train/trainer.h"

static nnti_scaling nnti_scaling_for(const nnt_net_options *net, const nnt_train_options *train) {
    nnti_scaling scaling = {train->scale, 1, 1, net->output_activation, train->loss};
    size_t layers = 0;
    for (size_t u = 0; net->graph && net->graph->units && u < net->graph->unit_count; u++)
        if (net->graph->units[u].bias == NNT_OFF) scaling.centre_inputs = scaling.centre_outputs = 0;
    while (layers < NNT_MAX_HIDDEN && net->hidden[layers] > 0) layers++;

    /* While the hidden layers are still open, the output layer may come to be any of the first three. */
    const size_t last = net->hidden[0] ? layers : 2;
    for (size_t k = 0; k <= last; k++) {
        if (net->bias[k] != NNT_OFF) continue;
        if (k == 0 || net->type == NNT_NET_CASCADE) scaling.centre_inputs = 0;
        if (k == last || !net->hidden[0]) scaling.centre_outputs = 0;
    }
    return scaling;
}

/* A model that is trained further cannot take on a class. */
static void nnti_check_classes(const nnti_binding *binding, nnt_error *err) {
    double target;
    for (size_t r = 0; nnti_classifies(binding->encoding) && r < binding->data->info.rows && !err->status; r++)
        if (nnti_binding_targets(binding, r, &target) && target < 0)
            nnti_fail(err, NNT_ERROR_DATA,
                      "row %zu has a class that the model lacks; train a new model, without --from",
                      nnti_row_number(binding->data, r));
}

/* Time steps are all kept, since even an empty one takes time. */
static size_t nnti_list_rows(const nnt_trainer *t, const nnt_data *data, const nnti_binding *binding, size_t *rows,
                             nnt_error *err) {
    if (!t->dynamic) return binding ? nnti_usable_bound_rows(binding, rows, err) : nnti_usable_rows(data, rows);
    nnti_check_time_order(data, err);
    for (size_t r = 0; r < data->info.rows; r++) rows[r] = r;
    return data->info.rows;
}

NNTI_FN void nnti_trainer_list_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    const nnt_data *more = t->train.validation_data;
    nnti_samples *samples = &t->samples;
    samples->rows = NNTI_NEW(size_t, nnti_add(data->info.rows, more ? more->info.rows : 0), err);
    if (!samples->rows) return;
    if (!t->train.from) {
        samples->own = nnti_list_rows(t, data, NULL, samples->rows, err);
    } else if (!nnti_encoding_copy(&t->encoding, &t->train.from->encoding, err) &&
               !nnti_binding_open(&samples->bindings[0], &t->encoding, data, 0, 1, err)) {
        nnti_check_classes(&samples->bindings[0], err);
        samples->own = nnti_list_rows(t, data, &samples->bindings[0], samples->rows, err);
    }
    samples->count = samples->own;
    t->rows = nnti_group_count(data->group, samples->own, err);
    t->skipped = nnti_group_count(data->group, data->info.rows - samples->own, err);
    if (!t->rows)
        nnti_fail(err, NNT_ERROR_DATA, "none of the %zu rows has an input, a target and a weight above zero",
                  t->skipped);
}

/* Time steps are cut where a record starts, if one does near the place. */
static size_t nnti_cut_in_time(const nnt_data *data, double share) {
    const size_t count = data->info.rows,
                 held = nnti_min(nnti_max((size_t)(share * (double)count + 0.5), 1), count - 1);
    return held ? nnti_nearest_start(data, count - held, held / 2) : count;
}

static void nnti_split_afresh(nnt_trainer *t, const nnt_data *data, size_t *rows, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    const size_t count = t->rows;
    const int rotate = train->validation > 0 && train->split == NNT_SPLIT_ROTATE;
    nnti_random random = nnti_random_stream(train->seed, NNTI_STREAM_SPLIT);
    t->folds = rotate ? (size_t)nnti_clamp(1 / train->validation + 0.5, 2, 1000) : 1;
    t->bounds = NNTI_NEW(size_t, 2 * (t->folds + 1), err);
    if (!t->bounds) return;
    t->bounds[0] = t->bounds[1] = count;
    if (rotate) t->folds = nnti_max(nnti_deal_folds(data, rows, count, t->folds, &random, t->bounds, err), 1);
    else if (train->validation > 0 && t->dynamic) t->bounds[1] = nnti_cut_in_time(data, train->validation);
    else if (train->validation > 0)
        t->bounds[1] -=
            nnti_hold_out(data, rows, count, train->validation, train->split == NNT_SPLIT_LAST ? NULL : &random, err);
}

/* Each row's place in their ascending order; NULL where they are in that order. */
static size_t *nnti_deal_of(const size_t *rows, size_t count, nnt_error *err) {
    size_t end = 0, ascending = 0;
    for (size_t i = 0; i < count; i++) {
        ascending += rows[i] >= end;
        end = nnti_max(end, rows[i] + 1);
    }
    if (ascending == count) return NULL;
    size_t *places = NNTI_NEW(size_t, end, err), *deal = NNTI_NEW(size_t, count, err);
    for (size_t i = 0; places && i < count; i++) places[rows[i]] = 1;
    for (size_t r = 1; places && r < end; r++) places[r] += places[r - 1];
    for (size_t i = 0; places && deal && i < count; i++) deal[i] = places[rows[i]] - 1;
    nnti_free(places);
    return deal;
}

static void nnti_trainer_split(nnt_trainer *t, const nnt_data *data, size_t *rows, nnt_error *err) {
    if (err->status) return;
    if (!t->bounds) {
        nnti_split_afresh(t, data, rows, err);
        if (!err->status) t->deal = nnti_deal_of(rows, t->rows, err);
    } else if (t->deal) {
        size_t *listed = (size_t *)nnti_duplicate(rows, t->rows, sizeof *rows, err);
        for (size_t i = 0; listed && i < t->rows; i++) rows[i] = listed[t->deal[i]];
        nnti_free(listed);
    }
    if (!t->bounds) return;
    t->own_bounds = t->bounds + t->folds + 1;
    memcpy(t->own_bounds, t->bounds, (t->folds + 1) * sizeof *t->bounds);
}

/* All that a split looks at in the usable rows of all shards: where records start, or each row's class. */
static nnt_data *nnti_skeleton_of(const nnt_trainer *t, const nnt_data *shard, nnt_error *err) {
    const size_t own = t->samples.own, *rows = t->samples.rows;
    nnt_data *skeleton = nnti_data_new(1, err);
    if (!skeleton || t->train.validation <= 0) return skeleton;
    skeleton->info.rows = t->dynamic ? t->rows : 0;
    if (t->dynamic) {
        unsigned char *breaks = skeleton->breaks = NNTI_NEW(unsigned char, t->rows, err);
        for (size_t i = 0; breaks && i < own; i++) breaks[i] = (unsigned char)nnti_starts_record(shard, i);
        nnti_group_gather(shard->group, breaks, own, 1, err);
    } else if (shard->info.task == NNT_TASK_CLASSIFY) {
        const char *name = shard->columns[shard->targets[0]].view.name;
        double *keys = NNTI_NEW(double, t->rows, err), *row;
        skeleton->columns->view.name = nnti_copy_string(name, err);
        skeleton->info.task = NNT_TASK_CLASSIFY;
        nnti_data_give_role(skeleton, 0, NNT_ROLE_TARGET);
        for (size_t i = 0; keys && i < own; i++)
            keys[i] = nnti_class_key(nnti_row(shard, rows[i]), shard->targets, shard->info.targets);
        const size_t count = nnti_group_gather(shard->group, keys, own, sizeof *keys, err);
        for (size_t i = 0; keys && i < count && (row = nnti_data_add_row(skeleton, err)) != NULL; i++) *row = keys[i];
        nnti_free(keys);
    }
    return skeleton;
}

/* Every rank makes the split of all the rows, and keeps its own in the order that this gives them. */
static void nnti_split_shards(nnt_trainer *t, const nnt_data *shard, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    size_t first = 0, *listed = (size_t *)nnti_duplicate(samples->rows, samples->own, sizeof(size_t), err);
    nnti_group_meet(shard->group, samples->own, err);
    for (int r = 0; r < shard->group->rank; r++) first += (size_t)shard->group->cards[r].own;
    nnt_data *skeleton = nnti_skeleton_of(t, shard, err);
    size_t *places = t->places = NNTI_NEW(size_t, t->rows, err);
    for (size_t i = 0; places && i < t->rows; i++) places[i] = i;
    if (places) nnti_trainer_split(t, skeleton, places, err);
    for (size_t i = 0, own = 0, f = t->folds + 1; places && !err->status && i <= t->rows; i++) {
        while (f && t->bounds[f - 1] == i) t->own_bounds[--f] = own;
        if (i == t->rows) break;
        const int here = places[i] >= first && places[i] - first < samples->own;
        if (here) samples->rows[own] = listed[places[i] - first];
        places[i] = here ? own++ : NNTI_NONE;
    }
    nnt_data_free(skeleton);
    nnti_free(listed);
}

/* Of time steps, only those with a target count for the targets. */
static void nnti_trainer_encode(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    nnti_scaling scaling = nnti_scaling_for(&t->net, &t->train);
    size_t count = nnti_trainer_train_count(t), *own = t->dynamic ? NNTI_NEW(size_t, count, err) : NULL, kept = 0;
    for (size_t r = 0; own && r < count; r++)
        if (nnti_has_target(data, r) && nnti_row_weight(data, r) > 0) own[kept++] = r;
    if (own && !nnti_group_count(data->group, kept, err))
        nnti_fail(err, NNT_ERROR_DATA, "none of the %zu training rows has a target and a weight above zero",
                  t->bounds[1]);
    if (t->net.graph && scaling.output == NNT_ACTIVATION_LINEAR) scaling.output = nnti_graph_range(&t->shape);
    const size_t *rows = own ? own : t->samples.rows;
    if (own && !err->status)
        nnti_encoding_fit_steps(&t->encoding, data, own, kept, t->samples.rows, count, &scaling, err);
    else if (!err->status) nnti_encoding_fit(&t->encoding, data, rows, count, &scaling, err);
    count = own ? kept : count;
    if (!err->status) nnti_binding_open(&t->samples.bindings[0], &t->encoding, data, 1, 1, err);
    if (scaling.loss == NNT_LOSS_HUBER && !scaling.scale && scaling.centre_outputs &&
        scaling.output == NNT_ACTIVATION_LINEAR && !nnti_classifies(&t->encoding))
        nnti_scale_robustly(&t->encoding, data, rows, count, err);
    nnti_free(own);
}

NNTI_FN void nnti_trainer_take_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    const nnt_data *more = t->train.validation_data;
    if (data->group) nnti_split_shards(t, data, err);
    else nnti_trainer_split(t, data, samples->rows, err);
    if (err->status) return;
    if (!t->train.from) nnti_trainer_encode(t, data, err);
    else nnti_encoding_widen(&t->encoding, &samples->bindings[0], samples->rows, nnti_trainer_train_count(t), err);
    if (more && !err->status && !nnti_binding_open(&samples->bindings[1], &t->encoding, more, 0, 1, err)) {
        t->own_bounds[0] = samples->count +=
            nnti_list_rows(t, more, &samples->bindings[1], samples->rows + samples->own, err);
        t->bounds[0] += nnti_group_count(data->group, samples->count - samples->own, err);
        if (t->bounds[0] == t->rows)
            nnti_fail(err, NNT_ERROR_DATA, "no validation row has both an input and a known target");
    }
    if (err->status) return;
    nnti_samples_weigh(samples);
    if (t->dynamic) nnti_samples_age(samples, t->own_bounds[1], err);
}
