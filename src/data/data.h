/* A data set: rows of doubles under named columns, each column with a kind and a role. */
#ifndef NNTI_DATA_H
#define NNTI_DATA_H

#include "base/group.h"
#include "base/text.h"
#include "data/bounds.h"
#include "data/calendar.h"

/* How a file of text wrote a column's numbers. A model keeps this, to read other files alike. */
typedef struct nnti_notation {
    char mark, separator; /* the decimal mark, and the file's separator; or 0 */
    char unit[22];        /* that all the numbers had, or empty */
} nnti_notation;

typedef struct nnti_column {
    nnt_column view;       /* owns its name; its categories point into the list below */
    nnti_names categories; /* sorted, so that an index does not depend on the order of the rows */
    double sum;            /* in a data set, of the measured values, shrunk so that it stays finite */
    nnti_notation notation;
    size_t gradient; /* its place among the gradients, where it is one */
    int settings;    /* it held only settings, beside the first rows */

    /* In a model. */
    nnt_transform transform; /* of a number, or 0 */
    int embedded;            /* its categories go to the net as one index */
    size_t unit;             /* its first */
} nnti_column;

enum { NNTI_MOST_CODES = 64 };

/* What the first `rows` of a column say of it as class codes. */
typedef struct nnti_codes {
    size_t rows, count;
    double distinct[NNTI_MOST_CODES];
    int fractions;
} nnti_codes;

/* Where a table's dates stand: the column of days, and any second one with the time of day; or NNTI_NONE. */
typedef struct nnti_dating {
    size_t columns[2];
    size_t order; /* of day and month: 1 or 2, or 0 where the dates read the same in both */
} nnti_dating;

struct nnt_data {
    nnt_data_info info; /* the counts of rows, columns, inputs and targets; the task is never AUTO */
    nnti_column *columns;
    size_t *inputs, *targets; /* column indices, in the order that a model takes them */
    size_t weight;            /* the column of row weights, finite and not negative; or NNTI_NONE */
    size_t sequence;          /* the column that told the records apart when they were read; or NNTI_NONE */
    size_t group_column;      /* likewise for the groups; it may be an input too */
    size_t gradient_count;
    size_t each; /* the input for each of whose values there is to be a model; or NNTI_NONE */

    /* Rows lie in blocks of 2^block_shift, so that a data set grows without being copied. A value is finite
     * or NaN in every column that has a role. To classify there is one target, of numbers or categories,
     * or several of numbers that are one-hot. */
    double **blocks;
    size_t block_capacity;
    unsigned block_shift;
    size_t *origins;          /* each row's index in the data set that it was taken from, or NULL */
    unsigned char *breaks;    /* for each row, 1 where a record starts; or NULL for one record */
    nnti_moment *moments;     /* of each row, or NULL */
    nnti_frequency frequency; /* of those moments */
    nnti_dating dating;       /* likewise */
    uint64_t *group_ids;      /* for each row, a hash of its group, or else of its record's label, or 0; or NULL */
    size_t *sources;          /* in a copy for time steps: each row's index in the original, or NNTI_NONE */
    size_t origin_capacity, break_capacity, moment_capacity, group_capacity; /* 0 until rows are appended */
    nnti_codes codes; /* of the target, as far as a check has needed them */

    size_t file_columns;    /* the columns of the main file, which come before those of a labels file */
    int named;              /* the names come from a header */
    int grouped;            /* the user gave groups */
    int default_inputs;     /* no option named them */
    int dates_ignored;      /* an option left them out, so they give no time step and no features */
    int one_hot;            /* the file ends in one-hot columns, which were taken for one target */
    int bound;              /* read for a model: `inputs` and `targets` are that model's, whatever their names */
    nnti_names markers;     /* the user's missing markers */
    nnti_names not_missing; /* the user's numbers that only look like markers */
    nnti_names notes;
    const char *refusal; /* owned: why there is no default target, for a trainer to fail with; or NULL */

    /* A trainer's shard has a group, over which all is then summed. It may have no rows. */
    nnt_group *group;
    int borrowed; /* the rows, and what it has for each, are another data set's */
};

NNTI_INLINE double *nnti_row(const nnt_data *data, size_t row) {
    size_t within = row & (((size_t)1 << data->block_shift) - 1);
    return data->blocks[row >> data->block_shift] + within * data->info.columns;
}

NNTI_INLINE int nnti_starts_record(const nnt_data *data, size_t row) {
    return !row || (data->breaks && data->breaks[row]);
}

/* The place of the `each` column among the inputs. */
NNTI_INLINE size_t nnti_each_input(const nnt_data *data) {
    size_t input = 0;
    while (data->inputs[input] != data->each) input++;
    return input;
}

/* The origin of a row that stands for a time step which the file lacks. */
#define NNTI_FILLER (NNTI_NONE / 2)

NNTI_INLINE int nnti_is_filler(const nnt_data *data, size_t row) {
    return data->origins && data->origins[row] == NNTI_FILLER;
}

/* The number by which a message names a row. */
NNTI_INLINE size_t nnti_row_number(const nnt_data *data, size_t row) {
    return (data->origins ? data->origins[row] : row) + 1;
}

/* A data set of no rows, whose columns are numbers with no name and no role. */
NNTI_FN nnt_data *nnti_data_new(size_t columns, nnt_error *err);

/* Makes room for this many rows in all, without counting them. */
NNTI_FN nnt_status nnti_data_reserve(nnt_data *data, size_t rows, nnt_error *err);
NNTI_FN double *nnti_data_add_row(nnt_data *data, nnt_error *err); /* its values are unset */

/* Gives a data set without rows those of a lender with the same columns. */
NNTI_FN void nnti_data_borrow_rows(nnt_data *data, const nnt_data *lender);

/* combine.c. The first has no rows, and is like `data` in all else. The second has the listed ones, with NNTI_NONE for
 * a filler; without `breaks`, a record starts wherever the list jumps. */
NNTI_FN nnt_data *nnti_data_like(const nnt_data *data, nnt_error *err);
NNTI_FN nnt_data *nnti_data_take(const nnt_data *data, const size_t *rows, const unsigned char *breaks, size_t count,
                                 nnt_error *err);

/* The same for a number as for a category that spells it, since files may differ in which they make of a column. */
NNTI_FN uint64_t nnti_group_id(const nnti_column *column, double value);

/* Names `count` columns from `first` on as "x1", "x2" and so on. */
NNTI_FN void nnti_data_number_names(nnt_data *data, size_t first, size_t count, const char *stem, nnt_error *err);

/* Gives a column a role, after the others that have it. */
NNTI_FN void nnti_data_give_role(nnt_data *data, size_t column, nnt_role role);

/* Brings every column's `missing`, `min`, `max` and `mean` up to date. */
NNTI_FN void nnti_data_measure(nnt_data *data);
NNTI_FN void nnti_data_measure_from(nnt_data *data, size_t first); /* where the rows before that have been measured */

/* The same for the count of records and all that is known of the dates. `whole` is as for nnti_find_frequency. */
NNTI_FN void nnti_data_measure_time(nnt_data *data, const nnti_frequency *whole);
NNTI_FN void nnti_data_measure_added_time(nnt_data *data, size_t first); /* where a record starts at that row */

/* Gives a subset the breaks and moments of the listed rows. */
NNTI_FN void nnti_subset_time(nnt_data *subset, const nnt_data *data, const size_t *rows, const unsigned char *breaks,
                              nnt_error *err);

/* Writes those of `more` past the counted rows. */
NNTI_FN void nnti_stage_time(nnt_data *data, const nnt_data *more, nnt_error *err);

/* Past NNTI_MOST_NOTES, one last note says that there were more. */
enum { NNTI_MOST_NOTES = 24 };
NNTI_FN void nnti_note(nnt_data *data, nnt_error *err, const char *format, ...) NNTI_PRINTF(3);

/* How a message names a column: "column 4", with the name after it where there is a header. */
typedef struct nnti_label {
    char text[112];
} nnti_label;
NNTI_FN nnti_label nnti_column_label(const nnt_data *data, size_t column);

/* Copies into a zeroed column. After a failure the copy must still be freed. */
NNTI_FN nnt_status nnti_column_copy(nnti_column *to, const nnti_column *from, nnt_error *err);
NNTI_FN void nnti_column_free(nnti_column *column);

/* Fills the empty list `sorted` with the same names in the order of strcmp. */
NNTI_FN nnt_status nnti_names_sort(nnti_names *sorted, const nnti_names *names, nnt_error *err);

/* Replaces a column's categories with a list, which it takes over and leaves empty. */
NNTI_FN void nnti_column_take_categories(nnti_column *column, nnti_names *categories);

/* What tells the time of a dynamic model's rows. */
typedef struct nnti_clock {
    double step;        /* in the column's units, or in seconds; 0 where it is not known */
    const char *column; /* owned: the name of a column of numbers; NULL for the dates */
    size_t position;
    size_t season;     /* in steps, or 0 */
    int ignores_dates; /* the user said that they do not tell the time */
} nnti_clock;

/* What a model remembers of the file that it was trained on, to find its columns in another. */
typedef struct nnti_schema {
    nnt_task task;
    size_t input_count, target_count; /* a one-hot classifier has a target here for each class */
    nnti_column *columns;             /* the inputs, then the targets; numbers or categories */
    size_t *positions;                /* of each in the training data, from 0 */
    size_t file_columns;
    int named;
    nnti_names markers;
    const char *sequence; /* owned: the name of the column that tells records apart, or NULL */
    size_t sequence_position;
    const char *group; /* owned: likewise for the groups */
    size_t group_position;
    nnti_clock clock;
    nnti_dating dating;
    const char *dates[2]; /* owned: the names of those columns, or NULL */
} nnti_schema;

/* How many of the first columns a file must have: the inputs, or the targets where there are none. */
NNTI_INLINE size_t nnti_needed_columns(const nnti_schema *schema) {
    return schema->input_count ? schema->input_count : schema->target_count;
}

/* Finds each of the schema's columns among `columns` by name: exactly, or else overlooking letter case,
 * spaces and punctuation where that leaves one match. Writes an index or NNTI_NONE for each to `found`. */
NNTI_FN nnt_status nnti_match_names(const nnti_schema *schema, const nnti_column *columns, size_t count, size_t *found,
                                    nnt_error *err);

/* Finds a column that the schema knows by name and place alone, such as its sequence column; or NNTI_NONE. */
NNTI_FN size_t nnti_find_remembered(const nnti_schema *schema, const char *name, size_t position, const nnt_data *data,
                                    nnt_error *err);

/* For each of `names`, the category that it is, or else the only one that differs from it just in case; or `unseen`. */
NNTI_FN void nnti_match_categories(const nnti_names *categories, const nnti_names *names, double unseen, double *found,
                                   nnt_error *err);

/* As nnti_match_names, between any two sets of columns. */
NNTI_FN nnt_status nnti_match_columns(const nnti_column *wanted, size_t wanted_count, const nnti_column *columns,
                                      size_t count, size_t *found, nnt_error *err);

#endif
