/* The operating system's part, on POSIX. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): POSIX's own switch */
#include "system.h"

#ifndef _WIN32
#include "text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { TICKS = 1 << 30, SAME_REQUEST_MS = 250 };

static volatile sig_atomic_t first_request; /* its time in ms, from 1 to TICKS; 0 before it */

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

/* timeout(1) signals the process and then its group, so two signals in quick succession are one request. */
static void on_request(int number) {
    struct timespec clock = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &clock);
    int now = (int)((clock.tv_sec * 1000LL + clock.tv_nsec / 1000000) % TICKS) + 1;
    if (!first_request) {
        first_request = now;
    } else if ((now - first_request + TICKS) % TICKS > SAME_REQUEST_MS) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
}

void catch_interrupts(void) {
    struct sigaction action = {.sa_handler = on_request, .sa_flags = SA_RESTART}, hangup;
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    int under_nohup = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(SIGHUP, &action, NULL);
}

int interrupted(void) { return first_request != 0; }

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

FILE *open_file(const char *path, int to_write) { return fopen(path, to_write ? "wb" : "rb"); }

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

char *create_draft(const char *beside) {
    const char *slash = strrchr(beside, '/');
    return create_unique(new_text("%.*snntrain-XXXXXX", slash ? (int)(slash + 1 - beside) : 0, beside));
}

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
