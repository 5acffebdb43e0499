/* Which columns are inputs, targets, weights, the sequence and the group, and what task they make. */
#ifndef NNTI_ROLES_H
#define NNTI_ROLES_H

#include "data/data.h"

/* Column indices, each at most once. */
typedef struct nnti_column_list {
    size_t *items;
    size_t count;
} nnti_column_list;

/* Reads the column list that the named option gave; NULL is an empty one. The caller frees `items`. */
NNTI_FN nnti_column_list nnti_parse_columns(nnt_data *data, const char *text, const char *option, nnt_error *err);

/* Finds columns by name in constant time. An exact one gives the first of that name. A loose one overlooks case,
 * spaces and punctuation, and gives a column only where no other is so named. Free it whatever happens. */
typedef struct nnti_directory {
    int loose;
    nnti_names keys;
    size_t *owners; /* the column of each key */
    nnti_buffer key;
} nnti_directory;

/* `left_out` has a flag for each column, or is NULL. */
NNTI_FN void nnti_directory_open(nnti_directory *directory, const nnti_column *columns, size_t count,
                                 const char *left_out, int loose, nnt_error *err);
NNTI_FN size_t nnti_directory_find(nnti_directory *directory, const char *name, size_t length, nnt_error *err);
NNTI_FN void nnti_directory_free(nnti_directory *directory);

/* The first few column names with commas between, for a message. */
NNTI_FN nnti_label nnti_some_names(const nnt_data *data);

/* Gives roles by the options. Unless they say otherwise, the targets are the last `default_targets` columns;
 * where that is 0, or the column cannot serve, the data set gets a refusal instead. An identifier that the
 * options name becomes a number or a category again. */
NNTI_FN nnt_status nnti_assign_roles(nnt_data *data, const nnt_load_options *options, size_t default_targets,
                                     nnt_error *err);

/* Fails where an input would have too many categories. */
NNTI_FN nnt_status nnti_check_categories(const nnt_data *data, size_t column, size_t count, nnt_error *err);

/* Counts the distinct values of a column, up to `most`, which is at most NNTI_MOST_CODES. */
NNTI_FN size_t nnti_count_distinct(const nnt_data *data, size_t column, size_t most);
NNTI_FN int nnti_holds_whole_numbers(const nnt_data *data, size_t column);

/* Checks the weights, and the targets against the task asked for; then sets the task. */
NNTI_FN nnt_status nnti_settle_task(nnt_data *data, nnt_task task, nnt_error *err);

/* The same checks for the rows from `first` on, once the task is set. Brings the target's codes up to date. */
NNTI_FN void nnti_check_added_rows(const nnt_data *data, size_t first, nnti_codes *codes, nnt_error *err);

/* A marker's number, under either decimal mark; and whether a list has a marker with this one. */
NNTI_FN int nnti_marker_value(const char *marker, double *value);
NNTI_FN int nnti_is_marker(const nnti_names *markers, double value);

#endif
