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
    "sin(x)"};
NNTI_COVERS_ACTIVATIONS(nnti_json_activations);

static const char nnti_json_formula[] =
    "  \"formula\": [\n"
    "    \"The inputs give raw units, in order. A number gives one, which is the number itself.\",\n"
    "k|    \"A category gives one for each of the column's categories: 1 for its own, and 0 for the others.\",\n"
    "k|    \"An unknown category gives each of them its mean, by input_units.\",\n"
    "D|    \"A missing input gives each of its units its mean. A row with no input at all has no prediction.\",\n"
    "    \"Layer 0 of each net is (raw - offset) / scale, by input_units, held between -1e15 and 1e15.\",\n"
    "d|    \"Rows are time steps. The units of a missing input keep the values that they had in layer 0.\",\n"
    "    \"Each later layer is activation(x), where x = weights * s + biases and s is its sources, joined.\",\n"
    "d|    \"A source is that layer of the same net as it was delay steps ago, or zeros before the first step.\",\n"
    "d|    \"The last layer is held between -1e6 and 1e6.\",\n"
    "    \"Unit j of a net's last layer gives output first_output + j.\",\n"
    "    \"An output is offset + scale * the mean of the units that give it, by output_units.\",\n"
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
    for (size_t i = 0; i < count; i++)
        nnti_write(e, "%s\n    {\"offset\": %.17g, \"scale\": %.17g, \"mean\": %.17g}", i ? "," : "", units[i].offset,
                   units[i].scale, units[i].mean);
    nnti_write_template(e, "]");
}

static void nnti_json_layer(nnti_export *e, const nnti_member *member, const nnti_layer *layer) {
    const nnt_layer *view = &layer->view;
    nnti_write(e, ",\n      {\"units\": %zu, \"activation\": \"%s\",\n       \"sources\": [", view->units,
               view->activation_name);
    for (size_t k = 0; k < view->source_count; k++) {
        nnti_write_comma(e, k, "         ");
        nnti_write(e, "{\"layer\": %zu, \"delay\": %zu}", view->sources[k], view->delays[k]);
    }
    for (size_t j = 0; j < view->units; j++) {
        nnti_write(e, "],\n%s         [", j ? "" : "       \"weights\": [\n");
        for (size_t i = 0; i < view->fan_in; i++) {
            nnti_write_comma(e, i, "          ");
            nnti_json_number(e, "", nnti_weight_at(member, layer, j, i));
        }
    }
    nnti_write_template(e, "]],\n       \"biases\": [");
    for (size_t j = 0; j < view->units; j++) {
        nnti_write_comma(e, j, "         ");
        nnti_json_number(e, "", nnti_weight_at(member, layer, j, view->fan_in));
    }
    nnti_write_template(e, "]}");
}

static void nnti_json_used_activations(nnti_export *e) {
    nnti_write_template(e, "  \"activations\": {");
    for (int f = 1, count = 0; f <= NNTI_LAST_ACTIVATION; f++) {
        const nnti_word name = nnti_choice(NNTI_ACTIVATIONS, f);
        if (nnti_uses_activation(e->model, (nnt_activation)f))
            nnti_write(e, "%s\n    \"%s\": \"%s\"", count++ ? "," : "", name.text, nnti_json_activations[f - 1]);
    }
    nnti_write_template(e, "},\n");
}

NNTI_FN void nnti_export_json(nnti_export *e) {
    const nnt_model *model = e->model;
    const nnti_encoding *encoding = &model->encoding;
    nnti_write(e,
               "{\n  \"format\": \"nntrain\",\n  \"version\": 1,\n  \"name\": \"@\",\n  \"task\": \"%s\",\n"
               "  \"longest_delay\": %zu,\n",
               model->info.classes ? "classify" : "regress", model->info.longest_delay);
    nnti_write_template(e, nnti_json_formula);
    nnti_json_used_activations(e);
    nnti_write_template(e, "  \"inputs\": ");
    nnti_json_columns(e, 0);
    nnti_write_template(e, ",\n  \"targets\": ");
    nnti_json_columns(e, 1);
    nnti_json_units(e, "input_units", encoding->units, encoding->input_units);
    nnti_json_units(e, "output_units", encoding->units + encoding->input_units, encoding->output_units);
    nnti_write_template(e, ",\n  \"nets\": [");
    for (size_t m = 0; m < model->info.nets; m++) {
        const nnti_member *member = &model->members[m];
        nnti_write(e, "%s\n    {\"first_output\": %zu, \"layers\": [\n      {\"units\": %zu}", m ? "," : "",
                   member->first_output, encoding->input_units);
        for (size_t l = 1; l < member->net.layer_count; l++) nnti_json_layer(e, member, &member->net.layers[l]);
        nnti_write_template(e, "]}");
    }
    nnti_write_template(e, "]\n}\n");
}
