/* Training over MPI, with one thread on each rank: the speed targets, and the batch-pattern papers' experiments.
 *
 * mpirun -n 2 mpi targets | small | long | allreduce LABEL [heading] */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain_mpi.h"

#include "bench.h"
#include "mpi_serial.h"

#include <poll.h>
#include <unistd.h>

#define PAPERS "algorithm=batch activation=logistic output-activation=logistic validation=0"
#define ENDLESS " epochs=2000000000"

static int own_rank, ranks;
static nnt_group *world;

typedef struct shape {
    size_t inputs, hidden, rows;
} shape;

static const shape papers_nets[] = {{5, 5, 200},   {10, 10, 200}, {15, 15, 200}, {20, 20, 200}, {30, 30, 200},
                                    {40, 40, 200}, {50, 50, 200}, {60, 60, 200}, {5, 10, 794}};
enum { NETS = sizeof papers_nets / sizeof *papers_nets };

static size_t weights_of(shape s) { return (s.inputs + 2) * s.hidden + 1; }

/* The doubles in an epoch's message. */
static size_t message_of(shape s, int size) { return weights_of(s) + 5 * (size_t)size; }

typedef struct task {
    double *x, *y;
    nnt_data *all, *share;
    char name[40], settings[200];
} task;

static task make_task(shape s, const char *settings) {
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
    (void)snprintf(t.name, sizeof t.name, "%zu-%zu-1 x %zu", s.inputs, s.hidden, s.rows);
    (void)snprintf(t.settings, sizeof t.settings, "%s hidden=%zu threads=1", settings, s.hidden);
    return t;
}

static void free_task(task *t) {
    nnt_data_free(t->all);
    nnt_data_free(t->share);
    free(t->x);
    free(t->y);
}

/* Where a group is given, its first rank deals the rows out. */
static nnt_trainer *start(const nnt_data *data, const char *settings, nnt_train_options extra) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(settings, &err);
    must(&err);
    nnt_train_options *train = nnt_options_train(options);
    train->group = extra.group;
    train->callback = extra.callback;
    train->user = extra.user;
    nnt_trainer *trainer =
        nnt_trainer_create(extra.group == world && own_rank ? NULL : data, nnt_options_net(options), train, &err);
    must(&err);
    nnt_options_free(options);
    return trainer;
}

/* ---- Taking turns ---- */

typedef struct entrant {
    rival work;
    int alone; /* on rank 0, while the others sleep: a rank that polled would slow a core's other thread */
} entrant;

static double time_of(entrant e, long times) {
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
static void race_ranks(const entrant *entrants, int count, timing *results) {
    enum { TURNS = 120, MOST = 5 };
    double seconds[MOST][TURNS];
    long times[MOST] = {1, 1, 1, 1, 1};
    for (int turn = 0; turn < TURNS; turn++) {
        for (int e = 0; e < count; e++) {
            double taken;
            while ((taken = time_of(entrants[e], times[e])) < 0.003) times[e] *= 2;
            seconds[e][turn] = taken / (double)times[e];
        }
    }
    for (int e = 0; e < count; e++) results[e] = timing_of(seconds[e], TURNS);
}

/* ---- The targets ---- */

static void one_rank(shape s) {
    nnt_error err = {0};
    task t = make_task(s, PAPERS ENDLESS);
    nnt_group *self = nnt_mpi_group(MPI_COMM_SELF, &err);
    must(&err);
    nnt_trainer *trainer = start(t.all, t.settings, (nnt_train_options){.group = self});
    timing r[2];
    serial_start(s.rows, s.inputs, t.x, t.y, t.settings);
    race_ranks((const entrant[]){{{run_epochs, trainer}, 1}, {{serial_run, NULL}, 1}}, 2, r);
    if (!own_rank)
        printf("One rank, batch %-20s %9.1f us, serial build %9.1f us  %+5.1f%%, by medians %+5.1f%%  (target 3%%)\n",
               t.name, r[0].fastest * 1e6, r[1].fastest * 1e6, 100 * (r[0].fastest / r[1].fastest - 1),
               100 * (r[0].median / r[1].median - 1));
    serial_end();
    nnt_trainer_free(trainer);
    nnt_mpi_free(self);
    free_task(&t);
}

/* LM's epochs are not all alike, so a turn is the first few of a trainer that was made before the clock started. */
typedef struct relay {
    const task *task;
    const nnt_data *data;
    nnt_group *group;
    int alone;
} relay;

static double time_of_epochs(relay r, long epochs) {
    nnt_trainer *trainer = start(r.data, r.task->settings, (nnt_train_options){.group = r.group});
    if (!r.alone || !own_rank) run_epochs(trainer, 1); /* ranks work a gradient ahead, so their first epoch has two */
    const double seconds = time_of((entrant){{run_epochs, trainer}, r.alone}, epochs);
    nnt_trainer_free(trainer);
    return seconds / (double)epochs;
}

/* Ranks that each train alone on a share show what the machine's other cores are worth at the time. */
static double efficiency(const char *algorithm, shape s, const char *settings, long epochs) {
    enum { TURNS = 15 };
    task t = make_task(s, settings);
    const relay relays[] = {{&t, t.all, world, 0}, {&t, t.all, NULL, 1}, {&t, t.share, NULL, 0}};
    double seconds[3][TURNS];
    timing r[3];
    for (int turn = 0; turn < TURNS; turn++)
        for (int i = 0; i < 3; i++) seconds[i][turn] = time_of_epochs(relays[i], epochs);
    for (int i = 0; i < 3; i++) r[i] = timing_of(seconds[i], TURNS);
    if (!own_rank)
        printf("%d ranks, %-5s %-20s %9.2f ms, one process %9.2f ms  efficiency %3.0f%%, by medians %3.0f%%  (target "
               "90%%; "
               "with no messages %3.0f%%)\n",
               ranks, algorithm, t.name, r[0].fastest * 1e3, r[1].fastest * 1e3,
               100 * r[1].fastest / r[0].fastest / ranks, 100 * r[1].median / r[0].median / ranks,
               100 * r[1].fastest / r[2].fastest / ranks);
    free_task(&t);
    return r[1].fastest;
}

/* Recursive doubling: log2(ranks) rounds, each of the latency and the whole message. */
static void estimate(shape s, double seconds) {
    static const struct {
        const char *name;
        double latency, bytes_a_second;
    } networks[] = {{"2 us, 100 Gbit/s", 2e-6, 12.5e9}, {"30 us, 10 Gbit/s", 30e-6, 1.25e9}};
    for (size_t n = 0; n < 2 && !own_rank; n++) {
        printf("  estimate, not measured: %s:", networks[n].name);
        for (int size = 4; size <= 256; size *= 4) {
            const double round = networks[n].latency + 8 * (double)message_of(s, size) / networks[n].bytes_a_second;
            printf("  %d ranks %3.0f%%", size, 100 * seconds / (seconds + size * log2(size) * round));
        }
        printf("\n");
    }
}

static void targets(void) {
    static const shape batches[] = {{60, 60, 12000}, {60, 60, 200000}};
    one_rank((shape){5, 10, 794});
    one_rank(batches[0]);
    for (int i = 0; i < 2; i++) estimate(batches[i], efficiency("batch", batches[i], PAPERS ENDLESS, i ? 4 : 40));
    efficiency("LM", (shape){8, 10, 20000}, "algorithm=lm validation=0", 8);
    efficiency("LM", (shape){26, 30, 30000}, "algorithm=lm validation=0", 4);
    efficiency("LM", (shape){26, 30, 2562}, "algorithm=lm validation=0", 8);
}

/* ---- The papers' experiments ---- */

typedef struct message {
    double *values;
    int count;
} message;

static void run_allreduce(void *context, long times) {
    const message *m = context;
    for (long i = 0; i < times; i++)
        MPI_Allreduce(MPI_IN_PLACE, m->values, m->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static int allreduce_after_epoch(const nnt_progress *progress, void *context) {
    (void)progress;
    run_allreduce(context, 1);
    return 0;
}

/* Computing is an epoch of one process on a rank's share. A bare Allreduce is timed back to back, and again after
 * each such epoch, where it also waits for the slower rank. */
static void small(void) {
    if (!own_rank)
        printf("\nIn double, us an epoch  one process  %d ranks  efficiency  computing  beyond  bare Allreduce  "
               "between epochs"
               "  beyond over each (target 1.15)\n",
               ranks);
    for (int n = 0; n < NETS; n++) {
        task t = make_task(papers_nets[n], PAPERS ENDLESS);
        message m = {allocate(message_of(papers_nets[n], ranks), sizeof(double)),
                     (int)message_of(papers_nets[n], ranks)};
        nnt_trainer *trainers[] = {
            start(t.all, t.settings, (nnt_train_options){0}),
            start(t.all, t.settings, (nnt_train_options){.group = world}),
            start(t.share, t.settings, (nnt_train_options){0}),
            start(t.share, t.settings, (nnt_train_options){.callback = allreduce_after_epoch, .user = &m})};
        timing r[5];
        race_ranks((const entrant[]){{{run_epochs, trainers[0]}, 1},
                                     {{run_epochs, trainers[1]}, 0},
                                     {{run_epochs, trainers[2]}, 0},
                                     {{run_epochs, trainers[3]}, 0},
                                     {{run_allreduce, &m}, 0}},
                   5, r);
        const double beyond = r[1].fastest - r[2].fastest, between = r[3].fastest - r[2].fastest;
        if (!own_rank)
            printf("%-22s %12.2f %8.2f %10.0f%% %10.2f %7.2f %15.2f %15.2f %9.2f %6.2f\n", t.name, r[0].fastest * 1e6,
                   r[1].fastest * 1e6, 100 * r[0].fastest / r[1].fastest / ranks, r[2].fastest * 1e6, beyond * 1e6,
                   r[4].fastest * 1e6, between * 1e6, beyond / r[4].fastest, beyond / between);
        for (int i = 0; i < 4; i++) nnt_trainer_free(trainers[i]);
        free(m.values);
        free_task(&t);
    }
}

static void long_runs(void) {
    task t = make_task(papers_nets[NETS - 1], PAPERS ENDLESS " rate=0.01 init-range=-0.5,0.5");
    if (!own_rank)
        printf("\n%s in double; the paper's serial 10^6 epochs took 1371 s, and its two ranks were 95%% efficient\n",
               t.name);
    for (long epochs = 10000; epochs <= 1000000; epochs *= 10) {
        const double alone = (double)epochs * time_of_epochs((relay){&t, t.all, NULL, 1}, epochs);
        const double together = (double)epochs * time_of_epochs((relay){&t, t.all, world, 0}, epochs);
        if (!own_rank)
            printf("%8ld epochs  one process %7.3f s  %d ranks %7.3f s  efficiency %3.0f%%\n", epochs, alone, ranks,
                   together, 100 * alone / together / ranks);
    }
    free_task(&t);
}

static void allreduce(const char *label, int heading) {
    if (heading && !own_rank) {
        printf("\nSeconds for 10^4 epochs of N-N-1 x 200 in double on %d ranks, the best of three\n%-26s", ranks, "N");
        for (int n = 0; n + 1 < NETS; n++) printf(" %6zu", papers_nets[n].hidden);
        printf("\n");
    }
    if (!own_rank) printf("%-26s", label);
    for (int n = 0; n + 1 < NETS; n++) {
        task t = make_task(papers_nets[n], PAPERS ENDLESS);
        double best = HUGE_VAL;
        for (int turn = 0; turn < 3; turn++) best = fmin(best, time_of_epochs((relay){&t, t.all, world, 0}, 10000));
        if (!own_rank) printf(" %6.3f", best * 10000);
        free_task(&t);
    }
    if (!own_rank) printf("\n");
}

int main(int argc, char **argv) {
    nnt_error err = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    world = nnt_mpi_group(MPI_COMM_WORLD, &err);
    must(&err);
    const char *part = argc > 1 ? argv[1] : "", *fault = NULL;
    if (world->host_size > sysconf(_SC_NPROCESSORS_ONLN)) fault = "there are more ranks than cores";
    else if (strcmp(part, "targets") == 0) targets();
    else if (strcmp(part, "small") == 0) small();
    else if (strcmp(part, "long") == 0) long_runs();
    else if (strcmp(part, "allreduce") == 0 && argc > 2) allreduce(argv[2], argc > 3);
    else fault = "name a part: targets, small, long, or allreduce LABEL";
    if (fault && !own_rank) (void)fprintf(stderr, "%s\n", fault);
    nnt_mpi_free(world);
    MPI_Finalize();
    return fault != NULL;
}
