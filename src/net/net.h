/* A net: typed layers joined by links, the plan that they are lowered to, and the places of its weights. */
#ifndef NNTI_NET_H
#define NNTI_NET_H

#include "base/choices.h"
#include "base/random.h"
#include "net/plan.h"

enum { NNTI_MAX_LAYERS = 4096, NNTI_MAX_UNITS = 1 << 24, NNTI_MAX_WEIGHTS = 1 << 30, NNTI_MAX_DELAY = 4096 };

/* Every unit of `to` takes every unit of `from`, as it was `delay` steps ago. A set of delays is a link for each. */
typedef struct nnti_link {
    size_t from, to, delay;
    size_t column; /* of its first weight, in the matrix of `to` */
} nnti_link;

/* A dense layer's weights are a matrix with a row per unit: its links' columns in order, then the bias if it has one.
 * Embeddings are the first layers after the inputs, and take the inputs' last units, one each. */
typedef struct nnti_layer {
    nnt_layer view;
    nnti_word activation_name, type_name;
    size_t op;         /* that gives its values */
    size_t first_link; /* of view.source_count */
    size_t offset, row_length;
    size_t max_delay; /* the longest delay of the links that leave it */
} nnti_layer;

/* Layer 0 is the inputs and the last layer the outputs. Links are sorted by destination, and those without
 * delay lead to a later layer, so they form no cycle. */
typedef struct nnti_net {
    size_t layer_count, link_count, weight_count;
    nnti_layer *layers;
    nnti_link *links;
    size_t *sources, *delays; /* of each link, for the layers' views */
    unsigned char *mask; /* per weight, 0 where training must leave it as it is, mostly at zero; NULL for a dense net */
    size_t max_delay;    /* the longest delay */
    size_t warmup;       /* the measured steps that set its state */
    size_t embeddings;
    size_t skipped; /* the first so many input units, which no link takes */

    nnti_op *ops; /* the plan */
    nnti_operand *operands;
    size_t op_count, operand_count;
} nnti_net;

/* To build a net: reserve it, set each layer's type, units, activation, bias and categories and each link's ends and
 * delay, and finish it, which checks it (NNT_ERROR_ARGUMENT) and lowers it. Free it whatever happens. */
NNTI_FN nnt_status nnti_net_reserve(nnti_net *net, size_t layers, size_t links, nnt_error *err);
NNTI_FN nnt_status nnti_net_finish(nnti_net *net, nnt_error *err);
NNTI_FN nnt_status nnti_net_copy(nnti_net *net, const nnti_net *original, nnt_error *err);
NNTI_FN void nnti_net_free(nnti_net *net);

/* lower.c. Writes the plan of checked layers, and lays out the weights. */
NNTI_FN void nnti_net_lower(nnti_net *net, nnt_error *err);

/* What a net must fit. The last `embedded` input units are the indices of so many categories each, and the first are
 * bins. */
typedef struct nnti_ports {
    size_t inputs, outputs, embedded;
    const size_t *categories;
    size_t bins;
} nnti_ports;

/* presets.c. A net of one of the named types, from options in which nothing is left to choose. */
NNTI_FN nnt_status nnti_net_preset(nnti_net *net, const nnt_net_options *options, nnti_ports ports, nnt_error *err);

/* A net of differences has weights that training must leave: the gains of its first layer, and all of its last, which
 * adds the change to an earlier output. The first call masks them, and in a `structural` net all others but the
 * change's bias too. The second sets them, for a gain on each output. */
NNTI_FN void nnti_mask_differences(nnti_net *net, int structural, nnt_error *err);
NNTI_FN void nnti_set_differences(const nnti_net *net, const double *gains, double *weights);

/* graph.c. The last layer copies the output units, through weights that nnti_graph_tap sets, and applies `last`. */
NNTI_FN nnt_status nnti_net_of_graph(nnti_net *net, const nnt_graph *graph, nnt_activation last, nnt_error *err);
NNTI_FN void nnti_graph_tap(const nnti_net *net, double *weights);

/* An activation whose range every output unit of the graph can reach. */
NNTI_FN nnt_activation nnti_graph_range(const nnti_net *net);

/* stability.c. The loop is the linear links among the outputs and any latent state, from its first layer on. A net of
 * one layer is left alone. The order is 0 where there is no loop to watch. The spectral radius needs twice its square
 * in scratch space. */
NNTI_FN size_t nnti_loop_layer(const nnti_net *net);
NNTI_FN size_t nnti_loop_order(const nnti_net *net);
NNTI_FN int nnti_in_loop(const nnti_net *net, size_t weight);
NNTI_FN double nnti_loop_radius(const nnti_net *net, const double *weights, double *scratch);

/* Masks all but a `density` of the connections. Every unit keeps one way in along each link, and one way out. */
NNTI_FN void nnti_net_thin(nnti_net *net, double density, nnti_random *random, nnt_error *err);

NNTI_FN void nnti_net_initialise(const nnti_net *net, const nnt_net_options *options, nnti_random *random,
                                 double *weights);

/* Fails for a net that has a threshold, which no algorithm can train. */
NNTI_FN nnt_status nnti_net_check_slopes(const nnti_net *net, nnt_error *err);

/* The weights that training may move. */
NNTI_FN size_t nnti_net_free_weights(const nnti_net *net);

NNTI_INLINE const nnti_layer *nnti_net_output(const nnti_net *net) { return &net->layers[net->layer_count - 1]; }

NNTI_INLINE const nnti_op *nnti_last_op(const nnti_net *net) { return &net->ops[net->op_count - 1]; }

/* The units that a link takes. */
NNTI_INLINE size_t nnti_link_units(const nnti_net *net, const nnti_link *link) {
    if (net->layers[link->to].view.type == NNT_LAYER_EMBEDDING) return 1;
    return net->layers[link->from].view.units - (link->from ? 0 : net->embeddings + net->skipped);
}

NNTI_INLINE size_t nnti_warmup(long option, size_t usual) { return option > 0 ? (size_t)option : option ? 0 : usual; }

/* The first of that type, or 0. */
NNTI_INLINE size_t nnti_layer_of_type(const nnti_net *net, nnt_layer_type type) {
    for (size_t l = 1; l < net->layer_count; l++)
        if (net->layers[l].view.type == type) return l;
    return 0;
}

NNTI_INLINE int nnti_is_dynamic(nnt_net_type type) { return type >= NNT_NET_TDNN; }

#endif
