/* A program that uses all of nntrain_mpi.h and nntrain_gpu.h. It needs two ranks, and a build with OpenCL alone. */
#include "check.h"

#include "nntrain_gpu.h"
#include "nntrain_mpi.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "declared.h"

#include "names_of_companions.inc"

enum { ROWS = 40 };

static const nnt_net_options linear = {.hidden = {NNT_OFF}};
static nnt_group *group;
static int rank;

/* Of y = 1 + 2 x. Each rank has other rows. */
static nnt_data *shard(void) {
    double x[ROWS], y[ROWS];
    for (int i = 0; i < ROWS; i++) {
        x[i] = sin(i + ROWS * rank);
        y[i] = 1 + 2 * x[i];
    }
    return nnt_data_create(ROWS, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
}

static void ranks_train_together_and_share_an_error(void) {
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .group = group, .spread = NNT_SPREAD_ROWS};
    nnt_data *data = shard();
    nnt_model *model = nnt_fit(data, &linear, &train, &err);
    REQUIRE_OK();
    const nnt_report *r = nnt_model_describe(model)->report;
    CHECK(r->ranks == 2 && r->rows == (size_t)2 * ROWS && r->spread == NNT_SPREAD_ROWS &&
          r->seconds_communicating >= 0);
    CHECK(r->train->all.rmse < 0.1 && nnt_mpi_agree(group, &err) == NNT_OK);
    if (rank) CHECK(!nnt_model_load_memory("no model", 8, &err));
    CHECK(nnt_mpi_agree(group, &err) == NNT_ERROR_FORMAT && failed_with(NNT_ERROR_FORMAT));
    nnt_model_free(model);
    nnt_data_free(data);
}

/* Closes the device. */
static void train_and_predict_on(nnt_device *device) {
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .device = device, .device_memory = 200};
    double out[ROWS];
    nnt_data *data = shard();
    nnt_model *model = nnt_fit(data, &linear, &train, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_runner_set_device(runner, device, &err);
    nnt_predict_data(runner, data, out, 1, &err);
    REQUIRE_OK();
    const nnt_report *r = nnt_model_describe(model)->report;
    const nnt_device_report *d = r->device_report;
    CHECK_NEAR(out[3], nnt_data_row(data, 3)[1], 0.1);
    CHECK(strncmp(r->device, "opencl", 6) == 0 && *d->name && strlen(d->note) < sizeof d->note);
    CHECK(d->forward >= 0 && d->backward >= 0 && d->update >= 0 && d->transfer >= 0 && d->fused >= 0);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_device_free(device);
}

static void devices_are_listed_and_opened(void) {
    nnt_gpu_info info;
    if (!CHECK(nnt_gpu_list(&info, 1) > 0)) return;
    CHECK(same_text(info.id, "opencl:0") && *info.name && *info.platform && info.units > 0 && info.memory > 0);
    CHECK((info.is_gpu == 0 || info.is_gpu == 1) && (info.doubles == 0 || info.doubles == 1));
    train_and_predict_on(nnt_gpu_open(info.id, &err));
    nnt_device_free(nnt_gpu_open("auto", &err));
    nnt_device_free(NULL);
    REQUIRE_OK();
    CHECK(!nnt_gpu_from_cuda(NULL, &err) && failed_with(NNT_ERROR_UNSUPPORTED));
}

static void a_callers_queue_is_used(void) {
    cl_platform_id platforms[8];
    cl_device_id id = NULL;
    cl_uint count = 0;
    clGetPlatformIDs(8, platforms, &count);
    for (cl_uint i = 0; !id && i < count && i < 8; i++) clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &id, NULL);
    if (!CHECK(id != NULL)) return;
    cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, id, 0, NULL);
    train_and_predict_on(nnt_gpu_from_opencl(queue, &err));
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    group = nnt_mpi_group(MPI_COMM_WORLD, NULL);
    RUN(ranks_train_together_and_share_an_error);
    RUN(devices_are_listed_and_opened);
    RUN(a_callers_queue_is_used);
    nnt_group_free(group);
    MPI_Finalize();
    return compat_finish();
}
