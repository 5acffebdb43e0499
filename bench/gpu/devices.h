/* What the benchmarks of a device share. Those of `make gpu-check` print Markdown, so as to need no Python. */
#ifndef DEVICES_H
#define DEVICES_H

#include "../problems.h"
#include "nntrain_gpu.h"

#include <math.h>
#include <string.h>

typedef struct trial {
    const nnt_data *data;
    const char *settings;
    nnt_device *device;
    int threads;

    size_t weights;
    char where[16];
} trial;

/* The median of up to nine epochs, or as many as take a second. The first only warms up, unless it took longer. */
static inline double epoch_seconds(trial *t) {
    nnt_error err = {0};
    double seconds[10];
    size_t count = 0;

    nnt_options *options = nnt_options_create(t->settings, &err);
    nnt_options_set(options, "validation", "0", &err);
    nnt_options_set(options, "epochs", "1000", &err);
    must(&err);
    nnt_options_for_train(options)->device = t->device;
    nnt_options_for_train(options)->threads = t->threads;
    nnt_trainer *trainer =
        nnt_trainer_create(t->data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    for (double spent = 0; count < 10 && (spent < 1 || (count == 1 && t->device)) && !err.status; count++) {
        const double start = now();
        if (nnt_trainer_run(trainer, 1, &err) != NNT_STOP_RUNNING) break;
        seconds[count] = now() - start;
        spent += count || !t->device ? seconds[count] : 0;
    }
    nnt_model *model = nnt_trainer_model(trainer, &err);
    must(&err);
    const nnt_report *report = nnt_model_describe(model)->report;
    if (!count) abort();
    t->weights = nnt_model_describe(model)->weights;
    (void)snprintf(t->where, sizeof t->where, "%s", report->device);
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    return count > 1 ? median(seconds + 1, count - 1) : seconds[0];
}

static inline double seconds_on(nnt_device *device, int threads, const nnt_data *data, const char *settings) {
    trial t = {.data = data, .settings = settings, .device = device, .threads = threads};
    return epoch_seconds(&t);
}

/* A cell of a table, which is empty for a time of 0. */
static inline void put_time(double seconds) {
    if (seconds <= 0) printf(" |");
    else if (seconds < 1e-3) printf(" %.3g us |", seconds * 1e6);
    else if (seconds < 1) printf(" %.3g ms |", seconds * 1e3);
    else printf(" %.3g s |", seconds);
    (void)fflush(stdout);
}

static inline void put_peer(double theirs, double ours) {
    put_time(theirs);
    if (theirs > 0) printf(" %.*fx |", theirs < 10 * ours ? 2 : 0, theirs / ours);
    else printf(" |");
}

static inline nnt_device *open_device(const char *id, nnt_gpu_info *found) {
    nnt_gpu_info infos[32];
    nnt_error err = {0};
    nnt_device *device = nnt_gpu_open(id, &err);
    must(&err);
    const size_t count = nnt_gpu_list(infos, 32);
    size_t i = 0;
    while (i + 1 < count && i < 31 && strncmp(infos[i].id, id, strlen(id)) != 0) i++;
    *found = infos[i];
    return device;
}

/* Opens the named device, and says what it is in a heading. */
static inline nnt_device *announce(const char *id, nnt_gpu_info *found) {
    nnt_device *device = open_device(id, found);
    printf("\n## %s: %s (%s)%s\n", found->id, found->name, found->platform,
           found->is_gpu ? "" : ", which is a CPU and not a GPU");
    return device;
}

/* The same, in a record. */
static inline nnt_device *record_device(const char *id) {
    nnt_gpu_info info;
    char words[600];
    nnt_device *device = open_device(id, &info);
    (void)snprintf(words, sizeof words, "%s%s", info.is_gpu ? info.name : "the CPU, through ",
                   info.is_gpu ? "" : info.platform);
    put_version("the device is", words);
    return device;
}

#endif
