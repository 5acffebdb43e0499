/* libFuzzer's entry points, the library's allocator, and the making of seeds. */
#include "fuzz.h"
#include "io/wire.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size);

void broken(const char *what, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, what);
    abort();
}

/* A block's size lies before it. */
static size_t held;

void *capped_malloc(size_t bytes) {
    size_t *block = bytes > ((size_t)64 << 20) - held ? NULL : malloc(sizeof *block + bytes);
    if (!block) return NULL;
    held += *block = bytes;
    return block + 1;
}

void capped_free(void *pointer) {
    size_t *block = (size_t *)pointer - 1;
    held -= *block;
    free(block);
}

static unsigned char seed[1 << 18];
static size_t seed_size;
static const char *seed_folder;

void put_bytes(const void *bytes, size_t size) {
    EXPECT(size <= sizeof seed - seed_size);
    memcpy(seed + seed_size, bytes, size);
    seed_size += size;
}

void put_text(const char *format, ...) {
    char text[4096];
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);
    EXPECT(length >= 0 && (size_t)length < sizeof text);
    put_bytes(text, (size_t)length);
}

void put_number(double value, char type, size_t size, int big_endian) {
    const float narrow = (float)value;
    uint32_t narrow_bits;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    const uint64_t bits = type != 'f' ? (uint64_t)(int64_t)value
                          : size == 8 ? nnti_bits(value)
                                      : narrow_bits >> (size == 2 ? 16 : 0);
    for (size_t i = 0; i < size; i++) {
        const unsigned char byte = (unsigned char)(bits >> 8 * (big_endian ? size - 1 - i : i));
        put_bytes(&byte, 1);
    }
}

void end_seed(void) {
    static int count;
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%03d", seed_folder, ++count);
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(seed, 1, seed_size, file) == seed_size);
    EXPECT(fclose(file) == 0);
    seed_size = 0;
}

unsigned char *mended(const unsigned char *bytes, size_t size) {
    unsigned char *copy = malloc(size ? size : 1);
    EXPECT(copy);
    memcpy(copy, bytes, size);
    if (size < 24) return copy;
    for (size_t i = 0; i < 8; i++) copy[12 + i] = (unsigned char)((uint64_t)size >> 8 * i);
    const uint32_t sum = nnti_checksum(copy, size - 4);
    for (size_t i = 0; i < 4; i++) copy[size - 4 + i] = (unsigned char)(sum >> 8 * i);
    return copy;
}

/* `TARGET --seeds FOLDER` writes the seeds there, and ends. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    if (*argc != 3 || strcmp((*argv)[1], "--seeds") != 0) return 0;
    seed_folder = (*argv)[2];
    make_seeds();
    exit(0);
}

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size) {
    try_input(bytes, size);
    return 0;
}
