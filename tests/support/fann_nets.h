/* FANN nets drawn at random, their files in each version, and what FANN computes for them, in plain double loops. */
#ifndef TEST_FANN_H
#define TEST_FANN_H

#include "reference.h"

#include <stdio.h>

enum { INPUTS = 3, OUTPUTS = 2, LAYERS = 4, NEURONS = 32, ACTIVATIONS = 20, TEXT_SIZE = 1 << 15 };
enum { LINEAR = 0, THRESHOLD = 1, SIGMOID = 3, STEPWISE = 4, TANH = 5, GAUSSIAN = 7, SINE = 14, COSINE = 17 };
enum { RECTIFIER = 18, LEAKY = 19, MIXED = -1, MIXED_SMOOTH = -2 };

typedef enum net_kind { LAYERED, SPARSE, SHORTCUT } net_kind;

typedef struct fann_net {
    net_kind kind;
    int starts[LAYERS + 1];
    int counts[NEURONS], sources[NEURONS][NEURONS], activations[NEURONS];
    double weights[NEURONS][NEURONS], steepness[NEURONS];
    int scaled;
    double scales[4][INPUTS + OUTPUTS]; /* mean, deviation, new minimum, factor */
    char text[TEXT_SIZE];
    size_t size;
} fann_net;

static inline int draw_below(int count) { return (int)((uniform() + 1) / 2 * count); }

/* A sparse neuron's sources come in any order, and may leave out the bias. */
static inline void draw_neuron(fann_net *net, int l, int n, int activation) {
    static const int smooth[] = {LINEAR, SIGMOID, TANH, GAUSSIAN, 8, 10, 11, SINE, 15, 16, COSINE};
    const int first = net->kind == SHORTCUT ? 0 : net->starts[l - 1], count = net->starts[l] - first;
    net->counts[n] = net->kind == SPARSE ? count / 2 + 1 : count;
    for (int i = 0; i < count; i++) {
        const int other = net->kind == SPARSE ? draw_below(i + 1) : i;
        net->sources[n][i] = net->sources[n][other];
        net->sources[n][other] = first + i;
        net->weights[n][i] = floor(1000 * uniform()) / 1024;
    }
    net->activations[n] = activation == MIXED          ? draw_below(ACTIVATIONS)
                          : activation == MIXED_SMOOTH ? smooth[draw_below(NNTI_COUNT(smooth))]
                                                       : activation;
    net->steepness[n] = activation < 0 ? 0.25 * (1 + draw_below(4)) : 0.75;
}

static inline void draw_net(fann_net *net, net_kind kind, int hidden, int output) {
    static const int sizes[] = {INPUTS, 7, 4, OUTPUTS};
    memset(net, 0, sizeof *net);
    net->kind = kind;
    for (int l = 0; l < LAYERS; l++) {
        net->starts[l + 1] = net->starts[l] + sizes[l] + (!l || kind != SHORTCUT);
        for (int j = 0; l && j < sizes[l]; j++)
            draw_neuron(net, l, net->starts[l] + j, l + 1 < LAYERS ? hidden : output);
    }
}

static inline void scale_net(fann_net *net) {
    static const double scales[4][INPUTS + OUTPUTS] = {
        {0.5, -0.25, 0, 100, -3}, {0.5, 2, 0.75, 8, 0.25}, {-1, 0, -0.5, 0, -1}, {1, 0.5, 0.25, 0.5, 1}};
    net->scaled = 1;
    memcpy(net->scales, scales, sizeof scales);
}

/* 18 and 19 are FANN_LINEAR_PIECE_RECT and _RECT_LEAKY, which came after FANN 2.2, with libfann's change "Leaky ReLUs
 * with test case". Their numbers are as in the notes to the PHP manual's page of FANN's constants. */
static inline double fann_activation(int f, double x) {
    switch (f) {
    case 0: return x;
    case 1: return x < 0 ? 0 : 1;
    case 2: return x < 0 ? -1 : 1;
    case 3: return 1 / (1 + exp(-2 * x));
    case 4: return plain_stepwise(x) / 2 + 0.5;
    case 5: return 2 / (1 + exp(-2 * x)) - 1;
    case 6: return plain_stepwise(x);
    case 7: return exp(-x * x);
    case 8: return 2 * exp(-x * x) - 1;
    case 10: return x / 2 / (1 + fabs(x)) + 0.5;
    case 11: return x / (1 + fabs(x));
    case 12: return fmin(fmax(x, 0), 1);
    case 13: return fmin(fmax(x, -1), 1);
    case 14: return sin(x);
    case 15: return cos(x);
    case 16: return sin(x) / 2 + 0.5;
    case 17: return cos(x) / 2 + 0.5;
    case 18: return x < 0 ? 0 : x;
    case 19: return x < 0 ? 0.01 * x : x;
    default: return 0;
    }
}

static inline void run_net(const fann_net *net, const double *x, double *y) {
    const double *mean = net->scales[0], *deviation = net->scales[1], *low = net->scales[2], *factor = net->scales[3];
    double values[NEURONS] = {0};
    for (int n = 0; n < net->starts[LAYERS]; n++) {
        double sum = 0;
        for (int i = 0; i < net->counts[n]; i++) sum += net->weights[n][i] * values[net->sources[n][i]];
        const double limit = net->steepness[n] > 0 ? 150 / net->steepness[n] : 1;
        values[n] = net->counts[n]
                        ? fann_activation(net->activations[n], fmin(fmax(net->steepness[n] * sum, -limit), limit))
                        : 1;
        if (n < INPUTS) values[n] = net->scaled ? ((x[n] - mean[n]) / deviation[n] + 1) * factor[n] + low[n] : x[n];
    }
    for (int k = 0, c = INPUTS; k < OUTPUTS; k++, c++) {
        y[k] = values[net->starts[LAYERS - 1] + k];
        if (net->scaled) y[k] = ((y[k] - low[c]) / factor[c] - 1) * deviation[c] + mean[c];
    }
}

#define PUT(net, ...) ((net)->size += (size_t)snprintf((net)->text + (net)->size, TEXT_SIZE - (net)->size, __VA_ARGS__))

/* A fixed-point file has 10 bits after the point. */
static inline void put_real(fann_net *net, int fixed, double x) {
    if (fixed) PUT(net, "%d", (int)(x * 1024));
    else PUT(net, "%.20e", x);
}

static inline void put_settings(fann_net *net, int old, int fixed) {
    const double rate = net->kind == SPARSE ? 0.5 : 1;
    const int hidden = net->starts[1], output = net->starts[LAYERS - 1];
    if (fixed) PUT(net, "%s10\n", old ? "" : "decimal_point=");
    if (old) {
        PUT(net, "%d 0.700000 %f %d %d %d ", LAYERS, rate, net->kind == SHORTCUT, net->activations[hidden],
            net->activations[output]);
        put_real(net, fixed, net->steepness[hidden]);
        PUT(net, " ");
        put_real(net, fixed, net->steepness[output]);
        PUT(net, "\n");
    } else {
        PUT(net, "num_layers=%d\nlearning_rate=0.700000\nconnection_rate=%f\nnetwork_type=%d\n", LAYERS, rate,
            net->kind == SHORTCUT);
        PUT(net, "cascade_activation_functions_count=2\ncascade_activation_functions=3 5 \nlayer_sizes=");
    }
    for (int l = 0; l < LAYERS; l++) PUT(net, "%d ", net->starts[l + 1] - net->starts[l]);
    PUT(net, "\n");
}

static inline void write_net(fann_net *net, const char *version) {
    static const char *const names[] = {"mean", "deviation", "new_min", "factor"};
    const int old = version[4] == '1', fixed = version[1] == 'I';
    net->size = 0;
    PUT(net, "FANN_%s\n", version);
    put_settings(net, old, fixed);
    if (version[6] == '1' && !old && !fixed) PUT(net, "scale_included=%d\n", net->scaled);
    for (int list = 0; net->scaled && list < 8; list++) {
        PUT(net, "scale_%s_%s=", names[list % 4], list < 4 ? "in" : "out");
        for (int c = list < 4 ? 0 : INPUTS; c < (list < 4 ? INPUTS : INPUTS + OUTPUTS); c++)
            PUT(net, "%f ", net->scales[list % 4][c]);
        PUT(net, "\n");
    }
    PUT(net, "%s", old ? "" : "neurons (num_inputs, activation_function, activation_steepness)=");
    for (int n = 0; n < net->starts[LAYERS]; n++) {
        if (old) PUT(net, "%d ", net->counts[n]);
        if (old) continue;
        PUT(net, "(%d, %d, ", net->counts[n], net->activations[n]);
        put_real(net, fixed, net->steepness[n]);
        PUT(net, ") ");
    }
    PUT(net, "\n%s", old ? "" : "connections (connected_to_neuron, weight)=");
    for (int n = 0; n < net->starts[LAYERS]; n++) {
        for (int i = 0; i < net->counts[n]; i++) {
            PUT(net, "(%d%s ", net->sources[n][i], old ? "" : ",");
            put_real(net, fixed, net->weights[n][i]);
            PUT(net, ") ");
        }
    }
    PUT(net, "\n");
}

/* Replaces up to `most` occurrences in the text, and returns how many. */
static inline int edit_net(fann_net *net, const char *old, const char *with, int most) {
    const size_t cut = strlen(old), added = strlen(with);
    int count = 0;
    for (char *at = net->text; count < most && (at = strstr(at, old)) != NULL; at += added, count++) {
        memmove(at + added, at + cut, strlen(at + cut) + 1);
        for (size_t i = 0; i < added; i++) at[i] = with[i];
    }
    net->size = strlen(net->text);
    return count;
}

#endif
