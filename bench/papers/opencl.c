/* The OpenCL paper's times: online backpropagation by width, and by work-items per neuron. Usage: opencl DEVICE */
#include "../gpu/online.h"

/* The paper timed 100 epochs of 1800 patterns. Every pattern costs the same, so fewer are timed here. */
enum { PAPERS_PATTERNS = 100 * 1800, ROWS = 96 };

static void put_as_paper(const char *column, timing t, int patterns) {
    put_timing(column, per_step(t, (double)patterns / PAPERS_PATTERNS));
}

/* In place of a number of work-items. */
enum { USUAL = 0, TUNED = -1, ON_CPU = -2 };

/* The first epoch builds and tunes, and is not timed. */
static void race_teams(const nnt_data *data, nnt_device *device, unsigned units, const int *teams, int count,
                       timing *results) {
    rival rivals[MOST_RIVALS];
    for (int r = 0; r < count; r++) {
        rivals[r] = (rival){run_epochs, start_online(data, teams[r] == ON_CPU ? NULL : device, units,
                                                     teams[r] > 0 ? teams[r] : 0, teams[r] == TUNED)};
        run_epochs(rivals[r].context, 1);
    }
    race_for(1, rivals, count, results);
    for (int r = 0; r < count; r++) nnt_trainer_free(rivals[r].context);
}

/* The paper's Table 1. */
static void by_width(const nnt_data *data, nnt_device *device) {
    static const struct {
        unsigned units;
        double with_4, with_16, in_c;
    } paper[] = {{10, 684, 923, 23},   {20, 401, 955, 60},     {30, 403, 1119, 90},   {40, 417, 1191, 120},
                 {50, 420, 744, 154},  {75, 410, 1003, 229},   {100, 420, 678, 304},  {150, 504, 724, 490},
                 {200, 551, 819, 816}, {250, 632, 1016, 1516}, {300, 1071, 858, 1640}};
    begin_table("width", "Units");
    for (size_t i = 0; i < sizeof paper / sizeof *paper; i += (size_t)full_or_quick(1, 7)) {
        const timing fann = time_fann(paper[i].units);
        timing results[3];
        race_teams(data, device, paper[i].units, (const int[]){4, 16, ON_CPU}, 3, results);
        begin_row("%u", paper[i].units);
        put_figure("Paper: 4 work-items", "s", paper[i].with_4);
        put_figure("Paper: 16", "s", paper[i].with_16);
        put_figure("Paper: C", "s", paper[i].in_c);
        put_as_paper("Device: 4", results[0], ROWS);
        put_as_paper("Device: 16", results[1], ROWS);
        put_as_paper("CPU engine, one thread", results[2], ROWS);
        if (fann.turns) put_as_paper("FANN", fann, 1);
    }
}

/* Its Table 4, less the row with a work-item for each input. */
static void by_team(const nnt_data *data, nnt_device *device) {
    enum { FIXED = 5 };
    static const int teams[FIXED + 2] = {1, 4, 8, 16, 32, USUAL, TUNED};
    static const double paper[2][FIXED] = {{387, 282, 316, 398, 566}, {815, 474, 597, 823, 1281}};
    timing results[FIXED + 2];
    race_teams(data, device, 128, teams, FIXED + 2, results);
    begin_table("work-items", "Work-items per neuron, with 128 units");
    for (int r = 0; r < FIXED + 2; r++) {
        if (r < FIXED) {
            begin_row("%d", teams[r]);
            put_figure("Paper: Radeon HD 5670", "s", paper[0][r]);
            put_figure("Paper: HD 5770", "s", paper[1][r]);
        } else {
            begin_row("%s", teams[r] == TUNED ? "With `tune`" : "The default");
        }
        put_as_paper("Device", results[r], ROWS);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    nnt_device *device = record_device(argv[1]);
    nnt_data *data = wavy_table(ROWS, INPUTS, OUTPUTS);
    by_width(data, device);
    if (full_or_quick(1, 0)) by_team(data, device);
    nnt_data_free(data);
    nnt_device_free(device);
    return 0;
}
