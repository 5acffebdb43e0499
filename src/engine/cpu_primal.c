/* J'J from the layers' structure.
 *
 * The entry for weight (j, i) of layer l and weight (j', i') of layer m is the sum over rows of
 *     (the sum over outputs of delta_lj delta_mj') (a_li a_mi'),
 * which is one matrix product of pairs of deltas and pairs of sources. The outputs are summed inside the small
 * factor, and where l = m both factors are symmetric, so a quarter of the block's entries are all there is to find.
 *
 * Rows are summed in segments, whose number depends on the rows alone, and the segments are added up in double,
 * in order. */
#include "engine/cpu_system.h"

enum {
    NNTI_PAIRED_ROWS = 128, /* in a tile */
    NNTI_PAIRS_DOWN = 480,  /* held at once, beside a strip of those across */
    NNTI_PAIRS_LD = NNTI_PAIRED_ROWS + 16,
    NNTI_SEGMENT = 1024,
    NNTI_SHARED_ORDER = 512 /* from which the factors repay the messages of sharing them among ranks */
};

/* Here a layer is an operation. They count from 1, and the residual is layer `op_count`. */
static size_t nnti_jtj_block_index(size_t l, size_t m) { return m * (m - 1) / 2 + l - 1; }

/* How many deltas a layer has, or how many sources with the bias; none where it has no weights. */
static size_t nnti_factor_count(const nnti_net *net, size_t l, int deltas) {
    return l == net->op_count ? 1 : deltas && net->ops[l].weights ? net->ops[l].units : net->ops[l].row_length;
}

static size_t nnti_pair_count(const nnti_net *net, size_t l, size_t m, int deltas) {
    const size_t x = nnti_factor_count(net, l, deltas);
    return l == m ? nnti_mul(x, x + 1) / 2 : nnti_mul(x, nnti_factor_count(net, m, deltas));
}

/* Where the pair of x, from the earlier layer, and y lies. Within a layer, y is the one that is not larger. */
NNTI_INLINE size_t nnti_pair_index(size_t x, size_t y, size_t y_count, int same) {
    return !same ? x * y_count + y : x < y ? y * (y + 1) / 2 + x : x * (x + 1) / 2 + y;
}

NNTI_FN void nnti_primal_open(nnti_cpu_state *state, nnt_error *err) {
    const nnti_net *net = state->net;
    nnti_system *system = state->system;
    system->blocks = NNTI_NEW(nnti_jtj_block, nnti_jtj_block_index(1, net->op_count + 1), err);
    for (size_t m = 1; system->blocks && m <= net->op_count; m++) {
        for (size_t l = 1; l <= m && l < net->op_count; l++) {
            nnti_jtj_block *block = &system->blocks[nnti_jtj_block_index(l, m)];
            const size_t deltas = nnti_pair_count(net, l, m, 1), sources = nnti_pair_count(net, l, m, 0);

            /* The side that runs across is padded and transposed, which costs as much as 8 more rows would. */
            block->deltas_across = ceil((double)deltas / (double)NNTI_MAX_LANES) * ((double)sources + 8) <
                                   ceil((double)sources / (double)NNTI_MAX_LANES) * ((double)deltas + 8);
            block->ld =
                nnti_add(block->deltas_across ? deltas : sources, NNTI_MAX_LANES - 1) / NNTI_MAX_LANES * NNTI_MAX_LANES;
            block->offset = system->packed;
            system->packed = nnti_add(system->packed, nnti_mul(block->ld, block->deltas_across ? sources : deltas));
        }
    }
}

typedef struct nnti_pairing {
    char *partial, *down, *across, *panel;
    nnti_real *deltas;      /* for each output: those of all layers, then a row of residuals */
    const nnti_real **rows; /* for each layer: its deltas' rows, then its sources' */
    size_t *starts;         /* of each layer among those */
} nnti_pairing;

static size_t nnti_term_stride(const nnti_cpu_state *state) { return (state->rows + 1) * state->ld; }

static nnti_pairing nnti_pairing_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    const nnti_net *net = state->net;
    size_t rows = 0;
    nnti_pairing p;
    for (size_t l = 1; l <= net->op_count; l++) rows += nnti_factor_count(net, l, 1) + nnti_factor_count(net, l, 0);
    p.partial = nnti_carve(carver, state->system->packed, sizeof(double));
    p.down = nnti_carve(carver, (size_t)NNTI_PAIRS_DOWN * NNTI_PAIRS_LD, sizeof(double));
    p.across = nnti_carve(carver, (size_t)NNTI_STRIP * NNTI_PAIRS_LD, sizeof(double));
    p.panel = nnti_carve(carver, (size_t)NNTI_STRIP * NNTI_PAIRED_ROWS, sizeof(double));
    p.deltas = (nnti_real *)(void *)nnti_carve(carver, nnti_mul(nnti_last_op(net)->units, nnti_term_stride(state)),
                                               sizeof(nnti_real));
    p.rows = (const nnti_real **)(void *)nnti_carve(carver, rows, sizeof(nnti_real *));
    p.starts = (size_t *)(void *)nnti_carve(carver, net->op_count + 1, sizeof(size_t));
    return p;
}

static nnti_pairing nnti_pairing_of(const nnti_cpu_state *state, size_t thread) {
    nnti_carver carver = {NULL, 0};
    nnti_pairing_carve(state, &carver);
    carver.memory = state->system->per_thread + thread * carver.used;
    carver.used = 0;
    return nnti_pairing_carve(state, &carver);
}

static size_t nnti_segments(size_t rows) {
    size_t segments = rows / 2 >= NNTI_PAIRED_ROWS ? 2 : 1;
    while (segments * NNTI_SEGMENT < rows) segments += segments < 16 ? segments : 16;
    return segments;
}

/* A row of the matrix, and the places that it is gathered from. */
static size_t nnti_line_size(const nnti_net *net) { return 2 * (net->weight_count + NNTI_STRIP); }

NNTI_FN void nnti_primal_carve(const nnti_cpu_state *state, nnti_carver *carver, size_t threads) {
    nnti_carver one = {NULL, 0};
    nnti_pairing_carve(state, &one);
    state->system->total = NNTI_CARVE(carver, double, state->system->packed);
    state->system->lines = NNTI_CARVE(carver, double, nnti_mul(threads, nnti_line_size(state->net)));
    state->system->per_thread =
        nnti_carve(carver, nnti_min(threads, nnti_segments(state->objective.linearised)), one.used);
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): a carver gives NULL only while it measures */
static void nnti_pairing_list_rows(const nnti_pairing *p, const nnti_pass *pass) {
    const nnti_cpu_state *state = pass->state;
    const nnti_net *net = state->net;
    const nnti_real **row = p->rows;
    for (size_t l = 1, ld; l < net->op_count; l++) {
        const nnti_op *op = &net->ops[l];
        p->starts[l] = (size_t)(row - p->rows);
        if (!op->weights) continue;
        for (size_t j = 0; j < op->units; j++) *row++ = p->deltas + (state->places[l].row + j) * state->ld;
        for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++) {
            const nnti_real *values = nnti_pass_source(pass, x->op, &ld);
            for (size_t i = 0; i < x->units; i++) *row++ = values + (x->first + i) * ld;
        }
        if (op->bias) *row++ = state->cpu->ones;
    }
    p->starts[net->op_count] = (size_t)(row - p->rows);
    row[0] = p->deltas + state->rows * state->ld;
    row[1] = state->cpu->ones;
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* Writes `count` of a block's pairs of deltas or of sources, from `first` on. */
static void nnti_form_pairs(const nnti_pairing *p, const nnti_pass *pass, size_t l, size_t m, int deltas, size_t first,
                            size_t count, char *out) {
    const nnti_cpu_state *state = pass->state;
    const nnti_net *net = state->net;
    const nnti_dense *dense = state->system->factors.dense;
    const nnti_real *const *xs = p->rows + p->starts[l] + (deltas ? 0 : nnti_factor_count(net, l, 1));
    const nnti_real *const *ys = p->rows + p->starts[m] + (deltas ? 0 : nnti_factor_count(net, m, 1));
    const size_t y_count = nnti_factor_count(net, m, deltas);
    size_t x = l == m ? (size_t)((sqrt(8 * (double)first + 1) - 1) / 2) : first / y_count;
    for (size_t y = first - nnti_pair_index(x, 0, y_count, l == m), run; count; count -= run, x++, y = 0) {
        run = nnti_min(count, (l == m ? x + 1 : y_count) - y);
        dense->pairs(run, pass->n, deltas ? nnti_last_op(net)->units : 1, nnti_term_stride(state), xs[x], ys + y, out,
                     NNTI_PAIRS_LD);
        out += run * NNTI_PAIRS_LD * dense->size;
    }
}

/* Adds the products of `height` pairs down and `width` across to their sums, or starts those. One pair down does not
 * repay transposing the others. */
static void nnti_multiply_pairs(const nnti_pairing *p, const nnti_pass *pass, size_t height, size_t width, char *sums,
                                size_t ld, int accumulate) {
    const nnti_kernels *kernels = pass->state->cpu->kernels;
    const nnti_dense *dense = pass->state->system->factors.dense;
    const int narrow = height == 1 && dense == kernels->plain;
    const size_t padded = nnti_round_up(width, dense->lanes), written = narrow ? 0 : padded;
    const size_t rest = nnti_round_up(width, NNTI_MAX_LANES) - written;
    for (size_t i = 0; rest && !accumulate && i < height; i++)
        memset(sums + (i * ld + written) * dense->size, 0, rest * dense->size);
    if (narrow) {
        kernels->dots(width, 1, pass->n, (const nnti_real *)(void *)p->across, NNTI_PAIRS_LD,
                      (const nnti_real *)(void *)p->down, 0, (nnti_real *)(void *)sums, 1);
        return;
    }
    const void *rows[NNTI_STRIP];
    const nnti_product product = {height, padded, pass->count, p->down, NNTI_PAIRS_LD, 1, p->panel,
                                  padded, sums,   ld,          NULL,    accumulate,    0};
    for (size_t c = 0; c < padded; c++) rows[c] = p->across + nnti_min(c, width - 1) * NNTI_PAIRS_LD * dense->size;
    dense->transpose(rows, padded, 0, pass->n, p->panel, padded);
    dense->product(&product);
}

static void nnti_add_jtj_block(const nnti_pairing *p, const nnti_pass *pass, size_t l, size_t m, int accumulate) {
    const nnti_system *system = pass->state->system;
    const nnti_jtj_block *block = &system->blocks[nnti_jtj_block_index(l, m)];
    const size_t down = nnti_pair_count(pass->state->net, l, m, !block->deltas_across);
    const size_t across = nnti_pair_count(pass->state->net, l, m, block->deltas_across);
    for (size_t i = 0, height; i < down; i += height) {
        height = nnti_min(NNTI_PAIRS_DOWN, down - i);
        nnti_form_pairs(p, pass, l, m, !block->deltas_across, i, height, p->down);
        for (size_t j = 0; j < across; j += NNTI_STRIP) {
            const size_t width = nnti_min(NNTI_STRIP, across - j), at = block->offset + i * block->ld + j;
            nnti_form_pairs(p, pass, l, m, block->deltas_across, j, width, p->across);
            nnti_multiply_pairs(p, pass, height, width, p->partial + at * system->factors.dense->size, block->ld,
                                accumulate);
        }
    }
}

typedef struct nnti_wave {
    nnti_cpu_state *state;
    nnti_rows rows;
    size_t segments, first, count; /* all of them; those that the threads have now */
} nnti_wave;

static void nnti_sum_segment(void *context, size_t part, size_t parts) {
    const nnti_wave *wave = (const nnti_wave *)context;
    nnti_cpu_state *state = wave->state;
    const size_t ops = state->net->op_count, rows = nnti_span_count(wave->rows.span);
    const size_t begin = nnti_share(rows, NNTI_MAX_LANES, wave->first + part, wave->segments);
    const size_t end = nnti_share(rows, NNTI_MAX_LANES, wave->first + part + 1, wave->segments);
    const nnti_pairing p = nnti_pairing_of(state, part);
    nnti_pass pass = nnti_pass_open(state, state->home + part);
    (void)parts;
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a carver gives NULL only while it measures */
    if (begin == end) memset(p.partial, 0, state->system->packed * state->system->factors.dense->size);
    for (size_t at = begin; at < end; at += pass.count) {
        pass.deltas = p.deltas;
        nnti_pass_next_tile(&pass, wave->rows, at, end, NNTI_PAIRED_ROWS);
        for (size_t k = 0; k < nnti_last_op(state->net)->units; k++) {
            pass.deltas = p.deltas + k * nnti_term_stride(state);
            nnti_pass_residuals(&pass, k, pass.deltas + state->rows * state->ld);
        }
        nnti_pairing_list_rows(&p, &pass);
        for (size_t m = 1; m <= ops; m++)
            for (size_t l = 1; l <= m && l < ops; l++) nnti_add_jtj_block(&p, &pass, l, m, at != begin);
    }
}

static void nnti_add_wave(void *context, size_t part, size_t parts) {
    const nnti_wave *wave = (const nnti_wave *)context;
    const nnti_system *system = wave->state->system;
    const nnti_dense *dense = system->factors.dense;
    const size_t first = nnti_share(system->packed, NNTI_MAX_LANES, part, parts);
    const size_t n = nnti_share(system->packed, NNTI_MAX_LANES, part + 1, parts) - first;
    if (!wave->first) memset(system->total + first, 0, n * sizeof(double));
    for (size_t s = 0; s < wave->count; s++)
        dense->add_to(n, nnti_pairing_of(wave->state, s).partial + first * dense->size, system->total + first);
}

/* Writes the entries between weight (j, i) of layer l and the weights of layer m, from unit j on where those are the
 * same. `places` is room for a number for each of its sources. */
static void nnti_primal_entries(const nnti_cpu_state *state, size_t l, size_t j, size_t i, size_t m, size_t *places,
                                double *out) {
    const nnti_jtj_block *block = &state->system->blocks[nnti_jtj_block_index(l, m)];
    const size_t count = nnti_factor_count(state->net, m, 0), units = nnti_factor_count(state->net, m, 1);
    const size_t source_step = block->deltas_across ? block->ld : 1, delta_step = block->deltas_across ? 1 : block->ld;
    const double *sums =
        state->system->total + block->offset + nnti_pair_index(j, l == m ? j : 0, units, l == m) * delta_step;
    for (size_t c = 0; c < count; c++) places[c] = nnti_pair_index(i, c, count, l == m) * source_step;
    for (size_t k = l == m ? j : 0; k < units; k++) {
        for (size_t c = 0; c < count; c++) out[k * count + c] = sums[places[c]];
        if (k + 1 < units) sums += (l == m ? k + 1 : 1) * delta_step;
    }
}

NNTI_FN void nnti_primal_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient, nnt_error *err) {
    const nnti_net *net = state->net;
    nnti_system *system = state->system;
    const size_t count = nnti_span_count(rows.span);
    nnti_pool *pool =
        nnti_cpu_parts(state->pool, (double)count * (double)system->packed) > 1 ? nnti_system_pool(state) : NULL;
    nnti_wave wave = {state, rows, nnti_segments(count), 0, 0};
    for (; wave.first < wave.segments; wave.first += wave.count) {
        wave.count = nnti_min(nnti_pool_size(pool), wave.segments - wave.first);
        nnti_pool_run(pool, wave.count, nnti_sum_segment, &wave);
        nnti_pool_run(pool, nnti_cpu_parts(pool, 32 * (double)system->packed), nnti_add_wave, &wave);
    }
    nnti_group_sum(state->objective.group, system->total, system->packed, err);
    for (size_t l = 1, w = 0; l < net->op_count; l++) {
        const nnti_jtj_block *own = &system->blocks[nnti_jtj_block_index(l, l)];
        const nnti_jtj_block *slopes = &system->blocks[nnti_jtj_block_index(l, net->op_count)];
        for (size_t j = 0; j < net->ops[l].units; j++) {
            for (size_t i = 0; i < net->ops[l].row_length; i++, w++) {
                const size_t deltas = j * (j + 3) / 2, sources = i * (i + 3) / 2;
                const size_t at = own->deltas_across ? sources * own->ld + deltas : deltas * own->ld + sources;
                gradient[w] =
                    system->total[slopes->offset + (slopes->deltas_across ? i * slopes->ld + j : j * slopes->ld + i)];
                if (net->mask && !net->mask[w]) gradient[w] = 0;
                else if (system->total[own->offset + at] > system->largest)
                    system->largest = system->total[own->offset + at];
            }
        }
    }
}

typedef struct nnti_unpacking {
    const nnti_cpu_state *state;
    const double *extra;
} nnti_unpacking;

/* Writes row `row` of the damped matrix, which is that of weight (j, i) of layer l, from its diagonal on. */
static void nnti_unpack_row(const nnti_unpacking *u, size_t l, size_t j, size_t i, size_t row, double *values) {
    const nnti_net *net = u->state->net;
    const nnti_system *system = u->state->system;
    const size_t w = net->ops[l].offset + j * net->ops[l].row_length + i;
    size_t *places = (size_t *)(void *)(values + net->weight_count + (size_t)2 * NNTI_STRIP);
    for (size_t m = l; m < net->op_count; m++)
        if (net->ops[m].weights) nnti_primal_entries(u->state, l, j, i, m, places, values + net->ops[m].offset);
    for (size_t c = w, kept = row; net->mask && c < net->weight_count; c++)
        if (net->mask[c]) values[kept++] = values[c];
    values[system->order] = -(nnti_system_slope(u->state)[w] + (u->extra ? u->extra[w] : 0));
    values[row] += system->shift;
    nnti_triangle_put(&system->factors, row, values);
}

/* Threads take runs of rows in turn, since the rows grow shorter. */
static void nnti_unpack_part(void *context, size_t part, size_t parts) {
    const nnti_unpacking *u = (const nnti_unpacking *)context;
    const nnti_net *net = u->state->net;
    double *values = u->state->system->lines + part * nnti_line_size(net);
    for (size_t l = 1, w = 0, row = 0; l < net->op_count; l++) {
        for (size_t j = 0; j < net->ops[l].units; j++) {
            for (size_t i = 0; i < net->ops[l].row_length; i++, w++) {
                if (net->mask && !net->mask[w]) continue;
                if (parts == 1 || row / 16 % parts == part) nnti_unpack_row(u, l, j, i, row, values);
                row++;
            }
        }
    }
}

NNTI_FN void nnti_primal_substitute(const nnti_cpu_state *state, double *step) {
    const unsigned char *mask = state->net->mask;
    nnti_cholesky_solve(&state->system->factors, step);
    for (size_t w = state->net->weight_count, row = state->system->order; mask && w--;)
        step[w] = mask[w] ? step[--row] : 0;
}

/* An active set: a weight stays at zero for as long as the gradient would take it to the wrong sign. */
static void nnti_hold_signs(const nnti_cpu_state *state) {
    const double *origin = nnti_cpu_wide(state, NNTI_ORIGIN), *slope = nnti_cpu_wide(state, NNTI_SLOPE);
    const nnti_triangle *t = &state->system->factors;
    state->system->bound = 0;
    for (size_t w = 0, row = 0; w < state->net->weight_count; row += !state->net->mask || state->net->mask[w], w++) {
        if (fabs(origin[w]) > 1e-20 || slope[w] * state->signs[w] <= 0 || (state->net->mask && !state->net->mask[w]))
            continue;
        nnti_dense_put(t->dense, nnti_triangle_at(t, row, row), -1e30);
        state->system->bound++;
    }
}

NNTI_FN int nnti_primal_finish(const nnti_cpu_state *state, nnti_pool *pool, double *step, nnt_error *err) {
    if (state->signs) nnti_hold_signs(state);
    nnt_group *group = state->system->order >= NNTI_SHARED_ORDER ? state->objective.group : NULL;
    if (!nnti_cholesky(&state->system->factors, pool, group, err)) return 0;
    if (step) nnti_primal_substitute(state, step);
    return 1;
}

NNTI_FN int nnti_primal_solve(const nnti_cpu_state *state, const double *extra, double *step, nnt_error *err) {
    const nnti_system *system = state->system;
    nnti_pool *pool = system->order > (size_t)2 * NNTI_STRIP ? nnti_system_pool(state) : NULL;
    nnti_unpacking unpacking = {state, extra};
    nnti_pool_run(pool, system->order / NNTI_STRIP, nnti_unpack_part, &unpacking);
    return nnti_primal_finish(state, pool, step, err);
}
