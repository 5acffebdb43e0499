/* Finds the direction and the step of a series of moments, and continues it. */
#include "data/calendar.h"

/* Visits each row that has a moment, with the one before it in its record. */
typedef struct nnti_moment_walk {
    const nnti_moment *moments;
    const unsigned char *breaks;
    size_t rows;
    size_t next, from, to;
    int64_t way; /* 1 or -1, as the first two moments that differ rise or fall */
} nnti_moment_walk;

static int nnti_next_moments(nnti_moment_walk *walk) {
    while (walk->next < walk->rows) {
        const size_t row = walk->next++;
        if (walk->breaks && walk->breaks[row]) walk->to = NNTI_NONE;
        if (!walk->moments[row].parts) continue;
        if (!walk->way && walk->from != NNTI_NONE && walk->to != NNTI_NONE) {
            const int64_t from = walk->moments[walk->from].time, to = walk->moments[walk->to].time;
            walk->way = (to > from) - (to < from);
        }
        walk->from = walk->to;
        walk->to = row;
        if (walk->from != NNTI_NONE) return 1;
    }
    return 0;
}

#define NNTI_HOUR (3600 * NNTI_SECOND)

/* Year 0 starts on a Saturday. Monday is 0. */
static int64_t nnti_weekday(int64_t days) { return (days + 5) % 7; }

/* Summer time starts and ends in the small hours of a Sunday in spring or autumn. */
static int nnti_clocks_may_change(const nnti_moment *moment) {
    const int64_t days = moment->time / NNTI_DAY;
    return (moment->parts & (NNTI_HAS_YEAR | NNTI_HAS_TIME | NNTI_HAS_ZONE)) == (NNTI_HAS_YEAR | NNTI_HAS_TIME) &&
           nnti_weekday(days) == 6 && moment->time % NNTI_DAY < 5 * NNTI_HOUR &&
           0x70c >> nnti_civil_of(days).months % 12 & 1;
}

/* Days go by the local clock, which summer time does not stretch. An hour that starts again when it ends is a new one.
 * Times of day run on through midnight. */
static int64_t nnti_time_between(const nnti_moment_walk *walk) {
    const nnti_moment *from = &walk->moments[walk->from], *to = &walk->moments[walk->to];
    const int64_t local = to->time - from->time;
    const int64_t span = local && local % NNTI_DAY == 0 ? local : local - NNTI_SECOND * 60 * (to->zone - from->zone);
    if (walk->way * span <= -NNTI_HOUR / 2 && walk->way * span > -NNTI_HOUR && nnti_clocks_may_change(to))
        return span + walk->way * NNTI_HOUR;
    return span < -NNTI_DAY / 2 && !((from->parts | to->parts) & NNTI_HAS_MONTH) ? span + NNTI_DAY : span;
}

static int64_t nnti_working_days(int64_t days) { return (days + 5) / 7 * 5 + nnti_weekday(days); }

static int64_t nnti_units_between(const nnti_moment_walk *walk, nnti_step_unit unit) {
    if (unit == NNTI_STEP_MICROSECONDS) return nnti_time_between(walk);
    const int64_t from = walk->moments[walk->from].time / NNTI_DAY, to = walk->moments[walk->to].time / NNTI_DAY;
    if (unit == NNTI_STEP_WORKING_DAYS) return nnti_working_days(to) - nnti_working_days(from);
    return nnti_civil_of(to).months - nnti_civil_of(from).months;
}

NNTI_FN double nnti_steps_between(const nnti_moment *moments, size_t from, size_t to, nnti_step step) {
    const nnti_moment_walk walk = {moments, NULL, 0, 0, from, to, 0};
    const int64_t units = nnti_units_between(&walk, step.unit);
    const int skipped_hour = units == step.size + NNTI_HOUR && nnti_clocks_may_change(&moments[to]);
    return skipped_hour ? 1 : (double)units / (double)step.size;
}

/* The lower median of the times from row to row, less those of zero. Each pass halves the range that holds it. */
static int64_t nnti_usual_time(const nnti_moment_walk *start, int direction) {
    int64_t low = 1, high = INT64_MAX;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        int64_t below = 0, least = INT64_MAX, above = INT64_MAX;
        size_t shorter = 0, longer = 0;
        for (nnti_moment_walk walk = *start; nnti_next_moments(&walk);) {
            int64_t time = direction * nnti_time_between(&walk);
            if (walk.to - walk.from > 1) time /= (int64_t)(walk.to - walk.from);
            if (time <= 0) continue;
            ++*(time <= middle ? &shorter : &longer);
            if (time < least) least = time;
            if (time <= middle && time > below) below = time;
            if (time > middle && time < above) above = time;
        }
        if (!shorter && !longer) return 0;
        if (shorter >= longer) high = below;
        else low = above;
        if (least > low) low = least;
    }
    return low;
}

/* The frequency with this step, and with the places counted that break it. A clock may jitter by half a step. */
static nnti_frequency nnti_try_step(const nnti_moment_walk *start, nnti_frequency frequency, nnti_step step) {
    frequency.step = step;
    frequency.gaps = frequency.irregular = 0;
    for (nnti_moment_walk walk = *start; step.size && nnti_next_moments(&walk);) {
        const double steps = (double)(frequency.direction * nnti_units_between(&walk, step.unit)) / (double)step.size;
        frequency.gaps += steps > (double)(walk.to - walk.from) + 0.5;
        frequency.irregular += steps != (double)(walk.to - walk.from);
    }
    return frequency;
}

/* The day of the month that all moments fall on, as far as their months have it; or 0. */
static int nnti_common_day(const nnti_moment_walk *walk) {
    int earliest = 31, latest = 1;
    for (size_t r = walk->next; r < walk->rows; r++) {
        if (!walk->moments[r].parts) continue;
        const int64_t days = walk->moments[r].time / NNTI_DAY;
        const int day = nnti_civil_of(days).day;
        if (day > latest) latest = day;
        if (day < earliest && nnti_civil_of(days + 1).day != 1) earliest = day;
    }
    return earliest >= latest ? earliest : 0;
}

static int nnti_avoids_weekends(const nnti_moment_walk *walk) {
    for (size_t r = walk->next; r < walk->rows; r++)
        if (walk->moments[r].parts && nnti_weekday(walk->moments[r].time / NNTI_DAY) > 4) return 0;
    return 1;
}

static nnti_frequency nnti_choose_step(const nnti_moment_walk *walk, nnti_frequency frequency) {
    const nnti_step fixed = {NNTI_STEP_MICROSECONDS, nnti_usual_time(walk, frequency.direction), 0};
    const nnti_step working = {NNTI_STEP_WORKING_DAYS, 1, 0};
    const int64_t days = fixed.size / NNTI_DAY;
    nnti_frequency other = frequency = nnti_try_step(walk, frequency, fixed);
    if (days >= 27) {
        const nnti_step monthly = {NNTI_STEP_MONTHS, (days * 4800 + 146097 / 2) / 146097, nnti_common_day(walk)};
        other = nnti_try_step(walk, frequency, monthly);
        if (monthly.day) return other;
    } else if (fixed.size == days * NNTI_DAY && days <= 3 && nnti_avoids_weekends(walk)) {
        other = nnti_try_step(walk, frequency, working);
    }
    return other.irregular < frequency.irregular ? other : frequency;
}

/* Adds the walk's moments to the counts, and sets the direction. */
static void nnti_count_moments(nnti_frequency *frequency, nnti_moment_walk walk) {
    for (size_t r = walk.next; r < walk.rows; r++) {
        frequency->parts |= walk.moments[r].parts;
        frequency->known += walk.moments[r].parts != 0;
    }
    while (nnti_next_moments(&walk)) {
        const int64_t time = nnti_time_between(&walk);
        ++*(time > 0 ? &frequency->rises : time < 0 ? &frequency->falls : &frequency->repeats);
    }
    frequency->direction = 2 * frequency->known < walk.rows ? 0 : (frequency->rises > 0) - (frequency->falls > 0);
}

static int nnti_may_step(const nnti_frequency *frequency) {
    return frequency->direction && frequency->repeats <= frequency->rises + frequency->falls;
}

NNTI_FN nnti_frequency nnti_find_frequency(const nnti_moment *moments, const unsigned char *breaks, size_t rows,
                                           const nnti_frequency *whole) {
    nnti_moment_walk start = {moments, breaks, rows, 0, NNTI_NONE, NNTI_NONE, 0}, probe = start;
    nnti_frequency frequency;

    memset(&frequency, 0, sizeof frequency);
    frequency.parts = whole ? whole->parts : 0;
    frequency.surveyed = whole ? 0 : rows;
    frequency.across = !nnti_next_moments(&probe);
    if (frequency.across) start.breaks = NULL;
    nnti_count_moments(&frequency, start);
    if (whole && frequency.known == 1 && rows <= 2) frequency.direction = whole->direction;
    if (!nnti_may_step(&frequency)) return frequency;
    frequency = nnti_choose_step(&start, frequency);
    if (whole && whole->step.size) {
        const nnti_frequency inherited = nnti_try_step(&start, frequency, whole->step);
        if (inherited.irregular <= frequency.irregular) frequency = inherited;
    }
    if (frequency.across) frequency.gaps = 0;
    return frequency;
}

static int nnti_fits_calendar(const nnti_moment_walk *walk, nnti_step step) {
    if (step.unit == NNTI_STEP_WORKING_DAYS) return nnti_avoids_weekends(walk);
    return !step.day || nnti_common_day(walk) == step.day;
}

NNTI_FN nnti_frequency nnti_extend_frequency(const nnti_frequency *before, const nnti_moment *moments,
                                             const unsigned char *breaks, size_t first, size_t rows) {
    nnti_moment_walk start = {moments, breaks, rows, first, NNTI_NONE, NNTI_NONE, 0}, probe = start;
    nnti_frequency frequency = *before;
    const int paired = nnti_next_moments(&probe);
    while (start.next < rows && !moments[start.next].parts) start.next++;
    const int dated = start.next < rows;
    if (frequency.across && dated) {
        start.breaks = NULL;
        for (start.to = first - 1; start.to != NNTI_NONE && !moments[start.to].parts;) start.to--;
    }
    nnti_count_moments(&frequency, start);
    if (rows - frequency.surveyed > frequency.surveyed / 8 || (frequency.across && paired) ||
        frequency.direction != before->direction || nnti_may_step(&frequency) != nnti_may_step(before) ||
        (dated && !nnti_fits_calendar(&start, frequency.step)))
        return nnti_find_frequency(moments, breaks, rows, NULL);
    const nnti_frequency added = nnti_try_step(&start, frequency, frequency.step);
    frequency.gaps += frequency.across ? 0 : added.gaps;
    frequency.irregular += added.irregular;
    return frequency;
}

NNTI_FN nnti_moment nnti_moment_after(nnti_moment moment, const nnti_frequency *frequency, size_t steps) {
    const nnti_moment none = {0, 0, 0};
    const int64_t months = 120000, end = nnti_days_of(months, 1);
    const nnti_step *step = &frequency->step;
    const int64_t most = step->unit == NNTI_STEP_MICROSECONDS ? end * NNTI_DAY : end;
    if (!step->size || (uint64_t)steps > (uint64_t)(most / step->size)) return none;
    const int64_t move = frequency->direction * step->size * (int64_t)steps;
    int64_t days = moment.time / NNTI_DAY, time = moment.time % NNTI_DAY;
    if (step->unit == NNTI_STEP_MONTHS) {
        const nnti_civil civil = nnti_civil_of(days);
        if (civil.months + move < 0) return none;
        days = nnti_days_of(civil.months + move, step->day ? step->day : civil.day);
    } else if (step->unit == NNTI_STEP_WORKING_DAYS) {
        const int64_t working = nnti_working_days(days) + move;
        days = working / 5 * 7 + working % 5 - 5;
    } else {
        time += move;
    }
    if (days < 0 || days >= end) return none;
    moment.time = days * NNTI_DAY + time;
    if (!(moment.parts & NNTI_HAS_MONTH)) moment.time = (moment.time % NNTI_DAY + NNTI_DAY) % NNTI_DAY;
    return moment.time >= 0 && moment.time < end * NNTI_DAY ? moment : none;
}

#undef NNTI_HOUR
