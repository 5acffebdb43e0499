/* Batched prediction: a model's nets stay on the device, and rows go through them. */
#include "gpu/gpu.h"
#include "model/model.h"

typedef struct nnti_gpu_nets {
    nnti_predictor base;
    nnti_memory_budget budget;
    nnti_gpu_worker worker;
    nnti_gpu_state *states;
    size_t count, rows;
} nnti_gpu_nets;

static void nnti_predictor_close(nnti_predictor *predictor) {
    nnti_gpu_nets *nets = (nnti_gpu_nets *)predictor;
    nnti_worker_close(&nets->worker);
    for (size_t m = 0; nets->states && m < nets->count; m++) {
        for (size_t i = 0; i < NNTI_NET_BUFFERS; i++) nnti_budget_release(&nets->budget, &nets->states[m].buffers[i]);
        nnti_free(nets->states[m].table);
    }
    nnti_free(nets->states);
    nnti_free(nets);
}

static void nnti_predictor_take(nnti_predictor *predictor, const nnti_real *inputs, size_t ld, size_t rows,
                                nnt_error *err) {
    nnti_gpu_nets *nets = (nnti_gpu_nets *)predictor;
    const size_t width = (size_t)nets->states->call.net.inputs;
    nets->worker.err = err;
    nets->rows = rows;
    nnti_real *close = (nnti_real *)nnti_worker_stage(&nets->worker, rows * width, sizeof(nnti_real));
    for (size_t r = 0; close && r < rows; r++) memcpy(close + r * width, inputs + r * ld, width * sizeof *close);
    nnti_worker_upload(&nets->worker, nnti_scratch_of(&nets->worker, NNTI_CHUNK), 0, close,
                       rows * width * sizeof *close);
}

static void nnti_predictor_run(nnti_predictor *predictor, size_t member, nnti_real *outputs, size_t ld,
                               nnt_error *err) {
    nnti_gpu_nets *nets = (nnti_gpu_nets *)predictor;
    nnti_gpu_state *state = nnti_gpu_enter(&nets->states[member].base, err);
    const nnti_gpu_net *net = &state->call.net;
    nnti_gpu_pass pass = nnti_gpu_pass_open(state);
    pass.store = nnti_scratch_of(&nets->worker, NNTI_CHUNK);
    for (size_t at = 0, count; at < nets->rows && !err->status; at += count) {
        count = nnti_min(nets->rows - at, state->tile);
        nnti_gpu_gather(&pass, at, count);
        nnti_gpu_forward(&pass);
        const size_t n = (size_t)pass.call.n, size = (size_t)net->outputs * n;
        nnti_gpu_product last = nnti_product_of((size_t)net->outputs, n, 0);
        last.c = net->last * (int)n;
        last.finish = NNTI_ACTIVATE;
        last.activation = net->activation;
        nnti_launch(&nets->worker, nnti_k_finish, nnti_over(&nets->worker, size), &last, pass.values, pass.values);
        nnti_real *y = (nnti_real *)nnti_worker_stage(&nets->worker, size, sizeof(nnti_real));
        nnti_worker_download(&nets->worker, pass.values, (size_t)last.c * sizeof *y, y, size * sizeof *y);
        for (size_t r = 0; y && !err->status && r < count; r++)
            for (size_t k = 0; k < (size_t)net->outputs; k++) outputs[(at + r) * ld + k] = y[k * n + r];
    }
}

static void nnti_predictor_add(nnti_gpu_state *state, const nnti_member *member, size_t rows) {
    nnti_gpu_worker *worker = state->worker;
    state->objective.net = &member->net;
    nnti_gpu_lay_out(state, NULL);
    state->call.rows.width = state->call.net.inputs;
    state->call.rows.target = -1;
    nnti_worker_reserve(worker, &state->buffers[NNTI_WEIGHTS], member->net.weight_count, sizeof(nnti_real),
                        "the weights");
    nnti_worker_reserve_zeros(worker, &state->buffers[NNTI_CONTROL], 1, sizeof(nnti_gpu_control), "the net");
    nnti_worker_put(worker, nnti_buffer_of(state, NNTI_WEIGHTS), member->weights, member->net.weight_count,
                    sizeof(nnti_real));
    nnti_gpu_tiles_open(state, rows);
    nnti_gpu_reserve(state, NNTI_LIST, 1, sizeof(int), "the rows");
    nnti_gpu_reserve(state, NNTI_CHUNK, rows * (size_t)state->call.net.inputs, sizeof(nnti_real), "the rows");
}

NNTI_FN nnti_predictor *nnti_gpu_predictor(nnti_gpu_device *device, const nnt_model *model, size_t rows,
                                           nnt_error *err) {
    nnti_gpu_nets *nets = NNTI_NEW(nnti_gpu_nets, 1, err);
    if (!nets) return NULL;
    nets->base.take = nnti_predictor_take;
    nets->base.run = nnti_predictor_run;
    nets->base.close = nnti_predictor_close;
    nets->count = model->info.nets;
    nets->states = NNTI_NEW(nnti_gpu_state, nets->count, err);
    nnti_budget_open(&nets->budget, device, 0, err);
    nnti_worker_open(&nets->worker, &nets->budget, err);
    for (size_t m = 0; m < nets->count && !err->status; m++) {
        nets->states[m].worker = &nets->worker;
        nnti_predictor_add(&nets->states[m], &model->members[m], rows);
    }
    if (!err->status) return &nets->base;
    nnti_predictor_close(&nets->base);
    return NULL;
}
