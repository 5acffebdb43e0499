/* The scalability paper's run: 5-10-1 on 794 rows, in double, to a million epochs. Usage: mpirun -n 2 scalability */
#include "../ranks.h"

#include "../fits.h"

enum { LAGS = 5, ROWS = 794, TEST_ROWS = 482, TURNS = 10 };

/* The paper's Tables 1 and 2. */
static const struct {
    long epochs;
    double sse, one_rank, two_ranks, efficiency;
} paper[] = {{10000, 2.9850, 13.06, 6.85, 95},
             {100000, 0.4391, 130.79, 68.52, 95},
             {500000, 0.2228, 653, 342.23, 95},
             {1000000, 0.1626, 1307.94, 685.30, 95}};

/* The next value from the last five of Mackey and Glass's series, read every six steps and moved into (0, 1). */
static nnt_data *make_series(void) {
    enum { ALL = ROWS + TEST_ROWS, DELAY = 17, STRIDE = 6, SETTLED = 300, STEPS = SETTLED + STRIDE * (ALL + LAGS) };
    static double u[STEPS], x[ALL][LAGS], y[ALL];
    nnt_error err = {0};
    for (int t = 0; t < STEPS; t++)
        u[t] = t <= DELAY ? 1.2 : 0.9 * u[t - 1] + 0.2 * u[t - 1 - DELAY] / (1 + pow(u[t - 1 - DELAY], 10));
    for (int r = 0; r < ALL; r++) {
        for (int i = 0; i < LAGS; i++) x[r][i] = u[SETTLED + STRIDE * (r + i)] / 1.6;
        y[r] = u[SETTLED + STRIDE * (r + LAGS)] / 1.6;
    }
    nnt_data *data = nnt_data_create(ALL, x[0], LAGS, y, 1, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    return data;
}

/* The papers' error is half the sum of squares. */
static void put_errors(const nnt_model *model, const nnt_data *train, const nnt_data *test, int scenario) {
    begin_table("errors", "Epochs");
    begin_row("%ld", paper[scenario].epochs);
    put_figure("Paper: SSE", "", paper[scenario].sse);
    put_figure("SSE", "", ROWS * pow(score_of(model, train, 0).all.rmse, 2) / 2);
    put_figure("Test RMSE", "", score_of(model, test, 0).all.rmse);
}

/* One rank and all ranks take turns through a single run each. A scenario's time is its epochs, at the pace of the
 * turns that follow the scenario before. */
int main(int argc, char **argv) {
    static const char settings[] = PAPERS " hidden=10 rate=0.01 scale=none init-range=-0.5,0.5 threads=1";
    nnt_error err = {0};
    join_ranks(&argc, &argv);
    nnt_group *self = nnt_mpi_group(MPI_COMM_SELF, &err);
    must(&err);
    nnt_data *all = make_series(), *train = some_rows(all, 0, ROWS), *test = some_rows(all, ROWS, ROWS + TEST_ROWS);
    nnt_trainer *trainers[] = {start(train, settings, (nnt_train_options){.group = self}),
                               start(train, settings, (nnt_train_options){.group = world})};
    for (int s = 0; s < full_or_quick(4, 1); s++) {
        const long each = (paper[s].epochs - (s ? paper[s - 1].epochs : 0)) / TURNS;
        double seconds[2][TURNS];
        for (int turn = 0; turn < TURNS; turn++)
            for (int i = 0; i < 2; i++)
                seconds[i][turn] =
                    time_of((entrant){{run_epochs, trainers[i]}, !i}, each) * (double)paper[s].epochs / (double)each;
        begin_table("times", "Epochs");
        begin_row("%ld", paper[s].epochs);
        put_figure("Paper: one rank", "s", paper[s].one_rank);
        put_figure("Paper: two", "s", paper[s].two_ranks);
        put_figure("Paper: efficiency", "%", paper[s].efficiency);
        put_figures("One rank", "s", seconds[0], TURNS);
        put_figures(ranks == 2 ? "Two" : "All ranks", "s", seconds[1], TURNS);
        put_efficiency("Efficiency", timing_of(seconds[0], TURNS), timing_of(seconds[1], TURNS));
        nnt_model *model = model_of(trainers[1]);
        put_errors(model, train, test, s);
        nnt_model_free(model);
    }
    for (int i = 0; i < 2; i++) nnt_trainer_free(trainers[i]);
    nnt_group_free(self);
    nnt_data_free(test);
    nnt_data_free(train);
    nnt_data_free(all);
    return leave_ranks();
}
