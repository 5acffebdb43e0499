/* FANN's saved nets as models: generated files against plain loops, damaged ones, and training that goes on from them.
 */
#include "data/binding.h"
#include "model/model.h"
#include "support/fann_nets.h"
#include "support/fits.h"

enum { ROWS = 120 };

static fann_net net;
static double x[ROWS][INPUTS], y[ROWS][OUTPUTS];

static nnt_model *load(nnt_error *err) { return nnt_model_load_memory(net.text, net.size, err); }

static nnt_model *write_and_load(nnt_error *err) {
    write_net(&net, "FLO_2.1");
    return load(err);
}

static void draw_rows(double max_delay) {
    for (int r = 0; r < ROWS; r++) {
        for (int i = 0; i < INPUTS; i++) x[r][i] = max_delay * uniform();
        run_net(&net, x[r], y[r]);
    }
}

/* The model predicts the rows, together and alone. */
static void check_rows(const nnt_model *model, double epsilons) {
    static double got[ROWS][OUTPUTS];
    const double tolerance = epsilons * EPSILON * fmax(1, largest_size(y[0], sizeof y / sizeof **y));
    REQUIRE(!nnt_predict(model, ROWS, x[0], INPUTS, got[0], OUTPUTS, NULL));
    CHECK_NEAR(largest_difference(got[0], y[0], sizeof y / sizeof **y), 0, tolerance);
    REQUIRE(!nnt_predict(model, 1, x[1], INPUTS, got[0], OUTPUTS, NULL));
    CHECK_NEAR(largest_difference(got[0], y[1], OUTPUTS), 0, tolerance);
}

static void check_text_of_net(double max_delay, double epsilons) {
    nnt_error err = {0};
    nnt_model *model = load(&err);
    draw_rows(max_delay);
    if (CHECK_OK(&err)) check_rows(model, epsilons);
    nnt_model_free(model);
}

static void every_kind_and_activation_predicts_as_the_plain_loops(void) {
    for (int kind = LAYERED; kind <= SHORTCUT; kind++) {
        for (int f = 0; f < ACTIVATIONS + 12; f++) {
            draw_net(&net, (net_kind)kind, f < ACTIVATIONS ? f : MIXED, f < ACTIVATIONS ? f : MIXED);
            if (f % 3 == kind) scale_net(&net);
            write_net(&net, "FLO_2.1");
            check_text_of_net(1, 50);
        }
    }
}

static void every_version_reads_with_any_line_ends_and_decimal_mark(void) {
    static const char *const versions[] = {"FLO_2.1", "FLO_2.0", "FLO_1.1", "FIX_2.0", "FIX_1.1"};
    for (size_t i = 0; i < 3 * NNTI_COUNT(versions); i++) {
        draw_net(&net, (net_kind)(i % 3), TANH, SIGMOID);
        if (i < 3) scale_net(&net);
        write_net(&net, versions[i / 3]);
        check_text_of_net(1, 50);
        CHECK(edit_net(&net, ".", ",", TEXT_SIZE) > 2 && edit_net(&net, ",", ".", 1));
        CHECK(edit_net(&net, "\n", i % 2 ? "\r\n" : "\r", TEXT_SIZE) && edit_net(&net, "F",
                                                                                 "\xef\xbb\xbf"
                                                                                 "F",
                                                                                 1));
        check_text_of_net(1, 50);
    }
}

static void a_file_is_known_by_its_content(void) {
    nnt_error err = {0};
    const char *path = scratch_path("any.name");
    draw_net(&net, SHORTCUT, MIXED, MIXED);
    write_net(&net, "FLO_2.1");
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    CHECK(net.size > 4096 && fwrite(net.text, 1, net.size, file) == net.size);
    CHECK(!fclose(file));
    nnt_model *model = nnt_model_load(path, &err);
    draw_rows(1);
    if (CHECK_OK(&err)) check_rows(model, 50);
    nnt_model_free(model);
}

static void sums_stop_at_150_over_the_steepness(void) {
    draw_net(&net, SHORTCUT, TANH, LINEAR);
    write_net(&net, "FLO_2.1");
    check_text_of_net(2000, 50);
    CHECK(largest_size(y[0], sizeof y / sizeof **y) == 200);
    for (int f = SIGMOID; f < ACTIVATIONS; f++) {
        draw_net(&net, LAYERED, f, f);
        for (int n = net.starts[1]; n < net.starts[2]; n++) net.steepness[n] = n % 3 ? 128 * (n % 3) : 0;
        write_net(&net, "FLO_2.1");
        check_text_of_net(1, 2000);
    }
}

/* Were the rectifiers taken to stay within 1, the weights would seem too small to bring an output to its limit. */
static void rectifiers_can_take_a_later_sum_to_its_limit(void) {
    for (int f = RECTIFIER; f <= LEAKY; f++) {
        draw_net(&net, LAYERED, f, LINEAR);
        for (int n = net.starts[2]; n < net.starts[LAYERS]; n++)
            for (int i = 0; i < net.counts[n]; i++) net.weights[n][i] = 1;
        write_net(&net, "FLO_2.1");
        check_text_of_net(2000, 50);
        CHECK(largest_size(y[0], sizeof y / sizeof **y) == 200);
    }
}

/* Sources that are off add nothing in FANN, however large their weights. */
static void large_weights_from_resting_neurons_cost_no_precision(void) {
    draw_net(&net, LAYERED, STEPWISE, STEPWISE);
    for (int n = net.starts[1] + 1; n < net.starts[2] - 1; n++) {
        net.weights[n][INPUTS] = -20;
        for (int to = net.starts[2]; to < net.starts[3]; to++) net.weights[to][n - net.starts[1]] = 1500 * uniform();
    }
    write_net(&net, "FLO_2.1");
    check_text_of_net(1, 4);
}

static void zero_deviations_and_reversed_ranges_scale_soundly(void) {
    nnt_error err = {0};
    draw_net(&net, LAYERED, TANH, SIGMOID);
    scale_net(&net);
    net.scales[1][0] = net.scales[1][INPUTS] = net.scales[3][1] = 0;
    net.scales[3][2] = net.scales[3][INPUTS + 1] = -0.5;
    nnt_model *model = write_and_load(&err);
    net.scales[1][0] = 1;
    draw_rows(1);
    if (CHECK_OK(&err)) check_rows(model, 1);
    CHECK(y[5][0] == 100);
    nnt_model_free(model);
}

static void a_file_cut_at_any_byte_names_a_line(void) {
    for (int old = 0; old < 2; old++) {
        draw_net(&net, SPARSE, TANH, LINEAR);
        if (!old) scale_net(&net);
        write_net(&net, old ? "FIX_1.1" : "FLO_2.1");
        for (size_t size = 1; size < net.size - strlen(" \n"); size++) {
            nnt_error err = {0};
            char *bytes = (char *)malloc(size); /* so that a sanitizer sees any read past the end */
            REQUIRE(bytes);
            memcpy(bytes, net.text, size);
            CHECK(!nnt_model_load_memory(bytes, size, &err));
            CHECK_TEXT(err.message, "as a FANN net: line ");
            CHECK_ERROR(&err, NNT_ERROR_FORMAT, "cut short");
            free(bytes);
        }
    }
}

static void wrong_counts_and_values_are_refused_before_any_large_allocation(void) {
    static const char *const cases[][3] = {
        {"2.1", "3.0", "line 1: 'FANN_FLO_3.0' stands where FANN_FLO_"},
        {"layers=4", "layers=0", "the number of layers is 0"},
        {"layers=4", "layers=-1", "line 2: '-1' stands where the number of layers is due"},
        {"layers=4", "layers=4000000000", "a net has 2 to 4096"},
        {"num_layers=4\n", "", "num_layers= must come before"},
        {"type=0", "type=2", "line 5: the network type is 2"},
        {"sizes=4 8", "sizes=4 0", "line 8: layer 1 has a size of 0"},
        {"sizes=4 8", "sizes=4 -1", "line 8: '-1' stands where a layer's size is due"},
        {"sizes=4 8", "sizes=65536 65536", "line 8: 131080 neurons cannot fit"},
        {"sizes=4 8", "sizes=4 99999999999999999999999", "line 8: '99999999999999999999999' stands"},
        {"mean_in=0.500000", "mean_in=nan", "line 10: 'nan' stands where a finite number for scale_mean_in"},
        {"factor_out=0.500000", "factor_out=0", "scale_factor_out is 0 for output 1"},
        {"=(0, 0,", "=(1, 0,", "line 18: neuron 0 is an input"},
        {"(3, 0,", "(0, 0,", "line 18: neuron 17 is an output"},
        {"(3, 5,", "(3, 20,", "line 18: neuron 4 has the activation 20, but FANN's are 0 to 19"},
        {"(3, 5, 7", "(3, 5, -7", "line 18: neuron 4 has a steepness of -0.75"},
        {"(3, 5,", "(2000000000, 5,", "line 19: 2000000044 connections cannot fit"},
        {"weight)=", "weight)=(4, 1) ", "line 19: neuron 4 takes neuron 4, which is not in an earlier layer"},
        {"weight)=", "weight)=(0, inf) ", "line 19: 'inf)' stands where a finite weight is due"},
        {"weight)=", "weight)=(0, 1e39) ", "line 19: '1e39)' stands where a finite weight is due"},
        {"(3, 0, 7.50000000000000000000e-01) (0", "(2, 0, 1) (0", "line 19: there are more connections than the 46"}};
    draw_net(&net, SPARSE, TANH, LINEAR);
    scale_net(&net);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_error err = {0};
        write_net(&net, "FLO_2.1");
        CHECK(edit_net(&net, cases[i][0], cases[i][1], 1));
        peak_bytes();
        CHECK(!load(&err) && peak_bytes() < 20000);
        CHECK_ERROR(&err, NNT_ERROR_FORMAT, cases[i][2]);
    }
}

static void a_small_file_cannot_ask_for_a_huge_dense_net(void) {
    enum { WIDE = 20000 };
    nnt_error err = {0};
    nnti_buffer text = {NULL, 0, 0};
    nnti_buffer_print(&text, &err, "FANN_FLO_1.1\n2 0.7 0.01 0 3 3 1 1\n%d %d\n", WIDE + 1, WIDE + 1);
    for (int n = 0; n < 2 * WIDE + 2; n++) nnti_buffer_print(&text, &err, "%d ", n > WIDE && n <= 2 * WIDE);
    for (int n = 0; n < WIDE; n++) nnti_buffer_print(&text, &err, "(%d 1) ", n);
    peak_bytes();
    CHECK(!nnt_model_load_memory(text.bytes, text.size, &err) && peak_bytes() < 100 * text.size);
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "20000 connections are too sparse");
    nnti_free(text.bytes);
}

static void any_allocation_may_fail(void) {
    nnt_error err = {0};
    draw_net(&net, SPARSE, MIXED, MIXED);
    scale_net(&net);
    const size_t before = allocations();
    nnt_model_free(write_and_load(&err));
    for (size_t n = allocations() - before; n > 0 && CHECK_OK(&err); n--) {
        fail_allocation(n);
        CHECK(!load(&err));
        CHECK_ERROR(&err, NNT_ERROR_MEMORY, "");
    }
}

static void an_imported_model_claims_nothing_of_its_training(void) {
    nnt_error err = {0};
    double row[INPUTS] = {1e6, -1e20, 0}, got[OUTPUTS], want[OUTPUTS];
    draw_net(&net, SPARSE, TANH, SIGMOID);
    scale_net(&net);
    nnt_model *model = write_and_load(&err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    REQUIRE(runner);
    const nnt_column *input = nnt_model_input(model, 0);
    CHECK(nnti_is_nan(input->min) && nnti_is_nan(input->max) && nnti_is_nan(input->mean));
    CHECK(!report_of(model)->train && !report_of(model)->rows && nnt_model_describe(model)->weights == 47);
    CHECK_TEXT(report_of(model)->stop_reason, "imported from FANN");
    CHECK(!nnt_step(runner, row, INPUTS, got, OUTPUTS, &err) && nnti_is_finite(got[0] + got[1]));
    CHECK(!nnt_runner_warning(runner, 0));
    row[0] = 0.5;
    row[1] = 1;
    run_net(&net, row, want);
    row[0] = nnti_nan();
    nnt_step(runner, row, INPUTS, got, OUTPUTS, &err);
    CHECK_NEAR(largest_difference(got, want, OUTPUTS), 0, 1000 * EPSILON);
    CHECK_TEXT(nnt_runner_warning(runner, 0), "0.5 stood in, as the model has no record");
    nnt_runner_free(runner);
    nnt_model_free(model);
}

static void predict_by_weights(const nnt_model *model, const double *inputs, double *outputs, nnt_error *err) {
    static double values[3 * NEURONS][NEURONS], weights[NEURONS * NEURONS];
    const nnt_layer *layer;
    size_t l = 1;
    memcpy(values[0], inputs, INPUTS * sizeof *inputs);
    for (; (layer = nnt_model_layer(model, 0, l)) != NULL; l++) {
        const double *w = weights;
        nnt_model_get_weights(model, 0, l, weights, layer->units * (layer->fan_in + 1), err);
        for (size_t j = 0; j < layer->units; j++) {
            double sum = 0;
            for (size_t s = 0; s < layer->source_count; s++)
                for (size_t i = 0; i < nnt_model_layer(model, 0, layer->sources[s])->units; i++)
                    sum += *w++ * values[layer->sources[s]][i];
            values[l][j] = plain_activation(layer->activation, sum + *w++);
        }
    }
    for (size_t k = 0; k < OUTPUTS; k++) {
        double offset = 0, scale = 0;
        nnt_model_output_scale(model, k, &offset, &scale, err);
        outputs[k] = offset + scale * values[l - 1][k];
    }
}

static void the_weights_that_are_read_out_act_on_raw_values(void) {
    for (int i = 0; i < 9; i++) {
        nnt_error err = {0};
        double got[OUTPUTS];
        draw_net(&net, (net_kind)(i % 3), MIXED, i < 3 ? LINEAR : i < 6 ? COSINE : MIXED);
        scale_net(&net);
        nnt_model *model = write_and_load(&err);
        REQUIRE(model);
        draw_rows(1);
        predict_by_weights(model, x[0], got, &err);
        CHECK_NEAR(largest_difference(got, y[0], OUTPUTS), 0, 1e-10);
        CHECK_OK(&err);
        nnt_model_free(model);
    }
}

/* A graph's last layer has no bias, and yet the targets' offset must be in what is read out. */
static void a_graphs_weights_act_on_raw_values_too(void) {
    static const nnt_connection connections[] = {{0, 3, 0}, {1, 3, 0}, {2, 4, 0}};
    static const size_t outputs[] = {3, 4};
    const nnt_graph graph = {INPUTS, OUTPUTS, NULL, 3, connections, OUTPUTS, outputs};
    nnt_error err = {0};
    double got[OUTPUTS], want[OUTPUTS];
    draw_net(&net, LAYERED, TANH, LINEAR);
    scale_net(&net);
    draw_rows(1);
    nnt_data *data = nnt_data_create(ROWS, x[0], INPUTS, y[0], OUTPUTS, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = nnt_fit(data, &(nnt_net_options){.graph = &graph},
                               &(nnt_train_options){.algorithm = NNT_ALGORITHM_LM, .epochs = 2}, &err);
    if (!nnt_predict(model, 1, x[0], INPUTS, want, OUTPUTS, &err)) {
        predict_by_weights(model, x[0], got, &err);
        CHECK_NEAR(largest_difference(got, want, OUTPUTS), 0, 1e-4);
    }
    CHECK_OK(&err);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* The rows are the net's own. The model is of that net with its weights disturbed. */
static nnt_model *disturbed_model(nnt_data **data, nnt_error *err) {
    scale_net(&net);
    draw_rows(1);
    *data = nnt_data_create(ROWS, x[0], INPUTS, y[0], OUTPUTS, NULL, NNT_TASK_REGRESS, err);
    for (int i = 0; i < NEURONS * NEURONS; i++) net.weights[i / NEURONS][i % NEURONS] += 0.2 * uniform();
    return write_and_load(err);
}

static nnt_model *go_on(const nnt_model *from, const nnt_data *data, const char *text, nnt_error *err) {
    nnt_options *options = nnt_options_create(text, err);
    if (!options) return NULL;
    nnt_options_for_train(options)->from = from;
    nnt_model *model = nnt_fit(data, NULL, nnt_options_for_train(options), err);
    nnt_options_free(options);
    return model;
}

static double error_of(const nnt_model *model, const nnt_data *data, nnt_error *err) {
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_score *score = nnt_evaluate(runner, data, err);
    const double rmse = score ? score->all.rmse : HUGE_VAL;
    nnt_score_free(score);
    nnt_runner_free(runner);
    return rmse;
}

static void check_kept(const nnt_model *from, const nnt_model *model) {
    const nnti_member *before = from->members, *after = model->members;
    REQUIRE(before->net.layer_count == after->net.layer_count && model->info.weights == from->info.weights);
    for (size_t l = 0; l < before->net.layer_count; l++)
        CHECK(before->net.layers[l].view.activation == after->net.layers[l].view.activation);
    for (size_t i = 0; before->net.mask && i < before->net.weight_count; i++)
        if (!before->net.mask[i]) CHECK_NEAR(after->weights[i], before->weights[i], EPSILON * fabs(before->weights[i]));
    for (size_t i = 0; i < INPUTS + OUTPUTS; i++) {
        const nnti_unit *a = &from->encoding.units[i], *b = &model->encoding.units[i];
        CHECK(a->offset == b->offset && a->scale == b->scale);
    }
}

static void every_algorithm_goes_on_and_keeps_the_net_and_its_scaling(void) {
    static const char *const texts[] = {"epochs=15",
                                        "algorithm=lm epochs=15 decay=auto",
                                        "algorithm=ekf epochs=3",
                                        "algorithm=adam epochs=40",
                                        "algorithm=rprop epochs=40",
                                        "algorithm=sgd epochs=30",
                                        "algorithm=sgd batch=1 epochs=15",
                                        "algorithm=batch epochs=150"};
    for (int kind = LAYERED; kind <= SHORTCUT; kind++) {
        nnt_error err = {0};
        nnt_data *data;
        draw_net(&net, (net_kind)kind, kind == LAYERED ? STEPWISE : MIXED_SMOOTH,
                 kind == SHORTCUT ? LINEAR : MIXED_SMOOTH);
        nnt_model *from = disturbed_model(&data, &err);
        const double start = error_of(from, data, &err);
        for (size_t i = 0; i < NNTI_COUNT(texts) && CHECK_OK(&err); i++) {
            nnt_model *model = go_on(from, data, texts[i], &err);
            if (!CHECK_NEAR(error_of(model, data, &err) / start, 0, i ? 0.6 : 0.05)) printf("  with %s\n", texts[i]);
            if (model) check_kept(from, model);
            nnt_model_free(model);
        }
        CHECK_OK(&err);
        nnt_model_free(from);
        nnt_data_free(data);
    }
}

static void online_learning_goes_on_too(void) {
    nnt_error err = {0};
    nnt_data *data;
    double squares = 0, got[OUTPUTS] = {0};
    draw_net(&net, SHORTCUT, MIXED_SMOOTH, LINEAR);
    nnt_model *from = disturbed_model(&data, &err);
    nnt_online *online = nnt_online_create(from, NULL, NULL, 0, &err);
    for (int r = 0; r < 2 * ROWS; r++) nnt_online_learn(online, x[r % ROWS], INPUTS, y[r % ROWS], OUTPUTS, &err);
    for (int r = 0; r < ROWS; r++) {
        nnt_online_predict(online, x[r], INPUTS, got, OUTPUTS, &err);
        for (int k = 0; k < OUTPUTS; k++) squares += pow(got[k] - y[r][k], 2) / (ROWS * OUTPUTS);
    }
    CHECK_NEAR(sqrt(squares) / error_of(from, data, &err), 0, 0.3);
    if (CHECK_OK(&err)) CHECK(nnt_online_describe(online)->skipped == 0);
    nnt_online_free(online);
    nnt_model_free(from);
    nnt_data_free(data);
}

static void a_threshold_is_refused_for_training(void) {
    nnt_error err = {0};
    nnt_data *data;
    draw_net(&net, LAYERED, TANH, THRESHOLD);
    nnt_model *from = disturbed_model(&data, &err);
    CHECK(!go_on(from, data, "", &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "layer 3 has threshold units, which have no slope");
    CHECK(!nnt_online_create(from, NULL, NULL, 0, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "threshold units");
    CHECK(!fit(data, "activation=threshold", &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "threshold units");
    nnt_model_free(from);
    nnt_data_free(data);
}

static void new_rows_give_a_column_its_figures_and_then_widen_them(void) {
    static const size_t rows[] = {0, 1, 2};
    nnt_error err = {0};
    nnt_data *data;
    nnti_binding binding;
    draw_net(&net, LAYERED, TANH, LINEAR);
    nnt_model *model = disturbed_model(&data, &err);
    REQUIRE(model);
    nnti_binding_open(&binding, &model->encoding, data, 0, 1, &err);
    nnti_encoding_widen(&model->encoding, &binding, rows, 2, &err);
    nnti_encoding_widen(&model->encoding, &binding, rows + 2, 1, &err);
    for (size_t k = 0; k < OUTPUTS; k++) {
        const nnt_column *column = nnt_model_target(model, k);
        CHECK(column->min == fmin(y[0][k], fmin(y[1][k], y[2][k])) &&
              column->max == fmax(y[0][k], fmax(y[1][k], y[2][k])));
        CHECK_NEAR(column->mean, y[2][k], 1e-12); /* the baseline is that of the latest training */
        CHECK(model->encoding.units[INPUTS + k].mean == column->mean);
    }
    CHECK_OK(&err);
    nnti_binding_free(&binding);
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    RUN(every_kind_and_activation_predicts_as_the_plain_loops);
    RUN(every_version_reads_with_any_line_ends_and_decimal_mark);
    RUN(a_file_is_known_by_its_content);
    RUN(sums_stop_at_150_over_the_steepness);
    RUN(rectifiers_can_take_a_later_sum_to_its_limit);
    RUN(large_weights_from_resting_neurons_cost_no_precision);
    RUN(zero_deviations_and_reversed_ranges_scale_soundly);
    RUN(a_file_cut_at_any_byte_names_a_line);
    RUN(wrong_counts_and_values_are_refused_before_any_large_allocation);
    RUN(a_small_file_cannot_ask_for_a_huge_dense_net);
    RUN(any_allocation_may_fail);
    RUN(an_imported_model_claims_nothing_of_its_training);
    RUN(the_weights_that_are_read_out_act_on_raw_values);
    RUN(a_graphs_weights_act_on_raw_values_too);
    RUN(every_algorithm_goes_on_and_keeps_the_net_and_its_scaling);
    RUN(online_learning_goes_on_too);
    RUN(a_threshold_is_refused_for_training);
    RUN(new_rows_give_a_column_its_figures_and_then_widen_them);
    return finish();
}
