/* Dates and times of day, and the step by which a series of them moves. */
#ifndef NNTI_CALENDAR_H
#define NNTI_CALENDAR_H

#include "base/base.h"

#define NNTI_SECOND INT64_C(1000000)
#define NNTI_DAY (86400 * NNTI_SECOND)

/* The parts of a moment that were written. Every date has a month. */
enum {
    NNTI_HAS_YEAR = 1,
    NNTI_HAS_MONTH = 2,
    NNTI_HAS_DAY = 4,
    NNTI_HAS_TIME = 8,
    NNTI_HAS_SECONDS = 16,
    NNTI_HAS_MILLIS = 32,
    NNTI_HAS_MICROS = 64,
    NNTI_HAS_ZONE = 128
};

typedef struct nnti_moment {
    int64_t time;   /* on the local clock, in microseconds from the start of year 0, or of the day if it has no date */
    int zone;       /* minutes ahead of UTC */
    unsigned parts; /* 0 where there is no moment */
} nnti_moment;

typedef struct nnti_civil {
    int64_t months; /* 12 * year + month, with January as 0 */
    int day;        /* from 1 */
} nnti_civil;

/* The Gregorian calendar, in days from the start of year 0. A day past its month's end stands for the last. */
NNTI_FN int64_t nnti_days_of(int64_t months, int day);
NNTI_FN nnti_civil nnti_civil_of(int64_t days);

/* Writes the listed parts in ISO 8601. */
NNTI_FN void nnti_write_moment(char text[32], nnti_moment moment, unsigned parts);

typedef enum nnti_step_unit { NNTI_STEP_MICROSECONDS, NNTI_STEP_WORKING_DAYS, NNTI_STEP_MONTHS } nnti_step_unit;

typedef struct nnti_step {
    nnti_step_unit unit;
    int64_t size; /* 0 where there is no step */
    int day;      /* of the month, for a step in months: 31 for its end, or 0 where it varies */
} nnti_step;

/* How the moments of a data set's rows follow one another within its records. */
typedef struct nnti_frequency {
    int direction; /* 1, -1, or 0 for neither */
    nnti_step step;
    unsigned parts;             /* that any moment has */
    size_t known, rises, falls; /* moments; places where the next is later; earlier */
    size_t repeats, gaps;       /* places where a moment comes again; where one is skipped */
    size_t irregular;           /* where the next is not exactly a step away */
    int across;                 /* no record has two moments, so those of different records are compared */
    size_t surveyed;            /* the rows from which alone the step was chosen, or 0 */
} nnti_frequency;

/* `breaks` may be NULL. So may `whole`, the frequency of the rows that these were taken from, which settles what they
 * leave open. Nothing is allocated. */
NNTI_FN nnti_frequency nnti_find_frequency(const nnti_moment *moments, const unsigned char *breaks, size_t rows,
                                           const nnti_frequency *whole);

/* The frequency of the rows before `first`, where a record starts, extended over the rest. Its step is chosen again
 * only where they break it in kind, or once the rows have grown by an eighth, so many extensions take linear time. */
NNTI_FN nnti_frequency nnti_extend_frequency(const nnti_frequency *before, const nnti_moment *moments,
                                             const unsigned char *breaks, size_t first, size_t rows);

NNTI_FN double nnti_steps_between(const nnti_moment *moments, size_t from, size_t to, nnti_step step);

/* A month counts as the Gregorian calendar's mean one. */
NNTI_INLINE double nnti_step_seconds(nnti_step step) {
    return step.unit == NNTI_STEP_MICROSECONDS ? (double)step.size / NNTI_SECOND
                                               : (double)step.size * (step.unit == NNTI_STEP_MONTHS ? 2629746 : 86400);
}

/* The moment so many steps on, or none where that leaves the years 0 to 9999. */
NNTI_FN nnti_moment nnti_moment_after(nnti_moment moment, const nnti_frequency *frequency, size_t steps);

#endif
