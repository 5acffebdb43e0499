/* ---- Data ---- */

/* Whether the targets are numbers or classes. */
typedef enum nnt_task { NNT_TASK_AUTO, NNT_TASK_REGRESS, NNT_TASK_CLASSIFY } nnt_task;

/* What a column holds. */
typedef enum nnt_kind {
    NNT_KIND_NUMBER,
    NNT_KIND_CATEGORY,
    NNT_KIND_DATE,       /* dates or times of day */
    NNT_KIND_IDENTIFIER, /* names, keys, or a row index */
    NNT_KIND_EMPTY
} nnt_kind;

/* What a column is used for. */
typedef enum nnt_role {
    NNT_ROLE_IGNORED,
    NNT_ROLE_INPUT,
    NNT_ROLE_TARGET,
    NNT_ROLE_WEIGHT,
    NNT_ROLE_SEQUENCE,
    NNT_ROLE_GROUP,
    NNT_ROLE_GRADIENT
} nnt_role;

/* A column of a data set, or of a model, where its figures are those of the training rows. */
typedef struct nnt_column {
    const char *name; /* from the header, or else made up */
    nnt_kind kind;
    nnt_role role;
    size_t missing;        /* rows with no value */
    double min, max, mean; /* of a number; NaN in an imported net */
    size_t category_count;
    const char *const *categories;
    const char *transform; /* in a model: "log", "sqrt", "embedding", or NULL */
    int direction;         /* in a model: 1 for an input with which no output falls, -1 with which none rises, else 0 */
} nnt_column;

/* A column list holds names, column numbers from 1, or ranges A:B, with commas between. */
typedef struct nnt_load_options {
    const char *targets;    /* column list; default: the last column, or a FANN file's outputs */
    const char *inputs;     /* column list; default: all others, less dates and identifiers; "none" for a series */
    const char *ignore;     /* column list, left out of the default inputs */
    const char *weight;     /* the column of row weights */
    const char *sequence;   /* the column that tells separate records apart: one starts wherever it changes */
    const char *labels;     /* path of a second file that holds the targets */
    const char *missing;    /* more values that mean "missing", with line feeds between */
    size_t skip;            /* lines to pass over first */
    nnt_task task;          /* default: text, one-hot targets and integer labels classify */
    const char *separator;  /* one character, or "comma", "semicolon", "tab", "space"; default: detected */
    const char *decimal;    /* "." or ","; default: detected */
    int header;             /* 1: the first row holds names; NNT_OFF: it does not; default: detected */
    const nnt_model *model; /* read the file for this model: its columns, their kinds, its missing markers
                               and its sequence column. Targets may be absent if it has inputs; `inputs` and
                               `targets` rebind, in order */
    int allow_empty;        /* 1: a file without rows, such as an empty shard, gives NULL and no error */
    const char *group; /* the column whose equal values mark rows that are held out together; default: the model's */
    const char *not_missing; /* numbers such as -999 that are true values of a target, with line feeds between */
    int all_rows;     /* 1: closing rows of sums or of bare separators are rows too, unless their text says otherwise.
                         NNT_OFF: they are not. Default: 1 for a file that has a model's inputs and not its targets */
    const char *each; /* the column for each of whose values training makes a model */
    const char *categorical; /* column list, of those whose numbers are codes of categories */
    const char *
        gradients; /* column list: the first target's derivative by each numeric input, in order, and then the next's */
} nnt_load_options;

typedef struct nnt_data_info {
    const char *format; /* how it was read, in words */
    size_t rows, columns;
    size_t inputs, targets; /* the columns in each role */
    nnt_task task;
    size_t note_count; /* what the reader left out, assumed or found suspect */
    const char *const *notes;
    size_t records;   /* runs of rows that follow one another in time */
    int dated;        /* 1 where the rows have dates or times that ascend within each record; -1 where they descend */
    size_t date_gaps; /* places within a record where the dates skip a step */
} nnt_data_info;

#ifndef NNTRAIN_NO_READERS
/* Reads delimited text, a FANN training file, IDX or NPY, told apart by content. "-" is standard input. */
#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_data *nnt_data_load(const char *path, const nnt_load_options *options, nnt_error *err);
#endif
NNT_API nnt_data *nnt_data_load_memory(const void *bytes, size_t size, const nnt_load_options *options, nnt_error *err);

/* One column of the caller's table. NaN is a missing value, and so is a category with an empty name. */
typedef struct nnt_array {
    const char *name; /* for all columns, or for none */
    nnt_kind kind;    /* a number; an index into `categories`; or a date, in seconds from the start of 1970 */
    const double *values;
    size_t stride; /* from one row's value to the next: 1 by default, or the width of a table that lies by rows */
    const char *const *categories;
    size_t category_count;
} nnt_array;

/* Copies the columns, and takes them as nnt_data_load would a file of them, with the same options. */
NNT_API nnt_data *nnt_data_from_columns(size_t rows, const nnt_array *columns, size_t count,
                                        const nnt_load_options *options, nnt_error *err);
#endif

/* Copies the caller's arrays. `weights` has one value per row and may be NULL; so may `targets`, for
 * prediction, or `inputs`, with a width of 0, for a series. To classify, give one column of class codes and
 * NNT_TASK_CLASSIFY, or one-hot rows. */
NNT_API nnt_data *nnt_data_create(size_t rows, const double *inputs, size_t input_width, const double *targets,
                                  size_t target_width, const double *weights, nnt_task task, nnt_error *err);
NNT_API nnt_data *nnt_data_createf(size_t rows, const float *inputs, size_t input_width, const float *targets,
                                   size_t target_width, const float *weights, nnt_task task, nnt_error *err);

/* Gives each row a group, by one number for each. The rows of a group, in any order, are held out together, so that
 * scores and intervals hold for new groups. */
NNT_API nnt_status nnt_data_set_groups(nnt_data *data, const double *groups, size_t count, nnt_error *err);

/* Training is to make a model for each value of this column, which is an input and counts from 0. */
NNT_API nnt_status nnt_data_set_each(nnt_data *data, size_t column, nnt_error *err);

/* Makes `count` columns from `first` on, counted from 0, the targets' derivatives, as the load option `gradients` does.
 * They are inputs, or ignored, until then. */
NNT_API nnt_status nnt_data_set_gradients(nnt_data *data, size_t first, size_t count, nnt_error *err);

/* A new data set in the order in which a dynamic model reads the rows: each record in one piece, oldest row first. */
NNT_API nnt_data *nnt_data_sort(const nnt_data *data, nnt_error *err);

/* A new data set of the listed rows, in that order. A record starts wherever the list jumps. */
NNT_API nnt_data *nnt_data_subset(const nnt_data *data, const size_t *rows, size_t count, nnt_error *err);

/* Adds the rows of `more`, which has the same columns; where both have a header, in any order. They start a new
 * record. */
NNT_API nnt_status nnt_data_append(nnt_data *data, const nnt_data *more, nnt_error *err);

/* What these give lasts until the data set is appended to or freed. */
NNT_API const nnt_data_info *nnt_data_describe(const nnt_data *data);
NNT_API const nnt_column *nnt_data_column(const nnt_data *data, size_t column); /* NULL past the last */

/* One value per column, NaN for dates and identifiers; NULL past the last row. */
NNT_API const double *nnt_data_row(const nnt_data *data, size_t row);

/* Writes a row's date or time in ISO 8601, or else "", and returns whether there is one. Rows past the last continue
 * the series by its usual step, where the dates are in order. */
NNT_API int nnt_data_date(const nnt_data *data, size_t row, char text[32]);

NNT_API void nnt_data_free(nnt_data *data);

/* The index of a column's category of that name, or else of the only one that differs from it just in case or in outer
 * spaces; NaN where there is none. */
NNT_API double nnt_category_index(const nnt_column *column, const char *name);
