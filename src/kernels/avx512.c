/* The kernels on AVX-512F. portable.c explains the macros. */
#include "kernels/kernels.h"

#ifdef NNTI_X86
#include "kernels/intrinsics.h"

#define NNTI_NAME(name) nnti_avx512_##name
#define NNTI_ISA NNT_ISA_AVX512
#define NNTI_TARGET NNTI_NEEDS("avx512f,avx2,fma")
#define NNTI_WIDE 4

/* The zero-masking forms, with every lane on, compile to the plain instructions. The plain intrinsics make
 * g++ 12 warn of an uninitialised variable inside its own header. */
#define NNTI_V NNTI_BY_TYPE(__m512, __m512d)
#define NNTI_LANES NNTI_BY_TYPE(16, 8)
#define NNTI_OP(name) NNTI_BY_TYPE(_mm512_##name##_ps, _mm512_##name##_pd)
#define NNTI_WIDEN(p) _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(p))
#define NNTI_ZIP(a, b, low)                                                                                            \
    NNTI_OP(permutex2var)                                                                                              \
    (a,                                                                                                                \
     NNTI_BY_TYPE(_mm512_add_epi32(_mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0),           \
                                   _mm512_set1_epi32(low)),                                                            \
                  _mm512_add_epi64(_mm512_set_epi64(11, 3, 10, 2, 9, 1, 8, 0), _mm512_set1_epi64(low))),               \
     b)
#define NNTI_ZIP_LOW(stage, a, b) NNTI_ZIP(a, b, 0)
#define NNTI_ZIP_HIGH(stage, a, b) NNTI_ZIP(a, b, NNTI_LANES / 2)

/* MSVC's older preprocessor would hand __VA_ARGS__ to another macro as one argument. */
#define NNTI_RESCAN(call) call

#ifdef NNTRAIN_DOUBLE
#define NNTI_OWN __m512d
#define NNTI_ALL(name, ...) NNTI_RESCAN(_mm512_maskz_##name##_pd(0xff, __VA_ARGS__))
#define NNTI_IF_LESS(a, b, yes, no) _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), no, yes)
#define NNTI_OVER_ROOT(a, b) NNTI_DIV(a, NNTI_ALL(sqrt, b))
#else
#define NNTI_OWN __m512
#define NNTI_ALL(name, ...) NNTI_RESCAN(_mm512_maskz_##name##_ps(0xffff, __VA_ARGS__))
#define NNTI_IF_LESS(a, b, yes, no) _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes)
#define NNTI_OVER_ROOT(a, b) nnti_avx512_over_root(a, b)

/* A 14-bit estimate and one Newton step take a tenth of the time of a root and a division. */
static NNTI_FORCE NNTI_TARGET __m512 nnti_avx512_over_root(__m512 a, __m512 b) {
    __m512 r = NNTI_ALL(rsqrt14, b);
    __m512 factor = _mm512_fnmadd_ps(_mm512_mul_ps(b, r), _mm512_mul_ps(r, _mm512_set1_ps(0.5F)), _mm512_set1_ps(1.5F));
    return _mm512_mul_ps(_mm512_mul_ps(a, r), factor);
}
#endif

/* Without optimisation gcc's intrinsic is a macro, which hands its own unsigned mask to a signed parameter. */
#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#endif
static NNTI_FORCE NNTI_TARGET NNTI_OWN nnti_avx512_round(NNTI_OWN a) {
    return NNTI_ALL(roundscale, a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif

#define NNTI_MIN(a, b) NNTI_ALL(min, a, b)
#define NNTI_MAX(a, b) NNTI_ALL(max, a, b)
#define NNTI_ROUND(a) nnti_avx512_round(a)
#define NNTI_POW2(n) NNTI_ALL(scalef, NNTI_SET(1), n)

#include "kernels/x86.inc"

#include "kernels/all.inc"

#undef NNTI_ALL
#undef NNTI_OWN
#undef NNTI_RESCAN
#undef NNTI_ZIP
#endif
