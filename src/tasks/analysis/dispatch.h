/* The simulation behind a replay: tasks queue for a place under their limit, then for hosts.
 *
 * How each queue was served is learnt from the record, so that a replay with no change repeats it.
 * With a change, a free host goes to the first task that is then waiting. */
#pragma once

#include "tasks/analysis/replay.h"

/* Fills the replay's `times`. */
void lp_replay_dispatch(struct lp_replay *replay, const struct lp_replay_change *change);
