#include "text/timestamp.h"

#include <math.h>

#include "base/memory.h"
#include "text/number.h"

struct reading {
    const char *at, *end;
    int year, month, day, hour, minute, second, nanosecond, offset_minutes;
    struct lp_timestamp stamp;
};

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};
/* Names that mean several offsets (CST, IST, BST) are not here. */
static const struct {
    const char *name;
    int hours;
} zones[] = {{"Z", 0},    {"UTC", 0},  {"GMT", 0},  {"CET", 1},  {"CEST", 2},
             {"EET", 2},  {"EEST", 3}, {"JST", 9},  {"EST", -5}, {"EDT", -4},
             {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7}};

static inline char peek(const struct reading *r, ptrdiff_t ahead)
{
    return (char)(r->end - r->at > ahead ? r->at[ahead] : '\0');
}

static inline bool take(struct reading *r, char wanted)
{
    bool found = peek(r, 0) == wanted;
    r->at += found;
    return found;
}

/* Newer systems put a no-break space before "PM". */
static void skip_spaces(struct reading *r)
{
    while (take(r, ' '))
        ;
    if (lp_slice_starts((struct lp_slice){r->at, (size_t)(r->end - r->at)}, "\u202f"))
        r->at += strlen("\u202f");
}

/* Takes `most` digits at most, and gives how many. */
static inline int take_digits(struct reading *r, int most, int *out)
{
    int count = 0, value = 0;
    for (; count < most && lp_is_digit(peek(r, count)); count++)
        value = 10 * value + (r->at[count] - '0');
    r->at += count;
    *out = value;
    return count;
}

static struct lp_slice next_word(const struct reading *r)
{
    ptrdiff_t size = 0;
    while ((peek(r, size) | 0x20) >= 'a' && (peek(r, size) | 0x20) <= 'z')
        size++;
    return (struct lp_slice){r->at, (size_t)size};
}

static inline bool take_word(struct reading *r, const char *wanted)
{
    struct lp_slice word = next_word(r);
    bool found = lp_slice_is_like(word, wanted);
    r->at += found ? word.size : 0;
    return found;
}

/* A name or its first three letters or more; gives its position from 1, or 0. */
static int take_name(struct reading *r, const char *const *names, int count)
{
    struct lp_slice word = next_word(r);
    for (int i = 0; word.size >= 3 && i < count; i++) {
        if ((*word.data | 0x20) == *names[i] && strncasecmp(word.data, names[i], word.size) == 0) {
            r->at += word.size;
            take(r, '.');
            return i + 1;
        }
    }
    return 0;
}

static bool take_offset(struct reading *r, bool attached)
{
    const char *start = r->at;
    int sign = take(r, '+') ? 1 : take(r, '-') ? -1 : 0, hours = 0, minutes = 0;
    bool fits = sign != 0 && take_digits(r, 2, &hours) > 0;
    if (fits && (take(r, ':') || lp_is_digit(peek(r, 0)) || !attached))
        fits = take_digits(r, 2, &minutes) == 2;
    if (!fits || hours > 14 || minutes > 59 || lp_is_digit(peek(r, 0))) {
        r->at = start;
        return false;
    }
    r->offset_minutes = sign * (60 * hours + minutes);
    return true;
}

static bool take_zone_name(struct reading *r, int *out_minutes)
{
    const bool has_word = next_word(r).size > 0;
    for (size_t i = 0; has_word && i < LP_COUNT(zones); i++) {
        if (take_word(r, zones[i].name)) {
            *out_minutes = 60 * zones[i].hours;
            return true;
        }
    }
    return false;
}

static void take_zone(struct reading *r)
{
    const char *start = r->at;
    r->stamp.has_zone = true;
    skip_spaces(r);
    if (take_offset(r, r->at == start)) { /* Go adds the zone's name. */
        const char *after = r->at;
        int unused;
        if (!(take(r, ' ') && take_zone_name(r, &unused)))
            r->at = after;
    } else if (take_zone_name(r, &r->offset_minutes)) {
        take_offset(r, true); /* "GMT+0100" */
    } else {
        r->at = start;
        r->stamp.has_zone = false;
    }
}

static inline void take_fraction(struct reading *r)
{
    static const int scales[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    if ((peek(r, 0) != '.' && peek(r, 0) != ',') || !lp_is_digit(peek(r, 1)))
        return;
    r->at++;
    int count = take_digits(r, 9, &r->nanosecond);
    r->nanosecond *= scales[count];
    while (lp_is_digit(peek(r, 0)))
        r->at++;
}

static bool take_half_of_day(struct reading *r)
{
    const char *start = r->at;
    if (r->end - r->at < 2)
        return true;
    skip_spaces(r);
    bool morning = take_word(r, "am");
    if (!morning && !take_word(r, "pm")) {
        r->at = start;
        return true;
    }
    bool fits = r->hour >= 1 && r->hour <= 12;
    r->hour = r->hour % 12 + (morning ? 0 : 12);
    return fits;
}

static bool take_clock(struct reading *r)
{
    if (take_digits(r, 2, &r->hour) == 0)
        return false;
    bool colons = take(r, ':');
    if (take_digits(r, 2, &r->minute) != 2)
        return false;
    if (colons ? peek(r, 0) == ':' && lp_is_digit(peek(r, 1)) : lp_is_digit(peek(r, 0))) {
        r->at += colons;
        if (take_digits(r, 2, &r->second) != 2)
            return false;
        take_fraction(r);
    }
    r->stamp.has_time = true;
    return take_half_of_day(r);
}

static bool clock_follows(const struct reading *r)
{
    return lp_is_digit(peek(r, 0)) &&
           (peek(r, 1) == ':' || (lp_is_digit(peek(r, 1)) && peek(r, 2) == ':'));
}

/* What follows a date, which may be nothing. */
static bool take_time(struct reading *r)
{
    const char *start = r->at;
    if (!take(r, 'T') && !take(r, 't')) {
        (void)(take(r, ':') || take(r, ',') || take(r, '_'));
        skip_spaces(r);
        if (take_word(r, "at"))
            skip_spaces(r);
        if (!clock_follows(r)) {
            r->at = start;
            return true;
        }
    }
    if (!take_clock(r))
        return false;
    take_zone(r);
    return true;
}

/* Gives the count of its digits, or 0. Two are read as POSIX reads them. */
static int take_year(struct reading *r)
{
    int count = take_digits(r, 4, &r->year);
    if (count == 2)
        r->year += r->year < 69 ? 2000 : 1900;
    return count == 2 || count == 4 ? count : 0;
}

static void skip_ordinal(struct reading *r)
{
    (void)(take_word(r, "st") || take_word(r, "nd") || take_word(r, "rd") || take_word(r, "th"));
}

static void skip_separator(struct reading *r)
{
    (void)(take(r, '-') || take(r, '/') || take(r, '.') || take(r, ','));
    skip_spaces(r);
}

/* "March 5, 2024 14:07", ctime's "Tue Mar 5 14:07:09 UTC 2024" and syslog's "Mar 5 14:07:09". */
static bool take_from_month(struct reading *r, bool had_weekday)
{
    r->month = take_name(r, months, LP_COUNT(months));
    skip_separator(r);
    if (r->month == 0 || take_digits(r, 2, &r->day) == 0 || lp_is_digit(peek(r, 0)))
        return false;
    skip_ordinal(r);
    skip_separator(r);
    if (!clock_follows(r))
        return take_year(r) && take_time(r);
    if (!take_clock(r))
        return false;
    if (had_weekday) {
        take_zone(r);
        return take(r, ' ') && take_year(r) == 4;
    }
    r->year = 2000;
    r->stamp.has_year = false;
    return true;
}

/* Two numbers and a year. With dots the day is first, wherever they are used. */
static bool take_year_last(struct reading *r, int first, enum lp_date_order order)
{
    char mark = *r->at++;
    int second;
    int year_digits = take_digits(r, 2, &second) && take(r, mark) ? take_year(r) : 0;
    bool open = order == LP_DATE_ORDER_AUTO;
    if (open)
        order = mark != '.' && second > 12 ? LP_MONTH_FIRST : LP_DAY_FIRST;
    bool either = first <= 12 && second <= 12;
    /* "24-03-05" may also have its year first. */
    r->stamp.ambiguous =
        open && mark != '.' && ((either && first != second) || (mark == '-' && year_digits == 2));
    r->stamp.order = open && either && mark != '.' ? LP_DATE_ORDER_AUTO : order;
    r->day = order == LP_DAY_FIRST ? first : second;
    r->month = order == LP_DAY_FIRST ? second : first;
    return year_digits > 0;
}

static bool take_from_number(struct reading *r, enum lp_date_order order)
{
    int first;
    int count = take_digits(r, 4, &first);
    char mark = peek(r, 0);
    bool marked = mark == '-' || mark == '/' || mark == '.';
    if (count == 4) {
        r->year = first;
        if (!marked)
            return take_digits(r, 2, &r->month) == 2 && take_digits(r, 2, &r->day) == 2 &&
                   peek(r, 0) == 'T';
        r->at++;
        if (take_digits(r, 2, &r->month) == 0)
            r->month = take_name(r, months, LP_COUNT(months));
        return take(r, mark) && take_digits(r, 2, &r->day);
    }
    if (marked && lp_is_digit(peek(r, 1)))
        return take_year_last(r, first, order);
    r->day = first;
    skip_ordinal(r);
    skip_separator(r);
    r->month = take_name(r, months, LP_COUNT(months));
    skip_separator(r);
    return take_year(r);
}

static inline bool is_on_calendar(const struct reading *r)
{
    static const int lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (r->month < 1 || r->month > 12 || r->day < 1 || r->day > lengths[r->month - 1])
        return false;
    if (r->month == 2 && r->day == 29 && (r->year % 4 || (r->year % 100 == 0 && r->year % 400)))
        return false;
    bool midnight = r->hour == 24 && r->minute == 0 && r->second == 0;
    return r->year < 2262 && (r->hour < 24 || midnight) && r->minute < 60 && r->second <= 60;
}

static inline int64_t nanoseconds_of(const struct reading *r)
{
    if (r->year < 1678)
        return 0;
    /* Years start in March here, which puts the leap day last. */
    int64_t year = r->year - (r->month <= 2), month = (r->month + 9) % 12;
    int64_t days =
        365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + r->day - 719469;
    int64_t minutes = (24 * days + r->hour) * 60 + r->minute - r->offset_minutes;
    return (60 * minutes + r->second) * 1000000000 + r->nanosecond;
}

/* Two digits; above 99 if they are not. */
static inline int pair_at(const char *at)
{
    unsigned tens = (unsigned char)(at[0] - '0'), ones = (unsigned char)(at[1] - '0');
    return (int)(10 * tens + ones) | (ones > 9) << 8;
}

/* "2024-03-05T14:07:09Z", with or without a fraction, is nearly all of bulk input. */
static inline bool take_commonest(struct lp_slice text, struct reading *r)
{
    const char *at = text.data;
    if (text.size < strlen("2024-03-05T14:07:09Z") || at[4] != '-' || at[7] != '-' ||
        at[10] != 'T' || at[13] != ':' || at[16] != ':' || pair_at(at + 2) > 99)
        return false;
    *r = (struct reading){
        .at = at + 19,
        .end = at + text.size,
        .year = 100 * pair_at(at) + pair_at(at + 2),
        .month = pair_at(at + 5),
        .day = pair_at(at + 8),
        .hour = pair_at(at + 11),
        .minute = pair_at(at + 14),
        .second = pair_at(at + 17),
    };
    take_fraction(r);
    return r->at + 1 == r->end && *r->at == 'Z' && is_on_calendar(r);
}

size_t lp_timestamp_scan(struct lp_slice text, enum lp_date_order order, struct lp_timestamp *out)
{
    struct reading r = {.at = text.data, .end = text.data + text.size, .stamp.has_year = true};
    bool had_weekday = !lp_is_digit(peek(&r, 0)) && take_name(&r, weekdays, LP_COUNT(weekdays));
    if (had_weekday)
        skip_separator(&r);
    bool found = lp_is_digit(peek(&r, 0)) ? take_from_number(&r, order) && take_time(&r)
                                          : take_from_month(&r, had_weekday);
    if (!found || lp_is_digit(peek(&r, 0)) || !is_on_calendar(&r))
        return 0;
    *out = r.stamp;
    out->ns = nanoseconds_of(&r);
    return (size_t)(r.at - text.data);
}

bool lp_timestamp_parse(struct lp_slice text, enum lp_date_order order, struct lp_timestamp *out)
{
    struct reading r;
    if (take_commonest(text, &r)) {
        *out = (struct lp_timestamp){
            .ns = nanoseconds_of(&r), .has_year = true, .has_time = true, .has_zone = true};
        return true;
    }
    return text.size > 0 && lp_timestamp_scan(text, order, out) == text.size;
}

bool lp_timestamp_parse_number(struct lp_slice text, int64_t *out_ns)
{
    double value;
    if (!lp_number_parse(text, &value))
        return false;
    double size = fabs(value);
    int shift = size < 1e11 ? 9 : size < 1e14 ? 6 : size < 1e17 ? 3 : 0;
    return lp_number_parse_scaled(text, shift, out_ns);
}
