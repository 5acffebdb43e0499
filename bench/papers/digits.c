/* The OpenCL paper's task, on CMATERdb's Bangla numerals: test accuracy on a device and on the CPU.
 * Usage: digits DEVICE FOLDER, where the folder holds training/ and testing/, each with images.npy and labels.npy. */
#include "../fits.h"
#include "../gpu/devices.h"

/* The rate was chosen on a fifth of the training images. */
#define PAPERS_RULE                                                                                                    \
    "algorithm=sgd batch=1 rate=0.01 momentum=0 activation=bipolar output-activation=bipolar loss=squared"

enum { SEEDS = 3 };

static nnt_data *load(const char *folder, const char *part) {
    char images[1000], labels[1000];
    nnt_error err = {0};
    (void)snprintf(images, sizeof images, "%s/%s/images.npy", folder, part);
    (void)snprintf(labels, sizeof labels, "%s/%s/labels.npy", folder, part);
    nnt_data *data = nnt_data_load(images, &(nnt_load_options){.labels = labels}, &err);
    must(&err);
    return data;
}

typedef struct images {
    nnt_data *train, *test;
} images;

static void put_accuracy(const char *column, nnt_device *device, images set, const char *rule, int units, int epochs,
                         size_t seeds) {
    char settings[300];
    double accuracies[SEEDS];
    (void)snprintf(settings, sizeof settings, "%s hidden=%d,%d,%d epochs=%d validation=0", rule, units, units, units,
                   epochs);
    for (size_t seed = 0; seed < seeds; seed++) {
        nnt_model *model = fit(device, set.train, settings, seed, 0);
        accuracies[seed] = 100 * score_of(model, set.test, 0).accuracy;
        nnt_model_free(model);
    }
    put_figures(column, "%", accuracies, seeds);
}

/* The paper's Table 2, on as many images as it had. They lie in order of class, so even steps keep the balance. */
static void by_width(nnt_device *device, images all) {
    enum { IMAGES = 1800 };
    static const struct {
        int units, opencl[2], c[2]; /* the average and the most, in percent */
        int on_device;
    } paper[] = {{10, {31, 75}, {31, 74}, 1},  {20, {51, 83}, {49, 84}, 0},  {30, {55, 85}, {57, 84}, 0},
                 {40, {59, 86}, {60, 85}, 0},  {50, {62, 86}, {61, 85}, 1},  {75, {63, 87}, {64, 86}, 0},
                 {100, {65, 88}, {64, 87}, 0}, {150, {66, 87}, {65, 87}, 1}, {200, {64, 88}, {64, 87}, 0},
                 {250, {61, 87}, {62, 87}, 0}, {300, {56, 86}, {61, 86}, 0}};
    const int epochs = full_or_quick(10, 1);
    size_t rows[IMAGES];
    nnt_error err = {0};
    for (size_t r = 0; r < IMAGES; r++) rows[r] = r * nnt_data_describe(all.train)->rows / IMAGES;
    const images some = {nnt_data_subset(all.train, rows, IMAGES, &err), all.test};
    must(&err);
    begin_table("width", "Units");
    for (size_t i = 0; i < sizeof paper / sizeof *paper; i += (size_t)full_or_quick(1, 8)) {
        char words[40];
        begin_row("%d", paper[i].units);
        (void)snprintf(words, sizeof words, "%d%% / %d%%", paper[i].opencl[0], paper[i].opencl[1]);
        put_text("Paper: OpenCL, average / best", words);
        (void)snprintf(words, sizeof words, "%d%% / %d%%", paper[i].c[0], paper[i].c[1]);
        put_text("Paper: C", words);
        put_accuracy("CPU engine, three seeds", NULL, some, PAPERS_RULE, paper[i].units, epochs, SEEDS);
        if (paper[i].on_device) put_accuracy("Device, one seed", device, some, PAPERS_RULE, paper[i].units, epochs, 1);
    }
    nnt_data_free(some.train);
}

static void on_all_images(nnt_device *device, images all) {
    begin_table("all", "150 units, 5000 images, one seed");
    begin_row("Adam's defaults, 30 epochs");
    put_accuracy("CPU engine", NULL, all, "algorithm=adam", 150, 30, 1);
    put_accuracy("Device", device, all, "algorithm=adam", 150, 30, 1);
    begin_row("The paper's rule, 10 epochs");
    put_accuracy("CPU engine", NULL, all, PAPERS_RULE, 150, 10, 1);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    nnt_device *device = record_device(argv[1]);
    const images all = {load(argv[2], "training"), load(argv[2], "testing")};
    by_width(device, all);
    if (full_or_quick(1, 0)) on_all_images(device, all);
    nnt_data_free(all.test);
    nnt_data_free(all.train);
    nnt_device_free(device);
    return 0;
}
