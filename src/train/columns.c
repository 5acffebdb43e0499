/* Copies of the caller's data that a trainer needs: with other roles for the columns, or as time steps. */
#include "base/number.h"
#include "data/steps.h"
#include "train/trainer.h"

/* Returns the copy, which the trainer then owns, or the data where there is none. */
static const nnt_data *nnti_trainer_keep(nnt_trainer *t, const nnt_data *data, nnt_data *copy) {
    return copy ? t->copies[t->copy_count++] = copy : data;
}

static nnt_data *nnti_data_view(const nnt_data *data, nnt_error *err) {
    nnt_data *view = nnti_data_like(data, err);
    if (view) nnti_data_borrow_rows(view, data);
    return view;
}

/* Gives a column of numbers the stored categories that spell them with a unit, such as "5 kg". Those of the training
 * rows are all there, so one more stands for any other value. */
static void nnti_restore_categories(nnt_data *data, size_t c, const nnti_names *stored, nnt_error *err) {
    nnti_names names = {NULL, 0, 0, NULL};
    double *values = NNTI_NEW(double, stored->count, err);
    for (size_t k = 0; values && k < stored->count; k++) {
        const char *digits = stored->items[k] + strcspn(stored->items[k], "-0123456789");
        nnti_parse_number(digits, digits + strlen(digits), data->columns[c].notation.mark, &values[k]);
    }
    for (size_t r = 0; values && r < data->info.rows; r++) {
        double *cell = &nnti_row(data, r)[c];
        size_t k = 0;
        if (nnti_is_nan(*cell)) continue;
        while (k < stored->count && values[k] != *cell) k++;
        *cell = (double)k;
    }
    nnti_names_add_all(&names, stored, err);
    nnti_names_add(&names, "\xf4\x8f\xbf\xbf", 4, err); /* which sorts last */
    nnti_column_take_categories(&data->columns[c], &names);
    data->columns[c].view.kind = NNT_KIND_CATEGORY;
    nnti_free(values);
}

/* A stored column is found by its name, or else by its place. The hash of the rows then shows whether it is the same.
 * Unless the `roles` are open, they must fit, and data whose names and kinds do too stay as they are. */
static const nnt_data *nnti_recast(nnt_trainer *t, const nnt_data *data, const nnti_schema *stored, int roles,
                                   nnt_error *err) {
    const size_t count = stored->input_count + stored->target_count;
    size_t *found = NNTI_NEW(size_t, count + data->info.rows, err);
    if (!found) return data;
    nnti_match_names(stored, data->columns, data->info.columns, found, err);
    int fits = 1, spelled = 0, renamed = 0;
    for (size_t i = 0; i < count && fits && !err->status; i++) {
        renamed |= found[i] == NNTI_NONE && stored->named && data->named;
        if (found[i] == NNTI_NONE || !stored->named) found[i] = stored->positions[i];
        const nnti_column *column = found[i] < data->info.columns ? &data->columns[found[i]] : NULL;
        const int differs = column && column->view.kind != stored->columns[i].view.kind;
        fits = column && column->view.role <= NNT_ROLE_TARGET && (!differs || *column->notation.unit);
        fits = fits && (roles || column->view.role == (i < stored->input_count ? NNT_ROLE_INPUT : NNT_ROLE_TARGET));
        spelled |= differs;
    }
    fits = fits && (roles || spelled || renamed);
    for (size_t r = 0; r < data->info.rows; r++) found[count + r] = r;
    nnt_data *copy = !fits || err->status ? NULL /* the comparison of the columns will say what differs */
                     : spelled            ? nnti_data_take(data, found + count, NULL, data->info.rows, err)
                                          : nnti_data_view(data, err);
    for (size_t c = 0; copy && c < copy->info.columns; c++)
        if (copy->columns[c].view.role <= NNT_ROLE_TARGET) copy->columns[c].view.role = NNT_ROLE_IGNORED;
    if (copy) copy->info.inputs = copy->info.targets = 0, copy->info.task = stored->task;
    for (size_t i = 0; copy && i < count && !err->status; i++) {
        nnt_column *column = &copy->columns[found[i]].view;
        if (column->role != NNT_ROLE_IGNORED) continue;
        if (column->kind != stored->columns[i].view.kind)
            nnti_restore_categories(copy, found[i], &stored->columns[i].categories, err);
        const char *name = nnti_copy_string(stored->columns[i].view.name, err);
        if (name) nnti_free(column->name), column->name = name;
        nnti_data_give_role(copy, found[i], i < stored->input_count ? NNT_ROLE_INPUT : NNT_ROLE_TARGET);
    }
    nnti_free(found);
    return nnti_trainer_keep(t, data, copy);
}

NNTI_FN const nnt_data *nnti_trainer_recast(nnt_trainer *t, const nnt_data *data, const nnti_schema *stored,
                                            nnt_error *err) {
    if (t->train.validation_data) t->train.validation_data = nnti_recast(t, t->train.validation_data, stored, 0, err);
    return nnti_recast(t, data, stored, data->one_hot || data->default_inputs, err);
}

static void nnti_drop_input(nnt_data *data, size_t column) {
    size_t kept = 0;
    for (size_t i = 0; i < data->info.inputs; i++)
        if (data->inputs[i] != column) data->inputs[kept++] = data->inputs[i];
    data->info.inputs = kept;
    data->columns[column].view.role = NNT_ROLE_IGNORED;
}

/* For each of the outline's inputs: its step, if it rises evenly on every rank that has rows enough to tell; else 0. */
static double *nnti_even_steps(const nnt_trainer *t, const nnt_data *outline, const nnt_data *data,
                               const size_t *places, nnt_error *err) {
    const size_t inputs = outline->info.inputs;
    double *steps = NNTI_NEW(double, 2 * inputs, err);
    for (size_t i = 0; steps && data && data->info.rows > data->info.records + 1 && i < inputs; i++) {
        const size_t c = places[outline->inputs[i]];
        steps[i] = c < data->info.columns ? nnti_even_step(data, c, err) : 0;
        steps[inputs + i] = steps[i] <= 0;
    }
    nnti_group_max(t->group, steps, 2 * inputs, err);
    for (size_t i = 0; steps && i < inputs; i++) steps[i] = steps[inputs + i] > 0 ? 0 : steps[i];
    return steps;
}

/* Default inputs that rise evenly tell the time, and are no inputs, if others are left. Beside a count of the rows,
 * another such column is the clock. */
static const nnt_data *nnti_take_time_column(nnt_trainer *t, const nnt_data *outline, const nnt_data *data,
                                             nnt_error *err) {
    const size_t inputs = outline->info.inputs, columns = outline->info.columns;
    size_t *places = NNTI_NEW(size_t, columns, err), even = 0;
    for (size_t c = 0; places && c < columns; c++) places[c] = c;
    if (places && data && data->named && outline->named)
        nnti_match_columns(outline->columns, columns, data->columns, data->info.columns, places, err);
    double *steps = places ? nnti_even_steps(t, outline, data, places, err) : NULL;
    for (size_t i = 0; steps && i < inputs; i++) even += steps[i] > 0;
    nnt_data *view = even && even < inputs && data ? nnti_data_view(data, err) : NULL;
    for (size_t i = inputs; even && even < inputs && !err->status && i--;) {
        const size_t c = outline->inputs[i];
        if (steps[i] <= 0) continue;
        if (t->clock.step <= 0 || (t->clock.column && t->clock.step == 1)) {
            t->clock.step = steps[i];
            t->clock.column = outline->columns[c].view.name;
            t->clock.position = c;
        }
        if (view && places[c] < view->info.columns) nnti_drop_input(view, places[c]);
        if (t->group) nnti_drop_input(t->shards[0].own, c);
    }
    nnti_free(steps);
    nnti_free(places);
    return nnti_trainer_keep(t, data, view);
}

/* Many gaps more likely come of an irregular or a coarse clock than of absent rows. */
static int nnti_keeps_step(const nnt_data *data) {
    return !data->dates_ignored && 8 * data->frequency.gaps <= data->frequency.rises;
}

/* The clock's name is borrowed from the outline until the encoding has a copy. */
NNTI_FN const nnt_data *nnti_trainer_time_steps(nnt_trainer *t, const nnt_data *outline, nnt_error *err) {
    const nnt_data *data = t->group ? t->shards[0].given : outline;
    const nnt_data **more = t->group ? &t->shards[1].given : &t->train.validation_data;
    nnti_schema schema;
    memset(&schema, 0, sizeof schema);
    if (t->train.from) {
        schema = t->train.from->encoding.schema;
    } else {
        if (data) data = nnti_trainer_keep(t, data, nnti_data_in_order(data, err));
        const int dated = data && data->moments;
        double found[2] = {dated && nnti_keeps_step(data) ? nnti_step_seconds(data->frequency.step) : 0,
                           (double)(dated && !data->frequency.known)};
        nnti_group_max(t->group, found, 2, err);
        t->clock.step = found[0];
        t->clock.ignores_dates = found[0] <= 0 && found[1] > 0;
        if (outline && outline->default_inputs && !t->net.graph) data = nnti_take_time_column(t, outline, data, err);
        schema.clock = t->clock;
        schema.named = outline && outline->named;
        schema.file_columns = outline ? outline->file_columns : 0;
    }
    if (data && !err->status) data = nnti_trainer_keep(t, data, nnti_time_steps(data, &schema, err));
    if (data && !err->status && !data->info.inputs && data->info.targets && data->sequence != NNTI_NONE &&
        !t->train.algorithm && !t->train.from && !strstr(t->fingerprint.bytes, " split="))
        data = nnti_trainer_keep(t, data, nnti_shuffle_series(data, err));
    if (*more && !err->status) *more = nnti_trainer_keep(t, *more, nnti_time_steps(*more, &schema, err));
    if (!t->group) return data;
    t->shards[0].given = data;
    return outline;
}
