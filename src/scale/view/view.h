/* The part of a view that is particular to a scale result. */
#pragma once

#include "result/result.h"
#include "report/view/view.h"

void lp_scale_view(const struct lp_result *result, struct lp_view *view);
