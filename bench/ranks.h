/* What the benchmarks over MPI share: their tasks, and taking turns. Each rank has one thread, and only the first
 * prints. */
#ifndef RANKS_H
#define RANKS_H

#include "nntrain_mpi.h"

#include "bench.h"

#include <math.h>
#include <poll.h>
#include <unistd.h>

#define PAPERS "algorithm=batch activation=logistic output-activation=logistic" ENDLESS

static int own_rank, ranks;
static nnt_group *world;

static inline void join_ranks(int *argc, char ***argv) {
    nnt_error err = {0};
    MPI_Comm host;
    int on_host;
    MPI_Init(argc, argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    world = nnt_mpi_group(MPI_COMM_WORLD, &err);
    must(&err);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &on_host);
    MPI_Comm_free(&host);
    if (on_host > sysconf(_SC_NPROCESSORS_ONLN)) {
        (void)fprintf(stderr, "there are more ranks than cores\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (own_rank && !freopen("/dev/null", "w", stdout)) abort();
}

static inline int leave_ranks(void) {
    nnt_group_free(world);
    MPI_Finalize();
    return 0;
}

/* ---- Tasks ---- */

typedef struct shape {
    size_t inputs, hidden, rows;
} shape;

static inline size_t weights_of(shape s) { return (s.inputs + 2) * s.hidden + 1; }

/* The doubles in an epoch's message. */
static inline size_t message_of(shape s, int size) { return weights_of(s) + 5 * (size_t)size; }

typedef struct task {
    double *x, *y;
    nnt_data *all, *share;
    char name[40], settings[200];
} task;

static inline task make_task(shape s, const char *settings) {
    task t = {.x = allocate(s.rows * s.inputs, sizeof(double)), .y = allocate(s.rows, sizeof(double))};
    nnt_error err = {0};
    for (size_t r = 0; r < s.rows; r++) {
        double sum = 0;
        for (size_t i = 0; i < s.inputs; i++) sum += (t.x[r * s.inputs + i] = draw()) * sin((double)i + 1);
        t.y[r] = sin(sum) + 0.1 * draw();
    }
    t.all = nnt_data_create(s.rows, t.x, s.inputs, t.y, 1, NULL, NNT_TASK_REGRESS, &err);
    t.share = nnt_data_create(s.rows / (size_t)ranks, t.x, s.inputs, t.y, 1, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    (void)snprintf(t.name, sizeof t.name, "%zu-%zu-1, %zu rows", s.inputs, s.hidden, s.rows);
    (void)snprintf(t.settings, sizeof t.settings, "%s hidden=%zu threads=1", settings, s.hidden);
    return t;
}

static inline void free_task(task *t) {
    nnt_data_free(t->all);
    nnt_data_free(t->share);
    free(t->x);
    free(t->y);
}

/* Where a group is given, its first rank deals the rows out. */
static inline nnt_trainer *start(const nnt_data *data, const char *settings, nnt_train_options extra) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(settings, &err);
    must(&err);
    nnt_train_options *train = nnt_options_for_train(options);
    train->group = extra.group;
    train->callback = extra.callback;
    train->user = extra.user;
    nnt_trainer *trainer =
        nnt_trainer_create(extra.group == world && own_rank ? NULL : data, nnt_options_for_net(options), train, &err);
    must(&err);
    nnt_options_free(options);
    return trainer;
}

/* ---- Taking turns ---- */

typedef struct entrant {
    rival work;
    int alone; /* on rank 0, while the others sleep: a rank that polled would slow a core's other thread */
} entrant;

static inline double time_of(entrant e, long times) {
    MPI_Request request;
    MPI_Barrier(MPI_COMM_WORLD);
    const double begin = MPI_Wtime();
    if (!e.alone || !own_rank) e.work.run(e.work.context, times);
    double seconds = MPI_Wtime() - begin;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) poll(NULL, 0, 1);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

/* As `race`, with the time of the slowest rank. Turns are short, so that some find every core undisturbed. */
static inline void race_ranks(const entrant *entrants, int count, int full_turns, timing *results) {
    enum { MOST = 5 };
    const size_t turns = (size_t)full_or_quick(full_turns, 5);
    double seconds[MOST][MOST_TURNS];
    long times[MOST] = {1, 1, 1, 1, 1};
    for (size_t turn = 0; turn < turns; turn++) {
        for (int e = 0; e < count; e++) {
            double taken;
            while ((taken = time_of(entrants[e], times[e])) < 0.003) times[e] *= 2;
            seconds[e][turn] = taken / (double)times[e];
        }
    }
    for (int e = 0; e < count; e++) results[e] = timing_of(seconds[e], turns);
}

/* LM's epochs are not all alike, so a turn is the first few of a trainer that was made before the clock started. */
typedef struct relay {
    const task *task;
    const nnt_data *data;
    nnt_group *group;
    int alone;
} relay;

static inline double time_of_epochs(relay r, long epochs) {
    nnt_trainer *trainer = start(r.data, r.task->settings, (nnt_train_options){.group = r.group});
    if (!r.alone || !own_rank) run_epochs(trainer, 1); /* ranks work a gradient ahead, so their first epoch has two */
    const double seconds = time_of((entrant){{run_epochs, trainer}, r.alone}, epochs);
    nnt_trainer_free(trainer);
    return seconds / (double)epochs;
}

/* The speed-up over the number of ranks, turn by turn. */
static inline void put_efficiency(const char *column, timing alone, timing together) {
    for (size_t i = 0; i < alone.turns; i++) alone.seconds[i] /= together.seconds[i] * ranks / 100;
    put_figures(column, "%", alone.seconds, alone.turns);
}

#endif
