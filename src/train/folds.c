/* Cross-validation. */
#include "train/defaults.h"
#include "train/options.h"
#include "train/trainer.h"

enum { NNTI_MOST_FOLDS = 100000 };

/* Fold f is the rows from bounds[f + 1] to bounds[f]. */
typedef struct nnti_folding {
    const nnt_data *data;
    size_t *rows, *bounds, *others;
    size_t count, folds;
    int in_time;
} nnti_folding;

static int nnti_goes_in_time(const nnt_data *data, const nnt_net_options *given, nnt_train_options train, int *dynamic,
                             nnt_error *err) {
    nnt_net_options net;
    const nnt_split split = train.split;
    memset(&net, 0, sizeof net);
    if (given) net = *given;
    if (nnti_options_check(&net, &train, err)) return 0;
    nnti_choose_task(&net, &train, data, err);
    *dynamic = train.from ? train.from->info.longest_delay > 0 : nnti_is_dynamic(net.type);
    for (size_t i = 0; net.graph && net.graph->connections && i < net.graph->connection_count; i++)
        *dynamic |= net.graph->connections[i].delay > 0;
    return *dynamic || (split ? split == NNT_SPLIT_LAST : data->dated);
}

/* Time steps are cut where a record starts, if one does near the place. */
static void nnti_cut_stretches(const nnti_folding *f, int dynamic) {
    const size_t slack = f->count / (f->folds + 1) / 3;
    for (size_t k = 1; k <= f->folds; k++) {
        const size_t even = (size_t)((uint64_t)f->count * (f->folds + 1 - k) / (f->folds + 1));
        f->bounds[k] = dynamic ? nnti_nearest_start(f->data, even, slack) : even;
    }
}

static void nnti_folding_plan(nnti_folding *f, int dynamic, uint64_t seed, nnt_error *err) {
    const size_t all = f->data->info.rows;
    nnti_random random = nnti_random_stream(~seed, NNTI_STREAM_SPLIT);
    if (f->data->refusal) nnti_fail(err, NNT_ERROR_DATA, "%s", f->data->refusal);
    if (!f->data->info.targets) nnti_fail(err, NNT_ERROR_DATA, "the data have no target; name one with --target");
    f->rows = NNTI_NEW(size_t, nnti_add(nnti_mul(2, all), f->folds + 1), err);
    if (!f->rows) return;
    f->others = f->rows + all;
    f->bounds = f->others + all;
    for (size_t r = 0; r < all; r++) f->rows[r] = r;
    f->count = f->bounds[0] = dynamic ? all : nnti_usable_rows(f->data, f->rows);
    if (f->in_time && f->count > f->folds) nnti_cut_stretches(f, dynamic);
    else if (f->in_time || nnti_deal_folds(f->data, f->rows, f->count, f->folds, &random, f->bounds, err) < f->folds)
        nnti_fail(err, NNT_ERROR_DATA, "%zu usable rows do not make %zu folds", f->count, f->folds);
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

/* NULL, with no error, where the callback stopped the training. */
static nnt_score *nnti_score_fold(const nnti_folding *f, size_t k, const nnt_net_options *net,
                                  const nnt_train_options *train, nnt_error *err) {
    nnt_data *rest = nnti_group_rank(nnti_group_of(train)) ? NULL : nnti_rows_outside(f, k, err);
    nnt_model *model = nnt_fit(rest, net, train, err);
    nnt_score *score = NULL;
    nnt_data_free(rest);
    if (model && model->report.stop != NNT_STOP_CALLBACK) {
        nnt_data *fold = nnt_data_subset(f->data, f->rows + f->bounds[k + 1], f->bounds[k] - f->bounds[k + 1], err);
        nnt_runner *runner = nnt_runner_create(model, err);
        nnt_runner_set_feedback(runner, train->warmup, train->one_step < 0 ? NNT_OFF : 0, err);
        score = nnt_evaluate(runner, fold, err);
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

static void nnti_run_folds(nnt_folds *result, const nnti_folding *f, const nnt_net_options *net,
                           const nnt_train_options *train, nnt_error *err) {
    nnt_score **scores = (nnt_score **)(void *)(result + 1);
    result->scores = (const nnt_score *const *)scores;
    result->in_time = f->in_time;
    for (size_t k = f->folds; k-- && !err->status; result->count++) {
        nnt_error cause = *err;
        scores[result->count] = nnti_score_fold(f, k, net, train, &cause);
        if (nnti_group_leave(nnti_group_of(train), &cause))
            nnti_fail(err, cause.status, "fold %zu of %zu: %s", result->count + 1, f->folds, cause.message);
        if (!scores[result->count]) break;
    }
    nnti_summarise_folds(result);
}

/* In a group every rank gets all the rows, without their dates, and rank 0 gives them to each training. */
NNT_API nnt_folds *nnt_cross_validate(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                      size_t folds, nnt_error *err) {
    nnt_error spare;
    nnt_train_options options;
    nnti_holding holding;
    nnt_group *group = nnti_group_of(train);
    nnti_folding f = {data, NULL, NULL, NULL, 0, folds, 0};
    int dynamic = 0;
    err = nnti_enter(err, &spare);
    memset(&options, 0, sizeof options);
    memset(&holding, 0, sizeof holding);
    if (train) options = *train;
    if (folds < 2 || folds > NNTI_MOST_FOLDS)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "cross-validation takes 2 to %d folds, not %zu", NNTI_MOST_FOLDS, folds);
    if (nnti_group_meet(group, folds, err) && group && nnti_group_dissenter(group))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "rank %d asks for other folds than rank 0", nnti_group_dissenter(group));
    if (group) nnti_holding_find(&holding, group, data, err);
    if (group) f.data = nnti_holding_whole(&holding, group, err);
    if (nnti_given(f.data, "data", err)) f.in_time = nnti_goes_in_time(f.data, net, options, &dynamic, err);
    if (f.in_time && !options.split) options.split = NNT_SPLIT_LAST;
    if (f.data && !err->status) nnti_folding_plan(&f, dynamic, options.seed, err);
    nnt_folds *result = (nnt_folds *)nnti_alloc(1, sizeof *result + folds * sizeof(nnt_score *), err);
    if (!nnti_group_leave(group, err) && result && f.rows) nnti_run_folds(result, &f, net, &options, err);
    nnti_free(f.rows);
    nnt_data_free(holding.own);
    if (!err->status) return result;
    nnt_folds_free(result);
    return NULL;
}

NNT_API void nnt_folds_free(nnt_folds *folds) {
    for (size_t k = 0; folds && k < folds->count; k++) nnti_free(folds->scores[k]);
    nnti_free(folds);
}
