/* Packs sources into one header: `pack src nntrain.in > nntrain.h`.
 *
 * Each quoted include, whose path starts at the source folder, is replaced by its file: every time for a
 * template (*.inc), and else only the first time. A line NNTI_LINES_OF("path") becomes that file's lines, as strings.
 * A companion header names the core's list last. It leaves out what the core holds, and includes "nntrain.h" instead.
 */
#include <stdio.h>
#include <string.h>

enum { LINE_SIZE = 1024, MAX_FILES = 512, MAX_DEPTH = 16 };

typedef struct packer {
    const char *root;
    char seen[MAX_FILES][LINE_SIZE];
    size_t seen_count;
    int silent;
} packer;

static int is_template(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, ".inc") == 0;
}

static int seen_before(packer *p, const char *name) {
    for (size_t i = 0; i < p->seen_count; i++)
        if (strcmp(p->seen[i], name) == 0) return 1;
    if (p->seen_count < MAX_FILES) (void)snprintf(p->seen[p->seen_count++], LINE_SIZE, "%s", name);
    return 0;
}

/* Question marks are escaped too, because two could start a trigraph. */
static int put_string(const char *line) {
    putchar('"');
    for (; *line && *line != '\n' && *line != '\r'; line++) printf(strchr("\"\\?", *line) ? "\\%c" : "%c", *line);
    return puts("\\n\",") >= 0;
}

/* The path in a line that starts with `directive`, or NULL. */
static char *path_after(char *line, const char *directive) {
    if (strncmp(line, directive, strlen(directive)) != 0) return NULL;
    line += strlen(directive);
    line[strcspn(line, "\"")] = 0;
    return line;
}

static int pack(packer *p, const char *name, int as_strings, int depth) {
    static const char core[] = "#include \"nntrain.h\"";
    char path[2 * LINE_SIZE], line[LINE_SIZE];
    (void)snprintf(path, sizeof path, "%s/%s", p->root, name);
    FILE *file = depth < MAX_DEPTH ? fopen(path, "r") : NULL;
    if (!file) {
        (void)fprintf(stderr, "pack: cannot open %s, or its includes nest without end\n", path);
        return 0;
    }
    int ok = 1;
    while (ok && fgets(line, sizeof line, file)) {
        const char *included = strncmp(line, core, sizeof core - 1) != 0 ? path_after(line, "#include \"") : NULL;
        const char *quoted = included ? NULL : path_after(line + strspn(line, " "), "NNTI_LINES_OF(\"");
        if (quoted) ok = pack(p, quoted, 1, depth + 1);
        else if (!included) ok = p->silent || (as_strings ? put_string(line) : fputs(line, stdout) >= 0);
        else if (is_template(included) || !seen_before(p, included)) ok = pack(p, included, 0, depth + 1);
    }
    return fclose(file) == 0 && ok;
}

int main(int argc, char **argv) {
    static packer p;
    if (argc != 3 && argc != 4) {
        (void)fputs("usage: pack FOLDER FILE [CORE]\n", stderr);
        return 2;
    }
    p.root = argv[1];
    p.silent = 1;
    if (argc == 4 && !pack(&p, argv[3], 0, 0)) return 1;
    p.silent = 0;
    printf("/* Generated from src/ by `make pack`. Edit the sources, not this file. */\n");
    return pack(&p, argv[2], 0, 0) && fflush(stdout) == 0 ? 0 : 1;
}
