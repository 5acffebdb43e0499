/* The Kalman filter paper's runs. Usage: ekf FOLDER times | errors. The errors are of the precision that it is linked
 * with. */
#include "../fits.h"
#include "../grammar.h"

enum { LENGTH = 10000, SEEDS = 5 };

#ifdef NNTRAIN_DOUBLE
#define PRECISION "Double"
#else
#define PRECISION "Float"
#endif

/* The paper's Table 1: seconds for BPTT on four threads, and for the filter on the CPU and on CUDA. */
static const struct {
    int width, units, streams;
    double bptt, cpu, cuda;
} paper[] = {{1, 16, 1, 0.001, 1.01, 5.02},    {1, 16, 4, 0.004, 0.51, 1.51},     {1, 16, 16, 0.065, 0.52, 0.76},
             {1, 16, 64, 0.045, 0.89, 0.76},   {1, 64, 1, 2.02, 210.51, 124.87},  {1, 64, 4, 0.51, 60.16, 33.63},
             {1, 64, 16, 0.56, 20.67, 11.29},  {1, 64, 64, 0.55, 21.00, 8.84},    {24, 16, 1, 3.01, 46.51, 35.59},
             {24, 16, 2, 3.06, 67.18, 37.63},  {24, 16, 4, 3.02, 111.74, 69.21},  {24, 16, 8, 2.92, 205.48, 120.62},
             {24, 32, 1, 7.15, 184.08, 95.12}, {24, 32, 2, 7.67, 217.80, 104.51}, {24, 32, 4, 7.42, 322.48, 177.40}};

/* Every step costs the same, so the larger nets are timed on the first rows: 60 for each stream, or else 300. */
static void times(const nnt_data *laser, const nnt_data *words) {
    enum { TURNS = 3 };
    begin_table("times", "Net, streams");
    for (size_t i = 0; i < sizeof paper / sizeof *paper; i += (size_t)full_or_quick(1, 4)) {
        const int width = paper[i].width, units = paper[i].units, streams = paper[i].streams;
        const size_t rows = width * units == 16 ? LENGTH : streams > 5 ? 60 * (size_t)streams : 300;
        const size_t turns = (size_t)full_or_quick(TURNS, 1);
        char settings[200];
        double seconds[TURNS];
        nnt_data *data = some_rows(width == 1 ? laser : words, 0, rows);
        (void)snprintf(settings, sizeof settings, "net=elman algorithm=ekf window=10 hidden=%d streams=%d" ENDLESS,
                       units, streams);
        nnt_trainer *trainer = start_trainer(data, settings, 0);
        for (size_t turn = 0; turn < turns; turn++)
            seconds[turn] = time_once((rival){run_epochs, trainer}) * LENGTH / (double)rows;
        nnt_model *model = model_of(trainer);
        if (nnt_model_describe(model)->weights != (size_t)units * (size_t)(2 * width + units + 1) + (size_t)width)
            abort();
        begin_row("%d-%d-%d, %d", width, units, width, streams);
        put_figure("Paper: BPTT", "s", paper[i].bptt);
        put_figure("Paper: filter, CPU", "s", paper[i].cpu);
        put_figure("Paper: filter, CUDA", "s", paper[i].cuda);
        put_figures("nntrain: both, CPU", "s", seconds, turns);
        put_figure("Rows timed", "", (double)rows);
        nnt_model_free(model);
        nnt_trainer_free(trainer);
        nnt_data_free(data);
    }
}

static void errors(const char *folder, const nnt_data *words) {
    const size_t seeds = (size_t)full_or_quick(SEEDS, 1);
    double figures[SEEDS], seconds[SEEDS], entropy;
    begin_table("errors", "Test error");
    for (int streams = 1; streams <= 64; streams *= 4) {
        char settings[40];
        (void)snprintf(settings, sizeof settings, "streams=%d", streams);
        fit_laser(folder, settings, seeds, figures, seconds);
        begin_row("Laser, 1-16-1, %d stream%s: NMSE", streams, streams > 1 ? "s" : "");
        put_figures(PRECISION, "", figures, seeds);
    }
    if (!full_or_quick(1, 0)) return;
    nnt_data *test = tell_story(50000, &entropy);
    nnt_model *model = fit(NULL, words, "net=elman hidden=16 algorithm=ekf streams=1 epochs=1 validation=0", 0, 0);
    begin_row("Grammar, 24-16-24, 1 stream, one epoch, one seed: loss above the entropy");
    put_figure(PRECISION, "%", 100 * (score_of(model, test, 0).cross_entropy / entropy - 1));
    nnt_model_free(model);
    nnt_data_free(test);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    double entropy;
    nnt_data *laser = load_rows(argv[1], "series/laser.txt", NULL, 0, LENGTH), *words = tell_story(LENGTH, &entropy);
    if (strcmp(argv[2], "times") == 0) times(laser, words);
    else errors(argv[1], words);
    nnt_data_free(words);
    nnt_data_free(laser);
    return 0;
}
