/* The Kalman filter's step; kalman.h has the equations. */
#include "engine/kalman.h"

enum { NNTI_HELD_BACK = 16, NNTI_KALMAN_CHUNKS = 8 };

/* A tile's place: its first row and column, its shape, and its offset among the stored numbers. */
typedef struct nnti_tile {
    size_t row, column, height, width, offset;
} nnti_tile;

static nnti_tile nnti_first_tile(const nnti_kalman *k) {
    const nnti_tile tile = {0, 0, nnti_min(NNTI_STRIP, k->n), nnti_min(NNTI_STRIP, k->n), 0};
    return tile;
}

/* Tiles run down each strip of columns, from the top of its block to the diagonal. The last is followed by a width of
 * 0. */
static void nnti_next_tile(const nnti_kalman *k, nnti_tile *t) {
    t->offset = nnti_add(t->offset, t->height * t->width);
    if (t->row == t->column) {
        t->column += t->width;
        t->row = t->column / (k->block * NNTI_STRIP) * (k->block * NNTI_STRIP);
        t->width = nnti_min(NNTI_STRIP, k->n - t->column);
    } else {
        t->row += NNTI_STRIP;
    }
    t->height = t->row == t->column ? t->width : (size_t)NNTI_STRIP;
}

NNTI_FN void nnti_kalman_carve(nnti_kalman *k, const nnti_kernels *kernels, size_t weights, size_t decouple,
                               size_t most, nnti_carver *carver) {
    const size_t line = 64 / sizeof(nnti_real), n = nnti_round_up(weights, kernels->lanes),
                 strips = nnti_ceil_div(n, NNTI_STRIP);
    size_t size = 0;
    k->kernels = kernels;
    k->weights = weights;
    k->n = n;
    k->ld = (nnti_ceil_div(n + kernels->lanes, line) | 1) * line;
    k->block = nnti_min(strips, nnti_ceil_div(decouple ? decouple : n, NNTI_STRIP));
    k->most = most;
    k->tiles = 0;
    for (size_t s = 0; s < strips; s++) {
        const size_t width = nnti_min(NNTI_STRIP, n - s * NNTI_STRIP);
        k->tiles += s % k->block + 1;
        size = nnti_add(size, (s % k->block * NNTI_STRIP + width) * width);
    }
    k->chunks = 1;
    while (k->chunks < NNTI_KALMAN_CHUNKS && k->tiles >= (k->chunks > 1 ? 400 : 100) / nnti_min(most, 8) * k->chunks)
        k->chunks *= 2;
    k->size = size;
    k->stored = NNTI_CARVE(carver, nnti_real, size);
    k->h = NNTI_CARVE(carver, nnti_real, nnti_mul(most, k->ld));
    k->x = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_mul(most, k->ld), k->chunks));
    k->u = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_add(most, NNTI_HELD_BACK), k->ld));
    k->panels = NNTI_CARVE(carver, nnti_real, strips > 1 ? k->chunks * NNTI_STRIP * NNTI_STRIP : 0);
    k->factors = NNTI_CARVE(carver, nnti_real, nnti_mul(most, nnti_max(most, NNTI_HELD_BACK)));
    k->diagonal = NNTI_CARVE(carver, nnti_real, n);
    k->line = NNTI_CARVE(carver, nnti_real, n);
    k->variances = NNTI_CARVE(carver, nnti_real, n);
    k->e = NNTI_CARVE(carver, double, most);
    k->lower = NNTI_CARVE(carver, double, nnti_mul(most, most));
    k->inverse = NNTI_CARVE(carver, double, nnti_mul(most, most));
}

/* How many weights have their variances in a tile. The padding's stay at zero, where forgetting cannot inflate them. */
static size_t nnti_tile_variances(const nnti_kalman *k, const nnti_tile *t) {
    return t->row == t->column ? nnti_min(t->width, k->weights - t->row) : 0;
}

static void nnti_kalman_fill(nnti_kalman *k, double variance) {
    for (nnti_tile t = nnti_first_tile(k); t.width; nnti_next_tile(k, &t)) {
        memset(k->stored + t.offset, 0, t.height * t.width * sizeof(nnti_real));
        for (size_t i = 0; i < nnti_tile_variances(k, &t); i++)
            k->stored[t.offset + i * t.width + i] = -(k->diagonal[t.row + i] = (nnti_real)variance);
    }
    k->held = 0;
    k->scale = 1;
    k->q = 0;
}

NNTI_FN void nnti_kalman_start(nnti_kalman *k, double p0, double r) {
    k->p0 = p0;
    k->r = r;
    k->resets = 0;
    nnti_kalman_fill(k, p0);
}

/* N = scale (N + U'U - q I). The next tile is asked for meanwhile, or the products would wait for each in turn. */
static void nnti_tile_catch_up(const nnti_kalman *k, const nnti_tile *t) {
    const size_t size = t->height * t->width, ahead = t->offset + 2 * size <= k->size ? size : 0;
    nnti_real *tile = k->stored + t->offset;
    const nnti_product p = {t->height, t->width, k->held,  k->u + t->row, 1, k->ld, k->u + t->column,
                            k->ld,     tile,     t->width, NULL,          1, ahead};
    k->kernels->product(&p);
    for (size_t i = 0; i < nnti_tile_variances(k, t); i++) tile[i * t->width + i] -= (nnti_real)k->q;
    if (k->scale != 1) k->kernels->combine(t->height * t->width, (nnti_real)k->scale, tile, 0, tile);
    for (size_t i = 0; i < nnti_tile_variances(k, t); i++) k->diagonal[t->row + i] = -tile[i * t->width + i];
}

static int nnti_outgrows_cache(const nnti_kalman *k) { return k->size > ((size_t)8 << 20) / sizeof(nnti_real); }

/* Asks for the next tile's numbers, from `first` to `end`. */
static void nnti_tile_prefetch(const nnti_kalman *k, const nnti_tile *t, size_t first, size_t end) {
    const size_t next = t->offset + t->height * t->width;
    for (size_t at = next + first; at < nnti_min(next + end, k->size); at += 64 / sizeof(nnti_real))
        NNTI_PREFETCH(k->stored + at);
}

/* x += H N, for a tile and its mirror image. A few measurements do not repay transposing it. Several read a tile in an
 * order that the processor does not foresee, so the mirror goes in slices, and asks for the next tile between them. */
static void nnti_tile_multiply(const nnti_kalman *k, const nnti_tile *t, size_t m, nnti_real *x, size_t chunk,
                               int fetch) {
    const nnti_real *tile = k->stored + t->offset, *h = k->h + t->column;
    const nnti_product p = {m,        t->width,      t->height, k->h + t->row, k->ld, 1, tile,
                            t->width, x + t->column, k->ld,     NULL,          1,     0};
    if (m <= 4 && t->row != t->column) {
        const size_t ahead = t->offset + 2 * t->height * t->width <= k->size ? t->height * t->width : 0;
        const nnti_symmetric s = {m, t->row, t->column, t->width, tile, k->h, x, k->ld, ahead};
        k->kernels->symmetric(&s);
        return;
    }
    k->kernels->product(&p);
    if (t->row == t->column) return;
    const size_t slice = !fetch ? t->height : nnti_max(8, k->kernels->lanes);
    const void *rows[NNTI_STRIP];
    nnti_real *panel = k->panels + chunk * NNTI_STRIP * NNTI_STRIP;
    const nnti_product mirror = {m, t->height, t->width, h, k->ld, 1, panel, NNTI_STRIP, x + t->row, k->ld, NULL, 1, 0};
    for (size_t i = 0; i < t->height; i++) rows[i] = tile + i * t->width;
    for (size_t i = 0; i < t->height; i += slice) {
        if (fetch) nnti_tile_prefetch(k, t, i * t->width, (i + slice) * t->width);
        k->kernels->transpose(rows + i, slice, 0, t->width, panel + i, NNTI_STRIP);
    }
    k->kernels->product(&mirror);
}

typedef struct nnti_kalman_pass {
    const nnti_kalman *k;
    size_t m;
    int catch_up;
} nnti_kalman_pass;

static void nnti_kalman_pass_part(void *context, size_t part, size_t parts) {
    const nnti_kalman_pass *pass = (const nnti_kalman_pass *)context;
    const nnti_kalman *k = pass->k;
    const int fetch = pass->m > 1 && !pass->catch_up && nnti_outgrows_cache(k);
    nnti_tile t = nnti_first_tile(k);
    size_t index = 0;
    for (size_t c = nnti_share(k->chunks, 1, part, parts); c < nnti_share(k->chunks, 1, part + 1, parts); c++) {
        nnti_real *x = k->x + c * k->most * k->ld;
        memset(x, 0, pass->m * k->ld * sizeof *x);
        for (const size_t first = nnti_share(k->tiles, 1, c, k->chunks),
                          end = nnti_share(k->tiles, 1, c + 1, k->chunks);
             index < end; index++, nnti_next_tile(k, &t)) {
            if (index < first) continue;
            if (pass->catch_up) nnti_tile_catch_up(k, &t);
            nnti_tile_multiply(k, &t, pass->m, x, c, fetch);
        }
    }
}

/* x = -H P / scale */
static void nnti_kalman_multiply(nnti_kalman *k, size_t m, nnti_pool *pool) {
    const nnti_kernels *kernels = k->kernels;
    nnti_kalman_pass pass = {k, m, k->held >= NNTI_HELD_BACK};
    nnti_pool_run(pool, k->chunks, nnti_kalman_pass_part, &pass);
    for (size_t c = 1; c < k->chunks; c++) kernels->combine(m * k->ld, 1, k->x, 1, k->x + c * k->most * k->ld);
    if (pass.catch_up) {
        k->held = 0;
        k->scale = 1;
        k->q = 0;
    }
    if (k->q > 0) kernels->combine(m * k->ld, 1, k->x, (nnti_real)-k->q, k->h);
    for (size_t first = 0, side = k->block * NNTI_STRIP; k->held && first < k->n; first += side) {
        const size_t n = nnti_min(side, k->n - first);
        const nnti_product p = {m,     n,    k->held, k->factors, NNTI_HELD_BACK, 1, k->u + first, k->ld, k->x + first,
                                k->ld, NULL, 1,       0};
        memset(k->factors, 0, m * NNTI_HELD_BACK * sizeof(nnti_real));
        kernels->dots(m, k->held, n, k->h + first, k->ld, k->u + first, k->ld, k->factors, NNTI_HELD_BACK);
        kernels->product(&p);
    }
}

/* Rounding leaves about 1e-7 of sum(h_i^2 P_ii) in H P H', so a measurement's variance is kept well above that. */
static double nnti_measurement_variance(const nnti_kalman *k, size_t i) {
    const nnti_dense *dense = k->kernels->plain;
    const nnti_real *h = k->h + i * k->ld;
    dense->pairs(1, k->n, 1, 1, h, &h, k->line, 0);
    return fmax(k->r, 1e3 * (double)NNTI_EPSILON * k->scale * dense->dot(k->n, k->line, k->variances));
}

/* Finds L and its inverse. In exact arithmetic no squared pivot is below its measurement's variance. */
static int nnti_kalman_factor(const nnti_kalman *k, size_t m) {
    memset(k->factors, 0, m * m * sizeof(nnti_real));
    for (size_t i = 0; i < m; i += 16)
        k->kernels->dots(nnti_min(16, m - i), nnti_min(i + 16, m), k->n, k->h + i * k->ld, k->ld, k->x, k->ld,
                         k->factors + i * m, m);
    for (size_t i = 0; i < k->n; i++) k->variances[i] = k->diagonal[i] + (nnti_real)k->q;
    for (size_t i = 0; i < m; i++) {
        const double r = nnti_measurement_variance(k, i);
        double *row = k->lower + i * m, *inverse = k->inverse + i * m;
        for (size_t j = 0; j <= i; j++) {
            double sum = (i == j ? r : 0) - k->scale * (double)k->factors[i * m + j];
            for (size_t c = 0; c < j; c++) sum -= row[c] * k->lower[j * m + c];
            if (i == j && (!nnti_is_finite(sum) || sum < r / 2)) return 0;
            row[j] = i == j ? sqrt(sum) : sum * k->inverse[j * m + j];
        }
        memset(inverse, 0, m * sizeof *inverse);
        inverse[i] = 1 / row[i];
        for (size_t j = 0; j < i; j++)
            for (size_t c = 0; c <= j; c++) inverse[c] -= row[j] * inverse[i] * k->inverse[j * m + c];
    }
    return 1;
}

/* Appends Y over the root of the scale to U. Returns whether P's diagonal is still positive. */
static int nnti_kalman_downdate(nnti_kalman *k, size_t m) {
    nnti_real *y = k->u + k->held * k->ld;
    const nnti_product p = {m, k->n, m, k->factors, m, 1, k->x, k->ld, y, k->ld, NULL, 0, 0};
    int positive = 1;
    k->kernels->plain->narrow(m * m, -sqrt(k->scale), k->inverse, k->factors);
    k->kernels->product(&p);
    for (size_t i = 0; i < m; i++) k->kernels->plain->take_products(k->n, y + i * k->ld, y + i * k->ld, k->diagonal);
    for (size_t i = 0; i < k->weights; i++) positive &= k->diagonal[i] > (nnti_real)-k->q;
    k->held += m;
    return positive;
}

static int nnti_kalman_attempt(nnti_kalman *k, size_t m, nnti_real *w, nnti_pool *pool) {
    nnti_kalman_multiply(k, m, pool);
    if (!nnti_kalman_factor(k, m) || !nnti_kalman_downdate(k, m)) return 0;
    for (size_t i = 0; i < m; i++) {
        double z = 0;
        for (size_t j = 0; j <= i; j++) z += k->inverse[i * m + j] * k->e[j];
        k->factors[i] = (nnti_real)(sqrt(k->scale) * z);
    }
    const nnti_product p = {1, k->n, m, k->factors, 0, 1, k->u + (k->held - m) * k->ld, k->ld, w, 0, NULL, 1, 0};
    k->kernels->product(&p);
    return 1;
}

/* Adding to the diagonal would not repair P. Measurements that fail even on a fresh one are dropped. */
NNTI_FN void nnti_kalman_update(nnti_kalman *k, size_t m, nnti_real *w, nnti_pool *pool) {
    for (int attempt = 0; m && attempt < 2 && !nnti_kalman_attempt(k, m, w, pool); attempt++) {
        nnti_kalman_fill(k, fmin(k->p0, k->r));
        k->resets += !attempt;
    }
}

static void nnti_kalman_transfer(const nnti_kalman *k, const nnti_covariance *c, int taking) {
    for (nnti_tile t = nnti_first_tile(k); t.width; nnti_next_tile(k, &t)) {
        for (size_t i = t.row; i < nnti_min(t.row + t.height, c->weights); i++) {
            for (size_t j = t.column; j < nnti_min(t.column + t.width, c->weights); j++) {
                nnti_real *own = k->stored + t.offset + (i - t.row) * t.width + j - t.column;
                if (taking) *own = -*nnti_covariance_at(c, i, j);
                else *nnti_covariance_at(c, i, j) = -*own;
                if (!taking && t.row != t.column) *nnti_covariance_at(c, j, i) = -*own;
            }
        }
    }
    for (size_t r = 0; r <= c->held; r++) {
        nnti_real *own = r < c->held ? k->u + r * k->ld : k->diagonal;
        nnti_real *other = r < c->held ? c->u + r * c->weights : c->variances;
        memcpy(taking ? own : other, taking ? other : own, c->weights * sizeof *own);
    }
}

NNTI_FN void nnti_kalman_give(const nnti_kalman *k, nnti_covariance *c, nnt_error *err) {
    c->held = k->held;
    c->q = k->q;
    if (!nnti_covariance_open(c, err)) nnti_kalman_transfer(k, c, 0);
}

NNTI_FN void nnti_kalman_take(nnti_kalman *k, nnti_covariance *c) {
    if (c->of_device || c->fresh > 0 || c->held >= k->most + NNTI_HELD_BACK) nnti_covariance_settle(c);
    k->held = c->held;
    k->q = c->q;
    nnti_kalman_transfer(k, c, 1);
}
