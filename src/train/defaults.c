/* Choosing the settings that users leave open. */
#include "train/defaults.h"
#include "model/model.h"

/* With fewer rows, the few held out would say more about chance than about the fit. */
enum { NNTI_FEWEST_TO_SPLIT = 30, NNTI_FEWEST_TO_ROTATE = 10 };

static void nnti_refuse_with_from(const nnt_net_options *net, const nnt_train_options *train, nnt_error *err) {
    int shaped = net->type || net->hidden[0] || net->activation || net->output_activation || net->init ||
                 net->init_range[0] != 0 || net->init_range[1] != 0 || net->density != 0 || train->scale ||
                 train->members || train->bank;
    for (size_t k = 0; k < NNTI_COUNT(net->bias); k++) shaped |= net->bias[k] != 0;
    if (shaped)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--from goes on with that model's nets and scaling; leave out --hidden, --scale and the like");
}

static void nnti_choose_split(nnt_train_options *train, const nnt_data *data, size_t rows, nnt_error *err) {
    const int search = !train->algorithm && !train->from && train->members != 1 && train->validation == 0;
    const nnt_split split = train->split  ? train->split
                            : data->dated ? NNT_SPLIT_LAST
                            : search      ? NNT_SPLIT_ROTATE
                                          : NNT_SPLIT_RANDOM;
    if (train->validation_data && train->validation != 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "give validation rows or a share to hold out, not both");
    if (!train->validation_data && train->validation == 0)
        train->validation = split == NNT_SPLIT_ROTATE ? (rows < NNTI_FEWEST_TO_ROTATE ? NNT_OFF : 0.1)
                                                      : (rows < NNTI_FEWEST_TO_SPLIT ? NNT_OFF : 0.15);
    if (train->validation > 0) train->split = split;
}

NNTI_FN void nnti_choose_task(nnt_net_options *net, nnt_train_options *train, const nnt_data *data, size_t rows,
                              nnt_error *err) {
    const int classes = (train->from ? train->from->info.task : data->info.task) == NNT_TASK_CLASSIFY;
    const int entropy = train->loss == NNT_LOSS_CROSS_ENTROPY;
    const int bank = train->from ? train->from->info.bank : train->bank > 0;
    nnt_activation output = net->output_activation;
    if (train->from) {
        nnti_refuse_with_from(net, train, err);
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
    nnti_choose_split(train, data, rows, err);
}

static int nnti_is_smooth(nnt_activation f) {
    return f == NNT_ACTIVATION_TANH || f == NNT_ACTIVATION_LOGISTIC || f == NNT_ACTIVATION_BIPOLAR ||
           f == NNT_ACTIVATION_SOFTPLUS;
}

NNTI_FN void nnti_choose_net(nnt_net_options *net, const nnt_train_options *train, const nnti_encoding *encoding,
                             size_t rows) {
    if (train->from) return;
    const int adam = train->algorithm == NNT_ALGORITHM_ADAM;
    if (!net->type) net->type = NNT_NET_MLP;
    if (!net->hidden[0] && adam) {
        net->hidden[0] = rows < 500 ? 32 : rows < 10000 ? 64 : encoding->input_units < 256 ? 128 : 256;
        net->hidden[1] = rows < 10000 ? net->hidden[0] : net->hidden[0] / 2;
    } else if (!net->hidden[0]) {
        net->hidden[0] = (int)nnti_clamp(sqrt((double)rows), 6, 32);
    }
    if (!net->activation) net->activation = adam ? NNT_ACTIVATION_RELU : NNT_ACTIVATION_TANH;
    const int ranged = net->init_range[0] != 0 || net->init_range[1] != 0;
    const int deep = net->hidden[0] > 0 && net->hidden[1] && net->hidden[2] && net->hidden[3];
    if (!net->init && ranged) net->init = NNT_INIT_UNIFORM;
    const int spread = train->algorithm == NNT_ALGORITHM_RPROP || train->algorithm == NNT_ALGORITHM_LM;
    if (!net->init && nnti_is_smooth(net->activation) && spread) net->init = NNT_INIT_NGUYEN_WIDROW;
    if (!net->init && nnti_is_smooth(net->activation) && net->activation != NNT_ACTIVATION_SOFTPLUS)
        net->init = NNT_INIT_GLOROT;
    if (!net->init) net->init = deep && net->activation != NNT_ACTIVATION_LINEAR ? NNT_INIT_HE : NNT_INIT_GLOROT;
    if (net->init == NNT_INIT_UNIFORM && !ranged) {
        net->init_range[0] = -0.5;
        net->init_range[1] = 0.5;
    }
}

static void nnti_refuse_setting(int given, const char *name, const nnt_train_options *train, nnt_error *err) {
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)train->algorithm);
    if (given) nnti_fail(err, NNT_ERROR_ARGUMENT, "the algorithm %s has no use for --%s", algorithm.text, name);
}

/* Plain descent is stable below 2 over the loss's curvature, which grows with the fan-in. */
static double nnti_choose_rate(const nnt_train_options *train, const nnti_net *net, size_t rows) {
    double fan_in = 0;
    for (size_t l = 1; l < net->layer_count; l++) fan_in = fmax(fan_in, (double)net->layers[l].view.fan_in + 1);
    switch (train->algorithm) {
    case NNT_ALGORITHM_BATCH: return fmin(0.25, 1.5 / fan_in) / (double)rows;
    case NNT_ALGORITHM_SGD: return train->batch < 16 ? fmin(0.01, 0.3 / fan_in) : fmin(0.02, 4 / fan_in);
    case NNT_ALGORITHM_RPROP: return 0.01;
    default: return net->weight_count > 100000 ? 0.001 : 0.003;
    }
}

static void nnti_choose_lm(nnt_train_options *train, nnt_error *err) {
    nnti_refuse_setting(train->rate > 0, "rate", train, err);
    nnti_refuse_setting(train->momentum > 0, "momentum", train, err);
    nnti_refuse_setting(train->schedule != NNT_SCHEDULE_AUTO, "schedule", train, err);
    if (train->damping_down > 0 && train->damping_up <= 0) train->damping_up = 10;
    if (train->damping_up > 0 && train->damping_down <= 0) train->damping_down = 0.1;
    if (train->min_gradient == 0) train->min_gradient = 1e-10;
    if (!train->epochs) train->epochs = 1000;
    if (!train->patience && (train->validation > 0 || train->validation_data))
        train->patience = train->decay == NNT_BAYESIAN ? 50 : 20;
}

static void nnti_choose_descent(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    const int adam = train->algorithm == NNT_ALGORITHM_ADAM, shuffles = adam || train->algorithm == NNT_ALGORITHM_SGD;
    const int rprop = train->algorithm == NNT_ALGORITHM_RPROP;
    nnti_refuse_setting(train->decay == NNT_BAYESIAN, "decay auto", train, err);
    nnti_refuse_setting(nnti_has_damping(train), "damping and its kin", train, err);
    nnti_refuse_setting(train->min_gradient > 0, "min-gradient", train, err);
    nnti_refuse_setting(!shuffles && train->batch, "batch", train, err);
    nnti_refuse_setting(rprop && train->momentum > 0, "momentum", train, err);
    nnti_refuse_setting(rprop && train->schedule > NNT_SCHEDULE_CONSTANT, "schedule", train, err);
    if (shuffles && !train->batch) train->batch = rows < 2000 ? 32 : rows < 20000 ? 64 : 128;
    if (train->rate <= 0) train->rate = nnti_choose_rate(train, net, rows);
    if (train->momentum == 0 && !rprop) train->momentum = adam || train->batch >= 16 ? 0.9 : NNT_OFF;
    if (!train->schedule && !rprop) train->schedule = adam ? NNT_SCHEDULE_COSINE : NNT_SCHEDULE_CONSTANT;
    if (!train->epochs) {
        const double affordable = 1e11 / ((double)rows * (double)net->weight_count);
        const double wanted = shuffles ? 1500000 / (double)rows : rprop ? 3000 : 10000;
        train->epochs = (long)nnti_clamp(fmin(wanted, affordable), shuffles ? 15 : 100, shuffles ? 1000 : 10000);
    }

    /* A falling rate gains most near its end, so it is given longer. */
    const long share = train->epochs / (train->schedule > NNT_SCHEDULE_CONSTANT ? 3 : 10);
    if (!train->patience && (train->validation > 0 || train->validation_data))
        train->patience = share > 10 ? share : 10;
}

NNTI_FN void nnti_choose_training(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    if (train->decay == 0) train->decay = NNT_OFF;
    if (!train->patience && train->keep == NNT_KEEP_LAST) train->patience = NNT_OFF;
    if (train->algorithm == NNT_ALGORITHM_LM) nnti_choose_lm(train, err);
    else nnti_choose_descent(train, net, rows, err);
}
