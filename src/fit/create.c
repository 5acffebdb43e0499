/* The public calls that make a trainer, of either kind. */
#include "fit/each.h"

NNTI_FN nnt_trainer *nnti_trainer_create(const nnt_data *data, const nnt_net_options *net,
                                         const nnt_train_options *train, const nnti_wire *checkpoint, nnt_error *err) {
    static const nnti_each_calls calls = {nnti_each_advance, nnti_each_result, nnti_each_write, nnti_each_close};
    const nnti_origin origin = {checkpoint, NULL, NULL, nnti_run_pilots};
    nnt_trainer *t = nnti_trainer_open(data, net, train, origin, err);
    if (!t || !t->has_each) return t;
    const double start = nnti_seconds();
    t->each_calls = &calls;
    nnti_each_open(t, err);
    if (checkpoint && !err->status) nnti_each_read(t, *checkpoint);
    t->seconds += nnti_seconds() - start;
    if (!nnti_group_leave(t->group, err)) return t;
    nnt_trainer_free(t);
    return NULL;
}

NNT_API nnt_trainer *nnt_trainer_create(const nnt_data *data, const nnt_net_options *net,
                                        const nnt_train_options *train, nnt_error *err) {
    nnt_error spare;
    return nnti_trainer_create(data, net, train, NULL, nnti_enter(err, &spare));
}

NNT_API nnt_model *nnt_fit(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                           nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_trainer *trainer = nnt_trainer_create(data, net, train, err);
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    if (!model || model->report.stop != NNT_STOP_DIVERGED) return model;
    nnti_fail(err, NNT_ERROR_DIVERGED, "%s", model->report.stop_reason);
    nnt_model_free(model);
    return NULL;
}
