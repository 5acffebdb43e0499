/* Wrong calls, and the less travelled right ones. */
#include "support/loading.h"
#include "support/plants.h"

enum { PAGE_SIZE = 1 << 16 };

static char text[PAGE_SIZE];

static int warns_of(nnt_runner *runner, const char *part) {
    for (size_t i = 0; nnt_runner_warning(runner, i); i++)
        if (strstr(nnt_runner_warning(runner, i), part)) return 1;
    return 0;
}

static void settings_that_contradict_the_data_or_each_other_are_refused(void) {
    static const char *const cases[][2] = {{"algorithm=lm decay=0.1 noise-decay=1", "not both"},
                                           {"bank=yes output-activation=softmax", "cannot share a softmax"},
                                           {"algorithm=lm init=glorot init-range=-9,9", "--init uniform alone"},
                                           {"tune=yes", "need a --device"}};
    nnt_error err = {0};
    nnt_data *data = cloud_data(20, &err), *series = load_text("y\n1.5\n2.5\n0.5\n", "");
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(!fit(data, cases[i][0], &err));
        CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, cases[i][1]);
    }
    CHECK(!nnt_fit(data, NULL, &(nnt_train_options){.validation = 0.2, .validation_data = data}, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "validation rows or a share");
    CHECK(!fit(series, "net=mlp", &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "no input");
    CHECK(!fit(series, "input-delays=0:1", &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "no inputs to delay");
    CHECK(nnt_trainer_run(NULL, 0, &err) == NNT_STOP_ERROR);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "'trainer' is NULL");
    nnt_data_free(data);
    nnt_data_free(series);
}

static void a_wrong_graph_is_refused_by_its_part(void) {
    static const nnt_unit plain = {NNT_ACTIVATION_AUTO, 0}, softmax = {NNT_ACTIVATION_SOFTMAX, 0};
    static const nnt_connection link = {0, 1, 0};
    static const size_t outputs[] = {1, 0};
    static const struct {
        nnt_graph graph;
        const char *part;
    } cases[] = {{{1, 0, &plain, 1, &link, 1, outputs}, "a graph needs"},
                 {{1, 1, &plain, 1, &link, 1, outputs + 1}, "outputs[0] is unit 0"},
                 {{1, 1, &softmax, 1, &link, 1, outputs}, "units[0]"},
                 {{1, 1, &plain, 1, &link, 1, outputs}, "the data need 2 and 1"}};
    nnt_error err = {0};
    nnt_data *data = surface_data(10, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(!nnt_fit(data, &(nnt_net_options){.graph = &cases[i].graph}, NULL, &err));
        CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, cases[i].part);
    }
    CHECK(!nnt_fit(data, &(nnt_net_options){.graph = &cases[3].graph, .hidden = {3}}, NULL, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "the whole shape");
    nnt_data_free(data);
}

static void a_static_model_refuses_wrong_calls(void) {
    const double infinite[] = {0, HUGE_VAL};
    double out[8];
    nnt_error err = {0};
    nnt_data *data = cloud_data(20, &err), *narrow = plant_data(5, 0, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=2 epochs=1", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_step(runner, infinite, 2, out, 3, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "or 4 with probabilities");
    nnt_jacobian(runner, 1, infinite, 2, NULL, 0, out, 6, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "row 1, column 2 is infinite");
    nnt_importance(runner, data, out, 3, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "2 inputs, not 3");
    nnt_margins(runner, 0.5, out, 2, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "target width is 2");
    nnt_runner_set_feedback(runner, 3, 0, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "for dynamic nets");
    nnt_forecast(runner, data, data, 1, out, 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "needs a dynamic model");
    CHECK(!nnt_evaluate(runner, narrow, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "but the data have 1 and 1");
    nnt_model_get_weights(model, 0, 0, out, 8, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "layer 0 is the inputs");
    nnt_model_output_scale(model, 3, out, out + 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "no output 3");
    CHECK(!nnt_online_size(model, &(nnt_online_options){.kalman = {.p0 = 1e30}}, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "1e20");
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_data_free(narrow);
}

static void weights_that_a_net_lacks_cannot_be_set(void) {
    double w[4 * 3];
    nnt_error err = {0};
    nnt_data *data = surface_data(20, 0, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=4 epochs=1 bias=no density=0.5", &err);
    nnt_model_get_weights(model, 0, 1, w, NNTI_COUNT(w), &err);
    REQUIRE(!nnt_model_set_weights(model, 0, 1, w, NNTI_COUNT(w), &err));
    w[2] = 1;
    nnt_model_set_weights(model, 0, 1, w, NNTI_COUNT(w), &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "no biases, so row 1 must end in 0");
    w[2] = 0;
    w[w[0] != 0] = 1;
    nnt_model_set_weights(model, 0, 1, w, NNTI_COUNT(w), &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "is masked");
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_dynamic_model_refuses_wrong_calls(void) {
    const double infinite = HUGE_VAL;
    double out[32] = {1e300};
    nnt_error err = {0};
    nnt_data *data = plant_data(20, 0, &err);
    nnt_model *model = fit(data, "algorithm=lm net=narx hidden=2 epochs=1", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    REQUIRE(runner);
    nnt_runner_set_state(runner, out, nnt_model_describe(model)->state_size, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "value 1 of the state");
    nnt_runner_measure(runner, &infinite, 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "target 1 is infinite");
    nnt_forecast(runner, data, NULL, 1, out, 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "--future");
    nnt_forecast(runner, data, data, 21, out, 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "but there are 20");
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* Steps in float, a data set without targets, and an online learner that was reset all start from rest. */
static void every_way_to_run_from_rest_agrees(void) {
    const double u[] = {52, nnti_nan(), 47, 55};
    double want[4] = {0}, got[4] = {0};
    nnt_error err = {0};
    nnt_data *data = plant_data(30, 0, &err), *bare = nnt_data_create(4, u, 1, NULL, 0, NULL, NNT_TASK_AUTO, &err);
    nnt_model *model = fit(data, "algorithm=lm net=narx hidden=2 epochs=5", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_online *online = nnt_online_create(model, NULL, NULL, 0, &err);
    nnt_predict(model, 4, u, 1, want, 1, &err);
    nnt_predict_data(runner, bare, got, 1, &err);
    CHECK(warns_of(runner, "no measured targets") && warns_of(runner, "kept its last value"));
    nnt_runner_reset(runner);
    for (size_t t = 0; t < 4; t++) {
        float y = 0;
        nnt_stepf(runner, (const float[]){(float)u[t]}, 1, &y, 1, &err);
        CHECK(got[t] == want[t]);
        CHECK_NEAR((double)y, want[t], 1e-5);
    }
    nnt_online_learn(online, &u[3], 1, &u[1], 1, &err); /* with no target, it only moves on */
    nnt_online_predict(online, u, 1, &got[0], 1, &err);
    nnt_online_reset(online);
    nnt_online_predict(online, u, 1, &got[1], 1, &err);
    CHECK(CHECK_OK(&err) && fabs(got[0] - want[0]) > 1e-3 && fabs(got[1] - want[0]) < 1e-5);
    nnt_online_free(online);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_data_free(bare);
}

static void numbers_stand_for_categories_by_index_or_by_name(void) {
    double by_index = 0, by_name = 0;
    nnt_error err = {0};
    nnt_data *data = load_text("k,y\nred,1.5\n7,4.5\ngreen,2.5\nred,1.5\n7,4.5\nblue,2.5\ngreen,2.5\nblue,2.5\n", "");
    nnt_data *named = load_text("k,y\n7,0.5\n", "inputs=k"),
             *swapped = load_text("y,k\nred,1.5\nred,2.5\n", "inputs=y");
    nnt_model *model = fit(data, "algorithm=lm hidden=0", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    REQUIRE(runner);
    const double index = nnt_category_index(nnt_model_input(model, 0), "7");
    nnt_data *array = nnt_data_create(1, &index, 1, NULL, 0, NULL, NNT_TASK_AUTO, &err);
    nnt_predict_data(runner, array, &by_index, 1, &err);
    nnt_predict_data(runner, named, &by_name, 1, &err);
    CHECK_OK(&err);
    CHECK_NEAR(by_name, 4.5, 1e-3);
    CHECK(by_index == by_name);
    CHECK(!nnt_evaluate(runner, swapped, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "takes numbers in 'y'");
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_data_free(array);
    nnt_data_free(named);
    nnt_data_free(swapped);
}

static nnt_data *classes_data(size_t classes, size_t rows) {
    static double x[2100], y[2100];
    for (size_t r = 0; r < rows; r++) {
        x[r] = 1;
        y[r] = (double)(r < 2 * classes ? r % classes : 5);
    }
    return nnt_data_create(rows, x, 1, y, 1, NULL, NNT_TASK_CLASSIFY, NULL);
}

/* The input says nothing, so each row is taken for the commonest class. */
static void a_page_of_many_classes_lists_confusions_and_shows_the_folds(void) {
    nnt_error err = {0};
    nnt_data *data = classes_data(30, 80);
    nnt_options *options = nnt_options_create("algorithm=rprop hidden=0 epochs=30 validation=0", &err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_folds *folds = nnt_cross_validate(data, nnt_options_for_net(options), nnt_options_for_train(options), 2, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    text[nnt_page_save_memory(runner, data, text, PAGE_SIZE - 1, &(nnt_page_options){.folds = folds}, &err)] = 0;
    CHECK_OK(&err);
    CHECK(strstr(text, "The commonest confusions") && strstr(text, "<tr><td>0</td>\n<td>5</td>\n<td>2<tr>"));
    CHECK(strstr(text, "<tr><td>2 folds<td><td>27.5% &plusmn; 0<td>"));
    nnt_runner_free(runner);
    nnt_folds_free(folds);
    nnt_model_free(model);
    nnt_options_free(options);
    nnt_data_free(data);
}

static void too_many_classes_are_refused(void) {
    nnt_error err = {0};
    nnt_data *data = classes_data(2049, 2049);
    CHECK(!fit(data, "", &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "more than 2048 classes");
    nnt_data_free(data);
}

int main(void) {
    RUN(settings_that_contradict_the_data_or_each_other_are_refused);
    RUN(a_wrong_graph_is_refused_by_its_part);
    RUN(a_static_model_refuses_wrong_calls);
    RUN(weights_that_a_net_lacks_cannot_be_set);
    RUN(a_dynamic_model_refuses_wrong_calls);
    RUN(every_way_to_run_from_rest_agrees);
    RUN(numbers_stand_for_categories_by_index_or_by_name);
    RUN(a_page_of_many_classes_lists_confusions_and_shows_the_folds);
    RUN(too_many_classes_are_refused);
    return finish();
}
