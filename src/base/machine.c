/* Instruction sets, processors, memory, the clock and the denormal mode, by platform. */
#include "base/machine.h"
#include "base/number.h"
#include "base/text.h"

#include <time.h>

#if defined(_WIN32)
#include <windows.h>
#elif defined(__unix__) || defined(__APPLE__)
#include <sys/time.h>
#include <unistd.h>
#endif

#if defined(NNTI_X86) && defined(__GNUC__)
/* The compiler's run-time library has asked CPUID and XGETBV once already. Asking again for every model
 * would cost tens of microseconds under a hypervisor. */
static int nnti_x86_has(nnt_isa isa) {
    __builtin_cpu_init();
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return isa == NNT_ISA_AVX2 ? avx2 : avx2 && __builtin_cpu_supports("avx512f");
}
#elif defined(NNTI_X86)
#include <intrin.h>

#ifdef __clang__
__attribute__((target("xsave"))) static int nnti_x86_has(nnt_isa isa);
#endif

static int nnti_x86_has(nnt_isa isa) {
    int basic[4], extended[4];
    __cpuid(basic, 0);
    if (basic[0] < 7) return 0;
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    int fma = basic[2] >> 12 & 1, xgetbv = basic[2] >> 27 & 1;
    if (!fma || !xgetbv || !(extended[1] >> 5 & 1)) return 0;
    uint64_t saved = _xgetbv(0); /* the registers that the operating system preserves */
    return isa == NNT_ISA_AVX2 ? (saved & 0x06) == 0x06 : (saved & 0xe6) == 0xe6 && (extended[1] >> 16 & 1);
}
#endif

NNTI_FN int nnti_isa_usable(nnt_isa isa) {
#if defined(NNTI_X86)
    if (isa == NNT_ISA_AVX2 || isa == NNT_ISA_AVX512) return nnti_x86_has(isa);
#elif defined(NNTI_NEON)
    if (isa == NNT_ISA_NEON) return 1;
#endif
    return isa == NNT_ISA_PORTABLE;
}

#if defined(__linux__) && !defined(NNTRAIN_NO_STDIO)
#include <stdio.h>
#include <sys/stat.h>

enum { NNTI_GROUP_PATH = 1024 };

/* The first or second number in a control group's file. It is 0 for no file, and for no limit: "max" or -1. */
static double nnti_group_setting(const char *folder, const char *name, int second) {
    char path[NNTI_GROUP_PATH + 64], text[64] = "";
    double value = 0;
    nnti_format(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    const char *end = text + fread(text, 1, sizeof text - 1, file), *start = second ? strchr(text, ' ') : text;
    (void)fclose(file);
    return start && nnti_parse_number(start + second, end, 0, &value) ? fmax(value, 0) : 0;
}

static double nnti_group_quota(const char *folder, nnti_resource resource, int unified) {
    if (resource == NNTI_MEMORY_BYTES)
        return nnti_group_setting(folder, unified ? "memory.max" : "memory.limit_in_bytes", 0);
    const double time = nnti_group_setting(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    const double period = time > 0 ? nnti_group_setting(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified) : 0;
    return period > 0 ? time / period : 0;
}

/* A line is "0::PATH" for version 2, and "N:cpu,cpuacct:PATH" or the like for version 1. A container may have its own
 * group mounted as the top, so that the path leads nowhere; the way up still ends there. */
NNTI_FN size_t nnti_list_quotas(nnti_resource resource, nnti_quota quotas[NNTI_MOST_QUOTAS]) {
    const char *controller = resource == NNTI_MEMORY_BYTES ? "memory" : "cpu";
    char line[NNTI_GROUP_PATH], folder[NNTI_GROUP_PATH];
    size_t count = 0;
    FILE *file = fopen("/proc/self/cgroup", "r");
    while (file && fgets(line, sizeof line, file)) {
        const char *name = strchr(line, ':'), *path = name ? strchr(++name, ':') : NULL;
        if (!path) continue;
        const int unified = name == path;
        while (name < path &&
               (strcspn(name, ",:") != strlen(controller) || strncmp(name, controller, strlen(controller)) != 0))
            name += strcspn(name, ",:") + 1;
        if (name > path) continue;
        const size_t top =
            nnti_format(folder, sizeof folder, "/sys/fs/cgroup%s%s", unified ? "" : "/", unified ? "" : controller);
        nnti_format(folder + top, sizeof folder - top, "%.*s", strcmp(path, ":/\n") ? (int)strcspn(path + 1, "\n") : 0,
                    path + 1);
        for (char *end = folder + strlen(folder); end && count < NNTI_MOST_QUOTAS; end = strrchr(folder + top, '/')) {
            struct stat status;
            *end = 0;
            quotas[count].amount = nnti_group_quota(folder, resource, unified);
            if (quotas[count].amount > 0) quotas[count++].holder = stat(folder, &status) ? 1 : (uint64_t)status.st_ino;
        }
    }
    if (file) (void)fclose(file);
    return count;
}
#else
NNTI_FN size_t nnti_list_quotas(nnti_resource resource, nnti_quota quotas[NNTI_MOST_QUOTAS]) {
    (void)resource, (void)quotas;
    return 0;
}
#endif

static double nnti_within_quotas(nnti_resource resource, double amount) {
    nnti_quota quotas[NNTI_MOST_QUOTAS];
    for (size_t i = nnti_list_quotas(resource, quotas); i--;) amount = fmin(amount, quotas[i].amount);
    return amount;
}

#if defined(__linux__) && defined(__GNUC__)
/* <sched.h> declares this only under _GNU_SOURCE, which is not a header's to define. */
extern int nnti_get_affinity(int process, size_t size, void *mask) __asm__("sched_getaffinity");
#endif

NNTI_FN size_t nnti_processors(void) {
    size_t count = 0;
#if defined(_WIN32)
    DWORD_PTR mine, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &mine, &all))
        for (; mine; mine &= mine - 1) count++;
#elif defined(__linux__) && defined(__GNUC__)
    unsigned long mask[128] = {0};
    if (nnti_get_affinity(0, sizeof mask, mask) == 0)
        for (size_t i = 0; i < NNTI_COUNT(mask); i++) count += (size_t)__builtin_popcountl(mask[i]);
#elif defined(_SC_NPROCESSORS_ONLN)
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    if (online > 0) count = (size_t)online;
#endif
    return (size_t)ceil(nnti_within_quotas(NNTI_PROCESSOR_TIME, (double)nnti_max(count, 1)));
}

NNTI_FN void nnti_list_processors(int usable[NNTI_MOST_PROCESSORS]) {
#if defined(__linux__) && defined(__GNUC__)
    const size_t bits = 8 * sizeof(long);
    unsigned long mask[NNTI_MOST_PROCESSORS / 8 / sizeof(long)];
    if (nnti_get_affinity(0, sizeof mask, mask) == 0) {
        for (size_t i = 0; i < NNTI_MOST_PROCESSORS; i++) usable[i] = (int)(mask[i / bits] >> i % bits & 1);
        return;
    }
#endif
    for (size_t i = 0, count = nnti_processors(); i < NNTI_MOST_PROCESSORS; i++) usable[i] = i < count;
}

static double nnti_physical_memory(void) {
#if defined(_WIN32)
    MEMORYSTATUSEX status;
    status.dwLength = sizeof status;
    return GlobalMemoryStatusEx(&status) ? (double)status.ullTotalPhys : 0;
#elif defined(_SC_PHYS_PAGES)
    const long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (double)pages * (double)sysconf(_SC_PAGESIZE) : 0;
#else
    return 0;
#endif
}

NNTI_FN double nnti_memory(void) { return nnti_within_quotas(NNTI_MEMORY_BYTES, nnti_physical_memory()); }

NNTI_FN double nnti_seconds(void) {
#if defined(_WIN32)
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
#elif (defined(__unix__) || defined(__APPLE__)) && defined(CLOCK_MONOTONIC)
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#elif defined(__unix__) || defined(__APPLE__)
    struct timeval now; /* strict ISO modes hide the monotonic clock */
    gettimeofday(&now, NULL);
    return (double)now.tv_sec + 1e-6 * (double)now.tv_usec;
#else
    return (double)clock() / CLOCKS_PER_SEC;
#endif
}

#if (defined(__x86_64__) || defined(_M_X64)) && !defined(__TINYC__)
#include <xmmintrin.h>

NNTI_FN void nnti_restore_denormals(uint64_t mode) { _mm_setcsr((unsigned)mode); }

NNTI_FN uint64_t nnti_flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040); /* FTZ and DAZ */
    return mode;
}
#elif defined(__aarch64__) && defined(__GNUC__)
NNTI_FN void nnti_restore_denormals(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

NNTI_FN uint64_t nnti_flush_denormals(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    nnti_restore_denormals(mode | 1 << 24); /* FZ */
    return mode;
}
#else
NNTI_FN void nnti_restore_denormals(uint64_t mode) { (void)mode; }
NNTI_FN uint64_t nnti_flush_denormals(void) { return 0; }
#endif
