// A program with both headers' implementations in it, for nvcc and, without its kernel, for a C++11 compiler.
#define NNTRAIN_IMPLEMENTATION
#include "nntrain_gpu.h"

#include <cstdio>

#ifdef __CUDACC__
__global__ void own_kernel(float *x) { x[threadIdx.x] *= 2; }
#endif

int main() {
    const double x[] = {0, 1, 2, 3, 4, 5, 6, 7}, y[] = {1, 3, 5, 7, 9, 11, 13, 15}, question = 2.5;
    double answer = 0;
    nnt_error err = nnt_error(), refusal = nnt_error();
    nnt_device_free(nnt_gpu_from_cuda(cudaStreamPerThread, &refusal));
    std::printf("cuda: %s\n", refusal.status ? refusal.message : "opened");

    nnt_options *options = nnt_options_create("algorithm=lm hidden=0 validation=0", &err);
    nnt_device *device = nnt_gpu_open("auto", &err);
    if (options) nnt_options_for_train(options)->device = device;
    nnt_data *data = nnt_data_create(8, x, 1, y, 1, nullptr, NNT_TASK_REGRESS, &err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_predict(model, 1, &question, 1, &answer, 1, &err);
    std::printf("answer: %.2f %s\n", answer, err.message);
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_device_free(device);
    nnt_options_free(options);
    return err.status;
}
