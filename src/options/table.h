/* The rows of the option table, and access to the fields that they describe. */
#ifndef NNTI_OPTIONS_TABLE_H
#define NNTI_OPTIONS_TABLE_H

#include "base/text.h"

struct nnt_options {
    nnt_load_options load;
    nnt_net_options net;
    nnt_train_options train;
    nnti_names texts; /* owns the strings that those point to */
};

typedef enum nnti_option_type {
    NNTI_OPTION_TEXT,    /* taken as it is: a column may be called "auto" */
    NNTI_OPTION_MARK,    /* text, or "auto" */
    NNTI_OPTION_LINES,   /* text; each value adds a line */
    NNTI_OPTION_CHOICE,  /* an enum, whose names are the value hint */
    NNTI_OPTION_YES_NO,  /* 1 or NNT_OFF */
    NNTI_OPTION_WHOLE,   /* an integer of any width, from `low` to `high` */
    NNTI_OPTION_REAL,    /* a double, strictly between `low` and `high` */
    NNTI_OPTION_SEED,    /* all 64 bits */
    NNTI_OPTION_LAYERS,  /* ints from `low` to `high`, up to the first 0 */
    NNTI_OPTION_BIASES,  /* an int per layer, 0 or NNT_OFF */
    NNTI_OPTION_INTERVAL /* two doubles in rising order */
} nnti_option_type;

/* Without one of the first two flags, a 0 given as text is refused: in the struct it would mean "auto". */
enum {
    NNTI_ZERO_OFF = 1,      /* a 0 becomes NNT_OFF */
    NNTI_ZERO_PLAIN = 2,    /* a 0 is the default */
    NNTI_OF_MACHINE = 4,    /* cannot change a model's meaning */
    NNTI_AUTO_BAYESIAN = 8, /* "auto" is NNT_DECAY_BAYESIAN */
    NNTI_UP_TO_HIGH = 16    /* a real may be `high` itself */
};

typedef struct nnti_option {
    nnt_option view;
    size_t offset, size; /* of the field in nnt_options */
    nnti_option_type type;
    int flags;
    double low, high;
} nnti_option;

NNTI_FN const nnti_option *nnti_option_row(size_t index); /* NULL past the last */

/* A field of one number, whatever its type and width. */
NNTI_FN double nnti_option_get(const nnt_options *options, const nnti_option *option);
NNTI_FN void nnti_option_put(nnt_options *options, const nnti_option *option, double value);

NNTI_FN int nnti_option_in_range(const nnti_option *option, double value);

/* Fails with a message that says what the option takes. */
NNTI_FN nnt_status nnti_option_refuse(const nnti_option *option, const char *value, nnt_error *err);

#endif
