/* What a dynamic net takes from its data before training: a series' season and transform, a plant's linear estimate,
 * and from those its delays and first weights. */
#include "train/trainer.h"

enum { NNTI_LONGEST_WINDOW = 512 };

NNTI_FN int nnti_can_start_linear(const nnt_trainer *t) {
    return !nnti_classifies(&t->encoding) && t->net.output_activation == NNT_ACTIVATION_LINEAR &&
           !t->encoding.embedded && t->encoding.input_units + t->encoding.output_units <= NNTI_MOST_CHANNELS &&
           t->net.density == 0;
}

NNTI_FN const nnti_linear_estimate *nnti_linear_estimate_of(nnt_trainer *t, int difference, nnt_error *err) {
    nnti_linear_estimate *e = &t->estimates[difference > 0];
    if (e->covariances || err->status) return e;
    nnti_estimate_linear(e, &t->samples, t->own_bounds[1], difference > 0 ? (size_t)difference : 0, err);
    nnti_count_states(e, err);
    return e;
}

static size_t nnti_longest_record(const nnt_trainer *t, nnt_error *err) {
    double longest = 0;
    for (size_t i = 0; i < nnti_trainer_train_count(t); i++) longest = fmax(longest, (double)t->samples.ages[i] + 1);
    nnti_group_max(t->samples.bindings->data->group, &longest, 1, err);
    return (size_t)longest;
}

/* The dates tell it for usual steps. A week of five days, the autocorrelation's season or none at all replaces that
 * where it is far likelier. Without dates the calendar's seasons are tried too, and none has a small lead. */
static size_t nnti_season_of(nnt_trainer *t, size_t longest, nnt_error *err) {
    const nnti_clock *clock = &t->encoding.schema.clock;
    const double days = clock->column ? 0 : clock->step / 86400;
    const size_t found = clock->season == 168 || clock->season == 336 ? clock->season / 7 : clock->season,
                 daily = days > 0.9 && days < 2, undated = days <= 0;
    const size_t usual = days > 6 && days < 190           ? (size_t)(365.25 / days + 0.3)
                         : daily                          ? 7
                         : days > 1.0 / 200 && days < 0.6 ? (size_t)(1 / days + 0.5)
                                                          : 1;
    const size_t own = usual == 1 || found % usual ? found : 0;

    /* Each season, or 0, and its lead in the log-likelihood. It must fit the longest record twice. */
    const size_t seasons[][2] = {{2 * usual <= longest ? usual : 1, usual > 1 ? 8U : 5U},
                                 {5 * daily, 0},
                                 {own, 0},
                                 {(size_t)(own || !found), usual > 1 ? 8U : 5U},
                                 {4 * undated, 3},
                                 {7 * undated, 3},
                                 {12 * undated, 3},
                                 {24 * undated, 3}};
    const size_t order = nnti_min(longest, 3 * nnti_max(nnti_max(usual, own), 24 * undated) + 24);
    if (t->season) return t->season;
    double *unused = NNTI_NEW(double, order, err), best = -DBL_MAX;
    t->season = seasons[0][0];
    for (size_t i = 0; unused && (daily || own || !found) && i < NNTI_COUNT(seasons); i++) {
        const size_t season = seasons[i][0];
        if (i && (!season || season == seasons[0][0] || 2 * season > longest)) continue;
        const double credit =
            (double)seasons[i][1] +
            nnti_fit_structural(t, nnti_trainer_train_count(t), 0, t->encoding.units, season, order, unused, err);
        if (credit > best) best = credit, t->season = season;
    }
    nnti_group_reconcile(t->group, &t->season, sizeof t->season, err);
    nnti_free(unused);
    return t->season;
}

/* Each positive target takes the likeliest of none, the root and the logarithm. */
NNTI_FN void nnti_choose_series_transforms(nnt_trainer *t, nnt_error *err) {
    const nnti_binding *binding = t->samples.bindings, *more = &binding[1];
    const size_t longest = nnti_longest_record(t, err), season = nnti_season_of(t, longest, err),
                 order = nnti_min(longest, 4 * season + 24);
    nnt_transform *transforms = NNTI_NEW(nnt_transform, binding->data->info.columns, err);
    double *unused = NNTI_NEW(double, order, err);
    int any = 0;
    for (size_t k = 0; transforms && unused && k < t->encoding.output_units; k++) {
        const nnt_column *column = &binding->data->columns[binding->columns[k]].view;
        double lowest = -fmin(column->min, more->data ? more->data->columns[more->columns[k]].view.min : DBL_MAX),
               best = -DBL_MAX;
        nnti_group_max(binding->data->group, &lowest, 1, err);
        for (int i = 0; lowest < 0 && i < 3; i++) {
            nnti_unit unit = NNTI_UNIT(0, 1, 0);
            unit.transform = !i ? NNT_TRANSFORM_AUTO : i == 1 ? NNT_TRANSFORM_SQRT : NNT_TRANSFORM_LOG;
            unit.scale = i == 2 ? 1 : nnti_transformed(&unit, t->encoding.schema.columns[k].view.max);
            const double likelihood =
                nnti_fit_structural(t, nnti_trainer_train_count(t), k, &unit, season, order, unused, err);
            if (likelihood > best) best = likelihood, transforms[binding->columns[k]] = unit.transform;
        }
    }
    nnti_group_reconcile(t->group, transforms, binding->data->info.columns * sizeof *transforms, err);
    for (size_t c = 0; !err->status && c < binding->data->info.columns; c++) any |= transforms[c] != 0;
    if (any) nnti_trainer_refit_encoding(t, transforms, err);
    nnti_free(unused);
    nnti_free(transforms);
}

NNTI_FN void nnti_set_delays(nnti_candidate *c, const nnti_linear_estimate *e, size_t inputs, size_t outputs) {
    char *text = c->delays[0];
    for (size_t d = 0, length = 0; d <= e->lags && length + 12 < sizeof c->delays[0]; d++) {
        size_t i = 0;
        while (i < e->inputs && e->dead_times[i] != d) i++;
        if (i == e->inputs) continue;
        nnti_format(text + length, sizeof c->delays[0] - length, "%s%zu:%zu", length ? "," : "", d,
                    d + inputs + (d && !inputs));
        length = strlen(c->net.input_delays = text);
    }
    nnti_format(c->delays[1], sizeof c->delays[1], "1:%zu", outputs);
    c->net.output_delays = c->delays[1];
}

NNTI_FN void nnti_choose_structure(nnt_trainer *t, nnti_candidate *c, nnt_error *err) {
    nnt_net_options *net = &c->net;
    const nnt_net_options given = *net;
    if (net->type == NNT_NET_DYNAMIC) net->type = net->states ? NNT_NET_STATE_SPACE : NNT_NET_NARX;
    if (net->type != NNT_NET_STATE_SPACE && net->type != NNT_NET_STRUCTURAL && net->difference <= 0) return;
    if (!nnti_can_start_linear(t) && net->type == NNT_NET_STATE_SPACE && net->difference <= 0) {
        if (!net->states) net->states = 4;
        if (!net->output_delays) net->output_delays = "1";
    } else if (!nnti_can_start_linear(t)) {
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a structural net, or --difference, needs numeric targets with linear outputs, up to "
                  "%d units of "
                  "inputs and targets, and no --density; use --net narx or gru",
                  NNTI_MOST_CHANNELS);
    }
    if (net->type == NNT_NET_STRUCTURAL && !err->status) {
        const size_t longest = nnti_longest_record(t, err);
        if (!net->difference) net->difference = (int)nnti_season_of(t, longest, err);
        const size_t season = (size_t)net->difference,
                     window = nnti_max(nnti_min(longest, NNTI_LONGEST_WINDOW), season + 1);
        nnti_format(c->delays[1], sizeof c->delays[1], "1:%zu", window - season);
        if (!net->output_delays) net->output_delays = c->delays[1];
        net->hidden[0] = NNT_OFF;
        size_t *naive = &t->encoding.schema.clock.season;
        if (season < 24 || *naive != 7 * season) *naive = season > 1 ? season : 0; /* a week of hours stays */
    } else if (net->type == NNT_NET_STATE_SPACE && !err->status && !(net->states && net->output_delays)) {
        const nnti_linear_estimate *e = nnti_linear_estimate_of(t, net->difference, err);
        nnti_set_delays(c, e, 0, 1);
        if (given.input_delays) net->input_delays = given.input_delays;
        if (given.output_delays) net->output_delays = given.output_delays;
        if (!net->states) net->states = (int)nnti_min(e->states, 8);
    }
}

/* The forecast from the steps becomes one from the values, and then one from the last season and the changes over a
 * season. A history that is shorter than the net's past thus counts as if its first season had gone before. */
static void nnti_start_structural(const nnt_trainer *t, const nnti_learner *learner, size_t count, double *weights,
                                  nnt_error *err) {
    const nnti_layer *last = nnti_net_output(&learner->net), *own = last - 1;
    const size_t n = last->view.units, season = last->view.source_count - 1, window = season + own->view.source_count;
    double *w = NNTI_NEW(double, window + 1, err);
    for (size_t k = 0; w && k < n; k++) {
        memset(w, 0, (window + 1) * sizeof *w);
        nnti_fit_structural(t, count, k, &t->encoding.units[k], season, window - 1, w + 1, err);
        w[0] = -1;
        for (size_t lag = window; lag; lag--) w[lag] -= w[lag - 1];
        for (size_t lag = window; lag > season; lag--) {
            weights[own->offset + k * own->row_length + (lag - season - 1) * n + k] = -w[lag];
            w[lag - season] += w[lag];
        }
        for (size_t lag = 1; lag <= season; lag++)
            weights[last->offset + k * last->row_length + (lag - 1) * n + k] = w[lag];
        weights[own->offset + k * own->row_length + own->view.fan_in] = 0;
    }
    nnti_free(w);
}

NNTI_FN void nnti_start_dynamic(nnt_trainer *t, const nnti_candidate *c, const nnti_learner *learner, double *weights,
                                nnt_error *err) {
    const nnti_net *net = &learner->net;
    const int structural = c->net.type == NNT_NET_STRUCTURAL;
    const size_t differences = nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE);
    double ones[NNTI_MOST_CHANNELS];
    if (!nnti_can_start_linear(t) ||
        !(differences || c->net.type == NNT_NET_STATE_SPACE || (t->identifies && t->encoding.input_units)))
        return;
    for (size_t k = 0; k < NNTI_MOST_CHANNELS; k++) ones[k] = 1;
    const nnti_linear_estimate *e = structural ? NULL : nnti_linear_estimate_of(t, c->net.difference, err);
    if (differences && !err->status) nnti_set_differences(net, e ? e->gains : ones, weights);
    if (structural) nnti_start_structural(t, learner, t->own_bounds[learner->fold ? 0 : 1], weights, err);
    else if (!err->status) nnti_start_linear(e, net, weights, err);
}
