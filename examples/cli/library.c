/* The library's implementation, compiled once for the whole program. */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"
