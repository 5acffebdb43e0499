/* The packed header as the tests link it: with a watched allocator, system calls that can be made to fail, and its
 * private functions in reach. */
#include "harness.h"

char system_root[1024] = "no such folder";

#ifdef __unix__
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int disk_is_full(void) {
    if (!fault_strikes(FILE_ERROR)) return 0;
    errno = ENOSPC;
    return 1;
}

static int faulty_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return disk_is_full() ? -1 : open(path, flags, mode);
}

/* A disk that fills up takes some of the bytes first. */
static ssize_t faulty_write(int file, const void *bytes, size_t size) {
    if (fault_strikes(INTERRUPTED_WRITE)) {
        errno = EINTR;
        return -1;
    }
    if (fault_strikes(EMPTY_WRITE)) {
        errno = EINTR;
        return 0;
    }
    if (!fault_strikes(FILE_ERROR)) return write(file, bytes, fault_strikes(SHORT_WRITE) ? size / 2 + 1 : size);
    if (write(file, bytes, size / 2) >= 0) errno = ENOSPC;
    return -1;
}

static int faulty_fsync(int file) { return disk_is_full() ? -1 : fsync(file); }
static int faulty_close(int file) { return close(file) != 0 || disk_is_full() ? -1 : 0; }
static int faulty_rename(const char *from, const char *to) { return disk_is_full() ? -1 : rename(from, to); }

static int faulty_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*start)(void *), void *argument) {
    return fault_strikes(NO_THREAD) ? EAGAIN : pthread_create(thread, how, start, argument);
}

static const char *below_root(char moved[4096], const char *path) {
    if (strcmp(path, "/proc/self/cgroup") != 0 && strncmp(path, "/sys/", 5) != 0) return path;
    return snprintf(moved, 4096, "%s%s", system_root, path) < 4096 ? moved : "";
}

#define fopen(path, mode) fopen(below_root((char[4096]){0}, path), mode)
#define stat(path, status) stat(below_root((char[4096]){0}, path), status)

/* These also rename the members of the library's tables that have such names, which does no harm. */
#define open faulty_open
#define write faulty_write
#define fsync faulty_fsync
#define close faulty_close
#define rename faulty_rename
#define pthread_create faulty_pthread_create
#endif

#define NNTRAIN_MALLOC(bytes) watched_malloc(bytes)
#define NNTRAIN_FREE(pointer) watched_free(pointer)
#define NNTI_FN extern
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"
