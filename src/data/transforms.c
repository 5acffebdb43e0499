/* The table of transforms. */
#include "data/transforms.h"

static double nnti_log(double x) { return log(x); }
static double nnti_exp(double y) { return exp(y); }
static double nnti_log_slope(double x) { return 1 / x; }

static double nnti_sqrt(double x) { return sqrt(fabs(x)); }
static double nnti_square(double y) { return y > 0 ? y * y : 0; }
static double nnti_sqrt_slope(double x) { return x > 0 ? 0.5 / sqrt(x) : 0; }

NNTI_FN const nnti_transform *nnti_transform_of(nnt_transform transform) {
    static const nnti_transform table[NNTI_LAST_TRANSFORM - NNT_TRANSFORM_NONE] = {
        {"log", 0, nnti_log, nnti_exp, nnti_log_slope, {"log~(x)", "exp~(x)", "1 / x"}, {"x Log", "x Exp"}},
        {"sqrt",
         -1e-30,
         nnti_sqrt,
         nnti_square,
         nnti_sqrt_slope,
         {"sqrt~(fabs~(x))", "x > 0 ? x * x : 0", "x > 0 ? 0.5~ / sqrt~(x) : 0"},
         {"x Abs Sqrt", "x x x Sub Max =x x x Mul"}}};
    return &table[transform - NNT_TRANSFORM_NONE - 1];
}
