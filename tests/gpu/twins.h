/* One net in the CPU engine and in a device's, and the devices and limits that the suites go through.
 *
 * NNTRAIN_DEVICES lists the devices, and NNTRAIN_CAPS the caps on a work-group, where 0 is none. NNTRAIN_TINY keeps
 * sizes small, for a simulator. */
#ifndef TWINS_H
#define TWINS_H

#include "gpu/gpu.h"
#include "support/engine_fixture.h"

#include <stdio.h>

#define FLOATS (sizeof(nnti_real) == sizeof(float))

static nnti_gpu_device *device;
static char setting[200];

static inline size_t sized(size_t usual, size_t tiny) { return getenv("NNTRAIN_TINY") ? tiny : usual; }

/* Under a cap the local memory is also the least that OpenCL promises. */
static inline void cap_device(const nnti_driver *whole, size_t cap) {
    nnti_driver *driver = device->driver;
    *driver = *whole;
    if (!cap) return;
    driver->widest = driver->usual = nnti_min(cap, whole->widest);
    driver->local_bytes = nnti_min(whole->local_bytes, 31 << 10);
}

static void there_is_a_device(void) { skip_for_tool("there is no CUDA or OpenCL device"); }

static inline void open_device(const char *name) {
    nnt_error err = {0};
    device = (nnti_gpu_device *)nnt_gpu_open(name, &err);
    if (device && nnti_gpu_attach(device, NULL, &err)) return;
    printf("FAIL %s: %s\n", name, err.message);
    exit(1);
}

/* Returns the exit status. */
static inline int on_every_device(void (*suite)(void), int capped) {
    const char *names = getenv("NNTRAIN_DEVICES"), *caps = getenv("NNTRAIN_CAPS");
    nnt_gpu_info infos[16];
    const size_t count = nnti_min(nnt_gpu_list(infos, 16), 16);
    int found = 0;
    for (size_t d = 0; d < count; d++) {
        if (names && !strstr(names, infos[d].id)) continue;
        open_device(infos[d].id);
        const nnti_driver whole = *device->driver;
        char *end = NULL;
        for (const char *at = !capped ? "0" : caps ? caps : "0 1 64 256"; *at; at = end) {
            const size_t cap = strtoul(at, &end, 10);
            (void)snprintf(setting, sizeof setting, "%.15s, cap %zu", infos[d].id, cap);
            cap_device(&whole, cap);
            suite();
        }
        nnt_device_free(&device->base);
        found = 1;
    }
    if (!found) RUN(there_is_a_device);
    return finish();
}

typedef struct twin_plan {
    rig_plan rig;
    size_t record; /* the rows of each, where they are time steps */
    size_t streams, window, warmup, linearised, stretch;
    const nnt_kalman_options *kalman;
    int fusing, form, team;
    int chunked; /* the data may not stay on the device */
} twin_plan;

typedef struct twins {
    twin_plan plan;
    rig cpu;
    nnti_engine *engine;
    nnti_state *states[2]; /* the CPU's, and the device's */
    nnt_error *err;
    size_t weights;
} twins;

static inline const nnti_engine_ops *ops_of(const twins *t, int side) { return t->states[side]->engine->ops; }

static inline void twins_open(twins *t, twin_plan plan) {
    const nnt_train_options options = {.work_items = plan.team};
    const nnti_workload workload = {.options = &options, .threads = 1};
    rig *r = &t->cpu;
    t->plan = plan;
    plan.rig.access = NNTI_AT_RANDOM;
    rig_open(r, plan.rig);
    if (plan.record) make_time_steps(r, plan.record);
    r->objective.streams = plan.streams;
    r->objective.window = nnti_max(plan.window, 1);
    r->objective.warmup = plan.warmup;
    r->objective.kalman = plan.kalman;
    r->objective.linearised = plan.linearised;
    r->objective.stretch = plan.stretch;
    rig_load(r);
    t->err = &r->err;
    t->weights = r->net.weight_count;
    t->states[0] = r->state;
    t->engine = nnti_gpu_engine(device, &workload, t->err);
    if (!CHECK_OK(t->err)) abort();
    nnti_gpu *gpu = (nnti_gpu *)t->engine;
    const double limit = gpu->budget.limit;
    gpu->settings.fusing = plan.fusing;
    gpu->form = plan.form;
    if (plan.chunked) gpu->budget.limit = 1;
    t->engine->ops->load(t->engine, &r->samples, NNTI_AT_RANDOM, t->err);
    gpu->budget.limit = limit;
    if (plan.chunked && CHECK(gpu->chunk)) gpu->chunk = (size_t)plan.chunked;
    t->states[1] = t->engine->ops->add(t->engine, &r->objective, t->err);
    if (!CHECK_OK(t->err)) abort();
    ops_of(t, 1)->write(t->states[1], NNTI_WEIGHTS, r->w, t->err);
}

static inline void twins_close(twins *t) {
    ops_of(t, 1)->remove(t->states[1]);
    t->engine->ops->close(t->engine);
    rig_close(&t->cpu);
}

/* The vectors differ by no more than `ulps` roundings of the first one's length, which is not zero. */
static inline int agree(const twins *t, const char *what, const double *want, const double *got, size_t count,
                        double ulps) {
    double length = 0, difference = 0;
    for (size_t i = 0; i < count; i++) {
        length += want[i] * want[i];
        difference += (got[i] - want[i]) * (got[i] - want[i]);
    }
    const double found = sqrt(difference / length) / (double)NNTI_EPSILON;
    if (!(found <= ulps))
        printf("%s, '%s', fusing %d, form %d, chunks of %d: %s is %g roundings off\n", setting, t->plan.rig.net,
               t->plan.fusing, t->plan.form, t->plan.chunked, what, found);
    return CHECK_OK(t->err) & CHECK(found <= ulps);
}

static inline void losses_agree(const twins *t, const nnti_loss losses[2], double ulps) {
    agree(t, "the loss", &losses[0].minimised, &losses[1].minimised, 1, ulps);
    agree(t, "the loss shown", &losses[0].shown, &losses[1].shown, 1, ulps);
}

/* Weights are compared by how far they have moved. The gradient of a masked weight does not matter. */
static inline void slots_agree(twins *t, nnti_slot slot, double ulps) {
    double *values[2] = {new_doubles(t->weights), new_doubles(t->weights)};
    for (int side = 0; side < 2; side++) {
        ops_of(t, side)->read(t->states[side], slot, values[side], t->err);
        for (size_t i = 0; i < t->weights; i++) {
            if (slot == NNTI_WEIGHTS) values[side][i] -= t->cpu.w[i];
            if (!t->cpu.net.mask || t->cpu.net.mask[i]) continue;
            if (slot == NNTI_WEIGHTS) CHECK(values[side][i] == 0);
            values[side][i] = 0;
        }
    }
    agree(t, slot == NNTI_WEIGHTS ? "the weights' change" : "the gradient", values[0], values[1], t->weights, ulps);
    free(values[0]);
    free(values[1]);
}

static inline size_t *shuffled_list(size_t count) {
    nnti_random random = nnti_random_stream(1, 2);
    size_t *list = calloc(count, sizeof *list);
    if (!list) abort();
    for (size_t i = 0; i < count; i++) list[i] = i;
    nnti_shuffle(&random, list, count);
    return list;
}

#endif
