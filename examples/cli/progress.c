/* The training callback: the progress line, the log, and stopping on request. */
#include "cli.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define REFRESH_SECONDS 0.1

static void log_epoch(watcher *w, const nnt_progress *p) {
    const double values[] = {p->train_loss, p->validation_loss, p->rate, p->seconds};
    put(w->log, "%ld,%ld", p->round, p->epoch);
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        if (isnan(values[i])) put(w->log, ",");
        else put(w->log, ",%.9g", values[i]);
    }
    put(w->log, "\n");
    if (ferror(w->log)) w->log_error = errno;
}

/* The line is kept short of the terminal's width, because a carriage return cannot undo a wrap. */
static void show_progress(watcher *w, const nnt_progress *p) {
    char nets[64] = "", validation[48] = "", line[256];
    if (p->nets > 1) (void)snprintf(nets, sizeof nets, "round %ld, %zu nets  ", p->round, p->nets);
    if (!isnan(p->validation_loss))
        (void)snprintf(validation, sizeof validation, "  validation %#.4g", p->validation_loss);
    int length = snprintf(line, sizeof line, "%sepoch %ld of %ld  loss %#.4g%s  %.1f s", nets, p->epoch, p->epochs,
                          p->train_loss, validation, p->seconds);
    if (length >= w->width) length = w->width - 1;
    put(stderr, "\r%-*.*s", w->shown, length, line);
    if (length > w->shown) w->shown = length;
}

/* An epoch can take microseconds, so all but the log's line waits for the library's clock to move on. */
static int on_epoch(const nnt_progress *progress, void *user) {
    watcher *w = user;
    if (w->log && !w->log_error) log_epoch(w, progress);
    if (fabs(progress->seconds - w->shown_at) >= REFRESH_SECONDS) {
        w->shown_at = progress->seconds;
        if (w->width) show_progress(w, progress);
        if (w->log && !w->log_error && fflush(w->log) != 0) w->log_error = errno;
    }
    return interrupted();
}

static void open_log(watcher *w, const char *model_path, nnt_error *err) {
    /* Two spellings of one path can be told only once the file exists, so a new log is looked at again. */
    int clash = model_path && same_regular_file(w->log_path, model_path);
    w->log = clash ? NULL : open_file(w->log_path, 1);
    if (w->log && model_path && same_regular_file(w->log_path, model_path)) {
        (void)fclose(w->log);
        remove_file(w->log_path);
        w->log = NULL;
        clash = 1;
    }
    if (clash) fail(err, NNT_ERROR_ARGUMENT, "the model and the log cannot both go to %s", model_path);
    if (w->log) put(w->log, "round,epoch,train_loss,validation_loss,rate,seconds\n");
    if (!w->log || fflush(w->log) != 0) fail(err, NNT_ERROR_FILE, "cannot write %s: %s", w->log_path, strerror(errno));
}

void start_watching(watcher *w, const cli_call *call, nnt_train_options *train, nnt_error *err) {
    *w = (watcher){.log_path = call->flags[FLAG_LOG], .width = call->flags[FLAG_QUIET] ? 0 : terminal_width(stderr)};
    if (own_rank() != 0) *w = (watcher){0};
    if (err->status) return;
    catch_interrupts();
    if (w->log_path) open_log(w, call->flags[FLAG_OUTPUT], err);
    train->callback = on_epoch;
    train->user = w;
}

void clear_progress(watcher *w) {
    int echo = interrupted() ? 2 : 0; /* the terminal's ^C */
    if (w->shown) put(stderr, "\r%*s\r", w->shown + echo < w->width ? w->shown + echo : w->shown, "");
}

void close_log(watcher *w, nnt_error *err) {
    if (w->log && fclose(w->log) != 0 && !w->log_error) w->log_error = errno;
    if (w->log_error) fail(err, NNT_ERROR_FILE, "cannot write %s: %s", w->log_path, strerror(w->log_error));
}
