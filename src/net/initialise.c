/* First weights, and the connections of a sparse net. */
#include "net/net.h"

/* Nguyen and Widrow: weight vectors of length 0.7 units^(1 / fan-in), and biases as large, spread the active
 * regions of tanh units evenly over the inputs. */
static void nnti_spread_unit(const nnt_layer *layer, nnti_random *random, double *w) {
    double length = 0.7 * pow((double)layer->units, 1 / (double)layer->fan_in), squares = DBL_MIN;
    if (layer->activation == NNT_ACTIVATION_LOGISTIC || layer->activation == NNT_ACTIVATION_BIPOLAR)
        length *= 2; /* these are tanh(x / 2) in shape */
    for (size_t i = 0; i < layer->fan_in; i++) {
        w[i] = nnti_random_between(random, -1, 1);
        squares += w[i] * w[i];
    }
    for (size_t i = 0; i < layer->fan_in; i++) w[i] *= length / sqrt(squares);
    if (layer->bias) w[layer->fan_in] = nnti_random_between(random, -length, length);
}

static void nnti_draw_unit(const nnt_layer *layer, nnt_init init, const double range[2], nnti_random *random,
                           double *w) {
    const double fan_in = (double)layer->fan_in;
    double high = init == NNT_INIT_GLOROT    ? sqrt(6 / (fan_in + (double)layer->units))
                  : init == NNT_INIT_HE      ? sqrt(6 / fan_in)
                  : init == NNT_INIT_UNIFORM ? range[1]
                                             : 1 / sqrt(fan_in);
    double low = init == NNT_INIT_UNIFORM ? range[0] : -high;
    for (size_t i = 0; i < layer->fan_in; i++) w[i] = nnti_random_between(random, low, high);
    if (layer->bias)
        w[layer->fan_in] = init == NNT_INIT_GLOROT || init == NNT_INIT_HE ? 0 : nnti_random_between(random, low, high);
}

NNTI_FN void nnti_net_initialise(const nnti_net *net, const nnt_net_options *options, nnti_random *random,
                                 double *weights) {
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_layer *layer = &net->layers[l];
        for (size_t j = 0; j < layer->view.units; j++) {
            double *w = weights + layer->offset + j * layer->row_length;
            if (options->init == NNT_INIT_NGUYEN_WIDROW && l + 1 < net->layer_count)
                nnti_spread_unit(&layer->view, random, w);
            else nnti_draw_unit(&layer->view, options->init, options->init_range, random, w);
        }
    }
    for (size_t i = 0; net->mask && i < net->weight_count; i++)
        if (!net->mask[i]) weights[i] = 0;
    for (size_t i = nnti_loop_order(net) ? nnti_net_output(net)->offset : NNTI_NONE; i < net->weight_count; i++)
        if (nnti_in_loop(net, i)) weights[i] = 0; /* it starts stable */
}

/* A diagonal of each link's matrix is kept, and the rest is filled by selection sampling. */
NNTI_FN void nnti_net_thin(nnti_net *net, double density, nnti_random *random, nnt_error *err) {
    net->mask = NNTI_NEW(unsigned char, net->weight_count, err);
    if (!net->mask) return;
    memset(net->mask, 1, net->weight_count);
    for (size_t k = 0; k < net->link_count; k++) {
        const nnti_layer *layer = &net->layers[net->links[k].to];
        const size_t units = layer->view.units, sources = net->layers[net->links[k].from].view.units;
        const size_t needed = nnti_max(units, sources), fewer = nnti_min(units, sources);
        size_t left = units * sources - needed;
        size_t wanted = nnti_max((size_t)(density * (double)(units * sources) + 0.5), needed) - needed;
        for (size_t j = 0; j < units; j++) {
            unsigned char *row = net->mask + layer->offset + j * layer->row_length + net->links[k].column;
            for (size_t i = 0; i < sources; i++) {
                if (i % fewer == j % fewer) continue;
                row[i] = nnti_random_below(random, left--) < wanted;
                wanted -= row[i];
            }
        }
    }
}
