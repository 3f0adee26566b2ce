#include "report/html/pixel_scale.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

/* The share of an axis left free beyond its outermost values. */
#define MARGIN 0.06
#define LINEAR_TICKS 5
#define DAY_S 86400.0
/* No measurement comes near these, and the arithmetic between them cannot overflow. */
#define SMALLEST 1e-30
#define LARGEST 1e30

static double stretched(const struct lp_pixel_scale *scale, double value)
{
    return scale->log ? log10(fmax(value, SMALLEST)) : value;
}

static void add_tick(struct lp_pixel_scale *scale, double value, enum lp_quantity quantity)
{
    LP_AUTO(lp_freep)
    char *text =
        lp_format("%s%s", value < 0 ? "-" : "", lp_quantity_label(fabs(value), quantity).text);
    lp_ticks_add(&scale->ticks, value, value == 0 ? "0" : text);
}

/* 1, 2, 5, 10, 20 and so on, with 1 at index 0. */
static double round_number(int index)
{
    static const double leads[] = {1, 2, 5};
    int decade = (int)floor(index / 3.0);
    return leads[index - 3 * decade] * pow(10, decade);
}

static int first_round_from(double value)
{
    int index = 3 * (int)floor(log10(value));
    while (round_number(index) < value)
        index++;
    return index;
}

/* The least step that is round on a clock. */
static double clock_step_s(double least_s)
{
    static const double steps_s[] = {15,   30,   60,   120,   300,   600,  900,
                                     1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t i = 0; least_s > 10 && i < LP_COUNT(steps_s); i++)
        if (steps_s[i] >= least_s)
            return steps_s[i];
    double unit_s = least_s > 10 ? DAY_S : 1;
    return unit_s * round_number(first_round_from(least_s / unit_s));
}

static double round_step(enum lp_quantity quantity, double span)
{
    if (quantity == LP_QUANTITY_TIME)
        return clock_step_s(fmax(span / LINEAR_TICKS, 0.01));
    if (quantity == LP_QUANTITY_DURATION && span > 50e9)
        return 1e9 * clock_step_s(span / 1e9 / LINEAR_TICKS);
    /* Sizes are round in their own unit, a power of 1024. */
    double unit = quantity == LP_QUANTITY_BANDWIDTH ? pow(1024, floor(log2(span) / 10)) : 1;
    return unit * round_number(first_round_from(span / unit / LINEAR_TICKS));
}

static void add_clock_tick(struct lp_pixel_scale *scale, double since_1970_s, double step_s)
{
    const char *format = step_s >= 20 * DAY_S  ? "%F"
                         : step_s >= DAY_S     ? "%m-%d"
                         : step_s >= DAY_S / 4 ? "%m-%d %H:%M"
                         : step_s >= 60        ? "%H:%M"
                                               : "%T";
    char text[32];
    struct tm parts;
    if (!(fabs(since_1970_s) < 1e12))
        return;
    const long long hundredths = llround(since_1970_s * 100);
    const size_t size = gmtime_r(&(time_t){hundredths / 100}, &parts)
                            ? strftime(text, sizeof text, format, &parts)
                            : 0;
    if (size > 0 && step_s < 1)
        snprintf(text + size, sizeof text - size, ".%02lld", llabs(hundredths % 100));
    if (size > 0)
        lp_ticks_add(&scale->ticks, since_1970_s, text);
}

void lp_pixel_scale_init_exact(struct lp_pixel_scale *scale, enum lp_quantity quantity, double low,
                               double high)
{
    low = fabs(low) < LARGEST ? low : 0;
    high = high - low > SMALLEST ? fmin(high, LARGEST) : low + fmax(1, fabs(low) * 1e-12);
    *scale = (struct lp_pixel_scale){.low = low, .high = high};
    double step = round_step(quantity, high - low);
    double first = ceil(low / step);
    for (int i = 0; i <= 2 * LINEAR_TICKS && (first + i) * step <= high; i++) {
        if (quantity == LP_QUANTITY_TIME)
            add_clock_tick(scale, (first + i) * step, step);
        else
            add_tick(scale, (first + i) * step, quantity);
    }
}

/* From zero, or from below it, to a round number. */
static void fit_linear(struct lp_pixel_scale *scale, const struct lp_axis *axis, double low,
                       double high)
{
    low = low < 0 ? fmax(low, -LARGEST) : 0;
    double step = fmax(round_step(axis->quantity, high - low), axis->whole ? 1 : 0);
    int first = (int)floor(low / step);
    int last = (int)ceil(high / step);
    for (int i = first; i <= last; i++)
        add_tick(scale, i * step, axis->quantity);
    scale->low = first * step;
    scale->high = last * step;
}

/* 100 s and 1000 s would read 1.67 min and 16.7 min. */
static void add_long_durations(struct lp_pixel_scale *scale, double low, double high)
{
    static const double times_s[] = {60, 600, 3600, 36e3, 36e4, 36e5, 36e6, 36e7};
    for (size_t i = 0; i < LP_COUNT(times_s); i++)
        if (times_s[i] * 1e9 >= low && times_s[i] * 1e9 <= high)
            add_tick(scale, times_s[i] * 1e9, LP_QUANTITY_DURATION);
}

static void fit_log(struct lp_pixel_scale *scale, enum lp_quantity quantity, double low,
                    double high)
{
    int first = first_round_from(low / (1 + MARGIN)) - 1;
    int last = first_round_from(high * (1 + MARGIN));
    bool decades_only = last - first > 8;
    bool by_clock = decades_only && quantity == LP_QUANTITY_DURATION;
    for (int i = first; i <= last; i++)
        if (!decades_only || (i % 3 == 0 && !(by_clock && round_number(i) > 60e9)))
            add_tick(scale, round_number(i), quantity);
    if (by_clock)
        add_long_durations(scale, round_number(first), round_number(last));
    scale->low = log10(round_number(first));
    scale->high = log10(round_number(last));
}

static void fit_own_ticks(struct lp_pixel_scale *scale, const struct lp_ticks *ticks, double low,
                          double high)
{
    for (size_t i = 0; i < ticks->count; i++)
        lp_ticks_add(&scale->ticks, ticks->items[i].at, ticks->items[i].text);
    low = stretched(scale, fmin(low, ticks->items[0].at));
    high = stretched(scale, fmax(high, ticks->items[ticks->count - 1].at));
    double margin = high > low ? MARGIN * (high - low) : 1;
    scale->low = low - margin;
    scale->high = high + margin;
}

/* At least a twentieth of the values, so that neighbouring ticks differ in three digits. */
static void fit_range(struct lp_pixel_scale *scale, enum lp_quantity quantity, double low,
                      double high)
{
    const double margin = fmax(MARGIN * (high - low), (fabs(high) / 20 - (high - low)) / 2);
    lp_pixel_scale_init_exact(scale, quantity, low >= 0 ? fmax(low - margin, 0) : low - margin,
                              high + margin);
}

void lp_pixel_scale_init(struct lp_pixel_scale *scale, const struct lp_axis *axis, double low,
                         double high)
{
    *scale = (struct lp_pixel_scale){.log = axis->scale == LP_AXIS_LOG};
    double top = high > SMALLEST ? fmin(high, LARGEST) : 1;
    if (axis->ticks.count > 0)
        fit_own_ticks(scale, &axis->ticks, low, high);
    else if (axis->quantity == LP_QUANTITY_TIME)
        lp_pixel_scale_init_exact(scale, axis->quantity, low, high);
    else if (axis->scale == LP_AXIS_RANGE)
        fit_range(scale, axis->quantity, low, high);
    else if (scale->log)
        fit_log(scale, axis->quantity, fmin(low > SMALLEST ? low : 1, top), top);
    else
        fit_linear(scale, axis, low, top);
}

void lp_pixel_scale_init_bands(struct lp_pixel_scale *scale, const struct lp_axis *axis)
{
    *scale = (struct lp_pixel_scale){.low = -0.5, .high = (double)axis->ticks.count - 0.5};
    for (size_t i = 0; i < axis->ticks.count; i++)
        lp_ticks_add(&scale->ticks, (double)i, axis->ticks.items[i].text);
}

void lp_pixel_scale_done(struct lp_pixel_scale *scale)
{
    lp_ticks_done(&scale->ticks);
}

double lp_pixel_scale_place(const struct lp_pixel_scale *scale, double value)
{
    double share = (stretched(scale, value) - scale->low) / (scale->high - scale->low);
    return scale->from_px + fmin(fmax(share, 0), 1) * (scale->to_px - scale->from_px);
}
