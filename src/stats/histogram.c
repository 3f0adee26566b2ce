#include "stats/histogram.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

const struct lp_percentile lp_percentiles[LP_PERCENTILE_COUNT] = {
    {50, "p50", "p50"}, {90, "p90", "p90"},       {95, "p95", "p95"},
    {99, "p99", "p99"}, {99.9, "p99.9", "p99_9"}, {99.99, "p99.99", "p99_99"},
};

static uint32_t slot_shift(uint32_t slot)
{
    return slot < 2048 ? 0 : slot / 1024 - 1;
}

uint64_t lp_histogram_slot_low(uint32_t slot)
{
    return (uint64_t)(slot - slot_shift(slot) * 1024) << slot_shift(slot);
}

uint64_t lp_histogram_slot_high(uint32_t slot)
{
    return lp_histogram_slot_low(slot) + (UINT64_C(1) << slot_shift(slot)) - 1;
}

void lp_histogram_done(struct lp_histogram *histogram)
{
    free(histogram->bins);
    *histogram = (struct lp_histogram){0};
}

static void merge_bins(struct lp_histogram *histogram, const struct lp_histogram *other)
{
    const struct lp_bin *ours = histogram->bins;
    const struct lp_bin *theirs = other->bins;
    size_t i = histogram->bin_count;
    size_t j = other->bin_count;
    /* From the top, stopping once `other` is used up: what lies below it stays in place. */
    size_t added = 0;
    while (j > 0) {
        if (i > 0 && ours[i - 1].slot > theirs[j - 1].slot) {
            i--;
            continue;
        }
        added += i == 0 || ours[i - 1].slot != theirs[j - 1].slot;
        j--;
    }

    i = histogram->bin_count;
    size_t end = histogram->bin_count += added;
    struct lp_bin *bins = histogram->bins = lp_resize(histogram->bins, end, sizeof *bins);
    for (j = other->bin_count; j > 0; j--) {
        struct lp_bin bin = theirs[j - 1];
        while (i > 0 && bins[i - 1].slot > bin.slot)
            bins[--end] = bins[--i];
        if (i > 0 && bins[i - 1].slot == bin.slot)
            bin.count += bins[--i].count;
        bins[--end] = bin;
    }
}

void lp_histogram_merge(struct lp_histogram *histogram, const struct lp_histogram *other)
{
    if (other->count == 0)
        return;
    merge_bins(histogram, other);
    if (histogram->count == 0 || other->min_ns < histogram->min_ns)
        histogram->min_ns = other->min_ns;
    histogram->max_ns = LP_MAX(histogram->max_ns, other->max_ns);
    histogram->count += other->count;
    histogram->sum_ns += other->sum_ns;
    if (other->at_least_ns &&
        (!histogram->at_least_ns || other->at_least_ns < histogram->at_least_ns))
        histogram->at_least_ns = other->at_least_ns;
}

void lp_histogram_add(struct lp_histogram *histogram, uint64_t value_ns, uint64_t count)
{
    struct lp_bin bin = {lp_histogram_slot(value_ns), count};
    const struct lp_histogram one = {
        .bins = &bin,
        .bin_count = 1,
        .count = count,
        .min_ns = value_ns,
        .max_ns = value_ns,
        .sum_ns = (unsigned __int128)value_ns * count,
        .at_least_ns = value_ns > LP_HISTOGRAM_HIGHEST_NS ? LP_HISTOGRAM_HIGHEST_NS : 0,
    };
    lp_histogram_merge(histogram, &one);
}

void lp_histogram_estimate_totals(struct lp_histogram *histogram)
{
    histogram->count = histogram->min_ns = histogram->max_ns = 0;
    histogram->sum_ns = 0;
    for (size_t i = 0; i < histogram->bin_count; i++) {
        const struct lp_bin *bin = &histogram->bins[i];
        uint64_t low = lp_histogram_slot_low(bin->slot);
        if (i == 0)
            histogram->min_ns = low;
        histogram->max_ns = lp_histogram_slot_high(bin->slot);
        histogram->count += bin->count;
        histogram->sum_ns += (unsigned __int128)((low + histogram->max_ns + 1) / 2) * bin->count;
    }
}

void lp_histogram_subtract(struct lp_histogram *histogram, const struct lp_histogram *earlier)
{
    size_t kept = 0;
    size_t j = 0;
    for (size_t i = 0; i < histogram->bin_count; i++) {
        struct lp_bin bin = histogram->bins[i];
        if (j < earlier->bin_count && earlier->bins[j].slot == bin.slot)
            bin.count -= earlier->bins[j++].count;
        if (bin.count > 0)
            histogram->bins[kept++] = bin;
    }
    histogram->bin_count = kept;
    lp_histogram_estimate_totals(histogram);
}

struct lp_histogram lp_histogram_within(const struct lp_histogram *part,
                                        const struct lp_histogram *whole)
{
    struct lp_histogram within = *part;
    if (lp_histogram_slot(part->max_ns) == lp_histogram_slot(whole->max_ns)) {
        within.max_ns = LP_MAX(LP_MIN(part->max_ns, whole->max_ns), part->min_ns);
        within.sum_ns = LP_MIN(part->sum_ns, (unsigned __int128)within.max_ns * part->count);
    }
    return within;
}

double lp_histogram_mean(const struct lp_histogram *histogram)
{
    return histogram->count ? (double)histogram->sum_ns / (double)histogram->count : NAN;
}

static uint64_t rank_of(const struct lp_histogram *histogram, double percent)
{
    /* The double just below `percent` keeps 99.9% of 1000 at rank 999, as the reference does. */
    double rank = ceil(nextafter(percent, 0) * (double)histogram->count / 100);
    return LP_MIN(LP_MAX((uint64_t)rank, 1), histogram->count);
}

uint64_t lp_histogram_percentile(const struct lp_histogram *histogram, double percent)
{
    uint64_t rank = rank_of(histogram, percent);
    uint64_t seen = 0;
    for (size_t i = 0; i < histogram->bin_count; i++) {
        uint32_t slot = histogram->bins[i].slot;
        seen += histogram->bins[i].count;
        if (seen >= rank)
            return percent > 0 ? LP_MIN(lp_histogram_slot_high(slot), histogram->max_ns)
                               : lp_histogram_slot_low(slot);
    }
    return 0;
}

bool lp_histogram_is_at_least(const struct lp_histogram *histogram, double percent)
{
    return histogram->at_least_ns != 0 &&
           lp_histogram_percentile(histogram, percent) >= histogram->at_least_ns;
}

uint64_t lp_histogram_beyond(const struct lp_histogram *histogram, double percent)
{
    return histogram->count - rank_of(histogram, percent);
}
