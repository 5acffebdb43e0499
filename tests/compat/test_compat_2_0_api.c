/* Runs a frozen test wherever the suites run; see compat/README.md. */
#include "compat/2.0/api.c" /* NOLINT(bugprone-suspicious-include) */
