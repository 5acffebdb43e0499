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

typedef struct nnti_list_reader {
    nnt_data *data;
    nnti_directory exact, loose; /* the second is opened at need */
    size_t most_commas;          /* in one name */
    nnt_error *err;
} nnti_list_reader;

static size_t nnti_find_exactly(nnti_list_reader *reader, const char *text, const char *end) {
    nnti_trim_spaces(&text, &end);
    return nnti_directory_find(&reader->exact, text, (size_t)(end - text), reader->err);
}

static size_t nnti_find_loosely(nnti_list_reader *reader, const char *text, const char *end) {
    const nnt_data *data = reader->data;
    if (!reader->loose.loose)
        nnti_directory_open(&reader->loose, data->columns, data->info.columns, NULL, 1, reader->err);
    return nnti_directory_find(&reader->loose, text, (size_t)(end - text), reader->err);
}

/* The column that one name or number stands for, or NNTI_NONE. */
static size_t nnti_find_column(nnti_list_reader *reader, const char *text, const char *end) {
    nnti_trim_spaces(&text, &end);
    size_t named = nnti_find_exactly(reader, text, end), number;
    if (nnti_parse_count(text, end, &number) < end)
        return named != NNTI_NONE ? named : nnti_find_loosely(reader, text, end);
    size_t numbered = number && number <= reader->data->info.columns ? number - 1 : NNTI_NONE;
    if (named != NNTI_NONE && numbered != NNTI_NONE && named != numbered)
        nnti_note(reader->data, reader->err, "'%zu' is taken as the name of column %zu, not as a column's number",
                  number, named + 1);
    return named != NNTI_NONE ? named : numbered;
}

/* The columns NAME_1, NAME_2 and so on, which a list in brackets under NAME becomes. */
static void nnti_find_numbered(nnti_list_reader *reader, const char *text, const char *end, size_t range[2]) {
    for (size_t k = 1, column = 0; column != NNTI_NONE; k++) {
        char name[256];
        nnti_format(name, sizeof name, "%.*s_%zu", (int)nnti_min((size_t)(end - text), 200), text, k);
        column = nnti_directory_find(&reader->exact, name, strlen(name), reader->err);
        if (k == 1) range[0] = column;
        else if (column == range[0] + k - 1) range[1] = column;
        else break;
    }
}

/* Finds the ends of one item of a list. Names may hold colons, so each colon is tried. */
static int nnti_find_range(nnti_list_reader *reader, const char *text, const char *end, size_t range[2]) {
    nnti_trim_spaces(&text, &end);
    range[0] = range[1] = nnti_find_exactly(reader, text, end);
    for (const char *colon = text; colon < end && (range[0] == NNTI_NONE || range[1] == NNTI_NONE); colon++) {
        if (*colon != ':') continue;
        range[0] = colon == text ? 0 : nnti_find_column(reader, text, colon);
        range[1] = colon + 1 == end ? reader->data->info.columns - 1 : nnti_find_column(reader, colon + 1, end);
    }
    if (!memchr(text, ':', (size_t)(end - text))) range[0] = range[1] = nnti_find_column(reader, text, end);
    if (range[0] == NNTI_NONE && range[1] == NNTI_NONE) nnti_find_numbered(reader, text, end, range);
    return range[0] != NNTI_NONE && range[1] != NNTI_NONE;
}

/* Names may hold commas too: an item runs to the end of the longest name that it starts, or else to a comma. */
static const char *nnti_item_end(nnti_list_reader *reader, const char *text) {
    const char *end = text + strcspn(text, ","), *further = end;
    while (*text == ' ') text++;
    for (size_t commas = 0; commas < reader->most_commas && *further; commas++) {
        further += 1 + strcspn(further + 1, ",");
        if (nnti_directory_find(&reader->exact, text, (size_t)(further - text), reader->err) != NNTI_NONE)
            end = further;
    }
    return end;
}

static size_t nnti_most_commas(const nnt_data *data) {
    size_t most = 0;
    for (size_t c = 0; c < data->info.columns; c++) {
        size_t commas = 0;
        for (const char *at = data->columns[c].view.name; *at; at++) commas += *at == ',';
        most = nnti_max(most, commas);
    }
    return most;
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

static nnti_column_list nnti_read_list(nnti_list_reader *reader, const char *text, const char *option) {
    const nnt_data *data = reader->data;
    nnt_error *err = reader->err;
    nnti_column_list list = {NNTI_NEW(size_t, data->info.columns, err), 0};
    char *listed = NNTI_NEW(char, data->info.columns, err);
    while (list.items && listed && !err->status) {
        const char *end = nnti_item_end(reader, text);
        size_t range[2];
        if (!nnti_find_range(reader, text, end, range)) nnti_fail_unknown_column(data, option, text, end, err);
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

NNTI_FN nnti_column_list nnti_parse_columns(nnt_data *data, const char *text, const char *option, nnt_error *err) {
    nnti_column_list list = {NULL, 0};
    if (!text || err->status) return list;
    nnti_list_reader reader;
    memset(&reader, 0, sizeof reader);
    reader.data = data;
    reader.most_commas = nnti_most_commas(data);
    reader.err = err;
    nnti_directory_open(&reader.exact, data->columns, data->info.columns, NULL, 0, err);
    if (strcmp(text, "none") != 0 || nnti_find_exactly(&reader, text, text + 4) != NNTI_NONE)
        list = nnti_read_list(&reader, text, option);
    nnti_directory_free(&reader.exact);
    nnti_directory_free(&reader.loose);
    return list;
}
