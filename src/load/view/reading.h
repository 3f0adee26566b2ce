/* Reads a result only to draw it. Nearly all of a fleet's result is its rows' sources, and a view
 * shows those of one setting for each job, so the others are left as text. */
#pragma once

#include "result/result.h"
#include "text/input.h"

/* As lp_result_json_parse(), for a result of any kind. It is not fit to be saved or merged. */
int lp_load_parse_for_view(const struct lp_input *input, struct lp_result *out,
                           struct lp_error *err);
