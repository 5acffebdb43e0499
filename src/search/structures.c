/* The search for a dynamic net's structure: when there is one, and its candidates. */
#include "search/search.h"

enum { NNTI_FEWEST_PLANT_ROWS = 100, NNTI_FEWEST_RACED_STEPS = 150, NNTI_MOST_REFITTED_ROWS = 8000 };

NNTI_FN void nnti_plan_identification(nnt_trainer *t, const nnt_data *data) {
    const nnt_net_options *net = &t->net;
    nnt_train_options *train = &t->train;
    const int series = !data->info.inputs;
    const int given = strstr(t->fingerprint.bytes, " validation=") || train->validation_data || train->patience > 0 ||
                      train->keep == NNT_KEEP_BEST || strstr(t->fingerprint.bytes, " split=");
    size_t units = data->info.targets;
    for (size_t i = 0; i < data->info.inputs; i++)
        units += nnti_max(data->columns[data->inputs[i]].view.category_count, 1);
    t->identifies =
        (net->type == NNT_NET_NARX || net->type == NNT_NET_DYNAMIC || (net->type == NNT_NET_STATE_SPACE && !series)) &&
        !t->as_stored && !train->algorithm && !train->from && !net->input_delays && !net->output_delays &&
        !net->linear_link && net->density == 0 && !net->bias[0] && data->info.task == NNT_TASK_REGRESS &&
        net->output_activation == NNT_ACTIVATION_LINEAR && units <= NNTI_MOST_CHANNELS &&
        !nnti_asks_for_descent(train) && !nnti_asks_for_kalman(train) && !train->streams && !train->window &&
        !strstr(t->fingerprint.bytes, " validation=0 ") &&
        (series ? train->one_step >= 0 && !net->hidden[0] && !net->difference && !net->states &&
                      train->loss == NNT_LOSS_SQUARED
                : train->one_step <= 0 && t->rows >= NNTI_FEWEST_PLANT_ROWS);
    t->refits =
        t->identifies && !given && (series ? t->rows >= NNTI_FEWEST_RACED_STEPS : t->rows <= NNTI_MOST_REFITTED_ROWS);
    size_t measured = data->info.rows;
    while (!t->group && measured > 1 && !nnti_has_target(data, measured - 1)) measured--;
    if (t->refits) train->validation = t->rows < NNTI_FEWEST_STEPS_TO_SPLIT ? 0.25 : 0.2;
    if (t->refits && measured < data->info.rows)
        train->validation += (1 - train->validation) * (1 - (double)measured / (double)t->rows);
}

/* A net that is not the first choice needs three scored targets a weight, and some in any validation rows. */
NNTI_FN int nnti_data_carry(const nnt_trainer *t, const nnti_net *net, nnt_error *err) {
    const size_t warmup = nnti_warmup(t->train.warmup, net->warmup), outputs = t->encoding.output_units;
    const nnti_span spans[2] = {nnti_span_of(0, t->own_bounds[1]), nnti_span_of(t->own_bounds[1], t->own_bounds[0])};
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(&t->samples), err), targets[] = {0, 0};
    for (size_t i = 0; scratch && i < 2; i++)
        targets[i] = nnti_samples_mass(&t->samples, spans[i], 0, outputs, t->train.loss, warmup, scratch);
    nnti_free(scratch);
    nnti_group_sum(t->samples.bindings[0].data->group, targets, 2, err);
    return targets[0] >= 3 * (double)net->weight_count &&
           (targets[1] >= 30 || t->refits || t->bounds[1] == t->bounds[0]);
}

/* A candidate is left out where it repeats another, or where its trials would cost too much. The fit of a latent state
 * depends much on its first weights, so it has more trials. */
static void nnti_add_structure(nnt_trainer *t, nnt_net_type type, int hidden, size_t order, int difference,
                               double decay, nnt_error *err) {
    const nnt_net_options *given = &t->net;
    const int series = !t->encoding.input_units, latent = type == NNT_NET_STATE_SPACE;
    if (err->status || (given->difference && difference > 0) ||
        (hidden > 0 && (given->hidden[0] < 0 || (given->type != NNT_NET_DYNAMIC && given->type != type) ||
                        (given->states && !latent))))
        return;
    nnti_candidate *c = nnti_candidate_draft(t, NNT_ALGORITHM_LM, 0);
    c->net.type = type;
    c->net.difference = given->difference > 0 ? given->difference : difference;
    c->net.states = !latent ? 0 : given->states ? given->states : (int)order;
    if (hidden < 0) memset(c->net.hidden, 0, sizeof c->net.hidden);
    if (!c->net.hidden[0]) c->net.hidden[0] = hidden;
    if (c->train.noise_decay == 0 && c->train.decay == 0) c->train.noise_decay = decay;
    if (!series && !latent)
        nnti_set_delays(c, nnti_linear_estimate_of(t, c->net.difference, err), order - 1 + (order < 4), order);
    if (series && order) nnti_set_delays(c, t->estimates, 0, order);
    c->train.members =
        2 * (int)fmax(t->train.members, t->train.effort == NNT_EFFORT_QUICK                              ? 1
                                        : t->rows < 3000 || latent || t->train.effort == NNT_EFFORT_BEST ? 4
                                                                                                         : 2);
    if (!c->train.epochs && !t->refits && !series) c->train.epochs = t->train.effort == NNT_EFFORT_BEST ? 400 : 120;
    if (!c->train.epochs) c->train.epochs = 90;
    nnti_choose_structure(t, c, err);
    if (!err->status) nnti_candidate_settle(t, c, err);
    nnti_net net;
    memset(&net, 0, sizeof net);
    int wanted = !err->status && !nnti_trainer_net(t, &c->net, &net, err);
    if (wanted && !t->candidate_count && latent && given->type != type) wanted = nnti_data_carry(t, &net, err);
    else if (wanted && t->candidate_count && !given->hidden[0])
        wanted = nnti_data_carry(t, &net, err) && c->epoch_cost / (double)t->bounds[1] * (double)nnti_trial_rows(t, c) <
                                                      nnti_budget(t) / (c->net.difference > 0 ? 30 : 150);
    for (const nnti_candidate *other = t->candidates; wanted && other < c; other++)
        wanted = other->net.type != type || other->net.states != c->net.states ||
                 other->net.hidden[0] != c->net.hidden[0] || other->net.difference != c->net.difference ||
                 strcmp(other->delays[1], c->delays[1]) != 0 || other->train.noise_decay != c->train.noise_decay;
    nnti_net_free(&net);
    if (wanted) t->candidate_count++;
    else memset(c, 0, sizeof *c);
}

static void nnti_list_for_series(nnt_trainer *t, nnt_error *err) {
    nnti_add_structure(t, NNT_NET_STRUCTURAL, NNT_OFF, 0, 0, 0, err);
    if (t->bounds[1] == t->bounds[0]) return;
    nnti_add_structure(t, NNT_NET_NARX, NNT_OFF, 12, 0, 2, err);
    nnti_add_structure(t, NNT_NET_NARX, t->rows < 300 ? 3 : 6, 4, 0, 10, err);
    nnti_add_structure(t, NNT_NET_NARX, 10, 12, 0, 10, err);
    nnti_add_structure(t, NNT_NET_NARX, 10, 25, 0, 10, err);
}

/* The linear models come first. */
NNTI_FN void nnti_list_structures(nnt_trainer *t, nnt_error *err) {
    if (!t->encoding.input_units) {
        nnti_list_for_series(t, err);
        return;
    }
    const nnti_linear_estimate *e = nnti_linear_estimate_of(t, t->net.difference, err);
    const size_t states = nnti_min(e->states, 8), order = nnti_min(e->order, 12);
    nnti_add_structure(t, NNT_NET_STATE_SPACE, NNT_OFF, nnti_min(e->states, 12), 0, 1, err);
    nnti_add_structure(t, NNT_NET_STATE_SPACE, NNT_OFF, 1, 0, 100, err);
    nnti_add_structure(t, NNT_NET_STATE_SPACE, NNT_OFF, nnti_min(2 * e->states, 20), 0, 1, err);
    nnti_add_structure(t, NNT_NET_NARX, NNT_OFF, nnti_min(e->order, 16), 0, 0.1, err);
    nnti_add_structure(t, NNT_NET_NARX, 10, 4, 0, 10, err);
    nnti_add_structure(t, NNT_NET_NARX, 3, 2, 0, 10, err);
    for (int i = 0; i < 2 && t->rows < 5000; i++)
        nnti_add_structure(t, NNT_NET_NARX, i ? 5 : 10, 4, 0, i ? 100 : 2, err);
    if (order > 5) nnti_add_structure(t, NNT_NET_NARX, t->rows < 2000 ? 3 : 8, order, 0, 2, err);
    nnti_add_structure(t, NNT_NET_STATE_SPACE, 8, states, 0, 10, err);
    nnti_add_structure(t, NNT_NET_STATE_SPACE, 4, nnti_min(states, 2), 0, 10, err);
    if (e->slow) nnti_add_structure(t, NNT_NET_NARX, NNT_OFF, 2, 1, 0.1, err);
    if (e->slow) nnti_add_structure(t, NNT_NET_NARX, 3, 1, 1, 10, err);
}
