/* What a model is and how it was trained, in words and as JSON. */
#include "cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_WIDTH = 10, MOST_NAMES = 12, MOST_DELAY_LINES = 8 };

static const char interruption[] = "it was interrupted, and the best weights so far were kept";

void print_field(const char *label, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = new_text_from(format, args), *visible = new_visible_text(text);
    va_end(args);
    put(stdout, "%-*s", LABEL_WIDTH, label);
    put_wrapped(stdout, LABEL_WIDTH, visible);
    free(visible);
    free(text);
}

const char *task_name(nnt_task task) { return task == NNT_TASK_CLASSIFY ? "classify" : "regress"; }

int is_dynamic(const nnt_model *model) { return nnt_model_describe(model)->longest_delay > 0; }

void print_records(size_t records) {
    if (records > 1) print_field("Records", "%zu", records);
}

static void append(char **text, const char *format, ...) PRINTF(2);
static void append(char **text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *tail = new_text_from(format, args), *whole = new_text("%s%s", *text ? *text : "", tail);
    va_end(args);
    free(tail);
    free(*text);
    *text = whole;
}

typedef const nnt_column *column_getter(const nnt_model *model, size_t index);

static void print_columns(const char *label, const nnt_model *model, column_getter *column, size_t count,
                          const char *ending) {
    char *text = new_text("%s", count ? "" : "none");
    size_t shown = count > MOST_NAMES ? MOST_NAMES / 2 : count;
    for (size_t i = 0; i < shown; i++) {
        append(&text, "%s%s", i ? ", " : "", column(model, i)->name);
        if (column(model, i)->transform && !nnt_model_describe(model)->each)
            append(&text, " (%s)", column(model, i)->transform);
        if (column(model, i)->direction)
            append(&text, column(model, i)->direction > 0 ? " (increasing)" : " (decreasing)");
    }
    if (shown < count) append(&text, " and %zu more", count - shown);
    print_field(label, "%s%s", text, ending);
    free(text);
}

/* As the settings name it; NULL where they do not. */
static char *new_net_kind(const nnt_model *model) {
    const char *settings = nnt_model_describe(model)->report->settings;
    for (const char *at = settings; (at = strstr(at, "net=")) != NULL; at++)
        if (at == settings || at[-1] == ' ') return new_text("%.*s", (int)strcspn(at + 4, " "), at + 4);
    return NULL;
}

static int has_layer(const nnt_model *model, size_t member, nnt_layer_type type) {
    for (size_t l = 1; nnt_model_layer(model, member, l); l++)
        if (nnt_model_layer(model, member, l)->type == type) return 1;
    return 0;
}

/* The shape of a net with a latent state or differences, in words. */
static char *new_structure(const nnt_model *model, size_t member) {
    const nnt_layer *layer, *state = NULL;
    char *units = NULL;
    for (size_t l = 1; (layer = nnt_model_layer(model, member, l)) != NULL; l++) {
        if (layer->type == NNT_LAYER_STATE) state = layer;
        if (layer->activation != NNT_ACTIVATION_LINEAR && nnt_model_layer(model, member, l + 1))
            append(&units, ", %zu %s unit%s", layer->units, layer->activation_name, plural(layer->units));
    }
    char *text = new_text("%s", state                                        ? "state-space"
                                : units || nnt_model_describe(model)->inputs ? "narx"
                                                                             : "a filter");
    if (has_layer(model, member, NNT_LAYER_DIFFERENCE)) append(&text, " of differences");
    if (state) append(&text, ", %zu state%s", state->units, plural(state->units));
    append(&text, "%s", units ? units : ", linear");
    free(units);
    return text;
}

static char *new_shape(const nnt_model *model, size_t member) {
    if (has_layer(model, member, NNT_LAYER_STATE) || has_layer(model, member, NNT_LAYER_DIFFERENCE))
        return new_structure(model, member);
    char *text = NULL;
    size_t first = 1;
    while (nnt_model_layer(model, member, first)->type == NNT_LAYER_EMBEDDING) first++;
    size_t layers = first;
    const int plain = first == 1 && !is_dynamic(model); /* such a net may pass over the bins among the inputs */
    append(&text, "%zu", plain ? nnt_model_layer(model, member, 1)->fan_in : nnt_model_layer(model, member, 0)->units);
    for (; nnt_model_layer(model, member, layers); layers++)
        append(&text, "-%zu", nnt_model_layer(model, member, layers)->units);
    const nnt_layer *hidden = nnt_model_layer(model, member, first), *last = nnt_model_layer(model, member, layers - 1);
    int skips = 0, mixed = 0;
    for (size_t l = first + 1; l < layers; l++) {
        const nnt_layer *layer = nnt_model_layer(model, member, l);
        skips |= layer->source_count > 1 && layer->sources[0] < first;
        mixed |= layer != last && layer->activation != hidden->activation;
    }
    char *kind = is_dynamic(model) ? new_net_kind(model) : NULL;
    if (kind && starts_with(kind, "st")) append(&text, " narx"); /* beside a state-space or structural leader */
    else if (is_dynamic(model)) append(&text, " %s", kind && strcmp(kind, "auto") != 0 ? kind : "dynamic");
    else if (skips) append(&text, " cascade");
    free(kind);
    if (first > 1)
        append(&text, ", %zu embedding%s of %zu", first - 1, plural(first - 1),
               nnt_model_layer(model, member, 1)->units);
    if (hidden != last) append(&text, ", %s hidden units", mixed ? "mixed" : hidden->activation_name);
    append(&text, ", %s output%s", last->activation_name, plural(last->units));
    return text;
}

/* A committee has a line for each shape among its members. */
static void print_nets(const nnt_model *model) {
    const nnt_model_info *info = nnt_model_describe(model);
    char **shapes = resize(NULL, info->nets, sizeof *shapes);
    for (size_t i = 0; i < info->nets; i++) shapes[i] = new_shape(model, i);
    if (info->nets == 1) print_field("Net", "%s; %zu weight%s", shapes[0], info->weights, plural(info->weights));
    else if (info->bank && info->members == 1)
        print_field("Nets", "%zu, one for each output; %zu weights in all", info->nets, info->weights);
    else if (info->bank)
        print_field("Nets", "%zu, of which %zu are averaged for each output; %zu weights in all", info->nets,
                    info->members, info->weights);
    else print_field("Nets", "%zu, averaged; %zu weights in all", info->nets, info->weights);
    for (size_t i = 0; i < info->nets; i++) {
        size_t alike = 1;
        for (size_t k = i + 1; shapes[i] && k < info->nets; k++) {
            if (!shapes[k] || strcmp(shapes[k], shapes[i]) != 0) continue;
            free(shapes[k]);
            shapes[k] = NULL;
            alike++;
        }
        if (shapes[i] && info->nets > 1) print_field("", "%zu of %s", alike, shapes[i]);
        free(shapes[i]);
    }
    free(shapes);
}

static void print_submodels(const nnt_model *model) {
    const nnt_model_info *info = nnt_model_describe(model);
    size_t values = 0, own = 0;
    for (; nnt_model_submodel(model, values + 1); values++) own += nnt_model_submodel(model, values)->model != NULL;
    print_field("Models",
                "one for each of %zu of the %zu values of %s, and a pooled one for any other; %zu weights in all", own,
                values, info->each, info->weights);
}

static void append_layer(char **text, const nnt_model *model, size_t layer) {
    if (!layer) append(text, "the inputs");
    else if (!nnt_model_layer(model, 0, layer + 1)) append(text, "the outputs");
    else if (nnt_model_layer(model, 0, layer)->type == NNT_LAYER_STATE) append(text, "the state");
    else if (nnt_model_layer(model, 0, layer)->type == NNT_LAYER_DIFFERENCE) append(text, "the differences");
    else append(text, "%s %zu", nnt_model_layer(model, 0, layer)->categories ? "embedding" : "layer", layer);
}

static int continues_run(const nnt_layer *layer, size_t k) {
    return k < layer->source_count && layer->sources[k] == layer->sources[k - 1] &&
           layer->delays[k] == layer->delays[k - 1] + 1;
}

/* As in "the inputs at 0:3,12 and the outputs at 1:2". NULL where nothing is delayed. */
static char *new_sources(const nnt_model *model, const nnt_layer *layer) {
    char *text = NULL;
    size_t longest = 0;
    for (size_t k = 0, last = SIZE_MAX; k < layer->source_count; k++) {
        const size_t source = layer->sources[k], first = k;
        if (!nnt_model_layer(model, 0, source)->units) continue;
        if (source != last) {
            append(&text, "%s", text ? " and " : "");
            append_layer(&text, model, source);
        }
        append(&text, "%s%zu", source != last ? " at " : ",", layer->delays[k]);
        while (continues_run(layer, k + 1)) k++;
        if (k > first) append(&text, ":%zu", layer->delays[k]);
        if (layer->delays[k] > longest) longest = layer->delays[k];
        last = source;
    }
    if (longest) return text;
    free(text);
    return NULL;
}

static void print_delays(const nnt_model *model) {
    const nnt_model_info *info = nnt_model_describe(model);
    if (info->warmup != info->longest_delay)
        print_field("Warm-up", "%zu measured row%s", info->warmup, plural(info->warmup));
    print_field("Delays", "up to %zu step%s%s", info->longest_delay, plural(info->longest_delay),
                info->nets > 1 ? "; in the first net:" : "");
    for (size_t l = 1, lines = 0; nnt_model_layer(model, 0, l) && lines <= MOST_DELAY_LINES; l++) {
        char *sources = new_sources(model, nnt_model_layer(model, 0, l)), *name = NULL;
        if (!sources) continue;
        append_layer(&name, model, l);
        if (lines++ < MOST_DELAY_LINES) print_field("", "to %s from %s", name, sources);
        else print_field("", "and more, which `nntrain info --json` lists");
        free(sources);
        free(name);
    }
}

/* A model from a file has no record of the machine. */
static int knows_machine(const nnt_report *report) { return report->device && *report->device; }

static void print_lines(const char *label, const char *lines) {
    for (; *lines; label = "") {
        const size_t length = strcspn(lines, "\n");
        print_field(label, "%.*s", (int)length, lines);
        lines += length + (lines[length] != 0);
    }
}

static const char *spread_name(const nnt_report *r) { return r->spread == NNT_SPREAD_NETS ? "nets" : "rows"; }

static void print_device(const nnt_device_report *d) {
    char *text = new_text("%s", d->name);
    if (d->transfer > 0)
        append(&text, ": %.3f s forward, %.3f backward, %.3f updating, %.3f in fused launches and %.3f in transfers",
               d->forward, d->backward, d->update, d->fused, d->transfer);
    print_field("Device", "%s", text);
    if (*d->note) print_field("", "%s", d->note);
    free(text);
}

static void print_training(const nnt_model_info *info, int stopped_by_user) {
    const nnt_report *r = info->report;
    char *text = new_text("%s, %ld epoch%s", r->algorithm, r->epochs, plural((size_t)r->epochs));
    if (knows_machine(r))
        append(&text, " in %.*f s (%s, %s, %d thread%s)", r->seconds < 1 ? 3 : 1, r->seconds, r->device, r->isa,
               r->threads, plural((size_t)r->threads));
    if (info->nets == 1 && r->best_epoch != r->epochs)
        append(&text, "; the weights are those of epoch %ld", r->best_epoch);
    if (!isnan(r->effective_weights))
        append(&text, "; %.1f effective weights%s", r->effective_weights, info->nets > 1 ? " per member" : "");
    if (r->resets) append(&text, "; %ld reset%s of the covariance", r->resets, plural((size_t)r->resets));
    print_lines("Search", r->search);
    print_lines("Findings", r->choices);
    print_field("Training", "%s", text);
    if (r->device_report) print_device(r->device_report);
    if (r->ranks > 1)
        print_field("Ranks", "%d, dividing the %s; %.3f s computing and %.3f s communicating on rank 0", r->ranks,
                    spread_name(r), r->seconds - r->seconds_communicating, r->seconds_communicating);
    if (r->restores)
        print_field("", "their weights came to differ %ld time%s, and all took rank 0's", r->restores,
                    plural((size_t)r->restores));
    print_field("Settings", "%s", r->settings);
    print_field("Stopped", "%s", stopped_by_user ? interruption : r->stop_reason);
    free(text);
}

void print_model(const nnt_model *model, int stopped_by_user) {
    const nnt_model_info *info = nnt_model_describe(model);
    char classes[48] = "";
    if (info->classes) (void)snprintf(classes, sizeof classes, ", one of %zu classes", info->classes);
    print_columns(info->targets > 1 ? "Targets" : "Target", model, nnt_model_target, info->targets, classes);
    print_columns(info->inputs > 1 ? "Inputs" : "Input", model, nnt_model_input, info->inputs, "");
    (info->each ? print_submodels : print_nets)(model);
    if (is_dynamic(model)) print_delays(model);
    if (info->time_column) print_field("Time step", "%g in %s, which is no input", info->time_step, info->time_column);
    else if (info->time_step > 0 && fmod(info->time_step, 2629746) == 0)
        print_field("Time step", "%g month%s", info->time_step / 2629746, info->time_step > 2629746 ? "s" : "");
    else if (info->time_step > 0) print_field("Time step", "%.15g s", info->time_step);
    if (info->season) print_field("Season", "%zu steps", info->season);
    if (info->report->rows) print_training(info, stopped_by_user);
    else print_field("Training", "%s", info->report->stop_reason);
}

void json_classes(json *j, const nnt_model *model) {
    size_t classes = nnt_model_describe(model)->classes;
    if (!classes) return;
    json_open(j, "classes", '[');
    for (size_t k = 0; k < classes; k++) json_text(j, NULL, nnt_model_target(model, 0)->categories[k]);
    json_close(j, ']');
}

void json_score(json *j, const nnt_model *model, const nnt_score *score) {
    const size_t size = nnt_score_json(model, score, NULL, 0, NULL);
    char *text = resize(NULL, size + 1, 1);
    text[nnt_score_json(model, score, text, size, NULL)] = 0;
    json_members(j, text, NULL);
    free(text);
}

void json_model(json *j, const nnt_model *model, const nnt_score *test, int stopped_by_user) {
    const size_t size = nnt_summary_json(model, NULL, 0, NULL);
    char *text = resize(NULL, size + 1, 1);
    text[nnt_summary_json(model, text, size, NULL)] = 0;
    json_members(j, text, stopped_by_user ? "stop" : NULL);
    free(text);
    if (stopped_by_user) json_text(j, "stop", "interrupted");
    if (stopped_by_user) json_text(j, "stop_reason", interruption);
    if (!test) return;
    json_open(j, "test", '{');
    json_score(j, model, test);
    json_close(j, '}');
}
