/* Picks the kernels for this CPU. */
#include "base/choices.h"
#include "kernels/kernels.h"

NNTI_FN const nnti_kernels *nnti_kernels_for(nnt_isa isa, nnt_error *err) {
    static const nnt_isa best_first[] = {NNT_ISA_AVX512, NNT_ISA_AVX2, NNT_ISA_NEON, NNT_ISA_PORTABLE};
    for (size_t i = 0; isa == NNT_ISA_AUTO && i < NNTI_COUNT(best_first); i++)
        if (nnti_isa_usable(best_first[i])) isa = best_first[i];
    if (!nnti_isa_usable(isa)) {
        nnti_word name = nnti_choice(NNTI_ISAS, (int)isa);
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "this CPU or this build has no %s; leave --isa at auto", name.text);
        return NULL;
    }
#if defined(NNTI_X86)
    if (isa == NNT_ISA_AVX512) return nnti_avx512_kernels();
    if (isa == NNT_ISA_AVX2) return nnti_avx2_kernels();
#elif defined(NNTI_NEON)
    if (isa == NNT_ISA_NEON) return nnti_neon_kernels();
#endif
    return nnti_portable_kernels();
}
