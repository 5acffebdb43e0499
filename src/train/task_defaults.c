/* The settings that come before the rows are split: the kind of net, the loss, and the split itself. */
#include "model/model.h"
#include "train/defaults.h"

static int nnti_has_shape(const nnt_net_options *net, const nnt_train_options *train) {
    int shaped = net->type || net->hidden[0] || net->activation || net->density != 0 || net->input_delays ||
                 net->output_delays || net->linear_link || net->embedding || net->bins || net->states ||
                 net->difference || train->bank;
    for (size_t k = 0; k < NNTI_COUNT(net->bias); k++) shaped |= net->bias[k] != 0;
    return shaped;
}

/* A model goes on with its own loss, regularisation and split, so that on the same rows it validates on the same. */
static void nnti_inherit(const nnt_net_options *net, nnt_train_options *train, nnt_error *err) {
    if (nnti_has_shape(net, train) || net->graph || net->output_activation || net->init || net->init_range[0] != 0 ||
        net->init_range[1] != 0 || train->scale || train->transform || train->transform_columns || train->members)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--from goes on with that model's nets and scaling; leave out --hidden, --scale and the like");
    if (train->increasing || train->decreasing)
        nnti_fail(
            err, NNT_ERROR_ARGUMENT,
            "--from keeps that model's monotone inputs, and can add none; leave out --increasing and --decreasing");
    nnt_error cause = *err;
    nnt_options *options = nnt_options_create(train->from->report.settings, &cause);
    if (cause.status == NNT_ERROR_MEMORY) *err = cause;
    if (!options) return;
    const nnt_train_options *before = nnt_options_for_train(options);
    const int lm = train->algorithm ? train->algorithm == NNT_ALGORITHM_LM
                                    : !nnti_asks_for_descent(train) && !nnti_asks_for_kalman(train);
    if (!train->loss) train->loss = before->loss;
    if (train->loss == NNT_LOSS_HUBER && train->huber == 0) train->huber = before->huber;
    if (train->loss == NNT_LOSS_QUANTILE && train->quantile == 0) train->quantile = before->quantile;
    if (train->decay == 0 && train->noise_decay == 0 && train->algorithm != NNT_ALGORITHM_EKF &&
        (before->algorithm == NNT_ALGORITHM_LM || before->decay > 0)) {
        train->decay = lm || before->decay != NNT_DECAY_BAYESIAN ? before->decay : 0;
        train->noise_decay = lm ? before->noise_decay : 0;
    }
    if (!train->validation_data && train->validation == 0 && before->validation > 0) {
        train->validation = before->validation;
        if (!train->split) train->split = before->split;
    }
    if (!train->seed) train->seed = before->seed;
    nnt_options_free(options);
}

static void nnti_choose_type(nnt_net_options *net, const nnt_train_options *train, const nnt_data *data,
                             nnt_error *err) {
    if (net->graph && train->bank > 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the outputs of a graph share its units, so it cannot be a bank");
    if (net->graph && nnti_has_shape(net, train))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a graph is the whole shape of a net; leave out the type, the hidden layers and the like");
    if (net->graph) return;
    if (!net->type)
        net->type = net->states                                                       ? NNT_NET_STATE_SPACE
                    : net->output_delays || net->difference > 0 || !data->info.inputs ? NNT_NET_NARX
                    : net->input_delays                                               ? NNT_NET_TDNN
                                                                                      : NNT_NET_MLP;
    if (!nnti_is_dynamic(net->type) && (net->input_delays || net->output_delays))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "delays need a dynamic --net: tdnn, elman, jordan, narx or gru");
    if (net->states && net->type != NNT_NET_STATE_SPACE && net->type != NNT_NET_DYNAMIC)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--states is for --net state-space");
    if (net->difference > 0 && net->type != NNT_NET_NARX && net->type < NNT_NET_STATE_SPACE)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--difference is for --net narx, state-space or structural");
    if (net->type == NNT_NET_STRUCTURAL &&
        (data->info.inputs || net->hidden[0] > 0 || net->difference < 0 || net->bias[0] || train->decay > 0 ||
         (train->algorithm && train->algorithm != NNT_ALGORITHM_LM) || train->loss > NNT_LOSS_SQUARED ||
         (net->output_delays && (strncmp(net->output_delays, "1:", 2) != 0 || strchr(net->output_delays, ',')))))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--net structural is a linear model of a series alone, and is fitted by its likelihood; give "
                  "--inputs none, "
                  "and leave out the hidden layers, delays, algorithm, decay and loss");
    if (nnti_is_dynamic(net->type) && train->bank > 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the outputs of a dynamic net share their past, so it cannot be a --bank");
}

NNTI_FN void nnti_choose_task(nnt_net_options *net, nnt_train_options *train, const nnt_data *data, nnt_error *err) {
    if (train->from) nnti_inherit(net, train, err);
    else nnti_choose_type(net, train, data, err);
    const int classes = (train->from ? train->from->info.task : data->info.task) == NNT_TASK_CLASSIFY;
    const int entropy = train->loss == NNT_LOSS_CROSS_ENTROPY;
    const int bank = train->from ? train->from->info.bank : train->bank > 0;
    nnt_activation output = net->output_activation;
    if (train->from) {
        output = nnti_net_output(&train->from->members[0].net)->view.activation;
    } else if (!output) {
        output = classes && (entropy || !train->loss) && !bank ? NNT_ACTIVATION_SOFTMAX
                 : classes || entropy                          ? NNT_ACTIVATION_LOGISTIC
                                                               : NNT_ACTIVATION_LINEAR;
    }
    if (!train->from) net->output_activation = output;
    if (!train->loss)
        train->loss = output == NNT_ACTIVATION_SOFTMAX || (classes && bank && output == NNT_ACTIVATION_LOGISTIC)
                          ? NNT_LOSS_CROSS_ENTROPY
                          : NNT_LOSS_SQUARED;
    if (output == NNT_ACTIVATION_SOFTMAX && bank)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the nets of a --bank cannot share a softmax; leave out --output-activation");
    if (output == NNT_ACTIVATION_SOFTMAX && (!classes || train->loss != NNT_LOSS_CROSS_ENTROPY))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "softmax outputs need --task classify and --loss cross-entropy");
    if (entropy && output != NNT_ACTIVATION_SOFTMAX && output != NNT_ACTIVATION_LOGISTIC)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "cross-entropy needs an --output-activation of softmax or logistic");
    if (train->huber > 0 && train->loss != NNT_LOSS_HUBER)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--huber has no use without --loss huber");
    if (train->loss == NNT_LOSS_HUBER && train->huber <= 0) train->huber = 1;
    if (train->quantile > 0 && train->loss != NNT_LOSS_QUANTILE)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--quantile has no use without --loss quantile");
    if (train->loss == NNT_LOSS_QUANTILE && classes)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--loss quantile is for numbers, and the target holds classes");
    if (train->loss == NNT_LOSS_QUANTILE && train->quantile <= 0) train->quantile = 0.5;
}

NNTI_FN void nnti_check_validation_options(const nnt_train_options *train, nnt_error *err) {
    const char *idle = train->patience > 0 ? "patience" : train->keep == NNT_KEEP_BEST ? "keep best" : NULL;
    if (train->validation == NNT_OFF && idle)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s needs validation rows, which --validation 0 turns off; leave one out",
                  idle);
}

/* A setting that needs validation rows gets some, however few there are. */
NNTI_FN void nnti_choose_split(nnt_train_options *train, int dated, size_t rows, int dynamic, nnt_error *err) {
    const int asked = train->patience > 0 || train->keep == NNT_KEEP_BEST || train->split;
    const int search = !train->algorithm && !train->from && train->members != 1 && train->validation == 0;
    if (dynamic && train->split && train->split != NNT_SPLIT_LAST)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a dynamic net validates on a stretch of rows in their order; leave out --split");
    if (train->validation_data && train->validation != 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "give validation rows or a share to hold out, not both");
    if (!train->split) train->split = dated || dynamic ? NNT_SPLIT_LAST : search ? NNT_SPLIT_ROTATE : NNT_SPLIT_RANDOM;
    const int rotate = train->split == NNT_SPLIT_ROTATE;
    const size_t fewest = asked     ? 2
                          : dynamic ? NNTI_FEWEST_STEPS_TO_SPLIT
                          : rotate  ? NNTI_FEWEST_TO_ROTATE
                                    : NNTI_FEWEST_TO_SPLIT;
    if (!train->validation_data && train->validation == 0)
        train->validation = rows < fewest                                     ? NNT_OFF
                            : !rotate                                         ? 0.15
                            : train->effort == NNT_EFFORT_BEST && rows < 2000 ? 0.05
                                                                              : 0.1;
    if (train->from && !train->keep) train->keep = NNT_KEEP_BEST; /* however few the rows, the start must be beaten */
    if (train->validation > 0) return;
    train->split = NNT_SPLIT_AUTO;
    if (train->validation_data) return;
    train->keep = NNT_KEEP_AUTO;
    train->patience = 0;
}
