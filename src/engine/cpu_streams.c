/* Streams on their way through the samples, and truncated backpropagation through time. */
#include "engine/cpu_stretches.h"

static nnti_streams *nnti_streams_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    const nnti_objective *objective = &state->objective;
    const size_t count = nnti_max(objective->streams, 1),
                 weights = state->net->weight_count + (size_t)2 * NNTI_MAX_LANES;
    const size_t threads = objective->kalman ? nnti_pool_size(state->cpu->pool) : 1;
    const size_t depth = objective->linearised || (!state->tiled && !state->net->max_delay)
                             ? (size_t)NNTI_SCORED_TOGETHER
                             : nnti_mul(objective->window, objective->kalman ? 1 : 2);
    const size_t measurements = nnti_mul(count, nnti_last_op(state->net)->units);
    nnti_streams spare, *kept = NNTI_CARVE(carver, nnti_streams, 1), *s = kept ? kept : &spare;
    nnti_stream stream;
    nnti_bptt_buffer bptt;
    nnti_interpreter_carve(&s->interpreter, state->net, state->cpu->kernels, 1, carver);
    nnti_output_batch_carve(&s->output_batch, &s->interpreter,
                            nnti_max(NNTI_SCORED_TOGETHER, nnti_max(count, objective->window)),
                            objective->kalman || objective->linearised, carver);
    s->streams = NNTI_CARVE(carver, nnti_stream, count);
    s->places = NNTI_CARVE(carver, size_t, count);
    s->bptt_buffers = NNTI_CARVE(carver, nnti_bptt_buffer, threads);
    for (size_t i = 0; i < count; i++)
        nnti_stream_carve(kept ? &s->streams[i] : &stream, &s->interpreter, depth, carver);
    for (size_t t = 0; t < threads; t++)
        nnti_bptt_carve(kept ? &s->bptt_buffers[t] : &bptt, &s->interpreter, depth, carver);
    s->w = NNTI_CARVE(carver, nnti_real, weights);
    s->gradient = NNTI_CARVE(carver, nnti_real, weights);
    s->sum = NNTI_CARVE(carver, nnti_real, weights);
    s->flat = NNTI_CARVE(carver, double, weights);
    s->sample = NNTI_CARVE(carver, nnti_real, state->cpu->width);
    s->pair = NNTI_CARVE(carver, nnti_real, state->cpu->samples->slope_count ? 4 * s->interpreter.frame : 0);
    s->stretches = nnti_stretches_carve(state, carver);
    if (!objective->kalman) return kept;
    s->measured = NNTI_CARVE(carver, size_t, measurements);
    nnti_kalman_carve(&s->kalman, state->cpu->kernels, state->net->weight_count,
                      objective->kalman->decouple > 0 ? (size_t)objective->kalman->decouple : 0, measurements, carver);
    return kept;
}

NNTI_FN void nnti_streams_open(nnti_cpu_state *state, nnt_error *err) {
    const nnti_objective *objective = &state->objective;
    nnti_carver carver = {NULL, 0};
    nnti_streams_carve(state, &carver);
    const double bytes = (double)carver.used, limit = nnti_cpu_memory_limit(state->cpu);
    char needed[NNTI_BYTES_SIZE], allowed[NNTI_BYTES_SIZE];
    if (bytes > limit)
        nnti_fail(err, NNT_ERROR_MEMORY,
                  "%zu weights in %zu streams need %s, and may have %s; use %sfewer --streams, a "
                  "shorter --window or a smaller net",
                  state->net->weight_count, objective->streams, nnti_format_bytes(needed, bytes, limit),
                  nnti_format_bytes(allowed, limit, bytes), objective->kalman ? "--decouple 1024, " : "");
    carver.memory = (char *)nnti_alloc(carver.used, 1, err);
    carver.used = 0;
    nnti_streams *s = state->streams = nnti_streams_carve(state, &carver);
    if (!s) return;
    nnti_cpu_describe_loss(state, &s->output_batch.o);
    if (objective->kalman) nnti_kalman_start(&s->kalman, objective->kalman->p0, objective->kalman->r);
}

NNTI_FN void nnti_cpu_set_horizon(nnti_state *state, size_t horizon) {
    ((nnti_cpu_state *)state)->streams->horizon = horizon;
}

NNTI_FN void nnti_streams_load(const nnti_cpu_state *state) {
    const nnti_streams *s = state->streams;
    nnti_cpu_transfer(state, state->slots[NNTI_WEIGHTS], NULL, s->flat);
    state->cpu->kernels->plain->narrow(state->net->weight_count, 1, s->flat, s->w);
    nnti_interpreter_set_weights(&s->interpreter, s->flat, 0);
}

/* The sample that stream i reads next, or NNTI_NONE where another rank does. */
static size_t nnti_next_sample(const nnti_streams *s, nnti_rows rows, size_t i) {
    return nnti_row_at(rows, s->places[i]);
}

static void nnti_streams_advance(const nnti_streams *s, nnti_rows rows, size_t i) {
    s->places[i] = s->places[i] + 1 == nnti_span_count(rows.span) ? 0 : s->places[i] + 1;
}

NNTI_FN size_t nnti_streams_place(const nnti_cpu_state *state, nnti_rows rows, size_t offset, size_t count) {
    const nnti_streams *s = state->streams;
    const nnti_samples *samples = state->cpu->samples;
    const size_t all = nnti_span_count(rows.span), length = nnti_ceil_div(all, count);
    for (size_t i = 0; i < count; i++) {
        s->places[i] = (offset + i * length) % all;
        const size_t start = nnti_next_sample(s, rows, i);
        nnti_stream_reset(&s->streams[i], &s->interpreter);
        for (size_t ago = samples->ages && start != NNTI_NONE ? nnti_min(state->objective.warmup, samples->ages[start])
                                                              : 0;
             ago; ago--) {
            const nnti_real *sample = nnti_stored_sample(state->cpu, start - ago);
            nnti_stream_step(&s->streams[i], &s->interpreter, sample);
            nnti_stream_feed(&s->streams[i], &s->interpreter, sample + state->cpu->inputs);
        }
    }
    return length;
}

NNTI_FN nnti_rows nnti_streams_take(const nnti_cpu_state *state, nnti_rows *left) {
    nnti_streams *s = state->streams;
    nnti_rows rows = *left;
    if (state->objective.stretch) {
        rows.span = nnti_take_stretch(state->cpu->samples, &state->objective, &left->span);
        rows.span.begin -= s->priming = nnti_stretch_priming(state->cpu->samples, &state->objective, rows.span);
    } else {
        left->span = nnti_span_of(0, 0);
    }
    s->places[0] = 0;
    nnti_stream_reset(s->streams, &s->interpreter);
    return rows;
}

NNTI_FN void nnti_streams_read(const nnti_cpu_state *state, nnti_rows rows, size_t i, size_t column) {
    const nnti_cpu *cpu = state->cpu;
    nnti_streams *s = state->streams;
    const size_t index = nnti_next_sample(s, rows, i), max_delay = state->net->max_delay;
    nnti_streams_advance(s, rows, i);
    if (index == NNTI_NONE) {
        nnti_output_batch_put(&s->output_batch, column, NULL, NULL, 0);
        return;
    }
    const nnti_real *sample = nnti_stored_sample(cpu, index),
                    *targets = sample + cpu->inputs + state->objective.first_output;
    const int warming = s->priming || nnti_sample_warms_up(cpu->samples, index, state->objective.warmup);
    s->priming -= s->priming > 0;
    if (max_delay && !cpu->samples->ages[index]) nnti_stream_reset(&s->streams[i], &s->interpreter);
    const nnti_real *sums = nnti_stream_step(&s->streams[i], &s->interpreter, sample) + s->interpreter.outputs;
    if (max_delay && (warming || nnti_between_runs(state, index)))
        nnti_stream_feed(&s->streams[i], &s->interpreter, targets);
    nnti_output_batch_put(&s->output_batch, column, sums, targets, warming ? 0 : nnti_stored_weight(cpu, sample));
}

static void nnti_streams_read_together(const nnti_cpu_state *state, nnti_rows rows, size_t i, size_t count) {
    const nnti_cpu *cpu = state->cpu;
    const nnti_streams *s = state->streams;
    const nnti_outputs *o = &s->output_batch.o;
    const size_t ld = s->interpreter.frame;
    nnti_real *frames = s->streams[i].frames, *sums = frames + s->interpreter.outputs;
    for (size_t p = 0; p < count; p++, nnti_streams_advance(s, rows, i)) {
        const nnti_real *sample = nnti_cpu_sample(cpu, nnti_next_sample(s, rows, i), state->home, s->sample);
        memcpy(frames + p * ld, sample, cpu->inputs * sizeof *sample);
        for (size_t u = 0; state->gains && u < cpu->inputs; u++) frames[p * ld + u] *= state->gains[u];
        nnti_output_batch_put(&s->output_batch, p, NULL, sample + cpu->inputs + state->objective.first_output,
                              nnti_stored_weight(cpu, sample));
    }
    nnti_interpret_forward(&s->interpreter, frames, count);
    for (size_t p = 0; p < count; p++)
        for (size_t k = 0; k < o->outputs; k++) o->values[k * o->ld + p] = sums[p * ld + k];
    s->streams[i].at = count - 1;
    s->streams[i].steps = count;
}

NNTI_FN size_t nnti_streams_score(const nnti_cpu_state *state, nnti_rows rows, size_t i, size_t most, nnti_loss *loss) {
    size_t n = state->net->max_delay ? 0 : most;
    if (n) nnti_streams_read_together(state, rows, i, n);
    for (; n < most; n++) {
        const size_t next = nnti_next_sample(state->streams, rows, i);
        if (n && (next == NNTI_NONE || !state->cpu->samples->ages[next])) break;
        nnti_streams_read(state, rows, i, n);
    }
    nnti_output_batch_loss(&state->streams->output_batch, n, loss);
    return n;
}

/* Adds the gradient of a stream's next `count` rows to `sum`. It goes by windows, and the errors of each travel back
 * through the window before as well, so that every error sees at least a window of its past. */
static void nnti_streams_backpropagate(const nnti_cpu_state *state, nnti_rows rows, size_t i, size_t count,
                                       nnti_loss *loss) {
    const nnti_streams *s = state->streams;
    const size_t window = state->net->max_delay ? state->objective.window : (size_t)NNTI_SCORED_TOGETHER;
    for (size_t n; count; count -= n) {
        if (nnti_next_sample(s, rows, i) == NNTI_NONE) {
            nnti_streams_advance(s, rows, i);
            n = 1;
            continue;
        }
        n = nnti_streams_score(state, rows, i, nnti_min(count, window), loss);
        nnti_bptt_clear(s->bptt_buffers, &s->streams[i], &s->interpreter, n + window);
        for (size_t t = 0; t < n; t++)
            nnti_bptt_seed(s->bptt_buffers, &s->interpreter, n - 1 - t, s->output_batch.o.deltas + t,
                           s->output_batch.o.ld);
        nnti_stream_gradient(&s->streams[i], &s->interpreter, s->bptt_buffers, s->gradient);
        state->cpu->kernels->combine(nnti_cpu_pad(state->cpu, state->net->weight_count), 1, s->sum, 1, s->gradient);
    }
}

/* Moves `sum` into the state's gradient. One that has exploded is cut down to the length `most`. */
static void nnti_streams_store_gradient(const nnti_cpu_state *state, double most) {
    const nnti_streams *s = state->streams;
    const size_t n = nnti_cpu_pad(state->cpu, state->net->weight_count);
    const double length = sqrt(state->cpu->kernels->plain->dot(n, s->sum, s->sum));
    for (size_t i = 0; i < n; i++) s->flat[i] = (double)s->sum[i] * (length > most ? most / length : 1);
    nnti_cpu_transfer(state, state->slots[NNTI_GRADIENT], s->flat, NULL);
    memset(s->sum, 0, n * sizeof(nnti_real));
}

NNTI_FN nnti_loss nnti_streams_sweep(nnti_cpu_state *state, nnti_rows rows, int gradient) {
    nnti_loss loss = {0, 0};
    nnti_stretches *stretches = gradient ? NULL : state->streams->stretches;
    nnti_streams_load(state);
    while (nnti_span_count(rows.span)) {
        if (stretches && nnti_stretches_take(stretches, &rows.span)) {
            while (nnti_stretches_step(stretches, &loss)) continue;
            continue;
        }
        const nnti_rows taken = nnti_streams_take(state, &rows);
        size_t left = nnti_span_count(taken.span);
        if (gradient) nnti_streams_backpropagate(state, taken, 0, left, &loss);
        while (!gradient && left)
            left -= nnti_streams_score(state, taken, 0, nnti_min(left, NNTI_SCORED_TOGETHER), &loss);
    }
    if (gradient) nnti_streams_store_gradient(state, DBL_MAX);
    return loss;
}

/* Adds the gradient of every stream's window, which starts `done` rows into it. */
static void nnti_streams_window(const nnti_cpu_state *state, nnti_rows rows, size_t done, nnti_loss *loss) {
    const size_t count = state->objective.streams, all = nnti_span_count(rows.span), length = nnti_ceil_div(all, count);
    for (size_t i = 0; done < length && i < count && i * length + done < all; i++)
        nnti_streams_backpropagate(
            state, rows, i, nnti_min(nnti_min(state->objective.window, length - done), all - i * length - done), loss);
}

NNTI_FN nnti_loss nnti_cpu_unroll(nnti_state *base, nnti_rows rows, size_t offset, const nnti_rule *rule,
                                  uint64_t number, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_loss loss = {0, 0};
    if (err->status) return loss;
    nnti_streams_load(state);
    const size_t length = nnti_streams_place(state, rows, offset, state->objective.streams);
    for (size_t done = 0; done < length; done += state->objective.window) {
        nnti_streams_window(state, rows, done, &loss);
        nnti_streams_store_gradient(state, nnti_longest_gradient(rule));
        nnti_cpu_step(base, rule, number++, err);
        nnti_streams_load(state);
    }
    return loss;
}

NNTI_FN nnti_loss nnti_cpu_window(nnti_state *base, nnti_rows rows, size_t offset, size_t index, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_loss loss = {0, 0};
    if (err->status) return loss;
    nnti_streams_load(state);
    if (!index) nnti_streams_place(state, rows, offset, state->objective.streams);
    nnti_streams_window(state, rows, index * state->objective.window, &loss);
    nnti_streams_store_gradient(state, DBL_MAX);
    return loss;
}
