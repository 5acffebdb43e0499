/* The nets that have names: MLP, cascade, time-delay, Elman, Jordan, NARX, GRU, state-space and structural. */
#include "net/net.h"

/* A set of delays, as a bit for each. */
typedef struct nnti_delays {
    unsigned char bits[NNTI_MAX_DELAY / 8 + 1];
} nnti_delays;

static int nnti_take_delay(const char **at, size_t *delay) {
    const char *start = *at += strspn(*at, " ");
    for (*delay = 0; **at >= '0' && **at <= '9' && *delay <= NNTI_MAX_DELAY; ++*at)
        *delay = *delay * 10 + (size_t)(**at - '0');
    const int taken = *at != start && *delay <= NNTI_MAX_DELAY;
    *at += strspn(*at, " ");
    return taken;
}

static nnti_delays nnti_parse_delays(const char *text, size_t least, const char *option, nnt_error *err) {
    nnti_delays delays;
    memset(&delays, 0, sizeof delays);
    for (const char *at = text; text && strcmp(text, "none") != 0; at++) {
        size_t first, last;
        int good = nnti_take_delay(&at, &first);
        last = first;
        if (good && *at == ':') at++, good = nnti_take_delay(&at, &last);
        if (!good || first < least || last < first || (*at && *at != ',')) {
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "the option '%s' takes delays from %zu to %d, such as %zu:3 or 1,2,12, or none; not '%s'", option,
                      least, NNTI_MAX_DELAY, least, text);
            break;
        }
        for (size_t d = first; d <= last; d++) delays.bits[d / 8] |= (unsigned char)(1U << d % 8);
        if (!*at) break;
    }
    return delays;
}

/* Without `links` it only counts. */
typedef struct nnti_wiring {
    nnti_link *links;
    size_t count;
} nnti_wiring;

static void nnti_wire_up(nnti_wiring *wiring, size_t from, size_t to, size_t delay) {
    const nnti_link link = {from, to, delay, 0};
    if (wiring->links) wiring->links[wiring->count] = link;
    wiring->count++;
}

static void nnti_wire_delays(nnti_wiring *wiring, size_t from, size_t to, const nnti_delays *delays, size_t less) {
    for (size_t d = less; d <= NNTI_MAX_DELAY; d++)
        if (delays->bits[d / 8] >> d % 8 & 1) nnti_wire_up(wiring, from, to, d - less);
}

/* The layers in their order, after the embeddings. One that the net lacks is 0. Without differences, `own` is the last;
 * with them it gives the change. */
typedef struct nnti_layer_numbers {
    size_t difference, first, hidden, state, own, last; /* `hidden` is their count */
} nnti_layer_numbers;

static nnti_layer_numbers nnti_number_layers(const nnt_net_options *options, nnti_ports ports) {
    nnti_layer_numbers n = {options->difference > 0 ? ports.embedded + 1 : 0, 0, 0, 0, 0, 0};
    while (n.hidden < NNT_MAX_HIDDEN && options->hidden[n.hidden] > 0) n.hidden++;
    n.first = ports.embedded + 1 + (n.difference != 0);
    n.state = options->states > 0 ? n.first + n.hidden : 0;
    n.own = n.first + n.hidden + (n.state != 0);
    n.last = n.own + (n.difference != 0);
    return n;
}

/* `past` holds the delays of the inputs, and then those of the outputs. The embeddings count among the inputs. */
static void nnti_wire_preset(nnti_wiring *wiring, const nnt_net_options *options, nnti_ports ports,
                             const nnti_delays past[2]) {
    const int cascade = options->type == NNT_NET_CASCADE;
    const int remembers = options->type == NNT_NET_ELMAN || options->type == NNT_NET_GRU;
    const nnti_layer_numbers n = nnti_number_layers(options, ports);
    const size_t span = n.difference ? (size_t)options->difference : 0, top = n.first + n.hidden;
    for (size_t l = 1; l <= ports.embedded; l++) nnti_wire_up(wiring, 0, l, 0);
    for (size_t k = 0; span && k < 3; k++)
        nnti_wire_up(wiring, k < 2 ? n.last : n.own, n.difference, k == 1 ? 1 + span : 1);
    for (size_t l = n.first; l <= n.own; l++) {
        if (l == n.first || cascade || (l >= top && (options->linear_link > 0 || n.state))) {
            for (size_t from = ports.embedded && ports.embedded == ports.inputs; from <= ports.embedded; from++)
                nnti_wire_delays(wiring, from, l, &past[0], 0);
            nnti_wire_delays(wiring, span ? n.difference : n.last, l, &past[1], span != 0);
            if (n.state) nnti_wire_up(wiring, n.state, l, 1);
        }
        const size_t end = nnti_min(l, top);
        for (size_t from = cascade ? n.first : nnti_max(end - 1, n.first); from < end; from++)
            nnti_wire_up(wiring, from, l, 0);
        if (remembers && l < top) nnti_wire_up(wiring, l, l, 1);
    }
    for (size_t d = options->type == NNT_NET_STRUCTURAL ? 1 : span; d && d <= span; d++)
        nnti_wire_up(wiring, n.last, n.last, d);
    if (span) nnti_wire_up(wiring, n.own, n.last, 0);
}

NNTI_FN nnt_status nnti_net_preset(nnti_net *net, const nnt_net_options *options, nnti_ports ports, nnt_error *err) {
    const nnti_delays past[2] = {nnti_parse_delays(options->input_delays ? options->input_delays
                                                   : ports.inputs        ? "0"
                                                                         : NULL,
                                                   0, "input-delays", err),
                                 nnti_parse_delays(options->output_delays, 1, "output-delays", err)};
    nnti_wiring wiring = {NULL, 0};
    const nnti_layer_numbers n = nnti_number_layers(options, ports);
    nnti_wire_preset(&wiring, options, ports, past);
    if (nnti_net_reserve(net, n.last + 1, wiring.count, err)) return err->status;

    for (size_t l = 0; l <= ports.embedded; l++) {
        nnt_layer *layer = &net->layers[l].view;
        layer->type = l ? NNT_LAYER_EMBEDDING : NNT_LAYER_DENSE;
        layer->units = l ? (size_t)options->embedding : ports.inputs;
        layer->categories = l ? ports.categories[l - 1] : 0;
        layer->activation = NNT_ACTIVATION_LINEAR;
    }
    for (size_t l = ports.embedded + 1; l <= n.last; l++) {
        nnt_layer *layer = &net->layers[l].view;
        const size_t k = nnti_min(l - n.first, n.hidden);
        layer->type = l == n.difference                              ? NNT_LAYER_DIFFERENCE
                      : l == n.state                                 ? NNT_LAYER_STATE
                      : k < n.hidden && options->type == NNT_NET_GRU ? NNT_LAYER_GRU
                                                                     : NNT_LAYER_DENSE;
        layer->units = k < n.hidden   ? (size_t)options->hidden[k]
                       : l == n.state ? (size_t)options->states
                                      : ports.outputs;
        layer->activation = k < n.hidden  ? options->activation
                            : l == n.last ? options->output_activation
                                          : NNT_ACTIVATION_LINEAR;
        layer->bias = l == n.difference || options->bias[k] != NNT_OFF;
    }
    net->skipped = options->bins > 0 ? 0 : ports.bins;
    wiring.links = net->links;
    wiring.count = 0;
    nnti_wire_preset(&wiring, options, ports, past);
    return nnti_net_finish(net, err);
}

NNTI_FN void nnti_mask_differences(nnti_net *net, int structural, nnt_error *err) {
    const size_t l = err->status ? 0 : nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE);
    if (!l || (net->mask = NNTI_NEW(unsigned char, net->weight_count, err)) == NULL) return;
    const nnti_layer *last = nnti_net_output(net);
    for (size_t i = net->layers[l + 1].offset; i < last->offset; i++)
        net->mask[i] = !structural || (last->offset - 1 - i) % last[-1].row_length == 0;
}

NNTI_FN void nnti_set_differences(const nnti_net *net, const double *gains, double *weights) {
    const nnti_layer *last = nnti_net_output(net), *first = &net->layers[nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE)];
    const size_t n = last->view.units;
    for (size_t k = 0; k < n; k++) {
        double *sums = weights + last->offset + k * last->row_length + last->view.fan_in - 2 * n;
        weights[first->offset + k * (n + 1) + n] = gains[k];
        sums[k] = 1;
        sums[n + k] = weights[first->offset + (n + k) * (n + 1) + k] = 1 / gains[k];
    }
}
