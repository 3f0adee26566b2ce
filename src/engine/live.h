/* The subscriber that puts a step's figures on the progress display. It stands between the step and
 * the display: events sent to its `progress` are passed on with the latest figures added. */
#pragma once

#include "base/progress.h"
#include "engine/interval_stream.h"

struct lp_live {
    struct lp_interval_subscriber subscriber;
    struct lp_progress progress;
    /* The rest is private. */
    struct lp_progress *display;
    struct lp_row_id *ids;
    struct lp_live_row *rows;
    size_t row_count;
    uint32_t agents;
    uint32_t stage; /* The latest that any interval was of. */
    /* The time that progress events have counted down, and what the latest had left. */
    uint64_t clock_ns, left_ns;
    uint64_t silence_ns; /* An agent's rate counts for this long after it came. */
};

/* The plan and the display must outlive it. */
void lp_live_init(struct lp_live *live, const struct lp_plan *plan, uint32_t agents,
                  uint64_t interval_ns, struct lp_progress *display,
                  struct lp_interval_subscriber *next);
/* Shows the figures of the whole step. `event` says which step it is. */
void lp_live_finish(const struct lp_live *live, struct lp_progress_event event,
                    const struct lp_step *step);
void lp_live_done(struct lp_live *live);
