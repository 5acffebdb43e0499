/* A private copy of the library, compiled without MPI. */
#include "mpi_serial.h"

#define NNTRAIN_STATIC
#define NNTRAIN_IMPLEMENTATION
#include "bench.h"

static nnt_data *serial_data;
static nnt_trainer *serial_trainer;

void serial_start(size_t rows, size_t inputs, const double *x, const double *y, const char *settings) {
    nnt_error err = {0};
    serial_data = nnt_data_create(rows, x, inputs, y, 1, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    serial_trainer = start_trainer(serial_data, settings, 1);
}

void serial_run(void *unused, long epochs) {
    (void)unused;
    run_epochs(serial_trainer, epochs);
}

void serial_end(void) {
    nnt_trainer_free(serial_trainer);
    nnt_data_free(serial_data);
}
