/* What the liveness probes saw. */
#pragma once

#include "report/view/view.h"
#include "result/probe_records.h"

/* A breach outranks any figure, so these come before the other findings. */
void lp_probes_view_findings(const struct lp_probe_records *records, struct lp_view *view);
void lp_probes_view_table(const struct lp_probe_records *records, struct lp_view *view);
