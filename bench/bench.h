/* What the benchmarks share: the clock, the way rivals take turns, and the lines that they print. */
#ifndef BENCH_H
#define BENCH_H

#include "nntrain.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

static inline double now(void) {
    struct timeval t;
    gettimeofday(&t, NULL);
    return (double)t.tv_sec + 1e-6 * (double)t.tv_usec;
}

static inline void must(const nnt_error *err) {
    if (!err->status) return;
    (void)fprintf(stderr, "%s\n", err->message);
    exit(1);
}

static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) abort();
    return memory;
}

/* In [-1, 1). */
static inline double draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (double)(state >> 11) / 4503599627370496.0 - 1;
}

static inline int ascending(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static inline double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

typedef struct rival {
    void (*run)(void *context, long times);
    void *context;
    double seconds; /* the result: for once */
} rival;

/* The two take turns of 50 ms or more, so that a change in the machine's speed meets both. Each gets its median. */
static inline void race(rival *a, rival *b) {
    enum { TURNS = 9 };
    rival *both[] = {a, b};
    double seconds[2][TURNS];
    long times[2] = {1, 1};
    for (int turn = 0; turn < TURNS; turn++) {
        for (int r = 0; r < 2; r++) {
            for (double taken = 0; taken < 0.05;) {
                const double start = now();
                both[r]->run(both[r]->context, times[r]);
                taken = now() - start;
                seconds[r][turn] = taken / (double)times[r];
                if (taken < 0.05) times[r] *= 2;
            }
        }
    }
    a->seconds = median(seconds[0], TURNS);
    b->seconds = median(seconds[1], TURNS);
}

static inline void print_time(double seconds) {
    if (seconds < 1e-6) printf("%8.1f ns", seconds * 1e9);
    else if (seconds < 1e-3) printf("%8.1f us", seconds * 1e6);
    else if (seconds < 1) printf("%8.2f ms", seconds * 1e3);
    else printf("%8.2f s ", seconds);
}

static inline void print_ratio(const char *work, double ours, const char *peer, double theirs, double target) {
    printf("%-48s", work);
    print_time(ours);
    printf("  %-12s", peer);
    print_time(theirs);
    printf("  %6.2fx  (target %gx)\n", theirs / ours, target);
    (void)fflush(stdout);
}

static inline nnt_trainer *start_trainer(const nnt_data *data, const char *settings, int threads) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(settings, &err);
    must(&err);
    nnt_options_train(options)->threads = threads;
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_net(options), nnt_options_train(options), &err);
    must(&err);
    nnt_options_free(options);
    return trainer;
}

/* A trainer that had stopped would take no time at all. */
static inline void run_epochs(void *trainer, long epochs) {
    nnt_error err = {0};
    const nnt_stop stop = nnt_trainer_run(trainer, epochs, &err);
    must(&err);
    if (stop != NNT_STOP_RUNNING) abort();
}

#endif
