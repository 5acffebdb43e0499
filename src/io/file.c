/* Opening and safely replacing files, on POSIX, Windows and plain C. */
#include "io/file.h"

#ifndef NNTRAIN_NO_STDIO
#include <errno.h>

#if defined(_WIN32)
#include <fcntl.h>
#include <io.h>
#include <windows.h>

enum { NNTI_PATH_SIZE = 4096 };

static int nnti_widen(const char *text, wchar_t wide[NNTI_PATH_SIZE]) {
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, NNTI_PATH_SIZE)) return 1;
    errno = EINVAL;
    return MultiByteToWideChar(CP_ACP, 0, text, -1, wide, NNTI_PATH_SIZE) != 0; /* as main() gets its arguments */
}

static FILE *nnti_fopen(const char *path, const char *mode) {
    wchar_t wide[NNTI_PATH_SIZE];
    return nnti_widen(path, wide) ? _wfopen(wide, *mode == 'r' ? L"rb" : L"wb") : NULL;
}

static int nnti_replace_whole(const char *path, const char *draft, const void *bytes, size_t size) {
    wchar_t from[NNTI_PATH_SIZE], to[NNTI_PATH_SIZE];
    FILE *file = nnti_widen(draft, from) && nnti_widen(path, to) ? _wfopen(from, L"wb") : NULL;
    if (!file) return 0;
    int ok = fwrite(bytes, 1, size, file) == size && fflush(file) == 0 && _commit(_fileno(file)) == 0;
    ok = fclose(file) == 0 && ok;
    if (ok && MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) return 1;
    int cause = ok ? EACCES : errno;
    DeleteFileW(from);
    errno = cause;
    return 0;
}

static long nnti_process_id(void) { return (long)GetCurrentProcessId(); }

#elif defined(__unix__) || defined(__APPLE__)
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *nnti_fopen(const char *path, const char *mode) { return fopen(path, mode); }

/* Writes everything and closes the descriptor. */
static int nnti_write_out(int file, const void *bytes, size_t size, int to_disk) {
    size_t done = 0;
    while (done < size) {
        ssize_t written = write(file, (const char *)bytes + done, nnti_min(size - done, (size_t)1 << 30));
        if (!written) errno = ENOSPC; /* no progress, and no cause given */
        if (written > 0) done += (size_t)written;
        else if (errno != EINTR) break;
    }
    int ok = done == size && (!to_disk || fsync(file) == 0 || errno == EINVAL), cause = errno;
    if (close(file) != 0) return 0;
    errno = cause;
    return ok;
}

static int nnti_replace_whole(const char *path, const char *draft, const void *bytes, size_t size) {
    struct stat old;
    int exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) { /* a device or a pipe is written to, never renamed over */
        int file = open(path, O_WRONLY);
        return file >= 0 && nnti_write_out(file, bytes, size, 0);
    }
    if (exists && access(path, W_OK) != 0) return 0;
    (void)unlink(draft); /* left by a killed process that had this one's number */
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL, exists ? old.st_mode & 0777 : 0666);
    if (file < 0) return 0;
    if (exists) (void)chmod(draft, old.st_mode & 0777);
    if (nnti_write_out(file, bytes, size, 1) && rename(draft, path) == 0) return 1;
    int cause = errno;
    (void)unlink(draft);
    errno = cause;
    return 0;
}

static long nnti_process_id(void) { return (long)getpid(); }

#else
static FILE *nnti_fopen(const char *path, const char *mode) { return fopen(path, mode); }

static int nnti_replace_whole(const char *path, const char *draft, const void *bytes, size_t size) {
    FILE *file = fopen(draft, "wb");
    if (!file) return 0;
    int ok = fwrite(bytes, 1, size, file) == size;
    if (fclose(file) == 0 && ok && rename(draft, path) == 0) return 1;
    int cause = errno;
    (void)remove(draft);
    errno = cause;
    return 0;
}

static long nnti_process_id(void) { return 0; }
#endif

NNTI_FN FILE *nnti_file_open(const char *path, nnt_error *err) {
    if (err->status) return NULL;
    if (strcmp(path, "-") == 0) {
#ifdef _WIN32
        _setmode(_fileno(stdin), _O_BINARY);
#endif
        return stdin;
    }
    FILE *file = nnti_fopen(path, "rb");
    if (!file) nnti_fail(err, NNT_ERROR_FILE, "cannot open %s: %s", path, strerror(errno));
    return file;
}

NNTI_FN void nnti_file_close(FILE *file) {
    if (file && file != stdin) (void)fclose(file);
}

NNTI_FN size_t nnti_file_read(FILE *file, const char *path, void *bytes, size_t size, nnt_error *err) {
    size_t got = fread(bytes, 1, size, file);
    if (got < size && ferror(file)) nnti_fail(err, NNT_ERROR_FILE, "cannot read %s: %s", path, strerror(errno));
    return got;
}

NNTI_FN int nnti_file_absent(const char *path) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : nnti_fopen(path, "rb");
    const int absent = !file && errno == ENOENT;
    nnti_file_close(file);
    return absent;
}

NNTI_FN void nnti_file_load(const char *path, nnti_buffer *bytes, int (*wanted)(const void *start, size_t size),
                            nnt_error *err) {
    char piece[4096];
    FILE *file = nnti_file_open(path, err);
    for (size_t got = sizeof piece; file && got == sizeof piece && !err->status;) {
        got = nnti_file_read(file, path, piece, sizeof piece, err);
        if (!nnti_buffer_add(bytes, piece, got, err) && bytes->size == got && !wanted(piece, got)) break;
    }
    nnti_file_close(file);
}

/* The bytes go to a draft beside the file, which is then renamed. The process number and the bytes' address
 * keep the drafts of simultaneous writers apart. */
NNTI_FN nnt_status nnti_file_replace(const char *path, const void *bytes, size_t size, nnt_error *err) {
    size_t folder = strlen(path);
    while (folder && path[folder - 1] != '/' && path[folder - 1] != '\\') folder--;
    nnti_buffer draft = {NULL, 0, 0};
    nnti_buffer_add(&draft, path, folder, err);
    nnti_buffer_print(&draft, err, "nntrain-%ld-%zu.tmp", nnti_process_id(), (size_t)(uintptr_t)bytes);
    if (!err->status && !nnti_replace_whole(path, draft.bytes, bytes, size))
        nnti_fail(err, NNT_ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
    nnti_free(draft.bytes);
    return err->status;
}
#endif
