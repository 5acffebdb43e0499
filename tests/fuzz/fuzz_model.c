/* The model file. */
#include "base/base.h"
#include "fuzz.h"

#include <stdlib.h>

void make_seeds(void) {
    static char file[1 << 16];
    for (size_t run = 0; run < RUNS; run++) {
        const size_t size = nnt_model_save_memory(run_at(run)->model, file, sizeof file, NULL);
        EXPECT(size);
        put_bytes(file, size);
        end_seed();
    }
}

void try_input(const unsigned char *bytes, size_t size) {
    unsigned char *file = mended(bytes, size);
    if (memcmp(file, bytes, size) != 0) try_model(bytes, size);
    try_model(file, size);
    free(file);
}
