/* Numbers and missing values, as people and spreadsheets write them. */
#include "io/cells.h"
#include "base/number.h"

#define NNTI_NO_BREAK_SPACES "\xc2\xa0|\xe2\x80\xaf|\xe2\x80\x89"
#define NNTI_BLANKS " |\t|\r|\n|\xef\xbb\xbf|" NNTI_NO_BREAK_SPACES
#define NNTI_MINUS_SIGNS "-|\xe2\x88\x92|\xe2\x80\x93"

/* Takes one of the list's items off the start of the text, or off its end. Returns its place from 1, or 0. */
static int nnti_strip(nnti_slice *text, const char *list, int from_end) {
    int place = 1;
    for (const char *item = list; *item; item += *item == '|', place++) {
        size_t length = 0;
        while (item[length] && item[length] != '|') length++;
        if (length <= text->length && memcmp(text->text + (from_end ? text->length - length : 0), item, length) == 0) {
            text->text += from_end ? 0 : length;
            text->length -= length;
            return place;
        }
        item += length;
    }
    return 0;
}

static int nnti_is_visible_ascii(char c) { return c > ' ' && (unsigned char)c < 0x80; }

static void nnti_strip_blanks(nnti_slice *text) {
    while (text->length && !nnti_is_visible_ascii(text->text[0]) && nnti_strip(text, NNTI_BLANKS, 0)) continue;
    while (text->length && !nnti_is_visible_ascii(text->text[text->length - 1]) && nnti_strip(text, NNTI_BLANKS, 1))
        continue;
}

NNTI_FN nnti_slice nnti_cell_text(const nnti_field *field, nnti_buffer *scratch, nnt_error *err) {
    nnti_slice text = nnti_field_text(field, scratch, err);
    nnti_strip_blanks(&text);
    return text;
}

NNTI_FN int nnti_spells_missing(nnti_slice text, const nnti_names *markers) {
    return !text.length || nnti_slice_is(text, "NA") || nnti_is_one_of(text, "?|n/a|nan|-nan|null|#n/a|<na>|\\n") ||
           (markers && nnti_names_find(markers, text.text, text.length) != NNTI_NONE);
}

NNTI_FN int nnti_may_spell_missing(nnti_slice text) {
    return nnti_is_one_of(text, "na|n.a.|n.a|none|nil|nat|missing|unknown|undefined|-|--|---|.|..|...|*|??|"
                                "\xe2\x80\x93|\xe2\x80\x94|nan(ind)|-nan(ind)|1.#qnan|-1.#ind|"
                                "#na|#nv|#div/0!|#value!|#num!|#ref!|#null!|#name?");
}

NNTI_FN int nnti_tells_of_fault(nnti_slice text) {
    return nnti_is_one_of(text, "inf|+inf|-inf|infinity|+infinity|-infinity|err|error|fault|invalid|ovf|overflow|"
                                "overload|timeout|n.d.|nd|tbd");
}

#define NNTI_MONEY                                                                                                     \
    "usd|eur|gbp|chf|jpy|cny|inr|aud|cad|sek|nok|dkk|pln|brl|mxn|zar|czk|huf|krw|nzd|sgd|hkd|rs|rs.|kr|kr.|fr."

NNTI_FN int nnti_is_unit(nnti_slice text) {
    return nnti_is_one_of(text,
                          "-|%|s|ms|us|ns|sec|second|seconds|min|h|hr|days|years|m|mm|cm|km|um|nm|meter|meters|"
                          "metre|metres|in|ft|g|kg|mg|lb|lbs|l|ml|m2|m3|n|kn|newton|pa|hpa|kpa|mpa|pascal|bar|mbar|"
                          "psi|k|degc|degf|celsius|kelvin|deg|degree|degrees|rad|v|mv|kv|volt|volts|ma|amp|amps|"
                          "ampere|ohm|w|kw|mw|watt|watts|j|kj|kwh|hz|khz|mhz|ghz|hertz|rpm|db|dbm|ppm|ppb|mol|"
                          "percent|b|bn|kb|mb|gb|tb|unit|units|" NNTI_MONEY);
}

NNTI_FN int nnti_is_mostly_digits(nnti_slice text) {
    size_t digits = 0, letters = 0;
    for (size_t i = 0; i < text.length; i++) {
        digits += (size_t)nnti_is_digit(text.text[i]) * (i ? 1 : 3);
        letters += (text.text[i] | 0x20) >= 'a' && (text.text[i] | 0x20) <= 'z';
    }
    return digits > letters || (digits > 2 && digits == letters);
}

/* Takes signs, brackets, a currency and a percent sign off a number. */
static int nnti_strip_symbols(nnti_slice *text, int *negative) {
    int signs = 0;
    if (text->length > 2 && text->text[0] == '(' && text->text[text->length - 1] == ')') {
        text->text++;
        text->length -= 2;
        signs++;
    }
    signs += nnti_strip(text, NNTI_MINUS_SIGNS, 0) > 0;
    int flags = nnti_strip(text, "%", 1) ? NNTI_NUMERAL | NNTI_PERCENT : NNTI_NUMERAL, currency = 0;
    if (flags & NNTI_PERCENT || (currency = nnti_strip(text, NNTI_CURRENCIES, 0)) != 0 ||
        (currency = nnti_strip(text, NNTI_CURRENCIES, 1)) != 0) {
        flags |= NNTI_PERCENT << currency;
        nnti_strip_blanks(text);
        signs += nnti_strip(text, NNTI_MINUS_SIGNS, 0) > 0;
    }
    signs += nnti_strip(text, "-", 1);
    if (!signs) nnti_strip(text, "+", 0);
    nnti_strip_blanks(text); /* a logger may align the digits after the sign */
    *negative = signs;
    return signs > 1 ? 0 : flags;
}

/* Copies the digits before the decimal mark, without thousands marks. Groups have three digits, or in the
 * Indian way two before the last. Returns the count of groups, or 0 where they are wrong. */
static size_t nnti_copy_groups(nnti_slice *text, char mark, int spaced, char *out, size_t *used) {
    const char *marks = mark == '.' ? ",|'|\xe2\x80\x99|" NNTI_NO_BREAK_SPACES : ".|'|" NNTI_NO_BREAK_SPACES;
    for (size_t groups = 1;; groups++) {
        size_t digits = 0;
        for (; text->length && nnti_is_digit(*text->text); text->length--, digits++) out[(*used)++] = *text->text++;
        if (!nnti_strip(text, marks, 0) && !(spaced && nnti_strip(text, " ", 0)))
            return groups == 1 || digits == 3 ? groups : 0;
        if (digits > 3 || digits < (groups == 1 ? 1U : mark == '.' ? 2U : 3U) || out[0] == '0') return 0;
    }
}

NNTI_FN int nnti_read_numeral(nnti_slice text, char mark, int spaced, double *value) {
    const char *end = text.text + text.length;
    if (text.length && nnti_parse_number(text.text, end, mark, value) == end)
        return nnti_is_finite(*value) ? NNTI_NUMERAL : 0;
    char plain[64];
    if (!text.length || text.length >= sizeof plain || (*text.text >= 'A' && *text.text <= 'z')) return 0;
    int negative, flags = nnti_strip_symbols(&text, &negative);
    if (!flags || !text.length || !(nnti_is_digit(*text.text) || *text.text == mark)) return 0;
    size_t used = 0, groups = nnti_copy_groups(&text, mark, spaced, plain, &used);
    for (size_t i = 0; i < text.length; i++) { /* Fortran writes 1.5D+03, and 0.125-103 with no letter */
        const char c = text.text[i];
        if ((c == '-' || c == '+') && used <= i + 1 && i > 3 && (text.text[1] != '0' || (used > i && *plain != '0')) &&
            i + 4 == text.length && text.text[i + 1] != '0' && text.text[0] == mark && nnti_is_digit(text.text[i - 1]))
            plain[used++] = 'e';
        plain[used++] = (char)((c | 0x20) == 'd' && text.text[0] == mark ? 'e' : c);
    }
    if (groups > 1 && (memchr(text.text, 'e', text.length) || memchr(text.text, 'E', text.length))) return 0;
    if (!groups || nnti_parse_number(plain, plain + used, mark, value) != plain + used || !nnti_is_finite(*value))
        return 0;
    if (negative) *value = -*value;
    return groups > 1 ? flags | NNTI_GROUPED : flags;
}

NNTI_FN nnti_cell_type nnti_type_of(nnti_slice text, int spaced, const nnti_names *markers) {
    if (!text.length) return NNTI_CELL_EMPTY;
    double with_point = 0, with_comma = 0;
    nnti_moment moments[2];
    int point = nnti_read_numeral(text, '.', spaced, &with_point);
    int comma = nnti_read_numeral(text, ',', spaced, &with_comma);
    if (point && comma && with_point == with_comma) return NNTI_CELL_WHOLE;
    if (point && comma) return comma & NNTI_GROUPED ? NNTI_CELL_POINT_UNSURE : NNTI_CELL_COMMA_UNSURE;
    if (point || comma) return point ? NNTI_CELL_POINT : NNTI_CELL_COMMA;
    if (nnti_spells_missing(text, markers) || nnti_may_spell_missing(text)) return NNTI_CELL_MISSING;
    return nnti_read_date(text, moments) ? NNTI_CELL_DATE : NNTI_CELL_WORD;
}

static int nnti_may_be_in_unit(char c) { return !nnti_is_digit(c) && !strchr("+-()<>=~#:,;_|\t", c); }

/* Parts a word into what comes before its number, after any sign, and what comes after it. */
static void nnti_find_letters(nnti_slice word, nnti_slice *before, nnti_slice *after) {
    nnti_strip(&word, NNTI_MINUS_SIGNS "|+", 0);
    const char *first = word.text, *end = first + word.length, *last = end;
    while (first < end && nnti_may_be_in_unit(*first)) first++;
    if (first > word.text && first[-1] == '.' && (first - 1 == word.text || (first[-2] | 0x20) < 'a')) first--;
    if (last - first > 2 && strchr("23", last[-1]) && strchr("mst^", last[-2])) last--; /* as in m2 */
    while (last > first && nnti_may_be_in_unit(last[-1])) last--;
    for (const char *c = first; c + 1 < last; c++)
        if (*c == ' ' && (c[1] | 0x20) >= 'a' && memchr(c, '/', (size_t)(end - c))) last = c; /* as in 5 l/100km */
    before->text = word.text, before->length = (size_t)(first - word.text);
    after->text = last, after->length = (size_t)(end - last);
}

NNTI_FN int nnti_split_amount(nnti_slice word, nnti_amount *amount) {
    if (word.length < 2 || word.length >= sizeof amount->digits) return 0;
    const size_t bracketed = *word.text == '(' && word.text[word.length - 1] == ')';
    nnti_slice inner = {word.text + bracketed, word.length - 2 * bracketed}, a, b;
    nnti_find_letters(inner, &a, &b);
    nnti_format(amount->digits, sizeof amount->digits, "%.*s%.*s%s", (int)(a.text - word.text), word.text,
                (int)(b.text - a.text - (ptrdiff_t)a.length), a.text + a.length, bracketed ? ")" : "");
    const size_t padded = a.length + b.length;
    nnti_strip_blanks(&a);
    nnti_strip_blanks(&b);
    char *unit = amount->unit;
    const size_t size =
        nnti_format(unit, sizeof amount->unit, "%.*s%.*s", (int)a.length, a.text, (int)b.length, b.text);
    if (!size || size > (strchr(unit, ' ') ? 6U : 12U) || *unit == '.' ||
        (b.length && b.text > inner.text && b.text[-1] == ','))
        return 0;
    if (size > 3 && unit[size - 1] == 's' && unit[size - 2] >= 'a') unit[size - 1] = 0; /* a plural */
    amount->type = nnti_type_of(nnti_slice_of(amount->digits), 0, NULL);
    amount->spaced = padded > size;
    const int money = a.length && (nnti_is_one_of(a, NNTI_MONEY) || nnti_strip(&a, NNTI_CURRENCIES, 1));
    const int fraction = amount->type > NNTI_CELL_WHOLE, known = nnti_is_unit(b);
    if (a.length && !money) amount->look = fraction ? NNTI_TITLED_FRACTION : NNTI_TITLED;
    else if (money || fraction || (known && (size > 1 || amount->spaced)) || *unit == '\xc2') amount->look = NNTI_UNIT;
    else amount->look = known ? NNTI_LETTER : amount->spaced ? NNTI_WORD : NNTI_SUFFIX;
    return nnti_is_number_type((int)amount->type) && (amount->look >= NNTI_SUFFIX || (amount->spaced && !b.length));
}

NNTI_FN int nnti_may_be_one_number(nnti_slice line) {
    nnti_amount amount;
    double value;
    return nnti_read_numeral(line, ',', 0, &value) ||
           (nnti_split_amount(line, &amount) && amount.type > NNTI_CELL_WHOLE);
}
