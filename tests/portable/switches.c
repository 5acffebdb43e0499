/* A whole use of the header, in the common subset of C and C++, to be built under each NNTRAIN_* switch.
 *
 * The builder defines NNTRAIN_IMPLEMENTATION, or links an object that has it. ENTRY renames main, so that
 * one program can hold two copies. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef OWN_ALLOCATOR
static long blocks_taken, blocks_returned; /* one thread trains, so plain counts serve */
#define NNTRAIN_MALLOC(bytes) (blocks_taken++, malloc(bytes))
#define NNTRAIN_FREE(pointer) (blocks_returned += (pointer) != NULL, free(pointer))
#endif

#include "nntrain.h"

#ifndef ENTRY
#define ENTRY main
#endif

enum { ROWS = 64 };

/* NaN and infinity, in a way that -ffast-math cannot see through. */
static double from_top_bits(uint64_t top) {
    volatile uint64_t hidden = top << 48;
    const uint64_t bits = hidden;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static double missing(void) { return from_top_bits(0x7ff8); }

static int is_missing(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits << 1 > UINT64_C(0x7ff) << 53;
}

static nnt_model *fit_parabola(const char *settings, nnt_error *err) {
    double x[ROWS], y[ROWS];
    for (int i = 0; i < ROWS; i++) {
        x[i] = 2 * i / (double)ROWS - 1;
        y[i] = x[i] * x[i];
    }
    x[3] = y[7] = missing();
    nnt_options *options = nnt_options_create(settings, err);
    nnt_data *data = nnt_data_create(ROWS, x, 1, y, 1, NULL, NNT_TASK_REGRESS, err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_data_free(data);
    nnt_options_free(options);
    return model;
}

static int ended_as(nnt_error *err, nnt_status status, const char *what) {
    const int right = err->status == status;
    if (!right) printf("%s gave status %d, not %d: %s\n", what, (int)err->status, (int)status, err->message);
    err->status = NNT_OK;
    return right;
}

static int troubles_are_noticed(const nnt_model *model) {
    nnt_error err = {NNT_OK, ""};
    double x = missing(), y = 0;
    nnt_predict(model, 1, &x, 1, &y, 1, &err);
    int right = ended_as(&err, NNT_OK, "a missing input") && is_missing(y);

    nnt_model_free(fit_parabola("algorithm=batch hidden=6 activation=relu rate=1e6 validation=0 threads=1", &err));
    right &= ended_as(&err, NNT_ERROR_DIVERGED, "a wild rate");

    x = from_top_bits(0x7ff0);
    y = 1;
    nnt_data_free(nnt_data_create(1, &x, 1, &y, 1, NULL, NNT_TASK_REGRESS, &err));
    right &= ended_as(&err, NNT_ERROR_DATA, "an infinite input");

    nnt_model_free(nnt_model_load_memory("no model at all", 15, &err));
    return right & ended_as(&err, NNT_ERROR_FORMAT, "a foreign file");
}

int ENTRY(void) {
    static char file[1 << 16];
    nnt_error err = {NNT_OK, ""};
    nnt_model *model = fit_parabola("algorithm=rprop hidden=6 epochs=300 validation=0 threads=1", &err);
    nnt_model *copy = nnt_model_load_memory(file, nnt_model_save_memory(model, file, sizeof file, &err), &err);
    double x = 0.5, y = 0;
    nnt_predict(copy, 1, &x, 1, &y, 1, &err);
    if (err.status) printf("%s\n", err.message);
    else printf("%s kernels: %g squared is about %g\n", nnt_model_describe(model)->report->isa, x, y);
    const int right = !err.status && fabs(y - x * x) < 0.05 && troubles_are_noticed(model);
    nnt_model_free(copy);
    nnt_model_free(model);
#ifdef OWN_ALLOCATOR
    printf("%ld blocks taken, %ld returned\n", blocks_taken, blocks_returned);
    if (!blocks_taken || blocks_taken != blocks_returned) return 1;
#endif
    return right ? 0 : 1;
}
