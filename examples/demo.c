/* Trains on data that it generates: Levenberg-Marquardt beside Adam on a smooth surface, and then the default fit on a
 * noisy curve and on two spirals, whose results it draws.
 *
 * Build: cc -O2 -I. examples/demo.c -lm -o demo */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 72, CURVE_HEIGHT = 15, MAP_HEIGHT = 27, ROWS = 600 };

#define PI 3.14159265358979323846
#define NOISE 0.08

/* Characters over the square from -1 to 1, top line first. */
typedef struct picture {
    int height;
    char cells[MAP_HEIGHT][WIDTH];
} picture;

static double centre(int cell, int cells) { return (2.0 * cell + 1) / cells - 1; }

static void plot(picture *p, double x, double y, char mark) {
    double column = (x + 1) / 2 * WIDTH, line = (1 - y) / 2 * p->height;
    if (column >= 0 && column < WIDTH && line >= 0 && line < p->height) p->cells[(int)line][(int)column] = mark;
}

static void show(const picture *p, const nnt_model *model) {
    const nnt_model_info *info = nnt_model_describe(model);
    for (int line = 0; line < p->height; line++) printf("  |%.*s|\n", WIDTH, p->cells[line]);
    printf("  In %.1f s the search chose %.*s.\n", info->report->seconds, (int)strcspn(info->report->search, ":"),
           info->report->search);
}

/* In (0, 1), and the same on every machine. */
static double uniform(void) {
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return (state + 0.5) / 4294967296.0;
}

/* Box and Muller's transform. */
static double normal(void) {
    double radius = sqrt(-2 * log(uniform()));
    return radius * cos(2 * PI * uniform());
}

static void race_algorithms(nnt_error *err) {
    double x[ROWS][2], y[ROWS];
    for (int i = 0; i < ROWS; i++) {
        x[i][0] = 2 * uniform() - 1;
        x[i][1] = 2 * uniform() - 1;
        y[i] = sin(3 * x[i][0]) * cos(2 * x[i][1]);
    }
    nnt_data *data = nnt_data_create(ROWS, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, err);
    const nnt_net_options net = {.hidden = {20}, .activation = NNT_ACTIVATION_TANH};
    printf("sin(3x) cos(2y) at %d points, learnt by 20 tanh units\n", ROWS);
    for (int lm = 0; lm < 2; lm++) {
        const nnt_train_options train = {.algorithm = lm ? NNT_ALGORITHM_LM : NNT_ALGORITHM_ADAM,
                                         .epochs = lm ? 300 : 3000};
        nnt_model *model = nnt_fit(data, &net, &train, err);
        if (!model) break;
        const nnt_report *report = nnt_model_describe(model)->report;
        printf("  %-20s %.6f RMSE on held-out points, after %4ld epochs and %.0f ms\n",
               lm ? "Levenberg-Marquardt:" : "Adam:", report->validation->all.rmse, report->epochs,
               1000 * report->seconds);
        nnt_model_free(model);
    }
    printf("\n");
    nnt_data_free(data);
}

static void fit_curve(nnt_error *err) {
    double x[ROWS], y[ROWS];
    picture p = {.height = CURVE_HEIGHT};
    memset(p.cells, ' ', sizeof p.cells);
    for (int i = 0; i < ROWS; i++) {
        x[i] = 2 * uniform() - 1;
        y[i] = 0.85 * exp(-0.8 * (x[i] + 1)) * cos(8 * (x[i] + 1)) + NOISE * normal();
        plot(&p, x[i], y[i], '.');
    }

    nnt_data *data = nnt_data_create(ROWS, x, 1, y, 1, NULL, NNT_TASK_REGRESS, err);
    nnt_model *model = nnt_fit(data, NULL, NULL, err);
    for (int column = 0; column < WIDTH; column++) {
        double at = centre(column, WIDTH), value;
        if (nnt_predict(model, 1, &at, 1, &value, 1, err) == NNT_OK) plot(&p, at, value, '#');
    }

    if (!err->status) {
        const nnt_target_score *e = &nnt_model_describe(model)->report->validation->all;
        printf("A damped oscillation: %d noisy samples (.) and the network's curve (#)\n", ROWS);
        show(&p, model);
        printf("  RMSE on held-out samples: %.3f. The noise alone gives %.3f, and the mean %.3f.\n\n", e->rmse, NOISE,
               e->baseline_rmse);
    }
    nnt_model_free(model);
    nnt_data_free(data);
}

static void separate_spirals(nnt_error *err) {
    double points[2 * ROWS], arms[ROWS];
    for (size_t i = 0; i < ROWS; i++) {
        arms[i] = (double)(i % 2);
        double radius = 0.95 * sqrt(uniform()), angle = 3 * PI * radius + PI * arms[i];
        points[2 * i] = radius * cos(angle) + 0.02 * normal();
        points[2 * i + 1] = radius * sin(angle) + 0.02 * normal();
    }

    nnt_data *data = nnt_data_create(ROWS, points, 2, arms, 1, NULL, NNT_TASK_CLASSIFY, err);
    nnt_model *model = nnt_fit(data, NULL, NULL, err);
    picture p = {.height = MAP_HEIGHT};
    for (int line = 0; line < MAP_HEIGHT; line++) {
        for (int column = 0; column < WIDTH; column++) {
            double at[2] = {centre(column, WIDTH), -centre(line, MAP_HEIGHT)}, arm;
            if (nnt_predict(model, 1, at, 2, &arm, 1, err) == NNT_OK) p.cells[line][column] = arm == 1 ? ':' : ' ';
        }
    }
    for (size_t i = 0; i < ROWS; i++) plot(&p, points[2 * i], points[2 * i + 1], arms[i] == 1 ? '#' : 'o');

    if (!err->status) {
        printf("Two spirals: %d points (o and #), and where the network expects a # (:)\n", ROWS);
        show(&p, model);
        printf("  Accuracy on held-out points: %.1f%%.\n",
               100 * nnt_model_describe(model)->report->validation->accuracy);
    }
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    nnt_error err = {0};
    race_algorithms(&err);
    fit_curve(&err);
    separate_spirals(&err);
    if (err.status) (void)fprintf(stderr, "demo: %s\n", err.message);
    return err.status != NNT_OK;
}
