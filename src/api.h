/* nntrain: trains small and medium neural networks, from one header, with C99 and libm.
 *
 * Define NNTRAIN_IMPLEMENTATION in one file, and build with `cc -O2 app.c -lm`. The vector
 * instructions are chosen when the program runs.
 *
 *     nnt_error err = {0};
 *     nnt_data *data = nnt_data_load("concrete.csv", &(nnt_load_options){.targets = "strength"}, &err);
 *     nnt_model *model = nnt_fit(data, NULL, NULL, &err);
 *     nnt_predict(model, 1, mix, 8, &strength, 1, &err);
 *     if (err.status) fprintf(stderr, "%s\n", err.message);
 *     nnt_model_free(model);
 *     nnt_data_free(data);
 *
 * These rules hold for every call:
 *   - A call that can fail takes an nnt_error last, which may be NULL. Entered with an error already
 *     set, it does nothing and fails, so one check can follow a whole sequence. Frees accept NULL.
 *   - In an options struct zero means "choose for me", and NNT_OFF turns off what is on by default.
 *     A NULL struct is all zeros. Options are copied; the handles in them are borrowed.
 *   - Arrays hold one sample per row, in the data's own units. A category is its index, from 0, but a
 *     class that the data give as a number is that number. NaN is a missing value. Arguments count
 *     from 0; column lists and messages count from 1.
 *   - Text is UTF-8, paths included. A pointer that a handle returns lives as long as the handle, unless
 *     its declaration says otherwise.
 *   - Nothing prints, exits or keeps global state. Threads may share whatever they pass as const.
 *
 * A program that follows one release's manual works with the later ones, but for the steps in CHANGELOG.md.
 * Stored models and checkpoints always open. A later release may add values to an enum and members to the
 * end of a struct, so zero a struct and set members by name. Defaults and the wording of messages may
 * improve. Of the structs, only nnt_error keeps its size.
 *
 * Switches, for the file that holds the implementation:
 *   NNTRAIN_STATIC       every function is private to that file
 *   NNTRAIN_API          what goes before each public function in place of extern, as for a shared library
 *   NNTRAIN_DOUBLE       arithmetic in double; the interface and the model file stay the same
 *   NNTRAIN_NO_THREADS   never start a thread
 *   NNTRAIN_NO_STDIO     leave out the calls that take a path
 *   NNTRAIN_NO_READERS   leave out the readers of data files and of FANN's nets
 *   NNTRAIN_NO_EXPORT    leave out export, and the page of charts
 *   NNTRAIN_NO_TRAIN     leave out training, online learning and options as text; models still load and predict
 *   NNTRAIN_NO_SIMD      portable kernels only
 *   NNTRAIN_MALLOC(bytes), NNTRAIN_FREE(pointer)   your allocator; threads may call it at once
 *
 * MIT licence; the text is at the end of this file. */
#ifndef NNTRAIN_H
#define NNTRAIN_H

#include <stddef.h>
#include <stdint.h>

#define NNT_VERSION "2.0.0"
#define NNT_VERSION_NUMBER 20000 /* 10000 major + 100 minor + patch */
#define NNT_OFF (-1)             /* as an option: none of it, where the default is some */
#define NNT_DECAY_BAYESIAN (-2)  /* as the weight decay: find it from the evidence */

#if defined(NNTRAIN_API)
#define NNT_API NNTRAIN_API
#elif defined(NNTRAIN_STATIC) && (defined(__GNUC__) || defined(__clang__))
#define NNT_API static __attribute__((unused))
#elif defined(NNTRAIN_STATIC)
#define NNT_API static
#else
#define NNT_API extern
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nnt_data nnt_data;       /* rows of named columns, each with a role */
typedef struct nnt_model nnt_model;     /* trained nets, with their columns and scaling */
typedef struct nnt_runner nnt_runner;   /* one caller's scratch space for prediction */
typedef struct nnt_trainer nnt_trainer; /* training in progress */
typedef struct nnt_online nnt_online;   /* a model that learns a sample at a time */
typedef struct nnt_options nnt_options; /* the three options structs, filled from text */
typedef struct nnt_group nnt_group;     /* processes that train together */
typedef struct nnt_device nnt_device;   /* an engine other than the CPU's */

/* ---- Errors ---- */

typedef enum nnt_status {
    NNT_OK,
    NNT_ERROR_ARGUMENT,    /* a wrong call: a bad option, width or column name */
    NNT_ERROR_MEMORY,      /* the message says how much is needed */
    NNT_ERROR_FILE,        /* a file could not be opened, read or written */
    NNT_ERROR_FORMAT,      /* a file's contents are damaged, ambiguous or of an unknown kind */
    NNT_ERROR_DATA,        /* the values cannot serve for what was asked */
    NNT_ERROR_UNSUPPORTED, /* not in this build, this version or this machine */
    NNT_ERROR_DIVERGED,    /* training blew up */
    NNT_ERROR_DEVICE       /* a call of CUDA or OpenCL failed */
} nnt_status;

typedef struct nnt_error {
    nnt_status status;
    char message[508]; /* the cause and the cure, on one line */
} nnt_error;

#include "api/data.h"

#include "api/training.h"

#include "api/models.h"

#include "api/trust.h"

#include "api/export.h"

#ifdef __cplusplus
}
#endif

#endif
