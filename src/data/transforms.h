/* What may be done to a number before it is scaled. Each transform rises, and is a row of a table. */
#ifndef NNTI_TRANSFORMS_H
#define NNTI_TRANSFORMS_H

#include "base/choices.h"

typedef struct nnti_transform {
    const char *name;
    double above; /* it takes the numbers above this */
    double (*apply)(double x), (*invert)(double y), (*slope)(double x);
    const char *c[3];    /* those three, of x, as templates of exported C */
    const char *onnx[2]; /* the first two, of x, as formulas of export/onnx_graph.h */
} nnti_transform;

/* Of one after NNT_TRANSFORM_NONE. Inside a model, a number without a transform has 0. */
NNTI_FN const nnti_transform *nnti_transform_of(nnt_transform transform);

#endif
