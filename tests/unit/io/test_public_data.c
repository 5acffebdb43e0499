/* Public data sets, each held against its description and against a plain reading with strtod. */
#include "data/data.h"
#include "io/records.h"
#include "support/loading.h"

#include <stdlib.h>

typedef struct description {
    const char *path, *settings;
    size_t rows, columns, inputs, targets;
    int header;
    const char *kinds; /* of the columns that are not numbers: the first ones, or after a '>' the last */
} description;

/* The whole file, in a buffer that the next call reuses; NULL where it is absent. */
static char *file_text(const char *name) {
    static char text[1 << 22];
    const char *path = data_path(name);
    FILE *file = path ? fopen(path, "rb") : NULL;
    if (!file) return NULL;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    CHECK(feof(file) && fclose(file) == 0);
    return text;
}

static nnt_data *load_file(const char *name, const char *settings, nnt_error *err) {
    const char *path = data_path(name);
    if (!path) return NULL;
    nnt_options *options = nnt_options_create(settings, err);
    nnt_data *data = nnt_data_load(path, nnt_options_for_load(options), err);
    nnt_options_free(options);
    return data;
}

static char *next_line(char *text) { return text + strcspn(text, "\n") + (strchr(text, '\n') != NULL); }

/* Counts the cells that differ from the line's tokens. */
static size_t count_differences(const nnt_data *data, size_t row, char *line, const char *separators) {
    size_t wrong = 0;
    for (size_t c = 0; c < data->info.columns; c++) {
        const nnt_column *column = nnt_data_column(data, c);
        double got = nnt_data_row(data, row)[c];
        line += strspn(line, separators);
        size_t length = nnti_min(strcspn(line, separators), strcspn(line, "\r\n"));
        char token[64] = "", *end;
        memcpy(token, line, nnti_min(length, sizeof token - 1));
        line += length;
        if (strchr(token, ',')) *strchr(token, ',') = '.';
        double want = strtod(token, &end);
        if (column->kind == NNT_KIND_CATEGORY) wrong += got != nnt_category_index(column, token);
        else if (column->kind != NNT_KIND_NUMBER || end == token) wrong += !nnti_is_nan(got);
        else wrong += got != want;
    }
    return wrong;
}

static void check_table(const description *d, size_t skipped) {
    nnt_error err = {0};
    nnt_data *data = load_file(d->path, d->settings, &err);
    char *line = file_text(d->path);
    if (line) CHECK_OK(&err);
    if (!data || !line) {
        nnt_data_free(data);
        return;
    }
    const nnt_data_info *info = nnt_data_describe(data);
    size_t wrong = info->rows != d->rows || info->columns != d->columns || info->inputs != d->inputs ||
                   info->targets != d->targets || data->named != d->header;
    for (size_t c = 0; c < info->columns; c++) {
        int kind = c < strlen(d->kinds) ? d->kinds[c] : 'n';
        if (d->kinds[0] == '>') kind = c + 1 == info->columns ? d->kinds[1] : 'n';
        wrong += "ncdie"[nnt_data_column(data, c)->kind] != kind;
    }
    for (size_t i = 0; i < skipped + (size_t)d->header; i++) line = next_line(line);
    const char *separators = line[strcspn(line, ";\n")] == ';' ? "; " : ", \t";
    for (size_t r = 0; r < info->rows; r++, line = next_line(line))
        wrong += count_differences(data, r, line, separators);
    check(wrong == 0, d->path, __FILE__, __LINE__);
    nnt_data_free(data);
}

static void tables_and_series_load_as_described(void) {
    static const description files[] = {
        {"series/laser.txt", "", 10093, 1, 0, 1, 0, ""},
        {"series/SN_y_tot_V2.0.csv", "target=2 inputs=none", 321, 5, 0, 1, 0, ""},
        {"series/monthly-sunspots.csv", "", 2820, 2, 0, 1, 1, "d"},
        {"sysid/cascaded_tanks/dataBenchmark.csv", "inputs=uEst target=yEst", 1024, 5, 1, 1, 1, ""},
        {"sysid/cascaded_tanks/dataBenchmark.csv", "", 1024, 5, 4, 0, 1, ""},
        {"sysid/silverbox/SNLS80mV.csv", "", 131072, 2, 1, 1, 1, ""},
        {"sysid/emps/DATA_EMPS_SC.csv", "inputs=u_in target=q_meas", 4968, 7, 1, 1, 1, "i"},
        {"sysid/emps/DATA_EMPS_PULSES_SC.csv", "target=q_meas", 4968, 7, 5, 1, 1, "i"},
        {"sysid/daisy/dryer.dat", "", 1000, 2, 1, 1, 0, ""},
        {"sysid/daisy/exchanger.dat", "inputs=2", 4000, 3, 1, 1, 0, ""},
        {"sysid/daisy/robot_arm.dat", "", 1024, 2, 1, 1, 0, ""},
        {"sysid/daisy/ballbeam.dat", "", 1000, 2, 1, 1, 0, ""},
        {"sysid/gas_furnace.csv", "", 296, 2, 1, 1, 1, ""},
        {"tables/Concrete_Data.csv", "target=strength", 1030, 9, 8, 1, 1, ""},
        {"tables/airfoil_self_noise.dat", "", 1503, 6, 5, 1, 0, ""},
        {"tables/ENB2012_data.csv", "inputs=X1:X8 target=Y1,Y2", 768, 10, 8, 2, 1, ""},
        {"tables/yacht_hydrodynamics.data", "", 308, 7, 6, 1, 0, ""},
        {"tables/Folds5x2_pp.csv", "target=PE", 9568, 5, 4, 1, 1, ""},
        {"tables/winequality-red.csv", "target=quality", 1599, 12, 11, 1, 1, ""},
        {"tables/winequality-white.csv", "", 4898, 12, 11, 1, 1, ""},
        {"tables/auto-mpg.data", "target=1", 398, 9, 7, 1, 0, ">i"},
        {"tables/auto-mpg.data", "", 398, 9, 8, 0, 0, ">i"},
        {"tables/abalone.csv", "", 4177, 9, 8, 1, 0, "c"},
        {"tables/AirQualityUCI.csv", "target=CO(GT)", 9357, 15, 12, 1, 1, "dd"},
        {"tables/sonar.csv", "", 208, 61, 60, 1, 0, ">c"},
        {"tables/sensor_readings_24.data", "", 5456, 25, 24, 1, 1, ">c"},
        {"tables/iris.csv", "", 150, 5, 4, 1, 0, ">c"},
        {"tables/kin8nm.txt", "", 8192, 9, 8, 1, 0, ""}};
    for (size_t i = 0; i < NNTI_COUNT(files); i++) check_table(&files[i], 0);
}

static void the_air_quality_marker_is_pointed_out_and_obeyed(void) {
    nnt_data *data = load_file("tables/AirQualityUCI.csv", "", NULL);
    if (!data_path("tables/AirQualityUCI.csv")) return;
    CHECK(has_note(data, "--missing -200") && data->info.dated == 1);
    nnt_data_free(data);
    data = load_file("tables/AirQualityUCI.csv", "missing=-200", NULL);
    REQUIRE(data);
    for (size_t c = 2; c < 15; c++)
        CHECK(nnt_data_column(data, c)->missing >= 366 && nnt_data_column(data, c)->min > -2);
    CHECK(!has_note(data, "--missing"));
    nnt_data_free(data);
}

static void nist_files_are_read_past_their_preamble(void) {
    static const char *const names[] = {
        "Bennett5", "BoxBOD",  "Chwirut1", "Chwirut2", "DanWood",  "ENSO",     "Eckerle4", "Gauss1",   "Gauss2",
        "Gauss3",   "Hahn1",   "Kirby2",   "Lanczos1", "Lanczos2", "Lanczos3", "MGH09",    "MGH10",    "MGH17",
        "Misra1a",  "Misra1b", "Misra1c",  "Misra1d",  "Nelson",   "Rat42",    "Rat43",    "Roszman1", "Thurber"};
    for (size_t i = 0; i < NNTI_COUNT(names); i++) {
        char path[64];
        REQUIRE(snprintf(path, sizeof path, "tables/nist/%s.dat", names[i]) > 0);
        const char *text = file_text(path), *label = "Number of Observations:";
        if (!text) return;
        REQUIRE(strstr(text, label));
        size_t rows = strtoul(strstr(text, label) + strlen(label), NULL, 10), inputs = strstr(path, "Nelson") ? 2 : 1;
        description d = {path, "skip=60 target=1", rows, inputs + 1, inputs, 1, 0, ""};
        check_table(&d, 60);
        nnt_data *data = load_file(path, "target=y", NULL);
        CHECK(data && nnt_data_describe(data)->rows == rows && nnt_data_describe(data)->inputs == inputs);
        nnt_data_free(data);
    }
}

static void fann_files_hold_what_their_first_lines_say(void) {
    static const char *const names[] = {"robot.train",      "robot.test",      "thyroid.train",  "thyroid.test",
                                        "building.train",   "building.test",   "mushroom.train", "mushroom.test",
                                        "two-spiral.train", "two-spiral.test", "parity8.train",  "parity8.test",
                                        "xor.data",         "scaling.data"};
    for (size_t i = 0; i < NNTI_COUNT(names); i++) {
        char path[64];
        REQUIRE(snprintf(path, sizeof path, "fann/%s", names[i]) > 0);
        char *text = file_text(path);
        if (!text) return;
        nnt_data *data = load_file(path, "", NULL);
        REQUIRE(data);
        const nnt_data_info *info = nnt_data_describe(data);
        CHECK(info->rows == strtoul(text, &text, 10));
        CHECK(info->inputs == strtoul(text, &text, 10));
        CHECK(info->targets == strtoul(text, &text, 10));
        CHECK((info->task == NNT_TASK_CLASSIFY) == (strstr(path, "thyroid") || strstr(path, "mushroom")));
        size_t wrong = 0;
        for (size_t r = 0; r < info->rows; r++)
            for (size_t c = 0; c < info->columns; c++) wrong += nnt_data_row(data, r)[c] != strtod(text, &text);
        check(wrong == 0, path, __FILE__, __LINE__);
        nnt_data_free(data);
    }
}

/* Whether the next JSON string is this field's text. */
static int is_next_string(const char **json, const nnti_field *field) {
    char text[256];
    size_t length = 0;
    const char *c = strchr(*json, '"');
    if (!c) return 0;
    for (c++; *c && *c != '"' && length < sizeof text; c++) {
        int escaped = *c == '\\';
        c += escaped;
        text[length++] = (char)(escaped && *c == 'n' ? '\n' : escaped && *c == 'r' ? '\r' : *c);
    }
    *json = c + (*c != 0);
    nnt_error err = {0};
    nnti_buffer scratch = {0};
    nnti_slice got = nnti_field_text(field, &scratch, &err);
    int same = got.length == length && memcmp(got.text, text, length) == 0;
    nnti_free(scratch.bytes);
    return same;
}

static void the_csv_spectrum_splits_into_its_expected_records(void) {
    static const char *const names[] = {"comma_in_quotes",
                                        "empty",
                                        "empty_crlf",
                                        "escaped_quotes",
                                        "json",
                                        "newlines",
                                        "newlines_crlf",
                                        "quotes_and_newlines",
                                        "simple",
                                        "simple_crlf",
                                        "utf8"};
    for (size_t i = 0; i < NNTI_COUNT(names); i++) {
        char path[64], csv[256];
        REQUIRE(snprintf(path, sizeof path, "csv/csvs/%s.csv", names[i]) > 0);
        if (!file_text(path)) return;
        const char *text = csv, *end = csv + snprintf(csv, sizeof csv, "%s", file_text(path));
        REQUIRE(snprintf(path, sizeof path, "csv/json/%s.json", names[i]) > 0);
        const char *json = file_text(path);
        REQUIRE(json);
        nnt_error err = {0};
        nnti_fields fields = {0};
        nnti_record header, record;
        text = nnti_split_record(text, end, 1, ',', &fields, &header, &err);
        while (text && text < end) {
            text = nnti_split_record(text, end, 1, ',', &fields, &record, &err);
            CHECK(record.count == header.count && !record.broken);
            for (size_t c = 0; c < record.count; c++)
                check(is_next_string(&json, &fields.items[c]) && is_next_string(&json, &fields.items[record.first + c]),
                      path, __FILE__, __LINE__);
        }
        CHECK(!strchr(json, '"'));
        nnti_free(fields.items);
    }
}

int main(void) {
    RUN(tables_and_series_load_as_described);
    RUN(the_air_quality_marker_is_pointed_out_and_obeyed);
    RUN(nist_files_are_read_past_their_preamble);
    RUN(fann_files_hold_what_their_first_lines_say);
    RUN(the_csv_spectrum_splits_into_its_expected_records);
    return finish();
}
