/* Fits a network to a table in a file, saves it, and says how well it does on the rows held out.
 *
 * Build: cc -O2 -I. examples/fit_table.c -lm -o fit_table
 * Run:   ./fit_table concrete.csv concrete.nnt "target=strength hidden=20" */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <stdio.h>

static void print_result(const nnt_data *data, const nnt_model *model) {
    const nnt_data_info *table = nnt_data_describe(data);
    const nnt_report *report = nnt_model_describe(model)->report;
    const nnt_score *score = report->validation ? report->validation : report->train;
    for (size_t i = 0; i < table->note_count; i++) printf("Note: %s\n", table->notes[i]);
    printf("Training stopped because %s.\nOn %zu %s rows:\n", report->stop_reason, score->rows,
           report->validation ? "validation" : "training");
    if (table->task == NNT_TASK_CLASSIFY) {
        printf("accuracy %.3f; naming the commonest class gives %.3f\n", score->accuracy, score->baseline_accuracy);
        return;
    }
    for (size_t k = 0; k < score->target_count; k++)
        printf("%s: RMSE %.4g; predicting the mean gives %.4g\n", nnt_model_target(model, k)->name,
               score->targets[k].rmse, score->targets[k].baseline_rmse);
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4) {
        (void)fputs("usage: fit_table DATA MODEL [\"name=value ...\"]\n", stderr);
        return 2;
    }

    /* After a failure the later calls do nothing, so one check serves them all. */
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(argv[3], &err);
    nnt_data *data = nnt_data_load(argv[1], nnt_options_for_load(options), &err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_model_save(model, argv[2], &err);
    if (err.status) (void)fprintf(stderr, "fit_table: %s\n", err.message);
    else print_result(data, model);

    nnt_model_free(model);
    nnt_data_free(data);
    nnt_options_free(options);
    return err.status != NNT_OK;
}
