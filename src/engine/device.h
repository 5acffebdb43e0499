/* What a device offers: an engine to train with, and a predictor. */
#ifndef NNTI_DEVICE_H
#define NNTI_DEVICE_H

#include "kernels/kernels.h"

struct nnti_engine;
struct nnti_workload;

/* Runs a static model's members on rows of encoded inputs, up to their outputs, which are sums under softmax. */
typedef struct nnti_predictor nnti_predictor;
struct nnti_predictor {
    void (*take)(nnti_predictor *predictor, const nnti_real *inputs, size_t ld, size_t rows, nnt_error *err);
    void (*run)(nnti_predictor *predictor, size_t member, nnti_real *outputs, size_t ld, nnt_error *err);
    void (*close)(nnti_predictor *predictor);
};

struct nnt_device {
    struct nnti_engine *(*open)(nnt_device *device, const struct nnti_workload *workload, nnt_error *err);

    /* Returns NULL with no error where the device leaves prediction to the CPU. */
    nnti_predictor *(*predictor)(nnt_device *device, const nnt_model *model, size_t rows, nnt_error *err);
};

#endif
