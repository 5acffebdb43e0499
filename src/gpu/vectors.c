/* Sums and combinations of a net's wide slots, on the device. */
#include "gpu/gpu.h"

NNTI_FN nnti_gpu_vectors nnti_gpu_vectors_of(const nnti_gpu_state *state, double factor) {
    nnti_gpu_vectors v;
    memset(&v, 0, sizeof v);
    v.net = state->call.net;
    v.factor.high = (nnti_real)nnti_clamp(factor, -1e38, 1e38);
    v.factor.low = (nnti_real)nnti_clamp(factor - (double)v.factor.high, -1e38, 1e38);
    v.order = (int)state->system.order;
    v.ld = (int)state->system.ld;
    v.dual = state->system.form == NNTI_DUAL;
    return v;
}

static int nnti_flags_outside(nnti_part part) {
    return (part == NNTI_ALL_WEIGHTS ? 0 : NNTI_TAP_MASKED) | (part == NNTI_FREE_LESS_BIASES ? NNTI_TAP_BIAS : 0);
}

NNTI_FN void nnti_gpu_convert(const nnti_gpu_state *state, nnti_slot to, nnti_slot from) {
    nnti_gpu_vectors v = nnti_gpu_vectors_of(state, 1);
    v.option = to < NNTI_SLOTS;
    nnti_launch(state->worker, nnti_k_convert, nnti_over(state->worker, (size_t)v.net.weights), &v,
                nnti_buffer_of(state, v.option ? to : from), nnti_buffer_of(state, v.option ? from : to));
}

NNTI_FN void nnti_gpu_combine(nnti_state *base, nnti_slot to, nnti_slot x, double factor, nnti_slot y, nnti_part part,
                              nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_vectors v = nnti_gpu_vectors_of(state, factor);
    v.outside = nnti_flags_outside(part);
    v.option = x != NNTI_ZEROS;
    nnti_worker_phase(state->worker, NNTI_UPDATE);
    nnti_launch(state->worker, nnti_k_combine, nnti_over(state->worker, (size_t)v.net.weights), &v,
                nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, v.option ? x : y), nnti_buffer_of(state, y),
                nnti_buffer_of(state, to));
}

NNTI_FN nnti_measures nnti_gpu_measure(nnti_state *base, nnti_part part, nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_gpu_worker *worker = state->worker;
    nnti_gpu_vectors v = nnti_gpu_vectors_of(state, 1);
    double sums[sizeof(nnti_measures) / sizeof(double)] = {0};
    nnti_measures m;
    v.outside = nnti_flags_outside(part);
    nnti_launch(worker, nnti_k_take_measures, nnti_groups(worker, NNTI_COUNT(sums), 256, 0), &v,
                nnti_buffer_of(state, NNTI_TABLE), nnti_buffer_of(state, NNTI_ORIGIN),
                nnti_buffer_of(state, NNTI_TRIAL), nnti_buffer_of(state, NNTI_STEP), nnti_buffer_of(state, NNTI_SLOPE),
                nnti_scratch_of(worker, NNTI_VECTOR));
    nnti_worker_get(worker, nnti_scratch_of(worker, NNTI_VECTOR), 0, sums, NNTI_COUNT(sums), nnti_total_size(worker));
    memcpy(&m, sums, sizeof m);
    return m;
}

NNTI_FN void nnti_gpu_peek(nnti_state *base, nnti_slot slot, size_t first, size_t count, double *values,
                           nnt_error *err) {
    const nnti_gpu_state *state = nnti_gpu_enter(base, err);
    nnti_worker_get(state->worker, nnti_buffer_of(state, slot), first, values + first, count,
                    nnti_slot_size(state->worker, slot));
}
