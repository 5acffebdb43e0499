/* What the benchmarks share: the clock, the way rivals take turns, and the records that they print. */
#ifndef BENCH_H
#define BENCH_H

#include "nntrain.h"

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

static inline double time_once(rival r) {
    const double start = now();
    r.run(r.context, 1);
    return now() - start;
}

/* Rivals take turns of 30 ms or more, so that a change in the machine's speed meets them all. After
 * `budget` seconds, five turns are enough. */
static inline void race_for(double budget, const rival *rivals, int count, timing *results) {
    const size_t most = (size_t)full_or_quick(15, 2), least = (size_t)full_or_quick(5, 2);
    const double end = now() + budget;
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

static inline void race(const rival *rivals, int count, timing *results) { race_for(3, rivals, count, results); }

/* ---- Records ----
 *
 * A benchmark in any language prints these lines, with tabs between the fields, and bench/run.py makes the tables:
 *
 *     table    NAME HEADING             what follows goes in this table, whose first column has that heading
 *     row      LABEL                    and in this row. Naming a table, a row or a cell of figures again adds to it
 *     figures  COLUMN UNIT VALUE...     a cell, with a value for each repeat. Seconds, `s`, may be shown as ms, us or
 * ns ratio    COLUMN OVER UNDER        a cell that divides two others of the row, if both are there text     COLUMN
 * WORDS             a cell of words version  PEER WORDS               for the heading of the results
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

/* One time over another of the same race, turn by turn, where the second needs no column of its own. */
static inline void put_gain(const char *column, timing over, timing under) {
    for (size_t i = 0; i < over.turns; i++) over.seconds[i] /= under.seconds[i];
    put_figures(column, "x", over.seconds, over.turns);
}

static inline void put_ratio(const char *column, const char *over, const char *under) {
    printf("ratio\t%s\t%s\t%s\n", column, over, under);
}

static inline void put_text(const char *column, const char *words) { printf("text\t%s\t%s\n", column, words); }

static inline void put_version(const char *peer, const char *words) { printf("version\t%s\t%s\n", peer, words); }

/* Our time, a peer's, and how many times as fast we are. */
static inline void put_race(timing ours, const char *peer, timing theirs) {
    put_timing("nntrain", ours);
    put_timing(peer, theirs);
    put_ratio("Speed-up", peer, "nntrain");
}

/* ---- Trainers ---- */

/* Settings for a trainer that goes on for as long as it is timed. */
#define ENDLESS " validation=0 epochs=2000000000"

/* Any option for the damping makes an epoch of LM one step, with none of L-BFGS after it. */
#define CLASSIC " damping-max=1e10"

/* With no device it trains on the CPU, and with 0 threads on all cores. */
static inline nnt_trainer *start_trainer_on(nnt_device *device, const nnt_data *data, const char *settings,
                                            int threads) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(settings, &err);
    must(&err);
    nnt_options_for_train(options)->device = device;
    nnt_options_for_train(options)->threads = threads;
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    must(&err);
    nnt_options_free(options);
    return trainer;
}

static inline nnt_trainer *start_trainer(const nnt_data *data, const char *settings, int threads) {
    return start_trainer_on(NULL, data, settings, threads);
}

/* A trainer that had stopped would take no time at all. */
static inline void run_epochs(void *trainer, long epochs) {
    nnt_error err = {0};
    const nnt_stop stop = nnt_trainer_run(trainer, epochs, &err);
    must(&err);
    if (stop != NNT_STOP_RUNNING) abort();
}

#endif
