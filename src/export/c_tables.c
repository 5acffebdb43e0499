/* A model as a C file: its head comment, and the constant tables that the functions of c_code.c run. */
#include "base/number.h"
#include "export/writing.h"

/* The longest string literal that C99 promises. */
enum { NNTI_LONGEST_LITERAL = 4095 };

typedef struct nnti_c_sizes {
    size_t values;  /* the units of the largest net */
    size_t weights; /* with a bias for every unit */
    int narrow;     /* the weights are floats: as asked, or because that loses nothing */
} nnti_c_sizes;

static nnti_c_sizes nnti_c_measure(const nnti_export *e) {
    nnti_c_sizes sizes = {0, 0, 1};
    for (size_t m = 0; m < e->model->info.nets; m++) {
        const nnti_member *member = &e->model->members[m];
        size_t values = 0;
        for (const nnti_op *op = member->net.ops; op < member->net.ops + member->net.op_count; op++) {
            values += op->units;
            sizes.weights += op->weights + (op->kind == NNTI_OP_DENSE && !op->bias ? op->units : 0);
        }
        sizes.values = nnti_max(sizes.values, values);
        for (size_t i = 0; !e->floats && i < member->net.weight_count; i++)
            sizes.narrow &= nnti_float_rest(member->weights[i]) == 0;
    }
    return sizes;
}

/* Nine digits tell any two floats apart. */
static void nnti_c_number(nnti_export *e, const char *before, double x, int narrow) {
    char text[NNTI_NUMBER_SIZE];
    nnti_format_number(text, narrow ? (double)(float)x : x, narrow ? 9 : 0);
    nnti_write(e, "%s%s%s%s", before, text, strpbrk(text, ".e") ? "" : ".0", narrow ? "f" : "");
}

static void nnti_c_describe(nnti_export *e, const char *array, size_t index, const nnt_column *column) {
    enum { SHOWN = 12 };
    nnti_write(e, " *   %s[%zu]  ", array, index);
    nnti_write_quoted(e, column->name, NNTI_IN_COMMENT);
    if (column->kind != NNT_KIND_NUMBER) nnti_write_template(e, ", a category: ");
    else if (nnti_has_figures(column)) nnti_write(e, ", %.10g to %.10g", column->min, column->max);
    else nnti_write_template(e, ", of unknown range");
    for (size_t k = 0; k < nnti_min(column->category_count, SHOWN); k++) {
        nnti_write_comma(e, k, " *       ");
        nnti_write(e, "%zu ", k);
        nnti_write_quoted(e, column->categories[k], NNTI_IN_COMMENT);
    }
    if (column->category_count > SHOWN) nnti_write(e, " and %zu more", column->category_count - SHOWN);
    nnti_write_template(e, "\n");
}

static void nnti_c_head(nnti_export *e, nnti_c_sizes sizes) {
    const nnt_model_info *info = &e->model->info;
    const size_t real = e->floats ? 4 : 8, units = info->encoded_inputs + info->outputs;
    const size_t fields =
        3 + (size_t)e->floats + 2 * (size_t)(e->model->transformed + e->model->encoding.bounded); /* of a unit */
    nnti_write_template(e,
                        "/* @: a model exported by nntrain " NNT_VERSION ". It is C99 or C++, and needs only math.h.\n"
                        "H| * For the declarations alone, define @_INTERFACE_ONLY and include this file.\n"
                        " *\n"
                        " * Values are in the data's own units. The ranges are those of the training rows.\n"
                        " * NaN is a missing value, so do not compile with -ffast-math if there can be any.\n");
    for (size_t i = 0; i < info->inputs; i++) nnti_c_describe(e, "in", i, nnt_model_input(e->model, i));
    nnti_write(e, "a| *   in[%zu]  the date, in days from the start of 1970, or NaN\n", info->inputs);
    for (size_t k = 0; !info->classes && k < info->outputs; k++)
        nnti_c_describe(e, "out", k, nnt_model_target(e->model, k));
    for (size_t k = 0; k < info->classes; k++) {
        nnti_write(e, " *   out[%zu]  the probability that ", k);
        nnti_write_quoted(e, nnt_model_target(e->model, 0)->name, NNTI_IN_COMMENT);
        nnti_write_template(e, " is ");
        nnti_write_quoted(e, nnt_model_target(e->model, 0)->categories[k], NNTI_IN_COMMENT);
        nnti_write_template(e, "\n");
    }
    nnti_write(e,
               " *\n"
               " * Memory, in bytes. Nothing is allocated, and threads may call at once.\n"
               " *   constant  %zu of weights and %zu of scaling, beside the names and the tables of operations\n"
               "D| *   stack     arrays of %zu in @_predict, and of %zu in @_jacobian */\n",
               sizes.weights * (sizes.narrow ? 4 : 8),
               (units * fields + info->outputs + 6 * e->model->encoding.feature_count) * real,
               (sizes.values + info->outputs) * real,
               (3 * sizes.values - info->encoded_inputs +
                (info->classes || e->model->transformed || e->model->encoding.bounded ? info->outputs : 0)) *
                   real);
    nnti_write(e,
               "d| *   stack     arrays of %zu in @_step\n"
               "d| *   state     %zu */\n"
               "#ifndef @_INPUTS\n"
               "#include <stddef.h>\n\n"
               "#define @_INPUTS %zu\n"
               "a|#define @_DATE (@_INPUTS - 1)\n"
               "#define @_OUTPUTS %zu\n"
               "d|#define @_STATE_SIZE %zu\n"
               "d|#define @_WARMUP %zu /* the first steps, which need measured outputs */\n"
               "h|#define @_API static inline\n"
               "H|#define @_API\n",
               (sizes.values + info->outputs) * real, info->state_size * real, info->inputs + (size_t)info->dated,
               info->outputs, info->state_size, info->warmup);
}

/* The outputs' names, then the inputs', then those of the inputs' categories. NULL past the last. */
static const char *nnti_c_next_name(const nnt_model *model, size_t *list, size_t *at) {
    for (; *list < 2 + model->info.inputs; ++*list, *at = 0) {
        const nnt_column *column = *list > 1 ? nnt_model_input(model, *list - 2)
                                   : *list   ? nnt_model_input(model, *at)
                                             : nnt_model_target(model, model->info.classes ? 0 : *at);
        const int categories = *list > 1 || (!*list && model->info.classes);
        if (!column || (categories && *at == column->category_count)) continue;
        ++*at;
        return categories ? column->categories[*at - 1] : column->name;
    }
    return NULL;
}

static void nnti_c_name_table(nnti_export *e) {
    const char *name;
    for (size_t list = 0, at = 0, i = 0; (name = nnti_c_next_name(e->model, &list, &at)) != NULL; i++) {
        const size_t length = strlen(name);
        if (length < NNTI_LONGEST_LITERAL) continue;
        nnti_write(e, "\nstatic const char @_name_%zu[] = {\n    ", i);
        for (size_t k = 0; k <= length; k++) {
            const int c = (unsigned char)name[k];
            nnti_write_comma(e, k, "    ");
            nnti_write(e, "'\\%d%d%d'", c >> 6, c >> 3 & 7, c & 7);
        }
        nnti_write_template(e, "};\n");
    }
    nnti_write_template(e, "\n/* Of the outputs, of the inputs, and of the inputs' categories. */\n"
                           "static const char *const @_names[] = {");
    for (size_t list = 0, at = 0, i = 0; (name = nnti_c_next_name(e->model, &list, &at)) != NULL; i++) {
        nnti_write(e, "%s\n    ", i ? "," : "");
        if (strlen(name) < NNTI_LONGEST_LITERAL) nnti_write_quoted(e, name, NNTI_IN_STRING);
        else nnti_write(e, "@_name_%zu", i);
    }
    nnti_write_template(e, "};\n");
}

static void nnti_c_units(nnti_export *e, const char *side, const nnti_unit *units, size_t count) {
    for (size_t u = 0; u < count; u++) {
        if (!u) nnti_write(e, "\nstatic const @_unit @_%s_units[] = {", side);
        nnti_c_number(e, "\n    {", units[u].offset, e->floats);
        nnti_c_number(e, ", ", units[u].scale, e->floats);
        if (e->floats) nnti_c_number(e, ", ", nnti_float_rest(units[u].offset), 1);
        nnti_c_number(e, ", ", nnti_scaled(&units[u], units[u].mean), e->floats);
        if (e->model->transformed) {
            nnti_write_template(e, ", ");
            nnti_c_constant(e, units[u].transform ? nnti_transform_of(units[u].transform)->name : "none");
            nnti_c_number(e, ", ", units[u].least, e->floats);
        }
        const int held = units[u].high > units[u].low;
        if (e->model->encoding.bounded) nnti_c_number(e, ", ", held ? units[u].low : -NNTI_FARTHEST, e->floats);
        if (e->model->encoding.bounded) nnti_c_number(e, ", ", held ? units[u].high : NNTI_FARTHEST, e->floats);
        nnti_write_template(e, u + 1 < count ? "}," : "}};\n");
    }
}

static void nnti_c_columns(nnti_export *e) {
    const nnt_model *model = e->model;
    const nnti_encoding *encoding = &model->encoding;
    for (size_t i = 0; encoding->input_units && i < model->info.inputs; i++) {
        const nnti_column *column = &encoding->schema.columns[i];
        if (!i)
            nnti_write_template(
                e, "\nstatic const struct @_input {\n    size_t categories, units, first;\n} @_inputs[] = {");
        nnti_write_comma(e, i, "    ");
        nnti_write(e, "{%zu, %zu, %zu}%s", column->view.category_count, nnti_column_units(column), column->unit,
                   i + 1 < model->info.inputs ? "" : "};\n");
    }
    for (size_t u = 0; u < encoding->feature_count; u++) {
        const nnti_feature *f = &encoding->features[u];
        const double numbers[] = {f->period, f->start, f->gain, f->mean};
        nnti_write(e, "%s\n    {%d, %zu", u ? "," : "\nstatic const @_feature @_features[] = {", (int)f->kind,
                   f->input);
        for (size_t i = 0; i < NNTI_COUNT(numbers); i++) nnti_c_number(e, ", ", numbers[i], e->floats);
        nnti_write_template(e, u + 1 < encoding->feature_count ? "}" : "}};\n");
    }
    nnti_c_units(e, "input", encoding->units, encoding->input_units);
    nnti_c_units(e, "output", encoding->units + encoding->input_units, encoding->output_units);
    nnti_write_template(e, "\nS|/* How many nets give each output. */\ns|/* The shares of the nets that give each "
                           "output. */\nstatic const $ @_servers[] = {");
    for (size_t k = 0; k < encoding->output_units; k++) {
        nnti_write_comma(e, k, "    ");
        nnti_c_number(e, "", nnti_shares_of_output(model, k), e->floats);
    }
    for (size_t k = 0; model->info.feedback && k < model->info.classes; k++) {
        nnti_write_comma(e, k, "    ");
        nnti_c_number(e,
                      k ? "" : "};\n\n/* What stands for each class in a measurement. */\nstatic const $ @_codes[] = {",
                      encoding->codes ? encoding->codes[k] : (double)k, e->floats);
    }
    nnti_write_template(e, "};\n");
}

static void nnti_c_arrays(nnti_export *e, size_t m, size_t o, int narrow) {
    const nnti_member *member = &e->model->members[m];
    const nnti_op *op = &member->net.ops[o];
    const size_t rows = op->categories ? op->categories : op->units,
                 columns = op->categories ? op->units : op->fan_in + 1;
    nnti_write(e, "\nstatic const @_operand @_operands_%zu_%zu[] = {", m, o);
    for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++) {
        nnti_write_comma(e, x != op->operands, "    ");
        nnti_write(e, "{%zu, %zu, %zu, %zu}", x->op, x->first, x->units, x->delay);
    }
    if (op->weights) nnti_write(e, "};\nstatic const @_weight @_weights_%zu_%zu[] = {", m, o);
    for (size_t j = 0; op->weights && j < rows; j++) {
        nnti_write(e, "%s\n    ", j ? "," : "");
        for (size_t i = 0; i < columns; i++) {
            nnti_write_comma(e, i, "        ");
            nnti_c_number(e, "",
                          op->categories ? member->weights[op->offset + j * columns + i]
                                         : nnti_weight_at(member, op, j, i),
                          narrow);
        }
    }
    nnti_write_template(e, "};\n");
}

static void nnti_c_nets(nnti_export *e, nnti_c_sizes sizes) {
    const nnt_model *model = e->model;
    for (size_t m = 0, past = 0; m < model->info.nets; m++) {
        const nnti_net *net = &model->members[m].net;
        for (size_t o = 1; o < net->op_count; o++) nnti_c_arrays(e, m, o, sizes.narrow);
        nnti_write(e, "\nstatic const @_op @_ops_%zu[] = {", m);
        for (size_t o = 0, place = 0; o < net->op_count; o++) {
            const nnti_op *op = &net->ops[o];
            const nnti_word function =
                nnti_choice(NNTI_ACTIVATIONS, (int)(op->function ? op->function : op->activation));
            nnti_write(e, "%s\n    {", o ? "," : "");
            nnti_c_constant(e, nnti_op_name(op->kind));
            nnti_write_template(e, ", ");
            nnti_c_constant(e, function.text);
            nnti_write(e, ", %zu, %zu, ", op->units, place);
            nnti_write(e, "d|%zu, %zu, ", nnti_kept_steps(net, o), past);
            if (o) nnti_write(e, "%zu, @_operands_%zu_%zu, ", op->operand_count, m, o);
            if (op->weights) nnti_write(e, "@_weights_%zu_%zu}", m, o);
            else nnti_write_template(e, o ? "NULL}" : "0, NULL, NULL}");
            place += op->units;
            past += op->units * nnti_kept_steps(net, o);
        }
        nnti_write_template(e, "};\n");
    }
    nnti_write_template(e, "\nstatic const @_net @_nets[] = {");
    for (size_t m = 0; m < model->info.nets; m++) {
        nnti_write(e, "%s\n    {@_ops_%zu, %zu, %zu", m ? "," : "", m, model->members[m].net.op_count - 1,
                   model->members[m].first_output);
        nnti_write(e, "s|, ($)%.17g", model->members[m].share);
        nnti_write_template(e, "}");
    }
    nnti_write(e, "};\n\nenum { @_NETS = %zu, @_INPUT_UNITS = %zu, @_VALUES = %zu };\n", model->info.nets,
               model->info.encoded_inputs, sizes.values);
}

/* The ramps end in one of no weight, since C has no empty arrays. */
static void nnti_c_uncertainty(nnti_export *e) {
    const nnti_uncertainty *u = e->model->uncertainty;
    const size_t outputs = e->model->info.outputs;
    nnti_write_template(e, "\n/* They add to the log of each output's noise, to the growth beyond the training range, "
                           "and to the variance\n"
                           " * of missing inputs. */\nstatic const struct @_ramp {\n    size_t sum, source;\n    $ "
                           "start, gain, weight;\n} @_ramps[] = {");
    for (size_t i = 0; i < u->ramp_count; i++) {
        const double numbers[] = {u->ramps[i].start, u->ramps[i].gain, u->ramps[i].weight};
        nnti_write(e, "\n    {%zu, %zu", u->ramps[i].sum, u->ramps[i].source);
        for (size_t j = 0; j < NNTI_COUNT(numbers); j++) nnti_c_number(e, ", ", numbers[j], e->floats);
        nnti_write_template(e, "},");
    }
    nnti_write_template(e, "\n    {0, 0, 0, 0, 0}};\n\n/* For the outputs: their scales, the weights of the nets' "
                           "variance, and any intervals' widths. */\n"
                           "static const $ @_variances[] = {");
    for (size_t i = 0; i < (e->level > 0 ? 3 : 2) * outputs; i++) {
        nnti_write_comma(e, i, "    ");
        nnti_c_number(e, "",
                      i < 2 * outputs ? u->scales[i] : nnti_deviations_for(e->model, i % outputs, e->level, e->err),
                      e->floats);
    }
    nnti_write(e,
               "};\nr|\nr|/* A lower triangle, by which the sources of the first net's last operation give their "
               "leverage. */\n"
               "r|enum { @_ORDER = %zu };\nr|static const float @_factor[] = {",
               u->order);
    for (size_t i = 0; i < u->order * (u->order + 1) / 2; i++) {
        nnti_write_comma(e, i, "    ");
        nnti_c_number(e, "", u->factor[i], 1);
    }
    nnti_write_template(e, "r|};\n");
}

NNTI_FN void nnti_export_c(nnti_export *e) {
    const nnti_c_sizes sizes = nnti_c_measure(e);
    nnti_c_head(e, sizes);
    nnti_write(e, "l|#define @_LEVEL %g\n", e->level);
    nnti_write(e, "\ntypedef %s @_weight;\n", sizes.narrow ? "float" : "double");
    nnti_c_interface(e);
    nnti_c_name_table(e);
    nnti_c_columns(e);
    nnti_c_nets(e, sizes);
    if (e->level > 0 || e->deviation) nnti_c_uncertainty(e);
    nnti_c_functions(e);
}
