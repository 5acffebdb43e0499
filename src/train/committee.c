/* The nets of one committee: their shapes, rows and first weights. */
#include "train/trainer.h"

/* An input that never varies teaches nothing, so its weights would keep their random start, and act on it when it
 * changes later. */
static void nnti_silence_constants(const nnti_encoding *encoding, const nnti_net *net, double *weights) {
    for (size_t i = 0, unit = 0; i < encoding->schema.input_count; i++) {
        const nnt_column *column = &encoding->schema.columns[i].view;
        const int constant = column->kind == NNT_KIND_NUMBER ? column->min == column->max : column->category_count == 1;
        for (size_t k = 0; constant && k < net->link_count; k++) {
            const nnti_layer *layer = &net->layers[net->links[k].to];
            for (size_t j = 0; net->links[k].from == 0 && j < layer->view.units; j++)
                weights[layer->offset + j * layer->row_length + net->links[k].column + unit] = 0;
        }
        unit += nnti_column_units(column);
    }
}

static void nnti_learner_draw(nnt_trainer *t, const nnt_net_options *options, nnti_learner *learner, size_t index,
                              nnt_error *err) {
    nnti_random random = nnti_random_stream(t->train.seed, NNTI_STREAM_LEARNERS + 2 * index + 1);
    learner->first_output = index % t->bank;
    nnti_net_preset(&learner->net, options, t->encoding.input_units, t->encoding.output_units / t->bank, err);
    if (options->density > 0 && options->density < 1) nnti_net_thin(&learner->net, options->density, &random, err);
    double *weights = NNTI_NEW(double, learner->net.weight_count, err);
    if (!weights) return;
    nnti_net_initialise(&learner->net, options, &random, weights);
    nnti_silence_constants(&t->encoding, &learner->net, weights);
    nnti_learner_start(learner, t->engine, &t->samples, weights, err);
    nnti_free(weights);
}

NNTI_FN void nnti_committee_grow(nnt_trainer *t, nnti_committee *committee, size_t members, nnt_error *err) {
    if (!committee->learners)
        committee->learners = NNTI_NEW(nnti_learner, nnti_mul((size_t)committee->train.members, t->bank), err);
    while (committee->learners && !err->status && committee->count < members * t->bank) {
        const size_t index = committee->count++, *fold = t->bounds + index / t->bank % t->folds;
        const nnti_span rest = {0, fold[1], fold[0], t->bounds[0]};
        nnti_learner *learner = &committee->learners[index];
        learner->options = &committee->train;
        learner->train = rest;
        learner->validation = nnti_span_of(fold[1], fold[0]);
        learner->random = nnti_random_stream(t->train.seed, NNTI_STREAM_LEARNERS + 2 * index);
        if (!t->train.from) {
            nnti_learner_draw(t, &committee->net, learner, index, err);
            continue;
        }
        const nnti_member *member = &t->train.from->members[index];
        learner->first_output = member->first_output;
        if (!nnti_net_copy(&learner->net, &member->net, err))
            nnti_learner_start(learner, t->engine, &t->samples, member->weights, err);
    }
}

/* One diverged net spoils the model. Otherwise the net that trained longest speaks for all. */
NNTI_FN nnt_stop nnti_committee_stop(const nnti_committee *committee) {
    const nnti_learner *longest = committee->learners;
    for (size_t i = 0; i < nnti_committee_ready(committee); i++) {
        const nnti_learner *learner = &committee->learners[i];
        if (learner->stop == NNT_STOP_DIVERGED) return NNT_STOP_DIVERGED;
        if (learner->epoch > longest->epoch) longest = learner;
    }
    return longest->stop;
}

NNTI_FN void nnti_committee_free(nnti_committee *committee) {
    for (size_t i = 0; i < committee->count; i++) nnti_learner_free(&committee->learners[i]);
    nnti_free(committee->learners);
}
