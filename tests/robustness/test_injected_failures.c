/* Each allocation, thread and call on a file fails in its turn, all through the library. */
#include "support/loading.h"
#include "support/plants.h"

#ifdef __unix__
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>
#endif

enum { FILE_SIZE = 1 << 18, MOST_VALUES = 128 };

static char bytes[FILE_SIZE];
static double values[MOST_VALUES];

typedef struct setting {
    nnt_data *data;
    const char *options;
    nnt_model *model;
    nnt_data *fresh; /* rows that the model has not seen */
    int format;      /* for files: an nnt_format, or one of these */
} setting;

enum { PAGE = NNT_FORMAT_NNT + 1, CHECKPOINT, MODEL };

static uint64_t digest_text(uint64_t sum, const char *text) { return digest(sum, text, strlen(text)); }

/* Frees the model. */
static uint64_t digest_model(nnt_model *model, nnt_error *err) {
    const size_t size = nnt_model_save_memory(model, bytes, FILE_SIZE, err);
    nnt_model_free(model);
    return digest(0, bytes, size);
}

/* With a category, a gap, weights and two targets; or with a word for its target. */
static nnt_data *mixed_data(const char *settings) {
    static const char *const colours[] = {"red", "green", "blue"};
    size_t size = (size_t)snprintf(bytes, FILE_SIZE, "x,colour,w,y,z,kind\n");
    for (int r = 0; r < 14; r++) {
        const double x = uniform();
        size += (size_t)snprintf(bytes + size, FILE_SIZE - size, "%g,%s,%d,%g,%g,%s\n", x, r == 5 ? "" : colours[r % 3],
                                 1 + r % 2, x * x + r % 3, uniform(), x > 0 ? "up" : "down");
    }
    return load_text(bytes, settings);
}

enum { NUMBERS, CLASSES, PLANT, SERIES, SLOPES };

static nnt_data *data_of(int kind) {
    if (kind == PLANT) return plant_data(24, 0.1, NULL);
    return mixed_data(kind == NUMBERS   ? "inputs=x,colour target=y,z weight=w"
                      : kind == SLOPES  ? "inputs=x,colour target=y gradients=z"
                      : kind == CLASSES ? "inputs=x,colour target=kind"
                                        : "inputs=none target=y");
}

typedef struct recipe {
    int data;
    const char *options;
} recipe;

static const recipe recipes[] = {
    {NUMBERS, "algorithm=lm hidden=2 epochs=2 validation=0.7 loss=huber"},
    {CLASSES, "algorithm=adam hidden=2 epochs=2 bank=yes validation=0.3"},
    {PLANT, "algorithm=lm net=narx hidden=2 output-delays=1:2 input-delays=0:1 epochs=3 validation=0.4"},
    {SERIES, "algorithm=ekf net=jordan hidden=2 epochs=2 validation=0.4"},

    /* The ones above stand for all kinds of model. */
    {NUMBERS, "algorithm=lm hidden=1 epochs=2 decay=auto density=0.7"},
    {NUMBERS, "algorithm=lm hidden=1 epochs=2 batch=6 net=cascade"},
    {NUMBERS, "algorithm=ekf hidden=2 epochs=2 streams=2"},
    {NUMBERS, "algorithm=lm hidden=1 epochs=2 increasing=x loss=quantile"},
    {SLOPES, "algorithm=lm hidden=1 epochs=2"},
    {NUMBERS, "algorithm=sgd hidden=2 epochs=2 batch=1"},
    {NUMBERS, "algorithm=batch hidden=2 epochs=2"},
    {CLASSES, "algorithm=rprop hidden=2 epochs=2 members=2 split=rotate threads=2"},
    {PLANT, "algorithm=adam net=elman hidden=2 epochs=2"},
    {PLANT, "algorithm=lm net=gru hidden=1 epochs=1"},
    {PLANT, "algorithm=lm net=state-space difference=1 hidden=1 epochs=1"},
    {PLANT, "net=narx hidden=2 epochs=3 members=1 validation=0.4"},
    {CLASSES, "hidden=2 activation=tanh keep=last members=3 epochs=1"},
    {NUMBERS, "algorithm=adam hidden=2 epochs=2 bins=3 relevance=yes transform=sqrt transform-columns=y"}};

enum { KINDS_OF_MODEL = 4 };

static nnt_options *options_of(const setting *s, nnt_error *err) {
    nnt_options *options = nnt_options_create(s->options, err);
    if (options && !nnt_options_for_train(options)->threads) nnt_options_for_train(options)->threads = 1;
    return options;
}

static void check_recipes(fault_kind kind, fallible_job job, size_t count, int format) {
    for (size_t i = 0; i < count; i++) {
        nnt_error err = {0};
        setting s = {data_of(recipes[i].data), recipes[i].options, NULL, data_of(recipes[i].data), format};
        s.model = fit(s.data, s.options, &err);
        if (CHECK_OK(&err) && !CHECK_SURVIVES(kind, job, &s)) printf("    with %s, format %d\n", s.options, format);
        nnt_model_free(s.model);
        nnt_data_free(s.fresh);
        nnt_data_free(s.data);
    }
}

/* ---- Memory ---- */

typedef struct file_case {
    const char *bytes;
    size_t size;
    const char *options;
} file_case;

#define BYTES(text) (text), sizeof(text) - 1

static uint64_t loading(const void *context, nnt_error *err) {
    const file_case *file = context;
    nnt_options *options = nnt_options_create(file->options, err);
    nnt_data *data = nnt_data_load(scratch_file("data", file->bytes, file->size), nnt_options_for_load(options), err);
    nnt_data *part = nnt_data_subset(data, (const size_t[]){1, 0}, 2, err);
    nnt_data_append(data, part, err);
    uint64_t sum = digest_text(0, summary(data));
    for (size_t i = 0; data && i < nnt_data_describe(data)->note_count; i++)
        sum = digest_text(sum, nnt_data_describe(data)->notes[i]);
    nnt_data_free(part);
    nnt_data_free(data);
    nnt_options_free(options);
    return sum;
}

static uint64_t copying(const void *context, nnt_error *err) {
    static const double table[] = {0, 1, 2, 86400, 0, 3, 172800, 1, 5};
    static const char *const kinds[] = {"a", "b"};
    const nnt_array columns[] = {{"day", NNT_KIND_DATE, table, 3, NULL, 0},
                                 {"kind", NNT_KIND_CATEGORY, table + 1, 3, kinds, 2},
                                 {"y", NNT_KIND_NUMBER, table + 2, 3, NULL, 0}};
    const nnt_load_options options = {.categorical = context};
    nnt_data *data = nnt_data_from_columns(3, columns, 3, &options, err);
    const uint64_t sum = digest_text(0, summary(data));
    nnt_data_free(data);
    return sum;
}

static void loading_data_survives_any_allocation(void) {
    CHECK_SURVIVES(NO_MEMORY, copying, "y");
    static const file_case files[] = {
        {BYTES("A title\nday;x;kind;y\n2020-01-01;1,5;a;1\n2020-01-02;-9;\"b;\";2,5\n2020-01-03;3;a;4\n"),
         "target=y missing=-9 missing=none"},
        {BYTES("\xff\xfex\0,\0y\0\n\0001\0,\0002\0\n\0003\0,\0005\0\n\0"), ""},
        {BYTES("2 2 1\n0 0.5\n1\n-1 2\n0.25\n"), ""},
        {BYTES("\0\0\x08\x02\0\0\0\x02\0\0\0\x02\x01\x02\x03\xff"), ""},
        {BYTES("\x93NUMPY\x01\0\x3a\0{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2), }\x01\x02\x03\x04"), ""}};
    for (size_t i = 0; i < NNTI_COUNT(files); i++) CHECK_SURVIVES(NO_MEMORY, loading, &files[i]);
}

static uint64_t importing(const void *context, nnt_error *err) {
    nnt_model *model = nnt_model_load_memory(context, strlen(context), err);
    const size_t size = nnt_summary_json(model, bytes, sizeof bytes, err), more = nnt_options_json(NULL, 0, err);
    const uint64_t sum = digest(more, bytes, size);
    return sum + digest_model(model, err);
}

static void importing_a_fann_net_survives_any_allocation(void) {
    CHECK_SURVIVES(NO_MEMORY, importing,
                   "FANN_FLO_2.1\nnum_layers=3\nconnection_rate=1\nnetwork_type=0\nlayer_sizes=2 2 2 \n"
                   "scale_included=0\nneurons (num_inputs, activation_function, activation_steepness)=(0, 0, 0) "
                   "(0, 0, 0) (2, 5, 0.5) (0, 5, 0) (2, 0, 1) (0, 0, 0) \n"
                   "connections (connected_to_neuron, weight)=(0, 0.5) (1, -1) (2, 2) (3, 0.25) \n");
}

static uint64_t training(const void *context, nnt_error *err) {
    const setting *s = context;
    nnt_options *options = options_of(s, err);
    nnt_model *model = nnt_fit(s->data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_options_free(options);
    return digest_model(model, err);
}

static void training_survives_any_allocation(void) { check_recipes(NO_MEMORY, training, NNTI_COUNT(recipes), 0); }

/* With pilots that change the transform, and then with principal components. Only the way to the first nets is taken.
 */
static uint64_t preparing(const void *context, nnt_error *err) {
    const nnt_train_options train = {
        .effort = NNT_EFFORT_QUICK, .epochs = 1, .threads = 1, .members = 1, .keep = NNT_KEEP_LAST, .damping = 1};
    nnt_trainer *trainer = nnt_trainer_create((const nnt_data *)context,
                                              &(nnt_net_options){.activation = NNT_ACTIVATION_TANH}, &train, err);
    const uint64_t sum = digest_model(nnt_trainer_model(trainer, err), err);
    nnt_trainer_free(trainer);
    return sum;
}

static uint64_t identifying(const void *context, nnt_error *err) {
    const nnt_data *data = context;
    const int plant = nnt_data_describe(data)->inputs != 0;
    const nnt_train_options train = {.effort = NNT_EFFORT_QUICK, .epochs = 1, .threads = 1};
    nnt_model *model =
        nnt_fit(data, &(nnt_net_options){.type = NNT_NET_DYNAMIC, .hidden = {plant ? NNT_OFF : 0}}, &train, err);
    nnt_runner *runner = nnt_runner_create(model, err);
    if (plant) nnt_linearization_free(nnt_linearize(runner, data, err));
    nnt_forecast_intervals(runner, data, plant ? data : NULL, 3, &(nnt_intervals){0.5, 1, values, values + 3, NULL},
                           err);
    nnt_runner_free(runner);
    return digest_model(model, err);
}

static void identification_survives_any_allocation(void) {
    for (size_t r = 0; r < 14; r++) values[r] = (double)r + uniform();
    static const char series[] =
        "id,y\na,1\na,3\na,2\na,5\na,4\na,7\na,6\na,9\na,7\na,8\na,12\na,10\na,14\na,13\nb,0\nb,0\nb,0\n";
    nnt_data *data[] = {plant_data(100, 0.1, NULL),
                        nnt_data_load_memory(series, sizeof series - 1,
                                             &(nnt_load_options){.sequence = "id", .task = NNT_TASK_REGRESS}, NULL),
                        nnt_data_create(14, NULL, 0, values, 1, NULL, NNT_TASK_REGRESS, NULL)};
    for (size_t i = 0; i < NNTI_COUNT(data); i++) {
        CHECK_SURVIVES(NO_MEMORY, identifying, data[i]);
        nnt_data_free(data[i]);
    }
}

static void the_default_fits_choices_survive_any_allocation(void) {
    for (size_t width = 1; width <= 9; width += 8) {
        double x[30], y[30 * 9];
        for (size_t i = 0; i < 30 * width; i++) {
            const size_t row = i / width;
            x[row] = (double)row;
            y[i] = exp(x[row] / 3) + (double)(i % width) * (100 * x[row]);
        }
        nnt_data *data = nnt_data_create(30, x, 1, y, width, NULL, NNT_TASK_REGRESS, NULL);
        CHECK_SURVIVES(NO_MEMORY, preparing, data);
        nnt_data_free(data);
    }
}

static uint64_t training_a_graph(const void *context, nnt_error *err) {
    static const nnt_unit units[2] = {{NNT_ACTIVATION_AUTO, 0}, {NNT_ACTIVATION_AUTO, 0}};
    static const nnt_connection connections[] = {{0, 1, 0}, {1, 2, 0}, {2, 1, 1}};
    static const size_t output = 2;
    static const nnt_graph graph = {1, 2, units, 3, connections, 1, &output};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_EKF, .epochs = 2, .threads = 1};
    return digest_model(nnt_fit(context, &(nnt_net_options){.graph = &graph}, &train, err), err);
}

static void training_a_graph_survives_any_allocation(void) {
    nnt_data *data = data_of(PLANT);
    CHECK_SURVIVES(NO_MEMORY, training_a_graph, data);
    nnt_data_free(data);
}

static uint64_t going_on(const void *context, nnt_error *err) {
    const setting *s = context;
    const nnt_train_options train = {.from = s->model, .validation_data = s->fresh, .epochs = 1, .threads = 1};
    return digest_model(nnt_fit(s->data, NULL, &train, err), err);
}

static void going_on_from_a_model_survives_any_allocation(void) { check_recipes(NO_MEMORY, going_on, 3, 0); }

static uint64_t resuming(const void *context, nnt_error *err) {
    const setting *s = context;
    nnt_options *options = options_of(s, err);
    nnt_trainer *trainer =
        nnt_trainer_create(s->data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_trainer_run(trainer, 1, err);
    const size_t size = nnt_trainer_save_memory(trainer, bytes, FILE_SIZE, err);
    nnt_trainer_free(trainer);
    trainer = nnt_trainer_resume_memory(bytes, size, s->data, nnt_options_for_net(options),
                                        nnt_options_for_train(options), err);
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    return digest_model(model, err);
}

static void checkpoints_survive_any_allocation(void) { check_recipes(NO_MEMORY, resuming, KINDS_OF_MODEL, 0); }

/* The calls that are given no error go on after one of them has failed. */
static uint64_t trying_again(const void *context, nnt_error *err) {
    const setting *s = context;
    nnt_options *options = options_of(s, err);
    nnt_trainer *trainer =
        nnt_trainer_create(s->data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_trainer_run(trainer, 1, NULL);
    nnt_trainer_save_memory(trainer, NULL, 0, NULL);
    nnt_trainer_run(trainer, 0, NULL);
    nnt_model_free(nnt_trainer_model(trainer, NULL));
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    return digest_model(model, err);
}

static void a_trainer_that_failed_may_be_called_again(void) {
    const setting s = {data_of(NUMBERS), "hidden=1 activation=tanh keep=last members=3 epochs=1", NULL, NULL, 0};
    CHECK_SURVIVES(NO_MEMORY, trying_again, &s);
    nnt_data_free(s.data);
}

static uint64_t cross_validating(const void *context, nnt_error *err) {
    const setting *s = context;
    nnt_options *options = options_of(s, err);
    nnt_folds *folds =
        nnt_cross_validate(s->data, nnt_options_for_net(options), nnt_options_for_train(options), 2, err);
    const uint64_t sum = folds ? digest(folds->count, &folds->mean, sizeof folds->mean) : 0;
    nnt_folds_free(folds);
    nnt_options_free(options);
    return sum;
}

static void cross_validation_survives_any_allocation(void) { check_recipes(NO_MEMORY, cross_validating, 3, 0); }

static uint64_t take_values(uint64_t sum) {
    sum = digest(sum, values, sizeof values);
    memset(values, 0, sizeof values);
    return sum;
}

static uint64_t examining(const void *context, nnt_error *err) {
    const setting *s = context;
    const nnt_model_info *info = nnt_model_describe(s->model);
    nnt_model *model = nnt_model_load_memory(bytes, nnt_model_save_memory(s->model, bytes, FILE_SIZE, err), err);
    nnt_model_calibrate(model, s->fresh, 0, err);
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_score *score = nnt_evaluate(runner, s->data, err);
    uint64_t sum = score ? digest(0, &score->all.rmse_one_step, sizeof(double)) : 0;
    memset(values, 0, sizeof values);
    nnt_predict_data(runner, s->data, values, info->targets, err);
    sum = take_values(sum);
    if (info->longest_delay) nnt_forecast(runner, s->data, info->inputs ? s->data : NULL, 3, values, 1, err);
    else nnt_predict(model, 1, (const double[]){0.5, 1}, 2, values, info->targets, err);
    sum = take_values(sum);
    nnt_margins(runner, 0.5, values, info->targets, err);
    sum = take_values(sum);
    nnt_predict_intervals_data(runner, s->data, &(nnt_intervals){0.5, info->outputs, NULL, values, NULL}, err);
    sum = take_values(sum);
    if (info->inputs) nnt_jacobian_data(runner, s->data, values, info->outputs * info->inputs, err);
    sum = take_values(sum);
    nnt_importance(runner, s->data, values, info->inputs, err);
    sum = take_values(sum);
    nnt_score_free(score);
    nnt_runner_free(runner);
    const nnt_layer *layer = nnt_model_layer(s->model, 0, 1);
    nnt_model_get_weights(model, 0, 1, values, layer->units * (layer->fan_in + 1), err);
    nnt_model_set_weights(model, 0, 1, values, layer->units * (layer->fan_in + 1), err);
    return sum + digest_model(model, err);
}

static void predictions_intervals_derivatives_and_importance_survive_any_allocation(void) {
    check_recipes(NO_MEMORY, examining, KINDS_OF_MODEL, 0);
}

static uint64_t learning_online(const void *context, nnt_error *err) {
    const setting *s = context;
    const nnt_model_info *info = nnt_model_describe(s->model);
    const double sample[] = {0.5, 1};
    nnt_online *online = nnt_online_create(s->model, NULL, NULL, 0, err);
    for (int i = 0; i < 6; i++)
        nnt_online_learn(online, sample, info->inputs, sample + !!info->classes, info->targets, err);
    nnt_model *adapted = nnt_online_model(online, err);
    const size_t size = nnt_model_save_memory(adapted, bytes, FILE_SIZE, err);
    nnt_model_free(adapted);
    nnt_online_free(online);
    return digest(0, bytes, size);
}

static void online_learning_survives_any_allocation(void) {
    check_recipes(NO_MEMORY, learning_online, KINDS_OF_MODEL, 0);
}

/* ---- Files ---- */

static size_t read_back(const char *path) {
    FILE *file = fopen(path, "rb");
    const size_t size = file ? fread(bytes, 1, FILE_SIZE, file) : 0;
    CHECK(file && fclose(file) == 0);
    return size;
}

#ifdef __unix__
static int drafts_left(void) {
    int drafts = 0;
    DIR *folder = opendir(scratch_path("."));
    for (const struct dirent *entry; folder && (entry = readdir(folder)) != NULL;)
        drafts += strstr(entry->d_name, "nntrain-") && strstr(entry->d_name, ".tmp");
    return !folder || closedir(folder) != 0 || drafts;
}

static int lowest_free_descriptor(void) {
    const int file = open(scratch_path("."), O_RDONLY);
    CHECK(file >= 0 && close(file) == 0);
    return file;
}
#else
static int drafts_left(void) { return 0; }
static int lowest_free_descriptor(void) { return 0; }
#endif

/* A checkpoint holds the seconds so far, so it is judged by the model that it leads to. */
static uint64_t writing_a_checkpoint(const setting *s, const char *path, int *written, nnt_error *err) {
    nnt_options *options = options_of(s, err);
    nnt_trainer *trainer =
        nnt_trainer_create(s->data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_trainer_run(trainer, 1, err);
    *written = !nnt_trainer_save(trainer, path, err);
    nnt_trainer_free(trainer);
    trainer = nnt_trainer_resume(path, s->data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    return digest_model(model, err);
}

static uint64_t writing(const void *context, nnt_error *err) {
    const setting *s = context;
    const int descriptor = lowest_free_descriptor();
    const int model = s->format == MODEL || s->format == NNT_FORMAT_NNT;
    const char *old = s->format == CHECKPOINT ? "\x89NNC" : model ? "\x89NNT" : "old";
    const char *path = scratch_file("kept", old, strlen(old));
    nnt_runner *runner = s->format == PAGE ? nnt_runner_create(s->model, err) : NULL;
    const nnt_export_options options = {.format = (nnt_format)(s->format < PAGE ? s->format : 0)};
    uint64_t sum = 0;
    int written;
    if (s->format == CHECKPOINT) sum = writing_a_checkpoint(s, path, &written, err);
    else if (s->format == PAGE) written = !nnt_page_save(runner, s->data, path, NULL, err);
    else if (s->format == MODEL) written = !nnt_model_save(s->model, path, err);
    else written = !nnt_model_export(s->model, path, &options, err);
    nnt_runner_free(runner);
    const size_t size = read_back(path);
    CHECK(written || (size == strlen(old) && memcmp(bytes, old, size) == 0));
    CHECK(!drafts_left() && lowest_free_descriptor() == descriptor);
    return s->format == CHECKPOINT ? sum : digest(0, bytes, size);
}

static void every_writer_survives_any_allocation_with_the_old_file_whole(void) {
    for (int format = NNT_FORMAT_C; format <= MODEL; format++)
        check_recipes(NO_MEMORY, writing, format <= NNT_FORMAT_JSON || format == PAGE ? KINDS_OF_MODEL : 1, format);
}

static int faults_can_be_injected(void) {
#ifdef __unix__
    return 1;
#else
    skip("only POSIX's calls can be made to fail");
    return 0;
#endif
}

static void every_writer_survives_any_file_error_with_the_old_file_whole(void) {
    for (int format = NNT_FORMAT_C; format <= MODEL && faults_can_be_injected(); format++)
        check_recipes(FILE_ERROR, writing, 1, format);
}

static void short_and_interrupted_writes_are_finished(void) {
    for (int format = NNT_FORMAT_C; format <= MODEL && faults_can_be_injected(); format++) {
        check_recipes(SHORT_WRITE, writing, 1, format);
        check_recipes(INTERRUPTED_WRITE, writing, 1, format);
    }
}

static int failed_writings;

static uint64_t counted_writing(const void *context, nnt_error *err) {
    const uint64_t sum = writing(context, err);
    failed_writings += err->status == NNT_ERROR_FILE;
    return sum;
}

static void a_write_that_takes_nothing_is_not_tried_for_ever(void) {
    if (!faults_can_be_injected()) return;
    check_recipes(EMPTY_WRITE, counted_writing, 1, MODEL);
    CHECK(failed_writings == 1);
}

/* ---- Threads ---- */

/* Threads take whole nets; a net's rows; and strips of LM's matrix. */
static void training_goes_on_without_any_thread(void) {
    static const char *const options[] = {"threads=3 epochs=1 algorithm=lm hidden=8 members=3",
                                          "threads=3 epochs=1 algorithm=rprop hidden=48,48",
                                          "threads=3 epochs=1 algorithm=lm hidden=60"};
    nnt_data *data = surface_data(600, 1, NULL);
    for (size_t i = 0; i < NNTI_COUNT(options) && faults_can_be_injected(); i++) {
        const setting s = {data, options[i], NULL, NULL, 0};
        if (!CHECK_SURVIVES(NO_THREAD, training, &s)) printf("    with %s\n", s.options);
    }
    nnt_data_free(data);
}

int main(void) {
    RUN(loading_data_survives_any_allocation);
    RUN(importing_a_fann_net_survives_any_allocation);
    RUN(training_survives_any_allocation);
    RUN(the_default_fits_choices_survive_any_allocation);
    RUN(identification_survives_any_allocation);
    RUN(training_a_graph_survives_any_allocation);
    RUN(going_on_from_a_model_survives_any_allocation);
    RUN(checkpoints_survive_any_allocation);
    RUN(a_trainer_that_failed_may_be_called_again);
    RUN(cross_validation_survives_any_allocation);
    RUN(predictions_intervals_derivatives_and_importance_survive_any_allocation);
    RUN(online_learning_survives_any_allocation);
    RUN(every_writer_survives_any_allocation_with_the_old_file_whole);
    RUN(every_writer_survives_any_file_error_with_the_old_file_whole);
    RUN(short_and_interrupted_writes_are_finished);
    RUN(a_write_that_takes_nothing_is_not_tried_for_ever);
    RUN(training_goes_on_without_any_thread);
    return finish();
}
