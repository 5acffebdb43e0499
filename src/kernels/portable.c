/* The kernels in plain C, as vectors of one lane. This file also explains what an instruction set defines. */
#include "kernels/kernels.h"

#define NNTI_NAME(name) nnti_portable_##name
#define NNTI_ISA NNT_ISA_PORTABLE
#define NNTI_TARGET
#define NNTI_V NNTI_T /* NNTI_BY_TYPE picks for float or double, of which this is the one at hand */
#define NNTI_LANES 1
#define NNTI_WIDE 2 /* vectors across a register tile: 4 where there are 32 registers */

#define NNTI_LOAD(p) (*(p))
#define NNTI_STORE(p, a) (*(p) = (a))
#define NNTI_WIDEN(p) ((double)*(p)) /* loads floats as doubles */
#define NNTI_SET(x) ((NNTI_T)(x))
#define NNTI_ADD(a, b) ((a) + (b))
#define NNTI_SUB(a, b) ((a) - (b))
#define NNTI_MUL(a, b) ((a) * (b))
#define NNTI_DIV(a, b) ((a) / (b))
#define NNTI_FMA(a, b, c) ((a) * (b) + (c))
#define NNTI_MIN(a, b) nnti_portable_if_less(a, b, a, b)
#define NNTI_MAX(a, b) nnti_portable_if_less(b, a, a, b)
#define NNTI_IF_LESS(a, b, yes, no) nnti_portable_if_less(a, b, yes, no)
#define NNTI_OVER_ROOT(a, b) ((a) / (nnti_real)sqrt((double)(b))) /* a / sqrt(b) */
#define NNTI_ROUND(a) nnti_portable_round(a)                      /* within the exponent's range */
#define NNTI_POW2(n) nnti_portable_pow2(n)                        /* 2^n, for such a whole n */
#define NNTI_ZIP_LOW(stage, a, b) (a)  /* a0 b0 a1 b1 ... from the low halves; stages count from 1 */
#define NNTI_ZIP_HIGH(stage, a, b) (b) /* and from the high halves */

static NNTI_FORCE nnti_real nnti_portable_if_less(nnti_real a, nnti_real b, nnti_real yes, nnti_real no) {
    return a < b ? yes : no;
}

static NNTI_FORCE nnti_real nnti_portable_round(nnti_real a) {
    return (nnti_real)((int)(a + (nnti_real)1024.5) - 1024);
}

static NNTI_FORCE nnti_real nnti_portable_pow2(nnti_real n) {
    return (nnti_real)nnti_from_bits((uint64_t)((int)n + 1023) << 52);
}

#include "kernels/all.inc"
