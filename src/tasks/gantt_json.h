/* A Gantt chart's bars, packed into lines of text since there may be 150,000. A bar is six whole
 * numbers with commas between: milliseconds from the previous bar's ready time to its own, its
 * wait, its run, its pool's and its row's place or -1, and 1 if it is critical. Spaces part the
 * bars. */
#pragma once

#include "tasks/tasks.h"
#include "text/json/cursor.h"

json_t *lp_gantt_json(const struct lp_gantt *gantt);
/* After the pools and rows, to which bars refer. */
void lp_gantt_json_read(struct lp_cursor at, struct lp_tasks *tasks);
