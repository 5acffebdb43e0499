/* The kernels, and the programs that they are built in. A device builds a program when a net first needs it. */
#ifndef NNTI_PROGRAMS_H
#define NNTI_PROGRAMS_H

#include "gpu/driver.h"

/* The product is a program of one kernel for each tiling. */
enum { NNTI_TILINGS = 8 };

typedef enum nnti_program {
    NNTI_PASSES,
    NNTI_SMALL,
    NNTI_POPULATION,
    NNTI_SYSTEM,
    NNTI_STREAMS,
    NNTI_TANGENTS,
    NNTI_KALMAN,
    NNTI_ALGEBRA,
    NNTI_PRODUCT,
    NNTI_PROGRAMS = NNTI_PRODUCT + NNTI_TILINGS
} nnti_program;

/* Each kernel's name, program, number of buffers, and the type of its arguments. */
/* clang-format off */
#define NNTI_KERNEL_LIST(X) \
    X(gather, PASSES, 5, call) X(finish, PASSES, 2, product) X(score, PASSES, 5, call) X(seed, PASSES, 2, call) \
    X(apply, PASSES, 3, call) X(apply_back, PASSES, 3, call) X(scatter, PASSES, 4, call) \
    X(tally, PASSES, 2, call) X(add_parts, PASSES, 2, call) X(squares, PASSES, 2, call) X(update, PASSES, 6, call) \
    X(online_forward, PASSES, 8, call) X(online_score, PASSES, 7, call) X(online_backward, PASSES, 5, call) \
    X(small_net, SMALL, 8, call) X(train_population, POPULATION, 5, population) \
    X(pair_up, SYSTEM, 4, block) X(jacobian_rows, SYSTEM, 4, block) X(add_up, SYSTEM, 2, block) \
    X(convert, SYSTEM, 2, vectors) X(combine, SYSTEM, 4, vectors) X(take_measures, SYSTEM, 6, vectors) \
    X(summarise, SYSTEM, 4, vectors) X(pose, SYSTEM, 4, vectors) X(spread, SYSTEM, 3, vectors) \
    X(unpack, SYSTEM, 3, block) X(damp, SYSTEM, 3, triangle) \
    X(identity, SYSTEM, 1, triangle) X(add_squares, SYSTEM, 2, triangle) \
    X(gram, SYSTEM, 4, call) X(push, SYSTEM, 5, call) X(pull, SYSTEM, 5, call) \
    X(follow, STREAMS, 7, call) X(backpropagate, STREAMS, 9, call) X(tangents, TANGENTS, 6, call) \
    X(measure, KALMAN, 10, call) X(pass_over_p, KALMAN, 5, call) X(add_strips, KALMAN, 2, call) X(age, KALMAN, 2, call) \
    X(assemble, KALMAN, 4, call) X(invert, KALMAN, 4, triangle) X(correct, KALMAN, 6, call) \
    X(factor, ALGEBRA, 2, triangle) X(substitute, ALGEBRA, 2, triangle) X(product, PRODUCT, 4, product)
/* clang-format on */

#define NNTI_KERNEL_ID(name, program, buffers, arguments) nnti_k_##name,
enum { NNTI_KERNEL_LIST(NNTI_KERNEL_ID) NNTI_KERNELS = nnti_k_product + NNTI_TILINGS };

typedef struct nnti_kernel_row {
    const char *name;
    size_t program, buffers, size;
} nnti_kernel_row;

NNTI_FN nnti_kernel_row nnti_kernel_at(size_t kernel);

/* As product.cl describes it. The lanes are for floats, and a tiling of one work-item has half as many doubles. */
typedef struct nnti_tiling {
    int m, n, k, cell_m, cell_n, lanes, items;
} nnti_tiling;

NNTI_FN nnti_tiling nnti_tiling_at(size_t index);
NNTI_FN int nnti_tiling_fits(const nnti_driver *driver, size_t index, int precise);

/* A program has a second variant. For those of streams it works in local memory, and that of small nets always does.
 * For the others it has its products and factors in double. That of populations has one alone, and needs doubles. */
enum { NNTI_NET_IN_LOCAL = 1, NNTI_PRECISE = 1 };

NNTI_INLINE int nnti_has_local_variant(size_t program) {
    return program == NNTI_SMALL || program == NNTI_STREAMS || program == NNTI_KALMAN;
}

/* Its whole text. */
NNTI_FN char *nnti_program_source(size_t program, int variant, int doubles, nnt_error *err);

NNTI_INLINE size_t nnti_wide_size(int precise) { return precise ? sizeof(double) : sizeof(nnti_real); }

#endif
