/* Tables for a person to read, with columns as wide as their contents. */
#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_CELL = 60 };

static void shorten(char *text) {
    if (text_width(text) <= WIDEST_CELL) return;
    const char *end = text;
    while (end - text < WIDEST_CELL - 6) next_character(&end);
    memcpy(text + (end - text), "...", 4);
}

void table_cell(table *t, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = new_text_from(format, args), *visible = new_visible_text(text);
    va_end(args);
    free(text);
    shorten(visible);
    int full = (t->count & (t->count - 1)) == 0; /* the room doubles at each power of two */
    if (full) t->cells = resize(t->cells, 2 * t->count + 1, sizeof *t->cells);
    t->cells[t->count++] = visible;
}

void table_number(table *t, double x, int digits) {
    if (!isfinite(x)) table_cell(t, "-");
    else if (fabs(x) >= pow(10, digits) - 0.5 && fabs(x) < 1e15) table_cell(t, "%.0f", x);
    else table_cell(t, "%.*g", digits, x);
}

void table_percent(table *t, double share) {
    if (!isfinite(share)) table_cell(t, "-");
    else table_cell(t, "%.1f%%", share < 1 ? fmin(100 * share, 99.9) : 100); /* only perfect is shown so */
}

void table_print(table *t) {
    size_t *widths = resize(NULL, t->columns, sizeof *widths), blanks = 0;
    memset(widths, 0, t->columns * sizeof *widths);
    for (size_t i = 0; i < t->count; i++) {
        size_t width = text_width(t->cells[i]);
        if (width > widths[i % t->columns]) widths[i % t->columns] = width;
    }
    for (size_t i = 0; i < t->count; i++) {
        size_t column = i % t->columns, padding = widths[column] - text_width(t->cells[i]);
        int left = column < strlen(t->align) && t->align[column] == 'l';

        /* Blanks wait for the next text, so that no line ends in them. */
        blanks = (column ? blanks + 2 : 0) + (left ? 0 : padding);
        if (*t->cells[i]) {
            put(stdout, "%*s%s", (int)blanks, "", t->cells[i]);
            blanks = 0;
        }
        if (left) blanks += padding;
        if (column + 1 == t->columns) put(stdout, "\n");
        free(t->cells[i]);
    }
    free(widths);
    free(t->cells);
}
