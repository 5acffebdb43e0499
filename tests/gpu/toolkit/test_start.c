/* A program that is linked with the real CUDA libraries, on a machine without NVIDIA's driver. */
#include "nntrain_gpu.h"
#include "support/fits.h"

#include <cuda_runtime_api.h>

static int has_driver(void) {
    int version = 0;
    if (CHECK(cudaDriverGetVersion(&version) == cudaSuccess) && version) skip("this machine has an NVIDIA driver");
    return version;
}

static void cuda_is_refused_with_the_cause(void) {
    nnt_error err = {0};
    nnt_gpu_info first = {0};
    if (has_driver()) return;
    CHECK(!nnt_gpu_open("cuda", &err) && CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "no NVIDIA driver is installed"));
    CHECK(!nnt_gpu_from_cuda(NULL, &err) && CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "no NVIDIA driver is installed"));
    nnt_gpu_list(&first, 1);
    CHECK(!strstr(first.id, "cuda"));
}

static void training_goes_on_without_it(void) {
    nnt_error err = {0};
    if (has_driver()) return;
    nnt_data *data = surface_data(300, 0, &err);
    nnt_device *device = nnt_gpu_open("auto", &err);
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 50, .device = device};
    nnt_model *model = nnt_fit(data, &(nnt_net_options){.hidden = {6}}, &train, &err);
    if (CHECK_OK(&err)) CHECK(CHECK_TEXT(report_of(model)->device, "cpu") && surface_error(model) < 0.1);
    nnt_model_free(model);
    nnt_device_free(device);
    nnt_data_free(data);
}

int main(void) {
    RUN(cuda_is_refused_with_the_cause);
    RUN(training_goes_on_without_it);
    return finish();
}
