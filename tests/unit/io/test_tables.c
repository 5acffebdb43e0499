/* Delimited text: its layout, its cells, the kinds of its columns, and what is refused. */
#include "data/data.h"
#include "support/loading.h"

#include <locale.h>

#define PLAIN "a,b:y|1.5,2:3|4,-5.25:6.5"
#define BARE "column1,column2:column3|1.5,2:3|4,-5.25:6.5"

static void separators_are_detected(void) {
    CHECK_READS("a,b,y\n1.5,2,3\n4,-5.25,6.5\n", "", PLAIN, NULL);
    CHECK_READS("a;b;y\n1.5;2;3\n4;-5.25;6.5\n", "", PLAIN, NULL);
    CHECK_READS("a\tb\ty\n1.5\t2\t3\n4\t-5.25\t6.5\n", "", PLAIN, NULL);
    CHECK_READS("a|b|y\n1.5|2|3\n4|-5.25|6.5\n", "", PLAIN, NULL);
    CHECK_READS("  a  b\ty\n 1.5   2\t3 \n4 -5.25 \t 6.5\t\n", "", PLAIN, NULL);
    CHECK_READS("a , b , y\n1.5 , 2 , 3\n4, -5.25, 6.5 \n", "", PLAIN, NULL);
    CHECK_READS("sep=:\na:b:y\n1.5:2:3\n4:-5.25:6.5\n", "", PLAIN, NULL);
    CHECK_READS("a~b~y\n1.5~2~3\n4~-5.25~6.5\n", "separator=~", PLAIN, NULL);
}

static void other_separators_within_text_mislead_nothing(void) {
    CHECK_READS("a,y\nx;z,1\nu;v,2\n", "", "a:y|x;z:1|u;v:2", NULL);
    CHECK_READS("a\ty\nRoom 1\t1\nRoom 2\t2\n", "", "a:y|Room 1:1|Room 2:2", NULL);
    CHECK_READS("a;y\nLee, Ann;1\nOz, Bo;2\n", "", "a:y|Lee, Ann:1|Oz, Bo:2", NULL);
    CHECK_READS("red fox\nblue jay\nred fox\n", "", ":column1:red fox:blue jay:red fox", NULL);
}

static void line_ends_blank_rows_and_empty_trailing_columns_change_nothing(void) {
    CHECK_READS("a,b,y\r\n1.5,2,3\r\n4,-5.25,6.5", "", PLAIN, NULL);
    CHECK_READS("a,b,y\r1.5,2,3\r4,-5.25,6.5\r", "", PLAIN, NULL);
    CHECK_READS("\n\na,b,y\n\n1.5,2,3\r\n   \n4,-5.25,6.5\n\n\x1a", "", PLAIN, NULL);
    CHECK_READS("a,b,y,,\n1.5,2,3,,\n4,-5.25,6.5,,\n,,,,\n,,,,\n", "", PLAIN, NULL);
    CHECK_READS("a,b,y\n1.5,2,3,\n4,-5.25,6.5,\n", "", PLAIN, NULL);
}

static void bare_separators_between_rows_are_a_row_with_no_values(void) {
    CHECK_READS("a,y\n1,2\n,\n3,4\n,\n", "", "a:y|1:2|?:?|3:4", NULL);
    CHECK_READS("a,w,y\n1,1,2\n,,\n3,1,4\n", "weight=w", "a:y|1:2|?:?|3:4", NULL);
    CHECK_READS("1.5\n\n2.5\n", "", ":column1:1.5:2.5", "blank lines");
}

static void quotes_enclose_separators_quotes_and_line_breaks(void) {
    CHECK_READS("\"a\",\"b\",\"y\"\n\"1.5\",\"2\",\"3\"\n \"4\" ,\"-5.25\",\"6.5\"\n", "", PLAIN, NULL);
    CHECK_READS("\"flow\nrate\",y\n\"x, \"\"z\"\"\",1\n5\" pipe,2\n", "", "flow rate:y|x, \"z\":1|5\" pipe:2", NULL);
    CHECK_REFUSES("a,y\n\"x\nz\",1\nu,2\nu,3\nu,bad\n", "", NNT_ERROR_DATA, "line 6, column 2");
    CHECK_REFUSES("a,y\nu,1\n\"x,2\nz,3\n", "", NNT_ERROR_FORMAT, "line 3: a quote opens");
    CHECK_REFUSES("a,y\nu,1\n\"x,2\nv,5\n\"z\",3\n", "", NNT_ERROR_FORMAT, "line 3: a quote opens");
}

static void marks_and_encodings_become_utf8(void) {
    const char *want = "\xc2\xb5:y|\xe2\x82\xac\xc3\xa9:1|b:2";
    CHECK_READS("\xef\xbb\xbf\xc2\xb5,y\n\xe2\x82\xac\xc3\xa9,1\nb,2\n", "", want, NULL);
    CHECK_READS("\xb5,y\n\x80\xe9,1\nb,2\n", "", want, NULL);
    const unsigned units[] = {0xfeff, 'a',  '\t', 'y',  '\r', '\n', 0x20ac, 0xd83d,
                              0xde00, '\t', '1',  '\n', 'b',  '\t', '2'};
    for (size_t form = 0; form < 4; form++) {
        unsigned char bytes[sizeof units];
        size_t size = 0, big = form & 1;
        for (size_t i = form / 2; i < NNTI_COUNT(units); i++, size += 2) {
            bytes[size + big] = (unsigned char)(units[i] & 0xff);
            bytes[size + !big] = (unsigned char)(units[i] >> 8);
        }
        CHECK_LOADED(load_bytes(bytes, size, "", NULL, NULL), "a:y|\xe2\x82\xac\xf0\x9f\x98\x80:1|b:2", NULL);
        CHECK_REFUSES_BYTES(bytes, size - 1, NNT_ERROR_FORMAT, "cut short");
    }
}

static void decimal_commas_and_thousands_marks_are_detected(void) {
    CHECK_READS("a;b;y\n1,5;2;3\n4;-5,25;6,5\n", "", PLAIN, NULL);
    CHECK_READS("a;y\n5,917E-03;1,000e+00\n", "", "a:y|0.005917:1", NULL);
    CHECK_READS("a b y\n1,5 2 3\n4 -5,25 6,5\n", "", PLAIN, NULL);
    CHECK_READS("a,b,y\n\"1,5\",2,3\n4,\"-5,25\",\"6,5\"\n", "", PLAIN, NULL);
    const char *large = "a:y|1234.5:1000|2:2000000";
    CHECK_READS("a,y\n\"1,234.5\",\"1,000\"\n2,\"2,000,000\"\n", "", large, "thousands");
    CHECK_READS("a;y\n1.234,5;1.000\n2;2.000.000\n", "", large, "thousands");
    CHECK_READS("a;y\n1\xa0"
                "234,5;1 000\n2;2 000 000\n",
                "", large, "thousands");
    CHECK_READS("a;y\n1'234.5;1'000\n2;2'000'000\n", "", large, "thousands");
}

static void an_ambiguous_mark_is_asked_about(void) {
    const char *text = "a;y\n1,234;5\n2,345;6\n";
    CHECK_REFUSES(text, "", NNT_ERROR_DATA, "line 2, column 1 ('a'): '1,234' may have a decimal comma or a thousands");
    CHECK_READS(text, "decimal=,", "a:y|1.234:5|2.345:6", NULL);
    CHECK_READS(text, "decimal=.", "a:y|1234:5|2345:6", "thousands");
    CHECK_READS("a;y\n1.234;5\n2.345;6\n", "", "a:y|1.234:5|2.345:6", "--decimal ,");
    CHECK_REFUSES("y\n1,5\n2,25\n", "", NNT_ERROR_FORMAT, "--decimal , or --separator comma");
    CHECK_READS("y\n1,5\n2,25\n", "decimal=,", ":y:1.5:2.25", NULL);
    CHECK_REFUSES("a;y\n1.5;1\n2,5;2\n3.5;3\n", "", NNT_ERROR_DATA, "'2,5' does not go with the decimal mark");
}

static void dressed_numbers_are_read(void) {
    CHECK_READS("a,y\n(1.5),\xe2\x88\x92"
                "2\n3.5-,+4.\n",
                "", "a:y|-1.5:-2|-3.5:4", NULL);
    CHECK_READS("a,y\n$1.50,1.5D+02\n-$2,.5e-1\n3 $,80.574E0\n", "", "a:y|1.5:150|-2:0.05|3:80.574", NULL);
    CHECK_READS("a,y\n3 \xe2\x82\xac,1\n4,2\n", "", "a:y|3:1|4:2", NULL);
    CHECK_READS("a,y\n12%,1\n7.5 %,2\n", "", "a:y|12:1|7.5:2", "12% as 12");
}

static void a_header_is_told_from_data(void) {
    CHECK_READS("1.5,2,3\n4,-5.25,6.5\n", "", BARE, NULL);
    CHECK_READS("M,?,1\nF,2,3\n", "", "column1,column2:column3|M,?:1|F,2:3", NULL);
    CHECK_READS("p,x\ne,z\np,z\n", "", "column1:column2|p:x|e:z|p:z", NULL);
    CHECK_READS("hue,size\nred,big\nblue,big\n", "", "hue:size|red:big|blue:big", "--header no");
    CHECK_READS("name,2019,2020\nA,1,2\nB,4,5\n", "", "name,2019:2020|A,1:2|B,4:5", "--header no");
    CHECK_READS("0,1,2\n.5,.3,.1\n.2,.1,.7\n", "", "0,1:2|0.5,0.3:0.1|0.2,0.1:0.7", "--header no");
    CHECK_READS("7,8\n1,2\n", "header=yes", "7:8|1:2", NULL);
    CHECK_READS("hue,size\nred,big\n", "header=no", "column1:column2|hue:size|red:big", NULL);
    CHECK_READS("a,,a\n1,2,3\n", "", "a,column2:a_3|1,2:3", "is called 'a_3'");
    CHECK_REFUSES("1,oops,3\n4,5,6\n", "", NNT_ERROR_DATA, "--header yes");
}

static void numbers_that_name_the_columns_are_not_read_as_a_row(void) {
    CHECK_READS(",0\n0,1.5\n1,2.5\n", "", ":0:1.5:2.5", "--header no");
    CHECK_READS(",0,1\n0,7,3\n1,9,2\n", "", "0:1|7:3|9:2", "--header no");
    CHECK_READS("0,1,2,3,4\n9,0,4,4,1\n", "", "0,1,2,3:4|9,0,4,4:1", "--header no");
    CHECK_READS("400,410,420,430,440,450,460,470,kind\n1,3,2,4,5,6,7,8,u\n", "inputs=1:2", "400,410:kind|1,3:u",
                "--header no");
    CHECK_READS("900,850,700,650,500,450,300,250\n1,2,3,4,5,6,7,8\n", "inputs=1:2", "900,850:250|1,2:8", "--header no");
    CHECK_READS("0,1\n0.5,1.6\n", "", "column1:column2|0:1|0.5:1.6", "--header yes");
    CHECK_READS("k,1,2,3\nu,.5,.1,.2\n", "inputs=2", "column2:column4|1:3|0.5:0.2", "--header yes");
    CHECK_READS("1.5,ERR,OVF\n2.5,3,4\n", "", "1.5,ERR:OVF|2.5,3:4", "--header no");
    CHECK_READS("0,1\n1,0\n", "", "column1:column2|0:1|1:0", NULL);
    CHECK_READS(",0\n1.5,1\n2.5,0\n", "", "column1:column2|?:0|1.5:1|2.5:0", NULL);
    CHECK_READS("1,2,3,4,5,6,7,8\n2,3,4,5,6,7,8,9\n", "inputs=1", "column1:column8|1:8|2:9", NULL);
}

static void headers_in_other_forms_are_found(void) {
    CHECK_READS("# a b y\n1.5 2 3\n4 -5.25 6.5\n", "", PLAIN, "from the comment");
    CHECK_READS("#a,b,y\n1.5,2,3\n4,-5.25,6.5\n", "", PLAIN, NULL);
    CHECK_READS("\"a\" \"b\" \"y\"\n\"1\" 1.5 2 3\n\"2\" 4 -5.25 6.5\n", "", PLAIN, "only numbers the rows");
    CHECK_READS("time (s) load (N)\n1 2\n3 4\n", "", "time (s):load (N)|1:2|3:4", NULL);
    CHECK_READS("flow rate   head loss\n1 2\n3 4\n", "", "flow rate:head loss|1:2|3:4", NULL);
}

static void headers_that_r_and_labview_write_a_field_short_or_long_are_found(void) {
    CHECK_READS("a\tb\ty\n1\t1.5\t2\t3\n2\t4\t-5.25\t6.5\n", "", PLAIN, "one name short");
    CHECK_REFUSES("a,y\n1,2,5\n2,3,75\n", "", NNT_ERROR_FORMAT, "line 1 has 2 names, but line 2 has 3");
    CHECK_REFUSES("a\ty\n0.5\t1\t2\n0.7\t4\t5\n", "", NNT_ERROR_FORMAT, "line 1 has 2 names, but line 2 has 3");
    CHECK_REFUSES("a,b,y\n0.5,1,2,3\n0.7,4,5,6\n", "", NNT_ERROR_FORMAT, "line 1 has 3 names, but line 2 has 4");
    CHECK_READS("LabVIEW Measurement\t\nChannels\t1\t\n***End_of_Header***\t\t\nX_Value\tLoad\tComment\n"
                "0.1\t2\n0.2\t3\n0.3\t5\n",
                "", "X_Value:Load|0.1:2|0.2:3|0.3:5", "lines 1 to 3");
}

static void titles_comments_and_units_are_passed_over_with_a_note(void) {
    CHECK_READS("Run 7, March\n\na,b,y\n1.5,2,3\n4,-5.25,6.5\n", "", PLAIN, "line 1, above the table");
    CHECK_READS("Report,,\nRate,100,\n,,\na,b,y\n1.5,2,3\n4,-5.25,6.5\n", "", PLAIN, "lines 1 to 3");
    CHECK_READS("In,In,Out\na,b,y\n1.5,2,3\n4,-5.25,6.5\n", "", PLAIN, "line 1, above the table");
    CHECK_READS("Results\n1.5,2,3\n4,-5.25,6.5\n", "", BARE, "line 1, above the table");
    CHECK_READS("a,b,y\nm,kg/s,-\n1.5,2,3\n4,-5.25,6.5\n", "", PLAIN, "line 2, below the header");
    CHECK_READS("a,b,y\n1.5,2,3\n# it's \"off\n#7,8,9\n4,-5.25,6.5\n", "", PLAIN, "comments are passed over: 2");
    CHECK_READS("a,b,y\n1.5,2,3\na,b,y\n4,-5.25,6.5\n", "", PLAIN, "repeats of the header");
    CHECK_READS("1 2\n3 4\na,b,y\n1.5,2,3\n4,-5.25,6.5\n", "skip=2", PLAIN, NULL);
    CHECK_READS("a,y\n#ff0000,1\n#00ff00,2\n", "", "a:y|#ff0000:1|#00ff00:2", "mostly digits");
}

static void totals_and_remarks_below_the_table_are_left_out_with_a_note(void) {
    CHECK_READS("a,b,y\n1.5,2,3\n4,-5.25,6.5\nTotal,-3.25,9.5\n", "", PLAIN, "from line 4 on");
    CHECK_READS("a,b,y\n1.5,2,3\n4,-5.25,6.5\n\nSource: the lab\n", "", PLAIN, "from line 5 on");
    CHECK_READS("a,y\nu,1\nv,2\nSum,3\n", "", "a:y|u:1|v:2", "totals");
    CHECK_READS("a,y\n1,2\n2,3\n2,4\n3,4\n8,13\n", "", "a:y|1:2|2:3|2:4|3:4", "sums of the others");
    CHECK_READS("a,y\nu,1\nTotal,1\nv,2\n", "", "a:y|u:1|Total:1|v:2", "delete it if it holds totals");
    CHECK_READS("a,y\naverage,1\ngood,2\naverage,3\n", "", "a:y|average:1|good:2|average:3", NULL);
}

static void statistics_below_the_table_are_no_rows(void) {
    const char *rows = "a:y|u:1|v:2|u:6";
    CHECK_READS("a,y\nu,1\nv,2\nu,6\nMean,3\nStdDev,2.6\nMin,1\nMax,6\n", "", rows, "from line 5 on");
    CHECK_READS("a,y\nu,1\nv,2\nu,6\nMin:,1\nMax:,6\n", "", rows, "from line 5 on");
    CHECK_READS("a,y\nu,1\nv,2\nu,6\n,\nMedian,2\n", "", rows, "from line 6 on");
    CHECK_READS("a,y\nu,1\nv,2\nu,6\nmax,7\n", "", "a:y|u:1|v:2|u:6|max:7", NULL);
    CHECK_READS("a,y\nu,1\nv,2\nu,6\nmin,7\nmax,8\nmax,9\n", "", "a:y|u:1|v:2|u:6|min:7|max:8|max:9", NULL);
    CHECK_READS("a,y\nmin,1\nmax,2\n", "", "a:y|min:1|max:2", NULL);
}

static void rows_of_the_wrong_length_are_refused_by_line(void) {
    CHECK_REFUSES("a,y\n1,2\n3\n4,5\n", "", NNT_ERROR_FORMAT, "line 3 has 1 field where the table has 2");
    CHECK_REFUSES("a,y\n1,2\n3,4,5\n4,5\n", "", NNT_ERROR_FORMAT, "line 3 has 3 fields");
    CHECK_REFUSES("a,y\n1,2\n3,4\n5", "", NNT_ERROR_FORMAT, "line 4 has 1 field");
    CHECK_REFUSES("a,y\n1,2\nlunch break\n4,5\n", "", NNT_ERROR_FORMAT, "line 3 has 1 field");
    CHECK_REFUSES("a,b,y\n1,2\n3,4\n", "", NNT_ERROR_FORMAT, "line 1 has 3 names, but line 2 has 2 fields");
    CHECK_REFUSES("a,b,y\n1,2,3\n4,5\n6,7\n", "", NNT_ERROR_FORMAT, "line 3 has 2 fields");
}

static void missing_values_have_many_spellings(void) {
    CHECK_READS("a,b,y\n,NA,1\n?,n/a,2\nNaN,NULL,3\n#N/A,1,4\n5,2,5\n", "inputs=b", "b:y|?:1|?:2|?:3|1:4|2:5",
                "mostly empty");
    CHECK_READS("a,y\n-,1\n2,2\n3,3\n", "", "a:y|?:1|2:2|3:3", "'-' among numbers");
    CHECK_READS("a,y\nNone,1\nbrick,2\n?,3\n", "", "a:y|None:1|brick:2|?:3", NULL);
    CHECK_READS("a;y\n-200,0;1\n-200;2\n1;x\n2;3\n3;4\n", "missing=-200 missing=x", "a:y|?:1|?:2|1:?|2:3|3:4", NULL);
    CHECK_READS("a,y\nu,1\n-9,2\nv,3\n", "missing=-9.0", "a:y|u:1|?:2|v:3", NULL);
}

static void a_stray_word_is_reported_and_never_makes_categories(void) {
    CHECK_REFUSES("a,y\n1,2\n3,oops\n1,2\n", "", NNT_ERROR_DATA, "line 3, column 2 ('y'): 'oops' is not a number");
    CHECK_REFUSES("a,y\nu,oops\nv,2\nw,3\n", "", NNT_ERROR_DATA, "line 2, column 2");
    CHECK_REFUSES("y\noops\n1\n2\n", "", NNT_ERROR_DATA, "line 2, column 1");
    CHECK_REFUSES("a,y\n1.5,1\nERR,2\n2.5,3\nERR,4\n", "", NNT_ERROR_DATA, "the first of 2");
    CHECK_REFUSES("a,y\n1,2\n3,inf\n4,5\n", "", NNT_ERROR_DATA, "'inf' is not a finite number");
    CHECK_REFUSES("a,y\n1,1\nERR,2\n2,3\nERR,4\n1,5\n", "", NNT_ERROR_DATA, "line 3, column 1 ('a'): 'ERR'");
    CHECK_REFUSES("a,y\n1,2\n3,inf\n4,5\n5,inf\n", "", NNT_ERROR_DATA, "'inf' is not a finite number");
    CHECK_REFUSES("a,y\n1,2\n3,1e999\n4,5\n", "", NNT_ERROR_DATA, "line 3");
    CHECK_READS("a,b,y\n1,2,3\n4,oops,6\n7,8,9\n", "ignore=b", "a:y|1:3|4:6|7:9", "not used: line 3");
}

static void codes_among_words_are_categories(void) {
    CHECK_READS("a,y\n02,1\n5more,2\n3,3\n5more,4\n", "", "a:y|02:1|5more:2|3:3|5more:4", "mixes numbers with words");
    CHECK_READS("a,y\nRed fox,1\nred\xc2\xa0"
                "fox,2\n",
                "", "a:y|Red fox:1|red fox:2", "spell them alike");
    CHECK_READS("a,y\nA+,1\nA-,2\n", "", "a:y|A+:1|A-:2", NULL);
}

/* A header, and rows printed from their number, which `format` gets twice. */
static const char *numbered_rows(const char *header, const char *format, int count, const char *last) {
    static char text[1 << 20];
    size_t used = (size_t)snprintf(text, sizeof text, "%s", header);
    for (int i = 1; i <= count; i++) used += (size_t)snprintf(text + used, sizeof text - used, format, i, i);
    CHECK(snprintf(text + used, sizeof text - used, "%s", last) < (int)(sizeof text - used));
    return text;
}

static void what_comes_long_after_the_sample_is_still_understood(void) {
    CHECK_REFUSES(numbered_rows("a,y\r\n", "%d,%d\r\n", 50000, "1,oops\r\n2,3\r\n"), "", NNT_ERROR_DATA,
                  "line 50002, column 2");
    nnt_data *data = load_text(numbered_rows("a;b;y\n", "%d;;%d\n", 50000, "1,234;u;2\n0,5;v;3\n"), "");
    REQUIRE(data);
    CHECK(nnt_data_row(data, 50000)[0] == 1.234 && nnt_data_row(data, 50001)[0] == 0.5);
    CHECK(nnt_data_column(data, 1)->category_count == 2 && nnt_data_column(data, 1)->missing == 50000);
    nnt_data_free(data);
}

static void identifiers_are_left_out_unless_asked_for(void) {
    nnt_data *data = load_text(numbered_rows("name,x,y\n", "n%d,0.5,%d\n", 30, ""), "");
    REQUIRE(data);
    CHECK(nnt_data_column(data, 0)->kind == NNT_KIND_IDENTIFIER && nnti_is_nan(nnt_data_row(data, 0)[0]));
    CHECK(nnt_data_describe(data)->inputs == 1 && has_note(data, "names or keys"));
    nnt_data_free(data);
    data = load_text(numbered_rows("name,x,y\n", "n%d,0.5,%d\n", 30, ""), "inputs=name");
    CHECK(data && nnt_data_column(data, 0)->category_count == 30);
    nnt_data_free(data);
    CHECK_READS(",a,y\n7,1,2\n3,3,4\n", "", "a:y|1:2|3:4", "only numbers the rows");
    CHECK_READS("a,PartId,y\n1,7,2\n3,8,4\n", "", "a:y|1:2|3:4", "only numbers the rows");
    CHECK_READS("id,y\n7,2\n8,4\n", "inputs=id", "id:y|7:2|8:4", NULL);
    CHECK_READS("id,y\n0.5,2\n0.7,4\n", "", "id:y|0.5:2|0.7:4", NULL);
}

static void many_keys_are_kept_only_when_asked_for(void) {
    const char *text = numbered_rows("key,y\n", "k%d,%d\n", 40000, "");
    peak_bytes();
    nnt_data *data = load_text(text, "target=y");
    CHECK(data && nnt_data_column(data, 0)->kind == NNT_KIND_IDENTIFIER && !nnt_data_column(data, 0)->missing);
    CHECK(peak_bytes() < sizeof(double) * 40000 * 2 * 5 / 2);
    nnt_data_free(data);
    data = load_text(text, "inputs=key");
    CHECK(data && nnt_data_column(data, 0)->category_count == 40000);
    nnt_data_free(data);
}

static void dates_are_left_out_and_their_order_is_known(void) {
    static const char *const ascending[][2] = {{"2023-12-31", "2024-01-01"},
                                               {"31/01/2024", "01/02/2024"},
                                               {"1/31/24", "2/1/24"},
                                               {"31.12.2023", "01.01.2024"},
                                               {"1749-12", "1750-01"},
                                               {"31 Jan 2024", "1 Feb 2024"},
                                               {"Dec 9, 2023", "May 1, 2024"},
                                               {"2023Q4", "2024Q1"},
                                               {"18.00.00", "19.00.00"},
                                               {"11:59 AM", "1:00 PM"},
                                               {"Dec-99", "Jan-00"},
                                               {"2024-01-01T10:00:00.5Z", "2024-01-01T10:00:00.75Z"},
                                               {"2024-10-27 02:30:00+02:00", "2024-10-27 02:00:00+01:00"}};
    for (size_t i = 0; i < 2 * NNTI_COUNT(ascending); i++) {
        char text[128];
        const char *const *pair = ascending[i / 2];
        CHECK(snprintf(text, sizeof text, "t;a;y\n%s;1;2\n%s;3;4\n", pair[i % 2], pair[!(i % 2)]) > 0);
        nnt_data *data = load_text(text, "");
        REQUIRE(data);
        int read_both_ways = pair[0][0] == 'D' && pair[0][3] == '-';
        check(nnt_data_column(data, 0)->kind == NNT_KIND_DATE, pair[0], __FILE__, __LINE__);
        check(data->info.dated == (i % 2 ? -1 : 1) || read_both_ways, pair[0], __FILE__, __LINE__);
        CHECK_LOADED(data, "a:y|1:2|3:4", "dates or times");
    }
    CHECK_READS("a,y\n10-19,1\n30-39,2\nMay,3\n", "", "a:y|10-19:1|30-39:2|May:3", "mostly digits");
    CHECK_REFUSES("t,y\n2024-01-01,1\n", "inputs=t", NNT_ERROR_DATA, "cannot be an input");
}

static void indices_and_dates_that_look_like_numbers_are_not_inputs_in_silence(void) {
    CHECK_READS(",a,y\n0,1,2\n1,3,4\n2,5,6\n0,7,8\n1,9,9\n", "", "a:y|1:2|3:4|5:6|7:8|9:9", "only numbers the rows");
    CHECK_READS(",Unnamed: 0,a,y\n0,7,1,2\n1,3,3,4\n", "", "a:y|1:2|3:4", "column 2 ('Unnamed: 0') only numbers");
    CHECK_READS(",a,y\n7,1,2\n7,3,4\n", "", "column1,a:y|7,1:2|7,3:4", "may be an index");
    CHECK_READS("Column1,Column2\n7,2\n3,4\n", "", "Column1:Column2|7:2|3:4", NULL);
    CHECK_READS("day,y\n20240131,2\n20240201,4\n", "", "day:y|20240131:2|20240201:4", "may hold dates");
    CHECK_READS("time,y\n1700000000,2\n1700000060,4\n", "", "time:y|1700000000:2|1700000060:4", "Unix times");
    CHECK_READS("hz,y\n20240131,2\n20245000,4\n", "", "hz:y|20240131:2|20245000:4", NULL);
}

static void suspect_numbers_draw_advice(void) {
    nnt_data *data = load_text(numbered_rows("a,y\n", "%d.5,%d.5\n", 20, "9999,1\n9999,2\n"), "");
    CHECK(has_note(data, "2 times in column 1 ('a'); if it means that there is no value, give --missing 9999"));
    nnt_data_free(data);
    data = load_text(numbered_rows("a,y\n", "%d.5,0\n%d.5,1\n", 8, ""), "");
    CHECK(has_note(data, "--task classify") && nnt_data_describe(data)->task == NNT_TASK_REGRESS);
    nnt_data_free(data);
    data = load_text(numbered_rows("a,y\n", "%d.5,0\n%d.5,1\n", 8, ""), "task=classify");
    CHECK(data && !nnt_data_describe(data)->note_count && nnt_data_describe(data)->task == NNT_TASK_CLASSIFY);
    nnt_data_free(data);
}

static void notes_are_bounded(void) {
    char text[512] = "";
    memset(text, ',', 202);
    text[100] = 'y';
    text[101] = '\n';
    text[202] = '1';
    nnt_data *data = load_text(text, "");
    CHECK(data && nnt_data_describe(data)->note_count == NNTI_MOST_NOTES + 1 && has_note(data, "further notes"));
    nnt_data_free(data);
}

static void what_is_no_table_is_named(void) {
    CHECK_REFUSES("", "", NNT_ERROR_DATA, "is empty");
    CHECK_REFUSES("\n# nothing\n", "", NNT_ERROR_DATA, "no rows");
    CHECK_REFUSES("a,y\n", "", NNT_ERROR_DATA, "a header, but no rows");
    CHECK_REFUSES("1,2\n", "skip=5", NNT_ERROR_DATA, "--skip");
    CHECK_REFUSES("\x1f\x8b\x08", "", NNT_ERROR_FORMAT, "gzip");
    CHECK_REFUSES("\x89NNT\r\n\x1a\n\x01", "", NNT_ERROR_FORMAT, "a model file, not data");
    CHECK_REFUSES("\"a,b,y\"\n\"1.5,2,3\"\n\"4,5,6\"\n", "", NNT_ERROR_FORMAT,
                  "line 2: all its values are in one field; remove the quotes");
    CHECK_REFUSES("1.5,2,3;\n4.5,5,6;\n", "", NNT_ERROR_FORMAT, "remove the separator at the end");
    CHECK_REFUSES("PK\x03\x04\x14", "", NNT_ERROR_FORMAT, "zip archive");
    CHECK_REFUSES("[\n {\"a\": 1}]", "", NNT_ERROR_FORMAT, "JSON");
    CHECK_REFUSES("\x01\x02\x03\x04\x05", "", NNT_ERROR_FORMAT, "binary");
    nnt_error err = {0};
    CHECK(!nnt_data_load(scratch_path("absent.csv"), NULL, &err));
    CHECK_ERROR(&err, NNT_ERROR_FILE, "absent.csv");
    CHECK(!nnt_data_load_memory("1,2", 3, &(nnt_load_options){.separator = "ab"}, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "cannot be the separator");
}

static void a_german_locale_changes_nothing(void) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        skip("the locale de_DE.UTF-8 is absent");
        return;
    }
    nnt_data *points = load_text("a,b,y\n1.5,2,3\n4,-5.25,6.5\n", "missing=0.5");
    nnt_data *commas = load_text("a;b;y\n1,5;2;3\n4;-5,25;6,5\n", "");
    CHECK(setlocale(LC_ALL, "C"));
    CHECK_LOADED(points, PLAIN, NULL);
    CHECK_LOADED(commas, PLAIN, NULL);
}

static void memory_stays_near_the_size_of_the_numbers(void) {
    const char *text = numbered_rows("a,y\n", "%d.5,%d\n", 60000, "");
    const char *path = scratch_file("large.csv", text, strlen(text));
    peak_bytes();
    nnt_data *data = nnt_data_load(path, NULL, NULL);
    CHECK(data && nnt_data_describe(data)->rows == 60000 && nnt_data_column(data, 0)->mean == 30001);
    CHECK(peak_bytes() < sizeof(double) * 60000 * 2 * 3 / 2);
    nnt_data_free(data);
}

static void an_empty_last_column_without_a_header_draws_a_note(void) {
    static const char rows[] = "column1:column2|1.5:2|4:5.5";
    static char late[16000];
    CHECK_READS("1.5,2,\n4,5.5,\n", "", rows, "column 3 is empty and is dropped, so the default target is column 2");
    CHECK_READS("\"1.5\",\"2\",\n\"4\",\"5.5\",\n", "", rows, "column 3 is empty and is dropped");
    CHECK_READS("1.5,2,\"\"\n4,5.5,\"\"\n", "", rows, "column 3 is empty and is dropped");
    CHECK_READS("1.5,2,\"\"\n4,5.5,\"\"\n", "target=2", rows, NULL);
    CHECK_READS("1.5,2,NA\n4,5.5,NA\n", "", "column1,column2|1.5,2|4,5.5", "the default target, column 3, is empty");
    for (size_t r = 0, at = 0; r < 1500; r++)
        at += (size_t)snprintf(late + at, sizeof late - at, "1.5,2,%s\n", r < 1400 ? "" : "7");
    CHECK_REFUSES(late, "", NNT_ERROR_FORMAT, "line 1401 has 3 fields where the table has 2; if that is a column");
}

int main(void) {
    RUN(separators_are_detected);
    RUN(other_separators_within_text_mislead_nothing);
    RUN(line_ends_blank_rows_and_empty_trailing_columns_change_nothing);
    RUN(bare_separators_between_rows_are_a_row_with_no_values);
    RUN(quotes_enclose_separators_quotes_and_line_breaks);
    RUN(marks_and_encodings_become_utf8);
    RUN(decimal_commas_and_thousands_marks_are_detected);
    RUN(an_ambiguous_mark_is_asked_about);
    RUN(dressed_numbers_are_read);
    RUN(a_header_is_told_from_data);
    RUN(numbers_that_name_the_columns_are_not_read_as_a_row);
    RUN(headers_in_other_forms_are_found);
    RUN(headers_that_r_and_labview_write_a_field_short_or_long_are_found);
    RUN(titles_comments_and_units_are_passed_over_with_a_note);
    RUN(totals_and_remarks_below_the_table_are_left_out_with_a_note);
    RUN(statistics_below_the_table_are_no_rows);
    RUN(rows_of_the_wrong_length_are_refused_by_line);
    RUN(missing_values_have_many_spellings);
    RUN(a_stray_word_is_reported_and_never_makes_categories);
    RUN(codes_among_words_are_categories);
    RUN(what_comes_long_after_the_sample_is_still_understood);
    RUN(identifiers_are_left_out_unless_asked_for);
    RUN(many_keys_are_kept_only_when_asked_for);
    RUN(dates_are_left_out_and_their_order_is_known);
    RUN(indices_and_dates_that_look_like_numbers_are_not_inputs_in_silence);
    RUN(suspect_numbers_draw_advice);
    RUN(notes_are_bounded);
    RUN(what_is_no_table_is_named);
    RUN(a_german_locale_changes_nothing);
    RUN(memory_stays_near_the_size_of_the_numbers);
    RUN(an_empty_last_column_without_a_header_draws_a_note);
    return finish();
}
