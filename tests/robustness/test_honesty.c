/* What the default fit says of its own error holds for fresh rows, over seeded tables with repeats, groups, sorting and
 * drift. NNTRAIN_CASES=300 widens it. */
#include "support/fits.h"
#include "support/loading.h"

enum { INPUTS = 3, ROWS_IN_GROUP = 4, FRESH_ROWS = 600, MOST_POINTS = 1000 };

typedef enum drift { NO_DRIFT, DATED_DRIFT, UNDATED_DRIFT } drift;

typedef struct process {
    int signal, grouped, repeats;
    drift drift;
    int order; /* 0: as made; 1: backwards; 2: by the target */
    int steps; /* made so far */
    double state[2], offset, setting;
} process;

typedef struct point {
    double x[INPUTS], y;
    int step;
} point;

static int pick(int count) { return (int)((uniform() + 1) / 2 * count); }

static point next_point(process *p) {
    point made = {{uniform(), uniform(), uniform()}, uniform(), p->steps};
    if (p->steps++ % ROWS_IN_GROUP == 0) p->offset = uniform(), p->setting = uniform();
    if (p->grouped) made.x[0] = p->setting, made.y = p->offset + made.y / 5;
    if (p->drift) made.x[2] = p->state[0] += made.x[2] / 5, made.y = p->state[1] += made.y / 3;
    if (p->signal) made.y = made.y / 3 + sin(2 * made.x[0]) + made.x[1];
    return made;
}

static int by_target(const void *left, const void *right) {
    const point *a = left, *b = right;
    return (a->y > b->y) - (a->y < b->y);
}

/* Undated steps are left in their order, which is all that could show them to be steps. */
static nnt_data *next_table(process *p, int count, int repeats) {
    static char text[MOST_POINTS * 100];
    static point points[MOST_POINTS];
    size_t size = (size_t)snprintf(text, sizeof text, "day,unit,a,b,c,y\n");
    for (int i = 0; i < count; i++) points[i] = next_point(p);
    if (p->order == 2 && p->drift != UNDATED_DRIFT) qsort(points, (size_t)count, sizeof *points, by_target);
    for (int i = 0; i < count * repeats; i++) {
        const point *q = &points[p->order == 1 ? count - 1 - i / repeats : i / repeats];
        if (p->drift == DATED_DRIFT) size += (size_t)snprintf(text + size, 20, "%d-01-01", 1900 + q->step);
        size += (size_t)snprintf(text + size, 80, ",u%d,%.5f,%.5f,%.5f,%.5f\n", q->step / ROWS_IN_GROUP, q->x[0],
                                 q->x[1], q->x[2], q->y + uniform() / 50);
    }
    return load_text(text, p->grouped ? "inputs=a,b,c target=y group=unit" : "inputs=a,b,c target=y");
}

/* Returns whether the fit stands by its score, which it does not where it warns of time steps. */
static int score_twice(process *p, nnt_target_score *stated, nnt_target_score *fresh) {
    nnt_error err = {0};
    const int count = p->drift ? 160 : p->grouped ? 120 : 40 + pick(40);
    nnt_data *data = next_table(p, count, p->repeats), *later = next_table(p, p->drift ? 40 : FRESH_ROWS, 1);
    nnt_model *model = fit(data, "", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, later, &err);
    const int stands = CHECK_OK(&err) && !strstr(report_of(model)->warnings, "--split last");
    if (stands) *stated = report_of(model)->validation->all, *fresh = score->all;
    else CHECK(p->drift == UNDATED_DRIFT);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(later);
    nnt_data_free(data);
    return stands;
}

static int cases(void) {
    const char *text = getenv("NNTRAIN_CASES");
    return text ? (int)strtol(text, NULL, 10) : 6;
}

/* An R2 up to 0.25 is within the luck of so few rows. */
static void no_fit_of_noise_claims_what_fresh_rows_refute(void) {
    for (int i = 0; i < cases(); i++) {
        process p = {.grouped = i % 2, .repeats = 1 + 2 * pick(2), .drift = (drift)(i % 3), .order = pick(3)};
        nnt_target_score stated, fresh;
        if (score_twice(&p, &stated, &fresh) && !CHECK(stated.r2 < fmax(fresh.r2, 0) + 0.25))
            printf("  case %d states %g, and fresh rows give %g\n", i, stated.r2, fresh.r2);
    }
}

/* Within a factor of 1.75. The error of 30 groups is itself uncertain by a factor of 1.3, at two deviations. */
static void on_a_signal_the_stated_error_is_near_the_fresh_one(void) {
    for (int i = 0; i < (cases() + 1) / 2; i++) {
        process p = {.signal = 1, .grouped = i % 2, .repeats = 1 + 2 * pick(2), .order = pick(3)};
        nnt_target_score stated, fresh;
        if (score_twice(&p, &stated, &fresh) && !CHECK_NEAR(log(fresh.rmse / stated.rmse), 0, log(1.75)))
            printf("  case %d states %g, and fresh rows give %g\n", i, stated.rmse, fresh.rmse);
    }
}

int main(void) {
    RUN(no_fit_of_noise_claims_what_fresh_rows_refute);
    RUN(on_a_signal_the_stated_error_is_near_the_fresh_one);
    return finish();
}
