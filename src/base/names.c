/* Lists of distinct strings with constant-time look-up. */
#include "base/text.h"

/* The table slot that holds the name, or the free one where it belongs: FNV-1a with linear probing. */
static size_t nnti_names_slot(const nnti_names *names, const char *text, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
    size_t mask = 2 * names->capacity - 1, slot = (size_t)(hash ^ hash >> 32) & mask;
    for (; names->table[slot]; slot = (slot + 1) & mask) {
        const char *item = names->items[names->table[slot] - 1];
        if (strncmp(item, text, length) == 0 && strlen(item) == length) break;
    }
    return slot;
}

NNTI_FN size_t nnti_names_find(const nnti_names *names, const char *text, size_t length) {
    return names->count ? names->table[nnti_names_slot(names, text, length)] - 1 : NNTI_NONE;
}

NNTI_FN int nnti_names_reserve(nnti_names *names, size_t more, nnt_error *err) {
    if (more <= names->capacity - names->count) return 1;
    nnti_names larger = {NULL, 0, nnti_max(4, 2 * names->capacity), NULL};
    while (more > larger.capacity - names->count) larger.capacity *= 2;
    larger.items = NNTI_NEW(const char *, larger.capacity, err);
    larger.table = NNTI_NEW(size_t, 2 * larger.capacity, err);
    if (!larger.items || !larger.table) {
        nnti_names_free(&larger);
        return 0;
    }
    for (size_t i = 0; i < names->count; i++) {
        larger.items[i] = names->items[i];
        larger.table[nnti_names_slot(&larger, names->items[i], strlen(names->items[i]))] = ++larger.count;
    }
    nnti_free(names->items);
    nnti_free(names->table);
    *names = larger;
    return 1;
}

NNTI_FN size_t nnti_names_add(nnti_names *names, const char *text, size_t length, nnt_error *err) {
    size_t index = nnti_names_find(names, text, length);
    if (index != NNTI_NONE) return index;
    const char *copy = nnti_names_reserve(names, 1, err) ? nnti_copy_text(text, length, err) : NULL;
    if (!copy) return NNTI_NONE;
    names->items[names->count] = copy;
    names->table[nnti_names_slot(names, text, length)] = names->count + 1;
    return names->count++;
}

NNTI_FN nnt_status nnti_names_add_all(nnti_names *names, const nnti_names *more, nnt_error *err) {
    for (size_t i = 0; i < more->count; i++) nnti_names_add(names, more->items[i], strlen(more->items[i]), err);
    return err->status;
}

NNTI_FN void nnti_names_move(nnti_names *names, nnti_names *more) {
    for (size_t i = 0; i < more->count; i++) {
        const char *name = names->items[names->count] = more->items[i];
        const size_t slot = nnti_names_slot(names, name, strlen(name));
        names->table[slot] = ++names->count;
    }
    more->count = 0;
    nnti_names_free(more);
}

NNTI_FN void nnti_names_free(nnti_names *names) {
    for (size_t i = 0; i < names->count; i++) nnti_free(names->items[i]);
    nnti_free(names->items);
    nnti_free(names->table);
    memset(names, 0, sizeof *names);
}

NNTI_FN int nnti_is_one_of(nnti_slice text, const char *list) {
    for (const char *item = list; *item; item += *item == '|') {
        size_t at = 0;
        for (; at < text.length && *item && *item != '|'; at++, item++) {
            char c = text.text[at];
            if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != *item) break;
        }
        if (at == text.length && (!*item || *item == '|')) return 1;
        while (*item && *item != '|') item++;
    }
    return 0;
}
