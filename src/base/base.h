/* What every source file shares: linkage, the arithmetic type, errors and memory. */
#ifndef NNTI_BASE_H
#define NNTI_BASE_H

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

/* Sorts indices by their keys, keeping the order of equal ones. Returns whether any had to move. */
NNTI_FN int nnti_sort_indices(size_t *indices, size_t count, const int64_t *keys, nnt_error *err);

/* For each key, the index of the first that equals it, in a new array. A key of 0 equals no other. */
NNTI_FN size_t *nnti_first_occurrences(const uint64_t *keys, size_t count, nnt_error *err);

NNTI_FN double nnti_median(double *values, size_t count); /* the upper one; it sorts them */

/* Private functions always get an error to write to. A public one starts with
 * `nnt_error spare; err = nnti_enter(err, &spare);`. */
NNTI_INLINE nnt_error *nnti_enter(nnt_error *err, nnt_error *spare) {
    spare->status = NNT_OK;
    return err ? err : spare;
}

/* Sets the error unless one is set already, and returns the status that stands. The middle of a long %s is
 * cut, so that the cause after it survives, and control characters become spaces. */
NNTI_FN nnt_status nnti_fail(nnt_error *err, nnt_status status, const char *format, ...) NNTI_PRINTF(3);

/* Whether a public call may go on: no error so far, and `argument` is not NULL. */
NNTI_INLINE int nnti_given(const void *argument, const char *name, nnt_error *err) {
    if (!argument) nnti_fail(err, NNT_ERROR_ARGUMENT, "the argument '%s' is NULL", name);
    return argument && !err->status;
}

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
