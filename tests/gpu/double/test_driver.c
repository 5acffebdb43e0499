/* The CUDA driver on the test double: every failure, machines that cannot serve, streams, graphs and waits. */
#include "double.h"
#include "gpu/gpu.h"
#include "support/fits.h"

#include <stdio.h>

enum { ROWS = 44 };

static const char *const algorithms[] = {"algorithm=lm decay=auto", "algorithm=ekf streams=1",
                                         "algorithm=adam batch=16"};

/* Narrow blocks make a small fit quick. The second device shows whether each thread chooses it. */
static void fresh_machine(void) {
    double_reset();
    played.devices = 2;
    played.threads = 8;
}

static int nothing_is_left(void) {
    const char *misuse = double_claim_misuse();
    if (*misuse) printf("%s\n", misuse);
    return CHECK(!*misuse) & CHECK(double_live_objects() == 0) & CHECK(cudaGetLastError() == cudaSuccess);
}

static nnt_options *options_for(nnt_device *device, const char *text, nnt_error *err) {
    nnt_options *options = nnt_options_create(text, err);
    if (options) nnt_options_for_train(options)->device = device;
    return options;
}

static nnt_model *fit_on(nnt_device *device, const nnt_data *data, const char *text, nnt_error *err) {
    nnt_options *options = options_for(device, text, err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_options_free(options);
    return model;
}

static nnt_model *fit_by_name(const char *name, const nnt_data *data, const char *text, nnt_error *err) {
    nnt_device *device = nnt_gpu_open(name, err);
    nnt_model *model = fit_on(device, data, text, err);
    nnt_device_free(device);
    return model;
}

static void predict_on(nnt_device *device, const nnt_model *model, const nnt_data *data, double *out, nnt_error *err) {
    nnt_runner *runner = nnt_runner_create(model, err);
    if (device) nnt_runner_set_device(runner, device, err);
    nnt_predict_data(runner, data, out, 1, err);
    nnt_runner_free(runner);
}

/* ---- Failures ---- */

typedef struct outcome {
    nnt_model *earlier, *last;
    double outputs[ROWS];
    nnt_error err;
} outcome;

/* Opens a device, goes on from a model for two epochs with a model after each, predicts and closes. A trainer that has
 * failed is asked for a model too, which it may refuse. */
static outcome go_through(const nnt_data *data, const nnt_model *from, const char *text) {
    outcome o = {0};
    nnt_device *device = nnt_gpu_open("cuda:1", &o.err);
    nnt_options *options = options_for(device, text, &o.err);
    if (options) nnt_options_for_train(options)->from = from;
    if (options) nnt_options_for_train(options)->threads = 1;
    nnt_trainer *trainer = nnt_trainer_create(data, NULL, nnt_options_for_train(options), &o.err);
    nnt_trainer_run(trainer, 1, &o.err);
    o.earlier = nnt_trainer_model(trainer, &o.err);
    nnt_trainer_run(trainer, 1, &o.err);
    o.last = nnt_trainer_model(trainer, &o.err);
    CHECK(double_open_captures() == 0);
    nnt_model *rescued = trainer && o.err.status ? nnt_trainer_model(trainer, NULL) : NULL;
    if (rescued) CHECK(isfinite(surface_error(rescued)));
    nnt_model_free(rescued);
    nnt_trainer_free(trainer);
    predict_on(device, o.last, data, o.outputs, &o.err);
    nnt_options_free(options);
    nnt_device_free(device);
    return o;
}

static int names_a_failed_call(const char *message) {
    for (size_t i = 0; seen.failed[i]; i++)
        if (strstr(message, seen.failed[i])) return 1;
    return 0;
}

/* Whatever was made is what a sound run makes. */
static int is_part_of(const outcome *o, const outcome *sound) {
    int right = CHECK(!o->earlier || same_file(o->earlier, sound->earlier));
    right &= CHECK(!o->last || same_file(o->last, sound->last));
    for (size_t i = 0; !o->err.status && i < ROWS; i++) right &= CHECK(o->outputs[i] == sound->outputs[i]);
    return right & nothing_is_left();
}

static void free_outcome(const outcome *o) {
    nnt_model_free(o->earlier);
    nnt_model_free(o->last);
}

typedef enum mishap { ONE_CALL, DEVICE_LOST, HOST_MEMORY } mishap;

static void check_every_mishap(mishap kind, const nnt_data *data, const nnt_model *from, const char *text) {
    const size_t before = allocations();
    long errors = 0;
    fresh_machine();
    outcome sound = go_through(data, from, text);
    const long count = kind == HOST_MEMORY ? (long)(allocations() - before) : seen.calls;
    int right = CHECK_OK(&sound.err) & CHECK(!strstr(text, "ekf") || seen.graph_launches > 0);
    for (long n = 1; n <= count && right; n++) {
        fresh_machine();
        played.failing = kind == HOST_MEMORY ? 0 : n;
        played.lasting = kind == DEVICE_LOST;
        fail_allocation(kind == HOST_MEMORY ? (size_t)n : 0);
        const outcome o = go_through(data, from, text);
        fail_allocation(0);
        right = is_part_of(&o, &sound) & CHECK(kind == HOST_MEMORY || seen.failed[0]);
        if (o.err.status)
            right &= CHECK(kind == HOST_MEMORY ? o.err.status == NNT_ERROR_MEMORY : names_a_failed_call(o.err.message));
        if (!right) printf("%s, at %ld (%s): %s\n", text, n, seen.failed[0] ? seen.failed[0] : "malloc", o.err.message);
        errors += o.err.status != NNT_OK;
        free_outcome(&o);
    }
    CHECK(errors > count / 2);
    free_outcome(&sound);
}

static void check_every_algorithm(mishap kind) {
    nnt_error err = {0};
    nnt_data *data = surface_data(ROWS, 0.1, &err);
    nnt_model *from = fit(data, "algorithm=adam hidden=2 epochs=2", &err);
    nnt_model *twin = fit(data, "algorithm=adam hidden=2 epochs=2", &err);
    REQUIRE(CHECK_OK(&err));
    for (size_t i = 0; i < NNTI_COUNT(algorithms); i++) check_every_mishap(kind, data, from, algorithms[i]);
    CHECK(same_file(from, twin));
    nnt_model_free(from);
    nnt_model_free(twin);
    nnt_data_free(data);
}

static void any_call_may_fail(void) { check_every_algorithm(ONE_CALL); }
static void the_device_may_be_lost_at_any_call(void) { check_every_algorithm(DEVICE_LOST); }
static void any_allocation_on_the_host_may_fail(void) { check_every_algorithm(HOST_MEMORY); }

/* So many predictions follow that the worker has to read its events. */
static void a_runner_serves_again_after_a_failure(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(3, 0.1, &err);
    nnt_model *model = fit(data, "algorithm=adam hidden=2 epochs=2 validation=0", &err);
    double want[3], got[3];
    predict_on(NULL, model, data, want, &err);
    for (long n = 1, right = CHECK_OK(&err), failed = 1; right && failed; n++) {
        fresh_machine();
        nnt_device *device = nnt_gpu_open("cuda", &err);
        nnt_runner *runner = nnt_runner_create(model, &err);
        nnt_runner_set_device(runner, device, &err);
        played.failing = seen.calls + n;
        failed = nnt_predict_data(runner, data, got, 1, NULL) != NNT_OK;
        CHECK(failed || n > 1);
        played.failing = 0;
        for (int turn = 0; turn < NNTI_EVENTS / 4; turn++) nnt_predict_data(runner, data, got, 1, &err);
        right = CHECK_OK(&err) && CHECK_NEAR(got[2], want[2], 1e-3);
        nnt_runner_free(runner);
        nnt_device_free(device);
        right &= nothing_is_left();
    }
    nnt_model_free(model);
    nnt_data_free(data);
}

/* A device that is small from the start, and one whose memory another process takes after the budget is set. */
static void too_little_memory_is_an_error_with_a_cure(void) {
    const char *text = "algorithm=lm hidden=20,20 epochs=1";
    nnt_error err = {0};
    nnt_data *data = surface_data(600, 0.1, &err);
    for (int late = 0; late < 2; late++) {
        int refused = 0, fitted = 0;
        for (size_t bytes = 1 << 10; !fitted && bytes < (size_t)1 << 30; bytes *= 2) {
            fresh_machine();
            if (late) played.taken = played.memory - bytes;
            else played.memory = bytes;
            nnt_model *model = fit_by_name("cuda", data, text, &err);
            fitted = model != NULL;
            refused += !fitted && CHECK_ERROR(&err, NNT_ERROR_MEMORY, "smaller net");
            nnt_model_free(model);
            nothing_is_left();
        }
        CHECK(refused > 10 && fitted);
    }
    nnt_data_free(data);
}

static int stop_at_once(const nnt_progress *progress, void *user) {
    (void)user;
    return progress->epoch > 0;
}

/* So many epochs make "auto" look for a GPU, and so many weights make it want one. */
static void check_that_auto_takes_the_cpu(const char *reason) {
    nnt_error err = {0};
    nnt_data *data = surface_data(MOST_ROWS, 0.1, &err);
    nnt_device *device = nnt_gpu_open("auto", &err);
    nnt_options *options = options_for(device, "algorithm=lm hidden=200 epochs=1000000 patience=0 threads=1", &err);
    REQUIRE(CHECK_OK(&err));
    nnt_options_for_train(options)->callback = stop_at_once;
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    if (CHECK_OK(&err)) {
        CHECK_TEXT(report_of(model)->device, "cpu");
        CHECK_TEXT(report_of(model)->device_report->note, reason);
    }
    nnt_model_free(model);
    nnt_options_free(options);
    nnt_device_free(device);
    nnt_data_free(data);
    nothing_is_left();
}

static void check_refusal(const char *cause) {
    nnt_error err = {0};
    CHECK(nnt_gpu_list(NULL, 0) == 0);
    CHECK(!nnt_gpu_open("cuda", &err) && CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, cause));
    CHECK(!nnt_gpu_from_cuda(NULL, &err) && CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, cause));
    check_that_auto_takes_the_cpu("there is no GPU");
}

/* A V100 has compute capability 7.0. The double's targets start at 7.5, as nvrtcGetSupportedArchs of NVRTC 13.0 does,
 * which toolkit/test_nvrtc.c asks. */
static void auto_takes_the_cpu_where_nvrtc_has_no_target_for_the_card(void) {
    fresh_machine();
    played.architecture = 70;
    check_that_auto_takes_the_cpu(
        "auto chose the CPU, since this CUDA Toolkit no longer compiles for compute capability 7.0");
}

static void a_machine_that_cannot_serve_says_why_and_auto_takes_the_cpu(void) {
    fresh_machine();
    played.driver = 0;
    check_refusal("no NVIDIA driver is installed");
    played.driver = 11040;
    check_refusal("the NVIDIA driver is for CUDA 11.4");
    fresh_machine();
    played.devices = 0;
    check_refusal("finds no GPU");
}

static void an_unknown_architecture_takes_ptx_or_is_refused(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(ROWS, 0.1, &err);
    fresh_machine();
    played.architecture = 150;
    nnt_model_free(fit_by_name("cuda", data, "algorithm=adam hidden=2 epochs=1", &err));
    CHECK_OK(&err);
    played.architecture = 61;
    CHECK(!fit_by_name("cuda", data, "algorithm=adam hidden=2 epochs=1", &err));
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "no longer compiles for compute capability 6.1");
    nnt_data_free(data);
    nothing_is_left();
}

/* ---- Streams, graphs and waits ---- */

static double_counts counts_of_epoch(size_t rows, const char *text) {
    nnt_error err = {0};
    fresh_machine();
    nnt_data *data = surface_data(rows, 0.1, &err);
    nnt_device *device = nnt_gpu_open("cuda", &err);
    nnt_options *options = options_for(device, text, &err);
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    memset(&seen, 0, sizeof seen);
    nnt_trainer_run(trainer, 1, &err);
    const double_counts counts = seen;
    CHECK_OK(&err);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    nnt_device_free(device);
    nnt_data_free(data);
    nothing_is_left();
    return counts;
}

/* With few measurements the steps are all kernels, and with many they hold products. */
static void the_filters_steps_run_in_graphs_and_the_host_does_not_wait_for_them(void) {
    static const char *const texts[] = {"algorithm=ekf hidden=2 streams=1 validation=0",
                                        "algorithm=ekf net=elman hidden=2 streams=1 validation=0",
                                        "algorithm=ekf hidden=2 streams=25 validation=0"};
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) {
        const size_t streams = i == 2 ? 25 : 1;
        const double_counts few = counts_of_epoch(40 * streams, texts[i]),
                            more = counts_of_epoch(80 * streams, texts[i]);
        CHECK(more.commands[0] > 3 * few.commands[0] / 2);
        CHECK(more.waits == few.waits && more.waits < 10);
        CHECK(few.graph_launches > 0 && more.graph_launches > few.graph_launches);
        CHECK(more.calls - few.calls < 40); /* less than one for each further step */
        CHECK((few.products > 0) == (i == 2));
    }
}

static void a_committee_trains_on_several_streams_to_the_same_bits(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(ROWS, 0.1, &err);
    for (size_t i = 0; i < NNTI_COUNT(algorithms); i++) {
        nnt_model *models[2];
        for (int threads = 1; threads <= 4; threads += 3) {
            char text[200];
            (void)snprintf(text, sizeof text, "%s hidden=2 epochs=3 members=4 threads=%d", algorithms[i], threads);
            fresh_machine();
            models[threads > 1] = fit_by_name("cuda:1", data, text, &err);
            const int population = strstr(algorithms[i], "=lm") != NULL; /* which is one launch */
            CHECK(threads > 1 && !population ? seen.streams >= threads : seen.streams <= 2);
            CHECK(seen.commands[0] == 0 && seen.commands[1] > 0);
        }
        CHECK(CHECK_OK(&err) && same_file(models[0], models[1]));
        nnt_model_free(models[0]);
        nnt_model_free(models[1]);
        nothing_is_left();
    }
    nnt_data_free(data);
}

static void check_own_stream(cudaStream_t stream, const nnt_data *data, const char *algorithm) {
    nnt_error err = {0};
    double outputs[2][ROWS];
    char text[200];
    (void)snprintf(text, sizeof text, "%s hidden=2 epochs=2 members=2 threads=2", algorithm);
    nnt_device *device = nnt_gpu_from_cuda(stream, &err);
    nnt_model *model = fit_on(device, data, text, &err);
    predict_on(device, model, data, outputs[0], &err);
    predict_on(NULL, model, data, outputs[1], &err);
    nnt_device_free(device);
    REQUIRE(CHECK_OK(&err));
    for (size_t i = 0; i < ROWS; i++) CHECK_NEAR(outputs[0][i], outputs[1][i], 1e-3);
    CHECK(seen.commands[0] == 0 && seen.commands[1] > 0 && seen.commands[1] <= double_commands_given(stream));
    CHECK(seen.streams == 1);
    CHECK((seen.graph_launches > 0) == (stream && stream != cudaStreamLegacy && strstr(algorithm, "ekf")));
    nnt_model *usual = fit_by_name("cuda:1", data, text, &err);
    CHECK(same_file(model, usual));
    nnt_model_free(usual);
    nnt_model_free(model);
}

static void the_callers_stream_gets_all_the_work(void) {
    nnt_data *data = surface_data(ROWS, 0.1, NULL);
    for (size_t i = 0; i < 3 * NNTI_COUNT(algorithms); i++) {
        cudaStream_t stream = i % 3 ? cudaStreamLegacy : NULL;
        fresh_machine();
        CHECK(!cudaSetDevice(1) && (i % 3 < 2 || !cudaStreamCreateWithFlags(&stream, cudaStreamDefault)));
        check_own_stream(stream, data, algorithms[i / 3]);
        CHECK(i % 3 < 2 || !cudaStreamDestroy(stream));
        nothing_is_left();
    }
    nnt_data_free(data);
}

static void products_stay_off_the_tf32_units(void) {
    const double_counts counts = counts_of_epoch(200, "algorithm=lm hidden=5,5");
    CHECK(counts.products > 0 && counts.reduced_products == 0);
}

/* A falling damping leads back to float, so that a run in which it stays high has more of those products. */
static void tf32_forms_the_matrix_while_the_damping_allows_and_ends_at_the_same_loss(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(2000, 1, &err);
    double errors[3];
    long reduced[3];
    for (int i = 0; i < 3; i++) {
        char text[200];
        (void)snprintf(text, sizeof text,
                       "algorithm=lm hidden=24,24 validation=0 damping=100 damping-down=%g tf32=%s epochs=12",
                       i < 2 ? 0.3 : 0.99, i ? "yes" : "no");
        fresh_machine();
        nnt_model *model = fit_by_name("cuda", data, text, &err);
        REQUIRE(CHECK_OK(&err));
        errors[i] = report_of(model)->train->all.rmse;
        reduced[i] = seen.reduced_products;
        nnt_model_free(model);
        nothing_is_left();
    }
    CHECK(reduced[0] == 0 && reduced[1] > 0 && reduced[2] > reduced[1]);
    CHECK(errors[1] != errors[0]);
    CHECK_NEAR(errors[1] / errors[0], 1, 0.01);
    nnt_data_free(data);
}

static void a_ranks_place_on_its_host_picks_the_device(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(ROWS, 0.1, &err);
    for (int place = 0; place < 5; place++) {
        const nnt_group group = {.rank = 8 + 2 * place, .size = 20, .host_rank = place, .host_size = 5};
        const int wanted = place < 4 ? place % 2 : 1;
        fresh_machine();
        nnt_device *device = nnt_gpu_open(place < 4 ? "cuda" : "cuda:1", &err);
        nnti_gpu_attach((nnti_gpu_device *)device, &group, &err);
        nnt_model *model = fit_on(device, data, "algorithm=adam hidden=2 epochs=1", &err);
        if (CHECK_OK(&err)) CHECK_TEXT(report_of(model)->device, wanted ? "cuda:1" : "cuda:0");
        CHECK(seen.commands[wanted] > 0 && seen.commands[!wanted] == 0);
        nnt_model_free(model);
        nnt_device_free(device);
    }
    CHECK(!nnt_gpu_open("cuda:2", &err) && CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "the last is cuda:1"));
    nnt_data_free(data);
    nothing_is_left();
}

int main(void) {
    RUN(any_call_may_fail);
    RUN(the_device_may_be_lost_at_any_call);
    RUN(any_allocation_on_the_host_may_fail);
    RUN(a_runner_serves_again_after_a_failure);
    RUN(too_little_memory_is_an_error_with_a_cure);
    RUN(a_machine_that_cannot_serve_says_why_and_auto_takes_the_cpu);
    RUN(auto_takes_the_cpu_where_nvrtc_has_no_target_for_the_card);
    RUN(an_unknown_architecture_takes_ptx_or_is_refused);
    RUN(the_filters_steps_run_in_graphs_and_the_host_does_not_wait_for_them);
    RUN(a_committee_trains_on_several_streams_to_the_same_bits);
    RUN(the_callers_stream_gets_all_the_work);
    RUN(products_stay_off_the_tf32_units);
    RUN(tf32_forms_the_matrix_while_the_damping_allows_and_ends_at_the_same_loss);
    RUN(a_ranks_place_on_its_host_picks_the_device);
    return finish();
}
