/* Putting rows in the order of time, and holding them to a time step. */
#include "data/steps.h"
#include "base/random.h"

enum { NNTI_LONGEST_FILLED_GAP = 24 };

static size_t nnti_record_end(const nnt_data *data, size_t first) {
    while (++first < data->info.rows && !nnti_starts_record(data, first)) continue;
    return first;
}

/* Dates without a year order the rows only as they stand. A row without a date goes with the one above it. */
NNTI_FN int64_t *nnti_row_times(const nnti_moment *moments, const unsigned char *breaks, size_t rows, nnt_error *err) {
    if (!moments) return NULL;
    const nnti_frequency frequency = nnti_find_frequency(moments, breaks, rows, NULL);
    const int years = (frequency.parts & NNTI_HAS_YEAR) != 0;
    int64_t *times =
        frequency.direction || (years && 2 * frequency.known >= rows) ? NNTI_NEW(int64_t, rows, err) : NULL;
    size_t from = 0, changes = 0;
    while (times && from + 1 < rows && !moments[from].parts) from++;
    for (size_t r = 0; times && r < rows; r++) {
        from = moments[r].parts ? r : from;
        times[r] =
            years ? moments[from].time - 60 * NNTI_SECOND * moments[from].zone : frequency.direction * (int64_t)r;
        changes += times[r] != times[0];
    }
    if (changes) return times;
    nnti_free(times);
    return NULL;
}

/* The mean of the rises from row to row, within the records from `first` to `end`, that are near their median, as those
 * of a rounded or jittery clock are. `even` counts them. */
static double nnti_usual_rise(const nnt_data *data, size_t column, size_t first, size_t end, size_t *even,
                              nnt_error *err) {
    double *rises = NNTI_NEW(double, end - first, err);
    size_t count = *even = 0;
    if (!rises) return 0;
    for (size_t r = first + 1; r < end; r++) {
        rises[count] = nnti_row(data, r)[column] - nnti_row(data, r - 1)[column];
        count += !nnti_starts_record(data, r) && nnti_is_finite(rises[count]) && rises[count] > 0;
    }
    const double usual = nnti_median(rises, count);
    double excess = 0;
    while (count--)
        if (fabs(rises[count] - usual) <= 0.4 * usual) ++*even, excess += rises[count] - usual;
    nnti_free(rises);
    return fabs(excess) > 1e-6 * usual * (double)*even ? usual + excess / (double)*even : usual;
}

NNTI_FN double nnti_even_step(const nnt_data *data, size_t column, nnt_error *err) {
    const size_t rows = data->info.rows;
    size_t even;
    if (data->columns[column].view.kind != NNT_KIND_NUMBER) return 0;
    for (size_t r = 1; r < rows; r++) {
        const double rise = nnti_row(data, r)[column] - nnti_row(data, r - 1)[column];
        if (!nnti_starts_record(data, r) && !nnti_is_nan(rise) && rise < 0) return 0;
    }
    const double step = nnti_usual_rise(data, column, 0, rows, &even, err);
    return (double)even >= 0.9 * (double)(rows - data->info.records) ? step : 0;
}

/* Brings each group's records together. Where most rows start a record, the records are interleaved, and each label
 * makes one. Returns whether anything changed. */
static int nnti_gather_records(const nnt_data *data, size_t *order, unsigned char *breaks, nnt_error *err) {
    const size_t rows = data->info.rows;
    const int interleaved = !data->grouped && data->sequence != NNTI_NONE && 2 * data->info.records > rows;
    if (!data->group_ids || !(data->grouped || interleaved)) return 0;
    size_t *firsts = nnti_first_occurrences(data->group_ids, rows, err);
    int64_t *keys = NNTI_NEW(int64_t, rows, err);
    for (size_t r = 0; firsts && keys && r < rows; r++) {
        keys[r] = (int64_t)firsts[r];
        if (data->grouped && !breaks[r] && keys[r] != keys[r - 1])
            nnti_fail(err, NNT_ERROR_DATA,
                      "the group changes within a record, at row %zu, but a dynamic net holds out whole records; mark "
                      "them with --sequence",
                      nnti_row_number(data, r));
    }
    const int moved = nnti_sort_indices(order, rows, keys, err);
    for (size_t i = 1; keys && i < rows; i++)
        breaks[i] =
            (unsigned char)(interleaved ? keys[order[i]] != keys[order[i - 1]] : nnti_starts_record(data, order[i]));
    nnti_free(keys);
    nnti_free(firsts);
    return moved || interleaved;
}

/* Dates that go back to ones already passed are those of several series, which sorting would shuffle together. A model
 * without a time step may have been trained on such rows as they stood. */
static int nnti_sort_record(const nnt_data *data, const nnti_clock *clock, size_t *order, size_t count,
                            nnt_error *err) {
    nnti_moment *moments = NNTI_NEW(nnti_moment, count, err);
    size_t *places = NNTI_NEW(size_t, 2 * count, err);
    for (size_t i = 0; moments && places && i < count; i++) {
        moments[i] = data->moments[order[i]];
        places[count + i] = order[i];
    }
    const int direction = places ? nnti_find_frequency(moments, NULL, count, NULL).direction : 1;
    int64_t *times = direction < 1 ? nnti_row_times(moments, NULL, count, err) : NULL;
    for (size_t i = 0; times && i < count; i++) places[i] = direction ? count - 1 - i : i;
    int moved = times != NULL;
    if (times && !direction) nnti_sort_indices(places, count, times, err);
    for (size_t i = 1; moved && !direction && i < count; i++) {
        moved = !moments[places[i]].parts || times[places[i]] != times[places[i - 1]];
        if (!moved && (!clock || clock->step > 0))
            nnti_fail(err, NNT_ERROR_DATA,
                      "the dates are out of order, and row %zu repeats that of row %zu; tell several series apart with "
                      "--sequence, or --ignore the dates if the rows are in order already",
                      nnti_row_number(data, order[places[i]]), nnti_row_number(data, order[places[i - 1]]));
    }
    for (size_t i = 0; moved && i < count; i++) order[i] = places[count + places[i]];
    nnti_free(times);
    nnti_free(places);
    nnti_free(moments);
    return moved;
}

/* Takes the list over, as the copy's sources. */
static nnt_data *nnti_copy_steps(const nnt_data *data, size_t *rows, const unsigned char *breaks, size_t count,
                                 nnt_error *err) {
    nnt_data *copy = nnti_data_take(data, rows, breaks, count, err);
    for (size_t i = 0; copy && data->sources && i < count; i++)
        if (rows[i] != NNTI_NONE) rows[i] = data->sources[rows[i]];
    if (copy) copy->sources = rows;
    else nnti_free(rows);
    return copy;
}

static nnt_data *nnti_sort_rows(const nnt_data *data, const nnti_clock *clock, int always, nnt_error *err) {
    const size_t rows = data->info.rows;
    size_t *order = NNTI_NEW(size_t, rows, err);
    unsigned char *breaks = NNTI_NEW(unsigned char, rows, err);
    nnt_data *sorted = NULL;
    if (order && breaks) {
        for (size_t r = 0; r < rows; r++) breaks[r] = (unsigned char)nnti_starts_record(data, order[r] = r);
        int moved = nnti_gather_records(data, order, breaks, err);
        const int ascend = (!moved && data->frequency.direction > 0) || (clock && clock->ignores_dates);
        for (size_t first = 0, end = 0; data->moments && !ascend && first < rows; first = end) {
            while (++end < rows && !breaks[end]) continue;
            moved |= nnti_sort_record(data, clock, order + first, end - first, err);
        }
        if (moved || always) sorted = nnti_copy_steps(data, order, breaks, rows, err), order = NULL;
    }
    nnti_free(breaks);
    nnti_free(order);
    return sorted;
}

/* Short and constant series go first, and the others in an order that their values alone decide. */
NNTI_FN nnt_data *nnti_shuffle_series(const nnt_data *data, nnt_error *err) {
    const size_t rows = data->info.rows;
    size_t *order = NNTI_NEW(size_t, rows, err);
    int64_t *keys = NNTI_NEW(int64_t, rows, err);
    unsigned char *breaks = NNTI_NEW(unsigned char, rows, err);
    double usual = 0;
    for (size_t first = 0, end; first < rows; first = end)
        end = nnti_record_end(data, first), usual += pow((double)(end - first), 2) / (double)rows;
    for (size_t first = 0, end; !err->status && first < rows; first = end) {
        uint64_t key = 0;
        double low = DBL_MAX, high = -DBL_MAX;
        end = nnti_record_end(data, first);
        for (size_t r = first; r < end; r++) {
            const double y = nnti_row(data, r)[*data->targets];
            if (!nnti_is_nan(y)) key = nnti_hash(key, nnti_bits(y)), low = fmin(low, y), high = fmax(high, y);
        }
        key = key >> 2 | (uint64_t)(low < high && 2 * (double)(end - first) >= usual) << 62;
        for (size_t r = first; r < end; r++) order[r] = r, keys[r] = (int64_t)key;
    }
    const int moved = !err->status && nnti_sort_indices(order, rows, keys, err);
    for (size_t i = 0; moved && i < rows; i++) breaks[i] = (unsigned char)nnti_starts_record(data, order[i]);
    nnt_data *shuffled = moved ? nnti_copy_steps(data, order, breaks, rows, err) : NULL;
    if (!moved) nnti_free(order);
    nnti_free(keys);
    nnti_free(breaks);
    return shuffled;
}

NNTI_FN nnt_data *nnti_data_in_order(const nnt_data *data, nnt_error *err) {
    return data->moments || data->group_ids ? nnti_sort_rows(data, NULL, 0, err) : NULL;
}

NNT_API nnt_data *nnt_data_sort(const nnt_data *data, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_data *sorted = nnti_given(data, "data", err) ? nnti_sort_rows(data, NULL, 1, err) : NULL;
    if (!sorted) return NULL;
    nnti_free(sorted->sources);
    sorted->sources = NULL;
    return sorted;
}

static nnti_label nnti_step_words(const nnti_clock *clock, double step) {
    static const char *const units[] = {"second", "minute", "hour", "day", "month"};
    static const double seconds[] = {1, 60, 3600, 86400, 2629746};
    nnti_label words;
    size_t u = NNTI_COUNT(units) - 1;
    while (u && fmod(step, seconds[u]) != 0) u--;
    if (clock->column) nnti_format(words.text, sizeof words.text, "%g in '%s'", step, clock->column);
    else
        nnti_format(words.text, sizeof words.text, "%g %s%s", step / seconds[u], units[u],
                    step == seconds[u] ? "" : "s");
    return words;
}

/* A data set's time, from the clock's column or else from the dates. */
typedef struct nnti_timing {
    const nnt_data *data;
    const nnti_clock *clock;
    size_t column;
    nnti_step step; /* of the dates of the present record */
} nnti_timing;

/* Returns whether the record has a step. One interval may be a gap, and so tells nothing. */
static int nnti_check_step(nnti_timing *t, size_t first, size_t end, nnt_error *err) {
    size_t intervals = 0;
    double step;
    if (t->clock->column) {
        step = nnti_usual_rise(t->data, t->column, first, end, &intervals, err);
    } else {
        const nnti_frequency frequency = nnti_find_frequency(t->data->moments + first, NULL, end - first, NULL);
        step = nnti_step_seconds(t->step = frequency.step);
        intervals = frequency.rises - nnti_min(frequency.gaps, frequency.rises);
    }
    const int same = fabs(step - t->clock->step) <= 0.1 * t->clock->step;
    if (!same && step > 0 && intervals > 1)
        nnti_fail(err, NNT_ERROR_DATA,
                  "the model's time step is %s, but that of the rows from %zu on is %s; resample them",
                  nnti_step_words(t->clock, t->clock->step).text, nnti_row_number(t->data, first),
                  nnti_step_words(t->clock, step).text);
    return same;
}

/* How many steps the rows leave out between two that have a time. A clock that goes back has started again. */
static double nnti_absent_steps(const nnti_timing *t, size_t from, size_t to) {
    const double steps = t->clock->column
                             ? (nnti_row(t->data, to)[t->column] - nnti_row(t->data, from)[t->column]) / t->clock->step
                             : nnti_steps_between(t->data->moments, from, to, t->step);
    return t->clock->column && steps < 0 ? DBL_MAX : ceil(steps - 0.5) - (double)(to - from);
}

/* For each row, the fillers that go before it, or more than the longest gap where it is to start a record. */
static size_t nnti_find_gaps(nnti_timing *t, unsigned char *gaps, nnt_error *err) {
    const nnt_data *data = t->data;
    size_t found = 0;
    for (size_t first = 0, end; first < data->info.rows; first = end) {
        end = nnti_record_end(data, first);
        if (!nnti_check_step(t, first, end, err)) continue;
        for (size_t r = first, from = NNTI_NONE; r < end; r++) {
            if (t->clock->column ? nnti_is_nan(nnti_row(data, r)[t->column]) : !data->moments[r].parts) continue;
            if (from != NNTI_NONE)
                gaps[r] = (unsigned char)nnti_clamp(nnti_absent_steps(t, from, r), 0, NNTI_LONGEST_FILLED_GAP + 1);
            found += gaps[r];
            from = r;
        }
    }
    return found;
}

static nnt_data *nnti_fill_gaps(nnti_timing *t, nnt_error *err) {
    const nnt_data *data = t->data;
    unsigned char *gaps = NNTI_NEW(unsigned char, data->info.rows, err);
    const size_t most = gaps ? nnti_find_gaps(t, gaps, err) : 0;
    unsigned char *breaks = most ? NNTI_NEW(unsigned char, data->info.rows + most, err) : NULL;
    size_t *rows = breaks ? NNTI_NEW(size_t, data->info.rows + most, err) : NULL, count = 0;
    for (size_t r = 0; rows && r < data->info.rows; rows[count++] = r++) {
        for (size_t k = 0; k < gaps[r] && gaps[r] <= NNTI_LONGEST_FILLED_GAP; k++) rows[count++] = NNTI_NONE;
        breaks[count] = gaps[r] > NNTI_LONGEST_FILLED_GAP || nnti_starts_record(data, r);
    }
    nnt_data *filled = rows ? nnti_copy_steps(data, rows, breaks, count, err) : NULL;
    nnti_free(breaks);
    nnti_free(gaps);
    return filled;
}

NNTI_FN nnt_data *nnti_time_steps(const nnt_data *data, const nnti_schema *schema, nnt_error *err) {
    const nnti_clock *clock = &schema->clock;
    nnt_data *sorted = data->moments || data->group_ids ? nnti_sort_rows(data, clock, 0, err) : NULL;
    nnti_timing t = {sorted ? sorted : data, clock, NNTI_NONE, {NNTI_STEP_MICROSECONDS, 0, 0}};
    if (clock->column) t.column = nnti_find_remembered(schema, clock->column, clock->position, data, err);
    const int timed = clock->column ? t.column != NNTI_NONE && data->columns[t.column].view.kind == NNT_KIND_NUMBER
                                    : data->moments != NULL;
    nnt_data *filled = timed && clock->step > 0 ? nnti_fill_gaps(&t, err) : NULL;
    if (!filled && !err->status) return sorted;
    nnt_data_free(sorted);
    return filled;
}
