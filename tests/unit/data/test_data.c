/* Data sets from arrays: what they hold, what they refuse, subsets and appending. */
#include "data/data.h"
#include "harness.h"

static const double inputs[] = {1, 10, 2, 20, 3, 60}, targets[] = {0.5, 1.5, 2.5}, weights[] = {1, 0, 2};

static nnt_data *three_rows(nnt_error *err) {
    return nnt_data_create(3, inputs, 2, targets, 1, weights, NNT_TASK_AUTO, err);
}

static void arrays_are_copied_with_roles_and_figures(void) {
    nnt_data *data = three_rows(NULL);
    REQUIRE(data);
    const nnt_data_info *info = nnt_data_describe(data);
    CHECK(info->rows == 3 && info->columns == 4 && info->inputs == 2 && info->targets == 1);
    CHECK(info->task == NNT_TASK_REGRESS);
    const nnt_column *second = nnt_data_column(data, 1);
    CHECK(strcmp(second->name, "x2") == 0 && second->role == NNT_ROLE_INPUT);
    CHECK(second->min == 10 && second->max == 60 && second->mean == 30);
    CHECK(nnt_data_column(data, 2)->role == NNT_ROLE_TARGET && nnt_data_column(data, 3)->role == NNT_ROLE_WEIGHT);
    const double *row = nnt_data_row(data, 2);
    CHECK(row[0] == 3 && row[1] == 60 && row[2] == 2.5 && row[3] == 2);
    CHECK(!nnt_data_row(data, 3) && !nnt_data_column(data, 4));
    nnt_data_free(data);
}

static void floats_widen_and_nan_is_missing(void) {
    const float x[] = {0.1F, NAN, 0.3F};
    nnt_data *data = nnt_data_createf(3, x, 1, NULL, 0, NULL, NNT_TASK_AUTO, NULL);
    REQUIRE(data);
    CHECK(nnt_data_row(data, 0)[0] == (double)x[0] && nnt_data_describe(data)->targets == 0);
    CHECK(nnt_data_column(data, 0)->missing == 1);
    CHECK_NEAR(nnt_data_column(data, 0)->mean, 0.2, 1e-7);
    nnt_data_free(data);
}

static void the_mean_of_huge_values_is_finite(void) {
    const double x[] = {DBL_MAX, DBL_MAX, DBL_MAX / 4};
    nnt_data *data = nnt_data_create(3, x, 1, NULL, 0, NULL, NNT_TASK_AUTO, NULL);
    REQUIRE(data);
    CHECK_NEAR(nnt_data_column(data, 0)->mean / DBL_MAX, 0.75, 1e-15);
    nnt_data_free(data);
}

static void bad_arrays_are_refused_by_row_and_column(void) {
    const double infinite[] = {1, 2, 3, 4, 5, -HUGE_VAL}, negative[] = {1, -1, 1};
    nnt_error err = {0};
    CHECK(!nnt_data_create(3, infinite, 2, targets, 1, NULL, NNT_TASK_AUTO, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "row 3, column 2 of the inputs is infinite");
    CHECK(!nnt_data_create(3, inputs, 2, targets, 1, negative, NNT_TASK_AUTO, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "row 2 is negative");
    CHECK(!nnt_data_create(0, inputs, 2, targets, 1, NULL, NNT_TASK_AUTO, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "'rows' is 0");
    CHECK(!nnt_data_create((size_t)-1, inputs, 2, targets, 1, NULL, NNT_TASK_AUTO, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "no array can have");
    CHECK(!nnt_data_create(3, NULL, 2, targets, 1, NULL, NNT_TASK_AUTO, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "'inputs' is NULL");
}

static void one_hot_targets_classify_and_stay_one_hot(void) {
    const double hot[] = {1, 0, 0, 1, NAN, NAN}, warm[] = {1, 0, 1, 1, 0, 1};
    nnt_error err = {0};
    nnt_data *classes = nnt_data_create(3, inputs, 2, hot, 2, NULL, NNT_TASK_AUTO, &err);
    nnt_data *numbers = nnt_data_create(3, inputs, 2, warm, 2, NULL, NNT_TASK_AUTO, &err);
    REQUIRE(classes && numbers);
    CHECK(nnt_data_describe(classes)->task == NNT_TASK_CLASSIFY);
    CHECK(nnt_data_describe(numbers)->task == NNT_TASK_REGRESS);
    nnt_data_append(classes, numbers, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "row 5 lacks");
    CHECK(nnt_data_describe(classes)->rows == 3);
    nnt_data_free(classes);
    nnt_data_free(numbers);
}

static void a_subset_keeps_order_and_remembers_its_origins(void) {
    const size_t rows[] = {2, 0, 2}, beyond[] = {3};
    nnt_error err = {0};
    nnt_data *data = three_rows(&err), *subset = nnt_data_subset(data, rows, 3, &err);
    nnt_data *inner = nnt_data_subset(subset, rows, 1, &err);
    REQUIRE(inner);
    CHECK(nnt_data_row(subset, 0)[1] == 60 && nnt_data_row(subset, 1)[1] == 10);
    CHECK(nnt_data_column(inner, 1)->min == 60 && nnti_row_number(inner, 0) == 3 && inner->weight == 3);
    CHECK(!nnt_data_subset(data, beyond, 1, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "the data have 3 rows");
    nnt_data_free(data);
    nnt_data_free(subset);
    nnt_data_free(inner);
}

static void a_data_set_can_be_appended_to_itself_across_blocks(void) {
    nnt_data *data = three_rows(NULL);
    REQUIRE(data);
    for (int i = 0; i < 13; i++) CHECK(nnt_data_append(data, data, NULL) == NNT_OK);
    size_t rows = nnt_data_describe(data)->rows, wrong = 0;
    for (size_t r = 0; r < rows; r++) wrong += nnt_data_row(data, r)[2] != targets[r % 3];
    CHECK(rows == 3 << 13 && wrong == 0 && nnt_data_column(data, 1)->mean == 30);
    nnt_data_free(data);
}

static void names_match_exactly_or_else_loosely_and_only_once(void) {
    const char *wanted[] = {"Flow rate", "T", "t", "p_1", "absent"}, *present[] = {"t", "P1", "flow_rate", "T", "p 1"};
    nnti_column columns[10] = {0};
    for (int i = 0; i < 10; i++) columns[i].view.name = i < 5 ? wanted[i] : present[i - 5];
    nnti_schema schema = {.input_count = 4, .target_count = 1, .columns = columns};
    size_t found[5];
    nnt_error err = {0};
    CHECK(nnti_match_names(&schema, columns + 5, 5, found, &err) == NNT_OK);
    CHECK(found[0] == 2 && found[1] == 3 && found[2] == 0 && found[3] == NNTI_NONE && found[4] == NNTI_NONE);
}

int main(void) {
    RUN(arrays_are_copied_with_roles_and_figures);
    RUN(floats_widen_and_nan_is_missing);
    RUN(the_mean_of_huge_values_is_finite);
    RUN(bad_arrays_are_refused_by_row_and_column);
    RUN(one_hot_targets_classify_and_stay_one_hot);
    RUN(a_subset_keeps_order_and_remembers_its_origins);
    RUN(a_data_set_can_be_appended_to_itself_across_blocks);
    RUN(names_match_exactly_or_else_loosely_and_only_once);
    return finish();
}
