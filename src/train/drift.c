/* Looks for signs that undated rows are time steps. Rows held out at random then lie between training rows, and a net
 * can place them by inputs that wander, whether or not those explain anything. */
#include "train/trainer.h"

/* Of one column, over the first row of each group. A class counts as a difference of 1 from any other. */
enum {
    NNTI_NEIGHBOURS,
    NNTI_SUM,
    NNTI_SQUARES_OF_VALUES,
    NNTI_SQUARES_OF_STEPS,
    NNTI_RISES,
    NNTI_FALLS,
    NNTI_SERIAL_SUMS
};

static void nnti_sum_serially(const nnti_grouping *g, const nnti_binding *binding, size_t i, double *sums,
                              nnt_error *err) {
    const nnti_schema *schema = &binding->encoding->schema;
    const nnt_column *column = &schema->columns[i].view;
    const int classes = i >= schema->input_count && g->classes;
    double before = nnti_nan();
    size_t groups = 0;
    memset(sums, 0, NNTI_SERIAL_SUMS * sizeof *sums);
    if (!classes && (column->kind != NNT_KIND_NUMBER || !nnti_has_figures(column) || column->max <= column->min))
        return;
    for (size_t r = 0; r < g->first + g->own; r++) {
        if (g->group_of[r] < groups || (groups++, r < g->first)) continue;
        double x = classes ? (double)g->classes[r] : nnti_row(g->data, g->listed[r - g->first])[binding->columns[i]];
        if (nnti_is_nan(x)) continue;
        if (!classes) x = nnti_clamp((x / 2 - column->mean / 2) / (column->max / 2 - column->min / 2), -9, 9);
        if (!nnti_is_nan(before)) {
            sums[NNTI_NEIGHBOURS]++;
            sums[NNTI_SUM] += x;
            sums[NNTI_SQUARES_OF_VALUES] += x * x;
            sums[NNTI_SQUARES_OF_STEPS] += classes ? x != before : (x - before) * (x - before);
            sums[NNTI_RISES] += x > before;
            sums[NNTI_FALLS] += x < before;
        }
        before = x;
    }
    nnti_group_sum(g->data->group, sums, NNTI_SERIAL_SUMS, err);
}

/* The correlation of neighbours, by von Neumann's ratio. */
static double nnti_serial_correlation(const double *sums) {
    const double spread =
        sums[NNTI_SQUARES_OF_VALUES] - sums[NNTI_SUM] * sums[NNTI_SUM] / fmax(sums[NNTI_NEIGHBOURS], 1);
    return spread > 0 ? 1 - sums[NNTI_SQUARES_OF_STEPS] / (2 * spread) : 0;
}

/* A column that was sorted or swept moves one way nearly always. */
static int nnti_wanders(const double *sums) {
    return fmin(sums[NNTI_RISES], sums[NNTI_FALLS]) >= fmax(0.2 * (sums[NNTI_RISES] + sums[NNTI_FALLS]), 3);
}

NNTI_FN nnti_drift nnti_find_drift(const nnti_grouping *g, const nnti_binding *binding, nnt_error *err) {
    const nnti_encoding *encoding = binding->encoding;
    const size_t inputs = encoding->schema.input_count;
    nnti_drift drift = {0, 0, -1};
    double sums[NNTI_SERIAL_SUMS], mixed = 1; /* the chance that two rows differ in class */
    for (size_t k = 0; g->classes && k < encoding->output_units; k++)
        mixed -= pow(encoding->units[encoding->input_units + k].mean, 2);
    for (size_t k = 0; k < (g->classes ? 1 : encoding->schema.target_count); k++) {
        nnti_sum_serially(g, binding, inputs + k, sums, err);
        const double pairs = fmax(sums[NNTI_NEIGHBOURS], 1), changes = sums[NNTI_SQUARES_OF_STEPS];
        const double rho = g->classes ? 1 - changes / (pairs * fmax(mixed, 1e-9)) : nnti_serial_correlation(sums);
        if (!nnti_wanders(sums) || rho < fmax(0.6, 3 / sqrt(pairs)) ||
            (g->classes && changes < 2 * (double)g->class_count))
            continue;
        drift.in_targets = 1;
        drift.neighbour_score = fmax(drift.neighbour_score, g->classes ? 1 - changes / pairs : 2 * rho - 1);
    }
    for (size_t i = 0; drift.in_targets && !drift.in_inputs && i < inputs; i++) {
        nnti_sum_serially(g, binding, i, sums, err);
        drift.in_inputs = nnti_wanders(sums) && nnti_serial_correlation(sums) > 0.5;
    }
    return drift;
}

/* A net that interpolates between neighbours has at best half the error of taking the row before. One that does far
 * better has found something else, as in a table that was filled in one series of experiments after another. */
NNTI_FN int nnti_drift_flatters(const nnti_drift *drift, const nnt_score *s) {
    if (!s || !drift->in_targets) return 0;
    const double own = s->class_count ? s->accuracy : s->all.r2;
    if (nnti_is_nan(own) || own <= (s->class_count ? s->baseline_accuracy : 0.02)) return 0;
    return 1 - drift->neighbour_score < (drift->in_inputs ? 3 : 1.5) * (1 - own);
}
