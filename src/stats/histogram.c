#include "stats/histogram.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static void insert_bins(struct lp_histogram *histogram, const struct lp_bin *theirs, size_t count)
{
    const struct lp_bin *ours = histogram->bins;
    size_t i = histogram->bin_count;
    size_t j = count;
    /* From the top, stopping once theirs are used up: what lies below them stays in place. */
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
    for (j = count; j > 0; j--) {
        struct lp_bin bin = theirs[j - 1];
        while (i > 0 && bins[i - 1].slot > bin.slot)
            bins[--end] = bins[--i];
        if (i > 0 && bins[i - 1].slot == bin.slot)
            bin.count += bins[--i].count;
        bins[--end] = bin;
    }
}

/* The first of bins[from] to bins[to - 1] whose slot is not lower; `to` if there is none. */
static size_t find_bin(const struct lp_bin *bins, size_t from, size_t to, uint32_t slot)
{
    while (from < to) {
        const size_t middle = from + (to - from) / 2;
        if (bins[middle].slot < slot)
            from = middle + 1;
        else
            to = middle;
    }
    return from;
}

/* A sum of many soon has nearly every slot in its range. A bin is then as many places on as its
 * slot is higher, and is added to where it lies. */
void lp_histogram_merge_bins(struct lp_histogram *histogram, const struct lp_bin *theirs,
                             size_t count)
{
    struct lp_bin *const ours = histogram->bins;
    const size_t size = histogram->bin_count;
    if (count == 0)
        return;
    if (size == 0) {
        histogram->bins =
            memcpy(lp_resize(ours, count, sizeof *ours), theirs, count * sizeof *ours);
        histogram->bin_count = count;
        return;
    }
    if (size <= count) {
        insert_bins(histogram, theirs, count);
        return;
    }
    LP_AUTO(lp_freep) struct lp_bin *missing = NULL;
    size_t missing_count = 0;
    size_t last = 0; /* No later bin of theirs is before this. */
    uint32_t last_slot = ours[0].slot;
    for (const struct lp_bin *bin = theirs; bin < theirs + count; bin++) {
        size_t at = last + (bin->slot - last_slot);
        if (__builtin_expect(at >= size || ours[at].slot != bin->slot, 0)) {
            at = find_bin(ours, last, LP_MIN(at, size), bin->slot);
            if (at == size || ours[at].slot != bin->slot) {
                missing = missing ?: lp_resize(NULL, count, sizeof *missing);
                missing[missing_count++] = *bin;
                continue;
            }
        }
        ours[at].count += bin->count;
        last = at;
        last_slot = bin->slot;
    }
    if (missing_count > 0)
        insert_bins(histogram, missing, missing_count);
}

void lp_histogram_merge(struct lp_histogram *histogram, const struct lp_histogram *other)
{
    if (other->count == 0)
        return;
    lp_histogram_merge_bins(histogram, other->bins, other->bin_count);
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
    uint64_t count = 0, high = 0;
    unsigned __int128 sum_ns = 0;
    for (size_t i = 0; i < histogram->bin_count; i++) {
        const struct lp_bin bin = histogram->bins[i];
        high = lp_histogram_slot_high(bin.slot);
        count += bin.count;
        sum_ns += (unsigned __int128)((lp_histogram_slot_low(bin.slot) + high + 1) / 2) * bin.count;
    }
    histogram->count = count;
    histogram->sum_ns = sum_ns;
    histogram->min_ns = histogram->bin_count ? lp_histogram_slot_low(histogram->bins->slot) : 0;
    histogram->max_ns = high;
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
    /* From the top, where nearly all that are asked for lie. */
    const uint64_t beyond = lp_histogram_beyond(histogram, percent);
    uint64_t seen = 0;
    for (size_t i = histogram->bin_count; i-- > 0;) {
        uint32_t slot = histogram->bins[i].slot;
        seen += histogram->bins[i].count;
        if (seen > beyond)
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

void lp_histogram_round(struct lp_histogram *histogram, uint32_t run, uint32_t exact_slot)
{
    struct lp_bin *bins = histogram->bins;
    if (histogram->bin_count < 3)
        return;
    const uint32_t last = bins[histogram->bin_count - 1].slot;
    size_t kept = 1;
    for (size_t i = 1; i < histogram->bin_count; i++) {
        uint32_t slot = bins[i].slot;
        const uint32_t middle = LP_MIN(LP_MAX((slot & ~(run - 1)) + run / 2, bins->slot), last);
        /* Below 1024 ns a run of slots is a larger part of its value. */
        if (slot != last && slot != exact_slot && slot >= 1024)
            slot =
                slot < exact_slot ? LP_MIN(middle, exact_slot - 1) : LP_MAX(middle, exact_slot + 1);
        if (slot == bins[kept - 1].slot)
            bins[kept - 1].count += bins[i].count;
        else
            bins[kept++] = (struct lp_bin){slot, bins[i].count};
    }
    /* A new block, so that the old one is free whole for the next of its size. */
    histogram->bins = memcpy(lp_resize(NULL, kept, sizeof *bins), bins, kept * sizeof *bins);
    histogram->bin_count = kept;
    free(bins);
}
