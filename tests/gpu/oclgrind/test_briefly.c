/* Every kernel at the least cost, for a simulator: a few of the operations suite's cases, and what that leaves out. */
int whole_suite(void);

#define main whole_suite
#include "../test_operations.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#include "train/trainer.h"

static twin_plan plan_of(const char *net, size_t rows, size_t inputs, size_t outputs) {
    const twin_plan plan = {.rig = {.net = net, .rows = rows, .inputs = inputs, .outputs = outputs}};
    return plan;
}

static void gradients(void) {
    for (size_t i = 0; i < 2; i++) {
        twin_plan plan = static_plan(1 + i, 9);
        plan.fusing = i ? 1 : NNT_OFF;
        check_gradient(plan);
    }
    twin_plan plan = plan_of("hidden=2 activation=silu embedding=2", 9, 2, 1);
    plan.rig.categories = 3;
    plan.fusing = NNT_OFF;
    check_gradient(plan);
}

static void steps(void) {
    for (size_t i = 0; i < 4; i++) {
        twin_plan plan = static_plan(i < 2 ? 3 : 5, i < 2 ? 3 : 7);
        plan.fusing = i % 2 ? 1 : NNT_OFF;
        plan.team = 3;
        check_run(plan, i < 2 ? 1 : 4, &rules[i < 2 ? 1 : 2]);
    }
}

static void no_sync(nnt_group *group) { (void)group; }

static void no_sum(nnt_group *group, double *values, size_t count, int largest) {
    (void)group, (void)values, (void)count, (void)largest;
}

/* The paired, explicit, dual and simulated forms. The first is summed over a group of one. */
static void systems(void) {
    static const nnti_transport alone = {.reduce = no_sum, .gather_statuses = no_sync};
    nnti_rank_status status;
    nnt_group group = {.transport = &alone, .size = 1, .host_size = 1, .statuses = &status};
    for (size_t i = 0; i < 4; i++) {
        twin_plan plan = i < 3 ? plan_of("hidden=2", i == 2 ? 3 : 13, 2, 2)
                               : plan_of("net=narx hidden=1 input-delays=0,1 output-delays=1", 13, 2, 1);
        twins t;
        plan.rig.ragged = 1;
        plan.record = i < 3 ? 0 : 7;
        plan.form = i ? 1 : NNT_OFF;
        plan.linearised = plan.rig.rows;
        twins_open(&t, plan);
        if (!i) ((nnti_gpu_state *)t.states[1])->objective.group = &group;
        if (plan.record) set_horizon(&t, NNTI_NONE);
        check_system(&t, rig_all(&t.cpu), i == 1);
        twins_close(&t);
    }
}

static void check_unrolling(size_t net, int fusing) {
    twin_plan plan = dynamic_plan(net);
    nnti_loss losses[2];
    twins t;
    plan.rig.rows = 9;
    plan.streams = 2;
    plan.fusing = fusing;
    twins_open(&t, plan);
    BOTH losses[side] = ops_of(&t, side)->unroll(t.states[side], rig_all(&t.cpu), 1, &rules[1], 3, t.err);
    losses_agree(&t, losses, 300);
    slots_agree(&t, NNTI_WEIGHTS, 2000);
    twins_close(&t);
}

static void streams(void) {
    check_unrolling(1, 0);
    check_unrolling(1, NNT_OFF);
    check_unrolling(NNTI_COUNT(dynamic_nets) - 1, 0);
}

/* Two steps in each form. The fused one has a tile of P off the diagonal. */
static void filters(void) {
    twin_plan fused = plan_of("hidden=9", 4, 6, 1), by_products = plan_of("net=elman hidden=2", 4, 1, 2);
    fused.streams = by_products.streams = by_products.window = 2;
    fused.form = 1;
    by_products.form = by_products.fusing = NNT_OFF;
    by_products.record = 4;
    check_filter(fused, NNT_OFF);
    check_filter(by_products, NNT_OFF);
}

/* One more term than a GPU's tile holds, so that its local memory is filled again. */
static void check_tiling(nnti_gpu_worker *worker, size_t tiling) {
    enum { M = 3, N = 5, MOST_K = 33 };
    const nnti_tiling shape = nnti_tiling_at(tiling);
    const size_t terms = nnti_min((size_t)shape.k + 1, MOST_K);
    nnti_gpu_product p = nnti_product_of(M, N, terms);
    double numbers[(M + N) * MOST_K + M * N] = {0}, *a = numbers, *b = a + M * terms, *c = b + N * terms;
    nnti_gpu_buffer *buffer = &worker->buffers[NNTI_VALUES];
    for (double *x = a; x < c; x++) *x = coarse_uniform();
    p.b = (int)(b - a);
    p.c = (int)(c - a);
    worker->budget->tilings[0] = worker->budget->tilings[1] = tiling;
    nnti_algebra_need(worker, 0, 0);
    nnti_worker_reserve(worker, buffer, NNTI_COUNT(numbers), sizeof(nnti_real), "the matrices");
    nnti_worker_put(worker, buffer->handle, numbers, (size_t)p.c, sizeof(nnti_real));
    nnti_worker_product(worker, &p, buffer->handle, buffer->handle, buffer->handle, NULL);

    /* Only prediction and a library's products have the activation in a launch of its own. */
    p.finish = NNTI_ACTIVATE;
    p.activation = NNT_ACTIVATION_TANH;
    nnti_worker_need(worker, NNTI_PASSES, 0);
    nnti_launch(worker, nnti_k_finish, nnti_over(worker, (size_t)M * N), &p, buffer->handle, buffer->handle);
    nnti_worker_get(worker, buffer->handle, 0, numbers, (size_t)p.c + (size_t)M * N, sizeof(nnti_real));
    for (size_t e = 0; e < (size_t)M * N; e++) {
        double sum = 0;
        for (size_t k = 0; k < terms; k++) sum += a[e / N * terms + k] * b[k * N + e % N];
        CHECK_NEAR(c[e], tanh(sum), 1e-5);
    }
}

static void tilings(void) {
    for (size_t tiling = 0; tiling < NNTI_TILINGS; tiling++) {
        nnt_error err = {0};
        nnti_memory_budget budget = {0};
        nnti_gpu_worker worker = {0};
        nnti_budget_open(&budget, device, 0, &err);
        nnti_worker_open(&worker, &budget, &err);
        check_tiling(&worker, tiling);
        nnti_worker_close(&worker);
        CHECK_OK(&err);
    }
}

/* The factors have a second panel, and one net takes steps of L-BFGS. */
static void populations(void) {
    nnt_error err = {0};
    double x[9][2], y[9];
    for (size_t r = 0; r < NNTI_COUNT(y); r++) y[r] = (x[r][0] = uniform()) * (x[r][1] = uniform());
    nnt_data *data = nnt_data_create(NNTI_COUNT(y), x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, &err);
    const nnt_net_options net = {.hidden = {4}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 1, .members = 2, .device = &device->base};
    nnt_trainer *trainer = nnt_trainer_create(data, &net, &train, &err);
    REQUIRE(CHECK_OK(&err) && CHECK(trainer->engine->population));
    nnti_learner *learner = trainer->running[0];
    const double before = learner->lm.loss.minimised;
    learner->lm.plan.steps = 4;
    learner->lm.plan.worth = 0;
    nnt_trainer_run(trainer, 0, &err);
    CHECK(CHECK_OK(&err) && learner->lm.loss.minimised < before / 2);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

static void brief_suite(void) {
    RUN(gradients);
    RUN(steps);
    RUN(systems);
    RUN(streams);
    RUN(filters);
    RUN(tilings);
    RUN(populations);
}

int main(void) { return on_every_device(brief_suite, 1); }
