/* A table's list of ids is cut at spaces, commas and semicolons, which ids may themselves hold. */
#pragma once

#include "tasks/set.h"

/* Once all ids are known: in the tasks from number `first` on, neighbouring links that do not all
 * name a task, but together spell an id, become one link to it. The longest such id is taken. */
void lp_task_rejoin_split_ids(struct lp_task_set *set, uint32_t first);
