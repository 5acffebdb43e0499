/* Which columns of a file become inputs and targets: by default, by lists, for a model, and on appending. */
#include "data/data.h"
#include "support/loading.h"

#define TABLE "a,\"Flow, max\",t:1,d,y\n1,2,3,4,5\n"
#define TRAINING "size,kind,y\n1,07,1.5\n2,x,2.5\n3,8,3.5\n4,z,4.5\n5,x,-9\n"

static void lists_hold_names_numbers_and_ranges(void) {
    CHECK_READS(TABLE, "target=1", "Flow, max,t:1,d,y:a|2,3,4,5:1", NULL);
    CHECK_READS(TABLE, "target=d:y inputs='Flow, max,t:1'", "Flow, max,t:1:d,y|2,3:4,5", NULL);
    CHECK_READS(TABLE, "ignore=2:3", "a,d:y|1,4:5", NULL);
    CHECK_READS(TABLE, "target=flow_max inputs=4:", "d,y:Flow, max|4,5:2", NULL);
    CHECK_READS(TABLE, "ignore=y,1:2", "t:1:d|3:4", "the target is column 4");
    CHECK_READS(TABLE, "inputs=none", ":y:5", NULL);
    CHECK_READS("x,1,0\n7,8,9\n", "header=yes target=1", "x,0:1|7,9:8", "taken as the name of column 2");
    nnt_data *data = load_text(TABLE, "inputs=d,a weight=2");
    CHECK(data && data->inputs[0] == 3 && data->inputs[1] == 0 && data->weight == 1);
    nnt_data_free(data);
}

static void wrong_lists_are_refused_with_the_choices(void) {
    CHECK_REFUSES(TABLE, "target=z", NNT_ERROR_ARGUMENT, "no column 'z'; the 5 columns are a, Flow, max, t:1, d, y");
    CHECK_REFUSES("1,2\n", "target=3", NNT_ERROR_ARGUMENT, "numbers from 1 to 2");
    CHECK_REFUSES(TABLE, "inputs=3:1", NNT_ERROR_ARGUMENT, "backwards");
    CHECK_REFUSES(TABLE, "inputs=a,1", NNT_ERROR_ARGUMENT, "twice");
    CHECK_REFUSES(TABLE, "inputs=a target=a", NNT_ERROR_ARGUMENT, "both a target and an input");
    CHECK_REFUSES(TABLE, "weight=1:2", NNT_ERROR_ARGUMENT, "one column");
    CHECK_REFUSES("a,w,y\n1,1,2\n3,,4\n", "weight=w", NNT_ERROR_DATA, "weight of row 2 is missing");
}

static void an_unusable_default_target_loads_with_a_refusal(void) {
    static const char *const cases[][2] = {{"a,y\n1,4\n2,\n3,\n", "is mostly empty"},
                                           {"a,y\n1,2024-01-01\n2,2024-01-02\n", "holds dates"},
                                           {"a,id\n1,7\n2,8\n", "only numbers the rows"}};
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_error err = {0};
        nnt_data *data = load_text(cases[i][0], "");
        REQUIRE(data);
        CHECK(nnt_data_describe(data)->targets == 0 && nnt_data_describe(data)->inputs == 1);
        CHECK(!nnt_fit(data, NULL, NULL, &err) && strstr(err.message, cases[i][1]));
        nnt_data_free(data);
    }
    CHECK_READS(cases[0][0], "target=y", "a:y|1:4|2:?|3:?", NULL);
}

static void the_targets_decide_the_task(void) {
    static const struct {
        const char *settings;
        nnt_task task;
    } cases[] = {{"target=kind", NNT_TASK_CLASSIFY},
                 {"target=p", NNT_TASK_REGRESS},
                 {"target=p,q", NNT_TASK_CLASSIFY},
                 {"target=p,q task=regress", NNT_TASK_REGRESS},
                 {"target=x,p", NNT_TASK_REGRESS}};
    const char *text = "x,kind,p,q\n2,b,0,1\n3,a,1,0\n";
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_data *data = load_text(text, cases[i].settings);
        REQUIRE(data);
        CHECK(nnt_data_describe(data)->task == cases[i].task);
        CHECK(nnt_category_index(nnt_data_column(data, 1), "a") == 0 && nnt_data_row(data, 0)[1] == 1);
        CHECK(nnti_is_nan(nnt_category_index(nnt_data_column(data, 1), "c")));
        nnt_data_free(data);
    }
    CHECK_REFUSES(text, "target=kind task=regress", NNT_ERROR_DATA, "regression needs numbers");
    CHECK_REFUSES(text, "target=kind,p", NNT_ERROR_DATA, "the only target");
    CHECK_REFUSES(text, "target=x,p task=classify", NNT_ERROR_DATA, "row 1 lacks");
}

static nnt_data *with_labels(const char *text, const char *labels, const nnt_model *model, nnt_error *err) {
    nnt_load_options options = {.labels = scratch_file("labels.txt", labels, strlen(labels)), .model = model};
    return nnt_data_load_memory(text, strlen(text), &options, err);
}

static void labels_come_from_a_second_file(void) {
    nnt_error err = {0};
    nnt_data *data = with_labels("1,2\n3,4\n5,6\n", "7\n0\n7\n", NULL, &err);
    CHECK(data && nnt_data_describe(data)->task == NNT_TASK_CLASSIFY);
    CHECK_LOADED(data, "column1,column2:label|1,2:7|3,4:0|5,6:7", NULL);
    data = with_labels("a\n1\n2\n", "y,z\n0.5,1\n1.5,2\n", NULL, &err);
    CHECK(data && nnt_data_describe(data)->task == NNT_TASK_REGRESS);
    CHECK_LOADED(data, "a:y,z|1:0.5,1|2:1.5,2", NULL);
    CHECK_LOADED(with_labels("1\n2\n3\n", "cat\ndog\ncat\n", NULL, &err), "column1:label|1:cat|2:dog|3:cat", NULL);
    CHECK(!with_labels("1\n2\n3\n", "1\n2\n", NULL, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "has 2 labels");
    CHECK(!with_labels("1\n2\n3\n", "1\noops\n2\n", NULL, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "labels.txt, line 2");
}

/* Frees the data. */
static nnt_model *fit_briefly(nnt_data *data) {
    nnt_error err = {0};
    nnt_train_options train = {.algorithm = NNT_ALGORITHM_SGD, .epochs = 1, .validation = NNT_OFF};
    nnt_model *model = nnt_fit(data, NULL, &train, &err);
    CHECK_OK(&err);
    nnt_data_free(data);
    return model;
}

static nnt_data *load_for(const nnt_model *model, const char *text, const char *settings) {
    nnt_error err = {0};
    nnt_data *data = load_bytes(text, strlen(text), settings, model, &err);
    CHECK_OK(&err);
    CHECK(data && data->bound);
    return data;
}

#define CHECK_REFUSES_FOR(model, text, settings, status, part)                                                         \
    check_refusal(text, strlen(text), settings, model, status, part, __FILE__, __LINE__)

static void a_model_finds_its_columns_by_name(void) {
    nnt_model *model = fit_briefly(load_text(TRAINING, "missing=-9"));
    REQUIRE(model);
    nnt_data *data = load_for(model, "Y,note,KIND,Size\n1,oops,07,-9\n", "");
    CHECK(data && data->inputs[0] == 3 && data->inputs[1] == 2);
    CHECK_LOADED(data, "KIND,Size:Y|07,?:1", NULL);
    CHECK_LOADED(load_for(model, "size,kind\n1,8.0\n2,new\n", ""), "size,kind|1,8|2,new", NULL);
    CHECK_LOADED(load_for(model, "size,kind,y\n,x,\n", ""), "size,kind:y|?,x:?", NULL);
    CHECK_LOADED(load_for(model, "size,kind,y\n1,x,soon\n", "target=none"), "size,kind|1,x", NULL);
    CHECK_LOADED(load_for(model, "s,k,t\n1,x,2\n", "inputs=s,k target=t"), "s,k:t|1,x:2", NULL);
    CHECK_REFUSES_FOR(model, "size,y\n1,2\n", "", NNT_ERROR_DATA, "lacks the model's input 'kind'");
    CHECK_REFUSES_FOR(model, "size,kind\nbig,x\n", "", NNT_ERROR_DATA, "line 2, column 1 ('size')");
    CHECK_REFUSES_FOR(model, "s,k\n1,x\n", "inputs=s", NNT_ERROR_ARGUMENT, "the model has 2");
    nnt_model_free(model);
}

static void without_names_a_file_has_the_training_width_or_the_inputs_alone(void) {
    nnt_model *model = fit_briefly(load_text("1,2,3,4\n2,3,5,7\n3,1,1,2\n", "target=1 ignore=3"));
    REQUIRE(model);
    CHECK_LOADED(load_for(model, "5,6,7,8\n", ""), "column2,column4:column1|6,8:5", NULL);
    CHECK_LOADED(load_for(model, "p,q\n6,8\n", ""), "p,q|6,8", NULL);
    CHECK_LOADED(load_for(model, "6,\n", ""), "column1,column2|6,?", NULL);
    CHECK_LOADED(load_for(model, "5,6,7\n", "inputs=1,3"), "column1,column3|5,7", NULL);
    CHECK_REFUSES_FOR(model, "5,6,7\n", "", NNT_ERROR_DATA, "its 2 inputs alone, or all 4 columns");
    nnt_model_free(model);
}

static void a_model_reads_labels_as_its_own_categories(void) {
    nnt_model *model = fit_briefly(with_labels("1,2\n3,4\n5,6\n7,8\n", "x\n1\nx\nz\n", NULL, NULL));
    REQUIRE(model);
    nnt_data *data = with_labels("1,2\n", "1\n", model, NULL);
    CHECK(data && nnt_data_column(data, 2)->kind == NNT_KIND_CATEGORY);
    CHECK_LOADED(data, "column1,column2:label|1,2:1", NULL);
    CHECK_LOADED(load_for(model, "1,2\n", ""), "column1,column2|1,2", NULL);
    nnt_model_free(model);
}

static void appending_matches_names_and_merges_categories(void) {
    nnt_error err = {0};
    nnt_data *data = load_text("a,k,y\n1,z,2\n3,m,4\n", ""), *more = load_text("Y,a,k\n6,5,b\n8,7,z\n", "");
    nnt_data *codes = load_text("9,1,10\n", ""), *other = load_text("a,j,y\n1,z,2\n", "");
    nnt_data *words = load_text("a,k,y\nu,z,2\n", "");
    nnt_data_append(data, more, &err);
    nnt_data_append(data, codes, &err);
    CHECK_OK(&err);
    nnt_data_append(data, other, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "lack column 2 ('k')");
    nnt_data_append(data, words, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "column 1 ('a') holds numbers, but categories");
    CHECK(nnt_category_index(nnt_data_column(data, 1), "z") == 3);
    CHECK_LOADED(data, "a,k:y|1,z:2|3,m:4|5,b:6|7,z:8|9,1:10", NULL);
    nnt_data_free(more);
    nnt_data_free(codes);
    nnt_data_free(other);
    nnt_data_free(words);
}

static void a_failed_allocation_leaves_an_appended_data_set_as_it_was(void) {
    nnt_data *more = load_text("k,a,y\nb,5,6\n", "");
    for (size_t n = 1, failed = 1; failed; n++) {
        const size_t rows[] = {1, 0};
        nnt_error err = {0};
        nnt_data *data = load_text("a,k,y\n1,z,2\n3,m,4\n", "");
        fail_allocation(n);
        nnt_data *subset = nnt_data_subset(data, rows, 2, &err);
        failed = nnt_data_append(subset, more, &err) != NNT_OK;
        fail_allocation(0);
        CHECK_ERROR(&err, failed ? NNT_ERROR_MEMORY : NNT_OK, "");
        if (subset) CHECK_LOADED(subset, failed ? "a,k:y|3,m:4|1,z:2" : "a,k:y|3,m:4|1,z:2|5,b:6", NULL);
        nnt_data_free(data);
    }
    nnt_data_free(more);
}

static void every_failed_allocation_is_reported_when_reading_for_a_model(void) {
    const char *text = "kind,size\n8.0,1\nx,2\n";
    nnt_model *model = fit_briefly(load_text(TRAINING, "missing=-9"));
    nnt_load_options options = {.labels = scratch_file("labels.txt", "1\n2\n", 4), .model = model};
    nnt_data *data = NULL;
    for (size_t n = 1; model && !data && n < 1000; n++) {
        nnt_error err = {0};
        fail_allocation(n);
        data = nnt_data_load_memory(text, strlen(text), &options, &err);
        fail_allocation(0);
        CHECK_ERROR(&err, data ? NNT_OK : NNT_ERROR_MEMORY, "");
    }
    CHECK_LOADED(data, "kind,size:label|8,1:1|x,2:2", NULL);
    nnt_model_free(model);
}

static void appended_figures_are_those_of_the_whole_file(void) {
    nnt_data *whole = load_text("a,b,k,y\n0.1,,p,1\n0.7,,q,2\n-3,5,q,3\n,8,p,4\n0.3,1,a,5\n", "");
    nnt_data *data = load_text("a,b,k,y\n0.1,,p,1\n0.7,,q,2\n", "");
    nnt_data *more[] = {load_text("a,b,k,y\n-3,5,q,3\n,8,p,4\n", ""), load_text("a,b,k,y\n0.3,1,a,5\n", "")};
    nnt_error err = {0};
    for (size_t i = 0; i < 2; i++) nnt_data_append(data, more[i], &err);
    for (size_t c = 0; CHECK_OK(&err) && c < 4; c++) {
        const nnt_column *got = nnt_data_column(data, c), *want = nnt_data_column(whole, c);
        CHECK(got->missing == want->missing && nnti_bits(got->mean) == nnti_bits(want->mean));
        CHECK(nnti_bits(got->min) == nnti_bits(want->min) && nnti_bits(got->max) == nnti_bits(want->max));
    }
    CHECK_LOADED(data, "a,k:y|0.1,p:1|0.7,q:2|-3,q:3|?,p:4|0.3,a:5", "is empty");
    for (size_t i = 0; i < 2; i++) nnt_data_free(more[i]);
    nnt_data_free(whole);
}

static void listed_times_are_categories(void) {
    static const char ratios[] = "mix,x,y\n1:10,1,2.5\n1:20,2,3\n1:10,3,5\n";
    CHECK_READS(ratios, "", "x:y|1:2.5|2:3|3:5", "dates or times");
    CHECK_READS(ratios, "inputs=mix,x", "mix,x:y|1:10,1:2.5|1:20,2:3|1:10,3:5", "is read as categories");
    CHECK_READS(ratios, "target=mix", "x,y:mix|1,2.5:1:10|2,3:1:20|3,5:1:10", "is read as categories");
    CHECK_READS("lot,y\n2024-01-31,1.5\n2024-01-31,2\n", "inputs=lot", "lot:y|2024-01-31:1.5|2024-01-31:2",
                "is read as categories");
    CHECK_REFUSES("day,y\n2024-01-30,1\n2024-01-31,2\n", "inputs=day", NNT_ERROR_DATA, "holds dates or times");

    nnt_error err = {0};
    nnt_data *data = load_text(ratios, "inputs=mix");
    nnt_model *model = nnt_fit(data, NULL, &(nnt_train_options){.algorithm = NNT_ALGORITHM_ADAM, .epochs = 1}, &err);
    CHECK_LOADED(load_bytes("mix\n1:20\n1:10\n", 14, "", model, &err), "mix|1:20|1:10", NULL);
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    RUN(lists_hold_names_numbers_and_ranges);
    RUN(wrong_lists_are_refused_with_the_choices);
    RUN(an_unusable_default_target_loads_with_a_refusal);
    RUN(the_targets_decide_the_task);
    RUN(labels_come_from_a_second_file);
    RUN(a_model_finds_its_columns_by_name);
    RUN(without_names_a_file_has_the_training_width_or_the_inputs_alone);
    RUN(a_model_reads_labels_as_its_own_categories);
    RUN(appending_matches_names_and_merges_categories);
    RUN(a_failed_allocation_leaves_an_appended_data_set_as_it_was);
    RUN(every_failed_allocation_is_reported_when_reading_for_a_model);
    RUN(appended_figures_are_those_of_the_whole_file);
    RUN(listed_times_are_categories);
    return finish();
}
