/* Writes the data files that the manual's examples use, into the current folder. They are all invented: each is a
 * formula plus noise, and says nothing about real concrete, cars or fruit.
 *
 * Build: cc -O2 examples/samples.c -lm -o write_samples */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define PI 3.14159265358979323846

enum { SIDE = 8, IMAGES = 200 };

static uint32_t state;

/* The same on every machine. C leaves the order of a call's arguments open, so no expression here draws twice. */
static double uniform(double low, double high) {
    state = state * 1664525u + 1013904223u;
    return low + (high - low) * (state + 0.5) / 4294967296.0;
}

/* Box and Muller's transform. */
static double normal(double mean, double deviation) {
    double radius = sqrt(-2 * log(uniform(0, 1)));
    return mean + deviation * radius * cos(uniform(0, 2 * PI));
}

/* Ends a line with the target, unless the file is one to predict for. */
static void end_line(FILE *file, int targets, double value) {
    if (targets) (void)fprintf(file, ",%.3f", value);
    (void)fputc('\n', file);
}

/* Abrams' law of the water-cement ratio, in kg per cubic metre, days and MPa. The noise is 2 MPa. */
static void concrete(FILE *file, int rows, int targets) {
    (void)fprintf(file, "cement,slag,ash,water,plasticiser,gravel,sand,age%s\n", targets ? ",strength" : "");
    for (int i = 0; i < rows; i++) {
        double cement = uniform(200, 550), slag = uniform(0, 150), ash = uniform(0, 100), water = uniform(140, 220);
        double plasticiser = uniform(0, 12), gravel = uniform(850, 1100), sand = uniform(600, 900);
        double age = floor(exp(uniform(1.2, 4.6))),
               ratio = (water - 2 * plasticiser) / (cement + 0.6 * slag + 0.3 * ash);
        (void)fprintf(file, "%.0f,%.0f,%.0f,%.0f,%.1f,%.0f,%.0f,%.0f", cement, slag, ash, water, plasticiser, gravel,
                      sand, age);
        end_line(file, targets, normal(110 * pow(9, -ratio) * age / (4 + 0.85 * age), 2));
    }
}

/* A table with an identifier, a category, missing values, and a target that is not the last column. */
static void cars(FILE *file, int rows, int targets) {
    static const char *const fuels[] = {"petrol", "diesel", "hybrid"};
    (void)fprintf(file, "name,%sweight,power,fuel\n", targets ? "mpg," : "");
    for (int i = 0; i < rows; i++) {
        double weight = uniform(900, 2200), power = weight * uniform(0.05, 0.11);
        int fuel = (int)uniform(0, 3);
        (void)fprintf(file, "Model %c%d,", 'A' + i % 26, i / 26 + 1);
        if (targets) (void)fprintf(file, "%.1f,", normal((1 + 0.2 * fuel) * 70000 / (weight + 6 * power), 1));
        if (i % 50 == 17) (void)fprintf(file, "%.0f,?,%s\n", weight, fuels[fuel]);
        else (void)fprintf(file, "%.0f,%.0f,%s\n", weight, power, fuels[fuel]);
    }
}

/* A steel cantilever of square section, as a solver with an adjoint would give it. */
static void beam(FILE *file, int rows, int targets) {
    (void)targets;
    (void)fputs("load,length,height,deflection,d_load,d_length,d_height\n", file);
    for (int i = 0; i < rows; i++) {
        const double load = uniform(500, 1000), length = uniform(800, 1200), height = uniform(40, 60);
        const double y = 4 * load * pow(length, 3) / (210000 * pow(height, 4));
        (void)fprintf(file, "%g,%g,%g,%g,%g,%g,%g\n", load, length, height, y, y / load, 3 * y / length,
                      -4 * y / height);
    }
}

/* Three classes that overlap a little. */
static void fruit(FILE *file, int rows, int targets) {
    static const struct {
        const char *name;
        double mass, sugar, acid;
    } kinds[] = {{"apple", 170, 12, 0.5}, {"lemon", 110, 3, 4}, {"orange", 150, 9, 1.1}};
    (void)fprintf(file, "mass,sugar,acid%s\n", targets ? ",fruit" : "");
    for (int i = 0; i < rows; i++) {
        int k = i % 3;
        double mass = normal(kinds[k].mass, 20), sugar = normal(kinds[k].sugar, 1);
        (void)fprintf(file, "%.0f,%.1f,%.2f%s%s\n", mass, sugar, kinds[k].acid * exp(normal(0, 0.25)),
                      targets ? "," : "", targets ? kinds[k].name : "");
    }
}

/* A pump fills a tank that drains through a hole. The gauge's noise is 0.01 m. */
static void plant(FILE *file, int rows, int targets) {
    double pump = 0, level = 1;
    (void)fprintf(file, "pump%s\n", targets ? ",level" : "");
    for (int t = 0; t < rows; t++) {
        if (t % 15 == 0) pump = floor(uniform(15, 90));
        (void)fprintf(file, "%.0f", pump);
        end_line(file, targets, normal(level, 0.01));
        level += 0.004 * pump - 0.2 * sqrt(level);
    }
}

/* A trend and a season. The noise is 5. */
static void sales(FILE *file, int rows, int targets) {
    (void)fputs("month,sales\n", file);
    for (int t = 0; t < rows; t++) {
        (void)fprintf(file, "%d-%02d", 2010 + t / 12, t % 12 + 1);
        end_line(file, targets, normal(300 + 0.5 * t + 60 * sin(t * PI / 6) + 25 * cos(t * PI / 3), 5));
    }
}

/* As a European logger writes: a title, semicolons, decimal commas, and -200 where the analyser was off. */
static void air(FILE *file, int rows, int targets) {
    (void)targets;
    (void)fputs("Station 7, hourly means\ntime;CO;sensor;temperature\n", file);
    for (int t = 0; t < rows; t++) {
        int tenths = (int)uniform(5, 60), warmth = (int)uniform(50, 250);
        (void)fprintf(file, "2024-03-%02d %02d:00;", t / 24 + 1, t % 24);
        if (t % 20 == 7) (void)fputs("-200", file);
        else (void)fprintf(file, "%d,%d", tenths / 10, tenths % 10);
        (void)fprintf(file, ";%.0f;%d,%d\n", normal(700 + 90 * sqrt(tenths) + 0.5 * warmth, 5), warmth / 10,
                      warmth % 10);
    }
}

/* IDX: two zeros, 8 for bytes, the number of dimensions, and then each size in four big-endian bytes. An even image has
 * a bar across it, and an odd one a bar down it. */
static void images(FILE *file, int rows, int targets) {
    const unsigned char header[] = {0, 0, 8,   targets ? 1 : 3, 0, 0, 0, (unsigned char)rows, 0, 0, 0, SIDE, 0,
                                    0, 0, SIDE};
    (void)fwrite(header, 1, targets ? 8 : sizeof header, file);
    for (int i = 0; i < rows; i++) {
        int place = (int)uniform(0, SIDE);
        if (targets) (void)fputc(i % 2, file);
        for (int pixel = 0; !targets && pixel < SIDE * SIDE; pixel++)
            (void)fputc((int)uniform(0, 60) + 190 * ((i % 2 ? pixel % SIDE : pixel / SIDE) == place), file);
    }
}

/* FANN's training file for exclusive or, on -1 and 1, and a 2-2-1 net in FANN's format that nearly solves it. */
static const char xor_data[] = "4 2 1\n-1 -1\n-1\n-1 1\n1\n1 -1\n1\n1 1\n-1\n";
static const char xor_net[] =
    "FANN_FLO_2.1\nnum_layers=3\nconnection_rate=1.000000\nnetwork_type=0\nlayer_sizes=3 3 2 \nscale_included=0\n"
    "neurons (num_inputs, activation_function, activation_steepness)="
    "(0, 0, 0) (0, 0, 0) (0, 0, 0) (3, 5, 1) (3, 5, 1) (0, 5, 0) (3, 5, 1) (0, 5, 0) \n"
    "connections (connected_to_neuron, weight)="
    "(0, 2) (1, 2) (2, 2) (0, 2) (1, 2) (2, -2) (3, 2) (4, -2) (5, -2) \n";

static const struct {
    const char *name;
    void (*write)(FILE *file, int rows, int targets);
    int rows, targets;
    const char *text; /* in place of a function */
} samples[] = {
    {"concrete.csv", concrete, 400, 1, NULL}, {"more-concrete.csv", concrete, 200, 1, NULL},
    {"new-mixes.csv", concrete, 3, 0, NULL},  {"part-1.csv", concrete, 500, 1, NULL},
    {"part-2.csv", concrete, 500, 1, NULL},   {"part-3.csv", concrete, 500, 1, NULL},
    {"part-4.csv", concrete, 500, 1, NULL},   {"cars.csv", cars, 400, 1, NULL},
    {"new-cars.csv", cars, 3, 0, NULL},       {"fruit.csv", fruit, 150, 1, NULL},
    {"new-fruit.csv", fruit, 3, 0, NULL},     {"plant.csv", plant, 1000, 1, NULL},
    {"plant-later.csv", plant, 500, 1, NULL}, {"pump-plan.csv", plant, 30, 0, NULL},
    {"sales.csv", sales, 180, 1, NULL},       {"air.csv", air, 480, 1, NULL},
    {"images.idx", images, IMAGES, 0, NULL},  {"labels.idx", images, IMAGES, 1, NULL},
    {"xor.data", NULL, 0, 0, xor_data},       {"xor.net", NULL, 0, 0, xor_net},
    {"beam.csv", beam, 20, 1, NULL},
};

int main(void) {
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        FILE *file = fopen(samples[i].name, "wb");
        int failed = !file;
        if (file) {
            state = 2654435761u * (uint32_t)(i + 1);
            if (samples[i].write) samples[i].write(file, samples[i].rows, samples[i].targets);
            else (void)fputs(samples[i].text, file);
            failed = ferror(file);
            if (fclose(file) != 0) failed = 1;
        }
        if (failed) {
            perror(samples[i].name);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
