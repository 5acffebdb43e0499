/* Populations: small nets that Levenberg-Marquardt trains together, a work-group for each (kernels/population.cl).
 *
 * Between launches a net lives in a CPU engine, which so serves for models, checkpoints, and the nets that do not fit.
 * A launch takes the samples and the nets with it, so they may be of any number of trainers. */
#include "gpu/gpu.h"
#include "optim/learner.h"

enum { NNTI_MOST_MEMBER_WEIGHTS = 640, NNTI_MOST_LAUNCHED_EPOCHS = 256, NNTI_MEMBER_LOCAL_BYTES = 110000 };

/* The multiply-adds that one compute unit does in the time that the host's waits add to a net's epoch. */
#define NNTI_WAIT_WORK 3.5e7

enum { NNTI_LEARNERS, NNTI_TABLES, NNTI_SAMPLES, NNTI_VECTORS, NNTI_PARCELS };

typedef struct nnti_device_population {
    nnti_population base;
    nnti_engine *engine;
    nnti_memory_budget budget;
    nnti_gpu_worker worker;
    nnti_gpu_buffer buffers[NNTI_PARCELS + 1]; /* the last is scratch space */
    nnti_buffer parcels[NNTI_PARCELS];
    size_t local_bytes, scratch; /* the most that a net of the launch needs */
} nnti_device_population;

NNTI_FN int nnti_suits_population(const nnti_workload *work, const nnt_gpu_info *info) {
    return info->doubles && work->nets >= 2 && work->lm_weights > 0 && work->lm_weights <= NNTI_MOST_MEMBER_WEIGHTS &&
           work->lm_products <= NNTI_WAIT_WORK * fmin(work->nets, info->units) && work->options->tune <= 0 &&
           !work->options->work_items;
}

typedef struct nnti_member_layout {
    size_t tile, panel, bytes;
} nnti_member_layout;

/* By the net and the device alone. Two groups should fit the local memory of the largest cards. */
static nnti_member_layout nnti_member_layout_of(const nnti_driver *driver, const nnti_net *net) {
    const size_t order = nnti_round_up(net->weight_count, 4), outputs = nnti_last_op(net)->units;
    const size_t most = nnti_min(driver->local_bytes, NNTI_MEMBER_LOCAL_BYTES);
    const size_t head = net->op_count * sizeof(nnti_gpu_op) + 2 * net->operand_count * sizeof(nnti_gpu_link) +
                        outputs * sizeof(nnti_real) + (size_t)3 * 64;
    const size_t fixed = NNTI_GROUP_DOUBLES * sizeof(double) + head + order * sizeof(nnti_real);
    size_t rows = outputs + 1;
    for (const nnti_op *op = net->ops; op < net->ops + net->op_count; op++)
        rows += (op > net->ops ? 2 : 1) * (op->units + 1);
    nnti_member_layout layout = {128, 16, 0};
    while (layout.panel && fixed + layout.panel * (order + 1) * sizeof(double) > most) layout.panel -= 4;
    while (layout.tile && fixed + (rows * (layout.tile + 4) + layout.tile * order) * sizeof(nnti_real) > most)
        layout.tile -= 8;
    layout.bytes = fixed + nnti_max(layout.panel * (order + 1) * sizeof(double),
                                    (rows * (layout.tile + 4) + layout.tile * order) * sizeof(nnti_real));
    return layout;
}

static int nnti_population_takes(const nnti_population *base, const nnti_learner *learner) {
    const nnti_device_population *p = (const nnti_device_population *)base;
    const nnti_net *net = &learner->net;
    const nnti_member_layout layout = nnti_member_layout_of(p->budget.driver, net);
    return nnti_is_plain_lm(net, learner->options) && !learner->group &&
           net->weight_count <= NNTI_MOST_MEMBER_WEIGHTS && layout.tile && layout.panel &&
           nnti_gram_products(net, nnti_span_count(learner->train)) <= NNTI_WAIT_WORK * (double)nnti_units(&p->worker);
}

/* Returns the place of so many more zeros, in numbers of that size. */
static size_t nnti_parcel_grow(nnti_buffer *parcel, size_t count, size_t size, nnt_error *err) {
    const size_t place = parcel->size / size;
    if (count > NNTI_MOST_NUMBERS - place)
        nnti_fail(err, NNT_ERROR_MEMORY, "the nets do not fit the device together; train fewer, or on the CPU");
    char *bytes = (char *)nnti_grow(parcel->bytes, &parcel->capacity, nnti_mul(place + count, size), 1, err);
    if (!bytes || err->status) return place;
    parcel->bytes = bytes;
    memset(bytes + parcel->size, 0, count * size);
    parcel->size += count * size;
    return place;
}

/* A net with gains gets samples of its own, which have them. */
static int nnti_pack_samples(nnti_device_population *p, const nnti_learner *learner, size_t width, nnt_error *err) {
    const nnti_samples *samples = learner->samples;
    const size_t first =
        nnti_parcel_grow(&p->parcels[NNTI_SAMPLES], nnti_mul(samples->count, width), sizeof(nnti_real), err);
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(samples), err);
    for (size_t i = 0; scratch && i < samples->count; i++) {
        nnti_real *sample = (nnti_real *)(void *)p->parcels[NNTI_SAMPLES].bytes + first + i * width;
        sample[width - 1] = 1;
        nnti_samples_encode(samples, i, scratch, sample, 1);
        for (size_t u = 0; learner->gains && u < learner->net.ops->units; u++)
            sample[u] *= (nnti_real)learner->gains[u];
    }
    nnti_free(scratch);
    return (int)first;
}

static nnti_gpu_rows nnti_rows_of_span(const nnti_learner *learner, size_t width, nnti_span span) {
    const nnti_gpu_rows rows = {(int)width,
                                (int)(learner->net.ops->units + learner->first_output),
                                (int)width - 1,
                                (int)span.begin,
                                (int)span.gap_begin,
                                (int)(span.gap_end - span.gap_begin),
                                0,
                                (int)nnti_span_count(span),
                                0};
    return rows;
}

/* A net shares the samples and the table of the one before it, where it can. */
static void nnti_pack_net(nnti_device_population *p, const nnti_learner *learner, const nnti_learner *before,
                          nnti_gpu_learner *s, nnt_error *err) {
    const nnti_samples *samples = learner->samples;
    const size_t width = nnti_samples_width(samples) + !samples->weighted;
    const nnti_member_layout layout = nnti_member_layout_of(p->budget.driver, &learner->net);
    const size_t order = nnti_round_up(learner->net.weight_count, 4);
    if (!before || before->samples != samples || before->gains || learner->gains)
        s->store = nnti_pack_samples(p, learner, width, err);
    if (!before || before->options != learner->options || before->first_output != learner->first_output ||
        learner->net.mask || learner->start) {
        nnti_objective objective;
        memset(&objective, 0, sizeof objective);
        objective.net = &learner->net;
        objective.first_output = learner->first_output;
        objective.loss = learner->options->loss;
        objective.huber = learner->options->huber;
        const nnti_gpu_table table = nnti_gpu_tabulate(&objective, samples->bindings->encoding, err);
        s->table = (int)nnti_parcel_grow(&p->parcels[NNTI_TABLES], table.count, sizeof(int), err);
        if (!err->status)
            memcpy(p->parcels[NNTI_TABLES].bytes + (size_t)s->table * sizeof(int), table.ints,
                   table.count * sizeof(int));
        s->net = table.shape;
        s->shown_factor = table.shown;
        nnti_free(table.ints);
    }
    s->train = nnti_rows_of_span(learner, width, learner->own_train);
    s->validation = nnti_rows_of_span(learner, width, learner->own_validation);
    s->tile = (int)nnti_min(layout.tile, nnti_round_up((size_t)s->train.count, 8));
    s->panel = (int)layout.panel;
    p->local_bytes = nnti_max(p->local_bytes, layout.bytes);
    p->scratch = nnti_max(p->scratch, order * (2 * order + NNTI_LM_VECTORS + 3 * learner->lm.plan.steps));
}

static void nnti_pack_settings(const nnti_learner *learner, nnti_gpu_learner *s) {
    const nnt_train_options *options = learner->options;
    s->train_mass = learner->train_mass;
    s->validation_mass = learner->validation_mass;
    s->goal = options->goal;
    s->min_gradient = options->min_gradient;
    s->damping_up = options->damping_up;
    s->damping_down = options->damping_down;
    s->damping_max = options->damping_max;
    s->noise_decay = options->noise_decay;
    s->huber = options->huber;
    const nnti_annealing annealing = nnti_annealing_of(options);
    s->caution = annealing.caution;
    s->fall = annealing.fall;
    s->ceiling = annealing.ceiling * learner->train_rows;
    s->held = (double)annealing.held;
    s->lbfgs_worth = learner->lm.plan.worth;
    s->lbfgs_steps = (int)nnti_min(learner->lm.plan.steps, NNTI_MOST_PAIRS);
    s->epochs = (int)options->epochs;
    s->patience = (int)(options->patience > 0 ? options->patience : 0);
    s->keep_last = options->keep == NNT_KEEP_LAST;
    s->bayesian = options->decay == NNT_DECAY_BAYESIAN;
    s->best_is_latest = learner->best == NNTI_WEIGHTS;
    s->progress.stop = 0;
}

static void nnti_exchange_scalars(nnti_learner *learner, nnti_gpu_learner *s, int back) {
    nnti_lm *lm = &learner->lm;
    double *const reals[][2] = {
        {&s->progress.loss, &lm->loss.minimised}, {&s->progress.shown, &lm->loss.shown},
        {&s->progress.damping, &lm->damping},     {&s->progress.growth, &lm->growth},
        {&s->progress.decay, &lm->decay},         {&s->progress.effective_params, &lm->effective_params},
        {&s->progress.largest, &lm->largest},     {&s->validation_loss, &learner->validation_loss},
        {&s->record, &learner->record},           {&s->best_loss, &learner->best_loss},
        {&s->best_shown, &learner->best_shown},   {&s->best_effective_params, &learner->best_effective_params}};
    int *const ints[] = {&s->progress.epoch, &s->progress.record_epoch, &s->best_epoch, &s->progress.precise_epochs};
    long *const longs[] = {&learner->epoch, &learner->record_epoch, &learner->best_epoch, &lm->precise_epochs};
    for (size_t i = 0; i < NNTI_COUNT(reals); i++) *reals[i][back] = *reals[i][!back];
    for (size_t i = 0; i < NNTI_COUNT(ints); i++) {
        if (back) *longs[i] = *ints[i];
        else *ints[i] = (int)*longs[i];
    }
}

static void nnti_pack_population(nnti_device_population *p, nnti_learner *const *learners, size_t count, size_t epochs,
                                 nnt_error *err) {
    nnti_gpu_learner s;
    memset(&s, 0, sizeof s);
    p->local_bytes = p->scratch = 0;
    for (size_t k = 0; k < NNTI_PARCELS; k++) p->parcels[k].size = 0;
    for (size_t i = 0; i < count && !err->status; i++) {
        nnti_learner *learner = learners[i];
        const size_t n = learner->net.weight_count;
        nnti_pack_net(p, learner, i ? learners[i - 1] : NULL, &s, err);
        nnti_pack_settings(learner, &s);
        nnti_exchange_scalars(learner, &s, 0);
        s.vectors = (int)nnti_parcel_grow(&p->parcels[NNTI_VECTORS], 2 * (n + epochs), sizeof(double), err);
        if (nnti_buffer_add(&p->parcels[NNTI_LEARNERS], &s, sizeof s, err)) return;
        double *w = (double *)(void *)p->parcels[NNTI_VECTORS].bytes + s.vectors;
        learner->ops->read(learner->state, NNTI_ORIGIN, w, err);
        learner->ops->read(learner->state, NNTI_BEST, w + n, err);
    }
}

static void nnti_unpack_learner(nnti_learner *learner, nnti_gpu_learner *s, const double *vectors, nnt_error *err) {
    const double *w = vectors + s->vectors, *curve = w + 2 * learner->net.weight_count;
    for (long epoch = learner->epoch + 1; epoch <= s->progress.epoch; epoch++, curve += 2)
        nnti_curve_add(&learner->curve, epoch, curve[0], curve[1]);
    nnti_exchange_scalars(learner, s, 1);
    learner->ops->write(learner->state, NNTI_ORIGIN, w, err);
    learner->ops->write(learner->state, NNTI_WEIGHTS, w, err);
    learner->ops->write(learner->state, NNTI_BEST, w + learner->net.weight_count, err);
    learner->best = s->best_is_latest ? NNTI_WEIGHTS : NNTI_BEST;
    learner->train_loss = s->progress.shown / s->train_mass;
    learner->one_step = learner->lm.loss;
    learner->rate = s->progress.damping;
    learner->stop = (nnt_stop)s->progress.stop;
}

/* A launch is to take about a fifth of a second, so that a callback and a display's watchdog are not kept waiting. */
static long nnti_affordable_launch(const nnti_device_population *p, nnti_learner *const *learners, size_t count) {
    double largest = 0, total = 0;
    for (size_t i = 0; i < count; i++) {
        const nnti_net *net = &learners[i]->net;
        const double weights = (double)net->weight_count;
        const double cost =
            (nnti_gram_products(net, nnti_span_count(learners[i]->train)) + weights * weights * weights + 1e6) *
            learners[i]->lm.plan.cost;
        largest = fmax(largest, cost);
        total += cost;
    }
    const double unit = p->budget.driver->info.is_gpu ? 2e10 : 1e9;
    return (long)nnti_clamp(unit / fmax(largest, total / (double)nnti_units(&p->worker)), 1, NNTI_MOST_LAUNCHED_EPOCHS);
}

static long nnti_population_advance(nnti_population *base, nnti_learner *const *learners, size_t count, long most,
                                    nnt_error *err) {
    nnti_device_population *p = (nnti_device_population *)base;
    nnti_gpu_worker *worker = &p->worker;
    size_t epochs = nnti_min((size_t)nnti_affordable_launch(p, learners, count), (size_t)most);
    for (size_t i = 0; i < count; i++) {
        if (!learners[i]->gains) continue;
        nnti_reweigh_inputs(learners[i]);
        epochs = nnti_min(epochs, (size_t)nnti_epochs_to_reweigh(learners[i]));
    }
    worker->err = err;
    nnti_pack_population(p, learners, count, epochs, err);
    if (err->status) return 0;
    const size_t groups =
        nnti_max(nnti_budget_allow(&p->budget, nnti_mul(nnti_min(count, 8 * nnti_units(worker)), p->scratch),
                                   sizeof(double), 0.5) /
                     p->scratch,
                 1);
    const nnti_gpu_population arguments = {(int)count, (int)epochs, (int)p->scratch};
    nnti_worker_reserve(worker, &p->buffers[NNTI_PARCELS], groups * p->scratch, sizeof(double), NNTI_MATRIX_NAME);
    for (size_t k = 0; k < NNTI_PARCELS; k++) {
        nnti_worker_reserve(worker, &p->buffers[k], nnti_ceil_div(p->parcels[k].size, 8), 8, "the nets and their rows");
        nnti_worker_upload(worker, p->buffers[k].handle, 0, p->parcels[k].bytes, p->parcels[k].size);
    }
    nnti_worker_phase(worker, NNTI_FUSED);
    nnti_launch(worker, nnti_k_train_population, nnti_groups(worker, groups, NNTI_POPULATION_ITEMS, p->local_bytes),
                &arguments, p->buffers[0].handle, p->buffers[1].handle, p->buffers[2].handle, p->buffers[3].handle,
                p->buffers[4].handle);
    for (size_t k = NNTI_LEARNERS; k <= NNTI_VECTORS; k += NNTI_VECTORS)
        nnti_worker_download(worker, p->buffers[k].handle, 0, p->parcels[k].bytes, p->parcels[k].size);
    nnti_worker_synchronise(worker);
    for (size_t i = 0; i < count && !err->status; i++)
        nnti_unpack_learner(learners[i], (nnti_gpu_learner *)(void *)p->parcels[NNTI_LEARNERS].bytes + i,
                            (const double *)(void *)p->parcels[NNTI_VECTORS].bytes, err);
    p->engine->report.fused = worker->seconds[NNTI_FUSED];
    p->engine->report.transfer = worker->seconds[NNTI_TRANSFER];
    return (long)epochs;
}

static void nnti_population_close(nnti_population *base) {
    nnti_device_population *p = (nnti_device_population *)base;
    nnti_worker_close(&p->worker);
    for (size_t k = 0; k <= NNTI_PARCELS; k++) nnti_budget_release(&p->budget, &p->buffers[k]);
    for (size_t k = 0; k < NNTI_PARCELS; k++) nnti_free(p->parcels[k].bytes);
    nnti_free(p);
}

NNTI_FN nnti_engine *nnti_population_engine(nnti_gpu_device *device, const nnti_workload *work, nnt_error *err) {
    const nnti_population calls = {nnti_population_takes, nnti_population_advance, nnti_population_close};
    nnti_engine *engine = nnti_cpu_open(work->threads, work->options->isa, err);
    nnti_device_population *p = NNTI_NEW(nnti_device_population, 1, err);
    if (!engine) return NULL;
    if (p) {
        p->base = calls;
        p->engine = engine;
        engine->population = &p->base;
        engine->device = device->driver->info.id;
        nnti_format(engine->report.name, sizeof engine->report.name, "%s", device->driver->info.name);
        nnti_gpu_note(
            engine,
            "Levenberg-Marquardt had a work-group for each net that fitted one, and any other net was on the CPU");
        nnti_budget_open(&p->budget, device, work->options->device_memory, err);
        nnti_worker_open(&p->worker, &p->budget, err);
        if (!err->status) nnti_worker_need(&p->worker, NNTI_POPULATION, 0);
    }
    if (!err->status) return engine;
    engine->ops->close(engine);
    return NULL;
}

#undef NNTI_WAIT_WORK
