/* An ONNX graph in the making, and the protocol buffers that hold it. The field numbers are those of onnx.proto. */
#ifndef NNTI_ONNX_GRAPH_H
#define NNTI_ONNX_GRAPH_H

#include "export/writing.h"

/* TensorProto.DataType */
typedef enum nnti_onnx_type { NNTI_ONNX_FLOAT = 1, NNTI_ONNX_INT64 = 7, NNTI_ONNX_DOUBLE = 11 } nnti_onnx_type;

/* Tensors are known by number. The first few are the graph's inputs and outputs, and have these names. */
#define NNTI_ONNX_PORTS "input|state|measured|output|next_state|class|low|high|deviation"
enum {
    NNTI_PORT_INPUT,
    NNTI_PORT_STATE,
    NNTI_PORT_MEASURED,
    NNTI_PORT_OUTPUT,
    NNTI_PORT_NEXT_STATE,
    NNTI_PORT_CLASS,
    NNTI_PORT_LOW,
    NNTI_PORT_HIGH,
    NNTI_PORT_DEVIATION,
    NNTI_PORTS
};

typedef struct nnti_onnx {
    nnti_export *e;
    nnti_onnx_type wide; /* of the ports and the scaling; the nets run in float */
    size_t tensors;      /* so far */
    size_t named[26];    /* the tensor for which each lower-case letter stands in a formula */
} nnti_onnx;

NNTI_FN void nnti_proto_number(nnti_export *e, size_t field, uint64_t value);
NNTI_FN void nnti_proto_text(nnti_export *e, size_t field, const char *text);

/* Makes all that was written since `start` the contents of a field. */
NNTI_FN void nnti_proto_wrap(nnti_export *e, size_t field, size_t start);

/* Declares an input or an output, of `width` values for each row of the batch. */
NNTI_FN void nnti_onnx_port(nnti_onnx *o, size_t port, size_t width);

/* A constant matrix, a vector where `rows` is 0, or a scalar where `columns` is too. Its values follow by
 * nnti_onnx_value, and nnti_onnx_close ends it. */
typedef struct nnti_onnx_constant {
    nnti_onnx_type type;
    size_t start, data;
} nnti_onnx_constant;

NNTI_FN nnti_onnx_constant nnti_onnx_open(nnti_onnx *o, nnti_onnx_type type, size_t rows, size_t columns);
NNTI_FN void nnti_onnx_value(nnti_onnx *o, nnti_onnx_constant constant, double value);
NNTI_FN size_t nnti_onnx_close(nnti_onnx *o, nnti_onnx_constant constant);

/* Returns the node's result: `port`, or a new tensor where that is NNTI_NONE. */
NNTI_FN size_t nnti_onnx_node(nnti_onnx *o, const char *op, const size_t *inputs, size_t count, size_t port);

/* Adds the nodes of a formula in reverse Polish, and returns its last value. A word is an operator, a letter of
 * `named`, a float or "nan"; "=x" takes a value off the stack into a letter. Every axis is 1, the one along a row.
 * Narrow, Widen and Index cast to float, `wide` and integers, Pick gathers along axis 0, and Gemm is a b' + c. */
NNTI_FN size_t nnti_onnx_formula(nnti_onnx *o, const char *formula);

#endif
