/* Cross-validation. */
#include "data/steps.h"
#include "fit/checkpoint.h"
#include "model/runner.h"
#include "options/options.h"
#include "train/defaults.h"

/* Fold f is the rows from bounds[f + 1] to bounds[f]. */
typedef struct nnti_folding {
    const nnt_data *data;
    size_t *rows, *bounds, *others;
    size_t count, folds;
    int in_time;
} nnti_folding;

static int nnti_trains_on_time_steps(const nnt_data *data, const nnt_net_options *given, nnt_train_options *train,
                                     nnt_error *err) {
    nnt_net_options net;
    nnt_train_options settled = *train;
    memset(&net, 0, sizeof net);
    if (given) net = *given;
    if (nnti_options_check(&net, train, err)) return 0;
    nnti_choose_task(&net, &settled, data, err);
    int dynamic = train->from ? train->from->info.longest_delay > 0 : nnti_is_dynamic(net.type);
    for (size_t i = 0; net.graph && net.graph->connections && i < net.graph->connection_count; i++)
        dynamic |= net.graph->connections[i].delay > 0;
    return dynamic;
}

/* The stretches lie after the last rows that an earlier training saw. Returns whether none is empty. */
static int nnti_cut_time_steps(const nnti_folding *f, const nnti_grouping *g, const size_t *recalled) {
    size_t first = f->count, seen = 0;
    for (; first && seen < 8; first--) seen = recalled[first - 1] == NNTI_OPEN ? 0 : seen + 1;
    first += seen;
    for (size_t k = 1; k <= f->folds; k++) {
        const size_t even = first + (size_t)((uint64_t)(f->count - first) * (f->folds + 1 - k) / (f->folds + 1));
        f->bounds[k] = nnti_cut_steps(g, even, (f->count - first) / (f->folds + 1) / 3);
        if (f->bounds[k] >= f->bounds[k - 1] || f->bounds[k] <= first) return 0;
    }
    return 1;
}

static void nnti_folding_split(nnti_folding *f, const nnti_grouping *g, const nnt_train_options *train, int dynamic,
                               nnt_error *err) {
    nnti_random random = nnti_random_stream(~train->seed, NNTI_STREAM_SPLIT);
    const nnti_split split = {nnti_sketch_recall(train->from ? &train->from->sketch : NULL, g, 0, dynamic, err),
                              f->others, f->bounds};
    if (!split.folds) return;
    f->in_time = dynamic || g->times || train->split == NNT_SPLIT_LAST;
    const int filled = dynamic      ? nnti_cut_time_steps(f, g, split.folds)
                       : f->in_time ? nnti_cut_stretches(g, split, f->folds, err)
                                    : nnti_deal_folds(g, split, f->folds, &random, err) == f->folds;
    if (!filled && train->from)
        nnti_fail(err, NNT_ERROR_DATA,
                  "too few rows are known to be new to the model that the folds go on from; "
                  "cross-validate without --from, or score new rows with --test FILE");
    if (!filled && g->count < g->rows)
        nnti_fail(err, NNT_ERROR_DATA,
                  "the %zu usable rows are in %zu groups that must stay whole, which do not make %zu folds", g->rows,
                  g->count, f->folds);
    if (!filled) nnti_fail(err, NNT_ERROR_DATA, "%zu usable rows do not make %zu folds", f->count, f->folds);
    for (size_t i = 0; !dynamic && !err->status && i < f->count; i++) split.order[i] = f->rows[split.order[i]];
    if (!dynamic) memcpy(f->rows, split.order, f->count * sizeof *f->rows);
    nnti_free(split.folds);
}

static void nnti_folding_plan(nnti_folding *f, const nnt_train_options *train, int dynamic, nnt_error *err) {
    const size_t all = f->data->info.rows;
    nnti_binding binding;
    nnti_grouping grouping;
    if (f->data->refusal) nnti_fail(err, NNT_ERROR_DATA, "%s", f->data->refusal);
    if (!f->data->info.targets) nnti_fail(err, NNT_ERROR_DATA, "the data have no target; name one with --target");
    f->rows = NNTI_NEW(size_t, nnti_add(nnti_mul(2, all), f->folds + 1), err);
    if (!f->rows) return;
    f->others = f->rows + all;
    f->bounds = f->others + all;
    for (size_t r = 0; r < all; r++) f->rows[r] = r;
    f->count = f->bounds[0] = dynamic ? all : nnti_usable_rows(f->data, f->rows);
    memset(&binding, 0, sizeof binding);
    if (train->from) nnti_binding_open(&binding, &train->from->encoding, f->data, 0, 1, err);
    nnti_grouping_open(&grouping, f->data, train->from ? &binding : NULL, f->rows, f->count, dynamic, train->split,
                       err);
    if (!err->status) nnti_folding_split(f, &grouping, train, dynamic, err);
    nnti_grouping_free(&grouping);
    nnti_binding_free(&binding);
}

/* The training rows keep their order. */
static nnt_data *nnti_rows_outside(const nnti_folding *f, size_t k, nnt_error *err) {
    size_t count = 0;
    memset(f->others, 0, f->data->info.rows * sizeof *f->others);
    for (size_t i = 0; i < f->count; i++)
        f->others[f->rows[i]] = i < f->bounds[k + 1] || (i >= f->bounds[k] && !f->in_time);
    for (size_t r = 0; r < f->data->info.rows; r++)
        if (f->others[r]) f->others[count++] = r;
    return nnt_data_subset(f->data, f->others, count, err);
}

/* Goes on from the checkpoint in `stopped`, if there is one. Where the callback stops the training, the result is NULL,
 * and `stopped`, unless that is NULL too, has a new one. */
static nnt_model *nnti_fit_fold(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                nnti_buffer *stopped, nnt_error *err) {
    const size_t size = stopped ? stopped->size : 0;
    nnt_trainer *t = nnt_trainer_resume_memory(size ? stopped->bytes : NULL, size, data, net, train, err);
    const nnt_stop stop = nnt_trainer_run(t, 0, err);
    if (stopped) stopped->size = 0;
    if (stopped && stop == NNT_STOP_CALLBACK) nnti_checkpoint_write(t, stopped, err);
    if (stopped && err->status) stopped->size = 0;
    nnt_model *model = stop == NNT_STOP_CALLBACK ? NULL : nnt_trainer_model(t, err);
    nnt_trainer_free(t);
    if (model && model->report.stop == NNT_STOP_DIVERGED)
        nnti_fail(err, NNT_ERROR_DIVERGED, "%s", model->report.stop_reason);
    return model;
}

static nnt_score *nnti_score_fold(const nnti_folding *f, size_t k, const nnt_net_options *net,
                                  const nnt_train_options *train, nnti_buffer *stopped, nnt_error *err) {
    nnt_data *rest = nnti_group_rank(nnti_group_of(train)) ? NULL : nnti_rows_outside(f, k, err);
    nnt_model *model = nnti_fit_fold(rest, net, train, stopped, err);
    nnt_score *score = NULL;
    nnt_data_free(rest);
    nnt_data *fold =
        model ? nnt_data_subset(f->data, f->rows + f->bounds[k + 1], f->bounds[k] - f->bounds[k + 1], err) : NULL;
    if (fold) {
        nnt_runner *runner = nnt_runner_create(model, err);
        nnt_runner_set_feedback(runner, train->warmup, train->one_step < 0 ? NNT_OFF : 0, err);
        nnti_binding binding;
        const nnti_test test = {runner, &binding, NULL, nnti_model_bind(model, &binding, fold, 1, err), 0};
        binding.custom = train->custom_loss.residuals ? &train->custom_loss : NULL;
        score = nnti_score_tests(&test, 1, err);
        nnti_binding_free(&binding);
        nnt_runner_free(runner);
        nnt_data_free(fold);
    }
    nnt_model_free(model);
    return score;
}

/* Welford's sums, with the root of the spread in its place, since a square could overflow or vanish. */
static void nnti_summarise_folds(nnt_folds *folds) {
    enum { FIGURES = sizeof(nnt_figures) / sizeof(double) };
    double counts[FIGURES] = {0}, means[FIGURES] = {0}, spreads[FIGURES] = {0};
    for (size_t k = 0; k < folds->count; k++) {
        const nnt_figures figures = nnti_figures_of(folds->scores[k]);
        double x[FIGURES];
        memcpy(x, &figures, sizeof x);
        for (size_t i = 0; i < FIGURES; i++) {
            if (nnti_is_nan(x[i])) continue;
            const double step = x[i] - means[i];
            means[i] += step / ++counts[i];
            spreads[i] = hypot(spreads[i], step * sqrt((counts[i] - 1) / counts[i]));
        }
    }
    for (size_t i = 0; i < FIGURES; i++) {
        means[i] = counts[i] > 0 ? means[i] : nnti_nan();
        spreads[i] = counts[i] > 1 ? nnti_saturate(spreads[i] / sqrt(counts[i] - 1)) : nnti_nan();
    }
    memcpy(&folds->mean, means, sizeof means);
    memcpy(&folds->deviation, spreads, sizeof spreads);
}

static nnt_score *nnti_score_copy(const nnt_score *score, nnt_error *err) {
    nnt_score *copy = nnti_score_create(score->target_count, score->class_count, err);
    if (!copy) return NULL;
    const nnt_score empty = *copy;
    memcpy(copy, score,
           (size_t)((char *)(nnti_score_confusion(copy) + score->class_count * score->class_count) - (char *)copy));
    copy->targets = empty.targets;
    copy->confusion = empty.confusion;
    return copy;
}

static nnt_folds *nnti_run_folds(nnti_fold_progress *p, int kept, const nnti_folding *f, const nnt_net_options *net,
                                 const nnt_train_options *train, nnt_error *err) {
    for (; p->done < f->folds && !err->status; p->done++) {
        nnt_error cause = *err;
        nnt_score *score = nnti_score_fold(f, f->folds - 1 - p->done, net, train, kept ? &p->stopped : NULL, &cause);
        if (nnti_group_leave(nnti_group_of(train), &cause))
            nnti_fail(err, cause.status, "fold %zu of %zu: %s", p->done + 1, f->folds, cause.message);
        if (err->status) nnti_free(score);
        if (!score || err->status) break;
        p->scores[p->done] = score;
    }
    nnt_folds *result = (nnt_folds *)nnti_alloc(1, sizeof *result + p->done * sizeof(nnt_score *), err);
    if (!result) return NULL;
    nnt_score **scores = (nnt_score **)(void *)(result + 1);
    result->scores = (const nnt_score *const *)scores;
    result->in_time = f->in_time;
    for (; result->count < p->done; result->count++)
        scores[result->count] = nnti_score_copy(p->scores[result->count], err);
    if (!err->status) nnti_summarise_folds(result);
    return result;
}

/* In a group every rank gets all the rows, and rank 0 gives them to each training. */
static nnt_folds *nnti_cross_validate(nnti_fold_progress *p, int kept, const nnt_data *data, const nnt_net_options *net,
                                      const nnt_train_options *train, size_t folds, nnt_error *err) {
    nnt_train_options options;
    nnti_shards shards;
    nnt_group *group = nnti_group_of(train);
    nnti_folding f = {data, NULL, NULL, NULL, 0, folds, 0};
    memset(&options, 0, sizeof options);
    memset(&shards, 0, sizeof shards);
    if (train) options = *train;
    if (folds < 2 || folds > NNTI_MOST_FOLDS)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "cross-validation takes 2 to %d folds, not %zu", NNTI_MOST_FOLDS, folds);
    if (nnti_group_sync(group, folds, err) && group && nnti_group_first_different(group))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "rank %d asks for other folds than rank 0",
                  nnti_group_first_different(group));
    if (group) f.data = group->dist->gather_data(&shards, group, data, err);
    const int dynamic = nnti_given(f.data, "data", err) && nnti_trains_on_time_steps(f.data, net, &options, err);
    nnt_data *sorted = dynamic && !err->status ? nnti_data_in_order(f.data, err) : NULL;
    if (sorted) f.data = sorted;
    if (f.data && !err->status) nnti_folding_plan(&f, &options, dynamic, err);
    double limit = options.time_limit; /* which ranks may give differently */
    nnti_group_max(group, &limit, 1, err);
    if (!err->status && (p->folds != folds || p->epochs != options.epochs || p->time_limit != limit)) {
        nnti_fold_progress_free(p);
        p->scores = NNTI_NEW(nnt_score *, folds, err);
        p->folds = p->scores ? folds : 0;
        p->epochs = options.epochs;
        p->time_limit = limit;
    }
    nnt_folds *result =
        !nnti_group_leave(group, err) && f.rows ? nnti_run_folds(p, kept, &f, net, &options, err) : NULL;
    nnti_free(f.rows);
    nnt_data_free(sorted);
    nnt_data_free(shards.own);
    if (!nnti_group_leave(group, err)) return result;
    nnt_folds_free(result);
    return NULL;
}

NNT_API nnt_folds *nnt_cross_validate(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                      size_t folds, nnt_error *err) {
    nnt_error spare;
    nnti_fold_progress progress;
    memset(&progress, 0, sizeof progress);
    nnt_folds *result = nnti_cross_validate(&progress, 0, data, net, train, folds, nnti_enter(err, &spare));
    nnti_fold_progress_free(&progress);
    return result;
}

NNT_API nnt_folds *nnt_trainer_cross_validate(nnt_trainer *trainer, const nnt_data *data, const nnt_net_options *net,
                                              const nnt_train_options *train, size_t folds, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnti_given(trainer, "trainer", err);
    return trainer ? nnti_cross_validate(&trainer->cross_validation, 1, data, net, train, folds, err) : NULL;
}

NNT_API void nnt_folds_free(nnt_folds *folds) {
    for (size_t k = 0; folds && k < folds->count; k++) nnti_free(folds->scores[k]);
    nnti_free(folds);
}
