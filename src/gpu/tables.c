/* A net as the kernels read it: one table of layers, links, taps and the factors of its losses. */
#include "base/carver.h"
#include "gpu/gpu.h"

static void nnti_place_layers(const nnti_net *net, nnti_gpu_layer *layers, nnti_gpu_net *shape) {
    int place = 0;
    for (size_t i = 1; i <= net->layer_count; i++) {
        const nnti_layer *layer = &net->layers[i % net->layer_count];
        nnti_gpu_layer *out = &layers[i % net->layer_count];
        out->units = (int)layer->view.units;
        out->place = place;
        out->activation = (int)layer->view.activation;
        out->offset = (int)layer->offset;
        out->length = (int)layer->row_length;
        out->bias = layer->view.bias;
        out->first_link = (int)layer->first_link;
        out->end_link = (int)(layer->first_link + layer->view.source_count);
        place += out->units + 1;
    }
    shape->layers = (int)net->layer_count;
    shape->inputs = layers[0].units;
    shape->inner = layers[0].place;
    shape->outputs = layers[net->layer_count - 1].units;
    shape->last = layers[net->layer_count - 1].place;
    shape->activation = layers[net->layer_count - 1].activation;
    shape->places = place;
}

/* The links as they lead to layers, and then again as they leave them. */
static void nnti_list_links(const nnti_net *net, nnti_gpu_layer *layers, nnti_gpu_link *links) {
    for (size_t k = 0; k < net->link_count; k++) layers[net->links[k].from].end_use++;
    for (size_t l = 0, at = net->link_count; l < net->layer_count; l++) {
        layers[l].first_use = (int)at;
        at += (size_t)layers[l].end_use;
        layers[l].end_use = layers[l].first_use;
    }
    for (size_t k = 0; k < net->link_count; k++) {
        const nnti_link *link = &net->links[k];
        nnti_gpu_layer *from = &layers[link->from], *to = &layers[link->to];
        const nnti_gpu_link in = {from->place, from->units, (int)link->delay, to->offset + (int)link->column,
                                  to->length};
        const nnti_gpu_link out = {to->place, to->units, in.delay, in.weight, in.length};
        links[k] = in;
        links[from->end_use++] = out;
    }
}

static void nnti_list_taps(const nnti_net *net, const nnti_gpu_layer *layers, const nnti_gpu_link *links,
                           nnti_gpu_tap *taps) {
    int row = 0, w = 0;
    for (const nnti_gpu_layer *layer = layers + 1; layer < layers + net->layer_count; layer++) {
        for (int j = 0; j < layer->units; j++) {
            for (int k = layer->first_link; k < layer->end_link; k++) {
                for (int i = 0; i < links[k].units + (layer->bias && k + 1 == layer->end_link); i++, w++) {
                    const int bias = i == links[k].units, masked = net->mask && !net->mask[w];
                    const nnti_gpu_tap tap = {layer->place + j, links[k].place + i, row,
                                              (short)(bias ? 0 : links[k].delay),
                                              (short)(bias * NNTI_TAP_BIAS + masked * NNTI_TAP_MASKED)};
                    taps[w] = tap;
                    row += !masked;
                }
            }
        }
    }
    const nnti_gpu_tap residual = {layers[0].place - 1, layers[0].place - 1, row, 0, 0};
    taps[w] = residual;
}

/* The factors are kept below 1, so that no sum of floats overflows in the data's units. */
static void nnti_list_factors(nnti_gpu_state *state, const nnti_encoding *encoding, nnti_real *factors) {
    const int scaled = encoding && state->objective.loss != NNT_LOSS_CROSS_ENTROPY;
    const nnti_unit *units = scaled ? encoding->units + encoding->input_units + state->objective.first_output : NULL;
    double largest = scaled ? DBL_MIN : 1;
    for (int k = 0; units && k < state->call.net.outputs; k++) largest = fmax(largest, fabs(units[k].scale));
    for (int k = 0; k < state->call.net.outputs; k++)
        factors[k] = units ? (nnti_real)pow(units[k].scale / largest, 2) : 1;
    state->shown = scaled ? fmin(2 * largest * largest, DBL_MAX) : 1;
}

static int nnti_carve_ints(nnti_carver *carver, size_t count, size_t size) {
    const size_t at = carver->used / sizeof(int);
    nnti_carve(carver, count, size);
    return (int)at;
}

NNTI_FN void nnti_gpu_lay_out(nnti_gpu_state *state, const nnti_encoding *encoding) {
    const nnti_objective *objective = &state->objective;
    const nnti_net *net = objective->net;
    nnti_gpu_net *shape = &state->call.net;
    nnti_gpu_worker *worker = state->worker;
    nnti_carver carver = {NULL, 0};
    nnti_carve_ints(&carver, net->layer_count, sizeof(nnti_gpu_layer));
    shape->links = nnti_carve_ints(&carver, 2 * net->link_count, sizeof(nnti_gpu_link));
    shape->factors = nnti_carve_ints(&carver, nnti_net_output(net)->view.units, sizeof(nnti_real));
    shape->taps = nnti_carve_ints(&carver, net->weight_count + 1, sizeof(nnti_gpu_tap));
    nnti_worker_reserve(worker, &state->buffers[NNTI_TABLE], carver.used / sizeof(int), sizeof(int),
                        "the net's connections");
    int *table = NNTI_NEW(int, carver.used / sizeof(int), worker->err);
    if (!table) return;
    nnti_gpu_layer *layers = (nnti_gpu_layer *)table;
    nnti_gpu_link *links = (nnti_gpu_link *)(table + shape->links);
    shape->huber =
        objective->loss == NNT_LOSS_HUBER ? (nnti_real)fmin(objective->huber, (double)NNTI_ABSENT) : NNTI_ABSENT;
    shape->loss = (int)objective->loss;
    shape->weights = (int)net->weight_count;
    shape->masked = net->mask != NULL;
    shape->max_delay = (int)net->max_delay;
    nnti_place_layers(net, layers, shape);
    nnti_list_links(net, layers, links);
    nnti_list_taps(net, layers, links, (nnti_gpu_tap *)(table + shape->taps));
    nnti_list_factors(state, encoding, (nnti_real *)(void *)(table + shape->factors));
    nnti_worker_upload(worker, nnti_buffer_of(state, NNTI_TABLE), 0, table, carver.used);
    nnti_worker_phase(worker, NNTI_UNTIMED);
    state->table = (int *)nnti_duplicate(table, (size_t)shape->factors, sizeof(int), worker->err);
    state->layers = (const nnti_gpu_layer *)state->table;
    state->links = state->table ? (const nnti_gpu_link *)(state->table + shape->links) : NULL;
    nnti_free(table);
}
