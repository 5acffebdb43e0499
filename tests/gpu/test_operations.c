/* Every operation of the device engine against the CPU engine's, at sizes that fit no tile. */
#include "twins.h"

#define BOTH for (int side = 0; side < 2; side++)

static const char *const static_nets[] = {
    "hidden=7,5 activation=tanh",
    "hidden=9 activation=relu output-activation=softmax loss=cross-entropy",
    "net=cascade hidden=5,3 activation=softplus output-activation=logistic loss=cross-entropy",
    "hidden=6,6 activation=leaky-relu output-activation=bipolar loss=huber bias=yes,no,no",
    "hidden=0 output-activation=tanh",
    "hidden=3 activation=logistic linear-link=yes",
    "hidden=7,5 activation=sine output-activation=gaussian",
    "hidden=6 activation=stepwise output-activation=clipped",
    "hidden=4 activation=gaussian output-activation=elliot",
    "hidden=7,5 activation=silu",
    "hidden=6 embedding=3 activation=silu linear-link=yes",
    "net=cascade hidden=5,5,5",
    "net=cascade hidden=4,4,4",
    "net=cascade hidden=3,3,3"};

/* From this one on, they have each operation of two operands. */
enum { FIRST_BINARY = 11 };

static rig_plan plain_rig(const char *net, size_t rows, size_t inputs, size_t outputs) {
    const rig_plan plan = {.net = net, .rows = rows, .inputs = inputs, .outputs = outputs};
    return plan;
}

static twin_plan static_plan(size_t net, size_t rows) {
    const twin_plan plan = {
        .rig = {.net = static_nets[net],
                .rows = rows,
                .inputs = 5,
                .outputs = 3,
                .ragged = net % 2 || !net,
                .masked = net == 3,
                .categories = strstr(static_nets[net], "embedding") ? 11 : 0,
                .binary = (nnti_op_kind)(net < FIRST_BINARY ? 0 : NNTI_OP_ADD + net - FIRST_BINARY)}};
    return plan;
}

static void check_gradient(twin_plan plan) {
    const size_t count = plan.rig.rows;
    size_t *list = shuffled_list(count);
    const nnti_rows sets[] = {{NULL, {1, count / 3, count / 2, count}}, {list, nnti_span_of(count / 4, count)}};
    nnti_loss losses[2];
    twins t;
    twins_open(&t, plan);
    for (size_t s = 0; s < NNTI_COUNT(sets); s++) {
        BOTH losses[side] = ops_of(&t, side)->loss(t.states[side], sets[s], t.err);
        losses_agree(&t, losses, 30);
        BOTH losses[side] = ops_of(&t, side)->gradient(t.states[side], sets[s], t.err);
        losses_agree(&t, losses, 30);
        slots_agree(&t, NNTI_GRADIENT, 100);
    }
    twins_close(&t);
    free(list);
}

static void losses_and_gradients_are_the_cpus(void) {
    for (size_t i = 0; i < 2 * NNTI_COUNT(static_nets); i++) {
        twin_plan plan = static_plan(i / 2, sized(i < 2 ? 2999 : 203, 23));
        plan.fusing = i % 2 ? 1 : NNT_OFF;
        plan.chunked = i / 2 == 1 ? (int)sized(61, 7) : 0;
        check_gradient(plan);
    }
}

/* The four hidden units' sums are their biases. The outputs' weights keep an unbounded one's value small. */
static void huge_sums_saturate(void) {
    static const char *const names[] = {"tanh",     "logistic", "bipolar", "softplus", "relu",
                                        "stepwise", "gaussian", "elliot",  "clipped",  "silu"};
    static const double sums[] = {100, -100, 1e30, -1e30};
    for (size_t i = 0; i < 2 * sized(NNTI_COUNT(names), 1); i++) {
        char net[64];
        (void)snprintf(net, sizeof net, "hidden=4 activation=%s", names[i / 2]);
        const twin_plan plan = {.rig = plain_rig(net, 5, 1, 1), .fusing = i % 2 ? 1 : NNT_OFF};
        double w[13] = {0, sums[0], 0, sums[1], 0, sums[2], 0, sums[3], 0.01, 0.02, 0.5, 0.25, 0}, gradient[13];
        nnti_loss losses[2];
        twins t;
        if (i / 2 == 3 || i / 2 == 4 || i / 2 == 9) w[10] = 1e-30;
        twins_open(&t, plan);
        BOTH ops_of(&t, side)->write(t.states[side], NNTI_WEIGHTS, w, t.err);
        BOTH losses[side] = ops_of(&t, side)->gradient(t.states[side], rig_all(&t.cpu), t.err);
        losses_agree(&t, losses, 100);
        ops_of(&t, 1)->read(t.states[1], NNTI_GRADIENT, gradient, t.err);
        for (size_t k = 0; k < NNTI_COUNT(gradient); k++) CHECK(isfinite(gradient[k]));
        twins_close(&t);
    }
}

static void wide_layers_cross_the_tiles_edges(void) {
    const twin_plan plan = {
        .rig = plain_rig(sized(1, 0) ? "hidden=131,197" : "hidden=33", sized(1543, 37), sized(259, 35), 2)};
    check_gradient(plan);
}

static void no_rows_have_no_loss_and_no_gradient(void) {
    const nnti_rows none = {NULL, nnti_span_of(0, 0)};
    twins t;
    twins_open(&t, static_plan(0, 9));
    ops_of(&t, 1)->gradient(t.states[1], rig_all(&t.cpu), t.err);
    CHECK(ops_of(&t, 1)->gradient(t.states[1], none, t.err).minimised == 0);
    CHECK(ops_of(&t, 1)->norm(t.states[1], NNTI_GRADIENT, t.err) == 0);
    twins_close(&t);
}

static const nnti_rule rules[] = {{NNTI_DESCENT, 0.02, 0, 1, 0},
                                  {NNTI_DESCENT, 0.01, 0.8, 0.5, 0.1},
                                  {NNTI_ADAM, 0.01, 0.9, 0.25, 0.05},
                                  {NNTI_ADAMW, 0.01, 0.9, 0.25, 2},
                                  {NNTI_RPROP, 0.01, 0, 1, 0.5}};

static void rules_step_and_slots_copy_as_on_the_cpu(void) {
    for (size_t r = 0; r < NNTI_COUNT(rules); r++) {
        double norms[2];
        twins t;
        twins_open(&t, static_plan(3, 17));
        double *gradient = new_doubles(t.weights);
        for (uint64_t number = 1; number <= 4; number++) {
            for (size_t i = 0; i < t.weights; i++) gradient[i] = coarse_uniform();
            BOTH ops_of(&t, side)->write(t.states[side], NNTI_GRADIENT, gradient, t.err);
            BOTH ops_of(&t, side)->step(t.states[side], &rules[r], number, t.err);
        }
        slots_agree(&t, NNTI_WEIGHTS, 200);
        BOTH ops_of(&t, side)->copy(t.states[side], NNTI_BEST, NNTI_WEIGHTS, t.err);
        BOTH norms[side] = ops_of(&t, side)->norm(t.states[side], NNTI_BEST, t.err);
        agree(&t, "the norm", &norms[0], &norms[1], 1, 30);
        twins_close(&t);
        free(gradient);
    }
}

static void check_run(twin_plan plan, size_t batch, const nnti_rule *rule) {
    size_t *list = shuffled_list(plan.rig.rows);
    const nnti_rows rows = {list, nnti_span_of(0, plan.rig.rows)};
    nnti_loss losses[2];
    twins t;
    twins_open(&t, plan);
    for (uint64_t epoch = 0; epoch < sized(2, 1); epoch++) {
        BOTH losses[side] = ops_of(&t, side)->run(t.states[side], rows, batch, rule, 1 + 50 * epoch, t.err);
        losses_agree(&t, losses, 300);
    }
    slots_agree(&t, NNTI_WEIGHTS, 1000);
    twins_close(&t);
    free(list);
}

static void mini_batches_take_the_cpus_steps(void) {
    for (size_t i = 0; i < 8; i++) {
        twin_plan plan = static_plan(i / 2 % 2 * 2, sized(i < 6 ? 251 : 701, 19));
        plan.rig.masked = i < 2;
        plan.fusing = i % 2 ? 1 : NNT_OFF;
        plan.chunked = i / 2 == 1 ? 13 : i / 2 == 2 ? 4 : 0;
        check_run(plan, i < 6 ? 5 : sized(301, 9), &rules[i < 2 || i > 5 ? 2 : 1]);
    }
}

static void steps_through_every_operation_are_the_cpus(void) {
    for (size_t i = (size_t)2 * (FIRST_BINARY - 2); i < 2 * NNTI_COUNT(static_nets); i++) {
        twin_plan plan = static_plan(i / 2, sized(45, 5));
        plan.fusing = i % 2 ? 1 : NNT_OFF;
        check_run(plan, 1, &rules[0]);
        check_run(plan, 4, &rules[1]);
    }
}

static void online_steps_are_the_cpus_for_any_team(void) {
    static const int teams[] = {0, 1, 3, 16, 100, 0};
    for (size_t i = 0; i < NNTI_COUNT(teams); i++) {
        twin_plan plan = static_plan(i, sized(45, 5));
        plan.rig.inputs = sized(131, 11);
        plan.team = teams[i];
        plan.fusing = i == 5 ? 1 : NNT_OFF;
        plan.chunked = i == 2 ? 3 : 0;
        check_run(plan, 1, &rules[i % 2]);
    }
}

static void check_vectors(twins *t) {
    for (nnti_part part = NNTI_ALL_WEIGHTS; part <= NNTI_FREE_LESS_BIASES; part++) {
        double sums[2][sizeof(nnti_measures) / sizeof(double)];
        BOTH {
            const nnti_engine_ops *ops = ops_of(t, side);
            ops->copy(t->states[side], NNTI_ORIGIN, NNTI_WEIGHTS, t->err);
            ops->combine(t->states[side], NNTI_STEP, NNTI_ZEROS, -0.3, NNTI_EXTRA, part, t->err);
            ops->combine(t->states[side], NNTI_TRIAL, NNTI_ORIGIN, 2, NNTI_EXTRA, part, t->err);
            ops->combine(t->states[side], NNTI_SLOPE, NNTI_STEP, 0.1, NNTI_ORIGIN, NNTI_ALL_WEIGHTS, t->err);
            ops->copy(t->states[side], NNTI_KEPT, NNTI_TRIAL, t->err);
            const nnti_measures m = ops->measure(t->states[side], part, t->err);
            memcpy(sums[side], &m, sizeof m);
        }
        slots_agree(t, NNTI_STEP, 4);
        slots_agree(t, NNTI_KEPT, 4);
        for (size_t i = 0; i < NNTI_COUNT(sums[0]); i++) agree(t, "a measure", &sums[0][i], &sums[1][i], 1, 100);
    }
}

/* The shift keeps the system well conditioned, so that its solution can be held to rounding. */
static void check_system(twins *t, nnti_rows rows, int precise) {
    double *extra = new_doubles(t->weights), found[2];
    for (size_t i = 0; i < t->weights; i++) extra[i] = uniform();
    BOTH ops_of(t, side)->write(t->states[side], NNTI_EXTRA, extra, t->err);
    BOTH found[side] = ops_of(t, side)->linearise(t->states[side], rows, precise, t->err);
    agree(t, "the largest entry", &found[0], &found[1], 1, 100);
    slots_agree(t, NNTI_SLOPE, 200);
    const double shift = found[0] / 10;
    for (int turn = 0; turn < 2; turn++) {
        BOTH ops_of(t, side)->hold_loop(t->states[side], turn && t->plan.record);
        BOTH CHECK(ops_of(t, side)->solve(t->states[side], shift, turn ? NNTI_EXTRA_STEP : NNTI_PLAIN_STEP, t->err));
        slots_agree(t, NNTI_STEP, 1000);
        ops_of(t, 1)->loss(t->states[1], rows, t->err);
    }
    BOTH ops_of(t, side)->hold_loop(t->states[side], 0);
    for (size_t i = 0; i < t->weights; i++) extra[i] = uniform();
    BOTH CHECK(ops_of(t, side)->solve(t->states[side], shift, NNTI_PLAIN_STEP, t->err));
    if (!t->plan.record) ops_of(t, 1)->gradient(t->states[1], rows, t->err);
    BOTH ops_of(t, side)->write(t->states[side], NNTI_EXTRA, extra, t->err);
    BOTH CHECK(ops_of(t, side)->solve(t->states[side], 0, NNTI_NEXT_STEP, t->err));
    slots_agree(t, NNTI_STEP, 1000);
    BOTH CHECK(ops_of(t, side)->solve(t->states[side], shift, NNTI_NO_STEP, t->err));
    BOTH found[side] = ops_of(t, side)->effective_params(t->states[side], t->err);
    agree(t, "the effective weights", &found[0], &found[1], 1, 100 + 10 * (double)t->weights);
    CHECK(!ops_of(t, 1)->solve(t->states[1], -20 * shift, NNTI_PLAIN_STEP, t->err));
    check_vectors(t);
    free(extra);
}

static void gauss_newton_steps_are_the_cpus_in_each_form(void) {
    for (size_t i = 0; i < 3 * sized(NNTI_COUNT(static_nets), 2); i++) {
        const int dual = i % 3 == 2;
        twin_plan plan = static_plan(i / 3, dual ? sized(29, 9) : sized(i < 3 ? 1301 : 151, 47));
        size_t *list = shuffled_list(plan.rig.rows);
        const nnti_rows rows = {i / 3 % 2 ? list : NULL, nnti_span_of(2, plan.rig.rows)};
        twins t;
        plan.rig.inputs = dual ? sized(31, 7) : 5;
        plan.linearised = plan.rig.rows - 2;
        plan.form = i % 3 ? 1 : NNT_OFF;
        plan.chunked = i / 3 == 1 ? 20 : 0;
        twins_open(&t, plan);
        if (!plan.rig.masked)
            CHECK(((nnti_gpu_state *)t.states[1])->system.form == (dual                           ? NNTI_DUAL
                                                                   : i % 3 || plan.rig.categories ? NNTI_EXPLICIT
                                                                                                  : NNTI_PAIRED));
        for (int precise = 0; precise < 2; precise++) check_system(&t, rows, precise);
        twins_close(&t);
        free(list);
    }
}

static void a_large_system_crosses_the_blocks_edges(void) {
    twin_plan plan = {.rig = plain_rig(sized(1, 0) ? "hidden=37,13" : "hidden=7", sized(1601, 71), sized(27, 7), 1),
                      .form = NNT_OFF};
    twins t;
    plan.linearised = plan.rig.rows;
    twins_open(&t, plan);
    check_system(&t, rig_all(&t.cpu), 0);
    twins_close(&t);
}

static const char *const dynamic_nets[] = {
    "net=narx hidden=5 input-delays=0:2 output-delays=1,3 linear-link=yes",
    "net=elman hidden=7,3 input-delays=0 output-activation=tanh loss=huber",
    "net=jordan hidden=4 input-delays=0,1 output-delays=1 output-activation=softmax loss=cross-entropy",
    "net=tdnn hidden=3 input-delays=1:4 activation=logistic",
    "net=elman hidden=4 input-delays=0 activation=sine output-activation=elliot",
    "net=narx hidden=3 input-delays=0,2 output-delays=1 embedding=2 activation=silu",
    "net=gru hidden=5,2 input-delays=0"};

/* NNT_OFF keeps two of the nets out of local memory. */
static int far_away;

static twin_plan dynamic_plan(size_t net) {
    const twin_plan plan = {.rig = {.net = dynamic_nets[net],
                                    .rows = sized(163, 23),
                                    .inputs = 2,
                                    .outputs = net == 0 ? 1 : 3,
                                    .ragged = net < 3,
                                    .masked = net == 1,
                                    .categories = strstr(dynamic_nets[net], "embedding") ? 5 : 0},
                            .record = sized(59, 11),
                            .window = sized(6, 3),
                            .warmup = net,
                            .fusing = net == 1 || net == 2 ? far_away : 0,
                            .chunked = net == 1 ? (int)sized(37, 7) : 0};
    return plan;
}

static void set_horizon(const twins *t, size_t horizon) { BOTH ops_of(t, side)->set_horizon(t->states[side], horizon); }

static void runs_through_time_have_the_cpus_loss_and_gradient(void) {
    static const size_t horizons[] = {0, 4, NNTI_NONE};
    for (size_t net = 0; net < NNTI_COUNT(dynamic_nets); net++) {
        nnti_loss losses[2];
        twins t;
        twins_open(&t, dynamic_plan(net));
        for (size_t h = sized(0, 1); h < sized(3, 2); h++) {
            set_horizon(&t, horizons[h]);
            BOTH losses[side] = ops_of(&t, side)->loss(t.states[side], rig_all(&t.cpu), t.err);
            losses_agree(&t, losses, 100);
            BOTH losses[side] = ops_of(&t, side)->gradient(t.states[side], rig_all(&t.cpu), t.err);
            losses_agree(&t, losses, 100);
            slots_agree(&t, NNTI_GRADIENT, 200);
        }
        twins_close(&t);
    }
}

static void simulations_have_the_cpus_gauss_newton_steps(void) {
    for (size_t net = 0; net < NNTI_COUNT(dynamic_nets); net++) {
        twin_plan plan = dynamic_plan(net);
        twins t;
        plan.rig.rows = net ? plan.rig.rows : sized(1109, 23);
        plan.linearised = plan.rig.rows;
        twins_open(&t, plan);
        set_horizon(&t, net == 2 ? 3 : NNTI_NONE);
        check_system(&t, rig_all(&t.cpu), net % 2 != 0);
        CHECK_NEAR(ops_of(&t, 1)->persistence(t.states[1]), ops_of(&t, 0)->persistence(t.states[0]), 1e-4);
        twins_close(&t);
    }
}

/* One long record; records that are cut, in more stretches than run at once; and records that share a stretch. */
static void stretches_side_by_side_have_the_cpus_loss_and_steps(void) {
    for (size_t shape = 0; shape < 3; shape++) {
        const size_t rows = sized(1500, 61), records[] = {rows, sized(100, 25), sized(30, 7)};
        const twin_plan plan = {.rig = {.net = "net=state-space states=2 hidden=3 input-delays=0,2 output-delays=1",
                                        .rows = rows,
                                        .inputs = 2,
                                        .outputs = shape + 1,
                                        .ragged = shape > 0,
                                        .masked = shape == 2},
                                .record = records[shape],
                                .warmup = shape == 1 ? 21 : 2 * shape,
                                .linearised = rows,
                                .stretch = sized(72, 22),
                                .fusing = far_away,
                                .chunked = shape == 1 ? (int)sized(300, 7) : 0};
        nnti_loss losses[2];
        twins t;
        twins_open(&t, plan);
        CHECK(((nnti_gpu_state *)t.states[1])->system.side_by_side == nnti_ceil_div(rows, plan.stretch));
        set_horizon(&t, shape == 2 ? 3 : plan.stretch - t.cpu.net.warmup);
        BOTH losses[side] = ops_of(&t, side)->loss(t.states[side], rig_all(&t.cpu), t.err);
        losses_agree(&t, losses, 100);
        check_system(&t, rig_all(&t.cpu), shape == 1);
        CHECK_NEAR(ops_of(&t, 1)->persistence(t.states[1]), ops_of(&t, 0)->persistence(t.states[0]), 1e-4);
        twins_close(&t);
    }
}

static void a_net_with_stretches_is_refused_whichever_allocation_fails(void) {
    const rig_plan shape = {
        .net = "net=state-space states=1 hidden=1 output-delays=1", .rows = 60, .inputs = 1, .outputs = 1};
    twins t;
    twins_open(&t, (twin_plan){.rig = shape, .record = 60, .linearised = 60, .stretch = 22});
    size_t n = 0;
    for (nnti_state *state = NULL; !state;) {
        nnt_error err = {0};
        fail_allocation(++n);
        state = t.engine->ops->add(t.engine, &t.cpu.objective, &err);
        if (state) t.engine->ops->remove(state);
        else if (!CHECK_ERROR(&err, NNT_ERROR_MEMORY, "")) break;
    }
    fail_allocation(0);
    CHECK(n > 3);
    twins_close(&t);
}

static void streams_unroll_as_on_the_cpu(void) {
    for (size_t net = 0; net < NNTI_COUNT(dynamic_nets); net++) {
        const nnti_rule rule = {net % 2 ? NNTI_DESCENT : NNTI_ADAM, 0.005, 0.5, net == 3 ? 5 : 0.1, 0.01};
        twin_plan plan = dynamic_plan(net);
        nnti_loss losses[2];
        twins t;
        plan.streams = net ? 4 : 1;
        plan.window = net ? plan.window : 3;
        twins_open(&t, plan);
        set_horizon(&t, net % 2 ? NNTI_NONE : 0);
        BOTH losses[side] = ops_of(&t, side)->unroll(t.states[side], rig_all(&t.cpu), 5 * net, &rule, 3, t.err);
        losses_agree(&t, losses, 300);
        slots_agree(&t, NNTI_WEIGHTS, 2000);
        twins_close(&t);
    }
}

/* As under a group. Another rank reads the first record, or else all before the place where a stream starts. */
static void windows_pass_over_the_rows_of_others(void) {
    for (size_t turn = 0; turn < 4; turn++) {
        twin_plan plan = dynamic_plan(turn % 2);
        const size_t first = plan.record + (turn < 2 ? 0 : 4);
        size_t *list = shuffled_list(plan.rig.rows);
        const nnti_rows rows = {list, nnti_span_of(0, plan.rig.rows)};
        nnti_loss losses[2];
        twins t;
        plan.streams = 3;
        plan.warmup = 3;
        for (size_t i = 0; i < plan.rig.rows; i++) list[i] = i < first ? NNTI_NONE : i;
        twins_open(&t, plan);
        for (size_t index = 0; index < 2; index++) {
            BOTH losses[side] =
                ops_of(&t, side)->window(t.states[side], rows, turn < 2 ? first - 4 : first, index, t.err);
            losses_agree(&t, losses, 100);
            slots_agree(&t, NNTI_GRADIENT, 200);
        }
        twins_close(&t);
        free(list);
    }
}

static void check_filter(twin_plan plan, long decouple) {
    const nnt_kalman_options kalman = {0.1, 1, 0, 0, decouple};
    const double q[] = {1e-3, 1e-4};
    size_t *list = shuffled_list(plan.rig.rows);
    const nnti_rows rows = {plan.record ? NULL : list, nnti_span_of(0, plan.rig.rows)};
    nnti_loss losses[2];
    long resets = 0;
    twins t;
    plan.kalman = &kalman;
    twins_open(&t, plan);
    for (size_t epoch = 0; epoch < sized(2, 1); epoch++) {
        BOTH losses[side] = ops_of(&t, side)->filter(t.states[side], rows, 7 + epoch, q, &resets, t.err);
        losses_agree(&t, losses, 500);
    }
    slots_agree(&t, NNTI_WEIGHTS, 2000);
    CHECK(resets == 0);
    twins_close(&t);
    free(list);
}

static void the_filter_moves_weights_as_on_the_cpu(void) {
    for (size_t i = 0; i < sized(8, 6); i++) {
        twin_plan plan = dynamic_plan(i / 2);
        plan.rig.rows = sized(plan.rig.rows, 13);
        plan.streams = sized(1, 3) + i / 2 * sized(2, 0);
        plan.form = i % 2 ? 1 : NNT_OFF;
        check_filter(plan, NNT_OFF);
    }
}

static void the_filter_takes_static_nets_blocks_and_many_measurements(void) {
    for (size_t i = 0; i < 4; i++) {
        twin_plan plan = static_plan(i % 2, i < 2 ? sized(101, 9) : sized(173, 29));
        plan.rig.inputs = sized(23, 8);
        plan.streams = i < 2 ? 3 : i == 2 ? sized(47, 23) : 9;
        plan.form = i % 2 ? 1 : NNT_OFF;
        check_filter(plan, i == 2 ? NNT_OFF : (long)sized(128, 64));
    }
}

/* A covariance that is not positive stands for one that rounding has spoilt. */
static void a_spoilt_covariance_is_reset_and_counted(void) {
    for (int form = -1; form < 2; form += 2) {
        const nnt_kalman_options kalman = {1, 1, 0, 0, NNT_OFF};
        const double q[] = {0, 0};
        twin_plan plan = {
            .rig = plain_rig("hidden=4", sized(60, 12), 3, 1), .streams = 2, .kalman = &kalman, .form = form};
        long resets = 0;
        twins t;
        twins_open(&t, plan);
        const nnti_gpu_state *state = (nnti_gpu_state *)t.states[1];
        const nnti_engine_ops *ops = ops_of(&t, 1);
        const double first = ops->loss(t.states[1], rig_all(&t.cpu), t.err).minimised;
        double *spoilt = new_doubles((size_t)64 * 64);
        for (size_t i = 0; i < 64; i++) spoilt[65 * i] = -100;
        ops->filter(t.states[1], rig_all(&t.cpu), 0, q, &resets, t.err);
        CHECK(resets == 0);
        nnti_worker_put(state->worker, nnti_buffer_of(state, NNTI_COVARIANCE), spoilt, (size_t)64 * 64,
                        sizeof(nnti_real));
        ops->filter(t.states[1], rig_all(&t.cpu), 0, q, &resets, t.err);
        CHECK(resets == 1);
        CHECK(ops->loss(t.states[1], rig_all(&t.cpu), t.err).minimised < first);
        twins_close(&t);
        free(spoilt);
    }
}

static void streams_in_global_memory_do_the_same(void) {
    far_away = NNT_OFF;
    runs_through_time_have_the_cpus_loss_and_gradient();
    simulations_have_the_cpus_gauss_newton_steps();
    stretches_side_by_side_have_the_cpus_loss_and_steps();
    streams_unroll_as_on_the_cpu();
    the_filter_moves_weights_as_on_the_cpu();
    far_away = 0;
}

static void suite(void) {
    RUN(losses_and_gradients_are_the_cpus);
    RUN(huge_sums_saturate);
    RUN(wide_layers_cross_the_tiles_edges);
    RUN(no_rows_have_no_loss_and_no_gradient);
    RUN(rules_step_and_slots_copy_as_on_the_cpu);
    RUN(mini_batches_take_the_cpus_steps);
    RUN(steps_through_every_operation_are_the_cpus);
    RUN(online_steps_are_the_cpus_for_any_team);
    RUN(gauss_newton_steps_are_the_cpus_in_each_form);
    RUN(a_large_system_crosses_the_blocks_edges);
    RUN(runs_through_time_have_the_cpus_loss_and_gradient);
    RUN(simulations_have_the_cpus_gauss_newton_steps);
    RUN(stretches_side_by_side_have_the_cpus_loss_and_steps);
    RUN(a_net_with_stretches_is_refused_whichever_allocation_fails);
    RUN(streams_unroll_as_on_the_cpu);
    RUN(windows_pass_over_the_rows_of_others);
    RUN(the_filter_moves_weights_as_on_the_cpu);
    RUN(the_filter_takes_static_nets_blocks_and_many_measurements);
    RUN(a_spoilt_covariance_is_reset_and_counted);
    RUN(streams_in_global_memory_do_the_same);
}

int main(void) { return on_every_device(suite, 1); }
