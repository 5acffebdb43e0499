/* Small inputs that once broke a reader, and files whose shape could make one slow or greedy. */
#include "support/fits.h"
#include "support/loading.h"
#include "train/trainer.h"

#include <stdlib.h>

/* Joins a head, so many copies of a middle, and a tail. */
static char *repeated(const char *head, const char *middle, size_t count, const char *tail) {
    const size_t start = strlen(head), step = strlen(middle), rest = strlen(tail) + 1;
    char *text = malloc(start + count * step + rest);
    if (!text) abort();
    memcpy(text, head, start + 1);
    for (size_t i = 0; i < count; i++) memcpy(text + start + i * step, middle, step + 1);
    memcpy(text + start + count * step, tail, rest);
    return text;
}

static void text_with_no_record_is_refused(void) {
    CHECK_REFUSES("\xef\xbb\xbf", "", NNT_ERROR_DATA, "no rows");
    CHECK_REFUSES("sep=;\n", "", NNT_ERROR_DATA, "no rows");
}

static void a_weightless_empty_row_counts_in_the_figures(void) {
    nnt_data *data = load_text("w,x,y\n2,1,1\n,,\n4,2,3\n", "weight=w");
    REQUIRE(data);
    CHECK(nnt_data_row(data, 1)[0] == 0 && nnt_data_column(data, 0)->min == 0 && !nnt_data_column(data, 0)->missing);
    nnt_data_free(data);
}

static void runs_of_empty_lines_take_little_memory(void) {
    char *below = repeated("a,b,y\n1,2,3.5\n", ",,\n", 100000, "");
    char *above = repeated("", "\n", 100000, "# a,b,y\n1,2,3.5\n4,5,6\n");
    char *between = repeated("Title\n", ",,\n\n", 50000, "a,b,y\n1,2,3\n4,5\n6,7,8\n");
    peak_bytes();
    CHECK_READS(below, "", "a,b:y|1,2:3.5", NULL);
    CHECK_READS(above, "", "a,b:y|1,2:3.5|4,5:6", "the comment above");
    CHECK_REFUSES(between, "", NNT_ERROR_FORMAT, "line 100004 has 2 fields");
    CHECK(peak_bytes() < 1 << 20);
    free(below);
    free(above);
    free(between);
}

static void empty_rows_do_not_choose_the_separator(void) {
    char *text = repeated("Rents\nby town\ntown;rent\nBonn;7\nUlm;9\nBonn;8\n", ";\n", 2000, "");
    char *ragged = repeated("a,b,y\n1,2,3\n4,5\n6,7,8\n", ",,\n", 2000, "");
    CHECK_READS(text, "", "town:rent|Bonn:7|Ulm:9|Bonn:8", "above the table");
    CHECK_REFUSES(ragged, "", NNT_ERROR_FORMAT, "line 3 has 2 fields");
    CHECK_READS(",\nand\n,\nor\n", "header=no", ":column1:,:and:,:or", NULL);
    free(text);
    free(ragged);
}

/* Windows are 65536 bytes, so one of these ends between the CR and the LF. */
static void a_skipped_line_is_not_held(void) {
    for (size_t length = 8 * 65536 - 2; length <= (size_t)8 * 65536; length++) {
        char *text = repeated("", "x", length, "\r\njunk\r\n1,2.5\r\n");
        peak_bytes();
        CHECK_READS(text, "skip=2", "column1:column2|1:2.5", NULL);
        CHECK(peak_bytes() < 500000);
        free(text);
    }
}

/* A checkpoint may hold any weights for a net that has diverged. */
static void unsound_weights_in_a_checkpoint_make_no_model(void) {
    static char bytes[1 << 14];
    const double weights[3] = {0, nnti_nan(), 0};
    const nnt_net_options net = {.hidden = {NNT_OFF}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_ADAM, .epochs = 4};
    nnt_error err = {0};
    nnt_data *data = surface_data(20, 0, &err);
    nnt_trainer *trainer = nnt_trainer_create(data, &net, &train, &err);
    nnt_trainer_run(trainer, 1, &err);
    REQUIRE(trainer && trainer->candidates->learners->net.weight_count == NNTI_COUNT(weights));
    nnti_learner *learner = trainer->candidates->learners;
    learner->stop = NNT_STOP_DIVERGED;
    learner->ops->write(learner->state, learner->best, weights, &err);
    const size_t size = nnt_trainer_save_memory(trainer, bytes, sizeof bytes, &err);
    nnt_trainer *resumed = nnt_trainer_resume_memory(bytes, size, data, &net, &train, &err);
    CHECK_OK(&err);
    nnt_model_free(nnt_trainer_model(resumed, &err));
    CHECK_ERROR(&err, NNT_ERROR_DIVERGED, "no sound weights");
    nnt_trainer_free(resumed);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

/* A net that ran out of epochs may be given more, and would then never raise its damping. */
static void a_finished_net_has_its_damping_checked(void) {
    static char bytes[1 << 14];
    const nnt_net_options net = {.hidden = {2}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 2};
    nnt_error err = {0};
    nnt_data *data = surface_data(20, 0, &err);
    nnt_trainer *trainer = nnt_trainer_create(data, &net, &train, &err);
    REQUIRE(nnt_trainer_run(trainer, 0, &err) == NNT_STOP_EPOCHS);
    trainer->candidates->learners->lm.growth = 0;
    const size_t size = nnt_trainer_save_memory(trainer, bytes, sizeof bytes, &err);
    nnt_trainer_free(nnt_trainer_resume_memory(bytes, size, data, &net, &train, &err));
    CHECK_ERROR(&err, NNT_ERROR_FORMAT, "wrong damping");
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

int main(void) {
    RUN(text_with_no_record_is_refused);
    RUN(a_weightless_empty_row_counts_in_the_figures);
    RUN(runs_of_empty_lines_take_little_memory);
    RUN(empty_rows_do_not_choose_the_separator);
    RUN(a_skipped_line_is_not_held);
    RUN(unsound_weights_in_a_checkpoint_make_no_model);
    RUN(a_finished_net_has_its_damping_checked);
    return finish();
}
