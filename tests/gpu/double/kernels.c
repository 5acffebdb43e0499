/* The test double's libraries of kernels, and their launches. */
#include "inside.h"

#include <dlfcn.h>

enum { MOST_KERNELS = 32, USUAL_SHARED = 48 << 10, PARAMETER_BYTES = 1024 };

struct CUkern_st {
    const kernel_entry *entry;
    launch *block;
    unsigned char *local_memory;
    size_t shared[DOUBLE_DEVICES]; /* the most that a launch may ask for */
};

struct CUlib_st {
    object base;
    size_t count;
    struct CUkern_st kernels[MOST_KERNELS];
};

/* A cubin suits later devices of its own major version, and PTX all later ones. Shared objects stay loaded, since
 * queued commands may point into them. */
static cudaLibrary_t load(const char *image) {
    const int cubin = strncmp(image, "cubin ", 6) == 0;
    char *path = NULL;
    if (!demand(cubin || strncmp(image, "ptx ", 4) == 0, cudaErrorInvalidKernelImage, "that is no image")) return NULL;
    const long architecture = strtol(strchr(image, ' '), &path, 10);
    if (!demand(architecture <= played.architecture && (!cubin || architecture / 10 == played.architecture / 10),
                cudaErrorNoKernelImageForDevice, "the image is for another architecture"))
        return NULL;
    void *shared_object = dlopen(path + 1, RTLD_NOW);
    if (!demand(shared_object != NULL, cudaErrorInvalidKernelImage, "the image does not load")) return NULL;
    cudaLibrary_t library = create(LIBRARY, sizeof *library);
    for (const kernel_entry *e = dlsym(shared_object, "kernel_entries"); e->name && library->count < MOST_KERNELS;
         e++) {
        const struct CUkern_st kernel = {e,
                                         dlsym(shared_object, "kernel_launch"),
                                         dlsym(shared_object, "local_memory"),
                                         {USUAL_SHARED, USUAL_SHARED}};
        library->kernels[library->count++] = kernel;
    }
    return library;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code, enum cudaJitOption *jitOptions,
                                void **jitOptionsValues, unsigned int numJitOptions,
                                enum cudaLibraryOption *libraryOptions, void **libraryOptionValues,
                                unsigned int numLibraryOptions) {
    if (enter(__func__) && demand(code && !jitOptions && !jitOptionsValues && !numJitOptions && !libraryOptions &&
                                      !libraryOptionValues && !numLibraryOptions,
                                  cudaErrorInvalidValue, "the double takes an image and no options"))
        *library = load(code);
    return leave();
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
    if (enter_to_release(__func__) && is_live(LIBRARY, library)) destroy(LIBRARY, library);
    return leave();
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *pKernel, cudaLibrary_t library, const char *name) {
    if (enter(__func__) && is_live(LIBRARY, library)) {
        size_t i = 0;
        while (i < library->count && strcmp(library->kernels[i].entry->name, name) != 0) i++;
        if (demand(i < library->count, cudaErrorSymbolNotFound, "there is no such kernel"))
            *pKernel = &library->kernels[i];
    }
    return leave();
}

static int is_kernel(const void *kernel) {
    const object *o = objects[LIBRARY];
    while (o && (uintptr_t)kernel - (uintptr_t)o >= sizeof(struct CUlib_st)) o = o->next;
    return demand(o != NULL, cudaErrorInvalidDeviceFunction, "the kernel is of no loaded library");
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    if (enter(__func__) && is_kernel(func)) {
        memset(attr, 0, sizeof *attr);
        attr->maxThreadsPerBlock = played.threads;
        attr->maxDynamicSharedSizeBytes = (int)((const struct CUkern_st *)func)->shared[current_device()];
    }
    return leave();
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, enum cudaFuncAttribute attr, int value, int device) {
    if (enter(__func__) && is_kernel(kernel) &&
        demand(device >= 0 && device < played.devices, cudaErrorInvalidDevice, "there is no such device") &&
        demand(attr == cudaFuncAttributeMaxDynamicSharedMemorySize && value >= 0 && value <= MOST_SHARED,
               cudaErrorInvalidValue, "the attribute cannot have that value"))
        kernel->shared[device] = (size_t)value;
    return leave();
}

typedef struct grid {
    struct CUkern_st kernel;
    unsigned blocks, threads;
    size_t shared, offsets[MOST_PARAMETERS];
    unsigned char values[PARAMETER_BYTES];
} grid;

/* No order of blocks or threads is promised, so every other launch takes them backwards. */
static void run_grid(void *data) {
    static int backwards;
    grid *g = data;
    launch *block = g->kernel.block;
    void *parameters[MOST_PARAMETERS];
    for (size_t i = 0; i < g->kernel.entry->count; i++) parameters[i] = g->values + g->offsets[i];
    block->blocks.x = g->blocks;
    block->threads.x = g->threads;
    backwards = !backwards;
    memset(g->kernel.local_memory + g->shared, FENCE, MARGIN);
    for (unsigned b = 0; b < g->blocks; b++) {
        block->block.x = backwards ? g->blocks - 1 - b : b;
        memset(g->kernel.local_memory, POISON, g->shared);
        demand(run_block(block, g->kernel.entry->run, parameters, backwards), cudaErrorLaunchFailure,
               "only some of a block's threads came to a barrier");
    }
    for (size_t i = 0; i < MARGIN; i++)
        demand(g->kernel.local_memory[g->shared + i] == FENCE, cudaErrorIllegalAddress,
               "a kernel has written past its shared memory");
}

/* A kernel may be given NULL for a buffer that it does not use. */
static void take_parameters(grid *g, void **args) {
    const kernel_entry *entry = g->kernel.entry;
    for (size_t i = 0, at = 0; i < entry->count; at += (entry->sizes[i++] + 7) / 8 * 8) {
        if (!demand(at + entry->sizes[i] <= PARAMETER_BYTES, cudaErrorInvalidValue, "the parameters are too large"))
            return;
        void *bytes = entry->pointers[i] && *(void **)args[i] ? max_delay(*(void **)args[i], 0, 1) : NULL;
        g->offsets[i] = at;
        memcpy(g->values + at, entry->pointers[i] ? (void *)&bytes : args[i], entry->sizes[i]);
    }
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
                             cudaStream_t stream) {
    grid g = {.blocks = gridDim.x, .threads = blockDim.x, .shared = sharedMem};
    if (enter(__func__) && is_kernel(func)) {
        g.kernel = *(const struct CUkern_st *)func;
        demand(gridDim.y == 1 && gridDim.z == 1 && blockDim.y == 1 && blockDim.z == 1, cudaErrorNotSupported,
               "the double's grids have one dimension");
        demand(g.blocks && g.blocks <= INT32_MAX && g.threads, cudaErrorInvalidConfiguration, "the grid is empty");
        demand(g.threads <= (unsigned)played.threads, cudaErrorLaunchOutOfResources, "the block has too many threads");
        demand(sharedMem <= g.kernel.shared[current_device()], cudaErrorInvalidValue,
               "the kernel is not allowed so much shared memory");
        take_parameters(&g, args);
    }
    submit(stream, run_grid, &g, sizeof g);
    return leave();
}
