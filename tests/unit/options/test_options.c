/* Options as text: what is read, what is refused, and what is written back. */
#include "harness.h"
#include "options/options.h"

#include <locale.h>

static int same(const char *a, const char *b) { return a && strcmp(a, b) == 0; }

static void check_refused(const char *text, const char *part) {
    nnt_error err = {0};
    CHECK(!nnt_options_create(text, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, part);
}

static int all_zero(const void *object, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (((const char *)object)[i]) return 0;
    return 1;
}

static void check_defaults(const char *text) {
    nnt_options *options = nnt_options_create(text, NULL);
    REQUIRE(options);
    CHECK(all_zero(nnt_options_for_load(options), sizeof(nnt_load_options)));
    CHECK(all_zero(nnt_options_for_net(options), sizeof(nnt_net_options)));
    CHECK(all_zero(nnt_options_for_train(options), sizeof(nnt_train_options)));
    nnt_options_free(options);
}

static void check_written(const char *text, const char *expected) {
    nnt_error err = {0};
    nnti_buffer written = {0};
    nnt_options *options = nnt_options_create(text, &err);
    nnti_options_check(nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnti_options_write(&written, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    if (CHECK_OK(&err) && CHECK_TEXT(written.bytes, expected)) CHECK(same(written.bytes, expected));
    nnti_free(written.bytes);
    nnt_options_free(options);
}

static void no_text_gives_the_defaults(void) {
    check_defaults(NULL);
    check_defaults("");
    check_defaults(" \t\r\n");
}

static void data_options_reach_their_fields(void) {
    nnt_options *options = nnt_options_create("target=y inputs=1:3 ignore=id weight=w labels=l.npy skip=60 "
                                              "task=classify separator=; decimal=, header=no",
                                              NULL);
    REQUIRE(options);
    const nnt_load_options *load = nnt_options_for_load(options);
    CHECK(same(load->targets, "y") && same(load->inputs, "1:3") && same(load->ignore, "id"));
    CHECK(same(load->weight, "w") && same(load->labels, "l.npy"));
    CHECK(same(load->separator, ";") && same(load->decimal, ","));
    CHECK(load->skip == 60 && load->task == NNT_TASK_CLASSIFY && load->header == NNT_OFF);
    nnt_options_free(options);
}

static void net_options_reach_their_fields(void) {
    nnt_options *options = nnt_options_create("net=cascade hidden=1,2,3 hidden='20, 10' activation=leaky-relu "
                                              "output-activation=bipolar bias=yes,no init=uniform init-range=-1,2",
                                              NULL);
    REQUIRE(options);
    const nnt_net_options *net = nnt_options_for_net(options);
    CHECK(net->type == NNT_NET_CASCADE && net->init == NNT_INIT_UNIFORM);
    CHECK(net->hidden[0] == 20 && net->hidden[1] == 10 && net->hidden[2] == 0);
    CHECK(net->activation == NNT_ACTIVATION_LEAKY_RELU && net->output_activation == NNT_ACTIVATION_BIPOLAR);
    CHECK(net->bias[0] == 0 && net->bias[1] == NNT_OFF && net->bias[2] == 0);
    CHECK(net->init_range[0] == -1 && net->init_range[1] == 2);
    nnt_options_free(options);
}

static void training_options_reach_their_fields(void) {
    nnt_options *options = nnt_options_create(
        "algorithm=adam loss=huber huber=2 epochs=1e6 batch=32 rate=0.01 momentum=0.5 schedule=exponential decay=1e-4 "
        "validation=0.2 split=last patience=7 goal=0.125 time-limit=1.5 scale=range seed=18446744073709551615 "
        "threads=3 isa=neon",
        NULL);
    REQUIRE(options);
    const nnt_train_options *t = nnt_options_for_train(options);
    CHECK(t->algorithm == NNT_ALGORITHM_ADAM && t->loss == NNT_LOSS_HUBER && t->huber == 2);
    CHECK(t->epochs == 1000000 && t->batch == 32 && t->rate == 0.01 && t->momentum == 0.5);
    CHECK(t->schedule == NNT_SCHEDULE_EXPONENTIAL && t->decay == 1e-4 && t->validation == 0.2);
    CHECK(t->split == NNT_SPLIT_LAST && t->patience == 7 && t->goal == 0.125 && t->time_limit == 1.5);
    CHECK(t->scale == NNT_SCALE_RANGE && t->seed == UINT64_MAX && t->threads == 3 && t->isa == NNT_ISA_NEON);
    nnt_options_free(options);
}

static void zero_turns_off_what_can_be_off(void) {
    nnt_options *options = nnt_options_create("momentum=0 decay=0.0 validation=none patience=0 hidden=0 bias=0", NULL);
    REQUIRE(options);
    const nnt_train_options *t = nnt_options_for_train(options);
    const nnt_net_options *net = nnt_options_for_net(options);
    CHECK(t->momentum == NNT_OFF && t->decay == NNT_OFF && t->validation == NNT_OFF && t->patience == NNT_OFF);
    CHECK(net->hidden[0] == NNT_OFF && net->hidden[1] == 0);
    CHECK(net->bias[0] == NNT_OFF && net->bias[NNT_MAX_HIDDEN] == NNT_OFF);
    nnt_options_free(options);
}

static void zero_is_plain_or_refused_elsewhere(void) {
    check_defaults("seed=5 seed=0 skip=5 skip=0 goal=5 goal=0 time-limit=5 time-limit=0");
    check_refused("epochs=0", "'epochs' takes a whole number from 1");
    check_refused("batch=0", "'batch'");
    check_refused("threads=0", "'threads'");
    check_refused("rate=0", "'rate' takes a number above 0, not '0'");
    check_refused("huber=none", "'huber'");
    check_refused("algorithm=0", "'algorithm'");
}

static void auto_restores_the_default_but_may_name_a_column(void) {
    check_defaults("hidden=3,4 hidden=auto bias=no bias=auto init-range=0,1 init-range=auto rate=1 rate=auto "
                   "epochs=3 epochs=auto header=yes header=auto separator=tab separator=auto loss=huber loss=auto");
    nnt_options *options = nnt_options_create("target=auto", NULL);
    REQUIRE(options);
    CHECK(same(nnt_options_for_load(options)->targets, "auto"));
    nnt_options_free(options);
}

static void quotes_keep_spaces_and_missing_repeats(void) {
    nnt_options *options = nnt_options_create(
        "target='flow rate' inputs=\"a=b, it's\"\tignore='it''s' weight=it's missing=-200 missing='n. a.'", NULL);
    REQUIRE(options);
    const nnt_load_options *load = nnt_options_for_load(options);
    CHECK(same(load->targets, "flow rate") && same(load->inputs, "a=b, it's"));
    CHECK(same(load->ignore, "it's") && same(load->weight, "it's") && same(load->missing, "-200\nn. a."));
    nnt_options_free(options);
}

static void broken_syntax_is_explained(void) {
    check_refused("target=flow rate", "'rate' is not of the form name=value");
    check_refused("target='flow", "no closing quote");
    check_refused("target='flow'rate", "after its closing quote");
    check_refused("epochs= rate=1", "'epochs' needs a value");
}

static void unknown_names_and_choices_get_help(void) {
    check_refused("epoch=3", "did you mean 'epochs'?");
    check_refused("Time_Limit=3", "did you mean 'time-limit'?");
    check_refused("colour=red", "nnt_option_at");
    check_refused("colour=red", "list them");
    check_refused("algorithm=adamw", "rprop|adam");
}

static void bad_values_are_refused_by_name(void) {
    static const char *const cases[][2] = {
        {"epochs", "1.5"},  {"epochs", "-1"},       {"epochs", "1e30"},   {"epochs", "10x"},
        {"rate", "0,1"},    {"rate", "nan"},        {"rate", "1e999"},    {"momentum", "1"},
        {"momentum", "-1"}, {"validation", "15"},   {"goal", "-1"},       {"seed", "18446744073709551616"},
        {"seed", "-1"},     {"hidden", "20,"},      {"hidden", "20,0,5"}, {"hidden", "2.5"},
        {"bias", "maybe"},  {"header", "yes,no"},   {"init-range", "1"},  {"init-range", "1,1"},
        {"skip", "-1"},     {"init-range", "0,1,2"}};
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(NULL, &err);
    REQUIRE(options);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(nnt_options_set(options, cases[i][0], cases[i][1], &err) == NNT_ERROR_ARGUMENT);
        CHECK_TEXT(err.message, cases[i][1]);
        CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, cases[i][0]);
    }
    CHECK(all_zero(nnt_options_for_net(options), sizeof(nnt_net_options)));
    CHECK(all_zero(nnt_options_for_train(options), sizeof(nnt_train_options)));
    nnt_options_free(options);
}

static void the_deepest_net_fits_and_one_more_layer_does_not(void) {
    char text[16 + 2 * NNT_MAX_HIDDEN] = "hidden=3";
    size_t length = strlen(text);
    for (int k = 1; k < NNT_MAX_HIDDEN; k++) length += nnti_format(text + length, sizeof text - length, ",3");
    check_written(text, text);
    nnti_format(text + length, sizeof text - length, ",3");
    check_refused(text, "up to 256 layers");
}

static void structs_from_c_meet_the_same_ranges(void) {
    nnt_error err = {0};
    CHECK(nnti_options_check(NULL, NULL, &err) == NNT_OK);
    CHECK(nnti_options_check(&(nnt_net_options){.hidden = {NNT_OFF}, .bias = {1, NNT_OFF}},
                             &(nnt_train_options){.momentum = NNT_OFF, .patience = NNT_OFF}, &err) == NNT_OK);
    const struct {
        nnt_net_options net;
        nnt_train_options train;
        const char *name;
    } cases[] = {{.net.hidden = {5, NNT_OFF}, .name = "hidden"},
                 {.net.hidden = {NNT_OFF, 5}, .name = "hidden"},
                 {.net.bias = {0, 7}, .name = "bias"},
                 {.net.activation = (nnt_activation)99, .name = "activation"},
                 {.net.init_range = {1, -1}, .name = "init-range"},
                 {.net.init_range = {0, INFINITY}, .name = "init-range"},
                 {.train.algorithm = (nnt_algorithm)NNT_OFF, .name = "algorithm"},
                 {.train.epochs = NNT_OFF, .name = "epochs"},
                 {.train.rate = NAN, .name = "rate"},
                 {.train.validation = 1, .name = "validation"},
                 {.train.decay = -0.5, .name = "decay"}};
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnti_options_check(&cases[i].net, &cases[i].train, &err);
        CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, cases[i].name);
    }
}

static void written_settings_read_back_the_same(void) {
    static const char *const texts[] = {
        "",
        "bias=no",
        "bias=no,yes",
        "bias=yes,no,no",
        "hidden=0 momentum=0 decay=0 validation=0 patience=0",
        ("net=cascade hidden=20,10 activation=relu output-activation=linear init=uniform init-range=-0.1,0.25 "
         "algorithm=sgd loss=huber huber=1.5 epochs=2000000000 batch=1 rate=0.30000000000000004 momentum=0.9 "
         "schedule=cosine decay=0.001 validation=0.15 split=random patience=50 goal=0.5 time-limit=60 scale=none "
         "seed=18446744073709551615")};
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) check_written(texts[i], texts[i]);
    check_written("threads=2 epochs=5 isa=portable", "epochs=5");
}

static void a_german_locale_changes_nothing(void) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        skip("the locale de_DE.UTF-8 is absent");
        return;
    }
    check_written("rate=0.25", "rate=0.25");
    CHECK(setlocale(LC_ALL, "C"));
}

static void every_listed_option_is_described_and_accepted(void) {
    nnt_options *options = nnt_options_create(NULL, NULL);
    for (size_t i = 0; nnt_option_at(i); i++) {
        const nnt_option *option = nnt_option_at(i);
        CHECK((!option->value || *option->value) && *option->help && strstr("data net training run", option->section));
        CHECK(nnt_options_set(options, option->name, "auto", NULL) == NNT_OK);
        for (size_t j = 0; j < i; j++) CHECK(!same(nnt_option_at(j)->name, option->name));
    }
    nnt_options_free(options);
}

static void an_earlier_error_stops_every_call(void) {
    nnt_error err = {NNT_ERROR_FILE, "earlier"};
    nnt_options *options = nnt_options_create(NULL, NULL);
    REQUIRE(options);
    CHECK(!nnt_options_create("epochs=1", &err));
    CHECK(nnt_options_set(options, "epochs", "1", &err) == NNT_ERROR_FILE && !nnt_options_for_train(options)->epochs);
    CHECK_ERROR(&err, NNT_ERROR_FILE, "earlier");
    CHECK(nnt_options_set(NULL, "epochs", "1", NULL) == NNT_ERROR_ARGUMENT);
    CHECK(!nnt_options_for_load(NULL) && !nnt_options_for_net(NULL) && !nnt_options_for_train(NULL));
    nnt_options_free(options);
}

int main(void) {
    RUN(no_text_gives_the_defaults);
    RUN(data_options_reach_their_fields);
    RUN(net_options_reach_their_fields);
    RUN(training_options_reach_their_fields);
    RUN(zero_turns_off_what_can_be_off);
    RUN(zero_is_plain_or_refused_elsewhere);
    RUN(auto_restores_the_default_but_may_name_a_column);
    RUN(quotes_keep_spaces_and_missing_repeats);
    RUN(broken_syntax_is_explained);
    RUN(unknown_names_and_choices_get_help);
    RUN(bad_values_are_refused_by_name);
    RUN(the_deepest_net_fits_and_one_more_layer_does_not);
    RUN(structs_from_c_meet_the_same_ranges);
    RUN(written_settings_read_back_the_same);
    RUN(a_german_locale_changes_nothing);
    RUN(every_listed_option_is_described_and_accepted);
    RUN(an_earlier_error_stops_every_call);
    return finish();
}
