/* The time to the same training error, beside ALGLIB. Usage: lm_peers TABLE GOAL_RMSE TASK_FILE NAME
 * The task file gets what lm_torch.py needs for the same race, and the row that it adds to is left open. */
#include "lm_peers.h"
#include "bench.h"

#include <math.h>

enum { UNITS = 20, STARTS = 7, OWN_STARTS = 3 };

static double standardise(const nnt_data *table, size_t column, double *out, size_t stride) {
    const size_t rows = nnt_data_describe(table)->rows;
    const double mean = nnt_data_column(table, column)->mean;
    double squares = 0;
    for (size_t r = 0; r < rows; r++) squares += pow(nnt_data_row(table, r)[column] - mean, 2);
    const double deviation = sqrt(squares / (double)rows);
    for (size_t r = 0; r < rows; r++) out[r * stride] = (nnt_data_row(table, r)[column] - mean) / deviation;
    return deviation;
}

static nnt_trainer *start_fit(const nnt_data *data, int seed, double goal) {
    char settings[200];
    (void)snprintf(settings, sizeof settings, "algorithm=lm hidden=%d validation=0 scale=none seed=%d goal=%.17g",
                   UNITS, seed, goal);
    return start_trainer(data, settings, 1);
}

static int reaches_goal(const nnt_data *data, int seed, double goal) {
    nnt_trainer *trainer = start_fit(data, seed, goal);
    const nnt_stop stop = nnt_trainer_run(trainer, 0, NULL);
    nnt_trainer_free(trainer);
    return stop == NNT_STOP_GOAL;
}

static void draw_weights(const nnt_data *data, int seed, const fit_task *task) {
    const size_t hidden = UNITS * ((size_t)task->inputs + 1);
    nnt_error err = {0};
    nnt_trainer *trainer = start_fit(data, seed, task->goal);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    nnt_model_get_weights(model, 0, 1, task->weights, hidden, &err);
    nnt_model_get_weights(model, 0, 2, task->weights + hidden, UNITS + 1, &err);
    must(&err);
    nnt_model_free(model);
    nnt_trainer_free(trainer);
}

static void write_line(FILE *file, const double *values, int count) {
    for (int i = 0; i < count; i++) (void)fprintf(file, "%.17g%c", values[i], i + 1 < count ? ' ' : '\n');
}

/* A start that misses the goal counts as endless. */
static void race_general(const nnt_data *data, const fit_task *task, FILE *file) {
    const int starts = full_or_quick(STARTS, 2);
    double ours[STARTS], theirs[STARTS];
    for (int seed = 0; seed < starts; seed++) {
        draw_weights(data, seed, task);
        write_line(file, task->weights, UNITS * (task->inputs + 2) + 1);
        double start = now();
        ours[seed] = reaches_goal(data, seed, task->goal) ? now() - start : HUGE_VAL;
        start = now();
        theirs[seed] = alglib_reaches_goal(task) ? now() - start : HUGE_VAL;
    }
    put_figures("nntrain", "s", ours, (size_t)starts);
    put_figures("ALGLIB `minlm`", "s", theirs, (size_t)starts);
    put_ratio("Speed-up on ALGLIB", "ALGLIB `minlm`", "nntrain");
}

/* Our time includes the starts that fall short. */
static void race_own_trainer(const nnt_data *data, const fit_task *task) {
    const int turns = full_or_quick(OWN_STARTS, 1);
    double ours[OWN_STARTS], theirs[OWN_STARTS];
    for (int turn = 0, seed = 0; turn < turns; turn++) {
        double start = now();
        const double goal = alglib_trains_net(task);
        theirs[turn] = now() - start;
        start = now();
        while (!reaches_goal(data, seed++, goal) && now() - start < theirs[turn]) continue;
        ours[turn] = now() - start;
    }
    put_race(timing_of(ours, (size_t)turns), "ALGLIB `mlptrainlm`", timing_of(theirs, (size_t)turns));
}

int main(int argc, char **argv) {
    if (argc < 5) return 2;
    nnt_error err = {0};
    nnt_data *table = nnt_data_load(argv[1], NULL, &err);
    must(&err);
    const size_t rows = nnt_data_describe(table)->rows, inputs = nnt_data_describe(table)->inputs;
    const size_t weights = UNITS * (inputs + 2) + 1;
    double *memory = allocate(rows * (inputs + 1) + weights, sizeof *memory);
    fit_task task = {(int)rows, (int)inputs, UNITS, memory, memory + rows * inputs, memory + rows * (inputs + 1), 0};
    for (size_t i = 0; i < inputs; i++) standardise(table, i, task.x + i, inputs);
    task.goal = pow(strtod(argv[2], NULL) / standardise(table, inputs, task.y, 1), 2);
    nnt_data *data = nnt_data_create(rows, task.x, inputs, task.y, 1, NULL, NNT_TASK_REGRESS, &err);
    must(&err);

    FILE *file = fopen(argv[3], "w");
    if (!file) abort();
    write_line(file, &task.goal, 1);
    write_line(file, task.x, task.rows * task.inputs);
    write_line(file, task.y, task.rows);
    begin_table("own", "To where `mlptrainlm` ends");
    begin_row("%s", argv[4]);
    race_own_trainer(data, &task);
    begin_table("goal", "To a training error");
    begin_row("%s, RMSE %s", argv[4], argv[2]);
    race_general(data, &task, file);
    nnt_data_free(data);
    nnt_data_free(table);
    free(memory);
    return fclose(file) != 0;
}
