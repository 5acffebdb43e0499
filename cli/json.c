/* Writes JSON: a line for each member of an object, and arrays of plain values on one line. */
#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void begin_value(json *j, const char *key, int is_bracket) {
    if (j->has_values) put(j->out, ",");
    j->has_lines = j->depth && (key || is_bracket);
    if (j->has_lines) put(j->out, "\n%*s", 2 * j->depth, "");
    else if (j->has_values) put(j->out, " ");
    if (key) put(j->out, "\"%s\": ", key);
    j->has_values = 1;
}

void json_open(json *j, const char *key, char bracket) {
    begin_value(j, key, 1);
    put(j->out, "%c", bracket);
    j->depth++;
    j->has_values = j->has_lines = 0;
}

void json_close(json *j, char bracket) {
    j->depth--;
    if (j->has_lines) put(j->out, "\n%*s", 2 * j->depth, "");
    put(j->out, "%c%s", bracket, j->depth ? "" : "\n");
    j->has_values = j->has_lines = 1;
}

void json_text(json *j, const char *key, const char *text) {
    begin_value(j, key, 0);
    if (!text) {
        put(j->out, "null");
        return;
    }
    put(j->out, "\"");
    while (*text) {
        const char *start = text;
        long c = next_character(&text);
        if (is_control(c)) put(j->out, "\\u%04lx", c < 0 ? 0xfffd : c);
        else put(j->out, "%s%.*s", c == '"' || c == '\\' ? "\\" : "", (int)(text - start), start);
    }
    put(j->out, "\"");
}

void json_number(json *j, const char *key, double x) {
    char text[32] = "null";
    for (int digits = 15; isfinite(x) && digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, x);
        if (strtod(text, NULL) == x) break;
    }
    begin_value(j, key, 0);
    put(j->out, "%s", text);
}

void json_count(json *j, const char *key, size_t count) {
    begin_value(j, key, 0);
    put(j->out, "%zu", count);
}

void json_flag(json *j, const char *key, int flag) {
    begin_value(j, key, 0);
    put(j->out, "%s", flag ? "true" : "false");
}

void json_members(json *j, const char *object, const char *except) {
    for (const char *line = strchr(object, '\n'); line && line[1] == ' '; line = strchr(line + 1, '\n')) {
        const int length = (int)strcspn(line + 1, "\n");
        const int own = line[3] == '"', ends = !strncmp(line + 1 + length, "\n  \"", 4);
        if (own && except && !strncmp(line + 4, except, strlen(except))) continue;
        put(j->out, "%s\n%*s%.*s", own && j->has_values ? "," : "", 2 * j->depth - 2, "", length - ends, line + 1);
        j->has_values = j->has_lines = 1;
    }
}
