/* J'J of any plan, from the rows of its Jacobian. For a dynamic net that is the exact one of its simulation error.
 *
 * The state is the units that feed a later step. Each has a row of sensitivities to the weights, which moves forward in
 * time: S(t) = D(t) + C(t) S(earlier). One backward pass within step t gives a unit's D, its derivatives by the
 * weights, and C, those by the earlier state. So a step costs the same however far back the net remembers. */
#include "engine/cpu_stretches.h"
#include "engine/cpu_system.h"

enum { NNTI_ROWS_IN_FLOAT = 1024 }; /* summed before they go into the double total */

typedef struct nnti_simulation {
    const nnti_cpu_state *state;
    size_t units, depth; /* of the state; the steps for which it is remembered */
    size_t ld, n;        /* of all rows; the weights, padded */
    size_t now, count;   /* the place in the ring of the oldest step; the Jacobian's rows so far */
    size_t summed;       /* the rows in the partial sums */
    nnti_real *ring;     /* `depth` steps of the state's rows */
    nnti_real *fresh;    /* this step's rows: those of the outputs' sums, then the state's */
    nnti_real *links;    /* C, in the ring's order */
    nnti_real *rows;
    size_t room;       /* for so many of them */
    nnti_real *before; /* each lane's residuals of the step before */
    nnti_lane_sensitivities by_weights;
    char *wide, *partial;
} nnti_simulation;

static nnti_simulation nnti_simulation_at(const nnti_cpu_state *state, nnti_carver *carver) {
    const nnti_net *net = state->net;
    const nnti_stretches *stretches = state->streams->stretches;
    const size_t outputs = nnti_last_op(net)->units, in_a_step = outputs * (stretches ? stretches->lanes : 1);
    nnti_simulation s;
    memset(&s, 0, sizeof s);
    s.state = state;
    for (size_t l = 1; l < net->op_count; l++) {
        s.units += net->ops[l].max_delay ? net->ops[l].units : 0;
        s.depth = nnti_max(s.depth, net->ops[l].max_delay);
    }
    s.n = nnti_cpu_pad(state->cpu, net->weight_count);
    s.ld = nnti_odd_lines(net->weight_count + (size_t)2 * NNTI_MAX_LANES);
    s.ring = NNTI_CARVE(carver, nnti_real, nnti_mul(s.depth * s.units, s.ld));
    s.room = nnti_max(NNTI_SCORED_TOGETHER, outputs);
    s.fresh = NNTI_CARVE(carver, nnti_real, nnti_mul(in_a_step + s.units, s.ld));
    s.links = NNTI_CARVE(carver, nnti_real, nnti_mul(outputs + s.units, s.depth * s.units));
    s.rows = NNTI_CARVE(carver, nnti_real, nnti_mul(s.room, s.ld));
    s.before = NNTI_CARVE(carver, nnti_real, in_a_step);
    if (stretches) s.by_weights = nnti_lane_sensitivities_carve(stretches, carver);
    s.wide = nnti_carve(carver, nnti_mul(s.room, s.ld), sizeof(double));
    s.partial = nnti_carve(carver, nnti_triangle_size(state->system->order), sizeof(double));
    return s;
}

NNTI_FN void nnti_simulation_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    state->system->total = NNTI_CARVE(carver, double, nnti_triangle_size(state->system->order));
    state->system->simulation = nnti_carve(carver, 0, 1);
    nnti_simulation_at(state, carver);
}

/* Fills a row of D and of C, for the value at `place` in the frame. The BPTT buffer's earlier frames are left clear. */
static void nnti_differentiate(const nnti_simulation *s, const nnti_real *frame, size_t place, size_t row) {
    const nnti_interpreter *interpreter = &s->state->streams->interpreter;
    const nnti_bptt_buffer *bptt = s->state->streams->bptt_buffers;
    const nnti_net *net = interpreter->net;
    nnti_real *deltas = bptt->deltas + net->max_delay * interpreter->frame,
              *links = s->links + row * s->depth * s->units;
    memset(deltas, 0, interpreter->frame * sizeof *deltas);
    deltas[place] = 1;
    nnti_frame_backward(interpreter, frame, deltas);
    nnti_interpret_gradient(interpreter, frame, deltas, 1, bptt->outer, s->fresh + row * s->ld);
    for (size_t ago = 1, slot = s->now; ago <= s->depth; ago++) {
        slot = (slot ? slot : s->depth) - 1;
        deltas -= interpreter->frame;
        for (size_t l = 1, u = slot * s->units; l < net->op_count; l++) {
            nnti_real *earlier = deltas + interpreter->stages[l].values;
            for (size_t j = 0; net->ops[l].max_delay && j < net->ops[l].units; j++) {
                links[u++] = earlier[j];
                earlier[j] = 0;
            }
        }
    }
}

/* A linear output's value is its sum, unless it was measured, so it needs no pass of its own. */
static void nnti_sensitivities(nnti_simulation *s, const nnti_real *frame) {
    const nnti_interpreter *interpreter = &s->state->streams->interpreter;
    const nnti_net *net = interpreter->net;
    const nnti_op *output = nnti_last_op(net);
    const size_t outputs = output->units, earlier = s->depth * s->units;
    const int copied = output->max_delay && output->activation == NNT_ACTIVATION_LINEAR;
    size_t rows = 0;
    for (; rows < outputs; rows++) nnti_differentiate(s, frame, interpreter->outputs + rows, rows);
    for (size_t l = 1; l < net->op_count - (size_t)copied; l++)
        for (size_t j = 0; net->ops[l].max_delay && j < net->ops[l].units; j++)
            nnti_differentiate(s, frame, interpreter->stages[l].values + j, rows++);
    if (!earlier) return;
    const nnti_product p = {rows, s->n, earlier, s->links, earlier, 1, s->ring, s->ld, s->fresh, s->ld, NULL, 1, 0};
    nnti_real *oldest = s->ring + s->now * s->units * s->ld;
    interpreter->kernels->product(&p);
    if (rows > outputs) memcpy(oldest, s->fresh + outputs * s->ld, (rows - outputs) * s->ld * sizeof *oldest);
    for (size_t k = 0; copied && k < outputs; k++) {
        nnti_real *row = oldest + (rows - outputs + k) * s->ld;
        if (frame[interpreter->loose + k] > 0) memcpy(row, s->fresh + k * s->ld, s->n * sizeof *row);
        else memset(row, 0, s->n * sizeof *row);
    }
    s->now = s->now + 1 == s->depth ? 0 : s->now + 1;
}

/* Each row holds the free weights, and then the residual, which makes J'r one more column. */
static void nnti_end_row(const nnti_simulation *s, nnti_real *row, nnti_real residual) {
    const nnti_net *net = s->state->net;
    const size_t order = s->state->system->order;
    for (size_t w = 0, kept = 0; net->mask && w < net->weight_count; w++)
        if (net->mask[w]) row[kept++] = row[w];
    if (net->mask) memset(row + order, 0, (s->n - order) * sizeof *row);
    row[order] = residual;
}

/* From a column of the output batch, and a lane's rows among the fresh ones. */
static void nnti_add_rows(nnti_simulation *s, size_t column, size_t lane) {
    const nnti_output_batch *output_batch = &s->state->streams->output_batch;
    const nnti_net *net = s->state->net;
    const int joint = output_batch->o.activation == NNT_ACTIVATION_SOFTMAX || output_batch->o.by_rows;
    for (size_t k = 0; k < output_batch->o.outputs; k++) {
        nnti_real *kept = s->before + lane * output_batch->o.outputs + k;
        const double before = (double)*kept;
        *kept = 0;
        if (!nnti_output_batch_has(output_batch, column, k)) continue;
        nnti_real *row = s->rows + s->count++ * s->ld;
        const size_t first = joint ? 0 : k;
        const nnti_product p = {1,
                                s->n,
                                joint ? output_batch->o.outputs : 1,
                                nnti_output_batch_seeds(output_batch, k) + first * output_batch->o.ld + column,
                                0,
                                output_batch->o.ld,
                                s->fresh + (lane * output_batch->o.outputs + first) * s->ld,
                                s->ld,
                                row,
                                0,
                                NULL,
                                0,
                                0};
        output_batch->kernels->product(&p);
        *kept = output_batch->residuals[k * output_batch->o.ld + column];
        nnti_end_row(s, row, *kept);
        if (!net->max_delay) continue;
        s->state->system->squares += ((double)*kept * (double)*kept + before * before) / 2;
        s->state->system->neighbours += (double)*kept * before;
    }
}

static void nnti_square_rows(void *context, size_t part, size_t parts) {
    const nnti_simulation *s = (const nnti_simulation *)context;
    nnti_triangle t = s->state->system->factors;
    const size_t size = t.dense->size;
    const char *rows = size == sizeof(nnti_real) ? (const char *)s->rows : s->wide;
    t.strips = s->partial;
    for (size_t strip = part; strip < nnti_strips(t.n); strip += parts) {
        const size_t first = strip * NNTI_STRIP;
        const nnti_product p = {first + nnti_tile_height(&t, strip),
                                nnti_strip_width(&t, strip),
                                s->count,
                                rows,
                                1,
                                s->ld,
                                rows + first * size,
                                s->ld,
                                nnti_triangle_at(&t, 0, first),
                                NNTI_STRIP,
                                NULL,
                                1,
                                0};
        t.dense->product(&p);
    }
}

/* Adds the rows so far to the partial sums, and those to the total if they are many, or the last. */
static void nnti_flush_rows(nnti_simulation *s, int last) {
    const nnti_cpu_state *state = s->state;
    const nnti_dense *dense = state->system->factors.dense;
    const size_t size = nnti_triangle_size(state->system->order);
    for (size_t r = 0; dense->size != sizeof(nnti_real) && r < s->count; r++)
        dense->widen(nnti_round_up(state->system->order + 1, dense->lanes), s->rows + r * s->ld,
                     s->wide + r * s->ld * dense->size);
    nnti_pool_run(nnti_system_pool(state), nnti_cpu_parts(state->pool, (double)(s->count * size) / 8), nnti_square_rows,
                  s);
    s->summed += s->count;
    s->count = 0;
    if (s->summed < NNTI_ROWS_IN_FLOAT && !last) return;
    dense->add_to(size, s->partial, state->system->total);
    memset(s->partial, 0, size * dense->size);
    s->summed = 0;
}

static void nnti_sum_in_turn(nnti_simulation *s, nnti_rows rows) {
    const nnti_cpu_state *state = s->state;
    nnti_streams *streams = state->streams;
    const size_t outputs = streams->output_batch.o.outputs, all = nnti_span_count(rows.span);
    nnti_loss unused = {0, 0};
    for (size_t at = 0, n; at < all; at += n) {
        if (s->depth && (!at || !state->cpu->samples->ages[rows.span.begin + at])) {
            memset(s->ring, 0, s->depth * s->units * s->ld * sizeof(nnti_real));
            memset(s->before, 0, outputs * sizeof(nnti_real));
        }
        n = nnti_streams_score(state, rows, 0, nnti_min(all - at, nnti_max(NNTI_SCORED_TOGETHER / outputs, 1)),
                               &unused);
        nnti_output_batch_measure(&streams->output_batch);
        if (s->count + n * outputs > s->room) nnti_flush_rows(s, 0);
        for (size_t t = 0; t < n; t++) {
            nnti_sensitivities(s, nnti_stream_frame(streams->streams, &streams->interpreter, n - 1 - t));
            nnti_add_rows(s, t, 0);
        }
    }
}

static void nnti_sum_side_by_side(nnti_simulation *s, nnti_stretches *stretches) {
    const nnti_output_batch *output_batch = &s->state->streams->output_batch;
    const size_t outputs = output_batch->o.outputs;
    nnti_loss unused = {0, 0};
    while (nnti_stretches_step(stretches, &unused)) {
        nnti_output_batch_measure(output_batch);
        nnti_stretches_differentiate(stretches, s->by_weights, s->fresh, s->ld);
        for (size_t lane = 0; lane < stretches->lanes; lane++) {
            if (stretches->began >> lane & 1) memset(s->before + lane * outputs, 0, outputs * sizeof(nnti_real));
            if (s->count + outputs > s->room) nnti_flush_rows(s, 0);
            nnti_add_rows(s, lane, lane);
        }
    }
}

static void nnti_simulation_sum(nnti_simulation *s, nnti_rows rows) {
    const nnti_cpu_state *state = s->state;
    const size_t slopes = state->cpu->samples->slope_count;
    nnti_stretches *stretches = state->streams->stretches;
    for (nnti_rows left = rows; nnti_span_count(left.span);)
        if (stretches && nnti_stretches_take(stretches, &left.span)) nnti_sum_side_by_side(s, stretches);
        else nnti_sum_in_turn(s, nnti_streams_take(state, &left));
    nnti_flush_rows(s, 1);
    for (size_t i = 0, all = nnti_span_count(rows.span) * slopes; i < all; i++) {
        nnti_real *row = s->rows + s->count * s->ld;
        const double residual = nnti_slope_residual(state, nnti_row_at(rows, i / slopes), i % slopes, row);
        if (!nnti_is_nan(residual)) nnti_end_row(s, row, (nnti_real)residual), s->count++;
        if (s->count == NNTI_SCORED_TOGETHER || i + 1 == all) nnti_flush_rows(s, i + 1 == all);
    }
}

static double nnti_total_at(const nnti_cpu_state *state, size_t row, size_t column) {
    const nnti_triangle t = {state->cpu->kernels->precise, state->system->order, (char *)state->system->total, NULL,
                             NULL};
    return nnti_dense_get(t.dense, nnti_triangle_at(&t, row, column));
}

NNTI_FN void nnti_simulation_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient, nnt_error *err) {
    nnti_system *system = state->system;
    const size_t size = nnti_triangle_size(system->order);
    nnti_carver measure = {NULL, 0}, carver = {system->simulation, 0};
    nnti_simulation_at(state, &measure);
    memset(system->simulation, 0, measure.used);
    nnti_simulation s = nnti_simulation_at(state, &carver);
    memset(system->total, 0, size * sizeof(double));
    memset(state->streams->bptt_buffers->deltas, 0,
           state->net->max_delay * state->streams->interpreter.frame * sizeof(nnti_real));
    nnti_streams_load(state);
    nnti_simulation_sum(&s, rows);
    double sums[2] = {system->squares, system->neighbours};
    nnti_group_sum(state->objective.group, sums, 2, err);
    nnti_group_sum(state->objective.group, system->total, size, err);
    system->squares = sums[0];
    system->neighbours = sums[1];
    for (size_t w = 0, row = 0; w < state->net->weight_count; w++) {
        gradient[w] = 0;
        if (state->net->mask && !state->net->mask[w]) continue;
        gradient[w] = nnti_total_at(state, row, system->order);
        system->largest = fmax(system->largest, nnti_total_at(state, row, row));
        row++;
    }
}

NNTI_FN int nnti_simulation_solve(const nnti_cpu_state *state, const double *extra, double *step, nnt_error *err) {
    const nnti_system *system = state->system;
    const nnti_triangle *t = &system->factors;
    t->dense->narrow(nnti_triangle_size(t->n), -1, system->total, t->strips);
    for (size_t w = 0, row = 0; w < state->net->weight_count; w++) {
        if (state->net->mask && !state->net->mask[w]) continue;
        const double shift = system->held && nnti_in_loop(state->net, w) ? 1e30 : system->shift;
        nnti_dense_put(t->dense, nnti_triangle_at(t, row, row), -nnti_total_at(state, row, row) - shift);
        nnti_dense_put(t->dense, nnti_triangle_at(t, row, t->n),
                       nnti_total_at(state, row, t->n) + (extra ? extra[w] : 0));
        row++;
    }
    return nnti_primal_finish(state, t->n > (size_t)2 * NNTI_STRIP ? nnti_system_pool(state) : NULL, step, err);
}
