/* The sentences at the top of a load run's report. */
#pragma once

#include "load/view/summary.h"
#include "report/view.h"

/* What comes before the jobs' answers: that replies were mostly redirects, and a search's answer.
 */
void lp_load_add_lead(struct lp_view *view, const struct lp_summary *summary);

/* The answer for one job: how far it holds, what it does there, and what stops it. */
void lp_load_add_answer(struct lp_view *view, const struct lp_summary *summary,
                        const struct lp_summary_job *job);

/* Says how many jobs have no answer of their own, if any do. */
void lp_load_add_unnamed_jobs(struct lp_view *view, const struct lp_summary *summary);

/* What a reader must know about a load run as a whole before relying on its answers. Also
 * sets the view's method. */
void lp_load_add_caveats(struct lp_view *view, const struct lp_summary *summary);
