/* The intrinsics of AVX2 and AVX-512, whatever the compiler's default target. */
#ifndef NNTI_INTRINSICS_H
#define NNTI_INTRINSICS_H

#include <immintrin.h>

/* As clang-cl, clang leaves out those that the command line does not enable. Each of these needs the ones before it. */
#if defined(_MSC_VER) && defined(__clang__)
#include <smmintrin.h>

#include <avxintrin.h>

#include <avx2intrin.h>
#include <avx512fintrin.h>
#include <fmaintrin.h>
#endif

#endif
