/* Moves the Kalman filter's P between the device and a checkpoint. */
#include "gpu/gpu.h"

/* A matrix of the host's lies in a buffer of the device from column `first` on, in rows of `ld`. */
static void nnti_move_matrix(const nnti_gpu_state *state, size_t which, int first, int ld, nnti_real *matrix,
                             size_t rows, size_t columns, int taking) {
    const size_t size = state->buffers[which].size;
    nnti_real *whole = NNTI_NEW(nnti_real, size / sizeof(nnti_real), state->worker->err);
    if (!whole) return;
    if (!taking) nnti_worker_download(state->worker, nnti_buffer_of(state, which), 0, whole, size);
    for (size_t i = 0; i < rows; i++) {
        nnti_real *theirs = whole + i * (size_t)ld + first, *ours = matrix + i * columns;
        memcpy(taking ? theirs : ours, taking ? ours : theirs, columns * sizeof *ours);
    }
    if (taking) nnti_worker_upload(state->worker, nnti_buffer_of(state, which), 0, whole, size);
    nnti_free(whole);
}

static void nnti_move_covariance(const nnti_gpu_state *state, const nnti_covariance *c, int taking) {
    const nnti_gpu_kalman *k = &state->call.kalman;
    nnti_move_matrix(state, NNTI_COVARIANCE, 0, k->side, c->p, c->weights, c->side, taking);
    nnti_move_matrix(state, NNTI_GAINS, k->x, k->ld, c->u, c->held, c->weights, taking);
    nnti_move_matrix(state, NNTI_VARIANCES, 0, 0, c->variances, 1, c->weights, taking);
}

NNTI_FN void nnti_gpu_give_covariance(nnti_state *base, nnti_covariance *c, nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_control control;
    c->of_device = 1;
    c->held = (size_t)state->call.kalman.m;
    nnti_worker_download(state->worker, nnti_buffer_of(state, NNTI_CONTROL), 0, &control, sizeof control);
    if (nnti_covariance_open(c, err)) return;
    c->q = (double)control.q;
    c->fresh = (double)control.restart;
    nnti_move_covariance(state, c, 0);

    /* The fused pass keeps only the lower tiles. */
    for (size_t i = 0; state->fused_filter && i < c->weights; i++)
        for (size_t j = (i / NNTI_P_STRIP + 1) * NNTI_P_STRIP; j < nnti_covariance_end(c, i); j++)
            *nnti_covariance_at(c, i, j) = *nnti_covariance_at(c, j, i);
}

NNTI_FN void nnti_gpu_take_covariance(nnti_state *base, nnti_covariance *c, nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_control control;
    if (err->status) return;
    if (!c->of_device || c->held > (size_t)state->call.kalman.m) nnti_covariance_settle(c);
    memset(&control, 0, sizeof control);
    control.q = (nnti_real)c->q;
    control.restart = (nnti_real)c->fresh;
    nnti_move_covariance(state, c, 1);
    nnti_worker_upload(state->worker, nnti_buffer_of(state, NNTI_CONTROL), 0, &control, sizeof control);
}
