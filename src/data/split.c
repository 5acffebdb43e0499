/* Splits groups of rows into folds: at random, or in time. */
#include "data/grouping.h"

/* What a split looks at in each group. */
typedef struct nnti_splitting {
    const nnti_grouping *g;
    nnti_split split;
    size_t *sizes;    /* in rows */
    size_t *strata;   /* the rarest class among its rows; NULL for regression */
    size_t *sequence; /* the groups, in the order that they are to keep within their fold */
    int64_t *keys;    /* to sort them by */
    size_t *counts;   /* room for two numbers for each class */
} nnti_splitting;

static size_t nnti_stratum(const nnti_splitting *s, size_t group) { return s->strata ? s->strata[group] : 0; }

static int nnti_splitting_open(nnti_splitting *s, const nnti_grouping *g, nnti_split split, int sorts, nnt_error *err) {
    s->g = g;
    s->split = split;
    s->sizes = NNTI_NEW(size_t, g->count, err);
    s->strata = g->classes ? NNTI_NEW(size_t, g->count, err) : NULL;
    s->sequence = NNTI_NEW(size_t, g->count, err);
    s->keys = sorts ? NNTI_NEW(int64_t, g->count, err) : NULL;
    s->counts = NNTI_NEW(size_t, 2 * (g->class_count + 1), err);
    if (!s->sizes || !s->sequence || !s->counts || err->status) return 0;
    for (size_t r = 0; g->classes && r < g->rows; r++) s->counts[g->classes[r]]++;
    for (size_t r = 0; r < g->rows; r++) {
        const size_t k = s->sequence[g->group_of[r]] = g->group_of[r];
        if (s->strata && (!s->sizes[k] || s->counts[g->classes[r]] < s->counts[s->strata[k]]))
            s->strata[k] = g->classes[r];
        s->sizes[k]++;
    }
    memset(s->counts, 0, g->class_count * sizeof *s->counts);
    return 1;
}

static void nnti_splitting_free(const nnti_splitting *s) {
    nnti_free(s->sizes);
    nnti_free(s->strata);
    nnti_free(s->sequence);
    nnti_free(s->keys);
    nnti_free(s->counts);
}

/* Fills the order and the bounds. Groups that are still open are fitted. */
static void nnti_arrange(const nnti_splitting *s, size_t count, nnt_error *err) {
    const nnti_grouping *g = s->g;
    size_t *folds = s->split.folds, *bounds = s->split.bounds, *next = NNTI_NEW(size_t, count + 1, err);
    if (!next) return;
    for (size_t k = 0; k < g->count; k++) {
        if (folds[k] >= count) folds[k] = NNTI_FITTED;
        else next[folds[k]] += s->sizes[k];
    }
    bounds[0] = g->rows;
    for (size_t f = 0; f < count; f++) next[f] = bounds[f + 1] = bounds[f] - next[f];
    for (size_t i = 0; i < g->count; i++) { /* a group's size gives way to its place */
        const size_t k = s->sequence[i], size = s->sizes[k];
        s->sizes[k] = next[nnti_min(folds[k], count)];
        next[nnti_min(folds[k], count)] += size;
    }
    for (size_t r = 0; r < g->rows; r++) s->split.order[s->sizes[g->group_of[r]]++] = r;
    nnti_free(next);
}

/* No net could learn a class whose only group was held out from it. */
static void nnti_fit_lone_classes(const nnti_splitting *s) {
    const nnti_grouping *g = s->g;
    size_t *only = s->counts; /* for each class: 0, its group from 1, or NNTI_NONE for several */
    for (size_t r = 0; r < g->rows; r++) {
        size_t *group = &only[g->classes[r]];
        *group = !*group || *group == g->group_of[r] + 1 ? g->group_of[r] + 1 : NNTI_NONE;
    }
    for (size_t k = 0; k < g->class_count; k++)
        if (only[k] && only[k] != NNTI_NONE) s->split.folds[only[k] - 1] = NNTI_FITTED;
}

/* Large groups go first, so that the folds come out alike. */
NNTI_FN size_t nnti_deal_folds(const nnti_grouping *g, nnti_split split, size_t count, nnti_random *random,
                               nnt_error *err) {
    nnti_splitting s;
    size_t dealt = 0, used = 0;
    if (nnti_splitting_open(&s, g, split, 1, err) && s.keys) {
        if (g->classes) nnti_fit_lone_classes(&s);
        nnti_shuffle(random, s.sequence, g->count);
        for (size_t k = 0; k < g->count; k++) s.keys[k] = ((int64_t)nnti_stratum(&s, k) << 48) - (int64_t)s.sizes[k];
        nnti_sort_indices(s.sequence, g->count, s.keys, err);
        for (size_t i = 0; i < g->count; i++) {
            size_t *fold = &split.folds[s.sequence[i]];
            if (*fold == NNTI_OPEN) *fold = dealt++ % count;
            if (*fold < count) used = nnti_max(used, *fold + 1);
        }
        if (g->count == 1) used = 0;
        nnti_arrange(&s, used, err);
    }
    nnti_splitting_free(&s);
    return used;
}

/* Selection sampling: a group is taken with the chance wanted / left, which takes exactly as many as are wanted. One
 * that has most of the rows is needed for training. */
static void nnti_hold_at_random(const nnti_splitting *s, double share, nnti_random *random) {
    const nnti_grouping *g = s->g;
    size_t *folds = s->split.folds, *left = s->counts, *wanted = left + g->class_count + 1, open = 0;
    for (size_t k = 0; k < g->count; k++) {
        if (2 * s->sizes[k] > g->rows) folds[k] = NNTI_FITTED;
        left[nnti_stratum(s, k)] += folds[k] == NNTI_OPEN;
        open += folds[k] == NNTI_OPEN;
    }
    const size_t spare = open == g->count; /* all may go where others stay */
    const size_t due = nnti_min(nnti_max((size_t)(share * (double)open + 0.5), 1), open - spare);
    for (size_t c = 0, seen = 0, total = 0; c <= g->class_count; total += wanted[c++]) {
        seen += left[c];
        if (left[c] && open) wanted[c] = nnti_min((size_t)((uint64_t)due * seen / open) - total, left[c] - spare);
    }
    for (size_t k = 0; k < g->count; k++) {
        const size_t c = nnti_stratum(s, k);
        if (folds[k] != NNTI_OPEN || nnti_random_below(random, left[c]--) >= wanted[c]) continue;
        wanted[c]--;
        folds[k] = 0;
    }
}

/* Puts the groups in the order of their oldest rows, and returns the rows of the open ones. */
static size_t nnti_order_in_time(const nnti_splitting *s, nnt_error *err) {
    const nnti_grouping *g = s->g;
    size_t open = 0;
    for (size_t k = 0; k < g->count; k++) s->keys[k] = g->times ? INT64_MAX : (int64_t)k;
    for (size_t r = 0; r < g->rows; r++) {
        const size_t k = g->group_of[r];
        if (g->times && g->times[r] < s->keys[k]) s->keys[k] = g->times[r];
        open += s->split.folds[k] == NNTI_OPEN;
    }
    nnti_sort_indices(s->sequence, g->count, s->keys, err);
    return open;
}

/* Gives a fold the open groups from place `end` of the sequence back, as near to `rows` as a cut between two dates
 * comes, and returns where they start. Rows of one date are parted only where the fold would pass `most`, or where they
 * are the user's groups. */
static size_t nnti_take_newest(const nnti_splitting *s, size_t end, size_t rows, size_t most, size_t fold) {
    size_t best[2] = {end, end}, misses[2] = {NNTI_NONE, NNTI_NONE}; /* of any cut; of one between dates */
    for (size_t i = end, held = 0; i-- > 1 && held < most;) {
        const size_t k = s->sequence[i];
        held += s->split.folds[k] == NNTI_OPEN ? s->sizes[k] : 0;
        const size_t miss = held > rows ? held - rows : rows - held;
        const size_t kinds = held <= most && !s->g->ids && s->keys[k] != s->keys[s->sequence[i - 1]] ? 2 : 1;
        for (size_t kind = 0; held && kind < kinds; kind++)
            if (miss < misses[kind]) misses[kind] = miss, best[kind] = i;
    }
    const size_t start = best[misses[1] != NNTI_NONE];
    for (size_t i = start; i < end; i++)
        if (s->split.folds[s->sequence[i]] == NNTI_OPEN) s->split.folds[s->sequence[i]] = fold;
    return start;
}

NNTI_FN void nnti_hold_out(const nnti_grouping *g, nnti_split split, double share, nnti_random *random,
                           nnt_error *err) {
    nnti_splitting s;
    if (nnti_splitting_open(&s, g, split, !random, err)) {
        const size_t due = random ? 0 : nnti_max((size_t)(share * (double)nnti_order_in_time(&s, err) + 0.5), 1);
        if (random) nnti_hold_at_random(&s, share, random);
        else nnti_take_newest(&s, g->count, due, nnti_max(due, g->rows / 2), 0);
        memset(s.counts, 0, g->class_count * sizeof *s.counts);
        for (size_t r = 0; g->classes && r < g->rows; r++) s.counts[g->classes[r]] += split.folds[g->group_of[r]] != 0;
        for (size_t r = 0; g->classes && r < g->rows; r++)
            if (!s.counts[g->classes[r]]) split.folds[g->group_of[r]] = NNTI_FITTED;
        nnti_arrange(&s, 1, err);
    }
    nnti_splitting_free(&s);
}

NNTI_FN int nnti_cut_stretches(const nnti_grouping *g, nnti_split split, size_t count, nnt_error *err) {
    nnti_splitting s;
    int filled = nnti_splitting_open(&s, g, split, 1, err) && s.keys;
    for (size_t f = 0, end = g->count, left = filled ? nnti_order_in_time(&s, err) : 0; filled && f < count; f++) {
        const size_t due = nnti_max(nnti_ceil_div(left, count + 1 - f), 1);
        const size_t start = nnti_take_newest(&s, end, due, due + due / 2, f);
        filled = start < end;
        for (; start < end; end--) left -= split.folds[s.sequence[end - 1]] == f ? s.sizes[s.sequence[end - 1]] : 0;
    }
    if (filled) nnti_arrange(&s, count, err);
    nnti_splitting_free(&s);
    return filled;
}

NNTI_FN size_t nnti_cut_steps(const nnti_grouping *g, size_t place, size_t slack) {
    for (size_t off = 0; off <= (g->ids ? g->rows : slack); off++) {
        const size_t cuts[2] = {place + off, off < place ? place - off : 0};
        for (size_t i = 0; i < 2; i++)
            if (cuts[i] && cuts[i] < g->rows &&
                (g->ids ? g->group_of[cuts[i]] != g->group_of[cuts[i] - 1] : g->breaks[cuts[i]]))
                return cuts[i];
    }
    return place;
}
