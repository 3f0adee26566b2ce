/* Latency over time: a row's requests by the interval in which they ended. Its size is bounded.
 * Beyond 64 intervals, neighbours are joined, which loses no sample. Once they are longer than 16 s
 * their number grows instead, up to LP_TIMELINE_MAX, so that a minute still shows in a day. Beyond
 * 256 of them, the samples between an interval's extremes are rounded by up to 0.4%.
 * A zeroed struct is "not recorded". */
#pragma once

#include "stats/histogram.h"

#define LP_TIMELINE_MAX 5400

struct lp_interval {
    uint64_t errors; /* Failed, timed out or unsent. */
    struct lp_histogram latency;
};

struct lp_timeline {
    uint64_t length_ns;        /* Of each interval. */
    struct lp_interval *items; /* From the opening of the job's window, with no gaps. */
    size_t count;
};

void lp_timeline_done(struct lp_timeline *timeline);
/* Adds to the interval that holds the time `at_ns`. Set `length_ns` first. */
void lp_timeline_add(struct lp_timeline *timeline, uint64_t at_ns, uint64_t errors,
                     const struct lp_histogram *latency);
/* The length of a local run's intervals, with which its timelines start. */
uint64_t lp_timeline_length_ns(uint64_t duration_ns);
