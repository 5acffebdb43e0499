/* A net given unit by unit. Each unit becomes a layer, and a mask picks the inputs that it takes. */
#include "base/text.h"
#include "net/net.h"

#include <stdlib.h>

static void nnti_graph_check(const nnt_graph *g, nnt_error *err) {
    const size_t all = nnti_add(g->input_count, g->unit_count);
    if (!g->input_count || !g->unit_count || !g->output_count || g->unit_count > NNTI_MAX_LAYERS - 2)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "a graph needs inputs, outputs, and 1 to %d units", NNTI_MAX_LAYERS - 2);
    if (!nnti_given(g->outputs, "outputs", err) || !nnti_given(g->connections, "connections", err)) return;
    for (size_t i = 0; i < g->connection_count; i++) {
        const nnt_connection *c = &g->connections[i];
        if (c->from >= all || c->to >= all || c->to < g->input_count || c->delay > NNTI_MAX_DELAY)
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "connections[%zu] leads from unit %zu to unit %zu with a delay of %zu; it must end in one of "
                      "units %zu to %zu, with a delay up to %d",
                      i, c->from, c->to, c->delay, g->input_count, all - 1, NNTI_MAX_DELAY);
    }
    for (size_t k = 0; k < g->output_count; k++)
        if (g->outputs[k] < g->input_count || g->outputs[k] >= all)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "outputs[%zu] is unit %zu; it must be one of units %zu to %zu", k,
                      g->outputs[k], g->input_count, all - 1);
    for (size_t u = 0; g->units && u < g->unit_count; u++)
        if ((unsigned)g->units[u].activation > NNTI_LAST_ACTIVATION || g->units[u].activation == NNT_ACTIVATION_SOFTMAX)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "units[%zu] has no activation that a single unit can have", u);
}

/* Each unit that has no layer yet waits for another such, so following them back leads into a cycle. */
static void nnti_graph_name_cycle(const nnt_graph *g, const size_t *waits_for, size_t unit, nnt_error *err) {
    char text[200];
    size_t length = 0;
    for (size_t i = 0; i < g->unit_count; i++) unit = waits_for[unit];
    for (size_t at = unit; length + 12 < sizeof text && (!length || at != unit); at = waits_for[at]) {
        nnti_format(text + length, sizeof text - length, "%zu <- ", g->input_count + at);
        length = strlen(text);
    }
    nnti_fail(err, NNT_ERROR_ARGUMENT,
              "connections without delay form a cycle, of units %s%zu; give one of them a delay", text,
              g->input_count + unit);
}

/* Gives each unit a layer after those of its sources, keeping the caller's order where that already does. */
static void nnti_graph_order(const nnt_graph *g, size_t *layers, nnt_error *err) {
    size_t *waits_for = NNTI_NEW(size_t, g->unit_count, err);
    for (size_t l = 1; waits_for && l <= g->unit_count && !err->status; l++) {
        size_t next = NNTI_NONE, waiting = 0;
        for (size_t u = 0; u < g->unit_count; u++) waits_for[u] = NNTI_NONE;
        for (size_t i = 0; i < g->connection_count; i++) {
            const nnt_connection *c = &g->connections[i];
            if (!c->delay && c->from >= g->input_count && !layers[c->from - g->input_count])
                waits_for[c->to - g->input_count] = c->from - g->input_count;
        }
        for (size_t u = g->unit_count; u--;) {
            if (!layers[u] && waits_for[u] == NNTI_NONE) next = u;
            if (!layers[u]) waiting = u;
        }
        if (next == NNTI_NONE) nnti_graph_name_cycle(g, waits_for, waiting, err);
        else layers[next] = l;
    }
    nnti_free(waits_for);
}

/* Here a link's column is the input or output that it takes, or NNTI_NONE for none. */
static int nnti_compare_links(const void *left, const void *right) {
    const nnti_link *a = (const nnti_link *)left, *b = (const nnti_link *)right;
    const size_t x[] = {a->to, a->from, a->delay, a->column}, y[] = {b->to, b->from, b->delay, b->column};
    for (size_t i = 0; i < NNTI_COUNT(x); i++)
        if (x[i] != y[i]) return x[i] < y[i] ? -1 : 1;
    return 0;
}

static int nnti_same_link(const nnti_link *a, const nnti_link *b) {
    return a->to == b->to && a->from == b->from && a->delay == b->delay;
}

/* Sorted. Where the last layer is a plain copy, an output's past is taken from there, so that a measurement can stand
 * in for it. A unit that nothing leads to gets an empty link from the inputs. Returns their number. */
static size_t nnti_graph_wires(const nnt_graph *g, const size_t *layers, int copied, nnti_link *wires, nnt_error *err) {
    unsigned char fed[NNTI_MAX_LAYERS] = {0};
    size_t count = 0;
    for (const nnt_connection *c = g->connections; count < g->connection_count; c++) {
        const int input = c->from < g->input_count;
        nnti_link wire = {input ? 0 : layers[c->from - g->input_count], layers[c->to - g->input_count], c->delay,
                          input ? c->from : 0};
        for (size_t k = 0; copied && c->delay && k < g->output_count; k++)
            if (g->outputs[k] == c->from) wire.from = g->unit_count + 1, wire.column = k;
        wires[count++] = wire;
        fed[wire.to] = 1;
    }
    for (size_t l = 1; l <= g->unit_count; l++) {
        const nnti_link empty = {0, l, 0, NNTI_NONE};
        if (!fed[l]) wires[count++] = empty;
    }
    qsort(wires, count, sizeof *wires, nnti_compare_links);
    for (size_t i = 1, u = 0; i < count && !err->status; i++) {
        if (nnti_compare_links(&wires[i], &wires[i - 1])) continue;
        while (layers[u] != wires[i].to) u++;
        nnti_fail(err, NNT_ERROR_ARGUMENT, "unit %zu has the same connection twice", g->input_count + u);
    }
    return count;
}

static void nnti_graph_layers(nnti_net *net, const nnt_graph *g, const size_t *layers, nnt_activation last) {
    nnt_layer *output = &net->layers[g->unit_count + 1].view;
    net->layers[0].view.units = g->input_count;
    net->layers[0].view.activation = NNT_ACTIVATION_LINEAR;
    output->units = g->output_count;
    output->activation = last;
    for (size_t k = 0; k < g->output_count; k++) {
        const nnti_link tap = {layers[g->outputs[k] - g->input_count], g->unit_count + 1, 0, 0};
        net->links[net->link_count - g->output_count + k] = tap;
        net->layers[tap.from].view.activation = NNT_ACTIVATION_LINEAR;
    }
    for (size_t u = 0; u < g->unit_count; u++) {
        nnt_layer *layer = &net->layers[layers[u]].view;
        layer->units = 1;
        layer->bias = !g->units || g->units[u].bias != NNT_OFF;
        if (g->units && g->units[u].activation) layer->activation = g->units[u].activation;
        if (!layer->activation) layer->activation = NNT_ACTIVATION_TANH;
    }
}

static void nnti_graph_build(nnti_net *net, const nnt_graph *g, const size_t *layers, const nnti_link *wires,
                             size_t count, nnt_activation last, nnt_error *err) {
    size_t links = g->output_count;
    for (size_t i = 0; i < count; i++) links += !i || !nnti_same_link(&wires[i], &wires[i - 1]);
    if (nnti_net_reserve(net, g->unit_count + 2, links, err)) return;
    for (size_t i = 0, k = 0; i < count; i++)
        if (!i || !nnti_same_link(&wires[i], &wires[i - 1])) net->links[k++] = wires[i];
    nnti_graph_layers(net, g, layers, last);
    nnti_net_finish(net, err);
    net->mask = NNTI_NEW(unsigned char, net->weight_count, err);
    for (size_t i = 0, k = 0; net->mask && i < count; i++) {
        const nnti_layer *layer = &net->layers[wires[i].to];
        k += i && !nnti_same_link(&wires[i], &wires[i - 1]);
        if (wires[i].column != NNTI_NONE) net->mask[layer->offset + net->links[k].column + wires[i].column] = 1;
        if (layer->view.bias) net->mask[layer->offset + layer->view.fan_in] = 1;
    }
}

NNTI_FN nnt_status nnti_net_of_graph(nnti_net *net, const nnt_graph *graph, nnt_activation last, nnt_error *err) {
    nnti_graph_check(graph, err);
    size_t *layers = NNTI_NEW(size_t, graph->unit_count, err);
    nnti_link *wires = NNTI_NEW(nnti_link, nnti_add(graph->connection_count, graph->unit_count), err);
    if (layers && wires) nnti_graph_order(graph, layers, err);
    if (layers && wires && !err->status)
        nnti_graph_build(net, graph, layers, wires,
                         nnti_graph_wires(graph, layers, last == NNT_ACTIVATION_LINEAR, wires, err), last, err);
    nnti_free(layers);
    nnti_free(wires);
    return err->status;
}

NNTI_FN void nnti_graph_tap(const nnti_net *net, double *weights) {
    const nnti_layer *output = nnti_net_output(net);
    for (size_t k = 0; k < output->view.units; k++) weights[output->offset + k * output->row_length + k] = 1;
}

/* All reach the logistic function's. */
NNTI_FN nnt_activation nnti_graph_range(const nnti_net *net) {
    const nnt_layer *output = &nnti_net_output(net)->view;
    const nnt_activation first = net->layers[output->sources[0]].view.activation;
    for (size_t k = 1; k < output->units; k++)
        if (net->layers[output->sources[k]].view.activation != first) return NNT_ACTIVATION_LOGISTIC;
    return first;
}
