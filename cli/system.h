/* What the program needs of the operating system. Paths are UTF-8, and a failure sets errno. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stdio.h>

/* Makes the arguments UTF-8, and a closed pipe an ordinary write error. */
void system_start(int *argc, char ***argv);

int terminal_width(FILE *stream); /* 0 where it is no terminal */

/* From here on a first request to end the program only sets a flag; a second one ends it. */
void catch_interrupts(int launched); /* by mpirun, which passes a Ctrl-C on as either signal */
int interrupted(void);
int terminated(void); /* the request was no Ctrl-C */

/* A program that is terminated may be killed before its epoch ends. So the request itself writes these bytes, which the
 * call takes over, to the path, and the message to standard error. NULL bytes withdraw them. */
void keep_for_termination(const char *path, char *bytes, size_t size, const char *message);

/* A signal that ends the program removes this file first. NULL for none. */
void guard_draft(const char *draft);
void remove_stale_drafts(const char *path); /* that killed processes left beside it */

typedef enum file_type { TYPE_ABSENT, TYPE_REGULAR, TYPE_FOLDER, TYPE_STREAM } file_type;

file_type path_type(const char *path);
int may_access(const char *path, int to_write);
int same_regular_file(const char *a, const char *b); /* "-" is standard input */
FILE *open_file(const char *path, const char *mode);
int cut_file(const char *path, size_t size);
void remove_file(const char *path);

/* The caller frees the results of these four. */
char *follow_links(const char *path);
char *full_path(const char *path);      /* one spelling of it, even where the file does not exist yet */
char *create_draft(const char *beside); /* a new empty file in the same folder; NULL on failure */
char *create_temporary(void);           /* the same in the system's folder for them */

/* Renames the draft, which takes on the permissions of the file that it replaces. */
int replace_file(const char *draft, const char *path);

#endif
