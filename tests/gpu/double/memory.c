/* The test double's device memory, and copies to, from and within it. */
#include "inside.h"

/* A device pointer is so far from its bytes that no process has such an address. */
#define FAR ((size_t)1 << 54)

/* The bytes lie between two margins, and are poisoned at first use, since most of a workspace has none. */
typedef struct allocation {
    object base;
    unsigned char *bytes;
    size_t size;
    int poisoned;
} allocation;

static allocation *allocation_at(const void *pointer) {
    for (object *o = objects[MEMORY]; o; o = o->next)
        if ((uintptr_t)pointer - FAR - (uintptr_t)((allocation *)o)->bytes <= ((allocation *)o)->size)
            return (allocation *)o;
    return NULL;
}

static size_t offset_in(const allocation *a, const void *pointer) {
    return (uintptr_t)pointer - FAR - (uintptr_t)a->bytes;
}

int on_device(const void *pointer, size_t size, size_t alignment) {
    const allocation *a = allocation_at(pointer);
    if (!a) return demand(0, cudaErrorInvalidValue, "a pointer is not to device memory");
    return is_here(MEMORY, a) &&
           demand(size <= a->size - offset_in(a, pointer), cudaErrorInvalidValue, "a range passes its allocation") &&
           demand((uintptr_t)pointer % alignment == 0, cudaErrorMisalignedAddress, "a pointer is misaligned");
}

void *max_delay(const void *pointer, size_t size, size_t alignment) {
    if (!on_device(pointer, size, alignment)) return NULL;
    allocation *a = allocation_at(pointer);
    if (!a->poisoned) {
        memset(a->bytes - MARGIN, FENCE, MARGIN);
        memset(a->bytes, POISON, a->size);
        memset(a->bytes + a->size, FENCE, MARGIN);
    }
    a->poisoned = 1;
    return a->bytes + offset_in(a, pointer);
}

static size_t memory_left(size_t taken) {
    for (const object *o = objects[MEMORY]; o; o = o->next)
        if (o->device == current_device()) taken += ((const allocation *)o)->size;
    return taken < played.memory ? played.memory - taken : 0;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    if (enter(__func__)) {
        *free = memory_left(0);
        *total = played.memory;
    }
    return leave();
}

/* Nothing is promised of the pointer after a failure. */
cudaError_t cudaMalloc(void **devPtr, size_t size) {
    void *memory = NULL;
    *devPtr = &played;
    if (enter(__func__) && (size <= memory_left(played.taken) || fail(cudaErrorMemoryAllocation))) {
        if (posix_memalign(&memory, MARGIN, size + (size_t)2 * MARGIN)) abort();
        allocation *a = create(MEMORY, sizeof *a);
        a->bytes = (unsigned char *)memory + MARGIN;
        a->size = size;
        *devPtr = (void *)((uintptr_t)a->bytes + FAR); /* NOLINT(performance-no-int-to-ptr) */
    }
    return leave();
}

cudaError_t cudaFree(void *devPtr) {
    enter_to_release(__func__);
    allocation *a = allocation_at(devPtr);
    if (devPtr && demand(a && !offset_in(a, devPtr), cudaErrorInvalidValue, "that is no allocation")) {
        unsigned char *start = a->bytes - MARGIN;
        finish_device(a->base.device);
        for (size_t i = 0; a->poisoned && i < MARGIN; i++)
            demand(start[i] == FENCE && a->bytes[a->size + i] == FENCE, cudaErrorIllegalAddress,
                   "a kernel has written outside this allocation");
        free(start);
        destroy(MEMORY, a);
    }
    return leave();
}

typedef struct transfer {
    void *to;
    const void *from;
    size_t size;
    int value;
} transfer;

static void run_transfer(void *data) {
    const transfer *t = data;
    if (t->from) memcpy(t->to, t->from, t->size);
    else memset(t->to, t->value, t->size);
}

int on_host(const void *pointer) {
    return demand(pointer && !allocation_at(pointer), cudaErrorInvalidValue, "a pointer is not to host memory");
}

/* A copy of pageable memory might be synchronous, and so here it is not. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind way, cudaStream_t stream) {
    const int up = way == cudaMemcpyHostToDevice, down = way == cudaMemcpyDeviceToHost;
    transfer t = {dst, src, count, 0};
    if (enter(__func__) && is_stream(stream)) {
        if ((up || down) && on_host(up ? src : dst))
            demand(!is_capturing(stream), cudaErrorStreamCaptureUnsupported, "pageable memory is used in a capture");
        if (!down) t.to = max_delay(dst, count, 1);
        if (!up) t.from = max_delay(src, count, 1);
        demand((uintptr_t)dst - (uintptr_t)src >= count && (uintptr_t)src - (uintptr_t)dst >= count,
               cudaErrorInvalidValue, "the ranges overlap");
    }
    submit(stream, run_transfer, &t, sizeof t);
    return leave();
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    const transfer t = {enter(__func__) ? max_delay(devPtr, count, 1) : NULL, NULL, count, value};
    submit(stream, run_transfer, &t, sizeof t);
    return leave();
}
