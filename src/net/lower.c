/* Lowers typed layers to the plan's operations. It runs twice: first to number them, and then to write them. */
#include "net/net.h"

typedef struct nnti_lowering {
    nnti_net *net;
    size_t layer;
    nnti_op op; /* the next, with the operands so far */
} nnti_lowering;

static void nnti_take_units(nnti_lowering *b, size_t op, size_t first, size_t units, size_t delay) {
    nnti_net *net = b->net;
    const nnti_operand operand = {op, first, units, delay, b->op.fan_in};
    if (net->operands) net->operands[net->operand_count] = operand;
    net->operand_count++;
    b->op.operand_count++;
    b->op.fan_in = nnti_add(b->op.fan_in, units);
}

/* An operand of the layer's own size. */
static void nnti_take(nnti_lowering *b, size_t op, size_t delay) {
    nnti_take_units(b, op, 0, b->net->layers[b->layer].view.units, delay);
}

static void nnti_take_links(nnti_lowering *b, const nnti_layer *layer, size_t count) {
    for (const nnti_link *link = &b->net->links[layer->first_link]; count; count--, link++)
        nnti_take_units(b, b->net->layers[link->from].op, link->from ? 0 : b->net->skipped,
                        nnti_link_units(b->net, link), link->delay);
}

/* Ends an operation on the operands that were taken, and returns its number. */
static size_t nnti_emit_op(nnti_lowering *b, nnti_op_kind kind) {
    nnti_net *net = b->net;
    nnti_op *op = &b->op;
    op->kind = kind;
    op->layer = b->layer;
    op->units = net->layers[b->layer].view.units;
    op->operands = net->operands ? net->operands + net->operand_count - op->operand_count : NULL;
    if (!op->activation) op->activation = NNT_ACTIVATION_LINEAR;
    if (kind != NNTI_OP_DENSE) op->fan_in = 0;
    op->row_length = nnti_add(op->fan_in, (size_t)op->bias);
    op->offset = net->weight_count;
    op->weights = nnti_mul(op->units, nnti_add(op->row_length, op->categories));
    net->weight_count = nnti_add(net->weight_count, op->weights);
    if (net->ops) net->ops[net->op_count] = *op;
    memset(op, 0, sizeof *op);
    return net->op_count++;
}

/* f(W [the operands; 1]), in one operation if f fuses, and else in two. */
static size_t nnti_emit_dense(nnti_lowering *b, nnt_activation f) {
    b->op.bias = b->net->layers[b->layer].view.bias;
    if (nnti_activation_fuses(f)) b->op.activation = f;
    const size_t dense = nnti_emit_op(b, NNTI_OP_DENSE);
    if (nnti_activation_fuses(f)) return dense;
    nnti_take(b, dense, 0);
    b->op.function = f;
    return nnti_emit_op(b, NNTI_OP_ACTIVATE);
}

static void nnti_lower_dense(nnti_lowering *b, const nnti_layer *layer) {
    nnti_take_links(b, layer, layer->view.source_count);
    nnti_emit_dense(b, layer->view.activation);
}

static void nnti_lower_embedding(nnti_lowering *b, const nnti_layer *layer) {
    nnti_take_units(b, 0, b->net->layers->view.units - b->net->embeddings + b->layer - 1, 1, 0);
    b->op.categories = layer->view.categories;
    nnti_emit_op(b, NNTI_OP_GATHER);
}

/* On the values of `first` now, and of `second` so many steps ago. */
static size_t nnti_emit_pair(nnti_lowering *b, nnti_op_kind kind, size_t first, size_t second, size_t delay) {
    nnti_take(b, first, 0);
    nnti_take(b, second, delay);
    return nnti_emit_op(b, kind);
}

/* Cho et al. (2014), where h is the layer's values a step ago, and x those of its other sources:
 *     r = logistic(R [x; h]), z = logistic(Z [x; h]), n = f(N [x; r h]), and the values are z h + (1 - z) n. */
static void nnti_lower_gru(nnti_lowering *b, const nnti_layer *layer) {
    nnti_take_links(b, layer, layer->view.source_count);
    const size_t reset = nnti_emit_dense(b, NNT_ACTIVATION_LOGISTIC);
    nnti_take_links(b, layer, layer->view.source_count);
    const size_t update = nnti_emit_dense(b, NNT_ACTIVATION_LOGISTIC);
    const size_t recalled = nnti_emit_pair(b, NNTI_OP_MULTIPLY, reset, layer->op, 1);
    nnti_take_links(b, layer, layer->view.source_count - 1);
    nnti_take(b, recalled, 0);
    const size_t candidate = nnti_emit_dense(b, layer->view.activation);
    const size_t change = nnti_emit_pair(b, NNTI_OP_SUBTRACT, candidate, layer->op, 1);
    nnti_emit_pair(b, NNTI_OP_SUBTRACT, candidate, nnti_emit_pair(b, NNTI_OP_MULTIPLY, update, change, 0), 0);
}

/* The difference a - b, as (a - (b + c)) + c, where c is the change that the net predicted for it. In a free run that
 * gives back c with all its digits, which a slow plant needs. The gain's past is 0 before the record starts. */
static void nnti_lower_difference(nnti_lowering *b, const nnti_layer *layer) {
    const nnti_link *links = &b->net->links[layer->first_link];
    size_t dense[2];
    for (size_t i = 0; i < 2; i++) {
        nnti_take(b, b->net->layers[links[2].from].op, links[2].delay);
        dense[i] = nnti_emit_dense(b, NNT_ACTIVATION_LINEAR);
    }
    const size_t gain = dense[0], change = dense[1];
    const size_t predicted = nnti_emit_pair(b, NNTI_OP_ADD, change, b->net->layers[links[1].from].op, links[1].delay);
    const size_t excess =
        nnti_emit_pair(b, NNTI_OP_SUBTRACT, predicted, b->net->layers[links[0].from].op, links[0].delay);
    nnti_emit_pair(b, NNTI_OP_MULTIPLY, nnti_emit_pair(b, NNTI_OP_SUBTRACT, change, excess, 0), gain, links[1].delay);
}

/* A layer's values are those of its last operation. */
static void nnti_lower_layers(nnti_net *net) {
    static void (*const by_type[])(nnti_lowering *, const nnti_layer *) = {
        nnti_lower_dense, nnti_lower_embedding, nnti_lower_gru, nnti_lower_dense, nnti_lower_difference};
    nnti_lowering b;
    memset(&b, 0, sizeof b);
    b.net = net;
    net->op_count = net->operand_count = net->weight_count = 0;
    nnti_emit_op(&b, NNTI_OP_INPUT);
    for (b.layer = 1; b.layer < net->layer_count; b.layer++) {
        nnti_layer *layer = &net->layers[b.layer];
        layer->offset = net->weight_count;
        by_type[layer->view.type](&b, layer);
        layer->op = net->op_count - 1;
    }
}

NNTI_FN void nnti_net_lower(nnti_net *net, nnt_error *err) {
    nnti_lower_layers(net);
    for (size_t l = 1; l < net->layer_count; l++)
        if ((l + 1 < net->layer_count ? net->layers[l + 1].offset : net->weight_count) > NNTI_MAX_WEIGHTS)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu takes the net past the limit of %d weights", l,
                      NNTI_MAX_WEIGHTS);
    net->ops = NNTI_NEW(nnti_op, net->op_count, err);
    net->operands = NNTI_NEW(nnti_operand, net->operand_count, err);
    if (!net->ops || !net->operands) return;
    nnti_lower_layers(net);
    for (const nnti_operand *x = net->operands; x < net->operands + net->operand_count; x++)
        net->ops[x->op].max_delay = nnti_max(net->ops[x->op].max_delay, x->delay);
}
