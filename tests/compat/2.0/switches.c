/* A program that only loads a model and predicts, under the switches that leave out all else. */
#define NNTRAIN_API static inline
#define NNTRAIN_NO_READERS
#define NNTRAIN_NO_EXPORT
#define NNTRAIN_NO_TRAIN
#define NNTRAIN_IMPLEMENTATION
#include "../1.0/check.h"

/* These clash with the header's, unless those are left out. */
static const int nnt_data_load = 1, nnt_model_export = 1, nnt_fit = 1;

/* The numbers are those of release 1.0.0. */
static void a_stored_model_still_predicts(void) {
    const double in[2] = {19, -10};
    double out[2] = {0, 0};
    nnt_model *model = nnt_model_load("tests/compat/1.0/files/mlp-float.nnt", &err);
    nnt_predict(model, 1, in, 2, out, 2, &err);
    REQUIRE_OK();
    CHECK_NEAR(out[0], 225.0313, 1e-3);
    CHECK_NEAR(out[1], 63.79252, 1e-3);
    CHECK(nnt_data_load && nnt_model_export && nnt_fit);
    nnt_model_free(model);
}

static void a_fann_net_is_refused_by_the_switch(void) {
    nnt_error refusal = {NNT_OK, ""};
    CHECK(!nnt_model_load("tests/compat/1.0/files/fann.net", &refusal));
    CHECK(refusal.status == NNT_ERROR_UNSUPPORTED && strstr(refusal.message, "NNTRAIN_NO_READERS"));
}

int main(void) {
    RUN(a_stored_model_still_predicts);
    RUN(a_fann_net_is_refused_by_the_switch);
    return compat_finish();
}
