/* Whether the linear links from a net's past outputs and latent state to their present are stable by themselves. If
 * they are, and the hidden units are bounded, no free run can blow up, wherever the inputs take it. */
#include "net/net.h"

enum { NNTI_LARGEST_LOOP = 128 };

NNTI_FN size_t nnti_loop_layer(const nnti_net *net) {
    const size_t state = nnti_layer_of_type(net, NNT_LAYER_STATE);
    return state ? state : net->layer_count - 1;
}

/* The sum of differences is marginal by design, and so is left out. */
static int nnti_is_loop_link(const nnti_net *net, const nnti_link *link) {
    const size_t first = nnti_loop_layer(net),
                 end = net->layer_count - (nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE) != 0);
    return link->delay && nnti_min(link->from, link->to) >= first && nnti_max(link->from, link->to) < end;
}

/* The loop's values are any latent state, and then the outputs from the latest step back. */
static size_t nnti_loop_place(const nnti_net *net, size_t layer, size_t delay) {
    const nnt_layer *first = &net->layers[nnti_loop_layer(net)].view, *own = &net->layers[layer].view;
    return (own == first ? 0 : first->units) + (delay - 1) * own->units;
}

NNTI_FN size_t nnti_loop_order(const nnti_net *net) {
    size_t order = 0;
    if (net->layer_count <= 2 + net->embeddings || nnti_net_output(net)->view.activation != NNT_ACTIVATION_LINEAR)
        return 0;
    for (const nnti_link *link = net->links + net->layers[nnti_loop_layer(net)].first_link;
         link < net->links + net->link_count; link++) {
        if (!nnti_is_loop_link(net, link)) continue;
        order = nnti_max(
            order, nnti_max(nnti_loop_place(net, link->from, link->delay + 1), nnti_loop_place(net, link->to, 2)));
    }
    return order <= NNTI_LARGEST_LOOP ? order : 0;
}

NNTI_FN int nnti_in_loop(const nnti_net *net, size_t weight) {
    const nnti_layer *layer = nnti_net_output(net);
    while (layer->offset > weight) layer--;
    const size_t column = (weight - layer->offset) % nnti_max(layer->row_length, 1);
    for (const nnti_link *link = net->links + layer->first_link;
         link < net->links + layer->first_link + layer->view.source_count; link++)
        if (column - link->column < nnti_link_units(net, link)) return nnti_is_loop_link(net, link);
    return 0;
}

/* Of the loop's first n values. The norm of the 2^k-th power of their matrix tends to the radius to that power. */
static double nnti_radius_of(const nnti_net *net, const double *weights, size_t n, double *a) {
    const size_t units = nnti_net_output(net)->view.units, latest = nnti_loop_place(net, net->layer_count - 1, 2);
    double *b = a + n * n, logarithm = 0;
    memset(a, 0, n * n * sizeof *a);
    for (size_t i = latest; i < n; i++) a[i * n + i - units] = 1;
    for (const nnti_link *link = net->links + net->layers[nnti_loop_layer(net)].first_link;
         link < net->links + net->link_count; link++) {
        if (!nnti_is_loop_link(net, link)) continue;
        const nnti_layer *to = &net->layers[link->to];
        const size_t row = nnti_loop_place(net, link->to, 1), column = nnti_loop_place(net, link->from, link->delay);
        const size_t width = net->layers[link->from].view.units;
        for (size_t j = 0; column + width <= n && j < to->view.units && row + j < n; j++)
            memcpy(a + (row + j) * n + column, weights + to->offset + j * to->row_length + link->column,
                   width * sizeof *a);
    }
    for (int k = 0; k < 18; k++) {
        double norm = 0, *const old = a;
        for (size_t i = 0; i < n * n; i++) norm += fabs(a[i]);
        if (norm < 1e-100) return 0;
        logarithm += ldexp(log(norm), -k);
        memset(b, 0, n * n * sizeof *b);
        for (size_t i = 0; i < n; i++) {
            for (size_t c = 0; c < n; c++) {
                const double left = a[i * n + c] / (norm * norm);
                for (size_t j = 0; j < n; j++) b[i * n + j] += left * a[c * n + j];
            }
        }
        a = b;
        b = old;
    }
    return exp(logarithm);
}

/* While the targets are measured, the errors of a latent state must fade within a warm-up or so. */
NNTI_FN double nnti_loop_radius(const nnti_net *net, const double *weights, double *scratch) {
    const nnt_layer *first = &net->layers[nnti_loop_layer(net)].view;
    const size_t n = nnti_loop_order(net);
    const double radius = nnti_radius_of(net, weights, n, scratch);
    return first->type ? fmax(radius, nnti_radius_of(net, weights, nnti_min(first->units, n), scratch) / 0.95) : radius;
}
