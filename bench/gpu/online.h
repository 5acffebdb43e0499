/* Online backpropagation on the OpenCL paper's net: 5381 inputs, three hidden layers of one width, and 10 outputs. */
#ifndef ONLINE_H
#define ONLINE_H

#include "devices.h"

#ifdef WITH_FANN
#include <floatfann.h>
#endif

enum { INPUTS = 5381, OUTPUTS = 10 };

/* For one pattern. Without FANN it has no turns. */
static inline timing time_fann(unsigned units) {
#ifdef WITH_FANN
    enum { PATTERNS = 20, TURNS = 5 };
    struct fann_train_data *data = fann_create_train(PATTERNS, INPUTS, OUTPUTS);
    struct fann *net = fann_create_standard(5, INPUTS, units, units, units, OUTPUTS);
    double seconds[TURNS];
    for (size_t i = 0; i < (size_t)PATTERNS * INPUTS; i++) data->input[0][i] = (float)draw();
    fann_set_activation_function_hidden(net, FANN_SIGMOID);
    fann_set_activation_function_output(net, FANN_SIGMOID);
    fann_set_train_error_function(net, FANN_ERRORFUNC_LINEAR);
    fann_set_training_algorithm(net, FANN_TRAIN_INCREMENTAL);
    fann_set_learning_rate(net, 0.01F);
    for (size_t i = 0; i < TURNS; i++) {
        const double start = now();
        fann_train_epoch(net, data);
        seconds[i] = (now() - start) / PATTERNS;
    }
    fann_destroy(net);
    fann_destroy_train(data);
    return timing_of(seconds, TURNS);
#else
    (void)units;
    return (timing){0};
#endif
}

static inline nnt_trainer *start_online(const nnt_data *data, nnt_device *device, unsigned units, int team, int tune) {
    const nnt_net_options net = {.hidden = {(int)units, (int)units, (int)units},
                                 .activation = NNT_ACTIVATION_LOGISTIC,
                                 .output_activation = NNT_ACTIVATION_LOGISTIC,
                                 .init_range = {-0.1, 0.1}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_SGD,
                                     .batch = 1,
                                     .rate = 0.01,
                                     .epochs = 1000,
                                     .validation = NNT_OFF,
                                     .scale = NNT_SCALE_NONE,
                                     .threads = 1,
                                     .device = device,
                                     .work_items = team,
                                     .tune = tune};
    nnt_error err = {0};
    nnt_trainer *trainer = nnt_trainer_create(data, &net, &train, &err);
    must(&err);
    return trainer;
}

#endif
