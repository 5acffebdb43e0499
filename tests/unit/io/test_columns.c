/* Data sets from the caller's columns. */
#include "support/loading.h"

static const char *const colours[] = {"unused", "red", "", "blue"};

static nnt_data *from(size_t rows, const nnt_array *columns, size_t count, const char *settings, nnt_error *err) {
    nnt_options *options = nnt_options_create(settings, err);
    nnt_data *data = options ? nnt_data_from_columns(rows, columns, count, nnt_options_for_load(options), err) : NULL;
    nnt_options_free(options);
    return data;
}

static void rows_and_columns_give_the_same_data(void) {
    const double by_rows[] = {1, 2, 3, 4, 5, 6}, by_columns[] = {1, 3, 5, 2, 4, 6};
    const nnt_array a[] = {{.name = "x", .values = by_rows, .stride = 2},
                           {.name = "y", .values = by_rows + 1, .stride = 2}};
    const nnt_array b[] = {{.name = "x", .values = by_columns}, {.name = "y", .values = by_columns + 3}};
    CHECK_LOADED(from(3, a, 2, "", NULL), "x:y|1:2|3:4|5:6", NULL);
    CHECK_LOADED(from(3, b, 2, "target=x", NULL), "y:x|2:1|4:3|6:5", NULL);
}

static void columns_give_the_model_of_their_file(void) {
    double table[60][4];
    static char text[4096] = "day,colour,x,y\n", files[2][1 << 14];
    for (int r = 0; r < 60; r++) {
        table[r][0] = 1577836800.0 + 86400.0 * (r + (r >= 30));
        table[r][1] = 1 + r % 3, table[r][2] = r % 7, table[r][3] = r % 7 * (r % 3) + r % 2;
        (void)snprintf(text + strlen(text), 64, "2020-%02d-%02d,%s,%d,%d\n", r == 59 ? 3 : 1 + r / 30,
                       r == 59 ? 1 : 1 + r % 30, colours[1 + r % 3], r % 7, (int)table[r][3]);
    }
    const nnt_array columns[] = {{"day", NNT_KIND_DATE, table[0], 4, NULL, 0},
                                 {"colour", NNT_KIND_CATEGORY, table[0] + 1, 4, colours, 4},
                                 {"x", NNT_KIND_NUMBER, table[0] + 2, 4, NULL, 0},
                                 {"y", NNT_KIND_NUMBER, table[0] + 3, 4, NULL, 0}};
    nnt_error err = {0};
    nnt_data *both[] = {from(60, columns, 4, "", &err), load_text(text, "")};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 3};
    size_t sizes[2];
    for (int i = 0; i < 2; i++) {
        const nnt_export_options json = {.format = NNT_FORMAT_JSON};
        nnt_model *model = nnt_fit(both[i], NULL, &train, &err);
        sizes[i] = nnt_model_export_memory(model, files[i], sizeof files[i], &json, &err);
        nnt_model_free(model);
        nnt_data_free(both[i]);
    }
    CHECK_OK(&err);
    CHECK(sizes[0] > 500 && sizes[0] == sizes[1] && memcmp(files[0], files[1], sizes[0]) == 0);
}

static void bad_columns_are_refused_by_name(void) {
    const double good[] = {1, 3}, wild[] = {1, (double)INFINITY}, far[] = {1, 4e11};
    const struct {
        nnt_array first;
        nnt_status status;
        const char *part;
    } cases[] = {{{.name = "x", .values = wild}, NNT_ERROR_DATA, "row 2, column 1 ('x') is infinite"},
                 {{"x", NNT_KIND_CATEGORY, good, 1, colours, 3}, NNT_ERROR_DATA, "has 3, which is no index"},
                 {{"x", NNT_KIND_CATEGORY, good, 1, NULL, 4}, NNT_ERROR_DATA, "has 1, which is no index"},
                 {{"x", NNT_KIND_DATE, far, 1, NULL, 0}, NNT_ERROR_DATA, "is no date"},
                 {{.name = "x"}, NNT_ERROR_ARGUMENT, "columns[0] needs values"},
                 {{.values = good}, NNT_ERROR_ARGUMENT, "a name if any column has one"}};
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        const nnt_array columns[] = {cases[i].first, {.name = "y", .values = good}};
        nnt_error err = {0};
        CHECK(!from(2, columns, 2, "", &err));
        check_error(&err, cases[i].status, cases[i].part, __FILE__, __LINE__);
    }
    CHECK(!from(0, &cases[0].first, 1, "", NULL) && !from(2, NULL, 1, "", NULL));
}

int main(void) {
    RUN(rows_and_columns_give_the_same_data);
    RUN(columns_give_the_model_of_their_file);
    RUN(bad_columns_are_refused_by_name);
    return finish();
}
