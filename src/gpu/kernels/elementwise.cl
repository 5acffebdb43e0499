/* The operations other than dense ones, a unit at a time, as net/plan.h defines them. */

/* A unit's value, with its slopes by the operands a and b. */
typedef struct element {
    real y, by_a, by_b;
} element;

FUNCTION element element_of(real y, real by_a, real by_b) {
    const element e = {y, by_a, by_b};
    return e;
}

/* sin(k pi + r) = (-1)^k sin(r), and likewise the cosine, by their series. CUDA's own keep an array in memory, for huge
 * arguments. */
FUNCTION element sine(real x) {
    const int floats = sizeof(real) == 4;
    const real k = rint(x * R(0.3183098861837907)), low = floats ? R(-8.742278e-8) : R(1.2246467991473532e-16);
    const real r = fmin(fmax(fma(-k, low, fma(-k, R(3.141592653589793), x)), R(-2)), R(2));
    const real sign = k != 2 * rint(k / 2) ? -1 : 1;
    real odd = 1, even = 1;
#pragma unroll
    for (int n = floats ? 12 : 22; n > 0; n -= 2) {
        odd = 1 - odd * r * r * (1 / (real)(n * (n + 1)));
        even = 1 - even * r * r * (1 / (real)(n * (n - 1)));
    }
    return element_of(fmin(fmax(sign * odd * r, R(-1)), R(1)), sign * even, 0);
}

FUNCTION element stepwise(real x) {
    const real size = fabs(x);
    const int piece =
        (size >= R(0.54930614433405485)) + (size >= R(1.4722194895832202)) + (size >= R(2.6466524123622462));
    const real rise = piece == 0   ? R(0.9102392266268373)
                      : piece == 1 ? R(0.43341013764624814)
                      : piece == 2 ? R(0.07663272908514487)
                                   : 0;
    const real start = piece == 0 ? 0 : piece == 1 ? R(0.2619251483742474) : piece == 2 ? R(0.7871798027008988) : 1;
    return element_of(copysign(start + rise * fmin(size, R(3)), x), rise, 0);
}

/* The activations that do not fuse. */
FUNCTION element activate_apart(int f, real x) {
    if (f == SILU) {
        const real s = 1 / (1 + exp(-fmax(x, R(-80)))), y = fmax(x, R(-80)) * s;
        return element_of(y, s + y * (1 - s), 0);
    }
    if (f == GAUSSIAN) {
        const real near_x = fmin(fmax(x, R(-30)), R(30)), y = exp(-near_x * near_x);
        return element_of(y, -2 * near_x * y, 0);
    }
    if (f == SINE) return sine(x);
    if (f == STEPWISE) return stepwise(x);
    if (f == THRESHOLD) return element_of((real)(x >= 0), 0, 0);
    const real size = fmin(fabs(x), R(1e30));
    if (f == ELLIOT) return element_of(copysign(size / (1 + size), x), 1 / (1 + size) / (1 + size), 0);
    return element_of(copysign(fmin(size, R(1)), x), (real)(size < 1), 0);
}

FUNCTION element elementwise(const nnti_gpu_op *op, real a, real b) {
    if (op->kind == ACTIVATE) return activate_apart(op->function, a);
    if (op->kind == MULTIPLY) return element_of(a * b, b, a);
    return op->kind == ADD ? element_of(a + b, 1, 1) : element_of(a - b, 1, -1);
}

FUNCTION real gathered(const nnti_gpu_op *op, SPACE const real *w, real index, int j) {
    return index >= 1 && index <= (real)op->categories ? w[op->offset + ((int)index - 1) * op->units + j] : 0;
}

/* What a weight's owner's delta is multiplied by, given the value of its source. */
FUNCTION real source_of(nnti_gpu_tap tap, real value) { return tap.index ? (real)(value == (real)tap.index) : value; }

/* Unit j of an elementwise operation, for a static net's pattern whose values lie `ld` apart. */
FUNCTION element element_in(head net, const nnti_gpu_net *shape, int o, SPACE const real *values, int ld, int j) {
    const nnti_gpu_op op = op_of(net, o);
    return elementwise(&op, values[(link_of(net, shape, op.first_link).place + j) * ld],
                       values[(link_of(net, shape, op.end_link - 1).place + j) * ld]);
}

/* The slope along a use by such an operation. */
FUNCTION real slope_of_use(nnti_gpu_link use, element e) { return use.weight & 1 ? e.by_b : e.by_a; }
