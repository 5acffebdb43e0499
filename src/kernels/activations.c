/* The definition of each activation and its slope, for one number in double. */
#include "kernels/kernels.h"

/* The stepwise function's corners: x, and tanh(x). */
static const double nnti_corners[4][2] = {
    {0, 0}, {0.54930614433405485, 0.5}, {1.4722194895832202, 0.9}, {2.6466524123622462, 0.99}};

static double nnti_stepwise(double x, double *slope) {
    const double size = fabs(x);
    const size_t piece = size < nnti_corners[1][0] ? 0 : size < nnti_corners[2][0] ? 1 : 2;
    const double *low = nnti_corners[piece], *high = nnti_corners[piece + 1];
    const int within = size < nnti_corners[3][0];
    *slope = within ? (high[1] - low[1]) / (high[0] - low[0]) : 0;
    return copysign(within ? low[1] + *slope * (size - low[0]) : 1, x);
}

/* libm's sin and cos would take a tenth of a small firmware's flash, so a build for size sums their series. */
static double nnti_sine(double x, double *cosine) {
#ifdef __OPTIMIZE_SIZE__
    const double turns = x / 6.283185307179586, angle = (turns - floor(turns + 0.5)) * 6.283185307179586;
    double sine = *cosine = 1;
    for (int n = 30; n; n -= 2) {
        sine = 1 - sine * angle * angle / (n * (n + 1));
        *cosine = 1 - *cosine * angle * angle / (n * (n - 1));
    }
    return sine * angle;
#else
    *cosine = cos(x);
    return sin(x);
#endif
}

NNTI_FN double nnti_unfused_at(nnt_activation f, double x, double *slope) {
    double y = x, spare;
    if (!slope) slope = &spare;
    *slope = 1;
    switch (f) {
    case NNT_ACTIVATION_THRESHOLD:
        y = x >= 0;
        *slope = 0;
        break;
    case NNT_ACTIVATION_STEPWISE: y = nnti_stepwise(x, slope); break;
    case NNT_ACTIVATION_GAUSSIAN:
        x = nnti_clamp(x, -30, 30);
        y = exp(-x * x);
        *slope = -2 * x * y;
        break;
    case NNT_ACTIVATION_ELLIOT:
        x = nnti_clamp(x, -1e30, 1e30);
        y = x / (1 + fabs(x));
        *slope = 1 / ((1 + fabs(x)) * (1 + fabs(x)));
        break;
    case NNT_ACTIVATION_CLIPPED:
        y = nnti_clamp(x, -1, 1);
        *slope = fabs(x) < 1;
        break;
    case NNT_ACTIVATION_SINE: y = nnti_sine(x, slope); break;
    case NNT_ACTIVATION_SILU:
        x = fmax(x, -700);
        *slope = 1 / (1 + exp(-x));
        y = x * *slope;
        *slope += y * (1 - *slope);
        break;
    default: break;
    }
    return y;
}

NNTI_FN double nnti_activation_at(nnt_activation f, double x, double *slope) {
    double y = x, spare;
    if (!slope) slope = &spare;
    *slope = 1;
    switch (f) {
    case NNT_ACTIVATION_TANH:
        y = tanh(x);
        *slope = 1 - y * y;
        break;
    case NNT_ACTIVATION_LOGISTIC:
        y = 1 / (1 + exp(fmin(-x, 700)));
        *slope = y * (1 - y);
        break;
    case NNT_ACTIVATION_BIPOLAR:
        y = tanh(x / 2);
        *slope = (1 - y * y) / 2;
        break;
    case NNT_ACTIVATION_RELU:
        *slope = x > 0;
        y = x > 0 ? x : 0;
        break;
    case NNT_ACTIVATION_LEAKY_RELU:
        *slope = x > 0 ? 1 : NNTI_LEAK;
        y = *slope * x;
        break;
    case NNT_ACTIVATION_SOFTPLUS:
        y = fmax(x, 0) + log1p(exp(-fabs(x)));
        *slope = -expm1(-y);
        break;
    default: y = nnti_unfused_at(f, x, slope);
    }
    return y;
}
