/* What tells one run from another, for the ranks of a group and for a checkpoint to compare. Checkpoints keep these
 * hashes, so they are the same on every platform and must not change. */
#include "options/options.h"
#include "train/trainer.h"

static uint64_t nnti_hash_numbers(uint64_t hash, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        hash = nnti_hash(hash, nnti_is_nan(values[i]) ? 1 : values[i] == 0 ? 0 : nnti_bits(values[i]));
    return hash;
}

static unsigned long long nnti_graph_hash(const nnt_graph *g) {
    uint64_t hash = g->input_count;
    for (size_t i = 0; g->units && i < g->unit_count; i++)
        hash = nnti_hash(hash, 2 * (uint64_t)g->units[i].activation + (g->units[i].bias == NNT_OFF));
    for (size_t i = 0; g->outputs && i < g->output_count; i++) hash = nnti_hash(hash, g->outputs[i]);
    for (const nnt_connection *c = g->connections; c && c < g->connections + g->connection_count; c++)
        hash = nnti_hash(nnti_hash(nnti_hash(hash, c->from), c->to), c->delay);
    return hash;
}

static unsigned long long nnti_model_hash(const nnt_model *model) {
    uint64_t hash = 0;
    for (const nnti_member *m = model->members; m < model->members + model->info.nets; m++) {
        for (size_t l = 0; l < m->net.layer_count; l++)
            hash = nnti_hash(nnti_hash(hash, m->net.layers[l].view.units), m->net.layers[l].view.activation);
        hash = nnti_hash_numbers(hash, m->weights, m->net.weight_count);
    }
    for (size_t i = 0; i < model->encoding.input_units + model->encoding.output_units; i++)
        hash = nnti_hash_numbers(nnti_hash_numbers(hash, &model->encoding.units[i].offset, 1),
                                 &model->encoding.units[i].scale, 1);
    return hash;
}

NNTI_FN void nnti_trainer_fingerprint(nnt_trainer *t, nnt_error *err) {
    nnt_train_options train = t->train;
    nnti_buffer options = {NULL, 0, 0};
    train.time_limit = 0;
    train.epochs = 0;
    if (t->net.graph) nnti_buffer_print(&t->fingerprint, err, " graph=%llu", nnti_graph_hash(t->net.graph));
    if (train.custom_loss.residuals)
        nnti_buffer_print(&t->fingerprint, err, " custom-loss=%s", train.custom_loss.latent > 0 ? "latent" : "yes");
    if (train.from) nnti_buffer_print(&t->fingerprint, err, " from=%llu", nnti_model_hash(train.from));
    if (!nnti_options_write(&options, &t->net, &train, err))
        nnti_buffer_print(&t->fingerprint, err, " %s%s", options.bytes, options.size ? " " : "");
    nnti_free(options.bytes);
}

NNTI_FN const char *nnti_first_difference(const char *fingerprint, const char *others) {
    for (const char *word = fingerprint; word[1]; word = strchr(word + 1, ' ')) {
        const char *other = others;
        while (other[1] && strncmp(other, word, strcspn(word + 1, " ") + 2) != 0) other = strchr(other + 1, ' ');
        if (!other[1]) return word + 1;
    }
    return NULL;
}

/* A sum over the rows, each of which knows its place among those of all shards. */
NNTI_FN uint64_t nnti_rows_hash(const nnt_trainer *t, const nnti_binding *binding, nnt_error *err) {
    const nnt_data *data = binding->data;
    const size_t targets = nnti_classifies(&t->encoding) ? 1 : t->encoding.schema.target_count;
    uint64_t sum = 0, first = 0;
    if (!data) return 0;
    double *raw = NNTI_NEW(double, nnti_samples_scratch(&t->samples), err);
    nnti_group_sync(data->group, data->info.rows, err);
    for (int r = 0; r < nnti_group_rank(data->group); r++) first += data->group->statuses[r].own;
    for (size_t r = 0; raw && r < data->info.rows; r++) {
        uint64_t hash = nnti_hash(0, 2 * (first + r) + (t->dynamic && nnti_starts_record(data, r)));
        nnti_binding_inputs(binding, r, raw);
        hash = nnti_hash_numbers(hash, raw, t->encoding.schema.input_count);
        nnti_binding_targets(binding, r, raw);
        hash = nnti_hash_numbers(hash, raw, targets);
        for (size_t j = 0; j < t->samples.slope_count; j++) {
            const size_t column = t->samples.slopes[j].columns[binding != t->samples.bindings];
            if (column != NNTI_NONE) hash = nnti_hash_numbers(hash, nnti_row(data, r) + column, 1);
        }
        sum += data->weight == NNTI_NONE ? hash : nnti_hash_numbers(hash, nnti_row(data, r) + data->weight, 1);
    }
    nnti_free(raw);
    if (!data->group || !nnti_group_sync(data->group, sum, err)) return sum;
    for (int r = 0; r < data->group->size; r++) sum += r == data->group->rank ? 0 : data->group->statuses[r].own;
    return sum;
}
