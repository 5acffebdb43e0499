/* Numbers to and from text, exactly and whatever the locale. */
#ifndef NNTI_NUMBER_H
#define NNTI_NUMBER_H

#include "base/scalar.h"

NNTI_INLINE int nnti_is_digit(char c) { return c >= '0' && c <= '9'; }

/* Reads the digits that start at `text`, if any, and returns their end. What is too large becomes NNTI_NONE. */
NNTI_INLINE const char *nnti_parse_count(const char *text, const char *end, size_t *count) {
    for (*count = 0; text < end && nnti_is_digit(*text); text++)
        *count = nnti_add(nnti_mul(*count, 10), (size_t)(*text - '0'));
    return text;
}

/* Reads the decimal number that starts at `text`, with `point` as its decimal mark, correctly rounded.
 * Returns its end, or NULL where there is none. What is too large becomes infinity; a `point` of 0 allows
 * no fraction. */
NNTI_FN const char *nnti_parse_number(const char *text, const char *end, char point, double *value);

/* Writes x as %.*g would under the C locale, and returns the length. With 0 digits it uses the fewest
 * that read back as x, and no exponent for whole numbers below 1e15. */
enum { NNTI_NUMBER_SIZE = 32 };
NNTI_FN size_t nnti_format_number(char out[NNTI_NUMBER_SIZE], double x, int digits);

#endif
