/* What goes between the ranks, as MPI's profiling interface sees it, and how they share a host. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
#include "../support/containers.h"
#include "base/machine.h"
#include "ranks.h"
#include "train/trainer.h"

#include <sys/syscall.h>
#include <unistd.h>

static int go_on(const nnt_progress *progress, void *user) { return (void)progress, (void)user, 0; }

/* The calls that ten more epochs bring, with validation, a callback and a time limit. */
static traffic traffic_of_ten_epochs(const nnt_data *data, const char *settings) {
    const nnt_train_options extra = {.group = world, .callback = go_on};
    nnt_error err = {0};
    nnt_trainer *trainer = start_with(data, settings, extra, &err);
    traffic runs[2];
    nnt_trainer_run(trainer, 1, &err);
    for (int i = 0; i < 2; i++) {
        seen = (traffic){0};
        CHECK(nnt_trainer_run(trainer, 1 + 10L * i, &err) == NNT_STOP_RUNNING);
        runs[i] = seen;
    }
    CHECK_OK(&err);
    nnt_trainer_free(trainer);
    runs[1].allreduces -= runs[0].allreduces;
    runs[1].others -= runs[0].others;
    return runs[1];
}

#define WATCHED " epochs=100 validation=0.2 patience=100 time-limit=1000"

static void descent_makes_one_allreduce_a_step_and_no_other_call(void) {
    static const struct {
        const char *settings;
        long steps;
        int weights;
    } cases[] = {{"algorithm=batch hidden=5" WATCHED, 1, 16},
                 {"algorithm=rprop hidden=5" WATCHED, 1, 16},
                 {"algorithm=sgd hidden=5 batch=50" WATCHED, 4, 16},
                 {"algorithm=adam hidden=5 batch=80" WATCHED, 2, 16},
                 {"algorithm=batch net=elman hidden=2" WATCHED, 1, 11},
                 {"algorithm=adam net=elman hidden=2 streams=4 window=10" WATCHED, 4, 11}};
    nnt_error err = {0};
    nnt_data *all = records_data(5, 40, &err), *part = part_of(all, IN_SHARDS, 40, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        const traffic t = traffic_of_ten_epochs(part, cases[i].settings);
        CHECK(t.allreduces == (ranks > 1 ? 10 * cases[i].steps : 0) && t.others == 0);
        CHECK(ranks == 1 || t.last_count == cases[i].weights + 5 * ranks);
    }
    nnt_data_free(part);
    nnt_data_free(all);
}

static void lm_sums_one_triangle_an_epoch_and_the_filter_sums_nothing(void) {
    nnt_error err = {0};
    nnt_data *all = surface_data(100, 1, &err), *part = part_of(all, IN_SHARDS, 1, &err);
    const traffic lm = traffic_of_ten_epochs(part, "algorithm=lm hidden=40 spread=rows" WATCHED);
    const traffic ekf = traffic_of_ten_epochs(part, "algorithm=ekf hidden=3 streams=20" WATCHED);
    CHECK(lm.allreduces == (ranks > 1 ? 10 : 0) && lm.last_count < 161 * 162 / 2);
    CHECK(ekf.allreduces == 0 && (ranks == 1 || ekf.others >= 40));
    nnt_data_free(part);
    nnt_data_free(all);
}

static void nets_that_train_apart_send_nothing(void) {
    nnt_error err = {0};
    nnt_data *all = surface_data(100, 1, &err);
    const traffic t = traffic_of_ten_epochs(all, "algorithm=adam hidden=3 members=4" WATCHED);
    CHECK(t.allreduces == 0 && t.others == 0);
    nnt_data_free(all);
}

static void rows_from_one_rank_are_dealt_evenly_and_shards_stay_put(void) {
    nnt_error err = {0};
    nnt_data *all = surface_data(1001, 1, &err);
    for (holding how = ON_FIRST; how < HOLDINGS; how++) {
        nnt_data *part = part_of(all, how, 1, &err);
        seen = (traffic){0};
        nnt_trainer *t = start_with(part, "algorithm=batch validation=0", (nnt_train_options){.group = world}, &err);
        REQUIRE(CHECK_OK(&err));
        const size_t own = nnti_span_count(t->running[0]->own_train), held = t->samples.bindings[0].data->info.rows;
        const size_t hashes = 1001 * sizeof(uint64_t); /* all that travels of the rows */
        if (how == IN_SHARDS) CHECK(own == (part ? part->info.rows : 0) && held == own && seen.largest <= hashes);
        else CHECK_NEAR((double)own, 1001.0 / ranks, 1);
        CHECK(how == ON_ALL || held == own);
        nnt_trainer_free(t);
        nnt_data_free(part);
    }
    nnt_data_free(all);
}

/* A small limit stands in for the largest int. */
static void messages_past_the_limit_are_split(void) {
    static const char *const settings[] = {"algorithm=batch hidden=40 epochs=2", "algorithm=lm hidden=4 epochs=2",
                                           "algorithm=ekf hidden=4 epochs=1 streams=20",
                                           "algorithm=adam hidden=40 epochs=1 members=4"};
    nnti_mpi *mpi = (nnti_mpi *)world;
    const size_t most = mpi->most;
    nnt_error err = {0};
    nnt_data *all = surface_data(100, 1, &err);
    CHECK(most <= 2147483647);
    mpi->most = 300;
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        seen = (traffic){0};
        nnt_model *serial = fit(all, settings[i], &err);
        nnt_model *model = fit_with(rank ? NULL : all, settings[i], (nnt_train_options){.group = world}, &err);
        if (CHECK_OK(&err)) check_alike(model, serial, all, settings[i]);
        CHECK(seen.largest <= 300 && (ranks == 1 || rank || seen.largest == 300));
        nnt_model_free(model);
        nnt_model_free(serial);
    }
    mpi->most = most;
    nnt_data_free(all);
}

/* Rank 0's sums are sound, so nothing of the fault may be left in the model. */
static void sums_that_differ_by_rank_are_mended(void) {
    static const struct {
        const char *settings;
        long skewed;
        double skew;
        int restored;
    } cases[] = {{"algorithm=batch hidden=4 epochs=12 momentum=0.9", 1, 1 + 1e-9, 1},
                 {"algorithm=adam hidden=4 epochs=8 batch=100", 1000, 1.5, 1},
                 {"algorithm=rprop hidden=4 epochs=300 patience=3", 1000, -1, 1},
                 {"algorithm=lm hidden=4 epochs=6 decay=auto", 1000, 1.5, 0}};
    nnt_error err = {0};
    nnt_data *all = surface_data(100, 4, &err), *part = part_of(all, IN_SHARDS, 1, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_model *sound = fit_with(part, cases[i].settings, (nnt_train_options){.group = world}, &err);
        nnt_trainer *trainer = start_with(part, cases[i].settings, (nnt_train_options){.group = world}, &err);
        sums_to_skew = rank == 1 ? cases[i].skewed : 0;
        skew = cases[i].skew;
        nnt_trainer_run(trainer, 0, &err);
        nnt_model *model = nnt_trainer_model(trainer, &err);
        sums_to_skew = 0;
        if (CHECK_OK(&err))
            CHECK(same_file(model, sound) && (report_of(model)->restores > 0) == (ranks > 1 && cases[i].restored));
        nnt_model_free(model);
        nnt_model_free(sound);
        nnt_trainer_free(trainer);
    }
    nnt_data_free(part);
    nnt_data_free(all);
}

/* Too slight for the norm to show: the bits of all the weights find it, or else those of the model. */
static void a_difference_in_the_last_bits_is_mended_too(void) {
    nnt_error err = {0};
    nnt_data *all = surface_data(100, 4, &err);
    for (long epochs = 2; epochs <= 20; epochs += 18) {
        nnt_trainer *t =
            start_with(all, "algorithm=batch hidden=40 validation=0", (nnt_train_options){.group = world}, &err);
        double weights[161];
        nnt_trainer_run(t, 2, &err);
        REQUIRE(CHECK_OK(&err));
        const nnti_learner *learner = t->running[0];
        learner->ops->read(learner->state, NNTI_WEIGHTS, weights, &err);
        size_t least = 0;
        for (size_t i = 0; i < NNTI_COUNT(weights); i++) least = fabs(weights[i]) < fabs(weights[least]) ? i : least;
        weights[least] += rank == 1 ? 1e-15 : 0;
        learner->ops->write(learner->state, NNTI_WEIGHTS, weights, &err);
        nnt_trainer_run(t, epochs, &err);
        nnt_model *model = nnt_trainer_model(t, &err);
        if (CHECK_OK(&err))
            CHECK(same_model_on_all_ranks(model) && (epochs < 16 || report_of(model)->restores == (ranks > 1)));
        nnt_model_free(model);
        nnt_trainer_free(t);
    }
    nnt_data_free(all);
}

static int dawdle(const nnt_progress *progress, void *user) {
    for (const double end = MPI_Wtime() + 0.05; MPI_Wtime() < end;) continue;
    return go_on(progress, user);
}

static void waiting_for_a_slow_rank_counts_as_communicating(void) {
    const nnt_train_options extra = {.group = world, .callback = rank ? NULL : dawdle};
    nnt_error err = {0};
    nnt_data *all = surface_data(100, 1, &err);
    nnt_model *model = fit_with(all, "algorithm=batch epochs=4", extra, &err);
    REQUIRE(CHECK_OK(&err));
    const nnt_report *r = report_of(model);
    CHECK(r->seconds_communicating <= r->seconds &&
          (rank ? r->seconds_communicating : r->seconds - r->seconds_communicating) > 0.15);
    CHECK(ranks > 1 || r->seconds_communicating == 0);
    nnt_model_free(model);
    nnt_data_free(all);
}

static void the_ranks_of_a_host_share_its_processors(void) {
    static int usable[NNTI_MOST_PROCESSORS];
    nnt_error err = {0};
    nnt_data *all = surface_data(100, 1, &err);
    nnt_model *model =
        fit_with(all, "algorithm=batch epochs=1", (nnt_train_options){.group = world, .threads = 1}, &err);
    REQUIRE(CHECK_OK(&err));
    int threads = report_of(model)->threads, processors = 0;
    nnti_list_processors(usable);
    MPI_Allreduce(MPI_IN_PLACE, usable, NNTI_MOST_PROCESSORS, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &threads, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (size_t i = 0; i < NNTI_MOST_PROCESSORS; i++) processors += usable[i];
    CHECK(threads <= (processors > ranks ? processors : ranks) && threads > processors - ranks);
    CHECK(world->host_rank == rank && world->host_size == ranks);
    nnt_model_free(model);
    nnt_data_free(all);
}

/* So that the quotas decide on any machine, each rank is told that it may run on 64 processors. */
static int pretends_processors;

int sched_getaffinity(pid_t process, size_t size, void *mask) {
    memset(mask, 0, size);
    if (!pretends_processors) return syscall(SYS_sched_getaffinity, process, size, mask) < 0 ? -1 : 0;
    memset(mask, 0xff, 8);
    return 0;
}

static size_t threads_in_a_new_group(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    pretends_processors = 1;
    nnt_group *group = nnt_mpi_group(MPI_COMM_WORLD, NULL);
    const size_t threads = group ? group->threads : 0;
    pretends_processors = 0;
    nnt_group_free(group);
    return threads;
}

/* All ranks see one tree of groups, where each has a task of its own in one job. */
static void a_quota_is_divided_among_the_ranks_that_it_holds(void) {
    char name[64], text[64], tree[2048], link[2048];
    long first = (long)getpid();
    MPI_Bcast(&first, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    (void)snprintf(name, sizeof name, "host-%ld-%d", first, rank);
    (void)snprintf(text, sizeof text, "0::/job/task%d\n", rank);
    enter_container(name, text);
    if (!rank) put_system_file("/sys/fs/cgroup/job/cpu.max", "1150000 100000\n");
    (void)snprintf(link, sizeof link, "%s/sys", system_root);
    (void)snprintf(tree, sizeof tree, "../host-%ld-0/sys", first);
    CHECK(!rank || symlink(tree, link) == 0);
    CHECK(threads_in_a_new_group() == (size_t)(12 / ranks));
    (void)snprintf(name, sizeof name, "/sys/fs/cgroup/job/task%d/cpu.max", rank);
    put_system_file(name, rank ? "500000 100000\n" : "200000 100000\n");
    CHECK(threads_in_a_new_group() == nnti_min(rank ? 5 : 2, (size_t)(12 / ranks)));
    leave_container();
    CHECK(threads_in_a_new_group() == (size_t)(64 / ranks));
}

void test_messages(void) {
    RUN(descent_makes_one_allreduce_a_step_and_no_other_call);
    RUN(lm_sums_one_triangle_an_epoch_and_the_filter_sums_nothing);
    RUN(nets_that_train_apart_send_nothing);
    RUN(rows_from_one_rank_are_dealt_evenly_and_shards_stay_put);
    RUN(messages_past_the_limit_are_split);
    RUN(sums_that_differ_by_rank_are_mended);
    RUN(a_difference_in_the_last_bits_is_mended_too);
    RUN(waiting_for_a_slow_rank_counts_as_communicating);
    RUN(the_ranks_of_a_host_share_its_processors);
    RUN(a_quota_is_divided_among_the_ranks_that_it_holds);
}
