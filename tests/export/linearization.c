/* Holds the Jacobians of an exported plant, which is plant.h, against finite differences of its step. */
#include "plant.h"

#include <stdio.h>

enum { N = plant_STATE_SIZE };

/* Of one input and one output. The next state comes first, and the output after it. */
static void step(plant_state state, size_t moved, double by, double in, double *next) {
    if (moved < N) state.past[moved] += by;
    else in += by;
    plant_step(&state, &in, NULL, next + N);
    for (size_t i = 0; i < N; i++) next[i] = state.past[i];
}

int main(void) {
    static double a[N * N], b[N], c[N], d, up[N + 1], down[N + 1];
    plant_state state = {{0}};
    double in = 0, worst = 0;
    for (int t = 0; t < 30; t++) in = 1 + sin(t) / 2, plant_step(&state, &in, NULL, up);
    plant_linearize(&state, &in, a, b, c, &d);
    for (size_t j = 0; j <= N; j++) {
        step(state, j, 1e-6, in, up);
        step(state, j, -1e-6, in, down);
        for (size_t i = 0; i <= N; i++) {
            const double exact = i < N ? (j < N ? a[i * N + j] : b[i]) : j < N ? c[j] : d;
            worst = fmax(worst, fabs((up[i] - down[i]) / 2e-6 - exact));
        }
    }
    printf("the largest miss is %g\n", worst);
    return !(worst < 1e-6);
}
