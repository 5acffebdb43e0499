/* What the text of one cell stands for: a number, a date, a missing value or a word. */
#ifndef NNTI_CELLS_H
#define NNTI_CELLS_H

#include "data/calendar.h"
#include "io/records.h"

/* A field's text without the white space around it, no-break spaces included. */
NNTI_FN nnti_slice nnti_cell_text(const nnti_field *field, nnti_buffer *scratch, nnt_error *err);

/* Some spellings mean "missing" in any column. Others, such as "None" and "-", do so only among numbers. */
NNTI_FN int nnti_spells_missing(nnti_slice text, const nnti_names *markers);
NNTI_FN int nnti_may_spell_missing(nnti_slice text);

NNTI_FN int nnti_tells_of_fault(nnti_slice text); /* as instruments and programs do where they have no number */
NNTI_FN int nnti_is_unit(nnti_slice text);
NNTI_FN int nnti_is_mostly_digits(nnti_slice text);

/* Reads a finite number with this decimal mark, as a spreadsheet may have formatted it. A plain space marks
 * thousands only where `spaced`. Returns 0 for anything else, or NNTI_NUMERAL with the flags that apply. */
enum { NNTI_NUMERAL = 1, NNTI_GROUPED = 2, NNTI_PERCENT = 4 }; /* each currency sign has one of the next bits */
#define NNTI_CURRENCIES "$|\xe2\x82\xac|\xc2\xa3|\xc2\xa5|\xe2\x82\xb9"
NNTI_FN int nnti_read_numeral(nnti_slice text, char mark, int spaced, double *value);

/* Spaces could also stand between numbers, unless quotes or semicolons rule that out. */
NNTI_INLINE int nnti_may_be_spaced(const nnti_field *field, char separator) {
    return field->quoted || separator == ';';
}

/* Reads a date, a time of day or both: first as if days come before months, and then as if after. A moment has no
 * parts where its order gives none. The second order also takes 18.00.00 for a time, and Jan-24 for a day. */
NNTI_FN int nnti_read_date(nnti_slice text, nnti_moment moments[2]);

typedef enum nnti_cell_type {
    NNTI_CELL_EMPTY,
    NNTI_CELL_MISSING,
    NNTI_CELL_WORD,
    NNTI_CELL_DATE,
    NNTI_CELL_WHOLE,        /* the same number under either decimal mark */
    NNTI_CELL_POINT,        /* a number only under a decimal point */
    NNTI_CELL_COMMA,        /* only under a decimal comma */
    NNTI_CELL_POINT_UNSURE, /* 1.234 */
    NNTI_CELL_COMMA_UNSURE, /* 1,234 */
    NNTI_CELL_TYPES
} nnti_cell_type;

NNTI_INLINE int nnti_is_number_type(int type) { return type >= NNTI_CELL_WHOLE; }
NNTI_FN nnti_cell_type nnti_type_of(nnti_slice text, int spaced, const nnti_names *markers);

/* A number with letters before or after it, which look like those of Room 3, pH 7.4, 1A, 3 bolts, 12K, or 12 kg and
 * US$3. */
typedef struct nnti_amount {
    char digits[64], unit[22];
    nnti_cell_type type; /* of the digits */
    int look, spaced;
} nnti_amount;
enum { NNTI_TITLED, NNTI_TITLED_FRACTION, NNTI_SUFFIX, NNTI_WORD, NNTI_LETTER, NNTI_UNIT };
NNTI_FN int nnti_split_amount(nnti_slice word, nnti_amount *amount);

NNTI_FN int nnti_may_be_one_number(nnti_slice line); /* with a decimal comma, and perhaps a unit */

/* So few values, which come so often, may be labels whatever they look like. */
enum { NNTI_MOST_LABELS = 12 };
NNTI_INLINE int nnti_few_recur(size_t distinct, size_t cells) {
    return distinct <= NNTI_MOST_LABELS && 2 * distinct <= cells;
}

#endif
