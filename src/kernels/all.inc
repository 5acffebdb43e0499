/* Builds one instruction set's table from the templates, then clears its macros for the next. */
#define NNTI_KERNEL static NNTI_TARGET
#define NNTI_PIECE static NNTI_FORCE NNTI_TARGET

#define NNTI_K(name) NNTI_BY_TYPE(NNTI_NAME(name##_float), NNTI_NAME(name##_double))
#define NNTI_T NNTI_BY_TYPE(float, double)
#define NNTI_BY_TYPE(for_float, for_double) for_double

/* NNTI_FETCH loads the net's own numbers, in the precision at hand. A float build has the dense algebra twice. */
#if !defined(NNTRAIN_DOUBLE) && !defined(NNTRAIN_NO_TRAIN)

#define NNTI_FETCH(p) NNTI_WIDEN(p)
#include "kernels/product.inc"

#include "kernels/dense.inc"

#undef NNTI_FETCH
#endif
#ifndef NNTRAIN_DOUBLE
#undef NNTI_BY_TYPE
#define NNTI_BY_TYPE(for_float, for_double) for_float
#endif

#define NNTI_FETCH(p) NNTI_LOAD(p)
#include "kernels/product.inc"

#include "kernels/activation.inc"

#include "kernels/row.inc"

#ifdef NNTRAIN_NO_TRAIN
#define NNTI_TRAINING_KERNELS NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
#else
#include "kernels/dense.inc"

#include "kernels/carry.inc"

#include "kernels/dots.inc"

#include "kernels/loss.inc"

#include "kernels/update.inc"

#define NNTI_TRAINING_KERNELS                                                                                          \
    NNTI_K(dots), NNTI_K(symmetric), NNTI_K(back_from_one), NNTI_K(carry), NNTI_K(transpose), NNTI_K(loss),            \
        NNTI_K(seeds), NNTI_K(update), NNTI_K(descend), &NNTI_K(dense), &NNTI_NAME(dense_double)
#endif

NNTI_FN const nnti_kernels *NNTI_NAME(kernels)(void) {
    static const nnti_kernels table = {NNTI_ISA,          NNTI_LANES,       NNTI_K(product),      NNTI_K(admit),
                                       NNTI_K(row_steps), NNTI_K(activate), NNTI_K(derive),       NNTI_K(silu),
                                       NNTI_K(multiply),  NNTI_K(combine),  NNTI_TRAINING_KERNELS};
    return &table;
}

#undef NNTI_TRAINING_KERNELS
#undef NNTI_KERNEL
#undef NNTI_PIECE
#undef NNTI_K
#undef NNTI_NAME
#undef NNTI_T
#undef NNTI_BY_TYPE
#undef NNTI_FETCH
#undef NNTI_WIDEN
#undef NNTI_ISA
#undef NNTI_TARGET
#undef NNTI_V
#undef NNTI_LANES
#undef NNTI_WIDE
#undef NNTI_OP
#undef NNTI_LOAD
#undef NNTI_STORE
#undef NNTI_SET
#undef NNTI_ADD
#undef NNTI_SUB
#undef NNTI_MUL
#undef NNTI_DIV
#undef NNTI_FMA
#undef NNTI_MIN
#undef NNTI_MAX
#undef NNTI_IF_LESS
#undef NNTI_OVER_ROOT
#undef NNTI_ROUND
#undef NNTI_POW2
#undef NNTI_ZIP_LOW
#undef NNTI_ZIP_HIGH
