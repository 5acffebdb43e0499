/* The checkpoint. An input's first byte picks the run that resumes from it. */
#include "base/base.h"
#include "fuzz.h"

#include <stdlib.h>

static char saved[1 << 17];

void make_seeds(void) {
    for (int index = 0; index < RUNS; index++) {
        const small_run *run = run_at((size_t)index);
        nnt_error err = {0};
        nnt_trainer *trainer =
            nnt_trainer_create(run->data, nnt_options_for_net(run->options), nnt_options_for_train(run->options), &err);
        for (int stage = 0; stage < 2; stage++) {
            nnt_trainer_run(trainer, stage ? 0 : 2, &err);
            const size_t size = nnt_trainer_save_memory(trainer, saved, sizeof saved, &err);
            EXPECT(size);
            put_text("%c", index);
            put_bytes(saved, size);
            end_seed();
        }
        nnt_trainer_free(trainer);
    }
}

static void use_trainer(nnt_trainer *trainer) {
    nnt_error err = {0};
    nnt_trainer_run(trainer, 3, &err);
    went_well(&err);
    nnt_trainer_save_memory(trainer, saved, sizeof saved, &err);
    went_well(&err);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    if (went_well(&err)) save_twice(model);
    nnt_model_free(model);
}

void try_input(const unsigned char *bytes, size_t size) {
    if (!size) return;
    const small_run *run = run_at(*bytes);
    unsigned char *file = mended(bytes + 1, size - 1);
    nnt_error err = {0};
    nnt_trainer *trainer = nnt_trainer_resume_memory(file, size - 1, run->data, nnt_options_for_net(run->options),
                                                     nnt_options_for_train(run->options), &err);
    free(file);
    EXPECT(went_well(&err) == (trainer != NULL));
    if (trainer) use_trainer(trainer);
    nnt_trainer_free(trainer);
}
