/* Seeded random numbers (SplitMix64), the same on every platform. */
#ifndef NNTI_RANDOM_H
#define NNTI_RANDOM_H

#include "base/base.h"

typedef struct nnti_random {
    uint64_t state;
} nnti_random;

NNTI_INLINE uint64_t nnti_random_bits(nnti_random *random) {
    uint64_t z = random->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

/* Adds a value to a hash. Stored files hold such hashes, so this is part of their format. */
NNTI_INLINE uint64_t nnti_hash(uint64_t hash, uint64_t value) {
    nnti_random random = {hash ^ value};
    return nnti_random_bits(&random);
}

NNTI_INLINE uint64_t nnti_hash_text(const char *text) {
    uint64_t hash = 0;
    while (*text) hash = (hash ^ (unsigned char)*text++) * UINT64_C(0x100000001b3);
    return nnti_hash(hash, 0) | 1;
}

/* Each use of a seed takes its own stream, so that no use shifts the numbers of another. */
NNTI_INLINE nnti_random nnti_random_stream(uint64_t seed, uint64_t stream) {
    nnti_random random = {seed};
    random.state = nnti_random_bits(&random) + stream;
    random.state = nnti_random_bits(&random);
    return random;
}

NNTI_INLINE double nnti_random_between(nnti_random *random, double low, double high) {
    return low + (high - low) * ((double)(nnti_random_bits(random) >> 11) / 9007199254740992.0);
}

NNTI_INLINE size_t nnti_random_below(nnti_random *random, size_t bound) {
    return (size_t)(nnti_random_bits(random) % nnti_max(bound, 1));
}

NNTI_INLINE void nnti_shuffle(nnti_random *random, size_t *items, size_t count) {
    for (size_t i = count; i > 1; i--) {
        size_t j = nnti_random_below(random, i), item = items[j];
        items[j] = items[i - 1];
        items[i - 1] = item;
    }
}

#endif
