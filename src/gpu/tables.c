/* A plan as the kernels read it: one table of operations, links, taps and the factors of its losses. */
#include "base/carver.h"
#include "gpu/gpu.h"

static void nnti_place_ops(const nnti_net *net, nnti_gpu_op *ops, nnti_gpu_net *shape) {
    int place = 0;
    for (size_t i = 1; i <= net->op_count; i++) {
        const nnti_op *op = &net->ops[i % net->op_count];
        const int first = (int)(op->operands - net->operands);
        const nnti_gpu_op out = {(int)op->kind,
                                 (int)op->units,
                                 place,
                                 (int)op->activation,
                                 (int)op->function,
                                 (int)op->offset,
                                 (int)op->row_length,
                                 op->bias,
                                 (int)op->categories,
                                 first,
                                 first + (int)op->operand_count,
                                 0,
                                 0};
        ops[i % net->op_count] = out;
        place += out.units + 1;
    }
    shape->ops = (int)net->op_count;
    shape->inputs = ops[0].units;
    shape->inner = ops[0].place;
    shape->outputs = ops[net->op_count - 1].units;
    shape->last = ops[net->op_count - 1].place;
    shape->activation = ops[net->op_count - 1].activation;
    shape->places = place;
}

/* The links as they lead to operations, and then again as they leave them. */
static void nnti_list_links(const nnti_net *net, nnti_gpu_op *ops, nnti_gpu_link *links) {
    for (size_t k = 0; k < net->operand_count; k++) ops[net->operands[k].op].end_use++;
    for (size_t o = 0, at = net->operand_count; o < net->op_count; o++) {
        ops[o].first_use = (int)at;
        at += (size_t)ops[o].end_use;
        ops[o].end_use = ops[o].first_use;
    }
    for (const nnti_gpu_op *to = ops + 1; to < ops + net->op_count; to++) {
        for (int k = to->first_link; k < to->end_link; k++) {
            const nnti_operand *x = &net->operands[k];
            const int weight = to->length ? to->offset + (int)x->column : 2 * (int)(to - ops) + k - to->first_link;
            const nnti_gpu_link in = {ops[x->op].place + (int)x->first, (int)x->units, (int)x->delay, weight,
                                      to->length};
            const nnti_gpu_link out = {to->place, to->units, in.delay, weight, in.length};
            links[k] = in;
            links[ops[x->op].end_use++] = out;
        }
    }
}

static void nnti_list_taps(const nnti_net *net, const nnti_gpu_op *ops, const nnti_gpu_link *links,
                           nnti_gpu_tap *taps) {
    const nnti_gpu_tap residual = {ops[0].place - 1, ops[0].place - 1, 0, 0, 0, 0};
    int w = 0;
    for (const nnti_gpu_op *op = ops + 1; op < ops + net->op_count; op++) {
        for (int i = 0; i < op->categories * op->units; i++) {
            const nnti_gpu_tap tap = {
                op->place + i % op->units, links[op->first_link].place, 0, i / op->units + 1, 0, 0};
            taps[w++] = tap;
        }
        for (int j = 0; op->length && j < op->units; j++) {
            for (int k = op->first_link; k < op->end_link; k++) {
                for (int i = 0; i < links[k].units + (op->bias && k + 1 == op->end_link); i++) {
                    const int bias = i == links[k].units;
                    const nnti_gpu_tap tap = {op->place + j,
                                              links[k].place + i,
                                              0,
                                              0,
                                              (short)(bias ? 0 : links[k].delay),
                                              (short)(bias * NNTI_TAP_BIAS)};
                    taps[w++] = tap;
                }
            }
        }
    }
    taps[w] = residual;
    for (int i = 0; i < w; i++) {
        const int masked = net->mask && !net->mask[i];
        taps[i].flags = (short)(taps[i].flags + masked * NNTI_TAP_MASKED);
        taps[i + 1].row = taps[i].row + !masked;
    }
}

/* The factors are kept below 1, so that no sum of floats overflows in the data's units. */
static double nnti_list_factors(const nnti_objective *objective, const nnti_encoding *encoding, int outputs,
                                nnti_real *factors) {
    const int scaled = encoding && !nnti_loss_kind_of(objective->loss).probabilities;
    const nnti_unit *units = scaled ? encoding->units + encoding->input_units + objective->first_output : NULL;
    double largest = scaled ? DBL_MIN : 1;
    for (int k = 0; units && k < outputs; k++) largest = fmax(largest, fabs(units[k].scale));
    for (int k = 0; k < outputs; k++) factors[k] = units ? (nnti_real)pow(units[k].scale / largest, 2) : 1;
    return scaled ? fmin(2 * largest * largest, DBL_MAX) : 1;
}

static int nnti_carve_ints(nnti_carver *carver, size_t count, size_t size) {
    const size_t at = carver->used / sizeof(int);
    nnti_carve(carver, count, size);
    return (int)at;
}

NNTI_FN nnti_gpu_table nnti_gpu_tabulate(const nnti_objective *objective, const nnti_encoding *encoding,
                                         nnt_error *err) {
    const nnti_net *net = objective->net;
    nnti_gpu_table result;
    nnti_gpu_net *shape = &result.shape;
    memset(&result, 0, sizeof result);
    nnti_carver carver = {NULL, 0};
    nnti_carve_ints(&carver, net->op_count, sizeof(nnti_gpu_op));
    shape->links = nnti_carve_ints(&carver, 2 * net->operand_count, sizeof(nnti_gpu_link));
    shape->factors = nnti_carve_ints(&carver, nnti_net_output(net)->view.units, sizeof(nnti_real));
    shape->taps = nnti_carve_ints(&carver, net->weight_count + 1, sizeof(nnti_gpu_tap));
    shape->gains = nnti_carve_ints(&carver, net->ops->units, sizeof(nnti_real));
    result.count = carver.used / sizeof(int);
    int *table = result.ints = NNTI_NEW(int, result.count, err);
    if (!table) return result;
    nnti_gpu_op *ops = (nnti_gpu_op *)table;
    nnti_gpu_link *links = (nnti_gpu_link *)(table + shape->links);
    shape->huber = nnti_loss_kind_of(objective->loss).robust ? (nnti_real)fmin(objective->huber, (double)NNTI_ABSENT)
                                                             : NNTI_ABSENT;
    shape->loss = (int)objective->loss;
    shape->weights = (int)net->weight_count;
    shape->masked = net->mask != NULL;
    shape->max_delay = (int)net->max_delay;
    nnti_place_ops(net, ops, shape);
    nnti_list_links(net, ops, links);
    nnti_list_taps(net, ops, links, (nnti_gpu_tap *)(table + shape->taps));
    result.shown =
        nnti_list_factors(objective, encoding, shape->outputs, (nnti_real *)(void *)(table + shape->factors));
    return result;
}

NNTI_FN void nnti_gpu_lay_out(nnti_gpu_state *state, const nnti_encoding *encoding) {
    nnti_gpu_worker *worker = state->worker;
    const nnti_gpu_table table = nnti_gpu_tabulate(&state->objective, encoding, worker->err);
    state->call.net = table.shape;
    state->shown = table.shown;
    nnti_worker_reserve(worker, &state->buffers[NNTI_TABLE], table.count, sizeof(int), "the net's connections");
    nnti_worker_upload(worker, nnti_buffer_of(state, NNTI_TABLE), 0, table.ints, table.count * sizeof(int));
    nnti_worker_phase(worker, NNTI_UNTIMED);
    state->table = (int *)nnti_duplicate(table.ints, (size_t)table.shape.factors, sizeof(int), worker->err);
    state->ops = (const nnti_gpu_op *)state->table;
    state->links = state->table ? (const nnti_gpu_link *)(state->table + table.shape.links) : NULL;
    nnti_free(table.ints);
}
