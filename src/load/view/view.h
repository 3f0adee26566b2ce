/* The part of a view that is particular to a load result. */
#pragma once

#include "report/view.h"
#include "result/result.h"

void lp_load_view(const struct lp_result *result, struct lp_view *view);
