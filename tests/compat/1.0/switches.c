/* A program that holds the implementation itself, under all the switches of nntrain.h. */
#include <stdlib.h>

static size_t calls_of_malloc, calls_of_free;

#define NNTRAIN_MALLOC(bytes) (calls_of_malloc++, malloc(bytes))
#define NNTRAIN_FREE(pointer) (calls_of_free++, free(pointer))
#define NNTRAIN_STATIC
#define NNTRAIN_DOUBLE
#define NNTRAIN_NO_THREADS
#define NNTRAIN_NO_STDIO
#define NNTRAIN_NO_SIMD
#define NNTRAIN_IMPLEMENTATION
#include "check.h"

/* These clash with the header's, unless the one is left out and the other is private. */
static const int nnt_model_load = 1;
static void nnt_model_free(nnt_model *model); /* NOLINT(readability-redundant-declaration) */

static void each_switch_has_its_effect(void) {
    const double x[] = {0, 1, 2, 3}, y[] = {1, 3, 5, 7}, in = 1.1;
    const nnt_net_options net = {.hidden = {NNT_OFF}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM,
                                     .members = 1,
                                     .validation = NNT_OFF,
                                     .decay = NNT_OFF,
                                     .min_gradient = NNT_OFF,
                                     .epochs = 50,
                                     .threads = 2};
    double out = 0;
    nnt_data *data = nnt_data_create(4, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    nnt_predict(model, 1, &in, 1, &out, 1, &err);
    REQUIRE_OK();
    const nnt_report *report = nnt_model_describe(model)->report;
    CHECK_NEAR(out, 3.2, 1e-10);
    CHECK(same_text(report->isa, "portable") && report->threads == 1 && nnt_model_load);
    nnt_model_free(model);
    nnt_data_free(data);
    CHECK(calls_of_malloc > 0 && calls_of_free >= calls_of_malloc);
}

int main(void) {
    RUN(each_switch_has_its_effect);
    return compat_finish();
}
