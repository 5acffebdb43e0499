/* Stands between a suite and Oclgrind, through the linker's --wrap. It prints each kernel's name at its first launch.
 *
 * Oclgrind 21.10 loses track of which bytes of a buffer are set. A write from the host, or any word of a fill, replaces
 * the record of the whole buffer, so here a kernel writes whatever is less than the whole. And a new buffer inherits
 * the record of a released one, so here a placeholder takes that one's number. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(clEnqueueNDRangeKernel) __real_clEnqueueNDRangeKernel, __wrap_clEnqueueNDRangeKernel;
__typeof__(clEnqueueWriteBuffer) __real_clEnqueueWriteBuffer, __wrap_clEnqueueWriteBuffer;
__typeof__(clEnqueueFillBuffer) __wrap_clEnqueueFillBuffer;
__typeof__(clReleaseMemObject) __real_clReleaseMemObject, __wrap_clReleaseMemObject;

/* After each launch the race detector goes through every byte of every buffer. */
enum { STAGED = 1024 };

static cl_context context;
static cl_kernel copier;
static cl_mem staging;

/* Nor does it know the intrinsic with which LLVM marks an inlined function's restrict pointers and returned structs. */
__attribute__((constructor)) static void forbid_alias_scopes(void) {
    const char *const words[] = {"oclgrind", "-enable-noalias-to-md-conversion=false"};
    void (*parse)(int count, const char *const *words, const char *overview);
    void *found = dlsym(dlopen(NULL, RTLD_NOW), "LLVMParseCommandLineOptions");
    memcpy(&parse, &found, sizeof parse);
    if (found) parse(2, words, "");
}

static void must(cl_int status) {
    if (status != CL_SUCCESS) abort();
}

static void prepare(cl_command_queue queue) {
    const char *source = "__kernel void put(__global const int *from, __global int *to, int first, int count) {\n"
                         "    for (int i = 0; i < count; i++) to[first + i] = from[i];\n"
                         "}\n";
    cl_context queues = NULL;
    cl_int status;
    must(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &queues, NULL));
    if (queues == context) return;
    must(clRetainContext(context = queues));
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    must(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    copier = clCreateKernel(program, "put", &status);
    staging = clCreateBuffer(context, CL_MEM_READ_WRITE, STAGED, NULL, &status);
    must(status);
}

static cl_int put(cl_command_queue queue, cl_mem buffer, size_t offset, size_t size, const char *bytes) {
    const size_t one = 1;
    size_t whole = 0;
    must(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof whole, &whole, NULL));
    if (size == whole) return __real_clEnqueueWriteBuffer(queue, buffer, CL_TRUE, offset, size, bytes, 0, NULL, NULL);
    if (offset % sizeof(cl_int) || size % sizeof(cl_int)) abort();
    prepare(queue);
    for (size_t at = 0; at < size; at += STAGED) {
        const size_t part = size - at < STAGED ? size - at : STAGED;
        const cl_int first = (cl_int)((offset + at) / sizeof(cl_int)), count = (cl_int)(part / sizeof(cl_int));
        must(__real_clEnqueueWriteBuffer(queue, staging, CL_TRUE, 0, part, bytes + at, 0, NULL, NULL));
        must(clSetKernelArg(copier, 0, sizeof(cl_mem), &staging));
        must(clSetKernelArg(copier, 1, sizeof(cl_mem), &buffer));
        must(clSetKernelArg(copier, 2, sizeof first, &first));
        must(clSetKernelArg(copier, 3, sizeof count, &count));
        must(__real_clEnqueueNDRangeKernel(queue, copier, 1, NULL, &one, &one, 0, NULL, NULL));
    }
    return clFinish(queue);
}

cl_int __wrap_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                                   const void *bytes, cl_uint waits, const cl_event *events, cl_event *event) {
    if (!blocking || waits || events || event) abort();
    return put(queue, buffer, offset, size, bytes);
}

/* NNTRAIN_NO_FILLS plants a fault: what should have been zeroed is left unset. */
cl_int __wrap_clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                                  size_t offset, size_t size, cl_uint waits, const cl_event *events, cl_event *event) {
    char *bytes = malloc(size);
    if (!bytes || waits || events || event || offset % pattern_size || size % pattern_size) abort();
    for (size_t i = 0; i < size; i += pattern_size) memcpy(bytes + i, pattern, pattern_size);
    const cl_int status = getenv("NNTRAIN_NO_FILLS") ? CL_SUCCESS : put(queue, buffer, offset, size, bytes);
    free(bytes);
    return status;
}

cl_int __wrap_clReleaseMemObject(cl_mem buffer) {
    cl_context owner = NULL;
    cl_int status = clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof(cl_context), &owner, NULL);
    if (status == CL_SUCCESS) status = __real_clReleaseMemObject(buffer);
    if (status == CL_SUCCESS) clCreateBuffer(owner, CL_MEM_READ_WRITE, 1, NULL, &status);
    return status;
}

/* A queued launch would keep its buffers' numbers past their release. */
cl_int __wrap_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                                     const size_t *all, const size_t *items, cl_uint waits, const cl_event *events,
                                     cl_event *event) {
    static char lines[1 << 14];
    char name[64], line[80];
    must(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
    const cl_int status =
        __real_clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, all, items, waits, events, event);
    if (status != CL_SUCCESS) return status;
    (void)snprintf(line, sizeof line, "launched %s\n", name);
    if (!strstr(lines, line)) {
        (void)snprintf(lines + strlen(lines), sizeof lines - strlen(lines), "%s", line);
        (void)fputs(line, stdout);
    }
    return clFinish(queue);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
