/* Number text, held against the C library's. */
#include "harness.h"

#include "base/number.h"

#include <stdio.h>
#include <stdlib.h>

enum { CASES = 400000 };

static uint64_t random_bits(void) {
    uint64_t high = (uint64_t)ldexp(uniform() + 1, 31);
    return high << 32 | (uint64_t)ldexp(uniform() + 1, 31);
}

static int below(int limit) { return (int)(random_bits() % (uint64_t)limit); }

/* Half of them from all over the range, half of everyday size. */
static double random_double(void) {
    double x = nnti_from_bits(random_bits());
    return nnti_is_finite(x) && below(2) ? x : uniform() * pow(10, below(24) - 8);
}

static void check_reading(const char *text) {
    char *want_end;
    double got = 0, want = strtod(text, &want_end);
    const char *end = nnti_parse_number(text, text + strlen(text), '.', &got);
    check(end == want_end && nnti_bits(got) == nnti_bits(want), text, __FILE__, __LINE__);
}

static void check_writing(double x, int digits, const char *want) {
    char got[NNTI_NUMBER_SIZE];
    size_t length = nnti_format_number(got, x, digits);
    check(strcmp(got, want) == 0 && length == strlen(want), want, __FILE__, __LINE__);
}

static void printed_doubles_read_as_with_strtod(void) {
    char text[64];
    for (int i = 0; i < CASES; i++) {
        (void)snprintf(text, sizeof text, "%.*g", 1 + below(22), random_double());
        check_reading(text);
    }
}

static void random_digits_read_as_with_strtod(void) {
    char text[64];
    for (int i = 0; i < CASES; i++) {
        int length = 2 + below(30);
        for (int k = 0; k < length; k++) text[k] = (char)('0' + (below(4) ? below(10) : 9 * (i & 1)));
        text[below(length)] = '.';
        (void)snprintf(text + length, 16, "e%d", below(2) ? below(700) - 360 : below(50) - 25);
        check_reading(text);
    }
}

static void midpoints_round_to_even_and_their_neighbours_away(void) {
    if (LDBL_MANT_DIG < 64) {
        skip("long double cannot hold a midpoint");
        return;
    }
    char text[900];
    for (int i = 0; i < 5000; i++) {
        double x = i < 100 ? nnti_from_bits((uint64_t)i) : random_double();
#ifdef __MINGW32__
        if (fabs(x) <= DBL_MIN) continue; /* its strtod reads some subnormal midpoints as zero */
#endif
        (void)snprintf(text, sizeof text, "%.800Le", ((long double)x + nextafter(x, 0)) / 2);
        check_reading(text);
        char *exponent = strchr(text, 'e');
        exponent[-1] = '1';
        check_reading(text);
        memmove(text + 18 + below(30), exponent, strlen(exponent) + 1);
        check_reading(text);
    }
}

static void the_ends_of_the_range_read_exactly(void) {
    static const char *const texts[] = {"0",
                                        "-0",
                                        "+0.000e999",
                                        "1e309",
                                        "-1e-400",
                                        "1e99999999999999999999999",
                                        "1.7976931348623157e308",
                                        "1.7976931348623158e308",
                                        "1.7976931348623159e308",
                                        "2.2250738585072011e-308",
                                        "2.4703282292062327e-324",
                                        "2.4703282292062328e-324",
                                        "1e-324",
                                        "7.5e-324",
                                        "9007199254740993",
                                        "1e23",
                                        "18446744073709551616",
                                        "0.000000000000000000000000000001",
                                        "3504.",
                                        ".5",
                                        "80.574E0",
                                        "1e",
                                        "1e+",
                                        "2.5kg"};
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) check_reading(texts[i]);
}

static void reading_keeps_to_its_bounds_and_its_decimal_mark(void) {
    static const char *const others[] = {"", "-", ".", "-.", "e5", " 1", "nan", "inf"};
    const char *text = "12,5e1";
    double x = 0;
    CHECK(nnti_parse_number(text, text + 6, ',', &x) == text + 6 && x == 125);
    CHECK(nnti_parse_number(text, text + 5, ',', &x) == text + 4 && x == 12.5);
    CHECK(nnti_parse_number(text, text + 6, '.', &x) == text + 2 && x == 12);
    CHECK(nnti_parse_number(text, text + 1, ',', &x) == text + 1 && x == 1);
    for (size_t i = 0; i < NNTI_COUNT(others); i++)
        CHECK(!nnti_parse_number(others[i], others[i] + strlen(others[i]), '.', &x));
}

static void numbers_print_as_with_printf(void) {
    char want[64];
    for (int i = 0; i < CASES; i++) {
        double x = i % 4 ? random_double() : below(100000) / 64.0;
        int digits = 1 + below(20);
        (void)snprintf(want, sizeof want, "%.*g", digits, x);
        check_writing(x, digits, want);
    }
}

static void the_shortest_text_reads_back(void) {
    char want[64];
    for (int i = 0; i < CASES / 4; i++) {
        double x = random_double();
        for (int digits = 15; digits <= 17; digits++)
            if (snprintf(want, sizeof want, "%.*g", digits, x) && strtod(want, NULL) == x) break;
        if (fabs(x) >= DBL_MIN) check_writing(x, 0, want);
    }
    check_writing(0.1, 0, "0.1");
    check_writing(1e14, 0, "100000000000000");
    check_writing(1e15, 0, "1e+15");
    check_writing(nnti_from_bits(1), 0, "5e-324");
    check_writing(-0.0, 0, "-0");
    check_writing(-HUGE_VAL, 6, "-inf");
    check_writing(nnti_nan(), 6, "nan");
}

int main(void) {
    RUN(printed_doubles_read_as_with_strtod);
    RUN(random_digits_read_as_with_strtod);
    RUN(midpoints_round_to_even_and_their_neighbours_away);
    RUN(the_ends_of_the_range_read_exactly);
    RUN(reading_keeps_to_its_bounds_and_its_decimal_mark);
    RUN(numbers_print_as_with_printf);
    RUN(the_shortest_text_reads_back);
    return finish();
}
