/* The OpenCL paper's task, on CMATERdb's Bangla numerals: test accuracy on a device and on the CPU.
 * Usage: digits DEVICE FOLDER, where the folder holds training/ and testing/, each with images.npy and labels.npy. */
#include "devices.h"

static nnt_data *load(const char *folder, const char *part) {
    char images[1000], labels[1000];
    nnt_error err = {0};
    (void)snprintf(images, sizeof images, "%s/%s/images.npy", folder, part);
    (void)snprintf(labels, sizeof labels, "%s/%s/labels.npy", folder, part);
    nnt_data *data = nnt_data_load(images, &(nnt_load_options){.labels = labels}, &err);
    must(&err);
    return data;
}

static void put_accuracy(const nnt_data *data, const nnt_data *test, const char *settings, nnt_device *device) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(settings, &err);
    nnt_options_set(options, "hidden", "150,150,150", &err);
    nnt_options_set(options, "validation", "0", &err);
    must(&err);
    nnt_options_train(options)->device = device;
    nnt_model *model = nnt_fit(data, nnt_options_net(options), nnt_options_train(options), &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, test, &err);
    must(&err);
    printf(" %.1f%% |", 100 * score->accuracy);
    put_time(nnt_model_describe(model)->report->seconds);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_options_free(options);
}

/* The online rate was chosen on a fifth of the training images. */
int main(int argc, char **argv) {
    static const struct {
        const char *name, *settings;
        int target;
    } runs[] = {{"Adam, 30 epochs", "algorithm=adam epochs=30", 94},
                {"The paper's online rule, 10 epochs",
                 "algorithm=sgd batch=1 rate=0.01 momentum=0 activation=bipolar output-activation=bipolar loss=squared "
                 "epochs=10",
                 88}};
    nnt_gpu_info info;
    if (argc < 3) return 2;
    nnt_device *device = announce(argv[1], &info);
    nnt_data *data = load(argv[2], "training"), *test = load(argv[2], "testing");
    printf("\nBangla numerals, 3072-150-150-150-10.\n\n| Training | Target | Device | Time | CPU | Time |\n"
           "|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) {
        printf("| %s | %d%% |", runs[i].name, runs[i].target);
        put_accuracy(data, test, runs[i].settings, device);
        put_accuracy(data, test, runs[i].settings, NULL);
        printf("\n");
    }
    nnt_data_free(test);
    nnt_data_free(data);
    nnt_gpu_close(device);
    return 0;
}
