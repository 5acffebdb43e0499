/* Reads dates and times of day, as people and programs write them. */
#include "base/number.h"
#include "io/cells.h"

/* The pieces of a date as they were written. */
typedef struct nnti_date {
    int numbers[3], digits[3], count;
    int month;  /* from a name or a quarter; 0 for none */
    char joint; /* after the first number */
    int timed;
    double seconds;
    int zone;
    unsigned parts; /* of the time */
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
    date->parts = NNTI_HAS_TIME;
    for (int unit = 60; unit && *c < end && **c == ':'; unit /= 60) {
        ++*c;
        if (nnti_take_whole(c, end, &value) != 2 || value > 60) return 0;
        date->seconds += value * unit;
        if (unit == 1) date->parts |= NNTI_HAS_SECONDS;
    }
    double fraction = 0;
    const char *after = *c < end && (**c == '.' || **c == ',') ? nnti_parse_number(*c, end, **c, &fraction) : NULL;
    if (after) *c = after;
    if (!(fraction < 1)) return 0;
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
        date->zone = *sign == '-' ? -minutes : minutes;
        date->parts |= NNTI_HAS_ZONE;
    }
    return hour <= 24 && !date->timed++;
}

static int nnti_take_date_word(const char **c, const char *end, nnti_date *date) {
    static const char *const months[] = {
        "jan|january", "feb|february", "mar|march",          "apr|april",   "may",          "jun|june",
        "jul|july",    "aug|august",   "sep|sept|september", "oct|october", "nov|november", "dec|december"};
    nnti_slice word = {*c, 0};
    for (; *c < end && nnti_is_letter(**c); ++*c) word.length++;
    if (nnti_slice_is(word, "Q") && *c < end && **c >= '1' && **c <= '4' &&
        (*c + 1 == end || !nnti_is_digit((*c)[1]))) {
        date->month = 3 * (*(*c)++ - '0') - 2;
        return date->digits[0] == 4 || end - *c == 5;
    }
    if (date->timed && nnti_is_one_of(word, "am|pm")) {
        date->seconds = fmod(date->seconds, 43200) + ((*word.text | 0x20) == 'p' ? 43200 : 0);
        return 1;
    }
    if (date->timed && nnti_is_one_of(word, "z|utc")) {
        date->parts |= NNTI_HAS_ZONE;
        return 1;
    }
    if (date->timed && word.length <= 4 && word.text[word.length - 1] == 'T') return 1;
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

static nnti_moment nnti_time_of_day(const nnti_date *date) {
    nnti_moment moment = {(int64_t)(date->seconds * 1e6 + 0.5), date->zone, date->parts};
    if (moment.time % NNTI_SECOND) moment.parts |= NNTI_HAS_SECONDS | NNTI_HAS_MILLIS;
    if (moment.time % 1000) moment.parts |= NNTI_HAS_MICROS;
    return moment;
}

/* A year or a day of -1 was not written. */
static nnti_moment nnti_moment_on(int year, int month, int day, const nnti_date *date) {
    const nnti_moment none = {0, 0, 0};
    if (month < 1 || month > 12 || !day || day > 31) return none;
    nnti_moment moment = nnti_time_of_day(date);
    moment.parts |= NNTI_HAS_MONTH;
    if (year >= 0) moment.parts |= NNTI_HAS_YEAR;
    if (day > 0) moment.parts |= NNTI_HAS_DAY;
    if (year < 100) year = year < 0 ? 2000 : year + (year < 69 ? 2000 : 1900);
    moment.time += nnti_days_of(12 * year + month - 1, day > 0 ? day : 1) * NNTI_DAY;
    return moment;
}

/* With a month's name, "Jan-24" is a year or a day, and "24-Jan-13" has its year last or first. */
static void nnti_moments_with_month(const nnti_date *date, nnti_moment moments[2]) {
    const int *n = date->numbers;
    if (date->count == 1) {
        moments[0] = nnti_moment_on(n[0], date->month, -1, date);
        moments[1] = nnti_moment_on(-1, date->month, n[0], date);
    } else if (date->count == 2) {
        moments[0] = nnti_moment_on(n[1], date->month, n[0], date);
        moments[1] = nnti_moment_on(n[0], date->month, n[1], date);
    }
}

static void nnti_moments_of_numbers(const nnti_date *date, nnti_moment moments[2]) {
    const int *n = date->numbers, *digits = date->digits;
    if (date->joint != '-' && date->joint != '/' && date->joint != '.') return;
    if (date->count == 2 && date->joint != '.') {
        int year = digits[1] == 4;
        if (n[year] >= 1500 && n[year] <= 2200) moments[0] = moments[1] = nnti_moment_on(n[year], n[!year], -1, date);
    } else if (date->count == 3 && digits[0] == 4) {
        moments[0] = moments[1] = nnti_moment_on(n[0], n[1], n[2], date);
    } else if (date->count == 3 && digits[2] > 1) {
        moments[0] = nnti_moment_on(n[2], n[1], n[0], date);
        moments[1] = nnti_moment_on(n[2], n[0], n[1], date);
        if (date->joint != '.' || digits[1] != 2 || digits[2] != 2 || n[0] > 24 || n[1] >= 60 || n[2] >= 60) return;
        const nnti_moment clock = {NNTI_SECOND * ((n[0] * 60 + n[1]) * 60 + n[2]), 0, NNTI_HAS_TIME | NNTI_HAS_SECONDS};
        moments[1] = clock; /* 18.00.00; months never come first with dots */
    }
}

NNTI_FN int nnti_read_date(nnti_slice text, nnti_moment moments[2]) {
    nnti_date date;
    memset(&date, 0, sizeof date);
    memset(moments, 0, 2 * sizeof *moments);
    if (text.length > 64 || !nnti_take_date_pieces(text, &date)) return 0;
    if (date.month) nnti_moments_with_month(&date, moments);
    else if (date.count) nnti_moments_of_numbers(&date, moments);
    else if (date.timed) moments[0] = moments[1] = nnti_time_of_day(&date);
    return moments[0].parts || moments[1].parts;
}
