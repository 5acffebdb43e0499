/* Training over MPI, in float: what one rank costs, what more gain, and an estimate for many. Usage: mpirun -n 2 mpi */
#include "ranks.h"

#include "mpi_serial.h"

static void one_rank(shape s) {
    nnt_error err = {0};
    task t = make_task(s, PAPERS);
    nnt_group *self = nnt_mpi_group(MPI_COMM_SELF, &err);
    must(&err);
    nnt_trainer *trainer = start(t.all, t.settings, (nnt_train_options){.group = self});
    timing r[2];
    serial_start(s.rows, s.inputs, t.x, t.y, t.settings);
    race_ranks((const entrant[]){{{run_epochs, trainer}, 1}, {{serial_run, NULL}, 1}}, 2, 60, r);
    begin_table("one-rank", "A batch epoch");
    begin_row("%s", t.name);
    put_timing("Serial build", r[1]);
    put_gain("One rank's time over it", r[0], r[1]);
    serial_end();
    nnt_trainer_free(trainer);
    nnt_group_free(self);
    free_task(&t);
}

/* Ranks that each train alone on a share show what the machine's other cores are worth at the time. */
static double efficiency(const char *algorithm, shape s, const char *settings, long epochs) {
    const size_t turns = (size_t)full_or_quick(7, 2);
    task t = make_task(s, settings);
    const relay relays[] = {{&t, t.all, world, 0}, {&t, t.all, NULL, 1}, {&t, t.share, NULL, 0}};
    double seconds[3][MOST_TURNS];
    timing r[3];
    for (size_t turn = 0; turn < turns; turn++)
        for (int i = 0; i < 3; i++) seconds[i][turn] = time_of_epochs(relays[i], epochs);
    for (int i = 0; i < 3; i++) r[i] = timing_of(seconds[i], turns);
    begin_table("efficiency", "An epoch");
    begin_row("%s, %s", algorithm, t.name);
    put_timing("One process", r[1]);
    put_efficiency("Efficiency", r[1], r[0]);
    put_efficiency("With no messages", r[1], r[2]);
    free_task(&t);
    return r[1].median;
}

/* Recursive doubling: log2(ranks) rounds, each of the latency and the whole message. */
static void estimate(shape s, double seconds) {
    static const struct {
        const char *name;
        double latency, bytes_a_second;
    } networks[] = {{"2 us, 100 Gbit/s", 2e-6, 12.5e9}, {"30 us, 10 Gbit/s", 30e-6, 1.25e9}};
    begin_table("estimate", "Estimated efficiency of batch, 60-60-1");
    for (size_t n = 0; n < 2; n++) {
        begin_row("%zu rows; %s", s.rows, networks[n].name);
        for (int size = 4; size <= 256; size *= 4) {
            const double round = networks[n].latency + 8 * (double)message_of(s, size) / networks[n].bytes_a_second;
            char column[20];
            (void)snprintf(column, sizeof column, "%d ranks", size);
            put_figure(column, "%", 100 * seconds / (seconds + size * log2(size) * round));
        }
    }
}

int main(int argc, char **argv) {
    static const shape batches[] = {{60, 60, 12000}, {60, 60, 200000}};
    join_ranks(&argc, &argv);
    one_rank((shape){5, 10, 794});
    one_rank(batches[0]);
    for (int i = 0; i < full_or_quick(2, 1); i++)
        estimate(batches[i], efficiency("Batch", batches[i], PAPERS, i ? 4 : 40));
    efficiency("LM", (shape){8, 10, 20000}, "algorithm=lm validation=0", 8);
    if (full_or_quick(1, 0)) efficiency("LM", (shape){26, 30, 30000}, "algorithm=lm validation=0", 3);
    efficiency("Classic LM", (shape){26, 30, 2562}, "algorithm=lm validation=0" CLASSIC, full_or_quick(20, 2));
    efficiency("LM", (shape){26, 30, 2562}, "algorithm=lm validation=0", 8);
    return leave_ranks();
}
