/* Linkage, the arithmetic type, and arithmetic on single sizes and doubles. */
#ifndef NNTI_SCALAR_H
#define NNTI_SCALAR_H

#include "api.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

/* Private names start with nnti_, since they share a translation unit with the user's. The packed header
 * makes NNTI_FN static; it is extern where a source file compiles alone, and in the tests. */
#ifndef NNTI_FN
#define NNTI_FN extern
#endif

#if defined(__GNUC__) || defined(__clang__)
#define NNTI_INLINE static inline __attribute__((unused))
#define NNTI_APART __attribute__((noinline))
#define NNTI_SHARED static __attribute__((unused, noinline)) /* in a header, but too common and too cold to inline */
#else
#define NNTI_INLINE static inline
#define NNTI_APART
#define NNTI_SHARED static inline
#endif

#if defined(__GNUC__) && defined(__MINGW32__) && !defined(__clang__)
#define NNTI_PRINTF(at) __attribute__((format(gnu_printf, at, (at) + 1)))
#elif defined(__GNUC__)
#define NNTI_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define NNTI_PRINTF(at)
#endif

#ifdef NNTRAIN_DOUBLE
typedef double nnti_real;
#define NNTI_EPSILON DBL_EPSILON
#else
typedef float nnti_real;
#define NNTI_EPSILON FLT_EPSILON
#endif

#define NNTI_NONE ((size_t)-1)
#define NNTI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

NNTI_INLINE size_t nnti_min(size_t a, size_t b) { return a < b ? a : b; }
NNTI_INLINE size_t nnti_max(size_t a, size_t b) { return a > b ? a : b; }
NNTI_INLINE size_t nnti_ceil_div(size_t a, size_t b) { return a / b + (a % b != 0); }
NNTI_INLINE size_t nnti_round_up(size_t a, size_t b) { return nnti_ceil_div(a, b) * b; }
NNTI_INLINE double nnti_clamp(double x, double low, double high) { return x < low ? low : x > high ? high : x; }

/* Sizes saturate at NNTI_NONE, which no allocation can satisfy, so one check at the end serves. */
NNTI_INLINE size_t nnti_add(size_t a, size_t b) { return a > NNTI_NONE - b ? NNTI_NONE : a + b; }
NNTI_INLINE size_t nnti_mul(size_t a, size_t b) {
#if (defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 5)) && !defined(__CUDACC__)
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? NNTI_NONE : product;
#else
    return b && a > NNTI_NONE / b ? NNTI_NONE : a * b;
#endif
}

/* These read the bits, because -ffast-math folds isnan and isfinite to constants. */
NNTI_INLINE uint64_t nnti_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}
NNTI_INLINE double nnti_from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}
NNTI_INLINE int nnti_is_nan(double x) { return nnti_bits(x) << 1 > UINT64_C(0x7ff) << 53; }
NNTI_INLINE int nnti_is_finite(double x) { return nnti_bits(x) << 1 < UINT64_C(0x7ff) << 53; }
NNTI_INLINE double nnti_nan(void) { return nnti_from_bits(UINT64_C(0x7ff8) << 48); }

NNTI_INLINE int nnti_compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

#endif
