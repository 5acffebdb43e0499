/* Splits delimited text into records and fields, by RFC 4180 and what writers do beside it. */
#include "io/records.h"
#include "base/number.h"

/* Padding is spaces and tabs, and the NULs and Ctrl-Z that old exporters leave. */
static int nnti_is_padding(char c, char separator) {
    return (c == ' ' || c == '\t' || c == 0 || c == 0x1a) && (c != separator || separator == NNTI_WHITE_SPACE);
}

static const char *nnti_pass_padding(const char *c, const char *end, char separator) {
    while (c < end && nnti_is_padding(*c, separator)) c++;
    return c;
}

static const char *nnti_find_line_end(const char *c, const char *end) {
    while (c < end && !nnti_is_line_end(*c)) c++;
    return c;
}

static const char *nnti_find_field_end(const char *c, const char *end, char separator) {
    const char blank = (char)(separator == NNTI_WHITE_SPACE ? '\t' : '\n');
    while (c < end && *c != separator && (*c > '\r' || (*c != blank && !nnti_is_line_end(*c)))) c++;
    return c;
}

/* Where the next line starts, given the end of this one; NULL where the text so far cannot tell. */
static const char *nnti_pass_line_end(const char *c, const char *end, int final) {
    if (c == end || (*c == '\r' && c + 1 == end)) return final ? end : NULL;
    return c + 1 + (c[0] == '\r' && c[1] == '\n');
}

/* Only what no value starts with: "#1" and "#N/A" are left for the reader of the table to judge. */
NNTI_FN int nnti_starts_comment(const char *c, const char *end) {
    if (c == end) return 0;
    char next = (char)(c + 1 < end ? c[1] : '\n');
    if (*c == '/' || *c == '`') return next == *c;
    return (*c == '#' || *c == '%') && (next == ' ' || nnti_is_line_end(next) || next == '-' || next == '=' ||
                                        (next == *c && (end - c < 4 || c[2] != '#' || c[3] != '#')));
}

/* Reads a field from its opening quote. One such as "5" wide, whose quotes do not enclose it, is plain text. */
static const char *nnti_take_quoted(const char *open, const char *end, char separator, nnti_field *field,
                                    nnti_record *record) {
    const char *c = open + 1;
    size_t breaks = 0;
    for (; c < end && (*c != '"' || (c + 1 < end && c[1] == '"')); c += 1 + (*c == '"'))
        breaks += *c == '\r' || (*c == '\n' && c[-1] != '\r');
    record->lines += breaks;
    if (c == end) {
        record->broken = 1;
        return end;
    }
    const char *after = separator == NNTI_WHITE_SPACE ? c + 1 : nnti_pass_padding(c + 1, end, separator);
    const char *stop = nnti_find_field_end(after, end, separator);
    field->quoted = stop == after;
    field->text = open + field->quoted;
    field->length = (size_t)((field->quoted ? c : stop) - field->text);
    if (!field->quoted && breaks) record->broken = 1;
    return stop;
}

/* Adds the items of a field such as (1, 2), "[1 2]" or ((1 2) (3 4)), and returns its end; or NULL for any other. The
 * brackets of an interval (1, 2] differ. Where semicolons or spaces part the items, commas are decimal marks. */
static const char *nnti_take_list(const char *c, const char *end, char separator, nnti_fields *fields,
                                  nnti_record *record, nnt_error *err) {
    const int quoted = *c == '"';
    const char *open = c + quoted, *close = open + 1, *gaps = ",()[]{}; \t";
    if (open == end || (*open != '(' && *open != '[' && *open != '{')) return NULL;
    const char closer = (char)(*open + (*open == '(' ? 1 : 2));
    for (int depth = 1; close < end && !nnti_is_line_end(*close) && depth < 4; close++) {
        depth += (*close == *open) - (*close == closer);
        if (*close == ';' ||
            (nnti_is_digit(*close) && end - close > 2 && close[1] == ' ' && close[2] != ',' && close[2] != closer))
            gaps += *gaps == ',';
        if (!depth && (separator == NNTI_WHITE_SPACE || end - close < 3 || close[1] != ' ' || close[2] != *open)) break;
        close += !depth; /* to the next list of the same field */
    }
    if (end - close <= quoted || *close != closer || (quoted && close[1] != '"')) return NULL;
    const char *after = close + 1 + quoted, *stop = nnti_find_field_end(after, end, separator);
    const nnti_record before = *record;
    nnti_field field = {NULL, 0, 0, 0, 0};
    int numbers = nnti_pass_padding(after, stop, separator) == stop;
    for (c = open; numbers && c < close && record->count <= NNTI_MAX_COLUMNS; c++) {
        for (field.text = c; !strchr(gaps, *c);) c++;
        field.length = (size_t)(c - field.text);
        if (!field.length) continue;
        numbers = nnti_is_digit(field.text[field.length > 1 && strchr("+-.", *field.text)]) ||
                  (*field.text == '-' && field.text[1] == '.') || (field.length == 3 && strchr("nN", *field.text));
        field.item++;
        nnti_add_field(fields, record, field, err);
    }
    record->list.text = open;
    record->list.length = (size_t)(close + 1 - open);
    if (numbers && field.item > 1) return stop;
    fields->count = before.first + before.count;
    *record = before;
    return NULL;
}

static const char *nnti_take_field(const char *c, const char *end, char separator, nnti_fields *fields,
                                   nnti_record *record, nnt_error *err) {
    nnti_field field = {c, 0, 0, 0, 0};
    const char *stop = fields->lists && c < end ? nnti_take_list(c, end, separator, fields, record, err) : NULL;
    if (stop) return stop;
    if (c < end && *c == '"') {
        stop = nnti_take_quoted(c, end, separator, &field, record);
    } else {
        stop = nnti_find_field_end(c, end, separator);
        for (field.length = (size_t)(stop - c); field.length && nnti_is_padding(c[field.length - 1], separator);)
            field.length--;
    }
    nnti_add_field(fields, record, field, err);
    return stop;
}

NNTI_FN const char *nnti_split_record(const char *text, const char *end, int final, char separator, nnti_fields *fields,
                                      nnti_record *record, nnt_error *err) {
    memset(record, 0, sizeof *record);
    record->first = fields->count;
    record->lines = 1;
    const char *c = nnti_pass_padding(text, end, separator);
    record->comment = nnti_starts_comment(c, end) && *c != fields->no_comment;
    for (int more = !record->comment && c < end && !nnti_is_line_end(*c); more;) {
        c = nnti_take_field(c, end, separator, fields, record, err);
        if (err->status) return NULL;
        more = c < end && !nnti_is_line_end(*c) && record->count <= NNTI_MAX_COLUMNS;
        if (more) c = nnti_pass_padding(c + 1, end, separator);
        if (more && separator == NNTI_WHITE_SPACE)
            more = c < end && !nnti_is_line_end(*c) && !(*c == '#' && end - c > 1 && c[1] == ' ' && record->count > 1);
    }
    c = nnti_find_line_end(c, end);
    record->raw.text = text;
    record->raw.length = (size_t)(c - text);
    return nnti_pass_line_end(c, end, final);
}

NNTI_FN void nnti_spread_lists(const nnti_buffer *shape, nnti_fields *fields, nnti_record *record, nnt_error *err) {
    nnti_record wide = *record;
    wide.first = fields->count;
    wide.count = wide.filled = 0;
    for (size_t c = 0, item = 0; c < record->count && record->count > 1 && shape->size && !err->status;) {
        nnti_field field = fields->items[record->first + c];
        const int whole = wide.count < shape->size && shape->bytes[wide.count] && !field.item &&
                          !(field.length && nnti_is_digit(field.text[field.length > 1 && strchr("(+-.", *field.text)]));
        if (whole) field.item = ++item;
        nnti_add_field(fields, &wide, field, err);
        if (!whole || shape->bytes[wide.count] != 2) c++, item = 0;
    }
    if (wide.count > record->count && wide.count >= shape->size && wide.filled <= shape->size) *record = wide;
    else fields->count = wide.first;
}

NNTI_FN nnt_status nnti_check_record(const nnti_source *source, const nnti_record *record, nnt_error *err) {
    if (record->count > NNTI_MAX_COLUMNS)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s, line %zu has more than the limit of %d columns", source->name,
                  record->line, NNTI_MAX_COLUMNS);
    if (record->raw.length > NNTI_MAX_LINE)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s, line %zu is longer than the limit of %d MiB%s", source->name,
                  record->line, NNTI_MAX_LINE >> 20, record->broken ? ", since a quote opens and is not closed" : "");
    return err->status;
}

NNTI_FN int nnti_next_record(nnti_source *source, char separator, nnti_fields *fields, nnti_record *record,
                             nnt_error *err) {
    /* A record that outruns the window is split again in one twice as long, which keeps the work linear. */
    for (size_t wanted = 1;; wanted = nnti_longer_window(source)) {
        nnti_source_fill(source, wanted, err);
        if (err->status || !nnti_source_held(source)) return 0;
        fields->count = 0;
        const char *text = nnti_source_next(source);
        const char *next =
            nnti_split_record(text, nnti_source_end(source), source->ended, separator, fields, record, err);
        record->line = source->line + 1;
        if (nnti_check_record(source, record, err) || !next) continue;
        source->line += record->lines;
        source->at += (size_t)(next - text);
        if (record->broken)
            nnti_fail(err, NNT_ERROR_FORMAT,
                      "%s, line %zu: a quote opens and is not closed; close it, or remove it if it is stray",
                      source->name, record->line);
        return !err->status;
    }
}

NNTI_FN void nnti_skip_lines(nnti_source *source, size_t lines, nnt_error *err) {
    for (size_t wanted = 1; lines;) {
        nnti_source_fill(source, wanted, err);
        if (err->status || !nnti_source_held(source)) return;
        const char *text = nnti_source_next(source), *end = nnti_source_end(source);
        const char *next = nnti_pass_line_end(nnti_find_line_end(text, end), end, source->ended);
        wanted = next ? 1 : 2; /* of a line that goes on, the last byte is kept: it may be the CR of a CRLF */
        source->at += (size_t)((next ? next : end - 1) - text);
        if (!next) continue;
        source->line++;
        lines--;
    }
}

static int nnti_is_utf8(const unsigned char *c, const unsigned char *end) {
    unsigned long code;
    for (size_t length; c < end; c += length) {
        length = *c < 0x80 ? 1 : nnti_wide_character(c, end, &code);
        if (!length) return 0;
    }
    return 1;
}

static uint32_t nnti_from_windows_1252(unsigned char byte) {
    static const uint16_t from_0x80[32] = {0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021,
                                           0x2c6,  0x2030, 0x160,  0x2039, 0x152,  0x8d,   0x17d,  0x8f,
                                           0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022, 0x2013, 0x2014,
                                           0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};
    return byte >> 5 == 4 ? from_0x80[byte - 0x80] : byte;
}

NNTI_FN nnti_slice nnti_field_text(const nnti_field *field, nnti_buffer *scratch, nnt_error *err) {
    const unsigned char *text = (const unsigned char *)field->text, *end = text + field->length;
    nnti_slice slice = {field->text, field->length};
    const unsigned char *odd = text;
    while (odd < end && *odd && *odd < 0x80 && *odd != '"') odd++;
    if (odd == end) return slice;
    const int utf8 = nnti_is_utf8(odd, end);
    if (utf8 && !memchr(text, 0, field->length) && !memchr(text, '"', field->length)) return slice;
    scratch->size = 0;
    for (const unsigned char *c = text; c < end; c += 1 + (*c == '"' && field->quoted)) {
        char character[4] = {(char)*c};
        size_t length = utf8 ? 1 : nnti_put_utf8(character, nnti_from_windows_1252(*c));
        nnti_buffer_add(scratch, character, *c ? length : 0, err);
    }
    slice.text = err->status ? "" : scratch->bytes;
    slice.length = err->status ? 0 : scratch->size;
    return slice;
}
