/* Online backpropagation in launches of one layer each; kernels/online.cl has the scheme. */
#include "gpu/gpu.h"

/* By default a work-item of a GPU takes about eight terms. A CPU gains nothing from a team. */
static nnti_grid nnti_team_grid(const nnti_gpu_state *state, int units, int terms, nnti_gpu_call *call) {
    const nnti_driver *driver = state->worker->budget->driver;
    size_t team = (size_t)nnti_settings_of(state).team;
    if (!team)
        for (team = 1; 8 * team < (size_t)terms && 2 * team <= driver->usual;) team *= 2;
    team = nnti_min(team, driver->widest);
    const size_t teams = nnti_max(nnti_min(128, driver->usual) / team, 1), groups = nnti_ceil_div((size_t)units, teams);
    const nnti_grid grid = {nnti_min(groups, 16 * nnti_units(state->worker)), teams * team, 0};
    call->team = (int)team;
    return grid;
}

static void nnti_online_forward(const nnti_gpu_pass *pass, int task) {
    const nnti_gpu_state *state = pass->state;
    nnti_gpu_call call = pass->call;
    call.task = task;
    nnti_worker_phase(state->worker, task == NNTI_APPLY_UPDATE ? NNTI_UPDATE : NNTI_FORWARD);
    for (call.op = 1; call.op < call.net.ops; call.op++) {
        const nnti_gpu_op *op = &state->ops[call.op];
        const nnti_grid grid = nnti_team_grid(state, op->units, op->length, &call);
        nnti_launch(state->worker, nnti_k_online_forward, grid, &call, nnti_buffer_of(state, NNTI_TABLE),
                    nnti_buffer_of(state, NNTI_CONTROL), pass->store, nnti_scratch_of(state->worker, NNTI_LIST),
                    pass->values, pass->deltas, nnti_buffer_of(state, NNTI_WEIGHTS),
                    nnti_buffer_of(state, NNTI_MOMENT));
    }
}

static void nnti_online_turn(void *context) {
    const nnti_gpu_pass *pass = (const nnti_gpu_pass *)context;
    const nnti_gpu_state *state = pass->state;
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_call call = pass->call;
    nnti_online_forward(pass, NNTI_APPLY_UPDATE | NNTI_PROPAGATE);
    nnti_launch(worker, nnti_k_online_score, nnti_groups(worker, 1, 64, 0), &call, nnti_buffer_of(state, NNTI_TABLE),
                nnti_buffer_of(state, NNTI_CONTROL), pass->store, nnti_scratch_of(worker, NNTI_LIST), pass->values,
                pass->deltas, nnti_scratch_of(worker, NNTI_TALLIES));
    nnti_worker_phase(worker, NNTI_BACKWARD);
    for (call.op = call.net.ops - 2; call.op > 0; call.op--) {
        const nnti_gpu_op *op = &state->ops[call.op];
        const nnti_grid grid = nnti_team_grid(state, op->units, op[1].units, &call);
        nnti_launch(worker, nnti_k_online_backward, grid, &call, nnti_buffer_of(state, NNTI_TABLE),
                    nnti_buffer_of(state, NNTI_CONTROL), pass->values, pass->deltas,
                    nnti_buffer_of(state, NNTI_WEIGHTS));
    }
}

NNTI_FN void nnti_gpu_online(nnti_gpu_pass *pass) {
    pass->state->scorers = nnti_max(pass->state->scorers, (size_t)pass->call.net.outputs);
    nnti_worker_repeat(pass->state->worker, (size_t)pass->call.rows.count, nnti_online_turn, pass);
    nnti_online_forward(pass, NNTI_APPLY_UPDATE);
}
