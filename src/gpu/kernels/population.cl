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

FUNCTION vector vector_of(const member *m, int index) { return line_of(m) + index * m->order; }

FUNCTION vector pair_of(const member *m, int pair, int part) { return vector_of(m, NNTI_LM_VECTORS + 3 * pair + part); }

FUNCTION int finite_number(double x) { return fabs(x) <= HUGE_LOSS; }

FUNCTION int decays(const member *m, int i) {
    return !(tap_at(m, i).flags & (m->own->bayesian ? NNTI_TAP_MASKED : NNTI_TAP_MASKED | NNTI_TAP_BIAS));
}

FUNCTION double decaying_squares(const member *m, vector x) {
    double sum = 0;
    SHARE(i, m->n) sum += decays(m, i) ? x[i] * x[i] : 0;
    return sum_for_all(m, sum);
}

FUNCTION void add_decay(const member *m, const nnti_gpu_progress *s, vector w, vector g) {
    SHARE(i, m->n) {
        const int masked = tap_at(m, i).flags & NNTI_TAP_MASKED;
        g[i] = masked ? 0 : g[i] + (decays(m, i) ? s->decay * w[i] : 0);
    }
}

FUNCTION int needs_double(const nnti_gpu_progress *s) {
    return sizeof(real) < sizeof(double) && s->damping + s->decay < 10 * NNTI_EPSILON * s->largest;
}

FUNCTION int starts_gently(const member *m) { return m->own->validation_mass > 0 || m->own->bayesian; }

FUNCTION double noise_of(const member *m, const nnti_gpu_progress *s, double effective_params) {
    const double noise = 2 * s->loss / fmax(m->own->train_mass - effective_params, 1.0);
    return m->own->huber > 0 ? fmin(noise, m->own->huber * m->own->huber / 10) : noise;
}

/* Returns whether J'J is in double. */
FUNCTION int linearise(const member *m, nnti_gpu_progress *s, vector w) {
    int precise;
    do {
        precise = needs_double(s);
        sweep(m, &m->own->train, w, WITH_GRAM + precise, vector_of(m, SLOPE));
        s->largest = largest_on_diagonal(m);
        if (s->damping <= 0) s->damping = fmax((starts_gently(m) ? 0.1 : 0.001) * s->largest, DOUBLE_EPSILON);
    } while (!precise && needs_double(s));
    s->precise_epochs += precise;
    return precise;
}

FUNCTION void regularise(const member *m, nnti_gpu_progress *s, vector w, int precise) {
    const double least = 10 * (precise ? DOUBLE_EPSILON : NNTI_EPSILON) * s->largest, squares = decaying_squares(m, w);
    if (m->own->noise_decay > 0) s->decay = m->own->noise_decay * fmin(noise_of(m, s, 0), 1.0);
    const member weighed = member_if(m, m->own->bayesian && s->epoch % 4 == 0);
    const int sound = invert_factor(&weighed, fmax(s->decay, least));
    const double trace = inverse_trace(&weighed);
    if (sound) s->effective_params = fmax(m->n - fmax(s->decay, least) * trace, 0.0);
    if (m->own->bayesian && finite_number(s->effective_params)) {
        const double noise = m->own->net.loss == CROSS_ENTROPY ? 1 : noise_of(m, s, s->effective_params);
        const double wanted = m->own->caution * noise * s->effective_params / fmax(squares, TINY);
        const double low = fmax(s->decay / m->own->fall, 1e-20);
        s->decay = wanted < low ? low : fmin(wanted, s->decay * 1.5);
        if (s->epoch < m->own->held) s->decay = fmin(s->decay, m->own->ceiling);
    }
    add_decay(m, s, w, vector_of(m, SLOPE));
}

/* Returns the gain of the step for the present damping, or 0. The trial is left for the caller to take. */
FUNCTION double try_step(const member *m, nnti_gpu_progress *s, vector w, double *fall) {
    vector d = vector_of(m, STEP), trial = vector_of(m, TRIAL);
    const double shift = s->damping + s->decay;
    const int solved = invert_factor(m, shift);
    solve(m, vector_of(m, SLOPE), d);
    SHARE(i, m->n) trial[i] = w[i] + d[i];
    const double size = inner(m, trial, trial), dd = inner(m, d, d), dg = inner(m, d, vector_of(m, SLOPE));
    double shrunk = 0, decaying_dd = 0;
    SHARE(i, m->n) {
        shrunk += decays(m, i) ? w[i] * w[i] - trial[i] * trial[i] : 0;
        decaying_dd += decays(m, i) ? d[i] * d[i] : 0;
    }
    shrunk = sum_for_all(m, shrunk);
    const double predicted = (shift * dd - s->decay * sum_for_all(m, decaying_dd) - dg) / 2;
    const losses loss = sweep(m, &m->own->train, trial, LOSS_ONLY, d);
    *fall = s->loss - loss.minimised + s->decay / 2 * shrunk;
    const int good = solved && size <= 1e30 && finite_number(*fall) && *fall > 0;
    if (good) s->loss = loss.minimised, s->shown = loss.shown * m->own->shown_factor;
    return !good ? 0 : predicted > *fall ? *fall / predicted : 1;
}

FUNCTION void adapt(const member *m, nnti_gpu_progress *s, double gain) {
    const double odds = 2 * gain - 1;
    if (m->own->damping_up > 0)
        s->damping *= gain > 0 ? m->own->damping_down : fmax(m->own->damping_up, s->growth > 1e9 ? 10.0 : 1.0);
    else s->damping *= gain > 0 ? fmax(1.0 / 3, 1 - odds * odds * odds) : s->growth;
    s->damping = fmax(s->damping, 1e-30);
    s->growth = gain > 0 ? 2 : 2 * s->growth;
}

typedef struct history {
    int pairs;
    LOCAL double *curvatures, *shares; /* work-item 0 writes them, some barriers before they are read */
} history;

/* Takes the fresh gradient, and puts the next direction in the place of the next pair's step. */
FUNCTION void lbfgs_direction(const member *m, history *h) {
    vector g = vector_of(m, SLOPE), mg = vector_of(m, STEP), fresh = vector_of(m, FRESH), solved = vector_of(m, SOLVED);
    vector step = pair_of(m, h->pairs, 0), y = pair_of(m, h->pairs, 1), q = vector_of(m, WORK);
    double scale = 1;
    solve(m, fresh, solved);
    SHARE(i, m->n) {
        y[i] = fresh[i] - g[i];
        pair_of(m, h->pairs, 2)[i] = mg[i] - solved[i];
        q[i] = g[i] = fresh[i];
        mg[i] = solved[i];
    }
    const double curvature = inner(m, step, y);
    if (ITEM == 0) h->curvatures[h->pairs] = curvature;
    const double ss = inner(m, step, step);
    h->pairs += curvature > 1e-10 * sqrt(ss * inner(m, y, y));
    vector d = pair_of(m, h->pairs, 0);
    SHARE(i, m->n) d[i] = mg[i];
    const member older = member_if(m, h->pairs > 0);
    int k = older.n ? h->pairs - 1 : 0;
    const double bend = inner(&older, pair_of(m, k, 1), pair_of(m, k, 2));
    if (older.n) scale = h->curvatures[k] / fmax(bend, h->curvatures[k]);
    do {
        const double share = inner(&older, pair_of(m, k, 0), q) / h->curvatures[k];
        if (ITEM == 0) h->shares[k] = share;
        SHARE(i, older.n) {
            q[i] -= share * pair_of(m, k, 1)[i];
            d[i] += share * pair_of(m, k, 2)[i];
        }
    } while (--k >= 0);
    SHARE(i, older.n) d[i] *= scale;
    k = 0;
    do {
        const double back = inner(&older, pair_of(m, k, 1), d), share = h->shares[k] + back / h->curvatures[k];
        SHARE(i, older.n) d[i] -= share * pair_of(m, k, 0)[i];
    } while (++k < (older.n ? h->pairs : 0));
}

/* Each turn evaluates one trial: first LM's own, then a direction's whole step, or a shorter one after that failed. */
FUNCTION void lbfgs(const member *m, nnti_gpu_progress *s, vector w, double lm_fall) {
    vector trial = vector_of(m, TRIAL), fresh = vector_of(m, FRESH);
    history h;
    double value = 0, length = 1;
    h.pairs = 0;
    h.curvatures = (LOCAL double *)m->sums + NNTI_POPULATION_ITEMS + 4;
    h.shares = h.curvatures + NNTI_MOST_PAIRS;
    int step = 0, going;
    SHARE(i, m->n) pair_of(m, 0, 0)[i] = vector_of(m, STEP)[i];
    do {
        vector d = pair_of(m, h.pairs, 0);
        SHARE(i, m->n) trial[i] = w[i] + (step ? length * d[i] : 0);
        const losses loss = sweep(m, &m->own->train, trial, WITH_GRADIENT, fresh);
        add_decay(m, s, trial, fresh);
        const double size = inner(m, trial, trial), slope = fmax(-inner(m, vector_of(m, SLOPE), d), TINY);
        const double found = loss.minimised + s->decay / 2 * decaying_squares(m, trial);
        const double fall = !(m->n && size < 1e30 && finite_number(found)) ? -HUGE_LOSS
                            : step                                         ? value - found
                                                                           : HUGE_LOSS;
        SHARE(i, fall > 0 && step ? m->n : 0) {
            d[i] = trial[i] - w[i];
            w[i] = trial[i];
        }
        if (fall > 0 && step) s->loss = loss.minimised, s->shown = loss.shown * m->own->shown_factor;
        if (fall > 0) value = found;
        going = fall > 0 ? fall > m->own->lbfgs_worth * lm_fall && ++step < m->own->lbfgs_steps &&
                               s->shown > m->own->goal * m->own->train_mass
                         : step && length == 1;
        length = fall > 0 ? 1 : fmax(slope / (slope - fall) / 2, 0.1);
        const member learning = member_if(m, going && fall > 0);
        lbfgs_direction(&learning, &h);
    } while (going);
}

FUNCTION void lm_epoch(const member *m, nnti_gpu_progress *s, vector w) {
    regularise(m, s, w, linearise(m, s, w));
    const double slope = sqrt(inner(m, vector_of(m, SLOPE), vector_of(m, SLOPE))) / m->own->train_mass;
    const double ceiling = m->own->damping_max > 0 ? m->own->damping_max : fmax(1e10, 1e6 * s->largest);
    double gain = 0, fall = 0;
    s->stop = !finite_number(slope + s->loss + ceiling) ? STOP_DIVERGED
              : slope < m->own->min_gradient            ? STOP_GRADIENT
                                                        : RUNNING;
    do {
        const member trying = member_if(m, !s->stop);
        gain = try_step(&trying, s, w, &fall);
        if (!s->stop) adapt(m, s, gain);
        if (!s->stop && gain <= 0 && s->damping > ceiling) s->stop = STOP_DAMPING;
    } while (gain <= 0 && !s->stop);
    SHARE(i, s->stop ? 0 : m->n) w[i] = vector_of(m, TRIAL)[i];
    const member further =
        member_if(m, !s->stop && m->own->lbfgs_steps && !(starts_gently(m) && s->epoch < 10) &&
                         (m->own->validation_mass <= 0 || m->own->keep_last || s->epoch - s->record_epoch < 3));
    lbfgs(&further, s, w, fall);
}

/* The record is read by all before the last barrier of the sweep, and work-item 0 alone keeps the rest. */
FUNCTION void judge(const member *m, nnti_gpu_progress *s, vector w, vector curve) {
    GLOBAL nnti_gpu_learner *own = m->own;
    const double record = own->record;
    const losses loss = sweep(m, &own->validation, w, LOSS_ONLY, w);
    if (s->stop) return;
    const int watched = own->validation_mass > 0;
    const double validation =
        watched && finite_number(loss.minimised) ? loss.minimised / own->validation_mass : HUGE_LOSS;
    s->epoch++;
    if (validation < record) s->record_epoch = s->epoch;
    if (own->goal > 0 && s->shown / own->train_mass <= own->goal) s->stop = STOP_GOAL;
    const int latest = s->stop || !watched || own->keep_last, keeps = latest || validation < record;
    SHARE(i, keeps && !latest ? m->n : 0) w[m->n + i] = w[i];
    if (!s->stop && watched && own->patience && s->epoch - s->record_epoch >= own->patience) s->stop = STOP_VALIDATION;
    if (!s->stop && s->epoch >= own->epochs) s->stop = STOP_EPOCHS;
    if (ITEM > 0) return;
    if (watched) own->validation_loss = loss.shown * own->shown_factor / own->validation_mass;
    own->record = fmin(record, validation);
    curve[0] = s->shown / own->train_mass;
    curve[1] = own->validation_loss;
    if (!keeps) return;
    own->best_is_latest = latest;
    own->best_epoch = s->epoch;
    own->best_loss = validation;
    own->best_shown = own->validation_loss;
    own->best_effective_params = s->effective_params;
}

KERNEL TWO_GROUPS_FIT train_population(GLOBAL nnti_gpu_learner *learners, table tables, GLOBAL const real *store,
                                       vector vectors, vector scratch, WITH(nnti_gpu_population p)) {
    int index = GROUP; /* there are no more groups than nets */
    do {
        GLOBAL nnti_gpu_learner *own = learners + index;
        nnti_gpu_progress s = own->progress;
        const member m = {own,
                          tables,
                          store,
                          local_memory,
                          scratch + GROUP * p.scratch,
                          own->net.weights,
                          (own->net.weights + 3) / 4 * 4};
        int e = 0;
        SHARE(i, own->net.taps) head_of(&m)[i] = tables[own->table + i];
        BARRIER;
        do {
            lm_epoch(&m, &s, vectors + own->vectors);
            judge(&m, &s, vectors + own->vectors, vectors + own->vectors + 2 * (m.n + e));
            BARRIER;
        } while (++e < p.epochs && !s.stop);
        if (ITEM == 0) own->progress = s;
    } while ((index += GROUPS) < p.count);
}
