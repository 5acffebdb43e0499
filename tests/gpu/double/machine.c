/* The test double's machine: its devices, its objects, and the way into and out of every call. */
#include "inside.h"

#include <pthread.h>

double_machine played;
double_counts seen;
object *objects[KINDS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *present_call;
static cudaError_t present_status, planned_status;
static char misuse[256];
static __thread int thread_device;
static __thread cudaError_t last_error;

__attribute__((constructor)) void double_reset(void) {
    const double_machine sound = {CUDART_VERSION, 1, 90, 896, (size_t)4 << 30, 0, 0, 0};
    played = sound;
    memset(&seen, 0, sizeof seen);
    thread_device = 0;
    forget_streams();
}

long double_live_objects(void) {
    long count = 0;
    for (size_t of = 0; of < KINDS; of++)
        for (const object *o = objects[of]; o; o = o->next) count++;
    return count;
}

const char *double_claim_misuse(void) {
    static char claimed[sizeof misuse];
    memcpy(claimed, misuse, sizeof misuse);
    misuse[0] = 0;
    return claimed;
}

/* This serves the suites that do not know what they run on. */
__attribute__((destructor)) static void sum_up(void) {
    if (!*misuse && !double_live_objects()) return;
    printf("FAIL in the CUDA test double: %ld objects are left. %s\n", double_live_objects(), misuse);
    (void)fflush(stdout);
    _Exit(1);
}

int fail(cudaError_t status) {
    if (!present_status) present_status = status;
    return !present_status;
}

int judge(int condition, cudaError_t status, const char *breach) {
    if (!condition && !present_status && !*misuse)
        (void)snprintf(misuse, sizeof misuse, "%s: %s", present_call, breach);
    return fail(condition ? cudaSuccess : status);
}

int enter_to_release(const char *call) {
    pthread_mutex_lock(&lock);
    present_call = call;
    present_status = planned_status = cudaSuccess;
    seen.calls++;
    if (!played.failing || seen.calls < played.failing || (seen.calls > played.failing && !played.lasting)) return 1;
    size_t i = 0;
    while (seen.failed[i] && seen.failed[i] != call && i + 2 < DOUBLE_NAMES) i++;
    seen.failed[i] = call;
    planned_status = strstr(call, "Malloc") || strstr(call, "Create") ? cudaErrorMemoryAllocation : cudaErrorUnknown;
    return 1;
}

int enter_without_driver(const char *call) { return enter_to_release(call) && fail(planned_status); }

/* A driver serves every runtime of its own major version. */
int enter(const char *call) {
    return enter_without_driver(call) &&
           (played.driver / 1000 >= CUDART_VERSION / 1000 || fail(cudaErrorInsufficientDriver)) &&
           (played.devices || fail(cudaErrorNoDevice));
}

cudaError_t leave_library(void) {
    const cudaError_t status = present_status ? present_status : planned_status;
    pthread_mutex_unlock(&lock);
    return status;
}

cudaError_t leave(void) {
    const cudaError_t status = leave_library();
    if (status) last_error = status;
    return status;
}

int current_device(void) { return thread_device; }

void *zeros(size_t size) {
    void *memory = calloc(size, 1);
    if (!memory) abort();
    return memory;
}

void *create(kind of, size_t size) {
    object *o = zeros(size);
    o->device = thread_device;
    o->next = objects[of];
    return objects[of] = o;
}

int is_live(kind of, const void *handle) {
    const object *o = objects[of];
    while (o && o != handle) o = o->next;
    return demand(o != NULL, cudaErrorInvalidResourceHandle, "the handle is not a live one");
}

int is_here(kind of, const void *handle) {
    return is_live(of, handle) && demand(((const object *)handle)->device == thread_device,
                                         cudaErrorInvalidResourceHandle, "the handle is another device's");
}

void destroy(kind of, void *handle) {
    object **link = &objects[of];
    while (*link != handle) link = &(*link)->next;
    *link = (*link)->next;
    free(handle);
}

cudaError_t cudaGetLastError(void) {
    const cudaError_t status = last_error;
    last_error = cudaSuccess;
    return status;
}

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaErrorMemoryAllocation: return "the test double is out of memory";
    case cudaErrorInsufficientDriver: return "the test double's driver is insufficient";
    case cudaErrorNoDevice: return "the test double plays no device";
    case cudaErrorUnknown: return "the test double was told to fail";
    default: return *misuse ? misuse : "the test double refused";
    }
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    if (enter_without_driver(__func__)) *driverVersion = played.driver;
    return leave();
}

cudaError_t cudaGetDeviceCount(int *count) {
    if (enter(__func__)) *count = played.devices;
    return leave();
}

static int is_device(int device) {
    return demand(device >= 0 && device < played.devices, cudaErrorInvalidDevice, "there is no such device");
}

cudaError_t cudaGetDevice(int *device) {
    if (enter(__func__)) *device = thread_device;
    return leave();
}

cudaError_t cudaSetDevice(int device) {
    if (enter(__func__) && is_device(device)) thread_device = device;
    return leave();
}

/* Few multiprocessors keep the grids small. */
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    if (enter("cudaDeviceGetAttribute") && is_device(device)) {
        if (attr != cudaDevAttrSingleToDoublePrecisionPerfRatio) abort();
        *value = 2;
    }
    return leave();
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    if (enter("cudaGetDeviceProperties") && is_device(device)) {
        memset(prop, 0, sizeof *prop);
        (void)snprintf(prop->name, sizeof prop->name, "CUDA test double %d", device);
        prop->major = played.architecture / 10;
        prop->minor = played.architecture % 10;
        prop->multiProcessorCount = 3;
        prop->totalGlobalMem = played.memory;
        prop->maxThreadsPerBlock = MOST_THREADS;
        prop->warpSize = 32;
        prop->sharedMemPerBlock = 48 << 10;
        prop->sharedMemPerBlockOptin = MOST_SHARED;
    }
    return leave();
}
