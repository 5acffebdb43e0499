/* Writing and reading a checkpoint. It holds all that was chosen for the run: the settings, the split, the
 * scaling, the candidates and their nets. So it goes on as it was planned, even in a release that would choose
 * otherwise. */
#include "fit/checkpoint.h"
#include "io/container.h"
#include "io/model_sections.h"
#include "options/options.h"
#include "search/search.h"

/* Of the data, and then of separate validation data. */
typedef struct nnti_stamp {
    uint64_t rows[2], hashes[2];
} nnti_stamp;

static nnti_stamp nnti_stamp_of(const nnt_trainer *t, nnt_error *err) {
    nnti_stamp stamp = {{t->rows, t->bounds[0] - t->rows}, {0, 0}};
    for (size_t i = 0; i < 2; i++) stamp.hashes[i] = nnti_rows_hash(t, &t->samples.bindings[i], err);
    return stamp;
}

static void nnti_wire_run(nnti_wire *wire, nnt_trainer *t, nnti_stamp *stamp) {
    double seconds = t->earlier_seconds + t->seconds;
    for (size_t i = 0; i < 2; i++) {
        stamp->rows[i] = nnti_wire_bits(wire, stamp->rows[i], 8);
        stamp->hashes[i] = nnti_wire_bits(wire, stamp->hashes[i], 8);
    }
    NNTI_SMALL(t->train.members, int, 10000, "number of members");
    NNTI_SMALL(t->round, long, 10000, "round");
    NNTI_SMALL(t->stop, nnt_stop, NNT_STOP_DAMPING, "reason to stop");
    NNTI_FIELD(t->earlier_seconds, nnti_wire_double(wire, seconds));
}

/* Until its nets are started, a candidate that is read has the count that it is to reach in `due`. */
static void nnti_wire_candidate(nnti_wire *wire, nnti_candidate *c, const char **settings) {
    nnti_wire_text(wire, settings);
    NNTI_FIELD(c->due, nnti_wire_size(wire, c->count, NNTI_NONE, "number of nets"));
    NNTI_SIZE(c->finished, c->count + c->due, "number of nets");
    NNTI_SMALL(c->dropped, int, 1, "flag");
    NNTI_DOUBLE(c->handicap);
    NNTI_DOUBLE(c->behind);
}

/* The number of members is the run's, and the epochs and the time limit may change. */
static void nnti_write_options(const nnt_trainer *t, nnti_wire *file) {
    nnt_train_options train = t->train;
    nnti_buffer settled = {NULL, 0, 0};
    train.time_limit = 0;
    train.epochs = train.members = 0;
    if (!nnti_options_write(&settled, &t->net, &train, file->err)) {
        const char *texts[2] = {t->fingerprint.bytes, settled.bytes};
        const size_t start = nnti_section_open(file, "OPTS");
        for (size_t i = 0; i < 2; i++) nnti_wire_text(file, &texts[i]);
        nnti_wire_bits(file, t->encoding.schema.task, 8);
        nnti_wire_bits(file, t->bounds[0] > t->rows, 8);
        nnti_wire_bits(file, !t->as_stored, 8);
        nnti_section_close(file, start);
    }
    nnti_free(settled.bytes);
}

static void nnti_write_split(const nnt_trainer *t, nnti_wire *file) {
    const size_t start = nnti_section_open(file, "SPLT");
    nnti_wire_bits(file, t->rows, 8);
    nnti_wire_bits(file, t->folds, 8);
    for (size_t f = 1; f <= t->folds; f++) nnti_wire_bits(file, t->bounds[f], 8);
    nnti_wire_bits(file, t->deal != NULL, 8);
    for (size_t i = 0; t->deal && i < t->rows; i++) nnti_wire_place(file, t->deal[i], t->rows);
    nnti_section_close(file, start);
}

/* A graph, or a model to go on from, is given again on resuming. */
static int nnti_has_preset_nets(const nnt_trainer *t) { return !t->continued && !t->shape.layer_count; }

static void nnti_write_nets(const nnti_candidate *c, nnti_wire *file) {
    nnti_net *first = &c->learners->net;
    nnti_wire_net(file, first);
    nnti_wire_bits(file, first->mask != NULL, 8);
    for (size_t i = 0; first->mask && i < c->count; i++)
        nnti_buffer_add(file->out, c->learners[i].net.mask, first->weight_count, file->err);
}

/* Where ranks train whole nets, each one's bytes come from its rank. */
static void nnti_write_learner(const nnt_trainer *t, nnti_learner *learner, nnti_wire *file) {
    nnti_buffer own = {NULL, 0, 0};
    nnti_wire wire = {t->by_nets ? &own : file->out, NULL, NULL, file->err};
    const size_t start = nnti_section_open(file, "LRNR");
    if (nnti_trains_here(t, learner)) nnti_wire_learner(&wire, learner);
    void *bytes = t->by_nets ? nnti_group_collect(t->group, own.bytes, &own.size, 1, file->err) : NULL;
    if (bytes) nnti_buffer_add(file->out, bytes, own.size, file->err);
    nnti_section_close(file, start);
    nnti_free(bytes);
    nnti_free(own.bytes);
}

static void nnti_wire_folds(nnti_wire *wire, nnti_fold_progress *p, const nnti_encoding *encoding) {
    NNTI_SIZE(p->folds, NNTI_MOST_FOLDS, "number of folds");
    NNTI_SMALL(p->epochs, long, INT32_MAX, "epoch");
    NNTI_DOUBLE(p->time_limit);
    const size_t done = nnti_wire_size(wire, p->done, p->folds, "number of folds");
    if (!wire->out) p->scores = NNTI_NEW(nnt_score *, p->folds, wire->err);
    for (size_t k = 0; k < done && !wire->err->status; k++) {
        nnti_encoding own = *encoding; /* a fold's model may lack a class */
        own.output_units = nnti_wire_size(wire, wire->out ? p->scores[k]->target_count + p->scores[k]->class_count : 0,
                                          nnti_max(encoding->output_units, NNTI_MAX_CLASSES), "number of targets");
        if (!wire->out) p->done++;
        nnti_wire_score(wire, (const nnt_score **)(void *)&p->scores[k], &own);
        nnti_wire_naive_errors(wire, p->scores[k]);
        nnti_wire_auc(wire, p->scores[k]);
        nnti_wire_expect(wire, p->scores[k] && (nnti_classifies(&own) || own.output_units == encoding->output_units),
                         "score of a fold");
    }
    const size_t size = nnti_wire_count(wire, p->stopped.size, 1, "length of a fold's checkpoint");
    if (wire->out) nnti_buffer_add(wire->out, p->stopped.bytes, size, wire->err);
    else if (size) nnti_buffer_add(&p->stopped, wire->at, size, wire->err);
}

static void nnti_wire_choices(nnti_wire *wire, nnt_trainer *t) {
    nnti_samples *s = &t->samples;
    const size_t width = t->encoding.output_units;
    const char *text = t->choices.bytes;
    nnti_wire_text(wire, &text);
    if (!wire->out && text) nnti_buffer_add(&t->choices, text, strlen(text), wire->err);
    if (!wire->out) nnti_free(text);
    const size_t count = nnti_wire_count(wire, s->component_count, 8 * width, "number of components");
    if (!count ||
        !nnti_wire_expect(wire,
                          count > 1 && count <= width && nnti_searches_table(t) && t->net.type == NNT_NET_MLP &&
                              !t->encoding.embedded && t->net.output_activation == NNT_ACTIVATION_LINEAR &&
                              !nnti_classifies(&t->encoding),
                          "number of components"))
        return;
    if (!wire->out) s->components = NNTI_NEW(double, count *width, wire->err);
    if (!wire->out) t->bank = s->component_count = count;
    for (size_t i = 0; i < count * width && !wire->err->status; i++) {
        NNTI_DOUBLE(s->components[i]);
        nnti_wire_expect(wire, nnti_is_finite(s->components[i]) && fabs(s->components[i]) < 1e9, "loading");
    }
}

NNTI_FN void nnti_checkpoint_write(nnt_trainer *t, nnti_buffer *bytes, nnt_error *err) {
    nnti_wire file = {bytes, NULL, NULL, err};
    nnti_buffer settings = {NULL, 0, 0};
    if (!err->status) *err = t->failure;
    if (!nnti_group_sync(t->group, 0, err)) return;
    nnti_stamp stamp = nnti_stamp_of(t, err);
    nnti_container_begin(&file, NNTI_CHECKPOINT, 0);
    nnti_write_options(t, &file);
    nnti_write_split(t, &file);
    size_t start = nnti_section_open(&file, "TRNR");
    nnti_wire_run(&file, t, &stamp);
    nnti_wire_size(&file, t->candidate_count, NNTI_NONE, "number of candidates");
    nnti_section_close(&file, start);
    start = nnti_section_open(&file, "COLS");
    nnti_wire_encoding(&file, &t->encoding);
    nnti_section_close(&file, start);
    for (nnti_candidate *c = t->candidates; c && c < t->candidates + t->candidate_count; c++) {
        settings.size = 0;
        if (nnti_options_write(&settings, &c->net, &c->train, err)) break;
        const char *text = settings.bytes;
        start = nnti_section_open(&file, "CAND");
        nnti_wire_candidate(&file, c, &text);
        if (nnti_has_preset_nets(t)) nnti_write_nets(c, &file);
        nnti_section_close(&file, start);
    }
    for (nnti_candidate *c = t->candidates; c && c < t->candidates + t->candidate_count; c++)
        for (size_t i = 0; i < c->count && !err->status; i++) nnti_write_learner(t, &c->learners[i], &file);
    if (t->choices.size) {
        start = nnti_section_open(&file, "PREP");
        nnti_wire_choices(&file, t);
        nnti_section_close(&file, start);
    }
    if (t->each) t->each_calls->write(t, &file);
    if (t->cross_validation.folds) {
        start = nnti_section_open(&file, "fold");
        nnti_wire_folds(&file, &t->cross_validation, &t->encoding);
        nnti_section_close(&file, start);
    }
    nnti_container_end(&file);
    nnti_free(settings.bytes);
}

/* The next section that is not optional, which must be this one; NULL for the end. */
static nnti_wire nnti_expect_section(nnti_wire *file, const char *wanted) {
    nnti_wire section = *file;
    const char *tag;
    while ((tag = nnti_next_section(file, &section)) != NULL && (!wanted || memcmp(tag, wanted, 4) != 0))
        nnti_section_unknown(tag, file->err);
    nnti_wire_expect(file, tag || !wanted, "list of sections");
    return section;
}

NNTI_FN nnti_wire nnti_find_section(nnti_wire file, const char *wanted) {
    nnti_wire section;
    for (const char *tag; (tag = nnti_next_section(&file, &section)) != NULL;)
        if (memcmp(tag, wanted, 4) == 0) return section;
    return nnti_wire_over(NULL, 0, file.err);
}

/* Release 1.0 took rows in the file's order, and all but the last of a closing run of one-hot columns for inputs, and
 * had no embeddings. Its
 * options section ends before the flag that says otherwise. */
NNTI_FN const nnt_data *nnti_checkpoint_columns(nnt_trainer *t, const nnt_data *data, nnti_wire file) {
    nnti_wire options = nnti_find_section(file, "OPTS"), columns = nnti_find_section(file, "COLS");
    if (!options.at || !columns.at) return data;
    for (size_t i = 0; i < 2; i++) {
        const size_t length = nnti_wire_count(&options, 0, 1, "length of a text");
        options.at += length;
    }
    for (size_t i = 0; i < 2; i++) nnti_wire_bits(&options, 0, 8);
    t->as_stored = options.at == options.end || !nnti_wire_size(&options, 0, 1, "flag");
    if (!t->as_stored || !data || !(data->one_hot || data->columns->notation.separator)) return data;
    nnti_encoding stored;
    memset(&stored, 0, sizeof stored);
    nnti_wire_encoding(&columns, &stored);
    if (data->one_hot && stored.schema.input_count > data->info.inputs)
        NNTI_WARN(&t->warnings, file.err,
                  "this run began with some one-hot columns of the target as inputs, which give it away; train afresh");
    if (!file.err->status) data = nnti_trainer_recast(t, data, &stored.schema, file.err);
    nnti_encoding_free(&stored);
    return data;
}

#define NNTI_OTHER_RUN "the checkpoint is of another run: "

static void nnti_compare_options(nnti_wire *wire, const char *own, const char *stored) {
    if (!stored || !nnti_wire_expect(wire, *stored == ' ' && stored[strlen(stored) - 1] == ' ', "list of options"))
        return;
    const char *odd[2] = {nnti_first_difference(stored, own), nnti_first_difference(own, stored)};
    if (odd[0] && odd[1] && strncmp(odd[0], odd[1], strcspn(odd[0], "= ") + 1) == 0)
        nnti_fail(wire->err, NNT_ERROR_DATA, NNTI_OTHER_RUN "it has %.*s, where this one has %.*s",
                  (int)strcspn(odd[0], " "), odd[0], (int)strcspn(odd[1], " "), odd[1]);
    for (size_t i = 0; i < 2; i++)
        if (odd[i])
            nnti_fail(wire->err, NNT_ERROR_DATA, NNTI_OTHER_RUN "it %s %.*s, unlike this one", i ? "lacks" : "has",
                      (int)strcspn(odd[i], " "), odd[i]);
}

static void nnti_compare_columns(const nnti_encoding *own, const nnti_encoding *stored, nnt_error *err) {
    const nnti_schema *a = &stored->schema, *b = &own->schema;
    if (a->input_count != b->input_count || a->target_count != b->target_count)
        nnti_fail(err, NNT_ERROR_DATA,
                  NNTI_OTHER_RUN "it has %zu inputs and %zu targets, where these data have %zu and %zu", a->input_count,
                  a->target_count, b->input_count, b->target_count);
    for (size_t i = 0; i < a->input_count + a->target_count && !err->status; i++) {
        const nnt_column *x = &a->columns[i].view, *y = &b->columns[i].view;
        if (strcmp(x->name, y->name) != 0)
            nnti_fail(err, NNT_ERROR_DATA, NNTI_OTHER_RUN "it has the %s '%s', where these data have '%s'",
                      i < a->input_count ? "input" : "target", x->name, y->name);
        if (x->kind != y->kind || a->columns[i].embedded != b->columns[i].embedded)
            nnti_fail(err, NNT_ERROR_DATA, NNTI_OTHER_RUN "its '%s' is of another kind, or has another embedding",
                      x->name);
        for (size_t k = 0; k < nnti_min(x->category_count, y->category_count); k++)
            if (strcmp(x->categories[k], y->categories[k]) != 0)
                nnti_fail(err, NNT_ERROR_DATA,
                          NNTI_OTHER_RUN "its '%s' has the category '%s', where these data have '%s'", x->name,
                          x->categories[k], y->categories[k]);
    }
    if (a->task != b->task)
        nnti_fail(err, NNT_ERROR_DATA, NNTI_OTHER_RUN "it %s",
                  nnti_classifies(stored) ? "classifies" : "does not classify");
}

static void nnti_compare_each(const nnt_trainer *t, nnti_wire file) {
    nnti_wire wire = nnti_find_section(file, "EACH");
    const nnt_data *data = t->samples.bindings->data;
    if (wire.at ? t->has_each && nnti_wire_bits(&wire, 0, 8) == nnti_each_input(data) : !t->has_each) return;
    nnti_fail(file.err, NNT_ERROR_DATA, NNTI_OTHER_RUN "it %s --each",
              !wire.at      ? "lacks"
              : t->has_each ? "has another"
                            : "has");
}

static void nnti_compare_stamps(nnti_stamp own, nnti_stamp stored, nnt_error *err) {
    for (size_t i = 0; i < 2; i++) {
        if (own.rows[i] != stored.rows[i])
            nnti_fail(err, NNT_ERROR_DATA, NNTI_OTHER_RUN "it has %llu %srows, where these data have %llu",
                      (unsigned long long)stored.rows[i], i ? "separate validation " : "usable ",
                      (unsigned long long)own.rows[i]);
        if (own.hashes[i] != stored.hashes[i])
            nnti_fail(err, NNT_ERROR_DATA, NNTI_OTHER_RUN "its %srows have other values, or another order",
                      i ? "validation " : "");
    }
}

#undef NNTI_OTHER_RUN

/* Whatever is wrong with a stored setting or net, it is the file that is at fault. */
static void nnti_blame_file(const nnti_wire *file, const nnt_error *cause) {
    if (cause->status)
        nnti_fail(file->err, cause->status == NNT_ERROR_MEMORY ? cause->status : NNT_ERROR_FORMAT, "%s",
                  cause->message);
}

static void nnti_take_settled(nnt_trainer *t, const char *settled, const nnti_wire *file) {
    const char *const input_delays = t->net.input_delays, *const output_delays = t->net.output_delays;
    const nnt_train_options given = t->train;
    nnt_error cause = *file->err;
    nnt_options_free(nnti_options_impose(settled, &t->net, &t->train, &cause));
    nnti_blame_file(file, &cause);
    t->net.input_delays = input_delays;
    t->net.output_delays = output_delays;
    t->train.transform_columns = given.transform_columns;
    t->train.increasing = given.increasing;
    t->train.decreasing = given.decreasing;
    t->train.epochs = given.epochs;
    t->train.time_limit = given.time_limit;
    t->train.members = given.members;
}

/* Data of another kind are left to the comparisons of columns and rows, which say what differs. */
NNTI_FN void nnti_checkpoint_options(nnt_trainer *t, const nnt_data *data, nnti_wire *file) {
    nnti_wire wire = nnti_expect_section(file, "OPTS");
    const char *fingerprint = NULL, *settled = NULL;
    nnti_wire_text(&wire, &fingerprint);
    nnti_wire_text(&wire, &settled);
    const nnt_task task = (nnt_task)nnti_wire_size(&wire, 0, NNT_TASK_CLASSIFY, "task");
    const int separate = (int)nnti_wire_size(&wire, 0, 1, "flag");
    nnti_compare_options(file, t->fingerprint.bytes, fingerprint);
    if (settled && task == (t->train.from ? t->train.from->info.task : data->info.task) &&
        separate == (t->train.validation_data != NULL))
        nnti_take_settled(t, settled, file);
    nnti_free(settled);
    nnti_free(fingerprint);
}

static void nnti_read_deal(nnt_trainer *t, nnti_wire *wire) {
    unsigned char *taken = NNTI_NEW(unsigned char, t->rows, wire->err);
    t->deal = NNTI_NEW(size_t, t->rows, wire->err);
    for (size_t i = 0; taken && t->deal && i < t->rows; i++) {
        const uint64_t place = nnti_wire_place(wire, 0, t->rows);
        if (!nnti_wire_expect(wire, place < t->rows && !taken[place]++, "split")) break;
        t->deal[i] = (size_t)place;
    }
    nnti_free(taken);
}

/* So are other rows. Separate validation rows leave nothing to split. */
NNTI_FN void nnti_checkpoint_split(nnt_trainer *t, nnti_wire *file) {
    nnti_wire wire = nnti_expect_section(file, "SPLT");
    if (nnti_wire_bits(&wire, 0, 8) != t->rows || t->train.validation_data) return;
    t->folds = nnti_wire_count(&wire, 0, 8, "number of folds");
    if (!nnti_wire_expect(&wire, t->folds == 1 || (t->folds && !t->dynamic), "number of folds")) return;
    t->bounds = NNTI_NEW(size_t, 2 * (t->folds + 1), wire.err);
    if (!t->bounds) return;
    t->bounds[0] = t->rows;
    for (size_t f = 1; f <= t->folds && !wire.err->status; f++) {
        t->bounds[f] = nnti_wire_size(&wire, 0, t->bounds[f - 1], "split");
        nnti_wire_expect(&wire, t->folds > 1 ? t->bounds[f] < t->bounds[f - 1] : t->bounds[f] > 0, "split");
    }
    if (nnti_wire_size(&wire, 0, !t->dynamic, "flag")) nnti_read_deal(t, &wire);
}

/* As the nets of principal components must be, to be joined. */
static int nnti_is_plain_chain(const nnti_net *net) {
    int plain = net->link_count + 1 == net->layer_count;
    for (size_t l = 1; plain && l < net->layer_count; l++)
        plain = net->links[l - 1].from == l - 1 && net->layers[l].view.bias && !net->layers[l].view.type;
    return plain;
}

/* The start of a later member rests on the preset's layout. */
static int nnti_is_as_settings_say(const nnt_trainer *t, const nnti_candidate *c, nnt_error *err) {
    if (!t->identifies && c->net.type < NNT_NET_STATE_SPACE && c->net.difference <= 0 &&
        !nnti_layer_of_type(&c->shape, NNT_LAYER_DIFFERENCE))
        return 1;
    nnti_net own;
    memset(&own, 0, sizeof own);
    int same = !nnti_trainer_net(t, &c->net, &own, err) && own.layer_count == c->shape.layer_count &&
               own.link_count == c->shape.link_count &&
               memcmp(own.links, c->shape.links, own.link_count * sizeof *own.links) == 0;
    for (size_t l = 0; same && l < own.layer_count; l++)
        same = own.layers[l].view.type == c->shape.layers[l].view.type &&
               own.layers[l].view.units == c->shape.layers[l].view.units &&
               own.layers[l].row_length == c->shape.layers[l].row_length;
    nnti_net_free(&own);
    return same && (c->net.type != NNT_NET_STRUCTURAL ||
                    (c->net.difference > 0 && c->net.hidden[0] < 0 && !t->encoding.input_units));
}

static void nnti_read_nets(const nnt_trainer *t, nnti_candidate *c, nnti_wire wire) {
    const nnti_net *net = &c->shape;
    nnti_wire_net(&wire, &c->shape);
    if (wire.err->status) return;
    const nnt_layer *output = &nnti_net_output(net)->view;
    const size_t count = nnti_mul(c->due, net->weight_count);
    nnti_wire_expect(&wire,
                     nnti_net_takes(net, &t->encoding) && nnti_is_as_settings_say(t, c, wire.err) &&
                         output->units == (t->bank > 1 ? 1 : t->encoding.output_units) &&
                         output->activation == t->net.output_activation && (net->max_delay > 0) == t->dynamic &&
                         (!t->samples.components || nnti_is_plain_chain(net)),
                     "net");
    if (nnti_wire_size(&wire, 0, 1, "flag") && nnti_wire_expect(&wire, count <= (size_t)(wire.end - wire.at), "mask"))
        c->masks = NNTI_NEW(unsigned char, count, wire.err);
    for (size_t i = 0; c->masks && i < count; i++) c->masks[i] = nnti_wire_bits(&wire, 0, 1) != 0;
}

/* Other epochs bring the patience that goes with them. */
static void nnti_candidate_adapt(const nnt_trainer *t, nnt_train_options *train) {
    const int descends = train->algorithm != NNT_ALGORITHM_LM && train->algorithm != NNT_ALGORITHM_EKF;
    train->time_limit = t->train.time_limit;
    if (!t->train.epochs || t->train.epochs == train->epochs) return;
    train->epochs = t->train.epochs;
    if (descends && !t->train.patience && train->patience > 0) train->patience = nnti_descent_patience(train);
}

/* Every net has its best weights in the file, so no count there can ask for much more memory than the file's size. */
static void nnti_read_candidate(nnt_trainer *t, nnti_wire *file) {
    nnti_wire wire = nnti_expect_section(file, "CAND");
    nnti_candidate *c = nnti_candidate_draft(t, NNT_ALGORITHM_AUTO, 1);
    const char *settings = NULL;
    nnt_error cause = *file->err;
    t->candidate_count++;
    nnti_wire_candidate(&wire, c, &settings);
    if (settings) c->stored = nnti_options_impose(settings, &c->net, &c->train, &cause);
    nnti_free(settings);
    nnti_candidate_adapt(t, &c->train);
    nnti_wire_expect(file,
                     cause.status || (c->train.algorithm && c->train.loss == t->train.loss &&
                                      (c->net.type == t->net.type || (t->dynamic && nnti_is_dynamic(c->net.type))) &&
                                      c->net.output_activation == t->net.output_activation),
                     "algorithm");
    wire.err = &cause;
    if (nnti_has_preset_nets(t) && !file->err->status) nnti_read_nets(t, c, wire);
    if (c->stored && !file->err->status && !cause.status) nnti_candidate_settle(t, c, &cause);
    nnti_blame_file(file, &cause);
    const size_t most = (size_t)c->train.members * t->bank, weights = c->shape.weight_count + t->shape.weight_count;
    nnti_wire_expect(file,
                     c->due && c->due <= most && c->due % t->bank == 0 && c->finished % t->bank == 0 &&
                         c->train.members == t->candidates->train.members &&
                         (!t->identifies || (c->due >= nnti_trials(c) && c->due <= 2 * nnti_trials(c))) &&
                         (!t->continued || (c->due == most && most == t->train.from->info.nets)) &&
                         nnti_mul(c->due, nnti_add(nnti_mul(4, weights), 200)) <= (size_t)(file->end - file->at),
                     "number of nets");
}

/* Other ranks would have rounded the scaling differently, and another release might choose other transforms and
 * features. */
static void nnti_adopt_encoding(nnti_encoding *own, const nnti_encoding *stored, nnti_wire *file) {
    own->schema.clock.season = stored->schema.clock.season;
    nnti_encoding_set_features(own, stored->features, stored->feature_count, stored->bins, file->err);
    if (!nnti_wire_expect(file, stored->input_units == own->input_units && stored->output_units == own->output_units,
                          "number of categories"))
        return;
    memcpy(own->units, stored->units, (own->input_units + own->output_units) * sizeof *own->units);
    own->bounded = stored->bounded;
    for (size_t i = 0; i < own->schema.input_count + own->schema.target_count; i++) {
        own->schema.columns[i].transform = stored->schema.columns[i].transform;
        own->schema.columns[i].view.transform = stored->schema.columns[i].view.transform;
    }
}

NNTI_FN void nnti_checkpoint_plan(nnt_trainer *t, nnti_wire *file) {
    nnt_error *err = file->err;
    nnti_wire run = nnti_expect_section(file, "TRNR"), columns = nnti_expect_section(file, "COLS");
    nnti_stamp stamp = {{0, 0}, {0, 0}};
    nnti_encoding encoding;
    memset(&encoding, 0, sizeof encoding);
    nnti_wire_run(&run, t, &stamp);
    const size_t count = nnti_wire_size(&run, 0, NNTI_MOST_STORED_CANDIDATES, "number of candidates");
    nnti_wire_encoding(&columns, &encoding);
    if (!err->status) nnti_compare_columns(&t->encoding, &encoding, err);
    if (!err->status) nnti_compare_each(t, *file);
    if (!err->status) nnti_compare_stamps(nnti_stamp_of(t, err), stamp, err);

    if (!err->status) nnti_adopt_encoding(&t->encoding, &encoding, file);
    nnti_wire chosen = nnti_find_section(*file, "PREP");
    if (chosen.at && !err->status) nnti_wire_choices(&chosen, t);
    nnti_encoding_free(&encoding);
    nnti_wire folds = nnti_find_section(*file, "fold");
    if (folds.at) nnti_wire_folds(&folds, &t->cross_validation, &t->encoding);
    if (t->has_each) return;
    t->candidates = NNTI_NEW(nnti_candidate, count + NNTI_MOST_REFITS, err);
    size_t racing = 0;
    for (size_t i = 0; t->candidates && i < count && !err->status; i++) {
        nnti_read_candidate(t, file);
        racing += !t->candidates[i].dropped;
    }
    nnti_wire_expect(file, racing && t->round, "list of candidates");
}

/* Nets that ran out of epochs go on if there are more now, and those that are past them stop. */
static void nnti_candidate_extend(nnt_trainer *t, nnti_candidate *c) {
    for (nnti_learner *learner = c->learners; learner < c->learners + c->count; learner++) {
        if (!learner->stop && learner->epoch >= c->train.epochs) learner->stop = NNT_STOP_EPOCHS;
        if (learner->stop != NNT_STOP_EPOCHS || learner->epoch >= c->train.epochs) continue;
        learner->stop = NNT_STOP_RUNNING;
        c->finished = 0;
        if (t->stop != NNT_STOP_DIVERGED) t->stop = NNT_STOP_RUNNING;
    }
}

NNTI_FN void nnti_checkpoint_restore(nnt_trainer *t, nnti_wire *file) {
    nnti_candidate *const end = t->candidates + t->candidate_count;
    nnt_error *err = file->err;
    for (nnti_candidate *c = t->candidates; c < end; c++) nnti_candidate_grow(t, c, c->finished / t->bank, err);
    t->round_nets = 0;
    for (nnti_candidate *c = t->candidates; c < end; c++) nnti_candidate_grow(t, c, c->due / t->bank, err);
    for (nnti_candidate *c = t->candidates; c < end; c++) {
        for (size_t i = 0; i < c->count && !err->status; i++) {
            nnti_wire wire = nnti_expect_section(file, "LRNR");
            nnti_wire_learner(&wire, &c->learners[i]);
            nnti_wire_expect(file, i >= c->finished || c->learners[i].stop, "number of finished nets");
        }
    }
    if (t->choices.size) nnti_expect_section(file, "PREP");
    nnti_expect_section(file, NULL);
    if (!nnti_group_sync(t->group, 0, err)) return;
    for (nnti_candidate *c = t->candidates; c < end; c++) nnti_test_free_runs(t, c, c->finished, err);
    if (t->stop == NNT_STOP_TIME || t->stop == NNT_STOP_CALLBACK) t->stop = NNT_STOP_RUNNING;

    t->round_nets = 0;
    for (nnti_candidate *c = t->candidates; c < end; c++) {
        if (!c->dropped) nnti_candidate_extend(t, c);
        t->round_nets += c->count - c->finished;
        for (size_t i = c->finished; i < c->count; i++)
            if (c->learners[i].epoch > t->epoch) t->epoch = c->learners[i].epoch;
    }
    nnti_list_running(t);
}
