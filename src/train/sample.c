/* A sample of the training rows, which is the same on every rank, however the rows are spread. */
#include "train/trainer.h"

#include <stdlib.h>

enum { NNTI_MOST_SAMPLED_ROWS = 4096, NNTI_MOST_SAMPLED_CELLS = 1 << 22 };

/* A row's values follow it. */
typedef struct nnti_sampled_row {
    double key;
    uint64_t group;
    nnti_moment moment;
} nnti_sampled_row;

NNTI_FN nnt_data *nnti_trainer_sample(const nnt_trainer *t, nnt_error *err) {
    const nnt_data *data = t->samples.bindings->data;
    const size_t all = t->bounds[t->folds > 1 ? 0 : 1], width = data->info.columns * sizeof(double),
                 size = sizeof(nnti_sampled_row) + width;
    const size_t wanted =
        nnti_min(all, nnti_min(nnti_max(NNTI_MOST_SAMPLED_CELLS / data->info.columns, 64), NNTI_MOST_SAMPLED_ROWS));
    nnti_buffer own = {NULL, 0, 0};
    for (size_t i = 0; i < wanted; i++) {
        const size_t place = (size_t)((double)i * (double)all / (double)wanted),
                     sample = t->places ? t->places[place] : place;
        if (sample == NNTI_NONE) continue;
        const size_t row = t->samples.rows[sample];
        nnti_sampled_row head = {
            (double)(nnti_hash(1, i) >> 11), data->group_ids ? data->group_ids[row] : 0, {0, 0, 0}};
        if (data->moments) head.moment = data->moments[row];
        if (!head.group) head.group = nnti_row_hash(data, NULL, row, 0);
        nnti_buffer_add(&own, &head, sizeof head, err);
        nnti_buffer_add(&own, nnti_row(data, row), width, err);
    }
    size_t count = own.size / size;
    char *rows = (char *)nnti_group_collect(data->group, own.bytes, &count, size, err);
    nnt_data *sample = nnti_data_like(data, err);
    if (rows && sample && !nnti_data_reserve(sample, count, err)) {
        qsort(rows, count, size, nnti_compare_doubles);
        sample->group = NULL;
        sample->moments = NNTI_NEW(nnti_moment, count, err);
        sample->group_ids = NNTI_NEW(uint64_t, count, err);
        for (; !err->status && sample->info.rows < count; sample->info.rows++) {
            const nnti_sampled_row *head = (const nnti_sampled_row *)(void *)(rows + sample->info.rows * size);
            sample->moments[sample->info.rows] = head->moment;
            sample->group_ids[sample->info.rows] = head->group;
            memcpy(nnti_row(sample, sample->info.rows), head + 1, width);
        }
        nnti_data_measure(sample);
    }
    nnti_free(rows);
    nnti_free(own.bytes);
    if (!err->status) return sample;
    nnt_data_free(sample);
    return NULL;
}
