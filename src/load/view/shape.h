/* What a job's throughput does along a rising progression, as far as the figures show it. */
#pragma once

#include "load/view/summary.h"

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

struct lp_shape {
    enum lp_shape_kind kind;
    size_t last; /* The last setting that was judged. */
    size_t knee;
    enum lp_beyond beyond;
    size_t *repeat_knees; /* For each repeat that got anywhere at every setting up to the last. */
    size_t repeat_count;
};

void lp_shape_init(struct lp_shape *shape, const struct lp_summary *summary,
                   const struct lp_summary_job *job);
void lp_shape_done(struct lp_shape *shape);

/* Whether one numeric key rises from setting to setting, and none holds after one that did not:
 * only then does "up to" mean anything. */
bool lp_shape_is_progression(const struct lp_summary *summary);
/* Whether every varied key is another job's. */
bool lp_shape_is_bystander(const struct lp_summary *summary, const struct lp_summary_job *job);
