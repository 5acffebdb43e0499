/* The training callback: the progress line, the log, and stopping on request. */
#include "cli.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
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

static void open_log(watcher *w) {
    w->log = open_file(w->log_path, "wb");
    if (w->log) put(w->log, "round,epoch,train_loss,validation_loss,rate,seconds\n");
    if (!w->log || fflush(w->log) != 0) w->log_error = errno;
}

/* The lines after the checkpoint are about to come again. The others are never off the disk, even for a moment. */
static void reopen_log(watcher *w, const nnt_progress *first) {
    char *kept = strchr(w->earlier, '\n');
    for (char *end, *next; kept && (next = strchr(kept + 1, '\n')) != NULL; kept = next) {
        const long round = strtol(kept + 1, &end, 10), epoch = *end == ',' ? strtol(end + 1, NULL, 10) : 0;
        if (round > first->round || (round == first->round && epoch >= first->epoch)) break;
    }
    if (!kept || !starts_with(w->earlier, "round,")) {
        open_log(w);
    } else {
        w->log = cut_file(w->log_path, (size_t)(kept + 1 - w->earlier)) ? open_file(w->log_path, "ab") : NULL;
        if (!w->log) w->log_error = errno;
    }
    free(w->earlier);
    w->earlier = NULL;
}

void flush_log(watcher *w) {
    if (w->log && !w->log_error && fflush(w->log) != 0) w->log_error = errno;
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
    if (w->earlier) reopen_log(w, progress);
    if (w->log && !w->log_error) log_epoch(w, progress);
    const double took = w->latest < 0 ? 0 : progress->seconds - (progress->seconds < w->latest ? 0 : w->latest);
    w->latest = progress->seconds;
    w->elapsed += took;
    if (w->interval >= 0 && w->elapsed - w->saved_at >= w->interval) w->checkpoint_due = 1, w->saved_at = w->elapsed;
    if (w->rescue_at >= 0 && w->elapsed >= w->rescue_at && took > (is_launched() ? 0.05 : 2)) w->rescue_due = 1;
    const int refreshes = fabs(progress->seconds - w->shown_at) >= REFRESH_SECONDS;
    if (refreshes) w->shown_at = progress->seconds;
    if (refreshes && w->width) show_progress(w, progress);
    if (refreshes) flush_log(w);
    return w->checkpoint_due || (w->rescue_due && w->rescue_at >= 0) || interrupted();
}

void start_watching(watcher *w, const cli_call *call, nnt_train_options *train, nnt_error *err) {
    *w = (watcher){.interval = -1, .latest = -1, .rescue_at = -1};
    if (err->status) return;
    catch_interrupts(is_launched());
    train->callback = on_epoch;
    train->user = w;
    if (own_rank() != 0) return;
    w->unfinished = new_unfinished_name(call);
    if (w->unfinished && path_type(w->unfinished) != TYPE_STREAM) w->rescue_at = 0;
    if (!resumes(call)) w->latest = 0;
    w->log_path = call->flags[FLAG_LOG];
    w->width = call->flags[FLAG_QUIET] ? 0 : terminal_width(stderr);
    if (call->flags[FLAG_CHECKPOINT]) w->interval = call->checkpoint_seconds;
    size_t size;
    if (w->log_path && resumes(call) && path_type(w->log_path) == TYPE_REGULAR)
        w->earlier = read_bytes(w->log_path, 1, &size, err);
    else if (w->log_path) open_log(w);
    if (w->log_error) close_log(w, err);
}

void clear_progress(watcher *w) {
    int echo = interrupted() ? 2 : 0; /* the terminal's ^C */
    if (w->shown) put(stderr, "\r%*s\r", w->shown + echo < w->width ? w->shown + echo : w->shown, "");
    w->shown = 0;
}

void close_log(watcher *w, nnt_error *err) {
    if (w->log && fclose(w->log) != 0 && !w->log_error) w->log_error = errno;
    if (w->log_error) fail(err, NNT_ERROR_FILE, "cannot write %s: %s", w->log_path, strerror(w->log_error));
    free(w->earlier);
    w->earlier = NULL;
    w->log = NULL;
    w->log_error = 0;
}
