#include "load/noise.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"

#define BLOCKS_MAX 8
#define BLOCKS_MIN 4

struct moments {
    double count, mean, squares;
};

static void moments_add(struct moments *moments, double value)
{
    double before = value - moments->mean;
    moments->mean += before / ++moments->count;
    moments->squares += before * (value - moments->mean);
}

static double deviation_of(struct moments moments)
{
    return moments.count < BLOCKS_MIN ? 0 : sqrt(moments.squares / (moments.count - 1));
}

static void add_percentiles(struct moments *moments, const struct lp_histogram *latency)
{
    for (size_t i = 0; latency->count > 0 && i < LP_PERCENTILE_COUNT; i++)
        moments_add(&moments[i],
                    log1p((double)lp_histogram_percentile(latency, lp_percentiles[i].percent)));
}

struct lp_noise lp_noise_between(const struct lp_timeline *timeline, double from_s, double to_s)
{
    struct lp_noise noise = {0};
    if (timeline->count == 0 || !(from_s < to_s))
        return noise;
    const double length_s = lp_seconds(timeline->length_ns);
    const size_t end = (size_t)fmin(to_s / length_s + 1e-6, (double)timeline->count);
    const size_t first = (size_t)fmin(ceil(from_s / length_s - 1e-6), (double)end);
    const size_t count = LP_MIN(end - first, BLOCKS_MAX);
    if (count < BLOCKS_MIN)
        return noise;

    struct lp_histogram blocks[BLOCKS_MAX] = {0};
    double sizes[BLOCKS_MAX] = {0};
    for (size_t i = first; i < end; i++) {
        size_t block = (i - first) * count / (end - first);
        lp_histogram_merge(&blocks[block], &timeline->items[i].latency);
        sizes[block]++;
    }
    LP_AUTO(lp_histogram_done) struct lp_histogram all = {0};
    for (size_t i = 0; i < count; i++)
        lp_histogram_merge(&all, &blocks[i]);
    struct moments rates = {0};
    struct moments within[LP_PERCENTILE_COUNT] = {0};
    struct moments without[LP_PERCENTILE_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        moments_add(&rates, (double)blocks[i].count / sizes[i]);
        add_percentiles(within, &blocks[i]);
        LP_AUTO(lp_histogram_done) struct lp_histogram others = {0};
        lp_histogram_merge(&others, &all);
        lp_histogram_subtract(&others, &blocks[i]);
        others.max_ns = 0; /* The blocks know it more exactly than the slots do. */
        for (size_t j = 0; j < count; j++)
            others.max_ns = LP_MAX(others.max_ns, j == i ? 0 : blocks[j].max_ns);
        add_percentiles(without, &others);
    }
    for (size_t i = 0; i < count; i++)
        lp_histogram_done(&blocks[i]);

    noise.rate = rates.mean > 0 ? deviation_of(rates) / rates.mean : 0;
    /* One stall can make a whole tail. The jackknife's error is then as large as its effect. */
    const double jackknife = (double)(count - 1) / sqrt((double)count);
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        noise.percentiles[i] = fmax(deviation_of(within[i]), jackknife * deviation_of(without[i]));
    return noise;
}
