/* The knee of a progression, and what throughput does beyond it. The report's phrases mean:
 *
 * - throughput was still rising at the last step: The knee is the last setting, or beyond it
 *   throughput grew proportionally at least half as much as the key.
 * - beyond it only latency grows: Every later setting is within 10% of the peak, the share of
 *   errors does not rise, and p50 and p99 both end more than 20% above the knee's.
 * - beyond it throughput stays level: Every later setting is within 10% of the peak, but the
 *   other conditions do not hold.
 * - beyond it throughput falls: The last setting is more than 10% below the peak, and its best
 *   repeat is below the peak's worst. */
#pragma once

#include <stddef.h>

#include "load/view/summary.h"

/* The knee of a progression: the first setting that reaches 90% of the peak throughput. */

#define LP_KNEE_SHARE 0.9

/* Its index; `count` if no throughput is above zero. NAN, for not measured, is passed over. */
size_t lp_knee(const double *throughputs, size_t count);

/* What a job's throughput does along a rising progression, as far as the figures show it. */

enum lp_shape_kind {
    LP_SHAPE_NONE,      /* There is no knee to look for. */
    LP_SHAPE_UNDECIDED, /* The repeats disagree. */
    LP_SHAPE_RISING,    /* Still, at the last setting. */
    LP_SHAPE_KNEE,
};

enum lp_beyond {
    LP_BEYOND_UNCLEAR,
    LP_BEYOND_LEVEL,        /* Throughput stays near its peak. */
    LP_BEYOND_ONLY_LATENCY, /* The same, with no more errors, while latency grows. */
    LP_BEYOND_FALLS,
};

struct lp_load_shape {
    enum lp_shape_kind kind;
    size_t last; /* The last setting that was judged. */
    size_t knee;
    enum lp_beyond beyond;
    size_t *repeat_knees; /* For each repeat that got anywhere at every setting up to the last. */
    size_t repeat_count;
};

void lp_shape_init(struct lp_load_shape *shape, const struct lp_summary *summary,
                   const struct lp_summary_job *job);
void lp_shape_done(struct lp_load_shape *shape);

/* Whether one numeric key rises from setting to setting, and none holds after one that did not:
 * only then does "up to" mean anything. */
bool lp_shape_is_progression(const struct lp_summary *summary);
/* Whether every varied key is another job's. */
bool lp_shape_varies_other_jobs(const struct lp_summary *summary, const struct lp_summary_job *job);
