/* The serial build, as a rival inside a program that has the MPI build. */
#ifndef MPI_SERIAL_H
#define MPI_SERIAL_H

#include <stddef.h>

/* One trainer at a time, with one thread, on rows of `inputs` values and one target. */
void serial_start(size_t rows, size_t inputs, const double *x, const double *y, const char *settings);
void serial_run(void *unused, long epochs);
void serial_end(void);

#endif
