/* The LM paper's runs, on generated classes of its sizes: the CPU engine beside a device. Usage: lm DEVICE */
#include "../fits.h"
#include "../gpu/devices.h"

#define PAPERS "algorithm=lm activation=logistic output-activation=logistic loss=squared" CLASSIC

enum { INPUTS = 26, CLASSES = 11, ROWS = 2562, TEST_ROWS = 5000, SEEDS = 3 };

/* Each class is three overlapping clouds, so that no line separates them and no net is perfect. */
static nnt_data *make_classes(size_t rows) {
    enum { CLOUDS = 3 * CLASSES };
    double centres[CLOUDS][INPUTS], *x = allocate(rows * INPUTS, sizeof *x), *y = allocate(rows, sizeof *y);
    nnt_error err = {0};
    for (size_t c = 0; c < CLOUDS; c++)
        for (size_t i = 0; i < INPUTS; i++) centres[c][i] = draw();
    for (size_t r = 0; r < rows; r++) {
        const size_t cloud = (size_t)((draw() + 1) / 2 * CLOUDS);
        for (size_t i = 0; i < INPUTS; i++) x[r * INPUTS + i] = centres[cloud][i] + 0.9 * (draw() + draw());
        y[r] = (double)(cloud % CLASSES);
    }
    nnt_data *data = nnt_data_create(rows, x, INPUTS, y, 1, NULL, NNT_TASK_CLASSIFY, &err);
    must(&err);
    free(x);
    free(y);
    return data;
}

/* A step's mean time, for each of three seeds. The first step builds a device's kernels, and is not timed. */
static void put_step(const char *column, nnt_device *device, const nnt_data *data, const char *form, int units,
                     int steps) {
    const size_t seeds = (size_t)full_or_quick(SEEDS, 1);
    char settings[200];
    double seconds[SEEDS];
    for (size_t seed = 0; seed < seeds; seed++) {
        (void)snprintf(settings, sizeof settings, PAPERS " validation=0 %s hidden=%d seed=%zu", form, units, seed);
        nnt_trainer *trainer = start_trainer_on(device, data, settings, 0);
        run_epochs(trainer, 1);
        const double start = now();
        run_epochs(trainer, steps);
        seconds[seed] = (now() - start) / steps;
        nnt_trainer_free(trainer);
    }
    put_figures(column, "s", seconds, seeds);
}

/* The paper's Figure 4. */
static void small_net(nnt_device *device) {
    static const int widths[] = {2, 5, 10, 20};
    nnt_data *data = wavy_table(107, 4, 1);
    begin_table("small", "A step on 107 rows");
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        begin_row("4-%d-1", widths[i]);
        put_text("Paper's winner", "CPU");
        put_step("CPU engine", NULL, data, "", widths[i], 10);
        put_step("Device", device, data, "", widths[i], 10);
        put_ratio("Device's time over it", "Device", "CPU engine");
    }
    nnt_data_free(data);
}

/* The paper's two semi-batches, and then what it could not run. */
static const struct {
    const char *name, *settings;
} forms[] = {{"11 nets, batch 512", "bank=1 batch=512"},
             {"11 nets, batch 1024", "bank=1 batch=1024"},
             {"11 nets, all rows", "bank=1"},
             {"one net of 11 outputs, all rows", ""}};
enum { FORMS = sizeof forms / sizeof *forms, PAPERS_FORMS = 2 };

/* Its Figure 5. */
static void bank(nnt_device *device, const nnt_data *data) {
    static const int widths[] = {5, 10, 20};
    begin_table("bank", "A step on 2562 rows of 26 inputs");
    for (int i = 0; i < full_or_quick(3, 1); i++) {
        for (int f = 0; f < FORMS; f++) {
            begin_row("%d units, %s", widths[i], forms[f].name);
            put_text("Paper's winner", f < PAPERS_FORMS ? "GPU" : "");
            put_step("CPU engine", NULL, data, forms[f].settings, widths[i], 3);
            put_step("Device", device, data, forms[f].settings, widths[i], 3);
            put_ratio("Device's time over it", "Device", "CPU engine");
        }
    }
}

/* Whole fits, which stop on held-out training rows, as the paper's did. */
static void whole_fits(const nnt_data *data, const nnt_data *test) {
    const size_t seeds = (size_t)full_or_quick(SEEDS, 1);
    begin_table("fits", "A whole fit");
    for (int f = 0; f < FORMS; f++) {
        char settings[200];
        double accuracies[SEEDS], seconds[SEEDS];
        (void)snprintf(settings, sizeof settings, PAPERS " hidden=10 %s", forms[f].settings);
        for (size_t seed = 0; seed < seeds; seed++) {
            nnt_model *model = fit(NULL, data, settings, seed, 0);
            accuracies[seed] = 100 * score_of(model, test, 0).accuracy;
            seconds[seed] = seconds_of(model);
            nnt_model_free(model);
        }
        begin_row("10 units, %s", forms[f].name);
        put_figures("Test accuracy", "%", accuracies, seeds);
        put_figures("CPU engine", "s", seconds, seeds);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    nnt_device *device = record_device(argv[1]);
    nnt_data *all = make_classes(ROWS + TEST_ROWS), *train = some_rows(all, 0, ROWS),
             *test = some_rows(all, ROWS, ROWS + TEST_ROWS);
    small_net(device);
    bank(device, train);
    whole_fits(train, test);
    nnt_data_free(test);
    nnt_data_free(train);
    nnt_data_free(all);
    nnt_device_free(device);
    return 0;
}
