/* The tests' own tools: checks, counts, scratch files, a watched allocator and injected faults. */
#include "harness.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_SIZE = 1024, PATHS = 8, SIZE_HEADER = 16, MOST_SHOWN = 10 };

static int passed, failed, skipped;
static long checks, failures;
static const char *current, *skip_reason;
static uint64_t random_state;

/* The library's threads allocate too, so a spin lock guards these. */
static size_t held, peak, calls[FAULT_KINDS], doomed[FAULT_KINDS];
static char lock;

int check(int ok, const char *what, const char *file, int line) {
    checks++;
    if (!ok && ++failures <= MOST_SHOWN) printf("FAIL %s: %s:%d: %s\n", current, file, line, what);
    return ok;
}

int check_near(double got, double want, double tolerance, const char *what, const char *file, int line) {
    char text[PATH_SIZE] = "";
    int ok = fabs(got - want) <= tolerance;
    if (!ok) (void)snprintf(text, sizeof text, "%s is %.12g, not %.12g within %g", what, got, want, tolerance);
    return check(ok, text, file, line);
}

int check_text(const char *text, const char *part, const char *file, int line) {
    char what[2 * PATH_SIZE];
    (void)snprintf(what, sizeof what, "\"%s\" lacks \"%s\"", text ? text : "(null)", part);
    return check(text && strstr(text, part), what, file, line);
}

int check_error(nnt_error *err, nnt_status status, const char *part, const char *file, int line) {
    char what[PATH_SIZE];
    (void)snprintf(what, sizeof what, "status %d, not %d: %s", err->status, status, err->status ? err->message : "");
    int ok = check(err->status == status, what, file, line) && (!status || check_text(err->message, part, file, line));
    memset(err, 0, sizeof *err);
    return ok;
}

void run_test(void (*test)(void), const char *name) {
    const char *only = getenv("TEST");
    if (only && !strstr(name, only)) return;
    size_t held_before = held;
    current = name;
    skip_reason = NULL;
    checks = failures = 0;
    random_state = 1;
    test();
    fail_allocation(0);
    if (!checks && !skip_reason) check(0, "the test checks nothing", __FILE__, __LINE__);
    if (!failures) check(held == held_before, "the test leaks", __FILE__, __LINE__);
    if (failures) {
        failed++;
    } else if (skip_reason) {
        printf("SKIP %s: %s\n", name, skip_reason);
        skipped++;
    } else {
        passed++;
    }
    (void)fflush(stdout);
}

int finish(void) {
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed != 0;
}

void skip(const char *why) { skip_reason = why; }

void skip_for_tool(const char *why) {
    if (getenv("CI")) check(0, why, __FILE__, __LINE__);
    skip(why);
}

static const char *join_path(const char *variable, const char *fallback, const char *name) {
    static char paths[PATHS][PATH_SIZE];
    static size_t next;
    const char *folder = getenv(variable);
    char *path = paths[next++ % PATHS];
    (void)snprintf(path, PATH_SIZE, "%s/%s", folder ? folder : fallback, name);
    return path;
}

const char *data_path(const char *name) {
    const char *path = join_path("NNTRAIN_DATA", "../shared/data", name);
    FILE *file = fopen(path, "rb");
    if (!file) {
        skip("the real data sets are absent; NNTRAIN_DATA names their folder");
        return NULL;
    }
    (void)fclose(file);
    return path;
}

const char *scratch_path(const char *name) { return join_path("NNTRAIN_SCRATCH", "build", name); }

static void acquire(void) {
    while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE)) continue;
}

static void release(void) { __atomic_clear(&lock, __ATOMIC_RELEASE); }

int fault_strikes(fault_kind kind) {
    acquire();
    const int strikes = ++calls[kind] == doomed[kind];
    release();
    return strikes;
}

void *watched_malloc(size_t bytes) {
    char *block = fault_strikes(NO_MEMORY) ? NULL : malloc(bytes + SIZE_HEADER);
    acquire();
    if (block) {
        memcpy(block, &bytes, sizeof bytes);
        held += bytes;
        if (held > peak) peak = held;
    }
    release();
    return block ? block + SIZE_HEADER : NULL;
}

void watched_free(void *pointer) {
    char *block = (char *)pointer - SIZE_HEADER;
    size_t bytes;
    memcpy(&bytes, block, sizeof bytes);
    acquire();
    held -= bytes;
    release();
    free(block);
}

size_t allocations(void) { return calls[NO_MEMORY]; }

size_t peak_bytes(void) {
    size_t most = peak;
    peak = held;
    return most;
}

void fail_allocation(size_t n) { doomed[NO_MEMORY] = n ? calls[NO_MEMORY] + n : 0; }

/* FNV-1a. */
uint64_t digest(uint64_t so_far, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) so_far = (so_far ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return so_far + size;
}

static int may_end_a_job(fault_kind kind, const nnt_error *err) {
    if (kind == NO_MEMORY) return err->status == NNT_ERROR_MEMORY && strstr(err->message, " are needed");
    return (kind == FILE_ERROR || kind == EMPTY_WRITE) && err->status == NNT_ERROR_FILE &&
           strstr(err->message, strerror(ENOSPC));
}

int check_survives(fault_kind kind, fallible_job job, const void *context, const char *file, int line) {
    char what[PATH_SIZE];
    nnt_error err = {0};
    const size_t held_before = held, before = calls[kind];
    const uint64_t wanted = job(context, &err);
    const size_t count = calls[kind] - before;
    int ok = check_error(&err, NNT_OK, "", file, line) && check(count > 0, "the job makes no such call", file, line);
    for (size_t n = 1; ok && n <= count; n++) {
        doomed[kind] = calls[kind] + n;
        const uint64_t got = job(context, &err);
        doomed[kind] = 0;
        const char *wrong = held != held_before         ? "a leak"
                            : !err.status               ? (got == wanted ? NULL : "another result")
                            : may_end_a_job(kind, &err) ? NULL
                                                        : err.message;
        (void)snprintf(what, sizeof what, "a fault in call %zu of %zu gives: %s", n, count, wrong ? wrong : "");
        ok = check(!wrong, what, file, line);
        err.status = NNT_OK;
    }
    return ok;
}

double uniform(void) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return ldexp((double)(random_state >> 11), -52) - 1;
}
