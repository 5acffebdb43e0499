/* A table of delimited text while it is read. A column's kind is settled only at the end, when all of it has been
 * seen; until then a word lies in the rows as a NaN that carries its index in the column's list. */
#ifndef NNTI_TABLE_ROWS_H
#define NNTI_TABLE_ROWS_H

#include "io/reading.h"

typedef struct nnti_table_column {
    nnt_kind expected; /* numbers, categories or dates: what to try first. A category keeps a number's spelling */
    char mark;         /* the decimal mark, or 0 while no cell has shown it */
    int flags;         /* of nnti_read_numeral, over all its numbers */
    int optional;      /* text that no option names, so words past NNTI_MOST_CATEGORIES need not be told apart */
    int overflowed;    /* and some were not */
    int named, listed; /* the header names it; --inputs or --target does */
    int like_dates;    /* it is read as categories only because it is listed, or because a few values recur */
    char usual_mark;   /* the model's decimal mark, for cells that prove none; or 0 */
    nnti_names words;
    size_t *lines, line_capacity; /* where each word first stands */
    int labels;                   /* it tells records or groups apart, so any mix of numbers and words will do */
    nnti_date_column *dates;      /* where its dates are kept, or NULL */
} nnti_table_column;

typedef struct nnti_table {
    nnti_reading *reading;
    char separator;
    char mark;            /* the first decimal mark that any column of numbers has shown, or 0 */
    size_t width, fields; /* its columns; and the fields of its first rows, with the empty ones at their end */
    nnti_table_column *columns;
    nnti_buffer header_line; /* to know it again where files were joined */
    size_t first_line;       /* of the rows */
    nnti_names headings;     /* the keys of the lines of text above the rows, and between them */
    int opens_plainly;       /* as in the layout */
    int commented;           /* a row may end in one more field, of text */
    int gapless;             /* the first rows have no empty fields */
} nnti_table;

NNTI_INLINE double nnti_word_value(size_t index) { return nnti_from_bits(nnti_bits(nnti_nan()) + index + 1); }

/* NNTI_NONE for a number or a missing value. */
NNTI_INLINE size_t nnti_word_index(double value) {
    return nnti_is_nan(value) ? (size_t)(nnti_bits(value) - nnti_bits(nnti_nan())) - 1 : NNTI_NONE;
}

NNTI_FN int nnti_labels_totals(nnti_slice text);

/* What a line of text is known again by: its first word, up to any digit, and whether it is plain text, fits the table
 * or is ragged. Returns the key's length, or 0 where there is no word. */
enum { NNTI_KEY_SIZE = 32 };
NNTI_FN size_t nnti_heading_key(const nnti_table *table, const nnti_record *record, const nnti_field *field,
                                char key[NNTI_KEY_SIZE]);

/* Adds all the rows that the source has left to the data set. */
NNTI_FN void nnti_read_rows(nnti_table *table, nnt_error *err);

/* Settles a column's kind, and turns its words into categories, numbers, missing values or a fault. */
NNTI_FN void nnti_settle_column(nnti_table *table, size_t column, nnt_error *err);

#endif
