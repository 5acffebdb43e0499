/* Export through the C interface. tests/cli/test_export.sh compiles and runs what it writes. */
#include "support/fits.h"

#include <locale.h>
#include <stdio.h>

static const nnt_format formats[] = {NNT_FORMAT_C, NNT_FORMAT_ONNX, NNT_FORMAT_JSON, NNT_FORMAT_BYTES, NNT_FORMAT_NNT};
enum { FORMATS = sizeof formats / sizeof *formats, ROOM = 1 << 16 };

static nnt_model *small_model(const char *more, nnt_error *err) {
    char text[200];
    (void)snprintf(text, sizeof text, "algorithm=lm hidden=2 epochs=3 members=2 threads=1 %s", more);
    nnt_data *data = surface_data(40, 0, err);
    nnt_model *model = fit(data, text, err);
    nnt_data_free(data);
    return model;
}

/* Both leave a NUL after the bytes, and return their number. */
static size_t export_to(char text[ROOM], const nnt_model *model, nnt_export_options options, nnt_error *err) {
    const size_t size = nnt_model_export_memory(model, text, ROOM - 1, &options, err);
    text[size] = 0;
    return size;
}

static size_t read_file(char text[ROOM], const char *name) {
    FILE *file = fopen(scratch_path(name), "rb");
    const size_t size = file ? fread(text, 1, ROOM - 1, file) : 0;
    text[size] = 0;
    if (file) (void)fclose(file);
    return size;
}

static char first[ROOM], second[ROOM];

static void a_path_gives_the_format_the_name_and_the_linkage(void) {
    static const struct {
        const char *file;
        nnt_export_options same;
    } cases[] = {{"a.c", {NNT_FORMAT_C, "a", 0, 0, 0, 0}},
                 {"my net.v2.H", {NNT_FORMAT_C, "my_net_v2", 0, 1, 0, 0}},
                 {"2.onnx", {NNT_FORMAT_ONNX, "model_2", 0, 0, 0, 0}},
                 {".json", {NNT_FORMAT_JSON, NULL, 0, 0, 0, 0}},
                 {"a.nnt", {NNT_FORMAT_NNT, NULL, 0, 0, 0, 0}}};
    nnt_error err = {0};
    nnt_model *model = small_model("", &err);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nnt_model_export(model, scratch_path(cases[i].file), NULL, &err);
        const size_t size = export_to(first, model, cases[i].same, &err);
        CHECK(size && read_file(second, cases[i].file) == size && memcmp(first, second, size) == 0);
        CHECK(nnt_model_export_memory(model, NULL, 0, &cases[i].same, &err) == size);
    }
    nnt_model_export(model, scratch_path("b.h"), &(nnt_export_options){.static_inline = NNT_OFF}, &err);
    read_file(first, "b.h");
    CHECK_TEXT(first, "#define b_API\n");
    nnt_model_export(model, scratch_path("c"), &(nnt_export_options){.format = NNT_FORMAT_BYTES}, &err);
    read_file(first, "c");
    CHECK_TEXT(first, "\nconst unsigned char c_bytes[c_SIZE]");
    CHECK_OK(&err);
    nnt_model_free(model);
}

static void any_name_becomes_an_identifier(void) {
    static const char *const cases[][2] = {{"Tank_2", "#define Tank_2_INPUTS 2"}, {"*/ a - b /*", "#define a_b_INPUTS"},
                                           {"_x", "#define model_x_INPUTS"},      {"\303\251", "#define model_INPUTS"},
                                           {"%s@$", "#define s_INPUTS"},          {"", "#define model_INPUTS"}};
    nnt_error err = {0};
    nnt_model *model = small_model("", &err);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        export_to(first, model, (nnt_export_options){.format = NNT_FORMAT_C, .name = cases[i][0]}, &err);
        CHECK_TEXT(first, cases[i][1]);
    }
    CHECK_OK(&err);
    nnt_model_free(model);
}

static void wrong_calls_are_refused(void) {
    const nnt_export_options json = {.format = NNT_FORMAT_JSON};
    nnt_error err = {0};
    nnt_model *model = small_model("", &err);
    CHECK(!nnt_model_export_memory(NULL, NULL, 0, &json, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "'model'");
    CHECK(!nnt_model_export_memory(model, NULL, 0, NULL, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "name the format");
    CHECK(!nnt_model_export_memory(model, NULL, 0, &(nnt_export_options){.format = (nnt_format)6}, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "name the format");
    nnt_model_export(model, scratch_path("a.c/model"), NULL, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, ".onnx");
    nnt_model_export(model, NULL, &json, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "'path'");
    nnt_model_export(model, scratch_path("no such folder/a.c"), NULL, &err);
    CHECK_ERROR(&err, NNT_ERROR_FILE, "no such folder");

    const size_t size = nnt_model_export_memory(model, NULL, 0, &json, NULL);
    first[0] = first[size] = 'x';
    CHECK(!nnt_model_export_memory(model, first, size - 1, &json, &err) && first[0] == 'x');
    CHECK(!nnt_model_export_memory(model, first, size, &json, &err) && first[0] == 'x');
    CHECK(nnt_model_export(model, scratch_path("never.c"), NULL, &err) && !read_file(second, "never.c"));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "the buffer has");
    CHECK(nnt_model_export_memory(model, first, size, &json, &err) == size && first[size] == 'x');
    nnt_model_free(model);
}

/* Without scaling, the weights that are set are the model's own. */
static void numbers_read_back_exactly(void) {
    static const double weights[][3] = {{0.1, -1.0 / 3, 4.9406564584124654e-324},
                                        {(double)1e-45F, (double)3.4028235e38F, (double)7.038531e-26F},
                                        {1e21, 123456789012345678.0, 16777216}};
    nnt_error err = {0};
    nnt_model *model = small_model("hidden=none members=1 scale=none", &err);
    for (size_t i = 0; i < 6; i++) {
        const int json = i < 3;
        nnt_model_set_weights(model, 0, 1, weights[i % 3], 3, &err);
        export_to(first, model, (nnt_export_options){.format = json ? NNT_FORMAT_JSON : NNT_FORMAT_C}, &err);
        char *at = strstr(first, json ? "\"weights\": [" : "model_weights_0_1[] = {");
        at = at ? strchr(at, '\n') : NULL;
        for (size_t k = 0; CHECK(at) && at && k < 3; k++) {
            const char *start = at + strcspn(at, "-0123456789");
            const double wide = strtod(start, &at);
            CHECK((*at == 'f' ? (double)strtof(start, NULL) : wide) == weights[i % 3][k]);
            CHECK((*at == 'f') == (i == 4));
        }
    }
    CHECK_OK(&err);
    nnt_model_free(model);
}

static void the_locale_changes_no_byte(void) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        skip("the locale de_DE.UTF-8 is absent");
        return;
    }
    nnt_error err = {0};
    nnt_model *model = small_model("activation=stepwise", &err);
    for (size_t i = 0; i < FORMATS + 2; i++) {
        const nnt_export_options options = {.format = formats[i % FORMATS], .floats = i >= FORMATS};
        (void)setlocale(LC_ALL, "de_DE.UTF-8");
        const size_t size = export_to(first, model, options, &err);
        (void)setlocale(LC_ALL, "C");
        CHECK(size && export_to(second, model, options, &err) == size && memcmp(first, second, size) == 0);
    }
    CHECK_OK(&err);
    nnt_model_free(model);
}

static void floats_refuse_class_codes_that_they_would_change(void) {
    static const double x[] = {1, 2, 3, 4}, codes[][2] = {{0.1, 16777216}, {7, 20240101}, {0.1, 0.1000000001}};
    for (size_t i = 0; i < 3; i++) {
        const double y[] = {codes[i][0], codes[i][0], codes[i][1], codes[i][1]};
        nnt_error err = {0};
        nnt_data *data = nnt_data_create(4, x, 1, y, 1, NULL, NNT_TASK_CLASSIFY, &err);
        nnt_model *model = fit(data, "algorithm=rprop hidden=1 epochs=1 validation=0", &err);
        export_to(first, model, (nnt_export_options){.format = NNT_FORMAT_ONNX}, &err);
        export_to(first, model, (nnt_export_options){.format = NNT_FORMAT_C, .floats = 1}, &err);
        CHECK_OK(&err);
        export_to(first, model, (nnt_export_options){.format = NNT_FORMAT_ONNX, .floats = 1}, &err);
        CHECK_ERROR(&err, i ? NNT_ERROR_DATA : NNT_OK, i ? "a float cannot hold the class" : "");
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

int main(void) {
    RUN(a_path_gives_the_format_the_name_and_the_linkage);
    RUN(any_name_becomes_an_identifier);
    RUN(wrong_calls_are_refused);
    RUN(numbers_read_back_exactly);
    RUN(the_locale_changes_no_byte);
    RUN(floats_refuse_class_codes_that_they_would_change);
    return finish();
}
