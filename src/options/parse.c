/* Fills the option structs from text, by the table. */
#include "base/choices.h"
#include "base/number.h"
#include "options/table.h"

static int nnti_option_is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* Whether the text from `at` to `end` is one of the words, which have | between them. */
static int nnti_option_among(const char *at, const char *end, const char *words) {
    for (int i = 0;; i++) {
        nnti_word word = nnti_choice(words, i);
        if (!word.text[0]) return 0;
        if (strlen(word.text) == (size_t)(end - at) && memcmp(word.text, at, (size_t)(end - at)) == 0) return 1;
    }
}

static int nnti_option_is(const char *value, const char *words) {
    return nnti_option_among(value, value + strlen(value), words);
}

/* The next item of a comma list, less the blanks around it. `*list` becomes NULL after the last. */
static const char *nnti_option_item(const char **list, const char **end) {
    const char *at = *list;
    *end = at + strcspn(at, ",");
    *list = **end ? *end + 1 : NULL;
    while (at < *end && nnti_option_is_blank(*at)) at++;
    while (at < *end && nnti_option_is_blank((*end)[-1])) --*end;
    return at;
}

static int nnti_option_next_number(const char **list, double *value) {
    const char *end, *at = nnti_option_item(list, &end);
    return nnti_parse_number(at, end, '.', value) == end && nnti_is_finite(*value);
}

/* 1, NNT_OFF, or 0 for neither. */
static int nnti_option_next_answer(const char **list) {
    const char *end, *at = nnti_option_item(list, &end);
    if (nnti_option_among(at, end, "yes|true|on|1")) return 1;
    return nnti_option_among(at, end, "no|false|off|none|0") ? NNT_OFF : 0;
}

/* Each of these readers returns whether the value is good, and changes nothing if it is not. */

static int nnti_option_read_number(nnt_options *options, const nnti_option *option, const char *text) {
    double value = 0;
    if (!nnti_option_is(text, "none|off") && (!nnti_option_next_number(&text, &value) || text)) return 0;
    if (value == 0 && option->flags & NNTI_ZERO_OFF) value = NNT_OFF;
    else if (!(value == 0 && option->flags & NNTI_ZERO_PLAIN) && !nnti_option_in_range(option, value)) return 0;
    nnti_option_put(options, option, value);
    return 1;
}

static int nnti_option_read_choice(nnt_options *options, const nnti_option *option, const char *text) {
    for (int i = 0; nnti_option_in_range(option, i); i++) {
        if (strcmp(nnti_choice(option->view.value, i).text, text) != 0) continue;
        nnti_option_put(options, option, i);
        return 1;
    }
    return 0;
}

static int nnti_option_read_yes_no(nnt_options *options, const nnti_option *option, const char *text) {
    int answer = nnti_option_next_answer(&text);
    if (!answer || text) return 0;
    nnti_option_put(options, option, answer);
    return 1;
}

static int nnti_option_read_seed(nnt_train_options *train, const char *text) {
    uint64_t seed = 0;
    for (; *text; text++) {
        uint64_t digit = (uint64_t)(*text - '0');
        if (digit > 9 || seed > (UINT64_MAX - digit) / 10) return 0;
        seed = seed * 10 + digit;
    }
    train->seed = seed;
    return 1;
}

static int nnti_option_read_layers(nnt_net_options *net, const nnti_option *option, const char *text) {
    int hidden[NNT_MAX_HIDDEN] = {NNT_OFF};
    if (nnti_option_is(text, "0|none|off")) text = NULL;
    for (size_t k = 0; text; k++) {
        double units;
        if (k == NNT_MAX_HIDDEN || !nnti_option_next_number(&text, &units)) return 0;
        if (!nnti_option_in_range(option, units)) return 0;
        hidden[k] = (int)units;
    }
    memcpy(net->hidden, hidden, sizeof hidden);
    return 1;
}

static int nnti_option_read_biases(nnt_net_options *net, const char *text) {
    int bias[NNT_MAX_HIDDEN + 1] = {0};
    size_t count = 0;
    while (text) {
        int answer = nnti_option_next_answer(&text);
        if (!answer || count == NNTI_COUNT(bias)) return 0;
        bias[count++] = answer == NNT_OFF ? NNT_OFF : 0;
    }
    for (size_t k = 0; k < NNTI_COUNT(bias); k++) net->bias[k] = bias[count == 1 ? 0 : k];
    return 1;
}

static int nnti_option_read_interval(nnt_net_options *net, const char *text) {
    double low, high;
    if (!nnti_option_next_number(&text, &low) || !text || !nnti_option_next_number(&text, &high)) return 0;
    if (text || low >= high) return 0;
    net->init_range[0] = low;
    net->init_range[1] = high;
    return 1;
}

static int nnti_option_read(nnt_options *options, const nnti_option *option, const char *text) {
    switch (option->type) {
    case NNTI_OPTION_CHOICE: return nnti_option_read_choice(options, option, text);
    case NNTI_OPTION_YES_NO: return nnti_option_read_yes_no(options, option, text);
    case NNTI_OPTION_SEED: return nnti_option_read_seed(&options->train, text);
    case NNTI_OPTION_LAYERS: return nnti_option_read_layers(&options->net, option, text);
    case NNTI_OPTION_BIASES: return nnti_option_read_biases(&options->net, text);
    case NNTI_OPTION_INTERVAL: return nnti_option_read_interval(&options->net, text);
    default: return nnti_option_read_number(options, option, text);
    }
}

static nnt_status nnti_option_keep_text(nnt_options *options, const nnti_option *option, const char *text,
                                        nnt_error *err) {
    const char **field = (const char **)(void *)((char *)options + option->offset);
    nnti_buffer whole = {NULL, 0, 0};
    if (option->type == NNTI_OPTION_LINES && *field) nnti_buffer_print(&whole, err, "%s\n", *field);
    if (nnti_buffer_add(&whole, text, strlen(text), err) == NNT_OK) {
        size_t index = nnti_names_add(&options->texts, whole.bytes, whole.size, err);
        if (index != NNTI_NONE) *field = options->texts.items[index];
    }
    nnti_free(whole.bytes);
    return err->status;
}

/* Levenshtein's distance, overlooking letter case. `name` is one of the table's, so it is short. */
static size_t nnti_option_distance(const char *typed, const char *name) {
    size_t row[32], length = nnti_min(strlen(name), NNTI_COUNT(row) - 1);
    for (size_t j = 0; j < NNTI_COUNT(row); j++) row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + ((*typed | ' ') != name[j - 1]);
            diagonal = row[j];
            row[j] = nnti_min(replaced, nnti_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static nnt_status nnti_option_unknown(const char *name, nnt_error *err) {
    const char *nearest = NULL;
    size_t least = strlen(name) < 5 ? 2 : 3;
    for (size_t i = 0; nnt_option_at(i); i++) {
        size_t distance = nnti_option_distance(name, nnt_option_at(i)->name);
        if (distance >= least) continue;
        least = distance;
        nearest = nnt_option_at(i)->name;
    }
    if (nearest)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "there is no option '%s'; did you mean '%s'?", name, nearest);
    return nnti_fail(err, NNT_ERROR_ARGUMENT,
                     "there is no option '%s'; nnt_option_at and `nntrain train --help` list them", name);
}

NNT_API nnt_status nnt_options_set(nnt_options *options, const char *name, const char *value, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(options, "options", err) || !nnti_given(name, "name", err)) return err->status;
    size_t index = 0;
    while (nnt_option_at(index) && strcmp(nnt_option_at(index)->name, name) != 0) index++;
    const nnti_option *option = nnti_option_row(index);
    if (!option) return nnti_option_unknown(name, err);
    if (!option->view.value && (!value || !*value)) value = "yes";
    if (!value || (!*value && option->type != NNTI_OPTION_LINES))
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "the option '%s' needs a value: %s", name, option->view.value);

    int literal = option->type == NNTI_OPTION_TEXT || option->type == NNTI_OPTION_LINES;
    if (option->flags & NNTI_AUTO_BAYESIAN && strcmp(value, "auto") == 0)
        nnti_option_put(options, option, NNT_DECAY_BAYESIAN);
    else if (!literal && strcmp(value, "auto") == 0) memset((char *)options + option->offset, 0, option->size);
    else if (literal || option->type == NNTI_OPTION_MARK) nnti_option_keep_text(options, option, value, err);
    else if (!nnti_option_read(options, option, value)) nnti_option_refuse(option, value, err);
    return err->status;
}

/* Ends the value that starts at `at` with a NUL, in place, and returns what follows it. A value that opens
 * with a quote runs to the next lone one; a doubled quote stands for itself. */
static char *nnti_options_cut_value(char *at, const char *name, nnt_error *err) {
    char *out = at, quote = *at;
    if (quote == '\'' || quote == '"') {
        for (at++; *at && (*at != quote || at[1] == quote); at += *at == quote ? 2 : 1) *out++ = *at;
        if (!*at) nnti_fail(err, NNT_ERROR_ARGUMENT, "the value of the option '%s' has no closing quote", name);
        else if (*++at && !nnti_option_is_blank(*at))
            nnti_fail(err, NNT_ERROR_ARGUMENT, "the value of the option '%s' goes on after its closing quote", name);
    } else {
        while (*at && !nnti_option_is_blank(*at)) out = ++at;
    }
    if (*at) at++;
    *out = 0;
    return at;
}

static void nnti_options_parse(nnt_options *options, char *at, nnt_error *err) {
    while (!err->status) {
        while (nnti_option_is_blank(*at)) at++;
        if (!*at) return;
        char *name = at;
        while (*at && *at != '=' && !nnti_option_is_blank(*at)) at++;
        int has_value = *at == '=';
        *at = 0;
        if (!has_value) {
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "'%s' is not of the form name=value; a value with spaces in it goes in quotes", name);
            return;
        }
        char *value = at + 1;
        at = nnti_options_cut_value(value, name, err);
        nnt_options_set(options, name, value, err);
    }
}

NNT_API nnt_options *nnt_options_create(const char *text, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_options *options = NNTI_NEW(nnt_options, 1, err);
    char *copy = nnti_copy_string(text, err);
    if (copy) nnti_options_parse(options, copy, err);
    nnti_free(copy);
    if (!err->status) return options;
    nnt_options_free(options);
    return NULL;
}

NNT_API nnt_load_options *nnt_options_for_load(nnt_options *options) { return options ? &options->load : NULL; }
NNT_API nnt_net_options *nnt_options_for_net(nnt_options *options) { return options ? &options->net : NULL; }
NNT_API nnt_train_options *nnt_options_for_train(nnt_options *options) { return options ? &options->train : NULL; }

NNT_API void nnt_options_free(nnt_options *options) {
    if (options) nnti_names_free(&options->texts);
    nnti_free(options);
}
