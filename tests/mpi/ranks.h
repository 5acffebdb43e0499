/* What the tests of groups share. Every rank runs every test, and compares with a serial fit of its own. */
#ifndef RANKS_H
#define RANKS_H

#include "../support/plants.h"
#include "mpi/transport.h"

extern int rank, ranks;
extern nnt_group *world;

/* ---- spy.c: MPI's profiling interface ---- */

typedef struct traffic {
    long allreduces, others; /* calls; the others are all else that sends */
    int last_count;          /* of the latest Allreduce */
    size_t largest;          /* the bytes of any call */
} traffic;

extern traffic seen;

/* On this rank, so many more sums come out with their first value wrong by this factor. */
extern long sums_to_skew;
extern double skew;

/* ---- main.c ---- */

/* Uneven shards leave rank 1 of three or more without any. */
typedef enum holding { ON_FIRST, ON_LAST, ON_ALL, IN_SHARDS, HOLDINGS } holding;

/* This rank's rows, or NULL. Shards are cut at multiples of `grain`. */
nnt_data *part_of(const nnt_data *all, holding how, size_t grain, nnt_error *err);
void shard_bounds(size_t rows, size_t grain, size_t *first, size_t *end);

/* With the settings, and whatever `extra` has that text cannot give. They use one thread, unless it has any `threads`.
 */
nnt_model *fit_with(const nnt_data *data, const char *settings, nnt_train_options extra, nnt_error *err);
nnt_trainer *start_with(const nnt_data *data, const char *settings, nnt_train_options extra, nnt_error *err);

int same_on_all_ranks(const void *bytes, size_t size);
int same_model_on_all_ranks(const nnt_model *model);

/* The models' reports, and their predictions for the data, agree to rounding. */
void check_alike(const nnt_model *together, const nnt_model *alone, const nnt_data *data, const char *settings);

nnt_data *records_data(size_t records, size_t length, nnt_error *err);

void test_results(void);
void test_resuming(void);
void test_messages(void);
void test_failures(void);

#endif
