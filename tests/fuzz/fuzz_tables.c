/* Delimited text. An input's first byte picks a model to read for, or none; a line of options and the table follow. */
#include "base/base.h"
#include "fuzz.h"

static const char *const tables[][2] = {
    {"", "a,b,y\n1,2.5,3\n4,-5e1,6\n7,.8,9\n"},
    {"", "\xef\xbb\xbfsep=;\r\nTitle;;\r\n;;\r\nt (s);mass;price\r\n[s];kg;EUR\r\n1;1.234,5;3 "
         "\xe2\x82\xac\r\n2;(2,5);4%\r\n"
         "3;1 234,5;#DIV/0!\r\n4;1,5;2-\r\nTotal;1;2\r\n"},
    {"target=kind ignore=id", "id,name,kind\n1,\"a \"\"b\"\"\",x\n2,\"c\nd\",y\n3,caf\xe9,x\n4,NA,X.\n"},
    {"inputs=none target=2", "day\tlevel\n31/01/2024\t1\n01/02/2024\t2\n02/02/2024\tNA\n\n05/02/2024\t4\n"},
    {"sequence=run weight=w", "run|Date|Time|w|y\na|2024-01-31|18.00.00|1|2\na|2024-01-31|19.00.00|0|3\n"
                              "b|2024-02-01|01.00.00|2|4\n"},
    {"", "when,x,y\n2024-01-31T18:00:00.25+01:00,1,2\n2024-02-29T18:00:00Z,2,3\n31 Mar 2024 6:00 PM,3,4\n"},
    {"", "quarter,month,y\n2023Q3,Jan-24,1\n2023Q4,Feb-24,2\n2024Q1,Mar-24,3\n"},
    {"inputs=ratio,x", "ratio,x,y\n1:10,1,2\n1:20,2,3\n1:10,3,5\n"},
    {"", "# x  time (s)  y\n 1  1.5D+02  2\n 2  3.  4 # note\n% gone\n 3  4  5\n"},
    {"", "\"x\" \"y\"\n\"r1\" 1 2\n\"r2\" 3 4\n\"r3\" 5 7\n"},
    {"missing=-9 task=classify", ",0,1,2\n0,1.5,-9,1\n1,2.5,3.5,0\n2,0.5,?,1\n,0,1,2\n3,1,1,0\n"},
    {"decimal=, header=no skip=1", "values\n12,5\n13,25\n14\n"},
    {"separator=: header=yes target=b:c", "a:b:c\n1:0:1\n2:1:0\n"},
    {"", "X_Value\tv\tComment\n0\t1\n1\t2\n2\t3\n3\t4\n4\t5\n10\t15\n\nMin\t1\nMax\t5\nSource: a lab\n"},
    {"", "price,mass,n,y\nUS$3.50,1.5 kg,1.5K,1A\n(US$4),2 m/s2,980,2A\n\"-Rs. 1,200\",0,2M,pH 7.1\n"},
    {"target=v", "f\tv\nStep: R=1\n1\t(-0.1dB,-5\xb0)\n2\t\nStep: R=2\n1\t\t\"[3 4]\"\n2\t((5;6,5))\n3\t(1,2)\n"},
    {"", "Length,5,,0,1.5,\nSource,CH1,,1,1.2,\n,,,2,0.12-100,\n,,,3,1,\n"},
    {"", "x-axis,1,Start,\nsecond,Volt,0.5\n0,1,\n1,2,\n2,3,\n"},
    {"", "TITLE = \"t\"\nVARIABLES = \"x\", \"y\"\nRun 1\n0 1\n1 2\nRun 2\n0 3\n)\n"},
    {"", "% a\n@relation r\n@attribute 'a b' real\n@attribute y{p,q}\n@data\n1,p\n?,q\n"},
    {"", "1 qid:1 1:0.5 2:1 # a\n-1 2:7\n"},
    {"", "doors,y\n2,a\n3,b\n5more,a\n5more,b\n2,None\n"}};

void make_seeds(void) {
    for (size_t i = 0; i < NNTI_COUNT(tables); i++) {
        put_text("%c%s\n%s", 0, tables[i][0], tables[i][1]);
        end_seed();
    }
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        put_text("%c\n", 0);
        put_number(0xfeff, 'u', 2, big_endian);
        for (const char *c = tables[3][1]; *c; c++) put_number(*c, 'u', 2, big_endian);
        end_seed();
    }
    for (int run = 0; run <= RUNS; run++) {
        put_text("%c\n%.*s", run ? 127 + run : 0, run % 4 ? 109 : 2000, run_table());
        end_seed();
    }
}

void try_input(const unsigned char *bytes, size_t size) {
    char settings[128] = "";
    const unsigned char *end = size ? memchr(bytes + 1, '\n', nnti_min(size - 1, sizeof settings)) : NULL;
    if (!end) return;
    memcpy(settings, bytes + 1, (size_t)(end - bytes) - 1);
    try_data(end + 1, size - (size_t)(end + 1 - bytes), settings, *bytes < 128 ? NULL : run_at(*bytes - 128U)->model);
}
