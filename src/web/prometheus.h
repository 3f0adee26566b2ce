/* A run's state in Prometheus's text format. Counters and histograms run from the start of the
 * command, over all its steps. */
#pragma once

#include "base/buffer.h"
#include "web/run_state.h"

void lp_prometheus_write(struct lp_buffer *out, const struct lp_run_state *state, double now_s);
