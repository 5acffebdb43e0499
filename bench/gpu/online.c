/* The OpenCL paper's sweep: online backpropagation on 5381 inputs, by work-items per neuron. `online DEVICE`. */
#include "devices.h"

#ifdef WITH_FANN
#include <floatfann.h>
#endif

enum { INPUTS = 5381, OUTPUTS = 10, ROWS = 500 };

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

static trial online_trial(const nnt_data *data, nnt_device *device, unsigned units, const char *more, double *seconds) {
    char settings[256];
    (void)snprintf(settings, sizeof settings,
                   "algorithm=sgd batch=1 rate=0.01 activation=logistic output-activation=logistic scale=none "
                   "init-range=-0.1,0.1 hidden=%u,%u,%u %s",
                   units, units, units, more);
    trial t = {.data = data, .settings = settings, .device = device, .threads = 1};
    *seconds = epoch_seconds(&t);
    t.settings = NULL;
    put_time(*seconds / ROWS);
    return t;
}

int main(int argc, char **argv) {
    static const unsigned sizes[] = {10, 50, 150, 300};
    static const int teams[] = {1, 8, 64, 256, 1024};
    nnt_gpu_info info;
    if (argc < 2) return 2;
    nnt_device *device = announce(argv[1], &info);
    nnt_data *data = wavy_table(ROWS, INPUTS, OUTPUTS);
    printf(
        "\nOne pattern of online backpropagation on 5381 inputs and three hidden layers, by work-items per neuron.\n\n"
        "| Units | 1 | 8 | 64 | 256 | 1024 | Default | Tuned | Over the best fixed | Tuning | One core | FANN |\n"
        "|---|---|---|---|---|---|---|---|---|---|---|---|\n");
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        double seconds, best = HUGE_VAL;
        printf("| %u |", sizes[s]);
        for (size_t t = 0; t < sizeof teams / sizeof *teams; t++) {
            char more[32];
            (void)snprintf(more, sizeof more, "work-items=%d", teams[t]);
            online_trial(data, device, sizes[s], more, &seconds);
            best = fmin(best, seconds);
        }
        const trial plain = online_trial(data, device, sizes[s], "", &seconds);
        const trial tuned = online_trial(data, device, sizes[s], "tune=yes", &seconds);
        printf(" %.2f |", seconds / best);
        put_time(tuned.setup - plain.setup);
        online_trial(data, NULL, sizes[s], "", &seconds);
        put_time(fann_seconds(sizes[s]) / ROWS);
        printf("\n");
    }
    nnt_data_free(data);
    nnt_gpu_close(device);
    return 0;
}
