/* The sentences with which a gate's report begins: the verdict, and what decided it. */
#pragma once

#include "report/view/view.h"
#include "result/result.h"

void lp_gate_add_findings(const struct lp_result *result, struct lp_view *view);
