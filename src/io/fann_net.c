/* Makes a model of a FANN net.
 *
 * A layer here has one activation, so the neurons of one of FANN's go into a band for each. A band is mostly one layer,
 * but two things give it more, whose weights are fixed:
 *   limited   FANN holds z = steepness * sum within L = 150 / steepness. Where that can show, the layers are z, then
 *             clipped(z / L), then the activation of L times that.
 *   lifted    A last layer applies the gain and shift, which otherwise go into the weights that take the band.
 * Outputs that lie in several bands are gathered by one more layer. */
#include "io/fann.h"

/* FANN's activation of z is gain f(pace z + phase) + shift. */
typedef struct nnti_fann_form {
    nnt_activation f;
    double pace, phase, gain, shift;
} nnti_fann_form;

#define NNTI_QUARTER_TURN 1.5707963267948966

static const nnti_fann_form nnti_fann_forms[NNTI_FANN_ACTIVATIONS] = {
    {NNT_ACTIVATION_LINEAR, 1, 0, 1, 0},
    {NNT_ACTIVATION_THRESHOLD, 1, 0, 1, 0},
    {NNT_ACTIVATION_THRESHOLD, 1, 0, 2, -1},
    {NNT_ACTIVATION_LOGISTIC, 2, 0, 1, 0},
    {NNT_ACTIVATION_STEPWISE, 1, 0, 0.5, 0.5},
    {NNT_ACTIVATION_TANH, 1, 0, 1, 0},
    {NNT_ACTIVATION_STEPWISE, 1, 0, 1, 0},
    {NNT_ACTIVATION_GAUSSIAN, 1, 0, 1, 0},
    {NNT_ACTIVATION_GAUSSIAN, 1, 0, 2, -1},
    {NNT_ACTIVATION_GAUSSIAN, 1, 0, 0, 0}, /* FANN names a stepwise Gaussian, but gives 0 for it */
    {NNT_ACTIVATION_ELLIOT, 1, 0, 0.5, 0.5},
    {NNT_ACTIVATION_ELLIOT, 1, 0, 1, 0},
    {NNT_ACTIVATION_CLIPPED, 2, -1, 0.5, 0.5},
    {NNT_ACTIVATION_CLIPPED, 1, 0, 1, 0},
    {NNT_ACTIVATION_SINE, 1, 0, 1, 0},
    {NNT_ACTIVATION_SINE, 1, NNTI_QUARTER_TURN, 1, 0},
    {NNT_ACTIVATION_SINE, 1, 0, 0.5, 0.5},
    {NNT_ACTIVATION_SINE, 1, NNTI_QUARTER_TURN, 0.5, 0.5},
    {NNT_ACTIVATION_RELU, 1, 0, 1, 0},
    {NNT_ACTIVATION_LEAKY_RELU, 1, 0, 1, 0}};

#undef NNTI_QUARTER_TURN

/* A neuron's value is gain times a unit of a band, plus shift. A bias neuron has no band. */
typedef struct nnti_fann_place {
    size_t band, unit;
    double gain, shift;
    double most; /* the size of its value; 0 for an input, which has no bound */
} nnti_fann_place;

/* Band 0 is the inputs. */
typedef struct nnti_fann_band {
    nnt_activation f;
    size_t source, units;        /* FANN's layer, and how many of its neurons */
    size_t sums, active, values; /* layers: the first, that of the activation, and the last */
    int limited, lifted;
    size_t taker, column; /* the latest band seen to take this one, and where in its rows */
} nnti_fann_band;

typedef struct nnti_fann_plan {
    const nnti_fann *fann;
    nnti_fann_place *places;
    nnti_fann_band *bands;
    size_t band_count;
    int gathered;
} nnti_fann_plan;

static size_t nnti_fann_layer_end(const nnti_fann *fann, size_t l) {
    return l + 1 < fann->layer_count ? fann->starts[l + 1] : fann->starts[l] + fann->outputs;
}

/* With no steepness there is no limit, and no sum either, so any will do. */
static double nnti_fann_limit(const nnti_fann_neuron *neuron) {
    return 150 / (neuron->steepness > 0 ? fmax(neuron->steepness, 1e-20) : 1);
}

/* Every Elliot or sine on the inputs could reach its limit, and the layers for that grow with the square of the units.
 * So for these two, inputs are taken to stay within 10 of zero, once scaled. */
static double nnti_fann_largest_sum(const nnti_fann_plan *plan, const nnti_fann_neuron *neuron, nnt_activation f) {
    const double input = f == NNT_ACTIVATION_ELLIOT || f == NNT_ACTIVATION_SINE ? 10 : NNTI_FARTHEST;
    double sum = 0;
    for (size_t i = 0; i < neuron->count; i++) {
        const nnti_fann_connection *c = &plan->fann->connections[neuron->first + i];
        sum += fabs(c->weight) * (c->from < plan->fann->inputs ? input : plan->places[c->from].most);
    }
    return sum * neuron->steepness;
}

static int nnti_fann_unbounded(nnt_activation f) {
    return f == NNT_ACTIVATION_LINEAR || f == NNT_ACTIVATION_RELU || f == NNT_ACTIVATION_LEAKY_RELU;
}

/* To within 1e-15. */
static int nnti_fann_saturates(const nnti_fann_form *form, double limit) {
    const double x = form->pace * limit + form->phase;
    if (nnti_activation_fuses(form->f))
        return !nnti_fann_unbounded(form->f) && x > (form->f == NNT_ACTIVATION_TANH ? 18 : 36);
    return form->f != NNT_ACTIVATION_SINE &&
           fabs(nnti_unfused_at(form->f, x, NULL) - nnti_unfused_at(form->f, 1e300, NULL)) < 1e-15;
}

static void nnti_fann_place_neuron(nnti_fann_plan *plan, size_t l, size_t n, size_t first_band) {
    const nnti_fann_neuron *neuron = &plan->fann->neurons[n];
    const nnti_fann_form *form = &nnti_fann_forms[neuron->activation];
    const double limit = nnti_fann_limit(neuron), largest = nnti_fann_largest_sum(plan, neuron, form->f);
    size_t b = first_band;
    while (b < plan->band_count && plan->bands[b].f != form->f) b++;
    plan->band_count += b == plan->band_count;
    nnti_fann_band *band = &plan->bands[b];
    const int unbounded = nnti_fann_unbounded(form->f);
    const nnti_fann_place place = {b, band->units++, form->gain, form->shift, unbounded ? fmin(largest, limit) : 1};
    plan->places[n] = place;
    band->f = form->f;
    band->source = l;
    band->limited |= largest > limit && !nnti_fann_saturates(form, limit);
}

/* A source that rests at 0 in FANN rests at -1 here, and its weight then cancels against the bias. With weights in the
 * hundreds, float would lose digits there that FANN keeps. */
static void nnti_fann_lift_sources(const nnti_fann_plan *plan, const nnti_fann_neuron *neuron) {
    double cancelled = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < neuron->count; i++) {
            const nnti_fann_connection *c = &plan->fann->connections[neuron->first + i];
            const nnti_fann_place *from = &plan->places[c->from];
            nnti_fann_band *band = &plan->bands[from->band == NNTI_NONE ? 0 : from->band];
            if (from->shift <= 0 || (band->f != NNT_ACTIVATION_STEPWISE && band->f != NNT_ACTIVATION_CLIPPED)) continue;
            if (!pass) cancelled += neuron->steepness * fabs(c->weight) * from->shift;
            else band->lifted |= cancelled > 100;
        }
    }
}

static void nnti_fann_place_neurons(nnti_fann_plan *plan) {
    const nnti_fann *fann = plan->fann;
    const nnti_fann_place bias = {NNTI_NONE, 0, 0, 1, 1};
    for (size_t n = 0; n < fann->starts[fann->layer_count]; n++) {
        const nnti_fann_place input = {0, n, 1, 0, 0};
        plan->places[n] = n < fann->inputs ? input : bias;
    }
    plan->bands[0].f = NNT_ACTIVATION_LINEAR;
    plan->bands[0].units = fann->inputs;
    plan->band_count = 1;
    for (size_t l = 1; l < fann->layer_count; l++) {
        const size_t first_band = plan->band_count;
        for (size_t n = fann->starts[l]; n < nnti_fann_layer_end(fann, l); n++)
            if (fann->neurons[n].count) nnti_fann_place_neuron(plan, l, n, first_band);
        plan->gathered = plan->band_count > first_band + 1;
    }
    const size_t neurons = nnti_fann_layer_end(fann, fann->layer_count - 1);
    for (size_t n = 0; n < neurons; n++) nnti_fann_lift_sources(plan, &fann->neurons[n]);
    for (nnti_fann_place *place = plan->places; place < plan->places + neurons; place++) {
        if (place->band == NNTI_NONE || !plan->bands[place->band].lifted) continue;
        place->gain = 1;
        place->shift = 0;
    }
    for (size_t b = 1; b < plan->band_count; b++) {
        nnti_fann_band *band = &plan->bands[b];
        band->sums = band[-1].values + 1;
        band->active = band->sums + (band->limited ? 2 : 0);
        band->values = band->active + (size_t)band->lifted;
    }
}

/* A scale must be positive, so its sign goes into the gain. A deviation of zero, which FANN 2.2 would divide by, is
 * taken as 1, which is what later versions store for it. */
static nnti_unit nnti_fann_input_unit(const nnti_fann_scale *s, nnti_fann_place *place) {
    const double gain = s->factor / (s->deviation != 0 ? s->deviation : 1);
    nnti_unit unit = NNTI_UNIT(s->mean, 1, s->mean);
    place->gain = (gain > 0) - (gain < 0);
    if (gain == 0) place->shift = s->low;
    else unit.offset -= (s->factor + s->low) / gain;
    if (gain != 0) unit.scale = 1 / fabs(gain);
    return unit;
}

/* Leaves as the gain what the gathering layer must apply: 1, -1 or 0. */
static nnti_unit nnti_fann_output_unit(const nnti_fann_scale *s, nnti_fann_place *place) {
    const double spread = s->deviation != 0 ? s->deviation / s->factor : 0, scale = spread * place->gain;
    const nnti_unit unit =
        NNTI_UNIT(s->mean - s->deviation + spread * (place->shift - s->low), scale != 0 ? fabs(scale) : 1, s->mean);
    place->gain = (scale > 0) - (scale < 0);
    return unit;
}

/* Columns are named as those of FANN's data files. The net's file has none of their figures. */
static void nnti_fann_encode(nnti_fann_plan *plan, nnti_encoding *encoding, nnt_error *err) {
    const nnti_fann *fann = plan->fann;
    const nnti_fann_scale unscaled = {0, 1, -1, 1};
    const size_t count = fann->inputs + fann->outputs;
    nnti_schema *schema = &encoding->schema;
    schema->columns = NNTI_NEW(nnti_column, count, err);
    schema->positions = NNTI_NEW(size_t, count, err);
    if (!schema->columns || !schema->positions) return;
    schema->task = NNT_TASK_REGRESS;
    schema->input_count = fann->inputs;
    schema->target_count = fann->outputs;
    schema->file_columns = count;
    nnti_encoding_lay_out(encoding, err);
    for (size_t i = 0; i < count && !err->status; i++) {
        const int input = i < fann->inputs;
        const size_t k = input ? i : i - fann->inputs;
        const nnti_fann_scale *scale = fann->scales ? &fann->scales[i] : &unscaled;
        nnti_fann_place *place = &plan->places[input ? k : fann->starts[fann->layer_count - 1] + k];
        nnt_column *column = &schema->columns[i].view;
        char name[32];
        column->name = nnti_copy_text(name, nnti_format(name, sizeof name, "%c%zu", input ? 'x' : 'y', k + 1), err);
        column->role = input ? NNT_ROLE_INPUT : NNT_ROLE_TARGET;
        column->min = column->max = column->mean = nnti_nan();
        schema->positions[i] = i;
        if (!input && scale->factor == 0 && scale->deviation != 0)
            nnti_fail(err, NNT_ERROR_FORMAT, "scale_factor_out is 0 for output %zu, so it cannot be descaled", k + 1);
        else encoding->units[i] = input ? nnti_fann_input_unit(scale, place) : nnti_fann_output_unit(scale, place);
        plan->gathered |= !input && place->gain != 1;
    }
}

static size_t nnti_fann_link(nnti_link *links, size_t count, size_t from, size_t to) {
    const nnti_link link = {from, to, 0, 0};
    if (links) links[count] = link;
    return count + 1;
}

/* Marks the bands that band b takes, and gives each its column. A band with only biases takes the inputs, masked. */
static void nnti_fann_find_sources(const nnti_fann_plan *plan, size_t b) {
    const nnti_fann *fann = plan->fann;
    const size_t l = plan->bands[b].source;
    size_t column = 0;
    for (size_t s = 0; s < b; s++) plan->bands[s].taker = 0;
    for (size_t n = fann->starts[l]; n < nnti_fann_layer_end(fann, l); n++) {
        for (size_t i = 0; plan->places[n].band == b && i < fann->neurons[n].count; i++) {
            const size_t from = plan->places[fann->connections[fann->neurons[n].first + i].from].band;
            if (from != NNTI_NONE) plan->bands[from].taker = b;
        }
    }
    for (size_t s = 0; s < b; s++) {
        plan->bands[s].column = column;
        column += plan->bands[s].taker ? plan->bands[s].units : 0;
    }
    if (!column) plan->bands[0].taker = b;
}

/* Returns their number. With no `links` it only counts. */
static size_t nnti_fann_links(const nnti_fann_plan *plan, nnti_link *links) {
    const nnti_fann_band *bands = plan->bands, *last = &bands[plan->band_count - 1];
    size_t count = 0;
    for (size_t b = 1; b < plan->band_count; b++) {
        nnti_fann_find_sources(plan, b);
        for (size_t s = 0; s < b; s++)
            if (bands[s].taker) count = nnti_fann_link(links, count, bands[s].values, bands[b].sums);
        for (size_t l = bands[b].sums; l < bands[b].values; l++) count = nnti_fann_link(links, count, l, l + 1);
    }
    for (size_t b = 1; plan->gathered && b < plan->band_count; b++)
        if (bands[b].source == last->source) count = nnti_fann_link(links, count, bands[b].values, last->values + 1);
    return count;
}

static void nnti_fann_set_layer(nnti_net *net, size_t l, size_t units, nnt_activation f) {
    net->layers[l].view.units = units;
    net->layers[l].view.activation = f;
    net->layers[l].view.bias = 1;
}

/* A sparse net is held as a dense one, so a small file could otherwise ask for gigabytes. */
static void nnti_fann_shape(const nnti_fann_plan *plan, nnti_net *net, nnt_error *err) {
    const size_t layers = plan->bands[plan->band_count - 1].values + 1 + (size_t)plan->gathered;
    if (nnti_net_reserve(net, layers, layers > NNTI_MAX_LAYERS ? 0 : nnti_fann_links(plan, NULL), err)) return;
    nnti_fann_links(plan, net->links);
    for (const nnti_fann_band *band = plan->bands; band < plan->bands + plan->band_count; band++) {
        for (size_t l = band->sums; l <= band->values; l++)
            nnti_fann_set_layer(net, l, band->units, NNT_ACTIVATION_LINEAR);
        if (band->limited) net->layers[band->sums + 1].view.activation = NNT_ACTIVATION_CLIPPED;
        net->layers[band->active].view.activation = band->f;
    }
    if (plan->gathered) nnti_fann_set_layer(net, layers - 1, plan->fann->outputs, NNT_ACTIVATION_LINEAR);
    if (!nnti_net_finish(net, err) && net->weight_count / 256 > plan->fann->connection_count + 65536)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "its %zu connections are too sparse to hold among the %zu possible ones",
                  plan->fann->connection_count, net->weight_count);
}

static double *nnti_fann_row(const nnti_member *member, size_t l, size_t unit) {
    const nnti_layer *layer = &member->net.layers[l];
    return member->weights + layer->offset + unit * layer->row_length;
}

/* In a fixed layer, each unit takes only its own of the layer before. */
static void nnti_fann_pass_on(const nnti_member *member, size_t l, size_t unit, double weight, double bias) {
    double *row = nnti_fann_row(member, l, unit);
    row[unit] = weight;
    row[member->net.layers[l].view.fan_in] = bias;
}

static void nnti_fann_weigh_neuron(const nnti_fann_plan *plan, const nnti_member *member, size_t n) {
    const nnti_fann_neuron *neuron = &plan->fann->neurons[n];
    const nnti_fann_form *form = &nnti_fann_forms[neuron->activation];
    const nnti_fann_band *band = &plan->bands[plan->places[n].band];
    const size_t unit = plan->places[n].unit, bias = member->net.layers[band->sums].view.fan_in;
    const double gain = neuron->steepness * (band->limited ? 1 : form->pace);
    double *row = nnti_fann_row(member, band->sums, unit);
    unsigned char *mask = member->net.mask + (row - member->weights);
    for (size_t i = 0; i < neuron->count; i++) {
        const nnti_fann_connection *c = &plan->fann->connections[neuron->first + i];
        const nnti_fann_place *from = &plan->places[c->from];
        const size_t column = from->band == NNTI_NONE ? bias : plan->bands[from->band].column + from->unit;
        row[column] += gain * c->weight * from->gain;
        row[bias] += gain * c->weight * from->shift;
        mask[column] = 1;
    }
    if (band->limited) {
        nnti_fann_pass_on(member, band->sums + 1, unit, 1 / nnti_fann_limit(neuron), 0);
        nnti_fann_pass_on(member, band->active, unit, nnti_fann_limit(neuron) * form->pace, form->phase);
    } else {
        row[bias] += form->phase;
    }
    if (band->lifted) nnti_fann_pass_on(member, band->values, unit, form->gain, form->shift);
}

static void nnti_fann_gather(const nnti_fann_plan *plan, const nnti_member *member) {
    const nnti_net *net = &member->net;
    for (size_t k = 0; k < plan->fann->outputs; k++) {
        const nnti_fann_place *place = &plan->places[plan->fann->starts[plan->fann->layer_count - 1] + k];
        const nnti_link *link = &net->links[nnti_net_output(net)->first_link];
        while (link->from != plan->bands[place->band].values) link++;
        nnti_fann_row(member, link->to, k)[link->column + place->unit] = place->gain;
    }
}

static void nnti_fann_weigh(const nnti_fann_plan *plan, nnti_member *member, nnt_error *err) {
    const nnti_fann *fann = plan->fann;
    nnti_net *net = &member->net;
    member->weights = NNTI_NEW(double, net->weight_count, err);
    net->mask = NNTI_NEW(unsigned char, net->weight_count, err);
    if (!member->weights || !net->mask) return;
    for (size_t b = 1; b < plan->band_count; b++) {
        const size_t l = plan->bands[b].source;
        nnti_fann_find_sources(plan, b);
        for (size_t n = fann->starts[l]; n < nnti_fann_layer_end(fann, l); n++)
            if (plan->places[n].band == b) nnti_fann_weigh_neuron(plan, member, n);
    }
    if (plan->gathered) nnti_fann_gather(plan, member);
    for (size_t i = 0; i < net->weight_count; i++)
        if (fabs(member->weights[i]) > FLT_MAX)
            nnti_fail(err, NNT_ERROR_FORMAT, "a weight times its neuron's steepness is too large for a float");
    if (nnti_net_free_weights(net) < net->weight_count) return;
    nnti_free(net->mask);
    net->mask = NULL;
}

static void nnti_fann_report(nnt_report *report, nnt_error *err) {
    static const char reason[] = "it was imported from FANN, whose file keeps no record of the training";
    report->algorithm = nnti_copy_string("fann", err);
    report->settings = nnti_copy_string("", err);
    report->search = nnti_copy_string("", err);
    report->warnings = nnti_copy_string("", err);
    report->stop_name = nnti_copy_string("imported", err);
    report->stop_reason = nnti_copy_string(reason, err);
    report->effective_weights = nnti_nan();
}

static void nnti_fann_build(const nnti_fann *fann, nnt_model *model, nnt_error *err) {
    const size_t neurons = fann->starts[fann->layer_count];
    nnti_fann_plan plan = {fann, NULL, NULL, 0, 0};
    plan.places = NNTI_NEW(nnti_fann_place, neurons, err);
    plan.bands = NNTI_NEW(nnti_fann_band, nnti_min(neurons, fann->layer_count * NNTI_FANN_ACTIVATIONS), err);
    if (plan.places && plan.bands) {
        nnti_fann_place_neurons(&plan);
        nnti_fann_encode(&plan, &model->encoding, err);
        if (!err->status) nnti_fann_shape(&plan, &model->members->net, err);
        if (!err->status) nnti_fann_weigh(&plan, model->members, err);
        nnti_fann_report(&model->report, err);
        if (!err->status) nnti_model_finish(model, NNT_ISA_AUTO, err);
    }
    nnti_free(plan.places);
    nnti_free(plan.bands);
}

NNTI_FN nnt_model *nnti_fann_model(const void *bytes, size_t size, nnt_error *err) {
    nnti_fann fann;
    nnt_model *model = nnti_fann_parse(&fann, bytes, size, err) ? NULL : nnti_model_create(1, err);
    if (model) nnti_fann_build(&fann, model, err);
    nnti_fann_free(&fann);
    return model;
}
