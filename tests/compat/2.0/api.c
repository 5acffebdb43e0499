/* A program that uses what nntrain.h has gained since release 1.0. */
#include "../1.0/check.h"

#include "../1.0/declared.h"

#include "names.inc"

static nnt_data *load(const char *text, const nnt_load_options *options) {
    return nnt_data_load_memory(text, strlen(text), options, &err);
}

static void groups_are_held_out_whole(void) {
    double x[40], y[40], groups[40];
    for (int r = 0; r < 40; r++) x[r] = r, y[r] = sin(r), groups[r] = r % 4;
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 2, .validation = 0.15};
    nnt_data *data = nnt_data_create(40, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_data_set_groups(data, groups, 40, &err);
    nnt_trainer *trainer = nnt_trainer_create(data, NULL, &train, &err);
    nnt_trainer_run(trainer, 0, &err);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    nnt_folds *folds = nnt_trainer_cross_validate(trainer, data, NULL, &train, 2, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    REQUIRE_OK();
    const nnt_report *report = nnt_model_describe(model)->report;
    CHECK(report->validation->rows == 10 && report->warnings != NULL && folds->count == 2 && score->seen == 40);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_folds_free(folds);
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

static void files_are_read_as_asked(void) {
    static const char text[] = "unit,a,y\nk,1,-999\nm,2,5\n,,\n";
    const nnt_load_options given = {.group = "unit", .not_missing = "-999", .all_rows = 1};
    nnt_options *options = nnt_options_create("group=unit not-missing=-999", &err);
    nnt_data *all = load(text, &given), *data = load(text, nnt_options_for_load(options));
    REQUIRE_OK();
    CHECK(nnt_data_describe(all)->rows == 3 && nnt_data_describe(data)->rows == 2);
    CHECK(nnt_data_column(data, 0)->role == NNT_ROLE_GROUP && nnt_data_row(data, 0)[2] == -999);
    nnt_data_free(data);
    nnt_data_free(all);
    nnt_options_free(options);
}

static void rows_are_sorted_by_their_dates(void) {
    nnt_data *data = load("day,y\n2020-01-03,7\n2020-01-01,5\n2020-01-02,6\n", NULL);
    nnt_data *sorted = nnt_data_sort(data, &err);
    REQUIRE_OK();
    CHECK(nnt_data_row(sorted, 0)[1] == 5 && nnt_data_row(sorted, 2)[1] == 7);
    nnt_data_free(sorted);
    nnt_data_free(data);
}

static void a_dynamic_model_knows_its_step_and_its_rivals(void) {
    static char text[4000] = "t,u,y\n";
    for (int r = 0; r < 120; r++) (void)snprintf(text + strlen(text), 32, "%d,%.3f,%d\n", 4 * r, sin(r * r), r % 6);
    const nnt_net_options net = {.type = NNT_NET_NARX, .hidden = {1}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 2, .one_step = 1};
    nnt_data *data = load(text, &(nnt_load_options){.task = NNT_TASK_REGRESS});
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_runner_set_feedback(runner, 0, 1, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    REQUIRE_OK();
    const nnt_model_info *info = nnt_model_describe(model);
    CHECK(info->time_step == 4 && same_text(info->time_column, "t") && info->season == 6);
    CHECK(score->all.last_value_rmse > 2 && score->all.last_season_rmse == 0);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void columns_have_embeddings_and_transforms(void) {
    static char text[8000] = "k,x,y\n";
    for (int r = 1; r < 300; r++) (void)snprintf(text + strlen(text), 32, "k%d,%d,%d\n", r % 70, r, r * r);
    const nnt_net_options net = {.hidden = {3}, .activation = NNT_ACTIVATION_SILU, .embedding = 2};
    const nnt_transform transforms[] = {NNT_TRANSFORM_AUTO, NNT_TRANSFORM_NONE, NNT_TRANSFORM_LOG};
    nnt_data *data = load(text, NULL);
    for (size_t i = 0; i < 3; i++) {
        const nnt_train_options train = {.algorithm = NNT_ALGORITHM_ADAM,
                                         .epochs = 1,
                                         .transform = transforms[i],
                                         .transform_columns = i == 2 ? "x,y" : NULL};
        nnt_model *model = nnt_fit(data, &net, &train, &err);
        REQUIRE_OK();
        const nnt_layer *layer = nnt_model_layer(model, 0, 1);
        const nnt_layer_type next = nnt_model_layer(model, 0, 2)->type;
        CHECK(layer->type == NNT_LAYER_EMBEDDING && same_text(layer->type_name, "embedding") &&
              layer->categories == 70 && next == NNT_LAYER_DENSE);
        CHECK(i == 2 ? same_text(nnt_model_target(model, 0)->transform, "log")
                     : !nnt_model_target(model, 0)->transform);
        double weights[4];
        nnt_error refusal = {NNT_OK, ""};
        CHECK(nnt_model_get_weights(model, 0, 3, weights, 4, &refusal) == NNT_ERROR_UNSUPPORTED);
        nnt_model_free(model);
    }
    nnt_options *options = nnt_options_create("embedding=0 transform=log transform-columns=x", &err);
    CHECK(options && nnt_options_for_net(options)->embedding == NNT_OFF);
    nnt_options_free(options);
    nnt_data_free(data);
}

static void a_net_has_gates(void) {
    nnt_data *data = load("u,y\n1,2\n3,1\n2,5\n7,3\n4,4\n6,8\n5,6\n8,7\n", NULL);
    const nnt_net_options net = {.type = NNT_NET_GRU, .hidden = {2}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_ADAM, .epochs = 1};
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    REQUIRE_OK();
    const nnt_layer *layer = nnt_model_layer(model, 0, 1);
    CHECK(layer->type == NNT_LAYER_GRU && same_text(layer->type_name, "gru") && layer->fan_in == 3);
    CHECK(nnt_model_describe(model)->weights == 3 * 2 * 4 + 3);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void twice(const double *row, const double *outputs, double *residuals, double *jacobian, void *user) {
    *jacobian = *(const double *)user;
    *residuals = *jacobian * *outputs - row[2];
}

static void training_takes_what_the_user_knows(void) {
    double x[20][2], y[20], gain = 2, out = 0;
    for (size_t r = 0; r < 20; r++) x[r][0] = (double)r, y[r] = (x[r][1] = 3) * x[r][0];
    nnt_data *data = nnt_data_create(20, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, &err);
    const nnt_net_options net = {.hidden = {NNT_OFF}};
    const nnt_custom_loss loss = {.residuals = twice, .user = &gain, .latent = 1};
    const nnt_train_options custom = {.algorithm = NNT_ALGORITHM_LM, .custom_loss = loss},
                            median = {.algorithm = NNT_ALGORITHM_LM,
                                      .loss = NNT_LOSS_QUANTILE,
                                      .quantile = 0.5,
                                      .increasing = "1",
                                      .decreasing = "2"};
    nnt_model *inside = nnt_fit(data, &net, &custom, &err), *rising = nnt_fit(data, &net, &median, &err);
    nnt_predict(inside, 1, x[10], 2, &out, 1, &err);
    nnt_data_set_gradients(data, 1, 1, &err);
    REQUIRE_OK();
    CHECK(fabs(out - 15) < 0.1 && nnt_model_input(rising, 0)->direction == 1 && NNT_MAX_RESIDUALS >= 16);
    CHECK(nnt_data_column(data, 1)->role == NNT_ROLE_GRADIENT && nnt_model_describe(inside)->report->custom_loss);
    nnt_options *options = nnt_options_create("gradients=3 increasing=1 decreasing=2 loss=quantile quantile=0.9", &err);
    CHECK(options && same_text(nnt_options_for_load(options)->gradients, "3"));
    nnt_options_free(options);
    nnt_model_free(inside);
    nnt_model_free(rising);
    nnt_data_free(data);
}

static void a_plant_has_a_state_and_a_series_has_bands(void) {
    double u[200], y[200], low[2], high[2];
    for (size_t t = 0; t < 200; t++) u[t] = sin((double)(t * t)), y[t] = t ? y[t - 1] / 2 + u[t - 1] : 0;
    nnt_data *plant = nnt_data_create(200, u, 1, y, 1, NULL, NNT_TASK_REGRESS, &err),
             *series = nnt_data_create(60, NULL, 0, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_options *options = nnt_options_create("net=state-space states=1 difference=0 hidden=0 algorithm=lm", &err);
    nnt_model *model = nnt_fit(plant, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_model *forecaster =
        nnt_fit(series, &(nnt_net_options){.type = NNT_NET_STRUCTURAL, .difference = 1}, NULL, &err);
    nnt_runner *runner = nnt_runner_create(model, &err), *ahead = nnt_runner_create(forecaster, &err);
    nnt_linearization *l = nnt_linearize(runner, plant, &err);
    nnt_forecast_intervals(ahead, series, NULL, 2, &(nnt_intervals){.level = 0.9, .width = 1, .low = low, .high = high},
                           &err);
    REQUIRE_OK();
    CHECK(nnt_options_for_net(options)->type == NNT_NET_STATE_SPACE && nnt_options_for_net(options)->states == 1 &&
          NNT_NET_DYNAMIC != NNT_NET_AUTO);
    CHECK(nnt_model_layer(model, 0, 1)->type == NNT_LAYER_STATE &&
          nnt_model_layer(forecaster, 0, 1)->type == NNT_LAYER_DIFFERENCE);
    CHECK(l->states == nnt_model_describe(model)->state_size && l->inputs == 1 && l->outputs == 1 && l->a && l->b &&
          l->c);
    CHECK(fabs(*l->gain - 2) < 0.01 && fabs(*l->d) < 0.01 && fabs(*l->input - u[199]) < 1e-5 && l->output);
    CHECK(nnt_model_describe(model)->warmup > 1 && low[1] < high[1]);
    nnt_linearization_free(l);
    nnt_runner_free(runner);
    nnt_runner_free(ahead);
    nnt_model_free(model);
    nnt_model_free(forecaster);
    nnt_options_free(options);
    nnt_data_free(plant);
    nnt_data_free(series);
}

static void each_value_has_a_model(void) {
    double x[40][2], y[40], low[40], high[40];
    for (size_t r = 0; r < 40; r++) x[r][0] = (double)(r % 2), x[r][1] = (double)r, y[r] = x[r][0] * sin(x[r][1]);
    nnt_data *data = nnt_data_create(40, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_data_set_each(data, 0, &err);
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 1, .validation = 0.4, .tf32 = 0};
    nnt_model *model = nnt_fit(data, NULL, &train, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    const nnt_intervals intervals = {.level = 0.5, .width = 1, .low = low, .high = high, .deviation = NULL};
    nnt_predict_intervals_data(runner, data, &intervals, &err);
    nnt_predict_intervals(runner, 1, x[0], 2, &intervals, &err);
    REQUIRE_OK();
    const nnt_submodel *second = nnt_model_submodel(model, 1);
    CHECK(nnt_model_describe(model)->each && same_text(second->value, "1") && second->rows == 20 && second->model);
    CHECK(!nnt_model_submodel(model, 2)->value && !nnt_model_submodel(model, 3) && high[1] - low[1] > high[0] - low[0]);
    nnt_options *options = nnt_options_create("each=sensor tf32=yes", &err);
    CHECK(options && same_text(nnt_options_for_load(options)->each, "sensor") &&
          nnt_options_for_train(options)->tf32 == 1);
    nnt_options_free(options);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void the_default_fit_has_its_options(void) {
    nnt_data *data = load("u,k,y\n1,2,a\n3,1,a\n2,2,b\n7,1,b\n4,2,a\n6,1,b\n", &(nnt_load_options){.categorical = "k"});
    const nnt_net_options net = {.bins = 2};
    const nnt_train_options train = {.effort = NNT_EFFORT_QUICK,
                                     .class_weight = NNT_CLASS_WEIGHT_BALANCED,
                                     .relevance = 1,
                                     .weight_decay = 0.1,
                                     .epochs = 2,
                                     .transform = NNT_TRANSFORM_SQRT,
                                     .transform_columns = "u"};
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    REQUIRE_OK();
    const nnt_model_info *info = nnt_model_describe(model);
    CHECK(nnt_model_input(model, 1)->category_count == 2 && same_text(nnt_model_input(model, 0)->transform, "sqrt"));
    CHECK(!info->dated && info->report->choices && info->report->train->auc >= 0 && info->encoded_inputs == 5);
    nnt_options *options = nnt_options_create(
        "effort=quick effort=best class-weight=none relevance=no weight-decay=2 bins=3 categorical=k", &err);
    REQUIRE_OK();
    const nnt_effort effort = nnt_options_for_train(options)->effort;
    const nnt_class_weight weight = nnt_options_for_train(options)->class_weight;
    CHECK(effort == NNT_EFFORT_BEST && NNT_EFFORT_BEST > NNT_EFFORT_NORMAL && NNT_EFFORT_AUTO == 0 &&
          weight == NNT_CLASS_WEIGHT_NONE && NNT_CLASS_WEIGHT_AUTO == 0);
    nnt_options_free(options);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_binding_gives_columns_and_takes_json(void) {
    static const char *const kinds[] = {"a", "b"};
    static char text[1 << 16];
    double table[20][2];
    for (int r = 0; r < 20; r++) table[r][0] = r % 2, table[r][1] = r / 2 % 2;
    const nnt_array columns[] = {{.name = "kind",
                                  .kind = NNT_KIND_CATEGORY,
                                  .values = table[0],
                                  .stride = 2,
                                  .categories = kinds,
                                  .category_count = 2},
                                 {.name = "y", .values = table[0] + 1, .stride = 2}};
    const nnt_load_options load = {.task = NNT_TASK_REGRESS};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 2, .validation = NNT_OFF};
    nnt_data *data = nnt_data_from_columns(20, columns, 2, &load, &err);
    nnt_model *model = nnt_fit(data, NULL, &train, &err);
    REQUIRE_OK();
    const nnt_score *score = nnt_model_describe(model)->report->train;
    text[nnt_summary_json(model, text, sizeof text - 1, &err)] = 0;
    CHECK(strstr(text, "\"algorithm\"") != NULL);
    text[nnt_score_json(model, score, text, sizeof text - 1, &err)] = 0;
    CHECK(strstr(text, "\"rmse\"") != NULL);
    text[nnt_options_json(text, sizeof text - 1, &err)] = 0;
    CHECK(strstr(text, "\"effort\"") != NULL);
    CHECK(nnt_score_warning(model, score, 0, text) && !nnt_score_warning(model, score, 1, text));
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    RUN(a_binding_gives_columns_and_takes_json);
    RUN(groups_are_held_out_whole);
    RUN(files_are_read_as_asked);
    RUN(rows_are_sorted_by_their_dates);
    RUN(a_dynamic_model_knows_its_step_and_its_rivals);
    RUN(columns_have_embeddings_and_transforms);
    RUN(a_net_has_gates);
    RUN(the_default_fit_has_its_options);
    RUN(each_value_has_a_model);
    RUN(a_plant_has_a_state_and_a_series_has_bands);
    RUN(training_takes_what_the_user_knows);
    return compat_finish();
}
