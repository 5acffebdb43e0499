/* Fashion-MNIST under Adam, on one thread. Usage: fashion FOLDER, which holds the four unzipped files. */
#include "fits.h"

enum { EPOCHS = 10 };

static nnt_data *load(const char *folder, const char *part, const nnt_model *model) {
    char images[1000], labels[1000];
    nnt_error err = {0};
    (void)snprintf(images, sizeof images, "%s/%s-images-idx3-ubyte", folder, part);
    (void)snprintf(labels, sizeof labels, "%s/%s-labels-idx1-ubyte", folder, part);
    nnt_data *data = nnt_data_load(images, &(nnt_load_options){.labels = labels, .model = model}, &err);
    must(&err);
    return data;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    const int epochs = full_or_quick(EPOCHS, 2);
    char settings[100];
    double seconds[EPOCHS];
    nnt_error err = {0};
    nnt_data *data = load(argv[1], "train", NULL);
    (void)snprintf(settings, sizeof settings, "algorithm=adam hidden=256,128 batch=128 validation=0 epochs=%d", epochs);
    nnt_trainer *trainer = start_trainer(data, settings, 1);
    for (int epoch = 0; epoch < epochs; epoch++) {
        const double start = now();
        nnt_trainer_run(trainer, 1, &err);
        seconds[epoch] = now() - start;
    }
    must(&err);
    nnt_model *model = model_of(trainer);
    nnt_data *test = load(argv[1], "t10k", model);

    begin_table("adam", "Fashion-MNIST, 784-256-128-10, Adam, batch 128");
    begin_row("An epoch");
    put_figures("nntrain", "s", seconds, (size_t)epochs);
    begin_row("Test accuracy after %d epochs", epochs);
    put_figure("nntrain", "%", 100 * score_of(model, test, 0).accuracy);
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    nnt_data_free(test);
    nnt_data_free(data);
    return 0;
}
