/* One gradient check, against finite differences, over every row of every table: operations, activations, losses and
 * transforms. A new row is checked as soon as the reference has its definition. */
#include "support/engine_fixture.h"

static const nnti_span all = {0, 0, 0, 0};

static void every_operation_has_the_right_gradient(void) {
    for (int kind = NNTI_OP_DENSE; kind < NNTI_OP_KINDS; kind++) {
        rig_plan plan = {.net = "net=cascade hidden=17,17,17 embedding=3", .rows = 70, .inputs = 4, .outputs = 2};
        if (kind == NNTI_OP_GATHER) plan.categories = 9;
        if (kind == NNTI_OP_ACTIVATE) plan.net = "net=cascade hidden=17,5 activation=silu";
        if (kind > NNTI_OP_ACTIVATE) plan.binary = (nnti_op_kind)kind;
        check_gradient_by_differences(plan, all, 1);
    }
    check_gradient_by_differences(
        (rig_plan){.net = "hidden=0 embedding=1", .rows = 9, .inputs = 1, .outputs = 1, .categories = 3}, all, 1);
}

static void every_activation_has_the_right_gradient(void) {
    char net[200];
    FOR_EACH_ACTIVATION(f) {
        const nnti_word name = nnti_choice(NNTI_ACTIVATIONS, (int)f);
        CHECK(snprintf(net, sizeof net, "hidden=7,3 activation=%s output-activation=%s", name.text, name.text) > 0);
        check_gradient_by_differences((rig_plan){.net = net, .rows = 21, .inputs = 4, .outputs = 2}, all, 1);
    }
}

static void every_loss_has_the_right_gradient_with_weights_and_gaps(void) {
    char net[200];
    for (int loss = NNT_LOSS_SQUARED; nnti_choice(NNTI_LOSSES, loss).text[0]; loss++) {
        const nnti_word name = nnti_choice(NNTI_LOSSES, loss);
        for (int turn = 0; turn < 2; turn++) {
            const char *output = !turn ? "logistic" : loss == NNT_LOSS_CROSS_ENTROPY ? "softmax" : "linear";
            CHECK(snprintf(net, sizeof net, "hidden=5 loss=%s output-activation=%s", name.text, output) > 0);
            check_gradient_by_differences((rig_plan){.net = net, .rows = 37, .inputs = 3, .outputs = 4, .ragged = 1},
                                          all, 1);
        }
    }
}

enum { STEPS = 3, INPUTS = 3, OUTPUTS = 2, ROWS = 140 };

/* The first input is a category, with an embedding. */
static nnt_model *model_of_positive_rows(const char *settings, nnt_error *err) {
    static char text[ROWS * 80];
    char *at = text + sprintf(text, "c,a,b,y,z\n");
    for (int r = 0; r < ROWS; r++) {
        const double a = exp(2 * uniform()), b = 3 + uniform();
        at += sprintf(at, "c%d,%g,%g,%g,%g\n", r % 70, a, b, a * b + r % 7, 1 / a + b);
    }
    nnt_options *options = nnt_options_create(settings, err);
    nnt_data *data = nnt_data_load_memory(text, strlen(text), &(nnt_load_options){.targets = "y,z"}, err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_data_free(data);
    nnt_options_free(options);
    return model;
}

/* The outputs beside the derivatives are in double, and are the predictions. */
static void check_derivatives(const char *settings) {
    double x[STEPS * INPUTS] = {3, 0.5, 2.5, 68, 2, 3.5, 11, 1, 3}, y[3][STEPS * OUTPUTS],
                     jacobians[2][STEPS * OUTPUTS * STEPS * INPUTS];
    nnt_error err = {0};
    nnt_model *model = model_of_positive_rows(settings, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_jacobian(runner, STEPS, x, INPUTS, y[0], OUTPUTS, jacobians[0], NNTI_COUNT(*jacobians), &err);
    nnt_predict(model, STEPS, x, INPUTS, y[1], OUTPUTS, &err);
    if (CHECK_OK(&err))
        CHECK_NEAR(largest_difference(y[0], y[1], NNTI_COUNT(*y)), 0,
                   100 * EPSILON * largest_size(y[0], NNTI_COUNT(*y)));
    for (size_t i = 0; i < NNTI_COUNT(x) && !err.status; i++) {
        const double kept = x[i];
        for (int side = 0; side < 2; side++) {
            x[i] = i % INPUTS ? kept + (side ? 1e-6 : -1e-6) : kept;
            nnt_jacobian(runner, STEPS, x, INPUTS, y[1 + side], OUTPUTS, jacobians[1], NNTI_COUNT(*jacobians), &err);
        }
        x[i] = kept;
        for (size_t k = 0; k < NNTI_COUNT(*y); k++)
            CHECK_NEAR(jacobians[0][k * NNTI_COUNT(x) + i], (y[2][k] - y[1][k]) / 2e-6, 1e-6);
    }
    if (CHECK_OK(&err)) CHECK(largest_size(jacobians[0], NNTI_COUNT(*jacobians)) > 0.1);
    nnt_runner_free(runner);
    nnt_model_free(model);
}

static void every_transform_has_the_right_derivatives_on_every_net(void) {
    char settings[200];
    for (int transform = NNT_TRANSFORM_NONE; transform <= NNTI_LAST_TRANSFORM; transform++) {
        for (int type = NNT_NET_MLP; nnti_choice(NNTI_NET_TYPES, type).text[0]; type++) {
            if (type == NNT_NET_STRUCTURAL) continue; /* it has no inputs */
            const nnti_word name = nnti_choice(NNTI_TRANSFORMS, transform), net = nnti_choice(NNTI_NET_TYPES, type);
            CHECK(snprintf(settings, sizeof settings,
                           "algorithm=adam epochs=10 rate=0.02 members=2 hidden=5 activation=silu validation=0 "
                           "threads=1 net=%s transform=%s %s",
                           net.text, name.text, transform > NNT_TRANSFORM_NONE ? "transform-columns=a,y" : "") > 0);
            check_derivatives(settings);
        }
    }
}

int main(void) {
    RUN(every_operation_has_the_right_gradient);
    RUN(every_activation_has_the_right_gradient);
    RUN(every_loss_has_the_right_gradient_with_weights_and_gaps);
    RUN(every_transform_has_the_right_derivatives_on_every_net);
    return finish();
}
