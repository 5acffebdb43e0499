/* Every algorithm with every net, in one process on each device. */
#include "support/combinations.h"

#include "nntrain_gpu.h"

static void each_device_keeps_up_with_the_cpu_or_refuses_as_the_table_says(void) {
    const char *names = getenv("NNTRAIN_DEVICES");
    nnt_gpu_info infos[16];
    const size_t count = nnt_gpu_list(infos, 16);
    int found = 0;
    for (size_t d = 0; d < count && d < 16; d++) {
        nnt_error err = {0};
        if (names && !strstr(names, infos[d].id)) continue;
        const venue v = {.engine = "OpenCL", .column = "One process", .device = nnt_gpu_open(infos[d].id, &err)};
        if (CHECK_OK(&err)) check_combinations(&v);
        nnt_device_free(v.device);
        found = 1;
    }
    if (!found) skip_for_tool("there is no device");
}

int main(void) {
    RUN(each_device_keeps_up_with_the_cpu_or_refuses_as_the_table_says);
    return finish();
}
