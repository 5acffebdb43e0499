/* The tuner. It repeats a small piece of the run's own work under each setting, and keeps the fastest of those whose
 * result is that of the default. Then it puts the weights and moments back. */
#include "gpu/gpu.h"

enum { NNTI_MOST_TRIALS = 24 };

typedef struct nnti_trial {
    nnti_gpu_settings settings;
    size_t tilings[2];
} nnti_trial;

/* The first is the default. */
static size_t nnti_list_trials(const nnti_probe *probe, nnti_trial *trials) {
    const nnti_gpu *gpu = probe->state->gpu;
    const nnti_driver *driver = gpu->budget.driver;
    const int online = probe->rule && probe->batch == 1 && probe->rule->method == NNTI_DESCENT;
    const nnti_trial usual = {gpu->settings, {gpu->budget.tilings[0], gpu->budget.tilings[1]}};
    size_t count = 0;
    for (size_t i = 0; i < NNTI_MOST_TRIALS; i++) trials[i] = usual;
    if (online && usual.settings.team) return 1;
    trials[++count].settings.fusing = 1;
    trials[++count].settings.fusing = NNT_OFF;
    for (size_t team = 1; online && team <= driver->widest; team *= driver->info.is_gpu ? 2 : 8) {
        if (driver->info.is_gpu && team < 16) continue;
        trials[++count].settings.fusing = NNT_OFF;
        trials[count].settings.team = (int)team;
    }
    for (size_t i = 0; !online && !driver->ops->product && i + 1 < NNTI_TILINGS; i++) {
        if (!nnti_tiling_fits(driver, i, driver->info.doubles) || (i == usual.tilings[0] && i == usual.tilings[1]))
            continue;
        trials[++count].settings.fusing = NNT_OFF;
        trials[count].tilings[0] = trials[count].tilings[1] = i;
    }
    return count + 1;
}

/* The weights, and the rule's two moments. */
static void nnti_move_slots(const nnti_gpu_state *state, nnti_gpu_buffer *kept, int back) {
    static const nnti_slot slots[] = {NNTI_WEIGHTS, NNTI_MOMENT, NNTI_SQUARES};
    nnti_gpu_worker *worker = state->worker;
    for (size_t i = 0; i < NNTI_COUNT(slots); i++) {
        void *slot = nnti_buffer_of(state, slots[i]);
        nnti_worker_reserve(worker, &kept[i], state->buffers[slots[i]].size, 1, "the tuner's copy of the weights");
        worker->ops->copy(worker->queue, back ? slot : kept[i].handle, back ? kept[i].handle : slot, kept[i].size,
                          worker->err);
    }
}

static void nnti_adopt_trial(const nnti_gpu_state *state, const nnti_trial *trial, int precise) {
    state->gpu->tuned = trial->settings;
    state->gpu->tuned_weights = state->call.net.weights;
    memcpy(state->gpu->budget.tilings, trial->tilings, sizeof trial->tilings);
    for (int p = 0; p <= precise; p++) nnti_algebra_need(state->worker, 0, p);
}

static double nnti_time_probe(const nnti_probe *probe, size_t count, nnti_gpu_buffer *kept) {
    nnti_rows rows = probe->rows;
    const size_t before_gap = rows.span.gap_begin - rows.span.begin;
    rows.span = before_gap ? nnti_span_of(rows.span.begin, rows.span.begin + nnti_min(count, before_gap))
                           : nnti_span_of(rows.span.gap_end, rows.span.gap_end + count);
    nnti_move_slots(probe->state, kept, 1);
    const double start = nnti_seconds();
    if (probe->rule) nnti_gpu_steps(probe->state, rows, probe->batch, probe->rule, 1);
    else nnti_gpu_sweep(probe->state, rows, NNTI_FIND_GRADIENT);
    return nnti_seconds() - start;
}

/* The three vectors are where the work began, and where the default and this trial took it. */
static int nnti_trial_agrees(const double *vectors, size_t n) {
    double change = 0, difference = 0, size = 0;
    for (size_t i = 0; i < n; i++) {
        size += vectors[i] * vectors[i];
        change += pow(vectors[n + i] - vectors[i], 2);
        difference += pow(vectors[2 * n + i] - vectors[n + i], 2);
    }
    return nnti_is_finite(difference) && difference <= 1e-4 * change + 1e-12 * size;
}

static void nnti_describe_trial(nnti_gpu *gpu, const nnti_trial *trial, size_t count, size_t rejected, double seconds) {
    const nnti_tiling t = nnti_tiling_at(nnti_budget_tiling(&gpu->budget, 0, 0));
    char choice[64], text[200];
    if (trial->settings.team) nnti_format(choice, sizeof choice, "--work-items %d", trial->settings.team);
    else if (trial->settings.fusing > 0) nnti_format(choice, sizeof choice, "fused layers");
    else if (!trial->settings.fusing) nnti_format(choice, sizeof choice, "the default");
    else if (gpu->budget.driver->ops->product) nnti_format(choice, sizeof choice, "a launch for each layer");
    else
        nnti_format(choice, sizeof choice, "tiles of %d by %d in cells of %d by %d", t.m, t.n, t.cell_m,
                    t.cell_n * t.lanes);
    nnti_format(text, sizeof text,
                "the tuner chose %s among %zu settings in %.2g s, and rejected %zu for their results", choice, count,
                seconds, rejected);
    nnti_gpu_note(&gpu->base, text);
}

/* A short probe warms a setting up and shows its result, before rounding has had time to grow. One that is then far
 * behind is not timed at length, which is for up to 30 ms or a hundred steps. */
NNTI_FN void nnti_gpu_tune(nnti_probe probe) {
    nnti_gpu_state *state = probe.state;
    nnti_gpu_worker *worker = state->worker;
    const size_t n = (size_t)state->call.net.weights, all = nnti_span_count(probe.rows.span);
    if (!state->gpu->untuned || !all) return;
    const size_t few = nnti_min(all, probe.rule ? 3 * probe.batch : state->tile);
    size_t many = few;
    const double start = nnti_seconds();
    nnti_trial trials[NNTI_MOST_TRIALS];
    nnti_gpu_buffer kept[3] = {{NULL, 0}, {NULL, 0}, {NULL, 0}};
    double *vectors = NNTI_NEW(double, 3 * n, worker->err), shortest = DBL_MAX, shortest_few = DBL_MAX;
    size_t count = nnti_list_trials(&probe, trials), best = 0, rejected = 0;
    void *result = nnti_buffer_of(state, probe.rule ? NNTI_WEIGHTS : NNTI_GRADIENT);
    state->gpu->untuned = 0;
    if (!vectors) return;
    nnti_move_slots(state, kept, 0);
    if (probe.rule) nnti_worker_get(worker, result, 0, vectors, n, sizeof(nnti_real));
    for (size_t i = 0; i < count && !worker->err->status; i++) {
        nnti_adopt_trial(state, &trials[i], 0);
        nnti_time_probe(&probe, few, kept);
        nnti_worker_get(worker, result, 0, vectors + (i ? 2 * n : n), n, sizeof(nnti_real));
        const int agrees = !i || nnti_trial_agrees(vectors, n);
        const double brief = agrees ? nnti_time_probe(&probe, few, kept) : DBL_MAX;
        rejected += !agrees;
        if (!i && probe.rule) many = nnti_min(all, few * (size_t)nnti_clamp(0.03 / fmax(brief, 1e-9), 1, 33));
        if (brief / 2 > (shortest_few = fmin(shortest_few, brief))) continue;
        const double seconds = fmin(nnti_time_probe(&probe, many, kept), nnti_time_probe(&probe, many, kept));
        if (seconds > 0.98 * shortest) continue;
        shortest = seconds;
        best = i;
    }
    nnti_adopt_trial(state, &trials[best],
                     nnti_total_size(worker) > sizeof(nnti_real) &&
                         state->gpu->budget.device->programs[NNTI_SYSTEM][1]);
    nnti_move_slots(state, kept, 1);
    for (size_t i = 0; i < NNTI_COUNT(kept); i++) nnti_budget_release(worker->budget, &kept[i]);
    nnti_free(vectors);
    nnti_describe_trial(state->gpu, &trials[best], count, rejected, nnti_seconds() - start);
}
