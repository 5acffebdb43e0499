/* Levenberg-Marquardt beside the floor of any that forms its Jacobian, on two threads, and on a million rows. */
#include "bench.h"

#include <cblas.h>
#include <math.h>
#include <sys/resource.h>

void spotrf_(const char *triangle, const int *n, float *matrix, const int *ld, int *info);

/* A smooth function with noise. */
static nnt_data *make_rows(size_t rows, size_t inputs, size_t outputs, float **memory) {
    nnt_error err = {0};
    float *x = *memory = allocate(rows * (inputs + outputs), sizeof *x), *y = x + rows * inputs;
    for (size_t i = 0; i < rows * inputs; i++) x[i] = (float)draw();
    for (size_t r = 0; r < rows; r++, x += inputs)
        for (size_t k = 0; k < outputs; k++)
            y[r * outputs + k] =
                sinf(2 * x[k % inputs] + x[(k + 1) % inputs] * x[(k + 2) % inputs]) + 0.1F * (float)draw();
    nnt_data *data = nnt_data_createf(rows, *memory, inputs, y, outputs, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    return data;
}

typedef struct floor_work {
    int residuals, weights;
    float *jacobian, *matrix;
} floor_work;

static void run_floor(void *context, long times) {
    const floor_work *f = context;
    for (int info = 0; times--;) {
        cblas_ssyrk(CblasColMajor, CblasLower, CblasNoTrans, f->weights, f->residuals, 1, f->jacobian, f->weights, 0,
                    f->matrix, f->weights);
        spotrf_("L", &f->weights, f->matrix, &f->weights, &info);
        if (info) abort();
    }
}

/* Every turn times the same steps from a fresh start, which is timed too; a long run would converge and stop. */
enum { STEPS = 20 };

typedef struct runs {
    const nnt_data *data;
    int threads;
} runs;

static void run_steps(void *context, long times) {
    const runs *r = context;
    while (times--) {
        nnt_trainer *trainer = start_trainer(r->data, "algorithm=lm hidden=30 validation=0" CLASSIC, r->threads);
        run_epochs(trainer, STEPS);
        nnt_trainer_free(trainer);
    }
}

static void race_floor(int outputs) {
    float *memory;
    floor_work f = {2562 * outputs, 27 * 30 + 31 * outputs, NULL, NULL};
    nnt_data *data = make_rows(2562, 26, (size_t)outputs, &memory);
    runs one = {data, 1}, two = {data, 2};
    timing results[3];
    f.jacobian = allocate((size_t)f.residuals * (size_t)f.weights, sizeof(float));
    f.matrix = allocate((size_t)f.weights * (size_t)f.weights, sizeof(float));
    for (size_t i = 0; i < (size_t)f.residuals * (size_t)f.weights; i++) f.jacobian[i] = (float)draw();
    race((const rival[]){{run_steps, &one}, {run_floor, &f}, {run_steps, &two}}, 3, results);
    begin_row("26-30-%d", outputs);
    put_race(per_step(results[0], STEPS), "The floor", results[1]);
    put_gain("Two threads over one", results[0], results[2]);
    free(f.jacobian);
    free(f.matrix);
    free(memory);
    nnt_data_free(data);
}

static double peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage); /* Linux counts in KiB */
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

/* This comes first, and keeps its arrays, so that no earlier peak hides the growth. */
static void weigh_a_million_rows(void) {
    float *memory;
    const int rows = full_or_quick(1000000, 50000);
    double seconds[3];
    nnt_data *data = make_rows((size_t)rows, 10, 1, &memory);
    const double before = peak_megabytes();
    nnt_trainer *trainer = start_trainer(data, "algorithm=lm hidden=50" CLASSIC, 2);
    for (int step = 0; step < 3; step++) seconds[step] = time_once((rival){run_epochs, trainer});
    begin_table("memory", "Net");
    begin_row("10-50-1, %d rows", rows);
    put_figures("A step on two threads", "s", seconds, 3);
    put_figure("Memory beyond the data", "MB", peak_megabytes() - before);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
    free(memory);
}

int main(void) {
    openblas_set_num_threads(1);
    weigh_a_million_rows();
    put_version("OpenBLAS's kernels for", openblas_get_corename());
    begin_table("floor", "A step on 2562 rows");
    race_floor(1);
    race_floor(11);
    return 0;
}
