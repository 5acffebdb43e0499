/* Building a sketch of training rows, and looking rows up in it. */
#include "data/sketch.h"

#include <stdlib.h>

#define NNTI_UNKNOWN (NNTI_NONE - 2)

/* A group's hash is smaller than a row's, so that it is among the last to fall above the limit. */
static uint64_t nnti_key_hash(uint64_t key) { return nnti_hash(key, 0) >> 32; }
static uint64_t nnti_id_hash(uint64_t id) { return id >> 36; }

static int nnti_compare_entries(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* A row that comes in two folds has been fitted by every net. */
static void nnti_sketch_compact(nnti_sketch *s) {
    size_t kept = 0;
    qsort(s->entries, s->count, sizeof *s->entries, nnti_compare_entries);
    for (size_t i = 0; i < s->count && s->entries[i] >> 16 < s->limit; i++) {
        if (kept && s->entries[i] >> 16 == s->entries[kept - 1] >> 16)
            s->entries[kept - 1] |= s->entries[i] == s->entries[kept - 1] ? 0 : NNTI_NO_FOLD;
        else if (kept == NNTI_SKETCH_SIZE) s->limit = s->entries[i] >> 16;
        else s->entries[kept++] = s->entries[i];
    }
    s->count = kept;
}

static void nnti_sketch_add(nnti_sketch *s, size_t room, uint64_t hash, size_t fold) {
    if (s->count == room) nnti_sketch_compact(s);
    if (hash < s->limit) s->entries[s->count++] = hash << 16 | nnti_min(fold, NNTI_NO_FOLD);
}

/* Where no groups were formed, each shard sketches its own rows, and only the sketches travel. */
static void nnti_sketch_shards(nnti_sketch *s, size_t room, const nnti_grouping *g, int dynamic, nnt_error *err) {
    const nnt_data *data = g->data;
    for (size_t i = 0; i < g->own; i++) {
        const size_t row = g->listed[i];
        const uint64_t key = dynamic ? nnti_step_key(data, g->binding, row) : nnti_row_hash(data, g->binding, row, 0);
        nnti_sketch_add(s, room, nnti_key_hash(key), NNTI_FITTED);
        if (data->group_ids && data->group_ids[row] && (data->grouped || !dynamic))
            nnti_sketch_add(s, room, nnti_id_hash(data->group_ids[row]), NNTI_FITTED);
    }
    if (!data->group) return;
    nnti_sketch_compact(s);
    double lowest = -(double)s->limit;
    size_t count = s->count;
    nnti_group_max(data->group, &lowest, 1, err);
    uint64_t *all = (uint64_t *)nnti_group_collect(data->group, s->entries, &count, sizeof *all, err);
    s->limit = (uint64_t)-lowest;
    for (size_t i = s->count = 0; all && i < count; i++)
        nnti_sketch_add(s, room, all[i] >> 16, (size_t)(all[i] & NNTI_NO_FOLD));
    nnti_free(all);
}

NNTI_FN void nnti_sketch_build(nnti_sketch *s, const nnti_sketch *earlier, const nnti_grouping *g,
                               const size_t *fold_of, size_t folds, int dynamic, nnt_error *err) {
    const size_t room = nnti_min(2 * g->rows + (earlier ? earlier->count : 0) + 1, (size_t)2 * NNTI_SKETCH_SIZE);
    s->entries = NNTI_NEW(uint64_t, room, err);
    s->limit = earlier ? earlier->limit : UINT64_C(1) << 32;
    s->folds = folds;
    if (!s->entries) return;
    for (size_t i = 0; earlier && i < earlier->count; i++)
        nnti_sketch_add(s, room, earlier->entries[i] >> 16,
                        earlier->folds == folds ? (size_t)(earlier->entries[i] & NNTI_NO_FOLD) : NNTI_FITTED);
    if (!g->keys) nnti_sketch_shards(s, room, g, dynamic, err);
    for (size_t r = 0; g->keys && r < g->rows; r++) {
        if (g->keys[r]) nnti_sketch_add(s, room, nnti_key_hash(g->keys[r]), fold_of[r]);
        if (g->ids && g->ids[r]) nnti_sketch_add(s, room, nnti_id_hash(g->ids[r]), fold_of[r]);
    }
    nnti_sketch_compact(s);
}

/* A fold, NNTI_FITTED, NNTI_OPEN or NNTI_UNKNOWN. */
static size_t nnti_sketch_find(const nnti_sketch *s, uint64_t hash) {
    size_t low = 0, high = s->count;
    if (hash >= s->limit) return NNTI_UNKNOWN;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (s->entries[middle] >> 16 < hash) low = middle + 1;
        else high = middle;
    }
    if (low == s->count || s->entries[low] >> 16 != hash) return NNTI_OPEN;
    return (s->entries[low] & NNTI_NO_FOLD) == NNTI_NO_FOLD ? NNTI_FITTED : (size_t)(s->entries[low] & NNTI_NO_FOLD);
}

static int nnti_was_seen(size_t found) { return found != NNTI_OPEN && found != NNTI_UNKNOWN; }

/* What two findings on one group come to. */
static size_t nnti_join_findings(size_t a, size_t b) {
    if (nnti_was_seen(a) && nnti_was_seen(b)) return a == b ? a : NNTI_FITTED;
    return nnti_was_seen(a) || b == NNTI_UNKNOWN ? a : b;
}

/* A time step of which nothing is known is like the one `before` it. Only the key of the inputs can tell that a row is
 * new; the others may show that it is not. */
static size_t nnti_sketch_row(const nnti_sketch *s, const nnt_data *data, const nnti_binding *binding, size_t row,
                              int dynamic, int by_id, size_t before) {
    if (!s->limit) return NNTI_UNKNOWN;
    size_t found = nnti_sketch_find(
        s, nnti_key_hash(dynamic ? nnti_step_key(data, binding, row) : nnti_row_hash(data, binding, row, 0)));
    const size_t others[2] = {
        dynamic ? NNTI_UNKNOWN : nnti_sketch_find(s, nnti_key_hash(nnti_row_hash(data, binding, row, 1))),
        by_id && data->group_ids && data->group_ids[row] ? nnti_sketch_find(s, nnti_id_hash(data->group_ids[row]))
                                                         : NNTI_UNKNOWN};
    for (size_t i = 0; i < 2; i++)
        if (nnti_was_seen(others[i])) found = nnti_join_findings(found, others[i]);
    return dynamic && found == NNTI_UNKNOWN && !nnti_starts_record(data, row) ? before : found;
}

NNTI_FN size_t *nnti_sketch_recall(const nnti_sketch *s, const nnti_grouping *g, size_t folds, int dynamic,
                                   nnt_error *err) {
    const size_t count = dynamic ? g->rows : g->count;
    size_t *found = s ? NNTI_NEW(size_t, g->own, err) : NULL;
    for (size_t i = 0; found && i < g->own; i++)
        found[i] = nnti_sketch_row(s, g->data, g->binding, g->listed[i], dynamic, g->ids != NULL,
                                   i ? found[i - 1] : NNTI_UNKNOWN);
    if (s) found = (size_t *)nnti_gather_rows(g, found, sizeof *found, err);
    size_t *groups = (size_t *)nnti_alloc_unset(count, sizeof *groups, err);
    for (size_t k = 0; groups && k < count; k++) groups[k] = s ? NNTI_UNKNOWN : NNTI_OPEN;
    for (size_t r = 0; groups && found && r < g->rows; r++) {
        size_t *group = &groups[dynamic ? r : g->group_of[r]];
        *group = nnti_join_findings(*group, found[r]);
    }
    for (size_t k = 0; groups && s && k < count; k++)
        if (groups[k] != NNTI_OPEN && (groups[k] >= folds || s->folds != folds)) groups[k] = NNTI_FITTED;
    nnti_free(found);
    return groups;
}

/* Of 8192 hashes of 32 bits, one is met by chance in half a million rows, so a very few prove nothing about the rest.
 */
NNTI_FN size_t nnti_sketch_sift(const nnti_sketch *s, nnti_binding *binding, int dynamic, nnt_error *err) {
    const nnt_data *data = binding->data;
    size_t seen = 0, known = 0, found = NNTI_UNKNOWN;
    if (!binding->unscored) binding->unscored = NNTI_NEW(unsigned char, data->info.rows, err);
    for (size_t r = 0; !err->status && r < data->info.rows; r++) {
        found = nnti_sketch_row(s, data, binding, r, dynamic, data->grouped, found);
        seen += nnti_was_seen(found) && !nnti_is_filler(data, r);
        known += found != NNTI_UNKNOWN;
        binding->unscored[r] =
            (unsigned char)(binding->unscored[r] | nnti_was_seen(found) | (found == NNTI_UNKNOWN) << 1);
    }
    seen = nnti_group_count(data->group, seen, err);
    const int doubtful = 50 * seen > nnti_group_count(data->group, known, err);
    for (size_t r = 0; !err->status && r < data->info.rows; r++)
        binding->unscored[r] = (binding->unscored[r] & (doubtful ? 3 : 1)) != 0;
    return seen;
}

#undef NNTI_UNKNOWN
