#include "load/steady.h"

#include <math.h>

#include "base/clock.h"

#define LEAST_RATIO 1.5
/* In standard errors. It is high because the best of all splits is tested. */
#define LEAST_DISTANCE 6.0

enum {
    LEAST_INTERVALS = 2 /* Of a level; one alone is a stall or a burst. */
};

struct level {
    double mean, squares; /* Of the counts, and of their distances from the mean. */
};

static struct level level_of(const struct lp_interval *items, size_t count)
{
    struct level level = {0};
    for (size_t i = 0; i < count; i++)
        level.mean += (double)items[i].latency.count / (double)count;
    for (size_t i = 0; i < count; i++)
        level.squares += pow((double)items[i].latency.count - level.mean, 2);
    return level;
}

/* The first interval of the later part, for the two levels that fit best. */
static size_t best_split(const struct lp_interval *items, size_t count)
{
    size_t best = LEAST_INTERVALS;
    double least = INFINITY;
    for (size_t at = LEAST_INTERVALS; at + LEAST_INTERVALS <= count; at++) {
        double squares = level_of(items, at).squares + level_of(items + at, count - at).squares;
        if (squares < least) {
            least = squares;
            best = at;
        }
    }
    return best;
}

bool lp_steady_find_change(const struct lp_row *row, struct lp_rate_change *out)
{
    const struct lp_interval *items = row->timeline.items;
    double length_s = lp_seconds(row->timeline.length_ns);
    if (row->timeline.count == 0 || !(row->active_s > 0))
        return false;
    /* Only whole intervals: the last may be cut short, or hold what ended after the window. */
    size_t count = (size_t)fmin((double)row->timeline.count, row->active_s / length_s + 1e-6);
    if (count < (size_t)2 * LEAST_INTERVALS)
        return false;

    size_t at = best_split(items, count);
    /* The change falls inside one of the two intervals at the split, so long levels omit them. */
    size_t early = at - (at > LEAST_INTERVALS);
    size_t late = count - at - (count - at > LEAST_INTERVALS);
    const struct level before = level_of(items, early);
    const struct level after = level_of(items + count - late, late);
    double high = fmax(before.mean, after.mean);
    double low = fmin(before.mean, after.mean);
    /* Few requests can agree by chance, so the scatter is at least that of random arrivals. */
    double variance =
        fmax((before.squares + after.squares) / (double)(early + late - 2), (high + low) / 2);
    double error = sqrt(variance * (1 / (double)early + 1 / (double)late));
    if (high < LEAST_RATIO * low || high - low <= LEAST_DISTANCE * error)
        return false;
    *out = (struct lp_rate_change){before.mean / length_s, after.mean / length_s,
                                   (double)at * length_s};
    return true;
}
