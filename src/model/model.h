/* A model: nets whose outputs are averaged, with the encoding of their columns and a report of their training. */
#ifndef NNTI_MODEL_H
#define NNTI_MODEL_H

#include "data/samples.h"
#include "data/sketch.h"
#include "model/curve.h"
#include "net/stream.h"

typedef struct nnti_member {
    nnti_net net;
    size_t first_output; /* a member may give only some of the output units */
    double share;        /* its weight in the mean, which is 1 outside a stack */
    size_t fold;         /* that it held out, in a stack or where its place does not tell; else NNTI_NONE */
    double *weights;     /* what the model file holds; they act on scaled values */
    nnti_interpreter interpreter;
    char *memory; /* the interpreter's */
} nnti_member;

/* Some of a target's calibration errors, in ascending order: pairs of a rank, from 1, and the error of that rank. The
 * last is the largest. A classifier's error is minus the true class's probability. */
typedef struct nnti_error_quantiles {
    size_t count;
    double *pairs;
} nnti_error_quantiles;

typedef struct nnti_uncertainty nnti_uncertainty;

enum { NNTI_MOST_CURVES = 10 };

/* A band has the deviation of a scaled output at horizons of 1, 2 to 3, 4 to 7 and so on, and then one step ahead. A
 * series' others are multiples of that last. */
enum { NNTI_HORIZONS = 20, NNTI_BAND_SIZE = NNTI_HORIZONS + 1 };

/* A model for each value of one input. The last, which has no key, is the pooled one. */
typedef struct nnti_submodels {
    size_t input, count; /* the count is of the values, and 0 in any other model */
    double *keys;        /* ascending: each value as a raw input */
    nnt_submodel *list;
} nnti_submodels;

struct nnt_model {
    nnt_model_info info;
    nnt_report report; /* owns its text, but for `device` and `isa`, and its scores */
    nnti_word isa, device;
    nnt_device_report device_report;
    nnti_encoding encoding;
    nnti_member *members;
    const nnti_kernels *kernels;
    nnti_input_bounds input_bounds;
    int bounds_suffice;              /* all inputs are numbers, and none within its bounds scales to a huge value */
    int transformed;                 /* some column has a transform */
    double *shares;                  /* per output unit: its scale, over the shares of the members that give it */
    size_t row_size;                 /* of a runner's row: for a static model, the frame that its members share */
    nnti_error_quantiles *quantiles; /* for each target, and then again for one step ahead; or NULL */
    nnti_uncertainty *uncertainty;   /* of each row, in a static model that has those quantiles; or NULL */
    double *bands; /* of a dynamic model that has them: NNTI_BAND_SIZE numbers for each target; or NULL */
    nnti_sketch sketch;
    nnti_curve *curves; /* of the first nets, where the model comes straight from training */
    size_t curve_count;
    nnti_submodels submodels;
};

/* To build a model: create it, fill in the encoding, the report and each member's net, first output and weights,
 * and finish it, which checks that they fit together (NNT_ERROR_FORMAT). */
NNTI_FN nnt_model *nnti_model_create(size_t members, nnt_error *err);
NNTI_FN nnt_status nnti_model_finish(nnt_model *model, nnt_isa isa, nnt_error *err);

/* A model of no members gets this between the two, and then the submodels' keys, rows and models. */
NNTI_FN nnt_status nnti_model_reserve_submodels(nnt_model *model, size_t input, size_t count, nnt_error *err);

/* The index of the submodel for a raw input: `count` for a value that is missing or unseen. */
NNTI_INLINE size_t nnti_submodel_index(const nnti_submodels *s, double raw) {
    const size_t place = nnti_is_nan(raw) ? s->count : nnti_key_place(s->keys, s->count, raw);
    return place < s->count && s->keys[place] == raw ? place : s->count;
}

NNTI_INLINE const nnt_model *nnti_serving_model(const nnti_submodels *s, size_t index) {
    return s->list[s->list[index].model ? index : s->count].model;
}

/* It is const only to users. */
NNTI_INLINE nnt_model *nnti_owned_submodel(const nnt_model *model, size_t index) {
    nnt_model *submodel;
    memcpy(&submodel, &model->submodels.list[index].model, sizeof(nnt_model *));
    return submodel;
}

/* Which of a model's classes is a submodel's kth, or NNTI_NONE. */
NNTI_INLINE size_t nnti_owners_class(const nnt_model *model, const nnt_model *submodel, size_t k) {
    const char *name = submodel->encoding.classes.categories.items[k];
    return nnti_names_find(&model->encoding.classes.categories, name, strlen(name));
}

NNTI_INLINE int nnti_is_plant(const nnt_model_info *info) {
    return info->longest_delay && info->inputs && !info->classes;
}

/* For what needs the nets themselves. */
NNTI_INLINE int nnti_has_nets(const nnt_model *model, const char *what, nnt_error *err) {
    if (model->info.each)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                  "%s takes one model, and this has one for each '%s'; export one with --submodel VALUE", what,
                  model->info.each);
    return !err->status;
}

NNTI_FN int nnti_net_takes(const nnti_net *net, const nnti_encoding *encoding); /* whether its inputs are those */

/* Whether it has only what format 1 has: scaling, dense layers, and the activations up to the sine. */
NNTI_FN int nnti_model_is_plain(const nnt_model *model);

/* The first takes ownership of the error quantiles, and frees the model's old ones. Without any it has no uncertainty
 * either. */
NNTI_FN void nnti_model_set_quantiles(nnt_model *model, nnti_error_quantiles *quantiles, size_t rows);
NNTI_FN void nnti_quantiles_free(const nnt_model *model, const nnti_error_quantiles *quantiles);

NNTI_FN void nnti_uncertainty_free(nnt_model *model);

/* The steps of an operation that a dynamic model's state holds, as in nnt_runner_get_state. It holds the inputs even
 * where they have no delay, since a missing one keeps its last value. */
NNTI_INLINE size_t nnti_kept_steps(const nnti_net *net, size_t o) {
    return net->max_delay ? nnti_max(net->ops[o].max_delay, !o) : 0;
}

/* Zeroed, with its arrays in place. */
NNTI_FN nnt_score *nnti_score_create(size_t targets, size_t classes, nnt_error *err);

NNTI_INLINE nnt_figures nnti_figures_of(const nnt_score *s) {
    const nnt_figures figures = {s->all.rmse,          s->all.mae,  s->all.r2,
                                 s->all.rmse_one_step, s->accuracy, s->cross_entropy};
    return figures;
}

/* Rows for a model to score: those listed, or with no list the first `count`. */
typedef struct nnti_test {
    nnt_runner *runner;
    const nnti_binding *binding;
    const size_t *rows;
    size_t count;
    int continues; /* a dynamic model goes on from its present state */
} nnti_test;

NNTI_INLINE size_t nnti_test_row(const nnti_test *test, size_t index) { return test->rows ? test->rows[index] : index; }

/* One score over several tests, whose models have the same encoding. That of a shard is over all shards. */
NNTI_FN nnt_score *nnti_score_tests(const nnti_test *tests, size_t count, nnt_error *err);

/* Shows `visit` each of a test's rows that can be scored, and returns how many could not. */
typedef void (*nnti_visitor)(void *context, double weight, const double *targets, const double *result);
NNTI_FN size_t nnti_visit_test(const nnti_test *test, nnti_visitor visit, void *context, nnt_error *err);

/* naive.c. The first adds the errors of repeating earlier values to the test's score. The second returns the steps
 * after which the targets of the first `count` rows repeat, or 0. */
NNTI_FN void nnti_score_naive(const nnti_test *test, nnt_score *score, nnt_error *err);
NNTI_FN size_t nnti_find_season(const nnti_binding *binding, size_t count, nnt_error *err);

/* How a net with feedback fares in free runs. The errors are root mean squares, in deviations of the targets. */
typedef struct nnti_free_runs {
    double whole, starts; /* from the start of each record; from many starts, pooled */
    double worst;         /* of any of those runs, also with jitter on the inputs */
    int failed;

    /* In the search for a structure: the scaled error of rolling runs on the held-out rows; nnti_stray_between. */
    double held_out, stray;
} nnti_free_runs;

/* free_runs.c. All take listed rows. The last raises the score's errors to those from many starts, for each target
 * where that is by more than `factor`, and the margins of `calibrated`, which may be NULL, with them. */
NNTI_FN nnti_free_runs nnti_run_free(const nnti_test *test, nnt_error *err);
NNTI_FN double nnti_stray_between(const nnti_test *test, nnt_error *err); /* in widths of the range */
NNTI_FN void nnti_score_starts(const nnti_test *test, nnt_score *score, double factor, nnt_model *calibrated,
                               nnt_error *err);

/* bands.c. The first makes rolling runs, and scores them on the rows from place `first` on. It returns a new array: for
 * each target and each number of its band, a count and a sum of squares. The second makes the model's bands of that. */
NNTI_FN double *nnti_roll(const nnti_test *test, size_t first, nnt_error *err);
NNTI_FN void nnti_learn_bands(nnt_model *model, const nnti_test *test, size_t first, nnt_error *err);

/* importance.c. Of the first rows of a test without a list, for about so many multiply-adds. */
NNTI_FN void nnti_weigh_inputs(nnti_test *test, double budget, double *importance, nnt_error *err);

/* calibration.c. The first changes the runners' feedback. The second takes a list of errors, and leaves it empty. */
NNTI_FN void nnti_calibrate(nnt_model *model, const nnti_test *tests, size_t count, nnt_error *err);
NNTI_FN void nnti_quantiles_build(nnti_error_quantiles *quantiles, nnti_buffer *list, nnt_group *group, nnt_error *err);
NNTI_FN double nnti_quantiles_read(const nnti_error_quantiles *quantiles, double level, const char *target,
                                   nnt_error *err);
NNTI_FN void nnti_check_level(double level, nnt_error *err);
NNTI_FN int nnti_is_calibrated(const nnt_model *model, nnt_error *err);

/* Whether there are errors enough for a level. */
NNTI_INLINE int nnti_quantiles_reach(const nnti_error_quantiles *quantiles, double level) {
    const double n = quantiles->count ? quantiles->pairs[2 * quantiles->count - 2] : 0;
    return n > 0 && ceil((n + 1) * level - 1e-9) <= n;
}

NNTI_INLINE int nnti_is_scored(const nnti_binding *binding, size_t row) {
    return nnti_row_weight(binding->data, row) > 0 && !(binding->unscored && binding->unscored[row]);
}

NNTI_INLINE size_t nnti_quantile_sets(const nnt_model *model) {
    return model->info.targets * (model->info.feedback ? 2 : 1);
}

/* The arrays of a score are const only to its readers. */
NNTI_INLINE nnt_target_score *nnti_score_targets(nnt_score *score) { return (nnt_target_score *)(void *)(score + 1); }
NNTI_INLINE size_t *nnti_score_confusion(nnt_score *score) {
    return (size_t *)(void *)(nnti_score_targets(score) + score->target_count);
}

#endif
