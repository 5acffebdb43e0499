/* Reading and writing a layer's weights, with the scaling folded in. */
#include "model/model.h"

static const nnti_layer *nnti_weights_layer(const nnt_model *model, size_t member, size_t l, const double *weights,
                                            size_t count, nnt_error *err) {
    if (!nnti_given(model, "model", err) || !nnti_given(weights, "weights", err) ||
        !nnti_has_nets(model, "access to weights", err))
        return NULL;
    const nnt_layer *layer = nnt_model_layer(model, member, l);
    if (!layer || l == 0) {
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the model has no weights in layer %zu of member %zu; layer 0 is the inputs",
                  l, member);
        return NULL;
    }
    const char *why =
        model->encoding.feature_count ? "features; export the model as JSON, or train with an --algorithm and no --bins"
        : model->transformed          ? "a transform; export the model as JSON, or train with --transform none"
        : model->encoding.embedded    ? "an embedding; export the model as JSON, or train with --embedding 0"
        : layer->type == NNT_LAYER_GRU ? "gates; export the model as JSON, or train with another --net"
        : nnti_layer_of_type(&model->members[member].net, NNT_LAYER_DIFFERENCE)
            ? "differences; export the model as JSON, or train with --output-delays"
        : model->members[member].share != 1 ? "a share in a stack; export the model as JSON, or train with --members"
                                            : NULL;
    if (why) {
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "the weights are no plain matrix on raw values in a net with %s", why);
        return NULL;
    }
    if (count == layer->units * (layer->fan_in + 1)) return &model->members[member].net.layers[l];
    nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu has %zu rows of %zu weights and a bias, which is %zu values, not %zu",
              l, layer->units, layer->fan_in, layer->units * (layer->fan_in + 1), count);
    return NULL;
}

/* The scaling that unit j's weights can take in. */
static nnti_unit nnti_folded_output(const nnt_model *model, const nnti_member *member, const nnti_layer *layer,
                                    size_t j) {
    const nnti_unit none = NNTI_UNIT(0, 1, 0);
    if (layer != nnti_net_output(&member->net) || layer->view.activation != NNT_ACTIVATION_LINEAR) return none;
    return model->encoding.units[model->encoding.input_units + member->first_output + j];
}

/* The scaling that a weight's source carries: that of an input, or of a linear output that is fed back. */
static nnti_unit nnti_folded_source(const nnt_model *model, const nnti_member *member, const nnti_layer *layer,
                                    size_t column) {
    const nnti_link *link = &member->net.links[layer->first_link + layer->view.source_count - 1];
    while (link->column > column) link--;
    if (!link->from) return model->encoding.units[column - link->column];
    return nnti_folded_output(model, member, &member->net.layers[link->from], column - link->column);
}

NNT_API nnt_status nnt_model_get_weights(const nnt_model *model, size_t net, size_t layer, double *weights,
                                         size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const nnti_layer *found = nnti_weights_layer(model, net, layer, weights, count, err);
    if (!found) return err->status;
    const nnti_member *owner = &model->members[net];
    const size_t fan_in = found->view.fan_in;
    for (size_t j = 0; j < found->view.units; j++, weights += fan_in + 1) {
        const double *w = owner->weights + found->offset + j * found->row_length;
        const nnti_unit out = nnti_folded_output(model, owner, found, j);
        double bias = (found->view.bias ? w[fan_in] * out.scale : 0) + out.offset;
        for (size_t i = 0; i < fan_in; i++) {
            const nnti_unit in = nnti_folded_source(model, owner, found, i);
            weights[i] = w[i] * out.scale / in.scale;
            bias -= weights[i] * in.offset;
        }
        weights[fan_in] = bias;
        if (!nnti_is_finite(bias)) /* as it is if any of the weights is not */
            return nnti_fail(err, NNT_ERROR_DATA,
                             "in the data's units the weights of layer %zu are too large for a double; bring the "
                             "columns nearer to 1 by a power of ten",
                             layer);
    }
    return NNT_OK;
}

NNT_API nnt_status nnt_model_set_weights(nnt_model *model, size_t net, size_t layer, const double *weights,
                                         size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const nnti_layer *found = nnti_weights_layer(model, net, layer, weights, count, err);
    const size_t size = found ? found->view.units * found->row_length : 0;
    double *scaled = NNTI_NEW(double, size + 1, err);
    if (!found || !scaled) return err->status;
    const nnti_member *owner = &model->members[net];
    const size_t fan_in = found->view.fan_in;
    for (size_t j = 0; j < found->view.units; j++, weights += fan_in + 1) {
        double *w = scaled + j * found->row_length, bias = weights[fan_in];
        const nnti_unit out = nnti_folded_output(model, owner, found, j);
        for (size_t i = 0; i < fan_in; i++) {
            const nnti_unit in = nnti_folded_source(model, owner, found, i);
            w[i] = weights[i] / out.scale * in.scale;
            bias += weights[i] * in.offset;
        }
        if (found->view.bias) w[fan_in] = (bias - out.offset) / out.scale;
        else if (!(fabs(bias - out.offset) <= 1e-9 * (fabs(weights[fan_in]) + fabs(out.offset))))
            nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu has no biases, so row %zu must end in %.17g", layer, j + 1,
                      out.offset - (bias - weights[fan_in]));
    }
    for (size_t i = 0; i < size && !err->status; i++) {
        const int cut = owner->net.mask && !owner->net.mask[found->offset + i];
        const double before = owner->weights[found->offset + i];
        if (!nnti_is_finite(scaled[i]) || fabs(scaled[i]) > FLT_MAX ||
            (cut && fabs(scaled[i] - before) > 1e-9 * fabs(before)))
            nnti_fail(err, NNT_ERROR_ARGUMENT, "weight %zu of unit %zu %s", i % found->row_length + 1,
                      i / found->row_length + 1,
                      cut ? "is masked, and cannot change" : "is too large, or not a number");
    }
    if (!err->status) {
        memcpy(owner->weights + found->offset, scaled, size * sizeof *scaled);
        nnti_interpreter_set_weights(&owner->interpreter, owner->weights, 0);
        nnti_model_set_quantiles(model, NULL, 0);
        for (size_t u = 0; u < model->encoding.input_units + model->encoding.output_units; u++)
            model->encoding.units[u].low = model->encoding.units[u].high = 0;
        for (size_t i = 0; i < model->info.inputs; i++) model->encoding.schema.columns[i].view.direction = 0;
        model->encoding.bounded = 0;
        model->sketch.limit = 0; /* the new weights may have been fitted to any rows */
    }
    nnti_free(scaled);
    return err->status;
}

NNT_API nnt_status nnt_model_output_scale(const nnt_model *model, size_t output, double *offset, double *scale,
                                          nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(model, "model", err) || !nnti_given(offset, "offset", err) || !nnti_given(scale, "scale", err) ||
        !nnti_has_nets(model, "access to weights", err))
        return err->status;
    if (output >= model->info.outputs)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "the model has %zu outputs, numbered from 0, and no output %zu",
                         model->info.outputs, output);
    const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + output];
    if (unit->transform)
        return nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                         "output %zu has a transform beside its scale; train with --transform none", output);
    const int folded = nnti_net_output(&model->members[0].net)->view.activation == NNT_ACTIVATION_LINEAR;
    *offset = folded ? 0 : unit->offset;
    *scale = folded ? 1 : unit->scale;
    return NNT_OK;
}
