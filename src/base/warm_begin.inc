/* Starts the code that runs once for a row or an epoch, and takes a small part of the time. gcc compiles it at -O1,
 * which is quicker. clang has no such pragma. The exceptions are those of cold_begin.inc. */
#include <stdlib.h>

#if !defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__) || defined(__CUDACC__) || defined(__NVCOMPILER)
#elif defined(__GNUC__) && __GNUC__ >= 12 && !defined(__clang__) && !defined(__INTEL_COMPILER)
#define NNTI_COLD_END _Pragma("GCC pop_options")
#pragma GCC push_options
#pragma GCC optimize("O1")
#endif
