/* What holds for any net, options and data, on seeded random ones. NNTRAIN_CASES=N runs so many of each. */
#include "base/random.h"
#include "base/text.h"
#include "support/fits.h"

#include <stdio.h>

enum { ROWS = 400, WIDTH = 4, OUTPUTS = 3, FILE_SIZE = 1 << 20 };

typedef struct problem {
    nnti_random random;
    size_t rows, inputs, targets;
    int classes, dynamic, weighted;
    double x[ROWS * WIDTH], y[ROWS * OUTPUTS], w[ROWS];
    char options[400];
} problem;

static problem p, other;

static size_t below(size_t count) { return nnti_random_below(&p.random, count); }
static double between(double low, double high) { return nnti_random_between(&p.random, low, high); }

#define PICK(choices) (choices)[below(NNTI_COUNT(choices))]

static void add_option(const char *text) {
    const size_t length = strlen(p.options);
    (void)snprintf(p.options + length, sizeof p.options - length, " %s", text);
}

static void draw_rows(void) {
    const int gaps = below(4) == 0;
    for (size_t r = 0; r < p.rows; r++) {
        double sum = 0;
        for (size_t i = 0; i < p.inputs; i++) sum += p.x[r * p.inputs + i] = between(-1, 1);
        for (size_t k = 0; k < p.targets; k++) p.y[r * p.targets + k] = sin(sum + (double)k) + between(-0.2, 0.2);
        if (p.classes) p.y[r] = r < OUTPUTS ? (double)r : (p.y[r] > -0.3) + (p.y[r] > 0.3);
        if (gaps && p.inputs > 1 && below(8) == 0) p.x[r * p.inputs] = nnti_nan();
        if (gaps && p.targets > 1 && below(8) == 0) p.y[r * p.targets] = nnti_nan();
        p.w[r] = between(0.2, 3);
    }
}

/* What a property asks of its problems. */
enum { ANY = 0, SMOOTH = 1, ORDERLESS = 2, LARGE = 4 };

static void draw_options(int needs) {
    static const char *const nets[] = {"net=mlp", "net=cascade", "density=0.6", "bank=yes", "linear-link=yes"};
    static const char *const dynamic_nets[] = {"net=narx output-delays=1:2 input-delays=0:1", "net=elman", "net=jordan",
                                               "net=gru", "net=tdnn input-delays=0,2"};
    static const char *const hidden[] = {"hidden=2", "hidden=5", "hidden=4,3", "hidden=17"};
    static const char *const wide[] = {"hidden=40", "hidden=12,12", "hidden=7 members=3"};

    /* The first of each list are smooth, and the first of those take all rows at once. */
    static const char *const activations[] = {"activation=tanh",   "activation=logistic", "activation=softplus",
                                              "activation=elliot", "activation=relu",     "activation=sine"};
    static const char *const algorithms[] = {"algorithm=batch", "algorithm=lm",   "algorithm=lm decay=auto",
                                             "algorithm=sgd",   "algorithm=ekf",  "algorithm=adam",
                                             "algorithm=rprop", "algorithm=auto", "algorithm=ekf streams=3"};
    static const char *const extras[] = {"scale=range", "scale=standard", "members=2", "init=glorot", "seed=7", ""};
    *p.options = 0;
    add_option(p.dynamic ? PICK(dynamic_nets) : PICK(nets));
    add_option(needs & LARGE ? PICK(wide) : PICK(hidden));
    add_option(activations[below(needs & SMOOTH ? 4 : NNTI_COUNT(activations))]);
    add_option(algorithms[below(needs & ORDERLESS ? 3 : needs & SMOOTH ? 5 : NNTI_COUNT(algorithms))]);
    add_option(PICK(extras));
    add_option(needs & LARGE ? "epochs=2" : "epochs=3");
    add_option(needs & ORDERLESS || below(2) ? "validation=0" : "validation=0.3");
    if (needs & SMOOTH) add_option("keep=last");

    /* Long steps would magnify rounding: LM's through a matrix that is nearly singular, and descent's by overshooting.
     */
    if (needs & SMOOTH && strstr(p.options, "algorithm=lm")) add_option("damping=10");
    if (needs & SMOOTH && strstr(p.options, "algorithm=batch")) add_option("rate=0.001");
    if (!p.classes && below(4) == 0) add_option("loss=huber");
}

static void draw_problem(uint64_t seed, int needs) {
    p.random = nnti_random_stream(seed, (uint64_t)needs);
    p.rows = needs & LARGE ? ROWS / 2 + below(ROWS / 2) : 20 + below(30);
    p.classes = below(3) == 0;
    p.dynamic = !(needs & ORDERLESS) && below(3) == 0;
    p.weighted = below(3) == 0;
    p.inputs = 1 + below(WIDTH);
    p.targets = p.classes ? 1 : 1 + below(OUTPUTS);
    draw_rows();
    draw_options(needs);
}

static nnt_model *fit_problem(const problem *q, int threads, nnt_error *err) {
    nnt_data *data = nnt_data_create(q->rows, q->x, q->inputs, q->y, q->targets, q->weighted ? q->w : NULL,
                                     q->classes ? NNT_TASK_CLASSIFY : NNT_TASK_REGRESS, err);
    nnt_options *options = nnt_options_create(q->options, err);
    if (options) nnt_options_for_train(options)->threads = threads;
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_options_free(options);
    nnt_data_free(data);
    return model;
}

static size_t width_of(const nnt_model *model) {
    return model ? nnt_model_describe(model)->targets + nnt_model_describe(model)->classes : 0;
}

static double first[ROWS * (OUTPUTS + 1)], second[ROWS * (OUTPUTS + 1)];

/* Runs a property on so many seeds, or as many as the environment asks for. */
static void check_property(int (*holds)(nnt_error *err), int needs, unsigned long usual) {
    const char *asked = getenv("NNTRAIN_CASES");
    for (unsigned long seed = 1, count = asked ? strtoul(asked, NULL, 10) : usual; seed <= count; seed++) {
        nnt_error err = {0};
        draw_problem(seed, needs);
        const int held = holds(&err);
        if (!CHECK_OK(&err) || !CHECK(held)) printf("    seed %lu:%s\n", seed, p.options);
    }
}

static int comes_back_whole(nnt_error *err) {
    static char bytes[FILE_SIZE];
    nnt_model *model = fit_problem(&p, 1, err);
    nnt_model *loaded = nnt_model_load_memory(bytes, nnt_model_save_memory(model, bytes, FILE_SIZE, err), err);
    nnt_predict(model, p.rows, p.x, p.inputs, first, width_of(model), err);
    nnt_predict(loaded, p.rows, p.x, p.inputs, second, width_of(model), err);
    const int same = same_file(model, loaded) && memcmp(first, second, p.rows * width_of(model) * sizeof *first) == 0;
    nnt_model_free(model);
    nnt_model_free(loaded);
    return same;
}

static void a_saved_model_gives_the_same_file_and_predictions(void) { check_property(comes_back_whole, ANY, 40); }

static int threads_agree(nnt_error *err) {
    nnt_model *alone = fit_problem(&p, 1, err), *shared = fit_problem(&p, 2 + (int)below(3), err);
    const int same = same_file(alone, shared);
    nnt_model_free(alone);
    nnt_model_free(shared);
    return same;
}

static void the_thread_count_changes_no_bit(void) { check_property(threads_agree, LARGE, 6); }

/* `other` has other units or another order, and its predictions for `rows` are those of `p` under these maps. Rounding
 * grows with each step, but stays far below what a step changes. */
static int agree_to_rounding(const double *rows, const double *offsets, const double *scales, nnt_error *err) {
    const double tolerance = sizeof(nnti_real) < sizeof(double) ? 1e-3 : 1e-6;
    nnt_model *model = fit_problem(&p, 1, err), *twin = fit_problem(&other, 1, err);
    const size_t width = width_of(model);
    int near = 1;
    nnt_predict(model, p.rows, p.x, p.inputs, first, width, err);
    nnt_predict(twin, p.rows, rows, p.inputs, second, width, err);
    for (size_t i = 0; i < p.rows * width; i++) {
        const size_t k = i % width;
        if (p.classes && !k) continue; /* the class may turn on a tie */
        near &= fabs(first[i] - (p.classes ? second[i] : (second[i] - offsets[k]) / scales[k])) <= tolerance;
    }
    nnt_model_free(model);
    nnt_model_free(twin);
    return near;
}

static void change_units(double *values, size_t width, double *offsets, double *scales) {
    for (size_t i = 0; i < width; i++) {
        const double powers[] = {-300, 300, between(-300, 300), between(-30, 30), between(-3, 3)};
        scales[i] = pow(10, PICK(powers));
        offsets[i] = scales[i] * between(-1000, 1000);
        for (size_t r = 0; r < p.rows; r++) values[r * width + i] = offsets[i] + scales[i] * values[r * width + i];
    }
}

static int units_do_not_matter(nnt_error *err) {
    double offsets[WIDTH] = {0}, scales[WIDTH] = {0};
    const double factor = pow(10, between(-300, 300));
    other = p;
    for (size_t r = 0; r < p.rows; r++) other.w[r] *= factor;
    change_units(other.x, p.inputs, offsets, scales);
    if (!p.classes) change_units(other.y, p.targets, offsets, scales);
    return agree_to_rounding(other.x, offsets, scales, err);
}

static void a_columns_scale_and_offset_matter_only_to_rounding(void) {
    check_property(units_do_not_matter, SMOOTH, 40);
}

static int order_does_not_matter(nnt_error *err) {
    static const double offsets[OUTPUTS] = {0}, scales[OUTPUTS] = {1, 1, 1};
    size_t order[ROWS];
    for (size_t r = 0; r < p.rows; r++) order[r] = r;
    nnti_shuffle(&p.random, order, p.rows);
    other = p;
    for (size_t r = 0; r < p.rows; r++) {
        memcpy(other.x + r * p.inputs, p.x + order[r] * p.inputs, p.inputs * sizeof *p.x);
        memcpy(other.y + r * p.targets, p.y + order[r] * p.targets, p.targets * sizeof *p.y);
        other.w[r] = p.w[order[r]];
    }
    return agree_to_rounding(p.x, offsets, scales, err);
}

static void the_order_of_a_full_batch_matters_only_to_rounding(void) {
    check_property(order_does_not_matter, SMOOTH | ORDERLESS, 40);
}

int main(void) {
    RUN(a_saved_model_gives_the_same_file_and_predictions);
    RUN(the_thread_count_changes_no_bit);
    RUN(a_columns_scale_and_offset_matter_only_to_rounding);
    RUN(the_order_of_a_full_batch_matters_only_to_rounding);
    return finish();
}
