/* Removes what a journal lists in a cluster. The end of a run and `longpole cleanup` both come
 * here. An object is deleted only under the uid that its create gave or, where that answer was
 * lost, if it bears the run's label. */
#pragma once

#include "providers/kubernetes/api.h"
#include "providers/provider.h"
#include "providers/tracker.h"

/* Where no plan gives `concurrency`. */
#define LP_KUBE_TEARDOWN_CONCURRENCY 8

/* Only a second Ctrl-C, some seconds after the first, stops it. An error means that something may
 * remain. `progress` may be NULL. */
int lp_kube_tear_down(struct lp_kube *cluster, struct lp_tracker *tracker, uint32_t concurrency,
                      struct lp_progress *progress, struct lp_error *err);
/* The provider's `clean_up`. */
int lp_kube_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err);
