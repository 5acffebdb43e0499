/* Fits a surrogate of a function of six variables by Levenberg-Marquardt, on a GPU.
 *
 * Build: cc -O2 -I. -DNNTRAIN_OPENCL examples/gpu_lm.c -lOpenCL -lm -o gpu_lm
 * CUDA:  cc -O2 -I. -DNNTRAIN_CUDA -I$CUDA/include examples/gpu_lm.c
 *            -L$CUDA/lib64 -lcudart -lcublas -lcusolver -lnvrtc -lm -o gpu_lm
 * Run:   ./gpu_lm cuda 100000 */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain_gpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { INPUTS = 6 };

/* Each input steps through its range by an irrational share, which spreads the rows evenly. */
static nnt_data *sample_function(size_t rows, nnt_error *err) {
    static const double primes[INPUTS] = {2, 3, 5, 7, 11, 13};
    double *x = calloc(rows, (INPUTS + 1) * sizeof *x), *y = x ? x + rows * INPUTS : NULL;
    for (size_t r = 0; y && r < rows; r++) {
        double *v = x + r * INPUTS;
        for (size_t i = 0; i < INPUTS; i++) v[i] = fmod((double)r * sqrt(primes[i]), 1);
        y[r] = 10 * sin(3 * v[0] * v[1]) + 20 * (v[2] - 0.5) * (v[2] - 0.5) + 10 * v[3] * exp(-v[4]) + 5 * v[5];
    }
    nnt_data *data = nnt_data_create(rows, x, INPUTS, y, 1, NULL, NNT_TASK_REGRESS, err);
    free(x);
    return data;
}

int main(int argc, char **argv) {
    nnt_error err = {0};
    nnt_device *gpu = nnt_gpu_open(argc > 1 ? argv[1] : "auto", &err);
    nnt_data *data = sample_function(argc > 2 ? strtoul(argv[2], NULL, 10) : 20000, &err);
    const nnt_net_options net = {.hidden = {16, 16}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 50, .device = gpu};
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    if (model) {
        const nnt_report *report = nnt_model_describe(model)->report;
        printf("%ld steps on %s in %.2f s; validation RMSE: %.4f\n", report->epochs, report->device_report->name,
               report->seconds, report->validation ? report->validation->all.rmse : (double)NAN);
    } else {
        (void)fprintf(stderr, "gpu_lm: %s\n", err.message);
    }
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_device_free(gpu);
    return err.status != NNT_OK;
}
