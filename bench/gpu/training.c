/* Training on a device, beside the CPU engine and PyTorch: `training DEVICE PEER-FILE PART...`, where the parts are
 * population, best, lm, ekf, descent and map, and core for LM's long runs on one core. The file is what peer.py
 * printed. Without arguments it lists the devices. */
#include "../grammar.h"
#include "devices.h"

static const char *peer_file;

/* 0 where the peer did not run. */
static double peer_seconds(const char *work) {
    FILE *file = fopen(peer_file, "r");
    char line[200];
    double seconds = 0;
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, work, strlen(work)) == 0 && line[strlen(work)] == '\t')
            seconds = strtod(line + strlen(work), NULL);
    if (file) (void)fclose(file);
    return seconds;
}

/* The CPU's epochs take longest, so a table gets no more of them once they have had a minute. */
static double cpu_seconds(double *spent, int threads, const nnt_data *data, const char *settings) {
    const double start = now(), seconds = *spent < 60 ? seconds_on(NULL, threads, data, settings) : 0;
    *spent += now() - start;
    return seconds;
}

static void race_lm(nnt_device *device, int on_a_core) {
    static const struct {
        size_t inputs;
        const char *hidden;
        size_t outputs;
        int on_a_core; /* each of the largest takes it a minute */
    } nets[] = {{31, "30", 1, 1},    {26, "30", 11, 1}, {50, "58", 1, 1},
                {10, "50,50", 1, 1}, {98, "100", 1, 1}, {8, "94,94", 1, 0}};
    double spent = 0;
    printf("\nA step of Levenberg-Marquardt on 100,000 rows. In float it is the step of 1.0.0. From 3,000 weights, the "
           "targets with --tf32 are 3x that, and 3x PyTorch with TF32.\n\n"
           "| Net | Weights | In float | PyTorch | Gain | One core | Gain | With TF32 | Over float | PyTorch | Gain |\n"
           "|---|---|---|---|---|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < sizeof nets / sizeof *nets; i++) {
        char name[64], settings[100];
        nnt_data *data = wavy_table(100000, nets[i].inputs, nets[i].outputs);
        (void)snprintf(name, sizeof name, "%zu-%s-%zu", nets[i].inputs, nets[i].hidden, nets[i].outputs);
        (void)snprintf(settings, sizeof settings, "algorithm=lm hidden=%s damping=100000 damping-up=2 damping-down=0.9",
                       nets[i].hidden);
        if (strchr(name, ',')) *strchr(name, ',') = '-';
        trial t = {.data = data, .settings = settings, .device = device};
        const double ours = epoch_seconds(&t);
        printf("| %s | %zu |", name, t.weights);
        put_time(ours);
        put_peer(peer_seconds(name), ours);
        put_peer(on_a_core && nets[i].on_a_core ? cpu_seconds(&spent, 1, data, settings) : 0, ours);
        (void)snprintf(settings + strlen(settings), sizeof settings - strlen(settings), " tf32=yes");
        (void)snprintf(name + strlen(name), sizeof name - strlen(name), ", TF32");
        const double reduced = epoch_seconds(&t);
        put_time(reduced);
        printf(" %.2fx |", ours / reduced);
        put_peer(peer_seconds(name), reduced);
        printf("\n");
        nnt_data_free(data);
    }
}

/* Returns the training error at the end, and gives the seconds after the trainer was made. */
static double whole_run(nnt_device *device, const nnt_data *data, const char *settings, double *seconds) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(settings, &err);
    must(&err);
    nnt_options_for_train(options)->device = device;
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    const double start = now();
    nnt_trainer_run(trainer, 0, &err);
    *seconds = now() - start;
    nnt_model *model = nnt_trainer_model(trainer, &err);
    must(&err);
    const double error = nnt_model_describe(model)->report->train->all.rmse;
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    return error;
}

static void compare_tf32_losses(nnt_device *device) {
    printf("\nWhole runs of 60 epochs on 100,000 rows. TF32 can become the default once its errors are the same.\n\n"
           "| Net | Error in float | Time | Error with TF32 | Time |\n|---|---|---|---|---|\n");
    for (int units = 20; units <= 50; units += 30) {
        nnt_data *data = wavy_table(100000, 10, 1);
        printf("| 10-%d-%d-1 |", units, units);
        for (int reduced = 0; reduced < 2; reduced++) {
            char settings[100];
            double seconds;
            (void)snprintf(settings, sizeof settings, "algorithm=lm hidden=%d,%d epochs=60 validation=0 tf32=%s", units,
                           units, reduced ? "yes" : "no");
            printf(" %.4g |", whole_run(device, data, settings, &seconds));
            put_time(seconds);
        }
        printf("\n");
        nnt_data_free(data);
    }
}

static void race_population(nnt_device *device) {
    nnt_data *data = wavy_table(1030, 8, 1);
    printf(
        "\n50 steps of Levenberg-Marquardt on nets of 8-20-1 and 1,030 rows; for 1,024 of them the targets are 5x and "
        "30x.\n\n"
        "| Nets | Ours | PyTorch | Gain | All cores | Gain | Our error over theirs |\n|---|---|---|---|---|---|---|\n");
    for (int nets = 16; nets <= 1024; nets *= 8) {
        char name[32], settings[100];
        double ours, again, theirs;
        (void)snprintf(name, sizeof name, "%d nets", nets);
        (void)snprintf(settings, sizeof settings, "algorithm=lm hidden=20 epochs=50 validation=0 members=%d" CLASSIC,
                       nets);
        whole_run(device, data, settings, &ours);
        const double ratio = whole_run(device, data, settings, &again) / whole_run(NULL, data, settings, &theirs);
        printf("| %d |", nets);
        put_time(ours = fmin(ours, again));
        put_peer(peer_seconds(name), ours);
        put_peer(theirs, ours);
        printf(" %.3f |\n", ratio);
    }
    nnt_data_free(data);
}

static void race_best_fit(nnt_device *device) {
    nnt_data *data = wavy_table(100000, 10, 1);
    double ours, theirs;
    printf("\nThe default fit with --effort best on 100,000 rows; the target is 5x.\n\n"
           "| Ours | All cores | Gain | Our error over theirs |\n|---|---|---|---|\n|");
    const double ratio = whole_run(device, data, "effort=best", &ours) / whole_run(NULL, data, "effort=best", &theirs);
    put_time(ours);
    put_peer(theirs, ours);
    printf(" %.3f |\n", ratio);
    nnt_data_free(data);
}

static void race_ekf(nnt_device *device, int on_cpu) {
    static const int grid[][3] = {{1, 16, 1},  {1, 16, 4},  {1, 16, 16}, {1, 16, 64}, {1, 64, 1},
                                  {1, 64, 4},  {1, 64, 16}, {1, 64, 64}, {24, 16, 1}, {24, 16, 2},
                                  {24, 16, 4}, {24, 16, 8}, {24, 32, 1}, {24, 32, 2}, {24, 32, 4}};
    enum { ROWS = 10000 };
    double entropy, spent = 0;
    nnt_data *data[2];
    data[0] = wavy_series(ROWS);
    data[1] = tell_story(ROWS, &entropy);
    printf("\nAn epoch of the Kalman filter on 10,000 steps of an Elman net; the targets are 3x PyTorch, and 1 s for "
           "1-64-1 with one stream.\n\n"
           "| Net, streams | Weights | Ours | PyTorch | Gain | All cores | Gain |\n|---|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < sizeof grid / sizeof *grid; i++) {
        char name[64], settings[100];
        (void)snprintf(name, sizeof name, "%d-%d-%d, %d", grid[i][0], grid[i][1], grid[i][0], grid[i][2]);
        (void)snprintf(settings, sizeof settings, "net=elman algorithm=ekf window=10 hidden=%d streams=%d", grid[i][1],
                       grid[i][2]);
        trial t = {.data = data[grid[i][0] > 1], .settings = settings, .device = device};
        const double ours = epoch_seconds(&t);
        printf("| %s | %zu |", name, t.weights);
        put_time(ours);
        put_peer(peer_seconds(name), ours);
        put_peer(on_cpu ? cpu_seconds(&spent, 0, t.data, settings) : 0, ours);
        printf("\n");
    }
    nnt_data_free(data[0]);
    nnt_data_free(data[1]);
}

static void race_descent(nnt_device *device) {
    static const struct {
        const char *name, *settings;
        size_t rows, inputs, outputs;
    } runs[] = {
        {"Batch, 5-10-1, 794 rows", "algorithm=batch hidden=10", 794, 5, 1},
        {"Rprop, 5-10-1, 1,000,000 rows", "algorithm=rprop hidden=10", 1000000, 5, 1},
        {"Rprop, 60-60-1, 100,000 rows", "algorithm=rprop hidden=60", 100000, 60, 1},
        {"Rprop, 100-256-256-1, 100,000 rows", "algorithm=rprop hidden=256,256", 100000, 100, 1},
        {"Adam 32, 8-64-64-1, 4,000 rows", "algorithm=adam batch=32 hidden=64,64", 4000, 8, 1},
        {"The same, 8 members", "algorithm=adam batch=32 hidden=64,64 members=8", 4000, 8, 1},
        {"Adam 128, 784-256-128-10, 20,000 rows", "algorithm=adam batch=128 hidden=256,128", 20000, 784, 10},
        {"Adam 1024, 784-1024-1024-10, 20,000 rows", "algorithm=adam batch=1024 hidden=1024,1024", 20000, 784, 10},
        {"LM, 8-20-1, 5,000 rows", "algorithm=lm hidden=20" CLASSIC, 5000, 8, 1},
        {"The same, 8 members", "algorithm=lm hidden=20 members=8" CLASSIC, 5000, 8, 1},
        {"LM in dual form, 200-100-1, 2,000 rows", "algorithm=lm hidden=100" CLASSIC, 2000, 200, 1},
        {"LM, NARX of 10 units, 5,000 steps", "algorithm=lm net=narx", 5000, 1, 1},
        {"LM, 8 states and 16 units, 100,000 steps", "algorithm=lm net=state-space states=8 hidden=16", 100000, 1, 1},
        {"Adam, Elman 1-64-1, 64 streams, 50,000 steps", "algorithm=adam net=elman hidden=64 streams=64", 50000, 1, 1}};
    printf("\nOther epochs.\n\n| Work | Ours | All cores | Gain |\n|---|---|---|---|\n");
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) {
        nnt_data *data = wavy_table(runs[i].rows, runs[i].inputs, runs[i].outputs);
        const double ours = seconds_on(device, 0, data, runs[i].settings);
        printf("| %s |", runs[i].name);
        put_time(ours);
        put_peer(seconds_on(NULL, 0, data, runs[i].settings), ours);
        printf("\n");
        nnt_data_free(data);
    }
}

/* Writes a cell, and returns how many times slower the choice of `auto` is than the better one. */
static double put_choice(nnt_device *device, nnt_device *automatic, size_t rows, const int net[3]) {
    char settings[100];
    (void)snprintf(settings, sizeof settings, "algorithm=lm hidden=%d members=%d" CLASSIC, net[1], net[2]);
    nnt_data *data = wavy_table(rows, (size_t)net[0], 1);
    trial t = {.data = data, .settings = settings, .device = automatic};
    const double ours = seconds_on(device, 0, data, settings), theirs = seconds_on(NULL, 0, data, settings);
    epoch_seconds(&t);
    const int on_device = strcmp(t.where, "cpu") != 0;
    printf(" %.3g / %.3g ms%s |", 1e3 * ours, 1e3 * theirs, on_device ? "*" : "");
    nnt_data_free(data);
    return (on_device ? ours : theirs) / fmin(ours, theirs);
}

/* The largest job comes first, which starts the automatic device. */
static void draw_map(nnt_device *device) {
    static const int nets[][3] = {{50, 58, 1}, {31, 30, 1},  {13, 20, 1}, {8, 10, 1},
                                  {4, 5, 1},   {13, 20, 16}, {4, 5, 16},  {8, 10, 128}};
    nnt_error err = {0};
    nnt_device *automatic = nnt_gpu_open("auto", &err);
    double worst = 1;
    must(&err);
    printf("\nA step of Levenberg-Marquardt: the device's time, and that of all cores. A star marks where `auto` takes "
           "a GPU that has started.\n\n"
           "| Nets, weights | 100,000 rows | 10,000 | 1,000 | 100 |\n|---|---|---|---|---|\n");
    for (size_t i = 0; i < sizeof nets / sizeof *nets; i++) {
        printf("| %d, %d |", nets[i][2], nets[i][1] * (nets[i][0] + 2) + 1);
        for (size_t rows = 100000; rows >= 100; rows /= 10)
            worst = fmax(worst, put_choice(device, automatic, rows, nets[i]));
        printf("\n");
    }
    printf("\nAt worst `auto` takes %.2f times as long as the better choice; the target is 1.3.\n", worst);
    nnt_device_free(automatic);
}

static int asked(const char *part, int argc, char **argv) {
    for (int i = 3; i < argc; i++)
        if (strcmp(argv[i], part) == 0) return 1;
    return 0;
}

static int list_devices(void) {
    nnt_gpu_info infos[32];
    const size_t count = nnt_gpu_list(infos, 32);
    for (size_t i = 0; i < count && i < 32; i++) printf("%s %s\n", infos[i].id, infos[i].is_gpu ? "gpu" : "cpu");
    return 0;
}

int main(int argc, char **argv) {
    nnt_gpu_info info;
    if (argc < 3) return list_devices();
    const double start = now();
    nnt_device *device = announce(argv[1], &info);
    nnt_data *data = wavy_table(100, 2, 1);
    seconds_on(device, 0, data, "algorithm=lm hidden=3");
    printf("\nStarting the device and building the kernels of Levenberg-Marquardt took %.1f s.\n", now() - start);
    nnt_data_free(data);
    peer_file = argv[2];
    if (asked("population", argc, argv)) race_population(device);
    if (asked("best", argc, argv)) race_best_fit(device);
    if (asked("lm", argc, argv)) race_lm(device, asked("core", argc, argv));
    if (asked("lm", argc, argv)) compare_tf32_losses(device);
    if (asked("ekf", argc, argv)) race_ekf(device, asked("core", argc, argv));
    if (asked("descent", argc, argv)) race_descent(device);
    if (asked("map", argc, argv)) draw_map(device);
    nnt_device_free(device);
    return 0;
}
