/* Cuts arrays out of one piece of memory, each on a 64-byte boundary. Without the memory, it only measures. */
#ifndef NNTI_CARVER_H
#define NNTI_CARVER_H

#include "base/base.h"

typedef struct nnti_carver {
    char *memory;
    size_t used;
} nnti_carver;

NNTI_SHARED char *nnti_carve(nnti_carver *carver, size_t count, size_t size) {
    char *piece = carver->memory ? carver->memory + carver->used : NULL;
    const size_t end = nnti_add(nnti_add(carver->used, nnti_mul(count, size)), 63);
    carver->used = end == NNTI_NONE ? end : end / 64 * 64;
    return piece;
}

#define NNTI_CARVE(carver, type, count) ((type *)(void *)nnti_carve(carver, count, sizeof(type)))

#endif
