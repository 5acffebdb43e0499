/* A data set's rows in time: its records and its dates. */
#include "data/data.h"

NNTI_FN void nnti_data_measure_time(nnt_data *data, const nnti_rhythm *whole) {
    data->info.records = 1;
    for (size_t r = 1; data->breaks && r < data->info.rows; r++) data->info.records += data->breaks[r];
    if (!data->moments) return;
    data->rhythm = nnti_find_rhythm(data->moments, data->breaks, data->info.rows, whole);
    data->info.dated = data->rhythm.direction;
    data->info.date_gaps = data->rhythm.gaps;
    data->dated = data->info.dated == 1;
}

NNTI_FN void nnti_subset_time(nnt_data *subset, const nnt_data *data, const size_t *rows, nnt_error *err) {
    const size_t count = subset->info.rows;
    for (size_t i = 1; i < count; i++) {
        if (rows[i] == rows[i - 1] + 1 && !nnti_starts_record(data, rows[i])) continue;
        if (!subset->breaks) subset->breaks = NNTI_NEW(unsigned char, count, err);
        if (!subset->breaks) return;
        subset->breaks[0] = subset->breaks[i] = 1;
    }
    if (data->moments) subset->moments = NNTI_NEW(nnti_moment, count, err);
    for (size_t i = 0; data->moments && subset->moments && i < count; i++) subset->moments[i] = data->moments[rows[i]];
    nnti_data_measure_time(subset, &data->rhythm);
}

NNTI_FN void nnti_stage_time(nnt_data *data, const nnt_data *more, nnt_error *err) {
    const size_t rows = data->info.rows, added = more->info.rows;
    size_t capacity = data->breaks ? rows : 0;
    unsigned char *breaks = (unsigned char *)nnti_grow(data->breaks, &capacity, rows + added, 1, err);
    if (!breaks) return;
    data->breaks = breaks;
    breaks[0] = 1;
    for (size_t r = 0; r < added; r++) breaks[rows + r] = (unsigned char)nnti_starts_record(more, r);
    if (!data->moments && !more->moments) return;
    nnti_moment *moments = NNTI_NEW(nnti_moment, rows + added, err);
    if (!moments) return;
    if (data->moments) memcpy(moments, data->moments, rows * sizeof *moments);
    if (more->moments) memcpy(moments + rows, more->moments, added * sizeof *moments);
    nnti_free(data->moments);
    data->moments = moments;
}

NNT_API int nnt_data_date(const nnt_data *data, size_t row, char text[32]) {
    if (text) *text = 0;
    if (!text || !data || !data->moments) return 0;
    size_t last = nnti_min(row, data->info.rows - 1);
    while (row >= data->info.rows && !data->moments[last].parts && !nnti_starts_record(data, last)) last--;
    nnti_moment moment = data->moments[last];
    if (moment.parts && row > last) moment = nnti_moment_after(moment, &data->rhythm, row - last);
    if (moment.parts) nnti_write_moment(text, moment, data->rhythm.parts);
    return moment.parts != 0;
}
