/* Sorting, and finding equal keys. */
#include "base/base.h"

#include <stdlib.h>

/* A merge sort, since qsort is not stable. */
NNTI_FN int nnti_sort_indices(size_t *indices, size_t count, const int64_t *keys, nnt_error *err) {
    size_t sorted = 1;
    if (err->status) return 0;
    while (sorted < count && keys[indices[sorted - 1]] <= keys[indices[sorted]]) sorted++;
    size_t *merged = sorted < count ? NNTI_NEW(size_t, count, err) : NULL;
    if (!merged) return 0;
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t at = 0; at < count;) {
            const size_t middle = nnti_min(at + width, count), end = nnti_min(middle + width, count);
            for (size_t a = at, b = middle; at < end; at++)
                merged[at] = indices[b == end || (a < middle && keys[indices[a]] <= keys[indices[b]]) ? a++ : b++];
        }
        memcpy(indices, merged, count * sizeof *indices);
    }
    nnti_free(merged);
    return 1;
}

/* The keys are hashes, so they index the table as they are. */
NNTI_FN size_t *nnti_first_occurrences(const uint64_t *keys, size_t count, nnt_error *err) {
    size_t size = 2;
    while (size < count + count / 4 + 1) size *= 2;
    size_t *table = NNTI_NEW(size_t, size, err), *firsts = NNTI_NEW(size_t, count, err);
    for (size_t i = 0; table && firsts && i < count; i++) {
        size_t at = (size_t)(keys[i] >> 1) & (size - 1);
        while (table[at] && keys[table[at] - 1] != keys[i]) at = (at + 1) & (size - 1);
        if (!table[at] && keys[i]) table[at] = i + 1;
        firsts[i] = table[at] ? table[at] - 1 : i;
    }
    nnti_free(table);
    return firsts;
}

NNTI_FN double nnti_median(double *values, size_t count) {
    qsort(values, count, sizeof *values, nnti_compare_doubles);
    return count ? values[count / 2] : 0;
}
