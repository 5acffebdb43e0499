/* A model as an ONNX graph. As in the library, the scaling is done in double and the nets run in float. */
#include "export/onnx_graph.h"

/* Those of ONNX 1.6. Equal takes floats from this opset on. */
enum { NNTI_ONNX_IR = 6, NNTI_ONNX_OPSET = 11 };

/* In the order of nnt_activation, from linear on. Some runtimes' Softplus overflows. */
static const char *const nnti_onnx_activations[] = {
    "x",
    "x Tanh",
    "x Sigmoid",
    "x 0.5 Mul Tanh",
    "x Relu",
    "x LeakyRelu",
    "x Relu x Abs Neg Softplus Add",
    "x Softmax",
    "x 0 Less 0 1 Where",
    ("x Abs =a a 2.64665241 Less a 0.910239227 Mul a 0.433410138 Mul 0.261925148 Add Min "
     "a 0.0766327291 Mul 0.787179803 Add Min 1 Where x Sign Mul"),
    "x x Mul Neg Exp",
    "x x Abs 1 Add Div",
    "x -1 1 Clip",
    "x Sin",
    "x x Sigmoid Mul"};
NNTI_COVERS_ACTIVATIONS(nnti_onnx_activations);

static void nnti_onnx_let(nnti_onnx *o, char letter, size_t tensor) { o->named[letter - 'a'] = tensor; }

static size_t nnti_onnx_indices(nnti_onnx *o, const size_t *values, size_t count) {
    const nnti_onnx_constant constant = nnti_onnx_open(o, NNTI_ONNX_INT64, 0, count);
    for (size_t i = 0; i < count; i++) nnti_onnx_value(o, constant, (double)values[i]);
    return nnti_onnx_close(o, constant);
}

/* What a letter stands for, for the kth unit of a column, and with regard to one transform. */
static double nnti_onnx_fact(const nnti_onnx *o, char letter, const nnti_column *column, size_t k,
                             nnt_transform transform) {
    const nnt_model *model = o->e->model;
    const nnti_unit *unit = &model->encoding.units[column->unit + k];
    switch (letter) {
    case 'o': return unit->offset;
    case 'r': return nnti_float_rest(unit->offset);
    case 's': return unit->scale;
    case 'f': return nnti_scaled(unit, unit->mean);
    case 'u': return nnti_scaled(unit, 0);
    case 'v': return nnti_scaled(unit, 1);
    case 'g': return (double)(column - model->encoding.schema.columns);
    case 'l': return (double)column->view.category_count - 1;
    case 'h': return unit->scale / nnti_shares_of_output(model, k);
    case 'b': return unit->high > unit->low ? unit->low : -NNTI_FARTHEST;
    case 'd': return unit->high > unit->low ? unit->high : NNTI_FARTHEST;
    case 'p': return (unit->high > unit->low ? unit->low : -NNTI_FARTHEST) * nnti_shares_of_output(model, k);
    case 'q': return (unit->high > unit->low ? unit->high : NNTI_FARTHEST) * nnti_shares_of_output(model, k);
    case 'c': return model->encoding.codes ? model->encoding.codes[k] : (double)k;
    case 'j': return transform ? unit->transform == transform : column->embedded;
    case 'a': return nnti_transform_of(transform)->above;
    case 'w': return unit->transform == transform ? unit->least : nnti_transform_of(transform)->above + 1;
    default: return (double)k;
    }
}

/* Makes each of the letters a vector over the units of the inputs, or of the outputs:
 *   o offset      r what a float loses of it      s scale      h scale, over the nets that give the output
 *   f, u, v       the scaled values of the mean, of 0 and of 1
 *   g its column  k its category or class         l its column's last category, or -1      c its class's code
 *   b, d its bounds      p, q those of the sum of the nets that give it
 *   j whether it has the transform, or without one is embedded      a, w what that takes numbers above; their stand-in
 */
static void nnti_onnx_facts(nnti_onnx *o, const char *letters, int outputs, nnt_transform transform) {
    const nnti_encoding *encoding = &o->e->model->encoding;
    const nnti_column *columns = encoding->schema.columns, *targets = columns + encoding->schema.input_count;
    for (; *letters; letters++) {
        if (*letters == 'r' && !o->e->floats) continue;
        const nnti_onnx_type type = *letters == 'g'              ? NNTI_ONNX_INT64
                                    : strchr("oshcaw", *letters) ? o->wide
                                                                 : NNTI_ONNX_FLOAT;
        const nnti_onnx_constant constant = nnti_onnx_open(
            o, type, 0, outputs ? encoding->output_units : encoding->input_units - encoding->feature_count);
        for (size_t k = 0; outputs && k < encoding->output_units; k++)
            nnti_onnx_value(o, constant, nnti_onnx_fact(o, *letters, targets, k, transform));
        for (int embedded = 0; !outputs && embedded < 2; embedded++)
            for (const nnti_column *column = columns; column < targets; column++)
                for (size_t k = 0; column->embedded == embedded && k < nnti_column_units(column); k++)
                    nnti_onnx_value(o, constant, nnti_onnx_fact(o, *letters, column, k, transform));
        nnti_onnx_let(o, *letters, nnti_onnx_close(o, constant));
    }
}

/* Applies each unit's transform to z, or its inverse. */
static void nnti_onnx_transform(nnti_onnx *o, int outputs, int inverse) {
    const size_t x = o->named['x' - 'a'];
    for (int t = NNT_TRANSFORM_NONE + 1; t <= NNTI_LAST_TRANSFORM; t++) {
        if (!nnti_uses_transform(o->e->model, (nnt_transform)t)) continue;
        nnti_onnx_facts(o, inverse ? "j" : "jaw", outputs, (nnt_transform)t);
        nnti_onnx_formula(o, inverse ? "z =x" : "z a Greater z w Where =x");
        nnti_onnx_let(o, 'x', nnti_onnx_formula(o, nnti_transform_of((nnt_transform)t)->onnx[inverse]));
        nnti_onnx_formula(o, "j 0 Greater x z Where =z");
    }
    nnti_onnx_let(o, 'x', x);
}

/* From raw values x to scaled ones z. */
static void nnti_onnx_scale(nnti_onnx *o, int outputs) {
    nnti_onnx_formula(o, "x =z");
    nnti_onnx_transform(o, outputs, 0);
    nnti_onnx_facts(o, "ors", outputs, NNT_TRANSFORM_AUTO);
    nnti_onnx_formula(o, o->e->floats ? "z o Sub r Sub s Div =z" : "z o Sub s Div Narrow =z");
    if (o->e->model->encoding.bounded) nnti_onnx_facts(o, "bd", outputs, NNT_TRANSFORM_AUTO);
    nnti_onnx_formula(o, o->e->model->encoding.bounded ? "z b Max d Min =z" : "z -1e15 1e15 Clip =z");
}

/* Leaves the inputs' units in i, and in m whether each is missing. A category is known if it is the nearest index to
 * itself. */
static void nnti_onnx_inputs(nnti_onnx *o) {
    const nnt_model *model = o->e->model;
    int categories = 0;
    for (size_t i = 0; i < model->info.inputs; i++) categories |= nnt_model_input(model, i)->kind == NNT_KIND_CATEGORY;
    nnti_onnx_let(o, 'x', NNTI_PORT_INPUT);
    nnti_onnx_facts(o,
                    categories                  ? "fgkluv"
                    : model->info.dated         ? "fg"
                    : model->info.longest_delay ? ""
                                                : "f",
                    0, NNT_TRANSFORM_AUTO);
    if (categories || model->info.dated) nnti_onnx_formula(o, "x g Gather =x");
    nnti_onnx_scale(o, 0);
    nnti_onnx_formula(o, "x Narrow =x x IsNaN =m z =i");
    if (categories) nnti_onnx_formula(o, "x k Equal v u Where =u");
    if (model->encoding.embedded) {
        nnti_onnx_facts(o, "j", 0, NNT_TRANSFORM_AUTO);
        nnti_onnx_formula(o, "j 0 Greater z u Where =u");
    }
    if (categories) nnti_onnx_formula(o, "l 0 Less z x Floor 0 Max l Min x Equal u f Where Where =i");
    if (!model->info.longest_delay) nnti_onnx_formula(o, "m f i Where =i");
}

/* Leaves the measured outputs in t, scaled, and in q whether each is missing. */
static void nnti_onnx_measured(nnti_onnx *o) {
    nnti_onnx_let(o, 'x', NNTI_PORT_MEASURED);
    if (o->e->model->info.classes) {
        nnti_onnx_facts(o, "cuv", 1, NNT_TRANSFORM_AUTO);
        nnti_onnx_formula(o, "x c Sub Narrow 0 Equal =z z v u Where =t z Narrow ReduceSum 1 Less =q");
    } else {
        nnti_onnx_scale(o, 1);
        nnti_onnx_formula(o, "z =t x Narrow IsNaN =q");
    }
}

static size_t nnti_onnx_slice(nnti_onnx *o, size_t tensor, size_t first, size_t count) {
    size_t inputs[] = {tensor, first, first + count, 1}; /* the last is the axis */
    for (size_t i = 1; i < NNTI_COUNT(inputs); i++) inputs[i] = nnti_onnx_indices(o, &inputs[i], 1);
    return nnti_onnx_node(o, "Slice", inputs, NNTI_COUNT(inputs), NNTI_NONE);
}

/* Puts the features before the units in i. Each gathers from those, from m, or from the phases of the date, and has a
 *   g place there      k start      u gain      v mean      l period */
static void nnti_onnx_features(nnti_onnx *o) {
    const nnti_encoding *encoding = &o->e->model->encoding;
    const size_t count = encoding->feature_count, units = encoding->input_units - count;
    for (size_t field = 0; field < 5; field++) {
        const nnti_onnx_constant constant = nnti_onnx_open(o,
                                                           !field       ? NNTI_ONNX_INT64
                                                           : field == 4 ? o->wide
                                                                        : NNTI_ONNX_FLOAT,
                                                           0, count);
        for (size_t u = 0; u < count; u++) {
            const nnti_feature *f = &encoding->features[u];
            const size_t place = (size_t)f->kind * units +
                                 (f->kind == NNTI_OF_DATE ? u : encoding->schema.columns[f->input].unit - count);
            const double fields[] = {(double)place, f->start, f->gain, f->mean, f->period};
            nnti_onnx_value(o, constant, fields[field]);
        }
        nnti_onnx_let(o, "gkuvl"[field], nnti_onnx_close(o, constant));
    }
    nnti_onnx_formula(o, "i m Narrow Concat =z");
    if (encoding->dated) {
        nnti_onnx_let(o, 'x', nnti_onnx_slice(o, NNTI_PORT_INPUT, o->e->model->info.inputs, 1));
        nnti_onnx_formula(o, "x l Div =x z x x Narrow Floor Widen Sub Narrow =x x x Floor Sub Concat =z");
    }
    nnti_onnx_formula(o, "z g Gather =z z IsNaN 0 z k Sub u Mul 0 1 Clip v Sub Where i Concat =i");
}

static size_t nnti_onnx_past(nnti_onnx *o, size_t first, size_t count) {
    return nnti_onnx_slice(o, o->named['p' - 'a'], first, count);
}

static size_t nnti_onnx_dense(nnti_onnx *o, const nnti_member *member, const nnti_op *op, const size_t *operands) {
    nnti_onnx_constant constant = nnti_onnx_open(o, NNTI_ONNX_FLOAT, op->units, op->fan_in);
    for (size_t j = 0; j < op->units; j++)
        for (size_t i = 0; i < op->fan_in; i++) nnti_onnx_value(o, constant, nnti_weight_at(member, op, j, i));
    nnti_onnx_let(o, 'w', nnti_onnx_close(o, constant));
    constant = nnti_onnx_open(o, NNTI_ONNX_FLOAT, 0, op->units);
    for (size_t j = 0; j < op->units; j++) nnti_onnx_value(o, constant, nnti_weight_at(member, op, j, op->fan_in));
    nnti_onnx_let(o, 'b', nnti_onnx_close(o, constant));
    nnti_onnx_let(o, 'x', nnti_onnx_node(o, "Concat", operands, op->operand_count, NNTI_NONE));
    return nnti_onnx_formula(o, "x w b Gemm");
}

/* The table gets a first row of zeros. */
static size_t nnti_onnx_gather(nnti_onnx *o, const nnti_member *member, const nnti_op *op) {
    const nnti_onnx_constant constant = nnti_onnx_open(o, NNTI_ONNX_FLOAT, op->categories + 1, op->units);
    for (size_t i = 0; i < op->units + op->weights; i++)
        nnti_onnx_value(o, constant, i < op->units ? 0 : member->weights[op->offset + i - op->units]);
    nnti_onnx_let(o, 'w', nnti_onnx_close(o, constant));
    return nnti_onnx_formula(o, "w a Index Pick Flatten");
}

static size_t nnti_onnx_op(nnti_onnx *o, const nnti_member *member, const nnti_op *op, const size_t *operands) {
    nnti_onnx_let(o, 'a', operands[0]);
    nnti_onnx_let(o, 'b', operands[op->operand_count - 1]);
    nnti_onnx_let(o, 'x',
                  op->kind == NNTI_OP_DENSE    ? nnti_onnx_dense(o, member, op, operands)
                  : op->kind == NNTI_OP_GATHER ? nnti_onnx_gather(o, member, op)
                                               : nnti_onnx_formula(o, nnti_elementwise_of(op->kind)->onnx));
    return nnti_onnx_formula(o, nnti_onnx_activations[(op->function ? op->function : op->activation) - 1]);
}

/* Returns the member's outputs. Its part of the state p starts at `*past`, which moves on; its part of the next state
 * is joined to n. Where `features` is not NULL, it gets the joined operands of the last operation. */
static size_t nnti_onnx_member(nnti_onnx *o, const nnti_member *member, size_t *past, size_t *features) {
    const nnti_net *net = &member->net;
    const size_t ops = net->op_count, first = *past;
    size_t *values = NNTI_NEW(size_t, 4 * ops + net->operand_count + 1, o->e->err), count = 0;
    if (!values) return 0;
    size_t *places = values + ops, *parts = places + ops;
    for (size_t l = 0; l < ops; l++) {
        places[l] = *past;
        *past += net->ops[l].units * nnti_kept_steps(net, l);
    }
    values[0] = o->named['i' - 'a'];
    if (net->max_delay && net->ops[0].units) {
        nnti_onnx_let(o, 'x', nnti_onnx_past(o, first, net->ops[0].units));
        values[0] = nnti_onnx_formula(o, "m x i Where");
    }
    for (size_t l = 1; l < ops; l++) {
        for (size_t k = 0; k < net->ops[l].operand_count; k++) {
            const nnti_operand *x = &net->ops[l].operands[k];
            const size_t units = net->ops[x->op].units;
            parts[k] = x->delay ? nnti_onnx_past(o, places[x->op] + (x->delay - 1) * units + x->first, x->units)
                       : x->units < units ? nnti_onnx_slice(o, values[x->op], x->first, x->units)
                                          : values[x->op];
        }
        if (features && l + 1 == ops)
            *features = nnti_onnx_node(o, "Concat", parts, net->ops[l].operand_count, NNTI_NONE);
        values[l] = nnti_onnx_op(o, member, &net->ops[l], parts);
    }
    nnti_onnx_let(o, 'x', values[ops - 1]);
    const size_t outputs = values[ops - 1] = nnti_onnx_formula(o, net->max_delay ? "x -1e6 1e6 Clip =x x" : "x");
    if (nnti_net_output(net)->max_delay) values[ops - 1] = nnti_onnx_formula(o, "q x t Where");
    if (first) parts[count++] = o->named['n' - 'a'];
    for (size_t l = 0; l < ops; l++) {
        const size_t units = net->ops[l].units, steps = units ? nnti_kept_steps(net, l) : 0;
        if (steps) parts[count++] = values[l];
        if (steps > 1) parts[count++] = nnti_onnx_past(o, places[l], (steps - 1) * units);
    }
    if (count) nnti_onnx_let(o, 'n', nnti_onnx_node(o, "Concat", parts, count, NNTI_NONE));
    nnti_free(values);
    return outputs;
}

static void nnti_onnx_give(nnti_onnx *o, const char *formula, size_t port, size_t width) {
    const size_t result = nnti_onnx_formula(o, formula);
    nnti_onnx_node(o, "Widen", &result, 1, port);
    nnti_onnx_port(o, port, width);
}

/* From sums y of the nets' outputs, to values z in the data's units. */
static void nnti_onnx_unscale(nnti_onnx *o) {
    nnti_onnx_facts(o, "hor", 1, NNT_TRANSFORM_AUTO);
    nnti_onnx_formula(o, o->e->floats ? "y h Mul r Add o Add =z" : "y Widen h Mul o Add =z");
    nnti_onnx_transform(o, 1, 1);
}

/* From the sum y of the nets' outputs. e is NaN for a row with no input at all, and else 0. */
static void nnti_onnx_outputs(nnti_onnx *o) {
    const nnt_model_info *info = &o->e->model->info;
    nnti_onnx_let(o, 'x', info->dated ? nnti_onnx_slice(o, NNTI_PORT_INPUT, 0, info->inputs) : (size_t)NNTI_PORT_INPUT);
    nnti_onnx_formula(o, info->longest_delay ? "0 =e" : "x Narrow IsNaN Not Narrow ReduceSum 1 Less nan 0 Where =e");
    if (o->e->model->encoding.bounded) {
        nnti_onnx_facts(o, "pq", 1, NNT_TRANSFORM_AUTO);
        nnti_onnx_formula(o, "y p Max q Min =y");
    }
    nnti_onnx_unscale(o);
    nnti_onnx_formula(o, "z =y");
    if (info->classes) {
        nnti_onnx_facts(o, "ck", 1, NNT_TRANSFORM_AUTO);
        nnti_onnx_formula(o, "y Narrow =y y ArgMax =b y Relu =y y ReduceSum =d "
                             "d 0 Greater y d Div b Narrow k Equal Narrow Where Widen =y");
    }
    nnti_onnx_give(o, "e Widen =e y e Add", NNTI_PORT_OUTPUT, info->outputs);
    if (info->classes) nnti_onnx_give(o, "c b Pick e Add", NNTI_PORT_CLASS, 1);
    if (info->longest_delay) nnti_onnx_give(o, "n", NNTI_PORT_NEXT_STATE, info->state_size);
}

/* Tensors that the variances are made of. */
typedef struct nnti_onnx_parts {
    size_t units, features, sum;
    size_t *outputs; /* of each net, among all outputs */
} nnti_onnx_parts;

static void nnti_onnx_numbers(nnti_onnx *o, char letter, const double *values, size_t rows, size_t columns) {
    const nnti_onnx_constant constant = nnti_onnx_open(o, NNTI_ONNX_FLOAT, rows, columns);
    for (size_t i = 0; i < nnti_max(rows, 1) * columns; i++) nnti_onnx_value(o, constant, values[i]);
    nnti_onnx_let(o, letter, nnti_onnx_close(o, constant));
}

/* Leaves the sums of the ramps in u, from the outputs' means in t. A last ramp of no weight keeps the arrays from being
 * empty. */
static void nnti_onnx_ramps(nnti_onnx *o, const nnti_onnx_parts *parts, double *numbers) {
    const nnt_model_info *info = &o->e->model->info;
    const nnti_uncertainty *u = o->e->model->uncertainty;
    const size_t count = u->ramp_count + 1;
    const nnti_onnx_constant sources = nnti_onnx_open(o, NNTI_ONNX_INT64, 0, count);
    for (size_t i = 0; i < count; i++) nnti_onnx_value(o, sources, i < u->ramp_count ? (double)u->ramps[i].source : 0);
    nnti_onnx_let(o, 'g', nnti_onnx_close(o, sources));
    for (size_t i = 0; i < u->ramp_count; i++) {
        numbers[i] = u->ramps[i].start;
        numbers[count + i] = u->ramps[i].gain;
        numbers[(2 + u->ramps[i].sum) * count + i] = u->ramps[i].weight;
    }
    numbers[(info->outputs + 4) * count + info->outputs] = 1;
    nnti_onnx_numbers(o, 'k', numbers, 0, count);
    nnti_onnx_numbers(o, 'l', numbers + count, 0, count);
    nnti_onnx_numbers(o, 'w', numbers + 2 * count, info->outputs + 2, count);
    nnti_onnx_numbers(o, 'b', numbers + (info->outputs + 4) * count, 0, info->outputs + 2);
    nnti_onnx_let(o, 'i', parts->units);
    nnti_onnx_let(o, 'x', NNTI_PORT_INPUT);
    const nnti_onnx_constant lasts = nnti_onnx_open(o, NNTI_ONNX_FLOAT, 0, info->inputs + (size_t)info->dated);
    for (size_t i = 0; i < info->inputs + (size_t)info->dated; i++)
        nnti_onnx_value(o, lasts, (i < info->inputs ? (double)nnt_model_input(o->e->model, i)->category_count : 0) - 1);
    nnti_onnx_let(o, 'a', nnti_onnx_close(o, lasts));
    nnti_onnx_formula(o, "x Narrow =x a 0 Less x x Floor 0 Max a Min Where x Equal Not Narrow =x");
    nnti_onnx_formula(o, "i t Concat x Concat g Gather k Sub l Mul 0 1 Clip w b Gemm =u");
}

/* Leaves the leverage in l. */
static void nnti_onnx_leverage(nnti_onnx *o, size_t features, double *numbers) {
    const nnti_uncertainty *u = o->e->model->uncertainty;
    const size_t n = u->order;
    for (size_t j = 0, at = 0; j < n; j++)
        for (size_t i = 0; i < n; i++)
            numbers[i + 1 < n ? j * (n - 1) + i : n * (n - 1) + j] = i <= j ? u->factor[at++] : 0;
    nnti_onnx_let(o, 'x', features);
    if (n) nnti_onnx_numbers(o, 'w', numbers, n, n - 1);
    if (n) nnti_onnx_numbers(o, 'b', numbers + n * (n - 1), 0, n);
    nnti_onnx_formula(o, n ? "x w b Gemm =x x x Mul ReduceSum =l" : "0 =l");
}

/* Leaves the deviations in v, and the sums of the nets in t. */
static void nnti_onnx_deviations(nnti_onnx *o, const nnti_onnx_parts *parts, double *numbers) {
    const nnt_model *model = o->e->model;
    const size_t outputs = model->info.outputs;
    double *own = numbers + outputs;
    for (size_t k = 0; k < outputs; k++) numbers[k] = nnti_shares_of_output(model, k);
    nnti_onnx_numbers(o, 'n', numbers, 0, outputs);
    nnti_onnx_let(o, 't', parts->sum);
    nnti_onnx_formula(o, "t n Div =t 0 =v");
    for (size_t m = 0; m < model->info.nets; m++) {
        const nnti_member *member = &model->members[m];
        for (size_t k = 0; k < outputs; k++)
            own[k] = k - member->first_output < nnti_last_op(&member->net)->units ? member->share / numbers[k] : 0;
        nnti_onnx_numbers(o, 'a', own, 0, outputs);
        nnti_onnx_let(o, 'x', parts->outputs[m]);
        nnti_onnx_formula(o, "x t Sub =x x x Mul a Mul v Add =v");
    }
    if (model->encoding.bounded) nnti_onnx_formula(o, "t p n Div Max q n Div Min =t");
    memset(numbers, 0, 2 * outputs * sizeof *numbers);
    nnti_onnx_ramps(o, parts, numbers);
    nnti_onnx_leverage(o, parts->features, numbers);
    for (size_t i = 0; i < 3; i++)
        nnti_onnx_let(o, "xgd"[i], nnti_onnx_slice(o, o->named['u' - 'a'], i ? outputs + i - 1 : 0, i ? 1 : outputs));
    nnti_onnx_numbers(o, 'a', model->uncertainty->scales, 0, outputs);
    nnti_onnx_numbers(o, 'b', model->uncertainty->spreads, 0, outputs);
    nnti_onnx_formula(o, "x 50 Min Exp g l Mul 1 Add Mul a Mul =x b a Mul g Mul v Mul =v x x Mul v v Mul Add Sqrt d "
                         "Add Sqrt n Mul =v t n Mul =t");
}

static void nnti_onnx_intervals(nnti_onnx *o, const nnti_onnx_parts *parts) {
    const nnt_model *model = o->e->model;
    const nnti_uncertainty *u = model->uncertainty;
    const size_t outputs = model->info.outputs;
    double *numbers = NNTI_NEW(double, (outputs + 5) * (u->ramp_count + 2) + u->order * u->order, o->e->err);
    if (!numbers) return;
    nnti_onnx_deviations(o, parts, numbers);
    for (size_t k = 0; o->e->level > 0 && k < outputs; k++)
        numbers[k] = nnti_deviations_for(model, k, o->e->level, o->e->err);
    if (o->e->level > 0) nnti_onnx_numbers(o, 'f', numbers, 0, outputs);
    for (size_t side = 0; o->e->level > 0 && side < 2; side++) {
        nnti_onnx_formula(o, side ? "t v f Mul Add =y" : "t v f Mul Sub =y");
        nnti_onnx_unscale(o);
        nnti_onnx_give(o, "z e Add", NNTI_PORT_LOW + side, outputs);
    }
    for (size_t side = 0; o->e->deviation && side < 2; side++) {
        nnti_onnx_formula(o, side ? "z =u t v Add =y" : "t v Sub =y");
        nnti_onnx_unscale(o);
    }
    if (o->e->deviation) nnti_onnx_give(o, "z u Sub 0.5 Widen Mul e Add", NNTI_PORT_DEVIATION, outputs);
    nnti_free(numbers);
}

static void nnti_onnx_graph(nnti_export *e) {
    const nnt_model_info *info = &e->model->info;
    nnti_onnx graph = {e, e->floats ? NNTI_ONNX_FLOAT : NNTI_ONNX_DOUBLE, NNTI_PORTS, {0}}, *o = &graph;
    nnti_proto_text(e, 2, e->name);
    if (info->inputs) nnti_onnx_port(o, NNTI_PORT_INPUT, info->inputs + (size_t)info->dated);
    if (info->encoded_inputs) nnti_onnx_inputs(o);
    if (e->model->encoding.feature_count) nnti_onnx_features(o);
    if (info->longest_delay) {
        nnti_onnx_port(o, NNTI_PORT_STATE, info->state_size);
        nnti_onnx_let(o, 'p', NNTI_PORT_STATE);
        nnti_onnx_formula(o, "p Narrow =p");
    }
    if (info->feedback) {
        nnti_onnx_port(o, NNTI_PORT_MEASURED, info->targets);
        nnti_onnx_measured(o);
    }
    const int variances = e->level > 0 || e->deviation;
    nnti_onnx_parts parts = {o->named['i' - 'a'], 0, 0, NNTI_NEW(size_t, info->nets, e->err)};
    for (size_t m = 0, past = 0; parts.outputs && m < info->nets; m++) {
        const nnti_member *member = &e->model->members[m];
        const size_t units = nnti_net_output(&member->net)->view.units;
        const size_t pads[] = {0, member->first_output, 0, info->outputs - member->first_output - units};
        nnti_onnx_let(o, 'x', nnti_onnx_member(o, member, &past, variances && !m ? &parts.features : NULL));
        if (units < info->outputs) nnti_onnx_let(o, 'a', nnti_onnx_indices(o, pads, NNTI_COUNT(pads)));
        parts.outputs[m] = nnti_onnx_formula(o, units < info->outputs ? "x a Pad =x x" : "x");
        if (member->share != 1) nnti_onnx_numbers(o, 'a', &member->share, 0, 1);
        if (member->share != 1) nnti_onnx_formula(o, "x a Mul =x");
        parts.sum = nnti_onnx_formula(o, m ? "y x Add =y y" : "x =y y");
    }
    nnti_onnx_outputs(o);
    if (variances && parts.outputs) nnti_onnx_intervals(o, &parts);
    nnti_free(parts.outputs);
}

/* ModelProto {ir_version, producer_name, producer_version, doc_string, graph, opset_import {version},
 * metadata_props {key, value}} */
NNTI_FN void nnti_export_onnx(nnti_export *e) {
    nnti_proto_number(e, 1, NNTI_ONNX_IR);
    nnti_proto_text(e, 2, "nntrain");
    nnti_proto_text(e, 3, NNT_VERSION);
    size_t start = e->out.size;
    nnti_write_template(e, "Values are in the data's own units. A category is its index, and NaN is a missing value.\n"
                           "The metadata list the columns and their categories, as JSON.\n"
                           "a|The last input is the date, in days from the start of 1970, or NaN.\n"
                           "c|output has each class's probability. class has the likeliest one's code, or else index.\n"
                           "l|low and high bound each output at the level that was asked for.\n"
                           "o|deviation is the standard deviation of each output's error.\n"
                           "d|A run is one time step. state starts as zeros, and is then the last run's next_state.\n"
                           "m|measured has this step's true targets, to be fed back, or NaN for a free run.\n");
    nnti_proto_wrap(e, 6, start);
    start = e->out.size;
    nnti_onnx_graph(e);
    nnti_proto_wrap(e, 7, start);
    start = e->out.size;
    nnti_proto_text(e, 1, "");
    nnti_proto_number(e, 2, NNTI_ONNX_OPSET);
    nnti_proto_wrap(e, 8, start);
    for (int targets = 0; targets < 2; targets++) {
        start = e->out.size;
        nnti_proto_text(e, 1, targets ? "targets" : "inputs");
        const size_t value = e->out.size;
        nnti_json_columns(e, targets);
        nnti_proto_wrap(e, 2, value);
        nnti_proto_wrap(e, 14, start);
    }
    char size[NNTI_BYTES_SIZE], most[NNTI_BYTES_SIZE];
    if (e->out.size > INT32_MAX)
        nnti_fail(e->err, NNT_ERROR_UNSUPPORTED, "the model takes %s as ONNX, whose files end at %s",
                  nnti_format_bytes(size, (double)e->out.size, INT32_MAX),
                  nnti_format_bytes(most, INT32_MAX, (double)e->out.size));
}
