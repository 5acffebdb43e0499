/* Tables as instruments, simulators and spreadsheets write them. */
#include "support/loading.h"

#define DEGREE "\xc2\xb0"
#define EURO "\xe2\x82\xac"

/* A head, and rows printed from their number, which `format` gets twice. */
static const char *rows_of(const char *head, const char *format, int count, const char *tail) {
    static char text[1 << 18];
    size_t used = (size_t)snprintf(text, sizeof text, "%s", head);
    for (int i = 1; i <= count; i++) used += (size_t)snprintf(text + used, sizeof text - used, format, i, i);
    CHECK(snprintf(text + used, sizeof text - used, "%s", tail) < (int)(sizeof text - used));
    return text;
}

static nnt_kind first_kind(const char *text, const char *note) {
    nnt_data *data = load_text(text, "");
    const nnt_kind kind = data ? nnt_data_column(data, 0)->kind : NNT_KIND_EMPTY;
    check(!note || has_note(data, note), note, __FILE__, __LINE__);
    nnt_data_free(data);
    return kind;
}

/* A model that has been through its file. */
static nnt_model *model_of(const char *text) {
    static char file[1 << 16];
    nnt_error err = {0};
    nnt_data *data = load_text(text, "");
    nnt_options *options = nnt_options_create("algorithm=adam hidden=2 epochs=1 validation=0", &err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
    nnt_model *stored = nnt_model_load_memory(file, nnt_model_save_memory(model, file, sizeof file, &err), &err);
    CHECK_OK(&err);
    nnt_model_free(model);
    nnt_options_free(options);
    nnt_data_free(data);
    return stored;
}

#define CHECK_READS_FOR(model, text, want, note)                                                                       \
    CHECK_LOADED(load_bytes(text, strlen(text), "", model, NULL), want, note)
#define CHECK_REFUSES_FOR(model, text, part)                                                                           \
    check_refusal(text, strlen(text), "", model, NNT_ERROR_DATA, part, __FILE__, __LINE__)

static void numbers_with_one_unit_are_numbers(void) {
    CHECK_READS("a,y\n1,US$3.50\n2,\"US$1,200.00\"\n3,-US$4\n4,(US$5)\n5,US$-6\n", "",
                "a:y|1:3.5|2:1200|3:-4|4:-5|5:-6", "without the unit 'US$'");
    CHECK_READS("a;y\nR$ 1.234,50;12,5 kr\nR$ 7;3 kr\n", "", "a:y|1234.5:12.5|7:3", "'R$'");
    CHECK_READS("a,y\nCHF 12,1.5e-3V\nCHF 7,2V\nNA,0\n", "", "a:y|12:0.0015|7:2|?:0", "'CHF'");
    CHECK_READS("a,y\n20.5" DEGREE "C,3 m/s2\n-4" DEGREE "C,9.81 m/s2\n", "", "a:y|20.5:3|-4:9.81", "'m/s2'");
    CHECK_READS("a,y\n1 day,1.5K\n12 days,2.25K\n", "", "a:y|1:1.5|12:2.25", "'day'");
    CHECK_READS("a,y\n10kg,1\n20kg,2\n10kg,3\n20kg,4\n", "", "a:y|10:1|20:2|10:3|20:4", "'kg'");
    CHECK_READS("1.5 kg,2 mm\n2.5 kg,3 mm\n", "", "column1:column2|1.5:2|2.5:3", "'mm'");
    CHECK_READS("a,y\n+ 20.5,5.1 l/100km\n-  4.0,7 l/100km\n", "", "a:y|20.5:5.1|-4:7", "'l/100km'");
    CHECK_READS("q\n1.5 m3/h\n2.5 m3/h\n", "", ":q:1.5:2.5", "'m3/h'");
    CHECK_REFUSES("u\n1,5V\n2,7V\n", "", NNT_ERROR_FORMAT, "give --decimal , or");
    CHECK_READS("u\n1,5V\n2,7V\n", "decimal=,", ":u:1.5:2.7", "'V'");
    CHECK_REFUSES("a,b\n48,red,7\n33,green\n35,green\n50,red\n", "", NNT_ERROR_FORMAT, "line 2 has 3 fields");
    CHECK_REFUSES(rows_of("a,y\n", "1,%d kg\n2,%d lb\n", 20, ""), "", NNT_ERROR_DATA, "'1 lb' has another unit");
    CHECK_READS("mass\n1.5 kg\n2.5 kg\n", "", ":mass:1.5:2.5", "'kg'");
    CHECK_READS("5.1 m\n4.9 m\n6.2 b\n", "", "column1:column2|5.1:m|4.9:m|6.2:b", NULL);
    CHECK_READS("400nm,500nm\n1.5,2\n2.5,3\n", "", "400nm:500nm|1.5:2|2.5:3", NULL);
    nnt_data *data = load_text(rows_of("a,y\n", "%dx,%d\n", 3000, ""), "");
    CHECK(data && nnt_data_column(data, 0)->mean == 1500.5);
    nnt_data_free(data);
    CHECK_REFUSES("a,y\n1.5 kg,1\nERR,2\n2.5 kg,3\n", "", NNT_ERROR_DATA, "line 3, column 1 ('a'): 'ERR' is not a");
}

static void amounts_in_mixed_units_are_refused_with_advice_that_works(void) {
    static const char *const mixed[][2] = {
        {"a,b,y\n1.5K,1,2\n1.2M,3,4\n", "line 3, column 1 ('a'): '1.2M' has another"},
        {"a,b,y\n980,1,2\n1.5K,3,4\n", "'1.5K' has another unit"},
        {"a,b,y\n12 kg,1,2\n300 g,3,4\n", "than kg"},
        {"a,b,y\nUS$3,1,2\nCA$4,3,4\n", "'CA$4' has another unit"},
        {"a,b,y\n$3,1,2\n4 " EURO ",3,4\n", "and another unit"}};
    for (size_t i = 0; i < NNTI_COUNT(mixed); i++) {
        CHECK_REFUSES(mixed[i][0], "", NNT_ERROR_DATA, mixed[i][1]);
        CHECK_REFUSES(mixed[i][0], "", NNT_ERROR_DATA, "--ignore");
        CHECK_READS(mixed[i][0], "ignore=1", "b:y|1:2|3:4", "not used");
    }
    CHECK_REFUSES(rows_of("a,y\n", "%dK,1\n%dM,2\n", 20, ""), "", NNT_ERROR_DATA, "'1M' has another unit");
    nnt_error err = {0};
    nnt_data *grams = load_text("a,y\n1.5 g,1\n2.5 g,2\n", ""), *kilos = load_text("a,y\n1.5 kg,1\n2.5 kg,2\n", "");
    CHECK(nnt_data_append(grams, kilos, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "is in 'g', but in 'kg'");
    nnt_data_free(grams);
    nnt_data_free(kilos);
}

static void labels_with_digits_stay_text_but_not_in_silence(void) {
    CHECK_READS("a,y\n1A,1\n2B,2\n1A,3\n", "", "a:y|1A:1|2B:2|1A:3", "is mostly digits");
    CHECK_READS("a,y\n9th,1\n10th,2\n9th,3\n10th,4\n", "", "a:y|9th:1|10th:2|9th:3|10th:4", "is mostly digits");
    CHECK_READS("a,y\n1,1.5+2j\n2,0.5-1j\n", "", "a:y|1:1.5+2j|2:0.5-1j", "'1.5+2j' is no number");
    CHECK_READS("a,y\nRev 1.1,1\nRev 1.2,2\nRev 1.1,3\nRev 1.2,4\n", "", "a:y|Rev 1.1:1|Rev 1.2:2|Rev 1.1:3|Rev 1.2:4",
                NULL);
    CHECK(first_kind(rows_of("a,y\n", "Room %d,%d\n", 30, ""), "names or keys") == NNT_KIND_IDENTIFIER);
    CHECK(first_kind(rows_of("a,y\n", "%dA,1\n%dC,2\n", 30, ""), "names or keys") == NNT_KIND_IDENTIFIER);
    CHECK(first_kind(rows_of("a,y\n", "E%d.1,1\nI%d.2,2\n", 30, ""), "names or keys") == NNT_KIND_IDENTIFIER);
    CHECK(first_kind(rows_of("a,y\n", "%dM,1\n%dB,2\n1M,3\n1B,4\n1M,5\n", 10, ""), "mostly digits") ==
          NNT_KIND_CATEGORY);
    CHECK(first_kind(rows_of("a,y\n", "1 year,%d\n10+ years,%d\n", 9, ""), NULL) == NNT_KIND_CATEGORY);
}

static void a_model_keeps_its_units(void) {
    nnt_model *kilos = model_of("a,y\n1.5 kg,1\n2.5 kg,2\n"), *bare = model_of("a,y\n1500,1\n2500,2\n");
    CHECK_READS_FOR(kilos, "a\n2 kg\n3\n", "a|2|3", NULL);
    CHECK_REFUSES_FOR(kilos, "a,y\n2 g,1\n", "'2 g' has another unit than kg");
    CHECK_READS_FOR(kilos, "a\n5.5 kg\n", "a|5.5", NULL);
    CHECK_READS_FOR(bare, "a,y\n2 kg,1\n", "a:y|2:1", "without the unit 'kg'");
    CHECK_REFUSES_FOR(bare, "a,y\n1.5K,1\n", "'1.5K' has another unit");
    CHECK_REFUSES_FOR(bare, "a,y\n1.5 million,1\n", "has another unit");
    CHECK_REFUSES_FOR(kilos, "a,y\n$2,1\n", "has '$' and another unit");
    nnt_model *dollars = model_of("a,y\n$1.5,1\n$2.5,2\n");
    CHECK_READS_FOR(dollars, "a\n$2\n3\n", "a|2|3", NULL);
    CHECK_REFUSES_FOR(dollars, "a,y\n2 " EURO ",1\n", "and another unit");
    nnt_model_free(dollars);
    nnt_model_free(kilos);
    nnt_model_free(bare);
}

static void lists_in_brackets_are_columns(void) {
    const char *want = "f,v_1:v_2|1,-0.1:-5|10,-3:-45.5";
    CHECK_READS("f\tv\n1\t(-0.1dB,-5\xb0)\n10\t(-3dB,-45.5\xb0)\n", "", want, "lists in brackets");
    CHECK_READS("f,v\n1,\"[-0.1, -5]\"\n10,\"[-3, -45.5]\"\n", "", want, "lists in brackets");
    CHECK_READS("f,v,\n1,(-0.1,-5),\n10,(-3,-45.5),\n", "", want, "lists in brackets");
    CHECK_READS("f;v\n1;(-0,1; -5)\n10;(-3; -45,5)\n", "", want, "lists in brackets");
    CHECK_READS("f;v\n1;[-0,1 -5]\n10;[-3 -45,5]\n", "", want, "lists in brackets");
    CHECK_READS("f,v\n1,\"{-0.1,-5}\"\n10,\"{-3,-45.5}\"\n", "", want, "lists in brackets");
    CHECK_READS("f v\n1 (-0.1,-5)\n10 (-3,-45.5)\n", "", want, "lists in brackets");
    CHECK_READS("# f v\n1  (-0.1 -5)\n10 (-3 -45.5)\n", "", want, "lists in brackets");
    CHECK_READS("1 ((2 3) (4 5))\n6 ((7 8) (9 0))\n", "inputs=2", "column2:column5|2:5|7:0", "lists in brackets");
    CHECK_READS("1\t(2 3) (4 5)\n6\t(7 8) (9 0)\n", "inputs=2", "column2:column5|2:5|7:0", "lists in brackets");
    CHECK_READS("a,b,y\n(1, 2, 3)\n(4, 5, 6)\n", "", "a,b:y|1,2:3|4,5:6", "lists in brackets");
    const char *gap = "p,y,z\n\"(1, 2)\",3,0\n,4,0\n\"(5, 6)\",7,0\nNA,8,0\n\"(8, 9)\",1,0\n";
    CHECK_READS(gap, "inputs=p target=y", "p_1,p_2:y|1,2:3|?,?:4|5,6:7|?,?:8|8,9:1", "lists in brackets");
    CHECK_READS(gap, "ignore=p", "y:z|3:0|4:0|7:0|8:0|1:0", "lists in brackets");
    CHECK_REFUSES(rows_of("f v\n", "%d (1 %d)\n", 5, "6 (1 2 3)\n"), "", NNT_ERROR_FORMAT, "line 7 has 4 fields");
    CHECK_REFUSES(rows_of("f v\n", "%d (1 %d)\n", 5, "6 (2.5)\n"), "", NNT_ERROR_FORMAT, "line 7 has 2 fields");
}

static void other_brackets_are_no_lists(void) {
    CHECK_READS("a,y\n(2.5),\"(1,234.50)\"\n(3),\"(2,000)\"\n", "", "a:y|-2.5:-1234.5|-3:-2000", "thousands");
    CHECK_READS("a;y\n(2,5);1\n(3,5);2\n", "", "a:y|-2.5:1|-3.5:2", NULL);
    CHECK_READS("a;y\n(0, 10];1\n(10, 20];2\n", "", "a:y|(0, 10]:1|(10, 20]:2", "mostly digits");
    CHECK_READS("a;y\n(1 539,14);1\n(2 000,5);2\n", "", "a:y|-1539.14:1|-2000.5:2", "thousands");
    CHECK_READS("k,a,y\n\"[1, 2]\",1,2\n\"[1, 2, 3]\",3,4\n\"[4, 5]\",5,6\n", "ignore=k", "a:y|1:2|3:4|5:6",
                "mostly digits");
    const char *labels = "a;y\n(8, 4);1\n(4, 2);2\n(8, 4);3\n(4, 2);4\n";
    CHECK_READS(labels, "", "a:y|(8, 4):1|(4, 2):2|(8, 4):3|(4, 2):4", "mostly digits");
    nnt_model *model = model_of(labels);
    CHECK_READS_FOR(model, "a;y\n(8, 4);1\n", "a:y|(8, 4):1", NULL);
    nnt_model_free(model);
}

static void check_blocks(const char *text, const char *want, size_t records, int line) {
    nnt_data *data = load_text(text, "");
    check(data && nnt_data_describe(data)->records == records, "the number of records", __FILE__, line);
    check_loaded(data, want, "starts a record", __FILE__, line);
}

static void recurring_text_starts_a_record(void) {
    const char *want = "x:y|0:1|1:2|0:3|1:4";
    check_blocks("x\ty\nStep: R=1  (1/2)\n0\t1\n1\t2\nStep: R=2  (2/2)\n0\t3\n1\t4\n", want, 2, __LINE__);
    check_blocks("x,y\nRun 1,\n0,1\n1,2\n,\nRun 2,\n0,3\n1,4\n", want, 2, __LINE__);
    check_blocks("x y\nRun 1\n0 1\n1 2\n\nRun 2\n0 3\n1 4\n", want, 2, __LINE__);
    check_blocks("Sweep at 20 C\nx,y\nV,A\n0,1\n1,2\nSweep at 30 C\nx,y\nV,A\n0,3\n1,4\n", want, 2, __LINE__);
    check_blocks("x,y\n0,1\n1,2\nrestart\n0,3\nrestart\n1,4\n", want, 3, __LINE__);
    check_blocks("x,y\n0,1\n1,2\nEnd of run\n0,3\n1,4\nEnd of run\n", want, 2, __LINE__);
    check_blocks("TITLE = \"t\"\nVARIABLES = \"x\", \"y\"\nZONE T=\"a\", I=2\n0 1\n1 2\nZONE T=\"b\", I=2\n0 3\n1 4\n",
                 want, 2, __LINE__);
    check_blocks("x y\n0 1\n1 2\nRun 2\n0 3\nRun 3\n1 4\n", want, 3, __LINE__);
    check_blocks("x y\nRun 1\nOperator: Ann\n0 1\n1 2\nRun 2\nOperator: Ann\n0 3\n1 4\n", want, 2, __LINE__);
    check_blocks("x,y\nCycle 1, up\n0,1\n1,2\nCycle 2, up\n0,3\n1,4\n", want, 2, __LINE__);
    check_blocks("y\nTest 1\n1\n2\nTest 2\n3\n4\n", ":y:1:2:3:4", 2, __LINE__);
    check_blocks("k,y\nBatch 1\nu,1\nv,2\nBatch 2\nu,3\n", "k:y|u:1|v:2|u:3", 2, __LINE__);
    nnt_data *data = load_text(rows_of("x,y\nStep 1\n", "%d,%d\n", 5000, "Step 2\n1,2\n"), "");
    CHECK(data && nnt_data_describe(data)->records == 2 && nnt_data_describe(data)->rows == 5001);
    nnt_data_free(data);
}

static void a_ragged_row_or_a_stray_is_no_heading(void) {
    CHECK_REFUSES("x,y\nRun 1\n0,1\nlunch\n1,2\nRun 2\n0,3\n", "", NNT_ERROR_FORMAT, "line 4 has 1 field");
    CHECK_REFUSES("x,y\n0,1\nlunch\n1,2\n", "", NNT_ERROR_FORMAT, "put '# ' before it");
    CHECK_READS("x,y\n0,1\n# lunch\n1,2\n", "", "x:y|0:1|1:2", "comments");
    CHECK_REFUSES("x,y\n0,1\nlunch\n1,2\ntea\n0,3\n", "", NNT_ERROR_FORMAT, "line 3 has 1 field");
    CHECK_REFUSES("x,y\nRun 1\n0,1\n5\nRun 2\n0,3\n", "", NNT_ERROR_FORMAT, "line 4 has 1 field");
    CHECK_REFUSES("k,y\nu,1\nu\nv,2\nu\nv,3\n", "", NNT_ERROR_FORMAT, "line 3 has 1 field");
    CHECK_REFUSES("k,y\nid1,1\nid2\nid3,2\nid4\nid5,3\n", "", NNT_ERROR_FORMAT, "line 3 has 1 field");
    CHECK_REFUSES("x,y\n0,1\nERR\n1,2\nERR\n2,3\n", "", NNT_ERROR_FORMAT, "line 3 has 1 field");
    CHECK_REFUSES("x y\nlow 1\n0.5 1\nlow 7\n1.5 2\n2.5 3\n3.5 4\n", "", NNT_ERROR_DATA, "'low' is not a number");
    CHECK_REFUSES("a,b,k\n5.1,red\n1,2,red\n3,4,blue\n", "", NNT_ERROR_FORMAT, "line 2 has 2 fields");
    CHECK_REFUSES("1,2\n3,4,5\n6,7,8\n", "", NNT_ERROR_FORMAT, "line 1 has 2 fields");
}

static void check_rows(const char *text, size_t rows, int line) {
    nnt_data *data = load_text(text, "");
    check(data && nnt_data_describe(data)->rows == rows && nnt_data_describe(data)->records == 1, "rows", __FILE__,
          line);
    nnt_data_free(data);
}

static void a_row_that_opens_with_a_word_stays_a_row(void) {
    check_rows(rows_of("EUR prices\nEUR,y\n", "EUR %d.50,%d\n", 30, ""), 30, __LINE__);
    check_rows(rows_of("Lot,y\n", "1,%d\n2,%d\n", 5, "Lot 6,1\nLot 6,2\nLot 7,3\n"), 13, __LINE__);
    check_rows(rows_of("rank,y\nA,1\nK,2\nA,3\nQ,4\nK,5\n", "2,%d\n3,%d\n", 9, "J,1\nA,2\n"), 25, __LINE__);
    CHECK_REFUSES(rows_of("p,a,y\n", "US$%d.20,1,%d\n", 9, "US$1.20,1\nUS$2.20,1,2\n"), "", NNT_ERROR_FORMAT,
                  "line 11 has 2");
    CHECK_REFUSES("a,b,y\n1,2,3\nprobe,5\n4,5,6\nprobe,7\n7,8,9\n", "", NNT_ERROR_FORMAT, "line 3 has 2 fields");
    CHECK_REFUSES("a,b,y\nprobe,5\n4,5,6\n7,8,9\n", "", NNT_ERROR_FORMAT, "line 2 has 2 fields");
    CHECK_REFUSES(rows_of("<0.01,1\n<0.02,2\n", "0.%d,%d\n", 20, ""), "", NNT_ERROR_DATA, "'<0.01' is not a number");
    nnt_model *model = model_of("k,y\nX,1\nX,2\nMT,3\nMT,4\n1,5\n2,6\n");
    CHECK_READS_FOR(model, "X,1\nMT,2\n1,3\n2,4\n1,5\n", "column1:column2|X:1|MT:2|1:3|2:4|1:5", NULL);
    nnt_model_free(model);
}

static void another_table_s_header_is_no_heading(void) {
    CHECK_REFUSES(rows_of("a,b,y\n", "%d,1,%d\n", 30, "a,y,b\n1,2,3\n"), "", NNT_ERROR_FORMAT,
                  "line 32 is text among the rows");
    CHECK_REFUSES("Part 1\nf,u\n1,2\n2,3\nPart 2\nf,v\n1,5\n2,6\n3,7\n", "", NNT_ERROR_FORMAT,
                  "line 6 is text among the rows");
}

static void a_preamble_ends_where_rows_of_one_shape_begin(void) {
    CHECK_READS(
        "Logger\t\nVersion\t2\nSeparator\tTab\nX_Columns\tNo\n***End***\t\n\t\nChannels\t2\t\t\nSamples\t3\t3\t\n"
        "Unit\tVolts\tVolts\t\n***End***\t\t\t\nX_Value\tforce\taccel\tComment\n\t0.1\t1.5\n\t0.2\t1.7\tbump\n\t0.3\t1."
        "6\n",
        "", "force:accel|0.1:1.5|0.2:1.7|0.3:1.6", "lines 1 to 10");
    CHECK_READS(
        "Model: two\n2 Parameters (b1 and b2)\nb1 = 1 100 213.8 12.3\nb2 = 1 0.75 0.5 0.1\nResidual Sum: 1168\n\n"
        "Data:  y  x\n 109 1\n 149 2\n 191 5\n",
        "", "y:x|109:1|149:2|191:5", "lines 1 to 6");
    CHECK_READS("Rate,100\nGain,2\n0,1\n1,2\n2,4\n", "", "column1:column2|0:1|1:2|2:4", "lines 1 to 2");
    CHECK_READS("Span;100;Hz\nGain;2;\nDetector;RMS;\nValues;3;\n0;1;\n1;2;\n2;4;\n", "target=2",
                "column1:column2|0:1|1:2|2:4", "lines 1 to 4");
    nnt_data *data =
        load_text(rows_of("Size,15\nBlock,1,1\nTrace,u,v\nRate,5,5\nUnit,s,s\nOffset,0,0\n", ",%d,%d\n", 20, ""), "");
    CHECK(data && nnt_data_describe(data)->rows == 20 && strcmp(nnt_data_column(data, 2)->name, "v") == 0);
    nnt_data_free(data);
    CHECK_READS("Site,north\nOwner,lab\n0,1,2\n1,2,3\n", "", "column1,column2:column3|0,1:2|1,2:3", "lines 1 to 2");
    CHECK_READS("t     v(out)\n------\n0\t1\n1\t2\n", "", "t:v(out)|0:1|1:2", "below the header");
    const char *unclear = "Model,XY\nRate,100\nGain,2\n0.5,1\n1.5,2\n2.5,4\n3.5,5\n";
    CHECK_REFUSES(unclear, "", NNT_ERROR_DATA, "or give --skip if the rows start further down");
    CHECK_READS(unclear, "skip=3", "column1:column2|0.5:1|1.5:2|2.5:4|3.5:5", NULL);
    check_rows(rows_of("t a y\n", "%d 1 %d\n", 60, "End of run\nMax 3 5\n"), 60, __LINE__);
}

static void settings_beside_the_first_rows_are_left_out(void) {
    const char *left =
        "Length,5,,0,1.5,\nInterval,0.1,,0.1,1.6,\n,,,0.2,1.4,\nSource,CH1,,0.3,1.2,\n,,,0.4,1.1,\n,,,0.5,1,\n";
    const char *want = "column4:column5|0:1.5|0.1:1.6|0.2:1.4|0.3:1.2|0.4:1.1|0.5:1";
    CHECK_READS(left, "", want, "columns 1 to 3 hold settings");
    CHECK_READS(left, "inputs=4 target=5", want, "columns 1 to 3 hold settings");
    CHECK_REFUSES(left, "inputs=2", NNT_ERROR_DATA, "'CH1' is not a number");
    nnt_data *data =
        load_text(rows_of("\"Length\",900,\"Points\",0,1\n\"Interval\",1,s,0,2\n", ",,,%d,%d\n", 898, ""), "");
    CHECK(data && nnt_data_describe(data)->rows == 900 && nnt_data_describe(data)->inputs == 1);
    nnt_data_free(data);
    CHECK_READS("t,y,,,\n0,1,,Gain,2\n1,2,,Rate,9\n2,3,,,\n3,4,,,\n", "", "t:y|0:1|1:2|2:3|3:4", "columns 3 to 5 hold");
    CHECK_READS("k,n,t,y\nu,5,0,1\nv,6,1,2\n,,2,3\n,,3,4\n", "", "k,n,t:y|u,5,0:1|v,6,1:2|?,?,2:3|?,?,3:4", NULL);
    CHECK_READS("X,CH1,Start,Increment,\nSequence,Volt,-0.006,1e-5\n0,0.5,\n1,0.7,\n2,0.6,\n", "",
                "X:CH1|0:0.5|1:0.7|2:0.6", "past the rows' last field");
}

static void columns_keep_the_names_that_the_file_gives(void) {
    const char *want = "time step:y|1:0.5|2:0.7";
    CHECK_READS("x-axis,1,2\nsecond,Volt,Volt\n0,1,5\n1,2,7\n", "", "x-axis,1:2|0,1:5|1,2:7", "taken for units");
    CHECK_READS("x-axis,3\nsecond,Ampere\n0,5\n1,7\n", "", "x-axis:3|0:5|1:7", "taken for units");
    CHECK_READS("[a,b,y]\n1,2,3\n4,5,6\n", "", "a,b:y|1,2:3|4,5:6", NULL);
    CHECK_READS("(a),(y)\n1,2\n4,5\n", "", "(a):(y)|1:2|4:5", NULL);
    CHECK_READS("Gain,1,2\nt,v,w\n0,1,5\n1,2,7\n", "", "t,v:w|0,1:5|1,2:7", "line 1, above");
    CHECK_READS("\"run\"\n\"time step\" \"y etc\"\n(\"time step\" \"y\")\n1 0.5\n2 0.7\n", "", want, "lines 1 to 2");
    CHECK_READS("(title \"u\")\n(labels \"time step\" \"y\")\n\n((key \"line\")\n1\t0.5\n2\t0.7\n)\n", "", want,
                "line 1");
    CHECK_READS("% wear\n@RELATION r\n@ATTRIBUTE 'time step' real\n\n@attribute y\tnumeric\n@data\n1,0.5\n% a\n2,0.7\n",
                "", want, "comments");
    CHECK_READS("@relation r\n@attribute a {u,v}\n@attribute y{p,q}\n@data\nu,p\nv,q\n", "", "a:y|u:p|v:q", NULL);
    CHECK_REFUSES("@relation r\n@attribute a real\n@data\n1,2\n", "", NNT_ERROR_FORMAT, "declares 1 attributes");
}

static void tabs_that_only_align_a_row_are_one(void) {
    nnt_data *data = load_text(rows_of("", "%d\t%d\t1\n", 2000, "7\t\t8\t\t9\n"), "");
    CHECK(data && nnt_data_row(data, 2000)[1] == 8 && nnt_data_row(data, 2000)[2] == 9 &&
          has_note(data, "doubled tabs"));
    nnt_data_free(data);
    CHECK_REFUSES(rows_of("1\t\t1\n", "%d\t%d\t1\n", 50, "7\t\t8\t9\n"), "", NNT_ERROR_FORMAT, "line 52 has 4 fields");
}

static void an_exponent_of_three_digits_needs_no_letter(void) {
    CHECK_READS("1.0D+00 0.12345-100\n2.500+101 -1.500+120\n", "inputs=none missing=2.500+101",
                ":column2:1.2345e-101:-1.5e+120", NULL);
    CHECK_READS("y\n.5\n-.12345-100\n", "", ":y:0.5:-1.2345e-101", NULL);
    CHECK_READS("a,y\n0.25-100,1\n0.001-200,2\n", "", "a:y|0.25-100:1|0.001-200:2", "mostly digits");
}

static void sparse_formats_are_refused_by_name(void) {
    CHECK_REFUSES("1 1:0.5 2:0.1\n-1 2:0.7\n", "", NNT_ERROR_FORMAT, "LIBSVM");
    CHECK_REFUSES("+1 3:1 11:1 \n-1 5:1 7:1 \n", "", NNT_ERROR_FORMAT, "LIBSVM");
    CHECK_REFUSES("2 qid:1 1:0.5 2:0.25 # doc\n0 qid:1 1:1 2:0\n", "", NNT_ERROR_FORMAT, "LIBSVM");
    CHECK_REFUSES("@relation r\n@attribute a real\n@attribute b real\n@data\n{0 1, 1 2}\n", "", NNT_ERROR_FORMAT,
                  "sparse");
    CHECK_REFUSES("0 3:4 2:7\n1 3:4 2:7\n", "", NNT_ERROR_FORMAT, "give --separator");
    CHECK_READS("0 3:4 2:7\n1 3:4 2:7\n", "separator=space", "column1,column2:column3|0,3:4:2:7|1,3:4:2:7",
                "mostly digits");
    CHECK_READS("1,0.5,0.1\n-1,0,0.7\n", "target=1", "column2,column3:column1|0.5,0.1:1|0,0.7:-1", NULL);
    CHECK_READS("1 1:10 2:30 5\n2 1:20 2:40 6\n", "", "column1:column4|1:5|2:6", "dates or times");
}

static void a_few_recurring_ratios_or_times_are_categories(void) {
    CHECK(first_kind(rows_of("a,y\n", "1:10,%d\n1:20,%d\n1:50,0\n", 2, ""), "a few values recur") == NNT_KIND_CATEGORY);
    CHECK(first_kind("a,y\n1:10,1\n1:10,2\n1:20,3\n1:20,4\n", NULL) == NNT_KIND_CATEGORY);
    CHECK(first_kind(rows_of("a,d,y\n", "1:10,2024-01-%d,1\n1:20,2024-01-%d,2\n1:100,NA,3\n", 9, ""), NULL) ==
          NNT_KIND_CATEGORY);
    CHECK(first_kind(rows_of("a,y\n", "08:00,%d\n14:00,%d\n10:00,0\n", 3, ""), NULL) == NNT_KIND_CATEGORY);
    CHECK(first_kind("a,y\n12:10,1\n12:10,2\n12:11,3\n12:11,4\n", NULL) == NNT_KIND_DATE);
    CHECK(first_kind(rows_of("a,d,y\n", "08:00,2024-01-%d,1\n14:00,2024-01-%d,2\n", 9, ""), NULL) == NNT_KIND_DATE);
}

static void an_unseen_category_takes_the_one_that_differs_only_in_case(void) {
    nnt_model *model = model_of("k,y\nTrue,1\nFalse,2\nab,3\nAB,4\n\xc3\xa9t\xc3\xa9,5\nTrue,6\n");
    const char *text = "k\nTrue\nTRUE\n\" true \"\n\xc3\xa9t\xc3\xa9\n\xc3\x89T\xc3\x89\nAb\nother\nab\nAB\n";
    nnt_data *data = load_bytes(text, strlen(text), "", model, NULL);
    nnt_runner *runner = nnt_runner_create(model, NULL);
    double y[9];
    REQUIRE(data && runner && !nnt_predict_data(runner, data, y, 1, NULL));
    CHECK(y[1] == y[0] && y[2] == y[0] && y[4] == y[3] && y[5] == y[6]);
    CHECK(y[0] != y[6] && y[3] != y[6] && y[7] != y[6] && y[7] != y[8]);
    const nnt_column *column = nnt_model_input(model, 0);
    CHECK(nnt_category_index(column, " tRUE ") == nnt_category_index(column, "True"));
    CHECK(nnti_is_nan(nnt_category_index(column, "Ab")) && nnti_is_nan(nnt_category_index(column, "Tru")));
    nnt_runner_free(runner);
    nnt_data_free(data);
    nnt_model_free(model);
}

static void a_model_keeps_its_decimal_mark(void) {
    nnt_model *commas = model_of("a;b;y\n5.000;1,5;1\n7.000;2,5;2\n"),
              *points = model_of("a;b;y\n5,000;1.5;1\n7,000;2.5;2\n");
    CHECK_READS_FOR(commas, "a;b\n5.000;1\n", "a,b|5000,1", "thousands");
    CHECK_READS_FOR(commas, "a\tb\n5.000\t1,250\n", "a,b|5000,1.25", "thousands");
    CHECK_READS_FOR(commas, "a;b\n5.000;1.5\n", "a,b|5,1.5", NULL);
    CHECK_READS_FOR(commas, "a,b\n5.000,1\n", "a,b|5,1", NULL);
    CHECK_READS_FOR(points, "a;b\n5,000;1\n", "a,b|5000,1", "thousands");
    CHECK_REFUSES_FOR(points, "a\tb\n5,000\t1\n", "--decimal");
    nnt_model_free(commas);
    nnt_model_free(points);
}

static void the_hour_that_autumn_repeats_keeps_the_dates_in_order(void) {
    static const char *const times[] = {"01:00", "01:30", "02:00", "02:30", "02:00", "02:30", "03:00", "03:30"};
    for (int backwards = 0; backwards < 2; backwards++) {
        char text[256] = "t,y\n";
        for (size_t i = 0, used = 4; i < 8; i++)
            used +=
                (size_t)snprintf(text + used, sizeof text - used, "2024-10-27 %s,1\n", times[backwards ? 7 - i : i]);
        nnt_data *data = load_text(text, "");
        REQUIRE(data);
        CHECK(nnt_data_describe(data)->dated == (backwards ? -1 : 1) && !nnt_data_describe(data)->date_gaps);
        CHECK(nnt_data_date(data, 8, text) && strcmp(text, backwards ? "2024-10-27T00:30" : "2024-10-27T04:00") == 0);
        nnt_data_free(data);
    }
}

int main(void) {
    RUN(numbers_with_one_unit_are_numbers);
    RUN(amounts_in_mixed_units_are_refused_with_advice_that_works);
    RUN(labels_with_digits_stay_text_but_not_in_silence);
    RUN(a_model_keeps_its_units);
    RUN(lists_in_brackets_are_columns);
    RUN(other_brackets_are_no_lists);
    RUN(recurring_text_starts_a_record);
    RUN(a_ragged_row_or_a_stray_is_no_heading);
    RUN(a_row_that_opens_with_a_word_stays_a_row);
    RUN(another_table_s_header_is_no_heading);
    RUN(a_preamble_ends_where_rows_of_one_shape_begin);
    RUN(settings_beside_the_first_rows_are_left_out);
    RUN(columns_keep_the_names_that_the_file_gives);
    RUN(tabs_that_only_align_a_row_are_one);
    RUN(an_exponent_of_three_digits_needs_no_letter);
    RUN(sparse_formats_are_refused_by_name);
    RUN(a_few_recurring_ratios_or_times_are_categories);
    RUN(an_unseen_category_takes_the_one_that_differs_only_in_case);
    RUN(a_model_keeps_its_decimal_mark);
    RUN(the_hour_that_autumn_repeats_keeps_the_dates_in_order);
    return finish();
}
