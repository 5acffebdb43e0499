/* The general interpreter, which runs any plan forward and back, and gives its gradient.
 *
 * A frame holds every operation's values for one row, with the vector lanes along the units. Frames lie one after
 * another: the time steps of a dynamic net, which are run one by one, or any rows of a static net, which may be run all
 * at once. Derivatives lie in frames of the same layout. */
#ifndef NNTI_INTERPRETER_H
#define NNTI_INTERPRETER_H

#include "base/carver.h"
#include "net/net.h"

/* An operation's places in a frame, and its weights. */
typedef struct nnti_stage {
    size_t result, values; /* what it writes; what others read, which differs only for a stream's outputs */
    nnti_real *weights;    /* dense: a padded row for each source, then for the bias */
    nnti_row_step *steps;  /* dense: one over its joined operands, or else one for each operand where it lies */
    size_t step_count;
    nnti_row_step backward; /* dense: from its deltas to those of the joined operands */
    ptrdiff_t *taps;        /* dense, where short operands are joined: each source's place */
    size_t from_inputs;     /* dense: how many of its sources are inputs, which come first and take nothing back */
} nnti_stage;

/* For a dynamic net, and for learning, a dense operation's operands are joined in the frame, with a last source of 1
 * for the bias. The last operation then stops short of its activation, which the loss or the stream applies. */
typedef struct nnti_interpreter {
    const nnti_net *net;
    const nnti_kernels *kernels;
    nnti_stage *stages;
    int joins;
    nnti_row_step *steps;  /* of all stages */
    size_t fused;          /* their number, where they are the whole plan and so a fast path for one row; else 0 */
    size_t frame, outputs; /* its size; the last stage's result */
    size_t own, loose; /* in a frame: the outputs before any is replaced by a measurement; 1 for each that was not */
    size_t outer;      /* the scratch space that nnti_interpret_gradient needs */
} nnti_interpreter;

/* The carver's memory must be zeroed. One that only predicts needs no `learning`. */
NNTI_FN void nnti_interpreter_carve(nnti_interpreter *interpreter, const nnti_net *net, const nnti_kernels *kernels,
                                    int learning, nnti_carver *carver);

/* Takes weights in the net's order, as floats or doubles. */
NNTI_FN void nnti_interpreter_set_weights(const nnti_interpreter *interpreter, const void *weights, int floats);

/* The frames have their inputs, and a dynamic net's has those of its past before it. Softmax is left to the caller. */
NNTI_FN void nnti_interpret_forward(const nnti_interpreter *interpreter, nnti_real *frames, size_t count);

/* On entry `deltas` hold derivatives by the operations' values, and by the last one's result. This turns those of a
 * dense operation into derivatives by its sums, and adds to those of the operands, in these and in earlier frames. */
NNTI_FN void nnti_interpret_backward(const nnti_interpreter *interpreter, const nnti_real *frames, nnti_real *deltas,
                                     size_t count);

/* After that: writes the frames' summed gradient in the net's order, and up to a vector of zeros after it. With the
 * deltas of one output in one frame, it is a row of the Jacobian. */
NNTI_FN void nnti_interpret_gradient(const nnti_interpreter *interpreter, const nnti_real *frames,
                                     const nnti_real *deltas, size_t count, nnti_real *outer, nnti_real *gradient);

NNTI_INLINE const nnti_stage *nnti_last_stage(const nnti_interpreter *interpreter) {
    return &interpreter->stages[interpreter->net->op_count - 1];
}

#endif
