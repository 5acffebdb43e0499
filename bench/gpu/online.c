/* For `make gpu-check`: online backpropagation by work-items per neuron, and what tuning finds. `online DEVICE`. */
#include "online.h"

enum { ROWS = 300 };

/* The settings take turns, and each one's fastest counts. Tuning is what it adds to the first epoch. */
static void sweep(const nnt_data *data, nnt_device *device, unsigned units) {
    enum { FIXED = 5, USUAL = FIXED, TUNED, CPU, RIVALS };
    static const int teams[RIVALS] = {1, 8, 64, 256, 1024};
    nnt_trainer *trainers[RIVALS];
    double first[RIVALS], fastest[RIVALS], best = HUGE_VAL;
    for (int r = 0; r < RIVALS; r++)
        trainers[r] = start_online(data, r == CPU ? NULL : device, units, teams[r], r == TUNED);
    for (int turn = 0; turn < 8; turn++) {
        for (int r = 0; r < RIVALS; r++) {
            if (turn > 1 && r < FIXED && fastest[r] > 3 * best) continue;
            const double start = now();
            run_epochs(trainers[r], 1);
            const double seconds = now() - start;
            if (!turn) first[r] = seconds;
            fastest[r] = turn ? fmin(fastest[r], seconds) : seconds;
            if (r < FIXED) best = fmin(best, seconds);
        }
    }
    printf("| %u |", units);
    for (int r = 0; r <= TUNED; r++) put_time(fastest[r] / ROWS);
    printf(" %.2f |", fastest[TUNED] / best);
    put_time(first[TUNED] - fastest[TUNED]);
    put_time(fastest[CPU] / ROWS);
    put_time(time_fann(units).median);
    printf("\n");
    for (int r = 0; r < RIVALS; r++) nnt_trainer_free(trainers[r]);
}

int main(int argc, char **argv) {
    static const unsigned sizes[] = {10, 50, 150, 300};
    nnt_gpu_info info;
    if (argc < 2) return 2;
    nnt_device *device = announce(argv[1], &info);
    nnt_data *data = wavy_table(ROWS, INPUTS, OUTPUTS);
    printf(
        "\nOne pattern of online backpropagation on 5381 inputs and three hidden layers, by work-items per neuron.\n\n"
        "| Units | 1 | 8 | 64 | 256 | 1024 | Default | Tuned | Over the best fixed | Tuning | One core | FANN |\n"
        "|---|---|---|---|---|---|---|---|---|---|---|---|\n");
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) sweep(data, device, sizes[s]);
    nnt_data_free(data);
    nnt_device_free(device);
    return 0;
}
