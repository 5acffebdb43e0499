/* Numbers to and from text, exactly and whatever the locale. */
#include "base/number.h"

/* The value mantissa * 2^exponent. */
typedef struct nnti_binary {
    uint64_t mantissa;
    int exponent;
} nnti_binary;

static const uint64_t nnti_fives[28] = {1,
                                        5,
                                        25,
                                        125,
                                        625,
                                        3125,
                                        15625,
                                        78125,
                                        390625,
                                        1953125,
                                        9765625,
                                        48828125,
                                        244140625,
                                        1220703125,
                                        6103515625,
                                        30517578125,
                                        152587890625,
                                        762939453125,
                                        3814697265625,
                                        19073486328125,
                                        95367431640625,
                                        476837158203125,
                                        2384185791015625,
                                        11920928955078125,
                                        59604644775390625,
                                        298023223876953125,
                                        1490116119384765625,
                                        7450580596923828125};

/* 5^(28 k) for k from -13 to 11, rounded to 64 bits. */
static const nnti_binary nnti_great_fives[25] = {
    {UINT64_C(0xe1afa13afbd14d6e), -909}, {UINT64_C(0xe3e27a444d8d98b8), -844}, {UINT64_C(0xe61acf033d1a45df), -779},
    {UINT64_C(0xe858ad248f5c22ca), -714}, {UINT64_C(0xea9c227723ee8bcb), -649}, {UINT64_C(0xece53cec4a314ebe), -584},
    {UINT64_C(0xef340a98172aace5), -519}, {UINT64_C(0xf18899b1bc3f8ca2), -454}, {UINT64_C(0xf3e2f893dec3f126), -389},
    {UINT64_C(0xf64335bcf065d37d), -324}, {UINT64_C(0xf8a95fcf88747d94), -259}, {UINT64_C(0xfb158592be068d2f), -194},
    {UINT64_C(0xfd87b5f28300ca0e), -129}, {UINT64_C(0x8000000000000000), -63},  {UINT64_C(0x813f3978f8940984), 2},
    {UINT64_C(0x82818f1281ed44a0), 67},   {UINT64_C(0x83c7088e1aab65db), 132},  {UINT64_C(0x850fadc09923329e), 197},
    {UINT64_C(0x865b86925b9bc5c2), 262},  {UINT64_C(0x87aa9aff79042287), 327},  {UINT64_C(0x88fcf317f22241e2), 392},
    {UINT64_C(0x8a5296ffe33cc930), 457},  {UINT64_C(0x8bab8eefb6409c1a), 522},  {UINT64_C(0x8d07e33455637eb3), 587},
    {UINT64_C(0x8e679c2f5e44ff8f), 652}};

/* The value 0.d1 d2 d3 ... * 10^point. No double, and no midpoint between two, has over 768 digits. */
enum { NNTI_LIMBS = 88 };
typedef struct nnti_decimal {
    char digits[9 * NNTI_LIMBS];
    int count, point;
} nnti_decimal;

/* Writes out a nonzero value in full. As 2^-n = 5^n / 10^n, only multiplication is needed, in base 10^9. */
static void nnti_expand(nnti_binary x, nnti_decimal *out) {
    const uint32_t base = 1000000000;
    uint32_t limbs[NNTI_LIMBS];
    int used = 0;
    for (; x.exponent < 0 && !(x.mantissa & 1); x.exponent++) x.mantissa >>= 1;
    for (; x.mantissa; x.mantissa /= base) limbs[used++] = (uint32_t)(x.mantissa % base);
    for (int left = x.exponent < 0 ? -x.exponent : x.exponent; left > 0; left -= 14) {
        int step = left < 14 ? left : 14;
        uint64_t factor = x.exponent < 0 ? nnti_fives[step] : UINT64_C(1) << step, carry = 0;
        for (int i = 0; i < used; i++, carry /= base) {
            carry += limbs[i] * factor;
            limbs[i] = (uint32_t)(carry % base);
        }
        for (; carry; carry /= base) limbs[used++] = (uint32_t)(carry % base);
    }
    out->count = 0;
    while (used--) {
        char group[9];
        for (int i = 8; i >= 0; i--, limbs[used] /= 10) group[i] = (char)('0' + limbs[used] % 10);
        for (int i = 0; i < 9; i++)
            if (out->count || group[i] != '0') out->digits[out->count++] = group[i];
    }
    out->point = out->count + (x.exponent < 0 ? x.exponent : 0);
    while (out->count && out->digits[out->count - 1] == '0') out->count--;
}

static nnti_binary nnti_unpack(uint64_t bits) {
    int biased = (int)(bits >> 52 & 0x7ff);
    nnti_binary x = {bits & ((UINT64_C(1) << 52) - 1), biased ? biased - 1075 : -1074};
    if (biased) x.mantissa |= UINT64_C(1) << 52;
    return x;
}

/* ---- Reading ---- */

static nnti_binary nnti_normalise(uint64_t mantissa, int exponent) {
#if defined(__GNUC__) && !defined(__TINYC__)
    int shift = __builtin_clzll(mantissa);
#else
    int shift = 0;
    while (!(mantissa << shift >> 63)) shift++;
#endif
    nnti_binary x = {mantissa << shift, exponent - shift};
    return x;
}

/* The top of the 128-bit product, cut off rather than rounded. */
static nnti_binary nnti_binary_product(nnti_binary a, nnti_binary b) {
    uint64_t a0 = a.mantissa & 0xffffffff, a1 = a.mantissa >> 32, b0 = b.mantissa & 0xffffffff, b1 = b.mantissa >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32), other = a0 * b1 + (middle & 0xffffffff);
    return nnti_normalise(a1 * b1 + (middle >> 32) + (other >> 32), a.exponent + b.exponent + 64);
}

/* Chooses between the double `below` and the next, by holding the text's digits against their midpoint's.
 * The text starts at its first nonzero digit and stands for 0.d1 d2 ... * 10^point. */
static uint64_t nnti_round_exactly(uint64_t below, const char *text, const char *end, int point) {
    nnti_binary midpoint = nnti_unpack(below);
    midpoint.mantissa = 2 * midpoint.mantissa + 1;
    midpoint.exponent--;
    nnti_decimal exact;
    nnti_expand(midpoint, &exact);
    if (point != exact.point) return below + (point > exact.point);
    int at = 0;
    for (; text < end; text++) {
        if (!nnti_is_digit(*text)) continue;
        int digit = at < exact.count ? exact.digits[at++] : '0';
        if (*text != digit) return below + (*text > digit);
    }
    return at < exact.count ? below : below + (below & 1);
}

/* The bits of the double nearest to the digits in [text, end), read as a whole number, times 10^scale.
 * `whole` is that number if it has at most 19 digits. A 64-bit product decides all but the near ties. */
static uint64_t nnti_nearest(const char *text, const char *end, uint64_t whole, int64_t digits, int64_t scale) {
    const uint64_t infinity = UINT64_C(0x7ff) << 52;
    for (; text < end && (*text == '0' || !nnti_is_digit(*text)); text++) digits -= *text == '0';
    int64_t point = digits + scale;
    if (!digits || point < -323) return 0;
    if (point > 309) return infinity;
    uint64_t doubt = 8; /* in units of the product's last bit: two cut products and a rounded constant */
    if (digits > 19) {
        whole = 0;
        digits = 0;
        for (const char *c = text; digits < 19; c++) {
            if (!nnti_is_digit(*c)) continue;
            whole = whole * 10 + (uint64_t)(*c - '0');
            digits++;
        }
        doubt += 20; /* the digits left off: under 2^64 / 10^18 */
    }
    int power = (int)(point - digits), index = power + 13 * 28;
    nnti_binary five = nnti_binary_product(nnti_great_fives[index / 28], nnti_normalise(nnti_fives[index % 28], 0));
    nnti_binary x = nnti_binary_product(nnti_normalise(whole, power), five);

    int biased = x.exponent + 11 + 1075, spare = biased > 0 ? 11 : 12 - biased;
    if (biased >= 0x7ff) return infinity;
    if (spare > 63) return nnti_round_exactly(0, text, end, (int)point);
    uint64_t below = (x.mantissa >> spare) + (biased > 0 ? (uint64_t)(biased - 1) << 52 : 0);
    uint64_t half = UINT64_C(1) << (spare - 1), rest = x.mantissa & (2 * half - 1);
    if (rest - (half - doubt) <= 2 * doubt) return nnti_round_exactly(below, text, end, (int)point);
    return below + (rest > half);
}

/* Appends a run of digits to `whole`, which wraps around past 19 of them. */
static inline const char *nnti_take_digits(const char *c, const char *end, uint64_t *whole) {
    uint64_t sum = *whole;
    for (; c < end && nnti_is_digit(*c); c++) sum = sum * 10 + (uint64_t)(*c - '0');
    *whole = sum;
    return c;
}

static const char *nnti_take_exponent(const char *text, const char *end, int64_t *scale) {
    const char *c = text + 1;
    int negative = c < end && *c == '-';
    if (negative || (c < end && *c == '+')) c++;
    if (c == end || !nnti_is_digit(*c)) return text;
    int64_t exponent = 0;
    for (; c < end && nnti_is_digit(*c); c++)
        if (exponent < INT64_C(1) << 56) exponent = exponent * 10 + (*c - '0');
    *scale += negative ? -exponent : exponent;
    return c;
}

NNTI_FN const char *nnti_parse_number(const char *text, const char *end, char point, double *value) {
    if (text >= end) return NULL;
    uint64_t negative = *text == '-', whole = 0;
    const char *first = text + (negative | (*text == '+')), *last = nnti_take_digits(first, end, &whole);
    int64_t digits = last - first, scale = 0;
    if (last < end && *last == point && point) {
        const char *fraction = last + 1;
        last = nnti_take_digits(fraction, end, &whole);
        scale = fraction - last;
        digits -= scale;
    }
    if (!digits) return NULL;
    const char *after = last < end && (*last | 0x20) == 'e' ? nnti_take_exponent(last, end, &scale) : last;

    /* One operation on two exact doubles rounds correctly, unless the compiler widens or rewrites it. */
#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 0 && !defined(__FAST_MATH__)
    static const double tens[23] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (digits <= 15 && scale >= -22 && scale <= 22) {
        double exact = (double)(int64_t)whole;
        *value = nnti_from_bits(nnti_bits(scale <= 0 ? exact / tens[-scale] : exact * tens[scale]) | negative << 63);
        return after;
    }
#endif
    *value = nnti_from_bits(nnti_nearest(first, last, whole, digits, scale) | negative << 63);
    return after;
}

/* ---- Writing ---- */

/* Writes `exact` as %.*g does, rounding ties to even. */
static size_t nnti_write_general(char *out, const nnti_decimal *exact, int precision) {
    char digits[NNTI_NUMBER_SIZE] = {0}, *c = out;
    int count = exact->count < precision ? exact->count : precision, point = exact->point;
    memcpy(digits, exact->digits, (size_t)count);
    if (count < exact->count) {
        char next = exact->digits[count];
        if (next > '5' || (next == '5' && (count + 1 < exact->count || (digits[count - 1] & 1)))) {
            while (count && digits[count - 1] == '9') count--;
            if (!count) {
                digits[count++] = '0';
                point++;
            }
            digits[count - 1]++;
        }
    }
    while (count > 1 && digits[count - 1] == '0') count--;

    int exponent = point - 1, scientific = exponent < -4 || exponent >= precision;
    if (scientific) point = 1;
    for (int i = point > 0 ? 0 : point - 1; i < count || i < point; i++) {
        if (i == point) *c++ = '.';
        *c++ = (char)(i >= 0 && i < count ? digits[i] : '0');
    }
    if (scientific) {
        int size = exponent < 0 ? -exponent : exponent;
        *c++ = 'e';
        *c++ = exponent < 0 ? '-' : '+';
        if (size >= 100) *c++ = (char)('0' + size / 100);
        *c++ = (char)('0' + size / 10 % 10);
        *c++ = (char)('0' + size % 10);
    }
    *c = 0;
    return (size_t)(c - out);
}

NNTI_FN size_t nnti_format_number(char out[NNTI_NUMBER_SIZE], double x, int digits) {
    uint64_t bits = nnti_bits(x) << 1 >> 1;
    size_t sign = nnti_is_nan(x) ? 0 : (size_t)(nnti_bits(x) >> 63);
    out[0] = '-';
    out += sign;
    if (!bits || !nnti_is_finite(x)) {
        const char *word = !bits ? "0" : nnti_is_nan(x) ? "nan" : "inf";
        memcpy(out, word, strlen(word) + 1);
        return sign + strlen(word);
    }
    nnti_decimal exact;
    nnti_expand(nnti_unpack(bits), &exact);
    if (digits > 0) return sign + nnti_write_general(out, &exact, digits < 24 ? digits : 24);

    /* Where fewer than 15 digits serve, rounding to 15 finds them; not so for denormals, which are coarser. */
    for (digits = bits >> 52 ? 15 : 1;; digits++) {
        size_t length = nnti_write_general(out, &exact, digits);
        double back = 0;
        if (digits == 17 || (nnti_parse_number(out, out + length, '.', &back) && nnti_bits(back) == bits))
            return sign + length;
    }
}
