/* Finds columns by name, forgiving the ways in which a header gets retyped. */
#include "data/roles.h"

/* The next character that counts in a loose comparison, in lower case; 0 at the end. */
static char nnti_next_significant(const char **text, const char *end) {
    while (*text < end) {
        char c = *(*text)++;
        if (c >= 'A' && c <= 'Z') return (char)(c - 'A' + 'a');
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (unsigned char)c >= 0x80) return c;
    }
    return 0;
}

static int nnti_loosely_equal(const char *a, size_t a_length, const char *b) {
    const char *a_end = a + a_length, *b_end = b + strlen(b);
    for (int matched = 0;; matched = 1) {
        char c = nnti_next_significant(&a, a_end);
        if (c != nnti_next_significant(&b, b_end)) return 0;
        if (!c) return matched;
    }
}

/* Counts the columns that are loosely so named and not `taken`, which may be NULL; `*last` gets the last. */
static size_t nnti_count_alike(const nnti_column *columns, size_t count, const char *taken, const char *name,
                               size_t length, size_t *last) {
    size_t alike = 0;
    for (size_t c = 0; c < count; c++) {
        if ((taken && taken[c]) || !nnti_loosely_equal(name, length, columns[c].view.name)) continue;
        *last = c;
        alike++;
    }
    return alike;
}

NNTI_FN size_t nnti_find_loosely(const nnt_data *data, const char *name, size_t length) {
    size_t found = NNTI_NONE;
    return nnti_count_alike(data->columns, data->info.columns, NULL, name, length, &found) == 1 ? found : NNTI_NONE;
}

NNTI_FN nnt_status nnti_match_columns(const nnti_column *wanted, size_t wanted_count, const nnti_column *columns,
                                      size_t count, size_t *found, nnt_error *err) {
    nnti_names names = {NULL, 0, 0, NULL};
    size_t *owners = NNTI_NEW(size_t, count, err); /* the first column to bear each distinct name */
    char *taken = NNTI_NEW(char, count, err), *exact = NNTI_NEW(char, wanted_count, err);
    for (size_t i = 0; i < wanted_count; i++) found[i] = NNTI_NONE;
    if (owners && taken && exact) {
        for (size_t c = count; c--;) {
            size_t index = nnti_names_add(&names, columns[c].view.name, strlen(columns[c].view.name), err);
            if (index != NNTI_NONE) owners[index] = c;
        }
        for (size_t i = 0; i < wanted_count; i++) {
            size_t index = nnti_names_find(&names, wanted[i].view.name, strlen(wanted[i].view.name));
            if (index == NNTI_NONE || taken[owners[index]]) continue;
            found[i] = owners[index];
            taken[found[i]] = exact[i] = 1;
        }
        for (size_t i = 0; i < wanted_count; i++) {
            const char *name = wanted[i].view.name;
            size_t column = NNTI_NONE, rival;
            if (!exact[i] && nnti_count_alike(columns, count, taken, name, strlen(name), &column) == 1 &&
                nnti_count_alike(wanted, wanted_count, exact, name, strlen(name), &rival) == 1)
                found[i] = column;
        }
    }
    nnti_names_free(&names);
    nnti_free(owners);
    nnti_free(taken);
    nnti_free(exact);
    return err->status;
}

NNTI_FN nnt_status nnti_match_names(const nnti_schema *schema, const nnti_column *columns, size_t count, size_t *found,
                                    nnt_error *err) {
    return nnti_match_columns(schema->columns, schema->input_count + schema->target_count, columns, count, found, err);
}
