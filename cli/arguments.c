/* Sorts the words of a call into files, the program's flags and the library's options. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const nnt_option *find_option(const char *name) {
    size_t i = 0;
    while (nnt_option_at(i) && strcmp(nnt_option_at(i)->name, name) != 0) i++;
    return nnt_option_at(i);
}

/* `word` has its dashes. Returns FLAG_COUNT where there is no such flag. */
static size_t find_flag(const char *word) {
    for (size_t i = 0; i < FLAG_COUNT; i++)
        if (word[1] == '-' ? strcmp(word + 2, flag_at(i)->name) == 0 : word[1] == flag_at(i)->letter && !word[2])
            return i;
    return FLAG_COUNT;
}

/* Whether a few slips of the hand turn `name` into `typed`. Letter case is no slip. */
static int is_near(const char *typed, const char *name, int slips) {
    while (*typed && (*typed | ' ') == *name) typed++, name++;
    if (!*typed && !*name) return 1;
    if (!slips--) return 0;
    return (*typed && is_near(typed + 1, name, slips)) || (*name && is_near(typed, name + 1, slips)) ||
           (*typed && *name && is_near(typed + 1, name + 1, slips));
}

static const char *nearest_name(const char *typed, const cli_command *command) {
    for (int slips = 0; slips <= (strlen(typed) < 4 ? 1 : 2); slips++) {
        for (size_t i = 0; flag_at(i); i++)
            if (flag_at(i)->commands & command->id && is_near(typed, flag_at(i)->name, slips)) return flag_at(i)->name;
        for (size_t i = 0; nnt_option_at(i); i++)
            if (option_applies(nnt_option_at(i), command) && is_near(typed, nnt_option_at(i)->name, slips))
                return nnt_option_at(i)->name;
    }
    return NULL;
}

static void refuse_unknown(const char *word, const cli_command *command, nnt_error *err) {
    const char *nearest = nearest_name(word + strspn(word, "-"), command);
    if (nearest) fail(err, NNT_ERROR_ARGUMENT, "there is no option %s; did you mean --%s?", word, nearest);
    else fail(err, NNT_ERROR_ARGUMENT, "there is no option %s; `nntrain %s --help` lists them", word, command->name);
}

/* Anything else after --validation is a file. */
static int is_fraction(const char *value) {
    char *end;
    (void)strtod(value, &end);
    return !*end || strcmp(end, "%") == 0 || strcmp(value, "auto") == 0 || strcmp(value, "none") == 0 ||
           strcmp(value, "off") == 0;
}

static void set_flag(cli_call *call, size_t flag, const char *value, nnt_error *err) {
    const char *name = flag_at(flag)->name;
    if (call->flags[flag] && flag_at(flag)->value) fail(err, NNT_ERROR_ARGUMENT, "--%s is given twice", name);
    else if (flag == FLAG_VALIDATION && is_fraction(value)) nnt_options_set(call->options, name, value, err);
    else call->flags[flag] = value;
}

/* A later value replaces an earlier one, which for a list of columns would drop some in silence. */
static void set_option(cli_call *call, const char *name, const char *value, nnt_error *err) {
    const nnt_load_options *load = nnt_options_for_load(call->options);
    if ((strcmp(name, "target") == 0 && load->targets) || (strcmp(name, "inputs") == 0 && load->inputs) ||
        (strcmp(name, "ignore") == 0 && load->ignore))
        fail(err, NNT_ERROR_ARGUMENT, "--%s is given twice; give it one list, with commas between", name);
    nnt_options_set(call->options, name, value, err);
}

/* Takes --name=value, --name, or --name with `next` as its value, in which case it returns 1. */
static int parse_option(cli_call *call, const char *word, const char *next, nnt_error *err) {
    const char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
    char *spelled = new_text("%.*s", (int)strcspn(word, "="), word);
    size_t index = find_flag(spelled);
    const cli_flag *flag = flag_at(index);
    const nnt_option *option = !flag && spelled[1] == '-' ? find_option(spelled + 2) : NULL;
    const char *hint = flag ? flag->value : option ? option->value : NULL;
    int takes_next = hint && !value && next && strncmp(next, "--", 2) != 0;
    if (takes_next) value = next;

    if (!flag && !option) refuse_unknown(spelled, call->command, err);
    else if (flag ? !(flag->commands & call->command->id) : !option_applies(option, call->command))
        fail(err, NNT_ERROR_ARGUMENT, "%s does not apply to %s", spelled, call->command->name);
    else if (hint && (!value || (flag && !*value)))
        fail(err, NNT_ERROR_ARGUMENT, "%s needs a value: %s", spelled, hint);
    else if (flag && !hint && value) fail(err, NNT_ERROR_ARGUMENT, "%s takes no value", spelled);
    else if (flag) set_flag(call, index, value ? value : "", err);
    else set_option(call, option->name, value, err);
    free(spelled);
    return takes_next;
}

/* Leaves `row` as it is where there are no digits. */
static int parse_row(const char **text, size_t *row) {
    if (**text < '0' || **text > '9') return 1;
    char *end;
    errno = 0;
    unsigned long long value = strtoull(*text, &end, 10);
    *text = end;
    *row = (size_t)value;
    return !errno && value && *row == value;
}

static row_range parse_range(const cli_call *call, size_t flag, nnt_error *err) {
    const char *text = call->flags[flag];
    row_range range = {0, 0};
    if (!text) return range;
    range.first = 1;
    int ok = parse_row(&text, &range.first) && *text++ == ':' && parse_row(&text, &range.last) && !*text;
    if (!ok || (range.last && range.last < range.first))
        fail(err, NNT_ERROR_ARGUMENT,
             "--%s takes a first and a last row, counted from 1, such as 1:100 or 101:, not '%s'", flag_at(flag)->name,
             call->flags[flag]);
    return range;
}

static size_t parse_count(const cli_call *call, size_t flag, size_t least, nnt_error *err) {
    const char *text = call->flags[flag];
    size_t count = 0;
    if (text && (!parse_row(&text, &count) || *text || count < least))
        fail(err, NNT_ERROR_ARGUMENT, "--%s takes a whole number from %zu, not '%s'", flag_at(flag)->name, least,
             call->flags[flag]);
    return count;
}

static void parse_reals(cli_call *call, nnt_error *err) {
    const char *level = call->flags[FLAG_INTERVAL], *seconds = call->flags[FLAG_CHECKPOINT_EVERY];
    char *end = NULL;
    if (level) call->level = strtod(level, &end);
    if (level && *end == '%') call->level /= 100;
    if (level && (end[*end == '%'] || !(call->level > 0 && call->level < 1)))
        fail(err, NNT_ERROR_ARGUMENT, "--interval takes a level between 0 and 1, such as 0.9, not '%s'", level);
    call->checkpoint_seconds = seconds ? strtod(seconds, &end) : 60;
    if (seconds && (*end || !(call->checkpoint_seconds >= 0)))
        fail(err, NNT_ERROR_ARGUMENT, "--checkpoint-every takes a number of seconds, not '%s'", seconds);
}

static void check_needs(const cli_call *call, size_t flag, size_t needed, nnt_error *err) {
    if (call->flags[flag] && !call->flags[needed])
        fail(err, NNT_ERROR_ARGUMENT, "--%s needs --%s %s", flag_at(flag)->name, flag_at(needed)->name,
             flag_at(needed)->value);
}

static void check_labels(const cli_call *call, size_t file, size_t labels, nnt_error *err) {
    const char *file_flag = flag_at(file)->name, *labels_flag = flag_at(labels)->name;
    check_needs(call, labels, file, err);
    if (call->flags[file] && !call->flags[labels] && nnt_options_for_load(call->options)->labels)
        fail(err, NNT_ERROR_ARGUMENT, "with --labels, --%s FILE needs --%s", file_flag, labels_flag);
}

static void check_call(const cli_call *call, nnt_error *err) {
    const cli_command *command = call->command;

    if (call->file_count < command->least_files || call->file_count > command->most_files)
        fail(err, NNT_ERROR_ARGUMENT, "too %s files; the call is: nntrain %s%s%s [options]",
             call->file_count < command->least_files ? "few" : "many", command->name, *command->operands ? " " : "",
             command->operands);
    if (command->id == TRAIN && call->file_count > 1 && nnt_options_for_load(call->options)->labels)
        fail(err, NNT_ERROR_ARGUMENT, "--labels goes with one DATA file, not with %zu", call->file_count);
    if (command->id == FORECAST && !call->steps && !call->flags[FLAG_FUTURE])
        fail(err, NNT_ERROR_ARGUMENT, "say how far to forecast, with --steps N or --future FILE");
    check_needs(call, FLAG_CHECKPOINT_EVERY, FLAG_CHECKPOINT, err);
    if (!call->flags[FLAG_DEVIATION]) check_needs(call, FLAG_CALIBRATE, FLAG_INTERVAL, err);
    check_labels(call, FLAG_TEST, FLAG_TEST_LABELS, err);
    check_labels(call, FLAG_VALIDATION, FLAG_VALIDATION_LABELS, err);
}

void parse_arguments(cli_call *call, int count, char **words, nnt_error *err) {
    call->options = nnt_options_create(NULL, err);
    call->files = resize(NULL, (size_t)count, sizeof *call->files);
    call->words = words;
    call->word_count = (size_t)count;
    int only_files = 0;
    for (int i = 0; i < count && !err->status; i++) {
        if (only_files || words[i][0] != '-' || !words[i][1]) call->files[call->file_count++] = words[i];
        else if (strcmp(words[i], "--") == 0) only_files = 1;
        else i += parse_option(call, words[i], i + 1 < count ? words[i + 1] : NULL, err);
    }
    call->rows = parse_range(call, FLAG_ROWS, err);
    call->test_rows = parse_range(call, FLAG_TEST_ROWS, err);
    call->steps = parse_count(call, FLAG_STEPS, 1, err);
    call->folds = parse_count(call, FLAG_FOLDS, 2, err);
    parse_reals(call, err);
    if (!err->status) check_call(call, err);
}

void free_call(cli_call *call) {
    close_device(call);
    free_messages(call);
    nnt_options_free(call->options);
    free(call->files);
}
