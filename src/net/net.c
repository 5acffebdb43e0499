/* Building, checking and copying nets. */
#include "net/net.h"

NNTI_FN nnt_status nnti_net_reserve(nnti_net *net, size_t layers, size_t links, nnt_error *err) {
    memset(net, 0, sizeof *net);
    if (layers < 2 || layers > NNTI_MAX_LAYERS)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "a net has 2 to %d layers, not %zu", NNTI_MAX_LAYERS, layers);
    net->layers = NNTI_NEW(nnti_layer, layers, err);
    net->links = NNTI_NEW(nnti_link, links, err);
    net->sources = NNTI_NEW(size_t, links, err);
    net->delays = NNTI_NEW(size_t, links, err);
    if (err->status) return err->status;
    net->layer_count = layers;
    net->link_count = links;
    return NNT_OK;
}

static nnt_status nnti_check_layer(const nnti_net *net, size_t l, nnt_error *err) {
    const nnt_layer *layer = &net->layers[l].view;
    if ((l && layer->units < 1) || layer->units > NNTI_MAX_UNITS)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu has %zu units; a layer has 1 to %d", l, layer->units,
                         NNTI_MAX_UNITS);
    if (l && !layer->source_count) return nnti_fail(err, NNT_ERROR_ARGUMENT, "no link leads to layer %zu", l);
    if (layer->activation == NNT_ACTIVATION_SOFTMAX && l + 1 != net->layer_count)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "softmax is for the output layer only; choose another --activation");
    const nnti_link *last = l ? &net->links[net->layers[l].first_link + layer->source_count - 1] : NULL;
    const int embeds = l && l <= net->embeddings;
    size_t alike = 0;
    for (size_t k = 0; l && k < layer->source_count; k++)
        alike += (last - k)->from && (last - k)->delay && nnti_link_units(net, last - k) == layer->units;

    /* Devices rely on a dense layer's last link taking all of its source. */
    if (embeds != (layer->type == NNT_LAYER_EMBEDDING) || embeds != (layer->categories != 0) ||
        (layer->type && (!l || l + 1 == net->layer_count)) || (l && net->embeddings && embeds == (last->from != 0)) ||

        (layer->type == NNT_LAYER_GRU && (last->from != l || last->delay != 1)) ||
        (layer->type == NNT_LAYER_DIFFERENCE &&
         (layer->source_count != 3 || alike != 3 || !layer->bias || layer->activation != NNT_ACTIVATION_LINEAR)) ||
        (embeds &&
         (layer->source_count > 1 || last->delay || layer->bias || layer->activation != NNT_ACTIVATION_LINEAR)))
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu does not suit its type", l);
    return NNT_OK;
}

/* A latent state settles over some steps. Differences count as 0 before the record, which a series can do with. */
static size_t nnti_link_warmup(const nnti_net *net, const nnti_link *link) {
    const nnt_layer_type type = net->layers[link->from].view.type;
    if (type != NNT_LAYER_DIFFERENCE)
        return type == NNT_LAYER_STATE
                   ? nnti_max(link->delay, nnti_min(nnti_max(6 * net->layers[link->from].view.units, 20), 48))
                   : link->delay;
    return net->layers->view.units ? link->delay + 2 : 0;
}

NNTI_FN nnt_status nnti_net_finish(nnti_net *net, nnt_error *err) {
    for (size_t l = 0; l < net->layer_count; l++) net->embeddings += net->layers[l].view.type == NNT_LAYER_EMBEDDING;
    if (!err->status && nnti_add(net->embeddings, net->skipped) > net->layers->view.units)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the net has more embeddings than inputs");
    for (size_t k = 0; k < net->link_count && !err->status; k++) {
        nnti_link *link = &net->links[k];
        if (link->from >= net->layer_count || link->to >= net->layer_count || link->to == 0 ||
            (k && link->to < link[-1].to) || !nnti_link_units(net, link) || link->delay > NNTI_MAX_DELAY ||
            (!link->delay && link->from >= link->to))
            return nnti_fail(err, NNT_ERROR_ARGUMENT, "the link from layer %zu to layer %zu is out of order",
                             link->from, link->to);
        nnti_layer *layer = &net->layers[link->to];
        if (!layer->view.source_count++) layer->first_link = k;
        link->column = layer->view.fan_in;
        layer->view.fan_in = nnti_add(layer->view.fan_in, nnti_link_units(net, link));
        net->sources[k] = link->from;
        net->delays[k] = link->delay;
        net->layers[link->from].max_delay = nnti_max(net->layers[link->from].max_delay, link->delay);
        net->max_delay = nnti_max(net->max_delay, link->delay);
        net->warmup = nnti_max(net->warmup, nnti_link_warmup(net, link));
    }
    for (size_t l = 0; l < net->layer_count && !err->status && !nnti_check_layer(net, l, err); l++) {
        nnti_layer *layer = &net->layers[l];
        layer->activation_name = nnti_choice(NNTI_ACTIVATIONS, (int)layer->view.activation);
        layer->view.activation_name = layer->activation_name.text;
        layer->view.sources = net->sources + layer->first_link;
        layer->view.delays = net->delays + layer->first_link;
        layer->view.bias = l && layer->view.bias;
        layer->type_name = nnti_choice(NNTI_LAYER_TYPES, (int)layer->view.type);
        layer->view.type_name = layer->type_name.text;
        layer->row_length = nnti_add(layer->view.fan_in, (size_t)layer->view.bias);
    }
    if (!err->status) nnti_net_lower(net, err);
    return err->status;
}

NNTI_FN nnt_status nnti_net_copy(nnti_net *net, const nnti_net *original, nnt_error *err) {
    if (nnti_net_reserve(net, original->layer_count, original->link_count, err)) return err->status;
    for (size_t l = 0; l < net->layer_count; l++) {
        net->layers[l].view = original->layers[l].view;
        net->layers[l].view.fan_in = net->layers[l].view.source_count = 0;
    }
    for (size_t k = 0; k < net->link_count; k++) net->links[k] = original->links[k];
    net->skipped = original->skipped;
    if (original->mask) net->mask = (unsigned char *)nnti_duplicate(original->mask, original->weight_count, 1, err);
    return nnti_net_finish(net, err);
}

NNTI_FN void nnti_net_free(nnti_net *net) {
    nnti_free(net->layers);
    nnti_free(net->links);
    nnti_free(net->sources);
    nnti_free(net->delays);
    nnti_free(net->mask);
    nnti_free(net->ops);
    nnti_free(net->operands);
    memset(net, 0, sizeof *net);
}

NNTI_FN nnt_status nnti_net_check_slopes(const nnti_net *net, nnt_error *err) {
    for (size_t l = 1; l < net->layer_count; l++)
        if (net->layers[l].view.activation == NNT_ACTIVATION_THRESHOLD)
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "layer %zu has threshold units, which have no slope to learn by; train a net with another "
                      "activation, such as logistic",
                      l);
    return err->status;
}

NNTI_FN size_t nnti_net_free_weights(const nnti_net *net) {
    size_t count = net->weight_count;
    for (size_t i = 0; net->mask && i < net->weight_count; i++) count -= !net->mask[i];
    return count;
}
