/* Every algorithm with every net, on two ranks: on the CPU, and each with an OpenCL device. */
#include "support/combinations.h"

#include "nntrain_gpu.h"
#include "nntrain_mpi.h"

static nnt_group *group;
static int rank;

static void in_each_kind_of_group(const char *engine, nnt_device *device) {
    const venue venues[] = {{engine, "Ranks that spread the rows", device, group, NNT_SPREAD_ROWS, 0, rank},
                            {engine, "Ranks that spread the nets", device, group, NNT_SPREAD_NETS, 0, rank},
                            {engine, "Shards", device, group, NNT_SPREAD_ROWS, 1, rank}};
    for (size_t i = 0; i < sizeof venues / sizeof *venues; i++) check_combinations(&venues[i]);
}

static void ranks_keep_up_with_one_process(void) { in_each_kind_of_group("CPU", NULL); }

static void ranks_with_devices_keep_up_with_one_process(void) {
    nnt_error err = {0};
    nnt_device *device = nnt_gpu_open("opencl", &err);
    if (CHECK_OK(&err)) in_each_kind_of_group("OpenCL", device);
    nnt_device_free(device);
}

static void only_ranks_that_spread_nets_may_mix_engines(void) {
    const combination committee = {.net = 10, .algorithm = 6};
    nnt_error err = {0};
    venue v = {.group = group, .spread = NNT_SPREAD_ROWS, .device = rank ? nnt_gpu_open("opencl", &err) : NULL};
    CHECK(!train_at(&v, committee, BRIEF_EPOCHS, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "one kind of --device");
    v.spread = NNT_SPREAD_NETS;
    nnt_model *model = train_at(&v, committee, BRIEF_EPOCHS, &err);
    if (CHECK_OK(&err)) keeps_up_with_the_cpu(&v, committee, model, &err);
    nnt_model_free(model);
    nnt_device_free(v.device);
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    group = nnt_mpi_group(MPI_COMM_WORLD, NULL);
    RUN(ranks_keep_up_with_one_process);
    RUN(ranks_with_devices_keep_up_with_one_process);
    RUN(only_ranks_that_spread_nets_may_mix_engines);
    nnt_group_free(group);
    MPI_Finalize();
    return finish();
}
