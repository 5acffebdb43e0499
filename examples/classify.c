/* Learns from arrays in memory to read a seven-segment digit through noisy light sensors, then reads one at a time.
 *
 * Build: cc -O2 -I. examples/classify.c -lm -o classify */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <stdio.h>

enum { SEGMENTS = 7, DIGITS = 10, ROWS = 2000 };

/* Clockwise from the top, and the middle one last. */
static const char *const lit[DIGITS] = {"1111110", "0110000", "1101101", "1111001", "0110011",
                                        "1011011", "1011111", "1110000", "1111111", "1111011"};

static double uniform(void) {
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return state / 4294967296.0;
}

/* In millivolts: the model takes its inputs in whatever units they have. */
static void sense(int digit, double *sensors) {
    for (int k = 0; k < SEGMENTS; k++) sensors[k] = (lit[digit][k] == '1' ? 900 : 300) + 500 * (uniform() - uniform());
}

static nnt_model *train(nnt_error *err) {
    static double sensors[ROWS * SEGMENTS], digits[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        digits[row] = (double)(row % DIGITS);
        sense((int)digits[row], sensors + row * SEGMENTS);
    }
    nnt_data *data = nnt_data_create(ROWS, sensors, SEGMENTS, digits, 1, NULL, NNT_TASK_CLASSIFY, err);
    nnt_model *model = nnt_fit(data, &(nnt_net_options){.hidden = {16}}, NULL, err);
    nnt_data_free(data);
    return model;
}

int main(void) {
    nnt_error err = {0};
    nnt_model *model = train(&err);
    if (model) printf("Validation accuracy: %.3f\n", nnt_model_describe(model)->report->validation->accuracy);

    /* A runner holds the scratch space, so that a step allocates nothing. */
    nnt_runner *runner = nnt_runner_create(model, &err);
    for (int digit = 0; digit < DIGITS; digit++) {
        double sensors[SEGMENTS], answer[1 + DIGITS] = {0}; /* the class, then each class's probability */
        sense(digit, sensors);
        if (nnt_step(runner, sensors, SEGMENTS, answer, 1 + DIGITS, &err) != NNT_OK) break;
        printf("Shown %d, read %.0f with probability %.2f\n", digit, answer[0], answer[1 + (int)answer[0]]);
    }
    if (err.status) (void)fprintf(stderr, "classify: %s\n", err.message);

    nnt_runner_free(runner);
    nnt_model_free(model);
    return err.status != NNT_OK;
}
