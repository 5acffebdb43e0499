/* NumPy's NPY files. */
#include "arrays.h"

void make_seeds(void) {
    static const char *const types[] = {"|b1", "|u1", "<i2", ">i4", "<u8", "<i8", "<f2", ">f4", "<f4", "<f8"};
    static const char *const shapes[] = {"(16,)", "(8, 2)", "(4L, 2L, 2L)"};
    for (int t = 0; t < (int)NNTI_COUNT(types); t++) {
        for (int s = 0; s < (int)NNTI_COUNT(shapes); s++) {
            const int version = 1 + (t + s) % 3;
            put_text("%c%c%c", s == 1 && t % 2 ? 128 + t : t, version, 0);
            put_number(72, 'u', version == 1 ? 2 : 4, 0);
            put_text("{'descr': '%s', 'fortran_order': %-5s, 'shape': %-19s }\n", types[t], t % 3 ? "False" : "True",
                     shapes[s]);
            for (int i = 0; i < 16; i++)
                put_number(i * 5 % 7, types[t][1], (size_t)(types[t][2] - '0'), types[t][0] == '>');
            end_seed();
        }
    }
}

void try_input(const unsigned char *bytes, size_t size) { try_array("\x93NUMPY", 6, bytes, size); }
