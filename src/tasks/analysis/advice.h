/* What to fix first. The steps, jobs, pools, limits and edges that may hold versions up are taken
 * away one at a time in a replay, and ranked by the turnaround that this saves.
 *
 * A leg is listed in place of its matrix, and a step in place of its job, if it gives half the
 * saving.
 *
 * Taking away work that fills a queue would take the queue with it. Where a step or a job saves
 * over a quarter more than its own time on the chains that ended versions, the advice is to
 * halve it, and `saves_s` is for that.
 *
 * The heaviest few of each kind are tried. Up to ten are listed, if they save over 1% of the
 * turnaround and over 5% of what the first does. */
#pragma once

#include "tasks/analysis/versions.h"

/* Fills `advice` and `advice_versions`. */
void lp_tasks_add_advice(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                         struct lp_tasks *out);
