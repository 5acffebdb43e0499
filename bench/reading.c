/* The speed and the peak memory of reading a 100 MB CSV. Usage: reading SCRATCH_FILE */
#include "bench.h"

#include <sys/resource.h>

enum { COLUMNS = 12, TURNS = 5 };

/* Measurements as instruments write them: counts, fixed decimals and exponents. Returns the rows. */
static size_t write_table(const char *path, long bytes) {
    FILE *file = fopen(path, "wb");
    size_t rows = 0;
    if (!file) abort();
    for (int c = 0; c < COLUMNS; c++) (void)fprintf(file, "sensor%d%c", c, c + 1 < COLUMNS ? ',' : '\n');
    for (; ftell(file) < bytes; rows++) {
        for (int c = 0; c < COLUMNS; c++) {
            const char end = c + 1 < COLUMNS ? ',' : '\n';
            if (c % 4 == 0) (void)fprintf(file, "%.0f%c", 5000 + 5000 * draw(), end);
            else if (c % 4 == 1) (void)fprintf(file, "%.5e%c", draw() / 1000, end);
            else (void)fprintf(file, "%.4f%c", 300 * draw(), end);
        }
    }
    if (fclose(file)) abort();
    return rows;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    const int megabytes = full_or_quick(100, 20);
    const size_t rows = write_table(argv[1], megabytes * 1000000L);
    double seconds[TURNS];
    struct rusage usage;
    for (int turn = 0; turn < TURNS; turn++) {
        nnt_error err = {0};
        const double start = now();
        nnt_data *data = nnt_data_load(argv[1], NULL, &err);
        seconds[turn] = now() - start;
        must(&err);
        if (nnt_data_describe(data)->rows != rows) abort();
        nnt_data_free(data);
    }
    getrusage(RUSAGE_SELF, &usage); /* Linux counts in KiB */
    begin_table("csv", "File");
    begin_row("%d MB of CSV, in %d numeric columns", megabytes, COLUMNS);
    put_rate("Speed", "MB/s", megabytes, timing_of(seconds, TURNS));
    put_figure("Peak memory over its numbers as doubles", "x",
               1024.0 * (double)usage.ru_maxrss / (double)(rows * COLUMNS * 8));
    return remove(argv[1]) != 0;
}
