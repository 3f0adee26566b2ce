/* The figures of a tasks result as people read them. */
#pragma once

#include "base/units.h"
#include "report/view.h"
#include "tasks/tasks.h"

/* "39 min" */
struct lp_label lp_task_duration_label(double seconds);
/* "14.6%" */
struct lp_label lp_task_share_label(double share);
/* "2.37" */
struct lp_label lp_task_ratio_label(double ratio);
/* "2020-08-04 12:00", or "+5 min" where the input has no dates. */
struct lp_label lp_task_time_label(const struct lp_tasks *tasks, double at_s);

/* As lp_table_put_number(). */
struct lp_column *lp_task_put_duration(struct lp_table *table, const char *column, double seconds);
