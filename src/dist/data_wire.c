/* Writing and reading a data set that travels between ranks. Its values keep the machine's own byte order. */
#include "dist/data_wire.h"
#include "io/model_sections.h"

/* NNTI_NONE is a value like any other. */
static size_t nnti_wire_number(nnti_wire *wire, size_t value) { return (size_t)nnti_wire_bits(wire, value, 8); }

/* An identifier's names are as many as the rows, and training has no use for them. */
static void nnti_wire_data_column(nnti_wire *wire, nnti_column *column) {
    nnti_names none = {NULL, 0, 0, NULL};
    nnti_wire_text(wire, &column->view.name);
    column->view.kind = (nnt_kind)nnti_wire_number(wire, (size_t)column->view.kind);
    column->view.role = (nnt_role)nnti_wire_number(wire, (size_t)column->view.role);
    nnti_wire_names(wire, column->view.kind == NNT_KIND_IDENTIFIER ? &none : &column->categories);
    nnti_wire_notation(wire, &column->notation);
    column->gradient = nnti_wire_number(wire, column->gradient);
    column->view.categories = column->categories.items;
    column->view.category_count = column->categories.count;
}

/* A writer gives a shallow copy, since the data set itself may be shared between threads. */
static void nnti_wire_outline(nnti_wire *wire, nnt_data *data) {
    for (size_t c = 0; c < data->info.columns; c++) {
        nnti_column column = data->columns[c];
        nnti_wire_data_column(wire, wire->out ? &column : &data->columns[c]);
    }
    data->info.inputs = nnti_wire_number(wire, data->info.inputs);
    data->info.targets = nnti_wire_number(wire, data->info.targets);
    for (size_t i = 0; i < data->info.inputs + data->info.targets; i++) {
        size_t *listed = i < data->info.inputs ? &data->inputs[i] : &data->targets[i - data->info.inputs];
        const size_t column = nnti_wire_number(wire, *listed);
        if (!wire->out) *listed = column;
    }
    data->info.task = (nnt_task)nnti_wire_number(wire, (size_t)data->info.task);
    data->weight = nnti_wire_number(wire, data->weight);
    data->sequence = nnti_wire_number(wire, data->sequence);
    data->file_columns = nnti_wire_number(wire, data->file_columns);
    data->named = nnti_wire_number(wire, data->named != 0) != 0;
    data->bound = nnti_wire_number(wire, data->bound != 0) != 0;
    data->group_column = nnti_wire_number(wire, data->group_column);
    data->gradient_count = nnti_wire_number(wire, data->gradient_count);
    data->each = nnti_wire_number(wire, data->each);
    data->grouped = nnti_wire_number(wire, data->grouped != 0) != 0;
    data->default_inputs = nnti_wire_number(wire, data->default_inputs != 0) != 0;
    data->dates_ignored = nnti_wire_number(wire, data->dates_ignored != 0) != 0;
    for (size_t i = 0; i < 2; i++) data->dating.columns[i] = nnti_wire_number(wire, data->dating.columns[i]);
    data->dating.order = nnti_wire_number(wire, data->dating.order);
    data->one_hot = nnti_wire_number(wire, data->one_hot != 0) != 0;
    nnti_wire_names(wire, &data->markers);
    if (nnti_wire_number(wire, data->refusal != NULL)) nnti_wire_text(wire, &data->refusal);
}

NNTI_FN void nnti_data_write(nnti_buffer *out, const nnt_data *data, size_t first, size_t count, nnt_error *err) {
    nnti_wire wire = {out, NULL, NULL, err};
    nnt_data copy = *data;
    nnti_wire_number(&wire, data->info.columns);
    nnti_wire_outline(&wire, &copy);
    nnti_wire_number(&wire, count);
    for (size_t r = first; r < first + count && !err->status; r++) {
        nnti_wire_number(&wire, 2 * (nnti_row_number(data, r) - 1) + (size_t)nnti_starts_record(data, r));
        nnti_buffer_add(out, nnti_row(data, r), data->info.columns * sizeof(double), err);
    }
    if (count && nnti_wire_number(&wire, data->moments != NULL))
        nnti_buffer_add(out, data->moments + first, count * sizeof *data->moments, err);
    if (count && nnti_wire_number(&wire, data->group_ids != NULL))
        nnti_buffer_add(out, data->group_ids + first, count * sizeof *data->group_ids, err);
}

static void *nnti_take_array(nnti_wire *wire, size_t count, size_t size) {
    if (!nnti_wire_number(wire, 0)) return NULL;
    wire->at += count * size;
    return nnti_duplicate(wire->at - count * size, count, size, wire->err);
}

static void nnti_take_rows(nnti_wire *wire, nnt_data *data) {
    const size_t size = data->info.columns * sizeof(double),
                 rows = nnti_wire_count(wire, 0, size + 8, "number of rows");
    if (!rows) return;
    data->origins = NNTI_NEW(size_t, rows, wire->err);
    data->breaks = NNTI_NEW(unsigned char, rows, wire->err);
    if (nnti_data_reserve(data, rows, wire->err) || !data->origins || !data->breaks) return;
    for (size_t r = 0; r < rows; r++, wire->at += size) {
        const size_t place = nnti_wire_number(wire, 0);
        data->origins[r] = place / 2;
        data->breaks[r] = (unsigned char)(place % 2);
        memcpy(nnti_row(data, r), wire->at, size);
    }
    data->moments = (nnti_moment *)nnti_take_array(wire, rows, sizeof *data->moments);
    data->group_ids = (uint64_t *)nnti_take_array(wire, rows, sizeof *data->group_ids);
    data->info.rows = rows;
    nnti_data_measure(data);
    nnti_data_measure_time(data, NULL);
}

NNTI_FN nnt_data *nnti_data_read(nnti_wire *wire) {
    nnt_data *data = nnti_data_new(nnti_wire_count(wire, 0, 8, "number of columns"), wire->err);
    if (!data) return NULL;
    nnti_wire_outline(wire, data);
    nnti_take_rows(wire, data);
    if (!wire->err->status) return data;
    nnt_data_free(data);
    return NULL;
}
