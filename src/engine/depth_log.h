/* How many requests a flow has out, sampled evenly over time. */
#pragma once

#include "base/clock.h"
#include "load/load.h"
#include "stats/recorder.h"

#define LP_DEPTH_SAMPLE_NS (5 * LP_MS)

struct lp_depth_log {
    struct lp_recorder depths;
    uint64_t next_ns; /* 0 until the first call. */
    uint64_t starved_samples;
    uint32_t depth;
    bool starved;
};

static inline void lp_depth_log_init(struct lp_depth_log *log)
{
    *log = (struct lp_depth_log){0};
    lp_recorder_init(&log->depths);
}

static inline void lp_depth_log_done(struct lp_depth_log *log)
{
    lp_recorder_done(&log->depths);
}

/* Once a turn of the loop, after the sending: that state lasts until the next turn. */
static inline void lp_depth_log_note(struct lp_depth_log *log, uint32_t out, uint32_t queued,
                                     uint64_t now_ns)
{
    if (log->next_ns == 0)
        log->next_ns = now_ns + 1;
    for (; log->next_ns <= now_ns; log->next_ns += LP_DEPTH_SAMPLE_NS) {
        lp_recorder_add(&log->depths, log->depth);
        log->starved_samples += log->starved;
    }
    log->depth = out;
    log->starved = out == 0 && queued > 0;
}

static inline void lp_depth_log_collect(const struct lp_depth_log *log,
                                        struct lp_source_detail *detail)
{
    LP_AUTO(lp_histogram_done) struct lp_histogram depths = {0};
    lp_recorder_collect(&log->depths, &depths);
    detail->depth_p50 = (uint32_t)lp_histogram_percentile(&depths, 50);
    detail->depth_p90 = (uint32_t)lp_histogram_percentile(&depths, 90);
    detail->depth_max = (uint32_t)depths.max_ns;
    detail->starved_s = lp_seconds(log->starved_samples * LP_DEPTH_SAMPLE_NS);
}
