/* A result of any kind as a view: what all kinds share, around what its own kind adds. */
#pragma once

#include "report/view/view.h"
#include "result/result.h"

/* Fills an empty view, which borrows nothing from the result. */
void lp_result_view(const struct lp_result *result, struct lp_view *view);
