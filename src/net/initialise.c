/* First weights, and the connections of a sparse net. */
#include "net/net.h"

/* Nguyen and Widrow: weight vectors of length 0.7 units^(1 / fan-in), and biases as large, spread the active
 * regions of tanh units evenly over the inputs. */
static void nnti_spread_unit(const nnti_op *op, nnti_random *random, double *w) {
    double length = 0.7 * pow((double)op->units, 1 / (double)op->fan_in), squares = DBL_MIN;
    if (op->activation == NNT_ACTIVATION_LOGISTIC || op->activation == NNT_ACTIVATION_BIPOLAR)
        length *= 2; /* these are tanh(x / 2) in shape */
    for (size_t i = 0; i < op->fan_in; i++) {
        w[i] = nnti_random_between(random, -1, 1);
        squares += w[i] * w[i];
    }
    for (size_t i = 0; i < op->fan_in; i++) w[i] *= length / sqrt(squares);
    if (op->bias) w[op->fan_in] = nnti_random_between(random, -length, length);
}

static void nnti_draw_unit(const nnti_op *op, nnt_init init, const double range[2], nnti_random *random, double *w) {
    const double fan_in = (double)op->fan_in;
    double high = init == NNT_INIT_GLOROT    ? sqrt(6 / (fan_in + (double)op->units))
                  : init == NNT_INIT_HE      ? sqrt(6 / fan_in)
                  : init == NNT_INIT_UNIFORM ? range[1]
                                             : 1 / sqrt(fan_in);
    double low = init == NNT_INIT_UNIFORM ? range[0] : -high;
    for (size_t i = 0; i < op->fan_in; i++) w[i] = nnti_random_between(random, low, high);
    if (op->bias)
        w[op->fan_in] = init == NNT_INIT_GLOROT || init == NNT_INIT_HE ? 0 : nnti_random_between(random, low, high);
}

/* An embedding starts near zero, which is what an unknown category gets. At zero, ReLUs could all have no slope. */
NNTI_FN void nnti_net_initialise(const nnti_net *net, const nnt_net_options *options, nnti_random *random,
                                 double *weights) {
    for (const nnti_op *op = net->ops; op < net->ops + net->op_count; op++) {
        for (size_t i = 0; op->kind == NNTI_OP_GATHER && i < op->weights; i++)
            weights[op->offset + i] = nnti_random_between(random, -0.01, 0.01);
        for (size_t j = 0; op->kind == NNTI_OP_DENSE && j < op->units; j++) {
            double *w = weights + op->offset + j * op->row_length;
            if (options->init == NNT_INIT_NGUYEN_WIDROW && op->layer + 1 < net->layer_count)
                nnti_spread_unit(op, random, w);
            else nnti_draw_unit(op, options->init, options->init_range, random, w);
        }
    }
    for (size_t i = 0; net->mask && i < net->weight_count; i++)
        if (!net->mask[i]) weights[i] = 0;
    for (size_t i = nnti_loop_order(net) ? net->layers[nnti_loop_layer(net)].offset : NNTI_NONE; i < net->weight_count;
         i++)
        if (nnti_in_loop(net, i)) weights[i] = 0; /* it starts stable */
}

/* A diagonal of the operand's part of the matrix is kept, and the rest is filled by selection sampling. */
static void nnti_thin_operand(const nnti_op *op, const nnti_operand *x, double density, nnti_random *random,
                              unsigned char *mask) {
    const size_t all = op->units * x->units, needed = nnti_max(op->units, x->units), fewer = all / needed;
    size_t left = all - needed, wanted = nnti_max((size_t)(density * (double)all + 0.5), needed) - needed;
    for (size_t j = 0; j < op->units; j++) {
        unsigned char *row = mask + op->offset + j * op->row_length + x->column;
        for (size_t i = 0; i < x->units; i++) {
            if (i % fewer == j % fewer) continue;
            row[i] = nnti_random_below(random, left--) < wanted;
            wanted -= row[i];
        }
    }
}

NNTI_FN void nnti_net_thin(nnti_net *net, double density, nnti_random *random, nnt_error *err) {
    net->mask = NNTI_NEW(unsigned char, net->weight_count, err);
    if (!net->mask) return;
    memset(net->mask, 1, net->weight_count);
    for (const nnti_op *op = net->ops; op < net->ops + net->op_count; op++)
        for (size_t k = 0; op->kind == NNTI_OP_DENSE && k < op->operand_count; k++)
            nnti_thin_operand(op, &op->operands[k], density, random, net->mask);
}
