/* What the program needs of the operating system. Paths are UTF-8, and a failure sets errno. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stdio.h>

/* Makes the arguments UTF-8, and a closed pipe an ordinary write error. */
void system_start(int *argc, char ***argv);

int terminal_width(FILE *stream); /* 0 where it is no terminal */

/* From here on a first request to end the program only sets a flag; a second one ends it. */
void catch_interrupts(void);
int interrupted(void);

typedef enum file_type { TYPE_ABSENT, TYPE_REGULAR, TYPE_FOLDER, TYPE_STREAM } file_type;

file_type path_type(const char *path);
int may_access(const char *path, int to_write);
int same_regular_file(const char *a, const char *b); /* "-" is standard input */
FILE *open_file(const char *path, int to_write);
void remove_file(const char *path);

/* The caller frees the results of these four. */
char *follow_links(const char *path);
char *full_path(const char *path);      /* one spelling of it, even where the file does not exist yet */
char *create_draft(const char *beside); /* a new empty file in the same folder; NULL on failure */
char *create_temporary(void);           /* the same in the system's folder for them */

/* Renames the draft, which takes on the permissions of the file that it replaces. */
int replace_file(const char *draft, const char *path);

#endif
