/* Several views' charts, drawn over one another. */
#pragma once

#include "report/view/view.h"

/* Fills a zeroed view with a chart for each plot that two or more of the views have, with a line
 * for each view, named by its label. False, leaving it zeroed, if they have none in common. */
bool lp_view_overlay(const struct lp_view *views, size_t count, struct lp_view *out);
