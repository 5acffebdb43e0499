/* Teaches an Elman net to predict the Mackey-Glass series by the multistream Kalman filter, on a GPU.
 *
 * Build: cc -O2 -I. -DNNTRAIN_OPENCL examples/gpu_ekf.c -lOpenCL -lm -o gpu_ekf
 * CUDA:  cc -O2 -I. -DNNTRAIN_CUDA -I$CUDA/include examples/gpu_ekf.c
 *            -L$CUDA/lib64 -lcudart -lcublas -lcusolver -lnvrtc -lm -o gpu_ekf
 * Run:   ./gpu_ekf cuda 64 */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain_gpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 4000, DELAY = 17 };

int main(int argc, char **argv) {
    static double series[STEPS];
    for (int t = 0; t < STEPS; t++) {
        const double past = t > DELAY ? series[t - 1 - DELAY] : 0;
        series[t] = t ? 0.9 * series[t - 1] + 0.2 * past / (1 + pow(past, 10)) : 1.2;
    }

    nnt_error err = {0};
    nnt_device *gpu = nnt_gpu_open(argc > 1 ? argv[1] : "auto", &err);
    nnt_data *data = nnt_data_create(STEPS, NULL, 0, series, 1, NULL, NNT_TASK_REGRESS, &err);
    const nnt_net_options net = {.type = NNT_NET_ELMAN, .hidden = {argc > 2 ? (int)strtol(argv[2], NULL, 10) : 32}};
    const nnt_train_options train = {
        .algorithm = NNT_ALGORITHM_EKF, .streams = 16, .window = 20, .warmup = 20, .epochs = 4, .device = gpu};
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    if (model) {
        const nnt_report *report = nnt_model_describe(model)->report;
        printf("%ld epochs on %s in %.2f s; one-step RMSE: %.4f\n", report->epochs, report->device_report->name,
               report->seconds, report->train->all.rmse_one_step);
    } else {
        (void)fprintf(stderr, "gpu_ekf: %s\n", err.message);
    }
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_device_free(gpu);
    return err.status != NNT_OK;
}
