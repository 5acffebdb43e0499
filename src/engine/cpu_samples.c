/* The CPU engine's copy of the samples, and tiles taken from it.
 *
 * Visited in order, the samples lie column by column, and a tile is a mere pointer into them. Visited at random,
 * they lie row by row, and a tile is gathered. Where a copy would be large and would save little, there is none,
 * and a tile is encoded when it is needed. */
#include "engine/cpu.h"

static void nnti_cpu_encode_part(void *context, size_t part, size_t parts) {
    nnti_cpu *cpu = (nnti_cpu *)context;
    const size_t count = cpu->samples->count, end = nnti_share(count, 64, part + 1, parts);
    const int by_rows = cpu->layout == NNTI_BY_ROWS;
    for (size_t i = nnti_share(count, 64, part, parts); i < end; i++)
        nnti_samples_encode(cpu->samples, i, cpu->workspaces[part].raw, cpu->store + (by_rows ? i * cpu->store_ld : i),
                            by_rows ? 1 : cpu->store_ld);
}

NNTI_FN void nnti_cpu_load(nnti_engine *engine, const nnti_samples *samples, nnti_access access, nnt_error *err) {
    nnti_cpu *cpu = (nnti_cpu *)engine;
    const nnti_encoding *encoding = samples->bindings[0].encoding;
    const int by_rows = access != NNTI_IN_ORDER;
    cpu->samples = samples;
    cpu->inputs = encoding->input_units;
    cpu->width = nnti_samples_width(samples);
    cpu->layout = by_rows ? NNTI_BY_ROWS : NNTI_BY_COLUMNS;

    /* Loads of whole vectors run past the last sample, into the spare room. */
    cpu->store_ld = by_rows ? cpu->width : nnti_odd_lines(samples->count + NNTI_MAX_LANES);
    size_t size = nnti_mul(cpu->store_ld, by_rows ? samples->count : cpu->width);
    if (access == NNTI_AT_LEISURE && size > (16 << 20) / sizeof(nnti_real)) {
        cpu->layout = NNTI_ON_DEMAND;
        size = 0;
    }
    cpu->store = NNTI_NEW(nnti_real, nnti_add(size, NNTI_MAX_LANES), err);
    cpu->units = NNTI_NEW(double, 2 * encoding->output_units, err);
    for (size_t t = 0; t < nnti_pool_size(cpu->pool); t++)
        cpu->workspaces[t].raw = NNTI_NEW(double, nnti_samples_scratch(samples), err);
    if (err->status || !cpu->units) return;
    for (size_t k = 0; k < encoding->output_units; k++) {
        const double scale = encoding->units[encoding->input_units + k].scale;
        cpu->units[k] = fmin(2 * scale * scale, DBL_MAX);
        cpu->units[encoding->output_units + k] = 1;
    }
    if (size) nnti_pool_run(cpu->pool, nnti_cpu_parts(cpu->pool, 10 * (double)size), nnti_cpu_encode_part, cpu);
}

NNTI_FN const nnti_real *nnti_cpu_sample(const nnti_cpu *cpu, size_t index, size_t home, nnti_real *spare) {
    if (cpu->layout == NNTI_BY_ROWS) return cpu->store + index * cpu->store_ld;
    nnti_samples_encode(cpu->samples, index, cpu->workspaces[home].raw, spare, 1);
    return spare;
}

typedef struct nnti_gather {
    const nnti_pass *pass;
    const void *rows[NNTI_TILE];
} nnti_gather;

static void nnti_apply_gains(const nnti_pass *pass, nnti_real *inputs) {
    const nnti_cpu_state *state = pass->state;
    for (size_t u = state->net->skipped; state->gains && u < state->cpu->inputs; u++)
        state->cpu->kernels->combine(pass->n, state->gains[u], inputs + u * state->ld, 0, state->cpu->zeros);
}

/* Reading the store again costs a thread less than reading what another has just written. */
static void nnti_gather_part(void *context, size_t part, size_t parts) {
    const nnti_gather *gather = (const nnti_gather *)context;
    const nnti_pass *pass = gather->pass;
    const nnti_cpu *cpu = pass->state->cpu;
    const size_t first = pass->state->net->skipped / cpu->kernels->lanes * cpu->kernels->lanes;
    (void)parts;
    cpu->kernels->transpose(gather->rows, pass->n, first, nnti_cpu_pad(cpu, cpu->width) - first,
                            nnti_pass_gathered(pass, part) + first * pass->state->ld, pass->state->ld);
    nnti_apply_gains(pass, nnti_pass_gathered(pass, part));
}

NNTI_FN void nnti_pass_fetch(nnti_pass *pass, const size_t *list, size_t first, size_t count, nnti_pool *pool) {
    const nnti_cpu *cpu = pass->state->cpu;
    pass->count = count;
    pass->n = nnti_cpu_pad(cpu, count);
    pass->inputs = pass->gathered;
    pass->ld_inputs = pass->state->ld;
    if (cpu->layout == NNTI_BY_COLUMNS) {
        pass->inputs = cpu->store + first;
        pass->ld_inputs = cpu->store_ld;
    } else if (cpu->layout == NNTI_ON_DEMAND) {
        for (size_t i = 0; i < pass->n; i++) {
            const size_t place = first + nnti_min(i, count - 1);
            nnti_samples_encode(cpu->samples, list ? list[place] : place, cpu->workspaces[pass->home].raw,
                                pass->gathered + i, pass->ld_inputs);
        }
        nnti_apply_gains(pass, pass->gathered);

    } else {
        nnti_gather gather;
        gather.pass = pass;
        for (size_t i = 0; i < pass->n; i++) {
            const size_t place = first + nnti_min(i, count - 1);
            gather.rows[i] = cpu->store + (list ? list[place] : place) * cpu->store_ld;
        }
        pass->copies = nnti_cpu_parts(pool, (double)(pass->n * cpu->inputs) * (double)pass->state->net->ops[1].units);
        nnti_pool_run(pool, pass->copies, nnti_gather_part, &gather);
    }
    pass->targets = pass->inputs + (cpu->inputs + pass->state->objective.first_output) * pass->ld_inputs;
    pass->weights = cpu->samples->weighted ? pass->inputs + (cpu->width - 1) * pass->ld_inputs : NULL;
    if (count == pass->n) return;
    memcpy(pass->own_weights, pass->weights ? pass->weights : cpu->ones, count * sizeof(nnti_real));
    memset(pass->own_weights + count, 0, (pass->n - count) * sizeof(nnti_real));
    pass->weights = pass->own_weights;
}
