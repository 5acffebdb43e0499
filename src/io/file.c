/* Opening and safely replacing files, on POSIX, Windows and plain C. */
#include "io/file.h"

#ifndef NNTRAIN_NO_STDIO
#include <errno.h>

/* The length of a path up to its last name. */
static size_t nnti_folder_length(const char *path) {
    size_t length = strlen(path);
    while (length && path[length - 1] != '/' && path[length - 1] != '\\') length--;
    return length;
}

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

static void nnti_follow_links(nnti_buffer *path, nnt_error *err) {
    wchar_t wide[NNTI_PATH_SIZE];
    char real[3 * NNTI_PATH_SIZE];
    if (!nnti_widen(path->bytes, wide)) return;
    const DWORD attributes = GetFileAttributesW(wide);
    if (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_REPARSE_POINT)) return;
    HANDLE file = CreateFileW(wide, 0, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return;
    const DWORD length = GetFinalPathNameByHandleW(file, wide, NNTI_PATH_SIZE, 0);
    CloseHandle(file);
    if (!length || length >= NNTI_PATH_SIZE ||
        !WideCharToMultiByte(CP_UTF8, 0, wide, -1, real, sizeof real, NULL, NULL))
        return;
    path->size = 0;
    nnti_buffer_add(path, real, strlen(real), err);
}

static int nnti_is_regular(const char *path) {
    wchar_t wide[NNTI_PATH_SIZE];
    WIN32_FILE_ATTRIBUTE_DATA file;
    return nnti_widen(path, wide) && GetFileAttributesExW(wide, GetFileExInfoStandard, &file) &&
           (file.nFileSizeLow || file.nFileSizeHigh);
}

static void nnti_sync_folder(const char *folder) { (void)folder; } /* the move was written through */
static long nnti_process_id(void) { return (long)GetCurrentProcessId(); }

#elif defined(__unix__) || defined(__APPLE__)
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__GLIBC__) && !defined(__USE_XOPEN2K) && !defined(__USE_XOPEN_EXTENDED)
extern ssize_t readlink(const char *, char *, size_t); /* glibc hides it from ISO C */
#endif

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
    if (!exists && errno == ELOOP) return 0;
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

/* Link by link, since the last one's target need not exist yet. Those of /dev/stdout lead to no path. */
static void nnti_follow_links(nnti_buffer *path, nnt_error *err) {
    char target[4096];
    struct stat file;
    if (stat(path->bytes, &file) == 0 ? !S_ISREG(file.st_mode) : errno != ENOENT) return;
    for (int links = 0; links < 64 && !err->status; links++) {
        const ssize_t length = readlink(path->bytes, target, sizeof target);
        if (length <= 0) return;
        path->size = *target == '/' ? 0 : nnti_folder_length(path->bytes);
        nnti_buffer_add(path, target, (size_t)length, err);
    }
}

static int nnti_is_regular(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

/* The new name outlasts a power cut only once its folder is on the disk. Not every file system can promise that. */
static void nnti_sync_folder(const char *folder) {
    const int file = open(folder, O_RDONLY);
    if (file < 0) return;
    (void)fsync(file);
    (void)close(file);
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

static void nnti_follow_links(nnti_buffer *path, nnt_error *err) { (void)path, (void)err; }
static int nnti_is_regular(const char *path) { return !nnti_file_absent(path); }
static void nnti_sync_folder(const char *folder) { (void)folder; }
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

static void nnti_check_kind(const char *path, const char *kind, const void *bytes, nnt_error *err) {
    char start[4] = {0};
    FILE *file = nnti_fopen(path, "rb");
    if (!file) nnti_fail(err, NNT_ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
    if (file && nnti_file_read(file, path, start, sizeof start, err) && memcmp(start, bytes, sizeof start) != 0)
        nnti_fail(err, NNT_ERROR_FILE,
                  "%s is not a %s, so it is not replaced by one; choose another name, or delete it", path, kind);
    nnti_file_close(file);
}

/* The bytes go to a draft beside the file, which is then renamed. The process number and the bytes' address
 * keep the drafts of simultaneous writers apart. */
NNTI_FN nnt_status nnti_file_replace(const char *path, const char *kind, const void *bytes, size_t size,
                                     nnt_error *err) {
    nnti_buffer real = {NULL, 0, 0}, draft = {NULL, 0, 0};
    if (kind && bytes && !err->status && nnti_is_regular(path)) nnti_check_kind(path, kind, bytes, err);
    if (!nnti_buffer_add(&real, path, strlen(path), err)) nnti_follow_links(&real, err);
    const size_t folder = err->status ? 0 : nnti_folder_length(real.bytes);
    nnti_buffer_add(&draft, real.bytes, nnti_min(real.size, folder + 100), err);
    while (draft.size > folder && draft.size < real.size && (real.bytes[draft.size] & 0xc0) == 0x80) draft.size--;
    nnti_buffer_print(&draft, err, ".nntrain-%ld-%zu.tmp", nnti_process_id(), (size_t)(uintptr_t)bytes);
    if (!err->status && !nnti_replace_whole(real.bytes, draft.bytes, bytes, size))
        nnti_fail(err, NNT_ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
    if (!err->status) {
        memcpy(draft.bytes + folder, ".", 2);
        nnti_sync_folder(draft.bytes);
    }
    nnti_free(draft.bytes);
    nnti_free(real.bytes);
    return err->status;
}
#endif
