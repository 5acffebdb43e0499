/* Seeded tables that are tiny, degenerate or badly scaled, each with settings to train on it. */
#ifndef ODD_CASES_H
#define ODD_CASES_H

#include "base/random.h"
#include "base/text.h"
#include "fits.h"

enum { ODD_ROWS = 40, ODD_INPUTS = 3, ODD_TARGETS = 2 };

typedef enum odd_shape {
    PLAIN,
    CONSTANT,
    ZERO,
    VAST_CONSTANT,
    MINUTE_CONSTANT,
    VAST,
    LARGE, /* its square overflows a float */
    MINUTE,
    DENORMAL,
    AT_THE_LIMIT,
    FAR_FROM_ZERO,
    SPIKE,
    ALL_SIZES,
    RARELY_GIVEN,
    OFTEN_MISSING,
    NEVER_GIVEN,
    WORDS,
    SHAPES
} odd_shape;

typedef struct odd_case {
    nnti_random random;
    nnti_buffer table, settings;
    size_t rows, inputs, targets;
    int classes, dynamic;
    int tame; /* nothing in the settings excuses a wild fit */
} odd_case;

static inline size_t odd_below(odd_case *c, size_t count) { return nnti_random_below(&c->random, count); }
static inline int one_in(odd_case *c, size_t count) { return odd_below(c, count) == 0; }

#define ODD_PICK(c, choices) (choices)[odd_below(c, NNTI_COUNT(choices))]

/* `u` is from -1 to 1. One row of each column is `special`. */
static inline double odd_value(odd_shape shape, double u, int special) {
    switch (shape) {
    case CONSTANT: return 5;
    case ZERO: return 0;
    case VAST_CONSTANT: return -1e300;
    case MINUTE_CONSTANT: return 1e-300;
    case VAST: return 1e300 * u;
    case LARGE: return 1e25 * u;
    case MINUTE: return 1e-300 * u;
    case DENORMAL: return 1e-320 * u;
    case AT_THE_LIMIT: return DBL_MAX * (special ? 1 : u);
    case FAR_FROM_ZERO: return 1e15 + 4 * u;
    case SPIKE: return special ? 1e30 : u;
    case ALL_SIZES: return pow(10, 200 * u);
    case RARELY_GIVEN: return special ? u : nnti_nan();
    case OFTEN_MISSING: return fmod(fabs(1000 * u), 1) < 0.5 ? u : nnti_nan();
    case NEVER_GIVEN: return nnti_nan();
    default: return u;
    }
}

/* One class; one with a single row; a class for nearly every row; two classes. */
static inline double odd_class(size_t kind, double u, int special) {
    return kind == 0 ? 1 : kind == 1 ? (special ? 2 : u > 0) : kind == 2 ? floor(4 * u) : u > 0;
}

static inline double odd_weight(size_t kind, double u, int special) {
    const double weights[] = {0, special, special ? 1e30 : 1, pow(10, 150 * u), 1e308, 1e-310, u > 0, 2 + u};
    return weights[kind % NNTI_COUNT(weights)];
}

static inline void odd_cell(odd_case *c, double value, int word, nnt_error *err) {
    if (nnti_is_nan(value)) nnti_buffer_print(&c->table, err, ",NA");
    else if (word) nnti_buffer_print(&c->table, err, ",%s", value < -0.5 ? "red" : value < 0.9 ? "green" : "blue");
    else nnti_buffer_print(&c->table, err, ",%.17g", value);
}

/* The shapes that training refuses are rarer. */
static inline odd_shape odd_shape_of(odd_case *c, int input) {
    const odd_shape shape = one_in(c, 4) ? PLAIN : (odd_shape)odd_below(c, input ? SHAPES : WORDS);
    return (shape == DENORMAL || shape == AT_THE_LIMIT || shape == NEVER_GIVEN) && !one_in(c, 4) ? PLAIN : shape;
}

/* The columns are the record, the weight, three inputs and two targets. The settings say which count. */
static inline void odd_table(odd_case *c, nnt_error *err) {
    static const size_t lengths[] = {1, 2, 3, 9, ODD_ROWS, ODD_ROWS, ODD_ROWS, ODD_ROWS};
    enum { COLUMNS = ODD_INPUTS + ODD_TARGETS };
    odd_shape shapes[COLUMNS];
    size_t special[COLUMNS + 1];
    double u[COLUMNS + 1] = {0};
    const size_t length = ODD_PICK(c, lengths), class_kind = odd_below(c, 6), weight_kind = odd_below(c, 8);
    const size_t repeats = one_in(c, 5) ? 2 + odd_below(c, c->rows) : 1;
    for (size_t i = 0; i <= COLUMNS; i++) special[i] = odd_below(c, c->rows);
    for (size_t i = 0; i < COLUMNS; i++) shapes[i] = odd_shape_of(c, i < ODD_INPUTS);
    nnti_buffer_print(&c->table, err, "record,w,a,b,c,y,z\n");
    for (size_t r = 0; r < c->rows; r++) {
        for (size_t i = 0; i <= COLUMNS && r % repeats == 0; i++) u[i] = (double)odd_below(c, 2000001) / 1e6 - 1;
        nnti_buffer_print(&c->table, err, "%zu", r / length);
        odd_cell(c, odd_weight(weight_kind, u[COLUMNS], r == special[COLUMNS]), 0, err);
        for (size_t i = 0; i < COLUMNS; i++) {
            const double value = odd_value(shapes[i], i == ODD_INPUTS ? (u[0] + u[i]) / 2 : u[i], r == special[i]);
            const int is_class = c->classes && i == ODD_INPUTS && !nnti_is_nan(value);
            odd_cell(c, is_class ? odd_class(class_kind, u[0], r == special[i]) : value, shapes[i] == WORDS, err);
        }
        nnti_buffer_print(&c->table, err, "\n");
    }
}

static inline void odd_setting(odd_case *c, const char *text, nnt_error *err) {
    nnti_buffer_print(&c->settings, err, " %s", text);
}

static inline void odd_training(odd_case *c, nnt_error *err) {
    static const char *const dynamic_nets[] = {"net=narx", "net=narx output-delays=1",      "net=elman", "net=jordan",
                                               "net=tdnn", "net=narx one-step=yes warmup=0"};
    static const char *const nets[] = {"", "", "bank=yes", "net=cascade", "density=0.5", "split=rotate", "split=last"};
    static const char *const algorithms[] = {"auto", "auto", "lm",    "lm decay=auto", "ekf",
                                             "adam", "sgd",  "rprop", "batch",         "ekf streams=3"};
    static const char *const extras[] = {"validation=0.3", "validation=0.9", "validation=0",    "keep=last",
                                         "scale=range",    "scale=standard", "activation=relu", "goal=1e-9"};
    static const char *const wild[] = {"scale=none", "bias=no", "output-activation=tanh", "output-activation=softplus",
                                       "loss=huber"};
    const char *algorithm = ODD_PICK(c, algorithms);
    odd_setting(c, c->dynamic ? ODD_PICK(c, dynamic_nets) : ODD_PICK(c, nets), err);
    nnti_buffer_print(&c->settings, err, " algorithm=%s epochs=%d threads=1", algorithm, one_in(c, 4) ? 30 : 4);
    if (strcmp(algorithm, "auto") != 0 || !one_in(c, 8))
        odd_setting(c, one_in(c, 6) && !c->dynamic ? "hidden=0" : "hidden=3", err);
    if (one_in(c, 4)) odd_setting(c, "members=3", err);
    if (one_in(c, 2)) odd_setting(c, ODD_PICK(c, extras), err);
    c->tame = !one_in(c, 5);
    if (!c->tame) odd_setting(c, ODD_PICK(c, wild), err);
}

/* The caller frees both buffers. */
static inline odd_case odd_case_of(uint64_t seed, nnt_error *err) {
    static const size_t rows[] = {1, 2, 3, 5, 12, 12, ODD_ROWS, ODD_ROWS};
    static const char *const inputs[] = {"none", "a", "a,b", "a,b,c"};
    odd_case c = {.random = nnti_random_stream(seed, 0)};
    c.rows = ODD_PICK(&c, rows);
    c.classes = one_in(&c, 4);
    c.dynamic = one_in(&c, 3);
    c.inputs = c.dynamic ? odd_below(&c, ODD_INPUTS + 1) : 1 + odd_below(&c, ODD_INPUTS);
    c.targets = !c.classes && one_in(&c, 3) ? 2 : 1;
    odd_table(&c, err);
    nnti_buffer_print(&c.settings, err, "header=yes inputs=%s target=%s task=%s", inputs[c.inputs],
                      c.targets > 1 ? "y,z" : "y", c.classes ? "classify" : "regress");
    if (one_in(&c, 4)) odd_setting(&c, "weight=w", err);
    if (c.dynamic) odd_setting(&c, "sequence=record", err);
    odd_training(&c, err);
    return c;
}

#endif
