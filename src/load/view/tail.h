/* Which of a fleet's agents and hosts are slow, at the last setting that a row was measured at. */
#pragma once

#include "load/view/summary.h"
#include "report/view/view.h"

/* Adds nothing unless several agents ran it. */
void lp_load_add_tail(struct lp_view *view, const struct lp_subject *subject);
