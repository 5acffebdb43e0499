/* Whether the linear link from a net's past outputs to its outputs is stable by itself. If it is, and the hidden units
 * are bounded, no free run can blow up, wherever the inputs take it. */
#include "net/net.h"

enum { NNTI_LARGEST_LOOP = 128 };

NNTI_FN size_t nnti_loop_order(const nnti_net *net) {
    const nnti_layer *output = nnti_net_output(net);
    size_t delay = 0;
    for (size_t k = output->first_link; k < net->link_count; k++)
        if (net->links[k].from == net->links[k].to) delay = nnti_max(delay, net->links[k].delay);
    const int watched = net->layer_count > 2 + net->embeddings && output->view.activation == NNT_ACTIVATION_LINEAR &&
                        !nnti_layer_of_type(net, NNT_LAYER_STATE) && !nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE);
    return watched && delay * output->view.units <= NNTI_LARGEST_LOOP ? delay * output->view.units : 0;
}

NNTI_FN int nnti_in_loop(const nnti_net *net, size_t weight) {
    const nnti_layer *output = nnti_net_output(net);
    const size_t column = weight < output->offset ? NNTI_NONE : (weight - output->offset) % output->row_length;
    for (const nnti_link *link = net->links + output->first_link; link < net->links + net->link_count; link++)
        if (link->from == link->to && column >= link->column && column < link->column + output->view.units) return 1;
    return 0;
}

/* The norm of the 2^k-th power of the loop's companion matrix tends to the radius to that power. */
NNTI_FN double nnti_loop_radius(const nnti_net *net, const double *weights, double *scratch) {
    const nnti_layer *output = nnti_net_output(net);
    const size_t n = nnti_loop_order(net), units = output->view.units;
    double *a = scratch, *b = scratch + n * n, logarithm = 0;
    memset(a, 0, n * n * sizeof *a);
    for (size_t i = units; i < n; i++) a[i * n + i - units] = 1;
    for (const nnti_link *link = net->links + output->first_link; link < net->links + net->link_count; link++)
        for (size_t j = 0; link->from == link->to && j < units; j++)
            memcpy(a + j * n + (link->delay - 1) * units,
                   weights + output->offset + j * output->row_length + link->column, units * sizeof *a);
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
