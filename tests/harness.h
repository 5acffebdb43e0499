/* The tests' own tools: checks, counts, scratch files, a watched allocator and injected faults. */
#ifndef HARNESS_H
#define HARNESS_H

#include "nntrain.h"

/* A failed check prints where and why, fails the test, and gives 0. REQUIRE also leaves the function. */
#define CHECK(condition) check(!!(condition), #condition, __FILE__, __LINE__)
#define CHECK_NEAR(got, want, tolerance) check_near(got, want, tolerance, #got, __FILE__, __LINE__)
#define CHECK_TEXT(text, part) check_text(text, part, __FILE__, __LINE__)
#define CHECK_OK(err) check_error(err, NNT_OK, "", __FILE__, __LINE__)
#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            check(0, #condition, __FILE__, __LINE__);                                                                  \
            return;                                                                                                    \
        }                                                                                                              \
    } while (0)

/* The error has this status, and its message contains `part`. Clears the error. */
#define CHECK_ERROR(err, status, part) check_error(err, status, part, __FILE__, __LINE__)

/* Runs a test, which also fails if it checks nothing or leaks. TEST=word runs those with it in their name. */
#define RUN(test) run_test(test, #test)

int check(int ok, const char *what, const char *file, int line);
int check_near(double got, double want, double tolerance, const char *what, const char *file, int line);
int check_text(const char *text, const char *part, const char *file, int line);
int check_error(nnt_error *err, nnt_status status, const char *part, const char *file, int line);
void run_test(void (*test)(void), const char *name);
int finish(void); /* prints the counts, and returns the exit status */

void skip(const char *why);
void skip_for_tool(const char *why); /* a failure where CI is set */

/* Both return one of eight rotating buffers. Real data lie in $NNTRAIN_DATA, or else ../shared/data; where
 * the file is absent, the test is skipped and the result is NULL. */
const char *data_path(const char *name);
const char *scratch_path(const char *name);

/* On Linux the library finds /proc and /sys below this folder. It starts as one that does not exist. */
extern char system_root[1024];

/* The library allocates through these. */
void *watched_malloc(size_t bytes);
void watched_free(void *pointer);
size_t allocations(void);       /* so far */
size_t peak_bytes(void);        /* the most held at once since the last call */
void fail_allocation(size_t n); /* the nth from now, once; 0 for none */

/* Only the first is injected on every platform; tests/library.c has the others on POSIX. */
typedef enum fault_kind {
    NO_MEMORY,
    NO_THREAD,
    FILE_ERROR, /* from open, write, fsync, close or rename */
    SHORT_WRITE,
    EMPTY_WRITE, /* which gives 0, with errno as an earlier interruption left it */
    INTERRUPTED_WRITE,
    FAULT_KINDS
} fault_kind;

int fault_strikes(fault_kind kind); /* counts a call, and says whether it is to fail */

/* A job returns a digest of all that it made, and frees it. */
typedef uint64_t (*fallible_job)(const void *context, nnt_error *err);
uint64_t digest(uint64_t so_far, const void *bytes, size_t size);

/* Runs a job with its nth call of that kind failing, for every n. It must leak nothing, and give the digest that it
 * gives without the fault, unless it fails for want of memory or of its file. */
#define CHECK_SURVIVES(kind, job, context) check_survives(kind, job, context, __FILE__, __LINE__)
int check_survives(fault_kind kind, fallible_job job, const void *context, const char *file, int line);

double uniform(void); /* in [-1, 1); every test gets the same sequence */

#endif
