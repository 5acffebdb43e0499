/* How a table is laid out, judged from a sample of its first records. */
#ifndef NNTI_LAYOUT_H
#define NNTI_LAYOUT_H

#include "io/sample.h"

typedef struct nnti_table_layout {
    size_t width;               /* the columns, less empty ones at the end */
    nnti_record header;         /* with no fields where there is none */
    size_t unnamed;             /* 1 where the header has no field for a first column of row names, as R writes it */
    size_t top, body;           /* the sample's first record of the table, and its first row of data */
    size_t units_line;          /* or 0 */
    size_t text_line;           /* the first of other lines of text between the header and the rows, or 0 */
    size_t spare;               /* names at the header's end for which the rows have no fields */
    const nnti_record *heading; /* the "Run 2" of a table whose first block has no heading, or NULL */
    int opens_plainly;          /* no row opens with a word */
    const char *doubt;          /* a note on the choice of header, or NULL */
} nnti_table_layout;

NNTI_FN nnt_status nnti_find_layout(nnti_reading *reading, nnti_sample *sample, nnti_table_layout *layout,
                                    nnt_error *err);

#endif
