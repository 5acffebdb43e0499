/* Holds imported nets against libfann itself: its float build, or with NNTRAIN_DOUBLE its double one.
 *
 * Alone it has FANN make and save nets of every kind; `peer THEIRS OURS` takes saved ones. Each line of the output is
 * a name and the largest difference between the two libraries' predictions, over the larger of 1 and FANN's. */
#ifdef NNTRAIN_DOUBLE
#include <doublefann.h>
#else
#include <floatfann.h>
#endif

#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <stdio.h>
#include <stdlib.h>

enum { ACTIVATIONS = 18, MIXED = ACTIVATIONS, ROWS = 200, WIDEST = 200, INPUTS = 4, OUTPUTS = 3 };
enum { LAYERED, SPARSE, SHORTCUT, SCALED, KINDS };

/* This takes the place of FANN's own, so that its sparse connections and cascade candidates repeat. */
void fann_seed_rand(void) {}

static double uniform(void) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (double)(state >> 11) / 4503599627370496.0 - 1;
}

/* Rounding decides on which side of a jump such a sum falls. */
static int is_at_a_jump(const struct fann *ann) {
    for (const struct fann_neuron *n = ann->first_layer->last_neuron; n < ann->last_layer[-1].last_neuron; n++) {
        const enum fann_activationfunc_enum f = n->activation_function;
        const int threshold = f == FANN_THRESHOLD || f == FANN_THRESHOLD_SYMMETRIC;
        const int stepwise = f == FANN_SIGMOID_STEPWISE || f == FANN_SIGMOID_SYMMETRIC_STEPWISE;
        if (n->first_con != n->last_con && (threshold || stepwise) &&
            fabs(fabs((double)n->sum) - (stepwise ? 2.646653 : 0)) < 1e-3)
            return 1;
    }
    return 0;
}

/* FANN's file rounds the scaling, so FANN too works from the file. A row goes alone, and again among the others. */
static double difference(struct fann *ann, const nnt_model *model) {
    static double x[ROWS * WIDEST], together[ROWS * WIDEST], alone[WIDEST];
    const size_t inputs = fann_get_num_input(ann), outputs = fann_get_num_output(ann);
    double worst = 0;
    int compared = 0;
    if (inputs > WIDEST || outputs > WIDEST) return HUGE_VAL;
    for (size_t i = 0; i < ROWS * inputs; i++) {
        const double z = i / inputs % 2 ? uniform() : fabs(uniform());
        const float *means = ann->scale_mean_in, *deviations = ann->scale_deviation_in;
        x[i] = (double)(float)(means ? (double)means[i % inputs] + 2 * z * (double)deviations[i % inputs] : z);
    }
    if (nnt_predict(model, ROWS, x, inputs, together, outputs, NULL)) return HUGE_VAL;
    for (size_t r = 0; r < ROWS; r++) {
        fann_type row[WIDEST];
        for (size_t i = 0; i < inputs; i++) row[i] = (fann_type)x[r * inputs + i];
        if (ann->scale_mean_in) fann_scale_input(ann, row);
        fann_type *y = fann_run(ann, row);
        if (is_at_a_jump(ann)) continue;
        if (ann->scale_mean_in) fann_descale_output(ann, y);
        if (nnt_predict(model, 1, x + r * inputs, inputs, alone, outputs, NULL)) return HUGE_VAL;
        for (size_t k = 0; k < outputs; k++) {
            const double want = (double)y[k], off = fabs(alone[k] - want),
                         also = fabs(together[r * outputs + k] - want);
            if (!isfinite(off + also)) return HUGE_VAL;
            worst = fmax(worst, fmax(off, also) / fmax(1, fabs(want)));
        }
        compared++;
    }
    return compared > ROWS / 2 ? worst : HUGE_VAL;
}

static double compare(const char *theirs, const char *ours) {
    nnt_error err = {0};
    struct fann *ann = fann_create_from_file(theirs);
    nnt_model *model = nnt_model_load(ours, &err);
    const double worst = ann && model ? difference(ann, model) : HUGE_VAL;
    if (err.status) (void)fprintf(stderr, "%s\n", err.message);
    nnt_model_free(model);
    fann_destroy(ann);
    return worst;
}

static struct fann_train_data *new_data(void) {
    struct fann_train_data *data = fann_create_train(60, INPUTS, OUTPUTS);
    if (!data) exit(1);
    for (unsigned r = 0; r < data->num_data; r++) {
        fann_type *x = data->input[r];
        for (int i = 0; i < INPUTS; i++) x[i] = (fann_type)(i * (3 + uniform()) + uniform());
        for (int k = 0; k < OUTPUTS; k++) data->output[r][k] = (fann_type)(k + sin(2 * (double)(x[k] + x[k + 1])));
    }
    return data;
}

static void scale(struct fann *ann, float low) {
    struct fann_train_data *data = new_data();
    fann_set_scaling_params(ann, data, low, 1, low, 1);
    fann_destroy_train(data);
}

static struct fann *new_net(int kind, int activation, double steepness) {
    const unsigned sizes[] = {INPUTS, 19, 6, OUTPUTS};
    struct fann *ann = kind == SPARSE     ? fann_create_sparse_array(0.5F, 4, sizes)
                       : kind == SHORTCUT ? fann_create_shortcut_array(4, sizes)
                                          : fann_create_standard_array(4, sizes);
    if (!ann) exit(1);
    for (unsigned i = 0; i < ann->total_connections; i++) ann->weights[i] = (fann_type)(0.7 * uniform());
    for (int l = 1; l < 4; l++) {
        for (int j = 0; j < (int)sizes[l]; j++) {
            const int f = activation == MIXED ? (int)((uniform() + 1) * ACTIVATIONS / 2) : activation;
            fann_set_activation_function(ann, (enum fann_activationfunc_enum)f, l, j);
            fann_set_activation_steepness(ann, (fann_type)(steepness * (1 + uniform() / 2)), l, j);
        }
    }
    if (kind == SCALED) scale(ann, activation % 2 ? 0 : -1);
    return ann;
}

static double save_and_compare(struct fann *ann) {
    const double worst = fann_save(ann, "made.net") ? HUGE_VAL : compare("made.net", "made.net");
    fann_destroy(ann);
    return worst;
}

/* Only one layer is steep, since each such multiplies the rounding errors before it. */
static double compare_at_the_limit(int activation) {
    struct fann *ann = new_net(activation % KINDS, activation, 1);
    fann_set_activation_steepness_layer(ann, activation % 2 ? 40 : 200, 1 + activation % 3);
    return save_and_compare(ann);
}

/* The float net gets the fixed-point file's weights, since only FANN's integer build reads that. */
static double compare_fixed_point(void) {
    struct fann *ann = new_net(SPARSE, FANN_SIGMOID_SYMMETRIC, 1);
    fann_set_activation_steepness_hidden(ann, 0.5F);
    fann_set_activation_steepness_output(ann, 0.25F);
    const double unit = ldexp(1, -fann_save_to_fixed(ann, "fixed.net"));
    for (unsigned i = 0; i < ann->total_connections; i++)
        ann->weights[i] = (fann_type)(floor((double)ann->weights[i] / unit + 0.5) * unit);
    const double worst = fann_save(ann, "made.net") ? HUGE_VAL : compare("made.net", "fixed.net");
    fann_destroy(ann);
    return worst;
}

static double compare_cascade(void) {
    struct fann *ann = fann_create_shortcut(2, INPUTS, OUTPUTS);
    struct fann_train_data *data = new_data();
    if (!ann) exit(1);
    fann_set_activation_function_output(ann, FANN_LINEAR);
    fann_set_cascade_max_out_epochs(ann, 50);
    fann_set_cascade_max_cand_epochs(ann, 50);
    fann_cascadetrain_on_data(ann, data, 8, 0, 0);
    fann_destroy_train(data);
    return save_and_compare(ann);
}

static void make_nets(void) {
    static const char *const names[] = {"layered", "sparse", "shortcut", "scaled"};
    for (int kind = 0; kind < KINDS; kind++) {
        for (int f = 0; f < MIXED + 6; f++)
            printf("%s-%d %g\n", names[kind], f, save_and_compare(new_net(kind, f < MIXED ? f : MIXED, 0.8)));
    }
    for (int f = 0; f <= MIXED; f++) printf("steep-%d %g\n", f, compare_at_the_limit(f));
    printf("fixed-point %g\n", compare_fixed_point());
    printf("cascade %g\n", compare_cascade());
}

int main(int argc, char **argv) {
    if (argc == 3) printf("%s %g\n", argv[1], compare(argv[1], argv[2]));
    else make_nets();
    return 0;
}
