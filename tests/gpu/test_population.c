/* Nets that a device trains together, a work-group for each, against the same on the CPU. */
#include "model/model.h"
#include "support/fits.h"
#include "twins.h"

static nnt_trainer *start_there(const nnt_data *data, const char *text, const void *checkpoint, size_t size,
                                nnt_error *err) {
    nnt_options *options = nnt_options_create(text, err);
    if (!options) return NULL;
    nnt_options_for_train(options)->device = &device->base;
    nnt_trainer *trainer = nnt_trainer_resume_memory(checkpoint, size, data, nnt_options_for_net(options),
                                                     nnt_options_for_train(options), err);
    nnt_options_free(options);
    return trainer;
}

static nnt_model *finish_there(nnt_trainer *trainer, nnt_error *err) {
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    if (model) CHECK_TEXT(report_of(model)->device_report->note, "a work-group for each net");
    return model;
}

static double error_of(const nnt_score *score) { return score->class_count ? score->cross_entropy : score->all.rmse; }

static void check_beside_cpu(nnt_data *data, const char *const *texts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        nnt_error err = {0};
        char text[200];
        (void)snprintf(text, sizeof text, "algorithm=lm members=2 %s", texts[i]);
        nnt_model *ours = finish_there(start_there(data, text, NULL, 0, &err), &err), *cpus = fit(data, text, &err);
        REQUIRE(CHECK_OK(&err));
        const nnt_report *got = report_of(ours), *want = report_of(cpus);
        int same = CHECK_NEAR(error_of(got->train) / error_of(want->train), 1, FLOATS ? 0.02 : 1e-4);
        if (want->validation)
            same &= CHECK_NEAR(error_of(got->validation) / error_of(want->validation), 1, FLOATS ? 0.02 : 1e-4);
        if (!isnan(want->effective_weights)) same &= CHECK_NEAR(got->effective_weights, want->effective_weights, 0.1);
        same &= CHECK(got->stop == want->stop && got->epochs == want->epochs && got->best_epoch == want->best_epoch);
        if (!same) printf("%s: %s\n", setting, text);
        nnt_model_free(ours);
        nnt_model_free(cpus);
    }
    nnt_data_free(data);
}

static void every_setting_takes_the_cpus_steps(void) {
    static const char *const texts[] = {"hidden=5,3 epochs=6 split=rotate",
                                        "hidden=5 epochs=9 decay=auto",
                                        "hidden=5 epochs=9 decay=auto relevance=yes keep=last",
                                        "hidden=5 epochs=6 noise-decay=5 loss=huber huber=0.2",
                                        "hidden=3,3 net=cascade density=0.7 decay=0.001 epochs=6 activation=silu",
                                        "hidden=4 epochs=6 damping=3 damping-up=4 damping-down=0.5 keep=last",
                                        "hidden=0 epochs=1 damping=1e-9 validation=0",
                                        "hidden=14,12 epochs=1 validation=0 decay=0.001"};
    static const char *const classes[] = {"hidden=4 epochs=3", "hidden=3 epochs=3 bank=yes"};
    check_beside_cpu(surface_data(311, 1, NULL), texts, NNTI_COUNT(texts));
    check_beside_cpu(cloud_data(157, NULL), classes, NNTI_COUNT(classes));
}

static void each_net_stops_for_its_own_reason(void) {
    static const char *const texts[] = {"hidden=4 goal=9", "hidden=0 min-gradient=0.001",
                                        "hidden=6 patience=1 validation=0.6"};
    check_beside_cpu(surface_data(90, 4, NULL), texts, NNTI_COUNT(texts));
}

static void launches_neighbours_and_checkpoints_change_no_bit(void) {
    static char checkpoint[1 << 16];
    const char *text = "algorithm=lm hidden=4 decay=auto epochs=13 members=3";
    nnt_error err = {0};
    nnt_data *data = surface_data(60, 1, &err);
    nnt_model *whole = finish_there(start_there(data, text, NULL, 0, &err), &err);
    nnt_model *more =
        finish_there(start_there(data, "algorithm=lm hidden=4 decay=auto epochs=13 members=19", NULL, 0, &err), &err);
    nnt_trainer *trainer = start_there(data, text, NULL, 0, &err);
    for (long epochs = 1; epochs < 4; epochs++) CHECK(nnt_trainer_run(trainer, epochs, &err) == NNT_STOP_RUNNING);
    const size_t size = nnt_trainer_save_memory(trainer, checkpoint, sizeof checkpoint, &err);
    nnt_model *early = nnt_trainer_model(trainer, &err);
    nnt_trainer_free(trainer);
    nnt_model *cut = finish_there(start_there(data, text, checkpoint, size, &err), &err);
    REQUIRE(CHECK_OK(&err));
    CHECK(report_of(early)->epochs == 6 && same_file(whole, cut));
    for (size_t i = 0; i < 17; i++) CHECK(whole->members[2].weights[i] == more->members[2].weights[i]);
    nnt_model_free(whole);
    nnt_model_free(more);
    nnt_model_free(early);
    nnt_model_free(cut);
    nnt_data_free(data);
}

static const nnti_driver_ops *real_ops;
static int launches;

static void count_launch(nnti_queue *queue, void *kernel, nnti_grid grid, void *const *buffers, size_t count,
                         const void *arguments, size_t size, nnt_error *err) {
    launches++;
    real_ops->launch(queue, kernel, grid, buffers, count, arguments, size, err);
}

static nnt_data *sensor_data(void) {
    enum { SENSORS = 12, ROWS = SENSORS * 20 };
    double x[ROWS][2], y[ROWS];
    for (size_t r = 0; r < ROWS; r++) {
        x[r][0] = (double)(r % SENSORS);
        x[r][1] = uniform();
        y[r] = x[r][0] * tanh(x[r][1]) + 0.01 * uniform();
    }
    nnt_data *data = nnt_data_create(ROWS, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, NULL);
    nnt_data_set_each(data, 0, NULL);
    return data;
}

/* The pooled model has a launch, and all the sensors share another. */
static void the_models_of_all_values_share_a_launch(void) {
    const char *text = "algorithm=lm hidden=2 epochs=8 validation=0 decay=0.001";
    nnt_error err = {0};
    nnt_data *data = sensor_data();
    nnti_driver_ops counting = *(real_ops = device->driver->ops);
    counting.launch = count_launch;
    device->driver->ops = &counting;
    launches = 0;
    nnt_model *ours = finish_there(start_there(data, text, NULL, 0, &err), &err), *cpus = fit(data, text, &err);
    device->driver->ops = real_ops;
    if (CHECK_OK(&err)) CHECK_NEAR(error_of(report_of(ours)->train) / error_of(report_of(cpus)->train), 1, 0.02);
    CHECK(launches == 2);
    nnt_model_free(ours);
    nnt_model_free(cpus);
    nnt_data_free(data);
}

static void suite(void) {
    RUN(every_setting_takes_the_cpus_steps);
    RUN(each_net_stops_for_its_own_reason);
    RUN(launches_neighbours_and_checkpoints_change_no_bit);
    RUN(the_models_of_all_values_share_a_launch);
}

int main(void) { return on_every_device(suite, 1); }
