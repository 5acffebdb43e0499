/* The parts of the nntrain command line, which uses the library's public interface alone.
 *
 * A function that takes an nnt_error follows the library's rule: entered with an error set, it does nothing. */
#ifndef CLI_H
#define CLI_H

#include "nntrain.h"
#include "system.h"
#include "text.h"

/* ---- The call: arguments.c, help.c ---- */

typedef struct cli_call cli_call;

enum { TRAIN = 1, PREDICT = 2, EVAL = 4, FORECAST = 8, INFO = 16, DEVICES = 32, EXPORT = 64, LINEARIZE = 128 };

typedef struct cli_command {
    const char *name, *operands;
    int id;
    size_t least_files, most_files;
    void (*run)(cli_call *call, nnt_error *err);
    const char *purpose, *details, *examples;
} cli_command;

/* The program's own flags. All others are the library's options. */
enum {
    FLAG_OUTPUT,
    FLAG_ROWS,
    FLAG_STEPS,
    FLAG_FUTURE,
    FLAG_TEST,
    FLAG_TEST_LABELS,
    FLAG_TEST_ROWS,
    FLAG_VALIDATION,
    FLAG_VALIDATION_LABELS,
    FLAG_FROM,
    FLAG_DEVICE,
    FLAG_LOG,
    FLAG_CHECKPOINT,
    FLAG_CHECKPOINT_EVERY,
    FLAG_RESUME,
    FLAG_FOLDS,
    FLAG_REPORT,
    FLAG_IMPORTANCE,
    FLAG_INTERVAL,
    FLAG_DEVIATION,
    FLAG_CALIBRATE,
    FLAG_DERIVATIVES,
    FLAG_SUBMODEL,
    FLAG_TO,
    FLAG_NAME,
    FLAG_FLOAT,
    FLAG_JSON,
    FLAG_QUIET,
    FLAG_COUNT
};

typedef struct cli_flag {
    const char *name;
    char letter;
    int commands;
    const char *value; /* NULL for a switch */
    const char *help;
} cli_flag;

/* Rows from 1, both ends included. A `last` of 0 runs to the end, and a `first` of 0 means that none were named. */
typedef struct row_range {
    size_t first, last;
} row_range;

typedef struct text_list {
    char **items;
    size_t count;
} text_list;

struct cli_call {
    const cli_command *command;
    const char **files;
    size_t file_count;
    const char *flags[FLAG_COUNT]; /* NULL where absent; FLAG_VALIDATION only holds a file */
    row_range rows, test_rows;
    size_t steps, folds; /* 0 where absent */
    double level, checkpoint_seconds;
    char *const *words; /* as typed, after the command */
    size_t word_count;
    nnt_options *options;
    nnt_device *device;        /* NULL for the CPU */
    text_list notes, warnings; /* given so far, for --json */
};

const cli_command *command_at(size_t index); /* NULL past the last */
const cli_command *find_command(const char *name);
const cli_flag *flag_at(size_t index); /* likewise */
int option_applies(const nnt_option *option, const cli_command *command);
void parse_arguments(cli_call *call, int count, char **words, nnt_error *err);
void free_call(cli_call *call);
void print_help(FILE *out, const cli_command *command); /* NULL for the overview */

/* ---- MPI: ranks.c. Only rank 0 prints and writes. ---- */

int own_rank(void);
int rank_count(void);
int is_launched(void); /* by mpirun or its like, which kills it soon after asking it to end */
nnt_group *ranks_group(void);
int reads_file(const cli_call *call, size_t index); /* whether this rank does */

/* All ranks call these together, whatever has gone wrong. */
void ranks_start(int *argc, char ***argv, nnt_error *err);
void ranks_end(void);
void ranks_agree(nnt_error *err);
size_t sum_over_ranks(size_t own);
char *bytes_of_rank(int root, const char *bytes, size_t *count); /* a new copy, with a NUL after it */
void gather_notes(cli_call *call);
nnt_model *share_model(nnt_model *model, nnt_error *err); /* rank 0's, or NULL */

/* ---- GPUs: devices.c ---- */

void open_device(cli_call *call, nnt_error *err); /* that --device names */
void close_device(cli_call *call);
void run_devices(cli_call *call, nnt_error *err);

/* ---- Messages on standard error: messages.c ---- */

void fail(nnt_error *err, nnt_status status, const char *format, ...) PRINTF(3);
void note(cli_call *call, const char *format, ...) PRINTF(2);
void warn_user(cli_call *call, const char *format, ...) PRINTF(2);
void json_messages(json *j, const cli_call *call);
void free_messages(cli_call *call);

/* ---- Files: files.c ---- */

/* A file that appears whole or not at all, or else a stream. */
typedef struct output {
    FILE *file;
    const char *name;
    char *path, *draft;
} output;

const char *file_name(const char *path);                         /* for messages: "-" is spelled out */
void check_files(cli_call *call, nnt_error *err);                /* finds, before any work, those that cannot serve */
void open_output(output *out, const char *path, nnt_error *err); /* NULL or "-" is standard output */
void close_output(output *out, nnt_error *err);                  /* keeps the file only if all went well */
/* All of a file, or else its start, with a NUL after it. All of a text ends early in a line that no reader would take.
 */
char *read_bytes(const char *path, int all, size_t *size, nnt_error *err);
int starts_with(const char *text, const char *start);
void check_output_is_no_data(const cli_call *call, const nnt_model *model, nnt_error *err);
void finish_stream(FILE *file, const char *name, nnt_error *err);

/* ---- Data sets: data.c ---- */

/* With `whose`, the notes say which file they are about. */
void take_notes(cli_call *call, const nnt_data *data, const char *whose);
nnt_data *load_data(cli_call *call, const char *path, const nnt_load_options *options, nnt_error *err);
nnt_data *load_all_data(cli_call *call, const nnt_load_options *options, nnt_error *err); /* of this rank's files */
void check_rows(const nnt_data *data, row_range range, int flag, nnt_error *err);

/* Only a dynamic model minds them. `which` names the rows, or is NULL. */
void warn_of_gaps(cli_call *call, const nnt_model *model, size_t gaps, const char *which);
size_t count_gaps(const nnt_data *data); /* which may be NULL */

/* A new data set of the rows in `wanted`, or of all, less those in `except`. */
nnt_data *copy_rows(const nnt_data *data, row_range wanted, row_range except, nnt_error *err);

/* Frees `data`, unless it is itself the result. */
nnt_data *keep_rows(nnt_data *data, row_range wanted, int flag, nnt_error *err);

/* ---- Watching the training: progress.c ---- */

typedef struct watcher {
    FILE *log;
    const char *log_path;
    int log_error;             /* the errno of the first failed write */
    char *earlier;             /* the lines of a resumed run's log, until it is known how many of them still hold */
    int width;                 /* of the terminal; 0 for no progress line */
    int shown;                 /* the length of the line on it */
    char *unfinished;          /* from new_unfinished_name */
    double shown_at;           /* in seconds of training */
    double latest, elapsed;    /* the trainer's seconds at the last epoch; those of all trainers since the first */
    double interval, saved_at; /* of checkpoints; negative for none */
    double rescue_at;          /* when the model so far is next put by, if epochs are long; negative for never */
    int checkpoint_due, rescue_due;
    nnt_error unsaved; /* of the latest checkpoint, since one that cannot be written ends no training */
} watcher;

/* The callback stops the training when that is asked for, and when something is due. */
void start_watching(watcher *w, const cli_call *call, nnt_train_options *train, nnt_error *err);
void clear_progress(watcher *w);
void flush_log(watcher *w);
void close_log(watcher *w, nnt_error *err);

/* ---- Training that may be stopped: checkpoints.c ---- */

nnt_trainer *open_trainer(cli_call *call, const nnt_data *data, const nnt_train_options *options, nnt_error *err);
nnt_model *run_trainer(cli_call *call, nnt_trainer *trainer, watcher *w, nnt_error *err); /* as nnt_fit */
nnt_folds *run_folds(cli_call *call, nnt_trainer *trainer, const nnt_data *data, const nnt_train_options *options,
                     watcher *w, nnt_error *err);
void check_checkpoints(const cli_call *call, nnt_error *err); /* refuses a call that would lose a file */
int resumes(const cli_call *call); /* there is a checkpoint to go on from; only rank 0 knows */

/* Where the model of a run that was terminated goes, so that it replaces no finished one. NULL without -o. */
char *new_unfinished_name(const cli_call *call);

/* ---- What --folds, --importance and --report add: findings.c ---- */

typedef struct findings {
    nnt_folds *folds;
    double *importance;
} findings;

/* Each does nothing without its flag. `rows` says what the data are. */
void rank_inputs(const cli_call *call, const nnt_model *model, const nnt_data *data, findings *f, nnt_error *err);
void write_page(const cli_call *call, const nnt_model *model, const nnt_data *data, const char *rows, const findings *f,
                nnt_error *err);
void print_findings(const nnt_model *model, const findings *f);
void json_findings(json *j, const nnt_model *model, const findings *f);
void free_findings(findings *f);

/* ---- Results: scores.c, describe.c ---- */

typedef struct named_score {
    const char *name;
    const nnt_score *score;
} named_score;

/* The scores of a model's own report, and then `test` if there is one. Returns their number. */
size_t list_scores(named_score scores[3], const nnt_model *model, const nnt_score *test);
void print_scores(const nnt_model *model, const named_score *scores, size_t count);
void json_score(json *j, const nnt_model *model, const nnt_score *score);
void warn_if_useless(cli_call *call, const nnt_model *model, named_score scored);
void warn_of_report(cli_call *call, const nnt_model *model);

void print_field(const char *label, const char *format, ...) PRINTF(2);
const char *task_name(nnt_task task);
int is_dynamic(const nnt_model *model);
void print_records(size_t records); /* where there are several */

/* `stopped_by_user` is for the run that was interrupted: the library knows only of a callback. */
void print_model(const nnt_model *model, int stopped_by_user);
void json_model(json *j, const nnt_model *model, const nnt_score *test, int stopped_by_user);
void json_classes(json *j, const nnt_model *model);

/* ---- Predictions as CSV or JSON: predictions.c ---- */

typedef struct predictions {
    const nnt_model *model;
    const char *const *classes; /* NULL for regression */
    size_t rows, width;
    double *values;         /* the caller fills them */
    text_list headings;     /* of further columns */
    double *further;        /* their values, column by column */
    const char *label_name; /* of the column that tells several series apart */
    char **labels, **dates; /* each NULL, or with a text or NULL for each row; they follow the values */
} predictions;

predictions new_predictions(const nnt_model *model, size_t rows);
void free_predictions(predictions *p);

/* Adds a column after the others, and returns its values to fill. It takes the heading over. */
double *add_prediction_column(predictions *p, char *heading);
void add_column_of(predictions *p, char *heading, const double *values, size_t width); /* `width` apart */

/* What --interval and --deviation ask for, in room for three arrays of so many rows, from row `first` on. */
nnt_intervals intervals_in(const cli_call *call, const nnt_model *model, double *values, size_t rows, size_t first);
void add_interval_columns(predictions *p, const nnt_intervals *intervals);
void write_predictions(const cli_call *call, const predictions *p, nnt_error *err);

/* ---- The commands: train.c, predict.c, eval.c, forecast.c, linearize.c, info.c, export.c ---- */

void run_train(cli_call *call, nnt_error *err);
void run_predict(cli_call *call, nnt_error *err);
void run_eval(cli_call *call, nnt_error *err);
void run_forecast(cli_call *call, nnt_error *err);
void run_linearize(cli_call *call, nnt_error *err);
void run_info(cli_call *call, nnt_error *err);
void run_export(cli_call *call, nnt_error *err);

/* Whether the extension is that of C, ONNX or JSON. The path may be NULL. */
int names_an_export(const char *path);
int exports_model_file(const cli_call *call);
const char *extension_of(const char *path); /* from the dot, or else the end */

/* The DATA operand of `predict`, `eval` and `forecast`, read for the model. */
nnt_data *load_for_model(cli_call *call, const nnt_model *model, nnt_error *err);

/* With the calibration that --calibrate asks for. */
nnt_model *load_calibrated(cli_call *call, nnt_error *err);

/* With the feedback that --warmup and --one-step ask for. */
nnt_runner *start_runner(const cli_call *call, const nnt_model *model, nnt_error *err);
nnt_score *score_data(cli_call *call, const nnt_model *model, const nnt_data *data, nnt_error *err);
void take_warnings(cli_call *call, nnt_runner *runner);

#endif
