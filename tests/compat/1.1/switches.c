/* A program that only loads a model and predicts, under the switches that leave out all else. */
#define NNTRAIN_API static inline
#define NNTRAIN_NO_READERS
#define NNTRAIN_NO_EXPORT
#define NNTRAIN_NO_TRAIN
#define NNTRAIN_IMPLEMENTATION
#include "../1.0/check.h"

/* These clash with the header's, unless those are left out. */
static const int nnt_data_load = 1, nnt_model_export = 1, nnt_fit = 1;

/* A FANN net with one linear unit: y = 2 x + 1. */
static const char line[] = "FANN_FLO_2.1\nnum_layers=2\nnetwork_type=0\nlayer_sizes=2 2\nscale_included=0\n"
                           "neurons (num_inputs, activation_function, activation_steepness)="
                           "(0, 0, 0) (0, 0, 0) (2, 0, 1) (0, 0, 0)\n"
                           "connections (connected_to_neuron, weight)=(0, 2) (1, 1)\n";

static void a_stored_model_still_predicts(void) {
    static char file[4096];
    const double in = 1.5;
    double out = 0;
    nnt_model *model = nnt_model_load_memory(line, sizeof line - 1, &err);
    nnt_model *copy = nnt_model_load_memory(file, nnt_model_save_memory(model, file, sizeof file, &err), &err);
    nnt_predict(copy, 1, &in, 1, &out, 1, &err);
    REQUIRE_OK();
    CHECK_NEAR(out, 4, 1e-6);
    CHECK(nnt_data_load && nnt_model_export && nnt_fit);
    nnt_model_free(copy);
    nnt_model_free(model);
}

int main(void) {
    RUN(a_stored_model_still_predicts);
    return compat_finish();
}
