/* Makes sure that the rows which a report scores are new to the nets that score them, and says where they cannot be. */
#include "train/trainer.h"

#define NNTI_AT_THOSE_SETTINGS "so the score and the intervals hold at those settings, and not between them"

/* Each row's fold, in a new array. */
static size_t *nnti_folds_of_rows(const nnt_trainer *t, nnt_error *err) {
    size_t *fold_of = (size_t *)nnti_alloc_unset(t->rows, sizeof *fold_of, err);
    for (size_t i = 0, f = t->folds; fold_of && i < t->rows; i++) {
        while (f && i >= t->bounds[f]) f--;
        fold_of[t->deal ? t->deal[i] : i] = f == t->folds || t->refits ? NNTI_FITTED : f;
    }
    return fold_of;
}

/* For each of the sets that `set_of` puts the rows in: 1 where the split parts it. */
static unsigned char *nnti_parted_sets(const size_t *set_of, const size_t *fold_of, size_t rows, nnt_error *err) {
    unsigned char *parted = NNTI_NEW(unsigned char, rows, err);
    size_t *folds = (size_t *)nnti_alloc_unset(rows, sizeof *folds, err);
    for (size_t r = 0; folds && r < rows; r++) folds[set_of[r]] = fold_of[r];
    for (size_t r = 0; folds && parted && r < rows; r++) parted[set_of[r]] |= folds[set_of[r]] != fold_of[r];
    nnti_free(folds);
    return parted;
}

static void nnti_warn_of_settings(nnt_trainer *t, const nnti_grouping *g, const size_t *fold_of, nnt_error *err) {
    unsigned char *parted = nnti_parted_sets(g->settings, fold_of, g->rows, err);
    size_t shared = 0, settings = 0;
    for (size_t r = 0; parted && r < g->rows; r++) {
        shared += fold_of[r] != NNTI_FITTED && parted[g->settings[r]];
        settings += parted[r];
    }
    if (shared && 4 * shared >= t->rows - t->bounds[t->folds] && !t->as_stored)
        NNTI_WARN(&t->warnings, err,
                  "the validation rows repeat %zu setting%s of the inputs that the training rows have "
                  "too, " NNTI_AT_THOSE_SETTINGS,
                  settings, settings == 1 ? "" : "s");
    nnti_free(parted);
}

/* Many rows of a few groups look like more evidence than they are. */
static void nnti_warn_of_few_groups(nnt_trainer *t, const nnti_grouping *g, const size_t *fold_of, nnt_error *err) {
    size_t groups = 0, rows = 0;
    for (size_t r = 0, next = 0; r < g->rows; r++) {
        rows += fold_of[r] != NNTI_FITTED;
        if (g->group_of[r] == next) next++, groups += fold_of[r] != NNTI_FITTED;
    }
    if (groups < 8 && rows >= 2 * groups && !t->as_stored)
        NNTI_WARN(&t->warnings, err,
                  "the %zu validation rows are of only %zu group%s or setting%s of the inputs, so new ones may score "
                  "far better or worse",
                  rows, groups, groups == 1 ? "" : "s", groups == 1 ? "" : "s");
}

/* Groups that run side by side cannot be both whole and newer than the others. */
static void nnti_warn_of_shared_dates(nnt_trainer *t, const nnti_grouping *g, const size_t *fold_of, nnt_error *err) {
    int64_t newest = INT64_MIN;
    size_t older = 0;
    for (size_t r = 0; r < g->rows; r++)
        if (fold_of[r] == NNTI_FITTED && g->times[r] > newest) newest = g->times[r];
    for (size_t r = 0; r < g->rows; r++) older += fold_of[r] != NNTI_FITTED && g->times[r] <= newest;
    if (2 * older > t->rows - t->bounds[t->folds])
        NNTI_WARN(
            &t->warnings, err,
            "the validation groups are no newer than the training rows, so the score holds for new groups at those "
            "dates, and not at later ones; --ignore the column of groups to split in time");
}

/* Only a stored split, or shards of time steps, can part a group. */
NNTI_FN void nnti_screen_split(nnt_trainer *t, const nnti_grouping *g, const size_t *recalled, nnt_error *err) {
    const nnt_model *from = t->train.from;
    const int held = t->bounds[t->folds] < t->rows;
    size_t *fold_of = g->keys ? nnti_folds_of_rows(t, err) : NULL;
    nnti_sketch_build(&t->sketch, from ? &from->sketch : NULL, g, fold_of, t->folds, t->dynamic, err);
    if (!fold_of) return;
    unsigned char *parted = held && g->count < g->rows ? nnti_parted_sets(g->group_of, fold_of, g->rows, err) : NULL;
    unsigned char *unscored = t->samples.bindings[0].unscored =
        held && (parted || from) ? NNTI_NEW(unsigned char, g->data->info.rows, err) : NULL;
    for (size_t i = 0, r = g->first; unscored && i < g->own; i++, r++)
        unscored[g->listed[i]] =
            (parted && parted[g->group_of[r]]) || recalled[t->dynamic ? r : g->group_of[r]] != NNTI_OPEN;
    if (held && g->settings && g->setting_count < g->rows && !err->status) nnti_warn_of_settings(t, g, fold_of, err);
    if (held && !t->dynamic && !err->status) nnti_warn_of_few_groups(t, g, fold_of, err);
    if (held && g->ids && g->times) nnti_warn_of_shared_dates(t, g, fold_of, err);
    if (held && g->one_group)
        NNTI_WARN(&t->warnings, err,
                  "all rows are of one group, so the score holds for that group, and not for new ones");
    if (!held && t->train.validation > 0)
        NNTI_WARN(
            &t->warnings, err,
            "no rows could be held out without losing a class or most of the data, so there is no validation score");
    nnti_free(parted);
    nnti_free(fold_of);
}

/* Sets `bit` for each of the keys that is among the known ones, and returns how many are. */
static size_t nnti_mark_known(const uint64_t *known, size_t known_count, const uint64_t *keys, size_t count,
                              unsigned char *marks, unsigned char bit, nnt_error *err) {
    uint64_t *both = known && keys ? NNTI_NEW(uint64_t, known_count + count, err) : NULL;
    size_t found = 0;
    if (!both) return 0;
    memcpy(both, known, known_count * sizeof *both);
    memcpy(both + known_count, keys, count * sizeof *both);
    size_t *firsts = nnti_first_occurrences(both, known_count + count, err);
    for (size_t r = 0; firsts && r < count; r++) {
        if (firsts[known_count + r] >= known_count) continue;
        marks[r] |= bit;
        found++;
    }
    nnti_free(firsts);
    nnti_free(both);
    return found;
}

/* Marks the validation rows that the rule puts with a training row, unless they are mostly new measurements at the
 * training rows' settings: then that is what the user means to test. */
static void nnti_mark_overlap(nnt_trainer *t, const nnti_grouping *training, const nnti_grouping *g,
                              unsigned char *marks, nnt_error *err) {
    uint64_t *inputs = nnti_gather_hashes(g, t->dynamic, 0, err), *whole = nnti_gather_hashes(g, t->dynamic, 1, err);
    uint64_t *trained = nnti_gather_hashes(training, t->dynamic, 1, err);
    size_t shared = 0;
    const size_t copies = nnti_mark_known(trained, training->rows, whole, g->rows, marks, 0, err);
    nnti_mark_known(training->keys, training->rows, inputs, g->rows, marks, 1, err);
    nnti_mark_known(training->keys, training->rows, whole, g->rows, marks, 1, err);
    const size_t kin =
        nnti_mark_known(g->data->grouped ? training->ids : NULL, training->rows, g->ids, g->rows, marks, 1, err);
    for (size_t r = 0; r < g->rows; r++) shared += marks[r];
    if (!t->as_stored &&
        ((copies == g->rows && copies == training->rows) || (shared == g->rows && 2 * copies >= shared)))
        nnti_fail(err, NNT_ERROR_DATA,
                  "the validation rows are training rows too, so they cannot show how the model does on new ones; give "
                  "other rows, or a share to hold out, such as --validation 0.15");
    if (2 * shared > g->rows && 2 * copies < shared) {
        memset(marks, 0, g->rows);
        NNTI_WARN(&t->warnings, err, "%s",
                  2 * kin > g->rows ? "the validation rows are of the training rows' groups, so the score holds for "
                                      "those groups, and not for new ones"
                                    : "the validation rows repeat settings of the inputs that the training rows have "
                                      "too, " NNTI_AT_THOSE_SETTINGS);
    } else if (shared && !t->dynamic) {
        NNTI_WARN(&t->warnings, err,
                  "validation rows that repeat the inputs or the group of a training row are left out: %zu", shared);
    }
    nnti_free(trained);
    nnti_free(whole);
    nnti_free(inputs);
}

/* Such rows do not steer the training either, if others are left. Time steps must stay, for the sake of the state. */
NNTI_FN size_t nnti_screen_validation(nnt_trainer *t, const nnti_grouping *training, size_t *rows, size_t count,
                                      nnt_error *err) {
    nnti_binding *binding = &t->samples.bindings[1];
    nnti_grouping g;
    size_t kept = 0;
    nnti_grouping_list(&g, binding->data, binding, rows, count, err);
    unsigned char *marks = NNTI_NEW(unsigned char, g.rows, err);
    binding->unscored = NNTI_NEW(unsigned char, binding->data->info.rows, err);
    if (t->train.from && !err->status) nnti_sketch_sift(&t->train.from->sketch, binding, t->dynamic, err);
    if (marks && g.rows) nnti_mark_overlap(t, training, &g, marks, err);
    for (size_t i = 0; !err->status && i < count; i++) kept += !(binding->unscored[rows[i]] |= marks[g.first + i]);
    nnti_free(marks);
    nnti_grouping_free(&g);
    if (!nnti_group_count(binding->data->group, kept, err) || t->dynamic || t->as_stored || err->status) return count;
    for (size_t i = kept = 0; i < count; i++)
        if (!binding->unscored[rows[i]]) rows[kept++] = rows[i];
    return kept;
}

#undef NNTI_AT_THOSE_SETTINGS
