/* What the fuzz targets share. A target defines the first two functions. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stddef.h>

struct nnt_data;
struct nnt_error;
struct nnt_model;
struct nnt_options;

void make_seeds(void);
void try_input(const unsigned char *bytes, size_t size);

/* ---- driver.c ---- */

/* A promise of the library. One that is broken is a finding, like a crash. */
#define EXPECT(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void broken(const char *what, const char *file, int line);

/* The library allocates through these, which refuse to hold more than 64 MiB. */
void *capped_malloc(size_t bytes);
void capped_free(void *pointer);

/* A seed is put together piece by piece, and then written. */
void put_bytes(const void *bytes, size_t size);
__attribute__((format(printf, 1, 2))) void put_text(const char *format, ...);
void put_number(double value, char type, size_t size, int big_endian); /* of NumPy's type 'u', 'i' or 'f' */
void end_seed(void);

/* A copy of a model file or a checkpoint, with the size and checksum that it should have. The caller frees it. */
unsigned char *mended(const unsigned char *bytes, size_t size);

/* ---- uses.c ---- */

/* Checks the message of a call that may have failed, and clears the error. Returns whether the call succeeded. */
int went_well(struct nnt_error *err);

/* Loads a data file, for a model where there is one, and uses whatever is accepted. */
void try_data(const unsigned char *bytes, size_t size, const char *settings, const struct nnt_model *model);
void try_model(const unsigned char *bytes, size_t size);

/* What is saved must load again, and then give the same file. */
void save_twice(const struct nnt_model *model);

/* ---- runs.c ---- */

/* Small training runs, which between them have each kind of column, net and algorithm. Any index picks one. */
enum { RUNS = 19 };
typedef struct small_run {
    struct nnt_options *options;
    struct nnt_data *data;
    struct nnt_model *model;
} small_run;

const small_run *run_at(size_t index);
const char *run_table(void);

#endif
