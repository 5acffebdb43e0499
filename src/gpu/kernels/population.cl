/* Whole epochs of Levenberg-Marquardt for many nets, a work-group for each, with no word to the host between them. This
 * is optim/lm.c, lbfgs.c and learner.c for a static net on all its rows; those files give the reasons. Every work-item
 * has its own copy of the net's scalars, and takes the same decisions. */

enum {
    RUNNING,
    STOP_EPOCHS,
    STOP_GOAL,
    STOP_VALIDATION,
    STOP_DIVERGED = 6,
    STOP_GRADIENT,
    STOP_DAMPING
}; /* nnt_stop */

#define HUGE_LOSS 1.7976931348623157e308
#define TINY 2.2250738585072014e-308
#define DOUBLE_EPSILON 2.220446049250313e-16

/* After the line come these, and then L-BFGS's pairs: a step s, the gradient's change y, and M y. */
enum { SLOPE = 1, STEP, TRIAL, FRESH, WORK, SOLVED };

FUNCTION vector vector_of(const member *m, int index) { return m->line + index * m->order; }

FUNCTION vector pair_of(const member *m, int pair, int part) { return vector_of(m, NNTI_LM_VECTORS + 3 * pair + part); }

FUNCTION int finite_number(double x) { return fabs(x) <= HUGE_LOSS; }

FUNCTION int decays(const member *m, const nnti_gpu_learner *s, int i) {
    return !(tap_of(m->whole, &m->a.net, i).flags & (s->bayesian ? NNTI_TAP_MASKED : NNTI_TAP_MASKED | NNTI_TAP_BIAS));
}

FUNCTION double decaying_squares(const member *m, const nnti_gpu_learner *s, vector x) {
    double sum = 0;
    SHARE(i, m->n) sum += decays(m, s, i) ? x[i] * x[i] : 0;
    return sum_for_all(m, sum);
}

FUNCTION void add_decay(const member *m, const nnti_gpu_learner *s, vector w, vector g) {
    SHARE(i, m->n) {
        const int masked = tap_of(m->whole, &m->a.net, i).flags & NNTI_TAP_MASKED;
        g[i] = masked ? 0 : g[i] + (decays(m, s, i) ? s->decay * w[i] : 0);
    }
}

FUNCTION int needs_double(const nnti_gpu_learner *s) {
    return sizeof(real) < sizeof(double) && s->damping + s->decay < 10 * NNTI_EPSILON * s->largest;
}

FUNCTION int starts_gently(const nnti_gpu_learner *s) { return s->validation_mass > 0 || s->bayesian; }

FUNCTION double noise_of(const nnti_gpu_learner *s, double effective_params) {
    const double noise = 2 * s->loss / fmax(s->train_mass - effective_params, 1.0);
    return s->huber > 0 ? fmin(noise, s->huber * s->huber / 10) : noise;
}

/* Returns whether J'J is in double. */
FUNCTION int linearise(const member *m, nnti_gpu_learner *s, vector w) {
    int precise;
    do {
        precise = needs_double(s);
        sweep(m, s->train, w, WITH_GRAM + precise, vector_of(m, SLOPE));
        s->largest = largest_on_diagonal(m);
        if (s->damping <= 0) s->damping = fmax((starts_gently(s) ? 0.1 : 0.001) * s->largest, DOUBLE_EPSILON);
    } while (!precise && needs_double(s));
    s->precise_epochs += precise;
    return precise;
}

FUNCTION void regularise(const member *m, nnti_gpu_learner *s, vector w, int precise) {
    const double least = 10 * (precise ? DOUBLE_EPSILON : NNTI_EPSILON) * s->largest,
                 squares = decaying_squares(m, s, w);
    if (s->noise_decay > 0) s->decay = s->noise_decay * fmin(noise_of(s, 0), 1.0);
    const member weighed = member_if(m, s->bayesian && s->epoch % 4 == 0);
    const int sound = invert_factor(&weighed, fmax(s->decay, least));
    const double trace = inverse_trace(&weighed);
    if (sound) s->effective_params = fmax(m->n - fmax(s->decay, least) * trace, 0.0);
    if (s->bayesian && finite_number(s->effective_params)) {
        const double noise = m->a.net.loss == CROSS_ENTROPY ? 1 : noise_of(s, s->effective_params);
        const double wanted = noise * s->effective_params / fmax(squares, TINY), low = fmax(s->decay / 2, 1e-20);
        s->decay = wanted < low ? low : fmin(wanted, s->decay * 1.5);
    }
    add_decay(m, s, w, vector_of(m, SLOPE));
}

/* Returns the gain of the step for the present damping, or 0. The trial is left for the caller to take. */
FUNCTION double try_step(const member *m, nnti_gpu_learner *s, vector w, double *fall) {
    vector d = vector_of(m, STEP), trial = vector_of(m, TRIAL);
    const double shift = s->damping + s->decay;
    const int solved = invert_factor(m, shift);
    solve(m, vector_of(m, SLOPE), d);
    SHARE(i, m->n) trial[i] = w[i] + d[i];
    const double size = inner(m, trial, trial), dd = inner(m, d, d), dg = inner(m, d, vector_of(m, SLOPE));
    double shrunk = 0, decaying_dd = 0;
    SHARE(i, m->n) {
        shrunk += decays(m, s, i) ? w[i] * w[i] - trial[i] * trial[i] : 0;
        decaying_dd += decays(m, s, i) ? d[i] * d[i] : 0;
    }
    shrunk = sum_for_all(m, shrunk);
    const double predicted = (shift * dd - s->decay * sum_for_all(m, decaying_dd) - dg) / 2;
    const losses loss = sweep(m, s->train, trial, LOSS_ONLY, d);
    *fall = s->loss - loss.minimised + s->decay / 2 * shrunk;
    const int good = solved && size <= 1e30 && finite_number(*fall) && *fall > 0;
    if (good) s->loss = loss.minimised, s->shown = loss.shown * s->shown_factor;
    return !good ? 0 : predicted > *fall ? *fall / predicted : 1;
}

FUNCTION void adapt(nnti_gpu_learner *s, double gain) {
    const double odds = 2 * gain - 1;
    if (s->damping_up > 0) s->damping *= gain > 0 ? s->damping_down : fmax(s->damping_up, s->growth > 1e9 ? 10.0 : 1.0);
    else s->damping *= gain > 0 ? fmax(1.0 / 3, 1 - odds * odds * odds) : s->growth;
    s->damping = fmax(s->damping, 1e-30);
    s->growth = gain > 0 ? 2 : 2 * s->growth;
}

typedef struct history {
    int pairs;
    double curvatures[32]; /* NNTI_LBFGS_STEPS */
} history;

/* Takes the fresh gradient, and puts the next direction in the place of the next pair's step. */
FUNCTION void lbfgs_direction(const member *m, history *h) {
    vector g = vector_of(m, SLOPE), mg = vector_of(m, STEP), fresh = vector_of(m, FRESH), solved = vector_of(m, SOLVED);
    vector step = pair_of(m, h->pairs, 0), y = pair_of(m, h->pairs, 1), q = vector_of(m, WORK);
    double shares[32], scale = 1;
    solve(m, fresh, solved);
    SHARE(i, m->n) {
        y[i] = fresh[i] - g[i];
        pair_of(m, h->pairs, 2)[i] = mg[i] - solved[i];
        q[i] = g[i] = fresh[i];
        mg[i] = solved[i];
    }
    const double curvature = h->curvatures[h->pairs] = inner(m, step, y), ss = inner(m, step, step);
    h->pairs += curvature > 1e-10 * sqrt(ss * inner(m, y, y));
    vector d = pair_of(m, h->pairs, 0);
    SHARE(i, m->n) d[i] = mg[i];
    const member older = member_if(m, h->pairs > 0);
    int k = older.n ? h->pairs - 1 : 0;
    const double bend = inner(&older, pair_of(m, k, 1), pair_of(m, k, 2));
    if (older.n) scale = h->curvatures[k] / fmax(bend, h->curvatures[k]);
    do {
        const double share = shares[k] = inner(&older, pair_of(m, k, 0), q) / h->curvatures[k];
        SHARE(i, older.n) {
            q[i] -= share * pair_of(m, k, 1)[i];
            d[i] += share * pair_of(m, k, 2)[i];
        }
    } while (--k >= 0);
    SHARE(i, older.n) d[i] *= scale;
    k = 0;
    do {
        const double share = shares[k] + inner(&older, pair_of(m, k, 1), d) / h->curvatures[k];
        SHARE(i, older.n) d[i] -= share * pair_of(m, k, 0)[i];
    } while (++k < (older.n ? h->pairs : 0));
}

/* Each turn evaluates one trial: first LM's own, then a direction's whole step, or a shorter one after that failed. */
FUNCTION void lbfgs(const member *m, nnti_gpu_learner *s, vector w, double lm_fall) {
    vector trial = vector_of(m, TRIAL), fresh = vector_of(m, FRESH);
    history h;
    double value = 0, length = 1;
    h.pairs = 0;
    int step = 0, going;
    SHARE(i, m->n) pair_of(m, 0, 0)[i] = vector_of(m, STEP)[i];
    do {
        vector d = pair_of(m, h.pairs, 0);
        SHARE(i, m->n) trial[i] = w[i] + (step ? length * d[i] : 0);
        const losses loss = sweep(m, s->train, trial, WITH_GRADIENT, fresh);
        add_decay(m, s, trial, fresh);
        const double size = inner(m, trial, trial), slope = fmax(-inner(m, vector_of(m, SLOPE), d), TINY);
        const double found = loss.minimised + s->decay / 2 * decaying_squares(m, s, trial);
        const double fall = !(m->n && size < 1e30 && finite_number(found)) ? -HUGE_LOSS
                            : step                                         ? value - found
                                                                           : HUGE_LOSS;
        SHARE(i, fall > 0 && step ? m->n : 0) {
            d[i] = trial[i] - w[i];
            w[i] = trial[i];
        }
        if (fall > 0 && step) s->loss = loss.minimised, s->shown = loss.shown * s->shown_factor;
        if (fall > 0) value = found;
        going = fall > 0
                    ? fall > s->lbfgs_worth * lm_fall && ++step < s->lbfgs_steps && s->shown > s->goal * s->train_mass
                    : step && length == 1;
        length = fall > 0 ? 1 : fmax(slope / (slope - fall) / 2, 0.1);
        const member learning = member_if(m, going && fall > 0);
        lbfgs_direction(&learning, &h);
    } while (going);
}

FUNCTION void lm_epoch(const member *m, nnti_gpu_learner *s, vector w) {
    regularise(m, s, w, linearise(m, s, w));
    const double slope = sqrt(inner(m, vector_of(m, SLOPE), vector_of(m, SLOPE))) / s->train_mass;
    const double ceiling = s->damping_max > 0 ? s->damping_max : fmax(1e10, 1e6 * s->largest);
    double gain = 0, fall = 0;
    s->stop = !finite_number(slope + s->loss + ceiling) ? STOP_DIVERGED
              : slope < s->min_gradient                 ? STOP_GRADIENT
                                                        : RUNNING;
    do {
        const member trying = member_if(m, !s->stop);
        gain = try_step(&trying, s, w, &fall);
        if (!s->stop) adapt(s, gain);
        if (!s->stop && gain <= 0 && s->damping > ceiling) s->stop = STOP_DAMPING;
    } while (gain <= 0 && !s->stop);
    SHARE(i, s->stop ? 0 : m->n) w[i] = vector_of(m, TRIAL)[i];
    const member further =
        member_if(m, !s->stop && s->lbfgs_steps && !(starts_gently(s) && s->epoch < 10) &&
                         (s->validation_mass <= 0 || s->keep_last || s->epoch - s->record_epoch < 3));
    lbfgs(&further, s, w, fall);
}

FUNCTION void judge(const member *m, nnti_gpu_learner *s, losses loss, vector w, vector best) {
    if (s->stop) return;
    const int watched = s->validation_mass > 0;
    const double validation =
        watched && finite_number(loss.minimised) ? loss.minimised / s->validation_mass : HUGE_LOSS;
    s->epoch++;
    if (watched) s->validation_loss = loss.shown * s->shown_factor / s->validation_mass;
    if (validation < s->record) s->record = validation, s->record_epoch = s->epoch;
    if (s->goal > 0 && s->shown / s->train_mass <= s->goal) s->stop = STOP_GOAL;
    const int latest = s->stop || !watched || s->keep_last, keeps = latest || s->record_epoch == s->epoch;
    SHARE(i, keeps && !latest ? m->n : 0) best[i] = w[i];
    if (keeps) {
        s->best_is_latest = latest;
        s->best_epoch = s->epoch;
        s->best_loss = validation;
        s->best_shown = s->validation_loss;
        s->best_effective_params = s->effective_params;
    }
    if (!s->stop && watched && s->patience && s->epoch - s->record_epoch >= s->patience) s->stop = STOP_VALIDATION;
    if (!s->stop && s->epoch >= s->epochs) s->stop = STOP_EPOCHS;
}

KERNEL train_population(GLOBAL nnti_gpu_learner *learners, table tables, GLOBAL const real *store, vector vectors,
                        vector scratch, WITH(nnti_gpu_population p)) {
    int index = GROUP; /* there are no more groups than nets */
    do {
        nnti_gpu_learner s = learners[index];
        member m;
        m.a.net = s.net;
        m.a.n = s.tile;
        m.whole = tables + s.table;
        m.store = store + s.store;
        m.n = s.net.weights;
        m.order = (m.n + 3) / 4 * 4;
        m.panel = s.panel;
        m.sums = local_memory;
        m.net = (LOCAL int *)((LOCAL double *)local_memory + NNTI_POPULATION_ITEMS + 4);
        m.w = (LOCAL real *)(m.net + s.net.taps);
        m.work = (LOCAL quad *)(m.w + m.order);
        m.gram = scratch + GROUP * p.scratch;
        m.inverse = m.gram + m.order * m.order;
        m.line = m.inverse + m.order * m.order;
        vector w = vectors + s.vectors, curve = w + 2 * m.n;
        SHARE(i, s.net.taps) m.net[i] = m.whole[i];
        BARRIER;
        int e = 0;
        do {
            lm_epoch(&m, &s, w);
            judge(&m, &s, sweep(&m, s.validation, w, LOSS_ONLY, w), w, w + m.n);
            if (ITEM == 0) curve[2 * e] = s.shown / s.train_mass, curve[2 * e + 1] = s.validation_loss;
        } while (++e < p.epochs && !s.stop);
        if (ITEM == 0) learners[index] = s;
        BARRIER;
    } while ((index += GROUPS) < p.count);
}
