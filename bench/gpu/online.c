/* The OpenCL paper's sweep: online backpropagation on 5381 inputs, by work-items per neuron. `online DEVICE`. */
#include "devices.h"

#ifdef WITH_FANN
#include <floatfann.h>
#endif

enum { INPUTS = 5381, OUTPUTS = 10, ROWS = 300 };

static double fann_seconds(unsigned units) {
#ifdef WITH_FANN
    struct fann_train_data *data = fann_create_train(ROWS / 10, INPUTS, OUTPUTS);
    struct fann *net = fann_create_standard(5, INPUTS, units, units, units, OUTPUTS);
    double seconds[5];
    for (size_t i = 0; i < (size_t)ROWS / 10 * INPUTS; i++) data->input[0][i] = (float)draw();
    fann_set_activation_function_hidden(net, FANN_SIGMOID);
    fann_set_activation_function_output(net, FANN_SIGMOID);
    fann_set_train_error_function(net, FANN_ERRORFUNC_LINEAR);
    fann_set_training_algorithm(net, FANN_TRAIN_INCREMENTAL);
    fann_set_learning_rate(net, 0.01F);
    for (size_t i = 0; i < 5; i++) {
        const double start = now();
        fann_train_epoch(net, data);
        seconds[i] = 10 * (now() - start);
    }
    fann_destroy(net);
    fann_destroy_train(data);
    return median(seconds, 5);
#else
    (void)units;
    return 0;
#endif
}

static nnt_trainer *start_online(const nnt_data *data, nnt_device *device, unsigned units, int team, int tune) {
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

/* The settings take turns, and each one's fastest counts. Tuning is what it adds to the first epoch. */
static void sweep(const nnt_data *data, nnt_device *device, unsigned units) {
    enum { FIXED = 5, USUAL = FIXED, TUNED, CPU, RIVALS };
    static const int teams[RIVALS] = {1, 8, 64, 256, 1024};
    nnt_trainer *trainers[RIVALS];
    double first[RIVALS], fastest[RIVALS], best = HUGE_VAL;
    for (int r = 0; r < RIVALS; r++)
        trainers[r] = start_online(data, r == CPU ? NULL : device, units, teams[r], r == TUNED);
    for (int turn = 0; turn < 8; turn++) {
        for (int r = 0; r < RIVALS; r++) {
            if (turn > 1 && r < FIXED && fastest[r] > 3 * best) continue;
            const double start = now();
            run_epochs(trainers[r], 1);
            const double seconds = now() - start;
            if (!turn) first[r] = seconds;
            fastest[r] = turn ? fmin(fastest[r], seconds) : seconds;
            if (r < FIXED) best = fmin(best, seconds);
        }
    }
    printf("| %u |", units);
    for (int r = 0; r <= TUNED; r++) put_time(fastest[r] / ROWS);
    printf(" %.2f |", fastest[TUNED] / best);
    put_time(first[TUNED] - fastest[TUNED]);
    put_time(fastest[CPU] / ROWS);
    put_time(fann_seconds(units) / ROWS);
    printf("\n");
    for (int r = 0; r < RIVALS; r++) nnt_trainer_free(trainers[r]);
}

int main(int argc, char **argv) {
    static const unsigned sizes[] = {10, 50, 150, 300};
    nnt_gpu_info info;
    if (argc < 2) return 2;
    nnt_device *device = announce(argv[1], &info);
    nnt_data *data = wavy_table(ROWS, INPUTS, OUTPUTS);
    printf(
        "\nOne pattern of online backpropagation on 5381 inputs and three hidden layers, by work-items per neuron.\n\n"
        "| Units | 1 | 8 | 64 | 256 | 1024 | Default | Tuned | Over the best fixed | Tuning | One core | FANN |\n"
        "|---|---|---|---|---|---|---|---|---|---|---|---|\n");
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) sweep(data, device, sizes[s]);
    nnt_data_free(data);
    nnt_gpu_close(device);
    return 0;
}
