/* The model file: round trips, damage, and files from other versions. */
#include "support/fits.h"

#include "io/wire.h"
#include "model/model.h"

#include <stdio.h>

static nnt_model *small_model(int classes, nnt_error *err) {
    static const char text[] = "x,kind,y\n1,a,5\n2,b,7\n3,a,5\n4,b,9\n5,b,7\n6,a,5\n";
    const nnt_load_options load = {.task = classes ? NNT_TASK_CLASSIFY : NNT_TASK_REGRESS, .missing = "-999"};
    nnt_data *data = nnt_data_load_memory(text, sizeof text - 1, &load, err);
    nnt_model *model = fit(data, "algorithm=rprop net=cascade hidden=2 epochs=3 validation=0.3", err);
    nnt_data_free(data);
    return model;
}

static void put_little(unsigned char *at, uint64_t value, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) at[i] = (unsigned char)(value >> 8 * i);
}

/* Makes the stated size and the checksum right again. */
static void reseal(unsigned char *file, size_t size) {
    put_little(file + 12, size, 8);
    put_little(file + size - 4, nnti_checksum(file, size - 4), 4);
}

static void the_checksum_is_crc32(void) { CHECK(nnti_checksum((const unsigned char *)"123456789", 9) == 0xcbf43926); }

static void a_model_comes_back_whole(void) {
    for (int classes = 0; classes < 2; classes++) {
        const double x[2] = {2.5, 1};
        double before[4] = {0}, after[4] = {1};
        nnt_error err = {0};
        nnt_model *model = small_model(classes, &err);
        nnt_model_save(model,
                       scratch_path("m\xc3\xb6"
                                    "del.nnt"),
                       &err);
        nnt_model *loaded = nnt_model_load(scratch_path("m\xc3\xb6"
                                                        "del.nnt"),
                                           &err);
        nnt_predict(model, 1, x, 2, before, classes ? 4 : 1, &err);
        nnt_predict(loaded, 1, x, 2, after, classes ? 4 : 1, &err);
        if (CHECK_OK(&err)) {
            for (int k = 0; k < 4; k++) CHECK_NEAR(after[k], before[k], 0);
            CHECK(same_file(model, loaded) && report_of(loaded)->stop == NNT_STOP_EPOCHS);
            CHECK_TEXT(nnt_model_input(loaded, 1)->categories[1], "b");
            CHECK_TEXT(report_of(loaded)->settings, "net=cascade");
        }
        nnt_model_free(model);
        nnt_model_free(loaded);
    }
}

static void a_file_cut_or_changed_at_any_byte_is_refused(void) {
    size_t size;
    nnt_error err = {0};
    nnt_model *model = small_model(1, &err);
    REQUIRE(model);
    unsigned char *file = file_of(model, &size);
    for (size_t i = 0; i < size; i++) {
        CHECK(!nnt_model_load_memory(file, i, &err));
        CHECK_ERROR(&err, NNT_ERROR_FORMAT, i ? "cut short" : "empty");
        file[i] ^= 0x10;
        CHECK(!nnt_model_load_memory(file, size, NULL));
        file[i] ^= 0x10;
    }
    nnt_model_save_memory(model, file, size - 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "needs");
    free(file);
    nnt_model_free(model);
}

/* With the checksum right, only the checks on the contents stand between a wild size and the allocator. */
static void wild_sizes_are_refused_before_any_large_allocation(void) {
    static const uint64_t wild[] = {0, 3, 65536, UINT64_MAX};
    size_t size, refused = 0, layers = 0, delays = 0;
    nnt_model *model = small_model(1, NULL);
    REQUIRE(model);
    unsigned char *file = file_of(model, &size), kept[8];
    for (size_t i = 20; i + 12 <= size; i++) {
        for (size_t k = 0; k < NNTI_COUNT(wild); k++) {
            double x[8] = {0}, y[8];
            nnt_error err = {0};
            memcpy(kept, file + i, 8);
            put_little(file + i, wild[k], 8);
            reseal(file, size);
            peak_bytes();
            nnt_model *odd = nnt_model_load_memory(file, size, &err);
            CHECK(peak_bytes() < 100000 &&
                  (odd || err.status == NNT_ERROR_FORMAT || err.status == NNT_ERROR_UNSUPPORTED));
            if (odd) CHECK(nnt_predict(odd, 1, x, 2, y, 1, NULL) == NNT_OK);
            refused += !odd;
            layers += strstr(err.message, "layer size: 18446744073709551615 is past the limit of 16777216") != NULL;
            delays += strstr(err.message, "delay: 65536 is past the limit of 4096") != NULL;
            nnt_model_free(odd);
            memcpy(file + i, kept, 8);
        }
    }
    CHECK(refused > size && layers && delays);
    free(file);
    nnt_model_free(model);
}

static void unknown_sections_and_newer_formats(void) {
    static const unsigned char section[] = {'n', 'o', 't', 'e', 3, 0, 0, 0, 0, 0, 0, 0, 'a', 'b', 'c'};
    size_t size;
    nnt_error err = {0};
    nnt_model *model = small_model(0, &err);
    REQUIRE(model);
    unsigned char *file = file_of(model, &size);
    memcpy(file + size - 4, section, sizeof section);
    reseal(file, size + sizeof section);
    nnt_model *loaded = nnt_model_load_memory(file, size + sizeof section, &err);
    CHECK(same_file(model, loaded));

    file[size - 4] = 'N';
    reseal(file, size + sizeof section);
    CHECK(!nnt_model_load_memory(file, size + sizeof section, &err));
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "'Note'");

    file[8] = 9;
    CHECK(!nnt_model_load_memory(file, size + sizeof section, &err));
    CHECK_TEXT(err.message, "up to format 2");
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "in format 9");
    free(file);
    nnt_model_free(model);
    nnt_model_free(loaded);
}

/* No training writes such a file. The first net is sure of the wrong class, and the second never gives the right one.
 */
static void nets_that_end_in_different_activations_are_scored(void) {
    static const char text[] = "x,y\n1,a\n2,b\n3,a\n4,b\n";
    size_t size;
    nnt_error err = {0};
    nnt_data *data = nnt_data_load_memory(text, sizeof text - 1, NULL, &err);
    nnt_model *model = fit(data, "algorithm=sgd hidden=0 epochs=1 members=2 validation=0", &err);
    REQUIRE(model);
    nnt_activation *second = &model->members[1].net.layers[1].view.activation;
    *second = NNT_ACTIVATION_SILU;
    for (size_t m = 0; m < 2; m++)
        for (size_t i = 0; i < 4; i++) model->members[m].weights[i] = i == 1 ? 200 : i == 3 ? -200 : 0;
    unsigned char *file = file_of(model, &size);
    nnt_model *loaded = nnt_model_load_memory(file, size, &err);
    nnt_runner *runner = nnt_runner_create(loaded, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    CHECK(CHECK_OK(&err) && score->accuracy == 0.5);
    free(file);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_model_free(loaded);
    nnt_data_free(data);
}

static void a_failed_save_leaves_the_old_file_whole(void) {
    nnt_error err = {0};
    nnt_model *old = small_model(0, &err), *next = small_model(1, &err);
    nnt_model_save(old, scratch_path("kept.nnt"), &err);
    for (size_t n = 1; CHECK_OK(&err) && n < 200; n++) {
        fail_allocation(n);
        const nnt_status status = nnt_model_save(next, scratch_path("kept.nnt"), NULL);
        fail_allocation(0);
        nnt_model *found = nnt_model_load(scratch_path("kept.nnt"), &err);
        CHECK(same_file(found, status ? old : next) && (status || n > 1));
        nnt_model_free(found);
        if (!status) break;
    }
    nnt_model_save(old, scratch_path("no such folder/model.nnt"), &err);
    CHECK_ERROR(&err, NNT_ERROR_FILE, "no such folder");
    nnt_model_free(old);
    nnt_model_free(next);
}

static void loading_survives_any_failed_allocation(void) {
    nnt_error err = {0};
    nnt_model *model = small_model(1, &err), *loaded = NULL;
    nnt_model_save(model, scratch_path("sweep.nnt"), &err);
    for (size_t n = 1; !loaded && n < 200; n++) {
        fail_allocation(n);
        loaded = nnt_model_load(scratch_path("sweep.nnt"), &err);
        fail_allocation(0);
        if (!loaded) CHECK_ERROR(&err, NNT_ERROR_MEMORY, " are needed");
    }
    CHECK(same_file(model, loaded));
    nnt_model_free(model);
    nnt_model_free(loaded);
}

static void a_long_path_or_another_kind_of_file_gets_its_cause(void) {
    char path[301] = {0};
    nnt_error err = {0};
    for (size_t i = 0; i < 300; i++) path[i] = i % 50 == 49 && i < 299 ? '/' : 'p';
    CHECK(!nnt_model_load(path, &err));
    CHECK_ERROR(&err, NNT_ERROR_FILE, "such file");
    CHECK(!nnt_model_load_memory("x,y\n1,2\n", 8, &err));
    CHECK_ERROR(&err, NNT_ERROR_FORMAT, "not a model file");
}

int main(void) {
    RUN(the_checksum_is_crc32);
    RUN(a_model_comes_back_whole);
    RUN(a_file_cut_or_changed_at_any_byte_is_refused);
    RUN(wild_sizes_are_refused_before_any_large_allocation);
    RUN(unknown_sections_and_newer_formats);
    RUN(nets_that_end_in_different_activations_are_scored);
    RUN(a_failed_save_leaves_the_old_file_whole);
    RUN(loading_survives_any_failed_allocation);
    RUN(a_long_path_or_another_kind_of_file_gets_its_cause);
    return finish();
}
