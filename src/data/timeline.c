/* A data set's rows in time: its records and its dates. */
#include "data/data.h"

static void nnti_count_records(nnt_data *data, size_t first) {
    if (!first) data->info.records = 1;
    for (size_t r = nnti_max(first, 1); data->breaks && r < data->info.rows; r++) data->info.records += data->breaks[r];
}

static void nnti_set_frequency(nnt_data *data, nnti_frequency frequency) {
    data->frequency = frequency;
    data->info.dated = frequency.direction;
    data->info.date_gaps = frequency.gaps;
}

NNTI_FN void nnti_data_measure_time(nnt_data *data, const nnti_frequency *whole) {
    nnti_count_records(data, 0);
    if (data->moments)
        nnti_set_frequency(data, nnti_find_frequency(data->moments, data->breaks, data->info.rows, whole));
}

NNTI_FN void nnti_data_measure_added_time(nnt_data *data, size_t first) {
    nnti_count_records(data, first);
    if (data->moments)
        nnti_set_frequency(
            data, nnti_extend_frequency(&data->frequency, data->moments, data->breaks, first, data->info.rows));
}

NNTI_FN void nnti_subset_time(nnt_data *subset, const nnt_data *data, const size_t *rows, const unsigned char *breaks,
                              nnt_error *err) {
    const size_t count = subset->info.rows;
    for (size_t i = 1; i < count; i++) {
        if (breaks ? !breaks[i] : rows[i] == rows[i - 1] + 1 && !nnti_starts_record(data, rows[i])) continue;
        if (!subset->breaks) subset->breaks = NNTI_NEW(unsigned char, count, err);
        if (!subset->breaks) return;
        subset->breaks[0] = subset->breaks[i] = 1;
    }
    if (data->moments) subset->moments = NNTI_NEW(nnti_moment, count, err);
    for (size_t i = 0; data->moments && subset->moments && i < count; i++)
        if (rows[i] != NNTI_NONE) subset->moments[i] = data->moments[rows[i]];
    nnti_data_measure_time(subset, &data->frequency);
}

NNTI_FN void nnti_stage_time(nnt_data *data, const nnt_data *more, nnt_error *err) {
    const size_t rows = data->info.rows, added = more->info.rows;
    if (data->breaks) data->break_capacity = nnti_max(data->break_capacity, rows);
    unsigned char *breaks = (unsigned char *)nnti_grow(data->breaks, &data->break_capacity, rows + added, 1, err);
    if (!breaks) return;
    data->breaks = breaks;
    breaks[0] = 1;
    for (size_t r = 0; r < added; r++) breaks[rows + r] = (unsigned char)nnti_starts_record(more, r);
    if (!data->moments && !more->moments) return;
    if (data->moments) data->moment_capacity = nnti_max(data->moment_capacity, rows);
    nnti_moment *moments =
        (nnti_moment *)nnti_grow(data->moments, &data->moment_capacity, rows + added, sizeof *moments, err);
    if (!moments) return;
    data->moments = moments;
    if (more->moments) memcpy(moments + rows, more->moments, added * sizeof *moments);
    else memset(moments + rows, 0, added * sizeof *moments);
}

NNT_API int nnt_data_date(const nnt_data *data, size_t row, char text[32]) {
    if (text) *text = 0;
    if (!text || !data || !data->moments) return 0;
    size_t last = nnti_min(row, data->info.rows - 1);
    while (row >= data->info.rows && !data->moments[last].parts && !nnti_starts_record(data, last)) last--;
    nnti_moment moment = data->moments[last];
    if (moment.parts && row > last) moment = nnti_moment_after(moment, &data->frequency, row - last);
    if (moment.parts) nnti_write_moment(text, moment, data->frequency.parts);
    return moment.parts != 0;
}
