/* The limits on data files. docs/limits.md gives them beside those on nets. */
#ifndef NNTI_BOUNDS_H
#define NNTI_BOUNDS_H

enum {
    NNTI_MAX_COLUMNS = 2000000,
    NNTI_MAX_CATEGORIES = 100000,  /* of an input */
    NNTI_MAX_LINE = 64 << 20,      /* bytes, with those of any line breaks in quotes */
    NNTI_MAX_PREAMBLE = 128 << 20, /* bytes of blank lines and comments before the first row */
    NNTI_MAX_NPY_HEADER = 1 << 20
};

#endif
