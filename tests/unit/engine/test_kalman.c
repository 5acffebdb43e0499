/* The Kalman filter, against the textbook's equations in double and against least squares. */
#include "support/plants.h"
#include "support/reference.h"

#include "engine/kalman.h"

#include <stdio.h>

typedef struct filter {
    nnti_kalman k;
    nnti_real *w;
    void *memory;
} filter;

static filter open_filter(nnt_isa isa, size_t n, size_t decouple, size_t most, double p0, double r) {
    nnt_error err = {0};
    filter f;
    nnti_carver carver = {NULL, 0};
    for (int pass = 0; pass < 2; pass++) {
        carver = (nnti_carver){pass ? nnti_alloc(carver.used, 1, &err) : NULL, 0};
        nnti_kalman_carve(&f.k, nnti_kernels_for(isa, &err), n, decouple, most, &carver);
        f.w = NNTI_CARVE(&carver, nnti_real, f.k.n);
    }
    if (!carver.memory) abort();
    f.memory = carver.memory;
    nnti_kalman_start(&f.k, p0, r);
    return f;
}

enum { MOST = 20 };

/* K = P H' (H P H' + R)^-1;  w += K e;  P -= K H P, within blocks of `side`. Gauss-Jordan turns [S | H P] into K'. */
static void textbook_update(const nnti_kalman *k, size_t m, size_t side, double *p, double *w) {
    const size_t n = k->weights;
    if (!n || !side) abort();
    double s[MOST][MOST] = {{0}}, *hp = new_doubles(m * n), *gain = new_doubles(m * n);
    for (size_t a = 0; a < m; a++) {
        for (size_t i = 0; i < n * n; i++)
            gain[a * n + i % n] = hp[a * n + i % n] += (double)k->h[a * k->ld + i / n] * p[i];
        for (size_t i = 0; i < m * n; i++) s[a][i / n] += hp[a * n + i % n] * (double)k->h[i / n * k->ld + i % n];
        s[a][a] += k->r;
    }
    for (size_t a = 0; a < m; a++) {
        for (size_t b = 0; b < m; b++) {
            const double factor = a == b ? 1 - 1 / s[a][a] : s[b][a] / s[a][a];
            for (size_t c = 0; c < m; c++) s[b][c] -= factor * s[a][c];
            for (size_t i = 0; i < n; i++) gain[b * n + i] -= factor * gain[a * n + i];
        }
    }
    for (size_t a = 0; a < m; a++) {
        for (size_t i = 0; i < n; i++) w[i] += gain[a * n + i] * k->e[a];
        for (size_t i = 0; i < n * n; i++)
            p[i] -= i / n / side == i % n / side ? gain[a * n + i / n] * hp[a * n + i % n] : 0;
    }
    free(hp);
    free(gain);
}

static void draw_measurements(const nnti_kalman *k, size_t m) {
    for (size_t a = 0; a < m; a++) {
        k->e[a] = uniform();
        for (size_t i = 0; i < k->weights; i++) k->h[a * k->ld + i] = (nnti_real)(uniform() / 4);
    }
}

/* The steps are enough for held-back updates to reach the tiles. */
static void check_updates(nnt_isa isa, size_t n, size_t decouple, size_t m, double forgetting) {
    filter f = open_filter(isa, n, decouple, m, 2, 0.5);
    double *p = new_doubles(n * n), *w = new_doubles(n), worst = 0;
    for (size_t i = 0; i < n; i++) p[i * n + i] = 2;
    for (size_t step = 0; step < 2 + 34 / m; step++) {
        draw_measurements(&f.k, m);
        textbook_update(&f.k, m, decouple ? decouple : n, p, w);
        nnti_kalman_update(&f.k, m, f.w, NULL);
        nnti_kalman_age(&f.k, forgetting, 0.01);
        for (size_t i = 0; i < n * n; i++) p[i] = p[i] / forgetting + (i / n == i % n ? 0.01 : 0);
        for (size_t i = 0; i < n; i++)
            worst = fmax(worst, fmax(fabs((double)f.w[i] - w[i]), fabs(nnti_kalman_variance(&f.k, i) - p[i * n + i])));
    }
    if (!CHECK_NEAR(worst, 0, 200 * EPSILON) || !CHECK(!f.k.resets))
        printf("  with %zu weights, %zu measurements\n", n, m);
    nnti_free(f.memory);
    free(p);
    free(w);
}

static void updates_follow_the_textbook(void) {
    FOR_EACH_ISA(isa) {
        check_updates(isa, 1, 0, 1, 1);
        check_updates(isa, 70, 0, 1, 0.99);
        check_updates(isa, 64, 0, 3, 1);
        check_updates(isa, 137, 0, 7, 0.95);
        check_updates(isa, 137, 64, 5, 1);
        check_updates(isa, 200, 128, MOST, 1);
        check_updates(isa, 300, 0, 17, 1);
    }
}

/* A P that outgrows the cache is read another way. Weights that nothing measures do not affect the others. */
static void a_large_filter_agrees_with_a_small_one_inside_it(void) {
    const size_t few = 140, spacing = 15;
    filter small = open_filter(NNT_ISA_AUTO, few, 0, 5, 2, 0.5),
           large = open_filter(NNT_ISA_AUTO, few * spacing, 0, 5, 2, 0.5);
    static const size_t counts[] = {5, 5, 5, 2, 2, 4, 5};
    for (size_t step = 0; step < NNTI_COUNT(counts); step++) {
        draw_measurements(&small.k, counts[step]);
        for (size_t a = 0; a < counts[step]; a++) {
            large.k.e[a] = small.k.e[a];
            for (size_t i = 0; i < few; i++) large.k.h[a * large.k.ld + i * spacing] = small.k.h[a * small.k.ld + i];
        }
        nnti_kalman_update(&small.k, counts[step], small.w, NULL);
        nnti_kalman_update(&large.k, counts[step], large.w, NULL);
    }
    for (size_t i = 0; i < few; i++) CHECK_NEAR((double)large.w[i * spacing], (double)small.w[i], 200 * EPSILON);
    CHECK(fabs((double)small.w[0]) > 0 && !large.k.resets);
    nnti_free(small.memory);
    nnti_free(large.memory);
}

static void threads_change_no_bit_of_an_update(void) {
    nnt_error err = {0};
    nnti_pool *pool = nnti_pool_create(3, &err);
    filter one = open_filter(NNT_ISA_AUTO, 900, 0, 9, 1, 1), three = open_filter(NNT_ISA_AUTO, 900, 0, 9, 1, 1);
    for (int step = 0; step < 4; step++) {
        draw_measurements(&one.k, 9);
        memcpy(three.k.h, one.k.h, 9 * one.k.ld * sizeof(nnti_real));
        memcpy(three.k.e, one.k.e, 9 * sizeof(double));
        nnti_kalman_update(&one.k, 9, one.w, NULL);
        nnti_kalman_update(&three.k, 9, three.w, pool);
    }
    CHECK(one.k.chunks > 2 && one.w[0] != 0);
    for (size_t i = 0; i < 900; i++) CHECK(one.w[i] == three.w[i]);
    nnti_pool_free(pool);
    nnti_free(one.memory);
    nnti_free(three.memory);
}

/* Without Q the filter is recursive least squares. The rows' inputs are orthogonal, so that has a closed form. */
static void a_linear_net_ends_at_the_least_squares_fit(void) {
    double x[64][2], y[64], want[3] = {0, 0, 0}, w[3] = {0, 0, 0};
    for (int i = 0; i < 64; i++) {
        x[i][0] = i % 2 ? 1 : -1;
        x[i][1] = i % 4 < 2 ? 1 : -1;
        y[i] = 3 * x[i][0] - x[i][1] + 2 + uniform();
        for (int k = 0; k < 3; k++) want[k] += y[i] * (k < 2 ? x[i][k] : 1) / 64;
    }
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(64, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, &err);
    for (int streams = 1; streams <= 7; streams += 6) {
        const nnt_train_options train = {.algorithm = NNT_ALGORITHM_EKF,
                                         .epochs = 1,
                                         .validation = NNT_OFF,
                                         .streams = streams,
                                         .kalman = {.p0 = 500, .q = NNT_OFF}};
        nnt_model *model = nnt_fit(data, &(nnt_net_options){.hidden = {NNT_OFF}}, &train, &err);
        nnt_model_get_weights(model, 0, 1, w, 3, &err);
        CHECK_NEAR(largest_difference(w, want, 3), 0, 5e-4);
        nnt_model_free(model);
    }
    CHECK_OK(&err);
    nnt_data_free(data);
}

/* One step on a linear model with these true weights. Returns the innovation. */
static double observe(const filter *f, size_t n, const double *x, const double *truth) {
    double e = 0;
    for (size_t i = 0; i < n; i++) {
        f->k.h[i] = (nnti_real)x[i];
        e += x[i] * (truth[i] - (double)f->w[i]);
    }
    return f->k.e[0] = e;
}

static void one_row_ten_thousand_times_leaves_room_to_learn(void) {
    static const double truth[4] = {1, -2, 0.5, 3};
    filter f = open_filter(NNT_ISA_AUTO, 4, 0, 1, 1e6, 1e-6);
    for (int step = 0; step < 10400; step++) {
        const double x[4] = {step < 10000 ? 0.3 : uniform(), step < 10000 ? -1 : uniform(),
                             step < 10000 ? 0.7 : uniform(), 1};
        observe(&f, NNTI_COUNT(x), x, truth);
        nnti_kalman_update(&f.k, 1, f.w, NULL);
    }
    for (size_t i = 0; i < 4; i++) CHECK_NEAR((double)f.w[i], truth[i], 0.05);
    nnti_free(f.memory);
}

/* The inputs are nearly collinear, and the truth moves at the end. */
static void p_stays_healthy_over_a_million_updates(void) {
    double truth[6] = {1, -2, 0.5, 3, 0, 1}, worst = 0;
    filter f = open_filter(NNT_ISA_AUTO, 6, 0, 1, 1, 1);
    for (long step = 0; step < 1000000; step++) {
        const double a = uniform(), b = uniform(), x[6] = {a, a + 1e-3 * b, b, a * b, 0, 1};
        if (step == 980000) truth[2] = -1;
        const double e = observe(&f, NNTI_COUNT(x), x, truth);
        if (step > 999000) worst = fmax(worst, fabs(e));
        nnti_kalman_update(&f.k, 1, f.w, NULL);
        nnti_kalman_age(&f.k, 1, 1e-6);
    }
    CHECK(!f.k.resets);
    CHECK_NEAR(worst, 0, 1e-3);
    nnti_free(f.memory);
}

static void a_spoilt_p_is_reset_and_that_is_counted(void) {
    static const double x[2] = {1, 1}, truth[2] = {1, 1};
    filter f = open_filter(NNT_ISA_AUTO, 2, 0, 1, 4, 0.5);
    f.k.stored[1] = f.k.stored[f.k.n] = 100;
    observe(&f, NNTI_COUNT(x), x, truth);
    nnti_kalman_update(&f.k, 1, f.w, NULL);
    CHECK(f.k.resets == 1);
    CHECK_NEAR((double)f.w[0], 2.0 / 3, 1e-6);
    nnti_free(f.memory);
}

static void it_trains_plain_nets_in_every_form(void) {
    static const char *const settings[] = {"hidden=8",
                                           "hidden=8 streams=1",
                                           "hidden=8 streams=16 p0=100",
                                           "hidden=12,12 decouple=64",
                                           "hidden=12 density=0.7 loss=huber",
                                           "net=cascade hidden=4,4"};
    nnt_error err = {0};
    char text[100];
    nnt_data *data = surface_data(300, 0, &err), *clouds = cloud_data(100, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        CHECK(snprintf(text, sizeof text, "algorithm=ekf epochs=15 %s", settings[i]) > 0);
        nnt_model *model = fit(data, text, &err);
        if (!CHECK_OK(&err) || !CHECK_NEAR(surface_error(model), 0, 0.3)) printf("  with %s\n", settings[i]);
        nnt_model_free(model);
    }
    nnt_model *model = fit(clouds, "algorithm=ekf hidden=4 epochs=10", &err);
    CHECK(CHECK_OK(&err) && report_of(model)->validation->accuracy == 1);
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_data_free(clouds);
}

static void memory_is_one_triangle_of_p(void) {
    const double weights = 4289, triangle = weights * weights / 2 * sizeof(nnti_real);
    nnt_error err = {0};
    nnt_data *data = plant_data(100, 0, &err);
    peak_bytes();
    nnt_trainer_free(start(data, "net=elman hidden=64 algorithm=ekf streams=1 threads=1", &err));
    CHECK_NEAR((double)peak_bytes() / triangle, 1.05, 0.05);
    nnt_trainer_free(start(data, "net=elman hidden=64 algorithm=ekf streams=1 threads=1 decouple=256", &err));
    CHECK(CHECK_OK(&err) && (double)peak_bytes() < triangle / 6);
    CHECK(!start(data, "net=elman hidden=600 algorithm=ekf decouple=0", &err));
    CHECK_ERROR(&err, NNT_ERROR_MEMORY, "--decouple");
    nnt_data_free(data);
}

int main(void) {
    RUN(updates_follow_the_textbook);
    RUN(a_large_filter_agrees_with_a_small_one_inside_it);
    RUN(threads_change_no_bit_of_an_update);
    RUN(a_linear_net_ends_at_the_least_squares_fit);
    RUN(one_row_ten_thousand_times_leaves_room_to_learn);
    RUN(p_stays_healthy_over_a_million_updates);
    RUN(a_spoilt_p_is_reset_and_that_is_counted);
    RUN(it_trains_plain_nets_in_every_form);
    RUN(memory_is_one_triangle_of_p);
    return finish();
}
