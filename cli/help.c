/* The commands and flags, and the help that is printed from them. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 26, HELP_WIDTH = 90 };

static const cli_command commands[] = {
    {"train", "DATA... [-o MODEL]", TRAIN, 1, SIZE_MAX, run_train, "Train a network, and report how well it does",
     "DATA is delimited text, a FANN training file, IDX or NPY; several files are read as one. Ctrl-C stops the "
     "training and saves the best model so far. SIGTERM does so too, but replaces no model, and is a failure.",
     "  nntrain train concrete.csv -o concrete.nnt\n"
     "  nntrain train cars.csv --target mpg --test-rows 301: -o cars.nnt\n"
     "  nntrain train air.csv --target CO --missing -200 --hidden 20,10 --log epochs.csv\n"
     "  nntrain train plant.csv --net dynamic --inputs pump --target level -o plant.nnt\n"
     "  nntrain train sales.csv -o sales.nnt\n"
     "  nntrain train images.idx --labels labels.idx --algorithm adam --epochs 10 -o images.nnt\n"},
    {"predict", "MODEL DATA [-o FILE]", PREDICT, 2, 2, run_predict, "Write a model's predictions as CSV",
     "After a header there is one line for each row of DATA, in order: a value for each target, or the class and then "
     "each class's probability. The model's columns are found by name where both sides have a header; otherwise DATA "
     "has the training file's width, or exactly the inputs. --inputs binds them, in order, to other columns.",
     "  nntrain predict concrete.nnt new-mixes.csv -o strengths.csv\n"
     "  echo 1400,110,diesel | nntrain predict cars.nnt -\n"},
    {"eval", "MODEL DATA", EVAL, 2, 2, run_eval, "Score a model on rows whose targets are known",
     "The model's columns are found as by predict. --inputs and --target bind them, in order, to other columns.",
     "  nntrain eval concrete.nnt more-concrete.csv\n"
     "  nntrain eval images.nnt images.idx --labels labels.idx --json\n"},
    {"forecast", "MODEL DATA --steps N", FORECAST, 2, 2, run_forecast, "Continue a series past its end",
     "A dynamic model follows DATA to its end on the measured targets, and then runs on its own outputs. After a "
     "header there is one line for each step: the predictions as predict writes them, and then the date if there is "
     "one. Each value of the model's --sequence column gets its own forecast. A model with inputs takes their coming "
     "values from --future.",
     "  nntrain forecast sales.nnt sales.csv --steps 24\n"
     "  nntrain forecast plant.nnt plant.csv --future pump-plan.csv -o levels.csv\n"},
    {"linearize", "MODEL DATA", LINEARIZE, 2, 2, run_linearize,
     "Give a plant's matrices A, B, C and D, and its steady gain",
     "The model follows DATA to its end, and is linearized at that state and the last inputs: x(t+1) = A x(t) + B "
     "u(t), and "
     "y(t) = C x(t) + D u(t). The inputs and outputs are in the data's units, and count from the operating point.",
     "  nntrain linearize plant.nnt plant.csv --json\n"},
    {"info", "MODEL | DATA", INFO, 1, 1, run_info, "Show what a file holds, and how each column was understood",
     "With DATA it reads the file as train would, so the data options can be tried here first.",
     "  nntrain info concrete.nnt\n"
     "  nntrain info air.csv --target CO --missing -200\n"},
    {"export", "MODEL [-o FILE]", EXPORT, 1, 1, run_export, "Write a model as C, ONNX or JSON",
     "Each takes inputs and gives outputs in the data's own units. c is one C99 file that needs only math.h: its "
     "functions are static inline in a .h, and else external. bytes is the model file as a C array, and nnt the model "
     "file itself. Without -o, text goes to standard output.",
     "  nntrain export concrete.nnt -o concrete.h\n"
     "  nntrain export plant.nnt --float --name tank -o model.c\n"
     "  nntrain export cars.nnt -o cars.onnx\n"
     "  nntrain export cars.nnt --to bytes -o cars_model.h\n"},
    {"devices", "", DEVICES, 0, 0, run_devices, "List the CUDA and OpenCL devices",
     "Each has the name that --device takes. A note says why a kind has none.", "  nntrain devices\n"}};

static const cli_flag flags[FLAG_COUNT] = {
    [FLAG_OUTPUT] = {"output", 'o', TRAIN | PREDICT | FORECAST | EXPORT, "FILE",
                     "Where the model or the predictions go. A model replaces only a model, and a failure leaves an "
                     "existing file as it was"},
    [FLAG_ROWS] = {"rows", 0, TRAIN | PREDICT | EVAL | FORECAST | LINEARIZE | INFO, "A:B",
                   "Use only these data rows, from 1, both ends included. Either end may be left out"},
    [FLAG_STEPS] = {"steps", 0, FORECAST, "N", "How many steps to forecast. Default: one for each row of --future"},
    [FLAG_FUTURE] = {"future", 0, FORECAST, "FILE", "The inputs of the steps to come, a row for each"},
    [FLAG_TEST] = {"test", 0, TRAIN, "FILE", "Rows to score once, at the end. They never steer the training"},
    [FLAG_TEST_LABELS] = {"test-labels", 0, TRAIN, "FILE", "The targets of the test file"},
    [FLAG_TEST_ROWS] = {"test-rows", 0, TRAIN, "A:B",
                        "The rows of the test file to score. Without one they are DATA's, kept out of the training"},
    [FLAG_VALIDATION] = {"validation", 0, TRAIN, "FILE", "Validate on this file, in place of a FRACTION of DATA"},
    [FLAG_VALIDATION_LABELS] = {"validation-labels", 0, TRAIN, "FILE", "The targets of the validation file"},
    [FLAG_FROM] = {"from", 0, TRAIN, "MODEL", "Go on from this model's nets, weights and scaling"},
    [FLAG_DEVICE] = {"device", 0, TRAIN | PREDICT | EVAL, "auto|cpu|cuda[:N]|opencl[:N]",
                     "Where the nets run. auto takes whichever should be faster. Default: cpu"},
    [FLAG_LOG] = {"log", 0, TRAIN, "FILE", "Write the losses as CSV, a line per epoch"},
    [FLAG_CHECKPOINT] = {"checkpoint", 0, TRAIN, "FILE",
                         "Save all of the training's state here: now and then, on SIGTERM or Ctrl-C, and at the end"},
    [FLAG_CHECKPOINT_EVERY] = {"checkpoint-every", 0, TRAIN, "SECONDS", "Of training between checkpoints. Default: 60"},
    [FLAG_RESUME] =
        {"resume", 0, TRAIN, "FILE",
         "Go on from this checkpoint, with the same data and options. Where it does not exist, start afresh"},
    [FLAG_FOLDS] =
        {"folds", 0, TRAIN, "K",
         "Also cross-validate, which trains K more times: stratified for classes, forward in time for series"},
    [FLAG_REPORT] = {"report", 0, TRAIN | EVAL, "FILE.html",
                     "Write a page of charts: on the test rows where there are any, and else on DATA"},
    [FLAG_IMPORTANCE] = {"importance", 0, TRAIN | EVAL, NULL,
                         "Rank the inputs by the share of the predictions' variance that depends on each"},
    [FLAG_INTERVAL] = {"interval", 0, PREDICT | FORECAST | EXPORT, "LEVEL",
                       "Add each row's bounds, which hold the true value for this share of rows, such as 0.9. A "
                       "classifier's prediction gets a set of classes"},
    [FLAG_DEVIATION] = {"deviation", 0, PREDICT | FORECAST | EXPORT, NULL,
                        "Add the standard deviation of each prediction's error"},
    [FLAG_CALIBRATE] =
        {"calibrate", 0, PREDICT | FORECAST, "FILE",
         "Take the intervals from these rows, which the model did not fit. Default: from its validation rows"},
    [FLAG_DERIVATIVES] = {"derivatives", 0, PREDICT, NULL, "Add the derivative of each output by each numeric input"},
    [FLAG_SUBMODEL] = {"submodel", 0, EXPORT, "VALUE",
                       "Of a model that was trained with --each, take the one for this value; '' is the pooled one"},
    [FLAG_TO] = {"to", 0, EXPORT, "c|onnx|json|bytes|nnt", "The format. Default: by the extension of FILE"},
    [FLAG_NAME] = {"name", 0, EXPORT, "NAME",
                   "What each name in the C code starts with. Default: from the name of FILE, or else of MODEL"},
    [FLAG_FLOAT] = {"float", 0, EXPORT, NULL, "Write C or ONNX that uses no doubles"},
    [FLAG_JSON] = {"json", 0, TRAIN | PREDICT | EVAL | FORECAST | LINEARIZE | INFO | DEVICES, NULL,
                   "Print the result as one JSON object"},
    [FLAG_QUIET] = {"quiet", 'q', TRAIN | PREDICT | EVAL | FORECAST | LINEARIZE | INFO | EXPORT | DEVICES, NULL,
                    "Keep progress, notes and warnings off standard error"}};

const cli_command *command_at(size_t index) {
    return index < sizeof commands / sizeof *commands ? &commands[index] : NULL;
}

const cli_command *find_command(const char *name) {
    size_t i = 0;
    while (command_at(i) && strcmp(command_at(i)->name, name) != 0) i++;
    return command_at(i);
}

const cli_flag *flag_at(size_t index) { return index < FLAG_COUNT ? &flags[index] : NULL; }

/* A model has settled its task and its columns, and a prediction needs neither labels nor row weights. */
int option_applies(const nnt_option *option, const cli_command *command) {
    if (command->id & (EXPORT | DEVICES)) return 0;
    if (strcmp(option->section, "run") == 0) return command->id & (TRAIN | PREDICT | EVAL);
    if (strcmp(option->section, "data") != 0) return command->id == TRAIN;
    if (strcmp(option->name, "task") == 0 || strcmp(option->name, "ignore") == 0 || strcmp(option->name, "each") == 0 ||
        strcmp(option->name, "categorical") == 0 || strcmp(option->name, "gradients") == 0)
        return command->id & (TRAIN | INFO);
    if (strcmp(option->name, "group") == 0) return command->id & (TRAIN | EVAL | INFO);
    if (strcmp(option->name, "weight") == 0) return command->id & (TRAIN | EVAL | INFO | FORECAST);
    if (strcmp(option->name, "labels") == 0) return command->id != PREDICT;
    return 1;
}

static void print_entry(FILE *out, char letter, const char *name, const char *value, const char *help) {
    char *start = letter ? new_text("  -%c, --%s", letter, name) : new_text("  --%s", name);
    char *usage = new_text("%s%s%s", start, value ? " " : "", value ? value : "");
    const char *rest = usage;
    while (strlen(rest) > HELP_WIDTH) { /* a long list of choices */
        int length = HELP_WIDTH;
        while (length > 1 && rest[length - 1] != '|') length--;
        put(out, "%.*s\n      ", length, rest);
        rest += length;
    }
    if (strlen(usage) + 2 > HELP_COLUMN) put(out, "%s\n%*s", rest, HELP_COLUMN, "");
    else put(out, "%-*s", HELP_COLUMN, usage);
    put_wrapped(out, HELP_COLUMN, help);
    free(usage);
    free(start);
}

static void print_overview(FILE *out) {
    put(out, "nntrain trains neural networks on tables of data.\n\nUsage:\n");
    for (const cli_command *c = commands; c < commands + sizeof commands / sizeof *commands; c++)
        put(out, "  nntrain %-8s %-21s %s\n", c->name, c->operands, c->purpose);
    put(out, "  nntrain %-30s %s\n", "COMMAND --help", "List a command's options");
    put(out, "  nntrain --version\n\nExamples:\n"
             "  nntrain train concrete.csv --target strength -o concrete.nnt\n"
             "  nntrain predict concrete.nnt new-mixes.csv\n\n");
    put_wrapped(out, 0,
                "In the source folder, `make samples` writes the files of all the examples to samples/. "
                "A file named - is standard input. Results go to standard output; progress and warnings to standard "
                "error. The exit status is 0 on success, 2 for a wrong call and 1 for any other failure.");
}

void print_help(FILE *out, const cli_command *command) {
    if (!command) {
        print_overview(out);
        return;
    }
    put(out, "Usage: nntrain %s%s%s [options]\n\n%s.\n\n", command->name, *command->operands ? " " : "",
        command->operands, command->purpose);
    put_wrapped(out, 0, command->details);
    put(out, "\nExamples:\n%s\nOptions, as --name VALUE or --name=VALUE:\n", command->examples);
    for (const cli_flag *flag = flags; flag < flags + FLAG_COUNT; flag++)
        if (flag->commands & command->id) print_entry(out, flag->letter, flag->name, flag->value, flag->help);

    const char *section = "";
    for (size_t i = 0; nnt_option_at(i); i++) {
        const nnt_option *option = nnt_option_at(i);
        if (!option_applies(option, command)) continue;
        if (strcmp(option->section, section) != 0) put(out, "\nOptions for the %s:\n", option->section);
        section = option->section;
        int rebinds =
            command->id & (PREDICT | EVAL | FORECAST) && option->value && strcmp(option->value, "COLUMNS") == 0;
        print_entry(out, 0, option->name, option->value,
                    rebinds ? "The columns that stand for the model's, in its order. Default: found by name or place"
                            : option->help);
    }
}
