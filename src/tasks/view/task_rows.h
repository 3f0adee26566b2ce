/* Every task as a line of CSV, for --per-task. It is written as the rows go by, since a million do
 * not fit in a view. Unknown is an empty cell. */
#pragma once

#include <stdio.h>

#include "tasks/tasks.h"

void lp_task_rows_begin(FILE *out);
/* `out` is a FILE, so that this can be a query's each_row. */
void lp_task_rows_write(const struct lp_task_row *row, void *out);
