/* --device, and the devices command. A build with neither NNTRAIN_OPENCL nor NNTRAIN_CUDA has the CPU alone. */
#include "cli.h"

#include <string.h>

#if defined(NNTRAIN_OPENCL) || defined(NNTRAIN_CUDA)
#define HAS_DEVICES 1
#else
#define HAS_DEVICES 0
#endif

#include "nntrain_gpu.h"

enum { MOST_DEVICES = 64 };

void open_device(cli_call *call, nnt_error *err) {
    const char *name = call->flags[FLAG_DEVICE];
    if (!name || strcmp(name, "cpu") == 0) return;
#if HAS_DEVICES
    call->device = nnt_gpu_open(name, err);
#else
    if (strcmp(name, "auto") != 0)
        fail(err, NNT_ERROR_ARGUMENT,
             "this build has the CPU alone: --device takes cpu or auto, not '%s'; `make gpu` builds nntrain-gpu", name);
#endif
}

void close_device(cli_call *call) {
#if HAS_DEVICES
    nnt_device_free(call->device);
#endif
    call->device = NULL;
}

/* With a note on why a kind has none. */
static size_t list_devices(cli_call *call, nnt_gpu_info *infos) {
#if HAS_DEVICES
    static const char *const kinds[] = {"cuda", "opencl"};
    const size_t count = nnt_gpu_list(infos, MOST_DEVICES);
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++) {
        nnt_error cause = {0};
        nnt_device_free(nnt_gpu_open(kinds[k], &cause));
        if (cause.status) note(call, "%s", cause.message);
    }
    return count < MOST_DEVICES ? count : MOST_DEVICES;
#else
    (void)infos;
    note(call, "this build has the CPU alone; `make gpu` builds nntrain-gpu, with OpenCL and CUDA");
    return 0;
#endif
}

static void print_json(const cli_call *call, const nnt_gpu_info *infos, size_t count) {
    json j = {.out = stdout};
    json_open(&j, NULL, '{');
    json_open(&j, "devices", '[');
    for (const nnt_gpu_info *info = infos; info < infos + count; info++) {
        json_open(&j, NULL, '{');
        json_text(&j, "id", info->id);
        json_text(&j, "name", info->name);
        json_text(&j, "platform", info->platform);
        json_flag(&j, "gpu", info->is_gpu);
        json_flag(&j, "double", info->doubles);
        json_count(&j, "units", (size_t)info->units);
        json_number(&j, "memory", info->memory);
        json_close(&j, '}');
    }
    json_close(&j, ']');
    json_messages(&j, call);
    json_close(&j, '}');
}

void run_devices(cli_call *call, nnt_error *err) {
    static const char *const headings[] = {"--device", "Kind", "Name", "Platform", "Double", "Units", "Memory"};
    static nnt_gpu_info infos[MOST_DEVICES];
    const size_t count = list_devices(call, infos);
    table t = {.columns = sizeof headings / sizeof *headings, .align = "lllll"};
    (void)err;
    if (call->flags[FLAG_JSON]) print_json(call, infos, count);
    if (call->flags[FLAG_JSON] || !count) return;
    for (size_t i = 0; i < t.columns; i++) table_cell(&t, "%s", headings[i]);
    for (const nnt_gpu_info *info = infos; info < infos + count; info++) {
        table_cell(&t, "%s", info->id);
        table_cell(&t, "%s", info->is_gpu ? "GPU" : "CPU");
        table_cell(&t, "%s", info->name);
        table_cell(&t, "%s", info->platform);
        table_cell(&t, "%s", info->doubles ? "yes" : "no");
        table_cell(&t, "%d", info->units);
        table_cell(&t, "%.1f GB", info->memory / 1e9);
    }
    table_print(&t);
}
