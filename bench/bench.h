/* What the benchmarks share: the clock, the way rivals take turns, and the records that they print. */
#ifndef BENCH_H
#define BENCH_H

#include "nntrain.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* The first in a full run, and the second under `make bench-quick`. */
static inline int full_or_quick(int full, int quick) {
    const char *asked = getenv("BENCH_QUICK");
    return asked && *asked ? quick : full;
}

/* ---- Timing ---- */

enum { MOST_TURNS = 64, MOST_RIVALS = 8 };

/* Seconds for once: in the fastest turn, in the median one, and in each, in their order. */
typedef struct timing {
    double fastest, median;
    size_t turns;
    double seconds[MOST_TURNS];
} timing;

static inline timing timing_of(const double *seconds, size_t turns) {
    timing t = {.turns = turns};
    double sorted[MOST_TURNS];
    if (!turns || turns > MOST_TURNS) abort();
    memcpy(t.seconds, seconds, turns * sizeof *seconds);
    memcpy(sorted, seconds, turns * sizeof *seconds);
    t.median = median(sorted, turns);
    t.fastest = sorted[0];
    return t;
}

static inline timing per_step(timing t, double steps) {
    for (size_t i = 0; i < t.turns; i++) t.seconds[i] /= steps;
    return timing_of(t.seconds, t.turns);
}

typedef struct rival {
    void (*run)(void *context, long times);
    void *context;
} rival;

/* Rivals take turns of 30 ms or more, so that a change in the machine's speed meets them all. Slow ones get fewer. */
static inline void race(const rival *rivals, int count, timing *results) {
    const size_t most = (size_t)full_or_quick(15, 3), least = (size_t)full_or_quick(5, 2);
    const double end = now() + full_or_quick(5, 1);
    double seconds[MOST_RIVALS][MOST_TURNS];
    long times[MOST_RIVALS];
    size_t turn = 0;
    if (count > MOST_RIVALS) abort();
    for (int r = 0; r < count; r++) times[r] = 1;
    for (; turn < least || (turn < most && now() < end); turn++) {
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
    for (int r = 0; r < count; r++) results[r] = timing_of(seconds[r], turn);
}

/* ---- Records ----
 *
 * A benchmark in any language prints these lines, with tabs between the fields, and bench/report.py makes the tables:
 *
 *     table    NAME HEADING             what follows goes in this table, whose first column has that heading
 *     row      LABEL                    and in this row. Naming a table or a row again adds to it
 *     figures  COLUMN UNIT VALUE...     a cell, with a value for each repeat. The unit `s` is shown as ms, us or ns
 *     ratio    COLUMN OVER UNDER        a cell that divides two others of the row, if both are there
 *     text     COLUMN WORDS             a cell of words
 *     version  PEER WORDS               for the heading of the results
 */

static inline void begin_table(const char *name, const char *heading) { printf("table\t%s\t%s\n", name, heading); }

static inline __attribute__((format(printf, 1, 2))) void begin_row(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("row\t");
    vprintf(format, arguments); /* NOLINT(clang-analyzer-valist.Uninitialized): it is started above */
    printf("\n");
    va_end(arguments);
}

static inline void put_figures(const char *column, const char *unit, const double *values, size_t count) {
    printf("figures\t%s\t%s", column, unit);
    for (size_t i = 0; i < count; i++) printf("\t%.6g", values[i]);
    printf("\n");
}

static inline void put_figure(const char *column, const char *unit, double value) {
    put_figures(column, unit, &value, 1);
}

static inline void put_timing(const char *column, timing t) { put_figures(column, "s", t.seconds, t.turns); }

/* An amount over each turn's seconds, as in put_rate("Speed", "GFLOP/s", 1e-9 * flops, t). */
static inline void put_rate(const char *column, const char *unit, double amount, timing t) {
    for (size_t i = 0; i < t.turns; i++) t.seconds[i] = amount / t.seconds[i];
    put_figures(column, unit, t.seconds, t.turns);
}

static inline void put_ratio(const char *column, const char *over, const char *under) {
    printf("ratio\t%s\t%s\t%s\n", column, over, under);
}

static inline void put_text(const char *column, const char *words) { printf("text\t%s\t%s\n", column, words); }

static inline void put_version(const char *peer, const char *words) { printf("version\t%s\t%s\n", peer, words); }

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
    print_ratio("  two separate runs at once, per run", per_step(results[2], 2), "one thread", results[1], 0);
    nnt_trainer_free(two);
    nnt_trainer_free(apart.trainers[0]);
    nnt_trainer_free(apart.trainers[1]);
}

#endif
