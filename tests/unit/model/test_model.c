/* Models: what they learn of their columns, what they predict, and what they warn of. */
#include "support/fits.h"
#include "support/reference.h"

#include "base/pool.h"

static nnt_data *text_data(const char *text, const nnt_model *model, nnt_error *err) {
    return nnt_data_load_memory(text, strlen(text), &(nnt_load_options){.model = model}, err);
}

/* y is 10 x, plus 100 for steel. Only the last two rows, which are held out, have wood or a large x. */
static nnt_model *material_model(nnt_error *err) {
    nnt_data *data = text_data("x,material,y\n1,steel,110\n2,glass,20\n3,steel,130\n4,glass,40\n5,glass,50\n,glass,30\n"
                               "2,steel,120\n4,steel,140\n3,wood,80\n900,glass,9000\n",
                               NULL, err);
    nnt_model *model =
        fit(data, "algorithm=rprop hidden=0 epochs=300 validation=0.2 split=last goal=1e-6 patience=0", err);
    nnt_data_free(data);
    return model;
}

static void columns_are_learnt_from_the_training_rows_alone(void) {
    nnt_error err = {0};
    nnt_model *model = material_model(&err);
    REQUIRE(CHECK_OK(&err));
    const nnt_column *x = nnt_model_input(model, 0), *material = nnt_model_input(model, 1);
    CHECK(x->min == 1 && x->max == 5 && x->mean == 3 && x->missing == 1);
    CHECK(material->category_count == 2 && nnt_model_describe(model)->encoded_inputs == 3);
    CHECK(!nnt_model_input(model, 2) && !nnt_model_target(model, 1) && !nnt_model_layer(model, 0, 2));
    nnt_model_free(model);
}

static void odd_rows_are_predicted_and_warned_of(void) {
    static const double want[] = {120, 70, 130, 80};
    double y[5] = {0};
    nnt_error err = {0};
    nnt_model *model = material_model(&err);
    nnt_data *data = text_data("material,id,x\nsteel,1,2\nwood,2,2\nsteel,3,\nglass,4,8\n,5,\n", model, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_predict_data(runner, data, y, 1, &err);
    if (CHECK_OK(&err)) {
        CHECK_NEAR(largest_difference(y, want, 4), 0, 0.02);
        CHECK(nnti_is_nan(y[4]));
        CHECK_TEXT(nnt_runner_warning(runner, 0),
                   "'material' has a category that training did not see ('wood') in 1 row");
        CHECK_TEXT(nnt_runner_warning(runner, 1),
                   "'x' is far outside its training range of 1 to 5 in 1 row, reaching 8");
        CHECK_TEXT(nnt_runner_warning(runner, 2), "'x' is missing in 1 row");
        CHECK_TEXT(nnt_runner_warning(runner, 3), "1 row had no input");
        CHECK(!nnt_runner_warning(runner, 4));
    }
    nnt_runner_free(runner);
    nnt_data_free(data);
    nnt_model_free(model);
}

static void scores_match_their_definitions(void) {
    nnt_error err = {0};
    nnt_model *model = material_model(&err);
    nnt_data *data = text_data("y,material,x\n13,glass,1\n116,steel,2\n,steel,3\n", NULL, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    if (CHECK_OK(&err)) {
        CHECK(score->rows == 2 && score->skipped == 1 && score->targets[0].count == 2);
        CHECK_NEAR(score->all.rmse, sqrt(12.5), 0.01);
        CHECK_NEAR(score->all.mae, 3.5, 0.01);
        CHECK_NEAR(score->all.r2, 1 - 12.5 / (51.5 * 51.5), 1e-4);
        CHECK_NEAR(score->all.baseline_mae, (67 + 36) / 2.0, 1e-9);
        CHECK_NEAR(score->targets[0].baseline_rmse, sqrt((67 * 67 + 36 * 36) / 2.0), 1e-9);
    }
    nnt_score_free(score);
    nnt_data_free(data);
    data = text_data("y,x\n13,1\n", NULL, &err);
    CHECK(!nnt_evaluate(runner, data, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "'material'");
    nnt_runner_free(runner);
    nnt_data_free(data);
    nnt_model_free(model);
}

static void a_classifier_gives_codes_and_is_split_by_class(void) {
    static const char *const settings[] = {"algorithm=rprop epochs=40 validation=0.2",
                                           "algorithm=rprop epochs=40 validation=0.2 loss=squared",
                                           "algorithm=rprop epochs=40 validation=0.2 output-activation=bipolar"};
    static const float x[3][2] = {{0, 0}, {3, 0}, {0, 3}}, codes[3] = {10, 20, 35};
    float y[3][4];
    nnt_error err = {0};
    nnt_data *data = cloud_data(200, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *model = fit(data, settings[i], &err);
        if (!nnt_predictf(model, 3, x[0], 2, y[0], 4, &err)) {
            const nnt_score *held = report_of(model)->validation;
            for (size_t k = 0; k < 3; k++) {
                CHECK(y[k][0] == codes[k] && y[k][1 + k] > 0.8F);
                CHECK_NEAR((double)(y[k][1] + y[k][2] + y[k][3]), 1, 1e-6);
            }
            CHECK(held->confusion[0] == 24 && held->confusion[4] == 12 && held->confusion[8] == 4 &&
                  held->accuracy == 1);
            CHECK_NEAR(held->baseline_accuracy, 0.6, 1e-12);
            CHECK_TEXT(nnt_model_target(model, 0)->categories[2], "35");
            CHECK_TEXT(nnt_model_class_name(model, (double)y[2][0]), "35");
            CHECK(!nnt_model_class_name(model, 2) && !nnt_model_class_name(model, nnti_nan()));
        }
        CHECK_OK(&err);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

static void a_class_found_only_in_the_last_rows_is_still_learnt(void) {
    nnt_error err = {0};
    nnt_data *data = cloud_data(100, &err);
    nnt_model *model = fit(data, "algorithm=rprop epochs=5 validation=0.15 split=last", &err);
    CHECK(model && nnt_model_describe(model)->classes == 3 && report_of(model)->validation->rows == 5);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_missing_target_drops_out_and_huber_resists_an_outlier(void) {
    double x[40], t[40][2], y[2] = {0}, at = 30;
    for (size_t i = 0; i < 40; i++) {
        x[i] = (double)i;
        t[i][0] = i == 35 ? 500 : 2 * x[i];
        t[i][1] = i % 2 ? nnti_nan() : 7 - x[i];
    }
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(40, x, 1, t[0], 2, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit(data, "algorithm=rprop hidden=0 epochs=200 validation=0 loss=huber huber=0.01", &err);
    nnt_predict(model, 1, &at, 1, y, 2, &err);
    CHECK_NEAR(y[0], 60, 0.2);
    CHECK_NEAR(y[1], -23, 0.01);
    CHECK(model && report_of(model)->train->targets[1].count == 20);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_constant_input_has_no_effect_when_it_changes(void) {
    static const double x[2][2] = {{0, 5}, {1, 5}}, t[2] = {3, 4}, later[2][2] = {{1, 5}, {1, -1e300}};
    double y[2] = {0};
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(2, x[0], 2, t, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit(data, "algorithm=rprop epochs=100", &err);
    nnt_predict(model, 2, later[0], 2, y, 1, &err);
    CHECK_NEAR(y[0], 4, 0.01);
    CHECK_NEAR(y[1], y[0], 1e-6);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void extreme_units_are_scaled_in_double(void) {
    static const double sizes[][2] = {{1e-200, 0}, {1e200, 0}, {1e-3, 1e9}};
    for (size_t s = 0; s < NNTI_COUNT(sizes); s++) {
        double x[20], y = 0;
        for (size_t i = 0; i < 20; i++) x[i] = sizes[s][1] + sizes[s][0] * (double)i;
        nnt_error err = {0};
        nnt_data *data = nnt_data_create(20, x, 1, x, 1, NULL, NNT_TASK_REGRESS, &err);
        nnt_model *model = fit(data, "algorithm=rprop hidden=0 epochs=150", &err);
        nnt_predict(model, 1, &x[7], 1, &y, 1, &err);
        CHECK_NEAR((y - x[7]) / sizes[s][0], 0, 0.01);
        CHECK(model && report_of(model)->train->all.r2 > 0.9999);
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

/* Runs the weights that a model gives out on raw inputs. */
static double by_hand(const nnt_model *model, const double x[2]) {
    double values[4][80] = {{x[0], x[1]}}, offset = 0, scale = 0;
    static double w[80 * 80];
    size_t l = 1;
    for (const nnt_layer *layer; (layer = nnt_model_layer(model, 0, l)) != NULL; l++) {
        const double *next = w;
        nnt_model_get_weights(model, 0, l, w, layer->units * (layer->fan_in + 1), NULL);
        for (size_t j = 0; j < layer->units; j++) {
            double sum = 0;
            for (size_t s = 0; s < layer->source_count; s++)
                for (size_t i = 0; i < nnt_model_layer(model, 0, layer->sources[s])->units; i++)
                    sum += *next++ * values[layer->sources[s]][i];
            values[l][j] = plain_activation(layer->activation, sum + *next++);
        }
    }
    nnt_model_output_scale(model, 0, &offset, &scale, NULL);
    return offset + scale * values[l - 1][0];
}

static void weights_read_out_work_on_raw_inputs_on_every_instruction_set(void) {
    static const nnt_net_options nets[] = {{.type = NNT_NET_CASCADE, .hidden = {70, 3}},
                                           {.hidden = {5}, .bias = {NNT_OFF, NNT_OFF}},
                                           {.hidden = {17}, .output_activation = NNT_ACTIVATION_LOGISTIC}};
    double x[101][2], batch[101], single = 0;
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 0, &err);
    for (size_t i = 0; i < 101; i++) draw_inputs(x[i]);
    FOR_EACH_ISA(isa) {
        for (size_t n = 0; n < NNTI_COUNT(nets); n++) {
            const nnt_train_options train = {.algorithm = NNT_ALGORITHM_RPROP, .epochs = 5, .isa = isa};
            nnt_model *model = nnt_fit(data, &nets[n], &train, &err);
            nnt_runner *runner = nnt_runner_create(model, &err);
            nnt_predict(model, 101, x[0], 2, batch, 1, &err);
            const size_t before = allocations();
            for (size_t i = 0; i < 101 && !nnt_step(runner, x[i], 2, &single, 1, &err); i += 5) {
                CHECK_NEAR(single, by_hand(model, x[i]), 1e-9 + 2000 * EPSILON);
                CHECK_NEAR(batch[i], single, 2000 * EPSILON);
            }
            CHECK(allocations() == before && !nnt_runner_warning(runner, 0));
            CHECK_OK(&err);
            nnt_runner_free(runner);
            nnt_model_free(model);
        }
    }
    nnt_data_free(data);
}

static void weights_written_in_act_on_raw_inputs(void) {
    double w[3] = {2, -300, 7}, x[2] = {1010, 0.005}, y = 0;
    nnt_error err = {0};
    nnt_data *data = surface_data(20, 0, &err);
    nnt_model *model = fit(data, "hidden=0 epochs=1 members=1", &err);
    nnt_model_set_weights(model, 0, 1, w, 3, &err);
    w[1] = HUGE_VAL;
    nnt_model_set_weights(model, 0, 1, w, 3, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "weight 2 of unit 1");
    nnt_model_get_weights(model, 0, 1, w, 2, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "3 values");
    nnt_predict(model, 1, x, 2, &y, 1, &err);
    CHECK_NEAR(y, 2025.5, 1e-3);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void wrong_widths_and_infinities_are_errors(void) {
    double x[2][2] = {{1000, 0}, {1000, HUGE_VAL}}, y[4];
    nnt_error err = {0};
    nnt_data *data = surface_data(20, 0, &err);
    nnt_model *model = fit(data, "epochs=1", &err);
    nnt_predict(model, 1, x[0], 3, y, 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "has 2 inputs");
    nnt_predict(model, 1, x[0], 2, y, 2, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "output width is 2");
    nnt_predict(model, 2, x[0], 2, y, 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "row 2, column 2");
    CHECK(nnt_predict(NULL, 1, x[0], 2, y, 1, NULL) == NNT_ERROR_ARGUMENT);
    nnt_model_free(model);
    nnt_data_free(data);
}

typedef struct sharing {
    const nnt_model *model;
    double x[500][2], y[2][500];
    size_t sizes[2];
} sharing;

static void use_shared_model(void *context, size_t part, size_t parts) {
    sharing *s = context;
    (void)parts;
    for (int i = 0; i < 20; i++) nnt_predict(s->model, 500, s->x[0], 2, s->y[part], 1, NULL);
    s->sizes[part] = nnt_model_save_memory(s->model, NULL, 0, NULL);
}

static void threads_share_a_model(void) {
    static sharing s;
    nnt_error err = {0};
    nnt_data *data = surface_data(40, 0, &err);
    nnt_model *model = fit(data, "epochs=2", &err);
    nnti_pool *pool = nnti_pool_create(2, &err);
    s.model = model;
    for (size_t i = 0; i < 500; i++) draw_inputs(s.x[i]);
    nnti_pool_run(pool, 2, use_shared_model, &s);
    CHECK(s.y[0][499] > 200 && largest_difference(s.y[0], s.y[1], 500) == 0 && s.sizes[0] == s.sizes[1]);
    nnti_pool_free(pool);
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    RUN(columns_are_learnt_from_the_training_rows_alone);
    RUN(odd_rows_are_predicted_and_warned_of);
    RUN(scores_match_their_definitions);
    RUN(a_classifier_gives_codes_and_is_split_by_class);
    RUN(a_class_found_only_in_the_last_rows_is_still_learnt);
    RUN(a_missing_target_drops_out_and_huber_resists_an_outlier);
    RUN(a_constant_input_has_no_effect_when_it_changes);
    RUN(extreme_units_are_scaled_in_double);
    RUN(weights_read_out_work_on_raw_inputs_on_every_instruction_set);
    RUN(weights_written_in_act_on_raw_inputs);
    RUN(wrong_widths_and_infinities_are_errors);
    RUN(threads_share_a_model);
    return finish();
}
