/* A linear start for a net, by predictor-based subspace identification.
 *
 * An ARX model predicts the outputs of each coming step. The part of those predictions that is known today is a row of
 * a Hankel matrix of its coefficients, times the past. The principal components of those rows are the state. Regression
 * then gives the next state and the outputs, from whatever linear sources the net has. */
#include "base/matrix.h"
#include "train/linear.h"

enum { NNTI_MOST_HANKEL_ROWS = 72 };

typedef struct nnti_subspace {
    size_t rows;
    double *hankel;                 /* its rows, as combinations of the variables */
    double *variances, *directions; /* the first is a diagonal matrix */
    double noise;                   /* the ARX model's squared errors, summed over the outputs */
} nnti_subspace;

/* Each input starts at `delays`. The latest outputs are no part of the state, since they are measured after it. */
static nnti_subspace nnti_subspace_of(const nnti_linear_estimate *e, const size_t *delays, size_t order,
                                      nnt_error *err) {
    const size_t n = e->size, outputs = e->channels - e->inputs;
    for (size_t i = 0; i < e->inputs; i++) order = nnti_min(order, e->lags - 1 - delays[i]);
    order = nnti_max(nnti_min(order, e->lags - 1), 1);
    nnti_subspace s = {nnti_min(order, nnti_max(NNTI_MOST_HANKEL_ROWS / outputs, 1)) * outputs, NULL, NULL, NULL, 0};
    double *arx = (double *)nnti_duplicate(e->covariances, n * n, sizeof *arx, err);
    s.hankel = NNTI_NEW(double, s.rows *(n + s.rows), err);
    for (int fills = 0; arx && s.hankel && fills < 2; fills++) {
        for (size_t v = 0; v < (order + 1) * e->channels; v++) {
            const size_t c = v % e->channels, lag = v / e->channels, fed = c >= e->inputs;
            const size_t variable = v + (fed ? 0 : delays[c] * e->channels);
            if (!fills && lag >= fed) nnti_regress_on(arx, n, variable);
            for (size_t r = 0; fills && r < s.rows && r / outputs + 1 + fed <= lag; r++)
                s.hankel[r * n + variable - (r / outputs + 1) * e->channels] =
                    arx[variable * n + e->inputs + r % outputs];
        }
    }
    for (size_t c = e->inputs; arx && c < e->channels; c++) s.noise += arx[c * n + c];
    nnti_free(arx);
    s.variances = err->status ? NULL : nnti_covariances_of(e, s.hankel, s.rows, err);
    if (s.variances) nnti_diagonalise(s.variances, s.directions = s.hankel + s.rows * n, s.rows);
    return s;
}

/* Returns the variance of the largest component that is left, and adds it to `state` with a variance of 1. */
static double nnti_take_state(const nnti_subspace *s, size_t size, double *state) {
    size_t best = 0;
    for (size_t r = 1; r < s->rows; r++)
        if (s->variances[r * (s->rows + 1)] > s->variances[best * (s->rows + 1)]) best = r;
    const double variance = s->variances[best * (s->rows + 1)];
    s->variances[best * (s->rows + 1)] = 0;
    for (size_t i = 0; state && variance > 1e-10 && i < s->rows * size; i++)
        state[i % size] += s->directions[best * s->rows + i / size] * s->hankel[i] / sqrt(variance);
    return variance;
}

/* A state counts if it stands out from the errors of the coefficients, and adds a few percent to the predictions. */
NNTI_FN void nnti_count_states(nnti_linear_estimate *e, nnt_error *err) {
    if (err->status) return;
    const nnti_subspace s = nnti_subspace_of(e, e->dead_times, e->order, err);
    const double least =
        s.noise / (double)(e->channels - e->inputs) * (0.05 + (double)(e->order * e->order * e->channels) / e->rows);
    for (e->states = 0; s.variances && e->states < s.rows && nnti_take_state(&s, 0, NULL) > least;) e->states++;
    e->states = nnti_max(e->states, 1);
    nnti_free(s.hankel);
    nnti_free(s.variances);
}

/* Each input starts at the net's longest delay that is within its dead time, or else at the shortest. */
static void nnti_write_states(const nnti_linear_estimate *e, const nnti_net *net, const nnti_layer *layer,
                              double *states, nnt_error *err) {
    size_t delays[NNTI_MOST_CHANNELS] = {0};
    for (size_t k = 0; k < layer->view.source_count; k++)
        for (size_t i = 0; !net->links[layer->first_link + k].from && i < e->inputs; i++)
            if (!k || layer->view.delays[k] <= e->dead_times[i])
                delays[i] = nnti_min(layer->view.delays[k], e->lags - 2);
    const nnti_subspace s =
        nnti_subspace_of(e, delays, nnti_max(e->order, layer->view.units / (e->channels - e->inputs) + 2), err);
    for (size_t j = 0; s.variances && j < layer->view.units; j++) nnti_take_state(&s, e->size, states + j * e->size);
    nnti_free(s.hankel);
    nnti_free(s.variances);
}

/* Writes the layer's sources as combinations of the variables. Hidden units, and what lies too far back, stay zero. */
static void nnti_write_sources(const nnti_linear_estimate *e, const nnti_net *net, const nnti_layer *layer,
                               const double *states, double *sources) {
    for (size_t k = 0; k < layer->view.source_count; k++) {
        const nnti_link *link = &net->links[layer->first_link + k];
        const nnt_layer *from = &net->layers[link->from].view;
        const size_t lag = link->delay + (from->type == NNT_LAYER_DIFFERENCE);
        for (size_t j = 0; j < from->units && lag <= e->lags && (lag || !link->from); j++) {
            double *row = sources + (link->column + j) * e->size + lag * e->channels;
            if (from->type == NNT_LAYER_STATE) memcpy(row, states + j * e->size, (e->size - e->channels) * sizeof *row);
            else row[link->from ? e->inputs + j : j] = 1;
        }
    }
}

/* LM keeps a loop stable, but cannot make it so. */
static void nnti_stabilise_loop(const nnti_net *net, double *weights, nnt_error *err) {
    const size_t n = nnti_loop_order(net);
    double *scratch = n ? NNTI_NEW(double, 2 * n * n, err) : NULL;
    for (int turn = 0; scratch && turn < 100 && nnti_loop_radius(net, weights, scratch) >= 1; turn++)
        for (size_t i = 0; i < net->weight_count; i++) weights[i] *= nnti_in_loop(net, i) ? 0.97 : 1;
    nnti_free(scratch);
}

NNTI_FN void nnti_start_linear(const nnti_linear_estimate *e, const nnti_net *net, double *weights, nnt_error *err) {
    const size_t l = nnti_layer_of_type(net, NNT_LAYER_STATE), states = l ? net->layers[l].view.units : 0;
    const nnti_layer *own = nnti_net_output(net) - (nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE) != 0);
    const size_t sources = own->view.fan_in, n = sources + states + own->view.units;
    double *v = NNTI_NEW(double, nnti_mul(n, e->size + 1), err);
    if (!v) return;
    double *means = v + n * e->size;
    if (l) nnti_write_states(e, net, &net->layers[l], v + sources * e->size, err);
    nnti_write_sources(e, net, own, v + sources * e->size, v);
    for (size_t k = 0; k < own->view.units; k++) v[(sources + states + k) * e->size + e->inputs + k] = 1;
    for (size_t i = 0; i < n * e->size; i++) means[i / e->size] += v[i] * e->means[i % e->size];
    double *fit = nnti_covariances_of(e, v, n, err);
    for (size_t i = 0; fit && i < sources; i++) nnti_regress_on(fit, n, i);
    for (size_t j = sources; fit && j < n; j++) {
        double *w = weights + (own - (l != 0))->offset + (j - sources) * own->row_length, bias = means[j];
        for (size_t i = 0; i < sources; i++) bias -= means[i] * (w[i] = fit[i * n + j]);
        if (own->view.bias) w[sources] = bias;
    }
    nnti_stabilise_loop(net, weights, err);
    nnti_free(fit);
    nnti_free(v);
}
