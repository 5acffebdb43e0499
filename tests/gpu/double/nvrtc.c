/* The test double's NVRTC. The host's C++ compiler makes a shared object of the text, and an image is a line that names
 * it. The objects are kept by the text's hash, in a folder that make empties when the prelude changes. */
#include "inside.h"

#include <fcntl.h>
#include <nvrtc.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef DOUBLE_CXX
#define DOUBLE_CXX "c++"
#define DOUBLE_PRELUDE "tests/gpu/double/prelude.hpp"
#define DOUBLE_CACHE "build/cuda-double/kernels"
#endif

enum { PATH_SIZE = 1024 };

typedef struct program {
    object base;
    char *source;
    char cubin[PATH_SIZE + 32], ptx[PATH_SIZE + 32], log[4096];
} program;

static const int architectures[] = {75, 80, 86, 89, 90, 100, 120};

static nvrtcResult leave_nvrtc(void) {
    switch (leave_library()) {
    case cudaSuccess: return NVRTC_SUCCESS;
    case cudaErrorMemoryAllocation: return NVRTC_ERROR_OUT_OF_MEMORY;
    case cudaErrorInvalidSource: return NVRTC_ERROR_COMPILATION;
    case cudaErrorInvalidValue: return NVRTC_ERROR_INVALID_OPTION;
    case cudaErrorInvalidResourceHandle: return NVRTC_ERROR_INVALID_PROGRAM;
    default: return NVRTC_ERROR_INTERNAL_ERROR;
    }
}

const char *nvrtcGetErrorString(nvrtcResult result) {
    return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "the test double's NVRTC refused";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs) {
    if (enter_without_driver(__func__)) *numArchs = sizeof architectures / sizeof *architectures;
    return leave_nvrtc();
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs) {
    if (enter_without_driver(__func__)) memcpy(supportedArchs, architectures, sizeof architectures);
    return leave_nvrtc();
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name, int numHeaders,
                               const char *const *headers, const char *const *includeNames) {
    (void)name;
    if (enter_without_driver(__func__) &&
        demand(src && !numHeaders && !headers && !includeNames, cudaErrorInvalidValue, "the double takes one text")) {
        program *p = create(PROGRAM, sizeof *p);
        p->source = memcpy(zeros(strlen(src) + 1), src, strlen(src) + 1);
        *prog = (nvrtcProgram)p;
    }
    return leave_nvrtc();
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog) {
    if (enter_to_release(__func__) && is_live(PROGRAM, *prog)) {
        free(((program *)*prog)->source);
        destroy(PROGRAM, *prog);
        *prog = NULL;
    }
    return leave_nvrtc();
}

/* A kernel starts a line with dialect.cl's word for one, or a longer one, and its name comes after the next space. */
static void write_source(const char *path, const char *source) {
    FILE *file = fopen(path, "w");
    if (!file) abort();
    (void)fprintf(file, "%s\nENTRIES_BEGIN\n", source);
    for (const char *at = source; (at = strstr(at, "\nKERNEL")) != NULL;) {
        at += strcspn(at, "(");
        while (at[-1] != ' ' && at[-1] != '\n') at--;
        (void)fprintf(file, "ENTRY(%.*s)\n", (int)strcspn(at, "("), at);
    }
    if (fputs("ENTRIES_END\n", file) < 0 || fclose(file)) abort();
}

/* A GPU faults on a misaligned vector, and so must this. Other processes see the object only when it is whole. */
static int build(program *p, const char *path) {
    char text[PATH_SIZE + 32], made[PATH_SIZE + 32], log[PATH_SIZE + 32];
    int status = 1;
    (void)snprintf(text, sizeof text, "%s.%ld.cpp", path, (long)getpid());
    (void)snprintf(made, sizeof made, "%s.%ld", path, (long)getpid());
    (void)snprintf(log, sizeof log, "%s.%ld.log", path, (long)getpid());
    write_source(text, p->source);
    const int output = open(log, O_RDWR | O_CREAT | O_TRUNC, 0600);
    const pid_t child = output < 0 ? -1 : fork();
    if (!child) {
        dup2(output, STDERR_FILENO);
        execlp(DOUBLE_CXX, DOUBLE_CXX, "-std=c++11", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic",
               "-fno-strict-aliasing", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error", "-include",
               DOUBLE_PRELUDE, text, "-o", made, (char *)NULL);
        _exit(1);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || pread(output, p->log, sizeof p->log - 1, 0) < 0) abort();
    close(output);
    unlink(text);
    unlink(log);
    return !status && rename(made, path) == 0;
}

/* The architecture that an option names after the prefix, or 0. */
static int architecture_in(const char *option, const char *prefix) {
    const long named = strncmp(option, prefix, strlen(prefix)) == 0 ? strtol(option + strlen(prefix), NULL, 10) : 0;
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++)
        if (architectures[i] == named) return architectures[i];
    return 0;
}

/* A virtual architecture has no cubin. */
static void compile(program *p, int count, const char *const *options) {
    char path[PATH_SIZE];
    uint64_t hash = UINT64_C(14695981039346656037);
    int real = 0, virtual = 0;
    for (int i = 0; i < count; i++) {
        const int sm = architecture_in(options[i], "--gpu-architecture=sm_"),
                  compute = architecture_in(options[i], "--gpu-architecture=compute_");
        real += sm;
        virtual += compute;
        demand(sm || compute || !strstr(options[i], "arch"), cudaErrorInvalidValue, "there is no such architecture");
    }
    if (!demand(!real != !virtual, cudaErrorInvalidValue, "the options do not name one architecture")) return;
    for (const char *c = p->source; *c; c++) hash = (hash ^ (unsigned char)*c) * UINT64_C(1099511628211);
    (void)snprintf(path, sizeof path, "%s/%016llx.so", DOUBLE_CACHE, (unsigned long long)hash);
    if (access(path, R_OK) != 0 && !build(p, path)) {
        fail(cudaErrorInvalidSource);
        return;
    }
    if (real) (void)snprintf(p->cubin, sizeof p->cubin, "cubin %d %s", real, path);
    (void)snprintf(p->ptx, sizeof p->ptx, "ptx %d %s", real + virtual, path);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options) {
    if (enter_without_driver(__func__) && is_live(PROGRAM, prog)) compile((program *)prog, numOptions, options);
    return leave_nvrtc();
}

static nvrtcResult give(const char *call, nvrtcProgram prog, size_t field, size_t *size, char *out) {
    if (enter_without_driver(call) && is_live(PROGRAM, prog)) {
        const char *text = (const char *)prog + field;
        const size_t length = strlen(text) + (*text || field == offsetof(program, log));
        if (size) *size = length;
        if (out && length) memcpy(out, text, strlen(text) + 1);
    }
    return leave_nvrtc();
}

#define GIVE(field, size, out) give(__func__, prog, offsetof(program, field), size, out)

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet) { return GIVE(cubin, cubinSizeRet, NULL); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin) { return GIVE(cubin, NULL, cubin); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram prog, size_t *ptxSizeRet) { return GIVE(ptx, ptxSizeRet, NULL); }
nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char *ptx) { return GIVE(ptx, NULL, ptx); }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet) { return GIVE(log, logSizeRet, NULL); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log) { return GIVE(log, NULL, log); }
