/* fio's JSON as the metrics of one run. The entries of one name and group, which are clones and
 * hosts, make one job: their rates add, and their percentiles are known only from bins. */
#pragma once

#include "result/metrics.h"
#include "text/input.h"

/* Fills zeroed metrics, which are the caller's to release even after an error, and counts each
 * entry in `account`. */
int lp_fio_json_metrics(const struct lp_input *input, struct lp_metrics *metrics,
                        struct lp_input_summary *account, struct lp_warnings *warnings,
                        struct lp_error *err);
