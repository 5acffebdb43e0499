/* Training a model for each value of a column.
 *
 * A value's rows are a data set of their own, which an ordinary trainer fits. Such a fit is a job, and jobs go in
 * stages: first the pooled model; then, for each band of values with about as many rows, the rounds of a race among
 * recipes on a sample, and the band's models. Threads and ranks take whole jobs, so neither changes a bit. */
#ifndef NNTI_EACH_H
#define NNTI_EACH_H

#include "base/pool.h"
#include "fit/checkpoint.h"

enum { NNTI_FEWEST_OWN_ROWS = 10 };

typedef enum nnti_subset_state { NNTI_TOO_SMALL, NNTI_TOO_PLAIN, NNTI_UNTRAINED, NNTI_TRAINED } nnti_subset_state;

/* One value's rows, or a sample of all for the pooled model. */
typedef struct nnti_subset {
    size_t first[2], count[2]; /* in the lists of rows: of the data, and of separate validation data */
    double weight;             /* of its rows in the data */
    nnti_subset_state state;
    size_t recipe;     /* among the chosen ones, or NNTI_NONE */
    nnti_buffer bytes; /* its model's file; before that, a checkpoint or nothing */
    int unsent;        /* the other ranks lack those bytes */
} nnti_subset;

typedef struct nnti_fit_job {
    size_t subset;
    const char *recipe; /* NULL where the options name the algorithm */
    int members;
    uint64_t trial;    /* from 1 in a race, which wants only the next two */
    double loss, cost; /* the logarithm of the validation loss; multiply-adds */
} nnti_fit_job;

/* A job in progress. */
typedef struct nnti_fit_slot {
    nnti_fit_job *job;
    nnt_data *data[2];
    nnt_trainer *trainer;
    size_t taken;                       /* of its nets, by a population */
    double train_loss, validation_loss; /* the latest that it met */
    nnt_error err;
} nnti_fit_slot;

typedef struct nnti_race {
    nnti_names recipes;
    size_t alive[NNTI_MOST_CANDIDATES], count;
    double losses[NNTI_MOST_CANDIDATES], costs[NNTI_MOST_CANDIDATES]; /* of each recipe, over the trials */
    size_t trials, round;
} nnti_race;

typedef struct nnti_each {
    size_t count; /* of the values; the pooled subset follows theirs */
    double *keys;
    nnti_subset *subsets;
    nnt_data *columns[2]; /* what the subsets are taken from */
    size_t *rows[2];

    size_t *order, trainable; /* the values that get a model, from the most rows down */
    size_t band, band_end;    /* places in that order */
    nnti_names recipes;
    nnti_race race;

    nnti_fit_job *jobs; /* of this stage. A rank takes every one that is so many from its own number on */
    size_t job_count;
    nnti_shared taken, finished, work_left;
    nnti_fit_slot *slots;
    size_t slot_count, threads;
    nnti_pool *pool;
    int on_device; /* each fit in turn has a device engine */
} nnti_each;

/* each_rows.c. The first lists the values and their rows. The second gives a subset's rows, or NULL if it has none. */
NNTI_FN void nnti_each_list_rows(nnt_trainer *t, nnt_error *err);
NNTI_FN nnt_data *nnti_subset_data(const nnt_trainer *t, size_t subset, size_t set, nnt_error *err);

typedef struct nnti_value_name {
    char text[160];
} nnti_value_name;
NNTI_FN nnti_value_name nnti_name_subset(const nnt_trainer *t, size_t subset); /* for messages */

/* each_jobs.c. A slot starts its job, from any checkpoint; with no threads it is on the CPU, only to be looked at. The
 * third works on the stage for a short while. The fourth gives the subsets of the slots' jobs their checkpoints. */
NNTI_FN void nnti_fit_slot_open(const nnt_trainer *t, nnti_fit_slot *slot, nnti_fit_job *job, size_t threads);
NNTI_FN void nnti_fit_slot_close(nnti_fit_slot *slot);
NNTI_FN void nnti_each_work(nnt_trainer *t, nnt_error *err);
NNTI_FN void nnti_each_save_slots(nnt_trainer *t, nnt_error *err);

/* Moves a slot's error to the caller's, with the name of its value. */
NNTI_FN void nnti_blame_subset(const nnt_trainer *t, const nnti_fit_slot *slot, nnt_error *err);

/* The job that gives a subset its model. */
NNTI_FN nnti_fit_job nnti_final_job(const nnt_trainer *t, size_t subset);

/* Writes or reads a subset's progress. The second sends the other ranks what they lack. */
NNTI_FN void nnti_wire_subset(nnti_wire *wire, const nnti_each *e, nnti_subset *subset);
NNTI_FN void nnti_each_exchange(nnt_trainer *t, nnt_error *err);

/* each_race.c. The first lists what a search would try on a subset. The second lists the jobs of a round, and the third
 * drops recipes by their results. */
NNTI_FN void nnti_race_open(nnt_trainer *t, size_t subset, nnt_error *err);
NNTI_FN void nnti_race_list_jobs(nnt_trainer *t, nnt_error *err);
NNTI_FN void nnti_race_judge(nnt_trainer *t, nnt_error *err);

/* each_stages.c */
NNTI_FN void nnti_each_open(nnt_trainer *t, nnt_error *err);
NNTI_FN void nnti_each_advance(nnt_trainer *t, nnt_progress *progress, nnt_error *err);
NNTI_FN void nnti_each_write(nnt_trainer *t, nnti_wire *checkpoint);
NNTI_FN void nnti_each_read(nnt_trainer *t, nnti_wire checkpoint);
NNTI_FN void nnti_each_close(nnt_trainer *t);

/* each_result.c */
NNTI_FN nnt_model *nnti_each_result(nnt_trainer *t, nnt_error *err);

#endif
