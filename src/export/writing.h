/* An export in progress, and what the writers of all formats share. */
#ifndef NNTI_WRITING_H
#define NNTI_WRITING_H

#include "base/text.h"
#include "model/uncertainty.h"

/* After an error nothing more is written, so a writer need not look for one. */
typedef struct nnti_export {
    const nnt_model *model;
    const char *name; /* an identifier */
    int floats, static_inline;
    nnti_buffer out;
    nnt_error *err;
    double level; /* of the intervals, or 0 */
    int deviation;
} nnti_export;

/* A new activation stops the build until each format's table has it. */
#define NNTI_COVERS_ACTIVATIONS(table) typedef char table##_covered[NNTI_COUNT(table) == NNTI_LAST_ACTIVATION ? 1 : -1]

/* A dense operation's. Column `fan_in` is the bias. */
NNTI_INLINE double nnti_weight_at(const nnti_member *member, const nnti_op *op, size_t unit, size_t column) {
    return column < op->row_length ? member->weights[op->offset + unit * op->row_length + column] : 0;
}

/* What rounding an offset to float loses. Subtracted apart, it keeps a column that lies far from zero accurate. */
NNTI_INLINE double nnti_float_rest(double x) { return x - (double)(float)x; }

NNTI_FN double nnti_shares_of_output(const nnt_model *model, size_t output); /* of the nets that give it */
NNTI_FN int nnti_uses_activation(const nnt_model *model, nnt_activation f);
NNTI_FN int nnti_uses_op(const nnt_model *model, nnti_op_kind kind);
NNTI_FN int nnti_uses_transform(const nnt_model *model, nnt_transform transform);

NNTI_INLINE const char *nnti_op_name(nnti_op_kind kind) {
    return kind >= NNTI_OP_ACTIVATE ? nnti_elementwise_of(kind)->name : kind == NNTI_OP_GATHER ? "gather" : "dense";
}

/* In a template, @ is the name, $ the type of a number, and ~ the suffix of its constants and functions. A
 * line that starts as "dC|" is written only if each lower-case letter holds, and no capital does:
 *   c classes   d dynamic   f floats   h static inline   i input units   k category inputs   m feedback
 *   x softmax   e input units or feedback   g gathers   w elementwise operations   t transforms
 *   a the date   b bounds   p operands in part   s a stack's shares   u features
 *   n outputs that are not linear in the nets' mean   l intervals   o deviations   r a last layer's factor
 *   j a plant   y Jacobians of either kind */
NNTI_FN void nnti_write_template(nnti_export *e, const char *text);
NNTI_FN void nnti_write(nnti_export *e, const char *format, ...) NNTI_PRINTF(2); /* a short template; no user's text */

typedef enum nnti_quoting { NNTI_IN_JSON, NNTI_IN_STRING, NNTI_IN_COMMENT } nnti_quoting;

/* The user's text in double quotes, whatever bytes it holds. A comment gets only the start of a long one. */
NNTI_FN void nnti_write_quoted(nnti_export *e, const char *text, nnti_quoting where);

NNTI_FN void nnti_write_html(nnti_export *e, const char *text); /* the user's text, as text */

/* Before item `index` of a list: a comma, and a new line wherever one is full. */
NNTI_FN void nnti_write_comma(nnti_export *e, size_t index, const char *indent);

/* json.c. An array of the inputs, or of the targets. */
NNTI_FN void nnti_json_columns(nnti_export *e, int targets);

/* c_code.c: the parts of a C file that come before and after the tables of c_tables.c. */
NNTI_FN void nnti_c_interface(nnti_export *e);
NNTI_FN void nnti_c_functions(nnti_export *e);
NNTI_FN void nnti_c_constant(nnti_export *e, const char *name); /* as an enum's: in capitals, after the model's name */

NNTI_FN void nnti_export_c(nnti_export *e);
NNTI_FN void nnti_export_onnx(nnti_export *e);
NNTI_FN void nnti_export_json(nnti_export *e);

#endif
