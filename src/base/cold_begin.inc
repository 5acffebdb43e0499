/* Starts the code whose speed does not matter. It is half of the library, and optimising it would be half of the
 * compiler's time, so it gets the least effort that still drops unused functions.
 *
 * A build for size or for debugging is left as it is. So is gcc before 12, whose pragma discards the other flags. */
#include <stdlib.h> /* here, so that its inline functions keep the user's settings */

#if !defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__) || defined(__CUDACC__) || defined(__NVCOMPILER)
#elif defined(__clang__) && __clang_major__ >= 10
#define NNTI_COLD_END _Pragma("clang attribute pop")
#pragma clang attribute push(__attribute__((optnone)), apply_to = function)
#elif defined(__GNUC__) && __GNUC__ >= 12 && !defined(__INTEL_COMPILER)
#define NNTI_COLD_END _Pragma("GCC pop_options")
#pragma GCC push_options
#pragma GCC optimize("Og")
#endif
