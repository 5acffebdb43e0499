/* Every algorithm with every net, in one process on the CPU. */
#include "support/combinations.h"

static void each_combination_learns_or_is_refused_as_the_table_says(void) {
    const venue home = {.engine = "CPU", .column = "One process"};
    check_combinations(&home);
}

static void no_net_or_algorithm_goes_untried(void) {
    char cell[80];
    for (size_t i = 0; nnt_option_at(i); i++) {
        const nnt_option *option = nnt_option_at(i);
        const int is_net = strcmp(option->name, "net") == 0;
        if (!is_net && strcmp(option->name, "algorithm") != 0) continue;
        for (const char *at = strchr(option->value, '|'); at; at = strchr(at + 1, '|')) {
            int tried = 0;
            (void)snprintf(cell, sizeof cell, "%s=%.*s", option->name, (int)strcspn(at + 1, "|"), at + 1);
            for (size_t k = 0; k < sizeof net_kinds / sizeof *net_kinds; k++)
                tried |= strstr(net_kinds[k].options, cell) != NULL;
            for (size_t k = 0; k < sizeof algorithms / sizeof *algorithms; k++)
                tried |= strstr(algorithms[k].options, cell) != NULL;
            if (!CHECK(tried)) printf("  %s\n", cell);
        }
    }
}

static void a_dynamic_net_learns_with_a_step_after_each_row(void) {
    const nnt_net_options net = {.type = NNT_NET_ELMAN, .hidden = {4}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_SGD, .streams = 1, .window = 1, .epochs = 20};
    nnt_error err = {0};
    nnt_data *data = whole_data((combination){.net = 5}, &err);
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    if (CHECK_OK(&err)) learns(model);
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    RUN(each_combination_learns_or_is_refused_as_the_table_says);
    RUN(no_net_or_algorithm_goes_untried);
    RUN(a_dynamic_net_learns_with_a_step_after_each_row);
    return finish();
}
