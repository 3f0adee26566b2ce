/* What a load run was aimed at, in a few words for the top of its report. */
#pragma once

#include "load/view/summary.h"
#include "report/view.h"

/* Sets the view's target from the saved plan, whose secrets are hidden, and from the devices that
 * the rows name. Leaves it NULL where neither says anything. */
void lp_load_set_target(struct lp_view *view, const struct lp_summary *summary);
