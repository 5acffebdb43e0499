/* Losses, gradients and mini-batches over many samples.
 *
 * Threads share the work in one of two ways, and neither changes a bit of the result. For a small net the samples
 * are cut into chunks, whose number depends on the shape alone, and the chunks' sums are added in order. For a
 * large net, whose chunks would each need a gradient, the threads share the units of each layer. */
#include "engine/cpu.h"

NNTI_FN size_t nnti_cpu_chunks(const nnti_cpu_state *state, size_t count) {
    const double work = (double)count * (double)(state->net->weight_count -
                                                 nnti_min(state->tables, state->net->weight_count) + 4 * state->rows);
    size_t chunks = 1;
    if (state->size > 65536) return 1;
    while (chunks < NNTI_CHUNKS && count >= chunks * (NNTI_TILE + 1) && work >= 1e6 * (double)chunks) chunks *= 2;
    return chunks;
}

typedef struct nnti_sweep {
    nnti_cpu_state *state;
    nnti_rows rows;
    int gradient;
    size_t chunks;
    nnti_loss losses[NNTI_CHUNKS];
} nnti_sweep;

static void nnti_sweep_chunk(nnti_sweep *sweep, size_t chunk, nnti_pass *pass, nnti_real *sum, nnti_pool *pool) {
    const nnti_cpu_state *state = sweep->state;
    const nnti_span span = sweep->rows.span;
    const size_t count = nnti_span_count(span), before_gap = span.gap_begin - span.begin;
    const size_t end = nnti_share(count, NNTI_MAX_LANES, chunk + 1, sweep->chunks);
    nnti_loss loss = {0, 0};
    if (sweep->gradient) memset(sum, 0, state->size * sizeof *sum);
    for (size_t at = nnti_share(count, NNTI_MAX_LANES, chunk, sweep->chunks), n; at < end; at += n) {
        const size_t left = (at < before_gap ? nnti_min(end, before_gap) : end) - at;
        n = nnti_min(left, nnti_round_up(nnti_ceil_div(left, nnti_ceil_div(left, state->tile)), 64));
        nnti_pass_fetch(pass, sweep->rows.list, nnti_span_at(span, at), n, pool);
        nnti_pass_forward(pass, pool);
        nnti_pass_loss(pass, &loss);
        if (sweep->gradient) nnti_pass_add_gradient(pass, sum, pool);
    }
    sweep->losses[chunk] = loss;
}

static void nnti_sweep_part(void *context, size_t part, size_t parts) {
    nnti_sweep *sweep = (nnti_sweep *)context;
    nnti_cpu_state *state = sweep->state;
    nnti_pass pass = nnti_pass_open(state, part);
    for (size_t c = nnti_share(sweep->chunks, 1, part, parts); c < nnti_share(sweep->chunks, 1, part + 1, parts); c++)
        nnti_sweep_chunk(sweep, c, &pass,
                         c ? state->cpu->partials + (c - 1) * state->size : state->slots[NNTI_GRADIENT], NULL);
}

static void nnti_add_partials(void *context, size_t part, size_t parts) {
    const nnti_sweep *sweep = (const nnti_sweep *)context;
    const nnti_cpu_state *state = sweep->state;
    const size_t first = nnti_share(state->size, NNTI_MAX_LANES, part, parts);
    const size_t n = nnti_share(state->size, NNTI_MAX_LANES, part + 1, parts) - first;
    for (size_t c = 1; c < sweep->chunks; c++)
        state->cpu->kernels->combine(n, 1, state->slots[NNTI_GRADIENT] + first, 1,
                                     state->cpu->partials + (c - 1) * state->size + first);
}

static nnti_loss nnti_sweep_values(nnti_cpu_state *state, nnti_rows rows, int gradient) {
    if (!state->tiled) return nnti_streams_sweep(state, rows, gradient);
    nnti_sweep sweep;
    nnti_real *total = state->slots[NNTI_GRADIENT];
    sweep.state = state;
    sweep.rows = rows;
    sweep.gradient = gradient;
    sweep.chunks = nnti_cpu_chunks(state, nnti_span_count(rows.span));
    if (sweep.chunks > 1 && state->pool) {
        nnti_pool_run(state->pool, sweep.chunks, nnti_sweep_part, &sweep);
        if (gradient)
            nnti_pool_run(state->pool, nnti_cpu_parts(state->pool, 16 * (double)(sweep.chunks * state->size)),
                          nnti_add_partials, &sweep);
    } else {
        nnti_pass pass = nnti_pass_open(state, state->home);
        nnti_pool *pool = nnti_cpu_layer_pool(state, nnti_span_count(rows.span));
        for (size_t c = 0; c < sweep.chunks; c++) {
            nnti_sweep_chunk(&sweep, c, &pass, c ? pass.rest : total, pool);
            if (c && gradient) state->cpu->kernels->combine(state->size, 1, total, 1, pass.rest);
        }
    }
    nnti_loss loss = {0, 0};
    for (size_t c = 0; c < sweep.chunks; c++) {
        loss.minimised += sweep.losses[c].minimised;
        loss.shown += sweep.losses[c].shown;
    }
    return loss;
}

static nnti_loss nnti_sweep_rows(nnti_cpu_state *state, nnti_rows rows, int gradient) {
    nnti_loss loss = nnti_sweep_values(state, rows, gradient);
    if (state->cpu->samples->slope_count) nnti_sweep_slopes(state, rows, gradient, &loss);
    return loss;
}

NNTI_FN nnti_loss nnti_cpu_loss(nnti_state *state, nnti_rows rows, nnt_error *err) {
    const nnti_loss none = {0, 0};
    return err->status ? none : nnti_sweep_rows((nnti_cpu_state *)state, rows, 0);
}

NNTI_FN nnti_loss nnti_cpu_gradient(nnti_state *state, nnti_rows rows, nnt_error *err) {
    const nnti_loss none = {0, 0};
    return err->status ? none : nnti_sweep_rows((nnti_cpu_state *)state, rows, 1);
}

NNTI_FN nnti_loss nnti_cpu_run(nnti_state *base, nnti_rows rows, size_t batch, const nnti_rule *rule, uint64_t number,
                               nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_loss loss = {0, 0};
    if (err->status) return loss;
    const int fuses = state->tiled && !state->signs && !state->cpu->samples->slope_count;
    if (fuses && batch == 1 && rule->method == NNTI_DESCENT && nnti_pattern_size(state))
        return nnti_pattern_run(state, rows, rule);
    nnti_pool *pool = nnti_cpu_layer_pool(state, batch);
    for (size_t at = rows.span.begin, n; at < rows.span.end; at += n, number++) {
        n = nnti_min(batch, rows.span.end - at);
        if (n > state->tile || !fuses) {
            const nnti_rows some = {rows.list, nnti_span_of(at, at + n)};
            const nnti_loss met = nnti_sweep_rows(state, some, 1);
            loss.minimised += met.minimised;
            loss.shown += met.shown;
            nnti_cpu_step(base, rule, number, err);
            continue;
        }
        nnti_pass pass = nnti_pass_open(state, state->home);
        const nnti_rule now = nnti_rule_at(rule, number);
        nnti_pass_fetch(&pass, rows.list, at, n, pool);
        nnti_pass_forward(&pass, pool);
        nnti_pass_loss(&pass, &loss);
        nnti_pass_backward(&pass, pool);
        nnti_pass_gradient(&pass, state->net->op_count - 1, NULL, &now, pool);
    }
    return loss;
}
