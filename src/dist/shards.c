/* Moving data sets between ranks. Shards join as nnt_data_append would join them, in the order of the ranks. */
#include "base/pool.h"
#include "dist/data_wire.h"
#include "dist/dist.h"

/* The first `rows` of the data of every rank that gives some, one after another. The caller frees `bytes`. */
static nnti_wire nnti_collect_data(nnt_group *group, const nnt_data *data, size_t rows, void **bytes, nnt_error *err) {
    nnti_buffer own = {NULL, 0, 0};
    if (data) nnti_data_write(&own, data, 0, rows, err);
    *bytes = nnti_group_collect(group, own.bytes, &own.size, 1, err);
    nnti_free(own.bytes);
    return nnti_wire_over(*bytes, own.size, err);
}

static uint64_t nnti_outline_hash(const nnt_data *data, nnt_error *err) {
    nnti_buffer bytes = {NULL, 0, 0};
    nnti_data_write(&bytes, data, 0, 0, err);
    const uint64_t hash = nnti_hash_bytes(0, bytes.bytes, bytes.size);
    nnti_free(bytes.bytes);
    return hash;
}

static uint64_t nnti_data_hash(const nnt_data *data, nnt_error *err) {
    const size_t rows = data->info.rows, block = (size_t)1 << data->block_shift;
    uint64_t hash = nnti_outline_hash(data, err);
    for (size_t r = 0; r < rows; r += block)
        hash =
            nnti_hash_bytes(hash, nnti_row(data, r), nnti_min(block, rows - r) * data->info.columns * sizeof(double));
    for (size_t r = 1; r < rows; r++)
        if (nnti_starts_record(data, r)) hash = nnti_hash_bytes(hash, &r, sizeof r);
    return hash;
}

NNTI_FN void nnti_shards_find(nnti_shards *h, nnt_group *group, const nnt_data *data, nnt_error *err) {
    void *bytes;
    h->given = data;
    if (!nnti_group_sync(group, data ? data->info.rows : 0, err)) return;
    for (int r = group->size; r--;) {
        h->rows += (size_t)group->statuses[r].own;
        h->holders += group->statuses[r].own > 0;
        if (group->statuses[r].own) h->first = r;
    }
    if (!h->holders) return;
    h->everywhere = data && h->holders == group->size && nnti_group_sync(group, nnti_data_hash(data, err), err) &&
                    !nnti_group_first_different(group);
    if (h->everywhere) h->rows /= (size_t)group->size;
    nnti_wire wire = nnti_collect_data(group, group->rank == h->first ? data : NULL, 0, &bytes, err);
    if (bytes) h->own = nnti_data_read(&wire);
    nnti_free(bytes);
}

static void nnti_shards_add(const nnti_shards *h, const nnt_data *more, const char *whose, nnt_error *err) {
    nnt_error cause = *err;
    if (nnt_data_append(h->own, more, &cause))
        nnti_fail(err, cause.status, "the data%s cannot follow those of rank %d: %s", whose, h->first, cause.message);
}

NNTI_FN const nnt_data *nnti_shards_gather(nnti_shards *h, nnt_group *group, nnt_error *err) {
    void *bytes;
    if (h->everywhere || !h->own) return h->given;
    const int has_all = h->given && h->holders == 1;
    nnti_wire wire = nnti_collect_data(group, h->given, h->given ? h->given->info.rows : 0, &bytes, err);
    if (bytes && !has_all) {
        nnt_data_free(h->own);
        h->own = nnti_data_read(&wire);
    }
    for (int r = h->first; !has_all && !err->status && wire.at < wire.end;) {
        char whose[32];
        while ((const unsigned char *)bytes + group->offsets[r + 1] <= wire.at) r++;
        nnti_format(whose, sizeof whose, " of rank %d", r);
        nnt_data *more = nnti_data_read(&wire);
        nnti_shards_add(h, more, whose, err);
        nnt_data_free(more);
    }
    nnti_free(bytes);
    return has_all ? h->given : h->own;
}

static void nnti_shards_scatter(nnti_shards *h, nnt_group *group, nnt_error *err) {
    for (int r = 0; r < group->size && !err->status; r++) {
        const int from = h->everywhere ? r : h->first;
        const size_t first = nnti_share(h->rows, 1, (size_t)r, (size_t)group->size);
        const size_t end = nnti_share(h->rows, 1, (size_t)r + 1, (size_t)group->size);
        nnti_buffer part = {NULL, 0, 0};
        if (group->rank == from) nnti_data_write(&part, h->given, first, end - first, err);
        void *passed = from == r ? NULL : nnti_group_pass(group, part.bytes, &part.size, from, r, err);
        if (group->rank == r && !err->status) {
            nnti_wire wire = nnti_wire_over(passed ? passed : part.bytes, part.size, err);
            nnt_data_free(h->own);
            h->own = nnti_data_read(&wire);
        }
        nnti_free(passed);
        nnti_free(part.bytes);
    }
}

/* Adds the categories that `other` has in the column, and renumbers the rows. */
static void nnti_widen_categories(nnt_data *data, size_t c, const nnt_data *other, nnt_error *err) {
    nnti_column *column = &data->columns[c];
    nnti_names both = {NULL, 0, 0, NULL}, sorted = {NULL, 0, 0, NULL};
    nnti_names_add_all(&both, &column->categories, err);
    nnti_names_add_all(&both, &other->columns[c].categories, err);
    if (both.count > column->categories.count && !nnti_names_sort(&sorted, &both, err)) {
        for (size_t r = 0; r < data->info.rows; r++) {
            double *value = nnti_row(data, r) + c;
            if (nnti_is_nan(*value)) continue;
            const char *name = column->categories.items[(size_t)*value];
            *value = (double)nnti_names_find(&sorted, name, strlen(name));
        }
        nnti_column_take_categories(column, &sorted);
    }
    nnti_names_free(&sorted);
    nnti_names_free(&both);
}

/* Rows whose columns are already the same on all ranks stay where they are. */
static void nnti_shards_align(const nnti_shards *h, nnt_group *group, nnt_error *err) {
    const nnt_data *given = h->everywhere && group->rank ? NULL : h->given;
    void *bytes;
    if (!nnti_group_count(group, given && nnti_outline_hash(given, err) != nnti_outline_hash(h->own, err), err)) {
        if (given) nnti_data_borrow_rows(h->own, given);
        return;
    }
    if (given) nnti_shards_add(h, given, "", err);
    for (nnti_wire wire = nnti_collect_data(group, h->own, 0, &bytes, err); !err->status && wire.at < wire.end;) {
        nnt_data *other = nnti_data_read(&wire);
        for (size_t c = 0; other && c < other->info.columns; c++)
            if (h->own->columns[c].view.kind == NNT_KIND_CATEGORY) nnti_widen_categories(h->own, c, other, err);
        nnt_data_free(other);
    }
    nnti_free(bytes);
}

NNTI_FN const nnt_data *nnti_shards_own(nnti_shards *h, nnt_group *group, int in_time, nnt_error *err) {
    if (!h->own) return NULL;
    if (!in_time && (h->everywhere || h->holders == 1)) nnti_shards_scatter(h, group, err);
    else nnti_shards_align(h, group, err);
    if (err->status) return NULL;
    nnt_data *shard = h->own;
    shard->group = group;
    if (shard->weight != NNTI_NONE) nnti_group_max(group, &shard->columns[shard->weight].view.max, 1, err);
    return shard;
}
