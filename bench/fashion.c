/* Fashion-MNIST under Adam, beside PyTorch and the core's own peak.
 * Usage: fashion FOLDER [TORCH_FASTEST TORCH_MEDIAN TORCH_ACCURACY], where the folder holds the four unzipped files. */
#include "bench.h"

#define SETTINGS "algorithm=adam hidden=256,128 batch=128 validation=0"

enum { EPOCHS = 10, CHAINS = 12, ROUNDS = 1000000 };

#if defined(__x86_64__)
#include <immintrin.h>

/* Independent chains of multiply-adds, in registers. Returns how many were done. */
#define SATURATE(name, features, vector, prefix)                                                                       \
    static __attribute__((target(features))) double name(void) {                                                       \
        static volatile float source = 1e-3F;                                                                          \
        vector sums[CHAINS], x = prefix##_set1_ps(source);                                                             \
        for (int c = 0; c < CHAINS; c++) sums[c] = prefix##_set1_ps(source);                                           \
        for (long round = 0; round < ROUNDS; round++) {                                                                \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) sums[c] = prefix##_fmadd_ps(x, x, sums[c]);      \
        }                                                                                                              \
        _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) source = sums[c][0] > 0 ? 1e-3F : 0;                 \
        return (double)ROUNDS * CHAINS * (double)sizeof(vector) / 4;                                                   \
    }
SATURATE(saturate_avx512, "avx512f", __m512, _mm512)
SATURATE(saturate_avx2, "avx2,fma", __m256, _mm256)

static double saturate(void) {
    if (__builtin_cpu_supports("avx512f")) return saturate_avx512();
    return __builtin_cpu_supports("fma") ? saturate_avx2() : 0;
}
#else
static double saturate(void) { return 0; }
#endif

/* Multiply-adds a second, at best; 0 where this cannot be measured. */
static double measure_peak(void) {
    double best = 0;
    for (int turn = 0; turn < 30; turn++) {
        const double start = now(), done = saturate(), taken = now() - start;
        if (done > best * taken) best = done / taken;
    }
    return best;
}

static nnt_data *load(const char *folder, const char *part, const nnt_model *model) {
    char images[1000], labels[1000];
    nnt_error err = {0};
    (void)snprintf(images, sizeof images, "%s/%s-images-idx3-ubyte", folder, part);
    (void)snprintf(labels, sizeof labels, "%s/%s-labels-idx1-ubyte", folder, part);
    nnt_data *data = nnt_data_load(images, &(nnt_load_options){.labels = labels, .model = model}, &err);
    must(&err);
    return data;
}

static timing train(const nnt_data *data, nnt_model **model) {
    double seconds[EPOCHS];
    nnt_error err = {0};
    nnt_trainer *trainer = start_trainer(data, SETTINGS " epochs=10", 1);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        const double start = now();
        nnt_trainer_run(trainer, 1, &err);
        seconds[epoch] = now() - start;
    }
    *model = nnt_trainer_model(trainer, &err);
    must(&err);
    nnt_trainer_free(trainer);
    return timing_of(seconds, EPOCHS);
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    nnt_error err = {0};
    nnt_model *model;
    nnt_data *data = load(argv[1], "train", NULL);
    const timing one = train(data, &model);
    const double peak = measure_peak();
    nnt_data *test = load(argv[1], "t10k", model);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, test, &err);
    must(&err);

    /* Forward and gradient for every layer; backward for all but the first. */
    const double work = (double)nnt_data_describe(data)->rows * (2.0 * 784 * 256 + 3.0 * (256 * 128 + 128 * 10));
    if (argc > 4)
        print_ratio("Fashion-MNIST epoch, 784-256-128-10, Adam 128", one, "PyTorch",
                    (timing){.fastest = strtod(argv[2], NULL), .median = strtod(argv[3], NULL)}, 1.7);
    else printf("Fashion-MNIST epoch: %.2f s. PyTorch is not installed.\n", one.fastest);
    if (peak > 0)
        printf("That is %.0f GFLOP/s on one thread, %.0f%% of the core's %.0f (target 65%%).\n",
               2e-9 * work / one.fastest, 100 * work / one.fastest / peak, 2e-9 * peak);
    printf("Test accuracy after %d epochs: %.2f%% (target 88%%); PyTorch's: %s.\n", EPOCHS, 100 * score->accuracy,
           argc > 4 ? argv[4] : "unknown");
    race_threads("Two threads, the same", data, SETTINGS " epochs=1000", 1.8);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(test);
    nnt_data_free(data);
    return 0;
}
