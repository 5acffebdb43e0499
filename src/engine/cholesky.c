/* Blocked, threaded Cholesky factorisation, and what follows from the factors. */
#include "engine/cholesky.h"

NNTI_FN void nnti_triangle_put(const nnti_triangle *t, size_t row, double *values) {
    const size_t first = row / NNTI_STRIP, strips = nnti_strips(t->n);
    memset(values + first * NNTI_STRIP, 0, row % NNTI_STRIP * sizeof *values);
    memset(values + t->n + 1, 0, (strips * NNTI_STRIP - t->n - 1) * sizeof *values);
    for (size_t s = first; s < strips; s++)
        t->dense->narrow(nnti_strip_width(t, s), -1, values + s * NNTI_STRIP, nnti_triangle_at(t, row, s * NNTI_STRIP));
}

/* Adds U's strip r, transposed, times the rows of `strip` to that strip's tile r, from tile `first` down. */
static void nnti_update_tile(const nnti_triangle *t, size_t r, size_t first, char *strip, size_t width, int diagonal) {
    const size_t size = t->dense->size, line = NNTI_STRIP * size, height = nnti_tile_height(t, r);
    const size_t band = diagonal ? NNTI_STRIP / 2 : NNTI_STRIP; /* spares a quarter that lies below the diagonal */
    for (size_t q = first * NNTI_STRIP; q < r * NNTI_STRIP; q += NNTI_STRIP) {
        for (size_t i = 0; i < height; i += band) {
            const nnti_product p = {nnti_min(band, height - i),
                                    width - i,
                                    NNTI_STRIP,
                                    nnti_triangle_at(t, q, r * NNTI_STRIP + i),
                                    1,
                                    NNTI_STRIP,
                                    strip + q * line + i * size,
                                    NNTI_STRIP,
                                    strip + (r * NNTI_STRIP + i) * line + i * size,
                                    NNTI_STRIP,
                                    NULL,
                                    1,
                                    0};
            t->dense->product(&p);
        }
    }
}

/* By panels of a few rows, so that most of the work is products. */
static int nnti_eliminate_tile(const nnti_triangle *t, size_t r, const char *diagonal, char *tile, size_t width) {
    const size_t size = t->dense->size, height = nnti_tile_height(t, r), panel = nnti_max(t->dense->lanes, 8);
    for (size_t first = 0; first < height; first += panel) {
        const size_t rows = nnti_min(panel, height - first), skipped = tile == diagonal ? first : 0;
        char *own = tile + (first * NNTI_STRIP + skipped) * size;
        const nnti_product p = {rows,
                                width - skipped,
                                first,
                                diagonal + first * size,
                                1,
                                NNTI_STRIP,
                                tile + skipped * size,
                                NNTI_STRIP,
                                own,
                                NNTI_STRIP,
                                NULL,
                                1,
                                0};
        if (first) t->dense->product(&p);
        if (!t->dense->eliminate(rows, p.n, diagonal + first * (NNTI_STRIP + 1) * size, own,
                                 t->reciprocals + r * NNTI_STRIP + first))
            return 0;
    }
    return 1;
}

static int nnti_finish_tile(const nnti_triangle *t, size_t r, size_t first, char *strip, size_t width) {
    char *diagonal = nnti_triangle_at(t, r * NNTI_STRIP, r * NNTI_STRIP);
    char *tile = strip + r * NNTI_STRIP * NNTI_STRIP * t->dense->size;
    nnti_update_tile(t, r, first, strip, width, tile == diagonal);
    return nnti_eliminate_tile(t, r, diagonal, tile, width);
}

typedef struct nnti_factoring {
    const nnti_triangle *t;
    size_t row;         /* of tiles */
    size_t rank, ranks; /* that take the strips in turn */
    nnti_shared next;
    int sound;
} nnti_factoring;

/* Whoever finishes the first strip goes on to its diagonal tile, which the next row of tiles waits for. */
static void nnti_factor_part(void *context, size_t part, size_t parts) {
    nnti_factoring *f = (nnti_factoring *)context;
    const nnti_triangle *t = f->t;
    (void)part, (void)parts;
    for (size_t s; (s = f->row + 1 + (size_t)nnti_shared_add(&f->next, 1)) < nnti_strips(t->n);) {
        char *strip = nnti_triangle_at(t, 0, s * NNTI_STRIP);
        if (s % f->ranks != f->rank) continue;
        nnti_finish_tile(t, f->row, 0, strip, nnti_strip_width(t, s));
        if (s == f->row + 1) f->sound = nnti_finish_tile(t, s, 0, strip, nnti_strip_width(t, s));
    }
}

/* A finished strip goes to all ranks with its reciprocals, of which a first of zero tells of a failure. */
static void nnti_share_strip(nnti_factoring *f, size_t s, nnt_group *group, nnt_error *err) {
    const nnti_triangle *t = f->t;
    const size_t height = nnti_tile_height(t, s), first = s * NNTI_STRIP;
    if (!f->sound) t->reciprocals[first] = 0;
    nnti_group_broadcast(group, nnti_triangle_at(t, 0, first), (first + height) * NNTI_STRIP * t->dense->size,
                         (int)(s % f->ranks), err);
    nnti_group_broadcast(group, t->reciprocals + first, height * sizeof(double), (int)(s % f->ranks), err);
    f->sound = !err->status && (!height || t->reciprocals[first] > 0);
}

NNTI_FN int nnti_cholesky(const nnti_triangle *t, nnti_pool *pool, nnt_group *group, nnt_error *err) {
    nnti_factoring f = {t,
                        0,
                        (size_t)nnti_group_rank(group),
                        (size_t)nnti_group_size(group),
                        0,
                        nnti_finish_tile(t, 0, 0, t->strips, nnti_strip_width(t, 0))};
    if (group) nnti_share_strip(&f, 0, group, err);
    for (; f.sound && f.row + 1 < nnti_strips(t->n); f.row++) {
        f.next = 0;
        nnti_pool_run(pool, nnti_strips(t->n) - f.row - 1, nnti_factor_part, &f);
        if (group) nnti_share_strip(&f, f.row + 1, group, err);
    }
    return f.sound;
}

/* sums += y' times so many rows of U, in the strip of column `first`. */
static void nnti_add_factor_rows(const nnti_triangle *t, size_t row, size_t rows, size_t first, const char *y,
                                 char *sums) {
    const size_t width = nnti_strip_width(t, first / NNTI_STRIP);
    const nnti_product p = {
        1,    width, rows, y + row * t->dense->size, 0, 1, nnti_triangle_at(t, row, first), NNTI_STRIP, sums, 0,
        NULL, 1,     0};
    t->dense->product(&p);
}

/* Solves U'y = b a strip at a time, with U'y - b so far in `sums`. */
NNTI_FN void nnti_cholesky_renew(const nnti_triangle *t, const double *b) {
    const nnti_dense *dense = t->dense;
    char *sums = t->scratch, *y = sums + NNTI_STRIP * dense->size;
    for (size_t first = 0; first < t->n; first += NNTI_STRIP) {
        const size_t height = nnti_tile_height(t, first / NNTI_STRIP);
        memset(sums, 0, NNTI_STRIP * dense->size);
        dense->narrow(height, -1, b + first, sums);
        nnti_add_factor_rows(t, 0, first, first, y, sums);
        for (size_t i = first; i < first + height; i++) {
            const double value = -nnti_dense_get(dense, sums + (i - first) * dense->size) * t->reciprocals[i];
            nnti_dense_put(dense, y + i * dense->size, value);
            nnti_dense_put(dense, nnti_triangle_at(t, i, t->n), value);
            nnti_add_factor_rows(t, i, 1, first, y, sums);
        }
    }
}

/* The factorisation has turned b into y = U'^-1 b. With -1 after x, U x = y says that each whole row gives zero. */
NNTI_FN void nnti_cholesky_solve(const nnti_triangle *t, double *x) {
    const nnti_dense *dense = t->dense;
    const size_t strips = nnti_strips(t->n);
    memset(t->scratch, 0, strips * NNTI_STRIP * dense->size);
    memset(x, 0, t->n * sizeof *x);
    nnti_dense_put(dense, t->scratch + t->n * dense->size, -1);
    for (size_t s = strips; s--;) {
        const size_t first = s * NNTI_STRIP, width = nnti_strip_width(t, s);
        for (size_t i = first + nnti_tile_height(t, s); i--;) {
            x[i] -= dense->dot(width, nnti_triangle_at(t, i, first), t->scratch + first * dense->size);
            if (i >= first) nnti_dense_put(dense, t->scratch + i * dense->size, x[i] *= t->reciprocals[i]);
        }
    }
}

/* The trace of A^-1 is the sum of the squares of Y, where U'Y = I. Y is found a strip at a time. */
static void nnti_invert_part(void *context, size_t part, size_t parts) {
    nnti_factoring *f = (nnti_factoring *)context;
    const nnti_triangle *t = f->t;
    const size_t size = t->dense->size, line = NNTI_STRIP * size, strips = nnti_ceil_div(t->n, NNTI_STRIP);
    char *y = t->scratch + part * nnti_triangle_scratch(t->n) * size;
    (void)parts;
    for (size_t s; (s = (size_t)nnti_shared_add(&f->next, 1)) < strips;) {
        const size_t first = s * NNTI_STRIP, columns = nnti_tile_height(t, s);
        double sum = 0;
        memset(y + first * line, 0, (t->n - first) * line);
        for (size_t i = 0; i < columns; i++) nnti_dense_put(t->dense, y + (first + i) * line + i * size, -1);
        for (size_t r = s; r < strips; r++) {
            const char *tile = y + r * NNTI_STRIP * line;
            nnti_finish_tile(t, r, s, y, nnti_round_up(columns, t->dense->lanes));
            sum += t->dense->dot(nnti_tile_height(t, r) * NNTI_STRIP, tile, tile);
        }
        t->reciprocals[t->n + s] = sum;
    }
}

NNTI_FN double nnti_cholesky_inverse_trace(const nnti_triangle *t, nnti_pool *pool) {
    const size_t strips = nnti_ceil_div(t->n, NNTI_STRIP);
    nnti_factoring f = {t, 0, 0, 1, 0, 1};
    double trace = 0;
    nnti_pool_run(pool, strips, nnti_invert_part, &f);
    for (size_t s = 0; s < strips; s++) trace += t->reciprocals[t->n + s];
    return trace;
}
