/* Holds exported C against the rows and names of cases.c, and its Jacobians against finite differences.
 *
 * The test writes models.h. It includes each model as NAME and, in floats, as NAME_f, and defines MODELS as a list of
 * STATIC(NAME) and DYNAMIC(NAME). */
#include "models.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 100, WIDEST = 256, MOST_DIFFERENCES = 300 };

typedef struct row {
    double in[WIDEST], measured[WIDEST], out[WIDEST];
    float in_f[WIDEST], measured_f[WIDEST];
    int any_measured;
} row;

static row rows[MOST_ROWS];
static size_t row_count;

/* A dynamic model has no Jacobian, and is reset at the first row. */
typedef struct model {
    const char *name;
    size_t inputs, outputs;
    void (*run)(const row *r, double *out, float *out_f);
    void (*jacobian)(const double *in, double *jacobian);
    void (*jacobian_f)(const float *in, float *jacobian);
    const char *(*output_name)(size_t output);
} model;

#define STATIC(n)                                                                                                      \
    static void run_##n(const row *r, double *out, float *out_f) {                                                     \
        n##_predict(r->in, out);                                                                                       \
        n##_f_predict(r->in_f, out_f);                                                                                 \
    }
#define DYNAMIC(n)                                                                                                     \
    static void run_##n(const row *r, double *out, float *out_f) {                                                     \
        static n##_state state;                                                                                        \
        static n##_f_state state_f;                                                                                    \
        if (r == rows) n##_reset(&state), n##_f_reset(&state_f);                                                       \
        n##_step(&state, n##_INPUTS ? r->in : NULL, r->any_measured ? r->measured : NULL, out);                        \
        n##_f_step(&state_f, r->in_f, r->measured_f, out_f);                                                           \
    }
MODELS
#undef STATIC
#undef DYNAMIC

#define STATIC(n) {#n, n##_INPUTS, n##_OUTPUTS, run_##n, n##_jacobian, n##_f_jacobian, n##_output_name},
#define DYNAMIC(n) {#n, n##_INPUTS, n##_OUTPUTS, run_##n, NULL, NULL, n##_output_name},
static const model models[] = {MODELS};

static int failed;

static void expect(int ok, const char *name, const char *what, double value) {
    if (!ok) printf("FAIL %s: %s (%g)\n", name, what, value);
    failed |= !ok;
}

static FILE *open_case(const char *name, const char *extension) {
    char path[256];
    snprintf(path, sizeof path, "%s.%s", name, extension);
    FILE *file = fopen(path, "rb");
    if (!file) abort();
    return file;
}

static double read_number(FILE *file) {
    double x;
    if (fscanf(file, "%lf", &x) != 1) abort();
    return x;
}

static void read_rows(const model *m) {
    FILE *file = open_case(m->name, "rows");
    row_count = (size_t)read_number(file);
    const size_t inputs = (size_t)read_number(file), targets = (size_t)read_number(file);
    if (inputs != m->inputs || (size_t)read_number(file) != m->outputs) abort();
    for (row *r = rows; r < rows + row_count; r++) {
        r->any_measured = 0;
        for (size_t i = 0; i < inputs; i++) r->in_f[i] = (float)(r->in[i] = read_number(file));
        for (size_t k = 0; k < targets; k++) r->measured_f[k] = (float)(r->measured[k] = read_number(file));
        for (size_t k = 0; k < targets; k++) r->any_measured |= !isnan(r->measured[k]);
        for (size_t k = 0; k <= m->outputs; k++) r->out[k] = read_number(file);
    }
    fclose(file);
}

/* The standard deviation of an input or an output, or 1 where it never varies. */
static double spread(int output, size_t at) {
    double count = 0, mean = 0, squares = 0;
    for (const row *r = rows; r < rows + row_count; r++) {
        const double x = output ? r->out[at] : r->in[at], before = mean;
        if (isnan(x)) continue;
        mean += (x - mean) / ++count;
        squares += (x - before) * (x - mean);
    }
    return squares > 0 ? sqrt(squares / count) : 1;
}

static void widen(double *worst, double got, double want, double slack, double unit) {
    const double miss = isnan(got) != isnan(want) ? HUGE_VAL : isnan(got) ? 0 : (fabs(got - want) - slack) / unit;
    *worst = fmax(*worst, miss);
}

/* A float may miss by its own rounding as well. The second pass shows that a reset forgets the first. */
static void check_outputs(const model *m, double worst[2]) {
    double out[WIDEST];
    float out_f[WIDEST];
    for (size_t step = 0; step < 2 * row_count; step++) {
        const row *r = &rows[step % row_count];
        m->run(r, out, out_f);
        for (size_t k = 0; k < m->outputs; k++) {
            widen(&worst[0], out[k], r->out[k], 0, spread(1, k));
            widen(&worst[1], (double)out_f[k], r->out[k], fabs(r->out[k]) * (double)FLT_EPSILON / 2, spread(1, k));
        }
    }
}

/* A category that is moved either way is unknown, so its difference is 0, as is that of a missing input. */
static void check_jacobian(const model *m, const row *r, double worst[2]) {
    static double exact[WIDEST * WIDEST];
    static float exact_f[WIDEST * WIDEST];
    double above[WIDEST], below[WIDEST];
    float unused[WIDEST];
    m->jacobian(r->in, exact);
    m->jacobian_f(r->in_f, exact_f);
    for (size_t i = 0; i < m->inputs; i++) {
        row high = *r, low = *r;
        const double width = fmin(spread(0, i), 1);
        high.in[i] += 1e-6 * width;
        low.in[i] -= 1e-6 * width;
        m->run(&high, above, unused);
        m->run(&low, below, unused);
        for (size_t k = 0; k < m->outputs; k++) {
            const double slope = isnan(r->in[i]) ? 0 : (above[k] - below[k]) / (high.in[i] - low.in[i]);
            widen(&worst[0], exact[k * m->inputs + i], slope, 0, spread(1, k) / width);
            widen(&worst[1], (double)exact_f[k * m->inputs + i], slope, 0, spread(1, k) / width);
        }
    }
}

static const char *read_names(const char *name) {
    static char names[1 << 16];
    FILE *file = open_case(name, "names");
    names[fread(names, 1, sizeof names - 1, file)] = 0;
    fclose(file);
    return names;
}

static const char *check_output_names(const model *m) {
    const char *name = read_names(m->name);
    for (size_t k = 0; k < m->outputs; k++, name += strlen(name) + 1)
        expect(strcmp(m->output_name(k), name) == 0, m->name, "an output's name", (double)k);
    expect(!m->output_name(m->outputs), m->name, "a name past the last", 0);
    return name;
}

#ifdef names_INPUTS
/* Inputs 1 and 4 have three categories and two. */
static void check_other_names(const char *name) {
    for (size_t i = 0; i < names_INPUTS; i++, name += strlen(name) + 1)
        expect(strcmp(names_input_name(i), name) == 0, "names", "an input's name", (double)i);
    for (size_t k = 0; k < 5; k++, name += strlen(name) + 1) {
        expect(names_category(k < 3 ? 1 : 4, name) == (double)(k % 3), "names", "a category's index", (double)k);
        expect(names_category(k < 3 ? 4 : 1, name) == -1, "names", "another column's category", (double)k);
    }
    expect(committee_category(1, "green") + committee_category(1, "greenish") + committee_category(1, "red") == 3 &&
               committee_category(1, "gree") == -1 && committee_category(0, "red") == -1 &&
               committee_category(5, "red") == -1 && committee_category(1, NULL) == -1,
           "committee", "categories by name", 0);
    for (const row *r = rows; r < rows + row_count; r++) {
        const double want = r->out[names_OUTPUTS];
        expect(names_class(r->out) == (isnan(want) ? -1 : (int)want), "names", "the class", want);
    }
}
#endif

int main(void) {
    for (const model *m = models; m < models + sizeof models / sizeof *models; m++) {
        double outputs[2] = {0, 0}, slopes[2] = {0, 0};
        read_rows(m);
        check_outputs(m, outputs);
        for (size_t r = 0; m->jacobian && r < row_count && r * m->inputs < MOST_DIFFERENCES; r++)
            check_jacobian(m, &rows[r], slopes);
        printf("%-16s outputs %.1e, in floats %.1e; Jacobian %.1e, in floats %.1e\n", m->name, outputs[0], outputs[1],
               slopes[0], slopes[1]);
        expect(outputs[0] <= 1e-5, m->name, "outputs", outputs[0]);
        expect(outputs[1] <= 1e-5, m->name, "outputs in floats", outputs[1]);
        expect(slopes[0] <= 1e-6, m->name, "Jacobian", slopes[0]);
        expect(slopes[1] <= 1e-4, m->name, "Jacobian in floats", slopes[1]);
        const char *rest = check_output_names(m);
#ifdef names_INPUTS
        if (strcmp(m->name, "names") == 0) check_other_names(rest);
#endif
        (void)rest;
    }
    return failed;
}
