/* Writing protocol buffers, and the nodes and constants of an ONNX graph in them. */
#include "export/onnx_graph.h"
#include "base/number.h"

static void nnti_proto_varint(nnti_export *e, uint64_t value) {
    do {
        const unsigned char byte = (unsigned char)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        nnti_buffer_add(&e->out, &byte, 1, e->err);
    } while (value >>= 7);
}

NNTI_FN void nnti_proto_number(nnti_export *e, size_t field, uint64_t value) {
    nnti_proto_varint(e, field << 3);
    nnti_proto_varint(e, value);
}

/* The key and the length are known only now, so they are written after the contents and then moved before them. */
NNTI_FN void nnti_proto_wrap(nnti_export *e, size_t field, size_t start) {
    const size_t end = e->out.size;
    char head[20];
    nnti_proto_varint(e, field << 3 | 2);
    nnti_proto_varint(e, end - start);
    if (e->err->status) return;
    const size_t length = e->out.size - end;
    memcpy(head, e->out.bytes + end, length);
    memmove(e->out.bytes + start + length, e->out.bytes + start, end - start);
    memcpy(e->out.bytes + start, head, length);
}

NNTI_FN void nnti_proto_text(nnti_export *e, size_t field, const char *text) {
    const size_t start = e->out.size;
    nnti_buffer_add(&e->out, text, strlen(text), e->err);
    nnti_proto_wrap(e, field, start);
}

static void nnti_onnx_name(nnti_onnx *o, size_t field, size_t tensor) {
    nnti_word name = nnti_choice(NNTI_ONNX_PORTS, (int)nnti_min(tensor, NNTI_PORTS));
    if (tensor >= NNTI_PORTS) nnti_format(name.text, sizeof name.text, "t%zu", tensor);
    nnti_proto_text(o->e, field, name.text);
}

/* ValueInfoProto {name, type {tensor_type {elem_type, shape {dim {dim_param}, dim {dim_value}}}}} */
NNTI_FN void nnti_onnx_port(nnti_onnx *o, size_t port, size_t width) {
    nnti_export *e = o->e;
    const size_t start = e->out.size;
    nnti_onnx_name(o, 1, port);
    const size_t type = e->out.size;
    nnti_proto_number(e, 1, o->wide);
    const size_t shape = e->out.size;
    nnti_proto_text(e, 2, "batch");
    nnti_proto_wrap(e, 1, shape);
    const size_t second = e->out.size;
    nnti_proto_number(e, 1, width);
    nnti_proto_wrap(e, 1, second);
    nnti_proto_wrap(e, 2, shape);
    nnti_proto_wrap(e, 1, type);
    nnti_proto_wrap(e, 2, type);
    nnti_proto_wrap(e, port < NNTI_PORT_OUTPUT ? 11 : 12, start);
}

/* TensorProto {dims, data_type, name, raw_data}, as an initializer of the graph */
NNTI_FN nnti_onnx_constant nnti_onnx_open(nnti_onnx *o, nnti_onnx_type type, size_t rows, size_t columns) {
    nnti_onnx_constant constant = {type, o->e->out.size, 0};
    if (rows) nnti_proto_number(o->e, 1, rows);
    if (columns) nnti_proto_number(o->e, 1, columns);
    nnti_proto_number(o->e, 2, type);
    nnti_onnx_name(o, 8, o->tensors);
    constant.data = o->e->out.size;
    return constant;
}

NNTI_FN void nnti_onnx_value(nnti_onnx *o, nnti_onnx_constant constant, double value) {
    uint64_t bits = constant.type == NNTI_ONNX_INT64 ? (uint64_t)value : nnti_bits(value);
    unsigned char bytes[8];
    if (constant.type == NNTI_ONNX_FLOAT) {
        const float narrow = (float)value;
        uint32_t half;
        memcpy(&half, &narrow, sizeof half);
        bits = half;
    }
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)(bits >> 8 * i);
    nnti_buffer_add(&o->e->out, bytes, constant.type == NNTI_ONNX_FLOAT ? 4 : 8, o->e->err);
}

NNTI_FN size_t nnti_onnx_close(nnti_onnx *o, nnti_onnx_constant constant) {
    nnti_proto_wrap(o->e, 9, constant.data);
    nnti_proto_wrap(o->e, 5, constant.start);
    return o->tensors++;
}

/* The operators that take several inputs, or an attribute, as opset 11 has them. All others take one input. */
typedef struct nnti_onnx_operator {
    const char *word;
    size_t inputs;
    const char *op, *attribute; /* its value is 1, but for a cast */
} nnti_onnx_operator;

static nnti_onnx_operator nnti_onnx_find(const char *word) {
    static const nnti_onnx_operator operators[] = {
        {"Add", 2, NULL, NULL},      {"ArgMax", 1, NULL, "axis"}, {"Clip", 3, NULL, NULL},
        {"Concat", 2, NULL, "axis"}, {"Div", 2, NULL, NULL},      {"Equal", 2, NULL, NULL},
        {"Gather", 2, NULL, "axis"}, {"Gemm", 3, NULL, "transB"}, {"Greater", 2, NULL, NULL},
        {"Index", 1, "Cast", "to"},  {"Less", 2, NULL, NULL},     {"Max", 2, NULL, NULL},
        {"Min", 2, NULL, NULL},      {"Mul", 2, NULL, NULL},      {"Narrow", 1, "Cast", "to"},
        {"Pad", 2, NULL, NULL},      {"Pick", 2, "Gather", NULL}, {"ReduceSum", 1, NULL, "axes"},
        {"Slice", 4, NULL, NULL},    {"Sub", 2, NULL, NULL},      {"Where", 3, NULL, NULL},
        {"Widen", 1, "Cast", "to"}};
    const nnti_onnx_operator plain = {word, 1, NULL, NULL};
    for (size_t i = 0; i < NNTI_COUNT(operators); i++)
        if (strcmp(operators[i].word, word) == 0) return operators[i];
    return plain;
}

/* NodeProto {input, output, op_type, attribute {name, i or ints, type}} */
NNTI_FN size_t nnti_onnx_node(nnti_onnx *o, const char *op, const size_t *inputs, size_t count, size_t port) {
    enum { INT = 2, INTS = 7 };
    nnti_export *e = o->e;
    const nnti_onnx_operator found = nnti_onnx_find(op);
    if (port == NNTI_NONE && count == 1 && strcmp(op, "Concat") == 0) return *inputs;
    const size_t start = e->out.size, result = port == NNTI_NONE ? o->tensors++ : port;
    for (size_t i = 0; i < count; i++) nnti_onnx_name(o, 1, inputs[i]);
    nnti_onnx_name(o, 2, result);
    nnti_proto_text(e, 4, found.op ? found.op : op);
    if (found.attribute) {
        const size_t attribute = e->out.size;
        const int list = strcmp(found.attribute, "axes") == 0;
        nnti_proto_text(e, 1, found.attribute);
        nnti_proto_number(e, list ? 8 : 3,
                          strcmp(op, "Widen") == 0   ? (uint64_t)o->wide
                          : strcmp(op, "Index") == 0 ? (uint64_t)NNTI_ONNX_INT64
                                                     : 1);
        nnti_proto_number(e, 20, list ? INTS : INT);
        nnti_proto_wrap(e, 5, attribute);
    }
    nnti_proto_wrap(e, 1, start);
    return result;
}

NNTI_FN size_t nnti_onnx_formula(nnti_onnx *o, const char *formula) {
    size_t stack[16] = {0}, depth = 0;
    for (size_t length; *formula; formula += length + (formula[length] == ' ')) {
        nnti_word word = {{0}};
        double number = nnti_nan();
        length = strcspn(formula, " ");
        if (*formula == '=') {
            o->named[formula[1] - 'a'] = stack[depth -= depth != 0];
        } else if (length == 1 && *formula >= 'a') {
            stack[depth++] = o->named[*formula - 'a'];
        } else if (*formula == 'n' || nnti_parse_number(formula, formula + length, '.', &number)) {
            const nnti_onnx_constant constant = nnti_onnx_open(o, NNTI_ONNX_FLOAT, 0, 0);
            nnti_onnx_value(o, constant, number);
            stack[depth++] = nnti_onnx_close(o, constant);
        } else {
            memcpy(word.text, formula, nnti_min(length, sizeof word.text - 1));
            const size_t count = nnti_min(nnti_onnx_find(word.text).inputs, depth);
            depth -= count;
            stack[depth] = nnti_onnx_node(o, word.text, stack + depth, count, NNTI_NONE);
            depth++;
        }
    }
    return stack[depth - (depth != 0)];
}
