/* The part of a view that is particular to a gate result. */
#pragma once

#include "report/view.h"
#include "result/result.h"

void lp_gate_view(const struct lp_result *result, struct lp_view *view);
