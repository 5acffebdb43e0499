/* The packed header as the tests link it: with a watched allocator, and its private functions in reach. */
#include "harness.h"

#define NNTRAIN_MALLOC(bytes) watched_malloc(bytes)
#define NNTRAIN_FREE(pointer) watched_free(pointer)
#define NNTI_FN extern
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"
