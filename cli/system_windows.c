/* The operating system's part, on Windows. */
#include "system.h"

#ifdef _WIN32
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include <shellapi.h>

enum { PATH_SIZE = 4096 };

static volatile LONG requests;
static UINT console_page;

/* A path that is too long becomes an empty one, which nothing can open. */
static const wchar_t *widen(const char *text, wchar_t wide[PATH_SIZE]) {
    if (!MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, PATH_SIZE)) wide[0] = 0;
    return wide;
}

static char *narrow(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = resize(NULL, (size_t)size, 1);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

static void restore_console(void) { SetConsoleOutputCP(console_page); }

void system_start(int *argc, char ***argv) {
    int count;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    if (wide) {
        *argc = count;
        *argv = resize(NULL, (size_t)count, sizeof **argv);
        for (int i = 0; i < count; i++) (*argv)[i] = narrow(wide[i]);
        LocalFree(wide);
    }
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    console_page = GetConsoleOutputCP();
    if (console_page && SetConsoleOutputCP(CP_UTF8)) atexit(restore_console);
}

int terminal_width(FILE *stream) {
    CONSOLE_SCREEN_BUFFER_INFO info;
    intptr_t handle = _get_osfhandle(_fileno(stream));
    return GetConsoleScreenBufferInfo((HANDLE)handle, &info) ? info.dwSize.X : 0;
}

static BOOL WINAPI on_request(DWORD event) {
    return (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT) && InterlockedIncrement(&requests) == 1;
}

void catch_interrupts(int launched) {
    (void)launched;
    SetConsoleCtrlHandler(on_request, TRUE);
}

int interrupted(void) { return requests != 0; }

/* Windows ends a program without asking it, and keeps an open file from being removed. */
int terminated(void) { return 0; }
void guard_draft(const char *draft) { (void)draft; }
void remove_stale_drafts(const char *path) { (void)path; }

void keep_for_termination(const char *path, char *bytes, size_t size, const char *message) {
    (void)path, (void)size, (void)message;
    free(bytes);
}

/* Opens for questions only. */
static HANDLE inspect(const char *path) {
    wchar_t wide[PATH_SIZE];
    return CreateFileW(widen(path, wide), 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                       OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

static int describe_file(const char *path, BY_HANDLE_FILE_INFORMATION *info) {
    int standard = strcmp(path, "-") == 0;
    HANDLE file = standard ? GetStdHandle(STD_INPUT_HANDLE) : inspect(path);
    if (file == INVALID_HANDLE_VALUE) return -1;
    int on_disk = GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, info);
    if (!standard) CloseHandle(file);
    return on_disk;
}

file_type path_type(const char *path) {
    BY_HANDLE_FILE_INFORMATION info;
    int on_disk = describe_file(path, &info);
    errno = ENOENT;
    if (on_disk <= 0) return on_disk ? TYPE_ABSENT : TYPE_STREAM;
    return info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? TYPE_FOLDER : TYPE_REGULAR;
}

int may_access(const char *path, int to_write) {
    wchar_t wide[PATH_SIZE];
    return path_type(path) == TYPE_STREAM || _waccess(widen(path, wide), to_write ? 2 : 4) == 0;
}

int same_regular_file(const char *a, const char *b) {
    BY_HANDLE_FILE_INFORMATION x, y;
    return describe_file(a, &x) > 0 && describe_file(b, &y) > 0 && x.dwVolumeSerialNumber == y.dwVolumeSerialNumber &&
           x.nFileIndexHigh == y.nFileIndexHigh && x.nFileIndexLow == y.nFileIndexLow;
}

FILE *open_file(const char *path, const char *mode) {
    wchar_t wide[PATH_SIZE], wide_mode[PATH_SIZE];
    return _wfopen(widen(path, wide), widen(mode, wide_mode));
}

int cut_file(const char *path, size_t size) {
    FILE *file = open_file(path, "r+b");
    const int cut = file && _chsize_s(_fileno(file), (long long)size) == 0;
    return file && fclose(file) == 0 && cut;
}

void remove_file(const char *path) {
    wchar_t wide[PATH_SIZE];
    DeleteFileW(widen(path, wide));
}

char *follow_links(const char *path) { return new_text("%s", path); }

char *full_path(const char *path) {
    wchar_t wide[PATH_SIZE], full[PATH_SIZE];
    const DWORD length = GetFullPathNameW(widen(path, wide), PATH_SIZE, full, NULL);
    return length && length < PATH_SIZE ? narrow(CharLowerW(full)) : new_text("%s", path);
}

static char *create_in(const wchar_t *folder) {
    wchar_t name[MAX_PATH];
    if (GetTempFileNameW(folder, L"nnt", 0, name)) return narrow(name);
    errno = GetLastError() == ERROR_ACCESS_DENIED ? EACCES : ENOENT;
    return NULL;
}

char *create_draft(const char *beside) {
    wchar_t folder[PATH_SIZE];
    size_t length = wcslen(widen(beside, folder));
    while (length && !wcschr(L"/\\:", folder[length - 1])) folder[--length] = 0;
    return create_in(length ? folder : L".");
}

char *create_temporary(void) {
    wchar_t folder[MAX_PATH + 1];
    return create_in(GetTempPathW(MAX_PATH + 1, folder) ? folder : L".");
}

int replace_file(const char *draft, const char *path) {
    wchar_t from[PATH_SIZE], to[PATH_SIZE];
    errno = EACCES;
    return MoveFileExW(widen(draft, from), widen(path, to), MOVEFILE_REPLACE_EXISTING) != 0;
}
#endif
