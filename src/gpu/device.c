/* Finding devices by name, and weighing one against the CPU. */
#include "gpu/gpu.h"
#include "model/model.h"

#include <stdlib.h>

enum { NNTI_PLATFORMS = 2 };

#define NNTI_GPU_START 2.0 /* seconds, to load the driver and build the kernels */

/* NULL for one that this build lacks. */
static const nnti_platform *nnti_platform_at(size_t index) {
#ifdef NNTRAIN_CUDA
    if (index == 0) return nnti_cuda_platform();
#endif
#ifdef NNTRAIN_OPENCL
    if (index == 1) return nnti_opencl_platform();
#endif
    (void)index;
    return NULL;
}

static const nnti_platform *nnti_built_platform(size_t index, nnt_error *err) {
    if (!nnti_platform_at(index))
        nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                  "this program was built without %s; define %s where the implementation is", index ? "OpenCL" : "CUDA",
                  index ? "NNTRAIN_OPENCL" : "NNTRAIN_CUDA");
    return err->status ? NULL : nnti_platform_at(index);
}

/* Counts a platform's devices, or only its GPUs, which come first. */
static size_t nnti_list_devices(const nnti_platform *platform, int gpus, nnt_gpu_info *infos, size_t capacity) {
    nnt_error err = {NNT_OK, ""};
    size_t count = 0;
    for (const size_t all = platform ? platform->count(&err) : 0; count < all; count++) {
        nnt_gpu_info info;
        memset(&info, 0, sizeof info);
        platform->describe(count, &info, &err);
        if (err.status || (gpus && !info.is_gpu)) break;
        nnti_format(info.id, sizeof info.id, "%s:%zu", platform->name, count);
        if (count < capacity) infos[count] = info;
    }
    return count;
}

NNT_API size_t nnt_gpu_list(nnt_gpu_info *infos, size_t capacity) {
    size_t count = 0;
    for (size_t p = 0; p < NNTI_PLATFORMS; p++) {
        const size_t left = infos && count < capacity ? capacity - count : 0;
        count += nnti_list_devices(nnti_platform_at(p), 0, left ? infos + count : NULL, left);
    }
    return count;
}

static void nnti_check_precision(const nnti_driver *driver, nnt_error *err) {
    if (driver && !driver->info.doubles && sizeof(nnti_real) == sizeof(double))
        nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                  "%s has no double precision, which NNTRAIN_DOUBLE needs; build without that", driver->info.name);
}

NNTI_FN nnti_driver *nnti_gpu_attach(nnti_gpu_device *device, const nnt_group *group, nnt_error *err) {
    if (!device->driver && device->platform && !err->status) {
        const size_t gpus = nnti_max(nnti_list_devices(device->platform, 1, NULL, 0), 1);
        const size_t index = device->index != NNTI_NONE ? device->index : group ? (size_t)group->host_rank % gpus : 0;
        device->driver = device->platform->open(index, err);
        if (device->driver)
            nnti_format(device->driver->info.id, sizeof device->driver->info.id, "%s:%zu", device->platform->name,
                        index);
    }
    nnti_check_precision(device->driver, err);
    return err->status ? NULL : device->driver;
}

/* Seconds, from rates that were fitted to the figures in docs/performance.md. A core does about 4e10 multiply-adds a
 * second, and threads help a net as far as its steps are large. A GPU's compute unit of 128 lanes does 1.5e11. A device
 * pays for starting, for the host's waits in each epoch, for each step's chain of launches, and for each time step
 * outside those. In a population a net has one unit, at about half its rate, and the waits are for its barriers. */
static double nnti_cpu_estimate(const nnti_workload *work) {
    const double shared = sqrt(work->multiply_adds / fmax(work->steps, 1) / 2e7);
    return work->multiply_adds / 4e10 / nnti_clamp(fmax(work->nets, shared), 1, (double)work->threads);
}

static double nnti_device_estimate(const nnti_workload *work, const nnt_gpu_info *info, double units, int started) {
    if (nnti_suits_population(work, info))
        return (started ? 0 : NNTI_GPU_START) +
               (work->multiply_adds / 7e10 + 1e-4 * work->epochs) / fmin(work->nets, units);
    const double workers = nnti_clamp(fmin(work->nets, (double)work->threads), 1, NNTI_MOST_WORKERS);
    const double waits = 4e-4 * work->epochs + 3.5e-5 * work->steps + 1.8e-5 * fmax(work->time_steps - work->steps, 0);
    return (started ? 0 : NNTI_GPU_START) + work->multiply_adds / (1.5e11 * units) + waits / sqrt(workers);
}

/* Takes the first platform that has a GPU. Asking loads its driver, so that is left until the answer could matter. */
static int nnti_find_gpu(nnti_gpu_device *device, nnt_gpu_info *info) {
    for (size_t p = 0; p < NNTI_PLATFORMS; p++)
        if (nnti_list_devices(device->platform = nnti_platform_at(p), 1, info, 1)) return 1;
    device->platform = NULL;
    return 0;
}

/* A card may attach and yet have no compiler, so the program that every net needs is built before the choice is final.
 * The ranks of a group take the device only if all would. */
static int nnti_prefers_device(nnti_gpu_device *device, const nnti_workload *work, char *reason, size_t size,
                               nnt_error *err) {
    const double on_cpu = nnti_cpu_estimate(work);
    nnt_gpu_info info;
    double against = 1;
    if (work->cpu_only) {
        nnti_format(reason, size, "auto chose the CPU, which alone trains with %s", work->cpu_only);
    } else if (!device->driver && on_cpu < NNTI_GPU_START) {
        nnti_format(reason, size, "auto chose the CPU, which should be done before a GPU would have started");
    } else if (!nnti_find_gpu(device, &info)) {
        nnti_format(reason, size, "auto chose the CPU, since there is no GPU");
    } else {
        const double units = info.units * device->platform->unit_lanes(0) / 128.0;
        const double on_device = nnti_device_estimate(work, &info, units, device->driver != NULL);
        against = on_device >= on_cpu;
        nnti_format(reason, size, "auto expected %.2g s on the CPU and %.2g s on %s", on_cpu, on_device, info.name);
    }
    nnt_error cause = {NNT_OK, ""};
    if (against <= 0 && nnti_gpu_attach(device, work->options->group, &cause))
        nnti_device_build(device, NNTI_PASSES, 0, &cause);
    if (cause.status) {
        nnti_format(reason, size, "auto chose the CPU, since %s", cause.message);
        against = 1;
    }
    const double own = against;
    nnti_group_max(work->options->group, &against, 1, err);
    if (against > own) nnti_format(reason, size, "auto chose the CPU, as another rank did");
    return against <= 0;
}

static nnti_engine *nnti_device_engine(nnt_device *base, const nnti_workload *work, nnt_error *err) {
    nnti_gpu_device *device = (nnti_gpu_device *)base;
    char reason[256] = "";
    const int chosen = !device->automatic || nnti_prefers_device(device, work, reason, sizeof reason, err);
    nnti_engine *engine = NULL;
    if (!chosen) engine = nnti_cpu_open(work->threads, work->options->isa, err);
    else if (work->cpu_only)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "only the CPU trains with %s; leave out --device", work->cpu_only);
    else if (nnti_gpu_attach(device, work->options->group, err))
        engine = (nnti_suits_population(work, &device->driver->info) ? nnti_population_engine
                                                                     : nnti_gpu_engine)(device, work, err);
    if (engine && !chosen) nnti_format(engine->report.name, sizeof engine->report.name, "the CPU");
    if (engine && *reason) nnti_gpu_note(engine, reason);
    return engine;
}

/* Reading and encoding the rows take longer than most nets do on the CPU, so "auto" stays there. */
static nnti_predictor *nnti_device_predictor(nnt_device *base, const nnt_model *model, size_t rows, nnt_error *err) {
    nnti_gpu_device *device = (nnti_gpu_device *)base;
    if (device->automatic) return NULL;
    if (model->info.each)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "only the CPU routes rows to a model for each '%s'; leave out --device",
                  model->info.each);
    if (model->info.longest_delay)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                  "a dynamic model predicts one step after another, which only the CPU does; leave out --device");
    return nnti_gpu_attach(device, NULL, err) ? nnti_gpu_predictor(device, model, rows, err) : NULL;
}

static nnti_gpu_device *nnti_new_device(const nnti_platform *platform, size_t index, nnt_error *err) {
    nnti_gpu_device *device = NNTI_NEW(nnti_gpu_device, 1, err);
    if (!device) return NULL;
    device->base.open = nnti_device_engine;
    device->base.predictor = nnti_device_predictor;
    device->platform = platform;
    device->index = index;
    device->automatic = !platform;
    return device;
}

NNT_API nnt_device *nnt_gpu_open(const char *name, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(name, "name", err)) return NULL;
    if (strcmp(name, "auto") == 0) return (nnt_device *)nnti_new_device(NULL, NNTI_NONE, err);
    const size_t length = strcspn(name, ":"), digits = name[length] ? strspn(name + length + 1, "0123456789") : 0;
    const int cuda = length == 4 && strncmp(name, "cuda", 4) == 0,
              opencl = length == 6 && strncmp(name, "opencl", 6) == 0;
    if (!(cuda || opencl) || (name[length] && (!digits || digits > 6 || name[length + 1 + digits])))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "a device is auto, cuda, opencl, or one such as cuda:1; not '%s'", name);
    const nnti_platform *platform = nnti_built_platform((size_t)opencl, err);
    const size_t index = digits ? (size_t)strtoul(name + length + 1, NULL, 10) : NNTI_NONE;
    const size_t count = platform ? platform->count(err) : 0;
    if (count && digits && index >= count)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "there is no device %s; the last is %s:%zu", name, platform->name,
                  count - 1);
    return (nnt_device *)nnti_new_device(platform, index, err);
}

static nnt_device *nnti_adopt_queue(size_t kind, void *queue, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const nnti_platform *platform = nnti_built_platform(kind, err);
    nnti_gpu_device *device = nnti_new_device(platform, 0, err);
    if (!device) return NULL;
    device->driver = platform->adopt(queue, err);
    if (device->driver) nnti_format(device->driver->info.id, sizeof device->driver->info.id, "%s", platform->name);
    nnti_check_precision(device->driver, err);
    if (!err->status) return &device->base;
    nnt_device_free(&device->base);
    return NULL;
}

NNT_API nnt_device *nnt_gpu_from_cuda(void *stream, nnt_error *err) { return nnti_adopt_queue(0, stream, err); }
NNT_API nnt_device *nnt_gpu_from_opencl(void *queue, nnt_error *err) { return nnti_adopt_queue(1, queue, err); }

NNT_API void nnt_device_free(nnt_device *base) {
    nnti_gpu_device *device = (nnti_gpu_device *)base;
    if (!device) return;
    for (size_t i = 0; device->driver && i < (size_t)2 * NNTI_PROGRAMS; i++)
        if (device->programs[i / 2][i % 2]) device->driver->ops->drop_program(device->programs[i / 2][i % 2]);
    if (device->driver) device->driver->ops->close(device->driver);
    nnti_free(device);
}
