/* Checks filled option structs against the table, and writes them as text. */
#include "base/choices.h"
#include "options/options.h"
#include "options/table.h"

static void nnti_options_gather(nnt_options *all, const nnt_net_options *net, const nnt_train_options *train) {
    memset(all, 0, sizeof *all);
    if (net) all->net = *net;
    if (train) all->train = *train;
}

static void nnti_option_check_number(const nnti_option *option, double value, nnt_error *err) {
    if (nnti_is_finite(value) && (value == 0 || (value == NNT_OFF && option->flags & NNTI_ZERO_OFF))) return;
    if (nnti_option_in_range(option, value) || (option->flags & NNTI_AUTO_BAYESIAN && value == NNT_DECAY_BAYESIAN))
        return;
    char text[32];
    nnti_format(text, sizeof text, "%.17g", value);
    nnti_option_refuse(option, text, err);
}

static void nnti_option_check(const nnt_options *all, const nnti_option *option, nnt_error *err) {
    const nnt_net_options *net = &all->net;
    const double *range = net->init_range;
    char text[72];
    switch (option->type) {
    case NNTI_OPTION_CHOICE:
    case NNTI_OPTION_WHOLE:
    case NNTI_OPTION_REAL: nnti_option_check_number(option, nnti_option_get(all, option), err); break;
    case NNTI_OPTION_LAYERS:
        for (size_t k = 0; k < NNT_MAX_HIDDEN && net->hidden[k]; k++) {
            if (net->hidden[k] > 0 || (net->hidden[k] == NNT_OFF && k == 0 && !net->hidden[1])) continue;
            nnti_format(text, sizeof text, "%d", net->hidden[k]);
            nnti_option_refuse(option, text, err);
        }
        break;
    case NNTI_OPTION_BIASES:
        for (size_t k = 0; k < NNTI_COUNT(net->bias); k++) {
            if (net->bias[k] >= NNT_OFF && net->bias[k] <= 1) continue;
            nnti_format(text, sizeof text, "%d", net->bias[k]);
            nnti_option_refuse(option, text, err);
        }
        break;
    case NNTI_OPTION_INTERVAL:
        if (nnti_is_finite(range[1] - range[0]) && (range[0] < range[1] || (range[0] == 0 && range[1] == 0))) break;
        nnti_format(text, sizeof text, "%.17g,%.17g", range[0], range[1]);
        nnti_option_refuse(option, text, err);
        break;
    default: break;
    }
}

NNTI_FN nnt_status nnti_options_check(const nnt_net_options *net, const nnt_train_options *train, nnt_error *err) {
    nnt_options all;
    nnti_options_gather(&all, net, train);
    for (size_t i = 0; nnti_option_row(i); i++) nnti_option_check(&all, nnti_option_row(i), err);
    return err->status;
}

static void nnti_option_write_biases(nnti_buffer *text, const nnt_net_options *net, nnt_error *err) {
    size_t off = 0, count = 0;
    for (size_t k = 0; k < NNTI_COUNT(net->bias); k++) {
        if (net->bias[k] != NNT_OFF) continue;
        off++;
        count = k + 1;
    }
    /* One word stands for every layer, so a list has at least two. */
    if (off == NNTI_COUNT(net->bias)) count = 1;
    else if (count == 1) count = 2;
    for (size_t k = 0; k < count; k++)
        nnti_buffer_print(text, err, "%s%s", k ? "," : "", net->bias[k] == NNT_OFF ? "no" : "yes");
}

/* Writes nothing for "choose for me". */
static void nnti_option_write(nnti_buffer *text, const nnt_options *all, const nnti_option *option, nnt_error *err) {
    const nnt_net_options *net = &all->net;
    const char *mark;
    double value;
    switch (option->type) {
    case NNTI_OPTION_CHOICE:
        value = nnti_option_get(all, option);
        if (value != 0) nnti_buffer_print(text, err, "%s", nnti_choice(option->view.value, (int)value).text);
        break;
    case NNTI_OPTION_WHOLE:
    case NNTI_OPTION_REAL:
        value = nnti_option_get(all, option);
        if (value == NNT_DECAY_BAYESIAN) nnti_buffer_print(text, err, "auto");
        else if (value != 0) nnti_buffer_print(text, err, "%.17g", value == NNT_OFF ? 0 : value);
        break;
    case NNTI_OPTION_YES_NO:
        value = nnti_option_get(all, option);
        if (value != 0) nnti_buffer_print(text, err, "%s", value > 0 ? "yes" : "no");
        break;
    case NNTI_OPTION_MARK:
        memcpy(&mark, (const char *)all + option->offset, sizeof mark);
        for (; mark && *mark; mark++) nnti_buffer_add(text, mark, *mark != ' ', err);
        break;
    case NNTI_OPTION_TEXT:
        memcpy(&mark, (const char *)all + option->offset, sizeof mark);
        for (const char *at = mark; at && *at; at++)
            nnti_buffer_print(text, err, "%s%c%s%s", at == mark ? "'" : "", *at, *at == '\'' ? "'" : "",
                              at[1] ? "" : "'");
        break;
    case NNTI_OPTION_SEED:
        if (all->train.seed) nnti_buffer_print(text, err, "%llu", (unsigned long long)all->train.seed);
        break;
    case NNTI_OPTION_LAYERS:
        for (size_t k = 0; k < NNT_MAX_HIDDEN && net->hidden[k]; k++)
            nnti_buffer_print(text, err, "%s%d", k ? "," : "", net->hidden[k] == NNT_OFF ? 0 : net->hidden[k]);
        break;
    case NNTI_OPTION_BIASES: nnti_option_write_biases(text, net, err); break;
    case NNTI_OPTION_INTERVAL:
        if (net->init_range[0] != 0 || net->init_range[1] != 0)
            nnti_buffer_print(text, err, "%.17g,%.17g", net->init_range[0], net->init_range[1]);
        break;
    default: break;
    }
}

NNTI_FN nnt_status nnti_options_write(nnti_buffer *text, const nnt_net_options *net, const nnt_train_options *train,
                                      nnt_error *err) {
    nnt_options all;
    nnti_options_gather(&all, net, train);
    nnti_buffer value = {NULL, 0, 0};
    nnti_buffer_add(text, "", 0, err); /* a string even where there is nothing to say */
    for (size_t i = 0; nnti_option_row(i); i++) {
        const nnti_option *option = nnti_option_row(i);
        value.size = 0;
        if (!(option->flags & NNTI_OF_MACHINE)) nnti_option_write(&value, &all, option, err);
        if (value.size) nnti_buffer_print(text, err, "%s%s=%s", text->size ? " " : "", option->view.name, value.bytes);
    }
    nnti_free(value.bytes);
    return err->status;
}

NNTI_FN nnt_options *nnti_options_impose(const char *text, nnt_net_options *net, nnt_train_options *train,
                                         nnt_error *err) {
    nnt_options all, *read = nnt_options_create(text, err);
    if (!read) return NULL;
    nnti_options_gather(&all, net, train);
    for (size_t i = 0; nnti_option_row(i); i++) {
        const nnti_option *option = nnti_option_row(i);
        if (!(option->flags & NNTI_OF_MACHINE))
            memcpy((char *)&all + option->offset, (const char *)read + option->offset, option->size);
    }
    *net = all.net;
    *train = all.train;
    return read;
}
