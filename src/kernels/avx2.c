/* The kernels on AVX2 with FMA. portable.c explains the macros. */
#include "kernels/kernels.h"

#ifdef NNTI_X86
#include "kernels/intrinsics.h"

#define NNTI_NAME(name) nnti_avx2_##name
#define NNTI_ISA NNT_ISA_AVX2
#define NNTI_TARGET NNTI_NEEDS("avx2,fma")
#define NNTI_WIDE 2

#define NNTI_V NNTI_BY_TYPE(__m256, __m256d)
#define NNTI_LANES NNTI_BY_TYPE(8, 4)
#define NNTI_OP(name) NNTI_BY_TYPE(_mm256_##name##_ps, _mm256_##name##_pd)
#define NNTI_WIDEN(p) _mm256_cvtps_pd(_mm_loadu_ps(p))

#ifdef NNTRAIN_DOUBLE
#define NNTI_POW2(n)                                                                                                   \
    _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_cvtepi32_epi64(_mm256_cvtpd_epi32(NNTI_ADD(n, NNTI_SET(1023)))), 52))
#else
#define NNTI_POW2(n) _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtps_epi32(NNTI_ADD(n, NNTI_SET(127))), 23))
#endif

#define NNTI_MIN(a, b) NNTI_OP(min)(a, b)
#define NNTI_MAX(a, b) NNTI_OP(max)(a, b)
#define NNTI_IF_LESS(a, b, yes, no) NNTI_OP(blendv)(no, yes, NNTI_OP(cmp)(a, b, _CMP_LT_OQ))
#define NNTI_OVER_ROOT(a, b) NNTI_DIV(a, NNTI_OP(sqrt)(b)) /* AVX2's estimate differs between makers */
#define NNTI_ROUND(a) NNTI_OP(round)(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)

/* A whole zip takes two shuffles. Trading halves first, and then zipping within each, comes to the same end. */
#define NNTI_ZIP_LOW(stage, a, b) ((stage) == 1 ? NNTI_OP(permute2f128)(a, b, 0x20) : NNTI_OP(unpacklo)(a, b))
#define NNTI_ZIP_HIGH(stage, a, b) ((stage) == 1 ? NNTI_OP(permute2f128)(a, b, 0x31) : NNTI_OP(unpackhi)(a, b))

#include "kernels/x86.inc"

#include "kernels/all.inc"
#endif
