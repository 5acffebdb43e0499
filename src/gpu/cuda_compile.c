/* The kernels' way through NVRTC. */
#include "gpu/cuda_driver.h"

static int nnti_nvrtc_check(nvrtcResult status, const char *call, nnt_error *err) {
    if (status != NVRTC_SUCCESS)
        nnti_fail(err, status == NVRTC_ERROR_OUT_OF_MEMORY ? NNT_ERROR_MEMORY : NNT_ERROR_DEVICE, "%s failed: %s", call,
                  nvrtcGetErrorString(status));
    return !err->status;
}

#define NNTI_NVRTC(call, arguments) (!err->status && nnti_nvrtc_check(call arguments, #call, err))

/* The newest architecture that NVRTC knows, up to the one given. */
static int nnti_nvrtc_target(int architecture, nnt_error *err) {
    int count = 0, target = 0;
    (void)NNTI_NVRTC(nvrtcGetNumSupportedArchs, (&count));
    int *known = NNTI_NEW(int, (size_t)count, err);
    if (known && NNTI_NVRTC(nvrtcGetSupportedArchs, (known))) {
        for (int i = 0; i < count; i++) target = known[i] <= architecture && known[i] > target ? known[i] : target;
        if (!target)
            nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                      "this CUDA Toolkit no longer compiles for compute capability %d.%d; build with an older one, or "
                      "use OpenCL",
                      architecture / 10, architecture % 10);
    }
    nnti_free(known);
    return target;
}

static void nnti_nvrtc_explain(nvrtcProgram program, nvrtcResult status, nnt_error *err) {
    size_t size = 0;
    (void)NNTI_NVRTC(nvrtcGetProgramLogSize, (program, &size));
    char *log = NNTI_NEW(char, size + 1, err);
    if (log && NNTI_NVRTC(nvrtcGetProgramLog, (program, log)))
        nnti_fail(err, NNT_ERROR_DEVICE, "the kernels did not build (%s): %s", nvrtcGetErrorString(status),
                  nnti_first_error(log));
    nnti_free(log);
}

/* Machine code is preferred, because a driver refuses PTX that is newer than itself. */
NNTI_FN char *nnti_cuda_compile(const char *source, int architecture, size_t *size, nnt_error *err) {
    const int target = nnti_nvrtc_target(architecture, err), exact = target == architecture;
    char option[48], *image = NULL;
    const char *const options[] = {option, "--ftz=true"};
    nvrtcProgram program = NULL;
    nnti_format(option, sizeof option, "--gpu-architecture=%s_%d", exact ? "sm" : "compute", target);
    if (!NNTI_NVRTC(nvrtcCreateProgram, (&program, source, "nntrain.cu", 0, NULL, NULL))) return NULL;
    const nvrtcResult status = nvrtcCompileProgram(program, (int)NNTI_COUNT(options), options);
    if (status == NVRTC_ERROR_COMPILATION || status == NVRTC_ERROR_INVALID_OPTION ||
        status == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
        nnti_nvrtc_explain(program, status, err);
    else nnti_nvrtc_check(status, "nvrtcCompileProgram", err);
    if (exact ? NNTI_NVRTC(nvrtcGetCUBINSize, (program, size)) : NNTI_NVRTC(nvrtcGetPTXSize, (program, size)))
        image = NNTI_NEW(char, *size, err);
    (void)(exact ? NNTI_NVRTC(nvrtcGetCUBIN, (program, image)) : NNTI_NVRTC(nvrtcGetPTX, (program, image)));
    if (nnti_nvrtc_check(nvrtcDestroyProgram(&program), "nvrtcDestroyProgram", err)) return image;
    nnti_free(image);
    return NULL;
}
