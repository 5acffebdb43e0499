/* What the user knows beyond the rows: monotone inputs, the targets' derivatives, and a loss of their own. Whatever
 * cannot be met is refused here, before any training. */
#include "data/roles.h"
#include "train/trainer.h"

static void nnti_check_monotone_net(const nnt_trainer *t, nnt_error *err) {
    const nnt_activation functions[] = {t->net.activation, t->net.output_activation};
    for (size_t i = 0; i < 2; i++)
        if (functions[i] == NNT_ACTIVATION_GAUSSIAN || functions[i] == NNT_ACTIVATION_SINE ||
            functions[i] == NNT_ACTIVATION_SILU)
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "--increasing and --decreasing need activations that never fall, and %s does",
                      nnti_choice(NNTI_ACTIVATIONS, (int)functions[i]).text);
    if (t->dynamic || t->net.graph)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--increasing and --decreasing are for static nets that are no graphs");
    if (nnti_classifies(&t->encoding) && t->encoding.output_units > 2)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--increasing and --decreasing are for numbers or two classes, and there are %zu classes",
                  t->encoding.output_units);
}

NNTI_FN void nnti_set_directions(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    if ((!t->train.increasing && !t->train.decreasing) || err->status) return;
    nnt_data *outline = nnti_data_like(data, err); /* for the parser to write its notes on */
    for (int sign = 1; sign >= -1 && !err->status; sign -= 2) {
        const char *option = sign > 0 ? "increasing" : "decreasing";
        const nnti_column_list named =
            nnti_parse_columns(outline, sign > 0 ? t->train.increasing : t->train.decreasing, option, err);
        for (size_t n = 0; n < named.count; n++) {
            const nnt_column *column = &data->columns[named.items[n]].view;
            size_t i = 0;
            while (i < data->info.inputs && data->inputs[i] != named.items[n]) i++;
            const char *why = i == data->info.inputs || named.items[n] == data->each ? "is no input of the nets"
                              : column->kind != NNT_KIND_NUMBER ? "holds categories, which have no order"
                              : t->encoding.schema.columns[i].view.direction == -sign ? "is --increasing already"
                                                                                      : NULL;
            if (why) nnti_fail(err, NNT_ERROR_ARGUMENT, "'%s' %s, so it cannot be --%s", column->name, why, option);
            else t->encoding.schema.columns[i].view.direction = sign;
        }
        nnti_free(named.items);
    }
    nnti_check_monotone_net(t, err);
    nnt_data_free(outline);
}

/* Whether a name ends in an input's, perhaps before a bracket, and after a d or a sign, as dy/dx and d(y)/d(x) do. */
static int nnti_ends_in_input(const char *name, const char *input) {
    const size_t own = strlen(input), length = strlen(name) - (*name && name[strlen(name) - 1] == ')');
    return own < length && memcmp(name + length - own, input, own) == 0 && strchr("d_(/ ", name[length - own - 1]);
}

/* Likewise for the target at the start. */
static int nnti_starts_with_target(const char *name, const char *target) {
    if (*name++ != 'd') return 0;
    name += *name == '(' || *name == '_';
    return strncmp(name, target, strlen(target)) == 0 && strchr("_)/ ", name[strlen(target)]);
}

static void nnti_check_slope_name(const nnti_schema *schema, const char *name, const nnti_slope *slope,
                                  nnt_error *err) {
    const char *own = schema->columns[slope->input].view.name;
    const nnti_column *targets = schema->columns + schema->input_count;
    for (size_t k = 0; k < schema->target_count && !nnti_starts_with_target(name, targets[slope->output].view.name);
         k++)
        if (nnti_starts_with_target(name, targets[k].view.name))
            nnti_fail(
                err, NNT_ERROR_ARGUMENT,
                "--gradients has '%s' in the place of a derivative of '%s'; list them in the order of the targets",
                name, targets[slope->output].view.name);
    for (size_t i = 0; i < schema->input_count && !nnti_ends_in_input(name, own); i++)
        if (nnti_ends_in_input(name, schema->columns[i].view.name))
            nnti_fail(
                err, NNT_ERROR_ARGUMENT,
                "--gradients has '%s' in the place of the derivative by '%s'; list them in the order of the inputs",
                name, own);
}

/* The columns go by target, and then by numeric input. */
static void nnti_list_slopes(nnt_trainer *t, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    const nnti_schema *schema = &t->encoding.schema;
    const size_t given = samples->bindings->data->gradient_count;
    size_t numbers = 0;
    for (size_t i = 0; i < schema->input_count; i++) numbers += schema->columns[i].view.kind == NNT_KIND_NUMBER;
    if (given != numbers * schema->target_count)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--gradients lists %zu columns, but the derivatives of %zu target%s by %zu numeric input%s take %zu; "
                  "leave a column empty where one is not known",
                  given, schema->target_count, schema->target_count == 1 ? "" : "s", numbers, numbers == 1 ? "" : "s",
                  numbers * schema->target_count);
    samples->slopes = NNTI_NEW(nnti_slope, given, err);
    for (size_t i = 0; samples->slopes && i < schema->input_count * schema->target_count; i++) {
        const nnti_slope slope = {i % schema->input_count, i / schema->input_count, {NNTI_NONE, NNTI_NONE}};
        if (schema->columns[slope.input].view.kind == NNT_KIND_NUMBER) samples->slopes[samples->slope_count++] = slope;
    }
    for (size_t set = 0; samples->slopes && set < 2; set++) {
        const nnt_data *data = samples->bindings[set].data;
        for (size_t c = 0; data && data->gradient_count == given && c < data->info.columns; c++) {
            if (data->columns[c].view.role != NNT_ROLE_GRADIENT) continue;
            nnti_slope *slope = &samples->slopes[data->columns[c].gradient];
            slope->columns[set] = c;
            if (data->named) nnti_check_slope_name(schema, data->columns[c].view.name, slope, err);
            if (data->columns[c].view.kind == NNT_KIND_CATEGORY)
                nnti_fail(err, NNT_ERROR_DATA, "'%s' holds text, so it cannot be one of the --gradients",
                          data->columns[c].view.name);
        }
    }
}

static void nnti_check_slopes(const nnt_trainer *t, nnt_error *err) {
    const nnt_activation output =
        t->train.from ? nnti_net_output(&t->train.from->members->net)->view.activation : t->net.output_activation;
    int ramps = t->net.bins > 0;
    for (size_t u = 0; u < t->encoding.feature_count; u++) ramps |= t->encoding.features[u].kind == NNTI_OF_VALUE;
    const char *other = nnti_classifies(&t->encoding) ? "classes"
                        : t->dynamic                  ? "a dynamic net"
                        : ramps                       ? "bins"
                        : t->train.loss != NNT_LOSS_SQUARED || t->train.custom_loss.residuals
                            ? "another loss than the squared error"
                        : output != NNT_ACTIVATION_LINEAR ? "an --output-activation"
                                                          : NULL;
    if (other) nnti_fail(err, NNT_ERROR_ARGUMENT, "--gradients does not go with %s; leave one out", other);
}

/* The residuals are divided by the size of their derivatives by a new net's outputs, so that no setting depends on
 * their units. */
static void nnti_adopt_custom_loss(nnt_trainer *t, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    nnti_unit *units = t->encoding.units + t->encoding.input_units;
    const size_t outputs = t->encoding.output_units;
    const char *other = nnti_classifies(&t->encoding)                                      ? "classes"
                        : t->dynamic                                                       ? "a dynamic net"
                        : t->has_each                                                      ? "a model for each value"
                        : t->train.loss != NNT_LOSS_SQUARED                                ? "another loss"
                        : t->train.transform > NNT_TRANSFORM_NONE                          ? "a transform"
                        : t->train.bank > 0 || (t->train.from && t->train.from->info.bank) ? "a bank"
                        : outputs > NNT_MAX_RESIDUALS                                      ? "over 16 targets"
                        : samples->count >> 24                                             ? "over 16 million rows"
                                                                                           : NULL;
    double y[NNT_MAX_RESIDUALS], r[NNT_MAX_RESIDUALS], jacobian[NNT_MAX_RESIDUALS * NNT_MAX_RESIDUALS],
        sums[2] = {0, 0};
    for (size_t k = 0; k < outputs; k++) other = !other && units[k].transform ? "a transform" : other;
    if (other) nnti_fail(err, NNT_ERROR_ARGUMENT, "a custom loss does not go with %s", other);
    const nnt_data *own = samples->bindings[0].data, *more = samples->bindings[1].data;
    for (size_t c = 0; more && c < own->info.columns; c++)
        if (more->info.columns != own->info.columns ||
            (more->named && own->named && strcmp(more->columns[c].view.name, own->columns[c].view.name) != 0))
            nnti_fail(err, NNT_ERROR_DATA,
                      "a custom loss reads whole rows, so the validation data need the training data's %zu columns, in "
                      "their order",
                      own->info.columns);
    if (other || err->status) return;
    samples->bindings[0].custom = samples->bindings[1].custom = &t->train.custom_loss;
    for (size_t k = 0; k < outputs; k++) {
        if (t->train.custom_loss.latent > 0 && !t->train.from) units[k].offset = 0, units[k].scale = 1;
        y[k] = units[k].offset;
    }
    for (size_t i = 0; i < (more ? samples->count : samples->own) && !err->status; i++) {
        const nnti_binding *binding = &samples->bindings[more && i >= samples->own];
        nnti_custom_residuals(binding, samples->rows[i], y, r, jacobian);
        sums[1]++;
        for (size_t k = 0; k < outputs * outputs; k++)
            sums[0] += pow(jacobian[k] * units[k % outputs].scale, 2) + 0 * r[k % outputs];
        if (!nnti_is_finite(sums[0]))
            nnti_fail(err, NNT_ERROR_DATA,
                      "the custom loss is not finite in %srow %zu, at the outputs that training starts from",
                      i < samples->own ? "" : "validation ", nnti_row_number(binding->data, samples->rows[i]));
    }
    nnti_group_sum(samples->bindings->data->group, sums, 2, err);
    samples->residual_scale = sums[0] > 0 ? ldexp(1, ilogb(sums[0] / sums[1]) / 2) : 1;
}

NNTI_FN void nnti_adopt_knowledge(nnt_trainer *t, nnt_error *err) {
    if (t->train.custom_loss.residuals) nnti_adopt_custom_loss(t, err);
    else if (t->train.from && t->train.from->report.custom_loss)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the model was trained under a custom loss, so going on from it needs that function again");
    if (!t->samples.bindings->data->gradient_count) return;
    nnti_check_slopes(t, err);
    if (!t->has_each && !err->status) nnti_list_slopes(t, err);
}
