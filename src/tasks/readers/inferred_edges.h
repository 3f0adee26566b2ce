/* Edges guessed from the times, for a CI system that lists none but says when each job was
 * released. A job follows the one that finished last before that, and the rest of that one's
 * matrix.
 */
#pragma once

#include "tasks/set.h"

/* For the tasks from number `first` on, which are one version, that are marked LP_TASK_INFER. */
void lp_task_set_infer_edges(struct lp_task_set *set, uint32_t first);
