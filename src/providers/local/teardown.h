/* Removes the processes and folders that a journal lists, last first. Teardown and `longpole
 * cleanup` both use it, so the code that recovers from a kill is exercised by every run. */
#pragma once

#include "providers/provider.h"

/* Tells `cleanup` of what it finds and times it with `timer`; either may be NULL. */
int lp_sweep(struct lp_journal *journal, struct lp_cleanup *cleanup, struct lp_staging_timer *timer,
             struct lp_error *err);
/* The same, as a provider's `clean_up`. */
int lp_sweep_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err);
/* Removes the folders of a run's disk jobs whose processes died. */
int lp_sweep_disk_jobs(const char *run_id, struct lp_error *err);
