/* What the benchmarks share: the clock, the way rivals take turns, and the lines that they print. */
#ifndef BENCH_H
#define BENCH_H

#include "nntrain.h"

#include <pthread.h>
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

/* Seconds for once: in the fastest turn, which the machine's other work disturbed least, and in the median one. */
typedef struct timing {
    double fastest, median;
} timing;

static inline timing timing_of(double *seconds, size_t turns) {
    const double middle = median(seconds, turns);
    return (timing){seconds[0], middle};
}

static inline timing per_step(timing t, int steps) { return (timing){t.fastest / steps, t.median / steps}; }

typedef struct rival {
    void (*run)(void *context, long times);
    void *context;
} rival;

/* Up to three rivals take turns of 30 ms or more, so that a change in the machine's speed meets them all. */
static inline void race(const rival *rivals, int count, timing *results) {
    enum { TURNS = 25 };
    double seconds[3][TURNS];
    long times[3] = {1, 1, 1};
    for (int turn = 0; turn < TURNS; turn++) {
        for (int r = 0; r < count; r++) {
            for (double taken = 0; taken < 0.03;) {
                const double start = now();
                rivals[r].run(rivals[r].context, times[r]);
                taken = now() - start;
                seconds[r][turn] = taken / (double)times[r];
                if (taken < 0.03) times[r] *= 2;
            }
        }
    }
    for (int r = 0; r < count; r++) results[r] = timing_of(seconds[r], TURNS);
}

static inline void print_time(double seconds) {
    if (seconds < 1e-6) printf("%8.1f ns", seconds * 1e9);
    else if (seconds < 1e-3) printf("%8.1f us", seconds * 1e6);
    else if (seconds < 1) printf("%8.2f ms", seconds * 1e3);
    else printf("%8.2f s ", seconds);
}

static inline void print_ratio(const char *work, timing ours, const char *peer, timing theirs, double target) {
    printf("%-48s", work);
    print_time(ours.fastest);
    printf("  %-12s", peer);
    print_time(theirs.fastest);
    printf("  %6.2fx, by medians %6.2fx", theirs.fastest / ours.fastest, theirs.median / ours.median);
    if (target > 0) printf("  (target %gx)", target);
    printf("\n");
    (void)fflush(stdout);
}

static inline void race_peer(const char *work, rival ours, const char *peer, rival theirs, double target) {
    timing results[2];
    race((const rival[]){ours, theirs}, 2, results);
    print_ratio(work, results[0], peer, results[1], target);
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

typedef struct twins {
    nnt_trainer *trainers[2];
    long epochs;
} twins;

static inline void *run_twin(void *context) {
    const twins *t = context;
    run_epochs(t->trainers[1], t->epochs);
    return NULL;
}

static inline void run_twins(void *context, long epochs) {
    twins *t = context;
    pthread_t thread;
    t->epochs = epochs;
    if (pthread_create(&thread, NULL, run_twin, t)) abort();
    run_epochs(t->trainers[0], epochs);
    pthread_join(thread, NULL);
}

/* Two trainers that share nothing show what the machine's second core is worth at the time. */
static inline void race_threads(const char *work, const nnt_data *data, const char *settings, double target) {
    twins apart = {{start_trainer(data, settings, 1), start_trainer(data, settings, 1)}, 0};
    nnt_trainer *two = start_trainer(data, settings, 2);
    timing results[3];
    race((const rival[]){{run_epochs, two}, {run_epochs, apart.trainers[0]}, {run_twins, &apart}}, 3, results);
    print_ratio(work, results[0], "one thread", results[1], target);
    print_ratio("  two separate runs at once, per run", (timing){results[2].fastest / 2, results[2].median / 2},
                "one thread", results[1], 0);
    nnt_trainer_free(two);
    nnt_trainer_free(apart.trainers[0]);
    nnt_trainer_free(apart.trainers[1]);
}

#endif
