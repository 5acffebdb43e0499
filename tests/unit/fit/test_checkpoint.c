/* Checkpoints: a run that is resumed ends in the same bits as one that never stopped. */
#include "support/plants.h"

#include "io/wire.h"
#include "train/trainer.h"

#include <stdio.h>

typedef struct saved {
    unsigned char *bytes;
    size_t size;
} saved;

static saved checkpoint_of(nnt_trainer *trainer, nnt_error *err) {
    saved s = {NULL, nnt_trainer_save_memory(trainer, NULL, 0, err)};
    s.bytes = malloc(s.size + 1);
    if (!s.bytes) abort();
    nnt_trainer_save_memory(trainer, s.bytes, s.size, err);
    return s;
}

static nnt_trainer *resume(saved s, const nnt_data *data, const char *text, const nnt_model *from, nnt_error *err) {
    nnt_options *options = nnt_options_create(text, err);
    if (options) nnt_options_for_train(options)->from = from;
    nnt_trainer *trainer = nnt_trainer_resume_memory(s.bytes, s.size, data, nnt_options_for_net(options),
                                                     nnt_options_for_train(options), err);
    nnt_options_free(options);
    return trainer;
}

static saved after_epochs(const nnt_data *data, const char *text, long epochs, nnt_error *err) {
    nnt_trainer *trainer = start(data, text, err);
    nnt_trainer_run(trainer, epochs, err);
    const saved s = checkpoint_of(trainer, err);
    nnt_trainer_free(trainer);
    return s;
}

static nnt_model *finish_from(saved s, const nnt_data *data, const char *text, const nnt_model *from, nnt_error *err) {
    nnt_trainer *trainer = resume(s, data, text, from, err);
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    return model;
}

/* A new trainer takes over before the first epoch, after every `stride` of them, and at the end. */
static void check_relay(const nnt_data *data, const char *text, const nnt_model *from, long stride) {
    nnt_error err = {0};
    saved s = {NULL, 0};
    char other[200];
    nnt_model *whole = finish_from(s, data, text, from, &err);
    nnt_stop stop = NNT_STOP_RUNNING;
    for (int leg = 0; !stop && !err.status; leg++) {
        (void)snprintf(other, sizeof other, "%s threads=%d", text, 1 + leg % 2);
        nnt_trainer *trainer = resume(s, data, other, from, &err);
        if (leg) stop = nnt_trainer_run(trainer, stride, &err);
        free(s.bytes);
        s = checkpoint_of(trainer, &err);
        nnt_trainer_free(trainer);
    }
    nnt_model *relayed = finish_from(s, data, text, from, &err);
    if (!CHECK_OK(&err) || !CHECK(same_file(whole, relayed))) printf("  with %s\n", text);
    free(s.bytes);
    nnt_model_free(relayed);
    nnt_model_free(whole);
}

static void every_algorithm_resumes_to_the_same_bits(void) {
    static const char *const texts[] = {"algorithm=batch momentum=0.5 epochs=7",
                                        "algorithm=rprop density=0.6 epochs=7",
                                        "algorithm=sgd batch=1 epochs=5",
                                        "algorithm=adam members=3 split=rotate epochs=6 hidden=7,5",
                                        "algorithm=adam rate=0.3 schedule=constant patience=2 members=2 hidden=4",
                                        "algorithm=lm epochs=9",
                                        "algorithm=lm decay=auto epochs=9",
                                        "algorithm=lm batch=50 hidden=4 epochs=9",
                                        "algorithm=lm hidden=60 epochs=5",
                                        "algorithm=ekf hidden=35 streams=3 epochs=4",
                                        "algorithm=ekf hidden=35 streams=20 decouple=64 epochs=4"};
    nnt_data *data = surface_data(150, 1, NULL);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) check_relay(data, texts[i], NULL, 1);
    nnt_data_free(data);
    data = surface_data(500, 1, NULL);
    check_relay(data, "algorithm=lm hidden=14,14 epochs=16", NULL, 1); /* with L-BFGS */
    nnt_data_free(data);
}

static void dynamic_nets_resume_to_the_same_bits(void) {
    static const char *const texts[] = {"net=narx algorithm=lm epochs=30 validation=0.2",
                                        "net=elman algorithm=ekf streams=2 hidden=8 epochs=4",
                                        "net=jordan algorithm=adam streams=3 epochs=9",
                                        "net=tdnn algorithm=rprop epochs=5", "net=gru algorithm=ekf hidden=3 epochs=3"};
    nnt_data *data = plant_data(200, 0.05, NULL);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) check_relay(data, texts[i], NULL, 1);
    nnt_data_free(data);
}

static void a_search_a_bank_and_a_continued_model_resume_too(void) {
    nnt_data *data = surface_data(60, 1, NULL), *clouds = cloud_data(60, NULL);
    nnt_model *first = fit(data, "algorithm=lm members=2 epochs=3", NULL);
    check_relay(data, "epochs=6 members=4", NULL, 5);
    check_relay(clouds, "bank=yes algorithm=lm hidden=2 members=2 epochs=4", NULL, 1);
    check_relay(data, "epochs=4", first, 1);
    nnt_model_free(first);
    nnt_data_free(clouds);
    nnt_data_free(data);
}

static void a_finished_run_takes_more_epochs(void) {
    static const char *const texts[] = {"algorithm=lm", "algorithm=sgd members=2", "algorithm=rprop"};
    nnt_data *data = surface_data(200, 1, NULL);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        nnt_error err = {0};
        char text[3][80];
        for (int k = 0; k < 3; k++)
            (void)snprintf(text[k], sizeof text[k], "%s epochs=%d", texts[i], k == 2 ? 2 : k ? 120 : 5);
        const saved s = after_epochs(data, text[0], 0, &err);
        nnt_model *whole = fit(data, text[1], &err), *longer = finish_from(s, data, text[1], NULL, &err);
        nnt_model *shorter = finish_from(s, data, text[2], NULL, &err);
        CHECK(CHECK_OK(&err) && same_file(whole, longer) && report_of(longer)->epochs > 5 &&
              report_of(shorter)->epochs == 5);
        nnt_model_free(shorter);
        nnt_model_free(longer);
        nnt_model_free(whole);
        free(s.bytes);
    }
    nnt_data_free(data);
}

static void a_search_takes_more_or_fewer_epochs(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(60, 1, &err);
    const saved ended = after_epochs(data, "epochs=3", 0, &err), begun = after_epochs(data, "epochs=50", 4, &err);
    nnt_model *longer = finish_from(ended, data, "epochs=7", NULL, &err),
              *shorter = finish_from(begun, data, "epochs=2", NULL, &err);
    CHECK(CHECK_OK(&err) && report_of(longer)->epochs == 7 && report_of(shorter)->epochs == 4);
    nnt_model_free(shorter);
    nnt_model_free(longer);
    free(begun.bytes);
    free(ended.bytes);
    nnt_data_free(data);
}

static void a_time_limit_counts_anew(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(100, 1, &err);
    const saved s = after_epochs(data, "algorithm=lm epochs=8 time-limit=1e-9", 0, &err);
    nnt_model *again = finish_from(s, data, "algorithm=lm epochs=8 time-limit=1e-9", NULL, &err);
    nnt_model *free_of_it = finish_from(s, data, "algorithm=lm epochs=8", NULL, &err),
              *whole = fit(data, "algorithm=lm epochs=8", &err);
    CHECK(CHECK_OK(&err) && report_of(again)->epochs == 2 && report_of(again)->stop == NNT_STOP_TIME &&
          same_file(free_of_it, whole));
    nnt_model_free(whole);
    nnt_model_free(free_of_it);
    nnt_model_free(again);
    free(s.bytes);
    nnt_data_free(data);
}

static void another_instruction_set_goes_on_with_the_same_covariance(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(200, 1, &err);
    const saved s = after_epochs(data, "algorithm=ekf hidden=19 epochs=4", 2, &err);
    nnt_model *same = finish_from(s, data, "algorithm=ekf hidden=19", NULL, &err);
    nnt_model *other = finish_from(s, data, "algorithm=ekf hidden=19 isa=portable", NULL, &err);
    if (CHECK_OK(&err)) CHECK_NEAR(report_of(other)->train->all.rmse / report_of(same)->train->all.rmse, 1, 1e-3);
    nnt_model_free(other);
    nnt_model_free(same);
    free(s.bytes);
    nnt_data_free(data);
}

static void another_run_is_refused_with_what_differs(void) {
    static const char table[] = "a,b,y\n1,2,3\n2,1,5\n3,7,1\n4,0,2\n";
    static const char *const cases[][3] = {
        {table, "algorithm=lm hidden=3", "it has hidden=2, where this one has hidden=3"},
        {table, "algorithm=lm hidden=2 seed=4", "it lacks seed=4"},
        {table, "algorithm=lm", "it has hidden=2, unlike this one"},
        {"a,c,y\n1,2,3\n2,1,5\n3,7,1\n4,0,2\n", NULL, "the input 'b', where these data have 'c'"},
        {"a,y\n1,3\n2,5\n3,1\n5,2\n", NULL, "2 inputs and 1 targets, where these data have 1 and 1"},
        {"a,b,y\n1,2,3\n2,1,5\n3,7,1\n", NULL, "it has 4 usable rows, where these data have 3"},
        {"a,b,y\n1,2,3\n2,1,5\n3,7,1\n4,0,2.5\n", NULL, "other values"},
        {"a,b,y\n1,1,3\n2,2,5\n3,7,1\n4,0,2\n", NULL, "other values"},
        {"a,b,y\n2,1,5\n1,2,3\n3,7,1\n4,0,2\n", NULL, "another order"}};
    const nnt_load_options load = {.inputs = "1:2", .targets = "y"};
    nnt_error err = {0};
    nnt_data *data = nnt_data_load_memory(table, strlen(table), &load, &err);
    const saved s = after_epochs(data, "algorithm=lm hidden=2", 2, &err);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nnt_data *other = nnt_data_load_memory(cases[i][0], strlen(cases[i][0]), i == 4 ? NULL : &load, &err);
        CHECK(!resume(s, other, cases[i][1] ? cases[i][1] : "algorithm=lm hidden=2", NULL, &err));
        CHECK_ERROR(&err, NNT_ERROR_DATA, cases[i][2]);
        nnt_data_free(other);
    }
    free(s.bytes);
    nnt_data_free(data);
}

static void files_are_told_apart_and_an_absent_one_starts_afresh(void) {
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 4};
    const char *path = scratch_path("run.nnc");
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 1, &err);
    for (int turn = 0; turn < 2; turn++) {
        nnt_trainer *trainer = nnt_trainer_resume(path, data, NULL, &train, &err);
        CHECK(nnt_trainer_run(trainer, 2, &err) == (turn ? NNT_STOP_EPOCHS : NNT_STOP_RUNNING));
        CHECK(nnt_trainer_save(trainer, scratch_path("no/such/folder"), NULL) == NNT_ERROR_FILE);
        nnt_trainer_save(trainer, path, &err);
        nnt_trainer_free(trainer);
    }
    nnt_model *model = nnt_fit(data, NULL, &train, &err);
    CHECK_OK(&err);
    CHECK(!nnt_model_load(path, &err));
    CHECK_ERROR(&err, NNT_ERROR_FORMAT, "is a checkpoint, not a model");
    nnt_model_save(model, path, &err);
    CHECK_ERROR(&err, NNT_ERROR_FILE, "is not a model, so it is not replaced");
    CHECK(remove(path) == 0);
    nnt_model_save(model, path, &err);
    CHECK(!nnt_trainer_resume(path, data, NULL, &train, &err));
    CHECK_ERROR(&err, NNT_ERROR_FORMAT, "is a model, not a checkpoint");
    nnt_model_free(model);
    nnt_data_free(data);
}

/* The checksum is mended after each change, so that the sections' own checks are met. */
static void a_damaged_checkpoint_is_refused_or_harmless(void) {
    static const char text[] = "algorithm=ekf hidden=1 epochs=2 validation=0";
    nnt_error err = {0};
    nnt_data *data = surface_data(6, 1, &err);
    const saved s = after_epochs(data, text, 1, &err);
    size_t refused = 0;
    for (size_t at = 0; at + 4 < s.size; at++) {
        CHECK(!resume((saved){s.bytes, at}, data, text, NULL, &err));
        CHECK_ERROR(&err, NNT_ERROR_FORMAT, at ? "cut short" : "empty");
        s.bytes[at] ^= 0x41;
        const uint32_t sum = nnti_checksum(s.bytes, s.size - 4);
        for (size_t i = 0; i < 4; i++) s.bytes[s.size - 4 + i] = (unsigned char)(sum >> 8 * i);
        nnt_trainer *trainer = resume(s, data, text, NULL, &err);
        nnt_trainer_run(trainer, 1, &err);
        nnt_model_free(nnt_trainer_model(trainer, &err));
        nnt_trainer_free(trainer);
        CHECK(err.status != NNT_ERROR_MEMORY);
        refused += err.status != NNT_OK;
        err.status = NNT_OK;
        s.bytes[at] ^= 0x41;
    }
    CHECK(refused > s.size / 4);
    free(s.bytes);
    nnt_data_free(data);
}

static void a_free_run_that_the_net_could_never_leave_is_refused(void) {
    static const char text[] = "net=narx hidden=1 algorithm=lm one-step=yes epochs=3";
    nnt_error err = {0};
    nnt_data *data = plant_data(40, 0.05, &err);
    nnt_trainer *trainer = start(data, text, &err);
    if (trainer) trainer->candidates->learners->horizon = 8;
    const saved s = checkpoint_of(trainer, &err);
    CHECK(CHECK_OK(&err) && !resume(s, data, text, NULL, &err));
    CHECK_ERROR(&err, NNT_ERROR_FORMAT, "horizon");
    free(s.bytes);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

static void a_net_that_counts_as_finished_must_have_stopped(void) {
    const char *text = "algorithm=rprop hidden=2 epochs=9";
    nnt_error err = {0};
    nnt_data *data = cloud_data(40, &err);
    nnt_trainer *trainer = start(data, text, &err);
    if (trainer) trainer->candidates->finished = 1;
    const saved s = checkpoint_of(trainer, &err);
    CHECK(CHECK_OK(&err) && !resume(s, data, text, NULL, &err));
    CHECK_ERROR(&err, NNT_ERROR_FORMAT, "finished nets");
    free(s.bytes);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

/* Rewrites a trainer's record of what was given, as if a release had chosen all but `given` by its own defaults. */
static void pass_off_as_defaults(nnt_trainer *trainer, const char *given, nnt_error *err) {
    trainer->fingerprint.size = 0;
    nnti_buffer_print(&trainer->fingerprint, err, " %s ", given);
}

static void check_goes_on_alike(nnt_trainer *trainer, const nnt_data *data, const char *given, nnt_error *err) {
    const saved s = checkpoint_of(trainer, err);
    nnt_trainer_run(trainer, 0, err);
    nnt_model *whole = nnt_trainer_model(trainer, err), *resumed = finish_from(s, data, given, NULL, err);
    if (!CHECK_OK(err) || !CHECK(same_file(whole, resumed))) printf("  with %s\n", given);
    nnt_model_free(resumed);
    nnt_model_free(whole);
    nnt_trainer_free(trainer);
    free(s.bytes);
}

static void a_run_outlasts_the_defaults_that_it_began_with(void) {
    static const char *const cases[][2] = {
        {"algorithm=lm", "validation=0.3 split=last loss=huber huber=0.5 scale=range hidden=3 epochs=6"},
        {"algorithm=adam", "validation=0 net=cascade output-activation=tanh hidden=3,2 batch=7 epochs=6"},
        {"algorithm=ekf", "net=elman hidden=3 validation=0.25 epochs=4"},
        {"members=4", "validation=0.25 split=random hidden=2 seed=9 epochs=3"}};
    nnt_data *data = surface_data(80, 1, NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nnt_error err = {0};
        char text[200];
        (void)snprintf(text, sizeof text, "%s %s", cases[i][0], cases[i][1]);
        nnt_trainer *trainer = start(data, text, &err);
        if (!CHECK_OK(&err) || !trainer) break;
        nnt_trainer_run(trainer, 2, &err);
        pass_off_as_defaults(trainer, cases[i][0], &err);
        check_goes_on_alike(trainer, data, cases[i][0], &err);
    }
    nnt_data_free(data);
}

/* With its seed and a link struck from its settings, they lead to another split, other masks and another net. */
static void a_run_outlasts_the_ways_that_its_split_and_nets_were_made(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(80, 1, &err);
    nnt_trainer *trainer =
        start(data, "algorithm=sgd hidden=5 density=0.6 linear-link=yes members=3 split=rotate seed=5 epochs=5", &err);
    if (CHECK_OK(&err) && trainer) {
        nnt_trainer_run(trainer, 2, &err);
        pass_off_as_defaults(trainer, "algorithm=sgd", &err);
        trainer->train.seed = trainer->candidates->train.seed = 0;
        trainer->net.linear_link = trainer->candidates->net.linear_link = 0;
        check_goes_on_alike(trainer, data, "algorithm=sgd", &err);
    }
    nnt_data_free(data);
}

int main(void) {
    RUN(a_net_that_counts_as_finished_must_have_stopped);
    RUN(a_run_outlasts_the_defaults_that_it_began_with);
    RUN(a_run_outlasts_the_ways_that_its_split_and_nets_were_made);
    RUN(a_free_run_that_the_net_could_never_leave_is_refused);
    RUN(every_algorithm_resumes_to_the_same_bits);
    RUN(dynamic_nets_resume_to_the_same_bits);
    RUN(a_search_a_bank_and_a_continued_model_resume_too);
    RUN(a_finished_run_takes_more_epochs);
    RUN(a_search_takes_more_or_fewer_epochs);
    RUN(a_time_limit_counts_anew);
    RUN(another_instruction_set_goes_on_with_the_same_covariance);
    RUN(another_run_is_refused_with_what_differs);
    RUN(files_are_told_apart_and_an_absent_one_starts_afresh);
    RUN(a_damaged_checkpoint_is_refused_or_harmless);
    return finish();
}
