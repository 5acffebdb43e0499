/* The operating system's part, on POSIX. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): POSIX's own switch */
#include "system.h"

#ifndef _WIN32
#include "text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { TICKS = 1 << 30, SAME_REQUEST_MS = 250 };

static volatile sig_atomic_t first_request; /* its time in ms, from 1 to TICKS; 0 before it */
static volatile sig_atomic_t termination, any_signal_terminates;
static const char *volatile guarded_draft;

typedef struct last_words {
    char *path, *draft, *bytes, *message;
    size_t size;
} last_words;

static last_words *volatile kept_words;

void system_start(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
}

int terminal_width(FILE *stream) {
    if (!isatty(fileno(stream))) return 0;
#ifdef TIOCGWINSZ
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col) return size.ws_col;
#endif
    return 80;
}

static void end_by_signal(int number) {
    if (guarded_draft) (void)unlink(guarded_draft);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static int write_all(int file, const char *bytes, size_t size) {
    for (ssize_t written; size; bytes += written, size -= (size_t)written)
        if ((written = write(file, bytes, size)) <= 0) return 0;
    return 1;
}

static void write_last_words(const last_words *w) {
    const int cause = errno, file = open(w->draft, O_WRONLY | O_CREAT | O_EXCL, 0666);
    const int written = file >= 0 && write_all(file, w->bytes, w->size);
    if (file >= 0 && close(file) == 0 && written && rename(w->draft, w->path) == 0)
        (void)write_all(STDERR_FILENO, w->message, strlen(w->message));
    else if (file >= 0) (void)unlink(w->draft);
    errno = cause;
}

/* timeout(1) signals the process and then its group, so two signals in quick succession are one request. */
static void on_request(int number) {
    struct timespec clock = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &clock);
    int now = (int)((clock.tv_sec * 1000LL + clock.tv_nsec / 1000000) % TICKS) + 1;
    if (!first_request) {
        termination = number != SIGINT || any_signal_terminates;
        first_request = now;
        const last_words *words = kept_words;
        if (termination && words) write_last_words(words);
    } else if ((now - first_request + TICKS) % TICKS > SAME_REQUEST_MS) {
        end_by_signal(number);
    }
}

/* A signal that is ignored, as under nohup, stays so, unless it is to be caught `always`. */
static void handle(int number, void (*handler)(int), int always) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, before;
    sigfillset(&action.sa_mask);
    if (always || (sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL))
        sigaction(number, &action, NULL);
}

void catch_interrupts(int launched) {
    any_signal_terminates = launched;
    handle(SIGINT, on_request, 1);
    handle(SIGTERM, on_request, 1);
    handle(SIGHUP, on_request, 0);
}

int interrupted(void) { return first_request != 0; }
int terminated(void) { return termination; }

/* Drafts are named as the library's are: the start of the file's name, and then the process. */
static char *draft_name(const char *beside, const char *ending) {
    const char *slash = strrchr(beside, '/');
    size_t length = strlen(beside), most = (slash ? (size_t)(slash + 1 - beside) : 0) + 100;
    if (length > most) length = most;
    while (length > most - 100 && (beside[length] & 0xc0) == 0x80) length--;
    return ending ? new_text("%.*s.nntrain-%ld-%s", (int)length, beside, (long)getpid(), ending)
                  : new_text("%.*s.nntrain-", (int)length, beside);
}

/* Once a request has come, its handler may be reading the old ones on another thread, so they are left. */
void keep_for_termination(const char *path, char *bytes, size_t size, const char *message) {
    last_words *old = kept_words, *words = bytes ? resize(NULL, 1, sizeof *words) : NULL;
    if (words) {
        char *real = follow_links(path);
        *words = (last_words){real, draft_name(real, "0.tmp"), bytes, new_text("%s\n", message), size};
    }
    kept_words = words;
    static last_words *volatile in_use;
    if (old && first_request && !in_use) in_use = old;
    if (!old || old == in_use) return;
    free(old->path);
    free(old->draft);
    free(old->bytes);
    free(old->message);
    free(old);
}

void guard_draft(const char *draft) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    guarded_draft = draft;
    for (size_t i = 0; draft && i < sizeof signals / sizeof *signals; i++) handle(signals[i], end_by_signal, 0);
}

void remove_stale_drafts(const char *path) {
    char *start = draft_name(path, NULL), *slash = strrchr(start, '/'), *name = slash ? slash + 1 : start;
    char *folder = new_text("%.*s.", (int)(name - start), start);
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, name, strlen(name)) != 0) continue;
        char *end;
        const pid_t writer = (pid_t)strtol(entry->d_name + strlen(name), &end, 10);
        if (writer > 0 && *end == '-' && (writer == getpid() || (kill(writer, 0) != 0 && errno == ESRCH)))
            (void)unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing) (void)closedir(listing);
    free(folder);
    free(start);
}

file_type path_type(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0) return TYPE_ABSENT;
    return S_ISREG(file.st_mode) ? TYPE_REGULAR : S_ISDIR(file.st_mode) ? TYPE_FOLDER : TYPE_STREAM;
}

int may_access(const char *path, int to_write) { return access(path, to_write ? W_OK : R_OK) == 0; }

static int stat_regular(const char *path, struct stat *file) {
    return (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, file) : stat(path, file)) == 0 && S_ISREG(file->st_mode);
}

int same_regular_file(const char *a, const char *b) {
    struct stat x, y;
    return stat_regular(a, &x) && stat_regular(b, &y) && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

FILE *open_file(const char *path, const char *mode) { return fopen(path, mode); }

int cut_file(const char *path, size_t size) { return truncate(path, (off_t)size) == 0; }

void remove_file(const char *path) { (void)unlink(path); }

char *follow_links(const char *path) {
    char *real = realpath(path, NULL);
    return real ? real : new_text("%s", path);
}

char *full_path(const char *path) {
    const char *slash = strrchr(path, '/');
    char *folder = new_text("%.*s.", slash ? (int)(slash + 1 - path) : 0, path), *real = follow_links(folder);
    char *full = new_text("%s/%s", real, slash ? slash + 1 : path);
    free(real);
    free(folder);
    return full;
}

static char *create_unique(char *pattern) {
    int file = mkstemp(pattern);
    if (file >= 0 && close(file) == 0) return pattern;
    free(pattern);
    return NULL;
}

char *create_draft(const char *beside) { return create_unique(draft_name(beside, "XXXXXX")); }

char *create_temporary(void) {
    const char *folder = getenv("TMPDIR");
    return create_unique(new_text("%s/nntrain-XXXXXX", folder && *folder ? folder : "/tmp"));
}

int replace_file(const char *draft, const char *path) {
    struct stat old;
    mode_t mask = umask(0);
    umask(mask);
    (void)chmod(draft, stat(path, &old) == 0 ? old.st_mode & 0777 : 0666 & ~mask);
    return rename(draft, path) == 0;
}
#endif
