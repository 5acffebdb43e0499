/* The page that shows how a model does: HTML with no script, and nothing to fetch. */
#include "export/chart.h"
#include "io/file.h"
#include "model/runner.h"

enum { NNTI_SHOWN_TARGETS = 6, NNTI_SHOWN_CLASSES = 24, NNTI_SHOWN_ROWS = 20, NNTI_BINS = 35 };

static const char nnti_page_style[] =
    "<style>\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:#1f2630;background:#fff;max-width:1080px;margin:2em auto;padding:0 "
    "1em}\n"
    "h1{font-size:1.6em;margin:0}h2{font-size:1.15em;margin:1.5em 0 .4em;border-bottom:1px solid #d8dde3}\n"
    "h1,h2,p,pre{overflow-wrap:anywhere}p{margin:.3em 0;color:#556}\n"
    "table{border-collapse:collapse;display:block;overflow-x:auto;font-variant-numeric:tabular-nums}\n"
    "td,th{padding:2px "
    "10px;text-align:right;white-space:nowrap;max-width:22em;overflow:hidden;text-overflow:ellipsis}\n"
    "td:first-child,th:first-child{text-align:left}th{font-weight:600}\n"
    "pre{background:#f3f5f7;padding:.8em;white-space:pre-wrap}.s{display:flex;flex-wrap:wrap;column-gap:2.5em}.s>*{max-"
    "width:100%}\n"
    "figure{display:inline-block;margin:.3em "
    "0;vertical-align:top;max-width:100%}figcaption{margin-left:68px}svg{max-width:100%}\n"
    "text{font-size:11px;fill:#556;text-anchor:middle}.r{text-anchor:end}path{fill:none;stroke-linecap:round;stroke-"
    "linejoin:round}\n"
    ".g{stroke:#e4e8ec}.k{stroke:#556;stroke-dasharray:4 4}.a,.d{stroke:#1769aa;color:#1769aa}.d{stroke-width:4}\n"
    ".b{stroke:#d95f02;color:#d95f02}path.a,path.b{opacity:.8}.f{fill:#1769aa}td div{height:.8em;background:#1769aa}\n"
    "</style>\n";

typedef struct nnti_page {
    nnti_export e;
    nnti_test test;
    nnt_page_options options;
    const nnt_score *score;
    size_t shown, count; /* targets that get charts; their rows so far */
    double *points;      /* for each of those targets, a column of measured values and one of predictions */
} nnti_page;

static void nnti_page_element(nnti_export *e, const char *tag, const char *text) {
    nnti_write(e, "<%s>", tag);
    nnti_write_html(e, text);
    nnti_write(e, "</%s>\n", tag);
}

static void nnti_page_nets(nnti_export *e) {
    const nnt_model *model = e->model;
    const nnti_net *net = &model->members[0].net;
    nnti_write(e, "<p>%zu net%s of ", model->info.nets, model->info.nets > 1 ? "s" : "");
    for (size_t l = 0; l < net->layer_count && l < 12 + net->embeddings; l += l ? 1 : 1 + net->embeddings)
        nnti_write(e, "%s%zu", l ? "-" : "", net->layers[l].view.units);
    nnti_write(e, "%s units, with %zu weights", net->layer_count > 12 + net->embeddings ? "-..." : "",
               model->info.weights);
    if (net->max_delay) nnti_write(e, " and delays up to %zu", model->info.longest_delay);
}

static void nnti_page_summary(nnti_page *p) {
    nnti_export *e = &p->e;
    const nnt_model *model = e->model;
    if (model->info.each) nnti_write(e, "<p>A model for each ");
    if (model->info.each) nnti_write_html(e, model->info.each);
    else nnti_page_nets(e);
    nnti_write(e, ". ");
    if (model->report.rows) {
        nnti_write(e, "Trained on %zu rows by ", model->report.rows);
        nnti_write_html(e, model->report.algorithm);
        nnti_write(e, ": ");
        nnti_write_html(e, model->report.stop_reason);
        nnti_write(e, ". ");
    }
    nnti_write(e, "The charts show the ");
    nnti_write_html(e, p->options.rows_label);
    nnti_write(e, ".</p>\n");
}

/* Of the figures of nnt_figures, in their order. */
static int nnti_page_shows(const nnti_page *p, size_t figure) {
    const nnt_model_info *info = &p->e.model->info;
    return info->classes ? figure > 3 : figure < 3 || (figure == 3 && info->feedback);
}

static void nnti_page_figures(nnti_page *p, const nnt_figures *f, const nnt_figures *spread) {
    double x[6], plus[6] = {0};
    memcpy(x, f, sizeof x);
    if (spread) memcpy(plus, spread, sizeof plus);
    for (size_t i = 0; i < NNTI_COUNT(x); i++) {
        if (!nnti_page_shows(p, i)) continue;
        nnti_write(&p->e, "<td>");
        if (nnti_is_finite(x[i])) nnti_write(&p->e, i == 4 ? "%.4g%%" : "%.4g", i == 4 ? 100 * x[i] : x[i]);
        if (spread && nnti_is_finite(plus[i])) nnti_write(&p->e, " &plusmn; %.2g", i == 4 ? 100 * plus[i] : plus[i]);
    }
    nnti_write(&p->e, "\n");
}

static void nnti_page_scores(nnti_page *p) {
    static const char *const headings[] = {"RMSE", "MAE", "R&sup2;", "RMSE, one step", "Accuracy", "Cross-entropy"};
    nnti_export *e = &p->e;
    const nnt_score *scores[] = {e->model->report.train, e->model->report.validation, p->score};
    const char *names[] = {"training", "validation", p->options.rows_label};
    nnti_write(e, "<h2>Errors</h2>\n<table><tr><th><th>Rows");
    for (size_t i = 0; i < NNTI_COUNT(headings); i++)
        if (nnti_page_shows(p, i)) nnti_write(e, "<th>%s", headings[i]);
    for (size_t i = 0; i < NNTI_COUNT(scores); i++) {
        const nnt_score *s = scores[i];
        if (!s) continue;
        const nnt_figures figures = nnti_figures_of(s);
        nnti_write(e, "<tr>");
        nnti_page_element(e, "td", names[i]);
        nnti_write(e, "<td>%zu", s->rows);
        nnti_page_figures(p, &figures, NULL);
    }
    if (p->options.folds) {
        nnti_write(e, "<tr><td>%zu folds<td>", p->options.folds->count);
        nnti_page_figures(p, &p->options.folds->mean, &p->options.folds->deviation);
    }
    nnti_write(e, "</table>\n");
    if (*e->model->report.warnings) nnti_page_element(e, "pre", e->model->report.warnings);
}

/* The place of the largest value, which then counts for nothing. NNTI_NONE once all have been taken. */
static size_t nnti_take_largest(double *values, size_t count, double *value) {
    const size_t best = nnti_largest(values, count);
    *value = values[best];
    values[best] = -1;
    return *value < 0 ? NNTI_NONE : best;
}

static void nnti_page_importance(nnti_page *p) {
    nnti_export *e = &p->e;
    const size_t inputs = e->model->info.inputs;
    double *importance = inputs ? NNTI_NEW(double, inputs, e->err) : NULL, share, most = DBL_MIN;
    if (importance && !nnt_importance(p->test.runner, p->test.binding->data, importance, inputs, e->err)) {
        nnti_write(
            e,
            "<div><h2>Importance of the inputs</h2>\n<p>The share of the predictions' variance that depends on each");
        if (inputs > NNTI_SHOWN_ROWS) nnti_write(e, ": the first %d of %zu", NNTI_SHOWN_ROWS, inputs);
        nnti_write(e, ".</p>\n<table>");
        for (size_t n = 0, i; n < NNTI_SHOWN_ROWS && (i = nnti_take_largest(importance, inputs, &share)) != NNTI_NONE;
             n++) {
            most = fmax(most, share);
            nnti_write(e, "<tr>");
            nnti_page_element(e, "td", nnt_model_input(e->model, i)->name);
            nnti_write(e, "<td>%g%%<td><div style='width:%gpx'></div>", floor(1000 * share + 0.5) / 10,
                       ceil(180 * (share / most)));
        }
        nnti_write(e, "</table></div>\n");
    }
    nnti_free(importance);
}

static void nnti_page_curves(nnti_page *p) {
    const nnt_model *model = p->e.model;
    nnti_chart chart = nnti_chart_of(&p->e, 3 * NNTI_CHART_WIDTH / 2);
    double x[NNTI_CURVE_POINTS], y[NNTI_CURVE_POINTS];
    chart.x.powers = chart.y.powers = 1;
    if (!model->curve_count) return;
    nnti_write(&p->e, "<div><h2>Learning curves</h2>\n");
    for (int draws = 0; draws < 2; draws++) {
        if (draws)
            nnti_chart_open(&chart,
                            model->report.validation
                                ? "<b class=a>training</b> and <b class=b>validation</b> loss of each net"
                                : "<b class=a>training</b> loss of each net",
                            "epoch", "loss");
        for (size_t line = 0; line < 2 * model->curve_count; line++) {
            const nnti_curve *curve = &model->curves[line / 2];
            for (size_t i = 0; i < curve->count; i++) {
                x[i] = log10(fmax((double)curve->points[i].epoch, 1));
                y[i] = log10(line % 2 ? curve->points[i].validation : curve->points[i].train);
                if (!draws) nnti_axis_take(&chart.x, x[i]);
                if (!draws) nnti_axis_take(&chart.y, y[i]);
            }
            if (draws) nnti_chart_line(&chart, line % 2 ? "b" : "a", x, y, curve->count);
        }
    }
    nnti_chart_close(&chart);
    nnti_write(&p->e, "</div>\n");
}

static void nnti_page_trace(nnti_page *p, const double *measured, const double *predicted, nnti_axis range) {
    nnti_chart chart = nnti_chart_of(&p->e, 3 * NNTI_CHART_WIDTH + 168);
    chart.y = range;
    nnti_axis_take(&chart.x, 1);
    nnti_axis_take(&chart.x, (double)p->count);
    nnti_chart_open(&chart,
                    p->test.runner->one_step && p->e.model->info.feedback
                        ? "<b class=a>measured</b>, and <b class=b>predicted one step ahead</b>"
                        : "<b class=a>measured</b>, and the <b class=b>free run</b>",
                    "scored time step", "");
    nnti_chart_line(&chart, "a", NULL, measured, p->count);
    nnti_chart_line(&chart, "b", NULL, predicted, p->count);
    nnti_chart_close(&chart);
}

static void nnti_page_scatter(nnti_chart chart, const char *caption, const char *up, int diagonal, const double *x,
                              const double *y, size_t count) {
    const double ends[] = {chart.x.low, chart.x.high}, zeros[] = {0, 0};
    nnti_chart_open(&chart, caption, "predicted", up);
    nnti_chart_dots(&chart, x, y, count);
    nnti_chart_line(&chart, "k", ends, diagonal ? ends : zeros, 2);
    nnti_chart_close(&chart);
}

static void nnti_page_histogram(nnti_page *p, const double *residuals, nnti_axis range) {
    nnti_chart chart = nnti_chart_of(&p->e, NNTI_CHART_WIDTH);
    const double width = fmax(range.high / (double)NNTI_BINS - range.low / (double)NNTI_BINS, DBL_MIN);
    double edges[NNTI_BINS + 1], heights[NNTI_BINS] = {0};
    chart.x = range;
    for (size_t i = 0; i <= NNTI_BINS; i++) edges[i] = range.low + (double)i * width;
    nnti_axis_take(&chart.y, 0);
    for (size_t i = 0; i < p->count; i++)
        if (nnti_is_finite(residuals[i]))
            nnti_axis_take(&chart.y,
                           ++heights[(size_t)nnti_clamp(residuals[i] / width - range.low / width, 0, NNTI_BINS - 1)]);
    nnti_chart_open(&chart, "Their distribution", "measured less predicted", "rows");
    nnti_chart_bars(&chart, edges, heights, NNTI_BINS);
    nnti_chart_close(&chart);
}

static void nnti_page_target(nnti_page *p, size_t k) {
    double *y = p->points + 2 * k * p->test.count;
    const double *predicted = y + p->test.count;
    const nnt_target_score *errors = &p->score->targets[k];
    nnti_chart chart = nnti_chart_of(&p->e, NNTI_CHART_WIDTH), residuals = chart;
    nnti_page_element(&p->e, "h2", nnt_model_target(p->e.model, k)->name);
    if (p->shown > 1 && errors->count) nnti_write(&p->e, "<p>RMSE %.4g, MAE %.4g.</p>\n", errors->rmse, errors->mae);
    for (size_t i = 0; i < p->count; i++) {
        nnti_axis_take(&chart.x, y[i]);
        nnti_axis_take(&chart.x, predicted[i]);
    }
    chart.y = chart.x;
    if (p->e.model->info.longest_delay) nnti_page_trace(p, y, predicted, chart.y);
    nnti_page_scatter(chart, "Predicted against measured", "measured", 1, predicted, y, p->count);
    nnti_axis_take(&residuals.y, 0);
    for (size_t i = 0; i < p->count; i++) {
        nnti_axis_take(&residuals.x, predicted[i]);
        nnti_axis_take(&residuals.y, y[i] -= predicted[i]);
    }
    nnti_page_scatter(residuals, "Residuals", "measured less predicted", 0, predicted, y, p->count);
    nnti_page_histogram(p, y, residuals.y);
}

static void nnti_page_take_row(void *context, double weight, const double *targets, const double *result) {
    nnti_page *p = (nnti_page *)context;
    (void)weight;
    for (size_t k = 0; k < p->shown; k++) {
        p->points[2 * k * p->test.count + p->count] = targets[k];
        p->points[(2 * k + 1) * p->test.count + p->count] = result[k];
    }
    p->count++;
}

static void nnti_page_targets(nnti_page *p) {
    const size_t targets = p->e.model->info.targets;
    p->shown = nnti_min(targets, NNTI_SHOWN_TARGETS);
    p->points = NNTI_NEW(double, nnti_mul(2 * p->shown, p->test.count), p->e.err);
    if (p->points) nnti_visit_test(&p->test, nnti_page_take_row, p, p->e.err);
    for (size_t k = 0; p->points && k < p->shown; k++) nnti_page_target(p, k);
    if (p->e.model->info.longest_delay) nnti_dynamic_charts(&p->e, &p->test, p->shown);
    if (targets > p->shown) nnti_write(&p->e, "<p>These are the first %zu of %zu targets.</p>\n", p->shown, targets);
    nnti_free(p->points);
}

static void nnti_page_matrix(nnti_page *p, const char *const *names, size_t classes) {
    nnti_export *e = &p->e;
    nnti_write(e, "<h2>Confusion matrix</h2>\n<table><tr><th>true \\ predicted");
    for (size_t j = 0; j < classes; j++) nnti_page_element(e, "th", names[j]);
    for (size_t i = 0; i < classes; i++) {
        const size_t *row = p->score->confusion + i * classes;
        double total = 0;
        for (size_t j = 0; j < classes; j++) total += (double)row[j];
        nnti_write(e, "<tr>");
        nnti_page_element(e, "th", names[i]);
        for (size_t j = 0; j < classes; j++) {
            if (!row[j]) nnti_write(e, "<td>&middot;");
            else
                nnti_write(e, "<td style='background:rgba(%s,%.2g)'>%zu", i == j ? "23,105,170" : "217,95,2",
                           0.1 + 0.4 * sqrt((double)row[j] / total), row[j]);
        }
    }
    nnti_write(e, "</table>\n");
}

/* In place of a matrix too large to read. */
static void nnti_page_confusions(nnti_page *p, const char *const *names, size_t classes) {
    nnti_export *e = &p->e;
    double *cells = NNTI_NEW(double, classes *classes, e->err), rows = 0;
    for (size_t i = 0; cells && i < classes * classes; i++)
        cells[i] = i % (classes + 1) ? (double)p->score->confusion[i] : 0;
    nnti_write(e, "<h2>The commonest confusions</h2>\n<table><tr><th>True<th>Predicted<th>Rows");
    for (size_t n = 0; cells && n < NNTI_SHOWN_ROWS; n++) {
        const size_t i = nnti_take_largest(cells, classes * classes, &rows);
        if (rows <= 0) break;
        nnti_write(e, "<tr>");
        nnti_page_element(e, "td", names[i / classes]);
        nnti_page_element(e, "td", names[i % classes]);
        nnti_write(e, "<td>%.15g", rows);
    }
    nnti_write(e, "</table>\n");
    nnti_free(cells);
}

/* The share of the true values, or of the true classes, that lie within their intervals. NaN without any. */
static double nnti_page_coverage_at(const nnti_page *p, const nnt_data *data, const nnt_intervals *bounds,
                                    double *targets) {
    const nnti_binding *binding = p->test.binding;
    const nnt_model_info *info = &p->e.model->info;
    nnt_error cause = *p->e.err;
    double inside = 0, all = 0;
    nnt_predict_intervals_data(p->test.runner, data, bounds, &cause);
    if (cause.status == NNT_ERROR_MEMORY) *p->e.err = cause;
    for (size_t r = 0, age = 0; !cause.status && r < p->test.count; r++) {
        const size_t row = nnti_given_row(binding, r);
        age = nnti_starts_record(binding->data, r) ? 0 : age + 1;
        if (row == NNTI_NONE || age < p->test.runner->warmup || !nnti_binding_targets(binding, r, targets)) continue;
        const double *low = bounds->low + row * info->outputs, *high = bounds->high + row * info->outputs;
        for (size_t k = 0; k < info->targets && !nnti_is_nan(*low); k++) {
            if (nnti_is_nan(targets[k])) continue;
            all++;
            inside += info->classes ? *targets >= 0 && high[(size_t)*targets] > 0
                                    : targets[k] >= low[k] && targets[k] <= high[k];
        }
    }
    return all > 0 ? 100 * inside / all : nnti_nan();
}

static void nnti_page_coverage(nnti_page *p, const nnt_data *data) {
    const double levels[] = {20, 50, 70, 80, 90, 95, 99}, ends[] = {0, 100};
    const size_t outputs = p->e.model->info.outputs, size = nnti_mul(data->info.rows, outputs);
    double shares[NNTI_COUNT(levels)],
        *values = p->e.model->quantiles ? NNTI_NEW(double, 2 * size + outputs, p->e.err) : NULL;
    nnti_chart chart = nnti_chart_of(&p->e, NNTI_CHART_WIDTH);
    if (!values) return;
    for (size_t i = 0; i < NNTI_COUNT(levels); i++) {
        const nnt_intervals bounds = {levels[i] / 100, outputs, values, values + size, NULL};
        shares[i] = nnti_page_coverage_at(p, data, &bounds, values + 2 * size);
    }
    chart.x.low = chart.y.low = 0;
    chart.x.high = chart.y.high = 100;
    nnti_write(&p->e, "<div><h2>Coverage of the intervals</h2>\n");
    nnti_chart_open(&chart, "Rows inside, against the level", "level, %", "inside, %");
    nnti_chart_line(&chart, "k", ends, ends, 2);
    nnti_chart_line(&chart, "a", levels, shares, NNTI_COUNT(levels));
    nnti_chart_close(&chart);
    nnti_write(&p->e, "</div>\n");
    nnti_free(values);
}

static void nnti_page_write(nnti_page *p, const nnt_data *data) {
    nnti_export *e = &p->e;
    const size_t classes = e->model->info.classes;
    const char *const *names = nnt_model_target(e->model, 0)->categories;
    nnti_write(
        e,
        "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport content='width=device-width'>\n");
    nnti_page_element(e, "title", p->options.title);
    nnti_buffer_add(&e->out, nnti_page_style, sizeof nnti_page_style - 1, e->err);
    nnti_page_element(e, "h1", p->options.title);
    nnti_page_summary(p);
    nnti_page_scores(p);
    if (!classes) nnti_page_targets(p);
    else (classes > NNTI_SHOWN_CLASSES ? nnti_page_confusions : nnti_page_matrix)(p, names, classes);
    nnti_write(e, "<div class=s>");
    nnti_page_curves(p);
    nnti_page_coverage(p, data);
    nnti_page_importance(p);
    nnti_write(e, "</div>\n");
    if (p->options.command) nnti_write(e, "<h2>To repeat this</h2>\n");
    if (p->options.command) nnti_page_element(e, "pre", p->options.command);
    if (*e->model->report.settings) nnti_write(e, "<h2>Settings</h2>\n");
    if (*e->model->report.settings) nnti_page_element(e, "pre", e->model->report.settings);
    nnti_write(e, "<p>Made by nntrain %s.</p>\n</html>\n", NNT_VERSION);
}

static nnti_buffer nnti_page_of(const nnt_runner *runner, const nnt_data *data, const nnt_page_options *options,
                                nnt_error *err) {
    nnti_binding binding;
    nnti_page p;
    memset(&p, 0, sizeof p);
    if (!nnti_given(runner, "runner", err) || !nnti_given(data, "data", err)) return p.e.out;
    if (options) p.options = *options;
    if (!p.options.title) p.options.title = nnt_model_target(runner->model, 0)->name;
    if (!p.options.rows_label) p.options.rows_label = "given rows";
    p.e.model = runner->model;
    p.e.name = "";
    p.e.err = err;
    p.test.runner = nnti_runner_like(runner, err);
    p.test.binding = &binding;
    p.score = nnt_evaluate(p.test.runner, data, err);
    p.test.count = nnti_model_bind(runner->model, &binding, data, 1, err);
    if (p.test.count && p.score) nnti_page_write(&p, data);
    nnti_binding_free(&binding);
    nnti_free(p.score);
    nnt_runner_free(p.test.runner);
    return p.e.out;
}

NNT_API size_t nnt_page_save_memory(const nnt_runner *runner, const nnt_data *data, void *buffer, size_t capacity,
                                    const nnt_page_options *options, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnti_buffer page = nnti_page_of(runner, data, options, err);
    return nnti_buffer_hand_over(&page, buffer, capacity, "page", err);
}

#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_status nnt_page_save(const nnt_runner *runner, const nnt_data *data, const char *path,
                                 const nnt_page_options *options, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(path, "path", err)) return err->status;
    const nnti_buffer page = nnti_page_of(runner, data, options, err);
    if (!err->status) nnti_file_replace(path, NULL, page.bytes, page.size, err);
    nnti_free(page.bytes);
    return err->status;
}
#endif
