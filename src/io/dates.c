/* Recognises dates and times of day, well enough to tell whether rows are in order. */
#include "base/number.h"
#include "io/cells.h"

/* The pieces of a date as they were written. */
typedef struct nnti_date {
    int numbers[3], digits[3], count;
    int month;  /* from a name or a quarter; 0 for none */
    char joint; /* after the first number */
    int timed;
    double seconds;
} nnti_date;

static int nnti_is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/* Returns how many digits there are; the value is of the first nine. */
static int nnti_take_whole(const char **c, const char *end, int *value) {
    int digits = 0;
    for (*value = 0; *c < end && nnti_is_digit(**c); ++*c)
        if (digits++ < 9) *value = *value * 10 + (**c - '0');
    return digits;
}

/* Reads on from the colon after the hour: minutes, seconds, their fraction and a zone's offset. */
static int nnti_take_time(const char **c, const char *end, int hour, nnti_date *date) {
    int value = 0;
    date->seconds = hour * 3600.0;
    for (int unit = 60; unit && *c < end && **c == ':'; unit /= 60) {
        ++*c;
        if (nnti_take_whole(c, end, &value) != 2 || value > 60) return 0;
        date->seconds += value * unit;
    }
    double fraction = 0;
    const char *after = *c < end && (**c == '.' || **c == ',') ? nnti_parse_number(*c, end, **c, &fraction) : NULL;
    if (after) *c = after;
    date->seconds += fraction;
    const char *sign = *c + (*c < end && **c == ' ');
    if (sign < end && (*sign == '+' || *sign == '-') && date->count) {
        *c = sign + 1;
        int digits = nnti_take_whole(c, end, &value), minutes = digits == 4 ? value / 100 * 60 + value % 100 : 0;
        if (digits != 2 && digits != 4) return 0;
        if (digits == 2) minutes = value * 60;
        if (digits == 2 && *c < end && **c == ':') {
            ++*c;
            if (nnti_take_whole(c, end, &value) != 2) return 0;
            minutes += value;
        }
        date->seconds += (*sign == '-' ? 60 : -60) * minutes;
    }
    return hour <= 24 && fraction < 1 && !date->timed++;
}

static int nnti_take_date_word(const char **c, const char *end, nnti_date *date) {
    static const char *const months[] = {
        "jan|january", "feb|february", "mar|march",          "apr|april",   "may",          "jun|june",
        "jul|july",    "aug|august",   "sep|sept|september", "oct|october", "nov|november", "dec|december"};
    nnti_slice word = {*c, 0};
    for (; *c < end && nnti_is_letter(**c); ++*c) word.length++;
    if (nnti_slice_is(word, "Q") && *c < end && **c >= '1' && **c <= '4' &&
        (*c + 1 == end || !nnti_is_digit((*c)[1]))) {
        date->month = 3 * (*(*c)++ - '0');
        return date->digits[0] == 4 || end - *c == 5;
    }
    if (date->timed && nnti_is_one_of(word, "am|pm")) {
        date->seconds = fmod(date->seconds, 43200) + ((*word.text | 0x20) == 'p' ? 43200 : 0);
        return 1;
    }
    if (date->timed && word.length <= 4 && (nnti_is_one_of(word, "z|utc") || word.text[word.length - 1] == 'T'))
        return 1;
    if (date->count && nnti_is_one_of(word, "t|st|nd|rd|th")) return 1;
    for (int m = 0; m < 12 && !date->month && word.length >= 3; m++) {
        if (!nnti_is_one_of(word, months[m])) continue;
        date->month = m + 1;
        return 1;
    }
    return nnti_is_one_of(word, "mon|tue|wed|thu|fri|sat|sun|monday|tuesday|wednesday|thursday|friday|saturday|sunday");
}

static int nnti_take_date_pieces(nnti_slice text, nnti_date *date) {
    for (const char *c = text.text, *end = c + text.length; c < end;) {
        if (nnti_is_letter(*c)) {
            if (!nnti_take_date_word(&c, end, date)) return 0;
        } else if (nnti_is_digit(*c)) {
            int value, digits = nnti_take_whole(&c, end, &value);
            if (c < end && *c == ':' && digits <= 2) {
                if (!nnti_take_time(&c, end, value, date)) return 0;
                continue;
            }
            if (date->count == 3 || digits == 3 || digits > 4) return 0;
            if (!date->count && c < end) date->joint = *c;
            if (date->count == 1 && !date->month && c < end && *c != date->joint && !date->timed && *c != ' ') return 0;
            date->digits[date->count] = digits;
            date->numbers[date->count++] = value;
        } else if (c == text.text || !*c || !strchr("-/., ", *c++)) {
            return 0;
        }
    }
    return 1;
}

static double nnti_date_key(int year, int month, int day, double seconds) {
    if (month < 1 || month > 12 || day < 1 || day > 31) return nnti_nan();
    if (year < 100) year += year < 69 ? 2000 : 1900;
    return ((year * 12.0 + month) * 31 + day) * 86400 + seconds;
}

/* With a month's name, "Jan-24" is a year or a day, and "24-Jan-13" has its year last or first. */
static void nnti_keys_with_month(const nnti_date *date, double keys[2]) {
    const int *n = date->numbers;
    if (date->count == 1) {
        keys[0] = nnti_date_key(n[0], date->month, 1, date->seconds);
        keys[1] = nnti_date_key(0, date->month, n[0], date->seconds);
    } else if (date->count == 2) {
        keys[0] = nnti_date_key(n[1], date->month, n[0], date->seconds);
        keys[1] = nnti_date_key(n[0], date->month, n[1], date->seconds);
    }
}

static void nnti_keys_of_numbers(const nnti_date *date, double keys[2]) {
    const int *n = date->numbers, *digits = date->digits;
    if (date->joint != '-' && date->joint != '/' && date->joint != '.') return;
    if (date->count == 2 && date->joint != '.') {
        int year = digits[1] == 4;
        if (n[year] >= 1500 && n[year] <= 2200) keys[0] = keys[1] = nnti_date_key(n[year], n[!year], 1, 0);
    } else if (date->count == 3 && digits[0] == 4) {
        keys[0] = keys[1] = nnti_date_key(n[0], n[1], n[2], date->seconds);
    } else if (date->count == 3 && digits[2] > 1) {
        keys[0] = nnti_date_key(n[2], n[1], n[0], date->seconds);
        keys[1] = nnti_date_key(n[2], n[0], n[1], date->seconds);
        int clock = date->joint == '.' && digits[1] == 2 && digits[2] == 2 && n[0] <= 24 && n[1] < 60 && n[2] < 60;
        if (clock) keys[1] = (n[0] * 60.0 + n[1]) * 60 + n[2]; /* 18.00.00; months never come first with dots */
    }
}

NNTI_FN int nnti_read_date(nnti_slice text, double keys[2]) {
    nnti_date date;
    memset(&date, 0, sizeof date);
    keys[0] = keys[1] = nnti_nan();
    if (text.length > 64 || !nnti_take_date_pieces(text, &date)) return 0;
    if (date.month) nnti_keys_with_month(&date, keys);
    else if (date.count) nnti_keys_of_numbers(&date, keys);
    else if (date.timed) keys[0] = keys[1] = date.seconds;
    return !nnti_is_nan(keys[0]) || !nnti_is_nan(keys[1]);
}
