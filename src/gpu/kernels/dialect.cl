/* The words in which OpenCL C and CUDA C differ, and what every kernel shares.
 *
 * A kernel is right with any number of work-items in a group and of groups. Each gets its arguments as one struct, and
 * `local_memory`. The host defines the types, and NET_IN_LOCAL, which puts a net and its values in local memory.
 *
 * Unroll only by powers of two: with other factors NVIDIA's compilers of CUDA 13.0 drop the loop's remainder. */
#if defined(__OPENCL_VERSION__)
#if NNTI_DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL __kernel void
#define TWO_GROUPS_FIT
#define FUNCTION static inline
#define GLOBAL __global
#define RESTRICT restrict
#define LOCAL __local
#define ITEM ((int)get_local_id(0))
#define ITEMS ((int)get_local_size(0))
#define GROUP ((int)get_group_id(0))
#define GROUPS ((int)get_num_groups(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define WITH(arguments) const arguments, LOCAL quad *local_memory
#else
#define KERNEL extern "C" __global__ void
#define TWO_GROUPS_FIT __launch_bounds__(NNTI_POPULATION_ITEMS, 2)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define RESTRICT __restrict__
#define LOCAL
#define ITEM ((int)threadIdx.x)
#define ITEMS ((int)blockDim.x)
#define GROUP ((int)blockIdx.x)
#define GROUPS ((int)gridDim.x)
#define BARRIER __syncthreads()
#define WITH(arguments) const arguments
#endif

#if NET_IN_LOCAL
#define SPACE LOCAL
#else
#define SPACE GLOBAL
#endif

typedef NNTI_REAL nnti_real;
typedef NNTI_REAL real;
typedef NNTI_WIDE wide;   /* of a Gauss-Newton system's products and factors */
typedef NNTI_TOTAL total; /* of its sums: double where there is such a thing */

typedef struct __attribute__((aligned(16))) quad {
    real x, y, z, w;
} quad;

typedef struct __attribute__((aligned(16))) wide_quad {
    wide x, y, z, w;
} wide_quad;

#if !defined(__OPENCL_VERSION__)
extern __shared__ quad local_memory[];
#endif

/* Shares 0 to n - 1 among the work-items of a group; and among all of them, each group taking one run. */
#define SHARE(i, n) for (int i = ITEM; i < (n); i += ITEMS)
#define EACH(i, n)                                                                                                     \
    for (int run_ = (((n)-1) / GROUPS / 32 + 1) * 32, i = GROUP * run_ + ITEM, end_ = min(n, (GROUP + 1) * run_);      \
         i < end_; i += ITEMS)

/* Follows a loop or branch that holds a barrier. Without it PoCL 3 takes the next branch as the same for all. */
#define REJOIN BARRIER

#define R(x) ((real)(x))
#define ABSENT R(1e37)

FUNCTION quad quad_plus(quad sum, real factor, quad x) {
    sum.x += factor * x.x;
    sum.y += factor * x.y;
    sum.z += factor * x.z;
    sum.w += factor * x.w;
    return sum;
}

FUNCTION real plus_dot(real sum, quad x, quad y) { return sum + x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w; }

/* As in the public enums, nnti_op_kind and nnti_method. */
enum { LINEAR = 1, TANH, LOGISTIC, BIPOLAR, RELU, LEAKY_RELU, SOFTPLUS, SOFTMAX };
enum { THRESHOLD = SOFTMAX + 1, STEPWISE, GAUSSIAN, ELLIOT, CLIPPED, SINE, SILU };
enum { DENSE = 1, GATHER, ACTIVATE, ADD, SUBTRACT, MULTIPLY };
enum { SQUARED = 1, HUBER, CROSS_ENTROPY };
enum { DESCENT, RPROP, ADAM };

FUNCTION real softplus(real x) { return fmax(x, R(0)) + log1p(exp(-fabs(x))); }

/* These two take the activations that fuse. Softmax is left to the loss. */
FUNCTION real activate(int f, real x) {
    if (f == TANH || f == BIPOLAR) return tanh(f == TANH ? x : x / 2);
    if (f == LOGISTIC) return 1 / (1 + exp(-x));
    if (f == RELU || f == LEAKY_RELU) return fmax(x, f == RELU ? R(0) : R(0.01) * x);
    return f == SOFTPLUS ? softplus(x) : x;
}

/* From the activation's value. */
FUNCTION real slope(int f, real y) {
    if (f == TANH || f == BIPOLAR) return (1 - y * y) * (f == TANH ? R(1) : R(0.5));
    if (f == LOGISTIC) return y * (1 - y);
    if (f == RELU || f == LEAKY_RELU) return y > 0 ? R(1) : f == RELU ? R(0) : R(0.01);
    return f == SOFTPLUS ? -expm1(-y) : R(1);
}

/* The sum over a team, whose members are `stride` work-items apart, for its member 0. Every work-item of the group
 * calls this, with the same `team`, and `space` is free again after the next barrier. The two barriers stand outside
 * any loop or branch, where PoCL 3 would miscompile them. */
#define TEAM_SUM(name, type)                                                                                           \
    FUNCTION type name(LOCAL quad *space, type value, int member, int team, int stride) {                              \
        LOCAL type *sums = (LOCAL type *)space + ITEM;                                                                 \
        const int span = team <= 8 ? 1 : team <= 128 ? 8 : 32;                                                         \
        *sums = value;                                                                                                 \
        BARRIER;                                                                                                       \
        if (member < span) {                                                                                           \
            _Pragma("unroll 4") for (int c = span; member + c < team; c += span) value += sums[c * stride];            \
            *sums = value;                                                                                             \
        }                                                                                                              \
        BARRIER;                                                                                                       \
        _Pragma("unroll 4") for (int c = 1; c < (member ? 0 : span); c++) value += sums[c * stride];                   \
        return value;                                                                                                  \
    }
TEAM_SUM(team_sum, real)
TEAM_SUM(team_total, total)

/* For work-item 0. */
FUNCTION real group_sum(LOCAL quad *space, real value) {
    value = team_sum(space, value, ITEM, ITEMS, 1);
    BARRIER;
    return value;
}
