/* What became of a fleet's agents. Both add nothing where there was no fleet. */
#pragma once

#include "load/load.h"
#include "report/view/view.h"
#include "result/result.h"

/* Those that were lost, which qualifies all else that the view says. */
void lp_load_add_losses(struct lp_view *view, const struct lp_result *result);
/* How closely they started together. */
void lp_load_add_starts(struct lp_view *view, const struct lp_load *load);
