/* A trainer's rows: which are used, which are held out, and their encoding. */
#include "model/runner.h"
#include "train/defaults.h"
#include "train/trainer.h"

static nnti_scaling nnti_scaling_for(const nnt_net_options *net, const nnt_train_options *train) {
    nnti_scaling scaling = {
        train->scale, 1, 1, net->output_activation, train->loss, net->embedding != NNT_OFF && !net->graph, NULL};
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

/* Nor can it take on a category of an input. */
static void nnti_warn_of_new_categories(nnt_trainer *t, const nnti_binding *binding, nnt_error *err) {
    const nnti_schema *schema = &binding->encoding->schema;
    const nnt_data *data = binding->data;
    for (size_t i = 0; i < schema->input_count && !err->status; i++) {
        size_t rows = 0;
        if (schema->columns[i].view.kind != NNT_KIND_CATEGORY) continue;
        for (size_t r = 0; binding->maps[i] && r < data->info.rows; r++) {
            const double index = nnti_row(data, r)[binding->columns[i]];
            rows += !nnti_is_nan(index) && binding->maps[i][(size_t)index] < 0;
        }
        if ((rows = nnti_group_count(data->group, rows, err)) != 0)
            NNTI_WARN(&t->warnings, err,
                      "rows where '%s' has a category that the earlier model lacks count it as missing: %zu; a new "
                      "model, without --from, would learn it",
                      schema->columns[i].view.name, rows);
    }
}

/* Time steps are all kept, since even an empty one takes time. */
static size_t nnti_list_rows(const nnt_trainer *t, const nnt_data *data, const nnti_binding *binding, size_t *rows,
                             nnt_error *err) {
    if (!t->dynamic) return binding ? nnti_usable_bound_rows(binding, rows, err) : nnti_usable_rows(data, rows);
    for (size_t r = 0; r < data->info.rows; r++) rows[r] = r;
    return data->info.rows;
}

NNTI_FN void nnti_trainer_list_rows(nnt_trainer *t, const nnt_data *data, nnti_grouping *grouping, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    samples->rows = NNTI_NEW(size_t, data->info.rows, err);
    if (!samples->rows) return;
    if (!t->train.from) {
        samples->own = nnti_list_rows(t, data, NULL, samples->rows, err);
    } else if (!nnti_encoding_copy(&t->encoding, &t->train.from->encoding, err) &&
               !nnti_binding_open(&samples->bindings[0], &t->encoding, data, 0, 1, err)) {
        nnti_check_classes(&samples->bindings[0], err);
        nnti_warn_of_new_categories(t, &samples->bindings[0], err);
        samples->own = nnti_list_rows(t, data, &samples->bindings[0], samples->rows, err);
    }
    samples->count = samples->own;
    t->rows = nnti_group_count(data->group, samples->own, err);
    t->skipped = nnti_group_count(data->group, data->info.rows - samples->own, err);
    if (!t->rows)
        nnti_fail(err, NNT_ERROR_DATA, "none of the %zu rows has an input, a target and a weight above zero",
                  t->skipped);
    for (size_t r = 0; t->dynamic && r < data->info.rows; r++) t->fillers += (size_t)nnti_is_filler(data, r);
    t->fillers = nnti_group_count(data->group, t->fillers, err);
    const nnti_binding *binding = t->train.from ? &samples->bindings[0] : NULL;
    if (t->train.validation == NNT_OFF && !t->train.validation_data && t->rows > NNTI_SKETCH_SIZE)
        nnti_grouping_list(grouping, data, binding, samples->rows, samples->own, err); /* no row is parted */
    else nnti_grouping_open(grouping, data, binding, samples->rows, samples->own, t->dynamic, t->train.split, err);
    t->independent = t->dynamic || !grouping->count ? 1 : (double)grouping->count / (double)t->rows;
}

static size_t nnti_folds_wanted(const nnt_train_options *train) {
    return train->validation > 0 && train->split == NNT_SPLIT_ROTATE
               ? (size_t)nnti_clamp(1 / train->validation + 0.5, 2, 1000)
               : 1;
}

/* Returns whether enough rows are held out to steer by. A sketch knows only some of the new rows, and a larger share of
 * those makes up for that. */
static int nnti_split_groups(nnt_trainer *t, const nnti_grouping *g, nnti_split split, double known, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    const size_t wanted = nnti_folds_wanted(train);
    nnti_random random = nnti_random_stream(train->seed, NNTI_STREAM_SPLIT);
    t->bounds[0] = t->bounds[1] = t->rows;
    if (wanted > 1) t->folds = nnti_max(nnti_deal_folds(g, split, wanted, &random, err), 1);
    else
        nnti_hold_out(g, split, fmin(train->validation / known, 1), train->split == NNT_SPLIT_LAST ? NULL : &random,
                      err);
    size_t least = t->rows;
    for (size_t f = 0; f < t->folds; f++) least = nnti_min(least, t->bounds[f] - t->bounds[f + 1]);
    return (double)least >= fmin(train->validation * (double)t->rows / 2, 10) && t->bounds[1] > 0;
}

/* Groups that an earlier training held out keep their fold, and those that it fitted stay among the training rows. If
 * that leaves too few to steer by, all are split anew. */
static void nnti_split_afresh(nnt_trainer *t, const nnti_grouping *g, const size_t *recalled, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    const size_t count = t->rows;
    t->folds = 1;
    t->bounds = NNTI_NEW(size_t, 2 * (nnti_folds_wanted(train) + 1), err);
    if (!t->bounds) return;
    t->bounds[0] = t->bounds[1] = count;
    if (train->validation <= 0 || count < 2) return;
    if (t->dynamic) {
        const size_t held = nnti_min(nnti_max((size_t)(train->validation * (double)count + 0.5), 1), count - 1);
        t->bounds[1] = nnti_cut_steps(g, count - held, held / 2);
        return;
    }
    const nnti_split split = {(size_t *)nnti_duplicate(recalled, g->count, sizeof(size_t), err),
                              t->deal = NNTI_NEW(size_t, count, err), t->bounds};
    const double known = train->from ? fmax(ldexp((double)train->from->sketch.limit, -32), 1e-9) : 1;
    if (split.order && !nnti_split_groups(t, g, split, known, err) && train->from) {
        for (size_t k = 0; k < g->count; k++) split.folds[k] = NNTI_OPEN;
        nnti_split_groups(t, g, split, 1, err);
    }
    nnti_free(split.folds);
    size_t unmoved = 0;
    while (!err->status && unmoved < count && t->deal[unmoved] == unmoved) unmoved++;
    if (unmoved < count) return;
    nnti_free(t->deal);
    t->deal = NULL;
}

/* Every rank makes the split of all the rows, and lists its own in the order that this gives them. */
static size_t *nnti_order_samples(nnt_trainer *t, const nnti_grouping *g, nnt_error *err) {
    const nnt_data *more = t->train.validation_data;
    size_t *rows = t->deal || more ? NNTI_NEW(size_t, g->own + (more ? more->info.rows : 0), err) : t->samples.rows;
    if (g->data->group) t->places = NNTI_NEW(size_t, t->rows, err);
    t->own_bounds = t->bounds + t->folds + 1;
    for (size_t i = 0, own = 0, f = t->folds + 1; rows && !err->status; i++) {
        while (f && t->bounds[f - 1] == i) t->own_bounds[--f] = own;
        if (i == t->rows) break;
        const size_t place = (t->deal ? t->deal[i] : i) - g->first;
        if (t->places) t->places[i] = place < g->own ? own : NNTI_NONE;
        if (place < g->own) rows[own++] = g->listed[place];
    }
    return rows;
}

/* Of time steps, only those with a target count for the targets. */
static void nnti_fit_encoding(nnt_trainer *t, const nnt_data *data, const nnt_transform *transforms, nnt_error *err) {
    nnti_scaling scaling = nnti_scaling_for(&t->net, &t->train);
    scaling.embeds &= !t->as_stored;
    scaling.transforms = transforms;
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
    if (nnti_loss_kind_of(scaling.loss).robust && !scaling.scale && scaling.centre_outputs &&
        scaling.output == NNT_ACTIVATION_LINEAR && !nnti_classifies(&t->encoding))
        nnti_scale_robustly(&t->encoding, data, rows, own ? kept : count, err);
    nnti_set_directions(t, data, err);
    nnti_free(own);
}

/* The bindings are freed by the encoding's counts, so it keeps the old one unless the new one is whole. */
NNTI_FN void nnti_trainer_refit_encoding(nnt_trainer *t, const nnt_transform *transforms, nnt_error *err) {
    nnti_encoding spare = t->encoding;
    memset(&t->encoding, 0, sizeof t->encoding);
    nnti_fit_encoding(t, t->samples.bindings->data, transforms, err);
    if (!err->status) t->encoding.schema.clock = spare.schema.clock, spare.schema.clock.column = NULL;
    nnti_encoding_free(err->status ? &t->encoding : &spare);
    if (err->status) t->encoding = spare;
}

static void nnti_trainer_encode(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    nnt_transform *transforms = nnti_choose_transforms(&t->train, data, t->samples.rows, t->samples.own, err);
    nnti_fit_encoding(t, data, transforms, err);
    if (!err->status) nnti_binding_open(&t->samples.bindings[0], &t->encoding, data, 1, 1, err);
    nnti_free(transforms);
    if (!t->dynamic || err->status) return;
    nnti_clock *clock = &t->encoding.schema.clock;
    *clock = t->clock;
    clock->column = nnti_copy_string(t->clock.column, err);
    if (!nnti_classifies(&t->encoding) && (!data->info.inputs || t->train.one_step > 0))
        clock->season = nnti_find_season(&t->samples.bindings[0], nnti_trainer_train_count(t), err);
}

static void nnti_add_validation_rows(nnt_trainer *t, const nnti_grouping *g, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    size_t *rows = samples->rows + samples->own;
    if (nnti_binding_open(&samples->bindings[1], &t->encoding, t->train.validation_data, 0, 1, err)) return;
    const size_t listed = nnti_list_rows(t, t->train.validation_data, &samples->bindings[1], rows, err);
    nnti_check_transforms(&samples->bindings[1], rows, listed, err);
    t->own_bounds[0] = samples->count += nnti_screen_validation(t, g, rows, listed, err);
    t->bounds[0] += nnti_group_count(g->data->group, samples->count - samples->own, err);
    if (t->bounds[0] == t->rows)
        nnti_fail(err, NNT_ERROR_DATA, "no validation row has both an input and a known target");
}

NNTI_FN void nnti_trainer_take_rows(nnt_trainer *t, const nnt_data *data, const nnti_grouping *g, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    const nnt_model *from = t->train.from;
    if (err->status) return;
    size_t *listed = samples->rows;
    size_t *recalled =
        nnti_sketch_recall(from && g->keys ? &from->sketch : NULL, g,
                           t->bounds ? t->folds : nnti_folds_wanted(&t->train), t->dynamic && g->keys, err);
    if (!t->bounds) nnti_split_afresh(t, g, recalled, err);
    samples->rows = err->status ? NULL : nnti_order_samples(t, g, err);
    if (!err->status && !from) nnti_trainer_encode(t, data, err);
    if (!err->status && from) nnti_check_transforms(&samples->bindings[0], samples->rows, samples->own, err);
    if (!err->status && from)
        nnti_encoding_widen(&t->encoding, &samples->bindings[0], samples->rows, nnti_trainer_train_count(t), err);
    if (!err->status) nnti_screen_split(t, g, recalled, err);
    if (!err->status && t->train.validation_data) nnti_add_validation_rows(t, g, err);
    if (!err->status && t->train.validation > 0 && t->train.split != NNT_SPLIT_LAST &&
        !strstr(t->fingerprint.bytes, " split="))
        t->drift = nnti_find_drift(g, &samples->bindings[0], err);
    nnti_free(recalled);
    if (listed != samples->rows) nnti_free(listed);
    if (err->status) return;
    samples->fitted = nnti_trainer_train_count(t);
    nnti_samples_find_constants(samples, err);
    nnti_samples_weigh(samples);
    if (t->dynamic) nnti_samples_age(samples, t->own_bounds[1], err);
}
