/* What the library asks of the machine: its instruction sets, processors, memory, clock and denormal mode. */
#ifndef NNTI_MACHINE_H
#define NNTI_MACHINE_H

#include "base/base.h"

/* tcc has no intrinsics, and MinGW's gcc spills AVX registers to misaligned addresses. ARM64EC poses as x64, but
 * has no AVX intrinsics. */
#if defined(NNTRAIN_NO_SIMD) || defined(__TINYC__) || defined(_M_ARM64EC)
#elif defined(__MINGW32__) && !defined(__clang__)
#elif (defined(__GNUC__) && defined(__x86_64__)) || (defined(_MSC_VER) && defined(_M_X64))
#define NNTI_X86
#elif (defined(__aarch64__) && defined(__ARM_NEON) && !defined(__AARCH64EB__)) || defined(_M_ARM64)
#define NNTI_NEON
#endif

/* Whether this build has kernels for the instruction set and this CPU runs them. */
NNTI_FN int nnti_isa_usable(nnt_isa isa);

/* A container's limits. On Linux they are those of the process's control group and of each one above it. */
typedef enum nnti_resource { NNTI_PROCESSOR_TIME, NNTI_MEMORY_BYTES } nnti_resource;

typedef struct nnti_quota {
    double amount;   /* processors, or bytes */
    uint64_t holder; /* not 0, and the same in all the processes that share it */
} nnti_quota;

/* Returns their number. This and the calls below read some files, so they are for once in a training. */
enum { NNTI_MOST_QUOTAS = 32 };
NNTI_FN size_t nnti_list_quotas(nnti_resource resource, nnti_quota quotas[NNTI_MOST_QUOTAS]);

NNTI_FN size_t nnti_processors(void); /* that this process may run on, and that its quotas let it keep busy */

/* Sets `usable[i]` to 1 for each one that it may run on, or for the first so many where the system does not say which.
 */
enum { NNTI_MOST_PROCESSORS = 8192 };
NNTI_FN void nnti_list_processors(int usable[NNTI_MOST_PROCESSORS]);

NNTI_FN double nnti_memory(void); /* bytes: the machine's, or the least quota; 0 where that is unknown */
NNTI_FN double nnti_seconds(void);

/* Saturated units breed denormals, which cost a hundred cycles each, so training flushes them to zero. */
NNTI_FN uint64_t nnti_flush_denormals(void); /* returns the mode to restore */
NNTI_FN void nnti_restore_denormals(uint64_t mode);

#endif
