/* Which columns are inputs, targets, weights and the sequence, and what task they make. */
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

/* The only column of that name, overlooking case, spaces and punctuation; or NNTI_NONE. */
NNTI_FN size_t nnti_find_loosely(const nnt_data *data, const char *name, size_t length);

/* The first few column names with commas between, for a message. */
NNTI_FN nnti_label nnti_some_names(const nnt_data *data);

/* Gives roles by the options. Unless they say otherwise, the targets are the last `default_targets` columns;
 * where that is 0, or the column cannot serve, the data set gets a refusal instead. An identifier that the
 * options name becomes a number or a category again. */
NNTI_FN nnt_status nnti_assign_roles(nnt_data *data, const nnt_load_options *options, size_t default_targets,
                                     nnt_error *err);

/* Counts the distinct values of a column, up to `most`, which is at most NNTI_MOST_CODES. */
enum { NNTI_MOST_CODES = 64 };
NNTI_FN size_t nnti_count_distinct(const nnt_data *data, size_t column, size_t most);
NNTI_FN int nnti_holds_whole_numbers(const nnt_data *data, size_t column);

/* Checks the weights, and the targets against the task asked for; then sets the task. */
NNTI_FN nnt_status nnti_settle_task(nnt_data *data, nnt_task task, nnt_error *err);

#endif
