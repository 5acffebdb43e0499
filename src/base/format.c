/* Formats text and error messages into arrays of a fixed size. */
#include "base/format.h"
#include "base/number.h"

typedef struct nnti_printer {
    char *out;
    size_t size, length;
} nnti_printer;

static void nnti_put(nnti_printer *p, const char *text, size_t length) {
    if (p->length < p->size) memcpy(p->out + p->length, text, nnti_min(length, p->size - p->length));
    p->length += length;
}

static int nnti_continues_character(char c) { return ((unsigned char)c & 0xc0) == 0x80; }

static void nnti_put_shortened(nnti_printer *p, const char *text, size_t length, size_t longest) {
    if (length <= longest) {
        nnti_put(p, text, length);
        return;
    }
    size_t head = longest / 2, tail = length - longest / 2;
    while (head && nnti_continues_character(text[head])) head--;
    while (tail < length && nnti_continues_character(text[tail])) tail++;
    nnti_put(p, text, head);
    nnti_put(p, "...", 3);
    nnti_put(p, text + tail, length - tail);
}

static void nnti_put_unsigned(nnti_printer *p, unsigned long long value) {
    char digits[24];
    size_t at = sizeof digits;
    do {
        digits[--at] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    nnti_put(p, digits + at, sizeof digits - at);
}

static void nnti_put_signed(nnti_printer *p, long value) {
    if (value < 0) nnti_put(p, "-", 1);
    nnti_put_unsigned(p, value < 0 ? 0 - (unsigned long long)value : (unsigned long long)value);
}

NNTI_FN size_t nnti_vformat(char *out, size_t size, size_t longest, const char *format, va_list args) {
    nnti_printer p = {out, size, 0};
    for (const char *f = format; *f; f++) {
        if (*f != '%' || *++f == '%') {
            nnti_put(&p, f, 1);
            continue;
        }
        int precision = -1;
        if (f[0] == '.' && f[1] == '*') {
            precision = va_arg(args, int);
            f += 2;
        } else if (*f == '.') {
            for (precision = 0, f++; *f >= '0' && *f <= '9'; f++) precision = precision * 10 + (*f - '0');
        }
        char number[NNTI_NUMBER_SIZE];
        if (*f == 's') {
            const char *text = va_arg(args, const char *);
            size_t length = 0;
            while ((precision < 0 || length < (size_t)precision) && text[length]) length++;
            nnti_put_shortened(&p, text, length, longest);
        } else if (*f == 'c') {
            number[0] = (char)va_arg(args, int);
            nnti_put(&p, number, 1);
        } else if (*f == 'g') {
            int digits = precision < 0 ? 6 : precision == 17 ? 0 : precision;
            nnti_put(&p, number, nnti_format_number(number, va_arg(args, double), digits));
        } else if (*f == 'd') {
            nnti_put_signed(&p, va_arg(args, int));
        } else if (*f == 'z') {
            nnti_put_unsigned(&p, va_arg(args, size_t));
            f++;
        } else if (f[1] == 'l') {
            nnti_put_unsigned(&p, va_arg(args, unsigned long long));
            f += 2;
        } else {
            nnti_put_signed(&p, va_arg(args, long));
            f++;
        }
    }
    if (size) {
        size_t end = nnti_min(p.length, size - 1);
        while (end && end < p.length && nnti_continues_character(out[end])) end--;
        out[end] = 0;
    }
    return p.length;
}

NNTI_FN size_t nnti_format(char *out, size_t size, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = nnti_vformat(out, size, NNTI_NONE, format, args);
    va_end(args);
    return length;
}

static const char *nnti_round_amount(char out[NNTI_BYTES_SIZE], double bytes, int digits) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < NNTI_COUNT(units); unit++) bytes /= 1000;
    char number[NNTI_NUMBER_SIZE];
    nnti_format_number(number, bytes, digits);
    nnti_format(out, NNTI_BYTES_SIZE, "%s %s", number, units[unit]);
    return out;
}

NNTI_FN const char *nnti_format_bytes(char out[NNTI_BYTES_SIZE], double bytes, double beside) {
    char other[NNTI_BYTES_SIZE];
    for (int digits = 3; digits < 16; digits++)
        if (strcmp(nnti_round_amount(out, bytes, digits), nnti_round_amount(other, beside, digits)) != 0) break;
    return out;
}

NNTI_FN nnt_status nnti_fail(nnt_error *err, nnt_status status, const char *format, ...) {
    if (err->status) return err->status;
    va_list args;
    va_start(args, format);
    nnti_vformat(err->message, sizeof err->message, 160, format, args);
    va_end(args);
    for (char *c = err->message; *c; c++)
        if ((unsigned char)*c < ' ') *c = ' ';
    err->status = status;
    return status;
}
