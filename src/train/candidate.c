/* One candidate: its settings, and its nets' shapes, rows and first weights. */
#include "train/defaults.h"
#include "train/trainer.h"

NNTI_FN void nnti_candidate_settle(const nnt_trainer *t, nnti_candidate *c, nnt_error *err) {
    nnti_net own;
    const nnti_net *net = c->train.from ? &c->train.from->members[0].net : &own;
    memset(&own, 0, sizeof own);
    nnti_choose_net(&c->net, &c->train, &t->encoding, t->bounds[1], err);
    if (!c->train.from) nnti_member_net(t, c, &own, err);
    if (t->dynamic && !net->max_delay)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "a dynamic net needs a delay above 0; without one, use --net mlp");
    if (!err->status) nnti_choose_training(&c->train, net, t->bounds[1], err);
    if (!err->status) c->lbfgs_cost = nnti_plan_lbfgs(net, &c->train, t->bounds[1]).cost;
    if (!err->status) c->epoch_cost = nnti_epoch_cost(net, &c->train, t->bounds[1]);
    if (!err->status) c->stretch = nnti_stretch_length(net, &c->train, t->bounds[1]);
    c->epoch_cost *= 1 + 2 * (double)t->samples.slope_count / (double)t->bank;
    c->lm_weights = !err->status && nnti_is_plain_lm(net, &c->train) ? (double)net->weight_count : 0;
    c->lm_products = c->lm_weights > 0 ? nnti_gram_products(net, t->bounds[1]) : 0;
    c->wide = !err->status && c->train.algorithm == NNT_ALGORITHM_LM && !net->max_delay &&
              nnti_mul(t->bounds[1], nnti_net_output(net)->view.units) < net->weight_count;
    nnti_net_free(&own);
}

NNTI_FN nnti_candidate *nnti_candidate_draft(const nnt_trainer *t, nnt_algorithm algorithm, int members) {
    nnti_candidate *c = &t->candidates[t->candidate_count];
    c->net = t->net;
    c->train = t->train;
    c->train.algorithm = algorithm;
    c->handicap = 1;
    c->train.effort = NNT_EFFORT_AUTO;

    if (!c->train.members) c->train.members = members;

    /* On so few rows, the best epoch would only be where the net happens to pass them. */
    const size_t held = t->bounds[0] - t->bounds[1];
    if (!t->train.algorithm && !t->train.keep && held && held < 5) c->train.keep = NNT_KEEP_LAST;
    return c;
}

/* Multiplies the weights from an input unit by `gain`, as if `middle` were first taken from its value. */
static void nnti_rescale_input(const nnti_net *net, size_t unit, double middle, double gain, double *weights) {
    for (const nnti_op *op = net->ops; op < net->ops + net->op_count; op++) {
        for (size_t k = 0; op->kind == NNTI_OP_DENSE && k < op->operand_count; k++) {
            for (size_t j = 0; op->operands[k].op == 0 && j < op->units; j++) {
                double *row = weights + op->offset + j * op->row_length,
                       *w = row + op->operands[k].column + unit - net->skipped;
                *w *= gain;
                if (op->bias) row[op->fan_in] -= *w * middle;
            }
        }
    }
}

/* Nguyen and Widrow spread the units over inputs from -1 to 1, so their weights are fitted to the true range, less the
 * tails of a standardised input. An input that never varies teaches nothing, so its weights would keep their random
 * start, and act when it changes later. */
static void nnti_suit_inputs(const nnt_trainer *t, const nnti_net *net, nnt_init init, double *weights) {
    const nnti_encoding *encoding = &t->encoding;
    const double tail = t->train.scale == NNT_SCALE_NONE ? NNTI_FARTHEST : 2;
    for (size_t i = 0; i < encoding->schema.input_count; i++) {
        const size_t unit = encoding->schema.columns[i].unit;
        const nnt_column *column = &encoding->schema.columns[i].view;
        const int number = column->kind == NNT_KIND_NUMBER;
        if (number ? column->min == column->max : column->category_count == 1) {
            nnti_rescale_input(net, unit, 0, 0, weights);
        } else if (number && init == NNT_INIT_NGUYEN_WIDROW) {
            const double low = fmax((double)nnti_unit_encode(&encoding->units[unit], column->min), -tail);
            const double high = fmin((double)nnti_unit_encode(&encoding->units[unit], column->max), tail);
            if (high - low > 1e-20) nnti_rescale_input(net, unit, (low + high) / 2, 2 / (high - low), weights);
        }
    }
}

/* A target that never varies is its unit's offset. Zero weights give that exactly, which no training would. */
static void nnti_suit_targets(const nnti_encoding *encoding, const nnti_learner *learner, double *weights) {
    const nnti_layer *layer = nnti_net_output(&learner->net);
    if (nnti_classifies(encoding) || layer->view.activation != NNT_ACTIVATION_LINEAR) return;
    for (size_t j = 0, k = learner->first_output; j < layer->view.units; j++, k++) {
        const nnt_column *column = &encoding->schema.columns[encoding->schema.input_count + k].view;
        if (column->min == column->max && nnti_scaled(&encoding->units[encoding->input_units + k], column->min) == 0)
            memset(weights + layer->offset + j * layer->row_length, 0, layer->row_length * sizeof *weights);
    }
}

/* Weights of one sign add up where others would cancel, so those between the layers start smaller. */
static void nnti_suit_signs(const nnti_encoding *encoding, const nnti_learner *learner, double *weights,
                            nnt_error *err) {
    const nnti_net *net = &learner->net;
    double *signs = nnti_monotone_signs(net, encoding, learner->first_output, err);
    for (const nnti_op *op = net->ops + 1; signs && op < net->ops + net->op_count; op++)
        for (size_t i = op->offset; i < op->offset + op->weights; i++)
            if (signs[i] != 0)
                weights[i] = signs[i] * fabs(weights[i]) / (op->operands->op ? sqrt((double)op->fan_in) : 1);
    nnti_free(signs);
}

static void nnti_learner_draw(nnt_trainer *t, const nnti_candidate *c, nnti_learner *learner, size_t index,
                              nnt_error *err) {
    const nnt_net_options *options = &c->net;
    const size_t count = c->shape.weight_count;
    nnti_random random = nnti_random_stream(t->train.seed, NNTI_STREAM_LEARNERS + 2 * index + 1);
    learner->first_output = index % t->bank;
    const int resumed = count && index < c->due;
    nnti_member_net(t, c, &learner->net, err);
    if (resumed && c->masks)
        learner->net.mask = (unsigned char *)nnti_duplicate(c->masks + index * count, count, 1, err);
    if (!learner->net.mask) nnti_mask_differences(&learner->net, options->type == NNT_NET_STRUCTURAL, err);
    nnt_model *trial =
        t->identifies && index >= nnti_trials(c) && options->type != NNT_NET_STRUCTURAL && !resumed && !err->status
            ? nnti_model_of_one(t, nnti_trial_of(c, index), err)
            : NULL;
    if (!resumed && options->density > 0 && options->density < 1)
        nnti_net_thin(&learner->net, options->density, &random, err);
    double *weights = nnti_trains_here(t, learner) ? NNTI_NEW(double, learner->net.weight_count, err) : NULL;
    if (!weights) nnt_model_free(trial);
    if (!weights) return;
    nnti_net_initialise(&learner->net, options, &random, weights);
    nnti_suit_signs(&t->encoding, learner, weights, err);
    nnti_suit_inputs(t, &learner->net, options->init, weights);
    if (t->shape.layer_count) nnti_graph_tap(&learner->net, weights);
    else if (!t->samples.components) nnti_suit_targets(&t->encoding, learner, weights);
    if (trial) memcpy(weights, trial->members->weights, learner->net.weight_count * sizeof *weights);
    else if (t->dynamic && !resumed) nnti_start_dynamic(t, c, learner, weights, err);
    learner->trained = trial != NULL;
    if (trial) learner->epoch = c->train.epochs - nnti_final_epochs(t, c);
    nnti_learner_start(learner, t->engine, &t->samples, weights, err);
    if (options->type == NNT_NET_STRUCTURAL) learner->stop = NNT_STOP_GRADIENT;
    nnt_model_free(trial);
    nnti_free(weights);
}

/* Streams wrap around at a span's end, so the rows of the last fold are cut off, rather than left as a gap. */
static nnti_span nnti_all_but_fold(const size_t *bounds, size_t fold) {
    const nnti_span rest = {0, bounds[fold + 1], bounds[fold], bounds[0]};
    return fold ? rest : nnti_span_of(0, bounds[1]);
}

/* The fold after the last holds nothing out. Where ranks train whole
 * nets, they take them in turn. */
static void nnti_learner_assign(nnt_trainer *t, nnti_learner *learner, size_t fold, size_t trial_rows) {
    nnti_span *const spans[2][2] = {{&learner->train, &learner->validation},
                                    {&learner->own_train, &learner->own_validation}};
    const int structural = learner->options == &t->candidates->train && t->candidates->net.type == NNT_NET_STRUCTURAL;
    learner->fold = fold;
    for (size_t own = 0; own < 2; own++) {
        const size_t *bounds = own ? t->own_bounds : t->bounds;
        *spans[own][0] = fold == t->folds ? nnti_span_of(0, bounds[0]) : nnti_all_but_fold(bounds, fold);
        *spans[own][1] =
            t->refits || trial_rows || structural ? nnti_span_of(0, 0) : nnti_span_of(bounds[fold + 1], bounds[fold]);
        if (trial_rows && trial_rows < bounds[1]) *spans[own][0] = nnti_span_of(0, trial_rows);
    }
    learner->owner = (int)(t->round_nets++ % (size_t)nnti_group_size(t->group));
    if (!t->group || t->by_nets) return;
    learner->group = t->group;
    learner->parallel = &t->group->dist->rows;
    learner->stop_request = &t->stop_request;
    learner->places = t->places;
    learner->own_train = learner->parallel->own_span(t->group, &t->samples, learner->own_train);
    learner->own_validation = learner->parallel->own_span(t->group, &t->samples, learner->own_validation);
}

NNTI_FN void nnti_candidate_grow(nnt_trainer *t, nnti_candidate *candidate, size_t members, nnt_error *err) {
    if (!candidate->learners)
        candidate->learners = NNTI_NEW(nnti_learner, nnti_mul((size_t)candidate->train.members, t->bank), err);
    while (candidate->learners && !err->status && candidate->count < members * t->bank) {
        const size_t index = candidate->count++;
        nnti_learner *learner = &candidate->learners[index];
        learner->options = &candidate->train;
        learner->optimiser = nnti_optimiser_of(candidate->train.algorithm);
        const nnti_member *member = t->train.from ? &t->train.from->members[index] : NULL;
        const int stacked = member && member->fold != NNTI_NONE;
        const int trial = t->identifies && t->bounds[1] < t->bounds[0] && index < nnti_trials(candidate);
        nnti_learner_assign(t, learner, t->refits && !trial ? 1 : (stacked ? member->fold : index / t->bank) % t->folds,
                            trial ? nnti_trial_rows(t, candidate) : 0);
        learner->share = stacked && member->share != 1 ? member->share : 0;
        learner->random = nnti_random_stream(t->train.seed, NNTI_STREAM_LEARNERS + 2 * index);
        if (!member) {
            nnti_learner_draw(t, candidate, learner, index, err);
            continue;
        }
        learner->first_output = member->first_output;
        learner->start = (double *)nnti_duplicate(member->weights, member->net.weight_count, sizeof(double), err);
        if (!nnti_net_copy(&learner->net, &member->net, err) && nnti_trains_here(t, learner))
            nnti_learner_start(learner, t->engine, &t->samples, member->weights, err);
        if (candidate->train.decay == NNT_DECAY_BAYESIAN)
            learner->best_effective_params = t->train.from->report.effective_weights / (double)t->bank;
    }
}

NNTI_FN nnti_selection nnti_select_candidate(const nnti_candidate *c, nnt_error *err) {
    nnti_selection s = {c, NNTI_NEW(nnti_learner *, nnti_candidate_ready(c), err), 0, 0, 0};
    for (; s.learners && s.count < nnti_candidate_ready(c); s.count++) s.learners[s.count] = &c->learners[s.count];
    return s;
}

/* One diverged net spoils the model. Otherwise the net that trained longest speaks for all. */
NNTI_FN nnt_stop nnti_candidate_stop(const nnti_candidate *candidate) {
    const nnti_learner *longest = candidate->learners;
    for (size_t i = 0; i < nnti_candidate_ready(candidate); i++) {
        const nnti_learner *learner = &candidate->learners[i];
        if (learner->stop == NNT_STOP_DIVERGED) return NNT_STOP_DIVERGED;
        if (learner->epoch > longest->epoch) longest = learner;
    }
    return longest->stop;
}

NNTI_FN void nnti_candidate_free(nnti_candidate *candidate) {
    for (size_t i = 0; i < candidate->count; i++) nnti_learner_free(&candidate->learners[i]);
    nnti_free(candidate->learners);
    nnt_options_free(candidate->stored);
    nnti_net_free(&candidate->shape);
    nnti_free(candidate->masks);
}

NNTI_FN nnt_status nnti_trainer_collect_errors(const nnt_trainer *trainer, nnt_error *err) {
    for (size_t i = 0; i < trainer->running_count && !err->status; i++)
        if (trainer->running[i]->err.status) *err = trainer->running[i]->err;
    return err->status;
}
