/* The device engine: its table, and the nets that it holds. */
#include "gpu/gpu.h"

static void nnti_gpu_shut(nnti_engine *engine) {
    nnti_gpu *gpu = (nnti_gpu *)engine;
    nnti_pool_free(gpu->pool);
    for (size_t i = 0; i < NNTI_MOST_WORKERS; i++) nnti_worker_close(&gpu->workers[i]);
    nnti_budget_release(&gpu->budget, &gpu->store);
    nnti_free(gpu);
}

static void nnti_gpu_remove(nnti_state *base) {
    nnti_gpu_state *state = (nnti_gpu_state *)base;
    for (size_t i = 0; i < NNTI_NET_BUFFERS; i++) nnti_budget_release(&state->gpu->budget, &state->buffers[i]);

    nnti_free(state->table);
    nnti_free(state->stretches);
    nnti_free(state);
}

static void nnti_gpu_furnish(nnti_gpu_state *state) {
    const nnti_objective *objective = &state->objective;
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_lay_out(state, state->gpu->samples->bindings[0].encoding);
    if (worker->err->status) return;
    for (int slot = 0; slot < (objective->linearised ? NNTI_ALL_SLOTS : NNTI_SLOTS); slot++)
        nnti_worker_reserve_zeros(worker, &state->buffers[slot], objective->net->weight_count,
                                  nnti_slot_size(worker, (nnti_slot)slot), "the weights");
    nnti_worker_reserve_zeros(worker, &state->buffers[NNTI_CONTROL], 1, sizeof(nnti_gpu_control), "the net");
    if (objective->linearised) nnti_gpu_system_open(state);
    nnti_worker_reserve_zeros(
        worker, &worker->buffers[NNTI_TALLIES],
        nnti_max(16 * nnti_units(worker), nnti_mul(nnti_most_streams(state), (size_t)state->call.net.outputs)),
        sizeof(nnti_gpu_loss), "the --streams");
    nnti_gpu_rows_open(state);
    nnti_worker_need(worker, NNTI_PASSES, 0);
    if (!objective->net->max_delay) nnti_gpu_descent_open(state);
    if (objective->net->max_delay || objective->kalman) nnti_gpu_streams_open(state);
    if (objective->kalman) nnti_gpu_filter_open(state);
    nnti_worker_phase(worker, NNTI_UNTIMED);
}

/* Nets go round the workers. Each has its own scratch buffers, so a new one opens only while memory is ample. */
static nnti_gpu_worker *nnti_next_worker(nnti_gpu *gpu, nnt_error *err) {
    nnti_gpu_worker *worker = &gpu->workers[gpu->added % gpu->worker_count];
    if (!worker->queue && gpu->budget.used - (double)gpu->store.size > gpu->budget.limit / 5) {
        gpu->worker_count = gpu->added;
        worker = gpu->workers;
    }
    if (!worker->queue) nnti_worker_open(worker, &gpu->budget, err);
    gpu->added += !err->status;
    worker->err = err;
    worker->precise = 0;
    return worker;
}

static nnti_state *nnti_gpu_try_to_add(nnti_engine *engine, const nnti_objective *objective, nnt_error *err) {
    nnti_gpu *gpu = (nnti_gpu *)engine;
    nnti_gpu_state *state = NNTI_NEW(nnti_gpu_state, 1, err);
    if (!state) return NULL;
    state->base.engine = engine;
    state->gpu = gpu;
    state->objective = *objective;
    state->worker = nnti_next_worker(gpu, err);
    if (!err->status) nnti_gpu_furnish(state);
    if (!err->status) return &state->base;
    nnti_gpu_remove(&state->base);
    return NULL;
}

/* The data make way for a first net that does not fit beside them. */
static nnti_state *nnti_gpu_add(nnti_engine *engine, const nnti_objective *objective, nnt_error *err) {
    nnti_gpu *gpu = (nnti_gpu *)engine;
    if (err->status) return NULL;
    const int may_evict = !gpu->added && (double)gpu->store.size > gpu->budget.limit / 16;
    nnti_state *state = nnti_gpu_try_to_add(engine, objective, err);
    if (!may_evict || err->status != NNT_ERROR_MEMORY) return state;
    err->status = NNT_OK;
    *err->message = 0;
    gpu->added = 0;
    nnti_gpu_use_chunks(gpu);
    return nnti_gpu_try_to_add(engine, objective, err);
}

typedef struct nnti_gpu_jobs {
    const nnti_gpu *gpu;
    nnti_state *const *states;
    size_t count;
    nnti_job job;
    void *context;
} nnti_gpu_jobs;

static void nnti_gpu_take_jobs(void *context, size_t part, size_t parts) {
    const nnti_gpu_jobs *jobs = (const nnti_gpu_jobs *)context;
    for (size_t i = 0; i < jobs->count; i++)
        if ((size_t)(((nnti_gpu_state *)jobs->states[i])->worker - jobs->gpu->workers) % parts == part)
            jobs->job(jobs->context, i);
}

/* A thread feeds each worker. The tuner needs the device to itself. */
static void nnti_gpu_each(nnti_engine *engine, nnti_state *const *states, size_t count, nnti_job job, void *context) {
    nnti_gpu *gpu = (nnti_gpu *)engine;
    nnti_gpu_jobs jobs = {gpu, states, count, job, context};
    gpu->side_by_side = count > 1 && !gpu->untuned;
    nnti_pool_run(gpu->pool, gpu->side_by_side ? nnti_min(gpu->added, gpu->worker_count) : 1, nnti_gpu_take_jobs,
                  &jobs);
    if (gpu->untuned) nnti_gpu_note(engine, "the tuner has no settings for this algorithm and net");
    gpu->side_by_side = gpu->untuned = 0;
}

static void nnti_gpu_write(nnti_state *base, nnti_slot slot, const double *values, nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_worker_put(state->worker, nnti_buffer_of(state, slot), values, state->objective.net->weight_count,
                    nnti_slot_size(state->worker, slot));
    nnti_worker_phase(state->worker, NNTI_UNTIMED);
}

static void nnti_gpu_report_seconds(nnti_gpu *gpu, nnt_error *err) {
    double seconds[NNTI_REPLAY] = {0, 0, 0, 0, 0};
    for (nnti_gpu_worker *worker = gpu->workers; worker < gpu->workers + NNTI_MOST_WORKERS && worker->queue; worker++) {
        worker->err = err;
        nnti_worker_synchronise(worker);
        for (size_t phase = 0; phase < NNTI_REPLAY; phase++) seconds[phase] += worker->seconds[phase];
    }
    gpu->base.report.forward = seconds[NNTI_FORWARD];
    gpu->base.report.backward = seconds[NNTI_BACKWARD];
    gpu->base.report.update = seconds[NNTI_UPDATE];
    gpu->base.report.transfer = seconds[NNTI_TRANSFER];
    gpu->base.report.fused = seconds[NNTI_FUSED];
}

/* Weights are read for a model, whose report comes next. */
static void nnti_gpu_read(nnti_state *base, nnti_slot slot, double *values, nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_peek(base, slot, 0, state->objective.net->weight_count, values, err);
    if (slot != NNTI_GRADIENT && slot < NNTI_SLOTS && !state->gpu->side_by_side)
        nnti_gpu_report_seconds(state->gpu, err);
}

static void nnti_gpu_copy(nnti_state *base, nnti_slot to, nnti_slot from, nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    if (nnti_slot_size(state->worker, to) != nnti_slot_size(state->worker, from)) nnti_gpu_convert(state, to, from);
    else if (to != from)
        state->worker->ops->copy(state->worker->queue, nnti_buffer_of(state, to), nnti_buffer_of(state, from),
                                 state->buffers[to].size, err);
}

static double nnti_gpu_norm(nnti_state *base, nnti_slot slot, nnt_error *err) {
    const nnti_gpu_pass pass = nnti_gpu_pass_open(nnti_gpu_enter(base, err));
    nnti_gpu_squares(&pass, slot);
    return (double)nnti_gpu_read_control(pass.state, NULL).squares;
}

static nnti_loss nnti_gpu_find_loss(nnti_state *base, nnti_rows rows, nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    return (state->call.net.max_delay ? nnti_gpu_simulate : nnti_gpu_sweep)(state, rows, NNTI_FIND_LOSS);
}

static nnti_loss nnti_gpu_gradient(nnti_state *base, nnti_rows rows, nnt_error *err) {
    const nnti_probe probe = {nnti_gpu_enter(base, err), rows, 0, NULL};
    if (probe.state->call.net.max_delay) return nnti_gpu_simulate(probe.state, rows, NNTI_FIND_GRADIENT);
    nnti_gpu_tune(probe);
    return nnti_gpu_sweep(probe.state, rows, NNTI_FIND_GRADIENT);
}

static void nnti_gpu_step(nnti_state *base, const nnti_rule *rule, uint64_t number, nnt_error *err) {
    nnti_gpu_pass pass = nnti_gpu_pass_open(nnti_gpu_enter(base, err));
    nnti_gpu_set_rule(&pass.call, rule, number);
    nnti_gpu_update(&pass);
    nnti_worker_phase(pass.state->worker, NNTI_UNTIMED);
}

static nnti_loss nnti_gpu_run(nnti_state *base, nnti_rows rows, size_t batch, const nnti_rule *rule, uint64_t number,
                              nnt_error *err) {
    const nnti_probe probe = {nnti_gpu_enter(base, err), rows, batch, rule};
    nnti_gpu_tune(probe);
    return nnti_gpu_steps(probe.state, rows, batch, rule, number);
}

static void nnti_gpu_set_horizon(nnti_state *state, size_t horizon) {
    ((nnti_gpu_state *)state)->call.time.horizon = horizon > (size_t)1 << 30 ? -1 : (int)horizon;
}

static void nnti_gpu_set_gains(nnti_state *base, const double *gains, nnt_error *err) {
    nnti_gpu_state *state = nnti_gpu_enter(base, err);
    const size_t count = (size_t)state->call.net.inputs;
    nnti_real *narrow = (nnti_real *)nnti_worker_stage(state->worker, count, sizeof *narrow);
    for (size_t u = 0; narrow && u < count; u++) narrow[u] = (nnti_real)gains[u];
    nnti_worker_upload(state->worker, nnti_buffer_of(state, NNTI_TABLE), (size_t)state->call.net.gains * sizeof(int),
                       narrow, count * sizeof *narrow);
    nnti_worker_phase(state->worker, NNTI_UNTIMED);
    state->call.net.gained = 1;
}

static void nnti_gpu_hold_loop(nnti_state *state, int on) { ((nnti_gpu_state *)state)->system.held = on; }

static double nnti_gpu_persistence(nnti_state *state) {
    const nnti_gpu_system *system = &((nnti_gpu_state *)state)->system;
    return system->squares > 0 ? system->neighbours / system->squares : 0;
}

NNTI_FN nnti_engine *nnti_gpu_engine(nnti_gpu_device *device, const nnti_workload *workload, nnt_error *err) {
    static const nnti_engine_ops ops = {nnti_gpu_shut,
                                        nnti_gpu_load,
                                        nnti_gpu_add,
                                        nnti_gpu_remove,
                                        nnti_gpu_each,
                                        nnti_gpu_write,
                                        nnti_gpu_read,
                                        nnti_gpu_copy,
                                        nnti_gpu_norm,
                                        nnti_gpu_combine,
                                        nnti_gpu_measure,
                                        nnti_gpu_peek,
                                        nnti_gpu_find_loss,
                                        nnti_gpu_gradient,
                                        nnti_gpu_step,
                                        nnti_gpu_run,
                                        nnti_gpu_linearise,
                                        nnti_gpu_solve,
                                        nnti_gpu_effective_params,
                                        nnti_gpu_set_horizon,
                                        nnti_gpu_hold_loop,
                                        nnti_gpu_persistence,
                                        nnti_gpu_unroll,
                                        nnti_gpu_filter,
                                        nnti_gpu_window,
                                        nnti_gpu_give_covariance,
                                        nnti_gpu_take_covariance,
                                        nnti_gpu_set_gains};
    const nnt_train_options *options = workload->options;
    const nnti_driver *driver = device->driver;
    const nnti_kernels *kernels = nnti_kernels_for(options->isa, err);
    nnti_gpu *gpu = NNTI_NEW(nnti_gpu, 1, err);
    if (!gpu) return NULL;
    gpu->base.ops = &ops;
    gpu->base.device = driver->info.id;
    gpu->base.isa = kernels->isa;
    gpu->settings.team = options->work_items;
    gpu->untuned = options->tune > 0;
    nnti_budget_open(&gpu->budget, device, options->device_memory, err);
    nnti_worker_open(gpu->workers, &gpu->budget, err);
    gpu->pool = nnti_pool_create(driver->one_queue ? 1 : nnti_min(workload->threads, NNTI_MOST_WORKERS), err);
    gpu->worker_count = nnti_pool_size(gpu->pool);
    gpu->base.threads = (int)fmin((double)gpu->worker_count, fmax(workload->nets, 1));
    nnti_format(gpu->base.report.name, sizeof gpu->base.report.name, "%s", driver->info.name);
    if (options->tf32 > 0 && !driver->ops->product) nnti_gpu_note(&gpu->base, "--tf32 has no effect without CUDA");
    if (!driver->info.doubles)
        nnti_gpu_note(&gpu->base, "it has no double precision, so Levenberg-Marquardt stays in float");
    if (!err->status) return &gpu->base;
    nnti_gpu_shut(&gpu->base);
    return NULL;
}
