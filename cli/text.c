/* Formatted text, made safe for a terminal or a spreadsheet. */
#include "text.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 100 };

void *resize(void *items, size_t count, size_t size) {
    void *resized = !size || count < SIZE_MAX / size ? realloc(items, count * size + 1) : NULL;
    if (resized) return resized;
    const char *prefix = "kMGTPE";
    double amount = (double)count * (double)size / 1000;
    for (; amount >= 999.5 && prefix[1]; prefix++) amount /= 1000;
    put(stderr, "nntrain: out of memory: %.3g %cB are needed\n", amount, *prefix);
    exit(1);
}

char *new_text_from(const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = resize(NULL, size, 1);
    text[0] = 0;
    (void)vsnprintf(text, size, format, args);
    return text;
}

char *new_text(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = new_text_from(format, args);
    va_end(args);
    return text;
}

void put(FILE *out, const char *format, ...) {
    va_list args;
    va_start(args, format);
    (void)vfprintf(out, format, args);
    va_end(args);
}

long next_character(const char **text) {
    static const long least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    long lead = bytes[0];
    if (lead < 0x80) return lead;
    if (lead < 0xc0 || lead > 0xf4) return -lead;
    int more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    long c = lead & (0x3f >> more);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return -lead;
        c = c << 6 | (bytes[i] & 0x3f);
    }
    if (c < least[more] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff)) return -lead;
    *text += more;
    return c;
}

static int within(long c, long first, long last) { return c >= first && c <= last; }

/* Beside C0 and C1: the line separators, and the marks that turn the direction of what follows. */
int is_control(long c) {
    return c < ' ' || within(c, 0x7f, 0x9f) || within(c, 0x2028, 0x202e) || within(c, 0x2066, 0x2069);
}

char *new_visible_text(const char *text) {
    size_t size = 4 * strlen(text) + 1, length = 0;
    char *visible = resize(NULL, size, 1);
    while (*text) {
        const char *start = text;
        long c = next_character(&text);
        char *end = visible + length;
        if (!is_control(c)) length += (size_t)snprintf(end, size - length, "%.*s", (int)(text - start), start);
        else if (c > 0xff) length += (size_t)snprintf(end, size - length, "\\u%04x", (unsigned)c);
        else length += (size_t)snprintf(end, size - length, "\\x%02x", (unsigned)labs(c));
    }
    visible[length] = 0;
    return visible;
}

void say(FILE *out, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = new_text_from(format, args), *visible = new_visible_text(text);
    va_end(args);
    put(out, "%s\n", visible);
    free(visible);
    free(text);
}

/* Close enough to line up a table: combining accents take no room, and East Asian scripts and emoji twice as much. */
size_t text_width(const char *text) {
    size_t width = 0;
    while (*text) {
        long c = next_character(&text);
        int wide = within(c, 0x2e80, 0xd7a3) || within(c, 0xff01, 0xff60) || within(c, 0x1f300, 0x3ffff);
        width += wide ? 2 : !within(c, 0x300, 0x36f);
    }
    return width;
}

void put_wrapped(FILE *out, size_t indent, const char *text) {
    for (size_t column = indent; *text; text += strspn(text, " ")) {
        size_t length = strcspn(text, " ");
        if (column > indent && column + 1 + length > LINE_WIDTH) {
            put(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        put(out, "%s%.*s", column > indent ? " " : "", (int)length, text);
        column += (column > indent) + length;
        text += length;
    }
    put(out, "\n");
}

const char *plural(size_t count) { return count == 1 ? "" : "s"; }

int digits_for(double x, double spread, int digits) {
    if (!(spread > 0)) return 15;
    return fabs(x) > spread ? (int)fmin(17, digits + ceil(log10(fabs(x) / spread))) : digits;
}

static int is_plain_number(const char *text) {
    char *end;
    (void)strtod(text, &end);
    return !*end && !text[strspn(text, "+-.0123456789eE")];
}

/* A spreadsheet runs a cell that starts like a formula, quoted or not; an apostrophe makes it text. Semicolons and
 * tabs are quoted because some spreadsheets split there. */
char *new_csv_field(const char *text, int for_terminal) {
    char *visible = for_terminal ? new_visible_text(text) : NULL;
    if (visible) text = visible;
    size_t length = strlen(text);
    int quoted = !length || text[strcspn(text, ",;\"\t\r\n")] || text[0] == ' ' || text[length - 1] == ' ';
    char *field = resize(NULL, length + 2, 2), *end = field;
    if (quoted) *end++ = '"';
    if (length && strchr("=+-@\t\r", text[0]) && !is_plain_number(text)) *end++ = '\'';
    for (; *text; text++) {
        if (*text == '"') *end++ = '"';
        *end++ = *text;
    }
    if (quoted) *end++ = '"';
    *end = 0;
    free(visible);
    return field;
}
