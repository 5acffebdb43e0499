/* The one table of options, which drives the parser, the checks, the report and --help. */
#include "options/table.h"
#include "base/choices.h"

#define NNTI_OPTION(section, name, value, field, type, flags, low, high, help)                                         \
    {                                                                                                                  \
        {name, value, section, help}, offsetof(nnt_options, field), sizeof(((nnt_options *)0)->field),                 \
            NNTI_OPTION_##type, flags, low, high                                                                       \
    }

#define NNTI_MOST 2147483647.0 /* what a long holds on every platform */

static const nnti_option nnti_option_table[] = {
    NNTI_OPTION("data", "target", "COLUMNS", load.targets, TEXT, 0, 0, 0,
                "What to predict: names, column numbers from 1 or ranges A:B, with commas between. "
                "Default: the last column, or a FANN file's outputs"),
    NNTI_OPTION("data", "inputs", "COLUMNS", load.inputs, TEXT, 0, 0, 0,
                "What to predict it from. Default: all other columns, less dates and identifiers; "
                "none forecasts from the targets' past"),
    NNTI_OPTION("data", "ignore", "COLUMNS", load.ignore, TEXT, 0, 0, 0, "Columns to leave out of the default inputs"),
    NNTI_OPTION("data", "weight", "COLUMN", load.weight, TEXT, 0, 0, 0,
                "The column of row weights. Default: all rows count the same"),
    NNTI_OPTION("data", "sequence", "COLUMN", load.sequence, TEXT, 0, 0, 0,
                "The column that tells separate records apart: one starts wherever it changes. "
                "Default: the model's, or one record for each file"),
    NNTI_OPTION("data", "group", "COLUMN", load.group, TEXT, 0, 0, 0,
                "The column whose equal values mark rows that are held out together, such as those of one sensor or "
                "batch. Default: the model's, or the records of --sequence"),
    NNTI_OPTION("data", "each", "COLUMN", load.each, TEXT, 0, 0, 0,
                "Train a model for each value of this column, such as for each sensor. Default: one for all rows"),
    NNTI_OPTION("data", "categorical", "COLUMNS", load.categorical, TEXT, 0, 0, 0,
                "Columns whose numbers are codes, and so categories. Default: those that hold words"),
    NNTI_OPTION(
        "data", "gradients", "COLUMNS", load.gradients, TEXT, 0, 0, 0,
        "Columns with the target's derivative by each numeric input, in the order of the inputs. They may have gaps"),
    NNTI_OPTION("data", "labels", "FILE", load.labels, TEXT, 0, 0, 0,
                "A second file that holds the targets, as with IDX and NPY"),
    NNTI_OPTION("data", "missing", "VALUE", load.missing, LINES, 0, 0, 0,
                "One more value that means missing, beside an empty field, NA and the like. May repeat"),
    NNTI_OPTION("data", "not-missing", "VALUE", load.not_missing, LINES, 0, 0, 0,
                "A number such as -999 that is a true value of the target, though it looks like a marker. May repeat"),
    NNTI_OPTION("data", "skip", "N", load.skip, WHOLE, NNTI_ZERO_PLAIN, 0, NNTI_MOST,
                "Lines to pass over first. Default: 0"),
    NNTI_OPTION("data", "task", NNTI_TASKS, load.task, CHOICE, 0, 0, 0,
                "Default: text, one-hot targets and integer labels classify; other numbers regress"),
    NNTI_OPTION("data", "separator", "CHARACTER", load.separator, MARK, 0, 0, 0,
                "Between fields: one character, or comma, semicolon, tab or space. Default: detected"),
    NNTI_OPTION("data", "decimal", "MARK", load.decimal, MARK, 0, 0, 0,
                "The decimal mark, '.' or ','. Default: detected"),
    NNTI_OPTION("data", "header", "auto|yes|no", load.header, YES_NO, 0, 0, 0,
                "Whether the first row holds names. Default: detected"),

    NNTI_OPTION("net", "net", NNTI_NET_TYPES, net.type, CHOICE, 0, 0, 0,
                "In an mlp each layer feeds the next; in a cascade, all later ones. The others read rows as time "
                "steps, and dynamic finds the best of them. Default: mlp, or dynamic without inputs"),
    NNTI_OPTION("net", "hidden", "N,N,...", net.hidden, LAYERS, NNTI_ZERO_OFF, 1, NNTI_MOST,
                "Units in each hidden layer; 0 for no such layer. Default: chosen from the data"),
    NNTI_OPTION("net", "activation", NNTI_ACTIVATIONS, net.activation, CHOICE, 0, 0, 0,
                "Of the hidden layers, where softmax cannot serve. Default: chosen with the algorithm"),
    NNTI_OPTION("net", "output-activation", NNTI_ACTIVATIONS, net.output_activation, CHOICE, 0, 0, 0,
                "Default: linear, or softmax for classes"),
    NNTI_OPTION("net", "bias", "yes|no", net.bias, BIASES, 0, 0, 0,
                "Whether units have biases. A list such as yes,no goes by layer, the outputs last. Default: yes"),
    NNTI_OPTION("net", "init", NNTI_INITS, net.init, CHOICE, 0, 0, 0,
                "How the first weights are drawn. Default: to suit the activation"),
    NNTI_OPTION("net", "init-range", "LOW,HIGH", net.init_range, INTERVAL, 0, 0, 0,
                "The range of the uniform initialiser. Default: -0.5,0.5"),
    NNTI_OPTION("net", "density", "SHARE", net.density, REAL, NNTI_UP_TO_HIGH, 0, 1,
                "The share of connections kept, at random. Default: 1"),
    NNTI_OPTION("net", "input-delays", "A:B", net.input_delays, MARK, 0, 0, 0,
                "The inputs' past that a dynamic net takes, such as 0:3 or 0,2,24. Default: to suit the net"),
    NNTI_OPTION("net", "output-delays", "A:B", net.output_delays, MARK, 0, 0, 0,
                "The outputs' past that is fed back, such as 1:4, or none. Default: to suit the net"),
    NNTI_OPTION("net", "states", "N", net.states, WHOLE, 0, 1, 256,
                "The size of a state-space net's latent state. Default: chosen from the data"),
    NNTI_OPTION("net", "difference", "N", net.difference, WHOLE, NNTI_ZERO_OFF, 1, 2048,
                "A narx or state-space net models the targets' change over N steps: 1 suits a plant that integrates. "
                "For structural it is the season. Default: 0, or a search's choice"),
    NNTI_OPTION("net", "linear-link", "auto|yes|no", net.linear_link, YES_NO, 0, 0, 0,
                "Whether the outputs also take all that the first layer takes. Default: yes for narx"),
    NNTI_OPTION("net", "embedding", "N", net.embedding, WHOLE, NNTI_ZERO_OFF, 1, 4096,
                "The units of the vector that is learnt for each category, in a column of more than 64; 0 gives each "
                "category an input unit instead. Default: to suit the algorithm"),
    NNTI_OPTION("net", "bins", "N", net.bins, WHOLE, NNTI_ZERO_OFF, 2, 256,
                "The net also takes each number in up to N bins between its quantiles, which suits steps and kinks. "
                "Default: 0, or a search's choice"),

    NNTI_OPTION("training", "effort", NNTI_EFFORTS, train.effort, CHOICE, 0, 0, 0,
                "How much work a search spends. Default: normal"),
    NNTI_OPTION("training", "algorithm", NNTI_ALGORITHMS, train.algorithm, CHOICE, 0, 0, 0,
                "batch is batch-pattern backpropagation; sgd with a batch of 1 is online; lm is Levenberg-Marquardt; "
                "ekf is the Kalman filter. "
                "Default: a search, which ends in a committee"),
    NNTI_OPTION(
        "training", "loss", NNTI_LOSSES, train.loss, CHOICE, 0, 0, 0,
        "Default: squared, or cross-entropy for softmax outputs. A search takes huber where a few targets are wild"),
    NNTI_OPTION("training", "huber", "X", train.huber, REAL, 0, 0, DBL_MAX,
                "Where Huber's loss turns linear, in scaled units. Default: 1"),
    NNTI_OPTION("training", "quantile", "Q", train.quantile, REAL, 0, 0, 1,
                "For --loss quantile, the share of the targets that are to lie below the prediction. Default: 0.5"),
    NNTI_OPTION("training", "increasing", "COLUMNS", train.increasing, TEXT, 0, 0, 0,
                "Inputs with which the prediction never falls"),
    NNTI_OPTION("training", "decreasing", "COLUMNS", train.decreasing, TEXT, 0, 0, 0,
                "Inputs with which the prediction never rises"),
    NNTI_OPTION("training", "class-weight", NNTI_CLASS_WEIGHTS, train.class_weight, CHOICE, 0, 0, 0,
                "balanced makes each class count the same in training, however rare it is. Default: none"),
    NNTI_OPTION("training", "epochs", "N", train.epochs, WHOLE, 0, 1, NNTI_MOST,
                "The most passes over the rows, or accepted steps of lm. Default: chosen from the data"),
    NNTI_OPTION("training", "batch", "N", train.batch, WHOLE, 0, 1, NNTI_MOST,
                "Rows per step of sgd and adam, by default chosen from the data. For lm, rows that its matrix is taken "
                "from: semi-batch, where the default is all"),
    NNTI_OPTION("training", "rate", "X", train.rate, REAL, 0, 0, DBL_MAX,
                "The learning rate: per pattern for batch, the first step size for rprop. "
                "Default: to suit the algorithm"),
    NNTI_OPTION("training", "momentum", "X", train.momentum, REAL, NNTI_ZERO_OFF, 0, 1,
                "Default: 0.9 for mini-batch sgd and as adam's first beta; else 0"),
    NNTI_OPTION("training", "schedule", NNTI_SCHEDULES, train.schedule, CHOICE, 0, 0, 0,
                "How the rate falls over the epochs. Default: cosine for adam, else constant"),
    NNTI_OPTION("training", "decay", "auto|X", train.decay, REAL, NNTI_ZERO_OFF | NNTI_AUTO_BAYESIAN, 0, DBL_MAX,
                "Adds X / 2 times the squared weights to the mean loss. auto is Bayesian regularisation, for lm. "
                "Default: 0, or a search's choice"),
    NNTI_OPTION("training", "weight-decay", "X", train.weight_decay, REAL, NNTI_ZERO_OFF, 0, 1e6,
                "For adam, shrinks the weights by X times the rate at each step, as AdamW does. Default: 0, or a "
                "search's choice"),
    NNTI_OPTION(
        "training", "relevance", "auto|yes|no", train.relevance, YES_NO, 0, 0, 0,
        "For lm and adam, whether each input's weights find a decay of their own. Default: no, or a search's choice"),
    NNTI_OPTION("training", "damping", "X", train.damping, REAL, 0, 0, DBL_MAX,
                "What lm first adds to the diagonal of J'J. Default: scaled to that diagonal"),
    NNTI_OPTION("training", "damping-up", "X", train.damping_up, REAL, 0, 1, DBL_MAX,
                "The damping's factor after a failed step. Default: Nielsen's rule, or 10 with --damping-down"),
    NNTI_OPTION("training", "damping-down", "X", train.damping_down, REAL, 0, 0, 1,
                "The damping's factor after a good step. Default: Nielsen's rule, or 0.1 with --damping-up"),
    NNTI_OPTION(
        "training", "damping-max", "X", train.damping_max, REAL, 0, 0, DBL_MAX,
        "lm stops when the damping passes this. Default: 1e10, or more for large values of J'J. Any damping option "
        "leaves out the L-BFGS steps"),
    NNTI_OPTION("training", "min-gradient", "X", train.min_gradient, REAL, NNTI_ZERO_OFF, 0, DBL_MAX,
                "lm stops when the mean loss's gradient is shorter than this. Default: 1e-10"),
    NNTI_OPTION("training", "noise-decay", "X", train.noise_decay, REAL, NNTI_ZERO_OFF, 0, DBL_MAX,
                "For lm, a weight decay of X times the present mean squared error. Default: 0, or 10 for a dynamic "
                "net"),
    NNTI_OPTION("training", "p0", "X", train.kalman.p0, REAL, 0, 0, 1e20,
                "For ekf, the variance of the first weights. Default: 1, or 0.05 under cross-entropy"),
    NNTI_OPTION("training", "r", "X", train.kalman.r, REAL, 0, 0, 1e20,
                "For ekf, the variance of a measurement. Default: 1"),
    NNTI_OPTION("training", "q", "X", train.kalman.q, REAL, NNTI_ZERO_OFF, 0, 1e20,
                "For ekf, the variance added to each weight for each row. Default: p0 / 1000"),
    NNTI_OPTION("training", "q-end", "X", train.kalman.q_end, REAL, 0, 0, 1e20,
                "What q falls to by the last epoch. Default: q / 1000"),
    NNTI_OPTION("training", "decouple", "N", train.kalman.decouple, WHOLE, NNTI_ZERO_OFF, 1, NNTI_MOST,
                "For ekf, keeps covariances only within blocks of N weights, rounded up to 64s; 0 keeps all. Default: "
                "0, or 1024 above "
                "8192 weights"),
    NNTI_OPTION("training", "streams", "N", train.streams, WHOLE, 0, 1, 4096,
                "Places in the rows that are read at once: by ekf, or by sgd and adam on a dynamic net. Default: "
                "chosen from the data"),
    NNTI_OPTION("training", "window", "N", train.window, WHOLE, 0, 1, 100000,
                "Steps of backpropagation through time. Default: 10"),
    NNTI_OPTION("training", "members", "N", train.members, WHOLE, 0, 1, 10000,
                "The nets of a committee, whose outputs are averaged. Default: 1 with a named algorithm; else chosen "
                "from the data"),
    NNTI_OPTION("training", "bank", NULL, train.bank, YES_NO, 0, 0, 0,
                "Trains a net for each target or class, side by side"),
    NNTI_OPTION(
        "training", "validation", "FRACTION", train.validation, REAL, NNTI_ZERO_OFF, 0, 1,
        "The share of rows held out to find the best epoch; 0 trains on every row. Default: 0.15, or 0.1 in rotation"),
    NNTI_OPTION("training", "split", NNTI_SPLITS, train.split, CHOICE, 0, 0, 0,
                "Which rows are held out; under rotate each member holds out others. Random rows are stratified for "
                "classes, and last means the newest where there are dates. Default: last for dated rows; else rotate "
                "in a search, and random otherwise"),
    NNTI_OPTION("training", "patience", "N", train.patience, WHOLE, NNTI_ZERO_OFF, 1, NNTI_MOST,
                "Epochs to wait for a better validation loss; 0 never stops early. Default: to suit the algorithm"),
    NNTI_OPTION("training", "keep", NNTI_KEEPS, train.keep, CHOICE, 0, 0, 0,
                "The weights of the epoch that validated best, or of the last. Default: best, or a search's choice"),
    NNTI_OPTION("training", "goal", "X", train.goal, REAL, NNTI_ZERO_PLAIN, 0, DBL_MAX,
                "Stop at this training loss: the mean squared error in the data's units, or the mean cross-entropy. "
                "Default: none"),
    NNTI_OPTION("training", "time-limit", "SECONDS", train.time_limit, REAL, NNTI_ZERO_PLAIN, 0, DBL_MAX,
                "Stop after this long. Default: none"),
    NNTI_OPTION("training", "scale", NNTI_SCALES, train.scale, CHOICE, 0, 0, 0,
                "standard goes by mean and deviation, range by least and greatest. Default: chosen from the data"),
    NNTI_OPTION("training", "transform", NNTI_TRANSFORMS, train.transform, CHOICE, 0, 0, 0,
                "What is done to the targets before they are scaled. Predictions are in the data's units all the same. "
                "Default: none, or a search's choice"),
    NNTI_OPTION("training", "transform-columns", "COLUMNS", train.transform_columns, TEXT, 0, 0, 0,
                "The inputs and targets that get the transform. Default: the targets"),
    NNTI_OPTION("training", "seed", "N", train.seed, SEED, NNTI_ZERO_PLAIN, 0, 0,
                "For the split, the first weights and the order of the rows. Default: 0, so a run repeats"),
    NNTI_OPTION("training", "threads", "N", train.threads, WHOLE, NNTI_OF_MACHINE, 1, 4096,
                "The result is the same with any number. Default: the processors that this process may use"),
    NNTI_OPTION("training", "spread", NNTI_SPREADS, train.spread, CHOICE, NNTI_OF_MACHINE, 0, 0,
                "What MPI ranks divide among them. Default: whole nets, where there are enough of them and one rank "
                "has all the rows"),
    NNTI_OPTION("training", "isa", NNTI_ISAS, train.isa, CHOICE, NNTI_OF_MACHINE, 0, 0,
                "Forces an instruction set. Default: the best that the CPU has"),
    NNTI_OPTION("training", "tune", NULL, train.tune, YES_NO, NNTI_OF_MACHINE, 0, 0,
                "Times a device's kernel settings on this net, and takes the fastest"),
    NNTI_OPTION("training", "work-items", "N", train.work_items, WHOLE, NNTI_OF_MACHINE, 1, 1024,
                "Per neuron, in a device's online backpropagation. Default: by the fan-in"),
    NNTI_OPTION("training", "device-memory", "MB", train.device_memory, REAL, NNTI_OF_MACHINE, 0, 1e12,
                "The most memory to take on a device. Default: most of what is free"),
    NNTI_OPTION("training", "tf32", NULL, train.tf32, YES_NO, NNTI_OF_MACHINE, 0, 0,
                "Under CUDA, lets Levenberg-Marquardt form its matrix on the tensor cores while the damping allows"),

    NNTI_OPTION("run", "warmup", "N", train.warmup, WHOLE, NNTI_ZERO_OFF, 1, NNTI_MOST,
                "Rows at the start of each record whose measured targets set a dynamic net's state, and are not "
                "scored. Default: what the net needs"),
    NNTI_OPTION(
        "run", "one-step", NULL, train.one_step, YES_NO, 0, 0, 0,
        "Feeds a dynamic net the measured targets throughout, in place of a free run. The default without inputs"),
};

NNTI_FN const nnti_option *nnti_option_row(size_t index) {
    return index < NNTI_COUNT(nnti_option_table) ? &nnti_option_table[index] : NULL;
}

NNT_API const nnt_option *nnt_option_at(size_t index) {
    const nnti_option *option = nnti_option_row(index);
    return option ? &option->view : NULL;
}

/* Fields go through this by their size, because the widths of enums, long and size_t vary. */
typedef union nnti_option_field {
    double real;
    int64_t wide;
    int32_t narrow;
    uint8_t short_enum;
} nnti_option_field;

NNTI_FN double nnti_option_get(const nnt_options *options, const nnti_option *option) {
    nnti_option_field field = {0};
    memcpy(&field, (const char *)options + option->offset, option->size);
    if (option->type == NNTI_OPTION_REAL) return field.real;
    if (option->size == sizeof field.wide) return (double)field.wide;
    return option->size == sizeof field.narrow ? field.narrow : field.short_enum;
}

NNTI_FN void nnti_option_put(nnt_options *options, const nnti_option *option, double value) {
    nnti_option_field field = {0};
    if (option->type == NNTI_OPTION_REAL) field.real = value;
    else if (option->size == sizeof field.wide) field.wide = (int64_t)value;
    else if (option->size == sizeof field.narrow) field.narrow = (int32_t)value;
    else field.short_enum = (uint8_t)value;
    memcpy((char *)options + option->offset, &field, option->size);
}

NNTI_FN int nnti_option_in_range(const nnti_option *option, double value) {
    if (!nnti_is_finite(value)) return 0;
    if (option->type == NNTI_OPTION_REAL)
        return value > option->low &&
               (value < option->high || (option->flags & NNTI_UP_TO_HIGH && value == option->high));
    if (value < 0 || value > NNTI_MOST || value != floor(value)) return 0;
    if (option->type == NNTI_OPTION_CHOICE) return nnti_choice(option->view.value, (int)value).text[0] != 0;
    return value >= option->low && value <= option->high;
}

NNTI_FN nnt_status nnti_option_refuse(const nnti_option *option, const char *value, nnt_error *err) {
    char range[128];
    const char *takes = range;
    int may_be_none = option->flags & NNTI_ZERO_OFF || (option->flags & NNTI_ZERO_PLAIN && option->high == DBL_MAX);
    switch (option->type) {
    case NNTI_OPTION_WHOLE:
        nnti_format(range, sizeof range, "a whole number from %.17g to %.17g", option->low, option->high);
        break;
    case NNTI_OPTION_REAL:
        if (option->high == DBL_MAX) nnti_format(range, sizeof range, "a number above %g", option->low);
        else
            nnti_format(range, sizeof range, "a number above %g and %s %g", option->low,
                        option->flags & NNTI_UP_TO_HIGH ? "up to" : "below", option->high);
        break;
    case NNTI_OPTION_LAYERS:
        nnti_format(range, sizeof range, "the sizes of up to %d layers, such as 20,10", NNT_MAX_HIDDEN);
        break;
    case NNTI_OPTION_SEED: takes = "a whole number from 0 to 18446744073709551615"; break;
    case NNTI_OPTION_BIASES: takes = "yes, no, or a list of them by layer"; break;
    case NNTI_OPTION_INTERVAL: takes = "a lower and a higher number, such as -0.5,0.5"; break;
    default: takes = option->view.value ? option->view.value : "yes or no";
    }
    return nnti_fail(err, NNT_ERROR_ARGUMENT, "the option '%s' takes %s%s, not '%s'", option->view.name, takes,
                     may_be_none ? ", or 0 for none" : "", value);
}

/* No text of the table needs an escape. */
NNT_API size_t nnt_options_json(void *buffer, size_t capacity, nnt_error *err) {
    nnt_error spare;
    nnti_buffer text = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    for (const nnti_option *row = nnti_option_table; row < nnti_option_table + NNTI_COUNT(nnti_option_table); row++) {
        const char *const parts[] = {text.size ? ",\n" : "[\n",
                                     "  {\"name\": \"",
                                     row->view.name,
                                     "\", \"value\": ",
                                     row->view.value ? "\"" : "null",
                                     row->view.value ? row->view.value : "",
                                     row->view.value ? "\"" : "",
                                     ", \"section\": \"",
                                     row->view.section,
                                     "\", \"help\": \"",
                                     row->view.help,
                                     "\"}"};
        for (size_t i = 0; i < NNTI_COUNT(parts); i++) nnti_buffer_add(&text, parts[i], strlen(parts[i]), err);
    }
    nnti_buffer_print(&text, err, "\n]\n");
    return nnti_buffer_hand_over(&text, buffer, capacity, "list of options", err);
}
