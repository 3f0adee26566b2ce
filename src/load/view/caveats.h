/* What a reader must know about a load run as a whole before relying on its answers. */
#pragma once

#include "load/view/summary.h"
#include "report/view/view.h"

/* Adds findings, and sets the view's method. */
void lp_load_add_caveats(struct lp_view *view, const struct lp_summary *summary);
