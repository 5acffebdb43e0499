/* The multistream extended Kalman filter: in each step every stream reads a row, each of its outputs gives a row of
 * the Jacobian by truncated backpropagation through time, and all of them make one joint update. */
#include "engine/cpu_streams.h"

typedef struct nnti_jacobians {
    const nnti_cpu_state *state;
    size_t count;
} nnti_jacobians;

static void nnti_jacobians_part(void *context, size_t part, size_t parts) {
    const nnti_jacobians *job = (const nnti_jacobians *)context;
    const nnti_streams *s = job->state->streams;
    const size_t outputs = s->output_batch.o.outputs;
    nnti_bptt_buffer bptt = s->bptt_buffers[part];
    for (size_t row = nnti_share(job->count, 1, part, parts); row < nnti_share(job->count, 1, part + 1, parts); row++) {
        const size_t i = s->measured[row] / outputs;
        nnti_output_batch_to_filter(&s->output_batch, i, s->measured[row] % outputs, &s->streams[i], &s->interpreter,
                                    &bptt, job->state->objective.window, &s->kalman, row);
    }
}

/* A measurement's innovation travels in the padding of its row, and loses nothing there. Returns the rows of all ranks.
 */
static size_t nnti_gather_measurements(const nnti_kalman *k, size_t count, nnt_group *group, nnt_error *err) {
    for (size_t i = 0; i < count; i++) k->h[i * k->ld + k->n] = (nnti_real)k->e[i];
    count = nnti_group_gather(group, k->h, count, k->ld * sizeof(nnti_real), err);
    for (size_t i = 0; i < count; i++) {
        k->e[i] = (double)k->h[i * k->ld + k->n];
        k->h[i * k->ld + k->n] = 0;
    }
    return count;
}

static void nnti_cpu_filter_update(const nnti_cpu_state *state, size_t count, nnt_error *err) {
    nnti_streams *s = state->streams;
    if (state->objective.group) count = nnti_gather_measurements(&s->kalman, count, state->objective.group, err);
    nnti_kalman_update(&s->kalman, count, s->w, state->pool);
    for (size_t i = 0; state->signs && i < state->net->weight_count; i++)
        s->w[i] = (double)s->w[i] * state->signs[i] < 0 ? 0 : s->w[i];
    nnti_interpreter_set_weights(&s->interpreter, s->w, sizeof(nnti_real) == sizeof(float));
}

/* Each slope of the rows that the streams have just read makes one more update. */
static void nnti_filter_slope(const nnti_cpu_state *state, nnti_rows rows, size_t streams, size_t j, nnti_loss *loss,
                              nnt_error *err) {
    const nnti_streams *s = state->streams;
    size_t count = 0;
    for (size_t i = 0; i < streams; i++) {
        const size_t index = nnti_row_at(rows, (s->places[i] ? s->places[i] : nnti_span_count(rows.span)) - 1);
        nnti_real *h = s->kalman.h + count * s->kalman.ld;
        const double residual = index == NNTI_NONE ? nnti_nan() : nnti_slope_residual(state, index, j, h);
        if (nnti_is_nan(residual)) continue;
        for (size_t w = 0; state->net->mask && w < s->kalman.weights; w++) h[w] = state->net->mask[w] ? h[w] : 0;
        nnti_add_slope_loss(state, j, residual, loss);
        s->kalman.e[count++] = -residual;
    }
    nnti_cpu_filter_update(state, count, err);
}

static void nnti_filter_step(const nnti_cpu_state *state, size_t streams, nnti_loss *loss, nnt_error *err) {
    nnti_streams *s = state->streams;
    const size_t outputs = s->output_batch.o.outputs;
    nnti_jacobians job = {state, 0};
    nnti_output_batch_loss(&s->output_batch, streams, loss);
    nnti_output_batch_measure(&s->output_batch);
    for (size_t i = 0; i < streams * outputs; i++)
        if (nnti_output_batch_has(&s->output_batch, i / outputs, i % outputs)) s->measured[job.count++] = i;
    const double work =
        (double)job.count * (double)state->objective.window * (4 * (double)state->net->weight_count + 5000);
    nnti_pool_run(state->pool, nnti_min(job.count, nnti_cpu_parts(state->pool, work)), nnti_jacobians_part, &job);
    nnti_cpu_filter_update(state, job.count, err);
}

NNTI_FN nnti_loss nnti_cpu_filter(nnti_state *base, nnti_rows rows, size_t offset, const double q[2], long *resets,
                                  nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_streams *s = state->streams;
    const size_t count = state->objective.streams, all = nnti_span_count(rows.span);
    nnti_loss loss = {0, 0};
    if (err->status) return loss;
    nnti_streams_load(state);
    const size_t length = nnti_streams_place(state, rows, offset, count);
    const double fall = q[0] > 0 ? pow(q[1] / q[0], 1 / (double)length) : 0;
    double noise = q[0];
    for (size_t done = 0; done < length && !err->status; done++) {
        size_t i = 0;
        for (; i < count && i * length + done < all; i++) nnti_streams_read(state, rows, i, i);
        nnti_filter_step(state, i, &loss, err);
        for (size_t j = 0; j < state->cpu->samples->slope_count; j++) nnti_filter_slope(state, rows, i, j, &loss, err);
        nnti_kalman_age(&s->kalman, 1, noise * (double)i);
        noise *= fall;
    }
    for (size_t i = 0; i < state->net->weight_count; i++) s->flat[i] = (double)s->w[i];
    nnti_cpu_transfer(state, state->slots[NNTI_WEIGHTS], s->flat, NULL);
    *resets += (long)s->kalman.resets;
    s->kalman.resets = 0;
    return loss;
}

NNTI_FN void nnti_cpu_give_covariance(nnti_state *state, nnti_covariance *c, nnt_error *err) {
    nnti_kalman_give(&((nnti_cpu_state *)state)->streams->kalman, c, err);
}

NNTI_FN void nnti_cpu_take_covariance(nnti_state *state, nnti_covariance *c, nnt_error *err) {
    if (!err->status) nnti_kalman_take(&((nnti_cpu_state *)state)->streams->kalman, c);
}
