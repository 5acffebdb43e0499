/* Charts as SVG inside a page. Their size does not grow with the number of points. */
#ifndef NNTI_CHART_H
#define NNTI_CHART_H

#include "export/writing.h"

/* It starts with `low` above `high`, and is stretched over the values. */
typedef struct nnti_axis {
    double low, high;
    int powers; /* the values are logarithms to base 10 */
} nnti_axis;

typedef struct nnti_chart {
    nnti_export *e;
    nnti_axis x, y;
    int width; /* of the plot, in pixels */
} nnti_chart;

enum {
    NNTI_CHART_WIDTH = 270,
    NNTI_CHART_HEIGHT = 210,
    NNTI_CHART_LEFT = 68,
    NNTI_CHART_TOP = 8,
    NNTI_DOT = 3 /* pixels across a cell of dots */
};

NNTI_INLINE nnti_chart nnti_chart_of(nnti_export *e, int width) {
    const nnti_chart chart = {e, {DBL_MAX, -DBL_MAX, 0}, {DBL_MAX, -DBL_MAX, 0}, width};
    return chart;
}

/* Here and below, a value that is not finite is passed over. */
NNTI_INLINE void nnti_axis_take(nnti_axis *axis, double value) {
    if (!nnti_is_finite(value)) return;
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
}

/* Opens a figure, and draws the axes. The caption may hold markup. */
NNTI_FN void nnti_chart_open(nnti_chart *chart, const char *caption, const char *across, const char *up);
NNTI_FN void nnti_chart_close(const nnti_chart *chart);

/* Each draws `count` points, in the style of that class. A line's x must not fall; without one it counts from 1. */
NNTI_FN void nnti_chart_line(const nnti_chart *chart, const char *style, const double *x, const double *y,
                             size_t count);
NNTI_FN void nnti_chart_dots(const nnti_chart *chart, const double *x, const double *y, size_t count);
NNTI_FN void nnti_chart_bars(const nnti_chart *chart, const double *edges, const double *heights, size_t count);

/* dynamic_charts.c. For the first so many targets. */
NNTI_FN void nnti_dynamic_charts(nnti_export *e, const nnti_test *test, size_t targets);

#endif
