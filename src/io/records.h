/* Splits delimited text into records and fields. */
#ifndef NNTI_RECORDS_H
#define NNTI_RECORDS_H

#include "data/bounds.h"
#include "io/source.h"

/* Two separators stand for more than themselves: runs of spaces and tabs, and none at all. */
#define NNTI_WHITE_SPACE ' '
#define NNTI_ONE_COLUMN '\n'

/* A field as it lies in the file, less the spaces or quotes around it. */
typedef struct nnti_field {
    const char *text;
    size_t length;
    int quoted;
    int type;    /* for the caller to set */
    size_t item; /* its place from 1 in a list in brackets, or 0 */
} nnti_field;

typedef struct nnti_fields {
    nnti_field *items;
    size_t count, capacity;
    char no_comment; /* a line that starts with this is split, even if it looks like a comment; or 0 */
    int lists;       /* each number of a list in brackets is a field */
} nnti_fields;

/* A blank line and a comment have no fields. */
typedef struct nnti_record {
    nnti_slice raw;      /* without its line end */
    nnti_slice list;     /* its last list in brackets, or nothing */
    size_t first, count; /* its fields in the list */
    size_t filled;       /* the fields up to the last that is not empty */
    size_t line, lines;  /* its first line, from 1, and how many it takes */
    int comment;
    int broken;   /* a quote opens, and does not close as it should */
    int declares; /* its fields are the names that it lists after a keyword or a bracket */
} nnti_record;

NNTI_INLINE int nnti_is_line_end(char c) { return c == '\n' || c == '\r'; }

/* Whether the two bytes of a no-break space start at `at`. */
NNTI_INLINE int nnti_is_no_break(nnti_slice slice, size_t at) {
    return slice.text[at] == '\xc2' && at + 1 < slice.length && slice.text[at + 1] == '\xa0';
}

/* Such a first field may start a comment, or be a value like #ff0000. */
NNTI_INLINE int nnti_has_comment_mark(const nnti_field *field) {
    return field->length && !field->quoted && (*field->text == '#' || *field->text == '%');
}

NNTI_FN int nnti_starts_comment(const char *text, const char *end);

/* Adds a field to the list, as the record's last. */
NNTI_INLINE void nnti_add_field(nnti_fields *fields, nnti_record *record, nnti_field field, nnt_error *err) {
    if (fields->count == fields->capacity) {
        void *items = nnti_grow(fields->items, &fields->capacity, fields->count + 1, sizeof field, err);
        if (!items) return;
        fields->items = (nnti_field *)items;
    }
    fields->items[fields->count++] = field;
    record->count++;
    if (field.length) record->filled = record->count;
}

/* Adds the fields of the record at `text` to the list, sets all of `record` but `line`, and returns where the next
 * starts. Unless the text is `final`, a record that may go on past `end` gives NULL, as does a failure. Splitting
 * stops at one field more than NNTI_MAX_COLUMNS. */
NNTI_FN const char *nnti_split_record(const char *text, const char *end, int final, char separator, nnti_fields *fields,
                                      nnti_record *record, nnt_error *err);

/* Where the rows have lists, `shape` has a byte for each column: 1 for a list's first item, 2 for its others, else 0. A
 * name or a missing value that stands for a whole list is repeated for each item, if the record then has that shape. */
NNTI_FN void nnti_spread_lists(const nnti_buffer *shape, nnti_fields *fields, nnti_record *record, nnt_error *err);

/* The window to try for a record that outruns this one. It stops on the way at the size that shows a line too long. */
NNTI_INLINE size_t nnti_longer_window(const nnti_source *source) {
    const size_t held = nnti_source_held(source);
    return held < NNTI_MAX_LINE + 2 ? nnti_min(2 * held, NNTI_MAX_LINE + 2) : 2 * held;
}

/* Fails where a record, or as much of it as has been split, is past the limits on a line. */
NNTI_FN nnt_status nnti_check_record(const nnti_source *source, const nnti_record *record, nnt_error *err);

/* Takes the next record from a source, in place of the list's fields. Returns 0 at the end and on failure. */
NNTI_FN int nnti_next_record(nnti_source *source, char separator, nnti_fields *fields, nnti_record *record,
                             nnt_error *err);
NNTI_FN void nnti_skip_lines(nnti_source *source, size_t lines, nnt_error *err);

/* A field's text in UTF-8, with doubled quotes made single and NULs dropped. What is not UTF-8 is taken for
 * Windows-1252. The result lies in the file or in `scratch`. */
NNTI_FN nnti_slice nnti_field_text(const nnti_field *field, nnti_buffer *scratch, nnt_error *err);

#endif
