/* The CPU engine's Gauss-Newton system, in its three forms. The Jacobian is never stored.
 *
 * A dense operation's part of a Jacobian row is delta (x) a: its deltas times its operands' values. Two fast paths for
 * static plans rest on that. The primal form sums J'J from products of pairs of those. The dual form, for fewer
 * residuals than weights, solves with J J' instead. The explicit form serves any plan: the interpreter gives a few rows
 * at a time. */
#ifndef NNTI_CPU_SYSTEM_H
#define NNTI_CPU_SYSTEM_H

#include "engine/cholesky.h"
#include "engine/cpu.h"

/* The block of J'J between operations l <= m. It holds the sum over rows of (a pair of their deltas) (a pair of their
 * sources). The residual counts as one last layer of one unit, which makes J'r one more column. */
typedef struct nnti_jtj_block {
    size_t offset, ld;
    int deltas_across; /* the pairs of deltas run along its rows, and those of sources down; or the other way */
} nnti_jtj_block;

typedef enum nnti_form { NNTI_FORM_EXPLICIT, NNTI_FORM_PRIMAL, NNTI_FORM_DUAL } nnti_form;

typedef struct nnti_system {
    nnti_form form;
    int held;
    size_t bound;   /* the weights of a monotone net that the latest factors hold at zero */
    size_t order;   /* of the matrix: the free weights, or the most residuals */
    size_t threads; /* that have scratch space */
    nnti_jtj_block *blocks;
    size_t packed; /* numbers in all the blocks */
    double largest, shift;
    double squares, neighbours; /* dynamic: sums over the residuals, times themselves and times those a step before */

    /* The rest lies in the memory of the thread that trains the net. */
    nnti_triangle factors;
    double *total;         /* primal: the blocks */
    double *lines;         /* primal: for each thread, a row of the matrix */
    char *per_thread;      /* primal: each thread's partial sums and pairs */
    char *gram;            /* dual: -J J' as a triangle */
    char *values, *deltas; /* dual: every layer's, with a column per residual */
    char *wide;            /* dual: scratch space */
    double *residuals;     /* dual; and as many again for the multipliers */
    char *simulation;      /* explicit: rows and sensitivities; `total` is a triangle */
} nnti_system;

/* cpu_system.c */
NNTI_FN void nnti_system_open(nnti_cpu_state *state, nnt_error *err);
NNTI_FN void nnti_system_close(nnti_cpu_state *state);
NNTI_FN double nnti_cpu_linearise(nnti_state *state, nnti_rows rows, nnti_precision precision, nnt_error *err);
NNTI_FN int nnti_cpu_solve(nnti_state *state, double shift, nnti_side side, nnt_error *err);
NNTI_FN void nnti_cpu_hold_loop(nnti_state *state, int on);
NNTI_FN double nnti_cpu_persistence(nnti_state *state);
NNTI_FN double nnti_cpu_effective_params(nnti_state *state, nnt_error *err);

/* cpu_primal.c, cpu_dual.c and cpu_simulation.c */
NNTI_FN void nnti_primal_open(nnti_cpu_state *state, nnt_error *err);
NNTI_FN void nnti_primal_carve(const nnti_cpu_state *state, nnti_carver *carver, size_t threads);
NNTI_FN void nnti_primal_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient, nnt_error *err);
NNTI_FN int nnti_primal_solve(const nnti_cpu_state *state, const double *extra, double *step, nnt_error *err);
NNTI_FN void nnti_dual_carve(const nnti_cpu_state *state, nnti_carver *carver);
NNTI_FN void nnti_dual_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient);
NNTI_FN int nnti_dual_solve(const nnti_cpu_state *state, const double *extra, double *step, int factored);
NNTI_FN void nnti_simulation_carve(const nnti_cpu_state *state, nnti_carver *carver);
NNTI_FN void nnti_simulation_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient, nnt_error *err);
NNTI_FN int nnti_simulation_solve(const nnti_cpu_state *state, const double *extra, double *step, nnt_error *err);

/* cpu_primal.c. The first solves, and spreads the result over the weights that are not masked. The second factors
 * J'J + shift I before that. */
NNTI_FN void nnti_primal_substitute(const nnti_cpu_state *state, double *step);
NNTI_FN int nnti_primal_finish(const nnti_cpu_state *state, nnti_pool *pool, double *step, nnt_error *err);

/* J'r, which is kept after the wide slots. */
NNTI_INLINE double *nnti_system_slope(const nnti_cpu_state *state) { return nnti_cpu_wide(state, NNTI_ALL_SLOTS); }

/* The threads that the system has scratch space for, or NULL for one. */
NNTI_INLINE nnti_pool *nnti_system_pool(const nnti_cpu_state *state) {
    return state->system->threads > 1 ? state->pool : NULL;
}

#endif
