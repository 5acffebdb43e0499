/* The table of transforms. */
#include "data/transforms.h"

static double nnti_log(double x) { return log(x); }
static double nnti_exp(double y) { return exp(y); }
static double nnti_log_slope(double x) { return 1 / x; }

NNTI_FN const nnti_transform *nnti_transform_of(nnt_transform transform) {
    static const nnti_transform table[NNTI_LAST_TRANSFORM - NNT_TRANSFORM_NONE] = {
        {"log", 0, nnti_log, nnti_exp, nnti_log_slope, {"log~(x)", "exp~(x)", "1 / x"}, {"x Log", "x Exp"}}};
    return &table[transform - NNT_TRANSFORM_NONE - 1];
}
