/* Runs a frozen test wherever the suites run; see compat/README.md. */
#include "compat/2.0/stored.c" /* NOLINT(bugprone-suspicious-include) */
