/* Reads lists of columns: names, numbers from 1 and ranges A:B, with commas between. */
#include "base/number.h"
#include "data/roles.h"

NNTI_FN nnti_label nnti_some_names(const nnt_data *data) {
    nnti_label label = {{0}};
    size_t used = 0, room = sizeof label.text - sizeof ", ...";
    for (size_t c = 0; c < data->info.columns; c++) {
        const char *name = data->columns[c].view.name;
        int fits = used + strlen(name) + 2 <= room;
        used += nnti_format(label.text + used, sizeof label.text - used, "%s%s", c ? ", " : "", fits ? name : "...");
        if (!fits) break;
    }
    return label;
}

static void nnti_trim_spaces(const char **text, const char **end) {
    while (*text < *end && **text == ' ') ++*text;
    while (*text < *end && (*end)[-1] == ' ') --*end;
}

static size_t nnti_find_exactly(const nnt_data *data, const char *text, const char *end) {
    nnti_trim_spaces(&text, &end);
    size_t length = (size_t)(end - text);
    for (size_t c = 0; c < data->info.columns; c++) {
        const char *name = data->columns[c].view.name;
        if (strncmp(name, text, length) == 0 && !name[length]) return c;
    }
    return NNTI_NONE;
}

/* The column that one name or number stands for, or NNTI_NONE. */
static size_t nnti_find_column(nnt_data *data, const char *text, const char *end, nnt_error *err) {
    nnti_trim_spaces(&text, &end);
    size_t named = nnti_find_exactly(data, text, end), number = 0;
    const char *c = text;
    for (; c < end && nnti_is_digit(*c); c++) number = nnti_add(nnti_mul(number, 10), (size_t)(*c - '0'));
    if (c < end) return named != NNTI_NONE ? named : nnti_find_loosely(data, text, (size_t)(end - text));
    size_t numbered = number && number <= data->info.columns ? number - 1 : NNTI_NONE;
    if (named != NNTI_NONE && numbered != NNTI_NONE && named != numbered)
        nnti_note(data, err, "'%zu' is taken as the name of column %zu, not as a column's number", number, named + 1);
    return named != NNTI_NONE ? named : numbered;
}

/* Finds the ends of one item of a list. Names may hold colons, so each colon is tried. */
static int nnti_find_range(nnt_data *data, const char *text, const char *end, size_t range[2], nnt_error *err) {
    nnti_trim_spaces(&text, &end);
    range[0] = range[1] = nnti_find_exactly(data, text, end);
    for (const char *colon = text; colon < end && (range[0] == NNTI_NONE || range[1] == NNTI_NONE); colon++) {
        if (*colon != ':') continue;
        range[0] = colon == text ? 0 : nnti_find_column(data, text, colon, err);
        range[1] = colon + 1 == end ? data->info.columns - 1 : nnti_find_column(data, colon + 1, end, err);
    }
    if (!memchr(text, ':', (size_t)(end - text))) range[0] = range[1] = nnti_find_column(data, text, end, err);
    return range[0] != NNTI_NONE && range[1] != NNTI_NONE;
}

/* Names may hold commas too: an item runs to the end of the longest name that it starts, or else to a comma. */
static const char *nnti_item_end(const nnt_data *data, const char *text) {
    const char *end = text + strcspn(text, ",");
    while (*text == ' ') text++;
    for (size_t c = 0; c < data->info.columns; c++) {
        const char *name = data->columns[c].view.name;
        size_t length = strlen(name);
        if (strncmp(name, text, length) == 0 && text + length > end && (!text[length] || text[length] == ','))
            end = text + length;
    }
    return end;
}

static void nnti_fail_unknown_column(const nnt_data *data, const char *option, const char *text, const char *end,
                                     nnt_error *err) {
    int length = (int)nnti_min((size_t)(end - text), 100);
    if (data->named)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s: there is no column '%.*s'; the %zu columns are %s", option, length,
                  text, data->info.columns, nnti_some_names(data).text);
    else
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--%s: there is no column '%.*s'; with no header, give numbers from 1 to %zu", option, length, text,
                  data->info.columns);
}

NNTI_FN nnti_column_list nnti_parse_columns(nnt_data *data, const char *text, const char *option, nnt_error *err) {
    nnti_column_list list = {NULL, 0};
    if (!text) return list;
    if (strcmp(text, "none") == 0 && nnti_find_exactly(data, text, text + 4) == NNTI_NONE) return list;
    list.items = NNTI_NEW(size_t, data->info.columns, err);
    char *listed = NNTI_NEW(char, data->info.columns, err);
    while (list.items && listed && !err->status) {
        const char *end = nnti_item_end(data, text);
        size_t range[2];
        if (!nnti_find_range(data, text, end, range, err)) nnti_fail_unknown_column(data, option, text, end, err);
        else if (range[0] > range[1])
            nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s: the range from column %zu to column %zu runs backwards", option,
                      range[0] + 1, range[1] + 1);
        for (size_t c = range[0]; c <= range[1] && !err->status; c++) {
            if (listed[c])
                nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s names %s twice", option, nnti_column_label(data, c).text);
            else list.items[list.count++] = c;
            listed[c] = 1;
        }
        if (!*end) break;
        text = end + 1;
    }
    nnti_free(listed);
    if (err->status) list.count = 0;
    return list;
}
