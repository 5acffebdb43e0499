/* The nntrain command line: picks the command, and turns its outcome into an exit status.
 *
 * Build: make, or in this folder: cc -O2 -I.. *.c -lm -o nntrain */
#include "cli.h"

#include <string.h>

static int is_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

static int wants_help(int count, char **words) {
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (is_help(words[i])) return 1;
    return 0;
}

/* Answers the calls that need no work. Returns whether there is a command to run. */
static int prepare(cli_call *call, int count, char **words, nnt_error *err) {
    const int speaks = own_rank() == 0;
    call->command = count ? find_command(words[0]) : NULL;
    if (!count) {
        if (speaks) print_help(stderr, NULL);
        fail(err, NNT_ERROR_ARGUMENT, "%s", "");
    } else if (strcmp(words[0], "--version") == 0) {
        if (speaks) put(stdout, "nntrain %s\n", NNT_VERSION);
    } else if (is_help(words[0]) || strcmp(words[0], "help") == 0) {
        if (speaks) print_help(stdout, count > 1 ? find_command(words[1]) : NULL);
    } else if (!call->command) {
        fail(err, NNT_ERROR_ARGUMENT,
             "there is no command '%s'; there are train, predict, eval, forecast, info, export and devices", words[0]);
    } else if (wants_help(count, words)) {
        if (speaks) print_help(stdout, call->command);
    } else {
        parse_arguments(call, count - 1, words + 1, err);
        check_files(call, err);
        open_device(call, err);
        return 1;
    }
    return 0;
}

/* All ranks train. Any other command is rank 0's alone. */
static void run(cli_call *call, int count, char **words, nnt_error *err) {
    const int ready = prepare(call, count, words, err), trains = ready && call->command->id == TRAIN;
    if (sum_over_ranks((size_t)trains) && !trains)
        fail(err, NNT_ERROR_ARGUMENT, "other ranks are to train, and this one is not");
    ranks_agree(err);
    if (ready && !err->status && (trains || own_rank() == 0)) call->command->run(call, err);
}

int main(int argc, char **argv) {
    cli_call call = {0};
    nnt_error err = {0};
    system_start(&argc, &argv);
    ranks_start(&argc, &argv, &err);
    if (!err.status) run(&call, argc > 1 ? argc - 1 : 0, argv + 1, &err);
    finish_stream(stdout, "standard output", &err);
    if (err.status && *err.message && own_rank() == 0) say(stderr, "nntrain: %s", err.message);
    free_call(&call);
    ranks_agree(&err);
    ranks_end();
    return err.status == NNT_OK ? 0 : err.status == NNT_ERROR_ARGUMENT ? 2 : 1;
}
