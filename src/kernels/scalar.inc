/* The activations one number at a time: the definition of each, and the kernels of those that have no vector form.
 *
 * Engines keep only a unit's value, and find its slope from that. The value of a Gaussian or a sine gives the size of
 * the slope but not its sign, so the value's last bit is set where the function falls. The slope is then that of a sum
 * with the stored value: it is off by an epsilon over its own size, which at a crest is the root of an epsilon. */

/* The stepwise function's corners: x, and tanh(x). */
static const double nnti_corners[4][2] = {
    {0, 0}, {0.54930614433405485, 0.5}, {1.4722194895832202, 0.9}, {2.6466524123622462, 0.99}};

static double nnti_piece_slope(size_t piece) {
    const double *low = nnti_corners[piece], *high = nnti_corners[piece + 1];
    return (high[1] - low[1]) / (high[0] - low[0]);
}

static double nnti_stepwise(double x, double *slope) {
    const double size = fabs(x);
    const size_t piece = size < nnti_corners[1][0] ? 0 : size < nnti_corners[2][0] ? 1 : 2;
    const int within = size < nnti_corners[3][0];
    *slope = within ? nnti_piece_slope(piece) : 0;
    return copysign(within ? nnti_corners[piece][1] + *slope * (size - nnti_corners[piece][0]) : 1, x);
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
    case NNT_ACTIVATION_SINE:
        y = sin(x);
        *slope = cos(x);
        break;
    default: break;
    }
    return y;
}

#ifdef NNTRAIN_DOUBLE
typedef uint64_t nnti_real_bits;
#else
typedef uint32_t nnti_real_bits;
#endif

NNTI_FN void nnti_scalar_activate(nnt_activation f, size_t rows, size_t n, nnti_real *y, size_t ld) {
    const int turns = f == NNT_ACTIVATION_GAUSSIAN || f == NNT_ACTIVATION_SINE;
    for (size_t row = 0; row < rows; row++) {
        for (nnti_real *at = y + row * ld, *end = at + n; at < end; at++) {
            double slope;
            nnti_real_bits bits;
            *at = (nnti_real)nnti_activation_at(f, (double)*at, &slope);
            if (!turns || *at == 0 || *at == 1 || *at == -1) continue;
            memcpy(&bits, at, sizeof bits);
            bits = bits >> 1 << 1 | (nnti_real_bits)(slope < 0);
            memcpy(at, &bits, sizeof bits);
        }
    }
}

static double nnti_slope_of_value(nnt_activation f, nnti_real value) {
    nnti_real_bits bits;
    memcpy(&bits, &value, sizeof bits);
    const double y = fabs((double)value), sign = bits & 1 ? -1 : 1;
    if (y >= 1) return 0;
    switch (f) {
    case NNT_ACTIVATION_STEPWISE: return nnti_piece_slope(y < nnti_corners[1][1] ? 0 : y < nnti_corners[2][1] ? 1 : 2);
    case NNT_ACTIVATION_GAUSSIAN: return y >= DBL_MIN ? sign * 2 * y * sqrt(-log(y)) : 0;
    case NNT_ACTIVATION_ELLIOT: return (1 - y) * (1 - y);
    case NNT_ACTIVATION_CLIPPED: return 1;
    case NNT_ACTIVATION_SINE: return sign * sqrt((1 - y) * (1 + y));
    default: return 0;
    }
}

NNTI_FN void nnti_scalar_derive(nnt_activation f, size_t rows, size_t n, const nnti_real *y, nnti_real *deltas,
                                size_t ld) {
    for (size_t row = 0; row < rows; row++)
        for (size_t at = row * ld, end = at + n; at < end; at++) deltas[at] *= (nnti_real)nnti_slope_of_value(f, y[at]);
}
