/* The packed header as the fuzzers link it. Without stdio, no input can make it open a file. */
#include "fuzz.h"

#define NNTRAIN_MALLOC(bytes) capped_malloc(bytes)
#define NNTRAIN_FREE(pointer) capped_free(pointer)
#define NNTRAIN_NO_STDIO
#define NNTRAIN_NO_THREADS
#define NNTRAIN_NO_SIMD
#define NNTI_FN extern
#define NNTI_READ_SIZE 256
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"
