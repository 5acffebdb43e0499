/* A sample of a table's first records, split into typed fields. */
#ifndef NNTI_SAMPLE_H
#define NNTI_SAMPLE_H

#include "io/reading.h"

/* The start of a file split by one separator, each field with its nnti_cell_type. It points into the source's
 * window, so it lasts until that moves. */
typedef struct nnti_sample {
    char separator;
    int tentative; /* the separator is only being tried */
    nnti_fields fields;
    nnti_record *records;
    size_t count, capacity;
    size_t usual; /* the commonest number of fields */
    nnti_buffer scratch;
    nnt_error excess; /* set where the next record is past a limit */
} nnti_sample;

NNTI_INLINE const nnti_field *nnti_sample_field(const nnti_sample *sample, const nnti_record *record, size_t column) {
    return &sample->fields.items[record->first + column];
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `record` is the name to declare */
#define NNTI_EACH_RECORD(record, sample, first)                                                                        \
    for (nnti_record *record = (sample)->count ? (sample)->records + (first) : NULL;                                   \
         record && record < (sample)->records + (sample)->count; record++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Chooses the separator, and fills a zeroed sample by it. */
NNTI_FN nnt_status nnti_take_sample(nnti_reading *reading, nnti_sample *sample, nnt_error *err);
NNTI_FN void nnti_type_fields(nnti_sample *sample, const nnti_record *record, const nnti_names *markers,
                              nnt_error *err);
NNTI_FN void nnti_sample_free(nnti_sample *sample);

/* Counts the cells of each type in one column, over the records from `first` on that have the usual length. */
NNTI_FN void nnti_count_types(const nnti_sample *sample, size_t first, size_t column, size_t counts[NNTI_CELL_TYPES]);
NNTI_FN size_t nnti_count_numbers(const size_t counts[NNTI_CELL_TYPES]);

#endif
