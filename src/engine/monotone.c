/* The signs that make a net monotone. Every path from such an input to an output must rise or fall as it does, so the
 * weights that leave the input have its sign, and none after them is negative. The activations must rise too. */
#include "engine/engine.h"

/* A ramp of a number rises with it. */
static int nnti_unit_direction(const nnti_encoding *encoding, size_t u) {
    if (u < encoding->feature_count)
        return encoding->features[u].kind == NNTI_OF_VALUE
                   ? encoding->schema.columns[encoding->features[u].input].view.direction
                   : 0;
    for (const nnti_column *column = encoding->schema.columns;
         column < encoding->schema.columns + encoding->schema.input_count; column++)
        if (column->unit == u) return column->view.direction;
    return 0;
}

/* Of two classes, it is the second whose probability follows the inputs. */
NNTI_FN double *nnti_monotone_signs(const nnti_net *net, const nnti_encoding *encoding, size_t first_output,
                                    nnt_error *err) {
    double *signs = nnti_is_monotone(encoding) ? NNTI_NEW(double, net->weight_count, err) : NULL;
    for (const nnti_op *op = net->ops; signs && op < net->ops + net->op_count; op++) {
        for (const nnti_operand *x = op->operands; op->kind == NNTI_OP_DENSE && x < op->operands + op->operand_count;
             x++) {
            for (size_t i = 0; net->ops[x->op].kind != NNTI_OP_GATHER && i < x->units; i++) {
                const int sign = x->op ? 1 : nnti_unit_direction(encoding, x->first + i);
                for (size_t j = 0; j < op->units; j++) {
                    const int falls =
                        nnti_classifies(encoding) && op->layer + 1 == net->layer_count && !(first_output + j);
                    signs[op->offset + j * op->row_length + x->column + i] = falls ? -sign : sign;
                }
            }
        }
    }
    return signs;
}
