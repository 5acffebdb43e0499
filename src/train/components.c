/* Many targets that vary together, as a field's do, are replaced by their principal components. A bank has a net for
 * each, and the nets of a member are joined into one for the model. */
#include "train/trainer.h"

enum { NNTI_FEWEST_REDUCED_TARGETS = 8, NNTI_MOST_COMPONENTS = 32, NNTI_COMPONENT_ROWS = 512 };

/* By power iteration. Takes the component out of the n rows of y, and returns its variance. */
static double nnti_take_component(double *y, size_t n, size_t width, double *loadings, double *scores) {
    double squares = 0;
    for (size_t r = 0; r < n; r++) scores[r] = sin(1 + (double)r);
    for (int turn = 0; turn < 40; turn++) {
        double length = DBL_MIN;
        memset(loadings, 0, width * sizeof *loadings);
        for (size_t r = 0; r < n; r++)
            for (size_t k = 0; k < width; k++) loadings[k] += scores[r] * y[r * width + k];
        for (size_t k = 0; k < width; k++) length += loadings[k] * loadings[k];
        for (size_t k = 0; k < width; k++) loadings[k] /= sqrt(length);
        squares = 0;
        for (size_t r = 0; r < n; r++) {
            double score = 0;
            for (size_t k = 0; k < width; k++) score += y[r * width + k] * loadings[k];
            scores[r] = score;
            squares += score * score;
        }
    }
    for (size_t r = 0; r < n; r++)
        for (size_t k = 0; k < width; k++) y[r * width + k] -= scores[r] * loadings[k];
    for (size_t k = 0; k < width; k++) loadings[k] *= sqrt(squares / (double)n);
    return squares / (double)n;
}

/* They end where a millionth of the variance is left, or where the next is no more than noise of that variance would
 * give, by Marchenko and Pastur. If that takes too many, or leaves much, the targets stay as they are. */
NNTI_FN void nnti_choose_components(nnt_trainer *t, const nnt_data *sample, nnt_error *err) {
    const size_t width = t->encoding.output_units, n = nnti_min(sample->info.rows, NNTI_COMPONENT_ROWS);
    const size_t most = nnti_min(nnti_min(width, n) / 2, NNTI_MOST_COMPONENTS);
    if (width < NNTI_FEWEST_REDUCED_TARGETS) return;
    double *y = NNTI_NEW(double, nnti_mul(n, width + 1), err), *loadings = NNTI_NEW(double, (most + 1) * width, err),
           total = 0;
    for (size_t i = 0; loadings && i < n * width; i++) {
        y[i] = nnti_scaled(&t->encoding.units[t->encoding.input_units + i % width],
                           nnti_row(sample, i / width)[sample->targets[i % width]]);
        total += y[i] * y[i] / (double)n;
    }
    size_t count = 0;
    double left = total;
    for (; loadings && count <= most && left > 1e-6 * total; count++) {
        const double variance = nnti_take_component(y, n, width, loadings + count * width, y + n * width);
        if (count >= 2 &&
            variance < 1.2 * left * pow(1 / sqrt((double)(width - count)) + 1 / sqrt((double)(n - count)), 2))
            break;
        left -= variance;
    }
    nnti_group_reconcile(t->group, &count, sizeof count, err);
    nnti_group_reconcile(t->group, loadings, (most + 1) * width * sizeof *loadings, err);
    nnti_free(y);
    if (count < 2 || left > (count > most ? 1e-3 : 0.1) * total) {
        nnti_free(loadings);
        return;
    }
    t->samples.components = loadings;
    t->samples.component_count = count;
    NNTI_WARN(&t->choices, err,
              "the %zu targets are fitted as %zu principal components, which leave out %.2g%% of their variance", width,
              count, 100 * fmax(left, 0) / total);
}

/* Their layers lie side by side, with zeros between them, and a last layer holds the loadings. */
NNTI_FN void nnti_join_components(const nnt_trainer *t, const nnti_member *parts, nnti_member *joined, nnt_error *err) {
    const nnti_net *part = &parts->net;
    const size_t count = t->bank, layers = part->layer_count, width = t->encoding.output_units;
    nnti_net *net = &joined->net;
    if (nnti_net_reserve(net, layers + 1, layers, err)) return;
    for (size_t l = 0; l <= layers; l++) {
        nnt_layer *layer = &net->layers[l].view;
        layer->units = l == layers ? width : part->layers[l].view.units * (l ? count : 1);
        layer->activation = l < layers ? part->layers[l].view.activation : NNT_ACTIVATION_LINEAR;
        layer->bias = 1;
        if (l) net->links[l - 1].from = l - 1, net->links[l - 1].to = l;
    }
    net->skipped = part->skipped;
    nnti_net_finish(net, err);
    joined->weights = NNTI_NEW(double, net->weight_count, err);
    for (size_t c = 0; joined->weights && c < count; c++) {
        for (size_t l = 1; l < layers; l++) {
            const nnti_layer *own = &part->layers[l], *wide = &net->layers[l];
            for (size_t j = 0, fan_in = own->view.fan_in; j < own->view.units; j++) {
                const double *from = parts[c].weights + own->offset + j * own->row_length;
                double *to = joined->weights + wide->offset + (c * own->view.units + j) * wide->row_length;
                memcpy(to + (l > 1 ? c * fan_in : 0), from, fan_in * sizeof *to);
                to[wide->view.fan_in] = from[fan_in];
            }
        }
        for (size_t k = 0; k < width; k++)
            joined->weights[net->layers[layers].offset + k * (count + 1) + c] =
                (double)(nnti_real)t->samples.components[c * width + k];
    }
}
