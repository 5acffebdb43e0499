/* Whole runs on a device against the same on the CPU, through the public calls. */
#include "support/plants.h"
#include "twins.h"

#if defined(NNTRAIN_OPENCL) && defined(__linux__)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#endif

static nnt_trainer *start_on(nnt_device *on, const nnt_data *data, const char *text, const nnt_model *from,
                             nnt_error *err) {
    nnt_options *options = nnt_options_create(text, err);
    if (!options) return NULL;
    nnt_options_for_train(options)->device = on;
    nnt_options_for_train(options)->from = from;
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_options_free(options);
    return trainer;
}

static nnt_model *finish_run(nnt_trainer *trainer, nnt_error *err) {
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    return model;
}

static nnt_model *fit_on(nnt_device *on, const nnt_data *data, const char *text, nnt_error *err) {
    return finish_run(start_on(on, data, text, NULL, err), err);
}

static double training_error(const nnt_model *model) {
    const nnt_score *score = report_of(model)->train;
    return score->class_count ? score->cross_entropy : score->all.rmse;
}

/* The runs are short, so that rounding has not yet led them apart, but long enough to beat the mean. */
static void check_runs(nnt_data *data, const char *const *texts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        nnt_error err = {0};
        nnt_model *ours = fit_on(&device->base, data, texts[i], &err), *cpus = fit(data, texts[i], &err);
        if (CHECK_OK(&err)) {
            const nnt_score *score = report_of(ours)->train;
            if (!CHECK_NEAR(training_error(ours) / training_error(cpus), 1, FLOATS ? 0.01 : 1e-4))
                printf("%s: %s\n", setting, texts[i]);
            CHECK(score->class_count ? score->accuracy > score->baseline_accuracy
                                     : score->all.rmse < score->all.baseline_rmse);
            CHECK(report_of(ours)->epochs == report_of(cpus)->epochs);
            CHECK_TEXT(report_of(ours)->device, device->driver->info.id);
        }
        nnt_model_free(ours);
        nnt_model_free(cpus);
    }
    nnt_data_free(data);
}

static void every_algorithm_fits_a_table_as_on_the_cpu(void) {
    static const char *const texts[] = {
        "algorithm=batch hidden=7 epochs=40 momentum=0.5",
        "algorithm=rprop hidden=7 epochs=15",
        "algorithm=sgd batch=1 hidden=5,3 epochs=2",
        "algorithm=sgd batch=1 hidden=5 epochs=1 momentum=0.5",
        "algorithm=adam batch=13 hidden=9,9 activation=tanh epochs=4 density=0.7",
        "algorithm=lm hidden=5,3 epochs=7",
        "algorithm=lm hidden=5 epochs=9 decay=auto",
        "algorithm=lm hidden=5 epochs=9 decay=auto relevance=yes",
        "algorithm=adam batch=13 hidden=9 activation=tanh epochs=4 bins=5 relevance=yes weight-decay=1",
        "algorithm=lm hidden=5 epochs=7 batch=90 loss=huber",
        "algorithm=lm hidden=31 epochs=6 batch=60 decay=0.001",
        "algorithm=lm hidden=4 epochs=6 members=3 split=rotate threads=3",
        "algorithm=ekf hidden=6 epochs=2 streams=5"};
    static const char *const with_lbfgs[] = {"algorithm=lm hidden=14,14 epochs=1 validation=0 decay=0.001",
                                             "algorithm=lm hidden=28,28 epochs=1 validation=0 decay=0.001"};
    check_runs(surface_data(211, 1, NULL), texts, NNTI_COUNT(texts));
    check_runs(surface_data(500, 1, NULL), with_lbfgs, NNTI_COUNT(with_lbfgs));
}

static void classes_are_learnt_as_on_the_cpu(void) {
    static const char *const texts[] = {"algorithm=lm hidden=4 epochs=3",
                                        "algorithm=lm hidden=3 epochs=3 bank=yes threads=2",
                                        "algorithm=ekf hidden=4 epochs=2"};
    check_runs(cloud_data(157, NULL), texts, NNTI_COUNT(texts));
}

/* Without populations, so that the nets which pass over the bins are on the device beside those that take them. */
static void a_search_chooses_as_on_the_cpu(void) {
    static const char *const texts[] = {"effort=quick epochs=3 members=1 activation=tanh"};
    check_runs(surface_data(260, 1, NULL), texts, NNTI_COUNT(texts));
}

static void plants_are_identified_as_on_the_cpu(void) {
    static const char *const texts[] = {
        "net=narx algorithm=lm hidden=3 epochs=9 members=1 noise-decay=0 decay=0.0001",
        "net=state-space algorithm=lm states=2 hidden=3 epochs=9 noise-decay=0 decay=0.01",
        "net=narx difference=1 algorithm=lm hidden=2 epochs=2 one-step=yes",
        "net=narx algorithm=ekf hidden=3 epochs=3 streams=3 members=2 validation=0",
        "net=gru algorithm=ekf hidden=3 epochs=2 streams=3 window=5 validation=0",
        "net=elman algorithm=adam hidden=6 epochs=6 streams=3 window=5 rate=0.03 validation=0"};
    check_runs(plant_data(251, 0.05, NULL), texts, NNTI_COUNT(texts));

    static const char *const stretched[] = {"net=state-space algorithm=lm states=2 hidden=2 epochs=2 validation=0"};
    nnt_data *records = plant_data(1100, 0.05, NULL), *more = plant_data(1000, 0.05, NULL);
    CHECK(!nnt_data_append(records, more, NULL));
    check_runs(records, stretched, NNTI_COUNT(stretched));
    nnt_data_free(more);
}

static void runs_agree_with_the_cpus(void) {
    RUN(every_algorithm_fits_a_table_as_on_the_cpu);
    RUN(classes_are_learnt_as_on_the_cpu);
    RUN(a_search_chooses_as_on_the_cpu);
    RUN(plants_are_identified_as_on_the_cpu);
}

/* The driver's table, with a count of what goes through it. */
static const nnti_driver_ops *real_ops;
static struct traffic { size_t uploads, up, downloads, down, launches; } traffic;

static void count_upload(nnti_queue *queue, void *buffer, size_t offset, const void *bytes, size_t size,
                         nnt_error *err) {
    traffic.uploads++;
    traffic.up += size;
    real_ops->upload(queue, buffer, offset, bytes, size, err);
}

static void count_download(nnti_queue *queue, void *buffer, size_t offset, void *bytes, size_t size, nnt_error *err) {
    traffic.downloads++;
    traffic.down += size;
    real_ops->download(queue, buffer, offset, bytes, size, err);
}

static void count_launch(nnti_queue *queue, void *kernel, nnti_grid grid, void *const *buffers, size_t count,
                         const void *arguments, size_t size, nnt_error *err) {
    traffic.launches++;
    real_ops->launch(queue, kernel, grid, buffers, count, arguments, size, err);
}

static struct traffic traffic_of_an_epoch(const nnt_data *data, const char *text) {
    nnti_driver_ops counting = *(real_ops = device->driver->ops);
    nnt_error err = {0};
    counting.upload = count_upload;
    counting.download = count_download;
    counting.launch = count_launch;
    device->driver->ops = &counting;
    nnt_trainer *trainer = start_on(&device->base, data, text, NULL, &err);
    nnt_trainer_run(trainer, 1, &err);
    memset(&traffic, 0, sizeof traffic);
    CHECK(nnt_trainer_run(trainer, 1, &err) == NNT_STOP_RUNNING);
    CHECK_OK(&err);
    nnt_trainer_free(trainer);
    device->driver->ops = real_ops;
    return traffic;
}

/* The training loss, the weights' norm and the validation loss come back, and a shuffled order goes out. */
static void only_scalars_come_back_in_an_epoch(void) {
    static const char *const texts[] = {"algorithm=batch", "algorithm=rprop", "algorithm=adam batch=16",
                                        "algorithm=sgd batch=1", "algorithm=ekf streams=8 hidden=5"};
    nnt_data *data = surface_data(400, 1, NULL);
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) {
        const struct traffic t = traffic_of_an_epoch(data, texts[i]);
        CHECK(t.downloads == 3 && t.down == 3 * sizeof(nnti_gpu_control));
        CHECK(t.uploads == (i > 1) && t.up == t.uploads * 340 * sizeof(int));
        CHECK(i == 4 || t.launches <= 8); /* a small net's epoch is one launch, however many steps it has */
    }
    nnt_data_free(data);
}

/* The dual form, a semi-batch and a net with a loop to watch are among these. */
static void levenberg_marquardt_moves_no_vector(void) {
    static const char *const texts[] = {"hidden=50", "hidden=50 decay=auto", "hidden=120", "hidden=50 batch=250",
                                        "hidden=20 net=narx"};
    nnt_data *data = surface_data(400, 1, NULL);
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) {
        char text[100];
        (void)snprintf(text, sizeof text, "algorithm=lm damping=1000 %s", texts[i]);
        const struct traffic t = traffic_of_an_epoch(data, text);
        CHECK(t.uploads == (i == 3) && t.up == t.uploads * 250 * sizeof(int));
        CHECK(t.downloads <= 10 && t.down <= t.downloads * sizeof(nnti_gpu_control));
    }
    nnt_data_free(data);
}

/* Two epochs on one engine, and the rest on another. */
static nnt_model *fit_in_two_legs(nnt_device *first, nnt_device *second, const nnt_data *data, const char *text,
                                  nnt_error *err) {
    static char checkpoint[1 << 20];
    nnt_trainer *trainer = start_on(first, data, text, NULL, err);
    nnt_trainer_run(trainer, 2, err);
    const size_t size = nnt_trainer_save_memory(trainer, checkpoint, sizeof checkpoint, err);
    nnt_trainer_free(trainer);
    nnt_options *options = nnt_options_create(text, err);
    if (options) nnt_options_for_train(options)->device = second;
    trainer = nnt_trainer_resume_memory(checkpoint, size, data, nnt_options_for_net(options),
                                        nnt_options_for_train(options), err);
    nnt_options_free(options);
    return finish_run(trainer, err);
}

static void a_checkpoint_resumes_to_the_same_bits_or_on_another_engine(void) {
    static const char *const texts[] = {"algorithm=adam hidden=5 epochs=4", "algorithm=lm hidden=4 epochs=4",
                                        "algorithm=ekf hidden=20 streams=5 epochs=3",
                                        "algorithm=ekf hidden=20 streams=100 decouple=64 epochs=3"};
    nnt_data *data = surface_data(150, 1, NULL);
    for (size_t i = 0; i < 3 * NNTI_COUNT(texts); i++) {
        nnt_error err = {0};
        nnt_model *whole = fit_on(&device->base, data, texts[i / 3], &err);
        nnt_model *resumed = fit_in_two_legs(i % 3 == 1 ? NULL : &device->base, i % 3 == 2 ? NULL : &device->base, data,
                                             texts[i / 3], &err);
        if (CHECK_OK(&err) && i % 3)
            CHECK_NEAR(training_error(resumed) / training_error(whole), 1, FLOATS ? 0.01 : 1e-4);
        else CHECK(same_file(whole, resumed));
        nnt_model_free(resumed);
        nnt_model_free(whole);
    }
    nnt_data_free(data);
}

static void data_beyond_the_devices_memory_stream_through(void) {
    enum { ROWS = 30000, INPUTS = 9 };
    static double x[ROWS][INPUTS], y[ROWS];
    static const char *const texts[] = {"algorithm=adam batch=500 hidden=5 epochs=2", "algorithm=lm hidden=3 epochs=3"};
    nnt_error err = {0};
    for (size_t i = 0; i < (size_t)ROWS * INPUTS; i++) y[i / INPUTS] += x[i / INPUTS][i % INPUTS] = uniform();
    nnt_data *data = nnt_data_create(ROWS, x[0], INPUTS, y, 1, NULL, NNT_TASK_REGRESS, &err);
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) {
        char text[100];
        (void)snprintf(text, sizeof text, "%s device-memory=1", texts[i]);
        nnt_model *whole = fit_on(&device->base, data, texts[i], &err),
                  *chunked = fit_on(&device->base, data, text, &err);
        if (CHECK_OK(&err)) {
            CHECK_NEAR(training_error(chunked) / training_error(whole), 1, 1e-3);
            CHECK_TEXT(report_of(chunked)->device_report->note, "chunks");
        }
        nnt_model_free(whole);
        nnt_model_free(chunked);
    }
    nnt_data_free(data);
}

static void more_memory_never_makes_a_run_fail(void) {
    nnt_data *data = surface_data(2000, 1, NULL);
    int fitted = 0;
    for (int kilobytes = 30; kilobytes < 200; kilobytes += 5) {
        nnt_error err = {0};
        char text[100];
        (void)snprintf(text, sizeof text, "algorithm=lm hidden=9 device-memory=%de-3", kilobytes * (FLOATS ? 1 : 2));
        nnt_trainer *trainer = start_on(&device->base, data, text, NULL, &err);
        CHECK(trainer ? (fitted = 1) : !fitted && err.status == NNT_ERROR_MEMORY);
        nnt_trainer_free(trainer);
    }
    CHECK(fitted);
    nnt_data_free(data);
}

static void a_model_moves_between_the_engines(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(300, 0, &err);
    nnt_model *models[3] = {fit_on(&device->base, data, "algorithm=adam hidden=8 activation=tanh epochs=3", &err), NULL,
                            NULL};
    for (size_t i = 1; i < 3; i++)
        models[i] = finish_run(
            start_on(i == 2 ? &device->base : NULL, data, "algorithm=lm epochs=8", models[i - 1], &err), &err);
    if (CHECK_OK(&err))
        CHECK(training_error(models[2]) < training_error(models[1]) &&
              training_error(models[1]) < training_error(models[0]));
    for (size_t i = 0; i < 3; i++) nnt_model_free(models[i]);
    nnt_data_free(data);
}

static void a_run_repeats_bit_for_bit_on_any_number_of_workers(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(300, 1, &err);
    nnt_model *one = fit_on(&device->base, data, "algorithm=lm hidden=4 epochs=5 members=5 threads=1", &err);
    nnt_model *three = fit_on(&device->base, data, "algorithm=lm hidden=4 epochs=5 members=5 threads=3", &err);
    if (CHECK_OK(&err)) CHECK(same_file(one, three) && report_of(three)->threads == 3);
    nnt_model_free(one);
    nnt_model_free(three);
    nnt_data_free(data);
}

static void check_predictions(nnt_data *data, const char *text, size_t width) {
    static double outputs[2][MOST_ROWS * 4];
    const size_t rows = nnt_data_describe(data)->rows;
    nnt_error err = {0};
    nnt_model *model = fit(data, text, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    double worst = 0;
    nnt_predict_data(runner, data, outputs[0], width, &err);
    nnt_runner_set_device(runner, &device->base, &err);
    nnt_predict_data(runner, data, outputs[1], width, &err);
    for (size_t i = 0; i < rows * width; i++)
        worst = fmax(worst, nnti_is_nan(outputs[1][i]) ? 1 : fabs(outputs[1][i] - outputs[0][i]));
    if (CHECK_OK(&err)) CHECK(worst <= 500 * (double)NNTI_EPSILON);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void predictions_are_the_cpus(void) {
    check_predictions(surface_data(1999, 1, NULL), "algorithm=adam net=cascade hidden=33,7 epochs=2 members=3", 1);
    check_predictions(cloud_data(333, NULL), "algorithm=adam epochs=5 members=2", 4);
    check_predictions(cloud_data(333, NULL), "effort=quick epochs=3", 4);
    check_predictions(cloud_data(333, NULL), "algorithm=rprop epochs=9 bank=yes", 4);
}

static void the_report_has_the_devices_own_timings(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(700, 1, &err);
    nnt_model *large = fit_on(&device->base, data, "algorithm=adam hidden=200,200 batch=16 epochs=1", &err);
    nnt_model *small_one = fit_on(&device->base, data, "algorithm=adam hidden=5 epochs=2", &err);
    if (CHECK_OK(&err)) {
        const nnt_device_report *r = report_of(large)->device_report;
        CHECK_TEXT(r->name, device->driver->info.name);
        CHECK(r->forward > 0 && r->backward > 0 && r->update > 0 && r->transfer > 0);
        CHECK(r->forward + r->backward + r->update + r->transfer + r->fused <= report_of(large)->seconds + 0.01);
        CHECK(report_of(small_one)->device_report->fused > 0);
    }
    nnt_model_free(large);
    nnt_model_free(small_one);
    nnt_data_free(data);
}

static void tuning_changes_a_result_only_by_rounding(void) {
    static const char *const texts[] = {"algorithm=sgd batch=1 hidden=9 epochs=1", "algorithm=adam hidden=9 epochs=2",
                                        "algorithm=batch hidden=9 epochs=5"};
    nnt_error err = {0};
    nnt_data *data = surface_data(120, 1, &err);
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) {
        char text[100];
        (void)snprintf(text, sizeof text, "%s tune=yes", texts[i]);
        nnt_model *plain = fit_on(&device->base, data, texts[i], &err),
                  *tuned = fit_on(&device->base, data, text, &err);
        if (CHECK_OK(&err)) {
            CHECK_NEAR(training_error(tuned) / training_error(plain), 1, 1e-4);
            CHECK_TEXT(report_of(tuned)->device_report->note, "rejected 0");
        }
        nnt_model_free(plain);
        nnt_model_free(tuned);
    }
    nnt_data_free(data);
}

/* It does nothing for the layer-by-layer update, which is then very fast, and wrong. */
static void launch_without_updates(nnti_queue *queue, void *kernel, nnti_grid grid, void *const *buffers, size_t count,
                                   const void *arguments, size_t size, nnt_error *err) {
    if (count != nnti_kernel_at(nnti_k_update).buffers)
        real_ops->launch(queue, kernel, grid, buffers, count, arguments, size, err);
}

static void the_tuner_rejects_a_setting_with_a_wrong_result(void) {
    nnti_driver_ops faulty = *(real_ops = device->driver->ops);
    nnt_error err = {0};
    nnt_data *data = surface_data(128, 1, &err);
    faulty.launch = launch_without_updates;
    device->driver->ops = &faulty;
    nnt_model *model =
        fit_on(&device->base, data, "algorithm=adam hidden=9 batch=16 epochs=2 validation=0 tune=yes", &err);
    device->driver->ops = real_ops;
    nnt_model *cpus = fit(data, "algorithm=adam hidden=9 batch=16 epochs=2 validation=0", &err);
    if (CHECK_OK(&err)) {
        CHECK(!strstr(report_of(model)->device_report->note, "rejected 0"));
        CHECK_NEAR(training_error(model) / training_error(cpus), 1, 1e-4);
    }
    nnt_model_free(model);
    nnt_model_free(cpus);
    nnt_data_free(data);
}

static void what_a_device_cannot_do_is_an_error(void) {
    nnt_error err = {0};
    nnt_data *data = plant_data(300, 0, &err);
    nnt_model *model = fit(data, "net=narx algorithm=lm epochs=3 members=1", &err);
    const double before = model ? training_error(model) : 0;
    CHECK(!start_on(&device->base, data, "algorithm=ekf device-memory=0.05", model, &err));
    CHECK_ERROR(&err, NNT_ERROR_MEMORY, " kB on");
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_runner_set_device(runner, &device->base, &err);
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "dynamic");
    nnt_score *score = nnt_evaluate(runner, data, &err);
    if (CHECK_OK(&err)) CHECK_NEAR(score->all.rmse, before, before);
    CHECK(!fit(data, "algorithm=adam tune=yes", &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "--device");
    CHECK(!device->driver->ops->build(device->driver, "no such code;", &err));
    CHECK_ERROR(&err, NNT_ERROR_DEVICE, "did not build");
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void wrong_names_are_refused(void) {
    static const char *const names[] = {
        "", "gpu", "cuda:", "opencl:-1", "opencl:0x", "opencl0", "cuda:99999999999999999999"};
    nnt_error err = {0};
    char beyond[32];
    for (size_t i = 0; i < NNTI_COUNT(names); i++) {
        CHECK(!nnt_gpu_open(names[i], &err));
        CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "such as cuda:1");
    }
    (void)snprintf(beyond, sizeof beyond, "%s:999", device->platform->name);
    CHECK(!nnt_gpu_open(beyond, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "the last is");
}

static void auto_leaves_a_small_job_to_the_cpu_and_says_so(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(200, 1, &err);
    nnt_device *automatic = nnt_gpu_open("auto", &err);
    nnt_model *model = fit_on(automatic, data, "algorithm=lm epochs=5", &err),
              *cpus = fit(data, "algorithm=lm epochs=5", &err);
    if (CHECK_OK(&err)) {
        CHECK(same_file(model, cpus) && !report_of(cpus)->device_report);
        CHECK_TEXT(report_of(model)->device, "cpu");
        CHECK_TEXT(report_of(model)->device_report->note, "auto chose the CPU");
    }
    nnt_model_free(model);
    nnt_model_free(cpus);
    nnt_device_free(automatic);
    nnt_data_free(data);
}

static void without_doubles_a_float_build_trains_and_a_double_one_refuses(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(300, 0, &err);
    nnti_gpu_device *single = (nnti_gpu_device *)nnt_gpu_open(device->driver->info.id, &err);
    REQUIRE(nnti_gpu_attach(single, NULL, &err));
    single->driver->info.doubles = 0;
    nnt_model *model = fit_on(&single->base, data, "algorithm=lm hidden=5 epochs=60 validation=0", &err);
    if (!FLOATS) {
        CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "no double precision");
    } else if (CHECK_OK(&err)) {
        CHECK(surface_error(model) < 0.2);
        CHECK_TEXT(report_of(model)->device_report->note, "stays in float");
    }
    nnt_model_free(model);
    nnt_device_free(&single->base);
    nnt_data_free(data);
}

/* The programs are built by now, so the allocations are those of a run. */
static void any_failed_allocation_is_an_error_and_leaks_nothing(void) {
    const char *text = "algorithm=lm hidden=2 epochs=1 decay=auto validation=0 threads=1";
    nnt_error err = {0};
    nnt_data *data = surface_data(30, 1, &err);
    nnt_model_free(fit_on(&device->base, data, text, &err));
    const size_t before = allocations();
    nnt_model_free(fit_on(&device->base, data, text, &err));
    for (size_t n = allocations() - before; n > 0; n--) {
        fail_allocation(n);
        nnt_model *model = fit_on(&device->base, data, text, &err);
        if (!model) CHECK_ERROR(&err, NNT_ERROR_MEMORY, "");
        nnt_model_free(model);
    }
    fail_allocation(0);
    nnt_data_free(data);
}

#ifdef CL_TARGET_OPENCL_VERSION
/* The caller lets go of its queue and context before the training. */
static void a_callers_opencl_queue_does_the_work(void) {
    static const cl_command_queue_properties kinds[] = {0, CL_QUEUE_PROFILING_ENABLE,
                                                        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};
    static const char text[] = "algorithm=lm hidden=4 epochs=4 members=2";
    cl_platform_id platform;
    cl_device_id id;
    REQUIRE(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, NULL));
    nnt_data *data = surface_data(100, 1, NULL);
    for (size_t i = 0; i < NNTI_COUNT(kinds); i++) {
        nnt_error err = {0};
        cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
        cl_command_queue queue = clCreateCommandQueue(context, id, kinds[i], NULL);
        nnt_device *own = nnt_gpu_from_opencl(queue, &err);
        if (queue) clReleaseCommandQueue(queue);
        clReleaseContext(context);
        nnt_model *ours = fit_on(own, data, text, &err), *cpus = fit(data, text, &err);
        if (i == 2) {
            CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, queue ? "out of order" : "NULL");
        } else if (CHECK_OK(&err)) {
            CHECK_NEAR(training_error(ours) / training_error(cpus), 1, 0.01);
            const nnt_device_report *timed = report_of(ours)->device_report;
            CHECK((timed->update + timed->fused > 0) == (i == 1));
        }
        nnt_model_free(cpus);
        nnt_model_free(ours);
        nnt_device_free(own);
    }
    nnt_data_free(data);
}
#endif

static void suite(void) {
    runs_agree_with_the_cpus();
    if (!strstr(setting, "cap 0")) return;
    RUN(only_scalars_come_back_in_an_epoch);
    RUN(levenberg_marquardt_moves_no_vector);
    RUN(data_beyond_the_devices_memory_stream_through);
    RUN(more_memory_never_makes_a_run_fail);
    RUN(a_model_moves_between_the_engines);
    RUN(a_checkpoint_resumes_to_the_same_bits_or_on_another_engine);
    RUN(a_run_repeats_bit_for_bit_on_any_number_of_workers);
    RUN(predictions_are_the_cpus);
    RUN(the_report_has_the_devices_own_timings);
    RUN(tuning_changes_a_result_only_by_rounding);
    RUN(the_tuner_rejects_a_setting_with_a_wrong_result);
    RUN(what_a_device_cannot_do_is_an_error);
    RUN(wrong_names_are_refused);
#ifdef CL_TARGET_OPENCL_VERSION
    if (strstr(setting, "opencl:0")) RUN(a_callers_opencl_queue_does_the_work);
#endif
    RUN(auto_leaves_a_small_job_to_the_cpu_and_says_so);
    RUN(without_doubles_a_float_build_trains_and_a_double_one_refuses);
    RUN(any_failed_allocation_is_an_error_and_leaks_nothing);
}

int main(void) { return on_every_device(suite, 1); }
