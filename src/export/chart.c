/* Draws the axes, lines, dots and bars of a chart, as SVG. */
#include "export/chart.h"

static int nnti_pixel(const nnti_axis *axis, double value, int length) {
    return (int)(nnti_clamp((value / 2 - axis->low / 2) / (axis->high / 2 - axis->low / 2), 0, 1) * length + 0.5);
}

static int nnti_across(const nnti_chart *c, double x) { return NNTI_CHART_LEFT + nnti_pixel(&c->x, x, c->width); }

static int nnti_down(const nnti_chart *c, double y) {
    return NNTI_CHART_TOP + NNTI_CHART_HEIGHT - nnti_pixel(&c->y, y, NNTI_CHART_HEIGHT);
}

/* Leaves a margin, and some room where all values are the same. */
static void nnti_axis_pad(nnti_axis *axis) {
    if (axis->low > axis->high) axis->low = axis->high = 0;
    const double size = fmax(fabs(axis->low), fabs(axis->high));
    const double pad = axis->high > axis->low ? fmax(axis->high / 40 - axis->low / 40, fmax(1e-12 * size, 1e-300))
                                              : fmax(size / 100, 1);
    axis->low = fmax(axis->low - pad, -DBL_MAX);
    axis->high = fmin(axis->high + pad, DBL_MAX);
}

/* Ticks lie 1, 2 or 5 times a power of ten apart. On an axis of powers that goes for their exponents; over a few
 * decades they are such numbers themselves, and within one they are as on a plain axis. */
static void nnti_draw_ticks(const nnti_chart *c, const nnti_axis *axis, int most) {
    const double span = axis->high / 2 - axis->low / 2;
    const int narrow = axis->powers && span < 0.5, thirds = axis->powers && !narrow && span < most / 6.0;
    const double low = narrow ? pow(10, axis->low) : axis->low, high = narrow ? pow(10, axis->high) : axis->high;
    const double rough = high / most - low / most, power = pow(10, floor(log10(rough)));
    const double step = fmax(power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2), axis->powers && !narrow);
    for (int i = 0; i <= most + 3; i++) {
        double at = (ceil(low / step) + i) * step + 0.0;
        if (narrow) at = log10(at);
        if (thirds) at = floor(low) + floor(i / 3.0) + log10(i % 3 == 2 ? 5 : 1 + i % 3);
        if (!nnti_is_finite(at) || at < axis->low || at > axis->high) continue;
        if (axis->powers && fabs(at) > DBL_MAX_10_EXP) continue;
        const int x = nnti_across(c, at), y = nnti_down(c, at);
        char label[32];
        nnti_format(label, sizeof label, axis->powers ? "%.9g" : "%.13g", axis->powers ? pow(10, at) : at);
        if (axis == &c->x)
            nnti_write(c->e, "<path class=g d='M%d %dv%d'/><text x=%d y=%d>%s</text>", x, NNTI_CHART_TOP,
                       NNTI_CHART_HEIGHT, x, NNTI_CHART_TOP + NNTI_CHART_HEIGHT + 15, label);
        else
            nnti_write(c->e, "<path class=g d='M%d %dh%d'/><text class=r x=%d y=%d>%s</text>", NNTI_CHART_LEFT, y,
                       c->width, NNTI_CHART_LEFT - 5, y + 4, label);
    }
}

NNTI_FN void nnti_chart_open(nnti_chart *c, const char *caption, const char *across, const char *up) {
    const int width = NNTI_CHART_LEFT + c->width + 16, height = NNTI_CHART_TOP + NNTI_CHART_HEIGHT + 38;
    nnti_axis_pad(&c->x);
    nnti_axis_pad(&c->y);
    nnti_write(c->e, "<figure><figcaption>%s</figcaption>\n", caption);
    nnti_write(c->e, "<svg role=img width=%d viewBox='0 0 %d %d'>", width, width, height);
    nnti_draw_ticks(c, &c->x, (int)fmin(c->width / 45.0, 12));
    nnti_draw_ticks(c, &c->y, 7);
    nnti_write(c->e, "<text x=%d y=%d>%s</text>", NNTI_CHART_LEFT + c->width / 2, height - 5, across);
    nnti_write(c->e, "<text transform='translate(11 %d) rotate(-90)'>%s</text>\n",
               NNTI_CHART_TOP + NNTI_CHART_HEIGHT / 2, up);
}

NNTI_FN void nnti_chart_close(const nnti_chart *c) { nnti_write(c->e, "</svg></figure>\n"); }

/* Points in one column of pixels become a stroke from their lowest to their highest. */
NNTI_FN void nnti_chart_line(const nnti_chart *c, const char *style, const double *x, const double *y, size_t count) {
    int column = -1, low = 0, high = 0, last = 0;
    nnti_write(c->e, "<path class=%s d='", style);
    for (size_t i = 0; i <= count; i++) {
        if (i < count && !nnti_is_finite(y[i])) continue;
        const int at = i < count ? nnti_across(c, x ? x[i] : (double)(i + 1)) : -2;
        if (at != column && low < high) nnti_write(c->e, "V%dV%dV%d", low, high, last);
        if (i == count) break;
        last = nnti_down(c, y[i]);
        if (at != column) nnti_write(c->e, column < 0 ? "M%d %dh0" : "L%d %d", at, low = high = last);
        low = last < low ? last : low;
        high = last > high ? last : high;
        column = at;
    }
    nnti_write(c->e, "'/>\n");
}

/* A dot stands for all the points in its cell, and is darker for more. So every outlier shows. */
NNTI_FN void nnti_chart_dots(const nnti_chart *c, const double *x, const double *y, size_t count) {
    const size_t ld = (size_t)(NNTI_CHART_LEFT + c->width) / NNTI_DOT + 1,
                 rows = (NNTI_CHART_TOP + NNTI_CHART_HEIGHT) / NNTI_DOT + 1;
    struct nnti_cell {
        double points;
        int x, y;
    } *cells = NNTI_NEW(struct nnti_cell, ld * rows, c->e->err);
    double most = 16;
    for (size_t i = 0; cells && i < count; i++) {
        if (!nnti_is_finite(x[i]) || !nnti_is_finite(y[i])) continue;
        const int across = nnti_across(c, x[i]), down = nnti_down(c, y[i]);
        struct nnti_cell *cell = &cells[(size_t)(down / NNTI_DOT) * ld + (size_t)(across / NNTI_DOT)];
        most = fmax(most, ++cell->points);
        cell->x = across;
        cell->y = down;
    }
    for (int shade = 0; cells && shade < 4; shade++) {
        nnti_write(c->e, "<path class=d opacity=%g d='", (most > 100 ? 0.3 : 0.55) * (1 - shade / 3.0) + shade / 3.0);
        for (const struct nnti_cell *cell = cells; cell < cells + ld * rows; cell++)
            if (cell->points > 0 && (int)(3.99 * log(cell->points) / log(most)) == shade)
                nnti_write(c->e, "M%d %dh0", cell->x, cell->y);
        nnti_write(c->e, "'/>\n");
    }
    nnti_free(cells);
}

NNTI_FN void nnti_chart_bars(const nnti_chart *c, const double *edges, const double *heights, size_t count) {
    const int base = nnti_down(c, 0);
    nnti_write(c->e, "<path class=f d='");
    for (size_t i = 0; i < count; i++) {
        const int top = nnti_down(c, heights[i]);
        if (heights[i] > 0)
            nnti_write(c->e, "M%d %dV%dH%dV%d", nnti_across(c, edges[i]), base, top - (top == base),
                       nnti_across(c, edges[i + 1]) - 1, base);
    }
    nnti_write(c->e, "'/>\n");
}
