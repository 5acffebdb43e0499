/* FANN, IDX and NPY files; and every reader on files that are cut or damaged, and short of memory. */
#include "data/data.h"
#include "support/loading.h"

#define FANN "2 2 1\n0 0.5 \n1 \n-1 2\n0.25\n"
#define FANN_READ "x1,x2:y1|0,0.5:1|-1,2:0.25"

static const char idx_images[] = "\0\0\x08\x03\0\0\0\x02\0\0\0\x02\0\0\0\x01\x01\x02\x03\xff";

typedef struct blob {
    char bytes[512];
    size_t size;
} blob;

static blob npy(int version, const char *type, const char *fortran, const char *shape, const char *values,
                size_t size) {
    blob file = {"\x93NUMPY", version == 1 ? 10U : 12U};
    int length = snprintf(file.bytes + file.size, 200, "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }  \n",
                          type, fortran, shape);
    file.bytes[6] = (char)version;
    file.bytes[8] = (char)length;
    file.size += (size_t)length;
    memcpy(file.bytes + file.size, values, size);
    file.size += size;
    return file;
}

static nnt_data *load_blob(blob file, const char *settings) {
    nnt_error err = {0};
    nnt_data *data = load_bytes(file.bytes, file.size, settings, NULL, &err);
    CHECK_OK(&err);
    return data;
}

static void check_blob_refused(blob file, nnt_status status, const char *part) {
    CHECK_REFUSES_BYTES(file.bytes, file.size, status, part);
}

static void fann_pairs_are_read_however_their_lines_break(void) {
    CHECK_READS(FANN, "", FANN_READ, NULL);
    CHECK_READS("2 2 1\r\n0 0,5\r\n1\r\n\r\n-1 2\r\n0,25", "", FANN_READ, NULL);
    CHECK_READS("2 2 1\n0 0.5 1\n-1 2 0.25\n", "", FANN_READ, NULL);
    CHECK_READS("2 2 1\n0\n0.5 1 -1\n2\n0.25\n", "", FANN_READ, NULL);
    CHECK_READS("1 1 2\n5\n6 7\n", "target=y1", "x1:y1|5:6", NULL);
    CHECK_READS("2 1 2\n5\n6\n7\n8\n9\n3\n", "", "x1:y1,y2|5:6,7|8:9,3", NULL);
}

static void a_table_of_three_whole_numbers_is_not_taken_for_fann(void) {
    CHECK_READS("3 3 3\n1 2 3\n4 5 6\n", "", "column1,column2:column3|3,3:3|1,2:3|4,5:6", NULL);
    CHECK_READS("1 3 3\n1 2 3\n4 5 6\n", "", "x1,x2,x3:y1,y2,y3|1,2,3:4,5,6", NULL);
    CHECK_READS("1 3 3\n1 2 3\n4 5 6\n", "header=no", "column1,column2:column3|1,3:3|1,2:3|4,5:6", NULL);
}

static void a_fann_file_must_hold_what_it_promises(void) {
    CHECK_REFUSES("3 2 1\n0 1\n1\n1 0\n1\n", "", NNT_ERROR_FORMAT, "after 2 of the 3 pairs");
    CHECK_REFUSES("1 2 1\n0 1\n1\n1 0\n1\n", "", NNT_ERROR_FORMAT, "line 4: values go on past");
    CHECK_REFUSES("2 2 1\n0 1\n1\n1\n1 0\n", "", NNT_ERROR_FORMAT, "line 4 has 1 values");
    CHECK_REFUSES("2 1 2\n5\n6\n8\n9 3\n", "", NNT_ERROR_FORMAT, "line 3 has 1 values");
    CHECK_REFUSES("2 2 1\n0 1\n1\n1 x\n1\n", "", NNT_ERROR_DATA, "line 4, column 2: 'x'");
}

static void idx_images_flatten_and_take_their_labels_from_a_second_file(void) {
    nnt_load_options options = {.labels = scratch_file("labels.idx", "\0\0\x08\x01\0\0\0\x02\x09\x04", 10)};
    nnt_data *data = nnt_data_load_memory(idx_images, sizeof idx_images - 1, &options, NULL);
    CHECK(data && nnt_data_describe(data)->task == NNT_TASK_CLASSIFY);
    CHECK_LOADED(data, "column1,column2:label|1,2:9|3,255:4", NULL);
    CHECK_LOADED(nnt_data_load_memory(idx_images, sizeof idx_images - 1, NULL, NULL), "column1,column2|1,2|3,255",
                 "--labels");
    CHECK_REFUSES_BYTES(idx_images, sizeof idx_images, NNT_ERROR_FORMAT, "goes on past");
}

static void idx_numbers_are_big_endian_of_every_type(void) {
    static const struct {
        char code;
        const char *value;
        size_t size;
    } types[] = {{9, "\xfe", 1},
                 {11, "\xff\xfe", 2},
                 {12, "\xff\xff\xff\xfe", 4},
                 {13, "\xc0\0\0\0", 4},
                 {14, "\xc0\0\0\0\0\0\0\0", 8}};
    for (size_t i = 0; i < NNTI_COUNT(types); i++) {
        blob file = {{0, 0, types[i].code, 1, 0, 0, 0, 1}, 8 + types[i].size};
        memcpy(file.bytes + 8, types[i].value, types[i].size);
        CHECK_LOADED(load_blob(file, ""), ":column1:-2", NULL);
    }
}

static void npy_numbers_are_read_in_every_type_and_byte_order(void) {
    static const struct {
        const char *type, *value, *want;
    } types[] = {{"|b1", "\x01", ":column1:1"},
                 {"|u1", "\xfe", ":column1:254"},
                 {"<i2", "\xfe\xff", ":column1:-2"},
                 {">u2", "\x01\x02", ":column1:258"},
                 {"<u4", "\xff\xff\xff\xff", ":column1:4294967295"},
                 {"<i8", "\0\0\0\0\0\0\0\x80", ":column1:-9.22337203685e+18"},
                 {"<f2", "\0\xbe", ":column1:-1.5"},
                 {"<f2", "\x01\0", ":column1:5.96046447754e-08"},
                 {">f4", "\x3f\xc0\0\0", ":column1:1.5"},
                 {"<f8", "\0\0\0\0\0\0\xf8\x3f", ":column1:1.5"}};
    for (size_t i = 0; i < NNTI_COUNT(types); i++) {
        blob file = npy(1 + (int)i % 3, types[i].type, "False", "1,", types[i].value, (size_t)(types[i].type[2] - '0'));
        CHECK_LOADED(load_blob(file, ""), types[i].want, NULL);
    }
}

static void npy_arrays_flatten_alike_in_both_orders(void) {
    const char *want = "column1,column2,column3,column4,column5:column6|0,1,2,3,4:5|6,7,8,9,10:11";
    CHECK_LOADED(load_blob(npy(1, "|u1", "False", "2, 6", "\0\1\2\3\4\5\6\7\10\11\12\13", 12), ""), want, NULL);
    CHECK_LOADED(load_blob(npy(1, "|u1", "False", "2L, 2L, 3L", "\0\1\2\3\4\5\6\7\10\11\12\13", 12), "target=6"), want,
                 NULL);
    CHECK_LOADED(load_blob(npy(1, "|u1", "True", "2, 2, 3", "\0\6\3\11\1\7\4\12\2\10\5\13", 12), "target=6"), want,
                 NULL);
}

static void npy_nans_and_markers_are_missing_and_infinities_refused(void) {
    blob file = npy(1, "<f4", "False", "3,", "\0\0\xc0\xff\xcd\xcc\xcc\x3d\0\0\x80\x3f", 12);
    CHECK_LOADED(load_blob(file, "missing=0.1 target=1"), ":column1:?:?:1", NULL);
    check_blob_refused(npy(1, "<f2", "False", "1, 2", "\0\0\0\x7c", 4), NNT_ERROR_DATA, "row 1, column 2 is infinite");
}

static void npy_files_that_cannot_serve_say_why(void) {
    check_blob_refused(npy(1, "<U1", "False", "1,", "a\0\0\0", 4), NNT_ERROR_UNSUPPORTED, "astype(float)");
    check_blob_refused(npy(4, "|u1", "False", "1,", "a", 1), NNT_ERROR_UNSUPPORTED, "version 4");
    check_blob_refused(npy(1, "|u1", "False", "-1,", "a", 1), NNT_ERROR_FORMAT, "damaged");
    check_blob_refused(npy(1, "|u1", "False", "0, 3", "", 0), NNT_ERROR_DATA, "no rows");
}

static void sizes_in_a_file_cause_no_large_allocation(void) {
    peak_bytes();
    CHECK_REFUSES("1 2000000000 1\n1 2\n", "", NNT_ERROR_FORMAT, "does not hold");
    CHECK_REFUSES("99999999999999999999999 1 1\n1\n2\n", "", NNT_ERROR_FORMAT, "after 1 of");
    CHECK_REFUSES_BYTES("\0\0\x08\x03\0\0\0\x01\0\x01\0\0\0\x01\0\0\x01", 17, NNT_ERROR_FORMAT, "cut short");
    CHECK_REFUSES_BYTES("\0\0\x08\x01\xff\xff\xff\xff\x01", 9, NNT_ERROR_FORMAT, "cut short");
    CHECK_REFUSES_BYTES("\x93NUMPY\x02\0\xff\xff\xff\xff{", 13, NNT_ERROR_FORMAT, "cut short");
    check_blob_refused(npy(1, "<f8", "True", "4294967296, 4294967296", "", 0), NNT_ERROR_FORMAT, "cut short");
    CHECK(peak_bytes() < 1 << 20);
}

enum { SAMPLES = 7, FIRST_BINARY = 5 };

static blob sample_file(size_t index) {
    static const char untidy[] =
        "\xef\xbb\xbfTitle\n# note\n,t,\"a\nb\",k,k,y\n,,m,-,-,kg\n0,2024-01-01,\"1,234.5\",\xe9,Z,1\n,,,,,\n"
        "1,2024-01-02,-,\"x\"\"\",z,2\nTotal,,3,,,3\n";
    static const char *const texts[] = {untidy, "a;y\r\n1,5;2\r\n3;4,25\r\n", "# time (s) y\n1 2\n3 4\n",
                                        "\"a\" \"y\"\n\"u\" 1 2\n\"v\" 3 4\n", FANN};
    if (index == SAMPLES - 1) return npy(1, "<i2", "True", "2, 2", "\1\0\2\0\3\0\4\0", 8);
    blob file = {{0}, index < FIRST_BINARY ? strlen(texts[index]) : sizeof idx_images - 1};
    memcpy(file.bytes, index < FIRST_BINARY ? texts[index] : idx_images, file.size);
    return file;
}

/* Either an error with a message, or a data set whose values are all that their columns allow. */
static int loads_soundly(const blob *file, size_t size) {
    nnt_error err = {0};
    nnt_data *data = nnt_data_load_memory(file->bytes, size, NULL, &err);
    CHECK(data ? !err.status : err.status && err.status != NNT_ERROR_MEMORY && err.message[0]);
    for (size_t r = 0; nnt_data_row(data, r); r++) {
        for (size_t c = 0; c < data->info.columns; c++) {
            const nnt_column *column = nnt_data_column(data, c);
            double x = nnt_data_row(data, r)[c];
            CHECK(nnti_is_nan(x) ||
                  (column->kind == NNT_KIND_NUMBER ? nnti_is_finite(x) : x >= 0 && x < (double)column->category_count));
        }
    }
    nnt_data_free(data);
    return !err.status;
}

static void files_cut_at_any_byte_fail_or_load_soundly(void) {
    for (size_t i = 0; i < SAMPLES; i++) {
        blob file = sample_file(i);
        CHECK(loads_soundly(&file, file.size));
        for (size_t size = 0; size < file.size; size++) CHECK(!loads_soundly(&file, size) || i < FIRST_BINARY);
    }
}

static void files_with_any_byte_changed_fail_or_load_soundly(void) {
    static const char bytes[] = "\0\n\",; 9\xff";
    for (size_t i = 0; i < SAMPLES; i++) {
        for (size_t at = 0; at < sample_file(i).size; at++) {
            blob file = sample_file(i);
            for (size_t b = 0; b < sizeof bytes - 1; b++) {
                file.bytes[at] = bytes[b];
                loads_soundly(&file, file.size);
            }
        }
    }
}

static void every_failed_allocation_is_reported(void) {
    for (size_t i = 0; i < SAMPLES; i++) {
        blob file = sample_file(i);
        nnt_load_options options = {.missing = "-9", .ignore = "1"};
        size_t before = allocations();
        nnt_data_free(nnt_data_load_memory(file.bytes, file.size, &options, NULL));
        for (size_t n = allocations() - before; n; n--) {
            nnt_error err = {0};
            fail_allocation(n);
            CHECK(!nnt_data_load_memory(file.bytes, file.size, &options, &err));
            CHECK_ERROR(&err, NNT_ERROR_MEMORY, " are needed");
        }
    }
}

int main(void) {
    RUN(fann_pairs_are_read_however_their_lines_break);
    RUN(a_table_of_three_whole_numbers_is_not_taken_for_fann);
    RUN(a_fann_file_must_hold_what_it_promises);
    RUN(idx_images_flatten_and_take_their_labels_from_a_second_file);
    RUN(idx_numbers_are_big_endian_of_every_type);
    RUN(npy_numbers_are_read_in_every_type_and_byte_order);
    RUN(npy_arrays_flatten_alike_in_both_orders);
    RUN(npy_nans_and_markers_are_missing_and_infinities_refused);
    RUN(npy_files_that_cannot_serve_say_why);
    RUN(sizes_in_a_file_cause_no_large_allocation);
    RUN(files_cut_at_any_byte_fail_or_load_soundly);
    RUN(files_with_any_byte_changed_fail_or_load_soundly);
    RUN(every_failed_allocation_is_reported);
    return finish();
}
