/* IDX files. */
#include "arrays.h"

void make_seeds(void) {
    static const struct {
        int code;
        char type;
        size_t size;
    } types[] = {{8, 'u', 1}, {9, 'i', 1}, {11, 'i', 2}, {12, 'i', 4}, {13, 'f', 4}, {14, 'f', 8}};
    for (int t = 0; t < (int)NNTI_COUNT(types); t++) {
        for (int dimensions = 1; dimensions <= 3; dimensions++) {
            put_text("%c%c%c", dimensions == 2 && t % 2 ? 128 + t : t, types[t].code, dimensions);
            for (int d = 0; d < dimensions; d++) put_number(d ? 2 : 8, 'u', 4, 1);
            for (int i = 0; i < 4 << dimensions; i++) put_number(i * 5 % 7, types[t].type, types[t].size, 1);
            end_seed();
        }
    }
}

void try_input(const unsigned char *bytes, size_t size) { try_array("\0\0", 2, bytes, size); }
