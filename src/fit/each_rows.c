/* The values of the column that has a model for each, and their rows. */
#include "base/number.h"
#include "fit/each.h"

#include <stdlib.h>

enum { NNTI_POOLED_ROWS = 1000, NNTI_FEWEST_GROUPS = 10 };

/* The column's raw value in each of the listed rows, in a new array. */
static double *nnti_raw_values(const nnti_binding *binding, size_t input, const size_t *rows, size_t count,
                               nnt_error *err) {
    double *values = NNTI_NEW(double, count + binding->encoding->schema.input_count, err);
    for (size_t i = 0; values && i < count; i++) {
        nnti_binding_inputs(binding, rows[i], values + count);
        values[i] = values[count + input] + 0.0; /* and never -0 */
    }
    return values;
}

static void nnti_list_keys(nnti_each *e, const double *values, size_t count, nnt_error *err) {
    size_t given = 0;
    e->keys = NNTI_NEW(double, count, err);
    if (!e->keys) return;
    for (size_t i = 0; i < count; i++) given += !nnti_is_nan(e->keys[given] = values[i]);
    qsort(e->keys, given, sizeof *e->keys, nnti_compare_doubles);
    for (size_t i = 0; i < given; i++)
        if (!i || e->keys[i] != e->keys[i - 1]) e->keys[e->count++] = e->keys[i];
    e->subsets = NNTI_NEW(nnti_subset, e->count + 1, err);
}

/* A set's list has the rows value by value, and then again as they came, for the pooled subset. */
static void nnti_rows_by_value(nnti_each *e, size_t set, const size_t *rows, const double *values, size_t count,
                               nnt_error *err) {
    const nnti_submodels keyed = {0, e->count, e->keys, NULL};
    size_t *sorted = e->rows[set] = NNTI_NEW(size_t, nnti_mul(2, count), err);
    if (!sorted) return;
    for (size_t i = 0; i < count; i++) e->subsets[nnti_submodel_index(&keyed, values[i])].count[set]++;
    for (size_t k = 0, first = 0; k <= e->count; k++) {
        e->subsets[k].first[set] = first;
        first += e->subsets[k].count[set];
        e->subsets[k].count[set] = 0;
    }
    for (size_t i = 0; i < count; i++) {
        nnti_subset *subset = &e->subsets[nnti_submodel_index(&keyed, values[i])];
        sorted[subset->first[set] + subset->count[set]++] = sorted[count + i] = rows[i];
    }
    e->subsets[e->count].first[set] = e->subsets[e->count].count[set] = count;
}

/* The data's rows under columns in which the `each` one is no input. Names that a fit has no use for would be copied
 * for every value. */
static nnt_data *nnti_columns_for_subsets(const nnti_binding *binding, size_t input, nnt_error *err) {
    const size_t each = binding->columns[input];
    nnt_data *columns = nnti_data_like(binding->data, err);
    nnti_names none = {NULL, 0, 0, NULL};
    if (err->status) return columns;
    nnti_data_borrow_rows(columns, binding->data);
    columns->each = NNTI_NONE;
    columns->columns[each].view.role = NNT_ROLE_IGNORED;
    columns->info.inputs = 0;
    for (size_t i = 0; i < binding->data->info.inputs; i++)
        if (binding->data->inputs[i] != each) columns->inputs[columns->info.inputs++] = binding->data->inputs[i];
    for (size_t c = 0; c < columns->info.columns; c++) {
        int used = 0;
        for (size_t i = 0; i < binding->encoding->schema.input_count + binding->encoding->schema.target_count; i++)
            used |= binding->columns[i] == c && c != each;
        if (used || !columns->columns[c].categories.count) continue;
        nnti_column_take_categories(&columns->columns[c], &none);
        columns->columns[c].view.kind = NNT_KIND_IDENTIFIER;
    }
    return columns;
}

/* A fit needs rows enough with a further input, and with each target. */
static nnti_subset_state nnti_judge_subset(const nnt_data *data, const size_t *rows, size_t count) {
    for (size_t k = 0; k <= data->info.targets; k++) {
        size_t found = 0;
        for (size_t i = 0; i < count; i++) {
            const double *row = nnti_row(data, rows[i]);
            found += nnti_any_present(row, data->inputs, data->info.inputs) &&
                     (!k || !nnti_is_nan(row[data->targets[k - 1]]));
        }
        if (found < NNTI_FEWEST_OWN_ROWS) return k ? NNTI_TOO_PLAIN : NNTI_TOO_SMALL;
    }
    return NNTI_UNTRAINED;
}

/* It is there for the rows of the values without a model, so it takes twice as many, and a row of every class. */
static void nnti_sample_pooled_rows(const nnt_trainer *t, nnt_error *err) {
    const nnti_each *e = t->each;
    const nnti_binding *binding = t->samples.bindings;
    nnti_subset *pooled = &e->subsets[e->count];
    nnti_random random = nnti_random_stream(t->train.seed, NNTI_STREAM_SPLIT);
    size_t *rows = e->rows[0] + pooled->first[0], served = t->rows, kept = 0;
    unsigned char *seen = NNTI_NEW(unsigned char, t->encoding.output_units, err);
    for (size_t i = 0; i < e->trainable; i++) served -= e->subsets[e->order[i]].count[0];
    const double share = fmax(2 * (double)served, NNTI_POOLED_ROWS) / (double)t->rows;
    for (size_t i = 0; seen && i < t->rows; i++) {
        double k = 0;
        if (nnti_classifies(&t->encoding)) nnti_binding_targets(binding, rows[i], &k);
        if (nnti_random_between(&random, 0, 1) < share || !seen[(size_t)k]) rows[kept++] = rows[i];
        seen[(size_t)k] = 1;
    }
    pooled->count[0] = kept;
    pooled->state = NNTI_UNTRAINED;
    nnti_free(seen);
}

static void nnti_order_subsets(const nnt_trainer *t, nnt_error *err) {
    nnti_each *e = t->each;
    int64_t *sizes = NNTI_NEW(int64_t, e->count, err);
    e->order = NNTI_NEW(size_t, e->count, err);
    for (size_t k = 0; !err->status && k <= e->count; k++) {
        nnti_subset *subset = &e->subsets[k];
        const size_t *rows = e->rows[0] + subset->first[0];
        subset->recipe = NNTI_NONE;
        for (size_t i = 0; i < subset->count[0]; i++) subset->weight += nnti_row_weight(e->columns[0], rows[i]);
        if (k == e->count) break;
        subset->state = nnti_judge_subset(e->columns[0], rows, subset->count[0]);
        sizes[k] = -(int64_t)subset->count[0];
        if (subset->state == NNTI_UNTRAINED) e->order[e->trainable++] = k;
    }
    if (!err->status) nnti_sort_indices(e->order, e->trainable, sizes, err);
    nnti_free(sizes);
}

NNTI_FN void nnti_each_list_rows(nnt_trainer *t, nnt_error *err) {
    nnti_each *e = t->each;
    const nnt_data *data = t->samples.bindings->data;
    const size_t input = nnti_each_input(data);
    for (size_t set = 0; set < (t->samples.bindings[1].data ? 2U : 1U); set++) {
        const nnti_binding *binding = &t->samples.bindings[set];
        size_t *rows = NNTI_NEW(size_t, binding->data->info.rows, err);
        const size_t count = rows ? nnti_usable_bound_rows(binding, rows, err) : 0;
        double *values = nnti_raw_values(binding, input, rows, count, err);
        if (values && !set) nnti_list_keys(e, values, count, err);
        if (values && !err->status) nnti_rows_by_value(e, set, rows, values, count, err);
        e->columns[set] = nnti_columns_for_subsets(binding, input, err);
        nnti_free(values);
        nnti_free(rows);
    }
    if (!err->status) nnti_order_subsets(t, err);
    if (!e->trainable)
        nnti_fail(err, NNT_ERROR_DATA,
                  "none of the %zu values of %s has the %d rows that a model of its own needs; leave out --each",
                  e->count, nnti_column_label(data, data->each).text, NNTI_FEWEST_OWN_ROWS);
    if (!err->status) nnti_sample_pooled_rows(t, err);
}

/* A value whose rows are all of one class borrows a row of another, so that there is something to tell apart. Returns
 * that row, or NNTI_NONE. */
static size_t nnti_row_to_borrow(const nnti_each *e, const size_t *rows, size_t count) {
    const nnt_data *data = e->columns[0];
    const size_t *pooled = e->rows[0] + e->subsets[e->count].first[0];
    double own = nnti_nan();
    for (size_t i = 0; data->info.task == NNT_TASK_CLASSIFY && i < count + e->subsets[e->count].count[0]; i++) {
        const double *row = nnti_row(data, i < count ? rows[i] : pooled[i - count]);
        if (!nnti_any_present(row, data->inputs, data->info.inputs)) continue;
        const double key = nnti_class_key(row, data->targets, data->info.targets);
        if (nnti_is_nan(own)) own = key;
        if (key != own) return i < count ? NNTI_NONE : pooled[i - count];
    }
    return NNTI_NONE;
}

NNTI_FN nnt_data *nnti_subset_data(const nnt_trainer *t, size_t subset, size_t set, nnt_error *err) {
    const nnti_each *e = t->each;
    const nnt_data *whole = t->samples.bindings->data;
    size_t count = e->subsets[subset].count[set];
    const int grouped = subset == e->count && e->count >= NNTI_FEWEST_GROUPS;
    if (!count || (set && subset == e->count)) return NULL;
    size_t *rows = NNTI_NEW(size_t, count + 1, err);
    if (!rows) return NULL;
    memcpy(rows, e->rows[set] + e->subsets[subset].first[set], count * sizeof *rows);
    rows[count] = set ? NNTI_NONE : nnti_row_to_borrow(e, rows, count);
    count += rows[count] != NNTI_NONE;
    unsigned char *breaks = NNTI_NEW(unsigned char, count, err);
    for (size_t i = 1; breaks && i < count; i++)
        breaks[i] = e->columns[set]->sequence != NNTI_NONE && whole->group_ids && !set &&
                    whole->group_ids[rows[i]] != whole->group_ids[rows[i - 1]];
    nnt_data *data = breaks ? nnti_data_take(e->columns[set], rows, breaks, count, err) : NULL;
    nnti_free(breaks);

    /* Whole values are held out from the pooled model, so that its intervals hold for new ones. */
    double *values = data && grouped ? NNTI_NEW(double, count, err) : NULL;
    for (size_t i = 0; values && i < count; i++) {
        const double value = nnti_row(whole, rows[i])[whole->each];
        values[i] = nnti_is_nan(value) ? DBL_MAX : value;
    }
    if (values) nnt_data_set_groups(data, values, count, err);
    nnti_free(values);
    nnti_free(rows);
    return data;
}

NNTI_FN nnti_value_name nnti_name_subset(const nnt_trainer *t, size_t subset) {
    const nnt_column *column = &t->encoding.schema.columns[nnti_each_input(t->samples.bindings->data)].view;
    nnti_value_name name = {"the pooled model"};
    char number[NNTI_NUMBER_SIZE];
    if (subset == t->each->count) return name;
    const double key = t->each->keys[subset];
    nnti_format_number(number, key, 0);
    nnti_format(name.text, sizeof name.text, "%.60s '%.80s'", column->name,
                column->kind == NNT_KIND_CATEGORY ? column->categories[(size_t)key] : number);
    return name;
}
