/* Whose limit broke. A step's broken limits read "JOB: TEXT". */
#pragma once

#include "load/view/summary.h"

/* The TEXT of a broken limit if it is the job's, else NULL. Borrowed. */
const char *lp_blame_text(const char *broken_limit, const char *job);
/* Whether the setting is broken and the job is a reason. */
bool lp_blame_falls_on(const struct lp_summary *summary, size_t setting, const char *job);
/* The first whole repeat in which the job broke a limit (any limit, for NULL); NULL if none. */
const struct lp_step *lp_blame_first_step(const struct lp_summary_setting *setting,
                                          const char *job);
