/* A load run's raw figures: a row per step, repeat, job and operation, in the base units and
 * under the names of the result file. */
#pragma once

#include "report/view.h"
#include "result/result.h"

/* Every load result has the same columns, even one with no steps. */
void lp_load_fill_records(struct lp_table *table, const struct lp_result *result);
