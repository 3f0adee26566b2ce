/* Adds up the latency over time of a row's parts. That is true only of parts whose intervals cover
 * the same times, so the sum of any others is "not recorded". */
#pragma once

#include "load/load.h"

/* A zeroed struct is an empty sum. */
struct lp_timeline_sum {
    struct lp_timeline timeline;
    uint64_t first_ns, last_ns; /* The earliest and the latest start of a part. */
    size_t parts;
    bool undated, spoiled;
};

void lp_timeline_sum_done(struct lp_timeline_sum *sum);
void lp_timeline_sum_add(struct lp_timeline_sum *sum, const struct lp_row *part);
/* Empty unless the parts started within half an interval of each other, or `together`. */
struct lp_timeline lp_timeline_sum_take(struct lp_timeline_sum *sum, bool together);
