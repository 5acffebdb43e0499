/* Rows in time: records, series with no inputs, and dates. */
#include "data/binding.h"
#include "io/model_sections.h"
#include "model/model.h"
#include "support/loading.h"

#define RUNS "run,u,y\n7,1,2\n7,2,3\n9,3,5\n9,4,4\n9,5,7\n3,6,8\n"

/* A bar for each row that starts a record, and a dot for each other. */
static void check_records(nnt_data *data, const char *want, const char *file, int line) {
    char got[64] = "";
    size_t records = 0;
    if (!check(data && data->info.rows < sizeof got, want, file, line)) return;
    for (size_t r = 0; r < data->info.rows; r++) {
        got[r] = nnti_starts_record(data, r) ? '|' : '.';
        records += got[r] == '|';
    }
    check(strcmp(got, want) == 0 && records == data->info.records, got, file, line);
    nnt_data_free(data);
}
#define CHECK_RECORDS(data, want) check_records(data, want, __FILE__, __LINE__)

static const char *date_of(const nnt_data *data, size_t row) {
    static char text[32];
    const int found = nnt_data_date(data, row, text);
    CHECK(found == (*text != 0));
    return text;
}
#define CHECK_DATE(data, row, want) check(strcmp(date_of(data, row), want) == 0, date_of(data, row), __FILE__, __LINE__)

static nnt_data *load_for(const nnt_model *model, const char *text, const char *settings) {
    nnt_error err = {0};
    nnt_data *data = load_bytes(text, strlen(text), settings, model, &err);
    CHECK_OK(&err);
    return data;
}

/* All that a reader asks of a model is its encoding, which here has been through the file format and a copy. */
static void learn_columns(nnt_model *model, const char *text, const char *settings) {
    const nnti_scaling scaling = {NNT_SCALE_AUTO, 1, 1, NNT_ACTIVATION_LINEAR, NNT_LOSS_SQUARED, 1, NULL};
    const size_t rows[] = {0, 1, 2, 3};
    nnt_error err = {0};
    nnti_buffer bytes = {NULL, 0, 0};
    nnti_encoding learnt, read;
    memset(model, 0, sizeof *model);
    memset(&read, 0, sizeof read);
    nnt_data *data = load_text(text, settings);
    REQUIRE(data);
    nnti_encoding_fit(&learnt, data, rows, 4, &scaling, &err);
    nnti_wire out = {&bytes, NULL, NULL, &err};
    nnti_wire_encoding(&out, &learnt);
    nnti_wire in = {NULL, (unsigned char *)bytes.bytes, (unsigned char *)bytes.bytes + bytes.size, &err};
    nnti_wire_encoding(&in, &read);
    nnti_encoding_copy(&model->encoding, &read, &err);
    CHECK_OK(&err);
    nnti_encoding_free(&learnt);
    nnti_encoding_free(&read);
    nnti_free(bytes.bytes);
    nnt_data_free(data);
}

static void a_record_starts_wherever_the_sequence_changes(void) {
    CHECK_RECORDS(load_text(RUNS, ""), "|.....");
    CHECK_RECORDS(load_text(RUNS, "sequence=run"), "|.|..|");
    CHECK_RECORDS(load_text("r,y\na,1\na,2\nb,3\n", "sequence=r"), "|.|");
    CHECK_RECORDS(load_text("r,y\na,1\n,2\n,\nb,3\n,4\n", "sequence=r"), "|..|.");
    CHECK_RECORDS(load_text("r,y\n1,1\n1,2\n2,3\n2b,4\n3,5\n3,6\n", "sequence=r"), "|.|||.");
    CHECK_RECORDS(load_text("r,y\n2024-01-01,1\n2024-01-01,2\n2024-01-02,3\n", "sequence=r"), "|.|");
    CHECK_READS("u,y,run\n1,2,7\n3,4,9\n", "sequence=run", "u:y|1:2|3:4", "the target is column 2");
    CHECK_READS("run,y\n7,1\n7,2\n9,3\n", "sequence=run", ":y:1:2:3", NULL);
    CHECK_READS("run,y\n7,1\n9,2\n7,3\n9,4\n", "sequence=run", ":y:1:2:3:4", NULL);
    CHECK_REFUSES(RUNS, "sequence=run inputs=1:2", NNT_ERROR_ARGUMENT, "both the sequence and an input");
    CHECK_REFUSES(RUNS, "sequence=1:2", NNT_ERROR_ARGUMENT, "--sequence takes one column");
}

static void a_sequence_may_have_any_number_of_names(void) {
    static char text[1 << 16] = "unit,y\n";
    for (size_t r = 0, used = strlen(text); r < 4000; r++)
        used += (size_t)snprintf(text + used, sizeof text - used, "u%zu,%zu\n", r / 2, r);
    nnt_data *data = load_text(text, "sequence=unit");
    REQUIRE(data);
    CHECK(data->info.records == 2000 && !data->info.note_count);
    CHECK(nnt_data_column(data, 0)->role == NNT_ROLE_SEQUENCE);
    nnt_data_free(data);
}

static void subsets_and_appended_rows_keep_records_apart(void) {
    const size_t run[] = {2, 3, 4}, across[] = {0, 1, 2, 3}, jumps[] = {2, 4, 3, 3, 4};
    nnt_data *data = load_text(RUNS, "sequence=run"), *plain = load_text(RUNS, "");
    nnt_data *named = load_text("run,u,y\na,1,2\nb,1,2\nb,1,2\n", "sequence=run");
    CHECK_RECORDS(nnt_data_subset(data, run, 3, NULL), "|..");
    CHECK_RECORDS(nnt_data_subset(data, across, 4, NULL), "|.|.");
    CHECK_RECORDS(nnt_data_subset(plain, jumps, 5, NULL), "||||.");
    CHECK(!nnt_data_append(plain, plain, NULL) && !nnt_data_append(data, named, NULL));
    CHECK_RECORDS(plain, "|.....|.....");
    CHECK_RECORDS(data, "|.|..|||.");
    nnt_data_free(named);
}

static void a_model_finds_its_sequence_column(void) {
    nnt_model model;
    learn_columns(&model, RUNS, "sequence=run");
    CHECK_RECORDS(load_for(&model, "u,Run\n1,a\n2,a\n3,b\n", ""), "|.|");
    CHECK_RECORDS(load_for(&model, "5,1,2\n6,2,3\n6,3,4\n", ""), "||.");
    CHECK_RECORDS(load_for(&model, "u,y\n1,2\n3,4\n", ""), "|.");
    CHECK_RECORDS(load_for(&model, "1.5\n2.5\n", ""), "|.");
    CHECK_RECORDS(load_for(&model, "run,u,k\n1,1,1\n2,1,1\n2,1,2\n", "sequence=k"), "|.|");
    CHECK_RECORDS(load_for(&model, RUNS, "sequence=none"), "|.....");
    nnti_encoding_free(&model.encoding);
}

static void one_usable_column_is_a_series(void) {
    CHECK_READS(" 86 \n141\n95\n", "", ":column1:86:141:95", NULL);
    CHECK_READS("m,y\n1749-01,58\n1749-02,62\n", "", ":y:58:62", "dates or times");
    CHECK_READS("a\nb\na\nc\n", "", ":column1:a:b:a:c", NULL);
    CHECK_READS("word\nboy\nsees\n.\nboy\n", "", ":word:boy:sees:.:boy", "taken for names");
    CHECK_READS("none,b,y\n1,2,3\n", "inputs=none", "none:y|1:3", NULL);
}

static void a_step_without_a_value_is_kept_or_noted(void) {
    CHECK_READS("1.5\nNA\n\"\"\n2.5\n", "", ":column1:1.5:?:?:2.5", NULL);
    CHECK_READS("u,y\n1,2\n,\n3,4\n", "inputs=none", ":y:2:?:4", NULL);
    CHECK_READS("a\nb\n\na\n", "", ":column1:a:b:a", "blank lines");
    CHECK_READS("u,y\n1,2\n\n3,4\n", "inputs=none", ":y:2:4", "blank lines");
    CHECK_READS("u,y\n1,2\n3,4\n\n5,6\n7,8\n9,0\n", "", "u:y|1:2|3:4|5:6|7:8|9:0", "blank lines");
    CHECK_READS("r,u,y\n1,1,2\n\n1,3,4\n", "sequence=r", "u:y|1:2|3:4", "blank lines");
}

static void arrays_need_no_inputs(void) {
    const double y[] = {1, 2, 3};
    const float f[] = {4, 5};
    nnt_error err = {0};
    CHECK_LOADED(nnt_data_create(3, NULL, 0, y, 1, NULL, NNT_TASK_AUTO, &err), ":y1:1:2:3", NULL);
    CHECK_RECORDS(nnt_data_createf(2, NULL, 0, f, 1, NULL, NNT_TASK_AUTO, &err), "|.");
    CHECK(!nnt_data_create(3, NULL, 1, y, 1, NULL, NNT_TASK_AUTO, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "'inputs' is NULL");
    CHECK(!nnt_data_create(3, NULL, 0, NULL, 0, NULL, NNT_TASK_AUTO, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "'inputs' is NULL");
}

static double first_target(const nnt_model *model, nnt_data *data) {
    nnt_error err = {0};
    nnti_binding binding;
    double value = 0;
    if (!data) return 0;
    if (!nnti_binding_open(&binding, &model->encoding, data, 0, 1, &err)) nnti_binding_targets(&binding, 0, &value);
    CHECK_OK(&err);
    nnti_binding_free(&binding);
    nnt_data_free(data);
    return value;
}

static void a_model_with_no_inputs_finds_its_targets(void) {
    const double y[] = {8, 9};
    nnt_model model;
    learn_columns(&model, RUNS, "inputs=none target=u");
    CHECK(model.encoding.input_units == 0 && model.encoding.output_units == 1);
    CHECK(first_target(&model, load_for(&model, "k,u\n1,2\n", "")) == 2);
    CHECK(first_target(&model, load_for(&model, "4,3,5\n", "")) == 3);
    CHECK(first_target(&model, load_for(&model, "4\n5\n", "")) == 4);
    CHECK(first_target(&model, load_for(&model, "4,5\n", "target=2")) == 5);
    CHECK(first_target(&model, load_text("4,6,5\n", "")) == 6);
    CHECK(first_target(&model, nnt_data_create(2, NULL, 0, y, 1, NULL, NNT_TASK_AUTO, NULL)) == 8);
    CHECK(first_target(&model, nnt_data_create(2, y, 1, NULL, 0, NULL, NNT_TASK_AUTO, NULL)) == 8);
    check_refusal("4,5\n", 4, "", &model, NNT_ERROR_DATA, "list the targets with --target", __FILE__, __LINE__);
    check_refusal("k\n1\n", 4, "", &model, NNT_ERROR_DATA, "lacks the model's target 'u'", __FILE__, __LINE__);
    nnti_encoding_free(&model.encoding);

    learn_columns(&model, "word\na\nb\nc\na\n", "");
    CHECK_LOADED(load_for(&model, "b\nc\n", ""), ":column1:b:c", NULL);
    CHECK_LOADED(load_for(&model, "word\nc\n", ""), ":word:c", NULL);
    nnti_encoding_free(&model.encoding);
}

/* The dates have bars between, and each gets a value after a semicolon. */
static nnt_data *load_dates(const char *dates) {
    char text[1024];
    size_t used = 0;
    for (const char *c = dates; *c; c += *c == '|') {
        const size_t length = strcspn(c, "|");
        used += (size_t)snprintf(text + used, sizeof text - used, "%.*s;1.5\n", (int)length, c);
        c += length;
    }
    return load_text(text, "separator=; header=no");
}

static void dates_continue_by_their_step(void) {
    static const struct {
        const char *dates, *next;
        int dated;
        size_t gaps;
    } cases[] = {
        {"2024-02-27|2024-02-28", "2024-02-29", 1, 0},
        {"1900-02-27|1900-02-28", "1900-03-01", 1, 0},
        {"2024-01-01|2024-01-02|2024-01-04|2024-01-05", "2024-01-06", 1, 1},
        {"2024-01-01|NA|2024-01-03|NA", "2024-01-05", 1, 0},
        {"2024-01-05|2024-01-08|2024-01-09|2024-01-11|2024-01-12", "2024-01-15", 1, 1},
        {"2023-12-18|2023-12-25", "2024-01-01", 1, 0},
        {"2023-01-05|2023-02-02|2023-03-02", "2023-03-30", 1, 0},
        {"1983-09|1983-11|1983-12", "1984-01", 1, 1},
        {"2023-07-15|2023-08-15|2023-09-15", "2023-10-15", 1, 0},
        {"2023-11-30|2023-12-31|2024-01-31", "2024-02-29", 1, 0},
        {"2023-01-30|2023-02-28", "2023-03-30", 1, 0},
        {"2023-06-30|2023-09-30", "2023-12-31", 1, 0},
        {"2023Q3|2023Q4", "2024-01", 1, 0},
        {"2022-01-01|2023-01-01|2024-01-01", "2025-01-01", 1, 0},
        {"Nov-99|Dec-99|Jan-00", "2000-02", 1, 0},
        {"Jan 30|Jan 31|Feb 1", "--02-02", 1, 0},
        {"01/11/2023|01/12/2023|01/01/2024", "2024-02-01", 1, 0},
        {"11/01/2023|12/01/2023|01/01/2024", "2024-02-01", 1, 0},
        {"1/11/24|1/12/24|1/13/24", "2024-01-14", 1, 0},
        {"31/01/2024;22.00.00|31/01/2024;23.00.00", "2024-02-01T00:00:00", 1, 0},
        {"23:30;2024-01-31|00:00;2024-02-01|00:30;2024-02-01", "2024-02-01T01:00", 1, 0},
        {"2024-01-01;08:05|2024-01-02;08:04|2024-01-03;08:02", "2024-01-04", 1, 0},
        {"23:59:58|23:59:59|00:00:00", "00:00:01", 1, 0},
        {"10:00:00.0|10:00:00.11|10:00:00.2|10:00:00.3", "10:00:00.400", 1, 0},
        {"2024-01-01T10:00:00.000001+01:00|2024-01-01T10:00:00.000002+01:00", "2024-01-01T09:00:00.000003Z", 1, 0},
        {"2024-10-27 02:30+02:00|2024-10-27 02:00+01:00", "2024-10-27T02:30+01:00", 1, 0},
        {"2024-03-09 00:00-05:00|2024-03-10 00:00-04:00", "2024-03-11T00:00-04:00", 1, 0},
        {"2024-01-05|2024-01-03|2024-01-02", "2024-01-01", -1, 1},
        {"2024-01-02|2024-01-03|2024-01-01", "", 0, 0},
        {"2024-01-01|2024-01-01|2024-01-02|2024-01-02", "", 1, 0},
        {"9999-12-30|9999-12-31", "", 1, 0},
        {"2024-01-01", "", 0, 0}};
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_data *data = load_dates(cases[i].dates);
        REQUIRE(data);
        check(data->info.dated == cases[i].dated && data->info.date_gaps == cases[i].gaps &&
                  !has_note(data, "two ways"),
              cases[i].dates, __FILE__, __LINE__);
        CHECK_DATE(data, data->info.rows, cases[i].next);
        if (*date_of(data, SIZE_MAX)) CHECK(SIZE_MAX <= UINT32_MAX);
        nnt_data_free(data);
    }
}

static void the_calendar_agrees_with_counting_days(void) {
    int64_t days = 0;
    size_t wrong = 0;
    for (int year = 0; year <= 2400; year++) {
        const int leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        const int lengths[] = {31, 28 + leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
        for (int months = 12 * year; months < 12 * year + 12; months++) {
            for (int day = 1; day <= lengths[months % 12]; day++, days++) {
                const nnti_civil civil = nnti_civil_of(days);
                wrong += nnti_days_of(months, day) != days || civil.months != months || civil.day != day;
            }
        }
    }
    CHECK(wrong == 0);
}

static void dates_that_read_both_ways_draw_a_note(void) {
    nnt_data *data = load_dates("01/02/2024|01/03/2024");
    CHECK(has_note(data, "the last is taken for 2024-03-01"));
    nnt_data_free(data);
}

static void dates_go_with_their_rows(void) {
    const size_t week[] = {2, 3}, one[] = {1}, apart[] = {0, 1, 4, 5}, mixed[] = {3, 0, 5};
    nnt_data *data = load_dates("2024-01-05|2024-01-08|2024-01-11|2024-01-12|2024-01-15|2024-01-16");
    nnt_data *earlier = load_dates("2023-01-02|2023-01-03"), *undated = load_text(RUNS, "");
    nnt_data *parts[] = {nnt_data_subset(data, week, 2, NULL), nnt_data_subset(data, one, 1, NULL),
                         nnt_data_subset(data, apart, 4, NULL), nnt_data_subset(data, mixed, 3, NULL)};
    REQUIRE(data && earlier && undated && parts[0] && parts[1] && parts[2] && parts[3]);
    CHECK_DATE(parts[0], 0, "2024-01-11");
    CHECK_DATE(parts[0], 2, "2024-01-15");
    CHECK_DATE(parts[1], 6, "2024-01-16");
    CHECK(data->info.date_gaps == 1 && parts[2]->info.date_gaps == 0 && parts[2]->info.dated == 1);
    CHECK(parts[3]->info.dated == 0 && parts[3]->moments);
    CHECK(!nnt_data_append(data, earlier, NULL) && data->info.dated == 1 && data->info.date_gaps == 1);
    CHECK_DATE(data, 5, "2024-01-16");
    CHECK_DATE(data, 8, "2023-01-04");
    CHECK_DATE(undated, 0, "");
    CHECK_DATE(NULL, 0, "");
    CHECK(!undated->moments && !undated->breaks);
    for (size_t i = 0; i < NNTI_COUNT(parts); i++) nnt_data_free(parts[i]);
    nnt_data_free(data);
    nnt_data_free(earlier);
    nnt_data_free(undated);
}

static void failed_allocations_leave_records_and_dates_whole(void) {
    static const char text[] = "r,t,y\na,2024-01-01,1\na,2024-01-02,2\nb,2024-01-01,3\nb,2024-01-02,4\n";
    const size_t rows[] = {0, 1, 3};
    nnt_load_options options = {0};
    options.sequence = "r";
    for (size_t n = 1, done = 0; !done && n < 1000; n++) {
        nnt_error err = {0};
        fail_allocation(n);
        nnt_data *data = nnt_data_load_memory(text, strlen(text), &options, &err);
        nnt_data *part = nnt_data_subset(data, rows, 3, &err);
        done = !nnt_data_append(data, part, &err);
        fail_allocation(0);
        CHECK_ERROR(&err, done ? NNT_OK : NNT_ERROR_MEMORY, "");
        nnt_data_free(part);
        if (!data) continue;
        CHECK(data->info.dated == 1);
        CHECK_DATE(data, data->info.rows, "2024-01-03");
        CHECK_RECORDS(data, done ? "|.|.|.|" : "|.|.");
    }
}

static void public_series_load_with_their_dates(void) {
    static const struct {
        const char *name, *next;
        size_t rows, inputs;
    } files[] = {{"series/laser.txt", "", 10093, 0},
                 {"series/monthly-sunspots.csv", "1984-01", 2820, 0},
                 {"tables/AirQualityUCI.csv", "2005-04-04T15:00:00", 9357, 12}};
    for (size_t i = 0; i < NNTI_COUNT(files) && data_path(files[i].name); i++) {
        nnt_data *data = nnt_data_load(data_path(files[i].name), NULL, NULL);
        REQUIRE(data);
        CHECK(data->info.rows == files[i].rows && data->info.inputs == files[i].inputs && data->info.targets == 1);
        CHECK(data->info.records == 1 && data->info.dated == (i > 0) && !data->info.date_gaps);
        CHECK_DATE(data, files[i].rows, files[i].next);
        nnt_data_free(data);
    }
}

/* Days of January 2024 on, from `day`, in a record of that name. */
static nnt_data *record_of(const char *name, int day, int step, int rows) {
    char text[400] = "r,t,w,y\n";
    for (int r = 0; r < rows; r++) {
        const nnti_moment moment = {(nnti_days_of(12 * (int64_t)2024, 1) + day + (int64_t)r * step) * NNTI_DAY, 0, 7};
        char date[32];
        nnti_write_moment(date, moment, moment.parts);
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), "%s,%s,1,%d\n", name, date, r % 2);
    }
    return load_text(text, "sequence=r weight=w target=y task=classify");
}

static void append_record(nnt_data *data, const char *name, int day, int step, int rows) {
    nnt_data *more = record_of(name, day, step, rows);
    CHECK(!nnt_data_append(data, more, NULL));
    nnt_data_free(more);
}

/* Records of one day each, and of several; then with a gap, on a weekend and backwards. Names come in any order. */
static void many_appended_records_have_the_dates_and_names_of_one_file(void) {
    for (int rows = 1; rows <= 5; rows += 4) {
        nnt_data *data = record_of("a", 0, 1, rows);
        for (int i = 1; data && i < 120; i++) {
            char name[16];
            (void)snprintf(name, sizeof name, "%d", i);
            name[0] = (char)(name[0] - '0' + 'a');
            append_record(data, name, 7 * i + (i == 90),
                          i == 60    ? 2
                          : i == 110 ? -1
                                     : 1,
                          i == 60 || i == 110 ? 2 : rows);
            const nnti_frequency want = nnti_find_frequency(data->moments, data->breaks, data->info.rows, NULL);
            CHECK(data->info.records == (size_t)i + 1 && data->info.dated == want.direction);
            CHECK(data->info.date_gaps == want.gaps && data->frequency.irregular == want.irregular);
            CHECK(data->frequency.step.unit == want.step.unit && data->frequency.step.size == want.step.size);
            const nnt_column *names = nnt_data_column(data, 0);
            CHECK(strcmp(names->categories[(size_t)nnti_row(data, data->info.rows - 1)[0]], name) == 0);
            CHECK(nnti_row(data, (size_t)rows)[0] == nnt_category_index(names, "b"));
            for (size_t k = 1; k < names->category_count; k++)
                CHECK(strcmp(names->categories[k - 1], names->categories[k]) < 0);
        }
        nnt_data_free(data);
    }
}

/* Whatever read the spoilt row would fail, or change a count. */
static void appending_neither_reads_nor_copies_the_earlier_rows(void) {
    nnt_data *data = record_of("r000", 0, 1, 7);
    size_t copies = 0, surveys = 0;
    for (int i = 1; data && i < 1000; i++) {
        const uintptr_t moments = (uintptr_t)data->moments, breaks = (uintptr_t)data->breaks;
        const size_t before = allocations();
        char name[16];
        (void)snprintf(name, sizeof name, "r%03d", i);
        append_record(data, name, 7 * i, 1, 7);
        copies += moments != (uintptr_t)data->moments || breaks != (uintptr_t)data->breaks;
        surveys += data->frequency.surveyed == data->info.rows;
        CHECK(allocations() - before < 300);
        nnti_row(data, 1)[0] = nnti_row(data, 1)[2] = nnti_row(data, 1)[3] = -0.5;
        data->breaks[1] = 1;
    }
    CHECK(data && data->info.records == 1000 && !data->codes.fractions && nnti_row(data, 1)[0] == -0.5);
    CHECK(copies < 12 && surveys < 60);
    nnt_data_free(data);
}

int main(void) {
    RUN(a_record_starts_wherever_the_sequence_changes);
    RUN(a_sequence_may_have_any_number_of_names);
    RUN(subsets_and_appended_rows_keep_records_apart);
    RUN(a_model_finds_its_sequence_column);
    RUN(one_usable_column_is_a_series);
    RUN(a_step_without_a_value_is_kept_or_noted);
    RUN(arrays_need_no_inputs);
    RUN(a_model_with_no_inputs_finds_its_targets);
    RUN(dates_continue_by_their_step);
    RUN(the_calendar_agrees_with_counting_days);
    RUN(dates_that_read_both_ways_draw_a_note);
    RUN(dates_go_with_their_rows);
    RUN(failed_allocations_leave_records_and_dates_whole);
    RUN(public_series_load_with_their_dates);
    RUN(many_appended_records_have_the_dates_and_names_of_one_file);
    RUN(appending_neither_reads_nor_copies_the_earlier_rows);
    return finish();
}
