/* Choosing the settings that users leave open. */
#include "train/defaults.h"

#include "optim/learner.h"

static int nnti_is_smooth(nnt_activation f) {
    return f == NNT_ACTIVATION_TANH || f == NNT_ACTIVATION_LOGISTIC || f == NNT_ACTIVATION_BIPOLAR ||
           f == NNT_ACTIVATION_SOFTPLUS || f == NNT_ACTIVATION_STEPWISE || f == NNT_ACTIVATION_ELLIOT ||
           f == NNT_ACTIVATION_CLIPPED;
}

/* Without inputs, every kind of net takes the targets' past. A symbol has a unit for each value, so fewer of those. */
static void nnti_choose_delays(nnt_net_options *net, const nnti_encoding *encoding, size_t rows, nnt_error *err) {
    const int narx = net->type == NNT_NET_NARX, tapped = narx || net->type == NNT_NET_TDNN;
    if (!encoding->input_units && net->input_delays && strcmp(net->input_delays, "none") != 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the data have no inputs to delay; give the targets' past as --output-delays");
    if (encoding->input_units && !net->input_delays) net->input_delays = narx ? "0:3" : tapped ? "0:9" : "0";
    if (!net->output_delays && !encoding->input_units && tapped)
        net->output_delays = nnti_classifies(encoding) || rows < 100 ? "1:3" : "1:12";
    if (!net->output_delays && (narx || net->type == NNT_NET_JORDAN || !encoding->input_units))
        net->output_delays = narx ? "1:4" : "1";
    if (!net->linear_link && narx) net->linear_link = 1;
    if (!net->hidden[0]) net->hidden[0] = net->type == NNT_NET_ELMAN ? 16 : net->type == NNT_NET_GRU ? 8 : 10;
    if (!net->activation) net->activation = NNT_ACTIVATION_TANH;
}

NNTI_FN void nnti_choose_net(nnt_net_options *net, const nnt_train_options *train, const nnti_encoding *encoding,
                             size_t rows, nnt_error *err) {
    if (train->from) return;
    const int adam = train->algorithm == NNT_ALGORITHM_ADAM,
              ranged = net->init_range[0] != 0 || net->init_range[1] != 0;
    if (fmax(-net->init_range[0], net->init_range[1]) > 1e6) /* sums through a few layers must fit a float */
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--init-range must lie within 1e6 of zero");
    if (!net->init && ranged) net->init = NNT_INIT_UNIFORM;
    if (ranged && net->init != NNT_INIT_UNIFORM)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--init-range is for --init uniform alone");
    if (net->init == NNT_INIT_UNIFORM && !ranged) {
        net->init_range[0] = -0.5;
        net->init_range[1] = 0.5;
    }
    if (!net->init && (net->graph || nnti_is_dynamic(net->type))) net->init = NNT_INIT_FAN_IN;
    if (net->graph) return;
    if (encoding->embedded && !net->embedding) net->embedding = train->algorithm < NNT_ALGORITHM_LM ? 8 : 4;
    if (nnti_is_dynamic(net->type)) nnti_choose_delays(net, encoding, rows, err);
    if (!net->hidden[0] && adam) {
        net->hidden[0] = rows < 500 ? 32 : rows < 10000 ? 64 : encoding->input_units < 256 ? 128 : 256;
        net->hidden[1] = rows < 10000 ? net->hidden[0] : net->hidden[0] / 2;
    } else if (!net->hidden[0]) {
        net->hidden[0] = (int)nnti_clamp(sqrt((double)rows), 6, 32);
    }
    if (!net->activation)
        net->activation = adam && !nnti_is_monotone(encoding) ? NNT_ACTIVATION_RELU : NNT_ACTIVATION_TANH;
    const int deep = net->hidden[0] > 0 && net->hidden[1] && net->hidden[2] && net->hidden[3];
    const int spread = train->algorithm == NNT_ALGORITHM_RPROP || train->algorithm == NNT_ALGORITHM_LM;
    if (!net->init && nnti_is_smooth(net->activation) && spread) net->init = NNT_INIT_NGUYEN_WIDROW;
    if (!net->init && nnti_is_smooth(net->activation) && net->activation != NNT_ACTIVATION_SOFTPLUS)
        net->init = NNT_INIT_GLOROT;
    if (!net->init) net->init = deep && net->activation != NNT_ACTIVATION_LINEAR ? NNT_INIT_HE : NNT_INIT_GLOROT;
}

static void nnti_refuse_setting(int given, const char *name, const nnt_train_options *train, nnt_error *err) {
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)train->algorithm);
    if (given) nnti_fail(err, NNT_ERROR_ARGUMENT, "the algorithm %s has no use for --%s", algorithm.text, name);
}

/* A layer's curvature also falls with the squared slopes between it and the outputs, where it has one way there. */
static double nnti_damped_fan_in(const nnti_net *net) {
    double most = 0, squares = 1;
    for (size_t l = net->layer_count - 1; l > 0; l--) {
        const nnt_activation f = net->layers[l].view.activation;
        if (l + 1 < net->layer_count && net->link_count + 1 == net->layer_count)
            squares /= f == NNT_ACTIVATION_LOGISTIC ? 16 : f == NNT_ACTIVATION_BIPOLAR ? 4 : 1;
        most = fmax(most, squares * ((double)net->layers[l].view.fan_in + 1));
    }
    return most;
}

/* Plain descent is stable below 2 over the loss's curvature, which grows with the fan-in. */
static double nnti_choose_rate(const nnt_train_options *train, const nnti_net *net, size_t rows) {
    double fan_in = 0;
    for (size_t l = 1; l < net->layer_count; l++) fan_in = fmax(fan_in, (double)net->layers[l].view.fan_in + 1);
    switch (train->algorithm) {
    case NNT_ALGORITHM_BATCH: return fmin(0.25, 1.5 / fan_in) / (double)rows;
    case NNT_ALGORITHM_SGD:
        return train->batch < 16 && !net->max_delay ? fmin(0.01, 0.3 / nnti_damped_fan_in(net))
                                                    : fmin(0.02, 4 / fan_in);
    case NNT_ALGORITHM_RPROP: return 0.01;
    default:
        return net->weight_count - net->layers[net->embeddings + 1].offset > 100000 ? 0.001
               : net->max_delay                                                     ? 0.01
                                                                                    : 0.003;
    }
}

static void nnti_choose_lm(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    const double ceiling = train->damping_max > 0 ? train->damping_max : 1e10;
    const size_t least = nnti_ceil_div(3 * net->weight_count, nnti_net_output(net)->view.units);
    nnti_refuse_setting(train->streams, "streams", train, err);
    nnti_refuse_setting(train->window, "window, since its derivatives are exact", train, err);
    if (train->damping > ceiling)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--damping %g is above its ceiling of %g; raise --damping-max",
                  train->damping, ceiling);
    if (train->noise_decay > 0 && train->decay != NNT_OFF)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "give --decay or --noise-decay, not both");
    if (train->decay == NNT_DECAY_BAYESIAN && train->batch && (size_t)train->batch < nnti_min(least, rows))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--decay auto cannot weigh %zu weights on a --batch of %ld rows; give at least %zu",
                  net->weight_count, train->batch, least);

    /* A free run that nothing validates overfits late in training. */
    const int unwatched = net->layers[0].view.units && train->validation <= 0 && !train->validation_data;
    const double most = train->noise_decay <= 0 ? 300 : unwatched ? 90 : 120;
    if (!train->epochs && net->max_delay)
        train->epochs = (long)nnti_clamp(2.5e11 / nnti_epoch_cost(net, train, rows), 30, most);
    if (train->damping_down > 0 && train->damping_up <= 0) train->damping_up = 10;
    if (train->damping_up > 0 && train->damping_down <= 0) train->damping_down = 0.1;
    if (train->min_gradient == 0)
        train->min_gradient =
            nnti_layer_of_type(net, NNT_LAYER_DIFFERENCE) ? 1e-20 : 1e-10; /* its errors may be tiny */
    if (!train->epochs) train->epochs = 1000;
    if (!train->patience && (train->validation > 0 || train->validation_data))
        train->patience = train->decay == NNT_DECAY_BAYESIAN || net->max_delay ? 50 : 20;
}

/* A falling rate gains most near its end, so it is given longer. */
NNTI_FN long nnti_descent_patience(const nnt_train_options *train) {
    const long share = train->epochs / (train->schedule > NNT_SCHEDULE_CONSTANT ? 3 : 10);
    return share > 10 ? share : 10;
}

static void nnti_choose_descent(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    const int adam = train->algorithm == NNT_ALGORITHM_ADAM, shuffles = nnti_optimiser_of(train->algorithm)->shuffles;
    const int rprop = train->algorithm == NNT_ALGORITHM_RPROP;
    nnti_refuse_setting(train->streams && !(shuffles && net->max_delay), "streams here", train, err);
    nnti_refuse_setting(!shuffles && train->batch, "batch", train, err);
    nnti_refuse_setting(rprop && train->momentum > 0, "momentum", train, err);
    nnti_refuse_setting(rprop && train->schedule > NNT_SCHEDULE_CONSTANT, "schedule", train, err);
    if (shuffles && net->max_delay && !train->streams)
        train->streams = (int)nnti_clamp((double)rows / (20.0 * train->window), 1, 8);
    if (shuffles && !net->max_delay && !train->batch) train->batch = rows < 2000 ? 32 : rows < 20000 ? 64 : 128;

    /* A trained dynamic net starts on the free run, whose loss is far steeper than a new net's. */
    const int steep = train->from && net->max_delay && !rprop;
    if (train->rate <= 0) train->rate = nnti_choose_rate(train, net, rows) / (!steep ? 1 : adam ? 10 : 100);
    if (train->momentum == 0 && !rprop) train->momentum = adam || train->batch >= 16 || train->streams ? 0.9 : NNT_OFF;
    if (!train->schedule && !rprop) train->schedule = adam ? NNT_SCHEDULE_COSINE : NNT_SCHEDULE_CONSTANT;
    if (!train->epochs) {
        const double affordable = 1e11 / ((double)rows * nnti_weights_per_row(net, train));
        const double wanted = shuffles ? 1500000 / (double)rows : rprop ? 3000 : 10000;
        train->epochs = (long)nnti_clamp(fmin(wanted, affordable), shuffles ? 15 : 100, shuffles ? 1000 : 10000);
    }

    if (!train->patience && (train->validation > 0 || train->validation_data))
        train->patience = nnti_descent_patience(train);
}

/* Sixteen measurements a step make full use of a pass over P. A stream should be long beside its priming. Each epoch
 * counts the rows as new evidence, so a net with few rows for its weights gets few. */
static void nnti_choose_kalman(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    nnt_kalman_options *k = &train->kalman;
    const double outputs = (double)nnti_net_output(net)->view.units;
    nnti_refuse_setting(train->decay > 0, "decay", train, err);
    nnti_refuse_setting(train->batch != 0, "batch; it has --streams", train, err);
    if (k->p0 <= 0)
        k->p0 = nnti_loss_kind_of(train->loss).probabilities ? 0.05
                                                             : 1; /* sure mistakes have no curvature to check a step */
    if (k->r <= 0) k->r = 1;
    if (k->q == 0) k->q = fmax(1e-3 * k->p0, k->q_end);
    if (k->q > 0 && k->q_end <= 0) k->q_end = k->q / 1000;
    if (k->q < 0 && k->q_end > 0) nnti_fail(err, NNT_ERROR_ARGUMENT, "--q-end needs a --q above 0");
    if (!k->decouple) k->decouple = net->weight_count > 8192 ? 1024 : NNT_OFF;
    if (k->decouple > 0 && k->decouple < 1 << 30) k->decouple = (k->decouple + 63) / 64 * 64;
    if (!train->streams)
        train->streams = (int)nnti_clamp(fmin(16 / outputs, (double)rows / (net->max_delay ? 500 : 20)), 1, 16);
    if (!train->epochs)
        train->epochs =
            (long)nnti_clamp(fmin(2e11 / nnti_epoch_cost(net, train, rows),
                                  fmin(100000 / (double)rows + 10, 5 + 3 * (double)rows / (double)net->weight_count)),
                             3, 100);
    if (!train->patience && (train->validation > 0 || train->validation_data))
        train->patience = NNT_OFF; /* Q is still falling */
}

NNTI_FN void nnti_choose_training(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    const int lm = train->algorithm == NNT_ALGORITHM_LM, ekf = train->algorithm == NNT_ALGORITHM_EKF;
    nnti_net_check_slopes(net, err);
    nnti_refuse_setting(!lm && train->decay == NNT_DECAY_BAYESIAN, "decay auto", train, err);
    nnti_refuse_setting(!lm && nnti_asks_for_lm(train), "damping, --min-gradient or --noise-decay", train, err);
    nnti_refuse_setting(train->algorithm != NNT_ALGORITHM_ADAM && train->weight_decay > 0, "weight-decay", train, err);
    nnti_refuse_setting((lm || ekf) && nnti_asks_for_descent(train), "rate, --momentum or --schedule", train, err);
    nnti_refuse_setting(!ekf && nnti_asks_for_kalman(train), "p0, --r, --q or --decouple", train, err);

    nnti_refuse_setting(!lm && train->algorithm != NNT_ALGORITHM_ADAM && train->relevance > 0, "relevance", train, err);
    if (train->weight_decay > 0 && train->decay > 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "give --decay or --weight-decay, not both");
    if (train->relevance > 0 && !nnti_can_weigh_inputs(net, train))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--relevance is for static nets that are no graphs, and under lm have no embedding");
    if (!net->max_delay && (train->window || train->warmup > 0 || train->one_step > 0))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--window, --warmup and --one-step are for dynamic nets, such as --net narx");
    if (net->max_delay && train->batch)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a dynamic net has no use for --batch; it reads --streams, a --window at a time");
    if (net->max_delay && !lm && !train->window) train->window = 10;

    /* A free run can be fitted closely by a net that is all but unstable, so LM is never left unregularised on one. */
    if (lm && net->max_delay && !nnti_loss_kind_of(train->loss).probabilities && train->decay == 0 &&
        train->noise_decay == 0)
        train->noise_decay = 10;
    if (train->decay == 0) train->decay = NNT_OFF;
    if (!train->patience && train->keep == NNT_KEEP_LAST) train->patience = NNT_OFF;
    if (lm) nnti_choose_lm(train, net, rows, err);
    else if (ekf) nnti_choose_kalman(train, net, rows, err);
    else nnti_choose_descent(train, net, rows, err);
}
