/* Places a file's rows in time: where its records start, and which of its columns tell when each row was taken. */
#include "io/reading.h"

#include <stdlib.h>

/* A row with no value in the column goes on with the record above it, as where only the first row is labelled. */
static void nnti_find_breaks(nnt_data *data, nnt_error *err) {
    double *ids = NULL;
    size_t count = 0, capacity = 0, recurring = 0;
    if (!data->breaks) data->breaks = NNTI_NEW(unsigned char, data->info.rows, err);
    if (!data->breaks) return;
    data->breaks[0] = 1;
    for (size_t r = 0; r < data->info.rows; r++) {
        const double id = nnti_row(data, r)[data->sequence];
        if (nnti_is_nan(id) || (count && id == ids[count - 1])) continue;
        double *more = (double *)nnti_grow(ids, &capacity, count + 1, sizeof *ids, err);
        if (!more) break;
        ids = more;
        ids[count++] = id;
        data->breaks[r] = 1;
    }
    if (count) qsort(ids, count, sizeof *ids, nnti_compare_doubles);
    for (size_t i = 1; i < count; i++) recurring += ids[i] == ids[i - 1];
    if (recurring && 2 * count <= data->info.rows)
        nnti_note(data, err,
                  "values of %s come again after others, so its %zu values make %zu records; "
                  "if each value is one record, sort the rows by that column and then by time",
                  nnti_column_label(data, data->sequence).text, count - recurring, count);
    nnti_free(ids);
}

/* In the column of records, a row with no value goes with the one above it. */
static void nnti_find_group_ids(nnt_data *data, nnt_error *err) {
    data->grouped = data->group_column != NNTI_NONE;
    const size_t column = data->grouped ? data->group_column : data->sequence;
    if (column != NNTI_NONE) data->group_ids = NNTI_NEW(uint64_t, data->info.rows, err);
    for (size_t r = 0; data->group_ids && r < data->info.rows; r++) {
        const double value = nnti_row(data, r)[column];
        const int same = r && (column == data->sequence ? !data->breaks[r]
                                                        : nnti_bits(value) == nnti_bits(nnti_row(data, r - 1)[column]));
        data->group_ids[r] = same ? data->group_ids[r - 1] : nnti_group_id(&data->columns[column], value);
    }
}

/* One way to take moments from the columns. */
typedef struct nnti_time_source {
    size_t column, order;
    size_t clock; /* a second column, with the time of day; or NNTI_NONE */
    nnti_frequency frequency;
} nnti_time_source;

static nnti_moment nnti_written_moment(const nnti_reading *reading, size_t column, size_t order, size_t row) {
    const nnti_moment none = {0, 0, 0};
    const nnti_date_column *dates = &reading->dates[column];
    return 2 * row + order < dates->capacity ? dates->moments[2 * row + order] : none;
}

/* The parts that a column's cells have when they are read in this order; none if the other order reads more. */
static unsigned nnti_written_parts(const nnti_reading *reading, size_t column, size_t order) {
    size_t these = 0, others = 0;
    unsigned parts = 0;
    for (size_t r = 0; r < reading->data->info.rows; r++) {
        parts |= nnti_written_moment(reading, column, order, r).parts;
        these += nnti_written_moment(reading, column, order, r).parts != 0;
        others += nnti_written_moment(reading, column, 1 - order, r).parts != 0;
    }
    return these < others ? 0 : parts;
}

static int nnti_orders_differ(const nnti_reading *reading, size_t column) {
    for (size_t r = 0; r < reading->data->info.rows; r++) {
        const nnti_moment a = nnti_written_moment(reading, column, 0, r),
                          b = nnti_written_moment(reading, column, 1, r);
        if (a.time != b.time || a.parts != b.parts) return 1;
    }
    return 0;
}

static void nnti_fill_moments(const nnti_reading *reading, const nnti_time_source *trial) {
    for (size_t r = 0; r < reading->data->info.rows; r++) {
        nnti_moment *moment = &reading->data->moments[r];
        *moment = nnti_written_moment(reading, trial->column, trial->order, r);
        if (trial->clock == NNTI_NONE) continue;
        const nnti_moment clock = nnti_written_moment(reading, trial->clock, 1, r);
        moment->time += clock.time;
        moment->zone = clock.zone;
        moment->parts = moment->parts && clock.parts ? moment->parts | clock.parts : 0;
    }
}

/* Above 0 where `a` is likelier to be the rows' own time: in order, with a date, ascending, distinct and regular. */
static int nnti_compare_frequencies(const nnti_frequency *a, const nnti_frequency *b) {
    if (!a->direction != !b->direction) return a->direction ? 1 : -1;
    if ((a->parts ^ b->parts) & NNTI_HAS_MONTH) return a->parts & NNTI_HAS_MONTH ? 1 : -1;
    if (a->direction != b->direction) return a->direction;
    if (a->repeats != b->repeats) return a->repeats < b->repeats ? 1 : -1;
    return (a->irregular < b->irregular) - (a->irregular > b->irregular);
}

/* Keeps the better in `best`. `tied` says that its column, read in the other order, does as well. */
static void nnti_try_time_source(const nnti_reading *reading, nnti_time_source trial, nnti_time_source *best,
                                 int *tied) {
    const nnt_data *data = reading->data;
    nnti_fill_moments(reading, &trial);
    trial.frequency = nnti_find_frequency(data->moments, data->breaks, data->info.rows, NULL);
    const int sign = best->column == NNTI_NONE ? 1 : nnti_compare_frequencies(&trial.frequency, &best->frequency);
    if (sign > 0) *best = trial;
    *tied = sign > 0 ? 0 : *tied || (!sign && trial.column == best->column && trial.order != best->order);
}

/* A model that takes features from the date has its own columns, and its own order of day and month. Returns whether
 * it does. */
static int nnti_keep_models_dates(const nnti_reading *reading, unsigned (*parts)[2], nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    size_t own[2] = {NNTI_NONE, NNTI_NONE};
    if (!schema || !nnt_model_describe(reading->options.model)->dated) return 0;
    for (size_t i = 0; i < 2 && schema->dates[i]; i++)
        own[i] = nnti_find_remembered(schema, schema->dates[i], schema->dating.columns[i], reading->data, err);
    for (size_t c = 0; c < reading->date_count; c++) {
        if (reading->dates[c].column == own[1]) continue;
        if (reading->dates[c].column != own[0]) parts[c][0] = parts[c][1] = 0;
        if (schema->dating.order && parts[c][schema->dating.order - 1] && nnti_orders_differ(reading, c))
            parts[c][2 - schema->dating.order] = 0;
    }
    return 1;
}

static void nnti_find_moments(const nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    unsigned parts[NNTI_MOST_DATE_COLUMNS][2];
    nnti_time_source best, trial;
    int tied = 0;
    memset(&trial, 0, sizeof trial);
    best = trial;
    best.column = NNTI_NONE;
    data->moments = NNTI_NEW(nnti_moment, data->info.rows, err);
    if (!data->moments) return;
    for (size_t c = 0; c < reading->date_count; c++)
        for (size_t order = 0; order < 2; order++) parts[c][order] = nnti_written_parts(reading, c, order);
    const int featured = nnti_keep_models_dates(reading, parts, err);
    for (trial.column = 0; trial.column < reading->date_count; trial.column++) {
        const size_t orders = nnti_orders_differ(reading, trial.column) ? 2 : 1;
        for (trial.order = 0; trial.order < orders; trial.order++) {
            const unsigned own = parts[trial.column][trial.order];
            const int whole_days = (own & (NNTI_HAS_DAY | NNTI_HAS_TIME)) == NNTI_HAS_DAY;
            for (trial.clock = 0; whole_days && trial.clock < reading->date_count; trial.clock++)
                if (trial.clock != trial.column &&
                    (parts[trial.clock][1] & (NNTI_HAS_MONTH | NNTI_HAS_TIME)) == NNTI_HAS_TIME)
                    nnti_try_time_source(reading, trial, &best, &tied);
            trial.clock = NNTI_NONE;
            if (own) nnti_try_time_source(reading, trial, &best, &tied);
        }
    }
    nnti_column_list ignored = nnti_parse_columns(data, reading->options.ignore, "ignore", err);
    for (size_t i = 0; i < ignored.count && best.column != NNTI_NONE; i++)
        data->dates_ignored |= ignored.items[i] == reading->dates[best.column].column;
    if (data->dates_ignored && !best.frequency.direction) best.column = NNTI_NONE;
    nnti_free(ignored.items);
    if (best.column == NNTI_NONE) memset(data->moments, 0, data->info.rows * sizeof *data->moments);
    if (best.column == NNTI_NONE) return;
    nnti_fill_moments(reading, &best);
    data->dating.columns[0] = reading->dates[best.column].column;
    if (best.clock != NNTI_NONE) data->dating.columns[1] = reading->dates[best.clock].column;
    if (nnti_orders_differ(reading, best.column)) data->dating.order = 1 + best.order;
    if (!tied || !(best.frequency.direction || featured)) return;
    char example[32] = "";
    for (size_t r = data->info.rows; r-- && !*example;)
        if (data->moments[r].parts) nnti_write_moment(example, data->moments[r], best.frequency.parts);
    nnti_note(data, err, "the dates in %s can be read in two ways, and the last is taken for %s; 2024-01-31 is plain",
              nnti_column_label(data, reading->dates[best.column].column).text, example);
}

/* A blank line in a table means nothing, but in a series it may stand for a step that was not measured. Rows
 * with inputs may be either, so there a few draw a note, and double spacing does not. */
static void nnti_note_blank_lines(const nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    const nnt_model_info *model = reading->options.model ? nnt_model_describe(reading->options.model) : NULL;
    const int series =
        model ? model->longest_delay > 0 : !data->info.inputs || 4 * reading->blank_lines < data->info.rows;
    if (reading->blank_lines && data->file_columns > 1 && (series || data->sequence != NNTI_NONE))
        nnti_note(data, err, "blank lines between the rows are passed over: %zu; write NA for a missing value",
                  reading->blank_lines);
}

NNTI_FN void nnti_place_in_time(const nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    if (data->sequence != NNTI_NONE) nnti_find_breaks(data, err);
    nnti_find_group_ids(data, err);
    if (reading->date_count) nnti_find_moments(reading, err);
    nnti_note_blank_lines(reading, err);
    nnti_data_measure_time(data, NULL);
}
