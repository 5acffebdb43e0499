/* The OpenCL driver. */
#include "base/machine.h"
#include "gpu/driver.h"

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifndef CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#endif
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif

enum { NNTI_CL_PLATFORMS = 16, NNTI_CL_DEVICES = 128 };

typedef struct nnti_opencl {
    nnti_driver base;
    cl_device_id device;
    cl_context context;
    cl_command_queue adopted;
} nnti_opencl;

typedef struct nnti_cl_queue {
    nnti_queue base;
    cl_command_queue queue;
    int timed;
    cl_event events[NNTI_EVENTS];
} nnti_cl_queue;

static int nnti_cl_check(cl_int status, const char *call, nnt_error *err) {
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
        status == CL_INVALID_BUFFER_SIZE)
        nnti_fail(err, NNT_ERROR_MEMORY,
                  "OpenCL ran out of memory in %s (error %d); set a lower --device-memory, or use a smaller net", call,
                  status);
    else if (status != CL_SUCCESS) nnti_fail(err, NNT_ERROR_DEVICE, "OpenCL's %s failed with error %d", call, status);
    return !err->status;
}

#define NNTI_CL(call, arguments) (!err->status && nnti_cl_check(call arguments, #call, err))

/* All platforms' devices: the GPUs, the CPUs, and last the accelerators, which are mostly FPGAs or emulators of them.
 */
static size_t nnti_cl_devices(cl_device_id *devices, nnt_error *err) {
    const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ACCELERATOR};
    cl_platform_id platforms[NNTI_CL_PLATFORMS];
    cl_uint platform_count = 0;
    size_t count = 0;
    if (clGetPlatformIDs(NNTI_CL_PLATFORMS, platforms, &platform_count) != CL_SUCCESS || !platform_count) {
        nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                  "there is no OpenCL platform; install the GPU's driver, or PoCL to run OpenCL on the CPU");
        return 0;
    }
    for (size_t t = 0; t < NNTI_COUNT(types); t++) {
        for (size_t p = 0; p < nnti_min(platform_count, NNTI_CL_PLATFORMS); p++) {
            cl_device_id found[NNTI_CL_DEVICES];
            cl_uint n = 0;
            if (clGetDeviceIDs(platforms[p], types[t], NNTI_CL_DEVICES, found, &n) != CL_SUCCESS) continue;
            for (size_t d = 0; d < nnti_min(n, NNTI_CL_DEVICES) && count < NNTI_CL_DEVICES; d++) {
                size_t seen = 0; /* a device may be of several types */
                while (seen < count && devices[seen] != found[d]) seen++;
                if (seen == count) devices[count++] = found[d];
            }
        }
    }
    if (!count) nnti_fail(err, NNT_ERROR_UNSUPPORTED, "no OpenCL platform has a device; install the GPU's driver");
    return count;
}

static size_t nnti_cl_count(nnt_error *err) {
    cl_device_id devices[NNTI_CL_DEVICES];
    return nnti_cl_devices(devices, err);
}

static cl_device_id nnti_cl_device(size_t index, nnt_error *err) {
    cl_device_id devices[NNTI_CL_DEVICES];
    return index < nnti_cl_devices(devices, err) ? devices[index] : NULL;
}

#define NNTI_CL_ASK(device, name, value) (void)NNTI_CL(clGetDeviceInfo, (device, name, sizeof(value), &(value), NULL))

/* The kernels enable this extension. A vector width for double proves nothing, since some devices without it give 1. */
static int nnti_cl_has_doubles(cl_device_id device, nnt_error *err) {
    size_t size = 0;
    (void)NNTI_CL(clGetDeviceInfo, (device, CL_DEVICE_EXTENSIONS, 0, NULL, &size));
    char *names = NNTI_NEW(char, size + 1, err);
    const int found = names && NNTI_CL(clGetDeviceInfo, (device, CL_DEVICE_EXTENSIONS, size, names, NULL)) &&
                      strstr(names, "cl_khr_fp64");
    nnti_free(names);
    return found;
}

static void nnti_cl_describe_device(cl_device_id device, nnt_gpu_info *info, nnt_error *err) {
    char name[1024] = "", platform_name[1024] = "";
    cl_platform_id platform = NULL;
    cl_device_type type = 0;
    cl_uint units = 0;
    cl_ulong memory = 0;
    NNTI_CL_ASK(device, CL_DEVICE_NAME, name);
    NNTI_CL_ASK(device, CL_DEVICE_TYPE, type);
    NNTI_CL_ASK(device, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    NNTI_CL_ASK(device, CL_DEVICE_GLOBAL_MEM_SIZE, memory);
    (void)NNTI_CL(clGetDeviceInfo, (device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL));
    (void)NNTI_CL(clGetPlatformInfo, (platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL));
    nnti_format(info->name, sizeof info->name, "%s", name);
    nnti_format(info->platform, sizeof info->platform, "%s", platform_name);
    info->is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
    info->doubles = nnti_cl_has_doubles(device, err);
    info->units = (int)units;
    info->memory = (double)memory;
}

static void nnti_cl_describe(size_t index, nnt_gpu_info *info, nnt_error *err) {
    nnti_cl_describe_device(nnti_cl_device(index, err), info, err);
}

/* OpenCL does not tell this. A card of its own whose work-items are scalar has 64 to 128. Where work-items have
 * vectors, or the memory is the host's, a compute unit may be one execution unit of 8. Too low a guess only leaves work
 * to the CPU. */
static int nnti_cl_unit_lanes(size_t index) {
    nnt_error ignored = {NNT_OK, ""}, *err = &ignored;
    cl_device_id device = nnti_cl_device(index, err);
    cl_bool integrated = CL_FALSE;
    cl_uint width = 1;
    NNTI_CL_ASK(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_INT, width);
    NNTI_CL_ASK(device, CL_DEVICE_HOST_UNIFIED_MEMORY, integrated);
    return integrated || width > 1 ? 8 : 128;
}

static void nnti_cl_close(nnti_driver *driver) {
    nnti_opencl *cl = (nnti_opencl *)driver;
    if (cl->adopted) clReleaseCommandQueue(cl->adopted);
    if (cl->context) clReleaseContext(cl->context);
    nnti_free(cl);
}

/* OpenCL does not tell what others have taken. A CPU's memory is the host's, and so within a container's limit. */
static double nnti_cl_free_memory(nnti_driver *driver, nnt_error *err) {
    const double host = driver->info.is_gpu ? 0 : nnti_memory();
    (void)err;
    return host > 0 ? fmin(driver->info.memory, host) : driver->info.memory;
}

static void *nnti_cl_build(nnti_driver *driver, const char *source, nnt_error *err) {
    const nnti_opencl *cl = (nnti_opencl *)driver;
    cl_int status = CL_SUCCESS;
    size_t size = 0;
    cl_program program = err->status ? NULL : clCreateProgramWithSource(cl->context, 1, &source, NULL, &status);
    if (!nnti_cl_check(status, "clCreateProgramWithSource", err)) return NULL;
    status = clBuildProgram(program, 1, &cl->device, "-cl-std=CL1.2 -cl-denorms-are-zero -w", NULL, NULL);
    if (status == CL_SUCCESS) return program;
    clGetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = NNTI_NEW(char, size + 1, err);
    if (log) {
        clGetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
        nnti_fail(err, NNT_ERROR_DEVICE, "the kernels did not build for %s (error %d): %s", driver->info.name, status,
                  nnti_first_error(log));
    }
    nnti_free(log);
    clReleaseProgram(program);
    return NULL;
}

static void nnti_cl_drop_program(void *program) { clReleaseProgram((cl_program)program); }

static void *nnti_cl_allocate(nnti_driver *driver, size_t size, nnt_error *err) {
    cl_int status = CL_SUCCESS;
    cl_mem buffer =
        err->status ? NULL : clCreateBuffer(((nnti_opencl *)driver)->context, CL_MEM_READ_WRITE, size, NULL, &status);
    return nnti_cl_check(status, "clCreateBuffer", err) ? buffer : NULL;
}

static void nnti_cl_release(nnti_driver *driver, void *buffer) {
    (void)driver;
    clReleaseMemObject((cl_mem)buffer);
}

static cl_command_queue nnti_cl_of(nnti_queue *queue) { return ((nnti_cl_queue *)queue)->queue; }

static void nnti_cl_close_queue(nnti_queue *queue) {
    nnti_cl_queue *q = (nnti_cl_queue *)queue;
    if (q->queue) clFinish(q->queue);
    for (size_t i = 0; i < NNTI_EVENTS; i++)
        if (q->events[i]) clReleaseEvent(q->events[i]);
    if (q->queue && !queue->driver->one_queue) clReleaseCommandQueue(q->queue);
    nnti_free(q);
}

static cl_command_queue_properties nnti_cl_properties(cl_command_queue queue, nnt_error *err) {
    cl_command_queue_properties properties = 0;
    (void)NNTI_CL(clGetCommandQueueInfo, (queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
    return properties;
}

static nnti_queue *nnti_cl_open_queue(nnti_driver *driver, nnt_error *err) {
    const nnti_opencl *cl = (nnti_opencl *)driver;
    nnti_cl_queue *q = NNTI_NEW(nnti_cl_queue, 1, err);
    cl_int status = CL_SUCCESS;
    if (!q) return NULL;
    q->base.driver = driver;
    q->queue =
        cl->adopted ? cl->adopted : clCreateCommandQueue(cl->context, cl->device, CL_QUEUE_PROFILING_ENABLE, &status);
    nnti_cl_check(status, "clCreateCommandQueue", err);
    q->timed = (nnti_cl_properties(q->queue, err) & CL_QUEUE_PROFILING_ENABLE) != 0;
    if (!err->status) return &q->base;
    nnti_cl_close_queue(&q->base);
    return NULL;
}

static void *nnti_cl_find(nnti_queue *queue, void *program, const char *name, size_t *items, nnt_error *err) {
    cl_int status = CL_SUCCESS;
    cl_kernel kernel = err->status ? NULL : clCreateKernel((cl_program)program, name, &status);
    if (!nnti_cl_check(status, "clCreateKernel", err)) return NULL;
    if (NNTI_CL(clGetKernelWorkGroupInfo, (kernel, ((nnti_opencl *)queue->driver)->device, CL_KERNEL_WORK_GROUP_SIZE,
                                           sizeof *items, items, NULL)))
        return kernel;
    clReleaseKernel(kernel);
    return NULL;
}

static void nnti_cl_drop_kernel(void *kernel) { clReleaseKernel((cl_kernel)kernel); }

static void nnti_cl_launch(nnti_queue *queue, void *handle, nnti_grid grid, void *const *buffers, size_t count,
                           const void *arguments, size_t size, nnt_error *err) {
    cl_kernel kernel = (cl_kernel)handle;
    const size_t all = grid.groups * grid.items;
    for (cl_uint i = 0; i < count; i++) (void)NNTI_CL(clSetKernelArg, (kernel, i, sizeof(cl_mem), &buffers[i]));
    (void)NNTI_CL(clSetKernelArg, (kernel, (cl_uint)count, size, arguments));
    (void)NNTI_CL(clSetKernelArg, (kernel, (cl_uint)count + 1, grid.local_bytes, NULL));
    (void)NNTI_CL(clEnqueueNDRangeKernel, (nnti_cl_of(queue), kernel, 1, NULL, &all, &grid.items, 0, NULL, NULL));
}

static void nnti_cl_upload(nnti_queue *queue, void *buffer, size_t offset, const void *bytes, size_t size,
                           nnt_error *err) {
    (void)NNTI_CL(clEnqueueWriteBuffer,
                  (nnti_cl_of(queue), (cl_mem)buffer, CL_TRUE, offset, size, bytes, 0, NULL, NULL));
}

static void nnti_cl_download(nnti_queue *queue, void *buffer, size_t offset, void *bytes, size_t size, nnt_error *err) {
    (void)NNTI_CL(clEnqueueReadBuffer,
                  (nnti_cl_of(queue), (cl_mem)buffer, CL_TRUE, offset, size, bytes, 0, NULL, NULL));
}

static void nnti_cl_copy(nnti_queue *queue, void *to, void *from, size_t size, nnt_error *err) {
    (void)NNTI_CL(clEnqueueCopyBuffer, (nnti_cl_of(queue), (cl_mem)from, (cl_mem)to, 0, 0, size, 0, NULL, NULL));
}

static void nnti_cl_zero(nnti_queue *queue, void *buffer, size_t offset, size_t size, nnt_error *err) {
    static const cl_int zero = 0;
    (void)NNTI_CL(clEnqueueFillBuffer,
                  (nnti_cl_of(queue), (cl_mem)buffer, &zero, sizeof zero, offset, size, 0, NULL, NULL));
}

static void nnti_cl_wait(nnti_queue *queue, nnt_error *err) { (void)NNTI_CL(clFinish, (nnti_cl_of(queue))); }

static void nnti_cl_record_event(nnti_queue *queue, size_t index, nnt_error *err) {
    nnti_cl_queue *q = (nnti_cl_queue *)queue;
    if (q->events[index]) clReleaseEvent(q->events[index]);
    q->events[index] = NULL;
    if (q->timed) (void)NNTI_CL(clEnqueueMarkerWithWaitList, (q->queue, 0, NULL, &q->events[index]));
}

static double nnti_cl_interval(nnti_queue *queue, size_t index, nnt_error *err) {
    const nnti_cl_queue *q = (nnti_cl_queue *)queue;
    cl_ulong ends[2] = {0, 0};
    for (size_t i = 0; q->timed && i < 2; i++)
        (void)NNTI_CL(clGetEventProfilingInfo,
                      (q->events[index + i], CL_PROFILING_COMMAND_END, sizeof *ends, &ends[i], NULL));
    return ends[1] > ends[0] ? 1e-9 * (double)(ends[1] - ends[0]) : 0;
}

static void nnti_cl_ask_limits(nnti_opencl *cl, nnt_error *err) {
    nnti_driver *driver = &cl->base;
    size_t sizes[16] = {1};
    cl_ulong local_bytes = 0, largest = 0;
    cl_uint lanes = 0;
    char version[1024] = "";
    nnti_cl_describe_device(cl->device, &driver->info, err);
    NNTI_CL_ASK(cl->device, CL_DEVICE_MAX_WORK_GROUP_SIZE, driver->widest);
    NNTI_CL_ASK(cl->device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes);
    NNTI_CL_ASK(cl->device, CL_DEVICE_LOCAL_MEM_SIZE, local_bytes);
    NNTI_CL_ASK(cl->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest);
    NNTI_CL_ASK(cl->device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, lanes);
    NNTI_CL_ASK(cl->device, CL_DEVICE_VERSION, version);
    if (strncmp(version, "OpenCL 1.0", 10) == 0 || strncmp(version, "OpenCL 1.1", 10) == 0)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s has %s, and 1.2 is needed", driver->info.name, version);
    driver->widest = nnti_min(nnti_min(driver->widest, sizes[0]), 1024);
    driver->usual = driver->info.is_gpu ? driver->widest : 1;
    driver->local_bytes =
        (size_t)nnti_clamp((double)local_bytes - 1024, 0, 1 << 19); /* a kernel may need a little of its own */
    driver->largest = (double)largest;
    driver->lanes = lanes;
}

/* A context that names no platform gets one of the implementation's choosing, which need not be the device's. */
static cl_context nnti_cl_new_context(cl_device_id device, nnt_error *err) {
    cl_platform_id platform = NULL;
    cl_int status = CL_SUCCESS;
    if (!NNTI_CL(clGetDeviceInfo, (device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL))) return NULL;
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, &status);
    return nnti_cl_check(status, "clCreateContext", err) ? context : NULL;
}

static nnti_driver *nnti_cl_start(cl_device_id device, cl_command_queue adopted, nnt_error *err) {
    static const nnti_driver_ops ops = {nnti_cl_close,
                                        nnti_cl_free_memory,
                                        nnti_cl_build,
                                        nnti_cl_drop_program,
                                        nnti_cl_allocate,
                                        nnti_cl_release,
                                        nnti_cl_open_queue,
                                        nnti_cl_close_queue,
                                        nnti_cl_find,
                                        nnti_cl_drop_kernel,
                                        nnti_cl_launch,
                                        nnti_cl_upload,
                                        nnti_cl_download,
                                        nnti_cl_copy,
                                        nnti_cl_zero,
                                        nnti_cl_wait,
                                        nnti_cl_record_event,
                                        nnti_cl_interval,
                                        NULL,
                                        NULL,
                                        NULL,
                                        NULL,
                                        NULL,
                                        NULL};
    nnti_opencl *cl = NNTI_NEW(nnti_opencl, 1, err);
    cl_context context = NULL;
    if (!cl) return NULL;
    cl->base.ops = &ops;
    cl->base.one_queue = adopted != NULL;
    cl->device = device;
    nnti_cl_ask_limits(cl, err);
    if (!adopted) cl->context = nnti_cl_new_context(device, err);
    if (adopted && NNTI_CL(clGetCommandQueueInfo, (adopted, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL))) {
        if (NNTI_CL(clRetainContext, (context))) cl->context = context;
        if (NNTI_CL(clRetainCommandQueue, (adopted))) cl->adopted = adopted;
    }
    if (!err->status) return &cl->base;
    nnti_cl_close(&cl->base);
    return NULL;
}

static nnti_driver *nnti_cl_open(size_t index, nnt_error *err) {
    return nnti_cl_start(nnti_cl_device(index, err), NULL, err);
}

static nnti_driver *nnti_cl_adopt(void *handle, nnt_error *err) {
    cl_command_queue queue = (cl_command_queue)handle;
    cl_device_id device = NULL;
    if (!nnti_given(queue, "queue", err)) return NULL;
    (void)NNTI_CL(clGetCommandQueueInfo, (queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL));
    if (nnti_cl_properties(queue, err) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the OpenCL queue runs its commands out of order; give one that is in order");
    return nnti_cl_start(device, queue, err);
}

NNTI_FN const nnti_platform *nnti_opencl_platform(void) {
    static const nnti_platform platform = {"opencl",           nnti_cl_count, nnti_cl_describe,
                                           nnti_cl_unit_lanes, nnti_cl_open,  nnti_cl_adopt};
    return &platform;
}
