/* Packs sources into one header: `pack src nntrain.in > nntrain.h`.
 *
 * Each quoted include, whose path starts at the source folder, is replaced by its file: every time for a
 * template (*.inc), and else only the first time. Nothing else is rewritten. */
#include <stdio.h>
#include <string.h>

enum { LINE_SIZE = 1024, MAX_FILES = 512, MAX_DEPTH = 16 };

typedef struct packer {
    const char *root;
    char seen[MAX_FILES][LINE_SIZE];
    size_t seen_count;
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

static int pack(packer *p, const char *name, int depth) {
    static const char directive[] = "#include \"";
    char path[2 * LINE_SIZE], line[LINE_SIZE];
    (void)snprintf(path, sizeof path, "%s/%s", p->root, name);
    FILE *file = depth < MAX_DEPTH ? fopen(path, "r") : NULL;
    if (!file) {
        (void)fprintf(stderr, "pack: cannot open %s, or its includes nest without end\n", path);
        return 0;
    }
    int ok = 1;
    while (ok && fgets(line, sizeof line, file)) {
        if (strncmp(line, directive, sizeof directive - 1) != 0) {
            ok = fputs(line, stdout) >= 0;
            continue;
        }
        char *included = line + sizeof directive - 1;
        included[strcspn(included, "\"")] = 0;
        if (is_template(included) || !seen_before(p, included)) ok = pack(p, included, depth + 1);
    }
    return fclose(file) == 0 && ok;
}

int main(int argc, char **argv) {
    static packer p;
    if (argc != 3) {
        (void)fputs("usage: pack FOLDER FILE\n", stderr);
        return 2;
    }
    p.root = argv[1];
    printf("/* Generated from src/ by `make pack`. Edit the sources, not this file. */\n");
    return pack(&p, argv[2], 0) && fflush(stdout) == 0 ? 0 : 1;
}
