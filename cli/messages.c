/* Errors, notes and warnings. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

/* Too long a message loses its middle, since the cause comes last, after a path. */
void fail(nnt_error *err, nnt_status status, const char *format, ...) {
    if (err->status) return;
    va_list args;
    va_start(args, format);
    char *text = new_text_from(format, args);
    va_end(args);
    size_t length = strlen(text), half = sizeof err->message / 2 - 2;
    if (length < sizeof err->message) memcpy(err->message, text, length + 1);
    else (void)snprintf(err->message, sizeof err->message, "%.*s...%s", (int)half, text, text + length - half);
    err->status = status;
    free(text);
}

static void tell(const cli_call *call, text_list *list, const char *label, char *text) {
    if (!call->flags[FLAG_QUIET] && own_rank() == 0) say(stderr, "%s: %s", label, text);
    list->items = resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

void note(cli_call *call, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tell(call, &call->notes, "note", new_text_from(format, args));
    va_end(args);
}

void warn_user(cli_call *call, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tell(call, &call->warnings, "warning", new_text_from(format, args));
    va_end(args);
}

void take_warnings(cli_call *call, nnt_runner *runner) {
    const char *warning;
    for (size_t i = 0; runner && (warning = nnt_runner_warning(runner, i)); i++) warn_user(call, "%s", warning);
}

static void json_list(json *j, const char *key, const text_list *list) {
    json_open(j, key, '[');
    for (size_t i = 0; i < list->count; i++) json_text(j, NULL, list->items[i]);
    json_close(j, ']');
}

void json_messages(json *j, const cli_call *call) {
    json_list(j, "notes", &call->notes);
    json_list(j, "warnings", &call->warnings);
}

static void free_list(text_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->items[i]);
    free(list->items);
}

void free_messages(cli_call *call) {
    free_list(&call->notes);
    free_list(&call->warnings);
}
