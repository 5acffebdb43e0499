/* Finds columns and categories by name, forgiving the ways in which names get retyped. */
#include "base/number.h"
#include "data/roles.h"

/* What counts of a name in a loose comparison: its letters, in lower case, and its digits. */
static void nnti_loose_key(nnti_buffer *key, const char *name, size_t length, nnt_error *err) {
    key->size = 0;
    if (nnti_buffer_add(key, name, length, err)) return;
    key->size = 0;
    for (size_t i = 0; i < length; i++) {
        const char c = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (unsigned char)c >= 0x80) key->bytes[key->size++] = c;
    }
}

NNTI_FN void nnti_directory_open(nnti_directory *directory, const nnti_column *columns, size_t count,
                                 const char *left_out, int loose, nnt_error *err) {
    memset(directory, 0, sizeof *directory);
    directory->loose = loose;
    directory->owners = NNTI_NEW(size_t, count, err);
    for (size_t c = 0; directory->owners && c < count && !err->status; c++) {
        if (left_out && left_out[c]) continue;
        const char *name = columns[c].view.name;
        const size_t known = directory->keys.count;
        if (loose) nnti_loose_key(&directory->key, name, strlen(name), err);
        const size_t length = loose ? directory->key.size : strlen(name);
        if (loose && !length) continue;
        const size_t index = nnti_names_add(&directory->keys, loose ? directory->key.bytes : name, length, err);
        if (index == known) directory->owners[index] = c;
        else if (loose && index < known) directory->owners[index] = NNTI_NONE;
    }
}

NNTI_FN size_t nnti_directory_find(nnti_directory *directory, const char *name, size_t length, nnt_error *err) {
    if (directory->loose) nnti_loose_key(&directory->key, name, length, err);
    if (err->status || (directory->loose && !directory->key.size)) return NNTI_NONE;
    const size_t index = directory->loose ? nnti_names_find(&directory->keys, directory->key.bytes, directory->key.size)
                                          : nnti_names_find(&directory->keys, name, length);
    return index == NNTI_NONE ? index : directory->owners[index];
}

NNTI_FN void nnti_directory_free(nnti_directory *directory) {
    nnti_names_free(&directory->keys);
    nnti_free(directory->owners);
    nnti_free(directory->key.bytes);
}

/* A loose match must be the only one among the columns that are left, on both sides. */
static void nnti_match_loosely(const nnti_column *wanted, size_t wanted_count, const char *exact,
                               const nnti_column *columns, size_t count, const char *taken, size_t *found,
                               nnt_error *err) {
    nnti_directory offered, rivals;
    nnti_directory_open(&offered, columns, count, taken, 1, err);
    nnti_directory_open(&rivals, wanted, wanted_count, exact, 1, err);
    for (size_t i = 0; i < wanted_count; i++) {
        const char *name = wanted[i].view.name;
        if (!exact[i] && nnti_directory_find(&rivals, name, strlen(name), err) == i)
            found[i] = nnti_directory_find(&offered, name, strlen(name), err);
    }
    nnti_directory_free(&offered);
    nnti_directory_free(&rivals);
}

NNTI_FN nnt_status nnti_match_columns(const nnti_column *wanted, size_t wanted_count, const nnti_column *columns,
                                      size_t count, size_t *found, nnt_error *err) {
    nnti_directory names;
    nnti_directory_open(&names, columns, count, NULL, 0, err);
    char *taken = NNTI_NEW(char, count, err), *exact = NNTI_NEW(char, wanted_count, err);
    size_t matched = 0;
    for (size_t i = 0; i < wanted_count; i++) found[i] = NNTI_NONE;
    for (size_t i = 0; taken && exact && i < wanted_count; i++) {
        const size_t column = nnti_directory_find(&names, wanted[i].view.name, strlen(wanted[i].view.name), err);
        if (column == NNTI_NONE || taken[column]) continue;
        found[i] = column;
        taken[column] = exact[i] = 1;
        matched++;
    }
    nnti_directory_free(&names);
    if (taken && exact && matched < wanted_count)
        nnti_match_loosely(wanted, wanted_count, exact, columns, count, taken, found, err);
    nnti_free(taken);
    nnti_free(exact);
    return err->status;
}

NNTI_FN nnt_status nnti_match_names(const nnti_schema *schema, const nnti_column *columns, size_t count, size_t *found,
                                    nnt_error *err) {
    return nnti_match_columns(schema->columns, schema->input_count + schema->target_count, columns, count, found, err);
}

NNTI_FN size_t nnti_find_remembered(const nnti_schema *schema, const char *name, size_t position, const nnt_data *data,
                                    nnt_error *err) {
    size_t column = data->file_columns == schema->file_columns ? position : NNTI_NONE;
    nnti_column wanted;
    memset(&wanted, 0, sizeof wanted);
    wanted.view.name = name;
    if (schema->named && data->named) nnti_match_columns(&wanted, 1, data->columns, data->info.columns, &column, err);
    return column < data->info.columns && !err->status ? column : NNTI_NONE;
}

/* Takes the next character as a small letter, where it is a capital of ASCII, Latin-1, Greek or Cyrillic. */
static unsigned nnti_take_small(const char **text) {
    const unsigned char *c = (const unsigned char *)*text;
    const int two = c[0] >> 5 == 6 && c[1] >> 6 == 2;
    const unsigned code = two ? (c[0] & 31U) << 6 | (c[1] & 63U) : c[0];
    *text += 1 + two;
    if (code - 'A' < 26 || (two && (code - 0xc0 < 31 || code - 0x391 < 25 || code - 0x410 < 32))) return code + 32;
    return code - 0x400 < 16 ? code + 80 : code;
}

/* Names have one key if they differ only in case, or are the same number. */
static void nnti_small_key(nnti_buffer *key, const char *name, nnt_error *err) {
    const char *end = name + strlen(name);
    char digits[NNTI_NUMBER_SIZE];
    double number;
    if (*name && nnti_parse_number(name, end, '.', &number) == end && fabs(number) < 1e15 &&
        nnti_format_number(digits, number, 0))
        name = digits;
    for (key->size = 0; *name;) nnti_buffer_print(key, err, "%d ", (int)nnti_take_small(&name));
}

NNTI_FN void nnti_match_categories(const nnti_names *categories, const nnti_names *names, double unseen, double *found,
                                   nnt_error *err) {
    nnti_directory small = {1, {NULL, 0, 0, NULL}, NULL, {NULL, 0, 0}};
    for (size_t k = 0; k < names->count && !err->status; k++) {
        size_t index = nnti_names_find(categories, names->items[k], strlen(names->items[k]));
        if (index == NNTI_NONE && !small.owners) {
            small.owners = NNTI_NEW(size_t, categories->count, err);
            for (size_t i = 0; small.owners && i < categories->count; i++) {
                nnti_small_key(&small.key, categories->items[i], err);
                const size_t known = small.keys.count;
                const size_t at =
                    err->status ? NNTI_NONE : nnti_names_add(&small.keys, small.key.bytes, small.key.size, err);
                if (at != NNTI_NONE) small.owners[at] = at == known ? i : NNTI_NONE;
            }
        }
        if (index == NNTI_NONE) {
            nnti_small_key(&small.key, names->items[k], err);
            index = err->status ? NNTI_NONE : nnti_names_find(&small.keys, small.key.bytes, small.key.size);
            if (index != NNTI_NONE && small.owners) index = small.owners[index];
        }
        found[k] = index == NNTI_NONE ? unseen : (double)index;
    }
    nnti_directory_free(&small);
}

NNT_API double nnt_category_index(const nnt_column *column, const char *name) {
    size_t alike = 0, index = 0;
    for (size_t i = 0; column && name && i < column->category_count; i++) {
        const char *own = column->categories[i], *given = name + strspn(name, " \t");
        if (strcmp(own, name) == 0) return (double)i;
        int same = 1;
        while (same && *own && *given) same = nnti_take_small(&own) == nnti_take_small(&given);
        if (same && !*own && !given[strspn(given, " \t")] && !alike++) index = i;
    }
    return alike == 1 ? (double)index : nnti_nan();
}
