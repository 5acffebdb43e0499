/* Reads the text of a net that FANN saved.
 *
 * After the version come the settings, which from 2.0 on are lines of name=value; the layers' sizes, with their bias
 * neurons; perhaps the scaling; the neurons; and their connections, in the same order. */
#include "base/number.h"
#include "io/fann.h"

typedef struct nnti_fann_text {
    const char *start, *at, *end;
    nnt_error *err;
    int old;      /* version 1.1, with no names, and one activation for the hidden layers and one for the outputs */
    int shortcut; /* only the first layer has a bias neuron */
    int dense;    /* FANN then takes a neuron's sources to be consecutive, whatever the file says */
    double unit;  /* of weights and steepness: below 1 in a fixed-point file */
    nnti_fann_neuron hidden, output; /* of version 1.1 */
} nnti_fann_text;

static int nnti_fann_is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

static void nnti_fann_skip_blanks(nnti_fann_text *t) {
    while (t->at < t->end && nnti_fann_is_blank(*t->at)) t->at++;
}

/* Takes `word` if it comes next. A space in it stands for any blanks, or none. */
static int nnti_fann_take(nnti_fann_text *t, const char *word) {
    nnti_fann_skip_blanks(t);
    nnti_fann_text ahead = *t;
    for (; *word; word++) {
        if (*word == ' ') nnti_fann_skip_blanks(&ahead);
        else if (ahead.at == ahead.end || *ahead.at++ != *word) return 0;
    }
    t->at = ahead.at;
    return 1;
}

static nnti_fann_text nnti_fann_open(const void *bytes, size_t size, nnt_error *err) {
    nnti_fann_text t;
    memset(&t, 0, sizeof t);
    t.start = t.at = (const char *)bytes;
    t.end = t.at + size;
    t.err = err;
    t.unit = 1;
    nnti_fann_take(&t, "\xef\xbb\xbf");
    nnti_fann_skip_blanks(&t);
    return t;
}

NNTI_FN int nnti_is_fann_net(const void *bytes, size_t size) {
    if (!size) return 0;
    const nnti_fann_text t = nnti_fann_open(bytes, size, NULL);
    return t.at < t.end && memcmp(t.at, "FANN_", nnti_min((size_t)(t.end - t.at), 5)) == 0;
}

static void nnti_fann_fail(const nnti_fann_text *t, const char *format, ...) NNTI_PRINTF(2);
static void nnti_fann_fail(const nnti_fann_text *t, const char *format, ...) {
    char cause[256];
    size_t line = 1;
    va_list args;
    if (t->err->status) return;
    for (const char *at = t->start; at < t->at; at++)
        line += *at == '\n' || (*at == '\r' && (at + 1 == t->end || at[1] != '\n'));
    va_start(args, format);
    nnti_vformat(cause, sizeof cause, 100, format, args);
    va_end(args);
    nnti_fail(t->err, NNT_ERROR_FORMAT, "line %zu: %s", line, cause);
}

/* A last word that runs into the end of the file is only part of one. */
static void nnti_fann_unexpected(const nnti_fann_text *t, const char *due) {
    const char *end = t->at;
    while (end < t->end && !nnti_fann_is_blank(*end)) end++;
    if (end == t->end) nnti_fann_fail(t, "the file is cut short where %s is due", due);
    else nnti_fann_fail(t, "'%.*s' stands where %s is due", (int)nnti_min((size_t)(end - t->at), 30), t->at, due);
}

static void nnti_fann_expect(nnti_fann_text *t, const char *word, const char *due) {
    if (!nnti_fann_take(t, word)) nnti_fann_unexpected(t, due);
}

/* After an error, both of these give 0. */
static size_t nnti_fann_count(nnti_fann_text *t, const char *due) {
    size_t count;
    nnti_fann_skip_blanks(t);
    const char *at = nnti_parse_count(t->at, t->end, &count);
    if (at == t->at || at == t->end || !(nnti_fann_is_blank(*at) || *at == ',' || *at == ')') || count == NNTI_NONE)
        nnti_fann_unexpected(t, due);
    if (t->err->status) return 0;
    t->at = at;
    return count;
}

/* FANN writes by the locale, so the decimal mark may be a comma. No real number is followed by one. */
static double nnti_fann_real(nnti_fann_text *t, const char *due) {
    double value = 0;
    nnti_fann_skip_blanks(t);
    const char *end = nnti_parse_number(t->at, t->end, '.', &value);
    if (end && end < t->end && *end == ',') end = nnti_parse_number(t->at, t->end, ',', &value);
    if (!end || end == t->end || !(nnti_fann_is_blank(*end) || *end == ')') || !nnti_is_finite(value) ||
        fabs(value) > FLT_MAX)
        nnti_fann_unexpected(t, due);
    if (t->err->status) return 0;
    t->at = end;
    return value;
}

/* Each thing takes `least` bytes or more, so no file can ask for much more memory than its own size. */
static int nnti_fann_has_room(const nnti_fann_text *t, size_t count, size_t least, const char *things) {
    const size_t left = (size_t)(t->end - t->at);
    if (count > left / least)
        nnti_fann_fail(t, "%zu %s cannot fit in the %zu bytes that remain; the file is cut short, or a count is wrong",
                       count, things, left);
    return !t->err->status;
}

static void nnti_fann_decimal_point(nnti_fann_text *t) {
    const size_t bits = nnti_fann_count(t, "the place of the decimal point");
    if (bits > 31) nnti_fann_fail(t, "a decimal point after %zu bits does not fit FANN's integers", bits);
    else t->unit = ldexp(1, -(int)bits);
}

static void nnti_fann_version(nnti_fann_text *t) {
    const nnti_fann_text before = *t;
    const int fixed = nnti_fann_take(t, "FANN_FIX_"), known = fixed || nnti_fann_take(t, "FANN_FLO_");
    t->old = nnti_fann_take(t, "1.1");
    if (!known || !(t->old || nnti_fann_take(t, "2.0") || nnti_fann_take(t, "2.1")) || t->at == t->end ||
        !nnti_fann_is_blank(*t->at))
        nnti_fann_unexpected(&before, "FANN_FLO_ or FANN_FIX_ with a version of 1.1, 2.0 or 2.1");
    if (fixed && !t->old) nnti_fann_expect(t, "decimal_point =", "decimal_point=");
    if (fixed) nnti_fann_decimal_point(t);
}

static void nnti_fann_network_type(nnti_fann_text *t) {
    const size_t type = nnti_fann_count(t, "the network type");
    if (type > 1) nnti_fann_fail(t, "the network type is %zu, but FANN has only 0, layered, and 1, shortcut", type);
    t->shortcut = type == 1;
}

static void nnti_fann_old_settings(nnti_fann_text *t, nnti_fann *fann) {
    fann->layer_count = nnti_fann_count(t, "the number of layers");
    nnti_fann_real(t, "the learning rate");
    t->dense = nnti_fann_real(t, "the connection rate") >= 1;
    nnti_fann_network_type(t);
    t->hidden.activation = nnti_fann_count(t, "an activation's number");
    t->output.activation = nnti_fann_count(t, "an activation's number");
    t->hidden.steepness = nnti_fann_real(t, "a steepness") * t->unit;
    t->output.steepness = nnti_fann_real(t, "a steepness") * t->unit;
}

/* The others steer FANN's training. Its releases differ in which they write. */
static void nnti_fann_settings(nnti_fann_text *t, nnti_fann *fann) {
    int layers = 0, type = 0;
    while (!t->err->status && !nnti_fann_take(t, "layer_sizes =")) {
        if (t->at == t->end) {
            nnti_fann_fail(t, "the file is cut short before layer_sizes=");
        } else if (nnti_fann_take(t, "num_layers =")) {
            fann->layer_count = nnti_fann_count(t, "the number of layers");
            layers = 1;
        } else if (nnti_fann_take(t, "connection_rate =")) {
            t->dense = nnti_fann_real(t, "the connection rate") >= 1;
        } else if (nnti_fann_take(t, "network_type =") || nnti_fann_take(t, "shortcut_connections =")) {
            nnti_fann_network_type(t);
            type = 1;
        } else {
            while (t->at < t->end && *t->at != '\n' && *t->at != '\r') t->at++;
        }
    }
    if (!layers || !type)
        nnti_fann_fail(t, "%s= must come before layer_sizes=", layers ? "network_type" : "num_layers");
}

static void nnti_fann_layers(nnti_fann_text *t, nnti_fann *fann) {
    const size_t count = fann->layer_count;
    if (count < 2 || count > NNTI_MAX_LAYERS)
        nnti_fann_fail(t, "the number of layers is %zu, but a net has 2 to %d", count, NNTI_MAX_LAYERS);
    if (nnti_fann_has_room(t, count, 2, "layers")) fann->starts = NNTI_NEW(size_t, count + 1, t->err);
    for (size_t l = 0; fann->starts && l < count && !t->err->status; l++) {
        const size_t size = nnti_fann_count(t, "a layer's size"), bias = !l || !t->shortcut;
        if (size <= bias)
            nnti_fann_fail(t, "layer %zu has a size of %zu, but needs a neuron%s", l, size,
                           bias ? " and its bias" : "");
        fann->starts[l + 1] = nnti_add(fann->starts[l], size);
        if (!l) fann->inputs = size - bias;
        fann->outputs = size - bias;
    }
    if (fann->starts) nnti_fann_has_room(t, fann->starts[count], t->old ? 2 : 7, "neurons");
}

/* FANN holds these as floats, in every build. */
static void nnti_fann_scaling(nnti_fann_text *t, nnti_fann *fann) {
    static const char *const names[] = {"mean", "deviation", "new_min", "factor"};
    const size_t included = nnti_fann_take(t, "scale_included =") ? nnti_fann_count(t, "0 or 1") : 0;
    if (included > 1) nnti_fann_fail(t, "scale_included is %zu, where 0 or 1 is due", included);
    if (included) fann->scales = NNTI_NEW(nnti_fann_scale, fann->inputs + fann->outputs, t->err);
    for (size_t list = 0; fann->scales && list < 8; list++) {
        const size_t out = list / 4, count = out ? fann->outputs : fann->inputs;
        char name[32], due[64];
        nnti_format(name, sizeof name, "scale_%s_%s", names[list % 4], out ? "out" : "in");
        nnti_format(due, sizeof due, "a finite number for %s", name);
        nnti_fann_expect(t, name, name);
        nnti_fann_expect(t, "=", "'='");
        for (size_t i = 0; i < count && !t->err->status; i++) {
            nnti_fann_scale *scale = &fann->scales[out * fann->inputs + i];
            double *const fields[] = {&scale->mean, &scale->deviation, &scale->low, &scale->factor};
            *fields[list % 4] = (double)(float)nnti_fann_real(t, due);
        }
    }
}

/* The word is followed by the names of the fields, up to an equals sign. */
static void nnti_fann_heading(nnti_fann_text *t, const char *word, const char *due) {
    if (t->old) return;
    nnti_fann_expect(t, word, due);
    while (t->at < t->end && *t->at != '=' && *t->at != '\n') t->at++;
    nnti_fann_expect(t, "=", "'='");
}

static nnti_fann_neuron nnti_fann_read_neuron(nnti_fann_text *t, int last_layer) {
    nnti_fann_neuron neuron = last_layer ? t->output : t->hidden;
    if (!t->old) nnti_fann_expect(t, "(", "the '(' of a neuron");
    neuron.count = nnti_fann_count(t, "a neuron's number of connections");
    if (t->old) return neuron;
    nnti_fann_expect(t, ",", "a comma");
    neuron.activation = nnti_fann_count(t, "an activation's number");
    nnti_fann_expect(t, ",", "a comma");
    neuron.steepness = nnti_fann_real(t, "a finite steepness") * t->unit;
    nnti_fann_expect(t, ")", "the ')' of a neuron");
    return neuron;
}

static void nnti_fann_neurons(nnti_fann_text *t, nnti_fann *fann) {
    const size_t last = fann->layer_count - 1, first_output = fann->starts[last];
    nnti_fann_heading(t, "neurons", "the heading of the neurons");
    fann->neurons = NNTI_NEW(nnti_fann_neuron, fann->starts[last + 1], t->err);
    for (size_t n = 0; fann->neurons && n < fann->starts[last + 1] && !t->err->status; n++) {
        nnti_fann_neuron *neuron = &fann->neurons[n];
        *neuron = nnti_fann_read_neuron(t, n >= first_output);
        neuron->first = fann->connection_count;
        fann->connection_count = nnti_add(fann->connection_count, neuron->count);
        if (neuron->count && n < fann->starts[1]) nnti_fann_fail(t, "neuron %zu is an input, but has connections", n);
        if (!neuron->count && n >= first_output && n - first_output < fann->outputs)
            nnti_fann_fail(t, "neuron %zu is an output, but has no connections", n);
        if (neuron->count && neuron->activation >= NNTI_FANN_ACTIVATIONS)
            nnti_fann_fail(t, "neuron %zu has the activation %zu, but FANN's are 0 to %d", n, neuron->activation,
                           NNTI_FANN_ACTIVATIONS - 1);
        if (neuron->count && neuron->steepness < 0)
            nnti_fann_fail(t,
                           "neuron %zu has a steepness of %g, at which FANN's limit on sums turns inside out; "
                           "negate it and the neuron's weights",
                           n, neuron->steepness);
    }
}

static void nnti_fann_read_connections(nnti_fann_text *t, const nnti_fann *fann, size_t l, size_t n) {
    const nnti_fann_neuron *neuron = &fann->neurons[n];
    for (size_t i = 0; i < neuron->count && !t->err->status; i++) {
        nnti_fann_connection *connection = &fann->connections[neuron->first + i];
        nnti_fann_expect(t, "(", "the '(' of a connection");
        const size_t stated = nnti_fann_count(t, "a neuron's number");
        connection->from = t->dense ? fann->starts[t->shortcut ? 0 : l - 1] + i : stated;
        if (nnti_max(stated, connection->from) >= fann->starts[l])
            nnti_fann_fail(t, "neuron %zu takes neuron %zu, which is not in an earlier layer", n,
                           nnti_max(stated, connection->from));
        if (!t->old) nnti_fann_expect(t, ",", "a comma");
        connection->weight = nnti_fann_real(t, "a finite weight") * t->unit;
        nnti_fann_expect(t, ")", "the ')' of a connection");
    }
}

static void nnti_fann_connections(nnti_fann_text *t, nnti_fann *fann) {
    nnti_fann_heading(t, "connections", "the heading of the connections");
    if (!nnti_fann_has_room(t, fann->connection_count, 5, "connections")) return;
    fann->connections = NNTI_NEW(nnti_fann_connection, fann->connection_count, t->err);
    for (size_t l = 1; fann->connections && l < fann->layer_count; l++)
        for (size_t n = fann->starts[l]; n < fann->starts[l + 1]; n++) nnti_fann_read_connections(t, fann, l, n);
    if (nnti_fann_take(t, "("))
        nnti_fann_fail(t, "there are more connections than the %zu that the neurons have", fann->connection_count);
}

NNTI_FN nnt_status nnti_fann_parse(nnti_fann *fann, const void *bytes, size_t size, nnt_error *err) {
    nnti_fann_text t = nnti_fann_open(bytes, size, err);
    memset(fann, 0, sizeof *fann);
    nnti_fann_version(&t);
    if (t.old) nnti_fann_old_settings(&t, fann);
    else nnti_fann_settings(&t, fann);
    nnti_fann_layers(&t, fann);
    if (!fann->starts || err->status) return err->status;
    nnti_fann_scaling(&t, fann);
    nnti_fann_neurons(&t, fann);
    if (fann->neurons) nnti_fann_connections(&t, fann);
    return err->status;
}

NNTI_FN void nnti_fann_free(nnti_fann *fann) {
    nnti_free(fann->starts);
    nnti_free(fann->neurons);
    nnti_free(fann->connections);
    nnti_free(fann->scales);
}
