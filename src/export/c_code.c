/* The declarations and functions of an exported C file, as templates. They run the tables of c_tables.c. */
#include "export/writing.h"

/* In the order of nnt_activation, from linear on: y from the sum x, and its derivative from both. */
static const char *const nnti_c_activations[][2] = {
    {"x", "1"},
    {"tanh~(x)", "1 - y * y"},
    {"x < 0 ? exp~(x) / (1 + exp~(x)) : 1 / (1 + exp~(-x))", "y * (1 - y)"},
    {"tanh~(x / 2)", "(1 - y * y) / 2"},
    {"x > 0 ? x : 0", "x > 0 ? 1 : 0"},
    {"x > 0 ? x : 0.01~ * x", "x > 0 ? 1 : 0.01~"},
    {"(x > 0 ? x : 0) + log1p~(exp~(-fabs~(x)))", "-expm1~(-y)"},
    {"x", "1"}, /* softmax comes after, over the whole layer */
    {"x >= 0 ? 1 : 0", "0"},
    {"copysign~(fabs~(x) < 0.5493061443340548~ ? 0.9102392266268373~ * fabs~(x)\n"
     "               : fabs~(x) < 1.4722194895832202~ ? 0.43341013764624814~ * fabs~(x) + 0.2619251483742474~\n"
     "               : fabs~(x) < 2.6466524123622462~ ? 0.07663272908514487~ * fabs~(x) + 0.7871798027008988~ : 1, x)",
     "fabs~(y) < 0.5~ ? 0.9102392266268373~ : fabs~(y) < 0.9~ ? 0.43341013764624814~\n"
     "               : fabs~(y) < 1 ? 0.07663272908514487~ : 0"},
    {"exp~(-x * x)", "-2 * x * y"},
    {"x / (1 + fabs~(x))", "1 / (1 + fabs~(x)) / (1 + fabs~(x))"},
    {"x < -1 ? -1 : x > 1 ? 1 : x", "fabs~(x) < 1 ? 1 : 0"},
    {"sin~(x)", "cos~(x)"},
    {"x < -80 ? 0 : x / (1 + exp~(-x))", "x < -80 ? 0 : (1 + (x - y)) / (1 + exp~(-x))"}};
NNTI_COVERS_ACTIVATIONS(nnti_c_activations);

static const char nnti_c_declarations[] =
    "\n"
    "#ifdef __cplusplus\n"
    "extern \"C\" {\n"
    "#endif\n"
    "\n"
    "d|/* The memory of earlier steps. A zeroed one is at rest. */\n"
    "d|typedef struct @_state {\n"
    "d|    $ past[@_STATE_SIZE];\n"
    "d|} @_state;\n"
    "d|\n"
    "d|@_API void @_reset(@_state *state);\n"
    "d|\n"
    "d|/* Moves on by one time step, and writes its outputs.\n"
    "di| * A missing input keeps its last value.\n"
    "dI| * This model has no inputs, so `in` may be NULL.\n"
    "mC| * `measured` is NULL, or this step's true outputs, which are fed back in place of the predicted ones.\n"
    "mC| * They do not change this step's `out`. A NaN among them leaves that output to run free. */\n"
    "mc| * `measured` is NULL, or this step's true class, which is fed back in place of the prediction: its\n"
    "mc| * number where the classes are numbers, and else its index. It does not change this step's `out`. */\n"
    "dM| * This model feeds no outputs back, so it does not read `measured`. */\n"
    "d|@_API void @_step(@_state *state, const $ *in, const $ *measured, $ *out);\n"
    "j|\n"
    "j|/* The Jacobians of the step that would come next, in a free run, by rows: of the next state by the state (a) "
    "and by\n"
    "j| * the inputs (b), and of the outputs by the state (c) and by the inputs (d). The state stays as it is. */\n"
    "j|@_API void @_linearize(const @_state *state, const $ *in, $ *a, $ *b, $ *c, $ *d);\n"
    "D|/* A missing input counts as its training mean. With no input at all the outputs are NaN. */\n"
    "D|@_API void @_predict(const $ *in, $ *out);\n"
    "D|\n"
    "D|/* jacobian[k * @_INPUTS + i] is the derivative of output k by input i.\n"
    "D| * It is 0 for a category, and for a missing input. */\n"
    "D|@_API void @_jacobian(const $ *in, $ *jacobian);\n"
    "l|\n"
    "l|/* For each output, the bounds that hold its true value in the share @_LEVEL of rows. */\n"
    "l|@_API void @_interval(const $ *in, $ *low, $ *high);\n"
    "o|\n"
    "o|/* For each output, the standard deviation of its error. */\n"
    "o|@_API void @_deviation(const $ *in, $ *deviation);\n"
    "c|\n"
    "c|/* The index of the likeliest class, or -1 where there is no prediction. */\n"
    "c|@_API int @_class(const $ *out);\n"
    "k|\n"
    "k|/* The value that stands for a category of an input, or -1, which the model takes for an unknown one. */\n"
    "k|@_API $ @_category(size_t input, const char *name);\n"
    "\n"
    "C|/* NULL past the last. */\n"
    "c|/* NULL past the last. An output has the name of its class. */\n"
    "i|@_API const char *@_input_name(size_t input);\n"
    "@_API const char *@_output_name(size_t output);\n"
    "\n"
    "#ifdef __cplusplus\n"
    "}\n"
    "#endif\n"
    "H|#endif\n"
    "\n"
    "H|#if !defined(@_INTERFACE_ONLY) && !defined(@_DEFINED)\n"
    "H|#define @_DEFINED\n"
    "#include <math.h>\n";

static const char nnti_c_types[] =
    "\n"
    "T|/* A raw value is offset + scale * the unit's. A category has a unit whose raw value is 0 or 1. */\n"
    "t|/* A raw value, after its transform, is offset + scale * the unit's. A category has a unit whose raw value is 0 "
    "or 1. */\n"
    "typedef struct @_unit {\n"
    "    $ offset, scale;\n"
    "f|    float rest; /* of the offset, beyond the digits of one float */\n"
    "    $ mean; /* of the unit's value, over the training rows */\n"
    "t|    int transform;\n"
    "t|    $ least; /* stands in for a value that the transform cannot take */\n"
    "b|    $ low, high; /* that its value is held between */\n"
    "} @_unit;\n"
    "u|\n"
    "u|/* A feature is a ramp from 0 to 1, less its mean: of an input's unit, of whether that is missing, or of a "
    "date's phase. */\n"
    "u|enum { @_OF_VALUE, @_OF_MISSING, @_OF_DATE };\n"
    "u|typedef struct @_feature {\n"
    "u|    int kind;\n"
    "u|    size_t input;\n"
    "u|    $ period, start, gain, mean;\n"
    "u|} @_feature;\n"
    "\n"
    "/* So many units of operation `op` from `first` on, as they were `delay` steps ago. */\n"
    "typedef struct @_operand {\n"
    "    size_t op, first, units, delay;\n"
    "} @_operand;\n"
    "\n"
    "/* A dense operation has, for each unit, the weights of its operands in order and then a bias.\n"
    "g| * A gather has the weights of each category's units. Its operand is the category plus 1, or 0 for none.\n"
    " */\n"
    "typedef struct @_op {\n"
    "    int kind, function;\n"
    "    size_t units, place; /* the place is that of its first unit among the net's values */\n"
    "d|    size_t steps, past;  /* how many steps of it the state holds, from the latest back, and where */\n"
    "    size_t operand_count;\n"
    "    const @_operand *operands;\n"
    "    const @_weight *weights;\n"
    "} @_op;\n"
    "\n"
    "/* Operation 0 is the inputs. Operation `last` gives the outputs from `first_output` on. */\n"
    "typedef struct @_net {\n"
    "    const @_op *ops;\n"
    "    size_t last, first_output;\n"
    "s|    $ share; /* its weight in the mean */\n"
    "} @_net;\n";

static const char nnti_c_encoding[] =
    "e|\n"
    "e|/* Scaled values are held within 1e15, so that no sum overflows. */\n"
    "e|static inline $ @_scale(const @_unit *unit, $ raw) {\n"
    "et|    raw = @_transform(unit, raw);\n"
    "eF|    const $ x = (raw - unit->offset) / unit->scale;\n"
    "ef|    const $ x = (raw - unit->offset - unit->rest) / unit->scale;\n"
    "eb|    return x < unit->low ? unit->low : x > unit->high ? unit->high : x;\n"
    "eB|    return x < -1e15~ ? -1e15~ : x > 1e15~ ? 1e15~ : x;\n"
    "e|}\n"
    "i|\n"
    "i|/* Turns the inputs into the units of operation 0. Only NaN differs from itself. */\n"
    "iD|static inline void @_encode(const $ *in, $ *x) {\n"
    "id|static inline void @_encode(const $ *in, const $ *before, $ *x) {\n"
    "iA|    for (size_t i = 0; i < @_INPUTS; i++) {\n"
    "a|    for (size_t i = 0; i < @_DATE; i++) {\n"
    "i|        const $ raw = in[i];\n"
    "i|        const size_t categories = @_inputs[i].categories, units = @_inputs[i].units;\n"
    "i|        const int known = categories ? raw >= 0 && raw < ($)categories && raw == ($)(size_t)raw : raw == raw;\n"
    "i|        for (size_t k = 0, u = @_inputs[i].first; k < units; k++, u++) {\n"
    "i|            const @_unit *unit = &@_input_units[u];\n"
    "i|            if (known) x[u] = @_scale(unit, categories == units ? ($)(k == (size_t)raw) : raw);\n"
    "iD|            else x[u] = unit->mean;\n"
    "id|            else x[u] = raw != raw ? before[u] : unit->mean;\n"
    "i|    }\n"
    "u|    for (size_t u = 0; u < sizeof @_features / sizeof *@_features; u++) {\n"
    "u|        const @_feature *f = &@_features[u];\n"
    "u|        $ v = f->kind == @_OF_VALUE ? x[@_inputs[f->input].first] : ($)(in[f->input] != in[f->input]);\n"
    "a|        if (f->kind == @_OF_DATE) v = in[@_DATE] / f->period - floor~(in[@_DATE] / f->period);\n"
    "u|        v = (v - f->start) * f->gain;\n"
    "u|        x[u] = v != v ? 0 : (v < 0 ? 0 : v > 1 ? 1 : v) - f->mean;\n"
    "u|    }\n"
    "i|}\n"
    "i|}\n"
    "x|\n"
    "x|static inline void @_softmax($ *y, size_t count) {\n"
    "x|    $ top = y[0], total = 0;\n"
    "x|    for (size_t k = 1; k < count; k++) top = y[k] > top ? y[k] : top;\n"
    "x|    for (size_t k = 0; k < count; k++) total += y[k] = exp~(y[k] - top);\n"
    "x|    for (size_t k = 0; k < count; k++) y[k] /= total;\n"
    "x|}\n";

static const char nnti_c_forward[] =
    "\n"
    "D|static inline const $ *@_read(const @_net *net, const @_operand *x, const $ *values) {\n"
    "d|static inline const $ *@_read(const @_net *net, const @_operand *x, const $ *values, const $ *past) {\n"
    "    const @_op *from = &net->ops[x->op];\n"
    "d|    if (x->delay) return past + from->past + (x->delay - 1) * from->units + x->first;\n"
    "    return values + from->place + x->first;\n"
    "}\n"
    "\n"
    "/* Fills the values of every operation after the inputs, and returns those of the last. */\n"
    "D|static inline $ *@_run(const @_net *net, $ *values, $ *slopes) {\n"
    "d|static inline $ *@_run(const @_net *net, $ *values, const $ *past, $ *slopes) {\n"
    "dJ|    (void)slopes;\n"
    "    for (const @_op *op = net->ops + 1; op <= net->ops + net->last; op++) {\n"
    "        const @_operand *end = op->operands + op->operand_count;\n"
    "        const @_weight *w = op->weights;\n"
    "        $ *y = values + op->place;\n"
    "gD|        const $ index = *@_read(net, op->operands, values);\n"
    "gd|        const $ index = *@_read(net, op->operands, values, past);\n"
    "g|        for (size_t j = 0; op->kind == @_GATHER && j < op->units; j++)\n"
    "g|            y[j] = index >= 1 ? ($)w[((size_t)index - 1) * op->units + j] : 0;\n"
    "wD|        const $ *a = @_read(net, op->operands, values), *b = @_read(net, end - 1, values);\n"
    "wd|        const $ *a = @_read(net, op->operands, values, past), *b = @_read(net, end - 1, values, past);\n"
    "w|        for (size_t j = 0; !w && j < op->units; j++) y[j] = @_combine(op, a[j], b[j]);\n"
    "        for (size_t j = 0; op->kind == @_DENSE && j < op->units; j++) {\n"
    "            $ sum = 0;\n"
    "            for (const @_operand *operand = op->operands; operand < end; operand++) {\n"
    "D|                const $ *x = @_read(net, operand, values);\n"
    "d|                const $ *x = @_read(net, operand, values, past);\n"
    "                for (size_t i = 0; i < operand->units; i++) sum += ($)*w++ * x[i];\n"
    "            }\n"
    "            sum += ($)*w++;\n"
    "            y[j] = @_activate(op->function, sum);\n"
    "y|            if (slopes) slopes[op->place + j - @_INPUT_UNITS] = @_slope(op->function, sum, y[j]);\n"
    "        }\n"
    "x|        if (op->function == @_SOFTMAX) @_softmax(y, op->units);\n"
    "    }\n"
    "    return values + net->ops[net->last].place;\n"
    "}\n"
    "\n"
    "/* An output is the mean of the nets that give it. */\n"
    "static inline $ @_unscale(size_t k, $ sum) {\n"
    "    const @_unit *unit = &@_output_units[k];\n"
    "    $ x = sum / @_servers[k];\n"
    "b|    x = x < unit->low ? unit->low : x > unit->high ? unit->high : x;\n"
    "F|    x = unit->offset + unit->scale * x;\n"
    "f|    x = unit->offset + (unit->rest + unit->scale * x);\n"
    "T|    return x;\n"
    "t|    return @_untransform(unit, x);\n"
    "}\n"
    "c|\n"
    "c|@_API int @_class(const $ *out) {\n"
    "c|    int best = 0;\n"
    "c|    for (int k = 1; k < @_OUTPUTS; k++) best = out[k] > out[best] ? k : best;\n"
    "c|    return out[best] == out[best] ? best : -1;\n"
    "c|}\n"
    "c|\n"
    "c|/* Outputs that were trained on squared error are only near to probabilities. Returns the divisor. */\n"
    "c|static inline $ @_normalise($ *p) {\n"
    "c|    const int best = @_class(p);\n"
    "c|    $ total = 0;\n"
    "c|    for (int k = 0; k < @_OUTPUTS; k++) total += p[k] = p[k] > 0 ? p[k] : 0;\n"
    "c|    for (int k = 0; k < @_OUTPUTS; k++) p[k] = total > 0 ? p[k] / total : ($)(k == best);\n"
    "c|    return total;\n"
    "c|}\n";

static const char nnti_c_static[] =
    "\n"
    "@_API void @_predict(const $ *in, $ *out) {\n"
    "    $ values[@_VALUES], sums[@_OUTPUTS] = {0};\n"
    "    int present = 0;\n"
    "A|    for (size_t i = 0; i < @_INPUTS; i++) present |= in[i] == in[i];\n"
    "a|    for (size_t i = 0; i < @_DATE; i++) present |= in[i] == in[i];\n"
    "    @_encode(in, values);\n"
    "    for (const @_net *net = @_nets; net < @_nets + @_NETS; net++) {\n"
    "        const $ *y = @_run(net, values, NULL);\n"
    "S|        for (size_t k = 0; k < net->ops[net->last].units; k++) sums[net->first_output + k] += y[k];\n"
    "s|        for (size_t k = 0; k < net->ops[net->last].units; k++) sums[net->first_output + k] += net->share * "
    "y[k];\n"
    "    }\n"
    "    for (size_t k = 0; k < @_OUTPUTS; k++) out[k] = @_unscale(k, sums[k]);\n"
    "c|    @_normalise(out);\n"
    "    for (size_t k = 0; !present && k < @_OUTPUTS; k++) out[k] = ($)NAN;\n"
    "}\n";

static const char nnti_c_backward[] =
    "\n"
    "D|/* Where an operand's derivatives lie. */\n"
    "d|/* Where an operand's derivatives lie: those by the state come after those by the present values. */\n"
    "static inline size_t @_place(const @_net *net, const @_operand *x) {\n"
    "    const @_op *from = &net->ops[x->op];\n"
    "d|    if (x->delay) return @_VALUES + from->past + (x->delay - 1) * from->units + x->first;\n"
    "    return from->place + x->first;\n"
    "}\n"
    "\n"
    "/* Backpropagation: from derivatives by the operations' values, finds those by all that they come from. */\n"
    "static inline void @_back(const @_net *net, const $ *values, const $ *slopes, $ *deltas) {\n"
    "W|    (void)values;\n"
    "    for (const @_op *op = net->ops + net->last; op > net->ops; op--) {\n"
    "        const @_operand *end = op->operands + op->operand_count;\n"
    "        const @_weight *w = op->weights;\n"
    "w|        const size_t a = @_place(net, op->operands), b = @_place(net, end - 1);\n"
    "w|        for (size_t j = 0, at = op->place; !w && j < op->units; j++, at++) {\n"
    "w|            deltas[a + j] += deltas[at] * @_by_first(op, values[a + j], values[b + j], values[at]);\n"
    "w|            deltas[b + j] += deltas[at] * @_by_second(op, values[a + j], values[b + j], values[at]);\n"
    "w|        }\n"
    "        for (size_t at = op->place; op->kind == @_DENSE && at < op->place + op->units; at++, w++) {\n"
    "            const $ delta = deltas[at] * slopes[at - @_INPUT_UNITS];\n"
    "            for (const @_operand *x = op->operands; x < end; x++)\n"
    "                for (size_t i = 0; i < x->units; i++) deltas[@_place(net, x) + i] += delta * ($)*w++;\n"
    "        }\n"
    "    }\n"
    "}\n";

static const char nnti_c_linearization[] =
    "\n"
    "/* Adds `factor` times the derivatives of the value at a place to a row by the state, and to one by the inputs. "
    "*/\n"
    "static inline void @_add_row(const @_net *net, const $ *in, const $ *values, const $ *slopes, size_t place, $ "
    "factor,\n"
    "                             $ *by_state, $ *by_inputs) {\n"
    "    $ deltas[@_VALUES + @_STATE_SIZE] = {0};\n"
    "    deltas[place] = factor;\n"
    "    @_back(net, values, slopes, deltas);\n"
    "    for (size_t i = 0; i < @_STATE_SIZE; i++) by_state[i] += deltas[@_VALUES + i];\n"
    "    for (size_t i = 0; i < @_INPUTS; i++) {\n"
    "        const size_t u = @_inputs[i].first;\n"
    "        for (size_t k = u; in[i] != in[i] && k < u + @_inputs[i].units; k++) by_state[net->ops->past + k] += "
    "deltas[k];\n"
    "        if (@_inputs[i].categories || in[i] != in[i]) continue;\n"
    "t|        deltas[u] *= @_transform_slope(&@_input_units[u], in[i]);\n"
    "        by_inputs[i] += deltas[u] / @_input_units[u].scale;\n"
    "    }\n"
    "}\n"
    "\n"
    "@_API void @_linearize(const @_state *state, const $ *in, $ *a, $ *b, $ *c, $ *d) {\n"
    "    const size_t n = @_STATE_SIZE;\n"
    "    $ values[@_VALUES + @_STATE_SIZE] = {0}, slopes[@_VALUES - @_INPUT_UNITS], sums[@_OUTPUTS] = {0};\n"
    "    for (size_t i = 0; i < n * n; i++) a[i] = 0;\n"
    "    for (size_t i = 0; i < n * @_INPUTS; i++) b[i] = 0;\n"
    "    for (size_t i = 0; i < n * @_OUTPUTS; i++) c[i] = 0;\n"
    "    for (size_t i = 0; i < (size_t)@_OUTPUTS * @_INPUTS; i++) d[i] = 0;\n"
    "    for (size_t i = 0; i < n; i++) values[@_VALUES + i] = state->past[i];\n"
    "    for (const @_net *net = @_nets; net < @_nets + @_NETS; net++) {\n"
    "        @_encode(in, state->past + net->ops->past, values);\n"
    "S|        const $ *y = @_run(net, values, state->past, slopes), share = 1;\n"
    "s|        const $ *y = @_run(net, values, state->past, slopes), share = net->share;\n"
    "        for (const @_op *op = net->ops; op <= net->ops + net->last; op++)\n"
    "            for (size_t i = 0, row = op->past; i < op->steps * op->units; i++, row++)\n"
    "                if (i < op->units) @_add_row(net, in, values, slopes, op->place + i, 1, a + row * n, b + row * "
    "@_INPUTS);\n"
    "                else a[row * n + row - op->units] = 1;\n"
    "        for (size_t k = 0; k < @_OUTPUTS; k++) {\n"
    "            sums[k] += share * y[k];\n"
    "            @_add_row(net, in, values, slopes, net->ops[net->last].place + k,\n"
    "                      share * @_output_units[k].scale / @_servers[k], c + k * n, d + k * @_INPUTS);\n"
    "        }\n"
    "    }\n"
    "T|    (void)sums;\n"
    "t|    for (size_t k = 0; k < @_OUTPUTS; k++) {\n"
    "t|        const $ slope = @_transform_slope(&@_output_units[k], @_unscale(k, sums[k])), factor = slope > 0 ? 1 / "
    "slope : 0;\n"
    "t|        for (size_t i = 0; i < n; i++) c[k * n + i] *= factor;\n"
    "t|        for (size_t i = 0; i < @_INPUTS; i++) d[k * @_INPUTS + i] *= factor;\n"
    "t|    }\n"
    "}\n";

static const char nnti_c_jacobian[] =
    "\n"
    "@_API void @_jacobian(const $ *in, $ *jacobian) {\n"
    "    $ values[@_VALUES], deltas[@_VALUES], slopes[@_VALUES - @_INPUT_UNITS];\n"
    "n|    $ p[@_OUTPUTS] = {0};\n"
    "    for (size_t i = 0; i < (size_t)@_OUTPUTS * @_INPUTS; i++) jacobian[i] = 0;\n"
    "    @_encode(in, values);\n"
    "    for (const @_net *net = @_nets; net < @_nets + @_NETS; net++) {\n"
    "        const @_op *last = &net->ops[net->last];\n"
    "n|        const $ *y = @_run(net, values, slopes);\n"
    "N|        @_run(net, values, slopes);\n"
    "        for (size_t j = 0, k = net->first_output; j < last->units; j++, k++) {\n"
    "S|            const $ share = @_output_units[k].scale / @_servers[k];\n"
    "s|            const $ share = @_output_units[k].scale * net->share / @_servers[k];\n"
    "            for (size_t u = 0; u < @_VALUES; u++) deltas[u] = 0;\n"
    "            deltas[last->place + j] = 1;\n"
    "x|            for (size_t u = 0; last->function == @_SOFTMAX && u < last->units; u++)\n"
    "x|                deltas[last->place + u] = y[j] * (($)(u == j) - y[u]);\n"
    "            @_back(net, values, slopes, deltas);\n"
    "u|            for (size_t u = 0; u < sizeof @_features / sizeof *@_features; u++) {\n"
    "u|                const @_feature *f = &@_features[u];\n"
    "u|                const $ along = (values[@_inputs[f->input].first] - f->start) * f->gain;\n"
    "u|                if (f->kind == @_OF_VALUE && along >= 0 && along < 1) deltas[@_inputs[f->input].first] += "
    "deltas[u] * f->gain;\n"
    "u|            }\n"
    "A|            for (size_t i = 0; i < @_INPUTS; i++) {\n"
    "a|            for (size_t i = 0; i < @_DATE; i++) {\n"
    "                const size_t u = @_inputs[i].first;\n"
    "                if (@_inputs[i].categories || !@_inputs[i].units) continue;\n"
    "                if (in[i] != in[i] || fabs~(values[u]) >= 1e15~) continue;\n"
    "b|                if (values[u] <= @_input_units[u].low || values[u] >= @_input_units[u].high) continue;\n"
    "t|                deltas[u] *= @_transform_slope(&@_input_units[u], in[i]);\n"
    "                jacobian[k * @_INPUTS + i] += deltas[u] * share / @_input_units[u].scale;\n"
    "            }\n"
    "nS|            p[k] += y[j];\n"
    "ns|            p[k] += net->share * y[j];\n"
    "        }\n"
    "    }\n"
    "Cn|    for (size_t k = 0; k < @_OUTPUTS; k++) {\n"
    "Cn|        const @_unit *unit = &@_output_units[k];\n"
    "Ct|        $ slope = @_transform_slope(unit, @_unscale(k, p[k]));\n"
    "CTb|        $ slope = 1;\n"
    "Cb|        if (p[k] / @_servers[k] < unit->low || p[k] / @_servers[k] > unit->high) slope = 0;\n"
    "Cn|        for ($ *d = jacobian + k * @_INPUTS; d < jacobian + (k + 1) * @_INPUTS; d++) *d = slope > 0 ? *d / "
    "slope : 0;\n"
    "Cn|    }\n"
    "c|\n"
    "c|    /* With p = r / sum(r) over the positive outputs r, dp = (dr - p sum(dr)) / sum(r). */\n"
    "c|    for (size_t k = 0; k < @_OUTPUTS; k++) p[k] = @_unscale(k, p[k]);\n"
    "c|    const $ total = @_normalise(p);\n"
    "c|    for ($ *d = jacobian; d < jacobian + @_INPUTS; d++) {\n"
    "c|        $ sum = 0;\n"
    "c|        for (size_t k = 0; k < @_OUTPUTS; k++) sum += p[k] > 0 ? d[k * @_INPUTS] : 0;\n"
    "c|        for (size_t k = 0; k < @_OUTPUTS; k++)\n"
    "c|            d[k * @_INPUTS] = p[k] > 0 && total > 0 ? (d[k * @_INPUTS] - p[k] * sum) / total : 0;\n"
    "c|    }\n"
    "}\n";

static const char nnti_c_variances[] =
    "\n"
    "/* Writes the outputs, less and plus their standard deviations times `widths`, or times 1 where that is NULL. */\n"
    "static inline void @_bounds(const $ *in, const $ *widths, $ *low, $ *high) {\n"
    "    $ values[@_VALUES], sources[@_INPUT_UNITS + @_OUTPUTS + @_INPUTS + 1] = {0}, *means = sources + "
    "@_INPUT_UNITS;\n"
    "    $ shares[@_OUTPUTS] = {0}, spreads[@_OUTPUTS] = {0}, sums[@_OUTPUTS + 2] = {0}, leverage = 0;\n"
    "    int present = 0;\n"
    "A|    for (size_t i = 0; i < @_INPUTS; i++) present |= in[i] == in[i];\n"
    "a|    for (size_t i = 0; i < @_DATE; i++) present |= in[i] == in[i];\n"
    "    @_encode(in, values);\n"
    "    for (size_t u = 0; u < @_INPUT_UNITS; u++) sources[u] = values[u];\n"
    "    for (size_t i = 0; i < @_INPUTS; i++) means[@_OUTPUTS + i] = ($)(in[i] != in[i]);\n"
    "k|    for (size_t i = 0; i < sizeof @_inputs / sizeof *@_inputs; i++)\n"
    "k|        if (@_inputs[i].categories)\n"
    "k|            means[@_OUTPUTS + i] = ($)!(in[i] >= 0 && in[i] < ($)@_inputs[i].categories && in[i] == "
    "floor~(in[i]));\n"
    "    for (const @_net *net = @_nets; net < @_nets + @_NETS; net++) {\n"
    "        const @_op *last = &net->ops[net->last];\n"
    "S|        const $ *y = @_run(net, values, NULL), share = 1;\n"
    "s|        const $ *y = @_run(net, values, NULL), share = net->share;\n"
    "        for (size_t j = 0, k = net->first_output; j < last->units; j++, k++) {\n"
    "            const $ step = y[j] - means[k];\n"
    "            shares[k] += share;\n"
    "            means[k] += step * share / shares[k];\n"
    "            spreads[k] += share * step * (y[j] - means[k]);\n"
    "        }\n"
    "r|        for (size_t j = 0, at = 0; net == @_nets && j < @_ORDER; j++) {\n"
    "r|            $ sum = 0;\n"
    "r|            size_t i = 0;\n"
    "r|            for (const @_operand *x = last->operands; x < last->operands + last->operand_count; x++)\n"
    "r|                for (size_t u = 0; u < x->units && i <= j; u++, i++) sum += ($)@_factor[at++] * @_read(net, x, "
    "values)[u];\n"
    "r|            if (i == j) sum += ($)@_factor[at++];\n"
    "r|            leverage += sum * sum;\n"
    "r|        }\n"
    "    }\n"
    "b|    for (size_t k = 0; k < @_OUTPUTS; k++) means[k] = fmin~(fmax~(means[k], @_output_units[k].low), "
    "@_output_units[k].high);\n"
    "    for (const struct @_ramp *r = @_ramps; r < @_ramps + sizeof @_ramps / sizeof *@_ramps; r++)\n"
    "        sums[r->sum] += r->weight * fmin~(fmax~((sources[r->source] - r->start) * r->gain, 0), 1);\n"
    "    for (size_t k = 0; k < @_OUTPUTS; k++) {\n"
    "        const @_unit *unit = &@_output_units[k];\n"
    "        const $ growth = 1 + sums[@_OUTPUTS], noise = exp~(fmin~(sums[k], 50)) * (1 + growth * leverage);\n"
    "        const $ spread = @_variances[@_OUTPUTS + k] * growth * fmax~(spreads[k], 0) / shares[k];\n"
    "        const $ margin = (widths ? widths[k] : 1) * sqrt~(@_variances[k] * hypot~(noise, spread) + sums[@_OUTPUTS "
    "+ "
    "1]);\n"
    "        for (int side = -1; side <= 1; side += 2) {\n"
    "F|            $ x = unit->offset + unit->scale * (means[k] + ($)side * margin);\n"
    "f|            $ x = unit->offset + (unit->rest + unit->scale * (means[k] + ($)side * margin));\n"
    "t|            x = @_untransform(unit, x);\n"
    "            (side < 0 ? low : high)[k] = present ? x : ($)NAN;\n"
    "        }\n"
    "    }\n"
    "}\n"
    "l|\n"
    "l|@_API void @_interval(const $ *in, $ *low, $ *high) {\n"
    "l|    @_bounds(in, @_variances + 2 * @_OUTPUTS, low, high);\n"
    "l|}\n"
    "o|\n"
    "o|@_API void @_deviation(const $ *in, $ *deviation) {\n"
    "o|    $ low[@_OUTPUTS];\n"
    "o|    @_bounds(in, NULL, low, deviation);\n"
    "o|    for (size_t k = 0; k < @_OUTPUTS; k++) deviation[k] = deviation[k] / 2 - low[k] / 2;\n"
    "o|}\n";

static const char nnti_c_dynamic[] =
    "\n"
    "@_API void @_reset(@_state *state) {\n"
    "    for (size_t i = 0; i < @_STATE_SIZE; i++) state->past[i] = 0;\n"
    "}\n"
    "m|\n"
    "m|/* Puts what was measured in place of a net's outputs. */\n"
    "m|static inline void @_measure(const $ *measured, $ *y) {\n"
    "mC|    for (size_t k = 0; k < @_OUTPUTS; k++)\n"
    "mC|        if (measured[k] == measured[k]) y[k] = @_scale(&@_output_units[k], measured[k]);\n"
    "mc|    for (size_t hot = 0; hot < @_OUTPUTS; hot++)\n"
    "mc|        for (size_t k = 0; *measured == @_codes[hot] && k < @_OUTPUTS; k++)\n"
    "mc|            y[k] = @_scale(&@_output_units[k], ($)(k == hot));\n"
    "m|}\n"
    "\n"
    "/* Each net runs on its own outputs. Held within 1e6, they stay finite in an unstable run. */\n"
    "@_API void @_step(@_state *state, const $ *in, const $ *measured, $ *out) {\n"
    "    $ values[@_VALUES] = {0}, sums[@_OUTPUTS] = {0};\n"
    "I|    (void)in;\n"
    "M|    (void)measured;\n"
    "    for (const @_net *net = @_nets; net < @_nets + @_NETS; net++) {\n"
    "i|        @_encode(in, state->past + net->ops->past, values);\n"
    "        $ *y = @_run(net, values, state->past, NULL);\n"
    "        for (size_t k = 0; k < @_OUTPUTS; k++) {\n"
    "            y[k] = y[k] < -1e6~ ? -1e6~ : y[k] < 1e6~ ? y[k] : 1e6~;\n"
    "S|            sums[k] += y[k];\n"
    "s|            sums[k] += net->share * y[k];\n"
    "        }\n"
    "m|        if (measured) @_measure(measured, y);\n"
    "        for (const @_op *op = net->ops; op <= net->ops + net->last; op++) {\n"
    "            $ *past = state->past + op->past;\n"
    "            for (size_t i = op->steps * op->units; i > 0; i--)\n"
    "                past[i - 1] = i > op->units ? past[i - 1 - op->units] : values[op->place + i - 1];\n"
    "        }\n"
    "    }\n"
    "    for (size_t k = 0; k < @_OUTPUTS; k++) out[k] = @_unscale(k, sums[k]);\n"
    "c|    @_normalise(out);\n"
    "}\n";

static const char nnti_c_names[] =
    "k|\n"
    "k|@_API $ @_category(size_t input, const char *name) {\n"
    "k|    const char *const *names = @_names + @_OUTPUTS + sizeof @_inputs / sizeof *@_inputs;\n"
    "k|    if (input >= sizeof @_inputs / sizeof *@_inputs || !@_inputs[input].categories || !name) return -1;\n"
    "k|    for (size_t i = 0; i < input; i++) names += @_inputs[i].categories;\n"
    "k|    for (size_t k = 0; k < @_inputs[input].categories; k++) {\n"
    "k|        size_t at = 0;\n"
    "k|        while (name[at] && name[at] == names[k][at]) at++;\n"
    "k|        if (name[at] == names[k][at]) return ($)k;\n"
    "k|    }\n"
    "k|    return -1;\n"
    "k|}\n"
    "i|\n"
    "i|@_API const char *@_input_name(size_t input) {\n"
    "a|    if (input == @_DATE) return \"date\";\n"
    "i|    return input < @_INPUTS ? @_names[@_OUTPUTS + input] : NULL;\n"
    "i|}\n"
    "\n"
    "@_API const char *@_output_name(size_t output) {\n"
    "    return output < @_OUTPUTS ? @_names[output] : NULL;\n"
    "}\n"
    "\n"
    "#endif\n";

NNTI_FN void nnti_c_constant(nnti_export *e, const char *name) {
    nnti_word word = nnti_choice(name, 0);
    for (char *c = word.text; *c; c++) *c = (char)(*c == '-' ? '_' : *c & ~' ');
    nnti_write(e, "@_%s", word.text);
}

static void nnti_c_enumerate(nnti_export *e, const char *name) {
    nnti_write_comma(e, 1, "       ");
    nnti_c_constant(e, name);
}

NNTI_FN void nnti_c_interface(nnti_export *e) {
    nnti_write_template(e, nnti_c_declarations);
    nnti_write_template(e, nnti_c_types);
    nnti_write_template(e, "\nenum { @_DENSE");
    for (int kind = NNTI_OP_GATHER; kind < NNTI_OP_KINDS; kind++)
        if (nnti_uses_op(e->model, (nnti_op_kind)kind)) nnti_c_enumerate(e, nnti_op_name((nnti_op_kind)kind));
    nnti_write_template(e, " };\nenum { @_LINEAR");
    for (int f = NNT_ACTIVATION_LINEAR + 1; f <= NNTI_LAST_ACTIVATION; f++) {
        const nnti_word name = nnti_choice(NNTI_ACTIVATIONS, f);
        if (nnti_uses_activation(e->model, (nnt_activation)f)) nnti_c_enumerate(e, name.text);
    }
    nnti_write_template(e, " };\nt|enum { @_NONE");
    for (int t = NNT_TRANSFORM_NONE + 1; t <= NNTI_LAST_TRANSFORM; t++)
        if (nnti_uses_transform(e->model, (nnt_transform)t))
            nnti_c_enumerate(e, nnti_transform_of((nnt_transform)t)->name);
    nnti_write_template(e, "t| };\n");
}

static void nnti_c_case(nnti_export *e, const char *name) {
    nnti_write_template(e, "    case ");
    nnti_c_constant(e, name);
    nnti_write_template(e, ":\n");
}

static void nnti_c_default(nnti_export *e, const char *value) {
    nnti_write(e, "    default:\n        return %s;\n    }\n}\n", value);
}

/* Each of these three writes a function with a case for each row of a table that the model uses. */
static void nnti_c_activation_switch(nnti_export *e, const char *head, size_t side) {
    nnti_write(e, "\nstatic inline $ %s    switch (activation) {\n", head);
    for (int f = NNT_ACTIVATION_LINEAR + 1; f <= NNTI_LAST_ACTIVATION; f++) {
        const nnti_word name = nnti_choice(NNTI_ACTIVATIONS, f);
        if (f == NNT_ACTIVATION_SOFTMAX || !nnti_uses_activation(e->model, (nnt_activation)f)) continue;
        nnti_c_case(e, name.text);
        nnti_write(e, "        return %s;\n", nnti_c_activations[f - 1][side]);
    }
    nnti_c_default(e, nnti_c_activations[0][side]);
}

static void nnti_c_elementwise_switch(nnti_export *e, const char *name, size_t side) {
    int begun = 0;
    for (int kind = NNTI_OP_ACTIVATE; kind < NNTI_OP_KINDS; kind++) {
        const nnti_elementwise *row = nnti_elementwise_of((nnti_op_kind)kind);
        if (!nnti_uses_op(e->model, (nnti_op_kind)kind)) continue;
        if (!begun++)
            nnti_write(e,
                       "\nstatic inline $ @_%s(const @_op *op, $ a, $ b%s) {\n    (void)a, (void)b%s;\n    switch "
                       "(op->kind) {\n",
                       name, side ? ", $ y" : "", side ? ", (void)y" : "");
        nnti_c_case(e, row->name);
        nnti_write(e, "        return %s;\n", row->c[side]);
    }
    if (begun) nnti_c_default(e, "0");
}

static void nnti_c_transform_switch(nnti_export *e, const char *name, size_t side) {
    static const char *const beyond[] = {"x = unit->least", NULL, "return 0"};
    nnti_write(e, "\nstatic inline $ @_%s(const @_unit *unit, $ x) {\n    switch (unit->transform) {\n", name);
    for (int t = NNT_TRANSFORM_NONE + 1; t <= NNTI_LAST_TRANSFORM; t++) {
        const nnti_transform *row = nnti_transform_of((nnt_transform)t);
        if (!nnti_uses_transform(e->model, (nnt_transform)t)) continue;
        nnti_c_case(e, row->name);
        if (beyond[side]) nnti_write(e, "        if (x <= ($)%.17g) %s;\n", row->above, beyond[side]);
        nnti_write(e, "        return %s;\n", row->c[side]);
    }
    nnti_c_default(e, side == 2 ? "1" : "x");
}

/* A static model and a plant have Jacobians, and so need the slopes. */
NNTI_FN void nnti_c_functions(nnti_export *e) {
    static const char *const elementwise[] = {"combine", "by_first", "by_second"};
    static const char *const transforms[] = {"transform", "untransform", "transform_slope"};
    const nnt_model_info *info = &e->model->info;
    const size_t slopes = !info->longest_delay || nnti_is_plant(info);
    nnti_c_activation_switch(e, "@_activate(int activation, $ x) {\n", 0);
    if (slopes) nnti_c_activation_switch(e, "@_slope(int activation, $ x, $ y) {\n    (void)x;\n    (void)y;\n", 1);
    for (size_t side = 0; side < 1 + 2 * slopes; side++) nnti_c_elementwise_switch(e, elementwise[side], side);
    for (size_t side = 0; e->model->transformed && side < 2 + slopes; side++)
        nnti_c_transform_switch(e, transforms[side], side);
    nnti_write_template(e, nnti_c_encoding);
    nnti_write_template(e, nnti_c_forward);
    nnti_write_template(e, info->longest_delay ? nnti_c_dynamic : nnti_c_static);
    if (slopes) nnti_write_template(e, nnti_c_backward);
    if (slopes) nnti_write_template(e, info->longest_delay ? nnti_c_linearization : nnti_c_jacobian);
    if (e->level > 0 || e->deviation) nnti_write_template(e, nnti_c_variances);
    nnti_write_template(e, nnti_c_names);
}
