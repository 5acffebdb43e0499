/* What a work-group does for the one net of a population that it trains: losses, gradients, J'J and its factors.
 *
 * All work-items call these together, and get the same results. Element i of a vector belongs to one work-item
 * throughout, so work on vectors needs no barrier. Both matrices are square, with rows `order` apart.
 *
 * No path goes round a barrier: a loop that holds one runs at least once, and a call that is not wanted gets a member
 * of no weights. PoCL 3 doubles the rest of a kernel for each such path, and would never finish compiling. */

typedef GLOBAL double *vector;

/* What can be found from these is not kept, to spare registers. */
typedef struct member {
    GLOBAL nnti_gpu_learner *own;
    table tables;
    GLOBAL const real *store;
    LOCAL quad *sums;
    vector gram;
    int n, order; /* the order is the weights, rounded up to four */
} member;

/* Local memory goes on with the head of the net's table, its weights, and room for a tile or a panel. */
FUNCTION LOCAL int *head_of(const member *m) { return (LOCAL int *)((LOCAL double *)m->sums + NNTI_GROUP_DOUBLES); }

FUNCTION LOCAL real *weights_of(const member *m) { return (LOCAL real *)(head_of(m) + m->own->net.taps); }

FUNCTION LOCAL quad *work_of(const member *m) { return (LOCAL quad *)weights_of(m) + (m->own->net.weights + 3) / 4; }

FUNCTION vector inverse_of(const member *m) { return m->gram + m->order * m->order; }

FUNCTION vector line_of(const member *m) { return m->gram + 2 * m->order * m->order; }

FUNCTION nnti_gpu_tap tap_at(const member *m, int weight) {
    return ((GLOBAL const nnti_gpu_tap *)(m->tables + m->own->table + m->own->net.taps))[weight];
}

FUNCTION member member_if(const member *m, int wanted) {
    member result = *m;
    result.n = wanted ? m->n : 0;
    result.order = wanted ? m->order : 0;
    return result;
}

FUNCTION double sum_for_all(const member *m, double value) {
    LOCAL double *result = (LOCAL double *)m->sums + NNTI_POPULATION_ITEMS;
    value = team_total(m->sums, value, ITEM, ITEMS, 1);
    if (ITEM == 0) *result = value;
    BARRIER;
    return *result;
}

FUNCTION double inner(const member *m, vector x, vector y) {
    double sum = 0;
    SHARE(i, m->n) sum += x[i] * y[i];
    return sum_for_all(m, sum);
}

/* Adds sign X'X to a block of 4 x 4 of the matrix, or starts that. X has `rows` rows of the matrix's width. */
#define BLOCK_PRODUCT(name, element, number)                                                                           \
    FUNCTION void name(LOCAL const element *x, int rows, int order, int row, int column, double sign, int starts,      \
                       vector matrix) {                                                                                \
        number sums[16];                                                                                               \
        _Pragma("unroll") for (int e = 0; e < 16; e++) sums[e] = 0;                                                    \
        _Pragma("unroll 2") for (int k = 0; k < rows; k++) {                                                           \
            const element p = x[(k * order + row) / 4], q = x[(k * order + column) / 4];                               \
            const number left[4] = {p.x, p.y, p.z, p.w}, right[4] = {q.x, q.y, q.z, q.w};                              \
            _Pragma("unroll") for (int e = 0; e < 16; e++) sums[e] += left[e / 4] * right[e % 4];                      \
        }                                                                                                              \
        _Pragma("unroll") for (int e = 0; e < 16; e++) {                                                               \
            vector out = matrix + (row + e / 4) * order + column + e % 4;                                              \
            *out = (starts ? 0 : *out) + sign * sums[e];                                                               \
        }                                                                                                              \
    }
BLOCK_PRODUCT(add_block, quad, real)
BLOCK_PRODUCT(add_precise_block, quad, double)
BLOCK_PRODUCT(add_panel_block, wide_quad, double)

/* Adds the tile's rows of the Jacobian for one output to the upper triangle, whose rows of blocks are paired off, the
 * longest with the shortest. */
FUNCTION void add_to_gram(const member *m, int ld, LOCAL const real *values, LOCAL const real *deltas,
                          LOCAL real *jacobian, int rows, int precise, int starts) {
    const int side = m->order / 4;
    SHARE(i, m->order) {
        const nnti_gpu_tap tap = tap_at(m, min(i, m->n));
        const int free_weight = i < m->n && !(tap.flags & NNTI_TAP_MASKED);
        for (int p = 0; p < rows; p++)
            jacobian[p * m->order + i] = free_weight ? deltas[tap.owner * ld + p] * values[tap.source * ld + p] : 0;
    }
    BARRIER;
    SHARE(e, side * (side + 1) / 2) {
        const int pair = e / (side + 1), at = e % (side + 1), first = at < side - pair;
        const int row = first ? pair : side - 1 - pair, column = first ? pair + at : at - 1;
        if (precise)
            add_precise_block((LOCAL const quad *)jacobian, rows, m->order, 4 * row, 4 * column, 1, starts, m->gram);
        else add_block((LOCAL const quad *)jacobian, rows, m->order, 4 * row, 4 * column, 1, starts, m->gram);
    }
}

enum { LOSS_ONLY, WITH_GRADIENT, WITH_GRAM, WITH_PRECISE_GRAM };

typedef struct losses {
    double minimised, shown;
} losses;

/* Takes the tile back from its outputs: for the gradient if k is -1, and else for that output's rows of the Jacobian.
 */
FUNCTION void go_back(const member *m, const nnti_gpu_call *a, LOCAL quad *values, LOCAL quad *deltas, int k) {
    const int ld = 4 * quads_apart(a);
    LOCAL const real *y = (LOCAL real *)values + a->net.last * ld, *targets = (LOCAL real *)values + a->net.places * ld;
    SHARE(p, k < 0 ? 0 : a->n) {
        const measurement z =
            measurement_of(&a->net, y[k * ld + p], targets[k * ld + p], targets[a->net.outputs * ld + p]);
        for (int j = 0; j < a->net.outputs; j++)
            ((LOCAL real *)deltas)[(a->net.last + j) * ld + p] = seed_of(&a->net, z, j == k, y[j * ld + p]);
    }
    int l = m->n ? a->net.ops - 1 : 0;
    do {
        if (l > 0 && l < a->net.ops - 1) small_backward(head_of(m), weights_of(m), values, deltas, l, a);
        BARRIER;
    } while (--l > 0);
}

/* Runs the weights over the rows, of which there may be none. The gradient is not masked. */
FUNCTION losses sweep(const member *m, GLOBAL const nnti_gpu_rows *rows, vector weights, int task, vector gradient) {
    nnti_gpu_call call;
    const nnti_gpu_call *a = &call;
    const int all = m->n ? rows->count : 0;
    call.net = m->own->net;
    call.n = all ? m->own->tile : 4;
    const int ld = quads_apart(a), outputs = a->net.outputs;
    LOCAL quad *values = work_of(m), *deltas = values + (a->net.places + outputs + 1) * ld;
    LOCAL real *y = (LOCAL real *)(values + a->net.last * ld), *targets = (LOCAL real *)(values + a->net.places * ld);
    const member backward = member_if(m, task > LOSS_ONLY);
    nnti_gpu_loss loss = no_loss();
    SHARE(i, m->n) weights_of(m)[i] = (real)weights[i];
    small_set_ones(head_of(m), values, a);
    int at = 0;
    do {
        const int count = min(a->n, all - at);
        call.rows = *rows;
        int l = 0, k = -1;
        do {
            if (count && l) small_forward(head_of(m), weights_of(m), values, l, a);
            else if (count) small_gather(m->store + m->own->store, m->tables, (LOCAL real *)values, at, count, a);
            BARRIER;
        } while (++l < a->net.ops);
        SHARE(p, count ? a->n : 0) {
            loss = pattern_loss(head_of(m), &a->net, y + p, (LOCAL real *)(deltas + a->net.last * ld) + p, targets + p,
                                4 * ld, targets[outputs * 4 * ld + p], loss);
        }
        do {
            const member gram = member_if(m, k >= 0);
            go_back(&backward, a, values, deltas, k);
            SHARE(i, k < 0 ? backward.n : 0) {
                const nnti_gpu_tap tap = tap_at(m, i);
                gradient[i] =
                    (at ? gradient[i] : 0) + small_dot(deltas + tap.owner * ld, values + tap.source * ld, a->n / 4);
            }
            add_to_gram(&gram, 4 * ld, (LOCAL real *)values, (LOCAL real *)deltas,
                        (LOCAL real *)(deltas + a->net.inner * ld), count, task == WITH_PRECISE_GRAM, !at && !k);
            BARRIER;
        } while (++k < (task < WITH_GRAM ? 0 : outputs));
    } while ((at += a->n) < all);
    losses sum;
    sum.minimised = sum_for_all(m, (double)loss.minimised.high + loss.minimised.low);
    sum.shown = sum_for_all(m, (double)loss.shown.high + loss.shown.low);
    return sum;
}

FUNCTION double largest_on_diagonal(const member *m) {
    LOCAL double *diagonal = (LOCAL double *)work_of(m);
    double largest = 0;
    SHARE(i, m->n) diagonal[i] = m->gram[i * (m->order + 1)];
    BARRIER;
    for (int i = 0; i < m->n; i++) largest = diagonal[i] > largest ? diagonal[i] : largest;
    BARRIER;
    return largest;
}

/* Eliminates within rows `first` to `end`, which are in local memory, and divides them by the roots of their pivots.
 * Returns whether those were positive. */
FUNCTION int eliminate_panel(const member *m, LOCAL double *panel, int first, int end) {
    const int order = m->order;
    LOCAL double *roots = panel + m->own->panel * order;
    int sound = 1, k = first;
    do {
        LOCAL const double *own = panel + (k - first) * order;
        const double pivot = order ? own[k] : 0, reciprocal = pivot > 1e-290 ? 1 / pivot : 0;
        sound &= reciprocal > 0;
        SHARE(c, order) {
            const double share = (c == k ? 1 : own[c]) * reciprocal;
            for (int r = k + 1; r < (c <= k ? end : min(c + 1, end)); r++)
                panel[(r - first) * order + c] -= own[r] * share;
        }
        if (ITEM == 0 && order) roots[k - first] = sqrt(reciprocal);
        BARRIER;
    } while (++k < end);
    SHARE(c, order) {
        for (int r = first; r < end; r++) {
            LOCAL double *entry = panel + (r - first) * order + c;
            inverse_of(m)[r * order + c] = *entry = (c == r ? 1 : c > r && c < end ? 0 : *entry) * roots[r - first];
        }
    }
    BARRIER;
    return sound;
}

/* With J'J + shift I = L L', puts L^-1 in the lower triangle of `inverse`, by eliminating on that matrix and on the
 * identity at once. A solve is then two products, which need no barrier for each row. Returns 0 on failure. */
FUNCTION int invert_factor(const member *m, double shift) {
    const int order = m->order;
    LOCAL double *panel = (LOCAL double *)work_of(m);
    int sound = 1, first = 0;
    SHARE(e, order * order)
    inverse_of(m)[e] = e % order < e / order ? 0 : m->gram[e] + (e % order == e / order ? shift : 0);
    BARRIER;
    do {
        const int end = min(first + m->own->panel, order), side = order / 4;
        SHARE(c, order) {
            for (int r = first; r < end; r++)
                panel[(r - first) * order + c] = c >= first && c < r ? 0 : inverse_of(m)[r * order + c];
        }
        BARRIER;
        sound &= eliminate_panel(m, panel, first, end);
        SHARE(e, (order - end) / 4 * side) {
            const int row = end + 4 * (e / side), column = 4 * (e % side);
            if (column < end || column >= row)
                add_panel_block((LOCAL const wide_quad *)panel, end - first, order, row, column, -1, 0, inverse_of(m));
        }
        BARRIER;
    } while ((first += m->own->panel) < order);
    return sound;
}

/* step = -(L L')^-1 g */
FUNCTION void solve(const member *m, vector g, vector step) {
    BARRIER;
    SHARE(r, m->n) {
        double sum = 0;
        for (int c = 0; c <= r; c++) sum += inverse_of(m)[r * m->order + c] * g[c];
        line_of(m)[r] = sum;
    }
    BARRIER;
    SHARE(c, m->n) {
        double sum = 0;
        for (int r = m->n - 1; r >= c; r--) sum += inverse_of(m)[r * m->order + c] * line_of(m)[r];
        step[c] = -sum;
    }
}

FUNCTION double inverse_trace(const member *m) {
    double sum = 0;
    SHARE(c, m->n) {
        for (int r = m->n - 1; r >= c; r--) sum += inverse_of(m)[r * m->order + c] * inverse_of(m)[r * m->order + c];
    }
    return sum_for_all(m, sum);
}
