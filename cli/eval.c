/* The eval command. */
#include "cli.h"

nnt_score *score_data(cli_call *call, const nnt_model *model, const nnt_data *data, nnt_error *err) {
    nnt_runner *runner = start_runner(call, model, err);
    nnt_score *score = nnt_evaluate(runner, data, err);
    take_warnings(call, runner);
    nnt_runner_free(runner);
    if (score && score->skipped)
        note(call, "%zu row%s went unscored, for want of a target or an input", score->skipped, plural(score->skipped));
    return score;
}

static void print_json(const cli_call *call, const nnt_model *model, const nnt_data *data, const nnt_score *score,
                       const findings *f) {
    json j = {.out = stdout};
    json_open(&j, NULL, '{');
    json_text(&j, "task", task_name(nnt_model_describe(model)->task));
    json_classes(&j, model);
    json_count(&j, "records", nnt_data_describe(data)->records);
    json_score(&j, model, score);
    json_count(&j, "seen", score->seen);
    json_findings(&j, model, f);
    json_messages(&j, call);
    json_close(&j, '}');
}

void run_eval(cli_call *call, nnt_error *err) {
    nnt_model *model = nnt_model_load(call->files[0], err);
    nnt_data *data = load_for_model(call, model, err);
    nnt_score *score = score_data(call, model, data, err);
    named_score scored = {"given", score};
    findings found = {0};
    if (score) warn_if_useless(call, model, scored);
    rank_inputs(call, model, data, &found, err);
    write_page(call, model, data, "given rows", &found, err);
    if (score && call->flags[FLAG_JSON]) {
        print_json(call, model, data, score, &found);
    } else if (score) {
        print_field("Model", "%s", file_name(call->files[0]));
        print_field("Data", "%s", file_name(call->files[1]));
        print_records(nnt_data_describe(data)->records);
        print_field("Read as", "%s", nnt_data_describe(data)->format);
        if (score->seen) print_field("Seen", "%zu or more of the rows are not new to the model", score->seen);
        print_scores(model, &scored, 1);
        print_findings(model, &found);
    }
    free_findings(&found);
    nnt_score_free(score);
    nnt_data_free(data);
    nnt_model_free(model);
}
