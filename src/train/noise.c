/* Learning how the size of the errors varies. Their log variance is a sum of piecewise-linear functions, each of one
 * source. It is fitted under Student's t by boosting, and takes in a ramp only where the score test is clear. */
#include "train/noise.h"

#include <stdlib.h>

static const double NNTI_FREEDOM = 5;
enum { NNTI_PIECES = 6, NNTI_BOOSTS = 100 };

/* Between a source's quantiles. */
typedef struct nnti_pieces {
    size_t count;
    double edges[NNTI_PIECES + 1], weights[NNTI_PIECES];
    unsigned char taken[NNTI_PIECES][NNTI_PIECES]; /* whether the ramp from one piece to another is in the model */
    float *places;                                 /* of each row: its piece, and how far along that */
} nnti_pieces;

/* The slope of the log likelihood by the log variance, over its expected curvature. */
static double nnti_student_step(double ratio) {
    return ((NNTI_FREEDOM + 1) * ratio / (NNTI_FREEDOM + ratio) - 1) * (NNTI_FREEDOM + 3) / NNTI_FREEDOM;
}

static void nnti_centre_ratios(double *ratios, size_t n, int turns) {
    while (turns--) {
        double step = 0;
        for (size_t r = 0; r < n; r++) step += nnti_student_step(ratios[r]) / (double)n;
        const double factor = exp(-nnti_clamp(step, -2, 2));
        for (size_t r = 0; r < n; r++) ratios[r] *= factor;
    }
}

/* Returns the variance that suits the squares, which become ratios to it. */
static double nnti_fit_level(double *squares, size_t n, double *scratch) {
    memcpy(scratch, squares, n * sizeof *scratch);
    double before = DBL_MIN, after = DBL_MIN;
    for (size_t r = 0; r < n; r++) before += squares[r];
    const double first = fmax(2 * nnti_median(scratch, n), 1e-12 * before / (double)n + 1e-30);
    for (size_t r = 0; r < n; r++) squares[r] /= first;
    nnti_centre_ratios(squares, n, 4);
    for (size_t r = 0; r < n; r++) after += squares[r];
    return before / after;
}

NNTI_FN double nnti_student_loss(double *squares, size_t n) {
    double loss = (double)n * log(nnti_fit_level(squares, n, squares + n)) / 2;
    for (size_t r = 0; r < n; r++) loss += (NNTI_FREEDOM + 1) * log1p(squares[r] / NNTI_FREEDOM) / 2;
    return loss;
}

static void nnti_cut_pieces(nnti_pieces *p, const double *values, size_t stride, size_t n, double *sorted) {
    static const double shares[] = {0.005, 0.125, 0.25, 0.5, 0.75, 0.875, 0.995};
    const size_t count = nnti_min(n, 512);
    for (size_t i = 0; i < count; i++) sorted[i] = values[i * n / count * stride];
    qsort(sorted, count, sizeof *sorted, nnti_compare_doubles);
    for (size_t i = 0; i <= NNTI_PIECES; i++) {
        const double edge = sorted[(size_t)(shares[i] * (double)count)];
        if (!i || edge > p->edges[p->count] + 1e-4 * (1 + fabs(edge))) p->edges[p->count += i > 0] = edge;
    }
    for (size_t r = 0, b = 0; p->count && r < n; r++, b = 0) {
        while (b + 1 < p->count && values[r * stride] > p->edges[b + 1]) b++;
        p->places[r] =
            (float)((double)b +
                    nnti_clamp((values[r * stride] - p->edges[b]) / (p->edges[b + 1] - p->edges[b]), 0, 0.9999));
    }
}

typedef struct nnti_boost {
    nnti_pieces *pieces;
    size_t first, last;
    double step, merit;
} nnti_boost;

/* A new ramp must pass the threshold, and one that is in the model must be worth a step. */
static void nnti_seek_boost(nnti_pieces *p, const double *steps, size_t n, double threshold, nnti_boost *best) {
    double sums[NNTI_PIECES][5] = {{0}}; /* of 1, of the way along and its square, of the step, and of both's product */
    for (size_t r = 0; r < n; r++) {
        double *sum = sums[(int)p->places[r]];
        const double along = (double)(p->places[r] - (float)(int)p->places[r]);
        sum[0]++, sum[1] += along, sum[2] += along * along, sum[3] += steps[r], sum[4] += steps[r] * along;
    }
    for (size_t first = 0; first < p->count; first++) {
        for (size_t last = first; last < p->count; last++) {
            double total = 0, squares = 0, product = 0, all = 0;
            for (size_t b = 0; b < p->count; b++) {
                const double base = nnti_clamp((double)b - (double)first, 0, (double)(last + 1 - first)),
                             rises = b >= first && b <= last;
                total += base * sums[b][0] + rises * sums[b][1];
                squares += base * base * sums[b][0] + rises * (2 * base * sums[b][1] + sums[b][2]);
                product += base * sums[b][3] + rises * sums[b][4];
                all += sums[b][3];
            }
            product -= total * all / (double)n;
            const double step = product / fmax(squares - total * total / (double)n, 1e-3);
            const double merit = step * product * NNTI_FREEDOM / (2 * NNTI_FREEDOM + 6);
            const nnti_boost boost = {p, first, last, 0.7 * step, merit};
            if (merit > fmax(best->merit, p->taken[first][last] ? 0.2 : threshold)) *best = boost;
        }
    }
}

NNTI_FN void nnti_fit_noise(const nnti_noise_rows *rows, double *squares, size_t output, nnti_buffer *ramps,
                            nnt_error *err) {
    const size_t n = rows->count;
    nnti_pieces *pieces = NNTI_NEW(nnti_pieces, rows->source_count, err);
    float *places = NNTI_NEW(float, nnti_mul(n, rows->source_count), err);
    double *steps = squares + n;
    const double threshold = (7 + 2 * log((double)rows->source_count)) / rows->independent;
    for (size_t s = 0; pieces && places && s < rows->source_count; s++) {
        pieces[s].places = places + s * n;
        nnti_cut_pieces(&pieces[s], rows->values + rows->sources[s], rows->stride, n, steps);
    }
    nnti_fit_level(squares, n, steps);
    for (size_t turn = 0; pieces && places && turn < NNTI_BOOSTS; turn++) {
        nnti_boost best = {NULL, 0, 0, 0, 0};
        for (size_t r = 0; r < n; r++) steps[r] = nnti_student_step(squares[r]);
        for (size_t s = 0; s < rows->source_count; s++)
            if (pieces[s].count) nnti_seek_boost(&pieces[s], steps, n, threshold, &best);
        if (!best.pieces) break;
        const double length = (double)(best.last + 1 - best.first),
                     step = nnti_clamp(best.step, -2 / length, 2 / length);
        best.pieces->taken[best.first][best.last] = 1;
        for (size_t b = best.first; b <= best.last; b++) best.pieces->weights[b] += step;
        for (size_t r = 0; r < n; r++)
            squares[r] *=
                exp(step * (length / 2 - nnti_clamp((double)best.pieces->places[r] - (double)best.first, 0, length)));
        nnti_centre_ratios(squares, n, 2);
    }
    for (size_t s = 0; pieces && s < rows->source_count; s++) {
        for (size_t b = 0; b < pieces[s].count; b++) {
            const double *edges = pieces[s].edges + b;
            const nnti_variance_ramp ramp = {output, rows->sources[s], *edges, 1 / (edges[1] - *edges),
                                             pieces[s].weights[b]};
            if (ramp.weight != 0) nnti_buffer_add(ramps, &ramp, sizeof ramp, err);
        }
    }
    nnti_free(pieces);
    nnti_free(places);
}
