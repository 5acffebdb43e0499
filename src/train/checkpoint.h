/* A checkpoint's sections; docs/file-formats.md gives their layout. */
#ifndef NNTI_CHECKPOINT_H
#define NNTI_CHECKPOINT_H

#include "train/trainer.h"

/* checkpoint.c. The first refuses a checkpoint of another run, and takes its candidates in place of listing them. The
 * second goes on along the same wire, and starts their nets as they were. */
NNTI_FN void nnti_checkpoint_plan(nnt_trainer *t, nnti_wire *file);
NNTI_FN void nnti_checkpoint_restore(nnt_trainer *t, nnti_wire *file);

/* learner_wire.c. Writes or reads, as the wire says. A learner of another rank gets only its scalars. */
NNTI_FN void nnti_wire_learner(nnti_wire *wire, nnti_learner *learner);

#endif
