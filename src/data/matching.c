/* Finds columns by name, forgiving the ways in which a header gets retyped. */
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
