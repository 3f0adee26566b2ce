/* The simulation behind a replay: tasks queue for a place under their limit, then for hosts.
 *
 * How each queue was served is learnt from the record, so that a replay with no change repeats
 * it. With a change, a free host goes to the task that has waited longest, except that a task
 * which the record shows being passed over yields to later ones by as much again. Where the
 * record shows narrow jobs overtaking wide ones, they fill gaps in the replay too. */
#pragma once

#include "tasks/analysis/replay.h"

/* Fills the replay's `times`. */
void lp_replay_dispatch(struct lp_replay *replay, const struct lp_replay_change *change);
