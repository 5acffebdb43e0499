/* Whatever happens to one rank ends the call on all, in the same way. The script's time limit finds a hang. */
#include "engine/engine.h"
#include "ranks.h"

#include <stdio.h>

#define ENDLESS " hidden=3 epochs=100000000 validation=0"

/* One rank has no others to be told from. */
static void check_failure(nnt_error *err, int culprit, nnt_status status, const char *part) {
    char name[24];
    (void)snprintf(name, sizeof name, "rank %d: ", culprit);
    CHECK(same_on_all_ranks(err->message, strlen(err->message)));
    if (ranks > 1) CHECK_TEXT(err->message, name);
    CHECK_ERROR(err, status, part);
}

static void a_bad_file_on_one_rank_fails_all(void) {
    for (int culprit = 0; culprit < ranks; culprit++) {
        nnt_error err = {0};
        nnt_data *data =
            rank == culprit ? nnt_data_load(scratch_path("absent.csv"), NULL, &err) : surface_data(50, 0, &err);
        CHECK(!fit_with(data, "algorithm=batch" ENDLESS, (nnt_train_options){.group = world}, &err));
        check_failure(&err, culprit, NNT_ERROR_FILE, "absent.csv");
        nnt_data_free(data);
    }
}

static void an_error_before_any_call_fails_all_and_spoils_nothing(void) {
    const nnt_error fault = {rank == ranks - 1 ? NNT_ERROR_FORMAT : NNT_OK, "earlier"};
    nnt_error err = {0}, entered[4] = {fault, fault, fault, fault};
    nnt_data *data = surface_data(50, 0, &err);
    nnt_trainer *trainer = start_with(data, "algorithm=batch epochs=3", (nnt_train_options){.group = world}, &err);
    CHECK(nnt_trainer_run(trainer, 0, &entered[0]) == NNT_STOP_ERROR && !nnt_trainer_model(trainer, &entered[1]));
    CHECK(nnt_mpi_agree(world, &entered[2]) == NNT_ERROR_FORMAT && !nnt_mpi_group(MPI_COMM_WORLD, &entered[3]));
    for (size_t i = 0; i < NNTI_COUNT(entered); i++) check_failure(&entered[i], ranks - 1, NNT_ERROR_FORMAT, "earlier");
    CHECK(nnt_trainer_run(trainer, 0, &err) == NNT_STOP_EPOCHS && nnt_mpi_agree(world, &err) == NNT_OK);
    CHECK(!nnt_mpi_group(MPI_COMM_NULL, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "MPI_COMM_NULL");
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

static void ranks_that_disagree_are_named(void) {
    static const char *const cases[][3] = {{"algorithm=batch hidden=4", "algorithm=batch hidden=5", "has hidden=5"},
                                           {"algorithm=lm seed=3", "algorithm=lm", "lacks seed=3"},
                                           {"members=2 spread=rows", "members=2 spread=nets", "has spread=nets"}};
    const nnt_train_options extra = {.group = world};
    const int odd = rank == ranks - 1;
    const double narrow[] = {1, 2, 3};
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 0, &err),
             *other = nnt_data_create(3, narrow, 1, narrow, 1, NULL, NNT_TASK_AUTO, &err);
    nnt_model *from = fit(data, odd ? "algorithm=lm epochs=1" : "algorithm=lm epochs=2", &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(!fit_with(data, cases[i][odd], extra, &err));
        check_failure(&err, ranks - 1, NNT_ERROR_ARGUMENT, cases[i][2]);
    }
    CHECK(!fit_with(data, "", (nnt_train_options){.group = world, .from = from}, &err));
    check_failure(&err, ranks - 1, NNT_ERROR_ARGUMENT, "has from=");
    CHECK(!fit_with(odd ? other : data, "algorithm=batch", extra, &err));
    check_failure(&err, ranks - 1, NNT_ERROR_DATA, "rows of 2 columns cannot be added to rows of 3");
    nnt_trainer *trainer = start_with(data, "algorithm=batch", extra, &err);
    nnt_trainer_run(trainer, 2 + odd, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "another number of epochs");
    nnt_trainer_free(trainer);
    nnt_model_free(from);
    nnt_data_free(other);
    nnt_data_free(data);
}

static void an_error_that_all_have_names_no_rank(void) {
    static const struct {
        const char *settings;
        nnt_status status;
        const char *part;
    } cases[] = {{"algorithm=rprop batch=8", NNT_ERROR_ARGUMENT, "no use for --batch"},
                 {"algorithm=batch rate=1e6", NNT_ERROR_DIVERGED, "diverged in epoch"},
                 {"algorithm=sgd rate=1e6 members=4", NNT_ERROR_DIVERGED, "diverged in epoch"},
                 {"algorithm=batch", NNT_ERROR_ARGUMENT, "'data' is NULL"}};
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(!fit_with(i < 3 ? data : NULL, cases[i].settings, (nnt_train_options){.group = world}, &err));
        CHECK(same_on_all_ranks(err.message, strlen(err.message)) && !strstr(err.message, "rank 0"));
        CHECK_ERROR(&err, cases[i].status, cases[i].part);
    }
    nnt_data_free(data);
}

static nnt_data *shard_with_categories(nnt_error *err) {
    char text[512] = "shade,size,kind\n";
    for (int r = 0; r < 12; r++)
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), "s%d,%d.5,k%d\n", rank + r % 2, r * 5 % 7,
                       r % 2);
    return nnt_data_load_memory(text, strlen(text), NULL, err);
}

static void any_failed_allocation_on_one_rank_fails_all_and_leaks_nothing(void) {
    static const char *const settings[] = {
        "algorithm=adam hidden=2 epochs=1 validation=0.3", "algorithm=lm hidden=2 epochs=1",
        "algorithm=rprop hidden=2 epochs=1 members=4", "algorithm=ekf net=elman hidden=2 epochs=1 validation=0.4",
        "algorithm=lm hidden=12,12 epochs=1 validation=0 decay=0.01"};
    nnt_error err = {0};
    nnt_data *table = surface_data(40, 0, &err), *longer = surface_data(400, 0, &err),
             *records = records_data(4, 10, &err);
    nnt_data *parts[] = {shard_with_categories(&err), part_of(table, ON_FIRST, 1, &err),
                         part_of(table, ON_FIRST, 1, &err), part_of(records, IN_SHARDS, 10, &err),
                         part_of(longer, IN_SHARDS, 1, &err)};
    for (size_t i = 0; i < 2 * NNTI_COUNT(settings); i++) {
        const int culprit = i % 2 ? ranks - 1 : 0;
        nnt_options *options = nnt_options_create(settings[i / 2], &err);
        nnt_model *model = NULL;
        REQUIRE(CHECK_OK(&err));
        nnt_options_for_train(options)->group = world;
        for (size_t n = 1; !model && n < 2000; n++) {
            fail_allocation(rank == culprit ? n : 0);
            model = nnt_fit(parts[i / 2], nnt_options_for_net(options), nnt_options_for_train(options), &err);
            fail_allocation(0);
            if (!model) check_failure(&err, culprit, NNT_ERROR_MEMORY, " are needed");
        }
        CHECK(model);
        nnt_model_free(model);
        nnt_options_free(options);
    }
    for (size_t n = 1; n <= 5; n++) {
        fail_allocation(rank == ranks - 1 ? n : 0);
        CHECK(!nnt_mpi_group(MPI_COMM_WORLD, &err));
        check_failure(&err, ranks - 1, NNT_ERROR_MEMORY, " are needed");
    }
    for (size_t i = 0; i < NNTI_COUNT(parts); i++) nnt_data_free(parts[i]);
    nnt_data_free(longer);

    nnt_data_free(records);
    nnt_data_free(table);
}

/* ---- A device that is the CPU, but breaks down at a chosen operation ---- */

static const nnti_engine_ops *sound;
static long operations_left;
static const char *device_name;
static double flaw = 1; /* the factor on its damping and its Q */

static nnt_error *wear(nnt_error *err) {
    if (--operations_left == 0) nnti_fail(err, NNT_ERROR_UNSUPPORTED, "the device was lost");
    return err;
}

static void frail_copy(nnti_state *s, nnti_slot to, nnti_slot from, nnt_error *err) {
    sound->copy(s, to, from, wear(err));
}
static void frail_read(nnti_state *s, nnti_slot slot, double *values, nnt_error *err) {
    sound->read(s, slot, values, wear(err));
}
static nnti_loss frail_loss(nnti_state *s, nnti_rows rows, nnt_error *err) { return sound->loss(s, rows, wear(err)); }

static double frail_linearise(nnti_state *s, nnti_rows rows, int precise, nnt_error *err) {
    const double largest = sound->linearise(s, rows, precise, wear(err));
    wear(err);
    return largest;
}

static int frail_solve(nnti_state *s, double shift, nnti_side side, nnt_error *err) {
    return sound->solve(s, shift * flaw, side, wear(err));
}

static nnti_loss frail_filter(nnti_state *s, nnti_rows rows, size_t offset, const double q[2], long *resets,
                              nnt_error *err) {
    const double flawed[2] = {q[0] * flaw, q[1] * flaw};
    return sound->filter(s, rows, offset, flawed, resets, wear(err));
}

static nnti_engine *open_frail(nnt_device *device, const nnti_workload *workload, nnt_error *err) {
    static nnti_engine_ops ops;
    nnti_engine *engine = nnti_cpu_open(workload->threads, workload->options->isa, wear(err));
    (void)device;
    if (!engine) return NULL;
    ops = *(sound = engine->ops);
    ops.copy = frail_copy;
    ops.read = frail_read;
    ops.loss = frail_loss;
    ops.linearise = frail_linearise;
    ops.solve = frail_solve;
    ops.filter = frail_filter;
    engine->ops = &ops;
    engine->device = device_name;
    return engine;
}

static void a_device_that_fails_at_any_operation_fails_all(void) {
    static const char *const settings[] = {"algorithm=batch hidden=2 epochs=2 members=2 spread=rows",
                                           "algorithm=adam hidden=2 epochs=2 batch=20 goal=1e6",
                                           "algorithm=sgd net=narx hidden=2 epochs=3 window=20",
                                           "algorithm=lm hidden=2 epochs=2 decay=auto",
                                           "algorithm=ekf hidden=2 epochs=2 streams=20",
                                           "epochs=1 members=1 hidden=2 spread=rows",
                                           "algorithm=rprop hidden=2 epochs=2 members=4"};
    nnt_device device = {.open = open_frail};
    const nnt_train_options extra = {.group = world, .device = &device};
    nnt_error err = {0};
    nnt_data *data = records_data(2, 20, &err);
    device_name = "frail";
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *model = NULL;
        long n = 1;
        for (; !model && n < 2000; n++) {
            operations_left = rank == ranks - 1 ? n : 0;
            model = fit_with(data, settings[i], extra, &err);
            if (!model) check_failure(&err, ranks - 1, NNT_ERROR_UNSUPPORTED, "was lost");
        }
        CHECK(model && n > 5 && (rank < ranks - 1 || operations_left > 0));
        nnt_model_free(model);
    }
    operations_left = 0;
    device_name = rank == 1 ? "other" : "frail";
    nnt_model_free(fit_with(data, "algorithm=lm epochs=1", extra, &err));
    if (ranks > 1) check_failure(&err, 1, NNT_ERROR_ARGUMENT, "it trains on other, and rank 0 on frail");
    nnt_data_free(data);
}

/* A negative damping makes rank 1's factorisation fail where the others' succeeds. */
static void a_device_that_computes_otherwise_follows_rank_0(void) {
    static const char *const settings[] = {"algorithm=lm hidden=2 epochs=9 decay=auto",
                                           "algorithm=lm hidden=2 epochs=4", "algorithm=ekf hidden=2 epochs=3"};
    nnt_device device = {.open = open_frail};
    const nnt_train_options extra = {.group = world, .device = &device};
    nnt_error err = {0};
    nnt_data *data = surface_data(60, 2, &err);
    device_name = "frail";
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *wanted = fit_with(data, settings[i], extra, &err);
        flaw = rank != 1 ? 1 : i == 1 ? -100 : 1.01;
        nnt_model *model = fit_with(data, settings[i], extra, &err);
        flaw = 1;
        if (CHECK_OK(&err)) {
            CHECK(same_model_on_all_ranks(model) && (report_of(model)->restores > 0) == (ranks > 1));
            CHECK(i == 2 || same_file(model, wanted));
        }
        nnt_model_free(model);
        nnt_model_free(wanted);
    }
    nnt_data_free(data);
}

/* ---- Stops ---- */

static const char *const endless[] = {"algorithm=batch" ENDLESS, "algorithm=adam" ENDLESS, "algorithm=ekf" ENDLESS,
                                      "algorithm=lm hidden=30 epochs=100000000 validation=0 min-gradient=1e-300",
                                      "algorithm=batch members=4" ENDLESS};

static int stop_at_epoch_3(const nnt_progress *progress, void *user) { return (void)user, progress->epoch == 3; }

static void check_stop(const nnt_model *model, nnt_stop stop, int culprit) {
    char name[24];
    (void)snprintf(name, sizeof name, "on rank %d", culprit);
    REQUIRE(model);
    CHECK(report_of(model)->stop == stop && same_model_on_all_ranks(model));
    if (ranks > 1) CHECK_TEXT(report_of(model)->stop_reason, name);
}

static void a_callback_on_one_rank_stops_all_within_an_epoch(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(400, 1, &err);
    for (size_t i = 0; i < NNTI_COUNT(endless); i++) {
        const int culprit = (int)(i + 1) % ranks, apart = strstr(endless[i], "members") != NULL;
        const nnt_train_options extra = {.group = world, .callback = rank == culprit ? stop_at_epoch_3 : NULL};
        nnt_trainer *trainer = start_with(data, endless[i], extra, &err);
        CHECK(nnt_trainer_run(trainer, 0, &err) == NNT_STOP_CALLBACK);
        nnt_model *model = nnt_trainer_model(trainer, &err);
        check_stop(model, NNT_STOP_CALLBACK, culprit);
        CHECK(model && (apart || report_of(model)->epochs == 3 + (ranks > 1)));
        CHECK(nnt_trainer_run(trainer, 2, &err) == NNT_STOP_RUNNING || apart);
        nnt_trainer_free(trainer);
        nnt_model_free(model);

        /* A request to stop from a call's last epoch is not lost. */
        trainer = start_with(data, endless[i], extra, &err);
        CHECK(nnt_trainer_run(trainer, 3, &err) == NNT_STOP_CALLBACK);
        nnt_trainer_free(trainer);
        CHECK_OK(&err);
    }
    nnt_data_free(data);
}

static void a_time_limit_on_one_rank_stops_all(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(400, 1, &err);
    for (size_t i = 0; i < NNTI_COUNT(endless); i++) {
        char settings[200];
        (void)snprintf(settings, sizeof settings, "%s time-limit=%g", endless[i],
                       rank == ranks - 1 ? 0.02 : 1000.0 * rank);
        nnt_model *model = fit_with(data, settings, (nnt_train_options){.group = world}, &err);
        CHECK_OK(&err);
        check_stop(model, NNT_STOP_TIME, ranks - 1);
        CHECK(model && report_of(model)->seconds < 10);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

void test_failures(void) {
    RUN(a_bad_file_on_one_rank_fails_all);
    RUN(an_error_before_any_call_fails_all_and_spoils_nothing);
    if (ranks > 1) RUN(ranks_that_disagree_are_named);
    RUN(an_error_that_all_have_names_no_rank);
    RUN(any_failed_allocation_on_one_rank_fails_all_and_leaks_nothing);
    RUN(a_device_that_fails_at_any_operation_fails_all);
    RUN(a_device_that_computes_otherwise_follows_rank_0);
    RUN(a_callback_on_one_rank_stops_all_within_an_epoch);
    RUN(a_time_limit_on_one_rank_stops_all);
}
