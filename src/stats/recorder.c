#include "stats/recorder.h"

#include <stdlib.h>

#include "base/memory.h"

void lp_recorder_init(struct lp_recorder *recorder)
{
    /* 312 KiB of address space, of which only the pages that get samples become memory. */
    *recorder = (struct lp_recorder){
        .counts = lp_alloc_array(LP_HISTOGRAM_SLOTS, sizeof(uint64_t)),
        .min_ns = UINT64_MAX,
    };
}

void lp_recorder_done(struct lp_recorder *recorder)
{
    free(recorder->counts);
    recorder->counts = NULL;
}

void lp_recorder_add_at_least(struct lp_recorder *recorder, uint64_t age_ns)
{
    lp_recorder_add(recorder, age_ns);
    if (recorder->at_least_ns == 0 || age_ns < recorder->at_least_ns)
        LP_PUBLISH(recorder->at_least_ns, LP_MAX(age_ns, 1));
}

static struct lp_histogram read_bins(const struct lp_recorder *recorder)
{
    struct lp_histogram histogram = {0};
    uint32_t last = lp_histogram_slot(LP_OBSERVE(recorder->max_ns));
    for (uint32_t slot = lp_histogram_slot(LP_OBSERVE(recorder->min_ns)); slot <= last; slot++) {
        uint64_t count = LP_OBSERVE(recorder->counts[slot]);
        if (count > 0)
            *LP_APPEND(histogram.bins, histogram.bin_count) = (struct lp_bin){slot, count};
    }
    lp_histogram_estimate_totals(&histogram);
    return histogram;
}

void lp_recorder_collect(const struct lp_recorder *recorder, struct lp_histogram *histogram)
{
    LP_AUTO(lp_histogram_done) struct lp_histogram own = read_bins(recorder);
    own.min_ns = recorder->min_ns;
    own.max_ns = recorder->max_ns;
    own.sum_ns = recorder->sum_ns;
    own.at_least_ns = recorder->at_least_ns;
    if (own.max_ns > LP_HISTOGRAM_HIGHEST_NS &&
        (own.at_least_ns == 0 || own.at_least_ns > LP_HISTOGRAM_HIGHEST_NS))
        own.at_least_ns = LP_HISTOGRAM_HIGHEST_NS;
    lp_histogram_merge(histogram, &own);
}

void lp_recorder_snapshot(const struct lp_recorder *recorder, struct lp_histogram *histogram)
{
    LP_AUTO(lp_histogram_done) struct lp_histogram own = read_bins(recorder);
    own.at_least_ns = LP_OBSERVE(recorder->at_least_ns);
    lp_histogram_merge(histogram, &own);
}
