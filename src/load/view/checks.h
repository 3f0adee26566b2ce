/* A load run as tests for a CI system: one for each job that has replies or parts, and one for
 * each of its requests and phases and for its sessions. */
#pragma once

#include "load/view/summary.h"
#include "report/view.h"

/* They are of the last setting that held, if any did, so that they agree with the exit status. */
void lp_load_add_checks(struct lp_view *view, const struct lp_summary *summary);
