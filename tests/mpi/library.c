/* Both packed headers, as the tests link them. */
#include "../library.c" /* NOLINT(bugprone-suspicious-include): one translation unit holds both implementations */

#include "nntrain_mpi.h"
