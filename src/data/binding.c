/* Finding a model's columns and categories in a data set. */
#include "data/binding.h"
#include "base/number.h"
#include "base/random.h"

static void nnti_binding_by_order(nnti_binding *binding, int with_targets, nnt_error *err) {
    const nnti_schema *schema = &binding->encoding->schema;
    const nnt_data *data = binding->data;
    const size_t inputs = schema->input_count, targets = schema->target_count;
    int by_places = data->info.columns == schema->file_columns && !data->bound;
    for (size_t i = 0; i < inputs + (with_targets ? targets : 0); i++)
        by_places &= schema->positions[i] < data->info.columns;
    const int by_roles = (data->info.inputs == inputs || (!inputs && !by_places && data->info.columns != targets)) &&
                         (!with_targets || data->info.targets == targets);
    const int alone = data->info.columns == nnti_needed_columns(schema) && (!inputs || !with_targets) && !data->bound;
    for (size_t i = 0; i < inputs + (with_targets ? targets : 0); i++) {
        if (by_roles) binding->columns[i] = i < inputs ? data->inputs[i] : data->targets[i - inputs];
        else if (by_places) binding->columns[i] = schema->positions[i];
        else if (alone) binding->columns[i] = i;
        else if (data->info.inputs == inputs && !data->info.targets)
            nnti_fail(err, NNT_ERROR_DATA, "the data hold no target '%s' to compare with; name it with --target",
                      schema->columns[inputs].view.name);
        else
            nnti_fail(err, NNT_ERROR_DATA, "the model has %zu inputs and %zu targets, but the data have %zu and %zu",
                      inputs, targets, data->info.inputs, data->info.targets);
    }
}

static void nnti_binding_column(nnti_binding *binding, size_t i, nnt_error *err) {
    const nnti_column *mine = &binding->encoding->schema.columns[i];
    if (binding->columns[i] == NNTI_NONE) {
        nnti_fail(err, NNT_ERROR_DATA, "the data have no column '%s', which is one of the model's %s", mine->view.name,
                  i < binding->encoding->schema.input_count ? "inputs" : "targets");
        return;
    }
    const nnti_column *theirs = &binding->data->columns[binding->columns[i]];
    const nnt_kind kind = theirs->view.kind;
    binding->numbers &= mine->view.kind == NNT_KIND_NUMBER;
    if (kind == NNT_KIND_NUMBER || kind == NNT_KIND_EMPTY) return;
    if (kind != mine->view.kind) {
        nnti_fail(err, NNT_ERROR_DATA,
                  "the model takes %s in '%s', but that column was read otherwise; load the data with the model as an "
                  "option",
                  mine->view.kind == NNT_KIND_NUMBER ? "numbers" : "categories", theirs->view.name);
        return;
    }
    double *map = binding->maps[i] = NNTI_NEW(double, theirs->categories.count, err);
    if (map) nnti_match_categories(&mine->categories, &theirs->categories, NNTI_UNSEEN, map, err);
}

NNTI_FN nnt_status nnti_binding_open(nnti_binding *binding, const nnti_encoding *encoding, const nnt_data *data,
                                     int own, int with_targets, nnt_error *err) {
    const nnti_schema *schema = &encoding->schema;
    const size_t count = schema->input_count + schema->target_count;
    binding->encoding = encoding;
    binding->data = data;
    binding->with_targets = with_targets;
    binding->numbers = 1;
    binding->steps = NULL;
    binding->custom = NULL;
    binding->unscored = NULL;
    binding->columns = NNTI_NEW(size_t, count, err);
    binding->maps = NNTI_NEW(double *, count, err);
    if (!binding->columns || !binding->maps) return err->status;
    if (!own && !data->bound && data->named && schema->named)
        nnti_match_names(schema, data->columns, data->info.columns, binding->columns, err);
    else nnti_binding_by_order(binding, with_targets, err);
    for (size_t i = 0; i < (with_targets ? count : schema->input_count) && !err->status; i++)
        nnti_binding_column(binding, i, err);
    return err->status;
}

NNTI_FN void nnti_binding_free(nnti_binding *binding) {
    if (binding->maps) {
        const nnti_schema *schema = &binding->encoding->schema;
        for (size_t i = 0; i < schema->input_count + schema->target_count; i++) nnti_free(binding->maps[i]);
    }
    nnt_data_free(binding->steps);
    nnti_free(binding->unscored);
    nnti_free(binding->maps);
    nnti_free(binding->columns);
    memset(binding, 0, sizeof *binding);
}

/* A number where the model has categories is an index if it came in an array, and a name if it came under a
 * header. */
static double nnti_binding_value(const nnti_binding *binding, size_t i, const double *row) {
    const nnti_column *mine = &binding->encoding->schema.columns[i];
    const double value = row[binding->columns[i]];
    if (mine->view.kind != NNT_KIND_CATEGORY || nnti_is_nan(value)) return value;
    if (binding->maps[i]) return binding->maps[i][(size_t)value];
    char name[NNTI_NUMBER_SIZE];
    const size_t index = binding->data->named
                             ? nnti_names_find(&mine->categories, name, nnti_format_number(name, value, 0))
                             : nnti_category_of(&mine->view, value);
    return index == NNTI_NONE ? NNTI_UNSEEN : (double)index;
}

NNTI_FN size_t nnti_binding_inputs(const nnti_binding *binding, size_t row, double *raw) {
    const double *values = nnti_row(binding->data, row);
    size_t present = 0;
    for (size_t i = 0, count = binding->encoding->schema.input_count; i < count; i++) {
        raw[i] = binding->numbers ? values[binding->columns[i]] : nnti_binding_value(binding, i, values);
        present += !nnti_is_nan(raw[i]);
    }
    return present;
}

NNTI_FN size_t nnti_binding_targets(const nnti_binding *binding, size_t row, double *raw) {
    const nnti_encoding *encoding = binding->encoding;
    const size_t first = encoding->schema.input_count, count = encoding->schema.target_count;
    const double *values = nnti_row(binding->data, row);
    if (nnti_classifies(encoding) && count > 1) {
        raw[0] = nnti_class_key(values, binding->columns + first, count);
        return !nnti_is_nan(raw[0]);
    }
    size_t present = 0;
    for (size_t k = 0; k < count; k++) {
        raw[k] = nnti_binding_value(binding, first + k, values);
        present += !nnti_is_nan(raw[k]);
    }
    if (encoding->codes) raw[0] = nnti_class_of_code(encoding, raw[0]);
    return present;
}

NNTI_FN size_t nnti_binding_measured(const nnti_binding *binding, size_t row, double *raw) {
    if (nnti_row_weight(binding->data, row) > 0) return nnti_binding_targets(binding, row, raw);
    for (size_t k = 0; k < binding->encoding->schema.target_count; k++) raw[k] = nnti_nan();
    return 0;
}

/* Column i counts through the inputs and then the targets. A number keeps six or seven digits, which outlast a
 * spreadsheet's saving. A large one may be a time or a code, and keeps twelve. */
NNTI_INLINE uint64_t nnti_cell_bits(const nnt_data *data, const nnti_binding *binding, const double *row, size_t i) {
    const size_t c = binding                 ? binding->columns[i]
                     : i < data->info.inputs ? data->inputs[i]
                                             : data->targets[i - data->info.inputs];
    const nnt_column *column = &data->columns[c].view;
    double value = row[c];
    if (nnti_is_nan(value)) return 1;
    if (binding && !binding->numbers &&
        (column->kind != NNT_KIND_CATEGORY || nnti_binding_value(binding, i, row) >= 0)) {
        column = &binding->encoding->schema.columns[i].view;
        value = nnti_binding_value(binding, i, row);
    }
    if (column->kind == NNT_KIND_CATEGORY) return value < 0 ? 1 : nnti_hash_text(column->categories[(size_t)value]);
    const int dropped = fabs(value) < 1e5 ? 31 : 12;
    return value == 0 ? 0 : (nnti_bits(value) + (UINT64_C(1) << (dropped - 1))) >> dropped;
}

NNTI_FN uint64_t nnti_cell_hash(const nnt_data *data, const nnti_binding *binding, size_t row, size_t input) {
    return nnti_hash(0, nnti_cell_bits(data, binding, nnti_row(data, row), input)) | 1;
}

/* A sum, so that no cell waits for the one before it. */
NNTI_FN uint64_t nnti_row_hash(const nnt_data *data, const nnti_binding *binding, size_t row, int with_targets) {
    const nnti_schema *schema = binding ? &binding->encoding->schema : NULL;
    const size_t inputs = binding ? schema->input_count : data->info.inputs;
    const size_t count = inputs + (!with_targets ? 0 : binding ? schema->target_count : data->info.targets);
    const double *values = nnti_row(data, row);
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += nnti_hash(i * UINT64_C(0xd1342543de82ef95), nnti_cell_bits(data, binding, values, i));
    return sum | 1;
}
