/* The Open MPI paper's runs: nets of N-N-1 on 200 rows, in double.
 * Usage: mpirun -n 2 open_mpi costs | epochs LABEL | efficiency LABEL */
#include "../ranks.h"

/* The paper's Table 1: Open MPI's efficiency less MPICH2's on two processors of one host, in points. */
static const struct {
    size_t units;
    const char *gain;
} paper[] = {{5, "+0.5"},  {10, "-1.3"}, {15, "-0.9"}, {20, "-0.9"},
             {30, "-3.6"}, {40, "+0.2"}, {50, "0.0"},  {60, "+3.6"}};
enum { NETS = sizeof paper / sizeof *paper, PAPERS_EPOCHS = 10000 };

static shape shape_of(int net) { return (shape){paper[net].units, paper[net].units, 200}; }

static void begin_net(shape s) { begin_row("%zu-%zu-1", s.inputs, s.hidden); }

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

static timing less(timing t, timing other) {
    for (size_t i = 0; i < t.turns; i++) t.seconds[i] -= other.seconds[i];
    return timing_of(t.seconds, t.turns);
}

/* Computing is an epoch of one process on a rank's share. A bare Allreduce is timed back to back, and again after
 * each such epoch, where it also waits for the slower rank. */
static void costs(int net) {
    task t = make_task(shape_of(net), PAPERS);
    const size_t doubles = message_of(shape_of(net), ranks);
    message m = {allocate(doubles, sizeof(double)), (int)doubles};
    nnt_trainer *trainers[] = {
        start(t.all, t.settings, (nnt_train_options){.group = world}),
        start(t.share, t.settings, (nnt_train_options){0}),
        start(t.share, t.settings, (nnt_train_options){.callback = allreduce_after_epoch, .user = &m})};
    timing r[4];
    race_ranks((const entrant[]){{{run_epochs, trainers[0]}, 0},
                                 {{run_epochs, trainers[1]}, 0},
                                 {{run_epochs, trainers[2]}, 0},
                                 {{run_allreduce, &m}, 0}},
               4, 12, r);
    begin_table("costs", "An epoch");
    begin_net(shape_of(net));
    put_timing("Computing", r[1]);
    put_timing("Beyond computing", less(r[0], r[1]));
    put_timing("A bare Allreduce", r[3]);
    put_timing("One between epochs", less(r[2], r[1]));
    for (int i = 0; i < 3; i++) nnt_trainer_free(trainers[i]);
    free(m.values);
    free_task(&t);
}

static void efficiency(int net, const char *label) {
    task t = make_task(shape_of(net), PAPERS);
    nnt_trainer *alone = start(t.all, t.settings, (nnt_train_options){0}),
                *together = start(t.all, t.settings, (nnt_train_options){.group = world});
    timing r[2];
    race_ranks((const entrant[]){{{run_epochs, alone}, 1}, {{run_epochs, together}, 0}}, 2, 5, r);
    begin_table("efficiency", "Efficiency");
    begin_net(shape_of(net));
    put_figure("Weights", "", (double)weights_of(shape_of(net)));
    put_text("Paper: Open MPI less MPICH2, points", paper[net].gain);
    put_efficiency(label, r[0], r[1]);
    nnt_trainer_free(alone);
    nnt_trainer_free(together);
    free_task(&t);
}

/* A fifth of the paper's 10^4 epochs. Launches differ by more than turns within one, so each launch is one repeat. */
static void epochs(int net, const char *label) {
    const long count = full_or_quick(PAPERS_EPOCHS / 5, 200);
    task t = make_task(shape_of(net), PAPERS);
    nnt_trainer *trainer = start(t.all, t.settings, (nnt_train_options){.group = world});
    run_epochs(trainer, count / 20);
    const double seconds = time_of((entrant){{run_epochs, trainer}, 0}, count);
    begin_table("algorithms", "10^4 epochs");
    begin_net(shape_of(net));
    put_figure(label, "s", seconds * PAPERS_EPOCHS / (double)count);
    nnt_trainer_free(trainer);
    free_task(&t);
}

int main(int argc, char **argv) {
    join_ranks(&argc, &argv);
    for (int net = 0; net < NETS && argc > 1; net += full_or_quick(1, 5)) {
        if (argc < 3) costs(net);
        else if (strcmp(argv[1], "efficiency") == 0) efficiency(net, argv[2]);
        else epochs(net, argv[2]);
    }
    return leave_ranks();
}
