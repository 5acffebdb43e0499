/* What one core can do at most: multiply-adds in registers, and passes over memory. Each is a rival. */
#ifndef BENCH_CORE_H
#define BENCH_CORE_H

#include "bench.h"

#ifdef NNTRAIN_DOUBLE
typedef double real;
#else
typedef float real;
#endif

enum { CHAINS = 12, ROUNDS = 10000 };

/* Numbers that a pass reads, and if `written` also changes. The count is a multiple of 256. */
typedef struct memory_pass {
    real *numbers;
    size_t count;
    int written;
} memory_pass;

static volatile real core_source = (real)1e-3;

/* Independent chains hide the latency. The compilers fuse each multiplication with its addition. */
/* NOLINTBEGIN(bugprone-macro-parentheses): an attribute takes none */
#define CORE_LOOPS(name, attributes, bytes)                                                                            \
    typedef real name##_vector __attribute__((vector_size(bytes), aligned(sizeof(real))));                             \
    static inline attributes void name##_multiply(void *context, long times) {                                         \
        const name##_vector zero = {0}, x = zero + core_source;                                                        \
        name##_vector sums[CHAINS];                                                                                    \
        (void)context;                                                                                                 \
        _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) sums[c] = zero + core_source;                        \
        for (long round = 0; round < times * ROUNDS; round++) {                                                        \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) sums[c] = sums[c] * x + x;                       \
        }                                                                                                              \
        _Pragma("GCC unroll 12") for (int c = 1; c < CHAINS; c++) sums[0] += sums[c];                                  \
        core_source = sums[0][0] > 0 ? (real)1e-3 : 1;                                                                 \
    }                                                                                                                  \
    static inline attributes void name##_pass(void *context, long times) {                                             \
        const memory_pass pass = *(const memory_pass *)context;                                                        \
        name##_vector sums[8] = {{0}}, *end = (name##_vector *)(pass.numbers + pass.count);                            \
        while (times--) {                                                                                              \
            for (name##_vector *v = (name##_vector *)pass.numbers; v < end; v += 8) {                                  \
                if (pass.written) {                                                                                    \
                    _Pragma("GCC unroll 8") for (int c = 0; c < 8; c++) v[c] = -v[c];                                  \
                } else {                                                                                               \
                    _Pragma("GCC unroll 8") for (int c = 0; c < 8; c++) sums[c] += v[c];                               \
                }                                                                                                      \
            }                                                                                                          \
        }                                                                                                              \
        _Pragma("GCC unroll 8") for (int c = 1; c < 8; c++) sums[0] += sums[c];                                        \
        core_source = sums[0][0] > -1e30F ? (real)1e-3 : 1;                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#if defined(__x86_64__)
CORE_LOOPS(avx512, __attribute__((target("avx512f"))), 64)
CORE_LOOPS(avx2, __attribute__((target("avx2,fma"))), 32)
#endif
CORE_LOOPS(narrow, , 16)

typedef struct core {
    void (*multiply)(void *context, long times), (*pass)(void *context, long times);
    double multiply_adds; /* in one time */
} core;

static inline core this_core(void) {
    const double per_byte = (double)CHAINS * ROUNDS / sizeof(real);
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f")) return (core){avx512_multiply, avx512_pass, 64 * per_byte};
    if (__builtin_cpu_supports("fma")) return (core){avx2_multiply, avx2_pass, 32 * per_byte};
#endif
    return (core){narrow_multiply, narrow_pass, 16 * per_byte};
}

#endif
