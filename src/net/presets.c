/* The nets that have names: MLP, cascade, time-delay, Elman, Jordan, NARX and GRU. */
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

static void nnti_wire_delays(nnti_wiring *wiring, size_t from, size_t to, const nnti_delays *delays) {
    for (size_t d = 0; d <= NNTI_MAX_DELAY; d++)
        if (delays->bits[d / 8] >> d % 8 & 1) nnti_wire_up(wiring, from, to, d);
}

/* `past` holds the delays of the inputs, and then those of the outputs. The embeddings count among the inputs. */
static void nnti_wire_preset(nnti_wiring *wiring, const nnt_net_options *options, nnti_ports ports, size_t last,
                             const nnti_delays past[2]) {
    const int cascade = options->type == NNT_NET_CASCADE;
    const int remembers = options->type == NNT_NET_ELMAN || options->type == NNT_NET_GRU;
    const size_t first = 1 + ports.embedded;
    for (size_t l = 1; l < first; l++) nnti_wire_up(wiring, 0, l, 0);
    for (size_t l = first; l <= last; l++) {
        if (l == first || cascade || (l == last && options->linear_link > 0)) {
            for (size_t from = ports.embedded && ports.embedded == ports.inputs; from < first; from++)
                nnti_wire_delays(wiring, from, l, &past[0]);
            nnti_wire_delays(wiring, last, l, &past[1]);
        }
        for (size_t from = cascade ? first : nnti_max(l - 1, first); from < l; from++) nnti_wire_up(wiring, from, l, 0);
        if (remembers && l < last) nnti_wire_up(wiring, l, l, 1);
    }
}

NNTI_FN nnt_status nnti_net_preset(nnti_net *net, const nnt_net_options *options, nnti_ports ports, nnt_error *err) {
    const nnti_delays past[2] = {nnti_parse_delays(options->input_delays ? options->input_delays
                                                   : ports.inputs        ? "0"
                                                                         : NULL,
                                                   0, "input-delays", err),
                                 nnti_parse_delays(options->output_delays, 1, "output-delays", err)};
    nnti_wiring wiring = {NULL, 0};
    size_t hidden = 0;
    while (hidden < NNT_MAX_HIDDEN && options->hidden[hidden] > 0) hidden++;
    const size_t last = ports.embedded + hidden + 1;
    nnti_wire_preset(&wiring, options, ports, last, past);
    if (nnti_net_reserve(net, last + 1, wiring.count, err)) return err->status;

    for (size_t l = 0; l <= ports.embedded; l++) {
        nnt_layer *layer = &net->layers[l].view;
        layer->type = l ? NNT_LAYER_EMBEDDING : NNT_LAYER_DENSE;
        layer->units = l ? (size_t)options->embedding : ports.inputs;
        layer->categories = l ? ports.categories[l - 1] : 0;
        layer->activation = NNT_ACTIVATION_LINEAR;
    }
    for (size_t k = 0; k <= hidden; k++) {
        nnt_layer *layer = &net->layers[1 + ports.embedded + k].view;
        layer->type = k < hidden && options->type == NNT_NET_GRU ? NNT_LAYER_GRU : NNT_LAYER_DENSE;
        layer->units = k < hidden ? (size_t)options->hidden[k] : ports.outputs;
        layer->activation = k < hidden ? options->activation : options->output_activation;
        layer->bias = options->bias[k] != NNT_OFF;
    }
    net->skipped = options->bins > 0 ? 0 : ports.bins;
    wiring.links = net->links;
    wiring.count = 0;
    nnti_wire_preset(&wiring, options, ports, last, past);
    return nnti_net_finish(net, err);
}
