/* A whole use of the header, in the common subset of C and C++, to be built under each NNTRAIN_* switch.
 *
 * The builder defines NNTRAIN_IMPLEMENTATION, or links an object that has it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef OWN_ALLOCATOR
static long blocks_taken, blocks_returned; /* one thread trains, so plain counts serve */
#define NNTRAIN_MALLOC(bytes) (blocks_taken++, malloc(bytes))
#define NNTRAIN_FREE(pointer) (blocks_returned += (pointer) != NULL, free(pointer))
#endif

#include "nntrain.h"

enum { ROWS = 64 };

static nnt_model *fit_parabola(nnt_error *err) {
    double x[ROWS], y[ROWS];
    for (int i = 0; i < ROWS; i++) {
        x[i] = 2 * i / (double)ROWS - 1;
        y[i] = x[i] * x[i];
    }
    nnt_options *options = nnt_options_create("algorithm=rprop hidden=6 epochs=300 validation=0 threads=1", err);
    nnt_data *data = nnt_data_create(ROWS, x, 1, y, 1, NULL, NNT_TASK_REGRESS, err);
    nnt_model *model = nnt_fit(data, nnt_options_net(options), nnt_options_train(options), err);
    nnt_data_free(data);
    nnt_options_free(options);
    return model;
}

int main(void) {
    static char file[1 << 16];
    nnt_error err = {NNT_OK, ""};
    nnt_model *model = fit_parabola(&err);
    nnt_model *copy = nnt_model_load_memory(file, nnt_model_save_memory(model, file, sizeof file, &err), &err);
    double x = 0.5, y = 0;
    nnt_predict(copy, 1, &x, 1, &y, 1, &err);
    if (err.status) printf("%s\n", err.message);
    else printf("%s kernels: %g squared is about %g\n", nnt_model_describe(model)->report->isa, x, y);
    nnt_model_free(copy);
    nnt_model_free(model);
#ifdef OWN_ALLOCATOR
    printf("%ld blocks taken, %ld returned\n", blocks_taken, blocks_returned);
    if (!blocks_taken || blocks_taken != blocks_returned) return 1;
#endif
    return fabs(y - x * x) < 0.05 ? 0 : 1;
}
