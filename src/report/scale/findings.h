/* The sentences at the top of a scale result's view. */
#pragma once

#include "report/scale/lineup.h"

void lp_scale_add_findings(const struct lp_lineup *lineup, struct lp_view *view);
