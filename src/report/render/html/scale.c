#include "report/render/html/scale.h"

#include <math.h>

/* The share of an axis left free beyond its outermost values. */
#define MARGIN 0.06
#define LINEAR_TICKS 5
/* No measurement comes near these, and the arithmetic between them cannot overflow. */
#define SMALLEST 1e-30
#define LARGEST 1e30

static double stretched(const struct lp_pixel_scale *scale, double value)
{
    return scale->log ? log10(fmax(value, SMALLEST)) : value;
}

static void add_tick(struct lp_pixel_scale *scale, double value, enum lp_quantity quantity)
{
    lp_ticks_add(&scale->ticks, value, value == 0 ? "0" : lp_quantity_label(value, quantity).text);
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

static void fit_linear(struct lp_pixel_scale *scale, enum lp_quantity quantity, double high)
{
    /* Sizes are round in their own unit, a power of 1024. */
    double unit = quantity == LP_QUANTITY_BANDWIDTH ? pow(1024, floor(log2(high) / 10)) : 1;
    double step = unit * round_number(first_round_from(high / unit / LINEAR_TICKS));
    int count = (int)ceil(high / step);
    for (int i = 0; i <= count; i++)
        add_tick(scale, i * step, quantity);
    scale->high = count * step;
}

static void fit_log(struct lp_pixel_scale *scale, enum lp_quantity quantity, double low,
                    double high)
{
    int first = first_round_from(low / (1 + MARGIN)) - 1;
    int last = first_round_from(high * (1 + MARGIN));
    bool decades_only = last - first > 8;
    for (int i = first; i <= last; i++)
        if (!decades_only || i % 3 == 0)
            add_tick(scale, round_number(i), quantity);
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

void lp_pixel_scale_init(struct lp_pixel_scale *scale, const struct lp_axis *axis, double low,
                         double high)
{
    *scale = (struct lp_pixel_scale){.log = axis->scale == LP_AXIS_LOG};
    double top = high > SMALLEST ? fmin(high, LARGEST) : 1;
    if (axis->ticks.count > 0)
        fit_own_ticks(scale, &axis->ticks, low, high);
    else if (scale->log)
        fit_log(scale, axis->quantity, fmin(low > SMALLEST ? low : 1, top), top);
    else
        fit_linear(scale, axis->quantity, top);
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
