/* Both packed headers as the tests link them. */
#include "../library.c" /* NOLINT(bugprone-suspicious-include) */

#include "nntrain_gpu.h"
