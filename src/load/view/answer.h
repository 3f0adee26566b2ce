/* The answer for one job: how far it holds, what it does there, and what stops it. */
#pragma once

#include "load/view/summary.h"
#include "report/view/view.h"

void lp_load_add_answer(struct lp_view *view, const struct lp_summary *summary,
                        const struct lp_summary_job *job);
