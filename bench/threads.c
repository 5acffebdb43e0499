/* The gradient algorithms on two threads, beside one. */
#include "problems.h"

#include <pthread.h>

typedef struct twins {
    nnt_trainer *trainers[2];
    long epochs;
} twins;

static void *run_twin(void *context) {
    const twins *t = context;
    run_epochs(t->trainers[1], t->epochs);
    return NULL;
}

static void run_twins(void *context, long epochs) {
    twins *t = context;
    pthread_t thread;
    t->epochs = epochs;
    if (pthread_create(&thread, NULL, run_twin, t)) abort();
    run_epochs(t->trainers[0], epochs);
    pthread_join(thread, NULL);
}

/* Two trainers that share nothing show what the machine's second core is worth at the time. */
static void race_threads(const char *work, size_t rows, size_t inputs, const char *settings) {
    nnt_data *data = wavy_table(rows, inputs, 1);
    twins apart = {{start_trainer(data, settings, 1), start_trainer(data, settings, 1)}, 0};
    nnt_trainer *two = start_trainer(data, settings, 2);
    timing results[3];
    race((const rival[]){{run_epochs, apart.trainers[0]}, {run_epochs, two}, {run_twins, &apart}}, 3, results);
    begin_row("%s, %zu rows", work, rows);
    put_timing("One thread", results[0]);
    put_gain("Two threads", results[0], results[1]);
    put_gain("Two separate runs", results[0], per_step(results[2], 2));
    nnt_trainer_free(two);
    nnt_trainer_free(apart.trainers[0]);
    nnt_trainer_free(apart.trainers[1]);
    nnt_data_free(data);
}

int main(void) {
    begin_table("epochs", "An epoch");
    race_threads("Batch, 5-10-1", 794, 5, "algorithm=batch hidden=10" ENDLESS);
    race_threads("Batch, 60-60-1", 200, 60, "algorithm=batch hidden=60" ENDLESS);
    race_threads("Batch, 60-60-1", 1000, 60, "algorithm=batch hidden=60" ENDLESS);
    race_threads("Batch, 60-60-1", 12000, 60, "algorithm=batch hidden=60" ENDLESS);
    race_threads("Rprop, 5-10-1", 200000, 5, "algorithm=rprop hidden=10" ENDLESS);
    race_threads("Adam, batch 128, 784-256-128-1", 2560, 784, "algorithm=adam batch=128 hidden=256,128" ENDLESS);
    race_threads("Adam, batch 32, 8-64-64-1", 4000, 8, "algorithm=adam batch=32 hidden=64,64" ENDLESS);
    return 0;
}
