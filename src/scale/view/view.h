/* The view of a scale result: its findings, charts, tables and CSV records. */
#pragma once

#include "report/view.h"
#include "result/result.h"

void lp_scale_view(const struct lp_result *result, struct lp_view *view);
