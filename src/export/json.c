/* A model as JSON, with the formula that uses it. */
#include "export/writing.h"

/* In the order of nnt_activation, from linear on. */
static const char *const nnti_json_activations[] = {
    "x",
    "tanh(x)",
    "1 / (1 + exp(-x))",
    "tanh(x / 2)",
    "max(x, 0)",
    "max(x, 0.01 * x)",
    "max(x, 0) + log(1 + exp(-abs(x)))",
    "exp(x - largest(x)) / sum(exp(x - largest(x)))",
    "1 if x >= 0 else 0",
    ("sign(x) * (1 if abs(x) >= atanh(0.99) else min(0.5 * abs(x) / atanh(0.5), "
     "0.5 + 0.4 * (abs(x) - atanh(0.5)) / (atanh(0.9) - atanh(0.5)), "
     "0.9 + 0.09 * (abs(x) - atanh(0.9)) / (atanh(0.99) - atanh(0.9))))"),
    "exp(-x * x)",
    "x / (1 + abs(x))",
    "min(max(x, -1), 1)",
    "sin(x)",
    "x / (1 + exp(-x))"};
NNTI_COVERS_ACTIVATIONS(nnti_json_activations);

static const char nnti_json_formula[] =
    "  \"formula\": [\n"
    "    \"The inputs give raw units, in order. A number gives one, which is the number itself.\",\n"
    "k|    \"A category gives one for each of the column's categories: 1 for its own, and 0 for the others.\",\n"
    "k|    \"An unknown category gives each of them its mean, by input_units.\",\n"
    "g|    \"A column whose transform is embedding gives just one instead, after those of all other inputs: its "
    "index.\",\n"
    "D|    \"A missing input gives each of its units its mean. A row with no input at all has no prediction.\",\n"
    "t|    \"A unit with a transform has that applied to raw first; where raw is not above `above`, to least "
    "instead.\",\n"
    "    \"Layer 0 of each net is (raw - offset) / scale, by input_units, held between -1e15 and 1e15.\",\n"
    "b|    \"A unit that has a low and a high is held between those instead.\",\n"
    "u|    \"The first units of layer 0 are the features, and those of the inputs follow them, in input_units too.\",\n"
    "u|    \"A feature is min(max((v - start) * gain, 0), 1) - mean. Of a value, v is its input's unit in layer 0.\",\n"
    "u|    \"Of missing, v is 1 where its input is missing, and else 0.\",\n"
    "a|    \"Of the date, v is the fraction of days / period, in days from the start of 1970. Without a date the "
    "feature is 0.\",\n"
    "d|    \"Rows are time steps. The units of a missing input keep the values that they had in layer 0.\",\n"
    "    \"Each later layer is activation(x), where x = weights * s + biases and s is its sources, joined.\",\n"
    "p|    \"A source is its layer's units from first on, as many as units says.\",\n"
    "g|    \"A layer whose operation is gather is row k - 1 of its table, where its source is k, or zeros where that "
    "is 0.\",\n"
    "w|    \"A layer with another operation has no weights. It is that operation of its sources a and b, unit by "
    "unit.\",\n"
    "d|    \"A source is that layer of the same net as it was delay steps ago, or zeros before the first step.\",\n"
    "d|    \"The last layer is held between -1e6 and 1e6.\",\n"
    "    \"Unit j of a net's last layer gives output first_output + j.\",\n"
    "    \"An output is offset + scale * the mean of the units that give it, by output_units.\",\n"
    "s|    \"That mean is weighted by the nets' shares.\",\n"
    "b|    \"It is held between the unit's low and high, where it has those.\",\n"
    "t|    \"Where its unit has a transform, the inverse of that is applied last.\",\n"
    "c|    \"Each category of the target has an output. Its probability is p / sum(p), with p = max(output, 0).\",\n"
    "c|    \"Where that sum is 0, the largest output has all of the probability.\",\n"
    "cm|    \"A measured class gives raw outputs of 1 for its own and 0 for the others.\",\n"
    "m|    \"After a step, a measured output's (raw - offset) / scale takes its place in each net's last layer.\",\n"
    "    \"Everything counts from 0.\"\n"
    "  ],\n";

static void nnti_json_number(nnti_export *e, const char *before, double x) {
    if (nnti_is_finite(x)) nnti_write(e, "%s%.17g", before, x);
    else nnti_write(e, "%snull", before);
}

NNTI_FN void nnti_json_columns(nnti_export *e, int targets) {
    const nnt_column *column;
    nnti_write_template(e, "[");
    for (size_t i = 0; (column = targets ? nnt_model_target(e->model, i) : nnt_model_input(e->model, i)) != NULL; i++) {
        nnti_write(e, "%s\n    {\"name\": ", i ? "," : "");
        nnti_write_quoted(e, column->name, NNTI_IN_JSON);
        if (column->transform) nnti_write(e, ", \"transform\": \"%s\"", column->transform);
        if (column->kind == NNT_KIND_NUMBER && !column->category_count) {
            nnti_json_number(e, ", \"kind\": \"number\", \"min\": ", column->min);
            nnti_json_number(e, ", \"max\": ", column->max);
            nnti_write_template(e, "}");
            continue;
        }
        nnti_write_template(e, ", \"kind\": \"category\", \"categories\": [");
        for (size_t k = 0; k < column->category_count; k++) {
            nnti_write_comma(e, k, "      ");
            nnti_write_quoted(e, column->categories[k], NNTI_IN_JSON);
        }
        for (size_t k = 0; targets && e->model->encoding.codes && k < column->category_count; k++) {
            nnti_write_comma(e, k, "      ");
            nnti_json_number(e, k ? "" : "], \"codes\": [", e->model->encoding.codes[k]);
        }
        nnti_write_template(e, "]}");
    }
    nnti_write_template(e, "]");
}

static void nnti_json_units(nnti_export *e, const char *key, const nnti_unit *units, size_t count) {
    nnti_write(e, ",\n  \"%s\": [", key);
    for (size_t i = 0; i < count; i++) {
        const nnti_transform *transform = units[i].transform ? nnti_transform_of(units[i].transform) : NULL;
        nnti_write(e, "%s\n    {\"offset\": %.17g, \"scale\": %.17g, \"mean\": %.17g", i ? "," : "", units[i].offset,
                   units[i].scale, units[i].mean);
        if (transform)
            nnti_write(e, ", \"transform\": \"%s\", \"above\": %.17g, \"least\": %.17g", transform->name,
                       transform->above, units[i].least);
        if (units[i].high > units[i].low)
            nnti_write(e, ", \"low\": %.17g, \"high\": %.17g", units[i].low, units[i].high);
        nnti_write_template(e, "}");
    }
    nnti_write_template(e, "]");
}

static void nnti_json_table(nnti_export *e, const nnti_member *member, const nnti_op *op) {
    for (size_t i = 0; i < op->weights; i++) {
        if (i % op->units) nnti_write_comma(e, 1, "          ");
        else nnti_write(e, "],\n%s         [", i ? "" : "       \"table\": [\n");
        nnti_json_number(e, "", member->weights[op->offset + i]);
    }
    nnti_write_template(e, "]");
}

static void nnti_json_matrix(nnti_export *e, const nnti_member *member, const nnti_op *op) {
    for (size_t j = 0; j < op->units; j++) {
        nnti_write(e, "],\n%s         [", j ? "" : "       \"weights\": [\n");
        for (size_t i = 0; i < op->fan_in; i++) {
            nnti_write_comma(e, i, "          ");
            nnti_json_number(e, "", nnti_weight_at(member, op, j, i));
        }
    }
    nnti_write_template(e, "]],\n       \"biases\": [");
    for (size_t j = 0; j < op->units; j++) {
        nnti_write_comma(e, j, "         ");
        nnti_json_number(e, "", nnti_weight_at(member, op, j, op->fan_in));
    }
}

/* A layer here is an operation, except that a dense one and the activation after it are one. */
static size_t nnti_json_layer_number(const nnti_net *net, size_t op) {
    size_t number = 0;
    while (op) number += net->ops[op--].kind != NNTI_OP_ACTIVATE;
    return number;
}

static void nnti_json_layer(nnti_export *e, const nnti_member *member, const nnti_op *op) {
    const int activated = op != nnti_last_op(&member->net) && op[1].kind == NNTI_OP_ACTIVATE;
    const nnti_word activation = nnti_choice(NNTI_ACTIVATIONS, (int)(activated ? op[1].function : op->activation));
    if (op->kind == NNTI_OP_DENSE)
        nnti_write(e, ",\n      {\"units\": %zu, \"activation\": \"%s\"", op->units, activation.text);
    else nnti_write(e, ",\n      {\"units\": %zu, \"operation\": \"%s\"", op->units, nnti_op_name(op->kind));
    nnti_write_template(e, ",\n       \"sources\": [");
    for (const nnti_operand *x = op->operands; x < op->operands + op->operand_count; x++) {
        nnti_write_comma(e, x != op->operands, "         ");
        nnti_write(e, "{\"layer\": %zu, \"delay\": %zu", nnti_json_layer_number(&member->net, x->op), x->delay);
        nnti_write(e, "p|, \"first\": %zu, \"units\": %zu", x->first, x->units);
        nnti_write_template(e, "}");
    }
    if (op->kind == NNTI_OP_DENSE) nnti_json_matrix(e, member, op);
    if (op->kind == NNTI_OP_GATHER) nnti_json_table(e, member, op);
    nnti_write_template(e, "]}");
}

static void nnti_json_used_activations(nnti_export *e) {
    nnti_write_template(e, "  \"activations\": {");
    for (int f = 1, count = 0; f <= NNTI_LAST_ACTIVATION; f++) {
        const nnti_word name = nnti_choice(NNTI_ACTIVATIONS, f);
        if (nnti_uses_activation(e->model, (nnt_activation)f))
            nnti_write(e, "%s\n    \"%s\": \"%s\"", count++ ? "," : "", name.text, nnti_json_activations[f - 1]);
    }
    nnti_write_template(e, "},\nw|  \"operations\": {");
    for (int kind = NNTI_OP_ACTIVATE + 1, count = 0; kind < NNTI_OP_KINDS; kind++) {
        const nnti_elementwise *row = nnti_elementwise_of((nnti_op_kind)kind);
        if (nnti_uses_op(e->model, (nnti_op_kind)kind))
            nnti_write(e, "%s\"%s\": \"%s\"", count++ ? ", " : "", row->name, *row->c);
    }
    nnti_write_template(e, "w|},\n");
}

NNTI_FN void nnti_export_json(nnti_export *e) {
    const nnt_model *model = e->model;
    const nnti_encoding *encoding = &model->encoding;
    nnti_write(e,
               "{\n  \"format\": \"nntrain\",\n  \"version\": %d,\n  \"name\": \"@\",\n  \"task\": \"%s\",\n"
               "  \"longest_delay\": %zu,\n",
               2 - nnti_model_is_plain(model), model->info.classes ? "classify" : "regress", model->info.longest_delay);
    nnti_write_template(e, nnti_json_formula);
    nnti_json_used_activations(e);
    nnti_write_template(e, "  \"inputs\": ");
    nnti_json_columns(e, 0);
    nnti_write_template(e, ",\n  \"targets\": ");
    nnti_json_columns(e, 1);
    for (size_t u = 0; u < encoding->feature_count; u++) {
        const nnti_feature *f = &encoding->features[u];
        const nnti_word kind = nnti_choice("value|missing|date", (int)f->kind);
        nnti_write(e, "%s\n    {\"of\": \"%s\", \"input\": %zu, \"period\": %.17g, ", u ? "," : ",\n  \"features\": [",
                   kind.text, f->input, f->period);
        nnti_write(e, "\"start\": %.17g, \"gain\": %.17g, \"mean\": %.17g}%s", f->start, f->gain, f->mean,
                   u + 1 < encoding->feature_count ? "" : "]");
    }
    nnti_json_units(e, "input_units", encoding->units, encoding->input_units);
    nnti_json_units(e, "output_units", encoding->units + encoding->input_units, encoding->output_units);
    nnti_write_template(e, ",\n  \"nets\": [");
    for (size_t m = 0; m < model->info.nets; m++) {
        const nnti_member *member = &model->members[m];
        nnti_write(e, "%s\n    {\"first_output\": %zu, ", m ? "," : "", member->first_output);
        nnti_write(e, "s|\"share\": %.17g, ", member->share);
        nnti_write(e, "\"layers\": [\n      {\"units\": %zu}", encoding->input_units);
        for (size_t o = 1; o < member->net.op_count; o++)
            if (member->net.ops[o].kind != NNTI_OP_ACTIVATE) nnti_json_layer(e, member, &member->net.ops[o]);
        nnti_write_template(e, "]}");
    }
    nnti_write_template(e, "]\n}\n");
}
