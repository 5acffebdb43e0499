/* The public calls that save a trainer and resume one. */
#include "fit/checkpoint.h"
#include "io/container.h"
#include "io/file.h"

/* `bytes` are rank 0's, or NULL. */
static nnt_trainer *nnti_resume(const void *bytes, size_t size, const char *name, const nnt_data *data,
                                const nnt_net_options *net, const nnt_train_options *train, nnt_error *err) {
    nnt_group *group = nnti_group_of(train);
    void *copy = NULL;
    if (group) {
        const int found = nnti_group_sync(group, bytes != NULL, err) && group->statuses->own;
        size = group->rank ? 0 : size;
        bytes = copy = found ? nnti_group_collect(group, bytes, &size, 1, err) : NULL;
    }
    const nnti_wire file =
        bytes ? nnti_container_open(NNTI_CHECKPOINT, bytes, size, name, err) : nnti_wire_over(NULL, 0, err);
    const int opened = bytes && !err->status;
    nnt_trainer *t = nnti_trainer_create(data, net, train, opened ? &file : NULL, err);
    nnti_free(copy);
    if (opened && (err->status == NNT_ERROR_FORMAT || err->status == NNT_ERROR_UNSUPPORTED)) {
        const nnt_error cause = *err;
        err->status = NNT_OK;
        nnti_fail(err, cause.status, "%s cannot be resumed: %s", name, cause.message);
    }
    return t;
}

NNT_API nnt_trainer *nnt_trainer_resume_memory(const void *bytes, size_t size, const nnt_data *data,
                                               const nnt_net_options *net, const nnt_train_options *train,
                                               nnt_error *err) {
    nnt_error spare;
    return nnti_resume(bytes, size, "the buffer", data, net, train, nnti_enter(err, &spare));
}

NNT_API size_t nnt_trainer_save_memory(nnt_trainer *trainer, void *buffer, size_t capacity, nnt_error *err) {
    nnt_error spare;
    nnti_buffer bytes = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    nnti_given(trainer, "trainer", err);
    if (!trainer) return 0;
    nnti_checkpoint_write(trainer, &bytes, err);
    const size_t size = nnti_buffer_hand_over(&bytes, buffer, capacity, "checkpoint", err);
    return nnti_group_leave(trainer->group, err) ? 0 : size;
}

#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_status nnt_trainer_save(nnt_trainer *trainer, const char *path, nnt_error *err) {
    nnt_error spare;
    nnti_buffer bytes = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    nnti_given(trainer, "trainer", err);
    if (!trainer) return err->status;
    nnti_checkpoint_write(trainer, &bytes, err);
    if (!nnti_group_rank(trainer->group) && nnti_given(path, "path", err))
        nnti_file_replace(path, "checkpoint", bytes.bytes, bytes.size, err);
    nnti_free(bytes.bytes);
    return nnti_group_leave(trainer->group, err);
}

static int nnti_starts_checkpoint(const void *start, size_t size) {
    return nnti_container_is(NNTI_CHECKPOINT, start, size);
}

NNT_API nnt_trainer *nnt_trainer_resume(const char *path, const nnt_data *data, const nnt_net_options *net,
                                        const nnt_train_options *train, nnt_error *err) {
    nnt_error spare;
    nnti_buffer bytes = {NULL, 0, 0}, name = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    if (!nnti_group_rank(nnti_group_of(train)) && nnti_given(path, "path", err) && !nnti_file_absent(path))
        nnti_file_load(path, &bytes, nnti_starts_checkpoint, err);
    nnti_buffer_print(&name, err, "'%s'", path ? path : "");
    nnt_trainer *t = nnti_resume(err->status ? NULL : bytes.bytes, bytes.size, name.bytes, data, net, train, err);
    nnti_free(bytes.bytes);
    nnti_free(name.bytes);
    return t;
}
#endif
