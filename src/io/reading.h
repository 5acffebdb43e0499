/* What the readers of data files share: one file on its way to becoming a data set. */
#ifndef NNTI_READING_H
#define NNTI_READING_H

#include "data/roles.h"
#include "io/cells.h"

/* Only the first few columns of dates are kept, to choose the rows' own time from. */
enum { NNTI_MOST_DATE_COLUMNS = 8 };

typedef struct nnti_date_column {
    size_t column;
    nnti_moment *moments; /* two for each row, as nnti_read_date gives them. Rows past the capacity have none */
    size_t capacity;
} nnti_date_column;

typedef struct nnti_reading {
    nnti_source source;
    nnt_load_options options;
    char separator, decimal;   /* as the options give them, or 0 */
    char no_comment;           /* what a category of the model starts with that looks like a comment, or 0 */
    nnti_buffer shape;         /* of a table's rows, as for nnti_spread_lists */
    const nnti_schema *schema; /* of the model that the file is read for, or NULL */
    const nnti_names *markers; /* the user's and the model's */
    const nnt_data *labels;    /* whose columns follow the file's own; or NULL */

    const nnt_array *arrays; /* the caller's columns, in place of a file; or NULL */
    size_t array_count, array_rows;

    int as_labels; /* this is itself a labels file */

    nnt_data *data;
    size_t default_targets;     /* how many of the last columns are targets unless the options name others */
    int single_precision;       /* the file holds floats, so a marker is compared as one */
    const nnti_column **wanted; /* for each column, the model's that it stands for, or NULL */
    const char **faults;        /* for each column, why it cannot be given a role, or NULL */
    nnti_date_column dates[NNTI_MOST_DATE_COLUMNS];
    size_t date_count;
    size_t blank_lines; /* between the rows */
    int rowless;        /* the error is that the file has no rows */
} nnti_reading;

NNTI_INLINE nnt_status nnti_fail_rowless(nnti_reading *reading, const char *words, nnt_error *err) {
    reading->rowless = !err->status;
    return nnti_fail(err, NNT_ERROR_DATA, "%s %s", reading->source.name, words);
}

/* Holds the width that a header declares to the limit, before any of the rows is waited for. */
NNTI_FN nnt_status nnti_check_columns(const nnti_reading *reading, size_t columns, nnt_error *err);

/* A reader calls these in turn, naming the file's columns between the two. It then adds the rows, filling only
 * the file's own columns, with finite values or NaN, and sets the format. */
NNTI_FN nnt_data *nnti_reading_start(nnti_reading *reading, size_t columns, nnt_error *err);
NNTI_FN nnt_status nnti_reading_bind(nnti_reading *reading, nnt_error *err);

NNTI_FN void nnti_set_format(nnt_data *data, nnt_error *err, const char *format, ...) NNTI_PRINTF(3);

/* Each of the first three returns 0, having taken nothing from the source, where the file is of another kind. */
NNTI_FN int nnti_read_idx(nnti_reading *reading, nnt_error *err);
NNTI_FN int nnti_read_npy(nnti_reading *reading, nnt_error *err);
NNTI_FN int nnti_read_fann_data(nnti_reading *reading, nnt_error *err);
NNTI_FN void nnti_read_table(nnti_reading *reading, nnt_error *err);

NNTI_FN void nnti_read_columns(nnti_reading *reading, nnt_error *err);

/* With more distinct words, a column is used only where the options name it. */
enum { NNTI_MOST_CATEGORIES = 1000 };

/* Whether so many different words, among those present in a column, are names or keys. */
NNTI_INLINE int nnti_are_keys(size_t words, size_t present) {
    return words > NNTI_MOST_CATEGORIES || (words >= 10 && 2 * words > present);
}

/* Takes an ARFF file's header from the source, if it has one. Adds each name with a NUL, and returns their number. */
NNTI_FN size_t nnti_take_arff_names(nnti_source *source, nnti_buffer *names, nnt_error *err);

/* Makes a column of numbers one of categories, each named by its shortest text. */
NNTI_FN void nnti_numbers_to_categories(nnt_data *data, size_t column, nnt_error *err);

/* Sorts a list of names, which a column's values index, and makes it the column's categories. */
NNTI_FN void nnti_adopt_categories(nnt_data *data, size_t column, const nnti_names *names, nnt_error *err);

/* Gives the columns that are bound to a model the kinds that it expects. */
NNTI_FN void nnti_conform_to_model(nnti_reading *reading, nnt_error *err);

/* Finds the records and each row's moment, once the columns have their roles. */
NNTI_FN void nnti_place_in_time(const nnti_reading *reading, nnt_error *err);

#endif
