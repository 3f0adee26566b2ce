/* The part of a view that is particular to a tasks result. */
#pragma once

#include "report/view.h"
#include "result/result.h"

void lp_tasks_view(const struct lp_result *result, struct lp_view *view);
