/* One table, in the forms that spreadsheets and people save it in: each gives the clean file's model, or says why not.
 */
#include "support/fits.h"
#include "support/loading.h"

enum { ROWS = 24, SIZE = 8192 };

/* Fields that are not given are those of the clean file. */
typedef struct form {
    const char *name, *above, *header, *separator, *line_end, *between, *below, *quote, *town;
    const char *decimal, *thousands, *currency;
    int utf16; /* 1 for little-endian, 2 for big-endian */
} form;

static const form forms[] = {
    {.name = "clean"},
    {.name = "a byte-order mark and CRLF", .above = "\xef\xbb\xbf", .line_end = "\r\n"},
    {.name = "CR", .line_end = "\r"},
    {.name = "titles", .above = "Rents in 2024,,,\nExported by the office,,,\n,,,\n"},
    {.name = "comments", .above = "# rents\n", .between = "# checked\n"},
    {.name = "blank lines", .above = "\n\n", .between = "\n", .below = "\n\n"},
    {.name = "empty rows", .between = ",,,\n", .below = ",,,\n,,,\n"},
    {.name = "a repeated header", .between = "Floor Area,town,price,rent\n"},
    {.name = "totals and a remark", .below = "Total,,1,2\n\nSource: a survey\n"},
    {.name = "empty columns", .line_end = ",,\n"},
    {.name = "quotes", .quote = "\""},
    {.name = "padding", .separator = " , "},
    {.name = "tabs", .separator = "\t"},
    {.name = "bars", .separator = "|"},
    {.name = "spaces", .separator = "   ", .quote = "\""},
    {.name = "Excel's sep line", .above = "sep=;\n", .separator = ";"},
    {.name = "decimal commas", .separator = ";", .decimal = ","},
    {.name = "decimal commas in quotes", .quote = "\"", .decimal = ","},
    {.name = "thousands commas", .quote = "\"", .thousands = ",", .currency = "$"},
    {.name = "a currency in letters", .currency = "USD "},
    {.name = "a currency in letters, and decimal commas",
     .separator = ";",
     .decimal = ",",
     .thousands = ".",
     .currency = "R$"},
    {.name = "thousands points", .separator = ";", .decimal = ",", .thousands = "."},
    {.name = "thousands spaces",
     .separator = ";",
     .decimal = ",",
     .thousands = "\xc2\xa0",
     .currency = "\xe2\x82\xac "},
    {.name = "thousands apostrophes", .separator = ";", .thousands = "'"},
    {.name = "capitals", .header = "FLOOR AREA|Town|Price|RENT"},
    {.name = "other spacing in names", .header = " floor_area |town |\xc2\xa0price|rent"},
    {.name = "Windows-1252", .town = "K\xf6ln"},
    {.name = "UTF-16", .above = "\xef\xbb\xbf", .separator = "\t", .line_end = "\r\n", .utf16 = 1},
    {.name = "big-endian UTF-16 with no mark", .utf16 = 2}};

typedef struct file {
    char bytes[SIZE];
    size_t size;
} file;

static const char *either(const char *given, const char *usual) { return given ? given : usual; }

static void add(file *f, const char *text) {
    f->size += (size_t)snprintf(f->bytes + f->size, SIZE - f->size, "%s", text);
}

static void add_cell(file *f, const form *how, const char *text, int last) {
    add(f, either(how->quote, ""));
    add(f, text);
    add(f, either(how->quote, ""));
    add(f, last ? either(how->line_end, "\n") : either(how->separator, ","));
}

static void add_number(file *f, const form *how, const char *currency, int cents, int last) {
    char text[64];
    const char *decimal = either(how->decimal, ".");
    if (cents < 100000) (void)snprintf(text, sizeof text, "%s%d%s%02d", currency, cents / 100, decimal, cents % 100);
    else
        (void)snprintf(text, sizeof text, "%s%d%s%03d%s%02d", currency, cents / 100000, either(how->thousands, ""),
                       cents / 100 % 1000, decimal, cents % 100);
    add_cell(f, how, text, last);
}

/* The text has characters of up to three bytes. */
static file as_utf16(const file *text, int big_endian) {
    file f = {{0}, 0};
    for (const unsigned char *c = (const unsigned char *)text->bytes; *c; f.size += 2) {
        int rest = (*c >= 0xc0) + (*c >= 0xe0), code = *c++ & (rest ? 0x3f >> rest : 0x7f);
        while (rest--) code = code << 6 | (*c++ & 0x3f);
        f.bytes[f.size + (size_t)big_endian] = (char)(code & 0xff);
        f.bytes[f.size + (size_t)!big_endian] = (char)(code >> 8);
    }
    return f;
}

static file written(const form *how) {
    const char *const towns[] = {either(how->town, "K\xc3\xb6ln"), "New York", "Paris"};
    file f = {{0}, 0};
    add(&f, either(how->above, ""));
    const char *names = either(how->header, "Floor Area|town|price|rent");
    for (int c = 0; c < 4; c++) {
        char name[32];
        names += snprintf(name, sizeof name, "%.*s", (int)strcspn(names, "|"), names) + 1;
        add_cell(&f, how, name, c == 3);
    }
    for (int r = 0; r < ROWS; r++) {
        if (r == 5 || r == 17) add(&f, either(how->between, ""));
        add_number(&f, how, "", 2000 + r * 37 % 23 * 311, 0);
        add_cell(&f, how, towns[r % 3], 0);
        add_number(&f, how, either(how->currency, ""), 50000 + r * 11 % 29 * 77777, 0);
        add_number(&f, how, "", 30000 + r * 4321, 1);
    }
    add(&f, either(how->below, ""));
    return how->utf16 ? as_utf16(&f, how->utf16 == 2) : f;
}

static nnt_model *trained_on(const file *f, nnt_error *err) {
    nnt_data *data = load_bytes(f->bytes, f->size, "", NULL, err);
    nnt_model *model = fit(data, "algorithm=adam hidden=3 epochs=3 threads=1", err);
    nnt_data_free(data);
    return model;
}

/* Returns the number of predictions. An empty row has none. */
static size_t predict_file(const nnt_model *model, const file *f, double *predictions, nnt_error *err) {
    nnt_data *data = load_bytes(f->bytes, f->size, "", model, err);
    nnt_runner *runner = nnt_runner_create(model, err);
    const size_t rows = data ? nnt_data_describe(data)->rows : 0;
    size_t count = 0;
    if (CHECK(rows <= (size_t)2 * ROWS) && !nnt_predict_data(runner, data, predictions, 1, err))
        for (size_t r = 0; r < rows; r++)
            if (!nnti_is_nan(predictions[r])) predictions[count++] = predictions[r];
    nnt_runner_free(runner);
    nnt_data_free(data);
    return count;
}

static int predicts(const nnt_model *model, const file *f, const double *wanted, nnt_error *err) {
    double got[2 * ROWS] = {0};
    int same = predict_file(model, f, got, err) == ROWS;
    for (size_t r = 0; r < ROWS; r++) same &= got[r] == wanted[r];
    return same;
}

static void every_form_trains_and_predicts_as_the_clean_file(void) {
    const file clean = written(forms);
    double wanted[2 * ROWS] = {0};
    nnt_error err = {0};
    nnt_model *original = trained_on(&clean, &err);
    CHECK(predict_file(original, &clean, wanted, &err) == ROWS && wanted[0] != wanted[1]);
    for (const form *how = forms + 1; how < forms + NNTI_COUNT(forms); how++) {
        const file f = written(how);
        nnt_model *model = trained_on(&f, &err);
        check(predicts(model, &clean, wanted, &err), how->name, __FILE__, __LINE__);
        check(predicts(original, &f, wanted, &err), how->name, __FILE__, __LINE__);
        CHECK_OK(&err);
        nnt_model_free(model);
    }
    nnt_model_free(original);
}

static void an_ambiguous_form_is_refused_with_its_cause(void) {
    const file commas = written(&(form){.decimal = ","});
    const file cut = written(&(form){.between = "31.5,Paris\n"});
    CHECK_REFUSES(commas.bytes, "", NNT_ERROR_FORMAT, "line 1 has 4 names, but line 2 has 7 fields");
    CHECK_REFUSES(cut.bytes, "", NNT_ERROR_FORMAT, "line 7 has 2 fields where the table has 4");
}

int main(void) {
    RUN(every_form_trains_and_predicts_as_the_clean_file);
    RUN(an_ambiguous_form_is_refused_with_its_cause);
    return finish();
}
