/* A step of the Kalman filter beside the floor of one that calls BLAS on P. */
#include "problems.h"

#include <cblas.h>

enum { WEIGHTS = 4289, LD = 4304 };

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

/* In all but the first nine steps of an epoch, the window is full. */
static void race_floor(int streams) {
    const int steps = full_or_quick(48, 4);
    nnt_data *data = wavy_series((size_t)steps * (size_t)streams);
    floor_work f = {streams, allocate((size_t)LD * WEIGHTS, sizeof(float)),
                    allocate((size_t)LD * (size_t)streams, sizeof(float)),
                    allocate((size_t)LD * (size_t)streams, sizeof(float))};
    char settings[200];
    timing results[3];
    for (size_t i = 0; i < (size_t)LD * WEIGHTS; i++) f.p[i] = (float)draw() / 1000;
    for (size_t i = 0; i < (size_t)LD * (size_t)streams; i++) f.h[i] = (float)draw();
    (void)snprintf(settings, sizeof settings,
                   "net=elman hidden=64 algorithm=ekf streams=%d window=10 warmup=0 validation=0 epochs=10000",
                   streams);
    nnt_trainer *one = start_trainer(data, settings, 1), *two = start_trainer(data, settings, 2);
    race((const rival[]){{run_epochs, one}, {run_floor, &f}, {run_epochs, two}}, 3, results);
    begin_row("%d", streams);
    put_race(per_step(results[0], steps), "The floor", results[1]);
    put_gain("Two threads over one", results[0], results[2]);
    nnt_trainer_free(one);
    nnt_trainer_free(two);
    nnt_data_free(data);
    free(f.p);
    free(f.h);
    free(f.x);
}

int main(void) {
    openblas_set_num_threads(1);
    put_version("OpenBLAS's kernels for", openblas_get_corename());
    begin_table("floor", "Streams");
    race_floor(1);
    race_floor(16);
    race_floor(64);
    return 0;
}
