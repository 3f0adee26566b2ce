/* The files that a result was made from, with the records used and left out. */
#pragma once

#include "report/view/view.h"
#include "result/inputs.h"

/* A detail, unless some record was left out. */
void lp_inputs_add_table(struct lp_view *view, const struct lp_inputs *inputs);
