/* Each pool, and all of them together, over time: the timeline, its peak and its events, whose
 * rules follow.
 *
 * - `host_cap`: For 15 minutes or more, each minute's peak running count stays within 5% of a
 *   cap and its mean above 80% of it, while the queue grows by at least 5 and by a quarter of
 *   the cap. At least three tasks start in that time, and the cap is at least 70% of every peak
 *   in the 15 minutes before.
 * - `capacity_loss`: Within five minutes the running count falls by at least 30%, 4 and twice
 *   its square root, and it stays down for three minutes. Either half as many tasks as the fall
 *   were waiting throughout, or the fall took one minute and a queue of a quarter of the fall
 *   moves four times slower than usual. A fall of under three times the square root must also
 *   last until starts are three standard deviations below their usual rate under a queue.
 * - `failures_under_load`: Above some running count, the share of tasks that fail is 1.5 times
 *   as high and a percentage point higher, with at least ten failures and p < 0.001. An
 *   observation is five minutes, each side needs four, and p is corrected for the counts and
 *   pools tried.
 *
 * A timeline has at most 4,100 intervals for the 12 worst pools and 300 for the others, and is
 * absent beyond the 100 worst. The report draws all pools together and the six worst, if they
 * have 20 tasks. With fewer than 50 tasks in all, it draws only the tasks themselves. */
#pragma once

#include "tasks/analysis/waits.h"

/* Fills in `events`, and each pool's moments and peak. `ranks` is from lp_tasks_rank_pools(). */
void lp_tasks_add_timelines(const struct lp_task_waits *waits, const uint32_t *ranks,
                            struct lp_tasks *out);
