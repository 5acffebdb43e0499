/* Every kernel, on every instruction set, against a plain double loop at awkward sizes. */
#include "support/reference.h"

enum { ROOM = 24000 };
static nnti_real a[ROOM], b[ROOM], c[ROOM], d[ROOM];
static double want[ROOM], more[ROOM];
static const size_t sizes[] = {1, 2, 3, 5, 7, 13, 18, 65};

static const nnti_kernels *kernels_of(nnt_isa isa) {
    nnt_error err = {0};
    const nnti_kernels *kernels = nnti_kernels_for(isa, &err);
    if (!kernels || kernels->isa != isa) abort();
    return kernels;
}

/* Fills the arrays afresh. `want` starts as a copy of c, so that a stray store shows. */
static void shuffle_all(size_t count) {
    for (size_t i = 0; i < count; i++) {
        a[i] = (nnti_real)uniform();
        b[i] = (nnti_real)uniform();
        c[i] = (nnti_real)uniform();
        want[i] = (double)c[i];
    }
}

static double worst(const nnti_real *got, const double *wanted, size_t count) {
    static double wide[ROOM];
    for (size_t i = 0; i < count; i++) wide[i] = (double)got[i];
    return largest_difference(wide, wanted, count);
}

static void check_product(const nnti_kernels *kernels, size_t m, size_t n, size_t k, size_t mode) {
    const size_t ld = n + 3, used = nnti_max(m, k) * nnti_max(ld, nnti_max(m, k) + 1);
    const int transposed = mode % 2 == 1;
    shuffle_all(used);
    const nnti_product p = {m,       n,  k, a,  transposed ? 1 : k + 1,   transposed ? m : 1,
                            b,       ld, c, ld, mode % 3 == 1 ? b : NULL, mode % 3 == 2,
                            mode % 4};
    for (size_t i = 0; i < m; i++) {
        for (size_t j = 0; j < n; j++) {
            double sum = p.bias ? (double)b[i] : p.accumulate ? want[i * ld + j] : 0;
            for (size_t s = 0; s < k; s++) sum += (double)a[i * p.a_row + s * p.a_column] * (double)b[s * ld + j];
            want[i * ld + j] = sum;
        }
    }
    kernels->product(&p);
    CHECK_NEAR(worst(c, want, used), 0, 60 * EPSILON);
}

static void product_matches_a_triple_loop(void) {
    size_t mode = 0;
    FOR_EACH_ISA(isa) {
        const nnti_kernels *kernels = kernels_of(isa);
        for (size_t i = 0; i < NNTI_COUNT(sizes); i++)
            for (size_t vectors = 1; vectors <= 7; vectors++, mode++)
                check_product(kernels, sizes[i], vectors * kernels->lanes, sizes[(i + vectors) % NNTI_COUNT(sizes)],
                              mode);

        /* Every way to cut rows into tiles, and strips side by side, with and without long tiles for an odd row. */
        for (size_t m = 1; m <= 15; m++)
            for (size_t vectors = 8; vectors <= 21; vectors++, mode++)
                check_product(kernels, m, vectors * kernels->lanes, mode % 7 ? 1 + mode % 5 : 40, mode);
    }
}

static void dots_match_a_triple_loop(void) {
    FOR_EACH_ISA(isa) {
        const nnti_kernels *kernels = kernels_of(isa);
        for (size_t pair = 0; pair < NNTI_COUNT(sizes) * NNTI_COUNT(sizes); pair++) {
            const size_t m = sizes[pair / NNTI_COUNT(sizes)], n = sizes[pair % NNTI_COUNT(sizes)];
            const size_t k = (1 + pair % 3) * kernels->lanes, used = 70 * nnti_max(m, n), ldc = n + (n > 1 || m == 13);
            shuffle_all(used);
            for (size_t i = 0; i < m * n; i++)
                for (size_t s = 0; s < k; s++)
                    want[i / n * ldc + i % n] += (double)a[i / n * (k + 1) + s] * (double)b[i % n * (k + 2) + s];
            kernels->dots(m, n, k, a, k + 1, b, k + 2, c, ldc);
            CHECK_NEAR(worst(c, want, used), 0, 30 * EPSILON);
        }
    }
}

static void a_tile_of_a_symmetric_matrix_counts_with_its_mirror_image(void) {
    enum { LD = 3 * NNTI_STRIP };
    FOR_EACH_ISA(isa) {
        for (size_t i = 0; i < 12; i++) {
            const size_t m = 1 + i / 2, width = i % 2 ? NNTI_STRIP : NNTI_STRIP - NNTI_MAX_LANES;
            const nnti_symmetric s = {m, 0, NNTI_STRIP, width, a, b, c, LD, 0};
            shuffle_all((size_t)NNTI_STRIP * LD);
            for (size_t k = 0; k < m; k++)
                for (size_t e = 0; e < NNTI_STRIP * width; e++) {
                    const size_t row = k * LD + e / width, column = k * LD + NNTI_STRIP + e % width;
                    want[column] += (double)b[row] * (double)a[e];
                    want[row] += (double)b[column] * (double)a[e];
                }
            kernels_of(isa)->symmetric(&s);
            CHECK_NEAR(worst(c, want, (size_t)8 * LD), 0, 50 * EPSILON);
        }
    }
}

static void the_last_layer_gets_its_deltas_and_gradients_in_one_pass(void) {
    enum { LD = 64, SUMS = 7 * LD };
    FOR_EACH_ISA(isa) {
        for (size_t m = 1; m <= 7; m++) {
            const size_t n = (1 + m % 3) * kernels_of(isa)->lanes;
            const nnti_last_layer layer = {m, n, LD, {1, 2, -1}, a, b, b + LD, c, c + SUMS, c + SUMS + 8};
            shuffle_all(SUMS + 16);
            for (size_t e = 0; e < m * n; e++) {
                const size_t j = e / n, at = j * LD + e % n;
                const double y = (double)a[at], above = (double)b[LD + e % n];
                want[at] = above * (double)b[j] * (1 + 2 * y - y * y);
                want[SUMS + j] += want[at];
                want[SUMS + 8 + j] += above * y;
            }
            kernels_of(isa)->back_from_one(&layer);
            CHECK_NEAR(worst(c, want, SUMS + 16), 0, 50 * EPSILON);
        }
    }
}

static void row_steps_match_a_double_loop(void) {
    FOR_EACH_ISA(isa) {
        const nnti_kernels *kernels = kernels_of(isa);
        for (size_t k = 0; k < 12; k++) {
            const size_t n = (1 + k % 5) * kernels->lanes;
            shuffle_all(1000);
            const nnti_row_step step = {
                n, k, 500, 0, b, k % 2 ? a : NULL, k % 3 ? NNT_ACTIVATION_LINEAR : NNT_ACTIVATION_TANH};
            for (size_t i = 0; step.start && i < n; i++) want[i] = (double)a[i];
            for (size_t i = 0; i < k * n; i++) want[i % n] += (double)c[500 + i / n] * (double)b[i];
            for (size_t i = 0; k % 3 == 0 && i < n; i++) want[i] = tanh(want[i]);
            kernels->row_steps(&step, 1, c);
            CHECK_NEAR(worst(c, want, 1000), 0, 10 * EPSILON);
        }
    }
}

static void admit_scales_inputs_and_notices_any_beyond_reach(void) {
    enum { N = 11 };
    double offsets[N], gains[N], middles[N], raw[N];
    uint64_t reaches[N];
    float narrow[N];
    const nnti_input_bounds input_bounds = {offsets, gains, middles, reaches};
    FOR_EACH_ISA(isa) {
        for (size_t odd = 0; odd <= N; odd++) {
            shuffle_all(100);
            for (size_t i = 0; i < N; i++) {
                offsets[i] = uniform(), gains[i] = uniform(), middles[i] = 5, reaches[i] = nnti_bits(2);
                narrow[i] = i != odd ? (float)(5 + uniform()) : i % 2 ? 2.5F : (float)nnti_nan();
                raw[i] = (double)narrow[i];
                want[i] = (raw[i] - offsets[i]) * gains[i];
            }
            for (int floats = 0; floats < 2; floats++) {
                CHECK(kernels_of(isa)->admit(&input_bounds, N, floats ? (const void *)narrow : raw, floats, c) ==
                      (odd == N));
                if (odd == N) CHECK_NEAR(worst(c, want, 100), 0, 10 * EPSILON);
            }
        }
    }
}

static void transpose_gathers_rows(void) {
    FOR_EACH_ISA(isa) {
        const nnti_kernels *kernels = kernels_of(isa);
        const size_t count = 3 * kernels->lanes, width = 2 * kernels->lanes, ld = count + 1;
        const void *rows[3 * NNTI_MAX_LANES];
        shuffle_all(4000);
        for (size_t r = 0; r < count; r++) {
            rows[r] = a + r * 7 % 50 * 41;
            for (size_t j = 0; j < width; j++) want[j * ld + r] = (double)((const nnti_real *)rows[r])[5 + j];
        }
        kernels->transpose(rows, count, 5, width, c, ld);
        CHECK_NEAR(worst(c, want, 4000), 0, 0);
    }
}

static void activations_and_slopes_match_libm_and_saturate(void) {
    static const double extremes[] = {100, -100, 1e30, -1e30, 0, 1e-6, -1e-6, 20, -20};
    enum { ROWS = 3, N = 160, LD = 170, USED = ROWS * LD };
    FOR_EACH_ISA(isa) {
        for (nnt_activation f = NNT_ACTIVATION_LINEAR; f < NNT_ACTIVATION_SOFTMAX; f = (nnt_activation)(f + 1)) {
            shuffle_all(USED);
            for (size_t i = 0; i < USED; i++)
                d[i] = a[i] = i < NNTI_COUNT(extremes) ? (nnti_real)extremes[i] : 9 * a[i];
            kernels_of(isa)->activate(f, ROWS, N, a, LD);
            kernels_of(isa)->derive(f, ROWS, N, a, c, LD);
            for (size_t i = 0; i < USED; i++) {
                const double x = (double)d[i], h = 1e-7 * fmax(1, fabs(x)), y = i % LD < N ? plain_activation(f, x) : x;
                const double slope = (plain_activation(f, x + h) - plain_activation(f, x - h)) / (2 * h);
                CHECK_NEAR((double)a[i], y, 4 * EPSILON * fmax(1, fabs(y)));
                if (x != 0) CHECK_NEAR((double)c[i], want[i] * (i % LD < N ? slope : 1), 1e-8 + 4 * EPSILON);
            }
        }
    }
}

static double plain_slope(nnt_activation f, double x) {
    return (plain_activation(f, x + 1e-7) - plain_activation(f, x - 1e-7)) / 2e-7;
}

static void the_scalar_definitions_match_libm_and_finite_differences(void) {
    FOR_EACH_ACTIVATION(f) {
        double slope;
        for (int i = -200; i < 200; i++) {
            const double x = (i + 0.37) / 25;
            CHECK_NEAR(nnti_activation_at(f, x, &slope), plain_activation(f, x), 1e-14);
            CHECK_NEAR(slope, plain_slope(f, x), 1e-7);
        }
        for (int sign = -1; sign <= 1; sign += 2) {
            const double y = plain_activation(f, sign * 1e30);
            CHECK_NEAR(nnti_activation_at(f, sign * 1e30, &slope), y, 1e-15 * fmax(1, fabs(y)));
            CHECK(fabs(slope) <= 1 &&
                  nnti_activation_at(f, sign * 1e30, NULL) == nnti_activation_at(f, sign * 1e30, &slope));
        }
    }
}

static void check_unfused_activation(const nnti_kernels *kernels, nnt_activation f) {
    static const double extremes[] = {1e30, -1e30, 100, -100, 1e-6, -1e-6, 1e-3, -1e-3, 1.5707, 1.5709, -4.7124, 9.9};
    enum { ROWS = 3, N = 160, LD = 170, USED = ROWS * LD };
    const nnti_op op = {.kind = NNTI_OP_ACTIVATE};
    shuffle_all(USED);
    for (size_t i = 0; i < USED; i++) d[i] = a[i] = i < NNTI_COUNT(extremes) ? (nnti_real)extremes[i] : 5 * a[i];
    nnti_elementwise_run(&op, (nnti_vectors){kernels, f, N, a, a, d, NULL, NULL}, ROWS, LD);
    nnti_elementwise_run(&op, (nnti_vectors){kernels, f, N, a, a, b, c, c}, ROWS, LD);
    for (size_t i = 0; i < USED; i++) {
        const double x = (double)a[i], y = i % LD < N ? plain_activation(f, x) : x;
        const double slope = i >= 4                     ? plain_slope(f, x)
                             : f == NNT_ACTIVATION_SINE ? cos(x)
                             : f == NNT_ACTIVATION_SILU ? x > 0
                                                        : plain_slope(f, x);
        CHECK_NEAR((double)d[i], y, 4 * EPSILON * fmax(1, fabs(y)));
        CHECK_NEAR((double)c[i], want[i] + (i % LD < N ? slope * (double)b[i] : 0),
                   1e-8 + (f == NNT_ACTIVATION_SILU ? 10 : 4) * EPSILON);
    }
}

static void activations_that_do_not_fuse_find_their_slopes_from_their_sums(void) {
    FOR_EACH_ISA(isa) {
        FOR_EACH_ACTIVATION(f) {
            if (!nnti_activation_fuses(f)) check_unfused_activation(kernels_of(isa), f);
        }
    }
}

static void tanh_keeps_its_relative_precision_near_zero(void) {
    FOR_EACH_ISA(isa) {
        for (int i = 0; i < 32; i++) d[i] = a[i] = (nnti_real)pow(-0.4, i);
        kernels_of(isa)->activate(NNT_ACTIVATION_TANH, 1, 32, a, 0);
        for (int i = 0; i < 32; i++) CHECK_NEAR((double)a[i] / tanh((double)d[i]), 1, 4 * EPSILON);
    }
}

static void check_loss(const nnti_kernels *kernels, nnt_loss loss, nnt_activation f, int weighted) {
    enum { OUTPUTS = 3, N = 48, LD = 50 };
    static const double units[OUTPUTS] = {7, 7, 7};
    const nnti_outputs o = {loss, f, 0.5F, OUTPUTS, N, a, c, LD, b, LD, weighted ? d : NULL, units, NULL, NULL};
    double total = 0;
    shuffle_all((size_t)OUTPUTS * LD);
    for (size_t p = 0; p < N; p++) {
        double sums[OUTPUTS], targets[OUTPUTS];
        d[p] = weighted ? (nnti_real)(p % 4) / 2 : 1;
        for (size_t k = 0; k < OUTPUTS; k++) {
            nnti_real *t = &b[k * LD + p];
            *t = f == NNT_ACTIVATION_SOFTMAX ? (nnti_real)(k == p % 3) : (p + k) % 7 ? *t * *t : NNTI_ABSENT;
            targets[k] = *t < NNTI_ABSENT ? (double)*t : nnti_nan();
            sums[k] = (double)(a[k * LD + p] *= 3);
        }
        total += (double)d[p] * plain_loss(loss, f, 0.5, OUTPUTS, sums, targets);
        for (size_t k = 0; k < OUTPUTS; k++) {
            sums[k] += 1e-6;
            const double above = plain_loss(loss, f, 0.5, OUTPUTS, sums, targets);
            sums[k] -= 2e-6;
            want[k * LD + p] = (double)d[p] * (above - plain_loss(loss, f, 0.5, OUTPUTS, sums, targets)) / 2e-6;
            sums[k] += 1e-6;
        }
    }
    nnti_loss sum = {1, 2};
    kernels->loss(&o, &sum);
    CHECK_NEAR(sum.minimised, 1 + total, 10 * EPSILON * total);
    CHECK_NEAR(sum.shown, 2 + 7 * total, 70 * EPSILON * total);
    CHECK_NEAR(worst(c, want, (size_t)OUTPUTS * LD), 0, 1e-7 + 10 * EPSILON);
}

static void losses_and_their_slopes_match_finite_differences(void) {
    FOR_EACH_ISA(isa) {
        for (int weighted = 0; weighted < 2; weighted++) {
            for (nnt_activation f = NNT_ACTIVATION_LINEAR; f < NNT_ACTIVATION_SOFTMAX; f = (nnt_activation)(f + 1)) {
                check_loss(kernels_of(isa), NNT_LOSS_SQUARED, f, weighted);
                check_loss(kernels_of(isa), NNT_LOSS_HUBER, f, weighted);
            }
            check_loss(kernels_of(isa), NNT_LOSS_CROSS_ENTROPY, NNT_ACTIVATION_LOGISTIC, weighted);
            check_loss(kernels_of(isa), NNT_LOSS_CROSS_ENTROPY, NNT_ACTIVATION_SOFTMAX, weighted);
        }
    }
}

static void a_certain_wrong_answer_has_a_finite_loss(void) {
    static const double units[] = {1, 1};
    FOR_EACH_ISA(isa) {
        const nnti_outputs o = {
            NNT_LOSS_CROSS_ENTROPY, NNT_ACTIVATION_SOFTMAX, 0, 2, 16, a, c, 16, b, 16, NULL, units, NULL, NULL};
        nnti_loss sum = {0, 0};
        for (size_t i = 0; i < 32; i++) {
            a[i] = i < 16 ? 1000 : -1000;
            b[i] = (nnti_real)(i >= 16);
        }
        kernels_of(isa)->loss(&o, &sum);
        CHECK_NEAR(sum.minimised / 16, 2000, 1e-3);
        CHECK_NEAR((double)c[0], 1, 1e-6);
        CHECK_NEAR((double)c[16], -1, 1e-6);
    }
}

static void plain_update(const nnti_rule *rule, double g, double *w, double *m, double *v) {
    if (rule->method == NNTI_DESCENT) {
        *w += *m = rule->momentum * *m - rule->rate * g;
    } else if (rule->method >= NNTI_ADAM) {
        *m = rule->momentum * *m + (1 - rule->momentum) * g;
        *v = 0.999 * *v + 0.001 * g * g;
        *w -= rule->rate * *m / sqrt(*v + 1e-16);
    } else {
        *v = (*v > 0 ? *v : rule->rate) * (g * *m > 0 ? 1.2 : g * *m < 0 ? 0.5 : 1);
        *m = g * *m < 0 ? 0 : g;
        *w -= *v * ((*m > 0) - (*m < 0));
    }
}

static void update_rules_follow_their_equations(void) {
    enum { N = 48 };
    static const nnti_rule rules[] = {{NNTI_DESCENT, 0.1, 0, 0.5, 0},
                                      {NNTI_DESCENT, 0.1, 0.9, 0.5, 0.01},
                                      {NNTI_RPROP, 0.05, 0, 1, 0.01},
                                      {NNTI_ADAM, 0.01, 0.9, 0.25, 0.01},
                                      {NNTI_ADAMW, 0.01, 0.9, 0.25, 2}};
    FOR_EACH_ISA(isa) {
        for (size_t r = 0; r < 2 * NNTI_COUNT(rules); r++) {
            nnti_real m[N] = {0}, v[N] = {0}, mask[N];
            const nnti_rule *rule = &rules[r / 2];
            const nnti_parameters p = {c, m, v, r % 2 ? mask : NULL};
            shuffle_all(N + 16);
            memset(more, 0, sizeof *more * 2 * N);
            for (int step = 0; step < 6; step++) {
                for (size_t i = 0; i < N; i++) {
                    a[i] = (nnti_real)uniform();
                    mask[i] = (nnti_real)(r % 2 == 0 || i % 3);
                    const int apart = rule->method == NNTI_ADAMW;
                    const double g = (double)mask[i] * (rule->gain * (double)a[i] + !apart * rule->decay * want[i]);
                    want[i] *= 1 - apart * (double)mask[i] * rule->rate * rule->decay;
                    plain_update(rule, g, &want[i], &more[i], &more[N + i]);
                }
                kernels_of(isa)->update(rule, N, a, &p);
            }
            CHECK_NEAR(worst(c, want, N + 16), 0, 10 * EPSILON);
        }
    }
}

static void check_descend(const nnti_kernels *kernels, int plain, int backward) {
    enum { M = 7, N = 80, ALL = M * N };
    const size_t n = 5 * kernels->lanes;
    const nnti_rule rule = {NNTI_DESCENT, 0.1, plain ? 0 : 0.5, 2, plain ? 0 : 0.01};
    nnti_real m[ALL], mask[ALL], back[N];
    const nnti_parameters p = {c, m, m, plain ? NULL : mask};
    shuffle_all(M * n);
    for (size_t i = 0; i < n; i++) more[i] = (double)(back[i] = (nnti_real)uniform());
    for (size_t i = 0; i < M * n; i++) {
        double moment = (double)(m[i] = (nnti_real)uniform());
        mask[i] = (nnti_real)(plain || i % 5 != 0);
        more[i % n] += backward ? (double)a[i / n] * want[i] : 0;
        const double g = (double)mask[i] * (2 * (double)a[i / n] * (double)b[i % n] + rule.decay * want[i]);
        plain_update(&rule, g, &want[i], &moment, &moment);
    }
    kernels->descend(&rule, M, n, a, b, backward ? back : NULL, &p);
    CHECK_NEAR(worst(c, want, M * n), 0, 4 * EPSILON);
    CHECK_NEAR(worst(back, more, n), 0, 8 * EPSILON);
}

static void descend_passes_deltas_back_before_it_steps(void) {
    FOR_EACH_ISA(isa) {
        for (int kind = 0; kind < 4; kind++) check_descend(kernels_of(isa), kind % 2, kind / 2);
    }
}

static void combine_scales_and_adds(void) {
    FOR_EACH_ISA(isa) {
        shuffle_all(64);
        for (size_t i = 0; i < 48; i++) want[i] = 0.5 * want[i] - 3 * (double)a[i];
        kernels_of(isa)->combine(48, 0.5F, c, -3, a);
        CHECK_NEAR(worst(c, want, 64), 0, 4 * EPSILON);
    }
}

static void an_absent_instruction_set_is_refused(void) {
    nnt_error err = {0};
    CHECK(!nnti_kernels_for(nnti_isa_usable(NNT_ISA_NEON) ? NNT_ISA_AVX2 : NNT_ISA_NEON, &err));
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "--isa");
}

int main(void) {
    RUN(product_matches_a_triple_loop);
    RUN(dots_match_a_triple_loop);
    RUN(a_tile_of_a_symmetric_matrix_counts_with_its_mirror_image);
    RUN(the_last_layer_gets_its_deltas_and_gradients_in_one_pass);
    RUN(row_steps_match_a_double_loop);
    RUN(admit_scales_inputs_and_notices_any_beyond_reach);
    RUN(transpose_gathers_rows);
    RUN(activations_and_slopes_match_libm_and_saturate);
    RUN(the_scalar_definitions_match_libm_and_finite_differences);
    RUN(activations_that_do_not_fuse_find_their_slopes_from_their_sums);
    RUN(tanh_keeps_its_relative_precision_near_zero);
    RUN(losses_and_their_slopes_match_finite_differences);
    RUN(a_certain_wrong_answer_has_a_finite_loss);
    RUN(update_rules_follow_their_equations);
    RUN(descend_passes_deltas_back_before_it_steps);
    RUN(combine_scales_and_adds);
    RUN(an_absent_instruction_set_is_refused);
    return finish();
}
