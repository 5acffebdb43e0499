/* What the parts of the public trainer share. */
#ifndef NNTI_FIT_H
#define NNTI_FIT_H

#include "search/search.h"

/* Where a trainer's candidates come from, if not from its options. Each may be NULL. */
typedef struct nnti_origin {
    const nnti_wire *checkpoint; /* over its sections */
    const char *recipe;
    const nnt_transform *transforms; /* for each column of the data */
    nnti_pilot_errors (*run_pilots)(nnt_trainer *t, const nnt_data *sample, nnt_error *err);

} nnti_origin;

/* setup.c. Where the data ask for a model for each value, the first goes only as far as the rows. create.c does all. */
NNTI_FN nnt_trainer *nnti_trainer_open(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                       nnti_origin origin, nnt_error *err);
NNTI_FN nnt_trainer *nnti_trainer_create(const nnt_data *data, const nnt_net_options *net,
                                         const nnt_train_options *train, const nnti_wire *checkpoint, nnt_error *err);
NNTI_FN nnti_workload nnti_trainer_workload(const nnt_trainer *t);
NNTI_FN nnti_engine *nnti_open_engine(const nnti_workload *work, nnt_error *err);
NNTI_FN void nnti_fold_progress_free(nnti_fold_progress *progress);

/* pilot.c. It may change the trainer's loss and transforms. */
NNTI_FN nnti_pilot_errors nnti_run_pilots(nnt_trainer *t, const nnt_data *sample, nnt_error *err);

/* choices.c. The report's lines in plain words. */
NNTI_FN void nnti_report_choices(const nnt_trainer *t, nnt_model *model, nnt_error *err);

/* result.c. Gives a report what depends on the machine, and the trainer's reason to stop. */
NNTI_FN void nnti_report_run(const nnt_trainer *t, const nnt_train_options *used, nnt_model *model, nnt_error *err);

/* loop.c. The first moves the learners that have not stopped to the front, in their order, and counts them. The second
 * does that among those for the ones that a population, which may be NULL, takes. */
NNTI_FN size_t nnti_trainer_list_active(nnt_trainer *t);
NNTI_FN size_t nnti_trainer_list_taken(nnt_trainer *t, size_t count, const nnti_population *population);

/* Runs an epoch, or with a population up to `most`, of which 0 is any number. It records whether this process wants to
 * stop, and returns the epochs that were taken. */
NNTI_FN long nnti_trainer_advance(nnt_trainer *t, long most, double start, uint64_t mode, nnt_error *err);

#endif
