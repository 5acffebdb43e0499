/* The nntrain command line: picks the command, and turns its outcome into an exit status.
 *
 * Build: make, or in this folder: cc -O2 -I../.. *.c -lm -o nntrain */
#include "cli.h"

#include <string.h>

static int is_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

static int wants_help(int count, char **words) {
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (is_help(words[i])) return 1;
    return 0;
}

static void run(cli_call *call, int count, char **words, nnt_error *err) {
    call->command = find_command(words[0]);
    if (strcmp(words[0], "--version") == 0) {
        put(stdout, "nntrain %s\n", NNT_VERSION);
    } else if (is_help(words[0]) || strcmp(words[0], "help") == 0) {
        print_help(stdout, count > 1 ? find_command(words[1]) : NULL);
    } else if (!call->command) {
        fail(err, NNT_ERROR_ARGUMENT, "there is no command '%s'; there are train, predict, eval, forecast and info",
             words[0]);
    } else if (wants_help(count, words)) {
        print_help(stdout, call->command);
    } else {
        parse_arguments(call, count - 1, words + 1, err);
        check_files(call, err);
        if (!err->status) call->command->run(call, err);
    }
}

int main(int argc, char **argv) {
    system_start(&argc, &argv);
    if (argc < 2) {
        print_help(stderr, NULL);
        return 2;
    }
    cli_call call = {0};
    nnt_error err = {0};
    run(&call, argc - 1, argv + 1, &err);
    finish_stream(stdout, "standard output", &err);
    if (err.status && *err.message) say(stderr, "nntrain: %s", err.message);
    free_call(&call);
    return err.status == NNT_OK ? 0 : err.status == NNT_ERROR_ARGUMENT ? 2 : 1;
}
