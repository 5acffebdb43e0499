/* The checks of this release's compatibility tests, which may rest on nothing but the public headers and libc. */
#ifndef COMPAT_CHECK_H
#define COMPAT_CHECK_H

#include "nntrain.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A later release may append members to a struct. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif

#define CHECK(condition) compat_check((condition) != 0, #condition, __FILE__, __LINE__)
#define CHECK_NEAR(got, want, tolerance) CHECK(fabs((double)(got) - (double)(want)) <= (tolerance))
#define RUN(test) compat_run(test, #test)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Leaves the function unless all calls so far have gone well. */
#define REQUIRE_OK()                                                                                                   \
    do {                                                                                                               \
        if (!compat_check(!err.status, err.message, __FILE__, __LINE__)) return;                                       \
    } while (0)

static nnt_error err;
static const char *subject;
static int checks, failures, passed, failed;

static inline int compat_check(int ok, const char *what, const char *file, int line) {
    checks++;
    failures += !ok;
    if (!ok) printf("FAIL %s: %s:%d: %s\n", subject, file, line, what);
    return ok;
}

/* The latest call failed in this way. Clears the error. */
static inline int failed_with(nnt_status status) {
    const int ok = err.status == status && *err.message;
    memset(&err, 0, sizeof err);
    return ok;
}

static inline int same_text(const char *a, const char *b) { return a && b && strcmp(a, b) == 0; }

static inline void compat_run(void (*test)(void), const char *name) {
    subject = name;
    checks = failures = 0;
    memset(&err, 0, sizeof err);
    test();
    compat_check(checks && !err.status, err.status ? err.message : "it checks nothing", name, 0);
    failed += failures != 0;
    passed += failures == 0;
}

static inline int compat_finish(void) {
    printf("%d passed, %d failed, 0 skipped\n", passed, failed);
    return failed != 0;
}

#endif
