/* What `history` and `gate --history` take from their command lines alike. */
#pragma once

#include "command/arguments.h"
#include "history/runs.h"

/* Completes the origin of a file's metrics from --commit, --branch, --machine and --label, and
 * with what the file does not say, from that of `here`. */
int lp_history_place_run(const struct lp_arguments *arguments, const struct lp_origin *here,
                         struct lp_metrics *metrics, struct lp_error *err);
/* The exit status for a failure of the store or of an input. */
int lp_history_fail(int rc, const struct lp_error *err);
