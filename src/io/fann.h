/* A net as FANN saves it, and the way from its file to a model. */
#ifndef NNTI_FANN_H
#define NNTI_FANN_H

#include "io/model_sections.h"

enum { NNTI_FANN_ACTIVATIONS = 20 };

/* A neuron's value is its activation of steepness times the weighted sum. One with no connections is a bias: 1. */
typedef struct nnti_fann_neuron {
    size_t first, count; /* of its connections */
    size_t activation;
    double steepness;
} nnti_fann_neuron;

typedef struct nnti_fann_connection {
    size_t from; /* a neuron of an earlier layer */
    double weight;
} nnti_fann_connection;

/* The net sees ((raw - mean) / deviation + 1) factor + low. */
typedef struct nnti_fann_scale {
    double mean, deviation, low, factor;
} nnti_fann_scale;

/* The inputs are the first neurons of the first layer, and the outputs those of the last. */
typedef struct nnti_fann {
    size_t layer_count, inputs, outputs, connection_count;
    size_t *starts; /* each layer's first neuron, and then the number of neurons */
    nnti_fann_neuron *neurons;
    nnti_fann_connection *connections;
    nnti_fann_scale *scales; /* the inputs', then the outputs'; or NULL */
} nnti_fann;

/* fann_text.c. Free the net whatever happens. */
NNTI_FN nnt_status nnti_fann_parse(nnti_fann *fann, const void *bytes, size_t size, nnt_error *err);
NNTI_FN void nnti_fann_free(nnti_fann *fann);

#endif
