/* What every source file shares: scalars, errors, sorting and memory. */
#ifndef NNTI_BASE_H
#define NNTI_BASE_H

#include "base/format.h"

/* Sorts indices by their keys, keeping the order of equal ones. Returns whether any had to move. */
NNTI_FN int nnti_sort_indices(size_t *indices, size_t count, const int64_t *keys, nnt_error *err);

/* For each key, the index of the first that equals it, in a new array. A key of 0 equals no other. */
NNTI_FN size_t *nnti_first_occurrences(const uint64_t *keys, size_t count, nnt_error *err);

NNTI_FN double nnti_median(double *values, size_t count); /* the upper one; it sorts them */

/* Zeroed memory on a 64-byte boundary. NULL on failure, and whenever the error is already set. */
NNTI_FN NNTI_APART void *nnti_alloc(size_t count, size_t size, nnt_error *err);
NNTI_FN NNTI_APART void *nnti_alloc_unset(size_t count, size_t size, nnt_error *err); /* the same, not zeroed */
NNTI_FN NNTI_APART void *nnti_duplicate(const void *items, size_t count, size_t size, nnt_error *err);
NNTI_FN NNTI_APART void nnti_free(const void *memory);
#define NNTI_NEW(type, count, err) ((type *)nnti_alloc(count, sizeof(type), err))

/* Returns `items`, or a larger copy with room for `needed`, the rest zeroed. On failure it returns NULL
 * and `items` stays valid. */
NNTI_FN void *nnti_grow(void *items, size_t *capacity, size_t needed, size_t size, nnt_error *err);

#endif
