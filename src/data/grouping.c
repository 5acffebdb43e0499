/* Finds the groups of rows that may not be parted. */
#include "data/grouping.h"
#include "data/steps.h"

/* With no more settings of the inputs, holding one out would leave too little to learn from. */
enum { NNTI_FEW_SETTINGS = 10, NNTI_STEPS_IN_KEY = 8 };

NNTI_FN void *nnti_gather_rows(const nnti_grouping *g, void *items, size_t size, nnt_error *err) {
    size_t count = g->own;
    if (!g->data->group) return items;
    void *all = nnti_group_collect(g->data->group, items, &count, size, err);
    nnti_free(items);
    return all;
}

NNTI_FN uint64_t nnti_step_key(const nnt_data *data, const nnti_binding *binding, size_t row) {
    uint64_t key = 0;
    for (size_t ago = 0; ago < NNTI_STEPS_IN_KEY; ago++) {
        key = nnti_hash(key, nnti_row_hash(data, binding, row - ago, 1));
        if (nnti_starts_record(data, row - ago)) break;
    }
    return key | 1;
}

NNTI_FN uint64_t *nnti_gather_hashes(const nnti_grouping *g, int dynamic, int with_targets, nnt_error *err) {
    uint64_t *keys = NNTI_NEW(uint64_t, g->own, err);
    for (size_t i = 0; keys && i < g->own; i++)
        keys[i] = dynamic ? nnti_step_key(g->data, g->binding, g->listed[i])
                          : nnti_row_hash(g->data, g->binding, g->listed[i], with_targets);
    return (uint64_t *)nnti_gather_rows(g, keys, sizeof *keys, err);
}

static void nnti_gather_ids(nnti_grouping *g, nnt_error *err) {
    const nnt_data *data = g->data;
    uint64_t *ids = NNTI_NEW(uint64_t, g->own, err);
    for (size_t i = 0; ids && i < g->own; i++) {
        ids[i] = data->group_ids ? data->group_ids[g->listed[i]] : 0;
        if (data->grouped && !ids[i])
            nnti_fail(err, NNT_ERROR_DATA,
                      "row %zu has no group; give it one, so that it is clear which rows it goes with",
                      nnti_row_number(data, g->listed[i]));
    }
    g->ids = (uint64_t *)nnti_gather_rows(g, ids, sizeof *ids, err);
}

/* A record may start at a row that is not listed. */
static unsigned char *nnti_gather_breaks(const nnti_grouping *g, nnt_error *err) {
    unsigned char *breaks = NNTI_NEW(unsigned char, g->own, err);
    for (size_t i = 0, r = 0; breaks && i < g->own; i++)
        while (r <= g->listed[i]) breaks[i] |= (unsigned char)nnti_starts_record(g->data, r++);
    return (unsigned char *)nnti_gather_rows(g, breaks, 1, err);
}

static void nnti_gather_times(nnti_grouping *g, nnt_error *err) {
    if (!nnti_group_count(g->data->group, g->data->moments != NULL, err)) return;
    nnti_moment *moments = NNTI_NEW(nnti_moment, g->own, err);
    for (size_t i = 0; moments && g->data->moments && i < g->own; i++) moments[i] = g->data->moments[g->listed[i]];
    moments = (nnti_moment *)nnti_gather_rows(g, moments, sizeof *moments, err);
    g->times = nnti_row_times(moments, g->breaks, g->rows, err);
    nnti_free(moments);
}

static void nnti_gather_classes(nnti_grouping *g, nnt_error *err) {
    const nnt_data *data = g->data;
    double *keys = nnti_class_keys(data, g->listed, g->own, &g->class_count, err);
    size_t *classes = NNTI_NEW(size_t, g->own, err);
    for (size_t i = 0; classes && i < g->own; i++) {
        const double key = nnti_class_key(nnti_row(data, g->listed[i]), data->targets, data->info.targets);
        classes[i] = nnti_is_nan(key) ? g->class_count : nnti_key_place(keys, g->class_count, key);
    }
    g->class_count++;
    g->classes = (size_t *)nnti_gather_rows(g, classes, sizeof *classes, err);
    nnti_free(keys);
}

/* ---- Sets of rows, in which each row points to an earlier one of its set, or to itself ---- */

static size_t nnti_root(size_t *sets, size_t row) {
    while (sets[row] != row) row = sets[row] = sets[sets[row]];
    return row;
}

static void nnti_unite(size_t *sets, size_t a, size_t b) {
    a = nnti_root(sets, a);
    b = nnti_root(sets, b);
    sets[nnti_max(a, b)] = nnti_min(a, b);
}

/* Leaves each set's size at its first row, and returns the largest. */
static size_t nnti_measure_sets(size_t *sets, size_t rows, size_t *sizes) {
    size_t largest = 0;
    memset(sizes, 0, rows * sizeof *sizes);
    for (size_t r = 0; r < rows; r++) largest = nnti_max(largest, ++sizes[nnti_root(sets, r)]);
    return largest;
}

/* ---- Repeats ---- */

static size_t nnti_count_levels(const nnti_grouping *g, size_t input, nnt_error *err) {
    uint64_t *cells = NNTI_NEW(uint64_t, g->own, err);
    size_t levels = 0;
    for (size_t i = 0; cells && i < g->own; i++) cells[i] = nnti_cell_hash(g->data, g->binding, g->listed[i], input);
    cells = (uint64_t *)nnti_gather_rows(g, cells, sizeof *cells, err);
    size_t *firsts = nnti_first_occurrences(cells, g->rows, err);
    for (size_t r = 0; firsts && r < g->rows; r++) levels += firsts[r] == r;
    nnti_free(firsts);
    nnti_free(cells);
    return levels;
}

/* Whether the rows have most of the settings that there are, so that new rows will repeat them. Between two levels of
 * a number there are more, unless the rows have dates: then the grid is that of a calendar or of an instrument's steps.
 * Flags of which no row has two are the levels of one category. */
static int nnti_settings_are_exhausted(const nnti_grouping *g, nnt_error *err) {
    const size_t inputs = g->binding ? g->binding->encoding->schema.input_count : g->data->info.inputs;
    const double most = 2 * (double)g->setting_count;
    double possible = 1, flags = 0;
    size_t *raised = NNTI_NEW(size_t, g->own, err), several = 0;
    for (size_t k = 0; raised && k < inputs && possible <= most; k++) {
        const size_t c = g->binding ? g->binding->columns[k] : g->data->inputs[k],
                     levels = nnti_count_levels(g, k, err);
        const int number = g->data->columns[c].view.kind != NNT_KIND_CATEGORY;
        if (!number || levels != 2) {
            possible *= number && levels > 2 && !g->times ? 2 * most : (double)levels;
            continue;
        }
        flags++;
        for (size_t i = 0; i < g->own; i++)
            several += nnti_bits(nnti_row(g->data, g->listed[i])[c]) << 1 && raised[i]++;
    }
    nnti_free(raised);
    return possible * (nnti_group_count(g->data->group, several, err) ? pow(2, fmin(flags, 99)) : flags + 1) <= most;
}

/* Returns the sets of repeats that stay together. A setting that would fill a fold is split, as all are where there are
 * few. Its rows are then told apart by their targets, if at all. */
static size_t *nnti_find_repeats(nnti_grouping *g, size_t *sizes, nnt_error *err) {
    const size_t rows = g->rows;
    for (size_t r = 0; r < rows; r++) g->setting_count += g->settings[r] == r;
    if (g->setting_count == rows) return NULL;
    const int all = (g->setting_count <= NNTI_FEW_SETTINGS && 2 * g->setting_count <= rows) ||
                    (10 * g->setting_count < 9 * rows && nnti_settings_are_exhausted(g, err));
    const size_t crowd = all ? 2 : nnti_max(rows / NNTI_FEW_SETTINGS + 1, 5);
    size_t *repeats = (size_t *)nnti_duplicate(g->settings, rows, sizeof(size_t), err);
    if (!repeats || nnti_measure_sets(repeats, rows, sizes) < crowd) return repeats;
    uint64_t *whole = nnti_gather_hashes(g, 0, 1, err);
    size_t *copies = nnti_first_occurrences(whole, rows, err);
    for (size_t r = 0; copies && r < rows; r++) {
        if (sizes[g->settings[r]] < crowd) continue;
        repeats[r] = r;
        g->keys[r] = whole[r];
        if (copies[r] != r) g->keys[r] = g->keys[copies[r]] = 0;
    }
    nnti_free(copies);
    nnti_free(whole);
    return repeats;
}

/* ---- Groups ---- */

/* The sets that the user's columns make; NULL where there are none, or only one. */
static size_t *nnti_declared_sets(nnti_grouping *g, size_t *sizes, nnt_error *err) {
    size_t *sets = g->ids ? nnti_first_occurrences(g->ids, g->rows, err) : NULL;
    for (size_t r = 1; sets && g->data->sequence != NNTI_NONE && r < g->rows; r++)
        if (!g->breaks[r]) nnti_unite(sets, r - 1, r);
    if (!sets || nnti_measure_sets(sets, g->rows, sizes) < g->rows) return sets;
    g->one_group = g->data->grouped;
    nnti_free(sets);
    nnti_free(g->ids);
    g->ids = NULL;
    return NULL;
}

/* Where the user's groups were all measured at the same settings, repeats would join them into one. Those groups then
 * stand alone. */
static void nnti_join_repeats(const nnti_grouping *g, size_t *declared, size_t *repeats, size_t *sizes) {
    const size_t before = nnti_measure_sets(declared, g->rows, sizes);
    for (size_t r = 0; r < g->rows; r++) nnti_unite(repeats, r, declared[r]);
    const size_t after = nnti_measure_sets(repeats, g->rows, sizes);
    if (after < g->rows && after <= nnti_max(g->rows / 5, 2 * before))
        memcpy(declared, repeats, g->rows * sizeof *repeats);
}

static void nnti_number_groups(nnti_grouping *g, int dynamic, nnt_error *err) {
    size_t *sizes = (size_t *)nnti_alloc_unset(g->rows, sizeof *sizes, err);
    if (!dynamic) g->settings = nnti_first_occurrences(g->keys, g->rows, err);
    size_t *repeats = sizes && g->settings ? nnti_find_repeats(g, sizes, err) : NULL;
    size_t *sets = sizes ? nnti_declared_sets(g, sizes, err) : NULL;
    if (sets && repeats) nnti_join_repeats(g, sets, repeats, sizes);
    size_t *const joined = sets ? sets : repeats;
    g->group_of = sizes;
    for (size_t r = 0; sizes && r < g->rows; r++)
        g->group_of[r] = !joined || joined[r] == r ? g->count++ : g->group_of[joined[r]];
    nnti_free(sets);
    nnti_free(repeats);
}

NNTI_FN void nnti_grouping_list(nnti_grouping *g, const nnt_data *data, const nnti_binding *binding, const size_t *rows,
                                size_t count, nnt_error *err) {
    memset(g, 0, sizeof *g);
    g->data = data;
    g->binding = binding;
    g->listed = rows;
    g->own = count;
    if (!nnti_group_sync(data->group, count, err)) return;
    for (int r = 0; r < nnti_group_rank(data->group); r++) g->first += (size_t)data->group->statuses[r].own;
    g->rows = nnti_group_count(data->group, count, err);
    if (data->grouped) nnti_gather_ids(g, err);
}

NNTI_FN void nnti_grouping_open(nnti_grouping *g, const nnt_data *data, const nnti_binding *binding, const size_t *rows,
                                size_t count, int dynamic, nnt_split split, nnt_error *err) {
    nnti_grouping_list(g, data, binding, rows, count, err);
    if (err->status) return;
    g->keys = nnti_gather_hashes(g, dynamic, 0, err);
    if (!data->grouped && !dynamic && data->sequence != NNTI_NONE) nnti_gather_ids(g, err);
    g->breaks = nnti_gather_breaks(g, err);
    if (!dynamic && (!split || split == NNT_SPLIT_LAST)) nnti_gather_times(g, err);
    if (!dynamic && data->info.task == NNT_TASK_CLASSIFY) nnti_gather_classes(g, err);
    if (!err->status) nnti_number_groups(g, dynamic, err);
}

NNTI_FN void nnti_grouping_free(nnti_grouping *g) {
    nnti_free(g->group_of);
    nnti_free(g->settings);
    nnti_free(g->keys);
    nnti_free(g->ids);
    nnti_free(g->breaks);
    nnti_free(g->times);
    nnti_free(g->classes);
    memset(g, 0, sizeof *g);
}
