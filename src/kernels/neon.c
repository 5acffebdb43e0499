/* The kernels on AArch64 NEON. portable.c explains the macros. */
#include "kernels/kernels.h"

#ifdef NNTI_NEON
#include <arm_neon.h>

#define NNTI_NAME(name) nnti_neon_##name
#define NNTI_ISA NNT_ISA_NEON
#define NNTI_TARGET
#define NNTI_WIDE 4

#define NNTI_V NNTI_BY_TYPE(float32x4_t, float64x2_t)
#define NNTI_LANES NNTI_BY_TYPE(4, 2)
#define NNTI_OP(name) NNTI_BY_TYPE(name##_f32, name##_f64)
#define NNTI_WIDEN(p) vcvt_f64_f32(vld1_f32(p))

#ifdef NNTRAIN_DOUBLE
#define NNTI_POW2(n) vreinterpretq_f64_s64(vshlq_n_s64(vcvtq_s64_f64(NNTI_ADD(n, NNTI_SET(1023))), 52))
#else
#define NNTI_POW2(n) vreinterpretq_f32_s32(vshlq_n_s32(vcvtq_s32_f32(NNTI_ADD(n, NNTI_SET(127))), 23))
#endif

#define NNTI_LOAD(p) NNTI_OP(vld1q)(p)
#define NNTI_STORE(p, a) NNTI_OP(vst1q)(p, a)
#define NNTI_SET(x) NNTI_OP(vdupq_n)((NNTI_T)(x))
#define NNTI_ADD(a, b) NNTI_OP(vaddq)(a, b)
#define NNTI_SUB(a, b) NNTI_OP(vsubq)(a, b)
#define NNTI_MUL(a, b) NNTI_OP(vmulq)(a, b)
#define NNTI_DIV(a, b) NNTI_OP(vdivq)(a, b)
#define NNTI_FMA(a, b, c) NNTI_OP(vfmaq)(c, a, b)
#define NNTI_MIN(a, b) NNTI_OP(vminnmq)(a, b)
#define NNTI_MAX(a, b) NNTI_OP(vmaxnmq)(a, b)
#define NNTI_IF_LESS(a, b, yes, no) NNTI_OP(vbslq)(NNTI_OP(vcltq)(a, b), yes, no)
#define NNTI_OVER_ROOT(a, b) NNTI_DIV(a, NNTI_OP(vsqrtq)(b))
#define NNTI_ROUND(a) NNTI_OP(vrndnq)(a)
#define NNTI_ZIP_LOW(stage, a, b) NNTI_OP(vzip1q)(a, b)
#define NNTI_ZIP_HIGH(stage, a, b) NNTI_OP(vzip2q)(a, b)

#include "kernels/all.inc"
#endif
