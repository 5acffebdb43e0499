/* Finds the numbers that instruments and programs write in a target where they have no value. */
#include "base/number.h"
#include "data/binding.h"
#include "data/roles.h"

/* Nines, as in 99, -999.9 and -998; the ends of the integer types; huge numbers; and a few more that are in common use.
 */
static int nnti_is_conventional(double x) {
    static const double others[] = {-1,      -9,    -100,       -200,        -777,          -888,
                                    -999.25, -1000, -8888,      8888,        32767,         -32767,
                                    -32768,  65535, 2147483647, -2147483647, -2147483648.0, 4294967295.0};
    const double size = fabs(x), next = floor(size) + 1, short_of = next - size;
    if (size >= 1e20) return 1;
    for (size_t i = 0; x == floor(4 * x) / 4 && i < NNTI_COUNT(others); i++)
        if (x == others[i]) return 1;
    if (size >= 997 && size < 1e9 && size == floor(size) && pow(10, ceil(log10(size + 1))) - size <= 3) return 1;
    if (size < 99 || fmod(next, 100) != 0 || next != pow(10, floor(log10(next) + 0.5))) return 0;
    return fabs(log10(short_of) - floor(log10(short_of) + 0.5)) < 1e-3;
}

NNTI_FN int nnti_marker_value(const char *marker, double *value) {
    const char *end = marker + strlen(marker);
    return nnti_parse_number(marker, end, '.', value) == end || nnti_parse_number(marker, end, ',', value) == end;
}

NNTI_FN int nnti_is_marker(const nnti_names *markers, double value) {
    double marker;
    for (size_t i = 0; i < markers->count; i++)
        if (nnti_marker_value(markers->items[i], &marker) && marker == value) return 1;
    return 0;
}

static int nnti_is_called_a_value(const nnt_data *data, double x) {
    double value;
    for (size_t i = 0; i < data->not_missing.count; i++)
        if (nnti_marker_value(data->not_missing.items[i], &value) && nnti_nearly(x, value)) return 1;
    return 0;
}

/* The gap is wide if it exceeds the range of the other values, or if the marker is well below zero and none of them
 * is. A cap has values close beneath it. */
static void nnti_check_target(const nnt_data *data, size_t c, const nnt_column *known, nnt_error *err) {
    double low = DBL_MAX, high = -DBL_MAX, met[8];
    size_t count = 0;
    for (size_t r = 0; r < data->info.rows; r++) {
        const double x = nnti_row(data, r)[c];
        if (nnti_is_nan(x) || (x >= low && x <= high) || nnti_is_conventional(x)) continue;
        low = fmin(low, x);
        high = fmax(high, x);
    }
    for (size_t r = 0; low < high && r < data->info.rows && !err->status; r++) {
        const double x = nnti_row(data, r)[c];
        if (nnti_is_nan(x) || (x >= low && x <= high)) continue;
        if (fmax(low - x, x - high) <= high - low && (x > -9 || low < 0)) continue;
        if ((known && x >= known->min && x <= known->max) || nnti_is_called_a_value(data, x)) continue;
        size_t at = 0;
        while (at < count && met[at] != x) at++;
        if (at < count)
            nnti_fail(err, NNT_ERROR_DATA,
                      "%.17g recurs in the %s, %s, whose other values lie from %g to %g; give --missing %.17g if it "
                      "means that there is no value, or --not-missing %.17g if it is one",
                      x, data->columns[c].view.role == NNT_ROLE_TARGET ? "target" : "gradients",
                      nnti_column_label(data, c).text, low, high, x, x);
        else if (count < NNTI_COUNT(met)) met[count++] = x;
    }
}

/* Arrays have NaN for a missing value. */
NNTI_FN void nnti_check_markers(const nnt_data *data, const nnti_schema *model, nnt_error *err) {
    if (data->info.task != NNT_TASK_REGRESS || !data->info.format || strcmp(data->info.format, "arrays") == 0) return;
    for (size_t k = 0; k < data->info.targets; k++) {
        const nnt_column *known =
            model && k < model->target_count ? &model->columns[model->input_count + k].view : NULL;
        nnti_check_target(data, data->targets[k], known && nnti_has_figures(known) ? known : NULL, err);
    }
    for (size_t c = 0; c < data->info.columns; c++)
        if (data->columns[c].view.role == NNT_ROLE_GRADIENT) nnti_check_target(data, c, NULL, err);
}
