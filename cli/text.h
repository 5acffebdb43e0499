/* Writing text so that it stays text: on a terminal, in tables, in CSV and in JSON. */
#ifndef TEXT_H
#define TEXT_H

#include <stdarg.h>
#include <stdio.h>

#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTF(at) __attribute__((format(gnu_printf, at, (at) + 1)))
#elif defined(__GNUC__)
#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define PRINTF(at)
#endif

/* These end the program when memory runs out. The caller frees their results. */
void *resize(void *items, size_t count, size_t size);
char *new_text(const char *format, ...) PRINTF(1);
char *new_text_from(const char *format, va_list args);
char *new_visible_text(const char *text); /* with control characters and stray bytes spelled out */

/* Write errors stick to the stream, and are looked for once, when it is finished. */
void put(FILE *out, const char *format, ...) PRINTF(2); /* the program's own text, as it is */
void say(FILE *out, const char *format, ...) PRINTF(2); /* one line that may quote the user's */

/* Reads one UTF-8 character and moves past it. A stray byte gives its value, negated. */
long next_character(const char **text);
int is_control(long character);
size_t text_width(const char *text);

/* Breaks visible text at spaces. The cursor is at column `indent`, where later lines start too. */
void put_wrapped(FILE *out, size_t indent, const char *text);

const char *plural(size_t count);

/* Significant digits that resolve x to `digits` digits of the spread of its column. */
int digits_for(double x, double spread, int digits);

char *new_csv_field(const char *text, int for_terminal);

/* Cells arrive row by row, and are printed in columns: flush left where `align` has an 'l', else flush right.
 * Start with {.columns = n, .align = "l"}. */
typedef struct table {
    size_t columns;
    const char *align;
    char **cells;
    size_t count;
} table;

void table_cell(table *t, const char *format, ...) PRINTF(2);
void table_number(table *t, double x, int digits); /* a dash where it is not finite */
void table_percent(table *t, double share);
void table_print(table *t); /* and frees the cells */

/* A value in an object has a key; one in an array, and the outermost, has NULL. Start with {.out = stream}. */
typedef struct json {
    FILE *out;
    int depth;
    int has_values; /* the innermost open bracket does */
    int has_lines;  /* its last value took a line of its own */
} json;

void json_open(json *j, const char *key, char bracket);
void json_close(json *j, char bracket);
void json_text(json *j, const char *key, const char *text); /* null for NULL */
void json_number(json *j, const char *key, double x);       /* null where it is not finite */
void json_count(json *j, const char *key, size_t count);
void json_flag(json *j, const char *key, int flag);

/* Takes in the members of an object that the library wrote, less those whose keys start with `except`, which may be
 * NULL. */
void json_members(json *j, const char *object, const char *except);

#endif
