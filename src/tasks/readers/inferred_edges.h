/* Edges guessed from the times, for a CI system that lists none but says when each job was
 * released. A job follows the one that finished last before that, and the rest of that one's
 * matrix. It also follows what it followed in other versions and, if the pipeline's branches
 * meet in it, the ends of those, unless some version shows that it does not wait for them.
 *
 * Branches meet in a job that was released once everything else had ended, and not by one of the
 * first jobs.
 *
 * A GitHub matrix is taken to have a `max-parallel` if two or more legs queued, and each started
 * within 30 seconds of another leg's finish while its pool had idle hosts. Where the pool never
 * ran more than the matrix, the two cannot be told apart and the advice names the pool;
 * `--workflow` settles it. */
#pragma once

#include "tasks/set.h"

/* For the tasks from number `first` on, which lie version by version, that are marked
 * LP_TASK_INFER. */
void lp_task_set_infer_edges(struct lp_task_set *set, uint32_t first);
