/* The start of a record. A series may be given a past: its first season again and again, less the record's drift. */
#include "model/runner.h"

static double nnti_series_value(const nnti_test *test, size_t place, size_t k) {
    const nnti_binding *binding = test->binding;
    const size_t row = nnti_test_row(test, place);
    const double y = nnti_row(binding->data, row)[binding->columns[k]];
    const nnti_unit *unit = &binding->encoding->units[k];
    return nnti_is_nan(y) || !nnti_transform_takes(unit, y) || nnti_row_weight(binding->data, row) <= 0
               ? nnti_nan()
               : nnti_scaled(unit, y);
}

/* The mean change over a season, shrunk where it could be chance. */
static double nnti_drift_of(const nnti_test *test, size_t first, size_t count, size_t season, size_t k) {
    double n = 0, sum = 0, squares = 0;
    for (size_t i = first + season; i < first + count; i++) {
        const double change = nnti_series_value(test, i, k) - nnti_series_value(test, i - season, k);
        if (!nnti_is_nan(change)) n++, sum += change, squares += change * change;
    }
    if (n < 2) return 0;
    const double noise = 40 * (double)season * (squares - sum * sum / n) / (n - 1) / n, drift = sum / n;
    return drift * drift > 0 ? drift / (1 + fmax(noise, 0) / (drift * drift)) : 0;
}

NNTI_FN void nnti_runner_begin(const nnti_test *test, size_t first) {
    nnt_runner *runner = test->runner;
    const nnt_model *model = runner->model;
    if (test->continues || (first && !nnti_starts_record(test->binding->data, nnti_test_row(test, first)))) return;
    nnt_runner_reset(runner);
    if (!runner->backcasts || model->info.inputs || model->info.classes || !test->binding->with_targets) return;
    const nnti_net *net = &model->members->net;
    const size_t divergences = runner->divergences;
    const int differs = nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE) != 0;
    const size_t season = differs ? net->warmup - 1 : 1, seasons = model->info.longest_delay / season + 2;
    size_t count = 1;
    while (count < seasons * season && first + count < test->count &&
           !nnti_starts_record(test->binding->data, nnti_test_row(test, first + count)))
        count++;
    double *drifts = runner->raw;
    for (size_t k = 0; k < model->info.targets; k++)
        drifts[k] = differs ? nnti_drift_of(test, first, count, season, k) : 0;
    for (size_t i = 0; (differs || count < model->info.warmup) && i < seasons * season; i++) {
        const size_t place = first + nnti_min(i % season, count - 1), back = seasons - i / season;
        nnti_runner_advance(runner);
        for (size_t k = 0; k < model->info.targets; k++) {

            const double y = nnti_series_value(test, place, k) - drifts[k] * (double)back;
            runner->values[k] = nnti_is_nan(y) ? NNTI_ABSENT : (nnti_real)nnti_clamp(y, -1e9, 1e9);
        }
        for (size_t m = 0; m < model->info.nets; m++)
            nnti_stream_feed(&runner->streams[m], &model->members[m].interpreter, runner->values);
    }
    runner->age = 0;
    runner->divergences = divergences;
}
