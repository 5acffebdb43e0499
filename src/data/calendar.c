/* The Gregorian calendar, and moments as text. */
#include "data/calendar.h"

static int64_t nnti_first_of_month(int64_t months) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    const int64_t year = months / 12, past = year + (months % 12 > 1); /* the years whose February is over */
    return 365 * year + (past + 3) / 4 - (past + 99) / 100 + (past + 399) / 400 + before[months % 12];
}

NNTI_FN int64_t nnti_days_of(int64_t months, int day) {
    const int64_t days = nnti_first_of_month(months) + day - 1, last = nnti_first_of_month(months + 1) - 1;
    return days < last ? days : last;
}

NNTI_FN nnti_civil nnti_civil_of(int64_t days) {
    nnti_civil civil = {days * 4800 / 146097 + 1, 0}; /* 400 years have that many months and days */
    while (nnti_first_of_month(civil.months) > days) civil.months--;
    civil.day = (int)(days - nnti_first_of_month(civil.months)) + 1;
    return civil;
}

static char *nnti_put_digits(char *out, char before, int64_t value, int digits) {
    if (before) *out++ = before;
    for (int i = digits; i--; value /= 10) out[i] = (char)('0' + value % 10);
    return out + digits;
}

NNTI_FN void nnti_write_moment(char text[32], nnti_moment moment, unsigned parts) {
    const int dated = (moment.parts & NNTI_HAS_MONTH) != 0;
    if (parts & NNTI_HAS_MICROS && moment.time >= NNTI_DAY) { /* there is no room for an offset as well */
        moment.time -= NNTI_SECOND * 60 * moment.zone;
        moment.zone = 0;
    }
    const nnti_civil civil = nnti_civil_of(moment.time > 0 ? moment.time / NNTI_DAY : 0);
    const int64_t seconds = moment.time % NNTI_DAY / NNTI_SECOND, fraction = moment.time % NNTI_SECOND;
    if (dated) {
        if (moment.parts & NNTI_HAS_YEAR) text = nnti_put_digits(text, 0, civil.months / 12, 4);
        else *text++ = '-';
        text = nnti_put_digits(text, '-', civil.months % 12 + 1, 2);
        if (parts & (NNTI_HAS_DAY | NNTI_HAS_TIME)) text = nnti_put_digits(text, '-', civil.day, 2);
    }
    if (parts & NNTI_HAS_TIME) {
        if (dated) *text++ = 'T';
        text = nnti_put_digits(text, 0, seconds / 3600, 2);
        text = nnti_put_digits(text, ':', seconds / 60 % 60, 2);
        if (parts & NNTI_HAS_SECONDS) text = nnti_put_digits(text, ':', seconds % 60, 2);
        if (parts & NNTI_HAS_MICROS) text = nnti_put_digits(text, '.', fraction, 6);
        else if (parts & NNTI_HAS_MILLIS) text = nnti_put_digits(text, '.', fraction / 1000, 3);
    }
    if (moment.zone && (!(parts & NNTI_HAS_MICROS) || !dated)) {
        const int minutes = moment.zone < 0 ? -moment.zone : moment.zone;
        text = nnti_put_digits(text, moment.zone < 0 ? '-' : '+', minutes / 60, 2);
        text = nnti_put_digits(text, ':', minutes % 60, 2);
    } else if (moment.parts & NNTI_HAS_ZONE && !moment.zone) {
        *text++ = 'Z';
    }
    *text = 0;
}
