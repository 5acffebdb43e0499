/* Other makers' OpenCL devices. This file's functions take the place of the loader's, answer as such a device does, and
 * leave the work to the first real one. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
#include "support/fits.h"

#if defined(NNTRAIN_OPENCL) && defined(__linux__)
#define CL_TARGET_OPENCL_VERSION 120
#include "gpu/gpu.h"
#include "support/containers.h"

#include <CL/cl.h>
#include <dlfcn.h>

typedef struct stand_in {
    cl_device_type type;
    cl_uint units, int_width;
    cl_bool unified;
    const char *extensions;
    size_t kernel_items, double_items; /* the most for a kernel, and for one whose products are in double */
    int no_compiler;
} stand_in;

/* From clinfo's listing of an M1 in PyNUFFT's installation guide. Its vector width for double is 1, as all of these
 * give. */
static const stand_in apple_m1 = {
    CL_DEVICE_TYPE_GPU, 8, 1, CL_TRUE, "cl_APPLE_clut cl_khr_gl_event cl_khr_depth_images ", 256, 256, 0};

/* Intel's compute-runtime, in opencl/source/cl_device/cl_device_caps.cpp, counts execution units, gives int a width of
 * 4, and calls the memory unified unless the card has its own. */
static const stand_in intel_integrated = {
    CL_DEVICE_TYPE_GPU, 96, 4, CL_TRUE, "cl_khr_fp16 cl_intel_subgroups ", 256, 256, 0};
static const stand_in intel_card = {
    CL_DEVICE_TYPE_GPU, 96, 4, CL_FALSE, "cl_khr_fp16 cl_intel_subgroups ", 256, 256, 0};

/* sycl-ls lists Intel's FPGA Emulation Device as "opencl:acc", beside the CPU that it runs on. */
static const stand_in fpga_emulator = {CL_DEVICE_TYPE_ACCELERATOR, 96, 8, CL_TRUE, "cl_khr_fp64", 256, 256, 0};

/* clinfo gives NVIDIA's cards a width of 1 for every type. */
static const stand_in scalar_card = {CL_DEVICE_TYPE_GPU, 96, 1, CL_FALSE, "cl_khr_icd cl_khr_fp64", 256, 256, 0};

static stand_in played;
static size_t widest_product; /* launched, in work-items */

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define REAL(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))
#define ANSWER(type, value) answer(&(type){value}, sizeof(type), size, out, used)

static cl_int answer(const void *value, size_t bytes, size_t size, void *out, size_t *used) {
    if (out && size < bytes) return CL_INVALID_VALUE;
    if (out) memcpy(out, value, bytes);
    if (used) *used = bytes;
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint most, cl_device_id *ids, cl_uint *count) {
    return type & played.type ? REAL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, most, ids, count)
                              : CL_DEVICE_NOT_FOUND;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *out, size_t *used) {
    switch (name) {
    case CL_DEVICE_TYPE: return ANSWER(cl_device_type, played.type);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return ANSWER(cl_uint, played.units);
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_INT: return ANSWER(cl_uint, played.int_width);
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE: return ANSWER(cl_uint, 1);
    case CL_DEVICE_HOST_UNIFIED_MEMORY: return ANSWER(cl_bool, played.unified);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return ANSWER(size_t, 256);
    case CL_DEVICE_LOCAL_MEM_SIZE: return ANSWER(cl_ulong, 32768);
    case CL_DEVICE_EXTENSIONS: return answer(played.extensions, strlen(played.extensions) + 1, size, out, used);
    default: return REAL(clGetDeviceInfo)(device, name, size, out, used);
    }
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *user) {
    return played.no_compiler ? CL_COMPILER_NOT_AVAILABLE
                              : REAL(clBuildProgram)(program, count, devices, options, notify, user);
}

/* Without the extension, the word "double" does not compile. */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                                     cl_int *status) {
    const char *both[] = {strstr(played.extensions, "cl_khr_fp64") ? "\n" : "#define double no_such_type\n", texts[0]};
    if (count != 1 || lengths) abort();
    return REAL(clCreateProgramWithSource)(context, 2, both, NULL, status);
}

static size_t most_items(cl_kernel kernel) {
    static char source[1 << 17];
    cl_program program = NULL;
    if (clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL) ||
        clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof source, source, NULL))
        abort();
    return strstr(source, "#define NNTI_WIDE double") ? played.double_items : played.kernel_items;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, size_t size,
                                void *out, size_t *used) {
    if (name == CL_KERNEL_WORK_GROUP_SIZE) return ANSWER(size_t, most_items(kernel));
    return REAL(clGetKernelWorkGroupInfo)(kernel, device, name, size, out, used);
}

/* Users of clBLAS and CLBlast report this error, -54, from Adreno GPUs. */
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *all, const size_t *items, cl_uint waits, const cl_event *events,
                              cl_event *event) {
    char name[64] = "";
    if (*items > most_items(kernel)) return CL_INVALID_WORK_GROUP_SIZE;
    if (!clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL) && strcmp(name, "product") == 0)
        widest_product = nnti_max(widest_product, *items);
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, all, items, waits, events, event);
}
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */

static nnt_gpu_info play(stand_in device) {
    nnt_gpu_info info = {0};
    played = device;
    nnt_gpu_list(&info, 1);
    return info;
}

/* The model before any epoch has run, if `trained` is 0. */
static nnt_model *model_on(const char *name, const nnt_data *data, const char *text, int trained, nnt_error *err) {
    nnt_device *device = name ? nnt_gpu_open(name, err) : NULL;
    nnt_options *options = nnt_options_create(text, err);
    if (options) nnt_options_for_train(options)->device = device;
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    if (trained) nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    nnt_device_free(device);
    return model;
}

static void check_fit(const char *text, int tuned) {
    nnt_error err = {0};
    char all[100];
    nnti_format(all, sizeof all, "%s threads=1%s", text, tuned ? " tune=yes" : "");
    nnt_data *data = surface_data(200, 1, &err);
    nnt_model *model = model_on("opencl", data, all, 1, &err), *cpus = model_on(NULL, data, text, 1, &err);
    if (CHECK_OK(&err)) CHECK_NEAR(report_of(model)->train->all.rmse / report_of(cpus)->train->all.rmse, 1, 0.01);
    nnt_model_free(model);
    nnt_model_free(cpus);
    nnt_data_free(data);
}

static void double_precision_needs_its_extension(void) {
    nnt_error err = {0};
    CHECK(play(scalar_card).doubles && !play(intel_integrated).doubles && !play(apple_m1).doubles);
    if (sizeof(nnti_real) == sizeof(float)) {
        check_fit("algorithm=lm hidden=5 epochs=3", 0);
        return;
    }
    nnt_data *data = surface_data(20, 1, &err);
    CHECK(!model_on("opencl", data, "algorithm=lm", 0, &err) &&
          CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "no double precision"));
    nnt_data_free(data);
}

/* Returns the seconds that "auto" expects on the device, for a job that is nearly all arithmetic, or 0. */
static double check_auto(stand_in device, int threads, const char *chosen, const char *reason) {
    nnt_error err = {0};
    char text[100];
    double seconds = 0;
    device.extensions = scalar_card.extensions;
    play(device);
    nnti_format(text, sizeof text, "algorithm=lm hidden=400 epochs=100000 patience=0 threads=%d", threads);
    nnt_data *data = surface_data(MOST_ROWS, 1, &err);
    nnt_model *model = model_on("auto", data, text, 0, &err);
    if (CHECK_OK(&err) && CHECK_TEXT(report_of(model)->device, chosen)) {
        const char *note = report_of(model)->device_report->note, *figure = strstr(note, "CPU and ");
        if (CHECK_TEXT(note, reason) && figure) seconds = strtod(figure + strlen("CPU and "), NULL);
    }
    nnt_model_free(model);
    nnt_data_free(data);
    return seconds;
}

static void auto_rates_an_execution_unit_below_a_multiprocessor(void) {
    stand_in few = intel_integrated, same = scalar_card;
    few.units = 16;
    same.units = 1;
    const double seconds = check_auto(few, 8, "cpu", "auto expected");
    CHECK(seconds > 0 && seconds == check_auto(same, 8, "cpu", "auto expected"));
    few = intel_card;
    few.units = same.units = 16;
    CHECK(seconds == check_auto(few, 8, "cpu", "auto expected"));
    CHECK(seconds > 8 * check_auto(same, 8, "opencl:0", "auto expected"));
}

static void an_accelerator_is_no_gpu(void) {
    const nnt_gpu_info info = play(fpga_emulator);
    CHECK(strcmp(info.id, "opencl:0") == 0 && !info.is_gpu);
    check_auto(fpga_emulator, 1, "cpu", "there is no GPU");
}

static void auto_takes_the_cpu_where_the_kernels_do_not_build(void) {
    stand_in device = scalar_card;
    device.no_compiler = 1;
    check_auto(device, 1, "cpu", "auto chose the CPU, since the kernels did not build");
}

static void a_device_in_the_hosts_memory_keeps_to_a_containers_limit(void) {
    nnt_error err = {0};
    play(fpga_emulator);
    nnt_data *data = surface_data(MOST_ROWS, 1, &err);
    enter_container("small", "0::/\n");
    put_system_file("/sys/fs/cgroup/memory.max", "4000000\n");
    CHECK(!model_on("opencl", data, "algorithm=lm hidden=400", 0, &err) &&
          CHECK_ERROR(&err, NNT_ERROR_MEMORY, " left;"));
    leave_container();
    nnt_data_free(data);
}

/* Returns the work-items of a product whose tiles fill the device. */
static size_t check_large_product(nnti_gpu_worker *worker, int precise) {
    enum { SIDE = 128, TERMS = 3, ENDS = SIDE * TERMS };
    static double numbers[2 * ENDS + SIDE * SIDE];
    const double *a = numbers, *b = a + ENDS, *c = b + ENDS;
    const size_t size = nnti_wide_size(precise);
    nnti_gpu_product p = nnti_product_of(SIDE, SIDE, TERMS);
    nnti_gpu_buffer *buffer = &worker->buffers[NNTI_VALUES];
    double worst = 0;
    for (size_t i = 0; i < NNTI_COUNT(numbers); i++) numbers[i] = uniform();
    p.b = ENDS;
    p.c = 2 * ENDS;
    widest_product = 0;
    worker->precise = precise;
    nnti_worker_reserve(worker, buffer, NNTI_COUNT(numbers), size, "the matrices");
    nnti_worker_put(worker, buffer->handle, numbers, NNTI_COUNT(numbers), size);
    nnti_worker_product(worker, &p, buffer->handle, buffer->handle, buffer->handle, NULL);
    nnti_worker_get(worker, buffer->handle, 0, numbers, NNTI_COUNT(numbers), size);
    for (size_t e = 0; e < (size_t)SIDE * SIDE; e++) {
        double sum = 0;
        for (size_t k = 0; k < TERMS; k++) sum += a[e / SIDE * TERMS + k] * b[k * SIDE + e % SIDE];
        worst = fmax(worst, fabs(c[e] - sum));
    }
    CHECK_OK(worker->err);
    CHECK_NEAR(worst, 0, 1e-5);
    return widest_product;
}

/* Each row is the limits in float and in double, and then the work-items that products take. */
static void a_product_takes_a_tiling_that_its_kernel_allows(void) {
    static const size_t cases[][4] = {{256, 256, 256, 256}, {256, 128, 256, 64}, {192, 32, 64, 1}};
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_error err = {0};
        nnti_memory_budget budget = {0};
        nnti_gpu_worker worker = {0};
        play((stand_in){CL_DEVICE_TYPE_GPU, 1, 1, CL_FALSE, "cl_khr_fp64", cases[i][0], cases[i][1], 0});
        nnti_gpu_device *device = (nnti_gpu_device *)nnt_gpu_open("opencl", &err);
        REQUIRE(device && nnti_gpu_attach(device, NULL, &err));
        nnti_budget_open(&budget, device, 0, &err);
        nnti_worker_open(&worker, &budget, &err);
        for (int precise = 0; precise < 2; precise++) nnti_algebra_need(&worker, 0, precise);
        for (int precise = 0; precise < 2; precise++)
            CHECK(check_large_product(&worker, precise) == cases[i][2 + (nnti_wide_size(precise) == sizeof(double))]);
        nnti_worker_close(&worker);
        nnt_device_free(&device->base);
    }
}

static void training_and_the_tuner_keep_to_a_kernels_limit(void) {
    play((stand_in){CL_DEVICE_TYPE_GPU, 1, 1, CL_FALSE, "cl_khr_fp64", 32, 32, 0});
    check_fit("algorithm=lm hidden=5 epochs=3", 0);
    check_fit("algorithm=adam hidden=20 epochs=2", 1);
}

static void stand_ins_can_be_played(void) { skip_for_tool("there is no OpenCL device"); }

int main(void) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1); /* "auto" would take such a card first */
    if (!*play(scalar_card).id) {
        RUN(stand_ins_can_be_played);
        return finish();
    }
    RUN(double_precision_needs_its_extension);
    RUN(auto_rates_an_execution_unit_below_a_multiprocessor);
    RUN(an_accelerator_is_no_gpu);
    RUN(auto_takes_the_cpu_where_the_kernels_do_not_build);
    RUN(a_device_in_the_hosts_memory_keeps_to_a_containers_limit);
    RUN(a_product_takes_a_tiling_that_its_kernel_allows);
    RUN(training_and_the_tuner_keep_to_a_kernels_limit);
    return finish();
}
#else
static void stand_ins_can_be_played(void) { skip("it needs OpenCL on Linux"); }

int main(void) {
    RUN(stand_ins_can_be_played);
    return finish();
}
#endif
