/* A step of the Kalman filter beside the floor of one that calls BLAS on P. */
#include "bench.h"

#include <cblas.h>
#include <math.h>

enum { WEIGHTS = 4289, LD = 4304, STEPS = 48 };

typedef struct floor_work {
    int streams;
    float *p, *h, *x;
} floor_work;

static void run_floor(void *context, long times) {
    const floor_work *f = context;
    while (times--) {
        if (f->streams == 1) {
            cblas_ssymv(CblasColMajor, CblasLower, WEIGHTS, 1, f->p, LD, f->h, 1, 0, f->x, 1);
            cblas_ssyr(CblasColMajor, CblasLower, WEIGHTS, -1e-9F, f->x, 1, f->p, LD);
        } else {
            cblas_ssymm(CblasColMajor, CblasLeft, CblasLower, WEIGHTS, f->streams, 1, f->p, LD, f->h, LD, 0, f->x, LD);
            cblas_ssyrk(CblasColMajor, CblasLower, CblasNoTrans, WEIGHTS, f->streams, -1e-9F, f->x, LD, 1, f->p, LD);
        }
    }
}

/* An epoch is STEPS steps, in all but the first nine of which the window is full. */
static void race_floor(const char *work, int streams, double target) {
    const size_t rows = (size_t)STEPS * (size_t)streams;
    double *series = allocate(rows, sizeof *series);
    floor_work f = {streams, allocate((size_t)LD * WEIGHTS, sizeof(float)),
                    allocate((size_t)LD * (size_t)streams, sizeof(float)),
                    allocate((size_t)LD * (size_t)streams, sizeof(float))};
    char settings[200];
    nnt_error err = {0};
    timing results[3];
    for (size_t t = 0; t < rows; t++) series[t] = sin(0.3 * (double)t) * sin(0.021 * (double)t) + 0.05 * draw();
    for (size_t i = 0; i < (size_t)LD * WEIGHTS; i++) f.p[i] = (float)draw() / 1000;
    for (size_t i = 0; i < (size_t)LD * (size_t)streams; i++) f.h[i] = (float)draw();
    nnt_data *data = nnt_data_create(rows, NULL, 0, series, 1, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    (void)snprintf(settings, sizeof settings,
                   "net=elman hidden=64 algorithm=ekf streams=%d window=10 warmup=0 validation=0 epochs=10000",
                   streams);
    nnt_trainer *one = start_trainer(data, settings, 1), *two = start_trainer(data, settings, 2);
    race((const rival[]){{run_epochs, one}, {run_floor, &f}, {run_epochs, two}}, 3, results);
    print_ratio(work, per_step(results[0], STEPS), "the floor", results[1], target);
    print_ratio("  on two threads", per_step(results[2], STEPS), "one thread", per_step(results[0], STEPS), 0);
    nnt_trainer_free(one);
    nnt_trainer_free(two);
    nnt_data_free(data);
    free(series);
    free(f.p);
    free(f.h);
    free(f.x);
}

int main(void) {
    openblas_set_num_threads(1);
    printf("The floor is ssymm and ssyrk, or ssymv and ssyr, of %s.\n", openblas_get_config());
    race_floor("EKF step, Elman 1-64-1, 1 stream", 1, 2);
    race_floor("EKF step, Elman 1-64-1, 16 streams", 16, 1.4);
    race_floor("EKF step, Elman 1-64-1, 64 streams", 64, 1);
    return 0;
}
