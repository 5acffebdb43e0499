/* Reads the header of an ARFF file, whose rows are delimited text like any other. */
#include "io/reading.h"

static nnti_slice nnti_take_arff_word(const char **c, const char *end) {
    while (*c < end && (**c == ' ' || **c == '\t')) ++*c;
    const int quoted = *c < end && (**c == '"' || **c == '\'');
    nnti_slice word = {*c + quoted, 0};
    for (*c += quoted; *c < end && **c && (quoted ? **c != word.text[-1] : !strchr(" \t\r\n{,", **c)); ++*c)
        word.length++;
    return word;
}

NNTI_FN size_t nnti_take_arff_names(nnti_source *source, nnti_buffer *names, nnt_error *err) {
    const char *c = nnti_source_next(source); /* the window ends in a NUL */
    while (*(c += strspn(c, " \t\r\n")) == '%') c += strcspn(c, "\r\n");
    if (!nnti_is_one_of(nnti_take_arff_word(&c, nnti_source_end(source)), "@relation")) return 0;
    nnti_fields fields = {NULL, 0, 0, 0, 0};
    nnti_record line;
    size_t count = 0;
    while (nnti_next_record(source, NNTI_ONE_COLUMN, &fields, &line, err)) {
        const char *at = line.raw.text, *end = at + line.raw.length;
        const nnti_slice keyword = nnti_take_arff_word(&at, end), name = nnti_take_arff_word(&at, end);
        if (nnti_is_one_of(keyword, "@data")) break;
        if (!nnti_is_one_of(keyword, "@attribute")) continue;
        nnti_buffer_print(names, err, "%.*s", (int)name.length, name.text);
        nnti_buffer_add(names, "", 1, err);
        count++;
    }
    if (nnti_source_fill(source, 1, err) && nnti_source_next(source)[strspn(nnti_source_next(source), " \r\n")] == '{')
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is sparse ARFF; save it with a value for every attribute", source->name);
    nnti_free(fields.items);
    return count;
}
