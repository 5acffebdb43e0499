/* Online learning: tracking, memory, bad samples and saving. */
#include "support/plants.h"
#include "support/reference.h"

static nnt_model *surface_model(const char *settings, nnt_error *err) {
    nnt_data *data = surface_data(200, 0.05, err);
    nnt_model *model = fit(data, settings, err);
    nnt_data_free(data);
    return model;
}

/* The error of the predictions made before each sample, over the last 200. The surface is tilted by `tilt`. */
static double follow(nnt_online *online, int samples, double tilt, nnt_error *err) {
    double squares = 0, x[2], y = 0;
    for (int i = samples; i--;) {
        draw_inputs(x);
        const double truth = surface(x) + tilt * x[1];
        nnt_online_predict(online, x, 2, &y, 1, err);
        nnt_online_learn(online, x, 2, &truth, 1, err);
        squares += i < 200 ? (y - truth) * (y - truth) : 0;
    }
    return sqrt(squares / 200);
}

static void it_starts_from_the_model_and_saves_what_it_has_learnt(void) {
    double x[2] = {1010, 0.004}, y[3] = {0, 1, 2};
    nnt_error err = {0};
    nnt_model *model = surface_model("algorithm=lm hidden=5 members=2 epochs=30", &err);
    nnt_online *online = nnt_online_create(model, NULL, NULL, 0, &err);
    nnt_predict(model, 1, x, 2, &y[0], 1, &err);
    nnt_online_predict(online, x, 2, &y[1], 1, &err);
    CHECK_NEAR(y[1], y[0], 1e-4);
    CHECK_NEAR(follow(online, 1000, 300, &err), 0, 0.2);
    nnt_model *saved = nnt_online_model(online, &err);
    nnt_online_predict(online, x, 2, &y[1], 1, &err);
    nnt_predict(saved, 1, x, 2, &y[2], 1, &err);
    CHECK_NEAR(y[2], y[1], 1e-4);
    CHECK_NEAR(y[1] - y[0], 1.2, 0.2);
    CHECK(CHECK_OK(&err) && surface_error(model) < 0.1 && !report_of(saved)->train);
    nnt_online_free(online);
    nnt_model_free(saved);
    nnt_model_free(model);
}

/* A long spell at one operating point would wind an unbounded P up to infinity. */
static void forgetting_tracks_a_change_even_after_a_long_standstill(void) {
    double errors[2], x[2] = {1010, 0.004}, y = surface(x);
    nnt_error err = {0};
    nnt_model *model = surface_model("algorithm=lm hidden=5 epochs=30", &err);
    for (int forgets = 0; forgets < 2; forgets++) {
        nnt_online *online =
            nnt_online_create(model, &(nnt_online_options){.forgetting = forgets ? 0.98 : 1}, NULL, 0, &err);
        double largest = 0;
        follow(online, 3000, 0, &err);
        for (int i = 0; i < 10000 && !nnt_online_learn(online, x, 2, &y, 1, &err); i++)
            largest = fmax(largest, nnt_online_describe(online)->largest_variance);
        errors[forgets] = follow(online, 600, 300, &err);
        CHECK(CHECK_OK(&err) && largest < 0.42 && !nnt_online_describe(online)->resets);
        nnt_online_free(online);
    }
    CHECK(errors[1] < 0.15 && errors[0] > 1);
    nnt_model_free(model);
}

static void it_lives_in_the_callers_memory_and_allocates_nothing(void) {
    const nnt_online_options options = {.forgetting = 0.99};
    nnt_error err = {0};
    nnt_model *model = surface_model("algorithm=lm hidden=5 epochs=30", &err);
    const size_t size = nnt_online_size(model, &options, &err), before = allocations();
    char *memory = malloc(size + 1);
    CHECK(!nnt_online_create(model, &options, memory + 1, size - 1, &err));
    CHECK_ERROR(&err, NNT_ERROR_MEMORY, "bytes");
    nnt_online *online = nnt_online_create(model, &options, memory + 1, size, &err);
    CHECK_NEAR(follow(online, 600, 300, &err), 0, 0.2);
    CHECK(CHECK_OK(&err) && allocations() == before && size < 40000);
    nnt_online_free(online);
    free(memory);
    nnt_model_free(model);
}

static void wild_samples_are_skipped(void) {
    const double infinity = nnti_from_bits(UINT64_C(0x7ff) << 52);
    const double bad[6][3] = {{-9999, 0, 300},       {1000, 0, -9999},      {nnti_nan(), 0, 400},
                              {1000, infinity, 400}, {1000, 0, nnti_nan()}, {1000, 0, -infinity}},
                 x[2] = {1010, 0.004};
    double before = 0, after = 1;
    nnt_error err = {0};
    nnt_model *model = surface_model("algorithm=lm hidden=5 epochs=5", &err);
    nnt_online *online = nnt_online_create(model, NULL, NULL, 0, &err);
    nnt_online_predict(online, x, 2, &before, 1, &err);
    for (size_t i = 0; i < 6; i++) nnt_online_learn(online, bad[i], 2, &bad[i][2], 1, &err);
    nnt_online_predict(online, x, 2, &after, 1, &err);
    CHECK(CHECK_OK(&err) && before == after && nnt_online_describe(online)->skipped == 6);
    nnt_online_learn(online, x, 1, x, 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "input width");
    CHECK(!nnt_online_create(model, &(nnt_online_options){.forgetting = 1.5}, NULL, 0, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "forgetting");
    nnt_online_free(online);
    nnt_model_free(model);
}

static void a_dynamic_model_tracks_a_drifting_plant(void) {
    static record r;
    double squares[2] = {0, 0}, y[3] = {0, 0, 0};
    nnt_error err = {0};
    nnt_data *data = plant_data(250, 0.01, &err);
    nnt_model *model = fit(data, "net=narx hidden=4 members=1 epochs=40 output-delays=1:4", &err);
    nnt_online *online = nnt_online_create(model, &(nnt_online_options){.forgetting = 0.99}, NULL, 0, &err);
    nnt_runner *fixed = nnt_runner_create(model, &err);
    run_plant(&r, 1500, 0);
    for (size_t t = 0; t < 1500; t++) {
        const double measured = t % 50 == 49 ? nnti_nan() : r.y[t] + (r.y[t] - 19) * (double)t / 3000;
        for (size_t again = 0; again < 2; again++) nnt_online_predict(online, &r.u[t], 1, &y[2 * again], 1, &err);
        nnt_online_learn(online, &r.u[t], 1, &measured, 1, &err);
        nnt_step(fixed, &r.u[t], 1, &y[1], 1, &err);
        nnt_runner_measure(fixed, &measured, 1, &err);
        CHECK(y[0] == y[2] && (t > 4 || fabs(y[0] - y[1]) < 1e-5));
        for (int k = 0; k < 2 && t > 1000 && !nnti_is_nan(measured); k++)
            squares[k] += (y[k] - measured) * (y[k] - measured);
    }
    CHECK(CHECK_OK(&err) && squares[0] < squares[1] / 10);
    nnt_runner_free(fixed);
    nnt_online_free(online);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void classifiers_and_banks_learn_new_labels(void) {
    nnt_error err = {0};
    nnt_data *data = cloud_data(100, &err);
    for (int bank = 0; bank < 2; bank++) {
        double class = 0;
        nnt_model *model =
            fit(data, bank ? "algorithm=ekf hidden=4 epochs=3 bank=yes" : "algorithm=ekf hidden=4 epochs=3", &err);
        nnt_online *online = nnt_online_create(model, &(nnt_online_options){.forgetting = 0.99}, NULL, 0, &err);
        for (int i = 0; i < 300; i++)
            nnt_online_learn(online, (const double[]){uniform(), uniform()}, 2, (const double[]){35}, 1, &err);
        nnt_online_predict(online, (const double[]){0, 0}, 2, &class, 1, &err);
        CHECK(CHECK_OK(&err) && class == 35);
        nnt_online_free(online);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

int main(void) {
    RUN(it_starts_from_the_model_and_saves_what_it_has_learnt);
    RUN(forgetting_tracks_a_change_even_after_a_long_standstill);
    RUN(it_lives_in_the_callers_memory_and_allocates_nothing);
    RUN(wild_samples_are_skipped);
    RUN(a_dynamic_model_tracks_a_drifting_plant);
    RUN(classifiers_and_banks_learn_new_labels);
    return finish();
}
