/* Aligned, checked allocation over the user's allocator. */
#include "base/base.h"

#ifndef NNTRAIN_MALLOC
#include <stdlib.h>
#define NNTRAIN_MALLOC(bytes) malloc(bytes)
#define NNTRAIN_FREE(pointer) free(pointer)
#endif

enum { NNTI_ALIGNMENT = 64 };

/* The byte before the aligned block holds its distance from the allocator's own pointer. */
NNTI_FN NNTI_APART void *nnti_alloc_unset(size_t count, size_t size, nnt_error *err) {
    if (err->status) return NULL;
    size_t bytes = nnti_add(nnti_mul(count, size), NNTI_ALIGNMENT);
    unsigned char *raw = bytes > NNTI_NONE / 2 ? NULL : (unsigned char *)NNTRAIN_MALLOC(bytes);
    if (!raw) {
        char needed[NNTI_BYTES_SIZE];
        nnti_fail(err, NNT_ERROR_MEMORY, "out of memory: %s are needed",
                  nnti_format_bytes(needed, (double)count * (double)size, 0));
        return NULL;
    }
    size_t shift = NNTI_ALIGNMENT - (size_t)((uintptr_t)raw % NNTI_ALIGNMENT);
    raw[shift - 1] = (unsigned char)shift;
    return raw + shift;
}

NNTI_FN NNTI_APART void *nnti_alloc(size_t count, size_t size, nnt_error *err) {
    void *memory = nnti_alloc_unset(count, size, err);
    if (memory && count * size <= NNTI_NONE / 2) memset(memory, 0, count * size); /* the bound quiets gcc */
    return memory;
}

NNTI_FN NNTI_APART void *nnti_duplicate(const void *items, size_t count, size_t size, nnt_error *err) {
    void *memory = nnti_alloc_unset(count, size, err);
    if (memory && count) memcpy(memory, items, count * size);
    return memory;
}

NNTI_FN NNTI_APART void nnti_free(const void *memory) {
    if (!memory) return;
    unsigned char *aligned;
    memcpy(&aligned, &memory, sizeof aligned); /* drops const, which only keeps users from writing */
    NNTRAIN_FREE(aligned - aligned[-1]);
}

NNTI_FN void *nnti_grow(void *items, size_t *capacity, size_t needed, size_t size, nnt_error *err) {
    if (err->status) return NULL;
    if (items && needed <= *capacity) return items;
    size_t room = nnti_max(nnti_max(needed, 4), nnti_add(*capacity, *capacity));
    void *larger = nnti_alloc(room, size, err);
    if (!larger) return NULL;
    if (items) memcpy(larger, items, *capacity * size);
    nnti_free(items);
    *capacity = room;
    return larger;
}
