/* A fleet's part of the report: lost agents, start skew, and whose the slow tail is. */
#pragma once

#include "load/load.h"
#include "load/view/summary.h"
#include "report/view.h"
#include "result/result.h"

/* What became of a fleet's agents. Both add nothing where there was no fleet. */

/* Those that were lost, which qualifies all else that the view says. */
void lp_load_add_losses(struct lp_view *view, const struct lp_result *result);
/* How closely they started together. */
void lp_load_add_starts(struct lp_view *view, const struct lp_load *load);

/* Which of a fleet's agents and hosts are slow, at the last setting that a row was measured at.
 * Adds nothing unless several agents ran it. */
void lp_load_add_tail(struct lp_view *view, const struct lp_subject *subject);
