/* The dual form, for fewer residuals than weights.
 *
 * J J' is the sum over layers of (delta delta') * (a a'), element by element, where a gather's a is
 * one-hot. With shift s, Woodbury's identity turns
 * the step -(J'J + s I)^-1 (J'r + extra) into -J'x - extra / s, where (J J' + s I) x = r - J extra / s. */
#include "engine/cpu_system.h"

static size_t nnti_dual_ld(const nnti_system *system) {
    return nnti_odd_lines(nnti_add(system->order, (size_t)2 * NNTI_STRIP));
}

/* The values' rows are the inputs, the other operations by their places, and a row of ones for the biases. */
static char *nnti_dual_values(const nnti_cpu_state *state, size_t o, size_t unit, size_t column) {
    const size_t row = o == NNTI_NONE ? state->cpu->inputs + state->rows
                       : o            ? state->cpu->inputs + state->places[o].row
                                      : 0;
    return state->system->values +
           ((row + unit) * nnti_dual_ld(state->system) + column) * state->system->factors.dense->size;
}

static char *nnti_dual_deltas(const nnti_cpu_state *state, size_t o, size_t unit, size_t column) {
    const size_t row = state->places[o].row + unit;
    return state->system->deltas + (row * nnti_dual_ld(state->system) + column) * state->system->factors.dense->size;
}

/* The values of operand k, where the bias comes last. */
static const char *nnti_dual_source(const nnti_cpu_state *state, const nnti_op *op, size_t k, size_t *units) {
    *units = k < op->operand_count ? op->operands[k].units : 1;
    return k < op->operand_count ? nnti_dual_values(state, op->operands[k].op, op->operands[k].first, 0)
                                 : nnti_dual_values(state, NNTI_NONE, 0, 0);
}

/* Where the row that a gather takes for residual p starts in its table, or NNTI_NONE. */
static size_t nnti_dual_table_row(const nnti_cpu_state *state, const nnti_op *op, size_t p) {
    return nnti_table_row(
        op, nnti_dense_get(state->system->factors.dense, nnti_dual_values(state, 0, op->operands->first, p)));
}

static double nnti_dual_delta(const nnti_cpu_state *state, size_t o, size_t unit, size_t p) {
    return nnti_dense_get(state->system->factors.dense, nnti_dual_deltas(state, o, unit, p));
}

/* The scratch space has two halves. Each holds a layer's weights, or a number for each of its units and residuals. */
static size_t nnti_dual_half(const nnti_cpu_state *state) {
    size_t most = 0;
    for (size_t l = 1; l < state->net->op_count; l++) {
        const nnti_op *op = &state->net->ops[l];
        most = nnti_max(most, nnti_mul(nnti_round_up(op->units, NNTI_MAX_LANES),
                                       nnti_max(op->row_length, nnti_dual_ld(state->system))));
    }
    return most;
}

NNTI_FN void nnti_dual_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    nnti_system *system = state->system;
    const size_t ld = nnti_dual_ld(system);
    system->gram = nnti_carve(carver, nnti_triangle_size(system->order), sizeof(double));
    system->values = nnti_carve(carver, nnti_mul(state->cpu->inputs + state->rows + 1, ld), sizeof(double));
    system->deltas = nnti_carve(carver, nnti_mul(state->rows, ld), sizeof(double));
    system->wide = nnti_carve(carver, nnti_dual_half(state), 2 * sizeof(double));
    system->residuals = NNTI_CARVE(carver, double, nnti_mul(2, system->order));
}

/* Stores rows in the system's precision. Their padding spills into the next columns, which come later. */
static void nnti_dual_keep(const nnti_pass *pass, const nnti_real *rows, size_t ld, size_t count, char *out) {
    const nnti_system *system = pass->state->system;
    const nnti_dense *dense = system->factors.dense;
    for (size_t i = 0; i < count; i++, rows += ld, out += nnti_dual_ld(system) * dense->size)
        dense->widen(pass->n, rows, out);
}

static void nnti_dual_collect(nnti_cpu_state *state, nnti_rows rows) {
    const nnti_net *net = state->net;
    const nnti_system *system = state->system;
    const size_t count = nnti_span_count(rows.span), row_size = nnti_dual_ld(system) * system->factors.dense->size;
    nnti_pass pass = nnti_pass_open(state, state->home);
    nnti_real residuals[NNTI_TILE];
    memset(system->values, 0, (state->cpu->inputs + state->rows + 1) * row_size);
    memset(system->deltas, 0, state->rows * row_size);
    for (size_t at = 0, column = 0; at < count; at += pass.count) {
        nnti_pass_next_tile(&pass, rows, at, count, NNTI_TILE);
        for (size_t k = 0; k < nnti_last_op(net)->units; k++, column += pass.count) {
            nnti_pass_residuals(&pass, k, residuals);
            for (size_t p = 0; p < pass.count; p++) system->residuals[column + p] = (double)residuals[p];
            nnti_dual_keep(&pass, state->cpu->ones, 0, 1, nnti_dual_values(state, NNTI_NONE, 0, column));
            for (size_t l = 0, ld; l < net->op_count; l++) {
                const size_t first = l ? 0 : net->skipped, units = net->ops[l].units - first;
                const nnti_real *values = nnti_pass_source(&pass, l, &ld);
                nnti_dual_keep(&pass, values + first * ld, ld, units, nnti_dual_values(state, l, first, column));
                if (l)
                    nnti_dual_keep(&pass, nnti_pass_deltas(&pass, l), ld, units, nnti_dual_deltas(state, l, 0, column));
            }
        }
    }
}

/* out = or += X'Y, for tile (r, s) of `rows` rows that start at x. */
static void nnti_dual_inner(const nnti_system *system, const char *x, size_t rows, size_t r, size_t s, char *out,
                            int accumulate) {
    const nnti_triangle *t = &system->factors;
    const size_t size = t->dense->size, ld = nnti_dual_ld(system);
    for (size_t i = 0; i < rows; i += NNTI_STRIP) {
        const nnti_product p = {nnti_tile_height(t, r),
                                nnti_strip_width(t, s),
                                nnti_min(NNTI_STRIP, rows - i),
                                x + (i * ld + r * NNTI_STRIP) * size,
                                1,
                                ld,
                                x + (i * ld + s * NNTI_STRIP) * size,
                                ld,
                                out,
                                NNTI_STRIP,
                                NULL,
                                accumulate || i,
                                0};
        t->dense->product(&p);
    }
}

/* A gather's a a', for tile (r, s): 1 where two residuals take the same row. */
static void nnti_dual_matches(const nnti_cpu_state *state, const nnti_op *op, size_t r, size_t s, char *out) {
    const nnti_triangle *t = &state->system->factors;
    size_t across[NNTI_STRIP];
    for (size_t q = 0; q < NNTI_STRIP; q++) across[q] = nnti_dual_table_row(state, op, s * NNTI_STRIP + q);
    for (size_t p = 0; p < nnti_tile_height(t, r); p++) {
        const size_t row = nnti_dual_table_row(state, op, r * NNTI_STRIP + p);
        for (size_t q = 0; q < NNTI_STRIP; q++, out += t->dense->size)
            nnti_dense_put(t->dense, out, row == across[q] && row != NNTI_NONE);
    }
}

static void nnti_dual_gram_part(void *context, size_t part, size_t parts) {
    const nnti_cpu_state *state = (const nnti_cpu_state *)context;
    const nnti_system *system = state->system;
    nnti_triangle gram = system->factors;
    const size_t line = NNTI_STRIP * gram.dense->size;
    char *deltas = gram.scratch + part * nnti_triangle_scratch(system->order) * gram.dense->size;
    char *sources = deltas + NNTI_STRIP * line;
    gram.strips = system->gram;
    for (size_t s = 0, tile = 0; s < nnti_strips(gram.n); s++) {
        for (size_t r = 0; r <= s; r++) {
            if (tile++ % parts != part) continue;
            char *out = nnti_triangle_at(&gram, r * NNTI_STRIP, s * NNTI_STRIP);
            memset(out, 0, NNTI_STRIP * line);
            for (size_t l = 1; l < state->net->op_count; l++) {
                const nnti_op *op = &state->net->ops[l];
                if (!op->weights) continue;
                nnti_dual_inner(system, nnti_dual_deltas(state, l, 0, 0), op->units, r, s, deltas, 0);
                if (op->kind == NNTI_OP_GATHER) nnti_dual_matches(state, op, r, s, sources);
                for (size_t k = 0, column = 0, units; column < op->row_length; k++, column += units) {
                    const char *values = nnti_dual_source(state, op, k, &units);
                    nnti_dual_inner(system, values, units, r, s, sources, k != 0);
                }
                for (size_t at = 0; at < nnti_tile_height(&gram, r) * line; at += line)
                    gram.dense->take_products(nnti_strip_width(&gram, s), deltas + at, sources + at, out + at);
            }
        }
    }
}

/* out = J'x */
static void nnti_dual_pull(const nnti_cpu_state *state, const double *x, double *out) {
    const nnti_system *system = state->system;
    const nnti_dense *dense = system->factors.dense;
    const size_t n = system->factors.n, size = dense->size;
    char *weighted = system->wide, *sums = weighted + nnti_dual_half(state) * size;
    for (size_t l = 1; l < state->net->op_count; l++) {
        const nnti_op *op = &state->net->ops[l];
        const size_t padded = nnti_round_up(op->units, dense->lanes);
        double *own = out + op->offset;
        if (op->kind == NNTI_OP_GATHER) memset(own, 0, op->weights * sizeof *own);
        for (size_t p = 0; op->kind == NNTI_OP_GATHER && p < n; p++)
            for (size_t j = 0, row = nnti_dual_table_row(state, op, p); row != NNTI_NONE && j < op->units; j++)
                own[row + j] += x[p] * nnti_dual_delta(state, l, j, p);
        if (op->kind != NNTI_OP_DENSE) continue;
        memset(weighted, 0, n * padded * size);
        for (size_t j = 0; j < op->units; j++) {
            const char *deltas = nnti_dual_deltas(state, l, j, 0);
            for (size_t p = 0; p < n; p++)
                nnti_dense_put(dense, weighted + (p * padded + j) * size,
                               x[p] * nnti_dense_get(dense, deltas + p * size));
        }
        for (size_t k = 0, column = 0, units; column < op->row_length; k++, column += units) {
            const char *values = nnti_dual_source(state, op, k, &units);
            const nnti_product p = {
                units,  padded, n, values, nnti_dual_ld(system), 1, weighted, padded, sums + column * padded * size,
                padded, NULL,   0, 0};
            dense->product(&p);
        }
        for (size_t j = 0; j < op->units; j++)
            for (size_t i = 0; i < op->row_length; i++) *own++ = nnti_dense_get(dense, sums + (i * padded + j) * size);
    }
}

/* x -= factor J v */
static void nnti_dual_push(const nnti_cpu_state *state, double factor, const double *v, double *x) {
    const nnti_system *system = state->system;
    const nnti_dense *dense = system->factors.dense;
    const size_t n = nnti_round_up(system->factors.n, dense->lanes), size = dense->size;
    char *weights = system->wide, *sums = weights + nnti_dual_half(state) * size, *total = system->factors.scratch;
    memset(total, 0, n * size);
    for (size_t l = 1; l < state->net->op_count; l++) {
        const nnti_op *op = &state->net->ops[l];
        for (size_t p = 0; op->kind == NNTI_OP_GATHER && p < system->factors.n; p++)
            for (size_t j = 0, row = nnti_dual_table_row(state, op, p); row != NNTI_NONE && j < op->units; j++)
                x[p] -= factor * v[op->offset + row + j] * nnti_dual_delta(state, l, j, p);
        if (op->kind != NNTI_OP_DENSE) continue;
        dense->narrow(op->weights, factor, v + op->offset, weights);
        for (size_t k = 0, column = 0, units; column < op->row_length; k++, column += units) {
            const char *values = nnti_dual_source(state, op, k, &units);
            const nnti_product p = {op->units,
                                    n,
                                    units,
                                    weights + column * size,
                                    op->row_length,
                                    1,
                                    values,
                                    nnti_dual_ld(system),
                                    sums,
                                    n,
                                    NULL,
                                    k != 0,
                                    0};
            dense->product(&p);
        }
        for (size_t j = 0; j < op->units; j++)
            dense->take_products(n, nnti_dual_deltas(state, l, j, 0), sums + j * n * size, total);
    }
    dense->add_to(system->factors.n, total, x);
}

static nnti_pool *nnti_dual_pool(const nnti_cpu_state *state) {
    return state->system->factors.n > NNTI_STRIP ? nnti_system_pool(state) : NULL;
}

NNTI_FN void nnti_dual_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient) {
    nnti_system *system = state->system;
    system->factors.n = nnti_span_count(rows.span) * nnti_last_op(state->net)->units;
    nnti_triangle gram = system->factors;
    gram.strips = system->gram;
    nnti_dual_collect(state, rows);
    nnti_pool_run(nnti_dual_pool(state), NNTI_NONE, nnti_dual_gram_part, state);
    for (size_t i = 0; i < gram.n; i++)
        system->largest = fmax(system->largest, -nnti_dense_get(gram.dense, nnti_triangle_at(&gram, i, i)));
    nnti_dual_pull(state, system->residuals, gradient);
}

/* With x as the right-hand side. */
static int nnti_dual_factor(const nnti_cpu_state *state, const double *x) {
    const nnti_triangle *t = &state->system->factors;
    memcpy(t->strips, state->system->gram, nnti_triangle_size(t->n) * t->dense->size);
    for (size_t i = 0; i < t->n; i++) {
        char *diagonal = nnti_triangle_at(t, i, i);
        nnti_dense_put(t->dense, diagonal, nnti_dense_get(t->dense, diagonal) - state->system->shift);
        nnti_dense_put(t->dense, nnti_triangle_at(t, i, t->n), -x[i]);
    }
    return nnti_cholesky(t, nnti_dual_pool(state), NULL, NULL);
}

NNTI_FN int nnti_dual_solve(const nnti_cpu_state *state, const double *extra, double *step, int factored) {
    const nnti_system *system = state->system;
    const nnti_triangle *t = &system->factors;
    double *x = system->residuals + system->order;
    memcpy(x, system->residuals, t->n * sizeof *x);
    if (extra) nnti_dual_push(state, 1 / system->shift, extra, x);
    if (factored) nnti_cholesky_renew(t, x);
    else if (!nnti_dual_factor(state, x)) return 0;
    if (!step) return 1;
    nnti_cholesky_solve(t, x);
    nnti_dual_pull(state, x, step);
    for (size_t w = 0; w < state->net->weight_count; w++) step[w] = -step[w] - (extra ? extra[w] / system->shift : 0);
    return 1;
}
