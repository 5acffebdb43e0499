/* The library among symbolic links and forked processes. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
#include "support/fits.h"
#include "support/loading.h"

#ifdef __unix__
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void a_save_follows_links(void) {
    nnt_error err = {0};
    struct stat status;
    nnt_data *data = surface_data(30, 1, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=0", &err);
    CHECK(symlink("second", scratch_path("first")) == 0 && symlink("real.nnt", scratch_path("second")) == 0);
    for (int turn = 0; turn < 2; turn++) { /* the first finds no file at the end of the links */
        nnt_model_save(model, scratch_path("first"), &err);
        nnt_model *loaded = nnt_model_load(scratch_path("real.nnt"), &err);
        CHECK(CHECK_OK(&err) && same_file(loaded, model));
        CHECK(lstat(scratch_path("first"), &status) == 0 && S_ISLNK(status.st_mode));
        nnt_model_free(loaded);
        scratch_file("real.nnt", "", 0);
    }
    CHECK(symlink("loop", scratch_path("loop")) == 0);
    CHECK(nnt_model_save(model, scratch_path("loop"), NULL) == NNT_ERROR_FILE);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_forked_child_runs_and_frees_a_trainer_with_live_threads(void) {
    nnt_error err = {0};
    int status = 1;
    nnt_data *data = surface_data(600, 1, &err);
    nnt_trainer *trainer = start(data, "algorithm=lm hidden=20 members=3 threads=3 epochs=5", &err);
    nnt_trainer_run(trainer, 1, &err);
    const pid_t child = fork();
    if (!child) {
        alarm(30);
        if (!getenv("TSAN_OPTIONS")) nnt_trainer_run(trainer, 1, &err); /* ThreadSanitizer lets it start no thread */
        nnt_trainer_free(trainer);
        _exit(err.status != NNT_OK);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(nnt_trainer_run(trainer, 0, &err) == NNT_STOP_EPOCHS);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}
#else
static void a_save_follows_links(void) { skip("it needs POSIX"); }
static void a_forked_child_runs_and_frees_a_trainer_with_live_threads(void) { skip("it needs POSIX"); }
#endif

int main(void) {
    RUN(a_save_follows_links);
    RUN(a_forked_child_runs_and_frees_a_trainer_with_live_threads);
    return finish();
}
